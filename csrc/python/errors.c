#include "python/binding.h"

static PyObject *cuda_error, *no_device_error;

int gp_py_import_errors(void) {
    PyObject *errors = PyImport_ImportModule("pygpuprim._base.errors");
    if (!errors)
        return -1;
    cuda_error = PyObject_GetAttrString(errors, "CudaError");
    no_device_error = cuda_error ? PyObject_GetAttrString(errors, "NoDeviceError") : NULL;
    Py_DECREF(errors);
    return no_device_error ? 0 : -1;
}

PyObject *gp_py_raise(gp_status status) {
    const gp_error *error = gp_last_error();
    if (PyErr_Occurred())
        return NULL;
    if (status == GP_BAD_VALUE || status == GP_NO_MEMORY) {
        PyErr_SetString(status == GP_NO_MEMORY ? PyExc_MemoryError : PyExc_ValueError,
                        error->message);
        return NULL;
    }
    PyObject *type = status == GP_NO_DEVICE ? no_device_error : cuda_error;
    PyObject *exception = PyObject_CallFunction(type, "si", error->message, error->cuda_code);
    if (exception) {
        PyErr_SetObject(type, exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *gp_py_none_or_raise(gp_status status) {
    return status == GP_OK ? Py_NewRef(Py_None) : gp_py_raise(status);
}
