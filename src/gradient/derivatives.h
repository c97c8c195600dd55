// The partial derivatives of one expression, by each read and parameter in it.

#ifndef GRADIENT_DERIVATIVES_H
#define GRADIENT_DERIVATIVES_H

#include "gradient/backward.h"

// The conditions under which a part of an expression counts. NULL is always.
typedef struct Path {
    const struct Path *outer;
    const Term *condition, *conjunction; // its own, and that with the outer ones
    Mask mask;
    int depth;
} Path;

// It is 0 off its path, where `value` may be anything.
typedef struct Partial {
    const Term *source;
    const Path *path;
    const Term *value; // NULL is 1
} Partial;
typedef LIST(Partial) PartialList;

// `stored` is a read that has the value of the whole expression, or NULL. The terms must come from
// terms.h. What has no derivative makes the gradients by its sources fail.
PartialList partial_derivatives(Backward *b, const Term *value, const Term *stored, Where where);

// Appends the reads and parameters that the term has a gradient by, or would have if C functions
// and bitcasts had one.
void list_sources(Backward *b, const Term *term, Map *seen, TermList *sources);

#endif
