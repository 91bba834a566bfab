#include "cpu/dispatch.h"

extern const gp_kernels gp_cpu_kernels_baseline, gp_cpu_kernels_avx2, gp_cpu_kernels_avx512;

/* The features match the compiler flags in buildtools/native.py. Every CPU with AVX2 has F16C. */
int gp_instruction_sets(gp_instruction_set *sets) {
    int count = 0;
    sets[count++] = (gp_instruction_set){"baseline", &gp_cpu_kernels_baseline};
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return count;
    sets[count++] = (gp_instruction_set){"avx2", &gp_cpu_kernels_avx2};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        sets[count++] = (gp_instruction_set){"avx512", &gp_cpu_kernels_avx512};
#endif
    return count;
}
