// Gives a vector store whose loads go where values say a version for the usual case, in which the
// offsets of its lanes fit in 32 bits and no lane is at a boundary (clamps.h).
//
//     vectorized lane:                      if the image has under 2^30 elements:
//       f(lane) = a(clamp(v), ..) + ..  =>    vectorized lane:
//                                               if all 0 <= v && v <= N - 2: (with no clamps)
//                                               else: (with them)
//                                           else: (lane by lane)

#include "ir/narrow.h"
#include "lower/vectors/clamps.h"

// An offset of this size or more is not narrowed. The product of two still fits in an index.
enum { TOO_FAR = 1 << 30 };

typedef struct Narrower {
    Rewriter rewriter;
    const Expr *lane;
    const Map *limits;
    const Expr *condition; // that every offset so far is nearer than TOO_FAR
} Narrower;

static const Expr *capped(Ir *ir, const Expr *e) {
    return index_min(ir, e, index_constant(ir, TOO_FAR));
}

static const Expr *fixed_magnitude(Ir *ir, const Expr *e) {
    e = capped(ir, index_max(ir, e, index_constant(ir, -TOO_FAR)));
    return index_max(ir, e, index_scale(ir, e, -1));
}

// The same in every lane: at least the index's magnitude in any, or else TOO_FAR.
static const Expr *magnitude(const Narrower *narrower, const Expr *e) {
    Ir *ir = narrower->rewriter.ir;
    if (!(e->flags & HAS_LANE))
        return fixed_magnitude(ir, e);
    const Bounds *limits = map_get(narrower->limits, e);
    if (!limits && e->op == OP_MUL) {
        const Expr *first = magnitude(narrower, e->args[0]);
        return capped(ir, index_mul(ir, first, magnitude(narrower, e->args[1])));
    }
    if (!limits && e->op == OP_SUM) {
        const Expr *sum = fixed_magnitude(ir, index_constant(ir, constant_term(e)));
        for (int i = 0; i < e->count; i++) {
            const Expr *scale = fixed_magnitude(ir, index_constant(ir, e->coefficients[i]));
            sum = index_add(ir, sum,
                            capped(ir, index_mul(ir, scale, magnitude(narrower, e->args[i]))));
        }
        return capped(ir, sum);
    }
    Bounds ends = limits ? *limits
                         : bounds_over(ir, e, narrower->lane, index_constant(ir, 0),
                                       index_constant(ir, (int64_t)narrower->lane->range.hi + 1));
    if (!ends.lo || !ends.hi)
        return index_constant(ir, TOO_FAR);
    const Expr *below = fixed_magnitude(ir, ends.lo);
    return index_max(ir, below, fixed_magnitude(ir, ends.hi));
}

static bool has_product(const Expr *index) {
    bool is_found = false;
    for (int i = 0; i < term_count(index); i++)
        is_found |= term_atom(index, i)->op == OP_MUL;
    return is_found;
}

// i64(v + 1) is i64(v) + 1 even if it wraps, since addresses wrap too.
static const Expr *with_constants_outside(Ir *ir, const Expr *index) {
    const Expr *sum = index_constant(ir, constant_term(index));
    for (int i = 0; i < term_count(index); i++) {
        const Expr *atom = term_atom(index, i), *value = atom->op == OP_CAST ? atom->args[0] : atom;
        if (value->type == SCH_I64 && (value->op == OP_ADD || value->op == OP_SUB) &&
            is_constant(value->args[1]))
            atom = make_binary(ir, value->op, make_cast(ir, TYPE_INDEX, value->args[0]),
                               make_cast(ir, TYPE_INDEX, value->args[1]));
        sum = index_combine(ir, sum, 1, atom, term_coefficient(index, i));
    }
    return sum;
}

static const Expr *narrow_load(Rewriter *rewriter, const Expr *e) {
    Narrower *narrower = (Narrower *)rewriter;
    Ir *ir = rewriter->ir;
    if (!(e->flags & HAS_LANE))
        return e;
    if (e->op != OP_LOAD)
        return NULL;
    if (!follows_values(ir, e->args[0], narrower->lane))
        return e;
    const Expr *index = with_constants_outside(ir, e->args[0]), *varying = varying_terms(ir, index);
    if (!fits_in_32_bits(varying) && (has_product(varying) || term_count(varying) > 1)) {
        const Expr *fits =
            make_binary(ir, OP_LT, magnitude(narrower, varying), index_constant(ir, TOO_FAR));
        if (!is_constant_value(fits, false)) {
            narrower->condition = make_binary(ir, OP_AND, narrower->condition, fits);
            index = index_add(ir, index_sub(ir, index, varying),
                              make_cast(ir, TYPE_INDEX, narrow_index(ir, varying)));
        }
    }
    return make_load(ir, e->buffer, &index, 1);
}

// `condition` gains the test that the result needs.
static const Stmt *with_narrow_offsets(Ir *ir, const Stmt *store, const Expr *lane,
                                       const Map *limits, const Expr **condition) {
    Narrower narrower = {{.ir = ir, .before = narrow_load}, lane, limits, *condition};
    store = rewrite_own_exprs(&narrower.rewriter, store);
    *condition = narrower.condition;
    return store;
}

// An accumulator stays in registers only while its lanes are used together.
static const Stmt *lane_by_lane(Ir *ir, const Stmt *loop) {
    ExprList accesses = accesses_in(ir, loop);
    for (int i = 0; i < accesses.count; i++)
        if (accesses.items[i]->buffer->func < 0)
            return loop;
    const Expr *scalar = make_variable(ir, "lane", LANE_DEPTH, loop->variable->range);
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, scalar, loop->exprs[0], loop->exprs[1],
                     substitute_stmt(ir, loop->children[0], loop->variable, scalar));
}

static bool is_plain_gather(Ir *ir, const Stmt *store, const Expr *lane) {
    if (store->kind != STMT_STORE || store->store.scanned)
        return false;
    ExprList accesses = accesses_in(ir, store), dots = {0};
    bool gathers = false;
    for (int i = 0; i < accesses.count; i++)
        gathers |= follows_values(ir, accesses.items[i]->args[0], lane);
    Map seen[2] = {0};
    for (int i = 0; gathers && i < store->expr_count; i++) {
        collect(ir, store->exprs[i], OP_DOT4, &seen[0], &dots);
        collect(ir, store->exprs[i], OP_DOT2, &seen[1], &dots);
        gathers = !dots.count && !(store->exprs[i]->flags & (HAS_GUARD | HAS_CHECK));
    }
    return gathers && !has_effects(ir, store);
}

// If all of the loop's body is behind one test that the loop leaves alone, the test goes outside.
// Then so can what the lanes load and work out alike in each iteration.
static const Stmt *with_test_outside(Ir *ir, const Stmt *loop) {
    const Stmt *body = loop->children[0];
    const Stmt *const *stmts = body->kind == STMT_BLOCK ? body->children : &body;
    int count = body->kind == STMT_BLOCK ? body->child_count : 1;
    StmtList versions[2] = {0};
    for (int i = 0; i < count; i++) {
        const Stmt *s = stmts[i];
        if (s->kind != STMT_IF || s->exprs[0] != stmts[0]->exprs[0] ||
            s->exprs[0]->flags & (HAS_LOAD | HAS_CHECK) || uses(ir, s->exprs[0], loop->variable))
            return loop;
        for (int side = 0; side < 2; side++)
            APPEND(ir->arena, &versions[side], s->children[side]);
    }
    return make_if(ir, stmts[0]->exprs[0], with_body(ir, loop, make_block(ir, versions[0])),
                   with_body(ir, loop, make_block(ir, versions[1])));
}

static const Stmt *visit(void *ir, const Stmt *s) {
    if (is_loop(s, LOOP_SERIAL)) {
        const Stmt *loop = map_children(ir, s, visit, ir);
        return loop != s && loop->kind == STMT_LOOP ? with_test_outside(ir, loop) : loop;
    }
    if (!is_loop(s, LOOP_VECTOR))
        return map_children(ir, s, visit, ir);
    const Expr *lane = s->variable, *is_near = make_bool(ir, true);
    if (!is_plain_gather(ir, s->children[0], lane))
        return s;
    Unclamped inside = remove_shared_clamps(ir, s->children[0], lane);
    const Stmt *body = with_narrow_offsets(ir, inside.condition ? s->children[0] : inside.store,
                                           lane, &(Map){0}, &is_near);
    if (inside.condition) {
        const Stmt *versions[] = {
            with_narrow_offsets(ir, inside.store, lane, &inside.limits, &inside.condition), body};
        body = make_stmt(ir, &(Stmt){.kind = STMT_IF,
                                     .branch.is_unanimous = true,
                                     .exprs = &inside.condition,
                                     .expr_count = 1,
                                     .children = versions,
                                     .child_count = 2});
    }
    return make_if(ir, is_near, with_body(ir, s, body),
                   is_constant(is_near) ? &empty_stmt : lane_by_lane(ir, s));
}

const Stmt *speed_gathers(Lowering *lw, const Stmt *s) {
    return visit(lw->ir, s);
}
