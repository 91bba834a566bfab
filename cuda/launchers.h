/* The entries of the GPU's kernel table; backend/kernels.h says what each does. */
#ifndef GP_LAUNCHERS_H
#define GP_LAUNCHERS_H

#include "backend/driver.h"
#include "errors.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GP_DECLARE_KERNEL(name)                                                                    \
    gp_status gp_cuda_##name(const gp_context *context, const gp_##name##_args *args);
#define GP_DECLARE_SCRATCH(name)                                                                   \
    int64_t gp_cuda_##name##_scratch_bytes(const gp_##name##_args *args);
GP_KERNELS(GP_DECLARE_KERNEL)
GP_GPU_KERNELS(GP_DECLARE_KERNEL)
GP_KERNELS_WITH_SCRATCH(GP_DECLARE_SCRATCH)

gp_status gp_cuda_busy_loop(const gp_context *context, const gp_busy_loop_args *args);

/* Whether this build has code that the current GPU can run. */
cudaError_t gp_cuda_probe(void);

#ifdef __cplusplus
}
#endif
#endif
