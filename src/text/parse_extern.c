// extern j0(f64): f64
// extern spectrum(y, k in 0..W): {f32, f32} = fft(signal(y, 0..W), W)

#include "text/statements.h"

static bool is_type_name(const Token *token) {
    for (SchType type = SCH_BOOL; sch_type_name(type); type++)
        if (strcmp(token->text, sch_type_name(type)) == 0)
            return true;
    return false;
}

// At its opening bracket.
static bool declares_stage(const Token *token) {
    while (token->kind != TOKEN_END && !is_token(token, "="))
        token++;
    return token->kind != TOKEN_END;
}

static SchFunc parse_function(Scope *scope, const Token *name) {
    Parser *parser = scope->parser;
    TypeList parameters = {0};
    while (has_item(parser, parameters.count, ")")) {
        if (!is_type_name(parser->token))
            fail(parser->arena, parser->token->where,
                 "expected a type, but found '%s'\n"
                 "  help: write extern j0(f64): f64 for a function of scalars, and\n"
                 "        extern f(x): f32 = function(a(x..x + 3)) for a stage",
                 parser->token->text);
        APPEND(parser->arena, &parameters, type_named(parser, parser->token++));
    }
    SchType result = parse_type(scope);
    return sch_extern_function_fn(place_of(name), scope->context, name->text, result,
                                  parameters.items, parameters.count);
}

static SchOperand parse_variable(Scope *scope) {
    Parser *parser = scope->parser;
    if (parser->token->kind == TOKEN_NAME && is_token(parser->token + 1, "in")) {
        const Syntax *range = parse_range(parser);
        return sch_from_var_(*declare_ranges(scope, (SyntaxList){&range, 1, 1}, NULL));
    }
    const Token *name = expect_name(parser, "a variable");
    SchVar variable = sch_var_fn(place_of(name), scope->context, name->text);
    declare_variable(scope, name, variable);
    return sch_from_var_(variable);
}

static SchOperand parse_argument(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = parser->token;
    SchFunc func = {name->kind == TOKEN_NAME && is_token(name + 1, "(") ? find_func(scope, name)
                                                                        : NULL};
    if (!func.id)
        return build_value(scope, parse_expression(parser));
    parser->token += 2;
    OperandList dimensions = {0};
    while (has_item(parser, dimensions.count, ")"))
        APPEND(parser->arena, &dimensions, parse_dimension(scope));
    SchExpr region = sch_region_fn(place_of(name), func, dimensions.items, dimensions.count);
    check_builder(parser);
    return sch_from_expr_(region);
}

static SchFunc parse_stage(Scope *scope, const Token *name) {
    Parser *parser = scope->parser;
    OperandList indices = {0}, arguments = {0};
    while (has_item(parser, indices.count, ")"))
        APPEND(parser->arena, &indices, parse_variable(scope));
    TypeList types = parse_types(scope);
    expect_token(parser, "=");
    const Token *function = expect_name(parser, "the name of a C function");
    expect_token(parser, "(");
    while (has_item(parser, arguments.count, ")"))
        APPEND(parser->arena, &arguments, parse_argument(scope));
    SchFunc func = sch_func_fn(place_of(name), scope->context, name->text);
    sch_extern_fn(place_of(function), sch_at_fn(place_of(name), func, indices.items, indices.count),
                  types.items, types.count, function->text, arguments.items, arguments.count);
    return func;
}

SchFunc parse_extern(Scope *scope) {
    const Token *name = expect_new_name(scope, "a name");
    bool is_stage = declares_stage(expect_token(scope->parser, "("));
    SchFunc func = (is_stage ? parse_stage : parse_function)(scope, name);
    return (SchFunc){declare(scope, scope->funcs, name, func.id)};
}
