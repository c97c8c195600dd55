// Proposes a table for each dear part of a formula that leaves out a long loop, such as a window's
// weights or a transform's sines, or that has few keys, as a gamma curve of bytes does. Inlining
// takes back those that do not pay.

#include "auto/steps.h"
#include "schedule/rewrites/lookup.h"
#include "schedule/rewrites/tabulate.h"
#include <math.h>

enum {
    LEAST_REUSE = 16,
    LEAST_REUSE_OF_KEYS = 6,
    LEAST_INSTRUCTIONS = 10,
    MOST_TABLES = 4,
    LARGEST_FORMULA = 2000
};

typedef LIST(VariableSet) VariableSets;

static double points_of(const Def *def, VariableSet axes) {
    double points = 1;
    for (VariableSet rest = axes; rest; rest &= rest - 1)
        points *= span_length(def->axes.items[__builtin_ctzll(rest)].extent.span);
    return points;
}

// Of the work that depends on these axes and on no other.
static double instructions_within(const Body *body, VariableSet axes) {
    double count = 0;
    for (int i = 0; i < body->work.count; i++)
        if (body->work.items[i].uses && !(body->work.items[i].uses & ~axes))
            count += body->work.items[i].products + body->work.items[i].others;
    return count;
}

// Whether the definition reads a Func at just those axes. A table of any size can then be computed
// wherever that one would have been, as the weights of attention are.
static bool follows_a_func(const Def *def, VariableSet axes) {
    for (int i = 0; i < def->body.reads.count; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        if (read->uses == axes && read->node != def->node && is_intermediate(read->node))
            return true;
    }
    return false;
}

// The compiler moves work out of the innermost loops by itself, if it depends on none of them. The
// unrolled copies of narrow axes share it too.
static bool is_worth_a_table(const Graph *graph, const Def *def, VariableSet axes) {
    int last = def->node->rank - 1;
    bool is_inner = axes >> (last < 0 ? 0 : last);
    bool leaves_a_loop = false;
    for (int a = 0; a < def->axes.count; a++)
        leaves_a_loop |= !(axes & axis_bit(a)) && !only_selects(def, &def->body, a);
    return is_inner && leaves_a_loop && __builtin_popcountll(axes) <= SCH_MAX_RANK &&
           def->points >= LEAST_REUSE * points_of(def, axes) &&
           (sizeof(float) * points_of(def, axes) <= graph->scheduler->machine.l3_bytes ||
            follows_a_func(def, axes)) &&
           instructions_within(&def->body, axes) >= LEAST_INSTRUCTIONS;
}

// Those that pay and lie within no other that does.
static VariableSets find_table_axes(const Graph *graph, const Def *def) {
    VariableSets found = {0};
    const Body *body = &def->body;
    for (int i = 0; i < body->work.count && found.count < MOST_TABLES; i++) {
        VariableSet axes = body->work.items[i].uses;
        bool is_wanted = axes && is_worth_a_table(graph, def, axes);
        for (int k = 0; is_wanted && k < body->work.count; k++) {
            VariableSet other = body->work.items[k].uses;
            is_wanted = other == axes || axes & ~other || !is_worth_a_table(graph, def, other);
        }
        if (is_wanted && parts_to_tabulate(graph->program, def->stage, axes).count)
            APPEND(graph->arena, &found, axes);
    }
    for (int i = 0; i < body->reads.count && found.count < MOST_TABLES; i++) {
        const LinearAccess *read = &body->reads.items[i];
        bool is_wanted = is_recomputed_for(read->node->function, def->node->function) &&
                         read->uses && __builtin_popcountll(read->uses) <= SCH_MAX_RANK &&
                         def->points >= LEAST_REUSE * points_of(def, read->uses);
        for (int k = 0; k < found.count; k++)
            is_wanted &= found.items[k] != read->uses;
        if (is_wanted)
            APPEND(graph->arena, &found, read->uses);
    }
    return found;
}

static bool tabulate_def(Graph *graph, const Def *def) {
    Scheduler *scheduler = graph->scheduler;
    VariableSets tables =
        has_offsets_from_a_table(def) ? (VariableSets){0} : find_table_axes(graph, def);
    bool has_changed = false;
    for (int i = 0; i < tables.count; i++) {
        NameList names = {0};
        for (VariableSet rest = tables.items[i]; rest; rest &= rest - 1)
            APPEND(graph->arena, &names, def->axes.items[__builtin_ctzll(rest)].name);
        const char *name =
            free_func_name(scheduler, format(graph->arena, "%s_table", def->node->name));
        has_changed |=
            try_directives(scheduler, format(graph->arena, "%s.tabulate(%s, %s)", def->name, name,
                                             join_names(graph->arena, names)));
    }
    return has_changed;
}

// Of the table, at the estimated sizes.
static double count_keys(const Def *def, KeyedPart part) {
    double points = 1;
    for (int d = 0; d < part.keys.count; d++) {
        const Expr *key = part.keys.items[d];
        double length = part.has_sums ? 1 : (double)(key->range.hi - key->range.lo + 1);
        for (int i = 0; part.has_sums && i < term_count(key); i++)
            for (int a = 0; a < def->axes.count; a++)
                if (def->stage->variables.items[a].symbol == term_atom(key, i))
                    length += fabs((double)term_coefficient(key, i)) *
                              (span_length(def->axes.items[a].extent.span) - 1);
        points *= length;
    }
    return points;
}

static bool look_up_in_def(Graph *graph, const Def *def) {
    Scheduler *scheduler = graph->scheduler;
    KeyedPart part = find_keyed_part(graph->plan, def->stage, &(Hazard){0});
    // A table of floats is no faster than a division or two.
    if (!part.operand ||
        !(part.has_sums || is_integer(part.operand->type) || def->body.calls_math) ||
        def->points < LEAST_REUSE_OF_KEYS * count_keys(def, part) ||
        !DECIDE(scheduler, def->name, "looks_up", true, 0, 1))
        return false;
    const char *name = free_func_name(scheduler, format(graph->arena, "%s_keyed", def->node->name));
    return try_directives(scheduler, format(graph->arena, "%s.lookup(%s)", def->name, name));
}

static bool rewrite_each_def(Graph *graph, bool (*rewrite_def)(Graph *graph, const Def *def)) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (!is_untouched(node) || node->helper_kind || node->function->cycle ||
            node->is_constant || is_restricted(graph, node, RESTRICT_TO_ROOT))
            continue;
        for (int k = 0; k < node->defs.count; k++)
            if (node->defs.items[k]->body.operations <= LARGEST_FORMULA)
                has_changed |= rewrite_def(graph, node->defs.items[k]);
    }
    return has_changed;
}

bool look_up_parts(Graph *graph) {
    return rewrite_each_def(graph, look_up_in_def);
}

bool tabulate_parts(Graph *graph) {
    return rewrite_each_def(graph, tabulate_def);
}
