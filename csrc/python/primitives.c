/* The entry points of the primitives that are neither reductions nor tables. The Python layer has
 * checked the arguments. */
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

/* cumsum(placement, x, axis, out, fresh) */
static PyObject *cumsum(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, out;
    if (!gp_py_has_arguments(count, 5) || !gp_py_call_prepare(&call, args[0], args[4]) ||
        !gp_py_call_operand(&call, args[1], false, &x) ||
        !gp_py_call_operand(&call, args[3], true, &out))
        return NULL;
    int axis = (int)PyLong_AsLong(args[2]);
    if (!gp_py_call_begin(&call, "pygpuprim.cumsum") ||
        !gp_py_call_end(&call, gp_cumsum(&call.call, &x, axis, &out)))
        return NULL;
    Py_RETURN_NONE;
}

/* `operands` are a, b and out. */
static gp_status multiply_in_python(gp_py_call *call, PyObject *function,
                                    PyObject *const *operands) {
    PyEval_RestoreThread(call->thread);
    PyObject *result =
        PyObject_CallFunctionObjArgs(function, operands[0], operands[1], operands[2], NULL);
    Py_XDECREF(result);
    call->thread = PyEval_SaveThread();
    call->call.chunks = 1;
    return result ? GP_OK : GP_INTERRUPTED;
}

/* matmul(placement, a, b, out, fresh, on_cpu), where on_cpu(a, b, out) stands in for a kernel. */
static PyObject *matmul(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view a, b, out;
    if (!gp_py_has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], args[4]) ||
        !gp_py_call_operand(&call, args[1], false, &a) ||
        !gp_py_call_operand(&call, args[2], false, &b) ||
        !gp_py_call_operand(&call, args[3], true, &out) ||
        !gp_py_call_begin(&call, "pygpuprim.matmul"))
        return NULL;
    call.call.bytes_in = call.total_bytes;
    call.call.bytes_out = gp_view_bytes(&out);
    if (!gp_py_call_end(&call, call.call.gpu ? gp_matmul(&call.call, &a, &b, &out)
                                             : multiply_in_python(&call, args[5], args + 1)))
        return NULL;
    Py_RETURN_NONE;
}

/* random(placement, (kind, key, key, low, span, opening, first), out, fresh) */
static PyObject *draw(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view out;
    int kind;
    unsigned long long key[2], low, span, opening, first;
    if (!gp_py_has_arguments(count, 4) ||
        !PyArg_ParseTuple(args[1], "iKKKKKK", &kind, &key[0], &key[1], &low, &span, &opening,
                          &first) ||
        !gp_py_call_prepare(&call, args[0], args[3]) ||
        !gp_py_call_operand(&call, args[2], true, &out))
        return NULL;
    gp_distribution distribution = {(gp_random_kind)kind, out.dtype, {key[0], key[1]}, low, span};
    call.total_bytes = gp_view_bytes(&out);
    if (!gp_py_call_begin(&call, "pygpuprim.random") ||
        !gp_py_call_end(&call, gp_random(&call.call, &distribution, opening, first, &out)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gp_py_primitives[] = {
    GP_FAST_CALL(saxpy),
    GP_FAST_CALL(copy),
    GP_FAST_CALL(copy_if),
    GP_FAST_CALL(mask),
    GP_FAST_CALL(cumsum),
    GP_FAST_CALL(matmul),
    {"random", (PyCFunction)(void (*)(void))draw, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
