// Applies directives to a plan.

#include "schedule/edit.h"
#include "schedule/storage.h"

enum { MAX_LOOPS = 44, MAX_SPECIALIZATIONS = 16, MAX_LISTED_NAMES = 20 };

static Arena *plan_arena(const Plan *plan) {
    return plan->program->ir->arena;
}

const char *directive_name(DirectiveKind kind) {
    static const char *const names[] = {"split",         "tile",
                                        "fuse",          "reorder",
                                        "vectorize",     "unroll",
                                        "parallel",      "tensorize",
                                        "gpu_blocks",    "gpu_threads",
                                        "gpu_tile",      "gpu_lanes",
                                        "compute_root",  "compute_ahead",
                                        "compute_at",    "inline",
                                        "cache_read",    "cache_write",
                                        "rfactor",       "online",
                                        "atomic",        "specialize",
                                        "prefetch",      "store_root",
                                        "store_at",      "store_in",
                                        "bound",         "fold_storage",
                                        "split_storage", "reorder_storage",
                                        "align_storage", "swizzle_storage",
                                        "multibuffer"};
    return names[kind];
}

const char *instruction_name(SchInstruction instruction) {
    static const char *const names[] = {
        [SCH_DOT4] = "dot4", [SCH_DOT2] = "dot2", [SCH_MMA] = "mma", [SCH_FRAGMENT] = "fragment"};
    return (unsigned)instruction < (unsigned)COUNT(names) ? names[instruction] : NULL;
}

Loop *new_loop(Arena *arena, StagePlan *stage, Loop shape) {
    shape.id = stage->all.count;
    APPEND(arena, &stage->all, COPY_ARRAY(arena, Loop, &shape, 1));
    return LAST(stage->all);
}

StagePlan *stage_plan(Plan *plan, Stage *stage) {
    Arena *arena = plan_arena(plan);
    StagePlan *result = map_get(&plan->stages, stage);
    if (result)
        return result;
    result = NEW(arena, StagePlan);
    result->stage = stage;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        Loop loop = {.name = variable->symbol->symbol->name,
                     .variables = (VariableSet)1 << v,
                     .is_reduction = variable->position < 0};
        APPEND(arena, &result->loops, new_loop(arena, result, loop));
    }
    map_put(arena, &plan->stages, stage, result);
    return result;
}

FunctionPlan *function_plan(Plan *plan, const Function *function) {
    FunctionPlan *result = map_get(&plan->functions, function);
    if (!result) {
        result = NEW(plan_arena(plan), FunctionPlan);
        map_put(plan_arena(plan), &plan->functions, function, result);
    }
    return result;
}

// Consumers come first, so one sweep is enough.
const bool *functions_in_phase(Plan *plan, bool is_ahead_phase, bool counts_check_passes) {
    const Program *program = plan->program;
    bool *is_used = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        const Function *function = program->order.items[i];
        bool always_runs =
            function->role == SCH_ROLE_OUTPUT || function->role == SCH_ROLE_STATE ||
            (function->is_pinned && (counts_check_passes || !function->is_check_pass));
        if (is_ahead(plan, function))
            is_used[function->id] = is_ahead_phase;
        else if (always_runs)
            is_used[function->id] = !is_ahead_phase;
        for (int k = 0; is_used[function->id] && k < function->stages.count; k++) {
            ExprList loads = stage_loads(program->ir, function->stages.items[k]);
            for (int j = 0; j < loads.count; j++)
                is_used[loads.items[j]->buffer->func] = true;
        }
    }
    return is_used;
}

Function *find_function(const Plan *plan, Where where, const char *name) {
    Arena *arena = plan_arena(plan);
    const Program *program = plan->program;
    Function *function = map_get_name(&program->functions_by_name, name);
    if (function && !function->is_needed)
        fail(arena, where,
             "cannot schedule '%s': no output uses it\n  help: remove its directives, or make it "
             "an output",
             name);
    if (function)
        return function;
    NameList names = {0};
    for (int i = 0; i < program->order.count && names.count <= MAX_LISTED_NAMES; i++)
        if (program->order.items[i]->is_needed && !program->order.items[i]->is_check_pass)
            APPEND(arena, &names,
                   names.count < MAX_LISTED_NAMES ? program->order.items[i]->name : "...");
    fail(arena, where, "the pipeline has no Func named '%s'\n  help: it has %s", name,
         join_names(arena, names));
}

Stage *find_stage(const Plan *plan, Where where, StageName name) {
    Arena *arena = plan_arena(plan);
    const Function *function = find_function(plan, where, name.func);
    NameList stages = {0};
    for (int i = 0; i < function->stages.count; i++) {
        if (function->stages.items[i]->update == name.update)
            return function->stages.items[i];
        APPEND(arena, &stages, stage_name(arena, function->stages.items[i]));
    }
    if (function->role == SCH_ROLE_INPUT)
        fail(arena, where,
             "'%s' is an input, so it has no loops\n  help: cache_read makes a copy that can be "
             "scheduled",
             name.func);
    fail(arena, where, "'%s' has no %s\n  help: its stages are: %s", name.func,
         name.update == SCH_PURE ? "pure definition" : format(arena, "update(%d)", name.update),
         join_names(arena, stages));
}

NameList loop_names(Arena *arena, const StagePlan *stage) {
    NameList names = {0};
    for (int i = 0; i < stage->loops.count; i++)
        APPEND(arena, &names, stage->loops.items[i]->name);
    return names;
}

int find_loop(const Plan *plan, const StagePlan *stage, Where where, const char *name) {
    Arena *arena = plan_arena(plan);
    NameList names = loop_names(arena, stage);
    int position = find_name(names, name);
    if (position < 0)
        fail(arena, where, "%s has no loop '%s'\n  help: its loops are: %s",
             stage_name(arena, stage->stage), name, join_names(arena, names));
    return position;
}

int find_serial_loop(const Edit *edit, const char *name) {
    int position = find_loop(edit->plan, edit->stage, edit->directive->where, name);
    const Directive *earlier = edit->stage->loops.items[position]->kind_directive;
    if (earlier)
        fail(edit->arena, edit->directive->where,
             "cannot apply %s to loop '%s' of %s\n  note: %s was applied to it at %s\n"
             "  help: split the loop first, and give each part one kind",
             directive_name(edit->directive->kind), name,
             stage_name(edit->arena, edit->stage->stage), directive_name(earlier->kind),
             show_where(edit->arena, earlier->where));
    return position;
}

static void insert_loop(const Edit *edit, int position, Loop *loop) {
    LoopList *loops = &edit->stage->loops;
    if (find_name(loop_names(edit->arena, edit->stage), loop->name) >= 0)
        fail(edit->arena, edit->directive->where,
             "%s already has a loop named '%s'\n  help: choose another name",
             stage_name(edit->arena, edit->stage->stage), loop->name);
    if (loops->count == MAX_LOOPS)
        fail(edit->arena, edit->directive->where,
             "%s would have more than %d loops\n  help: split less, or fuse some",
             stage_name(edit->arena, edit->stage->stage), MAX_LOOPS);
    APPEND(edit->arena, loops, loop);
    for (int i = loops->count - 1; i > position; i--)
        loops->items[i] = loops->items[i - 1];
    loops->items[position] = loop;
}

static Loop *remove_loop(const Edit *edit, int position) {
    LoopList *loops = &edit->stage->loops;
    Loop *loop = loops->items[position];
    loops->count--;
    for (int i = position; i < loops->count; i++)
        loops->items[i] = loops->items[i + 1];
    return loop;
}

Loop *split_loop(const Edit *edit, const char *name, const char *outer_name, const char *inner_name,
                 const Term *factor) {
    if (edit->directive->tail == SCH_TAIL_SHIFT && edit->stage->stage->update != SCH_PURE)
        fail(edit->arena, edit->directive->where,
             "cannot split loop '%s' of %s with the shift tail\n"
             "  note: shifting visits some points twice, which would repeat their update\n"
             "  help: use the guard tail",
             name, stage_name(edit->arena, edit->stage->stage));
    int position = find_serial_loop(edit, name);
    const Loop *whole = remove_loop(edit, position);
    if (edit->directive->tail == SCH_TAIL_PAD && whole->is_reduction)
        fail(edit->arena, edit->directive->where,
             "cannot split loop '%s' of %s with the pad tail\n"
             "  note: it is a reduction loop, so surplus iterations would change the result\n"
             "  help: use the guard tail",
             name, stage_name(edit->arena, edit->stage->stage));
    Loop *outer = new_loop(edit->arena, edit->stage, *whole),
         *inner = new_loop(edit->arena, edit->stage, *whole);
    outer->name = outer_name;
    inner->name = inner_name;
    inner->has_factor_as_extent = true;
    insert_loop(edit, position, outer);
    insert_loop(edit, position + 1, inner);
    APPEND(edit->arena, &edit->stage->transforms,
           (Transform){false, whole, outer, inner, factor, edit->directive, 0});
    return inner;
}

static void fuse(const Edit *edit, const char *const *names) {
    int position = find_serial_loop(edit, names[0]);
    if (find_serial_loop(edit, names[1]) != position + 1)
        fail(edit->arena, edit->directive->where,
             "cannot fuse loops '%s' and '%s' of %s\n"
             "  note: '%s' must be directly inside '%s', and the loops are: %s\n  help: reorder "
             "them first",
             names[0], names[1], stage_name(edit->arena, edit->stage->stage), names[1], names[0],
             join_names(edit->arena, loop_names(edit->arena, edit->stage)));
    const Loop *outer = remove_loop(edit, position), *inner = remove_loop(edit, position);
    Loop shape = {.name = names[2],
                  .variables = outer->variables | inner->variables,
                  .is_reduction = outer->is_reduction || inner->is_reduction};
    Loop *whole = new_loop(edit->arena, edit->stage, shape);
    insert_loop(edit, position, whole);
    APPEND(edit->arena, &edit->stage->transforms,
           (Transform){true, whole, outer, inner, NULL, edit->directive, 0});
}

void reorder_loops(const Edit *edit, const char *const *names, int count) {
    LoopList *loops = &edit->stage->loops;
    bool is_named[MAX_LOOPS] = {0};
    Loop *wanted[MAX_LOOPS];
    for (int i = 0; i < count; i++) {
        int position = find_loop(edit->plan, edit->stage, edit->directive->where, names[i]);
        if (is_named[position])
            fail(edit->arena, edit->directive->where, "reorder names loop '%s' of %s twice",
                 names[i], stage_name(edit->arena, edit->stage->stage));
        is_named[position] = true;
        wanted[i] = loops->items[position];
    }
    for (int position = 0, next = 0; position < loops->count && next < count; position++)
        if (is_named[position])
            loops->items[position] = wanted[next++];
    edit->stage->last_reordering = edit->directive;
}

static void tile(const Edit *edit, const char *const *names) {
    for (int i = 0; i < 2; i++)
        split_loop(edit, names[i], names[i], names[i + 2], edit->directive->factors[i]);
    reorder_loops(edit, names, 4);
}

const char *inner_loop_name(const Edit *edit, const char *name, const char *suffix) {
    NameList taken = loop_names(edit->arena, edit->stage);
    const char *inner = format(edit->arena, "%s.%s", name, suffix);
    for (int number = 2; find_name(taken, inner) >= 0; number++)
        inner = format(edit->arena, "%s.%s%d", name, suffix, number);
    return inner;
}

// `suffix` names the inner loop that a factor makes.
static void set_kind(const Edit *edit, LoopKind kind, const char *suffix) {
    const char *name = edit->directive->loops.items[0];
    Loop *loop = edit->stage->loops.items[find_serial_loop(edit, name)];
    if (suffix && edit->directive->factors[0])
        loop = split_loop(edit, name, name, inner_loop_name(edit, name, suffix),
                          edit->directive->factors[0]);
    loop->kind = kind;
    loop->kind_directive = edit->directive;
}

static void tensorize(const Edit *edit) {
    const Directive *directive = edit->directive;
    Loop *loops[2] = {0};
    for (int i = 0; i < 2 && directive->loops.count == 2; i++)
        loops[i] = edit->stage->loops.items[find_serial_loop(edit, directive->loops.items[i])];
    if (!loops[1] || loops[0]->is_reduction || !loops[1]->is_reduction)
        fail(edit->arena, directive->where,
             "cannot tensorize %s with %s\n  help: name a pure loop for the lanes, and then a "
             "reduction loop",
             stage_name(edit->arena, edit->stage->stage), instruction_name(directive->instruction));
    loops[0]->kind = LOOP_VECTOR;
    loops[1]->kind = LOOP_UNROLLED;
    loops[0]->kind_directive = loops[1]->kind_directive = directive;
}

static void apply_loop_directive(Plan *plan, const Directive *directive) {
    Edit edit = {plan, plan_arena(plan),
                 stage_plan(plan, find_stage(plan, directive->where, directive->stage)), directive};
    const char *const *names = directive->loops.items;
    if (!edit.stage->first_directive)
        edit.stage->first_directive = directive;
    if (is_gpu_directive(directive)) {
        apply_gpu_loops(&edit);
        return;
    }
    switch (directive->kind) {
    case DIRECTIVE_SPLIT:
        split_loop(&edit, names[0], names[1], names[2], directive->factors[0]);
        break;
    case DIRECTIVE_TILE:
        tile(&edit, names);
        break;
    case DIRECTIVE_FUSE:
        fuse(&edit, names);
        break;
    case DIRECTIVE_REORDER:
        reorder_loops(&edit, names, directive->loops.count);
        break;
    case DIRECTIVE_VECTORIZE:
        set_kind(&edit, LOOP_VECTOR, "lanes");
        break;
    case DIRECTIVE_UNROLL:
        set_kind(&edit, LOOP_UNROLLED, "copies");
        break;
    case DIRECTIVE_PARALLEL:
        set_kind(&edit, LOOP_PARALLEL, NULL);
        break;
    case DIRECTIVE_TENSORIZE:
        tensorize(&edit);
        break;
    case DIRECTIVE_ATOMIC:
        edit.stage->atomic = directive;
        break;
    case DIRECTIVE_SPECIALIZE:
        if (edit.stage->specializations.count == MAX_SPECIALIZATIONS)
            fail(edit.arena, directive->where,
                 "%s would have more than %d specializations\n  help: keep those that matter most",
                 stage_name(edit.arena, edit.stage->stage), MAX_SPECIALIZATIONS);
        APPEND(edit.arena, &edit.stage->specializations, directive);
        break;
    default:
        for (int i = 0; i < directive->loops.count; i++)
            find_loop(plan, edit.stage, directive->where, names[i]);
        APPEND(edit.arena, &edit.stage->prefetches, directive);
    }
}

void refuse_on_callers_buffer(Arena *arena, const Directive *directive, const Function *function) {
    static const char *const reasons[] = {
        [SCH_ROLE_INPUT] = "it is an input\n  help: cache_read makes a copy that can be scheduled",
        [SCH_ROLE_OUTPUT] = "an output is computed at the root, in the caller's buffer\n  help: "
                            "cache_write moves its work to a Func that can be scheduled",
        [SCH_ROLE_STATE] = "state is updated at the root, in the caller's buffer\n  help: compute "
                           "the update's value in a Func of its own, and schedule that"};
    fail(arena, directive->where, "cannot apply %s to '%s': %s", directive_name(directive->kind),
         function->name, reasons[function->role]);
}

bool is_ahead(Plan *plan, const Function *function) {
    const Directive *compute = function_plan(plan, function)->compute;
    return compute && compute->kind == DIRECTIVE_COMPUTE_AHEAD;
}

static void place(Plan *plan, const Directive *directive) {
    Arena *arena = plan_arena(plan);
    const Function *function = find_function(plan, directive->where, directive->stage.func);
    if (function->role == SCH_ROLE_INPUT ||
        (function->role != SCH_ROLE_INTERMEDIATE && directive->kind != DIRECTIVE_COMPUTE_ROOT))
        refuse_on_callers_buffer(arena, directive, function);
    function_plan(plan, function)->compute = directive;
}

void apply_directive(Plan *plan, const Directive *directive) {
    if (directive->kind == DIRECTIVE_CACHE_READ)
        apply_cache_read(plan, directive);
    else if (directive->kind == DIRECTIVE_CACHE_WRITE)
        apply_cache_write(plan, directive);
    else if (directive->kind == DIRECTIVE_RFACTOR)
        apply_rfactor(plan, directive);
    else if (directive->kind == DIRECTIVE_ONLINE)
        apply_online(plan, directive);
    else if (directive->kind >= DIRECTIVE_STORE_ROOT)
        apply_storage_directive(plan, directive);
    else if (directive->kind >= DIRECTIVE_COMPUTE_ROOT && directive->kind <= DIRECTIVE_INLINE)
        place(plan, directive);
    else
        apply_loop_directive(plan, directive);
}
