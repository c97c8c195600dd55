// The interval of an integer term, as expressions of sizes and parameters.
//
//     i32(clamp(v(x), 0.0, 1.0) * 255.0 + 0.5)    lies between its values for 0.0 and for 1.0

#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/terms.h"

enum { MOST_CALLS = 64, LARGEST_BOUND = 2000 };

typedef struct Bounder {
    Backward *b;
    Map *known;
    int calls_left;                   // into the definitions of Funcs
    const Contribution *contribution; // or NULL
} Bounder;

static Bounds bounds_of_term(Bounder *bounder, const Term *term);

static const Term *called_value(Bounder *bounder, const Term *read) {
    return bounder->calls_left-- > 0 ? inlined_read(bounder->b, read) : NULL;
}

static const Expr *of_both(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return a && b ? make_binary(ir, op, a, b) : NULL;
}

static const Expr *of_either(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return a && b ? make_binary(ir, op, a, b) : a ? a : b;
}

static Bounds hull(Ir *ir, Bounds a, Bounds b) {
    const Expr *lo = of_both(ir, OP_MIN, a.lo, b.lo);
    return (Bounds){lo, of_both(ir, OP_MAX, a.hi, b.hi)};
}

static Bounds point(const Expr *e) {
    return (Bounds){e, e};
}

// Floats

// Two scalars, in either order, between which the term lies. They are its own operations on the
// limits of one operand, so they round as it does. NULL if there is no such chain.
typedef struct Ends {
    const Term *at[2];
} Ends;

static bool is_monotonic_in(const Term *term, int operand) {
    if (term->kind == TERM_CONVERT)
        return term->op != SCH_BITCAST;
    Op op = term->kind == TERM_APPLY ? source_operator(term->op)->op : OP_CONSTANT;
    return op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_NEG || op == OP_MIN ||
           op == OP_MAX || op == OP_SQRT || op == OP_FMA || (op == OP_DIV && operand == 0) ||
           operators[op].kind == OPERATOR_ROUNDING || term->op == SCH_CLAMP ||
           term->op == SCH_STOP_GRADIENT;
}

// The limits of clamp(v, lo, hi), min(max(v, lo), hi) or max(min(v, hi), lo).
static Ends limits_of(Backward *b, const Term *term) {
    const Term *inner = term->count ? term->args[0] : term, *limits[2] = {0};
    bool is_nest = (term->op == SCH_MIN && inner->op == SCH_MAX) ||
                   (term->op == SCH_MAX && inner->op == SCH_MIN);
    if (term->op != SCH_CLAMP && !is_nest)
        return (Ends){0};
    limits[0] = is_nest ? inner->args[1] : term->args[1];
    limits[1] = term->args[term->count - 1];
    if (limits[0]->flags || limits[1]->flags || inner->type != term->type)
        return (Ends){0};
    const Term *first = as_type(b, term->type, limits[0]);
    return (Ends){{first, as_type(b, term->type, limits[1])}};
}

static Ends ends_of(Bounder *bounder, const Term *term) {
    Backward *b = bounder->b;
    if (is_integer(term->type)) {
        Bounds bounds = bounds_of_term(bounder, term);
        if (!bounds.lo || !bounds.hi)
            return (Ends){0};
        const Term *first = as_type(b, SCH_I64, term_of(b, bounds.lo));
        return (Ends){{first, as_type(b, SCH_I64, term_of(b, bounds.hi))}};
    }
    if (is_read(term)) { // the cast keeps a product from being fused with its reader
        const Term *value = called_value(bounder, term);
        return value ? ends_of(bounder, cast_term(b, term->type, value)) : (Ends){0};
    }
    if (!term->flags)
        return (Ends){{term, term}};
    int moving = 0, varying = 0;
    for (int i = 0; i < term->count; i++) {
        moving = term->args[i]->flags ? i : moving;
        varying += term->args[i]->flags != 0;
    }
    Ends ends = varying == 1 && is_monotonic_in(term, moving) ? ends_of(bounder, term->args[moving])
                                                              : (Ends){0};
    if (!ends.at[0])
        return limits_of(b, term);
    for (int end = 0; end < 2; end++) {
        const Term **args = COPY_ARRAY(b->arena, const Term *, term->args, term->count);
        args[moving] = ends.at[end];
        ends.at[end] = with_arguments(b, term, args);
    }
    return ends;
}

// Integers

static Bounds constant_bounds(Ir *ir, Interval range) {
    Interval useful = {-(1 << 24), 1 << 24};
    bool has_lo = interval_contains(useful, (Interval){range.lo, range.lo});
    bool has_hi = interval_contains(useful, (Interval){range.hi, range.hi});
    return (Bounds){has_lo ? index_constant(ir, (int64_t)range.lo) : NULL,
                    has_hi ? index_constant(ir, (int64_t)range.hi) : NULL};
}

// Arithmetic on sizes is taken not to wrap in i32, where no coordinates would be left to index.
static Bounds unless_wrapped(Ir *ir, Type type, Bounds bounds) {
    Interval all = interval_of_type(type);
    bool fits = bounds.lo && bounds.hi;
    for (int end = 0; fits && end < 2; end++) {
        const Expr *e = end ? bounds.hi : bounds.lo;
        bool is_trusted = !is_constant(e) && type_bits(type) >= 32 && (end || is_signed(type));
        fits = is_trusted || (end ? e->range.hi <= all.hi : e->range.lo >= all.lo);
    }
    return fits || type == SCH_I64 ? bounds : constant_bounds(ir, all);
}

// a * by or a / by, for a scalar.
static Bounds scaled(Backward *b, Op op, Bounds a, const Expr *by) {
    Ir *ir = &b->ir;
    const Expr *ends[] = {a.lo, a.hi};
    for (int i = 0; i < 2; i++)
        if (ends[i])
            ends[i] = op == OP_MUL ? expanded_product(ir, ends[i], by) : index_div(ir, ends[i], by);
    Facts facts = scalar_facts(b);
    if (prove_nonnegative(&facts, by) || is_positive(b, &facts, by))
        return (Bounds){ends[0], ends[1]};
    return hull(ir, point(ends[0]), point(ends[1]));
}

static Bounds product_bounds(Backward *b, Bounds left, Bounds right) {
    if (left.lo && left.lo == left.hi)
        return scaled(b, OP_MUL, right, left.lo);
    if (!right.lo || !right.hi)
        return (Bounds){0};
    Bounds at_lo = scaled(b, OP_MUL, left, right.lo);
    return hull(&b->ir, at_lo, scaled(b, OP_MUL, left, right.hi));
}

static Bounds remainder_bounds(Backward *b, Bounds dividend, Bounds divisor) {
    Ir *ir = &b->ir;
    Facts facts = scalar_facts(b);
    const Expr *zero = index_constant(ir, 0);
    if (!divisor.lo || !divisor.hi)
        return (Bounds){zero, NULL};
    const Expr *size =
        is_positive(b, &facts, divisor.lo)
            ? divisor.hi
            : index_max(ir, index_max(ir, divisor.hi, index_scale(ir, divisor.lo, -1)),
                        index_constant(ir, 1));
    bool is_no_larger = dividend.lo && prove_nonnegative(&facts, dividend.lo);
    return (Bounds){
        zero, of_either(ir, OP_MIN, index_offset(ir, size, -1), is_no_larger ? dividend.hi : NULL)};
}

static Bounds least(Ir *ir, Bounds a, Bounds b) {
    const Expr *lo = of_both(ir, OP_MIN, a.lo, b.lo);
    return (Bounds){lo, of_either(ir, OP_MIN, a.hi, b.hi)};
}

static Bounds greatest(Ir *ir, Bounds a, Bounds b) {
    const Expr *lo = of_either(ir, OP_MAX, a.lo, b.lo);
    return (Bounds){lo, of_both(ir, OP_MAX, a.hi, b.hi)};
}

static Bounds negated(Ir *ir, Bounds a) {
    const Expr *zero = index_constant(ir, 0), *lo = of_both(ir, OP_SUB, zero, a.hi);
    return (Bounds){lo, of_both(ir, OP_SUB, zero, a.lo)};
}

static Bounds sum_bounds(Ir *ir, Bounds a, Bounds b) {
    const Expr *lo = of_both(ir, OP_ADD, a.lo, b.lo);
    return (Bounds){lo, of_both(ir, OP_ADD, a.hi, b.hi)};
}

// Of the operators that may wrap, as if they did not.
static Bounds arithmetic_bounds(Backward *b, SchOp op, const Bounds *x) {
    Ir *ir = &b->ir;
    bool is_by_scalar = x[1].lo && x[1].lo == x[1].hi;
    int64_t count = is_by_scalar && is_constant(x[1].lo) ? constant_term(x[1].lo) : -1;
    switch (op) {
    case SCH_ADD:
        return sum_bounds(ir, x[0], x[1]);
    case SCH_SUB:
        return sum_bounds(ir, x[0], negated(ir, x[1]));
    case SCH_NEG:
        return negated(ir, x[0]);
    case SCH_ABS:
        return greatest(ir, greatest(ir, x[0], negated(ir, x[0])), point(index_constant(ir, 0)));
    case SCH_MUL:
        return product_bounds(b, x[0], x[1]);
    case SCH_DIV:
        return is_by_scalar ? scaled(b, OP_DIV, x[0], x[1].lo) : (Bounds){0};
    case SCH_SHL:
    case SCH_SHR:
        return count < 0 || count > 24 ? (Bounds){0}
                                       : scaled(b, op == SCH_SHL ? OP_MUL : OP_DIV, x[0],
                                                index_constant(ir, 1 << count));
    case SCH_BIT_AND:
        return count < 0 ? (Bounds){0} : (Bounds){index_constant(ir, 0), x[1].hi};
    default:
        return (Bounds){0};
    }
}

static Bounds operator_bounds(Bounder *bounder, const Term *term) {
    Ir *ir = &bounder->b->ir;
    Bounds x[3] = {{0}};
    for (int i = term->op == SCH_SELECT; i < term->count; i++)
        x[i] = bounds_of_term(bounder, term->args[i]);
    switch (term->op) {
    case SCH_SELECT:
        return hull(ir, x[1], x[2]);
    case SCH_MIN:
        return least(ir, x[0], x[1]);
    case SCH_MAX:
        return greatest(ir, x[0], x[1]);
    case SCH_CLAMP:
    case SCH_CHECKED: { // a run in which that acts has no results
        // Ends that come through floats are long, and seldom say more than the limits.
        if (x[0].lo && x[0].hi && x[0].lo->op == OP_MIN && x[0].hi->op == OP_MAX)
            x[0] = (Bounds){0};
        Bounds clamped = least(ir, greatest(ir, x[0], x[1]), x[2]);
        bool has_scalar_limits = !(term->args[1]->flags | term->args[2]->flags);
        if (term->op == SCH_CHECKED ||
            (has_scalar_limits && bounder->contribution &&
             are_in_order(bounder->b, bounder->contribution, x[1].lo, x[2].hi)))
            clamped.lo = of_either(ir, OP_MAX, of_both(ir, OP_MIN, x[0].lo, x[2].lo), x[1].lo);
        return clamped;
    }
    case SCH_MOD:
        return remainder_bounds(bounder->b, x[0], x[1]);
    default:
        return unless_wrapped(ir, term->type, arithmetic_bounds(bounder->b, term->op, x));
    }
}

static Bounds conversion_bounds(Bounder *bounder, const Term *term) {
    Backward *b = bounder->b;
    const Term *value = term->args[0];
    if (value->type == SCH_BOOL)
        return constant_bounds(&b->ir, (Interval){0, 1});
    if (is_integer(value->type))
        return unless_wrapped(&b->ir, term->type, bounds_of_term(bounder, value));
    Ends ends = term->op == SCH_BITCAST ? (Ends){0} : ends_of(bounder, value);
    if (!ends.at[0])
        return constant_bounds(&b->ir, interval_of_type(term->type));
    const Expr *first = index_of(b, with_arguments(b, term, &ends.at[0]));
    return hull(&b->ir, point(first), point(index_of(b, with_arguments(b, term, &ends.at[1]))));
}

static Bounds new_bounds(Bounder *bounder, const Term *term) {
    Ir *ir = &bounder->b->ir;
    if (!term->flags)
        return point(index_of(bounder->b, term));
    if (term->kind == TERM_APPLY)
        return operator_bounds(bounder, term);
    if (term->kind == TERM_CONVERT)
        return conversion_bounds(bounder, term);
    const Term *value = is_read(term) ? called_value(bounder, term) : NULL;
    if (value)
        return bounds_of_term(bounder, value);
    const FuncDecl *func = term->kind == TERM_READ ? term->func : NULL;
    const Table *table = func && func->definitions.count ? func->definitions.items[0]->table : NULL;
    return constant_bounds(ir, table ? table->range : interval_of_type(term->type));
}

static Bounds bounds_of_term(Bounder *bounder, const Term *term) {
    const Bounds *known = map_get(bounder->known, term);
    if (known)
        return *known;
    Backward *b = bounder->b;
    Bounds bounds = new_bounds(bounder, term);
    Facts facts = scalar_facts(b);
    const Expr **ends[] = {&bounds.lo, &bounds.hi};
    for (int i = 0; i < 2; i++)
        *ends[i] =
            *ends[i] && (*ends[i])->size <= LARGEST_BOUND ? simplify(&facts, *ends[i]) : NULL;
    map_put(b->arena, bounder->known, term, COPY_ARRAY(b->arena, Bounds, &bounds, 1));
    return bounds;
}

Bounds index_bounds(Backward *b, Map *known, const Expr *index) {
    if (is_scalar_index(index))
        return point(index);
    return bounds_of_term(&(Bounder){b, known, MOST_CALLS, NULL}, term_of(b, index));
}

Bounds reach_of_index(Backward *b, const Contribution *contribution, int dimension) {
    Map known = loop_bounds(b, contribution);
    const Term *index = term_of(b, contribution->indices.items[dimension]);
    return bounds_of_term(&(Bounder){b, &known, MOST_CALLS, contribution}, index);
}

ExprList nonempty_loops(Backward *b, const Contribution *contribution) {
    Facts facts = scalar_facts(b);
    Map known = loop_bounds(b, contribution);
    ExprList slacks = {0};
    for (int v = 0; v < contribution->loops.count; v++) {
        Bounds loop = index_bounds(b, &known, contribution->loops.items[v].variable);
        const Expr *last = of_both(&b->ir, OP_SUB, loop.hi, loop.lo);
        if (last && !prove_nonnegative(&facts, last)) {
            assume_nonnegative(&facts, last);
            APPEND(b->arena, &slacks, last);
        }
    }
    return slacks;
}

bool are_in_order(Backward *b, const Contribution *contribution, const Expr *lo, const Expr *hi) {
    Ir *ir = &b->ir;
    const Expr *room = index_sub(ir, hi, lo);
    Facts facts = scalar_facts(b);
    ExprList has_iterations = nonempty_loops(b, contribution);
    for (int i = 0; i < has_iterations.count; i++)
        assume_nonnegative(&facts, has_iterations.items[i]);
    if (prove_nonnegative(&facts, room))
        return true;
    if (likely_value(b, room, 0) < 0 || room->range.hi < 0)
        return false;
    const Term *condition = term_of(b, make_nonnegative(ir, room));
    if (has_iterations.count)
        condition = APPLY(b, SCH_OR, condition, negation(b, slacks_hold(b, has_iterations)));
    require_of_run(b, condition);
    return true;
}

Map loop_bounds(Backward *b, const Contribution *contribution) {
    Ir *ir = &b->ir;
    Map known = {0};
    for (int v = 0; v < contribution->loops.count; v++) {
        const Expr *variable = contribution->loops.items[v].variable;
        Bounds bounds = {0};
        for (int i = 0; i < contribution->slacks.count; i++) {
            const Expr *slack = contribution->slacks.items[i], *rest;
            int64_t scale;
            bool is_own = split_linear(ir, slack, variable, &scale, &rest) && scale != 0;
            for (int inner = v + 1; is_own && inner < contribution->loops.count; inner++)
                is_own = !uses(ir, rest, contribution->loops.items[inner].variable);
            const Expr *room = is_own ? index_bounds(b, &known, rest).hi : NULL;
            if (room && scale > 0)
                bounds.lo = of_either(ir, OP_MAX, bounds.lo,
                                      index_div_up(ir, index_scale(ir, room, -1), scale));
            if (room && scale < 0)
                bounds.hi = of_either(ir, OP_MIN, bounds.hi,
                                      index_div(ir, room, index_constant(ir, -scale)));
        }
        map_put(b->arena, &known, term_of(b, variable), COPY_ARRAY(b->arena, Bounds, &bounds, 1));
    }
    return known;
}
