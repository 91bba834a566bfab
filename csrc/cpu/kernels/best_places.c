/* A line is dealt out to twice k lanes. The k-th greatest of their maxima is then a bound that at
   least k keys reach, and on most data few more, so only those are sorted. */
#include "backend/best_places.h"
#include "cpu/kernels/keys.h"

enum { FEW_TIES = 8 };

typedef struct {
    const gp_best_places_args *args;
    int64_t first; /* of the line, among all the items */
    int64_t *places;
    void *words;
    gp_key_block block;
} line_search;

static uint64_t key_at(const line_search *own, int64_t place) {
    const gp_order *order = &own->args->parts.order;
    return gp_order_key64(gp_load_bits(own->args->parts.x, order->itemsize, own->first + place),
                          order, order->infinity != 0);
}

#define DEFINE_SEARCH(bits)                                                                        \
    typedef uint##bits##_t key##bits;                                                              \
    static key##bits bound##bits(line_search *own) {                                               \
        const gp_best_places_args *args = own->args;                                               \
        const int64_t lanes = gp_best_places_lanes(args), length = args->parts.length;             \
        key##bits *restrict maxima = memset(own->words, 0, (size_t)lanes * sizeof *maxima);        \
        for (int64_t from = 0, lane = 0; from < length; from += GP_KEY_BLOCK) {                    \
            const int64_t count = gp_min(GP_KEY_BLOCK, length - from);                             \
            GP_CPU(load_keys)(&own->block, &args->parts, own->first + from, count, 0);             \
            for (int64_t done = 0, run; done < count; done += run) {                               \
                const key##bits *keys = own->block.keys##bits + done;                              \
                run = gp_min(count - done, lanes - lane);                                          \
                for (int64_t i = 0; i < run; i++)                                                  \
                    maxima[lane + i] = keys[i] > maxima[lane + i] ? keys[i] : maxima[lane + i];    \
                lane = lane + run == lanes ? 0 : lane + run;                                       \
            }                                                                                      \
        }                                                                                          \
        args->word_sorts.of##bits(maxima, lanes, NULL);                                            \
        return maxima[lanes - args->k];                                                            \
    }                                                                                              \
                                                                                                   \
    /* Returns how many reach `least`. */                                                          \
    static int64_t flag_keys##bits(uint8_t *restrict flags, const key##bits *keys, int64_t count,  \
                                   key##bits least) {                                              \
        key##bits flagged = 0;                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            flags[i] = keys[i] >= least;                                                           \
            flagged += keys[i] >= least;                                                           \
        }                                                                                          \
        return (int64_t)flagged;                                                                   \
    }                                                                                              \
                                                                                                   \
    /* Once there are k, a later key must pass the bound, since ties go to the earlier. */         \
    static void flag_candidates##bits(uint8_t *flags, const key##bits *keys, int64_t count,        \
                                      key##bits bound, int64_t lacking) {                          \
        int64_t done = 0;                                                                          \
        if (lacking > 0 && flag_keys##bits(flags, keys, count, bound) <= 2 * lacking + FEW_TIES)   \
            return;                                                                                \
        for (; lacking > 0 && done < count; done++)                                                \
            lacking -= flags[done];                                                                \
        if ((key##bits)(bound + 1))                                                                \
            flag_keys##bits(flags + done, keys + done, count - done, bound + 1);                   \
        else                                                                                       \
            memset(flags + done, 0, (size_t)(count - done));                                       \
    }                                                                                              \
                                                                                                   \
    static int64_t list_candidates##bits(line_search *own, key##bits bound) {                      \
        const gp_best_places_args *args = own->args;                                               \
        uint8_t flags[GP_KEY_BLOCK];                                                               \
        int64_t found = 0, more;                                                                   \
        gp_copy_if_args listing = {NULL, sizeof found, .row_items = 1, .kept = &more,              \
                                   .filter.mask.data = flags};                                     \
        for (int64_t from = 0; from < args->parts.length; from += GP_KEY_BLOCK, found += more) {   \
            const int64_t count = listing.count = gp_min(GP_KEY_BLOCK, args->parts.length - from); \
            if (args->parts.length > GP_KEY_BLOCK) /* else they are still there */                 \
                GP_CPU(load_keys)(&own->block, &args->parts, own->first + from, count, 0);         \
            flag_candidates##bits(flags, own->block.keys##bits, count, bound, args->k - found);    \
            listing.out = own->places + found;                                                     \
            listing.first_number = from;                                                           \
            GP_CPU(copy_if)(NULL, &listing);                                                       \
        }                                                                                          \
        return found;                                                                              \
    }                                                                                              \
                                                                                                   \
    /* Moves the best k to the front. There are fewer only if another thread wrote the line. */    \
    static int64_t keep_best##bits(line_search *own, int64_t found) {                              \
        const int64_t k = own->args->k;                                                            \
        if (found <= k)                                                                            \
            return found;                                                                          \
        key##bits *sorted = own->words;                                                            \
        for (int64_t i = 0; i < found; i++)                                                        \
            sorted[i] = (key##bits)key_at(own, own->places[i]);                                    \
        own->args->word_sorts.of##bits(sorted, found, NULL);                                       \
        const key##bits last = sorted[found - k];                                                  \
        int64_t ties = 0, kept = 0;                                                                \
        for (int64_t i = found - k; i < found; i++)                                                \
            ties += sorted[i] == last;                                                             \
        for (int64_t i = 0; i < found && kept < k; i++) {                                          \
            const key##bits key = (key##bits)key_at(own, own->places[i]);                          \
            own->places[kept] = own->places[i];                                                    \
            kept += (key > last) | ((key == last) & (ties > 0));                                   \
            ties -= key == last;                                                                   \
        }                                                                                          \
        return kept;                                                                               \
    }
DEFINE_SEARCH(32)
DEFINE_SEARCH(64)

gp_status GP_CPU(best_places)(const gp_context *context, const gp_best_places_args *args) {
    (void)context;
    line_search own;
    own.args = args;
    own.places = args->scratch;
    own.words = own.places + gp_best_places_words(args);
    for (int64_t line = 0; line < args->parts.lines; line++) {
        own.first = line * args->parts.length;
        int64_t kept = gp_key_size(&args->parts.order) == 4
                           ? keep_best32(&own, list_candidates32(&own, bound32(&own)))
                           : keep_best64(&own, list_candidates64(&own, bound64(&own)));
        for (int64_t i = 0; i < args->k; i++)
            args->indices[line * args->k + i] = i < kept ? own.places[i] : i;
    }
    return GP_OK;
}
