// Products and convolutions on a GPU. A block keeps a tile of the sum in its threads' registers,
// and brings its two operands through shared memory, a step of the sum at a time. The directives go
// into the schedule at once, and the other steps then work around them as around a user's.

#include "auto/gpu_tiles.h"
#include "auto/steps.h"

#include <math.h>

enum { BLOCK_THREADS = 256, SHORTEST_SIDE = 14, SHORTEST_SUM = 16 };

// Of a block's tile, and of the part that one thread or warp has.
typedef struct Tiling {
    int rows, columns, depth;
    int own_rows, own_columns;
    int copies;
} Tiling;

// Each has BLOCK_THREADS.
static const Tiling on_tensor_cores[] = {{128, 128, 32, 64, 32, 3},
                                         {64, 128, 32, 32, 32, 3},
                                         {32, 128, 32, 16, 32, 3}},
                    on_plain_cores[] = {
                        {128, 64, 16, 8, 4, 2}, {64, 64, 16, 4, 4, 2}, {32, 32, 16, 2, 2, 2}};

typedef struct Product {
    Graph *graph;
    const Def *sum;
    const LinearAccess *operands[2]; // one lacks the columns' axis, and the other the rows'
    int rows, columns, depth;        // axes
    bool uses_tensor_cores;
    Tiling tiling;
    Text text;
} Product;

static int tile_extent(const Product *product, int axis) {
    return axis == product->rows      ? product->tiling.rows
           : axis == product->columns ? product->tiling.columns
                                      : product->tiling.depth;
}

static VariableSet tiled_axes(const Product *product) {
    return axis_bit(product->rows) | axis_bit(product->columns) | axis_bit(product->depth);
}

// The longest of the axes, or the last of those; or NO_AXIS.
static int longest_axis(const Def *def, VariableSet axes, double least) {
    int longest = NO_AXIS;
    for (int a = 0; a < def->axes.count; a++)
        if (axes >> a & 1 && def->axes.items[a].trips >= least) {
            longest = a;
            least = def->axes.items[a].trips;
        }
    return longest;
}

static bool find_product(const Node *node, Product *product) {
    const Def *sum = product->sum = node->defs.count == 2 ? node->defs.items[1] : NULL;
    if (!sum || !is_free_to_change(node) || !is_pointwise(sum) || !accumulates(sum, &sum->body) ||
        sum->stage->condition || node->defs.items[0]->body.calls_the_host)
        return false;
    int count = 0;
    for (int i = 0; i < sum->body.reads.count; i++) {
        if (sum->body.reads.items[i].node != node && count++ < 2)
            product->operands[count - 1] = &sum->body.reads.items[i];
    }
    VariableSet pure = axis_bit(node->rank) - 1;
    for (int a = 0; a < sum->axes.count; a++)
        count = sum->axes.items[a].is_dependent ? 0 : count;
    if (count != 2 || product->operands[0]->node == product->operands[1]->node)
        return false;
    VariableSet first = product->operands[0]->uses, second = product->operands[1]->uses;
    int one = longest_axis(sum, first & ~second & pure, SHORTEST_SIDE),
        other = longest_axis(sum, second & ~first & pure, SHORTEST_SIDE);
    product->rows = one < other ? one : other;
    product->columns = one < other ? other : one;
    // Only the last sum can be taken in steps without regrouping the terms.
    product->depth = longest_axis(
        sum, first & second & (sum->can_regroup ? ~pure : axis_bit(sum->axes.count - 1)),
        SHORTEST_SUM);
    return product->rows != NO_AXIS && product->depth != NO_AXIS &&
           can_stage(product->operands[0], tiled_axes(product)) &&
           can_stage(product->operands[1], tiled_axes(product));
}

// The blocks run in waves. In each step, a block is as slow as the slowest of its arithmetic, its
// reads of shared memory, and its copies into that.
static double predicted_cycles(const Product *product, Tiling tiling) {
    const Def *sum = product->sum;
    double rows = sum->axes.items[product->rows].trips,
           columns = sum->axes.items[product->columns].trips;
    double blocks = sum->node->points / rows / columns * ceil(rows / tiling.rows) *
                    ceil(columns / tiling.columns);
    double points = tiling.rows * tiling.columns, bytes = product->operands[0]->bytes;
    double arithmetic = points / (product->uses_tensor_cores ? gpu_costs.tensor_multiply_adds
                                                             : gpu_costs.multiply_adds);
    // The threads of a warp that read one row's element share that read.
    double reads = points / tiling.own_rows +
                   (product->uses_tensor_cores ? points / tiling.own_columns : tiling.rows);
    double moves = bytes * fmax(reads / gpu_costs.shared_bytes,
                                (tiling.rows + tiling.columns) / gpu_costs.l2_bytes);
    return ceil(blocks / gpu_costs.multiprocessors) * summed_trips(sum) *
           overlapped(arithmetic, moves, 1);
}

// The shared memory of both operands' tiles. A strided read spans more than the tile.
static double staged_bytes(const Product *product) {
    const int axes[] = {product->rows, product->columns, product->depth};
    double total = 0;
    for (int i = 0; i < COUNT(product->operands); i++) {
        const LinearAccess *read = product->operands[i];
        double bytes = read->bytes;
        for (int d = 0; d < read->node->rank; d++)
            for (int a = 0; a < COUNT(axes); a++)
                if (read->coordinates[d]->uses & axis_bit(axes[a]))
                    bytes *= read->coordinates[d]->slopes[axes[a]] * tile_extent(product, axes[a]);
        total += bytes;
    }
    return total * product->tiling.copies;
}

static void choose_tiling(Product *product) {
    const LoopAxis *columns = &product->sum->axes.items[product->columns];
    product->uses_tensor_cores = suits_tensor_cores(product->graph, product->sum) &&
                                 columns->trips >= on_tensor_cores[0].own_columns;
    const Tiling *tilings = product->uses_tensor_cores ? on_tensor_cores : on_plain_cores;
    int best = 0;
    for (int i = 1; i < COUNT(on_plain_cores); i++)
        best = predicted_cycles(product, tilings[i]) < predicted_cycles(product, tilings[best])
                   ? i
                   : best;
    product->tiling = tilings[DECIDE(product->graph->scheduler, product->sum->node->name, "tiling",
                                     best, 0, 1, 2)];
    if (staged_bytes(product) > product->graph->scheduler->machine.target.gpu->sure_shared_bytes)
        product->tiling = tilings[COUNT(on_plain_cores) - 1];
    // Every stage must have as many threads to a row, which a constant extent would cut short.
    while (columns->extent.is_fixed && product->tiling.columns > columns->trips)
        product->tiling.columns /= 2;
}

// Shares out the tile whose loops are `rows` and `columns`. `depth` is a step's loop, or NULL.
static void put_threads_of_tile(const Product *product, Loops *loops, const char *rows,
                                const char *columns, const char *depth) {
    const char *m = new_loop_name(loops, "m"), *n = new_loop_name(loops, "n");
    put_directive(loops, "split(%s, %s, %s, %d).split(%s, %s, %s, %d)", rows, rows, m,
                  product->tiling.own_rows, columns, columns, n, product->tiling.own_columns);
    put_directive(loops, "reorder(%s, %s, %s%s%s, %s).gpu_threads(%s, %s)", rows, columns,
                  depth ? depth : "", depth ? ", " : "", m, n, rows, columns);
    if (product->uses_tensor_cores && depth)
        put_directive(loops, "tensorize(mma, %s, %s, %s)", m, n, depth);
    else if (product->uses_tensor_cores)
        put_directive(loops, "tensorize(fragment, %s, %s)", m, n);
    if (depth)
        put_directive(loops, "unroll(%s)", depth);
    put_directive(loops,
                  product->uses_tensor_cores ? "unroll(%s).unroll(%s)" : "unroll(%s).vectorize(%s)",
                  m, n);
}

static const char *split_tile(const Product *product, Loops *loops, int axis) {
    Arena *arena = product->graph->arena;
    const char *name = loops->def->axes.items[axis].name;
    return split_off(loops, name, format(arena, "%si", name),
                     format(arena, "%d", tile_extent(product, axis)), NULL);
}

// Returns its loop over blocks.
static const char *write_host(Product *product, const Def *host) {
    Loops loops = start_loops(product->graph, host);
    const char *inner[] = {split_tile(product, &loops, product->rows), NULL};
    inner[1] = split_tile(product, &loops, product->columns);
    move_inwards(&loops, inner, COUNT(inner));
    const char *block = fuse_run(&loops, 0, host->node->rank, "block");
    put_directive(&loops, "gpu_blocks(%s)", block);
    put_threads_of_tile(product, &loops, inner[0], inner[1], NULL);
    finish_loops(&loops, &product->text);
    return block;
}

// `name` is the sum's Func. Returns its loop over steps.
static const char *write_sum(Product *product, const char *name, const char *host,
                             const char *block) {
    const Def *sum = product->sum, *start = sum->node->defs.items[0];
    Loops loops = start_loops(product->graph, start);
    const char *pair[] = {start->axes.items[product->rows].name,
                          start->axes.items[product->columns].name};
    move_inwards(&loops, pair, COUNT(pair));
    put_threads_of_tile(product, &loops, pair[0], pair[1], NULL);
    text_add(&product->text, "%s.compute_at(%s, %s).store_in(register)%s\n", name, host, block,
             text_string(&loops.directives));

    loops = start_loops(product->graph, sum);
    const LoopAxis *axes = sum->axes.items;
    const char *last[] = {axes[product->depth].name, axes[product->rows].name,
                          axes[product->columns].name, split_tile(product, &loops, product->depth)};
    move_inwards(&loops, last, COUNT(last));
    put_threads_of_tile(product, &loops, last[1], last[2], last[3]);
    text_add(&product->text, "%s.update(0)%s\n", name, text_string(&loops.directives));
    return last[0];
}

static void write_operand(Product *product, const LinearAccess *read, const char *sum,
                          const char *step) {
    int extents[MAX_AXES];
    for (int a = 0; a < product->sum->axes.count; a++)
        extents[a] = tile_extent(product, a);
    write_shared_copy(product->graph, &product->text,
                      (SharedCopy){read, sum, format(product->graph->arena, "%s.update(0)", sum),
                                   step, tiled_axes(product), extents, BLOCK_THREADS,
                                   product->tiling.copies,
                                   product->uses_tensor_cores ? NO_AXIS : product->columns});
}

bool tile_products_for_gpu(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    Map hosts = {0};
    bool has_changed = false;
    for (int i = 0; scheduler->restriction == RESTRICT_NOTHING && i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        Product product = {graph, .text.arena = graph->arena};
        if (!find_product(node, &product) || !DECIDE(scheduler, node->name, "in_tiles", true, 0, 1))
            continue;
        choose_tiling(&product);
        const Def *host = find_pointwise_host(graph, node);
        const char *name = node->name;
        if (!host || !map_add(graph->arena, &hosts, host)) {
            name = free_func_name(scheduler, format(graph->arena, "%s_sums", node->name));
            set_helper_kind(scheduler, name, HELPER_NONE);
            text_add(&product.text, "%s.cache_write(%s)\n", node->name, name);
            host = node->defs.items[0];
        }
        const char *step = write_sum(&product, name, host->name, write_host(&product, host));
        write_operand(&product, product.operands[0], name, step);
        write_operand(&product, product.operands[1], name, step);
        has_changed |= try_directives(scheduler, text_string(&product.text));
    }
    return has_changed;
}
