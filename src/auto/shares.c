// Tells the tuner what each decision bears on: how much of the run time, and which unit.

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

// The Func at the root in whose loops a stored one is computed, or for which it is laid out.
static const Node *unit_of(const Node *node) {
    const TileGroup *group = LAST(node->defs)->group;
    if (group && group->anchor->node != node)
        return unit_of(group->anchor->node);
    return node->is_operand && node->users.count == 1 ? unit_of(node->users.items[0]->node) : node;
}

static uint64_t hash_number(uint64_t hash, double number) {
    return hash_combine(hash, (uint64_t)(int64_t)fmax(fmin(16 * number, 0x1p62), -0x1p62));
}

static uint64_t hash_access(uint64_t hash, const LinearAccess *access) {
    const Node *node = access->node;
    hash = hash_combine(hash, (uint64_t)access->bytes);
    for (int d = 0; d < node->rank; d++) {
        const Coordinate *coordinate = access->coordinates[d];
        hash = hash_combine(hash_combine(hash, coordinate->uses), (uint64_t)node->order[d]);
        hash = hash_number(hash, span_length(node->dims[d].span));
        for (VariableSet rest = coordinate->uses; rest && !coordinate->is_opaque; rest &= rest - 1)
            hash = hash_number(hash, coordinate->slopes[__builtin_ctzll(rest)]);
    }
    return hash;
}

// Of its extents, accesses and amount of work, and of no name.
static uint64_t hash_func(const Node *node) {
    uint64_t hash = node->place;
    for (int k = 0; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        uint64_t reads = 0; // in any order
        for (int i = 0; i < def->body.reads.count; i++)
            reads += hash_access(0, &def->body.reads.items[i]);
        hash = hash_access(hash_combine(hash, reads), &def->body.write);
        hash = hash_number(hash_combine(hash, (uint64_t)def->body.operations), def->points);
    }
    return hash;
}

// A layout or a rewrite also changes the units around, and so does the place of a unit's own Func.
static bool stays_in_unit(const Node *node, const char *aspect) {
    static const char *const far_reaching[] = {".last",     ".chunk",    ".part",  ".by_lanes",
                                               ".in_tiles", ".expands",  ".joins", ".presums",
                                               ".phases",   ".one_tuple"};
    for (int i = 0; i < COUNT(far_reaching); i++)
        if (strcmp(aspect, far_reaching[i]) == 0)
            return false;
    return unit_of(node) != node ||
           (strcmp(aspect, ".inline") != 0 && strcmp(aspect, ".fused") != 0);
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

        const char *aspect = strrchr(decision->name, '.');
        decision->is_ranking = strcmp(aspect, ".register_tile") == 0;
        if (node && is_stored(node) && !scheduler->machine.target.gpu &&
            stays_in_unit(node, aspect)) {
            decision->unit = unit_of(node)->name;
            decision->form = hash_func(node);
        }
    }
}
