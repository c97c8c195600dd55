#include "gradient/indices.h"

#include "algo/contents.h"
#include "gradient/terms.h"

// Arithmetic with larger numbers is likely a hash, which wraps.
static const int64_t LARGEST_COEFFICIENT = 1 << 24;
static const int64_t LARGEST_CONSTANT = (int64_t)1 << 40;
enum { DEEPEST_CALL = 3, LARGEST_SHIFT = 24 };

// What a symbol or a buffer stands for. A load's coordinates are the values of `variables`.
typedef struct Leaf {
    const Term *term;
    TermList variables;
} Leaf;

static void add_leaf(Backward *b, const void *key, Leaf leaf) {
    map_put(b->arena, &b->leaves, key, COPY_ARRAY(b->arena, Leaf, &leaf, 1));
}

const Expr *new_variable(Backward *b, const char *name, Interval range) {
    const Expr *symbol = make_variable(&b->ir, name, ++b->depth, range);
    Builder *builder = &b->context->builder;
    Term *term = NEW(b->arena, Term);
    *term = (Term){.kind = TERM_VAR,
                   .owner = builder,
                   .serial = ++builder->serial,
                   .name = name,
                   .type = SCH_I64,
                   .flags = TERM_HAS_VARIABLE};
    add_leaf(b, symbol, (Leaf){.term = term});
    map_put(b->arena, &b->exprs, term, symbol);
    return symbol;
}

ExprList coordinates_of(Backward *b, int rank) {
    return (ExprList){b->coordinates, rank, 0};
}

bool uses_coordinates(Backward *b, const Expr *e) {
    for (int d = 0; d < SCH_MAX_RANK; d++)
        if (uses(&b->ir, e, b->coordinates[d]))
            return true;
    return false;
}

// From terms

static const Expr *opaque_scalar(Backward *b, const Term *term) {
    bool is_narrow = !term->is_untyped && type_bits(term->type) < 64;
    Symbol symbol = {.name = term->name ? term->name : "scalar",
                     .range = is_narrow ? interval_of_type(term->type) : interval_of_indices()};
    if (map_get(&b->extents, term))
        symbol.range.lo = 0;
    const Expr *e = make_symbol(&b->ir, TYPE_INDEX, symbol);
    add_leaf(b, e, (Leaf){.term = term});
    return e;
}

static const Expr *opaque(Backward *b, const Term *term) {
    if (!term->flags)
        return opaque_scalar(b, term);
    Contents contents = {0};
    add_contents(b->arena, &contents, term);
    const Expr **values = NEW_ARRAY(b->arena, const Expr *, contents.vars.count);
    for (int i = 0; i < contents.vars.count; i++)
        values[i] = map_get(&b->exprs, contents.vars.items[i]);
    const Buffer *buffer =
        make_buffer(&b->ir, (Buffer){.name = "data", .type = term->type, .is_input = true});
    add_leaf(b, buffer, (Leaf){term, contents.vars});
    const Expr *load = make_load(&b->ir, buffer, values, contents.vars.count);
    return make_raw(&b->ir, OP_CAST, TYPE_INDEX, &load, 1);
}

static bool is_moderate(const Expr *e) {
    for (int i = 0; i < term_count(e); i++)
        if (term_coefficient(e, i) > LARGEST_COEFFICIENT ||
            term_coefficient(e, i) < -LARGEST_COEFFICIENT)
            return false;
    return constant_term(e) <= LARGEST_CONSTANT && constant_term(e) >= -LARGEST_CONSTANT;
}

static const Expr *index_within(Backward *b, const Term *term, int calls);
static const Expr *condition_within(Backward *b, const Term *term, int calls);

// x >> 3, x << 3 and x & 7 are division, multiplication and remainder by 8.
static const Expr *bit_operation(Ir *ir, SchOp op, const Expr *a, const Expr *count) {
    int64_t n = is_constant(count) ? constant_term(count) : -1;
    if (op == SCH_BIT_AND)
        return n < 0 || n & (n + 1) ? NULL : index_mod(ir, a, index_constant(ir, n + 1));
    if (n < 0 || n > LARGEST_SHIFT)
        return NULL;
    return (op == SCH_SHL ? index_mul : index_div)(ir, a, index_constant(ir, (int64_t)1 << n));
}

// NULL if it is none. Only sums are followed into data, so that a clamp of it stays as written.
static const Expr *exact_arithmetic(Backward *b, const Term *term, int calls) {
    Ir *ir = &b->ir;
    enum { MOST_OPERANDS = 3 };
    const Expr **args = NEW_ARRAY(b->arena, const Expr *, MOST_OPERANDS);
    if (term->count > MOST_OPERANDS || term->op == SCH_RANDOM || term->op == SCH_PRINT)
        return NULL;
    bool has_data = false;
    for (int i = 0; i < term->count; i++) {
        bool is_condition = term->op == SCH_SELECT && i == 0;
        args[i] = (is_condition ? condition_within : index_within)(b, term->args[i], calls);
        if (!args[i])
            return NULL;
        has_data |= args[i]->flags & HAS_LOAD;
    }
    if (term->op == SCH_ADD || term->op == SCH_SUB)
        return index_combine(ir, args[0], 1, args[1], term->op == SCH_ADD ? 1 : -1);
    if (has_data)
        return NULL;
    switch (term->op) {
    case SCH_NEG:
        return index_scale(ir, args[0], -1);
    case SCH_ABS:
        return index_max(ir, args[0], index_scale(ir, args[0], -1));
    case SCH_MUL:
    case SCH_DIV:
    case SCH_MOD:
    case SCH_MIN:
    case SCH_MAX:
        return make_binary(ir, source_operator(term->op)->op, args[0], args[1]);
    case SCH_CLAMP:
        return index_min(ir, index_max(ir, args[0], args[1]), args[2]);
    case SCH_SELECT:
        return make_select(ir, args[0], args[1], args[2]);
    case SCH_SHL:
    case SCH_SHR:
    case SCH_BIT_AND:
        return bit_operation(ir, term->op, args[0], args[1]);
    default:
        return NULL;
    }
}

// NULL if it is opaque.
static const Expr *exact_index(Backward *b, const Term *term, int calls) {
    if (term->kind == TERM_LITERAL)
        return term->number.integer <= INT64_MAX
                   ? index_constant(&b->ir, (int64_t)term->number.integer)
                   : NULL;
    if (!term->is_untyped && term->type != SCH_I64)
        return NULL;
    if (term->kind == TERM_APPLY)
        return exact_arithmetic(b, term, calls);
    if (term->kind == TERM_CONVERT) {
        const Term *value = term->args[0];
        bool is_whole = value->is_untyped ? !value->number.is_float : is_integer(value->type);
        return term->op == SCH_CAST && is_whole ? index_within(b, value, calls) : NULL;
    }
    const Term *value = is_read(term) && calls < DEEPEST_CALL ? inlined_read(b, term) : NULL;
    const Expr *inside = value ? index_within(b, value, calls + 1) : NULL;
    return inside && !(inside->flags & HAS_LOAD) ? inside : NULL;
}

static const Expr *index_within(Backward *b, const Term *term, int calls) {
    const Expr *e = map_get(&b->exprs, term);
    if (e)
        return e;
    e = exact_index(b, term, calls);
    e = e && is_moderate(e) ? e : opaque(b, term);
    map_put(b->arena, &b->exprs, term, e);
    return e;
}

const Expr *index_of(Backward *b, const Term *term) {
    return index_within(b, term, 0);
}

static const Expr *comparison(Backward *b, const Term *term, int calls) {
    const Expr *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = index_within(b, term->args[i], calls);
        // A huge limit, such as INT64_MAX for none, could overflow once it is moved.
        bool is_huge = term->args[i]->kind == TERM_LITERAL && !is_constant(sides[i]);
        if (sides[i]->flags & HAS_LOAD || is_huge)
            return NULL;
    }
    bool is_swapped = term->op == SCH_GT || term->op == SCH_GE;
    return make_binary(&b->ir, source_operator(term->op)->op, sides[is_swapped],
                       sides[!is_swapped]);
}

static const Expr *new_condition(Backward *b, const Term *term, int calls) {
    if (is_read(term)) {
        const Term *value = calls < DEEPEST_CALL ? inlined_read(b, term) : NULL;
        return value ? condition_within(b, value, calls + 1) : NULL;
    }
    if (term->kind == TERM_CONVERT && term->args[0]->kind == TERM_LITERAL &&
        !term->args[0]->number.is_float)
        return make_bool(&b->ir, term->args[0]->number.integer != 0);
    if (term->kind != TERM_APPLY)
        return NULL;
    Op op = source_operator(term->op)->op;
    if (is_comparison(op))
        return term->operand_type == SCH_I64 ? comparison(b, term, calls) : NULL;
    if (op != OP_NOT && op != OP_AND && op != OP_OR)
        return NULL;
    const Expr *first = condition_within(b, term->args[0], calls);
    if (!first || op == OP_NOT)
        return first ? make_unary(&b->ir, OP_NOT, first) : NULL;
    const Expr *second = condition_within(b, term->args[1], calls);
    return second ? make_binary(&b->ir, op, first, second) : NULL;
}

static const Expr *condition_within(Backward *b, const Term *term, int calls) {
    const Expr *e = map_get(&b->exprs, term);
    e = e ? e : new_condition(b, term, calls);
    if (e)
        map_put(b->arena, &b->exprs, term, e);
    return e;
}

const Expr *condition_of_indices(Backward *b, const Term *condition) {
    return condition_within(b, condition, 0);
}

// Back to terms

// An operand of arithmetic, which must not wrap in a narrower type.
static const Term *wide_term(Backward *b, const Expr *e) {
    const Term *term = term_of(b, e);
    return term->is_untyped ? term : as_type(b, SCH_I64, term);
}

static const Term *add_part(Backward *b, const Term *sum, const Term *part, bool is_negative) {
    if (!sum)
        return is_negative ? APPLY(b, SCH_NEG, part) : part;
    return APPLY(b, is_negative ? SCH_SUB : SCH_ADD, sum, part);
}

// What is added comes before what is subtracted, and the constant last unless it alone is added.
static const Term *sum_term(Backward *b, const Expr *e) {
    const Term *sum = NULL;
    int64_t constant = constant_term(e);
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (int i = 0; i < e->count; i++) {
            int64_t factor = e->coefficients[i] * sign;
            if (factor < 0)
                continue;
            const Term *part = wide_term(b, e->args[i]);
            part = factor == 1 ? part : APPLY(b, SCH_MUL, integer_term(b, factor), part);
            sum = add_part(b, sum, part, sign < 0);
        }
        if (!sum && constant > 0) {
            sum = integer_term(b, constant);
            constant = 0;
        }
    }
    if (constant < 0 && constant != INT64_MIN)
        return add_part(b, sum, integer_term(b, -constant), true);
    return constant ? add_part(b, sum, integer_term(b, constant), false) : sum;
}

static const Term *new_term_of(Backward *b, const Expr *e) {
    const Expr *load = e->op == OP_CAST ? e->args[0] : NULL;
    if (e->op == OP_CAST && load->op == OP_LOAD) {
        const Leaf *leaf = map_get(&b->leaves, load->buffer);
        ExprList values = {(const Expr **)load->args, load->count, 0};
        return term_at(b, leaf->term, leaf->variables, terms_of(b, values));
    }
    switch (e->op) {
    case OP_CONSTANT:
        return e->type == SCH_BOOL ? cast_term(b, SCH_BOOL, integer_term(b, e->value != 0))
                                   : integer_term(b, constant_term(e));
    case OP_SUM:
        return sum_term(b, e);
    case OP_NOT:
        return negation(b, term_of(b, e->args[0]));
    case OP_AND:
    case OP_OR: {
        const Term *first = term_of(b, e->args[0]);
        return APPLY(b, e->op == OP_AND ? SCH_AND : SCH_OR, first, term_of(b, e->args[1]));
    }
    case OP_SELECT: {
        const Term *condition = term_of(b, e->args[0]);
        const Term *first = as_type(b, SCH_I64, term_of(b, e->args[1]));
        return APPLY(b, SCH_SELECT, condition, first, wide_term(b, e->args[2]));
    }
    default:
        if (e->count != 2 || e->args[0]->type != TYPE_INDEX)
            fail(b->arena, b->where, "the index arithmetic of this gradient could overflow");
        const Term *first = wide_term(b, e->args[0]);
        return APPLY(b, operators[e->op].source, first, wide_term(b, e->args[1]));
    }
}

const Term *term_of(Backward *b, const Expr *e) {
    const Leaf *known = map_get(&b->leaves, e);
    if (known)
        return known->term;
    const Term *term = new_term_of(b, e);
    add_leaf(b, e, (Leaf){.term = term});
    return term;
}

TermList terms_of(Backward *b, ExprList indices) {
    TermList terms = {0};
    for (int i = 0; i < indices.count; i++)
        APPEND(b->arena, &terms, term_of(b, indices.items[i]));
    return terms;
}

// A slack and its opposite are one equation.
const Term *slacks_hold(Backward *b, ExprList slacks) {
    Ir *ir = &b->ir;
    const Term *all = NULL;
    Map listed = {0}, written = {0};
    for (int i = 0; i < slacks.count; i++)
        map_add(b->arena, &listed, slacks.items[i]);
    for (int i = 0; i < slacks.count; i++) {
        const Expr *slack = slacks.items[i], *opposite = index_scale(ir, slack, -1);
        if (!map_add(b->arena, &written, slack))
            continue;
        const Expr *test = make_nonnegative(ir, slack);
        if ((map_get(&listed, opposite) || opposite->range.lo >= 0) && is_comparison(test->op)) {
            map_add(b->arena, &written, opposite);
            const Expr *other = index_offset(ir, test->args[0], test->op == OP_LT);
            test = make_binary(ir, OP_EQ, test->args[1], other);
        }
        all = both(b, all, term_of(b, test));
    }
    return all;
}

bool is_monotonic(const Expr *e) {
    int varying = 0;
    for (int i = 0; i < term_count(e); i++) {
        const Expr *atom = term_atom(e, i);
        bool is_quotient = atom->op == OP_DIV && is_constant(atom->args[1]);
        if (!is_scalar_index(atom))
            varying +=
                atom->op == OP_SYMBOL || (is_quotient && is_monotonic(atom->args[0])) ? 1 : 2;
    }
    return varying < 2;
}

// Facts

Facts scalar_facts(Backward *b) {
    Facts facts = {.ir = &b->ir};
    for (int i = 0; i < b->positive.count; i++)
        assume_nonnegative(&facts, index_offset(&b->ir, b->positive.items[i], -1));
    return facts;
}

int64_t likely_value(Backward *b, const Expr *scalar, int64_t otherwise) {
    const Term *term = term_of(b, scalar);
    bool is_known = term->is_untyped && term->number.integer <= LARGEST_CONSTANT &&
                    term->number.integer >= -LARGEST_CONSTANT;
    return is_known ? (int64_t)term->number.integer : otherwise;
}

void require_of_run(Backward *b, const Term *condition) {
    if (position_in(b->requirements.items, b->requirements.count, condition) < 0)
        APPEND(b->arena, &b->requirements, condition);
}

bool is_positive(Backward *b, const Facts *facts, const Expr *scalar) {
    if (prove_nonnegative(facts, index_offset(&b->ir, scalar, -1)))
        return true;
    if (likely_value(b, scalar, 0) < 1)
        return false;
    for (int i = 0; i < b->positive.count; i++)
        if (b->positive.items[i] == scalar)
            return true;
    APPEND(b->arena, &b->positive, scalar);
    require_of_run(b, APPLY(b, SCH_GE, term_of(b, scalar), integer_term(b, 1)));
    return true;
}

const Expr *expanded_product(Ir *ir, const Expr *a, const Expr *b) {
    const Expr *product = index_scale(ir, b, constant_term(a));
    for (int i = 0; i < term_count(a); i++) {
        const Expr *row = index_scale(ir, term_atom(a, i), constant_term(b));
        for (int j = 0; j < term_count(b); j++)
            row = index_combine(ir, row, 1, index_mul(ir, term_atom(a, i), term_atom(b, j)),
                                term_coefficient(b, j));
        product = index_combine(ir, product, 1, row, term_coefficient(a, i));
    }
    return product;
}

bool holds(const Facts *facts, const Expr *slack) {
    Ir *ir = facts->ir;
    if (prove_nonnegative(facts, slack))
        return true;
    for (int i = 0; i < term_count(slack); i++) {
        const Expr *atom = term_atom(slack, i);
        int64_t sign = term_coefficient(slack, i);
        if (atom->op != OP_DIV || (sign != 1 && sign != -1) || is_constant(atom->args[1]))
            continue;
        const Expr *largest_remainder = index_offset(ir, atom->args[1], -1);
        if (!prove_nonnegative(facts, largest_remainder))
            continue;
        // rest + a / c >= 0 is c * rest + a >= 0, and rest - a / c >= 0 is c * rest + c - 1 >= a.
        const Expr *rest = index_combine(ir, slack, 1, atom, -sign);
        const Expr *scaled =
            index_combine(ir, expanded_product(ir, rest, atom->args[1]), 1, atom->args[0], sign);
        return holds(facts, sign > 0 ? scaled : index_add(ir, scaled, largest_remainder));
    }
    return false;
}
