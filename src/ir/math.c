// The table of math functions. Each is straight-line IR, written in a file of ir/math.

#include "ir/math.h"

#include "ir/math/functions.h"

const Expr *expand_math_function(Ir *ir, const Expr *e) {
    static const struct {
        const Expr *(*of_one)(Ir *ir, const Expr *x);
        const Expr *(*of_two)(Ir *ir, const Expr *x, const Expr *y);
    } definitions[OP_COUNT] = {
        [OP_EXP].of_one = expand_exp,     [OP_EXP2].of_one = expand_exp2,
        [OP_EXPM1].of_one = expand_expm1, [OP_LOG].of_one = expand_log,
        [OP_LOG2].of_one = expand_log2,   [OP_LOG1P].of_one = expand_log1p,
        [OP_POW].of_two = expand_pow,     [OP_SINH].of_one = expand_sinh,
        [OP_COSH].of_one = expand_cosh,   [OP_TANH].of_one = expand_tanh,
        [OP_ERF].of_one = expand_erf,     [OP_SIN].of_one = expand_sin,
        [OP_COS].of_one = expand_cos,     [OP_TAN].of_one = expand_tan,
        [OP_ASIN].of_one = expand_asin,   [OP_ACOS].of_one = expand_acos,
        [OP_ATAN].of_one = expand_atan,   [OP_ATAN2].of_two = expand_atan2,
    };
    Type working = is_half(e->type) ? SCH_F32 : e->type;
    const Expr *x = make_cast(ir, working, e->args[0]);
    const Expr *y = make_cast(ir, working, e->args[e->count - 1]);
    if (definitions[e->op].of_one)
        return make_cast(ir, e->type, definitions[e->op].of_one(ir, x));
    if (definitions[e->op].of_two)
        return make_cast(ir, e->type, definitions[e->op].of_two(ir, x, y));
    fail_as(ir->arena, SCH_ERROR_INTERNAL, "internal error: %s has no definition",
            operators[e->op].spelling);
}
