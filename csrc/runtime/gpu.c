#include "runtime/gpu.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool driver_started, lost_to_fork;
static int card_count;
static gp_error why_no_cards;
static gp_card cards[GP_MAX_CARDS];
static atomic_bool opened[GP_MAX_CARDS];
static atomic_llong memory_limit = INT64_MAX;

static void note_fork(void) {
    pthread_mutex_init(&lock, NULL);
    lost_to_fork = driver_started && why_no_cards.status == GP_OK;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

bool gp_driver_lost_to_fork(void) {
    return lost_to_fork;
}

static gp_status refuse_if_forked(void) {
    if (!lost_to_fork)
        return GP_OK;
    return gp_fail(GP_NO_DEVICE, "CUDA cannot be used in a process forked after its parent used "
                                 "it; start workers with the 'spawn' method, or pass device='cpu'");
}

gp_status gp_card_count(int *count) {
    GP_TRY(refuse_if_forked());
    pthread_mutex_lock(&lock);
    if (!driver_started) {
        driver_started = true;
        if (gp_gpu.count(&card_count) != GP_OK)
            why_no_cards = *gp_last_error();
    }
    pthread_mutex_unlock(&lock);
    if (why_no_cards.status != GP_OK) {
        *gp_last_error() = why_no_cards;
        return why_no_cards.status;
    }
    *count = (int)gp_min(card_count, GP_MAX_CARDS);
    return GP_OK;
}

gp_status gp_card_describe(int index, gp_card_facts *facts) {
    int count = 0;
    GP_TRY(gp_card_count(&count));
    if (index < 0 || index >= count)
        return gp_fail(GP_NO_DEVICE, "there is no cuda:%d; this process sees %d GPU%s", index,
                       count, count == 1 ? "" : "s");
    return gp_gpu.describe(index, facts);
}

gp_card *gp_card_if_open(int index) {
    bool usable = index >= 0 && index < GP_MAX_CARDS && opened[index] && !lost_to_fork;
    return usable ? &cards[index] : NULL;
}

gp_status gp_card_open(int index, gp_card **card) {
    *card = gp_card_if_open(index);
    if (*card)
        return gp_card_check(*card);
    gp_card_facts facts;
    GP_TRY(gp_card_describe(index, &facts));
    gp_status status = GP_OK;
    pthread_mutex_lock(&lock);
    if (!opened[index]) {
        cards[index].index = index;
        cards[index].facts = facts;
        status = gp_gpu.open_card(index, &cards[index].context, &cards[index].pool);
        opened[index] = status == GP_OK;
    }
    pthread_mutex_unlock(&lock);
    *card = &cards[index];
    return status;
}

void gp_card_lose_current(void) {
    static pthread_mutex_t losing = PTHREAD_MUTEX_INITIALIZER; /* `lock` may be this thread's */
    void *context = gp_gpu.swap_context(NULL);
    gp_gpu.swap_context(context);
    pthread_mutex_lock(&losing);
    for (int index = 0; index < GP_MAX_CARDS; index++)
        if (opened[index] && cards[index].context == context && !cards[index].lost) {
            cards[index].why_lost = *gp_last_error();
            cards[index].lost = true;
        }
    pthread_mutex_unlock(&losing);
}

gp_status gp_card_check(const gp_card *card) {
    if (!card->lost)
        return GP_OK;
    gp_fail(GP_NO_DEVICE, "cuda:%d was lost earlier, when %s", card->index, card->why_lost.message);
    gp_last_error()->cuda_code = card->why_lost.cuda_code;
    return GP_NO_DEVICE;
}

gp_status gp_card_enter(const gp_card *card, void **previous) {
    GP_TRY(refuse_if_forked());
    *previous = gp_gpu.swap_context(card->context);
    return GP_OK;
}

void gp_card_leave(const gp_card *card, void *previous) {
    if (previous != card->context)
        gp_gpu.swap_context(previous);
}

void gp_set_device_memory_limit(int64_t bytes) {
    memory_limit = bytes;
}

int64_t gp_device_memory_limit(void) {
    return memory_limit;
}

int64_t gp_card_room(const gp_card *card) {
    return gp_min(memory_limit, card->facts.memory_bytes) - card->bytes_in_use + card->ring_bytes;
}

static gp_status out_of_memory(const gp_card *card, int64_t bytes, const char *bound,
                               int64_t size) {
    return gp_fail(GP_NO_MEMORY,
                   "cannot allocate %lld bytes on cuda:%d: %s is %lld bytes, of which pygpuprim "
                   "has %lld in use",
                   (long long)bytes, card->index, bound, (long long)size,
                   (long long)card->bytes_in_use);
}

static gp_status card_is_full(const gp_card *card, int64_t bytes) {
    return out_of_memory(card, bytes, "its memory", card->facts.memory_bytes);
}

static gp_status charge(gp_card *card, int64_t bytes) {
    if (bytes > card->facts.memory_bytes)
        return card_is_full(card, bytes);
    int64_t limit = memory_limit;
    if (atomic_fetch_add(&card->bytes_in_use, bytes) + bytes <= limit)
        return GP_OK;
    card->bytes_in_use -= bytes;
    return out_of_memory(card, bytes, "device_memory_limit", limit);
}

static gp_status refund_on_failure(gp_card *card, int64_t bytes, gp_status status) {
    if (status != GP_OK)
        card->bytes_in_use -= bytes;
    return status == GP_NO_MEMORY ? card_is_full(card, bytes) : status;
}

gp_status gp_card_allocate(gp_card *card, void *stream, int64_t bytes, void **data) {
    GP_TRY(charge(card, bytes));
    int64_t limit = memory_limit;
    if (limit != INT64_MAX && gp_gpu.pool_bytes(card->pool) + bytes > limit)
        gp_gpu.pool_trim(card->pool, limit); /* so that the cache respects the limit too */
    return refund_on_failure(card, bytes, gp_gpu.allocate(card->pool, stream, bytes, data));
}

void gp_card_release(gp_card *card, void *stream, void *data, int64_t bytes) {
    gp_gpu.release(stream, data);
    card->bytes_in_use -= bytes;
}

gp_status gp_card_allocate_managed(gp_card *card, int64_t bytes, void **data) {
    /* Untouched managed memory looks free to the driver, and oversubscribing can hang a card. */
    if (bytes > card->facts.memory_bytes - card->bytes_in_use)
        return card_is_full(card, bytes);
    GP_TRY(charge(card, bytes));
    GP_TRY(refund_on_failure(card, bytes, gp_gpu.allocate_managed(bytes, data)));
    card->managed_bytes += bytes;
    return GP_OK;
}

void gp_card_release_managed(gp_card *card, void *data, int64_t bytes) {
    gp_gpu.release_managed(data);
    card->managed_bytes -= bytes;
    card->bytes_in_use -= bytes;
}
