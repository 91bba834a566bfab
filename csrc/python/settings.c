/* The process's defaults for a call. */
#include "python/step.h"

#include "base/fp_env.h"
#include "base/threads.h"
#include "cpu/dispatch.h"
#include "exec/pipeline.h"

gp_call gp_py_defaults = {.cpu_quota = GP_MAX_THREADS};

static PyObject *configure(PyObject *module, PyObject *args) {
    (void)module;
    long long chunk_bytes, memory_limit;
    if (!PyArg_ParseTuple(args, "iiLL", &gp_py_defaults.threads, &gp_py_defaults.cpu_quota,
                          &chunk_bytes, &memory_limit))
        return NULL;
    gp_py_defaults.chunk_bytes = chunk_bytes;
    gp_set_device_memory_limit(memory_limit);
    Py_RETURN_NONE;
}

void gp_py_settings_init(void) {
    Py_AtExit(gp_halt_jobs); /* a daemon thread may still be in a call */
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    gp_py_defaults.host_kernels = sets[gp_instruction_sets(sets) - 1].kernels;
}

static PyObject *instruction_sets(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    int count = gp_instruction_sets(sets);
    PyObject *names = PyTuple_New(count);
    for (int i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(sets[i].name);
        if (!name || PyTuple_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *use_instruction_set(PyObject *module, PyObject *name) {
    (void)module;
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    for (int i = 0, count = gp_instruction_sets(sets); i < count && PyUnicode_Check(name); i++)
        if (PyUnicode_CompareWithASCIIString(name, sets[i].name) == 0) {
            gp_py_defaults.host_kernels = sets[i].kernels;
            Py_RETURN_NONE;
        }
    return PyErr_Format(PyExc_ValueError, "this CPU has no instruction set named %R", name);
}

/* in_default_fp_env(function, a, b): function(a, b), whatever mode another library has left. */
static PyObject *in_default_fp_env(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    PyObject *result = NULL;
    if (gp_py_has_arguments(count, 3))
        GP_IN_DEFAULT_FP_ENV(result =
                                 PyObject_CallFunctionObjArgs(args[0], args[1], args[2], NULL));
    return result;
}

PyMethodDef gp_py_settings[] = {
    GP_FAST_CALL("in_default_fp_env", in_default_fp_env),
    {"configure", configure, METH_VARARGS, NULL},
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"use_instruction_set", use_instruction_set, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
