// Pure definitions and updates, and the rules about which variables they may use.

#include "algo/builder.h"
#include "algo/contents.h"
#include "algo/recurrence.h"
#include "algo/reductions.h"
#include "algo/typing.h"

static FuncDecl *target_func(Builder *builder, Where where, SchExpr target) {
    const Term *term = operand_term(builder, where, SCH_OPERAND(target));
    if (term->kind != TERM_READ || term->is_old)
        fail(&builder->arena, where,
             "cannot assign to '%s'\n  help: the left side is sch_at(func, indices...)",
             show_term(&builder->arena, term));
    FuncDecl *func = own_func(builder, where, (SchFunc){(FuncDecl *)term->func});
    if (func->kind == FUNC_INPUT)
        fail(&builder->arena, where,
             "cannot assign to the input '%s'\n  help: declare it as state to update it in place",
             func->name);
    if (is_extern_stage(func) || (func->definitions.count && func->definitions.items[0]->table))
        fail(&builder->arena, where,
             "cannot assign to the %s '%s'\n  help: define a Func that copies it",
             is_extern_stage(func) ? "extern stage" : "table", func->name);
    return func;
}

static bool depends_on(Arena *arena, const FuncDecl *from, const FuncDecl *sought, Map *seen) {
    LIST(const FuncDecl *) pending = {0};
    APPEND(arena, &pending, from);
    while (pending.count) {
        const FuncDecl *func = pending.items[--pending.count];
        if (func == sought)
            return true;
        if (func->outside || !map_add(arena, seen, func)) // a cycle may pass through a recurrence
            continue;
        for (int i = 0; i < func->definitions.count; i++)
            for (int j = 0; j < func->definitions.items[i]->producers.count; j++)
                APPEND(arena, &pending, func->definitions.items[i]->producers.items[j]);
    }
    return false;
}

static void add_definition(Arena *arena, FuncDecl *func, Definition *definition,
                           const Contents *contents) {
    Map searched = {0};
    list_what_it_names(arena, func, definition, contents);
    for (int i = 0; i < definition->producers.count; i++) {
        FuncDecl *producer = (FuncDecl *)definition->producers.items[i];
        if (func->is_read && depends_on(arena, producer, func, &searched))
            fail(arena, definition->where,
                 "this update of '%s' reads '%s', which reads '%s'\n"
                 "  note: other Funcs see only a Func's final values\n"
                 "  help: write the expression of '%s' in the update itself",
                 func->name, producer->name, func->name, producer->name);
        producer->is_read = true;
    }
    APPEND(arena, &func->definitions, COPY_ARRAY(arena, Definition, definition, 1));
}

static void check_pure_variables(Arena *arena, Where where, const Term *target,
                                 const Contents *contents) {
    const char *name = target->func->name;
    for (int d = 0; d < target->count; d++) {
        if (target->args[d]->kind != TERM_VAR)
            fail(arena, where,
                 "the first definition of '%s' must be pure, but its index '%s' is not a pure "
                 "variable\n"
                 "  help: define '%s' everywhere first, and then update it",
                 name, show_term(arena, target->args[d]), name);
        if (position_in(target->args, d, target->args[d]) >= 0)
            fail(arena, where, "the first definition of '%s' has the variable '%s' twice", name,
                 target->args[d]->name);
    }
    if (contents->rvars.count)
        fail(arena, where,
             "the first definition of '%s' must be pure, but it uses the reduction variable '%s'\n"
             "  help: give '%s' a starting value first, or use sum",
             name, contents->rvars.items[0]->name, name);
    for (int i = 0; i < contents->vars.count; i++)
        if (position_in(target->args, target->count, contents->vars.items[i]) < 0)
            fail(arena, where, "the variable '%s' is not one of the indices of %s",
                 contents->vars.items[i]->name, show_term(arena, target));
}

FuncDecl *undefined_target(Builder *builder, Where where, SchExpr target) {
    FuncDecl *func = target_func(builder, where, target);
    if (func->kind == FUNC_STATE)
        fail(&builder->arena, where,
             "the state '%s' has no pure definition; it can only be updated", func->name);
    if (func->outside)
        fail(&builder->arena, where,
             "the recurrence '%s' takes one definition, which is a formula\n"
             "  help: give a padding or an update a Func of its own, and read that",
             func->name);
    if (func->types)
        fail(&builder->arena, where,
             "'%s' is already defined, at %s\n  note: a later definition is an update", func->name,
             show_where(&builder->arena, func->definitions.items[0]->where));
    return func;
}

// `types` has one for each member.
static void add_pure_definition(Arena *arena, FuncDecl *func, Definition definition,
                                const Type *types, int members, bool is_tuple) {
    Contents contents = {0};
    add_contents(arena, &contents, definition.value);
    for (int d = 0; d < definition.window.count; d++)
        add_contents(arena, &contents, definition.window.items[d]);
    check_pure_variables(arena, definition.where, definition.target, &contents);
    definition.op = SCH_ASSIGN;
    add_definition(arena, func, &definition, &contents);
    func->rank = definition.target->count;
    func->members = members;
    func->is_tuple = is_tuple;
    func->types = COPY_ARRAY(arena, Type, types, members);
}

static void define(Builder *builder, Where where, SchExpr target, SchOperand operand,
                   bool is_reduction) {
    FuncDecl *func = undefined_target(builder, where, target);
    Lifter lifter = start_lifting(func, target.id);
    const Term *value = lift_reductions(&lifter, operand_value_or_tuple(builder, where, operand));
    Type types[MAX_TUPLE_MEMBERS];
    FloatOrigin *origins = NEW_ARRAY(&builder->arena, FloatOrigin, member_count(value));
    for (int k = 0; k < member_count(value); k++) {
        const Term *member = member_term(builder, where, value, k);
        types[k] = settled_type(member);
        origins[k] = float_origin(member);
        check_converts(&builder->arena, where, member, types[k]);
    }
    Definition definition = {.where = where, .value = value, .is_reduction = is_reduction};
    definition.target = operand_term(builder, where, SCH_OPERAND(target));
    add_pure_definition(&builder->arena, func, definition, types, member_count(value),
                        is_tuple_value(value));
    func->float_origins = origins;
    func->lifted = lifter.lifted;
}

static Builder *target_builder(SchExpr target, SchOperand value) {
    const Term *term = target.id ? target.id : operand_handle(value);
    return term ? term->owner : NULL;
}

void sch_define_fn(SchWhere at, SchExpr target, SchOperand value) {
    Builder *builder = target_builder(target, value);
    ENTER_BUILDER(builder, );
    Where where = builder_where(builder, at);
    FuncDecl *func = target_func(builder, where, target);
    const Term *whole = operand_term(builder, where, value);
    if (func->outside && !func->definitions.count)
        define_recurrence(builder, where, func, target, value);
    else if (whole->kind == TERM_REDUCTION)
        define_reduction(builder, where, target,
                         reduction_parts(&builder->arena, reduction_apart_from(whole, target.id)));
    else
        define(builder, where, target, value, false);
}

static void pad(Builder *builder, SchExpr target, Definition definition, SchOperand value,
                const SchOperand *window, int rank) {
    Arena *arena = &builder->arena;
    Where where = definition.where;
    FuncDecl *func = undefined_target(builder, where, target);
    const FuncDecl *source = definition.source;
    definition.target = operand_term(builder, where, SCH_OPERAND(target));
    const char *name = padding_name((int)definition.padding);
    if (!name)
        fail(arena, where, "%d is not a SchPadding", (int)definition.padding);
    if (!source->types)
        fail(arena, where, "'%s' is padded before it is defined", source->name);
    if (rank != source->rank || definition.target->count != source->rank)
        fail(arena, where, "'%s' has rank %d, but %s is given %d window%s and %d variable%s",
             source->name, source->rank, name, rank, rank == 1 ? "" : "s", definition.target->count,
             definition.target->count == 1 ? "" : "s");
    definition.window = checked_shape(builder, where, window, rank);
    Lifter lifter = start_lifting(func, definition.target);
    if (definition.padding == SCH_PAD_CONSTANT) {
        if (source->is_tuple)
            fail(arena, where, "pad_constant cannot pad the tuple '%s'\n  help: pad each member",
                 source->name);
        definition.value = lift_reductions(&lifter, operand_value(builder, where, value));
        check_converts(arena, where, definition.value, source->types[0]);
    }
    add_pure_definition(arena, func, definition, source->types, source->members, source->is_tuple);
    func->lifted = lifter.lifted;
    if (!source->float_origins)
        return;
    func->float_origins = COPY_ARRAY(arena, FloatOrigin, source->float_origins, source->members);
    if (definition.value)
        func->float_origins[0] =
            joint_origin(func->float_origins[0], float_origin(definition.value));
}

void sch_pad_fn(SchWhere at, SchExpr target, SchPadding padding, SchFunc source, SchOperand value,
                const SchOperand *window, int rank) {
    Builder *builder = target_builder(target, value);
    ENTER_BUILDER(builder, );
    Where where = builder_where(builder, at);
    Definition definition = {.where = where, .padding = padding};
    definition.source = own_func_with_points(builder, where, source);
    pad(builder, target, definition, value, window, rank);
}

static void check_update_value(Builder *builder, const FuncDecl *func, const Definition *update) {
    Arena *arena = &builder->arena;
    Where where = update->where;
    const char *spelling = update_spelling(update->op);
    if (!spelling)
        fail(arena, where, "%d is not an operator of updates", (int)update->op);
    if ((update->op == SCH_ARGMIN || update->op == SCH_ARGMAX) && func->members < 2)
        fail(arena, where,
             "'%s' needs a tuple Func, and '%s' is not one\n  help: start from {%sinf, i64(-1)}",
             spelling, func->name, update->op == SCH_ARGMAX ? "-" : "");
    if (member_count(update->value) != func->members)
        fail(arena, where, "'%s' has %d member%s, but the update gives %d", func->name,
             func->members, func->members == 1 ? "" : "s", member_count(update->value));
    for (int k = 0; k < func->members; k++) {
        if (func->types[k] == SCH_BOOL && (update->op == SCH_ADD || update->op == SCH_MUL))
            fail(arena, where, "'%s' does not take bool\n  help: use max= for any, or min= for all",
                 spelling);
        const Term *member = member_term(builder, where, update->value, k);
        if (is_float(settled_type(member)) && is_integer(func->types[k]) &&
            func->kind == FUNC_COMPUTED)
            fail(arena, where,
                 "cannot update '%s', which is %s, with a float\n"
                 "  note: a Func has the type of its first definition\n"
                 "  help: start it from a float, such as 0.0, or cast the value with %s(...)",
                 func->name, type_name(func->types[k]), type_name(func->types[k]));
        check_converts(arena, where, member, func->types[k]);
    }
}

static void check_range(Arena *arena, const Definition *update, int position) {
    const Term *rvar = update->rvars.items[position];
    Contents range = {0};
    add_contents(arena, &range, rvar->args[0]);
    add_contents(arena, &range, rvar->args[1]);
    for (int i = 0; i < range.rvars.count; i++)
        if (position_in(update->rvars.items, position, range.rvars.items[i]) < 0)
            fail(arena, update->where,
                 "the range of '%s' uses '%s', so '%s' must be listed before it", rvar->name,
                 range.rvars.items[i]->name, range.rvars.items[i]->name);
    for (int i = 0; i < range.reads.count; i++)
        if (range.reads.items[i]->func == update->target->func && !range.reads.items[i]->is_old)
            fail(arena, update->where,
                 "the range of '%s' reads '%s', which the update changes\n"
                 "  help: keep the bound in another Func",
                 rvar->name, range.reads.items[i]->func->name);
}

static void check_reduction_variables(Arena *arena, const Definition *update,
                                      const Contents *contents) {
    NameList names = {0};
    for (int i = 0; i < contents->vars.count; i++)
        APPEND(arena, &names, contents->vars.items[i]->name);
    for (int i = 0; i < update->rvars.count; i++) {
        const char *name = update->rvars.items[i]->name;
        if (find_name(names, name) >= 0)
            fail(arena, update->where, "this update has two variables named '%s'", name);
        APPEND(arena, &names, name);
        check_range(arena, update, i);
    }
    for (int i = 0; i < contents->rvars.count; i++)
        if (position_in(update->rvars.items, update->rvars.count, contents->rvars.items[i]) < 0)
            fail(arena, update->where, "the reduction variable '%s' is used but not listed",
                 contents->rvars.items[i]->name);
}

static void check_update_variables(Arena *arena, const Definition *update,
                                   const Contents *contents) {
    const Term *target = update->target;
    for (int i = 0; i < contents->vars.count; i++) {
        const Term *var = contents->vars.items[i];
        int position = position_in(target->args, target->count, var);
        if (position < 0)
            fail(arena, update->where,
                 "the pure variable '%s' must stand alone as an index of %s\n"
                 "  help: to loop over it, make it a reduction variable with a range",
                 var->name, show_term(arena, target));
        for (int r = 0; r < contents->reads.count; r++) {
            const Term *read = contents->reads.items[r];
            if (read->func == target->func && !read->is_old && read->args[position] != var)
                fail(arena, update->where,
                     "the pure variable '%s' must stand alone, in its own position, in %s\n"
                     "  help: for a scan, make it a reduction variable with a range",
                     var->name, show_term(arena, read));
        }
    }
}

// The parts of `definition` that come from the caller, without their reductions.
static Contents take_update_parts(Builder *builder, Lifter *lifter, Definition *definition,
                                  Iterated given) {
    Arena *arena = &builder->arena;
    Where where = definition->where;
    definition->target = lift_reductions(lifter, definition->target);
    definition->value = lift_reductions(lifter, definition->value);
    if (given.condition.kind != SCH_OPERAND_NONE) {
        definition->condition =
            lift_reductions(lifter, operand_value(builder, where, given.condition));
        check_condition(arena, where, definition->condition);
    }
    Contents contents = {0};
    add_contents(arena, &contents, definition->target);
    add_contents(arena, &contents, definition->value);
    add_contents(arena, &contents, definition->condition);
    definition->rvars = listed_rvars(builder, where, given, contents.rvars);
    for (int i = 0; given.rvar_count && i < definition->rvars.count; i++) {
        definition->rvars.items[i] = lift_reductions(lifter, definition->rvars.items[i]);
        add_contents(arena, &contents, definition->rvars.items[i]);
    }
    return contents;
}

static void update(Builder *builder, Definition definition, Iterated given) {
    Arena *arena = &builder->arena;
    Where where = definition.where;
    SchExpr target = {definition.target};
    FuncDecl *func = target_func(builder, where, target);
    if (func->outside)
        undefined_target(builder, where, target); // which refuses it
    if (!func->types)
        fail(arena, where,
             "'%s' is updated before it is defined\n  help: give it a starting value first",
             func->name);
    if (func->gradient && func->kind != FUNC_STATE)
        fail(arena, where,
             "cannot update '%s', since the gradient '%s' depends on it\n"
             "  note: that is at %s\n  help: take the gradient after the last update",
             func->name, func->gradient->name, show_where(arena, func->gradient->where));
    operand_value_or_tuple(builder, where, SCH_OPERAND(target)); // checks the rank
    definition.is_update = true;
    definition.op = given.op;
    definition.value = operand_value_or_tuple(builder, where, given.value);
    check_update_value(builder, func, &definition);

    Lifter lifter = start_lifting(func, definition.target);
    Contents contents = take_update_parts(builder, &lifter, &definition, given);
    check_reduction_variables(arena, &definition, &contents);
    check_update_variables(arena, &definition, &contents);
    add_definition(arena, func, &definition, &contents);
    func->lifted = lifter.lifted;
    for (int k = 0; func->float_origins && k < func->members; k++) {
        const Term *member = member_term(builder, where, definition.value, k);
        func->float_origins[k] = joint_origin(func->float_origins[k], float_origin(member));
    }
}

static bool try_update(Builder *builder, Definition definition, Iterated given) {
    ENTER_BUILDER(builder, false);
    update(builder, definition, given);
    return true;
}

void sch_update_fn(SchWhere where, SchExpr target, SchOp op, SchOperand value, SchOperand condition,
                   const SchVar *rvars, int count) {
    Builder *builder = target_builder(target, value);
    ENTER_BUILDER(builder, );
    update(builder, (Definition){.where = builder_where(builder, where), .target = target.id},
           (Iterated){op, value, condition, rvars, count});
}

void define_reduction(Builder *builder, Where where, SchExpr target, Iterated parts) {
    Arena *arena = &builder->arena;
    const Term *identity =
        identity_term(builder, where, parts.op, operand_value(builder, where, parts.value));
    FuncDecl *func = undefined_target(builder, where, target), undefined = *func;
    define(builder, where, target, term_operand(identity), true);
    jmp_buf *escape = arena->escape;
    bool is_updated = try_update(
        builder, (Definition){.where = where, .target = target.id, .is_reduction = true}, parts);
    arena->escape = escape;
    if (is_updated)
        return;
    *func = undefined; // in case the error is cleared
    arena_abandon(arena, arena->error);
}

void sch_define_sum_fn(SchWhere where, SchExpr target, SchOperand value, SchOperand condition,
                       const SchVar *rvars, int count) {
    Builder *builder = target_builder(target, value);
    ENTER_BUILDER(builder, );
    define_reduction(builder, builder_where(builder, where), target,
                     (Iterated){SCH_ADD, value, condition, rvars, count});
}
