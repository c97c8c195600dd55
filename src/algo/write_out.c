#include "algo/write_out.h"

enum { MAX_WRITTEN_OUT_NODES = 50000, MAX_WRITTEN_OUT_CALLS = 500 };

// What the calls of one expression share.
typedef struct Writing {
    const Program *program;
    const bool *is_wanted;
    int node_limit;
    Map calls, checks; // that have been met
    WrittenOut result;
} Writing;

// Rewrites the expression, or one call in it.
typedef struct Call {
    Rewriter rewriter;
    Writing *writing;
    int depth;
} Call;

static const Expr *write_out_call(Rewriter *rewriter, const Expr *e) {
    const Call *outer = (const Call *)rewriter;
    Writing *writing = outer->writing;
    Ir *ir = rewriter->ir;
    if (e->op == OP_CHECKED && map_add(ir->arena, &writing->checks, e))
        APPEND(ir->arena, &writing->result.checks, e);
    const Function *callee = e->op == OP_LOAD ? loaded_function(writing->program, e) : NULL;
    if (!callee || callee->role == SCH_ROLE_INPUT || has_updates(callee) ||
        (writing->is_wanted && !writing->is_wanted[callee->id]) || writing->result.too_large)
        return e;
    if (map_get(&writing->calls, e))
        return map_get(&writing->calls, e);
    if (ir->count > writing->node_limit || outer->depth > MAX_WRITTEN_OUT_CALLS) {
        writing->result.too_large = callee;
        return e;
    }

    Call inner = {*rewriter, writing, outer->depth + 1};
    inner.rewriter.done = (Map){0};
    const Stage *stage = callee->stages.items[0];
    for (int d = 0; d < e->count; d++)
        map_put(ir->arena, &inner.rewriter.done, stage->variables.items[d].symbol, e->args[d]);
    for (int k = 0; callee->reaches_check && k < stage->values.count; k++)
        rewrite(&inner.rewriter, stage->values.items[k]); // a read evaluates every member
    const Expr *value = rewrite(&inner.rewriter, stage->values.items[e->buffer->member]);
    map_put(ir->arena, &writing->calls, e, value);
    return value;
}

WrittenOut write_out(const Program *program, const Expr *e, const bool *is_wanted) {
    Ir *ir = program->ir;
    Writing writing = {program, is_wanted, .node_limit = ir->count + MAX_WRITTEN_OUT_NODES};
    Call call = {{.ir = ir, .after = write_out_call, .form = REWRITE_FOLDING_ALL}, &writing, 0};
    writing.result.value = rewrite(&call.rewriter, e);
    return writing.result;
}
