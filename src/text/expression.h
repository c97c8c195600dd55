// From syntax to the builder's terms, for what algorithms and schedules have in common: literals,
// operators, built-in functions and casts.

#ifndef TEXT_EXPRESSION_H
#define TEXT_EXPRESSION_H

#include "text/syntax.h"

// Embed it as the first member of a struct to carry more state.
typedef struct Resolver Resolver;
struct Resolver {
    Parser *parser;
    // Builds any other name or call, a member, a tuple or an iteration.
    SchExpr (*resolve)(Resolver *resolver, const Syntax *syntax);
    // The name of a call, with its meaning if that is the user's own. It may be NULL.
    Token (*find_callee)(Resolver *resolver, const Token *name);
};

// Builds in the parser's builder whatever the operands are, so a schedule leaves its context alone.
// Ends the parse as soon as the builder refuses something. NULL gives SCH_OPERAND_NONE.
SchOperand build_operand(Resolver *resolver, const Syntax *syntax);
const SchOperand *build_children(Resolver *resolver, const Syntax *syntax);

// Fails on an unknown name.
SchType type_named(Parser *parser, const Token *name);
// Whether a call of this name means something if nothing hides it.
bool is_built_in(const char *name);
void check_argument_count(Parser *parser, const Syntax *call, int count);
// Of the built-in functions and the types.
void add_built_in_names(Arena *arena, NameList *names);

#endif
