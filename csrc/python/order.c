/* The entry points of ops/order.h. */
#include "python/step.h"

#include "ops/order.h"

/* `order` is (dtype, descending). */
static gp_order read_order(PyObject *order) {
    PyArray_Descr *descr = (PyArray_Descr *)PyTuple_GetItem(order, 0);
    return gp_order_of(gp_py_dtype(descr), descr->kind == 'M' || descr->kind == 'm',
                       PyTuple_GetItem(order, 1) == Py_True);
}

/* Leaves the data NULL for None. */
static bool optional(gp_py_step *step, PyObject *operand, gp_py_role role, gp_view *view) {
    view->data = NULL;
    return operand == Py_None || gp_py_step_operand(step, operand, role, view);
}

/* It needs neither the GIL nor an array. */
static PyArray_SortFunc *numpys_sort(int type) {
    PyArray_Descr *descr = PyArray_DescrFromType(type);
    PyArray_SortFunc *function = PyDataType_GetArrFuncs(descr)->sort[NPY_QUICKSORT];
    Py_DECREF(descr);
    return function;
}

static gp_word_sorts numpys_sorts(void) {
    return (gp_word_sorts){numpys_sort(NPY_UINT32), numpys_sort(NPY_UINT64)};
}

/* sort(call, order, promise, x, values, indices), of tables. */
static PyObject *sort(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, values, indices;
    if (!gp_py_has_arguments(count, 6) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[3], GP_INPUT, &x) ||
        !optional(&step, args[4], GP_WRITTEN, &values) ||
        !optional(&step, args[5], GP_WRITTEN, &indices))
        return NULL;
    gp_sort_args own = {read_order(args[1]),
                        (gp_sort_promise)PyLong_AsLong(args[2]),
                        x.data,
                        x.shape[0],
                        x.shape[1],
                        values.data,
                        (void *)indices.data,
                        numpys_sorts(),
                        NULL};
    return gp_py_none_if(GP_PY_RUN(&step, "pygpuprim.sort", gp_sort(&step.call, &own)));
}

/* top_k(call, order, x, mask, indices, by_position), of tables. */
static PyObject *top_k(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, mask, indices;
    if (!gp_py_has_arguments(count, 6) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_INPUT, &x) ||
        !optional(&step, args[3], GP_INPUT, &mask) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &indices))
        return NULL;
    gp_top_k_args own = {
        {read_order(args[1]), x.data, (const uint8_t *)mask.data, x.shape[0], x.shape[1], 0},
        indices.shape[1],
        (int64_t *)indices.data,
        args[5] == Py_True};
    gp_word_sorts sorts = numpys_sorts();
    return gp_py_none_if(GP_PY_RUN(&step, "pygpuprim.top_k", gp_top_k(&step.call, &own, sorts)));
}

/* (call, order, x, ranks, out), of tables. `ranks` may have one row for all. */
static PyObject *at_ranks(PyObject *const *args, Py_ssize_t count, const char *name,
                          gp_status (*run)(gp_call *, const gp_select_ranks_args *)) {
    GP_PY_STEP(step);
    gp_view x, ranks, out;
    if (!gp_py_has_arguments(count, 5) || !gp_py_step_prepare(&step, args[0]) ||
        !gp_py_step_operand(&step, args[2], GP_INPUT, &x) ||
        !gp_py_step_operand(&step, args[3], GP_READ, &ranks) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &out))
        return NULL;
    gp_select_ranks_args own = {{read_order(args[1]), x.data, NULL, x.shape[0], x.shape[1], 0},
                                (const int64_t *)ranks.data,
                                ranks.shape[1],
                                ranks.shape[0] > 1 ? ranks.shape[1] : 0,
                                out.data};
    return gp_py_none_if(GP_PY_RUN(&step, name, run(&step.call, &own)));
}

static PyObject *select_ranks(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return at_ranks(args, count, "pygpuprim.select_ranks", gp_select_ranks);
}

static PyObject *pick_splitters(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return at_ranks(args, count, "pygpuprim.splitters", gp_splitters);
}

typedef struct {
    gp_lines lines;
    gp_view x, mask;
} lines_and_views;

/* The arguments begin: call, order, (x, mask, leading axes, are_interleaved, ...). */
static bool read_lines(gp_py_step *step, PyObject *const *args, lines_and_views *own) {
    PyObject *mask = PyTuple_GetItem(args[2], 1);
    own->lines = (gp_lines){read_order(args[1]), &own->x, mask == Py_None ? NULL : &own->mask,
                            (int)PyLong_AsLong(PyTuple_GetItem(args[2], 2)),
                            PyTuple_GetItem(args[2], 3) == Py_True};
    return gp_py_step_prepare(step, args[0]) &&
           gp_py_step_operand(step, PyTuple_GetItem(args[2], 0), GP_INPUT, &own->x) &&
           optional(step, mask, GP_INPUT, &own->mask);
}

/* census(call, order, lines, splitters, counts, kept) */
static PyObject *census(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    lines_and_views input;
    gp_view splitters, counts, kept;
    if (!gp_py_has_arguments(count, 6) || !read_lines(&step, args, &input) ||
        !gp_py_step_operand(&step, args[3], GP_READ, &splitters) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &counts) ||
        !gp_py_step_operand(&step, args[5], GP_WRITTEN, &kept))
        return NULL;
    gp_census_args tables = {.splitters = splitters.data,
                             .splitter_count = splitters.shape[1],
                             .counts = (int64_t *)counts.data,
                             .kept = kept.data,
                             .capacity = kept.shape[1]};
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.census", gp_census(&step.call, &input.lines, &tables)));
}

/* group_maxima(call, order, lines, group_bits, maxima, occupied) */
static PyObject *group_maxima(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    lines_and_views input;
    gp_view maxima, occupied;
    if (!gp_py_has_arguments(count, 6) || !read_lines(&step, args, &input) ||
        !gp_py_step_operand(&step, args[4], GP_WRITTEN, &maxima) ||
        !optional(&step, args[5], GP_WRITTEN, &occupied))
        return NULL;
    gp_group_maxima_args tables = {.group_bits = (int)PyLong_AsLong(args[3]),
                                   .groups = maxima.shape[1],
                                   .maxima = maxima.data,
                                   .occupied = (uint8_t *)occupied.data};
    return gp_py_none_if(GP_PY_RUN(&step, "pygpuprim.group_maxima",
                                   gp_group_maxima(&step.call, &input.lines, &tables)));
}

/* clear(call, array) */
static PyObject *clear(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view array;
    return gp_py_none_if(gp_py_has_arguments(count, 2) &&
                         gp_py_step_prepare_aside(&step, args[0]) &&
                         gp_py_step_operand(&step, args[1], GP_WRITTEN, &array) &&
                         GP_PY_RUN(&step, "pygpuprim.clear", gp_clear(&step.call, &array)));
}

/* take(call, x, outer axes, indexed axes, indices, out), where `indices` is a table, or the size of
   a sample. */
static PyObject *take(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view x, indices, out;
    if (!gp_py_has_arguments(count, 6))
        return NULL;
    bool samples = PyLong_Check(args[4]);
    if (!gp_py_step_prepare(&step, args[0]) || !gp_py_step_operand(&step, args[1], GP_READ, &x) ||
        (!samples && !gp_py_step_operand(&step, args[4], GP_INPUT, &indices)) ||
        !gp_py_step_operand(&step, args[5], GP_WRITTEN, &out))
        return NULL;
    int outer = (int)PyLong_AsLong(args[2]), indexed = (int)PyLong_AsLong(args[3]);
    int64_t taken = samples ? PyLong_AsLongLong(args[4]) : indices.shape[1];
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.take",
                  gp_take(&step.call, &x, outer, indexed, samples ? NULL : &indices, taken, &out)));
}

/* to_keys(order, items, keys) and to_items(order, keys, items), of contiguous arrays on the host.
 */
static PyObject *convert(PyObject *const *args, Py_ssize_t count, bool to_keys) {
    if (!gp_py_has_arguments(count, 3))
        return NULL;
    gp_order order = read_order(args[0]);
    PyArrayObject *from = (PyArrayObject *)args[1], *to = (PyArrayObject *)args[2];
    gp_dtype written = gp_py_dtype(PyArray_DESCR(to));
    int size = to_keys ? order.itemsize : gp_key_size(&order);
    for (npy_intp i = 0, items = PyArray_SIZE(from); i < items; i++) {
        uint64_t bits = gp_load_bits(PyArray_DATA(from), size, i);
        gp_store_bits(PyArray_BYTES(to) + i * gp_dtype_size(written), written,
                      to_keys ? gp_order_key64(bits, &order, order.infinity != 0)
                              : gp_order_item64(bits, &order, order.infinity != 0));
    }
    return Py_NewRef(args[2]);
}

static PyObject *to_keys(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return convert(args, count, true);
}

static PyObject *to_items(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return convert(args, count, false);
}

PyMethodDef gp_py_order[] = {
    GP_FAST_CALL("census", census),
    GP_FAST_CALL("clear", clear),
    GP_FAST_CALL("group_maxima", group_maxima),
    GP_FAST_CALL("select_ranks", select_ranks),
    GP_FAST_CALL("sort", sort),
    GP_FAST_CALL("splitters", pick_splitters),
    GP_FAST_CALL("take", take),
    GP_FAST_CALL("to_items", to_items),
    GP_FAST_CALL("to_keys", to_keys),
    GP_FAST_CALL("top_k", top_k),
    {NULL, NULL, 0, NULL},
};
