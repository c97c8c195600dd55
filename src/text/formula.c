// sch_formula: writes the arguments into the pattern, and parses the result in the context's names.

#include "algo/builder.h"
#include "text/source.h"
#include "text/statements.h"

#include <sched/formula.h>
#include <string.h>

typedef struct Formula {
    Scope scope;
    Where where; // of the call
    const char *pattern;
    const SchFormulaArgument *arguments;
    int count, used;
    Text text;
    InsertionList insertions;
    SchFunc result;
} Formula;

// `why` follows "argument 2 of this formula".
static _Noreturn void refuse_argument(Formula *formula, const char *why) {
    fail(formula->text.arena, formula->where, "argument %d of this formula %s\n    %.200s",
         formula->used, why, formula->pattern);
}

static bool follows_name(const Formula *formula) {
    const Text *text = &formula->text;
    return text->length && is_name_character(text->bytes[text->length - 1]);
}

static void insert(Formula *formula, const char *shown, Meaning meaning) {
    size_t begin = formula->text.length;
    text_add(&formula->text, "%s", shown);
    APPEND(formula->text.arena, &formula->insertions,
           (Insertion){begin, formula->text.length, meaning});
}

static void insert_name(Formula *formula, const char *name, bool is_joined) {
    if (!name)
        refuse_argument(formula, "is NULL");
    size_t length = 0;
    while (is_name_character(name[length]))
        length++;
    if (name[length] || (!length && !is_joined))
        refuse_argument(formula,
                        format(formula->text.arena,
                               "is '%.60s', which is not a name: that is letters, digits and "
                               "underscores",
                               name));
    if (length)
        insert(formula, name, (Meaning){0});
}

// Joined to other letters, as in "%s_sum", a Func or a variable gives only its name.
static void insert_for_s(Formula *formula, SchFormulaArgument argument, bool is_joined) {
    Arena *arena = formula->text.arena;
    const FuncDecl *func = argument.func.id;
    const Term *term = operand_handle(argument.value);
    if (argument.kind == SCH_FORMULA_NAME)
        insert_name(formula, argument.name, is_joined);
    else if (argument.kind == SCH_FORMULA_VALUE && argument.value.kind != SCH_OPERAND_HANDLE)
        refuse_argument(formula, "is a number, so it takes %d or %g, not %s");
    else if (!func && !term)
        refuse_argument(formula, "is a null handle");
    else if ((func ? &func->context->builder : term->owner) != &formula->scope.context->builder)
        refuse_argument(formula, "belongs to another context, or to a schedule");
    else if (is_joined || (term && term->kind == TERM_VAR))
        insert_name(formula, func ? func->name : term->name ? term->name : "(...)", is_joined);
    else if (func)
        insert(formula, func->name, (Meaning){MEANS_FUNC, func});
    else
        insert(formula, term->name ? term->name : format(arena, "(%s)", show_term(arena, term)),
               (Meaning){MEANS_VALUE, term});
}

static void insert_number(Formula *formula, SchFormulaArgument argument, bool is_float,
                          bool is_joined) {
    Number number;
    if (argument.kind != SCH_FORMULA_VALUE || !operand_number(argument.value, &number))
        refuse_argument(formula, "is not a number, so it takes %s");
    if (number.is_float && !is_float)
        refuse_argument(formula, "is a float, so it takes %g");
    if (is_joined && (is_float || number.integer < 0))
        refuse_argument(formula,
                        "is joined to a name, so it must be an integer that is at least 0");
    if (is_float && !number.is_float)
        number = (Number){.is_float = true, .real = (double)number.integer};
    print_number(&formula->text, number);
}

// At a '%'. Returns what follows the conversion.
static const char *convert(Formula *formula, const char *at) {
    if (at[1] == '%' || at[1] == ' ') {
        text_add(&formula->text, "%%");
        return at + 1 + (at[1] == '%');
    }
    const char *letter = at + 1 + strspn(at + 1, "lzjh"); // the argument knows its own size
    if (!*letter || !strchr("sdiugfe", *letter))
        fail(formula->text.arena, formula->where,
             "this formula has the conversion '%.*s'\n    %.200s\n"
             "  help: use %%s for a name or a handle, %%d or %%g for a number, and %%%% for a "
             "remainder",
             (int)(letter - at + 1), at, formula->pattern);
    if (formula->used++ == formula->count)
        refuse_argument(formula, "is missing");
    SchFormulaArgument argument = formula->arguments[formula->used - 1];
    bool is_joined = follows_name(formula) || is_name_character(letter[1]) ||
                     (letter[1] == '%' && letter[2] != '%' && letter[2] != ' ');
    if (*letter == 's')
        insert_for_s(formula, argument, is_joined);
    else
        insert_number(formula, argument, strchr("gfe", *letter), is_joined);
    return letter + 1;
}

static void write_text(void *closure) {
    Formula *formula = closure;
    if (!formula->pattern || formula->count < 0 || (formula->count && !formula->arguments))
        fail(formula->text.arena, formula->where,
             "a formula, or the array of its arguments, is NULL");
    // Insertions are found by their offsets, so these must be the ones that the lexer sees.
    const Source *pattern = make_source(formula->text.arena, formula->where.source->name,
                                        formula->pattern, strlen(formula->pattern));
    for (const char *at = pattern->text; *at;) {
        int plain = (int)strcspn(at, "%");
        text_add(&formula->text, "%.*s", plain, at);
        at = at[plain] ? convert(formula, at + plain) : at + plain;
    }
    if (formula->used++ < formula->count)
        refuse_argument(formula, "has no conversion");
}

static void parse_formula(Parser *parser, void *closure) {
    Formula *formula = closure;
    start_scope(&formula->scope, parser, true);
    if (!next_statement(parser))
        fail(parser->arena, formula->where, "this formula is empty");
    do
        formula->result = parse_statement(&formula->scope);
    while (next_statement(parser));
}

SchFunc sch_formula_fn(SchWhere where, SchContext *context, const char *pattern,
                       const SchFormulaArgument *arguments, int count) {
    if (sch_context_error(context))
        return (SchFunc){NULL};
    Arena scratch = {0};
    Source caller = {.name = where.file ? where.file : "formula"};
    Formula formula = {.scope.context = context,
                       .where = {&caller, where.line > 0 ? where.line : 1, 0},
                       .pattern = pattern,
                       .arguments = arguments,
                       .count = count,
                       .text.arena = &scratch};
    if (attempt(&scratch, write_text, &formula))
        run_parser(&context->builder,
                   (Origin){.name = caller.name,
                            .bytes = formula.text.bytes,
                            .length = formula.text.length,
                            .call_line = formula.where.line,
                            .insertions = formula.insertions},
                   parse_formula, &formula);
    else
        builder_set_error(&context->builder, arena_error(&scratch, SCH_ERROR_ALGORITHM));
    arena_free(&scratch);
    return sch_context_error(context) ? (SchFunc){NULL} : formula.result;
}
