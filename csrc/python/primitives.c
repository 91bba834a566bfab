/* The entry points of the primitives that are not reductions. The Python layer has checked the
 * arguments. */
#include "python/call.h"

#include "ops/ops.h"

/* saxpy(placement, a, x, y, out, fresh), where `a` is a NumPy scalar of out's dtype. */
static PyObject *saxpy(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, y, out;
    uint64_t a = 0;
    if (!gp_py_has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], args[5]) ||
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
    if (!gp_py_has_arguments(count, 4) || !gp_py_call_prepare(&call, args[0], args[3]) ||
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
    if (!gp_py_has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], args[5]))
        return NULL;
    bool masked = !PyBytes_Check(args[2]);
    int64_t kept_bytes = 0;
    if (!gp_py_call_operand(&call, args[1], false, &x) ||
        !(masked ? gp_py_call_operand(&call, args[2], false, &mask)
                 : gp_py_read_predicate(args[2], &predicate)) ||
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
    if (!gp_py_has_arguments(count, 4) || !gp_py_call_prepare(&call, args[0], Py_True) ||
        !gp_py_call_operand(&call, args[1], false, &x) ||
        !gp_py_read_predicate(args[2], &predicate) ||
        !gp_py_call_operand(&call, args[3], true, &out) ||
        !gp_py_call_begin(&call, "pygpuprim.mask") ||
        !gp_py_call_end(&call, gp_mask(&call.call, &x, &predicate, &out)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gp_py_primitives[] = {
    GP_FAST_CALL(saxpy), GP_FAST_CALL(copy),    GP_FAST_CALL(copy_if),
    GP_FAST_CALL(mask),  {NULL, NULL, 0, NULL},
};
