/* A window is cut into limbs, each of which a double accumulates. It starts at a bias whose last
   bit is the limb's unit, so adding an item rounds that to the unit, and the exact remainder goes
   on to the next limb. Its bits then differ from the bias's by the count of units. */
#include "cpu/kernels/group_columns.h"

enum {
    LIMB_BITS = 44, /* which leaves room for the sign and the carries of all the rows */
    USUAL_LIMBS = 3,
    MOST_LIMBS = 16,
    LANES = GP_VECTOR_BYTES / 8,
    INTEGER_LANES = 64,
    COUNTED_LANES = 256,
};
_Static_assert(GP_MOST_SUMMED_ROWS <= 1 << (51 - LIMB_BITS), "a limb keeps its exponent");
_Static_assert(GP_MOST_SUMMED_ROWS <= UINT8_MAX, "a count fits a byte");
_Static_assert((int)GP_FEWEST_SUMMED_COLUMNS >= (int)LANES, "a row fills a vector");

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef double doubles __attribute__((vector_size(8 * LANES)));
typedef int64_t words __attribute__((vector_size(8 * LANES)));

typedef struct {
    int count;
    int position, exponent; /* of the lowest one's unit */
} limbs;

static limbs limbs_of(const gp_field *field) {
    int low = gp_lowest_position(field->dtype, false);
    return (limbs){(int)gp_ceil_div(64 * (field->window.words - 1) - low, LIMB_BITS), low,
                   64 * field->window.first + GP_FIXED_EXPONENT + low};
}

GP_INLINE int64_t bits_of_power(int exponent) {
    return (int64_t)(exponent + 1023) << 52;
}

GP_INLINE int64_t bits_of_bias(limbs own, int limb) {
    return bits_of_power(own.exponent + limb * LIMB_BITS + 52) | (int64_t)1 << 51;
}

bool GP_CPU(sums_columns)(const gp_field_update *update) {
    const gp_field *field = &update->field;
    if (field->kind == GP_TALLY)
        return update->valid != NULL;
    if (field->kind != GP_TOTAL || field->dtype == GP_F16 || update->added.span)
        return false;
    limbs own = limbs_of(field);
    return !gp_is_float(field->dtype) || (own.count <= MOST_LIMBS && own.exponent >= -1022 &&
                                          own.exponent + own.count * LIMB_BITS < 1000);
}

GP_INLINE doubles load_doubles(const char *items, gp_dtype dtype) {
    doubles wide;
    floats narrow;
    __builtin_prefetch(items + 4 * GP_CACHE_LINE);
    if (dtype == GP_F64)
        return memcpy(&wide, items, sizeof wide), wide;
    memcpy(&narrow, items, sizeof narrow);
    return __builtin_convertvector(narrow, doubles);
}

/* With zeros for those that are not `valid`. */
GP_INLINE doubles only_valid(doubles items, const uint8_t *valid) {
    words are_valid;
    for (int lane = 0; lane < LANES; lane++)
        are_valid[lane] = valid[lane];
    return (doubles)((words)items & (are_valid != 0));
}

GP_INLINE int64_t add_floats(const gp_field_update *update, gp_column_block block, gp_dtype dtype,
                             limbs own) {
    const gp_usual_floats usual = gp_usual_floats_of(update->field.window, dtype);
    const int lowest = usual.origin + usual.positions.low - (dtype == GP_F64 ? 1023 : 127);
    const double least = gp_bits_double((uint64_t)bits_of_power(lowest));
    const double end = gp_bits_double((uint64_t)bits_of_power(lowest + (int)usual.positions.span));
    const int64_t size = gp_dtype_size(dtype), pitch = update->field.window.words;
    const uint8_t *valid = update->valid ? update->valid + block.first_column : NULL;
    for (int64_t done = 0; done < block.columns; done += LANES) {
        int64_t column = gp_min(done, block.columns - LANES); /* the last vector overlaps */
        const char *items = (const char *)update->values + (block.first_column + column) * size;
        doubles sums[MOST_LIMBS];
        for (int limb = 0; limb < own.count; limb++)
            sums[limb] = (doubles)((words){0} + bits_of_bias(own, limb));
        doubles are_usual = (doubles) ~(words){0};
        for (int64_t row = 0; row < block.rows; row++) {
            doubles rest = load_doubles(items + block.starts[row] * size, dtype);
            if (valid)
                rest = only_valid(rest, valid + column + block.starts[row]);
            doubles magnitude = (doubles)((words)rest & INT64_MAX);
            are_usual = (doubles)((words)are_usual & (magnitude < end) &
                                  ((magnitude >= least) | (magnitude == 0)));
            for (int limb = own.count - 1; limb >= 0; limb--) {
                doubles sum = sums[limb] + rest;
                rest -= sum - sums[limb];
                sums[limb] = sum;
            }
        }
        int64_t all_are_usual = -1;
        for (int lane = 0; lane < LANES; lane++)
            all_are_usual &= ((words)are_usual)[lane];
        if (!all_are_usual)
            return done;
        for (int limb = 0; limb < own.count; limb++) {
            const words units = (words)sums[limb] - bits_of_bias(own, limb);
            int64_t any = 0;
            for (int lane = 0; lane < LANES; lane++)
                any |= units[lane];
            for (int64_t lane = done - column; any && lane < LANES; lane++)
                gp_fixed_add(block.cells + (column + lane) * pitch, own.position + limb * LIMB_BITS,
                             units[lane]);
        }
    }
    return block.columns;
}

GP_INLINE int64_t add_floats_of(const gp_field_update *update, const gp_column_block *block,
                                gp_dtype dtype) {
    limbs own = limbs_of(&update->field);
    own.position = gp_lowest_position(dtype, false);
    if (own.count == USUAL_LIMBS) /* as a constant, they stay in registers */
        return add_floats(update, *block, dtype, (limbs){USUAL_LIMBS, own.position, own.exponent});
    return add_floats(update, *block, dtype, own);
}

GP_INLINE void add_integers(const gp_field_update *update, gp_column_block block, gp_dtype dtype) {
    const int size = gp_dtype_size(dtype);
    const uint8_t *valid = update->valid;
    const int64_t pitch = update->field.window.words;
    for (int64_t column = 0; column < block.columns && !gp_is_float(dtype);
         column += INTEGER_LANES) {
        int64_t count = gp_min(INTEGER_LANES, block.columns - column);
        int64_t lows[INTEGER_LANES] = {0}, highs[INTEGER_LANES] = {0};
        for (int64_t row = 0; row < block.rows; row++) {
            const int64_t first = block.starts[row] + block.first_column + column;
            const char *items = (const char *)update->values + first * size;
            for (int64_t i = 0; i < count; i++) {
                uint64_t item = gp_integer_of(gp_load_bits(items, size, i), dtype);
                if (valid)
                    item &= -(uint64_t)(valid[first + i] != 0);
                lows[i] += (int64_t)(size == 8 ? item & UINT32_MAX : item);
                if (size == 8)
                    highs[i] += dtype == GP_U64 ? (int64_t)(item >> 32) : (int64_t)item >> 32;
            }
        }
        for (int64_t i = 0; i < count; i++) {
            gp_fixed_add(block.cells + (column + i) * pitch, 0, lows[i]);
            if (size == 8)
                gp_fixed_add(block.cells + (column + i) * pitch, 32, highs[i]);
        }
    }
}

static int64_t count_valid(const uint8_t *valid, gp_column_block block) {
    for (int64_t column = 0; column < block.columns; column += COUNTED_LANES) {
        int64_t count = gp_min(COUNTED_LANES, block.columns - column);
        uint8_t counts[COUNTED_LANES] = {0};
        for (int64_t row = 0; row < block.rows; row++)
            for (int64_t i = 0, first = block.starts[row] + block.first_column; i < count; i++)
                counts[i] += valid[first + column + i] != 0;
        for (int64_t i = 0; i < count; i++)
            block.cells[column + i] += counts[i];
    }
    return block.columns;
}

int64_t GP_CPU(add_column_sums)(const gp_field_update *update, const gp_column_block *block) {
    gp_dtype dtype = update->field.dtype;
    if (update->field.kind == GP_TALLY)
        return count_valid(update->valid, *block);
    if (gp_is_float(dtype) && block->columns < LANES)
        return 0;
    if (gp_is_float(dtype))
        return dtype == GP_F64 ? add_floats_of(update, block, GP_F64)
                               : add_floats_of(update, block, GP_F32);
#define ADD(dtype) add_integers(update, *block, dtype)
    GP_DISPATCH_DTYPE(dtype, ADD)
#undef ADD
    return block->columns;
}
