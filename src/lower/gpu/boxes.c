// Computes a block's Funcs over their whole storage, even where the block is at an edge.
//
//     thread i: if 64 * b + i < M: as(i) = a(64 * b + i)         as(i) = guarded(64 * b + i < M,
//     a(...)) thread i: if 64 * b + i < M: c(i) += as(i)            =>   c(i) += as(i) thread i: if
//     64 * b + i < M: y(64 * b + i) = c(i)          (as before)
//
// A Func's *box* begins where its region does, and has the constant extents of its storage. Points
// beyond the region get values that no real point reads. So one copy of the arithmetic serves whole
// tiles and edges, with no guards, and only the first loads and the last stores test the sizes.
//
// A load is safe at such a point if it lies in its producer's box. Otherwise a pure definition
// guards it, and an update keeps to its region.

#include "lower/gpu/nest.h"

static bool is_block_level(const Site *site) {
    bool is_in_block = false;
    for (; site->stage; site = site->parent) {
        const Loop *loop = site->level ? site->stage->loops.items[site->level - 1] : NULL;
        if (loop && (loop->gpu >= GPU_THREADS || loop->kind == LOOP_VECTOR))
            return false;
        is_in_block |= loop && loop->gpu == GPU_BLOCKS;
    }
    return is_in_block;
}

static bool is_in_registers(Plan *plan, const Function *function) {
    const Directive *memory = function_plan(plan, function)->memory;
    return memory && memory->memory == SCH_MEMORY_REGISTER;
}

static bool feeds_registers(Lowering *lw, const Function *function) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *consumer = lw->program->order.items[i];
        for (int k = 0; is_in_registers(lw->plan, consumer) && k < consumer->stages.count; k++)
            if (stage_loads_of(lw->ir, consumer->stages.items[k], function).count)
                return true;
    }
    return false;
}

// Whether it does something that is safe only at real points, and that no guard on a load covers.
static bool needs_real_points(Ir *ir, const Stage *stage) {
    unsigned in_bounds = 0;
    for (int i = 0; i < stage->guards.count; i++)
        in_bounds |= stage->guards.items[i]->flags;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position < 0)
            in_bounds |= variable->range.begin->flags | variable->range.end->flags;
    }
    return in_bounds & HAS_LOAD || collect_in_stage(ir, stage, OP_CHECKED, &(Map){0}).count ||
           collect_in_stage(ir, stage, OP_TABLE, &(Map){0}).count;
}

// A producer's region is inferred from real points, so it must lie outside the pure loops.
static bool has_producer_in_pure_loop(const Lowering *lw, const StagePlan *plan) {
    const Stage *stage = plan->stage;
    VariableSet pure = 0, opened = 0;
    for (int v = 0; v < stage->variables.count; v++)
        pure |= (VariableSet)(stage->variables.items[v].position >= 0) << v;
    for (int level = 1; level <= plan->loops.count; level++) {
        const Site *site = site_of(&lw->tree->placement, plan, level);
        opened |= plan->loops.items[level - 1]->variables;
        if (opened & pure && (site->computed.count || site->stored.count))
            return true;
    }
    return false;
}

static bool can_cover_box(const Regions *regions, const StagePlan *plan) {
    const Stage *stage = plan->stage;
    const Bounds *own = stage_region(regions, stage).bounds,
                 *stored = storage_region(regions, stage->function).bounds;
    for (int v = 0; v < stage->variables.count; v++) {
        int d = stage->variables.items[v].position;
        if (d >= 0 && (own[v].lo != stored[d].lo || own[v].hi != stored[d].hi))
            return false;
    }
    return !plan->host && !needs_real_points(regions->lw->ir, stage) &&
           !has_producer_in_pure_loop(regions->lw, plan);
}

// Whether its pure definition can write every element of a storage that is the site's own.
static bool can_fill(const Regions *regions, const Function *function) {
    Lowering *lw = regions->lw;
    const FunctionPlan *own = function_plan(lw->plan, function);
    bool can = function->role == SCH_ROLE_INTERMEDIATE && !function->cycle &&
               !function->is_recurrence && !function->is_extern && !function->is_passed &&
               !own->store && !own->hoist && !own->is_kept && !own->bundle &&
               !function->stages.items[0]->guards.count && keeps_to_its_point(lw->ir, function);
    for (int d = 0; d < function->rank; d++)
        can &= !own->folds[d];
    StagePlanList plans = plan_and_branches(lw->plan, function->stages.items[0]);
    for (int i = 0; can && i < plans.count; i++)
        can = can_cover_box(regions, plans.items[i]);
    return can;
}

static const int64_t *find_box(const Regions *regions, const Function *function) {
    Lowering *lw = regions->lw;
    const Bounds *stored = storage_region(regions, function).bounds;
    int64_t *box = NEW_ARRAY(lw->ir->arena, int64_t, function->rank + 1), points = 1;
    for (int d = 0; d < function->rank; d++) {
        const Expr *extent = index_offset(lw->ir, index_sub(lw->ir, stored[d].hi, stored[d].lo), 1);
        const Expr *exact = simplify(&lw->facts, extent);
        box[d] = constant_term(exact);
        if ((!is_constant(exact) && !find_upper_bound(&lw->facts, extent, &box[d])) || box[d] < 1 ||
            box[d] > lw->target.gpu->most_shared_bytes / points)
            return NULL;
        points *= box[d];
    }
    return box;
}

void choose_boxes(Regions *regions) {
    Lowering *lw = regions->lw;
    regions->boxes = (Map){0};
    if (!lw->target.gpu || regions->warm_up.step || !is_block_level(regions->site))
        return;
    for (int i = 0; i < regions->site->computed.count; i++) {
        const Function *function = regions->site->computed.items[i];
        if (map_get(&regions->computed, function) && can_fill(regions, function) &&
            (is_in_registers(lw->plan, function) || feeds_registers(lw, function)))
            map_put(lw->ir->arena, &regions->boxes, function, find_box(regions, function));
    }
}

const int64_t *box_of(const Regions *regions, const Function *function) {
    while (regions && !map_get(&regions->computed, function))
        regions = regions->outer;
    return regions ? map_get(&regions->boxes, function) : NULL;
}

const int64_t *box_for_stage(const Regions *regions, const StagePlan *plan) {
    const int64_t *box = box_of(regions, plan->stage->function);
    return box && can_cover_box(regions, plan) ? box : NULL;
}

static bool is_in_box(const Walk *walk, const Expr *load) {
    Lowering *lw = walk->lw;
    const Function *producer = loaded_function(lw->program, load);
    const int64_t *box = box_of(walk->regions, producer);
    for (int d = 0; box && d < load->count; d++) {
        const Expr *offset =
            index_sub(lw->ir, load->args[d], storage_region(walk->regions, producer).bounds[d].lo);
        if (offset->flags & HAS_LOAD || !prove_nonnegative(&lw->facts, offset) ||
            !prove_at_most(&lw->facts, offset, index_constant(lw->ir, box[d] - 1)))
            return false;
    }
    return box != NULL;
}

static bool reads_only_boxes(const Walk *walk, const Expr *e) {
    ExprList loads = {0};
    collect(walk->lw->ir, e, OP_LOAD, &(Map){0}, &loads);
    bool is_safe = true;
    for (int i = 0; i < loads.count && is_safe; i++)
        is_safe = is_in_box(walk, loads.items[i]);
    return is_safe;
}

// A variable that `e` does not use may be anywhere, so long as its range has some point.
static const Expr *is_value_of_real_point(Ir *ir, const Domain *domain, const Expr *e) {
    const Stage *stage = domain->plan->stage;
    const Expr *all = make_bool(ir, true);
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr *symbol = stage->variables.items[v].symbol;
        Range range = domain->ranges[v];
        if (domain->padded >> v & 1)
            all = make_binary(
                ir, OP_AND, all,
                make_binary(ir, OP_LT, uses(ir, e, symbol) ? symbol : range.begin, range.end));
    }
    return all;
}

const Stmt *guard_loads_beyond_region(const Walk *walk, const Stmt *s) {
    Ir *ir = walk->lw->ir;
    Domain *domain = walk->domain;
    Stmt shape = *s;
    const Expr **exprs = COPY_ARRAY(ir->arena, const Expr *, s->exprs, s->expr_count);
    for (int i = 0; i < s->expr_count; i++) {
        bool is_target = s->kind == STMT_STORE && i % 2 == 0;
        if (is_target || reads_only_boxes(walk, rewrite(&domain->to_loops.rewriter, exprs[i])))
            continue;
        exprs[i] = guard_every_load(ir, is_value_of_real_point(ir, domain, exprs[i]), exprs[i]);
        domain->has_guarded_loads = true;
    }
    shape.exprs = exprs;
    return make_stmt(ir, &shape);
}
