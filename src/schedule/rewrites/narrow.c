// narrow: moves a Func of integers to a new one of the narrowest type that holds its values.
//
//     f(x) = sum(i32(a(x + i)) for i in 0..9)    =>    g(x) = sum(u16(a(x + i)) for i in 0..9)
//                                                      f(x) = i32(g(x))

#include "algo/translate.h"
#include "analysis/derived.h"
#include "analysis/value_ranges.h"
#include "schedule/plan.h"

Hazard why_not_narrowed(Plan *plan, const Function *function) {
    Ir *ir = plan->program->ir;
    if (!function->stages.count || function->role == SCH_ROLE_STATE || function->is_snapshot ||
        !is_integer(function->members.items[0]->type) || !has_value_range(ir, function))
        return (Hazard){"it is no formula, sum, minimum or maximum of one integer at each point",
                        "give it a narrower type in the algorithm"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int k = 0; k < function->stages.count; k++)
        if (stage_plan(plan, function->stages.items[k])->first_directive)
            return (Hazard){"its loops have been changed", "give narrow first"};
    return (Hazard){0};
}

Type narrowed_type(Plan *plan, const Function *function) {
    static const Type types[] = {SCH_U8, SCH_I8, SCH_U16, SCH_I16, SCH_I32, SCH_U32};
    Type own = function->members.items[0]->type;
    Interval all = working_range(plan->program, function);
    for (int i = 0; i < COUNT(types) && type_bits(types[i]) < type_bits(own); i++)
        if (interval_contains(interval_of_type(types[i]), all))
            return types[i];
    return own;
}

static void add_narrow_stage(Plan *plan, const Stage *original, Function *narrow, Type type) {
    Ir *ir = plan->program->ir;
    Stage stage = *original;
    stage.variables.items =
        COPY_ARRAY(ir->arena, Variable, stage.variables.items, stage.variables.count);
    stage.indices.items =
        COPY_ARRAY(ir->arena, const Expr *, stage.indices.items, stage.indices.count);
    const Expr *value = original->values.items[0];
    if (original->update == SCH_PURE)
        value = raw_cast(ir, type, value);
    else
        value =
            raw_binary(ir, value->op,
                       make_load(ir, narrow->members.items[0], stage.indices.items, narrow->rank),
                       raw_cast(ir, type, reduced_term(ir, original)));
    stage.values = (ExprList){0};
    APPEND(ir->arena, &stage.values, value);
    add_derived_stage(plan->program, narrow, stage);
}

void apply_narrow(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Hazard obstacle = why_not_narrowed(plan, function);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot narrow '%s'\n  note: %s\n  help: %s",
             function->name, obstacle.note, obstacle.help);
    check_new_func_name(plan, directive);
    Type type = narrowed_type(plan, function);
    Function *narrow = add_derived_function(program, directive->new_func, directive->where,
                                            function->rank, function);
    for (int k = 0; k < function->stages.count; k++)
        add_narrow_stage(plan, function->stages.items[k], narrow, type);

    Stage *start = function->stages.items[0];
    start->values.items[0] =
        raw_cast(ir, start->values.items[0]->type,
                 make_load(ir, narrow->members.items[0], start->indices.items, function->rank));
    function->stages.count = 1;
}
