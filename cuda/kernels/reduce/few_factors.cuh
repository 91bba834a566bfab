#pragma once

#include "common/common.cuh"

// As gp_product_times for a few factors, in a third of the instructions, if all are normal numbers.
struct FewFactors {
    double hi, lo;
    int exponents = 0;
    unsigned farthest = 0; // above the least normal exponent

    FewFactors() = default;
    __device__ explicit FewFactors(const gp_product &product) : hi(product.hi), lo(product.lo) {}

    __device__ void times(double factor) {
        int upper = __double2hiint(factor), exponent = upper >> 20 & 0x7ff;
        double scaled = __hiloint2double((upper & 0x800fffff) | 0x3ff00000, __double2loint(factor));
        double before = hi;
        hi *= scaled;
        lo = fma(lo, scaled, fma(before, scaled, -hi));
        exponents += exponent - 1023;
        farthest = max(farthest, unsigned(exponent - 1));
    }

    // Returns false, and leaves the product as it was, if one was not normal.
    __device__ bool update(gp_product &product) const {
        if (farthest >= 0x7fe)
            return false;
        product = {hi, lo, product.exponent + exponents, product.saw};
        return true;
    }
};
