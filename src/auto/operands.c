// The operands of sums. One that is read many times gets a Func of its own, if it is not one
// already, so that it can be laid out to suit the sum. Inlining removes those that do not pay.

#include "analysis/value_ranges.h"
#include "auto/block_cost.h"
#include "auto/loops.h"
#include "auto/steps.h"
#include "schedule/rewrites/cache.h"

#include <math.h>

enum { WORTH_COPYING = 8, WORTH_PANELS = 16, WORTH_A_TILE = 256, SHORT_ROW_BYTES = 128 };

NodeList direct_readers(const Graph *graph, const Node *input) {
    NodeList readers = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        bool reads = false;
        for (int k = 0; k < node->defs.count; k++)
            reads |=
                stage_loads_of(graph->ir, node->defs.items[k]->stage, input->function).count > 0;
        if (reads)
            APPEND(graph->arena, &readers, node);
    }
    return readers;
}

Copy describe_copy(Graph *graph, const Node *input, const Node *reader, const Def *user,
                   const char *suffix) {
    const LinearAccess *read = user->body.reads.items;
    while (read->node != input)
        read++;
    Loops loops = {.graph = graph};
    NameList variables = {0};
    for (int d = 0; d < input->rank; d++) {
        VariableSet uses = read->coordinates[d]->uses;
        APPEND(graph->arena, &variables,
               new_loop_name(&loops, uses ? user->axes.items[__builtin_ctzll(uses)].name : "d"));
    }
    return (Copy){input->name, reader->name, format(graph->arena, "%s_%s", input->name, suffix),
                  variables};
}

// Reserves the new Func's name.
static Rewrite write_copy(Scheduler *scheduler, const char *directive, Copy copy) {
    const char *name = free_func_name(scheduler, copy.stem);
    set_helper_kind(scheduler, name, HELPER_COPY);
    return (Rewrite){name, format(scheduler->arena, "%s.%s(%s, %s(%s))\n", copy.input, directive,
                                  copy.reader, name, join_names(scheduler->arena, copy.variables))};
}

bool add_copy(Scheduler *scheduler, Copy copy) {
    return try_directives(scheduler, write_copy(scheduler, "cache_read", copy).directive);
}

static bool is_reused_by(const Node *node, const Def *user) {
    return node->rank > 1 && node != user->node && accumulates(user, &user->body) &&
           (node->is_constant || user->points >= WORTH_COPYING * node->points);
}

// Whether the user scans along the rows of an input. Lanes across those rows need it transposed.
static bool is_scanned_by(const LinearAccess *read, const Def *user) {
    const Node *node = read->node;
    int along = node->rank > 1 ? plain_axis(read->coordinates[node->rank - 1]) : NO_AXIS;
    bool has_rows = false;
    for (int a = 0; a < user->axes.count; a++)
        has_rows |= user->axes.items[a].is_free && user->axes.items[a].trips >= WORTH_PANELS &&
                    dimension_along(read, a) >= 0;
    return !node->defs.count && along != NO_AXIS && has_rows && !user->axes.items[along].is_free &&
           user->axes.items[along].trips >= WORTH_PANELS && !user->can_regroup;
}

// A pure Func that nothing else reads can take the layout itself.
static bool is_own_operand(const Node *node) {
    return is_intermediate(node) && node->defs.count == 1 && node->users.count == 1 &&
           !node->is_claimed && !node->must_inline && !node->function->cycle &&
           (!node->helper_kind || node->helper_kind == HELPER_COPY);
}

// The narrower Func that this one only converts, with one element for each of its own; or NULL.
static Node *widened_source(const Node *node) {
    const Body *body = &node->defs.items[0]->body;
    for (int i = 0; i < body->reads.count; i++) {
        Node *source = body->reads.items[i].node;
        if (source->bytes < node->bytes && 2 * source->points >= node->points &&
            source->points <= node->points && source->rank > 1 &&
            count_reads(node->defs.items[0], source) == 1)
            return source;
    }
    return NULL;
}

static bool may_rewrite(const Graph *graph, const Node *node) {
    return !node->is_claimed && !node->must_inline &&
           (!node->function->cycle || node->is_per_step) && !node->function->is_pinned &&
           node->function->role != SCH_ROLE_STATE && !is_restricted(graph, node, RESTRICT_TO_ROOT);
}

static bool may_copy(const Node *node) {
    return node->function->role != SCH_ROLE_STATE && !node->function->cycle && !node->helper_kind;
}

static void copy_operands(Graph *graph, const Def *user, Map *copied, RewriteList *rewrites) {
    for (int i = 0; i < user->body.reads.count; i++) {
        const Node *node = user->body.reads.items[i].node;
        const Def *reader = user;
        if ((!is_reused_by(node, user) && !is_scanned_by(&user->body.reads.items[i], user)) ||
            &user->body.reads.items[i] ==
                streamed_operand(&graph->scheduler->machine, user, &user->body))
            continue;
        while (node && is_own_operand(node)) {
            reader = node->defs.items[0];
            node = widened_source(node);
        }
        if (node && may_copy(node) && may_rewrite(graph, reader->node) &&
            map_add(graph->arena, copied, node))
            APPEND(graph->arena, rewrites,
                   write_copy(graph->scheduler, "cache_read",
                              describe_copy(graph, node, reader->node, reader, "packed")));
    }
}

// Once it is inlined, a formula may be known to have fewer bits than its type, as a 4-bit code has.
static double largest_magnitude(const Graph *graph, const Node *node) {
    Interval range = has_value_range(graph->ir, node->function)
                         ? working_range(graph->program, node->function)
                         : interval_of_type(node->function->members.items[0]->type);
    return fmax(-(double)range.lo, (double)range.hi);
}

// With no instruction for dot products of bytes, a sum would widen each byte at every use. Copies
// in i16 do that once. Returns whether it proposed them.
static bool widen_operands(Graph *graph, const Def *user, RewriteList *rewrites) {
    Scheduler *scheduler = graph->scheduler;
    const Node *factors[2];
    if (has_byte_dots(&scheduler->machine) || user->node->defs.count != 2 ||
        dot_steps_of(graph, user, &user->body) != 4)
        return false;
    for (int side = 0; side < 2; side++) {
        const Expr *load = byte_factor(graph->ir, user->stage, side);
        const Node *node = factors[side] = load ? graph->by_id[load->buffer->func] : NULL;
        if (!node || !may_copy(node) || node->function->members.count > 1 ||
            !is_reused_by(node, user) || user->points < WORTH_COPYING * node->points)
            return false;
    }
    bool pairs_fit =
        2 * largest_magnitude(graph, factors[0]) * largest_magnitude(graph, factors[1]) <=
        INT16_MAX;
    if (pairs_fit || !DECIDE(scheduler, user->name, "widens", true, 0, 1))
        return false;
    for (int side = 0; side < 1 + (factors[0] != factors[1]); side++)
        APPEND(graph->arena, rewrites,
               write_copy(scheduler, "widen",
                          describe_copy(graph, factors[side], user->node, user, "wide")));
    return true;
}

// A caller's buffer has a layout of its own, which the sum's accumulators need not follow.
static bool wants_tile(const Graph *graph, const Node *node) {
    return node->function->role == SCH_ROLE_OUTPUT && node->defs.count == 2 && !node->helper_kind &&
           may_rewrite(graph, node) && node->points >= WORTH_A_TILE &&
           is_pointwise(node->defs.items[1]) &&
           accumulates(node->defs.items[1], &node->defs.items[1]->body) &&
           !node->defs.items[1]->sets_ragged_ranges;
}

RewriteList propose_operands(Graph *graph) {
    Scheduler *scheduler = graph->scheduler;
    RewriteList rewrites = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        Map copied = {0};
        for (int k = 1; may_rewrite(graph, node) && k < node->defs.count; k++)
            if (!widen_operands(graph, node->defs.items[k], &rewrites))
                copy_operands(graph, node->defs.items[k], &copied, &rewrites);
        if (!wants_tile(graph, node))
            continue;
        const char *name = free_func_name(scheduler, format(graph->arena, "%s_tile", node->name));
        set_helper_kind(scheduler, name, HELPER_NONE);
        set_helper_kind(scheduler, node->name, HELPER_WRITTEN_BACK);
        APPEND(graph->arena, &rewrites,
               (Rewrite){name, format(graph->arena, "%s.cache_write(%s)\n", node->name, name)});
    }
    return rewrites;
}

void mark_operands(Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        if (is_restricted(graph, node, RESTRICT_TO_ROOT))
            continue;
        node->is_operand = node->helper_kind == HELPER_COPY ||
                           (is_own_operand(node) && is_reused_by(node, node->users.items[0]) &&
                            !node->users.items[0]->is_claimed);
    }
}

// Dimensions go in the order of the user's loops over them.
static void follow_loops(Node *node, const Def *user, const LinearAccess *read, int last) {
    int order[MAX_AXES], count = 0;
    order_axes(user, order);
    bool is_placed[SCH_MAX_RANK] = {0};
    is_placed[last] = true;
    node->panel_position = 0;
    for (int i = -1; i < user->axes.count; i++) {
        for (int d = 0; d < node->rank; d++) {
            VariableSet uses = read->coordinates[d]->uses;
            if (is_placed[d] || (i < 0 ? uses != 0 : !(uses >> order[i] & 1)))
                continue;
            is_placed[d] = true;
            node->order[count++] = d;
            node->panel_position += i < 0 || user->axes.items[order[i]].is_free;
        }
    }
    node->order[count] = last;
}

// If the sum reads it in several ways, its box is the hull of theirs. That need not start where the
// tiles do, if a condition decides at run time how much of the sum is read. Nor need that of any
// operand, if an index adds a variable to one that bounds it.
static bool may_start_mid_panel(const Def *user, const Node *node, int last) {
    bool is_narrowed = false;
    for (int u = 0; u < user->node->users.count; u++)
        is_narrowed |= LAST(user->node->users.items[u]->body.roots)->flags & HAS_GUARD;
    return user->stage->has_narrowed_footprints ||
           (is_narrowed && host_axis(user, node, last) == NO_AXIS);
}

// A reused operand is read a panel at a time, so each panel is stored in one piece.
static void lay_out_operand(Graph *graph, const Def *user, const LinearAccess *read) {
    const RegisterTile *block = &user->block;
    Node *node = read->node;
    int last = dimension_along(read, block->lanes);
    follow_loops(node, user, read, last);
    if (block->dot_steps) {
        node->dot_dimension = dimension_along(read, block->inner_sum);
        node->dot_steps = block->dot_steps;
    }
    double extent = span_length(node->dims[last].span);
    bool is_whole = node->dims[last].is_fixed && extent == block->width;
    bool has_panels =
        !is_summed(&user->axes.items[block->lanes]) && !block->is_streaming && !is_whole &&
        !user->node->is_sparse && (node->is_constant || summed_trips(user) >= WORTH_PANELS) &&
        read->coordinates[last]->origin == 0 && !may_start_mid_panel(user, node, last);
    // Short rows are read almost in sequence as they are. Panels would keep such a Func at the
    // root.
    has_panels &= node->is_constant || host_axis(user, node, last) != NO_AXIS ||
                  extent * node->bytes > SHORT_ROW_BYTES;
    if (has_panels && DECIDE(graph->scheduler, node->name, "panels", true, 0, 1))
        node->panel = block->width;
    // Only at the root do the panels of a Func that is read in several ways start where tiles do.
    node->stays_at_root |= node->panel && host_axis(user, node, last) == NO_AXIS;
}

void lay_out_operands(Graph *graph, const Def *user) {
    Map done = {0};
    for (int i = 0; user->block.lanes != NO_AXIS && i < user->body.reads.count; i++) {
        const LinearAccess *read = &user->body.reads.items[i];
        if (can_pack_for(read, &user->block) && map_add(graph->arena, &done, read->node))
            lay_out_operand(graph, user, read);
    }
}

void fit_block_to_panels(Graph *graph, Node *node) {
    Def *def = node->defs.items[0];
    RegisterTile *block = &def->block;
    if (block->lanes == NO_AXIS || block->lanes != node->order[node->rank - 1])
        return;
    if (node->panel && node->panel % block->width)
        block->width = node->panel;
    if (node->dot_steps && block->interleaved == NO_AXIS &&
        !(block->unrolled >> node->dot_dimension & 1)) {
        block->rows = node->dot_dimension;
        block->row_count = node->dot_steps;
    }
    price_block(graph, def, &def->body, block);
}
