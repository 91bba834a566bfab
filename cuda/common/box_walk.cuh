// Moves a box of any axes between global and shared memory, in the order of the global strides, so
// that the accesses coalesce however short the axes are (the packed method of Hynninen and Lyakh,
// "cuTT", 2017).
//
// The fastest axes are spread over the block's threads, and the others over their trips. An item's
// offsets are its thread's plus its trip's, and those of the trips are a table in shared memory.
#pragma once

#include "common/axes.cuh"

#include <algorithm>
#include <cuda_pipeline_primitives.h>

constexpr int BOX_THREADS = 256;
constexpr int MOST_BOX_ITEMS = 1 << 14, MOST_BOX_AXES = 14;

// An array's edge may cut a box short, along two of its axes. Each has 16 bits of `places`.
enum Edge : unsigned { NO_EDGE = 0, FIRST_EDGE = 1, SECOND_EDGE = 1 << 16 };

struct alignas(16) BoxOffsets {
    int64_t global; // in bytes, as is the next
    int shared;
    unsigned places;
};

struct BoxAxis {
    int extent;
    int64_t global;
    int shared;
    Edge edge;
};

// The digits of a number of at most 256, fastest first.
struct BoxDigits {
    static constexpr int MOST = 8;
    int count = 0, size = 1;
    struct {
        SmallDivisor length;
        int64_t global;
        int shared;
        unsigned places;
    } digits[MOST];

    void append(int length, const BoxAxis &axis, int step = 1) {
        if (length > 1)
            digits[count++] = {SmallDivisor::of(length), axis.global * step, axis.shared * step,
                               unsigned(axis.edge) * step};
        size *= length;
    }

    __device__ BoxOffsets offsets_of(int number) const {
        BoxOffsets offsets = {};
#pragma unroll 1
        for (int i = 0; i < count; i++) {
            int rest = digits[i].length.divide(number);
            int digit = number - rest * digits[i].length.value;
            offsets.global += digit * digits[i].global;
            offsets.shared += digit * digits[i].shared;
            offsets.places += digit * digits[i].places;
            number = rest;
        }
        return offsets;
    }
};

// What one thread moves of one box.
struct ThreadTrips {
    static constexpr unsigned PAST_EDGES = 0x80008000;
    const BoxOffsets *table;
    BoxOffsets own;
    int count;

    __device__ __forceinline__ bool locate(int trip, int64_t &global, int &shared) const {
        BoxOffsets offsets = table[trip];
        global = own.global + offsets.global;
        shared = own.shared + offsets.shared;
        return trip < count && !((own.places + offsets.places) & PAST_EDGES);
    }

    // Words of 4 bytes or more arrive asynchronously. Smaller ones pass through BATCH registers.
    template <typename Word, int BATCH>
    __device__ __forceinline__ void load(char *tile, const char *array) const {
#pragma unroll 1
        for (int first = 0; first < count; first += BATCH) {
            Word words[BATCH];
            int places[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int64_t global;
                if (!locate(first + i, global, places[i]))
                    places[i] = -1;
                else if constexpr (sizeof(Word) >= 4)
                    __pipeline_memcpy_async(tile + places[i], array + global, sizeof(Word));
                else
                    words[i] = __ldg(reinterpret_cast<const Word *>(array + global));
            }
#pragma unroll
            for (int i = 0; sizeof(Word) < 4 && i < BATCH; i++)
                if (places[i] >= 0)
                    *reinterpret_cast<Word *>(tile + places[i]) = words[i];
        }
    }

    template <typename Word>
    __device__ __forceinline__ void store(char *array, const char *tile) const {
        constexpr int BATCH = 4;
#pragma unroll 1
        for (int first = 0; first < count; first += BATCH)
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int64_t global;
                int shared;
                if (locate(first + i, global, shared))
                    *reinterpret_cast<Word *>(array + global) =
                        *reinterpret_cast<const Word *>(tile + shared);
            }
    }
};

struct BoxWalk {
    static constexpr int LARGEST_BATCH = 16;
    BoxDigits of_thread, of_trip;
    // One axis is spread over both. So many threads make its last step, and so many trips precede
    // it.
    int busiest_threads, fewest_trips;

    // Reorders the axes. Over half of the threads are busy for over half of the trips, so there are
    // at most 256 of those.
    static BoxWalk through(BoxAxis *axes, int count) {
        auto distance = [](const BoxAxis &axis) { return uint64_t(gp_abs(axis.global)) - 1; };
        for (int i = 1; i < count; i++)
            for (int j = i; j > 0 && distance(axes[j]) < distance(axes[j - 1]); j--)
                std::swap(axes[j], axes[j - 1]);
        BoxWalk walk;
        int split = 0;
        for (; split + 1 < count && walk.of_thread.size * axes[split].extent <= BOX_THREADS;
             split++)
            walk.of_thread.append(axes[split].extent, axes[split]);
        for (int i = split + 1; i < count; i++)
            walk.of_trip.append(axes[i].extent, axes[i]);
        const BoxAxis &axis = axes[split];
        int inner = walk.of_thread.size, width = std::min(axis.extent, BOX_THREADS / inner);
        int steps = int(gp_ceil_div(axis.extent, width));
        walk.busiest_threads = inner * (axis.extent - (steps - 1) * width);
        walk.fewest_trips = walk.of_trip.size * (steps - 1);
        walk.of_thread.append(width, axis);
        walk.of_trip.append(steps, axis, width);
        return walk;
    }

    // Whether its items lie side by side, and in the same order on both sides.
    bool is_one_run(int itemsize) const {
        int64_t step = itemsize;
        bool is = true;
        for (const BoxDigits *own : {&of_thread, &of_trip})
            for (int i = 0; i < own->count; step *= own->digits[i++].length.value)
                is &= own->digits[i].global == step && own->digits[i].shared == step;
        return is;
    }

    __host__ __device__ int table_length() const {
        return (of_trip.size + LARGEST_BATCH - 1) & -LARGEST_BATCH;
    }

    // A barrier must follow.
    __device__ void fill(BoxOffsets *table) const {
        if (int(threadIdx.x) < table_length())
            table[threadIdx.x] = of_trip.offsets_of(threadIdx.x);
    }

    // For the box at this offset, with these extents along the axes that have an edge.
    __device__ ThreadTrips trips(const BoxOffsets *table, int64_t global, int first_extent,
                                 int second_extent) const {
        int thread = threadIdx.x;
        BoxOffsets own = of_thread.offsets_of(thread);
        own.global += global;
        own.places +=
            ThreadTrips::PAST_EDGES - first_extent * FIRST_EDGE - second_extent * SECOND_EDGE;
        return {table, own,
                thread < busiest_threads  ? of_trip.size
                : thread < of_thread.size ? fewest_trips
                                          : 0};
    }
};

inline int most_table_bytes(int items) {
    return int(gp_round_up(items / (BOX_THREADS / 4), BoxWalk::LARGEST_BATCH) * sizeof(BoxOffsets));
}

__device__ __forceinline__ void await_fetches() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}
