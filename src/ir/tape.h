// Writes raw expressions as steps (values/step.h).

#ifndef IR_TAPE_H
#define IR_TAPE_H

#include "ir/expr.h"
#include "values/step.h"

typedef struct TapeWriter {
    Ir *ir;
    Arena *arena; // for the tape
    Tape *tape;
    ExprList variables; // numbered by position
    Map registers;
} TapeWriter;

// Returns the register that will hold the value of `e`.
int tape_add(TapeWriter *writer, const Expr *e);

#endif
