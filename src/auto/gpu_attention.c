// Attention on a GPU: a product's rows go through an `online` group of reductions, of which one is
// a second product. A block takes some rows through the whole range, a chunk at a time, so the
// first product is never stored. As in gpu_products.c, the other steps then work around these
// directives.
//
// In every Func here the rows are the last axis, or else the columns follow them.

#include "auto/gpu_tiles.h"
#include "auto/steps.h"

#include <math.h>

enum { FEWEST_ROWS = 16, SHORTEST_RANGE = 64, LONGEST_SIDE = 128, SIDE_MULTIPLE = 16 };
enum { WARP_ROWS = 16, THREAD_ROWS = 4, COLUMN_THREADS = 16, LANES_OF_A_ROW = 4 };

typedef struct Tiling {
    int rows, chunk, threads, copies;
} Tiling;

static const Tiling on_tensor_cores = {64, 64, 128, 2}, on_plain_cores = {32, 32, 128, 1};

typedef struct Attention {
    Graph *graph;
    int row;           // the axis, in all but the Funcs of one chunk, which have that first
    const Def *scores; // the first product
    const Def *result; // the second
    const Def *host;   // which is the kernel
    bool uses_tensor_cores;
    Tiling tiling;
    Text text;
} Attention;

// Finding it

static bool is_short_side(const LoopAxis *axis) {
    return axis->extent.is_fixed && !axis->extent.is_guessed && axis->trips <= LONGEST_SIDE &&
           axis->trips >= SIDE_MULTIPLE && power_of_two_up_to(axis->trips) == axis->trips;
}

static bool is_plain_sum(const Node *node, int rank) {
    return node->rank == rank && node->defs.count == 2 && is_free_to_change(node) &&
           node->defs.items[1]->axes.count == rank + 1 && is_pointwise(node->defs.items[1]) &&
           !node->defs.items[0]->body.reads.count;
}

// The product that the definition reads point for point, itself or through pure Funcs; or NULL.
static const Def *find_scores(const Def *def, int rank) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const Node *node = def->body.reads.items[i].node;
        if (node == def->node || node->rank != rank || !node->defs.count ||
            !is_intermediate(node) || node->is_claimed || !is_read_in_place(def, node))
            continue;
        const Def *found = is_plain_sum(node, rank) ? node->defs.items[1]
                           : node->defs.count == 1  ? find_scores(node->defs.items[0], rank)
                                                    : NULL;
        if (found)
            return found;
    }
    return NULL;
}

// The one read that has the first axis and lacks the second; or NULL.
static const LinearAccess *find_operand(const Def *sum, int has, int lacks) {
    const LinearAccess *found = NULL;
    for (int i = 0; i < sum->body.reads.count; i++) {
        const LinearAccess *read = &sum->body.reads.items[i];
        if (!(read->uses & axis_bit(has)) || read->uses & axis_bit(lacks))
            continue;
        if (found || !can_stage(read, axis_bit(has) | axis_bit(sum->axes.count - 1)))
            return NULL;
        found = read;
    }
    return found;
}

// Marks all that depends on the scores, up to the host. Returns false if anything else reads those.
static bool is_closed(const Attention *attention, const Node *node, Map *seen) {
    if (node == attention->host->node || !map_add(attention->graph->arena, seen, node))
        return true;
    bool is = is_intermediate(node) && node->position < attention->host->node->position &&
              is_free_to_change(node) && node->rank > attention->row &&
              node->rank <= attention->row + 2 &&
              (node->defs.count == 1 || is_plain_sum(node, node->rank));
    for (int u = 0; is && u < node->users.count; u++)
        is = is_closed(attention, node->users.items[u]->node, seen);
    return is;
}

static bool find_attention(const Def *first, const Def *result, Attention *attention) {
    int row = attention->row = first->node->rank - 1, column = row + 1;
    if (row < 0 || first->axes.items[row].trips < FEWEST_ROWS ||
        span_length(LAST(first->axes).extent.span) < SHORTEST_RANGE ||
        !is_plain_sum(result->node, column + 1) || !is_short_side(&result->axes.items[column]) ||
        !find_operand(result, column, row))
        return false;
    const Def *scores = attention->scores = find_scores(first, column + 1);
    if (!scores || !is_short_side(&LAST(scores->axes)) || !find_operand(scores, row, column) ||
        !find_operand(scores, column, row))
        return false;
    attention->result = result;
    attention->host = find_pointwise_host(attention->graph, result->node);
    attention->host = attention->host ? attention->host : result->node->defs.items[0];

    const Graph *graph = attention->graph;
    attention->uses_tensor_cores =
        suits_tensor_cores(graph, scores) && suits_tensor_cores(graph, result) &&
        (!LAST(result->axes).is_dependent || graph->plan->math == SCH_MATH_FAST);
    Tiling tiling = attention->tiling =
        attention->uses_tensor_cores ? on_tensor_cores : on_plain_cores;
    double bytes = find_operand(scores, row, column)->bytes * LAST(scores->axes).trips *
                       (tiling.rows + tiling.copies * tiling.chunk) +
                   find_operand(result, column, row)->bytes * result->axes.items[column].trips *
                       tiling.copies * tiling.chunk;
    bytes += attention->uses_tensor_cores ? 0 : 2.0 * sizeof(float) * tiling.rows * tiling.chunk;
    return bytes <= graph->scheduler->machine.target.gpu->sure_shared_bytes &&
           is_closed(attention, scores->node, &(Map){0});
}

// Writing it

static int row_axis_of(const Attention *attention, const Def *def) {
    return attention->row + (def->node->helper_kind == HELPER_PER_CHUNK);
}

// For a definition with rows and columns. `rows` is the loop over the block's, `width` is the
// columns' extent, and `depth` is a product's summed loop, or NULL.
static void share_out_tile(const Attention *attention, Loops *loops, const char *rows, int width,
                           const char *depth) {
    const char *columns = loops->def->axes.items[row_axis_of(attention, loops->def) + 1].name;
    const char *m = split_off(loops, rows, "m",
                              format(attention->graph->arena, "%d",
                                     attention->uses_tensor_cores ? WARP_ROWS : THREAD_ROWS),
                              NULL);
    if (attention->uses_tensor_cores) {
        put_directive(loops, "gpu_threads(%s)", rows);
        if (depth)
            put_directive(loops, "reorder(%s, %s, %s).tensorize(mma, %s, %s, %s).unroll(%s)", depth,
                          m, columns, m, columns, depth, depth);
        else
            put_directive(loops, "tensorize(fragment, %s, %s)", m, columns);
        put_directive(loops, "unroll(%s).unroll(%s)", m, columns);
        return;
    }
    const char *n = split_off(loops, columns, "n",
                              format(attention->graph->arena, "%d", width / COLUMN_THREADS), NULL);
    if (depth)
        move_inwards(loops, (const char *[]){columns, depth, m, n}, 4);
    else
        move_inwards(loops, (const char *[]){columns, m, n}, 3);
    put_directive(loops, "gpu_threads(%s, %s).unroll(%s).vectorize(%s)", rows, columns, m, n);
    if (depth)
        put_directive(loops, "unroll(%s, 4)", depth);
}

// For one with a value for each row. `range` is its reduction's loop, or NULL.
static void share_out_rows(const Attention *attention, Loops *loops, const char *rows,
                           const char *range) {
    if (!attention->uses_tensor_cores) {
        put_directive(loops, "gpu_threads(%s)", rows);
        if (range)
            put_directive(loops, "gpu_lanes(%s, %d)", range, LANES_OF_A_ROW);
        return;
    }
    const char *m = new_loop_name(loops, "m");
    put_directive(loops, "split(%s, %s, %s, %d).gpu_threads(%s)", rows, rows, m, WARP_ROWS, rows);
    if (range)
        put_directive(loops, "tensorize(fragment, %s, %s).reorder(%s.row, %s.pair, %s).unroll(%s)",
                      m, range, m, range, range, range);
    else
        put_directive(loops, "tensorize(fragment, %s)", m);
    put_directive(loops, "unroll(%s)", m);
}

static int result_width(const Attention *attention) {
    return (int)attention->result->axes.items[attention->row + 1].trips;
}

// Returns its loop over blocks.
static const char *write_host(Attention *attention, const Def *host) {
    Loops loops = start_loops(attention->graph, host);
    const char *name = host->axes.items[attention->row].name;
    const char *rows =
        split_off(&loops, name, format(attention->graph->arena, "%si", name),
                  format(attention->graph->arena, "%d", attention->tiling.rows), NULL);
    // The rows keep a loop of their own, so that the longest blocks of a causal range start first.
    const char *batch = attention->row ? fuse_run(&loops, 0, attention->row, "batch") : NULL;
    put_directive(&loops, "gpu_blocks(%s%s%s)", batch ? batch : "", batch ? ", " : "", name);
    share_out_tile(attention, &loops, rows, result_width(attention), NULL);
    finish_loops(&loops, &attention->text);
    return name;
}

// `width` is 0 for a Func with no columns.
static void write_member(Attention *attention, const Node *node, const char *stage,
                         const char *loop, int width, bool is_in_registers) {
    for (int k = 0; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        Loops loops = start_loops(attention->graph, def);
        if (k == 0) {
            put_directive(&loops, "compute_at(%s, %s)", stage, loop);
            if (is_in_registers || attention->uses_tensor_cores)
                put_directive(&loops, "store_in(register)");
            else if (width)
                put_directive(&loops, "swizzle_storage()");
        }
        const char *rows = def->axes.items[row_axis_of(attention, def)].name,
                   *range = k ? LAST(def->axes).name : NULL;
        if (range && node->helper_kind == HELPER_MERGE) {
            move_inwards(&loops, loops.names.items, node->rank);
            range = NULL;
        }
        if (width)
            share_out_tile(attention, &loops, rows, width, range);
        else
            share_out_rows(attention, &loops, rows, range);
        finish_loops(&loops, &attention->text);
    }
}

static void write_operand(Attention *attention, const Def *sum, bool is_of_rows, const char *stage,
                          const char *loop) {
    int row = row_axis_of(attention, sum), column = row + 1, depth = row + 2, extents[MAX_AXES];
    bool is_scores = sum->node->helper_kind != HELPER_PER_CHUNK;
    extents[row] = attention->tiling.rows;
    extents[column] = is_scores ? attention->tiling.chunk : result_width(attention);
    extents[depth] = is_scores ? (int)LAST(sum->axes).trips : attention->tiling.chunk;
    int side = is_of_rows ? row : column;
    write_shared_copy(attention->graph, &attention->text,
                      (SharedCopy){find_operand(sum, side, is_of_rows ? column : row),
                                   sum->node->name, stage, loop, axis_bit(side) | axis_bit(depth),
                                   extents, attention->tiling.threads,
                                   is_of_rows ? 1 : attention->tiling.copies,
                                   attention->uses_tensor_cores ? NO_AXIS : column});
}

// The graph is now the one after `online`, and `known` Funcs were there before. Returns false if
// the group is not of the shape that this writes.
static bool write_kernel(Attention *attention, const char *merged_name, int known) {
    const Graph *graph = attention->graph;
    const Node *merged = find_node(graph, merged_name),
               *scores = find_node(graph, attention->scores->node->name);
    const Def *host = find_node(graph, attention->host->node->name)->defs.items[0];
    const char *block = write_host(attention, host), *chunk = LAST(LAST(merged->defs)->axes).name;
    int products = 0, tile_rank = attention->row + 2;
    write_member(attention, merged, host->name, block, result_width(attention), true);
    write_member(attention, scores, merged->name, chunk, attention->tiling.chunk, false);
    write_operand(attention, LAST(scores->defs), true, host->name, block);
    write_operand(attention, LAST(scores->defs), false, merged->name, chunk);
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->function->id < known || node->helper_kind != HELPER_PER_CHUNK)
            continue;
        bool has_columns = node->rank > tile_rank, is_product = has_columns && node->defs.count > 1;
        if (is_product && !find_operand(LAST(node->defs), tile_rank, tile_rank - 1))
            return false;
        if (node->defs.count > 1 || (has_columns && node->users.count > 1))
            write_member(attention, node, merged->name, chunk,
                         is_product    ? result_width(attention)
                         : has_columns ? attention->tiling.chunk
                                       : 0,
                         is_product);
        if (is_product)
            write_operand(attention, LAST(node->defs), false, merged->name, chunk);
        products += is_product;
    }
    return products == 1 && merged->rank == tile_rank;
}

Graph *fuse_attention_for_gpu(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    for (int i = 0; scheduler->restriction == RESTRICT_NOTHING && i < graph->nodes.count; i++) {
        const Def *first = simple_reduction(graph->nodes.items[i]);
        const Def *result = first ? find_followers(graph, i).product : NULL;
        Attention attention = {graph, .text.arena = graph->arena};
        if (!result || !find_attention(first, result, &attention) ||
            !DECIDE(scheduler, first->node->name, "in_tiles", true, 0, 1))
            continue;
        SchSchedule *without = scheduler->schedule;
        int known = without->plan->program->functions.count;
        const char *merged = go_online(graph, first, attention.tiling.chunk, false, true);
        if (!merged)
            continue;
        attention.graph = build_graph(scheduler);
        if (write_kernel(&attention, merged, known) &&
            try_directives(scheduler, text_string(&attention.text))) {
            graph = build_graph(scheduler);
            i = find_node(graph, merged)->position;
        } else {
            scheduler->schedule = without;
        }
    }
    return graph;
}
