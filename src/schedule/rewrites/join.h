// What `join` asks of its Funcs. Each Hazard's note is NULL if there is no obstacle.

#ifndef SCHEDULE_REWRITES_JOIN_H
#define SCHEDULE_REWRITES_JOIN_H

#include "analysis/demands.h"
#include "schedule/plan.h"

Hazard why_not_a_member(Plan *plan, const Function *function);
Hazard why_not_alike(Plan *plan, Demands *demands, const Function *a, const Function *b);

#endif
