#include "cpu/kernels/sort_by_counting.h"

enum { FEWEST_COUNTED_ITEMS = 64, ITEMS_PER_COUNTED_KEY = 4 };

bool GP_CPU(sorted_by_counting)(const gp_radix_args *run) {
    const gp_order order = run->order;
    const int64_t count = run->count;
    uint64_t range[2];
    if (order.infinity || count < FEWEST_COUNTED_ITEMS || count > UINT32_MAX)
        return false;
    gp_radix_args first_few = *run;
    first_few.count = FEWEST_COUNTED_ITEMS / 4;
    gp_measure_run(first_few, range);
    const uint64_t most = (uint64_t)gp_min(count / ITEMS_PER_COUNTED_KEY, GP_MOST_COUNTED_KEYS);
    if (range[1] - range[0] < most)
        gp_measure_run(*run, range);
    const uint64_t least = range[0], span = range[1] - least;
    if (span >= most)
        return false;
    uint32_t counts[GP_MOST_COUNTED_KEYS];
    memset(counts, 0, (size_t)(span + 1) * sizeof *counts);
#define COUNT(bits)                                                                                \
    do {                                                                                           \
        const uint##bits##_t *items = (const uint##bits##_t *)run->from.items;                     \
        uint##bits##_t *out = (uint##bits##_t *)run->to.items;                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            uint64_t key = gp_order_key64(items[i], &order, false) - least;                        \
            counts[key < span ? key : span]++;                                                     \
        }                                                                                          \
        for (uint64_t key = 0; key <= span; out += counts[key++]) {                                \
            uint##bits##_t item = (uint##bits##_t)gp_order_item64(least + key, &order, false);     \
            for (int64_t i = 0, copies = counts[key]; i < copies; i++)                             \
                out[i] = item;                                                                     \
        }                                                                                          \
    } while (0)
    GP_DISPATCH_BITS(order.itemsize, COUNT)
#undef COUNT
    return true;
}

enum { RANKED_LINES = 64 };
_Static_assert(RANKED_LINES *GP_LONGEST_RANKED_LINE <= GP_KEY_BLOCK, "their keys fill one block");

/* In a very short line, an item's rank is the number of those that go before it. Each line has a
   lane, and gets a word with the place of the item of each rank, in four bits. */
#define DEFINE_RANKING(bits)                                                                       \
    static void rank_lanes##bits(uint64_t *restrict orders, const uint##bits##_t *keys,            \
                                 int64_t lines, int64_t length) {                                  \
        _Alignas(GP_CACHE_LINE) int##bits##_t lanes[GP_LONGEST_RANKED_LINE][RANKED_LINES];         \
        const int64_t width = gp_round_up(lines, GP_VECTOR_BYTES / 4);                             \
        for (int64_t i = 0; i < length; i++) {                                                     \
            for (int64_t line = 0; line < lines; line++) /* AVX2 compares only signed ones */      \
                lanes[i][line] = (int##bits##_t)keys[line * length + i] ^ INT##bits##_MIN;         \
            for (int64_t line = lines; line < width; line++)                                       \
                lanes[i][line] = 0;                                                                \
        }                                                                                          \
        for (int64_t first = 0; first < width; first += GP_VECTOR_BYTES / sizeof *keys) {          \
            typedef int##bits##_t Keys __attribute__((vector_size(GP_VECTOR_BYTES), may_alias));   \
            typedef uint64_t Words __attribute__((vector_size(GP_VECTOR_BYTES * 64 / (bits))));    \
            Words order = {0};                                                                     \
            for (int64_t i = 1; i < length; i++) {                                                 \
                Keys own = *(const Keys *)&lanes[i][first], rank = {0};                            \
                for (int64_t j = 0; j < i; j++)                                                    \
                    rank += 1 + (*(const Keys *)&lanes[j][first] > own);                           \
                for (int64_t j = i + 1; j < length; j++)                                           \
                    rank -= own > *(const Keys *)&lanes[j][first];                                 \
                order |= (uint64_t)i << __builtin_convertvector(4 * rank, Words);                  \
            }                                                                                      \
            memcpy(orders + first, &order, sizeof order);                                          \
        }                                                                                          \
    }
DEFINE_RANKING(32)
DEFINE_RANKING(64)

static void rank_block(const gp_sort_args *args, int64_t first_line, int64_t lines) {
    const gp_line_parts parts = {args->order, args->x, NULL, args->lines, args->length, 0};
    const int64_t length = args->length, first = first_line * length;
    gp_key_block block;
    uint64_t orders[RANKED_LINES] = {0};
    GP_CPU(load_keys)(&block, &parts, first, lines * length, 0);
    if (gp_key_size(&args->order) == 4)
        rank_lanes32(orders, block.keys32, lines, length);
    else
        rank_lanes64(orders, block.keys64, lines, length);
#define STORE(Item, out, item)                                                                     \
    for (int64_t line = 0, start = first; line < lines; line++, start += length) {                 \
        uint64_t places = orders[line];                                                            \
        GP_KEPT_AS_A_LOOP for (int64_t i = 0; i < length;                                          \
                               i++, places >>= 4)((Item *)(out))[start + i] = (item);              \
    }
#define STORE_VALUES(bits)                                                                         \
    STORE(uint##bits##_t, values, ((const uint##bits##_t *)parts.x + start)[places & 15])
    int64_t *indices = args->indices;
    void *values = args->values;
    if (indices)
        STORE(int64_t, indices, (int64_t)(places & 15))
    else
        GP_DISPATCH_BITS(args->order.itemsize, STORE_VALUES)
#undef STORE_VALUES
#undef STORE
}

void GP_CPU(rank_lines)(const gp_sort_args *args) {
    for (int64_t line = 0; line < args->lines; line += RANKED_LINES)
        rank_block(args, line, gp_min(RANKED_LINES, args->lines - line));
}
