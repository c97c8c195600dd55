// tabulate: moves the parts of a formula that depend on only some of its variables into a Func of
// those, so that they can be computed once and stored.
//
//     f(t, k) += a(t, n) * cos(k * n)    =>    w(k, n) = cos(k * n)
//                                              f(t, k) += a(t, n) * w(k, n)
//
// A part is a whole operand, so no value changes. Indices stay as they are, and keep their bounds.

#include "schedule/rewrites/tabulate.h"

#include "analysis/derived.h"

typedef struct Finder {
    const Program *program;
    Ir *ir;
    const Stage *stage;
    VariableSet variables;
    bool may_load; // the box of the variables has no point that the stage lacks
    Map seen;
    ExprList parts;
} Finder;

// A part with fewer is no dearer than a load.
enum { FEWEST_OPERATIONS = 3 };

static int count_operations(const Finder *finder, const Expr *e, int most) {
    if (e->op == OP_LOAD)
        return is_recomputed_for(loaded_function(finder->program, e), finder->stage->function)
                   ? most
                   : 0;
    if (e->op == OP_GUARDED || !e->count || e->type == TYPE_INDEX)
        return 0;
    int count = is_math_function(e->op) || e->op == OP_DIV || e->op == OP_SQRT ? most : 1;
    for (int i = 0; i < e->count && count < most; i++)
        count += count_operations(finder, e->args[i], most - count);
    return count;
}

static bool is_part(const Finder *finder, const Expr *e) {
    VariableSet used = variables_in(finder->ir, finder->stage, e);
    return used && !(used & ~finder->variables) && e->type != SCH_BOOL && !(e->flags & HAS_CHECK) &&
           !has_call_or_trace(finder->ir, e) && (finder->may_load || !(e->flags & HAS_LOAD)) &&
           !reads_function(finder->ir, e, finder->stage->function) &&
           count_operations(finder, e, FEWEST_OPERATIONS) >= FEWEST_OPERATIONS;
}

static void find_parts(Finder *finder, const Expr *e) {
    if (e->op == OP_GUARDED || e->type == TYPE_INDEX ||
        !map_add(finder->ir->arena, &finder->seen, e))
        return;
    if (is_part(finder, e)) {
        APPEND(finder->ir->arena, &finder->parts, e);
        return;
    }
    // A condition may be what guards a read.
    for (int i = e->op == OP_SELECT; i < e->count && e->type != SCH_BOOL && e->op != OP_LOAD; i++)
        find_parts(finder, e->args[i]);
}

ExprList parts_to_tabulate(const Program *program, const Stage *stage, VariableSet variables) {
    Finder finder = {program, program->ir, stage, variables,
                     .may_load = !stage->has_narrowed_footprints};
    for (int k = 0; k < stage->values.count; k++)
        find_parts(&finder, stage->values.items[k]);
    return finder.parts;
}

static _Noreturn void refuse(Plan *plan, const Directive *directive, const char *note,
                             const char *help) {
    fail(plan->program->ir->arena, directive->where,
         "cannot tabulate a part of '%s'\n  note: %s\n  help: %s", directive->stage.func, note,
         help);
}

const Expr *skip_indices_and_conditions(Rewriter *rewriter, const Expr *e) {
    (void)rewriter;
    return e->op == OP_LOAD || e->op == OP_GUARDED || e->type == SCH_BOOL ? e : NULL;
}

void apply_tabulate(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    const StagePlan *loops = stage_plan(plan, stage);
    if (loops->first_directive || stage->is_derived || stage->guards.count)
        refuse(plan, directive, "its loops have been changed", "give tabulate first");
    if (stage->function->role == SCH_ROLE_STATE || stage->function->reaches_check)
        refuse(plan, directive, "it is state, or has a checked", "write the part as a Func");
    check_new_func_name(plan, directive);

    Draft table = {.stage.where = directive->where};
    Rewriter to_table = {.ir = ir, .form = REWRITE_RAW};
    ExprList indices = {0};
    VariableSet variables = 0;
    for (int d = 0; d < directive->loops.count; d++) {
        int v = find_loop(plan, loops, directive->where, directive->loops.items[d]);
        if (variables >> v & 1 || d == SCH_MAX_RANK)
            refuse(plan, directive, "a variable is named twice, or there are too many",
                   "name fewer");
        variables |= (VariableSet)1 << v;
        const Expr *own = stage_variable(ir, directive->loops.items[d]);
        add_stage_variable(ir, &table, (Variable){.symbol = own, .position = d},
                           footprint_bounds(stage->footprint, v));
        APPEND(ir->arena, &table.stage.indices, own);
        APPEND(ir->arena, &indices, stage->variables.items[v].symbol);
        map_put(ir->arena, &to_table.done, LAST(indices), own);
    }
    ExprList parts = parts_to_tabulate(program, stage, variables);
    if (!parts.count || parts.count > MAX_TUPLE_MEMBERS)
        refuse(plan, directive,
               parts.count ? "it has too many such parts"
                           : "no part of it that is worth storing depends on those variables alone",
               "name other variables");
    for (int k = 0; k < parts.count; k++)
        APPEND(ir->arena, &table.stage.values, rewrite(&to_table, parts.items[k]));
    Function *function = add_derived_function(program, directive->new_func, directive->where,
                                              indices.count, stage->function);
    add_derived_stage(program, function, finish_stage(table, stage->footprint.is_live));

    Rewriter replacement = {.ir = ir, .before = skip_indices_and_conditions, .form = REWRITE_RAW};
    for (int k = 0; k < parts.count; k++)
        map_put(ir->arena, &replacement.done, parts.items[k],
                make_load(ir, function->members.items[k], indices.items, indices.count));
    for (int k = 0; k < stage->values.count; k++)
        stage->values.items[k] = rewrite(&replacement, stage->values.items[k]);
}
