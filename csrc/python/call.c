#include "python/call.h"

#include "base/clock.h"
#include "python/arguments.h"

#include <structmember.h>

PyTypeObject *gp_py_placement_type, *gp_py_call_type;

static _Thread_local struct {
    bool exists;
    int gpu;
    gp_py_totals totals;
    double seconds;
    char reason[256];
} last_run;

bool gp_py_record(PyObject *placement, const gp_py_totals *totals) {
    PyObject *why = PyStructSequence_GetItem(placement, GP_PY_REASON);
    if (why == Py_None)
        return true;
    Py_ssize_t length = 0;
    const char *reason = PyUnicode_AsUTF8AndSize(why, &length);
    if (!reason)
        return false;
    length = gp_min(length, sizeof last_run.reason - 1);
    memcpy(last_run.reason, reason, (size_t)length);
    last_run.reason[length] = '\0';
    last_run.exists = true;
    last_run.gpu = (int)PyLong_AsLong(PyStructSequence_GetItem(placement, GP_PY_GPU));
    last_run.totals = *totals;
    last_run.seconds = gp_seconds() - totals->started;
    return true;
}

static PyObject *get_last_run(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    if (!last_run.exists)
        Py_RETURN_NONE;
    const gp_py_totals *totals = &last_run.totals;
    return Py_BuildValue("isLLLd", last_run.gpu, last_run.reason, totals->bytes_in,
                         totals->bytes_out, totals->chunks, last_run.seconds);
}

/* Leaves the arguments to __init__. */
static PyObject *new_call(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)args, (void)keywords;
    gp_py_call *call = (gp_py_call *)PyType_GenericAlloc(type, 0);
    if (call)
        call->fresh = true;
    return (PyObject *)call;
}

/* Call(placement, fresh) */
static int init_call(gp_py_call *call, PyObject *args, PyObject *keywords) {
    (void)keywords;
    PyObject *placement;
    int fresh;
    if (!PyArg_ParseTuple(args, "Op", &placement, &fresh))
        return -1;
    Py_CLEAR(call->placement);
    call->placement = Py_NewRef(placement);
    call->fresh = (char)fresh;
    return 0;
}

static int traverse_call(gp_py_call *call, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)call));
    Py_VISIT(call->placement);
    Py_VISIT(call->progress);
    return 0;
}

static int clear_call(gp_py_call *call) {
    Py_CLEAR(call->placement);
    Py_CLEAR(call->progress);
    return 0;
}

static void free_call(gp_py_call *call) {
    PyTypeObject *type = Py_TYPE((PyObject *)call);
    PyObject_GC_UnTrack(call);
    clear_call(call);
    PyObject_GC_Del(call);
    Py_DECREF(type);
}

static PyObject *record(PyObject *self, PyObject *unused) {
    (void)unused;
    gp_py_call *call = (gp_py_call *)self;
    if (!call->totals.started) /* it took no step in the core */
        call->totals.started = gp_seconds();
    return gp_py_record(call->placement, &call->totals) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef call_methods[] = {{"record", record, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};

static PyMemberDef call_members[] = {
    {"placement", T_OBJECT_EX, offsetof(gp_py_call, placement), 0, NULL},
    {"progress", T_OBJECT_EX, offsetof(gp_py_call, progress), 0, NULL},
    {"fresh", T_BOOL, offsetof(gp_py_call, fresh), 0, NULL},
    {"has_written", T_BOOL, offsetof(gp_py_call, has_written), READONLY, NULL},
    {"started", T_DOUBLE, offsetof(gp_py_call, totals.started), 0, NULL},
    {"bytes_in", T_LONGLONG, offsetof(gp_py_call, totals.bytes_in), 0, NULL},
    {"bytes_out", T_LONGLONG, offsetof(gp_py_call, totals.bytes_out), 0, NULL},
    {"chunks", T_LONGLONG, offsetof(gp_py_call, totals.chunks), 0, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyType_Slot call_slots[] = {
    {Py_tp_new, new_call},           {Py_tp_init, init_call},
    {Py_tp_traverse, traverse_call}, {Py_tp_clear, clear_call},
    {Py_tp_dealloc, free_call},      {Py_tp_methods, call_methods},
    {Py_tp_members, call_members},   {0, NULL},
};

static PyType_Spec call_spec = {"pygpuprim._core.Call", sizeof(gp_py_call), 0,
                                Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                                call_slots};

static PyStructSequence_Field placement_fields[] = {
    [GP_PY_GPU] = {"gpu", "its index, or -1 for the CPU"},
    [GP_PY_STREAM] = {"stream", "the Stream that orders the call, or None"},
    [GP_PY_REASON] = {"reason", "for last_run(); None keeps the call out of it"},
    [GP_PY_RESIDENT] = {"resident", "whether new results are device arrays"},
    [GP_PY_MAY_MOVE] = {"may_move", "true on a GPU that nobody named and no operand is on"},
    [GP_PY_PLACEMENT_FIELDS] = {NULL, NULL},
};

static PyStructSequence_Desc placement_spec = {"pygpuprim._core.Placement", "Where a call runs.",
                                               placement_fields, GP_PY_MAY_MOVE};

int gp_py_add_call_types(PyObject *module) {
    gp_py_placement_type = PyStructSequence_NewType(&placement_spec);
    if (!gp_py_placement_type || PyModule_AddType(module, gp_py_placement_type) < 0)
        return -1;
    gp_py_call_type = (PyTypeObject *)PyType_FromSpec(&call_spec);
    return gp_py_call_type ? PyModule_AddType(module, gp_py_call_type) : -1;
}

/* The first fields of a Cost and of an Extent, in pygpuprim/_dispatch/. */
enum { CORE_NS, CORE_NS_PER_BYTE, GPU_CALL_NS };
enum { ITEMS, EFFORT };

static double field(PyObject *tuple, int place) {
    PyObject *number = PyTuple_GetItem(tuple, place);
    if (!number || number == Py_None)
        return 0;
    return PyLong_CheckExact(number) ? PyLong_AsDouble(number) : PyFloat_AsDouble(number);
}

/* is_small(operands, cost, extent): whether they are NumPy arrays or None, and one core is sure to
   be done with them before a GPU could be. In Python that would slow small calls by a fifth. */
static PyObject *is_small(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (!gp_py_has_arguments(count, 3))
        return NULL;
    PyObject *operands = args[0], *cost = args[1], *extent = args[2];
    double items = field(extent, ITEMS), bytes = 0;
    for (Py_ssize_t i = PyTuple_Size(operands); i-- > 0;) {
        PyObject *operand = PyTuple_GetItem(operands, i);
        if (operand == Py_None)
            continue;
        if (!PyArray_CheckExact(operand))
            Py_RETURN_FALSE;
        npy_intp size = PyArray_SIZE((PyArrayObject *)operand);
        items += (double)size;
        bytes += (double)(size * PyArray_ITEMSIZE((PyArrayObject *)operand));
    }
    double ns = items * field(cost, CORE_NS) + bytes * field(cost, CORE_NS_PER_BYTE);
    bool small = ns * field(extent, EFFORT) < field(cost, GPU_CALL_NS);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(small);
}

PyMethodDef gp_py_calls[] = {
    {"last_run", get_last_run, METH_NOARGS, NULL},
    GP_FAST_CALL("is_small", is_small),
    {NULL, NULL, 0, NULL},
};
