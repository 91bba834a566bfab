#include "exec/pipeline.h"

#include "base/clock.h"
#include "base/fp_env.h"
#include "base/threads.h"
#include "exec/runner.h"

#include <pthread.h>
#include <sched.h>

enum { LANES_PER_WORKER = 2, SPINS_BEFORE_SLEEP = 2000, SLEEP_NANOSECONDS = 50 * 1000 };
enum { MOST_QUEUED = GP_SHARED_SLOTS + 1 }; /* and the first slot of the call */
static const double POLL_SECONDS = 0.025;

typedef struct {
    gp_call *call;
    gp_job *job;
    const gp_plan *plan;
    gp_prefault prefault;
    double next_poll; /* seat 0's */

    atomic_llong chunks_claimed, chunks_committed, chunks_retired, items_retired;
    gp_lane *_Atomic queued[MOST_QUEUED]; /* by index: on the card, and to be committed in order */
    atomic_bool stopped; /* set under the lock, so no lane closes while another worker commits it */
    pthread_mutex_t lock; /* over commits and `error` */
    gp_error error;
} run;

static _Thread_local int polls_in_progress;
static atomic_bool halted;
static atomic_int workers_on_cards; /* not counting any that is in a poll, which may never return */

void gp_halt_jobs(void) {
    halted = true;
    for (int waits = 0; workers_on_cards > 0 && !gp_driver_lost_to_fork() && waits < 1000; waits++)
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
    workers_on_cards -= run->call->card != NULL;
    gp_status status = run->call->poll(run->call->poll_context,
                                       (double)run->items_retired / (double)run->plan->items);
    workers_on_cards += run->call->card != NULL;
    polls_in_progress--;
    gp_fp_reset();
    run->next_poll = gp_seconds() + POLL_SECONDS;
    return status;
}

/* The lock must be held. */
static void commit(run *run, gp_lane *lane) {
    gp_job *job = run->job;
    lane->position = job->appended;
    if (job->output_kind == GP_APPENDED_OUTPUT)
        job->appended += *(const int64_t *)lane->chunk.mailbox;
    bool go_on = !job->commit || job->commit(job, &lane->chunk);
    run->chunks_committed++;
    if (!go_on)
        run->stopped = true;
}

/* Commits the next chunk in order, if it is `own` or is ahead of it on the card. Waiting for the
   chunk's own worker, which may be busy copying another, would make them all move in step. */
static gp_status commit_next(run *run, gp_lane *own, bool *committed) {
    int64_t index = run->chunks_committed;
    gp_lane *next = index == own->chunk.index ? own : run->queued[index % MOST_QUEUED];
    *committed = next && index <= own->chunk.index && !run->stopped;
    if (!*committed)
        return GP_OK;
    if (next != own)
        GP_TRY(gp_gpu.stream_synchronize(next->chunk.launch->stream));
    run->queued[index % MOST_QUEUED] = NULL;
    commit(run, next);
    return GP_OK;
}

/* The chunk ahead is usually microseconds from done, but may be held up by a slow callback. */
static gp_status commit_in_turn(run *run, gp_lane *lane) {
    for (int spins = 0; run->chunks_committed <= lane->chunk.index && !run->stopped;) {
        int64_t next = run->chunks_committed;
        bool committed = false;
        if ((next == lane->chunk.index || run->queued[next % MOST_QUEUED]) &&
            pthread_mutex_trylock(&run->lock) == 0) {
            gp_status status = commit_next(run, lane, &committed);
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

static gp_status submit(run *run, gp_lane *lane, int64_t index) {
    GP_TRY(gp_lane_submit(lane, index));
    if (run->job->commit_in_order && run->plan->mode == GP_STREAMED)
        run->queued[index % MOST_QUEUED] = lane;
    return GP_OK;
}

static gp_status retire(run *run, gp_lane *lane) {
    gp_job *job = run->job;
    bool appends = job->output_kind == GP_APPENDED_OUTPUT;
    GP_TRY(gp_lane_wait(lane));
    if (job->commit_in_order) {
        GP_TRY(commit_in_turn(run, lane));
    } else if (appends || job->commit) {
        pthread_mutex_lock(&run->lock);
        if (!run->stopped)
            commit(run, lane);
        pthread_mutex_unlock(&run->lock);
    }
    if (job->resume) {
        if (run->stopped)
            return GP_OK;
        GP_TRY(gp_lane_resume(lane));
        GP_TRY(gp_lane_wait(lane));
    }
    if (job->output_kind == GP_TILED_OUTPUT)
        return gp_lane_deliver(lane);
    if (!appends || run->stopped)
        return GP_OK;
    int64_t items = *(const int64_t *)lane->chunk.mailbox;
    bool fits = lane->position + items <= gp_view_items(&job->output.view);
    return fits ? gp_lane_append(lane, items) : GP_OK;
}

static gp_status open_lane(run *run, gp_lane *lane, gp_slot_need need) {
    lane->call = run->call;
    lane->job = run->job;
    lane->plan = run->plan;
    lane->prefault = run->prefault.start ? &run->prefault : NULL;
    gp_status status = gp_lane_open(lane, need);
    return status == GP_NO_MEMORY && need == GP_SLOT_EXTRA ? gp_lane_close(lane) : status;
}

/* Returns how many lanes the worker has. Only seat 0 must have one. */
static int open_lanes(run *run, gp_lane *lanes, int seat, const gp_fp_env *callers_env) {
    gp_slot_need need = seat > 0            ? GP_SLOT_EXTRA
                        : polls_in_progress ? GP_SLOT_NESTED
                                            : GP_SLOT_FIRST;
    while (succeeded(run, open_lane(run, &lanes[0], need)) && !lanes[0].open) {
        if (seat > 0 || run->stopped || run->chunks_claimed >= run->plan->chunks ||
            !succeeded(run, poll_if_due(run, callers_env)))
            return 0;
    }
    if (!lanes[0].open)
        return 0;
    if (run->stopped || run->plan->mode != GP_STREAMED || run->plan->chunks <= run->plan->workers)
        return 1;
    succeeded(run, open_lane(run, &lanes[1], GP_SLOT_EXTRA));
    return 1 + lanes[1].open;
}

static void carry_chunks(run *run, int seat, const gp_fp_env *callers_env) {
    gp_lane lanes[LANES_PER_WORKER];
    for (int i = 0; i < LANES_PER_WORKER; i++)
        lanes[i].chunk.seat = seat;
    int lane_count = open_lanes(run, lanes, seat, callers_env), oldest = 0, in_flight = 0;
    while (lane_count > 0 && !run->stopped) {
        if (halted && !succeeded(run, gp_fail(GP_INTERRUPTED, "the process is exiting")))
            break;
        int64_t index = in_flight < lane_count ? run->chunks_claimed++ : INT64_MAX;
        if (index < run->plan->chunks) {
            succeeded(run, submit(run, &lanes[(oldest + in_flight++) % lane_count], index));
            continue;
        }
        if (in_flight == 0 || !succeeded(run, retire(run, &lanes[oldest])))
            break;
        run->items_retired += lanes[oldest].chunk.items;
        run->chunks_retired++;
        oldest = (oldest + 1) % lane_count;
        in_flight--;
        if (seat == 0 && run->plan->chunks > 1)
            succeeded(run, poll_if_due(run, callers_env));
    }
    for (int i = 0; i < lane_count; i++)
        succeeded(run, gp_lane_close(&lanes[i]));
}

static void work(void *context, int seat) {
    run *run = context;
    gp_card *card = seat > 0 ? run->call->card : NULL;
    void *previous = NULL;
    if (run->chunks_claimed >= run->plan->chunks ||
        (card && !succeeded(run, gp_card_enter(card, &previous))))
        return;
    gp_fp_env callers_env;
    gp_fp_save(&callers_env);
    gp_fp_reset();
    workers_on_cards += run->call->card != NULL;
    carry_chunks(run, seat, &callers_env);
    workers_on_cards -= run->call->card != NULL;
    gp_fp_restore(&callers_env);
    if (card)
        gp_card_leave(card, previous);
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
        if (job->inputs[i].unrepeated)
            read = gp_min(read, gp_view_distinct_items(view));
        call->bytes_in += read * view->itemsize;
    }
    if (!job->folds)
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
        output->space == GP_PAGEABLE && plan->output_is_far && plan->workers > 1)
        gp_view_bounds(output, &run.prefault.start, &run.prefault.end);

    /* The slots have streams of their own, and the CPU is about to read the host operands. */
    if (plan->mode == GP_STREAMED && call->stream)
        GP_TRY(gp_gpu.stream_synchronize(call->stream->launch.stream));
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
    /* Other processes may have filled the card, or the host may pin only so much. */
    for (int64_t most_bytes = INT64_MAX;;) {
        gp_plan plan;
        gp_plan_job(&plan, job, call, most_bytes);
        bool needs_whole_lines =
            job->scans ? !job->resume : job->folds && job->output_kind == GP_TILED_OUTPUT;
        job->declined = needs_whole_lines && gp_plan_splits_lines(&plan, job);
        if (job->declined)
            return GP_OK;
        bool begun = true;
        gp_status status = run_plan(call, job, &plan, &begun);
        most_bytes = gp_max(plan.work_bytes, plan.pinned_bytes) / 4;
        if (status != GP_NO_MEMORY || begun || !call->card || most_bytes < GP_LEAST_CHUNK_MEMORY)
            return status;
    }
}
