// One sweep from the root to the leaves. A condition is kept beside a derivative and never
// multiplied into it, so the arm that a select does not take cannot give 0 * NaN.
//
//     select(a(x) > 0, log(a(x)), 0)    =>    by a(x): 1 / a(x), on the path a(x) > 0

#include "gradient/derivatives.h"

#include "algo/contents.h"
#include "gradient/terms.h"

#include <math.h>

static const double LOG_OF_2 = 0.693147180559945309417;
static const double SLOPE_OF_ERF = 1.128379167095512573896; // at 0

// What is differentiated

static bool is_source(const Term *term) {
    return is_read(term) || term->kind == TERM_PARAM;
}

static bool has_no_derivative(const Term *term) {
    return term->kind == TERM_CALL || (term->kind == TERM_CONVERT && term->op == SCH_BITCAST);
}

static bool may_vary(const Term *term) {
    if (!is_float(term->type) || term->is_choice)
        return false;
    Op op = term->kind == TERM_APPLY ? source_operator(term->op)->op : OP_CONSTANT;
    return term->op != SCH_STOP_GRADIENT && operators[op].kind != OPERATOR_ROUNDING;
}

// The floats whose bits may reach the operand of a bitcast.
static void list_bit_sources(Backward *b, const Term *term, Map *seen, TermList *sources) {
    if (is_float(term->type)) {
        list_sources(b, term, seen, sources);
        return;
    }
    bool is_numeric_cast =
        term->kind == TERM_CONVERT && term->op != SCH_BITCAST && is_float(term->args[0]->type);
    if (term->name || term->type == SCH_BOOL || is_numeric_cast || !map_add(b->arena, seen, term))
        return;
    const FuncDecl *func = term->kind == TERM_READ ? term->func : NULL;
    for (int i = 0; !func && i < term->count; i++)
        list_bit_sources(b, term->args[i], seen, sources);
    for (int k = 0; func && k < func->definitions.count; k++)
        if (func->definitions.items[k]->value)
            list_bit_sources(b, func->definitions.items[k]->value, seen, sources);
}

void list_sources(Backward *b, const Term *term, Map *seen, TermList *sources) {
    if (!may_vary(term) || !map_add(b->arena, seen, term))
        return;
    if (is_source(term))
        APPEND(b->arena, sources, term);
    else if (term->op == SCH_BITCAST)
        list_bit_sources(b, term->args[0], seen, sources);
    else
        for (int i = 0; i < term->count; i++)
            list_sources(b, term->args[i], seen, sources);
}

// The sweep

typedef struct Sweep {
    Backward *b;
    const Term *root, *stored;
    TermList order; // operands first
    Map varies;     // the terms in `order`
    Map partials;   // of the root, by each of those
    Map paths;      // by their conjunctions
} Sweep;

static bool list_varying(Sweep *sweep, const Term *term, Map *seen) {
    Arena *arena = sweep->b->arena;
    if (!may_vary(term) || !map_add(arena, seen, term))
        return map_get(&sweep->varies, term) != NULL;
    bool is_leaf = is_source(term) || has_no_derivative(term), varies = is_leaf;
    for (int i = 0; !is_leaf && i < term->count; i++)
        varies |= list_varying(sweep, term->args[i], seen);
    if (varies) {
        map_add(arena, &sweep->varies, term);
        APPEND(arena, &sweep->order, term);
    }
    return varies;
}

static int depth_of(const Path *path) {
    return path ? path->depth : 0;
}

// The conditions of `path` that `outer` lacks.
static const Term *conditions_below(Backward *b, const Path *path, const Path *outer) {
    return path == outer ? NULL : both(b, conditions_below(b, path->outer, outer), path->condition);
}

static const Path *extended(Sweep *sweep, const Path *outer, const Term *condition, Mask mask) {
    Backward *b = sweep->b;
    const Term *key = both(b, outer ? outer->conjunction : NULL, condition);
    const Path *path = map_get(&sweep->paths, key);
    if (!path) {
        path = COPY_ARRAY(b->arena, Path,
                          (&(Path){outer, condition, key, mask, depth_of(outer) + 1}), 1);
        map_put(b->arena, &sweep->paths, key, path);
    }
    return path;
}

// The sum of two partial derivatives by one term, on the union of their paths.
static Partial merged(Sweep *sweep, Partial first, Partial second) {
    Backward *b = sweep->b;
    const Path *common = first.path, *other = second.path;
    Mask mask = MASK_NONE;
    while (common != other) {
        const Path **deeper =
            !other || (common && common->depth >= other->depth) ? &common : &other;
        mask = stronger_mask(mask, (*deeper)->mask);
        *deeper = (*deeper)->outer;
    }
    const Term *if_first = conditions_below(b, first.path, common);
    const Term *if_second = conditions_below(b, second.path, common);
    const Term *left = or_one(b, first.value), *right = or_one(b, second.value);
    if (if_first && if_second == negation(b, if_first))
        return (Partial){first.source, common,
                         left == right ? left : APPLY(b, SCH_SELECT, if_first, left, right)};
    left = only_where(b, if_first, left);
    right = only_where(b, if_second, right);
    if (if_first && if_second)
        common = extended(sweep, common, APPLY(b, SCH_OR, if_first, if_second), mask);
    return (Partial){first.source, common, plus(b, left, right)};
}

// A value as an operand of float arithmetic in that type.
static const Term *in_type(Backward *b, Type type, const Term *value) {
    if (value->kind == TERM_LITERAL && !value->number.is_float)
        return float_term(b, (double)value->number.integer);
    bool adapts =
        value->is_untyped ? value->number.is_float : value->is_choice && is_float(value->type);
    return adapts ? value : as_type(b, type, value);
}

// Passes `from`, times the slope, on to a term.
static void pass_on(Sweep *sweep, Partial from, const Term *to, const Term *slope) {
    Backward *b = sweep->b;
    if (!map_get(&sweep->varies, to))
        return;
    const Term *value = times(b, from.value, slope);
    Partial partial = {to, from.path, value ? in_type(b, working_type(to->type), value) : NULL};
    const Partial *known = map_get(&sweep->partials, to);
    partial = known ? merged(sweep, *known, partial) : partial;
    map_put(b->arena, &sweep->partials, to, COPY_ARRAY(b->arena, Partial, &partial, 1));
}

static void pass_on_if(Sweep *sweep, Partial from, const Term *to, const Term *condition,
                       Mask mask) {
    from.path = extended(sweep, from.path, condition, mask);
    pass_on(sweep, from, to, NULL);
}

// The rules

static const Term *square(Backward *b, const Term *x) {
    return APPLY(b, SCH_MUL, x, x);
}

static const Term *inverse(Backward *b, const Term *x) {
    return APPLY(b, SCH_DIV, float_term(b, 1), x);
}

static const Term *minus(Backward *b, const Term *x) {
    return times(b, float_term(b, -1), x);
}

static const Term *sign_of(Backward *b, const Term *x) {
    const Term *zero = float_term(b, 0);
    const Term *if_not_positive = only_where(b, APPLY(b, SCH_LT, x, zero), float_term(b, -1));
    return APPLY(b, SCH_SELECT, APPLY(b, SCH_GT, x, zero), float_term(b, 1), if_not_positive);
}

// Of y = op(x).
static const Term *slope_of_function(Backward *b, SchOp op, const Term *x, const Term *y) {
    const Term *one = float_term(b, 1);
    switch (op) {
    case SCH_NEG:
        return float_term(b, -1);
    case SCH_ABS:
        return sign_of(b, x);
    case SCH_SQRT:
        return APPLY(b, SCH_DIV, float_term(b, 0.5), y);
    case SCH_RSQRT:
        return minus(b, APPLY(b, SCH_DIV, times(b, float_term(b, 0.5), y), x));
    case SCH_EXP:
        return y;
    case SCH_EXP2:
        return times(b, y, float_term(b, LOG_OF_2));
    case SCH_EXPM1:
        return APPLY(b, SCH_EXP, x);
    case SCH_LOG:
        return inverse(b, x);
    case SCH_LOG2:
        return APPLY(b, SCH_DIV, float_term(b, 1 / LOG_OF_2), x);
    case SCH_LOG1P:
        return inverse(b, APPLY(b, SCH_ADD, one, x));
    case SCH_ERF:
        return times(b, float_term(b, SLOPE_OF_ERF), APPLY(b, SCH_EXP, minus(b, square(b, x))));
    case SCH_SIN:
        return APPLY(b, SCH_COS, x);
    case SCH_COS:
        return minus(b, APPLY(b, SCH_SIN, x));
    case SCH_TAN:
        return APPLY(b, SCH_ADD, one, square(b, y));
    case SCH_ASIN:
    case SCH_ACOS: {
        const Term *below = APPLY(b, SCH_SUB, one, x), *above = APPLY(b, SCH_ADD, one, x);
        const Term *slope = inverse(b, APPLY(b, SCH_SQRT, times(b, below, above)));
        return op == SCH_ASIN ? slope : minus(b, slope);
    }
    case SCH_ATAN:
        return inverse(b, APPLY(b, SCH_ADD, one, square(b, x)));
    case SCH_SINH:
        return APPLY(b, SCH_COSH, x);
    case SCH_COSH:
        return APPLY(b, SCH_SINH, x);
    case SCH_TANH:
        return APPLY(b, SCH_SUB, one, square(b, y));
    default:
        fail(b->arena, b->where, "'%s' has no rule for its derivative",
             source_operator(op)->spelling);
    }
}

// In a sigmoid, 1 / (1 + exp(u)), the exponential overflows long before the slope is NaN. Returns
// that exponential, or NULL if the divisor has another form.
static const Term *exponential_beside_constant(const Sweep *sweep, const Term *divisor) {
    for (int i = 0; divisor->kind == TERM_APPLY && divisor->op == SCH_ADD && i < 2; i++)
        if (divisor->args[i]->op == SCH_EXP && divisor->args[i]->type == divisor->type &&
            !map_get(&sweep->varies, divisor->args[!i]))
            return divisor->args[i];
    return NULL;
}

static void through_quotient(Sweep *sweep, Partial from, const Term *const *x, const Term *y) {
    Backward *b = sweep->b;
    const Term *const *args = from.source->args;
    pass_on(sweep, from, args[0], inverse(b, x[1]));
    const Term *power = exponential_beside_constant(sweep, args[1]);
    if (!power) {
        pass_on(sweep, from, args[1], minus(b, APPLY(b, SCH_DIV, y, x[1])));
        return;
    }
    const Term *share = APPLY(b, SCH_DIV, as_type(b, y->type, power), x[1]);
    const Term *overflows = APPLY(b, SCH_EQ, x[1], float_term(b, INFINITY));
    share = APPLY(b, SCH_SELECT, overflows, float_term(b, 1), share);
    pass_on(sweep, from, power->args[0], minus(b, times(b, y, share)));
}

// The slopes are 0 where the power is a constant: by the base of x^0, and by the exponent of 0^x.
static void through_power(Sweep *sweep, Partial from, const Term *const *x, const Term *y) {
    Backward *b = sweep->b;
    const Term *const *args = from.source->args, *zero = float_term(b, 0);
    const Term *base = as_type(b, y->type, x[0]);
    if (x[1]->kind == TERM_LITERAL) {
        double n = x[1]->number.real;
        const Term *lower = n == 1   ? NULL
                            : n == 2 ? base
                                     : APPLY(b, SCH_POW, base, float_term(b, n - 1));
        pass_on(sweep, from, args[0], n == 0 ? zero : times(b, x[1], lower));
        return;
    }
    const Term *lower = APPLY(b, SCH_POW, base, APPLY(b, SCH_SUB, x[1], float_term(b, 1)));
    const Term *by_base = times(b, x[1], lower),
               *by_exponent = times(b, y, APPLY(b, SCH_LOG, base));
    const Term *is_zero = APPLY(b, SCH_EQ, base, zero);
    const Term *is_one = both(b, is_zero, APPLY(b, SCH_EQ, x[1], zero));
    pass_on(sweep, from, args[0], only_where(b, negation(b, is_one), by_base));
    pass_on(sweep, from, args[1], only_where(b, negation(b, is_zero), by_exponent));
}

// The point is scaled to about 1 first, or its squares could overflow or vanish.
static void through_angle(Sweep *sweep, Partial from, const Term *rise, const Term *run) {
    Backward *b = sweep->b;
    const Term *height = APPLY(b, SCH_ABS, rise);
    const Term *scale =
        APPLY(b, SCH_STOP_GRADIENT, APPLY(b, SCH_MAX, height, APPLY(b, SCH_ABS, run)));
    const Term *y = APPLY(b, SCH_DIV, rise, scale), *x = APPLY(b, SCH_DIV, run, scale);
    const Term *y2 = square(b, y), *radius2 = APPLY(b, SCH_ADD, y2, square(b, x));
    const Term *divisor = APPLY(b, SCH_MUL, radius2, scale);
    pass_on(sweep, from, from.source->args[0], APPLY(b, SCH_DIV, x, divisor));
    pass_on(sweep, from, from.source->args[1], minus(b, APPLY(b, SCH_DIV, y, divisor)));
}

// The value has the gradient between its limits, and at them.
static void through_clamp(Sweep *sweep, Partial from, const Term *const *x) {
    Backward *b = sweep->b;
    const Term *const *args = from.source->args;
    const Term *is_above = APPLY(b, SCH_GE, x[0], x[1]);
    const Term *raised = APPLY(b, SCH_MAX, x[0], x[1]), *is_below = APPLY(b, SCH_LE, raised, x[2]);
    const Term *is_inside = both(b, is_above, APPLY(b, SCH_LE, x[0], x[2]));
    pass_on_if(sweep, from, args[0], is_inside, MASK_UNUSED);
    pass_on_if(sweep, from, args[1], both(b, negation(b, is_above), is_below), MASK_UNUSED);
    pass_on_if(sweep, from, args[2], negation(b, is_below), MASK_UNUSED);
}

static void through_choice(Sweep *sweep, Partial from, const Term *condition, Mask mask) {
    const Term *const *arms = from.source->args + from.source->count - 2;
    pass_on_if(sweep, from, arms[0], condition, mask);
    pass_on_if(sweep, from, arms[1], negation(sweep->b, condition), mask);
}

static void through_operator(Sweep *sweep, Partial from) {
    Backward *b = sweep->b;
    const Term *term = from.source, *const *args = term->args;
    if (term->op == SCH_SELECT) {
        // One that tests the very value that it passes on, as a ReLU does, hides no missing data.
        bool is_own_test = false;
        for (int arm = 1; arm < 3; arm++)
            is_own_test |= args[arm]->flags && contains_term(b, args[0], args[arm]);
        through_choice(sweep, from, args[0], is_own_test ? MASK_UNUSED : MASK_EXCLUDED);
        return;
    }
    if (term->op == SCH_MIN || term->op == SCH_MAX) {
        const Term *is_first = APPLY(b, term->op == SCH_MIN ? SCH_LT : SCH_GT, args[0], args[1]);
        through_choice(sweep, from, is_first, MASK_UNUSED);
        return;
    }
    Type type = working_type(term->type);
    const Term **x = NEW_ARRAY(b->arena, const Term *, term->count);
    for (int i = 0; i < term->count; i++)
        x[i] = in_type(b, type, args[i]);
    const Term *y = as_type(b, type, term == sweep->root && sweep->stored ? sweep->stored : term);
    switch (term->op) {
    case SCH_ADD:
    case SCH_SUB:
        pass_on(sweep, from, args[0], NULL);
        pass_on(sweep, from, args[1], term->op == SCH_SUB ? float_term(b, -1) : NULL);
        break;
    case SCH_FMA:
    case SCH_MUL:
        pass_on(sweep, from, args[0], x[1]);
        pass_on(sweep, from, args[1], x[0]);
        if (term->op == SCH_FMA)
            pass_on(sweep, from, args[2], NULL);
        break;
    case SCH_DIV:
        through_quotient(sweep, from, x, y);
        break;
    case SCH_POW:
        through_power(sweep, from, x, y);
        break;
    case SCH_CLAMP:
        through_clamp(sweep, from, x);
        break;
    case SCH_LERP:
        pass_on(sweep, from, args[0], APPLY(b, SCH_SUB, float_term(b, 1), x[2]));
        pass_on(sweep, from, args[1], x[2]);
        pass_on(sweep, from, args[2], APPLY(b, SCH_SUB, x[1], x[0]));
        break;
    case SCH_ABSD: {
        const Term *sign = sign_of(b, APPLY(b, SCH_SUB, x[0], x[1]));
        pass_on(sweep, from, args[0], sign);
        pass_on(sweep, from, args[1], minus(b, sign));
        break;
    }
    case SCH_ATAN2:
        through_angle(sweep, from, as_type(b, type, x[0]), as_type(b, type, x[1]));
        break;
    default:
        pass_on(sweep, from, args[0], slope_of_function(b, term->op, x[0], y));
    }
}

static void refuse_operands(Backward *b, const Term *term, Where where) {
    TermList sources = {0};
    list_sources(b, term, &(Map){0}, &sources);
    const char *what = term->kind == TERM_CALL
                           ? format(b->arena, "the C function '%s'", term->func->name)
                           : "a bitcast";
    refuse_sources(
        b, sources, where,
        format(b->arena,
               "%s, in '%s'\n  help: write it as a formula, or put stop_gradient around it", what,
               show_term(b->arena, term)));
}

PartialList partial_derivatives(Backward *b, const Term *value, const Term *stored, Where where) {
    Sweep sweep = {.b = b, .root = value, .stored = stored};
    PartialList reversed = {0}, partials = {0};
    list_varying(&sweep, value, &(Map){0});
    pass_on(&sweep, (Partial){0}, value, NULL);
    for (int i = sweep.order.count; i-- > 0;) {
        const Term *term = sweep.order.items[i];
        const Partial *partial = map_get(&sweep.partials, term);
        if (!partial)
            continue;
        if (is_source(term))
            APPEND(b->arena, &reversed, *partial);
        else if (has_no_derivative(term))
            refuse_operands(b, term, where);
        else if (term->kind == TERM_APPLY && term->op != SCH_PRINT)
            through_operator(&sweep, *partial);
        else // a cast, a let or a print
            pass_on(&sweep, *partial, term->args[0], NULL);
    }
    for (int i = reversed.count; i-- > 0;)
        APPEND(b->arena, &partials, reversed.items[i]);
    return partials;
}
