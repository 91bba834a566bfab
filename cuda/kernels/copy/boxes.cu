// A strided copy whose axes are too short for the tiles of a plane. A box takes the fastest axes of
// both sides, so each reads or writes it in long runs.
#include "common/box_walk.cuh"
#include "kernels/copy/copy.cuh"

namespace {

constexpr int BOX_BYTES = 32 << 10;
constexpr int BLOCKS_PER_SM = 5;

// Offsets are those of `to` and then of `from`, in bytes.
struct Boxes {
    BoxWalk reading, writing;
    CutAxis cuts[2];
    Axes<MOST_COPIED_AXES> others;
};

template <typename Word>
__global__ void BOUNDS(BOX_THREADS, BLOCKS_PER_SM)
    copy_boxes(char *__restrict__ to, const char *__restrict__ from,
               const __grid_constant__ Boxes boxes) {
    extern __shared__ BoxOffsets reads[];
    BoxOffsets *writes = reads + boxes.reading.table_length();
    char *tile = reinterpret_cast<char *>(writes + boxes.writing.table_length());
    boxes.reading.fill(reads);
    boxes.writing.fill(writes);
    int64_t index = blockIdx.x, target = 0, source = 0;
    int first = boxes.cuts[0].extent_from(boxes.cuts[0].locate(index, target, source));
    int second = boxes.cuts[1].extent_from(boxes.cuts[1].locate(index, target, source));
    boxes.others.locate(index, target, source);
    __syncthreads();
    boxes.reading.trips(reads, source, first, second)
        .load<Word, sizeof(Word) < 4 ? BoxWalk::LARGEST_BATCH : 4>(tile, from);
    await_fetches();
    boxes.writing.trips(writes, target, first, second).store<Word>(to, tile);
}

// Lengthens the box along the view's axes, fastest first, to at most `limit` items. Only the last
// axis that it reaches can be left in part.
void grow(int *extents, const gp_view &view, int64_t limit) {
    int order[GP_MAX_AXES];
    gp_view_axis_order(&view, order);
    int64_t items = 1;
    for (int axis = 0; axis < view.ndim; axis++)
        items *= extents[axis];
    for (int place = view.ndim - 1; place >= 0; place--) {
        int axis = order[place];
        items /= extents[axis];
        extents[axis] = std::max(extents[axis], even_extent(view.shape[axis], limit / items));
        items *= extents[axis];
        if (extents[axis] < view.shape[axis])
            return;
    }
}

// Lays the box out in the order of `from`, with gaps that spread the writers over the banks.
// Returns its bytes.
int lay_out(int *steps, const int *extents, const gp_view &from) {
    int order[GP_MAX_AXES], bytes = int(from.itemsize);
    gp_view_axis_order(&from, order);
    for (int place = from.ndim - 1; place >= 0; place--) {
        int axis = order[place];
        bool is_written_along = axis == from.ndim - 1;
        if (extents[axis] > 1 && bytes % (is_written_along ? 64 : 256) == 0)
            bytes += std::max(int(from.itemsize), 4);
        steps[axis] = bytes;
        bytes *= extents[axis];
    }
    return bytes;
}

} // namespace

gp_status copy_by_boxes(const gp_context *context, const gp_copy_args *args) {
    const gp_view &to = args->to, &from = args->from;
    int extents[GP_MAX_AXES], steps[GP_MAX_AXES];
    // Two blocks must fit, with their gaps and tables.
    int room = std::min(BOX_BYTES, context->shared_bytes / 2 / 4 * 3);
    int items = std::min(MOST_BOX_ITEMS, room / int(to.itemsize));
    std::fill_n(extents, to.ndim, 1);
    grow(extents, from, items > 4096 ? 128 : 64);
    grow(extents, to, items);
    int bytes = lay_out(steps, extents, from);

    Boxes boxes;
    BoxAxis read[MOST_BOX_AXES], written[MOST_BOX_AXES];
    int count = 0, cuts = 0;
    boxes.cuts[0] = boxes.cuts[1] = CutAxis::of(1, 1, 0, 0);
    for (int axis = to.ndim - 1; axis >= 0; axis--) {
        int extent = extents[axis];
        if (extent == 1) {
            boxes.others.append(to.shape[axis], to.strides[axis], from.strides[axis]);
            continue;
        }
        Edge edge = extent == to.shape[axis] ? NO_EDGE : cuts == 0 ? FIRST_EDGE : SECOND_EDGE;
        if (edge != NO_EDGE)
            boxes.cuts[cuts++] =
                CutAxis::of(to.shape[axis], extent, to.strides[axis], from.strides[axis]);
        read[count] = {extent, from.strides[axis], steps[axis], edge};
        written[count++] = {extent, to.strides[axis], steps[axis], edge};
    }
    boxes.reading = BoxWalk::through(read, count);
    boxes.writing = BoxWalk::through(written, count);
    bytes += (boxes.reading.table_length() + boxes.writing.table_length()) * sizeof(BoxOffsets);
    int64_t blocks = boxes.cuts[0].parts.value * boxes.cuts[1].parts.value * boxes.others.size;
    return with_copied_word(args, [&](auto word) {
        return launch_kernel(context, "box copy kernel", copy_boxes<decltype(word)>, blocks,
                             Block(BOX_THREADS, bytes), to.data,
                             static_cast<const char *>(from.data), boxes);
    });
}
