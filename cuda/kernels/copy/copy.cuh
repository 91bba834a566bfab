#pragma once

#include "common/axes.cuh"

constexpr int MOST_COPIED_AXES = 40; // each has two items or more, so no GPU holds an array of more

gp_status copy_by_boxes(const gp_context *context, const gp_copy_args *args);

// Calls `use` with a value of a type that has the size of the copy's words.
template <typename Use>
gp_status with_copied_word(const gp_copy_args *args, Use use) {
    return args->to.itemsize == 16 ? use(uint4()) : with_word(args->to.itemsize, use);
}
