// Gives every load and store one index, in elements.
//
//     allocate f: f32[3, W] from (y, 0)    =>    allocate f: f32[3, W]
//     f(y + 1, x) = src(y, x)                    f(W + x) = src(y * src.stride0 + x)
//
// A caller's buffer is indexed from its element (0, 0, ...), and its last stride is 1: the call
// arranges both. Addresses wrap, so that element need not exist.

#include "lower/memory/crowding.h"

typedef struct Layout {
    const Expr *minimums[SCH_MAX_RANK], *strides[SCH_MAX_RANK];
} Layout;

typedef struct Flattener {
    Rewriter rewriter;
    Lowering *lw;
    Map layouts; // by Buffer
    Map crowded;
} Flattener;

// The pixels of u8[H, W, 3] are nearly always 3 apart, and the matrices of f32[N, 3, 3] 9.
static void note_dense_strides(Lowering *lw, const Buffer *buffer, const Layout *layout) {
    const Function *function = lw->program->functions.items[buffer->func];
    int64_t dense = 1;
    for (int d = function->rank - 1; d > 0; d--) {
        const Expr *begin = fold(lw->ir, function->window[d].begin);
        const Expr *extent = index_sub(lw->ir, fold(lw->ir, function->window[d].end), begin);
        if (!is_constant(extent) || constant_term(extent) < 1 ||
            constant_term(extent) > LONGEST_RECORD_AXIS ||
            constant_term(extent) > LARGEST_RECORD / dense)
            return;
        dense *= constant_term(extent);
        map_put(lw->ir->arena, &lw->dense_strides, layout->strides[d - 1],
                index_constant(lw->ir, dense));
    }
}

static void note_short_input(Lowering *lw, const Buffer *buffer) {
    const Function *function = lw->program->functions.items[buffer->func];
    if (!buffer->is_input || function->rank != 1 || lw->target.gpu)
        return;
    const Expr *end = fold(lw->ir, function->window[0].end);
    if (is_constant_value(fold(lw->ir, function->window[0].begin), 0) && is_constant(end) &&
        constant_term(end) <= LONGEST_LOOKUP_BUFFER)
        map_put(lw->ir->arena, &lw->buffer_sizes, buffer, end);
}

static const Layout *callers_layout(Flattener *flattener, const Buffer *buffer, int rank) {
    Ir *ir = flattener->lw->ir;
    Layout *layout = NEW(ir->arena, Layout);
    for (int d = 0; d < rank; d++) {
        layout->minimums[d] = index_constant(ir, 0);
        layout->strides[d] = callers_stride(ir, buffer, rank, d);
    }
    note_dense_strides(flattener->lw, buffer, layout);
    note_short_input(flattener->lw, buffer);
    map_put(ir->arena, &flattener->layouts, buffer, layout);
    return layout;
}

// Term by term, so that the rows of a stencil or a tile differ by what no loop changes.
static const Expr *times_stride(Ir *ir, const Expr *offset, const Expr *stride) {
    const Expr *product = index_scale(ir, stride, constant_term(offset));
    for (int i = 0; i < term_count(offset); i++)
        product = index_combine(ir, product, 1, index_mul(ir, term_atom(offset, i), stride),
                                term_coefficient(offset, i));
    return product;
}

static const Expr *flatten_load(Rewriter *rewriter, const Expr *e) {
    if (e->op != OP_LOAD)
        return e;
    Flattener *flattener = (Flattener *)rewriter;
    Ir *ir = rewriter->ir;
    const Layout *layout = map_get(&flattener->layouts, e->buffer);
    layout = layout ? layout : callers_layout(flattener, e->buffer, e->count);
    const Expr *index = index_constant(ir, 0);
    for (int d = 0; d < e->count; d++) {
        const Expr *offset = index_sub(ir, e->args[d], layout->minimums[d]);
        index = index_add(ir, index, times_stride(ir, offset, layout->strides[d]));
    }
    return make_load(ir, e->buffer, &index, 1);
}

static const Stmt *flatten(void *pass, const Stmt *s) {
    Flattener *flattener = pass;
    Ir *ir = flattener->lw->ir;
    if (s->kind != STMT_ALLOCATE)
        return map_children(ir, rewrite_own_exprs(&flattener->rewriter, s), flatten, pass);

    Layout *layout = NEW(ir->arena, Layout);
    const Expr *stride = index_constant(ir, 1);
    Stmt flat = *s;
    const Expr **extents = COPY_ARRAY(ir->arena, const Expr *, s->exprs, s->expr_count);
    for (int d = s->allocation.rank; d-- > 0;) {
        int64_t gap = crowding_gap(&flattener->crowded, s->buffer, d, stride);
        if (gap) { // the later dimensions become one
            extents[d + 1] = stride = index_offset(ir, stride, gap);
            flat.allocation.rank = d + 2;
        }
        layout->minimums[d] = s->exprs[s->allocation.rank + d];
        // The one coordinate of such a dimension may be written in a way that does not fold, and a
        // buffer stays in registers only if its addresses are constant.
        bool has_one_place = is_constant_value(s->exprs[d], 1) && !s->allocation.is_spread;
        layout->strides[d] = has_one_place ? index_constant(ir, 0) : stride;
        stride = index_mul(ir, stride, s->exprs[d]);
    }
    if (map_get(&flattener->layouts, s->buffer)) // it is computed in several places
        flattener->rewriter.done = (Map){0};
    map_put(ir->arena, &flattener->layouts, s->buffer, layout);
    flat.exprs = extents;
    flat.expr_count = flat.allocation.rank;
    return with_body(ir, &flat, flatten(pass, s->children[0]));
}

const Stmt *flatten_storage(Lowering *lw, const Stmt *s) {
    Flattener flattener = {.rewriter = {.ir = lw->ir, .after = flatten_load},
                           .lw = lw,
                           .crowded = find_crowded_dimensions(lw, s)};
    return flatten(&flattener, s);
}

static const Expr *spread_load(Rewriter *rewriter, const Expr *e) {
    if (e->op != OP_LOAD)
        return e;
    Ir *ir = rewriter->ir;
    const Expr *index = e->args[0], *spread = index;
    for (int i = 0; i < term_count(index); i++) {
        const Expr *product = term_atom(index, i);
        if (product->op != OP_MUL || product->flags & HAS_LOAD)
            continue;
        int deeper = product->args[1]->depth > product->args[0]->depth;
        const Expr *offset = product->args[deeper], *stride = product->args[!deeper];
        if (offset->op == OP_SUM && offset->depth > stride->depth)
            spread = index_combine(ir, spread, 1,
                                   index_sub(ir, times_stride(ir, offset, stride), product),
                                   term_coefficient(index, i));
    }
    return spread == index ? e : make_load(ir, e->buffer, &spread, 1);
}

// A coordinate that has lost its clamp is a sum again. Two reads of one row are equal only once
// each of its terms has the stride.
const Stmt *spread_strides(Lowering *lw, const Stmt *s) {
    return rewrite_stmt(&(Rewriter){.ir = lw->ir, .after = spread_load}, s);
}
