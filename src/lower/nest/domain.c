#include "lower/nest/domain.h"

// A loop has a depth for its lets, and then its own.
enum { DEPTHS_OF_A_LOOP = 2 };

static int loop_depth(const Domain *domain, int position) {
    return domain->regions->depth + DEPTHS_OF_A_LOOP * (position + 1);
}

static Ir *domain_ir(const Domain *domain) {
    return domain->regions->lw->ir;
}

static bool has_constant_extent(const Loop *loop) {
    return loop->kind == LOOP_UNROLLED || loop->kind == LOOP_VECTOR || loop->gpu >= GPU_THREADS;
}

static bool range_uses(Ir *ir, const Variable *variable, const Expr *symbol) {
    return uses(ir, variable->range.begin, symbol) || uses(ir, variable->range.end, symbol);
}

// The position of the first loop that comes from variable `v`.
static int first_loop(const StagePlan *plan, int v) {
    int position = 0;
    while (!(plan->loops.items[position]->variables >> v & 1))
        position++;
    return position;
}

// A dependent range can be its loops' own when all that it depends on is settled before them.
static bool can_use_own_range(const Domain *domain, int v, bool in_vector) {
    Ir *ir = domain_ir(domain);
    const StagePlan *plan = domain->plan;
    const Variable *variables = plan->stage->variables.items, *variable = &variables[v];
    if (v < plan->stage->shared || !is_dependent(variable))
        return v >= plan->stage->shared;
    if (first_loop(plan, v) < plan->shared_loops) // its host needs one extent for it
        return false;
    VariableSet needed = 0;
    for (int u = 0; u < v; u++) {
        if (!range_uses(ir, variable, variables[u].symbol))
            continue;
        if (variables[u].position < 0 && !domain->is_own_range[u])
            return false;
        needed |= (VariableSet)1 << u;
    }

    bool loads = (variable->range.begin->flags | variable->range.end->flags) & HAS_LOAD;
    bool is_extent_fixed = is_constant(index_sub(ir, variable->range.end, variable->range.begin));
    for (int i = 0, first = first_loop(plan, v); i < plan->loops.count; i++) {
        const Loop *loop = plan->loops.items[i];
        in_vector |= i < first && loop->kind == LOOP_VECTOR;
        if (i >= first && loop->variables & needed)
            return false;
        if (loop->variables >> v & 1 &&
            (loop->variables != (VariableSet)1 << v || loop->gpu == GPU_BLOCKS ||
             (has_constant_extent(loop) && !loop->has_factor_as_extent && !is_extent_fixed)))
            return false;
    }
    return !(loads && in_vector); // a lane that is masked off must not load
}

// Binds a range's end to a variable if it loads from memory, so that constraints and bounds hold no
// loads.
static const Expr *loaded_once(Domain *domain, int v, const char *end_name, const Expr *end) {
    if (!(end->flags & HAS_LOAD))
        return end;
    Ir *ir = domain_ir(domain);
    const char *name = format(ir->arena, "%s.%s", domain->plan->all.items[v]->name, end_name);
    int position = first_loop(domain->plan, v);
    Interval range = {wide_max(end->range.lo, -INDEX_LIMIT), wide_min(end->range.hi, INDEX_LIMIT)};
    const Expr *variable = make_variable(ir, name, loop_depth(domain, position) - 1, range);
    APPEND(ir->arena, &domain->loops[position].lets, (Binding){variable, end});
    return variable;
}

static void choose_ranges(Domain *domain, bool in_vector) {
    Ir *ir = domain_ir(domain);
    const Stage *stage = domain->plan->stage;
    const Bounds *box = stage_region(domain->regions, stage).bounds;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        Range *range = &domain->ranges[v];
        domain->is_own_range[v] = variable->position < 0 && can_use_own_range(domain, v, in_vector);
        if (domain->is_own_range[v]) {
            range->begin = loaded_once(domain, v, "begin", variable->range.begin);
            range->end = loaded_once(domain, v, "end", variable->range.end);
        } else {
            *range = (Range){box[v].lo, index_offset(ir, box[v].hi, 1)};
        }
        domain->extents[v] =
            simplify(&domain->regions->lw->facts, index_sub(ir, range->end, range->begin));
    }
}

static void cover_box(Domain *domain) {
    Ir *ir = domain_ir(domain);
    const Stage *stage = domain->plan->stage;
    for (int v = 0; domain->box && v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position < 0 ||
            is_constant_value(domain->extents[v], domain->box[variable->position]))
            continue;
        domain->extents[v] = index_constant(ir, domain->box[variable->position]);
        domain->padded |= (VariableSet)1 << v;
    }
}

static void find_extents(Domain *domain) {
    Ir *ir = domain_ir(domain);
    const Facts *facts = &domain->regions->lw->facts;
    const Expr **extents = domain->extents, *zero = index_constant(ir, 0);
    for (int t = 0; t < domain->plan->transforms.count; t++) {
        const Transform *transform = &domain->plan->transforms.items[t];
        int whole = transform->whole->id, outer = transform->outer->id,
            inner = transform->inner->id;
        if (transform->kind == TRANSFORM_FUSE) {
            const Expr *rows = simplify(facts, index_max(ir, extents[outer], zero));
            extents[inner] = simplify(facts, index_max(ir, extents[inner], zero));
            extents[whole] = index_mul(ir, rows, extents[inner]);
            continue;
        }
        const Expr *factor = domain->factors[whole] =
            transform_factor(domain->regions->lw->plan, transform);
        if (transform->kind == TRANSFORM_SKEW) {
            extents[inner] = index_combine(
                ir, extents[whole], 1, index_offset(ir, extents[outer], -1), constant_term(factor));
        } else {
            extents[outer] = index_tile_count(ir, extents[whole], factor);
            extents[inner] = factor;
        }
    }
}

// A fused extent is a product, which the prover cannot bound; its two sides it can.
static bool find_constant_extent(const Domain *domain, const Loop *loop, int64_t *bound) {
    if (find_upper_bound(&domain->regions->lw->facts, domain->extents[loop->id], bound))
        return true;
    for (int t = 0; t < domain->plan->transforms.count; t++) {
        const Transform *fuse = &domain->plan->transforms.items[t];
        int64_t outer, inner;
        if (fuse->kind == TRANSFORM_FUSE && fuse->whole == loop &&
            find_constant_extent(domain, fuse->outer, &outer) &&
            find_constant_extent(domain, fuse->inner, &inner)) {
            *bound = outer > 0 && inner > 0 ? outer * inner : 0;
            return *bound < INT32_MAX;
        }
    }
    return false;
}

static void add_constraint(Domain *domain, const Expr *value, const Expr *end,
                           VariableSet variables) {
    Ir *ir = domain_ir(domain);
    const Expr *slack = index_offset(ir, index_sub(ir, end, value), -1);
    APPEND(ir->arena, &domain->constraints, (Constraint){.slack = slack, .variables = variables});
}

// Keeps `value`, which stands for the loop, below its extent.
static void keep_in_extent(Domain *domain, const Expr *value, const Loop *loop) {
    const Stage *stage = domain->plan->stage;
    add_constraint(domain, value, domain->extents[loop->id], loop->variables);
    LAST(domain->constraints).is_region_edge =
        loop->id < stage->variables.count && stage->variables.items[loop->id].position >= 0;
}

static void make_loops(Domain *domain) {
    Ir *ir = domain_ir(domain);
    for (int i = 0; i < domain->plan->loops.count; i++) {
        DomainLoop *open = &domain->loops[i];
        const Loop *loop = open->loop = domain->plan->loops.items[i];
        open->end = domain->extents[loop->id];
        int64_t bound;
        if (has_constant_extent(loop) && !find_constant_extent(domain, loop, &bound)) {
            const char *verb = directive_name(loop->kind_directive->kind);
            if (loop->gpu)
                fail(ir->arena, loop->kind_directive->where,
                     "cannot apply %s to loop '%s' of %s\n  note: its extent, %s, has no constant "
                     "bound\n"
                     "  help: split it first, and name the inner loop",
                     verb, loop->name, stage_name(ir->arena, domain->plan->stage),
                     show_expr(ir->arena, open->end));
            fail(ir->arena, loop->kind_directive->where,
                 "cannot %s loop '%s' of %s\n  note: its extent, %s, has no constant bound\n"
                 "  help: give a factor, as in %s(%s, %s), or fix the size",
                 verb, loop->name, stage_name(ir->arena, domain->plan->stage),
                 show_expr(ir->arena, open->end), verb, loop->name,
                 loop->kind == LOOP_VECTOR ? "vec" : "4");
        }
        if (has_constant_extent(loop))
            open->end = index_constant(ir, bound > 0 ? bound : 0);
        Interval range = {0, wide_min(wide_max(open->end->range.hi - 1, 0), 2 * (Wide)INDEX_LIMIT)};
        // Inside another stage's loops, the same names would be hard to tell apart.
        const char *name =
            domain->regions->depth > 1
                ? format(ir->arena, "%s.%s", domain->plan->stage->function->name, loop->name)
                : loop->name;
        open->variable = make_variable(ir, name, loop_depth(domain, i), range);
        if (open->end != domain->extents[loop->id])
            keep_in_extent(domain, open->variable, loop);
    }
}

static bool leads_to_parallel_loop(const StagePlan *plan, const Loop *loop) {
    bool found = loop->kind == LOOP_PARALLEL;
    for (int t = 0; t < plan->transforms.count && !found; t++) {
        const Transform *transform = &plan->transforms.items[t];
        if (transform->kind == TRANSFORM_FUSE &&
            (transform->outer == loop || transform->inner == loop))
            found = leads_to_parallel_loop(plan, transform->whole);
        else if (transform->kind == TRANSFORM_SPLIT && transform->whole == loop)
            found = leads_to_parallel_loop(plan, transform->outer) ||
                    leads_to_parallel_loop(plan, transform->inner);
        else if (transform->whole == loop ||
                 (transform->kind == TRANSFORM_SKEW && transform->outer == loop))
            found = transform->kind == TRANSFORM_SKEW; // which may lead anywhere
    }
    return found;
}

static bool shifts(const Domain *domain, const Transform *split) {
    return split->directive->tail == SCH_TAIL_SHIFT &&
           !leads_to_parallel_loop(domain->plan, split->whole);
}

static const Expr *join_split(const Domain *domain, const Transform *split, const Expr *outer,
                              const Expr *inner) {
    Ir *ir = domain_ir(domain);
    const Expr *factor = domain->factors[split->whole->id], *start = index_mul(ir, outer, factor);
    if (shifts(domain, split)) {
        const Expr *last_start = index_sub(ir, domain->extents[split->whole->id], factor);
        start = index_min(ir, start, index_max(ir, last_start, index_constant(ir, 0)));
    }
    return index_add(ir, start, inner);
}

// Undoes the transforms: by Loop.id, the values that each loop takes while the first `level`
// present loops stand still. With all of them still, both ends are its value.
static Bounds *loop_bounds(const Domain *domain, int level) {
    Ir *ir = domain_ir(domain);
    const StagePlan *plan = domain->plan;
    Bounds *bounds = NEW_ARRAY(ir->arena, Bounds, plan->all.count);
    bool *moves = NEW_ARRAY(ir->arena, bool, plan->all.count);
    const Expr *zero = index_constant(ir, 0);
    for (int i = 0; i < plan->loops.count; i++) {
        int id = plan->loops.items[i]->id;
        const DomainLoop *open = &domain->loops[i];
        bool runs_once = !has_constant_extent(open->loop) && is_constant_value(open->end, 1);
        const Expr *variable = runs_once ? zero : open->variable;
        moves[id] = i >= level;
        bounds[id] = moves[id] ? (Bounds){zero, index_offset(ir, domain->extents[id], -1)}
                               : (Bounds){variable, variable};
    }
    for (int t = plan->transforms.count; t-- > 0;) {
        const Transform *transform = &plan->transforms.items[t];
        int whole = transform->whole->id, outer = transform->outer->id,
            inner = transform->inner->id;
        if (transform->kind == TRANSFORM_FUSE) {
            const Expr *width = domain->extents[inner],
                       *column = index_mod(ir, bounds[whole].lo, width);
            moves[outer] = moves[inner] = moves[whole];
            bounds[outer] = (Bounds){index_div(ir, bounds[whole].lo, width),
                                     index_div(ir, bounds[whole].hi, width)};
            bounds[inner] = moves[whole] ? (Bounds){zero, index_offset(ir, width, -1)}
                                         : (Bounds){column, column};
            if (moves[whole]) // with no columns, the quotient says nothing
                bounds[outer].hi =
                    index_min(ir, bounds[outer].hi, index_offset(ir, domain->extents[outer], -1));
        } else if (transform->kind == TRANSFORM_SKEW) {
            int64_t factor = constant_term(domain->factors[whole]);
            Bounds *own = &bounds[whole];
            moves[whole] = moves[outer] || moves[inner];
            own->lo = index_combine(ir, bounds[inner].lo, 1, bounds[outer].hi, -factor);
            own->hi = index_combine(ir, bounds[inner].hi, 1, bounds[outer].lo, -factor);
            if (moves[whole]) {
                own->lo = index_max(ir, own->lo, zero);
                own->hi = index_min(ir, own->hi, index_offset(ir, domain->extents[whole], -1));
            }
        } else {
            moves[whole] = moves[outer] || moves[inner];
            bounds[whole].lo = join_split(domain, transform, bounds[outer].lo, bounds[inner].lo);
            bounds[whole].hi = join_split(domain, transform, bounds[outer].hi, bounds[inner].hi);
            if (moves[whole])
                bounds[whole].hi =
                    index_min(ir, bounds[whole].hi, index_offset(ir, domain->extents[whole], -1));
        }
    }
    return bounds;
}

// From counts that start at 0 to values of variable `v`.
static Bounds offset_by_range(const Domain *domain, int v, Bounds counts) {
    Ir *ir = domain_ir(domain);
    Range range = domain->ranges[v];
    if (!domain->plan->stage->variables.items[v].reversed)
        return (Bounds){index_add(ir, range.begin, counts.lo),
                        index_add(ir, range.begin, counts.hi)};
    const Expr *last = index_offset(ir, range.end, -1);
    return (Bounds){index_sub(ir, last, counts.hi), index_sub(ir, last, counts.lo)};
}

static const Expr *in_loops(Domain *domain, const Expr *e) {
    return rewrite(&domain->to_loops.rewriter, e);
}

static void define_variables(Domain *domain) {
    Ir *ir = domain_ir(domain);
    const StagePlan *plan = domain->plan;
    const Bounds *values = loop_bounds(domain, plan->loops.count);
    for (int t = 0; t < plan->transforms.count; t++) {
        const Transform *split = &plan->transforms.items[t];
        if (split->kind == TRANSFORM_SPLIT) // a shifted tile is short only when the whole extent is
            keep_in_extent(domain,
                           values[(shifts(domain, split) ? split->inner : split->whole)->id].lo,
                           split->whole);
        if (split->kind != TRANSFORM_SKEW)
            continue;
        const Expr *count = values[split->whole->id].lo;
        add_constraint(domain, index_constant(ir, -1), count, split->inner->variables);
        add_constraint(domain, count, domain->extents[split->whole->id], split->inner->variables);
    }

    ExprList symbols = {0}, definitions = {0};
    domain->to_loops = substitution(ir, NULL, NULL, 0);
    for (int v = 0; v < plan->stage->variables.count; v++) {
        const Variable *variable = &plan->stage->variables.items[v];
        APPEND(ir->arena, &definitions, in_loops(domain, offset_by_range(domain, v, values[v]).lo));
        APPEND(ir->arena, &symbols, variable->symbol);
        domain->to_loops = substitution(ir, symbols.items, definitions.items, symbols.count);
        if (variable->position < 0 && !domain->is_own_range[v]) {
            add_constraint(domain, index_offset(ir, variable->range.begin, -1), variable->symbol,
                           (VariableSet)1 << v);
            add_constraint(domain, variable->symbol, variable->range.end, (VariableSet)1 << v);
        }
    }
}

static void place_constraints(Domain *domain) {
    const StagePlan *plan = domain->plan;
    for (int i = 0; i < plan->stage->guards.count; i++)
        APPEND(domain_ir(domain)->arena, &domain->constraints,
               (Constraint){.slack = plan->stage->guards.items[i], .variables = STAGE_GUARD});
    int base = domain->regions->depth, latest = 0;
    for (int i = 0; i < plan->loops.count; i++) {
        DomainLoop *loop = &domain->loops[i];
        loop->end = in_loops(domain, loop->end);
        for (int j = 0; j < loop->lets.count; j++) {
            loop->lets.items[j].value = in_loops(domain, loop->lets.items[j].value);
            note_let(domain->regions->lw, loop->lets.items[j]);
        }
    }
    for (int i = 0; i < domain->constraints.count; i++) {
        Constraint *constraint = &domain->constraints.items[i];
        constraint->slack = in_loops(domain, constraint->slack);
        int deeper = constraint->slack->depth - base;
        constraint->level = deeper > 0 ? (deeper + DEPTHS_OF_A_LOOP - 1) / DEPTHS_OF_A_LOOP : 0;
        // A load is safe only once the variables in its index are known to be in range.
        if (constraint->slack->flags & HAS_LOAD && constraint->level < latest)
            constraint->level = latest;
        latest = constraint->level > latest ? constraint->level : latest;
    }
}

Domain *make_domain(const Regions *regions, const StagePlan *plan, const int64_t *box,
                    bool in_vector) {
    Arena *arena = regions->lw->ir->arena;
    Domain *domain = NEW(arena, Domain);
    *domain = (Domain){.regions = regions, .plan = plan, .box = box};
    domain->loops = NEW_ARRAY(arena, DomainLoop, plan->loops.count);
    domain->extents = NEW_ARRAY(arena, const Expr *, plan->all.count);
    domain->factors = NEW_ARRAY(arena, const Expr *, plan->all.count);
    domain->ranges = NEW_ARRAY(arena, Range, plan->stage->variables.count);
    domain->is_own_range = NEW_ARRAY(arena, bool, plan->stage->variables.count);
    choose_ranges(domain, in_vector);
    cover_box(domain);
    find_extents(domain);
    make_loops(domain);
    define_variables(domain);
    place_constraints(domain);
    domain->depth = loop_depth(domain, plan->loops.count - 1);
    return domain;
}

const Bounds *variable_bounds(Domain *domain, int level, const Expr **is_needed) {
    Ir *ir = domain_ir(domain);
    const Stage *stage = domain->plan->stage;
    const Bounds *counts = loop_bounds(domain, level);
    Bounds *bounds = NEW_ARRAY(ir->arena, Bounds, stage->variables.count);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position < 0 && first_loop(domain->plan, v) >= level) {
            bounds[v] = range_bounds(domain->regions, stage, v, bounds);
            continue;
        }
        Bounds own = variable->position >= 0 && domain->box // then none of its loops stands still
                         ? stage_region(domain->regions, stage).bounds[v]
                         : offset_by_range(domain, v, counts[v]);
        own = (Bounds){in_loops(domain, own.lo), in_loops(domain, own.hi)};
        if (variable->position < 0 && !domain->is_own_range[v]) {
            Bounds range = range_bounds(domain->regions, stage, v, bounds);
            if (is_needed && own.lo == own.hi) {
                *is_needed =
                    make_binary(ir, OP_AND, *is_needed, make_binary(ir, OP_LE, range.lo, own.lo));
                *is_needed =
                    make_binary(ir, OP_AND, *is_needed, make_binary(ir, OP_LE, own.hi, range.hi));
            } else {
                own = (Bounds){index_max(ir, own.lo, range.lo), index_min(ir, own.hi, range.hi)};
            }
        }
        const Facts *facts = &domain->regions->lw->facts;
        bounds[v] = (Bounds){simplify(facts, own.lo), simplify(facts, own.hi)};
    }
    return bounds;
}

// The most slack that the loops inside `position` can give; NULL if there is no limit.
static const Expr *best_slack(Domain *domain, const Expr *slack, int position) {
    Ir *ir = domain_ir(domain);
    for (int i = domain->plan->loops.count - 1; i > position && slack; i--) {
        const DomainLoop *inner = &domain->loops[i];
        if (uses(ir, slack, inner->variable))
            slack = bounds_over(ir, slack, inner->variable, index_constant(ir, 0), inner->end).hi;
    }
    return slack && slack->depth <= domain->loops[position].variable->depth ? slack : NULL;
}

// Skips the iterations that lie wholly outside the Func's triangle. The rest need no guard.
static void keep_to_triangle(Domain *domain, int position, Range *range) {
    Ir *ir = domain_ir(domain);
    const Stage *stage = domain->plan->stage;
    Triangle triangle = stage->function->triangle;
    if (!has_triangle(stage->function))
        return;
    const Expr *below = index_sub(ir, fold(ir, stage->indices.items[triangle.row]),
                                  fold(ir, stage->indices.items[triangle.column]));
    const Expr *slack = best_slack(domain, in_loops(domain, below), position);
    if (slack)
        solve_for(ir, slack, domain->loops[position].variable, &range->begin, &range->end);
}

static const Expr *margin_in_loops(Domain *domain, int i) {
    return in_loops(domain, domain->plan->margins.items[i]);
}

// Skips the steps of a sum whose terms all lie in the padding. The rest need no guard.
static void keep_to_margins(Domain *domain, int position, Range *range) {
    const DomainLoop *loop = &domain->loops[position];
    for (int i = 0; loop->loop->is_reduction && i < domain->plan->margins.count; i++) {
        const Expr *slack = best_slack(domain, margin_in_loops(domain, i), position);
        if (slack && !(slack->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX)))
            solve_for(domain_ir(domain), slack, loop->variable, &range->begin, &range->end);
    }
}

// The loop at which the margin is known, if unrolling will make it a constant there; or -1.
static int find_unrolled_test(const Domain *domain, const Expr *margin) {
    int innermost = -1, terms = 0;
    bool has_sum = false;
    for (int i = 0; i < domain->plan->loops.count; i++) {
        const DomainLoop *open = &domain->loops[i];
        for (int k = 0; k < term_count(margin); k++) {
            if (term_atom(margin, k) != open->variable || open->loop->kind != LOOP_UNROLLED ||
                instruction_of(open->loop))
                continue;
            innermost = i;
            terms++;
            has_sum |= open->loop->is_reduction;
        }
    }
    return has_sum && terms == term_count(margin) ? innermost : -1;
}

const Stmt *skip_margins(Domain *domain, int level, const Stmt *body) {
    Ir *ir = domain_ir(domain);
    for (int i = 0; level > 0 && i < domain->plan->margins.count; i++) {
        const Expr *margin = simplify(&domain->regions->lw->facts, margin_in_loops(domain, i));
        if (find_unrolled_test(domain, margin) == level - 1)
            body = make_if(ir, make_nonnegative(ir, margin), body, &empty_stmt);
    }
    return body;
}

Range tighten_loop(Domain *domain, int position) {
    Ir *ir = domain_ir(domain);
    const DomainLoop *loop = &domain->loops[position];
    Range range = {index_constant(ir, 0), loop->end};
    for (int i = 0; i < domain->constraints.count; i++) {
        Constraint *constraint = &domain->constraints.items[i];
        bool is_enforced_outside = constraint->enforced_at && constraint->enforced_at <= position;
        if (constraint->level <= position || is_enforced_outside)
            continue;
        const Expr *slack = best_slack(domain, constraint->slack, position);
        bool is_solved = slack && !(slack->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX)) &&
                         solve_for(ir, slack, loop->variable, &range.begin, &range.end);
        if (is_solved && slack == constraint->slack)
            constraint->enforced_at = position + 1;
    }
    keep_to_triangle(domain, position, &range);
    keep_to_margins(domain, position, &range);
    const Facts *facts = &domain->regions->lw->facts;
    return (Range){simplify(facts, range.begin), simplify(facts, range.end)};
}

const Stmt *guard_level(const Domain *domain, int level, VariableSet variables, const Stmt *body) {
    Ir *ir = domain_ir(domain);
    for (int i = domain->constraints.count; i-- > 0;) {
        const Constraint *constraint = &domain->constraints.items[i];
        if (constraint->level == level && constraint->variables & variables &&
            !constraint->enforced_at)
            body = make_guard(ir, make_nonnegative(ir, constraint->slack), body);
    }
    return body;
}
