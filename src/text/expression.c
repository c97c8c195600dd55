#include "text/expression.h"

#include <math.h>
#include <string.h>

static void add_type_names(Arena *arena, NameList *names) {
    for (SchType type = SCH_BOOL; sch_type_name(type); type++)
        APPEND(arena, names, sch_type_name(type));
}

void add_built_in_names(Arena *arena, NameList *names) {
    for (int i = 0; i < operator_count; i++)
        if (operators[i].source && operators[i].precedence == 0)
            APPEND(arena, names, operators[i].spelling);
    add_type_names(arena, names);
}

// Or 0.
static SchType find_type(const char *name) {
    for (SchType type = SCH_BOOL; sch_type_name(type); type++)
        if (strcmp(sch_type_name(type), name) == 0)
            return type;
    return 0;
}

bool is_built_in(const char *name) {
    return find_operator(name, 0) || is_reserved_word(name) || strcmp(name, "old") == 0;
}

SchType type_named(Parser *parser, const Token *name) {
    SchType type = find_type(name->text);
    if (type)
        return type;
    NameList types = {0};
    add_type_names(parser->arena, &types);
    fail(parser->arena, name->where, "unknown type '%s'%s", name->text,
         suggest(parser->arena, name->text, types, "the types are"));
}

const SchOperand *build_children(Resolver *resolver, const Syntax *syntax) {
    SchOperand *operands = NEW_ARRAY(resolver->parser->arena, SchOperand, syntax->children.count);
    for (int i = 0; i < syntax->children.count; i++)
        operands[i] = build_operand(resolver, syntax->children.items[i]);
    return operands;
}

void check_argument_count(Parser *parser, const Syntax *call, int count) {
    if (call->children.count != count)
        fail(parser->arena, call->token->where, "%s takes %d argument%s, not %d", call->token->text,
             count, count == 1 ? "" : "s", call->children.count);
}

static SchExpr build_application(Resolver *resolver, const Syntax *syntax, SchOp op) {
    if (source_operator(op)->operands != ANY_NUMBER)
        check_argument_count(resolver->parser, syntax, source_operator(op)->operands);
    return builder_apply(resolver->parser->builder, place_of(syntax->token), op,
                         build_children(resolver, syntax), syntax->children.count);
}

// Of the call's last argument.
static SchExpr build_conversion(Resolver *resolver, const Syntax *call, SchOp op, SchType type) {
    return builder_convert(resolver->parser->builder, place_of(call->token), op, type,
                           build_operand(resolver, LAST(call->children)));
}

static SchExpr build_bitcast(Resolver *resolver, const Syntax *call) {
    Parser *parser = resolver->parser;
    check_argument_count(parser, call, 2);
    const Syntax *type = call->children.items[0];
    if (type->kind != SYNTAX_NAME)
        fail(parser->arena, type->token->where,
             "the first argument of bitcast is a type\n  help: write bitcast(f32, value)");
    return build_conversion(resolver, call, SCH_BITCAST, type_named(parser, type->token));
}

static SchExpr build_call(Resolver *resolver, const Syntax *written) {
    Token callee =
        resolver->find_callee ? resolver->find_callee(resolver, written->token) : *written->token;
    Syntax named = *written, *call = &named;
    call->token = &callee;
    const char *name = callee.text;
    if (callee.meaning.handle)
        return resolver->resolve(resolver, call);
    if (is_token(&callee, "bitcast"))
        return build_bitcast(resolver, call);
    if (find_operator(name, 0))
        return build_application(resolver, call, find_operator(name, 0));
    bool saturates = strncmp(name, "sat_", 4) == 0;
    SchType type = find_type(name + (saturates ? 4 : 0));
    if (!type || !is_reserved_word(name)) // sat_f32 is an ordinary name
        return resolver->resolve(resolver, call);
    check_argument_count(resolver->parser, call, 1);
    return build_conversion(resolver, call, saturates ? SCH_SAT_CAST : SCH_CAST, type);
}

static SchExpr build_handle(Resolver *resolver, const Syntax *syntax) {
    const Token *token = syntax->token;
    if (syntax->kind == SYNTAX_OPERATOR)
        return build_application(resolver, syntax, syntax->op);
    if (syntax->kind == SYNTAX_CALL)
        return build_call(resolver, syntax);
    if (is_token(token, "true") || is_token(token, "false"))
        return builder_convert(resolver->parser->builder, place_of(token), SCH_CAST, SCH_BOOL,
                               sch_from_int_(is_token(token, "true")));
    return resolver->resolve(resolver, syntax);
}

SchOperand build_operand(Resolver *resolver, const Syntax *syntax) {
    if (!syntax)
        return sch_none_();
    if (syntax->kind == SYNTAX_NUMBER)
        return syntax->token->number;
    if (syntax->kind == SYNTAX_NAME && is_token(syntax->token, "inf"))
        return sch_from_float_(INFINITY);
    if (syntax->kind == SYNTAX_NAME && is_token(syntax->token, "nan"))
        return sch_from_float_(NAN);
    SchExpr handle = build_handle(resolver, syntax);
    check_builder(resolver->parser);
    return sch_from_expr_(handle);
}
