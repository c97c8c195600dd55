// First come the directives that add Funcs. Then each Func, consumers first, gets a place, loops
// and a layout, so the loops around its uses are known by the time it chooses among them.

#include "fuzz/schedules.h"

#include "fuzz/reshapes.h"

#include "support/gpu.h"

enum { MOST_REWRITES = 5 };

static Usage *usage_of(Scheduler *s, const char *func) {
    for (int i = 0; i < s->usages.count; i++)
        if (strcmp(s->usages.items[i]->func, func) == 0)
            return s->usages.items[i];
    APPEND(s->arena, &s->usages, NEW(s->arena, Usage));
    LAST(s->usages)->func = format(s->arena, "%s", func);
    return LAST(s->usages);
}

static const Site *common_site(const Site *a, const Site *b) {
    while (a && b && a != b) {
        if (a->depth >= b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a == b ? a : NULL;
}

static void record_uses(Scheduler *s, const Site *site) {
    SchStage stage = present_stage(s);
    for (int i = 0; i < sch_producer_count(stage); i++) {
        Usage *usage = usage_of(s, sch_stage_func(sch_nth_producer(stage, i)));
        usage->around_uses = usage->is_used ? common_site(usage->around_uses, site) : site;
        usage->first_use = site;
        usage->is_used = true;
    }
}

// The shape of a fast reduction: an unrolled and vectorized tile inside the reduction loops.
static void block_in_registers(Scheduler *s) {
    NameList order = {0}, pure = {0}, loops = present_loops(s);
    for (int i = 0; i < loops.count; i++) {
        // An outer reduction variable may be on the left side, as in a triangular product.
        bool is_summed = sch_is_reduction_loop(present_stage(s), i) &&
                         (i == loops.count - 1 || chance(s->dice, 70));
        NameList *kind = is_summed ? &order : &pure;
        APPEND(s->arena, kind, loops.items[i]);
    }
    const char *last_reduction = order.count ? LAST(order) : NULL;
    bool splits = !s->usage->home || chance(s->dice, s->lanes > 1 ? 80 : 40);
    for (int i = pure.count > 2 ? pure.count - 2 : 0; i < pure.count; i++) {
        bool is_last = i == pure.count - 1;
        const char *loop = pure.items[i], *inner = splits ? new_bounded_loop(s) : loop;
        int factor = pick_factor(s, is_last ? 8 : 3);
        if (splits)
            add_line(s, s->update, "split",
                     format(s->arena, "%s, %s, %s, %d%s", loop, loop, inner, factor, pick_tail(s)));
        add_line(s, s->update, is_last ? "vectorize" : "unroll", inner);
        *(is_last ? &s->lanes : &s->copies) *= factor;
        APPEND(s->arena, &order, inner);
    }
    if (order.count > 1 && splits && pure.count > 1)
        add_line(s, s->update, "reorder",
                 format(s->arena, "%s, %s", LAST(pure), order.items[order.count - 2]));
    if (order.count > 1)
        add_line(s, s->update, "reorder", join_names(s->arena, order));
    if (last_reduction && chance(s->dice, 35)) {
        const char *name = chance(s->dice, 70) ? "unroll" : "vectorize";
        add_line(s, s->update, name, format(s->arena, "%s, %d", last_reduction, pick_factor(s, 3)));
    }
}

static bool reads_a_reduction(Scheduler *s) {
    SchStage stage = present_stage(s);
    for (int i = 0; i < sch_producer_count(stage); i++)
        if (sch_update_count(sch_nth_producer(stage, i)) > 0)
            return true;
    return false;
}

// Puts a narrow vector loop outside all the others, so that producers are computed in its lanes.
static bool vectorize_outermost(Scheduler *s) {
    NameList loops = present_loops(s), order = {0};
    if (loops.count < 2)
        return false;
    const char *loop = pick_name(s->dice, loops);
    s->lanes = pick_factor(s, 3);
    add_line(s, s->update, "vectorize", format(s->arena, "%s, %d", loop, s->lanes));
    APPEND(s->arena, &order, format(s->arena, "%s.lanes", loop));
    APPEND(s->arena, &order, loop);
    for (int i = 0; i < loops.count; i++)
        if (loops.items[i] != loop)
            APPEND(s->arena, &order, loops.items[i]);
    return add_line(s, s->update, "reorder", join_names(s->arena, order));
}

// Its loops then part from those of the stage.
static void add_branch(Scheduler *s) {
    const char *name = new_name(s, "branch"), *condition = pick_condition(s);
    if (!add_line(s, s->update, "specialize", format(s->arena, "%s, %s", condition, name)))
        return;
    Scheduler stage = *s;
    s->func = name;
    s->update = SCH_PURE;
    if (chance(s->dice, 15))
        add_branch(s);
    for (int count = 1 + roll(s->dice, 2); count > 0; count--)
        add_directive(s, chance(s->dice, 60) ? PHASE_MARK_LOOPS : PHASE_SHAPE_LOOPS);
    s->func = stage.func;
    s->update = stage.update;
}

static void add_loop_directives(Scheduler *s) {
    static const int counts[] = {0, 0, 1, 1, 1, 2, 2, 3};
    const Site *site = s->usage->home;
    GpuScope scope = site ? site->scope : ON_HOST;
    bool is_busy = roll(s->dice, sch_stage_count(s->schedule)) < s->busy_stages ||
                   (is_recurrence(s) && chance(s->dice, 70));
    if (!s->is_for_gpu && s->copies == 1 && chance(s->dice, 70) &&
        add_line(s, s->update, "tensorize", tensorize(s)))
        is_busy = false;
    if (!s->is_for_gpu && s->copies * s->lanes == 1 && reads_a_reduction(s) &&
        chance(s->dice, s->update == SCH_PURE ? 5 : 35) && vectorize_outermost(s))
        is_busy = false;
    bool wants_regrouping = *s->c->reference && s->update != SCH_PURE && !s->is_for_gpu;
    if (wants_regrouping && s->copies * s->lanes == 1 && find_name(present_loops(s), "r") >= 0 &&
        chance(s->dice, 30)) {
        s->lanes = pick_factor(s, 8);
        add_line(s, s->update, "vectorize", format(s->arena, "r, %d", s->lanes));
    }
    // A tile inside another stage's lanes shares their vectors, and so has the oddest masks.
    bool is_update_in_lanes = s->update != SCH_PURE && site && site->lanes > 1;
    int block_percent =
        is_update_in_lanes ? 80 : s->block_percent / (s->update == SCH_PURE ? 3 : 1);
    if ((is_busy || is_update_in_lanes) && s->copies * s->lanes <= MOST_LANES &&
        chance(s->dice, block_percent)) {
        block_in_registers(s);
        is_busy = chance(s->dice, 20);
    }
    for (int count = is_busy ? PICK(s->dice, counts) : 0; count > 0; count--)
        add_directive(s, PHASE_SHAPE_LOOPS);
    if (s->is_for_gpu)
        add_gpu_loops(s, scope);
    if (is_busy && chance(s->dice, 8))
        add_branch(s);
    for (int count = is_busy ? PICK(s->dice, counts) : 0; count > 0; count--)
        add_directive(s, chance(s->dice, 90) ? PHASE_MARK_LOOPS : PHASE_SHAPE_LOOPS);
}

// A stage in the same place whose first loop has the same name, and which does not read this one.
static const Scheduled *pick_partner(Scheduler *s) {
    const Scheduled *choice = NULL;
    for (int i = 0, total = 0; i < s->scheduled.count && present_loops(s).count; i++) {
        const Scheduled *other = &s->scheduled.items[i];
        SchStage stage = sch_update_stage(s->schedule, other->func, other->update);
        bool suits = other->home == s->usage->home && other->loops.count &&
                     find_name(present_loops(s), other->loops.items[0]) >= 0;
        for (int p = 0; p < sch_producer_count(stage); p++)
            suits &= strcmp(sch_stage_func(sch_nth_producer(stage, p)), s->func) != 0;
        if (suits && prefers(s->dice, 1, &total))
            choice = other;
    }
    return choice;
}

// Gives the stage the partner's directives. Returns how many loops they then share.
static int share_loops(Scheduler *s, const Scheduled *partner) {
    const char *other = stage_text(s->arena, partner->func, partner->update);
    for (const char *line = partner->lines; *line; line = strchr(line, '\n') + 1) {
        char name[32], arguments[200] = "";
        if (strncmp(line, other, strlen(other)) == 0 &&
            sscanf(line + strlen(other), ".%31[a-z_](%199[^\n]", name, arguments) == 2 &&
            strcmp(name, "compute_with") != 0)
            add_line(s, s->update, name,
                     format(s->arena, "%.*s", (int)strlen(arguments) - 1, arguments));
    }
    NameList loops = present_loops(s);
    int count = 0;
    while (count < loops.count && count < partner->loops.count &&
           strcmp(loops.items[count], partner->loops.items[count]) == 0 &&
           (!count || chance(s->dice, 60)))
        count++;
    return count && add_line(s, s->update, "compute_with",
                             format(s->arena, "%s, %s", other, loops.items[count - 1]))
               ? count
               : 0;
}

// Returns the stage's innermost loop.
static const Site *schedule_loops(Scheduler *s) {
    const Site *site = s->usage->home;
    s->copies = site ? site->copies : 1;
    s->lanes = site ? site->lanes : 1;
    s->marked_loops = s->block_loops = s->thread_loops = (NameList){0};
    size_t first_line = strlen(s->c->schedule);
    const Scheduled *partner = chance(s->dice, s->share_percent) ? pick_partner(s) : NULL;
    int shared = partner ? share_loops(s, partner) : 0;
    if (!partner)
        add_loop_directives(s);
    if (shared) {
        site = partner->innermost;
        s->copies = site->copies;
        s->lanes = site->lanes;
        for (int i = shared; i < partner->loops.count; i++)
            site = site->parent;
    }

    GpuScope scope = site ? site->scope : ON_HOST;
    const char *stage = stage_text(s->arena, s->func, chance(s->dice, 80) ? s->update : SCH_PURE);
    NameList loops = present_loops(s);
    for (int i = shared; i < loops.count; i++) {
        Site *inner = NEW(s->arena, Site);
        if (find_name(s->thread_loops, loops.items[i]) >= 0)
            scope = IN_THREAD;
        else if (scope == ON_HOST && find_name(s->block_loops, loops.items[i]) >= 0)
            scope = IN_BLOCK;
        *inner = (Site){site,
                        format(s->arena, "%s, %s", stage, loops.items[i]),
                        site ? site->depth + 1 : 1,
                        s->copies,
                        s->lanes,
                        scope,
                        find_name(s->marked_loops, loops.items[i]) >= 0};
        site = inner;
    }
    APPEND(s->arena, &s->scheduled,
           (Scheduled){s->func, format(s->arena, "%s", s->c->schedule + first_line), s->update,
                       s->usage->home, site, loops});
    return site;
}

static void enter_stage(Scheduler *s, int position) {
    SchStage stage = sch_nth_stage(s->schedule, position);
    s->usage = usage_of(s, sch_stage_func(stage));
    s->func = s->usage->func;
    s->update = sch_stage_update(stage);
}

static void lay_out(Scheduler *s) {
    s->usage->dimensions = loops_of(s, sch_stage(s->schedule, s->func));
    if (chance(s->dice, s->store_percent) && add_directive(s, PHASE_STORE) && chance(s->dice, 20))
        add_line(s, SCH_PURE, "fold_storage", fold_storage(s));
    while (chance(s->dice, s->layout_percent))
        add_directive(s, PHASE_LAY_OUT);
    add_gpu_storage(s);
}

// Computes the Func in its first reader, for later ones too.
static bool keep_for_later(Scheduler *s) {
    const Site *site = s->usage->first_use, *around = s->usage->around_uses;
    if (site == around || !site || !chance(s->dice, 25))
        return false;
    site = site->parent != around && site->parent && chance(s->dice, 40) ? site->parent : site;
    add_line(s, SCH_PURE, "compute_at", site->text);
    add_line(s, SCH_PURE, around ? "store_at" : "store_root", around ? around->text : "");
    s->usage->home = site;
    return true;
}

// Returns whether the Func has loops of its own.
static bool place_func(Scheduler *s) {
    SchStage stage = present_stage(s);
    bool is_intermediate = sch_stage_role(stage) == SCH_ROLE_INTERMEDIATE;
    bool is_always_stored = !is_intermediate || sch_update_count(stage) > 0 || is_recurrence(s);
    if (is_intermediate && keep_for_later(s))
        return true;
    const char *placement = chance(s->dice, is_intermediate ? s->place_percent : 2)
                                ? add_directive(s, PHASE_PLACE)
                                : NULL;
    if (is_always_stored || (placement && strcmp(placement, "inline") != 0)) {
        if (is_intermediate ||
            (sch_stage_role(present_stage(s)) == SCH_ROLE_OUTPUT && chance(s->dice, 10)))
            lay_out(s);
        return true;
    }
    s->usage->home = s->usage->around_uses;
    return chance(s->dice, 2);
}

static void rewrite_groups(Scheduler *s) {
    NameList firsts = {0};
    for (int i = 0; i < sch_stage_count(s->schedule); i++) {
        enter_stage(s, i);
        if (s->update == 0 && strncmp(s->func, "first_", strlen("first_")) == 0)
            APPEND(s->arena, &firsts, s->func);
    }
    for (int i = 0; i < firsts.count && chance(s->dice, 90); i++) {
        s->func = firsts.items[i];
        s->update = 0;
        add_line(s, SCH_PURE, "online", online(s));
    }
}

FactorList write_random_schedule(Arena *arena, Dice *dice, Case *c, int *tried) {
    SchContext *context = sch_context_new();
    SchPipeline pipeline =
        sch_parse_algorithm(context, "test.algo", c->algorithm, strlen(c->algorithm));
    Scheduler s = {arena, dice, c, .proposals = {.arena = arena},
                   .schedule = sch_schedule_new(pipeline)};
    static const int percents[] = {0, 15, 30, 65};
    s.is_for_gpu = is_gpu_target(c->target);
    s.busy_stages = chance(dice, 10) ? 6 : 2;
    s.place_percent = c->has_wild_floats && chance(dice, 50) ? 40 : 85;
    s.store_percent = chance(dice, 40) ? 100 : 10;
    s.block_percent = PICK(dice, percents);
    s.layout_percent = PICK(dice, percents);
    s.share_percent = PICK(dice, percents);
    s.has_only_pairs = chance(dice, 15);
    int rewrite_percent = 10 + PICK(dice, percents);
    rewrite_groups(&s);
    for (int i = 0; i < sch_stage_count(s.schedule); i++) {
        enter_stage(&s, i);
        reshape_stage(&s);
    }
    for (int i = 0;
         i < MOST_REWRITES && sch_stage_count(s.schedule) && chance(dice, rewrite_percent); i++) {
        enter_stage(&s, roll(dice, sch_stage_count(s.schedule)));
        add_directive(&s, PHASE_REWRITE);
    }
    const Usage *placed = NULL;
    bool has_loops = false;
    for (int i = sch_stage_count(s.schedule); i-- > 0;) {
        enter_stage(&s, i);
        if (s.usage != placed)
            has_loops = place_func(&s);
        placed = s.usage;
        record_uses(&s, has_loops ? schedule_loops(&s) : s.usage->home);
    }
    count_features(text_string(&s.proposals), tried);
    sch_schedule_free(s.schedule);
    sch_context_free(context);
    return s.factors;
}
