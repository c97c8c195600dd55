// The ranges of a host's loops, and what its members do in one iteration of them. Both come from
// the Domain that each member would have by itself, with the host's variables in place of its own.

#include "lower/nest/shared_loops.h"

static const Expr *is_member_live(const Domain *member) {
    return stage_region(member->regions, member->plan->stage).is_live;
}

// `op` is OP_MIN or OP_MAX, over `ends` for the members that have work. The result means nothing
// when none has.
static const Expr *outermost_end(Ir *ir, Op op, Domain *const *members, ExprList ends) {
    if (!ends.count)
        return index_constant(ir, 0);
    const Expr *result = ends.items[0], *has_work = is_member_live(members[0]);
    for (int m = 1; m < ends.count; m++) {
        const Expr *is_live = is_member_live(members[m]),
                   *both = make_binary(ir, op, result, ends.items[m]);
        result =
            is_live == has_work
                ? both
                : make_select(ir, has_work, make_select(ir, is_live, both, result), ends.items[m]);
        has_work = make_binary(ir, OP_OR, has_work, is_live);
    }
    return result;
}

static bool are_equal(Lowering *lw, const Expr *a, const Expr *b) {
    a = without_lets(lw, a);
    b = without_lets(lw, b);
    return prove_at_most(&lw->facts, a, b) && prove_at_most(&lw->facts, b, a);
}

// Loops count from the start of a region, so two stages of one Func must have the same.
static void check_same_rows(Lowering *lw, const Domain *earlier, const Domain *later) {
    const Stage *a = earlier->plan->stage, *b = later->plan->stage;
    VariableSet shared = 0;
    for (int i = 0; i < later->plan->shared_loops; i++)
        shared |= later->plan->loops.items[i]->variables;
    int known = lw->facts.nonnegative.count;
    assume(&lw->facts, make_binary(lw->ir, OP_AND, is_member_live(earlier), is_member_live(later)));
    for (int u = 0; u < a->variables.count; u++)
        for (int v = 0; v < b->variables.count; v++)
            if (shared >> v & 1 &&
                a->variables.items[u].position == b->variables.items[v].position &&
                !(are_equal(lw, earlier->ranges[u].begin, later->ranges[v].begin) &&
                  are_equal(lw, earlier->ranges[u].end, later->ranges[v].end)))
                refuse_sharing(lw->ir->arena, sharing_directive(later->plan),
                               format(lw->ir->arena,
                                      "the two stages may span different ranges of '%s'",
                                      b->variables.items[v].symbol->symbol->name),
                               "share only the loops outside it");
    lw->facts.nonnegative.count = known;
}

Domain **size_host(const Walk *walk, const StagePlan *host) {
    Lowering *lw = walk->lw;
    Ir *ir = lw->ir;
    Domain **members = NEW_ARRAY(ir->arena, Domain *, host->members.count);
    const Expr *has_work = make_bool(ir, false);
    for (int m = 0; m < host->members.count; m++) {
        const StagePlan *plan = host->members.items[m];
        int known = lw->facts.nonnegative.count;
        assume(&lw->facts, stage_region(walk->regions, plan->stage).is_live);
        members[m] = make_domain(walk->regions, plan, NULL, walk->in_vector);
        lw->facts.nonnegative.count = known;
        has_work = make_binary(ir, OP_OR, has_work, is_member_live(members[m]));
        for (int earlier = 0; earlier < m; earlier++)
            if (members[earlier]->plan->stage->function == plan->stage->function)
                check_same_rows(lw, members[earlier], members[m]);
    }
    Bounds *counts = NEW_ARRAY(ir->arena, Bounds, host->loops.count);
    for (int i = 0; i < host->loops.count; i++) {
        ExprList ends = {0};
        for (int m = 0; m < host->members.count; m++)
            APPEND(ir->arena, &ends, members[m]->loops[i].end);
        counts[i] = (Bounds){index_constant(ir, 0),
                             index_offset(ir, outermost_end(ir, OP_MAX, members, ends), -1)};
    }
    set_stage_region(walk->regions, host->stage, (Region){counts, .is_live = has_work});
    return members;
}

static Substitution to_host(const Domain *host, const Domain *member) {
    Ir *ir = host->regions->lw->ir;
    ExprList own = {0}, shared = {0};
    for (int i = 0; i < host->plan->loops.count; i++) {
        APPEND(ir->arena, &own, member->loops[i].variable);
        APPEND(ir->arena, &shared, host->loops[i].variable);
    }
    return substitution(ir, own.items, shared.items, own.count);
}

static Range member_range(const Domain *host, Domain *member, int position) {
    Substitution shared = to_host(host, member);
    Range own = tighten_loop(member, position);
    return (Range){rewrite(&shared.rewriter, own.begin), rewrite(&shared.rewriter, own.end)};
}

Range tighten_host_loop(const Domain *host, int position) {
    Lowering *lw = host->regions->lw;
    Ir *ir = lw->ir;
    ExprList begins = {0}, ends = {0};
    for (int m = 0; m < host->plan->members.count; m++) {
        Range range = member_range(host, host->members[m], position);
        APPEND(ir->arena, &begins, range.begin);
        APPEND(ir->arena, &ends, range.end);
    }
    // A member's range means nothing in an iteration of the outer loops that it has no part in.
    const Expr *begin =
        index_max(ir, outermost_end(ir, OP_MIN, host->members, begins), index_constant(ir, 0));
    const Expr *end =
        index_min(ir, outermost_end(ir, OP_MAX, host->members, ends), host->loops[position].end);
    return (Range){simplify(&lw->facts, begin), simplify(&lw->facts, end)};
}

static Region member_region(const Domain *host, Domain *member, int level) {
    Lowering *lw = host->regions->lw;
    Ir *ir = lw->ir;
    const Expr *takes_part = is_member_live(member), *passes_guards = make_bool(ir, true);
    for (int i = 0; i < level; i++)
        takes_part =
            make_binary(ir, OP_AND, takes_part,
                        is_in_range(ir, host->loops[i].variable, member_range(host, member, i)));
    for (int i = 0; i < member->constraints.count; i++) {
        const Constraint *constraint = &member->constraints.items[i];
        bool is_enforced = constraint->enforced_at && constraint->enforced_at <= level;
        if (constraint->level <= level && !is_enforced && !(constraint->slack->flags & HAS_LOAD))
            passes_guards =
                make_binary(ir, OP_AND, passes_guards, make_nonnegative(ir, constraint->slack));
    }
    const Bounds *own = variable_bounds(member, level, &passes_guards);
    Substitution shared = to_host(host, member);
    Bounds *bounds = NEW_ARRAY(ir->arena, Bounds, member->plan->stage->variables.count);
    for (int v = 0; v < member->plan->stage->variables.count; v++)
        bounds[v] = (Bounds){simplify(&lw->facts, rewrite(&shared.rewriter, own[v].lo)),
                             simplify(&lw->facts, rewrite(&shared.rewriter, own[v].hi))};
    takes_part = make_binary(ir, OP_AND, takes_part, rewrite(&shared.rewriter, passes_guards));
    return (Region){bounds, .is_live = simplify(&lw->facts, takes_part)};
}

const Region *member_regions(const Domain *host, int level) {
    if (!host->members)
        return NULL;
    Region *regions = NEW_ARRAY(host->regions->lw->ir->arena, Region, host->plan->members.count);
    for (int m = 0; m < host->plan->members.count; m++)
        regions[m] = member_region(host, host->members[m], level);
    return regions;
}
