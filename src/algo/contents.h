// The distinct named things in some terms.

#ifndef ALGO_CONTENTS_H
#define ALGO_CONTENTS_H

#include "algo/func.h"

// Zero is empty.
typedef struct Contents {
    Map seen;
    TermList vars, rvars, reads, scalars;
} Contents;

// Looks inside ranges but not lets. `root` may be NULL.
void add_contents(Arena *arena, Contents *contents, const Term *root);
// Sets the producers, old states and scalars of a definition of `func`.
void list_what_it_names(Arena *arena, const FuncDecl *func, Definition *definition,
                        const Contents *contents);
// Or -1.
int position_in(const Term *const *terms, int count, const Term *term);

#endif
