#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

typedef struct task {
    void (*work)(void *context, int worker);
    void *context;
    int workers, workers_joined, helpers_busy;
    pthread_cond_t helpers_left;
    struct task *next;
} task;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t task_offered = PTHREAD_COND_INITIALIZER;
static task *tasks;
static int threads_started;

static task *task_with_room(void) {
    task *neediest = NULL;
    for (task *t = tasks; t; t = t->next)
        if (t->workers_joined < t->workers &&
            (!neediest || t->workers_joined < neediest->workers_joined))
            neediest = t;
    return neediest;
}

static void *serve(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "pygpuprim");
    pthread_mutex_lock(&lock);
    for (;;) {
        task *joined = task_with_room();
        if (!joined) {
            pthread_cond_wait(&task_offered, &lock);
            continue;
        }
        int worker = joined->workers_joined++;
        joined->helpers_busy++;
        pthread_mutex_unlock(&lock);
        joined->work(joined->context, worker);
        pthread_mutex_lock(&lock);
        if (--joined->helpers_busy == 0)
            pthread_cond_signal(&joined->helpers_left);
    }
    return NULL;
}

/* A forked child has none of the threads, and one of them may have held the lock. */
static void forget_workers(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&task_offered, NULL);
    tasks = NULL;
    threads_started = 0;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

/* If a thread cannot start, the work goes on with fewer. */
static void spawn_workers(int wanted) {
    if (threads_started >= wanted)
        return;
    sigset_t all, saved; /* Ctrl-C belongs to the caller's threads */
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    for (; threads_started < wanted && pthread_create(&thread, NULL, serve, NULL) == 0;
         threads_started++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

void gp_run_together(int workers, void (*work)(void *context, int worker), void *context) {
    if (workers <= 1) {
        work(context, 0);
        return;
    }
    task own = {work, context, workers, 1, 0, PTHREAD_COND_INITIALIZER, NULL};
    pthread_mutex_lock(&lock);
    spawn_workers(workers - 1);
    bool needs_everyone = workers - 1 >= threads_started;
    own.next = tasks;
    tasks = &own;
    pthread_mutex_unlock(&lock);
    if (needs_everyone)
        pthread_cond_broadcast(&task_offered);
    else
        for (int worker = 1; worker < workers; worker++)
            pthread_cond_signal(&task_offered);

    work(context, 0);

    pthread_mutex_lock(&lock);
    for (task **link = &tasks; *link; link = &(*link)->next)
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
