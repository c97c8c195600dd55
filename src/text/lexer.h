// Cuts text into statements of tokens. A statement is one line, continued while a bracket is open.

#ifndef TEXT_LEXER_H
#define TEXT_LEXER_H

#include "base/error.h"

#include <sched/handles.h>

typedef enum TokenKind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_SYMBOL } TokenKind;

// What a name stands for, where that is settled before it is looked up: in a def, or by an argument
// of a formula.
typedef struct Meaning {
    enum { MEANS_UNKNOWN, MEANS_VALUE, MEANS_FUNC, MEANS_MACRO, MEANS_BUILT_IN } kind;
    const void *handle; // a Term, a FuncDecl or a Macro
} Meaning;

// Where an argument of a formula lies in its text. With no meaning, it is a name or part of one.
typedef struct Insertion {
    size_t begin, end;
    Meaning meaning;
} Insertion;
typedef LIST(Insertion) InsertionList;

typedef struct Token {
    TokenKind kind;
    const char *text; // as written; empty for TOKEN_END
    Where where;
    SchOperand number; // never negative
    bool is_inserted;  // a name from an argument, which is never a keyword
    Meaning meaning;
} Token;

typedef struct Lexer {
    Arena *arena;
    const char *at;
    Where where;              // of `at`
    LIST(Token) tokens;       // of the latest statement, which ends with a TOKEN_END
    LIST(Token) brackets;     // those that are open
    InsertionList insertions; // that are yet to come
} Lexer;

bool is_name_character(char c);

Lexer start_lexer(Arena *arena, const Source *source, InsertionList insertions);
// Replaces `tokens`. Returns false at the end of the text.
bool read_statement(Lexer *lexer);

#endif
