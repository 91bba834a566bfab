/* The slots through which host data streams. Pinning is slow, so they are made on first need and
   kept; their number and size bound what streaming can ever hold. All need the card entered. */
#ifndef GP_RING_H
#define GP_RING_H

#include "runtime/stream.h"

enum {
    GP_SLOT_PINNED_BYTES = 8 << 20,
    GP_SLOT_WORK_BYTES = 16 << 20,
    GP_SHARED_SLOTS = 28,
    GP_ALL_SLOTS = 31, /* the rest are first slots only, so a long call shuts no other out */
};

typedef struct gp_slot {
    gp_stream *stream;
    void *pinned, *work; /* `work` is device memory */
    int64_t pinned_bytes, work_bytes;
    struct gp_slot *next;
} gp_slot;

typedef enum {
    GP_SLOT_EXTRA,  /* the call can do without it */
    GP_SLOT_FIRST,  /* the call will wait for it */
    GP_SLOT_NESTED, /* waiting could be for this thread's own outer call, so the bound gives way */
} gp_slot_need;

/* Leaves `*slot` NULL, after at most a short wait, if other calls hold what there is. */
gp_status gp_ring_take(gp_card *card, int64_t pinned_bytes, int64_t work_bytes, gp_slot_need need,
                       gp_slot **slot);
void gp_ring_return(gp_slot *slot);

/* Frees the idle slots, waits for the card, and gives the pool's unused memory back. */
void gp_trim(gp_card *card);

/* gp_card_allocate, with a second try after gp_trim. */
gp_status gp_allocate_or_trim(gp_card *card, void *stream, int64_t bytes, void **data);

#endif
