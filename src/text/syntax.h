// Expressions as trees of tokens. Names are looked up in a second step, because a statement may
// use a variable before the `for` that declares it.

#ifndef TEXT_SYNTAX_H
#define TEXT_SYNTAX_H

#include "text/parser.h"

typedef enum SyntaxKind {
    SYNTAX_NUMBER,
    SYNTAX_NAME,
    SYNTAX_OPERATOR, // `op` on one or two children
    SYNTAX_CALL,     // token(children)
    SYNTAX_MEMBER,   // children[0][token]
    SYNTAX_TUPLE,
    SYNTAX_RANGE, // token in children[0]..children[1]
    // token(value for ranges if condition), or the right side of a statement. The children are the
    // value, the ranges and any condition.
    SYNTAX_ITERATION,
} SyntaxKind;

typedef struct Syntax Syntax;
typedef LIST(const Syntax *) SyntaxList;

struct Syntax {
    SyntaxKind kind;
    const Token *token; // where errors point
    SchOp op;
    SyntaxList children;
    int height;
    int range_count;
    bool is_reversed;
};

// This only protects the stack. It leaves room for any term that the builder accepts, each of whose
// levels may be printed as an operator and a bracket.
enum { MAX_SYNTAX_DEPTH = 4 * MAX_TERM_HEIGHT };

// The parts of an iteration.
static inline SyntaxList ranges_of(const Syntax *iteration) {
    return (SyntaxList){iteration->children.items + 1, iteration->range_count, 0};
}

static inline const Syntax *condition_of(const Syntax *iteration) {
    return iteration->children.count > 1 + iteration->range_count ? LAST(iteration->children)
                                                                  : NULL;
}

const Syntax *parse_expression(Parser *parser);
// `k in lo..hi`.
const Syntax *parse_range(Parser *parser);
// Whatever `for` and `if` follow `value`.
const Syntax *parse_iteration(Parser *parser, const Token *head, const Syntax *value);
// `name(a, b, ...)`, at the name.
const Syntax *parse_call(Parser *parser);

_Noreturn void refuse_inner_padding(Parser *parser, const Token *name);

// `operands` is 1 or 2 for an operator, and 0 for a built-in function. Returns 0 if there is none.
SchOp find_operator(const char *spelling, int operands);

#endif
