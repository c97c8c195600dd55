// The rules by which a sum that reads other reductions of its group can be merged from chunks.
//
//     sum(exp(k (x - m)) v / l)  with m = max(x):  a chunk's sum at its own maximum m' is worth
//                                                  exp(k (m' - m)) times as much; / l comes last
//     sum((x - c)^2)             with s = sum(x):  it is the sum around the mean, which merges by
//                                                  Chan's formula, plus n (mean - c)^2
//
// They are matched on structure. A factor such as k must be the same for every term of every sum.
// online_range.c then decides whether the merge could overflow or underflow.

#include "schedule/rewrites/online.h"

#include "ir/shorthand.h"

#include <string.h>

typedef struct Matcher {
    ReducerGroup *group;
    Ir *ir;
    const Expr *obstacle; // the innermost term that no rule covers
    Map scalings;
} Matcher;

static bool is_independent(const Matcher *matcher, const Expr *e) {
    return reducer_reads(matcher->group, e).count == 0;
}

static bool is_scalar(const Expr *e) {
    return !(e->flags & (HAS_VARIABLE | HAS_LOAD | HAS_CHECK));
}

static bool is_zero(const Expr *e) {
    return is_constant(e) && is_float(e->type) && float_value(e->type, e->value) == 0;
}

static bool are_same(const Matcher *matcher, const Expr *a, const Expr *b) {
    return a == b || written_out(matcher->group, a, true) == written_out(matcher->group, b, true);
}

static bool give_up(Matcher *matcher, const Expr *e) {
    matcher->obstacle = matcher->obstacle ? matcher->obstacle : e;
    return false;
}

// What `e` multiplies or divides by a scalar, or NULL.
static const Expr *weighted_operand(const Expr *e) {
    if (e->op != OP_MUL && e->op != OP_DIV)
        return NULL;
    if (is_scalar(e->args[1]))
        return e->args[0];
    return e->op == OP_MUL && is_scalar(e->args[0]) ? e->args[1] : NULL;
}

static const Expr *without_weights(const Expr *e) {
    while (weighted_operand(e))
        e = weighted_operand(e);
    return e;
}

const Expr *with_weights_of(Ir *ir, const Expr *term, const Expr *value) {
    Rewriter replace = {.ir = ir};
    map_put(ir->arena, &replace.done, without_weights(term), value);
    return rewrite(&replace, term);
}

const Expr *unfused(Ir *ir, const Expr *e) {
    if (e->op != OP_FMA)
        return e;
    const Expr *a = e->args[0], *b = e->args[1], *addend = e->args[2];
    if (a->op == OP_NEG || (is_constant(a) && float_value(a->type, a->value) < 0)) {
        a = a->op == OP_NEG ? a->args[0] : make_unary(ir, OP_NEG, a);
        return make_binary(ir, OP_SUB, addend, make_binary(ir, OP_MUL, a, b));
    }
    const Expr *product = make_binary(ir, OP_MUL, a, b);
    return addend->op == OP_NEG ? make_binary(ir, OP_SUB, product, addend->args[0])
                                : make_binary(ir, OP_ADD, product, addend);
}

// Rescaled sums

// Whether `e` is exp(k * (x - extreme of x)). Nothing else in the exponent may vary: subtracting
// the extreme from its own term is what keeps a chunk's exponentials in range.
static bool match_exponential(Matcher *matcher, const Expr *e, Scaling *scaling) {
    Ir *ir = matcher->ir;
    const Expr *difference = without_weights(e->args[0]);
    while (difference->op == OP_NEG || is_float_cast(difference))
        difference = without_weights(difference->args[0]);
    if (difference->op != OP_SUB)
        return false;
    int side = is_independent(matcher, difference->args[0]);
    const Reducer *extreme = reducer_read_by(matcher->group, difference->args[side]);
    if (!extreme || (extreme->op != OP_MAX && extreme->op != OP_MIN) ||
        !is_independent(matcher, difference->args[!side]) ||
        !are_same(matcher, difference->args[!side], extreme->term))
        return false;

    Rewriter to_gap = {.ir = ir};
    map_put(ir->arena, &to_gap.done, difference,
            side ? extreme->gap : make_unary(ir, OP_NEG, extreme->gap));
    *scaling = (Scaling){.extreme = extreme,
                         .factors = {rewrite(&to_gap, e)},
                         .factor_count = 1,
                         .gets_through = make_bool(ir, true)};
    return true;
}

static bool match_scaling(Matcher *matcher, const Expr *e, Scaling *scaling);

static bool match_product(Matcher *matcher, const Expr *e, Scaling *scaling) {
    Scaling other;
    if (!match_scaling(matcher, e->args[0], scaling) || !match_scaling(matcher, e->args[1], &other))
        return false;
    bool mixes_extremes = scaling->extreme && other.extreme && scaling->extreme != other.extreme;
    if (mixes_extremes || (other.extreme && e->op == OP_DIV) ||
        scaling->factor_count + other.factor_count > HIGHEST_POWER)
        return false;
    scaling->extreme = other.extreme ? other.extreme : scaling->extreme;
    for (int i = 0; i < other.factor_count; i++)
        scaling->factors[scaling->factor_count++] = other.factors[i];
    scaling->gets_through =
        make_binary(matcher->ir, OP_OR, scaling->gets_through, other.gets_through);
    for (int i = 0; i < MAX_REDUCERS; i++) {
        scaling->powers[i] += e->op == OP_DIV ? -other.powers[i] : other.powers[i];
        if (scaling->powers[i] < -HIGHEST_POWER || scaling->powers[i] > HIGHEST_POWER)
            return false;
    }
    return true;
}

// The two sides of a sum or a select must scale alike. Zero scales like anything.
static bool match_alternatives(Matcher *matcher, const Expr *e, Scaling *scaling) {
    const Expr *a = e->args[e->count - 2], *b = e->args[e->count - 1];
    Scaling left, right;
    if (!match_scaling(matcher, a, &left) || !match_scaling(matcher, b, &right))
        return false;
    *scaling = is_zero(a) ? right : left;
    scaling->gets_through =
        e->op == OP_SELECT
            ? make_select(matcher->ir, e->args[0], left.gets_through, right.gets_through)
            : make_binary(matcher->ir, OP_OR, left.gets_through, right.gets_through);
    bool are_alike = memcmp(left.powers, right.powers, sizeof left.powers) == 0;
    for (int i = 0; i < HIGHEST_POWER; i++)
        are_alike &= left.factors[i] == right.factors[i];
    return are_alike || is_zero(a) || is_zero(b);
}

static bool match_node(Matcher *matcher, const Expr *e, Scaling *scaling) {
    const Reducer *read = reducer_read_by(matcher->group, e);
    if (read) {
        scaling->powers[read - matcher->group->reducers] = 1;
        scaling->gets_through = make_bool(matcher->ir, true);
        return read->op == OP_ADD;
    }
    switch (e->op) {
    case OP_EXP:
        return match_exponential(matcher, e, scaling);
    case OP_MUL:
    case OP_DIV:
        return match_product(matcher, e, scaling);
    case OP_ADD:
    case OP_SUB:
        return match_alternatives(matcher, e, scaling);
    case OP_SELECT:
        return is_independent(matcher, e->args[0]) && match_alternatives(matcher, e, scaling);
    default:
        return (e->op == OP_NEG || is_float_cast(e)) && match_scaling(matcher, e->args[0], scaling);
    }
}

static bool match_scaling(Matcher *matcher, const Expr *e, Scaling *scaling) {
    const Scaling *known = map_get(&matcher->scalings, e);
    *scaling = known ? *known : (Scaling){.gets_through = make_bool(matcher->ir, false)};
    if (known || is_independent(matcher, e))
        return true;
    if (!is_float(e->type) || !match_node(matcher, unfused(matcher->ir, e), scaling))
        return reducer_read_by(matcher->group, e) ? false : give_up(matcher, e);
    map_put(matcher->ir->arena, &matcher->scalings, e,
            COPY_ARRAY(matcher->ir->arena, Scaling, scaling, 1));
    return true;
}

static void share_flag(ReducerGroup *group, Reducer *reducer) {
    if (is_constant_value(reducer->scaling.gets_through, true))
        return;
    const Reducer *keeper = group->reducers;
    while (keeper != reducer && (keeper->scaling.gets_through != reducer->scaling.gets_through ||
                                 dimensions_of(keeper) & ~dimensions_of(reducer)))
        keeper++;
    reducer->flag_keeper = keeper;
    reducer->flag_member =
        keeper == reducer ? group->count + group->flag_count++ : keeper->flag_member;
}

// Sums of squared deviations

// The same at every step of the reduction, and made of the group's results alone.
static bool is_centre(const Matcher *matcher, const Expr *e) {
    ExprList loads = {0};
    collect(matcher->ir, e, OP_LOAD, &(Map){0}, &loads);
    return loads.count && reducer_reads(matcher->group, e).count == loads.count &&
           !uses(matcher->ir, e, matcher->group->axis) && !(e->flags & HAS_CHECK);
}

// Whether a scalar cannot be 0, unless a product of constants underflows.
static bool is_nonzero(const Expr *e) {
    if (e->op == OP_MUL)
        return is_nonzero(e->args[0]) && is_nonzero(e->args[1]);
    if (e->op == OP_DIV)
        return is_nonzero(e->args[0]) && is_finite_interval(e->type, e->args[1]->range);
    return is_constant(e) && !is_zero(e);
}

// Whether `e` is infinite or NaN wherever the sum is, which then leaves no mean to merge by.
static bool follows_sum(const Matcher *matcher, const Expr *e, const Reducer *sum) {
    if (e->op == OP_LOAD)
        return reducer_read_by(matcher->group, e) == sum;
    if (e->op == OP_SELECT && is_scalar(e->args[0])) // as in select(N > 0, s / N, 0)
        return follows_sum(matcher, e->args[is_scalar(e->args[1]) ? 2 : 1], sum);
    if (e->op == OP_DIV || e->op == OP_NEG || is_float_cast(e))
        return follows_sum(matcher, e->args[0], sum);
    const Expr *operand = NULL;
    bool is_arithmetic = e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_FMA;
    for (int i = 0; is_arithmetic && !operand && i < e->count; i++)
        operand = is_scalar(e->args[i]) ? NULL : e->args[i];
    return operand && follows_sum(matcher, operand, sum);
}

// Whether the mean of the samples follows from this sum. If so, it becomes the reducer's base.
static bool sums_the_samples(const Matcher *matcher, const Reducer *sum, Reducer *reducer) {
    const Expr *one = make_float(matcher->ir, reducer->term->type, 1);
    if (sum->op != OP_ADD || sum->rule != MERGE_OPERATOR || sum->term->type != one->type ||
        !follows_sum(matcher, reducer->centre, sum))
        return false;
    reducer->base = sum;
    reducer->base_weight = one;
    if (are_same(matcher, sum->term, reducer->sample))
        return true;
    reducer->base_weight = with_weights_of(matcher->ir, sum->term, one);
    return is_nonzero(reducer->base_weight) &&
           are_same(matcher, without_weights(sum->term), reducer->sample);
}

static bool match_deviation(const Matcher *matcher, Reducer *reducer) {
    const Expr *square = without_weights(reducer->term);
    if (square->op != OP_MUL || square->args[0] != square->args[1])
        return false;
    const Expr *difference = unfused(matcher->ir, square->args[0]);
    if (difference->op != OP_SUB)
        return false;
    int side = is_centre(matcher, difference->args[1]);
    reducer->centre = difference->args[side];
    reducer->sample = difference->args[!side];
    if (!is_centre(matcher, reducer->centre) || !is_independent(matcher, reducer->sample))
        return false;
    ExprList reads = reducer_reads(matcher->group, reducer->centre);
    for (int i = 0; i < reads.count; i++)
        if (sums_the_samples(matcher, reducer_read_by(matcher->group, reads.items[i]), reducer))
            return true;
    return false;
}

void choose_merge(ReducerGroup *group, Reducer *reducer) {
    Ir *ir = group->ir;
    Matcher matcher = {.group = group, .ir = ir};
    Type type = reducer->term->type;
    reducer->gap = make_symbol(
        ir, type,
        (Symbol){.name = "gap", .kind = SYMBOL_VARIABLE, .range = interval_of_type(type)});
    ExprList reads = reducer_reads(group, reducer->term);
    for (int i = 0; i < reads.count; i++)
        group->reducers[reducer_read_by(group, reads.items[i]) - group->reducers].is_read = true;
    if (!reads.count)
        return;

    bool is_float_sum = reducer->op == OP_ADD && is_float(type);
    if (is_float_sum && match_deviation(&matcher, reducer)) {
        reducer->rule = MERGE_DEVIATION;
    } else if (is_float_sum && match_scaling(&matcher, reducer->term, &reducer->scaling)) {
        reducer->rule = MERGE_RESCALED;
        share_flag(group, reducer);
    } else {
        refuse_online(
            group,
            format(ir->arena, "no merge is known for the term %s of '%s'",
                   show_expr(ir->arena, matcher.obstacle ? matcher.obstacle : reducer->term),
                   reducer->function->name),
            "a float sum may use exp(k * (x - m)) where m is the maximum of x, or (x - c) * (x - "
            "c) "
            "where c is a multiple of the sum of x; or list the reductions to group, without this "
            "one");
    }
}
