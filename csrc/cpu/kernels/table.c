#include "cpu/kernels/isa.h"

const gp_kernels GP_CPU(kernels) = {
    .reduce = GP_CPU(reduce),
    .sum_exactly = GP_CPU(sum_exactly),
    .saxpy = GP_CPU(saxpy),
    .promote = GP_CPU(promote),
    .copy = GP_CPU(copy),
    .test = GP_CPU(test),
    .compact = GP_CPU(compact),
    .random = GP_CPU(random),
    .scan = GP_CPU(scan),
    .histogram = GP_CPU(histogram),
    .group = GP_CPU(group),
    .finish_groups = GP_CPU(finish_groups),
};
