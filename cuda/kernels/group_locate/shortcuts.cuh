// Keys that are small numbers, as those of categories and flags are, index a table of the codes
// that have been found for them. That takes a fraction of the instructions of packing, hashing and
// probing. An entry is written only once its code is final, so a stale one can only be empty.
#pragma once

#include "common/common.cuh"

namespace {

// The warps of a grid take runs of rows in turn. For shortcuts, each takes its next few at once,
// and a thread has consecutive rows of each.
constexpr int BATCH = 4, RUN = WARP * BATCH, RUNS = 4;

__device__ __forceinline__ unsigned run_step() {
    return gridDim.x * blockDim.x * BATCH;
}

inline bool suits_shortcuts(const gp_group_locate_args &args) {
    bool suits = args.table.shortcuts && args.mode == GP_ADDS_KEYS &&
                 uintptr_t(args.mask) % BATCH == 0 && uintptr_t(args.codes) % 16 == 0;
    for (const gp_key_column *key = args.keys; key < args.keys + args.key_count; key++)
        suits &= key->step == 1 && uintptr_t(key->items) % (BATCH * key->order.itemsize) == 0;
    return suits;
}

struct Shortcuts {
    static constexpr unsigned NONE = GP_SHORTCUTS - 1; // an entry that stays empty
    const gp_group_locate_args &args;
    int bits = GP_SHORTCUT_BITS / args.key_count; // of each key

    template <typename Item>
    __device__ __forceinline__ unsigned with_key(unsigned entry, Item item) const {
        return min(entry << bits | (item >> bits ? NONE : unsigned(item)), NONE);
    }

    __device__ __forceinline__ void learn(int64_t row, int code) const {
        unsigned entry = 0;
#pragma unroll 1
        for (int k = 0; k < args.key_count; k++)
            entry =
                with_key(entry, gp_load_bits(args.keys[k].items, args.keys[k].order.itemsize, row));
        if (entry != NONE && code != GP_NO_CODE && args.table.shortcuts[entry] == 0)
            args.table.shortcuts[entry] = code + 1;
    }

    template <typename Item>
    static __device__ __forceinline__ Items<Item, BATCH> batch_at(const Item *items) {
        return *reinterpret_cast<const Items<Item, BATCH> *>(items);
    }

    // Stores the codes of the whole runs whose keys are all known, and returns a bit for each
    // other. That at `first` is whole, and stands in for any that is not. They `are_large` if each
    // has a key with no entry.
    __device__ __forceinline__ unsigned take(int64_t first, bool &are_large) const {
        unsigned offsets[RUNS], entries[RUNS][BATCH] = {}, present = 0, left = 0;
        Items<uint8_t, BATCH> selected[RUNS];
        int64_t own = first + threadIdx.x % WARP * BATCH;
#pragma unroll
        for (int run = 0; run < RUNS; run++) {
            int64_t remaining = args.rows - first - run * run_step();
            present |= (remaining > 0) << run;
            offsets[run] = remaining >= RUN ? run * run_step() : 0;
            left |= (remaining < RUN) << run;
            selected[run] = args.mask ? batch_at(args.mask + own + offsets[run])
                                      : Items<uint8_t, BATCH>{{1, 1, 1, 1}};
        }
#pragma unroll 1
        for (int k = 0; k < args.key_count; k++)
            with_size(args.keys[k].order.itemsize, [&](auto item) {
                auto *items = static_cast<const decltype(item) *>(args.keys[k].items) + own;
#pragma unroll
                for (int run = 0; run < RUNS; run++) {
                    auto loaded = batch_at(items + offsets[run]);
#pragma unroll
                    for (int i = 0; i < BATCH; i++)
                        entries[run][i] = with_key(entries[run][i], loaded.items[i]);
                }
            });
        Items<int, BATCH> codes[RUNS];
#pragma unroll
        for (int run = 0; run < RUNS; run++)
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                codes[run].items[i] = selected[run].items[i]
                                          ? __ldca(args.table.shortcuts + entries[run][i]) - 1
                                          : GP_NO_CODE;
        are_large = true;
#pragma unroll
        for (int run = 0; run < RUNS; run++) {
            bool is_unknown = false, is_large = false;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                is_unknown |= selected[run].items[i] && codes[run].items[i] == GP_NO_CODE;
                is_large |= selected[run].items[i] && entries[run][i] == NONE;
            }
            are_large &= __any_sync(ALL_LANES, is_large);
            if (__any_sync(ALL_LANES, is_unknown))
                left |= 1 << run;
            else
                *reinterpret_cast<Items<int, BATCH> *>(static_cast<int *>(args.codes) + own +
                                                       offsets[run]) = codes[run];
        }
        return left & present;
    }
};

} // namespace
