/* Takes over data through the Arrow C data and stream interfaces, and describes where it lies.
   pygpuprim/_containers/arrow.py knows what the types mean. */
#include "python/arguments.h"

#include <errno.h>
#include <stdlib.h>

/* These three layouts are the specification's. */

typedef struct arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, child_count;
    struct arrow_schema **children, *dictionary;
    void (*release)(struct arrow_schema *);
    void *private_data;
} arrow_schema;

typedef struct arrow_array {
    int64_t length, null_count, offset, buffer_count, child_count;
    const void **buffers;
    struct arrow_array **children, *dictionary;
    void (*release)(struct arrow_array *);
    void *private_data;
} arrow_array;

typedef struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, arrow_schema *);
    int (*get_next)(struct arrow_stream *, arrow_array *);
    const char *(*get_last_error)(struct arrow_stream *);
    void (*release)(struct arrow_stream *);
    void *private_data;
} arrow_stream;

static const char CHUNKS[] = "pygpuprim.arrow_chunks";
enum { FIELDS = 5, DICTIONARY = -1, DEEPEST = 64 };

typedef struct {
    arrow_array *arrays;
    int64_t count, room;
} chunk_list;

/* A producer's release may run Python code, which must not see an exception under way. */
static void release_chunks(PyObject *capsule) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    chunk_list *chunks = PyCapsule_GetPointer(capsule, CHUNKS);
    for (int64_t i = 0; i < chunks->count; i++)
        chunks->arrays[i].release(&chunks->arrays[i]);
    free(chunks->arrays);
    free(chunks);
    PyErr_Restore(type, value, traceback);
}

/* NULL if there is no memory. */
static arrow_array *room_for_next(chunk_list *chunks) {
    if (chunks->count == chunks->room) {
        int64_t room = 2 * chunks->room + 1;
        arrow_array *arrays = realloc(chunks->arrays, (size_t)room * sizeof *arrays);
        if (!arrays)
            return NULL;
        *chunks = (chunk_list){arrays, chunks->count, room};
    }
    return &chunks->arrays[chunks->count];
}

/* The way from a chunk down to one of its parts: each step is a child's number, or DICTIONARY. */
typedef struct {
    const chunk_list *chunks;
    int64_t steps[DEEPEST];
    int depth;
} walk;

static const arrow_array *part_of(const walk *way, int64_t chunk) {
    const arrow_array *part = &way->chunks->arrays[chunk];
    for (int i = 0; part && i < way->depth; i++)
        part = way->steps[i] == DICTIONARY         ? part->dictionary
               : way->steps[i] < part->child_count ? part->children[way->steps[i]]
                                                   : NULL;
    return part;
}

static PyObject *refuse(const char *flaw) {
    return PyErr_Format(PyExc_ValueError, "the Arrow data %s", flaw);
}

/* For each chunk: the length, the offset, the null count, and the first two buffers. */
static PyObject *fields_of(const walk *way) {
    PyObject *table = PyArray_SimpleNew(2, ((npy_intp[]){way->chunks->count, FIELDS}), NPY_INT64);
    int64_t *row = table ? PyArray_DATA((PyArrayObject *)table) : NULL;
    for (int64_t i = 0; table && i < way->chunks->count; i++, row += FIELDS) {
        const arrow_array *part = part_of(way, i);
        if (!part || part->length < 0 || part->offset < 0) {
            Py_DECREF(table);
            return refuse("does not match its schema");
        }
        row[0] = part->length;
        row[1] = part->offset;
        row[2] = part->null_count;
        for (int k = 0; k < 2; k++)
            row[3 + k] = k < part->buffer_count ? (intptr_t)part->buffers[k] : 0;
    }
    return table;
}

/* (format, name, fields, children, dictionary or None) */
static PyObject *describe(walk *way, const arrow_schema *schema) { /* NOLINT(misc-no-recursion) */
    if (way->depth == DEEPEST)
        return refuse("is nested too deeply");
    PyObject *children = PyList_New(0), *dictionary = Py_NewRef(Py_None);
    int64_t *step = &way->steps[way->depth++];
    for (*step = 0; children && *step < schema->child_count; ++*step) {
        PyObject *child = describe(way, schema->children[*step]);
        if (!child || PyList_Append(children, child) < 0)
            Py_CLEAR(children);
        Py_XDECREF(child);
    }
    *step = DICTIONARY;
    if (children && schema->dictionary) {
        Py_DECREF(dictionary);
        dictionary = describe(way, schema->dictionary);
    }
    way->depth--;
    return Py_BuildValue("szNNN", schema->format, schema->name,
                         children && dictionary ? fields_of(way) : NULL, children, dictionary);
}

static PyObject *take_array(chunk_list *chunks, PyObject *capsules) {
    PyObject *schema_capsule, *array_capsule;
    if (!PyArg_ParseTuple(capsules, "OO", &schema_capsule, &array_capsule))
        return NULL;
    arrow_schema *schema = PyCapsule_GetPointer(schema_capsule, "arrow_schema");
    arrow_array *array = schema ? PyCapsule_GetPointer(array_capsule, "arrow_array") : NULL;
    if (!array)
        return NULL;
    if (!schema->release || !array->release)
        return refuse("has already been consumed");
    if (!room_for_next(chunks))
        return PyErr_NoMemory();
    chunks->arrays[chunks->count++] = *array;
    array->release = NULL;
    return describe(&(walk){.chunks = chunks}, schema);
}

/* Returns an errno. */
static int drain(chunk_list *chunks, arrow_stream *stream, arrow_schema *schema) {
    for (int error = stream->get_schema(stream, schema);; chunks->count++) {
        arrow_array *next = room_for_next(chunks);
        error = error ? error : next ? stream->get_next(stream, next) : ENOMEM;
        if (error || !next->release)
            return error;
    }
}

static PyObject *take_stream(chunk_list *chunks, PyObject *capsule) {
    arrow_stream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!stream)
        return NULL;
    if (!stream->release)
        return refuse("has already been consumed");
    arrow_schema schema = {.release = NULL};
    int error;
    GP_WITHOUT_GIL(error = drain(chunks, stream, &schema));
    const char *message = error ? stream->get_last_error(stream) : NULL;
    PyObject *node = error ? PyErr_Format(PyExc_OSError, "reading an Arrow stream failed: %s",
                                          message ? message : strerror(error))
                           : describe(&(walk){.chunks = chunks}, &schema);
    if (schema.release)
        schema.release(&schema);
    return node;
}

/* arrow_import(exported): (owner, node), from what __arrow_c_array__ or __arrow_c_stream__ gave.
   The addresses are good while the owner lives. */
static PyObject *arrow_import(PyObject *module, PyObject *exported) {
    (void)module;
    chunk_list *chunks = calloc(1, sizeof *chunks);
    if (!chunks)
        return PyErr_NoMemory();
    PyObject *owner = PyCapsule_New(chunks, CHUNKS, release_chunks);
    if (!owner) {
        free(chunks);
        return NULL;
    }
    return Py_BuildValue("NN", owner,
                         PyTuple_Check(exported) ? take_array(chunks, exported)
                                                 : take_stream(chunks, exported));
}

PyMethodDef gp_py_arrow[] = {{"arrow_import", arrow_import, METH_O, NULL}, {NULL, NULL, 0, NULL}};
