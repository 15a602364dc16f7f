/* A C module that calls back into Python, and that burns CPU time without the GIL. */
#include <Python.h>

static PyObject *call_back(PyObject *module, PyObject *function)
{
    (void)module;
    PyObject *result = PyObject_CallObject(function, NULL);
    __asm__ volatile(""); /* no tail call */
    return result;
}

static PyObject *burn_unlocked(PyObject *module, PyObject *rounds)
{
    (void)module;
    volatile long left = PyLong_AsLong(rounds);
    PyThreadState *state = PyEval_SaveThread();
    while (left > 0)
        left--;
    PyEval_RestoreThread(state);
    return PyLong_FromLong(left);
}

static PyMethodDef methods[] = {
    {"call_back", call_back, METH_O, NULL},
    {"burn_unlocked", burn_unlocked, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

#if PY_MAJOR_VERSION == 2
PyMODINIT_FUNC initextension(void)
{
    Py_InitModule("extension", methods);
}
#else
PyMODINIT_FUNC PyInit_extension(void)
{
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,
        .m_name = "extension",
        .m_size = -1,
        .m_methods = methods,
    };
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
#endif
