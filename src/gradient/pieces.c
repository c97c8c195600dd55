// Solves as many of a contribution's indices as is safe. The rest stay a scatter, which is always
// right, but leaves a schedule less freedom.

#include "gradient/pieces.h"

#include "algo/contents.h"
#include "gradient/adjoints.h"
#include "gradient/contributions.h"
#include "gradient/indices.h"
#include "gradient/support.h"

#include <math.h>

enum { LONGEST_PADDED_SUM = 64 };

typedef struct Attempt {
    System system;
    Nest nest;
    bool has_ranges;
    Dimensions solved;
    Dimensions padded;       // of the source, which is read beyond its support there
    const Term *is_at_point; // compares the indices that come from data with their coordinates
} Attempt;

static bool is_scatter(const Attempt *attempt) {
    return attempt->solved + 1 != 1U << attempt->system.indices.count;
}

// Guards

// A condition does not guard a read that leads to a `checked`.
static bool leads_to_check(Backward *b, const Term *term);

static bool func_leads_to_check(Backward *b, const FuncDecl *func) {
    if (func->kind != FUNC_COMPUTED || func->outside)
        return false;
    bool *leads = map_get(&b->checked, func);
    if (leads)
        return *leads;
    leads = NEW(b->arena, bool);
    map_put(b->arena, &b->checked, func, leads);
    bool found = false;
    for (int k = 0; k < func->definitions.count; k++) {
        const Definition *definition = func->definitions.items[k];
        found = found || (definition->source && func_leads_to_check(b, definition->source)) ||
                leads_to_check(b, definition->target) || leads_to_check(b, definition->value) ||
                leads_to_check(b, definition->condition);
        for (int i = 0; i < definition->rvars.count; i++)
            found = found || leads_to_check(b, definition->rvars.items[i]);
    }
    return *leads = found;
}

static bool leads_to_check(Backward *b, const Term *term) {
    if (!term || !term->flags)
        return false;
    const bool *known = map_get(&b->checked, term);
    if (known)
        return *known;
    bool found = term->op == SCH_CHECKED || (term->func && func_leads_to_check(b, term->func));
    for (int i = 0; i < term->count && !found; i++)
        found = leads_to_check(b, term->args[i]);
    map_put(b->arena, &b->checked, term, COPY_ARRAY(b->arena, bool, &found, 1));
    return found;
}

static TermList terms_in(Backward *b, const Contribution *contribution) {
    TermList terms = {0};
    for (int i = 0; i < contribution->conditions.count; i++)
        APPEND(b->arena, &terms, contribution->conditions.items[i]);
    APPEND(b->arena, &terms, contribution->partial);
    return terms;
}

// Whether it has a read that would count even where a condition on the coordinates fails. Those in
// ranges and on the left side do too.
static bool has_unguarded_read(Backward *b, const Contribution *contribution,
                               const Attempt *attempt) {
    bool found = leads_to_check(b, contribution->weight) || leads_to_check(b, attempt->is_at_point);
    TermList terms = terms_in(b, contribution);
    for (int i = 0; i < terms.count; i++)
        found = found || leads_to_check(b, terms.items[i]);
    for (int i = 0; i < contribution->slacks.count; i++)
        found |= contribution->slacks.items[i]->flags & HAS_LOAD;
    for (int d = 0; d < attempt->system.indices.count; d++)
        found |= attempt->system.indices.items[d]->flags & HAS_LOAD;
    return found;
}

static int count_coordinates(Backward *b, const Expr *e) {
    int count = 0;
    for (int d = 0; d < SCH_MAX_RANK; d++)
        count += uses(&b->ir, e, b->coordinates[d]);
    return count;
}

static bool has_condition_on_coordinates(Backward *b, const Nest *nest) {
    for (int i = 0; i < nest->leftovers.count; i++)
        if (count_coordinates(b, nest->leftovers.items[i]))
            return true;
    return false;
}

// The solution

static const Term *with_plain_indices(Copier *copier, const Term *read) {
    Backward *b = copier->b;
    const Term *whole = whole_read(read), *indices[SCH_MAX_RANK];
    for (int d = 0; d < whole->count; d++)
        indices[d] = term_of(b, index_of(b, whole->args[d]));
    whole = with_arguments(b, whole, indices);
    return read->kind == TERM_MEMBER ? with_arguments(b, read, &whole) : whole;
}

// Whether the footprint of an index follows from the ranges as closely as the index does: it has
// one loop at most, which it neither scales nor divides.
static bool has_plain_footprint(Backward *b, const System *system, const Expr *index) {
    int loops = 0;
    for (int i = 0; i < term_count(index); i++) {
        int64_t step = term_coefficient(index, i);
        bool is_plain = term_atom(index, i)->op == OP_SYMBOL && (step == 1 || step == -1);
        if (uses_loops(b, system, term_atom(index, i)))
            loops += is_plain ? 1 : 2;
    }
    return loops < 2;
}

// Copies the contribution's terms with the values that the attempt has for its loops. A clamp that
// never acts keeps the footprint of an intricate one to what it was.
static Copier solution_of(Backward *b, const Contribution *contribution, const Attempt *attempt) {
    Copier copier = {.b = b, .change_read = with_plain_indices};
    const System *system = &attempt->system;
    for (int v = 0; v < contribution->loops.count; v++) {
        const Term *variable = term_of(b, contribution->loops.items[v].variable);
        const Expr *value = system->values.items[v];
        const Bounds *box = map_get(&system->bounds, variable);
        bool is_padded = v < SCH_MAX_RANK && attempt->padded >> v & 1;
        if (!is_padded && box->lo && box->hi && !has_plain_footprint(b, system, value))
            value = index_min(&b->ir, index_max(&b->ir, value, box->lo), box->hi);
        replace_variable(&copier, variable, term_of(b, value));
    }
    return copier;
}

// Footprints are boxes, so a read such as a(i - j) needs its guard even in a triangular support.
// Returns whether some index has two variables that are loops, or coordinates in the relations.
static bool mixes_variables(Backward *b, const Contribution *contribution, const Attempt *attempt,
                            const Support *support) {
    Map unrelated = {0};
    for (int d = 0; d < support->rank; d++) {
        bool is_related = false;
        for (int i = 0; i < support->relations.count; i++)
            is_related |= uses(&b->ir, support->relations.items[i], b->coordinates[d]);
        if (!is_related)
            map_add(b->arena, &unrelated, term_of(b, b->coordinates[d]));
    }
    Copier copier = solution_of(b, contribution, attempt);
    Contents contents = {0};
    TermList terms = terms_in(b, contribution);
    add_contents(b->arena, &contents, copy_term(&copier, contribution->weight));
    for (int i = 0; i < terms.count; i++)
        add_contents(b->arena, &contents, copy_term(&copier, terms.items[i]));
    for (int i = 0; i < contents.reads.count; i++) {
        for (int d = 0; d < contents.reads.items[i]->count; d++) {
            Contents index = {0};
            add_contents(b->arena, &index, contents.reads.items[i]->args[d]);
            int related = 0;
            for (int v = 0; v < index.vars.count; v++)
                related += !map_get(&unrelated, index.vars.items[v]);
            if (related > 1)
                return true;
        }
    }
    return false;
}

static Facts destination_facts(Backward *b, const Contribution *contribution,
                               const Attempt *attempt, Support support) {
    if (support.relations.count && mixes_variables(b, contribution, attempt, &support))
        support.relations.count = 0;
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
    TermList terms = terms_in(b, contribution);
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
    return uses_loops(b, system, value) && count_coordinates(b, value) &&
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

static bool is_cyclic(const Contribution *contribution, Destination destination) {
    return destination.cycle && destination.cycle == contribution->cycle;
}

// Solves what it can of the wanted dimensions. Returns false if the result would not be safe.
static bool try_solving(Backward *b, const Contribution *contribution, Destination destination,
                        System start, Dimensions wanted, Attempt *attempt) {
    *attempt = (Attempt){.system = start};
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
    Facts facts = destination_facts(b, contribution, attempt, *destination.support);
    if (contribution->source && !contribution->cycle && !is_scatter(attempt))
        pad_source(b, contribution, attempt, &facts);
    attempt->has_ranges = find_ranges(b, system, facts, &attempt->nest);
    return attempt->has_ranges && (!wanted || !has_condition_on_coordinates(b, &attempt->nest) ||
                                   !has_unguarded_read(b, contribution, attempt));
}

static Attempt best_attempt(Backward *b, const Contribution *contribution,
                            Destination destination) {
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

bool is_better_summed_first(Backward *b, const Contribution *contribution,
                            Destination destination) {
    int idle = 0; // the loops that no index uses
    for (int v = 0; v < contribution->loops.count; v++)
        idle += !is_in_indices(b, contribution, contribution->loops.items[v].variable);
    int used = contribution->loops.count - idle;
    if (!idle || !used || used > SCH_MAX_RANK || is_cyclic(contribution, destination))
        return false;
    Attempt attempt = best_attempt(b, contribution, destination);
    int idle_left = 0;
    bool is_plain = !has_condition_on_coordinates(b, &attempt.nest);
    for (int v = 0; v < contribution->loops.count; v++) {
        const Expr *variable = contribution->loops.items[v].variable,
                   *value = attempt.system.values.items[v];
        idle_left += value == variable && !is_in_indices(b, contribution, variable);
        is_plain &= !(value->flags & HAS_DECISION);
    }
    return idle_left &&
           (is_scatter(&attempt) || (!is_plain && attempt.nest.variables.count == idle_left));
}

// The product

// Whether it only adds and multiplies what it reads, so that it is finite if that is.
static bool is_polynomial(const Term *term, int depth) {
    bool is_simple = term->op == SCH_ADD || term->op == SCH_SUB || term->op == SCH_MUL ||
                     term->op == SCH_NEG || term->op == SCH_CAST;
    for (int i = 0; is_simple && i < term->count; i++)
        is_simple = depth > 0 && is_polynomial(term->args[i], depth - 1);
    return is_simple || is_read(term) || !term->flags;
}

// Whether the piece is a sum in which each value of the partial derivative is used many times.
static bool is_contraction(Backward *b, const Attempt *attempt, const Term *partial) {
    enum { DEEPEST_OPERAND = 3 };
    ExprList loops = attempt->nest.variables;
    bool is_reused = false;
    for (int v = 0; v < loops.count; v++)
        is_reused |= !contains_term(b, partial, term_of(b, loops.items[v]));
    for (int d = 0; d < attempt->system.indices.count; d++)
        is_reused |=
            attempt->solved >> d & 1 && !contains_term(b, partial, term_of(b, b->coordinates[d]));
    return loops.count && is_reused && is_polynomial(partial, DEEPEST_OPERAND);
}

static const Term *is_finite_term(Backward *b, const Term *value) {
    value = value->op == SCH_NEG ? value->args[0] : value;
    return APPLY(b, SCH_LT, APPLY(b, SCH_ABS, value), float_term(b, INFINITY));
}

// The same read, of a Func that has 0 in place of infinities and NaNs.
static const Term *finite_read(Copier *copier, const Term *read) {
    Backward *b = copier->b;
    const Term *whole = whole_read(read);
    if (!is_float(read->type))
        return read;
    TermList variables = pure_variables(b, whole->func, whole->count);
    const Term *value = with_arguments(b, whole, variables.items);
    value = read->kind == TERM_MEMBER ? with_arguments(b, read, &value) : value;
    FuncDecl *func = map_get(&b->finite, value);
    if (!func) {
        func = new_func(b, whole->func->name, "finite");
        define_func(b, func, variables, only_where(b, is_finite_term(b, value), value));
        map_put(b->arena, &b->finite, value, func);
    }
    return read_term(b, func, arguments_of(whole));
}

// A weight of 0 that comes from a mask must give 0, whatever the partial derivative is. The test
// lets a finite one through, so that the product keeps its own derivative. A contraction stays a
// plain sum of products, and has its operand cleaned instead.
static const Term *masked_product(Backward *b, const Attempt *attempt, Mask mask,
                                  const Term *weight, const Term *partial) {
    if (!mask || !weight || !partial || !partial->flags || partial->is_choice)
        return times(b, weight, partial);
    if (is_contraction(b, attempt, partial)) {
        Copier cleaner = {.b = b, .change_read = finite_read};
        return times(b, weight, mask == MASK_EXCLUDED ? copy_term(&cleaner, partial) : partial);
    }
    const Term *counts = APPLY(b, SCH_NE, weight, float_term(b, 0));
    counts = APPLY(b, SCH_OR, counts, is_finite_term(b, partial));
    return only_where(b, counts, times(b, weight, partial));
}

Piece make_piece(Backward *b, const Contribution *contribution, Destination destination) {
    Attempt attempt = best_attempt(b, contribution, destination);
    Piece piece = {.nest = attempt.nest, .indices = attempt.system.indices};
    piece.is_scatter = is_scatter(&attempt);
    Copier copier = solution_of(b, contribution, &attempt);
    piece.condition = slacks_hold(b, attempt.nest.leftovers);
    for (int i = 0; i < contribution->conditions.count; i++)
        piece.condition =
            both(b, piece.condition, copy_term(&copier, contribution->conditions.items[i]));
    piece.condition = both(b, piece.condition, copy_term(&copier, attempt.is_at_point));

    const Term *weight = contribution->weight;
    if (attempt.padded) {
        ExprList point = {0};
        for (int d = 0; d < contribution->source->support.rank; d++)
            APPEND(b->arena, &point, contribution->loops.items[d].variable);
        weight = at_coordinates(b, padded_adjoint(b, contribution->source, attempt.padded), point);
    }
    weight = copy_term(&copier, weight);
    const Term *partial = copy_term(&copier, contribution->partial);
    if (weight && weight == cast_term(b, weight->type, float_term(b, 1)))
        weight = NULL;
    if (weight && !weight->is_untyped)
        weight = as_type(b, destination.type, weight);
    if (partial && !partial->is_untyped && !partial->is_choice)
        partial = as_type(b, destination.type, partial);
    const Term *product = masked_product(b, &attempt, contribution->weight_mask, weight, partial);
    piece.value = as_type(b, destination.type, or_one(b, product));
    return piece;
}

Assignment piece_assignment(Backward *b, const Piece *piece, TermList variables) {
    Copier copier = {.b = b};
    NameList taken = {0};
    for (int d = 0; d < variables.count; d++) {
        replace_variable(&copier, term_of(b, b->coordinates[d]), variables.items[d]);
        APPEND(b->arena, &taken, variables.items[d]->name);
    }
    Assignment assignment = {0};
    for (int v = 0; v < piece->nest.variables.count; v++) {
        const Term *variable = term_of(b, piece->nest.variables.items[v]);
        const Term *begin = copy_term(&copier, term_of(b, piece->nest.begins.items[v]));
        const Term *end = copy_term(&copier, term_of(b, piece->nest.ends.items[v]));
        const char *name = free_variable_name(b, &taken, variable->name);
        APPEND(b->arena, &assignment.rvars, ranged_variable(b, name, begin, end, false));
        replace_variable(&copier, variable, LAST(assignment.rvars));
    }
    for (int d = 0; d < variables.count; d++)
        APPEND(b->arena, &assignment.indices,
               copy_term(&copier, term_of(b, piece->indices.items[d])));
    assignment.condition = copy_term(&copier, piece->condition);
    assignment.value = copy_term(&copier, piece->value);
    return assignment;
}
