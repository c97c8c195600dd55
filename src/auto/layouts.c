// Chooses which dimension of each stored Func is adjacent in memory.
//
// A Func's layout is good if it suits both its own definitions and its users, whose best blocks
// depend on their other producers too. So each Func in turn takes its best layout, until none
// moves.

#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum { SWEEPS = 3, SMALL_TABLE_RATIO = 64 };

static bool may_reorder(const Node *node) {
    return is_stored(node) && is_intermediate(node) && !node->is_claimed && node->rank > 1;
}

// The other dimensions keep their order, except that partial results stay apart.
static void move_last(Node *node, int last) {
    int count = 0, first = part_dimension(node) < 0 ? last : part_dimension(node);
    if (first != last)
        node->order[count++] = first;
    for (int d = 0; d < node->rank; d++)
        if (d != last && d != first)
            node->order[count++] = d;
    node->order[count] = last;
}

static bool may_be_last(const Node *node, int d) {
    int usual = node->rank - 1 - (part_dimension(node) == node->rank - 1);
    return d == usual || (d != part_dimension(node) && span_length(node->dims[d].span) > 1);
}

static double cycles_of(const Graph *graph, DefList defs) {
    double cycles = 0;
    for (int i = 0; i < defs.count; i++)
        cycles +=
            defs.items[i]->points * best_block(graph, defs.items[i], &defs.items[i]->body).cycles;
    return cycles;
}

static double total_cycles(const Graph *graph) {
    double cycles = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        cycles +=
            is_stored(graph->nodes.items[i]) ? cycles_of(graph, graph->nodes.items[i]->defs) : 0;
    return cycles;
}

static bool improve_layout(Graph *graph, Node *node, bool counts_users);

// A copy exists only to suit its reader, so the two move together. Returns the copies' cycles.
static double move_with_copies(Graph *graph, Node *node, int last) {
    move_last(node, last);
    double cycles = 0;
    const Body *body = &LAST(node->defs)->body;
    for (int i = 0; i < body->reads.count; i++) {
        Node *copy = body->reads.items[i].node;
        if (copy->helper_kind == HELPER_COPY && may_reorder(copy) && node->defs.count > 1) {
            improve_layout(graph, copy, true);
            cycles += cycles_of(graph, copy->defs);
        }
    }
    return cycles;
}

// Returns whether the layout changed.
static bool improve_layout(Graph *graph, Node *node, bool counts_users) {
    int before = node->order[node->rank - 1], best = before;
    double least = INFINITY;
    for (int d = node->rank; d-- > 0;) {
        if (!may_be_last(node, d))
            continue;
        double cycles = move_with_copies(graph, node, d);
        cycles += cycles_of(graph, node->defs) + (counts_users ? cycles_of(graph, node->users) : 0);
        if (cycles < 0.97 * least) { // a tie goes to the layout as written
            least = cycles;
            best = d;
        }
    }
    move_with_copies(graph, node,
                     (int)chosen(graph->scheduler, node->name, "last", best) % node->rank);
    return node->order[node->rank - 1] != before;
}

static void descend(Graph *graph) {
    bool has_changed = true;
    for (int sweep = 0; has_changed && sweep < SWEEPS; sweep++) {
        has_changed = false;
        for (int i = 0; i < graph->nodes.count; i++)
            if (may_reorder(graph->nodes.items[i]))
                has_changed |= improve_layout(graph, graph->nodes.items[i], true);
    }
}

// No single change leads to a layout that a whole chain must share. So this turns each table that
// is looked up by data, making the lookup fetch a row, and lets the Funcs after it follow.
static bool follow_lookups(Graph *graph) {
    bool has_turned = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (!may_reorder(node))
            continue;
        int free_dimension = -1;
        for (int u = 0; u < node->users.count; u++) {
            const Def *user = node->users.items[u];
            for (int r = 0;
                 user->points > SMALL_TABLE_RATIO * node->points && r < user->body.reads.count;
                 r++) {
                const LinearAccess *read = &user->body.reads.items[r];
                for (int d = 0; read->node == node &&
                                read->coordinates[node->rank - 1]->is_opaque && d < node->rank;
                     d++)
                    free_dimension =
                        plain_axis(read->coordinates[d]) == NO_AXIS ? free_dimension : d;
            }
        }
        if (free_dimension >= 0)
            move_last(node, free_dimension);
        else if (has_turned)
            improve_layout(graph, node, false);
        has_turned |= free_dimension >= 0;
    }
    return has_turned;
}

void choose_layouts(Graph *graph) {
    descend(graph);
    double first_cycles = total_cycles(graph);
    int *first = NEW_ARRAY(graph->arena, int, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++)
        first[i] = may_reorder(graph->nodes.items[i])
                       ? graph->nodes.items[i]->order[graph->nodes.items[i]->rank - 1]
                       : 0;
    bool has_second = follow_lookups(graph);
    if (has_second)
        descend(graph);
    bool keeps_second = has_second && total_cycles(graph) < first_cycles;

    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (!may_reorder(node))
            continue;
        int64_t lasts[SCH_MAX_RANK];
        int count = 0;
        for (int d = 0; d < node->rank; d++)
            if (may_be_last(node, d))
                lasts[count++] = d;
        move_last(node,
                  (int)decide(graph->scheduler, node->name, "last",
                              keeps_second ? node->order[node->rank - 1] : first[i], lasts, count));
    }
}
