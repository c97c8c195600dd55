// The list of interval operations that finds a run's footprints. algo/footprint.h explains them,
// and writes the list.

#ifndef VALUES_FOOTPRINT_PROGRAM_H
#define VALUES_FOOTPRINT_PROGRAM_H

#include "base/list.h"
#include "values/interval.h"

// Registers hold intervals. One with lo > hi is empty, and a flag is the interval 0..0 or 1..1.
typedef enum FootprintOp {
    FOOTPRINT_CONSTANT, // `constant`
    FOOTPRINT_ARGUMENT, // the value in `slot`
    FOOTPRINT_APPLY,    // `op` on the operands
    FOOTPRINT_LOOSEN,   // a, or any index if a has passed the limit of exact arithmetic
    FOOTPRINT_SPAN,     // a.lo..b.hi - 1
    FOOTPRINT_CLIP,     // a, but within b.lo..c.hi
    FOOTPRINT_NONEMPTY, // the flag a, and b is not empty
    FOOTPRINT_INCLUDE,  // the hull of a and, if the flag c is set, b
    FOOTPRINT_LIMIT,    // refuses the run if the flag b is set and a reaches the limit
    FOOTPRINT_CHECKED,  // fails it if the flag d is set and a lies wholly outside b..c
    FOOTPRINT_EXPORT,   // writes the ends of a to two slots from `slot`, or 0, -1 unless flag b
    FOOTPRINT_EXPORT_FLAG,
} FootprintOp;

typedef struct FootprintStep {
    FootprintOp kind;
    Op op;
    Type type, operand_type;
    int operands[4], count;
    int slot;
    const char *message;
    Interval constant;
} FootprintStep;

// The registers that hold a box.
typedef struct BoxRegisters {
    int dims[SCH_MAX_RANK];
    int is_live;
    uint32_t loaded_dims; // bit d: some index there comes from data
} BoxRegisters;

typedef struct FootprintProgram {
    LIST(FootprintStep) steps;  // each writes the register that has its own number
    const BoxRegisters *stored; // by Function.id
} FootprintProgram;

// Of a step that only computes, from the registers of the earlier ones.
Interval step_result(const FootprintStep *step, const Interval *registers);
// What FOOTPRINT_EXPORT writes.
Interval exported_interval(Interval a, bool is_live);

// Fills `registers` and the footprints' slots. Returns NULL, or the step that stops the run.
const FootprintStep *run_footprints(const FootprintProgram *program, uint64_t *slots,
                                    Interval *registers);

#endif
