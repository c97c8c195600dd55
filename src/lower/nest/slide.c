// Sliding windows. When a Func is stored outside the loop at which it is computed, an iteration
// need not compute what the previous one left behind.
//
//     for y:                                      for y:
//       f over rows y - 1 .. y + 1        =>        f over rows (y > 0 ? y + 1 : y - 1) .. y + 1
//
// After every iteration, the whole region that it needs is valid; that is all that is relied on.
// warm_up.h keeps less than that, where it makes a ring smaller.

#include "lower/nest/warm_up.h"

// A loop around the present place.
typedef struct OpenLoop {
    const Expr *variable;
    Range range;
    ExprList guards; // indices that are >= 0, tested inside it but outside the next
} OpenLoop;
typedef LIST(OpenLoop) OpenLoops;

typedef struct Sliding {
    Walk walk;
    OpenLoops open;
    // By Function.id: how many loops are around its storage, and StoragePayload.folds.
    int *stored_within;
    const int64_t **folds;
    bool *is_stored; // around the present place
} Sliding;

// Decides for one Func, at the site where it is computed.
typedef struct Slider {
    const Regions *regions;
    OpenLoops open;
    Ir *ir;
    const Function *function;
    Bounds window[SCH_MAX_RANK]; // of the pure stage, free of lets
    // Both ends of every stage's span. An early stage may span more, and stand still while the last
    // one moves.
    ExprList ends[SCH_MAX_RANK];
    const Expr *is_live;
    bool is_pure[SCH_MAX_RANK]; // in every stage
    Slide slide;
    int64_t *folds;
    int ring;             // the dimension that may fold by itself; or -1
    int sliding_loops;    // how many loops it slides along, or stands still in
    bool rises_with_site; // along `ring`, with the innermost loop
    int64_t steady_size;  // of `ring`, with a warm-up; or 0
} Slider;
typedef LIST(Slider) SliderList;

static bool moves_with(const Slider *slider, int d, const Expr *variable) {
    for (int i = 0; i < slider->ends[d].count; i++)
        if (uses(slider->ir, slider->ends[d].items[i], variable))
            return true;
    return false;
}

// Returns false if one of them loads, which the iteration before the first must not do.
static bool find_ends(Slider *slider) {
    bool loads = false;
    for (int k = 0; k < slider->function->stages.count; k++) {
        const Stage *stage = slider->function->stages.items[k];
        const Bounds *bounds = stage_region(slider->regions, stage).bounds;
        for (int v = 0; v < stage->variables.count; v++) {
            int d = stage->variables.items[v].position;
            for (int end = 0; d >= 0 && end < 2; end++) {
                const Expr *e =
                    without_lets(slider->regions->lw, end ? bounds[v].hi : bounds[v].lo);
                APPEND(slider->ir->arena, &slider->ends[d], e);
                loads |= e->flags & HAS_LOAD;
            }
        }
    }
    return !loads;
}

static bool is_pure_dimension(const Function *function, int d) {
    for (int k = 0; k < function->stages.count; k++) {
        const Stage *stage = function->stages.items[k];
        bool is_pure = false;
        for (int v = 0; v < stage->variables.count; v++)
            is_pure |= stage->variables.items[v].position == d;
        if (!is_pure)
            return false;
    }
    return true;
}

// Whether the previous iteration of open loop `at` reached this site for the same values of the
// loops inside it.
static bool repeats_inner_loops(const Slider *slider, int at) {
    Lowering *lw = slider->regions->lw;
    const Expr *variable = slider->open.items[at].variable;
    if (uses(slider->ir, slider->is_live, variable))
        return false;
    for (int i = at; i < slider->open.count; i++) {
        const OpenLoop *loop = &slider->open.items[i];
        if (i > at && (uses(slider->ir, without_lets(lw, loop->range.begin), variable) ||
                       uses(slider->ir, without_lets(lw, loop->range.end), variable)))
            return false;
        // A guard that only cuts off the last iterations has let the previous one through.
        for (int g = 0; g < loop->guards.count; g++) {
            int64_t coefficient;
            const Expr *rest;
            if (!split_linear(slider->ir, without_lets(lw, loop->guards.items[g]), variable,
                              &coefficient, &rest) ||
                coefficient > 0)
                return false;
        }
    }
    return true;
}

// The one dimension that moves with open loop `at`; the rank if none does; -1 if it cannot slide.
static int sliding_dimension(const Slider *slider, int at) {
    int rank = slider->function->rank, found = rank;
    for (int d = 0; d < rank; d++) {
        bool moves_inside = false;
        for (int i = at + 1; i < slider->open.count; i++)
            moves_inside |= moves_with(slider, d, slider->open.items[i].variable);
        bool moves = moves_with(slider, d, slider->open.items[at].variable);
        // Only a pure dimension can slide: an update leaves unfinished values beside what was asked
        // for. Nor may an inner loop come back to rows that a folded buffer has overwritten.
        if ((moves || moves_inside) && !slider->is_pure[d])
            return -1;
        if ((moves_inside && (moves || slider->folds[d])) || (moves && found < rank))
            return -1;
        found = moves ? d : found;
    }
    return found;
}

// Returns whether it found a direction in which the window provably moves.
static bool slide_dimension(Slider *slider, const OpenLoop *loop, int d) {
    Ir *ir = slider->ir;
    Facts *facts = &slider->regions->lw->facts;
    const Expr *previous = index_offset(ir, loop->variable, -1);
    Bounds now = slider->window[d],
           before = {substitute(ir, now.lo, loop->variable, previous), NULL};
    before.hi = substitute(ir, now.hi, loop->variable, previous);
    const Expr *is_later = make_binary(ir, OP_LT, loop->range.begin, loop->variable);

    int known = facts->nonnegative.count;
    assume(facts, is_later);
    bool rises = prove_at_most(facts, before.lo, now.lo),
         falls = prove_at_most(facts, now.hi, before.hi);
    Bounds rest = now;
    if (rises && before.hi != now.hi && !(falls && before.lo != now.lo))
        rest.lo = simplify(facts, index_max(ir, now.lo, index_offset(ir, before.hi, 1)));
    else if (falls)
        rest.hi = simplify(facts, index_min(ir, now.hi, index_offset(ir, before.lo, -1)));
    facts->nonnegative.count = known;
    if (rest.lo == now.lo && rest.hi == now.hi)
        return false;
    slider->rises_with_site = rest.lo != now.lo && loop == &LAST(slider->open);
    slider->slide.remaining[d] = (Bounds){make_select(ir, is_later, rest.lo, now.lo),
                                          make_select(ir, is_later, rest.hi, now.hi)};
    return true;
}

static bool find_window_size(const Slider *slider, int d, int64_t *size) {
    if (d == slider->ring && slider->steady_size) {
        *size = slider->steady_size;
        return true;
    }
    Bounds stored = storage_region(slider->regions, slider->function).bounds[d];
    const Expr *extent = index_offset(slider->ir, index_sub(slider->ir, stored.hi, stored.lo), 1);
    return find_upper_bound(&slider->regions->lw->facts, extent, size);
}

static void check_explicit_folds(Slider *slider) {
    Lowering *lw = slider->regions->lw;
    for (int d = 0; d < slider->function->rank; d++) {
        const Directive *fold = function_plan(lw->plan, slider->function)->folds[d];
        if (!fold)
            continue;
        if (function_plan(lw->plan, slider->function)->is_kept)
            refuse_keeping(lw, slider->function, "it is folded", "leave out fold_storage");
        int64_t needed, size = slider->folds[d];
        bool is_bounded = find_window_size(slider, d, &needed);
        if (!is_bounded || needed > size)
            fail(slider->ir->arena, fold->where,
                 "cannot fold dimension '%s' of '%s' to %lld\n  note: %s\n  help: %s",
                 fold->loops.items[0], slider->function->name, (long long)size,
                 is_bounded
                     ? format(slider->ir->arena, "%lld may be needed at once", (long long)needed)
                     : "there is no constant bound on how many are needed at once",
                 is_bounded ? format(slider->ir->arena, "fold to %lld or more", (long long)needed)
                            : "compute it further in, with compute_at");
    }
}

static bool has_vector_loop(Lowering *lw, const Function *function) {
    for (int k = 0; k < function->stages.count; k++) {
        const StagePlan *plan = stage_plan(lw->plan, function->stages.items[k]);
        for (int i = 0; i < plan->loops.count; i++)
            if (plan->loops.items[i]->kind == LOOP_VECTOR)
                return true;
    }
    return false;
}

static bool moves_dimensions(const FunctionPlan *own) {
    for (int i = 0; i < own->layout.count; i++)
        if (own->layout.items[i]->kind != DIRECTIVE_ALIGN_STORAGE)
            return true;
    return false;
}

// A power of two, so that the remainder is a mask; or 0. Folding the last dimension would break
// vectors.
static int64_t automatic_fold(const Slider *slider) {
    Lowering *lw = slider->regions->lw;
    const FunctionPlan *own = function_plan(lw->plan, slider->function);
    int d = slider->ring;
    if (d < 0 || own->folds[d] || moves_dimensions(own) || own->is_kept ||
        slider->function->is_passed)
        return 0;
    bool breaks_vectors = d == slider->function->rank - 1 &&
                          (has_vector_loop(lw, slider->function) ||
                           has_vector_loop(lw, slider->regions->site->stage->stage->function));
    int64_t needed, size = 1;
    if (breaks_vectors || !find_window_size(slider, d, &needed))
        return 0;
    while (size < needed)
        size *= 2;
    return size;
}

// `outside` loops are around the Func's storage.
static void plan_slide(Slider *slider, int outside) {
    Lowering *lw = slider->regions->lw;
    Ir *ir = lw->ir;
    const Function *function = slider->function;
    Region region = stage_region(slider->regions, function->stages.items[0]);
    slider->is_live = without_lets(lw, region.is_live);
    for (int d = 0; d < function->rank; d++) {
        slider->window[d].lo = without_lets(lw, region.bounds[d].lo);
        slider->window[d].hi = without_lets(lw, region.bounds[d].hi);
        slider->is_pure[d] = is_pure_dimension(function, d);
    }

    for (int at = slider->open.count; at-- > outside && slider->open.items;) {
        const OpenLoop *loop = &slider->open.items[at];
        int d = repeats_inner_loops(slider, at) ? sliding_dimension(slider, at) : -1;
        if (d == function->rank) {
            slider->slide.is_needed =
                make_binary(ir, OP_AND, slider->slide.is_needed,
                            make_binary(ir, OP_LE, loop->variable, loop->range.begin));
            slider->sliding_loops++;
            slider->ring = -1; // everything that the inner loops made is needed again
        } else if (d >= 0 && slide_dimension(slider, loop, d)) {
            slider->sliding_loops++;
            slider->ring = d;
        }
    }
}

// Such a Func would no longer slide, with a warm-up's loop between its storage and its site.
static bool has_inner_window(const Sliding *sliding, const Regions *regions, const Stmt *s) {
    const Function *function = s->kind == STMT_STAGE ? s->stage.plan->stage->function : NULL;
    bool found = function && sliding->is_stored[function->id] && !is_available(regions, function);
    for (int i = 0; i < s->child_count && !found; i++)
        found = has_inner_window(sliding, regions, s->children[i]);
    return found;
}

// Steps cost too much for a window that moves along a row, unless the schedule needs them.
static bool gains_from_warm_up(Slider slider, int64_t steady_size) {
    int64_t whole = 0, asked = slider.folds[slider.ring], before = automatic_fold(&slider);
    if (asked)
        return !find_window_size(&slider, slider.ring, &whole) || whole > asked;
    slider.steady_size = steady_size;
    return slider.ring < slider.function->rank - 1 && automatic_fold(&slider) < before;
}

// If it returns true, it has replaced the slides.
static bool try_warm_up(const Sliding *sliding, const Stmt *site, SliderList sliders, Map *slides) {
    Arena *arena = sliding->walk.lw->ir->arena;
    Regions *regions = site->site.regions;
    WindowList windows = {0};
    bool may_gain = false;
    for (const Slider *slider = sliders.items; slider && slider < sliders.items + sliders.count;
         slider++) {
        if (!slider->sliding_loops)
            continue;
        if (slider->sliding_loops > 1 || !slider->rises_with_site)
            return false;
        APPEND(arena, &windows,
               (Window){slider->function, slider->ring, slider->window[slider->ring], 0});
        may_gain |= gains_from_warm_up(*slider, 1);
    }
    if (windows.count < 2 || !may_gain || has_inner_window(sliding, regions, site->site.unbounded))
        return false;
    const OpenLoop *loop = &LAST(sliding->open);
    Map warm_slides = {0};
    bool is_planned =
             plan_warm_up(regions, loop->variable, loop->range.begin, windows, &warm_slides),
         gains = false;
    for (int i = 0, w = 0; is_planned && i < sliders.count; i++)
        if (sliders.items[i].sliding_loops)
            gains |= gains_from_warm_up(sliders.items[i], windows.items[w++].ring_size);
    for (int i = 0, w = 0; gains && i < sliders.count; i++)
        if (sliders.items[i].sliding_loops)
            sliders.items[i].steady_size = windows.items[w++].ring_size;
    if (gains)
        *slides = warm_slides;
    else
        regions->warm_up.step = NULL;
    return gains;
}

// The branches of a stage each have a site, and one ring must suit them all.
static void settle_folds(Sliding *sliding, Slider *slider) {
    check_explicit_folds(slider);
    int64_t size = automatic_fold(slider), *folds = slider->folds;
    if (size)
        folds[slider->ring] = size;
    const int64_t *other = sliding->folds[slider->function->id];
    for (int d = 0; other && d < slider->function->rank; d++)
        folds[d] = folds[d] && (other[d] > folds[d] || !other[d]) ? other[d] : folds[d];
    sliding->folds[slider->function->id] = folds;
}

static Slider start_slider(const Sliding *sliding, const Regions *regions,
                           const Function *function) {
    Lowering *lw = sliding->walk.lw;
    Slider slider = {.regions = regions,
                     .open = sliding->open,
                     .ir = lw->ir,
                     .function = function,
                     .slide.is_needed = make_bool(lw->ir, true),
                     .folds = NEW_ARRAY(lw->ir->arena, int64_t, function->rank),
                     .ring = -1};
    for (int d = 0; d < function->rank; d++) {
        const Directive *fold = function_plan(lw->plan, function)->folds[d];
        slider.folds[d] = fold ? evaluate_factor(lw->plan, fold->factors[0], fold) : 0;
    }
    return slider;
}

// Windows slide over the regions that would be needed without sliding, so that each depends on the
// loops in a simple way. What lies in the site is then bounded again.
static const Stmt *slide_site(Sliding *sliding, const Stmt *s) {
    Lowering *lw = sliding->walk.lw;
    Arena *arena = lw->ir->arena;
    Regions *regions = s->site.regions;
    SliderList sliders = {0};
    Map slides = {0};
    for (int i = 0; i < regions->site->computed.count; i++) {
        const Function *function = regions->site->computed.items[i];
        if (!map_get(&regions->computed, function) || function->role != SCH_ROLE_INTERMEDIATE ||
            function->is_recurrence)
            continue;
        APPEND(arena, &sliders, start_slider(sliding, regions, function));
        Slider *slider = &LAST(sliders);
        if (!function_plan(lw->plan, function)->store)
            continue;
        if (find_ends(slider))
            plan_slide(slider, sliding->stored_within[function->id]);
        map_put(arena, &slides, function, COPY_ARRAY(arena, Slide, &slider->slide, 1));
    }
    Stmt site = *s;
    if (try_warm_up(sliding, s, sliders, &slides))
        site.site.unbounded = wait_for_warm_up(regions, s->site.unbounded);
    for (int i = 0; i < sliders.count; i++)
        settle_folds(sliding, &sliders.items[i]);
    if (!slides.count)
        return s;
    slide_regions(regions, slides);
    return bound_site(sliding->walk, &site);
}

static const Stmt *visit(void *pass, const Stmt *s);

// A window must know of everything that can keep an iteration from reaching its site.
static const Stmt *visit_guarded(Sliding *sliding, const Stmt *s) {
    Ir *ir = sliding->walk.lw->ir;
    ExprList *guards = &LAST(sliding->open).guards;
    int count = guards->count;
    if (!split_condition(ir, s->exprs[0], guards))
        APPEND(ir->arena, guards, make_cast(ir, TYPE_INDEX, s->exprs[0]));
    s = walk_children(&sliding->walk, s, visit);
    LAST(sliding->open).guards.count = count;
    return s;
}

static const Stmt *visit_storage(Sliding *sliding, const Stmt *s) {
    int id = s->storage.function->id;
    sliding->stored_within[id] = sliding->open.count;
    sliding->is_stored[id] = true;
    const Stmt *body = visit(sliding, s->children[0]);
    sliding->is_stored[id] = false;
    Stmt storage = *s;
    storage.storage.folds = sliding->folds[id];
    sliding->folds[id] = NULL;
    return with_body(sliding->walk.lw->ir, &storage, body);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Sliding *sliding = pass;
    if (s->kind == STMT_STORAGE)
        return visit_storage(sliding, s);
    if (s->kind == STMT_IF && sliding->open.count)
        return visit_guarded(sliding, s);
    if (s->kind == STMT_SITE && s->site.regions)
        s = slide_site(sliding, s);
    int open = sliding->open.count;
    if (s->kind == STMT_LOOP)
        APPEND(sliding->walk.lw->ir->arena, &sliding->open,
               (OpenLoop){.variable = s->variable, .range = {s->exprs[0], s->exprs[1]}});
    s = walk_children(&sliding->walk, s, visit);
    sliding->open.count = open;
    return s;
}

const Stmt *slide_windows(Lowering *lw, const Stmt *s) {
    int count = lw->program->functions.count;
    return visit(&(Sliding){.walk.lw = lw,
                            .stored_within = NEW_ARRAY(lw->ir->arena, int, count),
                            .folds = NEW_ARRAY(lw->ir->arena, const int64_t *, count),
                            .is_stored = NEW_ARRAY(lw->ir->arena, bool, count)},
                 s);
}
