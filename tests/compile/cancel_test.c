// pthread_cancel never acts inside the library. Each test's thread has a request pending from its
// start, so the first cancellation point that it reaches ends it.

#include "compile/fixture.h"
#include "support/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// ThreadSanitizer otherwise refuses to start threads in the child of a threaded program.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__tsan_default_options(void) {
    return "die_after_fork=0";
}

static const char algorithm[] =
    "input a: i32[N]\ng(x) = a(x) + 1\nf(x) = g(x) + g(N - 1 - x)\noutput f[N]";
static const char directives[] = "knob k in {1, 2}\ng.compute_root().unroll(x, k)\nf.parallel(x)";
static const int32_t input[] = {1, 2, 4};
static int32_t output[3];

static SchContext *context;
static SchSchedule *schedule;
static bool has_succeeded;

// Check's assertions do I/O, so the thread leaves them to the test.
typedef struct Work {
    bool (*succeeds)(void);
} Work;

static void *work_while_cancelled(void *closure) {
    const Work *work = closure;
    pthread_cancel(pthread_self());
    has_succeeded = work->succeeds();
    pthread_testcancel();
    return NULL;
}

static void expect_to_finish(bool (*succeeds)(void)) {
    pthread_t thread;
    void *result;
    has_succeeded = false;
    ck_assert_int_eq(pthread_create(&thread, NULL, work_while_cancelled, &(Work){succeeds}), 0);
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert(has_succeeded);
    ck_assert_ptr_eq(result, PTHREAD_CANCELED);
}

static bool compile_and_bind(const char *text, const char *target, uint64_t flags) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = target;
    options.flags = flags;
    context = sch_context_new();
    schedule = parse_texts(context, algorithm, text);
    kernel = sch_compile(schedule, &options);
    call = sch_call_new(kernel);
    sch_call_set_threads(call, 2);
    sch_bind_dense(call, "a", input, SCH_I32, 3);
    return sch_bind_dense(call, "f", output, SCH_I32, 3) == SCH_OK;
}

static bool run_and_free(void) {
    bool is_right = sch_run(call) == SCH_OK && output[0] == 7 && output[1] == 6 && output[2] == 7;
    free_kernel();
    sch_schedule_free(schedule);
    sch_context_free(context);
    return is_right;
}

static bool run_compiled(void) {
    return compile_and_bind(directives, "host", 0) && run_and_free();
}

static bool run_interpreted(void) {
    return compile_and_bind(directives, "interp", 0) && run_and_free();
}

static bool run_profiled(void) {
    return compile_and_bind(directives, "host", SCH_PROFILE) && run_and_free();
}

static void *allocate(void *user, size_t bytes) {
    (void)user;
    pthread_testcancel();
    return malloc(bytes);
}

static void release(void *user, void *memory, size_t bytes) {
    (void)user, (void)bytes;
    pthread_testcancel();
    free(memory);
}

static void execute(void *user, int count, void (*task)(void *, int), void *closure) {
    (void)user;
    pthread_testcancel();
    for (int i = 0; i < count; i++)
        task(closure, i);
}

static bool run_with_callbacks(void) {
    compile_and_bind(directives, "host", 0);
    sch_call_set_allocator(call, &(SchAllocator){sizeof(SchAllocator), NULL, allocate, release});
    sch_call_set_executor(call, &(SchExecutor){sizeof(SchExecutor), NULL, execute});
    return run_and_free();
}

static bool tune(void) {
    compile_and_bind(directives, "interp", 0);
    SchTuneOptions tuning = SCH_DEFAULT_TUNE_OPTIONS;
    tuning.calls = &call;
    tuning.call_count = tuning.trials = tuning.threads = 1;
    char *text = sch_tune(schedule, NULL, &tuning);
    bool is_tuned = text;
    sch_text_free(text);
    return run_and_free() && is_tuned;
}

static bool (*const works[])(void) = {run_compiled, run_interpreted, run_profiled,
                                      run_with_callbacks, tune};

START_TEST(a_request_waits_until_the_library_has_returned)
{
    expect_to_finish(works[_i]);
}
END_TEST

static bool run_on_gpu(void) {
    return compile_and_bind("f.gpu_tile(x, xi, 32)", "cuda", 0) && run_and_free();
}

START_TEST(so_it_does_around_the_driver)
{
    use_test_gpu();
    expect_to_finish(run_on_gpu);
}
END_TEST

static char stem[64];

static bool write_object(void) {
    return compile_and_bind(directives, "interp", 0) &&
           sch_compile_to_files(schedule, NULL, "mirror", stem) && run_and_free();
}

START_TEST(so_it_does_while_files_are_written)
{
    char folder[] = "/tmp/sched-cancel-XXXXXX", path[80];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    snprintf(stem, sizeof stem, "%s/mirror", folder);
    expect_to_finish(write_object);
    for (const char *letter = "oh"; *letter; letter++) {
        snprintf(path, sizeof path, "%s.%c", stem, *letter);
        ck_assert_int_eq(unlink(path), 0);
    }
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_request_waits_until_the_library_has_returned, 0, COUNT(works));
    tcase_add_test(tests, so_it_does_around_the_driver);
    tcase_add_test(tests, so_it_does_while_files_are_written);
}
