#include "python/step.h"

#include "base/clock.h"
#include "base/trace.h"
#include "python/formulas.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool read_formula(gp_py_step *step, PyObject *bound, gp_view *view) {
    PyObject *arrays = PyTuple_GetItem(bound, GP_PY_ARRAYS);
    Py_ssize_t count = PyTuple_Size(arrays);
    gp_py_block *block =
        PyMem_Malloc(sizeof *block + sizeof(gp_formula) + (size_t)count * sizeof *view);
    if (!block) {
        PyErr_NoMemory();
        return false;
    }
    block->next = step->blocks;
    step->blocks = block;
    gp_formula *formula = (gp_formula *)block->bytes;
    formula->array_count = (int)count;
    for (int i = 0; i < count; i++)
        if (!gp_py_step_operand(step, PyTuple_GetItem(arrays, i), GP_READ, &formula->arrays[i]))
            return false;
    return gp_py_formula_view(bound, formula, view);
}

/* A formula or an array. Borrowed: the step's dict keeps it. */
static PyObject *bind(gp_py_step *step, PyObject *expression) {
    step->bound = step->bound ? step->bound : PyDict_New();
    PyObject *bound =
        step->bound ? PyObject_CallMethod(expression, "_bind", "OO", step->placement, step->bound)
                    : NULL;
    Py_XDECREF(bound);
    return bound;
}

static bool read_operand(gp_py_step *step, PyObject *operand, gp_view *view, gp_buffer **buffer) {
    *buffer = NULL;
    if (PyArray_Check(operand))
        return gp_py_view(operand, view, buffer);
    if (PyTuple_Check(operand))
        return read_formula(step, operand, view);
    PyObject *fields = gp_py_fields(operand);
    if (fields != Py_None)
        return fields && gp_py_view_fields(fields, view, buffer);
    PyObject *bound = bind(step, operand);
    return bound && read_operand(step, bound, view, buffer);
}

bool gp_py_step_operand(gp_py_step *step, PyObject *operand, gp_py_role role, gp_view *view) {
    gp_buffer *buffer;
    if (!read_operand(step, operand, view, &buffer))
        return false;
    if (role == GP_INPUT)
        step->pass_bytes += gp_min(gp_view_bytes(view), INT64_MAX - step->pass_bytes);
    if (!buffer)
        return true;
    if (!step->call.stream || buffer->gpu != step->call.gpu) {
        PyErr_SetString(PyExc_ValueError, "a device array needs a stream on its own GPU");
        return false;
    }
    gp_py_use *uses = PyMem_Realloc(step->uses, ((size_t)step->use_count + 1) * sizeof *uses);
    if (!uses) {
        PyErr_NoMemory();
        return false;
    }
    step->uses = uses;
    uses[step->use_count++] = (gp_py_use){buffer, role == GP_WRITTEN};
    return true;
}

bool gp_py_step_filter(gp_py_step *step, PyObject *filter, gp_py_filter *own) {
    PyObject *ranges = PyTuple_GetItem(filter, 1),
             *mask = ranges ? PyTuple_GetItem(filter, 0) : NULL;
    own->where.mask = mask == Py_None ? NULL : &own->mask;
    return mask && gp_py_read_predicate(ranges, &own->predicate, &own->where.predicate) &&
           (mask == Py_None || gp_py_step_operand(step, mask, GP_INPUT, &own->mask));
}

static int64_t bytes_of_passes(const gp_py_step *step, int64_t passes) {
    int64_t bytes;
    return __builtin_mul_overflow(passes, step->pass_bytes, &bytes) ? INT64_MAX : bytes;
}

static bool report_progress(const gp_py_step *step, int64_t done, int64_t total) {
    if (!step->progress)
        return true;
    PyObject *ignored =
        PyObject_CallFunction(step->progress, "LL", (long long)done, (long long)total);
    Py_XDECREF(ignored);
    return ignored != NULL;
}

/* The total is that of the passes begun so far, and only the end of the step reaches it. */
static bool report_fraction(const gp_py_step *step, double fraction) {
    if (fraction < 0 || step->pass_bytes == 0)
        return true;
    int64_t total = bytes_of_passes(step, step->call.passes + 1);
    int64_t done = fraction < 1 ? (int64_t)(fraction * (double)step->pass_bytes) : step->pass_bytes;
    return report_progress(step, total - gp_max(step->pass_bytes - done, 1), total);
}

__attribute__((noinline)) static bool run_python(gp_py_step *step, double fraction_done) {
    PyEval_RestoreThread(step->thread);
    bool go_on = PyErr_CheckSignals() == 0 && report_fraction(step, fraction_done);
    step->thread = PyEval_SaveThread();
    return go_on;
}

/* An exiting Python ends any thread that asks for the GIL, but the workers use this one's stack. */
static void stay_for_ever(void *unused) {
    (void)unused;
    for (;;)
        pause();
}

static gp_status poll_python(void *context, double fraction_done) {
    gp_py_step *step = context;
    if (!step->progress && syscall(SYS_gettid) != getpid())
        return GP_OK; /* only the main thread handles signals */
    bool go_on;
    pthread_cleanup_push(stay_for_ever, NULL);
    go_on = run_python(step, fraction_done);
    pthread_cleanup_pop(0);
    if (step->call.gpu) /* Python code may have chosen another */
        gp_driver.swap_context(step->call.gpu->cuda_context);
    return go_on ? GP_OK : gp_fail(GP_INTERRUPTED, "interrupted");
}

static bool read_stream(PyObject *object, gp_stream **stream) {
    static PyObject *name;
    PyObject *capsule = gp_py_attribute(object, &name, "_capsule");
    return capsule && gp_py_as_stream(capsule, stream);
}

bool gp_py_step_prepare(gp_py_step *step, PyObject *call) {
    step->call = gp_py_defaults;
    step->call.poll = poll_python;
    step->call.poll_context = step;
    step->call.fresh_output = true;
    step->placement = call;
    if (!Py_IS_TYPE(call, gp_py_placement_type) && PyObject_TypeCheck(call, gp_py_call_type)) {
        step->whole = (gp_py_call *)call;
        step->placement = step->whole->placement;
        step->progress = step->whole->progress == Py_None ? NULL : step->whole->progress;
        step->call.fresh_output = step->whole->fresh;
        step->call.has_written = step->whole->fresh ? NULL : &step->whole->has_written;
    }
    if (!step->placement || !Py_IS_TYPE(step->placement, gp_py_placement_type)) {
        PyErr_SetString(PyExc_TypeError, "a step needs a Call or a Placement");
        return false;
    }
    if (!step->whole)
        step->started = gp_seconds();
    else if (!step->whole->totals.started)
        step->whole->totals.started = gp_seconds();
    PyObject *gpu = PyStructSequence_GetItem(step->placement, GP_PY_GPU);
    PyObject *stream = PyStructSequence_GetItem(step->placement, GP_PY_STREAM);
    return (PyLong_AsLong(gpu) < 0 || gp_py_as_gpu(gpu, &step->call.gpu)) &&
           (stream == Py_None || read_stream(stream, &step->call.stream));
}

bool gp_py_step_prepare_aside(gp_py_step *step, PyObject *call) {
    bool prepared = gp_py_step_prepare(step, call);
    step->progress = NULL;
    return prepared;
}

static gp_status order_after_other_uses(gp_py_step *step) {
    void *followed = NULL;
    for (int i = 0; i < step->use_count; i++)
        GP_TRY(gp_buffer_begin(step->uses[i].buffer, step->call.stream, step->uses[i].writes,
                               &followed));
    return GP_OK;
}

static gp_status record_uses(gp_py_step *step) {
    void *followed = NULL;
    for (int i = 0; i < step->use_count; i++)
        GP_TRY(gp_buffer_end(step->uses[i].buffer, step->call.stream, step->uses[i].writes,
                             &followed));
    return GP_OK;
}

bool gp_py_step_begin(gp_py_step *step, const char *name) {
    if (!report_progress(step, 0, step->pass_bytes))
        return false;
    gp_gpu *gpu = step->call.gpu;
    if (gpu) {
        gp_buffers_reap();
        gp_status status = gp_gpu_enter(gpu, &step->previous_context);
        if (status == GP_OK) {
            status = order_after_other_uses(step);
            if (status != GP_OK)
                gp_gpu_leave(gpu, step->previous_context);
        }
        if (status != GP_OK) {
            gp_py_raise(status);
            return false;
        }
    }
    step->thread = PyEval_SaveThread();
    gp_trace_push(name);
    return true;
}

static bool add_to_totals(const gp_py_step *step) {
    gp_py_totals own = {step->started, 0, 0, 0},
                 *totals = step->whole ? &step->whole->totals : &own;
    totals->bytes_in += step->call.bytes_in;
    totals->bytes_out += step->call.bytes_out;
    totals->chunks += step->call.chunks;
    return step->whole || gp_py_record(step->placement, totals);
}

bool gp_py_step_end(gp_py_step *step, gp_status status) {
    gp_trace_pop();
    PyEval_RestoreThread(step->thread);
    if (status != GP_OK)
        gp_py_raise(status);
    if (step->call.gpu) {
        /* After an error too, since some of the work may be queued. */
        gp_status recorded = step->call.left_queued ? record_uses(step) : GP_OK;
        if (recorded != GP_OK) {
            gp_py_raise(recorded);
            gp_driver.stream_synchronize(step->call.stream->context.stream);
        }
        gp_gpu_leave(step->call.gpu, step->previous_context);
        if (status == GP_OK)
            gp_buffers_reap();
    }
    int64_t total = bytes_of_passes(step, gp_max(step->call.passes, 1));
    return !PyErr_Occurred() && report_progress(step, total, total) && add_to_totals(step);
}
