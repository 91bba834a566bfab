#define GP_IMPORTS_NUMPY
#include "python/formulas.h"
#include "python/step.h"

#include "base/threads.h"
#include "ops/reduce_aggregate.h"
#include "runtime/pinned.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "pygpuprim._core",
    .m_doc = "The C core. Private: it trusts its arguments.",
    .m_size = -1,
};

typedef struct {
    const char *name;
    long value;
} constant;

/* GP_NAME in C is _core.NAME. */
#define CONSTANT(name) {#name, GP_##name}

static int add_constants(PyObject *module) {
    const void *legacy_stream = GP_LEGACY_STREAM;
    const constant constants[] = {
        CONSTANT(MAX_THREADS),
        CONSTANT(PARTIAL_WORDS),
        CONSTANT(SPILL_WORDS),
        CONSTANT(SUMS_IGNORED),
        CONSTANT(SUMS_EXACT),
        CONSTANT(UNIFORM),
        CONSTANT(INTEGERS),
        CONSTANT(NORMAL),
        CONSTANT(MAX_ARRAYS),
        CONSTANT(MAX_SLOTS),
        CONSTANT(FROM_NOWHERE),
        CONSTANT(FROM_ACCUMULATOR),
        CONSTANT(FROM_ARRAY),
        CONSTANT(FROM_CONSTANT),
        CONSTANT(FROM_SLOT),
        CONSTANT(ANY_ITEMS),
        CONSTANT(KEYS_SUFFICE),
        CONSTANT(NO_NANS),
        CONSTANT(LEAST_GROUP_BITS),
        CONSTANT(LONGEST_WARP_LINE),
        CONSTANT(MOST_KEYS),
        CONSTANT(SCARCE_PINNED_BYTES),
        CONSTANT(TALLY),
        CONSTANT(TOTAL),
        CONSTANT(SQUARES),
        CONSTANT(GREATEST),
        CONSTANT(FIRST_GREATEST),
        CONSTANT(GROUP_KEY),
        CONSTANT(GROUP_FIELD),
        CONSTANT(GROUP_MEAN),
        CONSTANT(GROUP_VAR),
        CONSTANT(GROUP_STD),
        CONSTANT(GROUP_ROW),
        {"LEGACY_STREAM", (long)legacy_stream},
    };
    for (size_t i = 0; i < sizeof constants / sizeof constants[0]; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0)
            return -1;
    if (PyModule_AddStringConstant(module, "MACHINE_CODE", GP_MACHINE_CODE) < 0)
        return -1;
#define FORMAT(code, name) "si"
#define ENTRY(code, name) , #name, code
    PyObject *ops = Py_BuildValue("{" GP_REDUCE_OPS(FORMAT) "}" GP_REDUCE_OPS(ENTRY));
    int status = PyModule_AddObjectRef(module, "REDUCE_OPS", ops);
    Py_XDECREF(ops);
    return status;
}

PyMODINIT_FUNC PyInit__core(void) {
    if (_import_array() < 0 || gp_py_import_errors() < 0)
        return NULL;
    gp_py_settings_init();
    PyMethodDef *tables[] = {gp_py_primitives, gp_py_aggregates, gp_py_calls,   gp_py_settings,
                             gp_py_devices,    gp_py_memory,     gp_py_streams, gp_py_dlpack,
                             gp_py_arrow,      gp_py_order,      gp_py_grouping};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof tables / sizeof tables[0]; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            Py_CLEAR(module);
    if (module && (add_constants(module) < 0 || gp_py_add_program_constants(module) < 0 ||
                   gp_py_add_call_types(module) < 0))
        Py_CLEAR(module);
    return module;
}
