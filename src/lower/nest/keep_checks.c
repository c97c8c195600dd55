#include "lower/nest/keep_checks.h"

enum { CHECK_OPERANDS = 3 };

// The operands with which one `checked` of the algorithm acted at a point of a stored Func, or any
// with which it did not. Each is in a member of the Func, or is the same at every point.
typedef struct Witness {
    const Expr *check;
    const Buffer *members[CHECK_OPERANDS]; // NULL for an operand that is that of `check`
} Witness;
typedef LIST(Witness) WitnessList;

static const Expr *check_of_witness(Ir *ir, const Witness *witness, const Expr *load) {
    const Expr *operands[CHECK_OPERANDS];
    for (int i = 0; i < CHECK_OPERANDS; i++) {
        const Buffer *member = witness->members[i];
        operands[i] = member ? make_cast(ir, witness->check->type,
                                         make_load(ir, member, load->args, load->count))
                             : witness->check->args[i];
    }
    return refold(ir, witness->check, operands);
}

void note_obligations(CheckKeeper *keeper, const Expr *e, ExprList *obligations) {
    Ir *ir = keeper->lw->ir;
    const Function *callee = e->op == OP_LOAD ? loaded_function(keeper->lw->program, e) : NULL;
    if (e->op == OP_CHECKED || (callee && map_get(&keeper->may_fail, callee)))
        APPEND(ir->arena, obligations, e);
    const WitnessList *witnesses = callee ? map_get(&keeper->witnesses, callee) : NULL;
    for (int i = 0; witnesses && i < witnesses->count; i++) {
        const Expr *check = check_of_witness(ir, &witnesses->items[i], e);
        if (check->op == OP_CHECKED)
            APPEND(ir->arena, obligations, check);
    }
}

static const Expr *clamp_of_check(Rewriter *rewriter, const Expr *e) {
    if (e->op != OP_CHECKED)
        return e;
    Ir *ir = rewriter->ir;
    return make_binary(ir, OP_MIN, make_binary(ir, OP_MAX, e->args[0], e->args[1]), e->args[2]);
}

// Joins the instances of one check, which are those from `first` on that have its origin.
static Witness add_witness(Rewriter *to_clamps, Program *program, Stage *stage, ExprList checks,
                           int first) {
    Ir *ir = program->ir;
    Witness witness = {.check = checks.items[first]};
    Type type = witness.check->type == TYPE_INDEX ? SCH_I64 : witness.check->type;
    const Expr *operands[CHECK_OPERANDS] = {0};
    for (int c = first; c < checks.count; c++) {
        const Expr *check = checks.items[c], *own[CHECK_OPERANDS];
        if (check->op != OP_CHECKED || check->origin != witness.check->origin)
            continue;
        for (int i = 0; i < CHECK_OPERANDS; i++)
            own[i] = make_cast(ir, type, rewrite(to_clamps, check->args[i]));
        const Expr *is_below = make_binary(ir, OP_LT, own[0], own[1]);
        const Expr *acts = make_binary(ir, OP_OR, is_below, make_binary(ir, OP_LT, own[2], own[0]));
        for (int i = 0; i < CHECK_OPERANDS; i++)
            operands[i] = operands[i] ? make_select(ir, acts, own[i], operands[i]) : own[i];
    }
    Function *function = stage->function;
    for (int i = 0; i < CHECK_OPERANDS; i++) {
        const Expr *written = witness.check->args[i];
        if (!(written->flags & (HAS_VARIABLE | HAS_LOAD | HAS_CHECK)) &&
            operands[i] == make_cast(ir, type, written))
            continue;
        add_member(program, function,
                   format(ir->arena, "%s.witness%d", function->name, function->members.count),
                   type);
        witness.members[i] = LAST(function->members);
        APPEND(ir->arena, &stage->values, operands[i]);
    }
    return witness;
}

// Returns the obligations that remain, which are loads.
static ExprList defer_checks(CheckKeeper *keeper, Rewriter *to_clamps, Stage *stage,
                             ExprList obligations) {
    Ir *ir = keeper->lw->ir;
    WitnessList *witnesses = NEW(ir->arena, WitnessList);
    map_put(ir->arena, &keeper->witnesses, stage->function, witnesses);
    Map origins = {0};
    ExprList loads = {0};
    for (int i = 0; i < obligations.count; i++) {
        const Expr *e = obligations.items[i];
        if (e->op == OP_LOAD)
            APPEND(ir->arena, &loads, e);
        else if (map_add(ir->arena, &origins, e->origin))
            APPEND(ir->arena, witnesses,
                   add_witness(to_clamps, keeper->lw->program, stage, obligations, i));
    }
    return loads;
}

// `value`, and each obligation that is not yet `kept`. Folding keeps a select whose condition holds
// a check. It drops one that holds a load, but only once the loaded Func has its place.
static const Expr *with_obligations(Rewriter *to_clamps, const Expr *value, ExprList obligations,
                                    Map *kept) {
    Ir *ir = to_clamps->ir;
    for (int i = 0; i < obligations.count; i++) {
        const Expr *e = obligations.items[i];
        e = e->op == OP_LOAD ? rewrite(to_clamps, e) : e;
        if (!map_add(ir->arena, kept, e))
            continue;
        const Expr *holds_it = make_raw(ir, OP_EQ, SCH_BOOL, (const Expr *[]){e, e}, 2);
        value = make_raw(ir, OP_SELECT, value->type, (const Expr *[]){holds_it, value, value}, 3);
    }
    return value;
}

// Every check becomes a clamp, and is made again beside the value. Left in an index, it could
// vanish with a dimension of one element, or be evaluated by an accumulator although no iteration
// runs.
void keep_checks(CheckKeeper *keeper, Stage *stage, ExprList of_condition, ExprList of_body) {
    Ir *ir = keeper->lw->ir;
    const Function *function = stage->function;
    if (!of_body.count && !of_condition.count)
        return;
    Rewriter to_clamps = {.ir = ir, .after = clamp_of_check};
    rewrite_stage(&to_clamps, stage);
    if (is_lazy(function) && !function->is_evaluated_everywhere)
        of_body = defer_checks(keeper, &to_clamps, stage, of_body);
    if (function->role == SCH_ROLE_INTERMEDIATE && !function->is_pinned &&
        of_body.count + of_condition.count)
        map_add(ir->arena, &keeper->may_fail, function);

    Map kept = {0};
    ExprList loads = stage_loads(ir, stage);
    for (int i = 0; i < loads.count; i++)
        map_add(ir->arena, &kept, loads.items[i]);
    if (stage->condition)
        stage->condition = with_obligations(&to_clamps, stage->condition, of_condition, &kept);
    const Expr **value = &stage->values.items[0];
    if ((*value)->op != OP_ADD) {
        *value = with_obligations(&to_clamps, *value, of_body, &kept);
        return;
    }
    // A sum keeps its shape, so that it can still be an atomic addition.
    const Expr *terms[] = {(*value)->args[0],
                           with_obligations(&to_clamps, (*value)->args[1], of_body, &kept)};
    *value = make_raw(ir, OP_ADD, (*value)->type, terms, COUNT(terms));
}
