// The constructors that simplify as they build, using nothing but their operands' own ranges.
// LLVM tidies values later, so the work here is what lowering needs: constants, conditions, and
// finding the index arithmetic in i64 values.

#include "ir/index.h"
#include "ir/math.h"

// A constant operand that makes an operator trivial. Each holds for integers and bool.
typedef struct Rule {
    Op op;
    enum { EITHER_SIDE, RIGHT_SIDE } side;
    int constant; // -1 is all ones, or true
    enum { GIVES_OTHER, GIVES_CONSTANT } result;
} Rule;

// clang-format off
static const Rule rules[] = {
    {OP_ADD, EITHER_SIDE,  0, GIVES_OTHER},
    {OP_SUB, RIGHT_SIDE,   0, GIVES_OTHER},
    {OP_MUL, EITHER_SIDE,  1, GIVES_OTHER},
    {OP_MUL, EITHER_SIDE,  0, GIVES_CONSTANT},
    {OP_DIV, RIGHT_SIDE,   1, GIVES_OTHER},
    {OP_SHL, RIGHT_SIDE,   0, GIVES_OTHER},
    {OP_SHR, RIGHT_SIDE,   0, GIVES_OTHER},
    {OP_AND, EITHER_SIDE, -1, GIVES_OTHER},
    {OP_AND, EITHER_SIDE,  0, GIVES_CONSTANT},
    {OP_OR,  EITHER_SIDE,  0, GIVES_OTHER},
    {OP_OR,  EITHER_SIDE, -1, GIVES_CONSTANT},
    {OP_XOR, EITHER_SIDE,  0, GIVES_OTHER},
};
// clang-format on

// A `checked` must run even where its value does not matter.
static bool can_drop(const Expr *e) {
    return !(e->flags & HAS_CHECK);
}

static const Expr *apply_rules(Ir *ir, Op op, const Expr *a, const Expr *b) {
    if (is_float(a->type) || !(is_constant(a) || is_constant(b)))
        return NULL;
    const Expr *constant = is_constant(b) ? b : a, *other = is_constant(b) ? a : b;
    for (int i = 0; i < COUNT(rules); i++) {
        const Rule *rule = &rules[i];
        if (rule->op != op || (rule->side == RIGHT_SIDE && constant != b) ||
            constant != make_integer(ir, a->type, rule->constant))
            continue;
        if (rule->result == GIVES_OTHER)
            return other;
        if (can_drop(other))
            return constant;
    }
    return NULL;
}

// The node, or its value if that is known.
static const Expr *make_node(Ir *ir, Op op, Type type, const Expr *const *args, int count) {
    Bits values[3];
    bool all_constant = true;
    for (int i = 0; i < count; i++) {
        all_constant &= is_constant(args[i]);
        values[i] = args[i]->value;
    }
    if (all_constant && !is_math_function(op))
        return make_constant(ir, type, apply_op(op, type, args[0]->type, values));

    const Expr *e = make_raw(ir, op, type, args, count);
    if (all_constant)
        return expand_math_function(ir, e);
    if (!is_float(type) && e->range.lo == e->range.hi && can_drop(e))
        return make_integer(ir, type, (int64_t)e->range.lo);
    return e;
}

static const Expr *compare_indices(Ir *ir, Op op, const Expr *a, const Expr *b) {
    const Expr *gap = index_sub(ir, a, b);
    Interval operands[] = {gap->range, {0, 0}};
    Interval truth = apply_interval(op, SCH_BOOL, TYPE_INDEX, operands, 2);
    if (truth.lo == truth.hi && can_drop(a) && can_drop(b))
        return make_bool(ir, truth.lo != 0);
    return make_node(ir, op, SCH_BOOL, (const Expr *[]){a, b}, 2);
}

static const Expr *make_index_binary(Ir *ir, Op op, const Expr *a, const Expr *b) {
    switch (op) {
    case OP_ADD:
        return index_add(ir, a, b);
    case OP_SUB:
        return index_sub(ir, a, b);
    case OP_MUL:
        return index_mul(ir, a, b);
    case OP_DIV:
        return index_div(ir, a, b);
    case OP_MOD:
        return index_mod(ir, a, b);
    case OP_MIN:
        return index_min(ir, a, b);
    case OP_MAX:
        return index_max(ir, a, b);
    default:
        return is_comparison(op) ? compare_indices(ir, op, a, b) : NULL;
    }
}

static bool is_far_from_wrapping(Interval range) {
    return interval_contains((Interval){-4 * (Wide)INDEX_LIMIT, 4 * (Wide)INDEX_LIMIT}, range);
}

static bool is_index_as_value(const Expr *e) {
    return e->op == OP_CAST && e->args[0]->type == TYPE_INDEX;
}

// i64(x) + 1 is i64(x + 1) when the ranges show that it cannot wrap. Conditions on coordinates, and
// indices that were computed by an inlined Func, can then be reasoned about.
static const Expr *lift_to_index(Ir *ir, Op op, const Expr *a, const Expr *b) {
    if (a->type != SCH_I64 || !(is_index_as_value(a) || is_index_as_value(b)) ||
        (a->flags | b->flags) & (HAS_LOAD | HAS_CHECK) || !is_far_from_wrapping(a->range) ||
        !is_far_from_wrapping(b->range))
        return NULL;
    const Expr *left = make_cast(ir, TYPE_INDEX, a), *right = make_cast(ir, TYPE_INDEX, b);
    const Expr *lifted = make_index_binary(ir, op, left, right);
    if (!lifted || is_comparison(op))
        return lifted;
    return is_far_from_wrapping(lifted->range) ? make_cast(ir, SCH_I64, lifted) : NULL;
}

static const Expr *decided_extreme(Op op, const Expr *a, const Expr *b) {
    if ((op != OP_MIN && op != OP_MAX) || is_float(a->type) || !can_drop(a) || !can_drop(b))
        return NULL;
    if (a == b || a->range.hi <= b->range.lo)
        return op == OP_MIN ? a : b;
    if (b->range.hi <= a->range.lo)
        return op == OP_MIN ? b : a;
    return NULL;
}

// x & x and x & (x | y) are x, and x & (x & y) is x & y; likewise with & and | exchanged.
static const Expr *absorbed(Op op, const Expr *a, const Expr *b) {
    if (op != OP_AND && op != OP_OR)
        return NULL;
    for (int side = 0; side < 2; side++) {
        const Expr *x = side ? b : a, *other = side ? a : b;
        bool holds_x = (other->op == OP_AND || other->op == OP_OR) &&
                       (other->args[0] == x || other->args[1] == x);
        if (other == x || (holds_x && other->op == op))
            return other;
        if (holds_x && can_drop(other))
            return x;
    }
    return NULL;
}

const Expr *make_binary(Ir *ir, Op op, const Expr *a, const Expr *b) {
    const Expr *simpler =
        a->type == TYPE_INDEX ? make_index_binary(ir, op, a, b) : lift_to_index(ir, op, a, b);
    if (!simpler)
        simpler = apply_rules(ir, op, a, b);
    if (!simpler)
        simpler = decided_extreme(op, a, b);
    if (!simpler)
        simpler = absorbed(op, a, b);
    Type type = is_comparison(op) ? SCH_BOOL : a->type;
    return simpler ? simpler : make_node(ir, op, type, (const Expr *[]){a, b}, 2);
}

const Expr *make_unary(Ir *ir, Op op, const Expr *a) {
    if (op == OP_NEG && a->type == TYPE_INDEX)
        return index_scale(ir, a, -1);
    if (op == OP_NOT && a->op == OP_NOT)
        return a->args[0];
    if (op == OP_NOT && (a->op == OP_LT || a->op == OP_LE) && !is_float(a->args[0]->type))
        return make_binary(ir, a->op == OP_LT ? OP_LE : OP_LT, a->args[1], a->args[0]);
    return make_node(ir, op, a->type, &a, 1);
}

const Expr *make_select(Ir *ir, const Expr *condition, const Expr *a, const Expr *b) {
    if (is_constant(condition) && can_drop(condition->value ? b : a))
        return condition->value ? a : b;
    if (a == b && can_drop(condition))
        return a;
    return make_raw(ir, OP_SELECT, a->type, (const Expr *[]){condition, a, b}, 3);
}

const Expr *make_rare_select(Ir *ir, const Expr *condition, const Expr *rare, const Expr *usual) {
    const Expr *args[] = {condition, rare, usual};
    if (is_constant(condition))
        return condition->value ? rare : usual;
    return intern(
        ir, &(Expr){.op = OP_SELECT, .type = rare->type, .args = args, .count = 3, .value = 1});
}

const Expr *make_trace(Ir *ir, const TraceSite *site, const Expr *value, const Expr *condition,
                       ExprList point) {
    const Expr *args[TRACE_WORDS + 1 + SCH_MAX_RANK] = {value, condition, value};
    Type wide = widest_of_kind(site->type);
    if (value->type != wide)
        args[TRACE_WORDS] = make_raw(ir, OP_CAST, wide, &value, 1);
    for (int d = 0; d < point.count; d++)
        args[TRACE_WORDS + 1 + d] = point.items[d];
    return intern(ir, &(Expr){.op = OP_TRACE,
                              .type = value->type,
                              .site = site,
                              .args = args,
                              .count = TRACE_WORDS + 1 + point.count});
}

const Expr *make_table_entry(Ir *ir, const Table *table, const Expr *position) {
    if (is_constant(position))
        return make_constant(ir, table->type, table_entry(table, constant_term(position)));
    return intern(
        ir,
        &(Expr){
            .op = OP_TABLE, .type = table->type, .table = table, .args = &position, .count = 1});
}

const Expr *make_fma(Ir *ir, const Expr *a, const Expr *b, const Expr *c) {
    return make_node(ir, OP_FMA, a->type, (const Expr *[]){a, b, c}, 3);
}

const Expr *make_cast(Ir *ir, Type type, const Expr *a) {
    if (a->type == type)
        return a;
    bool is_lossless_cast = a->op == OP_CAST && is_integer(a->type) &&
                            is_integer(a->args[0]->type) &&
                            interval_contains(interval_of_type(a->type), a->args[0]->range);
    return is_lossless_cast ? make_cast(ir, type, a->args[0]) : make_node(ir, OP_CAST, type, &a, 1);
}

const Expr *make_bitcast(Ir *ir, Type type, const Expr *a) {
    if (a->op == OP_BITCAST)
        a = a->args[0];
    return a->type == type ? a : make_node(ir, OP_BITCAST, type, &a, 1);
}

static const Expr *with_args(Ir *ir, const Expr *e, const Expr *const *args) {
    Expr shape = *e;
    shape.args = args;
    return intern(ir, &shape);
}

const Expr *refold(Ir *ir, const Expr *e, const Expr *const *args) {
    switch (e->op) {
    case OP_CONSTANT:
    case OP_SYMBOL:
        return e;
    case OP_LOAD:
    case OP_LOOKUP:
    case OP_CALL:
    case OP_DOT4:
    case OP_DOT2:
        return with_args(ir, e, args);
    case OP_TRACE:
        return is_constant_value(args[TRACE_CONDITION], false) ? args[TRACE_VALUE]
                                                               : with_args(ir, e, args);
    case OP_SUM: {
        const Expr *sum = index_constant(ir, constant_term(e));
        for (int i = 0; i < e->count; i++)
            sum = index_combine(ir, sum, 1, args[i], e->coefficients[i]);
        return sum;
    }
    case OP_CHECKED: {
        bool cannot_act =
            args[1]->range.hi <= args[0]->range.lo && args[0]->range.hi <= args[2]->range.lo;
        return cannot_act && can_drop(args[1]) && can_drop(args[2]) ? args[0]
                                                                    : with_args(ir, e, args);
    }
    case OP_SELECT:
        return (is_rare_select(e) ? make_rare_select : make_select)(ir, args[0], args[1], args[2]);
    case OP_GUARDED:
        return make_guarded(ir, args[0], args[1]);
    case OP_TABLE:
        return make_table_entry(ir, e->table, args[0]);
    case OP_FMA:
        return make_fma(ir, args[0], args[1], args[2]);
    case OP_CAST:
        return make_cast(ir, e->type, args[0]);
    case OP_BITCAST:
        return make_bitcast(ir, e->type, args[0]);
    default:
        return e->count == 1 ? make_unary(ir, e->op, args[0])
                             : make_binary(ir, e->op, args[0], args[1]);
    }
}
