#include "algo/recurrence.h"

#include "algo/builder.h"
#include "algo/contents.h"
#include "algo/reductions.h"
#include "algo/typing.h"

#include <string.h>

static const SchFunc no_func;

// `what` is "its definition".
static const Term *checked_value(Builder *builder, Where where, const FuncDecl *func,
                                 SchOperand operand, const char *what) {
    const Term *value = operand_value_or_tuple(builder, where, operand);
    if (member_count(value) != func->members || is_tuple_value(value) != func->is_tuple)
        fail(&builder->arena, where, "the recurrence '%s' is %s, but %s is %s", func->name,
             func->is_tuple ? format(&builder->arena, "a tuple of %d", func->members) : "no tuple",
             what,
             is_tuple_value(value) ? format(&builder->arena, "one of %d", member_count(value))
                                   : "one value");
    for (int k = 0; k < func->members; k++)
        check_converts(&builder->arena, where, member_term(builder, where, value, k),
                       func->types[k]);
    return value;
}

// The first variable in the contents that is not among these, or NULL.
static const Term *stray_variable(const Contents *contents, const Term *const *allowed, int count) {
    const TermList lists[] = {contents->vars, contents->rvars};
    for (int k = 0; k < COUNT(lists); k++)
        for (int i = 0; i < lists[k].count; i++)
            if (position_in(allowed, count, lists[k].items[i]) < 0)
                return lists[k].items[i];
    return NULL;
}

static void add_variable(Builder *builder, const FuncDecl *func, Definition *outside,
                         SchVar handle) {
    Arena *arena = &builder->arena;
    Where where = outside->where;
    const Term *variable = operand_term(builder, where, SCH_OPERAND(handle));
    if (variable->kind != TERM_RVAR)
        fail(arena, where, "the variable '%s' of the recurrence '%s' has no range",
             show_term(arena, variable), func->name);
    for (int d = 0; d < outside->rvars.count; d++)
        if (strcmp(outside->rvars.items[d]->name, variable->name) == 0)
            fail(arena, where, "the recurrence '%s' has two variables named '%s'", func->name,
                 variable->name);
    Contents range = {0};
    add_contents(arena, &range, variable->args[0]);
    add_contents(arena, &range, variable->args[1]);
    const Term *stray = stray_variable(&range, outside->rvars.items, outside->rvars.count);
    if (variable->flags & TERM_HAS_CALL)
        fail(arena, where, "the range of '%s' prints, or calls a C function", variable->name);
    if (stray || range.reads.count)
        fail(arena, where,
             "the range of '%s' uses '%s'\n"
             "  note: a recurrence's ranges may use sizes, parameters and its earlier variables",
             variable->name, stray ? stray->name : range.reads.items[0]->func->name);
    APPEND(arena, &outside->rvars, variable);
}

static void add_declared_contents(Arena *arena, Contents *contents, const Definition *outside) {
    for (int d = 0; d < outside->rvars.count; d++)
        add_contents(arena, contents, outside->rvars.items[d]);
    add_contents(arena, contents, outside->value);
}

static void declare(Builder *builder, FuncDecl *func, SchOperand value, const SchVar *variables) {
    Arena *arena = &builder->arena;
    Definition outside = {.where = func->where, .op = SCH_ASSIGN};
    for (int d = 0; d < func->rank; d++)
        add_variable(builder, func, &outside, variables[d]);
    Lifter lifter = start_lifting(func, NULL);
    outside.value = lift_reductions(
        &lifter, checked_value(builder, func->where, func, value, "its else value"));
    Contents contents = {0};
    add_declared_contents(arena, &contents, &outside);
    const Term *stray = stray_variable(&contents, outside.rvars.items, func->rank);
    if (stray)
        fail(arena, func->where,
             "the else value of '%s' uses '%s', which is not one of its variables", func->name,
             stray->name);
    list_what_it_names(arena, func, &outside, &contents);
    func->lifted = lifter.lifted;
    func->outside = COPY_ARRAY(arena, Definition, &outside, 1);
}

SchFunc sch_recurrence_fn(SchWhere at, SchContext *context, const char *name, const SchType *types,
                          int type_count, SchOperand outside, const SchVar *variables, int rank) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_func);
    Where where = builder_where(builder, at);
    FuncDecl *func = new_hidden_func(context, where, FUNC_COMPUTED, name);
    check_count(builder, where, variables, rank, SCH_MAX_RANK, "variables");
    check_count(builder, where, types, type_count, MAX_TUPLE_MEMBERS, "types");
    if (rank == 0 || type_count == 0)
        fail(&builder->arena, where, "the recurrence '%s' needs at least one %s", func->name,
             rank ? "type" : "variable");
    for (int k = 0; k < type_count; k++)
        check_type(builder, where, types[k]);
    func->rank = rank;
    func->members = type_count;
    func->types = COPY_ARRAY(&builder->arena, Type, types, type_count);
    func->is_tuple =
        type_count > 1 || is_tuple_value(operand_value_or_tuple(builder, where, outside));
    declare(builder, func, outside, variables);
    return named_func(func);
}

void define_recurrence(Builder *builder, Where where, FuncDecl *func, SchExpr target,
                       SchOperand value) {
    Arena *arena = &builder->arena;
    Definition definition = {.where = where, .op = SCH_ASSIGN};
    const Term *left = definition.target =
        operand_value_or_tuple(builder, where, SCH_OPERAND(target));
    for (int d = 0; d < func->rank; d++) {
        const Term *index = left->args[d], *declared = func->outside->rvars.items[d];
        if (index != declared &&
            (index->kind != TERM_VAR || strcmp(index->name, declared->name) != 0))
            fail(arena, where,
                 "the definition of '%s' has '%s' where its declaration has '%s'\n"
                 "  help: %s",
                 func->name, show_term(arena, index), declared->name,
                 index->kind == TERM_VAR || index->kind == TERM_RVAR
                     ? "use the declared variables, in their order"
                     : "give special points their values with select, or with the else value");
    }
    Lifter lifter = start_lifting(func, left);
    definition.value =
        lift_reductions(&lifter, checked_value(builder, where, func, value, "its definition"));
    Contents contents = {0};
    add_contents(arena, &contents, definition.value);
    TermList allowed = {0};
    for (int d = 0; d < func->rank; d++) {
        APPEND(arena, &allowed, left->args[d]);
        APPEND(arena, &allowed, func->outside->rvars.items[d]);
    }
    const Term *stray = stray_variable(&contents, allowed.items, allowed.count);
    if (stray)
        fail(arena, where, "the variable '%s' is not one of the indices of %s", stray->name,
             show_term(arena, left));
    add_declared_contents(arena, &contents, func->outside);
    list_what_it_names(arena, func, &definition, &contents);
    for (int i = 0; i < definition.producers.count; i++)
        ((FuncDecl *)definition.producers.items[i])->is_read = true;
    func->lifted = lifter.lifted;
    APPEND(arena, &func->definitions, COPY_ARRAY(arena, Definition, &definition, 1));
}
