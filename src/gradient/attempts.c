// Solves as many of a contribution's indices as is safe. The rest stay a scatter, which is always
// right, but leaves a schedule less freedom.

#include "gradient/attempts.h"

#include "gradient/indices.h"
#include "gradient/support.h"

enum { LONGEST_PADDED_SUM = 64 };

bool has_condition_on_coordinates(Backward *b, const Nest *nest) {
    for (int i = 0; i < nest->leftovers.count; i++)
        if (uses_coordinates(b, nest->leftovers.items[i]))
            return true;
    return false;
}

// Footprints are boxes, so a read such as a(i - j) needs its guard even in a triangular support.
static Facts destination_facts(Backward *b, const Attempt *attempt) {
    Support support = *attempt->destination.support;
    // A condition on scalars is stated again, since it may have to guard a read.
    ExprList relations = support.relations;
    bool is_mixed = relations.count && mixes_variables(b, attempt, &support);
    support.relations = (ExprList){0};
    for (int i = 0; i < relations.count && !is_mixed; i++)
        if (!is_scalar_index(relations.items[i]))
            APPEND(b->arena, &support.relations, relations.items[i]);
    Facts facts = scalar_facts(b);
    ExprList slacks = support_slacks(b, &support);
    for (int i = 0; i < slacks.count; i++) {
        bool is_about_solved = true;
        for (int d = 0; d < support.rank; d++)
            is_about_solved &=
                attempt->solved >> d & 1 || !uses(&b->ir, slacks.items[i], b->coordinates[d]);
        if (is_about_solved)
            assume_nonnegative(&facts, slacks.items[i]);
    }
    return facts;
}

// Whether a sum that skips the ends of the source's dimension `d` may as well read zeros there,
// as a convolution does. Nothing else may depend on that variable, and the sum must be short, or
// be one of several.
static bool may_pad(Backward *b, const Contribution *contribution, const System *system, int d) {
    const Term *variable = term_of(b, contribution->loops.items[d].variable);
    TermList terms = factors_of(b, contribution);
    for (int i = 0; i < terms.count; i++)
        if (contains_term(b, terms.items[i], variable))
            return false;
    const Expr *value = system->values.items[d];
    bool is_short = true, has_other_loop = false;
    for (int v = 0; v < system->loops.count; v++) {
        const Expr *loop = system->loops.items[v].variable;
        Bounds bounds = *(const Bounds *)map_get(&system->bounds, term_of(b, loop));
        if (loop == value || !bounds.lo || !bounds.hi)
            return false;
        int64_t last = likely_value(b, index_sub(&b->ir, bounds.hi, bounds.lo), LONGEST_PADDED_SUM);
        has_other_loop |= !uses(&b->ir, value, loop);
        is_short &= last < LONGEST_PADDED_SUM || !uses(&b->ir, value, loop);
    }
    return uses_loops(b, system, value) && uses_coordinates(b, value) &&
           (is_short || has_other_loop);
}

// Drops the slacks that a padded source makes needless.
static void pad_source(Backward *b, const Contribution *contribution, Attempt *attempt,
                       const Facts *known) {
    Ir *ir = &b->ir;
    const Support *support = &contribution->source->support;
    System *system = &attempt->system;
    for (int d = 0; d < support->rank && !support->relations.count; d++) {
        if (!may_pad(b, contribution, system, d))
            continue;
        const Expr *variable = contribution->loops.items[d].variable;
        Facts inside = {.ir = ir}, given = *known;
        given.nonnegative.capacity = given.nonnegative.count;
        assume_nonnegative(&inside, index_sub(ir, variable, support->box[d].lo));
        assume_nonnegative(&inside, index_sub(ir, support->box[d].hi, variable));
        for (int i = 0; i < contribution->slacks.count; i++) {
            bool is_own = false;
            for (int k = 0; k < inside.nonnegative.count; k++)
                is_own |= inside.nonnegative.items[k] == contribution->slacks.items[i];
            if (is_own && !holds(&given, system->slacks.items[i])) {
                system->slacks.items[i] = index_constant(ir, 0);
                attempt->padded |= 1U << d;
            }
        }
    }
}

// What a min, max or clamp around data says of the coordinate that it is equal to. The order of a
// recurrence may rest on that.
static void add_visible_limits(Backward *b, System *system, const Term *index,
                               const Expr *coordinate) {
    bool clamps = index->op == SCH_CLAMP || index->op == SCH_CHECKED;
    for (int i = clamps;
         (clamps || index->op == SCH_MIN || index->op == SCH_MAX) && i < index->count; i++) {
        const Expr *limit = index_of(b, index->args[i]);
        bool is_lower = clamps ? i == 1 : index->op == SCH_MAX;
        if (clamps && is_lower)
            limit = index_min(&b->ir, limit, index_of(b, index->args[2]));
        const Expr *gap = index_sub(&b->ir, limit, coordinate);
        if (!(limit->flags & HAS_LOAD) && uses_loops(b, system, limit))
            APPEND(b->arena, &system->slacks, index_scale(&b->ir, gap, is_lower ? -1 : 1));
    }
}

// A cycle can have no scatter, so its loops search for the coordinates that are not solved. Without
// loops, that is only a comparison, which is better than a scatter anywhere.
static void compare_unsolved(Backward *b, Attempt *attempt) {
    Ir *ir = &b->ir;
    System *system = &attempt->system;
    for (int d = 0; d < system->indices.count; d++) {
        const Expr *index = system->indices.items[d], *coordinate = b->coordinates[d];
        if (attempt->solved >> d & 1)
            continue;
        attempt->solved |= 1U << d;
        system->indices.items[d] = coordinate;
        if (index->flags & HAS_LOAD) {
            const Term *is_here =
                APPLY(b, SCH_EQ, term_of(b, coordinate), as_type(b, SCH_I64, term_of(b, index)));
            attempt->is_at_point = both(b, attempt->is_at_point, is_here);
            add_visible_limits(b, system, term_of(b, index), coordinate);
        } else {
            APPEND(b->arena, &system->slacks, index_sub(ir, coordinate, index));
            APPEND(b->arena, &system->slacks, index_sub(ir, index, coordinate));
        }
    }
}

// Solves what it can of the wanted dimensions. Returns false if the result would not be safe.
static bool try_solving(Backward *b, const Contribution *contribution, Destination destination,
                        System start, Dimensions wanted, Attempt *attempt) {
    *attempt = (Attempt){contribution, destination, .system = start};
    System *system = &attempt->system;
    system->slacks.items =
        COPY_ARRAY(b->arena, const Expr *, start.slacks.items, start.slacks.count);
    system->slacks.capacity = start.slacks.count;
    system->indices.items =
        COPY_ARRAY(b->arena, const Expr *, start.indices.items, start.indices.count);
    system->bounds = loop_bounds(b, contribution);
    // A plain index goes first, so that its loop is not spent on a sum that could do with another.
    for (int is_sum = 0; is_sum < 2; is_sum++)
        for (int d = 0; d < start.indices.count; d++)
            if (wanted >> d & 1 && (term_count(start.indices.items[d]) > 1) == is_sum)
                attempt->solved |= (Dimensions)solve_index(b, system, d) << d;
    bool must_gather = is_cyclic(contribution, destination);
    if (must_gather || (wanted && !system->loops.count))
        compare_unsolved(b, attempt);
    Facts facts = destination_facts(b, attempt);
    if (contribution->source && !contribution->cycle && !is_scatter(attempt))
        pad_source(b, contribution, attempt, &facts);
    attempt->has_ranges = find_ranges(b, system, facts, &attempt->nest);
    if (!attempt->has_ranges)
        return false;
    bound_coordinates(b, attempt, &facts);
    bound_ranges(b, attempt);
    return !wanted || must_gather || !has_condition_on_coordinates(b, &attempt->nest) ||
           !has_unguarded_read(b, attempt);
}

Attempt best_attempt(Backward *b, const Contribution *contribution, Destination destination) {
    System start = system_of(b, contribution);
    Attempt best, trial;
    if (try_solving(b, contribution, destination, start, ALL_DIMENSIONS, &best))
        return best;
    if (!try_solving(b, contribution, destination, start, 0, &best))
        fail(b->arena, b->where,
             "cannot differentiate a sum whose range has no known bounds\n  note: that is at %s\n"
             "  help: put min and max around its ends",
             show_where(b->arena, contribution->where));
    for (int d = 0, wanted = 0; d < start.indices.count; d++) {
        if (try_solving(b, contribution, destination, start, (Dimensions)wanted | 1U << d,
                        &trial)) {
            wanted |= 1 << d;
            best = trial;
        }
    }
    return best;
}

bool fills_support(Backward *b, const Contribution *contribution, const Support *support) {
    Attempt attempt = {0};
    try_solving(b, contribution, (Destination){.support = support}, system_of(b, contribution),
                ALL_DIMENSIONS, &attempt);
    return attempt.has_ranges && !is_scatter(&attempt) && !attempt.nest.leftovers.count &&
           !attempt.is_at_point && !contribution->conditions.count;
}
