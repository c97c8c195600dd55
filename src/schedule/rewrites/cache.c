// cache_read, widen, cache_write and clone_in: directives that add a Func, as rewrites of the
// program.
//
// A copy needs no footprint of its own. It borrows that of the Func it stands beside, which covers
// it, so these directives cannot change which runs are accepted.

#include "schedule/rewrites/cache.h"

#include "algo/translate.h"
#include "schedule/checks.h"

#include <string.h>

typedef struct Redirection {
    Rewriter rewriter;
    const Function *from, *to;
} Redirection;

static const Expr *redirect_load(Rewriter *rewriter, const Expr *e) {
    const Redirection *redirection = (const Redirection *)rewriter;
    if (e->op != OP_LOAD || e->buffer->func != redirection->from->id)
        return e;
    return make_load(rewriter->ir, redirection->to->members.items[e->buffer->member], e->args,
                     e->count);
}

bool redirect_reads(Ir *ir, Stage *stage, const Function *from, const Function *to) {
    Redirection redirection = {{.ir = ir, .after = redirect_load, .form = REWRITE_RAW}, from, to};
    Stage body = *stage;
    body.variables.count = body.guards.count = 0;
    bool is_read = stage_loads_of(ir, &body, from).count > 0;
    rewrite_stage(&redirection.rewriter, &body);
    stage->condition = body.condition;
    return is_read;
}

void check_new_func_name(const Plan *plan, const Directive *directive) {
    const Program *program = plan->program;
    bool is_taken = map_get_name(&program->functions_by_name, directive->new_func) ||
                    find_branch(plan, directive->new_func);
    for (int i = 0; i < program->algorithm->scalars.count; i++)
        is_taken |= strcmp(program->algorithm->scalars.items[i]->name, directive->new_func) == 0;
    if (is_taken || find_name(program->algorithm->built_ins, directive->new_func) >= 0)
        fail(program->ir->arena, directive->where,
             "the pipeline already has something named '%s'\n  help: choose another name",
             directive->new_func);
}

Function *add_twin(Plan *plan, const Directive *directive, const Function *like,
                   const Function *next) {
    Program *program = plan->program;
    Arena *arena = program->ir->arena;
    const char *name = directive->new_func;
    check_new_func_name(plan, directive);
    Function shape = {.name = name,
                      .where = directive->where,
                      .is_needed = true,
                      .rank = like->rank,
                      .required = like->required,
                      .stored = like->required,
                      .footprint_id = like->footprint_id,
                      .reaches_check = like->reaches_check,
                      .is_evaluated_everywhere = like->is_evaluated_everywhere};
    Function *twin = add_function(program, shape, next);
    for (int k = 0; k < like->members.count; k++)
        add_member(program, twin, like->members.count > 1 ? format(arena, "%s.%d", name, k) : name,
                   like->members.items[k]->type);
    return twin;
}

static ExprList copy_exprs(Arena *arena, ExprList list) {
    return (ExprList){COPY_ARRAY(arena, const Expr *, list.items, list.count), list.count,
                      list.count};
}

Stage *copy_stage_to(Program *program, const Stage *stage, Function *to) {
    Arena *arena = program->ir->arena;
    Stage *copy = add_stage(program, to, *stage);
    copy->variables.items =
        COPY_ARRAY(arena, Variable, stage->variables.items, stage->variables.count);
    copy->variables.capacity = stage->variables.count;
    copy->indices = copy_exprs(arena, stage->indices);
    copy->values = copy_exprs(arena, stage->values);
    copy->guards = copy_exprs(arena, stage->guards);
    redirect_reads(program->ir, copy, stage->function, to);
    return copy;
}

static void check_names_whole_consumer(Arena *arena, const Directive *directive) {
    if (directive->consumer.update != SCH_PURE)
        fail(arena, directive->where,
             "%s applies to every stage of a consumer\n  help: name '%s' itself",
             directive_name(directive->kind), directive->consumer.func);
}

// `verb` is "cache".
static void redirect_consumer(Ir *ir, const Directive *directive, const char *verb,
                              const Function *consumer, const Function *from, const Function *to) {
    bool is_read = false;
    for (int i = 0; i < consumer->stages.count; i++)
        is_read |= redirect_reads(ir, consumer->stages.items[i], from, to);
    if (!is_read)
        fail(ir->arena, directive->where,
             "cannot %s '%s' for '%s'\n  note: no definition of '%s' reads it\n"
             "  help: name the Func that reads it directly, even if that one is inlined",
             verb, from->name, consumer->name, consumer->name);
}

// The input's declared last dimension, if that is short and the consumer looks it up by data; or
// NULL ends.
static Bounds find_table_row(Ir *ir, const Function *source, const Function *consumer) {
    enum { LONGEST_ROW = 256 };
    int last = source->rank - 1;
    if (source->role != SCH_ROLE_INPUT || last < 1 || !source->required.bounds ||
        !source->window[last].end)
        return (Bounds){0};
    bool is_looked_up = false;
    for (int k = 0; k < consumer->stages.count; k++) {
        ExprList loads = stage_loads_of(ir, consumer->stages.items[k], source);
        for (int i = 0; i < loads.count; i++)
            is_looked_up |= loads.items[i]->args[last]->flags & HAS_LOAD;
    }
    const Expr *begin = fold(ir, source->window[last].begin),
               *end = fold(ir, source->window[last].end);
    return is_looked_up && is_constant(begin) && is_constant(end) &&
                   index_sub(ir, end, begin)->range.hi <= LONGEST_ROW
               ? (Bounds){begin, index_offset(ir, end, -1)}
               : (Bounds){0};
}

// Whole rows have constant ends, so each can be a table in registers. Only the input's footprint
// may be read, so the rest of a row repeats its ends.
static void copy_whole_rows(Program *program, Function *copy, const Function *input, Bounds row,
                            const Directive *directive) {
    Ir *ir = program->ir;
    int last = input->rank - 1;
    Bounds *bounds = COPY_ARRAY(ir->arena, Bounds, input->required.bounds, input->rank),
           readable = bounds[last];
    bounds[last] = row;
    copy->stored.bounds = copy->required.bounds = bounds;
    Stage *stage = add_copy_stage(program, copy, input, directive->loops, directive->where);
    const Expr *column = stage->variables.items[last].symbol;
    Rewriter clamp = {.ir = ir, .form = REWRITE_RAW};
    map_put(ir->arena, &clamp.done, column, raw_clamp(ir, column, readable.lo, readable.hi));
    stage->values.items[0] = rewrite(&clamp, stage->values.items[0]);
}

static void check_copy(Ir *ir, const Directive *directive, const Function *source,
                       const Function *consumer) {
    NameList variables = directive->loops;
    check_names_whole_consumer(ir->arena, directive);
    if (variables.count != source->rank)
        fail(ir->arena, directive->where,
             "'%s' has rank %d, but its copy '%s' is given %d variable%s\n  help: give each "
             "dimension a variable of its own",
             source->name, source->rank, directive->new_func, variables.count,
             variables.count == 1 ? "" : "s");
    for (int d = 0; d < variables.count; d++)
        if (find_name(variables, variables.items[d]) != d)
            fail(ir->arena, directive->where,
                 "'%s' has the variable '%s' twice\n  help: give each dimension a variable of its "
                 "own",
                 directive->new_func, variables.items[d]);
    if (source == consumer)
        fail(ir->arena, directive->where,
             "'%s' cannot read itself through a copy\n  help: cache_write moves its definitions to "
             "a Func of their own",
             source->name);
}

void apply_cache_read(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    const Function *source = find_function(plan, directive->where, directive->stage.func);
    const Function *consumer = find_function(plan, directive->where, directive->consumer.func);
    check_copy(ir, directive, source, consumer);
    Function *copy = add_twin(plan, directive, source, consumer);
    Bounds row = find_table_row(ir, source, consumer);
    if (row.lo)
        copy_whole_rows(plan->program, copy, source, row, directive);
    else
        add_copy_stage(plan->program, copy, source, directive->loops, directive->where);
    function_plan(plan, copy)->is_staged_copy = true;
    redirect_consumer(ir, directive, "cache", consumer, source, copy);
}

const Expr *byte_factor(Ir *ir, const Stage *stage, int side) {
    const Expr *term = stage->update == SCH_PURE ? NULL : reduced_term(ir, stage);
    if (!term || term->op != OP_MUL || term->type != SCH_I32 || term->args[side]->op != OP_CAST)
        return NULL;
    const Expr *load = term->args[side]->args[0];
    return load->op == OP_LOAD && (load->type == SCH_U8 || load->type == SCH_I8) ? load : NULL;
}

// Nothing but a factor reads the copy, since an index would lose the interval of a byte.
static bool widen_factors(Ir *ir, Stage *stage, const Function *source, const Function *copy) {
    bool has_changed = false;
    for (int side = 0; side < 2; side++) {
        const Expr *load = byte_factor(ir, stage, side);
        if (!load || load->buffer->func != source->id)
            continue;
        const Expr *term = reduced_term(ir, stage), *factors[] = {term->args[0], term->args[1]};
        factors[side] =
            raw_cast(ir, SCH_I32, make_load(ir, copy->members.items[0], load->args, load->count));
        stage->values.items[0] =
            raw_binary(ir, stage->values.items[0]->op, stage_target(ir, stage, 0),
                       raw_binary(ir, OP_MUL, factors[0], factors[1]));
        has_changed = true;
    }
    return has_changed;
}

void apply_widen(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    const Function *source = find_function(plan, directive->where, directive->stage.func);
    const Function *consumer = find_function(plan, directive->where, directive->consumer.func);
    check_copy(ir, directive, source, consumer);
    Function wide = *source;
    wide.members.items = (const Buffer *[]){&(Buffer){.type = SCH_I16}};
    wide.members.count = 1;
    Function *copy = add_twin(plan, directive, &wide, consumer);
    function_plan(plan, copy)->is_staged_copy = true;
    bool is_factor = false;
    for (int k = 0; source->members.count == 1 && k < consumer->stages.count; k++)
        is_factor |= widen_factors(ir, consumer->stages.items[k], source, copy);
    if (!is_factor)
        fail(ir->arena, directive->where,
             "cannot widen '%s' for '%s'\n  note: it is no u8 or i8 factor of an i32 product that "
             "'%s' reduces\n  help: cache_read makes a copy of any other",
             source->name, consumer->name, consumer->name);
    Stage *stage = add_copy_stage(plan->program, copy, source, directive->loops, directive->where);
    stage->values.items[0] = raw_cast(ir, SCH_I16, stage->values.items[0]);
}

// The original still runs any checks that the clone's consumer would not reach.
void apply_clone_in(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    const Function *original = find_function(plan, directive->where, directive->stage.func);
    const Function *consumer = find_function(plan, directive->where, directive->consumer.func);
    check_names_whole_consumer(ir->arena, directive);
    const char *obstacle = original->role == SCH_ROLE_INPUT
                               ? "it is an input, and has no definitions"
                           : original->role == SCH_ROLE_STATE || original->is_snapshot
                               ? "it holds what earlier runs left"
                           : original == consumer ? "a Func cannot read a clone of itself"
                                                  : NULL;
    if (obstacle)
        fail(ir->arena, directive->where,
             "cannot clone '%s'\n  note: %s\n  help: cache_read makes a copy of its values",
             original->name, obstacle);

    Function *clone = add_twin(plan, directive, original, original);
    clone->stored = original->stored;
    for (int k = 0; k < original->stages.count; k++)
        copy_stage_to(plan->program, original->stages.items[k], clone);
    const FunctionPlan *traits = function_plan(plan, original);
    *function_plan(plan, clone) = (FunctionPlan){.is_scaled_down = traits->is_scaled_down,
                                                 .has_f16_weights = traits->has_f16_weights,
                                                 .repeats = traits->repeats};
    redirect_consumer(ir, directive, "clone", consumer, original, clone);
}

void apply_cache_write(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Arena *arena = program->ir->arena;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    if (function->role == SCH_ROLE_INPUT || function->role == SCH_ROLE_STATE)
        refuse_on_callers_buffer(arena, directive, function);

    if (function->is_snapshot)
        fail(arena, directive->where, "cannot apply cache_write to '%s'\n  note: %s\n  help: %s",
             function->name, why_pinned(arena, function).note, why_pinned(arena, function).help);

    Function *moved = add_twin(plan, directive, function, function);
    moved->stored = function->stored;
    moved->is_pinned = function->is_pinned;
    function->is_pinned = false;
    moved->stages = function->stages;
    for (int i = 0; i < moved->stages.count; i++) {
        moved->stages.items[i]->function = moved;
        redirect_reads(program->ir, moved->stages.items[i], function, moved);
    }

    // The copy has the same variables, and keeps the loops that the pure stage was given so far.
    Stage *pure = moved->stages.items[0];
    NameList variables = {0};
    for (int v = 0; v < pure->variables.count; v++)
        APPEND(arena, &variables, pure->variables.items[v].symbol->symbol->name);
    memset(&function->stages, 0, sizeof function->stages);
    Stage *copy = add_copy_stage(program, function, moved, variables, directive->where);
    StagePlan *loops = stage_plan(plan, pure);
    StagePlanList branches = plan_and_branches(plan, pure);
    for (int i = 0; i < branches.count; i++)
        branches.items[i]->stage = copy;
    map_put(arena, &plan->stages, copy, loops);
    map_put(arena, &plan->stages, pure, NULL);
}
