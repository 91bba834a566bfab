// Keys to codes, in a hash table that other launches share. A thread reads a slot before it tries
// to claim it, so a key that is already there costs no atomic, and may be found in the L1 cache.
//
// A slot goes from empty to busy, and then gets its hash and its number in one store. So a read
// that is stale can only show it empty or busy, and the atomic that follows gives the truth.
#include "shortcuts.cuh"

namespace {

constexpr int THREADS = 256, BLOCKS_PER_SM = 4, MOST_FAILURES = 3;
constexpr unsigned BUSY = ~0u;

using Args = gp_group_locate_args;

__device__ __forceinline__ uint64_t key_bits(const gp_key_column &key, uint64_t item) {
    return gp_group_key(item, &key.order, key.dtype) << key.shift;
}

__device__ __forceinline__ bool ends_word(const Args &args, int k) {
    return k + 1 == args.key_count || args.keys[k + 1].word != args.keys[k].word;
}

// Calls use(number, word). Words are made again when needed, since registers cannot be indexed.
template <typename Use>
__device__ __forceinline__ void each_word(const Args &args, int64_t row, Use use) {
    uint64_t word = 0;
#pragma unroll 1
    for (int k = 0; k < args.key_count; k++) {
        const gp_key_column &key = args.keys[k];
        word |= key_bits(key, gp_load_bits(key.items, key.order.itemsize, row * key.step));
        if (ends_word(args, k)) {
            use(key.word, word);
            word = 0;
        }
    }
}

// The table's keys begin as zeros and are written once, so any other value is not stale.
__device__ __forceinline__ bool has_key_of(const Args &args, int64_t code, int64_t row) {
    const uint64_t *stored = args.table.keys + code * args.table.key_words;
    bool is_same = true;
    each_word(args, row, [&](int number, uint64_t word) {
        uint64_t seen = stored[number];
        is_same &= word == (seen ? seen : __ldcv(stored + number));
    });
    return is_same;
}

template <bool IS_FRESH>
__device__ __forceinline__ gp_slot read(const gp_slot *slot) {
    const ulonglong2 *both = reinterpret_cast<const ulonglong2 *>(slot);
    ulonglong2 seen = IS_FRESH ? __ldcv(both) : __ldca(both);
    return {seen.x, unsigned(seen.y)};
}

template <typename Item>
__device__ __forceinline__ void load(uint64_t (&items)[BATCH], const gp_key_column &key,
                                     int64_t first, const unsigned (&places)[BATCH]) {
    const Item *own = static_cast<const Item *>(key.items) + first * key.step;
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        items[i] = __ldcs(own + places[i] * unsigned(key.step));
}

// A thread's rows of a run, which all probe in step, so that their reads overlap.
struct Rows {
    const Args &args;
    int64_t first;
    uint64_t hashes[BATCH];
    unsigned at[BATCH], seeking; // which has a bit for each row
    int codes[BATCH];

    __device__ __forceinline__ int64_t row(int i) const {
        return first + i * WARP + threadIdx.x % WARP;
    }

    __device__ __forceinline__ void begin() {
        unsigned places[BATCH], count = gp_min(args.rows - first, RUN);
        uint64_t words[BATCH] = {};
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            unsigned place = i * WARP + threadIdx.x % WARP;
            places[i] = min(place, count - 1);
            bool is_selected = !args.mask || (args.mask + first)[places[i]];
            seeking |= is_selected && place < count ? 1 << i : 0;
            codes[i] = GP_NO_CODE;
        }
#pragma unroll 1
        for (int k = 0; k < args.key_count; k++) {
            const gp_key_column &key = args.keys[k];
            uint64_t items[BATCH];
            with_size(key.order.itemsize,
                      [&](auto item) { load<decltype(item)>(items, key, first, places); });
            if (gp_is_float(key.dtype) || key.dtype == GP_BOOL) {
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    words[i] |= key_bits(key, items[i]);
            } else {
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    words[i] |= gp_order_key64(items[i], &key.order, false) << key.shift;
            }
            if (!ends_word(args, k))
                continue;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                hashes[i] = gp_hash_with(hashes[i], words[i]);
                words[i] = 0;
            }
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            at[i] = gp_first_slot(&args.table, hashes[i]);
    }

    // Numbers the rows whose slots the warp has just made busy. Returns whether any is refused.
    template <bool ONE_WORD>
    __device__ __forceinline__ bool fill(unsigned claimed) {
        const gp_key_table &table = args.table;
        int upto = warp_running_sum(__popc(claimed));
        unsigned long long next = 0, *count = reinterpret_cast<unsigned long long *>(table.status);
        if (threadIdx.x % WARP == WARP - 1 && args.mode == GP_ADDS_KEYS)
            next = atomicAdd(count + GP_GROUP_COUNT, upto);
        next = __shfl_sync(ALL_LANES, next, WARP - 1) + upto - __popc(claimed);
        bool is_refused = false;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (!(claimed >> i & 1))
                continue;
            int64_t code = args.mode == GP_ADDS_KEYS ? next++ : row(i);
            bool fits = code < table.capacity;
            if (fits && args.mode == GP_ADDS_KEYS) {
                if (ONE_WORD) {
                    table.keys[code] = gp_word_of_hash(hashes[i]);
                } else {
                    uint64_t *stored = table.keys + code * table.key_words;
                    each_word(args, row(i),
                              [&](int number, uint64_t word) { stored[number] = word; });
                    __threadfence();
                }
            }
            __stcg(reinterpret_cast<ulonglong2 *>(table.slots + at[i]),
                   {hashes[i], fits ? uint64_t(code) + 1 : 0});
            codes[i] = int(code);
            is_refused |= !fits;
        }
        seeking &= ~claimed;
        return __any_sync(ALL_LANES, is_refused);
    }

    // One probe of each row that has yet to find its key. Returns whether the table is full.
    template <bool ONE_WORD>
    __device__ __forceinline__ bool step() {
        gp_slot seen[BATCH] = {}, *slots = args.table.slots;
        unsigned open = 0, claimed = 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (seeking >> i & 1)
                seen[i] = read<false>(slots + at[i]);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            open |= int(seen[i].number) <= 0 ? seeking & 1 << i : 0;
        if (args.mode == GP_FINDS_KEYS) {
            seeking &= ~open;
        } else if (__any_sync(ALL_LANES, open)) {
#pragma unroll
            for (int i = 0; i < BATCH;
                 i++) { // of neighbours at one slot, as in a run, only one tries
                unsigned wanted = open >> i & 1 ? at[i] : ~0u;
                bool follows =
                    (__shfl_up_sync(ALL_LANES, wanted, 1) == wanted) & (threadIdx.x % WARP > 0);
                if (open >> i & 1)
                    seen[i].number = follows ? BUSY : atomicCAS(&slots[at[i]].number, 0, BUSY);
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                claimed |= seen[i].number == 0 ? open & 1 << i : 0;
            if (__any_sync(ALL_LANES, claimed) && fill<ONE_WORD>(claimed))
                return true;
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if ((open & seeking) >> i & 1)
                    seen[i] = read<true>(slots + at[i]);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int code = seen[i].number - 1;
            if (!(seeking >> i & 1) || code < 0)
                continue;
            if (seen[i].hash == hashes[i] && (ONE_WORD || has_key_of(args, code, row(i)))) {
                codes[i] = code;
                seeking &= ~(1 << i);
            } else {
                at[i] = gp_next_slot(&args.table, at[i]);
            }
        }
        return false;
    }
};

// Returns whether the table is full.
template <bool ONE_WORD, bool LEARNS>
__device__ __forceinline__ bool locate_run(const Args &args, int64_t first) {
    Rows rows = {args, first};
    rows.begin();
#pragma unroll 1
    while (__any_sync(ALL_LANES, rows.seeking))
        if (rows.step<ONE_WORD>())
            return true;
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        if (rows.row(i) < args.rows) {
            gp_store_code(&args, rows.row(i), rows.codes[i]);
            if (LEARNS && (i == 0 || rows.codes[i] != rows.codes[0]))
                Shortcuts{args}.learn(rows.row(i), rows.codes[i]);
        }
    return false;
}

// A warp stops trying shortcuts if the keys are large, or always new, as sorted ones are.
// Its loop is then slower than in the kernel that never tries, so it tells the host.
template <bool ONE_WORD, bool TRIES_SHORTCUTS>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM) locate_groups(const __grid_constant__ Args args) {
    if (args.mode == GP_REINDEXES && thread_in_grid() == 0)
        args.table.status[GP_GROUP_COUNT] = args.rows;
    int warp = __shfl_sync(ALL_LANES, unsigned(thread_in_grid() / WARP), 0); // known to be uniform
    int64_t first = int64_t(warp) * RUN;
    bool is_full = false;
    for (int failures = 0; TRIES_SHORTCUTS && first + RUN <= args.rows && !is_full;
         first += RUNS * run_step()) {
        bool are_large;
        unsigned left = Shortcuts{args}.take(first, are_large);
        failures = left == (1 << RUNS) - 1 ? failures + 1 : 0;
        if (are_large || failures == MOST_FAILURES) {
            if (thread_in_grid() == 0)
                args.report->shortcuts_failed = true;
            break;
        }
#pragma unroll 1
        for (; left && !is_full; left &= left - 1)
            is_full = locate_run<ONE_WORD, true>(args, first + (__ffs(left) - 1) * run_step());
    }
    for (; first < args.rows && !is_full; first += run_step())
        is_full = locate_run<ONE_WORD, false>(args, first);
    if (__syncthreads_or(is_full) && threadIdx.x == 0)
        args.report->is_full = true;
}

} // namespace

gp_status gp_cuda_group_locate(const gp_context *context, const gp_group_locate_args *args) {
    bool tries_shortcuts = suits_shortcuts(*args);
    int64_t blocks = gp_ceil_div(args->rows, THREADS * BATCH * (tries_shortcuts ? RUNS : 1));
    auto kernel =
        args->table.key_words == 1
            ? (tries_shortcuts ? locate_groups<true, true> : locate_groups<true, false>)
            : (tries_shortcuts ? locate_groups<false, true> : locate_groups<false, false>);
    return launch_kernel(context, "kernel that locates groups", kernel,
                         gp_min(blocks, context->multiprocessors * BLOCKS_PER_SM), THREADS, *args);
}
