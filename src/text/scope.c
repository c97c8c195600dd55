#include "text/scope.h"

// Declarations

static void declare(Scope *scope, Names *names, const Token *name, const void *handle) {
    check_builder(scope->parser);
    map_put_name(scope->parser->arena, &names->handles, name->text, handle);
    APPEND(scope->parser->arena, &names->names, name->text);
}

static _Noreturn void fail_as_taken(Scope *scope, const Token *name, int line) {
    fail(scope->parser->arena, name->where, "'%s' is already declared, on line %d", name->text,
         line);
}

static void check_no_term_has(Scope *scope, const Names *names, const Token *name) {
    const Term *term = map_get_name(&names->handles, name->text);
    if (term)
        fail_as_taken(scope, name, term->where.line);
}

static void check_name_is_free(Scope *scope, const Token *name) {
    const FuncDecl *func = map_get_name(&scope->funcs.handles, name->text);
    if (func)
        fail_as_taken(scope, name, func->where.line);
    check_no_term_has(scope, &scope->scalars, name);
}

void declare_func(Scope *scope, const Token *name, SchFunc func) {
    check_name_is_free(scope, name);
    declare(scope, &scope->funcs, name, func.id);
}

void declare_scalar(Scope *scope, const Token *name, SchExpr scalar) {
    check_name_is_free(scope, name);
    declare(scope, &scope->scalars, name, scalar.id);
}

void declare_variable(Scope *scope, const Token *name, SchVar variable) {
    check_no_term_has(scope, &scope->scalars, name);
    if (map_get_name(&scope->variables.handles, name->text))
        fail(scope->parser->arena, name->where, "this statement already has a variable '%s'",
             name->text);
    declare(scope, &scope->variables, name, variable.id);
}

// Looking names up

static void add_names(Arena *arena, NameList *list, NameList more) {
    for (int i = 0; i < more.count; i++)
        APPEND(arena, list, more.items[i]);
}

static const char *suggest_func(Scope *scope, const char *name) {
    Arena *arena = scope->parser->arena;
    NameList choices = {0};
    add_names(arena, &choices, scope->funcs.names);
    add_built_in_names(arena, &choices);
    return suggest(arena, name, find_near_miss(name, choices) ? choices : scope->funcs.names,
                   "Funcs and buffers declared so far");
}

SchFunc func_named(Scope *scope, const Token *name) {
    SchFunc func = {map_get_name(&scope->funcs.handles, name->text)};
    if (func.id)
        return func;
    if (map_get_name(&scope->scalars.handles, name->text) ||
        map_get_name(&scope->variables.handles, name->text))
        fail(scope->parser->arena, name->where, "'%s' is a single value, not a Func or a buffer",
             name->text);
    fail(scope->parser->arena, name->where, "unknown Func or buffer '%s'%s", name->text,
         suggest_func(scope, name->text));
}

static _Noreturn void fail_on_name(Scope *scope, const Token *name) {
    Arena *arena = scope->parser->arena;
    const FuncDecl *func = map_get_name(&scope->funcs.handles, name->text);
    if (func)
        fail(arena, name->where, "'%s' is a %s\n  help: read it as %s(%s)", name->text,
             func->kind == FUNC_COMPUTED ? "Func" : "buffer", name->text, func->rank ? "..." : "");
    if (is_reserved_word(name->text))
        fail(arena, name->where, "expected a value, but found the reserved word '%s'", name->text);
    NameList choices = {0};
    add_names(arena, &choices, scope->variables.names);
    add_names(arena, &choices, scope->scalars.names);
    const char *note = find_near_miss(name->text, choices)
                           ? ""
                           : "\n  note: a variable stands alone as an index on the left side, or "
                             "follows 'for'";
    fail(arena, name->where, "unknown name '%s'%s%s", name->text, note,
         suggest(arena, name->text, choices, "names that have a value here"));
}

// Expressions

static SchExpr build_name(Scope *scope, const Token *name) {
    SchExpr value = {map_get_name(&scope->variables.handles, name->text)};
    if (!value.id)
        value.id = map_get_name(&scope->scalars.handles, name->text);
    if (value.id)
        return value;
    if (!scope->is_in_shape)
        fail_on_name(scope, name);
    value = sch_size_fn(place_of(name), scope->context, name->text);
    declare_scalar(scope, name, value);
    return value;
}

SchOperand build_value(Scope *scope, const Syntax *syntax) {
    return build_operand(&scope->resolver, syntax);
}

SchExpr build_read(Scope *scope, SchFunc func, const Syntax *call) {
    SchExpr read = sch_at_fn(place_of(call->token), func, build_children(&scope->resolver, call),
                             call->children.count);
    check_builder(scope->parser);
    return read;
}

static SchExpr build_member(Scope *scope, const Syntax *member) {
    SchExpr call = {build_value(scope, member->children.items[0]).as.handle};
    uint64_t index = member->token->number.as.uint_value;
    if (index > INT32_MAX)
        fail(scope->parser->arena, member->token->where, "no tuple has a member %s",
             member->token->text);
    return sch_member_fn(place_of(member->token), call, (int)index);
}

static SchExpr resolve(Resolver *resolver, const Syntax *syntax) {
    Scope *scope = (Scope *)resolver;
    switch (syntax->kind) {
    case SYNTAX_NAME:
        return build_name(scope, syntax->token);
    case SYNTAX_MEMBER:
        return build_member(scope, syntax);
    case SYNTAX_TUPLE:
        return sch_tuple_fn(place_of(syntax->token), scope->context,
                            build_children(resolver, syntax), syntax->children.count);
    default:
        return build_read(scope, func_named(scope, syntax->token), syntax);
    }
}

void start_scope(Scope *scope, Parser *parser) {
    scope->resolver = (Resolver){parser, resolve, &scope->funcs.handles};
    scope->parser = parser;
}
