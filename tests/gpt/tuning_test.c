// gpt --tune, and what later runs make of its file.

#include "running.h"

static const char program[] = BIN_DIR "/gpt";

#define RUN(...) \
    run_program((const char *[]){program, "--model", model_folder(), __VA_ARGS__, NULL})

// Gives each knob the last of its choices.
static KernelTuning turn_knobs(const Config *config, Format format, Operation operation,
                               Phase phase) {
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(model_define(context, config, format, operation));
    schedule_operation(schedule, config, format, operation, phase);
    char *text = sch_print_schedule(schedule), *at = text;
    KernelTuning tuning = read_tuned_knobs(schedule, text);
    for (int i = 0; i < tuning.count; i++) {
        at = strchr(at, '}');
        *at++ = '\0';
        tuning.knobs[i].value = strtol(strrchr(at - 8, ' '), NULL, 10);
    }
    ck_assert_msg(!strstr(at, "knob"), "MOST_KNOBS is too small");
    sch_text_free(text);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return tuning;
}

// Returns the file's path, to be freed.
static char *store_tuning(Format format, int threads, void (*spoil)(KernelTuning *)) {
    Config config;
    Error error;
    ck_assert(config_load(&config, model_folder(), &error));
    Tuning tuning = {0};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = OPERATION_ATTEND; operation <= OPERATION_ATTENTION_IN;
             operation++)
            tuning.kernels[phase][operation] = turn_knobs(&config, format, operation, phase);
    if (spoil)
        spoil(&tuning.kernels[PHASE_DECODE][OPERATION_ATTENTION_IN]);
    char *path = tuning_path(&config, format, threads);
    ck_assert_msg(tuning_write(&tuning, path, &error), "%s", error.text);
    return path;
}

static const Format formats[] = {FORMAT_F32, FORMAT_Q8, FORMAT_BF16_PAIRS};

START_TEST(tuned_kernels_give_the_same_bits_from_the_same_weights)
{
    static float untuned[PHASE_COUNT][TINY_CONTEXT * TINY_VOCABULARY];
    for (int is_tuned = 0; is_tuned < 2; is_tuned++) {
        Session *session = open_session(formats[_i], true, 2);
        ck_assert_int_eq(kernels_count_tuned(session->kernels), is_tuned ? 3 : 0);
        ck_assert_int_eq(session->weights.was_cached, is_tuned);
        for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
            run_sequence(session, 2, phase == PHASE_DECODE ? 1 : TINY_CONTEXT);
            if (!is_tuned)
                memcpy(untuned[phase], logits, sizeof untuned[phase]);
            ck_assert_mem_eq(untuned[phase], logits, sizeof untuned[phase]);
        }
        close_session(session);
        free(store_tuning(formats[_i], 2, NULL));
    }
}
END_TEST

START_TEST(pairs_of_bf16_take_the_tuning_of_plain_bf16)
{
    free(store_tuning(FORMAT_BF16, 2, NULL));
    Session *session = open_session(FORMAT_BF16_PAIRS, true, 2);
    ck_assert_int_eq(kernels_count_tuned(session->kernels), 3);
    ck_assert_int_eq(kernels_count_stale(session->kernels), 2); // the two linear ones
    close_session(session);
}
END_TEST

START_TEST(each_shape_format_and_thread_count_has_its_own_file)
{
    Config config = {.width = 64}, wider = {.width = 128}, longer = {.width = 64, .context = 9};
    char *paths[] = {tuning_path(&config, FORMAT_F32, 2), tuning_path(&longer, FORMAT_F32, 2),
                     tuning_path(&wider, FORMAT_F32, 2), tuning_path(&config, FORMAT_Q8, 2),
                     tuning_path(&config, FORMAT_F32, 1)};
    for (size_t i = COUNT_OF(paths); i-- > 0;) {
        ck_assert_int_eq(strcmp(paths[0], paths[i]) == 0, i < 2);
        free(paths[i]);
    }
}
END_TEST

static void change_schedule(KernelTuning *kernel) {
    kernel->fingerprint++;
}

static void change_value(KernelTuning *kernel) {
    kernel->knobs[0].value = 1000000;
}

static const struct {
    void (*spoil)(KernelTuning *);
    const char *contents, *warning;
} faults[] = {
    {change_schedule, NULL, "it does not fit 1 of the kernels\ntuned kernels: 3\n"},
    {change_value, NULL, "it does not fit 1 of the kernels\ntuned kernels: 2\n"},
    {NULL, "{\"version\": 1, \"kern", ".json"},
    {NULL, "{\"version\": 1, \"kernels\": {\"decode/logits\": 7}}", "is damaged"},
};

START_TEST(a_stale_or_damaged_file_costs_a_warning)
{
    char *path = store_tuning(FORMAT_F32, 2, faults[_i].spoil);
    if (faults[_i].contents)
        write_whole_file(path, (Text){faults[_i].contents, strlen(faults[_i].contents)});
    free(path);
    Outcome outcome =
        RUN("--threads=2", "--temperature=0", "--prompt", json_string_value(expected("prompt")));
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.messages, "warning: run --tune again to replace the stored tuning: ");
    assert_contains(outcome.messages, faults[_i].warning);
    ck_assert_str_eq(outcome.output.bytes, json_string_value(expected("greedy_text")));
}
END_TEST

START_TEST(tuning_replaces_the_file_and_goes_on_to_the_prompt)
{
    free(store_tuning(FORMAT_F32, 2, change_schedule));
    Outcome outcome = RUN("--threads=2", "--tune=1", "--prompt=The", "--tokens=2");
    ck_assert_msg(outcome.status == 0, "%s", outcome.messages);
    const char *lines[] = {"decode/logits ", "prefill/attend ", "tuning: stored in ", "tokens/s"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(outcome.messages, lines[i]);
    ck_assert_ptr_null(strstr(outcome.messages, "warning"));
}
END_TEST

START_TEST(mistakes_are_refused)
{
    assert_contains(RUN("--tune=0").messages, "--tune needs a number of seconds above 0, not '0'");
    ck_assert_int_eq(RUN("--tune=1", "--target=cuda").status, 2);
    ck_assert_int_eq(RUN("--tune=1", "--unscheduled").status, 2);
    setenv("GPT_CACHE_DIR", "", 1);
    assert_contains(RUN("--tune=1").messages, "there is no folder to keep the tuning in");
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_loop_test(tests, tuned_kernels_give_the_same_bits_from_the_same_weights, 0,
                        (int)COUNT_OF(formats));
    tcase_add_test(tests, pairs_of_bf16_take_the_tuning_of_plain_bf16);
    tcase_add_test(tests, each_shape_format_and_thread_count_has_its_own_file);
    tcase_add_loop_test(tests, a_stale_or_damaged_file_costs_a_warning, 0, (int)COUNT_OF(faults));
    tcase_add_test(tests, tuning_replaces_the_file_and_goes_on_to_the_prompt);
    tcase_add_test(tests, mistakes_are_refused);
}
