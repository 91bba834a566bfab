/* Aggregates by key, in one pass whose number of groups, and range of magnitudes, is not known.

     for each batch:   add                       or, for each saved table:   absorb
     then once:        seal
     at any time after:   finish, locate, save

   It lies where it is first used. One thread at a time may use it, and after an error it can only
   be destroyed. */
#ifndef GP_GROUPING_H
#define GP_GROUPING_H

#include "ops/group_workers.h"

enum { GP_MOST_IN_FLIGHT = 64 };

typedef struct {
    gp_group_recipe recipe; /* whose fields it frees */
    gp_group_table whole;   /* on a GPU; or on the host, once it is sealed */
    gp_group_workers *workers;
    int64_t rows; /* so far */

    /* Over a GPU's table: read to launch, and written to move it. Kernels may be using it on the
       contexts that are in flight, among which NULL is a free place. */
    pthread_rwlock_t lock;
    const gp_context *_Atomic in_flight[GP_MOST_IN_FLIGHT];
} gp_grouping;

/* Its recipe is filled in afterwards. */
void gp_grouping_init(gp_grouping *grouping);

/* Needs the GPU entered, if it lies on one. */
void gp_grouping_destroy(gp_grouping *grouping);

/* For `add` and `absorb`. */
gp_status gp_grouping_place(gp_call *call, gp_grouping *grouping);

/* Refuses a call that cannot reach its table in order. */
gp_status gp_grouping_check(const gp_call *call, const gp_grouping *grouping);

gp_status gp_grouping_add(gp_call *call, gp_grouping *grouping, const gp_group_batch *batch);

/* What `save` and `finish` gave of another that was made alike, on the host and contiguous. */
typedef struct {
    const void *keys[GP_MOST_KEYS];
    const gp_view *records;
    const gp_window *windows;
    int64_t first_row;
} gp_saved_groups;

gp_status gp_grouping_absorb(gp_call *call, gp_grouping *grouping, const gp_saved_groups *saved);

/* Leaves all the groups in `whole`, and counts them. On a GPU, more may be added afterwards. */
gp_status gp_grouping_seal(gp_call *call, gp_grouping *grouping);

/* Which result to give. Its numbers are those of fields, or GP_ABSENT. For a key, `field` is that
   of the key; or past the last, of a word of the packed keys. */
typedef struct {
    gp_group_result result;
    int field, squares, tally;
    double ddof;
    const int64_t *order; /* as in gp_group_finish_args, where the table lies */
} gp_group_request;

gp_status gp_grouping_finish(gp_call *call, const gp_grouping *grouping,
                             const gp_group_request *request, const gp_view *out);

/* Another pass over a batch's keys and mask, of one shape, for each row's code. See
   gp_group_locate_args. */
gp_status gp_grouping_locate(gp_call *call, gp_grouping *grouping, const gp_group_batch *batch,
                             const int64_t *ranks, const gp_view *out);

/* Copies the records into a table of int64. */
gp_status gp_grouping_save(gp_call *call, const gp_grouping *grouping, const gp_view *out);

#endif
