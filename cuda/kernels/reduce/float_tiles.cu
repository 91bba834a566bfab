#include "kernels/reduce/tiles.cuh"

namespace {

template <typename Word>
gp_status run(const gp_context *context, const gp_reduce_args *args, const Tiling &tiling) {
    using Format = Floats<Word>;
    switch (args->sink.reduction.accumulator) {
    case GP_FLOAT_SUM:
        return run_tiles<GP_FLOAT_SUM, Format, FloatSumPart>(context, args, tiling);
    case GP_FLOAT_PRODUCT:
        return run_tiles<GP_FLOAT_PRODUCT, Format, FloatProductPart>(context, args, tiling);
    case GP_EXTREME:
        return run_tiles<GP_EXTREME, Format, ExtremePart>(context, args, tiling);
    case GP_MOMENTS:
        return run_tiles<GP_MOMENTS, Format, MomentsPart>(context, args, tiling);
    case GP_FLOAT_STATS:
        return run_tiles<GP_FLOAT_STATS, Format, FloatSumPart, MomentsPart, RanksPart>(
            context, args, tiling);
    default:
        return reduce_integer_tiles(context, args, tiling); // a count of nonzero items
    }
}

} // namespace

gp_status reduce_float_tiles(const gp_context *context, const gp_reduce_args *args,
                             const Tiling &tiling) {
    gp_dtype dtype = args->sink.reduction.dtype;
    return (dtype == GP_F64   ? run<uint64_t>
            : dtype == GP_F32 ? run<uint32_t>
                              : run<uint16_t>)(context, args, tiling);
}
