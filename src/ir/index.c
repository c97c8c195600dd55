#include "ir/index.h"

enum { INLINE_TERMS = 32, MAX_COMPARISON_DEPTH = 12 };

const Expr *index_constant(Ir *ir, int64_t value) {
    return make_constant(ir, TYPE_INDEX, (Bits)value);
}

static const Expr *make_atom(Ir *ir, Op op, const Expr *a, const Expr *b) {
    const Expr *atom = make_raw(ir, op, TYPE_INDEX, (const Expr *[]){a, b}, 2);
    bool is_known = atom->range.lo == atom->range.hi && !(atom->flags & HAS_CHECK);
    return is_known ? index_constant(ir, (int64_t)atom->range.lo) : atom;
}

static const Expr *make_symmetric_atom(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return compare_exprs(a, b) >= 0 ? make_atom(ir, op, a, b) : make_atom(ir, op, b, a);
}

// For a sum whose coefficients do not fit: the same bits from i64 arithmetic, of which nothing can
// be proved. Only addresses, which wrap, and runs that are refused get this far.
static const Expr *wrapping_combine(Ir *ir, const Expr *a, int64_t a_scale, const Expr *b,
                                    int64_t b_scale) {
    const Expr *parts[] = {a, b};
    for (int i = 0; i < 2; i++) {
        const Expr *factors[] = {make_raw(ir, OP_CAST, SCH_U64, &parts[i], 1),
                                 make_integer(ir, SCH_U64, i ? b_scale : a_scale)};
        parts[i] = make_raw(ir, OP_MUL, SCH_U64, factors, 2);
    }
    const Expr *sum = make_raw(ir, OP_ADD, SCH_U64, parts, 2);
    return make_raw(ir, OP_CAST, TYPE_INDEX, &sum, 1);
}

// k * c * (x / c) + k * (x % c) is k * x, which undoes a fuse of constant extents.
static const Expr *join_quotient_and_remainder(Ir *ir, const Expr *sum) {
    for (int r = 0; r < sum->count; r++) {
        const Expr *remainder = sum->args[r];
        if (remainder->op != OP_MOD || !is_constant(remainder->args[1]))
            continue;
        int64_t divisor = constant_term(remainder->args[1]), k = sum->coefficients[r];
        for (int q = 0; q < sum->count; q++) {
            const Expr *quotient = sum->args[q];
            if (quotient->op != OP_DIV || quotient->args[0] != remainder->args[0] ||
                quotient->args[1] != remainder->args[1] ||
                sum->coefficients[q] != (Wide)k * divisor || sum->coefficients[q] == INT64_MIN)
                continue;
            const Expr *without = index_combine(ir, sum, 1, quotient, -sum->coefficients[q]);
            return index_combine(ir, without, 1, index_sub(ir, remainder->args[0], remainder), k);
        }
    }
    return sum;
}

const Expr *index_combine(Ir *ir, const Expr *a, int64_t a_scale, const Expr *b, int64_t b_scale) {
    int a_count = term_count(a), b_count = term_count(b), count = 0;
    const Expr *inline_atoms[INLINE_TERMS], **atoms = inline_atoms;
    int64_t inline_coefficients[INLINE_TERMS], *coefficients = inline_coefficients;
    if (a_count + b_count > INLINE_TERMS) {
        atoms = NEW_ARRAY(ir->arena, const Expr *, a_count + b_count);
        coefficients = NEW_ARRAY(ir->arena, int64_t, a_count + b_count);
    }

    Wide constant = (Wide)constant_term(a) * a_scale;
    bool overflows = __builtin_add_overflow(constant, (Wide)constant_term(b) * b_scale, &constant);
    overflows |= constant != (int64_t)constant;
    for (int i = 0, j = 0; i < a_count || j < b_count;) {
        int order = i == a_count                                          ? 1
                    : j == b_count                                        ? -1
                    : term_atom(a, i) == term_atom(b, j)                  ? 0
                    : compare_exprs(term_atom(a, i), term_atom(b, j)) < 0 ? -1
                                                                          : 1;
        atoms[count] = order <= 0 ? term_atom(a, i) : term_atom(b, j);
        Wide coefficient = order <= 0 ? (Wide)term_coefficient(a, i++) * a_scale : 0;
        coefficient += order >= 0 ? (Wide)term_coefficient(b, j++) * b_scale : 0;
        overflows |= coefficient <= INT64_MIN || coefficient > INT64_MAX;
        coefficients[count] = (int64_t)coefficient;
        count += coefficient != 0;
    }

    if (overflows)
        return count ? wrapping_combine(ir, a, a_scale, b, b_scale)
                     : wrapping_combine(ir, index_constant(ir, constant_term(a)), a_scale,
                                        index_constant(ir, constant_term(b)), b_scale);
    if (count == 0)
        return index_constant(ir, (int64_t)constant);
    if (count == 1 && coefficients[0] == 1 && constant == 0)
        return atoms[0];
    Expr sum = {.op = OP_SUM,
                .type = TYPE_INDEX,
                .args = atoms,
                .coefficients = coefficients,
                .count = count,
                .value = (Bits)constant};
    return join_quotient_and_remainder(ir, intern(ir, &sum));
}

const Expr *index_add(Ir *ir, const Expr *a, const Expr *b) {
    return index_combine(ir, a, 1, b, 1);
}

const Expr *index_sub(Ir *ir, const Expr *a, const Expr *b) {
    return index_combine(ir, a, 1, b, -1);
}

const Expr *index_offset(Ir *ir, const Expr *a, int64_t offset) {
    return offset ? index_add(ir, a, index_constant(ir, offset)) : a;
}

const Expr *index_scale(Ir *ir, const Expr *a, int64_t scale) {
    return index_combine(ir, a, scale, index_constant(ir, 0), 0);
}

const Expr *index_mul(Ir *ir, const Expr *a, const Expr *b) {
    if (is_constant(a))
        return index_scale(ir, b, constant_term(a));
    if (is_constant(b))
        return index_scale(ir, a, constant_term(b));
    return make_symmetric_atom(ir, OP_MUL, a, b);
}

// e == divisor * quotient + indivisible_part(e).
static const Expr *divisible_quotient(Ir *ir, const Expr *e, int64_t divisor) {
    const Expr *quotient = index_constant(ir, (int64_t)floor_divide(constant_term(e), divisor));
    for (int i = 0; i < term_count(e); i++)
        if (term_coefficient(e, i) % divisor == 0)
            quotient =
                index_combine(ir, quotient, 1, term_atom(e, i), term_coefficient(e, i) / divisor);
    return quotient;
}

const Expr *indivisible_part(Ir *ir, const Expr *e, int64_t divisor) {
    return index_combine(ir, e, 1, divisible_quotient(ir, e, divisor), -divisor);
}

// The largest factor f of the divisor for which e is f * q + r with 0 <= r < f, or 1. Then
// e / divisor is q / (divisor / f): (8 * x + lane) / 32 is x / 4 in every lane.
static int64_t removable_factor(Ir *ir, const Expr *e, int64_t divisor) {
    int64_t best = 1;
    for (int i = 0; i < term_count(e); i++) {
        int64_t other = term_coefficient(e, i) % divisor;
        int64_t factor = (int64_t)greatest_common_divisor((uint64_t)divisor,
                                                          (uint64_t)(other < 0 ? -other : other));
        if (factor > best && factor < divisor &&
            interval_contains((Interval){0, factor - 1}, indivisible_part(ir, e, factor)->range))
            best = factor;
    }
    return best;
}

static bool is_usable_divisor(const Expr *e) {
    return is_constant(e) && constant_term(e) >= -INDEX_LIMIT && constant_term(e) <= INDEX_LIMIT;
}

const Expr *index_div(Ir *ir, const Expr *a, const Expr *b) {
    if (!is_usable_divisor(b))
        return make_atom(ir, OP_DIV, a, b);
    int64_t divisor = constant_term(b);
    if (divisor == 0)
        return b;
    if (divisor < 0)
        return index_scale(ir, index_div(ir, a, index_constant(ir, -divisor)), -1);

    const Expr *rest = indivisible_part(ir, a, divisor);
    int64_t factor = removable_factor(ir, rest, divisor);
    if (factor > 1)
        rest = index_div(ir, divisible_quotient(ir, rest, factor),
                         index_constant(ir, divisor / factor));
    else if (rest->op == OP_DIV && is_usable_divisor(rest->args[1]) &&
             (Wide)constant_term(rest->args[1]) * divisor <= INDEX_LIMIT)
        rest = index_div(ir, rest->args[0], index_scale(ir, rest->args[1], divisor));
    else
        rest = make_atom(ir, OP_DIV, rest, b);
    return index_add(ir, divisible_quotient(ir, a, divisor), rest);
}

const Expr *index_div_up(Ir *ir, const Expr *a, int64_t divisor) {
    return index_div(ir, index_offset(ir, a, divisor - 1), index_constant(ir, divisor));
}

const Expr *index_mod(Ir *ir, const Expr *a, const Expr *b) {
    if (!is_usable_divisor(b))
        return make_atom(ir, OP_MOD, a, b);
    int64_t divisor = constant_term(b) < 0 ? -constant_term(b) : constant_term(b);
    if (divisor == 0)
        return b;

    const Expr *rest = indivisible_part(ir, a, divisor);
    Wide period = floor_divide(rest->range.lo, divisor);
    if (period == floor_divide(rest->range.hi, divisor))
        return index_combine(ir, rest, 1, index_constant(ir, divisor), (int64_t)-period);
    int64_t factor = removable_factor(ir, rest, divisor);
    if (factor == 1)
        return make_atom(ir, OP_MOD, rest, index_constant(ir, divisor));
    const Expr *coarse = divisible_quotient(ir, rest, factor);
    coarse = index_mod(ir, coarse, index_constant(ir, divisor / factor));
    return index_combine(ir, coarse, factor, indivisible_part(ir, rest, factor), 1);
}

// Sees through matching monotonic atoms, so that clamp(x - 1) <= clamp(x) needs no search.
static bool is_plainly_at_most(Ir *ir, const Expr *a, const Expr *b, int depth) {
    if (a == b || a->range.hi <= b->range.lo)
        return true;
    const Expr *gap = index_sub(ir, b, a);
    if (gap->range.lo >= 0)
        return true;
    if (depth == MAX_COMPARISON_DEPTH || term_count(gap) != 2 || constant_term(gap) < 0 ||
        gap->coefficients[0] != -gap->coefficients[1])
        return false;

    const Expr *small = gap->args[gap->coefficients[0] > 0];
    const Expr *large = gap->args[gap->coefficients[0] < 0];
    if (small->op != large->op)
        return false;
    if (small->op == OP_DIV)
        return small->args[1] == large->args[1] && small->args[1]->range.lo >= 0 &&
               is_plainly_at_most(ir, small->args[0], large->args[0], depth + 1);
    if (small->op != OP_MIN && small->op != OP_MAX)
        return false;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            if (small->args[i] == large->args[j])
                return is_plainly_at_most(ir, small->args[!i], large->args[!j], depth + 1);
    return false;
}

static const Expr *index_extreme(Ir *ir, Op op, const Expr *a, const Expr *b) {
    if (!((a->flags | b->flags) & HAS_CHECK)) {
        if (is_plainly_at_most(ir, a, b, 0))
            return op == OP_MIN ? a : b;
        if (is_plainly_at_most(ir, b, a, 0))
            return op == OP_MIN ? b : a;
    }
    // min(min(x, y), z) is min(x, y') when y and z differ by a constant.
    for (int side = 0; side < 2; side++) {
        const Expr *nested = side ? b : a, *other = side ? a : b;
        for (int i = 0; nested->op == op && i < 2; i++)
            if (is_constant(index_sub(ir, nested->args[i], other)))
                return index_extreme(ir, op, nested->args[!i],
                                     index_extreme(ir, op, nested->args[i], other));
    }
    return make_symmetric_atom(ir, op, a, b);
}

const Expr *index_min(Ir *ir, const Expr *a, const Expr *b) {
    return index_extreme(ir, OP_MIN, a, b);
}

const Expr *index_max(Ir *ir, const Expr *a, const Expr *b) {
    return index_extreme(ir, OP_MAX, a, b);
}

bool split_linear(Ir *ir, const Expr *e, const Expr *variable, int64_t *coefficient,
                  const Expr **rest) {
    *coefficient = 0;
    for (int i = 0; i < term_count(e); i++)
        if (term_atom(e, i) == variable)
            *coefficient = term_coefficient(e, i);
    *rest = index_combine(ir, e, 1, variable, -*coefficient);
    return !uses(ir, *rest, variable);
}

bool solve_for(Ir *ir, const Expr *slack, const Expr *variable, const Expr **begin,
               const Expr **end) {
    int64_t coefficient;
    const Expr *rest;
    if (!split_linear(ir, slack, variable, &coefficient, &rest) || coefficient == 0)
        return false;
    if (coefficient > 0)
        *begin = index_max(ir, *begin, index_div_up(ir, index_scale(ir, rest, -1), coefficient));
    else
        *end = index_min(
            ir, *end, index_offset(ir, index_div(ir, rest, index_constant(ir, -coefficient)), 1));
    return true;
}

const Expr *make_nonnegative(Ir *ir, const Expr *e) {
    bool is_strict = constant_term(e) < 0;
    const Expr *left = index_constant(ir, is_strict ? -(constant_term(e) + 1) : 0);
    for (int i = 0; i < term_count(e); i++)
        if (term_coefficient(e, i) < 0)
            left = index_combine(ir, left, 1, term_atom(e, i), -term_coefficient(e, i));
    return make_binary(ir, is_strict ? OP_LT : OP_LE, left,
                       index_offset(ir, index_add(ir, e, left), is_strict));
}

const Expr *index_tile_count(Ir *ir, const Expr *a, const Expr *divisor) {
    return is_constant(divisor)
               ? index_div_up(ir, a, constant_term(divisor))
               : index_offset(ir, index_div(ir, index_offset(ir, a, -1), divisor), 1);
}

bool is_term_a_multiple(const Expr *e, int term, int64_t factor) {
    const Expr *atom = term_atom(e, term);
    return term_coefficient(e, term) % factor == 0 ||
           (atom->op == OP_MUL &&
            (is_plain_multiple(atom->args[0], factor) || is_plain_multiple(atom->args[1], factor)));
}

bool is_plain_multiple(const Expr *e, int64_t factor) {
    bool is = constant_term(e) % factor == 0;
    for (int i = 0; is && i < term_count(e); i++)
        is = is_term_a_multiple(e, i, factor);
    return is;
}
