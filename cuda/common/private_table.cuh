// Privatisation: a block's own counters in shared memory, in front of a table that all blocks add
// to.
//
// If every output fits, each has several copies, dealt to the lanes so that they do not collide. If
// not, a slot goes to the first output that asks for it. An output that holds many of the items is
// then sure to get some, and only the rare ones go to the table one by one.
#pragma once

#include "common/common.cuh"

constexpr int TABLE_THREADS = 1024; // one block for each SM, with all its shared memory

struct PrivateTable {
    static constexpr unsigned FREE = ~0u;
    int words;  // for each slot
    int slots;  // even; and a power of two, if they are claimed
    int copies; // a power of two; 0 if slots are claimed

    // The best that takes at most `room` words.
    __host__ __device__ static PrivateTable within(int room, int64_t outputs, int words) {
        constexpr int MOST_CLAIMED = 4096;
        int copies = WARP, slots = MOST_CLAIMED;
        while (copies && gp_round_up(outputs * copies, 2) * words > room)
            copies /= 2;
        while (slots * (words + 1) > room)
            slots /= 2;
        return {words, copies ? int(gp_round_up(outputs * copies, 2)) : slots, copies};
    }

    __host__ __device__ int size() const { return slots * (words + !copies); }

    __device__ static unsigned *memory() {
        extern __shared__ __align__(8) unsigned cells[];
        return cells;
    }

    __device__ unsigned *cell(int slot, int word) const { return memory() + word * slots + slot; }

    __device__ void clear() const {
        for (int i = threadIdx.x; i < size(); i += TABLE_THREADS)
            memory()[i] = i < slots * words ? 0 : FREE;
        __syncthreads();
    }

    __device__ int copy_of(unsigned output) const {
        return output * copies + (threadIdx.x & (copies - 1));
    }

    // -1 if another output has the slot.
    __device__ int claim(unsigned output) const {
        int slot = ((output * 0x9E3779B1u >> 16) + threadIdx.x % WARP) & (slots - 1);
        unsigned owner = atomicCAS(cell(slot, words), FREE, output);
        return owner == FREE || owner == output ? slot : -1;
    }

    __device__ int slot_of(unsigned output) const {
        return copies ? copy_of(output) : claim(output);
    }

    __device__ int run() const { return max(copies, 1); } // the slots of one output
    __device__ unsigned output_of(int number) const {
        return copies ? number : *cell(number, words);
    }

    // After a barrier, calls add(output, i, sum) for each sum of word `first + i` that is not zero.
    template <typename Add>
    __device__ void flush(int first, int count, Add add) const {
        int runs = slots / run();
        for (int i = threadIdx.x; i < runs * count; i += TABLE_THREADS) {
            int64_t sum = 0;
            for (int copy = 0; copy < run(); copy++)
                sum += int(cell(0, first)[i * run() + ((copy + threadIdx.x) & (run() - 1))]);
            if (sum)
                add(output_of(i % runs), i / runs, sum);
        }
    }
};

// How a kernel that uses a private table is launched.
struct TableLaunch {
    static constexpr int DECLARED_BYTES = 1024;
    static constexpr int UNASKED_WORDS =
        ((48 << 10) - DECLARED_BYTES) / 4; // which any kernel may use

    int64_t blocks;
    int room; // the words that a block may use, which is less when it has few items
    int most_bytes;

    TableLaunch(const gp_context *context, int64_t items) {
        constexpr int LEAST_ITEMS = 16 << 10;
        most_bytes = context->shared_bytes - DECLARED_BYTES;
        blocks = gp_min(context->multiprocessors, gp_ceil_div(items, LEAST_ITEMS));
        blocks = gp_max(blocks, gp_ceil_div(items, 1 << 30)); // so that no count overflows
        room = int(gp_min(most_bytes / 4, gp_max(UNASKED_WORDS, items / blocks / 2)));
    }

    template <typename Args, typename... Others>
    gp_status run(const gp_context *context, const char *name,
                  void (*kernel)(Args, PrivateTable, Others...), const Args &args,
                  PrivateTable private_table, Others... others) const {
        if (private_table.size() > UNASKED_WORDS)
            GP_TRY(GP_CUDA(cudaFuncSetAttribute, kernel,
                           cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes));
        return launch_kernel(context, name, kernel, blocks,
                             Block(TABLE_THREADS, 4 * private_table.size()), args, private_table,
                             others...);
    }
};
