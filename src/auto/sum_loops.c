// Orders the summed loops of a block. The longest goes innermost. Short ones there are written out,
// and a long one in part.

#include "auto/block_cost.h"
#include "auto/steps.h"

#include <math.h>

enum {
    SHORT_SCALAR_BODY = 12, // operations; a longer one gains nothing by unrolling
    SHORT_SUM = 7,
    SHORT_SCATTER = 8,
    FAR_TAPS = 4,
    MOST_UNROLLED_DOTS = 8,
    LONGEST_SHARED_TAP = 16,
    MOST_TRIMMED_OPERATIONS = 800, // of which each loop has only a part
};

static bool may_reorder_sums(const Def *def) {
    bool may = def->can_regroup && !def->node->helper_kind;
    for (int a = 0; a < def->axes.count; a++)
        may &= !def->axes.items[a].is_dependent &&
               (def->axes.items[a].is_free || is_summed(&def->axes.items[a]));
    return may;
}

// Broadcasts that neighbouring rows and taps share would wait in registers that the sums need.
static bool shares_broadcasts(const Body *body, const RegisterTile *block, int tap) {
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        for (int d = 0; !(read->uses & axis_bit(block->lanes)) && d < read->node->rank; d++)
            if (read->coordinates[d]->uses >> tap & 1 &&
                read->coordinates[d]->uses & (axis_bit(block->rows) | axis_bit(block->layers)))
                return true;
    }
    return false;
}

// A short summed axis along which the rows load the same vectors, as a filter's rows do; or
// NO_AXIS.
static int find_shared_tap(const Def *def, const Body *body, const RegisterTile *block) {
    for (int i = 0; !block->fuses_rows && i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        for (int d = 0; read->uses & axis_bit(block->lanes) && d < read->node->rank; d++) {
            const Coordinate *coordinate = read->coordinates[d];
            for (int a = 0; coordinate->uses & axis_bit(block->rows) && a < def->axes.count; a++) {
                const LoopAxis *axis = &def->axes.items[a];
                if (coordinate->uses >> a & 1 && !coordinate->is_opaque && is_summed(axis) &&
                    a != block->lanes && axis->extent.is_fixed && axis->trips <= LONGEST_SHARED_TAP)
                    return a;
            }
        }
    }
    return NO_AXIS;
}

// A tap that is a whole vector further along a window loads what the next vector of lanes did.
// Returns how many such to take together, or 0.
static int count_far_taps(const Machine *machine, const Def *def, const Body *body,
                          const RegisterTile *block) {
    int tap = block->inner_sum, lanes = machine->vector_bytes / def->node->bytes;
    if (block->lanes == NO_AXIS || block->lanes == tap || block->interleaved != NO_AXIS ||
        block->unrolled_sums || block->dot_steps || block->is_streaming || !may_reorder_sums(def) ||
        (body->bounded & axis_bit(tap) && !def->axes.items[tap].extent.is_fixed) ||
        def->node->function->members.count > 1 || block->width < FAR_TAPS * lanes ||
        2 * block->width * block->row_count * block->layer_count >=
            machine->target.vector_registers * lanes * 5 / 4)
        return 0;
    double vectors = def->axes.items[tap].trips / lanes;
    for (int i = 0; vectors > 1.5 && i < body->reads.count; i++)
        if (is_window_along(&body->reads.items[i], block->lanes, tap))
            return vectors > 2.5 ? FAR_TAPS : 2;
    return 0;
}

void plan_sums(const Graph *graph, const Def *def, const Body *body, RegisterTile *block) {
    const LoopAxis *axes = def->axes.items;
    int last = NO_AXIS, longest = NO_AXIS;
    for (int a = 0; a < def->axes.count; a++) {
        last = axes[a].is_free ? last : a;
        if (is_summed(&axes[a]) && (longest == NO_AXIS || axes[a].trips >= axes[longest].trips))
            longest = a;
    }
    block->unrolled_sums = 0;
    block->steps = 1;
    block->far_taps = 0;
    block->unrolled_taps = 0;
    block->inner_sum = last != NO_AXIS && is_summed(&axes[last]) ? last : NO_AXIS;
    if (block->inner_sum == NO_AXIS)
        return;
    bool merges_lanes = block->lanes != NO_AXIS && is_summed(&axes[block->lanes]);
    // A scatter has no accumulator to keep, and its short loops share what the long one finds.
    if (may_reorder_sums(def) && accumulates(def, body) &&
        (merges_lanes || axes[longest].trips > SHORT_SUM))
        block->inner_sum = merges_lanes ? block->lanes : longest;

    // Taken whole, dot products share what they unpack from one byte, and may add up in 16 bits.
    Extent inner = axes[block->inner_sum].extent;
    block->unrolls_dots = inner.is_fixed && !inner.is_guessed &&
                          body->phased >> block->inner_sum & 1 && !is_careful(graph, def->node) &&
                          span_length(inner.span) <= MOST_UNROLLED_DOTS * block->dot_steps &&
                          fmod(span_length(inner.span), block->dot_steps) == 0;

    double operations = written_operations(&graph->scheduler->machine, def, body, block);
    for (int a = last; block->inner_sum == last && !block->dot_steps && a >= 0; a--) {
        if (axes[a].is_free || a == block->lanes)
            continue;
        if (!is_summed(&axes[a]) || !axes[a].extent.is_fixed ||
            axes[a].trips > (is_scatter(def, body) ? SHORT_SCATTER : SHORT_SUM) ||
            operations * axes[a].trips > MOST_UNROLLED_OPERATIONS || block->is_streaming ||
            shares_broadcasts(body, block, a) || is_careful(graph, def->node))
            break;
        operations *= axes[a].trips;
        block->unrolled_sums |= axis_bit(a);
    }
    int tap = find_shared_tap(def, body, block);
    if (tap != NO_AXIS && !(block->unrolled_sums >> tap & 1) && !merges_lanes &&
        !block->dot_steps && !block->is_streaming && (tap == last || may_reorder_sums(def)) &&
        !is_careful(graph, def->node) &&
        written_operations(&graph->scheduler->machine, def, body, block) * axes[tap].trips <=
            MOST_UNROLLED_OPERATIONS) {
        block->inner_sum = tap;
        block->unrolled_sums = axis_bit(tap);
    }
    block->far_taps = is_careful(graph, def->node)
                          ? 0
                          : count_far_taps(&graph->scheduler->machine, def, body, block);
    if (block->far_taps)
        return;
    for (int i = 0; i < def->trimmed_taps.count && !is_careful(graph, def->node); i++) {
        const TrimmedTap *trimmed = &def->trimmed_taps.items[i];
        const LoopAxis *own = &axes[trimmed->tap];
        if (spans_axis(def, block, trimmed->axis) && own->extent.is_fixed &&
            !own->extent.is_guessed && !block->unrolled_sums && trimmed->tap != block->inner_sum &&
            operations * own->trips <= MOST_TRIMMED_OPERATIONS) {
            block->unrolled_taps |= axis_bit(trimmed->tap);
            operations *= own->trips;
        }
    }
    bool pays =
        block->is_register_tile || block->is_streaming ||
        (block->lanes == NO_AXIS && !def->stage->condition &&
         body->operations <= SHORT_SCALAR_BODY && !works_ahead_in_vectors(def, body, block));
    for (int a = 0; a < def->axes.count; a++) // each end of such a range has code of its own
        pays &= !axes[a].is_dependent || !block->is_register_tile;
    while (pays && !merges_lanes && !block->unrolled_sums && !block->dot_steps &&
           block->steps < 4 && 4 * block->steps <= axes[block->inner_sum].trips &&
           2 * block->steps * operations <= MOST_UNROLLED_OPERATIONS / 2.0)
        block->steps *= 2;
}
