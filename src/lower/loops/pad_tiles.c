// Carries out the pad tail: in edge tiles, accumulators are updated whole, with no masks or
// branches, and only the final store keeps to the real points.
//
//     unrolled i: if i < m:                      unrolled i:
//       vectorized j: if j < n:            =>      vectorized j:
//         acc(i, j) += A(i, k) * Bp(k, j)            acc(i, j) += A(min(i, m - 1), k) * Bp(k, j)
//
// A surplus row reads the last real one again. A surplus lane may read only scratch that provably
// has room for it, which in a staged copy holds zeros. A guard stays where neither applies.

#include "lower/passes.h"

enum { LONGEST_PANEL_STEP = 16 }; // between lanes, as for the steps of a dot product

// The store under a chain of constant loops and guards, if it updates an accumulator from data.
static const Stmt *accumulation(const Stmt *s) {
    for (int i = 0; i < s->expr_count; i++)
        if (s->exprs[i]->flags & HAS_CHECK)
            return NULL;
    if (is_guard(s) || is_loop(s, LOOP_VECTOR) || is_loop(s, LOOP_UNROLLED))
        return accumulation(s->children[0]);
    return s->kind == STMT_STORE && s->store.is_padded ? s : NULL;
}

static bool is_in_scratch(const Lowering *lw, const Expr *load) {
    const Facts *facts = &lw->facts;
    const Expr *size = map_get(&lw->buffer_sizes, load->buffer), *index = load->args[0];
    return size && !(index->flags & HAS_LOAD) && prove_nonnegative(facts, index) &&
           prove_at_most(facts, index_offset(facts->ir, index, 1), simplify(facts, size));
}

// Scratch that is a whole number of panels has room for every lane of the panel that the first,
// real one is in. That needs no proof about products of sizes.
static bool stays_in_panel(const Lowering *lw, const Stmt *loop, const Expr *load) {
    Ir *ir = lw->ir;
    const Expr *size = map_get(&lw->buffer_sizes, load->buffer), *index = load->args[0], *rest;
    int64_t step;
    if (!size || index->flags & HAS_LOAD || !is_constant_value(loop->exprs[0], 0) ||
        !is_constant(loop->exprs[1]) || !split_linear(ir, index, loop->variable, &step, &rest) ||
        step < 1 || step > LONGEST_PANEL_STEP)
        return false;
    int64_t panel = step * constant_term(loop->exprs[1]);
    if (panel < 1 || !is_plain_multiple(size, panel))
        return false;
    const Expr *within = index_constant(ir, constant_term(rest) % panel);
    for (int i = 0; i < term_count(rest); i++)
        if (!is_term_a_multiple(rest, i, panel))
            within = index_add(ir, within,
                               index_scale(ir, term_atom(rest, i), term_coefficient(rest, i)));
    return prove_nonnegative(&lw->facts, within) &&
           prove_at_most(&lw->facts, within, index_constant(ir, step - 1));
}

// Then a surplus iteration may load what no real one does, even at an index that they share.
static bool has_varying_guard(Ir *ir, const Stmt *s, const Expr *variable) {
    ExprList guarded = {0};
    for (int i = 0; i < s->expr_count; i++)
        collect(ir, s->exprs[i], OP_GUARDED, &(Map){0}, &guarded);
    bool has = is_guard(s) && uses(ir, s->exprs[0], variable);
    for (int i = 0; i < guarded.count; i++)
        has |= uses(ir, guarded.items[i]->args[0], variable);
    return has || (s->kind != STMT_STORE && has_varying_guard(ir, s->children[0], variable));
}

// `loop` is the guard's own; any others lie inside the guard. The guards inside it may load too.
static bool reads_only_scratch(Lowering *lw, const Stmt *loop, const Stmt *inside) {
    Facts *facts = &lw->facts;
    int known = facts->nonnegative.count;
    ExprList loads = accesses_in(facts->ir, inside);
    bool all_vary = has_varying_guard(facts->ir, inside, loop->variable);
    bool always_loads = inside->kind == STMT_STORE;
    for (int i = 0; i < inside->expr_count; i++)
        always_loads &= !(inside->exprs[i]->flags & HAS_GUARD);
    for (; inside->kind != STMT_STORE; inside = inside->children[0])
        if (inside->kind == STMT_LOOP)
            assume_between(facts, inside->variable, inside->exprs[0], inside->exprs[1]);
    bool is_safe = true;
    for (int i = 0; i < loads.count; i++)
        is_safe &= (!all_vary && !uses(facts->ir, loads.items[i], loop->variable)) ||
                   loads.items[i]->buffer->func < 0 || is_in_scratch(lw, loads.items[i]) ||
                   (always_loads && stays_in_panel(lw, loop, loads.items[i]));
    facts->nonnegative.count = known;
    return is_safe;
}

typedef struct RowClamp {
    Rewriter rewriter;
    const Expr *row, *clamped;
} RowClamp;

static const Expr *clamp_row(Rewriter *rewriter, const Expr *e) {
    const RowClamp *clamp = (const RowClamp *)rewriter;
    return e == clamp->row ? clamp->clamped : e->op == OP_LOAD && e->buffer->func < 0 ? e : NULL;
}

typedef struct Masker {
    Rewriter rewriter;
    const Expr *lane, *is_real;
} Masker;

static const Expr *mask_load(Rewriter *rewriter, const Expr *e) {
    const Masker *masker = (const Masker *)rewriter;
    if (e->op != OP_LOAD)
        return NULL;
    bool varies = e->buffer->func >= 0 && uses(rewriter->ir, e, masker->lane);
    return varies ? make_guarded(rewriter->ir, masker->is_real, e) : e;
}

// Masks only the loads, so that the loop needs no branch around each vector.
static const Stmt *mask_loads(Lowering *lw, const Stmt *loop, const Stmt *guard) {
    const Stmt *store = guard->children[0];
    if (store->kind != STMT_STORE || lw->target.gpu || has_effects(lw->ir, store))
        return guard;
    for (int i = 0; i < store->expr_count; i++)
        if (store->exprs[i]->flags & HAS_GUARD)
            return guard;
    ExprList loads = accesses_in(lw->ir, store);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->args[0]->flags & HAS_LOAD ||
            !has_mask(lw, loads.items[i], loop->variable))
            return guard;
    Masker masker = {{.ir = lw->ir, .before = mask_load}, loop->variable, guard->exprs[0]};
    return rewrite_own_exprs(&masker.rewriter, store);
}

// Called with the facts of the loop's body.
static const Stmt *remove_guard(Lowering *lw, const Stmt *loop, const Stmt *guard) {
    Ir *ir = lw->ir;
    const Facts *facts = &lw->facts;
    const Stmt *inside = guard->children[0];
    // The first iteration must be real: then what does not vary with the loop is safe to load.
    ExprList parts = {0};
    Range real = {loop->exprs[0], loop->exprs[1]};
    bool is_solved = split_condition(ir, guard->exprs[0], &parts);
    for (int i = 0; i < parts.count; i++)
        is_solved =
            is_solved && solve_for(ir, parts.items[i], loop->variable, &real.begin, &real.end);
    if (!is_solved || real.begin != loop->exprs[0] ||
        !prove_at_most(facts, index_constant(ir, 1), real.end))
        return guard;

    if (reads_only_scratch(lw, loop, inside))
        return inside;
    if (loop->loop.kind == LOOP_VECTOR)
        return mask_loads(lw, loop, guard);
    RowClamp clamp = {{.ir = ir, .before = clamp_row},
                      loop->variable,
                      index_min(ir, loop->variable, index_offset(ir, real.end, -1))};
    return rewrite_stmt(&clamp.rewriter, inside);
}

static const Stmt *pad(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    Ir *ir = lw->ir;
    Facts *facts = &lw->facts;
    if (s->kind == STMT_ALLOCATE)
        map_put(ir->arena, &lw->buffer_sizes, s->buffer, allocated_elements(ir, s));
    s = map_children_knowing(facts, s, pad, pass);
    // A surplus iteration is harmless only if it has a cell of its own, which a reduction's lacks.
    const Stmt *store = s->kind == STMT_LOOP && is_guard(s->children[0]) ? accumulation(s) : NULL;
    if (!store || !uses(ir, store->exprs[0], s->variable))
        return s;
    int known = facts->nonnegative.count;
    assume_between(facts, s->variable, s->exprs[0], s->exprs[1]);
    const Stmt *body = remove_guard(lw, s, s->children[0]);
    facts->nonnegative.count = known;
    return with_body(ir, s, body);
}

const Stmt *pad_edge_tiles(Lowering *lw, const Stmt *s) {
    return lw->has_padding ? pad(lw, s) : s;
}
