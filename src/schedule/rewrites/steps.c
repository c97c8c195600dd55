#include "schedule/rewrites/steps.h"

#include "analysis/accesses.h"
#include "analysis/cycles.h"

static bool is_scheduled(Plan *plan, const Function *function) {
    const FunctionPlan *own = function_plan(plan, function);
    bool is = (own->compute && own->compute->stage.func) || own->first_storage_directive ||
              own->trace || is_ahead(plan, function);
    for (int k = 0; k < function->stages.count; k++)
        is |= stage_plan(plan, function->stages.items[k])->first_directive != NULL;
    return is;
}

bool may_have_effects(Ir *ir, const Function *function) {
    bool has = function->reaches_check || function->is_passed;
    for (int k = 0; k < function->stages.count; k++)
        has |= stage_has_effects(ir, function->stages.items[k]);
    return has;
}

Hazard why_not_a_plain_recurrence(Plan *plan, const Function *function) {
    const Program *program = plan->program;
    if (!function->is_recurrence || function->role != SCH_ROLE_INTERMEDIATE)
        return (Hazard){"it needs a recurrence that is not an output", "leave it out"};
    if (function->host)
        return (Hazard){"the recurrence takes turns with another", "join them first"};
    for (int i = 0; i < program->order.count; i++) {
        const Function *member = program->order.items[i];
        if (member != function && (!member->cycle || member->cycle != function->cycle))
            continue;
        if (may_have_effects(program->ir, member))
            return (Hazard){"the recurrence has a checked, a print or a call",
                            "move that out of its cycle"};
        if (is_scheduled(plan, member))
            return (Hazard){format(program->ir->arena, "'%s' has been scheduled", member->name),
                            "give this directive first"};
    }
    return (Hazard){0};
}

bool reads_a_later_step(const Program *program, const Stage *stage, int dimension, int cycle) {
    Ir *ir = program->ir;
    Iteration reader = any_iteration(ir, stage);
    CycleReads reads = find_cycle_reads(program, &reader, cycle, NULL);
    for (int i = 0; i < reads.count; i++) {
        const Expr *is_later = comes_before(ir, stage, dimension, reader.values.items[dimension],
                                            reads.items[i].load->args[dimension]);
        if (may_hold(ir, with_condition(ir, reads.items[i].conditions, is_later)))
            return true;
    }
    return false;
}

void drop_unread_formulas(Plan *plan) {
    const Program *program = plan->program;
    bool *is_read = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        Function *function = program->order.items[i];
        if (is_lazy(function) && !is_read[function->id] && !function->cycle &&
            !function->is_pinned && !function->reaches_check && !is_scheduled(plan, function))
            function->is_needed = false;
        FunctionList producers =
            function->is_needed ? producers_of(program, function) : (FunctionList){0};
        for (int j = 0; j < producers.count; j++)
            is_read[producers.items[j]->id] = true;
    }
}

typedef struct SamePoint {
    Rewriter rewriter;
    const Stage *tuple; // whose values are NULL until they are known
} SamePoint;

static const Expr *value_at_same_point(Rewriter *rewriter, const Expr *e) {
    const Stage *tuple = ((const SamePoint *)rewriter)->tuple;
    const Expr *load = e->op == OP_GUARDED ? e->args[1] : e;
    bool is_own = load->op == OP_LOAD && load->buffer->func == tuple->function->id &&
                  load == stage_target(rewriter->ir, tuple, load->buffer->member);
    return is_own ? tuple->values.items[load->buffer->member] : NULL;
}

const Expr *without_same_point(Ir *ir, const Stage *tuple, const Expr *e) {
    SamePoint same = {{.ir = ir, .before = value_at_same_point, .form = REWRITE_RAW}, tuple};
    return rewrite(&same.rewriter, e);
}
