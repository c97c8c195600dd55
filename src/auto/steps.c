// The order of the scheduler's steps.

#include "auto/steps.h"

enum { MOST_REPEATS = 16 };

static Graph *plan_storage(Graph *graph) {
    inline_funcs(graph, true);
    bool has_layouts =
        !graph->scheduler->machine.target.gpu && graph->scheduler->restriction < RESTRICT_TO_ROOT;
    if (has_layouts)
        choose_layouts(graph);
    inline_funcs(graph, false);
    if (has_layouts)
        choose_layouts(graph);
    return graph;
}

static Graph *after(Graph *graph, bool (*rewrite_funcs)(Graph *graph)) {
    return graph->scheduler->restriction < RESTRICT_TO_ROOT && rewrite_funcs(graph)
               ? build_graph(graph->scheduler)
               : graph;
}

static Graph *after_repeating(Graph *graph, bool (*rewrite_funcs)(Graph *graph)) {
    Graph *before = NULL;
    for (int i = 0; i < MOST_REPEATS && graph != before; i++) {
        before = graph;
        graph = after(graph, rewrite_funcs);
    }
    return graph;
}

static const char *join_rewrites(Arena *arena, RewriteList rewrites, const Graph *planned) {
    Text text = {.arena = arena};
    for (int i = 0; i < rewrites.count; i++) {
        const Node *node = planned ? find_node(planned, rewrites.items[i].func) : NULL;
        if (!planned || (node && !node->is_inlined))
            text_add(&text, "%s", rewrites.items[i].directive);
    }
    return text_string(&text);
}

// Leaves out any that is refused.
static RewriteList apply_rewrites(Scheduler *scheduler, RewriteList rewrites) {
    if (!rewrites.count ||
        try_directives(scheduler, join_rewrites(scheduler->arena, rewrites, NULL)))
        return rewrites;
    RewriteList accepted = {0};
    for (int i = 0; i < rewrites.count; i++)
        if (try_directives(scheduler, rewrites.items[i].directive))
            APPEND(scheduler->arena, &accepted, rewrites.items[i]);
    return accepted;
}

static Graph *plan_loops(Graph *graph) {
    mark_operands(graph);
    foresee_layouts_of_cycles(graph);
    choose_blocks(plan_storage(graph));
    form_groups(graph);
    return graph;
}

// Plans with a copy of every operand that might pay. The schedule gets those that are not inlined.
static Graph *plan_for_cpu(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    graph = after(after(graph, factor_selections), keep_updates_in_cache);
    graph = after(after(graph, place_sums_at_steps), trim_padding);
    SchSchedule *without = scheduler->schedule;
    RewriteList rewrites = apply_rewrites(scheduler, propose_operands(graph));
    if (!rewrites.count)
        return plan_loops(graph);
    graph = plan_loops(build_graph(scheduler));
    SchSchedule *with_all = scheduler->schedule;
    scheduler->schedule = without;
    if (!try_directives(scheduler, join_rewrites(scheduler->arena, rewrites, graph)))
        scheduler->schedule = with_all;
    return graph;
}

Graph *plan_once(Scheduler *scheduler) {
    bool is_gpu = scheduler->machine.target.gpu != NULL;
    Graph *graph = after(after(build_graph(scheduler), presum_scatters), separate_phases);
    graph = is_gpu ? graph
                   : after_repeating(after_repeating(graph, scatter_groups), scan_growing_ranges);
    graph = is_gpu ? graph : after(graph, transform_convolutions);
    graph = is_gpu ? graph : after_repeating(after(graph, rebase_windows), separate_windows);
    graph =
        is_gpu ? graph : after_repeating(after_repeating(graph, coarsen_windows), look_up_parts);
    graph = after(after(graph, tabulate_parts), expand_short_sums);
    if (!is_gpu)
        graph = after_repeating(after(graph, narrow_integers), group_reductions_online);
    graph = is_gpu ? after(fuse_attention_for_gpu(graph), tile_products_for_gpu)
                   : after(after(graph, clone_vast_funcs), clone_spread_funcs);
    graph = after(after(after(graph, join_reductions), join_outputs), join_recurrences);
    graph = after(graph, put_steps_first);
    graph = is_gpu ? graph : after_repeating(after_repeating(graph, tally_steps), record_steps);
    graph = is_gpu ? graph : after_repeating(graph, make_updates_of_recurrences);
    graph = after(is_gpu ? graph : after(graph, mirror_symmetric_sums), factor_long_reductions);
    if (!is_gpu)
        return plan_for_cpu(graph);
    Graph *staged = after(plan_storage(graph), stage_inputs_for_gpu);
    return staged == graph ? graph : plan_storage(staged);
}

SchError schedule_once(Scheduler *scheduler) {
    Graph *graph = scheduler->graph = plan_once(scheduler);
    if (!scheduler->machine.target.gpu)
        pair_passes(graph);
    scheduler->loop_directives =
        scheduler->machine.target.gpu ? write_gpu_schedule(graph) : write_cpu_schedule(graph);
    SchError refusal = add_directives(scheduler, loop_directives_name, scheduler->loop_directives);
    if (!refusal.message && scheduler->restriction < RESTRICT_TO_STORAGE) {
        schedule_cycles(graph);
        write_shared_loops(graph);
    }
    if (scheduler->offers_choices)
        weigh_decisions(graph);
    return refusal;
}
