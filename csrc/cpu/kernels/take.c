/* An address in the source is a sum of offsets along the three groups of axes. They are listed a
   block at a time, so the loop that copies does no more than add two. */
#include "cpu/kernels/copy.h"

enum {
    BLOCK = 512,
    INNER_BLOCK = 256, /* words, whose cache lines the next row is likely to share */
    RUNS_AHEAD = 16,
    FEWEST_COPIED_WORDS = 1024,
    SHORTEST_LINE = 32,
};

typedef struct {
    int64_t count, offsets[BLOCK];
} listing;

/* Line i, at `out + i * pitch`, gets `bytes` from `x + lines[i] + places[j]` for each j in turn. */
typedef struct {
    char *out;
    const char *x;
    const listing *lines, *places;
    int64_t pitch, bytes;
} grid;

GP_INLINE void copy_grid_by(grid g, int64_t piece, bool is_one_piece) {
    const int64_t *places = g.places->offsets, count = g.places->count, lines = g.lines->count;
    const int64_t bytes = is_one_piece ? piece : g.bytes;
    for (int64_t line = 0; line < lines; line++) {
        const char *x = g.x + g.lines->offsets[line];
        char *out = g.out + line * g.pitch;
        for (int64_t i = 0; !piece && i < gp_min(count, RUNS_AHEAD); i++)
            __builtin_prefetch(x + places[i]);
        for (int64_t i = 0; i < count; i++, out += bytes) {
            const char *from = x + places[i];
            if (!piece && i + RUNS_AHEAD < count)
                __builtin_prefetch(x + places[i + RUNS_AHEAD]);
            gp_copy_element(out, from, bytes, piece, is_one_piece);
        }
    }
}

static void copy_grid(grid g) {
#define COPY(piece, is_one_piece) copy_grid_by(g, piece, is_one_piece)
    GP_DISPATCH_PIECES(g.bytes, COPY);
#undef COPY
}

static void list_group(listing *list, const gp_take_args *args, int group, int64_t first,
                       int64_t most) {
    const gp_view *axes = &args->groups[group];
    const int64_t length = axes->shape[axes->ndim - 1], stride = axes->strides[axes->ndim - 1];
    const int64_t count = list->count = gp_min(most, args->shape[group] - first);
    first += args->start[group];
    for (int64_t done = 0, column = first % length; done < count; column = 0) {
        int64_t offset = gp_group_offset(axes, first + done);
        for (int64_t end = gp_min(count, done + length - column); done < end; offset += stride)
            list->offsets[done++] = offset;
    }
}

/* Appends those of `count` indices of outer position `a`, from `b` on. */
static void list_indexed(listing *restrict list, const gp_take_args *restrict args, int64_t a,
                         int64_t b, int64_t count, int64_t base) {
    const gp_view *axes = &args->groups[GP_INDEXED];
    int64_t *restrict offsets = list->offsets + list->count;
    if (args->indices && axes->ndim == 1) /* a loop of its own, which is vectorised */
        for (int64_t i = 0, stride = axes->strides[0]; i < count; i++)
            offsets[i] = base + gp_taken_position(args, a, b + i) * stride;
    else
        for (int64_t i = 0; i < count; i++)
            offsets[i] = base + gp_group_offset(axes, gp_taken_position(args, a, b + i));
    list->count += count;
}

/* The outer and the indexed offsets together, from a C-order position of the two. */
static void list_rows(listing *list, const gp_take_args *args, int64_t first) {
    const int64_t length = args->shape[GP_INDEXED];
    list->count = 0;
    for (int64_t a = first / length, b = first % length;
         a < args->shape[GP_OUTER] && list->count < BLOCK; a++, b = 0)
        list_indexed(list, args, a, b, gp_min(length - b, BLOCK - list->count),
                     gp_group_offset(&args->groups[GP_OUTER], args->start[GP_OUTER] + a));
}

static void take_runs_by_shared_indices(const gp_take_args *args, const char *x, int64_t bytes) {
    listing outer, indexed;
    indexed.count = 0;
    list_indexed(&indexed, args, 0, 0, args->shape[GP_INDEXED], 0);
    int64_t pitch = indexed.count * bytes;
    for (int64_t a = 0; a < args->shape[GP_OUTER]; a += BLOCK) {
        list_group(&outer, args, GP_OUTER, a, BLOCK);
        copy_grid((grid){(char *)args->out + a * pitch, x, &outer, &indexed, pitch, bytes});
    }
}

/* With no listing, so that the misses of the indices and of the items overlap. Returns how many it
   has done: it stops at a negative index, so that the loop is short enough to run far ahead. */
__attribute__((noinline)) static int64_t take_plain_words(char *out, const char *x, int64_t stride,
                                                          const int64_t *indices,
                                                          const gp_take_args *args) {
    const int64_t count = args->shape[GP_INDEXED];
    const uint64_t length = (uint64_t)args->length;
    int64_t b = 0;
#define TAKE(bits)                                                                                 \
    for (uint64_t place; b < count && (place = (uint64_t)indices[b]) < length; b++)                \
    memcpy(out + b * ((bits) / 8), x + (int64_t)place * stride, (bits) / 8)
    GP_DISPATCH_WORD(args->word, TAKE)
#undef TAKE
    return b;
}

static bool took_single_words(const gp_take_args *args, const char *x) {
    const gp_view *indexed = &args->groups[GP_INDEXED];
    const int64_t count = args->shape[GP_INDEXED];
    if (!args->indices || indexed->ndim > 1 || count < SHORTEST_LINE)
        return false;
    for (int64_t a = 0; a < args->shape[GP_OUTER]; a++) {
        const char *line = x + gp_group_offset(&args->groups[GP_OUTER], args->start[GP_OUTER] + a);
        if (take_plain_words((char *)args->out + a * count * args->word, line, indexed->strides[0],
                             args->indices + a * args->index_pitch, args) < count)
            return false;
    }
    return true;
}

/* Whether a row's words lie in long lines, a small step apart. */
static bool are_lines(const gp_take_args *args) {
    const gp_view *inner = &args->groups[GP_INNER];
    const int last = inner->ndim - 1;
    return gp_min(inner->shape[last], args->shape[GP_INNER]) >= SHORTEST_LINE &&
           gp_abs(inner->strides[last]) < GP_CACHE_LINE;
}

static void copy_line(char *out, const char *x, int64_t step, int64_t count, int64_t word) {
#define COPY(bits) gp_copy_line(out, (bits) / 8, x, step, count, (bits) / 8)
    if (step == word)
        memcpy(out, x, (size_t)(count * word));
    else
        GP_DISPATCH_WORD(word, COPY)
#undef COPY
}

static void copy_lines(char *out, const gp_take_args *args, const listing *rows) {
    const gp_view *inner = &args->groups[GP_INNER];
    const int64_t length = inner->shape[inner->ndim - 1], step = inner->strides[inner->ndim - 1];
    const int64_t words = args->shape[GP_INNER], word = args->word;
    for (int64_t done = 0, count; done < words; done += count) {
        const int64_t first = args->start[GP_INNER] + done;
        const char *x = args->x + gp_group_offset(inner, first);
        count = gp_min(length - first % length, words - done);
        /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that so many were listed */
        for (int64_t row = 0; row < rows->count; row++)
            copy_line(out + (row * words + done) * word, x + rows->offsets[row], step, count, word);
        /* NOLINTEND(clang-analyzer-core.*) */
    }
}

/* Rows that are arrays in their own right go through the copy kernel, which works in tiles. */
static void copy_boxes(char *out, const gp_take_args *args, const listing *rows) {
    const gp_view *inner = &args->groups[GP_INNER];
    const int64_t words = args->shape[GP_INNER];
    gp_copy_args box = {.non_temporal = false};
    for (int64_t done = 0, count; done < words; done += count) {
        gp_view_assign(&box.from, inner);
        gp_view_run(&box.from, args->start[GP_INNER] + done, words - done);
        const int64_t offset = box.from.data - inner->data;
        count = gp_view_items(&box.from);
        gp_view_assign(&box.to, &box.from);
        gp_view_pack(&box.to, false);
        gp_views_simplify_copy(&box.to, &box.from);
        for (int64_t row = 0; row < rows->count; row++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.*): as in copy_lines */
            box.from.data = (char *)args->x + offset + rows->offsets[row];
            box.to.data = out + (row * words + done) * args->word;
            GP_CPU(copy)(NULL, &box);
        }
    }
}

gp_status GP_CPU(take)(const gp_context *context, const gp_take_args *args) {
    (void)context;
    static const listing ONE_LINE = {.count = 1};
    bool is_run = gp_view_is_contiguous(&args->groups[GP_INNER]);
    const char *x = args->x + (is_run ? args->start[GP_INNER] * args->word : 0);
    int64_t bytes = args->shape[GP_INNER] * args->word;
    if (is_run && args->index_pitch == 0 && args->shape[GP_INDEXED] <= BLOCK) {
        take_runs_by_shared_indices(args, x, bytes);
        return GP_OK;
    }
    if (is_run && bytes == args->word && took_single_words(args, x))
        return GP_OK;
    listing rows, inner;
    for (int64_t row = 0; row < args->shape[GP_OUTER] * args->shape[GP_INDEXED]; row += BLOCK) {
        char *out = (char *)args->out + row * bytes;
        list_rows(&rows, args, row);
        if (is_run)
            copy_grid((grid){out, x, &ONE_LINE, &rows, 0, bytes});
        else if (are_lines(args))
            copy_lines(out, args, &rows);
        else if (args->groups[GP_INNER].ndim > 1 && args->shape[GP_INNER] >= FEWEST_COPIED_WORDS)
            copy_boxes(out, args, &rows);
        else
            for (int64_t c = 0; c < args->shape[GP_INNER]; c += INNER_BLOCK) {
                list_group(&inner, args, GP_INNER, c, INNER_BLOCK);
                copy_grid((grid){out + c * args->word, x, &rows, &inner, bytes, args->word});
            }
    }
    return GP_OK;
}
