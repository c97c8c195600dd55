#include "gradient/contributions.h"

#include "gradient/adjoints.h"
#include "gradient/cases.h"
#include "gradient/copies.h"
#include "gradient/derivatives.h"
#include "gradient/indices.h"
#include "gradient/products.h"
#include "gradient/support.h"
#include "gradient/terms.h"

enum { MOST_CONDITIONS = 8 }; // on data, before they get a Func

bool is_in_indices(Backward *b, const Contribution *contribution, const Expr *variable) {
    for (int d = 0; d < contribution->indices.count; d++)
        if (uses(&b->ir, contribution->indices.items[d], variable))
            return true;
    return false;
}

// Reads

static void contribute_value(Backward *b, Contribution base, const Term *value, const Term *stored);

// Outside its ranges a recurrence is its else value, which takes the gradient there.
static void deliver_to_recurrence(Backward *b, Contribution read, const Term *source) {
    const Term *whole = whole_read(source), *is_inside = NULL;
    const Definition *outside = whole->func->outside;
    for (int d = 0; d < whole->count; d++) {
        const Term *const *ends = outside->rvars.items[d]->args, *index = whole->args[d];
        const Term *begin = term_at(b, ends[0], outside->rvars, arguments_of(whole));
        const Term *end = term_at(b, ends[1], outside->rvars, arguments_of(whole));
        index = as_type(b, SCH_I64, index);
        is_inside = both(b, is_inside, APPLY(b, SCH_LE, begin, index));
        is_inside = both(b, is_inside, APPLY(b, SCH_LT, index, end));
    }
    ContributionList cases = restricted(b, one_case(b, read), is_inside, MASK_UNUSED);
    Node *node = node_of(b, source);
    for (int i = 0; i < cases.count; i++)
        deliver(b, node, source->member, with_guarded_indices(b, node, cases.items[i]));
    if (!sources_of_definition(b, whole->func, outside).count)
        return;
    const Term *otherwise = member_of(b, outside->value, source->member);
    cases = restricted(b, one_case(b, read), negation(b, is_inside), MASK_UNUSED);
    for (int i = 0; i < cases.count; i++)
        contribute_through(b, cases.items[i], outside->rvars, otherwise);
}

static const Term *converted(Backward *b, Type type, const Term *factor) {
    return !factor || factor->is_untyped || factor->is_choice ? factor : as_type(b, type, factor);
}

// Whether each index is a different loop, so that solving only renames those.
static bool has_plain_indices(Backward *b, const Contribution *contribution) {
    Map seen = {0};
    for (int d = 0; d < contribution->indices.count; d++) {
        const Expr *index = contribution->indices.items[d];
        if (index->op != OP_SYMBOL || is_scalar_index(index) || !map_add(b->arena, &seen, index))
            return false;
    }
    return true;
}

static bool is_intricate(const Contribution *contribution) {
    bool found =
        !is_polynomial(contribution->partial) && contribution->partial->flags & TERM_HAS_READ;
    for (int i = 0; i < contribution->conditions.count; i++)
        found |= contribution->conditions.items[i]->flags & TERM_HAS_READ;
    return found;
}

// All that guards the contribution's reads, but for what the box of its loops says. It may be NULL.
static const Term *guard_of(Backward *b, const Contribution *contribution) {
    ExprList guards = {0};
    for (int i = 0; i < contribution->slacks.count; i++)
        if (!is_monotonic(contribution->slacks.items[i]))
            APPEND(b->arena, &guards, contribution->slacks.items[i]);
    const Term *guard = slacks_hold(b, guards);
    for (int i = 0; i < contribution->conditions.count; i++)
        guard = both(b, guard, contribution->conditions.items[i]);
    return guard;
}

// Defines the Func as the value, at the loops that it uses. Returns a read of it, or NULL if those
// are too many.
static const Term *func_of_loops(Backward *b, const Contribution *contribution, const Term *value,
                                 FuncDecl *func) {
    TermList loops = {0}, variables = {0};
    NameList taken = {0};
    for (int v = 0; v < contribution->loops.count; v++) {
        const Term *loop = term_of(b, contribution->loops.items[v].variable);
        if (!contains_term(b, value, loop))
            continue;
        APPEND(b->arena, &loops, loop);
        APPEND(b->arena, &variables, named_variable(b, free_variable_name(b, &taken, loop->name)));
    }
    if (loops.count > SCH_MAX_RANK)
        return NULL;

    define_func(b, func, variables, term_at(b, value, loops, variables));
    return read_term(b, func, loops);
}

// Puts an intricate value in a Func of the loops. There it has the indices and the guards that it
// was written with, and is written once, however many cases the read has.
static Contribution with_term_func(Backward *b, Contribution read, const Term *source) {
    Product product = {read.weight, read.partial, read.weight_mask, working_type(source->type),
                       false};
    const Term *guard = guard_of(b, &read), *value = only_where(b, guard, product_term(b, product));
    FuncDecl *func = new_func(b, whole_read(source)->func->name, "adjoint_term");
    note_cycle(b, func, node_of(b, source)->cycle == read.cycle ? read.cycle : 0);
    const Term *term = func_of_loops(b, &read, value, func);
    if (!term)
        return read;
    read.condition_mask = mask_of(&read);
    read.weight_mask = MASK_NONE;
    read.weight = term;
    read.partial = NULL;
    read.conditions = (TermList){0};
    read.source = NULL;
    return read;
}

// The parts of `all` that are on the path. A long chain of conditions, as in a maximum of many
// values, is cut short by a Func, or each read would repeat it.
static ContributionList on_path(Backward *b, const Contribution *all, const Path *path,
                                Map *known) {
    if (!path)
        return one_case(b, *all);
    const ContributionList *found = map_get(known, path);
    if (found)
        return *found;
    ContributionList cases =
        restricted(b, on_path(b, all, path->outer, known), path->condition, path->mask);
    for (int i = 0; i < cases.count; i++) {
        Contribution *part = &cases.items[i];
        const Term *is_on_path =
            part->conditions.count > MOST_CONDITIONS
                ? func_of_loops(b, part, guard_of(b, part), new_func(b, b->y->name, "path"))
                : NULL;
        if (is_on_path)
            part->conditions = (TermList){COPY_ARRAY(b->arena, const Term *, &is_on_path, 1), 1, 0};
    }
    map_put(b->arena, known, path, COPY_ARRAY(b->arena, ContributionList, &cases, 1));
    return cases;
}

static void contribute_value(Backward *b, Contribution base, const Term *value,
                             const Term *stored) {
    PartialList partials = partial_derivatives(b, value, stored, base.where);
    Map paths = {0};
    for (int p = 0; p < partials.count; p++) {
        const Term *source = partials.items[p].source;
        const Term *factor = converted(b, working_type(source->type), base.partial);
        bool is_recurrence = is_read(source) && whole_read(source)->func->outside;
        ExprList indices = {0};
        for (int d = 0; is_read(source) && d < whole_read(source)->count; d++)
            APPEND(b->arena, &indices, index_of(b, whole_read(source)->args[d]));
        ContributionList cases = on_path(b, &base, partials.items[p].path, &paths);
        for (int i = 0; i < cases.count; i++) {
            Contribution read = cases.items[i];
            read.partial = times(b, factor, partials.items[p].value);
            read.indices = indices;
            read.reach = NULL;
            if (!is_recurrence)
                read = with_guarded_indices(b, node_of(b, source), read);
            if (is_intricate(&read) && !has_plain_indices(b, &read))
                read = with_term_func(b, read, source);
            if (is_recurrence)
                deliver_to_recurrence(b, read, source);
            else
                deliver(b, node_of(b, source), source->member, read);
        }
    }
}

void contribute_through(Backward *b, Contribution read, TermList variables, const Term *value) {
    read.weight_mask = mask_of(&read);
    contribute_value(b, read, term_at(b, value, variables, terms_of(b, read.indices)), NULL);
}

// Statements

static const Expr *add_loop(Backward *b, Contribution *contribution, const char *name,
                            bool is_pure) {
    const Expr *variable = new_variable(b, name, interval_of_indices());
    APPEND(b->arena, &contribution->loops, (Loop){variable, is_pure});
    return variable;
}

// Keeps the contribution to the iterations at which `point` is in the support. Its coordinates that
// come from data are left to conditions, which this returns.
static const Term *keep_within(Backward *b, Contribution *contribution, const Support *support,
                               ExprList point) {
    Substitution at_point = substitution(&b->ir, b->coordinates, point.items, point.count);
    ExprList slacks = support_slacks(b, support), on_data = {0};
    for (int i = 0; i < slacks.count; i++) {
        const Expr *slack = rewrite(&at_point.rewriter, slacks.items[i]);
        if (!(slack->flags & HAS_LOAD))
            *contribution = with_slack(b, *contribution, slack);
        else if (i >= slacks.count - support->relations.count)
            APPEND(b->arena, &on_data, slack);
    }
    return slacks_hold(b, on_data);
}

Contribution at_each_point(Backward *b, const Support *support, const Term *value,
                           const FuncDecl *named_like) {
    Contribution contribution = {.where = b->where};
    TermList names = pure_variables(b, named_like, support->rank);
    for (int d = 0; d < support->rank; d++)
        APPEND(b->arena, &contribution.indices,
               add_loop(b, &contribution, names.items[d]->name, true));
    keep_within(b, &contribution, support, contribution.indices);
    contribution.weight = at_coordinates(b, value, contribution.indices);
    return contribution;
}

void contribute(Backward *b, Adjoint *adjoint, Statement statement) {
    Ir *ir = &b->ir;
    Contribution base = {.where = statement.where, .cycle = adjoint->node->cycle};
    Copier copier = {.b = b};
    for (int d = 0; d < statement.indices.count; d++) {
        const Term *index = statement.indices.items[d];
        if (index->kind == TERM_VAR && !map_get(&copier.done, index))
            replace_variable(&copier, index, term_of(b, add_loop(b, &base, index->name, true)));
    }
    base.source = base.loops.count == statement.indices.count ? adjoint : NULL;
    for (int i = 0; i < statement.rvars.count; i++) {
        const Term *rvar = statement.rvars.items[i];
        const Expr *begin = index_of(b, copy_term(&copier, rvar->args[0]));
        const Expr *end = index_of(b, copy_term(&copier, rvar->args[1]));
        const Expr *variable = add_loop(b, &base, rvar->name, false);
        replace_variable(&copier, rvar, term_of(b, variable));
        base = with_slack(b, base, index_sub(ir, variable, begin));
        base = with_slack(b, base, index_offset(ir, index_sub(ir, end, variable), -1));
    }
    ExprList point = {0};
    bool is_from_data = false;
    for (int d = 0; d < statement.indices.count; d++) {
        APPEND(b->arena, &point, index_of(b, copy_term(&copier, statement.indices.items[d])));
        is_from_data |= LAST(point)->flags & HAS_LOAD;
    }
    const Term *is_within = keep_within(b, &base, &adjoint->support, point);
    base.weight = is_from_data ? padded_adjoint(b, adjoint, ALL_DIMENSIONS) : adjoint->value;
    base.weight = at_coordinates(b, base.weight, point);
    base.weight_mask = stronger_mask(adjoint->mask, is_from_data ? MASK_UNUSED : MASK_NONE);
    base.partial = copy_term(&copier, statement.factor);

    ContributionList cases = one_case(b, base);
    cases = restricted(b, cases, copy_term(&copier, statement.condition), MASK_EXCLUDED);
    cases = restricted(b, cases, is_within, MASK_UNUSED);
    cases = restricted(b, cases, copy_term(&copier, statement.selection), MASK_UNUSED);
    const Term *value = copy_term(&copier, statement.value);
    const Term *stored = copy_term(&copier, statement.stored);
    for (int i = 0; i < cases.count; i++)
        contribute_value(b, cases.items[i], value, stored);
}
