// Checks a stage's finished loops against its dependences. Loops over ordered variables must keep
// their sequence, unless the dependence test finds that they need not, or the update is a reduction
// that may be regrouped.

#include "schedule/order.h"

#include <math.h>

typedef struct StageCheck {
    Ir *ir;
    Plan *whole;
    StagePlan *plan;
    const Stage *stage;
    Op selection; // as in Dependences
    SchMath math;
} StageCheck;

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
static void check_can_regroup(const StageCheck *check, Where where, bool is_in_lanes,
                              const char *action) {
    Arena *arena = check->ir->arena;
    if (!check->plan->merges && check->selection != OP_CONSTANT)
        fail(arena, where,
             "cannot %s\n  note: it keeps the first of equal values, so the order of the "
             "iterations matters\n"
             "  help: rfactor one loop, with the others in their order, and then schedule the new "
             "variable freely",
             action);
    if (!check->plan->merges)
        fail(arena, where,
             "cannot %s\n  note: its result depends on the order of the iterations\n"
             "  help: only +=, *=, min= and max= of a value that does not read '%s' can be "
             "regrouped",
             action, check->stage->function->name);
    for (int k = 0; k < check->stage->values.count; k++) {
        Type type = check->stage->values.items[k]->type;
        Hazard hazard = regrouping_hazard(check->plan->merges[k], type, is_in_lanes);
        if (check->math == SCH_MATH_REPRO && hazard.note)
            fail(arena, where, "cannot %s\n  note: %s\n  help: %s", action, hazard.note,
                 hazard.help);
        if (check->math == SCH_MATH_STRICT && is_float(type))
            fail(arena, where,
                 "cannot %s in strict math mode\n  note: it would regroup a float reduction\n"
                 "  help: use the repro mode, or leave the reduction loops in their order",
                 action);
    }
}

static const char *on_loop(const StageCheck *check, const char *verb, const Loop *loop) {
    Arena *arena = check->ir->arena;
    return format(arena, "%s loop '%s' of %s", verb, loop->name, stage_name(arena, check->stage));
}

// Describes two iterations that the loop at this position would put out of order; or returns NULL.
static const char *find_disorder(const StageCheck *check, int position, Disorder disorder) {
    ConflictList conflicts = find_conflicts(check->whole->program, check->stage, NULL);
    ExprList witnesses;
    for (int c = 0; c < conflicts.count; c++)
        if (may_be_disordered(check->whole, check->plan, &conflicts.items[c], position, disorder,
                              &witnesses))
            return show_conflict(check->ir, check->stage, &conflicts.items[c], witnesses);
    return NULL;
}

static const char *concurrency_help(const StageCheck *check, bool is_parallel) {
    Arena *arena = check->ir->arena;
    const StagePlan *plan = check->plan;
    NameList free_loops = {0};
    for (int i = 0; i < plan->loops.count; i++)
        if (!(plan->loops.items[i]->variables & plan->ordered) ||
            (plan->loops.items[i]->variables & addressing_variables(check->ir, check->stage) &&
             !find_disorder(check, i, DISORDER_CONCURRENT)))
            APPEND(arena, &free_loops, plan->loops.items[i]->name);
    const char *rewrite = plan->merges                      ? "use rfactor or atomic"
                          : check->selection != OP_CONSTANT ? "use rfactor"
                                                            : NULL;
    if (!free_loops.count)
        return rewrite ? rewrite : "leave it serial, and schedule its producers instead";
    return format(arena, "loops that can %s here: %s%s%s",
                  is_parallel ? "run in parallel" : "be vectorized", join_names(arena, free_loops),
                  rewrite ? "; or " : "", rewrite ? rewrite : "");
}

static void check_concurrency(const StageCheck *check, int position) {
    Arena *arena = check->ir->arena;
    const Loop *loop = check->plan->loops.items[position];
    const char *note = loop->variables & addressing_variables(check->ir, check->stage)
                           ? find_disorder(check, position, DISORDER_CONCURRENT)
                           : format(arena, "its iterations all update %s",
                                    show_expr(arena, stage_target(check->ir, check->stage, 0)));
    bool is_parallel = loop->kind == LOOP_PARALLEL;
    if (note)
        fail(arena, loop->kind_directive->where, "cannot %s%s\n  note: %s\n  help: %s",
             on_loop(check, is_parallel ? "run" : "vectorize", loop),
             is_parallel ? " in parallel" : "", note, concurrency_help(check, is_parallel));
    if (loop->gpu)
        check_gpu_order(check->whole, check->plan,
                        find_conflicts(check->whole->program, check->stage, NULL), position);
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

static void check_kinds(const StageCheck *check) {
    const StagePlan *plan = check->plan;
    VariableSet addressing = addressing_variables(check->ir, check->stage);
    for (int i = 0; i < plan->loops.count; i++) {
        const Loop *loop = plan->loops.items[i];
        if (!(loop->variables & plan->ordered))
            continue;
        bool has_partial_results = is_lane_loop(loop);
        if (!plan->atomic &&
            (has_partial_results ? loop->variables & addressing : loop->kind == LOOP_PARALLEL)) {
            check_concurrency(check, i);
            continue;
        }
        bool is_mma = is_mma_loop(loop);
        if (has_partial_results || is_mma)
            check_can_regroup(check, loop->kind_directive->where,
                              lanes_take_adjacent_terms(plan, i),
                              on_loop(check,
                                      is_mma      ? "tensorize"
                                      : loop->gpu ? "give lanes to"
                                                  : "vectorize",
                                      loop));
    }
}

static LoopList loops_from(const StageCheck *check, VariableSet variables, Loop *const *loops,
                           int count) {
    LoopList found = {0};
    for (int i = 0; i < count; i++)
        if (loops[i]->variables & variables)
            APPEND(check->ir->arena, &found, loops[i]);
    return found;
}

// Follows the splits and fuses to find the order of the loops that keeps the written sequence of
// `variables`. Clears `can_keep` if a fuse has made that impossible.
static LoopList written_sequence(const StageCheck *check, VariableSet variables, bool *can_keep) {
    const StagePlan *plan = check->plan;
    Arena *arena = check->ir->arena;
    LoopList written = loops_from(check, variables, plan->all.items, check->stage->variables.count);
    for (int t = 0; t < plan->transforms.count; t++) {
        const Transform *transform = &plan->transforms.items[t];
        LoopList next = {0};
        for (int i = 0; i < written.count; i++) {
            const Loop *loop = written.items[i];
            if (transform->kind == TRANSFORM_SPLIT && loop == transform->whole) {
                APPEND(arena, &next, plan->all.items[transform->outer->id]);
                APPEND(arena, &next, plan->all.items[transform->inner->id]);
            } else if (transform->kind == TRANSFORM_FUSE && loop == transform->inner &&
                       transform->outer->variables & variables) {
                *can_keep &= i > 0 && written.items[i - 1] == transform->outer;
            } else {
                bool is_fused = transform->kind == TRANSFORM_FUSE &&
                                (loop == transform->outer || loop == transform->inner);
                APPEND(arena, &next, plan->all.items[is_fused ? transform->whole->id : loop->id]);
            }
        }
        written = next;
    }
    return written;
}

static bool keeps_sequence(const StageCheck *check) {
    const StagePlan *plan = check->plan;
    LoopList present = loops_from(check, plan->ordered, plan->loops.items, plan->loops.count);
    if (has_skew(plan))
        return present.count == 0;
    bool is_kept = true;
    LoopList written = written_sequence(check, plan->ordered, &is_kept);
    for (int i = 0; i < present.count; i++)
        is_kept &= present.items[i] == written.items[i];
    return is_kept;
}

static void check_sequence(const StageCheck *check) {
    const StagePlan *plan = check->plan;
    Arena *arena = check->ir->arena;
    if (keeps_sequence(check))
        return;
    Where where = plan->last_reordering ? plan->last_reordering->where : check->stage->where;
    const char *action =
        format(arena, "reorder the reduction loops of %s", stage_name(arena, check->stage));
    for (int i = 0; i < plan->loops.count; i++) {
        const char *note = find_disorder(check, i, DISORDER_REVERSED);
        bool moves =
            plan->loops.items[i]->variables & addressing_variables(check->ir, check->stage);
        if (note && moves && !plan->merges && check->selection == OP_CONSTANT)
            fail(arena, where,
                 "cannot %s\n  note: %s, and '%s' would run it first\n"
                 "  help: keep their order, or first skew the inner variable by the outer one",
                 action, note, plan->loops.items[i]->name);
        if (note) {
            check_can_regroup(check, where, false, action);
            return;
        }
    }
}

static void check_atomic(const StageCheck *check) {
    Arena *arena = check->ir->arena;
    Where where = check->plan->atomic->where;
    const Function *function = check->stage->function;
    if (function->is_recurrence)
        fail(arena, where,
             "cannot make '%s' atomic: it is a recurrence\n"
             "  help: a loop that carries no dependence can be parallel as it is",
             function->name);
    if (check->stage->update == SCH_PURE)
        fail(arena, where, "cannot make '%s' atomic: it is a pure definition\n  help: %s",
             function->name,
             has_updates(function)
                 ? format(arena, "name an update, as in %s.update(0)", function->name)
                 : "its loops can be parallel as they are");
    for (int k = 0; check->plan->merges && k < check->stage->values.count; k++)
        if (check->math != SCH_MATH_FAST && is_float(check->stage->values.items[k]->type))
            fail(arena, where,
                 "cannot make %s atomic\n  note: its floats would be combined in a different order "
                 "on each run\n"
                 "  help: use rfactor, or the fast math mode",
                 stage_name(arena, check->stage));
    check_can_regroup(check, where, false,
                      format(arena, "make %s atomic", stage_name(arena, check->stage)));
}

static StageCheck start_check(Plan *plan, StagePlan *stage) {
    Dependences dependences = find_dependences(plan->program->ir, stage->stage);
    stage->ordered = dependences.ordered;
    stage->on_left_side = addressing_variables(plan->program->ir, stage->stage);
    stage->merges = dependences.merges;
    return (StageCheck){plan->program->ir,     plan,      stage, stage->stage,
                        dependences.selection, plan->math};
}

const Op *find_stage_merges(Plan *plan, StagePlan *stage) {
    return start_check(plan, stage).plan->merges;
}

void check_stage(Plan *plan, StagePlan *stage) {
    StageCheck check = start_check(plan, stage);
    if (stage->atomic)
        check_atomic(&check);
    if (stage->stage->function->is_recurrence && stage->stage->update == SCH_PURE)
        check_recurrence(plan, stage);
    check_kinds(&check);
    check_sequence(&check);
}

Reduction check_rfactor(Plan *plan, StagePlan *stage, const Loop *loop,
                        const Directive *directive) {
    StageCheck check = start_check(plan, stage);
    Arena *arena = check.ir->arena;
    NameList choices = {0};
    for (int i = 0; i < stage->loops.count; i++)
        if (stage->loops.items[i]->is_reduction)
            APPEND(arena, &choices, stage->loops.items[i]->name);
    if (!loop->is_reduction)
        fail(arena, directive->where,
             "cannot %s: it is not a reduction loop\n  help: its reduction loops are: %s",
             on_loop(&check, "rfactor", loop), join_names(arena, choices));
    if (has_skew(stage))
        fail(arena, directive->where,
             "cannot rfactor %s after skew\n  help: rfactor first, and then apply it to either "
             "stage",
             stage_name(arena, check.stage));
    const Directive *earlier = stage->atomic                  ? stage->atomic
                               : stage->prefetches.count      ? stage->prefetches.items[0]
                               : stage->specializations.count ? stage->specializations.items[0]
                                                              : stage->compute_with;
    if (earlier)
        fail(arena, directive->where,
             "cannot rfactor %s after %s\n  help: rfactor first, and then apply it to either stage",
             stage_name(arena, check.stage), directive_name(earlier->kind));

    VariableSet variables = reduction_variables(check.stage);
    bool can_keep = true;
    Op selection = check.selection;
    Reduction reduction = {stage->merges, false, written_sequence(&check, variables, &can_keep)};
    if (selection != OP_CONSTANT && can_keep) { // exact, so any math mode allows it
        reduction.ops = COPY_ARRAY(arena, Op, &selection, 1);
        reduction.is_selection = true;
    } else {
        check_can_regroup(&check, directive->where, false, on_loop(&check, "rfactor", loop));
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
