#include "ir/bounds.h"

// A constant bound beyond this says no more than "an index".
static const Wide LARGEST_USEFUL_BOUND = (Wide)1 << 40;

typedef struct Analysis {
    Bounds bounds;
    bool is_loose;
    uint64_t rising, falling; // the variables that it grows and shrinks with; bits may be shared
} Analysis;

BoundsQuery bounds_query(Ir *ir, const Expr *const *variables, const Bounds *bounds, int count) {
    BoundsQuery query = {.ir = ir};
    ExprList fixed = {0}, values = {0};
    for (int i = 0; i < count; i++) {
        if (bounds[i].lo && bounds[i].lo == bounds[i].hi) {
            APPEND(ir->arena, &fixed, variables[i]);
            APPEND(ir->arena, &values, bounds[i].lo);
        } else {
            Analysis known = {.bounds = bounds[i], .rising = (uint64_t)1 << (i % 64)};
            map_put(ir->arena, &query.done, variables[i],
                    COPY_ARRAY(ir->arena, Analysis, &known, 1));
            query.symbols |= variables[i]->symbols;
        }
    }
    query.points = substitution(ir, fixed.items, values.items, fixed.count);
    return query;
}

static bool is_point(Analysis a) {
    return !a.is_loose && !a.rising && !a.falling;
}

static Analysis point(const Expr *e) {
    return (Analysis){.bounds = {e, e}};
}

static Analysis from_range(Ir *ir, const Expr *e) {
    Analysis result = {.is_loose = true};
    Interval useful = {-LARGEST_USEFUL_BOUND, LARGEST_USEFUL_BOUND};
    if (interval_contains(useful, (Interval){e->range.lo, e->range.lo}))
        result.bounds.lo = index_constant(ir, (int64_t)e->range.lo);
    if (interval_contains(useful, (Interval){e->range.hi, e->range.hi}))
        result.bounds.hi = index_constant(ir, (int64_t)e->range.hi);
    return result;
}

static Analysis reversed(Analysis a) {
    return (Analysis){{a.bounds.hi, a.bounds.lo}, a.is_loose, a.falling, a.rising};
}

static const Expr *apply_to_ends(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return a && b ? make_binary(ir, op, a, b) : NULL;
}

// For an operator that rises with both operands.
static Analysis apply_rising(Ir *ir, Op op, Analysis a, Analysis b) {
    Analysis result = {.is_loose = a.is_loose || b.is_loose,
                       .rising = a.rising | b.rising,
                       .falling = a.falling | b.falling};
    result.bounds.lo = apply_to_ends(ir, op, a.bounds.lo, b.bounds.lo);
    result.bounds.hi = apply_to_ends(ir, op, a.bounds.hi, b.bounds.hi);
    if (op == OP_MIN && !result.bounds.hi)
        result.bounds.hi = a.bounds.hi ? a.bounds.hi : b.bounds.hi;
    if (op == OP_MAX && !result.bounds.lo)
        result.bounds.lo = a.bounds.lo ? a.bounds.lo : b.bounds.lo;
    return result;
}

static Analysis hull(Ir *ir, Analysis a, Analysis b) {
    Analysis result = {.is_loose = true};
    result.bounds.lo = apply_to_ends(ir, OP_MIN, a.bounds.lo, b.bounds.lo);
    result.bounds.hi = apply_to_ends(ir, OP_MAX, a.bounds.hi, b.bounds.hi);
    return result;
}

// a * by or a / by, where `by` does not vary.
static Analysis scale(Ir *ir, Op op, Analysis a, const Expr *by) {
    Analysis forwards = apply_rising(ir, op, a, point(by));
    if (by->range.lo >= 0)
        return forwards;
    return by->range.hi <= 0 ? reversed(forwards) : hull(ir, forwards, reversed(forwards));
}

static Analysis analyse(BoundsQuery *query, const Expr *e);

static Analysis analyse_arithmetic(BoundsQuery *query, const Expr *e) {
    Ir *ir = query->ir;
    Analysis a = analyse(query, e->args[0]), b = analyse(query, e->args[1]);
    if (is_point(a) && is_point(b))
        return point(e);
    if (e->op == OP_MIN || e->op == OP_MAX)
        return apply_rising(ir, e->op, a, b);
    if (e->op == OP_MOD) {
        Analysis result = from_range(ir, e);
        if (is_point(b)) {
            const Expr *size = index_max(ir, b.bounds.lo, index_scale(ir, b.bounds.lo, -1));
            result.bounds.hi = index_max(ir, index_offset(ir, size, -1), index_constant(ir, 0));
        }
        return result;
    }
    if (is_point(b))
        return scale(ir, e->op, a, b.bounds.lo);
    if (e->op == OP_MUL && is_point(a))
        return scale(ir, OP_MUL, b, a.bounds.lo);
    if (e->op != OP_MUL || !b.bounds.lo || !b.bounds.hi)
        return from_range(ir, e);
    Analysis at_lo = scale(ir, OP_MUL, a, b.bounds.lo);
    return hull(ir, at_lo, scale(ir, OP_MUL, a, b.bounds.hi));
}

static bool varies(BoundsQuery *query, const Expr *e) {
    if (!(e->symbols & query->symbols))
        return false;
    Map seen = {0};
    ExprList symbols = {0};
    collect(query->ir, e, OP_SYMBOL, &seen, &symbols);
    for (int i = 0; i < symbols.count; i++) {
        const Analysis *known = map_get(&query->done, symbols.items[i]);
        if (known && !is_point(*known))
            return true;
    }
    return false;
}

// Small enough that a sum of two fits in an i32.
enum { LARGEST_TAME_VALUE = 1 << 29 };

static const Expr *tame_limit(Ir *ir, Type type, int sign) {
    return is_float(type) ? make_float(ir, type, sign * LARGEST_TAME_VALUE)
                          : make_integer(ir, type, (int64_t)sign * LARGEST_TAME_VALUE);
}

// An operand that passes is neither NaN nor infinite, and cannot make its operator wrap.
static void require_tame(BoundsQuery *query, const Expr *e) {
    Ir *ir = query->ir;
    const Expr *is_tame =
        make_binary(ir, OP_AND, make_binary(ir, OP_LE, tame_limit(ir, e->type, -1), e),
                    make_binary(ir, OP_LE, e, tame_limit(ir, e->type, 1)));
    query->floats_are_tame = make_binary(ir, OP_AND, query->floats_are_tame, is_tame);
}

static bool is_monotonic_in(const Expr *e, int operand) {
    Type type = e->args[operand]->type;
    if (type != SCH_F32 && type != SCH_F64 && type != SCH_I32 && type != SCH_I64 &&
        type != TYPE_INDEX)
        return false;
    Op op = e->op;
    return op == OP_CAST || op == OP_ADD || op == OP_SUB || op == OP_NEG || op == OP_MIN ||
           op == OP_MAX || (op == OP_DIV && operand == 0) ||
           (is_float(type) && (op == OP_MUL || op == OP_FMA || op == OP_SQRT ||
                               operators[op].kind == OPERATOR_ROUNDING));
}

// Follows a chain of monotonic operators, each with one operand that varies, down to an index. Its
// values lie between the two that this returns, in either order. They are NULL if it is no chain.
static Bounds values_at_ends(BoundsQuery *query, const Expr *e) {
    int moving = -1;
    for (int i = 0; i < e->count; i++) {
        if (!varies(query, e->args[i]))
            continue;
        if (moving >= 0 || !is_monotonic_in(e, i))
            return (Bounds){0};
        moving = i;
    }
    if (moving < 0)
        return (Bounds){0};
    const Expr *operand = e->args[moving], *args[3], *ends[2];
    Bounds inner = operand->type == TYPE_INDEX ? analyse(query, operand).bounds
                                               : values_at_ends(query, operand);
    if (!inner.lo || !inner.hi)
        return (Bounds){0};
    for (int end = 0; end < 2; end++) {
        for (int i = 0; i < e->count; i++) {
            args[i] = i != moving ? e->args[i] : end ? inner.hi : inner.lo;
            require_tame(query, args[i]);
        }
        ends[end] = refold(query->ir, e, args);
    }
    return (Bounds){ends[0], ends[1]};
}

// For a value that is cast to an index, as in a resize.
static Analysis analyse_value(BoundsQuery *query, const Expr *e) {
    Ir *ir = query->ir;
    const Expr *value = e->args[0];
    Bounds ends = value->type == SCH_I32 || value->type == SCH_I64 ? values_at_ends(query, value)
                                                                   : (Bounds){0};
    if (!ends.lo)
        return from_range(ir, e);
    const Expr *indices[2];
    for (int end = 0; end < 2; end++) {
        const Expr *at = end ? ends.hi : ends.lo;
        require_tame(query, at);
        at = make_binary(ir, OP_MAX, at, tame_limit(ir, at->type, -1));
        indices[end] =
            make_cast(ir, TYPE_INDEX, make_binary(ir, OP_MIN, at, tame_limit(ir, at->type, 1)));
    }
    return hull(ir, point(indices[0]), point(indices[1]));
}

static Analysis analyse_node(BoundsQuery *query, const Expr *e) {
    Ir *ir = query->ir;
    switch (e->op) {
    case OP_SUM: {
        Analysis sum = point(index_constant(ir, constant_term(e)));
        for (int i = 0; i < e->count; i++) {
            Analysis term = analyse(query, e->args[i]);
            term = scale(ir, OP_MUL, term, index_constant(ir, e->coefficients[i]));
            sum = apply_rising(ir, OP_ADD, sum, term);
        }
        return sum;
    }
    case OP_MUL:
    case OP_DIV:
    case OP_MOD:
    case OP_MIN:
    case OP_MAX:
        return analyse_arithmetic(query, e);
    case OP_CHECKED: {
        Analysis value = analyse(query, e->args[0]);
        value = apply_rising(ir, OP_MAX, value, analyse(query, e->args[1]));
        value = apply_rising(ir, OP_MIN, value, analyse(query, e->args[2]));
        value.is_loose = true;
        return value;
    }
    default:
        if (!(e->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX)) && !varies(query, e))
            return point(e);
        if (e->op == OP_CAST && query->floats_are_tame && !(e->flags & (HAS_LOAD | HAS_CHECK)))
            return analyse_value(query, e);
        if (e->op != OP_SELECT)
            return from_range(ir, e);
        Analysis first = analyse(query, e->args[1]);
        return hull(ir, first, analyse(query, e->args[2]));
    }
}

static Analysis analyse(BoundsQuery *query, const Expr *e) {
    if (!(e->symbols & query->symbols) && !(e->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX)))
        return point(e);
    const Analysis *known = map_get(&query->done, e);
    if (known)
        return *known;
    Analysis result = analyse_node(query, e);
    Arena *arena = query->ir->arena;
    map_put(arena, &query->done, e, COPY_ARRAY(arena, Analysis, &result, 1));
    return result;
}

Bounds bounds_of(BoundsQuery *query, const Expr *e, bool *is_exact) {
    Analysis result = analyse(query, rewrite(&query->points.rewriter, e));
    if (is_exact)
        *is_exact = !result.is_loose && !(result.rising & result.falling) && result.bounds.lo &&
                    result.bounds.hi;
    return result.bounds;
}

Bounds bounds_over(Ir *ir, const Expr *e, const Expr *variable, const Expr *begin,
                   const Expr *end) {
    BoundsQuery query = bounds_query(ir, &variable, &(Bounds){begin, index_offset(ir, end, -1)}, 1);
    return bounds_of(&query, e, NULL);
}
