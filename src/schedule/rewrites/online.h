// What the files of `online` share: a group of reductions over one axis, and how each is merged.

#ifndef SCHEDULE_REWRITES_ONLINE_H
#define SCHEDULE_REWRITES_ONLINE_H

#include "schedule/plan.h"

enum { MAX_REDUCERS = 8, HIGHEST_POWER = 4 };

typedef enum MergeRule {
    MERGE_OPERATOR,  // the term reads no other reduction of the group
    MERGE_RESCALED,  // it is a multiple of exp(k * (x - extreme)), perhaps over a softmax's total
    MERGE_DEVIATION, // it is weight * (sample - centre)^2, and `base` sums the samples
} MergeRule;

// How a value changes with the reducers that it reads.
typedef struct Scaling {
    const struct Reducer *extreme; // or NULL
    // Its exponentials, each with the extreme's `gap` in place of x - extreme.
    const Expr *factors[HIGHEST_POWER];
    int factor_count;
    int powers[MAX_REDUCERS]; // of the earlier sums
    const Expr *gets_through; // a bool: whether its selects let any reducer affect it
} Scaling;

// One reduction of the group. Unless they are as written, expressions are of the group's variables.
typedef struct Reducer {
    Function *function;
    Stage update;           // as written
    int dims[SCH_MAX_RANK]; // the group's dimension for each of its own
    Op op;
    const Expr *written_term; // in its own variables
    const Expr *term;         // with every Func that depends on the group written out
    bool is_read;             // by a later one

    MergeRule rule;
    const Expr *gap;   // of an extreme: a symbol that stands for a term's distance from it
    Scaling scaling;   // of a rescaled sum
    bool scales_terms; // each is scaled down as it is added (online_range.c)
    // Of a rescaled sum whose selects are guards: the first reducer with the same ones, which may
    // be itself. That one keeps a flag for whether any term got through, as this member of G.
    const struct Reducer *flag_keeper;
    int flag_member;
    // Of a deviation.
    const struct Reducer *base;
    const Expr *sample, *centre;
    const Expr *base_weight; // the base's term is this times the sample
} Reducer;

typedef struct ReducerGroup {
    Plan *plan;
    Ir *ir;
    const Directive *directive;
    Reducer reducers[MAX_REDUCERS];
    int count;
    bool *depends; // by Function.id: on a reducer, or is one

    // The first reducer's dimensions, and then any that the others add.
    const Expr *variables[SCH_MAX_RANK];
    int rank;
    const Expr *axis; // the reduction variable
    Range range;
    const Expr *condition; // or NULL

    int flag_count;
    // Scaling down divides by a power of two above 2^excess_bits times the number of terms.
    bool scales_weights; // every exponential is scaled down
    int excess_bits;
    bool has_f16_weights;
} ReducerGroup;

// A bit for each of the group's dimensions that it has.
static inline unsigned dimensions_of(const Reducer *reducer) {
    unsigned dimensions = 0;
    for (int v = 0; v < reducer->function->rank; v++)
        dimensions |= 1U << reducer->dims[v];
    return dimensions;
}

static inline bool keeps_flag(const Reducer *reducer) {
    return reducer->flag_keeper == reducer;
}

static inline bool is_float_cast(const Expr *e) {
    return e->op == OP_CAST && is_float(e->type) && is_float(e->args[0]->type);
}

// online_group.c
void find_group_members(ReducerGroup *group, Function *first);
// NULL unless `e` is a read of one.
const Reducer *reducer_read_by(const ReducerGroup *group, const Expr *e);
ExprList reducer_reads(const ReducerGroup *group, const Expr *e);
// Folded, with the pure Funcs that depend on the group written out, or with all pure Funcs.
const Expr *written_out(const ReducerGroup *group, const Expr *e, bool takes_all);
const Expr *initial_value(Ir *ir, const Reducer *reducer);
_Noreturn void refuse_online(const ReducerGroup *group, const char *note, const char *help);

// online_rules.c

// Sets the reducer's rule, or refuses the group.
void choose_merge(ReducerGroup *group, Reducer *reducer);
// A fused multiply-add as a product in a sum or a difference; anything else as it is.
const Expr *unfused(Ir *ir, const Expr *e);
// `value`, multiplied and divided by the scalars that `term` is.
const Expr *with_weights_of(Ir *ir, const Expr *term, const Expr *value);

// online_range.c

// Decides what is scaled down, or refuses it. Every rule must have been chosen.
void check_ranges(ReducerGroup *group);
// Whether a rescaled sum's exponentials surely fall to 0 away from the extreme.
bool weights_decay(Ir *ir, const Reducer *reducer);

#endif
