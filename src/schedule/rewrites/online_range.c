// Proves that the sums of a group stay within the range of their types, or refuses the group.
//
// A chunk's weights exp(x - m') reach 1 even where the true weights exp(x - m) are tiny. So the
// chunk may overflow where the sum as written does not:
//
//     sum(exp(x - m) * v)      x = 0, -50, -50, ...      v = 1, 1e37, 1e37, ...
//
// Where a bound on the terms does not rule that out, they are scaled down by a power of two above
// their number, and the finished sum is scaled up again. That is exact until a value is subnormal.
// In attention a weight serves many terms, so the weights are scaled instead, outside its product.

#include "schedule/rewrites/online.h"

#include "values/float_format.h"

#include <math.h>

// How many powers of two a term may be beyond its type, as when it is 2 * v.
enum { MOST_EXCESS_BITS = 8, MOST_FUNCS_FOLLOWED = 16 };

// A maximum that starts out here, in place of -inf, is as good: no other float is near it.
static const double FAR_START = 1e30;

// What is known of a value in a chunk. Its magnitude is at most 2^bits.
typedef struct Magnitude {
    int bits;
    bool has_exponential; // so that scaling them down scales it down
} Magnitude;

typedef struct Prover {
    ReducerGroup *group;
    const Reducer *reducer;
    Map magnitudes;
    bool meets_f16;
} Prover;

static int bits_of(double magnitude) {
    return magnitude > 1 ? (int)ceil(log2(magnitude)) : 0;
}

static int bits_of_type(Type type) {
    return bits_of(float_value(type, infinity_of(type) - 1));
}

static _Noreturn void refuse_overflow(const Prover *prover, const Expr *e, const char *help) {
    Arena *arena = prover->group->ir->arena;
    refuse_online(prover->group,
                  format(arena,
                         "%s in '%s' could overflow %s in a chunk, even where the whole does not",
                         show_expr(arena, e), prover->reducer->function->name, type_name(e->type)),
                  help);
}

// Of the finite values of something that does not depend on the group.
static int bits_of_operand(const Program *program, const Expr *e) {
    int bits = bits_of_type(e->type);
    for (int followed = 0; followed < MOST_FUNCS_FOLLOWED; followed++) {
        const Function *callee = e->op == OP_LOAD ? loaded_function(program, e) : NULL;
        if (is_float_cast(e))
            e = e->args[0];
        else if (callee && callee->role != SCH_ROLE_INPUT && !has_updates(callee))
            e = callee->stages.items[0]->values.items[e->buffer->member];
        bits = bits_of_type(e->type) < bits ? bits_of_type(e->type) : bits;
    }
    if (!is_finite_interval(e->type, e->range))
        return bits;
    int known = bits_of(float_magnitudes(e->type, e->range).greatest);
    return known < bits ? known : bits;
}

// Of 1 / e, where that is finite.
static int bits_of_reciprocal(const Expr *e) {
    const Expr *root = e->op == OP_SQRT ? e->args[0] : e;
    if (root->op == OP_CAST && !is_float(root->args[0]->type))
        return 0;
    double smallest = float_value(e->type, 1);
    if (is_finite_interval(e->type, e->range))
        smallest = fmax(smallest, float_magnitudes(e->type, e->range).least);
    return smallest < 1 ? -ilogb(smallest) : 0;
}

static Magnitude magnitude_of(Prover *prover, const Expr *e);

static Magnitude magnitude_of_node(Prover *prover, const Expr *e) {
    const ReducerGroup *group = prover->group;
    if (e->op == OP_EXP || e->op == OP_LOAD) // in a chunk, a sum of the group reads as 1
        return (Magnitude){0, e->op == OP_EXP};
    if (e->count == 1)
        return magnitude_of(prover, e->args[0]);

    const Expr *right = e->args[e->count - 1];
    Magnitude a = magnitude_of(prover, e->args[e->count - 2]), b = magnitude_of(prover, right);
    Magnitude result = {a.bits > b.bits ? a.bits : b.bits, a.has_exponential || b.has_exponential};
    if (e->op == OP_MUL)
        result.bits = a.bits + b.bits;
    else if (e->op == OP_DIV)
        result.bits = a.bits + (reducer_read_by(group, right) ? 0 : bits_of_reciprocal(right));
    else if (e->op != OP_SELECT)
        result.bits++;
    return result;
}

static Magnitude magnitude_of(Prover *prover, const Expr *e) {
    ReducerGroup *group = prover->group;
    const Magnitude *known = map_get(&prover->magnitudes, e);
    if (known)
        return *known;
    if (!reducer_reads(group, e).count)
        return (Magnitude){bits_of_operand(group->plan->program, e), false};

    Magnitude magnitude = magnitude_of_node(prover, unfused(group->ir, e));
    int excess = magnitude.bits - bits_of_type(e->type);
    bool can_scale = magnitude.has_exponential && e->type != SCH_F16;
    if (excess > (can_scale ? MOST_EXCESS_BITS : 0))
        refuse_overflow(prover, e,
                        "multiply the exponential by one factor, as in exp(x - m) * (v * w)");
    group->excess_bits = excess > group->excess_bits ? excess : group->excess_bits;
    group->scales_weights |= excess > 0;
    prover->meets_f16 |= e->type == SCH_F16;
    map_put(group->ir->arena, &prover->magnitudes, e,
            COPY_ARRAY(group->ir->arena, Magnitude, &magnitude, 1));
    return magnitude;
}

bool weights_decay(Ir *ir, const Reducer *reducer) {
    const Reducer *extreme = reducer->scaling.extreme;
    const Expr *farthest = reduction_identity(ir, extreme->op, extreme->term->type);
    bool decays = true;
    for (int i = 0; i < reducer->scaling.factor_count; i++) {
        const Expr *weight = substitute(ir, reducer->scaling.factors[i], extreme->gap, farthest);
        decays &= is_constant_value(weight, 0);
    }
    return decays;
}

// Whether every score that the guard keeps out is also masked, so that the extreme is not among
// them.
static bool masks_alike(const ReducerGroup *group, const Expr *guard, const Reducer *extreme) {
    const Expr *score = written_out(group, extreme->term, true);
    const Expr *masked = reduction_identity(group->ir, extreme->op, score->type);
    guard = written_out(group, guard, true);
    if (score->op == OP_SELECT && score->args[0] == guard && score->args[2] == masked)
        return true;
    if (guard->op != OP_LT && guard->op != OP_NE)
        return false;
    int side = guard->args[1] == score;
    bool points_inwards = guard->op == OP_NE || side == (extreme->op == OP_MAX);
    return points_inwards && guard->args[side] == score && guard->args[!side] == masked;
}

// Whether it is the denominator of a softmax, which lies between 1 and the number of its terms.
static bool is_softmax_total(const ReducerGroup *group, const Reducer *sum) {
    Ir *ir = group->ir;
    if (sum->rule != MERGE_RESCALED || !sum->scaling.extreme || !weights_decay(ir, sum))
        return false;
    const Expr *term = sum->term;
    if (term->op == OP_SELECT && masks_alike(group, term->args[0], sum->scaling.extreme) &&
        is_constant(term->args[2]))
        term = term->args[1];
    while (is_float_cast(term))
        term = term->args[0];
    if (term->op != OP_EXP)
        return false;
    const Reducer *extreme = sum->scaling.extreme;
    const Expr *zero = initial_value(ir, sum), *start = initial_value(ir, extreme);
    double distance = float_value(start->type, start->value) * (extreme->op == OP_MAX ? -1 : 1);
    return float_value(zero->type, zero->value) == 0 && distance >= FAR_START;
}

// A factor that is applied after the sum must not hide an overflow or an underflow inside it.
static void check_factors(const ReducerGroup *group, const Reducer *reducer) {
    for (int i = 0; i < group->count; i++) {
        int power = reducer->scaling.powers[i];
        if (power > 0 || (power < 0 && !is_softmax_total(group, &group->reducers[i])))
            refuse_online(
                group,
                format(
                    group->ir->arena,
                    "'%s' would have to leave the sum '%s', which could then overflow or underflow",
                    group->reducers[i].function->name, reducer->function->name),
                "divide after the sum in the algorithm. A softmax's total may divide inside it "
                "only if it is surely at least 1: mask its scores with -inf, and scale them before "
                "taking their maximum");
    }
}

// Whether each of its weights is used for several of its points.
static bool shares_weights(const Reducer *reducer) {
    const Reducer *extreme = reducer->scaling.extreme;
    return extreme && dimensions_of(reducer) & ~dimensions_of(extreme);
}

void check_ranges(ReducerGroup *group) {
    Wide most_terms = group->range.end->range.hi - group->range.begin->range.lo;
    int bits_of_count = bits_of((double)most_terms);
    const Reducer *narrow = NULL;
    for (Reducer *reducer = group->reducers; reducer < group->reducers + group->count; reducer++) {
        if (reducer->rule != MERGE_RESCALED)
            continue;
        Prover prover = {.group = group, .reducer = reducer};
        check_factors(group, reducer);
        Magnitude term = magnitude_of(&prover, reducer->term);
        narrow = prover.meets_f16 ? reducer : narrow;
        if (term.bits + bits_of_count < bits_of_type(reducer->term->type))
            continue;
        group->scales_weights |= shares_weights(reducer);
        reducer->scales_terms = true;
    }
    for (Reducer *reducer = group->reducers; reducer < group->reducers + group->count; reducer++)
        reducer->scales_terms &= !(group->scales_weights && reducer->scaling.extreme);
    group->has_f16_weights = narrow;
    if (narrow && group->scales_weights)
        refuse_online(
            group,
            format(group->ir->arena,
                   "the weights must be scaled down against overflow, and in '%s' they are "
                   "f16, which would underflow",
                   narrow->function->name),
            "keep the weights in f32 or bf16, or multiply them only by f16 values");
}
