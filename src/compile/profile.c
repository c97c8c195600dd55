// Turns a sampler's sums into figures for each Func, and warnings.
//
// A warning needs both a cause in the code and time spent in that very code, so the slow paths at
// the edges of tiles are not reported unless they matter.

#include "compile/profile.h"

#include "runtime/tally.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FEWEST_SAMPLES = 100, MANY_ALLOCATIONS = 100 };
static const double notable_share = 0.05;
// Sharing out less work than this gains little.
static const double shortest_parallel_seconds = 50e-6;
static const double fewest_working = 0.6; // of the threads
// A request for scratch takes a few nanoseconds, so this much work for each makes it a few percent.
static const double least_seconds_between_allocations = 200e-9;

typedef struct Report {
    SchProfile profile; // first, so that freeing it frees the whole
    Arena arena;
    const ProbeTable *table; // only while it is being made
    Measurements sums;
    MemoryCount *memory; // by probe, over all frames
    LIST(const SchFuncProfile *) funcs;
    LIST(const SchProfileWarning *) warnings;
} Report;

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static double probe_share(const Report *report, int probe) {
    return ratio(report->sums.times[probe].seconds, report->sums.sampled_seconds);
}

// Causes. Each says what is slow about a probe's code and what might help, or gives NULL.

static const char *explain_gather(Report *report, const Probe *probe) {
    if (probe->gathered == NO_FUNC && probe->scattered == NO_FUNC)
        return NULL;
    bool gathers = probe->gathered != NO_FUNC;
    return format(
        &report->arena,
        "%s '%s' one lane at a time\n  help: unless data gives the index, vectorize along "
        "its last dimension, or %s",
        gathers ? "gathers from" : "scatters to",
        report->table->names.items[gathers ? probe->gathered : probe->scattered],
        gathers ? "repack it with cache_read" : "change that with reorder_storage");
}

static const char *explain_scalarized(Report *report, const Probe *probe) {
    (void)report;
    return probe->divides ? "divides integers of 64 bits one lane at a time, if they pass 2^52\n"
                            "  help: make the divisor a constant, or divide in 32 bits"
           : probe->masks ? "loads or stores under a mask one lane at a time\n"
                            "  help: use a width that divides the extent, or another tail"
                          : NULL;
}

static const char *explain_unvectorized(Report *report, const Probe *probe) {
    (void)report;
    return probe->has_vectors ? NULL : "uses no vectors\n  help: vectorize an inner loop";
}

static const char *explain_spill(Report *report, const Probe *probe) {
    return !probe->spills ? NULL
                          : format(&report->arena,
                                   "spills %d vector register%s in each iteration of its inner "
                                   "loop\n  help: unroll less, or use a smaller tile",
                                   probe->spills, probe->spills == 1 ? "" : "s");
}

static const struct {
    const char *kind;
    const char *(*explain)(Report *report, const Probe *probe);
} causes[] = {
    {"gather", explain_gather},
    {"scalarized", explain_scalarized},
    {"unvectorized", explain_unvectorized},
    {"spill", explain_spill},
};

static void warn(Report *report, const char *kind, const char *func, const char *message) {
    SchProfileWarning warning = {kind, func, message};
    APPEND(&report->arena, &report->warnings,
           COPY_ARRAY(&report->arena, SchProfileWarning, &warning, 1));
}

// The probe that takes the most time gives the details.
static void warn_of_cause(Report *report, int cause, int func, const char *name) {
    const char *explanation = NULL;
    double share = 0, largest = 0;
    for (int i = 0; i < report->table->probes.count; i++) {
        const Probe *probe = &report->table->probes.items[i];
        double own = probe->func == func ? probe_share(report, i) : 0;
        const char *found = own > 0 ? causes[cause].explain(report, probe) : NULL;
        if (!found)
            continue;
        share += own;
        explanation = own > largest ? found : explanation;
        largest = own > largest ? own : largest;
    }
    if (share >= notable_share)
        warn(report, causes[cause].kind, name,
             format(&report->arena, "'%s' spends %.0f%% of the run in code that %s", name,
                    100 * share, explanation));
}

static void warn_of_losses(Report *report, int func, const SchFuncProfile *found) {
    Arena *arena = &report->arena;
    const char *name = found->name;
    for (int cause = 0; cause < COUNT(causes); cause++)
        warn_of_cause(report, cause, func, name);
    if (found->share >= notable_share && found->seconds >= shortest_parallel_seconds &&
        found->threads < fewest_working * report->sums.threads)
        warn(report, "idle_threads", name,
             format(arena,
                    "'%s' takes %.0f%% of the run with %.1f of %d threads working\n"
                    "  help: compute it in a parallel loop that has several iterations a thread",
                    name, 100 * found->share, found->threads, report->sums.threads));

    double thread_seconds = 0;
    for (int i = 0; i < report->table->probes.count; i++)
        thread_seconds += report->sums.times[i].thread_seconds;
    thread_seconds = ratio(thread_seconds, report->sums.sampled_seconds) * report->profile.seconds;
    if (found->allocations >= MANY_ALLOCATIONS &&
        thread_seconds < least_seconds_between_allocations * (double)found->allocations)
        warn(report, "allocation", name,
             format(arena,
                    "'%s' is allocated %" PRId64 " times in each run\n"
                    "  help: store it at an outer loop, or give it a small constant size",
                    name, found->allocations));
}

static void add_func(Report *report, int func) {
    SchFuncProfile *found = NEW(&report->arena, SchFuncProfile);
    bool is_computed = false;
    ProbeTime time = {0};
    for (int i = 0; i < report->table->probes.count; i++) {
        if (report->table->probes.items[i].func != func)
            continue;
        is_computed = true;
        time.seconds += report->sums.times[i].seconds;
        time.thread_seconds += report->sums.times[i].thread_seconds;
        found->peak_bytes += report->memory[i].peak_bytes;
        found->allocations += report->memory[i].allocations;
    }
    if (!is_computed)
        return;
    found->name = format(&report->arena, "%s", report->table->names.items[func]);
    found->share = ratio(time.seconds, report->sums.sampled_seconds);
    found->seconds = found->share * report->profile.seconds;
    found->threads = ratio(time.thread_seconds, time.seconds);
    found->allocations = (found->allocations + report->sums.runs / 2) / report->sums.runs;
    APPEND(&report->arena, &report->funcs, found);
    if (report->sums.samples >= FEWEST_SAMPLES)
        warn_of_losses(report, func, found);
}

static const char *show_bytes(Arena *arena, int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit < COUNT(units) - 1; unit++)
        amount /= 1024;
    return bytes ? format(arena, "%.*f %s", unit > 0, amount, units[unit]) : "-";
}

static const char *show_profile(Arena *arena, const SchProfile *profile) {
    static const char waiting[] = "(waiting)";
    int width = (int)strlen(waiting);
    for (int i = 0; i < profile->func_count; i++)
        if ((int)strlen(profile->funcs[i]->name) > width)
            width = (int)strlen(profile->funcs[i]->name);
    Text text = {.arena = arena};
    text_add(&text, "%-*s %11s %7s %8s %12s\n", width, "Func", "ms", "share", "threads",
             "peak memory");
    for (int i = 0; i < profile->func_count; i++) {
        const SchFuncProfile *func = profile->funcs[i];
        text_add(&text, "%-*s %11.4f %6.1f%% %8.1f %12s\n", width, func->name, 1e3 * func->seconds,
                 100 * func->share, func->threads, show_bytes(arena, func->peak_bytes));
    }
    text_add(&text, "%-*s %11.4f %6.1f%%\n", width, waiting, 1e3 * profile->waiting_seconds,
             100 * ratio(profile->waiting_seconds, profile->seconds));
    text_add(&text, "%-*s %11.4f  from %" PRId64 " samples of %" PRId64 " run%s\n", width, "total",
             1e3 * profile->seconds, profile->samples, profile->runs,
             profile->runs == 1 ? "" : "s");
    if (profile->samples < FEWEST_SAMPLES)
        text_add(&text, "note: that is too few samples to trust, or to warn from; run it more\n");
    for (int i = 0; i < profile->warning_count; i++)
        text_add(&text, "warning: %s\n", profile->warnings[i]->message);
    return text_string(&text);
}

static void take_memory_counts(Report *report, Workspace *workspace) {
    for (Tally *tally = first_tally(workspace); tally; tally = tally->next) {
        for (int i = 0; i < report->table->probes.count; i++) {
            report->memory[i].peak_bytes += tally->memory[i].peak_bytes;
            report->memory[i].allocations += tally->memory[i].allocations;
            tally->memory[i] = (MemoryCount){0};
        }
    }
}

static bool fill_report(Report *report, SchCall *call) {
    Arena *arena = &report->arena;
    ENTER(arena, false);
    const ProbeTable *table = report->table = call->kernel->probes;
    report->sums.times = NEW_ARRAY(arena, ProbeTime, table->probes.count);
    report->memory = NEW_ARRAY(arena, MemoryCount, table->probes.count);
    if (call->sampler)
        take_measurements(call, &report->sums);
    take_memory_counts(report, call->workspace);

    SchProfile *profile = &report->profile;
    profile->runs = report->sums.runs;
    profile->samples = report->sums.samples;
    profile->seconds = ratio(report->sums.seconds, (double)profile->runs);
    double waiting = profile->samples ? profile->seconds : 0;
    for (int i = 0; profile->runs && i < table->order.count; i++)
        add_func(report, table->order.items[i]);
    for (int i = 0; i < report->funcs.count; i++)
        waiting -= report->funcs.items[i]->seconds;
    profile->waiting_seconds = waiting > 0 ? waiting : 0;
    profile->funcs = report->funcs.items;
    profile->func_count = report->funcs.count;
    profile->warnings = report->warnings.items;
    profile->warning_count = report->warnings.count;
    profile->text = show_profile(arena, profile);
    return true;
}

SchProfile *sch_take_profile(SchCall *call) {
    if (!call)
        return NULL;
    call->error = NULL;
    if (!call->kernel->probes) {
        refuse(call, "the kernel has no profile\n  help: compile it with the flag SCH_PROFILE");
        return NULL;
    }
    Report *report = calloc(1, sizeof *report);
    if (report && fill_report(report, call))
        return &report->profile;
    sch_profile_free((SchProfile *)report);
    call->error = out_of_memory;
    return NULL;
}

void sch_profile_free(SchProfile *profile) {
    if (profile)
        arena_free(&((Report *)profile)->arena);
    free(profile);
}
