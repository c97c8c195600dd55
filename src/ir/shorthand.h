// Builders for code that is written out as IR. A constant takes the type of the other operand.

#ifndef IR_SHORTHAND_H
#define IR_SHORTHAND_H

#include "ir/expr.h"

enum { BIAS_F32 = 127, BIAS_F64 = 1023, FRACTION_BITS_F32 = 23, FRACTION_BITS_F64 = 52 };

static inline const Expr *with_integer(Ir *ir, Op op, const Expr *a, int64_t b) {
    return make_binary(ir, op, a, make_integer(ir, a->type, b));
}

static inline const Expr *with_float(Ir *ir, Op op, const Expr *a, double b) {
    return make_binary(ir, op, a, make_float(ir, a->type, b));
}

// The encoding of a float, as a signed integer of its width.
static inline const Expr *encoding_of(Ir *ir, const Expr *a) {
    return make_bitcast(ir,
                        a->type == SCH_F64   ? SCH_I64
                        : a->type == SCH_F32 ? SCH_I32
                                             : SCH_I16,
                        a);
}

// The float whose exponent field is the low bits of `field`.
static inline const Expr *from_exponent(Ir *ir, const Expr *field) {
    bool is_f64 = field->type == SCH_I64;
    return make_bitcast(
        ir, is_f64 ? SCH_F64 : SCH_F32,
        with_integer(ir, OP_SHL, field, is_f64 ? FRACTION_BITS_F64 : FRACTION_BITS_F32));
}

// The encoding of a constant f32.
static inline int32_t f32_encoding(double value) {
    return (int32_t)round_float(SCH_F32, value);
}

#endif
