/* Exact sums are bound by their additions. Many processors multiply in other units than they add,
   so some of the subtractions are made there, by a factor of one that the compiler cannot see. */
#ifndef GP_CPU_TWO_SUM_H
#define GP_CPU_TWO_SUM_H

#include "cpu/kernels/isa.h"

GP_INLINE double gp_hidden_one(void) {
    double one = 1;
#ifdef __FMA__
    __asm__("" : "+x"(one));
#endif
    return one;
}

GP_INLINE double gp_difference(double a, double b, double one) {
#ifdef __FMA__
    return fma(-b, one, a);
#else
    return a - b * one;
#endif
}

/* As GP_SUM_ERROR. */
#define GP_SHARED_SUM_ERROR(a, b, sum, difference, one)                                            \
    (difference(a, difference(sum, (sum) - (a), one), one) + difference(b, (sum) - (a), one))

#endif
