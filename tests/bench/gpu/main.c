// Checks each row's result and times it beside its peer. On the simulator the sizes are tiny, and
// no time is shown.

#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Several runs are timed together, so that the GPU never waits for a launch.
enum { ROUNDS = 9, RUNS_IN_A_ROUND = 10, HOPPER = 90 };

static const char usage[] =
    "usage: gpu_bench SOURCE_FOLDER GPT_PROGRAM [--json] [ROW [SCHEDULE_FILE...]]\n"
    "       gpu_bench --rows";

// clang-format off
static const Work works[] = {
    {"gemm/bf16", "gpu/linear", "gpu/linear", PEER_CUBLAS,
     {"M", "N", "K"}, {4096, 4096, 4096}, {128, 128, 64}, 1e-3, false},
    {"gemm/f32", "matmul/matmul", "matmul/gpu", PEER_CUBLAS,
     {"M", "N", "K"}, {4096, 4096, 4096}, {128, 128, 16}, 1e-5, false},
    {"gelu", "gpu/gelu", "gpu/gelu", PEER_COPY, {"N"}, {1 << 27}, {1024}, 1e-6, false},
    {"layer_norm", "gpu/layer_norm", "gpu/layer_norm", PEER_COPY,
     {"T", "D"}, {32768, 4096}, {4, 512}, 1e-6, false},
    {"laplacian", "gpu/laplacian", "gpu/laplacian", PEER_COPY,
     {"NZ", "NY", "NX"}, {384, 384, 384}, {4, 8, 32}, 1e-14, false},
    {"attention", "gpu/attention", "gpu/attention", PEER_TORCH,
     {"H", "T", "N"}, {48, 4096, 4096}, {1, 64, 64}, 5e-3, false},
};
// clang-format on

static bool prints_json;

void print_simulated_row(const char *name, bool is_json) {
    printf(is_json ? "{\"group\": \"gpu\", \"name\": \"%s\", \"simulated\": true}\n"
                   : "%-20s ran on the simulator, which gives no times\n",
           name);
}

// Without a peer, `theirs` is 0.
static void print_row(const char *name, const char *peer, double ours, double theirs,
                      double ratio) {
    if (is_simulated())
        print_simulated_row(name, prints_json);
    else
        printf(prints_json
                   ? "{\"group\": \"gpu\", \"name\": \"%s\", \"threads\": 1, \"ours_ms\": %g, "
                     "\"peer_ms\": %g, \"ratio\": %g, \"peer\": \"%s\"}\n"
                   : "%-20s %10.4g ms %10.4g ms %6.2f  %s\n",
               name, ours, theirs, ratio, theirs > 0 ? peer : "no peer");
    fflush(stdout);
}

// Ours, or with no call the peer's.
static void run(const Problem *problem, SchCall *call) {
    if (!call)
        run_peer(problem);
    else if (sch_run(call) != SCH_OK)
        stop_if(sch_call_error(call));
}

static bool gives_right_result(const Problem *problem, SchCall *call, const char *name) {
    poison_output(problem);
    run(problem, call);
    double error = output_error(problem);
    if (error <= problem->work->tolerance)
        return true;
    fprintf(stderr, "bench: %s is wrong: its relative error is %g\n", name, error);
    return false;
}

static double milliseconds(const Problem *problem, SchCall *call) {
    double seconds = 0;
    run(problem, call);
    sch_stream_start_timer(problem->stream);
    for (int i = 0; i < RUNS_IN_A_ROUND; i++)
        run(problem, call);
    sch_stream_stop_timer(problem->stream, &seconds);
    stop_if(sch_stream_error(problem->stream));
    return 1e3 * seconds / RUNS_IN_A_ROUND;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, compare_numbers);
    return values[ROUNDS / 2];
}

static void compare_with_torch(const Problem *problem, double ours) {
    char heads[24], tokens[24];
    snprintf(heads, sizeof heads, "%d", (int)problem->sizes[0]);
    snprintf(tokens, sizeof tokens, "%d", (int)problem->sizes[1]);
    double times[2] = {0};
    if (ask_torch(problem->folder, (const char *[]){"attention", heads, tokens, NULL}, times))
        print_row(problem->work->name, "PyTorch's FlashAttention-2", ours, times[1],
                  times[1] / ours);
    print_row(problem->work->name, "PyTorch's default", ours, times[0], times[0] / ours);
}

// Returns false if the result is wrong.
static bool measure(const Problem *problem, const char *schedule_path) {
    const char *name = schedule_path ? schedule_path : problem->work->name;
    SchKernel *kernel = compile_for_gpu(problem, schedule_path);
    SchCall *call = bind_problem(problem, kernel);
    bool is_right = gives_right_result(problem, call, name);
    double ours[ROUNDS] = {0}, theirs[ROUNDS] = {0}, ratios[ROUNDS] = {0};
    for (int round = 0; round < ROUNDS && is_right && !is_simulated(); round++) {
        ours[round] = milliseconds(problem, call);
        theirs[round] = has_peer(problem) ? milliseconds(problem, NULL) : 0;
        ratios[round] = theirs[round] / ours[round];
    }
    Peer peer = problem->work->peer;
    if (is_right && peer == PEER_TORCH && !schedule_path)
        compare_with_torch(problem, median(ours));
    else if (is_right)
        print_row(name, peer == PEER_CUBLAS ? "cuBLAS" : "a copy of as many bytes", median(ours),
                  median(theirs), median(ratios));
    sch_call_free(call);
    sch_kernel_free(kernel);
    return is_right;
}

// `schedule_paths` ends with NULL. If it is empty, the Work has its own schedule.
static bool measure_row(Problem problem, char **schedule_paths) {
    problem.sizes = is_simulated() ? problem.work->simulated_sizes : problem.work->sizes;
    set_up_problem(&problem);
    bool is_right = problem.work->peer != PEER_CUBLAS || !has_peer(&problem) ||
                    gives_right_result(&problem, NULL, "cuBLAS");
    if (!*schedule_paths)
        is_right &= measure(&problem, NULL);
    for (; *schedule_paths; schedule_paths++)
        is_right &= measure(&problem, *schedule_paths);
    free_problem(&problem);
    return is_right;
}

int main(int argc, char **argv) {
    static const char decoding[] = "gpt2/decode/f32", costs[] = "costs";
    if (argc == 2 && strcmp(argv[1], "--rows") == 0) {
        puts(costs);
        for (const Work *work = works; work < works + sizeof works / sizeof *works; work++)
            puts(work->name);
        puts(decoding);
        return EXIT_SUCCESS;
    }
    stop_if(argc < 3 ? usage : NULL);
    const char *folder = argv[1], *gpt = argv[2];
    prints_json = argc > 3 && strcmp(argv[3], "--json") == 0;
    char **rest = argv + 3 + prints_json;
    const char *only = *rest ? *rest++ : NULL;
    SchStream *stream = sch_stream_wrap(0, NULL);
    stop_if(sch_stream_error(stream));
    int capability = open_peers();
    fprintf(stderr, "%s\n", sch_stream_device_name(stream));

    bool is_right = true, times_decoding = !only || strcmp(only, decoding) == 0;
    bool times_costs = !only || strcmp(only, costs) == 0, is_known = times_decoding || times_costs;
    if (times_costs)
        is_right = measure_costs(prints_json);
    for (const Work *work = works; work < works + sizeof works / sizeof *works; work++) {
        if (only ? strcmp(only, work->name) != 0 : work->needs_hopper && capability != HOPPER)
            continue;
        is_known = true;
        is_right &= measure_row((Problem){.work = work, .folder = folder, .stream = stream}, rest);
    }
    stop_if(is_known ? NULL : "there is no such row");
    double times[2];
    if (times_decoding && ask_torch(folder, (const char *[]){"gpt2", gpt, NULL}, times))
        print_row(decoding, "PyTorch eager", times[1], times[0], times[0] / times[1]);
    sch_stream_free(stream);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
