// Strided copies: the GPU's transpose, and the gather and scatter of every other primitive. Where
// the two sides run along different axes, tiles turn in shared memory so that both stay
// coalesced.
#include "kernels/copy/copy.cuh"

#include <type_traits>

namespace {

using Batch = Axes<MOST_COPIED_AXES>; // with the steps of `to` and then of `from`, in words

constexpr int WORD_THREADS = 256, WORDS_PER_THREAD = 4;

template <typename Word>
__global__ void __launch_bounds__(WORD_THREADS)
    copy_words(Word *__restrict__ to, const Word *__restrict__ from,
               const __grid_constant__ Batch axes) {
    int64_t first = int64_t(blockIdx.x) * (WORD_THREADS * WORDS_PER_THREAD) + threadIdx.x;
    Word words[WORDS_PER_THREAD];
    int64_t targets[WORDS_PER_THREAD] = {};
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; i++) {
        int64_t source = 0;
        axes.locate(gp_min(first + i * WORD_THREADS, axes.size - 1), targets[i], source);
        words[i] = from[source];
    }
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; i++)
        if (first + i * WORD_THREADS < axes.size)
            to[targets[i]] = words[i];
}

// The two axes that a tile turns: `from` runs along rows, and `to` along columns. Steps count
// words.
struct Plane {
    int64_t rows, columns;
    int64_t to_row, to_column, from_row, from_column;
    Divisor row_tiles, column_tiles;
    int64_t tiles; // over all planes
    Batch batch;

    void cut(int64_t tile_rows, int64_t tile_columns) {
        row_tiles = Divisor(gp_ceil_div(rows, tile_rows));
        column_tiles = Divisor(gp_ceil_div(columns, tile_columns));
        tiles = int64_t(row_tiles.value * column_tiles.value) * batch.size;
    }
};

struct Tile {
    int64_t to, from;
    int rows, columns;
};

__device__ __forceinline__ Tile tile_of(const Plane &plane, int64_t index, int rows, int columns) {
    int64_t column = plane.column_tiles.divide(index) * columns,
            row = plane.row_tiles.divide(index) * rows;
    Tile tile = {row * plane.to_row + column * plane.to_column,
                 row * plane.from_row + column * plane.from_column,
                 int(gp_min(rows, plane.rows - row)), int(gp_min(columns, plane.columns - column))};
    plane.batch.locate(index, tile.to, tile.from);
    return tile;
}

// Transposes a square of PACK x PACK small items, held a row to a word.
template <int PACK, typename Word>
__device__ __forceinline__ void turn_cell(Word (&cell)[PACK]) {
    if constexpr (PACK == 2) {
        uint32_t low = __byte_perm(cell[0], cell[1], 0x5410);
        cell[1] = __byte_perm(cell[0], cell[1], 0x7632);
        cell[0] = low;
    } else if constexpr (PACK == 4) {
        uint32_t low01 = __byte_perm(cell[0], cell[1], 0x5140),
                 high01 = __byte_perm(cell[0], cell[1], 0x7362);
        uint32_t low23 = __byte_perm(cell[2], cell[3], 0x5140),
                 high23 = __byte_perm(cell[2], cell[3], 0x7362);
        cell[0] = __byte_perm(low01, low23, 0x5410);
        cell[1] = __byte_perm(low01, low23, 0x7632);
        cell[2] = __byte_perm(high01, high23, 0x5410);
        cell[3] = __byte_perm(high01, high23, 0x7632);
    }
}

constexpr int TILE_THREADS = 512;

// A tile of ROWS x COLUMNS cells. A cell is one word, or for 1- and 2-byte items a square of PACK
// words, so that they too move four bytes at a time.
template <typename Word, int PACK, int ROWS, int COLUMNS>
__global__ void __launch_bounds__(TILE_THREADS)
    transpose_tiles(Word *__restrict__ to, const Word *__restrict__ from,
                    const __grid_constant__ Plane plane) {
    constexpr int CELLS = ROWS * COLUMNS / TILE_THREADS;
    // Padding spreads a column over the banks. Where there is no room for that, a swizzle does.
    constexpr bool PADS = PACK * ROWS * COLUMNS * sizeof(Word) < PAIRED_SHARED_BYTES;
    __shared__ Word cells[PACK][ROWS][COLUMNS + PADS * (sizeof(Word) < 4 ? 4 / sizeof(Word) : 1)];
    auto cell = [&](int line, int row, int column) -> Word & {
        return cells[line][row][PADS ? column : column ^ row % unsigned(WARP)];
    };
    Tile tile = tile_of(plane, blockIdx.x, ROWS, COLUMNS);

    int row = threadIdx.x % ROWS, column = threadIdx.x / ROWS;
    const Word *source = from + tile.from + row * plane.from_row + column * plane.from_column;
    Word held[CELLS][PACK];
#pragma unroll
    for (int i = 0; i < CELLS; i++, source += TILE_THREADS / ROWS * plane.from_column)
#pragma unroll
        for (int line = 0; line < PACK; line++)
            held[i][line] = row < tile.rows && column + i * (TILE_THREADS / ROWS) < tile.columns
                                ? source[line * (plane.from_column / PACK)]
                                : Word();
#pragma unroll
    for (int i = 0; i < CELLS; i++) {
        turn_cell(held[i]);
#pragma unroll
        for (int line = 0; line < PACK; line++)
            cell(line, row, column + i * (TILE_THREADS / ROWS)) = held[i][line];
    }
    __syncthreads();

    column = threadIdx.x % COLUMNS;
    row = threadIdx.x / COLUMNS;
    Word *target = to + tile.to + row * plane.to_row + column * plane.to_column;
#pragma unroll
    for (int i = 0; i < CELLS;
         i++, row += TILE_THREADS / COLUMNS, target += TILE_THREADS / COLUMNS * plane.to_row)
#pragma unroll
        for (int line = 0; line < PACK; line++)
            if (row < tile.rows && column < tile.columns)
                target[line * (plane.to_row / PACK)] = cell(line, row, column);
}

constexpr int NARROW_THREADS = 256, WIDEST_NARROW = 32;
// For each thread. Measured: more pay only where the interleaved side is the one read.
template <typename Word, bool FEW_ROWS>
constexpr int NARROW_WORDS = (FEW_ROWS ? 128 : 64) / (sizeof(Word) < 4 ? 4 : sizeof(Word));

// From one of a narrow tile's lines to the next. It spreads an interleaved warp over the banks.
__host__ __device__ int narrow_pitch(int width, int length_bits) {
    return (1 << length_bits) + (WARP + width - 1) / width;
}

// A tile of the whole width of a narrow plane, and 2^length_bits long. One side has the short axis
// innermost (is interleaved), and the other the long one. With PACK small items to a word, PACK
// places along the plane are `width` words on either side, with the items in another order.
template <typename Word, int PACK, bool FEW_ROWS>
__global__ void __launch_bounds__(NARROW_THREADS)
    transpose_narrow(Word *__restrict__ to, const Word *__restrict__ from,
                     const __grid_constant__ Plane plane, int length_bits) {
    constexpr int WORDS = NARROW_WORDS<Word, FEW_ROWS>;
    extern __shared__ uint4 shared[];
    Word *words = reinterpret_cast<Word *>(shared);
    int width = int(FEW_ROWS ? plane.rows : plane.columns), length = 1 << length_bits;
    int pitch = narrow_pitch(width, length_bits);

    // Each calls visit(i, offset in the array, across, along) for the words that this thread moves.
    auto interleaved = [&](int filled, int64_t across_step, int64_t along_step, auto visit) {
        int across = threadIdx.x % width, along = threadIdx.x / width,
            stride = NARROW_THREADS / width;
        int64_t offset = across * across_step + along * along_step;
        filled = along < stride ? filled : 0;
#pragma unroll
        for (int i = 0; i < WORDS; i++, along += stride, offset += stride * along_step)
            if (along < filled)
                visit(i, offset, across, along);
    };
    auto planar = [&](int filled, int64_t across_step, auto visit) {
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            int place = threadIdx.x + i * NARROW_THREADS, across = place >> length_bits,
                along = place & (length - 1);
            if (across < width && along < filled)
                visit(i, across * across_step + along, across, along);
        }
    };
    auto outgoing = [&](int across, int along) {
        if constexpr (PACK == 1) {
            return words[across * pitch + along];
        } else {
            using Item = std::conditional_t<PACK == 4, uint8_t, uint16_t>;
            Word word = 0;
#pragma unroll
            for (unsigned i = 0; i < PACK; i++) {
                unsigned item = FEW_ROWS ? i * width + across : across * PACK + i; // as interleaved
                const Word *holder =
                    &words[(FEW_ROWS ? item / PACK : item % width) * pitch + along];
                word |= Word(reinterpret_cast<const Item *>(
                            holder)[FEW_ROWS ? item % PACK : item / width])
                        << 32 / PACK * i;
            }
            return word;
        }
    };

    Tile tile = tile_of(plane, blockIdx.x, FEW_ROWS ? width : length, FEW_ROWS ? length : width);
    Word held[WORDS];
    auto load = [&](int i, int64_t offset, int, int) { held[i] = from[tile.from + offset]; };
    auto share = [&](int i, int64_t, int across, int along) {
        words[across * pitch + along] = held[i];
    };
    auto store = [&](int, int64_t offset, int across, int along) {
        to[tile.to + offset] = outgoing(across, along);
    };
    if (FEW_ROWS) {
        interleaved(tile.columns, plane.from_row, plane.from_column, load);
        interleaved(tile.columns, 0, 0, share);
        __syncthreads();
        planar(tile.columns, plane.to_row, store);
    } else {
        planar(tile.rows, plane.from_column, load);
        planar(tile.rows, 0, share);
        __syncthreads();
        interleaved(tile.rows, plane.to_column, plane.to_row, store);
    }
}

constexpr int64_t FEWEST_BOXED_WORDS = 1 << 16;

// The kernels of this file are the faster, unless most of their threads would idle.
bool prefers_boxes(const gp_copy_args *args, bool wastes_threads) {
    return wastes_threads && gp_view_items(&args->to) >= FEWEST_BOXED_WORDS;
}

bool leaves_tiles_empty(const Plane &plane, int64_t tile_words) {
    return 10 * plane.rows * plane.columns * plane.batch.size < 7 * plane.tiles * tile_words;
}

template <typename Word, int PACK, int ROWS, int COLUMNS>
gp_status run_tiles(const gp_context *context, const gp_copy_args *args, Plane &plane) {
    plane.cut(ROWS, COLUMNS);
    if (prefers_boxes(args, leaves_tiles_empty(plane, ROWS * COLUMNS / PACK)))
        return copy_by_boxes(context, args);
    return launch_kernel(context, "transpose kernel", transpose_tiles<Word, PACK, ROWS, COLUMNS>,
                         plane.tiles, TILE_THREADS, reinterpret_cast<Word *>(args->to.data),
                         reinterpret_cast<const Word *>(args->from.data), plane);
}

template <typename Word, int PACK>
gp_status run_narrow(const gp_context *context, const gp_copy_args *args, Plane &plane,
                     bool few_rows) {
    int64_t width = few_rows ? plane.rows : plane.columns;
    int words = few_rows ? NARROW_WORDS<Word, true> : NARROW_WORDS<Word, false>;
    int length_bits = 63 - __builtin_clzll(NARROW_THREADS / width * words);
    auto bytes = [&] { return int(width * narrow_pitch(int(width), length_bits) * sizeof(Word)); };
    length_bits -= bytes() > context->shared_bytes / 2;
    plane.cut(few_rows ? width : 1 << length_bits, few_rows ? 1 << length_bits : width);
    // Where the short axis is not followed in memory by the long one, its runs are short.
    bool is_interleaved = few_rows ? plane.from_column == width * plane.from_row
                                   : plane.to_row == width * plane.to_column;
    if (prefers_boxes(args, leaves_tiles_empty(plane, (width << length_bits) / PACK) ||
                                (!is_interleaved && plane.batch.count > 0)))
        return copy_by_boxes(context, args);
    return launch_kernel(
        context, "narrow transpose kernel",
        few_rows ? transpose_narrow<Word, PACK, true> : transpose_narrow<Word, PACK, false>,
        plane.tiles, Block(NARROW_THREADS, bytes()), reinterpret_cast<Word *>(args->to.data),
        reinterpret_cast<const Word *>(args->from.data), plane, length_bits);
}

// If `lengths` and everything else allow, restates the batch in words of `pack` items.
bool pack_batch(Plane &plane, const gp_copy_args *args, int pack, int64_t lengths) {
    for (int axis = 0; axis < plane.batch.count; axis++)
        lengths |= plane.batch.axes[axis].first | plane.batch.axes[axis].second;
    if (plane.from_row != 1 || plane.to_column != 1 || lengths % pack != 0 ||
        (uintptr_t(args->to.data) | uintptr_t(args->from.data)) % 4 != 0)
        return false;
    for (int axis = 0; axis < plane.batch.count; axis++) {
        plane.batch.axes[axis].first /= pack;
        plane.batch.axes[axis].second /= pack;
    }
    return true;
}

// Restates the plane in cells of `pack` x `pack` items, if all of them are whole and aligned.
bool pack_cells(Plane &plane, const gp_copy_args *args, int pack) {
    if (!pack_batch(plane, args, pack,
                    plane.rows | plane.columns | plane.to_row | plane.from_column))
        return false;
    // A cell is `pack` lines, each 1 / pack as many words apart as it was items: the steps stay.
    plane.rows /= pack;
    plane.columns /= pack;
    return true;
}

// Likewise along a narrow plane, whose interleaved side must have no gaps.
bool pack_narrow(Plane &plane, const gp_copy_args *args, int pack, bool few_rows) {
    int64_t &length = few_rows ? plane.columns : plane.rows;
    int64_t &planar_step = few_rows ? plane.to_row : plane.from_column;
    bool contiguous = few_rows ? plane.from_column == plane.rows : plane.to_row == plane.columns;
    if (!contiguous || !pack_batch(plane, args, pack, length | planar_step))
        return false;
    length /= pack;
    planar_step /= pack;
    return true;
}

template <typename Word>
gp_status run(const gp_context *context, const gp_copy_args *args) {
    constexpr int64_t WORD = sizeof(Word), SMALLEST_PLANE = 512; // smaller ones turn in the cache
    const gp_view &to = args->to, &from = args->from;
    int columns = to.ndim - 1, rows = gp_view_fastest_axis(&from);
    bool turns = rows != columns && from.strides[columns] != 0 &&
                 to.shape[rows] * to.shape[columns] >= SMALLEST_PLANE;

    Plane plane = {to.shape[rows],
                   to.shape[columns],
                   to.strides[rows] / WORD,
                   to.strides[columns] / WORD,
                   from.strides[rows] / WORD,
                   from.strides[columns] / WORD};
    for (int axis = columns; axis >= 0; axis--)
        if (!turns || (axis != rows && axis != columns))
            plane.batch.append(to.shape[axis], to.strides[axis] / WORD, from.strides[axis] / WORD);
    bool has_short_runs = to.ndim > 2 && (WORD == 4 || to.shape[columns] * WORD < 128);
    if (!turns && prefers_boxes(args, WORD < 4 || has_short_runs))
        return copy_by_boxes(context, args);
    if (!turns)
        return launch_kernel(context, "copy kernel", copy_words<Word>,
                             gp_ceil_div(plane.batch.size, WORD_THREADS * WORDS_PER_THREAD),
                             WORD_THREADS, reinterpret_cast<Word *>(to.data),
                             reinterpret_cast<const Word *>(from.data), plane.batch);

    bool few_rows = plane.rows <= plane.columns;
    if (gp_min(plane.rows, plane.columns) <= WIDEST_NARROW &&
        (few_rows ? plane.to_column : plane.from_row) == 1) {
        if constexpr (WORD < 4)
            if (pack_narrow(plane, args, 4 / WORD, few_rows))
                return run_narrow<uint32_t, 4 / WORD>(context, args, plane, few_rows);
        return run_narrow<Word, 1>(context, args, plane, few_rows);
    }
    if constexpr (WORD < 4)
        if (pack_cells(plane, args, 4 / WORD))
            return run_tiles < uint32_t, 4 / WORD, WORD == 1 ? 32 : 64,
                   WORD == 1 ? 64 : 64 > (context, args, plane);
    // Rows that start mid-sector cost a partial write at each end, so those are written longer.
    if constexpr (WORD <= 4)
        if ((plane.to_row * WORD | uintptr_t(to.data)) % 32 != 0 && plane.columns > 128)
            return run_tiles<Word, 1, 32, 256>(context, args, plane);
    return run_tiles < Word, 1, WORD == 16 ? 32 : 64, WORD == 16 ? 32 : 64 > (context, args, plane);
}

} // namespace

gp_status gp_cuda_copy(const gp_context *context, const gp_copy_args *args) {
    if (args->to.ndim > MOST_COPIED_AXES)
        return gp_fail(GP_BAD_VALUE, "a GPU copy takes at most %d axes that cannot be merged",
                       MOST_COPIED_AXES);
    const gp_view &to = args->to, &from = args->from;
    // Words are narrow here only because an address or the length is odd.
    if (to.ndim == 1 && to.itemsize < 8 && to.strides[0] == to.itemsize &&
        from.strides[0] == to.itemsize && to.shape[0] >= FEWEST_BOXED_WORDS)
        return GP_CUDA(cudaMemcpyAsync, to.data, from.data, gp_view_bytes(&to), cudaMemcpyDefault,
                       static_cast<cudaStream_t>(context->stream));
    return with_copied_word(args, [&](auto word) { return run<decltype(word)>(context, args); });
}
