// An update that reads its own Func becomes a recurrence with a point for each iteration, which
// keeps what the update overwrites. A read of the Func is then one of an earlier iteration, or of
// the Func before the update.
//
//     f(r) += k * f(r - 1) for r in 1..N    =>    recurrence f_steps(r in 1..N)
//                                                 f_steps(r) = f_before(r) + k * select(
//                                                     r - 1 >= 1, f_steps(r - 1), f_before(r - 1))
//
// A variable *places* if it gives an index of the target, and otherwise *folds* its terms into one
// point. If any folds, the update may read only the point that it writes.

#include "algo/contents.h"
#include "gradient/indices.h"
#include "gradient/updates.h"

enum { FOLDS = -1 };

// A variable of the recurrence. If it places, its index is sign * variable + offset.
typedef struct Axis {
    const Term *written; // a pure or a reduction variable of the update
    int dimension;       // or FOLDS
    int sign;
    const Term *offset;
} Axis;

typedef struct Scan {
    Copier copier;
    const Update *update;
    LIST(Axis) axes;
    TermList written, variables; // of the axes: as in the update, and in the recurrence
    TermList target;             // in the recurrence's variables
    int first_fold;              // among the axes, of which those that fold come last
    FuncDecl *steps;
    bool reads_elsewhere;
} Scan;

static bool uses_any(Backward *b, const Term *term, TermList variables) {
    for (int i = 0; i < variables.count; i++)
        if (contains_term(b, term, variables.items[i]))
            return true;
    return false;
}

// Returns false unless the index is the variable, or its negative, plus a scalar.
static bool find_placement(Backward *b, const Term *index, Axis *axis) {
    const Expr *variable = new_variable(b, axis->written->name, interval_of_indices()), *rest;
    const Term *stand_in = term_of(b, variable);
    index = term_at(b, index, (TermList){&axis->written, 1, 0}, (TermList){&stand_in, 1, 0});
    Contents contents = {0};
    add_contents(b->arena, &contents, index);
    int64_t sign;
    if (contents.rvars.count || contents.vars.count > 1 ||
        !split_linear(&b->ir, index_of(b, index), variable, &sign, &rest) ||
        (sign != 1 && sign != -1) || !is_scalar_index(rest))
        return false;
    axis->sign = (int)sign;
    axis->offset = term_of(b, rest);
    return true;
}

// The pure variables keep their places among the placing ones, unless a range needs them first.
static bool find_axes(Backward *b, Scan *scan) {
    const Update *update = scan->update;
    LIST(Axis) pure = {0}, placing = {0}, folding = {0};
    TermList pure_terms = {0}, folded = {0};
    for (int d = 0; d < update->indices.count; d++) {
        const Term *index = update->indices.items[d];
        if (index->kind == TERM_VAR && position_in(pure_terms.items, pure_terms.count, index) < 0) {
            APPEND(b->arena, &pure, (Axis){index, d, 1, integer_term(b, 0)});
            APPEND(b->arena, &pure_terms, index);
        }
    }
    bool needs_pure_first = false;
    for (int i = 0; i < update->rvars.count; i++) {
        Axis axis = {.written = update->rvars.items[i], .dimension = FOLDS};
        for (int d = 0; d < update->indices.count && axis.dimension == FOLDS; d++)
            if (contains_term(b, update->indices.items[d], axis.written))
                axis.dimension = d;
        if (axis.dimension != FOLDS &&
            !find_placement(b, update->indices.items[axis.dimension], &axis))
            return false;
        for (int end = 0; end < 2; end++) {
            const Term *limit = axis.written->args[end];
            if (limit->flags & ~(unsigned)TERM_HAS_VARIABLE || uses_any(b, limit, folded))
                return false;
            needs_pure_first |= uses_any(b, limit, pure_terms);
        }
        if (axis.dimension == FOLDS) {
            APPEND(b->arena, &folding, axis);
            APPEND(b->arena, &folded, axis.written);
        } else {
            APPEND(b->arena, &placing, axis);
        }
    }
    for (int p = 0, r = 0; p < pure.count || r < placing.count;) {
        bool is_pure = r == placing.count ||
                       (p < pure.count &&
                        (needs_pure_first || pure.items[p].dimension < placing.items[r].dimension));
        APPEND(b->arena, &scan->axes, is_pure ? pure.items[p++] : placing.items[r++]);
    }
    scan->first_fold = scan->axes.count;
    for (int i = 0; i < folding.count; i++)
        APPEND(b->arena, &scan->axes, folding.items[i]);
    return scan->axes.count <= SCH_MAX_RANK;
}

// A pure variable runs over the points at which some member has an adjoint.
static const Term *pure_axis(Backward *b, const Update *update, Axis axis) {
    Ir *ir = &b->ir;
    Bounds all = {0};
    for (int k = 0; k < update->func->members; k++) {
        if (!update->adjoints[k])
            continue;
        Bounds own = update->adjoints[k]->support.box[axis.dimension];
        all.lo = all.lo ? index_min(ir, all.lo, own.lo) : own.lo;
        all.hi = all.hi ? index_max(ir, all.hi, own.hi) : own.hi;
    }
    const Term *begin = term_of(b, all.lo);
    return ranged_variable(b, axis.written->name, begin, term_of(b, index_offset(ir, all.hi, 1)),
                           false);
}

static void declare_steps(Backward *b, Scan *scan) {
    const Update *update = scan->update;
    for (int a = 0; a < scan->axes.count; a++) {
        const Term *written = scan->axes.items[a].written, *variable;
        if (written->kind == TERM_VAR) {
            variable = pure_axis(b, update, scan->axes.items[a]);
        } else {
            const Term *begin = term_at(b, written->args[0], scan->written, scan->variables);
            const Term *end = term_at(b, written->args[1], scan->written, scan->variables);
            variable = ranged_variable(b, written->name, begin, end, written->reversed);
        }
        APPEND(b->arena, &scan->written, written);
        APPEND(b->arena, &scan->variables, variable);
    }
    const FuncDecl *func = update->func;
    scan->steps =
        new_recurrence(b, func->name, "steps", func->types, func->members, scan->variables);
}

// The first or the last value that axis `a` takes, given those of the earlier ones.
static const Term *end_of_axis(Backward *b, const Scan *scan, int a, TermList earlier,
                               bool is_last) {
    const Term *variable = scan->variables.items[a];
    bool is_upper = is_last != variable->reversed;
    TermList variables = {scan->variables.items, earlier.count < a ? earlier.count : a, 0};
    const Term *end = as_type(b, SCH_I64, term_at(b, variable->args[is_upper], variables, earlier));
    return is_upper ? APPLY(b, SCH_SUB, end, integer_term(b, 1)) : end;
}

static const Term *is_no_later(Backward *b, const Scan *scan, int a, const Term *first,
                               const Term *second) {
    return APPLY(b, scan->variables.items[a]->reversed ? SCH_GE : SCH_LE, first, second);
}

// The last iteration that writes the point. Returns the condition that there is one.
static const Term *last_writer(Backward *b, const Scan *scan, TermList point, TermList *iteration) {
    const Term *exists = NULL;
    uint32_t placed = 0;
    for (int a = 0; a < scan->axes.count; a++) {
        Axis axis = scan->axes.items[a];
        const Term *first = end_of_axis(b, scan, a, *iteration, false);
        const Term *last = end_of_axis(b, scan, a, *iteration, true), *value = last;
        if (axis.dimension != FOLDS) {
            const Term *index = as_type(b, SCH_I64, point.items[axis.dimension]);
            value = axis.sign > 0 ? APPLY(b, SCH_SUB, index, axis.offset)
                                  : APPLY(b, SCH_SUB, axis.offset, index);
            placed |= 1U << axis.dimension;
        }
        if (axis.written->kind == TERM_RVAR) {
            exists = both(b, exists, is_no_later(b, scan, a, first, value));
            exists = value == last ? exists : both(b, exists, is_no_later(b, scan, a, value, last));
        }
        APPEND(b->arena, iteration, value);
    }
    for (int d = 0; d < point.count; d++) {
        if (placed >> d & 1)
            continue;
        const Term *index = term_at(b, scan->update->indices.items[d], scan->written, *iteration);
        const Term *wanted = as_type(b, SCH_I64, point.items[d]);
        exists = both(b, exists, APPLY(b, SCH_EQ, wanted, as_type(b, SCH_I64, index)));
    }
    return exists;
}

// What the point holds when the present iteration starts, if no variable folds.
static const Term *placed_value(Backward *b, const Scan *scan, int member, TermList point) {
    TermList iteration = {0};
    const Term *is_written = last_writer(b, scan, point, &iteration), *is_earlier = NULL;
    for (int a = scan->axes.count; a-- > 0;) {
        if (scan->axes.items[a].written->kind == TERM_VAR)
            continue;
        const Term *own = scan->variables.items[a], *other = iteration.items[a];
        const Term *is_before = negation(b, is_no_later(b, scan, a, own, other));
        is_earlier = is_earlier ? APPLY(b, SCH_OR, is_before,
                                        both(b, APPLY(b, SCH_EQ, own, other), is_earlier))
                                : is_before;
    }
    const Term *step = member_read(b, scan->steps, member, iteration);
    return APPLY(b, SCH_SELECT, both(b, is_written, is_earlier), step,
                 member_read(b, scan->update->before, member, point));
}

// What the target holds when the present iteration starts.
static const Term *held_value(Backward *b, const Scan *scan, int member) {
    const Term *value = member_read(b, scan->update->before, member, scan->target);
    for (int a = scan->first_fold; a < scan->axes.count; a++) {
        const Term *own = scan->variables.items[a];
        TermList previous = {0};
        for (int i = 0; i < scan->axes.count; i++)
            APPEND(b->arena, &previous,
                   i < a   ? scan->variables.items[i]
                   : i > a ? end_of_axis(b, scan, i, previous, true)
                           : APPLY(b, own->reversed ? SCH_ADD : SCH_SUB, own, integer_term(b, 1)));
        const Term *is_first =
            is_no_later(b, scan, a, own, end_of_axis(b, scan, a, scan->variables, false));
        value =
            APPLY(b, SCH_SELECT, is_first, value, member_read(b, scan->steps, member, previous));
    }
    return value;
}

static const Term *read_of_steps(Copier *copier, const Term *read) {
    Scan *scan = (Scan *)copier;
    const Term *whole = whole_read(read);
    if (whole->func != scan->update->func || whole->is_old)
        return read;
    bool is_target = true;
    for (int d = 0; d < whole->count; d++)
        is_target &= whole->args[d] == scan->target.items[d];
    scan->reads_elsewhere |= !is_target;
    return is_target ? held_value(copier->b, scan, read->member)
                     : placed_value(copier->b, scan, read->member, arguments_of(whole));
}

// Returns false if the update reads a point that it writes more than once.
static bool define_steps(Backward *b, Scan *scan) {
    const FuncDecl *func = scan->update->func;
    for (int a = 0; a < scan->axes.count; a++)
        replace_variable(&scan->copier, scan->written.items[a], scan->variables.items[a]);
    for (int d = 0; d < func->rank; d++)
        APPEND(b->arena, &scan->target,
               term_at(b, scan->update->indices.items[d], scan->written, scan->variables));
    Update own = *scan->update;
    TermList held = {0};
    own.condition = copy_term(&scan->copier, own.condition);
    own.values = (TermList){0};
    for (int k = 0; k < func->members; k++) {
        APPEND(b->arena, &own.values, copy_term(&scan->copier, scan->update->values.items[k]));
        APPEND(b->arena, &held, held_value(b, scan, k));
    }
    TermList values = stored_values(b, &own, held);
    define_as_written(b, scan->steps, scan->variables,
                      func->members > 1 ? tuple_term(b, values) : values.items[0]);
    return !scan->reads_elsewhere || scan->first_fold == scan->axes.count;
}

bool differentiate_scan(Backward *b, const Update *update) {
    Scan scan = {.copier = {.b = b, .change_read = read_of_steps}, .update = update};
    for (int d = 0; d < update->indices.count; d++)
        if (update->indices.items[d]->flags & TERM_HAS_READ)
            return false;
    if (update->cycle || !find_axes(b, &scan))
        return false;
    declare_steps(b, &scan);
    if (!define_steps(b, &scan))
        return false;
    Node *steps = func_node(b, scan.steps, false);
    steps->cycle = ++b->cycle_count;

    TermList point = pure_variables(b, update->func, update->func->rank), iteration = {0},
             values = {0};
    const Term *is_written = last_writer(b, &scan, point, &iteration);
    for (int k = 0; k < update->func->members; k++) {
        const Term *step = member_read(b, scan.steps, k, iteration);
        APPEND(b->arena, &values,
               APPLY(b, SCH_SELECT, is_written, step, member_read(b, update->before, k, point)));
    }
    contribute_members(b, update, point, values);
    int first = b->undefined.count;
    differentiate(b, steps);
    finish_recurrences(b, first);
    return true;
}
