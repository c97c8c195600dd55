// Judges a stage's finished loops against every read and write of its update.
//
// A reduction variable whose iterations provably touch different elements is as free as a pure one.
// The rest are "ordered": their loops keep their sequence unless the update is a reduction with an
// associative and commutative operator.

#include "schedule/plan.h"

#include <math.h>

typedef struct Judge {
    Ir *ir;
    StagePlan *plan;
    const Stage *stage;
    ExprList own_reads;
    SchMath math;
} Judge;

static VariableSet variables_in(Ir *ir, const Stage *stage, const Expr *e) {
    VariableSet set = 0;
    for (int v = 0; v < stage->variables.count; v++)
        set |= (VariableSet)uses(ir, e, stage->variables.items[v].symbol) << v;
    return set;
}

VariableSet addressing_variables(Ir *ir, const Stage *stage) {
    VariableSet set = 0;
    for (int d = 0; d < stage->indices.count; d++)
        set |= variables_in(ir, stage, stage->indices.items[d]);
    return set;
}

static bool reads_itself(const Judge *judge, const Expr *e) {
    Map seen = {0};
    ExprList loads = {0};
    collect(judge->ir, e, OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer->func == judge->stage->function->id)
            return true;
    return false;
}

// Whether different values of the `unknown` variables always give `index` different values, the
// others being fixed: it is linear in them, and each step outweighs all the smaller ones together.
static bool tells_apart(const Judge *judge, const Expr *index, VariableSet unknown) {
    Ir *ir = judge->ir;
    Wide reach = 0;
    while (unknown) {
        int smallest = -1;
        Wide step = 0;
        for (int v = 0; v < judge->stage->variables.count; v++) {
            int64_t coefficient;
            const Expr *rest;
            if (!(unknown >> v & 1))
                continue;
            if (!split_linear(ir, index, judge->stage->variables.items[v].symbol, &coefficient,
                              &rest))
                return false;
            Wide size = coefficient < 0 ? -(Wide)coefficient : coefficient;
            if (smallest < 0 || size < step) {
                smallest = v;
                step = size;
            }
        }
        if (step <= reach)
            return false;
        const Variable *variable = &judge->stage->variables.items[smallest];
        unknown &= ~((VariableSet)1 << smallest);
        if (unknown && is_dependent(variable))
            return false;
        const Expr *extent =
            index_sub(ir, fold(ir, variable->range.end), fold(ir, variable->range.begin));
        reach += step * wide_max(extent->range.hi - 1, 0);
    }
    return true;
}

static VariableSet find_ordered_variables(const Judge *judge) {
    const Stage *stage = judge->stage;
    VariableSet ordered = 0;
    for (int v = 0; v < stage->variables.count; v++)
        ordered |= (VariableSet)(stage->variables.items[v].position < 0) << v;

    for (VariableSet before = 0; ordered != before;) {
        before = ordered;
        for (int d = 0; d < stage->indices.count; d++) {
            const Expr *index = fold(judge->ir, stage->indices.items[d]);
            bool is_shared = !reads_itself(judge, index);
            for (int i = 0; i < judge->own_reads.count; i++)
                is_shared &= fold(judge->ir, judge->own_reads.items[i]->args[d]) == index;
            VariableSet unknown = variables_in(judge->ir, stage, index) & ordered;
            if (is_shared && tells_apart(judge, index, unknown))
                ordered &= ~unknown;
        }
    }
    return ordered;
}

// The operator with which `value` folds a new term into `old`, or OP_CONSTANT if it does not.
static Op find_merge(const Judge *judge, const Expr *value, const Expr *old) {
    int position = -1;
    for (int i = 0; i < value->count; i++) {
        if (value->args[i] == old && position < 0)
            position = i;
        else if (reads_itself(judge, value->args[i]))
            return OP_CONSTANT;
    }
    switch (position < 0 ? OP_CONSTANT : value->op) {
    case OP_ADD:
    case OP_MUL:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return value->op;
    case OP_MIN:
    case OP_MAX: // with the old value first, a NaN term would discard it
        return position == 1 || !is_float(value->type) ? value->op : OP_CONSTANT;
    case OP_SUB:
        return position == 0 ? OP_ADD : OP_CONSTANT;
    case OP_FMA:
        return position == 2 ? OP_ADD : OP_CONSTANT;
    default:
        return OP_CONSTANT;
    }
}

static const Expr *target(const Judge *judge, int member) {
    const Stage *stage = judge->stage;
    return make_load(judge->ir, stage->function->members.items[member], stage->indices.items,
                     stage->indices.count);
}

static bool only_values_read_itself(const Judge *judge) {
    const Stage *stage = judge->stage;
    bool is_read = stage->condition && reads_itself(judge, stage->condition);
    for (int d = 0; d < stage->indices.count; d++)
        is_read |= reads_itself(judge, stage->indices.items[d]);
    return !is_read;
}

static const Op *find_merges(const Judge *judge) {
    const Stage *stage = judge->stage;
    if (!only_values_read_itself(judge))
        return NULL;
    Op *merges = NEW_ARRAY(judge->ir->arena, Op, stage->values.count);
    for (int k = 0; k < stage->values.count; k++) {
        merges[k] = find_merge(judge, stage->values.items[k], target(judge, k));
        if (merges[k] == OP_CONSTANT)
            return NULL;
    }
    return merges;
}

// OP_MIN for what argmin= makes, OP_MAX for argmax=, and otherwise OP_CONSTANT.
static Op find_selection(const Judge *judge) {
    ExprList values = judge->stage->values;
    const Expr *wins = values.items[0]->op == OP_SELECT ? values.items[0]->args[0] : NULL;
    if (!wins || wins->op != OP_LT || !only_values_read_itself(judge))
        return OP_CONSTANT;
    for (int k = 0; k < values.count; k++)
        if (values.items[k]->op != OP_SELECT || values.items[k]->args[0] != wins ||
            values.items[k]->args[2] != target(judge, k) ||
            reads_itself(judge, values.items[k]->args[1]))
            return OP_CONSTANT;
    const Expr *term = values.items[0]->args[1], *old = target(judge, 0);
    return wins->args[0] == term && wins->args[1] == old   ? OP_MIN
           : wins->args[0] == old && wins->args[1] == term ? OP_MAX
                                                           : OP_CONSTANT;
}

Hazard regrouping_hazard(Op op, Type type, bool is_in_lanes) {
    if (op == OP_MUL && is_float(type))
        return (Hazard){
            "a part of a float product can overflow or underflow where the whole does not",
            "sum logarithms instead, or accept that with the fast math mode"};
    if (op == OP_ADD && type == SCH_F16 && !is_in_lanes)
        return (Hazard){"a part of an f16 sum can overflow where the whole does not",
                        "take the sum in f32, or accept that with the fast math mode"};
    return (Hazard){0};
}

// `action` is "vectorize loop 'k' of f.update(0)".
static void check_can_regroup(const Judge *judge, Where where, bool is_in_lanes,
                              const char *action) {
    Arena *arena = judge->ir->arena;
    if (!judge->plan->merges && find_selection(judge) != OP_CONSTANT)
        fail(arena, where,
             "cannot %s\n  note: it keeps the first of equal values, so the order of the "
             "iterations matters\n"
             "  help: rfactor one loop, with the others in their order, and then schedule the new "
             "variable freely",
             action);
    if (!judge->plan->merges)
        fail(arena, where,
             "cannot %s\n  note: its result depends on the order of the iterations\n"
             "  help: only +=, *=, min= and max= of a value that does not read '%s' can be "
             "regrouped",
             action, judge->stage->function->name);
    for (int k = 0; k < judge->stage->values.count; k++) {
        Type type = judge->stage->values.items[k]->type;
        Hazard hazard = regrouping_hazard(judge->plan->merges[k], type, is_in_lanes);
        if (judge->math == SCH_MATH_REPRO && hazard.note)
            fail(arena, where, "cannot %s\n  note: %s\n  help: %s", action, hazard.note,
                 hazard.help);
        if (judge->math == SCH_MATH_STRICT && is_float(type))
            fail(arena, where,
                 "cannot %s in strict math mode\n  note: it would regroup a float reduction\n"
                 "  help: use the repro mode, or leave the reduction loops in their order",
                 action);
    }
}

static const char *on_loop(const Judge *judge, const char *verb, const Loop *loop) {
    Arena *arena = judge->ir->arena;
    return format(arena, "%s loop '%s' of %s", verb, loop->name, stage_name(arena, judge->stage));
}

static const char *concurrency_help(const Judge *judge, bool is_parallel) {
    Arena *arena = judge->ir->arena;
    const StagePlan *plan = judge->plan;
    NameList free_loops = {0};
    for (int i = 0; i < plan->loops.count; i++)
        if (!(plan->loops.items[i]->variables & plan->ordered))
            APPEND(arena, &free_loops, plan->loops.items[i]->name);
    const char *rewrite = plan->merges                           ? "use rfactor or atomic"
                          : find_selection(judge) != OP_CONSTANT ? "use rfactor"
                                                                 : NULL;
    if (!free_loops.count)
        return rewrite ? rewrite : "leave it serial, and schedule its producers instead";
    return format(arena, "loops that can %s here: %s%s%s",
                  is_parallel ? "run in parallel" : "be vectorized", join_names(arena, free_loops),
                  rewrite ? "; or " : "", rewrite ? rewrite : "");
}

static _Noreturn void refuse_concurrency(const Judge *judge, const Loop *loop) {
    Arena *arena = judge->ir->arena;
    bool moves = loop->variables & addressing_variables(judge->ir, judge->stage);
    bool is_parallel = loop->kind == LOOP_PARALLEL;
    fail(arena, loop->kind_directive->where, "cannot %s%s\n  note: %s %s\n  help: %s",
         on_loop(judge, is_parallel ? "run" : "vectorize", loop), is_parallel ? " in parallel" : "",
         moves ? "its iterations may share elements of" : "its iterations all update",
         moves ? format(arena, "'%s'", judge->stage->function->name)
               : show_expr(arena, target(judge, 0)),
         concurrency_help(judge, is_parallel));
}

static bool is_lane_loop(const Loop *loop) {
    return loop->kind == LOOP_VECTOR || loop->gpu == GPU_LANES;
}

// Lanes may be added to the Func between the iterations of any serial loop. If they take adjacent
// terms, what it holds then is a partial result that the written order has too.
static bool lanes_take_adjacent_terms(const StagePlan *plan, int position) {
    for (int i = position; i < plan->loops.count; i++)
        if (plan->loops.items[i]->variables & plan->ordered && !is_lane_loop(plan->loops.items[i]))
            return false;
    return true;
}

static void check_kinds(const Judge *judge) {
    const StagePlan *plan = judge->plan;
    VariableSet addressing = addressing_variables(judge->ir, judge->stage);
    for (int i = 0; i < plan->loops.count; i++) {
        const Loop *loop = plan->loops.items[i];
        if (!(loop->variables & plan->ordered))
            continue;
        bool has_partial_results = is_lane_loop(loop);
        if (!plan->atomic &&
            (has_partial_results ? loop->variables & addressing : loop->kind == LOOP_PARALLEL))
            refuse_concurrency(judge, loop);
        bool is_mma = is_mma_loop(loop);
        if (has_partial_results || is_mma)
            check_can_regroup(judge, loop->kind_directive->where,
                              lanes_take_adjacent_terms(plan, i),
                              on_loop(judge,
                                      is_mma      ? "tensorize"
                                      : loop->gpu ? "give lanes to"
                                                  : "vectorize",
                                      loop));
    }
}

static LoopList loops_from(const Judge *judge, VariableSet variables, Loop *const *loops,
                           int count) {
    LoopList found = {0};
    for (int i = 0; i < count; i++)
        if (loops[i]->variables & variables)
            APPEND(judge->ir->arena, &found, loops[i]);
    return found;
}

// Follows the splits and fuses to find the order of the loops that keeps the written sequence of
// `variables`. Clears `can_keep` if a fuse has made that impossible.
static LoopList written_sequence(const Judge *judge, VariableSet variables, bool *can_keep) {
    const StagePlan *plan = judge->plan;
    Arena *arena = judge->ir->arena;
    LoopList written = loops_from(judge, variables, plan->all.items, judge->stage->variables.count);
    for (int t = 0; t < plan->transforms.count; t++) {
        const Transform *transform = &plan->transforms.items[t];
        LoopList next = {0};
        for (int i = 0; i < written.count; i++) {
            const Loop *loop = written.items[i];
            if (!transform->is_fuse && loop == transform->whole) {
                APPEND(arena, &next, plan->all.items[transform->outer->id]);
                APPEND(arena, &next, plan->all.items[transform->inner->id]);
            } else if (transform->is_fuse && loop == transform->inner &&
                       transform->outer->variables & variables) {
                *can_keep &= i > 0 && written.items[i - 1] == transform->outer;
            } else {
                bool is_fused =
                    transform->is_fuse && (loop == transform->outer || loop == transform->inner);
                APPEND(arena, &next, plan->all.items[is_fused ? transform->whole->id : loop->id]);
            }
        }
        written = next;
    }
    return written;
}

static void check_sequence(const Judge *judge) {
    const StagePlan *plan = judge->plan;
    bool is_kept = true;
    LoopList written = written_sequence(judge, plan->ordered, &is_kept);
    LoopList present = loops_from(judge, plan->ordered, plan->loops.items, plan->loops.count);
    for (int i = 0; i < present.count; i++)
        is_kept &= present.items[i] == written.items[i];
    if (!is_kept)
        check_can_regroup(
            judge, plan->last_reordering ? plan->last_reordering->where : judge->stage->where,
            false,
            format(judge->ir->arena, "reorder the reduction loops of %s",
                   stage_name(judge->ir->arena, judge->stage)));
}

static void check_atomic(const Judge *judge) {
    Arena *arena = judge->ir->arena;
    Where where = judge->plan->atomic->where;
    const Function *function = judge->stage->function;
    if (judge->stage->update == SCH_PURE)
        fail(arena, where, "cannot make '%s' atomic: it is a pure definition\n  help: %s",
             function->name,
             has_updates(function)
                 ? format(arena, "name an update, as in %s.update(0)", function->name)
                 : "its loops can be parallel as they are");
    for (int k = 0; judge->plan->merges && k < judge->stage->values.count; k++)
        if (judge->math != SCH_MATH_FAST && is_float(judge->stage->values.items[k]->type))
            fail(arena, where,
                 "cannot make %s atomic\n  note: its floats would be combined in a different order "
                 "on each run\n"
                 "  help: use rfactor, or the fast math mode",
                 stage_name(arena, judge->stage));
    check_can_regroup(judge, where, false,
                      format(arena, "make %s atomic", stage_name(arena, judge->stage)));
}

static Judge new_judge(const Plan *plan, StagePlan *stage) {
    Judge judge = {
        .ir = plan->program->ir, .plan = stage, .stage = stage->stage, .math = plan->math};
    if (judge.stage->update == SCH_PURE)
        return judge;
    ExprList loads = stage_loads(judge.ir, judge.stage);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer->func == judge.stage->function->id)
            APPEND(judge.ir->arena, &judge.own_reads, loads.items[i]);
    stage->ordered = find_ordered_variables(&judge);
    stage->merges = find_merges(&judge);
    return judge;
}

const Op *find_stage_merges(const Plan *plan, StagePlan *stage) {
    return new_judge(plan, stage).plan->merges;
}

void check_stage(Plan *plan, StagePlan *stage) {
    Judge judge = new_judge(plan, stage);
    if (stage->atomic)
        check_atomic(&judge);
    check_kinds(&judge);
    check_sequence(&judge);
}

Reduction check_rfactor(Plan *plan, StagePlan *stage, const Loop *loop,
                        const Directive *directive) {
    Judge judge = new_judge(plan, stage);
    Arena *arena = judge.ir->arena;
    NameList choices = {0};
    for (int i = 0; i < stage->loops.count; i++)
        if (stage->loops.items[i]->is_reduction)
            APPEND(arena, &choices, stage->loops.items[i]->name);
    if (!loop->is_reduction)
        fail(arena, directive->where,
             "cannot %s: it is not a reduction loop\n  help: its reduction loops are: %s",
             on_loop(&judge, "rfactor", loop), join_names(arena, choices));
    const Directive *earlier = stage->atomic                  ? stage->atomic
                               : stage->prefetches.count      ? stage->prefetches.items[0]
                               : stage->specializations.count ? stage->specializations.items[0]
                                                              : NULL;
    if (earlier)
        fail(arena, directive->where,
             "cannot rfactor %s after %s\n  help: rfactor first, and then apply it to either stage",
             stage_name(arena, judge.stage), directive_name(earlier->kind));

    VariableSet variables = 0;
    for (int v = 0; v < judge.stage->variables.count; v++)
        variables |= (VariableSet)(judge.stage->variables.items[v].position < 0) << v;
    bool can_keep = true;
    Op selection = find_selection(&judge);
    Reduction reduction = {stage->merges, false, written_sequence(&judge, variables, &can_keep)};
    if (selection != OP_CONSTANT && can_keep) { // exact, so any math mode allows it
        reduction.ops = COPY_ARRAY(arena, Op, &selection, 1);
        reduction.is_selection = true;
    } else {
        check_can_regroup(&judge, directive->where, false, on_loop(&judge, "rfactor", loop));
    }
    return reduction;
}

const Expr *reduction_identity(Ir *ir, Op op, Type type) {
    if (is_float(type))
        return make_float(ir, type,
                          op == OP_ADD   ? -0.0
                          : op == OP_MUL ? 1.0
                          : op == OP_MIN ? INFINITY
                                         : -INFINITY);
    Interval range = interval_of_type(type);
    Wide value = op == OP_MIN   ? range.hi
                 : op == OP_MAX ? range.lo
                 : op == OP_AND ? -1
                                : op == OP_MUL;
    return make_integer(ir, type, (int64_t)value);
}
