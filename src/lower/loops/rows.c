#include "lower/loops/rows.h"

// The outermost vector loop of a chain of constant loops and guards around one store that may be
// done twice.
static const Stmt *find_vector_loop(const Stmt *s) {
    const Stmt *vector = NULL;
    for (; is_guard(s) || is_loop(s, LOOP_UNROLLED) || is_loop(s, LOOP_VECTOR); s = s->children[0])
        vector = !vector && is_loop(s, LOOP_VECTOR) ? s : vector;
    return s->kind == STMT_STORE && (s->store.is_pure || s->store.is_repeatable) ? vector : NULL;
}

typedef struct Row {
    Ir *ir;
    const Stmt *vector;
    const Expr *tile, *point; // the old loop's variable, and the new one's
    Substitution to_points;
    Range range;
    bool is_guarded, is_clamped, needs_alignment;
    bool has_guarded_loads, is_recurrence;
    Map seen;
} Row;

// A select in an index is a boundary too, and its first arm is the interior. A recurrence gains
// more by an interior than it loses on a condition such as x % 2 == 0.
static void survey(Row *row, const Expr *e, bool in_index) {
    if (!(e->flags & HAS_DECISION) || !map_add(row->ir->arena, &row->seen, e) ||
        !uses(row->ir, e, row->point))
        return;
    row->has_guarded_loads |= e->op == OP_GUARDED && uses(row->ir, e->args[0], row->point);
    bool is_coordinate = e->type == TYPE_INDEX && !(e->flags & HAS_LOAD);
    if (is_coordinate) {
        row->is_clamped |= e->op == OP_MIN || e->op == OP_MAX || e->op == OP_SELECT;
        row->needs_alignment |=
            (e->op == OP_DIV || e->op == OP_MOD) && (in_index || !row->is_recurrence);
    }
    for (int i = 0; i < e->count - (is_coordinate && e->op == OP_SELECT); i++)
        survey(row, e->args[i], in_index || e->op == OP_LOAD);
}

static bool narrow_range(Row *row, const Expr *guard) {
    ExprList parts = {0};
    bool is_solved = split_condition(row->ir, guard, &parts);
    for (int i = 0; i < parts.count && is_solved; i++)
        is_solved =
            !(parts.items[i]->flags & (HAS_LOAD | HAS_CHECK)) &&
            parts.items[i]->depth <= row->point->depth &&
            solve_for(row->ir, parts.items[i], row->point, &row->range.begin, &row->range.end);
    row->is_guarded = true;
    return is_solved;
}

// The chain for one point of the row; NULL if tile and lane do not only appear together.
static const Stmt *for_one_point(Row *row, const Stmt *s) {
    Ir *ir = row->ir;
    if (s == row->vector)
        return for_one_point(row, s->children[0]);
    Stmt moved = *s;
    row->is_recurrence = s->kind == STMT_STORE && s->store.is_repeatable;
    const Expr **exprs = NEW_ARRAY(ir->arena, const Expr *, s->expr_count);
    for (int i = 0; i < s->expr_count; i++) {
        exprs[i] = rewrite(&row->to_points.rewriter, s->exprs[i]);
        if (uses(ir, exprs[i], row->tile))
            return NULL;
        if (s->kind == STMT_STORE)
            survey(row, exprs[i], false);
    }
    moved.exprs = exprs;
    if (s->kind == STMT_STORE)
        return make_stmt(ir, &moved);
    const Stmt *body = for_one_point(row, s->children[0]);
    if (body && is_guard(s) && uses(ir, exprs[0], row->point))
        return narrow_range(row, exprs[0]) ? body : NULL;
    return body ? with_body(ir, &moved, body) : NULL;
}

static const Stmt *open_row(Lowering *lw, const Stmt *loop, const Stmt *vector) {
    Ir *ir = lw->ir;
    int64_t lanes = constant_extent(vector);
    const Expr *tile = loop->variable;
    Interval values = {tile->range.lo * lanes,
                       wide_min((tile->range.hi + 1) * lanes - 1, 4 * (Wide)INDEX_LIMIT)};
    Row row = {
        .ir = ir,
        .vector = vector,
        .tile = tile,
        .point = make_variable(ir, tile->symbol->name, tile->depth, values),
        .range = {index_scale(ir, loop->exprs[0], lanes), index_scale(ir, loop->exprs[1], lanes)}};
    const Expr *lane = index_combine(ir, row.point, 1, tile, -lanes);
    row.to_points = substitution(ir, &vector->variable, &lane, 1);
    const Stmt *body = for_one_point(&row, loop->children[0]);
    // The guards of a recurrence fail only at the very ends, where masks cost more than scalars.
    bool is_slow =
        row.is_clamped || (row.has_guarded_loads && row.is_recurrence) ||
        ((row.is_guarded || row.has_guarded_loads) && !can_mask(lw, vector, vector->variable));
    if (!body || !is_slow || row.needs_alignment)
        return loop;
    Stmt style = *loop;
    style.loop.lanes = vector->variable;
    return make_loop(ir, &style, row.point, simplify(&lw->facts, row.range.begin),
                     simplify(&lw->facts, row.range.end), body);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    const Stmt *vector = is_loop(s, LOOP_SERIAL) ? find_vector_loop(s->children[0]) : NULL;
    return vector ? open_row(lw, s, vector) : map_children_knowing(&lw->facts, s, visit, pass);
}

const Stmt *open_rows(Lowering *lw, const Stmt *s) {
    return lw->target.gpu ? s : visit(lw, s);
}

static int64_t lane_count(const Stmt *row) {
    return (int64_t)row->loop.lanes->range.hi + 1;
}

const Expr *holds_a_vector(Ir *ir, const Stmt *row, Range interior) {
    return make_binary(ir, OP_LE, index_offset(ir, interior.begin, lane_count(row)), interior.end);
}

Range at_least_a_vector(Ir *ir, const Stmt *row, Range interior) {
    const Expr *is_long = holds_a_vector(ir, row, interior);
    return (Range){interior.begin, make_select(ir, is_long, interior.end, interior.begin)};
}

// The lanes from `end` on are masked, unless that is NULL. They may lie beyond the range of the
// row's variable, so the test cannot be written with it.
static const Stmt *vector_from(Lowering *lw, const Stmt *row, const Expr *first, const Expr *end,
                               const Stmt *body) {
    Ir *ir = lw->ir;
    const Expr *point = index_add(ir, first, row->loop.lanes);
    body = substitute_stmt(ir, body, row->variable, point);
    if (end)
        body = make_if(ir, make_binary(ir, OP_LT, point, end), body, &empty_stmt);
    return sink_vector_loops(lw, make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, row->loop.lanes,
                                           index_constant(ir, 0),
                                           index_constant(ir, lane_count(row)), body));
}

// The same, where `first` is worth a name. It may use the variable of the loop around it.
static const Stmt *one_vector(Lowering *lw, const Stmt *row, const Expr *first, const Expr *end,
                              const Stmt *body) {
    Ir *ir = lw->ir;
    const Expr *point = row->variable;
    const Expr *start = make_variable(ir, format(ir->arena, "%s.start", point->symbol->name),
                                      point->depth + 2, point->range);
    return make_let(ir, start, first, vector_from(lw, row, start, end, body));
}

static const Expr *new_counter(Ir *ir, const Stmt *row, int nesting) {
    const Expr *point = row->variable;
    return make_variable(ir, point->symbol->name, point->depth + nesting,
                         (Interval){0, wide_max(1, point->range.hi / lane_count(row))});
}

static const Stmt *count_to(Ir *ir, const Expr *counter, const Expr *end, const Stmt *body) {
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, counter, index_constant(ir, 0), end,
                     body);
}

// Vectors that cover `part` of the interior, in steps from its beginning.
static const Stmt *vectors_over(Lowering *lw, const Stmt *row, Range interior, Range part,
                                const Stmt *body, bool is_masked) {
    Ir *ir = lw->ir;
    int64_t lanes = lane_count(row);
    const Expr *tile = new_counter(ir, row, 1);
    const Expr *first = index_combine(ir, part.begin, 1, tile, lanes);
    if (!is_masked)
        first = index_min(ir, first, index_offset(ir, interior.end, -lanes));
    return count_to(ir, tile, index_div_up(ir, index_sub(ir, part.end, part.begin), lanes),
                    one_vector(lw, row, first, is_masked ? interior.end : NULL, body));
}

// After its first, the vectors of a long row are where the schedule's split put them, so that their
// stores do not straddle cache lines. That may take one more, which a short row cannot afford.
const Stmt *vectorize_row(Lowering *lw, const Stmt *row, Range interior, const Stmt *body,
                          bool is_masked) {
    enum { FEWEST_ALIGNED_VECTORS = 12 };
    Ir *ir = lw->ir;
    int64_t lanes = lane_count(row);
    const Expr *is_long = make_binary(
        ir, OP_LE, index_offset(ir, interior.begin, FEWEST_ALIGNED_VECTORS * lanes), interior.end);
    const Expr *aligned = index_scale(ir, index_div_up(ir, interior.begin, lanes), lanes);
    const Expr *second = simplify(&lw->facts, make_select(ir, is_long, aligned, interior.begin));
    if (is_masked || second == simplify(&lw->facts, interior.begin))
        return vectors_over(lw, row, interior, interior, body, is_masked);

    const Expr *side = make_variable(ir, "part", row->variable->depth, (Interval){0, 1});
    const Expr *is_first = make_binary(ir, OP_LT, side, index_constant(ir, 1));
    Range part = {make_select(ir, is_first, interior.begin, second),
                  make_select(ir, is_first, second, interior.end)};
    return count_to(ir, side, index_constant(ir, 2),
                    vectors_over(lw, row, interior, part, body, false));
}

const Stmt *vectorize_row_aligned(Lowering *lw, const Stmt *row, Range interior, const Stmt *body) {
    Ir *ir = lw->ir;
    int64_t lanes = lane_count(row), stride;
    const Expr *origin;
    if (body->kind != STMT_STORE || !body->store.is_repeatable ||
        !split_linear(ir, body->exprs[0]->args[0], row->variable, &stride, &origin) ||
        stride != 1 || origin->flags & (HAS_LOAD | HAS_CHECK))
        return vectorize_row(lw, row, interior, body, false);
    const Expr *width = index_constant(ir, lanes), *tile = new_counter(ir, row, 1);
    const Expr *second = index_sub(ir, index_offset(ir, interior.begin, lanes),
                                   index_mod(ir, index_add(ir, origin, interior.begin), width));
    const Expr *between =
        index_div(ir, index_sub(ir, index_offset(ir, interior.end, -1), second), width);
    const Stmt *middle =
        count_to(ir, tile, between,
                 vector_from(lw, row, index_combine(ir, second, 1, tile, lanes), NULL, body));

    // The last comes last. Sooner, it would wait for the stores that ended the step before.
    const Expr *side = make_variable(ir, "end", row->variable->depth, (Interval){0, 1});
    const Expr *is_first = make_binary(ir, OP_LT, side, index_constant(ir, 1));
    const Expr *at_end =
        make_select(ir, is_first, interior.begin, index_offset(ir, interior.end, -lanes));
    return count_to(ir, side, index_constant(ir, 2),
                    make_pair(ir, one_vector(lw, row, at_end, NULL, body),
                              make_if(ir, is_first, middle, &empty_stmt)));
}
