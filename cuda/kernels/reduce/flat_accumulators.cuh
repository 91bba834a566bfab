// What one thread of a flat reduction keeps. Each accumulator takes batches of vectors with `add`,
// at most one item from a ragged end with `add_item`, and turns into a gp_partial with `finish`.
#pragma once

#include "kernels/reduce/few_factors.cuh"
#include "kernels/reduce/few_floats.cuh"
#include "kernels/reduce/outputs.cuh"

// The aligned middle of a chunk.
template <typename Item>
struct Body {
    const Vector<Item> *vectors;
    int64_t first; // the index of its first item in the whole array
};

// For a rare case, for which the compiler would otherwise keep a batch of doubles in registers.
template <typename Item>
__device__ __forceinline__ double widen_again(Item item) {
    if constexpr (sizeof(Item) == 4)
        asm volatile("" : "+f"(item));
    else if constexpr (sizeof(Item) == 2)
        asm volatile("" : "+h"(item));
    return widen(item);
}

template <typename Stored>
struct FloatSum {
    using Item = Stored;
    static constexpr gp_accumulator KIND = GP_FLOAT_SUM;
    gp_enclosure sum = {};

    __device__ explicit FloatSum(const gp_reduction &) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t, int64_t) {
        constexpr int SIZE = Vector<Item>::SIZE;
        if constexpr (sizeof(Item) < 8) {
            float largest = 0;
#pragma unroll
            for (int i = 0; i < N * SIZE; i++)
                largest = fmaxf(largest, fabsf(as_real(batch[i / SIZE].items[i % SIZE])));
            FewFloats<Item> few(largest, N * SIZE);
#pragma unroll
            for (int i = 0; i < N * SIZE; i++)
                few.add(as_real(batch[i / SIZE].items[i % SIZE]));
            if (double total; few.is_exact(total, N * SIZE)) {
                gp_enclosure_add(&sum, total);
                return;
            }
        }
#pragma unroll
        for (int i = 0; i < N * SIZE; i++)
            gp_enclosure_add(&sum, widen_again(batch[i / SIZE].items[i % SIZE]));
    }

    __device__ void add_item(Item item, int64_t) { gp_enclosure_add(&sum, widen(item)); }

    __device__ gp_partial finish(Body<Item>) const {
        gp_partial partial = {};
        partial.enclosure = sum;
        return partial;
    }
};

__device__ __forceinline__ gp_partial total_of(__int128 total) {
    gp_partial partial = {};
    partial.total = total;
    return partial;
}

template <typename Item>
__device__ __forceinline__ Vector<uint32_t> words_of(const Vector<Item> &vector) {
    Vector<uint32_t> words;
    memcpy(&words, &vector, sizeof words);
    return words;
}

template <typename Stored>
struct IntegerSum {
    using Item = Stored;
    static constexpr gp_accumulator KIND = GP_INTEGER_SUM;
    std::conditional_t<sizeof(Item) == 8, __int128, int64_t> total = 0;

    __device__ explicit IntegerSum(const gp_reduction &) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t, int64_t) {
        using Word = std::conditional_t<std::is_signed_v<Item>, int, unsigned>;
        std::conditional_t<sizeof(Item) <= 2, Word, decltype(total)> sum = 0;
        for (const Vector<Item> &vector : batch) {
            if constexpr (sizeof(Item) == 1) // a dot product with ones adds four bytes at once
                for (uint32_t word : words_of(vector).items)
                    sum = __dp4a(Word(word), Word(0x01010101), sum);
            else
                for (Item item : vector.items)
                    sum += item;
        }
        total += sum;
    }

    __device__ void add_item(Item item, int64_t) { total += item; }
    __device__ gp_partial finish(Body<Item>) const { return total_of(total); }
};

template <typename Stored>
struct NonzeroCount {
    using Item = Stored;
    static constexpr gp_accumulator KIND = GP_NONZERO_COUNT;
    Item value_bits;
    int64_t total = 0;

    __device__ explicit NonzeroCount(const gp_reduction &reduction)
        : value_bits(Item(gp_value_bits(reduction.dtype))) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t, int64_t) {
        int count = 0;
        for (const Vector<Item> &vector : batch) {
            if constexpr (sizeof(Item) == 1) // the add carries any low bit into each byte's top one
                for (uint32_t word : words_of(vector).items)
                    count += __popc((((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080);
            else
                for (Item item : vector.items)
                    count += (item & value_bits) != 0;
        }
        total += count;
    }

    __device__ void add_item(Item item, int64_t) { total += (item & value_bits) != 0; }
    __device__ gp_partial finish(Body<Item>) const { return total_of(total); }
};

template <typename Stored>
struct FloatProduct {
    using Item = Stored;
    static constexpr gp_accumulator KIND = GP_FLOAT_PRODUCT;
    gp_product product = gp_product_of_nothing();

    __device__ explicit FloatProduct(const gp_reduction &) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t, int64_t) {
        auto each = [&](auto use) {
#pragma unroll
            for (const Vector<Item> &vector : batch)
#pragma unroll
                for (Item item : vector.items)
                    use(item);
        };
        FewFactors few(product);
        if constexpr (sizeof(Item) == 2) { // a float32 holds the product of two exactly
#pragma unroll
            for (const Vector<Item> &vector : batch)
#pragma unroll
                for (int i = 0; i < Vector<Item>::SIZE; i += 2)
                    few.times(as_real(vector.items[i]) * as_real(vector.items[i + 1]));
        } else {
            each([&](Item item) { few.times(item); });
        }
        if (!few.update(product))
            each([&](Item item) { product = gp_product_times(product, widen_again(item)); });
        product = gp_product_rescale(product);
    }

    __device__ void add_item(Item item, int64_t) {
        product = gp_product_rescale(gp_product_times(product, widen(item)));
    }

    __device__ gp_partial finish(Body<Item>) const {
        gp_partial partial = {};
        partial.product = product;
        return partial;
    }
};

template <typename Stored>
struct IntegerProduct {
    using Item = Stored;
    static constexpr gp_accumulator KIND = GP_INTEGER_PRODUCT;
    uint64_t product = 1;

    __device__ explicit IntegerProduct(const gp_reduction &) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t, int64_t) {
        for (const Vector<Item> &vector : batch)
            for (Item item : vector.items)
                product *= uint64_t(item);
    }

    __device__ void add_item(Item item, int64_t) { product *= uint64_t(item); }

    __device__ gp_partial finish(Body<Item>) const {
        gp_partial partial = {};
        partial.wrapped_product = product;
        return partial;
    }
};

// Remembers only which vector was best, and looks inside that one at the end.
template <typename Key, Key (*key_of)(Key, Key)>
struct Extreme {
    using Item = Key;
    using Register = std::conditional_t<sizeof(Key) == 8, int64_t, int>;
    static constexpr gp_accumulator KIND = GP_EXTREME;
    Key flip;
    Register best = 0;
    int64_t best_vector = -1;
    gp_extreme stray = gp_extreme_of_nothing();

    __device__ explicit Extreme(const gp_reduction &reduction)
        : flip(Key(gp_reduction_flip(&reduction))) {}

    template <int N>
    __device__ void add(const Vector<Item> (&batch)[N], int64_t vector, int64_t step) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            Register greatest = key_of(batch[i].items[0], flip);
            for (Item item : batch[i].items)
                greatest = max(greatest, Register(key_of(item, flip)));
            if (greatest > best || best_vector < 0) {
                best = greatest;
                best_vector = vector + i * step;
            }
        }
    }

    __device__ void add_item(Item item, int64_t index) { stray = {key_of(item, flip), index}; }

    __device__ gp_partial finish(Body<Item> body) const {
        gp_partial partial = {};
        partial.extreme = stray;
        if (best_vector >= 0) {
            Vector<Item> vector = load_once(body.vectors + best_vector);
            int place = 0;
#pragma unroll
            for (int i = Vector<Item>::SIZE - 1; i >= 0; i--)
                place = key_of(vector.items[i], flip) == best ? i : place;
            partial.extreme = gp_extreme_merge(
                stray, {best, body.first + best_vector * Vector<Item>::SIZE + place});
        }
        return partial;
    }
};
