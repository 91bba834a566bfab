/* The entry points of histogram and group_sum. The Python layer has checked the arguments. */
#include "python/call.h"

#include "ops/ops.h"

/* histogram(placement, x, where, ranges or None, edges, (scale, margin), counts). `where` is None
   or a mask if there are ranges. */
static PyObject *histogram(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_py_selection input;
    gp_view edges, counts;
    gp_bins bins;
    if (!gp_py_has_arguments(count, 7) || !gp_py_call_prepare(&call, args[0], Py_False) ||
        !gp_py_call_operand(&call, args[4], false, &edges))
        return NULL;
    call.total_bytes = 0;
    if (!gp_py_call_selection(&call, args[1], args[2], &input) ||
        (args[3] != Py_None && !gp_py_read_predicate(args[3], &input.predicate)) ||
        !PyArg_ParseTuple(args[5], "dd", &bins.scale, &bins.margin) ||
        !gp_py_call_operand(&call, args[6], true, &counts))
        return NULL;
    if (args[3] != Py_None)
        input.selection.predicate = &input.predicate;
    bins.edges = edges.data;
    bins.dtype = edges.dtype;
    bins.count = (int)counts.shape[0];
    if (!gp_py_call_begin(&call, "pygpuprim.histogram") ||
        !gp_py_call_end(&call,
                        gp_histogram(&call.call, &input.selection, &bins, (int64_t *)counts.data)))
        return NULL;
    Py_RETURN_NONE;
}

/* `fields` is (words, groups, columns, first_limb, limbs). */
static bool read_table(gp_py_call *call, PyObject *fields, bool writes, gp_group_table *table) {
    PyObject *words;
    long long groups, columns;
    gp_view view;
    if (!PyArg_ParseTuple(fields, "OLLii", &words, &groups, &columns, &table->first_limb,
                          &table->limbs) ||
        !gp_py_call_operand(call, words, writes, &view))
        return false;
    table->words = (int64_t *)view.data;
    table->groups = groups;
    table->columns = columns;
    return true;
}

/* group_sum_update(placement, keys, values, where, table) */
static PyObject *group_sum_update(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_view keys;
    gp_py_selection values;
    gp_group_table table;
    if (!gp_py_has_arguments(count, 5) || !gp_py_call_prepare(&call, args[0], Py_False) ||
        !gp_py_call_operand(&call, args[1], false, &keys) ||
        !gp_py_call_selection(&call, args[2], args[3], &values) ||
        !read_table(&call, args[4], true, &table) ||
        !gp_py_call_begin(&call, "pygpuprim.group_sum") ||
        !gp_py_call_end(&call, gp_group_sum_update(&call.call, &keys, &values.selection, &table)))
        return NULL;
    Py_RETURN_NONE;
}

/* group_sum_merge(table, other), both on the host: changes `table`. */
static PyObject *group_sum_merge(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call on_host = {0};
    gp_group_table table, other;
    if (!gp_py_has_arguments(count, 2) || !read_table(&on_host, args[0], true, &table) ||
        !read_table(&on_host, args[1], false, &other))
        return NULL;
    GP_WITHOUT_GIL(gp_group_sum_merge(&table, &other));
    Py_RETURN_NONE;
}

/* group_sum_finish(placement, table, sums), where `sums` is new. */
static PyObject *group_sum_finish(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    gp_py_call call;
    gp_group_table table;
    gp_view sums;
    if (!gp_py_has_arguments(count, 3) || !gp_py_call_prepare(&call, args[0], Py_True) ||
        !read_table(&call, args[1], false, &table) ||
        !gp_py_call_operand(&call, args[2], true, &sums) ||
        !gp_py_call_begin(&call, "pygpuprim.group_sum") ||
        !gp_py_call_end(&call, gp_group_sum_finish(&call.call, &table, &sums)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gp_py_aggregates[] = {
    GP_FAST_CALL(histogram),        GP_FAST_CALL(group_sum_update), GP_FAST_CALL(group_sum_merge),
    GP_FAST_CALL(group_sum_finish), {NULL, NULL, 0, NULL},
};
