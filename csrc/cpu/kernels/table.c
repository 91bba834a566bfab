#include "cpu/kernels/isa.h"

const gp_kernels GP_CPU(kernels) = {
    .reduce = GP_CPU(reduce),
    .sum_exactly = GP_CPU(sum_exactly),
    .saxpy = GP_CPU(saxpy),
    .promote = GP_CPU(promote),
    .copy = GP_CPU(copy),
    .mask = GP_CPU(mask),
    .copy_if = GP_CPU(copy_if),
    .random = GP_CPU(random),
    .cumsum = GP_CPU(cumsum),
    .histogram = GP_CPU(histogram),
    .group_sum = GP_CPU(group_sum),
    .group_sum_finish = GP_CPU(group_sum_finish),
};
