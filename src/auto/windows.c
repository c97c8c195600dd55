// Makes cheaper the sums and extremes over windows, and those of small integers.

#include "auto/steps.h"
#include "schedule/rewrites/separate.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEWEST_TERMS = 16,
    SHORTEST_AXIS = 3,
    LONGEST_WINDOW = 32,
    WORTH_SHARING = 5, // operations of a term
    LONGEST_PLAIN_PRODUCT = 16,
};

static bool may_reshape(const Graph *graph, const Node *node) {
    return is_untouched(node) && !node->helper_kind && !node->function->cycle &&
           !node->is_constant && !is_restricted(graph, node, RESTRICT_TO_ROOT);
}

// Whether the read has those pure axes only in their distance from the summed one, as a
// filter's weights have.
static bool depends_on_the_lag(const LinearAccess *read, int axis, VariableSet movers) {
    for (int d = 0; d < read->node->rank; d++) {
        const Coordinate *coordinate = read->coordinates[d];
        for (VariableSet rest = coordinate->uses & movers; rest; rest &= rest - 1)
            if (coordinate->is_opaque ||
                coordinate->slopes[__builtin_ctzll(rest)] * coordinate->slopes[axis] >= 0)
                return false;
    }
    return true;
}

// Whether the points of a tile would share most of what the variable alone selects, as the queries
// of attention share its keys. That is a product, and its tiles need the range as it is.
static bool is_band_of_a_product(const Def *def, int axis, VariableSet movers, double length) {
    bool follows_the_point = false, is_often_clipped = length > 1.25 * def->axes.items[axis].trips;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        follows_the_point |= read->node != def->node && read->uses & movers &&
                             (is_often_clipped || !depends_on_the_lag(read, axis, movers));
    }
    for (int a = 0; follows_the_point && a < def->node->rank; a++)
        for (int i = 0; def->axes.items[a].trips > NARROW && i < def->body.reads.count; i++) {
            VariableSet uses = def->body.reads.items[i].uses;
            if (uses >> axis & 1 && uses >> a & 1 && length > LONGEST_WINDOW)
                return true;
        }
    return false;
}

// An if on a convolution's padding also describes a window, which is as long as the whole image.
static bool is_worth_rebasing(Graph *graph, const Def *def, int a) {
    Ir *ir = graph->plan->program->ir;
    const LoopAxis *axis = &def->axes.items[a];
    Range window = moving_window(ir, def->stage, a);
    if (!window.begin || !graph->slots)
        return false;
    double length = evaluate_at(graph->slots, NULL, NULL, index_sub(ir, window.end, window.begin));
    if (!(window.begin->flags & HAS_VARIABLE)) // it is only clipped, and should seldom be
        return axis->is_dependent && length <= 1.1 * axis->trips;
    return length <= axis->trips * (axis->is_dependent ? 4 : 0.25) &&
           !is_band_of_a_product(def, a, variables_in(ir, def->stage, window.begin), length);
}

bool rebase_windows(Graph *graph) {
    Text text = {.arena = graph->arena};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 1; may_reshape(graph, node) && k < node->defs.count; k++) {
            const Def *def = node->defs.items[k];
            for (int a = node->rank; a < def->axes.count; a++)
                if (is_worth_rebasing(graph, def, a) &&
                    !why_not_rebased(graph->plan, def->stage, a).note &&
                    DECIDE(graph->scheduler, def->name, "rebases", true, 0, 1))
                    text_add(&text, "%s.rebase(%s)\n", def->name, def->axes.items[a].name);
        }
    }
    return text.length && try_directives(graph->scheduler, text_string(&text));
}

// What is left for the new Func is other taps, or else a term that is dear.
static bool is_worth_separating(const Def *def, const Separation *how) {
    double taps = def->axes.items[how->tap].trips, others = summed_trips(def) / taps;
    double points = def->axes.items[how->dimension].trips;
    double covered = points * (double)how->stride + (taps - 1) * (double)llabs(how->dilation);
    if (taps < SHORTEST_AXIS || 2 * covered > points * taps)
        return false;
    return others > 1 ? others >= SHORTEST_AXIS && taps * others >= FEWEST_TERMS
                      : !how->weight && def->body.operations >
                                            WORTH_SHARING * def->node->function->members.count;
}

// The first axis that pays, so that the new Func can slide; or the last strided one, so that its
// loads are dense. Otherwise NO_AXIS.
static int choose_tap(Graph *graph, const Def *def) {
    int tap = NO_AXIS;
    for (int a = def->node->rank; a < def->axes.count; a++) {
        Separation how = {.tap = a};
        if (!why_not_separated(graph->plan, def->stage, &how).note &&
            is_worth_separating(def, &how) && (tap == NO_AXIS || how.stride > 1))
            tap = a;
    }
    return tap;
}

static bool separate_window(Graph *graph, const Def *def) {
    Scheduler *scheduler = graph->scheduler;
    int axis = choose_tap(graph, def);
    if (axis == NO_AXIS || !DECIDE(scheduler, def->name, "separates", true, 0, 1))
        return false;
    const char *tap = def->axes.items[axis].name;
    const char *name =
        free_func_name(scheduler, format(graph->arena, "%s_%s", def->node->name, tap));
    return try_directives(scheduler,
                          format(graph->arena, "%s.separate(%s, %s)", def->name, tap, name));
}

static bool reshape_each_window(Graph *graph, bool (*reshape)(Graph *graph, const Def *def)) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (may_reshape(graph, node) && node->defs.count == 2 && is_pointwise(node->defs.items[1]))
            has_changed |= reshape(graph, node->defs.items[1]);
    }
    return has_changed;
}

bool separate_windows(Graph *graph) {
    return reshape_each_window(graph, separate_window);
}

// The one that leaves the fewest terms, counting what the next level will make of its blocks.
static int choose_block_size(const LoopAxis *taps) {
    enum { SMALLEST = 4, USUAL = 8, LARGEST = 10 };
    int best = USUAL;
    double least = INFINITY;
    for (int size = SMALLEST; taps->extent.is_fixed && size <= LARGEST; size++) {
        double blocks = floor(taps->trips / size);
        double terms = size + fmod(taps->trips, size) + fmin(blocks, 2 * sqrt(blocks) + 4);
        best = terms < least ? size : best;
        least = fmin(least, terms);
    }
    return best;
}

static bool coarsen_window(Graph *graph, const Def *def) {
    enum { FEWEST_TAPS = 20, FEWEST_UNKNOWN_TAPS = 32, MOST_REACH = 2 }; // times the points
    Scheduler *scheduler = graph->scheduler;
    Separation how = {.tap = def->node->rank};
    if (def->axes.count != how.tap + 1)
        return false;
    const LoopAxis *taps = &def->axes.items[how.tap];
    if (taps->trips < (taps->extent.is_fixed ? FEWEST_TAPS : FEWEST_UNKNOWN_TAPS) ||
        why_not_coarsened(graph->plan, def->stage, &how).note ||
        MOST_REACH * def->axes.items[how.dimension].trips <
            taps->trips * (double)llabs(how.dilation) ||
        !DECIDE(scheduler, def->name, "coarsens", true, 0, 1))
        return false;
    const char *name =
        free_func_name(scheduler, format(graph->arena, "%s_blocks", def->node->name));
    int size = choose_block_size(taps);
    if (!try_directives(scheduler, format(graph->arena, "%s.coarsen(%s, %d, %s)", def->name,
                                          taps->name, size, name)))
        return false;
    if (taps->extent.is_fixed && fmod(taps->trips, size) == 0) // the rest has no terms
        try_directives(scheduler, format(graph->arena, "%s_rest.expand()", name));
    return true;
}

bool coarsen_windows(Graph *graph) {
    return reshape_each_window(graph, coarsen_window);
}

static bool is_read_again(const Node *node) {
    double reads = 0;
    for (int u = 0; u < node->users.count; u++)
        for (int i = 0; i < node->users.items[u]->body.reads.count; i++)
            reads += node->users.items[u]->body.reads.items[i].node == node
                         ? node->users.items[u]->points
                         : 0;
    return reads > 2 * node->points;
}

// A formula is computed in narrow lanes as it is, so it gains only if it is likely to be stored. A
// long sum of products is left to the dot-product instructions.
static bool gains_by_narrowing(const Graph *graph, const Node *node) {
    int narrow_bits = 0;
    for (int k = 0; k < node->function->members.count; k++)
        narrow_bits += type_bits(narrowed_type(graph->plan, node->function, k));
    if (narrow_bits == 8 * node->bytes || node->function->members.count > 1)
        return narrow_bits < 8 * node->bytes;
    if (node->defs.count == 1)
        return is_intermediate(node) && node->defs.items[0]->body.reads.count > 1 &&
               is_read_again(node);
    const Def *sum = LAST(node->defs);
    return reduced_term(graph->ir, sum->stage)->op != OP_MUL ||
           summed_trips(sum) <= LONGEST_PLAIN_PRODUCT;
}

bool narrow_integers(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    Text text = {.arena = graph->arena};
    NodeList narrowed = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (!may_reshape(graph, node) || why_not_narrowed(graph->plan, node->function).note ||
            !gains_by_narrowing(graph, node) ||
            !DECIDE(scheduler, node->name, "narrows", true, 0, 1))
            continue;
        text_add(&text, "%s.narrow(%s)\n", node->name,
                 free_func_name(scheduler, format(graph->arena, "%s_narrow", node->name)));
        APPEND(graph->arena, &narrowed, node);
    }
    if (!text.length || !try_directives(scheduler, text_string(&text)))
        return false;
    for (int i = 0; i < narrowed.count; i++)
        if (is_intermediate(narrowed.items[i]) && !narrowed.items[i]->function->is_passed)
            set_helper_kind(scheduler, narrowed.items[i]->name, HELPER_WIDENED);
    return true;
}
