// A core does arithmetic and moves data at the same time, so the two are counted apart. Unrolled
// copies share whatever does not depend on their axis.

#include "auto/block_cost.h"

#include "auto/caches.h"
#include "auto/steps.h"

#include <math.h>

enum {
    LONGEST_SHUFFLE = 4,
    SHORT_ROW = 8,
    SHORT_FORMULA = 12,
    SHORTEST_TRANSPOSE = 4,
    WORTH_PACKING = 16,
    LOOKUP_MOVES = 3,
    BOUNDARY_OPERATIONS = 3,
    OPERATIONS_IN_FLIGHT = 100,
};

static const double multiply_add = 0.5;
static const double slowdown_at_edges = 0.3;

int dimension_along(const LinearAccess *access, int axis) {
    int found = -1;
    for (int d = 0; d < access->node->rank; d++) {
        if (!(access->coordinates[d]->uses & axis_bit(axis)))
            continue;
        if (found >= 0 || plain_axis(access->coordinates[d]) != axis ||
            access->coordinates[d]->is_clamped)
            return -1;
        found = d;
    }
    return found;
}

static bool stands_still(const Coordinate *coordinate, int axis, double lanes) {
    return !(coordinate->uses & axis_bit(axis)) ||
           (coordinate->periods[axis] > 0 && fmod(coordinate->periods[axis], lanes) == 0);
}

bool is_uniform(const LinearAccess *access, int axis, double lanes) {
    for (int d = 0; access->uses & axis_bit(axis) && d < access->node->rank; d++)
        if (!stands_still(access->coordinates[d], axis, lanes))
            return false;
    return true;
}

// Within an aligned run of `lanes` along the axis.
static double stride_within(const LinearAccess *access, int axis, double lanes) {
    if (!(access->uses & axis_bit(axis)))
        return 0;
    const Node *node = access->node;
    double stride = 0, step = 1;
    for (int i = node->rank; i-- > 0;) {
        const Coordinate *coordinate = access->coordinates[node->order[i]];
        if (!stands_still(coordinate, axis, lanes)) {
            if (coordinate->by_data >> axis & 1 || coordinate->slopes[axis] == 0 || isinf(step))
                return INFINITY;
            stride += coordinate->slopes[axis] * step;
        }
        Extent extent = node->dims[node->order[i]];
        double length = span_length(extent.span);
        bool is_known = extent.is_fixed && (length == 1 || (step == 1 && length <= SHORT_ROW));
        step = is_known ? step * length : INFINITY;
    }
    return stride;
}

double access_stride(const LinearAccess *access, int axis) {
    return stride_within(access, axis, INFINITY);
}

bool is_window_along(const LinearAccess *access, int lanes, int tap) {
    return access_stride(access, lanes) == 1 && fabs(access_stride(access, tap)) == 1;
}

bool can_pack_for(const LinearAccess *read, const RegisterTile *block) {
    return read->node->is_operand && read->node->users.count == 1 &&
           block->interleaved == NO_AXIS && block->inner_sum != NO_AXIS &&
           read->uses >> block->inner_sum & 1 && dimension_along(read, block->lanes) >= 0 &&
           (!block->dot_steps || dimension_along(read, block->inner_sum) >= 0);
}

double block_extent(const Def *def, const RegisterTile *block, int axis) {
    VariableSet whole = block->unrolled | axis_bit(block->interleaved);
    return axis == block->lanes    ? block->width
           : axis == block->rows   ? block->row_count
           : axis == block->layers ? block->layer_count
           : whole >> axis & 1     ? def->axes.items[axis].trips
                                   : 1;
}

typedef struct Pricing {
    const Machine *machine;
    const Costs *costs;
    const Def *def;
    const Body *body;
    const RegisterTile *block;
    VariableSet in_lanes, copied, summed;
    double lanes, copies; // of one block
    double terms;         // that each point takes while it is in registers
    double arithmetic, moves;
} Pricing;

static Pricing start_pricing(const Machine *machine, const Def *def, const Body *body,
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
    }
    return pricing;
}

// How many copies in a block have one value of what depends on these axes.
static double sharing(const Pricing *pricing, VariableSet uses) {
    const RegisterTile *block = pricing->block;
    if (block->fuses_rows && uses & axis_bit(block->layers))
        uses |= axis_bit(block->rows);
    double copies = 1;
    for (VariableSet rest = pricing->copied & ~uses; rest; rest &= rest - 1)
        copies *= block_extent(pricing->def, block, __builtin_ctzll(rest));
    return copies;
}

// How often it is done for each point, in scalars. What the innermost loop leaves alone is hoisted.
static double frequency(const Pricing *pricing, VariableSet uses) {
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

// For each lane, of elements of this size.
static double vector_share(const Pricing *pricing, double bytes) {
    return ceil(pricing->lanes * bytes / pricing->machine->vector_bytes - 0.01) / pricing->lanes;
}

// How many copies touch neighbouring elements. They load whole rows, and transpose them.
static double adjacent_copies(const Pricing *pricing, const LinearAccess *access) {
    for (VariableSet rest = pricing->copied; rest && !pricing->block->fuses_rows; rest &= rest - 1)
        if (access_stride(access, __builtin_ctzll(rest)) == 1)
            return block_extent(pricing->def, pricing->block, __builtin_ctzll(rest));
    return 1;
}

// The share of a window's loads that are not those of a neighbouring row and tap.
static double distinct_share(const Pricing *pricing, const LinearAccess *access) {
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

double table_entries(const Machine *machine, const LinearAccess *access, int lanes) {
    const Node *node = access->node;
    if (!node->rank)
        return 0;
    int last = node->order[node->rank - 1];
    double entries = span_length(node->dims[last].span);
    bool is = node->dims[last].is_fixed && access->coordinates[last]->is_opaque &&
              entries <= longest_permuted_table(&machine->target, 8 * access->bytes) &&
              (node->rank == 1 || (is_intermediate(node) && access->coordinates[last]->by_data ==
                                                                access->coordinates[last]->uses));
    for (int d = 0; d < node->rank; d++)
        is &= d == last || !(access->coordinates[d]->uses & axis_bit(lanes));
    return is ? entries : 0;
}

static bool is_looked_up(const LinearAccess *access, int axis) {
    for (int d = 0; d < access->node->rank; d++)
        if (access->coordinates[d]->by_data & axis_bit(axis))
            return true;
    return false;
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

// For each lane. `move` is the cost of one vector.
static double vector_cycles(const Pricing *pricing, const LinearAccess *access, double move) {
    const Costs *costs = pricing->costs;
    const RegisterTile *block = pricing->block;
    double share = vector_share(pricing, access->bytes);
    double entries = table_entries(pricing->machine, access, block->lanes);
    if (entries > 0)
        return share * costs->shuffle * 2 *
               ceil(entries / permuted_entries(&pricing->machine->target, 8 * access->bytes));
    double stride = fabs(stride_within(access, block->lanes, fmin(1 / share, block->width)));
    if (block->interleaved != NO_AXIS)
        return interleaved_cycles(pricing, access, stride, move);
    stride = drifts_in_phase(access, block) ? INFINITY : stride;
    if (stride == 1)
        return share * move * (is_aligned(pricing, access) ? 1 : costs->split_move);
    if (stride <= LONGEST_SHUFFLE)
        return fmax(vector_share(pricing, fmax(access->bytes, 2)) * (1 + stride) * costs->shuffle,
                    shifts_with_taps(pricing, access) ? share * stride * move * costs->split_move
                                                      : 0);
    double runs = access == &pricing->body->write ? 0 : interleaved_runs(access, block->lanes);
    if (runs > 0)
        return share * runs * (move + costs->shuffle);
    // Where a block takes only part of each line, the line may be gone before the next block.
    double run = adjacent_copies(pricing, access);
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
    bool is_packed = read->uses >> block->inner_sum & 1 &&
                     stride_within(read, block->lanes, fmin(block->width, pricing->machine->vec)) ==
                         block->dot_steps;
    return is_packed ? pricing->costs->load *
                           vector_share(pricing, read->bytes * block->dot_steps) / block->dot_steps
                     : pricing->costs->lane_move;
}

static bool has_mask_registers(const Machine *machine) {
    return machine->target.narrowest_masked_bits == 8;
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

static void price_read(Pricing *pricing, const LinearAccess *read) {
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

static void price_work(Pricing *pricing, const Work *work) {
    const Costs *costs = pricing->costs;
    double often = frequency(pricing, work->uses), count = work->products + work->others;
    if (!(work->uses & pricing->in_lanes)) {
        // Beside vectors, a scalar is also moved to them.
        double dearer = pricing->block->lanes == NO_AXIS ? 1 : 2;
        pricing->arithmetic += often * dearer * count * costs->scalar_operation;
        return;
    }
    double cycles = work->products * multiply_add + work->others * costs->operation;
    double filled = fmax(work->bytes / count / pricing->machine->vector_bytes, 1 / pricing->lanes);
    pricing->arithmetic += often * cycles * filled;
}

bool has_byte_dots(const Machine *machine) {
    DotProducts kind = machine->target.dot_products;
    return kind == DOT_VNNI || kind == DOT_NEON_DOTPROD;
}

// Whether the sum of two of its products fits in an i16.
static bool pairs_fit_in_words(const Body *body) {
    const Expr *sum = LAST(body->roots), *product = sum->args[sum->args[0]->op == OP_LOAD];
    return interval_contains((Interval){INT16_MIN / 2, INT16_MAX / 2}, product->range);
}

// How many multiplications one dot product takes. Without an instruction for it, bytes are widened
// in two halves, unless their products are so small that pairs of them fit in 16 bits.
static double multiplies_of_a_dot(const Pricing *pricing) {
    return pairs_fit_in_words(pricing->body) ? 1 : pricing->block->dot_steps / 2.0;
}

// For each point and step: the shifts and masks that make 16-bit operands of bytes.
static double widening_cycles(const Pricing *pricing) {
    enum { OPERATIONS_PER_WORD = 3 }; // of four bytes
    if (has_byte_dots(pricing->machine) || pairs_fit_in_words(pricing->body))
        return 0;
    double vectors = 0;
    for (int i = 0; i < pricing->body->reads.count; i++) {
        const LinearAccess *read = &pricing->body->reads.items[i];
        if (read->bytes == 1)
            vectors +=
                frequency(pricing, read->uses) *
                (read->uses & pricing->in_lanes ? vector_share(pricing, sizeof(int32_t)) : 1);
    }
    return vectors * OPERATIONS_PER_WORD / sizeof(int32_t) * pricing->costs->operation;
}

// Of one vector of sums, for the steps that an instruction takes.
static double dot_cycles(const Pricing *pricing) {
    if (has_byte_dots(pricing->machine))
        return multiply_add;
    return multiplies_of_a_dot(pricing) * (multiply_add + pricing->costs->operation / 2);
}

// The processor starts on the next block's sums before it has finished a short one.
static double unhidden_share(const Pricing *pricing) {
    enum { OPERATIONS_OF_A_DOT = 3 };
    int dot_steps = pricing->block->dot_steps;
    double operations =
        pricing->terms * pricing->copies *
        (dot_steps ? (double)OPERATIONS_OF_A_DOT / dot_steps : pricing->body->operations);
    return pricing->summed ? operations / (operations + OPERATIONS_IN_FLIGHT) : 1;
}

// For each point. The steps of a long formula wait for one another, and the processor looks only so
// far ahead for other work. Lowering interleaves the chains of a few vectors (cut_vectors.c).
static double chain_cycles(const Pricing *pricing) {
    enum { CYCLES_OF_A_STEP = 3, REGISTERS_FOR_A_CHAIN = 8 };
    const Machine *machine = pricing->machine;
    const Node *node = pricing->def->node;
    double operations = pricing->body->reads.count + 1, unshared = operations;
    for (int i = 0; i < pricing->body->work.count; i++) {
        const Work *work = &pricing->body->work.items[i];
        double count = (work->products + work->others) * fmin(1, frequency(pricing, work->uses));
        unshared += count;
        operations += count * sharing(pricing, work->uses);
    }
    double bytes = (double)node->bytes / node->function->members.count;
    double lanes = fmin(pricing->lanes, machine->vector_bytes / fmax(bytes, sizeof(float)));
    double vectors = fmin(pricing->lanes / lanes,
                          fmax((double)machine->target.vector_registers / REGISTERS_FOR_A_CHAIN,
                               sizeof(float) / bytes));
    return CYCLES_OF_A_STEP * pricing->body->chain * unshared /
           (operations * vectors + OPERATIONS_IN_FLIGHT) / lanes;
}

// How long each step of an update waits for the last. A gather takes its indices out of a vector,
// and puts what it finds into one.
static double step_latency(const Pricing *pricing, double least) {
    enum { CYCLES_OF_A_LOAD = 5, CYCLES_OF_A_GATHER = 30 };
    const Body *body = pricing->body;
    int lanes = pricing->block->lanes;
    bool gathers = lanes != NO_AXIS && gathers_by_data(pricing->machine, body, lanes);
    bool has_steps = false;
    for (int a = 0; a < pricing->def->axes.count; a++)
        has_steps |= !pricing->def->axes.items[a].is_free;
    double carried = body->carried_cycles +
                     body->carried_loads * (gathers ? CYCLES_OF_A_GATHER : CYCLES_OF_A_LOAD);
    return fmax(least, has_steps ? carried : 0) * unhidden_share(pricing);
}

static double scalar_cycles(Pricing *pricing, const Body *body) {
    const Costs *costs = pricing->costs;
    // A scatter seldom waits for the point before it, as a sum or a scan does.
    bool waits = pricing->def->stage->update != SCH_PURE;
    for (int d = 0; d < pricing->def->node->rank; d++)
        waits &= !body->write.coordinates[d]->is_opaque;
    for (int i = 0; i < body->work.count; i++)
        if (body->work.items[i].uses)
            price_work(pricing, &body->work.items[i]);
    for (int i = 0; i < body->reads.count; i++)
        pricing->moves += costs->load * frequency(pricing, body->reads.items[i].uses);
    pricing->moves += costs->store / pricing->terms;
    double busy = overlapped(pricing->arithmetic, pricing->moves, costs->issue_overlap) +
                  costs->loop_step / pricing->copies;
    return fmax(busy, waits ? step_latency(pricing, costs->latency) / pricing->copies : 0);
}

// Where a row meets a clamp, a whole block is computed a lane at a time, unless lowering can
// shorten that to the points at the edge.
static double edge_cycles(const Pricing *pricing, const Body *body) {
    const RegisterTile *block = pricing->block;
    bool is_short = pricing->def->stage->update == SCH_PURE;
    double clamped = 0;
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
    double points = is_short ? 2 : 2 * block->width;
    double each = 2 * clamped * pricing->costs->lane_move +
                  body->operations * pricing->costs->scalar_operation;
    return clamped == 0
               ? 0
               : points * each / fmax(points, pricing->def->axes.items[block->lanes].trips);
}

// The share of blocks whose windows reach over a boundary.
static double edge_share(const Pricing *pricing) {
    double inside = 1;
    for (VariableSet rest = pricing->body->edged & ~pricing->summed; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        inside *= fmax(0, 1 - 2 * block_extent(pricing->def, pricing->block, a) /
                                  pricing->def->axes.items[a].trips);
    }
    return 1 - inside;
}

static double loop_cycles(const Pricing *pricing) {
    const RegisterTile *block = pricing->block;
    const LoopAxis *axes = pricing->def->axes.items;
    double points = pricing->lanes * pricing->copies, trips = 0;
    int loop = NO_AXIS;
    for (int a = 0; a < pricing->def->axes.count; a++) {
        points *= block->unrolled_sums >> a & 1 ? axes[a].trips : 1;
        loop = (pricing->summed & ~block->unrolled_sums) >> a & 1 ? a : loop;
    }
    loop = block->inner_sum != NO_AXIS && !block->unrolled_sums ? block->inner_sum : loop;
    if (loop != NO_AXIS && !block->is_streaming)
        trips = axes[loop].trips / (loop == block->lanes ? block->width : 1);
    if (block->unrolls_dots)
        return pricing->costs->loop_step / points / trips;
    double start = trips > 0 ? pricing->costs->loop_start / fmax(1, trips) : 0;
    // A loop of a few turns is predicted.
    return (pricing->costs->loop_step / fmax(block->steps, block->dot_steps) +
            start * fmin(1, trips / WORTH_PACKING + 0.2)) /
           points;
}

double block_cycles(const Machine *machine, const Def *def, const Body *body,
                    const RegisterTile *block) {
    Pricing pricing = start_pricing(machine, def, body, block);
    const Costs *costs = pricing.costs;
    if (block->lanes == NO_AXIS)
        return scalar_cycles(&pricing, body);
    double own_share =
        vector_share(&pricing, (double)def->node->bytes / def->node->function->members.count);
    for (int i = 0; i < body->work.count && !block->dot_steps; i++)
        price_work(&pricing, &body->work.items[i]);
    if (block->dot_steps)
        pricing.arithmetic +=
            dot_cycles(&pricing) * own_share / block->dot_steps + widening_cycles(&pricing);

    // Tiles at a boundary test each vector's mask, and their rows share no loads.
    if (body->bounded & pricing.in_lanes && block->is_register_tile)
        pricing.arithmetic += own_share * costs->operation * BOUNDARY_OPERATIONS *
                              fmin(1, 2.0 * block->width / def->axes.items[block->lanes].trips);

    bool merges_lanes = pricing.summed >> block->lanes & 1;
    for (int i = 0; i < body->reads.count; i++)
        if (body->reads.items[i].node != def->node || !merges_lanes)
            price_read(&pricing, &body->reads.items[i]);
    double writing = merges_lanes ? costs->lane_merge + own_share * pricing.lanes * costs->operation
                                  : vector_cycles(&pricing, &body->write, costs->store);
    // An update's stores are never transposed together.
    if (def->stage->update != SCH_PURE && !merges_lanes && block->interleaved == NO_AXIS &&
        fabs(access_stride(&body->write, block->lanes)) > 1)
        writing += costs->lane_move;
    if (!pricing.summed)
        pricing.moves += writing;

    double cycles = overlapped(pricing.arithmetic, pricing.moves, costs->issue_overlap);
    cycles *= 1 - block->shared_with_next_row * (block->row_count - 1) / block->row_count;
    cycles = fmax(cycles, chain_cycles(&pricing));
    if (def->stage->update != SCH_PURE) { // each step waits for the last
        double latency =
            is_float(def->stage->values.items[0]->type) || block->dot_steps || !pricing.summed
                ? costs->latency
                : costs->latency / 2;
        latency = step_latency(&pricing, latency);
        cycles =
            fmax(cycles, latency / (pricing.lanes * pricing.copies * fmax(1, block->dot_steps)));
    }
    return cycles * (1 + slowdown_at_edges * edge_share(&pricing)) +
           (pricing.summed ? writing / pricing.terms : 0) + loop_cycles(&pricing) +
           edge_cycles(&pricing, body);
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

double registers_needed(const Machine *machine, const Def *def, const Body *body,
                        const RegisterTile *block) {
    Pricing pricing = start_pricing(machine, def, body, block);
    int members = def->node->function->members.count;
    double vectors = vector_share(&pricing, (double)def->node->bytes / members) * pricing.lanes;
    double sums = vectors * members * pricing.copies, held = 0, passing = 1;
    sums *= block->dot_steps && sum_around(def) ? 2 : 1;
    // Copies are written out with the first axis outermost, so what follows that one is soon dead.
    VariableSet outermost = pricing.copied & -pricing.copied;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        double own = read->uses & pricing.in_lanes && !is_uniform(read, block->lanes, block->width)
                         ? vectors
                         : 1;
        double shared = sharing(&pricing, read->uses);
        if (read->node == def->node)
            continue;
        if (distinct_share(&pricing, read) < 1 || (shared > 1 && !(read->uses & outermost)))
            held += own * pricing.copies / shared;
        else if (shared > 1)
            passing = fmax(passing, own);
        else if (!(read->uses & pricing.in_lanes) && !has_mask_registers(machine))
            passing = fmax(passing, 2); // only AVX-512 broadcasts within a multiply-add
    }
    // Without an instruction for it, two products wait in registers, and bytes are widened.
    if (block->dot_steps && !has_byte_dots(machine))
        return sums + (held + passing) * multiplies_of_a_dot(&pricing) + 2;
    // A long formula has constants and values in progress.
    double formula = 0;
    for (int i = 0; i < body->work.count; i++)
        formula +=
            body->work.items[i].uses & pricing.in_lanes && body->work.items[i].uses & pricing.summed
                ? body->work.items[i].others
                : 0;
    held += formula > SHORT_FORMULA ? fmin(formula / 2, machine->target.vector_registers * 0.4) : 0;
    return sums + held + passing + (!machine->target.has_fma || body->operations > 6);
}

static double rounded_up(double extent, double unit) {
    return ceil(extent / unit) * unit / extent;
}

// Whether the target lacks masks for something that its lanes load or store.
static bool lacks_masks(const Machine *machine, const Def *def, int lanes) {
    int narrowest = def->node->bytes;
    for (int i = 0; i < def->body.reads.count; i++)
        if (def->body.reads.items[i].uses >> lanes & 1 &&
            def->body.reads.items[i].bytes < narrowest)
            narrowest = def->body.reads.items[i].bytes;
    return 8 * narrowest < machine->target.narrowest_masked_bits;
}

double block_waste(const Machine *machine, const Def *def, const RegisterTile *block,
                   const double *extents) {
    double waste = 1;
    if (block->lanes != NO_AXIS) {
        // Only an accumulator's tile is padded whole. Any other ends with a vector or two.
        double unit = def->stage->update != SCH_PURE || block->is_register_tile
                          ? block->width
                          : fmin(block->width, 2 * machine->vec);
        waste = rounded_up(extents[block->lanes], unit);
        // Without masks, a row that is shorter than its block is scalar code.
        if (extents[block->lanes] < block->width && lacks_masks(machine, def, block->lanes))
            waste = fmax(waste, block->width / 4.0);
        // The last step of a sum in lanes also has to keep the surplus out of it.
        if (waste > 1 && is_summed(&def->axes.items[block->lanes]))
            waste += unit / extents[block->lanes];
    }
    waste *= untrimmed_share(def, block);
    // Copies that lie outside the box have nothing to share, and hide no latency.
    for (VariableSet rest = block->unrolled | axis_bit(block->interleaved); rest; rest &= rest - 1)
        waste *=
            fmax(1, def->axes.items[__builtin_ctzll(rest)].trips / extents[__builtin_ctzll(rest)]);
    if (block->fuses_rows)
        return waste * rounded_up(extents[block->rows] * extents[block->layers], block->row_count);
    if (block->rows != NO_AXIS)
        waste *= rounded_up(extents[block->rows], block->row_count);
    return block->layers == NO_AXIS
               ? waste
               : waste * rounded_up(extents[block->layers], block->layer_count);
}
