// Evaluates a tape. It is apart from the writer because libsched_runtime has no expressions.

#include "values/step.h"

Bits run_step(const Step *step, const Bits *registers, const uint64_t *slots,
              const int64_t *variables) {
    if (step->op == OP_CONSTANT)
        return step->value;
    if (step->op == OP_SYMBOL)
        return step->slot >= 0 ? slots[step->slot] : (Bits)variables[step->variable];
    if (step->op == OP_TABLE)
        return table_entry(step->table, (int64_t)registers[step->operands[0]]);
    Bits operands[3];
    for (int i = 0; i < step->count; i++)
        operands[i] = registers[step->operands[i]];
    return apply_op(step->op, step->type, step->operand_type, operands);
}
