#include "lower/nest/regions.h"

#include "lower/nest/tree.h"

// A larger bound gets a name. Smaller ones stay in the open, where facts can decide them.
enum { LARGEST_UNNAMED_BOUND = 60 };
enum { LARGEST_FLOAT_INDEX = 200 };

// The accesses to one Func that have been seen so far.
typedef struct Demand {
    Bounds bounds[SCH_MAX_RANK];
    bool is_loose[SCH_MAX_RANK];
    const Expr *is_live; // NULL before the first
} Demand;

typedef struct Inference {
    Regions *regions;
    Ir *ir;
    Map demands; // by Function
    bool is_root;
    Map slides; // by Function: the Slide of each that is computed at the site
    Readers readers;
} Inference;

static Region estimate_or(const Regions *regions, const void *key, Region footprint) {
    for (; regions; regions = regions->original ? regions->original : regions->outer) {
        const Region *estimate = map_get(&regions->estimates, key);
        if (estimate)
            return *estimate;
    }
    return footprint;
}

bool is_available(const Regions *regions, const Function *function) {
    while (regions && !map_get(&regions->computed, function))
        regions = regions->outer;
    return regions || function->role == SCH_ROLE_INPUT;
}

Region stage_region(const Regions *regions, const Stage *stage) {
    return estimate_or(regions, stage, stage->footprint);
}

Region storage_region(const Regions *regions, const Function *function) {
    return estimate_or(regions, function, function->stored);
}

static void record(Regions *regions, const void *key, Region region) {
    Arena *arena = regions->lw->ir->arena;
    map_put(arena, &regions->estimates, key, COPY_ARRAY(arena, Region, &region, 1));
}

void set_stage_region(const Regions *regions, const Stage *stage, Region region) {
    record((Regions *)regions, stage, region);
}

const Expr *without_lets(Lowering *lw, const Expr *e) {
    return rewrite(&lw->tree->let_values, e);
}

void note_let(Lowering *lw, Binding let) {
    map_put(lw->ir->arena, &lw->tree->let_values.done, let.variable, without_lets(lw, let.value));
}

const Stmt *wrap_in_lets(Ir *ir, BindingList lets, const Stmt *body) {
    for (int i = lets.count; i-- > 0;)
        body = make_let(ir, lets.items[i].variable, lets.items[i].value, body);
    return body;
}

// `op` is OP_MAX for a lower bound and OP_MIN for an upper one.
static const Expr *settle_bound(const Regions *regions, Op op, const Expr *bound, bool is_loose,
                                const Expr *enclosing) {
    if (is_loose)
        bound = bound ? make_binary(regions->lw->ir, op, bound, enclosing) : enclosing;
    return simplify(&regions->lw->facts, bound);
}

Bounds range_bounds(const Regions *regions, const Stage *stage, int v, const Bounds *earlier) {
    Ir *ir = regions->lw->ir;
    if (v < stage->shared && regions->outer) // the site is its host's
        return regions->variables[v];
    BoundsQuery query = stage_query(ir, stage, earlier, v);
    Range range = stage->variables.items[v].range;
    Bounds bounds, enclosing = stage_region(regions, stage).bounds[v];
    bool is_exact;
    bounds.lo = bounds_of(&query, range.begin, &is_exact).lo;
    bounds.lo = settle_bound(regions, OP_MAX, bounds.lo, !is_exact, enclosing.lo);
    bounds.hi = bounds_of(&query, index_offset(ir, range.end, -1), &is_exact).hi;
    bounds.hi = settle_bound(regions, OP_MIN, bounds.hi, !is_exact, enclosing.hi);
    return bounds;
}

static void add_demand(Ir *ir, Demand *demand, const Demand *added, int rank) {
    if (!demand->is_live) {
        *demand = *added;
        return;
    }
    for (int d = 0; d < rank; d++) {
        Bounds *have = &demand->bounds[d], more = added->bounds[d];
        // The bounds of an access that turns out not to happen could be anywhere.
        demand->is_loose[d] |= added->is_loose[d] || (added->is_live != demand->is_live &&
                                                      (have->lo != more.lo || have->hi != more.hi));
        have->lo = have->lo && more.lo ? index_min(ir, have->lo, more.lo) : NULL;
        have->hi = have->hi && more.hi ? index_max(ir, have->hi, more.hi) : NULL;
    }
    demand->is_live = make_binary(ir, OP_OR, demand->is_live, added->is_live);
}

static Demand *demand_on(Inference *inference, const Function *function) {
    Demand *demand = map_get(&inference->demands, function);
    if (!demand) {
        demand = NEW(inference->ir->arena, Demand);
        map_put(inference->ir->arena, &inference->demands, function, demand);
    }
    return demand;
}

// Such an access spans just what the stage does.
static bool is_own_pure_point(const Stage *stage, const Expr *access) {
    int matches = 0;
    for (int v = 0; access->buffer->func == stage->function->id && v < stage->variables.count;
         v++) {
        const Variable *variable = &stage->variables.items[v];
        matches += variable->position >= 0 && access->args[variable->position] == variable->symbol;
    }
    return access->buffer->func == stage->function->id && matches == access->count;
}

// Whether the stage's box gives the index values that its guards rule out.
static bool overshoots(Ir *ir, const Stage *stage, const Expr *index) {
    for (int v = 0; stage->guards.count && v < stage->variables.count; v++)
        if (stage->variables.items[v].may_overshoot &&
            uses(ir, index, stage->variables.items[v].symbol))
            return true;
    return false;
}

static bool has_float(Ir *ir, const Expr *e, Map *seen) {
    bool found = is_float(e->type);
    for (int i = 0; !found && i < e->count; i++)
        found = map_add(ir->arena, seen, e->args[i]) && has_float(ir, e->args[i], seen);
    return found;
}

// Narrows the bounds of an index that comes through float arithmetic. `stored` is the footprint.
static Bounds follow_floats(Ir *ir, const Stage *stage, Region region, const Expr *index,
                            Bounds plain, Bounds stored) {
    if (index->size > LARGEST_FLOAT_INDEX || !has_float(ir, index, &(Map){0}))
        return plain;
    BoundsQuery query = stage_query(ir, stage, region.bounds, stage->variables.count);
    query.floats_are_tame = make_bool(ir, true);
    Bounds found = bounds_of(&query, index, NULL);
    if (!found.lo || !found.hi || (found.lo == plain.lo && found.hi == plain.hi) || !stored.lo)
        return plain;
    Bounds wide = {plain.lo ? plain.lo : stored.lo, plain.hi ? plain.hi : stored.hi};
    return (Bounds){
        index_max(ir, wide.lo, make_select(ir, query.floats_are_tame, found.lo, wide.lo)),
        index_min(ir, wide.hi, make_select(ir, query.floats_are_tame, found.hi, wide.hi))};
}

// Only the points at which a guard holds have been checked. If the site has settled it, it says
// whether the access happens; otherwise the access is cut down to the footprint.
static void add_access(Inference *inference, Demand *demand, BoundsQuery *query, const Stage *stage,
                       Region region, Read read) {
    Ir *ir = inference->ir;
    const Expr *access = read.load;
    const Function *accessed = loaded_function(inference->regions->lw->program, access);
    const Expr *guard = read.guard ? rewrite(&query->points.rewriter, read.guard) : NULL;
    bool is_cut = guard && (variables_in(ir, stage, guard) || guard->flags & HAS_LOAD);
    Demand added = {.is_live = region.is_live};
    if (guard && !is_cut)
        added.is_live = make_binary(ir, OP_AND, added.is_live, guard);
    bool is_narrowed = (stage->has_narrowed_footprints || stage->guards.count) &&
                       !is_own_pure_point(stage, access);
    for (int d = 0; d < access->count; d++) {
        const Expr *index = access->args[d];
        bool is_exact;
        added.bounds[d] = bounds_of(query, index, &is_exact);
        if (!is_exact)
            added.bounds[d] = follow_floats(ir, stage, region, index, added.bounds[d],
                                            accessed->stored.bounds[d]);
        added.is_loose[d] =
            !is_exact || is_cut ||
            (is_narrowed && (stage->has_narrowed_footprints || overshoots(ir, stage, index)));
    }
    if (is_narrowed || is_cut)
        added.is_live = make_binary(ir, OP_AND, added.is_live, accessed->stored.is_live);
    add_demand(ir, demand, &added, access->count);
}

// Writes go to `written`, if it is given.
static void add_accesses(Inference *inference, const Stage *stage, Region region, Demand *written) {
    Ir *ir = inference->ir;
    BoundsQuery query = stage_query(ir, stage, region.bounds, stage->variables.count);
    ReadList reads = stage_reads(ir, stage);
    for (int i = 0; i < reads.count; i++) {
        const Function *producer =
            loaded_function(inference->regions->lw->program, reads.items[i].load);
        if (!is_available(inference->regions->outer, producer) &&
            producer->role != SCH_ROLE_STATE && !producer->is_recurrence)
            add_access(inference, demand_on(inference, producer), &query, stage, region,
                       reads.items[i]);
    }
    if (written && stage->update != SCH_PURE)
        add_access(inference, written, &query, stage, region,
                   (Read){.load = stage_target(ir, stage, 0)});
}

static const Expr *named(Inference *inference, const char *name, const Expr *value,
                         Interval range) {
    Regions *regions = inference->regions;
    APPEND(inference->ir->arena, &regions->lets,
           (Binding){make_variable(inference->ir, name, ++regions->depth, range), value});
    note_let(regions->lw, LAST(regions->lets));
    return LAST(regions->lets).variable;
}

static Bounds settle_demand(Inference *inference, const Function *function, const Demand *demand,
                            int d, Bounds enclosing) {
    Ir *ir = inference->ir;
    Bounds bounds = demand->bounds[d];
    bounds.lo =
        settle_bound(inference->regions, OP_MAX, bounds.lo, demand->is_loose[d], enclosing.lo);
    bounds.hi =
        settle_bound(inference->regions, OP_MIN, bounds.hi, demand->is_loose[d], enclosing.hi);
    Lowering *lw = inference->regions->lw;
    const Directive *promise = function_plan(lw->plan, function)->bounds[d];
    if (promise) {
        Range limits = evaluate_bound(lw->plan, promise);
        bounds.lo = settle_bound(inference->regions, OP_MAX, bounds.lo, true, limits.begin);
        bounds.hi = settle_bound(inference->regions, OP_MIN, bounds.hi, true,
                                 index_offset(ir, limits.end, -1));
    }
    if (bounds.lo->size <= LARGEST_UNNAMED_BOUND && bounds.hi->size <= LARGEST_UNNAMED_BOUND)
        return bounds;
    if (inference->is_root && !promise)
        return enclosing;

    const Expr *last = index_sub(ir, bounds.hi, bounds.lo);
    Interval offsets = {-2 * (Wide)INDEX_LIMIT, 2 * (Wide)INDEX_LIMIT};
    int64_t largest;
    if (find_upper_bound(&inference->regions->lw->facts, last, &largest))
        offsets.hi = largest;
    const Expr *lo = named(inference, format(ir->arena, "%s.first%d", function->name, d), bounds.lo,
                           interval_of_indices());
    return (Bounds){lo,
                    index_add(ir, lo,
                              named(inference, format(ir->arena, "%s.last%d", function->name, d),
                                    last, offsets))};
}

static const Expr *and_not_empty(Ir *ir, const Expr *is_live, Range range) {
    return make_binary(ir, OP_AND, is_live, make_binary(ir, OP_LT, range.begin, range.end));
}

static Range folded_window(Ir *ir, const Function *function, int d) {
    const Expr *begin = fold(ir, function->window[d].begin);
    return (Range){begin, fold(ir, function->window[d].end)};
}

// The stage's pure variables span `demand`, or the buffer if it is state.
static Region estimate_stage(Inference *inference, const Stage *stage, const Demand *demand) {
    Ir *ir = inference->ir;
    const Function *function = stage->function;
    Region enclosing = stage_region(inference->regions, stage);
    Bounds *bounds = NEW_ARRAY(ir->arena, Bounds, stage->variables.count);
    const Expr *is_live = function->role == SCH_ROLE_STATE ? make_bool(ir, true) : demand->is_live;
    if (stage->is_derived)
        is_live = make_binary(ir, OP_AND, is_live, stage->footprint.is_live);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position < 0) {
            bounds[v] = range_bounds(inference->regions, stage, v, bounds);
            is_live = is_dependent(variable)
                          ? make_binary(ir, OP_AND, is_live, stage->footprint.is_live)
                          : and_not_empty(ir, is_live, variable->range);
        } else if (function->role == SCH_ROLE_STATE) {
            Range window = folded_window(ir, function, variable->position);
            bounds[v] = (Bounds){window.begin, index_offset(ir, window.end, -1)};
            is_live = and_not_empty(ir, is_live, window);
        } else {
            bounds[v] =
                settle_demand(inference, function, demand, variable->position, enclosing.bounds[v]);
        }
    }
    return (Region){bounds, .is_live = simplify(&inference->regions->lw->facts, is_live)};
}

// Shrinks the estimates of a Func's stages to what the previous iteration left undone.
static void apply_slide(Inference *inference, const Function *function, const Slide *slide) {
    Ir *ir = inference->ir;
    for (int k = function->stages.count; k-- > 0;) {
        const Stage *stage = function->stages.items[k];
        Region whole = stage_region(inference->regions, stage);
        Bounds *bounds = COPY_ARRAY(ir->arena, Bounds, whole.bounds, stage->variables.count);
        for (int v = 0; v < stage->variables.count; v++) {
            int d = stage->variables.items[v].position;
            if (d >= 0 && slide->remaining[d].lo)
                bounds[v] = slide->remaining[d];
        }
        Region region = {bounds,
                         .is_live = make_binary(ir, OP_AND, whole.is_live, slide->is_needed)};
        record(inference->regions, stage, region);
        add_accesses(inference, stage, region, NULL);
    }
}

static void estimate_function(Inference *inference, const Function *function) {
    Demand *demand = demand_on(inference, function), written = {0};
    for (int k = function->stages.count; k-- > 0;) {
        const Stage *stage = function->stages.items[k];
        Region region = estimate_stage(inference, stage, demand);
        record(inference->regions, stage, region);
        add_accesses(inference, stage, region, &written);
    }
    if (function->role != SCH_ROLE_INTERMEDIATE)
        return;

    // What the pure stage spans is all that is read. Updates may also write elsewhere.
    Region storage = stage_region(inference->regions, function->stages.items[0]);
    if (written.is_live) {
        add_demand(inference->ir, demand, &written, function->rank);
        Bounds *bounds = NEW_ARRAY(inference->ir->arena, Bounds, function->rank);
        for (int d = 0; d < function->rank; d++)
            bounds[d] = settle_demand(inference, function, demand, d,
                                      storage_region(inference->regions, function).bounds[d]);
        storage.bounds = bounds;
    }
    record(inference->regions, function, storage);
}

// At the root, its whole domain; in its host's loops, one turn.
static void estimate_recurrence(Inference *inference, const Function *function) {
    const Site *site = inference->regions->site;
    if (!inference->is_root && function->host != site->stage->stage->function)
        return;
    for (int k = inference->is_root ? function->stages.count : 1; k-- > 0;) {
        const Stage *stage = function->stages.items[k];
        Region region =
            estimate_stage(inference, stage, &(Demand){.is_live = stage->footprint.is_live});
        record(inference->regions, stage, region);
        add_accesses(inference, stage, region, NULL);
        if (inference->is_root && function->role == SCH_ROLE_INTERMEDIATE)
            record(inference->regions, function, region);
    }
}

// A run that has nothing to write returns before the kernel, so a lone output is never empty.
static void demand_outputs(Inference *inference, FunctionList functions) {
    Ir *ir = inference->ir;
    int written = 0;
    for (int i = 0; i < functions.count; i++)
        written += functions.items[i]->role != SCH_ROLE_INTERMEDIATE;
    for (int i = 0; i < functions.count; i++) {
        const Function *function = functions.items[i];
        if (function->role != SCH_ROLE_OUTPUT)
            continue;
        Demand *demand = demand_on(inference, function);
        demand->is_live = make_bool(ir, true);
        for (int d = 0; d < function->rank; d++) {
            Range window = folded_window(ir, function, d);
            demand->bounds[d] = (Bounds){window.begin, index_offset(ir, window.end, -1)};
            if (written > 1)
                demand->is_live = and_not_empty(ir, demand->is_live, window);
            else
                assume(&inference->regions->lw->facts,
                       make_binary(ir, OP_LT, window.begin, window.end));
        }
    }
}

static void demand_for_stage(Inference *inference) {
    const Regions *regions = inference->regions;
    const StagePlan *plan = regions->site->stage;
    const Expr *runs =
        regions->warm_up.step ? regions->warm_up.is_last : make_bool(inference->ir, true);
    add_accesses(inference, plan->stage, (Region){regions->variables, .is_live = runs}, NULL);
    for (int m = 0; m < plan->members.count; m++) {
        Region region = regions->members[m];
        region.is_live = make_binary(inference->ir, OP_AND, region.is_live, runs);
        add_accesses(inference, plan->members.items[m]->stage, region, NULL);
    }
}

static void propagate(Inference *inference) {
    Regions *regions = inference->regions;
    const Site *site = regions->site;
    const Program *program = regions->lw->program;
    const int *positions = regions->lw->tree->positions;
    int position = program->order.count, last = position;
    if (inference->is_root) {
        demand_outputs(inference, site->computed);
    } else {
        position = positions[site->stage->stage->function->id];
        if (inference->readers != READERS_SLIDING)
            demand_for_stage(inference);
    }
    if (site->computed.count)
        last = positions[LAST(site->computed)->id];
    if (site->stored.count && positions[LAST(site->stored)->id] < last)
        last = positions[LAST(site->stored)->id];

    while (position-- > last) {
        const Function *function = program->order.items[position];
        const Slide *slide = map_get(&inference->slides, function);
        if (slide && inference->readers == READERS_STAGE)
            continue;
        if (slide)
            apply_slide(inference, function, slide);
        else if (function->is_recurrence && function->is_needed)
            estimate_recurrence(inference, function);
        else if (function->is_pinned && inference->is_root)
            for (int k = 0; k < function->stages.count; k++) // each keeps its footprint
                add_accesses(inference, function->stages.items[k],
                             stage_region(regions, function->stages.items[k]), NULL);
        else if (map_get(&inference->demands, function) ||
                 (inference->is_root && function->role == SCH_ROLE_STATE))
            estimate_function(inference, function);
    }
}

void slide_regions(Regions *regions, Map slides) {
    propagate(&(Inference){
        .regions = regions, .ir = regions->lw->ir, .is_root = !regions->outer, .slides = slides});
}

Map try_slides(const Regions *regions, Map slides, Readers readers) {
    Ir *ir = regions->lw->ir;
    Regions trial = *regions;
    trial.estimates = (Map){0};
    trial.lets = (BindingList){0};
    trial.original = regions;
    Inference inference = {.regions = &trial, .ir = ir, .slides = slides, .readers = readers};
    propagate(&inference);
    Map read = {0};
    for (int i = 0; i < regions->site->computed.count; i++) {
        const Demand *demand = map_get(&inference.demands, regions->site->computed.items[i]);
        if (demand)
            map_put(ir->arena, &read, regions->site->computed.items[i],
                    COPY_ARRAY(ir->arena, Region,
                               (&(Region){demand->bounds, .is_live = demand->is_live}), 1));
    }
    return read;
}

Region region_read(const Regions *regions, const Stage *stage, Region region,
                   const Function *function) {
    Ir *ir = regions->lw->ir;
    Inference inference = {.regions = (Regions *)regions, .ir = ir};
    Demand *demand = demand_on(&inference, function);
    BoundsQuery query = stage_query(ir, stage, region.bounds, stage->variables.count);
    ReadList reads = stage_reads(ir, stage);
    for (int i = 0; i < reads.count; i++)
        if (reads.items[i].load->buffer->func == function->id)
            add_access(&inference, demand, &query, stage, region, reads.items[i]);
    return (Region){demand->bounds, .is_live = demand->is_live};
}

Regions *infer_regions(Regions start) {
    Arena *arena = start.lw->ir->arena;
    Regions *regions = COPY_ARRAY(arena, Regions, &start, 1);
    for (int i = 0; i < start.site->computed.count; i++)
        if (!is_available(start.outer, start.site->computed.items[i]))
            map_add(arena, &regions->computed, start.site->computed.items[i]);
    slide_regions(regions, (Map){0});
    return regions;
}
