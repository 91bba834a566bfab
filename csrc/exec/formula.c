#include "exec/formula.h"

#define ORIGIN ((char *)4096) /* aligned, and not NULL */

static gp_status broadcast_to(gp_view *array, const gp_view *like) {
    int added = like->ndim - array->ndim;
    bool fits = added >= 0;
    for (int axis = like->ndim - 1; fits && axis >= 0; axis--) {
        int64_t length = axis < added ? 1 : array->shape[axis - added];
        fits = length == 1 || length == like->shape[axis];
        array->strides[axis] = length == 1 ? 0 : array->strides[axis - added];
        array->shape[axis] = like->shape[axis];
    }
    array->ndim = like->ndim;
    return fits ? GP_OK : gp_fail(GP_BAD_VALUE, "an array does not have its expression's shape");
}

/* The array with the most to read, whose memory order the expression takes for its own. */
static const gp_view *leader_of(const gp_formula *formula) {
    const gp_view *leader = &formula->arrays[0];
    for (const gp_view *array = leader + 1; array < formula->arrays + formula->array_count; array++)
        if (gp_view_distinct_items(array) > gp_view_distinct_items(leader))
            leader = array;
    return leader;
}

static bool is_broadcast(const gp_formula *formula, int axis) {
    for (int i = 0; i < formula->array_count; i++)
        if (formula->arrays[i].strides[axis] != 0)
            return false;
    return true;
}

/* Where the arrays cannot join two axes, the view gets a gap that no slice of it closes. */
static gp_status imagine_strides(const gp_formula *formula, const bool *apart, gp_view *view) {
    int64_t stride = view->itemsize;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        view->strides[axis] = is_broadcast(formula, axis) ? 0 : stride;
        if (view->strides[axis] && (__builtin_mul_overflow(stride, view->shape[axis], &stride) ||
                                    __builtin_mul_overflow(stride, apart[axis] ? 2 : 1, &stride)))
            return gp_fail(GP_BAD_VALUE, "the expression has too many items, for so many axes");
    }
    return GP_OK;
}

static void undo_permutation(gp_view *view, const int *order, const bool *reversed) {
    int inverse[GP_MAX_AXES];
    bool turned[GP_MAX_AXES];
    for (int place = 0; place < view->ndim; place++) {
        inverse[order[place]] = place;
        turned[order[place]] = reversed[place];
    }
    gp_view_permute(view, inverse, turned);
}

gp_status gp_formula_view(gp_formula *formula, gp_view *view) {
    view->data = ORIGIN;
    view->space = GP_DERIVED;
    view->formula = formula;
    memset(view->strides, 0, (size_t)view->ndim * sizeof *view->strides);
    formula->ndim = 0;
    formula->is_resident = true;
    gp_view *arrays = formula->arrays, *end = arrays + formula->array_count;
    for (gp_view *array = arrays; array < end; array++) {
        GP_TRY(broadcast_to(array, view));
        formula->is_resident &= array->space == GP_DEVICE;
    }
    if (arrays == end || gp_view_items(view) == 0)
        return GP_OK;

    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES], apart[GP_MAX_AXES] = {0};
    bool permutes = gp_view_forward_order(leader_of(formula), order, reversed);
    if (permutes)
        gp_view_permute(view, order, reversed);
    for (gp_view *array = arrays; array < end; array++) {
        if (permutes)
            gp_view_permute(array, order, reversed);
        gp_view_mark_gaps(array, apart);
    }
    GP_TRY(imagine_strides(formula, apart, view));

    gp_view joined;
    gp_view_assign(&joined, view);
    gp_view_join_axes(&joined, apart);
    formula->ndim = joined.ndim;
    memcpy(formula->places, joined.strides, (size_t)joined.ndim * sizeof *joined.strides);
    for (gp_view *array = arrays; array < end; array++)
        gp_view_join_axes(array, apart);
    if (permutes)
        undo_permutation(view, order, reversed);
    return GP_OK;
}

/* How far apart two items are in an array, from how far apart they are in the view. */
static int64_t translate(const gp_formula *formula, const gp_view *array, int64_t distance) {
    int64_t real = 0;
    for (int axis = 0; distance != 0 && axis < formula->ndim; axis++) {
        int64_t place = formula->places[axis], digit = place ? distance / place : 0;
        real += digit * array->strides[axis];
        distance -= digit * place;
    }
    return real;
}

void gp_formula_array(const gp_view *derived, int index, gp_view *array) {
    const gp_formula *formula = derived->formula;
    const gp_view *whole = &formula->arrays[index];
    gp_view_assign(array, whole);
    array->data += translate(formula, whole, derived->data - ORIGIN);
    array->ndim = derived->ndim;
    for (int axis = 0; axis < derived->ndim; axis++) {
        array->shape[axis] = derived->shape[axis];
        array->strides[axis] =
            derived->shape[axis] > 1 ? translate(formula, whole, derived->strides[axis]) : 0;
    }
}
