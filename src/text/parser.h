// What the two parsers share: the way in, a cursor over one statement, and syntax errors.

#ifndef TEXT_PARSER_H
#define TEXT_PARSER_H

#include "algo/term.h"
#include "text/lexer.h"

typedef struct Parser {
    Arena *arena; // scratch, which ends with the parse
    Builder *builder;
    Lexer lexer;
    const Token *token; // the next one; tokens last until the next statement
    int depth;          // of recursion in an expression
    const char *note;   // lines to add to the builder's error; or NULL
} Parser;

// Text in memory, or else the file at `name`.
typedef struct Origin {
    const char *name, *bytes;
    size_t length;
    bool is_file;
    int call_line;            // as in Source
    InsertionList insertions; // of a formula
} Origin;

// Runs `parse` over the text, and leaves the first error of any kind in the builder.
void run_parser(Builder *builder, Origin origin, void (*parse)(Parser *parser, void *closure),
                void *closure);

// Returns false at the end of the text. The previous statement must have been read to its end.
bool next_statement(Parser *parser);
// Ends the parse if the builder has refused something.
void check_builder(Parser *parser);
// For the builder's functions.
SchWhere place_of(const Token *token);

// `text` is a symbol or a word.
bool is_token(const Token *token, const char *text);
// These return the token that they consume. `accept` returns NULL if the next one is another.
const Token *accept_token(Parser *parser, const char *text);
const Token *expect_token(Parser *parser, const char *text);
// `what` completes "expected ...".
const Token *expect_name(Parser *parser, const char *what);
_Noreturn void fail_expecting(Parser *parser, const char *what);

// Steps through a list with commas, after its opening bracket; a last comma is allowed:
//
//     for (int i = 0; has_item(parser, i, ")"); i++)
bool has_item(Parser *parser, int position, const char *closer);

// The choice that `name` is probably a slip for, or NULL.
const char *find_near_miss(const char *name, NameList choices);
// A help line for an unknown name: the near miss, or else all the choices, which are `plural`.
const char *suggest(Arena *arena, const char *name, NameList choices, const char *plural);

#endif
