#include "cpu/kernels/isa.h"

#define KERNEL(name) .name = GP_CPU(name),
#define SCRATCH(name) .name##_scratch_bytes = GP_CPU(name##_scratch_bytes),
const gp_kernels GP_CPU(kernels) = {GP_KERNELS(KERNEL) GP_CPU_KERNELS(KERNEL)
                                        GP_KERNELS_WITH_SCRATCH(SCRATCH)};
