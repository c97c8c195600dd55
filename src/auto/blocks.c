// Chooses the innermost loops of each definition: which axes are vectorized and unrolled, and how
// far. A sum's register tile is the cheapest of all that fit in the registers (contractions.c).

#include "auto/block_cost.h"
#include "auto/input_records.h"
#include "auto/steps.h"

#include <math.h>

enum {
    MOST_COPIES = 4,         // from unrolling narrow axes
    LARGEST_MATRIX = 16,     // likewise, if each lane then stores one run of elements
    LONG_REDUCTION = 8,      // worth a choice of streaming
    STREAMED_REDUCTION = 64, // worth reading whole rows for
    TRANSPOSED_ROWS = 4,
    SCANS_AT_ONCE = 4,
    VECTOR_SCANS_AT_ONCE = 6, // which three colours of two vectors each reach
    MOST_SHARING_ROWS = 12,
    WORTH_SHARING = 5, // operations
    LARGE_BODY = 80,
    LONG_CHAIN = 16,
    LONGEST_STATE_AXIS = 12,
    MOST_STATE_OPERATIONS = 12000, // before the copies share any
};

// Writing out one operation: a miss in the instruction cache, and its share of the compile.
static const double cycles_to_fetch = 8, share_of_run_time = 2e-5;
// The compile of one block takes time in the square of its size. With this many operations, a block
// has to be twice as fast to be worth that.
static const double doubling_code = 5000;
// Writing one out in a sum that is computed ahead, whose compile counts as much as its one run.
static const double cycles_to_compile = 1e5;

// Rows keep a window from sliding, and touch more places at once.
static const double least_gain_of_rows = 0.2;

// A range that comes from data is another for each iteration of the axes that it depends on.
bool may_be_in_block(const Def *def, int a) {
    const LoopAxis *axis = &def->axes.items[a];
    bool is_phase = def->body.switched & axis_bit(a) && axis->trips <= NARROW;
    return axis->trips > 1 && !axis->counts_parts && !is_phase &&
           !((def->sets_ragged_ranges | def->still_axes) & axis_bit(a));
}

static bool may_vectorize(const Def *def, int a) {
    return may_be_in_block(def, a) && (def->axes.items[a].is_free || def->can_sum_in_lanes);
}

static bool is_narrow_axis(const Def *def, int a) {
    return def->axes.items[a].is_free && may_be_in_block(def, a) &&
           is_narrow(def->axes.items[a].extent);
}

VariableSet state_axes(const Def *def, const Body *body, VariableSet ordered) {
    VariableSet axes = 0, first = ordered & -ordered;
    double operations = body->operations;
    for (int a = def->axes.count; a-- > 0;) {
        const LoopAxis *axis = &def->axes.items[a];
        if (!(ordered >> a & 1))
            continue;
        operations *= axis->trips;
        if (first >> a & 1 || axis->dimension < 0 || axis->is_dependent || !axis->extent.is_fixed ||
            axis->trips > LONGEST_STATE_AXIS || operations > MOST_STATE_OPERATIONS)
            break;
        axes |= axis_bit(a);
    }
    return axes;
}

static VariableSet ordered_axes(const Def *def) {
    VariableSet axes = 0;
    for (int a = 0; a < def->axes.count; a++)
        axes |= def->axes.items[a].is_free ? 0 : axis_bit(a);
    return axes;
}

// Copies gain if they share work, decide a select, join their accesses or overlap their latencies.
static bool gains_by_unrolling(const Def *def, const Body *body, int a) {
    bool gains = def->stage->update != SCH_PURE || body->phased & axis_bit(a) ||
                 !isinf(access_stride(&body->write, a));
    for (int i = 0; i < body->reads.count; i++)
        gains |= body->reads.items[i].uses && !isinf(access_stride(&body->reads.items[i], a));
    for (int i = 0; i < body->work.count; i++)
        gains |= body->work.items[i].uses == axis_bit(a) ||
                 (body->work.items[i].uses && !(body->work.items[i].uses & axis_bit(a)));
    return gains;
}

static double narrow_copies(const Def *def, const RegisterTile *block) {
    double copies = 1;
    for (VariableSet rest = block->unrolled | axis_bit(block->interleaved); rest; rest &= rest - 1)
        copies *= def->axes.items[__builtin_ctzll(rest)].trips;
    return copies;
}

bool gathers_by_data(const Machine *machine, const Body *body, int lanes) {
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        for (int d = 0; d < read->node->rank; d++)
            if (read->coordinates[d]->by_data & axis_bit(lanes) &&
                table_entries(machine, read, lanes) == 0)
                return true;
    }
    return false;
}

double written_operations(const Machine *machine, const Def *def, const Body *body,
                          const RegisterTile *block) {
    return body->operations * fmax(1, (double)block->width / machine->vec) * block->row_count *
           block->layer_count * narrow_copies(def, block);
}

// Rows that together load or store whole vectors of a transpose.
static void choose_transposed_rows(const Machine *machine, const Def *def, const Body *body,
                                   RegisterTile *block) {
    for (int a = 0; a < def->axes.count; a++) {
        if (!def->axes.items[a].is_free || !may_be_in_block(def, a) || a == block->lanes ||
            a == block->interleaved || block->unrolled >> a & 1)
            continue;
        for (int i = 0; i <= body->reads.count; i++) {
            const LinearAccess *access =
                i < body->reads.count ? &body->reads.items[i] : &body->write;
            if (access_stride(access, a) == 1 && isinf(access_stride(access, block->lanes)))
                block->rows = a;
        }
    }
    if (block->rows == NO_AXIS)
        return;
    // A square uses each cache line whole, while it is at hand.
    double square = fmin(machine->vec, (double)machine->vector_bytes / def->node->bytes),
           trips = def->axes.items[block->rows].trips;
    bool is_square = trips >= square &&
                     body->operations * square <= MOST_UNROLLED_OPERATIONS / 2.0 &&
                     !def->node->is_constant;
    block->row_count =
        (int)fmin(is_square ? fmax(square, TRANSPOSED_ROWS) : TRANSPOSED_ROWS, trips);
}

int power_of_two_up_to(double n) {
    return n < 2 ? 1 : 1 << (31 - __builtin_clz((unsigned)fmin(n, 0x1p30)));
}

int odd_period(const Body *body, int lanes) {
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        for (int d = 0; d < read->node->rank; d++) {
            double period = read->coordinates[d]->periods[lanes];
            if (period == 3 || period == 6)
                return 3;
            if (period == 5)
                return 5;
        }
    }
    return 1;
}

// Two vectors hide the latency of a math function or a polynomial, and use a whole load of a(x /
// 2).
static bool gains_by_pairs(const Body *body, int lanes) {
    bool gains = body->calls_math || body->chain >= LONG_CHAIN;
    for (int i = 0; i < body->reads.count; i++)
        for (int d = 0; d < body->reads.items[i].node->rank; d++)
            gains |= body->reads.items[i].coordinates[d]->periods[lanes] == 2;
    return gains;
}

// Lanes that stay within a row may share loads, if they are few. Those that also cross rows take
// long to find their places, and more of them overlap that.
static double widest_gather(const Machine *machine, const Body *body, int lanes) {
    enum { LANES_ACROSS_ROWS = 16 };
    if (!gathers_by_data(machine, body, lanes))
        return 2 * machine->vec;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        int moved = 0;
        for (int d = 0; d < read->node->rank; d++)
            moved += (read->coordinates[d]->by_data & axis_bit(lanes)) != 0;
        if (moved > 1)
            return fmax(machine->vec, LANES_ACROSS_ROWS);
    }
    return machine->vec;
}

// Enough lanes to fill a register with the narrowest elements.
static int choose_width(const Machine *machine, const Def *def, const Body *body,
                        const RegisterTile *block) {
    int members = def->node->function->members.count, own_bytes = def->node->bytes / members;
    int narrowest = own_bytes;
    bool gathers = false;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        double stride = fabs(access_stride(read, block->lanes));
        gathers |= isinf(stride) && table_entries(machine, read, block->lanes) == 0;
        if (stride > 0 && !isinf(stride) && read->bytes < narrowest)
            narrowest = read->bytes;
    }
    double one_vector = fmax(1, (double)machine->vector_bytes / fmax(own_bytes, 1));
    double width = (double)machine->vector_bytes / narrowest, copies = narrow_copies(def, block);
    if (gathers || body->operations > LARGE_BODY)
        width = fmin(width, widest_gather(machine, body, block->lanes));
    if (body->operations > LARGE_BODY)
        width = fmin(width, own_bytes > 4 ? one_vector : 2 * one_vector);
    if (block->row_count > TRANSPOSED_ROWS)
        width = fmin(width, one_vector);
    if (def->stage->update != SCH_PURE && !gathers) {
        double unrolled = block->interleaved == NO_AXIS ? copies : 1;
        width = fmax(
            width, fmin(4 * machine->vec, one_vector * VECTOR_SCANS_AT_ONCE / members / unrolled));
    } else if (block->interleaved != NO_AXIS && power_of_two_up_to(copies) == copies) {
        width /= copies;
    }
    double trips = def->axes.items[block->lanes].trips;
    if (!gathers && (!block->unrolled || body->chain >= LONG_CHAIN) && block->rows == NO_AXIS &&
        block->interleaved == NO_AXIS && body->operations <= LARGE_BODY &&
        trips >= 8 * one_vector && gains_by_pairs(body, block->lanes))
        width = fmax(width, 2 * one_vector);
    int period = block->interleaved == NO_AXIS ? odd_period(body, block->lanes) : 1;
    if (period > 1 && body->operations <= LARGE_BODY && trips >= 4 * period * machine->vec)
        return period * (int)fmin(machine->vec, one_vector);
    width = fmax(width, block->interleaved == NO_AXIS ? fmin(machine->vec, one_vector) : 1);
    return (int)fmin(power_of_two_up_to(width),
                     trips < machine->vec ? exp2(ceil(log2(trips))) : power_of_two_up_to(trips));
}

// A vector that is far apart in memory is written out as a load for each lane.
static double lane_loads(const Def *def, const Body *body, const RegisterTile *block) {
    double loads = 0;
    for (int i = 0; block->lanes != NO_AXIS && i < body->reads.count; i++)
        loads += body->reads.items[i].record_reads < TRANSPOSED_ROWS &&
                 isinf(access_stride(&body->reads.items[i], block->lanes)) &&
                 !can_pack_for(&body->reads.items[i], block) &&
                 body->reads.items[i].node != def->node;
    return loads * block->width * block->row_count * block->layer_count * narrow_copies(def, block);
}

bool price_block(const Graph *graph, const Def *def, const Body *body, RegisterTile *block) {
    const Machine *machine = &graph->scheduler->machine;
    plan_sums(graph, def, body, block);
    double extents[MAX_AXES],
        code = (written_operations(machine, def, body, block) + lane_loads(def, body, block)) *
               fmax(block->steps, block->far_taps);
    for (int a = 0; a < def->axes.count; a++) {
        extents[a] = def->axes.items[a].trips;
        code *= (block->unrolled_sums | block->unrolled_taps) >> a & 1 ? extents[a] : 1;
    }
    block->cycles = block_cycles(machine, def, body, block);
    double busy = overlapped(block->cycles, block_waiting(machine, def, body, block),
                             machine->costs.memory_overlap);
    bool is_summed_once = def->node->is_constant && def->node->defs.count > 1;
    block->whole_cycles =
        busy * block_waste(machine, def, block, extents) *
            (1 + code * share_of_run_time + pow(code / doubling_code, 2)) +
        code * (is_summed_once ? cycles_to_compile : cycles_to_fetch) / def->points;
    return !block->is_register_tile ||
           registers_needed(machine, def, body, block) <= machine->target.vector_registers;
}

bool accumulates(const Def *def, const Body *body) {
    bool has_sum = false;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        if (!axis->is_free && (!is_summed(axis) || body->write.uses >> a & 1))
            return false;
        has_sum |= !axis->is_free && axis->trips > 1;
    }
    return has_sum;
}

bool is_scatter(const Def *def, const Body *body) {
    for (int a = 0; a < def->axes.count; a++)
        if (is_summed(&def->axes.items[a]) && is_looked_up(&body->write, a))
            return true;
    return false;
}

// Copies along an axis share whatever does not depend on it.
static RegisterTile with_sharing_rows(const Graph *graph, const Def *def, const Body *body,
                                      RegisterTile plain) {
    const Machine *machine = &graph->scheduler->machine;
    RegisterTile best = plain;
    best.whole_cycles *= 1 - least_gain_of_rows;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        bool shares = false;
        for (int i = 0; i < body->work.count; i++)
            shares |= body->work.items[i].uses >> plain.lanes & 1 &&
                      body->work.items[i].products + body->work.items[i].others >= WORTH_SHARING &&
                      !(body->work.items[i].uses >> a & 1);
        if (!shares || !axis->is_free || !may_be_in_block(def, a) ||
            block_extent(def, &plain, a) > 1)
            continue;
        bool is_whole = axis->extent.is_fixed && axis->trips <= MOST_SHARING_ROWS;
        for (int count = is_whole ? (int)axis->trips : 2;
             count <= fmin(axis->trips, MOST_SHARING_ROWS); count *= 2) {
            RegisterTile block = plain;
            block.rows = a;
            block.row_count = count;
            block.width = (int)fmin(plain.width, fmax(machine->vec, plain.width / 4.0));
            price_block(graph, def, body, &block);
            best = block.whole_cycles < 0.95 * best.whole_cycles ? block : best;
        }
    }
    return best.rows == NO_AXIS ? plain : best;
}

bool only_selects(const Def *def, const Body *body, int axis) {
    bool selects = false;
    for (int i = 0; i < body->work.count; i++)
        selects |= body->work.items[i].decided_by == axis_bit(axis);
    for (int i = 0; i < body->reads.count; i++)
        selects &= !(body->reads.items[i].uses & axis_bit(axis));
    return selects && def->stage->update == SCH_PURE && is_narrow_axis(def, axis);
}

// With a small matrix for each lane, longer runs of stores take fewer shuffles and cache lines.
static double most_copies(const Def *def, const Body *body, const RegisterTile *block, int axis) {
    const Node *node = def->node;
    if (only_selects(def, body, axis))
        return LARGEST_MATRIX;
    int outer = node->rank - 1;
    while (outer > 0 && block->unrolled >> node->order[outer] & 1)
        outer--;
    bool extends_run = def->stage->update == SCH_PURE && block->lanes != NO_AXIS &&
                       block->unrolled && block->interleaved == NO_AXIS && outer < node->rank - 1 &&
                       node->order[outer] == axis;
    return extends_run
               ? fmax(MOST_COPIES,
                      fmin(LARGEST_MATRIX, (double)MOST_UNROLLED_OPERATIONS / body->operations))
               : MOST_COPIES;
}

// Narrow axes take registers from the rows, which may share more: a batch shares no operand at all.
static RegisterTile best_tile_of_a_sum(const Graph *graph, const Def *def, const Body *body,
                                       RegisterTile start) {
    RegisterTile tile = best_register_tile(graph, def, body, start);
    if (!(start.unrolled & ~ordered_axes(def)) || summed_trips(def) < LONG_REDUCTION)
        return tile;
    start.unrolled &= ordered_axes(def);
    RegisterTile other = best_register_tile(graph, def, body, start);
    return other.whole_cycles < 0.97 * tile.whole_cycles ? other : tile;
}

static RegisterTile make_block_with(const Graph *graph, const Def *def, const Body *body, int lanes,
                                    int interleaved) {
    RegisterTile block = plain_block();
    block.lanes = lanes;
    block.interleaved = interleaved;
    block.unrolled = is_careful(graph, def->node) ? 0 : state_axes(def, body, ordered_axes(def));
    for (int a = def->axes.count; a-- > 0;)
        if (a != lanes && a != interleaved && is_narrow_axis(def, a) &&
            gains_by_unrolling(def, body, a) &&
            narrow_copies(def, &block) * def->axes.items[a].trips <=
                most_copies(def, body, &block, a))
            block.unrolled |= axis_bit(a);
    if (lanes != NO_AXIS && accumulates(def, body))
        return best_tile_of_a_sum(graph, def, body, block);
    if (lanes != NO_AXIS) {
        choose_transposed_rows(&graph->scheduler->machine, def, body, &block);
        block.width = choose_width(&graph->scheduler->machine, def, body, &block);
    } else if (def->stage->update != SCH_PURE && !block.unrolled && !def->can_regroup) {
        // Neighbouring scans overlap their latencies, which a lookup makes longer.
        for (int a = 0; a < def->axes.count; a++)
            if (def->axes.items[a].is_pure && may_be_in_block(def, a) &&
                def->axes.items[a].trips >= SCANS_AT_ONCE) {
                block.rows = a;
                block.row_count =
                    SCANS_AT_ONCE *
                    (1 + (body->carried_loads && def->axes.items[a].trips >= 4 * SCANS_AT_ONCE));
            }
    }
    price_block(graph, def, body, &block);
    return lanes != NO_AXIS && block.rows == NO_AXIS && def->stage->update == SCH_PURE
               ? with_sharing_rows(graph, def, body, block)
               : block;
}

static RegisterTile best_block_along(const Graph *graph, const Def *def, const Body *body,
                                     int lanes) {
    RegisterTile best = make_block_with(graph, def, body, lanes, NO_AXIS);
    for (int a = 0; lanes != NO_AXIS && def->axes.items[lanes].is_free && a < def->axes.count;
         a++) {
        if (a == lanes || !is_narrow_axis(def, a) || access_stride(&body->write, a) != 1)
            continue;
        RegisterTile block = make_block_with(graph, def, body, lanes, a);
        best = block.whole_cycles < best.whole_cycles ? block : best;
    }
    return lanes == NO_AXIS ? best : with_whole_records(graph, def, body, best);
}

// All that a block's price depends on, beyond the definition itself.
static uint64_t describe_surroundings(const Def *def, const Body *body) {
    uint64_t key = (uint64_t)body->reads.count;
    for (int i = 0; i < body->roots.count; i++)
        key = hash_combine(key, body->roots.items[i]->hash);
    for (int i = 0; i <= body->reads.count; i++) {
        const Node *node = i < body->reads.count ? body->reads.items[i].node : def->node;
        for (int d = 0; d < node->rank; d++)
            key = hash_combine(key, (uint64_t)node->order[d]);
        key = hash_combine(key, node->users.count == 1);
    }
    return key;
}

RegisterTile best_block(const Graph *graph, Def *def, const Body *body) {
    uint64_t key = describe_surroundings(def, body);
    for (int i = 0; i < def->known_blocks.count; i++)
        if (def->known_blocks.items[i].key == key)
            return def->known_blocks.items[i].block;
    RegisterTile best = best_block_along(graph, def, body, NO_AXIS);
    for (int a = def->axes.count; a-- > 0;) {
        if (!may_vectorize(def, a))
            continue;
        RegisterTile block = best_block_along(graph, def, body, a);
        // A scatter's lanes wait for their own gathers, which one that works ahead never does.
        double margin = works_ahead_in_vectors(def, body, &best) ? 0.75 : 0.97;
        best = block.whole_cycles < margin * best.whole_cycles ? block : best;
    }
    APPEND(graph->arena, &def->known_blocks, (KnownBlock){key, best});
    return best;
}

// Summing down the columns of a large matrix, a few vectors at a time, would defeat the prefetcher.
static bool should_stream(const Machine *machine, const Def *def, const Body *body,
                          const RegisterTile *block) {
    if (summed_trips(def) < STREAMED_REDUCTION ||
        def->axes.items[block->lanes].trips < 4 * block->width ||
        (block->is_register_tile && streamed_operand(machine, def, body)))
        return false;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        if (node_bytes(read->node) <= machine->l2_bytes || can_pack_for(read, block) ||
            def->points > 4 * read->node->points ||
            (read->node->defs.count > 1 && sum_around(LAST(read->node->defs)) == def))
            continue;
        for (int a = 0; a < def->axes.count; a++)
            if (is_summed(&def->axes.items[a]) && def->axes.items[a].trips >= STREAMED_REDUCTION &&
                read->uses >> block->lanes & 1 && isinf(access_stride(read, a)))
                return true;
    }
    return false;
}

static bool may_stream(const Def *def, const RegisterTile *block) {
    return block->lanes != NO_AXIS && def->axes.items[block->lanes].is_free &&
           summed_trips(def) >= LONG_REDUCTION && !block->dot_steps && !block->fuses_rows &&
           !def->sets_ragged_ranges;
}

double unhoisted_cycles(const Graph *graph, Def *def, const Body *body) {
    const Machine *machine = &graph->scheduler->machine;
    RegisterTile block = best_block(graph, def, body);
    if (!may_stream(def, &block) || !should_stream(machine, def, body, &block))
        return 0;
    VariableSet pure = axis_bit(def->node->rank) - 1;
    double operations = 0;
    for (int i = 0; i < body->work.count; i++) {
        const Work *work = &body->work.items[i];
        if (work->uses >> block.lanes & 1 && !(work->uses & ~pure))
            operations += work->products + work->others;
    }
    return operations * machine->costs.operation / machine->vec;
}

static void settle_lanes(Graph *graph, Def *def) {
    def->block = best_block(graph, def, &def->body);
    if (!graph->scheduler->offers_choices)
        return;
    int64_t axes[MAX_AXES + 1];
    int count = 0;
    for (int a = 0; a < def->axes.count; a++)
        if (may_vectorize(def, a) &&
            best_block_along(graph, def, &def->body, a).whole_cycles < 2 * def->block.whole_cycles)
            axes[count++] = a;
    int lanes = (int)decide(graph->scheduler, def->name, "lanes", def->block.lanes, axes, count);
    if (lanes != def->block.lanes)
        def->block = best_block_along(graph, def, &def->body, lanes);
}

// The body of two neighbouring points along the axis, with what they share counted once.
static Body body_of_two(Graph *graph, Def *def, int axis) {
    const Expr *symbol = def->axes.items[axis].symbol;
    ExprList roots = {0};
    for (int i = 0; i < def->body.roots.count; i++)
        APPEND(graph->arena, &roots, def->body.roots.items[i]);
    for (int i = def->node->rank; i < def->body.roots.count; i++)
        APPEND(graph->arena, &roots,
               substitute(graph->ir, def->body.roots.items[i], symbol,
                          index_offset(graph->ir, symbol, 1)));
    return make_body(graph, def, roots);
}

// Neighbouring rows of a stencil load and widen the same rows of an input. One of a stored Func is
// left alone, so that the Func can slide.
static void unroll_stencil_rows(Graph *graph, Def *def) {
    enum { STENCIL_ROWS = 4, FEWEST_TAPS = 3, MOST_OPERATIONS = 40 };
    static const double least_share_saved = 0.35;
    const Machine *machine = &graph->scheduler->machine;
    RegisterTile *block = &def->block;
    int rows = block->lanes - 1;
    bool may = def->stage->update == SCH_PURE && !is_intermediate(def->node) && rows >= 0 &&
               may_be_in_block(def, rows) && def->axes.items[rows].trips >= 8 * STENCIL_ROWS &&
               block->rows == NO_AXIS && !block->unrolled && block->interleaved == NO_AXIS &&
               def->body.reads.count >= FEWEST_TAPS && def->body.operations <= MOST_OPERATIONS;
    for (int i = 0; may && i < def->body.reads.count; i++)
        may = !def->body.reads.items[i].node->defs.count;
    if (!may)
        return;
    Body two = body_of_two(graph, def, rows);
    double saved = 2 - block_cycles(machine, def, &two, block) / block->cycles;
    if (!DECIDE(graph->scheduler, def->name, "unrolls_rows", saved >= least_share_saved, 0, 1))
        return;
    block->rows = rows;
    block->shared_with_next_row = fmax(0, saved);
    block->row_count = STENCIL_ROWS;
    block->width =
        (int)fmin(block->width, fmax(1, (double)machine->vector_bytes / def->node->bytes));
}

static void settle_block(Graph *graph, Def *def) {
    Scheduler *scheduler = graph->scheduler;
    RegisterTile *block = &def->block;
    settle_lanes(graph, def);
    if (block->lanes == NO_AXIS)
        return;
    const LoopAxis *lanes = &def->axes.items[block->lanes];
    int64_t vec = scheduler->machine.vec;
    if (accumulates(def, &def->body)) {
        settle_register_tile(graph, def);
    } else {
        unroll_stencil_rows(graph, def);
        int64_t width = block->width;
        if (lanes->trips > (double)vec)
            block->width = (int)DECIDE(scheduler, def->name, "width", width, (width + 1) / 2, vec,
                                       2 * vec, 4 * vec, 2 * width);
        if (block->rows != NO_AXIS)
            block->row_count =
                (int)DECIDE(scheduler, def->name, "rows", block->row_count, 2, 4, vec);
    }
    if (may_stream(def, block))
        block->is_streaming =
            DECIDE(scheduler, def->name, "streams",
                   should_stream(&scheduler->machine, def, &def->body, block), 0, 1);
    price_block(graph, def, &def->body, block);
    if (block->inner_sum != NO_AXIS && block->inner_sum != block->lanes && !block->unrolled_sums &&
        !block->dot_steps && !block->far_taps &&
        def->axes.items[block->inner_sum].trips >= LONG_REDUCTION && !is_summed(lanes)) {
        block->steps = (int)DECIDE(scheduler, def->name, "unroll", block->steps, 1, 2, 4, 8);
        block->cycles = block_cycles(&scheduler->machine, def, &def->body, block);
    }
}

bool is_pointwise(const Def *def) {
    bool is = def->axes.count >= def->node->rank;
    for (int a = 0; a < def->axes.count; a++)
        is &= def->axes.items[a].is_pure == (a < def->node->rank);
    return is;
}

// Users come first, since they choose their operands' layouts.
void choose_blocks(Graph *graph) {
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            settle_block(graph, node->defs.items[k]);
            choose_loop_order(graph, node->defs.items[k]);
            lay_out_operands(graph, node->defs.items[k]);
        }
        if (is_stored(node))
            fit_block_to_panels(graph, node);
    }
    nest_in_blocks(graph);
}
