/* The entry points of ops/aggregate.h. The constructors give a capsule, which the other functions
   find as the `_handle` of an Aggregate. */
#include "python/step.h"

#include "base/fp_env.h"
#include "ops/histogram.h"
#include "ops/reduce_aggregate.h"

static const char AGGREGATE[] = "pygpuprim.aggregate";

typedef struct {
    union {
        gp_aggregate base;
        gp_reduce_aggregate reduce;
        gp_histogram histogram;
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

enum { CLEARED_AT_ONCE = 1 << 12 }; /* clearing more outputs would hold other threads up */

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
    PyThreadState *thread = outputs > CLEARED_AT_ONCE ? PyEval_SaveThread() : NULL;
    gp_status status =
        gp_reduce_aggregate_init(&own->reduce, &reduction, outputs, (gp_sum_rule)sums);
    if (thread)
        PyEval_RestoreThread(thread);
    return wrap(own, status);
}

/* fit_bins(edges): (scale, margin), for a contiguous array on the host. */
static PyObject *fit_bins(PyObject *module, PyObject *array) {
    (void)module;
    gp_view edges;
    gp_buffer *unused;
    if (!gp_py_view(array, &edges, &unused))
        return NULL;
    gp_bins bins = {edges.data, edges.dtype, .count = (int)gp_view_items(&edges) - 1};
    GP_WITHOUT_GIL(GP_IN_DEFAULT_FP_ENV(gp_fit_bins(&bins)));
    return Py_BuildValue("dd", bins.scale, bins.margin);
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

/* These two return NULL with an exception set. */

static held *held_by(PyObject *aggregate) {
    static PyObject *name;
    PyObject *capsule = gp_py_attribute(aggregate, &name, "_handle");
    return capsule ? PyCapsule_GetPointer(capsule, AGGREGATE) : NULL;
}

static gp_aggregate *use(gp_py_step *step, PyObject *aggregate) {
    held *own = held_by(aggregate);
    gp_view unused;
    if (!own || (own->read && !gp_py_step_operand(step, own->read, GP_READ, &unused)) ||
        (own->written && !gp_py_step_operand(step, own->written, GP_WRITTEN, &unused)))
        return NULL;
    return &own->base;
}

enum { COLUMNS_PER_FEED = 2 };

/* Has room for every feed to bring columns of its own. */
typedef struct {
    gp_batch batch;
    PyObject *places; /* from an array's id to its column */
    const gp_view **columns;
    gp_view *views;
    gp_feed *feeds;
    gp_predicate *predicates;
} batch_reader;

static bool read_column(gp_py_step *step, batch_reader *own, PyObject *array, int *column) {
    *column = GP_NO_COLUMN;
    if (array == Py_None)
        return true;
    PyObject *id = PyLong_FromVoidPtr(array),
             *place = id ? PyDict_GetItemWithError(own->places, id) : NULL;
    *column = place ? (int)PyLong_AsLong(place) : own->batch.count++;
    if (id && !place) {
        own->columns[*column] = &own->views[*column];
        place = PyLong_FromLong(*column);
        if (place && PyDict_SetItem(own->places, id, place) == 0)
            gp_py_step_operand(step, array, GP_INPUT, &own->views[*column]);
        Py_XDECREF(place);
    }
    Py_XDECREF(id);
    return !PyErr_Occurred();
}

static bool read_feed(gp_py_step *step, batch_reader *own, PyObject *fields, int i) {
    PyObject *aggregate, *values, *mask, *ranges;
    gp_feed *feed = &own->feeds[i];
    if (!PyArg_ParseTuple(fields, "OO(OO)", &aggregate, &values, &mask, &ranges))
        return false;
    feed->aggregate = use(step, aggregate);
    return feed->aggregate && read_column(step, own, values, &feed->values) &&
           read_column(step, own, mask, &feed->mask) &&
           gp_py_read_predicate(ranges, &own->predicates[i], &feed->predicate);
}

/* accumulate(call, name, axes, *feeds), each of which is (aggregate, values, filter). */
static PyObject *accumulate(PyObject *module, PyObject *const *args, Py_ssize_t given) {
    (void)module;
    GP_PY_STEP(step);
    if (!gp_py_has_arguments(gp_min(given, 3), 3) || !gp_py_step_prepare(&step, args[0]))
        return NULL;
    int count = (int)given - 3;
    size_t width = (size_t)count * COLUMNS_PER_FEED;
    const char *name = PyUnicode_AsUTF8AndSize(args[1], NULL);
    batch_reader own = {.places = PyDict_New(),
                        .columns = PyMem_New(const gp_view *, width),
                        .views = PyMem_New(gp_view, width),
                        .feeds = PyMem_New(gp_feed, count),
                        .predicates = PyMem_New(gp_predicate, count)};
    own.batch = (gp_batch){own.columns, 0, PyLong_AsUnsignedLongLongMask(args[2])};
    bool done = name && own.places && own.columns && own.views && own.feeds && own.predicates;
    for (int i = 0; done && i < count; i++)
        done = read_feed(&step, &own, args[3 + i], i);
    done = done && GP_PY_RUN(&step, name, gp_accumulate(&step.call, &own.batch, own.feeds, count));
    Py_XDECREF(own.places);
    PyMem_Free((void *)own.columns);
    PyMem_Free(own.views);
    PyMem_Free(own.feeds);
    PyMem_Free(own.predicates);
    return done ? Py_NewRef(Py_None) : PyErr_Occurred() ? NULL : PyErr_NoMemory();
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

/* adopt(stats, output, part) */
static PyObject *adopt(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    held *own = gp_py_has_arguments(count, 3) ? held_by(args[0]) : NULL;
    const held *part = own ? held_by(args[2]) : NULL;
    if (!part)
        return NULL;
    return gp_py_none_or_raise(
        gp_stats_adopt(&own->reduce, PyLong_AsLongLong(args[1]), &part->reduce));
}

/* finish(call, aggregate, op, option, first, out): whether an output had too few items. */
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
    bool too_few = false;
    gp_result result = {&reduction, PyLong_AsLongLong(args[4]), &out, &too_few};
    if (!GP_PY_RUN(&step, "pygpuprim.finish", gp_aggregate_finish(&step.call, own, &result)))
        return NULL;
    return PyBool_FromLong(too_few);
}

/* saved_words(aggregate) */
static PyObject *saved_words(PyObject *module, PyObject *aggregate) {
    (void)module;
    const held *own = held_by(aggregate);
    return own ? PyLong_FromLongLong(own->base.type->saved_words(&own->base)) : NULL;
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
    {"fit_bins", fit_bins, METH_O, NULL},
    {"histogram_aggregate", histogram_aggregate, METH_VARARGS, NULL},
    GP_FAST_CALL("accumulate", accumulate),
    GP_FAST_CALL("merge", merge),
    GP_FAST_CALL("adopt", adopt),
    GP_FAST_CALL("finish", finish),
    {"saved_words", saved_words, METH_O, NULL},
    GP_FAST_CALL("save", save),
    GP_FAST_CALL("load", load),
    {NULL, NULL, 0, NULL},
};
