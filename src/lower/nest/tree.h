// The tree of stages, and what the passes over it share.
//
//     bx.compute_at(by, y)    =>    stage by:
//                                     for y:
//                                       store bx
//                                       stage bx:
//                                         for y, for x: bx(y, x) = ...
//                                       for x: by(y, x) = ...
//
// At first it has only the order of things. The pass `bounds` gives its loops their ranges, and
// leaves the stages, sites and storage as marks, at which later passes find what it worked out.

#ifndef LOWER_NEST_TREE_H
#define LOWER_NEST_TREE_H

#include "lower/nest/domain.h"

typedef struct Tree {
    Placement placement;
    int *positions;      // by Function.id: in the program's order
    Rewriter let_values; // replaces the variable of every let so far
} Tree;

// The place that a pass has reached. It is the first member of that pass's own state.
typedef struct Walk {
    Lowering *lw;
    const Regions *regions; // of the innermost site that has Funcs
    Domain *domain;         // of the innermost stage; NULL at the root
    const Stmt *loop;       // the innermost; or NULL
    bool in_vector;
} Walk;

// Like map_children_knowing, while `walk` describes the inside of `s`. `visit` is given `walk`.
const Stmt *walk_children(Walk *walk, const Stmt *s, StmtVisitor *visit);
// Of the innermost stage, for a place that must be in one.
Domain *present_domain(const Walk *walk);
// Which of the present stage's loops `s` is, or -1.
int loop_position(const Walk *walk, const Stmt *s);
// For a new variable inside all that are in scope.
int inner_depth(const Walk *walk);

// In bounds.c. Makes the site's child anew, from its regions as they now are.
const Stmt *bound_site(Walk walk, const Stmt *site);

// In externs.c. It stands for all the loops of the stage.
const Stmt *build_extern_call(const Walk *walk, const Stage *stage);

// In ahead.c.

// The root's Funcs, with those that are computed ahead moved to run first. Refuses one that needs
// anything computed later.
FunctionList order_ahead_funcs(Lowering *lw, FunctionList at_root);
// Whether this run does that part of the work. A run of both parts has neither phase.
const Expr *phase_is_not(Lowering *lw, Phase phase);

// In accumulate.c.

// Moves vectorized reduction loops inside any loop that an accumulator cannot span, and one over a
// warp's lanes to just outside those that it can.
void sink_reduction_lanes(Lowering *lw, StagePlan *plan);
// The position of the reduction loop whose lanes merge their results by shuffles, or -1.
int shuffled_loop(Ir *ir, const StagePlan *plan);

#endif
