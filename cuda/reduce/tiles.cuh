// The kernel for reductions along an axis, with a selection, or of moments.
#pragma once

#include "reduce/tile_accumulators.cuh"
#include "reduce/tiling.cuh"

template <typename Word>
union TileMemory {
    static constexpr int ITEMS = tile_items(sizeof(Word));
    struct {
        alignas(16) Word items[ITEMS];
        uint8_t mask[ITEMS];
    } tile;
    gp_partial partials[TILE_THREADS];
};

__device__ __forceinline__ bool has_few_ranges(const gp_reduce_args &args) {
    return args.has_predicate && (args.predicate.count == 1 || args.predicate.count == 2);
}

template <typename Word>
__device__ __forceinline__ Selection<Word> selection_of(const gp_reduce_args &args,
                                                        const uint8_t *mask) {
    if (!has_few_ranges(args))
        return {{0, 0}, {Word(~Word()), 0}, mask, -1};
    const auto &first = args.predicate.ranges[0],
               &last = args.predicate.ranges[args.predicate.count - 1];
    return {{Word(first.low), Word(last.low)}, {Word(first.span), Word(last.span)}, mask, 0};
}

template <typename Word>
__device__ __forceinline__ void fetch_tile(TileMemory<Word> &memory, const gp_reduce_args &args,
                                           const Tiling &tiling, int64_t outer, int64_t row,
                                           int64_t column, Box box) {
    fetch(memory.tile.items, tiling.x, tiling, outer, row, column, box);
    if (args.mask.data)
        fetch(memory.tile.mask, tiling.mask, tiling, outer, row, column, box);
    else if (threadIdx.x == 0)
        memory.tile.mask[0] = 1;
    await_fetches();
    if (args.has_predicate && !has_few_ranges(args)) {
#pragma unroll 1
        for (int i = threadIdx.x; i < box.outer * tiling.pitch; i += TILE_THREADS)
            memory.tile.mask[i] = gp_passes(&args.predicate, memory.tile.items[i], sizeof(Word));
        __syncthreads();
    }
}

// With more than one slice, leaves partial results of shape (slices, outputs) in the scratch
// memory.
template <typename Accumulator>
__global__ void __launch_bounds__(TILE_THREADS, TILE_BLOCKS_PER_SM)
    reduce_tiles(const __grid_constant__ gp_reduce_args args, const __grid_constant__ Tiling tiling,
                 Workspace *workspace) {
    using Word = typename Accumulator::Word;
    constexpr gp_accumulator KIND = Accumulator::KIND;
    __shared__ TileMemory<Word> memory;
    const Box tile = tiling.tile;
    const Selection<Word> selection = selection_of<Word>(args, memory.tile.mask);
    const bool selects = args.mask.data || args.has_predicate;

    unsigned slice = blockIdx.x / tiling.groups, group = blockIdx.x % tiling.groups;
    int64_t outer = int64_t(group / tiling.column_tiles) * tile.outer;
    int64_t column = int64_t(group % tiling.column_tiles) * tile.columns;
    Box box = {int(gp_min(tile.outer, args.outer - outer)), tile.rows,
               int(gp_min(tile.columns, args.columns - column))};
    // A tile has one outer index or all the columns, so its outputs are consecutive.
    int64_t first_output = outer * args.columns + column;
    int outputs = box.outer * box.columns;
    auto by_columns = [&](int i) { return int(__umulhi(2 * i, tiling.column_inverse)); };

    if (tiling.is_short) {
        fetch_tile(memory, args, tiling, outer, 0, column, box);
        auto reduce_outputs = [&](auto selective) {
#pragma unroll 1
            for (int output = threadIdx.x; output < outputs; output += TILE_THREADS) {
                int start = output + by_columns(output) * (tiling.pitch - tile.columns);
                Accumulator accumulator(args.sink.reduction);
                accumulator.add(Share<Word, decltype(selective)::value>{
                    memory.tile.items, selection, start, tile.columns, tile.rows, args.first_row,
                    1});
                emit(args.sink, KIND, first_output + output, accumulator.partial(), workspace);
            }
        };
        selects ? reduce_outputs(std::true_type()) : reduce_outputs(std::false_type());
        return;
    }

    // Threads go by (outer, lane, column), so that a warp reads neighbouring items.
    int lanes = tiling.lanes, own_line = by_columns(threadIdx.x);
    int own_column = threadIdx.x - own_line * tile.columns;
    int own_outer = own_line / lanes, lane = own_line % lanes;
    bool active = own_outer < box.outer && own_column < box.columns;
    int start = own_outer * tiling.pitch + lane * tile.columns + own_column;
    Accumulator accumulator(args.sink.reduction);
    int64_t row = slice * tiling.slice_rows;
    for (int64_t end = gp_min(args.rows, row + tiling.slice_rows); row < end; row += tile.rows) {
        box.rows = int(gp_min(tile.rows, end - row));
        int own_rows = active ? unsigned(box.rows + lanes - 1 - lane) / lanes : 0;
        fetch_tile(memory, args, tiling, outer, row, column, box);
        auto add = [&](auto selective) {
            accumulator.add(Share<Word, decltype(selective)::value>{
                memory.tile.items, selection, start, lanes * tile.columns, own_rows,
                args.first_row + row + lane, lanes});
        };
        selects ? add(std::true_type()) : add(std::false_type());
        __syncthreads();
    }

    if (active)
        memory.partials[lane * outputs + own_outer * box.columns + own_column] =
            accumulator.partial();
    merge_lanes(KIND, memory.partials, lanes, outputs);
    if (int(threadIdx.x) >= outputs)
        return;
    int64_t output = first_output + threadIdx.x;
    if (tiling.slices > 1)
        static_cast<gp_partial *>(args.scratch)[slice * args.outer * args.columns + output] =
            memory.partials[threadIdx.x];
    else
        emit(args.sink, KIND, output, memory.partials[threadIdx.x], workspace);
}

template <gp_accumulator KIND, typename Format, template <typename> class... Parts>
gp_status run_tiles(const gp_launch *launch, const gp_reduce_args *args, const Tiling &tiling) {
    return start(launch, "tiled reduction kernel",
                 reduce_tiles<Accumulator<KIND, Format, Parts...>>, tiling.groups * tiling.slices,
                 TILE_THREADS, *args, tiling, workspace_of(launch));
}
