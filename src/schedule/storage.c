#include "schedule/storage.h"

// State has no pure definition, so its first update names what it can.
NameList dimension_names(Arena *arena, const Function *function) {
    NameList names = {NEW_ARRAY(arena, const char *, function->rank), function->rank,
                      function->rank};
    for (int d = 0; d < function->rank; d++)
        names.items[d] = "_";
    for (int v = 0; function->stages.count && v < function->stages.items[0]->variables.count; v++) {
        const Variable *variable = &function->stages.items[0]->variables.items[v];
        int d = function->is_recurrence && !function->is_host ? v : variable->position;
        if (d >= 0)
            names.items[d] = variable->symbol->symbol->name;
    }
    return names;
}

static int find_among(Arena *arena, NameList names, const Directive *directive, const char *name) {
    int position = find_name(names, name);
    if (position < 0)
        fail(arena, directive->where, "'%s' has no dimension '%s'\n  help: its dimensions are: %s",
             directive->stage.func, name, join_names(arena, names));
    return position;
}

static int find_dimension(const Plan *plan, const Function *function, const Directive *directive) {
    Arena *arena = plan->program->ir->arena;
    return find_among(arena, dimension_names(arena, function), directive,
                      directive->loops.items[0]);
}

static NameList axis_names(Arena *arena, AxisList axes) {
    NameList names = {0};
    for (int i = 0; i < axes.count; i++)
        APPEND(arena, &names, axes.items[i].name);
    return names;
}

static void split_axis(Plan *plan, const Directive *directive, AxisList *axes, int position) {
    Ir *ir = plan->program->ir;
    Axis whole = axes->items[position], outer = {directive->loops.items[1], NULL, NULL},
         inner = {directive->loops.items[2], NULL, NULL};
    if (whole.extent) {
        inner.extent = index_constant(ir, evaluate_factor(plan, directive->factors[0], directive));
        inner.coordinate = index_mod(ir, whole.coordinate, inner.extent);
        outer.extent = index_div_up(ir, whole.extent, constant_term(inner.extent));
        outer.coordinate = index_div(ir, whole.coordinate, inner.extent);
    }
    if (axes->count == SCH_MAX_RANK)
        fail(ir->arena, directive->where,
             "'%s' would be stored in more than %d dimensions\n  help: split fewer of them",
             directive->stage.func, SCH_MAX_RANK);
    APPEND(ir->arena, axes, inner);
    for (int i = axes->count - 1; i > position + 1; i--)
        axes->items[i] = axes->items[i - 1];
    axes->items[position] = outer;
    axes->items[position + 1] = inner;

    NameList names = axis_names(ir->arena, *axes);
    for (int i = 0; i < names.count; i++)
        if (find_name(names, names.items[i]) != i)
            fail(ir->arena, directive->where,
                 "'%s' already has a dimension named '%s'\n  help: choose another name",
                 directive->stage.func, names.items[i]);
}

static void reorder_axes(Arena *arena, const Directive *directive, AxisList *axes) {
    NameList names = axis_names(arena, *axes);
    bool is_named[SCH_MAX_RANK] = {0};
    const Axis *before = COPY_ARRAY(arena, Axis, axes->items, axes->count);
    int wanted[SCH_MAX_RANK] = {0}, count = 0;
    for (int i = 0; i < directive->loops.count; i++) {
        int position = find_among(arena, names, directive, directive->loops.items[i]);
        if (is_named[position])
            fail(arena, directive->where, "reorder_storage names the dimension '%s' of '%s' twice",
                 directive->loops.items[i], directive->stage.func);
        is_named[position] = true;
        wanted[count++] = position;
    }
    for (int position = 0, next = 0; next < count; position++)
        if (is_named[position])
            axes->items[position] = before[wanted[next++]];
}

void lay_out_axes(Plan *plan, const Function *function, AxisList *axes) {
    Ir *ir = plan->program->ir;
    NameList names = dimension_names(ir->arena, function);
    for (int d = 0; d < function->rank; d++)
        axes->items[d].name = names.items[d];
    DirectiveList layout = function_plan(plan, function)->layout;
    for (int i = 0; i < layout.count; i++) {
        const Directive *directive = layout.items[i];
        if (directive->kind == DIRECTIVE_REORDER_STORAGE) {
            reorder_axes(ir->arena, directive, axes);
            continue;
        }
        int position = find_among(ir->arena, axis_names(ir->arena, *axes), directive,
                                  directive->loops.items[0]);
        Axis *axis = &axes->items[position];
        if (directive->kind == DIRECTIVE_SPLIT_STORAGE) {
            split_axis(plan, directive, axes, position);
        } else if (axis->extent) {
            int64_t multiple = evaluate_factor(plan, directive->factors[0], directive);
            axis->extent = index_scale(ir, index_div_up(ir, axis->extent, multiple), multiple);
        }
    }
}

// Finds the directive's Func, which must have storage of its own unless `takes_outputs`.
static const Function *stored_function(Plan *plan, const Directive *directive, bool takes_outputs) {
    const Function *function = find_function(plan, directive->where, directive->stage.func);
    if (function->role != SCH_ROLE_INTERMEDIATE &&
        !(takes_outputs && function->role == SCH_ROLE_OUTPUT))
        refuse_on_callers_buffer(plan->program->ir->arena, directive, function);
    FunctionPlan *storage = function_plan(plan, function);
    if (!storage->first_storage_directive)
        storage->first_storage_directive = directive;
    return function;
}

void apply_store_place(Plan *plan, const Directive *directive) {
    bool is_root = directive->kind == DIRECTIVE_STORE_ROOT; // which is where an output is anyway
    function_plan(plan, stored_function(plan, directive, is_root))->store = directive;
}

void apply_hoist_storage(Plan *plan, const Directive *directive) {
    function_plan(plan, stored_function(plan, directive, false))->hoist = directive;
}

void apply_store_in(Plan *plan, const Directive *directive) {
    function_plan(plan, stored_function(plan, directive, false))->memory = directive;
}

void apply_swizzle_storage(Plan *plan, const Directive *directive) {
    function_plan(plan, stored_function(plan, directive, false))->swizzle = directive;
}

void apply_multibuffer(Plan *plan, const Directive *directive) {
    function_plan(plan, stored_function(plan, directive, false))->multibuffer = directive;
}

void apply_trace(Plan *plan, const Directive *directive) {
    const Function *function = find_function(plan, directive->where, directive->stage.func);
    if (function->role == SCH_ROLE_INTERMEDIATE)
        stored_function(plan, directive, false);
    function_plan(plan, function)->trace = directive;
}

void apply_bound(Plan *plan, const Directive *directive) {
    const Function *function = stored_function(plan, directive, true);
    if (function->footprint_id < 0)
        fail(plan->program->ir->arena, directive->where,
             "cannot bound '%s', which rfactor made\n  help: bound the Func that it came from",
             function->name);
    function_plan(plan, function)->bounds[find_dimension(plan, function, directive)] = directive;
}

void apply_fold_storage(Plan *plan, const Directive *directive) {
    const Function *function = stored_function(plan, directive, false);
    function_plan(plan, function)->folds[find_dimension(plan, function, directive)] = directive;
}

// Lays the axes out once now, so that a wrong name is reported at its line.
void apply_layout(Plan *plan, const Directive *directive) {
    Arena *arena = plan->program->ir->arena;
    const Function *function = stored_function(plan, directive, false);
    APPEND(arena, &function_plan(plan, function)->layout, directive);
    AxisList axes = {NEW_ARRAY(arena, Axis, function->rank), function->rank, function->rank};
    lay_out_axes(plan, function, &axes);
}
