/* A few brackets are each compared with whole vectors of keys; more take a binary search. An item
   that is dropped counts as the greatest key, and is then taken off again. */
#include "cpu/kernels/keys.h"

enum { FEW_SPLITTERS = GP_VECTOR_BYTES, HELD_KEYS = 4 * GP_KEY_BLOCK, SEARCHES = 8 };

/* One line's share of a chunk. */
typedef struct {
    const gp_census_args *args;
    const void *splitters;
    int64_t *counts; /* the thread's own, laid out as the table's */
    uint8_t inside[GP_KEY_BLOCK];
    gp_key_block block;
} tally;

#define DEFINE_COUNTING(bits)                                                                      \
    /* Leaves, for now, all the keys below a bracket in the class of the gap before it. */         \
    static void compare##bits(tally *own, int64_t count) {                                         \
        const uint##bits##_t *keys = own->block.keys##bits, *splitters = own->splitters;           \
        uint8_t *restrict inside = memset(own->inside, 0, (size_t)count);                          \
        for (int64_t at = 0; at < own->args->splitter_count; at += 2) {                            \
            uint##bits##_t low = splitters[at], high = splitters[at + 1];                          \
            uint##bits##_t width = high - low - (high > low);                                      \
            uint##bits##_t below = 0, at_low = 0, within = 0, at_high = 0;                         \
            for (int64_t i = 0; i < count; i++) {                                                  \
                bool is_inside = keys[i] - low - 1 < width;                                        \
                below += keys[i] < low;                                                            \
                at_low += keys[i] == low;                                                          \
                at_high += keys[i] == high;                                                        \
                within += is_inside;                                                               \
                inside[i] |= is_inside;                                                            \
            }                                                                                      \
            int64_t *counts = own->counts + 2 * at;                                                \
            counts[0] += (int64_t)below;                                                           \
            counts[1] += at && low == splitters[at - 1] ? 0 : (int64_t)at_low;                     \
            counts[2] += (int64_t)within;                                                          \
            counts[3] += high == low ? 0 : (int64_t)at_high;                                       \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    /* Several searches go in step, to hide each other's latency. */                               \
    GP_INLINE void classify##bits(const tally *own, const uint##bits##_t *keys, int count,         \
                                  int64_t *classes) {                                              \
        const uint##bits##_t *splitters = own->splitters;                                          \
        int64_t all = own->args->splitter_count;                                                   \
        for (int i = 0; i < count; i++)                                                            \
            classes[i] = 0;                                                                        \
        for (int64_t rest = all; rest > 1; rest -= rest / 2)                                       \
            for (int i = 0; i < count; i++)                                                        \
                classes[i] +=                                                                      \
                    -(int64_t)(splitters[classes[i] + rest / 2 - 1] < keys[i]) & (rest / 2);       \
        for (int i = 0; i < count; i++)                                                            \
            classes[i] = 2 * classes[i] + (splitters[classes[i]] < keys[i]) +                      \
                         (splitters[classes[i]] <= keys[i]);                                       \
    }                                                                                              \
                                                                                                   \
    static void search##bits(tally *own, int64_t count) {                                          \
        int64_t classes[SEARCHES];                                                                 \
        memset(own->block.keys##bits + count, 0, (size_t)(-count & (SEARCHES - 1)) * (bits) / 8);  \
        for (int64_t first = 0; first < count; first += SEARCHES) {                                \
            classify##bits(own, own->block.keys##bits + first, SEARCHES, classes);                 \
            for (int64_t i = 0; i < gp_min(SEARCHES, count - first); i++) {                        \
                own->counts[classes[i]]++;                                                         \
                own->inside[first + i] = classes[i] % 4 == 2;                                      \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void count_block##bits(tally *own, int64_t count) {                                     \
        uint##bits##_t ones = (uint##bits##_t)own->args->parts.order.ones, greatest = 0;           \
        for (int64_t i = 0; i < count; i++)                                                        \
            greatest += own->block.keys##bits[i] == ones;                                          \
        own->counts[gp_census_classes(own->args) + GP_GREATEST_KEYS] += (int64_t)greatest;         \
        (own->args->splitter_count <= FEW_SPLITTERS ? compare##bits : search##bits)(own, count);   \
    }                                                                                              \
                                                                                                   \
    static int64_t class_of_greatest##bits(const tally *own) {                                     \
        uint##bits##_t ones = (uint##bits##_t)own->args->parts.order.ones;                         \
        int64_t found;                                                                             \
        classify##bits(own, &ones, 1, &found);                                                     \
        return found;                                                                              \
    }
DEFINE_COUNTING(32)
DEFINE_COUNTING(64)

static void count_gaps(int64_t *counts, int64_t classes, int64_t items) {
    counts[classes - 1] = items;
    for (int64_t class = 0, earlier = 0; class < classes; earlier += counts[class++])
        if (class % 4 == 0)
            counts[class] = gp_max(0, counts[class] - earlier);
}

static void append(const gp_census_args *args, int64_t line, const char *keys, int64_t count) {
    int64_t width = gp_census_classes(args) + GP_CENSUS_EXTRAS;
    int64_t *kept = &args->counts[line * width + gp_census_classes(args) + GP_KEPT_KEYS];
    int64_t size = gp_key_size(&args->parts.order);
    int64_t place = __atomic_fetch_add(kept, count, __ATOMIC_RELAXED);
    if (place < args->capacity)
        memcpy((char *)args->kept + (line * args->capacity + place) * size, keys,
               (size_t)(gp_min(count, args->capacity - place) * size));
}

static void count_line(tally *own, int64_t line, char *held) {
    const gp_census_args *args = own->args;
    const gp_line_parts *parts = &args->parts;
    int64_t size = gp_key_size(&parts->order), classes = gp_census_classes(args);
    int64_t dropped = 0, held_count = 0, more;
    gp_copy_if_args compaction = {&own->block, size, .row_items = 1, .kept = &more,
                                  .filter.mask.data = own->inside};
    own->splitters = (const char *)args->splitters + line * args->splitter_count * size;
    memset(own->counts, 0, (size_t)(classes + GP_CENSUS_EXTRAS) * sizeof *own->counts);
    for (int64_t first = 0; first < parts->length; first += GP_KEY_BLOCK) {
        int64_t count = gp_min(GP_KEY_BLOCK, parts->length - first);
        dropped += GP_CPU(load_keys)(&own->block, parts, line * parts->length + first, count,
                                     parts->order.ones);
        (size == 4 ? count_block32 : count_block64)(own, count);
        if (!args->capacity)
            continue;
        compaction.count = count;
        compaction.out = held + held_count * size;
        GP_CPU(copy_if)(NULL, &compaction);
        held_count += more;
        if (held_count > HELD_KEYS - GP_KEY_BLOCK || first + count == parts->length) {
            append(args, line, held, held_count);
            held_count = 0;
        }
    }
    if (args->splitter_count <= FEW_SPLITTERS)
        count_gaps(own->counts, classes, parts->length);
    own->counts[(size == 4 ? class_of_greatest32 : class_of_greatest64)(own)] -= dropped;
    own->counts[classes + GP_GREATEST_KEYS] -= dropped;
    int64_t *table = args->counts + line * (classes + GP_CENSUS_EXTRAS);
    for (int64_t class = 0; class <= classes + GP_GREATEST_KEYS; class++)
        if (own->counts[class])
            __atomic_fetch_add(&table[class], own->counts[class], __ATOMIC_RELAXED);
}

enum { HELD_BYTES = HELD_KEYS * sizeof(uint64_t) + GP_APPEND_SLACK };

int64_t GP_CPU(census_scratch_bytes)(const gp_census_args *args) {
    return HELD_BYTES + (gp_census_classes(args) + GP_CENSUS_EXTRAS) * (int64_t)sizeof(int64_t);
}

gp_status GP_CPU(census)(const gp_context *context, const gp_census_args *args) {
    (void)context;
    tally own;
    own.args = args;
    own.counts = (int64_t *)((char *)args->scratch + HELD_BYTES);
    for (int64_t line = 0; line < args->parts.lines; line++)
        count_line(&own, line, args->scratch);
    return GP_OK;
}
