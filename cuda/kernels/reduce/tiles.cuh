// The kernel for reductions along an axis, with a selection, or of moments.
#pragma once

#include "kernels/reduce/tile_accumulators.cuh"

template <typename Word>
struct TileMemory {
    Word *items;
    uint8_t *mask;
    gp_partial *partials; // once the last tile is done with

    static_assert(TILE_THREADS * 3 / 2 * sizeof(gp_partial) <= TILE_BYTES);

    __device__ explicit TileMemory(TileOffsets offsets)
        : items(reinterpret_cast<Word *>(tile_memory())),
          mask(reinterpret_cast<uint8_t *>(tile_memory() + offsets.mask)),
          partials(reinterpret_cast<gp_partial *>(tile_memory())) {}
};

// What a block works on.
struct Group {
    int64_t outer, column; // or of boxes, 0 and its number
    int64_t first_output;  // its outputs are consecutive
    Box box;
    int outputs;
    unsigned slice;
};

template <bool BY_BOXES>
__device__ __forceinline__ Group own_group(const gp_reduce_args &args, const Tiling &tiling) {
    unsigned slice = 0, outer_tile = 0, column_tile = blockIdx.x;
    if (tiling.slices > 1) {
        slice = blockIdx.x / tiling.groups;
        column_tile -= slice * tiling.groups;
    }
    if constexpr (BY_BOXES) {
        Span outputs =
            begin_boxes(tiling.boxes, tiling.offsets, args.filter.mask.data, column_tile);
        return {0, column_tile, outputs.first, {1, 0, outputs.count}, outputs.count, slice};
    }
    if (column_tile >= tiling.column_tiles) {
        outer_tile = tiling.column_tiles > 1 ? column_tile / tiling.column_tiles : column_tile;
        column_tile -= outer_tile * tiling.column_tiles;
    }
    Box tile = tiling.tile;
    int64_t outer = int64_t(outer_tile) * tile.outer, column = int64_t(column_tile) * tile.columns;
    Box box = {int(gp_min(tile.outer, args.outer - outer)), tile.rows,
               int(gp_min(tile.columns, args.columns - column))};
    return {outer, column, outer * args.columns + column, box, box.outer * box.columns, slice};
}

// Calls `use` with the way of selecting as a constant.
template <typename Use>
__device__ __forceinline__ void with_selects(const Tiling &tiling, Use use) {
    if (tiling.selects == EVERYTHING)
        use(std::integral_constant<Selects, EVERYTHING>());
    else if (tiling.selects == BY_RANGES)
        use(std::integral_constant<Selects, BY_RANGES>());
    else
        use(std::integral_constant<Selects, BY_MASK>());
}

// Returns its rows.
template <bool BY_BOXES, typename Word>
__device__ __forceinline__ Span fetch_tile(TileMemory<Word> &memory, const gp_reduce_args &args,
                                           const Tiling &tiling, Group group, int64_t number) {
    Span rows;
    Word *start = reinterpret_cast<Word *>(tile_memory());
    if (BY_BOXES && tiling.x.vectors.value) {
        BoxRun run = locate_run(tiling.boxes, unsigned(group.column), number);
        const char *from = static_cast<const char *>(args.x.data) + run.offset;
        rows = run.rows;
        memory.items =
            start + copy_vectors(tile_memory(), from, tiling.x, 1, rows.count * sizeof(Word)) /
                        sizeof(Word);
    } else if constexpr (BY_BOXES) {
        rows = fetch_box<Word>(args, tiling.boxes, tiling.offsets, unsigned(group.column), number);
    } else {
        int64_t row = number * tiling.tile.rows;
        group.box.rows = int(gp_min(tiling.tile.rows, args.rows - row));
        memory.items =
            start + fetch(start, tiling.x, tiling, group.outer, row, group.column, group.box);
        if (args.filter.mask.data)
            fetch(memory.mask, tiling.mask, tiling, group.outer, row, group.column, group.box);
        rows = {row, group.box.rows};
    }
    await_fetches();
    if (tiling.selects == BY_MASK && args.filter.has_predicate) {
#pragma unroll 1
        for (int i = threadIdx.x; i < group.box.outer * tiling.pitch; i += TILE_THREADS)
            memory.mask[i] = (!args.filter.mask.data || memory.mask[i]) &&
                             gp_passes(&args.filter.predicate, memory.items[i], sizeof(Word));
        __syncthreads();
    }
    return rows;
}

template <typename Accumulator, typename Word>
__device__ __forceinline__ void reduce_short(TileMemory<Word> &memory, const gp_reduce_args &args,
                                             const Tiling &tiling, const Group &group,
                                             const gp_sink &sink, Workspace *workspace) {
    with_selects(tiling, [&](auto selects) {
        const Box tile = tiling.tile;
#pragma unroll 1
        for (int output = threadIdx.x; output < group.outputs; output += TILE_THREADS) {
            int start = output + tiling.columns.divide(output) * (tiling.pitch - tile.columns);
            Accumulator accumulator(args.sink.reduction);
            accumulator.add(ThreadRows<Word, decltype(selects)::value>{
                memory.items, memory.mask, args.filter.predicate, start, tiling.row_pitch,
                tile.rows, args.first_row, 1});
            emit(sink, Accumulator::KIND, group.first_output + output, accumulator.partial(),
                 workspace);
        }
    });
}

// With more than one slice, leaves partial results of shape (slices, outputs) in the scratch
// memory.
template <typename Accumulator, bool BY_BOXES, typename Word>
__device__ __forceinline__ void reduce_long(TileMemory<Word> &memory, const gp_reduce_args &args,
                                            const Tiling &tiling, const Group &group,
                                            Workspace *workspace) {
    // Threads go by (outer, row_thread, column), so that a warp reads neighbouring items.
    const Box tile = tiling.tile;
    int row_threads = tiling.row_threads.value, line = tiling.columns.divide(threadIdx.x);
    int column = threadIdx.x - line * tile.columns, outer = tiling.row_threads.divide(line),
        row_thread = line - outer * row_threads;
    bool active = outer < group.box.outer && column < group.box.columns;
    int start = outer * tiling.pitch + row_thread * tiling.row_pitch + column;
    Accumulator accumulator(args.sink.reduction);
    int64_t number = group.slice * tiling.slice_tiles;
    for (int64_t end = gp_min(tiling.row_tiles, number + tiling.slice_tiles); number < end;
         number++) {
        Span all = fetch_tile<BY_BOXES>(memory, args, tiling, group, number);
        int rows = active ? tiling.row_threads.divide(all.count + row_threads - 1 - row_thread) : 0;
        with_selects(tiling, [&](auto selects) {
            accumulator.add(ThreadRows<Word, decltype(selects)::value>{
                memory.items, memory.mask, args.filter.predicate, start,
                row_threads * tiling.row_pitch, rows, args.first_row + all.first + row_thread,
                row_threads});
        });
        __syncthreads();
    }

    int width = group.outputs | (row_threads > 1); // odd, or a warp's lanes would share a bank
    if (active)
        memory.partials[row_thread * width + outer * group.box.columns + column] =
            accumulator.partial();
    merge_row_threads(Accumulator::KIND, memory.partials, row_threads, width);
    if (int(threadIdx.x) >= group.outputs)
        return;
    int64_t output = group.first_output + threadIdx.x;
    gp_partial *slices = static_cast<gp_partial *>(args.scratch);
    if (tiling.slices > 1)
        slices[group.slice * args.outer * args.columns + output] = memory.partials[threadIdx.x];
    else
        emit(args.sink, Accumulator::KIND, output, memory.partials[threadIdx.x], workspace);
}

// One kernel for both ways of fetching would run out of registers.
template <typename Accumulator, bool BY_BOXES>
__global__ void BOUNDS(TILE_THREADS, tile_blocks_per_sm(Accumulator::KIND, BY_BOXES))
    reduce_tiles(const __grid_constant__ gp_reduce_args args, const __grid_constant__ Tiling tiling,
                 Workspace *workspace) {
    TileMemory<typename Accumulator::Word> memory(tiling.offsets);
    const Group group = own_group<BY_BOXES>(args, tiling);
    if (!tiling.is_short)
        return reduce_long<Accumulator, BY_BOXES>(memory, args, tiling, group, workspace);
    fetch_tile<BY_BOXES>(memory, args, tiling, group, 0);
    if constexpr (Accumulator::KIND == GP_FLOAT_SUM && !BY_BOXES) {
        // Finishing is most of the work on a few rows, and constants halve it for the usual sum.
        constexpr gp_dtype DTYPE = Floats<typename Accumulator::Word>::dtype;
        const gp_sink &sink = args.sink;
        if (sink.results && sink.reduction.op == GP_SUM && sink.reduction.result_dtype == DTYPE) {
            const gp_sink usual = {
                {GP_SUM, GP_FLOAT_SUM, DTYPE, DTYPE}, nullptr, sink.results, nullptr, sink.serial};
            return reduce_short<Accumulator>(memory, args, tiling, group, usual, workspace);
        }
    }
    reduce_short<Accumulator>(memory, args, tiling, group, args.sink, workspace);
}

template <gp_accumulator KIND, typename Format, template <typename> class... Parts>
gp_status run_tiles(const gp_context *context, const gp_reduce_args *args, const Tiling &tiling) {
    using Own = Accumulator<KIND, Format, Parts...>;
    return launch_kernel(context, "tiled reduction kernel",
                         tiling.by_boxes ? reduce_tiles<Own, true> : reduce_tiles<Own, false>,
                         tiling.groups * tiling.slices, TILE_THREADS, *args, tiling,
                         workspace_of(context));
}
