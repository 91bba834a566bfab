/* Invariants. Only the fake device's and the sanitizers' builds define GP_CHECKED, and abort if one
   is broken; a user's build evaluates nothing. */
#ifndef GP_CHECK_H
#define GP_CHECK_H

#ifdef GP_CHECKED
#undef NDEBUG
#include <assert.h>
#define GP_ASSERT(condition) assert(condition)
#else
#define GP_ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
