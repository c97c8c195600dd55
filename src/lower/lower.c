// The order of the passes.

#include "lower/passes.h"

#include <string.h>

typedef struct Pass {
    const char *name;
    const Stmt *(*run)(Lowering *lw, const Stmt *s);
    enum { FOR_ALL, FOR_CPU, FOR_GPU } targets;
} Pass;

static const Pass whole_passes[] = {
    {"tree", build_tree, FOR_ALL},
    {"bounds", bound_loops, FOR_ALL},
    {"slide", slide_windows, FOR_ALL},
    {"kept", check_kept_funcs, FOR_ALL},
    {"fold", fold_recurrences, FOR_ALL},
    {"widths", check_widths, FOR_ALL},
    {"check_dot", check_dot_products, FOR_ALL},
    {"mma", prepare_matrix_tiles, FOR_GPU},
    {"launch", add_launches, FOR_GPU},
    {"prefetch", add_prefetches, FOR_ALL},
    {"accumulate", add_accumulators, FOR_ALL},
    {"trace", add_traces, FOR_ALL},
    {"allocate", allocate_storage, FOR_ALL},    // once every access is there to be laid out
    {"specialize", specialize_stages, FOR_ALL}, // after all that makes expressions from regions
    {"ahead", note_ahead_arguments, FOR_ALL},
    {"loops", finish_tree, FOR_ALL},
    {"flatten", flatten_storage, FOR_ALL},
    {"strides", specialize_strides, FOR_ALL},
    {"panels", fetch_next_panels, FOR_CPU},
};

static const Pass unit_passes[] = {
    {"sink", sink_vector_loops, FOR_ALL}, // so that no later pass meets a loop inside a vector
    {"select", predicate_cheap_updates, FOR_CPU},
    {"fission", vectorize_independent_work, FOR_CPU},
    {"wraps", mark_wraps, FOR_CPU},
    {"tiles", separate_whole_tiles, FOR_ALL}, // before anything is duplicated
    {"spread", spread_strides, FOR_CPU},
    {"pad", pad_edge_tiles, FOR_ALL},
    {"unswitch", unswitch_reductions, FOR_CPU},
    {"positions", narrow_positions, FOR_CPU},
    {"carry", carry_in_registers, FOR_CPU}, // once whole tiles have lost their guards
    {"multibuffer", pipeline_copies, FOR_GPU},
    {"barriers", insert_barriers, FOR_GPU}, // while thread loops can still be seen
    {"threads", map_gpu_loops, FOR_GPU},
    {"unroll", unroll_loops, FOR_ALL},
    {"cut", cut_vectors, FOR_ALL},
    {"group", group_stores, FOR_CPU},
    {"unfuse", undo_fusion, FOR_CPU},
    {"scans", vectorize_scans, FOR_CPU},
    {"expand", expand_operators, FOR_ALL},
    {"dot", map_dot_products, FOR_ALL},
    {"lookups", look_up_small_buffers, FOR_CPU},
    {"gathers", speed_gathers, FOR_CPU}, // no later pass may take its branches for masks
    {"skip", predicate_dear_updates, FOR_CPU},
    {"gpu_memory", place_gpu_memory, FOR_GPU},
    {"fetch", add_host_fetches, FOR_GPU},
    {"scratch", assign_scratch, FOR_ALL}, // last, when each copy of an allocation is known
};

static void verify_pass(Lowering *lw, const char *name, const Stmt *s) {
#ifdef NDEBUG
    const bool is_verifying = false;
#else
    const bool is_verifying = true;
#endif
    const char *problem = is_verifying && !lw->tree ? verify_stmt(lw->ir, s) : NULL;
    if (problem)
        fail_as(lw->ir->arena, SCH_ERROR_INTERNAL, "internal error: after the pass '%s', %s", name,
                problem);
}

static void check_loops(Lowering *lw) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++) {
            StagePlanList plans = plan_and_branches(lw->plan, function->stages.items[k]);
            for (int b = 0; b < plans.count; b++)
                check_stage(lw->plan, plans.items[b]);
        }
    }
}

static const Stmt *run_passes(Lowering *lw, const Pass *passes, int count, const Stmt *s) {
    for (int i = 0; i < count && !lw->has_stopped; i++) {
        if (passes[i].targets != (lw->target.gpu ? FOR_CPU : FOR_GPU))
            s = passes[i].run(lw, s);
        verify_pass(lw, passes[i].name, s);
        lw->has_stopped = lw->last_pass && strcmp(lw->last_pass, passes[i].name) == 0;
    }
    return s;
}

static void check_pass_name(Arena *arena, const char *name) {
    NameList names = {0};
    for (int i = 0; i < COUNT(whole_passes); i++)
        APPEND(arena, &names, whole_passes[i].name);
    for (int i = 0; i < COUNT(unit_passes); i++)
        APPEND(arena, &names, unit_passes[i].name);
    if (find_name(names, name) >= 0)
        return;
    Text list = {.arena = arena};
    for (int i = 0; i < names.count; i++)
        text_add(&list, "%s%s", i ? ", " : "", names.items[i]);
    fail_as(arena, SCH_ERROR_OPTIONS, "there is no pass '%s'\n  help: in order, the passes are %s",
            name, text_string(&list));
}

const Stmt *lower_to_flat_nest(Lowering *lw) {
    if (lw->last_pass)
        check_pass_name(lw->ir->arena, lw->last_pass);
    lw->ir->name = lw->ir->name ? lw->ir->name : lw->program->algorithm->name;
    lw->facts = (Facts){.ir = lw->ir};
    for (int i = 0; i < lw->program->requirements.count; i++)
        assume(&lw->facts, fold(lw->ir, lw->program->requirements.items[i]));

    check_loops(lw);
    share_loops(lw);
    spare_snapshots(lw);
    inline_pure_funcs(lw);
    read_repeats_nearby(lw);
    return run_passes(lw, whole_passes, COUNT(whole_passes), &empty_stmt);
}

const Stmt *finish_lowering(Lowering *lw, const Stmt *s) {
    return run_passes(lw, unit_passes, COUNT(unit_passes), s);
}

const Stmt *lower(Lowering *lw) {
    return finish_lowering(lw, lower_to_flat_nest(lw));
}
