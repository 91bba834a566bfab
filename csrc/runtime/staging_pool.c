#include "runtime/staging_pool.h"

#include "runtime/pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { WAIT_NANOSECONDS = 20 * 1000 * 1000 };

typedef struct {
    gp_slot *idle;
    int taken;
    unsigned takes; /* ever */
} ring;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t slot_returned = PTHREAD_COND_INITIALIZER;
static ring rings[GP_MAX_CARDS];

static void drop_pinned(gp_slot *slot) {
    if (slot->pinned_bytes)
        gp_pinned_release(slot->pinned, slot->pinned_bytes);
    slot->pinned_bytes = 0;
}

static void drop_work(gp_slot *slot) {
    if (slot->work_bytes)
        gp_card_release(slot->stream->card, slot->stream->launch.stream, slot->work,
                        slot->work_bytes);
    slot->stream->card->ring_bytes -= slot->work_bytes;
    slot->work_bytes = 0;
}

static void destroy(gp_slot *slot) {
    if (slot && slot->stream) {
        drop_pinned(slot);
        drop_work(slot);
        gp_stream_release(slot->stream);
    }
    free(slot);
}

static gp_status equip(gp_card *card, gp_slot *slot, int64_t pinned_bytes, int64_t work_bytes,
                       gp_slot_need need) {
    if (!slot->stream) {
        gp_status status = gp_stream_open(card, NULL, (gp_owner){0}, &slot->stream);
        if (status == GP_NO_MEMORY && need != GP_SLOT_EXTRA) {
            gp_trim(card);
            status = gp_stream_open(card, NULL, (gp_owner){0}, &slot->stream);
        }
        GP_TRY(status);
    }
    if (slot->work_bytes < work_bytes) {
        drop_work(slot);
        if (need == GP_SLOT_EXTRA && card->ring_bytes + work_bytes > gp_card_room(card) / 2)
            return gp_fail(GP_NO_MEMORY, "the rest is left for other threads' arrays");
        void *stream = slot->stream->launch.stream;
        GP_TRY(need == GP_SLOT_EXTRA ? gp_card_allocate(card, stream, work_bytes, &slot->work)
                                     : gp_allocate_or_trim(card, stream, work_bytes, &slot->work));
        slot->work_bytes = work_bytes;
        card->ring_bytes += work_bytes;
    }
    if (slot->pinned_bytes < pinned_bytes) {
        drop_pinned(slot);
        int64_t roomy = gp_round_up(pinned_bytes, GP_HUGE_PAGE);
        gp_status status = gp_pinned_allocate(roomy, &slot->pinned);
        if (status == GP_NO_MEMORY && need != GP_SLOT_EXTRA && roomy > pinned_bytes)
            status = gp_pinned_allocate(pinned_bytes, &slot->pinned);
        else
            pinned_bytes = roomy;
        GP_TRY(status);
        gp_keep_from_children(slot->pinned, pinned_bytes);
        slot->pinned_bytes = pinned_bytes;
    }
    return GP_OK;
}

static void wait_briefly(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += WAIT_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_timedwait(&slot_returned, &lock, &until);
}

gp_status gp_ring_take(gp_card *card, int64_t pinned_bytes, int64_t work_bytes, gp_slot_need need,
                       gp_slot **slot) {
    ring *own = &rings[card->index];
    *slot = NULL;
    pthread_mutex_lock(&lock);
    if (need == GP_SLOT_FIRST && own->taken >= GP_ALL_SLOTS)
        wait_briefly();
    int bound = need == GP_SLOT_EXTRA ? GP_SHARED_SLOTS : GP_ALL_SLOTS;
    if (need != GP_SLOT_NESTED && own->taken >= bound) {
        pthread_mutex_unlock(&lock);
        return GP_OK;
    }
    bool others_hold_slots = own->taken++ > 0;
    unsigned takes = ++own->takes;
    gp_slot *taken = own->idle;
    if (taken)
        own->idle = taken->next;
    pthread_mutex_unlock(&lock);

    taken = taken ? taken : calloc(1, sizeof *taken);
    gp_status status = taken ? equip(card, taken, pinned_bytes, work_bytes, need)
                             : gp_fail(GP_NO_MEMORY, "no host memory for a staging slot");
    if (status == GP_OK) {
        *slot = taken;
        return GP_OK;
    }
    destroy(taken);
    pthread_mutex_lock(&lock);
    own->taken--;
    others_hold_slots |= own->takes != takes;
    bool may_come_free = status == GP_NO_MEMORY && need == GP_SLOT_FIRST && others_hold_slots &&
                         work_bytes <= gp_card_room(card);
    if (may_come_free && own->taken > 0)
        wait_briefly();
    pthread_mutex_unlock(&lock);
    return may_come_free || (status == GP_NO_MEMORY && need == GP_SLOT_EXTRA) ? GP_OK : status;
}

void gp_ring_return(gp_slot *slot) {
    ring *own = &rings[slot->stream->card->index];
    pthread_mutex_lock(&lock);
    slot->next = own->idle;
    own->idle = slot;
    own->taken--;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&slot_returned);
}

void gp_trim(gp_card *card) {
    pthread_mutex_lock(&lock);
    gp_slot *idle = rings[card->index].idle;
    rings[card->index].idle = NULL;
    pthread_mutex_unlock(&lock);
    while (idle) {
        gp_slot *next = idle->next;
        destroy(idle);
        idle = next;
    }
    gp_gpu.synchronize();
    gp_gpu.pool_trim(card->pool, 0);
}

gp_status gp_allocate_or_trim(gp_card *card, void *stream, int64_t bytes, void **data) {
    gp_status status = gp_card_allocate(card, stream, bytes, data);
    if (status != GP_NO_MEMORY ||
        bytes > gp_min(card->facts.memory_bytes, gp_device_memory_limit()))
        return status;
    gp_trim(card);
    return gp_card_allocate(card, stream, bytes, data);
}
