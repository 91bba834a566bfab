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
    int order[GP_MAX_AXES];
    if (keep_order)
        gp_view_axis_order(view, order);
    int64_t stride = view->itemsize;
    for (int place = view->ndim - 1; place >= 0; place--) {
        int axis = keep_order ? order[place] : place;
        view->strides[axis] = stride;
        stride *= view->shape[axis];
    }
}

void gp_view_retype(gp_view *view, gp_dtype dtype) {
    view->dtype = dtype;
    view->itemsize = gp_dtype_size(dtype);
    gp_view_pack(view, false);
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

void gp_view_repeat_rows(gp_view *view, const gp_view *like) {
    for (; view->ndim < like->ndim; view->ndim++) {
        view->shape[view->ndim] = like->shape[view->ndim];
        view->strides[view->ndim] = 0;
    }
}

bool gp_view_is_contiguous(const gp_view *view) {
    int64_t stride = view->itemsize;
    for (int axis = view->ndim - 1; axis >= 0; stride *= view->shape[axis--])
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return false;
    return true;
}

void gp_view_of_array(gp_view *view, void *data, gp_dtype dtype, int64_t count) {
    view->data = data;
    view->space = GP_PAGEABLE;
    view->dtype = dtype;
    view->swapped = false;
    view->strides[0] = view->itemsize = gp_dtype_size(dtype);
    view->ndim = 1;
    view->shape[0] = count;
}

void gp_view_of_array_like(gp_view *view, void *data, const gp_view *like) {
    gp_view_assign(view, like);
    gp_view_pack(view, false);
    view->data = data;
    view->space = GP_PAGEABLE;
    view->swapped = false;
}

void gp_view_permute(gp_view *view, const int *order, const bool *reversed) {
    gp_view before;
    gp_view_assign(&before, view);
    for (int place = 0; place < before.ndim; place++) {
        int64_t length = before.shape[order[place]], stride = before.strides[order[place]];
        view->shape[place] = length;
        view->strides[place] = reversed[place] ? -stride : stride;
        if (reversed[place] && view->data)
            view->data += (length - 1) * stride;
    }
}

bool gp_view_forward_order(const gp_view *view, int *order, bool *reversed) {
    gp_view_axis_order(view, order);
    bool changes = false;
    for (int place = 0; place < view->ndim; place++) {
        reversed[place] = view->strides[order[place]] < 0;
        changes |= reversed[place] || order[place] != place;
    }
    return changes;
}

void gp_view_mark_gaps(const gp_view *view, bool *apart) {
    for (int axis = 0, before = -1; axis < view->ndim; axis++) {
        if (view->shape[axis] == 1)
            continue;
        apart[axis] |=
            before < 0 || view->strides[before] != view->shape[axis] * view->strides[axis];
        before = axis;
    }
}

void gp_view_join_axes(gp_view *view, const bool *apart) {
    int kept = 0;
    for (int axis = 0; axis < view->ndim; axis++) {
        int64_t length = view->shape[axis];
        if (length == 1)
            continue;
        if (apart[axis] || kept == 0)
            view->shape[kept++] = length;
        else
            view->shape[kept - 1] *= length;
        view->strides[kept - 1] = view->strides[axis];
    }
    view->ndim = kept ? kept : 1;
    if (!kept) {
        view->shape[0] = 1;
        view->strides[0] = view->itemsize;
    }
}

static void merge_axes(gp_view *to, gp_view *from) {
    bool apart[GP_MAX_AXES] = {0};
    gp_view_mark_gaps(to, apart);
    gp_view_mark_gaps(from, apart);
    gp_view_join_axes(to, apart);
    gp_view_join_axes(from, apart);
}

void gp_views_follow_memory(gp_view *to, gp_view *from) {
    int order[GP_MAX_AXES] = {0};
    bool reversed[GP_MAX_AXES] = {0};
    if (gp_view_forward_order(to, order, reversed)) {
        gp_view_permute(to, order, reversed);
        gp_view_permute(from, order, reversed);
    }
    merge_axes(to, from);
}

void gp_views_simplify_copy(gp_view *to, gp_view *from) {
    gp_view *both[] = {to, from};
    gp_views_follow_memory(to, from);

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
    merge_axes(to, from);
}
