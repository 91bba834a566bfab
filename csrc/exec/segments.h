/* An array that lies in several runs of host memory, as a chunked Arrow column does. Its view has
   the space GP_SEGMENTED, and imaginary addresses in which the runs follow each other. Operations
   treat it as any other input, and the engine finds the real items a chunk at a time. */
#ifndef GP_SEGMENTS_H
#define GP_SEGMENTS_H

#include "backend/kernels.h"

typedef struct {
    uintptr_t start;   /* imaginary; no item straddles two segments */
    uintptr_t address; /* real. For bitmaps it counts bits, and 0 stands for all ones. */
} gp_segment;

/* As pygpuprim/_containers/segments.py lays it out. */
struct gp_segments {
    int64_t count;
    int64_t are_bitmaps; /* each bit, from the least, is a bool */
    gp_segment list[];   /* and one more, which starts where the last one ends */
};

/* Turns a box that lies in one segment into an ordinary view; or leaves it, and returns false. */
bool gp_segments_resolve(gp_view *box);

/* Copies bytes that lie in one segment; of bitmaps, one bool. */
void gp_segments_read(const gp_segments *segments, char *to, const char *from, int64_t bytes);

/* Copies a box to the host's `to`, of the same shape. */
gp_status gp_segments_gather(const gp_kernels *host, const gp_view *to, const gp_view *box);

#endif
