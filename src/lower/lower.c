// The order of the passes.

#include "lower/passes.h"

#include <string.h>

static const Stmt *simplify_all(Lowering *lw, const Stmt *s) {
    return simplify_stmt(&lw->facts, s);
}

static const struct {
    const char *name;
    const Stmt *(*run)(Lowering *lw, const Stmt *s);
} passes[] = {
    {"loops", simplify_all},
    {"flatten", flatten_storage},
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
        fail(lw->ir->arena, (Where){0}, "internal error: after the pass '%s', %s", name, problem);
}

static void check_loops(Lowering *lw) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++)
            check_stage(lw->plan, stage_plan(lw->plan, function->stages.items[k]));
    }
}

const Stmt *lower(Lowering *lw) {
    lw->ir->name = lw->program->algorithm->name;
    lw->facts = (Facts){.ir = lw->ir};
    for (int i = 0; i < lw->program->requirements.count; i++)
        assume(&lw->facts, fold(lw->ir, lw->program->requirements.items[i]));

    check_loops(lw);
    inline_pure_funcs(lw);
    read_repeats_nearby(lw);
    const Stmt *s = build_loop_nests(lw);
    for (int i = 0; i < COUNT(passes); i++) {
        s = passes[i].run(lw, s);
        verify_pass(lw, passes[i].name, s);
        if (lw->last_pass && strcmp(lw->last_pass, passes[i].name) == 0)
            break;
    }
    return s;
}
