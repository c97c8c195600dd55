// Declaring the things that have names: variables, scalars, buffers and Funcs.

#include "algo/builder.h"
#include "algo/typing.h"

static const SchExpr no_expr;
static const SchVar no_var;
static const SchFunc no_func;
static const SchWindow no_window;

const char *sch_var_name(SchVar var) {
    return var.id ? ((const Term *)var.id)->name : NULL;
}

const char *sch_func_name(SchFunc func) {
    return func.id ? ((const FuncDecl *)func.id)->name : NULL;
}

int sch_func_rank(SchFunc func) {
    return func.id ? ((const FuncDecl *)func.id)->rank : 0;
}

bool sch_func_is_const(SchFunc func) {
    return func.id && ((const FuncDecl *)func.id)->is_const;
}

int sch_func_member_count(SchFunc func) {
    return func.id ? ((const FuncDecl *)func.id)->members : 0;
}

SchType sch_func_type(SchFunc func, int member) {
    bool exists = member >= 0 && member < sch_func_member_count(func);
    return exists ? ((const FuncDecl *)func.id)->types[member] : TYPE_NONE;
}

int sch_definition_count(SchFunc func) {
    return func.id ? ((const FuncDecl *)func.id)->definitions.count : 0;
}

void remember_name(Arena *arena, Names *names, const char *name, const void *handle) {
    if (!map_get_name(&names->handles, name))
        APPEND(arena, &names->names, name);
    map_put_name(arena, &names->handles, name, handle);
}

// The one term of this name in `known`.
static const Term *unique_term(Builder *builder, Where where, Map *known, TermKind kind,
                               const char *name) {
    const Term *term = name ? map_get_name(known, name) : NULL;
    if (term)
        return term;
    name = checked_name(builder, where, name, kind == TERM_VAR ? "a variable" : "a size");
    term = new_term(builder, where, (Term){.kind = kind, .name = name, .type = SCH_I64});
    map_put_name(&builder->arena, known, name, term);
    return term;
}

const Term *pure_variable(Builder *builder, Where where, const char *name) {
    return unique_term(builder, where, &builder_context(builder)->vars, TERM_VAR, name);
}

SchVar sch_var_fn(SchWhere where, SchContext *context, const char *name) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_var);
    return (SchVar){pure_variable(builder, builder_where(builder, where), name)};
}

static SchExpr named_scalar(SchContext *context, const Term *scalar) {
    remember_name(&context->builder.arena, &context->scalars, scalar->name, scalar);
    return (SchExpr){scalar};
}

SchExpr sch_size_fn(SchWhere at, SchContext *context, const char *name) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    return named_scalar(context, unique_term(builder, where, &context->sizes, TERM_SIZE, name));
}

SchVar sch_rvar_fn(SchWhere at, SchContext *context, const char *name, SchOperand lo, SchOperand hi,
                   bool reversed) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_var);
    Where where = builder_where(builder, at);
    const Term *ends[2];
    Term rvar = {
        .kind = TERM_RVAR, .type = SCH_I64, .args = ends, .count = 2, .reversed = reversed};
    rvar.name = checked_name(builder, where, name, "a variable");
    ends[0] = operand_integer(builder, where, lo, "the start of a range");
    ends[1] = operand_integer(builder, where, hi, "the end of a range");
    return (SchVar){new_term(builder, where, rvar)};
}

SchExpr sch_param_fn(SchWhere at, SchContext *context, const char *name, SchType type) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    check_type(builder, where, type);
    Term param = {.kind = TERM_PARAM,
                  .name = checked_name(builder, where, name, "a parameter"),
                  .type = type};
    return named_scalar(context, new_term(builder, where, param));
}

SchExpr sch_let_fn(SchWhere at, SchContext *context, const char *name, SchOperand operand) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    const char *kept_name = checked_name(builder, where, name, "a let");
    const Term *value = operand_value(builder, where, operand);
    check_is_scalar(builder, where, value, "a let");
    if (value->is_choice)
        check_converts(&builder->arena, where, value, value->type);
    Term let = {.kind = TERM_LET,
                .name = kept_name,
                .args = &value,
                .count = 1,
                .type = value->type,
                .is_untyped = value->is_untyped,
                .number = value->number,
                .float_origin = value->float_origin};
    return named_scalar(context, new_term(builder, where, let));
}

SchWindow sch_window_fn(SchWhere at, SchContext *context, SchOperand lo, SchOperand hi) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_window);
    Where where = builder_where(builder, at);
    const Term *ends[2];
    Term window = {.kind = TERM_WINDOW, .args = ends};
    if (lo.kind != SCH_OPERAND_NONE || hi.kind != SCH_OPERAND_NONE) {
        ends[window.count++] = operand_integer(builder, where, lo, "the start of a window");
        ends[window.count++] = operand_integer(builder, where, hi, "the end of a window");
    }
    return (SchWindow){new_term(builder, where, window)};
}

FuncDecl *new_hidden_func(SchContext *context, Where where, FuncKind kind, const char *name) {
    Builder *builder = &context->builder;
    FuncDecl *func = NEW(&builder->arena, FuncDecl);
    *func =
        (FuncDecl){.context = context, .kind = kind, .where = where, .serial = ++builder->serial};
    const char *what = kind == FUNC_COMPUTED     ? "a Func"
                       : kind == FUNC_C_FUNCTION ? "a C function"
                                                 : "a buffer";
    func->name = checked_name(builder, where, name, what);
    return func;
}

SchFunc named_func(FuncDecl *func) {
    remember_name(&func->context->builder.arena, &func->context->funcs, func->name, func);
    return (SchFunc){func};
}

SchFunc sch_func_fn(SchWhere where, SchContext *context, const char *name) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_func);
    return named_func(new_hidden_func(context, builder_where(builder, where), FUNC_COMPUTED, name));
}

static SchFunc new_buffer(SchWhere where, SchContext *context, FuncKind kind, const char *name,
                          Type type, const SchOperand *shape, int rank) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_func);
    FuncDecl *func = new_hidden_func(context, builder_where(builder, where), kind, name);
    check_type(builder, func->where, type);
    func->shape = checked_shape(builder, func->where, shape, rank);
    func->rank = rank;
    func->members = 1;
    func->types = COPY_ARRAY(&builder->arena, Type, &type, 1);
    return named_func(func);
}

SchFunc sch_input_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                     const SchOperand *shape, int rank) {
    return new_buffer(where, context, FUNC_INPUT, name, type, shape, rank);
}

SchFunc sch_const_input_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                           const SchOperand *shape, int rank) {
    FuncDecl *input = sch_input_fn(where, context, name, type, shape, rank).id;
    if (input)
        input->is_const = true;
    return (SchFunc){input};
}

SchFunc sch_state_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                     const SchOperand *shape, int rank) {
    return new_buffer(where, context, FUNC_STATE, name, type, shape, rank);
}

SchFunc sch_find_func(const SchContext *context, const char *name) {
    return (SchFunc){context && name ? map_get_name(&context->funcs.handles, name) : NULL};
}

SchExpr sch_find_scalar(const SchContext *context, const char *name) {
    return (SchExpr){context && name ? map_get_name(&context->scalars.handles, name) : NULL};
}
