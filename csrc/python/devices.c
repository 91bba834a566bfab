/* Which GPUs there are. */
#include "python/binding.h"

static PyObject *gpu_count(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    int count = 0;
    gp_status status;
    GP_WITHOUT_GIL(status = gp_gpu_count(&count));
    return status == GP_OK ? PyLong_FromLong(count) : gp_py_raise(status);
}

static PyObject *open_gpu(PyObject *module, PyObject *index) {
    (void)module;
    gp_gpu *gpu;
    return gp_py_as_gpu(index, &gpu) ? Py_NewRef(Py_None) : NULL;
}

/* gpu_room(gpu): the bytes that our arrays leave, within the configured limit. */
static PyObject *gpu_room(PyObject *module, PyObject *index) {
    (void)module;
    gp_gpu *gpu;
    return gp_py_as_gpu(index, &gpu) ? PyLong_FromLongLong(gp_gpu_room(gpu)) : NULL;
}

static PyObject *describe_gpu(PyObject *module, PyObject *args) {
    (void)module;
    int index;
    if (!PyArg_ParseTuple(args, "i", &index))
        return NULL;
    gp_gpu_facts f;
    gp_status status;
    GP_WITHOUT_GIL(status = gp_gpu_describe(index, &f));
    if (status != GP_OK)
        return gp_py_raise(status);
    return Py_BuildValue("s(ii)Liiiiii(iii)", f.name, f.major, f.minor, (long long)f.memory_bytes,
                         f.multiprocessors, f.copy_engines, f.memory_khz, f.bus_bits,
                         f.max_threads_per_block, f.shared_bytes_per_block, f.max_grid[0],
                         f.max_grid[1], f.max_grid[2]);
}

/* gpu_of(address): the GPU whose memory it is, or None for host memory. */
static PyObject *gpu_of(PyObject *module, PyObject *integer) {
    (void)module;
    void *address;
    int count, index = 0;
    if (!gp_py_as_address(integer, &address))
        return NULL;
    gp_status status = gp_gpu_count(&count);
    if (status != GP_OK)
        return gp_py_raise(status);
    gp_space space;
    gp_driver.locate(address, &space, &index);
    return space == GP_DEVICE ? PyLong_FromLong(index) : Py_NewRef(Py_None);
}

PyMethodDef gp_py_devices[] = {
    {"gpu_count", gpu_count, METH_NOARGS, NULL},
    {"open_gpu", open_gpu, METH_O, NULL},
    {"describe_gpu", describe_gpu, METH_VARARGS, NULL},
    {"gpu_room", gpu_room, METH_O, NULL},
    {"gpu_of", gpu_of, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
