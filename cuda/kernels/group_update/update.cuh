// What the kernels of an update share.
#pragma once

#include "common/common.cuh"

#include <type_traits>

using Args = gp_group_update_args;
using Key = unsigned long long;

// For all the threads of a block. The report is across the link, so only one of them reads it.
__device__ __forceinline__ bool lacks_codes(const Args &args) {
    return __syncthreads_or(args.are_numbered && threadIdx.x == 0 && args.report->is_full);
}

// An output is a column of a group.
template <bool WIDE = true>
__device__ __forceinline__ int64_t *cell_of(const Args &args, const gp_field &field,
                                            unsigned output) {
    unsigned columns = WIDE ? field.columns : 1, code = columns == 1 ? output : output / columns;
    return gp_cell(args.records, &field, code, output - code * columns);
}

// Whether to add the item's term, which `term` becomes. Notes one that is not finite.
__device__ __forceinline__ bool admits(const gp_field_update &update, int64_t *words, uint64_t bits,
                                       gp_fixed_term &term, bool &lacks_words) {
    gp_dtype dtype = update.field.dtype;
    bool squared = update.field.kind == GP_SQUARES;
    term = gp_fixed_term_of(bits, dtype, squared);
    if (term.special && term.special & ~*words)
        atomicOr(reinterpret_cast<Key *>(words), Key(term.special));
    return gp_admits_term(&update, &term, dtype, squared, &lacks_words);
}

template <gp_dtype DTYPE>
__device__ __forceinline__ int position_of(Word<DTYPE> bits, gp_usual_floats usual) {
    return int(Word<DTYPE>(bits << 1) >> gp_term_bits(DTYPE, false)) - usual.origin;
}

// Of a normal float, with its sign. `kept` is all ones, or 0 to give 0.
template <gp_dtype DTYPE, typename Signed = std::make_signed_t<Word<DTYPE>>>
__device__ __forceinline__ Signed significand_of(Word<DTYPE> bits, int kept = -1) {
    constexpr Word<DTYPE> IMPLICIT = Word<DTYPE>(1) << (gp_term_bits(DTYPE, false) - 1);
    Signed sign = Signed(bits) >> (8 * sizeof bits - 1);
    return Signed(((((bits & (IMPLICIT - 1)) | IMPLICIT) & Signed(kept)) ^ sign) - sign);
}

__device__ __forceinline__ uint64_t code_of(const Args &args, int64_t row) {
    int size = gp_dtype_size(args.code_dtype);
    return gp_integer_of(args.codes ? gp_load_bits(args.codes, size, row) : 0, args.code_dtype);
}

// For all the threads of a block.
__device__ __forceinline__ void report(const Args &args, bool lacks_words, bool has_bad_key) {
    if (__syncthreads_or(lacks_words) && threadIdx.x == 0)
        args.report->lacks_words = true;
    if (__syncthreads_or(has_bad_key) && threadIdx.x == 0)
        args.report->has_bad_key = true;
}

constexpr int SAMPLED_ROWS = 1024;

// For all the threads of a block of SAMPLED_ROWS. It reads only the codes, so that every block of
// every kernel has the same answer. Not if the groups fit a private table; nor if rows that are far
// apart often have the same key too, since such a group needs a slot there.
__device__ __forceinline__ bool keys_come_in_runs(const Args &args, int private_groups) {
    constexpr int SHORTEST_RUN = 8, FEWEST_GROUPS = 64;
    auto sampled_row = [&](unsigned number) {
        int64_t step = (args.rows - 1) / SAMPLED_ROWS;
        return number * step + int64_t(__umul64hi(gp_hash_with(0, number), step));
    };
    int64_t row = sampled_row(threadIdx.x);
    uint64_t own = code_of(args, row), next = code_of(args, row + 1);
    uint64_t far = code_of(args, sampled_row((threadIdx.x * 397 + 211) % SAMPLED_ROWS));
    bool have_groups = own < uint64_t(args.groups) && next < uint64_t(args.groups);
    int same = __syncthreads_count(have_groups && own == next);
    int changes = __syncthreads_count(have_groups && own != next);
    int meetings = __syncthreads_count(have_groups && own == far);
    bool are_many = __syncthreads_or(have_groups && own >= uint64_t(private_groups));
    return are_many && same > SHORTEST_RUN * changes && same > FEWEST_GROUPS * meetings;
}

// That kernel does nothing unless `keys_come_in_runs`, which only the device can tell.
bool may_suit_stretches(const Args *args);
gp_status update_by_stretches(const gp_context *context, const Args *args, int private_groups);

bool suits_runs(const Args *args);
gp_status update_by_runs(const gp_context *context, const Args *args);

// For each field that finds rows, once its greatest keys are queued.
gp_status launch_first_rows(const gp_context *context, const Args *args);
