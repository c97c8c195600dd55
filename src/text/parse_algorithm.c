// The statements of an .algo file. Type rules and legality are the builder's.

#include "text/macro.h"
#include "text/statements.h"

#include <sched/text.h>
#include <string.h>

// Shapes and windows

SchOperand parse_dimension(Scope *scope) {
    Parser *parser = scope->parser;
    SchWhere where = place_of(parser->token);
    if (accept_token(parser, "_"))
        return sch_from_window_(sch_window_fn(where, scope->context, sch_none_(), sch_none_()));
    SchOperand first = build_value(scope, parse_expression(parser));
    if (!accept_token(parser, ".."))
        return first;
    SchOperand second = build_value(scope, parse_expression(parser));
    return sch_from_window_(sch_window_fn(where, scope->context, first, second));
}

static OperandList parse_shape(Scope *scope) {
    Parser *parser = scope->parser;
    if (!accept_token(parser, "["))
        fail_expecting(parser, "a shape such as [H, W], or [] for a scalar");
    OperandList shape = {0};
    scope->is_in_shape = true;
    while (has_item(parser, shape.count, "]"))
        APPEND(parser->arena, &shape, parse_dimension(scope));
    scope->is_in_shape = false;
    return shape;
}

// Declarations, each after its keyword

SchType parse_type(Scope *scope) {
    expect_token(scope->parser, ":");
    return type_named(scope->parser, expect_name(scope->parser, "a type"));
}

TypeList parse_types(Scope *scope) {
    Parser *parser = scope->parser;
    TypeList types = {0};
    expect_token(parser, ":");
    bool is_tuple = accept_token(parser, "{");
    while (is_tuple ? has_item(parser, types.count, "}") : !types.count)
        APPEND(parser->arena, &types, type_named(parser, expect_name(parser, "a type")));
    return types;
}

typedef SchFunc BufferMaker(SchWhere where, SchContext *context, const char *name, SchType type,
                            const SchOperand *shape, int rank);

static SchFunc parse_buffer(Scope *scope, BufferMaker *make) {
    const Token *name = expect_name(scope->parser, "the buffer's name");
    SchType type = parse_type(scope);
    OperandList shape = parse_shape(scope);
    check_name_is_free(scope, name);
    SchFunc buffer =
        make(place_of(name), scope->context, name->text, type, shape.items, shape.count);
    return (SchFunc){declare(scope, scope->funcs, name, buffer.id)};
}

static void parse_param(Scope *scope) {
    const Token *name = expect_new_name(scope, "the parameter's name");
    SchType type = parse_type(scope);
    declare(scope, scope->scalars, name,
            sch_param_fn(place_of(name), scope->context, name->text, type).id);
}

static void parse_size(Scope *scope) {
    const Token *name = expect_new_name(scope, "the size's name");
    declare(scope, scope->scalars, name,
            sch_size_fn(place_of(name), scope->context, name->text).id);
}

static void parse_let(Scope *scope) {
    const Token *name = expect_new_name(scope, "a name");
    expect_token(scope->parser, "=");
    SchOperand value = build_value(scope, parse_expression(scope->parser));
    declare(scope, scope->scalars, name,
            sch_let_fn(place_of(name), scope->context, name->text, value).id);
}

static void parse_require(Scope *scope, const Token *keyword) {
    SchOperand condition = build_value(scope, parse_expression(scope->parser));
    sch_require_fn(place_of(keyword), scope->pipeline, condition);
}

static void parse_output(Scope *scope) {
    const Token *name = expect_name(scope->parser, "the name of a Func");
    SchFunc func = func_named(scope, name);
    OperandList shape = parse_shape(scope);
    sch_output_fn(place_of(name), scope->pipeline, func, shape.items, shape.count);
}

// Statements

static _Noreturn void fail_on_statement(Parser *parser, const Token *first) {
    static const char *keywords[] = {"input", "const", "state",  "param",      "size",    "let",
                                     "def",   "table", "extern", "recurrence", "require", "output"};
    if (is_token(first + 1, "="))
        fail(parser->arena, first->where,
             "'%s' needs brackets or 'let'\n"
             "  help: write %s(x) = ... for a Func, or let %s = ... for a constant",
             first->text, first->text, first->text);
    if (is_token(first + 1, "["))
        fail(parser->arena, first[1].where,
             "expected '(', but found '['\n  help: indices go in round brackets: %s(...)",
             first->text);
    fail(parser->arena, first->where, "unknown statement '%s'%s", first->text,
         suggest(parser->arena, first->text, (NameList){keywords, COUNT(keywords), 0},
                 "a statement is a definition, f(x) = ..., or starts with one of"));
}

// A word that is not reserved starts a statement only before a name.
static bool accept_keyword(Parser *parser, const char *word) {
    return parser->token[1].kind == TOKEN_NAME && accept_token(parser, word);
}

// Those that are about no Func or buffer.
static void parse_other_statement(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *first = parser->token;
    if (!scope->pipeline.id && (is_token(first, "require") || is_token(first, "output")))
        fail(parser->arena, first->where,
             "'%s' belongs to a pipeline, and a formula has only a context\n  help: use sch_%s",
             first->text, first->text);
    if (accept_token(parser, "param"))
        parse_param(scope);
    else if (accept_token(parser, "let"))
        parse_let(scope);
    else if (accept_token(parser, "require"))
        parse_require(scope, first);
    else if (accept_token(parser, "output"))
        parse_output(scope);
    else if (accept_keyword(parser, "size"))
        parse_size(scope);
    else if (accept_keyword(parser, "def"))
        parse_macro(scope);
    else
        fail_on_statement(parser, first);
}

SchFunc parse_statement(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *first = parser->token;
    scope->locals = NULL;
    if (first->kind != TOKEN_NAME || is_token(first, "for") || is_token(first, "if"))
        fail(parser->arena, first->where,
             "a statement cannot start with '%s'\n"
             "  note: a statement is one line, continued only while a bracket is open",
             first->text);
    if (accept_keyword(parser, "const")) {
        expect_token(parser, "input");
        return parse_buffer(scope, sch_const_input_fn);
    }
    if (accept_token(parser, "input") || accept_token(parser, "state"))
        return parse_buffer(scope, is_token(first, "state") ? sch_state_fn : sch_input_fn);
    if (accept_keyword(parser, "recurrence"))
        return parse_recurrence(scope);
    if (accept_keyword(parser, "extern"))
        return parse_extern(scope);
    if (accept_keyword(parser, "table"))
        return parse_table(scope);
    bool is_keyword = is_token(first, "param") || is_token(first, "let") ||
                      is_token(first, "require") || is_token(first, "output");
    if (is_token(first + 1, "(") && !is_keyword)
        return parse_definition(scope);
    SchFunc defined = is_keyword ? (SchFunc){NULL} : parse_short_padding(scope);
    if (!is_keyword && !defined.id)
        defined = parse_gradient(scope);
    if (!defined.id)
        parse_other_statement(scope);
    return defined;
}

// "filters/blur.algo" gives "blur".
static const char *file_stem(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path, *dot = strrchr(file, '.');
    return dot ? format(arena, "%.*s", (int)(dot - file), file) : file;
}

// Used or not, whatever the file declares is part of its pipeline.
static void include_declarations(const Scope *scope, SchWhere where) {
    const Names *scalars = scope->scalars, *funcs = scope->funcs;
    for (int i = 0; i < scalars->names.count; i++)
        sch_include_scalar_fn(where, scope->pipeline,
                              (SchExpr){map_get_name(&scalars->handles, scalars->names.items[i])});
    for (int i = 0; i < funcs->names.count; i++) {
        FuncDecl *func = map_get_name(&funcs->handles, funcs->names.items[i]);
        if (func->kind != FUNC_C_FUNCTION)
            sch_include_func_fn(where, scope->pipeline, (SchFunc){func});
    }
}

static void parse_file(Parser *parser, void *closure) {
    Scope *scope = closure;
    start_scope(scope, parser, false);
    SchWhere where = {.file = parser->lexer.where.source->name};
    scope->pipeline = sch_pipeline_fn(where, scope->context, file_stem(parser->arena, where.file));
    while (next_statement(parser))
        parse_statement(scope);
    include_declarations(scope, where);
}

static SchPipeline parse_origin(SchContext *context, Origin origin) {
    if (!context)
        return (SchPipeline){NULL};
    Scope scope = {.context = context};
    run_parser(&context->builder, origin, parse_file, &scope);
    return sch_context_error(context) ? (SchPipeline){context->failed_pipeline} : scope.pipeline;
}

SchPipeline sch_parse_algorithm(SchContext *context, const char *file, const char *text,
                                size_t length) {
    return parse_origin(context, (Origin){.name = file, .bytes = text, .length = length});
}

SchPipeline sch_load_algorithm(SchContext *context, const char *path) {
    return parse_origin(context, (Origin){.name = path, .is_file = true});
}
