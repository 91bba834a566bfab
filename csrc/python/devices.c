/* Which GPUs there are. */
#include "python/arguments.h"

#include "exec/routes.h"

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

static PyObject *hide_capabilities(PyObject *module, PyObject *args) {
    (void)module;
    int capabilities;
    if (!PyArg_ParseTuple(args, "i", &capabilities))
        return NULL;
    gp_hide_capabilities(capabilities);
    Py_RETURN_NONE;
}

static PyObject *gpu_lacks(PyObject *module, PyObject *index) {
    (void)module;
    gp_gpu *gpu;
    return gp_py_as_gpu(index, &gpu) ? PyLong_FromLong(gpu->lacking) : NULL;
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

static PyObject *gpu_is_idle(PyObject *module, PyObject *args) {
    (void)module;
    int index;
    return PyArg_ParseTuple(args, "i", &index) ? PyBool_FromLong(gp_gpu_is_idle(index)) : NULL;
}

/* gpu_speed(gpu): its compute capability, multiprocessors, clock in kHz, float32 operations in the
   time of a float64 one, and PCI address. What the driver does not report is 0. */
static PyObject *gpu_speed(PyObject *module, PyObject *index) {
    (void)module;
    gp_gpu *gpu;
    if (!gp_py_as_gpu(index, &gpu))
        return NULL;
    const gp_gpu_facts *f = &gpu->facts;
    return Py_BuildValue("(ii)iii(iii)", f->major, f->minor, f->multiprocessors, f->clock_khz,
                         f->float32s_per_float64, f->pci_domain, f->pci_bus, f->pci_device);
}

/* is_pinned(gpu, array), of a NumPy array. */
static PyObject *is_pinned(PyObject *module, PyObject *args) {
    (void)module;
    gp_gpu *gpu;
    PyObject *array;
    gp_view view;
    gp_buffer *none;
    if (!PyArg_ParseTuple(args, "O&O!", gp_py_as_gpu, &gpu, &PyArray_Type, &array) ||
        !gp_py_view(array, &view, &none))
        return NULL;
    bool pinned = false;
    gp_status status;
    GP_ON_GPU(status, gpu, (pinned = gp_is_pinned(&view), GP_OK));
    return status == GP_OK ? PyBool_FromLong(pinned) : gp_py_raise(status);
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
    const gp_gpu *owner = space == GP_PINNED ? gp_gpu_if_open(index) : NULL;
    bool may_be_managed = owner && gp_gpu_lacks(owner, GP_CONCURRENT_MANAGED);
    return space == GP_DEVICE || may_be_managed ? PyLong_FromLong(index) : Py_NewRef(Py_None);
}

PyMethodDef gp_py_devices[] = {
    {"gpu_count", gpu_count, METH_NOARGS, NULL},
    {"open_gpu", open_gpu, METH_O, NULL},
    {"hide_capabilities", hide_capabilities, METH_VARARGS, NULL},
    {"gpu_lacks", gpu_lacks, METH_O, NULL},
    {"describe_gpu", describe_gpu, METH_VARARGS, NULL},
    {"gpu_room", gpu_room, METH_O, NULL},
    {"gpu_is_idle", gpu_is_idle, METH_VARARGS, NULL},
    {"gpu_speed", gpu_speed, METH_O, NULL},
    {"is_pinned", is_pinned, METH_VARARGS, NULL},
    {"gpu_of", gpu_of, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
