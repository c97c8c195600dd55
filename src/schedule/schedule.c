// Schedules as values: making, copying and freeing them, and their knobs and stage handles.

#include "algo/builder.h"
#include "analysis/prepare.h"
#include "schedule/plan.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_KNOB_CHOICES = 4096 };

static const SchExpr no_expr;
static const SchStage no_stage;

Builder *schedule_builder(SchSchedule *schedule) {
    return schedule && !schedule->builder.arena.error ? &schedule->builder : NULL;
}

void sch_schedule_free(SchSchedule *schedule) {
    if (!schedule)
        return;
    free_reports(schedule);
    arena_free(&schedule->builder.arena);
    free(schedule);
}

typedef struct Setup {
    SchSchedule *schedule;
    const Pipeline *pipeline;
    const SchSchedule *original;
    bool drops_directives;
    Map copies; // of the original's terms
} Setup;

static void start_plan(SchSchedule *schedule, const Algorithm *algorithm) {
    Arena *arena = &schedule->builder.arena;
    Term machine[] = {[MACHINE_VEC] = {.name = "vec", .number.integer = 8}, // until a compile
                      [MACHINE_REGISTERS] = {.name = "registers", .number.integer = 16}};
    for (int i = 0; i < MACHINE_FACTOR_COUNT; i++) {
        machine[i].kind = TERM_MACHINE;
        machine[i].is_untyped = true;
        schedule->machine[i] = new_term(&schedule->builder, (Where){0}, machine[i]);
    }
    Ir *ir = NEW(arena, Ir);
    ir->arena = arena;
    schedule->plan = NEW(arena, Plan);
    schedule->plan->math = SCH_MATH_FAST; // so that what depends on the mode waits for a compile
    schedule->plan->program =
        prepare_program(ir, algorithm, &(SchOptions)SCH_DEFAULT_OPTIONS, true);
    schedule->algorithm = algorithm;
}

static void start_from_pipeline(void *closure) {
    const Setup *setup = closure;
    start_plan(setup->schedule, gather_algorithm(&setup->schedule->builder.arena, setup->pipeline));
}

static SchSchedule *new_schedule(const Builder *context, SchError error, void (*start)(void *),
                                 Setup setup) {
    SchSchedule *schedule = setup.schedule = calloc(1, sizeof(SchSchedule));
    if (!schedule)
        return NULL;
    schedule->builder.context = context;
    pthread_mutex_init(&schedule->reports_lock, NULL);
    if (error.message)
        builder_set_error(&schedule->builder, error);
    attempt(&schedule->builder.arena, start, &setup);
    return schedule;
}

SchSchedule *sch_schedule_new(SchPipeline handle) {
    const Pipeline *pipeline = handle.id;
    const Builder *context = pipeline ? &pipeline->context->builder : NULL;
    SchError error =
        context
            ? arena_error(&context->arena, SCH_ERROR_ALGORITHM)
            : (SchError){.kind = SCH_ERROR_ALGORITHM,
                         .message = "the SchPipeline is null: there was no context to make it in"};
    SchSchedule *schedule =
        new_schedule(context, error, start_from_pipeline, (Setup){.pipeline = pipeline});
    if (schedule && !schedule->builder.arena.error_kind) // so far there is only the algorithm
        schedule->builder.arena.error_kind = SCH_ERROR_ALGORITHM;
    return schedule;
}

static const char *copy_name(Arena *arena, const char *name) {
    return name ? format(arena, "%s", name) : NULL;
}

static Where copy_where(Setup *setup, Where where) {
    if (!where.source)
        return where;
    Builder *builder = &setup->schedule->builder;
    if (!map_get(&setup->copies, where.source))
        map_put(&builder->arena, &setup->copies, where.source,
                builder_add_source(builder, *where.source));
    where.source = map_get(&setup->copies, where.source);
    return where;
}

static const Term *copy_term(Setup *setup, const Term *term) {
    Builder *builder = &setup->schedule->builder;
    if (!term || term->owner != &setup->original->builder)
        return term;
    const Term *copy = term->kind == TERM_MACHINE ? find_machine_factor(setup->schedule, term->name)
                                                  : map_get(&setup->copies, term);
    if (copy)
        return copy;
    const Term **args = NEW_ARRAY(&builder->arena, const Term *, term->count);
    for (int i = 0; i < term->count; i++)
        args[i] = copy_term(setup, term->args[i]);
    Term shape = *term;
    shape.args = args;
    shape.name = copy_name(&builder->arena, term->name);
    copy = new_term(builder, copy_where(setup, term->where), shape);
    map_put(&builder->arena, &setup->copies, term, copy);
    return copy;
}

static const Algorithm *copy_algorithm(Arena *arena, const Algorithm *original) {
    Algorithm *algorithm = NEW(arena, Algorithm);
    algorithm->name = original->name;
    for (int i = 0; i < original->members.count; i++) {
        Member member = original->members.items[i];
        member.output = member.output ? COPY_ARRAY(arena, Output, member.output, 1) : NULL;
        APPEND(arena, &algorithm->members, member);
    }
    for (int i = 0; i < original->scalars.count; i++)
        APPEND(arena, &algorithm->scalars, original->scalars.items[i]);
    for (int i = 0; i < original->requirements.count; i++)
        APPEND(arena, &algorithm->requirements, original->requirements.items[i]);
    for (int i = 0; i < original->built_ins.count; i++)
        APPEND(arena, &algorithm->built_ins, original->built_ins.items[i]);
    for (int i = 0; i < original->c_functions.count; i++)
        APPEND(arena, &algorithm->c_functions, original->c_functions.items[i]);
    return algorithm;
}

static void start_from_original(void *closure) {
    Setup *setup = closure;
    SchSchedule *schedule = setup->schedule;
    const SchSchedule *original = setup->original;
    Arena *arena = &schedule->builder.arena;
    start_plan(schedule, copy_algorithm(arena, original->algorithm));
    for (int i = 0; i < original->knobs.count; i++)
        APPEND(arena, &schedule->knobs, copy_term(setup, original->knobs.items[i]));
    for (int i = 0; !setup->drops_directives && i < original->directives.count; i++) {
        const Directive *from = &original->directives.items[i];
        Directive directive = *from;
        directive.where = copy_where(setup, from->where);
        directive.loops = (NameList){0};
        directive.stage =
            (StageName){schedule, copy_name(arena, from->stage.func), from->stage.update};
        directive.consumer =
            (StageName){schedule, copy_name(arena, from->consumer.func), from->consumer.update};
        directive.new_func = copy_name(arena, from->new_func);
        for (int j = 0; j < from->loops.count; j++)
            APPEND(arena, &directive.loops, copy_name(arena, from->loops.items[j]));
        for (int j = 0; j < COUNT(from->factors); j++)
            directive.factors[j] = copy_term(setup, from->factors[j]);
        schedule_add(schedule, directive);
    }
}

SchSchedule *sch_schedule_copy(const SchSchedule *schedule) {
    if (!schedule)
        return NULL;
    return new_schedule(schedule->builder.context,
                        arena_error(&schedule->builder.arena, SCH_ERROR_SCHEDULE),
                        start_from_original, (Setup){.original = schedule});
}

SchSchedule *schedule_without_directives(const SchSchedule *schedule) {
    return new_schedule(schedule->builder.context, (SchError){0}, start_from_original,
                        (Setup){.original = schedule, .drops_directives = true});
}

SchSchedule *failed_schedule(SchError error) {
    return new_schedule(NULL, error, start_from_original, (Setup){0});
}

static void apply_latest(void *closure) {
    SchSchedule *schedule = closure;
    apply_directive(schedule->plan, COPY_ARRAY(&schedule->builder.arena, Directive,
                                               &LAST(schedule->directives), 1));
}

void schedule_add(SchSchedule *schedule, Directive directive) {
    Arena *arena = &schedule->builder.arena;
    schedule_begin_work(schedule); // the last compile was of another schedule
    APPEND(arena, &schedule->directives, directive);
    if (!directive.new_func)
        apply_latest(schedule);
    else if (!attempt(arena, apply_latest, schedule)) // it walks expressions
        arena_abandon(arena, arena->error);
}

SchExpr sch_vec(SchSchedule *schedule) {
    return (SchExpr){schedule_builder(schedule) ? schedule->machine[MACHINE_VEC] : NULL};
}

SchExpr sch_registers(SchSchedule *schedule) {
    return (SchExpr){schedule_builder(schedule) ? schedule->machine[MACHINE_REGISTERS] : NULL};
}

const Term *find_machine_factor(const SchSchedule *schedule, const char *name) {
    for (int i = 0; i < MACHINE_FACTOR_COUNT; i++)
        if (strcmp(schedule->machine[i]->name, name) == 0)
            return schedule->machine[i];
    return NULL;
}

SchExpr sch_stride_fn(SchWhere at, SchStage buffer, int dimension) {
    const StageName *name = buffer.id;
    Builder *builder = name ? schedule_builder(name->schedule) : NULL;
    ENTER_BUILDER(builder, no_expr);
    Arena *arena = &builder->arena;
    Where where = builder_where(builder, at);
    const Plan *plan = name->schedule->plan;
    const Function *function = map_get_name(&plan->program->functions_by_name, name->func);
    if (!function || !function->joined_into) // a joined output still has its own buffer
        function = find_function(plan, where, name->func);
    if (function->role == SCH_ROLE_INTERMEDIATE || function->table_window ||
        function->members.count > 1)
        fail(arena, where, "'%s' has no strides to test: it is not one buffer of the caller's",
             function->name);
    if (dimension < 0 || dimension >= function->rank)
        fail(arena, where, "'%s' has rank %d, so it has no dimension %d", function->name,
             function->rank, dimension);
    const Member *member = name->schedule->algorithm->members.items;
    while (strcmp(member->func->name, function->name) != 0)
        member++;
    return (SchExpr){
        new_term(builder, where,
                 (Term){.kind = TERM_STRIDE,
                        .name = format(arena, "stride(%s, %d)", function->name, dimension),
                        .func = member->func,
                        .member = dimension,
                        .type = SCH_I64})};
}

static bool names_term(TermList terms, const char *name) {
    for (int i = 0; i < terms.count; i++)
        if (strcmp(terms.items[i]->name, name) == 0)
            return true;
    return false;
}

SchExpr sch_knob_fn(SchWhere at, SchSchedule *schedule, const char *name, const int64_t *choices,
                    int count) {
    Builder *builder = schedule_builder(schedule);
    ENTER_BUILDER(builder, no_expr);
    Arena *arena = &builder->arena;
    Where where = builder_where(builder, at);
    Term knob = {.kind = TERM_KNOB,
                 .name = checked_name(builder, where, name, "a knob"),
                 .is_untyped = true,
                 .count = count};
    if (find_machine_factor(schedule, name) || names_term(schedule->knobs, name) ||
        names_term(schedule->algorithm->scalars, name))
        fail(arena, where,
             "the name '%s' is taken, so it cannot name a knob\n  help: choose another name", name);
    check_count(builder, where, choices, count, MAX_KNOB_CHOICES, "choices");
    if (count == 0)
        fail(arena, where,
             "the knob '%s' has no choices\n  help: list at least one; the first is the default",
             name);
    const Term **args = NEW_ARRAY(arena, const Term *, count);
    for (int i = 0; i < count; i++)
        args[i] = operand_term(builder, where, SCH_OPERAND(choices[i]));
    knob.args = args;
    knob.number.integer = choices[0];
    APPEND(arena, &schedule->knobs, new_term(builder, where, knob));
    return (SchExpr){LAST(schedule->knobs)};
}

SchStage schedule_stage(SchSchedule *schedule, const char *func, int update) {
    return (SchStage){
        COPY_ARRAY(&schedule->builder.arena, StageName, (&(StageName){schedule, func, update}), 1)};
}

SchStage sch_stage_fn(SchWhere at, SchSchedule *schedule, const char *func, int update) {
    Builder *builder = schedule_builder(schedule);
    ENTER_BUILDER(builder, no_stage);
    Where where = builder_where(builder, at);
    if (!func)
        fail(&builder->arena, where, "a stage needs a Func, but its handle or name is null");
    const StagePlan *branch = update == SCH_PURE ? find_branch(schedule->plan, func) : NULL;
    if (branch)
        return schedule_stage(schedule, branch->branch->new_func, SCH_PURE);
    const Function *function = find_function(schedule->plan, where, func);
    if (update != SCH_PURE)
        find_stage(schedule->plan, where, (StageName){schedule, func, update});
    return schedule_stage(schedule, function->name, update);
}
