// narrow: moves a Func of integers to a new one of the narrowest type that holds its values.
//
//     f(x) = sum(i32(a(x + i)) for i in 0..9)    =>    g(x) = sum(u16(a(x + i)) for i in 0..9)
//                                                      f(x) = i32(g(x))
//
// In an `argmin=` or an `argmax=`, it is the integers after the first member that are narrowed.

#include "algo/translate.h"
#include "analysis/derived.h"
#include "analysis/value_ranges.h"
#include "schedule/plan.h"

// Whether each member, in its one update, either takes a new value or keeps its own.
static bool is_selection(Ir *ir, const Function *function) {
    const Stage *update = function->stages.count == 2 ? function->stages.items[1] : NULL;
    bool is = update && function->members.count > 1 && !function->cycle && !function->is_extern &&
              keeps_to_its_point(ir, function) &&
              !(update->condition && reads_function(ir, update->condition, function));
    for (int k = 0; is && k < update->values.count; k++)
        is = update->values.items[k]->op == OP_SELECT &&
             update->values.items[k]->args[2] == stage_target(ir, update, k);
    return is;
}

// Of a member of a selection.
static Interval selected_range(Ir *ir, const Function *function, int member) {
    const Stage *update = function->stages.items[1];
    Rewriter within_ranges = {.ir = ir, .form = REWRITE_FOLDING_ALL};
    for (int v = function->rank; v < update->variables.count; v++) {
        const Variable *variable = &update->variables.items[v];
        Interval values = {rewrite(&within_ranges, variable->range.begin)->range.lo,
                           rewrite(&within_ranges, variable->range.end)->range.hi - 1};
        if (values.lo < values.hi && interval_contains(interval_of_indices(), values))
            map_put(ir->arena, &within_ranges.done, variable->symbol,
                    make_variable(ir, variable->symbol->symbol->name, 1, values));
    }
    return interval_hull(fold(ir, function->stages.items[0]->values.items[member])->range,
                         rewrite(&within_ranges, update->values.items[member]->args[1])->range);
}

Hazard why_not_narrowed(Plan *plan, const Function *function) {
    Ir *ir = plan->program->ir;
    if (!function->stages.count || function->role == SCH_ROLE_STATE || function->is_snapshot ||
        !(is_selection(ir, function) ||
          (is_integer(function->members.items[0]->type) && has_value_range(ir, function))))
        return (Hazard){"it is no formula, sum, minimum or maximum of one integer at each point",
                        "give it a narrower type in the algorithm"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int k = 0; k < function->stages.count; k++)
        if (stage_plan(plan, function->stages.items[k])->first_directive)
            return (Hazard){"its loops have been changed", "give narrow first"};
    return (Hazard){0};
}

// A selection's other members go no narrower than the first, whose comparison is their mask.
Type narrowed_type(Plan *plan, const Function *function, int member) {
    static const Type types[] = {SCH_U8, SCH_I8, SCH_U16, SCH_I16, SCH_I32, SCH_U32};
    Type own = function->members.items[member]->type;
    bool selects = function->members.count > 1;
    if (selects && (member == 0 || !is_integer(own)))
        return own;
    int fewest_bits = selects ? type_bits(function->members.items[0]->type) : 0;
    Interval all = selects ? selected_range(plan->program->ir, function, member)
                           : working_range(plan->program, function);
    for (int i = 0; i < COUNT(types) && type_bits(types[i]) < type_bits(own); i++)
        if (type_bits(types[i]) >= fewest_bits &&
            interval_contains(interval_of_type(types[i]), all))
            return types[i];
    return own;
}

static const Expr *narrow_update(Ir *ir, const Stage *original, const Function *narrow,
                                 int member) {
    const Buffer *own = narrow->members.items[member];
    const Expr *value = original->values.items[member],
               *before = make_load(ir, own, original->indices.items, narrow->rank);
    if (narrow->members.count == 1)
        return raw_binary(ir, value->op, before,
                          raw_cast(ir, own->type, reduced_term(ir, original)));
    Rewriter widen = {.ir = ir, .form = REWRITE_RAW};
    for (int k = 0; k < narrow->members.count; k++)
        map_put(ir->arena, &widen.done, stage_target(ir, original, k),
                raw_cast(ir, original->values.items[k]->type,
                         make_load(ir, narrow->members.items[k], original->indices.items,
                                   narrow->rank)));
    return raw_select(ir, rewrite(&widen, value->args[0]),
                      raw_cast(ir, own->type, rewrite(&widen, value->args[1])), before);
}

static void add_narrow_stage(Plan *plan, const Stage *original, Function *narrow) {
    Ir *ir = plan->program->ir;
    Stage stage = *original;
    stage.variables.items =
        COPY_ARRAY(ir->arena, Variable, stage.variables.items, stage.variables.count);
    stage.indices.items =
        COPY_ARRAY(ir->arena, const Expr *, stage.indices.items, stage.indices.count);
    stage.values = (ExprList){0};
    for (int k = 0; k < original->values.count; k++)
        APPEND(ir->arena, &stage.values,
               original->update == SCH_PURE
                   ? raw_cast(ir, narrowed_type(plan, original->function, k),
                              original->values.items[k])
                   : narrow_update(ir, original, narrow, k));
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
    Function *narrow = add_derived_function(program, directive->new_func, directive->where,
                                            function->rank, function);
    for (int k = 0; k < function->stages.count; k++)
        add_narrow_stage(plan, function->stages.items[k], narrow);

    Stage *start = function->stages.items[0];
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] =
            raw_cast(ir, start->values.items[k]->type,
                     make_load(ir, narrow->members.items[k], start->indices.items, function->rank));
    function->stages.count = 1;
}
