// gpt --train, as a user runs it. make_training.py wrote what PyTorch makes of the same runs.

#include "fixture.h"
#include "support/text_buffer.h"

#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char program[] = BIN_DIR "/gpt";

#define RUN(...) run_program((const char *[]){program, __VA_ARGS__, NULL})
// Most runs have one shape and no schedules, so that they compile quickly and only once.
#define ARGUMENTS(out, ...)                                                             \
    "--model", model_folder(), "--train", model_file("text"), "--out", model_file(out), \
        "--context=5", "--batch=2", "--threads=1", "--unscheduled", __VA_ARGS__
#define TRAIN(out, ...) RUN(ARGUMENTS(out, __VA_ARGS__))

static json_t *reference;

static void set_up(void) {
    Error error;
    reference = read_json_file(SOURCE_DIR "/tests/gpt/data/expected_training.json", &error);
    ck_assert_msg(reference, "%s", error.text);
    write_whole_file(model_file("text"), string_text(json_object_get(reference, "text")));
}

static void tear_down(void) {
    json_decref(reference);
}

static Outcome succeeded(Outcome outcome) {
    ck_assert_msg(outcome.status == 0, "status %d: %s", outcome.status, outcome.messages);
    return outcome;
}

static void assert_failure(Outcome outcome, int status, const char *message) {
    assert_contains(outcome.messages, message);
    ck_assert_int_eq(outcome.status, status);
}

static Text contents(const char *name) {
    return read_whole_file(model_file(name));
}

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    glob(model_file(pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static int saved_step(void) {
    Safetensors file = {0};
    Error error;
    ck_assert_msg(safetensors_add_file(&file, model_file("out/model.safetensors"), &error), "%s",
                  error.text);
    int step = (int)strtol(safetensors_metadata(&file, "training_step"), NULL, 10);
    safetensors_close(&file);
    return step;
}

enum { LOSS, VALIDATION_LOSS, LEARNING_RATE, GRADIENT_NORM, COLUMN_COUNT };

// NaN for an empty cell.
static double table_cell(int step, int column) {
    char start[16];
    snprintf(start, sizeof start, "\n%d,", step);
    const char *cell = strstr(contents("out/loss.csv").bytes, start);
    for (int i = 0; cell && i <= column; i++)
        cell = strchr(cell + 1, ',');
    ck_assert_ptr_nonnull(cell);
    return cell[1] == ',' || cell[1] == '\n' ? NAN : strtod(cell + 1, NULL);
}

// Results

// PyTorch takes all six sequences of a step in one batch.
START_TEST(a_run_follows_pytorch_and_saves_a_model_that_loads)
{
    if (_i == 1)
        switch_to_llama();
    const json_t *wanted = json_object_get(reference, _i == 0 ? "tiny" : "llama");
    const json_t *flags = json_object_get(wanted, "flags"), *rows = json_object_get(wanted, "rows");
    succeeded(RUN("--model", model_folder(), "--train", model_file("text"), "--out",
                  model_file("out"), "--steps=6", "--warmup=2", "--batch=3", "--accumulate=2",
                  "--context=11", "--learning-rate=0.01", "--weight-decay=0.5", "--validation=0.25",
                  "--in-order", "--threads=2", json_string_value(json_array_get(flags, 0)),
                  json_string_value(json_array_get(flags, 1))));
    ck_assert_uint_eq(json_array_size(rows), 7);
    for (int step = 0; step <= 6; step++) {
        for (int column = 0; column < COLUMN_COUNT; column++) {
            const json_t *cell = json_array_get(json_array_get(rows, (size_t)step), (size_t)column);
            double actual = table_cell(step, column), value = json_number_value(cell);
            ck_assert_msg(json_is_null(cell) ? isnan(actual) : fabs(actual / value - 1) < 1e-4,
                          "column %d of step %d is %.7g, not %.7g", column, step, actual, value);
        }
    }
    Outcome scored = succeeded(
        RUN("--model", model_file("out"), "--perplexity", model_file("text"), "--unscheduled"));
    double perplexity = json_number_value(json_object_get(wanted, "perplexity"));
    ck_assert_double_eq_tol(strtod(scored.output.bytes, NULL), perplexity, 1e-3 * perplexity);
    assert_contains(contents("out/config.json").bytes, "\"dtype\": \"float32\"");
    assert_contains(contents("out/config.json").bytes,
                    _i == 0 ? "\"attn_pdrop\": 0.1," : "\"attention_dropout\": 0.0,");
}
END_TEST

START_TEST(a_new_model_learns_to_write_its_text)
{
    TextBuffer text = {0};
    for (int i = 0; i < 20; i++)
        buffer_append(&text, text_of("señor "));
    write_whole_file(model_file("text"), buffer_text(&text));
    free(text.bytes);
    succeeded(RUN("--train", model_file("text"), "--out", model_file("out"), "--layers=1",
                  "--width=16", "--heads=2", "--context=14", "--steps=100", "--learning-rate=0.02",
                  "--unscheduled"));
    ck_assert_double_eq_tol(table_cell(0, VALIDATION_LOSS), log(257), 0.1);
    ck_assert_double_lt(table_cell(100, VALIDATION_LOSS), 0.1);
    Outcome written = succeeded(
        RUN("--model", model_file("out"), "--prompt=se", "--temperature=0", "--unscheduled"));
    ck_assert_str_eq(written.output.bytes, "ñor señor s");
    assert_contains(contents("out/loss.svg").bytes, "<title>step 100: 0.0");
}
END_TEST

START_TEST(from_scratch_needs_no_weights_and_follows_the_seed)
{
    ck_assert_int_eq(remove(model_file("model.safetensors")), 0);
    succeeded(TRAIN("out", "--steps=1", "--from-scratch"));
    ck_assert_double_eq_tol(table_cell(0, VALIDATION_LOSS), log(TINY_VOCABULARY), 0.1);
    succeeded(TRAIN("same", "--steps=1", "--from-scratch", "--seed=0"));
    succeeded(TRAIN("other", "--steps=1", "--from-scratch", "--seed=18446744073709551615"));
    ck_assert(texts_equal(contents("out/model.safetensors"), contents("same/model.safetensors")));
    ck_assert(!texts_equal(contents("out/model.safetensors"), contents("other/model.safetensors")));
}
END_TEST

START_TEST(line_ends_and_a_byte_order_mark_change_nothing)
{
    Text plain = contents("text");
    succeeded(TRAIN("plain", "--steps=2"));
    TextBuffer text = {0};
    buffer_append(&text, text_of(_i ? "" : "\xEF\xBB\xBF"));
    buffer_append_replacing(&text, plain, text_of("\n"), text_of(_i ? "\r" : "\r\n"));
    write_whole_file(model_file("text"), buffer_text(&text));
    free(text.bytes);
    succeeded(TRAIN("out", "--steps=2"));
    ck_assert(texts_equal(contents("out/model.safetensors"), contents("plain/model.safetensors")));
    ck_assert(texts_equal(contents("out/training/run.json"), contents("plain/training/run.json")));
}
END_TEST

// Stopping and resuming

#define LONG_RUN "--steps=64", "--save-every=1", "--learning-rate=0.01"

// The run cannot finish first, since it has more to say than the pipe holds.
static void interrupt_long_run(int signal_number) {
    const char *arguments[] = {program, ARGUMENTS("out", LONG_RUN), NULL};
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    ck_assert_int_ge(fcntl(ends[0], F_SETPIPE_SZ, 4096), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    ck_assert_int_eq(posix_spawn(&child, program, &actions, NULL, (char **)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    FILE *messages = fdopen(ends[0], "r");
    ck_assert_ptr_nonnull(messages);
    setvbuf(messages, NULL, _IONBF, 0);
    char line[1024];
    while (fgets(line, sizeof line, messages))
        if (strstr(line, "step 3/64: validation")) // so it is about to save
            kill(child, signal_number);
    fclose(messages);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == signal_number);
}

START_TEST(a_stopped_run_resumes_to_the_same_bytes)
{
    interrupt_long_run(_i == 0 ? SIGKILL : SIGTERM);
    ck_assert_int_ge(saved_step(), _i == 0 ? 2 : 3);
    // What a kill at the worst moments leaves.
    write_whole_file(model_file("out/.sched-123-4"), text_of("half"));
    write_whole_file(model_file("out/training/step-63.safetensors"), text_of("ahead"));

    assert_contains(succeeded(TRAIN("out", LONG_RUN)).messages, "resuming after step ");
    succeeded(TRAIN("whole", LONG_RUN));
    ck_assert(texts_equal(contents("out/model.safetensors"), contents("whole/model.safetensors")));
    ck_assert(texts_equal(contents("out/loss.csv"), contents("whole/loss.csv")));
    ck_assert_uint_eq(count_files("out/.sched*"), 0);
    ck_assert_uint_eq(count_files("out/training/step-*"), 1);
    assert_contains(succeeded(TRAIN("out", LONG_RUN)).messages,
                    "has already finished its 64 steps");
}
END_TEST

START_TEST(a_save_that_fails_keeps_the_checkpoint_before)
{
    interrupt_long_run(SIGTERM);
    Text before = contents("out/model.safetensors");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.length, usual.rlim_max});
    Outcome outcome = TRAIN("out", LONG_RUN);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_failure(outcome, 1, "File too large");
    assert_contains(outcome.messages, "keeps the checkpoint of step");
    ck_assert(texts_equal(contents("out/model.safetensors"), before));
    ck_assert_uint_eq(count_files("out/training/step-*"), 1);
    ck_assert_uint_eq(count_files("out/training/.sched*"), 0);
}
END_TEST

// The decay multiplies every matrix by -999 at each step. The overflow shows in a step's own loss,
// in the validation loss, or in the check of weights that are about to be saved.
static const char *const overflows[][3] = {
    {"--save-every=4", "--validation=0", "the loss of step 7 is NaN"},
    {"--save-every=1", "--validation=0.1", "the validation loss after step 6 is NaN"},
    {"--save-every=1", "--validation=0", "the loss after step 6 is NaN"},
};

START_TEST(a_loss_that_is_not_finite_stops_the_run_and_keeps_a_good_checkpoint)
{
    Outcome outcome = TRAIN("out", "--steps=30", "--warmup=0", "--decay=none", "--learning-rate=1",
                            "--weight-decay=1000", overflows[_i][0], overflows[_i][1]);
    assert_failure(outcome, 1, overflows[_i][2]);
    char kept[64];
    snprintf(kept, sizeof kept, "keeps the checkpoint of step %d\n", saved_step());
    assert_contains(outcome.messages, kept);
    assert_contains(TRAIN("again", "--steps=1", "--model", model_file("out")).messages,
                    "step 0/1: validation loss");
}
END_TEST

// Refusals

START_TEST(the_model_and_other_folders_are_never_written)
{
    Text weights = contents("model.safetensors");
    ck_assert_int_eq(symlink(".", model_file("link")), 0);
    assert_failure(TRAIN("link", "--steps=1"), 1, "is the folder of --model");
    ck_assert(texts_equal(contents("model.safetensors"), weights));

    mkdir(model_file("mine"), 0700);
    mkdir(model_file("mine/training"), 0700);
    write_whole_file(model_file("mine/training/run.json"), text_of("{}"));
    assert_failure(TRAIN("mine", "--steps=1"), 1, "its training/run.json is damaged");
    ck_assert_str_eq(contents("mine/training/run.json").bytes, "{}");
    assert_failure(TRAIN("text", "--steps=1"), 1, "Not a directory");

    mkdir(model_file("busy"), 0700);
    int other_run = open(model_file("busy"), O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(flock(other_run, LOCK_EX), 0);
    assert_failure(TRAIN("busy", "--steps=1"), 1, "another run is training in");
    close(other_run);
}
END_TEST

START_TEST(a_run_without_its_weights_does_not_start_again)
{
    succeeded(TRAIN("out", "--steps=2"));
    ck_assert_int_eq(unlink(model_file("out/model.safetensors")), 0);
    assert_failure(TRAIN("out", "--steps=2"), 1, "its model.safetensors is missing");
    ck_assert_int_eq(access(model_file("out/training/step-2.safetensors"), F_OK), 0);
    assert_failure(TRAIN("new", "--steps=2", "--warmup=3"), 1, "--warmup 3 is more than --steps 2");
}
END_TEST

START_TEST(a_checkpoint_resumes_only_its_own_run)
{
    succeeded(TRAIN("out", "--steps=2"));
    Text before = contents("out/model.safetensors");
    assert_failure(TRAIN("out", "--steps=3"), 1, "it was started with --steps 2, not 3");
    assert_failure(TRAIN("out", "--steps=2", "--model", model_file("out")), 1,
                   "is the folder of --model");
    assert_failure(TRAIN("out", "--steps=2", "--train", model_file("config.json")), 1,
                   "it was started with another text");
    write_whole_file(model_file("out/training/step-2.safetensors"), text_of("cut"));
    assert_failure(TRAIN("out", "--steps=2"), 1, "step-2.safetensors: truncated");

    TensorList list = tiny_tensors();
    find_tensor(list, "transformer.ln_f.bias")->data = (float[42]){0};
    write_tensors("model.safetensors", list, 0);
    assert_failure(TRAIN("out", "--steps=2"), 1, "it was started with another model");
    ck_assert(texts_equal(contents("out/model.safetensors"), before));
}
END_TEST

#define BYTES(literal) {literal, sizeof literal - 1}

static const struct {
    Text text;
    const char *message;
} bad_texts[] = {
    {BYTES(""), "text: it has 0 tokens, but a sequence needs 6"},
    {BYTES("ZZZZZZZZ"), "text: it has 8 tokens, too few for a sequence of 6 once 6 are held out"},
    {BYTES("caf\xE9 au lait"), "text: not UTF-8"},
    {BYTES("\xFF\xFEZ\0Z\0"), "text: not UTF-8 text: byte 1 is 0xFF"},
};

START_TEST(a_text_that_cannot_be_used_is_named_and_leaves_no_folder)
{
    write_whole_file(model_file("text"), bad_texts[_i].text);
    assert_failure(TRAIN("out", "--steps=1"), 1, bad_texts[_i].message);
    ck_assert_uint_eq(count_files("out"), 0);
}
END_TEST

static const struct {
    const char *flag;
    int status;
    const char *message;
} bad_flags[] = {
    {"--steps=0", 2, "--steps needs an integer from 1 to"},
    {"--learning-rate=nan", 2, "--learning-rate needs a number of 0 or more"},
    {"--validation=10", 2, "--validation needs a number from 0 to 0.5"},
    {"--decay=fast", 2, "--decay needs cosine, linear or none"},
    {"--out=", 2, "--train needs --out"},
    {"--tokens=5", 2, "--train cannot go with --tokens"},
    {"--weights=q8", 2, "--train works only with --weights f32"},
    {"--layers=2", 2, "--layers cannot go with --model"},
    {"--context=30", 1, "--context is 30, but the model knows only 29 positions"},
    {"--train=/", 1, "/: Is a directory"},
};

START_TEST(a_wrong_flag_is_named)
{
    assert_failure(TRAIN("out", bad_flags[_i].flag), bad_flags[_i].status, bad_flags[_i].message);
}
END_TEST

START_TEST(flags_that_do_not_fit_together_are_named)
{
    assert_failure(RUN("--model", model_folder(), "--prompt=The", "--steps=5"), 2,
                   "--steps needs --train");
    const char *text = model_file("text"), *out = model_file("out");
    assert_failure(RUN("--train", text, "--out", out, "--heads=5"), 2,
                   "--width (128) is not a multiple of --heads (5)");
    assert_failure(RUN("--train", text, "--out", out, "--width=65536", "--layers=1024"), 1,
                   "GB for the weights");
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_run_follows_pytorch_and_saves_a_model_that_loads, 0, 2);
    tcase_add_test(tests, a_new_model_learns_to_write_its_text);
    tcase_add_test(tests, from_scratch_needs_no_weights_and_follows_the_seed);
    tcase_add_loop_test(tests, line_ends_and_a_byte_order_mark_change_nothing, 0, 2);
    tcase_add_loop_test(tests, a_stopped_run_resumes_to_the_same_bytes, 0, 2);
    tcase_add_test(tests, a_save_that_fails_keeps_the_checkpoint_before);
    tcase_add_loop_test(tests, a_loss_that_is_not_finite_stops_the_run_and_keeps_a_good_checkpoint,
                        0, COUNT_OF(overflows));
    tcase_add_test(tests, the_model_and_other_folders_are_never_written);
    tcase_add_test(tests, a_run_without_its_weights_does_not_start_again);
    tcase_add_test(tests, a_checkpoint_resumes_only_its_own_run);
    tcase_add_loop_test(tests, a_text_that_cannot_be_used_is_named_and_leaves_no_folder, 0,
                        COUNT_OF(bad_texts));
    tcase_add_loop_test(tests, a_wrong_flag_is_named, 0, COUNT_OF(bad_flags));
    tcase_add_test(tests, flags_that_do_not_fit_together_are_named);
}
