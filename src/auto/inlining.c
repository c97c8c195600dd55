// Inlines each pure Func that is cheaper to compute again than to store.

#include "analysis/inlining.h"
#include "auto/caches.h"
#include "auto/steps.h"

#include <math.h>

enum { SWEEPS = 3, MOST_OPERATIONS = 600, LARGEST_INLINED = 128, TRIVIAL_OPERATIONS = 2 };

// Whether Funcs will share tiles is not known yet, so each pass over one is priced between a near
// cache and a far one.
static double pass_cycles(const Graph *graph, const Node *node) {
    const Costs *costs = &graph->scheduler->machine.costs;
    return node_bytes(node) * (costs->per_l2_byte + costs->per_l3_byte) / 3;
}

typedef struct OneInliner {
    Inliner inliner;
    Stage definition; // of the one Func, with what is inlined in it so far
} OneInliner;

static const Stage *one_definition(Inliner *inliner, const Function *callee) {
    const Stage *definition = &((OneInliner *)inliner)->definition;
    return callee == definition->function ? definition : NULL;
}

static Body with_inlined(Graph *graph, Def *user, const Node *callee) {
    const Def *def = callee->defs.items[0];
    OneInliner one = {.inliner = {.program = graph->program,
                                  .definition_of = one_definition,
                                  .limits = stage_inlining_limits},
                      .definition.function = callee->function};
    for (int d = 0; d < callee->rank; d++)
        APPEND(graph->arena, &one.definition.variables,
               (Variable){.symbol = def->axes.items[d].symbol});
    for (int i = callee->rank; i < def->body.roots.count; i++)
        APPEND(graph->arena, &one.definition.values, def->body.roots.items[i]);
    Rewriter *rewriter = start_inlining(&one.inliner);
    ExprList roots = {0};
    for (int i = 0; i < user->body.roots.count; i++)
        APPEND(graph->arena, &roots, rewrite(rewriter, user->body.roots.items[i]));
    return make_body(graph, user, roots);
}

static double cycles_with(const Graph *graph, Def *def, const Body *body) {
    double cycles = def->points * (best_block(graph, def, body).whole_cycles +
                                   unhoisted_cycles(graph, def, body));
    for (int i = 0; i < body->reads.count; i++) {
        const Node *source = body->reads.items[i].node;
        int first = 0;
        while (body->reads.items[first].node != source)
            first++;
        // What is computed ahead has still to be read, in whichever width it was stored.
        double pass = source->is_constant
                          ? node_bytes(source) * cycles_per_first_byte(graph, source) / 2
                          : pass_cycles(graph, source);
        cycles += first == i ? pass * fmin(1, def->points / source->points) : 0;
    }
    return cycles;
}

// A sum that only this Func reads can hand over its results in registers, and not if several do.
static double lost_handover(const Graph *graph, const Node *node) {
    const Body *body = &node->defs.items[0]->body;
    double cycles = 0;
    for (int i = 0; node->users.count > 1 && i < body->reads.count; i++) {
        const Node *source = body->reads.items[i].node;
        if (source->defs.count > 1 && source->users.count == 1 && source->points == node->points)
            cycles += 3 * pass_cycles(graph, source);
    }
    return cycles;
}

int count_reads(const Def *user, const Node *node) {
    int count = 0;
    for (int i = 0; i < user->body.reads.count; i++)
        count += user->body.reads.items[i].node == node;
    return count;
}

// Whether the index jumps back as its axis goes on, and not into another row, as in a reshape.
static bool wraps_around(const LinearAccess *read, int dimension) {
    bool wraps = read->coordinates[dimension]->is_loose;
    for (int d = 0; d < read->node->rank; d++)
        wraps &=
            d == dimension || !(read->coordinates[d]->uses & read->coordinates[dimension]->uses);
    return wraps;
}

// A copy with no boundary, or a small formula of the indices.
static bool is_trivial(const Node *node) {
    const Body *body = &node->defs.items[0]->body;
    for (int d = 0; body->reads.count == 1 && d < body->reads.items[0].node->rank; d++)
        if (body->reads.items[0].coordinates[d]->is_clamped || wraps_around(body->reads.items, d))
            return false;
    return body->operations <= (body->reads.count ? 1 : TRIVIAL_OPERATIONS);
}

// Whether inlining it would multiply the work of a cycle's Func, which each read computes anew.
static bool spares_a_cycle(const Node *node) {
    const Body *body = &node->defs.items[0]->body;
    bool recomputes = false;
    double uses = 0;
    for (int i = 0; i < body->reads.count; i++)
        recomputes |= is_recomputed_for(body->reads.items[i].node->function, node->function);
    for (int u = 0; recomputes && u < node->users.count; u++)
        uses += node->users.items[u]->points * count_reads(node->users.items[u], node);
    return uses > 2 * node->points;
}

// One that calls the host would keep its readers off the GPU.
static bool may_inline(const Graph *graph, const Node *node) {
    return is_stored(node) && is_intermediate(node) &&
           !(graph->scheduler->machine.target.gpu && node->defs.items[0]->body.calls_the_host) &&
           !has_updates(node->function) && !node->is_claimed && !spares_a_cycle(node) &&
           (node->helper_kind != HELPER_COPY || node->is_operand) &&
           node->helper_kind != HELPER_CHUNK_TASKS && node->helper_kind != HELPER_WRITTEN_BACK;
}

// Storing a large Func costs next to nothing beside its work.
static bool stays_small(const Node *node) {
    if (node->defs.items[0]->body.operations > LARGEST_INLINED)
        return false;
    for (int u = 0; u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        double added = (double)count_reads(user, node) * node->defs.items[0]->body.operations;
        if (user->body.operations + added / 2 > MOST_OPERATIONS)
            return false;
    }
    return true;
}

static bool try_inlining(Graph *graph, Node *node, bool is_forced) {
    Def *own = node->defs.items[0];
    if (!is_forced && !stays_small(node))
        return false;
    DefList users = {COPY_ARRAY(graph->arena, Def *, node->users.items, node->users.count),
                     node->users.count, node->users.count};
    Body *bodies = NEW_ARRAY(graph->arena, Body, users.count + 1);
    double gain =
        cycles_with(graph, own, &own->body) + pass_cycles(graph, node) - lost_handover(graph, node);
    for (int u = 0; node->is_constant && u < users.count; u++)
        gain = users.items[u]->node->is_constant ? gain : -1; // ahead, it costs a run nothing
    for (int u = 0; u < users.count; u++) {
        Def *user = users.items[u];
        bodies[u] = with_inlined(graph, user, node);
        if (!is_forced)
            gain += cycles_with(graph, user, &user->body) - cycles_with(graph, user, &bodies[u]);
    }
    if (!is_forced && gain < 0)
        return false;

    node->is_inlined = true;
    link_reads(graph, own, false);
    for (int u = 0; u < users.count; u++) {
        link_reads(graph, users.items[u], false);
        users.items[u]->body = bodies[u];
        link_reads(graph, users.items[u], true);
    }
    return true;
}

static bool consider_inlining(Graph *graph, Node *node, bool only_if_trivial) {
    bool is_required = node->must_inline || node->helper_kind == HELPER_CHUNK_TURNS ||
                       node->helper_kind == HELPER_WIDENED;
    if (node->is_inlined || !(is_required || may_inline(graph, node)))
        return false;
    int64_t choice = is_required ? 1 : chosen(graph->scheduler, node->name, "inline", -1);
    bool is_forced = choice == 1 || (is_trivial(node) && !node->is_operand);
    return choice != 0 && (is_forced || !only_if_trivial) && try_inlining(graph, node, is_forced);
}

void inline_funcs(Graph *graph, bool only_trivial_ones) {
    Scheduler *scheduler = graph->scheduler;
    // A copy that does not pay goes first, or its source would move into it.
    for (int i = 0; !only_trivial_ones && i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->helper_kind == HELPER_COPY)
            consider_inlining(graph, graph->nodes.items[i], false);
    bool has_changed = true;
    for (int sweep = 0; has_changed && sweep < (only_trivial_ones ? 1 : SWEEPS); sweep++) {
        has_changed = false;
        for (int i = 0; i < graph->nodes.count; i++)
            has_changed |= consider_inlining(graph, graph->nodes.items[i], only_trivial_ones);
    }

    for (int i = 0; !only_trivial_ones && i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->is_inlined ? !node->must_inline && (!node->helper_kind || node->is_operand)
                             : may_inline(graph, node))
            DECIDE(scheduler, node->name, "inline", node->is_inlined, 0, 1);
    }
}
