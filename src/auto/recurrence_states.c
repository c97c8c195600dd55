// Recurrences whose last axes are short, and number the parts of a small state: a position, a
// covariance matrix, the species in a cell. Those axes are unrolled, and the lanes go along
// another.

#include "auto/block_cost.h"
#include "auto/cycles.h"
#include "auto/steps.h"

#include <math.h>

// Of one step of all the vectors in flight. Fewer would wait for the step before.
enum { OPERATIONS_IN_FLIGHT = 640, MOST_VECTORS = 4 };

VariableSet state_axes_of_recurrence(const Def *def) {
    VariableSet axes = state_axes(def, &def->body, axis_bit(def->axes.count) - 1);
    // With only its steps left, or a few short axes, nothing could have the lanes.
    int others = def->axes.count - __builtin_popcountll(axes);
    return others > 1 ? axes : axes & ~axis_bit(1);
}

static int last_of(VariableSet axes) {
    return axes ? 63 - __builtin_clzll(axes) : NO_AXIS;
}

int axis_across_states(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    VariableSet state = state_axes_of_recurrence(def);
    if (!state || cycle->sums.count || has_sums_at_steps(cycle))
        return NO_AXIS;
    int axis = __builtin_ctzll(state) - 1,
        problems = last_of(independent_axes(cycle, def) & ~state);
    axis = suits_lanes(cycle, axis, problems) ? axis : problems;
    return axis != NO_AXIS && suits_lanes(cycle, axis, NO_AXIS) &&
                   DECIDE(cycle->graph->scheduler, def->name, "unrolls_state", true, 0, 1)
               ? axis
               : NO_AXIS;
}

static void append_axes(const Cycle *cycle, NameList *names, VariableSet axes) {
    for (; axes; axes &= axes - 1)
        APPEND(cycle->graph->arena, names,
               axis_name(only_recurrence(cycle), __builtin_ctzll(axes)));
}

static int choose_lanes(const Cycle *cycle, int axis, VariableSet state) {
    const Def *def = only_recurrence(cycle);
    int lanes = vector_lanes(cycle->machine, def);
    double operations = def->body.operations;
    for (; state; state &= state - 1)
        operations *= axis_extent(def, __builtin_ctzll(state));
    double vectors = fmin(OPERATIONS_IN_FLIGHT / operations,
                          axis_extent(def, axis) / lanes / cycle->machine->threads);
    return lanes * power_of_two_up_to(fmin(vectors, MOST_VECTORS));
}

bool vectorize_across_states(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    Arena *arena = cycle->graph->arena;
    int axis = axis_across_states(cycle);
    if (axis == NO_AXIS)
        return false;
    VariableSet state = state_axes_of_recurrence(def),
                others = (axis_bit(def->axes.count) - 1) & ~state;
    // Separate problems take all their steps at once, unless each step streams through memory.
    VariableSet outside = independent_axes(cycle, def) & others;
    if (axis == last_of(others) && streams_along(def, axis))
        outside &= ~axis_bit(axis);
    bool is_outside = outside & axis_bit(axis);
    int width = is_outside ? choose_lanes(cycle, axis, state) : vector_lanes(cycle->machine, def);

    Loops loops = start_loops(cycle->graph, def);
    const char *name = axis_name(def, axis),
               *lanes = split_off_as(&loops, "vectorize", name, format(arena, "%d", width));
    NameList order = {0};
    append_axes(cycle, &order, outside);
    append_axes(cycle, &order, others & ~outside);
    append_axes(cycle, &order, state);
    const char *outer_loops = join_names(arena, order);
    APPEND(arena, &order, lanes);
    reorder_to(&loops, order);
    for (VariableSet rest = state; rest; rest &= rest - 1)
        put_directive(&loops, "unroll(%s)", axis_name(def, __builtin_ctzll(rest)));
    VariableSet shared = outside ? outside : find_free_axes(cycle->graph, def) & others;
    int first = __builtin_ctzll(shared | axis_bit(axis));
    put_threads(cycle, &loops, first, outside ? 0 : first, first == axis ? width : 1);

    if (is_intermediate(def->node) && is_outside) {
        const char *lane = new_loop_name(&loops, "lane");
        put_directive(&loops, "split_storage(%s, %s, %s, %d).reorder_storage(%s, %s)", name, name,
                      lane, width, outer_loops, lane);
    } else if (is_intermediate(def->node)) {
        NameList layout = {0};
        append_axes(cycle, &layout, (others | state) & ~axis_bit(axis));
        put_directive(&loops, "reorder_storage(%s, %s).align_storage(%s, %d)",
                      join_names(arena, layout), name, name, width);
    }
    return try_loops(cycle, &loops, "", "");
}
