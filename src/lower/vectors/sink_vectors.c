// Moves each vector loop inwards until it holds a single store, under its masks.
//
//     vectorized x in 0..8:                allocate t: f32[8]
//       if x < n:                          for k in 0..K:
//         allocate t: f32[]          =>      vectorized x in 0..8: if x < n: t(x) += ...
//         for k in 0..K: t() += ...        vectorized x in 0..8: if x < n: f(x) = t(x)
//         f(x) = t()
//
// That is legal because the lanes are independent. A buffer inside the loop gets a copy for each
// lane, and a loop whose range differs among the lanes covers them all, under one more mask.

#include "lower/passes.h"

typedef struct Sinker {
    Lowering *lw;
    const Stmt *vector;
    StmtList masks; // the `if`s passed on the way in, outermost first
} Sinker;

static bool varies(const Sinker *sinker, const Expr *e) {
    return uses(sinker->lw->ir, e, sinker->vector->variable);
}

// The least (OP_MIN) or greatest (OP_MAX) value over the lanes, or a bound on it.
static const Expr *over_lanes(const Sinker *sinker, Op op, const Expr *e) {
    Ir *ir = sinker->lw->ir;
    const Stmt *vector = sinker->vector;
    if (!varies(sinker, e))
        return e;
    Bounds lanes = {vector->exprs[0], index_offset(ir, vector->exprs[1], -1)};
    BoundsQuery query = bounds_query(ir, &vector->variable, &lanes, 1);
    bool is_exact;
    Bounds bounds = bounds_of(&query, e, &is_exact);
    if (is_exact)
        return op == OP_MIN ? bounds.lo : bounds.hi;
    const Expr *extreme = substitute(ir, e, vector->variable, lanes.lo);
    for (int64_t lane = 1; lane < constant_extent(vector); lane++)
        extreme = make_binary(ir, op, extreme,
                              substitute(ir, e, vector->variable, index_constant(ir, lane)));
    return extreme;
}

static bool has_vector_loop(const Stmt *s) {
    bool found = is_loop(s, LOOP_VECTOR);
    for (int i = 0; i < s->child_count && !found; i++)
        found = has_vector_loop(s->children[i]);
    return found;
}

typedef struct Widener {
    Rewriter rewriter;
    const Buffer *buffer;
    const Expr *scale, *offset;
} Widener;

static const Expr *widen_load(Rewriter *rewriter, const Expr *e) {
    const Widener *widener = (const Widener *)rewriter;
    if (e->op != OP_LOAD || e->buffer != widener->buffer)
        return e;
    const Expr *index = index_add(rewriter->ir, index_mul(rewriter->ir, e->args[0], widener->scale),
                                  widener->offset);
    return make_load(rewriter->ir, e->buffer, &index, 1);
}

// The lanes are adjacent in memory, unless an inner vector loop has a better claim to that.
static const Stmt *copy_for_each_lane(const Sinker *sinker, const Stmt *s) {
    Ir *ir = sinker->lw->ir;
    ExprList extents = {0};
    const Expr *size = index_constant(ir, 1), *lane = sinker->vector->variable,
               *lanes = sinker->vector->exprs[1];
    for (int d = 0; d < s->allocation.rank; d++) {
        APPEND(ir->arena, &extents, over_lanes(sinker, OP_MAX, s->exprs[d]));
        size = index_mul(ir, size, LAST(extents));
    }
    APPEND(ir->arena, &extents, lanes);
    Widener widener = {{.ir = ir, .after = widen_load}, s->buffer, lanes, lane};
    if (has_vector_loop(s)) {
        widener.scale = index_constant(ir, 1);
        widener.offset = index_mul(ir, lane, size);
    }
    Stmt wide = *s;
    wide.exprs = extents.items;
    wide.allocation.rank = wide.expr_count = extents.count;
    return with_body(ir, &wide, rewrite_stmt(&widener.rewriter, s->children[0]));
}

static const Stmt *cover_all_lanes(const Sinker *sinker, const Stmt *loop) {
    Ir *ir = sinker->lw->ir;
    const Expr *begin = loop->exprs[0], *end = loop->exprs[1];
    const Stmt *body = loop->children[0];
    if (varies(sinker, end))
        body = make_guard(ir, make_binary(ir, OP_LT, loop->variable, end), body);
    if (varies(sinker, begin))
        body = make_guard(ir, make_binary(ir, OP_LE, begin, loop->variable), body);
    begin = over_lanes(sinker, OP_MIN, begin);
    end = over_lanes(sinker, OP_MAX, end);
    // What was proved about the variable from its own range must hold in every lane.
    Interval range = loop->variable->range;
    begin = index_max(ir, begin, index_constant(ir, (int64_t)range.lo));
    end = range.hi < INDEX_LIMIT ? index_min(ir, end, index_constant(ir, (int64_t)range.hi + 1))
                                 : end;
    return make_loop(ir, loop, loop->variable, begin, end, body);
}

static const Stmt *sink(void *pass, const Stmt *s) {
    Sinker *sinker = pass;
    Ir *ir = sinker->lw->ir;
    if (s->kind == STMT_STORE || is_loop(s, LOOP_VECTOR)) {
        for (int i = sinker->masks.count; i-- > 0;)
            s = with_body(ir, sinker->masks.items[i], s);
        return with_body(ir, sinker->vector, s);
    }
    if (s->kind == STMT_IF && is_empty(s->children[1]) &&
        (varies(sinker, s->exprs[0]) || s->exprs[0]->flags & (HAS_LOAD | HAS_CHECK))) {
        APPEND(ir->arena, &sinker->masks, s);
        const Stmt *body = sink(pass, s->children[0]);
        sinker->masks.count--;
        return body;
    }
    if (s->kind == STMT_LET && varies(sinker, s->exprs[0]))
        return sink(pass, substitute_stmt(ir, s->children[0], s->variable, s->exprs[0]));
    if (s->kind == STMT_ALLOCATE)
        s = copy_for_each_lane(sinker, s);
    else if (s->kind == STMT_LOOP && (varies(sinker, s->exprs[0]) || varies(sinker, s->exprs[1])))
        s = cover_all_lanes(sinker, s);
    return map_children(ir, s, sink, pass);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    s = map_children(lw->ir, s, visit, pass);
    return is_loop(s, LOOP_VECTOR) ? sink(&(Sinker){.lw = lw, .vector = s}, s->children[0]) : s;
}

const Stmt *sink_vector_loops(Lowering *lw, const Stmt *s) {
    return visit(lw, s);
}
