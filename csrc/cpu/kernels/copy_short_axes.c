/* The loop runs along one long axis, a block at a time. The short axes that are faster on either
   side become a table of offsets, so that each block uses the whole of the cache lines it loads. */
#include "cpu/kernels/copy.h"

enum { LONG_AXIS = 16, MOST_OFFSETS = 256, BLOCK_BYTES = 8 << 10 };

typedef struct {
    int64_t to, from;
} offsets;

typedef struct {
    offsets step, table[MOST_OFFSETS];
    int64_t length, count;
} lines;

static int line_axis(const gp_view *to, const gp_view *from) {
    int best = 0;
    for (int axis = 1; axis < to->ndim; axis++) {
        int64_t length = gp_min(to->shape[axis], LONG_AXIS);
        int64_t best_length = gp_min(to->shape[best], LONG_AXIS);
        bool is_nearer = gp_abs(to->strides[axis]) + gp_abs(from->strides[axis]) <
                         gp_abs(to->strides[best]) + gp_abs(from->strides[best]);
        if (length > best_length || (length == best_length && is_nearer))
            best = axis;
    }
    return best;
}

/* The next for the table; or -1. */
static int fastest_short_axis(const gp_odometer *at, const lines *own) {
    const gp_view *to = at->to_view, *from = at->from_view;
    int best = -1;
    int64_t least = INT64_MAX;
    for (int axis = 0; axis < to->ndim; axis++) {
        int64_t to_step = gp_abs(to->strides[axis]), from_step = gp_abs(from->strides[axis]);
        bool helps = to_step < gp_abs(own->step.to) || from_step < gp_abs(own->step.from);
        if (helps && at->shape[axis] > 1 && at->shape[axis] <= MOST_OFFSETS / own->count &&
            gp_min(to_step, from_step) < least) {
            best = axis;
            least = gp_min(to_step, from_step);
        }
    }
    return best;
}

static void take_lines(lines *own, gp_odometer *at) {
    const gp_view *to = at->to_view, *from = at->from_view;
    int axis = line_axis(to, from);
    own->step = (offsets){to->strides[axis], from->strides[axis]};
    own->length = to->shape[axis];
    own->table[0] = (offsets){0, 0};
    own->count = 1;
    at->shape[axis] = 1;
    while ((axis = fastest_short_axis(at, own)) >= 0) {
        int64_t count = own->count * to->shape[axis];
        for (int64_t i = own->count; i < count; i++)
            own->table[i] = (offsets){own->table[i - own->count].to + to->strides[axis],
                                      own->table[i - own->count].from + from->strides[axis]};
        own->count = count;
        at->shape[axis] = 1;
    }
}

GP_INLINE void copy_lines(char *to, const char *from, const lines *restrict own, int64_t word) {
    const offsets step = own->step;
    const int64_t length = own->length, count = own->count;
    const int64_t block = gp_max(LONG_AXIS, BLOCK_BYTES / word / count);
    if (length < gp_min(count, LONG_AXIS)) { /* the table makes the longer loop */
        for (int64_t place = 0; place < length; place++, to += step.to, from += step.from)
            for (int64_t i = 0; i < count; i++)
                memcpy(to + own->table[i].to, from + own->table[i].from, (size_t)word);
        return;
    }
    for (int64_t first = 0; first < length; first += block)
        for (int64_t i = 0; i < count; i++)
            gp_copy_line(to + first * step.to + own->table[i].to, step.to,
                         from + first * step.from + own->table[i].from, step.from,
                         gp_min(block, length - first), word);
}

void GP_CPU(copy_short_axes)(const gp_view *to, const gp_view *from) {
    gp_odometer at;
    gp_odometer_start(&at, to, from);
    lines own;
    take_lines(&own, &at);
    do {
#define COPY(bits) copy_lines(at.to, at.from, &own, (bits) / 8)
        GP_DISPATCH_WORD(to->itemsize, COPY)
#undef COPY
    } while (gp_odometer_advance(&at));
}
