// Outputs and Funcs with updates are computed in order, each over its footprint, with loops nested
// as written. Any other Func is evaluated where it is read, and remembered if its footprint is
// small enough for that. So is an ordinary Func in a cycle, with its updates. Recurrences run in
// the order of their ranges, taking turns in their hosts' loops (analysis/cycles.h).

#include "algo/externs.h"
#include "interp/machine.h"

static const int64_t MOST_REMEMBERED_VALUES = (int64_t)1 << 27;

Formula write_formula(const Program *program, Arena *owner, const Stage *stage,
                      const Expr *const *exprs, int count) {
    Formula formula = {0};
    TapeWriter writer = {.ir = program->ir, .arena = owner, .tape = &formula.tape};
    for (int v = 0; v < stage->variables.count; v++)
        APPEND(program->ir->arena, &writer.variables, stage->variables.items[v].symbol);
    for (int i = 0; i < count; i++)
        APPEND(owner, &formula.results, tape_add(&writer, exprs[i]));
    return formula;
}

static Rule write_rule(const Program *program, Arena *owner, const Stage *stage) {
    Rule rule = {.live_slot = stage->footprint.first_slot + 2 * stage->variables.count,
                 .shared = stage->shared};
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        const Expr *ends[] = {variable->range.begin, variable->range.end};
        Sweep sweep = {write_formula(program, owner, stage, ends, variable->position < 0 ? 2 : 0),
                       stage->footprint.first_slot + 2 * v, variable->reversed};
        APPEND(owner, &rule.variables, sweep);
    }
    rule.condition =
        write_formula(program, owner, stage, &stage->condition, stage->condition != NULL);
    if (is_extern_call(stage)) {
        write_extern_rule(program, owner, stage, &rule);
        return rule;
    }
    ExprList body = {0};
    for (int i = 0; i < stage->indices.count + stage->values.count; i++)
        APPEND(program->ir->arena, &body,
               i < stage->indices.count ? stage->indices.items[i]
                                        : stage->values.items[i - stage->indices.count]);
    rule.body = write_formula(program, owner, stage, body.items, body.count);
    return rule;
}

const Interpreter *make_interpreter(const Program *program, Arena *owner) {
    Interpreter *interpreter = NEW(owner, Interpreter);
    interpreter->id_count = program->functions.count;
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        if (!function->is_needed)
            continue;
        Entity entity = {.name = format(owner, "%s", function->name),
                         .id = function->id,
                         .rank = function->rank,
                         .is_lazy =
                             is_lazy(function) || (function->cycle && !function->is_recurrence),
                         .has_host = function->host != NULL};
        for (int j = 0; function->is_host && j < i; j++)
            if (program->order.items[j]->host == function)
                APPEND(owner, &entity.guests, program->order.items[j]->id);
        for (int k = 0; k < function->members.count; k++)
            APPEND(owner, &entity.members,
                   (Buffer){.type = function->members.items[k]->type,
                            .address_slot = function->members.items[k]->address_slot});
        for (int k = 0; k < function->stages.count; k++)
            APPEND(owner, &entity.rules, write_rule(program, owner, function->stages.items[k]));
        for (int d = 0; d < function->rank; d++)
            entity.box_slots[d] = function->stored.first_slot + 2 * d;
        APPEND(owner, &interpreter->entities, entity);
    }
    return interpreter;
}

void *element(const Storage *storage, Type type, int rank, const int64_t *at) {
    uint64_t index = 0;
    for (int d = 0; d < rank; d++)
        index += (uint64_t)at[d] * storage->strides[d];
    return (void *)(storage->origin +
                    index * sch_type_size(type)); // NOLINT(performance-no-int-to-ptr)
}

static void check_clamp(Run *run, const Step *step, const Bits *registers) {
    Bits value = registers[step->operands[0]], lo = registers[step->operands[1]],
         hi = registers[step->operands[2]];
    Wide number = integer_value(step->type, value);
    if (number >= integer_value(step->type, lo) && number <= integer_value(step->type, hi))
        return;
    frame_services(run->frame)
        ->check_failed(run->frame, step->origin, (int64_t)value, (int64_t)lo, (int64_t)hi,
                       is_unsigned(step->type));
    arena_abandon(&run->arena, step->origin);
}

void evaluate(Run *run, Instance *instance, const Formula *formula) {
    Bits *registers = instance->registers;
    for (int i = 0; i < formula->tape.count; i++) {
        const Step *step = &formula->tape.items[i];
        if (step->op == OP_CHECKED)
            check_clamp(run, step, registers);
        if (step->op == OP_TRACE)
            report_step(run, step, registers);
        if (step->op != OP_LOAD) {
            registers[i] = step->op == OP_TRACE ? registers[step->operands[TRACE_VALUE]]
                           : step->op == OP_CALL
                               ? call_c_function_at(run, formula, step, registers)
                               : run_step(step, registers, run->slots, instance->variables);
            continue;
        }
        int64_t at[SCH_MAX_RANK] = {0};
        for (int d = 0; d < step->count; d++)
            at[d] = (int64_t)registers[step->operands[d]];
        bool is_skipped = step->guard >= 0 && !registers[step->guard];
        registers[i] =
            is_skipped ? 0 : read_func(run, &run->instances[step->func], step->member, at);
    }
}

// After the body has been evaluated.
static void store_results(const Instance *instance, const Formula *body) {
    const Entity *entity = instance->entity;
    int64_t at[SCH_MAX_RANK] = {0};
    for (int d = 0; d < entity->rank; d++)
        at[d] = (int64_t)result(instance, body, d);
    for (int k = 0; k < entity->members.count; k++) {
        Type type = entity->members.items[k].type;
        store_bits(type, element(&instance->storage[k], type, entity->rank, at),
                   result(instance, body, entity->rank + k));
    }
}

static void sweep(Run *run, Instance *instance, const Rule *rule, int v);

Bits read_func(Run *run, Instance *instance, int member, const int64_t *at) {
    const Entity *entity = instance->entity;
    bool *is_known =
        instance->remembers ? element(&instance->is_known, SCH_BOOL, entity->rank, at) : NULL;
    if (entity->is_lazy && !instance->is_busy && !(is_known && *is_known)) {
        for (int d = 0; d < entity->rank; d++)
            instance->variables[d] = at[d];
        instance->is_busy = true;
        for (int k = 0; k < entity->rules.count; k++)
            sweep(run, instance, &entity->rules.items[k], entity->rank);
        instance->is_busy = false;
        if (is_known)
            *is_known = true;
    }
    Type type = entity->members.items[member].type;
    return load_bits(type, element(&instance->storage[member], type, entity->rank, at));
}

static void run_guests(Run *run, const Instance *host) {
    for (int i = 0; i < host->entity->guests.count; i++) {
        Instance *guest = &run->instances[host->entity->guests.items[i]];
        const Rule *rule = &guest->entity->rules.items[0];
        for (int v = 0; v < rule->shared; v++)
            guest->variables[v] = host->variables[v];
        sweep(run, guest, rule, 0);
    }
}

static void sweep(Run *run, Instance *instance, const Rule *rule, int v) {
    if (rule->call &&
        (v == rule->variables.count || rule->variables.items[v].range.results.count)) {
        run_extern_rule(run, instance, rule);
        return;
    }
    if (v == rule->variables.count) {
        evaluate(run, instance, &rule->condition);
        if (rule->condition.results.count && !result(instance, &rule->condition, 0))
            return;
        evaluate(run, instance, &rule->body);
        store_results(instance, &rule->body);
        run_guests(run, instance);
        return;
    }
    const Sweep *variable = &rule->variables.items[v];
    int64_t begin = (int64_t)run->slots[variable->first_slot],
            end = (int64_t)run->slots[variable->first_slot + 1] + 1;
    if (variable->range.results.count) {
        evaluate(run, instance, &variable->range);
        begin = (int64_t)result(instance, &variable->range, 0);
        end = (int64_t)result(instance, &variable->range, 1);
    }
    if (v < rule->shared) {
        if (begin <= instance->variables[v] && instance->variables[v] < end)
            sweep(run, instance, rule, v + 1);
        return;
    }
    for (int64_t i = begin; i < end; i++) {
        instance->variables[v] = variable->reversed ? end - 1 - (i - begin) : i;
        sweep(run, instance, rule, v + 1);
    }
}

// INT64_MAX if there are too many to count.
static int64_t count_points(const Run *run, const Entity *entity) {
    int64_t points = 1;
    for (int d = 0; d < entity->rank; d++) {
        int64_t extent =
            (int64_t)(run->slots[entity->box_slots[d] + 1] - run->slots[entity->box_slots[d]]) + 1;
        if (__builtin_mul_overflow(points, extent, &points))
            points = INT64_MAX;
    }
    return points;
}

static Storage allocate_box(Run *run, const Entity *entity, Type type) {
    Storage storage = {.origin = (uintptr_t)arena_allocate(
                           &run->arena, (size_t)count_points(run, entity), sch_type_size(type))};
    uint64_t stride = 1;
    for (int d = entity->rank; d-- > 0;) {
        const uint64_t *ends = &run->slots[entity->box_slots[d]];
        storage.strides[d] = stride;
        storage.origin -= ends[0] * stride * sch_type_size(type);
        stride *= ends[1] - ends[0] + 1;
    }
    return storage;
}

static Storage callers_storage(const Run *run, const Buffer *buffer, int rank) {
    Storage storage = {.origin = run->slots[buffer->address_slot]};
    for (int d = 0; d < rank; d++)
        storage.strides[d] = run->slots[stride_slot(buffer->address_slot, d)];
    return storage;
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

static void instantiate(Run *run, Instance *instance, const Entity *entity) {
    int registers = 0, variables = 0;
    for (int k = 0; k < entity->rules.count; k++) {
        const Rule *rule = &entity->rules.items[k];
        registers = larger(registers, larger(rule->body.tape.count, rule->condition.tape.count));
        for (int v = 0; v < rule->variables.count; v++)
            registers = larger(registers, rule->variables.items[v].range.tape.count);
        variables = larger(variables, rule->variables.count);
    }
    run->allocating = entity->name;
    instance->entity = entity;
    instance->registers = NEW_ARRAY(&run->arena, Bits, registers);
    instance->variables = NEW_ARRAY(&run->arena, int64_t, variables);
    instance->remembers = entity->is_lazy && count_points(run, entity) <= MOST_REMEMBERED_VALUES;
    if (instance->remembers)
        instance->is_known = allocate_box(run, entity, SCH_BOOL);
    instance->storage = NEW_ARRAY(&run->arena, Storage, entity->members.count);
    for (int k = 0; k < entity->members.count; k++) {
        const Buffer *member = &entity->members.items[k];
        if (entity->is_lazy && !instance->remembers)
            instance->storage[k].origin = (uintptr_t)NEW(&run->arena, Bits);
        else
            instance->storage[k] = member->address_slot < 0
                                       ? allocate_box(run, entity, member->type)
                                       : callers_storage(run, member, entity->rank);
    }
}

static void run_program(void *closure) {
    Run *run = closure;
    run->instances = NEW_ARRAY(&run->arena, Instance, run->interpreter->id_count);
    for (int i = 0; i < run->interpreter->entities.count; i++) {
        const Entity *entity = &run->interpreter->entities.items[i];
        instantiate(run, &run->instances[entity->id], entity);
    }
    for (int i = 0; i < run->interpreter->entities.count; i++) {
        const Entity *entity = &run->interpreter->entities.items[i];
        for (int k = entity->has_host; !entity->is_lazy && k < entity->rules.count; k++)
            if (run->slots[entity->rules.items[k].live_slot])
                sweep(run, &run->instances[entity->id], &entity->rules.items[k], 0);
    }
}

bool interpret(const Interpreter *interpreter, Frame *frame, const uint64_t *slots) {
    Run run = {.interpreter = interpreter,
               .frame = frame,
               .slots = slots,
               .allocating = "the interpreter"};
    bool succeeded = attempt(&run.arena, run_program, &run) && !run.of_one_call.error;
    if (!succeeded) // only the first failure is kept, so this cannot hide a `checked`
        frame_services(frame)->scratch(frame, 0, -1, run.allocating);
    arena_free(&run.of_one_call);
    arena_free(&run.arena);
    return succeeded;
}
