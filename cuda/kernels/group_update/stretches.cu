// Rows of one item into records, where neighbours mostly have the same key, as in sorted data. A
// warp's lanes would all meet at one counter. So a thread takes a stretch of consecutive rows, and
// touches a record only where the key changes.
#include "runs.cuh"

namespace {

constexpr int STRETCH = 32;          // rows, with a bit for each in a mask
constexpr int BATCH = 8;             // items that a thread loads at once
constexpr int FEWEST_ROWS = 1 << 21; // to repay a launch that may have nothing to do

struct Stretch {
    const Args &args;
    int64_t first;
    int count;
    unsigned taken, starts; // the rows that have a group, and those where another one begins

    // Calls use(item, i) for each row. One past the end, or of no array, is 0. It is for a whole
    // warp, whose lanes would otherwise each go on alone after their first change of key.
    template <typename Item, typename Use>
    __device__ __forceinline__ void each(const void *all, Use use) const {
        using Batch = Items<Item, BATCH>;
        const Item *own = static_cast<const Item *>(all) + first;
        bool is_whole = all && count == STRETCH && uintptr_t(own) % alignof(Batch) == 0;
#pragma unroll 1
        for (int start = 0; start < STRETCH; start += BATCH) {
            Batch batch;
            if (is_whole) {
                batch = *reinterpret_cast<const Batch *>(own + start);
            } else {
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    batch.items[i] = all && start + i < count ? own[start + i] : 0;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                __syncwarp();
                use(batch.items[i], start + i);
            }
        }
    }

    __device__ __forceinline__ unsigned among(unsigned rows, const uint8_t *mask) const {
        if (mask)
            each<uint8_t>(mask, [&](uint8_t flag, int i) { rows &= ~(unsigned(!flag) << i); });
        return rows;
    }

    // Returns whether a key is bad.
    __device__ __forceinline__ bool find_runs() {
        unsigned selected = among(unsigned((uint64_t(1) << count) - 1), args.mask);
        bool has_bad_key = false;
        with_size(gp_dtype_size(args.code_dtype), [&](auto word) {
            uint64_t last = 0;
            each<decltype(word)>(args.codes, [&](auto item, int i) {
                uint64_t code = gp_integer_of(item, args.code_dtype);
                if (!(selected >> i & 1))
                    return;
                if (code >= uint64_t(args.groups)) {
                    has_bad_key |= gp_refuses_code(&args, code);
                    return;
                }
                starts |= unsigned(taken && code != last) << i;
                taken |= 1u << i;
                last = code;
            });
        });
        return has_bad_key;
    }

    // Returns whether a record lacks words.
    template <typename Run>
    __device__ __forceinline__ bool add(const gp_field_update &update) const {
        using Item = typename Run::Item;
        auto cell_at = [&](int i) {
            return gp_cell(args.records, &update.field, int64_t(code_of(args, first + i)), 0);
        };
        unsigned valid = among(taken, update.valid);
        // A run that has ended waits, so that the lanes mostly go to their records together.
        Run run = {&update}, ended = run;
        int row = __ffs(int(taken)) - 1, ended_row = -1; // where each began
        bool lacks_words = false;
        each<Item>(update.field.kind == GP_TALLY ? nullptr : update.values, [&](Item item, int i) {
            if (starts >> i & 1) {
                if (ended_row >= 0)
                    ended.move_to(cell_at(ended_row));
                ended = run, ended_row = row;
                run.total = 0, row = i;
            }
            if (valid >> i & 1 && !run.add(item))
                lacks_words |= add_alone(update, cell_at(row), item);
        });
        __syncwarp();
        if (ended_row >= 0)
            ended.move_to(cell_at(ended_row));
        __syncwarp();
        if (row >= 0)
            run.move_to(cell_at(row));
        return lacks_words;
    }
};

// Each block has a share of its own, so that the blocks are in different groups at any time.
__global__ void __launch_bounds__(SAMPLED_ROWS, 1)
    update_stretches(const __grid_constant__ Args args, int private_groups) {
    if (lacks_codes(args) || !keys_come_in_runs(args, private_groups))
        return;
    int64_t share = gp_round_up(gp_ceil_div(args.rows, gridDim.x), WARP * STRETCH);
    int64_t end = gp_min(args.rows, (blockIdx.x + 1) * share);
    bool lacks_words = false, has_bad_key = false;
    for (int64_t start = blockIdx.x * share; start < end; start += blockDim.x * STRETCH) {
        int64_t first = gp_min(start + threadIdx.x * STRETCH, end);
        Stretch stretch = {args, first, int(gp_min(STRETCH, end - first))};
        has_bad_key |= stretch.find_runs();
        for (int f = 0; f < args.field_count; f++)
            lacks_words |= add_field(stretch, args.fields[f]);
    }
    report(args, lacks_words, has_bad_key);
}

} // namespace

// A run has too few bits for floats that have widened their window.
bool may_suit_stretches(const Args *args) {
    bool suits = args->codes && args->fields[0].field.columns == 1 && args->rows >= FEWEST_ROWS;
    for (int f = 0; f < args->field_count; f++) {
        const gp_field &field = args->fields[f].field;
        suits &= field.kind != GP_TOTAL ||
                 field.window.words == gp_usual_window(field.dtype, false).words;
    }
    return suits && fields_have_runs(args);
}

gp_status update_by_stretches(const gp_context *context, const Args *args, int private_groups) {
    return launch_kernel(context, "kernel that updates groups by stretches", update_stretches,
                         context->multiprocessors, SAMPLED_ROWS, *args, private_groups);
}
