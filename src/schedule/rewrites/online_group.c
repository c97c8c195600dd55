// Finds the reductions that `online` groups, and writes their terms in one set of variables.

#include "schedule/rewrites/online.h"

#include "analysis/inlining.h"

void refuse_online(const ReducerGroup *group, const char *note, const char *help) {
    const Directive *directive = group->directive;
    fail(group->ir->arena, directive->where,
         "cannot compute '%s' online over '%s'\n  note: %s\n  help: %s", directive->stage.func,
         directive->loops.items[0], note, help);
}

const Reducer *reducer_read_by(const ReducerGroup *group, const Expr *e) {
    for (int i = 0; e->op == OP_LOAD && i < group->count; i++)
        if (group->reducers[i].function->id == e->buffer->func)
            return &group->reducers[i];
    return NULL;
}

const Expr *initial_value(Ir *ir, const Reducer *reducer) {
    return fold(ir, reducer->function->stages.items[0]->values.items[0]);
}

ExprList reducer_reads(const ReducerGroup *group, const Expr *e) {
    ExprList loads = loads_in(group->ir, e), reads = {0};
    for (int i = 0; i < loads.count; i++)
        if (reducer_read_by(group, loads.items[i]))
            APPEND(group->ir->arena, &reads, loads.items[i]);
    return reads;
}

const Expr *written_out(const ReducerGroup *group, const Expr *e, bool takes_all) {
    WrittenOut written = write_out(group->plan->program, e, takes_all ? NULL : group->depends);
    if (written.too_large)
        refuse_online(
            group,
            format(group->ir->arena, "'%s' is too large to analyse", written.too_large->name),
            "keep the Funcs between the reductions short");
    return written.value;
}

// Each of these returns what keeps the Func out of the group, or NULL.

static const char *read_reduction(const ReducerGroup *group, Function *function, Reducer *reducer) {
    Ir *ir = group->ir;
    if (function->role == SCH_ROLE_STATE || function->stages.count != 2 ||
        function->members.count != 1)
        return "it is not one value with a pure definition and one update";
    Stage *update = function->stages.items[1];
    bool is_plain = !update->is_derived && update->variables.count == function->rank + 1;
    for (int v = 0; is_plain && v < function->rank; v++)
        is_plain = update->variables.items[v].position == v;
    if (!is_plain)
        return "its update does not run over one range at each of its points";
    const Op *merges = find_stage_merges(group->plan, stage_plan(group->plan, update));
    const Expr *value = update->values.items[0], *old = stage_target(ir, update, 0);
    if (!merges || (value->args[0] != old && value->args[value->count - 1] != old))
        return "its update is not a +=, *=, min= or max= of a value that does not read it";

    const Expr *term = value->op == OP_FMA ? make_raw(ir, OP_MUL, value->type, value->args, 2)
                                           : value->args[value->args[0] == old];
    term = value->op == OP_SUB ? make_raw(ir, OP_NEG, term->type, &term, 1) : term;
    *reducer = (Reducer){function, *update, .op = merges[0], .written_term = term,
                         .term = written_out(group, term, false)};
    return NULL;
}

// Its variables stand for the dimensions at which it reads the earlier reducers.
static const char *match_dimensions(const ReducerGroup *group, Reducer *reducer) {
    Arena *arena = group->ir->arena;
    const Variable *variables = reducer->update.variables.items;
    int rank = reducer->function->rank;
    unsigned taken = 0;
    for (int v = 0; v < rank; v++)
        reducer->dims[v] = -1;
    ExprList loads = loads_in(group->ir, reducer->term);
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i];
        const Reducer *earlier = reducer_read_by(group, load);
        if (!earlier && group->depends[load->buffer->func])
            return format(arena, "it reads '%s', which needs the group's final values",
                          load->buffer->name);
        for (int d = 0; earlier && d < load->count; d++) {
            int v = 0, dim = earlier->dims[d];
            while (v < rank && variables[v].symbol != load->args[d])
                v++;
            if (v == rank ||
                (reducer->dims[v] != dim && (reducer->dims[v] >= 0 || taken >> dim & 1)))
                return format(arena, "it reads %s, which is not at its own variables",
                              show_expr(arena, load));
            reducer->dims[v] = dim;
            taken |= 1U << dim;
        }
    }
    if (group->count && !reducer_reads(group, reducer->term).count)
        return "it reads no earlier reduction of the group";
    for (int v = 0, dim = 0; v < rank; v++) {
        while (taken >> dim & 1)
            dim++;
        if (reducer->dims[v] < 0)
            reducer->dims[v] = dim++;
    }
    return NULL;
}

static const char *join_group(ReducerGroup *group, Reducer *reducer) {
    Ir *ir = group->ir;
    const Stage *update = &reducer->update;
    const Variable *axis = &LAST(update->variables);
    group->axis = group->count ? group->axis : axis->symbol;
    Rewriter to_group = {.ir = ir, .form = REWRITE_FOLDING_ALL};
    map_put(ir->arena, &to_group.done, axis->symbol, group->axis);
    for (int v = 0; v < reducer->function->rank; v++) {
        const Expr *own = update->variables.items[v].symbol;
        if (reducer->dims[v] >= group->rank)
            group->variables[reducer->dims[v]] = own;
        map_put(ir->arena, &to_group.done, own, group->variables[reducer->dims[v]]);
    }
    Range range = {rewrite(&to_group, axis->range.begin), NULL};
    range.end = rewrite(&to_group, axis->range.end);
    const Expr *condition = update->condition ? rewrite(&to_group, update->condition) : NULL;
    if (group->count && (range.begin != group->range.begin || range.end != group->range.end))
        return "it runs over another range";
    if (group->count && condition != group->condition)
        return "its update has another condition";
    if (group->count == MAX_REDUCERS)
        return format(ir->arena, "a group holds at most %d reductions", MAX_REDUCERS);

    group->range = range;
    group->condition = condition;
    group->rank = reducer->function->rank > group->rank ? reducer->function->rank : group->rank;
    reducer->term = rewrite(&to_group, reducer->term);
    group->reducers[group->count++] = *reducer;
    return NULL;
}

static const char *try_to_add(ReducerGroup *group, Function *function) {
    Reducer reducer;
    const char *obstacle = read_reduction(group, function, &reducer);
    obstacle = obstacle ? obstacle : match_dimensions(group, &reducer);
    return obstacle ? obstacle : join_group(group, &reducer);
}

static bool reads_the_group(const ReducerGroup *group, const Function *function) {
    FunctionList producers = producers_of(group->plan->program, function);
    for (int i = 0; i < producers.count; i++)
        if (group->depends[producers.items[i]->id])
            return true;
    return false;
}

void find_group_members(ReducerGroup *group, Function *first) {
    Arena *arena = group->ir->arena;
    const Program *program = group->plan->program;
    NameList named = {group->directive->loops.items + 2, group->directive->loops.count - 2, 0};
    for (int i = 0; i < named.count; i++)
        find_function(group->plan, group->directive->where, named.items[i]);
    group->depends = NEW_ARRAY(arena, bool, program->functions.count);
    for (int i = 0; i < program->order.count; i++) {
        Function *function = program->order.items[i];
        bool is_named = function == first || find_name(named, function->name) >= 0;
        bool depends = function == first || reads_the_group(group, function);
        if (is_named || (!named.count && depends && function->is_needed)) {
            const char *obstacle = function->cycle ? "it is in the cycle of a recurrence"
                                   : depends       ? try_to_add(group, function)
                                                   : "it reads no earlier reduction of the group";
            if (obstacle && is_named)
                refuse_online(
                    group,
                    format(arena, "'%s' cannot be in the group: %s", function->name, obstacle),
                    "apply online to the first of some reductions over one range, each reading an "
                    "earlier one");
        }
        // The Funcs of a cycle stay together.
        group->depends[function->id] |= depends;
        for (int j = 0; depends && function->cycle && j < program->functions.count; j++)
            group->depends[j] |= program->functions.items[j]->cycle == function->cycle;
    }
}
