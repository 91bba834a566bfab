#include "exec/pipeline.h"

#include "base/clock.h"
#include "base/fp_env.h"
#include "base/threads.h"
#include "exec/runner.h"

#include <pthread.h>
#include <sched.h>

enum { RUNNERS_PER_WORKER = 2, SPINS_BEFORE_SLEEP = 2000, SLEEP_NANOSECONDS = 50 * 1000 };
enum { MOST_QUEUED = GP_SHARED_STAGINGS + 1 }; /* and the first staging of the call */
static const double POLL_SECONDS = 0.025;

typedef struct {
    gp_call *call;
    gp_job *job;
    const gp_plan *plan;
    gp_prefault prefault;
    double next_poll; /* worker 0's */

    atomic_llong chunks_claimed, chunks_committed, chunks_retired, items_retired;
    gp_runner *_Atomic queued[MOST_QUEUED]; /* by index: on the GPU, and to be committed in order */
    atomic_bool
        stopped; /* set under the lock, so no runner closes while another worker commits it */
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
    gp_status status = run->call->poll(run->call->poll_context,
                                       (double)run->items_retired / (double)run->plan->items);
    workers_on_gpus += run->call->gpu != NULL;
    polls_in_progress--;
    gp_fp_reset();
    run->next_poll = gp_seconds() + POLL_SECONDS;
    return status;
}

/* The lock must be held. */
static void commit(run *run, gp_runner *runner) {
    gp_job *job = run->job;
    runner->position = job->appended;
    if (job->output_kind == GP_APPENDED_OUTPUT)
        job->appended += *(const int64_t *)runner->chunk.result_buffer;
    bool go_on = !job->commit || job->commit(job, &runner->chunk);
    run->chunks_committed++;
    if (!go_on)
        run->stopped = true;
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
    commit(run, next);
    return GP_OK;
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
    if (run->job->commit_in_order && run->plan->mode == GP_STREAMED)
        run->queued[index % MOST_QUEUED] = runner;
    return GP_OK;
}

static gp_status retire(run *run, gp_runner *runner) {
    gp_job *job = run->job;
    bool appends = job->output_kind == GP_APPENDED_OUTPUT;
    GP_TRY(gp_runner_wait(runner));
    if (job->commit_in_order) {
        GP_TRY(commit_in_turn(run, runner));
    } else if (appends || job->commit) {
        pthread_mutex_lock(&run->lock);
        if (!run->stopped)
            commit(run, runner);
        pthread_mutex_unlock(&run->lock);
    }
    if (job->resume) {
        if (run->stopped)
            return GP_OK;
        GP_TRY(gp_runner_resume(runner));
        GP_TRY(gp_runner_wait(runner));
    }
    if (job->output_kind == GP_TILED_OUTPUT)
        return gp_runner_deliver(runner);
    if (!appends || run->stopped)
        return GP_OK;
    int64_t items = *(const int64_t *)runner->chunk.result_buffer;
    bool fits = runner->position + items <= gp_view_items(&job->output.view);
    return fits ? gp_runner_append(runner, items) : GP_OK;
}

static gp_status open_runner(run *run, gp_runner *runner, gp_staging_need need) {
    runner->call = run->call;
    runner->job = run->job;
    runner->plan = run->plan;
    runner->prefault = run->prefault.start ? &run->prefault : NULL;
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

static void report(const run *run) {
    gp_call *call = run->call;
    const gp_job *job = run->job;
    int64_t items = run->items_retired;
    for (int i = 0; i < job->input_count; i++) {
        const gp_view *view = &job->inputs[i].view;
        int64_t read = items;
        for (int axis = view->ndim - 1; job->inputs[i].per_row && axis >= 0 && !view->strides[axis];
             axis--)
            read /= view->shape[axis];
        if (job->inputs[i].collapse_broadcast)
            read = gp_min(read, gp_view_distinct_items(view));
        call->bytes_in += read * view->itemsize;
    }
    if (!job->reduces)
        call->bytes_out += (job->output_kind == GP_TILED_OUTPUT ? items : job->appended) *
                           job->output.view.itemsize;
    call->chunks += run->chunks_retired;
}

/* Leaves `*begun` false if no chunk was touched. */
static gp_status run_plan(gp_call *call, gp_job *job, const gp_plan *plan, bool *begun) {
    run run = {.call = call, .job = job, .plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    run.next_poll = gp_seconds() + POLL_SECONDS;
    const gp_view *output = &job->output.view;
    if (call->fresh_output && job->output_kind != GP_COMMITTED_OUTPUT &&
        output->space == GP_PAGEABLE && plan->non_temporal && plan->workers > 1)
        gp_view_bounds(output, &run.prefault.start, &run.prefault.end);

    /* The stagings have streams of their own, and the CPU is about to read the host operands. */
    if (plan->mode == GP_STREAMED && call->stream)
        GP_TRY(gp_driver.stream_synchronize(call->stream->context.stream));
    if (plan->mode == GP_RESIDENT)
        call->left_queued |= !job->commit && !(job->output_kind == GP_APPENDED_OUTPUT &&
                                               plan->output.route == GP_IN_PLACE);

    gp_run_together(plan->workers, work, &run);
    report(&run);
    *begun = run.chunks_claimed > 0;
    if (run.error.status != GP_OK)
        *gp_last_error() = run.error;
    return run.error.status;
}

gp_status gp_run_job(gp_call *call, gp_job *job) {
    job->appended = 0;
    if (gp_view_items(gp_job_shape(job)) == 0)
        return GP_OK;
    /* Other processes may have filled the GPU, or the host may pin only so much. */
    for (int64_t most_bytes = INT64_MAX;;) {
        gp_plan plan;
        gp_plan_job(&plan, job, call, most_bytes);
        bool needs_whole_lines =
            job->scans ? !job->resume : job->reduces && job->output_kind == GP_TILED_OUTPUT;
        job->declined = needs_whole_lines && gp_plan_splits_lines(&plan, job);
        if (job->declined)
            return GP_OK;
        bool begun = true;
        gp_status status = run_plan(call, job, &plan, &begun);
        most_bytes = gp_max(plan.work_bytes, plan.pinned_bytes) / 4;
        if (status != GP_NO_MEMORY || begun || !call->gpu || most_bytes < GP_LEAST_CHUNK_MEMORY)
            return status;
    }
}
