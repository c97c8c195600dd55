// Turns an update's `if` on data into a select. A mask would cost a branch that is hard to predict,
// and masked loads, which some targets lack and none can move out of a loop.
//
//     if a(k) > 0: s = s + b(k)    =>    s = select(a(k) > 0, s + b(k), s)
//
// Such a condition keeps no load in bounds and orders no iterations, so the value may be computed,
// and the old one stored again, where it fails. A dear value is still skipped when no lane wants
// it.

#include "lower/passes.h"

enum { DEAREST_WITHOUT_BRANCH = 32, COST_OF_MATH = 20, COST_OF_DIVISION = 8 }; // in instructions

enum { LARGEST_CONDITION = 10000 }; // in nodes, as a tree

typedef struct Predicator {
    Ir *ir;
    ExprList lanes; // the variables of the vector loops around
} Predicator;

static bool is_accumulated(const Stmt *store) {
    return store->exprs[0]->buffer->func < 0;
}

// A stored bool may hold a comparison of indices, which the dependence test has counted on. That
// does not matter to an accumulator.
bool is_condition_on_data(const Expr *e, const Stmt *store) {
    e = e->op == OP_GUARDED ? e->args[1] : e;
    if (e->op == OP_LOAD)
        return e->buffer->is_input || is_accumulated(store);
    if (e->count && e->args[0]->type == SCH_BOOL) {
        bool is = true;
        for (int i = 0; is && i < e->count; i++)
            is = is_condition_on_data(e->args[i], store);
        return is;
    }
    Type type = is_comparison(e->op) ? e->args[0]->type : SCH_BOOL;
    return is_float(type) || (is_integer(type) && type != TYPE_INDEX && e->flags & HAS_LOAD);
}

// As in `if j != i`, from which nothing was proved. Only one thread has an accumulator.
static bool leaves_out_a_point(Ir *ir, const Expr *e, const Stmt *store) {
    if (e->op != OP_NE || e->args[0]->type != TYPE_INDEX || !is_accumulated(store))
        return false;
    Interval gap = index_sub(ir, e->args[0], e->args[1])->range;
    return gap.lo < 0 && gap.hi > 0;
}

// A condition that all lanes share stays a branch, since it spares whole vectors.
static bool suits_a_select(const Predicator *pass, const Expr *e, const Stmt *store) {
    bool varies = !pass->lanes.count && is_accumulated(store) && e->flags & HAS_VARIABLE;
    for (int i = 0; i < pass->lanes.count; i++)
        varies |= uses(pass->ir, e, pass->lanes.items[i]);
    return varies && (is_condition_on_data(e, store) ||
                      (pass->lanes.count && leaves_out_a_point(pass->ir, e, store)));
}

typedef struct Parts {
    const Expr *for_select, *for_branch;
    bool may_fail_often; // the first
} Parts;

static void sort_conjuncts(const Predicator *pass, const Expr *e, const Stmt *store, Parts *parts) {
    if (e->op == OP_AND) {
        sort_conjuncts(pass, e->args[0], store, parts);
        sort_conjuncts(pass, e->args[1], store, parts);
        return;
    }
    const Expr **part = suits_a_select(pass, e, store) ? &parts->for_select : &parts->for_branch;
    parts->may_fail_often |= part == &parts->for_select && is_condition_on_data(e, store);
    *part = make_binary(pass->ir, OP_AND, *part, e);
}

int rough_instructions(const Expr *e) {
    return is_math_function(e->op)               ? COST_OF_MATH
           : e->op == OP_DIV || e->op == OP_SQRT ? COST_OF_DIVISION
                                                 : e->type != TYPE_INDEX;
}

// Of the nodes that are not in `seen`.
static int count_instructions(Arena *arena, const Expr *e, Map *seen) {
    if (!(e->flags & HAS_VARIABLE) || !e->count || !map_add(arena, seen, e))
        return 0;
    int count = rough_instructions(e);
    for (int i = 0; i < e->count; i++)
        count += count_instructions(arena, e->args[i], seen);
    return count;
}

static bool is_dear(Arena *arena, const Expr *condition, const Stmt *store) {
    Map seen = {0};
    count_instructions(arena, condition, &seen);
    int count = 0;
    for (int i = 1; i < store->expr_count; i += 2)
        count += count_instructions(arena, store->exprs[i], &seen);
    return count > DEAREST_WITHOUT_BRANCH;
}

static bool is_conditional_store(Ir *ir, const Stmt *s) {
    if (s->kind != STMT_IF || is_guard(s) || s->branch.is_unanimous || !is_empty(s->children[1]))
        return false;
    const Stmt *store = s->children[0];
    unsigned flags = s->exprs[0]->flags;
    for (int i = 0; store->kind == STMT_STORE && i < store->expr_count; i++)
        flags |= store->exprs[i]->flags;
    return store->kind == STMT_STORE && s->exprs[0]->size <= LARGEST_CONDITION &&
           !store->store.is_pure && !store->store.is_atomic && !(flags & HAS_CHECK) &&
           !has_effects(ir, store) && !has_effects(ir, s);
}

static const Stmt *with_selects(Ir *ir, const Expr *condition, const Stmt *store) {
    const Expr **exprs = COPY_ARRAY(ir->arena, const Expr *, store->exprs, store->expr_count);
    for (int i = 0; i < store->expr_count; i += 2)
        exprs[i + 1] = make_select(ir, condition, exprs[i + 1], exprs[i]);
    Stmt selecting = *store;
    selecting.exprs = exprs;
    return make_stmt(ir, &selecting);
}

static const Stmt *predicate(Predicator *pass, const Stmt *s, bool takes_dear_ones) {
    Ir *ir = pass->ir;
    const Stmt *store = s->children[0];
    Parts parts = {make_bool(ir, true), make_bool(ir, true), false};
    sort_conjuncts(pass, s->exprs[0], store, &parts);
    if (is_constant(parts.for_select))
        return s;
    if (takes_dear_ones) {
        if (!is_constant(parts.for_branch))
            return s;
        Stmt skip = *make_if(ir, make_unary(ir, OP_NOT, parts.for_select), &empty_stmt,
                             with_selects(ir, parts.for_select, store));
        skip.branch.is_unanimous = true;
        return make_stmt(ir, &skip);
    }
    if (parts.may_fail_often && is_dear(ir->arena, s->exprs[0], store))
        return s;
    return make_if(ir, parts.for_branch, with_selects(ir, parts.for_select, store), &empty_stmt);
}

static const Stmt *visit_cheap(void *context, const Stmt *s) {
    Predicator *pass = context;
    if (is_conditional_store(pass->ir, s))
        return predicate(pass, s, false);
    bool is_vector = is_loop(s, LOOP_VECTOR);
    if (is_vector)
        APPEND(pass->ir->arena, &pass->lanes, s->variable);
    s = map_children(pass->ir, s, visit_cheap, pass);
    pass->lanes.count -= is_vector;
    return s;
}

const Stmt *predicate_cheap_updates(Lowering *lw, const Stmt *s) {
    return visit_cheap(&(Predicator){.ir = lw->ir}, s);
}

static const Stmt *visit_dear(void *ir, const Stmt *s) {
    if (!is_loop(s, LOOP_VECTOR))
        return map_children(ir, s, visit_dear, ir);
    const Expr *lane = s->variable;
    Predicator pass = {ir, {&lane, 1, 1}};
    return is_conditional_store(ir, s->children[0])
               ? with_body(ir, s, predicate(&pass, s->children[0], true))
               : s;
}

const Stmt *predicate_dear_updates(Lowering *lw, const Stmt *s) {
    return visit_dear(lw->ir, s);
}
