/* Host memory by the page: on huge pages, or faulted in ahead of its writers. */
#ifndef GP_PAGES_H
#define GP_PAGES_H

#include "base/status.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GP_HUGE_PAGE = 2 << 20 };

int64_t gp_page_size(void);

/* Whole pages of zeros, huge ones where they fit, for munmap to free. NULL if there are too few. */
void *gp_map_pages(int64_t bytes);

/* As malloc, or as calloc if `zeroed`; but a large block gets huge pages, as NumPy's arrays do. */
void *gp_host_allocate(size_t bytes, bool zeroed);

/* Zeros, for random access: on whole huge pages unless it is small. NULL if there is too little. */
void *gp_table_memory(int64_t bytes);
void gp_free_table_memory(void *block, int64_t bytes);

/* Threads that write neighbouring chunks of a new array would fault on the same huge page, and each
   clear a copy of it. So they share out the pages ahead of them instead. */
typedef struct {
    char *start, *end;
    atomic_llong pages_claimed;
} gp_prefault;

/* To be called before writing up to `address`. */
void gp_prefault_past(gp_prefault *prefault, const char *address);

#endif
