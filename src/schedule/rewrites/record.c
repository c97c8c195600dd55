// record: computes a Func in the loop over a recurrence's steps, so that those need not be kept.
//
//     for t: u(t, x) = ...                  for t:
//     for t: f(t) += u(t, x)        =>        u(t, x) = ...
//                                             g(t) = sum of u(t, x)
//                                           for t: f(t) = g(t)
//
// g is a new recurrence, which takes its turn after the others. The Funcs that lead from them to it
// join their cycle.

#include "algo/translate.h"
#include "analysis/cycles.h"
#include "analysis/derived.h"
#include "schedule/rewrites/cache.h"
#include "schedule/rewrites/steps.h"

// How many steps later than its own index a point may be computed.
enum { LONGEST_DELAY = 4 };

typedef struct Recording {
    Plan *plan;
    const Directive *directive;
    Function *function;
    int dimension;
    Function *last; // of the cycle: its only recurrence, or its outermost host
    bool *follows;  // by Function.id: it is in the cycle or reads it, perhaps through others
    bool *leads;    // likewise: `function` reads it
    int known;      // how many Funcs those two cover
} Recording;

static _Noreturn void refuse(const Recording *recording, const char *note, const char *help) {
    fail(recording->plan->program->ir->arena, recording->directive->where,
         "cannot record '%s' at each '%s'\n  note: %s\n  help: %s", recording->function->name,
         recording->directive->loops.items[0], note, help);
}

// The last cycle that the Func depends on.
static void find_cycle(Recording *recording) {
    const Program *program = recording->plan->program;
    recording->known = program->functions.count;
    recording->leads = NEW_ARRAY(program->ir->arena, bool, recording->known);
    recording->follows = NEW_ARRAY(program->ir->arena, bool, recording->known);
    recording->leads[recording->function->id] = true;
    int cycle = 0;
    for (int i = program->order.count; !cycle && i-- > 0;) {
        const Function *function = program->order.items[i];
        if (!recording->leads[function->id])
            continue;
        cycle = function->cycle;
        FunctionList producers = producers_of(program, function);
        for (int j = 0; j < producers.count; j++)
            recording->leads[producers.items[j]->id] = true;
    }
    for (int i = 0; cycle && i < program->order.count; i++)
        if (program->order.items[i]->cycle == cycle)
            recording->last = program->order.items[i];
    if (!recording->last)
        refuse(recording, "it reads no recurrence", "leave it out");
    // A second sweep covers the Funcs of later cycles, which read one another in any order.
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int i = 0; i < program->order.count; i++) {
            Function *function = program->order.items[i];
            bool follows = function->cycle == cycle;
            FunctionList producers = producers_of(program, function);
            for (int j = 0; j < producers.count; j++)
                follows |= recording->follows[producers.items[j]->id];
            follows |= function->is_host && recording->follows[program->order.items[i - 1]->id];
            has_changed |= follows && !recording->follows[function->id];
            recording->follows[function->id] = follows;
        }
    }
}

static bool is_between(const Recording *recording, const Function *function) {
    return function->id < recording->known && recording->leads[function->id] &&
           recording->follows[function->id] && !function->cycle && function != recording->function;
}

static void check_may_join_cycle(const Recording *recording, const Function *function) {
    Plan *plan = recording->plan;
    Ir *ir = plan->program->ir;
    const FunctionPlan *own = function_plan(plan, function);
    bool is_recorded = function == recording->function;
    bool is_scheduled = !is_recorded && (own->compute || own->first_storage_directive);
    bool has_effects = function->reaches_check || function->is_pinned || function->is_extern;
    for (int k = 0; k < function->stages.count; k++) {
        Stage *stage = function->stages.items[k];
        is_scheduled |= stage_plan(plan, stage)->first_directive || stage->is_derived ||
                        stage->guards.count || stage_plan(plan, stage)->compute_with;
        has_effects |= stage_has_effects(ir, stage);
    }
    if (has_effects || function->role == SCH_ROLE_STATE || has_triangle(function) ||
        !keeps_to_its_point(ir, function) ||
        (!is_recorded && (function->role != SCH_ROLE_INTERMEDIATE || function->is_passed)))
        refuse(recording,
               format(ir->arena, "'%s' cannot be computed a step at a time", function->name),
               "record only formulas and reductions, each of which keeps to one point");
    if (is_scheduled || is_ahead(plan, function) || is_ahead(plan, recording->last))
        refuse(recording, format(ir->arena, "'%s' has been scheduled", function->name),
               "give record first");
}

// Moves the Func's updates to a new one in the cycle.
static void move_updates(const Recording *recording) {
    Program *program = recording->plan->program;
    Function *function = recording->function;
    Directive named = *recording->directive;
    named.new_func = format(program->ir->arena, "%s_step", named.new_func);
    Function *step = add_twin(recording->plan, &named, function, function);
    step->cycle = recording->last->cycle;
    for (int k = 0; k < function->stages.count; k++)
        copy_stage_to(program, function->stages.items[k], step);
    Stage *start = function->stages.items[0];
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] =
            make_load(program->ir, step->members.items[k], start->indices.items, function->rank);
    function->stages.count = 1;
}

// The recorded dimension comes first, and the others keep their order.
static int dimension_of(const Recording *recording, int position) {
    return position == 0 ? recording->dimension : position - (position <= recording->dimension);
}

// The new recurrence's stage, if it computes each point `delay` steps after the one of that index.
static Stage draft_record(const Recording *recording, int64_t delay) {
    Ir *ir = recording->plan->program->ir;
    const Stage *start = recording->function->stages.items[0];
    Draft draft = {.stage = {.where = start->where,
                             .has_narrowed_footprints = start->has_narrowed_footprints,
                             .shared = 1}};
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < recording->function->rank; v++) {
        int d = dimension_of(recording, v);
        const Expr *old = start->variables.items[d].symbol, *zero = index_constant(ir, 0);
        Bounds box = start->footprint.bounds ? start->footprint.bounds[d] : (Bounds){zero, zero};
        int64_t offset = v ? 0 : delay;
        box = (Bounds){index_offset(ir, box.lo, offset), index_offset(ir, box.hi, offset)};
        Variable variable = {
            stage_variable(ir, old->symbol->name), .position = -1,
            .range = {box.lo, index_offset(ir, box.hi, 1)},
            .reversed = !v && recording->last->stages.items[0]->variables.items[0].reversed};
        add_stage_variable(ir, &draft, variable, box);
        APPEND(ir->arena, &draft.stage.indices, variable.symbol);
        map_put(ir->arena, &replace.done, old, index_offset(ir, variable.symbol, -offset));
    }
    for (int k = 0; k < start->values.count; k++)
        APPEND(ir->arena, &draft.stage.values, rewrite(&replace, start->values.items[k]));
    return finish_stage(draft, start->footprint.is_live);
}

// The least that will do. Until a compile the ranges are unknown, and any will.
static int64_t find_delay(const Recording *recording, Function *record) {
    int direction = recording->last->stages.items[0]->variables.items[0].reversed ? -1 : 1;
    for (int64_t steps = 0; steps <= LONGEST_DELAY; steps++) {
        Stage stage = draft_record(recording, direction * steps);
        stage.function = record;
        stage.update = SCH_PURE;
        if (!stage.footprint.bounds ||
            !reads_a_later_step(recording->plan->program, &stage, 0, record->cycle))
            return direction * steps;
    }
    refuse(recording, "it may read a much later step of the recurrence",
           "name the variable that is the first index of its reads");
}

// What the Func reads from outside comes before the cycle, and what else reads the cycle after it.
static void put_in_order(const Recording *recording, Function *host) {
    enum { BEFORE, ORDINARY, RECURRENCE, HOST, AFTER, BANDS };
    Program *program = recording->plan->program;
    int count = program->order.count;
    Function **old = COPY_ARRAY(program->ir->arena, Function *, program->order.items, count);
    program->order.count = 0;
    for (int band = 0; band < BANDS; band++) {
        bool is_past = false;
        for (int i = 0; i < count; i++) {
            const Function *function = old[i];
            is_past |= function == recording->function;
            int own = function->is_recurrence ? RECURRENCE : ORDINARY;
            if (function->cycle != host->cycle)
                own = is_past || recording->follows[function->id] ? AFTER : BEFORE;
            if (own == band && function != host)
                APPEND(program->ir->arena, &program->order, old[i]);
        }
        if (band == HOST)
            APPEND(program->ir->arena, &program->order, host);
    }
}

void apply_record(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Stage *named = find_stage(plan, directive->where, directive->stage);
    Recording recording = {plan, directive, function,
                           .dimension = find_loop(plan, stage_plan(plan, named), directive->where,
                                                  directive->loops.items[0])};
    find_cycle(&recording);
    check_may_join_cycle(&recording, function);
    if (recording.dimension >= function->rank)
        refuse(&recording, "that is not a pure variable", "name the one that counts the steps");
    check_new_func_name(plan, directive);
    for (int i = 0; i < program->order.count; i++) {
        Function *between = program->order.items[i];
        if (!is_between(&recording, between))
            continue;
        check_may_join_cycle(&recording, between);
        between->cycle = recording.last->cycle;
        map_put(ir->arena, &plan->functions, between, NULL); // its default place is now another
    }
    if (has_updates(function))
        move_updates(&recording);

    Function *record = add_derived_function(program, directive->new_func, directive->where,
                                            function->rank, function);
    record->cycle = recording.last->cycle;
    record->is_recurrence = record->is_pinned = true;
    int64_t delay = find_delay(&recording, record);
    add_derived_stage(program, record, draft_record(&recording, delay));
    put_in_order(&recording, add_last_turn(program, recording.last, record));

    Stage *start = function->stages.items[0];
    const Expr *at[SCH_MAX_RANK];
    for (int v = 0; v < function->rank; v++)
        at[v] = index_offset(ir, start->indices.items[dimension_of(&recording, v)], v ? 0 : delay);
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] = make_load(ir, record->members.items[k], at, function->rank);
}
