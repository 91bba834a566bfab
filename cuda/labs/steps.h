/* What the labs can ask of the GPU. Each .cu file lists its launchers in a table of steps. */
#ifndef GP_LAB_STEPS_H
#define GP_LAB_STEPS_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { GP_LAB_MAX_ARGUMENTS = 8 };

typedef struct {
    const char *name; /* NULL ends a table */
    int arity;
    cudaError_t (*run)(cudaStream_t stream, const int64_t *arguments);
} gp_lab_step;

extern const gp_lab_step gp_lab_bench[], gp_lab_coalescing[], gp_lab_copy_if[], gp_lab_launch[],
    gp_lab_matmul[], gp_lab_reduce[], gp_lab_streams[], gp_lab_transfers[], gp_lab_transpose[],
    gp_lab_unified[];

#ifdef __cplusplus
}
#endif
#endif
