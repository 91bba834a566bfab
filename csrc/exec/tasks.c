#include "exec/tasks.h"

#include "exec/pipeline.h"

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    (void)largest;
    return ((const gp_tasks *)job->state)->scratch_bytes;
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const gp_tasks *tasks = job->state;
    return tasks->run(tasks->state, chunk->first, chunk->scratch);
}

static const gp_job_type TASKS = {.scratch_bytes = scratch_bytes, .run_chunk = run_chunk};

/* As a job with a chunk for each byte of an operand that is never read. */
gp_status gp_run_tasks(gp_call *call, const gp_tasks *tasks) {
    gp_view numbers;
    gp_view_of_array(&numbers, NULL, GP_U8, tasks->count);
    numbers.strides[0] = 0;
    gp_operand operand;
    gp_operand_init(&operand, &numbers);
    operand.strided_ok = true;
    gp_tasks own = *tasks;
    gp_job job = {&TASKS, &own, &operand, .inputs = 1};
    gp_call by_bytes = *call;
    by_bytes.chunk_bytes = 1;
    return gp_run_uncounted(&by_bytes, &job);
}
