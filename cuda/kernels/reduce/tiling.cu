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
void tile_slabs(Tiling &tiling, const gp_reduce_args &args, int itemsize) {
    int items = tile_items(itemsize), rows = int(args.rows), columns = int(args.columns);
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

void tile_within_slab(Tiling &tiling, const gp_reduce_args &args, int itemsize) {
    int items = tile_items(itemsize), rows, columns;
    if (args.rows <= 2 * items / TILE_THREADS) {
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

} // namespace

Tiling plan_tiles(const gp_context *context, const gp_reduce_args *args) {
    int itemsize = gp_dtype_size(args->sink.reduction.dtype);
    Tiling tiling = {};
    if (args->rows * args->columns <= tile_items(itemsize))
        tile_slabs(tiling, *args, itemsize);
    else
        tile_within_slab(tiling, *args, itemsize);
    Box tile = tiling.tile;
    tiling.is_short = tiling.row_threads.value == 1 && tile.rows == args->rows;
    tiling.columns = SmallDivisor::of(tile.columns);

    int64_t column_tiles = gp_ceil_div(args->columns, tile.columns);
    int64_t groups = gp_ceil_div(args->outer, tile.outer) * column_tiles;
    tiling.column_tiles = unsigned(column_tiles);
    tiling.groups =
        unsigned(gp_min(groups, UINT32_MAX)); // too many for a grid, so launch_kernel refuses

    int64_t outputs = args->outer * args->columns, row_tiles = gp_ceil_div(args->rows, tile.rows);
    int64_t slices = context->multiprocessors *
                     tile_blocks_per_sm(args->sink.reduction.accumulator) * WAVES / groups;
    slices = gp_min(slices, most_partials(outputs * args->rows, outputs) / outputs);
    slices = gp_max(1, gp_min(slices, row_tiles / 2));
    tiling.slice_rows = gp_ceil_div(row_tiles, slices) * tile.rows;
    tiling.slices = gp_ceil_div(args->rows, tiling.slice_rows);

    const gp_filter &filter = args->filter;
    int ranges = filter.has_predicate ? filter.predicate.count : 0;
    if (!filter.mask.data && (ranges == 1 || ranges == 2))
        tiling.selects = BY_RANGES;
    else if (!gp_filter_keeps_all(&args->filter))
        tiling.selects = BY_MASK;
    tiling.x = source_of(args->x, itemsize, *args, tiling);
    if (args->filter.mask.data)
        tiling.mask = source_of(args->filter.mask, 1, *args, tiling);
    return tiling;
}
