// Expressions. docs/language.md defines the types and the arithmetic.
//
// A C number is an untyped literal that takes the type of the operand it meets. Each operation
// needs at least one handle among its operands, to find the context: write sch_literal(c, 1) or
// sch_const(c, SCH_I64, -1) where there is none.

#ifndef SCH_EXPR_H
#define SCH_EXPR_H

#include <sched/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

// New operators are added at the end.
typedef enum SchOp {
    // clang-format off
    SCH_ADD = 1, SCH_SUB, SCH_MUL, SCH_DIV, SCH_MOD, SCH_NEG,
    SCH_SHL, SCH_SHR, SCH_BIT_AND, SCH_BIT_OR, SCH_BIT_XOR, SCH_BIT_NOT,
    SCH_LT, SCH_LE, SCH_GT, SCH_GE, SCH_EQ, SCH_NE, SCH_AND, SCH_OR, SCH_NOT,
    SCH_SELECT, SCH_MIN, SCH_MAX, SCH_CLAMP, SCH_CHECKED, SCH_ABS,
    SCH_FLOOR, SCH_CEIL, SCH_ROUND, SCH_SQRT, SCH_FMA,
    SCH_EXP, SCH_LOG, SCH_TANH, SCH_ERF, SCH_SIN, SCH_COS, SCH_POW,
    SCH_CAST, SCH_SAT_CAST, SCH_BITCAST, // only for sch_convert_fn
    SCH_ASSIGN, SCH_ARGMIN, SCH_ARGMAX,  // only for updates
    SCH_LOG2,
    SCH_TRUNC, SCH_TAN, SCH_ASIN, SCH_ACOS, SCH_ATAN, SCH_ATAN2,
    SCH_SINH, SCH_COSH, SCH_EXP2, SCH_LOG1P, SCH_EXPM1,
    SCH_RSQRT, SCH_LERP, SCH_POPCOUNT, SCH_CLZ, SCH_CTZ, SCH_ABSD,
    SCH_SATURATING_ADD, SCH_SATURATING_SUB, SCH_HALVING_ADD, SCH_ROUNDING_HALVING_ADD,
    SCH_ROUNDING_SHIFT_RIGHT, SCH_MUL_HIGH, SCH_RANDOM, SCH_PRINT,
    SCH_STOP_GRADIENT,
    // clang-format on
} SchOp;

SCH_API SchExpr sch_apply_fn(SchWhere where, SchOp op, const SchOperand *operands, int count);
#define SCH_APPLY_(op, ...) sch_apply_fn(SCH_HERE, op, SCH_OPERANDS_(~, __VA_ARGS__))

#define sch_add(a, b) SCH_APPLY_(SCH_ADD, a, b)
#define sch_sub(a, b) SCH_APPLY_(SCH_SUB, a, b)
#define sch_mul(a, b) SCH_APPLY_(SCH_MUL, a, b)
#define sch_div(a, b) SCH_APPLY_(SCH_DIV, a, b)
#define sch_mod(a, b) SCH_APPLY_(SCH_MOD, a, b)
#define sch_shl(a, b) SCH_APPLY_(SCH_SHL, a, b)
#define sch_shr(a, b) SCH_APPLY_(SCH_SHR, a, b)
#define sch_bit_and(a, b) SCH_APPLY_(SCH_BIT_AND, a, b)
#define sch_bit_or(a, b) SCH_APPLY_(SCH_BIT_OR, a, b)
#define sch_bit_xor(a, b) SCH_APPLY_(SCH_BIT_XOR, a, b)
#define sch_lt(a, b) SCH_APPLY_(SCH_LT, a, b)
#define sch_le(a, b) SCH_APPLY_(SCH_LE, a, b)
#define sch_gt(a, b) SCH_APPLY_(SCH_GT, a, b)
#define sch_ge(a, b) SCH_APPLY_(SCH_GE, a, b)
#define sch_eq(a, b) SCH_APPLY_(SCH_EQ, a, b)
#define sch_ne(a, b) SCH_APPLY_(SCH_NE, a, b)
#define sch_and(a, b) SCH_APPLY_(SCH_AND, a, b)
#define sch_or(a, b) SCH_APPLY_(SCH_OR, a, b)
#define sch_min(a, b) SCH_APPLY_(SCH_MIN, a, b)
#define sch_max(a, b) SCH_APPLY_(SCH_MAX, a, b)
#define sch_pow(a, b) SCH_APPLY_(SCH_POW, a, b)

#define sch_neg(a) SCH_APPLY_(SCH_NEG, a)
#define sch_not(a) SCH_APPLY_(SCH_NOT, a)
#define sch_bit_not(a) SCH_APPLY_(SCH_BIT_NOT, a)
#define sch_abs(a) SCH_APPLY_(SCH_ABS, a)
#define sch_floor(a) SCH_APPLY_(SCH_FLOOR, a)
#define sch_ceil(a) SCH_APPLY_(SCH_CEIL, a)
#define sch_round(a) SCH_APPLY_(SCH_ROUND, a)
#define sch_trunc(a) SCH_APPLY_(SCH_TRUNC, a)
#define sch_sqrt(a) SCH_APPLY_(SCH_SQRT, a)
#define sch_exp(a) SCH_APPLY_(SCH_EXP, a)
#define sch_exp2(a) SCH_APPLY_(SCH_EXP2, a)
#define sch_expm1(a) SCH_APPLY_(SCH_EXPM1, a)
#define sch_log(a) SCH_APPLY_(SCH_LOG, a)
#define sch_log2(a) SCH_APPLY_(SCH_LOG2, a)
#define sch_log1p(a) SCH_APPLY_(SCH_LOG1P, a)
#define sch_sinh(a) SCH_APPLY_(SCH_SINH, a)
#define sch_cosh(a) SCH_APPLY_(SCH_COSH, a)
#define sch_tanh(a) SCH_APPLY_(SCH_TANH, a)
#define sch_erf(a) SCH_APPLY_(SCH_ERF, a)
#define sch_sin(a) SCH_APPLY_(SCH_SIN, a)
#define sch_cos(a) SCH_APPLY_(SCH_COS, a)
#define sch_tan(a) SCH_APPLY_(SCH_TAN, a)
#define sch_asin(a) SCH_APPLY_(SCH_ASIN, a)
#define sch_acos(a) SCH_APPLY_(SCH_ACOS, a)
#define sch_atan(a) SCH_APPLY_(SCH_ATAN, a)
// The angle of the point (x, y), from -pi to pi.
#define sch_atan2(y, x) SCH_APPLY_(SCH_ATAN2, y, x)

#define sch_rsqrt(a) SCH_APPLY_(SCH_RSQRT, a)
#define sch_popcount(a) SCH_APPLY_(SCH_POPCOUNT, a)
#define sch_clz(a) SCH_APPLY_(SCH_CLZ, a)
#define sch_ctz(a) SCH_APPLY_(SCH_CTZ, a)

// These never wrap on the way to their results.
#define sch_absd(a, b) SCH_APPLY_(SCH_ABSD, a, b)
#define sch_saturating_add(a, b) SCH_APPLY_(SCH_SATURATING_ADD, a, b)
#define sch_saturating_sub(a, b) SCH_APPLY_(SCH_SATURATING_SUB, a, b)
#define sch_halving_add(a, b) SCH_APPLY_(SCH_HALVING_ADD, a, b)
#define sch_rounding_halving_add(a, b) SCH_APPLY_(SCH_ROUNDING_HALVING_ADD, a, b)
#define sch_rounding_shift_right(a, count) SCH_APPLY_(SCH_ROUNDING_SHIFT_RIGHT, a, count)
#define sch_mul_high(a, b) SCH_APPLY_(SCH_MUL_HIGH, a, b)
#define sch_lerp(a, b, weight) SCH_APPLY_(SCH_LERP, a, b, weight)

// sch_random(seed, i, ...): an f32 in [0, 1) that depends only on these integers.
#define sch_random(...) SCH_APPLY_(SCH_RANDOM, __VA_ARGS__)
// The value, which is also reported each time that it is computed: see sch_call_set_tracer.
#define sch_print(value) SCH_APPLY_(SCH_PRINT, value)
#define sch_print_if(value, condition) SCH_APPLY_(SCH_PRINT, value, condition)

// The value, which a gradient takes for a constant.
#define sch_stop_gradient(value) SCH_APPLY_(SCH_STOP_GRADIENT, value)

// Evaluates all three operands.
#define sch_select(condition, a, b) SCH_APPLY_(SCH_SELECT, condition, a, b)
// min(max(value, lo), hi).
#define sch_clamp(value, lo, hi) SCH_APPLY_(SCH_CLAMP, value, lo, hi)
// A clamp of an integer that fails the run, naming the value, if it ever acts.
#define sch_checked(value, lo, hi) SCH_APPLY_(SCH_CHECKED, value, lo, hi)
// a * b + c, rounded once.
#define sch_fma(a, b, c) SCH_APPLY_(SCH_FMA, a, b, c)

SCH_API SchExpr sch_convert_fn(SchWhere where, SchOp op, SchType type, SchOperand value);
// Integers wrap; a float truncates and saturates, and NaN gives 0.
#define sch_cast(type, value) sch_convert_fn(SCH_HERE, SCH_CAST, type, SCH_OPERAND(value))
// The nearest value of an integer type.
#define sch_sat_cast(type, value) sch_convert_fn(SCH_HERE, SCH_SAT_CAST, type, SCH_OPERAND(value))
// The same bits as another type of the same size.
#define sch_bitcast(type, value) sch_convert_fn(SCH_HERE, SCH_BITCAST, type, SCH_OPERAND(value))

// A number as a handle: still untyped, or cast to `type`. sch_const(c, SCH_BOOL, 1) is `true`.
SCH_API SchExpr sch_literal_fn(SchWhere where, SchContext *context, SchOperand value);
#define sch_literal(context, value) sch_literal_fn(SCH_HERE, context, SCH_OPERAND(value))
#define sch_const(context, type, value) sch_cast(type, sch_literal(context, value))

// sch_at(f, y, x) is f(y, x), and sch_at(f) is the scalar f(). It is both a read and the left side
// of a definition.
SCH_API SchExpr sch_at_fn(SchWhere where, SchFunc func, const SchOperand *indices, int count);
#define sch_at(...) sch_at_fn(SCH_HERE, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// {a, b, ...}: the whole value of a definition. Read one member with sch_member(sch_at(f, x), 0).
SCH_API SchExpr sch_tuple_fn(SchWhere where, SchContext *context, const SchOperand *members,
                             int count);
#define sch_tuple(context, ...) sch_tuple_fn(SCH_HERE, context, SCH_OPERANDS_(~, __VA_ARGS__))
SCH_API SchExpr sch_member_fn(SchWhere where, SchExpr read, int index);
#define sch_member(read, index) sch_member_fn(SCH_HERE, read, index)

#ifdef __cplusplus
}
#endif

#endif
