#include "text/macro.h"

enum { MAX_EXPANDED_NODES = 1000000, MAX_PARAMETERS = 64 };

// Defining

static void add_local(Scope *scope, Local local) {
    local.outer = scope->locals;
    scope->locals = COPY_ARRAY(scope->parser->arena, Local, &local, 1);
}

static bool is_literal_word(const Token *name) {
    return is_token(name, "inf") || is_token(name, "nan") || is_token(name, "true") ||
           is_token(name, "false");
}

// A bare name may be a value, or something for another def to call.
static Meaning settle_name(Scope *scope, const Syntax *syntax) {
    const Token *name = syntax->token;
    if (name->meaning.kind || is_literal_word(name))
        return name->meaning;
    const Local *local = find_local(scope->locals, name->text);
    if (local && (syntax->kind == SYNTAX_NAME || local->callee))
        return (Meaning){0};
    if (syntax->kind == SYNTAX_NAME && find_scalar(scope, name))
        return (Meaning){MEANS_VALUE, find_scalar(scope, name)};
    Meaning meaning = find_callee(scope, name).meaning;
    if (!meaning.kind && syntax->kind == SYNTAX_NAME)
        fail_on_name(scope, name);
    if (!meaning.kind)
        func_named(scope, name); // which refuses it
    return meaning;
}

// Gives each name from outside the def its meaning. Returns how many nodes there are.
static int settle_names(Scope *scope, const Syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_CALL)
        ((Token *)syntax->token)->meaning = settle_name(scope, syntax);
    const Local *outer = scope->locals;
    int size = 1;
    for (int i = 1; i <= syntax->range_count; i++) {
        size += settle_names(scope, syntax->children.items[i]);
        add_local(scope, (Local){.name = syntax->children.items[i]->token->text});
    }
    for (int i = 0; i < syntax->children.count; i++)
        if (syntax->children.items[i]->kind != SYNTAX_RANGE)
            size += settle_names(scope, syntax->children.items[i]);
    scope->locals = outer;
    return size;
}

static const Syntax *copy_syntax(Arena *arena, const Syntax *syntax) {
    Syntax *copy = COPY_ARRAY(arena, Syntax, syntax, 1);
    Token *token = COPY_ARRAY(arena, Token, syntax->token, 1);
    token->text = format(arena, "%s", token->text);
    copy->token = token;
    copy->children = (SyntaxList){0};
    for (int i = 0; i < syntax->children.count; i++)
        APPEND(arena, &copy->children, copy_syntax(arena, syntax->children.items[i]));
    return copy;
}

static const Macro *keep_macro(SchContext *context, const Macro *parsed) {
    Arena *arena = &context->builder.arena;
    ENTER(arena, NULL);
    Macro *macro = COPY_ARRAY(arena, Macro, parsed, 1);
    macro->name = format(arena, "%s", parsed->name);
    macro->body = copy_syntax(arena, parsed->body);
    macro->parameters = (NameList){0};
    for (int i = 0; i < parsed->parameters.count; i++)
        APPEND(arena, &macro->parameters, format(arena, "%s", parsed->parameters.items[i]));
    remember_name(arena, &context->macros, macro->name, macro);
    return macro;
}

static const Token *unreserved(Parser *parser, const Token *name, const char *what) {
    if (is_reserved_word(name->text) || name->meaning.kind)
        fail(parser->arena, name->where, "'%s' cannot name %s%s", name->text, what,
             name->meaning.kind ? "" : "\n  note: it is a keyword, a type or a built-in function");
    return name;
}

void parse_macro(Scope *scope) {
    Parser *parser = scope->parser;
    const Token *name = unreserved(parser, expect_new_name(scope, "the def's name"), "a def");
    Macro macro = {.name = name->text, .where = name->where};
    expect_token(parser, "(");
    while (has_item(parser, macro.parameters.count, ")")) {
        const Token *parameter =
            unreserved(parser, expect_name(parser, "a parameter"), "a parameter");
        if (find_local(scope->locals, parameter->text))
            fail(parser->arena, parameter->where, "this def already has a parameter '%s'",
                 parameter->text);
        if (macro.parameters.count == MAX_PARAMETERS)
            fail(parser->arena, parameter->where, "a def has at most %d parameters",
                 MAX_PARAMETERS);
        APPEND(parser->arena, &macro.parameters, parameter->text);
        add_local(scope, (Local){.name = parameter->text, .callee = parameter});
    }
    expect_token(parser, "=");
    macro.body = parse_expression(parser);
    if (parser->token->kind != TOKEN_END)
        fail_expecting(parser, "an operator or the end of the line");
    macro.size = settle_names(scope, macro.body);
    declare(scope, scope->macros, name, keep_macro(scope->context, &macro));
}

// Expanding

static SchExpr build_handle(Scope *scope, const Syntax *syntax) {
    SchOperand value = build_value(scope, syntax);
    return value.kind == SCH_OPERAND_HANDLE
               ? (SchExpr){value.as.handle}
               : sch_literal_fn(place_of(syntax->token), scope->context, value);
}

static Local build_argument(Scope *scope, const char *parameter, const Syntax *argument) {
    const Token *name = argument->token;
    Local local = {.name = parameter};
    bool is_value = argument->kind != SYNTAX_NAME || is_literal_word(name);
    if (!is_value) {
        Token callee = find_callee(scope, name);
        const Local *passed = name->meaning.kind ? NULL : find_local(scope->locals, name->text);
        if (callee.meaning.kind && callee.meaning.kind != MEANS_VALUE)
            local.callee = COPY_ARRAY(scope->parser->arena, Token, &callee, 1);
        is_value = !local.callee || (passed ? passed->value.id : find_scalar(scope, name));
    }
    local.value = is_value ? build_handle(scope, argument) : (SchExpr){NULL};
    // A value in the place of a Func must not find another Func that has the parameter's name.
    if (!local.callee)
        local.callee = COPY_ARRAY(scope->parser->arena, Token,
                                  (&(Token){.kind = TOKEN_NAME,
                                            .text = parameter,
                                            .meaning = {MEANS_VALUE, local.value.id}}),
                                  1);
    return local;
}

SchExpr expand_macro(Scope *scope, const Macro *macro, const Syntax *call) {
    Parser *parser = scope->parser;
    check_argument_count(parser, call, macro->parameters.count);
    scope->expanded_nodes += macro->size;
    if (scope->expanded_nodes > MAX_EXPANDED_NODES ||
        parser->depth + macro->body->height >= MAX_SYNTAX_DEPTH)
        fail(parser->arena, call->token->where,
             "the defs of this text expand to more than %d operations, or too deeply\n"
             "  help: make the largest of them Funcs",
             MAX_EXPANDED_NODES);
    Local *arguments = NEW_ARRAY(parser->arena, Local, call->children.count);
    for (int i = 0; i < call->children.count; i++) {
        arguments[i] = build_argument(scope, macro->parameters.items[i], call->children.items[i]);
        arguments[i].outer = i ? &arguments[i - 1] : NULL;
    }

    const Local *outer_locals = scope->locals;
    const char *outer_note = parser->note;
    if (!outer_note)
        parser->note = format(parser->arena, "\n  note: this is in the use of '%s' at %s",
                              macro->name, show_where(parser->arena, call->token->where));
    scope->locals = call->children.count ? &arguments[call->children.count - 1] : NULL;
    parser->depth += macro->body->height + 1;
    SchExpr value = build_handle(scope, macro->body);
    parser->depth -= macro->body->height + 1;
    scope->locals = outer_locals;
    parser->note = outer_note;
    return value;
}
