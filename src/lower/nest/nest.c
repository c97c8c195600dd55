// Builds the loop nest: each stage's loops, with the Funcs that are computed in them.
//
//     bx.compute_at(by, y)    =>    for y in 0..H:
//                                     allocate bx: u16[3, W] from (y, 0)
//                                     for bx.y in 0..3, for bx.x in 0..W: bx(y + bx.y, bx.x) = ...
//                                     for x in 0..W: by(y, x) = ...
//
// Leaves loads and stores with their Func's own coordinates.

#include "lower/gpu/nest.h"
#include "lower/nest/accumulate.h"
#include "lower/nest/ahead.h"
#include "lower/nest/allocate.h"
#include "lower/nest/prefetch.h"
#include "lower/vectors/dot_products.h"

// How many copies of a statement unrolling may make, how many lanes vector loops may have, and how
// many of both together.
enum {
    MAX_UNROLLING = 1024,
    MAX_LANES = 4096,
    MAX_UNROLLED_LANES = 16384,
    MAX_STAGE_COPIES = 50000
};

enum { FEWEST_UNITS = 4 };

// What the loops around a statement multiply it by.
typedef struct Widening {
    int64_t copies, lanes;
    const Loop *vector_loop;
} Widening;

typedef struct Nest {
    Lowering *lw;
    Ir *ir;
    Placement placement;
    Regions regions;
    Widening widening;
    GpuPlace gpu;
    int stages_built;
    bool is_padded; // a stage around the present place, or its own, has a pad tail
} Nest;

typedef struct StageNest {
    Nest *nest;
    Domain *domain;
    const Accumulator *accumulator;
} StageNest;

static const Stmt *build_from(const StageNest *stage, int position);
static const Stmt *build_site(Nest *nest, const Site *site, const StageNest *stage);

static Widening widen(const Nest *nest, Widening widening, const StagePlan *plan,
                      const DomainLoop *open) {
    Arena *arena = nest->ir->arena;
    const Loop *loop = open->loop;
    if (loop->kind == LOOP_PARALLEL && !loop->gpu && widening.vector_loop)
        fail(arena, loop->kind_directive->where,
             "cannot run loop '%s' of %s in parallel\n  note: it is inside the vectorized loop "
             "'%s'\n"
             "  help: move the parallel loop outside it",
             loop->name, stage_name(arena, plan->stage), widening.vector_loop->name);
    if ((loop->kind != LOOP_UNROLLED && loop->kind != LOOP_VECTOR) || instruction_of(loop))
        return widening;

    bool is_vector = loop->kind == LOOP_VECTOR;
    widening.vector_loop = is_vector ? loop : widening.vector_loop;
    *(is_vector ? &widening.lanes : &widening.copies) *=
        constant_term(open->end) > 0 ? constant_term(open->end) : 1;
    if (widening.copies <= MAX_UNROLLING && widening.lanes <= MAX_LANES &&
        widening.copies * widening.lanes <= MAX_UNROLLED_LANES)
        return widening;
    const char *copies =
        widening.copies > 1 ? format(arena, "%lld copies", (long long)widening.copies) : "";
    const char *lanes =
        widening.lanes > 1 ? format(arena, "%lld lanes", (long long)widening.lanes) : "";
    fail(
        arena, loop->kind_directive->where,
        "cannot %s loop '%s' of %s\n  note: with the loops around it, that makes %s%s%s\n"
        "  help: use a smaller factor; the limits are %d copies, %d lanes, and %d of both together",
        directive_name(loop->kind_directive->kind), loop->name, stage_name(arena, plan->stage),
        copies, *copies && *lanes ? " of " : "", lanes, MAX_UNROLLING, MAX_LANES,
        MAX_UNROLLED_LANES);
}

static Widening specialized(const Nest *nest, const StagePlan *plan) {
    Widening widening = nest->widening;
    widening.copies *= plan->specializations.count + 1;
    if (widening.copies > MAX_UNROLLING)
        fail(nest->ir->arena, LAST(plan->specializations)->where,
             "cannot specialize %s\n  note: with the loops around it, that makes %lld copies\n  "
             "help: specialize or unroll less; the limit is %d",
             stage_name(nest->ir->arena, plan->stage), (long long)widening.copies, MAX_UNROLLING);
    return widening;
}

static const Stmt *build_store(const StageNest *nest) {
    Ir *ir = nest->nest->ir;
    const Stage *stage = nest->domain->plan->stage;
    const Accumulator *accumulator = nest->accumulator;
    ExprList pairs = {0};
    for (int k = 0; k < stage->values.count; k++) {
        APPEND(ir->arena, &pairs,
               make_load(ir, stage->function->members.items[k], stage->indices.items,
                         stage->indices.count));
        APPEND(ir->arena, &pairs, stage->values.items[k]);
    }
    Stmt shape = {.kind = STMT_STORE, .exprs = pairs.items, .expr_count = pairs.count};
    shape.store.is_pure = stage->update == SCH_PURE;
    shape.store.is_atomic = nest->domain->plan->atomic && !accumulator;
    shape.store.is_padded = nest->nest->is_padded && accumulator &&
                            accumulator->cells.items[0]->buffer->masked_lanes_are_unused;
    const Stmt *store = make_stmt(ir, &shape);
    if (stage->condition)
        store = make_if(ir, stage->condition, store, &empty_stmt);
    store = rewrite_stmt(&nest->domain->to_loops.rewriter, store);
    return accumulator ? store_to_cells(accumulator, store) : store;
}

// Sliding must know of everything that can keep an iteration from reaching a site.
static void note_guard(Nest *nest, const Expr *condition) {
    if (!nest->regions.open.count)
        return;
    ExprList *guards = &LAST(nest->regions.open).guards;
    if (!split_condition(nest->ir, condition, guards))
        APPEND(nest->ir->arena, guards, make_cast(nest->ir, TYPE_INDEX, condition));
}

// What runs once `level` loops are open.
static const Stmt *build_level(const StageNest *stage, int level) {
    Nest *nest = stage->nest;
    const Domain *domain = stage->domain;
    int known = nest->lw->facts.nonnegative.count;
    for (int i = 0; i < domain->constraints.count; i++) {
        const Constraint *constraint = &domain->constraints.items[i];
        if (constraint->level != level)
            continue;
        assume_nonnegative(&nest->lw->facts, constraint->slack);
        note_guard(nest, make_nonnegative(nest->ir, constraint->slack));
    }
    const Stmt *body = build_prefetches(stage->domain, level, nest->widening.vector_loop);
    body = make_pair(nest->ir, body,
                     build_site(nest, site_of(&nest->placement, domain->plan, level), stage));
    nest->lw->facts.nonnegative.count = known;
    return guard_level(domain, level, ~(VariableSet)0, body);
}

static const Stmt *build_loop(const StageNest *stage, int position) {
    Nest *nest = stage->nest;
    Lowering *lw = nest->lw;
    const DomainLoop *open = &stage->domain->loops[position];
    const Loop *loop = open->loop;
    bool is_ordered = loop->is_reduction && loop->variables & stage->domain->plan->ordered;
    Stmt style = {.loop = {.kind = loop->kind, .is_reduction = is_ordered, .grain = 1}};
    if (loop->kind == LOOP_PARALLEL && !loop->gpu && loop->kind_directive->factors[0])
        style.loop.grain =
            evaluate_factor(lw->plan, loop->kind_directive->factors[0], loop->kind_directive);
    if (instruction_of(loop)) {
        if (is_mma_loop(loop))
            prepare_mma(stage->domain, &nest->placement, position);
        else
            check_dot_product(stage->domain, &nest->placement, position);
        style.loop.instruction = instruction_of(loop);
        style.where = loop->kind_directive->where;
    }
    bool can_tighten = loop->kind == LOOP_SERIAL || (loop->kind == LOOP_PARALLEL && !loop->gpu);
    Range range = can_tighten ? tighten_loop(stage->domain, position)
                              : (Range){index_constant(lw->ir, 0), open->end};

    Widening outside = nest->widening;
    int known = lw->facts.nonnegative.count;
    GpuPlace place = nest->gpu;
    nest->gpu = enter_gpu_loop(place, stage->domain, position, &style);
    bool starts_kernel = nest->gpu.kernel && !place.kernel;
    nest->widening = widen(nest, outside, stage->domain->plan, open);
    assume_between(&lw->facts, open->variable, range.begin, range.end);
    APPEND(lw->ir->arena, &nest->regions.open,
           (OpenLoop){
               .variable = open->variable, .range = range, .is_serial = loop->kind == LOOP_SERIAL});
    const Stmt *body = build_level(stage, position + 1);
    if (stage->accumulator && stage->accumulator->shuffled == open)
        body = wrap_accumulator(stage->accumulator, body,
                                nest->gpu.threaded != stage->domain->plan ||
                                    count_replicas(lw->plan, stage->domain->plan->stage->function));
    nest->gpu = place;
    nest->regions.open.count--;
    lw->facts.nonnegative.count = known;
    nest->widening = outside;
    body = make_loop(lw->ir, &style, open->variable, range.begin, range.end, body);
    return wrap_in_lets(lw->ir, open->lets,
                        starts_kernel ? make_launch(stage->domain, body) : body);
}

static const Stmt *build_from(const StageNest *stage, int position) {
    if (position == stage->domain->plan->loops.count)
        return build_store(stage);
    const Stmt *loops = build_loop(stage, position);
    return stage->accumulator && stage->accumulator->level == position &&
                   !stage->accumulator->shuffled
               ? wrap_accumulator(stage->accumulator, loops, false)
               : loops;
}

static bool has_pad_tail(const StagePlan *plan) {
    for (int t = 0; t < plan->transforms.count; t++)
        if (plan->transforms.items[t].directive->tail == SCH_TAIL_PAD)
            return true;
    return false;
}

static const Stmt *build_stage(Nest *nest, Stage *stage) {
    Lowering *lw = nest->lw;
    if (++nest->stages_built > MAX_STAGE_COPIES)
        fail(nest->ir->arena, stage->where,
             "inlining '%s' makes a loop nest too large to compile\n"
             "  help: give some Funcs with updates a place, with compute_root or compute_at",
             stage->function->name);
    const Expr *is_live = stage_region(&nest->regions, stage).is_live;
    int known = lw->facts.nonnegative.count, depth = nest->regions.depth;
    int guards = nest->regions.open.count ? LAST(nest->regions.open).guards.count : 0;
    bool was_padded = nest->is_padded;
    const StagePlan *plan = stage_plan(lw->plan, stage);
    nest->is_padded |= lw->has_padding && has_pad_tail(plan);
    lw->has_atomics |= plan->atomic != NULL;
    assume(&lw->facts, is_live);
    note_guard(nest, is_live);
    StageNest stage_nest = {.nest = nest};
    stage_nest.domain = make_domain(&nest->regions, plan, nest->widening.vector_loop);
    Widening outside = nest->widening, widening = nest->widening = specialized(nest, plan);
    for (int i = 0; i < plan->loops.count; i++) // refuse what is too wide before laying it out
        widening = widen(nest, widening, plan, &stage_nest.domain->loops[i]);
    stage_nest.accumulator = plan_accumulator(stage_nest.domain, &nest->placement);
    check_replicas(nest->gpu, stage_nest.domain,
                   stage_nest.accumulator ? stage_nest.accumulator->shuffled : NULL);
    nest->regions.stage_depth++;
    const Stmt *loops = build_level(&stage_nest, 0);
    nest->regions.stage_depth--;
    lw->facts.nonnegative.count = known;
    nest->regions.depth = depth;
    nest->is_padded = was_padded;
    nest->widening = outside;
    if (nest->regions.open.count)
        LAST(nest->regions.open).guards.count = guards;
    return make_if(nest->ir, is_live, specialize_stage(lw, plan, loops), &empty_stmt);
}

static const Stmt *allocate(Nest *nest, const Function *function, const Stmt *body) {
    bool is_padded =
        nest->lw->has_padding && function_plan(nest->lw->plan, function)->is_staged_copy;
    const Expr *fills_padding = make_binary(nest->ir, OP_AND, make_bool(nest->ir, is_padded),
                                            is_computed_in_run(nest->lw, function));
    return allocate_function(&nest->regions, function, fills_padding, body);
}

// Computes the last `count` Funcs of the site's list, producers first, and then the rest of the
// stage, if there is one.
static const Stmt *build_functions(Nest *nest, const Site *site, int count,
                                   const StageNest *stage) {
    if (count == 0)
        return stage ? build_from(stage, site->level) : &empty_stmt;
    const Function *function = site->computed.items[count - 1];
    bool *is_available = &nest->regions.is_available[function->id];
    if (*is_available) // an inlined Func that an enclosing loop has computed for this use too
        return build_functions(nest, site, count - 1, stage);

    *is_available = true;
    StmtList steps = {0};
    for (int k = 0; k < function->stages.count; k++)
        APPEND(nest->ir->arena, &steps, build_stage(nest, function->stages.items[k]));
    const Stmt *own = make_block(nest->ir, steps);
    if (!stage && nest->lw->suits_units && nest->lw->wants_units)
        own = make_stmt(nest->ir, &(Stmt){.kind = STMT_UNIT,
                                          .children = &own,
                                          .child_count = 1,
                                          .unit.func = function->name});
    const Stmt *rest = build_functions(nest, site, count - 1, stage);
    *is_available = false;
    if (is_ahead(nest->lw->plan, function)) {
        const Function *next = count > 1 ? site->computed.items[count - 2] : NULL;
        return note_dependencies(
            &nest->regions,
            allocate(nest, function, join_phases(nest->lw, function, own, next, rest)), own);
    }
    const Stmt *body = make_pair(nest->ir, own, rest);
    bool is_stored_here =
        function->role == SCH_ROLE_INTERMEDIATE && !function_plan(nest->lw->plan, function)->store;
    return is_stored_here ? allocate(nest, function, body) : body;
}

static const Stmt *build_site(Nest *nest, const Site *site, const StageNest *stage) {
    if (!site->computed.count && !site->stored.count)
        return build_functions(nest, site, 0, stage);
    int mark = nest->regions.undo.count;
    const Expr *is_needed = make_bool(nest->ir, true);
    const Bounds *variables =
        stage ? variable_bounds(stage->domain, site->level, &is_needed) : NULL;
    is_needed = simplify(&nest->lw->facts, is_needed);
    if (!is_constant(is_needed)) { // build_level forgets these
        assume(&nest->lw->facts, is_needed);
        note_guard(nest, is_needed);
    }
    infer_regions(&nest->regions, site, variables);
    BindingList lets = nest->regions.lets;
    for (int i = 0; i < site->stored.count; i++)
        nest->regions.stored_within[site->stored.items[i]->id] = nest->regions.open.count;
    Site ordered = stage ? *site : order_ahead_funcs(nest->lw, site);
    const Stmt *body = build_functions(nest, &ordered, site->computed.count, stage);
    for (int i = 0; i < site->stored.count; i++)
        body = allocate(nest, site->stored.items[i], body);
    leave_site(&nest->regions, mark);
    return make_if(nest->ir, is_needed, wrap_in_lets(nest->ir, lets, body), &empty_stmt);
}

// Each unit costs LLVM a fixed time, which a few small ones would not repay. A Func on the stack or
// in registers must share a function with its consumers.
static bool suits_units(const Lowering *lw, const Site *root) {
    const FunctionList lists[] = {root->computed, root->stored};
    for (int k = 0; k < COUNT(lists); k++) {
        for (int i = 0; i < lists[k].count; i++) {
            const Directive *memory = function_plan(lw->plan, lists[k].items[i])->memory;
            if (memory && memory->memory != SCH_MEMORY_HEAP)
                return false;
        }
    }
    return root->computed.count >= FEWEST_UNITS && !lw->target.gpu;
}

const Stmt *build_loop_nests(Lowering *lw) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; is_realized(lw, function) && k < function->stages.count; k++) {
            StagePlan *plan = stage_plan(lw->plan, function->stages.items[k]);
            sink_reduction_lanes(lw, plan);
            lw->has_padding |= has_pad_tail(plan) && !lw->target.gpu;
        }
    }
    Nest nest = {.lw = lw, .ir = lw->ir, .regions = new_regions(lw), .widening = {1, 1, NULL}};
    place_functions(lw, &nest.placement);
    lw->suits_units = suits_units(lw, &nest.placement.root);
    return build_site(&nest, &nest.placement.root, NULL);
}
