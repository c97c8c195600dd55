// Joins Funcs that would each go over the same data, or do the same work: reductions over one
// range, outputs of one shape, and recurrences that take turns.

#include "analysis/inlining.h"
#include "auto/steps.h"
#include "schedule/rewrites/join.h"

enum { MOST_VALUES = 8, MOST_COMPARED = 32 };

typedef struct Sibling {
    const Node *node;
    Map parts;      // the subexpressions that differ from each iteration to the next
    ExprList reads; // with every pure Func written out
    bool is_examined, is_taken;
} Sibling;

typedef LIST(Sibling) SiblingList;

// The members of a tuple lie at the same place, so one stands for all.
static const Expr *first_member_load(const Graph *graph, const Expr *load) {
    return make_load(graph->ir, loaded_function(graph->program, load)->members.items[0], load->args,
                     load->count);
}

static bool uses_every_axis(Ir *ir, const Def *def, const Expr *e) {
    for (int a = 0; a < def->axes.count; a++)
        if (def->axes.items[a].trips > NARROW && !uses(ir, e, def->axes.items[a].symbol))
            return false;
    return true;
}

// Visits the values that change in every loop. Returns whether `other`, which may be NULL, has one.
static bool note_parts(const Graph *graph, const Def *def, const Expr *e, Map *own,
                       const Map *other) {
    e = e->op == OP_LOAD ? first_member_load(graph, e) : e;
    if (!e->count || !map_add(graph->arena, own, e) || !uses_every_axis(graph->ir, def, e))
        return false;
    bool is_shared = other && e->type != TYPE_INDEX && map_get(other, e);
    for (int i = 0; i < e->count; i++)
        is_shared |= note_parts(graph, def, e->args[i], own, other);
    return is_shared;
}

static ExprList written_out_values(const Graph *graph, const Node *node) {
    const Body *body = &LAST(node->defs)->body;
    ExprList values = {0};
    for (int i = node->rank; i < body->roots.count; i++)
        APPEND(graph->arena, &values, write_out(graph->program, body->roots.items[i], NULL).value);
    return values;
}

static void examine(const Graph *graph, Sibling *sibling) {
    const Node *node = sibling->node;
    ExprList values = sibling->is_examined ? (ExprList){0} : written_out_values(graph, node);
    Map seen = {0};
    for (int i = 0; i < values.count; i++) {
        note_parts(graph, LAST(node->defs), values.items[i], &sibling->parts, NULL);
        ExprList loads = loads_in(graph->ir, values.items[i]);
        for (int j = 0; j < loads.count; j++)
            if (loads.items[j]->buffer->func != node->function->id &&
                map_add(graph->arena, &seen, first_member_load(graph, loads.items[j])))
                APPEND(graph->arena, &sibling->reads, first_member_load(graph, loads.items[j]));
    }
    sibling->is_examined = true;
}

// Sums with only an operand in common, as a network's projections have, are better apart: each
// reuses that operand anyway, and has a consumer of its own.
static bool gain_together(const Graph *graph, Sibling *a, Sibling *b) {
    if (a->node->function->is_recurrence)
        return true;
    examine(graph, a);
    examine(graph, b);
    int shared = 0;
    for (int i = 0; i < b->reads.count; i++)
        for (int j = 0; j < a->reads.count; j++)
            shared += a->reads.items[j] == b->reads.items[i];
    if (shared > 1 && shared == a->reads.count && shared == b->reads.count)
        return true;
    ExprList values = shared ? written_out_values(graph, b->node) : (ExprList){0};
    bool does = false;
    Map seen = {0};
    for (int i = 0; i < values.count; i++)
        does |= note_parts(graph, LAST(b->node->defs), values.items[i], &seen, &a->parts);
    return does;
}

typedef enum Kin { KIN_NONE, KIN_REDUCTION, KIN_OUTPUT, KIN_RECURRENCE } Kin;

static Kin kin_of(const Graph *graph, const Node *node) {
    const Function *function = node->function;
    if (!node->defs.count || node->helper_kind || node->must_inline ||
        is_restricted(graph, node, RESTRICT_TO_ROOT) || LAST(node->defs)->body.calls_the_host)
        return KIN_NONE;
    if (function->is_recurrence)
        return function->host ? KIN_RECURRENCE : KIN_NONE;
    if (node->is_claimed || node->is_constant)
        return KIN_NONE;
    if (node->defs.count == 2 && node->defs.items[1]->can_regroup)
        return KIN_REDUCTION;
    return node->defs.count == 1 && !is_intermediate(node) ? KIN_OUTPUT : KIN_NONE;
}

// Marks the Funcs that read the node, directly or not, up to this position.
static void mark_followers(Arena *arena, const Node *node, int last, Map *followers) {
    for (int u = 0; u < node->users.count; u++) {
        const Node *user = node->users.items[u]->node;
        if (user->position <= last && map_add(arena, followers, user))
            mark_followers(arena, user, last, followers);
    }
}

static bool needs(const Graph *graph, const Node *later, const Node *earlier) {
    Map followers = {0};
    mark_followers(graph->arena, earlier, later->position, &followers);
    return map_get(&followers, later);
}

// Those from `first` on that go with it.
static bool join_with_later(Graph *graph, Demands *demands, SiblingList all, int first, Kin kin) {
    Scheduler *scheduler = graph->scheduler;
    const Node *leader = all.items[first].node;
    LIST(Sibling *) chosen = {0};
    APPEND(graph->arena, &chosen, &all.items[first]);
    int values = leader->function->members.count;
    Text others = {.arena = graph->arena};
    for (int i = first + 1; i < all.count && i < first + MOST_COMPARED; i++) {
        Sibling *other = &all.items[i];
        const Function *function = other->node->function;
        if (other->is_taken || values + function->members.count > MOST_VALUES ||
            why_not_alike(graph->plan, demands, leader->function, function).note)
            continue;
        bool gains = false, is_free = true;
        for (int m = 0; m < chosen.count; m++) {
            gains = gains || gain_together(graph, chosen.items[m], other);
            is_free &= kin != KIN_REDUCTION || !needs(graph, other->node, chosen.items[m]->node);
        }
        if (!gains || !is_free)
            continue;
        other->is_taken = true;
        values += function->members.count;
        APPEND(graph->arena, &chosen, other);
        text_add(&others, ", %s", function->name);
    }
    if (chosen.count < 2 ||
        !DECIDE(scheduler, leader->name, kin == KIN_RECURRENCE ? "one_tuple" : "joins", true, 0, 1))
        return false;
    const char *name = free_func_name(scheduler, format(graph->arena, "%s_group", leader->name));
    return try_directives(
        scheduler, format(graph->arena, "%s.join(%s%s)", leader->name, name, text_string(&others)));
}

static bool join_kin(Graph *graph, Kin kin) {
    SiblingList all = {0};
    for (int i = 0; i < graph->nodes.count; i++)
        if (kin_of(graph, graph->nodes.items[i]) == kin &&
            !why_not_a_member(graph->plan, graph->nodes.items[i]->function).note)
            APPEND(graph->arena, &all, (Sibling){.node = graph->nodes.items[i]});
    Demands demands = {.program = graph->program};
    bool has_changed = false;
    for (int i = 0; i + 1 < all.count; i++)
        has_changed |= !all.items[i].is_taken && join_with_later(graph, &demands, all, i, kin);
    return has_changed;
}

bool join_reductions(Graph *graph) {
    return join_kin(graph, KIN_REDUCTION);
}

bool join_outputs(Graph *graph) {
    return join_kin(graph, KIN_OUTPUT);
}

bool join_recurrences(Graph *graph) {
    return join_kin(graph, KIN_RECURRENCE);
}
