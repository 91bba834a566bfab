#include "python/call.h"

#include "base/clock.h"
#include "base/fp_env.h"
#include "base/threads.h"
#include "base/trace.h"
#include "cpu/dispatch.h"
#include "exec/pipeline.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static gp_call defaults = {.cpu_quota = GP_MAX_THREADS};

static _Thread_local struct {
    bool exists;
    int gpu;
    long long bytes_in, bytes_out, chunks;
    double seconds;
    char reason[256];
} last_run;

gp_dtype gp_py_dtype(PyArray_Descr *descr) {
    npy_intp size = PyDataType_ELSIZE(descr);
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return GP_OPAQUE;
    int step = __builtin_ctz((unsigned)size);
    switch (descr->kind) {
    case 'b':
        return GP_BOOL;
    case 'i':
        return (gp_dtype)(GP_I8 + step);
    case 'u':
        return (gp_dtype)(GP_U8 + step);
    case 'f':
        return step && descr->type_num < NPY_NTYPES_LEGACY ? (gp_dtype)(GP_BOOL + step) : GP_OPAQUE;
    default:
        return GP_OPAQUE;
    }
}

void gp_py_describe_items(gp_view *view, PyArray_Descr *descr) {
    view->dtype = gp_py_dtype(descr);
    view->itemsize = PyDataType_ELSIZE(descr);
    view->swapped = view->dtype != GP_OPAQUE && !PyArray_ISNBO(descr->byteorder);
}

static void view_host_array(PyArrayObject *array, gp_view *view) {
    view->data = PyArray_BYTES(array);
    view->space = GP_PAGEABLE;
    view->ndim = PyArray_NDIM(array);
    for (int axis = 0; axis < view->ndim; axis++) {
        view->shape[axis] = PyArray_DIM(array, axis);
        view->strides[axis] = PyArray_STRIDE(array, axis);
    }
    gp_py_describe_items(view, PyArray_DESCR(array));
}

static bool view_fields(PyObject *operand, gp_view *view, gp_buffer **buffer) {
    PyObject *shape, *strides, *descr;
    if (!PyArg_ParseTuple(operand, "O&O&O!O!O!", gp_py_as_buffer, buffer, gp_py_as_address,
                          &view->data, &PyTuple_Type, &shape, &PyTuple_Type, &strides,
                          &PyArrayDescr_Type, &descr))
        return false;
    Py_ssize_t ndim = PyTuple_Size(shape);
    if (ndim >= GP_MAX_AXES || ndim != PyTuple_Size(strides)) {
        PyErr_SetString(PyExc_ValueError,
                        "a device array has at most 64 axes, and a stride for each");
        return false;
    }
    view->space = GP_DEVICE;
    view->ndim = (int)ndim;
    for (int axis = 0; axis < view->ndim; axis++) {
        view->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        view->strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    gp_py_describe_items(view, (PyArray_Descr *)descr);
    return !PyErr_Occurred();
}

static bool view_device_array(PyObject *array, gp_view *view, gp_buffer **buffer) {
    static PyObject *name;
    name = name ? name : PyUnicode_InternFromString("_operand");
    PyObject *fields = name ? PyObject_GetAttr(array, name) : NULL;
    bool viewed = fields && view_fields(fields, view, buffer);
    Py_XDECREF(fields); /* the array keeps them alive */
    return viewed;
}

bool gp_py_call_operand(gp_py_call *call, PyObject *operand, bool writes, gp_view *view) {
    if (PyArray_Check(operand)) {
        view_host_array((PyArrayObject *)operand, view);
    } else {
        gp_buffer *buffer;
        if (!view_device_array(operand, view, &buffer))
            return false;
        if (!call->call.stream || buffer->gpu != call->call.gpu) {
            PyErr_SetString(PyExc_ValueError, "a device array needs a stream on its own GPU");
            return false;
        }
        call->buffers[call->buffer_count].buffer = buffer;
        call->buffers[call->buffer_count++].writes = writes;
    }
    if (!writes)
        call->total_bytes += gp_min(gp_view_bytes(view), INT64_MAX - call->total_bytes);
    return true;
}

bool gp_py_has_arguments(Py_ssize_t given, Py_ssize_t expected) {
    if (given != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", expected, given);
    return given == expected;
}

bool gp_py_read_predicate(PyObject *ranges, gp_predicate *predicate) {
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(ranges, &bytes, &size) < 0)
        return false;
    if ((size_t)size > sizeof predicate->ranges) {
        PyErr_Format(
            PyExc_ValueError,
            "the predicate selects more than %d separate ranges of values; pass a mask instead",
            GP_MAX_RANGES);
        return false;
    }
    predicate->count = (int)((size_t)size / sizeof predicate->ranges[0]);
    memcpy(predicate->ranges, bytes, (size_t)size);
    return true;
}

bool gp_py_call_selection(gp_py_call *call, PyObject *x, PyObject *where, gp_py_selection *own) {
    own->selection = (gp_selection){&own->x, UINT64_MAX, NULL, NULL};
    if (!gp_py_call_operand(call, x, false, &own->x))
        return false;
    if (where == Py_None)
        return true;
    if (PyBytes_Check(where)) {
        own->selection.predicate = &own->predicate;
        return gp_py_read_predicate(where, &own->predicate);
    }
    own->selection.mask = &own->mask;
    return gp_py_call_operand(call, where, false, &own->mask);
}

static bool report_progress(gp_py_call *call, int64_t done) {
    if (!call->progress)
        return true;
    call->reported_bytes = gp_max(call->reported_bytes, done); /* a second pass starts again at 0 */
    PyObject *ignored = PyObject_CallFunction(call->progress, "LL", (long long)call->reported_bytes,
                                              (long long)call->total_bytes);
    Py_XDECREF(ignored);
    return ignored != NULL;
}

__attribute__((noinline)) static bool run_python(gp_py_call *call, double fraction_done) {
    PyEval_RestoreThread(call->thread);
    int64_t total = call->total_bytes;
    int64_t done = fraction_done < 1 ? (int64_t)(fraction_done * (double)total) : total;
    bool go_on = PyErr_CheckSignals() == 0 && report_progress(call, done);
    call->thread = PyEval_SaveThread();
    return go_on;
}

/* An exiting Python ends any thread that asks for the GIL, but the workers use this one's stack. */
static void stay_for_ever(void *unused) {
    (void)unused;
    for (;;)
        pause();
}

static gp_status poll_python(void *context, double fraction_done) {
    gp_py_call *call = context;
    if (!call->progress && syscall(SYS_gettid) != getpid())
        return GP_OK; /* only the main thread handles signals */
    bool go_on;
    pthread_cleanup_push(stay_for_ever, NULL);
    go_on = run_python(call, fraction_done);
    pthread_cleanup_pop(0);
    if (call->call.gpu)
        gp_driver.swap_context(
            call->call.gpu->cuda_context); /* Python code may have chosen another */
    return go_on ? GP_OK : gp_fail(GP_INTERRUPTED, "interrupted");
}

bool gp_py_call_prepare(gp_py_call *call, PyObject *placement, PyObject *fresh_output) {
    *call = (gp_py_call){.call = defaults, .started = gp_seconds()};
    call->call.poll = poll_python;
    call->call.poll_context = call;
    call->call.fresh_output = fresh_output == Py_True;
    PyObject *reason = PyTuple_GetItem(placement, 3);
    if (!reason)
        return false;
    PyObject *gpu = PyTuple_GetItem(placement, 0), *stream = PyTuple_GetItem(placement, 1);
    PyObject *progress = PyTuple_GetItem(placement, 2);
    call->progress = progress == Py_None ? NULL : progress;
    call->reason = reason == Py_None ? NULL : reason;
    if (PyLong_AsLong(gpu) >= 0 && !gp_py_as_gpu(gpu, &call->call.gpu))
        return false;
    return !PyErr_Occurred() && (stream == Py_None || gp_py_as_stream(stream, &call->call.stream));
}

static gp_status order_after_other_uses(gp_py_call *call) {
    for (int i = 0; i < call->buffer_count; i++)
        GP_TRY(
            gp_buffer_begin(call->buffers[i].buffer, call->call.stream, call->buffers[i].writes));
    return GP_OK;
}

static gp_status record_uses(gp_py_call *call) {
    for (int i = 0; i < call->buffer_count; i++)
        GP_TRY(gp_buffer_end(call->buffers[i].buffer, call->call.stream, call->buffers[i].writes));
    return GP_OK;
}

bool gp_py_call_begin(gp_py_call *call, const char *name) {
    if (!report_progress(call, 0))
        return false;
    gp_gpu *gpu = call->call.gpu;
    if (gpu) {
        gp_buffers_reap();
        gp_status status = gp_gpu_enter(gpu, &call->previous_context);
        if (status == GP_OK) {
            status = order_after_other_uses(call);
            if (status != GP_OK)
                gp_gpu_leave(gpu, call->previous_context);
        }
        if (status != GP_OK) {
            gp_py_raise(status);
            return false;
        }
    }
    call->thread = PyEval_SaveThread();
    gp_trace_push(name);
    return true;
}

static void remember(const gp_py_call *call) {
    Py_ssize_t length = 0;
    const char *reason = call->reason ? PyUnicode_AsUTF8AndSize(call->reason, &length) : NULL;
    if (!reason)
        return;
    length = gp_min(length, sizeof last_run.reason - 1);
    memcpy(last_run.reason, reason, (size_t)length);
    last_run.reason[length] = '\0';
    last_run.exists = true;
    last_run.gpu = call->call.gpu ? call->call.gpu->index : -1;
    last_run.bytes_in = call->call.bytes_in;
    last_run.bytes_out = call->call.bytes_out;
    last_run.chunks = call->call.chunks;
    last_run.seconds = gp_seconds() - call->started;
}

bool gp_py_call_end(gp_py_call *call, gp_status status) {
    gp_trace_pop();
    PyEval_RestoreThread(call->thread);
    if (status != GP_OK)
        gp_py_raise(status);
    if (call->call.gpu) {
        /* After an error too, since some of the work may be queued. */
        gp_status recorded = call->call.left_queued ? record_uses(call) : GP_OK;
        if (recorded != GP_OK) {
            gp_py_raise(recorded);
            gp_driver.stream_synchronize(call->call.stream->context.stream);
        }
        gp_gpu_leave(call->call.gpu, call->previous_context);
    }
    if (call->call.gpu && status == GP_OK)
        gp_buffers_reap();
    if (PyErr_Occurred() || !report_progress(call, call->total_bytes))
        return false;
    remember(call);
    return !PyErr_Occurred();
}

static PyObject *get_last_run(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    if (!last_run.exists)
        Py_RETURN_NONE;
    return Py_BuildValue("isLLLd", last_run.gpu, last_run.reason, last_run.bytes_in,
                         last_run.bytes_out, last_run.chunks, last_run.seconds);
}

static PyObject *configure(PyObject *module, PyObject *args) {
    (void)module;
    long long chunk_bytes, memory_limit;
    if (!PyArg_ParseTuple(args, "iiLL", &defaults.threads, &defaults.cpu_quota, &chunk_bytes,
                          &memory_limit))
        return NULL;
    defaults.chunk_bytes = chunk_bytes;
    gp_set_device_memory_limit(memory_limit);
    Py_RETURN_NONE;
}

void gp_py_calls_init(void) {
    Py_AtExit(gp_halt_jobs); /* a daemon thread may still be in a call */
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    defaults.host_kernels = sets[gp_instruction_sets(sets) - 1].kernels;
}

static PyObject *instruction_sets(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    int count = gp_instruction_sets(sets);
    PyObject *names = PyTuple_New(count);
    for (int i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(sets[i].name);
        if (!name || PyTuple_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *use_instruction_set(PyObject *module, PyObject *name) {
    (void)module;
    gp_instruction_set sets[GP_MAX_INSTRUCTION_SETS];
    for (int i = 0, count = gp_instruction_sets(sets); i < count && PyUnicode_Check(name); i++)
        if (PyUnicode_CompareWithASCIIString(name, sets[i].name) == 0) {
            defaults.host_kernels = sets[i].kernels;
            Py_RETURN_NONE;
        }
    return PyErr_Format(PyExc_ValueError, "this CPU has no instruction set named %R", name);
}

/* in_default_fp_env(function, a, b): function(a, b), whatever mode another library has left. */
static PyObject *in_default_fp_env(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    PyObject *result = NULL;
    if (gp_py_has_arguments(count, 3))
        GP_IN_DEFAULT_FP_ENV(result =
                                 PyObject_CallFunctionObjArgs(args[0], args[1], args[2], NULL));
    return result;
}

PyMethodDef gp_py_call_functions[] = {
    GP_FAST_CALL(in_default_fp_env),
    {"last_run", get_last_run, METH_NOARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"use_instruction_set", use_instruction_set, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
