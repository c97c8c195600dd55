// The order of the scheduler's steps.

#include "auto/steps.h"

enum { MOST_ONLINE_GROUPS = 16 };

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

static Graph *plan_blocks(Graph *graph) {
    choose_blocks(plan_storage(graph));
    return graph;
}

// Plans once with a copy of each input that is read many times, and keeps the copies that it chose
// to lay out differently.
static Graph *plan_with_copies(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    int decided = scheduler->decisions.count;
    plan_blocks(graph);
    CopyList copies =
        scheduler->restriction < RESTRICT_TO_ROOT ? find_reused_inputs(graph) : (CopyList){0};
    if (!copies.count)
        return graph;
    SchSchedule *without = scheduler->schedule;
    NameList names = {0};
    for (int i = 0; i < copies.count; i++)
        APPEND(graph->arena, &names, add_copy(scheduler, copies.items[i]));
    const Graph *trial = plan_blocks(build_graph(scheduler));
    scheduler->schedule = without;
    scheduler->decisions.count = scheduler->decision_funcs.count = decided;
    for (int i = 0; i < copies.count; i++) {
        const Node *copy = names.items[i] ? find_node(trial, names.items[i]) : NULL;
        if (copy && is_useful_copy(copy) &&
            DECIDE(scheduler, copies.items[i].reader,
                   format(graph->arena, "copies.%s", copies.items[i].input), true, 0, 1))
            add_copy(scheduler, copies.items[i]);
    }
    return plan_blocks(build_graph(scheduler));
}

static Graph *plan_for_cpu(Graph *graph) {
    graph = plan_with_copies(after(graph, factor_selections));
    form_groups(graph);
    Graph *tiled = after(graph, keep_updates_in_cache);
    if (tiled != graph)
        form_groups(plan_blocks(tiled));
    return tiled;
}

void schedule_once(Scheduler *scheduler) {
    Graph *graph = build_graph(scheduler);
    bool is_gpu = scheduler->machine.target.gpu != NULL;
    for (int i = 0; !is_gpu && i < MOST_ONLINE_GROUPS; i++) {
        Graph *before = graph;
        graph = after(graph, group_reductions_online);
        if (graph == before)
            break;
    }
    graph = after(graph, factor_long_reductions);
    const char *directives;
    if (is_gpu) {
        Graph *staged = after(plan_storage(graph), stage_inputs_for_gpu);
        graph = staged == graph ? graph : plan_storage(staged);
        directives = write_gpu_schedule(graph);
    } else {
        graph = plan_for_cpu(graph);
        directives = write_cpu_schedule(graph);
    }
    weigh_decisions(graph);
    directives = format(scheduler->arena, "%s%s", directives, write_cycle_schedules(graph));
    if (!try_directives(scheduler, directives))
        scheduler->schedule = NULL;
}
