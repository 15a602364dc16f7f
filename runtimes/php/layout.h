/* Where a PHP process keeps what its walker and names need. Freestanding. */
#pragma once

#include "runtimes/attachment.h"

/* Offsets that differ between versions, named after PHP's fields. */
struct php_offsets {
    u16 globals_current_execute_data;
    u16 function_last, function_opcodes, function_filename, function_line_start;
    u16 generator_execute_data, generator_values, generator_parent;
};

/* And what is the same in all. */
#define PHP_CALL_OPLINE 0
#define PHP_CALL_RETURN_VALUE 16
#define PHP_CALL_FUNC 24
#define PHP_CALL_THIS 32
#define PHP_CALL_INFO 40
#define PHP_CALL_PREVIOUS 48
#define PHP_CALL_TOP (1U << 17)
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_CLASS_NAME 8
#define PHP_OP_LINENO 24
#define PHP_OP_BYTES 32
#define PHP_VALUE_TYPE 8
#define PHP_STRING_TYPE_INFO 4
#define PHP_STRING_HASH 8
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define PHP_GC_FLAGS 0x3f0U
#define PHP_IS_STRING 6
#define PHP_IS_OBJECT 8
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
/* In tsrm_tls_entry, which no header shows. */
#define PHP_THREAD_ID 16

/* zend_execute(), zend_call_function() and zend_generator_resume(). */
#define PHP_LOOP_CALLERS 3

struct php_layout {
    u64 globals;    /* executor_globals; in a ZTS build, executor_globals_offset */
    u64 thread_key; /* the pthread key of a thread's globals, or 0 if this is no ZTS build */
    u64 dispatch;   /* where execute_ex() jumps to a handler, or 0 if it calls them */
    struct address_range code;
    struct address_range pattern_caller; /* pcre2_jit_match() */
    struct address_range fiber_switch;
    struct address_range loop_callers[PHP_LOOP_CALLERS];
    struct php_offsets offsets;
};

INLINE bool php_within(const struct address_range *range, u64 address)
{
    return address - range->start < range->end - range->start;
}

/* NULL for a version that we cannot read. */
const struct php_offsets *php_offsets_for(u32 major, u32 minor);
