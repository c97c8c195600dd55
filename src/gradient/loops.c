// Turns slacks back into ranges, from the innermost loop outwards, by Fourier-Motzkin elimination.
// That is what transposes a triangle:
//
//     t in 0..T, j in 0..t + 1, with j == d    =>    t in d..T

#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/system.h"

enum { MOST_HINTS = 64, FEW_ITERATIONS = 12 };

// The slacks that bound one loop, from below and from above. Hints come last.
typedef struct Sides {
    ExprList slacks[2];
    int needed[2]; // how many of them are no hints
} Sides;

// Moves the slacks that are linear in the variable to its sides, and its others to `nonlinear`.
static void take_slacks(Backward *b, ExprList *slacks, const Expr *variable, Sides *sides,
                        ExprList *nonlinear) {
    ExprList others = {0};
    for (int i = 0; i < slacks->count; i++) {
        int64_t scale;
        const Expr *rest;
        bool is_linear = split_linear(&b->ir, slacks->items[i], variable, &scale, &rest);
        ExprList *list = !is_linear ? nonlinear : scale ? &sides->slacks[scale < 0] : &others;
        APPEND(b->arena, list, slacks->items[i]);
    }
    *slacks = others;
}

// The first value that the slack allows, or the first after those.
static const Expr *limit_of(Ir *ir, const Expr *slack, const Expr *variable) {
    int64_t scale;
    const Expr *rest;
    split_linear(ir, slack, variable, &scale, &rest);
    return scale > 0 ? index_div_up(ir, index_scale(ir, rest, -1), scale)
                     : index_offset(ir, index_div(ir, rest, index_constant(ir, -scale)), 1);
}

// The greatest of the lower limits, or the least of the upper ones, without those that never act.
static const Expr *tightest_limit(const Facts *facts, ExprList slacks, const Expr *variable,
                                  bool is_upper) {
    Ir *ir = facts->ir;
    ExprList limits = {0};
    for (int i = 0; i < slacks.count; i++)
        APPEND(ir->arena, &limits, limit_of(ir, slacks.items[i], variable));
    const Expr *tightest = NULL;
    for (int i = limits.count; i-- > 0;) {
        const Expr *own = limits.items[i];
        bool is_idle = false;
        for (int j = 0; j < limits.count && !is_idle; j++)
            is_idle = j != i && limits.items[j] &&
                      holds(facts, index_combine(ir, own, is_upper ? 1 : -1, limits.items[j],
                                                 is_upper ? -1 : 1));
        if (is_idle)
            limits.items[i] = NULL;
        else
            tightest = tightest ? (is_upper ? index_min : index_max)(ir, own, tightest) : own;
    }
    return tightest;
}

// A variable's own range is not taken for granted, so this splits only a min or max.
static ExprList split_slacks(Backward *b, ExprList slacks) {
    ExprList parts = {0};
    for (int i = 0; i < slacks.count; i++) {
        bool has_cases = false;
        for (int k = 0; k < term_count(slacks.items[i]); k++)
            has_cases |= term_atom(slacks.items[i], k)->op == OP_MIN ||
                         term_atom(slacks.items[i], k)->op == OP_MAX;
        if (has_cases)
            split_inequality(&b->ir, slacks.items[i], &parts);
        else
            APPEND(b->arena, &parts, slacks.items[i]);
    }
    return parts;
}

// A quotient of a loop is no bound on it until it is multiplied out.
static ExprList multiplied_out(Backward *b, const System *system, ExprList slacks) {
    ExprList parts = {0};
    for (int i = 0; i < slacks.count; i++) {
        const Expr *slack = slacks.items[i];
        const Expr *last = term_count(slack) ? term_atom(slack, term_count(slack) - 1) : slack;
        if (last->op == OP_DIV && uses_loops(b, system, last))
            split_inequality(&b->ir, slack, &parts);
        else
            APPEND(b->arena, &parts, slack);
    }
    return parts;
}

// Leaves in `slacks` those that use no loop. Returns NULL if a loop is unbounded.
static Sides *find_sides(Backward *b, System *system, ExprList *slacks, ExprList *nonlinear) {
    Ir *ir = &b->ir;
    Sides *all = NEW_ARRAY(b->arena, Sides, system->loops.count);
    ExprList hints = split_slacks(b, system->hints);
    for (int v = system->loops.count; v-- > 0;) {
        const Expr *variable = system->loops.items[v].variable;
        ExprList *lower = &all[v].slacks[0], *upper = &all[v].slacks[1];
        take_slacks(b, slacks, variable, &all[v], nonlinear);
        all[v].needed[0] = lower->count;
        all[v].needed[1] = upper->count;
        take_slacks(b, &hints, variable, &all[v], &(ExprList){0});
        Bounds box = index_bounds(b, &system->bounds, variable);
        if ((!lower->count && !box.lo) || (!upper->count && !box.hi))
            return NULL;
        if (!lower->count)
            APPEND(b->arena, lower, index_sub(ir, variable, box.lo));
        if (!upper->count)
            APPEND(b->arena, upper, index_sub(ir, box.hi, variable));
        for (int i = 0; i < lower->count * upper->count && hints.count < MOST_HINTS; i++) {
            const Expr *implied = combined_slack(ir, lower->items[i / upper->count],
                                                 upper->items[i % upper->count], variable);
            if (implied && implied->flags & HAS_VARIABLE)
                APPEND(b->arena, &hints, implied);
        }
    }
    return all;
}

static void add_leftovers(Backward *b, const Facts *facts, ExprList slacks, Nest *nest) {
    for (int i = 0; i < slacks.count; i++)
        if (!holds(facts, slacks.items[i]))
            APPEND(b->arena, &nest->leftovers, slacks.items[i]);
}

static void assume_within(Facts *facts, const Expr *variable, const Expr *begin, const Expr *end) {
    assume_nonnegative(facts, index_sub(facts->ir, variable, begin));
    assume_nonnegative(facts, index_offset(facts->ir, index_sub(facts->ir, end, variable), -1));
}

// Whether the facts keep the part of `e` that has variables within a few values.
static bool varies_slightly(const Facts *facts, const Expr *e) {
    Ir *ir = facts->ir;
    const Expr *varying = index_constant(ir, 0);
    for (int i = 0; i < term_count(e); i++)
        if (!is_scalar_index(term_atom(e, i)))
            varying = index_combine(ir, varying, 1, term_atom(e, i), term_coefficient(e, i));
    int64_t above, below;
    return find_upper_bound(facts, varying, &above) &&
           find_upper_bound(facts, index_scale(ir, varying, -1), &below) &&
           above + below < FEW_ITERATIONS;
}

// A schedule does best with a range that is the same at every point. So a limit that follows the
// coordinates, and saves only a few iterations, moves to `conditions`. Returns the limit that is
// left.
static const Expr *relaxed_limit(Backward *b, System *system, const Facts *facts,
                                 const Expr *variable, const Sides *sides, bool is_upper,
                                 ExprList *conditions) {
    Ir *ir = &b->ir;
    Bounds box = index_bounds(b, &system->bounds, variable);
    ExprList slacks = sides->slacks[is_upper], kept = {0};
    bool is_short = box.lo && box.hi &&
                    likely_value(b, index_sub(ir, box.hi, box.lo), FEW_ITERATIONS) < FEW_ITERATIONS;
    for (int i = 0; i < slacks.count; i++) {
        const Expr *limit = limit_of(ir, slacks.items[i], variable);
        bool is_relaxed = box.lo && box.hi && !(limit->flags & HAS_LOAD) &&
                          uses_coordinates(b, limit) && (is_short || varies_slightly(facts, limit));
        if (!is_relaxed || i < sides->needed[is_upper])
            APPEND(b->arena, is_relaxed ? conditions : &kept, slacks.items[i]);
    }
    if (kept.count < slacks.count)
        APPEND(b->arena, &kept,
               is_upper ? index_sub(ir, box.hi, variable) : index_sub(ir, variable, box.lo));
    return tightest_limit(facts, kept, variable, is_upper);
}

bool find_ranges(Backward *b, System *system, Facts facts, Nest *nest) {
    Ir *ir = &b->ir;
    int fact_count = facts.nonnegative.count;
    ExprList outside = multiplied_out(b, system, split_slacks(b, system->slacks)), nonlinear = {0};
    const Sides *sides = find_sides(b, system, &outside, &nonlinear);
    if (!sides)
        return false;
    *nest = (Nest){0};
    facts.nonnegative.capacity = fact_count; // the caller's list stays as it is
    ExprList scalars = {0}, on_coordinates = {0};
    for (int i = 0; i < outside.count; i++)
        APPEND(b->arena, is_scalar_index(outside.items[i]) ? &scalars : &on_coordinates,
               outside.items[i]);
    add_leftovers(b, &facts, scalars, nest);
    for (int i = 0; i < scalars.count + system->known.count; i++)
        assume_nonnegative(&facts, i < scalars.count ? scalars.items[i]
                                                     : system->known.items[i - scalars.count]);
    add_leftovers(b, &facts, on_coordinates, nest);
    for (int i = 0; i < on_coordinates.count; i++)
        assume_nonnegative(&facts, on_coordinates.items[i]);

    for (int v = 0; v < system->loops.count; v++) {
        const Expr *variable = system->loops.items[v].variable;
        const Expr *begin = tightest_limit(&facts, sides[v].slacks[0], variable, false);
        const Expr *end = tightest_limit(&facts, sides[v].slacks[1], variable, true);
        if (is_constant_value(index_sub(ir, end, begin), 1) && !(begin->flags & HAS_LOAD)) {
            replace_loop(b, system, variable, begin);
            facts.nonnegative.count = fact_count;
            return find_ranges(b, system, facts, nest);
        }
        begin = relaxed_limit(b, system, &facts, variable, &sides[v], false, &nonlinear);
        end = relaxed_limit(b, system, &facts, variable, &sides[v], true, &nonlinear);
        APPEND(b->arena, &nest->variables, variable);
        APPEND(b->arena, &nest->begins, begin);
        APPEND(b->arena, &nest->ends, end);
        assume_within(&facts, variable, begin, end);
    }
    add_leftovers(b, &facts, nonlinear, nest);
    return true;
}
