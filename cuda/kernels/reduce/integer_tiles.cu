#include "kernels/reduce/tiles.cuh"

gp_status reduce_integer_tiles(const gp_context *context, const gp_reduce_args *args,
                               const Tiling &tiling) {
    return with_word(gp_dtype_size(args->sink.reduction.dtype), [&](auto word) {
        using Format = Integers<decltype(word)>;
        switch (args->sink.reduction.accumulator) {
        case GP_INTEGER_SUM:
            return run_tiles<GP_INTEGER_SUM, Format, IntegerSumPart>(context, args, tiling);
        case GP_NONZERO_COUNT:
            return run_tiles<GP_NONZERO_COUNT, Format, NonzeroPart>(context, args, tiling);
        case GP_FLOAT_PRODUCT:
            return run_tiles<GP_FLOAT_PRODUCT, Format, FloatProductPart>(context, args, tiling);
        case GP_INTEGER_PRODUCT:
            return run_tiles<GP_INTEGER_PRODUCT, Format, IntegerProductPart>(context, args, tiling);
        case GP_EXTREME:
            return run_tiles<GP_EXTREME, Format, ExtremePart>(context, args, tiling);
        case GP_MOMENTS:
            return run_tiles<GP_MOMENTS, Format, MomentsPart>(context, args, tiling);
        default:
            return run_tiles<GP_INTEGER_STATS, Format, IntegerSumPart, MomentsPart, RanksPart>(
                context, args, tiling);
        }
    });
}
