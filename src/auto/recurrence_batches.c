// Recurrences that are a batch of separate problems, with a problem in each lane. What the lanes
// read again and again is first transposed, so that the steps load whole vectors.

#include "auto/block_cost.h"
#include "auto/cycles.h"
#include "auto/steps.h"
#include "schedule/order.h"

#include <math.h>

enum {
    SHORT_ROW_VECTORS =
        4, // lanes along a shorter row or sum would mostly be starting and finishing
    MOST_VECTORS = 4,
    LEAST_REUSE = 4, // of what is worth transposing
    STEPS_TO_A_CHUNK = 128,
};

// Whether all its steps are stored, and reach their readers transposed.
static bool moves_own_lanes(const Def *def) {
    bool does = true;
    for (int d = 0; d < def->node->rank; d++)
        does &= !is_read_only_at_the_end(def->node, d);
    return does;
}

// The elements that each lane has to load or store by itself, for one point.
static double lane_moves(const Def *def, int axis) {
    double moves = moves_own_lanes(def) ? 2 : 0;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        moves += read->node->function->cycle != def->node->function->cycle &&
                 read->bytes >= (int)sizeof(int32_t) &&
                 def->points < LEAST_REUSE * read->node->points &&
                 read->uses & axis_bit(def->axes.count - 1) && read->uses & axis_bit(axis) &&
                 access_stride(read, axis) != 1;
    }
    return moves;
}

// Of the work that the innermost loop has to do for one point.
static double inner_instructions(const Def *def) {
    double count = 0;
    for (int i = 0; i < def->body.work.count; i++)
        if (def->body.work.items[i].uses & axis_bit(def->axes.count - 1))
            count += def->body.work.items[i].products + def->body.work.items[i].others;
    return count;
}

// A longer sum has lanes of its own, or is worth blocking.
static bool has_long_sums(const Cycle *cycle, double vectors) {
    bool has = has_sums_at_steps(cycle);
    for (int i = 0; i < cycle->sums.count; i++)
        has |= summed_trips(LAST(cycle->sums.items[i]->defs)) >=
               vectors * vector_lanes(cycle->machine, only_recurrence(cycle));
    return has;
}

// Sums count as much as the formula that reads them.
static double instructions_with_sums(const Cycle *cycle) {
    double count = inner_instructions(only_recurrence(cycle));
    for (int i = 0; i < cycle->sums.count; i++) {
        const Def *sum = LAST(cycle->sums.items[i]->defs);
        count += summed_trips(sum) * sum->body.operations;
    }
    return count;
}

bool suits_lanes(const Cycle *cycle, int axis, int rival) {
    const Def *def = only_recurrence(cycle);
    const Machine *machine = cycle->machine;
    return find_free_axes(cycle->graph, def) & axis_bit(axis) &&
           2 * def->axes.items[axis].trips > vector_lanes(machine, def) &&
           (rival == NO_AXIS || rival == axis || !gathers_by_data(machine, &def->body, axis) ||
            gathers_by_data(machine, &def->body, rival) ||
            2 * def->axes.items[rival].trips <= vector_lanes(machine, def));
}

// Of the independent axes, the last ones that are too short for lanes, as a choice of two is.
static VariableSet short_last_axes(const Cycle *cycle, VariableSet independent) {
    const Def *def = only_recurrence(cycle);
    VariableSet axes = 0;
    for (int a = def->axes.count; a-- > 0;) {
        if (!(independent >> a & 1))
            continue;
        if (2 * axis_extent(def, a) > vector_lanes(cycle->machine, def))
            break;
        axes |= axis_bit(a);
    }
    return axes;
}

// A short row that is loaded at an offset just after it was stored waits for the stores. Across the
// problems it has no offsets, which pays while two steps of two vectors stay in the nearest cache.
static bool is_small_stencil(const Cycle *cycle, VariableSet independent, int axis) {
    const Def *def = only_recurrence(cycle);
    VariableSet ordered = (axis_bit(def->axes.count) - 1) & ~independent;
    double bytes = 4.0 * cycle->machine->vector_bytes * def->node->function->members.count;
    for (VariableSet rest = ordered & (ordered - 1); rest; rest &= rest - 1)
        bytes *= axis_extent(def, __builtin_ctzll(rest));
    return ordered & axis_bit(def->axes.count - 1) && !cycle->sums.count &&
           lane_moves(def, axis) == 0 && bytes <= cycle->machine->l1_bytes;
}

int axis_across_problems(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    int last = def->axes.count - 1, lanes = vector_lanes(cycle->machine, def);
    VariableSet independent = independent_axes(cycle, def);
    independent &= ~short_last_axes(cycle, independent);
    if (!independent)
        return NO_AXIS;
    int axis = 63 - __builtin_clzll(independent);
    // The layout of an output is the caller's, so its lanes would not be together.
    bool is_large_batch = is_intermediate(def->node) && axis != last &&
                          axis_extent(def, axis) >= 2 * lanes * cycle->machine->threads;
    bool has_short_rows =
        is_large_batch && (def->axes.items[last].trips < SHORT_ROW_VECTORS * lanes ||
                           is_small_stencil(cycle, independent, axis));
    if (has_long_sums(cycle, is_large_batch ? SHORT_ROW_VECTORS : 2) ||
        (!has_short_rows && suits_lanes(cycle, last, axis)))
        return NO_AXIS;
    const Costs *costs = &cycle->machine->costs;
    double moves = lane_moves(def, axis), alone = instructions_with_sums(cycle) * costs->operation;
    if (!DECIDE(cycle->graph->scheduler, def->name, "across",
                moves * (costs->lane_move + costs->part_line) + alone / lanes < alone, 0, 1))
        return NO_AXIS;
    return axis;
}

// An operand that has a row for each problem.
typedef struct Operand {
    const Def *user;
    const LinearAccess *read;
    int dimension;  // that counts the problems
    bool is_stream; // each step takes its next element; or else the steps read it again and again
} Operand;

typedef struct Batch {
    const Cycle *cycle;
    const Def *def;
    int axis; // that has the lanes
    VariableSet independent;
    LIST(Operand) operands; // to transpose
    bool has_lane_moves;    // all the same
    int width;
} Batch;

// The axis of one of the cycle's definitions that counts the problems; or NO_AXIS.
static int problem_axis(const Batch *batch, const Def *user) {
    int axis = user == batch->def ? batch->axis : NO_AXIS;
    for (int i = 0; axis == NO_AXIS && i < user->body.reads.count; i++) {
        const LinearAccess *read = &user->body.reads.items[i];
        const Node *node = read->node;
        if (node == user->node || node->function->cycle != user->node->function->cycle)
            continue;
        int theirs = problem_axis(batch, node->function->is_recurrence ? node->defs.items[0]
                                                                       : LAST(node->defs));
        axis = theirs == NO_AXIS ? NO_AXIS : plain_axis(read->coordinates[theirs]);
    }
    return axis != NO_AXIS && axis < user->node->rank ? axis : NO_AXIS;
}

// The one axis that carries a dependence, or NO_AXIS.
static int only_steps(const Batch *batch) {
    VariableSet steps = (axis_bit(batch->def->axes.count) - 1) & ~batch->independent;
    return __builtin_popcountll(steps) == 1 ? __builtin_ctzll(steps) : NO_AXIS;
}

// Words load nearly as fast lane by lane, and that overlaps the steps' own work.
static bool is_narrow_stream(const Batch *batch, const Def *user, const LinearAccess *read) {
    int steps = only_steps(batch);
    return user == batch->def && steps != NO_AXIS && read->bytes < (int)sizeof(int32_t) &&
           read->node->rank == 2 && dimension_along(read, steps) == 1 &&
           axis_extent(user, steps) >= STEPS_TO_A_CHUNK;
}

static void find_operands(Batch *batch, const Def *user) {
    const Machine *machine = batch->cycle->machine;
    int axis = problem_axis(batch, user);
    for (int i = 0; axis != NO_AXIS && i < user->body.reads.count; i++) {
        const LinearAccess *read = &user->body.reads.items[i];
        const Node *node = read->node;
        bool is_new = node->function->cycle != user->node->function->cycle &&
                      read->uses >> axis & 1 && access_stride(read, axis) != 1;
        for (int k = 0; k < batch->operands.count; k++)
            is_new &= batch->operands.items[k].read->node != node;
        if (!is_new || !(read->uses & ~axis_bit(axis)))
            continue;
        Operand operand = {user, read, dimension_along(read, axis),
                           is_narrow_stream(batch, user, read)};
        bool is_reused =
            user->points >= LEAST_REUSE * node->points &&
            node_bytes(node) / axis_extent(user, axis) * machine->vec <= machine->l2_bytes / 2;
        if (operand.dimension >= 0 && (operand.is_stream || is_reused))
            APPEND(batch->cycle->graph->arena, &batch->operands, operand);
        else
            batch->has_lane_moves = true;
    }
}

// More vectors hide a step's latency, as long as every thread has some and their operands stay in
// the nearest cache. Rows that are read a lane at a time would evict one another.
static int choose_width(const Batch *batch) {
    const Machine *machine = batch->cycle->machine;
    const Def *def = batch->def;
    int lanes = vector_lanes(machine, def);
    double problems = axis_extent(def, batch->axis), bytes = 1;
    for (int i = 0; i < batch->operands.count; i++)
        if (!batch->operands.items[i].is_stream)
            bytes += node_bytes(batch->operands.items[i].read->node) / problems;
    double vectors = batch->has_lane_moves || moves_own_lanes(def)
                         ? 1
                         : fmax(2, fmin(MOST_VECTORS, machine->l1_bytes / 2 / bytes / lanes));
    return lanes * power_of_two_up_to(fmin(vectors, problems / lanes / machine->threads / 2));
}

// The recurrence's loop at which to compute the sum: the innermost, unless its points share it.
static const char *site_of_sum(const Batch *batch, const Node *sum) {
    const Def *def = batch->def;
    Plan *plan = batch->cycle->graph->plan;
    bool is_shared = sum->rank < def->axes.count || sum->users.count > 1;
    int level = !is_shared
                    ? def->axes.count
                    : outermost_legal_level(plan, stage_plan(plan, def->stage), sum->function);
    int site = batch->axis;
    for (int a = 0; a < level; a++)
        site = batch->independent >> a & 1 && a <= batch->axis ? site : a;
    return axis_name(def, site);
}

// Its loops go in their order, with the lanes innermost.
static void put_lanes_last(Loops *loops, const char *loop, int width) {
    Arena *arena = loops->graph->arena;
    const char *lanes = split_off_as(loops, "vectorize", loop, format(arena, "%d", width));
    NameList order = {0};
    for (int i = 0; i < loops->names.count; i++)
        if (loops->names.items[i] != lanes)
            APPEND(arena, &order, loops->names.items[i]);
    APPEND(arena, &order, lanes);
    reorder_to(loops, order);
}

static const char *with_name_last(Arena *arena, NameList names, int last) {
    NameList order = {0};
    for (int i = 0; i < names.count; i++)
        if (i != last)
            APPEND(arena, &order, names.items[i]);
    APPEND(arena, &order, names.items[last]);
    return join_names(arena, order);
}

// Left alone, a sum that is read more than once would be outside the lanes, and scalar.
static void place_sum(const Batch *batch, const Node *sum) {
    Graph *graph = batch->cycle->graph;
    int axis = problem_axis(batch, LAST(sum->defs));
    if (axis == NO_AXIS || sum->is_placed_by_user)
        return;
    Text text = {.arena = graph->arena};
    for (int k = 0; k < sum->defs.count; k++) {
        const Def *def = sum->defs.items[k];
        Loops loops = start_loops(graph, def);
        if (k == 0)
            put_directive(&loops, "compute_at(%s, %s)", batch->def->name, site_of_sum(batch, sum));
        if (k == 0 && axis < sum->rank - 1)
            put_directive(&loops, "reorder_storage(%s)",
                          with_name_last(graph->arena, def->loops, axis));
        put_lanes_last(&loops, axis_name(def, axis), batch->width);
        finish_loops(&loops, &text);
    }
    try_checked_directives(graph->scheduler, text_string(&text));
}

// In squares, whose rows are loaded whole.
static void transpose_operand(const Batch *batch, const Operand *operand, const Node *reader) {
    Graph *graph = batch->cycle->graph;
    Arena *arena = graph->arena;
    const Node *node = operand->read->node;
    Copy copy = describe_copy(graph, node, reader, operand->user, "packed");
    const char *name = free_func_name(graph->scheduler, copy.stem);
    int side = (int)fmin(batch->width, fmax(batch->cycle->machine->vec, 16.0 / node->bytes));
    const char *problems = copy.variables.items[operand->dimension], *last = LAST(copy.variables),
               *layout = with_name_last(arena, copy.variables, operand->dimension);
    Text text = {.arena = arena};
    text_add(&text, "%s.cache_read(%s, %s(%s))\n", copy.input, copy.reader, name,
             join_names(arena, copy.variables));
    text_add(&text, "%s.compute_at(%s, %s).reorder_storage(%s).vectorize(%s, %d)", name,
             batch->def->name,
             axis_name(batch->def, operand->is_stream ? only_steps(batch) : batch->axis), layout,
             problems, side);
    if (operand->is_stream)
        text_add(&text, ".unroll(%s, %d).reorder(%s, %s.copies, %s.lanes)", last, side, last, last,
                 problems);
    else
        text_add(&text, ".reorder(%s, %s.lanes)", layout, problems);
    try_checked_directives(graph->scheduler, text_string(&text));
}

// Its storage keeps the lanes together.
static bool try_loops_of_batch(const Batch *batch) {
    const Cycle *cycle = batch->cycle;
    const Def *def = batch->def;
    Arena *arena = cycle->graph->arena;
    // Unrolled within a step, a few problems share what does not tell them apart.
    VariableSet few = short_last_axes(cycle, batch->independent);
    int unrolled = few ? 63 - __builtin_clzll(few) : NO_AXIS;
    if (unrolled != NO_AXIS && (cycle->sums.count || !is_narrow(def->axes.items[unrolled].extent)))
        unrolled = NO_AXIS;
    Loops loops = start_loops(cycle->graph, def);
    const char *name = axis_name(def, batch->axis),
               *inner = split_off_as(&loops, "vectorize", name, format(arena, "%d", batch->width));
    NameList order = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int a = 0; a < def->axes.count; a++)
            if ((batch->independent >> a & 1) != (VariableSet)pass && a != unrolled)
                APPEND(arena, &order, axis_name(def, a));
    NameList layout = {COPY_ARRAY(arena, const char *, order.items, order.count), order.count,
                       order.count};
    bool has_streams = false;
    for (int i = 0; i < batch->operands.count; i++)
        has_streams |= batch->operands.items[i].is_stream;
    if (has_streams) {
        const char *steps = axis_name(def, only_steps(batch));
        APPEND(arena, &order,
               split_off(&loops, steps, format(arena, "%si", steps),
                         format(arena, "%d", STEPS_TO_A_CHUNK), NULL));
    }
    if (unrolled != NO_AXIS) {
        APPEND(arena, &order, axis_name(def, unrolled));
        APPEND(arena, &layout, axis_name(def, unrolled));
    }
    APPEND(arena, &order, inner);
    reorder_to(&loops, order);
    if (unrolled != NO_AXIS)
        put_directive(&loops, "unroll(%s)", axis_name(def, unrolled));
    int first = __builtin_ctzll(batch->independent);
    put_threads(cycle, &loops, first, 0, first == batch->axis ? batch->width : 1);
    const char *lane = new_loop_name(&loops, "lane");
    if (is_intermediate(def->node))
        put_directive(&loops, "split_storage(%s, %s, %s, %d).reorder_storage(%s, %s)", name, name,
                      lane, batch->width, join_names(arena, layout), lane);
    return try_loops(cycle, &loops, "", "");
}

bool vectorize_across_problems(const Cycle *cycle) {
    Batch batch = {cycle, only_recurrence(cycle), .axis = axis_across_problems(cycle)};
    if (batch.axis == NO_AXIS)
        return false;
    batch.independent = independent_axes(cycle, batch.def);
    find_operands(&batch, batch.def);
    for (int i = 0; i < cycle->sums.count; i++)
        find_operands(&batch, LAST(cycle->sums.items[i]->defs));
    batch.width = choose_width(&batch);
    if (!try_loops_of_batch(&batch))
        return false;
    for (int i = cycle->sums.count; i-- > 0;)
        place_sum(&batch, cycle->sums.items[i]);
    for (int i = 0; i < batch.operands.count; i++) {
        NodeList readers = direct_readers(cycle->graph, batch.operands.items[i].read->node);
        for (int k = 0; k < readers.count; k++)
            if (readers.items[k]->function->cycle == batch.def->node->function->cycle ||
                readers.items[k]->is_inlined)
                transpose_operand(&batch, &batch.operands.items[i], readers.items[k]);
    }
    return true;
}
