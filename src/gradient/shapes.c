// A Func has no shape, so that of y comes from the first of these that gives each dimension: dy as
// a buffer, an output of y or dy so far, and the points at which dy and y read within their
// buffers.

#include "algo/contents.h"
#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/terms.h"

Support shape_support(Backward *b, TermList shape) {
    Ir *ir = &b->ir;
    Support support = {.rank = shape.count};
    Copier copier = {.b = b};
    for (int d = 0; d < shape.count; d++) {
        const Term *dimension = shape.items[d];
        bool is_window = dimension->kind == TERM_WINDOW;
        if (is_window && !dimension->count)
            continue;
        support.box[d].lo =
            is_window ? index_of(b, copy_term(&copier, dimension->args[0])) : index_constant(ir, 0);
        const Expr *end =
            index_of(b, copy_term(&copier, is_window ? dimension->args[1] : dimension));
        support.box[d].hi = index_offset(ir, end, -1);
    }
    return support;
}

static void fill_in(Support *support, Support other) {
    for (int d = 0; d < other.rank; d++)
        if (!support->box[d].lo || !support->box[d].hi)
            support->box[d] = other.box[d];
}

static const Support *readable_points(Backward *b, const FuncDecl *func);

// Narrows the box to where an index, if it is one coordinate plus a bounded rest, is in the window.
static void keep_readable(Backward *b, Support *support, const Expr *index, Bounds window,
                          Map *bounds) {
    Ir *ir = &b->ir;
    Facts facts = scalar_facts(b);
    for (int d = 0; window.lo && window.hi && d < support->rank; d++) {
        int64_t scale;
        const Expr *rest;
        if (!split_linear(ir, index, b->coordinates[d], &scale, &rest) || scale < 1)
            continue;
        Bounds reach = index_bounds(b, bounds, rest), *box = &support->box[d];
        if (!reach.lo || !reach.hi)
            continue;
        const Expr *lo = index_div_up(ir, index_sub(ir, window.lo, reach.lo), scale);
        const Expr *hi =
            index_div(ir, index_sub(ir, window.hi, reach.hi), index_constant(ir, scale));
        box->lo = box->lo ? simplify(&facts, index_max(ir, box->lo, lo)) : lo;
        box->hi = box->hi ? simplify(&facts, index_min(ir, box->hi, hi)) : hi;
    }
}

static void narrow_by_definition(Backward *b, const FuncDecl *func, const Definition *definition,
                                 Support *support) {
    Copier copier = {.b = b};
    Contribution sum = {0};
    for (int d = func->rank; d-- > 0;)
        if (definition->target->args[d]->kind == TERM_VAR)
            replace_variable(&copier, definition->target->args[d], term_of(b, b->coordinates[d]));
    for (int i = 0; i < definition->rvars.count; i++) {
        const Term *rvar = definition->rvars.items[i];
        const Expr *begin = index_of(b, copy_term(&copier, rvar->args[0]));
        const Expr *end = index_of(b, copy_term(&copier, rvar->args[1]));
        const Expr *variable = new_variable(b, rvar->name, interval_of_indices());
        replace_variable(&copier, rvar, term_of(b, variable));
        APPEND(b->arena, &sum.loops, (Loop){.variable = variable});
        APPEND(b->arena, &sum.slacks, index_sub(&b->ir, variable, begin));
        APPEND(b->arena, &sum.slacks, index_offset(&b->ir, index_sub(&b->ir, end, variable), -1));
    }
    Map bounds = loop_bounds(b, &sum);
    TermList reads = {0};
    list_sure_reads(b, copy_term(&copier, definition->value), &(Map){0}, &reads);
    for (int i = 0; i < reads.count; i++) {
        const Term *read = reads.items[i];
        const Support *source = read->func == func ? NULL : readable_points(b, read->func);
        for (int d = 0; source && d < read->count; d++)
            keep_readable(b, support, index_of(b, read->args[d]), source->box[d], &bounds);
    }
}

// The box in which the Func reads within its buffers. An end is NULL where nothing limits it, but a
// recurrence then has that of its domain.
static const Support *readable_points(Backward *b, const FuncDecl *func) {
    Support *support = map_get(&b->readable, func);
    if (support)
        return support;
    support = NEW(b->arena, Support);
    map_put(b->arena, &b->readable, func, support);
    *support = shape_support(b, func->shape);
    support->rank = func->rank;
    if (func->outside) {
        TermList variables = pure_variables(b, func, func->rank);
        Definition outside = {.target = read_term(b, func, variables)};
        outside.value = term_at(b, func->outside->value, func->outside->rvars, variables);
        narrow_by_definition(b, func, &outside, support);
        fill_in(support, domain_support(b, func));
    }
    if (func->kind != FUNC_COMPUTED || func->outside || is_extern_stage(func))
        return support;
    const Definition *first = func->definitions.items[0];
    if (first->table) {
        *support = shape_support(b, first->window);
    } else if (first->padding) {
        Support source = *readable_points(b, first->source);
        for (int d = 0; d < func->rank; d++)
            if (first->window.items[d]->kind == TERM_WINDOW && !first->window.items[d]->count)
                support->box[d] = source.box[d];
    }
    for (int k = first->table || first->padding; k < func->definitions.count; k++)
        if (!func->definitions.items[k]->condition)
            narrow_by_definition(b, func, func->definitions.items[k], support);
    return support;
}

Support weighted_points(Backward *b) {
    Support support = {.rank = b->y->rank};
    if (!b->dy)
        return support;
    fill_in(&support, shape_support(b, b->dy->shape));
    fill_in(&support, shape_support(b, b->y->known_shape));
    fill_in(&support, shape_support(b, b->dy->known_shape));
    for (int d = 0; d < support.rank; d++) {
        if (support.box[d].lo)
            continue;
        Bounds of_weights = readable_points(b, b->dy)->box[d];
        support.box[d] = of_weights.lo ? of_weights : readable_points(b, b->y)->box[d];
        if (!support.box[d].lo)
            fail(b->arena, b->where,
                 "cannot tell which points of '%s' the weights '%s' are for, in dimension %d\n"
                 "  help: make the weights an input with a shape, or declare the output '%s' first",
                 b->y->name, b->dy->name, d, b->y->name);
    }
    return support;
}
