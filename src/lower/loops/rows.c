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

// A select in an index is a boundary too, and its first arm is the interior.
static void survey(Row *row, const Expr *e) {
    if (!(e->flags & HAS_DECISION) || !map_add(row->ir->arena, &row->seen, e) ||
        !uses(row->ir, e, row->point))
        return;
    row->has_guarded_loads |= e->op == OP_GUARDED && uses(row->ir, e->args[0], row->point);
    bool is_coordinate = e->type == TYPE_INDEX && !(e->flags & HAS_LOAD);
    if (is_coordinate) {
        row->is_clamped |= e->op == OP_MIN || e->op == OP_MAX || e->op == OP_SELECT;
        row->needs_alignment |= e->op == OP_DIV || e->op == OP_MOD;
    }
    for (int i = 0; i < e->count - (is_coordinate && e->op == OP_SELECT); i++)
        survey(row, e->args[i]);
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
    const Expr **exprs = NEW_ARRAY(ir->arena, const Expr *, s->expr_count);
    for (int i = 0; i < s->expr_count; i++) {
        exprs[i] = rewrite(&row->to_points.rewriter, s->exprs[i]);
        if (uses(ir, exprs[i], row->tile))
            return NULL;
        if (s->kind == STMT_STORE)
            survey(row, exprs[i]);
    }
    moved.exprs = exprs;
    if (s->kind == STMT_STORE) {
        row->is_recurrence = s->store.is_repeatable;
        return make_stmt(ir, &moved);
    }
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

Range at_least_a_vector(Ir *ir, const Stmt *row, Range interior) {
    const Expr *is_long =
        make_binary(ir, OP_LE, index_offset(ir, interior.begin, lane_count(row)), interior.end);
    return (Range){interior.begin, make_select(ir, is_long, interior.end, interior.begin)};
}

const Stmt *vectorize_row(Lowering *lw, const Stmt *row, Range interior, const Stmt *body) {
    Ir *ir = lw->ir;
    int64_t lanes = lane_count(row);
    const Expr *point = row->variable, *zero = index_constant(ir, 0);
    const char *name = point->symbol->name;
    const Expr *tile =
        make_variable(ir, name, point->depth, (Interval){0, point->range.hi / lanes});
    const Expr *start =
        make_variable(ir, format(ir->arena, "%s.start", name), point->depth + 1, point->range);
    body = substitute_stmt(ir, body, point, index_add(ir, start, row->loop.lanes));
    body = sink_vector_loops(lw, make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, row->loop.lanes,
                                           zero, index_constant(ir, lanes), body));
    const Expr *last = index_offset(ir, interior.end, -lanes);
    body = make_let(ir, start,
                    index_min(ir, index_combine(ir, interior.begin, 1, tile, lanes), last), body);
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, tile, zero,
                     index_div_up(ir, index_sub(ir, interior.end, interior.begin), lanes), body);
}
