// Recognises the idioms of fixed-point arithmetic by their values, in whatever types they were
// written. The intervals must show that no step wraps.

#include "ir/shorthand.h"
#include "llvm/integers.h"

// Whether `e` is this operator, and gives its exact result.
static bool is_exact(const Expr *e, Op op) {
    if (e->op != op || e->type == TYPE_INDEX)
        return false;
    Interval all = interval_of_type(e->type);
    return e->range.lo > all.lo || e->range.hi < all.hi;
}

// Takes a constant term off a sum.
static const Expr *without_constant(const Expr *e, Wide *constant) {
    e = without_widening(e);
    for (int i = 0; i < 2 && is_exact(e, OP_ADD); i++) {
        if (!is_constant(e->args[i]))
            continue;
        *constant += e->args[i]->range.lo;
        return without_widening(e->args[!i]);
    }
    return e;
}

static Idiom of_two(Codegen *cg, IdiomKind kind, const Expr *a, const Expr *b) {
    Type type = narrowest_type(interval_hull(a->range, b->range));
    return type_bits(type) <= 32 && has_idiom(cg, kind, type) ? (Idiom){kind, type, {a, b}, 0}
                                                              : (Idiom){0};
}

static Idiom find_average(Codegen *cg, const Expr *sum, Wide constant) {
    if (!is_exact(sum, OP_ADD))
        return (Idiom){0};
    const Expr *operands[] = {sum->args[0], sum->args[1]};
    for (int i = 0; i < 2 && !constant; i++) {
        Wide own = 0;
        const Expr *rest = without_constant(operands[i], &own);
        operands[i] = own == 1 ? rest : operands[i];
        constant = own == 1;
    }
    if (constant != 0 && constant != 1)
        return (Idiom){0};
    Idiom idiom =
        of_two(cg, constant ? IDIOM_AVERAGE_UP : IDIOM_AVERAGE_DOWN, operands[0], operands[1]);
    Interval whole = {sum->range.lo, sum->range.hi + constant};
    return idiom.kind && narrowest_bits(whole) > type_bits(idiom.type) ? idiom : (Idiom){0};
}

// A shorter shift than the instruction's own is made up for in whichever factor has room.
static Idiom find_scaled_product(Codegen *cg, const Expr *e, const Expr *product, IdiomKind kind,
                                 int count) {
    int own_count = kind == IDIOM_HIGH_HALF ? 16 : 15, scale = own_count - count;
    if (narrowest_bits(product->range) < 32 || (scale < 0 && kind != IDIOM_HIGH_HALF) ||
        scale <= -16)
        return (Idiom){0};
    static const Type types[] = {SCH_I16, SCH_U16};
    for (int i = 0; i < 2 * COUNT(types); i++) {
        const Expr *scaled = product->args[i % 2], *other = product->args[!(i % 2)];
        Interval limits = interval_of_type(types[i / 2]);
        Wide factor = scale > 0 ? 1 << scale : 1;
        if (!has_idiom(cg, kind, types[i / 2]) || !interval_contains(limits, other->range) ||
            !interval_contains(limits, e->range) ||
            !interval_contains(limits,
                               (Interval){scaled->range.lo * factor, scaled->range.hi * factor}))
            continue;
        scaled = with_integer(cg->ir, OP_SHL, scaled, scale > 0 ? scale : 0);
        return (Idiom){kind, types[i / 2], {scaled, other}, scale < 0 ? -scale : 0};
    }
    return (Idiom){0};
}

// `e` is its first operand, shifted right by `count`.
static Idiom find_shifted(Codegen *cg, const Expr *e, int count) {
    Wide constant = 0;
    const Expr *rest = without_constant(e->args[0], &constant);
    bool rounds = constant == (Wide)1 << (count - 1);
    Idiom idiom = count == 1 ? find_average(cg, rest, constant) : (Idiom){0};
    if (!idiom.kind && is_exact(rest, OP_MUL) && (rounds || !constant))
        idiom = find_scaled_product(cg, e, rest, rounds ? IDIOM_ROUNDED_PRODUCT : IDIOM_HIGH_HALF,
                                    count);
    int bits = narrowest_bits(rest->range);
    if (idiom.kind || !rounds || count >= bits || bits >= narrowest_bits(e->args[0]->range))
        return idiom;
    // Rounding is the average with zero of what lacks only the last step of the shift.
    return of_two(cg, IDIOM_AVERAGE_UP, with_integer(cg->ir, OP_SHR, rest, count - 1),
                  make_integer(cg->ir, rest->type, 0));
}

// The clamps leave `e` within its range, which may be less than the type's.
static Idiom find_saturation(Codegen *cg, const Expr *e) {
    const Expr *sum = e;
    while ((sum->op == OP_MIN || sum->op == OP_MAX) &&
           (is_constant(sum->args[0]) || is_constant(sum->args[1])))
        sum = without_widening(sum->args[is_constant(sum->args[0])]);
    if (!is_exact(sum, OP_ADD) && !is_exact(sum, OP_SUB))
        return (Idiom){0};
    Type type = narrowest_type(
        interval_hull(e->range, interval_hull(sum->args[0]->range, sum->args[1]->range)));
    IdiomKind kind = sum->op == OP_ADD ? IDIOM_SATURATING_ADD : IDIOM_SATURATING_SUB;
    if (type_bits(type) >= narrowest_bits(sum->range) || !has_idiom(cg, kind, type))
        return (Idiom){0};
    return (Idiom){kind, type, {sum->args[0], sum->args[1]}, 0};
}

static Idiom find_distance(Codegen *cg, const Expr *e) {
    const Expr *gap = without_widening(e->args[0]);
    if (!is_exact(gap, OP_SUB) || e->range.lo < 0)
        return (Idiom){0};
    Idiom idiom = of_two(cg, IDIOM_DISTANCE, gap->args[0], gap->args[1]);
    return idiom.kind && type_bits(idiom.type) < narrowest_bits(gap->range) ? idiom : (Idiom){0};
}

Idiom find_idiom(Codegen *cg, const Expr *e) {
    if (e->op == OP_MIN || e->op == OP_MAX)
        return find_saturation(cg, e);
    if (e->op == OP_ABS)
        return find_distance(cg, e);
    if ((e->op != OP_SHR && e->op != OP_DIV) || !is_constant(e->args[1]))
        return (Idiom){0};
    Wide count = e->args[1]->range.lo;
    if (e->op == OP_DIV)
        count = count > 0 && !(count & (count - 1)) ? __builtin_ctzll((uint64_t)count) : 0;
    return count > 0 && count < 32 ? find_shifted(cg, e, (int)count) : (Idiom){0};
}
