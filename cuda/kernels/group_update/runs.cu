// Wide rows into records, where those are too many for a private table. A block sorts some rows by
// their codes, and each of its threads then goes down a column, adding up a group's run of rows in
// registers before it touches the record.
#include "runs.cuh"

namespace {

constexpr int THREADS = 256, BLOCKS_PER_SM = 4;
constexpr int BATCH = 8; // loads in flight for each thread
constexpr int MOST_GROUPS_PER_ROW = 8;

// A code, and then a row's number in the block.
using Entry = uint64_t;
constexpr Entry SKIPPED = ~Entry(0);

struct Split {
    int rows, columns; // of a block
    unsigned column_tiles;
};

// Batcher's bitonic network. `length` is a power of two.
__device__ void sort_entries(Entry *entries, int length) {
    bool falls = false;
    for (int i = threadIdx.x; i + 1 < length; i += THREADS)
        falls |= entries[i] > entries[i + 1];
    if (!__syncthreads_or(falls))
        return;
    for (int size = 2; size <= length; size *= 2)
        for (int distance = size / 2; distance > 0; distance /= 2) {
            for (int i = threadIdx.x; i < length / 2; i += THREADS) {
                int low = 2 * i - (i & (distance - 1));
                Entry a = entries[low], b = entries[low + distance];
                if ((a > b) != bool(low & size))
                    entries[low] = b, entries[low + distance] = a;
            }
            __syncthreads();
        }
}

// A thread's share.
struct Column {
    const Args &args;
    const Entry *entries;
    int count;
    int64_t number, first_item;

    // Returns whether a record lacks words.
    template <typename Run>
    __device__ __forceinline__ bool add(const gp_field_update &update) const {
        using Item = typename Run::Item;
        const uint8_t *mask = args.masks_items ? args.mask : nullptr;
        auto cell = [&](unsigned code) {
            return gp_cell(args.records, &update.field, code, args.first_column + number);
        };
        Run run = {&update};
        unsigned code = unsigned(entries[0] >> ROW_BITS);
        bool lacks_words = false;
        for (int first = 0; first < count; first += BATCH) {
            Item items[BATCH] = {};
            unsigned taken = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int row = int(entries[min(first + i, count - 1)]) & (MOST_ROWS - 1);
                int64_t item = first_item + row * args.width;
                if (update.field.kind != GP_TALLY)
                    items[i] = __ldcs(static_cast<const Item *>(update.values) + item);
                taken |= (first + i < count && (!mask || mask[item]) &&
                          (!update.valid || update.valid[item]))
                         << i;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (!(taken >> i & 1))
                    continue;
                if (auto own = unsigned(entries[first + i] >> ROW_BITS); own != code) {
                    run.move_to(cell(code));
                    code = own;
                }
                if (!run.add(items[i]))
                    lacks_words |= add_alone(update, cell(code), items[i]);
            }
        }
        run.move_to(cell(code));
        return lacks_words;
    }
};

__device__ __forceinline__ int64_t first_column_of(Split split) {
    return int64_t(blockIdx.x % split.column_tiles) * split.columns;
}

// Among the block's columns. A bad key does no harm in a row that is not selected.
__device__ bool selects_any(const Args &args, int64_t row, Split split) {
    bool any = !args.mask || !args.masks_items;
    int64_t first = first_column_of(split);
    for (int64_t i = first; !any && i < gp_min(first + split.columns, args.width); i++)
        any = args.mask[row * args.width + i];
    return any;
}

__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    update_runs(const __grid_constant__ Args args, Split split, int length) {
    extern __shared__ Entry entries[];
    if (lacks_codes(args))
        return;
    int64_t first_row = int64_t(blockIdx.x / split.column_tiles) * split.rows;
    int rows = int(gp_min(split.rows, args.rows - first_row)), kept = 0;
    bool lacks_words = false, has_bad_key = false;
    for (int start = 0; start < length; start += THREADS) {
        int row = start + threadIdx.x;
        Entry entry = SKIPPED;
        if (row < rows && (!args.mask || args.masks_items || args.mask[first_row + row])) {
            uint64_t code = code_of(args, first_row + row);
            if (code < uint64_t(args.groups))
                entry = code << ROW_BITS | row;
            else
                has_bad_key |=
                    selects_any(args, first_row + row, split) && gp_refuses_code(&args, code);
        }
        if (row < length)
            entries[row] = entry;
        kept += __syncthreads_count(entry != SKIPPED);
    }
    // Among very many groups, a sort would make few runs. It also puts skipped rows last.
    if (kept < rows || args.least_groups < MOST_GROUPS_PER_ROW * rows)
        sort_entries(entries, length);

    int share = gp_ceil_div(kept, THREADS / split.columns);
    int first = threadIdx.x / split.columns * share;
    int64_t number = first_column_of(split) + threadIdx.x % split.columns;
    Column column = {args, entries + first, min(share, kept - first), number,
                     first_row * args.width + number};
    for (int f = 0; f < args.field_count && number < args.width && first < kept; f++)
        lacks_words |= add_field(column, args.fields[f]);
    report(args, lacks_words, has_bad_key);
}

} // namespace

bool suits_runs(const Args *args) {
    return args->width >= WARP && fields_have_runs(args);
}

// Tall blocks have the longest runs, so they give up columns before rows to fill the GPU.
gp_status update_by_runs(const gp_context *context, const Args *args) {
    constexpr int FEWEST_ROWS = 64, WAVES = 2;
    int64_t slices = gp_ceil_div(args->rows, MOST_ROWS);
    int columns = power_of_two_for(args->width, THREADS);
    auto blocks = [&] { return slices * gp_ceil_div(args->width, columns); };
    auto are_few = [&] { return blocks() < context->multiprocessors * BLOCKS_PER_SM * WAVES; };
    auto leaves_many_idle = [&] { return 4 * gp_round_up(args->width, columns) > 5 * args->width; };
    while (columns > WARP && (are_few() || leaves_many_idle()))
        columns /= 2;
    while (are_few() && args->rows / slices >= 2 * FEWEST_ROWS)
        slices *= 2;
    Split split = {int(gp_ceil_div(args->rows, slices)), columns,
                   unsigned(gp_ceil_div(args->width, columns))};
    slices = gp_ceil_div(args->rows, split.rows);
    int length = power_of_two_for(split.rows, MOST_ROWS);
    return launch_kernel(context, "kernel that updates groups by runs", update_runs, blocks(),
                         Block(THREADS, length * sizeof(Entry)), *args, split, length);
}
