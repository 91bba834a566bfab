/* The stats of a table's columns, each in its own dtype, as stats of their common one. */
#include "ops/reduce_aggregate.h"

#include "base/fp_env.h"

static int64_t widened_key(int64_t key, gp_dtype from, gp_dtype to, bool smallest) {
    /* A narrow key is sign-extended, which leaves stray bits above an unsigned item. */
    uint64_t own_bits = ~(uint64_t)0 >> (64 - 8 * gp_dtype_size(from));
    uint64_t item = gp_key_item(key, from, gp_key_flip(from, smallest)) & own_bits;
    uint64_t bits =
        gp_is_float(to) ? gp_narrow(gp_load_double(&item, from, 0), to) : gp_integer_of(item, from);
    return gp_key_of(bits, to, gp_key_flip(to, smallest));
}

static void widen(gp_partial *partial, gp_dtype from, gp_dtype to) {
    partial->min_key = widened_key(partial->min_key, from, to, true);
    partial->max_key = widened_key(partial->max_key, from, to, false);
    if (gp_is_float(to) && !gp_is_float(from)) { /* two doubles hold the sum of 2^42 integers */
        double hi = (double)partial->total, lo = (double)(partial->total - (__int128)hi);
        partial->enclosure = (gp_enclosure){hi, lo, lo, 0};
    }
}

gp_status gp_stats_adopt(gp_reduce_aggregate *stats, int64_t output,
                         const gp_reduce_aggregate *part) {
    if (stats->reduction.op != GP_STATS || part->reduction.op != GP_STATS ||
        part->total.outputs != 1 || output < 0 || output >= stats->total.outputs)
        return gp_aggregate_mismatch();
    stats->base.has_begun = true;
    gp_partial partial = part->total.partials[0];
    if (partial.count == 0)
        return GP_OK;
    GP_IN_DEFAULT_FP_ENV(widen(&partial, part->base.dtype, stats->base.dtype));
    stats->total.partials[output] = partial;
    if (!gp_reduce_state_has_spill(&part->total, 0))
        return GP_OK;
    gp_exact spilled = gp_reduce_state_spilled(&part->total, 0);
    return gp_reduce_state_spill(&stats->total, output, &spilled);
}
