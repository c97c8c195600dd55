#include "lower/vectors/clamps.h"

// Limits are kept within this, so that the lanes can be compared with them in 32 bits.
enum { FARTHEST_LIMIT = 1 << 30 };

// What is known of one varying index.
typedef struct Base {
    Bounds limits;
    const Expr *first_clamped; // the base and an offset
    bool is_shared;
} Base;

typedef struct Remover {
    Rewriter rewriter;
    const Expr *lane;
    const Map *survey; // the bases of a first run, which takes off every clamp; NULL in that one
    Map bases, lifted;
    ExprList order; // of the bases
} Remover;

const Expr *varying_terms(Ir *ir, const Expr *index) {
    const Expr *sum = index_constant(ir, 0);
    for (int i = 0; i < term_count(index); i++)
        if (term_atom(index, i)->flags & HAS_LANE)
            sum = index_combine(ir, sum, 1, term_atom(index, i), term_coefficient(index, i));
    return sum;
}

// NULL if the index is to be left as it is.
static Base *base_of(Remover *remover, const Expr *index) {
    Ir *ir = remover->rewriter.ir;
    const Expr *varying = varying_terms(ir, index);
    const Base *surveyed = remover->survey ? map_get(remover->survey, varying) : NULL;
    if (remover->survey ? !surveyed || !surveyed->is_shared
                        : !follows_values(ir, varying, remover->lane))
        return NULL;
    if (!map_get(&remover->bases, varying)) {
        Base base = {
            {index_constant(ir, -FARTHEST_LIMIT), index_constant(ir, FARTHEST_LIMIT)}, NULL, false};
        map_put(ir->arena, &remover->bases, varying, COPY_ARRAY(ir->arena, Base, &base, 1));
        APPEND(ir->arena, &remover->order, varying);
    }
    return map_get(&remover->bases, varying);
}

// Asks that a min or max of the index and the limit be the index.
static void keep_within(Ir *ir, Base *base, Op op, const Expr *index, const Expr *limit) {
    const Expr *own = index_sub(ir, limit, index_sub(ir, index, varying_terms(ir, index)));
    if (op == OP_MIN)
        base->limits.hi = index_min(ir, base->limits.hi, own);
    else
        base->limits.lo = index_max(ir, base->limits.lo, own);
}

static bool is_modest(const Expr *e) {
    return interval_contains(interval_of_indices(), e->range);
}

static const Expr *lift(Remover *remover, const Expr *e);

// Of an operator with one operand that varies, and one that does not. NULL if it is to stay.
static const Expr *lift_binary(Remover *remover, const Expr *e) {
    Ir *ir = remover->rewriter.ir;
    bool is_first_fixed = !(e->args[0]->flags & HAS_LANE);
    const Expr *fixed = e->args[!is_first_fixed];
    if (fixed->flags & HAS_LANE || !is_modest(fixed) || (e->op == OP_SUB && is_first_fixed) ||
        e->type == SCH_U64) // whose order is not that of indices
        return NULL;
    const Expr *index = lift(remover, e->args[is_first_fixed]);
    if (!is_modest(index_sub(ir, index, varying_terms(ir, index))))
        return NULL;
    fixed = make_cast(ir, TYPE_INDEX, fixed);
    Base *base = base_of(remover, index);
    if (base && (e->op == OP_MIN || e->op == OP_MAX)) {
        base->is_shared |= base->first_clamped && base->first_clamped != index;
        base->first_clamped = index;
        keep_within(ir, base, e->op, index, fixed);
        return index;
    }
    if (e->op == OP_MIN || e->op == OP_MAX)
        return NULL;

    // A sum in a type is the same as one of indices, as long as it does not wrap.
    Interval all = interval_of_type(e->type);
    index = make_binary(ir, e->op, index, fixed);
    if (e->range.lo > all.lo || e->range.hi < all.hi)
        return index;
    if (!base)
        return NULL;
    keep_within(ir, base, OP_MIN, index,
                index_constant(ir, (int64_t)wide_min(all.hi, INDEX_LIMIT)));
    keep_within(ir, base, OP_MAX, index,
                index_constant(ir, (int64_t)wide_max(all.lo, -INDEX_LIMIT)));
    return index;
}

static const Expr *lift_anew(Remover *remover, const Expr *e) {
    Ir *ir = remover->rewriter.ir;
    if (e->op == OP_CAST && is_integer(e->args[0]->type) &&
        interval_contains(interval_of_type(e->type), e->args[0]->range))
        return lift(remover, e->args[0]);
    if (e->op == OP_MIN || e->op == OP_MAX || e->op == OP_ADD || e->op == OP_SUB)
        return lift_binary(remover, e);
    if (e->type != TYPE_INDEX || (e->op != OP_SUM && e->op != OP_MUL))
        return NULL;
    if (e->op == OP_SUM) {
        const Expr *sum = index_constant(ir, constant_term(e));
        for (int i = 0; i < e->count; i++)
            sum = index_combine(ir, sum, 1, lift(remover, e->args[i]), e->coefficients[i]);
        return sum;
    }
    // Term by term, so that two rows differ by a stride alone.
    bool is_first_fixed = !(e->args[0]->flags & HAS_LANE);
    const Expr *row = lift(remover, e->args[is_first_fixed]), *varying = varying_terms(ir, row);
    const Expr *stride = lift(remover, e->args[!is_first_fixed]);
    const Expr *start = index_mul(ir, varying, stride);
    return index_add(ir, start, index_mul(ir, index_sub(ir, row, varying), stride));
}

// An integer of any type as an index, without the clamps that are to go.
static const Expr *lift(Remover *remover, const Expr *e) {
    Ir *ir = remover->rewriter.ir;
    const Expr *index = map_get(&remover->lifted, e);
    if (!index) {
        index = e->flags & HAS_LANE ? lift_anew(remover, e) : NULL;
        index = index ? index : make_cast(ir, TYPE_INDEX, e);
        map_put(ir->arena, &remover->lifted, e, index);
    }
    return index;
}

static const Expr *unclamp_load(Rewriter *rewriter, const Expr *e) {
    if (!(e->flags & HAS_LANE))
        return e;
    if (e->op != OP_LOAD)
        return NULL;
    const Expr *index = lift((Remover *)rewriter, e->args[0]);
    return make_load(rewriter->ir, e->buffer, &index, 1);
}

Unclamped remove_shared_clamps(Ir *ir, const Stmt *store, const Expr *lane) {
    Remover survey = {.rewriter = {.ir = ir, .before = unclamp_load}, .lane = lane};
    Remover remover = survey;
    remover.survey = &survey.bases;
    rewrite_own_exprs(&survey.rewriter, store);
    Unclamped result = {.store = rewrite_own_exprs(&remover.rewriter, store)};
    for (int i = 0; i < remover.order.count; i++) {
        const Expr *varying = remover.order.items[i];
        Bounds *limits = &((Base *)map_get(&remover.bases, varying))->limits;
        // Limits that cross leave no value between them, however near they are brought.
        limits->lo = index_min(ir, limits->lo, index_constant(ir, FARTHEST_LIMIT + 1));
        limits->hi = index_max(ir, limits->hi, index_constant(ir, -FARTHEST_LIMIT - 1));
        map_put(ir->arena, &result.limits, varying, limits);
        const Expr *is_above = make_binary(ir, OP_LE, limits->lo, varying);
        const Expr *is_within =
            make_binary(ir, OP_AND, is_above, make_binary(ir, OP_LE, varying, limits->hi));
        result.condition =
            result.condition ? make_binary(ir, OP_AND, result.condition, is_within) : is_within;
    }
    return result;
}
