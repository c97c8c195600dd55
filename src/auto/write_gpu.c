// Writes the plan as directives for a GPU.
//
// Each definition at the root is a kernel with a thread for each point, or with a warp for each
// point if it sums along rows. A pure Func or an input that neighbouring threads of one kernel both
// read is computed once for each block, in shared memory.

#include "auto/block_cost.h"
#include "auto/loops.h"
#include "auto/steps.h"

#include <math.h>

enum {
    SHARED_BYTES = 40 << 10,
    MOST_STAGED = 8,
    DEPTH = 4,
    SHORT_SUM = 5,
    MOST_OPERATIONS_OF_A_THREAD = 1000,
    WORTH_A_WARP = 64,
    WORTH_STAGING = 3
};

static bool is_summed_by_warps(const Def *def, int a) {
    const LoopAxis *axis = &def->axes.items[a];
    if (!def->can_sum_in_lanes || axis->is_free || axis->trips < WORTH_A_WARP)
        return false;
    // Only if threads for neighbouring points would read far apart.
    int last = NO_AXIS;
    for (int b = 0; b < def->axes.count; b++)
        last = def->axes.items[b].is_free && def->axes.items[b].trips > 1 ? b : last;
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (access_stride(read, a) == 1 &&
            (last == NO_AXIS || fabs(access_stride(read, last)) > NARROW))
            return true;
    }
    return false;
}

// Block.lanes is the axis that warps sum along, and Block.rows one of which each thread takes
// several points. Along the rest, the tile counts threads.
static TileGroup *start_kernel(Graph *graph, Def *def) {
    TileGroup *group = def->group = NEW(graph->arena, TileGroup);
    group->anchor = def;
    def->block = plain_block();
    int wide = 0;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        group->tile[a] = 1;
        def->block.lanes = is_summed_by_warps(def, a) ? a : def->block.lanes;
        wide += axis->is_free && !is_narrow(axis->extent) && axis->trips > 1;
        group->is_parallel |= axis->is_free;
    }
    int64_t usual = graph->scheduler->machine.block_threads;
    if (!graph->scheduler->auto_options.block_threads && wide)
        usual = DECIDE(graph->scheduler, def->name, "threads", usual, 64, 128, 256, 512);
    double threads =
        (double)usual /
        (def->block.lanes == NO_AXIS ? 1 : graph->scheduler->machine.target.gpu->warp_lanes);
    bool is_first = def->block.lanes == NO_AXIS;
    for (int a = def->axes.count, taken = 0; a-- > 0 && taken < 3;) {
        const LoopAxis *axis = &def->axes.items[a];
        if (!axis->is_free || axis->trips <= 1 || (is_narrow(axis->extent) && wide))
            continue;
        double most =
            is_first && wide > 1 ? graph->scheduler->machine.target.gpu->warp_lanes : threads;
        group->tile[a] = fmin(fmin(most, threads), exp2(ceil(log2(axis->trips))));
        threads /= group->tile[a];
        taken += group->tile[a] > 1;
        is_first = false;
        if (threads == 1 && wide > 2 && def->body.reads.count > 2 && a > 0 &&
            def->axes.items[a - 1].is_pure && def->axes.items[a - 1].trips >= DEPTH) {
            def->block.rows = a - 1; // a thicker block has less of a halo
            group->tile[a - 1] = DEPTH;
            break;
        }
    }
    return group;
}

static bool is_within_thread(const Def *anchor, int a) {
    const LoopAxis *axis = &anchor->axes.items[a];
    bool has_threads = false;
    for (int b = 0; b < anchor->axes.count; b++)
        has_threads |= anchor->group->tile[b] > 1;
    return !axis->is_free ||
           (has_threads && is_narrow(axis->extent) && anchor->group->tile[a] == 1);
}

// What one block needs of the node, in `tile`. Returns false unless that has a constant size.
static bool find_block_region(Node *node) {
    bool is_first = true;
    const Coordinate *const *first = NULL;
    for (int u = 0; u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        for (int i = 0; i < user->body.reads.count; i++) {
            const LinearAccess *read = &user->body.reads.items[i];
            for (int d = 0; read->node == node && d < node->rank; d++) {
                const Coordinate *coordinate = read->coordinates[d];
                first = first ? first : read->coordinates;
                if (coordinate->is_opaque || coordinate->is_loose ||
                    coordinate->follows_arguments || !first[d]->uses != !coordinate->uses)
                    return false;
                Span span = {coordinate->origin, coordinate->origin};
                for (int a = 0; a < user->axes.count; a++) {
                    const LoopAxis *axis = &user->axes.items[a];
                    if (!(coordinate->uses >> a & 1))
                        continue;
                    bool is_whole =
                        user->group->anchor == user ? is_within_thread(user, a) : !axis->is_pure;
                    if ((is_whole && !axis->extent.is_fixed) || coordinate->slopes[a] <= 0)
                        return false;
                    // Every block stands at its own place, which differs along each axis.
                    double start = axis->extent.span.lo + 4096.0 * a;
                    Span part = is_whole ? axis->extent.span
                                : user->group->anchor != user
                                    ? user->node->tile[axis->dimension]
                                    : (Span){start, start + user->group->tile[a] - 1};
                    span.lo += coordinate->slopes[a] * part.lo;
                    span.hi += coordinate->slopes[a] * part.hi;
                }
                node->tile[d] = is_first ? span
                                         : (Span){fmin(span.lo, node->tile[d].lo),
                                                  fmax(span.hi, node->tile[d].hi)};
            }
            is_first &= read->node != node;
        }
    }
    return !is_first;
}

static double region_points(const Node *node) {
    double points = 1;
    for (int d = 0; d < node->rank; d++)
        points *= ceil(span_length(node->tile[d]));
    return points;
}

static double block_points(const Def *def) {
    if (def->group->anchor != def)
        return region_points(def->node) * summed_trips(def);
    double points = 1;
    for (int a = 0; a < def->axes.count; a++)
        points *= is_within_thread(def, a) ? def->axes.items[a].trips : def->group->tile[a];
    return points;
}

// The kernel in whose shared memory the node is worth keeping, or NULL.
static TileGroup *kernel_to_join(const Gpu *gpu, Node *node) {
    TileGroup *group = node->users.count ? node->users.items[0]->group : NULL;
    double reads = 0, bytes = 0;
    for (int u = 0; u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        if (!group || user->group != group)
            return NULL;
        for (int i = 0; i < user->body.reads.count; i++)
            reads += user->body.reads.items[i].node == node ? block_points(user) : 0;
    }
    if (!group || !group->is_parallel || group->anchor->block.lanes != NO_AXIS ||
        group->members.count >= MOST_STAGED || !node->rank || !find_block_region(node))
        return NULL;
    for (int i = 0; i < group->members.count; i++)
        bytes += region_points(group->members.items[i]) * group->members.items[i]->bytes;
    double points = region_points(node),
           blocks = group->anchor->points / block_points(group->anchor);
    bool pays = node->defs.count
                    ? points * blocks <= 2.5 * node->points
                    : reads >= WORTH_STAGING * points / 2 && points * blocks <= 4 * node->points;
    // A quarter of the device's is left for padding.
    double room = fmin(SHARED_BYTES, 0.75 * gpu->sure_shared_bytes);
    return pays && bytes + points * node->bytes <= room ? group : NULL;
}

// Each of its points is made by one thread.
static bool may_stage(const Graph *graph, const Node *node) {
    bool may = graph->scheduler->restriction < RESTRICT_TO_ROOT && is_intermediate(node) &&
               !node->is_claimed;
    for (int k = 0; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        may &= is_pointwise(def) && !def->body.calls_the_host;
        for (int a = 0; a < def->axes.count; a++)
            may &= !is_summed_by_warps(def, a);
    }
    return may;
}

static void form_kernels(Graph *graph) {
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        if (!is_stored(node) || node->is_nested)
            continue;
        TileGroup *group = may_stage(graph, node)
                               ? kernel_to_join(graph->scheduler->machine.target.gpu, node)
                               : NULL;
        if (group && DECIDE(graph->scheduler, node->name, "shared", true, 0, 1)) {
            node->place = PLACE_TILE;
            for (int k = 0; k < node->defs.count; k++)
                node->defs.items[k]->group = group;
            APPEND(graph->arena, &group->members, node);
            continue;
        }
        for (int k = 0; k < node->defs.count; k++)
            if (!node->defs.items[k]->is_claimed && !node->defs.items[k]->body.calls_the_host &&
                !node->function->is_extern)
                start_kernel(graph, node->defs.items[k]);
    }
}

bool stage_inputs_for_gpu(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    form_kernels(graph);
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *input = graph->nodes.items[i];
        TileGroup *group =
            input->defs.count ? NULL : kernel_to_join(graph->scheduler->machine.target.gpu, input);
        NodeList readers = group ? direct_readers(graph, input) : (NodeList){0};
        if (readers.count == 1 && !readers.items[0]->is_claimed &&
            DECIDE(scheduler, input->name, "staged", true, 0, 1))
            has_changed |= add_copy(scheduler, describe_copy(graph, input, readers.items[0],
                                                             input->users.items[0], "tile"));
    }
    return has_changed;
}

static void unroll_short_loops(Loops *loops, const Def *def) {
    double operations = def->body.operations;
    for (int a = def->axes.count;
         loops->graph->scheduler->restriction == RESTRICT_NOTHING && a-- > 0;) {
        const LoopAxis *axis = &def->axes.items[a];
        bool is_inside = def->group->anchor == def ? is_within_thread(def, a) : !axis->is_pure;
        if (!is_inside || !axis->extent.is_fixed || axis->trips > SHORT_SUM)
            continue;
        operations *= axis->trips;
        if (operations <= MOST_OPERATIONS_OF_A_THREAD)
            put_directive(loops, "unroll(%s)", axis->name);
    }
}

static void write_kernel(Loops *loops, Def *def) {
    Arena *arena = loops->graph->arena;
    const TileGroup *group = def->group;
    NameList order = {0}, threads = {0}, inside = {0};
    for (int a = 0; a < def->axes.count; a++) {
        const char *name = def->axes.items[a].name;
        NameList *outer = is_within_thread(def, a) ? &inside : &order,
                 *inner = a == def->block.rows ? &inside : &threads;
        APPEND(arena, outer, name);
        if (group->tile[a] > 1)
            APPEND(arena, inner,
                   split_off(loops, name, format(arena, "%si", name),
                             format(arena, "%.0f", group->tile[a]), NULL));
    }
    int blocks = order.count;
    for (int i = 0; i < threads.count; i++)
        APPEND(arena, &order, threads.items[i]);
    for (int i = 0; i < inside.count; i++)
        APPEND(arena, &order, inside.items[i]);
    reorder_to(loops, order);

    // Only a grid's x may pass 65,535, so all the loops over blocks go there.
    def->sites.tile = fuse_run(loops, 0, blocks, "block");
    put_directive(loops, "gpu_blocks(%s)", def->sites.tile);
    if (threads.count)
        put_directive(loops, "gpu_threads(%s)", join_names(arena, threads));
    if (def->block.lanes != NO_AXIS)
        put_directive(loops, "gpu_lanes(%s, %d)", def->axes.items[def->block.lanes].name,
                      loops->graph->scheduler->machine.target.gpu->warp_lanes);
    unroll_short_loops(loops, def);
}

// The block's threads take the points of its region in turn, whatever the shape of that.
static void write_staged(Loops *loops, const Def *def) {
    const Def *anchor = def->group->anchor;
    double threads = 1;
    for (int a = 0; a < anchor->axes.count; a++)
        threads *= a == anchor->block.rows ? 1 : def->group->tile[a];
    if (def->stage->update == SCH_PURE)
        put_directive(loops, "compute_at(%s, %s)", anchor->name, anchor->sites.tile);
    NameList order = {0};
    for (int a = 0; a < def->axes.count; a++)
        APPEND(loops->graph->arena, &order, def->axes.items[a].name);
    reorder_to(loops, order);
    const char *cell = fuse_run(loops, 0, def->node->rank, "cell");
    put_directive(
        loops, "gpu_threads(%s)",
        split_off(loops, cell, "thread", format(loops->graph->arena, "%.0f", threads), NULL));
    unroll_short_loops(loops, def);
}

const char *write_gpu_schedule(Graph *graph) {
    form_kernels(graph);
    Text schedule = {.arena = graph->arena};
    for (int i = graph->nodes.count; i-- > 0;) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            Def *def = node->defs.items[k];
            Loops loops = start_loops(graph, def);
            if (node->place == PLACE_TILE)
                write_staged(&loops, def);
            else if (node->is_constant && k == 0)
                put_directive(&loops, "compute_ahead()");
            else if (is_intermediate(node) && !node->is_placed && node->defs.count == 1)
                put_directive(&loops, "compute_root()");
            if (def->group && def->group->anchor == def && def->group->is_parallel &&
                graph->scheduler->restriction != RESTRICT_TO_STORAGE)
                write_kernel(&loops, def);
            finish_loops(&loops, &schedule);
        }
    }
    return text_string(&schedule);
}
