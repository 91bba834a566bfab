#include "cpu/kernels/isa.h"

#include "math/saxpy.h"

gp_status GP_CPU(saxpy)(const gp_context *context, const gp_saxpy_args *args) {
    (void)context;
#define LOOP(saxpy, Item)                                                                          \
    do {                                                                                           \
        Item a, *out = args->out;                                                                  \
        const Item *x = args->x, *y = args->y;                                                     \
        int64_t count = args->count;                                                               \
        memcpy(&a, &args->a, sizeof a);                                                            \
        GP_ITEMS_ARE_INDEPENDENT                                                                   \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = saxpy(a, x[i], y[i]);                                                         \
    } while (0)
    GP_DISPATCH_SAXPY(args->dtype, LOOP)
#undef LOOP
    return GP_OK;
}
