// Gives whole tiles code of their own, with no guards, guarded loads or boundary clamps.
//
//     for x in 0..(N + 7) / 8:                for x in 0..N / 8:
//       vectorized i in 0..8:           =>      vectorized i in 0..8: f(8 * x + i) = ...
//         if 8 * x + i < N:                   for x in N / 8..(N + 7) / 8:
//           f(8 * x + i) = ...                  (as before)
//
// A store's conditions for being whole all go to one loop, the innermost pure one around it, so
// that a nest has two versions however many dimensions it has, and accumulators lie inside both.
// Only those that vary with a reduction loop, such as a causal guard, split that loop instead.
// In a GPU kernel whose registers are computed over whole boxes, few stores have any guard. Then a
// stage has two versions of its own, and the block loop has one.
// Whole tiles may also take it that the pixels of a caller's [H, W, 3] buffer are 3 apart.
// Any choice of conditions is correct: they are tested, and then only assumed.

#include "lower/loops/rows.h"

enum { MAX_NESTED_VERSIONS = 3, LARGEST_STENCIL = 64 };

typedef struct Finder {
    Lowering *lw;
    StmtList around; // the loops, lets and guards around the present statement
    Map conditions;  // a loop to the ExprList of indices that are >= 0 in whole tiles
    Map strides;     // a loop to the ExprList of strides that are dense in them
    int versions;
    bool splits_stages; // of the present kernel, in place of its block loop
    Map is_pipelined;   // by Buffer
} Finder;

static bool is_constant_loop(const Stmt *s) {
    return is_loop(s, LOOP_VECTOR) || is_loop(s, LOOP_UNROLLED) || is_thread_loop(s);
}

static bool can_split(const Stmt *s) {
    return s->kind == STMT_LOOP && !is_constant_loop(s);
}

// Where the present store's tile begins among the statements around it; -1 if it is in no loop.
static int tile_loop(const Finder *finder) {
    int fallback = -1;
    for (int i = finder->around.count; i-- > 0;) {
        const Stmt *s = finder->around.items[i];
        if (can_split(s) && !s->loop.is_reduction)
            return i;
        fallback = can_split(s) ? i : fallback;
    }
    return fallback;
}

static bool is_stencil_loop(Ir *ir, const Stmt *loop) {
    return index_sub(ir, loop->exprs[1], loop->exprs[0])->range.hi <= LARGEST_STENCIL;
}

static ExprList *list_for(Ir *ir, Map *lists, const Stmt *loop) {
    if (!map_get(lists, loop))
        map_put(ir->arena, lists, loop, NEW(ir->arena, ExprList));
    return map_get(lists, loop);
}

static bool is_box_in_registers(const Stmt *s) {
    return s->kind == STMT_ALLOCATE && s->allocation.has_box &&
           s->allocation.memory == SCH_MEMORY_REGISTER;
}

// The loop that gets two versions, for a condition that is fixed inside the one at `level`.
static const Stmt *loop_to_split(const Finder *finder, const Expr *slack, int level) {
    const Stmt *const *around = finder->around.items, *loop = around[level];
    int first = 0;
    while (first < finder->around.count && !is_thread_loop(around[first]))
        first++;
    if (!finder->splits_stages || first <= level || first == finder->around.count ||
        (loop->loop.gpu != GPU_BLOCKS && uses(finder->lw->ir, slack, loop->variable)))
        return loop;
    while (is_loop(around[first - 1], LOOP_UNROLLED))
        first--;
    return around[first];
}

// Asks that slack >= 0 throughout a tile.
static void request(Finder *finder, const Expr *slack, bool is_clamp) {
    Ir *ir = finder->lw->ir;
    int level = finder->around.count - 1;
    for (int outermost = tile_loop(finder); level > outermost; level--) {
        const Stmt *s = finder->around.items[level];
        if (!s->variable || !uses(ir, slack, s->variable))
            continue;
        if (can_split(s) && !(is_clamp && is_stencil_loop(ir, s)))
            break;
        // All that is known of a value is its type's range, which no tile would keep within.
        slack = s->kind == STMT_LOOP && !follows_values(ir, slack, s->variable)
                    ? bounds_over(ir, slack, s->variable, s->exprs[0], s->exprs[1]).lo
                    : NULL;
        if (!slack)
            return;
    }
    if (level < 0 || slack->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX))
        return;

    ExprList parts = {0};
    split_inequality(ir, slack, &parts);
    for (int i = 0; i < parts.count; i++) {
        ExprList *conditions =
            list_for(ir, &finder->conditions, loop_to_split(finder, parts.items[i], level));
        APPEND(ir->arena, conditions, parts.items[i]);
    }
}

// Whether `e` changes from lane to lane or copy to copy of the store; or, in plain scalar code,
// from one iteration to the next.
static bool varies_in_tile(const Finder *finder, const Expr *e) {
    Ir *ir = finder->lw->ir;
    int outermost = tile_loop(finder);
    bool has_constant_loop = false;
    for (int i = finder->around.count - 1; i > outermost; i--) {
        const Stmt *s = finder->around.items[i];
        has_constant_loop |= is_constant_loop(s);
        if (is_constant_loop(s) && uses(ir, e, s->variable))
            return true;
    }
    return outermost >= 0 && (!has_constant_loop || finder->around.items[outermost]->loop.lanes) &&
           uses(ir, e, finder->around.items[outermost]->variable);
}

static void request_condition(Finder *finder, const Expr *condition, bool is_clamp) {
    ExprList parts = {0};
    split_condition(finder->lw->ir, condition, &parts);
    for (int i = 0; i < parts.count; i++)
        if (varies_in_tile(finder, parts.items[i]))
            request(finder, parts.items[i], is_clamp);
}

static const Expr *choose_first_arm(Rewriter *rewriter, const Expr *e) {
    (void)rewriter;
    return e->op == OP_SELECT ? e->args[1] : e;
}

// A min or max in an index is taken for a boundary, which the side that varies seldom reaches. A
// select there is taken to choose its first arm.
static void request_clamps(Finder *finder, const Expr *e, bool in_index, Map *seen) {
    Ir *ir = finder->lw->ir;
    if (!(e->flags & HAS_DECISION) || (!in_index && !(e->flags & HAS_LOAD)) ||
        !map_add(ir->arena, seen, e))
        return;
    if (in_index && e->op == OP_SELECT) {
        request_condition(finder, e->args[0], true);
        request_clamps(finder, e->args[1], true, seen);
        return;
    }
    if (in_index && (e->op == OP_MIN || e->op == OP_MAX)) {
        bool first_varies = varies_in_tile(finder, e->args[0]);
        const Expr *moving = e->args[!first_varies], *limit = e->args[first_varies];
        moving = rewrite(&(Rewriter){.ir = ir, .after = choose_first_arm}, moving);
        if (first_varies != varies_in_tile(finder, e->args[1]))
            request(finder,
                    e->op == OP_MIN ? index_sub(ir, limit, moving) : index_sub(ir, moving, limit),
                    true);
    }
    for (int i = 0; i < e->count; i++)
        request_clamps(finder, e->args[i],
                       e->op == OP_LOAD || (in_index && e->args[i]->type == TYPE_INDEX), seen);
}

// A loop counts from 0, so that its variable differs from 0 is an inequality.
static void request_guard(Finder *finder, const Expr *guard, bool truth) {
    Ir *ir = finder->lw->ir;
    if (guard->op == OP_NOT || guard->op == (truth ? OP_AND : OP_OR)) {
        for (int i = 0; i < guard->count; i++)
            request_guard(finder, guard->args[i], truth != (guard->op == OP_NOT));
        return;
    }
    ExprList parts = {0};
    if (guard->op == (truth ? OP_NE : OP_EQ) && guard->args[0]->type == TYPE_INDEX) {
        const Expr *gap = index_sub(ir, guard->args[0], guard->args[1]);
        if (gap->range.lo >= 0 || gap->range.hi <= 0)
            APPEND(ir->arena, &parts,
                   index_offset(ir, index_scale(ir, gap, gap->range.lo >= 0 ? 1 : -1), -1));
    } else if (guard->op == OP_LT || guard->op == OP_LE) {
        split_condition(ir, truth ? guard : make_unary(ir, OP_NOT, guard), &parts);
    }
    for (int i = 0; i < parts.count; i++)
        request(finder, parts.items[i], true);
}

// A select is taken to choose the first arm that has a guarded load, except that an equality seldom
// holds.
static void request_guards(Finder *finder, const Expr *e, Map *seen) {
    if (!(e->flags & HAS_GUARD) || !map_add(finder->lw->ir->arena, seen, e))
        return;
    if (e->op == OP_SELECT && e->args[0]->flags & HAS_DECISION) {
        bool truth = e->args[1]->flags & HAS_GUARD && e->args[0]->op != OP_EQ;
        request_guard(finder, e->args[0], truth);
        request_guards(finder, e->args[truth ? 1 : 2], seen);
        return;
    }
    if (e->op == OP_GUARDED)
        request_guard(finder, e->args[0], true);
    for (int i = 0; i < e->count; i++)
        request_guards(finder, e->args[i], seen);
}

static bool varies_among_lanes(const Finder *finder, const Expr *e) {
    for (int i = 0; i < finder->around.count; i++) {
        const Stmt *s = finder->around.items[i];
        bool is_row = s->kind == STMT_LOOP && s->loop.lanes;
        if ((is_loop(s, LOOP_VECTOR) || is_row) && uses(finder->lw->ir, e, s->variable))
            return true;
    }
    return false;
}

// If lanes cross the records of some buffer, the strides within the records count too.
static void request_dense_strides(Finder *finder, const Stmt *store) {
    Lowering *lw = finder->lw;
    Map seen[2] = {0};
    ExprList products = {0}, symbols = {0};
    for (int i = 0; i < store->expr_count && lw->dense_strides.count && tile_loop(finder) >= 0; i++)
        collect(lw->ir, store->exprs[i], OP_MUL, &seen[0], &products);
    bool crosses_records = false;
    for (int i = 0; i < products.count; i++)
        for (int side = 0; side < 2; side++)
            crosses_records |= map_get(&lw->dense_strides, products.items[i]->args[side]) &&
                               varies_among_lanes(finder, products.items[i]);
    for (int i = 0; crosses_records && i < store->expr_count; i++)
        collect(lw->ir, store->exprs[i], OP_SYMBOL, &seen[1], &symbols);
    for (int i = 0; i < symbols.count; i++) {
        if (!map_get(&lw->dense_strides, symbols.items[i]))
            continue;
        ExprList *strides =
            list_for(lw->ir, &finder->strides, finder->around.items[tile_loop(finder)]);
        APPEND(lw->ir->arena, strides, symbols.items[i]);
    }
}

// An update's own `if`, which is taken for the boundary of a window.
static bool is_boundary_test(const Finder *finder, const Stmt *s) {
    if (s->kind != STMT_IF || is_guard(s) || finder->lw->target.gpu || !is_empty(s->children[1]) ||
        !(s->exprs[0]->flags & HAS_VARIABLE) || !finder->around.count)
        return false;
    const Stmt *inside = s->children[0];
    while (is_loop(inside, LOOP_VECTOR) || is_guard(inside))
        inside = inside->children[0];
    return inside->kind == STMT_STORE && !inside->store.is_pure;
}

static const Stmt *find_conditions(void *pass, const Stmt *s) {
    Finder *finder = pass;
    if (is_boundary_test(finder, s))
        request_guard(finder, s->exprs[0], true);
    if (s->kind != STMT_STORE) {
        bool is_noted = s->variable || is_guard(s), outside = finder->splits_stages;
        finder->splits_stages |= s->kind == STMT_LAUNCH && contains(s, is_box_in_registers);
        if (s->kind == STMT_ALLOCATE && s->allocation.copies)
            map_add(finder->lw->ir->arena, &finder->is_pipelined, s->buffer);
        if (is_noted)
            APPEND(finder->lw->ir->arena, &finder->around, s);
        map_children(finder->lw->ir, s, find_conditions, pass);
        finder->around.count -= is_noted;
        finder->splits_stages = outside;
        return s;
    }
    if (!finder->around.items) // it is in no loop
        return s;
    for (int i = tile_loop(finder) + 1; i < finder->around.count; i++)
        if (is_guard(finder->around.items[i]))
            request_condition(finder, finder->around.items[i]->exprs[0], false);
    // An asynchronous copy takes its guard as a size, at almost no cost.
    if (s->exprs[1]->op == OP_GUARDED && map_get(&finder->is_pipelined, s->exprs[0]->buffer))
        return s;
    Map seen = {0}, seen_guards = {0};
    for (int i = 0; i < s->expr_count; i++) {
        request_clamps(finder, s->exprs[i], false, &seen);
        request_guards(finder, s->exprs[i], &seen_guards);
    }
    request_dense_strides(finder, s);
    return s;
}

// The conditions that the facts leave open, without those that the others imply or that can never
// hold.
static ExprList open_conditions(Facts *facts, const Stmt *loop, ExprList wanted) {
    Ir *ir = facts->ir;
    int known = facts->nonnegative.count;
    assume_between(facts, loop->variable, loop->exprs[0], loop->exprs[1]);
    ExprList open = {0};
    for (int i = 0; i < wanted.count; i++) {
        const Expr *slack = simplify(facts, wanted.items[i]);
        if (prove_nonnegative(facts, slack) || prove_at_most(facts, slack, index_constant(ir, -1)))
            continue;
        int same = 0;
        while (same < open.count && !is_constant(index_sub(ir, slack, open.items[same])))
            same++;
        if (same == open.count)
            APPEND(ir->arena, &open, slack);
        open.items[same] = index_min(ir, open.items[same], slack);
    }
    facts->nonnegative.count = known;
    return open;
}

static const Stmt *separate(void *pass, const Stmt *s);

// `body`, of the loop, where all of `conditions` hold.
static const Stmt *version(Finder *finder, const Stmt *loop, const Stmt *body,
                           ExprList conditions) {
    Facts *facts = &finder->lw->facts;
    int known = facts->nonnegative.count;
    assume_between(facts, loop->variable, loop->exprs[0], loop->exprs[1]);
    for (int i = 0; i < conditions.count; i++)
        assume_nonnegative(facts, conditions.items[i]);
    // One condition may simplify the terms of another, and the body's will be in that form.
    for (int i = 0; i < conditions.count; i++) {
        const Expr *simpler = simplify(facts, conditions.items[i]);
        if (simpler != conditions.items[i])
            assume_nonnegative(facts, simpler);
    }
    if (conditions.count ||
        body != loop->children[0]) { // the loops inside are new, and some may be gone
        body = simplify_stmt(facts, body);
        find_conditions(finder, with_body(facts->ir, loop, body));
    }
    finder->versions++;
    body = separate(finder, body);
    finder->versions--;
    facts->nonnegative.count = known;
    return body;
}

static void collect_strides(const Finder *finder, const Stmt *s, ExprList *strides) {
    const ExprList *own = map_get(&finder->strides, s);
    for (int i = 0; own && i < own->count; i++)
        APPEND(finder->lw->ir->arena, strides, own->items[i]);
    for (int i = 0; i < s->child_count; i++)
        collect_strides(finder, s->children[i], strides);
}

// The loop's body with the requested strides dense. `condition` gains the test for that. The loops
// inside it count too, since in whole tiles they may run once and be gone.
static const Stmt *with_dense_strides(const Finder *finder, const Stmt *loop,
                                      const Expr **condition) {
    Ir *ir = finder->lw->ir;
    ExprList strides = {0};
    collect_strides(finder, loop, &strides);
    if (!strides.count)
        return loop->children[0];
    Rewriter dense = {.ir = ir};
    for (int i = 0; i < strides.count; i++) {
        const Expr *stride = strides.items[i], *value = map_get(&finder->lw->dense_strides, stride);
        if (!map_get(&dense.done, stride))
            *condition = make_binary(ir, OP_AND, *condition, make_binary(ir, OP_EQ, stride, value));
        map_put(ir->arena, &dense.done, stride, value);
    }
    return rewrite_stmt(&dense, loop->children[0]);
}

// Edges on both sides share one copy of their code.
static const Stmt *split_range(Ir *ir, const Stmt *loop, Range whole, const Stmt *middle,
                               const Stmt *edge_body) {
    const Expr *begin = loop->exprs[0], *end = loop->exprs[1];
    if (whole.begin == begin)
        return make_pair(ir, middle,
                         make_loop(ir, loop, loop->variable, whole.end, end, edge_body));

    const Expr *side = make_variable(ir, "side", loop->variable->depth - 1, (Interval){0, 1});
    const Expr *is_first = make_binary(ir, OP_LT, side, index_constant(ir, 1));
    const Expr *from = make_select(ir, is_first, begin, whole.end);
    const Stmt *edge = make_loop(ir, loop, loop->variable, from,
                                 make_select(ir, is_first, whole.begin, end), edge_body);
    const Stmt *both = make_pair(ir, edge, make_if(ir, is_first, middle, &empty_stmt));
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, side, index_constant(ir, 0),
                     index_constant(ir, 2), both);
}

// A row cannot branch at each point, so it keeps only the conditions that give it a range. Those
// that are the same all along it go to `of_row`.
static ExprList solvable(Ir *ir, const Stmt *row, ExprList conditions, ExprList *of_row) {
    ExprList kept = {0};
    for (int i = 0; i < conditions.count; i++) {
        int64_t coefficient;
        const Expr *rest;
        if (split_linear(ir, conditions.items[i], row->variable, &coefficient, &rest))
            APPEND(ir->arena, coefficient ? &kept : of_row, conditions.items[i]);
    }
    return kept;
}

// The vectors of a row. One at the border of a grid keeps its guards, but is vector code too. With
// masks, that code also serves an interior that is shorter than a vector.
static const Stmt *row_interior(Finder *finder, const Stmt *row, Range whole, const Stmt *body,
                                ExprList of_row, bool is_masked) {
    Lowering *lw = finder->lw;
    const Stmt *at_border = vectorize_row(lw, row, whole, body, is_masked);
    if (!of_row.count)
        return at_border;
    const Expr *is_inside = holds_a_vector(lw->ir, row, whole);
    for (int i = 0; i < of_row.count; i++)
        is_inside =
            make_binary(lw->ir, OP_AND, is_inside, make_nonnegative(lw->ir, of_row.items[i]));
    return make_if(lw->ir, is_inside,
                   vectorize_row_aligned(lw, row, whole, version(finder, row, body, of_row)),
                   at_border);
}

// `s` is the outermost loop of a stage in a kernel, and no condition depends on it.
static const Stmt *separate_stage(Finder *finder, const Stmt *s, ExprList wanted) {
    Facts *facts = &finder->lw->facts;
    Ir *ir = facts->ir;
    ExprList conditions = open_conditions(facts, s, wanted);
    const Expr *all = make_bool(ir, true);
    for (int i = 0; i < conditions.count; i++)
        all = make_binary(ir, OP_AND, all, make_nonnegative(ir, conditions.items[i]));
    const Stmt *edge = map_children_knowing(facts, s, separate, finder);
    if (!conditions.count)
        return edge;
    return make_if(ir, all, with_body(ir, s, version(finder, s, s->children[0], conditions)), edge);
}

static const Stmt *separate(void *pass, const Stmt *s) {
    Finder *finder = pass;
    Ir *ir = finder->lw->ir;
    Facts *facts = &finder->lw->facts;
    if (s->kind == STMT_LAUNCH) {
        finder->splits_stages = contains(s, is_box_in_registers);
        s = map_children_knowing(facts, s, separate, pass);
        finder->splits_stages = false;
        return s;
    }
    if (is_constant_loop(s) && map_get(&finder->conditions, s))
        return separate_stage(finder, s, *(ExprList *)map_get(&finder->conditions, s));
    if (!can_split(s) || (finder->versions >= MAX_NESTED_VERSIONS && !s->loop.lanes))
        return map_children_knowing(facts, s, separate, pass);
    const ExprList *wanted = map_get(&finder->conditions, s);
    ExprList conditions = wanted ? open_conditions(facts, s, *wanted) : (ExprList){0};
    ExprList of_row = {0};
    conditions = s->loop.lanes ? solvable(ir, s, conditions, &of_row) : conditions;
    if (!conditions.count && !map_get(&finder->strides, s) && !s->loop.lanes)
        return map_children_knowing(facts, s, separate, pass);

    const Expr *all = make_bool(ir, true);
    const Stmt *dense_body = with_dense_strides(finder, s, &all);
    const Stmt *whole_body = version(finder, s, dense_body, conditions);
    const Stmt *edge_body = version(finder, s, s->children[0], (ExprList){0});
    const Expr *begin = s->exprs[0], *end = s->exprs[1], *unsolved = all;
    Range whole = {begin, end};
    for (int i = 0; i < conditions.count; i++) {
        const Expr *holds = make_nonnegative(ir, conditions.items[i]);
        all = make_binary(ir, OP_AND, all, holds);
        if (!solve_for(ir, conditions.items[i], s->variable, &whole.begin, &whole.end))
            unsolved = make_binary(ir, OP_AND, unsolved, holds);
    }
    if (s->loop.kind == LOOP_PARALLEL || uses(ir, unsolved, s->variable))
        return with_body(ir, s, make_if(ir, all, whole_body, edge_body));

    if (whole.begin != begin)
        whole.begin = simplify(facts, index_max(ir, index_min(ir, whole.begin, end), begin));
    bool is_masked = of_row.count && can_mask(finder->lw, whole_body, s->variable);
    whole = s->loop.lanes && !is_masked
                ? at_least_a_vector(ir, s, whole)
                : (Range){whole.begin, index_max(ir, whole.end, whole.begin)};
    whole.end = simplify(facts, make_select(ir, unsolved, whole.end, whole.begin));
    const Stmt *middle = s->loop.lanes
                             ? row_interior(finder, s, whole, whole_body, of_row, is_masked)
                             : make_loop(ir, s, s->variable, whole.begin, whole.end, whole_body);
    return split_range(ir, s, whole, middle, edge_body);
}

const Stmt *separate_whole_tiles(Lowering *lw, const Stmt *s) {
    Finder finder = {.lw = lw};
    s = open_rows(lw, simplify_stmt(&lw->facts, s));
    find_conditions(&finder, s);
    return separate(&finder, s);
}
