// sch_tune, with real trials. Where a winner is expected, it does a hundredth of the work.

#include "support/gpu.h"
#include "support/suite.h"
#include "tune/knob_text.h"

#include <fcntl.h>
#include <sched/sch.h>
#include <sched/tune.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 512 };

// Each tile of f computes 256 more points of g than it has itself.
static const char algorithm[] = "input a: i32[N + 256]\nparam p: i32\nstate total: i32[1]\n"
                                "g(x) = a(x) * a(x) / p / (a(x) + 1)\n"
                                "f(x) = g(x) + g(x + 256)\n"
                                "total(0) += f(0)\n"
                                "output f[N]\n";
#define DIRECTIVES "f.split(x, x, xi, width)\ng.compute_at(f, x)\n"

static SchContext *context;
static SchSchedule *schedule;
static SchKernel *interpreter;
static SchCall *call;
static int32_t input[N + 256], output[N], total;
static SchOptions options;
static SchTuneOptions tuning;
static char *result;

static SchTuneProgress last;
static char last_message[1024];
static void (*when_started)(void);

static bool observe(void *user, const SchTuneProgress *progress) {
    ck_assert_ptr_eq(user, &last);
    last = *progress;
    if (progress->event == SCH_TUNE_TRIED && progress->message)
        snprintf(last_message, sizeof last_message, "%s", progress->message);
    if (progress->event == SCH_TUNE_STARTED && when_started)
        when_started();
    return true;
}

static void set_up(void) {
    context = sch_context_new();
    schedule =
        sch_schedule_new(sch_parse_algorithm(context, "test.algo", algorithm, strlen(algorithm)));
    options = (SchOptions)SCH_DEFAULT_OPTIONS;
    options.target = "interp";
    interpreter = sch_compile(schedule, &options);
    options.target = NULL;
    for (int i = 0; i < N + 256; i++)
        input[i] = i;
    total = 5;
    call = sch_call_new(interpreter);
    sch_bind_dense(call, "a", input, SCH_I32, N + 256);
    sch_bind_dense(call, "f", output, SCH_I32, N);
    sch_bind_dense(call, "total", &total, SCH_I32, 1);
    ck_assert_int_eq(sch_bind_param(call, "p", 3), SCH_OK);

    tuning = (SchTuneOptions)SCH_DEFAULT_TUNE_OPTIONS;
    tuning.calls = &call;
    tuning.call_count = tuning.threads = 1;
    tuning.trials = 10;
    tuning.progress = observe;
    tuning.user = &last;
}

static void tear_down(void) {
    sch_text_free(result);
    sch_call_free(call);
    sch_kernel_free(interpreter);
    sch_schedule_free(schedule);
    sch_context_free(context);
}

static const char *tune(const char *text) {
    sch_parse_schedule(schedule, "test.sched", text, strlen(text));
    result = sch_tune(schedule, &options, &tuning);
    return result ? result : sch_schedule_error(schedule);
}

START_TEST(the_winner_becomes_the_default_and_the_arguments_are_untouched)
{
    char cache[] = "/tmp/sched-tune-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(cache));
    setenv("SCHED_CACHE_DIR", cache, 1);
    ck_assert_str_eq(tune("# Größe\r\nknob width in {1, 0,  0x200}  # wide\r\n\r\n" DIRECTIVES),
                     "# Größe\nknob width in {0x200, 0,  1}  # wide\n\n" DIRECTIVES);
    ck_assert_int_eq(last.event, SCH_TUNE_FINISHED);
    ck_assert(last.trials == 2 && last.timed == 1 && last.refused == 1);
    ck_assert_double_lt(last.best_ms, last.start_ms);
    ck_assert(total == 5 && output[N - 1] == 0);
    ck_assert_msg(rmdir(cache) == 0, "the trials used the disk cache");
}
END_TEST

START_TEST(the_result_can_be_a_schedule)
{
    const char text[] = "knob width in {1, 512}\n" DIRECTIVES;
    sch_parse_schedule(schedule, "test.sched", text, strlen(text));
    SchSchedule *best = sch_tune_schedule(schedule, &options, &tuning);
    result = sch_print_schedule(best);
    ck_assert_str_eq(result, "knob width in {512, 1}\n" DIRECTIVES);
    sch_schedule_free(best);

    tuning.trials = 0;
    best = sch_tune_schedule(schedule, &options, &tuning);
    ck_assert_int_eq(sch_schedule_error_parts(best).kind, SCH_ERROR_OPTIONS);
    sch_schedule_free(best);
}
END_TEST

START_TEST(a_schedule_built_in_c_that_is_best_comes_back)
{
    SchStage f = sch_stage(schedule, "f");
    sch_split(f, "x", "x", "xi", sch_knob(schedule, "width", 512, 1));
    sch_compute_at(sch_stage(schedule, "g"), f, "x");
    sch_bind_data(call, "f", NULL);
    tuning.flags = SCH_TUNE_COLD_INPUTS;
    ck_assert_str_eq(tune(""), "knob width in {512, 1}\n" DIRECTIVES);
    ck_assert_int_eq(last.timed, 1);
    ck_assert_double_eq(last.best_ms, last.start_ms);
}
END_TEST

START_TEST(a_knob_that_is_set_is_not_searched)
{
    options.settings = &(SchSetting){"width", SCH_OPERAND(7)};
    options.setting_count = 1;
    const char *text = tune("knob width in {1, 512}\nknob unused in {1, 2}\n" DIRECTIVES);
    ck_assert_ptr_nonnull(strstr(text, "knob width in {7, 1, 512}\n"));
    ck_assert_int_eq(last.trials, 1);
}
END_TEST

// This process's only child is the worker.
static pid_t find_worker(void) {
    char path[64], line[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
    FILE *file = fopen(path, "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    pid_t worker = (pid_t)strtol(line, NULL, 10);
    ck_assert_int_gt(worker, 1);
    return worker;
}

// Does to the worker's copy of the input what a stray store might.
static void change_input(void) {
    enum { LARGEST_SEARCHED = 64 << 20 };
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%d/mem", (int)find_worker());
    int memory = open(path, O_RDWR);
    snprintf(path, sizeof path, "/proc/%d/maps", (int)find_worker());
    FILE *maps = fopen(path, "r");
    char *copy = malloc(LARGEST_SEARCHED);
    ck_assert(memory >= 0 && maps && copy);
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        off_t begin = (off_t)strtoull(line, &rest, 16), end = (off_t)strtoull(rest + 1, &rest, 16);
        bool is_searched = rest[2] == 'w' && end - begin <= LARGEST_SEARCHED;
        ssize_t size = is_searched ? pread(memory, copy, (size_t)(end - begin), begin) : 0;
        const char *found = size > 0 ? memmem(copy, (size_t)size, input, sizeof input) : NULL;
        int32_t value = 0;
        if (found)
            ck_assert_int_eq(pwrite(memory, &value, sizeof value,
                                    begin + (found - copy) + 300 * (off_t)sizeof value),
                             sizeof value);
    }
    free(copy);
    fclose(maps);
    close(memory);
}

START_TEST(a_candidate_with_another_output_is_dropped)
{
    when_started = change_input;
    ck_assert_str_eq(tune("knob width in {1, 512}\n" DIRECTIVES),
                     "knob width in {1, 512}\n" DIRECTIVES);
    ck_assert_int_eq(last.wrong, 1);
    ck_assert_str_eq(last_message, "width=512: f(44) is 14, and the starting schedule gives 113");
}
END_TEST

static void crash_worker(void) {
    kill(find_worker(), SIGSEGV);
}

START_TEST(a_crash_loses_one_trial)
{
    when_started = crash_worker;
    tuning.trials = 1;
    ck_assert_ptr_nonnull(strstr(tune("knob width in {1, 512}\n" DIRECTIVES), "{1, 512}"));
    ck_assert_int_eq(last.crashed, 1);
    ck_assert_str_eq(last_message, "width=512: the compile crashed: Segmentation fault");
}
END_TEST

// Nobody can tell which of a batch was the cause, or that it was not a fluke.
START_TEST(the_search_goes_on_after_a_crash)
{
    when_started = crash_worker;
    const char *text = tune("knob width in {1, 512, 1024}\n" DIRECTIVES);
    ck_assert_ptr_null(strstr(text, "{1, "));
    ck_assert_int_eq(last.trials, 2);
    ck_assert_int_le(last.crashed, 1);
}
END_TEST

START_TEST(a_process_that_has_used_a_gpu_can_tune_for_it)
{
    use_test_gpu();
    sch_stream_free(sch_stream_new(0));
    options.target = "cuda";
    tuning.trials = 1;
    ck_assert_ptr_nonnull(strstr(tune(""), "gpu_blocks"));
    ck_assert_int_eq(last.timed, 1);
}
END_TEST

START_TEST(a_worker_that_is_missing_or_foreign_is_named)
{
    setenv("SCHED_TUNE_WORKER", "/no/such/worker", 1);
    ck_assert_str_eq(
        tune("knob width in {1, 512}\n" DIRECTIVES),
        "cannot start the program that runs the trials, /no/such/worker: No such file or "
        "directory\n"
        "  help: set SCHED_TUNE_WORKER to the path of this build's libsched/tune-worker");
    setenv("SCHED_TUNE_WORKER", "/bin/true", 1);
    ck_assert_ptr_nonnull(
        strstr(tune(""), "/bin/true: it ended at once, or comes from another build"));
}
END_TEST

static const char *spoil(int which) {
    switch (which) {
    case 0:
        tuning.struct_size = 0;
        return "the tuning options are NULL, or their struct_size is not set";
    case 1:
        tuning.trials = 0;
        return "the search has no limit";
    case 2:
        tuning.call_count = 0;
        return "there are no calls to tune for";
    case 3:
        tuning.flags = 64;
        return "the tuning options' flags, 0x40, include one that is unknown";
    case 4:
        tuning.seconds = -1;
        return "the seconds, trials and threads of a search cannot be negative";
    case 5:
        sch_bind_data(call, "missing", input);
        return "in call 0 of those to tune for, the kernel has no argument named 'missing'";
    case 9:
        sch_call_free(call);
        call = sch_call_new(interpreter);
        return "'a' is not bound in call 0 of those to tune for";
    case 6:
        sch_bind_data(call, "a", NULL);
        return "cannot tune without data for 'a'";
    case 7:
        sch_bind_dense(call, "a", input, SCH_I32, N);
        return "'a'";
    case 8:
        tuning.log_path = "/nonexistent/log";
        return "cannot open the tuning log '/nonexistent/log': No such file or directory";
    default:
        options.target = "interp";
        return "cannot tune for the interpreter";
    }
}

START_TEST(mistakes_are_refused)
{
    const char *expected = spoil(_i), *message = tune("knob width in {1, 512}\n" DIRECTIVES);
    ck_assert_ptr_null(result);
    ck_assert_msg(strstr(message, expected), "%s", message);
}
END_TEST

static int32_t own_function(int32_t value) {
    return value;
}

START_TEST(a_function_that_the_worker_cannot_load_is_refused)
{
    static const char text[] = "extern g(i32): i32\nh() = g(1)\noutput h[]";
    SchSchedule *calling = sch_schedule_new(sch_parse_algorithm(context, "g", text, strlen(text)));
    SchKernel *kernel = sch_compile(calling, &(SchOptions){sizeof options, .target = "interp"});
    SchCall *own = sch_call_new(kernel);
    sch_bind_dense(own, "h", output, SCH_I32);
    tuning.calls = &own;
    ck_assert_ptr_null(sch_tune(calling, NULL, &tuning));
    ck_assert_str_eq(sch_schedule_error(calling),
                     "the C function 'g' is not bound in a call to tune for");
    sch_bind_function(own, "g", own_function);
    ck_assert_ptr_null(sch_tune(calling, NULL, &tuning));
    ck_assert_str_eq(sch_schedule_error(calling),
                     "cannot tune with the C function 'g', since trials run in another program\n"
                     "  help: bind one from a shared library, without a `user` pointer");
    sch_call_free(own);
    sch_kernel_free(kernel);
    sch_schedule_free(calling);
}
END_TEST

START_TEST(defaults_are_changed_in_place)
{
    static const char text[] = "knob a in {1, # één\n\t-2}\nknob ab in { - 3 , 4}\nknob.inline()";
    Arena arena = {0};
    ck_assert_str_eq(with_knob_default(&arena, text, (Choice){"a", -2}),
                     "knob a in {-2, # één\n\t1}\nknob ab in { - 3 , 4}\nknob.inline()");
    ck_assert_str_eq(with_knob_default(&arena, text, (Choice){"ab", 4}),
                     "knob a in {1, # één\n\t-2}\nknob ab in { 4 , - 3}\nknob.inline()");
    ck_assert_str_eq(with_knob_default(&arena, text, (Choice){"f.rows", 4}), text);
    arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, the_winner_becomes_the_default_and_the_arguments_are_untouched);
    tcase_add_test(tests, the_result_can_be_a_schedule);
    tcase_add_test(tests, a_schedule_built_in_c_that_is_best_comes_back);
    tcase_add_test(tests, a_knob_that_is_set_is_not_searched);
    tcase_add_test(tests, a_candidate_with_another_output_is_dropped);
    tcase_add_test(tests, a_crash_loses_one_trial);
    tcase_add_test(tests, the_search_goes_on_after_a_crash);
    tcase_add_test(tests, a_process_that_has_used_a_gpu_can_tune_for_it);
    tcase_add_test(tests, a_worker_that_is_missing_or_foreign_is_named);
    tcase_add_loop_test(tests, mistakes_are_refused, 0, 11);
    tcase_add_test(tests, a_function_that_the_worker_cannot_load_is_refused);
    tcase_add_test(tests, defaults_are_changed_in_place);
}
