// Profiles. Each test runs until it has samples enough, and compares work that differs manyfold.

#include "compile/fixture.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// ThreadSanitizer otherwise refuses to start threads in the child of a threaded program.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__tsan_default_options(void) {
    return "die_after_fork=0";
}

enum { SIDE = 256, ENOUGH_SAMPLES = 200 };

static float source[SIDE][SIDE], result[SIDE][SIDE];

#define FROM_A(definitions) "input a: f32[N, N]\n" definitions "\noutput f[N, N]"

static void start(const char *algorithm, const char *directives, int threads) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.flags = SCH_PROFILE;
    make_kernel_with(algorithm, directives, &options);
    sch_call_set_threads(call, threads);
    sch_bind_dense(call, "a", source, SCH_F32, SIDE, SIDE);
    sch_bind_dense(call, "f", result, SCH_F32, SIDE, SIDE);
}

static SchProfile *measure(void) {
    for (int runs = 8;; runs *= 4) {
        SchStatus status = SCH_OK;
        for (int i = 0; i < runs && status == SCH_OK; i++)
            status = sch_run(call);
        expect_ok(status);
        SchProfile *profile = sch_take_profile(call);
        ck_assert_int_eq(profile->runs, runs);
        if (profile->samples >= ENOUGH_SAMPLES)
            return profile;
        sch_profile_free(profile);
    }
}

static const char *find_warning(const SchProfile *profile, const char *kind) {
    for (int i = 0; i < profile->warning_count; i++)
        if (strcmp(profile->warnings[i]->kind, kind) == 0)
            return profile->warnings[i]->message;
    return NULL;
}

START_TEST(time_and_memory_go_to_the_right_funcs)
{
    source[3][5] = 1;
    start(FROM_A("light(y, x) = a(y, x) + 1\n"
                 "inlined(y, x) = light(y, x) * 2\n"
                 "heavy(y, x) = sum(sqrt(inlined(y, x) + f32(k)) for k in 0..200)\n"
                 "row(y, x) = {heavy(y, x), f64(light(y, x))}\n"
                 "f(y, x) = min(row(y, x)[0], f32(row(y, x)[1]))"),
          "light.compute_root().vectorize(x, vec)\n"
          "heavy.compute_root().vectorize(x, vec)\nheavy.update(0).vectorize(x, vec).parallel(y)\n"
          "row.compute_at(f, y).vectorize(x, vec)\nf.vectorize(x, vec)",
          2);
    SchProfile *profile = measure();
    free_kernel();
    ck_assert(result[3][5] == 2 && result[5][3] == 1);
    static const char *const names[] = {"light", "heavy", "row", "f"};
    static const int64_t bytes[] = {sizeof source, sizeof source, SIDE * (4L + 8), 0};
    ck_assert_int_eq(profile->func_count, COUNT(names));
    double seconds = profile->waiting_seconds;
    for (int i = 0; i < COUNT(names); i++) {
        ck_assert_str_eq(profile->funcs[i]->name, names[i]);
        ck_assert_int_eq(profile->funcs[i]->peak_bytes, bytes[i]);
        ck_assert(i == 1 || profile->funcs[i]->share < profile->funcs[1]->share);
        seconds += profile->funcs[i]->seconds;
    }
    ck_assert_double_eq_tol(seconds, profile->seconds, 1e-9);
    ck_assert_int_eq(profile->funcs[0]->allocations, 1);
    ck_assert_ptr_nonnull(strstr(profile->text, "256.0 KiB"));
    sch_profile_free(profile);
}

static const struct {
    const char *kind, *part, *algorithm, *directives, *mended;
    int threads;
} losses[] = {
    {"gather", "gathers from 'a' one lane", FROM_A("f(y, x) = a(y, x)"), "f.vectorize(y, vec)",
     "f.vectorize(x, vec)", 1},
    {"scalarized", "divides integers", FROM_A("f(y, x) = f32(i64(x) / i64(a(y, x)))"),
     "f.vectorize(x, vec)", NULL, 1},
    {"unvectorized", "uses no vectors", FROM_A("f(y, x) = a(y, x) * 2"), "", "f.vectorize(x, vec)",
     1},
    {"spill", "vector registers in each iteration",
     FROM_A("f(y, x) = sum(a(y, k) * a(k, x) for k in 0..N)"),
     "f.update(0).tile(y, x, yi, xi, 16, 4 * vec).reorder(k, yi, xi).unroll(yi).vectorize(xi)",
     "f.update(0).tile(y, x, yi, xi, 4, 2 * vec).reorder(k, yi, xi).unroll(yi).vectorize(xi)", 1},
    {"idle_threads", "with 1.0 of 4 threads working",
     FROM_A("f(y, x) = sum(a(y, k) * a(k, x) for k in 0..N)"), "f.update(0).vectorize(x, vec)",
     NULL, 4},
    {"allocation", "'g' is allocated 65536 times",
     FROM_A("g(y, x) = a(y, x) + 1\nf(y, x) = g(y, x) * 2"), "g.compute_at(f, x).store_in(heap)",
     "g.compute_at(f, x)", 1},
};

START_TEST(a_loss_is_named_until_it_is_mended)
{
    start(losses[_i].algorithm, losses[_i].directives, losses[_i].threads);
    SchProfile *profile = measure();
    const char *message = find_warning(profile, losses[_i].kind);
    ck_assert_msg(message && strstr(message, losses[_i].part), "%s", profile->text);
    ck_assert_ptr_nonnull(strstr(profile->text, message));
    sch_profile_free(profile);
    if (losses[_i].mended) {
        start(losses[_i].algorithm, losses[_i].mended, losses[_i].threads);
        profile = measure();
        ck_assert_pstr_eq(find_warning(profile, losses[_i].kind), NULL);
        sch_profile_free(profile);
    }
    free_kernel();
}

START_TEST(a_profile_of_no_runs_is_empty)
{
    start(FROM_A("f(y, x) = a(y, x)"), "", 1);
    SchProfile *profile = sch_take_profile(call);
    ck_assert(profile->runs == 0 && profile->func_count == 0 && profile->seconds == 0);
    ck_assert_ptr_nonnull(strstr(profile->text, "too few samples"));
    sch_profile_free(profile);
    free_kernel();
}

START_TEST(other_kernels_have_no_probes_and_no_profile)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, FROM_A("f(y, x) = a(y, x)"), "f.parallel(y)");
    SchOptions options = SCH_DEFAULT_OPTIONS;
    for (options.flags = 0; options.flags <= SCH_PROFILE; options.flags += SCH_PROFILE) {
        char *text = sch_show(schedule, &options, SCH_VIEW_LLVM);
        ck_assert_int_eq(strstr(text, "tally") != NULL, options.flags != 0);
        sch_text_free(text);
    }
    kernel = sch_compile(schedule, NULL);
    call = sch_call_new(kernel);
    ck_assert_ptr_null(sch_take_profile(call));
    ck_assert_str_eq(sch_call_error(call),
                     "the kernel has no profile\n  help: compile it with the flag SCH_PROFILE");
    ck_assert_ptr_null(sch_take_profile(NULL));
    options.flags = SCH_PROFILE;
    options.target = "interp";
    ck_assert_ptr_null(sch_compile(schedule, &options));
    ck_assert_str_eq(sch_schedule_error(schedule),
                     "cannot profile the target interp: only code for a CPU is sampled\n"
                     "  help: choose the target host");
    free_kernel();
    sch_schedule_free(schedule);
    sch_context_free(context);
}

START_TEST(the_disk_cache_keeps_profiled_code_apart_with_its_notes)
{
    char folder[] = "/tmp/sched-profile-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    setenv("SCHED_CACHE_DIR", folder, 1);
    make_kernel(losses[0].algorithm, losses[0].directives);
    for (int compiles = 0; compiles < 2; compiles++)
        start(losses[0].algorithm, losses[0].directives, 1);
    SchProfile *profile = measure();
    ck_assert_ptr_nonnull(find_warning(profile, "gather"));
    sch_profile_free(profile);
    free_kernel();
    ck_assert_int_eq(system("rm -r \"$SCHED_CACHE_DIR\""), 0);
}

START_TEST(the_child_of_a_fork_profiles_its_own_runs)
{
    start(FROM_A("f(y, x) = a(y, x)"), "", 1);
    expect_ok(sch_run(call));
    pid_t child = fork();
    if (child == 0) {
        sch_run(call);
        sch_run(call);
        int64_t runs = sch_take_profile(call)->runs;
        sch_call_free(call);
        _exit((int)runs);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 2);
    free_kernel();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, time_and_memory_go_to_the_right_funcs);
    tcase_add_loop_test(tests, a_loss_is_named_until_it_is_mended, 0, COUNT(losses));
    tcase_add_test(tests, a_profile_of_no_runs_is_empty);
    tcase_add_test(tests, other_kernels_have_no_probes_and_no_profile);
    tcase_add_test(tests, the_disk_cache_keeps_profiled_code_apart_with_its_notes);
    tcase_add_test(tests, the_child_of_a_fork_profiles_its_own_runs);
}
