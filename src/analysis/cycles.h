// Cycles: Funcs that read one another, through at least one recurrence.
//
// Recurrences that read one another take turns within the loops of their first variables. A host is
// a Func that has those loops, and no other purpose:
//
//     e(t, x) = e(t - 1, x) + h(t - 1, x)            for t:             (the host's)
//     h(t, x) = h(t - 1, x) + e(t, x + 1)     =>       for x: e(t, x) = ...
//                                                      for x: h(t, x) = ...

#ifndef ANALYSIS_CYCLES_H
#define ANALYSIS_CYCLES_H

#include "analysis/iterations.h"

// A read of a recurrence that some iteration makes, itself or through ordinary Funcs of the cycle.
typedef struct CycleRead {
    const Expr *load;     // in terms of the iteration, and of the reduction variables on the way
    ExprList conditions;  // with those of the iteration
    FunctionList through; // those of the Funcs that `is_kept`
} CycleRead;
typedef LIST(CycleRead) CycleReads;

// `is_kept` is by Function.id, and may be NULL.
CycleReads find_cycle_reads(const Program *program, const Iteration *reader, int cycle,
                            const bool *is_kept);

// Refuses a cycle that has no order. Puts the recurrences of the others in the order in which they
// run, each before its host. The loads must have their guards.
void order_cycles(Program *program);
// The same refusals, for a new recurrence that is the only one of its cycle.
void check_lone_recurrence(Program *program, Function *function);
// Lets a new recurrence take the last turn at each value of a cycle's first variable. `last` is the
// cycle's only recurrence, or its outermost host. Returns that host, which may be new, and is then
// last in the program's order.
Function *add_last_turn(Program *program, Function *last, Function *guest);

#endif
