// The tiles of a reduction whose outputs or rows are not evenly spaced. Each is a box of the
// array's own axes, which holds consecutive outputs and consecutive rows, and lies as (rows,
// outputs).
#pragma once

#include "common/box_walk.cuh"

// The kept or the reduced axes. A box takes the fastest whole, and a part of the next. Offsets are
// those of the values and then of the mask, in bytes.
struct BoxGroup {
    int inner; // the places in those that it takes whole
    CutAxis cut;
    Axes<GP_MOST_UNEVEN_AXES> others;

    struct Part {
        int64_t first;
        int extent;
    };

    int size() const { return inner * cut.extent; }
    int64_t parts() const { return int64_t(cut.parts.value) * others.size; }

    __device__ Part locate(int64_t index, int64_t &x, int64_t &mask) const {
        int64_t start = cut.locate(index, x, mask);
        others.locate(index, x, mask);
        return {(index * cut.length + start) * inner, cut.extent_from(start)};
    }
};

struct Boxes {
    BoxGroup kept, reduced;
    BoxWalk x, mask;
};

// Consecutive outputs, or rows.
struct Span {
    int64_t first;
    int count;
};

// A block's shared memory.
__device__ __forceinline__ char *tile_memory() {
    __shared__ __align__(16) char bytes[PAIRED_SHARED_BYTES];
    return bytes;
}

// Where the parts that follow a tile's items begin.
struct TileOffsets {
    int mask, tables;
};

// Returns the block's outputs.
__device__ __forceinline__ Span begin_boxes(const Boxes &boxes, TileOffsets offsets, bool has_mask,
                                            unsigned group) {
    auto *tables = reinterpret_cast<BoxOffsets *>(tile_memory() + offsets.tables);
    boxes.x.fill(tables);
    if (has_mask)
        boxes.mask.fill(tables + boxes.x.table_length());
    __syncthreads();
    int64_t x = 0, mask = 0;
    BoxGroup::Part outputs = boxes.kept.locate(group, x, mask);
    return {outputs.first, outputs.extent * boxes.kept.inner};
}

// One of the group's boxes.
struct BoxRun {
    int64_t offset;
    Span rows;
};

__device__ __forceinline__ BoxRun locate_run(const Boxes &boxes, unsigned group, int64_t number) {
    int64_t x = 0, mask = 0;
    boxes.kept.locate(group, x, mask);
    BoxGroup::Part rows = boxes.reduced.locate(number, x, mask);
    return {x, {rows.first, rows.extent * boxes.reduced.inner}};
}

// Starts to copy one of the group's boxes, and returns its rows.
template <typename Word>
__device__ __forceinline__ Span fetch_box(const gp_reduce_args &args, const Boxes &boxes,
                                          TileOffsets offsets, unsigned group, int64_t number) {
    constexpr int BATCH = 8;
    auto *tables = reinterpret_cast<const BoxOffsets *>(tile_memory() + offsets.tables);
    int64_t x = 0, mask = 0;
    int outputs = boxes.kept.locate(group, x, mask).extent;
    BoxGroup::Part rows = boxes.reduced.locate(number, x, mask);
    boxes.x.trips(tables, x, outputs, rows.extent)
        .load<Word, BATCH>(tile_memory(), static_cast<const char *>(args.x.data));
    if (args.filter.mask.data)
        boxes.mask.trips(tables + boxes.x.table_length(), mask, outputs, rows.extent)
            .load<uint8_t, BATCH>(tile_memory() + offsets.mask,
                                  static_cast<const char *>(args.filter.mask.data));
    return {rows.first, rows.extent * boxes.reduced.inner};
}

// Plans boxes of at most `items`. If they can hold all of `short_rows` or fewer, they take any
// number of outputs. Returns the items from one row of a tile to the next.
int plan_boxes(Boxes &boxes, const gp_reduce_args &args, int items, int short_rows);
