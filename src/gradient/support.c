// A support is the shadow of a contribution's iterations on its indices, which Fourier-Motzkin
// elimination gives. It keeps triangles and bands exact. Intervals serve the indices that are not
// linear.

#include "gradient/support.h"

#include "gradient/indices.h"
#include "gradient/terms.h"

enum { MOST_SLACKS = 96, LARGEST_CONDITIONAL_END = 16, LARGEST_SCALE = 1 << 12 };

const Term *at_coordinates(Backward *b, const Term *term, ExprList point) {
    TermList coordinates = terms_of(b, coordinates_of(b, point.count));
    return term_at(b, term, coordinates, terms_of(b, point));
}

ExprList support_slacks(Backward *b, const Support *support) {
    ExprList slacks = {0};
    for (int d = 0; d < support->rank; d++) {
        Bounds box = support->box[d];
        if (box.lo)
            split_inequality(&b->ir, index_sub(&b->ir, b->coordinates[d], box.lo), &slacks);
        if (box.hi)
            split_inequality(&b->ir, index_sub(&b->ir, box.hi, b->coordinates[d]), &slacks);
    }
    for (int i = 0; i < support->relations.count; i++)
        APPEND(b->arena, &slacks, support->relations.items[i]);
    return slacks;
}

const Expr *combined_slack(Ir *ir, const Expr *lower, const Expr *upper, const Expr *variable) {
    int64_t rise, fall;
    const Expr *rest;
    split_linear(ir, lower, variable, &rise, &rest);
    split_linear(ir, upper, variable, &fall, &rest);
    int64_t common = (int64_t)greatest_common_divisor((uint64_t)rise, (uint64_t)-fall);
    rise /= common;
    fall /= common;
    if ((lower->flags | upper->flags) & HAS_LOAD || rise > LARGEST_SCALE || -fall > LARGEST_SCALE)
        return NULL;
    return index_combine(ir, lower, -fall, upper, rise);
}

// Of slacks that differ by a constant, only the least says anything.
static void add_slack(Backward *b, ExprList *slacks, const Expr *slack) {
    if (!slack || !(slack->flags & HAS_VARIABLE) || slack->flags & HAS_LOAD)
        return;
    for (int i = 0; i < slacks->count; i++) {
        const Expr *gap = index_sub(&b->ir, slack, slacks->items[i]);
        if (is_constant(gap)) {
            slacks->items[i] = constant_term(gap) < 0 ? slack : slacks->items[i];
            return;
        }
    }
    if (slacks->count < MOST_SLACKS)
        APPEND(b->arena, slacks, slack);
}

// Those in which it is not linear are dropped, which can only add points.
static ExprList without_variable(Backward *b, ExprList slacks, const Expr *variable) {
    ExprList kept = {0}, lower = {0}, upper = {0};
    for (int i = 0; i < slacks.count; i++) {
        int64_t coefficient;
        const Expr *rest;
        if (!split_linear(&b->ir, slacks.items[i], variable, &coefficient, &rest))
            continue;
        ExprList *list = coefficient > 0 ? &lower : coefficient < 0 ? &upper : &kept;
        APPEND(b->arena, list, slacks.items[i]);
    }
    for (int i = 0; i < lower.count; i++)
        for (int j = 0; j < upper.count; j++)
            add_slack(b, &kept, combined_slack(&b->ir, lower.items[i], upper.items[j], variable));
    return kept;
}

// What two long ends have in common stays outside, or a chain of stencils would double it each
// time.
static const Expr *extreme(const Facts *facts, Op op, const Expr *a, const Expr *b) {
    enum { LONGEST_PLAIN_END = 4 };
    Ir *ir = facts->ir;
    if (!a || !b)
        return a ? a : b;
    const Expr *gap = index_sub(ir, a, b), *plain = simplify(facts, make_binary(ir, op, a, b));
    if (plain->op != op || b->size <= LONGEST_PLAIN_END || gap->size >= a->size)
        return plain;
    return index_add(ir, b, make_binary(ir, op, gap, index_constant(ir, 0)));
}

Bounds narrowed_by(Backward *b, Bounds box, ExprList slacks, const Expr *coordinate) {
    Ir *ir = &b->ir;
    Facts facts = scalar_facts(b);
    for (int i = 0; i < slacks.count; i++) {
        int64_t scale;
        const Expr *rest;
        if (!split_linear(ir, slacks.items[i], coordinate, &scale, &rest) || !is_scalar_index(rest))
            continue;
        if (scale > 0)
            box.lo =
                extreme(&facts, OP_MAX, box.lo, index_div_up(ir, index_scale(ir, rest, -1), scale));
        if (scale < 0)
            box.hi =
                extreme(&facts, OP_MIN, box.hi, index_div(ir, rest, index_constant(ir, -scale)));
    }
    return box;
}

static Facts facts_of(Backward *b, const Support *support) {
    Facts facts = scalar_facts(b);
    ExprList slacks = support_slacks(b, support);
    for (int i = 0; i < slacks.count; i++)
        assume_nonnegative(&facts, slacks.items[i]);
    return facts;
}

// `support` has a box so far, whose ends may be NULL. The slacks use only the coordinates.
static void narrow_support(Backward *b, Support *support, ExprList slacks) {
    for (int d = 0; d < support->rank; d++) {
        ExprList alone = slacks;
        for (int other = support->rank; other-- > 0;)
            alone = other == d ? alone : without_variable(b, alone, b->coordinates[other]);
        support->box[d] = narrowed_by(b, support->box[d], alone, b->coordinates[d]);
    }
    Facts facts = facts_of(b, support);
    for (int i = 0; i < slacks.count; i++) {
        int used = 0;
        for (int d = 0; d < support->rank; d++)
            used += uses(&b->ir, slacks.items[i], b->coordinates[d]);
        if (used < 2 || holds(&facts, slacks.items[i]))
            continue;
        APPEND(b->arena, &support->relations, slacks.items[i]);
        assume_nonnegative(&facts, slacks.items[i]);
    }
}

static bool is_linear(const Expr *index) {
    for (int i = 0; i < term_count(index); i++)
        if (term_atom(index, i)->op != OP_SYMBOL && !is_scalar_index(term_atom(index, i)))
            return false;
    return true;
}

bool find_support(Backward *b, const Contribution *contribution, Support *support) {
    Ir *ir = &b->ir;
    *support = (Support){.rank = contribution->indices.count};
    ExprList slacks = {0};
    for (int d = 0; d < support->rank; d++) {
        const Expr *gap = index_sub(ir, b->coordinates[d], contribution->indices.items[d]);
        if (!is_linear(gap))
            continue;
        add_slack(b, &slacks, gap);
        add_slack(b, &slacks, index_scale(ir, gap, -1));
    }
    for (int i = 0; i < contribution->slacks.count; i++)
        add_slack(b, &slacks, contribution->slacks.items[i]);
    for (int v = contribution->loops.count; v-- > 0;)
        slacks = without_variable(b, slacks, contribution->loops.items[v].variable);
    narrow_support(b, support, slacks);
    Facts facts = scalar_facts(b);
    for (int i = 0; i < contribution->slacks.count; i++) {
        const Expr *slack = contribution->slacks.items[i];
        if (is_scalar_index(slack) && !holds(&facts, slack)) {
            APPEND(b->arena, &support->relations, slack);
            assume_nonnegative(&facts, slack);
        }
    }

    support->if_any = nonempty_loops(b, contribution);
    facts = scalar_facts(b);
    for (int i = 0; i < support->if_any.count; i++)
        assume_nonnegative(&facts, support->if_any.items[i]);
    for (int d = 0; d < support->rank; d++) {
        Bounds *box = &support->box[d];
        if (box->lo && box->hi)
            continue;
        Bounds loose = reach_of_index(b, contribution, d);
        *box = (Bounds){box->lo ? box->lo : loose.lo, box->hi ? box->hi : loose.hi};
        if (!box->lo || !box->hi)
            return false;
        box->lo = simplify(&facts, box->lo);
        box->hi = simplify(&facts, box->hi);
    }
    return true;
}

// What the support needs of scalars in order to have any point, and the other does not.
static const Expr *own_scalar_condition(Backward *b, const Support *support, const Support *other) {
    const Expr *condition = make_bool(&b->ir, true);
    for (int i = 0; i < support->relations.count; i++) {
        const Expr *slack = support->relations.items[i];
        Facts facts = is_scalar_index(slack) ? facts_of(b, other) : (Facts){0};
        if (facts.ir && !holds(&facts, slack))
            condition = make_binary(&b->ir, OP_AND, condition, make_nonnegative(&b->ir, slack));
    }
    return condition;
}

Support joined_supports(Backward *b, const Support *first, const Support *second) {
    Support joined = {.rank = first->rank};
    Map kept = {0};
    Facts facts = scalar_facts(b);
    Facts if_second = scalar_facts(b);
    for (int i = 0; i < second->if_any.count; i++)
        assume_nonnegative(&if_second, second->if_any.items[i]);
    for (int i = 0; i < first->if_any.count; i++) {
        if (prove_nonnegative(&if_second, first->if_any.items[i])) {
            APPEND(b->arena, &joined.if_any, first->if_any.items[i]);
            assume_nonnegative(&facts, first->if_any.items[i]);
        }
    }
    const Expr *has_first = own_scalar_condition(b, first, second);
    const Expr *has_second = own_scalar_condition(b, second, first);
    for (int d = 0; d < joined.rank; d++) {
        for (int end = 0; end < 2; end++) {
            const Expr *of_first = end ? first->box[d].hi : first->box[d].lo;
            const Expr *of_second = end ? second->box[d].hi : second->box[d].lo;
            const Expr *limit = extreme(&facts, end ? OP_MAX : OP_MIN, of_first, of_second);
            if (of_first->size + of_second->size <= LARGEST_CONDITIONAL_END) {
                limit = make_select(&b->ir, has_first, limit, of_second);
                limit = make_select(&b->ir, has_second, limit, of_first);
            }
            *(end ? &joined.box[d].hi : &joined.box[d].lo) = limit;
        }
    }
    for (int side = 0; side < 2; side++) {
        ExprList relations = (side ? second : first)->relations;
        if (relations.count)
            facts = facts_of(b, side ? first : second);
        for (int i = 0; i < relations.count; i++)
            if (holds(&facts, relations.items[i]) && map_add(b->arena, &kept, relations.items[i]))
                APPEND(b->arena, &joined.relations, relations.items[i]);
    }
    return joined;
}

// Whether the part has all of the whole's points, but for the ends of one dimension, which may be
// -1.
static bool spans_others(Backward *b, Support part, const Facts *whole, int dimension) {
    if (dimension >= 0)
        part.box[dimension] = (Bounds){0};
    ExprList slacks = support_slacks(b, &part);
    for (int i = 0; i < slacks.count; i++)
        if (!holds(whole, slacks.items[i]))
            return false;
    return true;
}

bool tile_support(Backward *b, SupportList parts, const Support *whole) {
    enum { MOST_TILES = 32 };
    Facts facts = facts_of(b, whole);
    for (int i = 0; i < parts.count; i++)
        if (spans_others(b, parts.items[i], &facts, -1))
            return true;
    for (int d = 0; d < whole->rank && parts.count <= MOST_TILES; d++) {
        const Expr *next = whole->box[d].lo; // the first coordinate that no part has so far
        uint64_t unused = 0;
        for (int i = 0; i < parts.count; i++)
            unused |= (uint64_t)spans_others(b, parts.items[i], &facts, d) << i;
        for (int i = 0; i < parts.count; i++) {
            Bounds own = parts.items[i].box[d];
            if (!(unused >> i & 1) || !prove_at_most(&facts, own.lo, next))
                continue;
            next = extreme(&facts, OP_MAX, next, index_offset(&b->ir, own.hi, 1));
            unused &= ~((uint64_t)1 << i);
            i = -1; // an earlier part may follow this one
        }
        if (prove_at_most(&facts, index_offset(&b->ir, whole->box[d].hi, 1), next))
            return true;
    }
    return false;
}

// Unlike any other support it is exact, so every slack that its box does not imply stays.
Support domain_support(Backward *b, const FuncDecl *recurrence) {
    Ir *ir = &b->ir;
    TermList variables = recurrence->outside->rvars;
    TermList point = terms_of(b, coordinates_of(b, variables.count));
    Contribution domain = {.indices = coordinates_of(b, variables.count)};
    for (int d = 0; d < variables.count; d++) {
        const Term *const *ends = variables.items[d]->args;
        const Expr *begin = index_of(b, term_at(b, ends[0], variables, point));
        const Expr *end = index_of(b, term_at(b, ends[1], variables, point));
        APPEND(b->arena, &domain.loops, (Loop){.variable = b->coordinates[d]});
        split_inequality(ir, index_sub(ir, b->coordinates[d], begin), &domain.slacks);
        split_inequality(ir, index_offset(ir, index_sub(ir, end, b->coordinates[d]), -1),
                         &domain.slacks);
    }
    Support support = {.rank = variables.count};
    Map known = loop_bounds(b, &domain);
    for (int d = 0; d < variables.count; d++) {
        support.box[d] = index_bounds(b, &known, b->coordinates[d]);
        if (!support.box[d].lo || !support.box[d].hi)
            fail(b->arena, b->where,
                 "cannot differentiate the recurrence '%s', since its range of '%s' has no known "
                 "bounds\n  help: put min and max around its ends",
                 recurrence->name, variables.items[d]->name);
    }
    Facts facts = facts_of(b, &support);
    for (int i = 0; i < domain.slacks.count; i++)
        if (!holds(&facts, domain.slacks.items[i]))
            APPEND(b->arena, &support.relations, domain.slacks.items[i]);
    return support;
}
