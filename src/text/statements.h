// The statements of an algorithm. Each returns the Func or buffer that it is about, if any.

#ifndef TEXT_STATEMENTS_H
#define TEXT_STATEMENTS_H

#include "text/scope.h"

typedef LIST(SchOperand) OperandList;
typedef LIST(SchType) TypeList;

// In parse_algorithm.c.
SchFunc parse_statement(Scope *scope);
// `: f32`
SchType parse_type(Scope *scope);
// The same, or `: {f32, i32}` for a tuple.
TypeList parse_types(Scope *scope);
// `N`, `lo..hi` or `_`.
SchOperand parse_dimension(Scope *scope);

// In parse_definition.c. The first two start at the Func's name, and the last after its keyword.
SchFunc parse_definition(Scope *scope);
// `p = pad_edge(...)`. Returns a null handle, and reads nothing, if the statement is not that.
SchFunc parse_short_padding(Scope *scope);
SchFunc parse_recurrence(Scope *scope);

// In parse_gradient.c: `dx = gradient(...)`. Returns a null handle, and reads nothing, if the
// statement is not that.
SchFunc parse_gradient(Scope *scope);

// In files of their own, after their keywords.
SchFunc parse_extern(Scope *scope);
SchFunc parse_table(Scope *scope);

#endif
