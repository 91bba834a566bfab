/* Streams and events, and the two bare steps that the overlap demo queues on them. */
#include "python/binding.h"

#include "runtime/staging_pool.h"

static const char EVENT[] = "pygpuprim.event";

typedef struct {
    gp_gpu *gpu;
    void *handle;
} event;

/* stream_open(gpu, handle, owner): (stream, handle); handle 0 makes a new one. */
static PyObject *stream_open(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    void *handle;
    PyObject *object;
    if (!PyArg_ParseTuple(args, "O&O&O", gp_py_as_gpu, &gpu, gp_py_as_address, &handle, &object))
        return NULL;
    gp_owner owner = gp_py_owner(object);
    gp_stream *stream = NULL;
    gp_status status;
    GP_WITHOUT_GIL(GP_ON_GPU(status, gpu, gp_open_stream_or_trim(gpu, handle, owner, &stream)));
    if (status != GP_OK) {
        Py_DECREF(object);
        return gp_py_raise(status);
    }
    unsigned long long opened = (uintptr_t)stream->context.stream;
    return Py_BuildValue("NK", gp_py_wrap_stream(stream), opened);
}

/* stream_gpu(gpu, handle): the GPU of another library's stream; `gpu` if it could be any. */
static PyObject *stream_gpu(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    void *handle;
    if (!PyArg_ParseTuple(args, "O&O&", gp_py_as_gpu, &gpu, gp_py_as_address, &handle))
        return NULL;
    int index = 0;
    gp_status status;
    GP_ON_GPU(status, gpu, gp_stream_find_gpu(gpu, handle, &index));
    return status == GP_OK ? PyLong_FromLong(index) : gp_py_raise(status);
}

/* refuse_capture(gpu, handle) */
static PyObject *refuse_capture(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    void *handle;
    if (!PyArg_ParseTuple(args, "O&O&", gp_py_as_gpu, &gpu, gp_py_as_address, &handle))
        return NULL;
    gp_status status;
    GP_ON_GPU(status, gpu, gp_stream_refuse_capture(handle));
    return gp_py_none_or_raise(status);
}

static PyObject *stream_synchronize(PyObject *module, PyObject *capsule) {
    (void)module;
    gp_stream *stream;
    if (!gp_py_as_stream(capsule, &stream))
        return NULL;
    gp_status status;
    GP_WITHOUT_GIL(
        GP_ON_GPU(status, stream->gpu, gp_driver.stream_synchronize(stream->context.stream)));
    if (status != GP_OK)
        return gp_py_raise(status);
    gp_buffers_reap();
    Py_RETURN_NONE;
}

static PyObject *stream_query(PyObject *module, PyObject *capsule) {
    (void)module;
    gp_stream *stream;
    if (!gp_py_as_stream(capsule, &stream))
        return NULL;
    bool done = false;
    gp_status status;
    GP_ON_GPU(status, stream->gpu, gp_driver.stream_query(stream->context.stream, &done));
    return status == GP_OK ? PyBool_FromLong(done) : gp_py_raise(status);
}

static int as_event(PyObject *capsule, event **found) {
    *found = PyCapsule_GetPointer(capsule, EVENT);
    return *found != NULL;
}

static void destroy_event(event *doomed) {
    void *previous;
    if (doomed->handle && gp_gpu_enter(doomed->gpu, &previous) == GP_OK) {
        gp_driver.event_destroy(doomed->handle);
        gp_gpu_leave(doomed->gpu, previous);
    }
    PyMem_Free(doomed);
}

static void destroy_event_capsule(PyObject *capsule) {
    destroy_event(PyCapsule_GetPointer(capsule, EVENT));
}

static gp_status create_and_record(event *made, const gp_stream *stream) {
    GP_TRY(gp_driver.event_create(true, &made->handle));
    return gp_driver.event_record(made->handle, stream->context.stream);
}

/* record(stream): a new event. */
static PyObject *record(PyObject *module, PyObject *capsule) {
    (void)module;
    gp_stream *stream;
    if (!gp_py_as_stream(capsule, &stream))
        return NULL;
    event *made = PyMem_Malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    *made = (event){stream->gpu, NULL};
    gp_status status;
    GP_ON_GPU(status, stream->gpu, create_and_record(made, stream));
    PyObject *wrapped =
        status == GP_OK ? PyCapsule_New(made, EVENT, destroy_event_capsule) : gp_py_raise(status);
    if (!wrapped)
        destroy_event(made);
    return wrapped;
}

static PyObject *stream_wait(PyObject *module, PyObject *args) {
    (void)module;
    gp_stream *stream;
    event *awaited;
    if (!PyArg_ParseTuple(args, "O&O&", gp_py_as_stream, &stream, as_event, &awaited))
        return NULL;
    gp_status status;
    GP_ON_GPU(status, stream->gpu, gp_driver.stream_wait(stream->context.stream, awaited->handle));
    return gp_py_none_or_raise(status);
}

static PyObject *event_synchronize(PyObject *module, PyObject *capsule) {
    (void)module;
    event *awaited;
    if (!as_event(capsule, &awaited))
        return NULL;
    gp_status status;
    GP_WITHOUT_GIL(GP_ON_GPU(status, awaited->gpu, gp_driver.event_synchronize(awaited->handle)));
    return gp_py_none_or_raise(status);
}

static PyObject *event_query(PyObject *module, PyObject *capsule) {
    (void)module;
    event *asked;
    if (!as_event(capsule, &asked))
        return NULL;
    bool done = false;
    gp_status status;
    GP_ON_GPU(status, asked->gpu, gp_driver.event_query(asked->handle, &done));
    return status == GP_OK ? PyBool_FromLong(done) : gp_py_raise(status);
}

static PyObject *event_elapsed(PyObject *module, PyObject *args) {
    (void)module;
    event *earlier, *later;
    if (!PyArg_ParseTuple(args, "O&O&", as_event, &earlier, as_event, &later))
        return NULL;
    float milliseconds = 0;
    gp_status status;
    GP_ON_GPU(status, earlier->gpu,
              gp_driver.event_elapsed(earlier->handle, later->handle, &milliseconds));
    return status == GP_OK ? PyFloat_FromDouble(milliseconds) : gp_py_raise(status);
}

/* transfer(stream, to, from, nbytes): one plain copy across the link, ordered with nothing else. */
static PyObject *transfer(PyObject *module, PyObject *args) {
    (void)module;
    gp_stream *stream;
    void *to, *from;
    long long bytes;
    if (!PyArg_ParseTuple(args, "O&O&O&L", gp_py_as_stream, &stream, gp_py_as_address, &to,
                          gp_py_as_address, &from, &bytes))
        return NULL;
    gp_transfer whole = {to, from, bytes, 1, bytes, bytes};
    gp_status status;
    GP_WITHOUT_GIL(
        GP_ON_GPU(status, stream->gpu, gp_driver.transfer(stream->context.stream, &whole)));
    return gp_py_none_or_raise(status);
}

/* busy_loop(stream, address, count, multiplier, increment, rounds) */
static PyObject *busy_loop(PyObject *module, PyObject *args) {
    (void)module;
    gp_stream *stream;
    void *items;
    long long count;
    unsigned multiplier, increment, rounds;
    if (!PyArg_ParseTuple(args, "O&O&LIII", gp_py_as_stream, &stream, gp_py_as_address, &items,
                          &count, &multiplier, &increment, &rounds))
        return NULL;
    gp_busy_loop_args load = {items, count, multiplier, increment, rounds};
    gp_status status;
    GP_ON_GPU(status, stream->gpu, gp_driver.busy_loop(&stream->context, &load));
    return gp_py_none_or_raise(status);
}

PyMethodDef gp_py_streams[] = {
    {"stream_open", stream_open, METH_VARARGS, NULL},
    {"refuse_capture", refuse_capture, METH_VARARGS, NULL},
    {"stream_gpu", stream_gpu, METH_VARARGS, NULL},
    {"stream_synchronize", stream_synchronize, METH_O, NULL},
    {"stream_query", stream_query, METH_O, NULL},
    {"stream_wait", stream_wait, METH_VARARGS, NULL},
    {"record", record, METH_O, NULL},
    {"event_synchronize", event_synchronize, METH_O, NULL},
    {"event_query", event_query, METH_O, NULL},
    {"event_elapsed", event_elapsed, METH_VARARGS, NULL},
    {"transfer", transfer, METH_VARARGS, NULL},
    {"busy_loop", busy_loop, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
