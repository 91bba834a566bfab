/* For scattered items, in a loop of its own, where the misses overlap. A prefetch may be dropped
   when many are under way, as it is on AMD's processors, but a load may not. */
#ifndef GP_TOUCH_H
#define GP_TOUCH_H

#include "math/portable.h"

GP_INLINE void gp_touch(const void *address) {
    (void)*(const volatile char *)address;
}

#endif
