// Gives lanes and threads to those loops of a recurrence that carry no dependence, in the order in
// which they are written.

#include "auto/steps.h"
#include "schedule/order.h"

// Below these, a parallel loop or a launch costs more than it saves.
enum { FEWEST_PARALLEL_POINTS = 1 << 15, FEWEST_GPU_POINTS = 256 };

static bool is_left_to_us(const Graph *graph, int cycle) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Function *function = graph->nodes.items[i]->function;
        const Directive *place = function_plan(graph->plan, function)->compute;
        if (place && place->kind == DIRECTIVE_COMPUTE_AT &&
            find_function(graph->plan, place->where, place->consumer.func)->cycle == cycle)
            return false;
        for (int k = 0; function->cycle == cycle && k < function->stages.count; k++)
            if (stage_plan(graph->plan, function->stages.items[k])->first_directive)
                return false;
    }
    return true;
}

static VariableSet find_free_axes(const Graph *graph, const Def *def) {
    const StagePlan *plan = stage_plan(graph->plan, def->stage);
    ConflictList conflicts = find_conflicts(graph->program, def->stage, NULL);
    VariableSet axes = 0;
    for (int a = def->stage->shared; a < def->axes.count; a++) {
        bool is_free = true;
        for (int c = 0; c < conflicts.count && is_free; c++)
            is_free = !may_be_disordered(graph->plan, plan, &conflicts.items[c], a,
                                         DISORDER_CONCURRENT, NULL);
        axes |= is_free ? axis_bit(a) : 0;
    }
    return axes;
}

// Whether each of its reads is of one element or of neighbouring ones, along the axis.
static bool is_contiguous(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        for (int d = 0; d < read->node->rank; d++)
            if (read->coordinates[d]->uses >> axis & 1 &&
                (d < read->node->rank - 1 || read->coordinates[d]->is_opaque))
                return false;
    }
    return true;
}

static bool is_cycles_sum(const Node *node, int cycle) {
    return node->function->cycle == cycle && !node->function->is_recurrence && node->defs.count > 1;
}

// Returns whether the sum takes the lanes itself.
static bool sums_in_lanes(const Graph *graph, const Node *node) {
    const Def *update = LAST(node->defs);
    int last = update->axes.count - 1;
    return !graph->scheduler->machine.target.gpu && update->can_sum_in_lanes &&
           last >= node->rank &&
           update->axes.items[last].trips >= 2 * graph->scheduler->machine.vec &&
           is_contiguous(update, last);
}

static void write_recurrence(const Graph *graph, const Def *def, Text *text) {
    const Machine *machine = &graph->scheduler->machine;
    bool has_summing_lanes = false;
    double terms = 1;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_cycles_sum(node, def->node->function->cycle)) {
            has_summing_lanes |= sums_in_lanes(graph, node);
            terms += summed_trips(LAST(node->defs));
        }
    }
    VariableSet free_axes = find_free_axes(graph, def);
    if (!free_axes)
        return;
    int first = __builtin_ctzll(free_axes), last = def->axes.count - 1;
    const LoopAxis *axes = def->axes.items;
    double points = terms;
    for (int a = first; a <= last; a++)
        points *= axes[a].trips;
    if (machine->target.gpu) {
        if (points >= FEWEST_GPU_POINTS && free_axes >> last & 1 && first == last - 1)
            text_add(text, "%s.gpu_tile(%s, %s, %s_in, %s_in, 8, 32)\n", def->name,
                     axes[first].name, axes[last].name, axes[first].name, axes[last].name);
        else if (points >= FEWEST_GPU_POINTS)
            text_add(text, "%s.gpu_tile(%s, %s_in, %d)\n", def->name, axes[first].name,
                     axes[first].name, machine->block_threads);
        return;
    }
    bool has_lanes = free_axes >> last & 1 && !has_summing_lanes &&
                     axes[last].trips >= 2 * machine->vec && is_contiguous(def, last);
    if (has_lanes)
        text_add(text, "%s.vectorize(%s, %s)\n", def->name, axes[last].name,
                 show_lanes(graph->scheduler, machine->vec));
    double tasks = axes[first].trips / (has_lanes && first == last ? machine->vec : 1);
    int grain = (int)(tasks / (4 * machine->threads));
    if (machine->threads > 1 && points >= FEWEST_PARALLEL_POINTS)
        text_add(text, "%s.parallel(%s, %d)\n", def->name, axes[first].name, grain > 1 ? grain : 1);
}

const char *write_cycle_schedules(Graph *graph) {
    Text text = {.arena = graph->arena};
    for (int i = 0; graph->scheduler->restriction < RESTRICT_TO_STORAGE && i < graph->nodes.count;
         i++) {
        const Node *node = graph->nodes.items[i];
        int cycle = node->function->cycle;
        if (!cycle || !is_left_to_us(graph, cycle))
            continue;
        if (node->function->is_recurrence) {
            write_recurrence(graph, node->defs.items[0], &text);
        } else if (is_cycles_sum(node, cycle) && sums_in_lanes(graph, node)) {
            const Def *update = LAST(node->defs);
            text_add(&text, "%s.vectorize(%s, %s)\n", update->name, LAST(update->axes).name,
                     show_lanes(graph->scheduler, graph->scheduler->machine.vec));
        }
    }
    return text_string(&text);
}
