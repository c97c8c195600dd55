// What the user's directives leave to the scheduler.

#include "auto/graph.h"

static Node *host_of(const Graph *graph, const Directive *site) {
    return site && site->consumer.func
               ? graph->by_id[find_function(graph->plan, (Where){0}, site->consumer.func)->id]
               : NULL;
}

static void claim(Node *node) {
    node->is_claimed = true;
    for (int k = 0; k < node->defs.count; k++)
        node->defs.items[k]->is_claimed = true;
}

// Stages that share loops stay as they are, and where they are.
static void claim_shared_loops(const Graph *graph, const Def *def) {
    Node *other = host_of(graph, stage_plan(graph->plan, def->stage)->compute_with);
    if (!other)
        return;
    claim(def->node);
    claim(other);
    def->node->stays_at_root = other->stays_at_root = true;
}

// The loops of a pure host from the outermost to the site; or 0 if the user has changed them.
static VariableSet loops_to_site(const Node *host, const Directive *site) {
    const Def *def = host->defs.count == 1 ? host->defs.items[0] : NULL;
    int position = def && !def->is_claimed ? find_name(def->loops, site->loops.items[0]) : -1;
    return position < 0 ? 0 : 2 * axis_bit(position) - 1;
}

// The scheduler may still give a block to the loops inside the site.
static void claim_site(Node *host, const Directive *site) {
    VariableSet outside = loops_to_site(host, site);
    host->is_claimed = true;
    if (!outside || host->function->cycle) {
        claim(host);
        return;
    }
    host->defs.items[0]->still_axes |= outside;
    host->defs.items[0]->holds_sites = true;
}

// A dimension has one value at a time if all its readers' indices stand still.
static void find_still_axes(Node *node) {
    for (int d = 0; d < node->rank; d++) {
        bool is_still = true;
        for (int u = 0; u < node->users.count; u++) {
            const Def *user = node->users.items[u];
            for (int i = 0; i < user->body.reads.count; i++) {
                const LinearAccess *read = &user->body.reads.items[i];
                is_still &= read->node != node || !(read->coordinates[d]->uses & ~user->still_axes);
            }
        }
        for (int k = 0; is_still && k < node->defs.count; k++) {
            Def *def = node->defs.items[k];
            int axis = plain_axis(def->body.write.coordinates[d]);
            def->still_axes |=
                axis != NO_AXIS && def->axes.items[axis].is_pure ? axis_bit(axis) : 0;
        }
    }
}

// A Func that the user computes inside another needs that one's loops as they are, and none of the
// Funcs between the two may move out.
static void keep_nested_funcs(Graph *graph) {
    bool *is_inside = NEW_ARRAY(graph->arena, bool, graph->nodes.count + 1);
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        const FunctionPlan *own = function_plan(graph->plan, node->function);
        const Directive *sites[] = {own->compute, own->store, own->hoist};
        for (int k = 0; k < node->defs.count; k++)
            claim_shared_loops(graph, node->defs.items[k]);
        for (int s = 0; s < COUNT(sites); s++) {
            Node *host = host_of(graph, sites[s]);
            if (host)
                claim_site(host, sites[s]);
            is_inside[i] |= host != NULL;
        }
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int u = 0; is_inside[i] && u < node->users.count; u++) {
            Node *user = node->users.items[u]->node;
            if (!user->is_claimed && is_intermediate(user) && !has_updates(user->function) &&
                !is_recomputed_for(node->function, user->function))
                user->must_inline = true;
            is_inside[user->position] |= user->must_inline;
        }
    }
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        const Directive *site = function_plan(graph->plan, node->function)->compute;
        const Node *host = host_of(graph, site);
        if (host ? host->defs.count == 1 &&
                       loops_to_site(host, site) == host->defs.items[0]->still_axes
                 : is_inside[i] && node->must_inline)
            find_still_axes(node);
    }
}

// What is computed ahead may read nothing stored.
static void inline_sources_of_early_funcs(Graph *graph) {
    bool *is_early = NEW_ARRAY(graph->arena, bool, graph->nodes.count + 1);
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        for (int u = 0; u < node->users.count; u++)
            is_early[i] |= is_early[node->users.items[u]->node->position];
        node->must_inline |= is_early[i] && !node->is_claimed && is_intermediate(node) &&
                             !has_updates(node->function);
        is_early[i] |= is_ahead(graph->plan, node->function);
    }
}

void respect_given_directives(Graph *graph) {
    keep_nested_funcs(graph);
    inline_sources_of_early_funcs(graph);
    // A GPU's kernels are written whole, and a host that has no loop left is all the user's.
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        Def *def = node->defs.count == 1 ? node->defs.items[0] : NULL;
        if (def && def->holds_sites &&
            (graph->scheduler->machine.target.gpu || def->still_axes >> (node->rank - 1) & 1))
            claim(node);
    }
}
