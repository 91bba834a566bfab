/* What every entry point does around its operation, which is one step of a user's call: reading the
   operands, ordering streams, releasing the GIL, reporting progress and adding to the totals. */
#ifndef GP_STEP_H
#define GP_STEP_H

#include "python/arguments.h"
#include "python/call.h"

#include "ops/ops.h"

typedef enum {
    GP_INPUT, /* read in each pass, so progress counts it */
    GP_READ,
    GP_WRITTEN,
} gp_py_role;

typedef struct {
    gp_buffer *buffer;
    bool writes;
} gp_py_use;

typedef struct gp_py_block {
    struct gp_py_block *next;
    _Alignas(16) char bytes[];
} gp_py_block;

typedef struct {
    gp_call call;
    gp_py_call *whole;              /* NULL if the step is the whole call */
    PyObject *placement, *progress; /* borrowed; `progress` may be NULL */
    gp_py_use *uses;
    int use_count;
    PyObject *bound;     /* a dict in which its expressions keep what it reads; or NULL */
    gp_py_block *blocks; /* their formulas */
    int64_t pass_bytes;
    double started;
    void *previous_context;
    PyThreadState *thread;
} gp_py_step;

static inline void gp_py_step_free(gp_py_step *step) {
    if (step->uses)
        PyMem_Free(step->uses);
    for (gp_py_block *block; (block = step->blocks); PyMem_Free(block))
        step->blocks = block->next;
    Py_XDECREF(step->bound);
}

/* Declares a step, which is freed on any return. */
#define GP_PY_STEP(name) __attribute__((cleanup(gp_py_step_free))) gp_py_step name = {.uses = NULL}

extern gp_call gp_py_defaults;
void gp_py_settings_init(void);

/* All of these return false with an exception set. */

/* `call` is a Call; or, for one that is just this step and writes a new array, its Placement. */
bool gp_py_step_prepare(gp_py_step *step, PyObject *call);

/* For a step that is no pass over the inputs, and so reports no progress. */
bool gp_py_step_prepare_aside(gp_py_step *step, PyObject *call);

/* `operand` is a NumPy array or a DeviceArray; or, as an input, an Expr or what its `_bind` gives.
 */
bool gp_py_step_operand(gp_py_step *step, PyObject *operand, gp_py_role role, gp_view *view);

typedef struct {
    gp_where where;
    gp_view mask;
    gp_predicate predicate;
} gp_py_filter;

/* `filter` is (mask, ranges), either of which may be None. */
bool gp_py_step_filter(gp_py_step *step, PyObject *filter, gp_py_filter *own);

/* Releases the GIL. Profilers show the step as `name`. */
bool gp_py_step_begin(gp_py_step *step, const char *name);

/* Takes the GIL back. */
bool gp_py_step_end(gp_py_step *step, gp_status status);

static inline PyObject *gp_py_none_if(bool succeeded) {
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

/* Evaluates `operation` between those two. */
#define GP_PY_RUN(step, name, operation)                                                           \
    (gp_py_step_begin(step, name) && gp_py_step_end(step, operation))

#endif
