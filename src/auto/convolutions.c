// Gives Winograd's form to the convolutions that it makes cheaper.

#include "auto/block_cost.h"
#include "auto/steps.h"
#include "schedule/rewrites/winograd.h"

#include <math.h>

// The points of the new Func of an operand, which has those variables.
static double operand_points(const Def *def, const Convolution *how, VariableSet variables,
                             double tiles) {
    double points = pow(4, how->count);
    for (int i = 0; i < how->count; i++) {
        points *= i == 0 && variables & axis_bit(how->axes[0].dimension) ? tiles : 1;
        variables &= ~(axis_bit(how->axes[i].dimension) | axis_bit(how->axes[i].tap));
    }
    for (int a = 0; a < def->axes.count; a++)
        points *= variables & axis_bit(a) ? def->axes.items[a].trips : 1;
    return points;
}

static bool has_constant_weights(const Graph *graph, const Convolution *how) {
    ExprList loads = loads_in(graph->ir, how->weight);
    for (int i = 0; i < loads.count; i++)
        if (!graph->by_id[loads.items[i]->buffer->func]->is_constant)
            return false;
    return true;
}

// The time of the new form, as a share of the formula's.
static double share_of_time(const Graph *graph, const Def *def, const Convolution *how) {
    // For a vector of a new Func, which is stored and loaded again; and for one from memory.
    enum { CYCLES_TO_TRANSFORM = 3, CYCLES_TO_FETCH = 5 };
    const Machine *machine = &graph->scheduler->machine;
    int dot_steps = dot_steps_of(graph, def, &def->body);
    // Sums of bytes are no longer bytes, so a dot product takes two of them and not four.
    double before = dot_steps == 4 && has_byte_dots(machine) ? 0.125
                    : dot_steps                              ? 0.3
                                                             : 0.5,
           after = dot_steps == 4 ? (has_byte_dots(machine) ? 0.25 : 0.3) : 0.5;
    double tiles = 1, points = 1;
    for (int i = 0; i < how->count; i++) {
        points *= def->axes.items[how->axes[i].dimension].trips;
        tiles *= ceil(def->axes.items[how->axes[i].dimension].trips / 2);
    }
    double growth = pow(4, how->count) * tiles / points, width = dot_steps ? 0.5 : 1;
    double products = def->points * growth / pow(WINOGRAD_TAPS, how->count);
    double inputs =
               operand_points(def, how, variables_in(graph->ir, def->stage, how->input), tiles),
           weights =
               operand_points(def, how, variables_in(graph->ir, def->stage, how->weight), tiles);
    double transformed = inputs * width + def->node->points * growth +
                         (has_constant_weights(graph, how) ? 0 : 2 * weights);
    return (fmax(products * after, weights * width * CYCLES_TO_FETCH) +
            transformed * CYCLES_TO_TRANSFORM) /
           (def->points * before);
}

static bool transform_convolution(Graph *graph, const Def *def) {
    enum { MOST_AXES = 2 };             // the 64 places of a third would not fit in the registers
    enum { FEWEST_PRODUCTS = 1 << 20 }; // that repay the compile of three more Funcs
    static const double largest_share = 0.9;
    Scheduler *scheduler = graph->scheduler;
    Convolution how = {0};
    Text taps = {.arena = graph->arena};
    for (int a = def->axes.count; a-- > def->node->rank && how.count < MOST_AXES;) {
        Convolution one = {.count = 1, .axes[0].tap = a};
        if (def->axes.items[a].trips == WINOGRAD_TAPS &&
            !why_not_winograd(graph->plan, def->stage, &one).note &&
            def->axes.items[one.axes[0].dimension].trips > 1) {
            how.axes[1] = how.axes[0];
            how.axes[0] = one.axes[0];
            how.count++;
        }
    }
    if (!how.count || def->points < FEWEST_PRODUCTS ||
        why_not_winograd(graph->plan, def->stage, &how).note)
        return false;
    double share = share_of_time(graph, def, &how);
    if (share > 1 / largest_share ||
        !DECIDE(scheduler, def->name, "winograd", share < largest_share, 0, 1))
        return false;
    for (int i = 0; i < how.count; i++)
        text_add(&taps, ", %s", def->axes.items[how.axes[i].tap].name);
    const char *name =
        free_func_name(scheduler, format(graph->arena, "%s_winograd", def->node->name));
    return try_directives(
        scheduler, format(graph->arena, "%s.winograd(%s%s)", def->name, name, text_string(&taps)));
}

bool transform_convolutions(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (is_untouched(node) && !node->helper_kind && !node->is_constant &&
            node->defs.count == 2 && is_pointwise(node->defs.items[1]) &&
            !is_restricted(graph, node, RESTRICT_TO_ROOT))
            has_changed |= transform_convolution(graph, node->defs.items[1]);
    }
    return has_changed;
}
