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
    static constexpr unsigned ZERO = 1u
                                     << 31; // mid-range, so that a change of sign carries nothing
    int words;                              // for each slot
    int slots;                              // a power of two, if they are claimed
    int copies;                             // a power of two; 0 if slots are claimed

    __host__ __device__ int size() const { return slots * (words + !copies); }

    __device__ static unsigned *memory() {
        extern __shared__ unsigned cells[];
        return cells;
    }

    __device__ unsigned *cell(int slot, int word) const { return memory() + word * slots + slot; }

    __device__ void clear() const {
        for (int i = threadIdx.x; i < size(); i += TABLE_THREADS)
            memory()[i] = i < slots * words ? ZERO : FREE;
        __syncthreads();
    }

    // -1 if the output has none.
    __device__ int slot_of(unsigned output) const {
        if (copies)
            return output * copies + (threadIdx.x & (copies - 1));
        int slot = ((output * 0x9E3779B1u >> 16) + threadIdx.x % WARP) & (slots - 1);
        unsigned owner = atomicCAS(cell(slot, words), FREE, output);
        return owner == FREE || owner == output ? slot : -1;
    }

    // Calls add(output, word, sum) for each sum that is not zero.
    template <typename Add>
    __device__ void flush(Add add) const {
        __syncthreads();
        int run = max(copies, 1), runs = slots / run;
        for (int i = threadIdx.x; i < runs * words; i += TABLE_THREADS) {
            int64_t sum = 0;
            for (int copy = 0; copy < run; copy++)
                sum += int(memory()[i * run + ((copy + threadIdx.x) & (run - 1))] - ZERO);
            if (sum)
                add(copies ? i % runs : *cell(i % runs, words), i / runs, sum);
        }
    }
};

// How a kernel that uses a private table is launched.
struct TableLaunch {
    int64_t blocks;
    int room; // the words that a block may use, which is less when it has few items
    int most_bytes;

    gp_status plan(const gp_context *context, int64_t items) {
        constexpr int DECLARED_BYTES = 1024, LEAST_ITEMS = 16 << 10, LEAST_WORDS = 12 << 10;
        int gpu;
        GP_TRY(GP_CUDA(cudaGetDevice, &gpu));
        GP_TRY(GP_CUDA(cudaDeviceGetAttribute, &most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                       gpu));
        most_bytes -= DECLARED_BYTES;
        blocks = gp_min(context->multiprocessors, gp_ceil_div(items, LEAST_ITEMS));
        blocks = gp_max(blocks, gp_ceil_div(items, 1 << 30)); // so that no count overflows
        room = int(gp_min(most_bytes / 4, gp_max(LEAST_WORDS, items / blocks / 2)));
        return GP_OK;
    }

    PrivateTable private_table_for(int64_t outputs, int words) const {
        constexpr int MOST_CLAIMED = 4096;
        int copies = WARP, slots = MOST_CLAIMED;
        while (outputs * words * copies > room)
            copies /= 2;
        while (slots * (words + 1) > room)
            slots /= 2;
        return {words, copies ? int(outputs) * copies : slots, copies};
    }

    template <typename Args>
    gp_status run(const gp_context *context, const char *name, void (*kernel)(Args, PrivateTable),
                  const Args &args, PrivateTable private_table) const {
        GP_TRY(GP_CUDA(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       most_bytes));
        return launch_kernel(context, name, kernel, blocks,
                             Block(TABLE_THREADS, 4 * private_table.size()), args, private_table);
    }
};
