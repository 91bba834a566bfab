/* The entry points of the primitives. The Python layer has checked the arguments. */
#include "python/call.h"

#include "ops/ops.h"

static bool has_arguments(Py_ssize_t given, Py_ssize_t expected) {
    if (given != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", expected, given);
    return given == expected;
}

/* `ranges` is bytes: a low and a span, as uint64, for each range. */
static bool read_predicate(PyObject *ranges, gp_predicate *predicate) {
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(ranges, &bytes, &size) < 0)
        return false;
    if ((size_t)size > sizeof predicate->ranges) {
        PyErr_Format(
            PyExc_ValueError,
            "the predicate selects more than %d separate ranges of values; pass a mask instead",
            GP_MAX_RANGES);
        return false;
    }
    predicate->count = (int)((size_t)size / sizeof predicate->ranges[0]);
    memcpy(predicate->ranges, bytes, (size_t)size);
    return true;
}

/* reduce(placement, op, x, dtype, out): a scalar; or None, if `out` is an aligned item on the card.
 */
static PyObject *reduce(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, out;
    uint64_t result = 0;
    out.data = (char *)&result;
    out.space = GP_PAGEABLE;
    if (!has_arguments(count, 5) || !gp_py_call_prepare(&call, args[0], Py_False) ||
        !gp_py_call_operand(&call, args[2], false, &x) ||
        (args[4] != Py_None && !gp_py_call_operand(&call, args[4], true, &out)))
        return NULL;
    gp_reduce_op op = (gp_reduce_op)PyLong_AsLong(args[1]);
    PyArray_Descr *descr = (PyArray_Descr *)args[3];
    gp_dtype dtype = gp_py_dtype(descr);
    if (!gp_py_call_begin(&call, "pygpuprim.reduce") ||
        !gp_py_call_end(&call, gp_reduce(&call.call, op, &x, dtype, out.data, out.space)))
        return NULL;
    return args[4] == Py_None ? PyArray_Scalar(&result, descr, NULL) : Py_NewRef(Py_None);
}

/* saxpy(placement, a, x, y, out, fresh), where `a` is a NumPy scalar of out's dtype. */
static PyObject *saxpy(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, y, out;
    uint64_t a = 0;
    if (!has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], args[5]) ||
        !gp_py_call_operand(&call, args[2], false, &x) ||
        !gp_py_call_operand(&call, args[3], false, &y) ||
        !gp_py_call_operand(&call, args[4], true, &out))
        return NULL;
    PyArray_ScalarAsCtype(args[1], &a);
    if (!gp_py_call_begin(&call, "pygpuprim.saxpy") ||
        !gp_py_call_end(&call, gp_saxpy(&call.call, a, &x, &y, &out)))
        return NULL;
    Py_RETURN_NONE;
}

/* copy(placement, source, target, fresh) */
static PyObject *copy(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view from, to;
    if (!has_arguments(count, 4) || !gp_py_call_prepare(&call, args[0], args[3]) ||
        !gp_py_call_operand(&call, args[1], false, &from) ||
        !gp_py_call_operand(&call, args[2], true, &to) ||
        !gp_py_call_begin(&call, "pygpuprim.copy") ||
        !gp_py_call_end(&call, gp_copy(&call.call, &from, &to)))
        return NULL;
    Py_RETURN_NONE;
}

/* copy_if(placement, x, ranges or mask, ordered, out, fresh): the bytes kept. */
static PyObject *copy_if(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, mask, out;
    gp_predicate predicate;
    if (!has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], args[5]))
        return NULL;
    bool masked = !PyBytes_Check(args[2]);
    int64_t kept_bytes = 0;
    if (!gp_py_call_operand(&call, args[1], false, &x) ||
        !(masked ? gp_py_call_operand(&call, args[2], false, &mask)
                 : read_predicate(args[2], &predicate)) ||
        !gp_py_call_operand(&call, args[4], true, &out) ||
        !gp_py_call_begin(&call, "pygpuprim.copy_if") ||
        !gp_py_call_end(&call, gp_copy_if(&call.call, &x, masked ? NULL : &predicate, &mask,
                                          args[3] == Py_True, &out, &kept_bytes)))
        return NULL;
    return PyLong_FromLongLong(kept_bytes);
}

/* mask(placement, x, ranges, out), where `out` is new. */
static PyObject *mask(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, out;
    gp_predicate predicate;
    if (!has_arguments(count, 4) || !gp_py_call_prepare(&call, args[0], Py_True) ||
        !gp_py_call_operand(&call, args[1], false, &x) || !read_predicate(args[2], &predicate) ||
        !gp_py_call_operand(&call, args[3], true, &out) ||
        !gp_py_call_begin(&call, "pygpuprim.mask") ||
        !gp_py_call_end(&call, gp_mask(&call.call, &x, &predicate, &out)))
        return NULL;
    Py_RETURN_NONE;
}

#define FAST(function) {#function, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL}

PyMethodDef gp_py_primitives[] = {
    FAST(reduce), FAST(saxpy), FAST(copy), FAST(copy_if), FAST(mask), {NULL, NULL, 0, NULL},
};
