#include "exec/routes.h"

enum { SHORTEST_ENGINE_ROW = 1024 };

bool gp_is_pinned(const gp_view *view) {
    if (gp_view_items(view) == 0 || view->space == GP_SEGMENTED)
        return false;
    char *start, *end;
    gp_view_bounds(view, &start, &end);
    gp_space first, last = GP_PAGEABLE;
    int gpu;
    gp_driver.locate(start, &first, &gpu);
    if (first == GP_PINNED)
        gp_driver.locate(end - 1, &last, &gpu);
    return last == GP_PINNED;
}

/* Whether every box like this first one, or cut short by an edge, is contiguous in C order. */
static bool boxes_are_contiguous(const gp_view *box, const gp_view *whole) {
    int64_t stride = box->itemsize;
    for (int axis = box->ndim - 1; axis >= 0; axis--) {
        if (box->shape[axis] == 1)
            continue;
        if (box->strides[axis] != stride)
            return false;
        stride = box->shape[axis] == whole->shape[axis] ? stride * box->shape[axis] : INT64_MIN;
    }
    return true;
}

static bool suits_kernel(const gp_operand *operand, const gp_view *box) {
    const gp_view *whole = &operand->view;
    int64_t alignment = gp_item_alignment(whole);
    return !whole->swapped && whole->space != GP_SEGMENTED &&
           (operand->strided_ok ||
            (boxes_are_contiguous(box, whole) && gp_view_alignment(whole, alignment) == alignment));
}

/* The copy engines move contiguous rows at an even pitch, and are slow on short ones. */
static bool suits_copy_engines(const gp_operand *operand, const gp_view *box) {
    int order[GP_MAX_AXES], long_axes = 0;
    gp_view_axis_order(box, order);
    int64_t row_bytes = box->itemsize;
    for (int place = box->ndim - 1; place >= 0; place--) {
        int axis = operand->strided_ok ? order[place] : place;
        int64_t stride = box->strides[axis];
        if (box->shape[axis] == 1)
            continue;
        if (long_axes == 0 ? stride != row_bytes : stride < row_bytes || stride > INT32_MAX)
            return false;
        if (++long_axes > 2 || (stride != row_bytes && row_bytes < SHORTEST_ENGINE_ROW))
            return false;
        row_bytes *= box->shape[axis];
    }
    return true;
}

gp_route gp_route_of(gp_mode mode, const gp_operand *operand, bool pinned, const gp_view *box) {
    if (box->space == GP_DERIVED)
        return operand->unevaluated ? GP_IN_PLACE : GP_EVALUATED;
    if (mode == GP_ON_CPU || box->space == GP_DEVICE)
        return suits_kernel(operand, box) ? GP_IN_PLACE : GP_PACKED;
    return pinned && !box->swapped && suits_copy_engines(operand, box) ? GP_DIRECT : GP_STAGED;
}

gp_route gp_appended_route(const gp_plan *plan, const gp_operand *output) {
    if (plan->mode == GP_STREAMED && output->view.space != GP_DEVICE)
        return GP_MAPPED;
    bool starts_at_zero = plan->mode == GP_RESIDENT && plan->chunks == 1;
    return starts_at_zero && suits_kernel(output, &output->view) ? GP_IN_PLACE : GP_PACKED;
}
