#include "kernels/reduce/boxes.cuh"

namespace {

constexpr int MOST_OUTPUTS = 128; // of a box with many rows; each then has two threads or more
constexpr int PADDED_OUTPUTS = 8; // a multiple of this would put neighbouring rows in few banks

void append(gp_axis_list &list, int64_t length, int64_t x, int64_t mask) {
    if (length > 1)
        list.axes[list.count++] = {length, x, mask};
}

// A box in the making, along one list of axes.
struct Growth {
    gp_axis_list list;
    int whole = 0;  // how many it takes whole,
    int extent = 1; // and how much of the next
    int size = 1;
    bool is_done = false;

    // A broadcast axis comes last.
    uint64_t next_step() const { return uint64_t(gp_abs(list.axes[whole].x)) - 1; }
    bool can_grow() const { return !is_done && whole < list.count; }

    void grow(int limit) {
        int64_t length = list.axes[whole].length;
        int taken = even_extent(length, limit / size);
        size *= taken;
        is_done = taken < length;
        whole += !is_done;
        extent = is_done ? taken : 1;
    }

    BoxGroup as_group(int itemsize) const {
        BoxGroup group = {size / extent, CutAxis::of(1, 1, 0, 0)};
        for (int i = whole; i < list.count; i++) {
            const gp_axis &axis = list.axes[i];
            if (i == whole)
                group.cut = CutAxis::of(axis.length, extent, axis.x * itemsize, axis.mask);
            else
                group.others.append(axis.length, axis.x * itemsize, axis.mask);
        }
        return group;
    }

    // `step` is the items of the tile from one of its places to the next.
    void list_axes(BoxAxis *x, BoxAxis *mask, int &count, int itemsize, int step, Edge edge) const {
        for (int i = 0; i < whole + (extent > 1); i++, count++) {
            const gp_axis &axis = list.axes[i];
            int own = i < whole ? int(axis.length) : extent;
            x[count] = {own, axis.x * itemsize, step * itemsize, i < whole ? NO_EDGE : edge};
            mask[count] = {own, axis.mask, step, x[count].edge};
            step *= own;
        }
    }
};

} // namespace

int plan_boxes(Boxes &boxes, const gp_reduce_args &args, int items, int short_rows) {
    Growth kept = {args.kept}, reduced = {args.reduced};
    if (!gp_is_uneven(&args)) {
        const gp_strided &mask = args.filter.mask;
        kept.list.count = 0;
        append(kept.list, args.columns, args.x.column, mask.column);
        append(kept.list, args.outer, args.x.outer, mask.outer);
        append(reduced.list, args.rows, args.x.row, mask.row);
    }
    bool is_short = args.rows <= short_rows;
    while (is_short && reduced.can_grow())
        reduced.grow(items);
    auto pitch = [&] { return kept.size + (kept.size % PADDED_OUTPUTS == 0); };
    while (kept.can_grow() || reduced.can_grow()) {
        int room = items / reduced.size;
        room -= room % PADDED_OUTPUTS == 0;
        if (kept.can_grow() && !(reduced.can_grow() && reduced.next_step() < kept.next_step()))
            kept.grow(is_short ? room : std::min(room, MOST_OUTPUTS));
        else
            reduced.grow(items / pitch());
    }

    int itemsize = gp_dtype_size(args.sink.reduction.dtype), count = 0;
    boxes.kept = kept.as_group(itemsize);
    boxes.reduced = reduced.as_group(itemsize);
    BoxAxis x[2 * GP_MOST_UNEVEN_AXES], mask[2 * GP_MOST_UNEVEN_AXES];
    kept.list_axes(x, mask, count, itemsize, 1, FIRST_EDGE);
    reduced.list_axes(x, mask, count, itemsize, pitch(), SECOND_EDGE);
    boxes.x = BoxWalk::through(x, count);
    boxes.mask = BoxWalk::through(mask, count);
    return pitch();
}
