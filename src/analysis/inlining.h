// Replaces calls of pure Funcs by their definitions. Each distinct call is expanded once, so a
// chain of stencils stays a DAG.

#ifndef ANALYSIS_INLINING_H
#define ANALYSIS_INLINING_H

#include "analysis/accesses.h"

typedef struct InliningLimits {
    int nodes, operations, height;
} InliningLimits;

// What lowering allows in one stage. LLVM's time grows faster than the number of operations.
extern const InliningLimits stage_inlining_limits;

// Fill in the first group. It may be the first member of the caller's own state.
typedef struct Inliner {
    const Program *program;
    // The pure stage that a call of the Func stands for, or NULL to leave the call.
    const Stage *(*definition_of)(struct Inliner *inliner, const Function *callee);
    // Unless it is NULL, is told of each distinct call that is expanded, and of each other node.
    void (*note)(struct Inliner *inliner, const Expr *e);
    InliningLimits limits;

    const Function *too_large; // NULL, or the Func at which it gave up; results then mean nothing
    Map calls;                 // with their final indices, to their values
    int first_node, operations, height;
} Inliner;

// A rewriter that inlines and folds. Replacements of variables may be added to it.
Rewriter *start_inlining(Inliner *inliner);

typedef struct WrittenOut {
    const Expr *value;
    ExprList checks;           // every `checked` on the way, even one whose value folding dropped
    const Function *too_large; // as in Inliner
} WrittenOut;

// Inlines into one expression, to analyse it. `is_wanted`, by Function.id, says which pure Funcs;
// NULL takes them all.
WrittenOut write_out(const Program *program, const Expr *e, const bool *is_wanted);
// The raw formula of the pure Func that `e` reads, at those indices, with no further inlining. It
// is NULL if `e` is anything else, or if the Func is in a cycle or reaches a `checked`.
const Expr *written_out_call(const Program *program, const Expr *e);

// Arithmetic on a stage's variables folds only once they are known to be indices. The first
// rewriter puts such symbols in their place, and folds. The second takes them out again.
typedef struct IndexFolder {
    Rewriter fold, restore;
} IndexFolder;
IndexFolder index_folder(Ir *ir, const Stage *stage);

#endif
