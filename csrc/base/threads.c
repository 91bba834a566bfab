#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

typedef struct team {
    void (*work)(void *context, int seat);
    void *context;
    int seats, seats_taken, helpers_busy;
    pthread_cond_t helpers_left;
    struct team *next;
} team;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t seat_offered = PTHREAD_COND_INITIALIZER;
static team *teams;
static int workers;

static team *team_with_a_seat(void) {
    team *neediest = NULL;
    for (team *t = teams; t; t = t->next)
        if (t->seats_taken < t->seats && (!neediest || t->seats_taken < neediest->seats_taken))
            neediest = t;
    return neediest;
}

static void *serve(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "pygpuprim");
    pthread_mutex_lock(&lock);
    for (;;) {
        team *joined = team_with_a_seat();
        if (!joined) {
            pthread_cond_wait(&seat_offered, &lock);
            continue;
        }
        int seat = joined->seats_taken++;
        joined->helpers_busy++;
        pthread_mutex_unlock(&lock);
        joined->work(joined->context, seat);
        pthread_mutex_lock(&lock);
        if (--joined->helpers_busy == 0)
            pthread_cond_signal(&joined->helpers_left);
    }
    return NULL;
}

/* A forked child has none of the threads, and one of them may have held the lock. */
static void forget_workers(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&seat_offered, NULL);
    teams = NULL;
    workers = 0;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

/* If a thread cannot start, the work goes on with fewer. */
static void hire(int wanted) {
    if (workers >= wanted)
        return;
    sigset_t all, saved; /* Ctrl-C belongs to the caller's threads */
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    for (; workers < wanted && pthread_create(&thread, NULL, serve, NULL) == 0; workers++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

void gp_run_together(int seats, void (*work)(void *context, int seat), void *context) {
    if (seats <= 1) {
        work(context, 0);
        return;
    }
    team own = {work, context, seats, 1, 0, PTHREAD_COND_INITIALIZER, NULL};
    pthread_mutex_lock(&lock);
    hire(seats - 1);
    bool needs_everyone = seats - 1 >= workers;
    own.next = teams;
    teams = &own;
    pthread_mutex_unlock(&lock);
    if (needs_everyone)
        pthread_cond_broadcast(&seat_offered);
    else
        for (int seat = 1; seat < seats; seat++)
            pthread_cond_signal(&seat_offered);

    work(context, 0);

    pthread_mutex_lock(&lock);
    for (team **link = &teams; *link; link = &(*link)->next)
        if (*link == &own) {
            *link = own.next;
            break;
        }
    while (own.helpers_busy)
        pthread_cond_wait(&own.helpers_left, &lock);
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&own.helpers_left);
}

int gp_allowed_cpus(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}
