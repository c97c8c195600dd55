// Unrolled copies share whatever does not depend on their axis.

#include "auto/pricing.h"

#include "auto/steps.h"

#include <math.h>

double block_extent(const Def *def, const RegisterTile *block, int axis) {
    VariableSet whole = block->unrolled | axis_bit(block->interleaved);
    return axis == block->lanes    ? block->width
           : axis == block->rows   ? block->row_count
           : axis == block->layers ? block->layer_count
           : whole >> axis & 1     ? def->axes.items[axis].trips
                                   : 1;
}

Pricing start_pricing(const Machine *machine, const Def *def, const Body *body,
                      const RegisterTile *block) {
    Pricing pricing = {machine,
                       &machine->costs,
                       def,
                       body,
                       block,
                       .in_lanes = axis_bit(block->lanes) | axis_bit(block->interleaved),
                       .copied = axis_bit(block->rows) | axis_bit(block->layers) | block->unrolled,
                       .lanes = 1,
                       .copies = 1,
                       .terms = 1};
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        pricing.lanes *= pricing.in_lanes >> a & 1 ? block_extent(def, block, a) : 1;
        pricing.copies *= pricing.copied >> a & 1 ? block_extent(def, block, a) : 1;
        pricing.summed |= is_summed(axis) ? axis_bit(a) : 0;
        pricing.terms *= is_summed(axis) ? axis->trips : 1;
    }
    if (body->write.uses & pricing.summed) { // a scatter has no accumulator
        pricing.summed = 0;
        pricing.terms = 1;
    } else if (block->is_streaming) {
        pricing.terms = block->steps;
    } else if (block->is_register_tile && streamed_operand(machine, def, body)) {
        pricing.terms = STREAMED_ROWS;
    }
    return pricing;
}

double sharing(const Pricing *pricing, VariableSet uses) {
    const RegisterTile *block = pricing->block;
    if (block->fuses_rows && uses & axis_bit(block->layers))
        uses |= axis_bit(block->rows);
    double copies = 1;
    for (VariableSet rest = pricing->copied & ~uses; rest; rest &= rest - 1)
        copies *= block_extent(pricing->def, block, __builtin_ctzll(rest));
    return copies;
}

double frequency(const Pricing *pricing, VariableSet uses) {
    const RegisterTile *block = pricing->block;
    double often = 1 / sharing(pricing, uses);
    bool sums_inside = pricing->summed && !(pricing->summed & pricing->in_lanes);
    if (sums_inside && !(uses & pricing->summed))
        often /= pricing->terms;
    if (uses & pricing->in_lanes || block->lanes == NO_AXIS)
        return often;
    return sums_inside && !block->is_streaming
               ? often / pricing->lanes
               : often / fmax(pricing->lanes, pricing->def->axes.items[block->lanes].trips);
}

double vector_share(const Pricing *pricing, double bytes) {
    return ceil(pricing->lanes * bytes / pricing->machine->vector_bytes - 0.01) / pricing->lanes;
}

double distinct_share(const Pricing *pricing, const LinearAccess *access) {
    const RegisterTile *block = pricing->block;
    double share = 1;
    if (block->far_taps && block->lanes != NO_AXIS && block->inner_sum != NO_AXIS &&
        is_window_along(access, block->lanes, block->inner_sum)) {
        double vectors = vector_share(pricing, pricing->def->node->bytes) * pricing->lanes;
        share = (vectors + block->far_taps - 1) / (vectors * block->far_taps);
    }
    for (int d = 0; block->unrolled_sums && !block->fuses_rows && d < access->node->rank; d++) {
        const Coordinate *coordinate = access->coordinates[d];
        VariableSet rows = coordinate->uses & pricing->copied,
                    taps = coordinate->uses & block->unrolled_sums;
        if (!rows || !taps || coordinate->is_opaque)
            continue;
        int row = __builtin_ctzll(rows), tap = __builtin_ctzll(taps);
        double count = block_extent(pricing->def, block, row),
               size = pricing->def->axes.items[tap].trips;
        double span = fabs(coordinate->slopes[row]) * (count - 1) +
                      fabs(coordinate->slopes[tap]) * (size - 1) + 1;
        share *= fmin(1, span / (count * size));
    }
    return share;
}
