// Schedules the cycles of recurrences. A sum that needs only earlier steps is computed a step at a
// time, and is then planned like any other. Of the rest, a cycle gets the first order in
// cycles.h that suits it, or else lanes and threads on the loops as they are written.

#include "analysis/cycles.h"
#include "auto/block_cost.h"
#include "auto/cycles.h"
#include "auto/steps.h"
#include "schedule/order.h"
#include "schedule/rewrites/steps.h"

#include <math.h>

// Below these, a parallel loop or a launch costs more than it saves.
enum { FEWEST_PARALLEL_POINTS = 1 << 15, FEWEST_GPU_POINTS = 256 };

static bool is_left_to_us(const Graph *graph, int cycle) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        const Function *function = node->function;
        const Directive *place = function_plan(graph->plan, function)->compute;
        if (place && place->kind == DIRECTIVE_COMPUTE_AT && !node->is_per_step &&
            find_function(graph->plan, place->where, place->consumer.func)->cycle == cycle)
            return false;
        for (int k = 0; function->cycle == cycle && k < function->stages.count; k++)
            if (stage_plan(graph->plan, function->stages.items[k])->first_directive)
                return false;
    }
    return true;
}

typedef LIST(Cycle) CycleList;

// Those that the user has not scheduled.
static CycleList find_cycles(Graph *graph) {
    CycleList cycles = {0};
    Map seen = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        int number = graph->nodes.items[i]->function->cycle;
        if (!number || map_get(&seen, graph->nodes.items[i]))
            continue;
        Cycle cycle = {graph, .machine = &graph->scheduler->machine};
        for (int k = i; k < graph->nodes.count; k++) {
            Node *node = graph->nodes.items[k];
            if (node->function->cycle != number)
                continue;
            map_add(graph->arena, &seen, node);
            NodeList *list = node->function->is_recurrence ? &cycle.recurrences
                             : node->defs.count > 1        ? &cycle.sums
                                                           : &cycle.formulas;
            if (!node->is_per_step)
                APPEND(graph->arena, list, node);
        }
        if (cycle.recurrences.count && is_left_to_us(graph, number))
            APPEND(graph->arena, &cycles, cycle);
    }
    return cycles;
}

// The one dimension of a sum that says which steps of the recurrences it reads; or else its first.
static int step_dimension(const Graph *graph, const Node *sum) {
    Iteration term = any_iteration(graph->ir, LAST(sum->defs)->stage);
    CycleReads reads = find_cycle_reads(graph->program, &term, sum->function->cycle, NULL);
    VariableSet used = 0;
    for (int i = 0; i < reads.count; i++)
        for (int d = 0; d < sum->rank; d++)
            used |= uses(graph->ir, reads.items[i].load->args[0], term.values.items[d])
                        ? axis_bit(d)
                        : 0;
    return __builtin_popcountll(used) == 1 ? __builtin_ctzll(used) : 0;
}

// Whether the sum takes a matrix that all the problems share. For all of them at once it is then a
// product of matrices.
static bool shares_a_matrix(const Node *sum, VariableSet problems) {
    const Def *update = LAST(sum->defs);
    VariableSet pure = axis_bit(sum->rank) - 1;
    for (int i = 0; sum->rank > 2 && is_pointwise(update) && i < update->body.reads.count; i++) {
        VariableSet uses = update->body.reads.items[i].uses;
        if (uses & pure && uses & ~pure && !(uses & problems))
            return true;
    }
    return false;
}

// Small separate problems had better take all their steps in the cache, unless their lanes would
// gather and they could be one product instead.
static bool is_better_across_problems(const Cycle *cycle, const Node *sum) {
    int axis = cycle->recurrences.count == 1 ? axis_across_problems(cycle) : NO_AXIS;
    return axis != NO_AXIS &&
           !(gathers_by_data(cycle->machine, &only_recurrence(cycle)->body, axis) &&
             shares_a_matrix(sum, axis_bit(axis)));
}

// Lowering puts one that several recurrences read there by itself, once in each.
static bool place_at_step(const Cycle *cycle, const Node *sum) {
    Graph *graph = cycle->graph;
    const Def *reader = NULL;
    int readers = 0, dimension = step_dimension(graph, sum);
    if (has_blocks_of_products(cycle) || is_better_across_problems(cycle, sum))
        return false;
    for (int i = 0; sum->rank > 1 && !sum->is_placed_by_user && i < cycle->recurrences.count; i++) {
        const Def *def = cycle->recurrences.items[i]->defs.items[0];
        Span steps = def->axes.items[0].extent.span, own = sum->dims[dimension].span;
        int level =
            outermost_legal_level(graph->plan, stage_plan(graph->plan, def->stage), sum->function);
        if (level < 0)
            continue;
        if (level > 1 || def->axes.count == 1 ||
            fabs(own.lo - steps.lo) + fabs(own.hi - steps.hi) > 2)
            return false;
        reader = def;
        readers++;
    }
    if (!reader || (readers == 1 &&
                    !try_checked_directives(graph->scheduler,
                                            format(graph->arena, "%s.compute_at(%s, %s)", sum->name,
                                                   reader->name, reader->axes.items[0].name))))
        return false;
    map_put_name(graph->arena, &graph->scheduler->per_step_sums, sum->name,
                 COPY_ARRAY(graph->arena, int, &dimension, 1));
    return true;
}

// The first axis that carries a dependence, if enough separate problems lie before it; or NO_AXIS.
static int steps_after_problems(const Cycle *cycle) {
    enum { FEWEST_PROBLEMS = 4 };
    const Def *def = only_recurrence(cycle);
    VariableSet free_axes = find_free_axes(cycle->graph, def);
    int steps = __builtin_ctzll(~free_axes);
    double problems = 1;
    for (int a = 0; a < steps; a++)
        problems *= def->axes.items[a].trips;
    return steps < def->axes.count - 1 && problems >= FEWEST_PROBLEMS ? steps : NO_AXIS;
}

bool put_steps_first(Graph *graph) {
    CycleList cycles = find_cycles(graph);
    bool has_changed = false;
    for (const Cycle *cycle = cycles.items; cycle && cycle < cycles.items + cycles.count; cycle++) {
        const Def *def = only_recurrence(cycle);
        int steps = cycle->recurrences.count == 1 && cycle->sums.count ? steps_after_problems(cycle)
                                                                       : NO_AXIS;
        bool gains = false;
        for (int i = 0; steps != NO_AXIS && i < cycle->sums.count; i++)
            gains |= shares_a_matrix(cycle->sums.items[i], axis_bit(steps) - 1) &&
                     !is_better_across_problems(cycle, cycle->sums.items[i]);
        has_changed |=
            gains && !why_not_steps_first(graph->plan, def->node->function, steps).note &&
            DECIDE(graph->scheduler, def->name, "steps_first", true, 0, 1) &&
            try_checked_directives(graph->scheduler, format(graph->arena, "%s.steps_first(%s)",
                                                            def->name, axis_name(def, steps)));
    }
    return has_changed;
}

bool place_sums_at_steps(Graph *graph) {
    CycleList cycles = find_cycles(graph);
    bool has_changed = false;
    for (int c = 0; c < cycles.count; c++)
        for (int i = cycles.items[c].sums.count; i-- > 0;)
            has_changed |= place_at_step(&cycles.items[c], cycles.items[c].sums.items[i]);
    return has_changed;
}

VariableSet find_free_axes(const Graph *graph, const Def *def) {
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

static bool crosses_rows(const LinearAccess *read, int axis) {
    for (int d = 0; d < read->node->rank; d++)
        if (read->coordinates[d]->uses >> axis & 1 &&
            (d < read->node->rank - 1 || read->coordinates[d]->by_data >> axis & 1))
            return true;
    return false;
}

bool is_contiguous(const Def *def, int axis) {
    for (int i = 0; i < def->body.reads.count; i++)
        if (def->body.reads.items[i].node->function->cycle == def->node->function->cycle &&
            (def->body.reads.items[i].node != def->node || def->node->function->is_recurrence) &&
            crosses_rows(&def->body.reads.items[i], axis))
            return false;
    return true;
}

int vector_lanes(const Machine *machine, const Def *def) {
    return machine->vector_bytes * 8 / type_bits(def->stage->values.items[0]->type);
}

int recurrence_lanes(const Machine *machine, const Def *def) {
    bool is_long = LAST(def->axes).trips >= 16 * vector_lanes(machine, def);
    return vector_lanes(machine, def) *
           (is_long && def->body.operations < LARGE_BODY && machine->vector_bytes < CACHE_LINE_BYTES
                ? 2
                : 1);
}

// Lanes along the axis take neighbouring elements, or those of a few interleaved rows.
static bool is_near_along(const LinearAccess *read, int axis) {
    return !crosses_rows(read, axis) || fabs(access_stride(read, axis)) <= NARROW;
}

static bool sums_in_lanes(const Cycle *cycle, const Node *sum) {
    const Def *update = LAST(sum->defs);
    int last = update->axes.count - 1;
    bool does = !cycle->machine->target.gpu && update->can_sum_in_lanes && last >= sum->rank &&
                update->axes.items[last].trips >= 2 * vector_lanes(cycle->machine, update);
    for (int i = 0; does && i < update->body.reads.count; i++)
        does = is_near_along(&update->body.reads.items[i], last);
    return does;
}

// Several vectors hide the latency of adding.
static void write_sum_lanes(const Cycle *cycle, const Node *sum, Text *text) {
    const Def *update = LAST(sum->defs);
    int lanes = vector_lanes(cycle->machine, update);
    if (sums_in_lanes(cycle, sum))
        text_add(text, "%s.vectorize(%s, %d)\n", update->name, LAST(update->axes).name,
                 lanes * (int)fmin(4, power_of_two_up_to(LAST(update->axes).trips / lanes / 8)));
}

// A sum for a whole row of the recurrence, which needs nothing from that row, is computed before
// it, with lanes along the row.
static void place_sum_at_rows(const Cycle *cycle, const Node *sum) {
    Graph *graph = cycle->graph;
    const Def *def = only_recurrence(cycle), *update = LAST(sum->defs);
    int row = sum->rank - 1, lanes = vector_lanes(cycle->machine, update);
    int level =
        outermost_legal_level(graph->plan, stage_plan(graph->plan, def->stage), sum->function);
    bool may = sum->rank == def->axes.count && level > 0 && level <= row && sum->defs.count == 2 &&
               !sum->is_placed_by_user && is_pointwise(update) && !sums_in_lanes(cycle, sum) &&
               2 * update->axes.items[row].trips > lanes;
    for (int i = 0; may && i < update->body.reads.count; i++)
        may = is_near_along(&update->body.reads.items[i], row);
    if (!may)
        return;
    int width = lanes * (int)fmin(4, ceil(update->axes.items[row].trips / lanes));
    Loops loops = start_loops(graph, update);
    split_off_as(&loops, "vectorize", axis_name(update, row), format(graph->arena, "%d", width));
    NameList order = {0};
    for (int i = 0; i < loops.names.count; i++)
        if (i != row + 1)
            APPEND(graph->arena, &order, loops.names.items[i]);
    APPEND(graph->arena, &order, loops.names.items[row + 1]);
    reorder_to(&loops, order);
    try_loops(cycle, &loops,
              format(graph->arena, "%s.compute_at(%s, %s).vectorize(%s, %d)\n", sum->name,
                     def->name, axis_name(def, row - 1), axis_name(sum->defs.items[0], row), lanes),
              "");
}

// In one run of the loop over that axis.
static double operations_inside(const Cycle *cycle, const Def *def, int axis) {
    double points = 1;
    for (int i = 0; i < cycle->sums.count; i++)
        if (cycle->sums.items[i]->rank >= def->axes.count) // or else its points share it
            points += summed_trips(LAST(cycle->sums.items[i]->defs));
    for (int a = axis; a < def->axes.count; a++)
        points *= def->axes.items[a].trips;
    return points;
}

void put_threads(const Cycle *cycle, Loops *loops, int axis, int first_inside,
                 int points_per_turn) {
    const LoopAxis *shared = &loops->def->axes.items[axis];
    int threads = cycle->machine->threads;
    if (threads > 1 && operations_inside(cycle, loops->def, first_inside) >= FEWEST_PARALLEL_POINTS)
        put_directive(
            loops, "parallel(%s, %.0f)", shared->name,
            fmax(1, floor(fmin(shared->trips, 0x1p30) / points_per_turn / (4 * threads))));
}

const char *put_wavefront(const Cycle *cycle, Loops *loops, const char *outer, const char *inner,
                          bool pays) {
    if (cycle->machine->threads == 1 || !pays)
        return inner;
    put_directive(loops, "skew(%s, %s, 1).reorder(%s, %s).parallel(%s)", inner, outer, inner, outer,
                  outer);
    return outer;
}

bool try_loops(const Cycle *cycle, Loops *loops, const char *before, const char *after) {
    Text text = {.arena = cycle->graph->arena};
    text_add(&text, "%s", before);
    finish_loops(loops, &text);
    text_add(&text, "%s", after);
    return try_checked_directives(cycle->graph->scheduler, text_string(&text));
}

static void put_gpu_tiles(const Cycle *cycle, Loops *loops, VariableSet free_axes) {
    const LoopAxis *axes = loops->def->axes.items;
    int first = __builtin_ctzll(free_axes), last = loops->def->axes.count - 1;
    if (operations_inside(cycle, loops->def, first) < FEWEST_GPU_POINTS)
        return;
    const char *inner =
        new_loop_name(loops, format(cycle->graph->arena, "%s_in", axes[first].name));
    if (free_axes >> last & 1 && first == last - 1)
        put_directive(loops, "gpu_tile(%s, %s, %s, %s, 8, 32)", axes[first].name, axes[last].name,
                      inner,
                      new_loop_name(loops, format(cycle->graph->arena, "%s_in", axes[last].name)));
    else
        put_directive(loops, "gpu_tile(%s, %s, %d)", axes[first].name, inner,
                      cycle->machine->block_threads);
}

// The recurrence's axes that are the Func's indices, if it reads the Func at just such a point; or
// 0.
static VariableSet indices_of(const Cycle *cycle, const Def *def, const Node *formula) {
    ExprList loads = stage_loads_of(cycle->graph->ir, def->stage, formula->function);
    VariableSet axes = 0;
    for (int d = 0; loads.count == 1 && d < formula->rank; d++)
        for (int a = 0; a < def->axes.count; a++)
            axes |= loads.items[0]->args[d] == def->stage->variables.items[a].symbol && !(axes >> a)
                        ? axis_bit(a)
                        : 0;
    return __builtin_popcountll(axes) == formula->rank && axes & 1 ? axes : 0;
}

// What lacks one of the recurrence's axes is computed outside that loop, which may also let a step
// overwrite the last. What reads across rows is transposed for some rows at once. Returns whether
// anything is.
static bool place_formulas(const Cycle *cycle, Loops *loops, Text *text) {
    const Def *def = loops->def;
    int last = def->axes.count - 1, lanes = vector_lanes(cycle->machine, def);
    bool transposes = false;
    for (int i = 0; i < cycle->formulas.count; i++) {
        const Node *node = cycle->formulas.items[i];
        const Def *own = node->defs.items[0];
        VariableSet axes = indices_of(cycle, def, node);
        int lacking = __builtin_ctzll(~axes);
        if (!axes || node->is_placed_by_user)
            continue;
        if (lacking <= last) {
            text_add(text, "%s.compute_at(%s, %s)", node->name, def->name,
                     def->axes.items[lacking - 1].name);
            text_add(text, axes >> last & 1 ? ".vectorize(%s, %d)\n" : "\n", LAST(own->axes).name,
                     lanes);
        } else if (last > 1 && !transposes && !is_contiguous(own, last) &&
                   is_contiguous(own, last - 1)) {
            const char *rows = def->axes.items[last - 1].name;
            int count = (int)fmax(lanes, (double)CACHE_LINE_BYTES / node->bytes);
            split_off(loops, rows, "row", format(cycle->graph->arena, "%d", count), NULL);
            Loops inside = start_loops(cycle->graph, own);
            const char *row = new_loop_name(&inside, "row"), *lane = new_loop_name(&inside, "lane");
            text_add(
                text,
                "%s.compute_at(%s, %s).tile(%s, %s, %s, %s, %d, %d).unroll(%s).vectorize(%s)\n",
                node->name, def->name, rows, own->axes.items[last - 1].name,
                own->axes.items[last].name, row, lane, count, lanes, row, lane);
            transposes = true;
        }
    }
    return transposes;
}

// Gives each thread a strip of columns, from the first row to the last.
static void put_strips(const Cycle *cycle, Loops *loops) {
    const LoopAxis *columns = &LAST(loops->def->axes);
    int unit = CACHE_LINE_BYTES, first = loops->def->stage->shared;
    const char *strip = new_loop_name(loops, "strip");
    put_directive(loops, "split(%s, %s, %s, %.0f)", columns->name, strip, columns->name,
                  unit * ceil(fmin(columns->trips, 0x1p30) / cycle->machine->threads / unit));
    NameList order = {0};
    APPEND(cycle->graph->arena, &order, strip);
    for (int i = first; i < loops->names.count; i++)
        APPEND(cycle->graph->arena, &order, loops->names.items[i]);
    put_directive(loops, "reorder(%s).parallel(%s)", join_names(cycle->graph->arena, order), strip);
}

// Each leaves out something that the dependence test may refuse.
typedef enum Ambition { WITH_STRIPS, WITH_FORMULAS_PLACED, PLAIN } Ambition;

static bool write_as_written(const Cycle *cycle, const Def *def, VariableSet free_axes,
                             Ambition ambition) {
    const Machine *machine = cycle->machine;
    Loops loops = start_loops(cycle->graph, def);
    Text others = {.arena = cycle->graph->arena}, text = {.arena = cycle->graph->arena};
    int first = __builtin_ctzll(free_axes), last = def->axes.count - 1,
        lanes = recurrence_lanes(machine, def);
    bool transposes = ambition < PLAIN && place_formulas(cycle, &loops, &others);
    bool has_lanes = free_axes >> last & 1 && LAST(def->axes).trips >= lanes / 2.0 &&
                     (transposes || is_contiguous(def, last));
    for (int i = 0; i < cycle->sums.count; i++)
        has_lanes &=
            cycle->sums.items[i]->rank <= last || !sums_in_lanes(cycle, cycle->sums.items[i]);
    if (ambition == WITH_STRIPS) {
        if (machine->threads == 1 || first != last || last <= def->stage->shared ||
            LAST(def->axes).trips < 2 * CACHE_LINE_BYTES * machine->threads ||
            operations_inside(cycle, def, def->stage->shared) < FEWEST_PARALLEL_POINTS)
            return false;
        put_strips(cycle, &loops);
    }
    if (has_lanes) // with no more lanes than a short row fills, since masks would slow each step
        put_directive(&loops, "vectorize(%s, %d)", LAST(def->axes).name,
                      (int)fmin(lanes, exp2(ceil(log2(LAST(def->axes).trips)))));
    if (has_lanes && ambition < PLAIN && last > 0 && is_intermediate(def->node))
        put_directive(&loops, "align_storage(%s, %d)", LAST(def->axes).name,
                      vector_lanes(machine, def));
    if (ambition != WITH_STRIPS)
        put_threads(cycle, &loops, first, first, has_lanes && first == last ? lanes : 1);
    finish_loops(&loops, &text);
    text_add(&text, "%s", text_string(&others));
    return try_checked_directives(cycle->graph->scheduler, text_string(&text));
}

static void schedule_cycle(const Cycle *cycle) {
    static bool (*const orders[])(const Cycle *) = {
        vectorize_across_states, separate_problems, vectorize_across_problems,
        block_factorization,     tile_table,        tile_in_time,
        vectorize_wavefronts,    interleave_rows};
    Graph *graph = cycle->graph;
    bool is_gpu = cycle->machine->target.gpu != NULL;
    for (int i = 0; !is_gpu && cycle->recurrences.count == 1 && i < COUNT(orders); i++)
        if (orders[i](cycle))
            return;
    Text text = {.arena = graph->arena};
    for (int i = 0; i < cycle->recurrences.count; i++) {
        const Def *def = cycle->recurrences.items[i]->defs.items[0];
        VariableSet free_axes = find_free_axes(graph, def);
        Loops loops = start_loops(graph, def);
        if (free_axes && is_gpu)
            put_gpu_tiles(cycle, &loops, free_axes);
        finish_loops(&loops, &text);
        for (Ambition ambition = 0; free_axes && !is_gpu && ambition <= PLAIN; ambition++)
            if (write_as_written(cycle, def, free_axes, ambition))
                break;
    }
    for (int i = 0; i < cycle->sums.count; i++)
        write_sum_lanes(cycle, cycle->sums.items[i], &text);
    if (text.length)
        try_checked_directives(graph->scheduler, text_string(&text));
    for (int i = 0; !is_gpu && cycle->recurrences.count == 1 && i < cycle->sums.count; i++)
        place_sum_at_rows(cycle, cycle->sums.items[i]);
}

void foresee_layouts_of_cycles(Graph *graph) {
    CycleList cycles = find_cycles(graph);
    for (int i = 0; i < cycles.count; i++) {
        Node *node = cycles.items[i].recurrences.items[0];
        if (cycles.items[i].recurrences.count > 1 || !is_intermediate(node) ||
            is_restricted(graph, node, RESTRICT_TO_STORAGE))
            continue;
        int axis = axis_across_states(&cycles.items[i]);
        axis = axis == NO_AXIS ? axis_across_problems(&cycles.items[i]) : axis;
        for (int d = axis; axis != NO_AXIS && d < node->rank; d++)
            node->order[d] = d + 1 < node->rank ? d + 1 : axis;
    }
}

void schedule_cycles(Graph *graph) {
    CycleList cycles = find_cycles(graph);
    for (int i = 0; i < cycles.count; i++)
        schedule_cycle(&cycles.items[i]);
}
