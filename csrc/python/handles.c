/* In a forked child, where no GPU can be entered, the destructors leave everything as it is. */
#include "python/binding.h"

static const char STREAM[] = "pygpuprim.stream", BUFFER[] = "pygpuprim.buffer";

static void release_object(void *object) {
    Py_DECREF((PyObject *)object);
}

gp_owner gp_py_owner(PyObject *object) {
    return (gp_owner){Py_NewRef(object), release_object};
}

static void release_stream(gp_stream *stream) {
    gp_gpu *gpu = stream->gpu;
    void *previous;
    if (gp_gpu_enter(gpu, &previous) != GP_OK)
        return;
    gp_stream_release(stream);
    gp_gpu_leave(gpu, previous);
}

static void drop_buffer(gp_buffer *buffer) {
    gp_gpu *gpu = buffer->gpu;
    void *previous;
    if (gp_gpu_enter(gpu, &previous) != GP_OK)
        return;
    if (gp_buffer_must_await(buffer))
        GP_WITHOUT_GIL(gp_buffer_await(buffer));
    gp_buffer_drop(buffer);
    gp_gpu_leave(gpu, previous);
}

static void destroy_stream_capsule(PyObject *capsule) {
    release_stream(PyCapsule_GetPointer(capsule, STREAM));
}

static void destroy_buffer_capsule(PyObject *capsule) {
    drop_buffer(PyCapsule_GetPointer(capsule, BUFFER));
}

PyObject *gp_py_wrap_stream(gp_stream *stream) {
    PyObject *capsule = PyCapsule_New(stream, STREAM, destroy_stream_capsule);
    if (!capsule)
        release_stream(stream);
    return capsule;
}

PyObject *gp_py_wrap_buffer(gp_buffer *buffer) {
    PyObject *capsule = PyCapsule_New(buffer, BUFFER, destroy_buffer_capsule);
    if (!capsule)
        drop_buffer(buffer);
    return capsule;
}

int gp_py_as_gpu(PyObject *index, gp_gpu **gpu) {
    long number = PyLong_AsLong(index);
    if (number == -1 && PyErr_Occurred())
        return 0;
    *gpu = gp_gpu_if_open((int)number);
    gp_status status = *gpu ? gp_gpu_check(*gpu) : GP_OK;
    if (!*gpu)
        GP_WITHOUT_GIL(status = gp_gpu_open((int)number, gpu));
    if (status != GP_OK)
        gp_py_raise(status);
    return status == GP_OK;
}

int gp_py_as_stream(PyObject *capsule, gp_stream **stream) {
    *stream = PyCapsule_GetPointer(capsule, STREAM);
    return *stream != NULL;
}

int gp_py_as_buffer(PyObject *capsule, gp_buffer **buffer) {
    *buffer = PyCapsule_GetPointer(capsule, BUFFER);
    return *buffer != NULL;
}

int gp_py_as_address(PyObject *integer, void **address) {
    *address = PyLong_AsVoidPtr(integer);
    return *address || !PyErr_Occurred();
}
