#include "exec/segments.h"

static const gp_segment *segment_at(const gp_segments *segments, const char *item) {
    const gp_segment *low = segments->list;
    for (int64_t count = segments->count; count > 1;) {
        int64_t half = count / 2;
        low += low[half].start <= (uintptr_t)item ? half : 0;
        count -= half;
    }
    return low;
}

static uintptr_t real_address(const gp_segment *segment, const char *item) {
    return segment->address + ((uintptr_t)item - segment->start);
}

static void make_real(gp_view *box, const gp_segment *segment) {
    box->data = (char *)real_address(segment, box->data);
    box->space = GP_PAGEABLE;
}

bool gp_segments_resolve(gp_view *box) {
    char *start, *end;
    gp_view_bounds(box, &start, &end);
    const gp_segment *segment = segment_at(box->segments, start);
    if (box->segments->are_bitmaps || (uintptr_t)end > segment[1].start ||
        segment->address % (uintptr_t)box->itemsize)
        return false;
    make_real(box, segment);
    return true;
}

static bool bit_at(uintptr_t bit) {
    return *(const uint8_t *)(bit / 8) >> bit % 8 & 1;
}

void gp_segments_read(const gp_segments *segments, char *to, const char *from, int64_t bytes) {
    const gp_segment *segment = segment_at(segments, from);
    if (segments->are_bitmaps)
        *to = (char)(!segment->address || bit_at(real_address(segment, from)));
    else
        memcpy(to, (const void *)real_address(segment, from), (size_t)bytes);
}

static gp_status unpack_bitmap(const gp_kernels *host, const gp_view *to, const gp_view *from,
                               const gp_segment *segment) {
    int last = from->ndim - 1;
    int64_t width = from->shape[last], step = from->strides[last], pitch = to->strides[last];
    for (int64_t first = 0, items = gp_view_items(from); first < items; first += width) {
        char *row = to->data + gp_view_offset(to, first);
        uintptr_t bit = real_address(segment, from->data + gp_view_offset(from, first));
        bool is_run = step == 1 && pitch == 1;
        if (!segment->address && pitch == 1) {
            memset(row, 1, (size_t)width);
            continue;
        }
        int64_t head = is_run && segment->address ? gp_min(width, (int64_t)(-bit % 8)) : width;
        for (int64_t i = 0; i < head; i++, bit += (uintptr_t)step)
            row[i * pitch] = (char)(!segment->address || bit_at(bit));
        if (head < width)
            GP_TRY(host->unpack_bits(NULL,
                                     &(gp_unpack_bits_args){(const uint8_t *)(bit / 8),
                                                            (uint8_t *)row + head, width - head}));
    }
    return GP_OK;
}

static gp_status copy_within(const gp_kernels *host, gp_copy_args *args,
                             const gp_segment *segment) {
    if (args->from.segments->are_bitmaps)
        return unpack_bitmap(host, &args->to, &args->from, segment);
    make_real(&args->from, segment);
    gp_views_simplify_copy(&args->to, &args->from);
    return host->copy(NULL, args);
}

static int slowest_axis(const gp_view *view) {
    int slowest = -1;
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] > 1 &&
            (slowest < 0 || gp_abs(view->strides[axis]) > gp_abs(view->strides[slowest])))
            slowest = axis;
    return slowest;
}

/* Cuts the box along its slowest axis where it leaves a segment. Only a single slice can still
   straddle two, so each level of the recursion has an axis fewer. */
static gp_status gather(const gp_kernels *host,
                        gp_copy_args *rest) { /* NOLINT(misc-no-recursion) */
    for (gp_view *to = &rest->to, *from = &rest->from;;) {
        char *start, *end;
        gp_view_bounds(from, &start, &end);
        const gp_segment *segment = segment_at(from->segments, start);
        int64_t excess = (int64_t)((uintptr_t)end - segment[1].start);
        if (excess <= 0)
            return copy_within(host, rest, segment);
        int axis = slowest_axis(from);
        int64_t length = from->shape[axis], stride = from->strides[axis];
        int64_t taken = gp_max(1, length - gp_ceil_div(excess, gp_abs(stride)));
        gp_copy_args part;
        part.non_temporal = false;
        gp_view_assign(&part.to, to);
        gp_view_assign(&part.from, from);
        part.to.shape[axis] = part.from.shape[axis] = taken;
        to->shape[axis] = from->shape[axis] = length - taken;
        gp_copy_args *later = stride > 0 ? rest : &part;
        int64_t skipped = stride > 0 ? taken : length - taken;
        later->to.data += skipped * to->strides[axis];
        later->from.data += skipped * stride;
        GP_TRY(gather(host, &part));
    }
}

gp_status gp_segments_gather(const gp_kernels *host, const gp_view *to, const gp_view *box) {
    gp_copy_args args;
    args.non_temporal = false;
    gp_view_assign(&args.to, to);
    gp_view_assign(&args.from, box);
    gp_views_follow_memory(&args.to, &args.from);
    return gather(host, &args);
}
