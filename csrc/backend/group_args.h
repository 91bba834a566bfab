/* What the kernels of grouping take. A hash table gives each row a code, which numbers its group in
   order of arrival. Each group has a record, whose fields rows add to in any order. */
#ifndef GP_GROUP_ARGS_H
#define GP_GROUP_ARGS_H

#include "math/bins.h"
#include "math/fixed_point.h"
#include "math/order.h"

enum { GP_MOST_CACHED_WORDS = 6 << 20 }; /* of records, that gain from a GPU's L2 cache */
enum { GP_MOST_KEYS = 8, GP_FIELDS_PER_LAUNCH = 16, GP_NO_CODE = -1 };

/* A row's keys are packed into words, which compare in turn as the keys do. */
typedef struct {
    gp_order order;
    gp_dtype dtype;
    int word, shift;
    const void *items;
    int64_t step; /* from one row's item to the next */
} gp_key_column;

GP_INLINE uint64_t gp_group_key(uint64_t bits, const gp_order *order, gp_dtype dtype) {
    return dtype == GP_BOOL ? bits != 0 : gp_order_key64(bits, order, gp_is_float(dtype));
}

/* From 0, with each word in turn. It is SplitMix64's mixer, which is one-to-one. So a key of one
   word needs no comparing, once its hash is equal. */
GP_INLINE uint64_t gp_hash_with(uint64_t hash, uint64_t word) {
    uint64_t z = hash + word + 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* The reverse, for such a key. */
GP_INLINE uint64_t gp_word_of_hash(uint64_t z) {
    z = (z ^ z >> 31 ^ z >> 62) * 0x319642b2d24d8ec3;
    z = (z ^ z >> 27 ^ z >> 54) * 0x96de1b173f119089;
    return (z ^ z >> 30 ^ z >> 60) - 0x9e3779b97f4a7c15;
}

typedef struct __attribute__((aligned(16))) {
    uint64_t hash;
    uint32_t number; /* its code plus one; 0 while it is empty */
} gp_slot;

/* A table's status words. After these, each field has the depth and the height, in words, of the
   terms that its window lacked. */
enum { GP_GROUP_COUNT, GP_BAD_KEY, GP_HAS_SLOTS /* only the CPU does without */, GP_FIELD_NEEDS };
enum { GP_DEPTH_NEEDED, GP_HEIGHT_NEEDED, GP_NEEDS_PER_FIELD, GP_DEPTH_OF_WORD_0 = 1000 };

enum { GP_SHORTCUT_BITS = 16, GP_SHORTCUTS = (1 << GP_SHORTCUT_BITS) + 1 };

/* Open addressing with linear probing, at most half full. All zeros is an empty one. */
typedef struct {
    gp_slot *slots;
    uint64_t *keys; /* the words of each group in turn */
    int key_words;
    int64_t capacity; /* in groups. A count beyond it shows that some were refused. */
    int64_t *status;
    int32_t *shortcuts; /* a GPU's cache of codes plus one, by the bits of small keys; or NULL */
} gp_key_table;

GP_INLINE uint32_t gp_slot_count(const gp_key_table *table) {
    return (uint32_t)(2 * table->capacity);
}

GP_INLINE uint32_t gp_first_slot(const gp_key_table *table, uint64_t hash) {
    return (uint32_t)((hash >> 32) * gp_slot_count(table) >> 32);
}

GP_INLINE uint32_t gp_next_slot(const gp_key_table *table, uint32_t slot) {
    return slot + 1 == gp_slot_count(table) ? 0 : slot + 1;
}

/* What kept a chunk's kernels from finishing. It lies on the host, and they only ever set it. */
typedef struct {
    int32_t is_full, lacks_words, has_bad_key;
    int32_t shortcuts_failed; /* only a hint: later chunks are faster without them */
} gp_group_report;

typedef enum {
    GP_ADDS_KEYS,  /* and stops if the table is full, after which it can run again */
    GP_FINDS_KEYS, /* any other has no code */
    GP_REINDEXES,  /* the rows are the table's own groups, and its slots are empty */
    GP_HASHES,     /* only on the CPU: a code is the low bits of the hash, and no table is read */
} gp_locate_mode;

typedef struct {
    gp_locate_mode mode;
    gp_key_table table;
    int key_count;
    gp_key_column keys[GP_MOST_KEYS];
    const uint8_t *mask; /* may be NULL */
    int64_t rows;
    void *codes;          /* int32; or with `ranks`, int64. NULL if it reindexes. */
    const int64_t *ranks; /* if not NULL, what stands for each code */
    gp_group_report *report;
} gp_group_locate_args;

GP_INLINE void gp_store_code(const gp_group_locate_args *args, int64_t row, int32_t code) {
    if (!args->codes)
        return;
    if (args->ranks)
        ((int64_t *)args->codes)[row] = code == GP_NO_CODE ? code : args->ranks[code];
    else
        ((int32_t *)args->codes)[row] = code;
}

/* A histogram's bins, as codes. */
typedef struct {
    gp_dtype dtype;
    const void *x;
    int64_t count;
    gp_bins bins;
    int32_t *codes;
} gp_find_bins_args;

typedef enum {
    GP_TALLY, /* a count */
    GP_TOTAL,
    GP_SQUARES,
    GP_GREATEST,       /* of gp_extreme_key */
    GP_FIRST_GREATEST, /* the same; then a key again, and the gp_row_mark of its first row */
} gp_field_kind;

enum { GP_WINNING_KEY = 1, GP_WINNING_MARK, GP_FIRST_GREATEST_WORDS };

/* It has a cell of `window.words` for each column. All zeros is the cell of no rows. */
typedef struct {
    gp_field_kind kind;
    gp_dtype dtype;
    bool has_nat, is_reversed; /* which makes the least item's key the greatest */
    gp_window window;
    int64_t columns, offset;
} gp_field;

typedef struct {
    int64_t *words;
    int64_t pitch;
} gp_records;

GP_INLINE int64_t *gp_cell(gp_records records, const gp_field *field, int64_t code,
                           int64_t column) {
    return records.words + code * records.pitch + field->offset + column * field->window.words;
}

GP_INLINE bool gp_is_sum(gp_field_kind kind) {
    return kind == GP_TOTAL || kind == GP_SQUARES;
}

/* It undoes itself. NaN and NaT stay the greatest. */
GP_INLINE uint64_t gp_reversed_key(uint64_t key, const gp_order *order, bool has_nan) {
    return (order->ones - has_nan - key) & order->ones;
}

/* `dtype` is the field's, so that a loop can make it a constant. */
GP_INLINE uint64_t gp_extreme_key(uint64_t bits, const gp_field *field, gp_dtype dtype) {
    gp_order order = gp_order_of(dtype, field->has_nat, false);
    uint64_t key = gp_group_key(bits, &order, dtype);
    return field->is_reversed ? gp_reversed_key(key, &order, field->has_nat || gp_is_float(dtype))
                              : key;
}

/* An earlier row has a greater one. The lowest bit is left for a lock. */
#define GP_MARK_OF_ROW_0 ((uint64_t)1 << 63)

GP_INLINE uint64_t gp_row_mark(int64_t row) {
    return GP_MARK_OF_ROW_0 - 2 * (uint64_t)row;
}

GP_INLINE bool gp_wins(uint64_t key, uint64_t mark, uint64_t other_key, uint64_t other_mark) {
    return key > other_key || (key == other_key && mark > other_mark);
}

/* Not atomic. */
GP_INLINE void gp_offer_row(uint64_t *cell, uint64_t key, uint64_t mark) {
    if (gp_wins(key, mark, cell[GP_WINNING_KEY], cell[GP_WINNING_MARK])) {
        cell[0] = cell[GP_WINNING_KEY] = key;
        cell[GP_WINNING_MARK] = mark;
    }
}

/* Atomic on a GPU, where reading first spares the atomics once the word has settled. */
GP_INLINE void gp_raise_word(int64_t *word, uint64_t value) {
    if (value > (uint64_t)*word)
#ifdef __CUDA_ARCH__
        atomicMax((unsigned long long *)word, (unsigned long long)value);
#else
        *word = (int64_t)value;
#endif
}

typedef struct {
    gp_field field;
    const void *values;   /* NULL for a tally */
    const uint8_t *valid; /* may be NULL */
    int64_t *needs;
    gp_positions added; /* by an earlier launch, when the window was narrower */
} gp_field_update;

/* Whether it is yet to be added, and lies in the window. Records it if it lies outside. */
GP_INLINE bool gp_admits_term(const gp_field_update *update, const gp_fixed_term *term,
                              gp_dtype dtype, bool squared, bool *lacks_words) {
    gp_window window = update->field.window;
    int position = term->position - 64 * window.first;
    if (gp_is_among(gp_positions_in(window.words, dtype, squared), position))
        return !gp_is_among(update->added, position);
    if (gp_is_zero_term(term))
        return false;
    *lacks_words = true;
    gp_raise_word(update->needs + GP_DEPTH_NEEDED,
                  (uint64_t)(GP_DEPTH_OF_WORD_0 -
                             (term->position - gp_lowest_position(dtype, squared)) / 64));
    gp_raise_word(update->needs + GP_HEIGHT_NEEDED,
                  (uint64_t)gp_ceil_div(term->position + gp_term_bits(dtype, squared), 64) + 1);
    return false;
}

/* Adds items of shape (rows, width) to fields that have the same number of columns. On a GPU other
   launches share the records, and it does nothing if the report says that the table is full. */
typedef struct {
    const void *codes; /* integers, of which -1 is skipped; NULL is 0 for every row */
    gp_dtype code_dtype;
    const uint8_t *mask; /* may be NULL */
    bool masks_items;    /* rather than rows */
    int64_t rows, width, first_row, first_column;
    const int32_t *row_numbers; /* only on the CPU, if not NULL: of each row, from `first_row` */
    gp_records records;
    int64_t groups;       /* that have records */
    int64_t least_groups; /* that the host knows to be in use */
    bool are_numbered;    /* by a hash table, whose status counts those in use */
    int64_t *status;
    gp_group_report *report;
    int field_count;
    gp_field_update fields[GP_FIELDS_PER_LAUNCH];
} gp_group_update_args;

/* Whether a code that is out of range is an error, which it records. */
GP_INLINE bool gp_refuses_code(const gp_group_update_args *args, uint64_t code) {
    if (code == UINT64_MAX && args->code_dtype != GP_U64)
        return false;
    gp_raise_word(args->status + GP_BAD_KEY, code);
    return true;
}

/* Adds one field of `count` records to that of as many others, whose window includes its own. */
typedef struct {
    gp_records to, from;
    gp_field to_field, from_field;
    const int32_t *to_codes, *from_codes; /* NULL counts from 0 */
    int64_t count;
    int64_t row_shift; /* the rows that come before those of `from` */
} gp_group_merge_args;

GP_INLINE void gp_merge_cell(const gp_group_merge_args *args, gp_field_kind kind, int64_t i,
                             int64_t column) {
    int64_t *to =
        gp_cell(args->to, &args->to_field, args->to_codes ? args->to_codes[i] : i, column);
    const int64_t *from =
        gp_cell(args->from, &args->from_field, args->from_codes ? args->from_codes[i] : i, column);
    if (kind == GP_TALLY)
        *to += *from;
    else if (kind == GP_GREATEST)
        *to = (uint64_t)*from > (uint64_t)*to ? *from : *to;
    else if (gp_is_sum(kind))
        gp_fixed_merge(to, args->to_field.window, from, args->from_field.window,
                       gp_is_float(args->to_field.dtype));
    else if (from[GP_WINNING_MARK])
        gp_offer_row((uint64_t *)to, (uint64_t)from[GP_WINNING_KEY],
                     (uint64_t)from[GP_WINNING_MARK] - 2 * (uint64_t)args->row_shift);
}

typedef enum {
    GP_GROUP_KEY,
    GP_GROUP_FIELD, /* a count, a sum or an extreme, by the kind of the field */
    GP_GROUP_MEAN,
    GP_GROUP_VAR,
    GP_GROUP_STD,
    GP_GROUP_ROW,
} gp_group_result;

/* Gives `count` results, from number `first` in the C order of (groups, columns). */
typedef struct {
    gp_group_result result;
    gp_records records; /* for a key, the table's keys */
    gp_key_column key;
    gp_field field, squares, tally; /* which has no columns if no group can be empty */
    double ddof;
    const int64_t *order; /* the code of each group; NULL counts from 0 */
    gp_dtype dtype;
    int64_t columns; /* along which a field of one column repeats */
    int64_t first, count;
    void *out;
} gp_group_finish_args;

GP_INLINE uint64_t gp_narrow_result(double value, gp_dtype dtype) {
    uint64_t infinity = gp_infinity_bits(dtype);
    return value == value ? gp_narrow(value, dtype) : infinity | infinity >> 1;
}

GP_INLINE uint64_t gp_extreme_item(uint64_t key, const gp_field *field, bool is_empty) {
    gp_order order = gp_order_of(field->dtype, field->has_nat, false);
    bool is_float = gp_is_float(field->dtype);
    key = field->is_reversed ? gp_reversed_key(key, &order, field->has_nat || is_float) : key;
    return gp_order_item64(is_empty ? order.ones : key, &order, is_float);
}

/* The bits of result `i`. `has_variance` is false where a constant can spare its memory. */
GP_INLINE uint64_t gp_group_result_of(const gp_group_finish_args *args, int64_t i,
                                      bool has_variance) {
    const gp_field *field = &args->field;
    int64_t place = args->columns > 1 ? i / args->columns : i;
    int64_t code = args->order ? args->order[place] : place;
    if (args->result == GP_GROUP_KEY) {
        const gp_key_column *key = &args->key;
        uint64_t word = (uint64_t)args->records.words[code * args->records.pitch + key->word];
        return gp_order_item64(word >> key->shift & key->order.ones, &key->order,
                               gp_is_float(key->dtype));
    }
    int64_t column = field->columns > 1 ? i - place * args->columns : 0, count = 1;
    const int64_t *cell = gp_cell(args->records, field, code, column);
    if (args->tally.columns)
        count = *gp_cell(args->records, &args->tally, code, args->tally.columns > 1 ? column : 0);
    if (args->result == GP_GROUP_ROW)
        return (GP_MARK_OF_ROW_0 - (uint64_t)cell[GP_WINNING_MARK]) / 2;
    if (field->kind >= GP_GREATEST)
        return gp_extreme_item((uint64_t)*cell, field, count == 0);
    if (!gp_is_float(args->dtype)) /* a count, or a sum that wraps */
        return (uint64_t)*cell;
    if (has_variance)
        return gp_narrow_result(
            gp_fixed_variance(cell, field->window,
                              gp_cell(args->records, &args->squares, code, column),
                              args->squares.window, field->dtype, count, args->ddof,
                              args->result == GP_GROUP_STD),
            args->dtype);
    bool is_mean = args->result == GP_GROUP_MEAN;
    double sum =
        gp_fixed_round(cell, field->window, field->dtype, is_mean || args->dtype == GP_F64);
    return gp_narrow_result(is_mean ? sum / (double)count : sum, args->dtype);
}

GP_INLINE bool gp_finishes_variance(const gp_group_finish_args *args) {
    return args->result == GP_GROUP_VAR || args->result == GP_GROUP_STD;
}

#endif
