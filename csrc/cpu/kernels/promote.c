#include "cpu/kernels/isa.h"

/* With both dtypes constant, the switches in gp_promote fold away and the loop vectorises. */
GP_INLINE void promote(void *restrict to, gp_dtype to_dtype, const void *restrict from,
                       gp_dtype from_dtype, int64_t count) {
    if (!gp_promotes(to_dtype, from_dtype)) /* refused earlier; this spares compiling the loop */
        return;
    for (int64_t i = 0; i < count; i++)
        gp_promote(to, to_dtype, from, from_dtype, i);
}

GP_INLINE void promote_to(const gp_promote_args *args, gp_dtype to_dtype){
#define FROM(dtype) promote(args->to, to_dtype, args->from, dtype, args->count)
    GP_DISPATCH_DTYPE(args -> from_dtype, FROM)
#undef FROM
}

gp_status GP_CPU(promote)(const gp_context *context, const gp_promote_args *args) {
    (void)context;
    GP_TRY(gp_check_promotion(args));
    if (args->to_dtype == GP_F64) {
        promote_to(args, GP_F64);
    } else if (args->to_dtype == GP_F32) {
        promote_to(args, GP_F32);
    } else if (args->to_dtype == GP_F16) {
        promote_to(args, GP_F16);
    } else {
#define TO_INTEGER(bits) promote_to(args, GP_I##bits)
        GP_DISPATCH_BITS(gp_dtype_size(args->to_dtype), TO_INTEGER)
#undef TO_INTEGER
    }
    return GP_OK;
}
