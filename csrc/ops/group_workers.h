/* The tables of a grouping on the CPU. Each worker adds its chunks to one of its own, which takes a
   frequent key or a sorted run with no lock. Once that outgrows the cache it is spilled: its groups
   are dealt by hash to partitions, which all workers share, and it begins again. If it held
   nearly as many groups as rows, the worker deals its next chunks' rows instead. */
#ifndef GP_GROUP_WORKERS_H
#define GP_GROUP_WORKERS_H

#include "ops/group_rows.h"

#include <pthread.h>

enum { GP_MOST_GROUP_WORKERS = 64, GP_PARTITIONS = 64, GP_GROUPS_BEFORE_SPILL = 1 << 15 };

typedef struct __attribute__((aligned(128))) {
    gp_group_table table;
    pthread_mutex_t lock; /* of a partition */
    int64_t rows;         /* in a worker's own table */
    int chunks_to_deal;   /* before the worker tries that again */
} gp_group_part;

typedef struct {
    gp_group_part own[GP_MOST_GROUP_WORKERS], partitions[GP_PARTITIONS];
    atomic_bool has_spilled;
} gp_group_workers;

/* Its tables begin as copies of `like`, which has no memory yet. */
gp_status gp_group_workers_new(const gp_group_table *like, gp_group_workers **workers);
void gp_group_workers_free(gp_group_workers *workers);

/* On many workers at once. Unless it `spills`, the worker's table just grows. */
gp_status gp_group_workers_add(gp_group_workers *workers, int worker, const gp_group_rows *rows,
                               bool spills);

/* Moves every group to `whole`, which has no memory yet. Its slots may be left empty. */
gp_status gp_group_workers_gather(gp_call *call, gp_group_workers *workers, gp_group_table *whole);

#endif
