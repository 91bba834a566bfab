/* The entries of the GPU's kernel table; backend/kernels.h says what each does. */
#ifndef GP_LAUNCHERS_H
#define GP_LAUNCHERS_H

#include "backend/kernels.h"
#include "errors.h"

#ifdef __cplusplus
extern "C" {
#endif

gp_status gp_cuda_reduce(const gp_context *context, const gp_reduce_args *args);
gp_status gp_cuda_sum_exactly(const gp_context *context, const gp_reduce_args *args);
gp_status gp_cuda_saxpy(const gp_context *context, const gp_saxpy_args *args);
gp_status gp_cuda_promote(const gp_context *context, const gp_promote_args *args);
gp_status gp_cuda_copy(const gp_context *context, const gp_copy_args *args);
gp_status gp_cuda_mask(const gp_context *context, const gp_mask_args *args);
gp_status gp_cuda_copy_if(const gp_context *context, const gp_copy_if_args *args);
gp_status gp_cuda_random(const gp_context *context, const gp_random_args *args);
gp_status gp_cuda_cumsum(const gp_context *context, const gp_cumsum_args *args);
gp_status gp_cuda_histogram(const gp_context *context, const gp_histogram_args *args);
gp_status gp_cuda_group_sum(const gp_context *context, const gp_group_sum_args *args);
gp_status gp_cuda_group_sum_finish(const gp_context *context, const gp_group_sum_finish_args *args);
gp_status gp_cuda_matmul(const gp_context *context, const gp_matmul_args *args);
gp_status gp_cuda_busy_loop(const gp_context *context, const gp_busy_loop_args *args);

/* Whether this build has code that the current GPU can run. */
cudaError_t gp_cuda_probe(void);

#ifdef __cplusplus
}
#endif
#endif
