#include "analysis/inlining.h"

const InliningLimits stage_inlining_limits = {
    .nodes = 400000, .operations = 50000, .height = 100000};

static const InliningLimits analysis_limits = {.nodes = 50000, .operations = 50000, .height = 4000};

// Rewrites the outermost expression, or one call in it.
typedef struct CallRewriter {
    Rewriter rewriter;
    Inliner *inliner;
} CallRewriter;

static const Expr *expand_call(Rewriter *rewriter, const Expr *e);

static const Expr *note_node(Rewriter *rewriter, const Expr *e) {
    Inliner *inliner = ((CallRewriter *)rewriter)->inliner;
    inliner->operations += e->count > 0 && e->type != TYPE_INDEX;
    if (inliner->note)
        inliner->note(inliner, e);
    return e;
}

static CallRewriter call_rewriter(Inliner *inliner) {
    Rewriter rewriter = {.ir = inliner->program->ir,
                         .before = expand_call,
                         .after = note_node,
                         .form = REWRITE_FOLDING_ALL};
    return (CallRewriter){rewriter, inliner};
}

// NULL if that passes a limit.
static const Expr *value_of_call(Inliner *inliner, const Stage *definition, const Expr *call) {
    Ir *ir = inliner->program->ir;
    InliningLimits limits = inliner->limits;
    const Expr *body = definition->values.items[call->buffer->member];
    if (inliner->height + body->height >= limits.height)
        return NULL;
    CallRewriter inside = call_rewriter(inliner);
    for (int d = 0; d < call->count; d++)
        map_put(ir->arena, &inside.rewriter.done, definition->variables.items[d].symbol,
                call->args[d]);
    inliner->height += body->height + 1;
    const Expr *value = rewrite(&inside.rewriter, body);
    // A read runs the checks of every member, and those of the stored Funcs that they read.
    bool may_check = definition->function->reaches_check || inliner->program->has_checks;
    for (int k = 0; may_check && k < definition->values.count; k++)
        rewrite(&inside.rewriter, definition->values.items[k]);
    inliner->height -= body->height + 1;
    bool fits = value->height <= limits.height && inliner->operations <= limits.operations &&
                ir->count - inliner->first_node <= limits.nodes;
    return fits ? value : NULL;
}

// The callee's footprint counted only the points at which the guard holds, so all that it reads
// needs the guard too.
static const Expr *expand_guarded(Rewriter *rewriter, const Expr *e) {
    Inliner *inliner = ((CallRewriter *)rewriter)->inliner;
    const Expr *load = e->args[1];
    if (load->op != OP_LOAD ||
        !inliner->definition_of(inliner, loaded_function(inliner->program, load)))
        return NULL;
    const Expr *guard = rewrite(rewriter, e->args[0]), *value = rewrite(rewriter, load);
    return inliner->too_large ? value : guard_every_load(rewriter->ir, guard, value);
}

static const Expr *expand_call(Rewriter *rewriter, const Expr *e) {
    Inliner *inliner = ((CallRewriter *)rewriter)->inliner;
    if (e->op == OP_GUARDED)
        return expand_guarded(rewriter, e);
    const Function *callee = e->op == OP_LOAD ? loaded_function(inliner->program, e) : NULL;
    const Stage *definition = callee ? inliner->definition_of(inliner, callee) : NULL;
    if (!definition || inliner->too_large)
        return NULL;

    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < e->count; d++)
        indices[d] = rewrite(rewriter, e->args[d]);
    const Expr *call = make_load(rewriter->ir, e->buffer, indices, e->count);
    const Expr *value = map_get(&inliner->calls, call);
    if (value)
        return value;
    if (inliner->note)
        inliner->note(inliner, call);
    value = value_of_call(inliner, definition, call);
    if (!value && !inliner->too_large)
        inliner->too_large = callee;
    map_put(rewriter->ir->arena, &inliner->calls, call, value);
    return value ? value : call;
}

Rewriter *start_inlining(Inliner *inliner) {
    inliner->first_node = inliner->program->ir->count;
    CallRewriter outermost = call_rewriter(inliner);
    return &COPY_ARRAY(inliner->program->ir->arena, CallRewriter, &outermost, 1)->rewriter;
}

typedef struct WritingOut {
    Inliner inliner;
    const bool *is_wanted;
    Map seen;
    ExprList checks;
} WritingOut;

static const Stage *wanted_definition(Inliner *inliner, const Function *callee) {
    const bool *is_wanted = ((WritingOut *)inliner)->is_wanted;
    bool is_pure = callee->role != SCH_ROLE_INPUT && !has_updates(callee);
    return is_pure && (!is_wanted || is_wanted[callee->id]) ? callee->stages.items[0] : NULL;
}

static void note_check(Inliner *inliner, const Expr *e) {
    WritingOut *writing = (WritingOut *)inliner;
    Arena *arena = inliner->program->ir->arena;
    if (e->op == OP_CHECKED && map_add(arena, &writing->seen, e))
        APPEND(arena, &writing->checks, e);
}

WrittenOut write_out(const Program *program, const Expr *e, const bool *is_wanted) {
    WritingOut writing = {.inliner = {.program = program,
                                      .definition_of = wanted_definition,
                                      .note = note_check,
                                      .limits = analysis_limits},
                          .is_wanted = is_wanted};
    const Expr *value = rewrite(start_inlining(&writing.inliner), e);
    return (WrittenOut){value, writing.checks, writing.inliner.too_large};
}

const Expr *written_out_call(const Program *program, const Expr *e) {
    const Function *callee = e->op == OP_LOAD ? loaded_function(program, e) : NULL;
    if (!callee || !is_lazy(callee) || callee->cycle || callee->reaches_check ||
        callee->stages.items[0]->guards.count)
        return NULL;
    const Stage *definition = callee->stages.items[0];
    Rewriter at_call = {.ir = program->ir, .form = REWRITE_RAW};
    for (int d = 0; d < callee->rank; d++)
        map_put(program->ir->arena, &at_call.done, definition->variables.items[d].symbol,
                e->args[d]);
    return rewrite(&at_call, definition->values.items[e->buffer->member]);
}

IndexFolder index_folder(Ir *ir, const Stage *stage) {
    IndexFolder folder = {{.ir = ir, .form = REWRITE_FOLDING_ALL}, {.ir = ir, .form = REWRITE_RAW}};
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr *own = stage->variables.items[v].symbol;
        const Expr *index = make_variable(ir, own->symbol->name, 1, interval_of_indices());
        map_put(ir->arena, &folder.fold.done, own, index);
        map_put(ir->arena, &folder.restore.done, index, own);
    }
    return folder;
}
