/* Kernels need IEEE defaults, whatever rounding or flush-to-zero mode the caller has set. */
#ifndef GP_FP_ENV_H
#define GP_FP_ENV_H

#include <stdbool.h>

#ifdef __x86_64__ /* <fenv.h> would also save the x87 unit, at several times the cost */
#include <xmmintrin.h>

typedef unsigned gp_fp_env;

static inline void gp_fp_save(gp_fp_env *saved) {
    *saved = _mm_getcsr();
}
static inline void gp_fp_restore(const gp_fp_env *saved) {
    _mm_setcsr(*saved);
}
static inline void gp_fp_reset(void) {
    _mm_setcsr(_MM_MASK_MASK);
}
static inline bool gp_fp_was_inexact(void) {
    return _mm_getcsr() & _MM_EXCEPT_INEXACT;
}
static inline bool gp_fp_left_range(void) {
    return _mm_getcsr() & (_MM_EXCEPT_OVERFLOW | _MM_EXCEPT_UNDERFLOW);
}

#else
#include <fenv.h>

typedef fenv_t gp_fp_env;

static inline void gp_fp_save(gp_fp_env *saved) {
    fegetenv(saved);
}
static inline void gp_fp_restore(const gp_fp_env *saved) {
    fesetenv(saved);
}
static inline void gp_fp_reset(void) {
    fesetenv(FE_DFL_ENV);
}
static inline bool gp_fp_was_inexact(void) {
    return fetestexcept(FE_INEXACT);
}
static inline bool gp_fp_left_range(void) {
    return fetestexcept(FE_OVERFLOW | FE_UNDERFLOW);
}

#endif

/* The statement's arithmetic must be in a call that is not inlined, or the compiler may move it. */
#define GP_IN_DEFAULT_FP_ENV(statement)                                                            \
    do {                                                                                           \
        gp_fp_env callers_env_;                                                                    \
        gp_fp_save(&callers_env_);                                                                 \
        gp_fp_reset();                                                                             \
        statement;                                                                                 \
        gp_fp_restore(&callers_env_);                                                              \
    } while (0)

#endif
