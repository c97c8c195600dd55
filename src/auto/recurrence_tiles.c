// Schedules that take the steps of a recurrence in another order than the written one. The
// dependence test has the last word on each.

#include "analysis/cycles.h"
#include "auto/block_cost.h"
#include "auto/cycles.h"
#include "auto/steps.h"

#include <math.h>

enum {
    STEEPEST_SKEW = 3,
    ROWS_AT_ONCE = 4,
    PARTS_PER_THREAD = 4, // along each axis of a wavefront
};

// How far along the axis it reads itself; or INFINITY unless at constant distances.
static double reach(const Def *def, int axis) {
    double farthest = 0;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (read->node == def->node)
            farthest = fmax(farthest, plain_axis(read->coordinates[axis]) == axis
                                          ? fabs(read->coordinates[axis]->origin)
                                          : INFINITY);
    }
    return farthest;
}

bool is_read_only_at_the_end(const Node *node, int dimension) {
    bool is = is_intermediate(node);
    for (int u = 0; u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        for (int i = 0; i < user->body.reads.count; i++)
            is &= user->body.reads.items[i].node != node ||
                  !user->body.reads.items[i].coordinates[dimension]->uses;
    }
    return is;
}

// The axes at which every read of the cycle, through whichever Funcs, has the reader's own index.
static VariableSet kept_axes(const Graph *graph, const Def *def) {
    Iteration point = any_iteration(graph->ir, def->stage);
    CycleReads reads = find_cycle_reads(graph->program, &point, def->node->function->cycle, NULL);
    VariableSet axes = axis_bit(def->axes.count) - 1;
    for (int i = 0; i < reads.count; i++)
        for (int a = 0; a < def->axes.count; a++)
            axes &= reads.items[i].load->args[a] == point.values.items[a] ? axes : ~axis_bit(a);
    return axes;
}

VariableSet independent_axes(const Cycle *cycle, const Def *def) {
    VariableSet axes = 0;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        axes |= reach(def, a) == 0 && !axis->is_dependent ? axis_bit(a) : 0;
        for (int b = 0; axis->is_dependent && b < a; b++)
            if (uses(cycle->graph->ir, axis->range.begin, def->axes.items[b].symbol) ||
                uses(cycle->graph->ir, axis->range.end, def->axes.items[b].symbol))
                axes &= ~axis_bit(b);
    }
    // What its other Funcs read is not in its own body, unless they have been inlined.
    return cycle->sums.count || cycle->formulas.count ? axes & kept_axes(cycle->graph, def) : axes;
}

bool streams_along(const Def *def, int axis) {
    VariableSet both = axis_bit(0) | axis_bit(axis);
    bool does = !is_read_only_at_the_end(def->node, 0);
    for (int i = 0; i < def->body.reads.count; i++)
        does |= def->body.reads.items[i].node != def->node &&
                (def->body.reads.items[i].uses & both) == both;
    return does;
}

bool has_sums_at_steps(const Cycle *cycle) {
    for (int i = 0; i < cycle->graph->nodes.count; i++)
        if (cycle->graph->nodes.items[i]->is_per_step &&
            cycle->graph->nodes.items[i]->function->cycle ==
                only_recurrence(cycle)->node->function->cycle)
            return true;
    return false;
}

// Where it is many separate problems, a few at a time take all their steps, in registers or in the
// nearest cache.
bool separate_problems(const Cycle *cycle) {
    enum { VECTORS_AT_ONCE = 8, SHORTEST_RUN = 512 };
    const Def *def = only_recurrence(cycle);
    Arena *arena = cycle->graph->arena;
    int last = def->axes.count - 1, lanes = vector_lanes(cycle->machine, def);
    VariableSet outside = independent_axes(cycle, def);
    if (last < 1 || last >= SCH_MAX_RANK || outside & 1 || has_sums_at_steps(cycle) ||
        cycle->sums.count || !is_contiguous(def, last) ||
        !(find_free_axes(cycle->graph, def) & axis_bit(last)))
        return false;
    bool streams = streams_along(def, last);
    if (streams)
        outside &= axis_extent(def, last) * def->node->bytes < SHORTEST_RUN ? 0 : ~axis_bit(last);
    if (!outside || !DECIDE(cycle->graph->scheduler, def->name, "separates", true, 0, 1))
        return false;

    Loops loops = start_loops(cycle->graph, def);
    int vectors =
        power_of_two_up_to(fmin(VECTORS_AT_ONCE / sqrt(def->node->function->members.count),
                                (double)LARGE_BODY * VECTORS_AT_ONCE / def->body.operations));
    int width =
        lanes * (int)fmin(vectors, exp2(ceil(log2(fmax(1, axis_extent(def, last) / lanes)))));
    if (outside >> last & 1)
        split_off_as(&loops, "vectorize", axis_name(def, last), format(arena, "%d", width));
    NameList order = {0};
    for (int a = 0; a <= last; a++)
        if (outside >> a & 1)
            APPEND(arena, &order, axis_name(def, a));
    for (int i = 0; i < loops.names.count; i++)
        if (find_name(order, loops.names.items[i]) < 0)
            APPEND(arena, &order, loops.names.items[i]);
    reorder_to(&loops, order);
    if (!(outside >> last & 1))
        put_directive(&loops, "vectorize(%s, %d)", axis_name(def, last),
                      recurrence_lanes(cycle->machine, def));
    int first = __builtin_ctzll(outside);
    put_threads(cycle, &loops, first, 0, first == last ? width : 1);
    return try_loops(cycle, &loops, "", "");
}

// Some rows go side by side, each a little behind the one before, so that their latencies overlap.
static void put_staggered_rows(Loops *loops, const char *rows, const char *columns, int lag) {
    const char *row = new_loop_name(loops, "row");
    put_directive(loops, "split(%s, %s, %s, %d)", rows, rows, row, ROWS_AT_ONCE);
    if (lag)
        put_directive(loops, "skew(%s, %s, %d)", columns, row, lag);
    put_directive(loops, "reorder(%s, %s).unroll(%s)", columns, row, row);
}

// Where several steps of a few whole rows or planes fit in the cache, only the sweep is cut, and
// only for threads.
static bool tile_whole_slices(const Cycle *cycle, int steps, double slope) {
    const Def *def = only_recurrence(cycle);
    int threads = cycle->machine->threads;
    const char *t = axis_name(def, 0), *sweep = axis_name(def, 1);
    Loops loops = start_loops(cycle->graph, def);
    const char *step = inner_name(&loops, t), *inside = inner_name(&loops, sweep);
    if (slope > 0)
        put_directive(&loops, "skew(%s, %s, %.0f)", sweep, t, slope);
    if (threads == 1) {
        put_directive(&loops, "split(%s, %s, %s, %d).reorder(%s, %s)", t, t, step, steps, sweep,
                      step);
    } else {
        steps = (int)fmin(steps, ceil(axis_extent(def, 0) / (PARTS_PER_THREAD * threads)));
        double size = ceil(fmin(axis_extent(def, 1), 0x1p20) / (PARTS_PER_THREAD * threads));
        put_directive(&loops, "tile(%s, %s, %s, %s, %d, %.0f).reorder(%s, %s)", t, sweep, step,
                      inside, steps, size, inside, step);
        put_wavefront(cycle, &loops, t, sweep, true);
    }
    put_directive(&loops, "vectorize(%s, %d)", LAST(def->axes).name,
                  recurrence_lanes(cycle->machine, def));
    put_directive(&loops, "align_storage(%s, %d)", LAST(def->axes).name,
                  vector_lanes(cycle->machine, def));
    return try_loops(cycle, &loops, "", "");
}

// A strip takes several steps while it is in the cache. It is swept along the first axis of space
// and cut along the second, or along the only one.
bool tile_in_time(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    const Machine *machine = cycle->machine;
    int last = def->axes.count - 1;
    if (last < 1 || cycle->sums.count || !is_read_only_at_the_end(def->node, 0) ||
        !is_contiguous(def, last))
        return false;
    bool has_lanes = find_free_axes(cycle->graph, def) >> last & 1;
    int cut = last == 1 || !has_lanes ? 1 : 2;
    double slope = 0, step_bytes = def->node->bytes, slice_bytes = def->node->bytes;
    for (int a = 1; a <= last; a++) {
        slope = a <= cut ? fmax(slope, reach(def, a)) : slope;
        step_bytes *= axis_extent(def, a);
        slice_bytes *= a > cut ? axis_extent(def, a) : 1;
    }
    double copies = fmin(reach(def, 0), STEEPEST_SKEW) + 1;
    bool pays = copies * step_bytes > machine->l2_bytes * machine->threads ||
                (!has_lanes && machine->threads > 1);
    if (slope > STEEPEST_SKEW || isinf(reach(def, 0)) || axis_extent(def, 0) < 4 ||
        (!has_lanes && last != 2))
        return false;
    int steps = (int)DECIDE(cycle->graph->scheduler, def->name, "steps",
                            !pays        ? 0
                            : cut < last ? 8
                                         : 16,
                            0, 4, 8, 16, 32);
    if (!steps)
        return false;
    double slices = cut == 1 ? 1 : (steps + 2) * fmax(slope, 1);
    double room = cut == last && cut == 1 ? machine->l1_bytes / 2 : machine->l2_bytes / 3;
    double parts = ceil(axis_extent(def, cut) /
                        fmax(2 * ROWS_AT_ONCE, room / (copies * slices * slice_bytes)));
    if (parts == 1 && cut == 2)
        return tile_whole_slices(cycle, steps, slope);
    int unit = cut == last ? 2 * vector_lanes(machine, def) : ROWS_AT_ONCE;
    int size =
        unit * (int)ceil(fmin(axis_extent(def, cut), 0x1p20) /
                         fmax(parts, machine->threads > 1 ? 2 * machine->threads : 1) / unit);

    const char *t = axis_name(def, 0), *across = axis_name(def, cut);
    Loops loops = start_loops(cycle->graph, def);
    const char *step = inner_name(&loops, t), *inside = inner_name(&loops, across);
    for (int a = 1; a <= cut && slope > 0; a++)
        put_directive(&loops, "skew(%s, %s, %.0f)", axis_name(def, a), t, slope);
    put_directive(&loops, "tile(%s, %s, %s, %s, %d, %d)", t, across, step, inside, steps, size);
    if (cut == 2)
        put_directive(&loops, "reorder(%s, %s, %s, %s, %s)", t, across, axis_name(def, 1), step,
                      inside);
    if (axis_extent(def, 0) > steps)
        put_wavefront(cycle, &loops, t, across, true);
    else if (machine->threads > 1) // one row of tiles has no wavefront to share
        return false;
    if (has_lanes)
        put_directive(&loops, "vectorize(%s, %d).align_storage(%s, %d)",
                      cut == last ? inside : axis_name(def, last), recurrence_lanes(machine, def),
                      axis_name(def, last), vector_lanes(machine, def));
    else
        put_staggered_rows(&loops, inside, axis_name(def, last),
                           (int)fmin(reach(def, last), STEEPEST_SKEW) + 1);
    return try_loops(cycle, &loops, "", "");
}

// The points of an anti-diagonal are independent, and adjacent once the storage holds wavefronts.
bool vectorize_wavefronts(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    int lanes = vector_lanes(cycle->machine, def);
    if (def->axes.count != 2 || cycle->sums.count || find_free_axes(cycle->graph, def) ||
        !is_read_only_at_the_end(def->node, 0) ||
        fmin(axis_extent(def, 0), axis_extent(def, 1)) < 2 * lanes ||
        !DECIDE(cycle->graph->scheduler, def->name, "wavefronts", true, 0, 1))
        return false;
    const char *i = axis_name(def, 0), *j = axis_name(def, 1);
    for (int slope = 1; slope <= STEEPEST_SKEW; slope++) {
        Loops loops = start_loops(cycle->graph, def);
        put_directive(&loops, "skew(%s, %s, %d).reorder(%s, %s).vectorize(%s, %d)", j, i, slope, j,
                      i, i, recurrence_lanes(cycle->machine, def));
        if (try_loops(cycle, &loops, "", ""))
            return true;
    }
    return false;
}

static bool is_previous_point(const Def *def, const Expr *e) {
    bool is = e->op == OP_LOAD && e->buffer->func == def->node->function->id;
    for (int d = 0; is && d < e->count - 1; d++)
        is = e->args[d] == def->axes.items[d].symbol;
    return is;
}

// Whether the expression reads an earlier point of the row through anything but `op`. A select with
// a guarded load only tells the recurrence's domain from its outside.
static bool mixes_previous_point(Arena *arena, const Def *def, const Expr *e, Op op, bool is_mixed,
                                 Map seen[2]) {
    if (!(e->flags & HAS_MUTABLE_LOAD) || !map_add(arena, &seen[is_mixed], e))
        return false;
    if (is_previous_point(def, e))
        return is_mixed;
    bool passes = e->op == op || (op == OP_ADD && e->op == OP_SUB) || e->op == OP_GUARDED ||
                  (e->op == OP_SELECT && e->args[1]->op == OP_GUARDED);
    bool mixes = false;
    for (int i = 0; i < e->count && !mixes; i++)
        mixes = mixes_previous_point(arena, def, e->args[i], op, is_mixed || !passes, seen);
    return mixes;
}

// Lowering vectorizes a running sum or extreme of integers, if its row is left alone.
static bool is_integer_scan(const Cycle *cycle, const Def *def) {
    const Expr *value = LAST(def->body.roots);
    return is_integer(value->type) && def->stage->values.count == 1 &&
           !mixes_previous_point(cycle->graph->arena, def, value,
                                 value->op == OP_SUB ? OP_ADD : value->op, false, (Map[2]){0});
}

// Where each point of a row waits for the one before.
bool interleave_rows(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    int last = def->axes.count - 1;
    VariableSet free_axes = find_free_axes(cycle->graph, def);
    if (last < 1 || cycle->sums.count || free_axes >> last & 1 ||
        def->axes.items[last].is_dependent || axis_extent(def, last - 1) < 2 * ROWS_AT_ONCE ||
        axis_extent(def, last) < 8 * ROWS_AT_ONCE ||
        !DECIDE(cycle->graph->scheduler, def->name, "interleaves", !is_integer_scan(cycle, def), 0,
                1))
        return false;
    double lag = free_axes >> (last - 1) & 1 ? 0 : reach(def, last) + 1;
    if (lag > STEEPEST_SKEW + 1)
        return false;
    Loops loops = start_loops(cycle->graph, def);
    put_staggered_rows(&loops, axis_name(def, last - 1), axis_name(def, last), (int)lag);
    if (free_axes)
        put_threads(cycle, &loops, __builtin_ctzll(free_axes), __builtin_ctzll(free_axes),
                    __builtin_ctzll(free_axes) == last - 1 ? ROWS_AT_ONCE : 1);
    return try_loops(cycle, &loops, "", "");
}
