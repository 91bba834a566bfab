/* What the files of the binding share. Nothing else in the core sees Python or NumPy. */
#ifndef GP_BINDING_H
#define GP_BINDING_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gp_numpy_api
#ifndef GP_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "runtime/buffer.h"

/* errors.c */

int gp_py_import_errors(void);

/* Raises the exception for a failure, and returns NULL. */
PyObject *gp_py_raise(gp_status status);

/* None, or the exception. */
PyObject *gp_py_none_or_raise(gp_status status);

/* Sets `status` to the value of `expression`, evaluated with the GPU entered. */
#define GP_ON_GPU(status, gpu, expression)                                                         \
    do {                                                                                           \
        void *previous_ = NULL;                                                                    \
        const gp_gpu *gpu_ = (gpu);                                                                \
        (status) = gp_gpu_enter(gpu_, &previous_);                                                 \
        if ((status) == GP_OK) {                                                                   \
            (status) = gp_gpu_check(gpu_);                                                         \
            (status) = (status) == GP_OK ? (expression) : (status);                                \
            gp_gpu_leave(gpu_, previous_);                                                         \
        }                                                                                          \
    } while (0)

#define GP_WITHOUT_GIL(statement)                                                                  \
    do {                                                                                           \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        statement;                                                                                 \
        PyEval_RestoreThread(thread_);                                                             \
    } while (0)

/* handles.c: capsules that own core objects. These set an exception when they return NULL or 0. */

gp_owner gp_py_owner(PyObject *object); /* takes a new reference */
PyObject *gp_py_wrap_stream(gp_stream *stream);
PyObject *gp_py_wrap_buffer(gp_buffer *buffer);

/* Converters for PyArg_ParseTuple's "O&". */
int gp_py_as_gpu(PyObject *index, gp_gpu **gpu);
int gp_py_as_stream(PyObject *capsule, gp_stream **stream);
int gp_py_as_buffer(PyObject *capsule, gp_buffer **buffer);
int gp_py_as_address(PyObject *integer, void **address);

/* The functions of the module, by file. */
extern PyMethodDef gp_py_primitives[], gp_py_aggregates[], gp_py_calls[], gp_py_settings[],
    gp_py_devices[], gp_py_memory[], gp_py_streams[], gp_py_dlpack[], gp_py_arrow[], gp_py_order[],
    gp_py_grouping[];

#endif
