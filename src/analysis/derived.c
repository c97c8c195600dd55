#include "analysis/derived.h"

Bounds footprint_bounds(Region footprint, int position) {
    return footprint.bounds ? footprint.bounds[position] : (Bounds){0};
}

const Expr *add_stage_variable(Ir *ir, Draft *draft, Variable variable, Bounds bounds) {
    APPEND(ir->arena, &draft->stage.variables, variable);
    APPEND(ir->arena, &draft->bounds, bounds);
    return variable.symbol;
}

Stage finish_stage(Draft draft, const Expr *is_live) {
    draft.stage.footprint = (Region){is_live ? draft.bounds.items : NULL, .is_live = is_live};
    return draft.stage;
}

Function *add_derived_function(Program *program, const char *name, Where where, int rank,
                               const Function *next) {
    Function shape = {
        .name = name, .where = where, .is_needed = true, .rank = rank, .footprint_id = -1};
    return add_function(program, shape, next);
}

Stage *add_derived_stage(Program *program, Function *function, Stage stage) {
    if (!function->stages.count)
        function->required = function->stored = stage.footprint;
    for (int k = function->members.count; k < stage.values.count; k++)
        add_member(program, function,
                   stage.values.count > 1 ? format(program->ir->arena, "%s.%d", function->name, k)
                                          : function->name,
                   stage.values.items[k]->type);
    return add_stage(program, function, stage);
}
