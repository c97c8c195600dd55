// Carries out trace, while accesses still have their Funcs' own coordinates.
//
//     g(x) = f(x + 1)    =>    g(x) = trace(trace(f(x + 1)))

#include "lower/passes.h"

typedef struct Tracer {
    Rewriter rewriter;
    Lowering *lw;
    Map sites[2]; // of loads and of stores, by Buffer
} Tracer;

static const Directive *trace_of(const Tracer *tracer, const Expr *access) {
    return access->buffer->func < 0
               ? NULL
               : function_plan(tracer->lw->plan, loaded_function(tracer->lw->program, access))
                     ->trace;
}

static const Expr *report(Tracer *tracer, SchEventKind kind, const Expr *access, const Expr *value,
                          const Expr *condition) {
    Ir *ir = tracer->lw->ir;
    if (!trace_of(tracer, access))
        return value;
    Map *sites = &tracer->sites[kind == SCH_EVENT_STORE];
    if (!map_get(sites, access->buffer)) {
        TraceSite site = {kind, loaded_function(tracer->lw->program, access)->name, "",
                          access->buffer->member, access->type};
        map_put(ir->arena, sites, access->buffer, COPY_ARRAY(ir->arena, TraceSite, &site, 1));
    }
    ExprList point = {(const Expr **)access->args, access->count, access->count};
    return make_trace(ir, map_get(sites, access->buffer), value, condition, point);
}

static const Expr *with_traced_indices(Tracer *tracer, const Expr *access) {
    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < access->count; d++)
        indices[d] = rewrite(&tracer->rewriter, access->args[d]);
    return make_load(tracer->lw->ir, access->buffer, indices, access->count);
}

static const Expr *trace_load(Rewriter *rewriter, const Expr *e) {
    Tracer *tracer = (Tracer *)rewriter;
    if (e->op != OP_LOAD && e->op != OP_GUARDED)
        return e->flags & HAS_LOAD ? NULL : e;
    const Expr *load = with_traced_indices(tracer, e->op == OP_LOAD ? e : e->args[1]);
    const Expr *guard =
        e->op == OP_LOAD ? make_bool(rewriter->ir, true) : rewrite(rewriter, e->args[0]);
    return report(tracer, SCH_EVENT_LOAD, load, make_guarded(rewriter->ir, guard, load), guard);
}

static const Stmt *trace_store(Tracer *tracer, const Stmt *s) {
    Ir *ir = tracer->lw->ir;
    const Expr **exprs = NEW_ARRAY(ir->arena, const Expr *, s->expr_count);
    for (int i = 0; i < s->expr_count; i += 2) {
        const Expr *target = exprs[i] = with_traced_indices(tracer, s->exprs[i]);
        const Directive *trace = trace_of(tracer, target);
        if (trace && s->store.is_atomic)
            fail(ir->arena, trace->where,
                 "cannot trace '%s'\n  note: it is updated atomically\n  help: leave out atomic",
                 trace->stage.func);
        exprs[i + 1] = report(tracer, SCH_EVENT_STORE, target,
                              rewrite(&tracer->rewriter, s->exprs[i + 1]), make_bool(ir, true));
    }
    Stmt store = *s;
    store.exprs = exprs;
    return make_stmt(ir, &store);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Tracer *tracer = pass;
    if (s->kind == STMT_STORE)
        return trace_store(tracer, s);
    s = map_children(tracer->lw->ir, s, visit, pass);
    return s->kind == STMT_IF || s->kind == STMT_LET ? rewrite_own_exprs(&tracer->rewriter, s) : s;
}

const Stmt *add_traces(Lowering *lw, const Stmt *s) {
    for (int id = 0; id < lw->program->functions.count; id++)
        if (function_plan(lw->plan, lw->program->functions.items[id])->trace)
            return visit(&(Tracer){.rewriter = {.ir = lw->ir, .before = trace_load}, .lw = lw}, s);
    return s;
}
