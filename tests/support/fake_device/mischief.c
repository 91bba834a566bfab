/* Failing calls, and running work at random moments. */
#include "fake.h"

#include "runtime/gpu.h"

#include <pthread.h>
#include <unistd.h>

/* In the order of FAILURES in __init__.py. */
typedef enum { AT_ONCE, OUT_OF_MEMORY, AT_NEXT_WAIT, FOR_GOOD } failure;

int faults;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t first_user;
static uint64_t shuffle_state; /* 0: everything runs as late as it can */
static int calls_until_failure;
static failure coming;
static bool work_failed;

int take_lock(void) {
    pthread_mutex_lock(&lock);
    if (shuffle_state) {
        shuffle_state = (shuffle_state * 6364136223846793005U + 1442695040888963407U) | 1;
        run_some((uint32_t)(shuffle_state >> 32));
    }
    return 0;
}

void drop_lock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

bool work_is_dropped(void) {
    return work_failed;
}

gp_status outcome_of(call_kind kind, const char *name) {
    first_user = first_user ? first_user : getpid();
    if (getpid() != first_user)
        _exit(3); /* a forked child must make no call */
    faults += !current_context || ruins_capture();
    bool counts = coming == AT_ONCE || kind == (coming == OUT_OF_MEMORY ? ALLOCATES : QUEUES);
    bool is_nth = counts && calls_until_failure == 1;
    calls_until_failure -= counts && calls_until_failure > 0;
    if (is_nth && coming <= OUT_OF_MEMORY)
        return gp_fail(coming == AT_ONCE ? GP_CUDA_FAILED : GP_NO_MEMORY, "%s was told to fail",
                       name);
    work_failed |= is_nth;
    if (!work_failed || kind != WAITS)
        return GP_OK;
    gp_fail(GP_CUDA_FAILED, "%s found that earlier work was told to fail", name);
    if (coming == FOR_GOOD)
        gp_gpu_lose_current();
    return GP_CUDA_FAILED;
}

EXPORTED int fake_faults(void) {
    LOCKED;
    return faults;
}

EXPORTED void fake_shuffle(int seed) {
    LOCKED;
    shuffle_state = (uint64_t)seed;
}

/* Makes the nth call from now fail, among those that can fail that way; 0 ends all failing. Returns
   how many were left of the last such order. */
EXPORTED int fake_fail_call(int n, failure how) {
    LOCKED;
    int left = calls_until_failure;
    calls_until_failure = n;
    coming = how;
    work_failed = false;
    return left;
}
