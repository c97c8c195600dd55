// The type rules: which values may meet, and what they become.

#ifndef ALGO_TYPING_H
#define ALGO_TYPING_H

#include "algo/term.h"

// literals.c

// The type of a value that meets nothing: an untyped one is i32 or f32.
Type settled_type(const Term *term);
// Whether all the literals of a choice can have this type.
bool choice_fits(const Term *choice, Type type);
bool is_exact_in_f32(Number number);
// What the term contributes to the origin of an f32 that is made from it.
FloatOrigin float_origin(const Term *term);
FloatOrigin joint_origin(FloatOrigin a, FloatOrigin b);
// Sets is_choice, literals and float_origin of a typed TERM_APPLY, from the operands that give it
// its type.
void trace_literals(Term *term, const Term *const *peers, int count);

// apply.c

// Fails unless `term` can become a `type` without a cast.
void check_converts(Arena *arena, Where where, const Term *term, Type type);
// The same for an untyped term whose value is now `number`.
void check_number_fits(Arena *arena, Where where, const Term *term, Number number, Type type);

// For an f32 that became one by default, lost digits by it, and now meets an f64.
_Noreturn void refuse_widening(Arena *arena, Where where, const Term *term);

void check_condition(Arena *arena, Where where, const Term *condition);

// The members of a tuple or of a read of one; anything else is its own only member.
int member_count(const Term *value);
bool is_tuple_value(const Term *value);
const Term *member_term(Builder *builder, Where where, const Term *value, int index);

#endif
