#include "auto/block_cost.h"

#include <math.h>

enum { LONGEST_SHUFFLE = 4, SHORT_ROW = 8 };

// In cycles.
static const double vector_move = 0.5, lane_move = 1.1, transposed_move = 0.4, clamp_check = 0.15;
static const double scalar_latency = 3, lane_merge = 10, edge_load = 4;

double access_stride(const LinearAccess *access, int axis) {
    if (!(access->uses & axis_bit(axis)))
        return 0;
    const Node *node = access->node;
    double stride = 0, step = 1;
    for (int i = node->rank; i-- > 0;) {
        const Coordinate *coordinate = access->coordinates[node->order[i]];
        if (coordinate->uses >> axis & 1) {
            if (coordinate->is_opaque || coordinate->slopes[axis] == 0 || isinf(step))
                return INFINITY;
            stride += coordinate->slopes[axis] * step;
        }
        Extent extent = node->dims[node->order[i]];
        double length = span_length(extent.span);
        step = i == node->rank - 1 && extent.is_fixed && length <= SHORT_ROW ? length : INFINITY;
    }
    return stride;
}

typedef struct Pricing {
    const Machine *machine;
    const Def *def;
    const RegisterTile *block;
    VariableSet in_lanes, inside; // the second: axes whose loops are inside the lanes' outer loop
    double lanes;                 // how many there are to fill
} Pricing;

// Unrolled copies share whatever does not depend on their axis.
static double sharing(const Pricing *pricing, VariableSet uses) {
    const RegisterTile *block = pricing->block;
    double copies = block->rows == NO_AXIS || uses & axis_bit(block->rows) ? 1 : block->row_count;
    for (VariableSet rest = block->unrolled & ~uses; rest; rest &= rest - 1)
        copies *= pricing->def->axes.items[__builtin_ctzll(rest)].trips;
    return copies;
}

// What is the same in all lanes is done once for a block, or else once for the whole loop.
static double uniform_share(const Pricing *pricing, VariableSet uses) {
    return 1 /
           (uses & pricing->inside ? fmin(pricing->lanes, pricing->block->width) : pricing->lanes);
}

static double vector_share(const Pricing *pricing, double bytes) {
    return fmax(bytes / pricing->machine->vector_bytes, 1 / pricing->lanes);
}

// Neighbouring copies then load whole rows, and transpose them.
static bool has_adjacent_copies(const Pricing *pricing, const LinearAccess *access) {
    for (VariableSet rest = pricing->block->unrolled | axis_bit(pricing->block->rows); rest;
         rest &= rest - 1)
        if (access_stride(access, __builtin_ctzll(rest)) == 1)
            return true;
    return false;
}

static double access_cycles(const Pricing *pricing, const LinearAccess *access) {
    const RegisterTile *block = pricing->block;
    if (!(access->uses & pricing->in_lanes))
        return vector_move * uniform_share(pricing, access->uses);
    double stride = fabs(access_stride(access, block->lanes)), whole = 1;
    double share = vector_share(pricing, access->bytes), extra = 0;
    for (int d = 0; d < access->node->rank; d++)
        if (access->coordinates[d]->is_clamped && access->coordinates[d]->uses & pricing->in_lanes)
            extra = clamp_check * share;
    if (block->interleaved != NO_AXIS) {
        double inner = access_stride(access, block->interleaved);
        whole = pricing->def->axes.items[block->interleaved].trips;
        if (inner != 1 && (inner != 0 || stride > 2 * whole))
            return lane_move;
        if (stride > 0 && stride < whole && access->bytes < 4) // narrow elements, repeated
            return 2 * lane_move / whole;
        if (stride > 2 * whole) // pieces are easier to load than to store
            return (access->node == pricing->def->node ? 2 : 1) * lane_move / whole;
        return extra + share * (inner == 1 && stride == whole ? vector_move : 2);
    }
    if (stride == 1)
        return extra + share * vector_move;
    if (stride <= LONGEST_SHUFFLE)
        return extra + vector_share(pricing, fmax(access->bytes, 2)) * (1 + 0.5 * stride);
    return has_adjacent_copies(pricing, access) ? transposed_move : lane_move;
}

static double scalar_cycles(const Pricing *pricing, const Body *body) {
    // A scatter seldom waits for the point before it, as a sum or a scan does.
    bool waits = pricing->def->stage->update != SCH_PURE;
    for (int d = 0; d < pricing->def->node->rank; d++)
        waits &= !body->write.coordinates[d]->is_opaque;
    double cycles = 0.7 + (waits ? scalar_latency / sharing(pricing, 0) : 0);
    for (int i = 0; i < body->work.count; i++)
        if (body->work.items[i].uses)
            cycles += body->work.items[i].cycles / sharing(pricing, body->work.items[i].uses);
    for (int i = 0; i < body->reads.count; i++)
        cycles += vector_move / sharing(pricing, body->reads.items[i].uses);
    return cycles;
}

// Where a row meets a clamp, a whole block is computed a lane at a time, unless lowering can
// shorten that to the points at the edge.
static double edge_cycles(const Pricing *pricing, const Body *body) {
    const RegisterTile *block = pricing->block;
    bool is_short = pricing->def->stage->update == SCH_PURE;
    double clamped = 0, operations = 0;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        for (int d = 0; d < read->node->rank; d++) {
            const Coordinate *coordinate = read->coordinates[d];
            if (coordinate->is_opaque || !(coordinate->uses >> block->lanes & 1))
                continue;
            clamped += coordinate->is_clamped;
            is_short &= coordinate->slopes[block->lanes] >= 1;
        }
    }
    for (int i = 0; i < body->work.count; i++)
        operations += body->work.items[i].cycles;
    double points = is_short ? 1 : 2 * block->width;
    return clamped == 0 ? 0
                        : points * (edge_load * clamped + operations) /
                              fmax(points, pricing->def->axes.items[block->lanes].trips);
}

double block_cycles(const Machine *machine, const Def *def, const Body *body,
                    const RegisterTile *block) {
    Pricing pricing = {machine, def, block,
                       .in_lanes = axis_bit(block->lanes) | axis_bit(block->interleaved)};
    if (block->lanes == NO_AXIS)
        return scalar_cycles(&pricing, body);
    const LoopAxis *lanes = &def->axes.items[block->lanes];
    pricing.lanes = lanes->trips *
                    (block->interleaved == NO_AXIS ? 1 : def->axes.items[block->interleaved].trips);
    for (int a = 0; a < def->axes.count; a++)
        pricing.inside |= is_summed(&def->axes.items[a]) && !is_summed(lanes) ? axis_bit(a) : 0;

    double cycles = 0;
    for (int i = 0; i < body->work.count; i++) {
        const Work *work = &body->work.items[i];
        double share = work->uses & pricing.in_lanes
                           ? vector_share(&pricing, work->byte_cycles / work->cycles)
                           : uniform_share(&pricing, work->uses);
        cycles += work->cycles * share / sharing(&pricing, work->uses);
    }

    // An accumulator is loaded and stored once for its whole reduction.
    bool accumulates = true;
    for (int a = 0; a < def->axes.count; a++)
        accumulates &= !is_summed(&def->axes.items[a]) || !(body->write.uses >> a & 1);
    double visits = accumulates ? 1 / summed_trips(def) : 1;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        cycles += access_cycles(&pricing, read) / sharing(&pricing, read->uses) *
                  (read->node == def->node ? visits : 1);
    }
    cycles += visits * (is_summed(lanes) ? lane_merge : 2 * access_cycles(&pricing, &body->write));
    cycles += edge_cycles(&pricing, body);
    // Lanes that are masked off, or that are left to a scalar loop, cost as much as the rest.
    double spare = ceil(pricing.lanes / machine->vec) * machine->vec / pricing.lanes;
    return cycles * (pricing.lanes > machine->vec ? spare : 1) +
           (accumulates ? 0 : scalar_latency / fmin(pricing.lanes, machine->vec));
}
