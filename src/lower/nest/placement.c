#include "lower/nest/placement.h"

#include "lower/nest/shared_loops.h"
#include "schedule/checks.h"
#include "schedule/order.h"

#include <string.h>

typedef LIST(Site *) SiteList;

static const Site *common_ancestor(const Site *a, const Site *b) {
    while (a != b) {
        if (a->depth >= b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}

static const char *show_choices(Arena *arena, DirectiveKind kind, const Site *innermost) {
    NameList choices = {0};
    for (const Site *site = innermost; site->stage; site = site->parent)
        if (site->level > site->stage->shared_loops)
            APPEND(arena, &choices,
                   format(arena, "%s(%s, %s)", directive_name(kind),
                          stage_name(arena, site->stage->stage),
                          site->stage->loops.items[site->level - 1]->name));
    APPEND(arena, &choices,
           kind == DIRECTIVE_COMPUTE_AT ? "compute_root()"
           : kind == DIRECTIVE_STORE_AT ? "store_root()"
                                        : "hoist_storage_root()");
    return join_names(arena, choices);
}

// The plan, or the member of it, that the name stands for; or NULL.
static const StagePlan *named_plan(const StagePlan *plan, const Function *consumer,
                                   StageName name) {
    for (int m = 0; m < plan->members.count; m++)
        if (named_plan(plan->members.items[m], consumer, name))
            return plan->members.items[m];
    const Stage *stage = plan->stage;
    bool is_named =
        stage->function == consumer && (name.update == SCH_PURE || name.update == stage->update);
    return is_named && !plan->members.count ? plan : NULL;
}

static const char *verb_of(const Directive *directive) {
    return directive->kind == DIRECTIVE_STORE_AT        ? "store"
           : directive->kind == DIRECTIVE_HOIST_STORAGE ? "allocate"
                                                        : "compute";
}

static _Noreturn void refuse_site(Lowering *lw, const Directive *directive, SiteList uses,
                                  const Site *around_all, const Function *consumer,
                                  const Site *wanted) {
    Arena *arena = lw->ir->arena;
    // The first use that lies outside what was asked for.
    const Site *outside = NULL, *first_inside = NULL;
    for (int i = 0; i < uses.count && !outside; i++) {
        const Site *site = uses.items[i];
        while (site->stage &&
               (wanted ? site != wanted : !named_plan(site->stage, consumer, directive->consumer)))
            site = site->parent;
        first_inside = first_inside ? first_inside : site;
        outside = !site->stage || site->stage != first_inside->stage ? uses.items[i] : NULL;
    }
    const StagePlan *user = (outside ? outside : uses.items[0])->stage; // none if it is at the root
    const char *note = is_substituted(lw->plan, consumer)
                           ? format(arena, "'%s' is inlined, so it has no loops", consumer->name)
                       : consumer->role == SCH_ROLE_INPUT
                           ? format(arena, "'%s' is an input, so it has no loops", consumer->name)
                       : strcmp(consumer->name, directive->stage.func) == 0
                           ? "a Func cannot lie inside its own loops"
                       : directive->kind == DIRECTIVE_HOIST_STORAGE
                           ? "it is not stored inside that loop"
                       : directive->kind == DIRECTIVE_STORE_AT || !user
                           ? "it is not computed inside that loop"
                           : format(arena, "%s needs it, and is not inside that loop",
                                    stage_name(arena, user->stage));
    const char *at =
        directive->consumer.update == SCH_PURE
            ? consumer->name
            : format(arena, "%s.update(%d)", consumer->name, directive->consumer.update);
    fail(arena, directive->where,
         "cannot %s '%s' at loop '%s' of %s\n  note: %s\n  help: places that work: %s",
         verb_of(directive), directive->stage.func, directive->loops.items[0], at, note,
         show_choices(arena, directive->kind, around_all));
}

// The site of the loop that the directive names, if it is `inner` or around it. Otherwise NULL,
// and then `missed` is that loop's site, if `inner` is at least in the same stage.
static const Site *find_site(Lowering *lw, const Directive *directive, const Site *inner,
                             const Site **missed) {
    const Function *consumer = find_function(lw->plan, directive->where, directive->consumer.func);
    const Site *site = inner;
    *missed = NULL;
    while (site->stage && !named_plan(site->stage, consumer, directive->consumer))
        site = site->parent;
    if (!site->stage)
        return NULL;
    const StagePlan *plan = named_plan(site->stage, consumer, directive->consumer);
    int level = find_loop(lw->plan, plan, directive->where, directive->loops.items[0]) + 1;
    while (level <= plan->shared_loops && site->stage != plan->host)
        site = site->parent;
    if (level <= site->level)
        return site - (site->level - level);
    *missed = level <= site->stage->loops.count ? site + (level - site->level) : NULL;
    return NULL;
}

static const Site *requested_site(Lowering *lw, const Directive *directive, SiteList uses,
                                  const Site *around_all) {
    const Site *missed, *site = find_site(lw, directive, around_all, &missed);
    if (!site)
        refuse_site(lw, directive, uses, around_all,
                    find_function(lw->plan, directive->where, directive->consumer.func), missed);
    return site;
}

// Iterations that run at once would overwrite one another's part of the storage.
static void check_storage_may_span(Lowering *lw, const Directive *directive, const Site *inner,
                                   const Site *outer) {
    Arena *arena = lw->ir->arena;
    const char *name = directive->stage.func;
    bool hoists = directive->kind == DIRECTIVE_HOIST_STORAGE ||
                  directive->kind == DIRECTIVE_HOIST_STORAGE_ROOT;
    for (const Site *site = inner; site != outer; site = site->parent) {
        const Loop *loop = site->level ? site->stage->loops.items[site->level - 1] : NULL;
        if (loop && (loop->kind == LOOP_PARALLEL || loop->kind == LOOP_VECTOR))
            fail(arena, directive->where,
                 "cannot store '%s' outside the %s loop '%s' of %s\n  note: it is computed inside, "
                 "so iterations that run at once would share its storage\n"
                 "  help: use %s(%s, %s), or a loop inside that",
                 name, loop->kind == LOOP_PARALLEL ? "parallel" : "vectorized", loop->name,
                 plan_name(arena, site->stage), hoists ? "hoist_storage" : "store_at",
                 stage_name(arena, site->stage->stage), loop->name);
        const Directive *host = function_plan(lw->plan, site->stage->stage->function)->compute;
        if (!loop && host && host->kind == DIRECTIVE_INLINE)
            fail(arena, directive->where,
                 "cannot store '%s' outside '%s', which is inlined\n  help: give '%s' a place with "
                 "compute_at",
                 name, site->stage->stage->function->name, site->stage->stage->function->name);
    }
}

// Returns where the Func is stored.
static Site *place_storage(Lowering *lw, Placement *placement, const Function *function,
                           Site *computed) {
    const Directive *directive = function_plan(lw->plan, function)->store;
    Site *stored =
        directive->kind == DIRECTIVE_STORE_ROOT
            ? &placement->root
            : (Site *)requested_site(lw, directive, (SiteList){&computed, 1, 1}, computed);
    check_storage_may_span(lw, directive, computed, stored);
    if (stored == computed)
        function_plan(lw->plan, function)->store = NULL;
    else
        APPEND(lw->ir->arena, &stored->stored, function);
    return stored;
}

// Outside the loops of a root Func is as good as the root, and keeps the memory in use for less.
static void place_allocation(Lowering *lw, const Function *function, Site *stored) {
    const FunctionPlan *own = function_plan(lw->plan, function);
    const Site *site = stored;
    if (own->hoist->kind == DIRECTIVE_HOIST_STORAGE)
        site = requested_site(lw, own->hoist, (SiteList){&stored, 1, 1}, stored);
    while (own->hoist->kind == DIRECTIVE_HOIST_STORAGE_ROOT && site->parent && site->parent->stage)
        site = site->parent;
    check_storage_may_span(lw, own->hoist, stored, site);
    if (own->multibuffer)
        fail(lw->ir->arena, own->hoist->where,
             "cannot hoist the storage of '%s'\n  note: multibuffer has done so\n  help: leave it "
             "out",
             function->name);
    if (site != stored)
        APPEND(lw->ir->arena, &((Site *)site)->hoisted, function);
}

// The site in the first stage of the named consumer that reads the Func itself; or NULL.
static Site *site_in_first_reader(Lowering *lw, const Directive *directive, SiteList uses) {
    const Function *consumer = find_function(lw->plan, directive->where, directive->consumer.func);
    const Site *first = NULL, *missed;
    for (int i = 0; i < uses.count; i++) {
        const Site *site = uses.items[i]->stage->stage->function == consumer
                               ? find_site(lw, directive, uses.items[i], &missed)
                               : NULL;
        if (site && (!first || site->stage->stage->update < first->stage->stage->update))
            first = site;
    }
    return (Site *)first;
}

// Whether all that runs at `use` comes after the stage whose first site is `start`.
static bool runs_later(Lowering *lw, const Site *use, const Site *start) {
    const Site *home = start->parent;
    if (common_ancestor(use, home) != home || use->stage->members.count)
        return false;
    while (use != home && use->parent != home)
        use = use->parent;
    if (use->stage == home->stage)
        return true;
    const Stage *reader = use->stage->stage, *first = start->stage->stage;
    if (reader->function == first->function)
        return reader->update > first->update;
    const int *positions = lw->tree->positions;
    return positions[reader->function->id] > positions[first->function->id] &&
           !is_ahead(lw->plan, reader->function);
}

// Only the order is judged here. kept.c proves that the consumer computes enough.
static void keep_for_later(Lowering *lw, const Function *function, SiteList uses,
                           const Site *computed, const Site *stored) {
    Arena *arena = lw->ir->arena;
    const Site *start = computed - computed->level;
    Site *home = (Site *)start->parent;
    Kept *kept = NEW(arena, Kept);
    *kept = (Kept){.function = function, .consumer = computed->stage->stage};
    const char *first = stage_name(arena, kept->consumer);
    const FunctionPlan *of_consumer = function_plan(lw->plan, kept->consumer->function);
    if (common_ancestor(stored, home) != stored)
        refuse_keeping(lw, function, format(arena, "it is stored inside the loops of %s", first),
                       "store it further out");
    if (kept->consumer->function->cycle || of_consumer->bundle || of_consumer->store ||
        is_ahead(lw->plan, kept->consumer->function))
        refuse_keeping(lw, function,
                       format(arena, "%s is not computed whole, by itself, in each run", first),
                       NULL);
    if (function->is_passed || !keeps_to_its_point(lw->ir, function))
        refuse_keeping(lw, function, "it cannot be computed a part at a time in one array", NULL);
    for (int i = 0; i < uses.count; i++) {
        const Site *use = uses.items[i];
        if (common_ancestor(use, computed) == computed)
            continue;
        if (!runs_later(lw, use, start))
            refuse_keeping(lw, function,
                           format(arena, "%s reads it, and does not run after %s in the same loops",
                                  stage_name(arena, use->stage->stage), first),
                           NULL);
        APPEND(arena, &kept->later_readers, use->stage->stage);
    }
    function_plan(lw->plan, function)->is_kept = true;
    APPEND(arena, &home->kept, kept);
}

// Whether it is read more than once, or at the same point for many values of some variable.
static bool is_reused(Ir *ir, const Function *function, SiteList uses) {
    for (int i = 0; i < uses.count; i++) {
        const Stage *reader = uses.items[i]->stage->stage;
        ExprList loads = stage_loads_of(ir, reader, function);
        if (loads.count > 1 || uses.count > 1)
            return true;
        for (int j = 0; j < loads.count; j++)
            if (__builtin_popcountll(variables_in(ir, reader, loads.items[j])) <
                reader->variables.count)
                return true;
    }
    return false;
}

// A sum in a cycle that is left to itself, such as each step's total, would be repeated for every
// point that reads it. So it is computed as far out in each recurrence as is legal. Returns a site
// around all of those and `around_all`.
static const Site *hoist_in_cycle(Lowering *lw, Placement *placement, const Function *function,
                                  const Site *around_all) {
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *reader = lw->program->order.items[i];
        if (reader->cycle != function->cycle || !reader->is_recurrence)
            continue;
        const StagePlan *plan = stage_plan(lw->plan, reader->stages.items[0]);
        int level = outermost_legal_level(lw->plan, plan, function);
        if (level < 0 || level == plan->loops.count)
            continue;
        Site *site = (Site *)site_of(placement, plan, level);
        if (!site->computed.count || LAST(site->computed) != function)
            APPEND(lw->ir->arena, &site->computed, function);
        around_all = common_ancestor(around_all, site);
    }
    return around_all;
}

static bool is_computed_around(const Site *site, const Function *function) {
    while (site && (!site->computed.count || LAST(site->computed) != function))
        site = site->parent;
    return site;
}

// Readers outside the cycle come after all its loops, so each computes the Func again for itself.
static const Site *place_in_cycle(Lowering *lw, const Function *function, SiteList uses,
                                  const Site *around_all) {
    SiteList inside = {0};
    const Site *around_inside = NULL;
    for (int i = 0; i < uses.count; i++) {
        const Site *outermost = uses.items[i];
        while (outermost->parent->stage)
            outermost = outermost->parent;
        if (outermost->stage->stage->function->cycle != function->cycle) {
            APPEND(lw->ir->arena, &uses.items[i]->computed, function);
            continue;
        }
        APPEND(lw->ir->arena, &inside, uses.items[i]);
        around_inside =
            common_ancestor(inside.count > 1 ? around_inside : uses.items[i], uses.items[i]);
    }
    Site *site = (Site *)requested_site(lw, function_plan(lw->plan, function)->compute,
                                        inside.count ? inside : uses,
                                        inside.count ? around_inside : around_all);
    APPEND(lw->ir->arena, &site->computed, function);
    return common_ancestor(site, around_all);
}

// It runs in its host's loops, and its values outlast them.
static const Site *place_guest(Lowering *lw, Placement *placement, const Function *function) {
    const StagePlan *host = stage_plan(lw->plan, function->host->stages.items[0]);
    Site *site = (Site *)site_of(placement, host, host->loops.count), *root = &placement->root;
    APPEND(lw->ir->arena, &site->computed, function);
    APPEND(lw->ir->arena, function->role == SCH_ROLE_OUTPUT ? &root->computed : &root->stored,
           function);
    return site;
}

// Returns a site that encloses every place where the Func is computed.
static const Site *place(Lowering *lw, Placement *placement, const Function *function,
                         SiteList uses) {
    Arena *arena = lw->ir->arena;
    const Directive *directive = function_plan(lw->plan, function)->compute;
    if (function->host)
        return place_guest(lw, placement, function);
    const Site *around_all = uses.count ? uses.items[0] : &placement->root;
    for (int i = 1; i < uses.count; i++)
        around_all = common_ancestor(around_all, uses.items[i]);

    if (function->is_pinned && directive &&
        (directive->kind == DIRECTIVE_INLINE || directive->kind == DIRECTIVE_COMPUTE_AT))
        fail(arena, directive->where, "cannot apply %s to '%s'\n  note: %s\n  help: %s",
             directive_name(directive->kind), function->name, why_pinned(arena, function).note,
             why_pinned(arena, function).help);

    const Directive *store = function_plan(lw->plan, function)->store,
                    *hoist = function_plan(lw->plan, function)->hoist;
    if (directive && directive->kind == DIRECTIVE_INLINE) {
        const Directive *moved = store ? store : hoist;
        if (moved)
            fail(arena, moved->where,
                 "cannot apply %s to '%s'\n  note: it is inlined\n  help: give it a place with "
                 "compute_at",
                 directive_name(moved->kind), function->name);
        bool is_hoisted = !directive->stage.func && is_reused(lw->ir, function, uses);
        if (is_hoisted)
            around_all = hoist_in_cycle(lw, placement, function, around_all);
        for (int i = 0; i < uses.count; i++)
            if (!is_hoisted || !is_computed_around(uses.items[i], function))
                APPEND(arena, &uses.items[i]->computed, function);
        return around_all;
    }
    if (function->cycle && !function->is_recurrence)
        return place_in_cycle(lw, function, uses, around_all);
    Site *site = &placement->root, *in_first_reader = NULL;
    if (directive && directive->kind == DIRECTIVE_COMPUTE_AT) {
        const Site *missed;
        if (store && !find_site(lw, directive, around_all, &missed))
            in_first_reader = site_in_first_reader(lw, directive, uses);
        site = in_first_reader ? in_first_reader
                               : (Site *)requested_site(lw, directive, uses, around_all);
    }
    APPEND(arena, &site->computed, function);
    Site *stored = store ? place_storage(lw, placement, function, site) : site;
    if (in_first_reader)
        keep_for_later(lw, function, uses, site, stored);
    if (hoist)
        place_allocation(lw, function, stored);
    return site;
}

static void add_uses(Lowering *lw, const Stage *stage, ExprList exprs, Site *site, SiteList *uses) {
    Map seen = {0};
    ExprList loads = {0};
    for (int i = 0; i < exprs.count; i++)
        collect(lw->ir, exprs.items[i], OP_LOAD, &seen, &loads);
    for (int j = 0; j < loads.count; j++) {
        SiteList *list = &uses[loads.items[j]->buffer->func];
        if (loads.items[j]->buffer->func != stage->function->id &&
            (!list->count || LAST(*list) != site))
            APPEND(lw->ir->arena, list, site);
    }
}

static void add_sites(Lowering *lw, Placement *placement, const StagePlan *plan, const Site *home,
                      SiteList *uses) {
    Arena *arena = lw->ir->arena;
    if (plan->host && !map_get(&placement->sites, plan->host))
        add_sites(lw, placement, plan->host, home, uses);
    if (plan->host)
        home = site_of(placement, plan->host, plan->shared_loops);
    Site *sites = NEW_ARRAY(arena, Site, plan->loops.count + 1);
    for (int level = 0; level <= plan->loops.count; level++)
        sites[level] = (Site){.parent = level ? &sites[level - 1] : home,
                              .stage = plan,
                              .level = level,
                              .depth = home->depth + level + 1};
    map_put(arena, &placement->sites, plan, sites);

    // What the ranges and guards read must be there before the loops start.
    const Stage *stage = plan->stage;
    ExprList limits = stage_exprs(lw->ir, stage), body = limits;
    limits.count = 2 * __builtin_popcountll(reduction_variables(stage)) + stage->guards.count;
    if (!limits.items) // as for the host of shared loops
        return;
    body.items += limits.count;
    body.count -= limits.count;
    add_uses(lw, stage, limits, plan->host ? (Site *)home : &sites[0], uses);
    add_uses(lw, stage, body, &sites[plan->loops.count], uses);
}

// `home` is NULL for a Func that nothing reads.
static void check_bundle(Lowering *lw, const Function *function, const Site *home, Map *homes) {
    Arena *arena = lw->ir->arena;
    const Bundle *bundle = function_plan(lw->plan, function)->bundle;
    if (!bundle)
        return;
    if (!home)
        refuse_sharing(arena, bundle->directive,
                       format(arena, "nothing reads '%s'", function->name), "leave it out");
    const Function *last = LAST(bundle->functions);
    if (function == last)
        map_put(arena, homes, bundle, (void *)home);
    if (home != map_get(homes, bundle) || is_ahead(lw->plan, function) != is_ahead(lw->plan, last))
        refuse_sharing(arena, bundle->directive,
                       format(arena, "'%s' and '%s' are computed in different places",
                              function->name, last->name),
                       "give both the same compute_root or compute_at");
}

static void place_with_present_plans(Lowering *lw, Placement *placement) {
    SiteList *uses = NEW_ARRAY(lw->ir->arena, SiteList, lw->program->functions.count);
    Map bundle_homes = {0};
    for (int i = lw->program->order.count; i-- > 0;) {
        const Function *function = lw->program->order.items[i];
        // Folding can remove every use, as in 0 * f(x).
        bool is_unused = function->role == SCH_ROLE_INTERMEDIATE && !uses[function->id].count &&
                         !function->is_pinned;
        const Site *home = is_realized(lw->plan, function) && !is_unused
                               ? place(lw, placement, function, uses[function->id])
                               : NULL;
        check_bundle(lw, function, home, &bundle_homes);
        for (int k = 0; home && k < function->stages.count; k++)
            add_sites(lw, placement, stage_plan(lw->plan, function->stages.items[k]),
                      k > 0 && function->host ? &placement->root : home, uses);
    }
}

// A branch has the sites that its stage would have with the branch's loops. No other site differs.
void place_functions(Lowering *lw, Placement *placement) {
    Arena *arena = lw->ir->arena;
    place_with_present_plans(lw, placement);
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; is_realized(lw->plan, function) && k < function->stages.count; k++) {
            Stage *stage = function->stages.items[k];
            StagePlanList plans = plan_and_branches(lw->plan, stage);
            for (int b = 1; b < plans.count; b++) {
                Placement *other = NEW(arena, Placement);
                map_put(arena, &lw->plan->stages, stage, plans.items[b]);
                place_with_present_plans(lw, other);
                map_put(arena, &placement->sites, plans.items[b],
                        map_get(&other->sites, plans.items[b]));
            }
            map_put(arena, &lw->plan->stages, stage, plans.items[0]);
        }
    }
}
