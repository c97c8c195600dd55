// Marks the loads from buffers that are small enough to hold in registers.
//
//     input levels: u8[256]
//     f(lane) = levels(a(lane))      =>      f(lane) = lookup(levels(0), a(lane))
//
// All of such a buffer may be read at any time, so a lookup needs no mask. One row of a larger
// buffer will also do, if all the lanes read the same one.

#include "lower/vectors/clamps.h"

typedef struct Finder {
    Rewriter rewriter;
    Lowering *lw;
    const Expr *lane;
    bool is_masked; // so every lane may be off, and their row may not exist
} Finder;

static const Expr *make_lookup(Ir *ir, const Expr *load, const Expr *first, Wide length) {
    const Expr *args[] = {make_load(ir, load->buffer, &first, 1),
                          index_sub(ir, load->args[0], first)};
    return intern(
        ir,
        &(Expr){
            .op = OP_LOOKUP, .type = load->type, .args = args, .count = 2, .value = (Bits)length});
}

// Scratch that is a whole number of short rows has all of the row that the lanes read.
static const Expr *find_lookup_in_row(const Finder *finder, const Expr *load, const Expr *size) {
    Ir *ir = finder->lw->ir;
    const Expr *column = varying_terms(ir, load->args[0]),
               *row = index_sub(ir, load->args[0], column);
    if (finder->is_masked || column->range.lo < 0 ||
        column->range.hi >= longest_permuted_table(&finder->lw->target, type_bits(load->type)))
        return load;
    int64_t length = (int64_t)column->range.hi + 1;
    return is_plain_multiple(size, length) && is_plain_multiple(row, length) &&
                   !(row->flags & HAS_CHECK)
               ? make_lookup(ir, load, row, length)
               : load;
}

static const Expr *find_lookup(Rewriter *rewriter, const Expr *e) {
    const Finder *finder = (const Finder *)rewriter;
    Ir *ir = rewriter->ir;
    if (e->op != OP_LOAD || e->buffer->func < 0 || !(e->flags & HAS_LANE))
        return e;
    const Expr *size = map_get(&finder->lw->buffer_sizes, e->buffer), *index = e->args[0];
    if (!size || !follows_values(ir, index, finder->lane))
        return e;
    const Expr *in_row = find_lookup_in_row(finder, e, size);
    Wide lo = wide_max(index->range.lo, 0), end = wide_min(index->range.hi + 1, size->range.hi);
    if (in_row != e || !is_constant(size) || lo >= end ||
        end - lo > longest_permuted_table(&finder->lw->target, type_bits(e->type)))
        return in_row;
    return make_lookup(ir, e, index_constant(ir, (int64_t)lo), end - lo);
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
        Finder inner = {{.ir = ir, .before = skip_guarded, .after = find_lookup},
                        finder->lw,
                        s->variable,
                        s->children[0]->kind != STMT_STORE};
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
