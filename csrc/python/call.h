/* What every primitive's entry point does around its operation: reading the arguments, ordering
   streams, releasing the GIL, reporting progress and remembering the run. */
#ifndef GP_CALL_H
#define GP_CALL_H

#include "python/binding.h"

#include "ops/reduce_shape.h"

typedef struct {
    gp_call call;
    PyObject *progress, *reason; /* borrowed; NULL if not wanted */
    int buffer_count;
    struct {
        gp_buffer *buffer;
        bool writes;
    } buffers[GP_MAX_INPUTS + 1];
    int64_t total_bytes, reported_bytes;
    double started;
    void *previous_context;
    PyThreadState *thread;
} gp_py_call;

/* All of these return false with an exception set. */

bool gp_py_has_arguments(Py_ssize_t given, Py_ssize_t expected);

/* `ranges` is bytes: a low and a span, as uint64, for each range. */
bool gp_py_read_predicate(PyObject *ranges, gp_predicate *predicate);

/* `placement` is (GPU, stream, progress, reason); GPU -1 is the CPU. */
bool gp_py_call_prepare(gp_py_call *call, PyObject *placement, PyObject *fresh_output);

/* `operand` is a NumPy array or a DeviceArray. */
bool gp_py_call_operand(gp_py_call *call, PyObject *operand, bool writes, gp_view *view);

typedef struct {
    gp_selection selection;
    gp_view x, mask;
    gp_predicate predicate;
} gp_py_selection;

/* `where` is None, the ranges of a predicate, or a mask. Every axis is reduced. */
bool gp_py_call_selection(gp_py_call *call, PyObject *x, PyObject *where, gp_py_selection *own);

/* Releases the GIL. Profilers show the call as `name`. */
bool gp_py_call_begin(gp_py_call *call, const char *name);

/* Takes the GIL back. */
bool gp_py_call_end(gp_py_call *call, gp_status status);

gp_dtype gp_py_dtype(PyArray_Descr *descr);
void gp_py_describe_items(gp_view *view, PyArray_Descr *descr);

#define GP_FAST_CALL(function)                                                                     \
    {#function, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL}

void gp_py_calls_init(void);

#endif
