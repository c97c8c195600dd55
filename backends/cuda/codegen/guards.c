// Makes the guards of a thread's elements cheap. A kernel on tensor cores has hundreds.
//
//     if x + 1 < n: ...          room = i32(clamp(n - x, -2^20, 2^20))
//     if x + 9 < n: ...    =>    if room >= 2: ...
//                                if room >= 10: ...
//
// Each is then one instruction, and not four.

#include "cuda/codegen/nvptx.h"

enum { MOST_ROOM = 1 << 20 };

// What the comparison shares with its neighbours; NULL if it should stay as it is. It holds if that
// is at least `least`.
static const Expr *find_room(const Codegen *cg, const Expr *e, int64_t *least) {
    Ir *ir = cg->ir;
    if (!device_routine(cg)->has_matrix_products || (e->op != OP_LT && e->op != OP_LE) ||
        e->args[0]->type != TYPE_INDEX ||
        e->flags & (HAS_LANE | HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX))
        return NULL;
    const Expr *gap = index_sub(ir, e->args[1], e->args[0]);
    *least = (e->op == OP_LT) - constant_term(gap);
    if (*least <= -MOST_ROOM || *least >= MOST_ROOM || !differs_among_lanes(cg, gap, &(Map){0}))
        return NULL;
    const Expr *room = index_offset(ir, gap, -constant_term(gap));
    return index_max(ir, index_min(ir, room, index_constant(ir, MOST_ROOM)),
                     index_constant(ir, -MOST_ROOM));
}

// LLVM would otherwise see through the clamp, and compare all 64 bits again.
static LLVMValueRef emit_room(Codegen *cg, const Expr *room) {
    return opaque_value(cg, LLVMBuildTrunc(cg->builder, emit_expr(cg, room), cg->i32, ""));
}

LLVMValueRef emit_narrow_comparison(Codegen *cg, const Expr *e) {
    int64_t least;
    const Expr *room = find_room(cg, e, &least);
    return room ? LLVMBuildICmp(cg->builder, LLVMIntSGE, emit_room(cg, room),
                                constant_i32(cg, least), "")
                : NULL;
}

static void emit_rooms_in(Codegen *cg, const Stmt *s, int depth, Map *seen) {
    ExprList comparisons = {0};
    for (int i = 0; i < s->expr_count; i++) {
        collect(cg->ir, s->exprs[i], OP_LT, &seen[0], &comparisons);
        collect(cg->ir, s->exprs[i], OP_LE, &seen[1], &comparisons);
    }
    for (int i = 0; i < comparisons.count; i++) {
        int64_t least;
        const Expr *room = find_room(cg, comparisons.items[i], &least);
        if (room && room->depth <= depth && map_add(cg->ir->arena, &seen[2], room))
            emit_room(cg, room);
    }
    for (int i = 0; i < s->child_count; i++)
        emit_rooms_in(cg, s->children[i], depth, seen);
}

void prepare_guarded_store(Codegen *cg, const Stmt *guard) {
    const Stmt *store = guard->children[0];
    const Expr *lane = is_loop(store, LOOP_VECTOR) ? store->variable : NULL;
    store = lane ? store->children[0] : store;
    const Expr *target = store->kind == STMT_STORE ? store->exprs[0] : NULL;
    if (target && lane)
        target = substitute(cg->ir, target, lane, index_constant(cg->ir, 0));
    if (target && !map_get(&device_routine(cg)->allocations, target->buffer) &&
        !(target->args[0]->flags & (HAS_LANE | HAS_LOAD | HAS_CHECK)))
        device_address(cg, target->buffer, target->args[0]);
}

void prepare_guards(Codegen *cg, const Stmt *loop) {
    if (device_routine(cg)->has_matrix_products)
        emit_rooms_in(cg, loop->children[0], loop->variable->depth, (Map[3]){{0}});
}
