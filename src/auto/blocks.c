// Chooses the innermost loops of each definition: which axes are vectorized and unrolled, and how
// far.

#include "auto/block_cost.h"
#include "auto/steps.h"

#include <math.h>

enum {
    MOST_COPIES = 4,         // from unrolling narrow axes
    LONG_REDUCTION = 8,      // worth a register tile
    STREAMED_REDUCTION = 64, // worth reading whole rows for
    TRANSPOSED_ROWS = 4,
    SCANS_AT_ONCE = 4,
    ACCUMULATORS = 8, // vectors that hide an addition's latency
    LARGE_BODY = 80,
    TERMS_TO_A_CHUNK = 256,
};

static bool may_vectorize(const Def *def, int a) {
    const LoopAxis *axis = &def->axes.items[a];
    return axis->trips > 1 && !axis->counts_parts && (axis->is_free || def->can_sum_in_lanes);
}

static bool is_narrow_axis(const LoopAxis *axis) {
    return axis->is_free && !axis->counts_parts && axis->trips > 1 && is_narrow(axis->extent);
}

// Copies gain if they share work, decide a select, join their accesses or overlap their latencies.
static bool gains_by_unrolling(const Def *def, const Body *body, int a) {
    bool gains = def->stage->update != SCH_PURE || !isinf(access_stride(&body->write, a));
    for (int i = 0; i < body->reads.count; i++)
        gains |= body->reads.items[i].uses && !isinf(access_stride(&body->reads.items[i], a));
    for (int i = 0; i < body->work.count; i++)
        gains |= body->work.items[i].uses == axis_bit(a) ||
                 (body->work.items[i].uses && !(body->work.items[i].uses >> a & 1));
    return gains;
}

static double unrolled_copies(const Def *def, const RegisterTile *block) {
    double copies = 1;
    for (int a = 0; a < def->axes.count; a++)
        copies *= (block->unrolled | axis_bit(block->interleaved)) >> a & 1
                      ? def->axes.items[a].trips
                      : 1;
    return copies;
}

// Rows that share the vectors they load, or rows that together load whole vectors of a transpose.
static void choose_rows(const Machine *machine, const Def *def, const Body *body,
                        RegisterTile *block) {
    bool is_long = summed_trips(def) >= LONG_REDUCTION;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        if (!axis->is_free || axis->trips < 2 || a == block->lanes || a == block->interleaved ||
            block->unrolled >> a & 1 || axis->counts_parts)
            continue;
        for (int i = 0; i <= body->reads.count; i++) {
            const LinearAccess *access =
                i < body->reads.count ? &body->reads.items[i] : &body->write;
            bool is_own = access->node == def->node;
            if (is_long && !is_own && access->uses >> block->lanes & 1 &&
                !(access->uses >> a & 1) && body->write.uses >> a & 1) {
                block->rows = a;
                block->is_register_tile = true;
            } else if (!is_long && !block->is_register_tile && access_stride(access, a) == 1 &&
                       isinf(access_stride(access, block->lanes))) {
                block->rows = a;
            }
        }
    }
    if (block->rows == NO_AXIS)
        return;
    int count = TRANSPOSED_ROWS;
    if (block->is_register_tile && !is_summed(&def->axes.items[block->lanes])) {
        // The vectors of one row, a broadcast and a spare take the other registers.
        int registers = machine->target.vector_registers, across = registers / 8;
        double vectors = fmin(across, ceil(def->axes.items[block->lanes].trips * def->node->bytes /
                                           machine->vector_bytes));
        count = (int)fmin(8, (registers - across - 2) / vectors / unrolled_copies(def, block));
    }
    block->row_count = (int)fmax(1, fmin(count, def->axes.items[block->rows].trips));
}

static int power_of_two_up_to(double n) {
    return n < 2 ? 1 : (int)exp2(floor(log2(fmin(n, 0x1p30))));
}

static int choose_width(const Machine *machine, const Def *def, const Body *body,
                        const RegisterTile *block) {
    int members = def->node->function->members.count, own_bytes = def->node->bytes / members;
    int narrowest = own_bytes;
    bool gathers = false, is_scan = summed_trips(def) == 1;
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        double stride = fabs(access_stride(read, block->lanes));
        gathers |= isinf(stride);
        if (stride > 0 && !isinf(stride) && read->bytes < narrowest)
            narrowest = read->bytes;
    }
    double one_vector = fmax(1, (double)machine->vector_bytes / fmax(own_bytes, 1));
    double width = (double)machine->vector_bytes / narrowest, copies = unrolled_copies(def, block);
    if (gathers || body->operations > LARGE_BODY)
        width = fmin(width, (gathers && body->operations > LARGE_BODY / 2 ? 1 : 2) * machine->vec);
    if (block->is_register_tile) {
        bool lanes_are_summed = is_summed(&def->axes.items[block->lanes]);
        double vectors_in_a_row = lanes_are_summed ? 2 : machine->target.vector_registers / 8.0;
        width = one_vector * vectors_in_a_row / members;
    } else if (def->stage->update != SCH_PURE && !gathers) {
        // Enough independent accumulators to hide the latency of each addition.
        double accumulators = is_scan ? ACCUMULATORS / 2.0 : ACCUMULATORS;
        double unrolled = block->interleaved == NO_AXIS ? copies : 1;
        double wanted = one_vector * accumulators / members / unrolled;
        width = fmax(width, fmin(4 * machine->vec, wanted));
    } else if (block->interleaved != NO_AXIS && power_of_two_up_to(copies) == copies) {
        width /= copies;
    }
    double trips = def->axes.items[block->lanes].trips;
    width = fmax(width, block->interleaved == NO_AXIS ? fmin(machine->vec, one_vector) : 1);
    return (int)fmin(power_of_two_up_to(width),
                     trips < machine->vec ? exp2(ceil(log2(trips))) : power_of_two_up_to(trips));
}

static RegisterTile make_block_with(const Graph *graph, const Def *def, const Body *body, int lanes,
                                    int interleaved) {
    const Machine *machine = &graph->scheduler->machine;
    RegisterTile block = {lanes, interleaved, NO_AXIS, 1, 1, 0, false, false, 0};
    for (int a = def->axes.count; a-- > 0;)
        if (a != lanes && a != interleaved && is_narrow_axis(&def->axes.items[a]) &&
            gains_by_unrolling(def, body, a) &&
            unrolled_copies(def, &block) * def->axes.items[a].trips <= MOST_COPIES)
            block.unrolled |= axis_bit(a);
    if (lanes != NO_AXIS) {
        choose_rows(machine, def, body, &block);
        block.width = choose_width(machine, def, body, &block);
    } else if (def->stage->update != SCH_PURE && !block.unrolled && !def->can_regroup) {
        // Neighbouring scans overlap their latencies.
        for (int a = 0; a < def->axes.count; a++)
            if (def->axes.items[a].is_pure && !def->axes.items[a].counts_parts &&
                def->axes.items[a].trips >= SCANS_AT_ONCE) {
                block.rows = a;
                block.row_count = SCANS_AT_ONCE;
            }
    }
    block.cycles = block_cycles(machine, def, body, &block);
    return block;
}

static RegisterTile best_block_along(const Graph *graph, const Def *def, const Body *body,
                                     int lanes) {
    RegisterTile best = make_block_with(graph, def, body, lanes, NO_AXIS);
    for (int a = 0; lanes != NO_AXIS && def->axes.items[lanes].is_free && a < def->axes.count;
         a++) {
        if (a == lanes || !is_narrow_axis(&def->axes.items[a]) ||
            access_stride(&body->write, a) != 1)
            continue;
        RegisterTile block = make_block_with(graph, def, body, lanes, a);
        best = block.cycles < best.cycles ? block : best;
    }
    return best;
}

RegisterTile best_block(const Graph *graph, const Def *def, const Body *body) {
    RegisterTile best = best_block_along(graph, def, body, NO_AXIS);
    for (int a = def->axes.count; a-- > 0;) {
        if (!may_vectorize(def, a))
            continue;
        RegisterTile block = best_block_along(graph, def, body, a);
        best = block.cycles < 0.97 * best.cycles ? block : best;
    }
    return best;
}

// Summing down the columns of a large matrix, a few vectors at a time, would defeat the prefetcher.
static bool should_stream(const Machine *machine, const Def *def) {
    const RegisterTile *block = &def->block;
    if (block->is_register_tile || summed_trips(def) < STREAMED_REDUCTION ||
        def->axes.items[block->lanes].trips < 8 * block->width)
        return false;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        for (int a = 0; node_bytes(read->node) > machine->l2_bytes && a < def->axes.count; a++)
            if (is_summed(&def->axes.items[a]) && def->axes.items[a].trips >= STREAMED_REDUCTION &&
                read->uses >> block->lanes & 1 && isinf(access_stride(read, a)))
                return true;
    }
    return false;
}

static void settle_block(Graph *graph, Def *def) {
    Scheduler *scheduler = graph->scheduler;
    RegisterTile *block = &def->block;
    *block = best_block(graph, def, &def->body);
    int64_t axes[MAX_AXES + 1];
    int count = 0;
    for (int a = 0; a < def->axes.count; a++)
        if (may_vectorize(def, a) &&
            best_block_along(graph, def, &def->body, a).cycles < 2 * block->cycles)
            axes[count++] = a;
    *block =
        best_block_along(graph, def, &def->body,
                         (int)decide(scheduler, def->name, "lanes", block->lanes, axes, count));
    if (block->lanes == NO_AXIS)
        return;

    const LoopAxis *lanes = &def->axes.items[block->lanes];
    int64_t vec = scheduler->machine.vec, width = block->width;
    if (block->is_register_tile && lanes->is_free)
        block->width =
            (int)DECIDE(scheduler, def->name, "width", width, vec, 2 * vec, 3 * vec, 4 * vec);
    else if (lanes->trips > (double)vec)
        block->width = (int)DECIDE(scheduler, def->name, "width", width, (width + 1) / 2, vec,
                                   2 * vec, 4 * vec, 2 * width);
    if (block->is_register_tile) {
        int64_t rows = (int64_t)fmax(1, (double)block->row_count * (double)width / block->width);
        block->row_count = (int)DECIDE(scheduler, def->name, "rows", rows, 2, 3, 4, 5, 6, 8);
    } else if (block->rows != NO_AXIS) {
        block->row_count = (int)DECIDE(scheduler, def->name, "rows", block->row_count, 2, 4, vec);
    }
    if (lanes->is_free && summed_trips(def) >= LONG_REDUCTION && !block->is_register_tile)
        block->is_streaming =
            DECIDE(scheduler, def->name, "streams", should_stream(&scheduler->machine, def), 0, 1);
}

// A very long sum would push a register tile's operands out of the cache before their next use.
static void choose_chunks(Graph *graph, Def *def) {
    int first = def->node->rank;
    if (!is_pointwise(def) || first == def->axes.count)
        return;
    const LoopAxis *axis = &def->axes.items[first];
    double inner = summed_trips(def) / axis->trips;
    if (def->node->helper_kind == HELPER_MERGE) {
        def->chunk_size = 1;
    } else if (def->block.is_register_tile && def->block.lanes < first && !axis->is_dependent &&
               summed_trips(def) >= 2 * TERMS_TO_A_CHUNK && !def->node->helper_kind) {
        int64_t usual = power_of_two_up_to(TERMS_TO_A_CHUNK / inner);
        def->chunk_size = (double)DECIDE(graph->scheduler, def->name, "depth",
                                         summed_trips(def) >= 8 * TERMS_TO_A_CHUNK ? usual : 0, 0,
                                         (usual + 1) / 2, usual, 2 * usual);
    }
    def->chunk_axis = def->chunk_size > 0 ? first : NO_AXIS;
}

bool is_pointwise(const Def *def) {
    bool is = def->axes.count >= def->node->rank;
    for (int a = 0; a < def->axes.count; a++)
        is &= def->axes.items[a].is_pure == (a < def->node->rank);
    return is;
}

void choose_blocks(Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++)
        for (int k = 0; is_stored(graph->nodes.items[i]) && k < graph->nodes.items[i]->defs.count;
             k++) {
            settle_block(graph, graph->nodes.items[i]->defs.items[k]);
            choose_chunks(graph, graph->nodes.items[i]->defs.items[k]);
        }
    if (graph->scheduler->restriction < RESTRICT_TO_ROOT)
        nest_in_blocks(graph);
}

double block_extent(const Def *def, int axis) {
    const RegisterTile *block = &def->block;
    return axis == block->lanes  ? block->width
           : axis == block->rows ? block->row_count
           : (block->unrolled | axis_bit(block->interleaved)) >> axis & 1
               ? def->axes.items[axis].trips
               : 1;
}

void order_axes(const Def *def, int *order) {
    // Loops follow the layout, and sums come inside them.
    const Node *node = def->node;
    int keys[MAX_AXES], count = def->axes.count;
    for (int a = 0; a < count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        keys[a] = SCH_MAX_RANK + (def->block.is_streaming ? 0 : 2);
        for (int i = 0; i < node->rank; i++)
            keys[a] = axis->dimension == node->order[i] ? i : keys[a];
        if (a == def->block.lanes && axis->is_free)
            keys[a] = SCH_MAX_RANK + 1;
        if (a == def->chunk_axis && node->helper_kind == HELPER_MERGE)
            keys[a] = -1;
        int i = a;
        for (; i > 0 && keys[order[i - 1]] > keys[a]; i--)
            order[i] = order[i - 1];
        order[i] = a;
    }
    // Those that are not free keep the order in which they were written.
    for (int i = 0, next = 0; i < count; i++) {
        if (def->axes.items[order[i]].is_free)
            continue;
        while (def->axes.items[next].is_free)
            next++;
        order[i] = next++;
    }
}
