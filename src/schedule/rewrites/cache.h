// What the directives that copy a Func share.

#ifndef SCHEDULE_REWRITES_CACHE_H
#define SCHEDULE_REWRITES_CACHE_H

#include "schedule/plan.h"

// The directive's new Func, just before `next`, with the type and footprint of `like` and no
// stages.
Function *add_twin(Plan *plan, const Directive *directive, const Function *like,
                   const Function *next);
// Adds a copy of the stage to another Func, which it then reads in place of its own.
Stage *copy_stage_to(Program *program, const Stage *stage, Function *to);
// Makes the stage read `to` in place of `from`, except in its ranges. Returns whether it read that.
bool redirect_reads(Ir *ir, Stage *stage, const Function *from, const Function *to);

// If that side of the product that the stage reduces is an i32 of a byte, its load; or NULL.
const Expr *byte_factor(Ir *ir, const Stage *stage, int side);

#endif
