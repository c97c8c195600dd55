// Takes whole quarter turns out of an angle, and keeps the digits of what is left.

#include "ir/math/functions.h"

// pi / 2 as a sum of floats.
static const double half_pi_f32[] = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
static const double half_pi_f64[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                     -0x1.f1976b7ed8fbcp-110};

// Cody and Waite's method: subtracts n pi / 2 a part at a time. The first difference is exact.
static ReducedAngle reduce_small_angle(Ir *ir, const Expr *angle) {
    const double *half_pi = angle->type == SCH_F64 ? half_pi_f64 : half_pi_f32;
    const Expr *rounder = float_like(ir, angle, rounder_for(angle));
    const Expr *rounded = scale_and_add(ir, angle, M_2_PI, rounder);
    const Expr *n = subtract(ir, rounded, rounder);
    const Expr *first = scale_and_add(ir, n, -half_pi[0], angle);
    const Expr *remainder =
        scale_and_add(ir, n, -half_pi[2], scale_and_add(ir, n, -half_pi[1], first));

    Pair product = exact_product(ir, n, float_like(ir, n, -half_pi[1]));
    Pair second = exact_ordered_sum(ir, first, product.high);
    const Expr *low = scale_and_add(ir, n, -half_pi[2], add(ir, second.low, product.low));
    return (ReducedAngle){encoding_of(ir, rounded), remainder,
                          exact_ordered_sum(ir, second.high, low)};
}

// Large angles take Payne and Hanek's method: multiply by 2 / pi a piece at a time, and take whole
// turns out of each product before it is added.

static const Expr *without_whole_turns(Ir *ir, const Expr *quarters) {
    const Expr *turns = make_unary(ir, OP_ROUND, with_float(ir, OP_MUL, quarters, 0.25));
    return subtract(ir, quarters, with_float(ir, OP_MUL, turns, 4));
}

// A piece has 28 bits, so its product with an f32 is an exact f64.
static ReducedAngle reduce_large_f32(Ir *ir, const Expr *angle) {
    static const double two_over_pi[] = {0xa2f9836p-28,  0xe4e4415p-56,  0x29fc275p-84,
                                         0x7d1f534p-112, 0xddc0db6p-140, 0x295993cp-168,
                                         0x439041fp-196};

    const Expr *wide = make_cast(ir, SCH_F64, angle), *fraction = float_like(ir, wide, 0);
    const Expr *count = float_like(ir, wide, rounder_for(wide));
    for (int i = 0; i < COUNT(two_over_pi); i++) {
        const Expr *quarters =
            without_whole_turns(ir, with_float(ir, OP_MUL, wide, two_over_pi[i]));
        // The whole part leaves before the sum is rounded, so that a tiny remainder keeps its
        // digits.
        const Expr *whole = make_unary(ir, OP_ROUND, add(ir, fraction, quarters));
        fraction = add(ir, subtract(ir, fraction, whole), quarters);
        count = add(ir, count, whole);
    }
    const Expr *remainder = with_float(ir, OP_MUL, fraction, M_PI_2);
    const Expr *high = make_cast(ir, SCH_F32, remainder);
    const Expr *low = make_cast(ir, SCH_F32, subtract(ir, remainder, make_cast(ir, SCH_F64, high)));
    return (ReducedAngle){make_cast(ir, SCH_I32, encoding_of(ir, count)), high, {high, low}};
}

// Five pieces leave an error under 2^-150 of a quarter turn, and no f64 lies within 2^-62 of one.
enum { PIECE_BITS = 52, PIECES = 23, PIECES_USED = 5, LONGEST_SKIP = 16 };

// Fills `pieces`, beginning with the first that matters, and returns the angle scaled to suit: it
// is under 2^106. Pieces whose products are whole turns are skipped 16, 8, 4, 2 and 1 at a time, so
// no lane loads from a table.
static const Expr *choose_pieces(Ir *ir, const Expr *angle, const Expr *pieces[PIECES]) {
    // Piece i is to be divided by 2^(52 i).
    static const double two_over_pi[] = {
        0xa2f9836e4e441p-52, 0x529fc2757d1f5p-52, 0x34ddc0db62959p-52, 0x93c439041fe51p-52,
        0x63abdebbc561bp-52, 0x7246e3a424dd2p-52, 0xe006492eea09dp-52, 0x1921cfe1deb1cp-52,
        0xb129a73ee8823p-52, 0x5f52ebb4484e9p-52, 0x9c7026b45f7e4p-52, 0x13991d6398353p-52,
        0x39f49c845f8bbp-52, 0xdf9283b1ff897p-52, 0xffde05980fef2p-52, 0xf118b5a0a6d1fp-52,
        0x6d367ecf27cb0p-52, 0x9b74f463f669ep-52, 0x5fea2d7527bacp-52, 0x7ebe5f17b3d07p-52,
        0x39f78a5292ea6p-52, 0xbfb5fb11f8d5dp-52, 0x0856033046fc7p-52};
    _Static_assert(COUNT(two_over_pi) == PIECES, "the largest f64 skips 18 pieces");

    for (int i = 0; i < PIECES; i++)
        pieces[i] = float_like(ir, angle, two_over_pi[i]);
    for (int skip = LONGEST_SKIP; skip > 0; skip /= 2) {
        const Expr *scaled = with_float(ir, OP_MUL, angle, ldexp(1, -PIECE_BITS * skip));
        const Expr *is_needed = with_float(ir, OP_LT, scaled, 0x1p54); // or its ulp is 4 or more
        angle = make_select(ir, is_needed, angle, scaled);
        for (int i = 0; i + skip < PIECES; i++)
            pieces[i] = make_select(ir, is_needed, pieces[i], pieces[i + skip]);
    }
    return angle;
}

typedef struct Quarters {
    const Expr *count; // plus a rounder
    Pair fraction;
} Quarters;

// While the terms are large their digits fit in the pair, so nothing is rounded until all that will
// cancel has done so.
static Quarters add_quarters(Ir *ir, Quarters total, const Expr *term) {
    Pair sum = exact_sum(ir, total.fraction.high, term);
    const Expr *whole = make_unary(ir, OP_ROUND, sum.high);
    return (Quarters){
        add(ir, total.count, whole),
        exact_ordered_sum(ir, subtract(ir, sum.high, whole), add(ir, sum.low, total.fraction.low))};
}

static ReducedAngle reduce_large_f64(Ir *ir, const Expr *angle) {
    const Expr *pieces[PIECES], *zero = float_like(ir, angle, 0);
    const Expr *scaled = choose_pieces(ir, angle, pieces);
    Quarters total = {float_like(ir, angle, rounder_for(angle)), {zero, zero}};
    for (int i = 0; i < PIECES_USED; i++) {
        Pair product = exact_product(ir, scaled, pieces[i]);
        bool may_hold_turns = i < 2, low_part_counts = i < PIECES_USED - 1;
        if (may_hold_turns)
            product =
                (Pair){without_whole_turns(ir, product.high), without_whole_turns(ir, product.low)};
        total = add_quarters(ir, total, product.high);
        if (low_part_counts)
            total = add_quarters(ir, total, product.low);
        scaled = with_float(ir, OP_MUL, scaled, ldexp(1, -PIECE_BITS));
    }
    Pair r =
        multiply_pairs(ir, total.fraction, pair_like(ir, angle, half_pi_f64[0], half_pi_f64[1]));
    r = exact_ordered_sum(ir, r.high, r.low);
    return (ReducedAngle){encoding_of(ir, total.count), r.high, r};
}

const Expr *of_reduced_angle(Ir *ir, AngleFunction *function, const Expr *x) {
    const Expr *angle = make_unary(ir, OP_ABS, x);
    const Expr *is_large = make_binary(ir, OP_LT, float_like(ir, x, by_type(x, 1e6, 1e12)), angle);
    ReducedAngle large = (x->type == SCH_F64 ? reduce_large_f64 : reduce_large_f32)(ir, angle);
    const Expr *usual = function(ir, x, reduce_small_angle(ir, angle));
    return make_rare_select(ir, is_large, function(ir, x, large), usual);
}
