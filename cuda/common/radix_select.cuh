// Radix selection, with a warp for each line. Each pass fixes one more digit of the key, until the
// rank is the first of the keys that begin so.
#pragma once

#include "common/keys.cuh"

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, LANE_DIGITS = DIGITS / WARP;

// The keys that begin with the same digits: the least such key, their number, and a rank there.
template <typename Key>
struct Bin {
    Key floor;
    int count, rank;
};

template <typename Key>
struct Line {
    const gp_line_parts &parts;
    int64_t number;
    int *counts; // the warp's own, one for each digit

    template <typename Use>
    __device__ __forceinline__ void each_key(Use use) const {
        for (int start = 0; start < parts.length; start += KEY_TILE) {
            Key keys[LANE_KEYS];
            unsigned present = load_tile(keys, parts, number, start, Key(0));
#pragma unroll
            for (int i = 0; i < LANE_KEYS; i++)
                if (present >> i & 1)
                    use(keys[i]);
        }
    }

    __device__ __forceinline__ Bin<Key> narrowed(Bin<Key> bin, int shift) const {
        int lane = threadIdx.x % WARP, *own = counts + lane * LANE_DIGITS;
#pragma unroll
        for (int i = 0; i < LANE_DIGITS; i++)
            own[i] = 0;
        __syncwarp();
        each_key([&](Key key) {
            Key digit = Key(key ^ bin.floor) >> shift;
            if (digit < DIGITS)
                atomicAdd(counts + digit, 1);
        });
        __syncwarp();
        int total = 0;
#pragma unroll
        for (int i = 0; i < LANE_DIGITS; i++)
            total += own[i];
        int rank = bin.rank - (warp_running_sum(total) - total), digit = 0;
        int owner = __popc(__ballot_sync(ALL_LANES, rank >= 0)) - 1;
        while (digit < LANE_DIGITS - 1 && rank >= own[digit])
            rank -= own[digit++];
        auto owners = [&](int value) { return __shfl_sync(ALL_LANES, value, owner); };
        return {Key(bin.floor | Key(owner * LANE_DIGITS + owners(digit)) << shift),
                owners(own[digit]), owners(rank)};
    }

    // Unless the rank is its first, all its keys are equal.
    __device__ __forceinline__ Bin<Key> bin_of(int rank) const {
        Bin<Key> bin = {0, int(parts.length), rank};
        for (int shift = 8 * parts.order.itemsize; shift > 0 && bin.rank > 0;)
            bin = narrowed(bin, shift -= DIGIT_BITS);
        return bin;
    }
};
