#include "cpu/kernels/isa.h"

enum { ROWS_AT_ONCE = 32 }; /* whose cache misses overlap */

GP_INLINE char *copy_rows(char *out, const char *const *rows, int64_t count, int64_t bytes) {
    for (int64_t row = 0; row < count; row++, out += bytes)
        memcpy(out, rows[row], (size_t)bytes);
    return out;
}

static char *copy_words(char *out, const gp_take_args *args, const char *const *rows,
                        int64_t count) {
    for (int64_t row = 0; row < count; row++)
        for (int64_t c = 0; c < args->shape[GP_INNER]; c++, out += args->word)
            memcpy(out,
                   rows[row] + gp_group_offset(&args->groups[GP_INNER], args->start[GP_INNER] + c),
                   (size_t)args->word);
    return out;
}

gp_status GP_CPU(take)(const gp_context *context, const gp_take_args *args) {
    (void)context;
    const gp_view *inner = &args->groups[GP_INNER];
    bool is_run = gp_view_is_contiguous(inner);
    int64_t skipped = is_run ? args->start[GP_INNER] * args->word : 0;
    int64_t bytes = args->shape[GP_INNER] * args->word;
    int64_t all = args->shape[GP_OUTER] * args->shape[GP_INDEXED], a = 0, b = 0;
    char *out = args->out;
    for (int64_t first = 0; first < all; first += ROWS_AT_ONCE) {
        const char *rows[ROWS_AT_ONCE];
        int64_t count = gp_min(ROWS_AT_ONCE, all - first);
        for (int64_t row = 0; row < count; row++) {
            rows[row] = gp_taken_row(args, a, b) + skipped;
            __builtin_prefetch(rows[row]);
            if (++b == args->shape[GP_INDEXED])
                a++, b = 0;
        }
        if (!is_run) {
            out = copy_words(out, args, rows, count);
        } else if (bytes > 8 || bytes & (bytes - 1)) {
            out = copy_rows(out, rows, count, bytes);
        } else {
#define COPY(bits) out = copy_rows(out, rows, count, (bits) / 8)
            GP_DISPATCH_BITS(bytes, COPY)
#undef COPY
        }
    }
    return GP_OK;
}
