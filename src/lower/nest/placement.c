#include "lower/nest/placement.h"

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

static const char *show_choices(Arena *arena, const char *verb, const Site *innermost) {
    NameList choices = {0};
    for (const Site *site = innermost; site->stage; site = site->parent)
        if (site->level > 0)
            APPEND(arena, &choices,
                   format(arena, "%s_at(%s, %s)", verb, stage_name(arena, site->stage->stage),
                          site->stage->loops.items[site->level - 1]->name));
    APPEND(arena, &choices, format(arena, "%s_root()", verb));
    return join_names(arena, choices);
}

static bool is_named(const Stage *stage, const Function *consumer, StageName name) {
    return stage->function == consumer && (name.update == SCH_PURE || name.update == stage->update);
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
               (wanted ? site != wanted
                       : !is_named(site->stage->stage, consumer, directive->consumer)))
            site = site->parent;
        first_inside = first_inside ? first_inside : site;
        outside = !site->stage || site->stage != first_inside->stage ? uses.items[i] : NULL;
    }
    const StagePlan *user = (outside ? outside : uses.items[0])->stage; // none if it is at the root
    const char *verb = directive->kind == DIRECTIVE_STORE_AT ? "store" : "compute";
    const char *note = is_substituted(lw->plan, consumer)
                           ? format(arena, "'%s' is inlined, so it has no loops", consumer->name)
                       : consumer->role == SCH_ROLE_INPUT
                           ? format(arena, "'%s' is an input, so it has no loops", consumer->name)
                       : strcmp(consumer->name, directive->stage.func) == 0
                           ? "a Func cannot lie inside its own loops"
                       : directive->kind == DIRECTIVE_STORE_AT || !user
                           ? "it is not computed inside that loop"
                           : format(arena, "%s needs it, and is not inside that loop",
                                    stage_name(arena, user->stage));
    const char *at =
        directive->consumer.update == SCH_PURE
            ? consumer->name
            : format(arena, "%s.update(%d)", consumer->name, directive->consumer.update);
    fail(arena, directive->where,
         "cannot %s '%s' at loop '%s' of %s\n  note: %s\n  help: places that work: %s", verb,
         directive->stage.func, directive->loops.items[0], at, note,
         show_choices(arena, verb, around_all));
}

static const Site *requested_site(Lowering *lw, const Directive *directive, SiteList uses,
                                  const Site *around_all) {
    const Function *consumer = find_function(lw->plan, directive->where, directive->consumer.func);
    const Site *site = around_all;
    while (site->stage && !is_named(site->stage->stage, consumer, directive->consumer))
        site = site->parent;
    if (!site->stage)
        refuse_site(lw, directive, uses, around_all, consumer, NULL);
    int level = find_loop(lw->plan, site->stage, directive->where, directive->loops.items[0]) + 1;
    const Site *wanted = site + (level - site->level);
    if (level > site->level)
        refuse_site(lw, directive, uses, around_all, consumer, wanted);
    return wanted;
}

// Iterations that run at once would overwrite one another's part of the storage.
static void place_storage(Lowering *lw, Placement *placement, const Function *function,
                          Site *computed) {
    Arena *arena = lw->ir->arena;
    const Directive *directive = function_plan(lw->plan, function)->store;
    Site *stored =
        directive->kind == DIRECTIVE_STORE_ROOT
            ? &placement->root
            : (Site *)requested_site(lw, directive, (SiteList){&computed, 1, 1}, computed);
    for (const Site *site = computed; site != stored; site = site->parent) {
        const Loop *loop = site->level ? site->stage->loops.items[site->level - 1] : NULL;
        if (loop && (loop->kind == LOOP_PARALLEL || loop->kind == LOOP_VECTOR))
            fail(arena, directive->where,
                 "cannot store '%s' outside the %s loop '%s' of %s\n  note: it is computed inside, "
                 "so iterations that run at once would share its storage\n"
                 "  help: use store_at(%s, %s), or a loop inside that",
                 function->name, loop->kind == LOOP_PARALLEL ? "parallel" : "vectorized",
                 loop->name, stage_name(arena, site->stage->stage),
                 stage_name(arena, site->stage->stage), loop->name);
        const Directive *host = function_plan(lw->plan, site->stage->stage->function)->compute;
        if (!loop && host && host->kind == DIRECTIVE_INLINE)
            fail(arena, directive->where,
                 "cannot store '%s' outside '%s', which is inlined\n  help: give '%s' a place with "
                 "compute_at",
                 function->name, site->stage->stage->function->name,
                 site->stage->stage->function->name);
    }
    if (stored == computed)
        function_plan(lw->plan, function)->store = NULL;
    else
        APPEND(arena, &stored->stored, function);
}

// Whether a stage reads the same point of it for many values of some variable.
static bool is_reused(Ir *ir, const Function *function, SiteList uses) {
    for (int i = 0; i < uses.count; i++) {
        const Stage *reader = uses.items[i]->stage->stage;
        ExprList loads = stage_loads_of(ir, reader, function);
        for (int j = 0; j < loads.count; j++)
            if (__builtin_popcountll(variables_in(ir, reader, loads.items[j])) <
                reader->variables.count)
                return true;
    }
    return false;
}

// A sum in a cycle that is left to itself, such as each step's total, would be repeated for every
// point that reads it. So it is also computed as far out in each recurrence as is legal, which
// makes its places further in idle. Returns a site around all of those and `around_all`.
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

    const Directive *store = function_plan(lw->plan, function)->store;
    if (directive && directive->kind == DIRECTIVE_INLINE) {
        if (store)
            fail(arena, store->where,
                 "cannot apply %s to '%s'\n  note: it is inlined\n  help: give it a place with "
                 "compute_at",
                 directive_name(store->kind), function->name);
        for (int i = 0; i < uses.count; i++)
            APPEND(arena, &uses.items[i]->computed, function);
        bool is_by_default = !directive->stage.func;
        return is_by_default && is_reused(lw->ir, function, uses)
                   ? hoist_in_cycle(lw, placement, function, around_all)
                   : around_all;
    }
    if (function->cycle && !function->is_recurrence)
        return place_in_cycle(lw, function, uses, around_all);
    Site *site = directive && directive->kind == DIRECTIVE_COMPUTE_AT
                     ? (Site *)requested_site(lw, directive, uses, around_all)
                     : &placement->root;
    APPEND(arena, &site->computed, function);
    if (store)
        place_storage(lw, placement, function, site);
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
    body.items += limits.count;
    body.count -= limits.count;
    add_uses(lw, stage, limits, &sites[0], uses);
    add_uses(lw, stage, body, &sites[plan->loops.count], uses);
}

void place_functions(Lowering *lw, Placement *placement) {
    SiteList *uses = NEW_ARRAY(lw->ir->arena, SiteList, lw->program->functions.count);
    for (int i = lw->program->order.count; i-- > 0;) {
        const Function *function = lw->program->order.items[i];
        // Folding can remove every use, as in 0 * f(x).
        bool is_unused = function->role == SCH_ROLE_INTERMEDIATE && !uses[function->id].count;
        if (!is_realized(lw->plan, function) || (is_unused && !function->is_pinned))
            continue;
        const Site *home = place(lw, placement, function, uses[function->id]);
        for (int k = 0; k < function->stages.count; k++)
            add_sites(lw, placement, stage_plan(lw->plan, function->stages.items[k]),
                      k > 0 && function->host ? &placement->root : home, uses);
    }
}
