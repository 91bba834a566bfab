/* An expression as an operand. Its view has the space GP_DERIVED, and imaginary addresses. These
   are so laid out that whatever an operation does to the view, such as cutting it, or permuting or
   joining its axes, can be translated to the arrays that the expression reads. So operations treat
   it as any other view, and the engine evaluates it a chunk at a time. */
#ifndef GP_FORMULA_H
#define GP_FORMULA_H

#include "backend/program.h"
#include "base/status.h"

struct gp_formula {
    gp_program program;
    bool is_resident; /* no array is on the host */
    /* The arrays get the fewest axes, in the order of memory. A step along one of those is a step
       of `places[axis]` in the imaginary addresses, so an address's digits are an index. */
    int ndim;
    int64_t places[GP_MAX_AXES];
    int array_count;
    gp_view arrays[];
};

/* The program and the arrays must be set, and `view` must have the shape that they broadcast to.
   Completes both. */
gp_status gp_formula_view(gp_formula *formula, gp_view *view);

/* What a derived view reads of one of its arrays, with the view's own shape. */
void gp_formula_array(const gp_view *derived, int index, gp_view *array);

/* Whether it is on a GPU, or is derived only from what is. */
static inline bool gp_is_resident(const gp_view *view) {
    return view->space == GP_DEVICE || (view->space == GP_DERIVED && view->formula->is_resident);
}

#endif
