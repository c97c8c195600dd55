#include "ir/narrow.h"

#include "ir/shorthand.h"

static const Expr *narrow_sum(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    const Expr *uniform = e, *varying = make_integer(ir, SCH_I32, 0);
    for (int i = 0; i < e->count; i++) {
        if (!(e->args[i]->flags & HAS_LANE))
            continue;
        uniform = index_combine(ir, uniform, 1, e->args[i], -e->coefficients[i]);
        varying = make_binary(
            ir, OP_ADD, varying,
            with_integer(ir, OP_MUL, rewrite(rewriter, e->args[i]), e->coefficients[i]));
    }
    return make_binary(ir, OP_ADD, make_cast(ir, SCH_I32, uniform), varying);
}

// The low bits of a sum, a product or a remainder by a power of two need only the operands' own.
static bool can_narrow_operands(const Expr *e) {
    const Expr *divisor = e->args[1];
    return e->op == OP_MUL || (fits_in_32_bits(e->args[0]) && fits_in_32_bits(divisor)) ||
           (e->op == OP_MOD && is_constant(divisor) && fits_in_32_bits(divisor) &&
            divisor->range.lo > 0 && !(divisor->value & (divisor->value - 1)));
}

// In min(v, N), N matters only as far as v can reach.
static const Expr *with_limit_in_reach(Ir *ir, const Expr *e) {
    bool is_first_limit = !(e->args[0]->flags & HAS_LANE);
    const Expr *varying = e->args[is_first_limit], *limit = e->args[!is_first_limit];
    if (limit->flags & HAS_LANE || fits_in_32_bits(limit) || !fits_in_32_bits(varying))
        return e;
    const Expr *ends[] = {limit, index_constant(ir, e->op == OP_MIN ? INT32_MAX : INT32_MIN)};
    const Expr *args[] = {varying, make_raw(ir, e->op, TYPE_INDEX, ends, 2)};
    return make_raw(ir, e->op, TYPE_INDEX, args, 2);
}

// In (x + lane) % 3 or (x + lane) / 3, one scalar division takes care of all that is wide. Returns
// the low 32 bits of the result, or NULL.
static const Expr *with_short_dividend(Ir *ir, const Expr *e) {
    const Interval roomy = {INT32_MIN / 2, INT32_MAX / 2};
    const Expr *dividend = e->args[0], *divisor = e->args[1], *uniform = dividend;
    for (int i = 0; i < term_count(dividend); i++)
        if (term_atom(dividend, i)->flags & HAS_LANE)
            uniform = index_combine(ir, uniform, 1, term_atom(dividend, i),
                                    -term_coefficient(dividend, i));
    const Expr *varying = index_sub(ir, dividend, uniform);
    if (divisor->flags & HAS_LANE || divisor->range.lo < 1 || e->flags & HAS_WILD_INDEX ||
        !interval_contains(roomy, divisor->range) || !interval_contains(roomy, varying->range))
        return NULL;
    // As an i32, the remainder cannot fold back into the sum.
    const Expr *rest = make_cast(ir, SCH_I32, index_mod(ir, uniform, divisor));
    const Expr *part =
        make_binary(ir, e->op, make_binary(ir, OP_ADD, rest, narrow_index(ir, varying)),
                    make_cast(ir, SCH_I32, divisor));
    return e->op == OP_MOD
               ? part
               : make_binary(ir, OP_ADD, make_cast(ir, SCH_I32, index_div(ir, uniform, divisor)),
                             part);
}

static const Expr *narrow(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    if (!(e->flags & HAS_LANE))
        return make_cast(ir, SCH_I32, e);
    if (e->op == OP_SUM)
        return narrow_sum(rewriter, e);
    if (e->op == OP_SELECT) {
        const Expr *first = rewrite(rewriter, e->args[1]);
        return make_select(ir, e->args[0], first, rewrite(rewriter, e->args[2]));
    }
    if ((e->op == OP_MIN || e->op == OP_MAX) && fits_in_32_bits(e))
        e = with_limit_in_reach(ir, e);
    if (e->count != 2 || !can_narrow_operands(e)) {
        const Expr *shorter =
            e->op == OP_MOD || e->op == OP_DIV ? with_short_dividend(ir, e) : NULL;
        return shorter ? shorter : make_cast(ir, SCH_I32, e);
    }
    const Expr *first = rewrite(rewriter, e->args[0]);
    return make_binary(ir, e->op, first, rewrite(rewriter, e->args[1]));
}

const Expr *narrow_index(Ir *ir, const Expr *index) {
    return rewrite(&(Rewriter){.ir = ir, .before = narrow}, index);
}
