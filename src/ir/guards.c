// Guarded loads. A guard always stands directly on its load, even once a Func is inlined there.
//
//     guarded(x < N, a(x) + b(x))    =>    guarded(x < N, a(x)) + guarded(x < N, b(x))

#include "ir/expr.h"

static bool has_conjunct(const Expr *all, const Expr *one) {
    return all == one || (all->op == OP_AND &&
                          (has_conjunct(all->args[0], one) || has_conjunct(all->args[1], one)));
}

// Without repeats, which a chain of inlined Funcs would multiply.
static const Expr *conjoin(Ir *ir, const Expr *all, const Expr *more) {
    if (more->op == OP_AND)
        return conjoin(ir, conjoin(ir, all, more->args[0]), more->args[1]);
    return has_conjunct(all, more) ? all : make_binary(ir, OP_AND, all, more);
}

static const Expr *guard_load(Ir *ir, const Expr *condition, const Expr *load) {
    if (is_constant_value(condition, true))
        return load;
    if (is_constant(condition) && !(load->flags & HAS_CHECK))
        return make_constant(ir, load->type, 0);
    return make_raw(ir, OP_GUARDED, load->type, (const Expr *[]){condition, load}, 2);
}

typedef struct Guarding {
    Rewriter rewriter;
    const Expr *condition;
} Guarding;

// A value that comes from skipped loads is not worth reporting.
static const Expr *guard_trace(Guarding *guarding, const Expr *e) {
    Ir *ir = guarding->rewriter.ir;
    const Expr **args = NEW_ARRAY(ir->arena, const Expr *, e->count);
    for (int i = 0; i < e->count; i++)
        args[i] = rewrite(&guarding->rewriter, e->args[i]);
    args[TRACE_CONDITION] = conjoin(ir, guarding->condition, args[TRACE_CONDITION]);
    return refold(ir, e, args);
}

static const Expr *guard_node(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    if (!(e->flags & HAS_LOAD))
        return e;
    if (e->op == OP_TRACE)
        return guard_trace((Guarding *)rewriter, e);
    if (e->op != OP_LOAD && e->op != OP_GUARDED)
        return NULL;
    const Expr *condition = ((Guarding *)rewriter)->condition, *indices[SCH_MAX_RANK];
    if (e->op == OP_GUARDED) {
        condition = conjoin(ir, condition, rewrite(rewriter, e->args[0]));
        e = e->args[1];
    }
    for (int d = 0; d < e->count; d++)
        indices[d] = rewrite(rewriter, e->args[d]);
    return guard_load(ir, condition, make_load(ir, e->buffer, indices, e->count));
}

const Expr *guard_every_load(Ir *ir, const Expr *condition, const Expr *e) {
    Guarding guarding = {{.ir = ir, .before = guard_node}, condition};
    return is_constant_value(condition, true) ? e : rewrite(&guarding.rewriter, e);
}

const Expr *make_guarded(Ir *ir, const Expr *condition, const Expr *e) {
    return (e->op == OP_LOAD ? guard_load : guard_every_load)(ir, condition, e);
}

void collect_reads(Ir *ir, const Expr *e, Map *seen, ReadList *found) {
    if (!(e->flags & HAS_LOAD) || !map_add(ir->arena, seen, e))
        return;
    Read read = {e, NULL};
    if (e->op == OP_GUARDED && e->args[1]->op == OP_LOAD) {
        read = (Read){e->args[1], e->args[0]};
        collect_reads(ir, read.guard, seen, found);
    }
    for (int i = 0; i < read.load->count; i++)
        collect_reads(ir, read.load->args[i], seen, found);
    if (read.load->op == OP_LOAD)
        APPEND(ir->arena, found, read);
}
