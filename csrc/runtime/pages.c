#include "runtime/pages.h"

#include "base/view.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, which costs only speed */
#endif

enum { PREFAULT_LEAD = 16 * GP_HUGE_PAGE };

int64_t gp_page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

static char *round_down(char *address, int64_t step) {
    return address - (uintptr_t)address % (uintptr_t)step;
}

void *gp_host_allocate(size_t bytes, bool zeroed) {
    char *block = zeroed ? calloc(bytes, 1) : malloc(bytes);
    if (block && bytes >= 2L * GP_HUGE_PAGE) {
        char *start = round_down(block + gp_page_size(), gp_page_size());
        madvise(start, bytes - (size_t)(start - block), MADV_HUGEPAGE);
    }
    return block;
}

void *gp_map_pages(int64_t bytes) {
    int64_t slack = bytes >= GP_HUGE_PAGE ? GP_HUGE_PAGE : 0;
    char *mapped = mmap(NULL, (size_t)(bytes + slack), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    char *start = round_down(mapped + slack, GP_HUGE_PAGE);
    munmap(mapped, (size_t)(start - mapped));
    if (start < mapped + slack)
        munmap(start + bytes, (size_t)(mapped + slack - start));
    madvise(start, (size_t)bytes, MADV_HUGEPAGE);
    return start;
}

void *gp_table_memory(int64_t bytes) {
    return bytes < GP_HUGE_PAGE / 4 ? calloc((size_t)bytes, 1)
                                    : gp_map_pages(gp_round_up(bytes, GP_HUGE_PAGE));
}

void gp_free_table_memory(void *block, int64_t bytes) {
    if (bytes < GP_HUGE_PAGE / 4)
        free(block);
    else if (block)
        munmap(block, (size_t)gp_round_up(bytes, GP_HUGE_PAGE));
}

void gp_prefault_past(gp_prefault *prefault, const char *address) {
    char *base = round_down(prefault->start, GP_HUGE_PAGE);
    /* The lead grows with what is written, so that a short result touches little. */
    int64_t lead = gp_min(2 * (address - prefault->start), PREFAULT_LEAD);
    int64_t pages = gp_ceil_div(gp_min(address - base + lead, prefault->end - base), GP_HUGE_PAGE);
    long long page = prefault->pages_claimed;
    while (page < pages) {
        if (!atomic_compare_exchange_weak(&prefault->pages_claimed, &page, page + 1))
            continue;
        char *from =
            page ? base + page * GP_HUGE_PAGE : round_down(prefault->start, gp_page_size());
        int64_t until = gp_min((page + 1) * GP_HUGE_PAGE, prefault->end - base);
        madvise(from, (size_t)(base + until - from), MADV_POPULATE_WRITE);
        page = prefault->pages_claimed;
    }
}
