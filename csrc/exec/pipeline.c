/* The ordered commit. Some jobs must take in their chunks' results in the order of the chunks: to
   place appended items, to hand out carries, or so that merges which round repeat.

   - Chunks are claimed in order and committed in order, and each holds a runner in between. So
     those in flight are consecutive, there are no more of them than the job has staging buffers,
   and no two share an entry of `queued`.
   - A worker retires its own chunks oldest first. So the owner of the next chunk to commit waits
   for no other, and someone can always go on.
   - That owner may still be busy, or in a progress function. So a worker that is waiting commits
   the chunk for it: under the lock it waits for that chunk's stream, which needs no thread to
   finish.
   - The owner cannot reuse its runner before the commit. Nor can it close it, since it gives up
   only on seeing `stopped`, which is set under the lock. */
#include "exec/pipeline.h"

#include "base/check.h"
#include "base/clock.h"
#include "base/fp_env.h"
#include "base/threads.h"
#include "exec/runner.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { RUNNERS_PER_WORKER = 2, SPINS_BEFORE_SLEEP = 2000, SLEEP_NANOSECONDS = 50 * 1000 };
enum { MOST_QUEUED = GP_SHARED_STAGINGS + 1 }; /* and the call's first staging buffer */
static const double POLL_SECONDS = 0.025;

typedef struct {
    gp_call *call;
    const gp_job *job;
    const gp_plan *plan;
    gp_prefault *prefaults;
    double next_poll; /* worker 0's */

    atomic_llong chunks_claimed, chunks_committed, chunks_retired, items_retired;
    gp_runner *_Atomic queued[MOST_QUEUED]; /* by index: on the GPU, and to be committed in order */
    atomic_bool stopped;
    pthread_mutex_t lock; /* over commits and `error` */
    gp_error error;
} run;

static _Thread_local int polls_in_progress;
static atomic_bool halted;
static atomic_int workers_on_gpus; /* not counting any that is in a poll, which may never return */

void gp_halt_jobs(void) {
    halted = true;
    for (int waits = 0; workers_on_gpus > 0 && !gp_driver_lost_to_fork() && waits < 1000; waits++)
        nanosleep(&(struct timespec){0, 1000L * 1000}, NULL);
}

static bool succeeded(run *run, gp_status status) {
    if (status == GP_OK)
        return true;
    pthread_mutex_lock(&run->lock);
    if (run->error.status == GP_OK) {
        run->error = *gp_last_error();
        run->error.status = status;
    }
    run->stopped = true;
    pthread_mutex_unlock(&run->lock);
    return false;
}

static gp_status poll_if_due(run *run, const gp_fp_env *callers_env) {
    double now = gp_seconds();
    if (!run->call->poll || now < run->next_poll || run->stopped)
        return GP_OK;
    gp_fp_restore(callers_env);
    polls_in_progress++;
    workers_on_gpus -= run->call->gpu != NULL;
    double fraction = (double)run->items_retired / (double)run->plan->items;
    gp_status status = run->call->poll(run->call->poll_context, run->call->aside ? -1 : fraction);
    workers_on_gpus += run->call->gpu != NULL;
    polls_in_progress--;
    gp_fp_reset();
    run->next_poll = gp_seconds() + POLL_SECONDS;
    return status;
}

/* The lock must be held. */
static gp_status commit(run *run, gp_runner *runner) {
    const gp_job *job = run->job;
    GP_ASSERT(!job->commit_in_order || runner->chunk.index == run->chunks_committed);
    if (job->appended) {
        runner->position = *job->appended;
        *job->appended += *(const int64_t *)runner->chunk.result_buffer;
    }
    bool stop = false;
    gp_status status = job->type->commit ? job->type->commit(job, &runner->chunk, &stop) : GP_OK;
    if (stop || status != GP_OK)
        run->stopped = true;
    run->chunks_committed++;
    return status;
}

/* Commits the next chunk in order, if it is `own` or is ahead of it on the GPU. Waiting for the
   chunk's own worker, which may be busy copying another, would make them all move in step. */
static gp_status commit_next(run *run, gp_runner *own, bool *committed) {
    int64_t index = run->chunks_committed;
    gp_runner *next = index == own->chunk.index ? own : run->queued[index % MOST_QUEUED];
    *committed = next && index <= own->chunk.index && !run->stopped;
    if (!*committed)
        return GP_OK;
    if (next != own)
        GP_TRY(gp_driver.stream_synchronize(next->chunk.context->stream));
    run->queued[index % MOST_QUEUED] = NULL;
    return commit(run, next);
}

/* The chunk ahead is usually microseconds from done, but may be held up by a slow callback. */
static gp_status commit_in_turn(run *run, gp_runner *runner) {
    for (int spins = 0; run->chunks_committed <= runner->chunk.index && !run->stopped;) {
        int64_t next = run->chunks_committed;
        bool committed = false;
        if ((next == runner->chunk.index || run->queued[next % MOST_QUEUED]) &&
            pthread_mutex_trylock(&run->lock) == 0) {
            gp_status status = commit_next(run, runner, &committed);
            pthread_mutex_unlock(&run->lock);
            GP_TRY(status);
        }
        if (committed)
            continue;
        if (spins++ < SPINS_BEFORE_SLEEP)
            sched_yield();
        else
            nanosleep(&(struct timespec){0, SLEEP_NANOSECONDS}, NULL);
    }
    return GP_OK;
}

static gp_status submit(run *run, gp_runner *runner, int64_t index) {
    GP_TRY(gp_runner_submit(runner, index));
    if (run->job->commit_in_order && run->plan->mode == GP_STREAMED) {
        GP_ASSERT(!run->queued[index % MOST_QUEUED]);
        run->queued[index % MOST_QUEUED] = runner;
    }
    return GP_OK;
}

static gp_status retire(run *run, gp_runner *runner) {
    const gp_job *job = run->job;
    GP_TRY(gp_runner_wait(runner));
    if (job->commit_in_order) {
        GP_TRY(commit_in_turn(run, runner));
    } else if (job->appended || job->type->commit) {
        pthread_mutex_lock(&run->lock);
        gp_status status = run->stopped ? GP_OK : commit(run, runner);
        pthread_mutex_unlock(&run->lock);
        GP_TRY(status);
    }
    if (job->type->resume) {
        if (run->stopped)
            return GP_OK;
        GP_TRY(gp_runner_resume(runner));
        GP_TRY(gp_runner_wait(runner));
    }
    if (!job->appended)
        return gp_runner_deliver(runner);
    if (run->stopped)
        return GP_OK;
    int64_t items = *(const int64_t *)runner->chunk.result_buffer;
    bool fits = runner->position + items <= gp_view_items(&job->operands[job->inputs].view);
    return fits ? gp_runner_append(runner, items) : GP_OK;
}

static gp_status open_runner(run *run, gp_runner *runner, gp_staging_need need) {
    runner->call = run->call;
    runner->job = run->job;
    runner->plan = run->plan;
    runner->prefaults = run->prefaults;
    gp_status status = gp_runner_open(runner, need);
    return status == GP_NO_MEMORY && need == GP_STAGING_EXTRA ? gp_runner_close(runner) : status;
}

/* Returns how many runners the worker has. Only worker 0 must have one. */
static int open_runners(run *run, gp_runner *runners, int worker, const gp_fp_env *callers_env) {
    gp_staging_need need = worker > 0          ? GP_STAGING_EXTRA
                           : polls_in_progress ? GP_STAGING_NESTED
                                               : GP_STAGING_FIRST;
    while (succeeded(run, open_runner(run, &runners[0], need)) && !runners[0].open) {
        if (worker > 0 || run->stopped || run->chunks_claimed >= run->plan->chunks ||
            !succeeded(run, poll_if_due(run, callers_env)))
            return 0;
    }
    if (!runners[0].open)
        return 0;
    if (run->stopped || run->plan->mode != GP_STREAMED || run->plan->chunks <= run->plan->workers)
        return 1;
    succeeded(run, open_runner(run, &runners[1], GP_STAGING_EXTRA));
    return 1 + runners[1].open;
}

static void carry_chunks(run *run, int worker, const gp_fp_env *callers_env) {
    gp_runner runners[RUNNERS_PER_WORKER];
    for (int i = 0; i < RUNNERS_PER_WORKER; i++)
        runners[i].chunk.worker = worker;
    int runner_count = open_runners(run, runners, worker, callers_env), oldest = 0, in_flight = 0;
    while (runner_count > 0 && !run->stopped) {
        if (halted && !succeeded(run, gp_fail(GP_INTERRUPTED, "the process is exiting")))
            break;
        int64_t index = in_flight < runner_count ? run->chunks_claimed++ : INT64_MAX;
        if (index < run->plan->chunks) {
            succeeded(run, submit(run, &runners[(oldest + in_flight++) % runner_count], index));
            continue;
        }
        if (in_flight == 0 || !succeeded(run, retire(run, &runners[oldest])))
            break;
        run->items_retired += runners[oldest].chunk.items;
        run->chunks_retired++;
        oldest = (oldest + 1) % runner_count;
        in_flight--;
        if (worker == 0 && run->plan->chunks > 1)
            succeeded(run, poll_if_due(run, callers_env));
    }
    for (int i = 0; i < runner_count; i++)
        succeeded(run, gp_runner_close(&runners[i]));
}

static void work(void *context, int worker) {
    run *run = context;
    gp_gpu *gpu = worker > 0 ? run->call->gpu : NULL;
    void *previous = NULL;
    if (run->chunks_claimed >= run->plan->chunks ||
        (gpu && !succeeded(run, gp_gpu_enter(gpu, &previous))))
        return;
    gp_fp_env callers_env;
    gp_fp_save(&callers_env);
    gp_fp_reset();
    workers_on_gpus += run->call->gpu != NULL;
    carry_chunks(run, worker, &callers_env);
    workers_on_gpus -= run->call->gpu != NULL;
    gp_fp_restore(&callers_env);
    if (gpu)
        gp_gpu_leave(gpu, previous);
}

/* What the kernels have read or written of an operand, after so many items of the job. */
static int64_t bytes_moved(const gp_operand *operand, int64_t items) {
    const gp_view *view = &operand->view;
    if (operand->broadcast == GP_COLLAPSE_BROADCAST)
        items = gp_min(items, gp_view_distinct_items(view));
    int first = operand->broadcast == GP_COLLAPSE_COLUMNS;
    if (first || operand->broadcast == GP_COLLAPSE_ROWS)
        for (int axis = view->ndim - 1; axis >= first && view->strides[axis] == 0; axis--)
            items /= view->shape[axis];
    return items * view->itemsize;
}

/* A source from the host crosses the link with each chunk along an axis where it is broadcast. */
static int64_t crossings(const gp_plan *plan, const gp_job *job, int i) {
    const gp_view *view = &gp_plan_operand(plan, job, i)->view;
    int64_t count = 1;
    if (i >= job->inputs && plan->mode == GP_STREAMED && view->space != GP_DEVICE)
        for (int axis = 0; axis < view->ndim; axis++)
            count *= view->strides[axis] ? 1 : gp_ceil_div(view->shape[axis], plan->tile[axis]);
    return count;
}

static void report(const run *run) {
    gp_call *call = run->call;
    const gp_job *job = run->job;
    for (int i = 0; i < run->plan->operand_count; i++)
        if (gp_is_fetched(job, i))
            call->bytes_in += crossings(run->plan, job, i) *
                              bytes_moved(gp_plan_operand(run->plan, job, i), run->items_retired);
    for (int i = job->inputs; i < gp_job_tiled_operands(job); i++)
        call->bytes_out += bytes_moved(&job->operands[i], run->items_retired);
    if (job->appended) {
        const gp_view *output = &job->operands[job->inputs].view;
        call->bytes_out += gp_min(*job->appended, gp_view_items(output)) * output->itemsize;
    }
    call->chunks += run->chunks_retired;
}

/* NULL where that would not pay; a lack of memory for them costs only speed. */
static gp_prefault *prefaults_for(const gp_call *call, const gp_job *job, const gp_plan *plan) {
    if (!call->fresh_output || !plan->non_temporal || plan->workers == 1 || job->outputs == 0)
        return NULL;
    gp_prefault *prefaults = calloc((size_t)job->outputs, sizeof *prefaults);
    for (int i = 0; prefaults && i < job->outputs; i++) {
        const gp_view *output = &job->operands[job->inputs + i].view;
        if (output->space != GP_DEVICE && !plan->operands[job->inputs + i].pinned)
            gp_view_bounds(output, &prefaults[i].start, &prefaults[i].end);
    }
    return prefaults;
}

/* Leaves `*begun` false if no chunk was touched. */
static gp_status run_plan(gp_call *call, const gp_job *job, const gp_plan *plan, bool *begun) {
    /* Staging buffers have streams of their own, and the CPU is about to read the host operands. */
    if (plan->mode == GP_STREAMED && call->stream)
        GP_TRY(gp_driver.stream_synchronize(call->stream->context.stream));
    if (plan->mode == GP_RESIDENT)
        call->left_queued |= !job->type->commit &&
                             !(job->appended && plan->operands[job->inputs].route == GP_IN_PLACE);

    run run = {.call = call, .job = job, .plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    run.next_poll = plan->chunks > 1 || call->gpu ? gp_seconds() + POLL_SECONDS : INFINITY;
    run.prefaults = prefaults_for(call, job, plan);
    gp_run_together(plan->workers, work, &run);
    free(run.prefaults);
    report(&run);
    *begun = run.chunks_claimed > 0;
    if (run.error.status != GP_OK)
        *gp_last_error() = run.error;
    return run.error.status;
}

gp_status gp_run_job(gp_call *call, const gp_job *job) {
    if (job->appended)
        *job->appended = 0;
    if (job->inputs + job->outputs > 0 && gp_view_items(gp_job_shape(job)) == 0)
        return GP_OK;
    /* Other processes may have filled the GPU, or the host may pin only so much. */
    for (int64_t most_bytes = INT64_MAX;;) {
        gp_plan plan;
        bool begun = true;
        gp_status status = gp_plan_job(&plan, job, call, most_bytes);
        if (status == GP_OK)
            status = run_plan(call, job, &plan, &begun);
        gp_plan_free(&plan);
        call->passes += status == GP_OK && !call->aside;
        if (status != GP_NO_MEMORY || begun || !call->gpu)
            return status;
        most_bytes = gp_min(most_bytes, gp_max(plan.work_bytes, plan.pinned_bytes)) / 4;
        if (most_bytes < GP_LEAST_CHUNK_MEMORY)
            return status;
    }
}

gp_status gp_run_uncounted(gp_call *call, const gp_job *job) {
    gp_call uncounted = *call;
    uncounted.aside = true;
    gp_status status = gp_run_job(&uncounted, job);
    call->left_queued = uncounted.left_queued;
    return status;
}
