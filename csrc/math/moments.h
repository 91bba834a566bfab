/* What a variance is made from: the shifted-data algorithm, merged pairwise (Chan, Golub and
   LeVeque, 1983). The shift is a pivot that follows the items' mean, so the squares stay as small
   as the spread, however far the data is from zero. */
#ifndef GP_MOMENTS_H
#define GP_MOMENTS_H

#include "math/portable.h"

/* The sums of item - pivot, and of its square. The count is kept elsewhere. */
typedef struct {
    double pivot, sum, squares;
} gp_moments;

GP_INLINE gp_moments gp_moments_about(gp_moments moments, double count, double pivot) {
    double shift = pivot - moments.pivot, sum = moments.sum - count * shift;
    /* After an overflow, taking infinity away again would give NaN. */
    double excess = moments.squares < (double)INFINITY ? shift * (moments.sum + sum) : 0;
    gp_moments moved = {pivot, sum, moments.squares - excess};
    return moved;
}

/* `count` must not be zero. */
GP_INLINE gp_moments gp_moments_centred(gp_moments moments, double count) {
    return gp_moments_about(moments, count, moments.pivot + moments.sum / count);
}

GP_INLINE gp_moments gp_moments_merge(gp_moments a, int64_t a_count, gp_moments b,
                                      int64_t b_count) {
    if (a_count == 0 || b_count == 0)
        return a_count ? a : b;
    double sum = a.sum + b.sum + (b.pivot - a.pivot) * (double)b_count;
    double pivot = a.pivot + sum / (double)(a_count + b_count);
    a = gp_moments_about(a, (double)a_count, pivot);
    b = gp_moments_about(b, (double)b_count, pivot);
    gp_moments both = {pivot, a.sum + b.sum, a.squares + b.squares};
    return both;
}

GP_INLINE double gp_variance(gp_moments moments, int64_t count, double ddof) {
    if (count == 0 || !gp_is_finite(moments.sum))
        return (double)NAN;
    double squares = gp_moments_centred(moments, (double)count).squares;
    double freedom = (double)count - ddof;
    return (squares < 0 ? 0 : squares) / (freedom < 0 ? 0 : freedom);
}

#endif
