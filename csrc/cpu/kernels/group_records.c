/* What is done with whole records: merging them, and reading results off them. */
#include "cpu/kernels/isa.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = 128 };
enum { MOST_PLAIN_EXPONENT = 1022 - 128 }; /* then each bit of two words is a normal double */

GP_INLINE void touch_cell(gp_records records, const gp_field *field, int64_t code) {
    gp_touch(gp_cell(records, field, code, 0));
    gp_touch(gp_cell(records, field, code, 0) + gp_max(field->window.words - 1, 0));
}

GP_INLINE void merge_cells(const gp_group_merge_args *given, gp_field_kind kind) {
    const gp_group_merge_args args = *given;
    for (int64_t first = 0; first < args.count; first += BLOCK) {
        int64_t end = gp_min(first + BLOCK, args.count);
        for (int64_t i = first; args.to_codes && i < end; i++)
            touch_cell(args.to, &args.to_field, args.to_codes[i]);
        for (int64_t i = first; i < end; i++)
            for (int64_t column = 0; column < args.to_field.columns; column++)
                gp_merge_cell(&args, kind, i, column);
    }
}

gp_status GP_CPU(group_merge)(const gp_context *context, const gp_group_merge_args *args) {
    (void)context;
    gp_field_kind kind = args->to_field.kind;
    if (kind == GP_TALLY)
        merge_cells(args, GP_TALLY);
    else if (gp_is_sum(kind))
        merge_cells(args, GP_TOTAL);
    else
        merge_cells(args, kind);
    return GP_OK;
}

/* `read` is an expression of the group's `cell`. */
#define EACH_RESULT(args, Item, read)                                                              \
    for (int64_t first = 0; first < (args).count; first += BLOCK) {                                \
        int64_t end = gp_min(first + BLOCK, (args).count);                                         \
        const int64_t *order = (args).order ? (args).order + (args).first : NULL;                  \
        for (int64_t i = first; order && i < end; i++)                                             \
            touch_cell((args).records, &(args).field, order[i]);                                   \
        for (int64_t i = first; i < end; i++) {                                                    \
            const int64_t *cell =                                                                  \
                gp_cell((args).records, &(args).field, order ? order[i] : (args).first + i, 0);    \
            ((Item *)(args).out)[i] = (Item)(read);                                                \
        }                                                                                          \
    }

/* Words `top` and `top - 1` hold the whole sum, or 63 bits or more of it. All below them come to
   less than one unit, so only the sign of that `rest` counts. */
GP_INLINE double rounded_from(const int64_t *cell, int top, int64_t rest, gp_window window,
                              gp_dtype dtype) {
    const int exponent = 64 * (window.first + top - 1) + GP_FIXED_EXPONENT;
    if ((cell[0] & GP_SPECIALS) || cell[top] == INT64_MIN || abs(exponent) > MOST_PLAIN_EXPONENT)
        return gp_fixed_round(cell, window, dtype, dtype == GP_F64);
    __int128 sum = (__int128)cell[top] * ((__int128)1 << 64) + cell[top - 1];
    sum = (sum - (rest < 0)) | (rest != 0); /* rounds to odd */
    __int128 sign = sum >> 127;
    unsigned __int128 magnitude = (unsigned __int128)((sum ^ sign) - sign);
    int position;
    double leading = gp_leading_bits((uint64_t[]){(uint64_t)magnitude, (uint64_t)(magnitude >> 64)},
                                     2, dtype == GP_F64, &position);
    return leading *
           gp_bits_double((uint64_t)(1023 + exponent + position) << 52 | (uint64_t)sign << 63);
}

/* As gp_fixed_round, whose carries and `ldexp` cost several times as much. */
GP_INLINE double rounded_sum(const int64_t *cell, gp_window window, gp_dtype dtype) {
    const gp_window usual = gp_usual_window(dtype, false);
    if (window.words == usual.words && !cell[2])
        return rounded_from(cell, 1, 0, usual, dtype);
    int top = 1;
    int64_t rest = 0;
    for (int i = 2; i < window.words; i++)
        top += (i - top) & -(cell[i] != 0);
    for (int i = 0; i < window.words - 2; i++)
        rest ^= (rest ^ cell[i]) & -(int64_t)((cell[i] != 0) & (i < top - 1));
    return rounded_from(cell, top, rest, window, dtype);
}

/* Whether the results are counts or sums, as they lie or rounded. */
static bool are_plain(const gp_group_finish_args *args) {
    const gp_field *field = &args->field;
    if (args->result != GP_GROUP_FIELD || field->kind > GP_TOTAL)
        return false;
    return gp_is_float(args->dtype) ? args->dtype == field->dtype && args->dtype != GP_F16
                                    : gp_dtype_size(args->dtype) == 8;
}

static void finish_plain_column(const gp_group_finish_args *given) {
    const gp_group_finish_args args = *given;
    const gp_window window = args.field.window;
    if (args.dtype == GP_F64)
        EACH_RESULT(args, uint64_t, gp_narrow_result(rounded_sum(cell, window, GP_F64), GP_F64))
    else if (args.dtype == GP_F32)
        EACH_RESULT(args, uint32_t, gp_narrow_result(rounded_sum(cell, window, GP_F32), GP_F32))
    else
        EACH_RESULT(args, int64_t, *cell)
}

/* The cells of a wide record are a table of one column. */
static void finish_plain_rows(const gp_group_finish_args *args) {
    gp_group_finish_args row = *args;
    row.order = NULL;
    row.records.pitch = args->field.columns > 1 ? args->field.window.words : 0;
    row.first = args->first % args->columns;
    for (int64_t done = 0, place = args->first / args->columns; done < args->count; place++) {
        row.records.words =
            args->records.words + (args->order ? args->order[place] : place) * args->records.pitch;
        row.count = gp_min(args->columns - row.first, args->count - done);
        row.out = (char *)args->out + done * gp_dtype_size(args->dtype);
        finish_plain_column(&row);
        done += row.count;
        row.first = 0;
    }
}

static void finish_keys(const gp_group_finish_args *given) {
    gp_group_finish_args args = *given;
    const gp_key_column key = args.key;
    args.field = (gp_field){.offset = key.word};
#define FINISH(bits)                                                                               \
    EACH_RESULT(args, uint##bits##_t,                                                              \
                gp_order_item64((uint64_t)*cell >> key.shift & key.order.ones, &key.order,         \
                                gp_is_float(key.dtype)))
    GP_DISPATCH_BITS(gp_dtype_size(args.dtype), FINISH)
#undef FINISH
}

static void finish_any(const gp_group_finish_args *given) {
    const gp_group_finish_args args = *given;
    for (int64_t first = 0; first < args.count; first += BLOCK) {
        int64_t end = gp_min(first + BLOCK, args.count);
        for (int64_t i = first; args.order && args.columns == 1 && i < end; i++)
            touch_cell(args.records, &args.field, args.order[args.first + i]);
        for (int64_t i = first; i < end; i++)
            gp_store_bits((char *)args.out + i * gp_dtype_size(args.dtype), args.dtype,
                          gp_group_result_of(&args, args.first + i, gp_finishes_variance(&args)));
    }
}

gp_status GP_CPU(group_finish)(const gp_context *context, const gp_group_finish_args *args) {
    (void)context;
    if (args->result == GP_GROUP_KEY && args->columns <= 1)
        finish_keys(args);
    else if (!are_plain(args))
        finish_any(args);
    else if (args->columns > 1)
        finish_plain_rows(args);
    else
        finish_plain_column(args);
    return GP_OK;
}
