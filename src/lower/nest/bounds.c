// Gives the tree's loops their ranges and guards, and puts its stores in terms of those loops.
//
//     for y:                          for y in 0..H:
//       stage bx:               =>      stage bx:
//         for y: bx(y) = ...              for bx.y in 0..3: bx(y + bx.y) = ...
//       by(y) = ...                     by(y) = ...
//
// regions.h finds what each site must compute, and domain.h what that makes of one stage's loops.

#include "algo/externs.h"
#include "lower/gpu/nest.h"
#include "lower/nest/shared_loops.h"

static const Stmt *visit(void *pass, const Stmt *s);

static const Stmt *wrap_site_body(Ir *ir, const Regions *regions, const Stmt *body) {
    const WarmUp *warm_up = &regions->warm_up;
    BindingList lets = regions->lets;
    if (!warm_up->step)
        return wrap_in_lets(ir, lets, body);
    for (; lets.count > warm_up->outer_lets; lets.count--)
        body = make_let(ir, LAST(lets).variable, LAST(lets).value, body);
    return wrap_in_lets(ir, lets,
                        make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, warm_up->step,
                                  warm_up->range.begin, warm_up->range.end, body));
}

const Stmt *bound_site(Walk walk, const Stmt *site) {
    Regions *own = site->site.regions;
    if (own)
        choose_boxes(own);
    walk.regions = own ? own : walk.regions;
    const Stmt *body = visit(&walk, site->site.unbounded);
    return with_body(walk.lw->ir, site, own ? wrap_site_body(walk.lw->ir, own, body) : body);
}

// Leaves in the facts what holds inside it.
static const Stmt *enter_site(const Walk *walk, const Stmt *s) {
    Lowering *lw = walk->lw;
    const Site *place = s->site.place;
    Stmt site = *s;
    site.site = (SitePayload){.place = place, .unbounded = s->children[0]};
    const Expr *is_needed = make_bool(lw->ir, true);
    bool has_members =
        place->stage && place->stage->members.count && place->level == place->stage->loops.count;
    if (place->computed.count || place->stored.count || has_members) {
        const Bounds *variables =
            place->stage ? variable_bounds(walk->domain, place->level, &is_needed) : NULL;
        is_needed = simplify(&lw->facts, is_needed);
        if (!is_constant(is_needed))
            assume(&lw->facts, is_needed);
        const Region *members = place->stage ? member_regions(walk->domain, place->level) : NULL;
        site.site.regions = infer_regions((Regions){.lw = lw,
                                                    .outer = walk->regions,
                                                    .site = place,
                                                    .variables = variables,
                                                    .members = members,
                                                    .depth = inner_depth(walk) - 1});
    }
    return make_if(lw->ir, is_needed, bound_site(*walk, &site), &empty_stmt);
}

// A site of the present stage, under the guards that can first be tested there.
static const Stmt *guard_site(const Walk *walk, const Stmt *s) {
    Facts *facts = &walk->lw->facts;
    int known = facts->nonnegative.count, level = s->site.place->level;
    for (int i = 0; i < walk->domain->constraints.count; i++) {
        const Constraint *constraint = &walk->domain->constraints.items[i];
        if (constraint->level == level && !constraint->enforced_at)
            assume_nonnegative(facts, constraint->slack);
    }
    const Stmt *body = enter_site(walk, s);
    facts->nonnegative.count = known;
    return guard_level(walk->domain, level, ~(VariableSet)0,
                       skip_margins(walk->domain, level, body));
}

static Stmt loop_style(Lowering *lw, const StagePlan *plan, const Loop *loop) {
    const Directive *directive = loop->kind_directive;
    Stmt style = {.loop = {.kind = loop->kind,
                           .is_reduction = loop->is_reduction && loop->variables & plan->ordered,
                           .grain = 1,
                           .instruction = instruction_of(loop),
                           .gpu = loop->gpu}};
    if (is_cpu_parallel(loop) && directive->factors[0])
        style.loop.grain = evaluate_factor(lw->plan, directive->factors[0], directive);
    if (style.loop.instruction)
        style.where = directive->where;
    return style;
}

// One of a member's first loops runs just the iteration that its host is in.
static const Stmt *bound_shared_loop(Walk walk, const Stmt *body_site) {
    Ir *ir = walk.lw->ir;
    Facts *facts = &walk.lw->facts;
    int position = body_site->site.place->level - 1, known = facts->nonnegative.count;
    const Domain *domain = present_domain(&walk);
    const Expr *variable = domain->loops[position].variable;
    const Expr *turn = domain->host->loops[position].variable, *next = index_offset(ir, turn, 1);
    Range range = tighten_loop(walk.domain, position);
    const Expr *takes_part = simplify(facts, is_in_range(ir, turn, range));
    assume(facts, takes_part);
    assume_between(facts, variable, range.begin, range.end);
    const Stmt *body = guard_site(&walk, body_site);
    facts->nonnegative.count = known;
    return make_if(ir, takes_part,
                   make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, variable, turn, next, body),
                   &empty_stmt);
}

static const Stmt *bound_loop(Walk walk, const Stmt *body_site) {
    Lowering *lw = walk.lw;
    int position = body_site->site.place->level - 1;
    Domain *domain = present_domain(&walk);
    const DomainLoop *open = &domain->loops[position];
    if (position < domain->plan->shared_loops)
        return bound_shared_loop(walk, body_site);
    Stmt style = loop_style(lw, domain->plan, open->loop);
    bool can_tighten = open->loop->kind == LOOP_SERIAL || is_cpu_parallel(open->loop);
    Range range = !can_tighten      ? (Range){index_constant(lw->ir, 0), open->end}
                  : domain->members ? tighten_host_loop(domain, position)
                                    : tighten_loop(domain, position);
    int known = lw->facts.nonnegative.count;
    assume_between(&lw->facts, open->variable, range.begin, range.end);
    walk.in_vector |= open->loop->kind == LOOP_VECTOR;
    const Stmt *body = guard_site(&walk, body_site);
    lw->facts.nonnegative.count = known;
    return wrap_in_lets(lw->ir, open->lets,
                        make_loop(lw->ir, &style, open->variable, range.begin, range.end, body));
}

static const Stmt *bound_stage(Walk walk, const Stmt *s, const int64_t *box) {
    Lowering *lw = walk.lw;
    const StagePlan *plan = s->stage.plan;
    Domain **members = plan->members.count ? size_host(&walk, plan) : NULL;
    const Expr *is_live = stage_region(walk.regions, plan->stage).is_live;
    int known = lw->facts.nonnegative.count;
    assume(&lw->facts, is_live);
    Stmt stage = *s;
    Domain *around = walk.domain;
    walk.domain = stage.stage.domain = make_domain(walk.regions, plan, box, walk.in_vector);
    walk.domain->host = plan->host ? around : NULL;
    walk.domain->members = members;
    const Stmt *loops = is_extern_call(s->stage.plan->stage)
                            ? build_extern_call(&walk, s->stage.plan->stage)
                            : guard_site(&walk, s->children[0]);
    lw->facts.nonnegative.count = known;
    // An update would test its guards at every step, so it is quicker over its region alone.
    if (walk.domain->has_guarded_loads && plan->stage->update != SCH_PURE) {
        walk.domain = around;
        return bound_stage(walk, s, NULL);
    }
    return make_if(lw->ir, is_live, with_body(lw->ir, &stage, loops), &empty_stmt);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Walk *walk = pass;
    if (s->kind == STMT_STAGE)
        return bound_stage(*walk, s, box_for_stage(walk->regions, s->stage.plan));
    if (s->kind == STMT_SITE)
        return bound_loop(*walk, s);
    s = map_children_knowing(&walk->lw->facts, s, visit, walk);
    if (!walk->domain)
        return s;
    s = walk->domain->padded && s->expr_count ? guard_loads_beyond_region(walk, s) : s;
    return rewrite_own_exprs(&walk->domain->to_loops.rewriter, s);
}

const Stmt *bound_loops(Lowering *lw, const Stmt *s) {
    return is_empty(s) ? s : enter_site(&(Walk){.lw = lw}, s);
}
