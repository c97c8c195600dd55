// Chooses which dimension of each stored Func is adjacent in memory.
//
// A Func's layout is good if it suits both its own definitions and its users, whose best blocks
// depend on their other producers too. So each Func in turn takes its best layout, until none
// moves.

#include "auto/families.h"
#include "auto/steps.h"

#include <math.h>
#include <string.h>

enum { SWEEPS = 3, SMALL_TABLE_RATIO = 64 };

static bool may_reorder(const Graph *graph, const Node *node) {
    return !is_restricted(graph, node, RESTRICT_TO_ROOT) && is_stored(node) &&
           is_intermediate(node) && !node->is_claimed && node->rank > 1 && !node->is_per_step;
}

// The other dimensions keep their order, except that partial results stay apart, and that the
// copies of a scan stay together.
static void move_last(Node *node, int last) {
    int count = 0, first = part_dimension(node) < 0 ? last : part_dimension(node);
    if (first != last)
        node->order[count++] = first;
    for (int is_inner = 0; is_inner < 2; is_inner++)
        for (int d = 0; d < node->rank; d++)
            if (d != last && d != first &&
                (is_narrow(node->dims[d]) && is_scanned(node)) == is_inner)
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
        cycles += defs.items[i]->points *
                  best_block(graph, defs.items[i], &defs.items[i]->body).whole_cycles;
    return cycles;
}

static double total_cycles(const Graph *graph) {
    double cycles = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        cycles +=
            is_stored(graph->nodes.items[i]) ? cycles_of(graph, graph->nodes.items[i]->defs) : 0;
    return cycles;
}

// Returns whether the layout changed.
static bool improve_layout(Graph *graph, Node *node, bool counts_users) {
    int before = node->order[node->rank - 1], best = before;
    double least = INFINITY;
    for (int d = node->rank; d-- > 0;) {
        if (!may_be_last(node, d))
            continue;
        move_last(node, d);
        double cycles =
            cycles_of(graph, node->defs) + (counts_users ? cycles_of(graph, node->users) : 0);
        // A tie goes to the layout as written. A long sum's time is mostly the same in any.
        if (cycles <
            least - fmin(0.03 * cycles,
                         node->points * graph->scheduler->machine.costs.transposed_move / 8)) {
            least = cycles;
            best = d;
        }
    }
    move_last(node, (int)chosen(graph->scheduler, node->name, "last", best) % node->rank);
    return node->order[node->rank - 1] != before;
}

static void descend(Graph *graph) {
    bool has_changed = true;
    for (int sweep = 0; has_changed && sweep < SWEEPS; sweep++) {
        has_changed = false;
        for (int i = 0; i < graph->nodes.count; i++)
            if (may_reorder(graph, graph->nodes.items[i]))
                has_changed |= improve_layout(graph, graph->nodes.items[i], true);
    }
}

// No single change leads to a layout that a whole chain must share. So this turns each table that
// is looked up by data, making the lookup fetch a row, and lets the Funcs after it follow.
static bool follow_lookups(Graph *graph) {
    bool has_turned = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (!may_reorder(graph, node))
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

// Likewise for a network. Each Func takes the layout that is cheapest to compute, whatever its
// users would like, so that channels go last after the first convolution that gains by it.
static bool follow_producers(Graph *graph) {
    bool has_turned = false;
    for (int i = 0; i < graph->nodes.count; i++)
        if (may_reorder(graph, graph->nodes.items[i]))
            has_turned |= improve_layout(graph, graph->nodes.items[i], false);
    return has_turned;
}

typedef struct Layouts {
    int *lasts; // by position
    double cycles;
} Layouts;

// Descends from the present layouts, and then goes back to the best so far.
static void keep_best(Graph *graph, Layouts *best, double least_gain) {
    descend(graph);
    double cycles = total_cycles(graph);
    bool is_better = cycles < (1 - least_gain) * best->cycles;
    best->cycles = is_better ? cycles : best->cycles;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (may_reorder(graph, node) && is_better)
            best->lasts[i] = node->order[node->rank - 1];
        else if (may_reorder(graph, node))
            move_last(node, best->lasts[i]);
    }
}

// Puts one family of dimensions last in every Func that has it. Returns whether that changed two.
static bool follow_family(Graph *graph, const Families *families, int family) {
    NodeList turned = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        int d = may_reorder(graph, node) ? dimension_in_family(families, node, family) : -1;
        if (d >= 0 && d != node->order[node->rank - 1] && may_be_last(node, d) &&
            span_length(node->dims[d].span) >= graph->scheduler->machine.vec / 2.0)
            APPEND(graph->arena, &turned, node);
    }
    for (int i = 0; turned.count > 1 && i < turned.count; i++)
        move_last(turned.items[i], dimension_in_family(families, turned.items[i], family));
    return turned.count > 1;
}

// A family costs a descent of its own, which only a short pipeline can afford.
static void try_families(Graph *graph, Layouts *best) {
    enum { MOST_FUNCS = 32 };
    int funcs = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        funcs += may_reorder(graph, graph->nodes.items[i]);
    Families families = funcs > 1 && funcs <= MOST_FUNCS ? find_families(graph) : (Families){0};
    for (int family = 0; family < families.count; family++)
        if (follow_family(graph, &families, family))
            keep_best(graph, best, 0.03);
}

void choose_layouts(Graph *graph) {
    Layouts best = {NEW_ARRAY(graph->arena, int, graph->nodes.count), INFINITY};
    for (int i = 0; i < graph->nodes.count; i++)
        if (may_reorder(graph, graph->nodes.items[i]))
            best.lasts[i] = graph->nodes.items[i]->order[graph->nodes.items[i]->rank - 1];
    keep_best(graph, &best, 0);
    if (follow_producers(graph))
        keep_best(graph, &best, 0.002);
    if (follow_lookups(graph))
        keep_best(graph, &best, 0.002);
    try_families(graph, &best);

    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (!may_reorder(graph, node))
            continue;
        int64_t lasts[SCH_MAX_RANK];
        int count = 0;
        for (int d = 0; d < node->rank; d++)
            if (may_be_last(node, d))
                lasts[count++] = d;
        move_last(node,
                  (int)decide(graph->scheduler, node->name, "last", best.lasts[i], lasts, count));
    }
}
