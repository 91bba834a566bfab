// What one thread of a tiled reduction keeps. An accumulator is a list of parts, which all see each
// selected item of the thread's rows of a tile.
#pragma once

#include "kernels/reduce/few_factors.cuh"
#include "kernels/reduce/few_floats.cuh"
#include "kernels/reduce/tiling.cuh"

// A format reads the bits of an item.
template <typename Bits>
struct Format {
    using Word = Bits;
    using Signed = std::make_signed_t<Word>;
    using Register = std::conditional_t<sizeof(Word) == 8, int64_t, int>;
};

template <typename Word>
struct Floats : Format<Word> {
    using Signed = typename Format<Word>::Signed;
    static constexpr gp_dtype dtype = sizeof(Word) == 2   ? GP_F16
                                      : sizeof(Word) == 4 ? GP_F32
                                                          : GP_F64;

    __device__ explicit Floats(gp_dtype) {}

    __device__ auto real(Word word) const {
        if constexpr (sizeof(Word) == 2)
            return as_real(word);
        else if constexpr (sizeof(Word) == 4)
            return gp_bits_float(word);
        else
            return gp_bits_double(word);
    }

    __device__ double number(Word word) const { return real(word); }

    __device__ Signed key(Word word, Word flip) const {
        return Signed(gp_key_of(word, dtype, flip));
    }
};

// One kernel serves signed and unsigned integers of a size, and bool.
template <typename Word>
struct Integers : Format<Word> {
    using Signed = typename Format<Word>::Signed;
    gp_dtype dtype;
    Word bias;
    unsigned greatest_byte; // any other true bool counts as 1

    __device__ explicit Integers(gp_dtype dtype)
        : dtype(dtype), bias(Word(gp_is_signed(dtype) ? gp_sign_bit(dtype) : 0)),
          greatest_byte(dtype == GP_BOOL ? 1 : 255) {}

    __device__ Word normal(Word word) const {
        return sizeof(Word) == 1 ? Word(min(unsigned(word), greatest_byte)) : word;
    }

    // The value plus `bias`, and so not negative.
    __device__ Word biased(Word word) const { return normal(word) ^ bias; }
    __device__ uint64_t extended(Word word) const { return uint64_t(biased(word)) - bias; }

    __device__ double number(Word word) const {
        return sizeof(Word) == 8 && !bias ? double(word) : double(int64_t(extended(word)));
    }

    __device__ Signed key(Word word, Word flip) const { return Signed(normal(word) ^ flip); }
};

// A thread's rows of one output, in a tile.
template <typename Word, Selects SELECTS>
struct ThreadRows {
    static constexpr bool KEEPS_ALL = SELECTS == EVERYTHING;
    const Word *tile;
    const uint8_t *mask;
    const gp_predicate &predicate;
    int start, step, rows;
    int64_t first_row;
    int row_step;

    __device__ bool keeps(int i) const {
        if (SELECTS != BY_RANGES)
            return SELECTS == EVERYTHING || mask[i] != 0;
        const auto &first = predicate.ranges[0], &last = predicate.ranges[predicate.count - 1];
        return (Word(tile[i] - Word(first.low)) <= Word(first.span)) |
               (Word(tile[i] - Word(last.low)) <= Word(last.span));
    }

    template <int UNROLLED, typename Use>
    __device__ void each(Use use) const {
#pragma unroll UNROLLED
        for (int row = 0, i = start; row < rows; row++, i += step) {
            Word word = tile[i];
            if (keeps(i))
                use(word, row);
        }
    }

    template <typename Use>
    __device__ void first(Use use) const {
        int row = 0;
#pragma unroll 1
        while (row < rows && !keeps(start + row * step))
            row++;
        if (row < rows)
            use(tile[start + row * step], row);
    }
};

// What a part may look at.
template <typename Format>
struct PartState {
    Format format;
    const gp_reduction &reduction;
    int64_t count; // before these rows in `begin`, and with them from `end` on
};

template <typename Format>
struct FloatSumPart {
    using Word = typename Format::Word;
    gp_enclosure sum = {};
    FewFloats<Word> few;
    int64_t count_before;

    template <typename ThreadRows>
    __device__ void begin(const PartState<Format> &at, const ThreadRows &own_rows) {
        if constexpr (sizeof(Word) < 8) {
            float largest = 0;
            if constexpr (std::is_same_v<FewFloats<Word>, SplitSum>)
                own_rows.template each<4>(
                    [&](Word word, int) { largest = fmaxf(largest, fabsf(at.format.real(word))); });
            few = FewFloats<Word>(largest, own_rows.rows);
        }
        count_before = at.count;
    }

    __device__ void take(const PartState<Format> &at, Word word, int) {
        if constexpr (sizeof(Word) == 8)
            gp_enclosure_accumulate(&sum, at.format.real(word));
        else
            few.add(at.format.real(word));
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &at, const ThreadRows &own_rows) {
        if constexpr (sizeof(Word) == 8) {
            if (!gp_is_finite(sum.hi) && sum.special == sum.special)
                own_rows.template each<1>([&](Word word, int) {
                    double value = at.format.number(word);
                    sum.special += gp_is_finite(value) ? 0 : value;
                });
        } else if (double total; !few.is_exact(total, int(at.count - count_before))) {
            own_rows.template each<1>(
                [&](Word word, int) { gp_enclosure_add(&sum, at.format.number(word)); });
        } else if (count_before == 0) {
            sum = {total, 0, 0, gp_is_finite(total) ? 0 : total};
        } else {
            gp_enclosure_add(&sum, total);
        }
    }

    __device__ void store(const PartState<Format> &, gp_partial &partial) const {
        partial.enclosure = sum;
    }
};

// For parts that need only `take` and `store`.
struct Plain {
    template <typename... Ignored>
    __device__ void begin(const Ignored &...) {}
    template <typename... Ignored>
    __device__ void end(const Ignored &...) {}
};

template <typename Format>
struct IntegerSumPart : Plain {
    using Word = typename Format::Word;
    std::conditional_t<sizeof(Word) == 8, __int128, uint64_t> biased = 0;
    unsigned of_narrow = 0; // a tile's cannot overflow

    __device__ void take(const PartState<Format> &at, Word word, int) {
        if constexpr (sizeof(Word) < 4)
            of_narrow += at.format.biased(word);
        else
            biased += at.format.biased(word);
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &, const ThreadRows &) {
        biased += of_narrow;
        of_narrow = 0;
    }

    __device__ void store(const PartState<Format> &at, gp_partial &partial) const {
        partial.total = __int128(biased) - __int128(at.format.bias) * at.count;
    }
};

template <typename Format>
struct NonzeroPart : Plain {
    using Word = typename Format::Word;
    int64_t total = 0;
    int among_these = 0;

    __device__ void take(const PartState<Format> &at, Word word, int) {
        among_these += (word & Word(gp_value_bits(at.reduction.dtype))) != 0;
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &, const ThreadRows &) {
        total += among_these;
        among_these = 0;
    }

    __device__ void store(const PartState<Format> &, gp_partial &partial) const {
        partial.total = total;
    }
};

template <typename Format>
struct FloatProductPart {
    using Word = typename Format::Word;
    gp_product product = gp_product_of_nothing();
    FewFactors few;

    template <typename ThreadRows>
    __device__ void begin(const PartState<Format> &, const ThreadRows &) {
        few = FewFactors(product);
    }

    __device__ void take(const PartState<Format> &at, Word word, int) {
        few.times(at.format.number(word));
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &at, const ThreadRows &own_rows) {
        if (!few.update(product))
            own_rows.template each<1>([&](Word word, int) {
                product = gp_product_times(product, at.format.number(word));
            });
        product = gp_product_rescale(product);
    }

    __device__ void store(const PartState<Format> &, gp_partial &partial) const {
        partial.product = product;
    }
};

template <typename Format>
struct IntegerProductPart : Plain {
    uint64_t product = 1;

    __device__ void take(const PartState<Format> &at, typename Format::Word word, int) {
        product *= at.format.extended(word);
    }

    __device__ void store(const PartState<Format> &, gp_partial &partial) const {
        partial.wrapped_product = product;
    }
};

template <typename Format>
struct WideExtremePart {
    using Word = typename Format::Word;
    typename Format::Register best = 0;
    Word flip;
    int best_row; // among these rows, or -1
    int64_t index = 0;

    template <typename ThreadRows>
    __device__ void begin(const PartState<Format> &at, const ThreadRows &own_rows) {
        flip = Word(gp_reduction_flip(&at.reduction));
        best_row = -1;
        if (at.count == 0)
            own_rows.first([&](Word word, int row) {
                best = at.format.key(word, flip);
                best_row = row;
            });
    }

    __device__ void take(const PartState<Format> &at, Word word, int row) {
        typename Format::Register key = at.format.key(word, flip);
        best_row = key > best ? row : best_row;
        best = key > best ? key : best;
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &, const ThreadRows &own_rows) {
        if (best_row >= 0)
            index = own_rows.first_row + best_row * own_rows.row_step;
    }

    __device__ void store(const PartState<Format> &at, gp_partial &partial) const {
        if (at.count)
            partial.extreme = {best, index};
    }
};

// A narrow key shares a register with its row, so that one instruction keeps both.
template <typename Format>
struct NarrowExtremePart {
    using Word = typename Format::Word;
    static constexpr int KEY_SHIFT = 32 - 8 * sizeof(Word), LAST_ROW = 0xffff;
    int best = INT32_MIN, among_these;
    Word flip;
    int64_t index = 0;

    template <typename ThreadRows>
    __device__ void begin(const PartState<Format> &at, const ThreadRows &) {
        flip = Word(gp_reduction_flip(&at.reduction));
        among_these = INT32_MIN;
    }

    __device__ void take(const PartState<Format> &at, Word word, int row) {
        unsigned key = at.format.key(word, flip);
        among_these = max(among_these, int((key << KEY_SHIFT) + (LAST_ROW - row)));
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &, const ThreadRows &own_rows) {
        if (among_these == INT32_MIN || among_these >> KEY_SHIFT <= best)
            return;
        best = among_these >> KEY_SHIFT;
        index = own_rows.first_row + (~among_these & LAST_ROW) * own_rows.row_step;
    }

    __device__ void store(const PartState<Format> &at, gp_partial &partial) const {
        if (at.count)
            partial.extreme = {best, index};
    }
};

template <typename Format>
using ExtremePart = std::conditional_t<(sizeof(typename Format::Word) < 4),
                                       NarrowExtremePart<Format>, WideExtremePart<Format>>;

template <typename Format>
struct MomentsPart {
    using Word = typename Format::Word;
    gp_moments moments = {};
    double sum, squares;

    template <typename ThreadRows>
    __device__ void begin(const PartState<Format> &at, const ThreadRows &own_rows) {
        sum = squares = 0;
        if (at.count == 0)
            own_rows.first([&](Word word, int) { moments.pivot = at.format.number(word); });
        else // near the mean will do, and spares a division in float64
            moments = gp_moments_about(
                moments, double(at.count),
                fma(moments.sum, double(__frcp_rn(float(at.count))), moments.pivot));
    }

    __device__ void take(const PartState<Format> &at, Word word, int) {
        double offset = at.format.number(word) - moments.pivot;
        sum += offset;
        squares = fma(offset, offset, squares);
    }

    template <typename ThreadRows>
    __device__ void end(const PartState<Format> &, const ThreadRows &) {
        moments.sum += sum;
        moments.squares += squares;
    }

    __device__ void store(const PartState<Format> &, gp_partial &partial) const {
        partial.moments = moments;
    }
};

template <typename Format>
struct RanksPart : Plain {
    using Word = typename Format::Word;
    using Signed = typename Format::Signed;
    typename Format::Register low = Signed(Word(~Word()) >> 1), high = ~low;

    __device__ void take(const PartState<Format> &at, Word word, int) {
        typename Format::Register rank =
            GP_RANK_AS(Signed, word, gp_rank_masks_of(at.format.dtype));
        low = min(low, rank);
        high = max(high, rank);
    }

    __device__ void store(const PartState<Format> &at, gp_partial &partial) const {
        gp_dtype dtype = at.format.dtype;
        if (at.count == 0)
            return;
        partial.min_key = gp_key_between(low, high, dtype, gp_key_flip(dtype, true));
        partial.max_key = gp_key_between(low, high, dtype, gp_key_flip(dtype, false));
    }
};

template <gp_accumulator ITS_KIND, typename Format, template <typename> class... Parts>
struct Accumulator : Parts<Format>... {
    using Word = typename Format::Word;
    static constexpr gp_accumulator KIND = ITS_KIND;
    PartState<Format> at;

    __device__ explicit Accumulator(const gp_reduction &reduction)
        : at{Format(reduction.dtype), reduction, 0} {}

    template <typename ThreadRows>
    __device__ __forceinline__ void add(const ThreadRows &own_rows) {
        (Parts<Format>::begin(at, own_rows), ...);
        int taken = 0;
        own_rows.template each<(sizeof(Word) < 4 && !gp_has_moments(KIND) ? 8 : 4)>(
            [&](Word word, int row) {
                taken++;
                (Parts<Format>::take(at, word, row), ...);
            });
        at.count += ThreadRows::KEEPS_ALL ? own_rows.rows : taken;
        (Parts<Format>::end(at, own_rows), ...);
    }

    __device__ __forceinline__ gp_partial partial() const {
        gp_partial partial = gp_partial_of_nothing(KIND);
        partial.count = at.count;
        (Parts<Format>::store(at, partial), ...);
        return partial;
    }
};
