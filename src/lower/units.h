// Cuts a flat loop nest into units: one for each root Func, and a nest that calls them in order.
//
//     allocate g: f32[N]                    allocate g: f32[N]           unit g(in, out, n):
//     for x in 0..N: g(x) = a(x) * 2   =>   call g(a, g, N)                for x in 0..n:
//     for x in 0..N: f(x) = g(x) * 2        call g(g, f, N)                  out(x) = in(x) * 2
//
// A unit is like a small kernel. Whatever it takes from outside is an argument, and it has an Ir of
// its own in which all is numbered afresh. So equal units are found and compiled once, the others
// can be compiled at the same time, and a unit's code does not depend on the rest of the pipeline.

#ifndef LOWER_UNITS_H
#define LOWER_UNITS_H

#include "lower/lower.h"

typedef struct Unit {
    Lowering lw; // for finish_lowering. Its Ir may be given another arena.
    const Stmt *nest;
    // Units with equal forms do the same. Those with equal names too give the same object.
    const char *form, *names;
} Unit;

typedef LIST(Unit *) UnitList;

// Replaces each STMT_UNIT with a call, and adds the distinct units to the list.
const Stmt *cut_units(Lowering *lw, const Stmt *s, UnitList *units);

// In unit_form.c. `symbols` and `buffers` are all of the unit's, in the order that they were made.
typedef LIST(const Buffer *) BufferList;
void describe_unit(Unit *unit, ExprList symbols, BufferList buffers);

#endif
