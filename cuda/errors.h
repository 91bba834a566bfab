/* CUDA's error codes as statuses, with advice. */
#ifndef GP_CUDA_ERRORS_H
#define GP_CUDA_ERRORS_H

#include "base/status.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

gp_status gp_cuda_status(cudaError_t code, const char *call);

/* For a failure that means there is no usable GPU. */
gp_status gp_cuda_unavailable(cudaError_t code);

#define GP_CUDA(function, ...) gp_cuda_status(function(__VA_ARGS__), #function)

#ifdef __cplusplus
}
#endif
#endif
