// A change to any of these texts makes the logs of earlier releases start afresh.

#include "tune/study.h"

#include "compile/cache_key.h"
#include "compile/digest.h"
#include "cpu/cpu.h"
#include "schedule/directive.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A hash of its printed text, which has no comments or places in it.
static const char *identify_algorithm(Arena *arena, const char *text) {
    Digest digest = digest_of(text, strlen(text));
    return format(arena, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

// "AMD EPYC (25/1)". A virtual machine may give several generations one name, so it has numbers
// too.
static const char *find_cpu_model(Arena *arena) {
    char line[256], name[128] = "", family[16] = "", model[16] = "";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && *line != '\n') {
        sscanf(line, "model name : %127[^\n]", name);
        sscanf(line, "cpu family : %15s", family);
        sscanf(line, "model : %15s", model);
    }
    if (file)
        fclose(file);
    return *name && *model ? format(arena, "%s (%s/%s)", name, family, model)
                           : this_cpu(arena).model;
}

static int compare_settings(const void *a, const void *b) {
    return strcmp(((const SchSetting *)a)->name, ((const SchSetting *)b)->name);
}

static const char *describe_settings(const Space *space) {
    int count = space->options.setting_count;
    SchSetting *sorted = COPY_ARRAY(space->arena, SchSetting, space->options.settings, count);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_settings);
    return show_settings(space->arena, sorted, count);
}

static const char *describe_search(const Space *space) {
    NameList parts = {0};
    for (int i = 0; i < space->knobs.count; i++)
        APPEND(space->arena, &parts, space->knobs.items[i].name);
    if (space->is_automatic)
        APPEND(space->arena, &parts, "(auto)");
    return join_names(space->arena, parts);
}

Study describe_study(const Space *space, const WorkerSetup *setup, const Candidate *start,
                     const char *gpu) {
    static const char *const math_names[] = {
        [SCH_MATH_REPRO] = "repro", [SCH_MATH_STRICT] = "strict", [SCH_MATH_FAST] = "fast"};
    Arena *arena = space->arena;
    Text shapes = {.arena = arena};
    for (int i = 0; i < setup->workloads.count; i++)
        text_add(&shapes, "%s%s", i ? "; " : "", show_workload(arena, &setup->workloads.items[i]));
    return (Study){{
        [STUDY_ALGORITHM] = identify_algorithm(arena, setup->algorithm),
        [STUDY_START] = start->text,
        [STUDY_SEARCH] = describe_search(space),
        [STUDY_SETTINGS] = describe_settings(space),
        [STUDY_TARGET] = space->options.target,
        [STUDY_MATH] = math_names[space->options.math],
        [STUDY_SHAPES] = text_string(&shapes),
        [STUDY_INPUTS] = setup->options.has_cold_inputs ? "cold" : "warm",
        [STUDY_THREADS] = format(arena, "%d", setup->options.threads),
        [STUDY_CPU] = find_cpu_model(arena),
        [STUDY_GPU] = gpu,
    }};
}

const char *describe_setting(const Space *space, const WorkerSetup *setup) {
    return format(space->arena, "%s %s %s %d %d %d", build_identity, find_cpu_model(space->arena),
                  space->options.target, (int)space->options.math, setup->options.threads,
                  setup->options.has_cold_inputs);
}
