/* Where no two axes make a good tile, each side of the tile takes several: its columns the fastest
   of `to`, and its rows the fastest of `from`. A side is a table of offsets, which all tiles share.
   The stores along a row are in order, since scattered ones cost more than scattered loads. */
#include "cpu/kernels/copy.h"

enum {
    WORD = 8,
    SIDE_BYTES = 256,
    SHORTEST_SIDE = 8,
    LONGEST_SIDE = 64,
    SHARED_SIDE_FACTOR = 4, /* for columns that take an axis which the rows wanted too */
    MOST_OFFSETS = 2 * SHARED_SIDE_FACTOR * LONGEST_SIDE,
    FEWEST_COLUMNS = 16, /* that repay setting out on a row */
};

typedef struct {
    int64_t to, from;
} offsets;

/* Only its slowest axis can be cut, so the last tile along that one takes the start of the table.
 */
typedef struct {
    offsets table[MOST_OFFSETS];
    int64_t count, last_count;
    int64_t lines[MOST_OFFSETS], line_count; /* of `from`, about one in each cache line */
    bool is_run;                             /* in `from` */
    int cut_axis;                            /* or -1 */
} side;

/* The views shrink as the sides take their axes, until they number the tiles. */
typedef struct {
    gp_view to, from;
    int64_t bytes;   /* of an element: a word, or a run of them */
    int64_t to_step; /* from one column to the next */
    int64_t taken[GP_MAX_AXES];
    side columns, rows;
} tiling;

/* The axis that a side would take next, and how many elements the tile has on faster ones. */
typedef struct {
    int axis; /* or -1 */
    int64_t covered;
} bid;

static bid next_bid(const tiling *own, const side *bidder, const int *order, int64_t wanted) {
    int64_t covered = 1;
    bool has_room = bidder->cut_axis < 0 && 2 * bidder->count <= wanted;
    for (int place = own->to.ndim - 1; has_room && place >= 0; place--) {
        int axis = order[place];
        if (own->to.shape[axis] > 1)
            return (bid){own->taken[axis] == 1 ? axis : -1, covered};
        covered *= own->taken[axis];
    }
    return (bid){-1, covered};
}

static void add_lines(side *taker, int64_t block, int64_t step) {
    const int64_t each = taker->line_count,
                  apart = step ? gp_max(1, GP_CACHE_LINE / gp_abs(step)) : block;
    taker->line_count *= gp_ceil_div(block, apart);
    for (int64_t i = each; i < taker->line_count; i++)
        taker->lines[i] = taker->lines[i - each] + apart * step;
}

static void take_axis(tiling *own, side *taker, int axis, int64_t wanted) {
    const int64_t length = own->to.shape[axis], each = taker->count;
    const int64_t tiles = length * each <= 2 * wanted ? 1 : gp_ceil_div(length, wanted / each);
    const int64_t block = own->taken[axis] = gp_ceil_div(length, tiles);
    const offsets step = {own->to.strides[axis], own->from.strides[axis]};
    taker->count *= block;
    for (int64_t i = each; i < taker->count; i++)
        taker->table[i] =
            (offsets){taker->table[i - each].to + step.to, taker->table[i - each].from + step.from};
    taker->is_run &= step.from == each * own->bytes;
    add_lines(taker, block, step.from);
    own->to.shape[axis] = gp_ceil_div(length, block);
    own->to.strides[axis] *= block;
    own->from.strides[axis] *= block;
    taker->cut_axis = tiles > 1 ? axis : -1;
    taker->last_count = each * (length - (own->to.shape[axis] - 1) * block);
}

static void start_side(side *own) {
    own->table[0] = (offsets){0, 0};
    own->lines[0] = 0;
    own->count = own->last_count = own->line_count = 1;
    own->is_run = true;
    own->cut_axis = -1;
}

/* The side whose view has less of a cache line takes the next axis. */
static void plan_tiles(tiling *own) {
    const int64_t wanted = gp_max(SHORTEST_SIDE, gp_min(SIDE_BYTES / own->bytes, LONGEST_SIDE));
    int to_order[GP_MAX_AXES], from_order[GP_MAX_AXES];
    gp_view_axis_order(&own->to, to_order);
    gp_view_axis_order(&own->from, from_order);
    for (int axis = 0; axis < own->to.ndim; axis++)
        own->taken[axis] = 1;
    start_side(&own->columns);
    start_side(&own->rows);
    for (;;) {
        bid column = next_bid(own, &own->columns, to_order, wanted);
        bid row = next_bid(own, &own->rows, from_order, wanted);
        bool has_column =
            column.axis >= 0 && own->to.strides[column.axis] == own->columns.count * own->to_step;
        if (has_column &&
            (row.axis < 0 || own->columns.count < FEWEST_COLUMNS || column.covered <= row.covered))
            take_axis(own, &own->columns, column.axis,
                      column.axis == row.axis ? SHARED_SIDE_FACTOR * wanted : wanted);
        else if (row.axis >= 0)
            take_axis(own, &own->rows, row.axis, wanted);
        else
            return;
    }
}

typedef struct {
    char *to;
    const char *from;
    int64_t rows, columns;
} tile;

/* Several narrow elements go in one store. */
GP_INLINE void gather_word(char *to, const char *from, const offsets *columns, int64_t piece) {
    const int64_t count = WORD / piece;
    uint64_t word = 0;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        uint32_t element = 0;
        memcpy(&element, from + columns[i].from, (size_t)piece);
        word |= (uint64_t)element << 8 * piece * i;
    }
    memcpy(to, &word, sizeof word);
}

GP_INLINE void copy_tile_by(const tiling *restrict own, tile t, int64_t piece, bool is_one_piece) {
    const int64_t bytes = own->bytes, to_step = own->to_step;
    for (int64_t row = 0; row < t.rows; row++) {
        char *to = t.to + own->rows.table[row].to;
        const char *from = t.from + own->rows.table[row].from;
        int64_t column = 0;
        if (is_one_piece && piece < WORD && to_step == piece)
            for (; column + WORD / piece <= t.columns; column += WORD / piece, to += WORD)
                gather_word(to, from, own->columns.table + column, piece);
#pragma GCC unroll 4
        for (; column < t.columns; column++, to += to_step)
            gp_copy_element(to, from + own->columns.table[column].from, bytes, piece, is_one_piece);
    }
}

/* The last square each way overlaps the one before. Returns false if the tile does not suit. */
GP_INLINE bool copied_by_squares(const tiling *restrict own, tile t, int64_t word) {
    const int64_t length = GP_SQUARE_BYTES / word;
    if (own->bytes != word || own->to_step != word || !own->rows.is_run ||
        gp_min(t.rows, t.columns) < length)
        return false;
    for (int64_t rows_done = 0; rows_done < t.rows; rows_done += length)
        for (int64_t columns_done = 0; columns_done < t.columns; columns_done += length) {
            const int64_t row = gp_min(rows_done, t.rows - length);
            const int64_t column = gp_min(columns_done, t.columns - length);
            char *to[GP_SQUARE_BYTES];
            const char *from[GP_SQUARE_BYTES];
#pragma GCC unroll 16
            for (int64_t i = 0; i < length; i++) {
                to[i] = t.to + own->rows.table[row + i].to + column * word;
                from[i] = t.from + own->columns.table[column + i].from + row * word;
            }
            gp_transpose_square(to, from, word);
        }
    return true;
}

static void copy_tile(const tiling *own, tile t) {
    if (copied_by_squares(own, t, 1) || copied_by_squares(own, t, 2) ||
        copied_by_squares(own, t, 4))
        return;
#define COPY(piece, is_one_piece) copy_tile_by(own, t, piece, is_one_piece)
    GP_DISPATCH_PIECES(own->bytes, COPY);
#undef COPY
}

/* The hardware sees no pattern in loads from a table. */
static void prefetch_tile(const tiling *own, const char *from) {
    for (int64_t row = 0; row < own->rows.line_count; row++)
        for (int64_t column = 0; column < own->columns.line_count; column++)
            __builtin_prefetch(from + own->rows.lines[row] + own->columns.lines[column], 0, 2);
}

static int64_t count_at(const side *own, const gp_odometer *at) {
    int axis = own->cut_axis;
    return axis >= 0 && at->index[axis] == at->shape[axis] - 1 ? own->last_count : own->count;
}

void GP_CPU(copy_by_tables)(const gp_view *to, const gp_view *from) {
    tiling own;
    gp_view_assign(&own.to, to);
    gp_view_assign(&own.from, from);
    const int last = to->ndim - 1;
    own.bytes = to->itemsize;
    if (to->strides[last] == own.bytes && from->strides[last] == own.bytes) {
        own.bytes *= to->shape[last];
        own.to.ndim = own.from.ndim = last;
    }
    own.to_step = to->strides[own.to.ndim - 1];
    plan_tiles(&own);
    gp_odometer at;
    gp_odometer_start(&at, &own.to, &own.from);
    for (bool has_next = true; has_next;) {
        tile t = {at.to, at.from, count_at(&own.rows, &at), count_at(&own.columns, &at)};
        has_next = gp_odometer_advance(&at);
        if (has_next)
            prefetch_tile(&own, at.from);
        copy_tile(&own, t);
    }
}
