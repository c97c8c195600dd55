// Marks the loads from buffers that are small enough to hold in registers.
//
//     input levels: u8[256]
//     f(lane) = levels(a(lane))      =>      f(lane) = lookup(levels(0), a(lane))
//
// All of such a buffer may be read at any time, so a lookup needs no mask.

#include "lower/passes.h"

typedef struct Finder {
    Rewriter rewriter;
    Lowering *lw;
    const Expr *lane;
} Finder;

static const Expr *find_lookup(Rewriter *rewriter, const Expr *e) {
    const Finder *finder = (const Finder *)rewriter;
    Ir *ir = rewriter->ir;
    if (e->op != OP_LOAD || e->buffer->func < 0 || !(e->flags & HAS_LANE))
        return e;
    const Expr *size = map_get(&finder->lw->buffer_sizes, e->buffer), *index = e->args[0];
    if (!size || !is_constant(size) || !follows_values(ir, index, finder->lane))
        return e;
    Wide lo = wide_max(index->range.lo, 0), end = wide_min(index->range.hi + 1, size->range.hi);
    if (lo >= end || end - lo > longest_permuted_table(&finder->lw->target, type_bits(e->type)))
        return e;
    const Expr *first = index_constant(ir, (int64_t)lo);
    const Expr *args[] = {make_load(ir, e->buffer, &first, 1), index_sub(ir, index, first)};
    return intern(
        ir,
        &(Expr){
            .op = OP_LOOKUP, .type = e->type, .args = args, .count = 2, .value = (Bits)(end - lo)});
}

// An input that only guarded loads read may not be needed, and is then not made ready.
static const Expr *skip_guarded(Rewriter *rewriter, const Expr *e) {
    (void)rewriter;
    return e->flags & HAS_LANE && e->op != OP_GUARDED ? NULL : e;
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Finder *finder = pass;
    Ir *ir = finder->lw->ir;
    if (s->kind == STMT_ALLOCATE)
        map_put(ir->arena, &finder->lw->buffer_sizes, s->buffer, allocated_elements(ir, s));
    if (is_loop(s, LOOP_VECTOR)) {
        Finder inner = {
            {.ir = ir, .before = skip_guarded, .after = find_lookup}, finder->lw, s->variable};
        return map_children(ir, s, visit, &inner);
    }
    if (s->kind != STMT_STORE || !finder->lane)
        return map_children(ir, s, visit, pass);
    Stmt store = *s;
    const Expr **exprs = COPY_ARRAY(ir->arena, const Expr *, s->exprs, s->expr_count);
    for (int i = 1; i < s->expr_count; i += 2)
        exprs[i] = rewrite(&finder->rewriter, exprs[i]);
    store.exprs = exprs;
    return make_stmt(ir, &store);
}

const Stmt *look_up_small_buffers(Lowering *lw, const Stmt *s) {
    return visit(&(Finder){.lw = lw}, s);
}
