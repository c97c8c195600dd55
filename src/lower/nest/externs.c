// Makes the call of an extern stage, for the region that its site needs.

#include "algo/externs.h"
#include "lower/nest/tree.h"

static void add_number(Ir *ir, ExprList *words, int64_t number) {
    APPEND(ir->arena, words, index_constant(ir, number));
}

static void add_region(Ir *ir, ExprList *words, const Buffer *buffer, const Bounds *box, int rank) {
    const Expr *corner[SCH_MAX_RANK];
    for (int d = 0; d < rank; d++)
        corner[d] = box[d].lo;
    add_number(ir, words, buffer->type);
    add_number(ir, words, rank);
    APPEND(ir->arena, words, make_load(ir, buffer, corner, rank));
    for (int d = 0; d < rank; d++) {
        corner[d] = index_offset(ir, box[d].lo, 1);
        APPEND(ir->arena, words, make_load(ir, buffer, corner, rank));
        corner[d] = box[d].lo;
        APPEND(ir->arena, words, box[d].lo);
        APPEND(ir->arena, words, index_offset(ir, index_sub(ir, box[d].hi, box[d].lo), 1));
    }
}

// A bound that is not exact is cut down to what is stored.
static void add_access(const Walk *walk, ExprList *words, BoundsQuery *query, const Expr *access,
                       bool is_narrowed) {
    Ir *ir = walk->lw->ir;
    Region stored = storage_region(walk->regions, loaded_function(walk->lw->program, access));
    Bounds box[SCH_MAX_RANK];
    for (int d = 0; d < access->count; d++) {
        bool is_exact;
        Bounds own = box[d] = bounds_of(query, access->args[d], &is_exact),
               limits = stored.bounds[d];
        if (is_exact && !is_narrowed)
            continue;
        box[d].lo = own.lo ? index_max(ir, own.lo, limits.lo) : limits.lo;
        box[d].hi = own.hi ? index_min(ir, own.hi, limits.hi) : limits.hi;
    }
    add_region(ir, words, access->buffer, box, access->count);
}

// A window that moves with the variables has a box even if it is empty. One whose length varies is
// never empty: see algo/import_extern.c.
static const Expr *has_no_empty_window(Ir *ir, const Stage *stage) {
    const Expr *all = make_bool(ir, true);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (!is_dependent(variable))
            continue;
        const Expr *length = index_sub(ir, variable->range.end, variable->range.begin);
        if (!(length->flags & HAS_VARIABLE))
            all =
                make_binary(ir, OP_AND, all, make_binary(ir, OP_LT, index_constant(ir, 0), length));
    }
    return all;
}

const Stmt *build_extern_call(const Walk *walk, const Stage *stage) {
    Ir *ir = walk->lw->ir;
    const Function *function = stage->function;
    if (walk->in_vector)
        fail(ir->arena, function_plan(walk->lw->plan, function)->compute->where,
             "cannot compute the extern stage '%s' inside a vectorized loop\n"
             "  help: compute it further out",
             function->name);
    const Expr *call = stage->values.items[0];
    int inputs = 0;
    while (CALL_OPERANDS + inputs < call->count &&
           call->args[CALL_OPERANDS + inputs]->op == OP_LOAD)
        inputs++;
    ExprList words = {0};
    APPEND(ir->arena, &words, call->args[CALL_ADDRESS]);
    APPEND(ir->arena, &words, call->args[CALL_USER]);
    add_number(ir, &words, function->members.count);
    add_number(ir, &words, inputs);
    add_number(ir, &words, call->count - CALL_OPERANDS - inputs);

    // Sliding narrows only the pure variables, and the windows must follow.
    int count = stage->variables.count;
    Bounds *box = COPY_ARRAY(ir->arena, Bounds, stage_region(walk->regions, stage).bounds, count);
    for (int v = 0; v < count; v++)
        if (is_dependent(&stage->variables.items[v]))
            box[v] = range_bounds(walk->regions, stage, v, box);
    BoundsQuery query = stage_query(ir, stage, box, count);
    for (int k = 0; k < function->members.count; k++)
        add_access(walk, &words, &query, stage_target(ir, stage, k), false);
    Stmt s = {.kind = STMT_EXTERN, .external.first_input = words.count};
    for (int i = CALL_OPERANDS; i < call->count; i++) {
        if (i < CALL_OPERANDS + inputs) {
            add_access(walk, &words, &query, call->args[i], true);
            continue;
        }
        add_number(ir, &words, call->args[i]->type);
        APPEND(ir->arena, &words, call->args[i]);
    }
    s.external.origin = format(ir->arena, "'%s' of '%s'", call->callee, function->name);
    s.exprs = words.items;
    s.expr_count = words.count;
    return make_if(ir, has_no_empty_window(ir, stage), make_stmt(ir, &s), &empty_stmt);
}
