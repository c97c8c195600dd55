// `table taps: u16[5] = {1, 4, 6, 4, 1}`

#include "algo/builder.h"
#include "algo/contents.h"
#include "algo/operators.h"
#include "text/statements.h"

typedef struct TableReader {
    Scope *scope;
    const Token *name;
    Type type;
    LIST(int64_t) extents;
    LIST(char) bytes;
} TableReader;

// A let will not do, since a setting could change it.
static Number parse_number(Scope *scope, const char *what) {
    Parser *parser = scope->parser;
    const Token *first = parser->token;
    SchOperand operand = build_value(scope, parse_expression(parser));
    Number number;
    if (operand_number(operand, &number))
        return number;
    const Term *term = operand_handle(operand);
    Contents contents = {0};
    add_contents(parser->arena, &contents, term);
    if (!term->is_untyped || contents.scalars.count)
        fail(parser->arena, first->where,
             "%s of a table must be made of plain numbers, and '%s' is not\n"
             "  help: for values that are computed, define a Func",
             what, show_term(parser->arena, term));
    return term->number;
}

static void parse_entry(TableReader *reader) {
    Parser *parser = reader->scope->parser;
    const Token *first = parser->token;
    bool is_truth =
        reader->type == SCH_BOOL && (accept_token(parser, "true") || accept_token(parser, "false"));
    Number number = is_truth ? (Number){.integer = is_token(first, "true")}
                             : parse_number(reader->scope, "an entry");
    if (!number_gives(number, reader->type))
        fail(parser->arena, first->where, "%s does not fit in %s",
             show_number(parser->arena, number), type_name(reader->type));
    char element[sizeof(Bits)];
    store_bits(reader->type, element, number_bits(number, reader->type));
    for (size_t i = 0; i < sch_type_size(reader->type); i++)
        APPEND(parser->arena, &reader->bytes, element[i]);
}

static void parse_entries(TableReader *reader, int d) {
    Parser *parser = reader->scope->parser;
    if (d == reader->extents.count) {
        parse_entry(reader);
        return;
    }
    const Token *brace = expect_token(parser, "{");
    int count = 0;
    for (; has_item(parser, count, "}"); count++)
        parse_entries(reader, d + 1);
    if (count != reader->extents.items[d])
        fail(parser->arena, brace->where, "these braces hold %d, but dimension %d of '%s' is %lld",
             count, d, reader->name->text, (long long)reader->extents.items[d]);
}

SchFunc parse_table(Scope *scope) {
    Parser *parser = scope->parser;
    TableReader reader = {.scope = scope, .name = expect_new_name(scope, "the table's name")};
    reader.type = parse_type(scope);
    if (!accept_token(parser, "["))
        fail_expecting(parser, "a shape such as [3, 3]");
    while (has_item(parser, reader.extents.count, "]")) {
        const Token *first = parser->token;
        Number extent = parse_number(scope, "an extent");
        if (!number_fits(extent, SCH_I64) || extent.integer < 1)
            fail(parser->arena, first->where, "an extent of a table is a positive integer");
        if (reader.extents.count == SCH_MAX_RANK)
            fail(parser->arena, first->where, "a table has at most %d dimensions", SCH_MAX_RANK);
        APPEND(parser->arena, &reader.extents, (int64_t)extent.integer);
    }
    expect_token(parser, "=");
    parse_entries(&reader, 0);
    SchFunc table =
        sch_table_fn(place_of(reader.name), scope->context, reader.name->text, reader.type,
                     reader.bytes.items, reader.extents.items, reader.extents.count);
    return (SchFunc){declare(scope, scope->funcs, reader.name, table.id)};
}
