// What a thread keeps in registers while it goes through rows of one group.
#pragma once

#include "update.cuh"

namespace {

constexpr int ROW_BITS = 12, MOST_ROWS = 1 << ROW_BITS; // of a run

// Adds value * 2^position.
__device__ __noinline__ void add_long(int64_t *word, int position, __int128 value) {
    word += position / 64;
    int64_t digit = int64_t(uint64_t(value) << position % 64);
    for (value >>= 64 - position % 64;; value >>= 64) {
        value += (digit < 0) + gp_add_to_word(word++, digit);
        if (value == 0)
            return;
        digit = int64_t(value);
    }
}

// Returns whether the record lacks words for it.
__device__ __noinline__ bool add_alone(const gp_field_update &update, int64_t *cell,
                                       uint64_t bits) {
    gp_fixed_term term;
    bool lacks_words = false;
    if (admits(update, cell, bits, term, lacks_words))
        gp_fixed_add(cell, term.position - 64 * update.field.window.first, term.pieces[0]);
    return lacks_words;
}

// Each of these holds a run's total. `add` returns false for an item that it cannot take.

template <gp_dtype DTYPE>
struct FloatRun {
    using Item = Word<DTYPE>;
    static constexpr int SHIFTS = 127 - ROW_BITS - gp_term_bits(DTYPE, false);
    const gp_field_update *update;
    gp_usual_floats usual = gp_usual_floats_of(update->field.window, DTYPE);
    __int128 total = 0;
    int anchor = -MOST_ROWS; // the position of its lowest bit

    __device__ bool add(Item bits) {
        int position = position_of<DTYPE>(bits, usual);
        if (!gp_is_among(usual.positions, position))
            return Item(bits << 1) == 0;
        if (gp_is_among(update->added, position))
            return true;
        if (unsigned(position - anchor) >= SHIFTS) {
            if (total != 0)
                return false;
            int end = usual.positions.low + int(usual.positions.span);
            anchor = max(min(position - SHIFTS * 2 / 3, end - SHIFTS), usual.positions.low);
        }
        total += (unsigned __int128)significand_of<DTYPE>(bits) << (position - anchor);
        return true;
    }

    __device__ void move_to(int64_t *cell) {
        if (total != 0)
            add_long(cell, anchor, total);
        total = 0;
    }
};

template <typename Stored>
struct IntegerRun {
    using Item = Stored;
    const gp_field_update *update;
    std::conditional_t<sizeof(Item) == 8, __int128, int64_t> total = 0;

    __device__ bool add(Item bits) {
        uint64_t value = gp_integer_of(bits, update->field.dtype);
        if (sizeof(Item) == 8 && update->field.dtype == GP_U64)
            total += value;
        else
            total += int64_t(value);
        return true;
    }

    __device__ void move_to(int64_t *cell) {
        auto low = int64_t(total);
        gp_add_to_words(cell, low, int64_t(__int128(total) >> 64) + (low < 0));
        total = 0;
    }
};

// A count, or the greatest key.
template <typename Stored>
struct KeyRun {
    using Item = Stored;
    const gp_field_update *update;
    Key total = 0;

    __device__ bool add(Item bits) {
        const gp_field &field = update->field;
        total = field.kind == GP_TALLY ? total + 1
                                       : max(total, Key(gp_extreme_key(bits, &field, field.dtype)));
        return true;
    }

    __device__ void move_to(int64_t *cell) {
        if (update->field.kind == GP_TALLY)
            atomicAdd(reinterpret_cast<Key *>(cell), total);
        else
            atomicMax(reinterpret_cast<Key *>(cell), total);
        total = 0;
    }
};

// Calls the share's `add` with the field's kind of run. Returns whether a record lacks words.
template <typename Share>
__device__ __forceinline__ bool add_field(const Share &share, const gp_field_update &update) {
    const gp_field &field = update.field;
    if (field.kind == GP_TOTAL && gp_is_float(field.dtype))
        return field.dtype == GP_F32 ? share.template add<FloatRun<GP_F32>>(update)
                                     : share.template add<FloatRun<GP_F64>>(update);
    with_size(gp_dtype_size(field.dtype), [&](auto word) {
        if (field.kind == GP_TOTAL)
            share.template add<IntegerRun<decltype(word)>>(update);
        else
            share.template add<KeyRun<decltype(word)>>(update);
    });
    return false;
}

inline bool fields_have_runs(const Args *args) {
    bool have = true;
    for (int f = 0; f < args->field_count; f++) {
        const gp_field &field = args->fields[f].field;
        have &= field.kind != GP_SQUARES && !(field.kind == GP_TOTAL && field.dtype == GP_F16);
    }
    return have;
}

} // namespace
