#include "cpu/kernels/keys.h"

/* Only a group that chunks share needs the atomic. */
#define DEFINE_RAISE(bits)                                                                         \
    GP_INLINE void raise##bits(uint##bits##_t *entry, const uint##bits##_t *keys, int64_t count,   \
                               bool is_whole) {                                                    \
        uint##bits##_t greatest = 0;                                                               \
        for (int64_t i = 0; i < count; i++)                                                        \
            greatest = keys[i] > greatest ? keys[i] : greatest;                                    \
        if (is_whole) {                                                                            \
            *entry = greatest;                                                                     \
            return;                                                                                \
        }                                                                                          \
        uint##bits##_t seen = __atomic_load_n(entry, __ATOMIC_RELAXED);                            \
        while (seen < greatest &&                                                                  \
               !__atomic_compare_exchange_n(entry, &seen, greatest, true, __ATOMIC_RELAXED,        \
                                            __ATOMIC_RELAXED))                                     \
            ;                                                                                      \
    }
DEFINE_RAISE(32)
DEFINE_RAISE(64)

static bool selects_any(const uint8_t *mask, int64_t count) {
    uint8_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= mask[i];
    return any;
}

/* Of a block of one line's part, which begins at its item `first`. */
static void raise_groups(const gp_group_maxima_args *args, int64_t line, int64_t first,
                         int64_t count) {
    const gp_line_parts *parts = &args->parts;
    int64_t group_items = (int64_t)1 << args->group_bits, item = line * parts->length + first;
    gp_key_block block;
    GP_CPU(load_keys)(&block, parts, item, count, 0);
    for (int64_t i = 0, run; i < count; i += run) {
        int64_t position = parts->first + first + i;
        int64_t entry = line * args->groups + (position >> args->group_bits);
        run = gp_min(count - i, group_items - (position & (group_items - 1)));
        if (parts->order.itemsize == 8)
            raise64((uint64_t *)args->maxima + entry, block.keys64 + i, run, run == group_items);
        else
            raise32((uint32_t *)args->maxima + entry, block.keys32 + i, run, run == group_items);
        if (parts->mask && selects_any(parts->mask + item + i, run))
            __atomic_store_n(&args->occupied[entry], 1, __ATOMIC_RELAXED);
    }
}

gp_status GP_CPU(group_maxima)(const gp_context *context, const gp_group_maxima_args *args) {
    (void)context;
    const gp_line_parts *parts = &args->parts;
    for (int64_t line = 0; line < parts->lines; line++)
        for (int64_t first = 0, count; first < parts->length; first += count) {
            count =
                gp_min(parts->length - first, GP_KEY_BLOCK - (parts->first + first) % GP_KEY_BLOCK);
            raise_groups(args, line, first, count);
        }
    return GP_OK;
}
