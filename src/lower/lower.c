// The order of the passes.

#include "lower/passes.h"

#include <string.h>

static const Stmt *simplify_all(Lowering *lw, const Stmt *s) {
    return simplify_stmt(&lw->facts, s);
}

typedef struct Pass {
    const char *name;
    const Stmt *(*run)(Lowering *lw, const Stmt *s);
} Pass;

static const Pass whole_passes[] = {
    {"loops", simplify_all},
    {"flatten", flatten_storage},
};

static const Pass unit_passes[] = {
    {"sink", sink_vector_loops},     // so that no later pass meets a loop inside a vector
    {"tiles", separate_whole_tiles}, // before anything is duplicated
    {"pad", pad_edge_tiles},
    {"multibuffer", pipeline_copies},
    {"barriers", insert_barriers}, // while thread loops can still be seen
    {"threads", map_gpu_loops},
    {"unroll", unroll_loops},
    {"cut", cut_vectors},
    {"group", group_stores},
    {"expand", expand_operators},
    {"dot", map_dot_products},
    {"gpu memory", place_gpu_memory},
    {"fetch", add_host_fetches},
    {"scratch", assign_scratch}, // last, when each copy of an allocation is known
};

static void verify_pass(Lowering *lw, const char *name, const Stmt *s) {
#ifdef NDEBUG
    const bool is_verifying = false;
#else
    const bool is_verifying = true;
#endif
    const char *problem = is_verifying ? verify_stmt(lw->ir, s) : NULL;
    if (problem)
        fail_as(lw->ir->arena, SCH_ERROR_INTERNAL, "internal error: after the pass '%s', %s", name,
                problem);
}

static void check_loops(Lowering *lw) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++)
            check_stage(lw->plan, stage_plan(lw->plan, function->stages.items[k]));
    }
}

static const Stmt *run_passes(Lowering *lw, const Pass *passes, int count, const Stmt *s) {
    for (int i = 0; i < count && !lw->has_stopped; i++) {
        s = passes[i].run(lw, s);
        verify_pass(lw, passes[i].name, s);
        lw->has_stopped = lw->last_pass && strcmp(lw->last_pass, passes[i].name) == 0;
    }
    return s;
}

const Stmt *lower_to_flat_nest(Lowering *lw) {
    lw->ir->name = lw->ir->name ? lw->ir->name : lw->program->algorithm->name;
    lw->facts = (Facts){.ir = lw->ir};
    for (int i = 0; i < lw->program->requirements.count; i++)
        assume(&lw->facts, fold(lw->ir, lw->program->requirements.items[i]));

    check_loops(lw);
    inline_pure_funcs(lw);
    read_repeats_nearby(lw);
    return run_passes(lw, whole_passes, COUNT(whole_passes), build_loop_nests(lw));
}

const Stmt *finish_lowering(Lowering *lw, const Stmt *s) {
    return run_passes(lw, unit_passes, COUNT(unit_passes), s);
}

const Stmt *lower(Lowering *lw) {
    return finish_lowering(lw, lower_to_flat_nest(lw));
}
