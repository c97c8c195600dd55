// Register tiles for sums. A tile has lanes along one axis and rows along one or two others, and
// its operands are shared among whichever of those they do not use. That covers any einsum and any
// convolution, with no rule for either.

#include "auto/block_cost.h"
#include "auto/steps.h"

#include <math.h>

enum {
    MOST_ROW_AXES = 3,
    MOST_ROWS = 14,
    MOST_ROW_ADDRESSES = 8, // that the general registers can hold
    MOST_LAYERS = 4,
    FINALISTS = 8,
    // In one step of a tile. More would only spill, and would take long to compile.
    MOST_INSTRUCTIONS = 128,
};

// The cheapest tiles so far, in order.
typedef struct Search {
    const Graph *graph;
    const Def *def;
    const Body *body;
    int row_axes[MOST_ROW_AXES], row_axis_count; // innermost first
    RegisterTile best[FINALISTS];
    int count;
} Search;

// Of a term, those that each `vec` lanes of a tile have to do for themselves.
static double unshared_instructions(const Body *body, const RegisterTile *tile) {
    VariableSet axes = axis_bit(tile->lanes) | axis_bit(tile->rows) | axis_bit(tile->layers);
    double count = 0;
    for (int i = 0; i < body->work.count; i++)
        if ((body->work.items[i].uses & axes) == axes)
            count += body->work.items[i].bytes / sizeof(float);
    return count;
}

static bool is_too_long(const Search *search, const RegisterTile *tile) {
    double vectors = ceil((double)tile->width / search->graph->scheduler->machine.vec) *
                     tile->row_count * tile->layer_count;
    double copies = 1;
    for (VariableSet rest = tile->unrolled; rest; rest &= rest - 1)
        copies *= search->def->axes.items[__builtin_ctzll(rest)].trips;
    return vectors > 2 &&
           vectors * copies * unshared_instructions(search->body, tile) > MOST_INSTRUCTIONS;
}

// Returns whether it fits in the registers.
static bool consider(Search *search, RegisterTile tile) {
    tile.is_register_tile = tile.rows != NO_AXIS;
    if ((search->count && is_too_long(search, &tile)) ||
        !price_block(search->graph, search->def, search->body, &tile))
        return false;
    const Machine *machine = &search->graph->scheduler->machine;
    if (search->count && !tile.is_register_tile &&
        (tile.dot_steps || tile.unrolled || search->def->node->function->members.count > 1) &&
        registers_needed(machine, search->def, search->body, &tile) >
            machine->target.vector_registers)
        return false;
    int at = search->count < FINALISTS ? search->count++ : FINALISTS;
    for (; at > 0 && tile.whole_cycles < search->best[at - 1].whole_cycles; at--)
        if (at < FINALISTS)
            search->best[at] = search->best[at - 1];
    if (at < FINALISTS)
        search->best[at] = tile;
    return true;
}

// Rows whose distance is not a constant each need an address in a register.
static int most_rows(const Search *search, int axis) {
    for (int i = 0; i < search->body->reads.count; i++) {
        const LinearAccess *read = &search->body->reads.items[i];
        const Node *node = read->node;
        bool is_constant = access_stride(read, axis) <= 1 || !(read->uses >> axis & 1);
        bool is_fixed = is_intermediate(node) && node->defs.count;
        for (int d = 0; d < node->rank; d++)
            is_fixed &= node->dims[d].is_fixed;
        if (node != search->def->node && !is_constant && !is_fixed)
            return MOST_ROW_ADDRESSES;
    }
    return MOST_ROWS;
}

// Of the counts that cover the extent in equally many tiles, only the least is worth a look.
static void consider_row_counts(Search *search, RegisterTile tile, double extent, int most) {
    for (int count = 2; count <= most && count <= extent; count++) {
        tile.row_count = count;
        if (ceil(extent / count) < ceil(extent / (count - 1)) && !consider(search, tile))
            return;
    }
}

static bool may_fuse(const Search *search, int outer, int inner) {
    const LoopAxis *axes = search->def->axes.items;
    return outer + 1 == inner && axes[outer].is_pure && axes[inner].is_pure &&
           !search->def->node->helper_kind && !is_careful(search->graph, search->def->node);
}

static void consider_rows(Search *search, RegisterTile tile) {
    const LoopAxis *axes = search->def->axes.items;
    for (int i = 0; i < search->row_axis_count; i++) {
        int rows = tile.rows = search->row_axes[i], most = most_rows(search, rows);
        tile.layers = NO_AXIS;
        tile.layer_count = 1;
        tile.fuses_rows = false;
        consider_row_counts(search, tile, axes[rows].trips, most);
        for (int k = i + 1; k < search->row_axis_count; k++) {
            int layers = tile.layers = search->row_axes[k];
            tile.fuses_rows = false;
            for (int count = 2; count <= MOST_LAYERS && count <= axes[layers].trips; count++) {
                tile.layer_count = count;
                consider_row_counts(search, tile, axes[rows].trips, most / count);
            }
            tile.layer_count = 1;
            tile.fuses_rows = true;
            if (may_fuse(search, layers, rows) && axes[rows].trips < 8 * MOST_ROWS / 2.0)
                consider_row_counts(search, tile, axes[rows].trips * axes[layers].trips,
                                    MOST_ROW_ADDRESSES);
        }
    }
}

static bool fits_in(Type type, const Expr *e) {
    return interval_contains(interval_of_type(type), e->range);
}

static bool is_from_bf16(const Expr *e) {
    return e->op == OP_CAST && e->args[0]->type == SCH_BF16;
}

// Only the fast mode allows the instruction, which flushes subnormals.
static bool has_bf16_products(const Graph *graph, const Def *def, const Expr *sum) {
    return graph->scheduler->machine.target.has_bf16_dot_products &&
           graph->plan->math == SCH_MATH_FAST && sum->op == OP_FMA && sum->type == SCH_F32 &&
           is_from_bf16(sum->args[0]) && is_from_bf16(sum->args[1]) &&
           sum->args[2]->op == OP_LOAD && sum->args[2]->buffer->func == def->node->function->id;
}

int dot_steps_of(const Graph *graph, const Def *def, const Body *body) {
    const Expr *sum = body->roots.items[def->node->rank];
    if (body->roots.count != def->node->rank + 1 || !def->can_regroup || !is_pointwise(def) ||
        def->node->helper_kind || sum->flags & (HAS_CHECK | HAS_GUARD) ||
        is_careful(graph, def->node))
        return 0;
    if (sum->type != SCH_I32 || sum->op != OP_ADD)
        return has_bf16_products(graph, def, sum) ? 2 : 0;
    bool is_second =
        sum->args[0]->op == OP_LOAD && sum->args[0]->buffer->func == def->node->function->id;
    const Expr *product = sum->args[is_second], *target = sum->args[!is_second];
    if (product->op != OP_MUL || target->op != OP_LOAD ||
        target->buffer->func != def->node->function->id)
        return 0;
    int steps = 4;
    for (int i = 0; i < 2; i++) {
        const Expr *factor = product->args[i];
        int own = fits_in(SCH_I8, factor) || fits_in(SCH_U8, factor) ? 4
                  : fits_in(SCH_I16, factor)                         ? 2
                                                                     : 0;
        steps = own < steps ? own : steps;
    }
    return steps;
}

// An axis is worth rows if they share a load, or if the lanes alone cannot hide the latency.
static void find_row_axes(Search *search, const RegisterTile *start) {
    const Def *def = search->def;
    VariableSet taken = axis_bit(start->lanes) | axis_bit(start->interleaved) | start->unrolled;
    const LinearAccess *streamed =
        streamed_operand(&search->graph->scheduler->machine, def, search->body);
    taken |= streamed ? streamed->uses : 0; // or it would be more streams than a prefetcher follows
    const Def *around = dot_steps_of(search->graph, def, search->body) ? sum_around(def) : NULL;
    for (int d = 0; around && is_pointwise(def) && d < def->node->rank; d++) {
        int axis = host_axis(around, def->node, d);
        taken |= axis != NO_AXIS && !around->axes.items[axis].is_free ? axis_bit(d) : 0;
    }
    for (int a = def->axes.count; a-- > 0 && search->row_axis_count < MOST_ROW_AXES;)
        if (def->axes.items[a].is_free && may_be_in_block(def, a) && !(taken >> a & 1) &&
            search->body->write.uses >> a & 1)
            search->row_axes[search->row_axis_count++] = a;
}

static bool is_read_in_chunks(const Node *node) {
    for (int u = 0; node->helper_kind != HELPER_PER_CHUNK && u < node->users.count; u++)
        if (node->users.items[u]->node->helper_kind == HELPER_PER_CHUNK)
            return true;
    return false;
}

// The widths to try: some whole vectors, or the part of one that a short axis or a group fills.
static int list_widths(const Search *search, int axis, int *widths) {
    static const int multiples[] = {1, 2, 3, 4, 5, 6, 7, 8};
    const Node *node = search->def->node;
    int narrowest = node->bytes, count = 0;
    for (int k = 0; k < node->function->members.count; k++)
        narrowest = (int)fmin(narrowest, type_bits(node->function->members.items[k]->type) / 8.0);
    int one = search->graph->scheduler->machine.vector_bytes / narrowest;
    double trips = search->def->axes.items[axis].trips, shortest = trips;
    for (int i = 0; i < search->body->reads.count; i++) {
        const LinearAccess *read = &search->body->reads.items[i];
        for (int d = 0; d < read->node->rank; d++)
            if (read->coordinates[d]->periods[axis] > 1)
                shortest = fmin(shortest, read->coordinates[d]->periods[axis]);
    }
    if (2 * shortest <= one)
        widths[count++] = (int)exp2(ceil(log2(shortest)));
    // Partial sums in lanes are merged by halves, and a chunk of an `online` holds whole tiles.
    bool is_power_of_two = is_summed(&search->def->axes.items[axis]) || is_read_in_chunks(node);
    for (int i = 0; i < COUNT(multiples) && (i ? multiples[i - 1] * one < trips : 2 * trips > one);
         i++)
        if (!is_power_of_two || power_of_two_up_to(multiples[i]) == multiples[i])
            widths[count++] = multiples[i] * one;
    return count;
}

static void search_tiles(Search *search, RegisterTile tile) {
    enum { MOST_WIDTHS = 9 };
    int widths[MOST_WIDTHS], count = list_widths(search, tile.lanes, widths);
    int dot_steps = dot_steps_of(search->graph, search->def, search->body);
    // Each gather is much code, and leaves the adders idle in any case.
    if (gathers_by_data(&search->graph->scheduler->machine, search->body, tile.lanes))
        count = count > 0;
    else
        find_row_axes(search, &tile);
    for (int uses_dots = 0; uses_dots <= (dot_steps > 0); uses_dots++) {
        tile.dot_steps = uses_dots ? dot_steps : 0;
        for (int i = 0; i < count; i++) {
            tile.width = widths[i];
            RegisterTile trial = tile;
            price_block(search->graph, search->def, search->body, &trial);
            const LoopAxis *axes = search->def->axes.items;
            if (uses_dots &&
                (tile.interleaved != NO_AXIS || !axes[tile.lanes].is_pure || tile.width < 4 ||
                 axes[trial.inner_sum].is_dependent || axes[trial.inner_sum].trips < 2 * dot_steps))
                continue;
            consider(search, tile);
            consider_rows(search, tile);
        }
    }
}

RegisterTile best_register_tile(const Graph *graph, const Def *def, const Body *body,
                                RegisterTile start) {
    Search search = {.graph = graph, .def = def, .body = body};
    search_tiles(&search, start);
    return search.best[0];
}

RegisterTile best_unfused_tile(const Graph *graph, const Def *def) {
    Search search = {.graph = graph, .def = def, .body = &def->body};
    RegisterTile start = def->block;
    start.rows = start.layers = NO_AXIS;
    start.row_count = start.layer_count = 1;
    start.fuses_rows = false;
    find_row_axes(&search, &start);
    consider(&search, start);
    consider_rows(&search, start);
    for (int i = 0; i < search.count; i++)
        if (!search.best[i].fuses_rows)
            return search.best[i];
    return def->block;
}

void settle_register_tile(Graph *graph, Def *def) {
    if (!graph->scheduler->offers_choices)
        return;
    Search search = {.graph = graph, .def = def, .body = &def->body};
    RegisterTile start = plain_block();
    start.lanes = def->block.lanes;
    start.interleaved = def->block.interleaved;
    start.unrolled = def->block.unrolled;
    search_tiles(&search, start);
    int64_t ranks[FINALISTS];
    for (int i = 0; i < search.count; i++)
        ranks[i] = i;
    def->block =
        search.best[decide(graph->scheduler, def->name, "register_tile", 0, ranks, search.count)];
}
