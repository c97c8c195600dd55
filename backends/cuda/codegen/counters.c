// Keeps running counters in a pipelined loop, for the indices that cost most to find from its
// variable. A GPU takes a dozen instructions for a 64-bit remainder, and six for a product.
//
//     for k in 0..n:                    copy = 0, row = 0
//       s(k % 3) = a(k * stride)   =>   for k in 0..n:
//                                         s(copy) = a(row)
//                                         copy = select(copy == 2, 0, copy + 1), row += stride

#include "cuda/codegen/nvptx.h"

typedef struct Counter {
    const Expr *index;
    LLVMTypeRef type;
    LLVMValueRef cell, step; // a remainder has no step
} Counter;

typedef struct Counters {
    const Stmt *loop;
    LIST(Counter) all;
} Counters;

static bool commits_copies(const Stmt *s) {
    return s->kind == STMT_WARP && s->warp.operation == WARP_COMMIT_COPIES;
}

// The short loop that fills the first copies has no barrier, and would gain nothing.
static bool is_pipelined(const Stmt *loop) {
    const Stmt *body = loop->children[0];
    bool commits = false;
    for (int i = 0; body->kind == STMT_BLOCK && i < body->child_count; i++)
        commits |= commits_copies(body->children[i]);
    return commits && contains(body, is_barrier);
}

static void collect_candidates(Ir *ir, const Stmt *s, Map *seen, ExprList *found) {
    for (int i = 0; i < s->expr_count; i++) {
        collect(ir, s->exprs[i], OP_MOD, &seen[0], found);
        collect(ir, s->exprs[i], OP_MUL, &seen[1], found);
    }
    for (int i = 0; i < s->child_count; i++)
        collect_candidates(ir, s->children[i], seen, found);
}

// Whether it is the loop's variable plus a constant.
static bool counts_with(const Expr *e, const Stmt *loop) {
    return term_count(e) == 1 && term_atom(e, 0) == loop->variable && term_coefficient(e, 0) == 1;
}

static bool is_power_of_two(int64_t n) {
    return !(n & (n - 1));
}

static bool is_stride(const Expr *e) {
    return e->op == OP_SYMBOL && e->symbol->is_stride;
}

static void add_counter(Codegen *cg, Counters *counters, const Expr *index) {
    const Stmt *loop = counters->loop;
    int side = !counts_with(index->args[0], loop);
    const Expr *other = index->args[!side];
    bool is_remainder = index->op == OP_MOD && side == 0 && is_constant(other) &&
                        constant_term(other) > 0 && constant_term(other) < INT32_MAX &&
                        !is_power_of_two(constant_term(other));
    if (index->type != TYPE_INDEX || !counts_with(index->args[side], loop) ||
        !(is_remainder || (index->op == OP_MUL && is_stride(other))))
        return;
    Counter counter = {index, is_remainder ? cg->i32 : cg->i64, NULL,
                       is_remainder ? NULL : emit_expr(cg, other)};
    counter.cell = stack_array(cg, counter.type, 1, "counter");
    LLVMValueRef first = emit_expr(cg, substitute(cg->ir, index, loop->variable, loop->exprs[0]));
    LLVMBuildStore(cg->builder, LLVMBuildTruncOrBitCast(cg->builder, first, counter.type, ""),
                   counter.cell);
    APPEND(cg->ir->arena, &counters->all, counter);
}

void start_counters(Codegen *cg, const Stmt *loop) {
    if (!is_pipelined(loop))
        return;
    Counters *counters = NEW(cg->ir->arena, Counters);
    counters->loop = loop;
    ExprList candidates = {0};
    collect_candidates(cg->ir, loop->children[0], (Map[2]){{0}}, &candidates);
    for (int i = 0; i < candidates.count; i++)
        add_counter(cg, counters, candidates.items[i]);
    map_put(cg->ir->arena, &device_routine(cg)->counters, loop, counters);
}

void step_counters(Codegen *cg, const Stmt *loop) {
    LLVMBuilderRef builder = cg->builder;
    const Counters *counters = map_get(&device_routine(cg)->counters, loop);
    for (int i = 0; counters && i < counters->all.count; i++) {
        const Counter *counter = &counters->all.items[i];
        LLVMValueRef value = LLVMBuildLoad2(builder, counter->type, counter->cell, ""), next;
        remember(cg, counter->index, LLVMBuildZExtOrBitCast(builder, value, cg->i64, ""));
        if (counter->step) {
            next = LLVMBuildAdd(builder, value, counter->step, "");
        } else {
            LLVMValueRef last = constant_i32(cg, constant_term(counter->index->args[1]) - 1);
            next = LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, value, last, ""),
                                   constant_i32(cg, 0),
                                   LLVMBuildAdd(builder, value, constant_i32(cg, 1), ""), "");
        }
        LLVMBuildStore(builder, opaque_value(cg, next), counter->cell);
    }
}
