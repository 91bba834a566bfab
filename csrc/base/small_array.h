/* An array of any length that is nearly always short. A call of two microseconds would notice a
   malloc, so the short ones use room that the caller has at hand. */
#ifndef GP_SMALL_ARRAY_H
#define GP_SMALL_ARRAY_H

#include <stdlib.h>

enum { GP_SMALL_ARRAY = 4 }; /* the usual length of that room */

/* `count` items like those of `room`, which is an array; NULL if there is no memory. */
#define GP_SMALL_ARRAY_NEW(room, count)                                                            \
    ((size_t)(count) <= sizeof(room) / sizeof((room)[0])                                           \
         ? (room)                                                                                  \
         : malloc((size_t)(count) * sizeof((room)[0])))

static inline void gp_small_array_free(void *items, const void *room) {
    if (items != room)
        free(items);
}

#endif
