#include "lower/nest/warm_up.h"

enum { MOST_STEPS = 64 };

typedef struct Warming {
    Regions *regions;
    Ir *ir;
    const Facts *facts;
    const Expr *variable;
    int64_t last_step;
} Warming;

// The window's last row, so many iterations ago.
static const Expr *front(const Warming *warming, const Window *window, const Expr *lag) {
    return substitute(warming->ir, window->rows.hi, warming->variable,
                      index_sub(warming->ir, warming->variable, lag));
}

static const Expr *front_at(const Warming *warming, const Window *window, int64_t lag) {
    return front(warming, window, index_constant(warming->ir, lag));
}

static bool find_row_count(const Warming *warming, const Expr *lo, const Expr *hi, int64_t *count) {
    return find_upper_bound(warming->facts,
                            index_offset(warming->ir, index_sub(warming->ir, hi, lo), 1), count);
}

// How far back to start, so that the first step has no more rows than any other, or as few as it
// can. 0 if there is no bound.
static int64_t choose_lag(const Warming *warming, const Window *window) {
    int64_t usual, fewest = INT64_MAX, best = 0, rows;
    if (!find_row_count(warming, index_offset(warming->ir, front_at(warming, window, 1), 1),
                        window->rows.hi, &usual))
        return 0;
    for (int64_t lag = 1; lag <= MOST_STEPS && fewest > usual; lag++) {
        if (find_row_count(warming, window->rows.lo, front_at(warming, window, lag), &rows) &&
            rows < fewest) {
            fewest = rows;
            best = lag;
        }
    }
    return best;
}

static Slide slide_of(const Warming *warming, const Window *window) {
    Ir *ir = warming->ir;
    const Expr *step = warming->regions->warm_up.step,
               *lag = index_sub(ir, index_constant(ir, warming->last_step), step);
    const Expr *next = index_max(
        ir, window->rows.lo, index_offset(ir, front(warming, window, index_offset(ir, lag, 1)), 1));
    Bounds rows = {
        make_select(ir, make_binary(ir, OP_LT, index_constant(ir, 0), step), next, window->rows.lo),
        front(warming, window, lag)};
    Slide slide = {.is_needed = make_binary(ir, OP_LE, rows.lo, rows.hi)};
    slide.remaining[window->dimension] = rows;
    return slide;
}

// Whether those rows are computed by that step. The ring grows until it still holds them.
static bool serves(const Warming *warming, Window *window, Bounds rows, const Expr *is_live,
                   int64_t step) {
    Lowering *lw = warming->regions->lw;
    if (!rows.lo || !rows.hi)
        return false;
    const Expr *value = index_constant(warming->ir, step),
               *newest = front_at(warming, window, warming->last_step - step);
    Substitution then = substitution(warming->ir, &warming->regions->warm_up.step, &value, 1);
    is_live = simplify(&lw->facts, rewrite(&then.rewriter, without_lets(lw, is_live)));
    if (is_constant_value(is_live, false))
        return true;
    int known = lw->facts.nonnegative.count;
    assume(&lw->facts, is_live);
    int64_t count;
    bool is_served =
        prove_at_most(&lw->facts, rewrite(&then.rewriter, without_lets(lw, rows.hi)), newest) &&
        find_row_count(warming, rewrite(&then.rewriter, without_lets(lw, rows.lo)), newest, &count);
    lw->facts.nonnegative.count = known;
    window->ring_size = is_served && count > window->ring_size ? count : window->ring_size;
    return is_served;
}

// Whether the front was no further on one iteration before it was `lag` behind. The loop's own
// variable is known not to be negative, so the form is judged with another.
static bool never_falls(const Warming *warming, const Window *window, int64_t lag) {
    Ir *ir = warming->ir;
    const Expr *any = make_variable(ir, "any", 1, interval_of_indices()),
               *now = index_offset(ir, warming->variable, -lag);
    const Expr *form = substitute(ir, window->rows.hi, warming->variable, any),
               *newest = front_at(warming, window, lag);
    return bounds_over(ir, form, any, index_offset(ir, now, -1), index_offset(ir, now, 1)).hi ==
               newest ||
           prove_at_most(warming->facts, front_at(warming, window, lag + 1), newest);
}

static bool size_ring(const Warming *warming, Window *window, const Slide *slide,
                      const Region *for_stage, const Region *for_windows) {
    int d = window->dimension;
    window->ring_size = 1;
    for (int64_t step = 0; step <= warming->last_step; step++) {
        int64_t lag = warming->last_step - step;
        if ((step && !never_falls(warming, window, lag)) ||
            !serves(warming, window, slide->remaining[d], slide->is_needed, step) ||
            (for_windows &&
             !serves(warming, window, for_windows->bounds[d], for_windows->is_live, step)))
            return false;
    }
    return !for_stage ||
           serves(warming, window, for_stage->bounds[d], for_stage->is_live, warming->last_step);
}

bool plan_warm_up(Regions *regions, const Expr *variable, const Expr *begin, WindowList windows,
                  Map *slides) {
    Ir *ir = regions->lw->ir;
    Warming warming = {regions, ir, &regions->lw->facts, variable, 0};
    for (int i = 0; i < windows.count; i++) {
        int64_t lag = choose_lag(&warming, &windows.items[i]);
        if (!lag)
            return false;
        warming.last_step = lag > warming.last_step ? lag : warming.last_step;
    }
    const Expr *last = index_constant(ir, warming.last_step);
    const Expr *step =
        make_variable(ir, "warm_up", ++regions->depth, (Interval){0, warming.last_step});
    Range range = {
        make_select(ir, make_binary(ir, OP_LT, begin, variable), last, index_constant(ir, 0)),
        index_offset(ir, last, 1)};
    regions->warm_up =
        (WarmUp){step, range, make_binary(ir, OP_LE, last, step), regions->lets.count};
    for (int i = 0; i < windows.count; i++) {
        Slide slide = slide_of(&warming, &windows.items[i]);
        map_put(ir->arena, slides, windows.items[i].function,
                COPY_ARRAY(ir->arena, Slide, &slide, 1));
    }

    Map for_stage = try_slides(regions, *slides, READERS_STAGE),
        for_windows = try_slides(regions, *slides, READERS_SLIDING);
    // One box for both kinds of reader would reach rows that are not there yet.
    FunctionList computed = regions->site->computed;
    for (int i = 0; i < computed.count; i++)
        if (!map_get(slides, computed.items[i]) && map_get(&for_stage, computed.items[i]) &&
            map_get(&for_windows, computed.items[i]))
            return false;
    for (Window *window = windows.items; window < windows.items + windows.count; window++)
        if (!size_ring(&warming, window, map_get(slides, window->function),
                       map_get(&for_stage, window->function),
                       map_get(&for_windows, window->function)))
            return false;
    return true;
}

static const Stmt *guard_own_stage(void *context, const Stmt *s) {
    const Regions *regions = context;
    Ir *ir = regions->lw->ir;
    if (s->kind == STMT_BLOCK || s->kind == STMT_STORAGE)
        return map_children(ir, s, guard_own_stage, context);
    const Stmt *first = s;
    while (first->kind == STMT_IF) // a stage's condition, or the choice of a branch
        first = first->children[0];
    bool is_producer = first->kind == STMT_STAGE && first->stage.plan->host != regions->site->stage;
    return is_producer ? s : make_if(ir, regions->warm_up.is_last, s, &empty_stmt);
}

const Stmt *wait_for_warm_up(const Regions *regions, const Stmt *body) {
    return guard_own_stage((void *)regions, body);
}
