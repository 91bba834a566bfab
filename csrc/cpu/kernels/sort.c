/* A run is sorted as plain words, in any order among equals, which a vectorised quicksort does
   fastest. Values are their keys, after which the items that share a key get their own bits back.
   For indices, a word is the top of a key over its item's place. */
#include "cpu/kernels/sort_by_counting.h"

enum { FEW_WORDS = 8 };

#define DEFINE_WORD_SORT(bits)                                                                     \
    static void sort_words##bits(const gp_radix_args *run, uint##bits##_t *words, int64_t count) { \
        if (count > FEW_WORDS) {                                                                   \
            run->word_sorts.of##bits(words, count, NULL);                                          \
            return;                                                                                \
        }                                                                                          \
        for (int64_t i = 1; i < count; i++) /* an insertion sort with no branch to mispredict */   \
            for (int64_t j = i; j > 0; j--) {                                                      \
                uint##bits##_t a = words[j - 1], b = words[j];                                     \
                words[j - 1] = a < b ? a : b;                                                      \
                words[j] = a < b ? b : a;                                                          \
            }                                                                                      \
    }
DEFINE_WORD_SORT(32)
DEFINE_WORD_SORT(64)

static uint64_t key_at(const gp_order *order, const char *items, int64_t i) {
    return gp_order_key64(gp_load_bits(items, order->itemsize, i), order, order->infinity != 0);
}

static int64_t first_with_key(const gp_radix_args *run, uint64_t key) {
    int64_t low = 0;
    for (int64_t high = run->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (key_at(&run->order, run->to.items, middle) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void restore_zeros_and_nans(const gp_radix_args *run, const char *items) {
    const gp_order order = run->order;
    int64_t zero = first_with_key(run, order.offset ^ order.flip);
    int64_t nan = first_with_key(run, order.ones ^ order.flip);
#define RESTORE(bits)                                                                              \
    for (int64_t i = 0; i < run->count; i++) {                                                     \
        uint##bits##_t item = ((const uint##bits##_t *)items)[i];                                  \
        uint64_t magnitude = item & (order.offset - 1);                                            \
        if (magnitude - 1 >= order.infinity) {                                                     \
            int64_t place = magnitude ? nan++ : zero++;                                            \
            ((uint##bits##_t *)run->to.items)[gp_min(place, run->count - 1)] = item;               \
        }                                                                                          \
    }
    GP_DISPATCH_BITS(order.itemsize, RESTORE)
#undef RESTORE
}

static void sort_values(const gp_radix_args *run) {
    const gp_order order = run->order;
    const char *from = run->from.items;
    int64_t count = run->count;
    bool loses_bits = false;
#define SORT(item_bits, key_bits, is_float)                                                        \
    do {                                                                                           \
        uint##key_bits##_t *keys = (uint##key_bits##_t *)run->table, lost = 0;                     \
        const uint##item_bits##_t *items = (const uint##item_bits##_t *)from;                      \
        for (int64_t i = 0; i < count; i++) {                                                      \
            keys[i] = gp_order_key##key_bits(items[i], &order, is_float);                          \
            lost |= items[i] ^ gp_order_item##key_bits(keys[i], &order, is_float);                 \
        }                                                                                          \
        loses_bits = (is_float) && lost;                                                           \
        if (loses_bits && from == run->to.items)                                                   \
            from = memcpy(run->spare.items, from, (size_t)count * sizeof *items);                  \
        sort_words##key_bits(run, keys, count);                                                    \
        uint##item_bits##_t *out = (uint##item_bits##_t *)run->to.items;                           \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = (uint##item_bits##_t)gp_order_item##key_bits(keys[i], &order, is_float);      \
    } while (0)
    GP_DISPATCH_ORDER(&order, SORT)
#undef SORT
    if (loses_bits)
        restore_zeros_and_nans(run, from);
}

/* Sorts the words whose tops are equal by the low `shift` bits of their keys. */
static void break_ties(const gp_radix_args *run, uint64_t least, int shift, int place_bits) {
    uint64_t *words = (uint64_t *)run->table, places = ((uint64_t)1 << place_bits) - 1;
    for (int64_t start = 0, end; start < run->count; start = end) {
        for (end = start + 1; end < run->count && (words[end] ^ words[start]) <= places;)
            end++;
        if (end - start == 1)
            continue;
        for (int64_t i = start; i < end; i++) {
            uint64_t key = key_at(&run->order, run->from.items, (int64_t)(words[i] & places));
            words[i] =
                ((key - least) & (((uint64_t)1 << shift) - 1)) << place_bits | (words[i] & places);
        }
        sort_words64(run, words + start, end - start);
    }
}

/* A counting sort of words that are in the order of their places. */
static void sort_by_tops(uint32_t *restrict to, const uint32_t *restrict words, int64_t count,
                         int place_bits, uint64_t tops) {
    uint32_t next[GP_MOST_COUNTED_KEYS + 1];
    memset(next, 0, (size_t)(tops + 1) * sizeof *next);
    for (int64_t i = 0; i < count; i++)
        next[(words[i] >> place_bits) + 1]++;
    for (uint64_t top = 1; top < tops; top++)
        next[top] += next[top - 1];
    for (int64_t i = 0; i < count; i++)
        to[next[words[i] >> place_bits]++] = words[i];
}

/* A key is held to the range, since another thread may be writing the user's array. */
#define PACK_WORDS(word_bits, item_bits, key_bits, is_float)                                       \
    for (int64_t i = 0; i < count; i++) {                                                          \
        uint##item_bits##_t item = ((const uint##item_bits##_t *)items)[i];                        \
        uint##key_bits##_t key =                                                                   \
            gp_order_key##key_bits(item, &order, is_float) - (uint##key_bits##_t)least;            \
        key = key < (uint##key_bits##_t)span ? key : (uint##key_bits##_t)span;                     \
        words[i] = (uint##word_bits##_t)(key >> shift) << place_bits | (uint##word_bits##_t)i;     \
    }

/* The run's own indices may be those of `to`, so they go through the table. */
#define STORE_INDICES(sorted)                                                                      \
    do {                                                                                           \
        const int64_t *indices = run->from.indices, places = ((int64_t)1 << place_bits) - 1;       \
        int64_t *out = indices ? run->table : run->to.indices, first = run->first_index;           \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] =                                                                               \
                indices ? indices[(sorted)[i] & places] : first + (int64_t)((sorted)[i] & places); \
        if (indices)                                                                               \
            memcpy(run->to.indices, out, (size_t)count * sizeof *out);                             \
    } while (0)

/* They end in the second half of the table, ahead of the indices that replace them. */
static void sort_by_narrow_words(const gp_radix_args *run, uint64_t least, uint64_t span,
                                 int place_bits) {
    const gp_order order = run->order;
    const char *items = run->from.items;
    const int64_t count = run->count, shift = 0;
    bool is_counted = span < (uint64_t)gp_min(count, GP_MOST_COUNTED_KEYS);
    uint32_t *sorted = (uint32_t *)run->table + count;
    uint32_t *words = is_counted ? (uint32_t *)run->table : sorted;
#define PACK(...) PACK_WORDS(32, __VA_ARGS__)
    GP_DISPATCH_ORDER(&order, PACK)
#undef PACK
    if (is_counted)
        sort_by_tops(sorted, words, count, place_bits, span + 1);
    else
        sort_words32(run, sorted, count);
    STORE_INDICES(sorted);
}

static void sort_by_wide_words(const gp_radix_args *run, uint64_t least, uint64_t span,
                               int place_bits) {
    const gp_order order = run->order;
    const char *items = run->from.items;
    const int64_t count = run->count;
    int shift = (int)gp_max(0, gp_bit_length(span | 1) + place_bits - 64);
    uint64_t *words = (uint64_t *)run->table;
#define PACK(...) PACK_WORDS(64, __VA_ARGS__)
    GP_DISPATCH_ORDER(&order, PACK)
#undef PACK
    sort_words64(run, words, count);
    if (shift)
        break_ties(run, least, shift, place_bits);
    STORE_INDICES(words);
}

static void sort_indices(const gp_radix_args *run) {
    uint64_t range[2];
    gp_measure_run(*run, range);
    uint64_t span = range[1] - range[0];
    int place_bits = gp_bit_length((uint64_t)run->count);
    (gp_bit_length(span | 1) + place_bits <= 32 ? sort_by_narrow_words : sort_by_wide_words)(
        run, range[0], span, place_bits);
}

static void keep_order(const gp_radix_args *run) {
    int64_t *indices = run->to.indices, count = run->count;
    if (!indices) /* NOLINTNEXTLINE(clang-analyzer-core.*): it then has items */
        memmove(run->to.items, run->from.items, (size_t)(count * run->order.itemsize));
    else if (run->from.indices)
        memmove(indices, run->from.indices, (size_t)count * sizeof *indices);
    else
        for (int64_t i = 0, first = run->first_index; i < count; i++)
            indices[i] = first + i;
}

gp_status GP_CPU(sort_run)(const gp_context *context, const gp_sort_run_args *args) {
    (void)context;
    if (args->count == 0)
        return GP_OK;
    if (GP_CPU(are_in_order)(&args->order, args->from.items, args->count))
        keep_order(args);
    else if (args->to.indices)
        sort_indices(args);
    else if (!GP_CPU(sorted_by_counting)(args))
        sort_values(args);
    return GP_OK;
}

int64_t GP_CPU(sort_scratch_bytes)(const gp_sort_args *args) {
    return args->length * (int64_t)sizeof(uint64_t);
}

gp_status GP_CPU(sort)(const gp_context *context, const gp_sort_args *args) {
    if (args->length > 0 && args->length <= GP_LONGEST_RANKED_LINE) {
        GP_CPU(rank_lines)(args);
        return GP_OK;
    }
    for (int64_t line = 0; line < args->lines; line++) {
        gp_sort_run_args run = gp_run_of_line(args, line);
        run.table = args->scratch;
        GP_CPU(sort_run)(context, &run);
    }
    return GP_OK;
}
