// Recomputation: the points of each stage that the loops compute, and those that the run needs.
//
// A stage needs each point of its footprint once, which is what compute_root would do. An inlined
// Func is computed at each distinct point at which a stage calls it.

#include "algo/footprint.h"
#include "analysis/inlining.h"
#include "inspect/count.h"
#include "inspect/inspection.h"

#include <string.h>

typedef struct CallCounter {
    Inliner inliner;
    Plan *plan;
    Map points;        // as calls of a tuple's first member
    int *point_counts; // by Function.id
} CallCounter;

static const Stage *substituted_definition(Inliner *inliner, const Function *callee) {
    return is_substituted(((CallCounter *)inliner)->plan, callee) ? callee->stages.items[0] : NULL;
}

static void count_call(Inliner *inliner, const Expr *e) {
    CallCounter *counter = (CallCounter *)inliner;
    Ir *ir = inliner->program->ir;
    const Function *callee = e->op == OP_LOAD ? loaded_function(inliner->program, e) : NULL;
    if (callee && is_substituted(counter->plan, callee))
        counter->point_counts[callee->id] +=
            map_add(ir->arena, &counter->points,
                    make_load(ir, callee->members.items[0], e->args, e->count));
}

static void add_once(Arena *arena, FunctionList *list, const Function *function) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == function)
            return;
    APPEND(arena, list, function);
}

static void find_inlined(Inspection *inspection, const Stage *stage, StageFacts *facts) {
    Arena *arena = inspection->arena;
    const Program *program = inspection->lw.program;
    CallCounter counter = {.inliner = {.program = program,
                                       .definition_of = substituted_definition,
                                       .note = count_call,
                                       .limits = stage_inlining_limits},
                           .plan = inspection->lw.plan,
                           .point_counts = NEW_ARRAY(arena, int, program->functions.count)};
    Rewriter *rewriter = start_inlining(&counter.inliner);
    ExprList loads = stage_loads(&inspection->ir, stage);
    for (int i = 0; i < loads.count; i++)
        rewrite(rewriter, loads.items[i]);
    for (int id = 0; id < program->functions.count; id++) {
        if (!counter.point_counts[id])
            continue;
        APPEND(arena, &facts->inlined,
               (InlinedUse){program->functions.items[id], counter.point_counts[id]});
        add_once(arena, &inspection->funcs[id].hosts, stage->function);
    }
}

void find_uses(Inspection *inspection) {
    const Program *program = inspection->lw.program;
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        FuncFacts *facts = &inspection->funcs[function->id];
        facts->stages = NEW_ARRAY(inspection->arena, StageFacts, function->stages.count);
        if (function->is_needed)
            facts->producers = producers_of(program, function);
        for (int k = 0; is_realized(inspection->lw.plan, function) && k < function->stages.count;
             k++)
            find_inlined(inspection, function->stages.items[k], &facts->stages[k]);
    }
}

// Counts the stage's default loops over its footprint.
static Count count_needed(Inspection *inspection, const Stage *stage, const uint64_t *slots) {
    Ir *ir = &inspection->ir;
    const Buffer *member = stage->function->members.items[0];
    const Stmt *store =
        make_store(ir, make_load(ir, member, NULL, 0), make_constant(ir, member->type, 0));
    const Stmt *nest = stage->condition ? make_if(ir, stage->condition, store, &empty_stmt) : store;
    for (int i = 0; i < stage->guards.count; i++)
        nest = make_guard(ir, make_nonnegative(ir, stage->guards.items[i]), nest);
    for (int v = stage->variables.count; v-- > 0;) {
        const Variable *variable = &stage->variables.items[v];
        Range range = variable->range;
        if (variable->position >= 0)
            range = (Range){stage->footprint.bounds[v].lo,
                            index_offset(ir, stage->footprint.bounds[v].hi, 1)};
        nest = make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, variable->symbol, range.begin,
                         range.end, nest);
    }
    Outline lines =
        make_outline(inspection->lw.program, make_guard(ir, stage->footprint.is_live, nest));
    count_runs(ir->arena, lines, slots);
    return lines.count ? LAST(lines).runs : (Count){0};
}

// A cache_read copy borrows its source's footprint, of which its consumer may need only a part.
static void narrow_copies(Inspection *inspection) {
    Arena *arena = inspection->arena;
    Program *program = inspection->lw.program;
    FunctionList copies = {0};
    for (int i = 0; i < program->order.count; i++)
        if (program->order.items[i]->is_needed &&
            function_plan(inspection->lw.plan, program->order.items[i])->is_staged_copy)
            APPEND(arena, &copies, program->order.items[i]);
    if (!copies.count)
        return;
    size_t old_bytes = (size_t)program->slot_count * sizeof(uint64_t);
    FootprintProgram footprints = infer_footprints(program, arena);
    uint64_t *slots = NEW_ARRAY(arena, uint64_t, program->slot_count);
    memcpy(slots, inspection->slots, old_bytes);
    if (run_footprints(&footprints, slots, NEW_ARRAY(arena, Interval, footprints.steps.count)))
        return;
    for (int i = 0; i < copies.count; i++) {
        Count own = count_needed(inspection, copies.items[i]->stages.items[0], slots);
        Count *borrowed = &inspection->funcs[copies.items[i]->id].stages[0].needed;
        *borrowed = own.value < borrowed->value ? own : *borrowed;
    }
}

static StageFacts *facts_of(const Inspection *inspection, const Stage *stage) {
    int k = 0;
    while (stage->function->stages.items[k] != stage)
        k++;
    return &inspection->funcs[stage->function->id].stages[k];
}

void count_points(Inspection *inspection) {
    const Program *program = inspection->lw.program;
    for (int i = 0; i < inspection->outline.count; i++) {
        const Line *line = &inspection->outline.items[i];
        if (!line->stage)
            continue;
        StageFacts *facts = facts_of(inspection, line->stage);
        add_count(&facts->computed, line->runs, 1);
        for (int j = 0; j < facts->inlined.count; j++) {
            InlinedUse use = facts->inlined.items[j];
            add_count(&inspection->funcs[use.function->id].stages[0].computed, line->runs,
                      use.points);
        }
    }
    for (int id = 0; id < program->functions.count; id++) {
        const Function *function = program->functions.items[id];
        for (int k = 0; function->is_needed && k < function->stages.count; k++)
            inspection->funcs[id].stages[k].needed =
                count_needed(inspection, function->stages.items[k], inspection->slots);
    }
    narrow_copies(inspection);
    for (int id = 0; id < program->functions.count; id++) {
        FuncFacts *facts = &inspection->funcs[id];
        for (int k = 0; k < program->functions.items[id]->stages.count; k++) {
            add_count(&facts->computed, facts->stages[k].computed, 1);
            add_count(&facts->needed, facts->stages[k].needed, 1);
        }
    }
}
