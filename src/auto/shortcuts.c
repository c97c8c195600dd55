// Finds the sums that, as a textbook writes them, do far more work than their results need.

#include "auto/steps.h"

#include <math.h>

enum { FEWEST_GROUPS = 4, SHORTEST_SCAN = 12 };

static bool may_shorten(const Graph *graph, const Node *node) {
    return is_untouched(node) && !node->helper_kind && !node->function->cycle &&
           !is_restricted(graph, node, RESTRICT_TO_ROOT);
}

// Whether the points along the axis may have their keys in common: some read of a term leaves it
// out.
static bool shares_keys(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++) {
        VariableSet uses = def->body.reads.items[i].uses;
        if (uses >> def->node->rank && !(uses >> axis & 1))
            return true;
    }
    return false;
}

// A scatter is scalar code unless another axis can have the lanes. Otherwise the groups have them.
static bool is_worth_scattering(const Machine *machine, const Def *def, int axis) {
    double others = 1;
    for (int a = 0; a < def->node->rank && a < def->axes.count; a++)
        others *= a != axis && def->axes.items[a].is_pure && shares_keys(def, a)
                      ? def->axes.items[a].trips
                      : 1;
    return def->axes.items[axis].trips >= FEWEST_GROUPS * machine->vec / fmin(others, machine->vec);
}

bool scatter_groups(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 1; may_shorten(graph, node) && k < node->defs.count; k++) {
            const Def *def = node->defs.items[k];
            int a = 0;
            while (a < def->axes.count && (!def->axes.items[a].is_pure ||
                                           !is_worth_scattering(&scheduler->machine, def, a) ||
                                           why_not_scattered(graph->plan, def->stage, a).note))
                a++;
            if (a < def->axes.count && DECIDE(scheduler, def->name, "scatters", true, 0, 1))
                has_changed |=
                    try_directives(scheduler, format(graph->arena, "%s.scatter(%s)", def->name,
                                                     def->axes.items[a].name));
        }
    }
    return has_changed;
}

bool scan_growing_ranges(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (!may_shorten(graph, node) || node->defs.count != 2 || node->is_sparse)
            continue;
        const Def *def = node->defs.items[1];
        int a = node->rank;
        while (a < def->axes.count && (def->axes.items[a].trips < SHORTEST_SCAN ||
                                       why_not_running(graph->plan, def->stage, a).note))
            a++;
        if (a >= def->axes.count || !DECIDE(scheduler, def->name, "scans", true, 0, 1))
            continue;
        const char *name =
            free_func_name(scheduler, format(graph->arena, "%s_running", node->name));
        has_changed |= try_directives(scheduler, format(graph->arena, "%s.running(%s, %s)",
                                                        def->name, def->axes.items[a].name, name));
    }
    return has_changed;
}
