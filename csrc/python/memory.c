/* Device, managed and pinned memory, and sharing it with other libraries. */
#include "python/arguments.h"

#include "runtime/staging_pool.h"

static const char PINNED[] = "pygpuprim.pinned";

/* extent(array): the addresses of its first item, of its first byte, and just past its last. */
static PyObject *extent(PyObject *module, PyObject *array) {
    (void)module;
    gp_view view;
    gp_buffer *unused;
    if (!gp_py_view(array, &view, &unused))
        return NULL;
    char *start = view.data, *end = view.data;
    if (gp_view_items(&view) > 0)
        gp_view_bounds(&view, &start, &end);
    return Py_BuildValue("NNN", PyLong_FromVoidPtr(view.data), PyLong_FromVoidPtr(start),
                         PyLong_FromVoidPtr(end));
}

/* allocate(stream, nbytes, managed): (buffer, address) */
static PyObject *allocate(PyObject *module, PyObject *args) {
    (void)module;
    gp_stream *stream;
    long long bytes;
    int managed;
    if (!PyArg_ParseTuple(args, "O&Lp", gp_py_as_stream, &stream, &bytes, &managed))
        return NULL;
    gp_buffers_reap();
    gp_buffer *buffer = NULL;
    gp_status status;
    GP_WITHOUT_GIL(
        GP_ON_GPU(status, stream->gpu,
                  gp_buffer_allocate(stream, managed ? GP_MANAGED : GP_POOLED, bytes, &buffer)));
    if (status != GP_OK)
        return gp_py_raise(status);
    unsigned long long address = (uintptr_t)buffer->data;
    return Py_BuildValue("NK", gp_py_wrap_buffer(buffer), address);
}

/* borrow(gpu, owner, nbytes, partner_stream): a buffer for another library's memory. */
static PyObject *borrow(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    PyObject *object;
    long long bytes;
    void *partner_stream;
    if (!PyArg_ParseTuple(args, "O&OLO&", gp_py_as_gpu, &gpu, &object, &bytes, gp_py_as_address,
                          &partner_stream))
        return NULL;
    gp_buffer *buffer = NULL;
    gp_owner owner = gp_py_owner(object);
    gp_status status;
    GP_ON_GPU(status, gpu, gp_buffer_borrow(gpu, owner, bytes, partner_stream, &buffer));
    if (status == GP_OK)
        return gp_py_wrap_buffer(buffer);
    Py_DECREF(object);
    return gp_py_raise(status);
}

/* lend(buffer, consumer_stream, trusted); an untrusted consumer may use other streams too. */
static PyObject *lend(PyObject *module, PyObject *args) {
    (void)module;
    gp_buffer *buffer;
    void *consumer_stream;
    int trusted;
    if (!PyArg_ParseTuple(args, "O&O&p", gp_py_as_buffer, &buffer, gp_py_as_address,
                          &consumer_stream, &trusted))
        return NULL;
    gp_status status;
    GP_ON_GPU(status, buffer->gpu, gp_buffer_lend(buffer, consumer_stream));
    buffer->used_unseen |= !trusted && status == GP_OK;
    return gp_py_none_or_raise(status);
}

static PyObject *settle(PyObject *module, PyObject *capsule) {
    (void)module;
    gp_buffer *buffer;
    if (!gp_py_as_buffer(capsule, &buffer))
        return NULL;
    gp_status status;
    GP_ON_GPU(status, buffer->gpu, gp_buffer_settle(buffer));
    return gp_py_none_or_raise(status);
}

/* follow(buffer, stream): later work on the stream comes after every use of the buffer so far. */
static PyObject *follow(PyObject *module, PyObject *args) {
    (void)module;
    gp_buffer *buffer;
    gp_stream *stream;
    if (!PyArg_ParseTuple(args, "O&O&", gp_py_as_buffer, &buffer, gp_py_as_stream, &stream))
        return NULL;
    void *followed = NULL;
    gp_status status;
    GP_ON_GPU(status, buffer->gpu, gp_buffer_begin(buffer, stream, true, &followed));
    return gp_py_none_or_raise(status);
}

/* prefetch(buffer, stream, address, nbytes, gpu) */
static PyObject *prefetch(PyObject *module, PyObject *args) {
    (void)module;
    gp_buffer *buffer;
    gp_stream *stream;
    void *start;
    long long bytes;
    int gpu;
    if (!PyArg_ParseTuple(args, "O&O&O&Li", gp_py_as_buffer, &buffer, gp_py_as_stream, &stream,
                          gp_py_as_address, &start, &bytes, &gpu))
        return NULL;
    gp_status status;
    GP_ON_GPU(status, buffer->gpu, gp_buffer_prefetch(buffer, stream, start, bytes, gpu));
    return gp_py_none_or_raise(status);
}

typedef struct {
    gp_gpu *gpu;
    gp_pinned memory;
} pinned_block;

static void release_pinned(pinned_block *block) {
    void *previous;
    bool entered = gp_gpu_enter(block->gpu, &previous) == GP_OK;
    GP_WITHOUT_GIL(gp_pinned_release(&block->memory));
    if (entered)
        gp_gpu_leave(block->gpu, previous);
    PyMem_Free(block);
}

static void destroy_pinned_capsule(PyObject *capsule) {
    release_pinned(PyCapsule_GetPointer(capsule, PINNED));
}

/* pinned_bytes(gpu, nbytes): a uint8 array. */
static PyObject *pinned_bytes(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&n", gp_py_as_gpu, &gpu, &bytes))
        return NULL;
    pinned_block *block = PyMem_Malloc(sizeof *block);
    if (!block)
        return PyErr_NoMemory();
    *block = (pinned_block){.gpu = gpu};
    gp_status status;
    GP_WITHOUT_GIL(GP_ON_GPU(status, gpu, gp_pin_array(gpu, gp_max(bytes, 1), &block->memory)));
    if (status != GP_OK) {
        PyMem_Free(block);
        return gp_py_raise(status);
    }
    PyObject *owner = PyCapsule_New(block, PINNED, destroy_pinned_capsule);
    if (!owner) {
        release_pinned(block);
        return NULL;
    }
    npy_intp length = bytes;
    PyObject *array = PyArray_SimpleNewFromData(1, &length, NPY_UINT8, block->memory.data);
    if (!array)
        Py_DECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0)
        Py_CLEAR(array);
    return array;
}

/* room_to_pin(): the bytes that the host can still spare, whatever the driver says. */
static PyObject *room_to_pin(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromLongLong(gp_room_to_pin());
}

static PyObject *limit_host_memory(PyObject *module, PyObject *args) {
    (void)module;
    long long bytes;
    if (!PyArg_ParseTuple(args, "L", &bytes))
        return NULL;
    gp_set_host_memory_limit(bytes);
    Py_RETURN_NONE;
}

/* memory_usage(): (pinned, held on the GPUs, in use on the GPUs) */
static PyObject *memory_usage(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    gp_buffers_reap();
    long long held = 0, in_use = 0;
    for (int index = 0; index < GP_MAX_GPUS; index++) {
        gp_gpu *gpu = gp_gpu_if_open(index);
        void *previous;
        if (!gpu || gp_gpu_enter(gpu, &previous) != GP_OK)
            continue;
        held += gp_pool_bytes(gpu) + gpu->managed_bytes;
        in_use += gpu->bytes_in_use;
        gp_gpu_leave(gpu, previous);
    }
    return Py_BuildValue("LLL", (long long)gp_pinned_bytes(), held, in_use);
}

static PyObject *trim(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    for (int index = 0; index < GP_MAX_GPUS; index++) {
        gp_gpu *gpu = gp_gpu_if_open(index);
        void *previous;
        if (!gpu || gp_gpu_enter(gpu, &previous) != GP_OK)
            continue;
        GP_WITHOUT_GIL(gp_trim(gpu));
        gp_gpu_leave(gpu, previous);
    }
    gp_buffers_reap();
    Py_RETURN_NONE;
}

PyMethodDef gp_py_memory[] = {
    {"extent", extent, METH_O, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"borrow", borrow, METH_VARARGS, NULL},
    {"lend", lend, METH_VARARGS, NULL},
    {"settle", settle, METH_O, NULL},
    {"follow", follow, METH_VARARGS, NULL},
    {"prefetch", prefetch, METH_VARARGS, NULL},
    {"pinned_bytes", pinned_bytes, METH_VARARGS, NULL},
    {"room_to_pin", room_to_pin, METH_NOARGS, NULL},
    {"limit_host_memory", limit_host_memory, METH_VARARGS, NULL},
    {"memory_usage", memory_usage, METH_NOARGS, NULL},
    {"trim", trim, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
