/* Host memory by the page: pinned for the link, or faulted in ahead of its writers. */
#ifndef GP_PAGES_H
#define GP_PAGES_H

#include "base/status.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GP_HUGE_PAGE = 2 << 20, GP_RESULT_BUFFER_BYTES = 1024 };

/* As malloc, or as calloc if `zeroed`; but a large block gets huge pages, as NumPy's arrays do. */
void *gp_host_allocate(size_t bytes, bool zeroed);

/* Zeros, for random access: on whole huge pages unless it is small. NULL if there is too little. */
void *gp_table_memory(int64_t bytes);
void gp_free_table_memory(void *block, int64_t bytes);

/* Needs an entered GPU, but the memory serves them all. */
gp_status gp_pinned_allocate(int64_t bytes, void **data);
void gp_pinned_release(void *data, int64_t bytes);
int64_t gp_pinned_bytes(void);

/* After a fork, older kernels would send the parent's next write to a copy the GPU cannot see. */
void gp_keep_from_children(void *pinned, int64_t bytes);

/* A little pinned memory in which a kernel leaves its answer for the host. */
gp_status gp_result_buffer_take(void **result_buffer);
void gp_result_buffer_return(void *result_buffer);

/* Threads that write neighbouring chunks of a new array would fault on the same huge page, and each
   clear a copy of it. So they share out the pages ahead of them instead. */
typedef struct {
    char *start, *end;
    atomic_llong pages_claimed;
} gp_prefault;

/* To be called before writing up to `address`. */
void gp_prefault_past(gp_prefault *prefault, const char *address);

#endif
