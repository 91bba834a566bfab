// Keys to codes, in a hash table that other launches share. A thread reads a slot before it tries
// to claim it, so a key that is already there costs no atomic, and may be found in the L1 cache.
//
// A slot goes from empty to busy to its number, which is written last. So a read that is stale can
// only show it empty or busy, and the atomic that follows gives the truth.
#include "common/common.cuh"

namespace {

constexpr int THREADS = 256, BATCH = 4, BLOCKS_PER_SM = 6;
constexpr unsigned BUSY = ~0u;
constexpr int FULL = -2;

__device__ __forceinline__ uint64_t key_bits(const gp_key_column &key, uint64_t item) {
    return gp_group_key(item, &key.order, key.dtype) << key.shift;
}

// Words are made again when they are needed, since registers cannot be indexed.
__device__ uint64_t word_of(const gp_group_locate_args &args, int64_t row, int word) {
    uint64_t bits = 0;
    for (int k = 0; k < args.key_count; k++) {
        const gp_key_column &key = args.keys[k];
        if (key.word == word)
            bits |= key_bits(key, gp_load_bits(key.items, key.order.itemsize, row * key.step));
    }
    return bits;
}

// The table's keys begin as zeros and are written once, so any other value is not stale.
__device__ __noinline__ bool has_key_of(const gp_group_locate_args &args, int code, int64_t row) {
    const uint64_t *stored = args.table.keys + int64_t(code) * args.table.key_words;
    for (int word = 0; word < args.table.key_words; word++) {
        uint64_t seen = stored[word];
        if (word_of(args, row, word) != (seen ? seen : __ldcv(stored + word)))
            return false;
    }
    return true;
}

// Of a slot that this thread has made busy.
__device__ __forceinline__ int fill(const gp_group_locate_args &args, gp_slot *slot, uint64_t hash,
                                    int64_t row) {
    const gp_key_table &table = args.table;
    int64_t code = row;
    if (args.mode == GP_ADDS_KEYS) {
        code = atomicAdd(reinterpret_cast<unsigned long long *>(table.status + GP_GROUP_COUNT), 1);
        for (int word = 0; word < table.key_words && code < table.capacity; word++)
            table.keys[code * table.key_words + word] = word_of(args, row, word);
    }
    __stcg(&slot->hash, hash);
    __threadfence();
    atomicExch(&slot->number, code < table.capacity ? unsigned(code) + 1 : 0);
    return code < table.capacity ? int(code) : FULL;
}

// One load, so that the number is never newer than the hash.
__device__ __forceinline__ gp_slot read(const gp_slot *slot) {
    uint64_t hash, number;
    asm volatile("ld.global.v2.u64 {%0, %1}, [%2];" : "=l"(hash), "=l"(number) : "l"(slot));
    return {hash, unsigned(number)};
}

__device__ __noinline__ int probe(const gp_group_locate_args &args, uint64_t hash, int64_t row) {
    const gp_key_table &table = args.table;
    int code = GP_NO_CODE;
    for (unsigned at = gp_first_slot(&table, hash); code == GP_NO_CODE;) {
        gp_slot *slot = table.slots + at, seen = read(slot);
        if (seen.number == 0 || seen.number == BUSY) {
            if (args.mode == GP_FINDS_KEYS)
                break;
            seen.number = atomicCAS(&slot->number, 0, BUSY);
            if (seen.number == 0)
                code = fill(args, slot, hash, row);
            if (seen.number == 0 || seen.number == BUSY)
                continue;
            __threadfence();
            seen.hash = __ldcv(&slot->hash);
        }
        if (seen.hash == hash && (table.key_words == 1 || has_key_of(args, seen.number - 1, row)))
            code = seen.number - 1;
        at = gp_next_slot(&table, at);
    }
    return code;
}

template <typename Item>
__device__ __forceinline__ void load(uint64_t (&items)[BATCH], const gp_key_column &key,
                                     const int64_t (&rows)[BATCH]) {
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        items[i] = __ldcs(static_cast<const Item *>(key.items) + rows[i] * key.step);
}

__device__ __forceinline__ void hash_rows(uint64_t (&hashes)[BATCH],
                                          const gp_group_locate_args &args,
                                          const int64_t (&rows)[BATCH]) {
    uint64_t words[BATCH] = {};
    for (int k = 0; k < args.key_count; k++) {
        const gp_key_column &key = args.keys[k];
        uint64_t items[BATCH];
        if (key.order.itemsize == 8)
            load<uint64_t>(items, key, rows);
        else if (key.order.itemsize == 4)
            load<uint32_t>(items, key, rows);
        else if (key.order.itemsize == 2)
            load<uint16_t>(items, key, rows);
        else
            load<uint8_t>(items, key, rows);
        bool ends_word = k + 1 == args.key_count || args.keys[k + 1].word != key.word;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            words[i] |= key_bits(key, items[i]);
            if (ends_word) {
                hashes[i] = gp_hash_with(hashes[i], words[i]);
                words[i] = 0;
            }
        }
    }
}

__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    locate_groups(const __grid_constant__ gp_group_locate_args args) {
    const gp_key_table &table = args.table;
    if (args.mode == GP_REINDEXES && thread_in_grid() == 0)
        table.status[GP_GROUP_COUNT] = args.rows;
    bool is_refused = false;
    for (int64_t first = int64_t(blockIdx.x) * (THREADS * BATCH); first < args.rows;
         first += threads_in_grid() * BATCH) {
        int64_t rows[BATCH];
        bool selected[BATCH];
        uint64_t hashes[BATCH] = {};
        gp_slot seen[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            rows[i] = gp_min(first + i * THREADS + threadIdx.x, args.rows - 1);
            selected[i] = !args.mask || args.mask[rows[i]];
        }
        hash_rows(hashes, args, rows);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            seen[i] = read(table.slots + gp_first_slot(&table, hashes[i]));
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int64_t row = first + i * THREADS + threadIdx.x;
            int code = selected[i] ? int(seen[i].number - 1) : GP_NO_CODE;
            bool is_found = code >= 0 && seen[i].hash == hashes[i] && table.key_words == 1;
            if (row < args.rows && selected[i] && !is_found && !is_refused)
                code = probe(args, hashes[i], row);
            is_refused |= row < args.rows && code == FULL;
            if (row < args.rows && !is_refused)
                gp_store_code(&args, row, code);
        }
        if (__any_sync(ALL_LANES, is_refused))
            break;
    }
    if (__syncthreads_or(is_refused) && threadIdx.x == 0)
        args.report->is_full = true;
}

} // namespace

gp_status gp_cuda_group_locate(const gp_context *context, const gp_group_locate_args *args) {
    int64_t blocks =
        gp_min(gp_ceil_div(args->rows, THREADS * BATCH), context->multiprocessors * BLOCKS_PER_SM);
    return launch_kernel(context, "kernel that locates groups", locate_groups, blocks, THREADS,
                         *args);
}
