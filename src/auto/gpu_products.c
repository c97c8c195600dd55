// Products and convolutions on a GPU. A block keeps a tile of the sum in its threads' registers,
// and brings its two operands through shared memory, a step of the sum at a time. The directives go
// into the schedule at once, and the other steps then work around them as around a user's.

#include "auto/loops.h"
#include "auto/steps.h"

#include <math.h>

enum { BLOCK_THREADS = 256, SHORTEST_SIDE = 14, SHORTEST_SUM = 16, COPY_BYTES = 16 };

// Of a block's tile, and of the part that one thread or warp has.
typedef struct Tiling {
    int rows, columns, depth;
    int own_rows, own_columns;
    int copies;
} Tiling;

static const Tiling on_tensor_cores = {128, 128, 32, 64, 32, 3},
                    of_few_rows = {32, 128, 32, 16, 32, 3}, of_many_points = {128, 64, 16, 8, 4, 2},
                    of_few_points = {32, 32, 16, 2, 2, 2};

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

// Whether a tile of it is a box in which two dimensions each follow one of the tile's axes.
static bool can_stage(const Product *product, const LinearAccess *read) {
    VariableSet tiled =
                    axis_bit(product->rows) | axis_bit(product->columns) | axis_bit(product->depth),
                seen = 0;
    for (int d = 0; d < read->node->rank; d++) {
        const Coordinate *coordinate = read->coordinates[d];
        VariableSet own = coordinate->uses & tiled;
        double slope = own ? coordinate->slopes[__builtin_ctzll(own)] : 1;
        if (coordinate->is_opaque || coordinate->is_loose || coordinate->is_clamped ||
            coordinate->follows_arguments || own & (own - 1) || own & seen ||
            (slope != 1 && slope != 2))
            return false;
        seen |= own;
    }
    return __builtin_popcountll(seen) == 2 && read->bytes <= (int)sizeof(float) &&
           read->node->function->members.count == 1 && read->node->function->role != SCH_ROLE_STATE;
}

static bool is_free_to_change(const Node *node) {
    return !node->is_claimed && !node->must_inline && !node->helper_kind &&
           !node->function->cycle && !node->function->is_pinned && !node->function->reaches_check &&
           !node->is_constant && node->function->role != SCH_ROLE_STATE &&
           node->function->members.count == 1 && !LAST(node->defs)->body.calls_the_host;
}

static bool find_product(const Node *node, Product *product) {
    const Def *sum = product->sum = node->defs.count == 2 ? node->defs.items[1] : NULL;
    if (!sum || !is_free_to_change(node) || !is_pointwise(sum) || !accumulates(sum, &sum->body) ||
        sum->stage->condition || node->defs.items[0]->body.reads.count)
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
           can_stage(product, product->operands[0]) && can_stage(product, product->operands[1]);
}

static bool is_widened_load(const Expr *e, Type type) {
    return e->op == OP_CAST && e->args[0]->op == OP_LOAD && e->args[0]->type == type;
}

static bool suits_tensor_cores(const Product *product) {
    const Expr *value = product->sum->stage->values.items[0];
    Type type = product->operands[0]->node->function->members.items[0]->type;
    return product->sum->can_regroup && is_half(type) && value->type == SCH_F32 &&
           value->op == OP_FMA && is_widened_load(value->args[0], type) &&
           is_widened_load(value->args[1], type);
}

static void choose_tiling(Product *product) {
    enum { ENOUGH_POINTS = 1 << 18 };
    const Def *sum = product->sum;
    double rows = sum->axes.items[product->rows].trips;
    const LoopAxis *columns = &sum->axes.items[product->columns];
    product->uses_tensor_cores =
        suits_tensor_cores(product) && columns->trips >= on_tensor_cores.own_columns;
    if (product->uses_tensor_cores)
        product->tiling = 2 * rows > on_tensor_cores.rows ? on_tensor_cores : of_few_rows;
    else
        product->tiling = sum->node->points >= ENOUGH_POINTS && 2 * rows > of_many_points.rows &&
                                  2 * columns->trips > of_many_points.columns
                              ? of_many_points
                              : of_few_points;
    // Every stage must have as many threads to a row, which a constant extent would cut short.
    while (columns->extent.is_fixed && product->tiling.columns > columns->trips)
        product->tiling.columns /= 2;
}

// The last of the Funcs that take the sum point for point, one after another; or NULL.
static const Def *find_host(const Node *node) {
    const Def *host = NULL;
    while (is_intermediate(node) && node->users.count == 1) {
        const Def *user = node->users.items[0];
        bool follows = is_free_to_change(user->node) && user->node->defs.count == 1 &&
                       user->node->rank == node->rank;
        for (int d = 0; follows && d < node->rank; d++)
            follows = host_axis(user, node, d) == d;
        if (!follows)
            break;
        host = user;
        node = user->node;
    }
    return host;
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

// Puts these loops last, in this order.
static void move_inwards(Loops *loops, const char *const *last, int count) {
    NameList order = {0}, moved = {(const char **)last, count, count};
    for (int i = 0; i < loops->names.count; i++)
        if (find_name(moved, loops->names.items[i]) < 0)
            APPEND(loops->graph->arena, &order, loops->names.items[i]);
    for (int i = 0; i < count; i++)
        APPEND(loops->graph->arena, &order, last[i]);
    reorder_to(loops, order);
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
    Graph *graph = product->graph;
    const Node *node = read->node;
    VariableSet tiled =
        axis_bit(product->rows) | axis_bit(product->columns) | axis_bit(product->depth);
    NameList names = {0};
    int outer = -1, inner = -1;
    for (int d = 0; d < node->rank; d++) {
        APPEND(graph->arena, &names, format(graph->arena, "d%d", d));
        if (read->coordinates[d]->uses & tiled) {
            outer = inner;
            inner = d;
        }
    }
    int axis = __builtin_ctzll(read->coordinates[inner]->uses & tiled),
        slope = (int)read->coordinates[inner]->slopes[axis];
    // Neighbouring threads take neighbouring columns, which must lie in different banks.
    bool is_turned =
        !product->uses_tensor_cores && read->coordinates[outer]->uses & axis_bit(product->columns);
    bool is_dense = inner == node->rank - 1 && slope == 1 && !is_turned;
    int length = slope * tile_extent(product, axis),
        lanes = is_dense ? (int)fmin(length, (double)COPY_BYTES / read->bytes) : 1;
    int across = length / lanes;
    const char *copy =
        free_func_name(graph->scheduler, format(graph->arena, "%s_tile", node->name));
    set_helper_kind(graph->scheduler, copy, HELPER_COPY);
    text_add(&product->text, "%s.cache_read(%s, %s(%s))\n%s.compute_at(%s.update(0), %s)",
             node->name, sum, copy, join_names(graph->arena, names), copy, sum, step);
    if (is_turned)
        text_add(&product->text, ".reorder_storage(d%d, d%d)", inner, outer);
    int row_bytes = read->bytes * (is_turned ? product->tiling.columns : length);
    if (inner == node->rank - 1 && slope == 1 && row_bytes > COPY_BYTES &&
        (!is_turned || plain_axis(read->coordinates[outer]) != NO_AXIS))
        text_add(&product->text, ".swizzle_storage()");
    text_add(&product->text, ".multibuffer(%d).split(d%d, d%d, row, %d)", product->tiling.copies,
             outer, outer, BLOCK_THREADS / across);
    if (lanes > 1)
        text_add(&product->text, ".vectorize(d%d, %d)", inner, lanes);
    text_add(&product->text, ".gpu_threads(row, d%d).unroll(d%d)\n", inner, outer);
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
        const Def *host = find_host(node);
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
