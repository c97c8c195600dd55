// Vectorizes a scan of integers. Their sums, extremes and bits are the same in any order, so this
// needs no directive. It follows carry.c.
//
//     for i in 1..N:                              for i in 0..(N - 1) / 8:
//       s(i), s.carried = s.carried + a(i)  =>      vectorized lane in 0..8:
//                                                     scanned s(8 * i + 1 + lane), s.carried =
//                                                     a(..)
//                                                 (and the rest as before)

#include "lower/passes.h"

enum { MOST_SCANNED_LANES = 16 };

// `value` without `carried`, if it only combines that with other terms by `op`; or NULL.
static const Expr *other_terms(Ir *ir, const Expr *value, const Expr *carried, Op op) {
    bool subtracts = op == OP_ADD && value->op == OP_SUB;
    if (value->op != op && !subtracts)
        return NULL;
    for (int side = 0; side < (subtracts ? 1 : 2); side++) {
        const Expr *own = value->args[side], *other = value->args[!side];
        if (own == carried)
            return subtracts ? make_unary(ir, OP_NEG, other) : other;
        const Expr *inner = own->height > other->height ? other_terms(ir, own, carried, op) : NULL;
        if (inner)
            return make_binary(ir, value->op, inner, other);
    }
    return NULL;
}

// The condition under which no lane reads what an earlier one of its vector stores; NULL if the
// loads do not suit vectors.
static const Expr *lanes_are_independent(Ir *ir, const Stmt *loop, const Expr *term,
                                         int64_t lanes) {
    const Expr *target = loop->children[0]->exprs[0], *carried = loop->children[0]->exprs[2];
    const Expr *condition = make_bool(ir, true);
    Map seen = {0};
    ExprList loads = {0};
    collect(ir, term, OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i];
        if (load == carried || is_scattered(ir, load, loop->variable))
            return NULL;
        if (load->buffer != target->buffer)
            continue;
        const Expr *ahead = index_sub(ir, load->args[0], target->args[0]);
        if (uses(ir, ahead, loop->variable) || ahead->flags & HAS_LOAD)
            return NULL;
        const Expr *is_far = make_binary(ir, OP_LE, ahead, index_constant(ir, -lanes));
        condition = make_binary(ir, OP_AND, condition,
                                make_binary(ir, OP_OR, make_nonnegative(ir, ahead), is_far));
    }
    return condition;
}

// Whether it stores one value in the next element of a row and in the cell that carries it.
static bool is_carried_store(Ir *ir, const Stmt *loop) {
    const Stmt *store = loop->children[0];
    if (store->kind != STMT_STORE || store->expr_count != 4 || store->exprs[1] != store->exprs[3])
        return false;
    int64_t stride;
    const Expr *rest, *cell = store->exprs[2];
    return cell->buffer->owner == store->exprs[0]->buffer && is_constant(cell->args[0]) &&
           split_linear(ir, store->exprs[0]->args[0], loop->variable, &stride, &rest) &&
           stride == 1;
}

static const Stmt *vectorize(Lowering *lw, const Stmt *loop) {
    Ir *ir = lw->ir;
    const Stmt *store = loop->children[0];
    const Expr *value = store->exprs[1], *carried = store->exprs[2], *begin = loop->exprs[0];
    Op op = value->op == OP_SUB ? OP_ADD : value->op;
    if (!is_integer(value->type) || value->flags & (HAS_GUARD | HAS_CHECK) ||
        (op != OP_ADD && op != OP_MIN && op != OP_MAX && op != OP_AND && op != OP_OR &&
         op != OP_XOR) ||
        has_effects(ir, store))
        return loop;
    int64_t lanes = integer_vector_bits(&lw->target) / type_bits(value->type);
    lanes = lanes < MOST_SCANNED_LANES ? lanes : MOST_SCANNED_LANES;
    const Expr *term = other_terms(ir, value, carried, op), *zero = index_constant(ir, 0);
    const Expr *is_safe = term && lanes > 2 ? lanes_are_independent(ir, loop, term, lanes) : NULL;
    if (!is_safe)
        return loop;
    const Expr *length = index_max(ir, index_sub(ir, loop->exprs[1], begin), zero);
    const Expr *count =
        make_select(ir, is_safe, index_div(ir, length, index_constant(ir, lanes)), zero);
    if (count == zero)
        return loop;

    const Expr *vector = make_variable(ir, loop->variable->symbol->name, loop->variable->depth,
                                       (Interval){0, count->range.hi - 1});
    Symbol symbol = {
        .name = "lane", .kind = SYMBOL_LANE, .depth = LANE_DEPTH, .range = {0, lanes - 1}};
    const Expr *lane = make_symbol(ir, TYPE_INDEX, symbol);
    Stmt scan = *store;
    scan.exprs = (const Expr *[]){store->exprs[0], term, carried, carried};
    scan.store.scanned = op;
    const Stmt *body =
        substitute_stmt(ir, make_stmt(ir, &scan), loop->variable,
                        index_add(ir, index_combine(ir, begin, 1, vector, lanes), lane));
    body = make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane, zero, index_constant(ir, lanes),
                     body);
    return make_pair(ir, make_loop(ir, loop, vector, zero, count, body),
                     make_loop(ir, loop, loop->variable, index_combine(ir, begin, 1, count, lanes),
                               loop->exprs[1], store));
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    return is_loop(s, LOOP_SERIAL) && is_carried_store(lw->ir, s)
               ? vectorize(lw, s)
               : map_children(lw->ir, s, visit, pass);
}

const Stmt *vectorize_scans(Lowering *lw, const Stmt *s) {
    return visit(lw, s);
}
