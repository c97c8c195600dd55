// A core does arithmetic and moves data at the same time, so the two are counted apart.

#include "auto/pricing.h"
#include "auto/steps.h"

#include <math.h>

enum {
    SHORT_FORMULA = 12,
    BOUNDARY_OPERATIONS = 3,
    CYCLES_OF_A_MASKED_STORE = 12,
    OPERATIONS_IN_FLIGHT = 100
};
static const double slowdown_at_edges = 0.3;

static void price_work(Pricing *pricing, const Work *work) {
    const Costs *costs = pricing->costs;
    if (work->decided_by && !(work->decided_by & ~pricing->block->unrolled))
        return;
    double often = frequency(pricing, work->uses), count = work->products + work->others;
    if (!(work->uses & pricing->in_lanes)) {
        // Beside vectors, a scalar is also moved to them.
        double dearer = pricing->block->lanes == NO_AXIS ? 1 : 2;
        double cycles = dearer * count * costs->scalar_operation;
        if (dearer == 1) // a scalar float takes the same unit as a vector
            cycles += work->floats * fmax(0, costs->operation - costs->scalar_operation);
        // A product of floats takes the vectors' own multiplier, and then a broadcast.
        if (dearer > 1 && work->products > 0 &&
            is_float(pricing->def->stage->values.items[0]->type))
            cycles = fmax(cycles, work->products * multiply_add + costs->shuffle);
        pricing->arithmetic += often * cycles;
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
    // For four bytes. A pair is widened as it is loaded.
    double operations = pricing->block->dot_steps == 4 ? 3 : 1;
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
    return vectors * operations / sizeof(int32_t) * pricing->costs->operation;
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

bool works_ahead_in_vectors(const Def *def, const Body *body, const RegisterTile *block) {
    enum { FEWEST_OPERATIONS = 8, CYCLES_OF_AN_UPDATE = 4 };
    double operations = 0;
    for (int i = 0; i < body->work.count; i++)
        operations += body->work.items[i].products + body->work.items[i].others;
    return is_scatter(def, body) && block->lanes == NO_AXIS && block->rows == NO_AXIS &&
           operations >= FEWEST_OPERATIONS && body->carried_cycles <= CYCLES_OF_AN_UPDATE;
}

// The unrolled copies share the vectors' work. What remains for each is to load an index and a
// term, and to update one element.
static double scatter_cycles(const Pricing *pricing, const Body *body) {
    enum { LOADS_OF_AN_UPDATE = 3 };
    const Costs *costs = pricing->costs;
    const RegisterTile *block = pricing->block;
    double cycles = LOADS_OF_AN_UPDATE * costs->load + costs->store;
    for (int i = 0; i < body->work.count + body->reads.count; i++) {
        const Work *work = i < body->work.count ? &body->work.items[i] : NULL;
        const LinearAccess *read = work ? NULL : &body->reads.items[i - body->work.count];
        VariableSet uses = work ? work->uses : read->uses;
        double each = work ? costs->operation * work->bytes / pricing->machine->vector_bytes
                           : costs->lane_move / 2;
        for (VariableSet rest = block->unrolled_sums & ~uses; rest; rest &= rest - 1)
            each /= pricing->def->axes.items[__builtin_ctzll(rest)].trips;
        cycles += each * frequency(pricing, uses);
    }
    return cycles;
}

static double scalar_cycles(Pricing *pricing, const Body *body) {
    const Costs *costs = pricing->costs;
    if (works_ahead_in_vectors(pricing->def, body, pricing->block))
        return scatter_cycles(pricing, body);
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
    // A tile that is wider than its row cannot move inwards, so all its loads and stores have
    // masks.
    if (pricing.summed && !merges_lanes && !has_mask_registers(machine) &&
        !def->axes.items[block->lanes].extent.is_fixed &&
        def->axes.items[block->lanes].trips < block->width) {
        writing += CYCLES_OF_A_MASKED_STORE * own_share;
        pricing.arithmetic += multiply_add * own_share;
    }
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

bool lacks_masks(const Machine *machine, const Def *def, int lanes) {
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
    if (block->dot_steps && extents[block->inner_sum] > block->dot_steps)
        waste *= rounded_up(extents[block->inner_sum], block->dot_steps);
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
