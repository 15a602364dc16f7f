/*
 * Holds the layout table against the headers of the CPython that it is compiled for. Prints, as
 * the table spells them, the offsets that differ, and then how many it left out.
 */
#include <patchlevel.h>
#define SINCE(minor) (PY_VERSION_HEX >= (0x03000000 | (minor) << 16))
#if SINCE(7)
#define Py_BUILD_CORE 1
#endif

#include <Python.h>
#include <frameobject.h>
#if SINCE(8)
#include <internal/pycore_pystate.h>
#elif SINCE(7)
#include <internal/pystate.h>
#endif
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if SINCE(11)
#include <internal/pycore_frame.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe.h>
#endif

#include "runtimes/python/layout.c"

#define DESCRIBED(field) offsetof(_Py_DebugOffsets, field)

static const struct python_offsets wanted = {
#if SINCE(13)
    .runtime_interpreters = DESCRIBED(runtime_state.interpreters_head),
    .interpreter_next = DESCRIBED(interpreter_state.next),
    .interpreter_threads = DESCRIBED(interpreter_state.threads_head),
    .thread_next = DESCRIBED(thread_state.next),
    .thread_id = DESCRIBED(thread_state.thread_id),
    .thread_frame = DESCRIBED(thread_state.current_frame),
    .frame_code = DESCRIBED(interpreter_frame.executable),
    .frame_previous = DESCRIBED(interpreter_frame.previous),
    .frame_position = DESCRIBED(interpreter_frame.instr_ptr),
    .frame_mark = DESCRIBED(interpreter_frame.owner),
    .object_type = DESCRIBED(pyobject.ob_type),
    .code_first_line = DESCRIBED(code_object.firstlineno),
    .code_file = DESCRIBED(code_object.filename),
    .code_name = DESCRIBED(code_object.qualname),
    .code_line_table = DESCRIBED(code_object.linetable),
    .code_size = DESCRIBED(code_object.co_code_adaptive),
    .text_state = DESCRIBED(unicode_object.state),
    .text_data = DESCRIBED(unicode_object.asciiobject_size),
    .bytes_data = DESCRIBED(bytes_object.ob_sval),
#if SINCE(14)
    .frame_copy = DESCRIBED(interpreter_frame.tlbc_index),
    .code_copies = DESCRIBED(code_object.co_tlbc),
#endif
#else
    .interpreter_next = offsetof(PyInterpreterState, next),
    .thread_next = offsetof(PyThreadState, next),
    .thread_id = offsetof(PyThreadState, thread_id),
    .object_type = offsetof(PyObject, ob_type),
    .code_first_line = offsetof(PyCodeObject, co_firstlineno),
    .code_file = offsetof(PyCodeObject, co_filename),
    .bytes_data = offsetof(PyBytesObject, ob_sval),
#if SINCE(0)
    .text_state = offsetof(PyASCIIObject, state),
    .text_data = sizeof(PyASCIIObject),
#endif
#if SINCE(7)
    .runtime_interpreters = offsetof(_PyRuntimeState, interpreters.head),
#endif
#if SINCE(10)
    .code_line_table = offsetof(PyCodeObject, co_linetable),
#else
    .code_line_table = offsetof(PyCodeObject, co_lnotab),
#endif
#if SINCE(11)
    .interpreter_threads = offsetof(PyInterpreterState, threads.head),
    .thread_frame = offsetof(PyThreadState, cframe),
    .cframe_frame = offsetof(_PyCFrame, current_frame),
    .cframe_previous = offsetof(_PyCFrame, previous),
    .frame_code = offsetof(_PyInterpreterFrame, f_code),
    .frame_previous = offsetof(_PyInterpreterFrame, previous),
    .frame_position = offsetof(_PyInterpreterFrame, prev_instr),
    .code_name = offsetof(PyCodeObject, co_qualname),
    .code_size = offsetof(PyCodeObject, co_code_adaptive),
#else
    .interpreter_threads = offsetof(PyInterpreterState, tstate_head),
    .thread_frame = offsetof(PyThreadState, frame),
    .frame_code = offsetof(PyFrameObject, f_code),
    .frame_previous = offsetof(PyFrameObject, f_back),
    .frame_position = offsetof(PyFrameObject, f_lasti),
    .code_name = offsetof(PyCodeObject, co_name),
    .code_size = sizeof(PyCodeObject),
#endif
#if SINCE(12)
    .frame_mark = offsetof(_PyInterpreterFrame, owner),
    .code_serial = offsetof(PyCodeObject, co_version),
#elif SINCE(11)
    .frame_mark = offsetof(_PyInterpreterFrame, is_entry),
    .function_serial = offsetof(PyFunctionObject, func_version),
#endif
#endif
};

#if SINCE(12)
_Static_assert(FRAME_OWNED_BY_FRAME_OBJECT + 1 == PYTHON_OWNER_SHIM, "the owners have changed");
#elif SINCE(11)
_Static_assert(offsetof(_PyInterpreterFrame, f_func) == PYTHON_FRAME_FUNCTION, "it has moved");
#endif
#if SINCE(0)
_Static_assert(sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject) ==
                   PYTHON_TEXT_EXTRA(PY_VERSION_HEX >> 16),
               "the header of a str has changed");
#endif

#define COMPARE_FIELD(field)                      \
    if (++compared, table->field != wanted.field) \
    printf(".%s = %d,\n", #field, wanted.field)

int main(void)
{
    const struct python_version *version = python_versions;
    while (version->number && version->number != PY_VERSION_HEX >> 16)
        version++;
    const struct python_offsets *table = &version->offsets;
    size_t compared = 0;
    COMPARE_FIELD(runtime_interpreters);
    COMPARE_FIELD(interpreter_next);
    COMPARE_FIELD(interpreter_threads);
    COMPARE_FIELD(thread_next);
    COMPARE_FIELD(thread_id);
    COMPARE_FIELD(thread_frame);
    COMPARE_FIELD(cframe_frame);
    COMPARE_FIELD(cframe_previous);
    COMPARE_FIELD(frame_code);
    COMPARE_FIELD(frame_previous);
    COMPARE_FIELD(frame_position);
    COMPARE_FIELD(frame_mark);
    COMPARE_FIELD(frame_copy);
    COMPARE_FIELD(object_type);
    COMPARE_FIELD(code_first_line);
    COMPARE_FIELD(code_file);
    COMPARE_FIELD(code_name);
    COMPARE_FIELD(code_line_table);
    COMPARE_FIELD(code_copies);
    COMPARE_FIELD(code_size);
    COMPARE_FIELD(text_state);
    COMPARE_FIELD(text_data);
    COMPARE_FIELD(bytes_data);
    COMPARE_FIELD(function_serial);
    COMPARE_FIELD(code_serial);
    printf("%zu not compared\n", sizeof(wanted) / sizeof(u16) - compared);
    return 0;
}
