// Chooses the interpreter's build and its grid.
#include "kernels/evaluate/launch.cuh"

namespace {

constexpr int USUAL_SHARED_BYTES = PAIRED_SHARED_BYTES - 1024; // the kernel declares the rest

int slot_bytes(const Interpreter &interpreter) {
    return interpreter.groups * GROUP_BYTES;
}

// As many blocks as run at once, since each then has a partial result to merge.
gp_status limit_blocks(const gp_context *context, const Interpreter &interpreter, Block block,
                       int64_t *blocks) {
    if (*blocks <= context->multiprocessors)
        return GP_OK;
    int each;
    GP_TRY(gp_cuda_status(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                              &each, interpreter.kernel, block.threads, block.shared_bytes),
                          "sizing the expression kernel"));
    *blocks = gp_min(*blocks, gp_min(each * context->multiprocessors, Workspace::MAX_BLOCKS));
    return GP_OK;
}

// `launch` has the count, and where the result goes.
gp_status run(const gp_context *context, const gp_expression *x, const gp_expression *mask,
              void *scratch, Launch &launch) {
    bool is_wide = x->program.is_wide || (mask && mask->program.is_wide);
    launch.slots = int(gp_max(x->program.slots, mask ? mask->program.slots : 0));
    launch.dtype = x->program.dtype;
    bool is_long = far_entry_bytes(x, mask) > 0;
    Interpreter interpreter = launch.slots > MOST_USUAL_SLOTS ? deep_interpreter()
                              : is_long                       ? long_interpreter()
                              : is_wide                       ? wide_interpreter()
                                                              : narrow_interpreter();
    int sum_bytes = launch.out ? 0 : sizeof(gp_enclosure);
    int thread_bytes = launch.slots * slot_bytes(interpreter) + sum_bytes, threads = MOST_THREADS;
    int64_t needed = gp_ceil_div(launch.count, interpreter.groups * interpreter.group_items);
    while (threads > WARP && threads * thread_bytes > USUAL_SHARED_BYTES)
        threads /= 2;

    launch.out_is_aligned =
        uintptr_t(launch.out) % (interpreter.group_items * gp_dtype_size(launch.dtype)) == 0;
    GP_TRY(make_entries(context, x, mask, launch.out != nullptr, interpreter.group_items,
                        is_long ? static_cast<Entry *>(scratch) : nullptr, &launch.entries));
    Block block(threads, threads * thread_bytes);
    int64_t blocks = gp_ceil_div(needed, threads);
    if (!launch.out)
        GP_TRY(limit_blocks(context, interpreter, block, &blocks));
    return launch_kernel(context, "expression kernel", interpreter.kernel, blocks, block, launch);
}

} // namespace

int64_t gp_cuda_evaluate_scratch_bytes(const gp_evaluate_args *args) {
    return far_entry_bytes(&args->x, nullptr);
}

gp_status gp_cuda_evaluate(const gp_context *context, const gp_evaluate_args *args) {
    Launch launch = {uint32_t(args->count)};
    launch.out = args->out;
    return run(context, &args->x, nullptr, args->scratch, launch);
}

int64_t gp_cuda_evaluate_sum_scratch_bytes(const gp_evaluate_sum_args *args) {
    return far_entry_bytes(&args->x, args->has_mask ? &args->mask : nullptr);
}

gp_status gp_cuda_evaluate_sum(const gp_context *context, const gp_evaluate_sum_args *args) {
    Launch launch = {uint32_t(args->count)};
    launch.accumulator = args->accumulator;
    launch.partial = args->partial;
    launch.workspace = workspace_of(context);
    return run(context, &args->x, args->has_mask ? &args->mask : nullptr, args->scratch, launch);
}
