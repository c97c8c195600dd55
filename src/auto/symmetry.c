// Halves the work of a long sum that is symmetric, such as a covariance or a table of distances.

#include "auto/steps.h"

// The result is stored whole and then transposed, which a short sum would not repay.
enum { FEWEST_TERMS = 192, SHORTEST_SIDE = 192, MOST_BYTES = 128 << 20 };

static bool mirror_sum(Graph *graph, const Node *node) {
    Scheduler *scheduler = graph->scheduler;
    const LoopAxis *axes = node->defs.items[0]->axes.items;
    for (int column = 1; column < node->rank; column++) {
        for (int row = 0; row < column; row++) {
            Span rows = node->dims[row].span, columns = node->dims[column].span;
            if (rows.lo != columns.lo || rows.hi != columns.hi ||
                span_length(rows) < SHORTEST_SIDE ||
                why_not_mirrored(graph->plan, node->function, row, column).note)
                continue;
            const char *name =
                free_func_name(scheduler, format(graph->arena, "%s_half", node->name));
            return DECIDE(scheduler, node->name, "mirrors", true, 0, 1) &&
                   try_directives(scheduler,
                                  format(graph->arena, "%s.mirror(%s, %s, %s)", node->name,
                                         axes[row].name, axes[column].name, name));
        }
    }
    return false;
}

bool mirror_symmetric_sums(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_untouched(node) && !node->helper_kind && !node->function->cycle &&
            !node->is_sparse && !node->is_constant && node->defs.count == 2 &&
            summed_trips(node->defs.items[1]) >= FEWEST_TERMS &&
            (node_bytes(node) <= MOST_BYTES || !is_intermediate(node)) &&
            !is_restricted(graph, node, RESTRICT_TO_ROOT))
            has_changed |= mirror_sum(graph, node);
    }
    return has_changed;
}
