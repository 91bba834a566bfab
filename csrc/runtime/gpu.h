/* The GPUs of this process, and the account of the memory held on them. */
#ifndef GP_CARD_H
#define GP_CARD_H

#include "backend/driver.h"

#include <stdatomic.h>

enum { GP_MAX_CARDS = 64 };

typedef struct {
    int index;
    gp_card_facts facts;
    void *context, *pool;
    atomic_llong bytes_in_use;
    atomic_llong managed_bytes, ring_bytes; /* parts of that */
    atomic_bool lost;
    gp_error why_lost;
} gp_card;

/* GP_NO_DEVICE, with the cause, unless there is at least one. Starts the driver. */
gp_status gp_card_count(int *count);
gp_status gp_card_describe(int index, gp_card_facts *facts);
gp_status gp_card_open(int index, gp_card **card);
gp_card *gp_card_if_open(int index);

/* True in a child forked after the driver started. It may make no CUDA call, not even to free. */
bool gp_driver_lost_to_fork(void);

/* For a back end whose last error has ended the current context. The card is never reset, since
   other libraries share it; what is on it can still be released. */
void gp_card_lose_current(void);

/* Refuses new work on a card that is lost. */
gp_status gp_card_check(const gp_card *card);

/* Driver calls go between these two, which leave the thread's current device as they found it. */
gp_status gp_card_enter(const gp_card *card, void **previous);
void gp_card_leave(const gp_card *card, void *previous);

/* The most bytes in use on any one card; INT64_MAX for no limit. */
void gp_set_device_memory_limit(int64_t bytes);
int64_t gp_device_memory_limit(void);

/* What the arrays on the card leave for work memory. */
int64_t gp_card_room(const gp_card *card);

/* Memory from the card's pool, usable and released in stream order. */
gp_status gp_card_allocate(gp_card *card, void *stream, int64_t bytes, void **data);
void gp_card_release(gp_card *card, void *stream, void *data, int64_t bytes);

gp_status gp_card_allocate_managed(gp_card *card, int64_t bytes, void **data);
void gp_card_release_managed(gp_card *card, void *data, int64_t bytes);

#endif
