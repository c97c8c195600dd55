// Raw expressions as a flat list of steps, which can be evaluated without recursion, and without
// the Ir that they came from.

#ifndef VALUES_STEP_H
#define VALUES_STEP_H

#include "base/list.h"
#include "values/table.h"

// Its value goes in the register that has its own number.
typedef struct Step {
    Op op;
    Type type, operand_type;
    int count;
    const int *operands; // registers
    Bits value;          // of a constant
    int slot;            // of an argument, or -1 for a variable
    int variable;
    int func, member;   // of a load
    int guard;          // of a load: the register that says whether to do it, or -1
    const char *origin; // of a `checked`
    const Table *table;
    const struct TraceSite *site;
} Step;

typedef LIST(Step) Tape;

// Of any step but a load, a call or a trace. A `checked` just clamps.
Bits run_step(const Step *step, const Bits *registers, const uint64_t *slots,
              const int64_t *variables);

#endif
