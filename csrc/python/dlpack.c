/* Making and opening DLPack capsules. pygpuprim/_arrays/dlpack.py says what the numbers mean. */
#include "python/binding.h"

#include <stdlib.h>

/* The layouts that DLPack 1.x fixes. */
typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} tensor;

typedef struct legacy_tensor {
    tensor tensor;
    void *context;
    void (*deleter)(struct legacy_tensor *);
} legacy_tensor;

typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned_tensor *);
    uint64_t flags;
    tensor tensor;
} versioned_tensor;

typedef struct {
    union {
        legacy_tensor legacy;
        versioned_tensor versioned;
    };
    int64_t shape[GP_MAX_AXES], strides[GP_MAX_AXES];
} exported_tensor;

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";

/* A consumer may call its deleter on any thread, or after Python has ended. */
static void release_export(void *exported, PyObject *owner) {
    if (Py_IsInitialized()) {
        PyGILState_STATE gil = PyGILState_Ensure();
        Py_DECREF(owner);
        PyGILState_Release(gil);
    }
    free(exported);
}

static void delete_legacy(legacy_tensor *exported) {
    release_export(exported, exported->context);
}

static void delete_versioned(versioned_tensor *exported) {
    release_export(exported, exported->context);
}

/* A consumer renames the capsule that it takes over, so this does nothing then. */
static void destroy_capsule(PyObject *capsule) {
    PyObject *type, *value, *traceback; /* another library's deleter may run Python code */
    PyErr_Fetch(&type, &value, &traceback);
    if (PyCapsule_IsValid(capsule, LEGACY)) {
        legacy_tensor *held = PyCapsule_GetPointer(capsule, LEGACY);
        if (held->deleter)
            held->deleter(held);
    } else if (PyCapsule_IsValid(capsule, VERSIONED)) {
        versioned_tensor *held = PyCapsule_GetPointer(capsule, VERSIONED);
        if (held->deleter)
            held->deleter(held);
    }
    PyErr_Restore(type, value, traceback);
}

/* dlpack_export(owner, address, (device type, id), (code, bits), shape, strides, versioned,
   flags) */
static PyObject *dlpack_export(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *owner, *shape, *strides;
    tensor made = {.lanes = 1};
    int versioned;
    unsigned long long flags;
    if (!PyArg_ParseTuple(args, "OO&(ii)(bb)O!O!pK", &owner, gp_py_as_address, &made.data,
                          &made.device_type, &made.device_id, &made.code, &made.bits, &PyTuple_Type,
                          &shape, &PyTuple_Type, &strides, &versioned, &flags))
        return NULL;
    exported_tensor *exported = malloc(sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    made.ndim = (int32_t)gp_min(gp_min(PyTuple_Size(shape), PyTuple_Size(strides)), GP_MAX_AXES);
    made.shape = exported->shape;
    made.strides = exported->strides;
    for (int axis = 0; axis < made.ndim; axis++) {
        made.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        made.strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    if (versioned)
        exported->versioned = (versioned_tensor){1, 0, owner, delete_versioned, flags, made};
    else
        exported->legacy = (legacy_tensor){made, owner, delete_legacy};
    PyObject *capsule =
        PyErr_Occurred() ? NULL
                         : PyCapsule_New(exported, versioned ? VERSIONED : LEGACY, destroy_capsule);
    if (capsule)
        Py_INCREF(owner);
    else
        free(exported);
    return capsule;
}

static PyObject *tuple_of(const int64_t *numbers, int count) {
    if (!numbers && count > 0)
        Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* dlpack_import(capsule): (owner, address, (device type, id), (code, bits, lanes), shape, strides,
 * flags) */
static PyObject *dlpack_import(PyObject *module, PyObject *capsule) {
    (void)module;
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, LEGACY))
        return PyErr_Format(PyExc_TypeError, "__dlpack__ returned %R, not an unused DLPack capsule",
                            capsule);
    void *held = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : LEGACY);
    if (!held)
        return NULL;
    const versioned_tensor *header = versioned ? held : NULL;
    if (header && header->major != 1)
        return PyErr_Format(PyExc_BufferError, "DLPack %u.%u is not supported", header->major,
                            header->minor);
    const tensor *found = header ? &header->tensor : &((legacy_tensor *)held)->tensor;

    PyObject *owner = PyCapsule_New(held, versioned ? VERSIONED : LEGACY, destroy_capsule);
    if (!owner)
        return NULL;
    PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    return Py_BuildValue(
        "NK(ii)(iii)NNK", owner, (unsigned long long)(uintptr_t)found->data + found->byte_offset,
        found->device_type, found->device_id, found->code, found->bits, found->lanes,
        tuple_of(found->shape, found->ndim), tuple_of(found->strides, found->ndim),
        (unsigned long long)(header ? header->flags : 0));
}

PyMethodDef gp_py_dlpack[] = {
    {"dlpack_export", dlpack_export, METH_VARARGS, NULL},
    {"dlpack_import", dlpack_import, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
