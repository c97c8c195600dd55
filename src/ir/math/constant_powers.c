// pow with a small constant exponent that is whole, a half or, for f32, a quarter. Products and
// square roots are as accurate as the general formula, and take a fraction of its time.

#include "ir/math.h"
#include "ir/math/functions.h"

#include <stdlib.h>

enum { LARGEST_EXPONENT = 16 };

static const Expr *whole_power(Ir *ir, const Expr *x, int n) {
    if (n == 1)
        return x;
    const Expr *half = whole_power(ir, x, n / 2), *square = multiply(ir, half, half);
    return n % 2 ? multiply(ir, square, x) : square;
}

// Where the exponent has a fraction, -0 and -inf count as positive.
static const Expr *base_of_a_root(Ir *ir, const Expr *x) {
    return make_select(ir, with_float(ir, OP_EQ, x, -INFINITY), float_like(ir, x, INFINITY),
                       with_float(ir, OP_ADD, x, 0));
}

static const Expr *reciprocal(Ir *ir, const Expr *x) {
    return divide(ir, float_like(ir, x, 1), x);
}

// f32

// x^(n / degree). The root's reciprocal is found in f32, and a step of Newton's method in f64 then
// doubles its digits.
static const Expr *root_of_f32(Ir *ir, const Expr *x, int n, int degree) {
    const Expr *base = base_of_a_root(ir, x), *root = make_unary(ir, OP_SQRT, base);
    root = degree == 4 ? make_unary(ir, OP_SQRT, root) : root;
    if (n == 1 && degree == 2)
        return root;
    const Expr *rough = reciprocal(ir, root), *wide = make_cast(ir, SCH_F64, base),
               *guess = make_cast(ir, SCH_F64, rough);
    const Expr *error = scale_and_add(ir, multiply(ir, wide, whole_power(ir, guess, degree)),
                                      -1.0 / degree, float_like(ir, wide, 1.0 / degree));
    const Expr *precise = make_fma(ir, guess, error, guess);
    int wholes = n > 0 ? n / degree + 1 : 0;
    const Expr *power = whole_power(ir, precise, wholes * degree - n);
    power = wholes ? multiply(ir, whole_power(ir, wide, wholes), power) : power;
    const Expr *is_ordinary =
        make_binary(ir, OP_LT, float_like(ir, x, 0), multiply(ir, root, rough));
    return make_select(ir, is_ordinary, make_cast(ir, SCH_F32, power), n > 0 ? root : rough);
}

static const Expr *whole_power_of_f32(Ir *ir, const Expr *x, int n) {
    const Expr *power = whole_power(ir, make_cast(ir, SCH_F64, x), abs(n));
    return make_cast(ir, SCH_F32, n < 0 ? reciprocal(ir, power) : power);
}

// f64

static Pair whole_power_as_pair(Ir *ir, const Expr *x, int n) {
    if (n <= 3)
        return n == 2 ? exact_product(ir, x, x) : multiply_pair(ir, exact_product(ir, x, x), x);
    Pair half = whole_power_as_pair(ir, x, n / 2), square = multiply_pairs(ir, half, half);
    return n % 2 ? multiply_pair(ir, square, x) : square;
}

// x^(halves / 2), for any positive number of them but 2. If s is the rounded root, the true one is
// s + (x - s^2) / (2 s), and x times that needs no division.
static Pair power_as_pair(Ir *ir, const Expr *x, int halves) {
    if (halves % 2 == 0)
        return whole_power_as_pair(ir, x, halves / 2);
    const Expr *root = make_unary(ir, OP_SQRT, x);
    const Expr *excess = with_float(ir, OP_MUL, make_fma(ir, negate(ir, root), root, x), 0.5);
    if (halves == 1)
        return (Pair){root, divide(ir, excess, root)};
    Pair power = exact_product(ir, x, root);
    power.low = make_fma(ir, excess, root, power.low);
    return halves == 3   ? power
           : halves == 5 ? multiply_pair(ir, power, x)
                         : multiply_pairs(ir, power, whole_power_as_pair(ir, x, halves / 2 - 1));
}

static const Expr *is_smaller(Ir *ir, const Expr *a, const Expr *b) {
    return make_binary(ir, OP_LT, make_unary(ir, OP_ABS, a), make_unary(ir, OP_ABS, b));
}

// x^(halves / 2). The base is scaled towards 1, so that no part of a pair underflows or overflows
// unless the result does. Such a pair has no use for its low part, which may be NaN.
static const Expr *power_of_f64(Ir *ir, const Expr *x, int halves) {
    enum { SPARE_BITS = 128 };
    const Expr *base = halves % 2 ? base_of_a_root(ir, x) : x, *one = float_like(ir, x, 1);
    if (halves == 1)
        return make_unary(ir, OP_SQRT, base);
    int shift = SPARE_BITS / abs(halves);
    const Expr *is_small = is_smaller(ir, base, one);
    const Expr *scale = make_select(ir, is_small, float_like(ir, x, ldexp(1, 2 * shift)),
                                    float_like(ir, x, ldexp(1, -2 * shift)));
    const Expr *undo = make_select(ir, is_small, float_like(ir, x, ldexp(1, -halves * shift)),
                                   float_like(ir, x, ldexp(1, halves * shift)));
    Pair power = power_as_pair(ir, multiply(ir, base, scale), abs(halves));
    if (halves > 0)
        return multiply(ir, undo,
                        make_select(ir, is_smaller(ir, power.low, power.high),
                                    add(ir, power.high, power.low), power.high));
    const Expr *rough = reciprocal(ir, power.high), *minus = negate(ir, rough);
    const Expr *error = make_fma(ir, minus, power.low, make_fma(ir, minus, power.high, one));
    return multiply(
        ir, undo,
        make_select(ir, is_smaller(ir, error, one), make_fma(ir, rough, error, rough), rough));
}

static const Expr *write_out(Ir *ir, const Expr *x, double y) {
    if (y == 1 || y == 2 || y == -1)
        return y < 0 ? reciprocal(ir, x) : whole_power(ir, x, (int)y);
    if (x->type == SCH_F64)
        return 2 * y == (int)(2 * y) ? power_of_f64(ir, x, (int)(2 * y)) : NULL;
    for (int degree = 1; x->type == SCH_F32 && degree <= 4; degree *= 2)
        if (degree * y == (int)(degree * y))
            return degree == 1 ? whole_power_of_f32(ir, x, (int)y)
                               : root_of_f32(ir, x, (int)(degree * y), degree);
    return NULL;
}

const Expr *raw_constant_power(Ir *ir, const Expr *x, double y) {
    if (y == 0 || !(fabs(y) <= LARGEST_EXPONENT))
        return NULL;
    const Expr *base = make_symbol(
        ir, x->type,
        (Symbol){.name = "base", .kind = SYMBOL_VARIABLE, .range = interval_of_type(x->type)});
    const Expr *power = write_out(ir, base, y);
    Rewriter in_place = {.ir = ir, .form = REWRITE_RAW};
    map_put(ir->arena, &in_place.done, base, x);
    return power ? rewrite(&in_place, power) : NULL;
}
