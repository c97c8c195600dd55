#include "algo/conditions.h"

#include "algo/translate.h"
#include "ir/facts.h"

enum {
    LARGEST_CONDITION = 600, // in nodes
    DEEPEST_CALL = 3,
    MOST_CASES = 16,
    LARGEST_COEFFICIENT = 1 << 20, // beyond it, a product is a hash and no coordinate
};

void note_implications(Program *program, const Expr *condition, const Expr *if_true,
                       const Expr *if_false) {
    Arena *arena = program->ir->arena;
    map_put(arena, &program->implications, condition,
            COPY_ARRAY(arena, const Expr *, ((const Expr *[]){if_false, if_true}), 2));
}

const Expr *both_hold(Ir *ir, const Expr *a, const Expr *b) {
    if (is_constant(a))
        return b;
    return is_constant(b) || a == b || a->size + b->size > LARGEST_CONDITION
               ? a
               : raw_binary(ir, OP_AND, a, b);
}

const Expr *either_holds(Ir *ir, const Expr *a, const Expr *b) {
    if (is_constant(a) || is_constant(b) || a->size + b->size > LARGEST_CONDITION ||
        opposite_condition(ir, a) == b)
        return make_bool(ir, true);
    return a == b ? a : raw_binary(ir, OP_OR, a, b);
}

const Expr *opposite_condition(Ir *ir, const Expr *condition) {
    const Expr *a = condition->args[0], *b = condition->args[1];
    switch (condition->op) {
    case OP_AND:
    case OP_OR:
        a = opposite_condition(ir, a);
        return raw_binary(ir, condition->op == OP_AND ? OP_OR : OP_AND, a,
                          opposite_condition(ir, b));
    case OP_LT:
    case OP_LE:
        return raw_binary(ir, condition->op == OP_LT ? OP_LE : OP_LT, b, a);
    default:
        return raw_binary(ir, condition->op == OP_EQ ? OP_NE : OP_EQ, a, b);
    }
}

static const Expr *imply(const Program *program, const Expr *condition, bool truth, int depth);

// A condition may be a Func of its own, as in inside(x) = x < N.
static const Expr *imply_by_call(const Program *program, const Expr *call, bool truth, int depth) {
    Ir *ir = program->ir;
    const Function *callee = loaded_function(program, call);
    if (callee->role == SCH_ROLE_INPUT || has_updates(callee) || depth == DEEPEST_CALL)
        return make_bool(ir, true);
    const Stage *stage = callee->stages.items[0];
    Rewriter at_call = {.ir = ir, .form = REWRITE_RAW};
    for (int d = 0; d < call->count; d++)
        map_put(ir->arena, &at_call.done, stage->variables.items[d].symbol, call->args[d]);
    const Expr *inside =
        imply(program, stage->values.items[call->buffer->member], truth, depth + 1);
    return imply(program, rewrite(&at_call, inside), true, DEEPEST_CALL);
}

static const Expr *imply(const Program *program, const Expr *condition, bool truth, int depth) {
    Ir *ir = program->ir;
    const Expr *const *known = (const Expr *const *)map_get(&program->implications, condition);
    if (known)
        return known[truth];
    if (condition->op == OP_NOT)
        return imply(program, condition->args[0], !truth, depth);
    if (condition->op == OP_LOAD)
        return imply_by_call(program, condition, truth, depth);
    bool is_joined = condition->op == OP_AND || condition->op == OP_OR;
    if (is_joined && condition->size <= 4 * LARGEST_CONDITION) {
        const Expr *a = imply(program, condition->args[0], truth, depth);
        const Expr *b = imply(program, condition->args[1], truth, depth);
        return ((condition->op == OP_AND) == truth ? both_hold : either_holds)(ir, a, b);
    }
    if (!is_comparison(condition->op) || condition->args[0]->type != TYPE_INDEX ||
        condition->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX) ||
        condition->size > LARGEST_CONDITION)
        return make_bool(ir, true);
    return truth ? condition : opposite_condition(ir, condition);
}

const Expr *implied_condition(const Program *program, const Expr *condition, bool truth) {
    return imply(program, condition, truth, 0);
}

void list_conjuncts(Ir *ir, const Expr *condition, ExprList *conjuncts) {
    if (condition->op == OP_AND) {
        list_conjuncts(ir, condition->args[0], conjuncts);
        list_conjuncts(ir, condition->args[1], conjuncts);
    } else if (!is_constant(condition)) {
        APPEND(ir->arena, conjuncts, condition);
    }
}

// `parts` has every node of the folded expressions that might be bounded.
static bool could_bound(Ir *ir, const Expr *comparison, const Map *parts) {
    ExprList slacks = {0};
    const Expr *gap = index_sub(ir, fold(ir, comparison->args[1]), fold(ir, comparison->args[0]));
    APPEND(ir->arena, &slacks, gap);
    split_inequality(ir, gap, &slacks);
    bool is_shared = !(comparison->flags & HAS_VARIABLE);
    for (int s = 0; s < slacks.count; s++) {
        for (int i = 0; i < term_count(slacks.items[s]); i++) {
            const Expr *atom = term_atom(slacks.items[s], i);
            int64_t coefficient = term_coefficient(slacks.items[s], i);
            if (coefficient > LARGEST_COEFFICIENT || coefficient < -LARGEST_COEFFICIENT)
                return false;
            is_shared |= atom->flags & HAS_VARIABLE && map_get(parts, atom);
        }
    }
    return is_shared;
}

static const Expr *keep_relevant(Ir *ir, const Expr *condition, const Map *parts) {
    if (is_constant(condition))
        return condition;
    if (is_comparison(condition->op))
        return could_bound(ir, condition, parts) ? condition : make_bool(ir, true);
    const Expr *a = keep_relevant(ir, condition->args[0], parts);
    const Expr *b = keep_relevant(ir, condition->args[1], parts);
    // One side of an alternative may be ruled out by other variables, and leave the rest in force.
    if (condition->op == OP_OR)
        return is_constant(a) && is_constant(b) ? a : condition;
    return both_hold(ir, a, b);
}

const Expr *relevant_part(Ir *ir, const Expr *condition, const Expr *const *bounded, int count) {
    Map parts = {0};
    for (int i = 0; i < count && !is_constant(condition); i++)
        collect(ir, fold(ir, bounded[i]), OP_SYMBOL, &parts, &(ExprList){0});
    return keep_relevant(ir, condition, &parts);
}

static CaseList one_case(Ir *ir, ExprList slacks) {
    CaseList cases = {0};
    APPEND(ir->arena, &cases, slacks);
    return cases;
}

static CaseList cases_of_both(Ir *ir, CaseList a, CaseList b) {
    if (a.count * b.count > MOST_CASES)
        return a.count <= b.count ? a : b;
    CaseList cases = {0};
    for (int i = 0; i < a.count * b.count; i++) {
        ExprList sides[] = {a.items[i / b.count], b.items[i % b.count]}, slacks = {0};
        for (int side = 0; side < 2; side++)
            for (int j = 0; j < sides[side].count; j++)
                APPEND(ir->arena, &slacks, sides[side].items[j]);
        APPEND(ir->arena, &cases, slacks);
    }
    return cases;
}

CaseList split_cases(Ir *ir, const Expr *condition) {
    if (condition->op == OP_NE) {
        const Expr *a = condition->args[0], *b = condition->args[1];
        const Expr *is_less = raw_binary(ir, OP_LT, a, b);
        condition = raw_binary(ir, OP_OR, is_less, raw_binary(ir, OP_LT, b, a));
    }
    ExprList slacks = {0};
    if (condition->op != OP_AND && condition->op != OP_OR) {
        const Expr *folded = fold(ir, condition);
        split_condition(ir, folded, &slacks);
        return is_constant_value(folded, false) ? (CaseList){0} : one_case(ir, slacks);
    }
    CaseList a = split_cases(ir, condition->args[0]), b = split_cases(ir, condition->args[1]);
    if (condition->op == OP_AND)
        return cases_of_both(ir, a, b);
    for (int i = 0; i < b.count; i++)
        APPEND(ir->arena, &a, b.items[i]);
    return a.count <= MOST_CASES ? a : one_case(ir, slacks);
}
