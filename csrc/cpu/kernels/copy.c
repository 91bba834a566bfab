/* Strided copies: the CPU's transpose, and the gather and scatter of every other primitive. */
#include "cpu/kernels/copy.h"

enum {
    SHORT_RUN_BYTES = 64,     /* below this a call to memcpy does not pay */
    STREAMED_RUN_BYTES = 256, /* below this few whole cache lines are left to stream */
    TILE_BYTES = 64 << 10,
    SMALL_TILE_ITEMS = 1024,
    TINY_PLANE_ITEMS = 100,  /* fewer do not repay setting out on one */
    TINY_PLANE_BYTES = 1024, /* likewise, of runs */
    PACKED_SIDE = 64,
    PREFETCHED_BYTES = 2048,
    SHORT_RUNS_AHEAD = 16,
    CACHED_BYTES = 2 << 20,
    CONFLICTING_STRIDE = 1024, /* rows at a multiple of this share a few cache sets */
};

/* Two axes of a copy. Columns are the axis along which `to` is nearest to contiguous. */
typedef struct {
    char *to;
    const char *from;
    int64_t rows, columns;
    int64_t to_row, to_column, from_row, from_column;
    bool non_temporal;
} plane;

static void copy_run(char *to, const char *from, int64_t bytes, bool non_temporal) {
#ifdef __x86_64__
    if (non_temporal && bytes >= STREAMED_RUN_BYTES) {
        int64_t done = (int64_t)(-(uintptr_t)to % GP_CACHE_LINE);
        memcpy(to, from, (size_t)done);
        for (; done + GP_CACHE_LINE <= bytes; done += GP_CACHE_LINE) {
            gp_prefetch_ahead(from + done, GP_CACHE_LINE);
            for (int64_t i = done; i < done + GP_CACHE_LINE; i += GP_VECTOR_BYTES)
#if defined(__AVX512F__)
                _mm512_stream_si512((void *)(to + i), _mm512_loadu_si512(from + i));
#elif defined(__AVX2__)
                _mm256_stream_si256((void *)(to + i), _mm256_loadu_si256((const void *)(from + i)));
#else
                _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
#endif
        }
        to += done;
        from += done;
        bytes -= done;
    }
#else
    (void)non_temporal;
#endif
    memcpy(to, from, (size_t)bytes);
}

static void prefetch_run(const char *start, int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += GP_CACHE_LINE)
        __builtin_prefetch(start + offset, 0, 2);
    __builtin_prefetch(start + bytes - 1, 0, 2);
}

static void copy_runs(const plane *p, int64_t run_bytes) {
    int64_t lead = gp_max(2, PREFETCHED_BYTES / (run_bytes + GP_CACHE_LINE));
    for (int64_t row = 0; row < p->rows; row++) {
        if (row + lead < p->rows)
            prefetch_run(p->from + (row + lead) * p->from_row, gp_min(run_bytes, PREFETCHED_BYTES));
        copy_run(p->to + row * p->to_row, p->from + row * p->from_row, run_bytes, p->non_temporal);
    }
}

GP_INLINE void copy_runs_by(plane p, int64_t run_bytes, int64_t piece) {
    for (int64_t row = 0; row < p.rows; row++) {
        __builtin_prefetch(p.from + (row + SHORT_RUNS_AHEAD) * p.from_row);
        gp_copy_two_pieces(p.to + row * p.to_row, p.from + row * p.from_row, run_bytes, piece);
    }
}

static void copy_short_runs(const plane *p, int64_t run_bytes) {
    if (run_bytes <= 4)
        copy_runs_by(*p, run_bytes, 2);
    else if (run_bytes <= 8)
        copy_runs_by(*p, run_bytes, 4);
    else if (run_bytes <= 16)
        copy_runs_by(*p, run_bytes, 8);
    else if (run_bytes <= 32)
        copy_runs_by(*p, run_bytes, 16);
    else
        copy_runs_by(*p, run_bytes, SHORT_RUN_BYTES / 2);
}

GP_INLINE plane part_of(const plane *p, int64_t row, int64_t rows, int64_t column,
                        int64_t columns) {
    plane part = *p;
    part.to += row * p->to_row + column * p->to_column;
    part.from += row * p->from_row + column * p->from_column;
    part.rows = gp_min(rows, p->rows - row);
    part.columns = gp_min(columns, p->columns - column);
    return part;
}

/* Word by word, with the longer axis in the inner loop. */
GP_INLINE void copy_words(plane p, int64_t word) {
    if (p.columns >= p.rows)
        for (int64_t row = 0; row < p.rows; row++)
            gp_copy_line(p.to + row * p.to_row, p.to_column, p.from + row * p.from_row,
                         p.from_column, p.columns, word);
    else
        for (int64_t column = 0; column < p.columns; column++)
            gp_copy_line(p.to + column * p.to_column, p.to_row, p.from + column * p.from_column,
                         p.from_row, p.rows, word);
}

/* Tiles small enough for L1 make the order of the loops within them harmless. */
GP_INLINE void copy_small_tiles(const plane *p, int64_t word, bool crosswise) {
    int64_t columns =
        gp_min(p->columns, crosswise ? SMALL_TILE_ITEMS / gp_min(p->rows, 32) : SMALL_TILE_ITEMS);
    int64_t rows = SMALL_TILE_ITEMS / columns;
    for (int64_t row = 0; row < p->rows; row += rows)
        for (int64_t column = 0; column < p->columns; column += columns)
            copy_words(part_of(p, row, rows, column, columns), word);
}

GP_INLINE void transpose_square_at(const plane *tile, int64_t row, int64_t column, int64_t word) {
    char *to[GP_SQUARE_BYTES];
    const char *from[GP_SQUARE_BYTES];
    const int64_t side = GP_SQUARE_BYTES / word;
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        to[i] = tile->to + (row + i) * tile->to_row + column * word;
        from[i] = tile->from + (column + i) * tile->from_column + row * word;
    }
    gp_transpose_square(to, from, word);
}

/* `columns_ahead` counts the tile's own and those beyond it, which are worth prefetching. With
   none, the order follows the stores, whose misses cost more than those of loads. */
GP_INLINE void transpose_tile(plane tile, int64_t word, int64_t columns_ahead) {
    const int64_t side = GP_SQUARE_BYTES / word, lead = 16;
    int64_t rows = tile.rows - tile.rows % side, columns = tile.columns - tile.columns % side;
    for (int64_t row = 0; !columns_ahead && row < rows; row += side)
        for (int64_t column = 0; column < columns; column += side)
            transpose_square_at(&tile, row, column, word);
    for (int64_t column = 0; columns_ahead && column < columns; column += side) {
        for (int64_t ahead = column + lead; ahead < gp_min(column + lead + side, columns_ahead);
             ahead++)
            prefetch_run(tile.from + ahead * tile.from_column, tile.rows * word);
        for (int64_t row = 0; row < rows; row += side)
            transpose_square_at(&tile, row, column, word);
    }
    if (rows < tile.rows)
        copy_words(part_of(&tile, rows, side, 0, tile.columns), word);
    if (columns < tile.columns)
        copy_words(part_of(&tile, 0, rows, columns, side), word);
}

/* Large tiles pass through a buffer, so that memory sees only long runs on both sides. */
GP_INLINE void transpose(const plane *p, int64_t word) {
    _Alignas(GP_CACHE_LINE) char buffer[TILE_BYTES + 256 * GP_CACHE_LINE];
    const int64_t most_rows = word == 1   ? 256
                              : word == 8 ? 64
                                          : 128,
                  columns = TILE_BYTES / word / most_rows;
    const int64_t pitch = columns * word + GP_CACHE_LINE;
    bool buffered = p->columns * word >= STREAMED_RUN_BYTES &&
                    (p->non_temporal || p->to_row % CONFLICTING_STRIDE == 0);
    bool prefetches = p->from_column >= CONFLICTING_STRIDE &&
                      (buffered || p->non_temporal || p->columns * p->from_column > CACHED_BYTES);
    if (word == 8 && !buffered && p->from_column % CONFLICTING_STRIDE != 0 &&
        p->columns * word >= STREAMED_RUN_BYTES && p->columns <= SMALL_TILE_ITEMS) {
        for (int64_t row = 0; row < p->rows; row++) /* in cache, squares of two do not pay */
            gp_copy_line(p->to + row * p->to_row, word, p->from + row * word, p->from_column,
                         p->columns, word);
        return;
    }
    /* Streaming stores want whole cache lines, so the first tile ends where one does. */
    int64_t skew = p->non_temporal ? (int64_t)((uintptr_t)p->to % GP_CACHE_LINE) / word : 0;
    for (int64_t row = 0; row < p->rows; row += most_rows)
        for (int64_t start = -skew; start < p->columns; start += columns) {
            int64_t column = gp_max(start, 0);
            plane tile = part_of(p, row, most_rows, column, start + columns - column);
            plane drain = {tile.to, buffer, tile.rows, tile.columns,   tile.to_row,
                           word,    pitch,  word,      p->non_temporal};
            if (buffered) {
                tile.to = buffer;
                tile.to_row = pitch;
            }
            transpose_tile(tile, word, prefetches ? p->columns - column : 0);
            for (int64_t i = 0; buffered && i < drain.rows; i++)
                copy_run(drain.to + i * drain.to_row, buffer + i * pitch, drain.columns * word,
                         drain.non_temporal);
        }
}

/* Of every other word, which is first packed, so that both steps are vectorised. */
GP_INLINE void transpose_alternate(const plane *p, int64_t word) {
    _Alignas(GP_CACHE_LINE) char packed[PACKED_SIDE * STREAMED_RUN_BYTES];
    const int64_t most_rows = STREAMED_RUN_BYTES / word;
    for (int64_t row = 0; row < p->rows; row += most_rows)
        for (int64_t column = 0; column < p->columns; column += PACKED_SIDE) {
            plane tile = part_of(p, row, most_rows, column, PACKED_SIDE);
            for (int64_t i = 0; i < tile.columns; i++) {
                const char *line = tile.from + i * tile.from_column;
                prefetch_run(line + SHORT_RUNS_AHEAD * tile.from_column, 2 * tile.rows * word);
                gp_copy_line(packed + i * STREAMED_RUN_BYTES, word, line, 2 * word, tile.rows,
                             word);
            }
            tile.from = packed;
            tile.from_row = word;
            tile.from_column = STREAMED_RUN_BYTES;
            transpose_tile(tile, word, 0);
        }
}

GP_INLINE void copy_plane_of(const plane *p, int64_t word, bool crosswise) {
    if (p->to_column == word && p->from_column == word && p->columns > 1)
        (p->columns * word < SHORT_RUN_BYTES ? copy_short_runs : copy_runs)(p, p->columns * word);
    else if (word < 16 && p->to_column == word && p->from_row == word && crosswise &&
             gp_min(p->rows, p->columns) * word >= GP_SQUARE_BYTES)
        transpose(p, word);
    else if (word < 8 && p->to_column == word && p->from_row == 2 * word && crosswise &&
             p->rows * word > GP_VECTOR_BYTES && p->columns * word >= GP_SQUARE_BYTES)
        transpose_alternate(p, word);
    else
        copy_small_tiles(p, word, crosswise);
}

static void copy_plane(const plane *p, int64_t word, bool crosswise) {
#define COPY(bits) copy_plane_of(p, (bits) / 8, crosswise)
    GP_DISPATCH_WORD(word, COPY);
#undef COPY
}

/* Whether the plane is too small, or would use little of each cache line on one side. */
static bool makes_poor_tiles(const plane *p, const gp_view *from, bool crosswise) {
    const int64_t word = from->itemsize, row_bytes = p->columns * word;
    if (p->rows * p->columns < TINY_PLANE_ITEMS)
        return true;
    if (p->to_column == word && p->from_column == word)
        return row_bytes < STREAMED_RUN_BYTES &&
               (p->rows * row_bytes < TINY_PLANE_BYTES ||
                gp_abs(from->strides[from->ndim - 3]) < gp_abs(p->from_row));
    bool has_squares = word < 8 && p->to_column == word && p->from_row == word;
    const int64_t enough = has_squares ? gp_max(GP_SQUARE_BYTES, 8 * word) : GP_CACHE_LINE;
    return crosswise && ((row_bytes < enough && p->to_row > p->columns * p->to_column) ||
                         (p->rows * word < enough && gp_abs(p->from_column) > GP_CACHE_LINE));
}

const char *GP_CPU(packed_line)(char *room, const char *x, int64_t step, int64_t count,
                                int64_t itemsize) {
    if (step == itemsize)
        return x;
#define PACK(bits) gp_copy_line(room, (bits) / 8, x, step, count, (bits) / 8)
    GP_DISPATCH_BITS(itemsize, PACK)
#undef PACK
    return room;
}

gp_status GP_CPU(copy)(const gp_context *context, const gp_copy_args *args) {
    (void)context;
    const gp_view *to = &args->to, *from = &args->from;
    int last = to->ndim - 1, fastest = gp_view_fastest_axis(from);
    bool crosswise = fastest != last && from->strides[last] != 0;
    int row_axis = crosswise ? fastest : last - 1;
    plane p = {to->data,
               from->data,
               1,
               to->shape[last],
               0,
               to->strides[last],
               0,
               from->strides[last],
               args->non_temporal};
    if (row_axis >= 0) {
        p.rows = to->shape[row_axis];
        p.to_row = to->strides[row_axis];
        p.from_row = from->strides[row_axis];
    }
    if (to->ndim > 2 && makes_poor_tiles(&p, from, crosswise)) {
        GP_CPU(copy_by_tables)(to, from);
        return GP_OK;
    }

    gp_odometer at;
    gp_odometer_start(&at, to, from);
    at.shape[last] = at.shape[row_axis < 0 ? last : row_axis] = 1;
    do {
        p.to = at.to;
        p.from = at.from;
        copy_plane(&p, to->itemsize, crosswise);
    } while (gp_odometer_advance(&at));
#ifdef __x86_64__
    if (args->non_temporal)
        _mm_sfence();
#endif
    return GP_OK;
}
