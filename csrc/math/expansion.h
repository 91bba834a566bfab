/* The exact sum of a few doubles, however far apart, in far less room than a superaccumulator: a
   cascade of TwoSums, each of which takes what the one before has lost (Ogita, Rump and Oishi,
   2005). */
#ifndef GP_EXPANSION_H
#define GP_EXPANSION_H

#include "math/enclosure.h"

enum { GP_EXPANSION_TERMS = 8 };

/* The sum of its terms. If they cannot hold it, the last is NaN. */
typedef struct {
    double terms[GP_EXPANSION_TERMS];
} gp_expansion;

GP_INLINE void gp_expansion_add(gp_expansion *sum, double value) {
    for (int i = 0; i < GP_EXPANSION_TERMS; i++) {
        double term = sum->terms[i] + value;
        value = GP_SUM_ERROR(sum->terms[i], value, term);
        sum->terms[i] = term;
        if (value == 0)
            return;
    }
    sum->terms[GP_EXPANSION_TERMS - 1] = (double)NAN;
}

GP_INLINE bool gp_expansion_is_exact(const gp_expansion *sum) {
    return gp_is_finite(sum->terms[GP_EXPANSION_TERMS - 1]);
}

#endif
