// How a Func is stored: the directives that name its dimensions, and the layout that they make.

#ifndef SCHEDULE_STORAGE_H
#define SCHEDULE_STORAGE_H

#include "schedule/plan.h"

// One dimension of storage. While only names are being checked, the expressions are NULL.
typedef struct Axis {
    const char *name;
    const Expr *coordinate; // from 0, in terms of the Func's own coordinates
    const Expr *extent;
} Axis;
typedef LIST(Axis) AxisList;

// Checks the directive's names, and adds it to the Func's plan.
void apply_store_place(Plan *plan, const Directive *directive); // store_root and store_at
void apply_hoist_storage(Plan *plan, const Directive *directive);
void apply_store_in(Plan *plan, const Directive *directive);
void apply_swizzle_storage(Plan *plan, const Directive *directive);
void apply_multibuffer(Plan *plan, const Directive *directive);
void apply_trace(Plan *plan, const Directive *directive);
void apply_bound(Plan *plan, const Directive *directive);
void apply_fold_storage(Plan *plan, const Directive *directive);
void apply_layout(Plan *plan, const Directive *directive); // split_, reorder_ and align_storage

// The variables of its pure definition.
NameList dimension_names(Arena *arena, const Function *function);

// Splits, reorders and aligns `axes`, which start as the Func's dimensions, as its directives say.
void lay_out_axes(Plan *plan, const Function *function, AxisList *axes);

#endif
