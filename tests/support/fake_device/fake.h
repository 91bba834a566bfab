/* What the files of the fake device share. One lock covers everything. */
#ifndef FAKE_H
#define FAKE_H

#include "backend/capabilities.h"
#include "queues.h"

#define EXPORTED __attribute__((visibility("default")))

enum { POISON = 0xA5 };

/* driver.c */

extern _Thread_local void *current_context;
queue *queue_of(void *stream);
bool ruins_capture(void); /* whether any call from this thread would */

/* A kernel can reach device and pinned memory only, and only while it is allocated. */
bool reachable(const void *address);

/* kernels.c */

extern const gp_kernels fake_kernels;

/* mischief.c */

/* Overwritten guards, bad addresses, calls with no GPU entered, and ruined captures. */
extern int faults;

int take_lock(void);
void drop_lock(const int *unused);
#define LOCKED __attribute__((cleanup(drop_lock), unused)) int held = take_lock()

typedef enum { OTHER, ALLOCATES, QUEUES, WAITS } call_kind;
gp_status outcome_of(call_kind kind, const char *name);
#define MAY_FAIL(kind)                                                                             \
    LOCKED;                                                                                        \
    GP_TRY(outcome_of(kind, __func__))

/* True from a deferred failure on. */
bool work_is_dropped(void);

#endif
