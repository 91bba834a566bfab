#define GP_IMPORTS_NUMPY
#include "python/call.h"

#include "base/threads.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "pygpuprim._core",
    .m_doc = "The C core. Private: it trusts its arguments.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__core(void) {
    if (_import_array() < 0 || gp_py_import_errors() < 0)
        return NULL;
    gp_py_calls_init();
    PyMethodDef *tables[] = {gp_py_primitives,     gp_py_reductions, gp_py_aggregates,
                             gp_py_call_functions, gp_py_devices,    gp_py_memory,
                             gp_py_streams,        gp_py_dlpack};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof tables / sizeof tables[0]; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            Py_CLEAR(module);
    if (module && PyModule_AddIntConstant(module, "MAX_THREADS", GP_MAX_THREADS) < 0)
        Py_CLEAR(module);
    return module;
}
