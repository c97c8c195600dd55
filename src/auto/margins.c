// The padding of a small convolution is a large part of its terms. This lets it skip them, and says
// how many a register tile can.

#include "auto/block_cost.h"
#include "auto/steps.h"
#include "schedule/rewrites/trim.h"

#include <math.h>

enum { FEWEST_CHANNELS = 8, LONGEST_AXIS = 128, MOST_TAPS = 16 };

// Less is not worth compiling the new Funcs.
static const double least_gain = 0.02;

// Where origin + per_point * point + per_tap * tap is negative, the term may be skipped.
typedef struct Margin {
    int axis, tap;
    double origin, per_point, per_tap;
} Margin;

typedef LIST(Margin) MarginList;

// Returns false unless it is in terms of one pure axis and one tap, both short.
static bool read_margin(const Graph *graph, const Def *def, const Expr *index, Margin *margin) {
    *margin = (Margin){.axis = NO_AXIS, .tap = NO_AXIS};
    const Expr *rest = index;
    for (int a = 0; a < def->axes.count; a++) {
        int64_t step;
        const LoopAxis *axis = &def->axes.items[a];
        if (!split_linear(graph->ir, rest, def->stage->variables.items[a].symbol, &step, &rest) ||
            (step && (axis->is_pure ? margin->axis : margin->tap) != NO_AXIS))
            return false;
        if (step) {
            *(axis->is_pure ? &margin->axis : &margin->tap) = a;
            *(axis->is_pure ? &margin->per_point : &margin->per_tap) = (double)step;
        }
    }
    if (!graph->slots || margin->axis == NO_AXIS || margin->tap == NO_AXIS)
        return false;
    margin->origin = evaluate_at(graph->slots, NULL, NULL, rest);
    return def->axes.items[margin->axis].trips <= LONGEST_AXIS &&
           def->axes.items[margin->tap].trips <= MOST_TAPS;
}

// Whether all these points may skip that value of the tap.
static bool is_skipped(const MarginList *margins, int tap, double value, Span points) {
    for (const Margin *margin = margins->items; margin < margins->items + margins->count; margin++)
        if (margin->tap == tap &&
            margin->origin + margin->per_tap * value +
                    margin->per_point * (margin->per_point > 0 ? points.hi : points.lo) <
                0)
            return true;
    return false;
}

// Of the tap's steps, the share that tiles of so many points along its axis have to take.
static double share_taken(const Def *def, const MarginList *margins, const Margin *margin,
                          int rows) {
    Span points = def->axes.items[margin->axis].extent.span,
         taps = def->axes.items[margin->tap].extent.span;
    double all = 0, taken = 0;
    for (int first = 0; first < span_length(points); first += rows) {
        Span tile = {points.lo + first, fmin(points.hi, points.lo + first + rows - 1)};
        for (int step = 0; step < span_length(taps); step++) {
            all++;
            taken += !is_skipped(margins, margin->tap, taps.lo + step, tile);
        }
    }
    return fmax(taken, 1) / all;
}

void find_trimmed_taps(const Graph *graph, Def *def, ExprList indices) {
    MarginList margins = {0};
    for (int i = 0; i < indices.count; i++) {
        Margin margin;
        if (read_margin(graph, def, indices.items[i], &margin))
            APPEND(graph->arena, &margins, margin);
    }
    VariableSet seen = 0;
    for (int i = 0; i < margins.count; i++) {
        const Margin *margin = &margins.items[i];
        if (seen >> margin->tap & 1)
            continue;
        seen |= axis_bit(margin->tap);
        TrimmedTap trimmed = {margin->axis, margin->tap, {0}};
        for (int rows = 1; rows < COUNT(trimmed.shares); rows++)
            trimmed.shares[rows] = share_taken(def, &margins, margin, rows);
        APPEND(graph->arena, &def->trimmed_taps, trimmed);
    }
}

double untrimmed_share(const Def *def, const RegisterTile *block) {
    double share = 1;
    for (int i = 0; i < def->trimmed_taps.count; i++) {
        const TrimmedTap *trimmed = &def->trimmed_taps.items[i];
        double rows = block_extent(def, block, trimmed->axis);
        if (block->fuses_rows && trimmed->axis == block->rows)
            continue;
        if ((block->unrolled_sums | block->unrolled_taps) >> trimmed->tap & 1)
            share *= spans_axis(def, block, trimmed->axis) ? trimmed->shares[1] : 1;
        else if (block->fuses_rows && trimmed->axis == block->layers)
            share *= (trimmed->shares[1] + trimmed->shares[2]) / 2;
        else if (rows < COUNT(trimmed->shares))
            share *= trimmed->shares[(int)rows];
    }
    return share;
}

bool spans_axis(const Def *def, const RegisterTile *block, int axis) {
    const LoopAxis *own = &def->axes.items[axis];
    return !block->fuses_rows && axis != block->lanes && own->extent.is_fixed &&
           !own->extent.is_guessed && block_extent(def, block, axis) >= own->trips;
}

// The weights of floats are searched for NaNs, which had better be done ahead.
static bool is_worth_trimming(const Graph *graph, const Def *def, Padding padding) {
    Def trimmed = *def;
    find_trimmed_taps(graph, &trimmed, padding.margins);
    double channels = summed_trips(def), share = 1;
    for (int i = 0; i < trimmed.trimmed_taps.count; i++) {
        channels /= def->axes.items[trimmed.trimmed_taps.items[i].tap].trips;
        share = fmin(share, trimmed.trimmed_taps.items[i].shares[1]);
    }
    ExprList loads = loads_in(graph->ir, padding.weight);
    bool is_ahead = true;
    for (int i = 0; is_float(padding.weight->type) && i < loads.count; i++)
        is_ahead &= graph->by_id[loads.items[i]->buffer->func]->is_constant;
    return is_ahead && channels >= FEWEST_CHANNELS && share <= 1 - least_gain;
}

bool trim_padding(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    Text text = {.arena = graph->arena};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        Padding padding;
        if (!is_untouched(node) || node->helper_kind || node->is_constant ||
            node->defs.count != 2 || is_restricted(graph, node, RESTRICT_TO_ROOT))
            continue;
        const Def *def = node->defs.items[1];
        if (!why_not_trimmed(graph->plan, def->stage, &padding).note &&
            is_worth_trimming(graph, def, padding) &&
            DECIDE(scheduler, def->name, "trims", true, 0, 1))
            text_add(&text, "%s.trim(%s)\n", def->name,
                     free_func_name(scheduler, format(graph->arena, "%s_nans", node->name)));
    }
    return text.length && try_directives(scheduler, text_string(&text));
}
