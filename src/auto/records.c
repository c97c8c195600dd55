// Keeps a large recurrence from being stored whole. Its small readers, such as an energy or a
// count, are computed as the steps go by, or else it is computed a few problems at a time.

#include "auto/cycles.h"
#include "auto/steps.h"
#include "schedule/rewrites/steps.h"

enum {
    FEWEST_STEPS = 8,
    SMALLEST_STEP = 256, // points
    LEAST_SHRINKING = 4,
    MOST_FUNCS_BETWEEN = 8,
    VECTORS_OF_PROBLEMS = 2,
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

// Whether it reads only a slice or two of the node, such as the last step.
static bool reads_fixed_steps(const Def *user, const Node *node) {
    for (int i = 0; i < user->body.reads.count; i++) {
        const LinearAccess *read = &user->body.reads.items[i];
        int long_dimensions = 0;
        for (int d = 0; read->node == node && d < node->rank; d++)
            long_dimensions += !is_narrow(node->dims[d]) || read->coordinates[d]->uses;
        if (read->node == node && __builtin_popcountll(read->uses) >= long_dimensions)
            return false;
    }
    return true;
}

// Adds the reduction at the end of each path from the node, unless that path takes only a step or
// two. Returns false if some path has none, since the steps would then be kept in any case.
static bool find_tallies(Graph *graph, const Node *from, int cycle, int depth, DefList *tallies) {
    for (int u = 0; u < from->users.count; u++) {
        Def *user = from->users.items[u];
        const Node *node = user->node;
        if (node->function->cycle == cycle || reads_fixed_steps(user, from))
            continue;
        if (!is_untouched(node) || node->function->cycle || node->helper_kind)
            return false;
        if (node->defs.count > 1 && !why_not_tallied(graph->plan, user->stage).note)
            APPEND(graph->arena, tallies, user);
        else if (node->defs.count > 1 || !is_intermediate(node) || depth == MOST_FUNCS_BETWEEN ||
                 !find_tallies(graph, node, cycle, depth + 1, tallies))
            return false;
    }
    return true;
}

static bool outgrows_the_cache(const Graph *graph, const Node *node) {
    return node->function->is_recurrence && node_bytes(node) > graph->scheduler->machine.l2_bytes &&
           !is_restricted(graph, node, RESTRICT_TO_ROOT) &&
           !why_not_a_plain_recurrence(graph->plan, node->function).note;
}

// With too few problems for lanes the recurrence is scalar code, and a dear term would become so.
static bool loses_lanes(const Graph *graph, const Node *recurrence, const Def *tally) {
    return tally->body.calls_math && tally->points / summed_trips(tally) < NARROW &&
           node_bytes(recurrence) <= 4 * graph->scheduler->machine.l3_bytes;
}

bool tally_steps(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        int cycle = node->function->cycle;
        DefList tallies = {0};
        bool may = outgrows_the_cache(graph, node);
        for (int k = 0; may && k < graph->nodes.count; k++)
            if (graph->nodes.items[k]->function->cycle == cycle)
                may = find_tallies(graph, graph->nodes.items[k], cycle, 0, &tallies);
        if (may && tallies.count &&
            DECIDE(scheduler, tallies.items[0]->name, "tallies",
                   !loses_lanes(graph, node, tallies.items[0]), 0, 1) &&
            try_checked_directives(scheduler,
                                   format(graph->arena, "%s.tally()", tallies.items[0]->name)))
            return true;
    }
    return false;
}

// Whether a Func as large as itself passes between it and a neighbour, which could then share its
// tiles. If none does, its storage folds and its own loops are better.
static bool has_large_neighbour(const Graph *graph, const Node *node) {
    int cycle = node->function->cycle;
    bool has = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *member = graph->nodes.items[i];
        if (member->function->cycle != cycle)
            continue;
        for (int u = 0; u < member->users.count; u++)
            has |= member->users.items[u]->node->function->cycle != cycle &&
                   !reads_fixed_steps(member->users.items[u], member);
        const Body *body = &member->defs.items[0]->body;
        for (int k = 0; k < body->reads.count; k++) {
            const Node *source = body->reads.items[k].node;
            has |= is_intermediate(source) && source->defs.count > 1 &&
                   source->defs.items[1]->stage->is_derived && 2 * source->points >= node->points;
        }
    }
    return has;
}

// Then its storage cannot fold.
static bool reads_steps_by_data(const Graph *graph, const Node *node) {
    bool does = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *member = graph->nodes.items[i];
        if (member != node && member->function->cycle != node->function->cycle)
            continue;
        const Body *body = &member->defs.items[0]->body;
        for (int k = 0; k < body->reads.count; k++)
            does |=
                body->reads.items[k].node == node && body->reads.items[k].coordinates[0]->is_opaque;
    }
    return does;
}

bool make_updates_of_recurrences(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    const Machine *machine = &scheduler->machine;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (!outgrows_the_cache(graph, node) ||
            !(has_large_neighbour(graph, node) || reads_steps_by_data(graph, node)))
            continue;
        VariableSet axes = problem_axes(graph->plan, node->function);
        double problems = 1, at_once = VECTORS_OF_PROBLEMS * machine->vec;
        for (int d = 0; d < node->rank; d++)
            problems *= axes >> d & 1 ? span_length(node->dims[d].span) : 1;
        // Problems along the last axis already have whole vectors, and read their inputs in rows.
        if (axes >> (node->rank - 1) & 1 && node_bytes(node) <= 2 * machine->l3_bytes)
            continue;
        if (problems >= at_once * machine->threads && problems < node->points &&
            node_bytes(node) / problems * at_once <= machine->l2_bytes / 2 &&
            DECIDE(scheduler, node->name, "as_update", true, 0, 1) &&
            try_checked_directives(scheduler, format(graph->arena, "%s.as_update()", node->name)))
            return true;
    }
    return false;
}
