// Scalar types: the public ones, and one for coordinates.

#ifndef VALUES_TYPE_H
#define VALUES_TYPE_H

#include <sched/runtime.h>

// A SchType, TYPE_NONE or TYPE_INDEX.
typedef SchType Type;

#define TYPE_NONE ((Type)0)

// A 64-bit integer whose arithmetic is exact. Entry checks refuse any run in which an index could
// pass INDEX_LIMIT, so the compiler may use algebra on it that i64, which wraps, would not allow.
#define TYPE_INDEX ((Type)(SCH_F64 + 1))
#define INDEX_LIMIT ((int64_t)1 << 60)

static inline bool is_public_type(Type type) {
    return type >= SCH_BOOL && type <= SCH_F64;
}

static inline bool is_signed(Type type) {
    return (type >= SCH_I8 && type <= SCH_I64) || type == TYPE_INDEX;
}

static inline bool is_unsigned(Type type) {
    return type >= SCH_U8 && type <= SCH_U64;
}

// Not bool.
static inline bool is_integer(Type type) {
    return is_signed(type) || is_unsigned(type);
}

static inline bool is_float(Type type) {
    return type >= SCH_F16 && type <= SCH_F64;
}

static inline bool is_half(Type type) {
    return type == SCH_F16 || type == SCH_BF16;
}

// The width in memory, so 8 for bool.
static inline int type_bits(Type type) {
    static const uint8_t bits[] = {0, 8, 8, 16, 32, 64, 8, 16, 32, 64, 16, 16, 32, 64, 64};
    return bits[type];
}

static inline const char *type_name(Type type) {
    return type == TYPE_INDEX ? "index" : sch_type_name(type);
}

// Whether every value of `narrow` is one of `wide`, both being integers or both floats.
static inline bool type_holds(Type wide, Type narrow) {
    if (wide == narrow)
        return true;
    if (is_float(wide) && is_float(narrow))
        return type_bits(wide) > type_bits(narrow);
    if (!is_integer(wide) || !is_integer(narrow) || (is_unsigned(wide) && is_signed(narrow)))
        return false;
    return type_bits(wide) > type_bits(narrow) || (is_signed(narrow) && type_bits(wide) == 64);
}

// The type of 64 bits that holds all the values of this one.
static inline Type widest_of_kind(Type type) {
    return is_float(type) ? SCH_F64 : is_signed(type) ? SCH_I64 : SCH_U64;
}

// The unsigned type as wide as an integer type.
static inline Type unsigned_type(Type type) {
    return is_signed(type) ? type + (SCH_U8 - SCH_I8) : type;
}

#endif
