// While the tiles of a sum use one panel of a large operand again and again, fetches the next. The
// first tile would otherwise wait for memory, which would then be idle during all the others.
//
//     for j: for i in 0..8:              for j: for i in 0..8:
//       for k in 0..K:             =>      for k in 0..K:
//         ... B(16 * (K * j + k))            prefetch B(16 * K * (j + 1) + 2 * (K * i + k))
//                                            ... B(16 * (K * j + k))

#include "lower/passes.h"

enum {
    LINE_BYTES = 64,
    SMALLEST_PANEL_BYTES = 1 << 10,
    LARGEST_PANEL_BYTES = 1 << 19,
    SMALLEST_OPERAND_BYTES = 1 << 20, // unless it was computed ahead, and is surely out of cache
    MOST_USES = 64,                   // of a panel; after more, its first fetch is of no account
    MOST_PREFETCHES = 4,
};

// The loops and lets around a statement.
typedef struct Scope {
    const Stmt *stmt;
    struct Scope *outer;
    StmtList prefetches; // for the top of this loop's body
    Map fetched;         // the buffers that those are for
} Scope;

typedef struct Fetcher {
    Ir *ir;
    Map *operands; // the large buffers that are allocated outside every loop
    Scope *scope;
} Fetcher;

// What the innermost loops read at one index, and how those further out come back to it.
typedef struct Panel {
    const Expr *start;
    int64_t elements, span;
    Scope *innermost;         // of the serial loops
    const Expr *turn, *turns; // the iterations of the serial loops so far
} Panel;

static bool is_serial(const Stmt *s) {
    return is_loop(s, LOOP_SERIAL);
}

static void count_turns(Ir *ir, Panel *panel, const Stmt *loop) {
    Interval values = loop->variable->range;
    bool is_short = values.hi - values.lo < LARGEST_PANEL_BYTES;
    const Expr *begin = is_short ? index_constant(ir, (int64_t)values.lo) : loop->exprs[0],
               *end = is_short ? index_constant(ir, (int64_t)values.hi + 1) : loop->exprs[1];
    panel->turn = index_add(ir, panel->turn,
                            index_mul(ir, panel->turns, index_sub(ir, loop->variable, begin)));
    panel->turns = index_mul(ir, panel->turns, index_sub(ir, end, begin));
}

// Takes in a loop that moves within the panel. Returns false if the panel would not be one.
static bool add_loop(Ir *ir, Panel *panel, const Stmt *loop) {
    Interval values = loop->variable->range;
    int64_t step;
    const Expr *rest;
    if (!uses(ir, panel->start, loop->variable))
        return true;
    if (!split_linear(ir, panel->start, loop->variable, &step, &rest) || step < 0 ||
        step > LARGEST_PANEL_BYTES || values.hi - values.lo >= LARGEST_PANEL_BYTES)
        return false;
    panel->start = index_offset(ir, rest, step * (int64_t)values.lo);
    panel->elements *= (int64_t)(values.hi - values.lo) + 1;
    panel->span += step * (int64_t)(values.hi - values.lo);
    return panel->elements <= LARGEST_PANEL_BYTES;
}

// Returns the first scope outside the loops of the sum; or NULL.
static Scope *find_panel(Ir *ir, Scope *scope, Panel *panel) {
    for (; scope; scope = scope->outer) {
        const Stmt *s = scope->stmt;
        if (s->kind == STMT_LET)
            continue;
        if (is_loop(s, LOOP_PARALLEL) || (is_serial(s) && !s->loop.is_reduction))
            break;
        if (!add_loop(ir, panel, s))
            return NULL;
        if (is_serial(s)) {
            panel->innermost = panel->innermost ? panel->innermost : scope;
            count_turns(ir, panel, s);
        }
    }
    return panel->innermost ? scope : NULL;
}

// How far the first loop that moves the panel does so; or 0 if there is none. Counts the others.
static int64_t find_next(Ir *ir, Scope *scope, Panel *panel) {
    for (; scope; scope = scope->outer) {
        const Stmt *s = scope->stmt;
        int64_t step;
        const Expr *rest;
        if (s->kind == STMT_LET)
            continue;
        if (uses(ir, panel->start, s->variable))
            return split_linear(ir, panel->start, s->variable, &step, &rest) ? step : panel->span;
        if (!is_serial(s))
            break;
        count_turns(ir, panel, s);
    }
    return 0;
}

static void fetch_next_panel(Ir *ir, Scope *scope, const Expr *load) {
    Panel panel = {load->args[0], 1, 1, .turn = index_constant(ir, 0),
                   .turns = index_constant(ir, 1)};
    for (const Scope *outer = scope; outer; outer = outer->outer)
        if (outer->stmt->kind == STMT_LET)
            panel.start = substitute(ir, panel.start, outer->stmt->variable, outer->stmt->exprs[0]);
    Scope *outside = panel.start->flags & HAS_LOAD ? NULL : find_panel(ir, scope, &panel);
    int64_t bytes = type_bits(load->type) / 8, line = LINE_BYTES / bytes;
    if (!outside || panel.span > 2 * panel.elements || panel.span * bytes < SMALLEST_PANEL_BYTES ||
        panel.span * bytes > LARGEST_PANEL_BYTES)
        return;
    int64_t turns_of_a_use = constant_term(panel.turns), next = find_next(ir, outside, &panel);
    if (!next || panel.turns->range.hi <= turns_of_a_use ||
        panel.turns->range.lo > (Wide)MOST_USES * turns_of_a_use ||
        !map_add(ir->arena, &panel.innermost->fetched, load->buffer))
        return;
    const Expr *step = index_tile_count(ir, index_constant(ir, panel.span),
                                        index_max(ir, panel.turns, index_constant(ir, 1)));
    int64_t count = is_constant(step) ? (constant_term(step) + line - 1) / line : 1;
    count = count < MOST_PREFETCHES ? count : MOST_PREFETCHES;
    step = index_min(ir, step, index_constant(ir, count * line));
    const Expr *first = index_add(ir, panel.start, index_mul(ir, panel.turn, step));
    for (int64_t i = 0; i < count; i++) {
        const Expr *index = index_offset(ir, first, next + i * line),
                   *address = make_load(ir, load->buffer, &index, 1);
        APPEND(ir->arena, &panel.innermost->prefetches,
               make_stmt(ir, &(Stmt){.kind = STMT_PREFETCH, .exprs = &address, .expr_count = 1}));
    }
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Fetcher inside = *(Fetcher *)pass;
    Ir *ir = inside.ir;
    bool is_in_loop = false;
    for (const Scope *outer = inside.scope; s->kind == STMT_ALLOCATE && outer; outer = outer->outer)
        is_in_loop |= outer->stmt->kind == STMT_LOOP;
    if (s->kind == STMT_ALLOCATE && !is_in_loop &&
        (s->allocation.is_ahead || constant_bytes(s) >= SMALLEST_OPERAND_BYTES))
        map_add(ir->arena, inside.operands, s->buffer);
    ExprList loads = {0};
    Map seen = {0};
    for (int i = 1; s->kind == STMT_STORE && inside.operands->count && i < s->expr_count; i += 2)
        collect(ir, s->exprs[i], OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++)
        if (map_get(inside.operands, loads.items[i]->buffer))
            fetch_next_panel(ir, inside.scope, loads.items[i]);

    Scope own = {.stmt = s, .outer = inside.scope};
    inside.scope = s->kind == STMT_LOOP || s->kind == STMT_LET ? &own : inside.scope;
    s = map_children(ir, s, visit, &inside);
    return own.prefetches.count
               ? with_body(ir, s, make_pair(ir, make_block(ir, own.prefetches), s->children[0]))
               : s;
}

const Stmt *fetch_next_panels(Lowering *lw, const Stmt *s) {
    return visit(&(Fetcher){.ir = lw->ir, .operands = &(Map){0}}, s);
}
