// The one definition of every operator, shared by the interpreter, the constant folder and the
// entry checks. Every operator is total. Expects the default floating-point mode.

#ifndef VALUES_ARITHMETIC_H
#define VALUES_ARITHMETIC_H

#include "values/operators.h"
#include "values/type.h"

// A value of some type: a signed integer is sign-extended, and anything else (a float as its
// encoding) zero-extended. A bool is 0 or 1.
typedef uint64_t Bits;

// Holds any integer of any type, and their sums.
__extension__ typedef __int128 Wide;

Wide integer_value(Type type, Bits bits);
Bits wrap_integer(Type type, Wide value);
// Exact.
double float_value(Type type, Bits bits);
// Rounds once, to nearest even.
Bits round_float(Type type, double value);

// Applies an operator to its operands. `operand_type` is that of the first operand. OP_CHECKED just
// clamps. A math function gives the C library's value, and not that of its definition (ir/math.h).
Bits apply_op(Op op, Type type, Type operand_type, const Bits *operands);

// Memory may have any alignment.
Bits load_bits(Type type, const void *address);
void store_bits(Type type, void *address, Bits bits);

#endif
