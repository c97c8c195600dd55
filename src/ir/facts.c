// A lower bound of a sum is found by removing one atom at a time: a min or max by cases, a quotient
// by scaling, and anything else through a fact that bounds it by shallower atoms (Fourier-Motzkin
// elimination, innermost loop first) or through its own range.

#include "ir/facts.h"

enum { MAX_TERMS = 12, STEPS_PER_QUERY = 400, MAX_PARTS = 64 };

static const Wide NO_BOUND = -((Wide)1 << 120);
static const Wide LARGEST_COEFFICIENT = (Wide)1 << 40;
static const Wide LARGEST_CONSTANT = (Wide)1 << 80;

// A sum on the stack, so that a search leaves nothing behind.
typedef struct Sum {
    int count;
    const Expr *atoms[MAX_TERMS];
    int64_t coefficients[MAX_TERMS];
    Wide constant;
} Sum;

typedef struct Search {
    const Facts *facts;
    int steps_left;
} Search;

static Wide magnitude(Wide value) {
    return value < 0 ? -value : value;
}

// Returns false if the result would be too large to work with.
static bool add_to_sum(Sum *sum, const Expr *e, int64_t scale) {
    sum->constant += (Wide)constant_term(e) * scale;
    for (int i = 0; i < term_count(e); i++) {
        int at = 0;
        while (at < sum->count && sum->atoms[at] != term_atom(e, i))
            at++;
        Wide coefficient = (Wide)term_coefficient(e, i) * scale;
        coefficient += at < sum->count ? sum->coefficients[at] : 0;
        if (at == MAX_TERMS || magnitude(coefficient) > LARGEST_COEFFICIENT)
            return false;
        sum->count += at == sum->count;
        sum->atoms[at] = term_atom(e, i);
        sum->coefficients[at] = (int64_t)coefficient;
        if (coefficient == 0) {
            sum->count--;
            sum->atoms[at] = sum->atoms[sum->count];
            sum->coefficients[at] = sum->coefficients[sum->count];
        }
    }
    return magnitude(sum->constant) <= LARGEST_CONSTANT;
}

static bool scale_sum(Sum *sum, int64_t scale) {
    if (scale > LARGEST_COEFFICIENT)
        return false;
    sum->constant *= scale;
    for (int i = 0; i < sum->count; i++) {
        if (magnitude((Wide)sum->coefficients[i] * scale) > LARGEST_COEFFICIENT)
            return false;
        sum->coefficients[i] *= scale;
    }
    return magnitude(sum->constant) <= LARGEST_CONSTANT;
}

// The atom's bound needs every case to hold: a sum with +min(a, b) is at least c if both are.
static bool needs_every_case(const Expr *atom, int64_t coefficient) {
    return atom->op == OP_SELECT || atom->op == (coefficient > 0 ? OP_MIN : OP_MAX);
}

static bool is_constant_quotient(const Expr *atom) {
    return atom->op == OP_DIV && is_constant(atom->args[1]) && constant_term(atom->args[1]) > 0;
}

// Splitting into all cases loses nothing, so it comes first; otherwise the deepest atom goes.
static int choose_term(const Sum *sum) {
    int best = 0;
    for (int i = 1; i < sum->count; i++) {
        int order = needs_every_case(sum->atoms[i], sum->coefficients[i]) -
                    needs_every_case(sum->atoms[best], sum->coefficients[best]);
        if (order > 0 || (order == 0 && compare_exprs(sum->atoms[i], sum->atoms[best]) > 0))
            best = i;
    }
    return best;
}

static Wide lower_bound(Search *search, const Sum *sum, Wide goal);

// A lower bound of (scale * rest + factor * e + offset) / scale, which is known to be an integer.
static Wide bound_with(Search *search, Sum rest, int64_t scale, const Expr *e, int64_t factor,
                       Wide offset, Wide goal) {
    if (!scale_sum(&rest, scale) || !add_to_sum(&rest, e, factor))
        return NO_BOUND;
    rest.constant += offset;
    Wide scaled_goal = magnitude(goal) < LARGEST_CONSTANT ? (goal - 1) * scale + 1 : goal;
    Wide bound = lower_bound(search, &rest, scaled_goal);
    return bound == NO_BOUND || scale == 1 ? bound : -floor_divide(-bound, scale);
}

static Wide bound_by_structure(Search *search, const Sum *rest, const Expr *atom,
                               int64_t coefficient, Wide goal) {
    if (atom->op == OP_MIN || atom->op == OP_MAX || atom->op == OP_SELECT) {
        const Expr *const *cases = atom->args + (atom->op == OP_SELECT);
        bool every = needs_every_case(atom, coefficient);
        Wide first = bound_with(search, *rest, 1, cases[0], coefficient, 0, goal);
        if (every ? first == NO_BOUND : first >= goal)
            return first;
        Wide second = bound_with(search, *rest, 1, cases[1], coefficient, 0, goal);
        return every ? wide_min(first, second) : wide_max(first, second);
    }
    if (is_constant_quotient(atom)) { // x - (c - 1) <= c * (x / c) <= x
        int64_t divisor = constant_term(atom->args[1]);
        Wide slack = coefficient > 0 ? -(Wide)coefficient * (divisor - 1) : 0;
        return bound_with(search, *rest, divisor, atom->args[0], coefficient, slack, goal);
    }
    if (atom->op == OP_MOD && coefficient < 0 && !is_constant(atom->args[1]) &&
        atom->args[1]->range.lo >= 0) { // less than the divisor, unless that is 0
        bool is_less = bound_with(search, (Sum){0}, 1, atom->args[1], 1, 0, 1) >= 1;
        return bound_with(search, *rest, 1, atom->args[1], coefficient, is_less ? -coefficient : 0,
                          goal);
    }
    return NO_BOUND;
}

static int64_t common_factor(const Sum *sum) {
    int64_t factor = 0;
    for (int i = 0; i < sum->count && factor != 1; i++)
        factor = (int64_t)greatest_common_divisor((uint64_t)factor,
                                                  (uint64_t)magnitude(sum->coefficients[i]));
    return factor;
}

// Multiples of a factor have a bound that is a multiple too, so 8 * (y / 8) never falls as y rises.
static Wide bound_of_multiples(Search *search, Sum sum, int64_t factor, Wide goal) {
    Wide constant = sum.constant;
    sum.constant = 0;
    for (int i = 0; i < sum.count; i++)
        sum.coefficients[i] /= factor;
    Wide bound = lower_bound(
        search, &sum,
        magnitude(goal) < LARGEST_CONSTANT ? -floor_divide(constant - goal, factor) : goal);
    return bound < -LARGEST_CONSTANT ? NO_BOUND
                                     : wide_min(bound, LARGEST_CONSTANT) * factor + constant;
}

// By a fact that has just the same terms.
static Wide stated_bound(const Facts *facts, const Sum *sum) {
    Wide best = NO_BOUND;
    for (int i = 0; i < facts->nonnegative.count; i++) {
        const Expr *fact = facts->nonnegative.items[i];
        if (term_count(fact) != sum->count)
            continue;
        Sum rest = *sum;
        if (add_to_sum(&rest, fact, -1) && rest.count == 0)
            best = wide_max(best, rest.constant);
    }
    return best;
}

// Returns as soon as it reaches `goal`.
static Wide lower_bound(Search *search, const Sum *sum, Wide goal) {
    if (sum->count == 0)
        return sum->constant;
    int64_t common = common_factor(sum);
    if (common > 1)
        return bound_of_multiples(search, *sum, common, goal);
    if (search->steps_left-- <= 0)
        return NO_BOUND;

    int chosen = choose_term(sum);
    const Expr *atom = sum->atoms[chosen];
    int64_t coefficient = sum->coefficients[chosen];
    Sum rest = *sum;
    add_to_sum(&rest, atom, -coefficient);

    // A fact about a select says nothing of either case alone.
    Wide best = atom->op == OP_SELECT ? stated_bound(search->facts, sum) : NO_BOUND;
    if (best < goal)
        best = wide_max(best, bound_by_structure(search, &rest, atom, coefficient, goal));
    const ExprList *facts = &search->facts->nonnegative;
    for (int i = facts->count; i-- > 0 && best < goal;) {
        const Expr *fact = facts->items[i];
        int last = term_count(fact) - 1;
        if (term_atom(fact, last) != atom ||
            (term_coefficient(fact, last) > 0) != (coefficient > 0))
            continue;
        int64_t scale = (int64_t)magnitude(term_coefficient(fact, last));
        int64_t factor = -(int64_t)magnitude(coefficient);
        best = wide_max(best, bound_with(search, *sum, scale, fact, factor, 0, goal));
    }

    Wide end = coefficient > 0 ? atom->range.lo : atom->range.hi;
    if (best < goal && magnitude(end) < INDEX_LIMIT / 4) {
        rest.constant += end * coefficient;
        if (magnitude(rest.constant) <= LARGEST_CONSTANT)
            best = wide_max(best, lower_bound(search, &rest, goal));
    }
    return best;
}

// Of a * a_scale + b.
static Wide find_lower_bound(const Facts *facts, const Expr *a, int a_scale, const Expr *b,
                             Wide goal) {
    Search search = {facts, STEPS_PER_QUERY};
    Sum sum = {0};
    if (!add_to_sum(&sum, a, a_scale) || (b && !add_to_sum(&sum, b, 1)))
        return NO_BOUND;
    return lower_bound(&search, &sum, goal);
}

bool prove_nonnegative(const Facts *facts, const Expr *e) {
    return e->range.lo >= 0 || find_lower_bound(facts, e, 1, NULL, 0) >= 0;
}

// a + gap <= b
static bool prove_gap(const Facts *facts, const Expr *a, int gap, const Expr *b) {
    return a->range.hi + gap <= b->range.lo || find_lower_bound(facts, a, -1, b, gap) >= gap;
}

bool prove_at_most(const Facts *facts, const Expr *a, const Expr *b) {
    return prove_gap(facts, a, 0, b);
}

// Of e * sign.
static bool find_bound(const Facts *facts, const Expr *e, int sign, int64_t *bound) {
    Wide lowest = find_lower_bound(facts, e, -sign, NULL, LARGEST_CONSTANT);
    Wide highest = wide_min(-lowest, sign > 0 ? e->range.hi : -e->range.lo);
    *bound = (int64_t)highest;
    return magnitude(highest) < (Wide)1 << 30;
}

bool find_upper_bound(const Facts *facts, const Expr *e, int64_t *bound) {
    return find_bound(facts, e, 1, bound);
}

void split_inequality(Ir *ir, const Expr *e, ExprList *parts) {
    if (e->range.lo >= 0)
        return;
    for (int i = term_count(e); i-- > 0 && e->size < MAX_PARTS;) {
        const Expr *atom = term_atom(e, i);
        int64_t coefficient = term_coefficient(e, i);
        bool by_cases = atom->op != OP_SELECT && needs_every_case(atom, coefficient);
        bool by_scaling = is_constant_quotient(atom) && magnitude(coefficient) == 1 &&
                          i == term_count(e) - 1 && atom->depth > 0;
        if (!by_cases && !by_scaling)
            continue;
        const Expr *rest = index_combine(ir, e, 1, atom, -coefficient);
        if (by_cases) {
            for (int side = 0; side < 2; side++)
                split_inequality(ir, index_combine(ir, rest, 1, atom->args[side], coefficient),
                                 parts);
        } else {
            int64_t divisor = constant_term(atom->args[1]);
            const Expr *scaled = index_combine(ir, rest, divisor, atom->args[0], coefficient);
            split_inequality(ir, index_offset(ir, scaled, coefficient > 0 ? 0 : divisor - 1),
                             parts);
        }
        return;
    }
    APPEND(ir->arena, parts, e);
}

bool split_condition(Ir *ir, const Expr *condition, ExprList *parts) {
    if (condition->op == OP_AND) {
        bool whole = split_condition(ir, condition->args[0], parts);
        return split_condition(ir, condition->args[1], parts) && whole;
    }
    if (!is_comparison(condition->op) || condition->op == OP_NE ||
        condition->args[0]->type != TYPE_INDEX || condition->flags & HAS_MUTABLE_LOAD)
        return false;
    const Expr *gap = index_sub(ir, condition->args[1], condition->args[0]);
    split_inequality(ir, index_offset(ir, gap, condition->op == OP_LT ? -1 : 0), parts);
    if (condition->op == OP_EQ)
        split_inequality(ir, index_scale(ir, gap, -1), parts);
    return true;
}

// A constant says nothing about any atom, and a sum that had to wrap is not what was meant.
static void keep_useful_facts(Facts *facts, int from) {
    ExprList *list = &facts->nonnegative;
    int kept = from;
    for (int i = from; i < list->count; i++)
        if (!is_constant(list->items[i]) && !(list->items[i]->flags & HAS_WILD_INDEX))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

void assume_nonnegative(Facts *facts, const Expr *e) {
    int from = facts->nonnegative.count;
    split_inequality(facts->ir, e, &facts->nonnegative);
    keep_useful_facts(facts, from);
}

void assume(Facts *facts, const Expr *condition) {
    int from = facts->nonnegative.count;
    split_condition(facts->ir, condition, &facts->nonnegative);
    keep_useful_facts(facts, from);
}

// In a fused loop of a * b iterations, neither factor is 0, and the quotient by one is below the
// other.
static void assume_below_product(Facts *facts, const Expr *variable, const Expr *product) {
    Ir *ir = facts->ir;
    for (int side = 0; side < 2; side++) {
        const Expr *inner = product->args[side], *outer = product->args[!side];
        assume_nonnegative(facts, index_offset(ir, inner, -1));
        assume_nonnegative(
            facts, index_offset(ir, index_sub(ir, outer, index_div(ir, variable, inner)), -1));
    }
}

void assume_between(Facts *facts, const Expr *variable, const Expr *begin, const Expr *end) {
    Ir *ir = facts->ir;
    assume_nonnegative(facts, index_offset(ir, index_sub(ir, end, begin), -1));
    assume_nonnegative(facts, index_sub(ir, variable, begin));
    assume_nonnegative(facts, index_offset(ir, index_sub(ir, end, variable), -1));
    if (end->op == OP_MUL && !(end->flags & HAS_WILD_INDEX) && begin->range.lo >= 0 &&
        end->args[0]->range.lo >= 0 && end->args[1]->range.lo >= 0)
        assume_below_product(facts, variable, end);
}

// Returns NULL if the facts leave the quotient open.
static const Expr *settle_quotient(const Facts *facts, const Expr *dividend, const Expr *divisor) {
    Ir *ir = facts->ir;
    if (!is_constant(divisor))
        return prove_nonnegative(facts, dividend) && prove_gap(facts, dividend, 1, divisor)
                   ? index_constant(ir, 0)
                   : NULL;
    int64_t hi, negated_lo, step = constant_term(divisor);
    if (step <= 0 || !find_bound(facts, dividend, 1, &hi) ||
        !find_bound(facts, dividend, -1, &negated_lo) ||
        floor_divide(hi, step) != floor_divide(-negated_lo, step))
        return NULL;
    return index_constant(ir, (int64_t)floor_divide(hi, step));
}

// An accumulator is loaded and stored in every lane, so its index must hold where a mask does not.
static const Expr *skip_settled(Rewriter *rewriter, const Expr *e) {
    (void)rewriter;
    bool is_accumulator = e->op == OP_LOAD && e->buffer->func < 0;
    return e->flags & HAS_DECISION && !is_accumulator ? NULL : e;
}

// min(a, b) / c is min(a / c, b / c). That is better if it frees the value of its innermost loop.
static const Expr *divide_each_side(Rewriter *rewriter, const Expr *quotient) {
    Ir *ir = rewriter->ir;
    const Expr *choice = quotient->args[0], *sides[2];
    if (!is_constant_quotient(quotient) || (choice->op != OP_MIN && choice->op != OP_MAX) ||
        choice->size > MAX_PARTS || choice->flags & HAS_WILD_INDEX)
        return quotient;
    for (int i = 0; i < 2; i++) {
        sides[i] = rewrite(rewriter, index_div(ir, choice->args[i], quotient->args[1]));
        if (sides[i]->depth >= quotient->depth)
            return quotient;
    }
    return make_binary(ir, choice->op, sides[0], sides[1]);
}

static const Expr *settle(Rewriter *rewriter, const Expr *e) {
    if (e->count != 2 || e->op == OP_LOAD || e->args[0]->type != TYPE_INDEX || e->flags & HAS_CHECK)
        return e;
    const Facts *facts = ((const Simplifier *)rewriter)->facts;
    Ir *ir = facts->ir;
    const Expr *a = e->args[0], *b = e->args[1];
    switch (e->op) {
    case OP_MIN:
    case OP_MAX:
        if (prove_at_most(facts, a, b))
            return e->op == OP_MIN ? a : b;
        return prove_at_most(facts, b, a) ? (e->op == OP_MIN ? b : a) : e;
    case OP_LT:
    case OP_LE:
        if (prove_gap(facts, a, e->op == OP_LT, b))
            return make_bool(ir, true);
        return prove_gap(facts, b, e->op == OP_LE, a) ? make_bool(ir, false) : e;
    case OP_EQ:
    case OP_NE:
        if (prove_gap(facts, a, 1, b) || prove_gap(facts, b, 1, a))
            return make_bool(ir, e->op == OP_NE);
        return prove_at_most(facts, a, b) && prove_at_most(facts, b, a)
                   ? make_bool(ir, e->op == OP_EQ)
                   : e;
    case OP_DIV:
    case OP_MOD: {
        const Expr *quotient = settle_quotient(facts, a, b);
        if (!quotient)
            return e->op == OP_DIV ? divide_each_side(rewriter, e) : e;
        return e->op == OP_DIV ? quotient : index_sub(ir, a, index_mul(ir, quotient, b));
    }
    default:
        return e;
    }
}

Simplifier simplifier(const Facts *facts) {
    return (Simplifier){{.ir = facts->ir, .before = skip_settled, .after = settle}, facts};
}

const Expr *simplify(const Facts *facts, const Expr *e) {
    Simplifier once = simplifier(facts);
    return rewrite(&once.rewriter, e);
}
