// Runs random algorithms under random schedules, and compares each with the interpreter.

#include "fuzz/shrink.h"
#include "support/emulator.h"
#include "support/gpu.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "usage: fuzz [OPTIONS]      try the cases of consecutive seeds\n"
    "       fuzz FILE...        try saved cases\n"
    "  --first SEED    the first seed (default 1)\n"
    "  --cases N       stop after N cases (default 1000, unless --seconds is given)\n"
    "  --seconds N     stop after N seconds; with saved cases, allow each that long\n"
    "  --findings N    stop after N findings (default 5)\n"
    "  --jobs N        processes to run at once (default 1)\n"
    "  --target NAME   use this target for every case; aarch64 may be emulated, and unless\n"
    "                  SCHED_TEST_GPU is set, cuda is simulated and vulkan is lavapipe\n"
    "  --auto          take the schedules from the automatic scheduler, which may not be refused\n"
    "  --gradients     try only programs with gradients\n"
    "  --differences   the same, but only hold those to central differences, and compile nothing\n"
    "  --no-shrink     print findings as they were generated\n"
    "  --verbose       print every case\n"
    "A finding is printed in the form of a saved case. The exit status is 1 after a finding, or "
    "if\n"
    "too little was accepted for the run to mean anything.\n";

enum { EXIT_USAGE = 2, CASES_THAT_SHOW_COVERAGE = 300, LONGEST_REPLAY_SECONDS = 1000000 };

typedef struct Options {
    int64_t first, cases, seconds, findings, jobs;
    const char *target; // or NULL
    Family family;
    bool is_automatic, keeps_size, is_verbose;
} Options;

// Shared by the jobs.
typedef struct Totals {
    _Atomic int64_t started, cases, findings, microseconds;
    _Atomic int64_t accepted, accepted_whole, on_gpu, as_graphs, runs, productive_runs;
    _Atomic int64_t gradients, nonzero_gradients; // that were held to differences
    _Atomic int64_t losses, refused_gradients;    // runs
    _Atomic int64_t origins[ORIGIN_NONE + 1];
    _Atomic int64_t tried[MOST_FEATURES], used[MOST_FEATURES];
} Totals;

static void print_judgement(const Judgement *judgement) {
    static const char *const titles[] = {[FINDING_NONE] = "No finding",
                                         [FINDING_WRONG_RESULT] = "Wrong result",
                                         [FINDING_CRASH] = "Crash",
                                         [FINDING_INTERNAL_ERROR] = "Internal error",
                                         [FINDING_HANG] = "Hang",
                                         [FINDING_REFUSED] = "Refused automatic schedule",
                                         [FINDING_INVALID] = "Invalid case",
                                         [FINDING_WRONG_GRADIENT] = "Wrong gradient"};
    printf("# %s, in %" PRId64 " ms\n", titles[judgement->finding], judgement->microseconds / 1000);
    for (const char *line = judgement->verdict.message; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("# %.*s\n", length, line);
        line += length;
    }
    write_case(stdout, &judgement->c);
    printf("\n");
    fflush(stdout);
}

static void count_case(Totals *totals, const Judgement *judgement) {
    const Verdict *verdict = &judgement->verdict;
    bool is_accepted = !judgement->finding && verdict->outcome == OUTCOME_SAME;
    totals->cases++;
    totals->origins[judgement->origin]++;
    totals->microseconds += judgement->microseconds;
    totals->findings += judgement->finding != FINDING_NONE;
    totals->accepted += is_accepted;
    totals->accepted_whole += is_accepted && !judgement->dropped_lines;
    totals->on_gpu += is_accepted && strstr(judgement->c.schedule, ".gpu_");
    totals->as_graphs += is_accepted && verdict->graphs;
    totals->losses += judgement->gradients.runs;
    totals->refused_gradients += judgement->gradients.refused_runs;
    totals->gradients += judgement->gradients.checked;
    totals->nonzero_gradients += judgement->gradients.nonzero;
    totals->runs += verdict->runs;
    totals->productive_runs += verdict->productive_runs;
    int used[MOST_FEATURES] = {0};
    if (is_accepted)
        count_features(judgement->c.schedule, used);
    for (int i = 0; i < feature_count(); i++) {
        totals->tried[i] += judgement->tried[i];
        totals->used[i] += used[i];
    }
}

static void run_job(const Options *options, Totals *totals) {
    static char output[4 * sizeof(Case)]; // so that the jobs' findings do not interleave
    setvbuf(stdout, output, _IOFBF, sizeof output);
    time_t start = time(NULL);
    while (totals->findings < options->findings && time(NULL) - start < options->seconds) {
        int64_t number = totals->started++;
        if (number >= options->cases)
            return;
        Judgement judgement = *judge_seed((uint64_t)options->first + (uint64_t)number,
                                          options->target, options->is_automatic);
        count_case(totals, &judgement);
        // Any edit could make a case invalid, and each try at a hang takes the whole time limit.
        if (!options->keeps_size && judgement.finding && judgement.finding < FINDING_HANG)
            shrink(&judgement);
        if (judgement.finding || options->is_verbose)
            print_judgement(&judgement);
    }
}

static bool run_jobs(const Options *options, Totals *totals) {
    bool succeeded = true;
    for (int64_t i = 0; i < options->jobs && succeeded; i++) {
        pid_t job = fork();
        if (job == 0) {
            run_job(options, totals);
            finish_judging();
            _exit(EXIT_SUCCESS);
        }
        succeeded = job > 0;
    }
    for (int status; wait(&status) > 0;)
        succeeded &= status == 0;
    if (!succeeded)
        fputs("fuzz: a job did not finish\n", stderr);
    return succeeded;
}

// Returns false if the share is under `least` percent, by more than chance would explain.
static bool print_share(const char *name, int64_t part, int64_t whole, int least) {
    double wanted = (double)(least * whole) / 100, deviation = sqrt(wanted * (100 - least) / 100);
    bool is_enough = part > 0 && (double)part >= wanted - 2 * deviation;
    printf("%-30s %8" PRId64 " of %8" PRId64 " %5.1f%%%s\n", name, part, whole,
           whole ? 100.0 * (double)part / (double)whole : 0.0, is_enough ? "" : "  too few");
    return is_enough;
}

// Returns whether enough was accepted.
static bool print_schedules(const Totals *totals, bool is_gpu, bool is_one_family) {
    bool is_enough = true;
    int64_t firsts = totals->origins[ORIGIN_AUTOMATIC],
            plans = firsts + totals->origins[ORIGIN_CAREFUL];
    if (plans)
        is_enough &= print_share("first plans accepted", firsts, plans, 90);
    else if (!is_one_family)
        printf("Directives and tails in accepted schedules, of those tried:\n");
    for (int i = 0; i < feature_count(); i++)
        if (!plans && !is_one_family && feature_suits(i, is_gpu))
            is_enough &=
                print_share(feature_name(i), totals->used[i], totals->tried[i], is_gpu ? 15 : 20);
    printf("\n");
    is_enough &= print_share("programs accepted", totals->accepted, totals->cases, 80);
    is_enough &= print_share("  at the first compile", totals->accepted_whole, totals->cases,
                             is_gpu ? 30 : 40);
    if (is_gpu) {
        is_enough &= print_share("  with loops on the GPU", totals->on_gpu, totals->cases, 50);
        is_enough &= print_share("  replayed as a graph", totals->as_graphs, totals->cases, 10);
    }
    is_enough &=
        print_share("runs that computed something", totals->productive_runs, totals->runs, 70);
    return is_enough;
}

static bool print_report(const Totals *totals, const Options *options) {
    bool is_gpu = is_gpu_target(options->target);
    bool is_enough = options->family == FAMILY_DIFFERENCES ||
                     print_schedules(totals, is_gpu, options->family != FAMILY_ANY);
    if (totals->losses || options->family != FAMILY_ANY) {
        is_enough &= print_share("losses whose gradients ran",
                                 totals->losses - totals->refused_gradients, totals->losses, 90);
        is_enough &= print_share("gradients that were not 0", totals->nonzero_gradients,
                                 totals->gradients, 40);
    }
    printf("%" PRId64 " findings in %" PRId64 " cases and %" PRId64 " s of processor time\n",
           totals->findings, totals->cases, totals->microseconds / 1000000);
    return is_enough || totals->cases < CASES_THAT_SHOW_COVERAGE;
}

static int replay(const Options *options, char *const *paths, int count) {
    int status = EXIT_SUCCESS;
    if (options->seconds <= LONGEST_REPLAY_SECONDS)
        set_time_limit((int)options->seconds);
    for (int i = 0; i < count; i++) {
        Case c;
        if (!load_case(paths[i], &c)) {
            fprintf(stderr, "fuzz: cannot read a case from %s\n", paths[i]);
            return EXIT_USAGE;
        }
        if (options->target)
            snprintf(c.target, sizeof c.target, "%s", options->target);
        Judgement judgement = *judge_case(&c, false);
        bool passes = !judgement.finding && judgement.verdict.outcome == OUTCOME_SAME;
        printf("%s: %s\n", paths[i], passes ? "passes" : "fails");
        if (!passes || options->is_verbose)
            print_judgement(&judgement);
        status = passes ? status : EXIT_FAILURE;
    }
    finish_judging();
    return status;
}

static bool read_options(int argc, char **argv, Options *options) {
    static const struct option names[] = {
        {"first", required_argument, NULL, 0},    {"cases", required_argument, NULL, 1},
        {"seconds", required_argument, NULL, 2},  {"findings", required_argument, NULL, 3},
        {"jobs", required_argument, NULL, 4},     {"no-shrink", no_argument, NULL, 's'},
        {"auto", no_argument, NULL, 'a'},         {"verbose", no_argument, NULL, 'v'},
        {"gradients", no_argument, NULL, 'g'},    {"differences", no_argument, NULL, 'd'},
        {"target", required_argument, NULL, 't'}, {0}};
    int64_t *const numbers[] = {&options->first, &options->cases, &options->seconds,
                                &options->findings, &options->jobs};
    for (int option; (option = getopt_long(argc, argv, "", names, NULL)) >= 0;) {
        options->is_automatic |= option == 'a';
        options->keeps_size |= option == 's';
        options->is_verbose |= option == 'v';
        if (option == 'g' || option == 'd')
            options->family = option == 'g' ? FAMILY_GRADIENTS : FAMILY_DIFFERENCES;
        options->target = option == 't' ? optarg : options->target;
        if (option == '?')
            return false;
        if (option >= COUNT(numbers))
            continue;
        char *end;
        *numbers[option] = strtoll(optarg, &end, 10);
        if (*end || *numbers[option] < 1) {
            fprintf(stderr, "fuzz: --%s takes a positive whole number\n", names[option].name);
            return false;
        }
    }
    if (!options->cases)
        options->cases = options->seconds == INT64_MAX ? 1000 : INT64_MAX;
    return true;
}

int main(int argc, char **argv) {
    Options options = {.first = 1, .seconds = INT64_MAX, .findings = 5, .jobs = 1};
    if (!read_options(argc, argv, &options)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (needs_emulator(options.target) && emulator_obstacle()) {
        fprintf(stderr, "fuzz: %s\n", emulator_obstacle());
        return EXIT_USAGE;
    }
    if (options.target && strcmp(options.target, "vulkan") == 0)
        require_vulkan(true);
    set_family(options.family);
    if (optind < argc)
        return replay(&options, argv + optind, argc - optind);
    Totals *totals = shared_memory(sizeof *totals);
    bool succeeded = run_jobs(&options, totals);
    succeeded &= print_report(totals, &options);
    return succeeded && !totals->findings ? EXIT_SUCCESS : EXIT_FAILURE;
}
