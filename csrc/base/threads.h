/* The worker threads that all calls share. They start on first need and sleep when idle. */
#ifndef GP_THREADS_H
#define GP_THREADS_H

enum { GP_MAX_THREADS = 1024 };

/* Runs `work` on the calling thread, as worker 0, and on up to `workers - 1` threads as they come
   free. Worker 0 may therefore have to do everything, and no call ever waits for another. */
void gp_run_together(int workers, void (*work)(void *context, int worker), void *context);

/* How many CPUs the calling thread's affinity allows. */
int gp_allowed_cpus(void);

#endif
