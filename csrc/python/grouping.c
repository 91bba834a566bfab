/* The entry points of ops/grouping.h. A number that is -1 stands for none. */
#include "python/step.h"

#include "ops/grouping.h"

#include <stdlib.h>

static const char GROUPING[] = "pygpuprim.grouping";

/* In a forked child, where no GPU can be entered, what lies on one stays as it is. */
static void destroy(gp_grouping *own) {
    gp_gpu *gpu = own->whole.stream ? own->whole.stream->gpu : NULL;
    void *previous;
    if (!gpu) {
        gp_grouping_destroy(own);
    } else if (gp_gpu_enter(gpu, &previous) == GP_OK) {
        gp_grouping_destroy(own);
        gp_gpu_leave(gpu, previous);
    }
    PyMem_Free(own);
}

static void destroy_capsule(PyObject *capsule) {
    destroy(PyCapsule_GetPointer(capsule, GROUPING));
}

static int as_grouping(PyObject *capsule, gp_grouping **grouping) {
    return (*grouping = PyCapsule_GetPointer(capsule, GROUPING)) != NULL;
}

static bool is_time(const PyArray_Descr *descr) {
    return descr->kind == 'M' || descr->kind == 'm';
}

/* (kind, dtype, is_reversed, columns, values, valid) */
static bool read_field(PyObject *fields, gp_field_recipe *recipe) {
    int kind, is_reversed;
    long long columns;
    PyArray_Descr *descr;
    if (!PyArg_ParseTuple(fields, "iO!pLii", &kind, &PyArrayDescr_Type, &descr, &is_reversed,
                          &columns, &recipe->values, &recipe->valid))
        return false;
    gp_field *field = &recipe->field;
    *field = (gp_field){(gp_field_kind)kind,
                        gp_py_dtype(descr),
                        is_time(descr),
                        is_reversed,
                        {0, kind == GP_FIRST_GREATEST ? GP_FIRST_GREATEST_WORDS : 1},
                        .columns = columns};
    if (gp_is_sum(field->kind))
        field->window = gp_usual_window(field->dtype, kind == GP_SQUARES);
    return true;
}

/* new_grouping(groups, key_dtypes, fields), of tuples. */
static PyObject *new_grouping(PyObject *module, PyObject *args) {
    (void)module;
    long long groups;
    PyObject *keys, *fields;
    if (!PyArg_ParseTuple(args, "LO!O!", &groups, &PyTuple_Type, &keys, &PyTuple_Type, &fields))
        return NULL;
    gp_grouping *own = PyMem_Malloc(sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    gp_grouping_init(own);
    gp_group_recipe *recipe = &own->recipe;
    recipe->groups = groups;
    recipe->key_count = (int)gp_min(PyTuple_Size(keys), GP_MOST_KEYS);
    for (int i = 0; i < recipe->key_count; i++) {
        PyArray_Descr *descr = (PyArray_Descr *)PyTuple_GetItem(keys, i);
        gp_dtype dtype = gp_py_dtype(descr);
        recipe->keys[i] =
            (gp_key_column){gp_order_of(dtype, is_time(descr), false), dtype, .step = 1};
    }
    gp_group_recipe_pack_keys(recipe);
    recipe->field_count = (int)PyTuple_Size(fields);
    recipe->fields = calloc((size_t)recipe->field_count + 1, sizeof *recipe->fields);
    bool is_read = recipe->fields || PyErr_NoMemory();
    for (int i = 0; recipe->fields && is_read && i < recipe->field_count; i++)
        is_read = read_field(PyTuple_GetItem(fields, i), &recipe->fields[i]);
    PyObject *capsule = is_read ? PyCapsule_New(own, GROUPING, destroy_capsule) : NULL;
    if (!capsule)
        destroy(own);
    return capsule;
}

typedef struct {
    gp_group_batch batch;
    gp_view *views;
} batch_reader;

static void free_reader(batch_reader *own) {
    PyMem_Free(own->views);
    PyMem_Free((void *)own->batch.columns);
}

#define BATCH_READER(name) __attribute__((cleanup(free_reader))) batch_reader name = {.views = NULL}

/* `columns` is a list, with None for one that is absent, and `keys` a tuple of their numbers. */
static bool read_batch(gp_py_step *step, PyObject *columns, PyObject *keys, batch_reader *own) {
    int count = own->batch.count = (int)PyList_Size(columns);
    const gp_view **views = PyMem_New(const gp_view *, count);
    own->batch.columns = views;
    own->views = PyMem_New(gp_view, count);
    if (!views || !own->views)
        return PyErr_NoMemory();
    for (int i = 0; i < count; i++) {
        PyObject *column = PyList_GetItem(columns, i);
        views[i] = column == Py_None ? NULL : &own->views[i];
        if (views[i] && !gp_py_step_operand(step, column, GP_INPUT, &own->views[i]))
            return false;
    }
    for (int i = 0; i < gp_min(PyTuple_Size(keys), GP_MOST_KEYS); i++)
        own->batch.keys[i] = (int)PyLong_AsLong(PyTuple_GetItem(keys, i));
    return !PyErr_Occurred();
}

/* add_groups(call, name, grouping, columns, keys, mask, first_row, repeats_rows, bins), where
   `bins` is None or (edges, (scale, margin)). */
static PyObject *add_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    BATCH_READER(own);
    PyObject *call, *columns, *keys, *given_bins, *edges_array;
    const char *name;
    gp_grouping *grouping;
    long long first_row;
    int repeats_rows;
    if (!PyArg_ParseTuple(args, "OsO&O!O!iLpO", &call, &name, as_grouping, &grouping, &PyList_Type,
                          &columns, &PyTuple_Type, &keys, &own.batch.mask, &first_row,
                          &repeats_rows, &given_bins) ||
        !gp_py_step_prepare(&step, call) || !read_batch(&step, columns, keys, &own))
        return NULL;
    own.batch.first_row = first_row;
    own.batch.repeats_rows = repeats_rows;
    gp_bins bins;
    gp_view edges;
    if (given_bins != Py_None) {
        if (!PyArg_ParseTuple(given_bins, "O(dd)", &edges_array, &bins.scale, &bins.margin) ||
            !gp_py_step_operand(&step, edges_array, GP_READ, &edges))
            return NULL;
        bins = (gp_bins){edges.data, edges.dtype, (int)edges.shape[0] - 1, bins.scale, bins.margin};
        own.batch.bins = &bins;
    }
    return gp_py_none_if(GP_PY_RUN(&step, name, gp_grouping_add(&step.call, grouping, &own.batch)));
}

/* Leaves `*items` NULL for None. */
static bool read_numbers(gp_py_step *step, PyObject *array, const int64_t **items) {
    gp_view view;
    view.data = NULL;
    bool is_read = array == Py_None || gp_py_step_operand(step, array, GP_READ, &view);
    *items = (const int64_t *)view.data;
    return is_read;
}

/* locate_groups(call, grouping, columns, keys, mask, ranks, out) */
static PyObject *locate_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    BATCH_READER(own);
    PyObject *call, *columns, *keys, *ranks_array, *out_array;
    gp_grouping *grouping;
    const int64_t *ranks;
    gp_view out;
    if (!PyArg_ParseTuple(args, "OO&O!O!iOO", &call, as_grouping, &grouping, &PyList_Type, &columns,
                          &PyTuple_Type, &keys, &own.batch.mask, &ranks_array, &out_array) ||
        !gp_py_step_prepare(&step, call) || !read_batch(&step, columns, keys, &own) ||
        !read_numbers(&step, ranks_array, &ranks) ||
        !gp_py_step_operand(&step, out_array, GP_WRITTEN, &out))
        return NULL;
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.locate",
                  gp_grouping_locate(&step.call, grouping, &own.batch, ranks, &out)));
}

/* absorb_groups(call, grouping, keys, records, windows, first_row), of arrays on the host. */
static PyObject *absorb_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    PyObject *call, *keys, *records_array, *windows_array;
    gp_grouping *grouping;
    long long first_row;
    gp_view records, view;
    if (!PyArg_ParseTuple(args, "OO&O!OOL", &call, as_grouping, &grouping, &PyTuple_Type, &keys,
                          &records_array, &windows_array, &first_row) ||
        !gp_py_step_prepare_aside(&step, call) ||
        !gp_py_step_operand(&step, records_array, GP_READ, &records) ||
        !gp_py_step_operand(&step, windows_array, GP_READ, &view))
        return NULL;
    gp_saved_groups saved = {{NULL}, &records, (const gp_window *)view.data, first_row};
    for (int i = 0; i < gp_min(PyTuple_Size(keys), GP_MOST_KEYS); i++) {
        if (!gp_py_step_operand(&step, PyTuple_GetItem(keys, i), GP_READ, &view))
            return NULL;
        saved.keys[i] = view.data;
    }
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.merge", gp_grouping_absorb(&step.call, grouping, &saved)));
}

/* seal_groups(call, grouping): (the number of groups, the words of a key). */
static PyObject *seal_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    PyObject *call;
    gp_grouping *own;
    if (!PyArg_ParseTuple(args, "OO&", &call, as_grouping, &own) ||
        !gp_py_step_prepare_aside(&step, call) ||
        !GP_PY_RUN(&step, "pygpuprim.merge", gp_grouping_seal(&step.call, own)))
        return NULL;
    return Py_BuildValue("Li", (long long)own->whole.count, own->recipe.key_words);
}

/* finish_groups(call, grouping, (result, field, squares, tally), ddof, order, out) */
static PyObject *finish_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    PyObject *call, *order, *out_array;
    gp_grouping *own;
    gp_group_request request;
    gp_view out;
    int result;
    if (!PyArg_ParseTuple(args, "OO&(iiii)dOO", &call, as_grouping, &own, &result, &request.field,
                          &request.squares, &request.tally, &request.ddof, &order, &out_array) ||
        !gp_py_step_prepare_aside(&step, call) || !read_numbers(&step, order, &request.order) ||
        !gp_py_step_operand(&step, out_array, GP_WRITTEN, &out))
        return NULL;
    request.result = (gp_group_result)result;
    return gp_py_none_if(
        GP_PY_RUN(&step, "pygpuprim.finish", gp_grouping_finish(&step.call, own, &request, &out)));
}

/* save_groups(call, grouping): its records, and each field's window as two int32. */
static PyObject *save_groups(PyObject *module, PyObject *args) {
    (void)module;
    GP_PY_STEP(step);
    PyObject *call, *saved = NULL;
    gp_grouping *own;
    if (!PyArg_ParseTuple(args, "OO&", &call, as_grouping, &own) ||
        !gp_py_step_prepare_aside(&step, call))
        return NULL;
    const gp_record_layout *layout = own->whole.layout;
    PyObject *records =
        PyArray_SimpleNew(2, ((npy_intp[]){own->whole.count, layout->words}), NPY_INT64);
    PyObject *windows =
        records ? PyArray_SimpleNew(2, ((npy_intp[]){own->recipe.field_count, 2}), NPY_INT32)
                : NULL;
    for (int i = 0; windows && i < own->recipe.field_count; i++)
        ((gp_window *)PyArray_DATA((PyArrayObject *)windows))[i] = layout->fields[i].window;
    gp_view out;
    if (windows && gp_py_step_operand(&step, records, GP_WRITTEN, &out) &&
        GP_PY_RUN(&step, "pygpuprim.save", gp_grouping_save(&step.call, own, &out)))
        saved = PyTuple_Pack(2, records, windows);
    Py_XDECREF(records);
    Py_XDECREF(windows);
    return saved;
}

PyMethodDef gp_py_grouping[] = {
    {"new_grouping", new_grouping, METH_VARARGS, NULL},
    {"add_groups", add_groups, METH_VARARGS, NULL},
    {"locate_groups", locate_groups, METH_VARARGS, NULL},
    {"absorb_groups", absorb_groups, METH_VARARGS, NULL},
    {"seal_groups", seal_groups, METH_VARARGS, NULL},
    {"finish_groups", finish_groups, METH_VARARGS, NULL},
    {"save_groups", save_groups, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
