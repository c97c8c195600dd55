#include "inspect/affine.h"

static const Affine unknown = {.is_unknown = true};

static Affine constant(int64_t value) {
    return (Affine){.constant = value};
}

int64_t fix_value(Evaluator *evaluator, Affine value) {
    for (int i = 0; i < value.count; i++)
        evaluator->stretches[value.terms[i].loop].length = 1;
    return value.constant;
}

// Inner loops keep their stretches first, so that whole tiles go together and only edges are cut.
bool is_nonnegative(Evaluator *evaluator, Affine value) {
    bool truth = value.constant >= 0;
    Wide room = truth ? value.constant : -1 - value.constant;
    for (int i = value.count; i-- > 0;) {
        Wide loss = truth ? -(Wide)value.terms[i].step : value.terms[i].step;
        int64_t *stretch = &evaluator->stretches[value.terms[i].loop].length;
        if (loss <= 0)
            continue;
        *stretch = (int64_t)wide_min(*stretch, room / loss + 1);
        room -= loss * (*stretch - 1);
    }
    return truth;
}

static bool multiply_add(int64_t *sum, int64_t a, int64_t b) {
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

Affine affine_sum(Evaluator *evaluator, Affine a, Affine b, int64_t b_scale) {
    Affine sum = constant(a.constant);
    if (a.is_unknown || b.is_unknown || !multiply_add(&sum.constant, b.constant, b_scale))
        return unknown;
    for (int i = 0, j = 0; i < a.count || j < b.count;) {
        bool is_from_a = j == b.count || (i < a.count && a.terms[i].loop <= b.terms[j].loop);
        int loop = is_from_a ? a.terms[i].loop : b.terms[j].loop;
        int64_t step = is_from_a ? a.terms[i++].step : 0;
        bool is_from_b = j < b.count && b.terms[j].loop == loop;
        if (!multiply_add(&step, is_from_b ? b.terms[j].step : 0, b_scale))
            return unknown;
        j += is_from_b;
        if (step && sum.count == MAX_TERMS)
            evaluator->stretches[loop].length = 1;
        if (step && evaluator->stretches[loop].length > 1) {
            sum.terms[sum.count].loop = loop;
            sum.terms[sum.count++].step = step;
        }
    }
    return sum;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a < 0 ? -a : a;
}

// The terms that the divisor divides pass through; the others must stay within one quotient.
static Affine divide(Evaluator *evaluator, Affine a, int64_t divisor) {
    Affine quotient = constant((int64_t)floor_divide(a.constant, divisor));
    for (int i = 0; i < a.count; i++) {
        if (a.terms[i].step % divisor)
            continue;
        quotient.terms[quotient.count] = a.terms[i];
        quotient.terms[quotient.count++].step /= divisor;
    }
    Affine remainder = affine_sum(evaluator, a, quotient, -divisor);
    int64_t lengths[MAX_TERMS];
    for (int i = 0; i < remainder.count; i++)
        lengths[i] = evaluator->stretches[remainder.terms[i].loop].length;
    is_nonnegative(evaluator, remainder);
    is_nonnegative(evaluator, affine_sum(evaluator, constant(divisor - 1), remainder, -1));
    for (int i = 0; i < remainder.count; i++) {
        Stretch *stretch = &evaluator->stretches[remainder.terms[i].loop];
        if (stretch->length < lengths[i])
            stretch->period = divisor / common_divisor(divisor, remainder.terms[i].step % divisor);
    }
    return quotient;
}

static Affine compare(Evaluator *evaluator, Op op, Affine a, Affine b) {
    Affine rise = affine_sum(evaluator, b, a, -1);
    Affine beyond = affine_sum(evaluator, rise, constant(1), -1);
    if (beyond.is_unknown)
        return unknown;
    if (op == OP_MIN || op == OP_MAX) {
        // When they start equal, the one to take is decided by where they are heading.
        bool is_falling = rise.constant == 0 && rise.count && rise.terms[rise.count - 1].step < 0;
        return is_nonnegative(evaluator, is_falling ? beyond : rise) == (op == OP_MIN) ? a : b;
    }
    if (op == OP_LT || op == OP_LE)
        return constant(is_nonnegative(evaluator, op == OP_LT ? beyond : rise));
    bool is_equal = is_nonnegative(evaluator, rise) && !is_nonnegative(evaluator, beyond);
    return constant(is_equal == (op == OP_EQ));
}

static Affine apply_to_fixed(Evaluator *evaluator, const Expr *e, const Affine *operands) {
    Bits bits[3];
    for (int i = 0; i < e->count; i++)
        bits[i] = (Bits)fix_value(evaluator, operands[i]);
    return constant((int64_t)apply_op(e->op, e->type, e->args[0]->type, bits));
}

static Affine apply_to_indices(Evaluator *evaluator, const Expr *e, const Affine *operands) {
    Affine a = operands[0], b = operands[1];
    if (e->op == OP_MUL)
        return b.count <= a.count ? affine_sum(evaluator, constant(0), a, fix_value(evaluator, b))
                                  : affine_sum(evaluator, constant(0), b, fix_value(evaluator, a));
    if ((e->op == OP_DIV || e->op == OP_MOD) && fix_value(evaluator, b) > 0) {
        Affine quotient = divide(evaluator, a, b.constant);
        return e->op == OP_DIV ? quotient : affine_sum(evaluator, a, quotient, -b.constant);
    }
    if (e->op == OP_MIN || e->op == OP_MAX || is_comparison(e->op))
        return compare(evaluator, e->op, a, b);
    return apply_to_fixed(evaluator, e, operands);
}

// One side may settle it, even when the other is unknown.
static Affine evaluate_logic(Evaluator *evaluator, const Expr *e) {
    Affine result = constant(e->op == OP_AND);
    for (int i = 0; i < e->count; i++) {
        Affine side = evaluate_affine(evaluator, e->args[i]);
        if (!side.is_unknown && side.constant == (e->op == OP_OR))
            return side;
        result.is_unknown |= side.is_unknown;
    }
    return result;
}

static Affine evaluate_symbol(Evaluator *evaluator, const Expr *e) {
    if (e->symbol->kind == SYMBOL_ARGUMENT)
        return constant((int64_t)evaluator->slots[e->symbol->slot]);
    Meaning *meaning = meaning_of(evaluator, e);
    if (meaning->pending)
        *meaning = (Meaning){.value = evaluate_affine(evaluator, meaning->pending)};
    return meaning->value;
}

static Affine evaluate_operator(Evaluator *evaluator, const Expr *e) {
    Affine operands[3] = {{0}};
    for (int i = 0; i < e->count; i++) {
        operands[i] = evaluate_affine(evaluator, e->args[i]);
        if (operands[i].is_unknown)
            return unknown;
    }
    return e->count == 2 && e->args[0]->type == TYPE_INDEX
               ? apply_to_indices(evaluator, e, operands)
               : apply_to_fixed(evaluator, e, operands);
}

Affine evaluate_affine(Evaluator *evaluator, const Expr *e) {
    if (--evaluator->budget < 0)
        return unknown;
    if (e->type == SCH_BOOL && (e->op == OP_AND || e->op == OP_OR))
        return evaluate_logic(evaluator, e);
    if (e->flags & HAS_LOAD || is_opaque(e->op) || is_math_function(e->op))
        return unknown;
    if (e->op == OP_CONSTANT)
        return constant((int64_t)e->value);
    if (e->op == OP_SYMBOL)
        return evaluate_symbol(evaluator, e);
    if (e->op == OP_SELECT) {
        Affine condition = evaluate_affine(evaluator, e->args[0]);
        return condition.is_unknown
                   ? unknown
                   : evaluate_affine(evaluator, e->args[condition.constant ? 1 : 2]);
    }
    if (e->op != OP_SUM)
        return evaluate_operator(evaluator, e);
    Affine sum = constant((int64_t)e->value);
    for (int i = 0; i < e->count; i++)
        sum =
            affine_sum(evaluator, sum, evaluate_affine(evaluator, e->args[i]), e->coefficients[i]);
    return sum;
}
