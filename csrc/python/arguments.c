#include "python/arguments.h"

bool gp_py_has_arguments(Py_ssize_t given, Py_ssize_t expected) {
    if (given != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", expected, given);
    return given == expected;
}

PyObject *gp_py_attribute(PyObject *object, PyObject **cached, const char *name) {
    *cached = *cached ? *cached : PyUnicode_InternFromString(name);
    PyObject *value = *cached ? PyObject_GetAttr(object, *cached) : NULL;
    Py_XDECREF(value);
    return value;
}

gp_dtype gp_py_dtype(PyArray_Descr *descr) {
    npy_intp size = PyDataType_ELSIZE(descr);
    if (descr->type_num >= NPY_NTYPES_LEGACY) /* such as another library's bfloat16 */
        return GP_OPAQUE;
    if (descr->kind == 'M' || descr->kind == 'm') /* the Python layer sees to units and NaT */
        return GP_I64;
#define MATCH(dtype, letter, log_size, unused)                                                     \
    if (descr->kind == (letter) && size == 1 << (log_size))                                        \
        return dtype;
    GP_DTYPES(MATCH, )
#undef MATCH
    return GP_OPAQUE;
}

void gp_py_describe_items(gp_view *view, PyArray_Descr *descr) {
    view->dtype = gp_py_dtype(descr);
    view->itemsize = PyDataType_ELSIZE(descr);
    view->swapped = view->dtype != GP_OPAQUE && !PyArray_ISNBO(descr->byteorder);
}

static void view_host_array(PyArrayObject *array, gp_view *view) {
    view->data = PyArray_BYTES(array);
    view->space = GP_PAGEABLE;
    view->ndim = PyArray_NDIM(array);
    for (int axis = 0; axis < view->ndim; axis++) {
        view->shape[axis] = PyArray_DIM(array, axis);
        view->strides[axis] = PyArray_STRIDE(array, axis);
    }
    gp_py_describe_items(view, PyArray_DESCR(array));
}

PyObject *gp_py_fields(PyObject *operand) {
    static PyObject *name;
    return gp_py_attribute(operand, &name, "_operand");
}

bool gp_py_view_fields(PyObject *operand, gp_view *view, gp_buffer **buffer) {
    PyObject *memory, *shape, *strides, *descr;
    if (!PyArg_ParseTuple(operand, "OO&O!O!O!", &memory, gp_py_as_address, &view->data,
                          &PyTuple_Type, &shape, &PyTuple_Type, &strides, &PyArrayDescr_Type,
                          &descr))
        return false;
    view->space = PyArray_Check(memory) ? GP_SEGMENTED : GP_DEVICE;
    if (view->space == GP_SEGMENTED)
        view->segments = PyArray_DATA((PyArrayObject *)memory);
    else if (!gp_py_as_buffer(memory, buffer))
        return false;
    Py_ssize_t ndim = PyTuple_Size(shape);
    if (ndim >= GP_MAX_AXES || ndim != PyTuple_Size(strides)) {
        PyErr_SetString(PyExc_ValueError,
                        "a device array has at most 64 axes, and a stride for each");
        return false;
    }
    view->ndim = (int)ndim;
    for (int axis = 0; axis < view->ndim; axis++) {
        view->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        view->strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    gp_py_describe_items(view, (PyArray_Descr *)descr);
    return !PyErr_Occurred();
}

bool gp_py_view(PyObject *array, gp_view *view, gp_buffer **buffer) {
    *buffer = NULL;
    if (PyArray_Check(array)) {
        view_host_array((PyArrayObject *)array, view);
        return true;
    }
    PyObject *fields = gp_py_fields(array);
    return fields && gp_py_view_fields(fields, view, buffer);
}

bool gp_py_read_predicate(PyObject *ranges, gp_predicate *room, const gp_predicate **predicate) {
    *predicate = ranges == Py_None ? NULL : room;
    if (!*predicate)
        return true;
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(ranges, &bytes, &size) < 0)
        return false;
    if ((size_t)size > sizeof room->ranges) {
        PyErr_Format(
            PyExc_ValueError,
            "the predicate selects more than %d separate ranges of values; pass a mask instead",
            GP_MAX_RANGES);
        return false;
    }
    room->count = (int)((size_t)size / sizeof room->ranges[0]);
    memcpy(room->ranges, bytes, (size_t)size);
    return true;
}

gp_reduction gp_py_reduction(PyObject *op, gp_dtype dtype, gp_dtype result_dtype,
                             PyObject *option) {
    gp_reduce_op code = (gp_reduce_op)PyLong_AsLong(op);
    gp_reduction reduction = {
        code, gp_accumulator_for(code, dtype, result_dtype), dtype, result_dtype, INT64_MIN, 0, 0,
        false};
    if (option == Py_None)
        return reduction;
    if (reduction.accumulator == GP_MOMENTS) {
        reduction.ddof = PyFloat_AsDouble(PyTuple_GetItem(option, 0));
        reduction.too_few_is_nan = PyTuple_GetItem(option, 1) == Py_True;
        reduction.too_few_count = (int64_t)fmax(0, fmin(reduction.ddof, 0x1p62));
    } else {
        uint64_t bits = 0;
        PyArray_ScalarAsCtype(option, &bits);
        reduction.initial_key = gp_key_of(bits, dtype, gp_reduction_flip(&reduction));
        reduction.too_few_count = -1;
    }
    return reduction;
}
