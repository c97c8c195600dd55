// Keeps what one iteration stores in a register, if one of the next few loads it.
//
//     for i in 1..N:                          s.carried = s(0)
//       s(i) = s(i - 1) * k + a(i)      =>    for i in 1..N:
//                                               s(i), s.carried = s.carried * k + a(i), (the same)
//
// The loop must hold that one store, perhaps in a vector loop, so nothing else writes in between.
// A store that never overwrites may also be in an unrolled loop. Where every iteration writes the
// same element, only the last value is stored.

#include "lower/passes.h"

enum { FARTHEST = 4 }; // iterations back

typedef struct Carrier {
    Ir *ir;
    const Stmt *loop, *store;
    const Stmt *copies, *vector; // the loops between the two; each may be NULL
    Rewriter to_cells;
    ExprList cells;
    StmtList before, after;
    ExprList pairs; // of the new store, but for the old targets
} Carrier;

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

static const Stmt *in_inner_loops(const Carrier *carrier, const Stmt *s) {
    s = carrier->vector ? with_body(carrier->ir, carrier->vector, s) : s;
    return carrier->copies ? with_body(carrier->ir, carrier->copies, s) : s;
}

static int64_t extent_of(const Stmt *loop) {
    return loop ? constant_extent(loop) : 1;
}

static const Expr *new_cell(Carrier *carrier, const Expr *target) {
    Ir *ir = carrier->ir;
    Buffer shape = {.name = format(ir->arena, "%s.carried", target->buffer->name),
                    .type = target->type,
                    .func = -1,
                    .address_slot = -1,
                    .owner = target->buffer};
    const Expr *index = carrier->vector ? carrier->vector->variable : index_constant(ir, 0);
    if (carrier->copies)
        index = index_add(ir, index,
                          index_scale(ir, carrier->copies->variable, extent_of(carrier->vector)));
    APPEND(ir->arena, &carrier->cells, make_load(ir, make_buffer(ir, shape), &index, 1));
    return LAST(carrier->cells);
}

// Gives each of the target's last few values a cell. Returns that of the latest, or NULL.
static const Expr *carry_target(Carrier *carrier, const Expr *target, const Expr *value) {
    Ir *ir = carrier->ir;
    const Stmt *loop = carrier->loop;
    const Expr *latest = NULL;
    int farthest = carrier->store->store.never_overwrites ? FARTHEST : 1;
    for (int back = 1;
         back <= farthest && target->buffer->func >= 0 && !(target->args[0]->flags & HAS_LOAD);
         back++) {
        const Expr *earlier =
            substitute(ir, target, loop->variable, index_offset(ir, loop->variable, -back));
        if (!always_loads(ir, carrier->store, earlier) || map_get(&carrier->to_cells.done, earlier))
            break;
        const Expr *cell = new_cell(carrier, target),
                   *first = substitute(ir, earlier, loop->variable, loop->exprs[0]);
        map_put(ir->arena, &carrier->to_cells.done, earlier, cell);
        APPEND(ir->arena, &carrier->before, in_inner_loops(carrier, make_store(ir, cell, first)));
        APPEND(ir->arena, &carrier->pairs, cell);
        APPEND(ir->arena, &carrier->pairs, value);
        latest = latest ? latest : cell;
        value = cell;
    }
    return latest;
}

static bool reads_buffer(Ir *ir, ExprList pairs, const Buffer *buffer) {
    Map seen = {0};
    ExprList loads = {0};
    for (int i = 1; i < pairs.count; i += 2)
        collect(ir, pairs.items[i], OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer == buffer)
            return true;
    return false;
}

static const Stmt *allocate_cells(const Carrier *carrier, const Stmt *body) {
    const Expr *size =
        index_constant(carrier->ir, extent_of(carrier->copies) * extent_of(carrier->vector));
    for (int i = 0; i < carrier->cells.count; i++)
        body = make_stmt(carrier->ir, &(Stmt){.kind = STMT_ALLOCATE,
                                              .buffer = carrier->cells.items[i]->buffer,
                                              .allocation.rank = 1,
                                              .exprs = &size,
                                              .expr_count = 1,
                                              .children = &body,
                                              .child_count = 1});
    return body;
}

static const Stmt *carry(Carrier *carrier) {
    Ir *ir = carrier->ir;
    const Stmt *loop = carrier->loop, *store = carrier->store;
    const Expr **latest = NEW_ARRAY(ir->arena, const Expr *, store->expr_count);
    ExprList own = {0}, pairs = {0};
    for (int i = 0; i < store->expr_count; i += 2)
        latest[i] = carry_target(carrier, store->exprs[i], store->exprs[i + 1]);
    if (!carrier->cells.count)
        return loop;
    for (int i = 0; i < store->expr_count; i++)
        APPEND(ir->arena, &own,
               i % 2 ? rewrite(&carrier->to_cells, store->exprs[i]) : store->exprs[i]);
    for (int i = 0; i < own.count; i += 2) {
        const Expr *target = own.items[i];
        if (latest[i] && !uses(ir, target, loop->variable) &&
            !reads_buffer(ir, own, target->buffer)) {
            APPEND(ir->arena, &carrier->after,
                   in_inner_loops(carrier, make_store(ir, target, latest[i])));
            continue;
        }
        APPEND(ir->arena, &pairs, target);
        APPEND(ir->arena, &pairs, own.items[i + 1]);
    }
    for (int i = 0; i < carrier->pairs.count; i++)
        APPEND(ir->arena, &pairs,
               i % 2 ? rewrite(&carrier->to_cells, carrier->pairs.items[i])
                     : carrier->pairs.items[i]);
    Stmt both = *store;
    both.exprs = pairs.items;
    both.expr_count = pairs.count;
    APPEND(ir->arena, &carrier->before,
           with_body(ir, loop, in_inner_loops(carrier, make_stmt(ir, &both))));
    const Stmt *body =
        make_pair(ir, make_block(ir, carrier->before), make_block(ir, carrier->after));
    return make_if(ir, make_binary(ir, OP_LT, loop->exprs[0], loop->exprs[1]),
                   allocate_cells(carrier, body), &empty_stmt);
}

static const Stmt *visit(void *ir, const Stmt *s) {
    if (!is_loop(s, LOOP_SERIAL))
        return map_children(ir, s, visit, ir);
    Carrier carrier = {ir, s, s->children[0], .to_cells.ir = ir};
    if (is_loop(carrier.store, LOOP_UNROLLED) && !is_tensorized(carrier.store)) {
        carrier.copies = carrier.store;
        carrier.store = carrier.store->children[0];
    }
    if (is_loop(carrier.store, LOOP_VECTOR)) {
        carrier.vector = carrier.store;
        carrier.store = carrier.store->children[0];
    }
    const Stmt *store = carrier.store;
    bool may_carry = store->kind == STMT_STORE && !store->store.is_pure &&
                     !store->store.is_atomic && (!carrier.copies || store->store.never_overwrites);
    return may_carry ? carry(&carrier) : map_children(ir, s, visit, ir);
}

const Stmt *carry_in_registers(Lowering *lw, const Stmt *s) {
    return visit(lw->ir, s);
}
