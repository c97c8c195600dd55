// Conditions on indices become slacks, so that a contribution's iterations are a convex set. One
// with alternatives is split into cases, and so is an index with a clamp:
//
//     a(clamp(x, 0, N - 1))    =>    a(x) where 0 <= x < N, a(0) where x < 0, a(N - 1) where x >= N

#include "gradient/contributions.h"

#include "gradient/adjoints.h"
#include "gradient/derivatives.h"
#include "gradient/indices.h"
#include "gradient/products.h"
#include "gradient/support.h"
#include "gradient/terms.h"
#include "ir/solver.h"

enum {
    MOST_CASES = 32,         // of one condition
    LARGEST_CONDITION = 400, // in nodes
    MOST_CLAMPS = 8,         // of one read that are taken apart
    MOST_CONTRIBUTIONS = 20000,
};

// A full list is copied by the next APPEND, so the contributions that share it are left alone.
#define APPEND_TO_COPY(arena, list, item) \
    do {                                  \
        (list)->capacity = (list)->count; \
        APPEND(arena, list, item);        \
    } while (0)

Contribution with_slack(Backward *b, Contribution contribution, const Expr *slack) {
    contribution.slacks.capacity = contribution.slacks.count;
    split_inequality(&b->ir, slack, &contribution.slacks);
    return contribution;
}

bool is_in_indices(Backward *b, const Contribution *contribution, const Expr *variable) {
    for (int d = 0; d < contribution->indices.count; d++)
        if (uses(&b->ir, contribution->indices.items[d], variable))
            return true;
    return false;
}

static bool may_have_iterations(Backward *b, const Contribution *contribution) {
    ExprList conditions = {0};
    const Expr *zero = index_constant(&b->ir, 0);
    for (int i = 0; i < contribution->slacks.count; i++)
        APPEND(b->arena, &conditions, relate(&b->ir, OP_LE, zero, contribution->slacks.items[i]));
    return may_hold(&b->ir, conditions);
}

// Cases

static void keep_if_possible(Backward *b, Contribution contribution, ContributionList *cases) {
    if (may_have_iterations(b, &contribution))
        APPEND(b->arena, cases, contribution);
}

static void split_comparison(Backward *b, Contribution all, const Expr *comparison, bool truth,
                             ContributionList *cases) {
    Ir *ir = &b->ir;
    const Expr *gap = index_sub(ir, comparison->args[1], comparison->args[0]);
    const Expr *opposite = index_scale(ir, gap, -1);
    if (comparison->op == OP_LT || comparison->op == OP_LE) {
        bool is_strict = (comparison->op == OP_LT) == truth;
        keep_if_possible(
            b, with_slack(b, all, index_offset(ir, truth ? gap : opposite, -is_strict)), cases);
    } else if ((comparison->op == OP_EQ) == truth) {
        keep_if_possible(b, with_slack(b, with_slack(b, all, gap), opposite), cases);
    } else {
        keep_if_possible(b, with_slack(b, all, index_offset(ir, gap, -1)), cases);
        keep_if_possible(b, with_slack(b, all, index_offset(ir, opposite, -1)), cases);
    }
}

// Appends disjoint parts of `all`, in which the condition has that truth. It gives up once there
// are too many.
static void split_cases_of(Backward *b, Contribution all, const Expr *condition, bool truth,
                           ContributionList *cases) {
    if (cases->count > MOST_CASES)
        return;
    if (is_constant(condition)) {
        if ((condition->value != 0) == truth)
            APPEND(b->arena, cases, all);
    } else if (condition->op == OP_NOT) {
        split_cases_of(b, all, condition->args[0], !truth, cases);
    } else if (is_comparison(condition->op)) {
        split_comparison(b, all, condition, truth, cases);
    } else {
        bool leaves_open = condition->op == OP_AND; // the truth of the first part that does so
        ContributionList open = {0};
        if (truth != leaves_open)
            split_cases_of(b, all, condition->args[0], truth, cases);
        split_cases_of(b, all, condition->args[0], leaves_open, &open);
        for (int i = 0; i < open.count; i++) {
            if (open.count > MOST_CASES) // so that the caller gives up too
                APPEND(b->arena, cases, all);
            else
                split_cases_of(b, open.items[i], condition->args[1], truth, cases);
        }
    }
}

// Returns false, and appends nothing, if the condition is too intricate.
static bool try_cases(Backward *b, Contribution all, const Expr *condition, bool truth,
                      ContributionList *cases) {
    ContributionList own = {0};
    if (condition->size > LARGEST_CONDITION)
        return false;
    split_cases_of(b, all, condition, truth, &own);
    for (int i = 0; own.count <= MOST_CASES && i < own.count; i++)
        APPEND(b->arena, cases, own.items[i]);
    return own.count <= MOST_CASES;
}

// The parts of the contributions in which the condition, which may be NULL, holds.
static ContributionList restricted(Backward *b, ContributionList all, const Term *condition,
                                   Mask mask) {
    if (!condition)
        return all;
    const Expr *on_indices = all.count <= MOST_CASES ? condition_of_indices(b, condition) : NULL;
    bool is_negated = condition->kind == TERM_APPLY && condition->op == SCH_NOT;
    const Term *inner = is_negated ? condition->args[0] : condition;
    if (!on_indices && inner->kind == TERM_APPLY &&
        source_operator(inner->op)->op == (is_negated ? OP_OR : OP_AND)) {
        for (int i = 0; i < 2; i++)
            all =
                restricted(b, all, is_negated ? negation(b, inner->args[i]) : inner->args[i], mask);
        return all;
    }
    ContributionList parts = {0};
    for (int i = 0; i < all.count; i++) {
        Contribution part = all.items[i];
        if (on_indices && try_cases(b, part, on_indices, true, &parts))
            continue;
        APPEND_TO_COPY(b->arena, &part.conditions, condition);
        part.condition_mask = stronger_mask(part.condition_mask, mask);
        APPEND(b->arena, &parts, part);
    }
    return parts;
}

static ContributionList only(Backward *b, Contribution contribution) {
    ContributionList list = {0};
    APPEND(b->arena, &list, contribution);
    return list;
}

// A select that tests the very value that it passes on, as a ReLU does, hides no missing data.
static ContributionList on_path(Backward *b, Contribution all, const Path *path,
                                const Term *source) {
    if (!path)
        return only(b, all);
    Mask mask = contains_term(b, path->condition, source) ? MASK_UNUSED : path->mask;
    return restricted(b, on_path(b, all, path->outer, source), path->condition, mask);
}

// Clamps

// The innermost min, max or select of variables that is a term of the index; or NULL.
static const Expr *find_decision(const Expr *index) {
    for (int i = 0; i < term_count(index); i++) {
        const Expr *atom = term_atom(index, i);
        if (atom->flags & HAS_LOAD || !(atom->flags & HAS_VARIABLE))
            continue;
        if (atom->op == OP_SELECT)
            return atom;
        for (int side = 0; (atom->op == OP_MIN || atom->op == OP_MAX) && side < 2; side++) {
            const Expr *inner = find_decision(atom->args[side]);
            if (inner || side == 1)
                return inner ? inner : atom;
        }
    }
    return NULL;
}

static Contribution with_decision(Backward *b, Contribution contribution, const Expr *decision,
                                  const Expr *outcome) {
    Rewriter rewriter = {.ir = &b->ir};
    map_put(b->arena, &rewriter.done, decision, outcome);
    ExprList indices = {0};
    for (int d = 0; d < contribution.indices.count; d++) {
        const Expr *index = contribution.indices.items[d];
        // Below its lower limit, a clamp is that limit, and not the lesser of the two.
        for (int side = 0; index->op == OP_MIN && decision->op == OP_MAX && side < 2; side++)
            if (index->args[side] == decision && is_scalar_index(outcome) &&
                is_scalar_index(index->args[!side]) &&
                are_in_order(b, &contribution, outcome, index->args[!side]))
                index = decision;
        APPEND(b->arena, &indices, rewrite(&rewriter, index));
    }
    contribution.indices = indices;
    return contribution;
}

// The usual outcome of each clamp gets a case of its own. The borders are small, so their other
// clamps may stay, and be scattered; but not in a cycle, which can have no scatter.
static void deliver(Backward *b, Node *node, int member, Contribution contribution,
                    int clamps_left) {
    const Expr *decision = NULL;
    for (int d = 0; d < contribution.indices.count && !decision && clamps_left; d++)
        decision = find_decision(contribution.indices.items[d]);
    ContributionList cases[2] = {{0}};
    const Expr *const *arms = decision ? decision->args + (decision->op == OP_SELECT) : NULL;
    if (decision) {
        bool is_min = decision->op == OP_MIN;
        int usual = decision->op != OP_SELECT && !(arms[0]->flags & HAS_VARIABLE);
        const Expr *is_usual = decision->op == OP_SELECT
                                   ? decision->args[0]
                                   : make_binary(&b->ir, OP_LE, arms[is_min ? usual : !usual],
                                                 arms[is_min ? !usual : usual]);
        if (try_cases(b, contribution, is_usual, true, &cases[usual]) &&
            try_cases(b, contribution, is_usual, false, &cases[!usual])) {
            Support reach;
            if (!contribution.reach && find_support(b, &contribution, &reach))
                contribution.reach = COPY_ARRAY(b->arena, Support, &reach, 1);
            for (int arm = 0; arm < 2; arm++)
                for (int i = 0; i < cases[arm].count; i++)
                    cases[arm].items[i].reach = contribution.reach;
            bool is_cyclic = node->cycle && node->cycle == contribution.cycle;
            for (int arm = 0; arm < 2; arm++)
                for (int i = 0; i < cases[arm].count; i++)
                    deliver(b, node, member,
                            with_decision(b, cases[arm].items[i], decision, arms[arm]),
                            arm == usual || is_cyclic ? clamps_left - 1 : 0);
            return;
        }
    }
    ContributionList *received = &node->members[member].contributions;
    if (received->count == MOST_CONTRIBUTIONS)
        fail(b->arena, b->where,
             "this gradient has more than %d terms for '%s'\n"
             "  help: write repeated reads as a sum, and clamp indices that come from data",
             MOST_CONTRIBUTIONS, node->func ? node->func->name : node->param->name);
    APPEND(b->arena, received, contribution);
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
    ContributionList cases = restricted(b, only(b, read), is_inside, MASK_UNUSED);
    for (int i = 0; i < cases.count; i++)
        deliver(b, node_of(b, source), source->member, cases.items[i], MOST_CLAMPS);
    if (!sources_of_definition(b, whole->func, outside).count)
        return;
    const Term *otherwise = member_of(b, outside->value, source->member);
    cases = restricted(b, only(b, read), negation(b, is_inside), MASK_UNUSED);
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

// Puts an intricate value in a Func of the loops. There it has the indices and the guards that it
// was written with, and is written once, however many cases the read has.
static Contribution with_term_func(Backward *b, Contribution read, const Term *source) {
    ExprList guards = {0};
    for (int i = 0; i < read.slacks.count; i++)
        if (!is_scalar_index(read.slacks.items[i]) && !is_monotonic(read.slacks.items[i]))
            APPEND(b->arena, &guards, read.slacks.items[i]);
    const Term *condition = slacks_hold(b, guards);
    for (int i = 0; i < read.conditions.count; i++)
        condition = both(b, condition, read.conditions.items[i]);
    Product product = {read.weight, read.partial, read.weight_mask, working_type(source->type),
                       false};
    const Term *value = only_where(b, condition, product_term(b, product));
    TermList loops = {0}, variables = {0};
    NameList taken = {0};
    for (int v = 0; v < read.loops.count; v++) {
        const Term *loop = term_of(b, read.loops.items[v].variable);
        if (!contains_term(b, value, loop))
            continue;
        APPEND(b->arena, &loops, loop);
        APPEND(b->arena, &variables, named_variable(b, free_variable_name(b, &taken, loop->name)));
    }
    if (loops.count > SCH_MAX_RANK)
        return read;
    FuncDecl *func = new_func(b, whole_read(source)->func->name, "adjoint_term");
    define_func(b, func, variables, term_at(b, value, loops, variables));
    read.condition_mask = mask_of(&read);
    read.weight_mask = MASK_NONE;
    read.weight = read_term(b, func, loops);
    read.partial = NULL;
    read.conditions = (TermList){0};
    read.source = NULL;
    return read;
}

static void contribute_value(Backward *b, Contribution base, const Term *value,
                             const Term *stored) {
    PartialList partials = partial_derivatives(b, value, stored, base.where);
    for (int p = 0; p < partials.count; p++) {
        const Term *source = partials.items[p].source;
        Contribution read = base;
        const Term *factor = converted(b, working_type(source->type), base.partial);
        read.partial = times(b, factor, partials.items[p].value);
        read.indices = (ExprList){0};
        read.reach = NULL;
        for (int d = 0; is_read(source) && d < whole_read(source)->count; d++)
            APPEND(b->arena, &read.indices, index_of(b, whole_read(source)->args[d]));
        ContributionList cases = on_path(b, read, partials.items[p].path, source);
        for (int i = 0; i < cases.count; i++) {
            if (is_intricate(&cases.items[i]) && !has_plain_indices(b, &cases.items[i]))
                cases.items[i] = with_term_func(b, cases.items[i], source);
            if (is_read(source) && whole_read(source)->func->outside)
                deliver_to_recurrence(b, cases.items[i], source);
            else
                deliver(b, node_of(b, source), source->member, cases.items[i], MOST_CLAMPS);
        }
    }
}

void contribute_through(Backward *b, Contribution read, TermList variables, const Term *value) {
    read.weight_mask = read.conditions.count ? read.weight_mask : mask_of(&read);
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

    ContributionList cases = only(b, base);
    cases = restricted(b, cases, copy_term(&copier, statement.condition), MASK_EXCLUDED);
    cases = restricted(b, cases, is_within, MASK_UNUSED);
    cases = restricted(b, cases, copy_term(&copier, statement.selection), MASK_UNUSED);
    const Term *value = copy_term(&copier, statement.value);
    const Term *stored = copy_term(&copier, statement.stored);
    for (int i = 0; i < cases.count; i++)
        contribute_value(b, cases.items[i], value, stored);
}
