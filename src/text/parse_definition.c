// The statements that define Funcs. Type rules and legality are the builder's.

#include "text/statements.h"

#include <string.h>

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

static bool has_range_named(SyntaxList ranges, const char *name) {
    for (int i = 0; i < ranges.count; i++)
        if (strcmp(ranges.items[i]->token->text, name) == 0)
            return true;
    return false;
}

// They are the indices that are just a name with no other meaning.
static void declare_pure_variables(Scope *scope, const Syntax *left, SyntaxList ranges) {
    for (int i = 0; i < left->children.count; i++) {
        const Token *name = left->children.items[i]->token;
        if (left->children.items[i]->kind == SYNTAX_NAME && !name->meaning.kind &&
            !has_range_named(ranges, name->text) && !find_scalar(scope, name) &&
            !find_local(scope->locals, name->text))
            declare_variable(scope, name, sch_var_fn(place_of(name), scope->context, name->text));
    }
}

// `recurrence u(t in 1..T, x in 0..N): f32 else value`, with `{f32, i32}` for a tuple.
SchFunc parse_recurrence(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = expect_new_name(scope, "the recurrence's name");
    SyntaxList domain = {0};
    expect_token(parser, "(");
    while (has_item(parser, domain.count, ")"))
        APPEND(parser->arena, &domain, parse_range(parser));
    TypeList types = parse_types(scope);
    if (!accept_token(parser, "else"))
        fail_expecting(parser, "'else', and the value outside the ranges");
    const Token *first = parser->token;
    const Syntax *outside = parse_expression(parser);
    for (const Token *token = first; token < parser->token; token++)
        if (strcmp(token->text, name->text) == 0 && is_token(token + 1, "("))
            fail(parser->arena, token->where,
                 "the else value of '%s' reads it\n"
                 "  help: give special points their values with select, in its definition",
                 name->text);
    const SchVar *variables = declare_ranges(scope, domain, NULL);
    SchFunc func =
        sch_recurrence_fn(place_of(name), scope->context, name->text, types.items, types.count,
                          build_value(scope, outside), variables, domain.count);
    return (SchFunc){declare(scope, scope->funcs, name, func.id)};
}

// The first statement that has a name on its left side declares the Func.
static SchFunc func_to_define(Scope *scope, const Token *name) {
    SchFunc func = {find_func(scope, name)};
    if (func.id)
        return func;
    check_name_is_free(scope, name);
    func = sch_func_fn(place_of(name), scope->context, name->text);
    return (SchFunc){declare(scope, scope->funcs, name, func.id)};
}

static SchPadding find_padding(const Scope *scope, const Token *name) {
    for (SchPadding padding = SCH_PAD_EDGE; padding_name((int)padding); padding++)
        if (strcmp(name->text, padding_name((int)padding)) == 0 && is_token(name + 1, "(") &&
            !find_callee(scope, name).meaning.handle)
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
static SchFunc parse_padding(Scope *scope, const Token *name, const Syntax *left) {
    Parser *parser = scope->parser;
    const Token *helper = parser->token++;
    SchPadding padding = find_padding(scope, helper);
    if (left)
        declare_pure_variables(scope, left, (SyntaxList){0});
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
    return func_to_define(scope, name);
}

SchFunc parse_short_padding(Scope *scope) {
    const Token *name = scope->parser->token;
    if (!is_token(name + 1, "=") || !find_padding(scope, name + 2))
        return (SchFunc){NULL};
    scope->parser->token += 2;
    return parse_padding(scope, name, NULL);
}

// As a whole right side, a sum may do without a range.
static bool is_sum_of_one(const Syntax *value) {
    return value->kind == SYNTAX_ITERATION && is_token(value->token, "sum") && !value->range_count;
}

// Nothing on the right of `f(k) = sum(a(k) for k in 0..N)` could use the index, which is a slip.
static void check_indices_are_visible(Scope *scope, const Syntax *value) {
    for (int i = 0; value->kind == SYNTAX_ITERATION && i < value->range_count; i++) {
        const Token *name = ranges_of(value).items[i]->token;
        if (find_local(scope->locals, name->text))
            fail(scope->parser->arena, name->where, "this statement already has a variable '%s'",
                 name->text);
    }
}

SchFunc parse_definition(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = parser->token;
    if (is_reserved_word(name->text))
        fail(parser->arena, name->where, "'%s' is a reserved word, so it cannot name a Func",
             name->text);
    const Syntax *left = parse_call(parser);
    if (left->kind == SYNTAX_ITERATION)
        fail(parser->arena, name->where, "'for' and 'if' go after the right side");
    const Token *assignment = parser->token;
    SchOp op = parse_update_operator(parser);
    if (op == SCH_ASSIGN && find_padding(scope, parser->token))
        return parse_padding(scope, name, left);

    const Syntax *right = parse_iteration(parser, assignment, parse_expression(parser));
    if (parser->token->kind != TOKEN_END)
        fail_expecting(parser, "an operator or the end of the line");
    const FuncDecl *known = find_func(scope, name);
    bool is_update = op != SCH_ASSIGN || right->children.count > 1;
    if (!known && is_update)
        fail(parser->arena, name->where,
             "cannot update '%s', which has no first definition\n"
             "  help: start with one that has '=' and no 'for' or 'if', such as %s(%s) = 0",
             name->text, name->text, left->children.count ? "..." : "");
    is_update |= known && (known->kind != FUNC_COMPUTED || known->definitions.count);
    bool is_sum = !is_update && is_sum_of_one(right->children.items[0]);
    right = is_sum ? right->children.items[0] : right;

    declare_pure_variables(scope, left, ranges_of(right));
    const SchVar *rvars = declare_ranges(scope, ranges_of(right), NULL);
    SchFunc func = func_to_define(scope, name);
    SchExpr target = build_read(scope, func, left);
    check_indices_are_visible(scope, right->children.items[0]);
    SchOperand value = build_value(scope, right->children.items[0]);
    SchOperand condition = build_value(scope, condition_of(right));
    SchWhere where = place_of(assignment);
    if (is_sum)
        sch_define_sum_fn(where, target, value, condition, NULL, 0);
    else if (!is_update)
        sch_define_fn(where, target, value);
    else
        sch_update_fn(where, target, op, value, condition, rvars, right->range_count);
    return func;
}
