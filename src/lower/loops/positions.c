// Keeps the positions that the lanes of an `argmin=` or an `argmax=` have found in 32 bits, however
// long its range is. In 64, they would halve the width of its vectors.
//
//     for k:                                     for chunk:             (of 2^29 iterations)
//       vectorized i:                              at.offset(i) = none
//         at(i) = select(c, i64(k), at(i))   =>    for k: at.offset(i) = select(c, k - first, ...)
//                                                  at(i) = first + at.offset(i), unless that is
//                                                  none

#include "lower/passes.h"

#include <stdlib.h>

enum { FARTHEST_OFFSET = 1 << 29, NONE = INT32_MIN };

// An accumulator that only takes positions.
typedef struct Positions {
    const Stmt *allocation;
    const Buffer *offsets;
    const Expr *origin; // the position in the loop's iteration `first`, with inner loops at 0
} Positions;

typedef struct Narrowing {
    Ir *ir;
    StmtList allocations; // of the accumulators of i64 around the present statement
    const Stmt *loop;
    const Expr *first;
    LIST(Positions) found;
    int64_t longest_step; // of a position, from one iteration to the next
} Narrowing;

// Then no coefficient of a sum or a product of two such overflows.
static bool has_small_coefficients(const Expr *index) {
    bool has = llabs(constant_term(index) / 2) <= FARTHEST_OFFSET;
    for (int i = 0; i < term_count(index); i++)
        has &= llabs(term_coefficient(index, i)) <= FARTHEST_OFFSET;
    return has;
}

// The index that has the same bits as a sum or product of indices in i64; or NULL.
static const Expr *as_index(Ir *ir, const Expr *e) {
    enum { LARGEST_FORMULA = 32 };
    if (e->op == OP_CAST && e->args[0]->type == TYPE_INDEX)
        return e->args[0];
    if (is_constant(e))
        return interval_contains(interval_of_type(SCH_I32), e->range)
                   ? index_constant(ir, (int64_t)e->value)
                   : NULL;
    if ((e->op != OP_ADD && e->op != OP_SUB && e->op != OP_MUL) || e->size > LARGEST_FORMULA)
        return NULL;
    const Expr *a = as_index(ir, e->args[0]), *b = as_index(ir, e->args[1]);
    return a && b && has_small_coefficients(a) && has_small_coefficients(b)
               ? make_binary(ir, e->op, a, b)
               : NULL;
}

// That of select(c, position, cell); or NULL.
static const Expr *new_position(Ir *ir, const Expr *cell, const Expr *value) {
    return value->op == OP_SELECT && value->args[2] == cell ? as_index(ir, value->args[1]) : NULL;
}

static bool loads_from(Ir *ir, const Expr *e, const Buffer *buffer) {
    ExprList loads = {0};
    collect(ir, e, OP_LOAD, &(Map){0}, &loads);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer == buffer)
            return true;
    return false;
}

// Sets the origin, if the position is that plus an offset which only the loops change.
static bool is_near_origin(Narrowing *pass, Positions *positions, const Expr *position) {
    Ir *ir = pass->ir;
    int64_t step;
    const Expr *rest;
    if (position->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX) ||
        !split_linear(ir, position, pass->loop->variable, &step, &rest) ||
        step < -FARTHEST_OFFSET || step > FARTHEST_OFFSET)
        return false;
    const Expr *outer = index_constant(ir, constant_term(rest));
    for (int i = 0; i < term_count(rest); i++)
        if (term_atom(rest, i)->depth < pass->loop->variable->depth)
            outer = index_combine(ir, outer, 1, term_atom(rest, i), term_coefficient(rest, i));
    const Expr *origin = index_combine(ir, outer, 1, pass->first, step);
    positions->origin = positions->origin ? positions->origin : origin;
    pass->longest_step = (int64_t)wide_max(pass->longest_step, wide_max(step, -step));
    return origin == positions->origin &&
           interval_contains((Interval){-FARTHEST_OFFSET, FARTHEST_OFFSET},
                             index_sub(ir, rest, outer)->range);
}

// Whether `s` uses the accumulator only to give its lanes new positions.
static bool only_takes_positions(Narrowing *pass, Positions *positions, const Stmt *s,
                                 bool is_in_vector) {
    const Buffer *buffer = positions->allocation->buffer;
    bool does = true;
    for (int i = 0; does && i < s->expr_count; i++) {
        if (s->kind != STMT_STORE || i % 2 || s->exprs[i]->buffer != buffer) {
            does = !loads_from(pass->ir, s->exprs[i], buffer);
            continue;
        }
        const Expr *value = s->exprs[i + 1], *position = new_position(pass->ir, s->exprs[i], value);
        does = is_in_vector && position && !loads_from(pass->ir, value->args[0], buffer) &&
               is_near_origin(pass, positions, position);
        i++;
    }
    for (int i = 0; does && i < s->child_count; i++)
        does = only_takes_positions(pass, positions, s->children[i],
                                    is_in_vector || is_loop(s, LOOP_VECTOR));
    return does;
}

static const Stmt *store_offsets(void *context, const Stmt *s) {
    const Narrowing *pass = context;
    Ir *ir = pass->ir;
    if (s->kind != STMT_STORE)
        return map_children(ir, s, store_offsets, context);
    const Expr **exprs = COPY_ARRAY(ir->arena, const Expr *, s->exprs, s->expr_count);
    for (int i = 0; i < s->expr_count; i += 2) {
        for (int k = 0; k < pass->found.count; k++) {
            const Positions *positions = &pass->found.items[k];
            if (s->exprs[i]->buffer != positions->allocation->buffer)
                continue;
            const Expr *offset =
                index_sub(ir, new_position(ir, s->exprs[i], s->exprs[i + 1]), positions->origin);
            exprs[i] = make_load(ir, positions->offsets, s->exprs[i]->args, 1);
            exprs[i + 1] =
                make_select(ir, s->exprs[i + 1]->args[0], make_cast(ir, SCH_I32, offset), exprs[i]);
        }
    }
    Stmt store = *s;
    store.exprs = exprs;
    return make_stmt(ir, &store);
}

// Clears the offsets before `body`, and turns them into positions after it.
static const Stmt *with_offsets(const Narrowing *pass, const Positions *positions,
                                const Stmt *body) {
    Ir *ir = pass->ir;
    const Expr *zero = index_constant(ir, 0), *size = positions->allocation->exprs[0],
               *none = make_integer(ir, SCH_I32, NONE);
    const Expr *lane = make_variable(ir, "cell", pass->loop->variable->depth + 1,
                                     (Interval){0, constant_term(size) - 1});
    const Expr *cell = make_load(ir, positions->allocation->buffer, &lane, 1),
               *offset = make_load(ir, positions->offsets, &lane, 1);
    const Expr *position = make_binary(ir, OP_ADD, make_cast(ir, SCH_I64, positions->origin),
                                       make_cast(ir, SCH_I64, offset));
    const Stmt vector = {.loop.kind = LOOP_VECTOR};
    const Stmt *before = make_store(ir, offset, none),
               *after = make_store(
                   ir, cell, make_select(ir, make_binary(ir, OP_EQ, offset, none), cell, position));
    body = make_pair(ir, make_pair(ir, make_loop(ir, &vector, lane, zero, size, before), body),
                     make_loop(ir, &vector, lane, zero, size, after));
    Stmt allocation = *positions->allocation;
    allocation.buffer = positions->offsets;
    return with_body(ir, &allocation, body);
}

static const Stmt *narrow_loop(Narrowing *pass) {
    Ir *ir = pass->ir;
    const Stmt *loop = pass->loop;
    const Expr *zero = index_constant(ir, 0), *begin = loop->exprs[0], *end = loop->exprs[1];
    int64_t length = FARTHEST_OFFSET / pass->longest_step;
    const Expr *chunks = index_div_up(ir, index_max(ir, index_sub(ir, end, begin), zero), length);
    const Expr *chunk = make_variable(ir, "chunk", pass->first->depth - 1,
                                      (Interval){0, wide_max(chunks->range.hi - 1, 0)});
    const Stmt *body = make_loop(ir, loop, loop->variable, pass->first,
                                 index_min(ir, index_offset(ir, pass->first, length), end),
                                 store_offsets(pass, loop->children[0]));
    for (int k = 0; k < pass->found.count; k++)
        body = with_offsets(pass, &pass->found.items[k], body);
    return make_loop(ir, loop, chunk, zero, chunks,
                     make_let(ir, pass->first, index_combine(ir, begin, 1, chunk, length), body));
}

static const Stmt *visit(void *context, const Stmt *s) {
    enum { SHORTEST_LOOP = 8 };
    Narrowing *outer = context, pass = {outer->ir, outer->allocations, s, .longest_step = 1};
    Ir *ir = pass.ir;
    if (is_loop(s, LOOP_SERIAL) && pass.allocations.count &&
        !((s->exprs[0]->flags | s->exprs[1]->flags) & (HAS_LOAD | HAS_CHECK)) &&
        index_sub(ir, s->exprs[1], s->exprs[0])->range.hi >= SHORTEST_LOOP) {
        pass.first = make_variable(ir, "first", s->variable->depth - 1, s->variable->range);
        for (int i = 0; i < pass.allocations.count; i++) {
            Positions positions = {.allocation = pass.allocations.items[i]};
            if (!only_takes_positions(&pass, &positions, s->children[0], false) ||
                !positions.origin)
                continue;
            Buffer offsets = *positions.allocation->buffer;
            offsets.name = format(ir->arena, "%s.offset", offsets.name);
            offsets.type = SCH_I32;
            positions.offsets = make_buffer(ir, offsets);
            APPEND(ir->arena, &pass.found, positions);
        }
        if (pass.found.count)
            return narrow_loop(&pass);
    }
    bool is_noted = s->kind == STMT_ALLOCATE && s->buffer->func < 0 && s->buffer->type == SCH_I64 &&
                    s->allocation.rank == 1 && is_constant(s->exprs[0]) &&
                    constant_term(s->exprs[0]) > 1;
    if (is_noted)
        APPEND(ir->arena, &outer->allocations, s);
    s = map_children(ir, s, visit, outer);
    outer->allocations.count -= is_noted;
    return s;
}

const Stmt *narrow_positions(Lowering *lw, const Stmt *s) {
    return visit(&(Narrowing){.ir = lw->ir}, s);
}
