/* The core's side of a user's call: where it runs, and the totals of its steps, for last_run(). */
#ifndef GP_PYTHON_CALL_H
#define GP_PYTHON_CALL_H

#include "python/binding.h"

/* The fields of _core.Placement, a named tuple. The last may be left out. */
enum {
    GP_PY_GPU,
    GP_PY_STREAM,
    GP_PY_REASON,
    GP_PY_RESIDENT,
    GP_PY_MAY_MOVE,
    GP_PY_PLACEMENT_FIELDS
};

typedef struct {
    double started;
    long long bytes_in, bytes_out, chunks;
} gp_py_totals;

/* _core.Call, which pygpuprim/_dispatch/call.py extends. */
typedef struct {
    PyObject ob_base;
    PyObject *placement;
    PyObject *progress;      /* NULL, None, or a function (done, total) for the step under way */
    char fresh;              /* whether what the steps write is new */
    atomic_bool has_written; /* whether a GPU's results have reached an array that is not */
    gp_py_totals totals;
} gp_py_call;

extern PyTypeObject *gp_py_placement_type, *gp_py_call_type;

int gp_py_add_call_types(PyObject *module);

/* Makes it this thread's last run, unless the placement gives no reason. Returns false with an
   exception set. */
bool gp_py_record(PyObject *placement, const gp_py_totals *totals);

#endif
