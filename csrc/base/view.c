#include "base/view.h"

#include <stddef.h>

void gp_view_assign(gp_view *to, const gp_view *from) {
    memcpy(to, from, offsetof(gp_view, shape));
    for (int axis = 0; axis < from->ndim; axis++) {
        to->shape[axis] = from->shape[axis];
        to->strides[axis] = from->strides[axis];
    }
}

static int64_t lowest_bit(uint64_t bits) {
    return (int64_t)(bits & -bits);
}

int64_t gp_view_alignment(const gp_view *view, int64_t limit) {
    uint64_t bits = (uintptr_t)view->data | (uint64_t)limit;
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] > 1)
            bits |= (uint64_t)view->strides[axis];
    return lowest_bit(bits);
}

void gp_view_bounds(const gp_view *view, char **start, char **end) {
    *start = view->data;
    *end = view->data + view->itemsize;
    for (int axis = 0; axis < view->ndim; axis++) {
        int64_t reach = (view->shape[axis] - 1) * view->strides[axis];
        *(reach < 0 ? start : end) += reach;
    }
}

static uint64_t slowness(const gp_view *view, int axis) {
    return (uint64_t)gp_abs(view->strides[axis]) - 1; /* zero wraps to the top */
}

void gp_view_axis_order(const gp_view *view, int *order) {
    for (int axis = 0; axis < view->ndim; axis++) {
        int place = axis;
        for (; place > 0 && slowness(view, order[place - 1]) < slowness(view, axis); place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

void gp_view_pack(gp_view *view, bool keep_order) {
    int order[GP_MAX_AXES] = {0};
    if (keep_order)
        gp_view_axis_order(view, order);
    int64_t stride = view->itemsize;
    for (int place = view->ndim - 1; place >= 0; place--) {
        int axis = keep_order ? order[place] : place;
        view->strides[axis] = stride;
        stride *= view->shape[axis];
    }
}

void gp_view_run(gp_view *view, int64_t position, int64_t limit) {
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        int64_t length = view->shape[axis], index = position % length;
        position /= length;
        view->data += index * view->strides[axis];
        view->shape[axis] = gp_max(1, gp_min(length - index, limit));
        limit = view->shape[axis] == length ? limit / length : 0;
    }
}

void gp_view_split_items(gp_view *view, int64_t word) {
    view->shape[view->ndim] = view->itemsize / word;
    view->strides[view->ndim++] = word;
    view->itemsize = word;
    view->dtype = GP_OPAQUE;
}

void gp_views_permute(gp_view *const *views, int count, const int *order, const bool *reversed) {
    for (int i = 0; i < count; i++) {
        gp_view sorted;
        gp_view_assign(&sorted, views[i]);
        for (int place = 0; place < sorted.ndim; place++) {
            sorted.shape[place] = views[i]->shape[order[place]];
            sorted.strides[place] = views[i]->strides[order[place]];
            if (reversed[place]) {
                sorted.data += (sorted.shape[place] - 1) * sorted.strides[place];
                sorted.strides[place] = -sorted.strides[place];
            }
        }
        gp_view_assign(views[i], &sorted);
    }
}

void gp_views_follow_memory(gp_view *const *views, int count) {
    int order[GP_MAX_AXES] = {0};
    bool reversed[GP_MAX_AXES] = {0};
    gp_view_axis_order(views[0], order);
    for (int place = 0; place < views[0]->ndim; place++)
        reversed[place] = views[0]->strides[order[place]] < 0;
    gp_views_permute(views, count, order, reversed);
}

void gp_views_merge_axes(gp_view *const *views, int count) {
    int kept = 0;
    for (int axis = 0; axis < views[0]->ndim; axis++) {
        int64_t length = views[0]->shape[axis];
        if (length == 1)
            continue;
        bool joins = kept > 0;
        for (int i = 0; joins && i < count; i++)
            joins = views[i]->strides[kept - 1] == length * views[i]->strides[axis];
        kept += !joins;
        for (int i = 0; i < count; i++) {
            views[i]->shape[kept - 1] = joins ? views[i]->shape[kept - 1] * length : length;
            views[i]->strides[kept - 1] = views[i]->strides[axis];
        }
    }
    for (int i = 0; i < count; i++) {
        views[i]->ndim = kept ? kept : 1;
        if (!kept) {
            views[i]->shape[0] = 1;
            views[i]->strides[0] = views[i]->itemsize;
        }
    }
}

void gp_views_simplify_copy(gp_view *to, gp_view *from) {
    gp_view *both[] = {to, from};
    gp_views_follow_memory(both, 2);
    gp_views_merge_axes(both, 2);

    /* A run that is contiguous on both sides is one large item. */
    int last = to->ndim - 1;
    if (to->strides[last] == to->itemsize && from->strides[last] == to->itemsize) {
        to->itemsize = from->itemsize = to->itemsize * to->shape[last];
        to->ndim = from->ndim = last;
    }
    int64_t word = lowest_bit((uint64_t)to->itemsize | 16);
    for (int i = 0; i < 2; i++)
        if (both[i]->space == GP_DEVICE)
            word = gp_view_alignment(both[i], word);
    gp_view_split_items(to, word);
    gp_view_split_items(from, word);
    gp_views_merge_axes(both, 2);
}
