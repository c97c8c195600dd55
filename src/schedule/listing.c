// Listing a schedule's stages, loops and producers.

#include "algo/builder.h"
#include "schedule/plan.h"

static const SchStage no_stage;

static Builder *stage_builder(SchStage handle) {
    return handle.id ? schedule_builder(((const StageName *)handle.id)->schedule) : NULL;
}

static Plan *plan_of(SchStage handle) {
    return ((const StageName *)handle.id)->schedule->plan;
}

static const Function *function_of(SchStage handle) {
    const char *name = ((const StageName *)handle.id)->func;
    const StagePlan *branch = find_branch(plan_of(handle), name);
    return branch ? branch->stage->function : find_function(plan_of(handle), (Where){0}, name);
}

// NULL for an input, or for state as a whole.
static StagePlan *loops_of(SchStage handle) {
    const StageName *name = handle.id;
    SchRole role = function_of(handle)->role;
    if (name->update == SCH_PURE && (role == SCH_ROLE_INPUT || role == SCH_ROLE_STATE))
        return find_branch(plan_of(handle), name->func);
    return find_stage_plan(plan_of(handle), (Where){0}, *name);
}

static _Noreturn void refuse_position(Builder *builder, const char *what, int position, int count) {
    fail(&builder->arena, (Where){0}, "there is no %s at position %d of a list of %d", what,
         position, count);
}

// Counts the stages, and stops at the one that is wanted.
static const Stage *walk_stages(const Program *program, int wanted, int *count) {
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        for (int k = 0; function->is_needed && !function->is_host && k < function->stages.count;
             k++)
            if ((*count)++ == wanted)
                return function->stages.items[k];
    }
    return NULL;
}

int sch_stage_count(SchSchedule *schedule) {
    int count = 0;
    if (schedule_builder(schedule))
        walk_stages(schedule->plan->program, -1, &count);
    return count;
}

SchStage sch_nth_stage(SchSchedule *schedule, int position) {
    Builder *builder = schedule_builder(schedule);
    ENTER_BUILDER(builder, no_stage);
    int count = 0;
    const Stage *stage = walk_stages(schedule->plan->program, position, &count);
    if (!stage)
        refuse_position(builder, "stage", position, count);
    return schedule_stage(schedule, stage->function->name, stage->update);
}

const char *sch_stage_func(SchStage stage) {
    return stage.id ? ((const StageName *)stage.id)->func : "";
}

int sch_stage_update(SchStage stage) {
    return stage.id ? ((const StageName *)stage.id)->update : SCH_PURE;
}

SchRole sch_stage_role(SchStage stage) {
    Builder *builder = stage_builder(stage);
    ENTER_BUILDER(builder, SCH_ROLE_INTERMEDIATE);
    return function_of(stage)->role;
}

int sch_update_count(SchStage stage) {
    Builder *builder = stage_builder(stage);
    ENTER_BUILDER(builder, 0);
    const Function *function = function_of(stage);
    return function->stages.count ? LAST(function->stages)->update + 1 : 0;
}

int sch_loop_count(SchStage stage) {
    Builder *builder = stage_builder(stage);
    ENTER_BUILDER(builder, 0);
    return loops_of(stage) ? loops_of(stage)->loops.count : 0;
}

static const Loop *nth_loop(SchStage stage, int position) {
    int count = sch_loop_count(stage);
    Builder *builder = stage_builder(stage);
    ENTER_BUILDER(builder, NULL);
    if (position < 0 || position >= count)
        refuse_position(builder, "loop", position, count);
    return loops_of(stage)->loops.items[position];
}

const char *sch_nth_loop(SchStage stage, int position) {
    const Loop *loop = nth_loop(stage, position);
    return loop ? loop->name : "";
}

bool sch_is_reduction_loop(SchStage stage, int position) {
    const Loop *loop = nth_loop(stage, position);
    return loop && loop->is_reduction;
}

typedef struct ProducerSearch {
    SchStage stage;
    NameList names;
} ProducerSearch;

static void search_producers(void *closure) {
    ProducerSearch *search = closure;
    const StagePlan *plan = loops_of(search->stage);
    const Program *program = plan_of(search->stage)->program;
    ExprList loads = plan ? stage_loads(program->ir, plan->stage) : (ExprList){0};
    Map listed = {0};
    for (int i = 0; i < loads.count; i++) {
        const Function *producer = loaded_function(program, loads.items[i]);
        if (producer != plan->stage->function && map_add(program->ir->arena, &listed, producer))
            APPEND(program->ir->arena, &search->names, producer->name);
    }
}

static NameList producer_names(SchStage stage) {
    Builder *builder = stage_builder(stage);
    ProducerSearch search = {.stage = stage};
    return builder && attempt(&builder->arena, search_producers, &search) ? search.names
                                                                          : (NameList){0};
}

int sch_producer_count(SchStage stage) {
    return producer_names(stage).count;
}

SchStage sch_nth_producer(SchStage stage, int position) {
    NameList names = producer_names(stage);
    Builder *builder = stage_builder(stage);
    ENTER_BUILDER(builder, no_stage);
    if (position < 0 || position >= names.count)
        refuse_position(builder, "producer", position, names.count);
    return schedule_stage(((const StageName *)stage.id)->schedule, names.items[position], SCH_PURE);
}

int sch_directive_count(SchSchedule *schedule) {
    return schedule_builder(schedule) ? schedule->directives.count : 0;
}

const char *sch_directive_name(SchSchedule *schedule, int position) {
    bool exists = position >= 0 && position < sch_directive_count(schedule);
    return exists ? directive_name(schedule->directives.items[position].kind) : NULL;
}

int sch_knob_count(SchSchedule *schedule) {
    return schedule_builder(schedule) ? schedule->knobs.count : 0;
}

const char *sch_knob_name(SchSchedule *schedule, int position) {
    bool exists = position >= 0 && position < sch_knob_count(schedule);
    return exists ? schedule->knobs.items[position]->name : NULL;
}

int sch_knob_choices(SchSchedule *schedule, int position, int64_t *choices, int capacity) {
    if (!sch_knob_name(schedule, position))
        return 0;
    const Term *knob = schedule->knobs.items[position];
    for (int i = 0; choices && i < knob->count && i < capacity; i++)
        choices[i] = (int64_t)knob->args[i]->number.integer;
    return knob->count;
}
