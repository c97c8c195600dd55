// Repeatable random values of every type, weighted towards the ones that break arithmetic.

#ifndef TESTS_IR_SAMPLES_H
#define TESTS_IR_SAMPLES_H

#include "values/float_format.h"

#include <math.h>

// SplitMix64.
static inline uint64_t random_bits(void) {
    static uint64_t state;
    uint64_t z = state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

static inline int random_below(int limit) {
    return (int)(random_bits() % (uint64_t)limit);
}

// -1, 0 or 1.
static inline Bits random_nudge(void) {
    return (Bits)random_below(3) - 1;
}

static inline Bits random_integer(Type type) {
    int width = type_bits(type), kind = random_below(5);
    Bits power = (Bits)1 << random_below(width), value = random_bits();
    if (kind == 0)
        value %= 70;
    else if (kind == 1)
        value = power + random_nudge();
    else if (kind == 2)
        value = sign_bit_of(type) + random_nudge();
    else if (kind == 3)
        value %= power;
    return wrap_integer(type, random_below(3) ? value : -value);
}

static inline Bits random_float(Type type) {
    int kind = random_below(6);
    Bits value = random_bits();
    if (kind == 0)
        value %= 3;
    else if (kind == 1)
        value = infinity_of(type) + random_nudge();
    else if (kind == 2)
        value = round_float(type, random_below(40) / 4.0);
    else if (kind == 3)
        value = round_float(type, ldexp(1, random_below(70) - 4)) + random_nudge();
    return (value & (sign_bit_of(type) - 1)) | (random_bits() & sign_bit_of(type));
}

static inline Bits random_value(Type type) {
    if (type == SCH_BOOL)
        return random_bits() & 1;
    return is_float(type) ? random_float(type) : random_integer(type);
}

// A value of `type` that is on, or a step away from, a tie of a float with `fraction_bits`.
static inline Bits random_near_tie(Type type, int fraction_bits) {
    Bits tie = (random_bits() >> (62 - fraction_bits)) | (Bits)2 << fraction_bits | 1;
    if (is_float(type)) {
        double value = ldexp((double)tie, random_below(300) - 165);
        Bits near = (round_float(type, value) + random_nudge()) & (sign_bit_of(type) - 1);
        return near | (random_bits() & sign_bit_of(type));
    }
    Bits near = (tie << random_below(type_bits(type))) + random_nudge();
    return wrap_integer(type, random_below(2) ? near : -near);
}

static inline bool is_nan(Type type, Bits bits) {
    return is_float(type) && isnan(float_value(type, bits));
}

// NaN payloads are not promised.
static inline bool same_value(Type type, Bits a, Bits b) {
    return a == b || (is_nan(type, a) && is_nan(type, b));
}

#endif
