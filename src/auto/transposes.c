// Turns the two ways to write a transposed convolution into sums that register tiles suit.

#include "auto/steps.h"

enum { LONGEST_PERIOD = 4, FEWEST_TERMS = 16 };

// Scatters

bool presum_scatters(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; k < node->defs.count; k++) {
            const Def *def = node->defs.items[k];
            double terms = 1;
            bool scatters = false;
            for (int a = 0; a < def->axes.count; a++) {
                bool addresses = def->body.write.uses >> a & 1;
                terms *= addresses ? 1 : def->axes.items[a].trips;
                scatters |= addresses && !def->axes.items[a].is_free;
            }
            if (!scatters || terms < FEWEST_TERMS || node->is_claimed || node->helper_kind ||
                node->function->cycle || is_restricted(graph, node, RESTRICT_TO_ROOT) ||
                why_not_presummed(graph->plan, def->stage).note ||
                !DECIDE(scheduler, def->name, "presums", true, 0, 1))
                continue;
            const char *name =
                free_func_name(scheduler, format(graph->arena, "%s_sums", node->name));
            has_changed |=
                try_directives(scheduler, format(graph->arena, "%s.presum(%s)", def->name, name));
        }
    }
    return has_changed;
}

// Gathers

// The period of a remainder that depends on the axis; or 0.
static int64_t find_period(Ir *ir, const Def *def, int axis) {
    Map seen = {0};
    ExprList remainders = {0};
    for (int i = 0; i < def->body.roots.count; i++)
        collect(ir, def->body.roots.items[i], OP_MOD, &seen, &remainders);
    for (int i = 0; i < remainders.count; i++) {
        const Expr *e = remainders.items[i], *rest;
        int64_t step;
        if (e->type == TYPE_INDEX && is_constant(e->args[1]) && constant_term(e->args[1]) > 1 &&
            constant_term(e->args[1]) <= LONGEST_PERIOD &&
            split_linear(ir, e->args[0], def->axes.items[axis].symbol, &step, &rest) && step != 0)
            return constant_term(e->args[1]);
    }
    return 0;
}

static bool take_in_phases(Graph *graph, const Node *node) {
    Scheduler *scheduler = graph->scheduler;
    const Def *def = node->defs.items[1];
    const char *current = node->name;
    for (int d = 0, added = 0; d < node->rank && node->rank + added < SCH_MAX_RANK; d++) {
        const LoopAxis *axis = &def->axes.items[d];
        int64_t period = def->body.phased >> d & 1 ? find_period(graph->ir, def, d) : 0;
        if (!period || axis->trips < 4.0 * (double)period ||
            why_not_phased(graph->plan, node->function, d).note ||
            (!added && !DECIDE(scheduler, node->name, "phases", true, 0, 1)))
            continue;
        const char *name = free_func_name(scheduler, format(graph->arena, "%s_phases", node->name));
        if (!try_directives(scheduler,
                            format(graph->arena, "%s.update(0).polyphase(%s, %s_phase, %d, %s)",
                                   current, axis->name, axis->name, (int)period, name)))
            break;
        current = name;
        added++;
    }
    return current != node->name;
}

bool separate_phases(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_untouched(node) && !node->helper_kind && !node->function->cycle &&
            node->defs.count == 2 && is_pointwise(node->defs.items[1]) &&
            summed_trips(node->defs.items[1]) >= FEWEST_TERMS &&
            !is_restricted(graph, node, RESTRICT_TO_ROOT))
            has_changed |= take_in_phases(graph, node);
    }
    return has_changed;
}
