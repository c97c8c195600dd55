// What a block's loads and stores cost, from their patterns and from the wait for a long sum's
// operands.

#include "auto/caches.h"
#include "auto/input_records.h"
#include "auto/pricing.h"
#include "auto/steps.h"

#include <math.h>

enum { LONGEST_SHUFFLE = 4, SHORTEST_TRANSPOSE = 4, LOOKUP_MOVES = 3, SHUFFLES_TO_REVERSE = 2 };

bool can_pack_for(const LinearAccess *read, const RegisterTile *block) {
    return read->node->is_operand && read->node->users.count == 1 &&
           block->interleaved == NO_AXIS && block->inner_sum != NO_AXIS &&
           read->uses >> block->inner_sum & 1 && dimension_along(read, block->lanes) >= 0 &&
           (!block->dot_steps || dimension_along(read, block->inner_sum) >= 0);
}

// How many copies touch neighbouring elements. They load whole rows, and transpose them.
static double adjacent_copies(const Pricing *pricing, const LinearAccess *access) {
    for (VariableSet rest = pricing->copied; rest && !pricing->block->fuses_rows; rest &= rest - 1)
        if (access_stride(access, __builtin_ctzll(rest)) == 1)
            return block_extent(pricing->def, pricing->block, __builtin_ctzll(rest));
    return 1;
}

static double interleaved_cycles(const Pricing *pricing, const LinearAccess *access, double stride,
                                 double move) {
    const Costs *costs = pricing->costs;
    int axis = pricing->block->interleaved;
    double inner = access_stride(access, axis), whole = pricing->def->axes.items[axis].trips;
    if (inner != 1 && (inner != 0 || stride > 2 * whole))
        return costs->lane_move;
    if (stride > 0 && stride < whole && access->bytes < 4) // narrow elements, repeated
        return 2 * costs->lane_move / whole;
    if (stride > 2 * whole && power_of_two_up_to(whole) != whole)
        return costs->lane_move;
    if (is_looked_up(access, pricing->block->lanes)) // each piece's index leaves a vector first
        return LOOKUP_MOVES * costs->lane_move / whole;
    if (stride > 2 * whole) // pieces are easier to load than to store
        return (access->node == pricing->def->node ? 2 : 1) * costs->lane_move / whole;
    return vector_share(pricing, access->bytes) *
           (inner == 1 && stride == whole ? move : move + 2.5 * costs->shuffle);
}

// As far as its index shows. Otherwise a vector may lie in two cache lines.
static bool is_aligned(const Pricing *pricing, const LinearAccess *access) {
    const Coordinate *last = access->coordinates[access->node->order[access->node->rank - 1]];
    return last->uses == axis_bit(pricing->block->lanes) && !last->is_clamped &&
           fmod(last->origin, pricing->machine->vec) == 0;
}

// Whether a loop moves its vectors along a row, so that each step loads them anew, across lines.
static bool shifts_with_taps(const Pricing *pricing, const LinearAccess *access) {
    const Coordinate *last = access->coordinates[access->node->order[access->node->rank - 1]];
    return last->uses & pricing->summed & ~pricing->block->unrolled_sums;
}

// How many rows the lanes take turns to read, as in a(x % 2, x / 2); or 0.
static double interleaved_runs(const LinearAccess *access, int lanes) {
    int last = access->node->order[access->node->rank - 1];
    double period = access->coordinates[last]->periods[lanes];
    bool is =
        (period == 2 || period == 4) && access->coordinates[last]->slopes[lanes] == 1 / period;
    for (int d = 0; d < access->node->rank; d++) {
        const Coordinate *coordinate = access->coordinates[d];
        is &= !(coordinate->uses >> lanes & 1) ||
              (!coordinate->is_opaque &&
               (d == last || (coordinate->is_loose && coordinate->slopes[lanes] == 0)));
    }
    return is ? period : 0;
}

// Whether a quotient such as x / 18 steps at other lanes in each block, so that no shuffle is
// fixed.
static bool drifts_in_phase(const LinearAccess *access, const RegisterTile *block) {
    for (int d = 0; d < access->node->rank; d++) {
        double period = access->coordinates[d]->periods[block->lanes];
        if (period > 1 && isfinite(period) && fmod(block->width, period) != 0 &&
            fmod(period, block->width) != 0)
            return true;
    }
    return false;
}

double vector_cycles(const Pricing *pricing, const LinearAccess *access, double move) {
    const Costs *costs = pricing->costs;
    const RegisterTile *block = pricing->block;
    double share = vector_share(pricing, access->bytes);
    double entries = table_entries(pricing->machine, access, block->lanes);
    if (entries > 0)
        return share * costs->shuffle * 2 *
               ceil(entries / permuted_entries(&pricing->machine->target, 8 * access->bytes));
    double step = stride_within(access, block->lanes, fmin(1 / share, block->width)),
           stride = fabs(step);
    if (block->interleaved != NO_AXIS)
        return interleaved_cycles(pricing, access, stride, move);
    stride = drifts_in_phase(access, block) ? INFINITY : stride;
    if (stride == 1)
        return share * (move * (is_aligned(pricing, access) ? 1 : costs->split_move) +
                        (step < 0 ? SHUFFLES_TO_REVERSE * costs->shuffle : 0));
    if (stride <= LONGEST_SHUFFLE)
        return fmax(vector_share(pricing, fmax(access->bytes, 2)) * (1 + stride) * costs->shuffle,
                    shifts_with_taps(pricing, access) ? share * stride * move * costs->split_move
                                                      : 0);
    double runs = access == &pricing->body->write ? 0 : interleaved_runs(access, block->lanes);
    if (runs > 0)
        return share * runs * (move + costs->shuffle);
    // Where a block takes only part of each line, the line may be gone before the next block.
    double run =
        fmax(adjacent_copies(pricing, access), elements_of_record(pricing->def, block, access));
    double lines = access->node->place == PLACE_BLOCK
                       ? 0
                       : fmax(0, 1 / run - (double)access->bytes / CACHE_LINE_BYTES);
    for (int d = 0; d < access->node->rank; d++)
        lines *= !access->coordinates[d]->is_opaque; // neighbouring data is mostly alike
    bool is_near = node_bytes(access->node) <= pricing->machine->l1_bytes;
    double shared = run * access->bytes <= sizeof(int32_t) ? run : sqrt(run); // one gather of words
    return (run >= SHORTEST_TRANSPOSE ? costs->transposed_move : costs->lane_move / shared) +
           (is_near ? 0 : lines * costs->part_line * (access == &pricing->body->write ? 3 : 1));
}

static bool is_reused(const Pricing *pricing, const Node *node) {
    return pricing->terms >= WORTH_PACKING && pricing->def->points >= WORTH_PACKING * node->points;
}

static void price_broadcast(Pricing *pricing, const LinearAccess *read, double often) {
    const RegisterTile *block = pricing->block;
    int steps = block->dot_steps ? block->dot_steps : 1;
    pricing->moves += often * pricing->costs->load / steps;
    if (block->inner_sum == NO_AXIS || !(read->uses >> block->inner_sum & 1) ||
        fabs(access_stride(read, block->inner_sum)) <= 1)
        return;
    if (block->dot_steps) // its bytes are fetched one by one, and each is shifted into place
        pricing->arithmetic += often * (pricing->costs->lane_move + 3 * pricing->costs->operation);
    else
        pricing->arithmetic +=
            often * pricing->costs->far_broadcast * (adjacent_copies(pricing, read) > 1 ? 1 : 3);
}

// For each lane and step. The caller may have put each lane's steps together already.
static double dotted_cycles(const Pricing *pricing, const LinearAccess *read) {
    const RegisterTile *block = pricing->block;
    bool is_packed = read->uses & axis_bit(block->inner_sum) &&
                     stride_within(read, block->lanes, fmin(block->width, pricing->machine->vec)) ==
                         block->dot_steps;
    return is_packed ? pricing->costs->load *
                           vector_share(pricing, read->bytes * block->dot_steps) / block->dot_steps
                     : pricing->costs->lane_move;
}

// A ragged tile masks its loads of an operand that has no padded copy. Masks that are kept in
// vector registers push out the sums, and the tile takes about twice as long.
static double masking_cycles(const Pricing *pricing) {
    const RegisterTile *block = pricing->block;
    double tiles = pricing->def->axes.items[block->lanes].trips / block->width;
    return !block->is_register_tile || has_mask_registers(pricing->machine) || tiles == ceil(tiles)
               ? 0
               : multiply_add * vector_share(pricing, pricing->def->node->bytes) / ceil(tiles);
}

void price_read(Pricing *pricing, const LinearAccess *read) {
    const Costs *costs = pricing->costs;
    const RegisterTile *block = pricing->block;
    const Node *node = read->node;
    double often = frequency(pricing, read->uses) * distinct_share(pricing, read);
    double run = fmin(block->width, pricing->machine->vec);
    if (node == pricing->def->node && pricing->summed)
        often = 1 / pricing->terms;
    if (!(read->uses & pricing->in_lanes)) {
        price_broadcast(pricing, read, often);
    } else if (block->interleaved == NO_AXIS && is_uniform(read, block->lanes, run)) {
        price_broadcast(pricing, read,
                        often /
                            (is_uniform(read, block->lanes, block->width) ? block->width : run));
    } else if (can_pack_for(read, block)) {
        pricing->moves += often * costs->load *
                          vector_share(pricing, read->bytes * fmax(1, block->dot_steps)) /
                          fmax(1, block->dot_steps);
        // Its own definition is priced for its present layout.
        if (!node->is_constant &&
            node->order[node->rank - 1] != dimension_along(read, block->lanes))
            pricing->arithmetic += costs->transposed_move * node->points / pricing->def->points;
    } else {
        double cycles = block->dot_steps && node != pricing->def->node
                            ? dotted_cycles(pricing, read)
                            : vector_cycles(pricing, read, costs->load);
        pricing->moves += often * cycles;
        if (node == pricing->def->node || !is_reused(pricing, node) ||
            block->inner_sum == block->lanes)
            return;
        pricing->arithmetic += masking_cycles(pricing);
        if (span_length(node->dims[node->order[node->rank - 1]].span) > block->width)
            pricing->arithmetic +=
                often * costs->unpacked_load * vector_share(pricing, read->bytes);
    }
}

// Of a filter's loads, the share that touch an element for the first time in their block. It is 1
// if some summed axis does more than move the window.
static double fresh_share(const Pricing *pricing, const LinearAccess *read) {
    double share = 1;
    for (int d = 0; d < read->node->rank; d++) {
        const Coordinate *coordinate = read->coordinates[d];
        VariableSet taps = coordinate->uses & pricing->summed,
                    points = coordinate->uses & ~pricing->summed;
        if (taps && (!points || coordinate->is_opaque || taps & pricing->in_lanes))
            return 1;
        if (!taps)
            continue;
        int tap = __builtin_ctzll(taps), axis = __builtin_ctzll(points);
        double count = block_extent(pricing->def, pricing->block, axis),
               size = pricing->def->axes.items[tap].trips;
        double span = fabs(coordinate->slopes[axis]) * (count - 1) +
                      fabs(coordinate->slopes[tap]) * (size - 1) + 1;
        share *= fmin(1, span / (count * size));
    }
    return share;
}

// For each point. Where a block spans several of a caller's panels, and reads them only once, the
// prefetcher has to find each anew. Taken one at a time they would be a single stream.
static double panel_restarts(const Pricing *pricing, const LinearAccess *read) {
    enum { BYTES_UNTIL_PREFETCHED = 4096, FEW_USES = 4 };
    const Node *node = read->node;
    const RegisterTile *block = pricing->block;
    if (node->defs.count || !node->rank || block->lanes == NO_AXIS ||
        pricing->def->points > FEW_USES * node->points)
        return 0;
    double period = read->coordinates[0]->periods[block->lanes];
    if (period <= 1 || period >= block->width)
        return 0;
    double panel_bytes = node_bytes(node) / span_length(node->dims[0].span);
    return node_bytes(node) / pricing->def->points * pricing->costs->per_memory_byte *
           fmin(1, BYTES_UNTIL_PREFETCHED / panel_bytes) * (1 - period / block->width);
}

double block_waiting(const Machine *machine, const Def *def, const Body *body,
                     const RegisterTile *block) {
    Pricing pricing = start_pricing(machine, def, body, block);
    double bytes = 0, restarts = 0;
    for (int i = 0; pricing.summed && i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        restarts += panel_restarts(&pricing, read);
        if (read->node != def->node && block->inner_sum != NO_AXIS &&
            read->uses >> block->inner_sum & 1)
            bytes += frequency(&pricing, read->uses) * fresh_share(&pricing, read) * read->bytes;
    }
    double touched = bytes * pricing.lanes * pricing.copies * pricing.terms;
    touched /= pricing.summed & pricing.in_lanes ? pricing.lanes : 1;
    return restarts + bytes * cycles_per_byte(machine, fmin(4 * touched, machine->l2_bytes / 2));
}
