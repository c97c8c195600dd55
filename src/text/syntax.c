#include "text/syntax.h"

#include <string.h>

static void check_depth(Parser *parser, const Token *token, int depth) {
    if (depth > MAX_SYNTAX_DEPTH)
        fail(parser->arena, token->where, "this expression is nested more than %d levels deep",
             MAX_TERM_HEIGHT);
}

static Syntax *new_syntax(Parser *parser, SyntaxKind kind, const Token *token) {
    Syntax *syntax = NEW(parser->arena, Syntax);
    syntax->kind = kind;
    syntax->token = token;
    return syntax;
}

static void add_child(Parser *parser, Syntax *parent, const Syntax *child) {
    APPEND(parser->arena, &parent->children, child);
    parent->height = parent->height > child->height ? parent->height : child->height + 1;
    check_depth(parser, parent->token, parent->height);
}

SchOp find_operator(const char *spelling, int operands) {
    for (int i = 0; i < operator_count; i++) {
        const Operator *info = &operators[i];
        if (info->source && (info->precedence ? info->operands : 0) == operands &&
            strcmp(info->spelling, spelling) == 0)
            return info->source;
    }
    return 0;
}

static const Syntax *parse_children(Parser *parser, Syntax *parent, const char *closer) {
    while (has_item(parser, parent->children.count, closer))
        add_child(parser, parent, parse_expression(parser));
    return parent;
}

const Syntax *parse_range(Parser *parser) {
    Syntax *range = new_syntax(parser, SYNTAX_RANGE, expect_name(parser, "a reduction variable"));
    expect_token(parser, "in");
    range->is_reversed = accept_token(parser, "reversed");
    if (range->is_reversed)
        expect_token(parser, "(");
    add_child(parser, range, parse_expression(parser));
    expect_token(parser, "..");
    add_child(parser, range, parse_expression(parser));
    if (range->is_reversed)
        expect_token(parser, ")");
    return range;
}

const Syntax *parse_iteration(Parser *parser, const Token *head, const Syntax *value) {
    Syntax *iteration = new_syntax(parser, SYNTAX_ITERATION, head);
    add_child(parser, iteration, value);
    for (const char *word = "for"; accept_token(parser, word); word = ",") {
        add_child(parser, iteration, parse_range(parser));
        iteration->range_count++;
    }
    if (accept_token(parser, "if"))
        add_child(parser, iteration, parse_expression(parser));
    return iteration;
}

const Syntax *parse_call(Parser *parser) {
    Syntax *call = new_syntax(parser, SYNTAX_CALL, expect_name(parser, "a name"));
    expect_token(parser, "(");
    if (accept_token(parser, ")"))
        return call;
    const Syntax *first = parse_expression(parser);
    if (!is_token(parser->token, "for") && !is_token(parser->token, "if") &&
        !is_token(call->token, "sum")) {
        add_child(parser, call, first);
        return parse_children(parser, call, ")");
    }
    const Syntax *iteration = parse_iteration(parser, call->token, first);
    expect_token(parser, ")");
    return iteration;
}

void refuse_inner_padding(Parser *parser, const Token *name) {
    fail(parser->arena, name->where,
         "%s must be the whole right side of a first definition\n  help: give it a Func of its own",
         name->text);
}

static const Syntax *parse_read(Parser *parser) {
    if (strncmp(parser->token->text, "pad_", 4) == 0 && is_reserved_word(parser->token->text))
        refuse_inner_padding(parser, parser->token);
    const Syntax *call = parse_call(parser);
    if (!accept_token(parser, "["))
        return call;
    if (parser->token->number.kind != SCH_OPERAND_UINT)
        fail_expecting(parser, "the number of a tuple member");
    Syntax *member = new_syntax(parser, SYNTAX_MEMBER, parser->token++);
    add_child(parser, member, call);
    expect_token(parser, "]");
    return member;
}

static const Syntax *parse_primary(Parser *parser) {
    const Token *token = parser->token;
    if (token->kind == TOKEN_NUMBER)
        return new_syntax(parser, SYNTAX_NUMBER, parser->token++);
    if (token->kind == TOKEN_NAME && !is_token(token, "for") && !is_token(token, "if")) {
        if (is_token(token + 1, "("))
            return parse_read(parser);
        if (is_token(token + 1, "["))
            fail(parser->arena, token[1].where,
                 "expected '(', but found '['\n  help: indices go in round brackets: %s(...)",
                 token->text);
        return new_syntax(parser, SYNTAX_NAME, parser->token++);
    }
    if (accept_token(parser, "{"))
        return parse_children(parser, new_syntax(parser, SYNTAX_TUPLE, token), "}");
    if (!accept_token(parser, "("))
        fail_expecting(parser, "an expression");
    const Syntax *inside = parse_expression(parser);
    expect_token(parser, ")");
    return inside;
}

static SchOp operator_at(const Parser *parser, int operands) {
    return parser->token->kind == TOKEN_SYMBOL ? find_operator(parser->token->text, operands) : 0;
}

static const Syntax *parse_operators(Parser *parser, int least_precedence);

// At the operator; `left` is NULL for a unary one. Binary operators group to the left.
static const Syntax *parse_operation(Parser *parser, SchOp op, const Syntax *left) {
    Syntax *operation = new_syntax(parser, SYNTAX_OPERATOR, parser->token++);
    operation->op = op;
    if (left)
        add_child(parser, operation, left);
    add_child(parser, operation, parse_operators(parser, source_operator(op)->precedence + 1));
    return operation;
}

static const Syntax *parse_operators(Parser *parser, int least_precedence) {
    check_depth(parser, parser->token, ++parser->depth);
    accept_token(parser, "+");
    SchOp op = operator_at(parser, 1);
    const Syntax *left = op ? parse_operation(parser, op, NULL) : parse_primary(parser);
    if (is_token(parser->token, "**"))
        fail(parser->arena, parser->token->where, "there is no '**'\n  help: write pow(a, b)");
    while ((op = operator_at(parser, 2)) && source_operator(op)->precedence >= least_precedence)
        left = parse_operation(parser, op, left);
    parser->depth--;
    return left;
}

const Syntax *parse_expression(Parser *parser) {
    return parse_operators(parser, 0);
}
