/* The entry points of ops/ops.h. The Python layer has checked the arguments. */
#include "python/step.h"

/* reduce_all(call, op, x, dtype): all of x, as a scalar. */
static PyObject *reduce_all(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, out;
    if (!gp_py_has_arguments(count, 4) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_INPUT, &x))
        return NULL;
    uint64_t result = 0;
    PyArray_Descr *descr = (PyArray_Descr *)args[3];
    out.data = (char *)&result;
    out.space = GP_PAGEABLE;
    out.ndim = 0;
    gp_py_describe_items(&out, descr);
    gp_reduction reduction = gp_py_reduction(args[1], x.dtype, out.dtype, Py_None);
    gp_where everything = {NULL, NULL};
    if (!GP_PY_RUN(&step, "pygpuprim.reduce",
                   gp_reduce(&step.call, &reduction, &x, UINT64_MAX, everything, &out, NULL)))
        return NULL;
    return PyArray_Scalar(&result, descr, NULL);
}

/* reduce(call, op, x, axes, filter, option, out, watch): `axes` has a bit for each reduced one. If
   `watch`, it waits, and says whether an output had too few items. */
static PyObject *reduce(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, out;
    gp_py_filter filter;
    if (!gp_py_has_arguments(count, 8) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_INPUT, &x) ||
        !gp_py_step_filter(&step, args[4], &filter) ||
        !gp_py_step_operand(&step, args[6], GP_WRITTEN, &out))
        return NULL;
    uint64_t axes = PyLong_AsUnsignedLongLongMask(args[3]);
    gp_reduction reduction = gp_py_reduction(args[1], x.dtype, out.dtype, args[5]);
    bool too_few = false, *watched = args[7] == Py_True ? &too_few : NULL;
    if (!GP_PY_RUN(&step, "pygpuprim.reduce",
                   gp_reduce(&step.call, &reduction, &x, axes, filter.where, &out, watched)))
        return NULL;
    return PyBool_FromLong(too_few);
}

/* saxpy(call, a, x, y, out), where `a` is a NumPy scalar of out's dtype. */
static PyObject *saxpy(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, y, out;
    uint64_t a = 0;
    if (!gp_py_has_arguments(count, 5) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_INPUT, &x) ||
        !gp_py_step_operand(&step, args[3], GP_INPUT, &y) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &out))
        return NULL;
    PyArray_ScalarAsCtype(args[1], &a);
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.saxpy", gp_saxpy(&step.call, a, &x, &y, &out)));
}

/* copy(call, source, target), which evaluates a source that is an expression. */
static PyObject *copy(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view from, to;
    return gp_py_none_if(
        gp_py_has_arguments(count, 3) && gp_py_step_prepare(&step, args[0]) &&
        gp_py_step_operand(&step, args[1], GP_INPUT, &from) &&
        gp_py_step_operand(&step, args[2], GP_WRITTEN, &to) &&
        GP_PY_RUN(&step, from.space == GP_DERIVED ? "pygpuprim.evaluate" : "pygpuprim.copy",
                  gp_copy(&step.call, &from, &to)));
}

/* deliver(call, source, target) */
static PyObject *deliver(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view from, to;
    return gp_py_none_if(gp_py_has_arguments(count, 3) &&
                         gp_py_step_prepare_aside(&step, args[0]) &&
                         gp_py_step_operand(&step, args[1], GP_READ, &from) &&
                         gp_py_step_operand(&step, args[2], GP_WRITTEN, &to) &&
                         GP_PY_RUN(&step, "pygpuprim.copy", gp_deliver(&step.call, &from, &to)));
}

/* copy_if(call, x, filter, ordered, out): the bytes kept. */
static PyObject *copy_if(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, out;
    gp_py_filter filter;
    int64_t kept_bytes = 0;
    if (!gp_py_has_arguments(count, 5) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[1], GP_INPUT, &x) ||
        !gp_py_step_filter(&step, args[2], &filter) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &out) ||
        !GP_PY_RUN(&step, "pygpuprim.copy_if",
                   gp_copy_if(&step.call, &x, filter.where, args[3] == Py_True, &out, &kept_bytes)))
        return NULL;
    return PyLong_FromLongLong(kept_bytes);
}

/* flatnonzero(call, mask, first, out): how many were selected. */
static PyObject *flatnonzero(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view mask, out;
    if (!gp_py_has_arguments(count, 4) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[1], GP_INPUT, &mask) ||
        !gp_py_step_operand(&step, args[3], GP_WRITTEN, &out))
        return NULL;
    int64_t first = PyLong_AsLongLong(args[2]), kept = 0;
    if (!GP_PY_RUN(&step, "pygpuprim.flatnonzero",
                   gp_flatnonzero(&step.call, &mask, first, &out, &kept)))
        return NULL;
    return PyLong_FromLongLong(kept);
}

/* cumsum(call, x, axis, out, carries): those are None, or a contiguous array of totals. */
static PyObject *cumsum(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, out;
    if (!gp_py_has_arguments(count, 5) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[1], GP_INPUT, &x) ||
        !gp_py_step_operand(&step, args[3], GP_WRITTEN, &out))
        return NULL;
    int axis = (int)PyLong_AsLong(args[2]);
    void *carries = args[4] == Py_None ? NULL : PyArray_DATA((PyArrayObject *)args[4]);
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.cumsum", gp_cumsum(&step.call, &x, axis, &out, carries)));
}

/* matmul(call, a, b, out), on a GPU. */
static PyObject *matmul(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view a, b, out;
    return gp_py_none_if(gp_py_has_arguments(count, 4) && gp_py_step_prepare(&step, args[0]) &&
                         gp_py_step_operand(&step, args[1], GP_INPUT, &a) &&
                         gp_py_step_operand(&step, args[2], GP_INPUT, &b) &&
                         gp_py_step_operand(&step, args[3], GP_WRITTEN, &out) &&
                         GP_PY_RUN(&step, "pygpuprim.matmul", gp_matmul(&step.call, &a, &b, &out)));
}

/* random(call, (kind, key, key, low, span, opening, first), out) */
static PyObject *draw(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view out;
    int kind;
    unsigned long long key[2], low, span, opening, first;
    if (!gp_py_has_arguments(count, 3) ||
        !PyArg_ParseTuple(args[1], "iKKKKKK", &kind, &key[0], &key[1], &low, &span, &opening,
                          &first) ||
        !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_WRITTEN, &out))
        return NULL;
    gp_distribution distribution = {(gp_random_kind)kind, out.dtype, {key[0], key[1]}, low, span};
    step.pass_bytes = gp_view_bytes(&out);
    return gp_py_none_if(GP_PY_RUN(&step, "pygpuprim.random",
                                   gp_random(&step.call, &distribution, opening, first, &out)));
}

PyMethodDef gp_py_primitives[] = {
    GP_FAST_CALL("copy", copy),
    GP_FAST_CALL("copy_if", copy_if),
    GP_FAST_CALL("cumsum", cumsum),
    GP_FAST_CALL("deliver", deliver),
    GP_FAST_CALL("flatnonzero", flatnonzero),
    GP_FAST_CALL("matmul", matmul),
    GP_FAST_CALL("random", draw),
    GP_FAST_CALL("reduce", reduce),
    GP_FAST_CALL("reduce_all", reduce_all),
    GP_FAST_CALL("saxpy", saxpy),
    {NULL, NULL, 0, NULL},
};
