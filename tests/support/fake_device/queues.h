/* Streams that do their work only when something waits for it, or lets them. One lock covers
 * everything. */
#ifndef FAKE_QUEUES_H
#define FAKE_QUEUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct queue queue;

/* A point in a queue: it has been reached once that many steps have run. */
typedef struct {
    queue *queue;
    int64_t steps;
} mark;

queue *queue_create(void);

/* Queues `run` on a copy of `size` bytes of arguments. */
void queue_add(queue *queue, void (*run)(void *arguments), const void *arguments, size_t size);
void queue_add_wait(queue *queue, mark awaited);

mark queue_end(queue *queue);
bool mark_reached(mark point);
void run_until(mark point);
void run_everything(void);

/* Lets a few streams, chosen by `random`, take a step early. */
void run_some(uint32_t random);

#endif
