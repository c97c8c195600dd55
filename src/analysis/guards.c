// Each node of a stage has a context: a condition that holds wherever its value matters. A node
// that is shared has one for all its uses, so the expression stays the size that it was.

#include "analysis/guards.h"

#include "algo/conditions.h"

typedef struct Guarder {
    Rewriter rewriter;
    const Program *program;
    Overreach overreach;
    bool *leads_to_check; // by Function.id

    const Stage *stage;
    Map contexts;
} Guarder;

// Children come before their parents.
static void list_nodes(Arena *arena, const Expr *e, Map *seen, ExprList *nodes) {
    if (!(e->flags & HAS_LOAD) || !map_add(arena, seen, e))
        return;
    for (int i = 0; i < e->count; i++)
        list_nodes(arena, e->args[i], seen, nodes);
    APPEND(arena, nodes, e);
}

static bool is_listed(ExprList list, const Expr *e) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == e)
            return true;
    return false;
}

// a || b, with what they have in common outside the alternative.
static const Expr *join_contexts(Ir *ir, const Expr *a, const Expr *b) {
    ExprList parts[2] = {{0}};
    list_conjuncts(ir, a, &parts[0]);
    list_conjuncts(ir, b, &parts[1]);
    const Expr *common = make_bool(ir, true), *own[] = {common, common};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < parts[side].count; i++) {
            const Expr *part = parts[side].items[i];
            if (!is_listed(parts[!side], part))
                own[side] = both_hold(ir, own[side], part);
            else if (side == 0)
                common = both_hold(ir, common, part);
        }
    }
    return both_hold(ir, common, either_holds(ir, own[0], own[1]));
}

static void add_use(Guarder *guarder, const Expr *e, const Expr *context) {
    Ir *ir = guarder->program->ir;
    if (!(e->flags & HAS_LOAD))
        return;
    const Expr *other = map_get(&guarder->contexts, e);
    map_put(ir->arena, &guarder->contexts, e,
            other && other != context ? join_contexts(ir, other, context) : context);
}

// A `checked` acts whether or not its value is used, so all that it tests must be loaded.
static bool must_be_evaluated(const Guarder *guarder, const Expr *e) {
    return e->op == OP_CHECKED || (e->op == OP_LOAD && guarder->leads_to_check[e->buffer->func]);
}

static void find_contexts(Guarder *guarder) {
    Ir *ir = guarder->program->ir;
    const Stage *stage = guarder->stage;
    const Expr *always = make_bool(ir, true), *in_body = always;
    Map seen = {0};
    ExprList nodes = {0}, roots = stage_exprs(ir, stage);
    if (stage->condition)
        in_body = implied_condition(guarder->program, stage->condition, true);
    for (int i = 0; i < roots.count; i++) {
        list_nodes(ir->arena, roots.items[i], &seen, &nodes);
        add_use(guarder, roots.items[i], i < roots.count - stage->values.count ? always : in_body);
    }
    for (int n = nodes.count; n-- > 0;) {
        const Expr *e = nodes.items[n];
        const Expr *context =
            must_be_evaluated(guarder, e) ? always : map_get(&guarder->contexts, e);
        bool is_logic = e->type == SCH_BOOL && (e->op == OP_AND || e->op == OP_OR);
        for (int i = 0; i < e->count; i++) {
            bool is_conditional = i > 0 && (is_logic || e->op == OP_SELECT);
            bool truth = e->op == OP_SELECT ? i == 1 : e->op == OP_AND;
            if (e->args[i]->flags & HAS_LOAD)
                add_use(guarder, e->args[i],
                        is_conditional
                            ? both_hold(ir, context,
                                        implied_condition(guarder->program, e->args[0], truth))
                            : context);
        }
    }
}

// The part of the context that could keep the load out of trouble. A Func with updates is taken to
// be shared, like a row's maximum, by all the values of any variable that it does not use.
static const Expr *useful_part(const Guarder *guarder, const Expr *load, const Expr *context) {
    Ir *ir = guarder->program->ir;
    const Function *source = loaded_function(guarder->program, load);
    const Expr *useful = make_bool(ir, true);
    if (!map_get(&guarder->overreach.unsafe, load) && !map_get(&guarder->overreach.unsafe, source))
        return useful;
    ExprList parts = {0};
    list_conjuncts(ir, relevant_part(ir, context, load->args, load->count), &parts);
    VariableSet unused = ~variables_in(ir, guarder->stage, load);
    for (int i = 0; i < parts.count; i++) {
        bool is_shared = source->stages.count > 1 && source != guarder->stage->function &&
                         variables_in(ir, guarder->stage, parts.items[i]) & unused;
        const Expr *settled = simplify(&guarder->overreach.facts, fold(ir, parts.items[i]));
        if (!is_shared && !is_constant_value(settled, true))
            useful = both_hold(ir, useful, parts.items[i]);
    }
    return useful;
}

static bool is_target(const Stage *stage, const Expr *load) {
    bool is_same = load->buffer->func == stage->function->id && !stage->function->is_recurrence;
    for (int d = 0; is_same && d < load->count; d++)
        is_same = load->args[d] == stage->indices.items[d];
    return is_same;
}

// A recurrence's domain is in the guard whole, even if it has loads.
static const Expr *with_domain(Ir *ir, const Expr *guard, const Expr *domain) {
    ExprList parts = {0}, own = {0};
    list_conjuncts(ir, guard, &parts);
    list_conjuncts(ir, domain, &own);
    for (int i = 0; i < parts.count; i++)
        if (!is_listed(own, parts.items[i]))
            domain = make_raw(ir, OP_AND, SCH_BOOL, (const Expr *[]){domain, parts.items[i]}, 2);
    return domain;
}

static const Expr *guard_load(Rewriter *rewriter, const Expr *e) {
    const Guarder *guarder = (const Guarder *)rewriter;
    Ir *ir = rewriter->ir;
    if (!(e->flags & HAS_LOAD))
        return e;
    if (e->op != OP_LOAD && e->op != OP_GUARDED)
        return NULL;
    const Expr *load = e->op == OP_LOAD ? e : e->args[1], *indices[SCH_MAX_RANK];
    bool has_guarded_index = false;
    for (int d = 0; d < load->count; d++) {
        indices[d] = rewrite(rewriter, load->args[d]);
        has_guarded_index |= indices[d] != load->args[d];
    }
    // An index that comes from a skipped load is any value, so this load must be skipped too.
    int cycle = guarder->stage->function->cycle;
    const Expr *guard = map_get(&guarder->contexts, e);
    if (must_be_evaluated(guarder, load) || is_target(guarder->stage, load))
        guard = make_bool(ir, true);
    else if (!has_guarded_index &&
             (!cycle || loaded_function(guarder->program, load)->cycle != cycle))
        guard = useful_part(guarder, load, guard);
    if (e->op == OP_GUARDED)
        guard = with_domain(ir, guard, rewrite(rewriter, e->args[0]));
    load = make_load(ir, load->buffer, indices, load->count);
    return is_constant(guard)
               ? load
               : make_raw(ir, OP_GUARDED, load->type, (const Expr *[]){guard, load}, 2);
}

static bool has_condition(const Expr *e, Arena *arena, Map *seen) {
    if (!(e->flags & HAS_LOAD) || !map_add(arena, seen, e))
        return false;
    bool found = e->op == OP_SELECT || (e->type == SCH_BOOL && (e->op == OP_AND || e->op == OP_OR));
    for (int i = 0; i < e->count && !found; i++)
        found = has_condition(e->args[i], arena, seen);
    return found;
}

static bool stage_has_condition(Ir *ir, const Stage *stage) {
    ExprList exprs = stage_exprs(ir, stage);
    Map seen = {0};
    for (int i = 0; i < exprs.count; i++)
        if (has_condition(exprs.items[i], ir->arena, &seen))
            return true;
    return stage->condition != NULL;
}

static void start_guarder(Guarder *guarder) {
    const Program *program = guarder->program;
    guarder->overreach = find_overreach(program);
    guarder->leads_to_check = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        FunctionList producers = producers_of(program, function);
        bool leads = function->reaches_check;
        for (int j = 0; j < producers.count; j++)
            leads |= guarder->leads_to_check[producers.items[j]->id];
        guarder->leads_to_check[function->id] =
            leads && function->role != SCH_ROLE_STATE && !function->is_recurrence;
    }
}

void add_guards(Program *program) {
    Guarder guarder = {.program = program};
    // Consumers first, since they look into the conditions that their producers define.
    for (int i = program->order.count; i-- > 0;) {
        const Function *function = program->order.items[i];
        for (int k = 0; k < function->stages.count; k++) {
            Stage *stage = function->stages.items[k];
            if (!stage_has_condition(program->ir, stage))
                continue;
            if (!guarder.leads_to_check)
                start_guarder(&guarder);
            guarder.stage = stage;
            guarder.contexts = (Map){0};
            guarder.rewriter =
                (Rewriter){.ir = program->ir, .before = guard_load, .form = REWRITE_RAW};
            find_contexts(&guarder);
            rewrite_stage(&guarder.rewriter, stage);
        }
    }
}
