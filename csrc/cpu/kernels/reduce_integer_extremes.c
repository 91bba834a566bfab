/* min and max of integers or bools, with no filter. One key for each column is then all the state,
   and the lanes' counts and ranks would be most of the work. */
#include "cpu/kernels/isa.h"

enum { PANEL_BYTES = 4096 };

/* A bool's key is the byte's own, as an unsigned one. */
static uint64_t flip_of(const gp_reduction *reduction) {
    return gp_key_flip(reduction->dtype == GP_BOOL ? GP_U8 : reduction->dtype,
                       reduction->op == GP_MIN);
}

#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define DEFINE_RAISE_KEYS(bits)                                                                    \
    __attribute__((noinline)) static void raise_keys##bits(                                        \
        int##bits##_t *restrict keys, const int##bits##_t *x, int64_t pitch, int64_t rows,         \
        int64_t count, int##bits##_t flip) {                                                       \
        typedef int##bits##_t Key;                                                                 \
        const Key *second = x + gp_min(1, rows - 1) * pitch,                                       \
                  *third = x + gp_min(2, rows - 1) * pitch,                                        \
                  *fourth = x + gp_min(3, rows - 1) * pitch;                                       \
        for (int64_t i = 0; i < count; i++) {                                                      \
            Key a = x[i] ^ flip, b = second[i] ^ flip, c = third[i] ^ flip, d = fourth[i] ^ flip,  \
                best = keys[i];                                                                    \
            a = GREATER(a, b), c = GREATER(c, d), best = GREATER(best, a);                         \
            keys[i] = GREATER(best, c);                                                            \
        }                                                                                          \
    }
DEFINE_RAISE_KEYS(8)
DEFINE_RAISE_KEYS(16)
DEFINE_RAISE_KEYS(32)
DEFINE_RAISE_KEYS(64)

/* Four rows at a time, of which the last repeats if they run out. */
static void find_extremes(void *room, const gp_reduce_args *args, const char *x, int64_t count) {
    const int64_t rows = args->rows, pitch = args->x.row;
    const uint64_t flip = flip_of(&args->sink.reduction);
#define FIND(bits)                                                                                 \
    do {                                                                                           \
        typedef int##bits##_t Key;                                                                 \
        Key *keys = room;                                                                          \
        for (int64_t i = 0; i < count; i++)                                                        \
            keys[i] = INT##bits##_MIN;                                                             \
        for (int64_t row = 0; row < rows; row += 4)                                                \
            raise_keys##bits(keys, (const Key *)x + row * pitch, pitch, rows - row, count,         \
                             (Key)flip);                                                           \
        for (int64_t i = 0; i < count; i++)                                                        \
            keys[i] ^= (Key)flip;                                                                  \
    } while (0)
    GP_DISPATCH_BITS(gp_dtype_size(args->sink.reduction.dtype), FIND)
#undef FIND
}

static void emit(const gp_reduce_args *args, uint8_t *items, int64_t first, int64_t count) {
    const gp_reduction *reduction = &args->sink.reduction;
    const gp_dtype dtype = reduction->dtype;
    const int size = gp_dtype_size(dtype);
    for (int64_t i = 0; dtype == GP_BOOL && i < count; i++)
        items[i] = items[i] != 0;
    if (!args->sink.partials && reduction->initial_key == INT64_MIN) {
        memcpy((char *)args->sink.results + first * size, items, (size_t)(count * size));
        return;
    }
    gp_partial partial = gp_partial_of_nothing(GP_EXTREME);
    partial.count = args->rows;
    for (int64_t i = 0; i < count; i++) {
        partial.extreme.key =
            gp_key_of(gp_load_bits(items, size, i), dtype, gp_reduction_flip(reduction));
        gp_emit(&args->sink, GP_EXTREME, first + i, &partial);
    }
}

void GP_CPU(reduce_integer_extremes)(const gp_reduce_args *args) {
    const int64_t size = gp_dtype_size(args->sink.reduction.dtype), panel = PANEL_BYTES / size;
    _Alignas(GP_CACHE_LINE) uint8_t items[PANEL_BYTES];
    for (int64_t outer = 0; outer < args->outer; outer++)
        for (int64_t column = 0; column < args->columns; column += panel) {
            int64_t count = gp_min(panel, args->columns - column);
            find_extremes(items, args,
                          (const char *)args->x.data + (outer * args->x.outer + column) * size,
                          count);
            emit(args, items, outer * args->columns + column, count);
        }
}
