#include "queues.h"

#include "base/fp_env.h"

#include <stdlib.h>
#include <string.h>

typedef struct step {
    struct step *next;
    void (*run)(void *arguments);
    _Alignas(16) char arguments[];
} step;

/* Never freed, since a mark may outlive its stream. */
struct queue {
    step *first, *last;
    int64_t added, done;
    bool listed;
    queue *next;
};

static queue *busy_queues; /* and some that have since run dry */

static void *must_allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

queue *queue_create(void) {
    return must_allocate(sizeof(queue));
}

void queue_add(queue *queue, void (*run)(void *arguments), const void *arguments, size_t size) {
    step *made = must_allocate(sizeof *made + size);
    made->run = run;
    memcpy(made->arguments, arguments, size);
    *(queue->first ? &queue->last->next : &queue->first) = made;
    queue->last = made;
    queue->added++;
    if (!queue->listed) {
        queue->listed = true;
        queue->next = busy_queues;
        busy_queues = queue;
    }
}

static void run_wait(void *awaited) {
    run_until(*(mark *)awaited);
}

void queue_add_wait(queue *queue, mark awaited) {
    queue_add(queue, run_wait, &awaited, sizeof awaited);
}

mark queue_end(queue *queue) {
    return (mark){queue, queue->added};
}

bool mark_reached(mark point) {
    return !point.queue || point.queue->done >= point.steps;
}

void run_until(mark point) {
    while (!mark_reached(point)) {
        step *next = point.queue->first;
        GP_IN_DEFAULT_FP_ENV(next->run(next->arguments)); /* a GPU has its own */
        point.queue->first = next->next;
        point.queue->done++;
        free(next);
    }
}

void run_everything(void) {
    for (queue *each = busy_queues; each; each = each->next)
        run_until(queue_end(each));
}

void run_some(uint32_t random) {
    int place = 0;
    for (queue **link = &busy_queues; *link;) {
        queue *each = *link;
        if (each->first && (random >> place++ % 15 * 2 & 3) == 0)
            run_until((mark){each, each->done + 1});
        each->listed = each->first != NULL;
        if (each->listed)
            link = &each->next;
        else
            *link = each->next;
    }
}
