/* The entry points of the reductions. The Python layer has checked the arguments. */
#include "python/call.h"

#include "base/fp_env.h"
#include "ops/ops.h"

_Static_assert(sizeof(gp_partial) == 80 && sizeof(gp_exact) == 544,
               "as in pygpuprim/_ops/stats.py");

/* `option` is None; or ddof, as a float; or `initial`, as a NumPy scalar of the dtype. */
static gp_reduction reduction_of(gp_reduce_op op, gp_dtype dtype, gp_dtype result_dtype,
                                 PyObject *option) {
    gp_reduction reduction = {
        op, gp_accumulator_for(op, dtype, result_dtype), dtype, result_dtype, INT64_MIN, 0, 0};
    if (reduction.accumulator == GP_MOMENTS) {
        reduction.ddof = PyFloat_AsDouble(option);
        reduction.too_few_count = (int64_t)fmax(0, fmin(reduction.ddof, 0x1p62));
    } else if (option != Py_None) {
        uint64_t bits = 0;
        PyArray_ScalarAsCtype(option, &bits);
        reduction.initial_key = gp_key_of(bits, dtype, gp_reduction_flip(&reduction));
        reduction.too_few_count = -1;
    }
    return reduction;
}

static gp_reduce_op op_of(PyObject *code) {
    return (gp_reduce_op)PyLong_AsLong(code);
}

/* `args` are x, a bit for each reduced axis, and where. */
static bool read_selection(gp_py_call *call, PyObject *const *args, gp_py_selection *own) {
    if (!gp_py_call_selection(call, args[0], args[2], own))
        return false;
    own->selection.axes = PyLong_AsUnsignedLongLong(args[1]);
    return !PyErr_Occurred();
}

/* reduce(placement, op, x, dtype): all of x, as a scalar. */
static PyObject *reduce(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view x, out;
    if (!gp_py_has_arguments(count, 4) || !gp_py_call_prepare(&call, args[0], Py_False) ||
        !gp_py_call_operand(&call, args[2], false, &x))
        return NULL;
    uint64_t result = 0;
    PyArray_Descr *descr = (PyArray_Descr *)args[3];
    out.data = (char *)&result;
    out.space = GP_PAGEABLE;
    out.ndim = 0;
    gp_py_describe_items(&out, descr);
    gp_reduction reduction = reduction_of(op_of(args[1]), x.dtype, out.dtype, Py_None);
    gp_selection all = {&x, UINT64_MAX, NULL, NULL};
    if (!gp_py_call_begin(&call, "pygpuprim.reduce") ||
        !gp_py_call_end(&call, gp_reduce(&call.call, &reduction, &all, &out, NULL)))
        return NULL;
    return PyArray_Scalar(&result, descr, NULL);
}

/* reduce_into(placement, op, x, axes, where, option, out, fresh, watch): if `watch`, waits, and
   says whether an output had too few items. */
static PyObject *reduce_into(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_py_selection input;
    gp_view out;
    if (!gp_py_has_arguments(count, 9) || !gp_py_call_prepare(&call, args[0], args[7]) ||
        !read_selection(&call, args + 2, &input) || !gp_py_call_operand(&call, args[6], true, &out))
        return NULL;
    gp_reduction reduction = reduction_of(op_of(args[1]), input.x.dtype, out.dtype, args[5]);
    bool too_few = false;
    if (!gp_py_call_begin(&call, "pygpuprim.reduce") ||
        !gp_py_call_end(&call, gp_reduce(&call.call, &reduction, &input.selection, &out,
                                         args[8] == Py_True ? &too_few : NULL)))
        return NULL;
    return PyBool_FromLong(too_few);
}

/* Python holds a state of stats as an array of partials, and a dict from output to spill. */
static gp_reduce_state state_of(PyObject *partials, gp_dtype dtype) {
    PyArrayObject *array = (PyArrayObject *)partials;
    return (gp_reduce_state){gp_accumulator_for(GP_STATS, dtype, dtype),
                             PyArray_NBYTES(array) / (int64_t)sizeof(gp_partial),
                             PyArray_DATA(array), NULL, false};
}

static gp_status add_spills(gp_reduce_state *state, PyObject *spills) {
    PyObject *output, *limbs;
    for (Py_ssize_t place = 0; PyDict_Next(spills, &place, &output, &limbs);) {
        gp_exact sum;
        memcpy(&sum, PyBytes_AsString(limbs), sizeof sum);
        GP_TRY(gp_reduce_state_spill(state, PyLong_AsLongLong(output), &sum));
    }
    return GP_OK;
}

/* Drops the state's own. */
static PyObject *take_spills(gp_reduce_state *state, gp_status status) {
    PyObject *spills = status == GP_OK ? PyDict_New() : gp_py_raise(status);
    for (int64_t i = 0; spills && state->spills && i < state->outputs; i++) {
        if (!state->spills[i])
            continue;
        PyObject *output = PyLong_FromLongLong(i);
        PyObject *limbs = PyBytes_FromStringAndSize((char *)state->spills[i], sizeof(gp_exact));
        if (!output || !limbs || PyDict_SetItem(spills, output, limbs) < 0)
            Py_CLEAR(spills);
        Py_XDECREF(output);
        Py_XDECREF(limbs);
    }
    gp_reduce_state_drop_spills(state);
    return spills;
}

/* stats(placement, x, axes, where, partials, exact_sums): the spills. */
static PyObject *stats(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_py_selection input;
    if (!gp_py_has_arguments(count, 6) || !gp_py_call_prepare(&call, args[0], Py_False) ||
        !read_selection(&call, args + 1, &input) || !gp_py_call_begin(&call, "pygpuprim.stats"))
        return NULL;
    gp_dtype dtype = input.x.dtype;
    gp_reduce_state state = state_of(args[4], dtype);
    state.ignores_sums = args[5] == Py_False;
    gp_reduction reduction = {GP_STATS, state.accumulator, dtype, dtype, INT64_MIN, 0, 0};
    call.call.bytes_out = state.outputs * (int64_t)sizeof(gp_partial);
    bool done =
        gp_py_call_end(&call, gp_reduce_to_state(&call.call, &reduction, &input.selection, &state));
    return take_spills(&state, done ? GP_OK : GP_INTERRUPTED);
}

static gp_status merge_partials(gp_reduce_state *state, const gp_reduce_state *other) {
    for (int64_t i = 0; i < state->outputs; i++)
        GP_TRY(gp_reduce_state_merge(state, i, &other->partials[i]));
    return GP_OK;
}

/* merge_stats(dtype, partials, spills, other_partials, other_spills): changes `partials`, and
   returns their new spills. */
static PyObject *merge_stats(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (!gp_py_has_arguments(count, 5))
        return NULL;
    gp_dtype dtype = gp_py_dtype((PyArray_Descr *)args[0]);
    gp_reduce_state state = state_of(args[1], dtype), other = state_of(args[3], dtype);
    gp_status status = add_spills(&state, args[2]);
    if (status == GP_OK)
        status = add_spills(&state, args[4]);
    if (status == GP_OK)
        GP_WITHOUT_GIL(GP_IN_DEFAULT_FP_ENV(status = merge_partials(&state, &other)));
    return take_spills(&state, status);
}

/* finish_stats(dtype, partials, spills, op, option, out), where `out` is new. */
static PyObject *finish_stats(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (!gp_py_has_arguments(count, 6))
        return NULL;
    gp_dtype dtype = gp_py_dtype((PyArray_Descr *)args[0]);
    PyArrayObject *out = (PyArrayObject *)args[5];
    gp_reduce_state state = state_of(args[1], dtype);
    gp_sink sink = {reduction_of(op_of(args[3]), dtype, gp_py_dtype(PyArray_DESCR(out)), args[4]),
                    NULL, PyArray_DATA(out), NULL, 0};
    gp_status status = add_spills(&state, args[2]);
    if (status == GP_OK)
        GP_WITHOUT_GIL(GP_IN_DEFAULT_FP_ENV(gp_reduce_state_finish(&state, &sink)));
    gp_reduce_state_drop_spills(&state);
    return gp_py_none_or_raise(status);
}

PyMethodDef gp_py_reductions[] = {
    GP_FAST_CALL(reduce),      GP_FAST_CALL(reduce_into),  GP_FAST_CALL(stats),
    GP_FAST_CALL(merge_stats), GP_FAST_CALL(finish_stats), {NULL, NULL, 0, NULL},
};
