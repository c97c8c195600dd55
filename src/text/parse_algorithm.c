// The statements of an .algo file. Type rules and legality are the builder's.

#include "text/scope.h"

#include <sched/text.h>
#include <string.h>

typedef LIST(SchOperand) OperandList;

// Shapes and windows

// `N`, `lo..hi` or `_`.
static SchOperand parse_dimension(Scope *scope) {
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

static SchType parse_type(Scope *scope) {
    expect_token(scope->parser, ":");
    return type_named(scope->parser, expect_name(scope->parser, "a type"));
}

static void parse_buffer(Scope *scope, const Token *keyword) {
    const Token *name = expect_name(scope->parser, "the buffer's name");
    SchType type = parse_type(scope);
    OperandList shape = parse_shape(scope);
    declare_func(scope, name,
                 (is_token(keyword, "state") ? sch_state_fn : sch_input_fn)(
                     place_of(name), scope->context, name->text, type, shape.items, shape.count));
}

static void parse_param(Scope *scope) {
    const Token *name = expect_name(scope->parser, "the parameter's name");
    SchType type = parse_type(scope);
    declare_scalar(scope, name, sch_param_fn(place_of(name), scope->context, name->text, type));
}

static void parse_size(Scope *scope) {
    const Token *name = expect_name(scope->parser, "the size's name");
    declare_scalar(scope, name, sch_size_fn(place_of(name), scope->context, name->text));
}

static void parse_let(Scope *scope) {
    const Token *name = expect_name(scope->parser, "a name");
    expect_token(scope->parser, "=");
    SchOperand value = build_value(scope, parse_expression(scope->parser));
    declare_scalar(scope, name, sch_let_fn(place_of(name), scope->context, name->text, value));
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

// Definitions

typedef struct RangeClause {
    const Token *name;
    const Syntax *lo, *hi;
    bool reversed;
} RangeClause;

// `value for r in lo..hi, ... if condition`.
typedef struct RightSide {
    const Syntax *value, *condition;
    LIST(RangeClause) ranges;
} RightSide;

static RangeClause parse_range(Parser *parser) {
    RangeClause range = {.name = expect_name(parser, "a reduction variable")};
    expect_token(parser, "in");
    range.reversed = accept_token(parser, "reversed");
    if (range.reversed)
        expect_token(parser, "(");
    range.lo = parse_expression(parser);
    expect_token(parser, "..");
    range.hi = parse_expression(parser);
    if (range.reversed)
        expect_token(parser, ")");
    return range;
}

static RightSide parse_right_side(Parser *parser) {
    RightSide right = {.value = parse_expression(parser)};
    if (accept_token(parser, "for")) {
        do
            APPEND(parser->arena, &right.ranges, parse_range(parser));
        while (accept_token(parser, ","));
    }
    if (accept_token(parser, "if"))
        right.condition = parse_expression(parser);
    return right;
}

static SchOp parse_update_operator(Parser *parser) {
    static const SchOp updates[] = {SCH_ASSIGN, SCH_ADD,    SCH_MUL,   SCH_MIN,
                                    SCH_MAX,    SCH_ARGMIN, SCH_ARGMAX};
    // `min=` is a name and a symbol.
    const Token *token = parser->token;
    bool is_word = token->kind == TOKEN_NAME && is_token(token + 1, "=");
    const char *spelling = is_word ? format(parser->arena, "%s=", token->text) : token->text;
    NameList spellings = {0};
    for (int i = 0; i < COUNT(updates); i++)
        APPEND(parser->arena, &spellings, update_spelling(updates[i]));
    int found = find_name(spellings, spelling);
    if (found < 0)
        fail_expecting(parser,
                       format(parser->arena, "one of %s", join_names(parser->arena, spellings)));
    parser->token += is_word ? 2 : 1;
    return updates[found];
}

static bool has_range_named(const RightSide *right, const char *name) {
    for (int i = 0; i < right->ranges.count; i++)
        if (is_token(right->ranges.items[i].name, name))
            return true;
    return false;
}

// They are the indices that are just a name with no other meaning.
static void declare_pure_variables(Scope *scope, const Syntax *left, const RightSide *right) {
    for (int i = 0; i < left->children.count; i++) {
        const Token *name = left->children.items[i]->token;
        if (left->children.items[i]->kind == SYNTAX_NAME && !has_range_named(right, name->text) &&
            !map_get_name(&scope->scalars.handles, name->text) &&
            !map_get_name(&scope->variables.handles, name->text))
            declare_variable(scope, name, sch_var_fn(place_of(name), scope->context, name->text));
    }
}

static const SchVar *declare_reduction_variables(Scope *scope, const RightSide *right) {
    SchVar *rvars = NEW_ARRAY(scope->parser->arena, SchVar, right->ranges.count);
    for (int i = 0; i < right->ranges.count; i++) {
        const RangeClause *range = &right->ranges.items[i];
        SchOperand lo = build_value(scope, range->lo);
        SchOperand hi = build_value(scope, range->hi);
        rvars[i] = sch_rvar_fn(place_of(range->name), scope->context, range->name->text, lo, hi,
                               range->reversed);
        declare_variable(scope, range->name, rvars[i]);
    }
    return rvars;
}

// `recurrence u(t in 1..T, x in 0..N): f32 else value`, with `{f32, i32}` for a tuple.
static void parse_recurrence(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = expect_name(parser, "the recurrence's name");
    RightSide domain = {0};
    expect_token(parser, "(");
    while (has_item(parser, domain.ranges.count, ")"))
        APPEND(parser->arena, &domain.ranges, parse_range(parser));
    expect_token(parser, ":");
    LIST(SchType) types = {0};
    bool is_tuple = accept_token(parser, "{");
    while (is_tuple ? has_item(parser, types.count, "}") : !types.count)
        APPEND(parser->arena, &types, type_named(parser, expect_name(parser, "a type")));
    if (!accept_token(parser, "else"))
        fail_expecting(parser, "'else', and the value outside the ranges");
    const Token *first = parser->token;
    const Syntax *outside = parse_expression(parser);
    for (const Token *token = first; token < parser->token; token++)
        if (is_token(token, name->text) && is_token(token + 1, "("))
            fail(parser->arena, token->where,
                 "the else value of '%s' reads it\n"
                 "  help: give special points their values with select, in its definition",
                 name->text);
    const SchVar *variables = declare_reduction_variables(scope, &domain);
    declare_func(scope, name,
                 sch_recurrence_fn(place_of(name), scope->context, name->text, types.items,
                                   types.count, build_value(scope, outside), variables,
                                   domain.ranges.count));
}

// The first statement that has a name on its left side declares the Func.
static SchFunc func_to_define(Scope *scope, const Token *name) {
    SchFunc func = {map_get_name(&scope->funcs.handles, name->text)};
    if (!func.id) {
        func = sch_func_fn(place_of(name), scope->context, name->text);
        declare_func(scope, name, func);
    }
    return func;
}

static SchPadding find_padding(const Token *name) {
    for (SchPadding padding = SCH_PAD_EDGE; padding_name((int)padding); padding++)
        if (is_token(name, padding_name((int)padding)))
            return padding;
    return 0;
}

// p(d0, d1, ...).
static SchExpr build_default_target(Scope *scope, const Token *name, int rank) {
    Arena *arena = scope->parser->arena;
    SchWhere where = place_of(name);
    SchOperand *vars = NEW_ARRAY(arena, SchOperand, rank);
    for (int d = 0; d < rank; d++)
        vars[d] = sch_from_var_(sch_var_fn(where, scope->context, format(arena, "d%d", d)));
    return sch_at_fn(where, func_to_define(scope, name), vars, rank);
}

// At `pad_edge(src, ...)` or one of its kin. `left` is NULL where the statement has only a name.
static void parse_padding(Scope *scope, const Token *name, const Syntax *left) {
    Parser *parser = scope->parser;
    const Token *helper = parser->token++;
    SchPadding padding = find_padding(helper);
    if (left)
        declare_pure_variables(scope, left, &(RightSide){0});
    expect_token(parser, "(");
    SchFunc source = func_named(scope, expect_name(parser, "the Func or buffer to pad"));
    SchOperand value = sch_none_();
    if (padding == SCH_PAD_CONSTANT) {
        expect_token(parser, ",");
        value = build_value(scope, parse_expression(parser));
    }
    OperandList window = {0};
    while (has_item(parser, 1 + window.count, ")"))
        APPEND(parser->arena, &window, parse_dimension(scope));

    SchExpr target = left ? build_read(scope, func_to_define(scope, name), left)
                          : build_default_target(scope, name, window.count);
    sch_pad_fn(place_of(helper), target, padding, source, value, window.items, window.count);
}

// At `sum`, whether its brackets end the statement.
static bool is_whole_sum(const Token *token) {
    if (!is_token(token, "sum") || !is_token(token + 1, "("))
        return false;
    int depth = 0;
    do {
        token++;
        depth += is_token(token, "(") - is_token(token, ")");
    } while (depth > 0);
    return token[1].kind == TOKEN_END;
}

static void parse_definition(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = parser->token;
    if (is_reserved_word(name->text))
        fail(parser->arena, name->where, "'%s' is a reserved word, so it cannot name a Func",
             name->text);
    const Syntax *left = parse_call(parser);
    const Token *assignment = parser->token;
    SchOp op = parse_update_operator(parser);
    if (op == SCH_ASSIGN && find_padding(parser->token)) {
        parse_padding(scope, name, left);
        return;
    }

    const FuncDecl *known = map_get_name(&scope->funcs.handles, name->text);
    bool is_first = !known || (known->outside && !known->definitions.count);
    bool is_sum = is_first && op == SCH_ASSIGN && is_whole_sum(parser->token);
    parser->token += is_sum ? 2 : 0;
    RightSide right = parse_right_side(parser);
    if (is_sum)
        expect_token(parser, ")");
    if (parser->token->kind != TOKEN_END)
        fail_expecting(parser, "an operator or the end of the line");
    bool is_update = op != SCH_ASSIGN || right.ranges.count || right.condition;
    if (!known && !is_sum && is_update)
        fail(parser->arena, name->where,
             "cannot update '%s', which has no first definition\n"
             "  help: start with one that has '=' and no 'for' or 'if', such as %s(%s) = 0",
             name->text, name->text, left->children.count ? "..." : "");

    declare_pure_variables(scope, left, is_sum ? &(RightSide){0} : &right);
    const SchVar *rvars = declare_reduction_variables(scope, &right);
    SchExpr target = build_read(scope, func_to_define(scope, name), left);
    SchOperand value = build_value(scope, right.value);
    SchOperand condition = build_value(scope, right.condition);
    SchWhere where = place_of(assignment);
    if (is_sum)
        sch_define_sum_fn(where, target, value, condition, rvars, right.ranges.count);
    else if (is_first && !is_update)
        sch_define_fn(where, target, value);
    else
        sch_update_fn(where, target, op, value, condition, rvars, right.ranges.count);
}

// Statements

static _Noreturn void fail_on_statement(Parser *parser, const Token *first) {
    static const char *keywords[] = {"input", "state",      "param",   "size",
                                     "let",   "recurrence", "require", "output"};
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

static void parse_statement(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *first = parser->token;
    if (first->kind != TOKEN_NAME || is_token(first, "for") || is_token(first, "if"))
        fail(parser->arena, first->where,
             "a statement cannot start with '%s'\n"
             "  note: a statement is one line, continued only while a bracket is open",
             first->text);

    if (accept_token(parser, "input") || accept_token(parser, "state")) {
        parse_buffer(scope, first);
    } else if (accept_token(parser, "param")) {
        parse_param(scope);
    } else if (accept_token(parser, "let")) {
        parse_let(scope);
    } else if (accept_token(parser, "require")) {
        parse_require(scope, first);
    } else if (accept_token(parser, "output")) {
        parse_output(scope);
    } else if (is_token(first + 1, "(")) {
        parse_definition(scope);
    } else if (is_token(first + 1, "=") && find_padding(first + 2)) {
        parser->token += 2;
        parse_padding(scope, first, NULL);
    } else if (first[1].kind == TOKEN_NAME && accept_token(parser, "size")) {
        parse_size(scope);
    } else if (first[1].kind == TOKEN_NAME && accept_token(parser, "recurrence")) {
        parse_recurrence(scope);
    } else {
        fail_on_statement(parser, first);
    }
}

// "filters/blur.algo" gives "blur".
static const char *file_stem(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path, *dot = strrchr(file, '.');
    return dot ? format(arena, "%.*s", (int)(dot - file), file) : file;
}

// Used or not, whatever the file declares is part of its pipeline.
static void include_declarations(const Scope *scope, SchWhere where) {
    const Names *scalars = &scope->scalars, *funcs = &scope->funcs;
    for (int i = 0; i < scalars->names.count; i++)
        sch_include_scalar_fn(where, scope->pipeline,
                              (SchExpr){map_get_name(&scalars->handles, scalars->names.items[i])});
    for (int i = 0; i < funcs->names.count; i++)
        sch_include_func_fn(where, scope->pipeline,
                            (SchFunc){map_get_name(&funcs->handles, funcs->names.items[i])});
}

static void parse_file(Parser *parser, void *closure) {
    Scope *scope = closure;
    start_scope(scope, parser);
    SchWhere where = {.file = parser->lexer.where.source->name};
    scope->pipeline = sch_pipeline_fn(where, scope->context, file_stem(parser->arena, where.file));
    while (next_statement(parser)) {
        scope->variables = (Names){0};
        parse_statement(scope);
    }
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
