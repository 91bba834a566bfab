/* The cheapest route by which an operand's part of a chunk can reach the kernel. */
#ifndef GP_ROUTES_H
#define GP_ROUTES_H

#include "exec/plan.h"

/* Whether all of a host view is pinned, by us or by anyone. Needs the GPU entered. */
bool gp_is_pinned(const gp_view *view);

/* `box` is the operand's part of the first chunk, which is the largest. */
gp_route gp_route_of(gp_mode mode, const gp_operand *operand, bool pinned, const gp_view *box);

gp_route gp_appended_route(const gp_plan *plan, const gp_operand *output);

#endif
