// The items of a tile that one thread holds in registers, and their ways to and from memory. A warp
// takes a tile, and its lanes take turns group by group, so that their accesses coalesce.
#pragma once

#include "kernels/evaluate/steps.cuh"

#include <type_traits>

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// A value lies in the low bytes of a register. The high half of a wide one may hold anything.
template <typename Value, typename Register>
__device__ __forceinline__ Value value_of(Register bits) {
    Value value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename Register, typename Value>
__device__ __forceinline__ void assign(Register &bits, Value value) {
    if constexpr (sizeof(Value) < 4)
        assign(bits, uint32_t(value));
    else if constexpr (sizeof(Value) == sizeof(Register))
        memcpy(&bits, &value, sizeof value);
    else
        bits = value_of<uint32_t>(value);
}

// Volatile, so that it is read again where it is needed, and holds no register in between.
__device__ __forceinline__ unsigned lane() {
    unsigned own;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(own));
    return own;
}

template <typename Item, int N>
__device__ __forceinline__ Items<Item, N> load_items(const char *address) {
    using Bits = std::tuple_element_t<__builtin_ctz(N * sizeof(Item)),
                                      std::tuple<uint8_t, uint16_t, uint32_t, uint2, uint4>>;
    return value_of<Items<Item, N>>(__ldg(reinterpret_cast<const Bits *>(address)));
}

template <typename Register_, int GROUPS_>
struct Tile {
    using Register = Register_;
    static constexpr int GROUPS = GROUPS_, GROUP = GROUP_BYTES / sizeof(Register);
    static constexpr int SIZE = GROUPS * GROUP, ITEMS = WARP * SIZE;
    using Values = Register[SIZE];

    uint32_t start, count; // its first item, and how many the chunk has
    bool is_full;

    // The thread's first item, and how far from that its others are.
    __device__ uint32_t first() const { return start + lane() * GROUP; }
    static __device__ constexpr int offset(int i) { return i / GROUP * (WARP * GROUP) + i % GROUP; }

    // Bit i is set if the thread's item i exists.
    __device__ unsigned present() const {
        if (is_full)
            return (1u << SIZE) - 1;
        unsigned flags = 0, own = first();
        EACH(i, SIZE) flags |= unsigned(own + offset(i) < count) << i;
        return flags;
    }

    // Calls `use` with a value of the unsigned type that has the size of the dtype.
    template <typename Use>
    static __device__ __forceinline__ void with_item(int dtype, Use use) {
        int size = gp_dtype_size(gp_dtype(dtype));
        if (size == sizeof(Register))
            use(Register());
        else if (sizeof(Register) == 8 && size == 4)
            use(uint32_t());
        else if (size == 1)
            use(uint8_t());
        else
            use(uint16_t());
    }

    // The array's axes are the entries after `pc`.
    template <int N>
    static __device__ __forceinline__ void locate(const Entry *entries, int pc, const Step &step,
                                                  uint32_t (&places)[N], const char *(&at)[N]) {
        EACH(i, N) at[i] = reinterpret_cast<const char *>(step.value);
#pragma unroll 1
        for (int inner = 1; inner < step.trailing; inner++) {
            Axis axis = entries[pc + inner].axis;
            EACH(i, N) at[i] += axis.length.divide(places[i]) * axis.stride;
        }
        int64_t stride = entries[pc + step.trailing].axis.stride;
        EACH(i, N) at[i] += places[i] * stride;
    }

    template <typename Item>
    static __device__ __forceinline__ void load_group(const void *at, int group, Values &values) {
        if constexpr (sizeof(Item) == 1 && GROUP == 4) { // the compiler would shift and then mask
            uint32_t word = __ldg(static_cast<const uint32_t *>(at));
            EACH(i, GROUP) values[group * GROUP + i] = __byte_perm(word, 0, 0x4440 + i);
        } else {
            auto loaded = load_items<Item, GROUP>(static_cast<const char *>(at));
            EACH(i, GROUP) values[group * GROUP + i] = loaded.items[i];
        }
    }

    template <typename Item>
    __device__ __forceinline__ void load_contiguous(const Step &step, Values &values) const {
        auto *own = reinterpret_cast<const Item *>(step.value) + first();
        EACH(group, GROUPS) load_group<Item>(own + offset(group * GROUP), group, values);
        // The tiles that run at once have too few bytes of narrow items to keep the memory busy.
        constexpr int AHEAD = (3 << 20) / sizeof(Item), LINE = 128 / sizeof(Item);
        if (uint32_t later = start + AHEAD + lane() * LINE;
            sizeof(Item) < 4 && lane() < ITEMS / LINE && later < count)
            prefetch(reinterpret_cast<const Item *>(step.value) + later);
    }

    __device__ __forceinline__ void load_one_row(Divisor31 length, const Step &step,
                                                 Values &values) const {
        uint32_t own = first(), columns[GROUPS];
        EACH(group, GROUPS) {
            uint32_t place = own + offset(group * GROUP);
            columns[group] = length.divide(place);
        }
        with_item(step.dtype, [&](auto item) {
            auto *row = reinterpret_cast<const decltype(item) *>(step.value);
            EACH(group, GROUPS) load_group<decltype(item)>(row + columns[group], group, values);
        });
    }

    __device__ __forceinline__ void load_ragged_rows(const Entry *entries, int pc, const Step &step,
                                                     Values &values) const {
        uint32_t own = first();
        Axis inner = entries[pc + 1].axis;
        int64_t pitch = entries[pc + 2].axis.stride;
        int64_t to_next_row = pitch - (inner.length.value - 1) * inner.stride;
        with_item(step.dtype, [&](auto item) {
            EACH(group, GROUPS) {
                uint32_t row = own + offset(group * GROUP), column = inner.length.divide(row);
                const char *at = reinterpret_cast<const char *>(step.value) + row * pitch +
                                 column * inner.stride;
                EACH(i, GROUP) {
                    values[group * GROUP + i] = load_items<decltype(item), 1>(at).items[0];
                    at += inner.length.value - column == i + 1 ? to_next_row : inner.stride;
                }
            }
        });
    }

    __device__ __forceinline__ void load_bits(const Entry *entries, int pc, const Step &step,
                                              Values &values) const {
        if (!is_full || step.source == Source::STRIDED) {
            uint32_t own = first();
            EACH(group, GROUPS) {
                uint32_t places[GROUP];
                const char *at[GROUP];
                EACH(i, GROUP) places[i] = min(own + offset(group * GROUP + i), count - 1);
                locate(entries, pc, step, places, at);
                with_item(step.dtype, [&](auto item) {
                    EACH(i, GROUP)
                    values[group * GROUP + i] = load_items<decltype(item), 1>(at[i]).items[0];
                });
            }
            return;
        }
        if (step.source == Source::CONTIGUOUS)
            return with_item(step.dtype,
                             [&](auto item) { load_contiguous<decltype(item)>(step, values); });
        if (step.source == Source::ONE_ROW)
            return load_one_row(entries[pc + 1].axis.length, step, values);
        if (step.source == Source::RAGGED_ROWS)
            return load_ragged_rows(entries, pc, step, values);
        const char *at[GROUPS];
        uint32_t places[GROUPS], own = first();
        EACH(group, GROUPS) places[group] = own + offset(group * GROUP);
        locate(entries, pc, step, places, at);
        if (step.source == Source::ROWS)
            return with_item(step.dtype, [&](auto item) {
                EACH(group, GROUPS) load_group<decltype(item)>(at[group], group, values);
            });
        with_item(step.dtype, [&](auto item) {
            EACH(group, GROUPS) {
                Register repeated = load_items<decltype(item), 1>(at[group]).items[0];
                EACH(i, GROUP) values[group * GROUP + i] = repeated;
            }
        });
    }

    // From an array's bits to the computed dtype.
    static __device__ __forceinline__ void widen(int dtype, Values &values) {
        constexpr unsigned WIDENED = 1 << GP_I8 | 1 << GP_I16 | 1 << GP_BOOL | 1 << GP_F16;
        if (!(WIDENED >> dtype & 1))
            return;
        if (dtype == GP_BOOL)
            EACH(i, SIZE) assign(values[i], min(uint32_t(values[i]), 1u));
        else if (dtype == GP_F16)
            EACH(i, SIZE) assign(values[i], gp_half_to_float(uint16_t(values[i])));
        else if (dtype == GP_I8)
            EACH(i, SIZE) assign(values[i], int32_t(int8_t(values[i])));
        else
            EACH(i, SIZE) assign(values[i], int32_t(int16_t(values[i])));
    }

    __device__ __forceinline__ void load(const Entry *entries, int pc, const Step &step,
                                         Values &values) const {
        load_bits(entries, pc, step, values);
        widen(step.dtype, values);
    }

    __device__ __forceinline__ void store(void *out, gp_dtype dtype, bool is_aligned,
                                          Values &values) const {
        if (dtype == GP_F16)
            EACH(i, SIZE) values[i] = gp_float_to_half(value_of<float>(values[i]));
        with_item(dtype, [&](auto item) {
            using Item = decltype(item);
            Item *own = static_cast<Item *>(out) + first();
            if (is_full && is_aligned) {
                EACH(group, GROUPS) {
                    Items<Item, GROUP> stored;
                    EACH(i, GROUP) stored.items[i] = Item(values[group * GROUP + i]);
                    *reinterpret_cast<Items<Item, GROUP> *>(own + group * WARP * GROUP) = stored;
                }
                return;
            }
            unsigned wanted = present();
            EACH(i, SIZE) {
                if (wanted >> i & 1)
                    own[offset(i)] = Item(values[i]);
            }
        });
    }

    // A slot is shared memory of shape (warps, slots, groups, lanes); `slots` is the warp's first.
    static __device__ __forceinline__ void keep(Vector<Register> *slots, int slot,
                                                const Values &values) {
        slots += lane();
        EACH(group, GROUPS) {
            Vector<Register> kept;
            EACH(i, GROUP) kept.items[i] = values[group * GROUP + i];
            slots[(slot * GROUPS + group) * WARP] = kept;
        }
    }

    static __device__ __forceinline__ void recall(const Vector<Register> *slots, int slot,
                                                  Values &values) {
        slots += lane();
        EACH(group, GROUPS) {
            Vector<Register> kept = slots[(slot * GROUPS + group) * WARP];
            EACH(i, GROUP) values[group * GROUP + i] = kept.items[i];
        }
    }
};
