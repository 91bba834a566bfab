/* The entries of the GPU's kernel table; backend/kernels.h says what each does. */
#ifndef GP_LAUNCHERS_H
#define GP_LAUNCHERS_H

#include "backend/kernels.h"
#include "errors.h"

#ifdef __cplusplus
extern "C" {
#endif

gp_status gp_cuda_reduce(const gp_launch *launch, const gp_reduce_args *args);
gp_status gp_cuda_sum_exactly(const gp_launch *launch, const gp_reduce_args *args);
gp_status gp_cuda_saxpy(const gp_launch *launch, const gp_saxpy_args *args);
gp_status gp_cuda_promote(const gp_launch *launch, const gp_promote_args *args);
gp_status gp_cuda_copy(const gp_launch *launch, const gp_copy_args *args);
gp_status gp_cuda_test(const gp_launch *launch, const gp_test_args *args);
gp_status gp_cuda_compact(const gp_launch *launch, const gp_compact_args *args);
gp_status gp_cuda_random(const gp_launch *launch, const gp_random_args *args);
gp_status gp_cuda_scan(const gp_launch *launch, const gp_scan_args *args);
gp_status gp_cuda_histogram(const gp_launch *launch, const gp_histogram_args *args);
gp_status gp_cuda_group(const gp_launch *launch, const gp_group_args *args);
gp_status gp_cuda_finish_groups(const gp_launch *launch, const gp_finish_groups_args *args);
gp_status gp_cuda_matmul(const gp_launch *launch, const gp_matmul_args *args);
gp_status gp_cuda_churn(const gp_launch *launch, const gp_churn_args *args);

/* Whether this build has code that the current card can run. */
cudaError_t gp_cuda_probe(void);

#ifdef __cplusplus
}
#endif
#endif
