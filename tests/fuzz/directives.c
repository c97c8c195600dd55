#include "fuzz/directives.h"

static const char *const tails[] = {"guard", "shift", "pad"};

const char *pick_tail(Scheduler *s) {
    const char *tail = PICK(s->dice, tails);
    bool is_unlikely = strcmp(tail, "shift") == 0 && s->update != SCH_PURE;
    return chance(s->dice, is_unlikely ? 5 : 70) ? format(s->arena, ", %s", tail) : "";
}

// Each of these returns the arguments of its directive, or NULL if it has nothing to act on.

static const char *no_arguments(Scheduler *s) {
    (void)s;
    return "";
}

// Of the latest bounded loop, which one that only a run knows may leave unbounded.
static const char *pick_split_factor(Scheduler *s) {
    static const char *const unbounded[] = {"(N + 2) / 3", "p", "K", "L - 1", "N * M"};
    if (chance(s->dice, 80))
        return format(s->arena, "%d", pick_factor(s, 8));
    if (chance(s->dice, 25))
        return "min(K, 3)";
    s->bounded_loops.count--;
    return PICK(s->dice, unbounded);
}

static const char *split(Scheduler *s) {
    const char *loop = pick_loop(s, false);
    if (!loop)
        return NULL;
    const char *outer = chance(s->dice, 50) ? loop : new_name(s, "o");
    const char *inner = new_bounded_loop(s);
    const char *factor = pick_split_factor(s);
    return format(s->arena, "%s, %s, %s, %s%s", loop, outer, inner, factor, pick_tail(s));
}

static const char *tile(Scheduler *s) {
    const char *y = pick_loop(s, false), *x = pick_loop(s, false);
    if (!y || !x || strcmp(y, x) == 0)
        return NULL;
    const char *y_inner = new_bounded_loop(s), *x_inner = new_bounded_loop(s);
    int y_factor = pick_factor(s, 4), x_factor = pick_factor(s, 8);
    return format(s->arena, "%s, %s, %s, %s, %d, %d%s", y, x, y_inner, x_inner, y_factor, x_factor,
                  pick_tail(s));
}

static const char *fuse(Scheduler *s) {
    NameList loops = present_loops(s);
    if (loops.count < 2)
        return NULL;
    const char **pair = loops.items + roll(s->dice, loops.count - 1);
    bool is_bounded =
        find_name(s->bounded_loops, pair[0]) >= 0 && find_name(s->bounded_loops, pair[1]) >= 0;
    return format(s->arena, "%s, %s, %s", pair[0], pair[1],
                  is_bounded ? new_bounded_loop(s) : new_name(s, "u"));
}

// Often goes on to what a skew is for: a wavefront, or tiles.
static const char *skew(Scheduler *s) {
    NameList loops = present_loops(s);
    if (loops.count < 2)
        return NULL;
    int inner = 1 + roll(s->dice, loops.count - 1), outer = roll(s->dice, inner);
    bool is_upside_down = chance(s->dice, 10);
    const char *x = loops.items[is_upside_down ? outer : inner],
               *t = loops.items[is_upside_down ? inner : outer];
    const char *arguments = format(s->arena, "%s, %s, %d", x, t, 1 + roll(s->dice, 3));
    if (chance(s->dice, 25))
        return arguments;
    add_line(s, s->update, "skew", arguments);
    if (chance(s->dice, 50)) {
        const char *t_inner = new_bounded_loop(s), *x_inner = new_bounded_loop(s);
        int t_factor = pick_factor(s, 4), x_factor = pick_factor(s, 8);
        add_line(
            s, s->update, "tile",
            format(s->arena, "%s, %s, %s, %s, %d, %d", t, x, t_inner, x_inner, t_factor, x_factor));
        if (chance(s->dice, 50))
            return NULL;
        add_line(s, s->update, "skew", format(s->arena, "%s, %s, 1", x, t));
    }
    add_line(s, s->update, "reorder", format(s->arena, "%s, %s", x, t));
    return NULL;
}

// At least two of the names, in any order.
static const char *shuffle_some(Scheduler *s, NameList names) {
    if (names.count < 2)
        return NULL;
    for (int i = names.count; i-- > 1;) {
        int other = roll(s->dice, i + 1);
        const char *name = names.items[other];
        names.items[other] = names.items[i];
        names.items[i] = name;
    }
    names.count = 2 + roll(s->dice, names.count - 1);
    return join_names(s->arena, names);
}

static const char *reorder(Scheduler *s) {
    return shuffle_some(s, present_loops(s));
}

// Multiplies `product`, which may not pass `most`, by the width.
static const char *loop_and_width(Scheduler *s, int *product, int most) {
    if (*product * 2 > most)
        return NULL;
    const char *loop = *product * 4 <= most && chance(s->dice, 70) ? pick_loop(s, true) : NULL;
    if (loop) {
        APPEND(s->arena, &s->marked_loops, loop);
        *product *= 5;
        return loop;
    }
    loop = pick_loop(s, false);
    int width = pick_factor(s, most / *product);
    *product *= width;
    if (loop && width >= 8 && chance(s->dice, 30))
        return format(s->arena, "%s, %s", loop, chance(s->dice, 70) ? "vec" : "2 * vec");
    return loop ? format(s->arena, "%s, %d", loop, width) : NULL;
}

static const char *vectorize(Scheduler *s) {
    return loop_and_width(s, &s->lanes, MOST_LANES);
}

static const char *unroll(Scheduler *s) {
    return loop_and_width(s, &s->copies, MOST_COPIES);
}

static const char *parallel(Scheduler *s) {
    const char *loop = pick_loop(s, false);
    if (loop)
        APPEND(s->arena, &s->marked_loops, loop);
    return loop && chance(s->dice, 30) ? format(s->arena, "%s, %d", loop, pick_factor(s, 4)) : loop;
}

// `innermost` or a loop around it.
static const Site *pick_site(Scheduler *s, const Site *innermost) {
    for (int steps = roll(s->dice, innermost->depth); steps > 0 && innermost->parent; steps--)
        innermost = innermost->parent;
    return innermost;
}

static const char *compute_at(Scheduler *s) {
    if (chance(s->dice, 4)) {
        SchStage any = sch_nth_stage(s->schedule, roll(s->dice, sch_stage_count(s->schedule)));
        NameList loops = loops_of(s, any);
        if (loops.count)
            return format(s->arena, "%s, %s", sch_stage_func(any), pick_name(s->dice, loops));
    }
    if (!s->usage->around_uses)
        return NULL;
    s->usage->home = pick_site(s, s->usage->around_uses);
    return s->usage->home->text;
}

static const char *inline_func(Scheduler *s) {
    s->usage->home = s->usage->around_uses;
    return "";
}

static const char *store_at(Scheduler *s) {
    const Site *home = s->usage->home;
    return home ? pick_site(s, home->parent && chance(s->dice, 80) ? home->parent : home)->text
                : NULL;
}

static const char *store_root(Scheduler *s) {
    return s->usage->home || chance(s->dice, 10) ? "" : NULL;
}

static const char *pick_dimension(Scheduler *s) {
    return s->usage->dimensions.count ? pick_name(s->dice, s->usage->dimensions) : NULL;
}

const char *fold_storage(Scheduler *s) {
    const char *dimension = s->usage->home || is_recurrence(s) ? pick_dimension(s) : NULL;
    int size = 1 + roll(s->dice, chance(s->dice, 70) ? 5 : 12);
    return dimension ? format(s->arena, "%s, %d", dimension, size) : NULL;
}

static const char *split_storage(Scheduler *s) {
    NameList *dimensions = &s->usage->dimensions;
    if (!dimensions->count)
        return NULL;
    const char *dimension = pick_dimension(s);
    APPEND(s->arena, dimensions, new_name(s, "e"));
    return format(s->arena, "%s, %s, %s, %d", dimension, dimension, LAST(*dimensions),
                  pick_factor(s, 8));
}

static const char *reorder_storage(Scheduler *s) {
    return shuffle_some(s, s->usage->dimensions);
}

static const char *align_storage(Scheduler *s) {
    const char *dimension = pick_dimension(s);
    return dimension ? format(s->arena, "%s, %d", dimension, pick_factor(s, 16)) : NULL;
}

static const char *store_in(Scheduler *s) {
    static const char *const memories[] = {"register", "stack", "stack", "heap"};
    return PICK(s->dice, memories);
}

static const char *bound(Scheduler *s) {
    const char *dimension = pick_dimension(s);
    int begin = -roll(s->dice, 9), end = 4 + roll(s->dice, 24);
    return dimension ? format(s->arena, "%s, %d, %d", dimension, begin, end) : NULL;
}

const char *pick_condition(Scheduler *s) {
    static const char *const conditions[] = {
        "N % 4 == 0", "N % 2 == 1", "N >= 8",          "M == 1", "K < 4",   "K == 4 && M > 1",
        "p == 1",     "p > 0",      "p == 0 || N < M", "N == M", "bool(q)", "L != 2"};
    SchStage stage = present_stage(s);
    if (sch_producer_count(stage) && chance(s->dice, 30)) {
        SchStage producer = sch_nth_producer(stage, roll(s->dice, sch_producer_count(stage)));
        int stride = 1 + roll(s->dice, 5);
        if (sch_stage_role(producer) == SCH_ROLE_INPUT)
            return format(s->arena,
                          chance(s->dice, 70) ? "stride(%s, 0) == %d" : "stride(%s, 0) %% %d == 0",
                          sch_stage_func(producer), stride);
    }
    return PICK(s->dice, conditions);
}

static const char *pick_producer(Scheduler *s) {
    SchStage stage = present_stage(s);
    int count = sch_producer_count(stage);
    return count ? format(s->arena, "%s",
                          sch_stage_func(sch_nth_producer(stage, roll(s->dice, count))))
                 : NULL;
}

static const char *prefetch(Scheduler *s) {
    const char *source = pick_producer(s), *loop = pick_loop(s, false);
    if (loop && chance(s->dice, 50)) // the outermost is seldom refused
        loop = present_loops(s).items[0];
    const char *inner = chance(s->dice, 40) ? pick_loop(s, false) : NULL;
    return source && loop ? format(s->arena, "%s, %s, %d%s%s", source, loop, 1 + roll(s->dice, 4),
                                   inner ? ", " : "", inner ? inner : "")
                          : NULL;
}

const char *pick_reduction_loop(Scheduler *s) {
    NameList loops = present_loops(s);
    const char *choice = NULL;
    for (int i = 0, total = 0; i < loops.count; i++)
        if (sch_is_reduction_loop(present_stage(s), i) && prefers(s->dice, 1, &total))
            choice = loops.items[i];
    return choice;
}

static const char *atomic(Scheduler *s) {
    const char *loop = pick_reduction_loop(s);
    if (loop && !s->is_for_gpu)
        add_line(s, s->update, "parallel", loop);
    return loop ? "" : NULL;
}

static const char *rfactor(Scheduler *s) {
    if (!pick_reduction_loop(s))
        return NULL;
    for (int count = roll(s->dice, 3); count > 0; count--) {
        const char *loop = pick_reduction_loop(s), *inner = new_bounded_loop(s);
        add_line(s, s->update, "split",
                 format(s->arena, "%s, %s, %s, %s", loop, loop, inner, pick_split_factor(s)));
    }
    if (chance(s->dice, 15))
        add_line(s, s->update, "fuse", fuse(s));
    const char *loop = pick_reduction_loop(s), *variable = new_name(s, "v");
    return loop ? format(s->arena, "%s, %s, %s", loop, variable, new_name(s, "part")) : NULL;
}

const char *online(Scheduler *s) {
    static const char *const sizes[] = {"K", "(N + 2) / 3", "p", "L"};
    const char *loop = pick_reduction_loop(s), *chunk = new_name(s, "b");
    const char *size =
        chance(s->dice, 25) ? PICK(s->dice, sizes) : format(s->arena, "%d", pick_factor(s, 8));
    return loop && strcmp(loop, "r") == 0 && sch_update_count(present_stage(s)) == 1
               ? format(s->arena, "r, %s, %s, %s", chunk, size, new_name(s, "all"))
               : NULL;
}

// First makes the tile that it needs.
const char *tensorize(Scheduler *s) {
    NameList loops = present_loops(s);
    if (strncmp(s->func, "dot", strlen("dot")) != 0 || loops.count < 2 ||
        strcmp(LAST(loops), "r") != 0)
        return NULL;
    const char *pure = loops.items[roll(s->dice, loops.count - 1)];
    bool is_bf16 = strncmp(s->func, "dotbf", strlen("dotbf")) == 0;
    const char *lanes = is_bf16 ? new_name(s, "pairs") : new_bounded_loop(s),
               *steps = new_bounded_loop(s);
    int width = pick_factor(s, MOST_LANES / s->lanes < 8 ? 2 : is_bf16 ? 16 : 8);
    add_line(s, s->update, "tile",
             format(s->arena, "%s, r, %s, %s, %d, %d", pure, lanes, steps, width, 4));
    NameList order = {0};
    for (int i = 0; i < loops.count; i++)
        APPEND(s->arena, &order, loops.items[i]);
    add_line(s, s->update, "reorder",
             format(s->arena, "%s, %s, %s", join_names(s->arena, order), lanes, steps));
    s->lanes *= width;
    s->copies *= 4;
    s->c->is_fast |= is_bf16 && s->c->is_repro && !s->c->has_wild_floats;
    return format(s->arena, "%s, %s, %s", !is_bf16 && chance(s->dice, 70) ? "dot4" : "dot2", lanes,
                  steps);
}

static const char *peel(Scheduler *s) {
    const char *loop = pick_reduction_loop(s);
    int tile = pick_factor(s, 4);
    return loop ? format(s->arena, "%s, %d, %s", loop, tile, new_name(s, "far")) : NULL;
}

static const char *cache_write(Scheduler *s) {
    return new_name(s, "w");
}

// Speaks of the producer, so it changes the stage.
static const char *cache_read(Scheduler *s) {
    static const char *const variables[] = {"", "c", "b, c", "a, b, c", "d, a, b, c"};
    const char *consumer = s->func, *producer = pick_producer(s);
    if (!producer)
        return NULL;
    s->func = producer;
    s->update = SCH_PURE;
    // The listing does not give ranks, so count the indices of the first use in the algorithm.
    const char *use = strstr(s->c->algorithm, format(s->arena, "%s(", s->func));
    int rank = roll(s->dice, 3), nesting = 0;
    if (use) {
        use = strchr(use, '(') + 1;
        for (rank = *use != ')'; nesting > 0 || *use != ')'; use++) {
            nesting += (*use == '(') - (*use == ')');
            rank += !nesting && *use == ',';
        }
    }
    return format(s->arena, "%s, %s(%s)", consumer, new_name(s, "c"), variables[rank]);
}

// Likewise.
static const char *clone_in(Scheduler *s) {
    const char *consumer = s->func, *producer = pick_producer(s);
    if (!producer)
        return NULL;
    s->func = producer;
    s->update = SCH_PURE;
    return format(s->arena, "%s, %s", consumer, new_name(s, "twin"));
}

static const struct Directive {
    const char *name;
    Phase phase;
    int weight;
    bool is_about_stage; // and not its whole Func
    const char *(*arguments)(Scheduler *s);
} directives[] = {
    {"cache_read", PHASE_REWRITE, 3, false, cache_read},
    {"cache_write", PHASE_REWRITE, 2, false, cache_write},
    {"clone_in", PHASE_REWRITE, 3, false, clone_in},
    {"peel", PHASE_REWRITE, 4, true, peel},
    // reshapes.c, windows.c, convolutions.c, symmetric_sums.c and shortcuts.c add those with no
    // function.
    {"expand", PHASE_REWRITE, 0, false, NULL},
    {"join", PHASE_REWRITE, 0, false, NULL},
    {"tabulate", PHASE_REWRITE, 0, true, NULL},
    {"polyphase", PHASE_REWRITE, 0, true, NULL},
    {"presum", PHASE_REWRITE, 0, true, NULL},
    {"rebase", PHASE_REWRITE, 0, true, NULL},
    {"separate", PHASE_REWRITE, 0, true, NULL},
    {"coarsen", PHASE_REWRITE, 0, true, NULL},
    {"winograd", PHASE_REWRITE, 0, true, NULL},
    {"narrow", PHASE_REWRITE, 0, false, NULL},
    {"widen", PHASE_REWRITE, 0, false, NULL},
    {"mirror", PHASE_REWRITE, 0, false, NULL},
    {"scatter", PHASE_REWRITE, 0, true, NULL},
    {"running", PHASE_REWRITE, 0, true, NULL},
    {"lookup", PHASE_REWRITE, 0, false, NULL},
    {"trim", PHASE_REWRITE, 0, true, NULL},
    {"record", PHASE_REWRITE, 0, false, NULL},
    {"tally", PHASE_REWRITE, 0, true, NULL},
    {"as_update", PHASE_REWRITE, 0, false, NULL},
    {"steps_first", PHASE_REWRITE, 0, false, NULL},
    {"rfactor", PHASE_REWRITE, 9, true, rfactor},
    {"online", PHASE_REWRITE, 3, false, online},
    {"compute_root", PHASE_PLACE, 2, false, no_arguments},
    {"compute_ahead", PHASE_PLACE, 1, false, no_arguments},
    {"compute_at", PHASE_PLACE, 10, false, compute_at},
    {"inline", PHASE_PLACE, 1, false, inline_func},
    {"store_root", PHASE_STORE, 1, false, store_root},
    {"store_at", PHASE_STORE, 1, false, store_at},
    {"fold_storage", PHASE_LAY_OUT, 4, false, fold_storage},
    {"hoist_storage", PHASE_LAY_OUT, 5, false, store_at},
    {"hoist_storage_root", PHASE_LAY_OUT, 3, false, store_root},
    {"split_storage", PHASE_LAY_OUT, 3, false, split_storage},
    {"reorder_storage", PHASE_LAY_OUT, 4, false, reorder_storage},
    {"align_storage", PHASE_LAY_OUT, 2, false, align_storage},
    {"store_in", PHASE_LAY_OUT, 3, false, store_in},
    {"bound", PHASE_LAY_OUT, 2, false, bound},
    {"trace", PHASE_LAY_OUT, 2, false, no_arguments},
    {"split", PHASE_SHAPE_LOOPS, 5, true, split},
    {"tile", PHASE_SHAPE_LOOPS, 4, true, tile},
    {"fuse", PHASE_SHAPE_LOOPS, 2, true, fuse},
    {"skew", PHASE_SHAPE_LOOPS, 3, true, skew},
    {"reorder", PHASE_SHAPE_LOOPS, 4, true, reorder},
    {"vectorize", PHASE_MARK_LOOPS, 12, true, vectorize},
    {"unroll", PHASE_MARK_LOOPS, 6, true, unroll},
    {"parallel", PHASE_MARK_LOOPS, 3, true, parallel},
    {"tensorize", PHASE_MARK_LOOPS, 1, true, tensorize},
    {"atomic", PHASE_MARK_LOOPS, 3, true, atomic},
    {"specialize", PHASE_MARK_LOOPS, 1, true, pick_condition},
    {"prefetch", PHASE_MARK_LOOPS, 1, true, prefetch},
    {"compute_with", PHASE_MARK_LOOPS, 0, true, NULL}, // schedules.c adds it
    // gpu_loops.c adds these.
    {"gpu_blocks", PHASE_GPU, 0, true, NULL},
    {"gpu_threads", PHASE_GPU, 0, true, NULL},
    {"gpu_tile", PHASE_GPU, 0, true, NULL},
    {"gpu_lanes", PHASE_GPU, 0, true, NULL},
    {"multibuffer", PHASE_GPU, 0, false, NULL},
    {"swizzle_storage", PHASE_GPU, 0, false, NULL},
};

// The last feature is a use of tensorize, which is known by the name of its loop.
enum { FEATURE_BF16_DOT = COUNT(directives) + COUNT(tails) };

_Static_assert(FEATURE_BF16_DOT + 1 <= MOST_FEATURES, "counts must have room");

int feature_count(void) {
    return FEATURE_BF16_DOT + 1;
}

const char *feature_name(int feature) {
    if (feature == FEATURE_BF16_DOT)
        return "dot2 of bf16";
    return feature < COUNT(directives) ? directives[feature].name
                                       : tails[feature - COUNT(directives)];
}

bool feature_suits(int feature, bool is_gpu) {
    const char *name = feature_name(feature);
    if (feature == FEATURE_BF16_DOT)
        return !is_gpu;
    return is_gpu ? strcmp(name, "compute_ahead") != 0 && strcmp(name, "prefetch") != 0 &&
                        strcmp(name, "parallel") != 0 && strcmp(name, "trace") != 0
                  : feature >= COUNT(directives) || directives[feature].phase != PHASE_GPU;
}

void count_features(const char *schedule, int *counts) {
    for (const char *at = schedule; (at = strstr(at, "(dot2, pairs")); at++)
        counts[FEATURE_BF16_DOT]++;
    for (int i = 0; i < FEATURE_BF16_DOT; i++) {
        char word[32];
        snprintf(word, sizeof word, i < COUNT(directives) ? ".%s(" : " %s)", feature_name(i));
        for (const char *at = schedule; (at = strstr(at, word)); at++)
            counts[i]++;
    }
}

const char *add_directive(Scheduler *s, Phase phase) {
    const struct Directive *directive = NULL;
    int total = 0;
    for (int i = 0; i < COUNT(directives); i++)
        if (directives[i].phase == phase && feature_suits(i, s->is_for_gpu) &&
            prefers(s->dice, directives[i].weight, &total))
            directive = &directives[i];
    const char *arguments = directive ? directive->arguments(s) : NULL;
    return arguments && add_line(s, directive->is_about_stage ? s->update : SCH_PURE,
                                 directive->name, arguments)
               ? directive->name
               : NULL;
}
