#include "auto/gpu_tiles.h"

#include "auto/steps.h"

#include <math.h>

enum { COPY_BYTES = 16 };

bool is_free_to_change(const Node *node) {
    return !node->is_claimed && !node->must_inline && !node->helper_kind &&
           !node->function->cycle && !node->function->is_pinned && !node->function->reaches_check &&
           !node->is_constant && node->function->role != SCH_ROLE_STATE &&
           node->function->members.count == 1 && !LAST(node->defs)->body.calls_the_host;
}

bool can_stage(const LinearAccess *read, VariableSet tiled) {
    VariableSet seen = 0;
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

static bool is_widened(const Expr *e, Type type) {
    return e->op == OP_CAST && e->args[0]->type == type;
}

bool suits_tensor_cores(const Graph *graph, const Def *sum) {
    const Expr *value = sum->stage->values.items[0];
    if (!graph->scheduler->machine.target.gpu->has_tensor_cores || !sum->can_regroup ||
        value->type != SCH_F32 || value->op != OP_FMA)
        return false;
    return (is_widened(value->args[0], SCH_F16) && is_widened(value->args[1], SCH_F16)) ||
           (is_widened(value->args[0], SCH_BF16) && is_widened(value->args[1], SCH_BF16));
}

bool is_read_in_place(const Def *def, const Node *node) {
    for (int d = 0; d < node->rank; d++)
        if (host_axis(def, node, d) != d)
            return false;
    return true;
}

// Adds the node's users to `waiting`. Returns false unless each is pure and takes it point for
// point.
static bool add_pointwise_users(Arena *arena, const Node *node, Map *reached, int *waiting) {
    for (int u = 0; u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        if (!is_free_to_change(user->node) || user->node->defs.count > 1 ||
            user->node->rank != node->rank || !is_read_in_place(user, node))
            return false;
        *waiting += map_add(arena, reached, user->node);
    }
    return is_intermediate(node);
}

const Def *find_pointwise_host(const Graph *graph, const Node *sum) {
    const Def *host = NULL;
    Map reached = {0};
    int waiting = 0;
    bool goes_on = add_pointwise_users(graph->arena, sum, &reached, &waiting);
    for (int i = sum->position + 1; goes_on && waiting; i++) {
        const Node *node = graph->nodes.items[i];
        if (!map_get(&reached, node))
            continue;
        host = --waiting ? host : node->defs.items[0];
        goes_on = add_pointwise_users(graph->arena, node, &reached, &waiting);
    }
    return host;
}

void move_inwards(Loops *loops, const char *const *last, int count) {
    NameList order = {0}, moved = {(const char **)last, count, count};
    for (int i = 0; i < loops->names.count; i++)
        if (find_name(moved, loops->names.items[i]) < 0)
            APPEND(loops->graph->arena, &order, loops->names.items[i]);
    for (int i = 0; i < count; i++)
        APPEND(loops->graph->arena, &order, last[i]);
    reorder_to(loops, order);
}

void write_shared_copy(Graph *graph, Text *text, SharedCopy copy) {
    const LinearAccess *read = copy.read;
    const Node *node = read->node;
    NameList names = {0};
    int outer = -1, inner = -1;
    for (int d = 0; d < node->rank; d++) {
        APPEND(graph->arena, &names, format(graph->arena, "d%d", d));
        if (read->coordinates[d]->uses & copy.tiled) {
            outer = inner;
            inner = d;
        }
    }
    int axis = __builtin_ctzll(read->coordinates[inner]->uses & copy.tiled),
        slope = (int)read->coordinates[inner]->slopes[axis];
    // What neighbouring threads read must lie in different banks.
    bool is_turned = read->coordinates[outer]->uses & axis_bit(copy.across_threads);
    bool is_dense = inner == node->rank - 1 && slope == 1 && !is_turned;
    int length = slope * copy.extents[axis],
        lanes = is_dense ? (int)fmin(length, (double)COPY_BYTES / read->bytes) : 1;
    int across = length / lanes;
    const char *name =
        free_func_name(graph->scheduler, format(graph->arena, "%s_tile", node->name));
    set_helper_kind(graph->scheduler, name, HELPER_COPY);
    text_add(text, "%s.cache_read(%s, %s(%s))\n%s.compute_at(%s, %s)", node->name, copy.reader,
             name, join_names(graph->arena, names), name, copy.stage, copy.loop);
    if (is_turned)
        text_add(text, ".reorder_storage(d%d, d%d)", inner, outer);
    int row_bytes = read->bytes * (is_turned ? copy.extents[copy.across_threads] : length);
    if (inner == node->rank - 1 && slope == 1 && row_bytes > COPY_BYTES &&
        (!is_turned || plain_axis(read->coordinates[outer]) != NO_AXIS))
        text_add(text, ".swizzle_storage()");
    if (copy.copies > 1)
        text_add(text, ".multibuffer(%d)", copy.copies);
    text_add(text, ".split(d%d, d%d, row, %d)", outer, outer, copy.threads / across);
    if (lanes > 1)
        text_add(text, ".vectorize(d%d, %d)", inner, lanes);
    text_add(text, ".gpu_threads(row, d%d).unroll(d%d)\n", inner, outer);
}
