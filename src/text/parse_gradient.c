// `dW = gradient(loss, W)` and `dx = gradient(y, x, dy)`.

#include "text/statements.h"

static SchFunc parse_func(Scope *scope, const char *what) {
    const Token *name = expect_name(scope->parser, what);
    if (is_token(scope->parser->token, "("))
        fail(scope->parser->arena, name->where,
             "gradient takes the names of Funcs, without indices\n"
             "  help: give a formula a Func of its own, and write gradient(loss, W)");
    return func_named(scope, name);
}

// No other statement has this form, so the word needs no reserving, and a Func may be named so too.
SchFunc parse_gradient(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *first = parser->token;
    if (!is_token(first + 1, "=") || !is_token(first + 2, "gradient") || !is_token(first + 3, "("))
        return (SchFunc){NULL};
    const Token *name = expect_new_name(scope, "the gradient's name");
    parser->token = first + 4;
    SchFunc y = parse_func(scope, "the Func to differentiate");
    expect_token(parser, ",");
    SchExpr scalar = {parser->token->kind == TOKEN_NAME ? find_scalar(scope, parser->token) : NULL};
    SchFunc x = {NULL}, dy = {NULL};
    if (scalar.id)
        parser->token++;
    else
        x = parse_func(scope, "the buffer, Func or parameter to differentiate by");
    if (has_item(parser, 2, ")")) {
        dy = parse_func(scope, "the buffer or Func of weights");
        accept_token(parser, ",");
        expect_token(parser, ")");
    }
    SchWhere where = place_of(name);
    SchFunc result = scalar.id
                         ? sch_param_gradient_fn(where, scope->context, name->text, y, scalar, dy)
                         : sch_gradient_fn(where, scope->context, name->text, y, x, dy);
    return (SchFunc){declare(scope, scope->funcs, name, result.id)};
}
