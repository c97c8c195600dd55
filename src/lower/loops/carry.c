// Keeps what one iteration stores in a register, if the next loads it.
//
//     for i in 1..N:                          s.carried = s(0)
//       s(i) = s(i - 1) * k + a(i)      =>    for i in 1..N:
//                                               s(i), s.carried = s.carried * k + a(i), (the same)
//
// The loop must hold that one store, perhaps in a vector loop, so nothing else writes in between.

#include "lower/passes.h"

static bool always_loads(Ir *ir, const Stmt *store, const Expr *load) {
    Map seen = {0};
    ReadList reads = {0};
    for (int i = 1; i < store->expr_count; i += 2)
        collect_reads(ir, store->exprs[i], &seen, &reads);
    bool is_found = false;
    for (int i = 0; i < reads.count; i++)
        is_found |= reads.items[i].load == load && !reads.items[i].guard;
    return is_found;
}

// `vector` is the loop around the store, or NULL.
static const Stmt *in_lanes(Ir *ir, const Stmt *vector, const Stmt *s) {
    return vector ? with_body(ir, vector, s) : s;
}

static const Stmt *carry(Ir *ir, const Stmt *loop, const Stmt *vector, const Stmt *store) {
    const Expr *zero = index_constant(ir, 0), *lane = vector ? vector->variable : zero;
    Rewriter to_cells = {.ir = ir};
    ExprList pairs = {0}, cells = {0};
    StmtList steps = {0};
    for (int i = 0; i < store->expr_count; i += 2) {
        const Expr *target = store->exprs[i];
        const Expr *previous =
            substitute(ir, target, loop->variable, index_offset(ir, loop->variable, -1));
        APPEND(ir->arena, &pairs, target);
        APPEND(ir->arena, &pairs, store->exprs[i + 1]);
        if (target->buffer->func < 0 || target->args[0]->flags & HAS_LOAD ||
            !always_loads(ir, store, previous))
            continue;
        Buffer shape = {.name = format(ir->arena, "%s.carried", target->buffer->name),
                        .type = target->type,
                        .func = -1,
                        .address_slot = -1,
                        .owner = target->buffer};
        const Expr *cell = make_load(ir, make_buffer(ir, shape), &lane, 1);
        const Expr *first = substitute(ir, previous, loop->variable, loop->exprs[0]);
        map_put(ir->arena, &to_cells.done, previous, cell);
        APPEND(ir->arena, &steps, in_lanes(ir, vector, make_store(ir, cell, first)));
        APPEND(ir->arena, &cells, cell);
        APPEND(ir->arena, &pairs, cell);
        APPEND(ir->arena, &pairs, store->exprs[i + 1]);
    }
    if (!cells.count)
        return loop;
    for (int i = 1; i < pairs.count; i += 2)
        pairs.items[i] = rewrite(&to_cells, pairs.items[i]);
    Stmt both = *store;
    both.exprs = pairs.items;
    both.expr_count = pairs.count;
    APPEND(ir->arena, &steps, with_body(ir, loop, in_lanes(ir, vector, make_stmt(ir, &both))));
    const Stmt *body = make_block(ir, steps);
    const Expr *size = vector ? vector->exprs[1] : index_constant(ir, 1);
    for (int i = 0; i < cells.count; i++)
        body = make_stmt(ir, &(Stmt){.kind = STMT_ALLOCATE,
                                     .buffer = cells.items[i]->buffer,
                                     .allocation.rank = 1,
                                     .exprs = &size,
                                     .expr_count = 1,
                                     .children = &body,
                                     .child_count = 1});
    return make_if(ir, make_binary(ir, OP_LT, loop->exprs[0], loop->exprs[1]), body, &empty_stmt);
}

static const Stmt *visit(void *ir, const Stmt *s) {
    if (!is_loop(s, LOOP_SERIAL))
        return map_children(ir, s, visit, ir);
    const Stmt *vector = is_loop(s->children[0], LOOP_VECTOR) ? s->children[0] : NULL;
    const Stmt *store = (vector ? vector : s)->children[0];
    bool may_carry = store->kind == STMT_STORE && !store->store.is_pure && !store->store.is_atomic;
    return may_carry ? carry(ir, s, vector, store) : map_children(ir, s, visit, ir);
}

const Stmt *carry_in_registers(Lowering *lw, const Stmt *s) {
    return visit(lw->ir, s);
}
