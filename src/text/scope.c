#include "text/scope.h"

#include "text/macro.h"

#include <string.h>

// Declarations

void *declare(Scope *scope, Names *names, const Token *name, const void *handle) {
    check_builder(scope->parser);
    if (map_get_name(&names->handles, name->text) != handle) // the builder adds to the context's
        remember_name(scope->parser->arena, names, name->text, handle);
    return (void *)handle;
}

static _Noreturn void fail_as_taken(Scope *scope, const Token *name, Where other) {
    Arena *arena = scope->parser->arena;
    if (other.source == name->where.source && !other.source->call_line)
        fail(arena, name->where, "'%s' is already declared, on line %d", name->text, other.line);
    fail(arena, name->where, "'%s' is already declared, at %s", name->text,
         show_where(arena, other));
}

static void check_is_no_scalar(Scope *scope, const Token *name) {
    const Term *term = find_scalar(scope, name);
    if (term)
        fail_as_taken(scope, name, term->where);
}

void check_name_is_free(Scope *scope, const Token *name) {
    const FuncDecl *func = find_func(scope, name);
    const Macro *macro = map_get_name(&scope->macros->handles, name->text);
    if (func || macro)
        fail_as_taken(scope, name, func ? func->where : macro->where);
    check_is_no_scalar(scope, name);
}

const Token *expect_new_name(Scope *scope, const char *what) {
    const Token *name = expect_name(scope->parser, what);
    check_name_is_free(scope, name);
    return name;
}

void declare_variable(Scope *scope, const Token *name, SchVar variable) {
    check_builder(scope->parser);
    check_is_no_scalar(scope, name);
    Local local = {.name = name->text, .value = {variable.id}, .outer = scope->locals};
    scope->locals = COPY_ARRAY(scope->parser->arena, Local, &local, 1);
}

const SchVar *declare_ranges(Scope *scope, SyntaxList ranges, const Local *outer) {
    SchVar *rvars = NEW_ARRAY(scope->parser->arena, SchVar, ranges.count);
    for (int i = 0; i < ranges.count; i++) {
        const Syntax *range = ranges.items[i];
        const Token *name = range->token;
        SchOperand lo = build_value(scope, range->children.items[0]);
        SchOperand hi = build_value(scope, range->children.items[1]);
        if (find_local(scope->locals, name->text) != find_local(outer, name->text))
            fail(scope->parser->arena, name->where, "this statement already has a variable '%s'",
                 name->text);
        rvars[i] =
            sch_rvar_fn(place_of(name), scope->context, name->text, lo, hi, range->is_reversed);
        declare_variable(scope, name, rvars[i]);
    }
    return rvars;
}

// Looking names up

const Local *find_local(const Local *innermost, const char *name) {
    while (innermost && strcmp(innermost->name, name) != 0)
        innermost = innermost->outer;
    return innermost;
}

const Term *find_scalar(const Scope *scope, const Token *name) {
    if (name->meaning.kind)
        return name->meaning.kind == MEANS_VALUE ? name->meaning.handle : NULL;
    return map_get_name(&scope->scalars->handles, name->text);
}

FuncDecl *find_func(const Scope *scope, const Token *name) {
    if (name->meaning.kind)
        return name->meaning.kind == MEANS_FUNC ? (FuncDecl *)name->meaning.handle : NULL;
    return map_get_name(&scope->funcs->handles, name->text);
}

Token find_callee(const Scope *scope, const Token *name) {
    Token callee = *name;
    if (name->meaning.kind)
        return callee;
    for (const Local *local = scope->locals; (local = find_local(local, name->text));
         local = local->outer) {
        if (!local->callee)
            continue;
        callee = *local->callee;
        callee.where = name->where;
        return callee;
    }
    const FuncDecl *func = find_func(scope, name);
    const Macro *macro = map_get_name(&scope->macros->handles, name->text);
    callee.meaning = func                      ? (Meaning){MEANS_FUNC, func}
                     : macro                   ? (Meaning){MEANS_MACRO, macro}
                     : is_built_in(name->text) ? (Meaning){MEANS_BUILT_IN, NULL}
                                               : (Meaning){0};
    return callee;
}

static void add_names(Arena *arena, NameList *list, NameList more) {
    for (int i = 0; i < more.count; i++)
        APPEND(arena, list, more.items[i]);
}

static const char *suggest_func(Scope *scope, const char *name) {
    Arena *arena = scope->parser->arena;
    NameList choices = {0};
    add_names(arena, &choices, scope->funcs->names);
    add_names(arena, &choices, scope->macros->names);
    add_built_in_names(arena, &choices);
    return suggest(arena, name, find_near_miss(name, choices) ? choices : scope->funcs->names,
                   "Funcs and buffers declared so far");
}

SchFunc func_named(Scope *scope, const Token *name) {
    Parser *parser = scope->parser;
    Token callee = find_callee(scope, name);
    SchFunc func = {find_func(scope, &callee)};
    if (func.id)
        return func;
    if (callee.meaning.kind == MEANS_MACRO)
        fail(parser->arena, name->where,
             "'%s' is a def, not a Func or a buffer\n  help: define a Func that uses it",
             name->text);
    if (find_scalar(scope, name) || find_local(scope->locals, name->text))
        fail(parser->arena, name->where, "'%s' is a single value, not a Func or a buffer%s",
             name->text, parser->note ? parser->note : "");
    if (is_token(name, "gradient"))
        fail(parser->arena, name->where,
             "a gradient is a statement of its own, with no indices on the left\n"
             "  help: write dx = gradient(y, x), and then read dx(...)");
    if (is_token(name, padding_name(SCH_PAD_MIRROR_INTERIOR)))
        refuse_inner_padding(parser, name);
    fail(parser->arena, name->where, "unknown Func or buffer '%s'%s", name->text,
         suggest_func(scope, name->text));
}

static NameList local_names(Arena *arena, const Local *local) {
    NameList names = {0};
    if (local) {
        names = local_names(arena, local->outer);
        APPEND(arena, &names, local->name);
    }
    return names;
}

void fail_on_name(Scope *scope, const Token *name) {
    Parser *parser = scope->parser;
    Arena *arena = parser->arena;
    Token callee = find_callee(scope, name);
    const FuncDecl *func = find_func(scope, &callee);
    const char *in_def = parser->note ? parser->note : "";
    if (func && func->kind != FUNC_C_FUNCTION)
        fail(arena, name->where, "'%s' is a %s%s\n  help: read it as %s(%s)", name->text,
             func->kind == FUNC_COMPUTED ? "Func" : "buffer", in_def, name->text,
             func->rank ? "..." : "");
    if (is_reserved_word(name->text))
        fail(arena, name->where, "expected a value, but found the reserved word '%s'", name->text);
    if (callee.meaning.kind)
        fail(arena, name->where, "'%s' is a function%s\n  help: call it as %s(...)", name->text,
             in_def, name->text);
    NameList choices = local_names(arena, scope->locals);
    add_names(arena, &choices, scope->scalars->names);
    const char *note = find_near_miss(name->text, choices)
                           ? ""
                           : "\n  note: a variable stands alone as an index on the left side, or "
                             "follows 'for'";
    fail(arena, name->where, "unknown name '%s'%s%s", name->text, note,
         suggest(arena, name->text, choices, "names that have a value here"));
}

// Expressions

static SchExpr build_name(Scope *scope, const Token *name) {
    const Local *local = name->meaning.kind ? NULL : find_local(scope->locals, name->text);
    SchExpr value = {local ? local->value.id : find_scalar(scope, name)};
    if (value.id)
        return value;
    if (!scope->is_in_shape || local)
        fail_on_name(scope, name);
    check_name_is_free(scope, name);
    return (SchExpr){declare(scope, scope->scalars, name,
                             sch_size_fn(place_of(name), scope->context, name->text).id)};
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

static SchOp reduction_named(Parser *parser, const Token *name) {
    static const SchOp reductions[] = {SCH_ADD, SCH_MUL, SCH_MIN, SCH_MAX};
    for (int i = 0; i < COUNT(reductions); i++)
        if (strcmp(name->text, reduction_name(reductions[i])) == 0)
            return reductions[i];
    fail(parser->arena, name->where,
         "'%s' takes no 'for' or 'if'\n  note: the reductions are sum, product, min and max",
         name->text);
}

static SchExpr build_reduction(Scope *scope, const Syntax *iteration) {
    const Token *name = iteration->token;
    SchOp op = reduction_named(scope->parser, name);
    if (!iteration->range_count)
        fail(scope->parser->arena, name->where,
             "this %s has no range\n  help: write %s(a(k) for k in 0..N)", name->text, name->text);
    const Local *outer = scope->locals;
    const SchVar *rvars = declare_ranges(scope, ranges_of(iteration), outer);
    SchOperand value = build_value(scope, iteration->children.items[0]);
    SchOperand condition = build_value(scope, condition_of(iteration));
    scope->locals = outer;
    return sch_reduce_fn(place_of(name), op, value, condition, rvars, iteration->range_count);
}

static SchExpr build_print(Scope *scope, const Syntax *iteration) {
    return builder_apply(scope->parser->builder, place_of(iteration->token), SCH_PRINT,
                         build_children(&scope->resolver, iteration), iteration->children.count);
}

static SchExpr build_call(Scope *scope, const Syntax *call) {
    const Token *name = call->token;
    if (name->meaning.kind == MEANS_MACRO)
        return expand_macro(scope, name->meaning.handle, call);
    if (name->meaning.kind != MEANS_BUILT_IN || strcmp(name->text, "old") != 0)
        return build_read(scope, func_named(scope, name), call);
    check_argument_count(scope->parser, call, 1);
    SchOperand read = build_value(scope, call->children.items[0]);
    return sch_old_fn(place_of(name), sch_literal_fn(place_of(name), scope->context, read));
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
    case SYNTAX_ITERATION:
        return strcmp(syntax->token->text, "print") == 0 && !syntax->range_count
                   ? build_print(scope, syntax)
                   : build_reduction(scope, syntax);
    default:
        return build_call(scope, syntax);
    }
}

static Token resolve_callee(Resolver *resolver, const Token *name) {
    return find_callee((Scope *)resolver, name);
}

void start_scope(Scope *scope, Parser *parser, bool sees_context) {
    SchContext *context = scope->context;
    scope->resolver = (Resolver){parser, resolve, resolve_callee};
    scope->parser = parser;
    scope->funcs = sees_context ? &context->funcs : NEW(parser->arena, Names);
    scope->scalars = sees_context ? &context->scalars : NEW(parser->arena, Names);
    scope->macros = sees_context ? &context->macros : NEW(parser->arena, Names);
}
