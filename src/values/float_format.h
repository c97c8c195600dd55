// The fields of a float's encoding: a sign bit, then the exponent, then the fraction.

#ifndef VALUES_FLOAT_FORMAT_H
#define VALUES_FLOAT_FORMAT_H

#include "values/arithmetic.h"

static inline int fraction_bits_of(Type type) {
    return type == SCH_F32 ? 23 : type == SCH_F64 ? 52 : type == SCH_F16 ? 10 : 7;
}

static inline Bits sign_bit_of(Type type) {
    return (Bits)1 << ((type_bits(type) - 1) & 63);
}

// Every encoding with a greater magnitude is a NaN.
static inline Bits infinity_of(Type type) {
    return sign_bit_of(type) - ((Bits)1 << fraction_bits_of(type));
}

#endif
