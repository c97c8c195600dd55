// Estimates how much of the run time each decision bears on, so that the tuner starts with the
// largest.

#include "auto/steps.h"

#include <math.h>
#include <string.h>

static const double *estimate_cycles(Graph *graph) {
    double *cycles = NEW_ARRAY(graph->arena, double, graph->program->functions.count);
    for (int i = graph->nodes.count; i-- > 0;) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; k < node->defs.count; k++) {
            Def *def = node->defs.items[k];
            double own =
                def->points * best_block(graph, def, &def->body).cycles + 0.05 * node_bytes(node);
            cycles[node->function->id] += node->is_inlined ? own / 4 : own;
        }
    }
    return cycles;
}

// An inlined Func has a say in the time of all that use it.
void weigh_decisions(Graph *graph) {
    const double *cycles_by_id = estimate_cycles(graph);
    Scheduler *scheduler = graph->scheduler;
    double total = 1;
    for (int i = 0; i < graph->nodes.count; i++)
        total += graph->nodes.items[i]->is_inlined
                     ? 0
                     : cycles_by_id[graph->nodes.items[i]->function->id];
    for (int i = 0; i < scheduler->decisions.count; i++) {
        Decision *decision = &scheduler->decisions.items[i];
        const Node *node = find_node(graph, scheduler->decision_funcs.items[i]);
        const TileGroup *group = node && is_stored(node) ? LAST(node->defs)->group : NULL;
        double cycles = node ? cycles_by_id[node->function->id] : total;
        for (int m = 0; group && group->anchor->node == node && strstr(decision->name, ".tile.") &&
                        m < group->members.count;
             m++)
            cycles += cycles_by_id[group->members.items[m]->function->id];
        decision->share = fmin(1, cycles / total);
    }
}
