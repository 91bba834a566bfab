/* The functions that operations.h lists. */
#ifndef GP_FUNCTIONS_H
#define GP_FUNCTIONS_H

#include "math/arithmetic.h"
#include "math/exponential.h"
#include "math/inverse_trigonometry.h"
#include "math/logarithm.h"
#include "math/power.h"
#include "math/trigonometry.h"

/* Calls one with as many of `a` and `b` as it takes. */
#define GP_APPLY_1(function, a, b) function(a)
#define GP_APPLY_2(function, a, b) function(a, b)

#endif
