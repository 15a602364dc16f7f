/* Prints a row of runtimes/php/layout.c from PHP's headers, and holds the rest against them. */
#include <php.h>
#include <zend_generators.h>

#include "runtimes/php/layout.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)

/* Before 7.4, the flags of a call were shifted when they were used. */
#ifndef ZEND_CALL_INFO_SHIFT
#define ZEND_CALL_INFO_SHIFT 0
#endif

SAME(PHP_CALL_OPLINE, offsetof(zend_execute_data, opline));
SAME(PHP_CALL_RETURN_VALUE, offsetof(zend_execute_data, return_value));
SAME(PHP_CALL_FUNC, offsetof(zend_execute_data, func));
SAME(PHP_CALL_THIS, offsetof(zend_execute_data, This));
SAME(PHP_CALL_INFO, offsetof(zend_execute_data, This.u1.type_info));
SAME(PHP_CALL_PREVIOUS, offsetof(zend_execute_data, prev_execute_data));
SAME(PHP_CALL_TOP, ZEND_CALL_TOP << ZEND_CALL_INFO_SHIFT);
SAME(PHP_FUNCTION_NAME, offsetof(zend_op_array, function_name));
SAME(PHP_FUNCTION_SCOPE, offsetof(zend_op_array, scope));
SAME(PHP_CLASS_NAME, offsetof(zend_class_entry, name));
SAME(PHP_OP_LINENO, offsetof(zend_op, lineno));
SAME(PHP_OP_BYTES, sizeof(zend_op));
SAME(PHP_VALUE_TYPE, offsetof(zval, u1.v.type));
SAME(PHP_STRING_TYPE_INFO, offsetof(zend_string, gc.u.type_info));
SAME(PHP_STRING_HASH, offsetof(zend_string, h));
SAME(PHP_STRING_LENGTH, offsetof(zend_string, len));
SAME(PHP_STRING_TEXT, offsetof(zend_string, val));
SAME(PHP_GC_FLAGS, GC_FLAGS_MASK);
SAME(PHP_IS_STRING, IS_STRING);
SAME(PHP_IS_OBJECT, IS_OBJECT);
SAME(PHP_INTERNAL_FUNCTION, ZEND_INTERNAL_FUNCTION);
SAME(PHP_USER_FUNCTION, ZEND_USER_FUNCTION);
SAME(PHP_EVAL_CODE, ZEND_EVAL_CODE);

int main(void)
{
    printf("{%d, %d, {%zu, %zu, %3zu, %zu, %zu, %zu, %zu, %zu}},\n", PHP_MAJOR_VERSION,
           PHP_MINOR_VERSION, offsetof(zend_executor_globals, current_execute_data),
           offsetof(zend_op_array, last), offsetof(zend_op_array, opcodes),
           offsetof(zend_op_array, filename), offsetof(zend_op_array, line_start),
           offsetof(zend_generator, execute_data), offsetof(zend_generator, values),
           offsetof(zend_generator, node.parent));
    return 0;
}
