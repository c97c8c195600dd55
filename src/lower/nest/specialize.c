// Carries out specialize: a second copy of a stage's nest, in which a condition is known to hold.
//
//     for x: f(x) = a(x * step)    =>    if step == 1: for x: f(x) = a(x)
//                                        else:         for x: f(x) = a(x * step)
//
// Comparisons of sizes become facts when the copy is simplified. What facts cannot express is
// substituted here: equality with a constant, divisibility, and the condition itself.

#include "lower/passes.h"

typedef struct Knowledge {
    Rewriter rewriter;
    ExprList arguments, values; // an argument may have several symbols, so they match by slot
} Knowledge;

static const Expr *known_argument(Rewriter *rewriter, const Expr *e) {
    const Knowledge *knowledge = (const Knowledge *)rewriter;
    for (int i = 0;
         e->op == OP_SYMBOL && e->symbol->kind == SYMBOL_ARGUMENT && i < knowledge->arguments.count;
         i++)
        if (knowledge->arguments.items[i]->symbol->slot == e->symbol->slot)
            return make_cast(rewriter->ir, e->type, knowledge->values.items[i]);
    return NULL;
}

static void learn_value(Knowledge *knowledge, const Expr *e, const Expr *value) {
    while (e->op == OP_CAST && is_integer(e->args[0]->type) &&
           type_holds(e->type, e->args[0]->type))
        e = e->args[0];
    if (e->op == OP_SYMBOL && !is_float(e->type)) { // 0.0 == -0.0, so floats teach nothing
        APPEND(knowledge->rewriter.ir->arena, &knowledge->arguments, e);
        APPEND(knowledge->rewriter.ir->arena, &knowledge->values, value);
    }
}

static void learn(Knowledge *knowledge, const Expr *condition, bool truth) {
    Ir *ir = knowledge->rewriter.ir;
    map_put(ir->arena, &knowledge->rewriter.done, condition, make_bool(ir, truth));
    if (condition->op == OP_NOT) {
        learn(knowledge, condition->args[0], !truth);
    } else if (condition->op == (truth ? OP_AND : OP_OR)) {
        learn(knowledge, condition->args[0], truth);
        learn(knowledge, condition->args[1], truth);
    } else if (condition->op == (truth ? OP_EQ : OP_NE)) {
        bool is_swapped = is_constant(condition->args[0]);
        const Expr *subject = condition->args[is_swapped], *value = condition->args[!is_swapped];
        if (subject->op == OP_MOD && subject->type == TYPE_INDEX && is_constant(subject->args[1]) &&
            is_constant_value(value, 0))
            learn_value(
                knowledge, subject->args[0],
                index_mul(ir, index_div(ir, subject->args[0], subject->args[1]), subject->args[1]));
        else if (is_constant(value))
            learn_value(knowledge, subject, value);
    }
}

static const Stmt *knowing(Ir *ir, const Expr *condition, const Stmt *nest) {
    Knowledge knowledge = {.rewriter = {.ir = ir, .before = known_argument}};
    if (!is_constant(condition))
        learn(&knowledge, condition, true);
    return rewrite_stmt(&knowledge.rewriter, nest);
}

// The tree already has the branches, which are those with a name.
static const Stmt *specialize_stage(Lowering *lw, const StagePlan *plan, const Stmt *nest) {
    const Stmt *result = nest;
    for (int i = plan->specializations.count; i-- > 0;) {
        const Expr *condition = evaluate_condition(lw->plan, plan->specializations.items[i]);
        if (!plan->specializations.items[i]->new_func)
            result = make_if(lw->ir, condition, knowing(lw->ir, condition, nest), result);
    }
    return plan->branch ? knowing(lw->ir, evaluate_condition(lw->plan, plan->branch), result)
                        : result;
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    s = map_children(lw->ir, s, visit, lw);
    return s->kind == STMT_STAGE
               ? with_body(lw->ir, s, specialize_stage(lw, s->stage.plan, s->children[0]))
               : s;
}

const Stmt *specialize_stages(Lowering *lw, const Stmt *s) {
    return visit(lw, s);
}

static bool tests_stride(Ir *ir, const Expr *condition) {
    ExprList symbols = {0};
    if (!(condition->flags & HAS_VARIABLE))
        collect(ir, condition, OP_SYMBOL, &(Map){0}, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->symbol->is_stride)
            return true;
    return false;
}

static const Stmt *visit_flat(void *ir, const Stmt *s) {
    if (s->kind == STMT_IF && tests_stride(ir, s->exprs[0]))
        s = with_body(ir, s, knowing(ir, s->exprs[0], s->children[0]));
    return map_children(ir, s, visit_flat, ir);
}

// Strides enter the indices only when they are flattened.
const Stmt *specialize_strides(Lowering *lw, const Stmt *s) {
    return visit_flat(lw->ir, s);
}
