#include "kernels/reduce/tiling.cuh"

namespace {

constexpr int WAVES = 2;       // of blocks, so that the last one's stragglers cost little
constexpr int WIDE_TILE = 128; // columns; wider tiles would leave more partial results to merge
constexpr int ALIGNING = 16;   // a multiple of this many items keeps the next tile aligned

constexpr int FEWEST_ROWS = 8; // for a thread, to repay merging it

int round_down(int64_t length, int step) {
    return int(length >= 4 * step ? length - length % step : length);
}

// The length of equal parts that are at most `longest`, itself a multiple of ALIGNING.
int even_part(int64_t length, int longest) {
    int64_t part = gp_ceil_div(length, gp_ceil_div(length, longest));
    return int(gp_min(length, gp_round_up(part, ALIGNING)));
}

// Several slabs of (rows, columns) to a tile.
void tile_slabs(Tiling &tiling, const gp_reduce_args &args, int itemsize, int items) {
    int rows = int(args.rows), columns = int(args.columns);
    // An odd number of vectors spreads neighbouring slabs over the banks.
    int vector = 16 / itemsize, slab = rows * columns;
    bool padded = args.outer > 1 && slab % (2 * vector) == 0 && slab <= items / 16;
    tiling.pitch = slab + (padded ? vector : 0);
    int outer = items / tiling.pitch;
    if (rows > items / TILE_THREADS)
        outer = int(gp_min(outer, TILE_THREADS / columns));
    outer = int(gp_min(args.outer, padded ? outer : round_down(outer, ALIGNING)));
    tiling.tile = {outer, rows, columns};
    tiling.row_threads = SmallDivisor::of(
        int(gp_max(1, gp_min(TILE_THREADS / (outer * columns), rows / FEWEST_ROWS))));
}

// With so few, a thread takes all the rows of its outputs.
int short_rows(int items) {
    return 2 * items / TILE_THREADS;
}

void tile_within_slab(Tiling &tiling, const gp_reduce_args &args, int items) {
    int rows, columns;
    if (args.rows <= short_rows(items)) {
        rows = int(args.rows);
        columns = even_part(args.columns, items / rows / ALIGNING * ALIGNING);
    } else {
        bool fits = args.columns <= gp_min(TILE_THREADS, items / ALIGNING);
        columns = fits ? int(args.columns) : even_part(args.columns, WIDE_TILE);
        rows = even_part(args.rows, items / columns / ALIGNING * ALIGNING);
    }
    tiling.tile = {1, rows, columns};
    tiling.pitch = rows * columns;
    tiling.row_threads = SmallDivisor::of(int(gp_max(1, TILE_THREADS / columns)));
}

// Finds the longest runs in which a tile can be copied (all of it, a slab or a row), the widest
// word to which they are all aligned, and how a block's threads divide them.
Source source_of(const gp_strided &operand, int itemsize, const gp_reduce_args &args,
                 const Tiling &tiling) {
    Box tile = tiling.tile;
    Source source = {static_cast<const char *>(operand.data), operand.outer * itemsize,
                     operand.row * itemsize, operand.column * itemsize, Source::ROWS};
    source.item_step = tile.columns > 1 ? source.column : tile.rows > 1 ? source.row : source.outer;
    int slab = tile.rows * tile.columns, run = tile.columns;
    if (tile.rows == 1 ||
        (tile.columns == args.columns && source.row == tile.columns * source.item_step)) {
        bool whole =
            tile.outer == 1 || (tiling.pitch == slab && source.outer == slab * source.item_step);
        source.runs = whole ? Source::WHOLE : Source::SLABS;
        run = whole ? tile.outer * slab : slab;
    } else if (tile.outer > 1) {
        source.runs = Source::SCATTERED;
    }
    bool by_rows = source.runs == Source::ROWS;
    source.run_step = by_rows ? source.row : source.outer;
    source.run_pitch = (by_rows ? tile.columns : tiling.pitch) * itemsize;

    // Every offset at which a run begins, on either side.
    uint64_t offsets = uintptr_t(source.data);
    offsets |= source.runs == Source::WHOLE
                   ? (args.outer > tile.outer) * tile.outer * source.outer
                   : source.outer | (tile.outer > 1) * tiling.pitch * itemsize;
    offsets |= source.runs == Source::ROWS ? source.row | tile.columns * itemsize
                                           : (args.rows > tile.rows) * tile.rows * source.row;
    offsets |= (args.columns > tile.columns) * tile.columns * itemsize;
    source.word = itemsize;
    if (source.item_step == itemsize)
        source.word = offsets % 16 == 0 ? 16 : offsets % 4 == 0 && itemsize < 4 ? 4 : itemsize;
    while (1 << source.across_bits < gp_min(TILE_THREADS, run * itemsize / source.word))
        source.across_bits++;
    int runs = by_rows ? tile.rows : source.runs == Source::SLABS ? tile.outer : 1;
    source.runs_inside = runs * (1 << source.across_bits) / TILE_THREADS >
                         (run * itemsize / source.word) >> source.across_bits;
    return source;
}

// Divides shared memory, and returns how many items a tile may have.
int share_memory(Tiling &tiling, const gp_reduce_args &args, int itemsize) {
    int item_bytes = itemsize + (tiling.selects == BY_MASK);
    int tables = tiling.by_boxes ? 1 + (args.filter.mask.data != nullptr) : 0;
    auto bytes = [&](int items) { return items * item_bytes + tables * most_table_bytes(items); };
    int items = std::min(MOST_BOX_ITEMS, TILE_BYTES / item_bytes / TILE_THREADS * TILE_THREADS);
    while (bytes(items) > TILE_BYTES)
        items -= TILE_THREADS;
    tiling.offsets = {items * itemsize, items * item_bytes};
    return items;
}

// Returns false if the items of a tile would not lie in evenly spaced runs.
bool tile_in_runs(Tiling &tiling, const gp_reduce_args &args, int itemsize, int items) {
    if (args.rows * args.columns <= items)
        tile_slabs(tiling, args, itemsize, items);
    else
        tile_within_slab(tiling, args, items);
    tiling.row_pitch = tiling.tile.columns;
    tiling.row_tiles = gp_ceil_div(args.rows, tiling.tile.rows);
    tiling.x = source_of(args.x, itemsize, args, tiling);
    if (args.filter.mask.data)
        tiling.mask = source_of(args.filter.mask, 1, args, tiling);
    return tiling.x.runs != Source::SCATTERED &&
           (!args.filter.mask.data || tiling.mask.runs != Source::SCATTERED);
}

constexpr int VECTOR = 16;

SmallDivisor most_vectors(int bytes) {
    return SmallDivisor::of((bytes + 2 * VECTOR - 2) / VECTOR);
}

// Spaces the runs in shared memory so that whole vectors can be copied. Returns false if they are
// too short for that to pay, or would no longer fit.
bool shift_runs(Tiling &tiling, int itemsize, int items) {
    constexpr int SHORTEST_RUN = 96; // in bytes
    Source &x = tiling.x;
    Box tile = tiling.tile;
    bool by_rows = x.runs == Source::ROWS, whole = x.runs == Source::WHOLE;
    int runs = by_rows ? tile.rows : whole ? 1 : tile.outer;
    int bytes = tile.outer * tile.rows * tile.columns / runs * itemsize;
    x.vectors = most_vectors(bytes);
    x.run_pitch = bytes + VECTOR + int((x.run_step - bytes) & (VECTOR - 1));
    if (by_rows)
        tiling.row_pitch = x.run_pitch / itemsize;
    if (!whole)
        tiling.pitch = (by_rows ? runs : 1) * x.run_pitch / itemsize;
    return bytes >= SHORTEST_RUN && runs * x.run_pitch + VECTOR <= items * itemsize;
}

// A tile whose runs are contiguous but not aligned gives up some items for that.
void align_runs(Tiling &tiling, const gp_reduce_args &args, int itemsize, int items) {
    if (tiling.x.word >= 8 || args.filter.mask.data)
        return;
    for (int fewer = items; fewer > items * 2 / 3; fewer -= items / 32) {
        Tiling own = tiling;
        if (!tile_in_runs(own, args, itemsize, fewer) || own.x.item_step != itemsize)
            return;
        if (own.x.word == 16 || shift_runs(own, itemsize, items)) {
            tiling = own;
            return;
        }
    }
}

void tile_in_boxes(Tiling &tiling, const gp_reduce_args &args, int itemsize, int items) {
    tiling.row_pitch = plan_boxes(tiling.boxes, args, items - VECTOR, short_rows(items));
    int rows = tiling.boxes.reduced.size(), columns = tiling.boxes.kept.size();
    tiling.tile = {1, rows, columns};
    tiling.pitch = rows * tiling.row_pitch;
    tiling.row_tiles = tiling.boxes.reduced.parts();
    bool is_one_run = columns == 1 && tiling.boxes.x.is_one_run(itemsize) && !args.filter.mask.data;
    tiling.x = {};
    if (is_one_run)
        tiling.x.vectors = most_vectors(rows * itemsize);
    int64_t sharers = tiling.row_tiles > 1 ? rows : rows / FEWEST_ROWS;
    tiling.row_threads = SmallDivisor::of(int(gp_max(1, gp_min(TILE_THREADS / columns, sharers))));
}

const char *end_of_values(const gp_reduce_args &args, int itemsize) {
    int64_t last = 0;
    auto reach = [&](int64_t length, int64_t step) { last += (length - 1) * gp_max(step, 0); };
    for (const gp_axis_list *list : {&args.kept, &args.reduced})
        for (int i = 0; i < list->count; i++)
            reach(list->axes[i].length, list->axes[i].x);
    if (!gp_is_uneven(&args)) {
        reach(args.outer, args.x.outer);
        reach(args.rows, args.x.row);
        reach(args.columns, args.x.column);
    }
    return static_cast<const char *>(args.x.data) + (last + 1) * itemsize;
}

} // namespace

Tiling plan_tiles(const gp_context *context, const gp_reduce_args *args) {
    Tiling tiling = {};
    const gp_filter &filter = args->filter;
    int ranges = filter.has_predicate ? filter.predicate.count : 0;
    if (!filter.mask.data && (ranges == 1 || ranges == 2))
        tiling.selects = BY_RANGES;
    else if (!gp_filter_keeps_all(&args->filter))
        tiling.selects = BY_MASK;

    int itemsize = gp_dtype_size(args->sink.reduction.dtype);
    int items = share_memory(tiling, *args, itemsize);
    tiling.by_boxes = gp_is_uneven(args) || !tile_in_runs(tiling, *args, itemsize, items);
    if (tiling.by_boxes)
        tile_in_boxes(tiling, *args, itemsize, share_memory(tiling, *args, itemsize));
    else
        align_runs(tiling, *args, itemsize, items);
    tiling.x.last_vector = end_of_values(*args, itemsize) - VECTOR;
    Box tile = tiling.tile;
    tiling.is_short = tiling.row_threads.value == 1 && tile.rows == args->rows;
    tiling.columns = SmallDivisor::of(tile.columns);

    int64_t column_tiles =
        tiling.by_boxes ? tiling.boxes.kept.parts() : gp_ceil_div(args->columns, tile.columns);
    int64_t groups = (tiling.by_boxes ? 1 : gp_ceil_div(args->outer, tile.outer)) * column_tiles;
    tiling.column_tiles = unsigned(column_tiles);
    tiling.groups =
        unsigned(gp_min(groups, UINT32_MAX)); // too many for a grid, so launch_kernel refuses

    int64_t outputs = args->outer * args->columns;
    int64_t slices = context->multiprocessors *
                     tile_blocks_per_sm(args->sink.reduction.accumulator, tiling.by_boxes) * WAVES /
                     groups;
    slices = gp_min(slices, most_partials(outputs * args->rows, outputs) / outputs);
    slices = gp_max(1, gp_min(slices, tiling.row_tiles / 2));
    tiling.slice_tiles = gp_ceil_div(tiling.row_tiles, slices);
    tiling.slices = gp_ceil_div(tiling.row_tiles, tiling.slice_tiles);
    return tiling;
}
