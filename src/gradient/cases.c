// Conditions on indices become slacks, so that a contribution's iterations are a convex set. One
// with alternatives is split into cases, and so is an index with a clamp:
//
//     a(clamp(x, 0, N - 1))    =>    a(x) where 0 <= x < N, a(0) where x < 0, a(N - 1) where x >= N

#include "gradient/cases.h"

#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/terms.h"
#include "ir/solver.h"

enum {
    MOST_CASES = 32,         // of one condition
    LARGEST_CONDITION = 400, // in nodes
    MOST_CLAMPS = 8,         // of one read that are taken apart
    MOST_CONTRIBUTIONS = 20000,
};

// A list that is full is copied by the next APPEND, so the contributions that share it are left
// alone.
Contribution with_slack(Backward *b, Contribution contribution, const Expr *slack) {
    contribution.slacks.capacity = contribution.slacks.count;
    split_inequality(&b->ir, slack, &contribution.slacks);
    return contribution;
}

static bool may_have_iterations(Backward *b, const Contribution *contribution) {
    ExprList conditions = {0};
    const Expr *zero = index_constant(&b->ir, 0);
    for (int i = 0; i < contribution->slacks.count; i++)
        APPEND(b->arena, &conditions, relate(&b->ir, OP_LE, zero, contribution->slacks.items[i]));
    return may_hold(&b->ir, conditions);
}

// Conditions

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

ContributionList restricted(Backward *b, ContributionList all, const Term *condition, Mask mask) {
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
        part.conditions.capacity = part.conditions.count;
        APPEND(b->arena, &part.conditions, condition);
        part.condition_mask = stronger_mask(part.condition_mask, mask);
        APPEND(b->arena, &parts, part);
    }
    return parts;
}

ContributionList one_case(Backward *b, Contribution contribution) {
    ContributionList list = {0};
    APPEND(b->arena, &list, contribution);
    return list;
}

// Indices from data

// What is not negative just if a comparison of integers holds; or NULL for any other condition.
static const Expr *slack_of_comparison(Backward *b, const Term *condition, bool truth) {
    SchOp op = condition->op;
    if (condition->kind != TERM_APPLY)
        return NULL;
    if (op == SCH_NOT)
        return slack_of_comparison(b, condition->args[0], !truth);
    bool is_less = op == SCH_LT || op == SCH_LE, is_strict = op == SCH_LT || op == SCH_GT;
    if (!is_less && op != SCH_GT && op != SCH_GE)
        return NULL;
    if (!is_integer(condition->operand_type) || condition->operand_type == SCH_U64)
        return NULL;
    int greater = is_less == truth;
    const Expr *high = index_of(b, condition->args[greater]);
    const Expr *gap = index_sub(&b->ir, high, index_of(b, condition->args[!greater]));
    return index_offset(&b->ir, gap, is_strict == truth ? -1 : 0);
}

static const Expr *guarded_index(Backward *b, const Expr *index, TermList conditions) {
    Ir *ir = &b->ir;
    Bounds limits = {0};
    for (int i = 0; i < conditions.count; i++) {
        const Expr *slack = slack_of_comparison(b, conditions.items[i], true);
        const Expr *lo = slack ? index_sub(ir, index, slack) : NULL;
        const Expr *hi = slack ? index_add(ir, index, slack) : NULL;
        if (lo && is_scalar_index(lo))
            limits.lo = limits.lo ? index_max(ir, limits.lo, lo) : lo;
        if (hi && is_scalar_index(hi))
            limits.hi = limits.hi ? index_min(ir, limits.hi, hi) : hi;
    }
    index = limits.lo ? index_max(ir, index, limits.lo) : index;
    return limits.hi ? index_min(ir, index, limits.hi) : index;
}

Contribution with_guarded_indices(Backward *b, const Node *node, Contribution contribution) {
    if (node->cycle && node->cycle == contribution.cycle)
        return contribution; // a clamp would hide that the read is of an earlier step
    ExprList indices = {0};
    for (int d = 0; d < contribution.indices.count; d++) {
        const Expr *index = contribution.indices.items[d];
        APPEND(b->arena, &indices,
               index->flags & HAS_LOAD ? guarded_index(b, index, contribution.conditions) : index);
    }
    contribution.indices = indices;
    return contribution;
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
static void deliver_cases(Backward *b, Node *node, int member, Contribution contribution,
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
                    deliver_cases(b, node, member,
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

void deliver(Backward *b, Node *node, int member, Contribution contribution) {
    deliver_cases(b, node, member, contribution, MOST_CLAMPS);
}
