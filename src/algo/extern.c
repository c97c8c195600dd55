// Declaring C functions: those of scalars, and extern stages.
//
// A stage is two definitions. The first makes it 0. The second is an update over the variables that
// have ranges, whose value lists the function's arguments.

#include "algo/builder.h"
#include "algo/contents.h"
#include "algo/typing.h"
#include "runtime/callbacks.h"

enum { MAX_PARAMETERS = 16, MAX_RANGES = 32 };

static const SchFunc no_func;
static const SchExpr no_expr;

// Scalar functions

SchFunc sch_extern_function_fn(SchWhere at, SchContext *context, const char *name, SchType result,
                               const SchType *parameters, int count) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_func);
    Where where = builder_where(builder, at);
    FuncDecl *function = new_hidden_func(context, where, FUNC_C_FUNCTION, name);
    check_count(builder, where, parameters, count, MAX_PARAMETERS, "parameters");
    function->types = NEW_ARRAY(&builder->arena, Type, count + 1);
    for (int i = 0; i <= count; i++) {
        Type type = function->types[i] = i ? parameters[i - 1] : result;
        check_type(builder, where, type);
        if (is_half(type))
            fail(&builder->arena, where, "a C function cannot take or give %s\n  help: use f32",
                 type_name(type));
    }
    function->rank = count;
    function->members = 1;
    return named_func(function);
}

const Term *call_c_function(Builder *builder, Where where, const FuncDecl *function,
                            const SchOperand *arguments, int count) {
    check_count(builder, where, arguments, count, MAX_PARAMETERS, "arguments");
    if (count != function->rank)
        fail(&builder->arena, where, "'%s' takes %d argument%s, not %d", function->name,
             function->rank, function->rank == 1 ? "" : "s", count);
    const Term *args[MAX_PARAMETERS];
    for (int i = 0; i < count; i++) {
        args[i] = operand_value(builder, where, arguments[i]);
        check_converts(&builder->arena, where, args[i], function->types[i + 1]);
    }
    return new_term(builder, where,
                    (Term){.kind = TERM_CALL,
                           .func = function,
                           .type = function->types[0],
                           .args = args,
                           .count = count});
}

// Stages

static const Term *region_dimension(Builder *builder, Where where, SchOperand operand) {
    const Term *handle = operand_handle(operand);
    const Term *term = handle && handle->kind == TERM_WINDOW
                           ? operand_term(builder, where, operand)
                           : operand_integer(builder, where, operand, "an index");
    if (term->kind == TERM_WINDOW && !term->count)
        fail(&builder->arena, where,
             "a region cannot have `_`\n  help: write the window, as in 0..N");
    if (term->flags & ~(unsigned)TERM_HAS_VARIABLE)
        fail(&builder->arena, where,
             "a region may use only variables, sizes and parameters, and '%s' has more",
             show_term(&builder->arena, term));
    return term;
}

SchExpr sch_region_fn(SchWhere at, SchFunc handle, const SchOperand *dimensions, int rank) {
    Builder *builder = handle.id ? &((FuncDecl *)handle.id)->context->builder : NULL;
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    const FuncDecl *func = own_func_with_points(builder, where, handle);
    check_count(builder, where, dimensions, rank, SCH_MAX_RANK, "dimensions");
    if (!func->types)
        fail(&builder->arena, where, "'%s' is read before it is defined", func->name);
    if (rank != func->rank)
        fail(&builder->arena, where, "'%s' has rank %d, but its region has %d", func->name,
             func->rank, rank);
    const Term *args[SCH_MAX_RANK];
    for (int d = 0; d < rank; d++)
        args[d] = region_dimension(builder, where, dimensions[d]);
    return (SchExpr){new_term(
        builder, where, (Term){.kind = TERM_REGION, .func = func, .args = args, .count = rank})};
}

// Returns the target with a pure variable for each index.
static const Term *take_indices(Builder *builder, Definition *call) {
    Arena *arena = &builder->arena;
    const Term *target = call->target;
    SchOperand pure[SCH_MAX_RANK];
    NameList names = {0};
    for (int d = 0; d < target->count; d++) {
        const Term *index = target->args[d];
        if ((index->kind != TERM_VAR && index->kind != TERM_RVAR) ||
            find_name(names, index->name) >= 0)
            fail(arena, call->where,
                 "the indices of an extern stage are distinct variables, and '%s' is not one",
                 show_term(arena, index));
        for (int end = 0; end < index->count; end++)
            check_is_scalar(builder, call->where, index->args[end], "the range of an extern stage");
        if (index->kind == TERM_RVAR)
            APPEND(arena, &call->rvars, index);
        APPEND(arena, &names, index->name);
        pure[d] = term_operand(pure_variable(builder, call->where, index->name));
    }
    return read_at(builder, call->where, target->func, pure, target->count);
}

static void check_region_variables(Arena *arena, const Definition *call, const Term *region) {
    Contents contents = {0};
    add_contents(arena, &contents, region);
    const Term *stray = contents.rvars.count ? contents.rvars.items[0] : NULL;
    for (int i = 0; i < contents.vars.count; i++)
        if (position_in(call->target->args, call->target->count, contents.vars.items[i]) < 0)
            stray = contents.vars.items[i];
    if (stray)
        fail(arena, region->where,
             "the region %s uses '%s'\n  note: it may use the stage's variables that have no range",
             show_term(arena, region), stray->name);
}

static const Term *take_arguments(Builder *builder, const Definition *call, int outputs,
                                  const SchOperand *arguments, int count) {
    Arena *arena = &builder->arena;
    Where where = call->where;
    check_count(builder, where, arguments, count, MAX_EXTERN_SCALARS, "arguments");
    const Term *args[MAX_EXTERN_SCALARS];
    int buffers = outputs, ranges = call->rvars.count;
    for (int i = 0; i < count; i++) {
        args[i] = operand_term(builder, where, arguments[i]);
        if (args[i]->kind != TERM_REGION) {
            args[i] = operand_value(builder, where, arguments[i]);
            check_is_scalar(builder, where, args[i], "an argument that is not a region");
            continue;
        }
        check_region_variables(arena, call, args[i]);
        buffers += args[i]->func->members;
        for (int d = 0; d < args[i]->count; d++)
            ranges += args[i]->args[d]->kind == TERM_WINDOW;
    }
    check_count(builder, where, args, buffers, MAX_EXTERN_BUFFERS, "buffers");
    check_count(builder, where, args, ranges, MAX_RANGES, "ranges and windows");
    return new_term(builder, where, (Term){.kind = TERM_TUPLE, .args = args, .count = count});
}

static const Term *zeros(Builder *builder, Where where, const Type *types, int count) {
    const Term *members[MAX_EXTERN_BUFFERS], *zero = operand_term(builder, where, SCH_OPERAND(0));
    for (int k = 0; k < count; k++) {
        check_type(builder, where, types[k]);
        members[k] = new_term(
            builder, where,
            (Term){
                .kind = TERM_CONVERT, .op = SCH_CAST, .type = types[k], .args = &zero, .count = 1});
    }
    return count == 1 ? members[0]
                      : new_term(builder, where,
                                 (Term){.kind = TERM_TUPLE, .args = members, .count = count});
}

void sch_extern_fn(SchWhere at, SchExpr target, const SchType *types, int type_count,
                   const char *function, const SchOperand *arguments, int count) {
    Builder *builder = target.id ? ((const Term *)target.id)->owner : NULL;
    ENTER_BUILDER(builder, );
    Arena *arena = &builder->arena;
    Where where = builder_where(builder, at);
    FuncDecl *func = undefined_target(builder, where, target);
    check_count(builder, where, types, type_count, MAX_EXTERN_BUFFERS, "types");
    if (!type_count)
        fail(arena, where, "the extern stage '%s' needs at least one type", func->name);
    Definition call = {.where = where,
                       .target = target.id,
                       .is_update = true,
                       .op = SCH_ASSIGN,
                       .callee = checked_name(builder, where, function, "a C function")};
    Definition start = {.where = where, .target = take_indices(builder, &call), .op = SCH_ASSIGN};
    start.value = zeros(builder, where, types, type_count);
    call.value = take_arguments(builder, &call, type_count, arguments, count);

    Contents contents = {0};
    add_contents(arena, &contents, call.target);
    add_contents(arena, &contents, call.value);
    list_what_it_names(arena, func, &call, &contents);
    for (int i = 0; i < call.producers.count; i++)
        ((FuncDecl *)call.producers.items[i])->is_read = true;
    func->rank = call.target->count;
    func->members = type_count;
    func->is_tuple = type_count > 1;
    func->types = COPY_ARRAY(arena, Type, types, type_count);
    APPEND(arena, &func->definitions, COPY_ARRAY(arena, Definition, &start, 1));
    APPEND(arena, &func->definitions, COPY_ARRAY(arena, Definition, &call, 1));
}
