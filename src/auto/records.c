// A large recurrence would be stored whole for the sake of a small Func that reads every step, such
// as an energy or a probe. This has that Func computed as the steps go by.

#include "auto/cycles.h"
#include "auto/steps.h"

enum {
    FEWEST_STEPS = 8,
    SMALLEST_STEP = 256, // points
    LEAST_SHRINKING = 4,
    MOST_FUNCS_BETWEEN = 8,
};

// The one pure axis that the definition's reads of the node follow along that dimension; NO_AXIS if
// they are all at fixed steps; or INT32_MAX if it is anything else.
static int axis_of_steps(const Def *def, const Node *node, int dimension) {
    int axis = NO_AXIS;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (read->node != node || !read->coordinates[dimension]->uses)
            continue;
        int own = plain_axis(read->coordinates[dimension]);
        if (own == NO_AXIS || !def->axes.items[own].is_pure || (axis != NO_AXIS && axis != own))
            return INT32_MAX;
        axis = own;
    }
    return axis;
}

typedef struct Probe {
    const Node *node;
    int dimension; // that counts the steps
} Probe;

typedef LIST(Probe) ProbeList;

// Adds the first small Func on each path from the node. Returns false if some path has none, since
// the steps would then be kept in any case.
static bool find_probes(Graph *graph, const Node *recurrence, Probe from, int depth,
                        ProbeList *probes) {
    for (int u = 0; u < from.node->users.count; u++) {
        const Def *user = from.node->users.items[u];
        const Node *node = user->node;
        int axis = axis_of_steps(user, from.node, from.dimension);
        if (axis == NO_AXIS || node->function->cycle == recurrence->function->cycle)
            continue;
        if (axis == INT32_MAX || !is_untouched(node) || node->function->cycle || node->helper_kind)
            return false;
        Probe probe = {node, user->axes.items[axis].dimension};
        if (LEAST_SHRINKING * node_bytes(node) <= node_bytes(recurrence))
            APPEND(graph->arena, probes, probe);
        else if (!is_intermediate(node) || depth == MOST_FUNCS_BETWEEN ||
                 !find_probes(graph, recurrence, probe, depth + 1, probes))
            return false;
    }
    return true;
}

static bool is_vast(const Graph *graph, const Node *node) {
    if (!node->function->is_recurrence || !is_intermediate(node) || node->rank < 2 ||
        is_restricted(graph, node, RESTRICT_TO_ROOT) ||
        stage_plan(graph->plan, node->defs.items[0]->stage)->first_directive)
        return false;
    double steps = span_length(node->dims[0].span);
    return node_bytes(node) > 4 * graph->scheduler->machine.l2_bytes && steps >= FEWEST_STEPS &&
           node->points >= steps * SMALLEST_STEP;
}

// Whether it reads another of its own steps. Otherwise its first dimension counts separate
// problems.
static bool takes_steps(const Graph *graph, const Node *node) {
    return node->function->host || !(find_free_axes(graph, node->defs.items[0]) & 1);
}

bool record_steps(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        ProbeList probes = {0};
        if (!is_vast(graph, node) || !find_probes(graph, node, (Probe){node, 0}, 0, &probes) ||
            !probes.count || !takes_steps(graph, node))
            continue;
        const Node *probe = probes.items[0].node;
        const char *name = free_func_name(scheduler, format(graph->arena, "%s_steps", probe->name));
        if (DECIDE(scheduler, probe->name, "records", true, 0, 1) &&
            try_checked_directives(
                scheduler,
                format(graph->arena, "%s.record(%s, %s)", probe->name,
                       probe->defs.items[0]->axes.items[probes.items[0].dimension].name, name)))
            return true;
    }
    return false;
}
