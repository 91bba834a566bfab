/* The entry points of ops/aggregate.h. An aggregate is a capsule. */
#include "python/step.h"

#include "ops/group_sum.h"
#include "ops/histogram.h"
#include "ops/reduce_aggregate.h"

static const char AGGREGATE[] = "pygpuprim.aggregate";

typedef struct {
    union {
        gp_aggregate base;
        gp_reduce_aggregate reduce;
        gp_histogram histogram;
        gp_group_sum group_sum;
    };
    PyObject *read, *written; /* arrays that each of its steps uses; or NULL */
} held;

/* In a forked child, where no GPU can be entered, what lies on one stays as it is. */
static void destroy(held *own) {
    gp_gpu *gpu = own->base.stream ? own->base.stream->gpu : NULL;
    void *previous;
    if (!gpu) {
        gp_aggregate_destroy(&own->base);
    } else if (gp_gpu_enter(gpu, &previous) == GP_OK) {
        gp_aggregate_destroy(&own->base);
        gp_gpu_leave(gpu, previous);
    }
    Py_XDECREF(own->read);
    Py_XDECREF(own->written);
    PyMem_Free(own);
}

static void destroy_capsule(PyObject *capsule) {
    destroy(PyCapsule_GetPointer(capsule, AGGREGATE));
}

static PyObject *wrap(held *own, gp_status status) {
    PyObject *capsule =
        status == GP_OK ? PyCapsule_New(own, AGGREGATE, destroy_capsule) : gp_py_raise(status);
    if (!capsule)
        destroy(own);
    return capsule;
}

static int as_dtype(PyObject *descr, gp_dtype *dtype) {
    *dtype = PyArray_DescrCheck(descr) ? gp_py_dtype((PyArray_Descr *)descr) : GP_OPAQUE;
    if (*dtype == GP_OPAQUE)
        PyErr_SetString(PyExc_TypeError, "an aggregate needs a dtype that kernels compute with");
    return *dtype != GP_OPAQUE;
}

/* reduce_aggregate(op, dtype, result_dtype, outputs, sum_rule) */
static PyObject *reduce_aggregate(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *op;
    gp_dtype dtype, result_dtype;
    long long outputs;
    int sums;
    if (!PyArg_ParseTuple(args, "OO&O&Li", &op, as_dtype, &dtype, as_dtype, &result_dtype, &outputs,
                          &sums))
        return NULL;
    held *own = PyMem_Calloc(1, sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    gp_reduction reduction = gp_py_reduction(op, dtype, result_dtype, Py_None);
    gp_status status;
    GP_WITHOUT_GIL(
        status = gp_reduce_aggregate_init(&own->reduce, &reduction, outputs, (gp_sum_rule)sums));
    return wrap(own, status);
}

/* histogram_aggregate(dtype, edges, (scale, margin), counts) */
static PyObject *histogram_aggregate(PyObject *module, PyObject *args) {
    (void)module;
    gp_dtype dtype;
    PyObject *edges_array, *counts_array;
    gp_bins bins;
    gp_view edges, counts;
    gp_buffer *unused;
    if (!PyArg_ParseTuple(args, "O&O(dd)O", as_dtype, &dtype, &edges_array, &bins.scale,
                          &bins.margin, &counts_array) ||
        !gp_py_view(edges_array, &edges, &unused) || !gp_py_view(counts_array, &counts, &unused))
        return NULL;
    held *own = PyMem_Calloc(1, sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    bins.edges = edges.data;
    bins.dtype = edges.dtype;
    bins.count = (int)gp_view_items(&counts);
    gp_histogram_init(&own->histogram, dtype, &bins, &counts);
    own->read = Py_NewRef(edges_array);
    own->written = Py_NewRef(counts_array);
    return wrap(own, GP_OK);
}

/* group_sum_aggregate(dtype, groups, columns) */
static PyObject *group_sum_aggregate(PyObject *module, PyObject *args) {
    (void)module;
    gp_dtype dtype;
    long long groups, columns;
    if (!PyArg_ParseTuple(args, "O&LL", as_dtype, &dtype, &groups, &columns))
        return NULL;
    held *own = PyMem_Calloc(1, sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    gp_group_sum_init(&own->group_sum, dtype, groups, columns);
    return wrap(own, GP_OK);
}

/* Returns NULL with an exception set. */
static gp_aggregate *use(gp_py_step *step, PyObject *capsule) {
    held *own = PyCapsule_GetPointer(capsule, AGGREGATE);
    gp_view unused;
    if (!own || (own->read && !gp_py_step_operand(step, own->read, GP_READ, &unused)) ||
        (own->written && !gp_py_step_operand(step, own->written, GP_WRITTEN, &unused)))
        return NULL;
    return &own->base;
}

typedef struct {
    gp_view *views;
    const gp_view **columns;
    gp_feed *feeds;
    gp_predicate *predicates;
} batch_memory;

static bool read_feed(gp_py_step *step, PyObject *fields, gp_feed *feed, gp_predicate *room) {
    PyObject *capsule, *ranges;
    if (!PyArg_ParseTuple(fields, "OiiiO", &capsule, &feed->values, &feed->keys, &feed->mask,
                          &ranges))
        return false;
    feed->aggregate = use(step, capsule);
    return feed->aggregate && gp_py_read_predicate(ranges, room, &feed->predicate);
}

static bool run_batch(gp_py_step *step, const char *name, PyObject *columns, uint64_t axes,
                      PyObject *feeds, const batch_memory *memory) {
    gp_batch batch = {memory->columns, (int)PyTuple_Size(columns), axes};
    int count = (int)PyTuple_Size(feeds);
    for (int i = 0; i < batch.count; i++) {
        memory->columns[i] = &memory->views[i];
        if (!gp_py_step_operand(step, PyTuple_GetItem(columns, i), GP_INPUT, &memory->views[i]))
            return false;
    }
    for (int i = 0; i < count; i++)
        if (!read_feed(step, PyTuple_GetItem(feeds, i), &memory->feeds[i], &memory->predicates[i]))
            return false;
    return GP_PY_RUN(step, name, gp_accumulate(&step->call, &batch, memory->feeds, count));
}

/* accumulate(call, name, columns, axes, feeds). Each feed is (aggregate, values, keys, mask,
   ranges), where the middle three are places in `columns`, or NO_COLUMN. */
static PyObject *accumulate(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    PyObject *call, *columns, *feeds;
    const char *name;
    unsigned long long axes;
    if (!PyArg_ParseTuple(args, "OsO!KO!", &call, &name, &PyTuple_Type, &columns, &axes,
                          &PyTuple_Type, &feeds) ||
        !gp_py_step_prepare(&step, call))
        return NULL;
    size_t width = (size_t)PyTuple_Size(columns), count = (size_t)PyTuple_Size(feeds);
    batch_memory memory = {PyMem_Malloc(width * sizeof(gp_view)),
                           (const gp_view **)PyMem_Malloc(width * sizeof(gp_view *)),
                           PyMem_Malloc(count * sizeof(gp_feed)),
                           PyMem_Malloc(count * sizeof(gp_predicate))};
    if (memory.views && memory.columns && memory.feeds && memory.predicates)
        run_batch(&step, name, columns, axes, feeds, &memory);
    else
        PyErr_NoMemory();
    PyMem_Free(memory.views);
    PyMem_Free((void *)memory.columns);
    PyMem_Free(memory.feeds);
    PyMem_Free(memory.predicates);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* merge(call, aggregate, other) */
static PyObject *merge(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    if (!gp_py_has_arguments(count, 3) || !gp_py_step_prepare_aside(&step, args[0]))
        return NULL;
    gp_aggregate *own = use(&step, args[1]), *other = own ? use(&step, args[2]) : NULL;
    if (!other || !GP_PY_RUN(&step, "pygpuprim.merge", gp_aggregate_merge(&step.call, own, other)))
        return NULL;
    Py_RETURN_NONE;
}

/* finish(call, aggregate, op, option, first, out) */
static PyObject *finish(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view out;
    if (!gp_py_has_arguments(count, 6) || !gp_py_step_prepare_aside(&step, args[0]))
        return NULL;
    const gp_aggregate *own = use(&step, args[1]);
    if (!own || !gp_py_step_operand(&step, args[5], GP_WRITTEN, &out))
        return NULL;
    gp_reduction reduction = gp_py_reduction(args[2], own->dtype, out.dtype, args[3]);
    gp_result result = {&reduction, PyLong_AsLongLong(args[4]), &out, NULL};
    if (!GP_PY_RUN(&step, "pygpuprim.finish", gp_aggregate_finish(&step.call, own, &result)))
        return NULL;
    Py_RETURN_NONE;
}

/* save(call, aggregate): its state, as an array of int64. */
static PyObject *save(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    if (!gp_py_has_arguments(count, 2) || !gp_py_step_prepare_aside(&step, args[0]))
        return NULL;
    const gp_aggregate *own = use(&step, args[1]);
    npy_intp length = own ? own->type->saved_words(own) : 0;
    PyObject *words = own ? PyArray_SimpleNew(1, &length, NPY_INT64) : NULL;
    if (!words)
        return NULL;
    int64_t *data = PyArray_DATA((PyArrayObject *)words);
    if (!GP_PY_RUN(&step, "pygpuprim.save", gp_aggregate_save(&step.call, own, data)))
        Py_CLEAR(words);
    return words;
}

/* load(call, aggregate, words), where `words` is a contiguous, aligned array of int64. */
static PyObject *load(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    GP_PY_STEP(step);
    gp_view words;
    if (!gp_py_has_arguments(count, 3) || !gp_py_step_prepare_aside(&step, args[0]))
        return NULL;
    gp_aggregate *own = use(&step, args[1]);
    if (!own || !gp_py_step_operand(&step, args[2], GP_READ, &words) ||
        !GP_PY_RUN(
            &step, "pygpuprim.load",
            gp_aggregate_load(&step.call, own, (int64_t *)words.data, gp_view_items(&words))))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef gp_py_aggregates[] = {
    {"reduce_aggregate", reduce_aggregate, METH_VARARGS, NULL},
    {"histogram_aggregate", histogram_aggregate, METH_VARARGS, NULL},
    {"group_sum_aggregate", group_sum_aggregate, METH_VARARGS, NULL},
    {"accumulate", accumulate, METH_VARARGS, NULL},
    GP_FAST_CALL("merge", merge),
    GP_FAST_CALL("finish", finish),
    GP_FAST_CALL("save", save),
    GP_FAST_CALL("load", load),
    {NULL, NULL, 0, NULL},
};
