// The statements of a .sched file. Whether a directive is legal is for the schedule to say.

#include "schedule/directive_table.h"
#include "text/expression.h"

#include <sched/text.h>
#include <string.h>

typedef struct ScheduleParser {
    Resolver resolver;
    SchSchedule *schedule;
    SchStage chain; // the stage that a line starting with '.' continues
} ScheduleParser;

// Factors

static const Term *find_term(TermList terms, const char *name) {
    for (int i = 0; i < terms.count; i++)
        if (strcmp(terms.items[i]->name, name) == 0)
            return terms.items[i];
    return NULL;
}

static NameList factor_names(Arena *arena, const SchSchedule *schedule) {
    NameList names = {0};
    for (int i = 0; i < MACHINE_FACTOR_COUNT; i++)
        APPEND(arena, &names, schedule->machine[i]->name);
    for (int i = 0; i < schedule->knobs.count; i++)
        APPEND(arena, &names, schedule->knobs.items[i]->name);
    TermList scalars = schedule->algorithm->scalars;
    for (int i = 0; i < scalars.count; i++)
        if (scalars.items[i]->kind != TERM_PARAM)
            APPEND(arena, &names, scalars.items[i]->name);
    return names;
}

// stride(image, 1)
static SchExpr resolve_stride(ScheduleParser *reader, const Syntax *call) {
    Parser *parser = reader->resolver.parser;
    check_argument_count(parser, call, 2);
    const Syntax *buffer = call->children.items[0], *dimension = call->children.items[1];
    if (buffer->kind != SYNTAX_NAME || dimension->kind != SYNTAX_NUMBER ||
        dimension->token->number.kind != SCH_OPERAND_UINT ||
        dimension->token->number.as.uint_value > INT32_MAX)
        fail(parser->arena, call->token->where,
             "stride takes a buffer and the number of a dimension\n  help: write stride(image, 1)");
    SchStage stage =
        sch_stage_fn(place_of(buffer->token), reader->schedule, buffer->token->text, SCH_PURE);
    SchExpr stride =
        sch_stride_fn(place_of(call->token), stage, (int)dimension->token->number.as.uint_value);
    check_builder(parser);
    return stride;
}

static SchExpr resolve_in_factor(Resolver *resolver, const Syntax *syntax) {
    Arena *arena = resolver->parser->arena;
    SchSchedule *schedule = ((ScheduleParser *)resolver)->schedule;
    const Token *name = syntax->token;
    if (syntax->kind == SYNTAX_CALL && is_token(name, "stride"))
        return resolve_stride((ScheduleParser *)resolver, syntax);
    if (syntax->kind != SYNTAX_NAME)
        fail(arena, name->where,
             "a factor or a condition cannot use '%s'\n"
             "  note: each is arithmetic on integers, knobs, sizes, lets, vec and registers",
             name->text);
    const Term *term = find_term(schedule->knobs, name->text);
    term = term ? term : find_term(schedule->algorithm->scalars, name->text);
    const Term *machine = find_machine_factor(schedule, name->text);
    if (machine && term)
        fail(arena, name->where,
             "'%s' could be the target's own, or what %s declares\n  help: rename the latter",
             name->text, show_where(arena, term->where));
    term = term ? term : machine;
    if (!term)
        fail(arena, name->where, "unknown name '%s' in a factor%s", name->text,
             suggest(arena, name->text, factor_names(arena, schedule), "a factor may use"));
    return (SchExpr){term};
}

static int64_t parse_integer(Parser *parser, const char *what, int64_t largest) {
    SchOperand number = parser->token->number;
    if (number.kind != SCH_OPERAND_UINT)
        fail_expecting(parser, what);
    if (number.as.uint_value > (uint64_t)largest)
        fail(parser->arena, parser->token->where, "%s is too large for %s", parser->token->text,
             what);
    parser->token++;
    return (int64_t)number.as.uint_value;
}

// After `knob`.
static void parse_knob(ScheduleParser *reader) {
    Parser *parser = reader->resolver.parser;
    const Token *name = expect_name(parser, "the knob's name");
    expect_token(parser, "in");
    expect_token(parser, "{");
    LIST(int64_t) choices = {0};
    while (has_item(parser, choices.count, "}")) {
        int sign = accept_token(parser, "-") ? -1 : 1;
        APPEND(parser->arena, &choices, sign * parse_integer(parser, "an integer", INT64_MAX));
    }
    sch_knob_fn(place_of(name), reader->schedule, name->text, choices.items, choices.count);
}

// Directives

// `f` or `f.update(k)`.
static SchStage parse_stage(ScheduleParser *reader) {
    Parser *parser = reader->resolver.parser;
    const Token *name = expect_name(parser, "the name of a Func");
    int update = SCH_PURE;
    if (is_token(parser->token, ".") && is_token(parser->token + 1, "update")) {
        parser->token += 2;
        expect_token(parser, "(");
        update = (int)parse_integer(parser, "the number of an update", INT32_MAX);
        expect_token(parser, ")");
    }
    SchStage stage = sch_stage_fn(place_of(name), reader->schedule, name->text, update);
    check_builder(parser);
    return stage;
}

// `x`, or `x.lanes`.
static void parse_loop(Parser *parser, NameList *loops) {
    Text name = {.arena = parser->arena};
    do
        text_add(&name, "%s%s", name.length ? "." : "",
                 expect_name(parser, "the name of a loop")->text);
    while (accept_token(parser, "."));
    APPEND(parser->arena, loops, text_string(&name));
}

// The position among `choices` of the next word. `what` is "tail".
static int parse_choice(Parser *parser, NameList choices, const char *what, const char *plural) {
    const Token *name = expect_name(parser, format(parser->arena, "a %s", what));
    int found = find_name(choices, name->text);
    if (found < 0)
        fail(parser->arena, name->where, "unknown %s '%s'%s", what, name->text,
             suggest(parser->arena, name->text, choices,
                     format(parser->arena, "the %s are", plural)));
    return found;
}

static SchTail parse_tail(Parser *parser) {
    NameList tails = {0};
    for (SchTail tail = 0; tail_name(tail); tail++)
        APPEND(parser->arena, &tails, tail_name(tail));
    return (SchTail)parse_choice(parser, tails, "tail", "tails");
}

static SchMemory parse_memory(Parser *parser) {
    NameList kinds = {0};
    for (SchMemory memory = SCH_MEMORY_REGISTER; memory_name(memory); memory++)
        APPEND(parser->arena, &kinds, memory_name(memory));
    return (SchMemory)(SCH_MEMORY_REGISTER +
                       parse_choice(parser, kinds, "kind of memory", "kinds"));
}

static SchInstruction parse_instruction(Parser *parser) {
    NameList names = {0};
    for (SchInstruction instruction = SCH_DOT4; instruction_name(instruction); instruction++)
        APPEND(parser->arena, &names, instruction_name(instruction));
    return (SchInstruction)(SCH_DOT4 + parse_choice(parser, names, "kind of instruction", "kinds"));
}

typedef struct ParsedArguments {
    DirectiveArguments given; // but for its loops
    NameList loops;
    int factor_count;
} ParsedArguments;

static void parse_argument(ScheduleParser *reader, ArgumentKind kind, ParsedArguments *parsed) {
    Parser *parser = reader->resolver.parser;
    DirectiveArguments *given = &parsed->given;
    switch (kind) {
    case ARGUMENT_LOOP:
    case ARGUMENT_NEW_LOOP:
    case ARGUMENT_MORE_LOOPS:
        parse_loop(parser, &parsed->loops);
        break;
    case ARGUMENT_FACTOR:
    case ARGUMENT_CONDITION:
        given->factors[parsed->factor_count++] =
            build_operand(&reader->resolver, parse_expression(parser));
        break;
    case ARGUMENT_TAIL:
        given->tail = parse_tail(parser);
        break;
    case ARGUMENT_MEMORY:
        given->memory = parse_memory(parser);
        break;
    case ARGUMENT_INSTRUCTION:
        given->instruction = parse_instruction(parser);
        break;
    case ARGUMENT_CONSUMER:
        given->consumer = parse_stage(reader);
        break;
    case ARGUMENT_NEW_FUNC:
    case ARGUMENT_NEW_FUNC_VARS:
        given->new_func = expect_name(parser, "a name for the new Func")->text;
        if (kind == ARGUMENT_NEW_FUNC)
            break;
        expect_token(parser, "(");
        for (int i = 0; has_item(parser, i, ")"); i++)
            APPEND(parser->arena, &parsed->loops, expect_name(parser, "a variable")->text);
        break;
    case ARGUMENT_TILING:
    case ARGUMENT_END:
        break;
    }
}

static DirectiveKind directive_named(Parser *parser, const Token *name) {
    NameList names = {0};
    for (DirectiveKind kind = 0; directive_info(kind); kind++)
        APPEND(parser->arena, &names, directive_name(kind));
    int found = find_name(names, name->text);
    if (found >= 0)
        return (DirectiveKind)found;
    if (is_token(name, "update"))
        fail(parser->arena, name->where,
             "a chain stays on the stage that it began with\n"
             "  help: start a new line with the Func's name and .update(k)");
    fail(parser->arena, name->where, "unknown directive '%s'%s", name->text,
         suggest(parser->arena, name->text, names, "the directives are"));
}

// From just after an opening bracket, which the lexer has matched.
static int count_arguments(const Token *token) {
    int count = 0;
    for (int depth = 0; depth > 0 || !is_token(token, ")"); token++) {
        count += depth == 0 && (count == 0 || is_token(token - 1, ","));
        depth += (strchr("([{", token->text[0]) != NULL) - (strchr(")]}", token->text[0]) != NULL);
    }
    return count;
}

static ArgumentKind argument_at(const DirectiveInfo *info, int position, int count) {
    if (info->arguments[0] == ARGUMENT_TILING)
        return count % 3 || count > 9     ? ARGUMENT_END
               : position < count / 3 * 2 ? ARGUMENT_LOOP
                                          : ARGUMENT_FACTOR;
    int i = 0;
    while (i < position && info->arguments[i] && info->arguments[i] != ARGUMENT_MORE_LOOPS)
        i++;
    return info->arguments[i];
}

// After the '.'.
static void parse_directive(ScheduleParser *reader) {
    Parser *parser = reader->resolver.parser;
    const Token *name = expect_name(parser, "a directive");
    DirectiveKind kind = directive_named(parser, name);
    const DirectiveInfo *info = directive_info(kind);
    expect_token(parser, "(");
    int count = count_arguments(parser->token);
    if (count < info->required || (count > 0 && !argument_at(info, count - 1, count)))
        fail(parser->arena, name->where, "too %s arguments for %s\n  help: write %s(%s)",
             count < info->required ? "few" : "many", name->text, name->text, info->usage);

    ParsedArguments parsed = {0};
    for (int i = 0; has_item(parser, i, ")"); i++)
        parse_argument(reader, argument_at(info, i, count), &parsed);
    parsed.given.loops = parsed.loops.items;
    parsed.given.loop_count = parsed.loops.count;
    record_directive(place_of(name), reader->chain, kind, parsed.given);
    check_builder(parser);
}

// A stage may stand alone on its line, with its directives below it.
static void parse_statement(ScheduleParser *reader) {
    Parser *parser = reader->resolver.parser;
    const Token *first = parser->token;
    if (is_token(first, "knob") && !is_token(first + 1, ".") && first[1].kind != TOKEN_END) {
        parser->token++;
        reader->chain.id = NULL;
        parse_knob(reader);
        return;
    }
    if (!is_token(first, "."))
        reader->chain = parse_stage(reader);
    else if (!reader->chain.id)
        fail(parser->arena, first->where,
             "this line starts with '.', but there is no stage above it to continue");
    while (parser->token->kind != TOKEN_END) {
        if (!accept_token(parser, "."))
            fail_expecting(parser, "'.' and a directive");
        parse_directive(reader);
    }
}

static void parse_file(Parser *parser, void *schedule) {
    ScheduleParser reader = {.resolver = {.parser = parser, .resolve = resolve_in_factor},
                             .schedule = schedule};
    while (next_statement(parser))
        parse_statement(&reader);
}

static void parse_origin(SchSchedule *schedule, Origin origin) {
    if (schedule_builder(schedule))
        run_parser(&schedule->builder, origin, parse_file, schedule);
}

void sch_parse_schedule(SchSchedule *schedule, const char *file, const char *text, size_t length) {
    parse_origin(schedule, (Origin){.name = file, .bytes = text, .length = length});
}

void sch_load_schedule(SchSchedule *schedule, const char *path) {
    parse_origin(schedule, (Origin){.name = path, .is_file = true});
}
