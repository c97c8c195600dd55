// What extern stages ask of a schedule.

#include "schedule/directive_table.h"

static bool changes_storage(const Directive *directive) {
    switch (directive->kind) {
    case DIRECTIVE_INLINE:
    case DIRECTIVE_FOLD_STORAGE:
    case DIRECTIVE_SPLIT_STORAGE:
    case DIRECTIVE_REORDER_STORAGE:
    case DIRECTIVE_SWIZZLE_STORAGE:
    case DIRECTIVE_MULTIBUFFER:
        return true;
    default:
        return directive->memory == SCH_MEMORY_REGISTER;
    }
}

static bool changes_the_call(const Directive *directive) {
    return directive_info(directive->kind)->edit_loops
               ? directive->stage.update != SCH_PURE
               : directive->new_func && directive->kind != DIRECTIVE_CACHE_READ &&
                     directive->kind != DIRECTIVE_WIDEN;
}

void check_directive_near_extern(Plan *plan, const Directive *directive, const Function *function) {
    Arena *arena = plan->program->ir->arena;
    const char *name = directive_name(directive->kind), *other = directive->consumer.func;
    if (function->is_passed && changes_storage(directive))
        fail(arena, directive->where,
             "cannot apply %s to '%s'\n  note: a C function %s it, as a plain array\n"
             "  help: use compute_root or compute_at, and cache_read for its other readers",
             name, function->name, function->is_extern ? "fills" : "is given");
    const Function *consumer =
        other ? map_get_name(&plan->program->functions_by_name, other) : NULL;
    bool enters_extern = consumer && consumer->is_extern && directive->kind != DIRECTIVE_PREFETCH;
    if (enters_extern || (function->is_extern && changes_the_call(directive)))
        fail(arena, directive->where,
             "cannot apply %s to '%s'\n  note: '%s' is an extern stage, which is one call and has "
             "no loops\n  help: to work in tiles, compute it at a loop of a Func that reads it",
             name, function->name, enters_extern ? other : function->name);
}
