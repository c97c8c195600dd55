// Schedules as values in C: building, printing, copying, checking, knobs and listing.

#include "algo/outcome.h"

#include <stdio.h>

static SchContext *context;
static SchPipeline pipeline;
static SchSchedule *schedule;
static SchExpr width;

//     scaled(y, x) = a(y, x) * 2
//     total(y) = sum(scaled(y, k) for k in 0..W)
//     out(y, x) = scaled(y, x) + total(y)
static void start(void) {
    context = sch_context_new();
    SchVar y = sch_var(context, "y"), x = sch_var(context, "x");
    SchExpr height = sch_size(context, "H");
    width = sch_size(context, "W");
    SchVar k = sch_rvar(context, "k", 0, width);
    SchFunc a = sch_input(context, "a", SCH_I32, height, width),
            scaled = sch_func(context, "scaled"), total = sch_func(context, "total"),
            out = sch_func(context, "out");
    sch_define(sch_at(scaled, y, x), sch_mul(sch_at(a, y, x), 2));
    sch_define(sch_at(total, y), 0);
    sch_update(sch_at(total, y), SCH_ADD, sch_at(scaled, y, k));
    sch_define(sch_at(out, y, x), sch_add(sch_at(scaled, y, x), sch_at(total, y)));
    pipeline = sch_pipeline(context, "rows");
    sch_output(pipeline, out, height, width);
    schedule = sch_schedule_new(pipeline);
}

static void finish(void) {
    sch_schedule_free(schedule);
    sch_context_free(context);
}

static void parse_into(SchSchedule *target, const char *text) {
    sch_parse_schedule(target, "a.sched", text, strlen(text));
}

static void expect_text(SchSchedule *printed, const char *expected) {
    char *text = sch_print_schedule(printed);
    ck_assert_pstr_eq(sch_schedule_error(printed), NULL);
    ck_assert_str_eq(text, expected);
    sch_text_free(text);
}

static void expect_right_answer(SchSchedule *compiled) {
    SchKernel *kernel = sch_compile(compiled, NULL);
    ck_assert_pstr_eq(sch_schedule_error(compiled), NULL);
    SchCall *call = sch_call_new(kernel);
    Arena arena = {0};
    char values[] = "a[2, 3] = 1 2 3 4 5 6", *at = values;
    Given given = read_given(&arena, &at);
    ck_assert_str_eq(run_kernel(&arena, kernel, call, &given, 1), "out: i32 14 16 18 38 40 42");
    arena_free(&arena);
    sch_call_free(call);
    sch_kernel_free(kernel);
}

// Printing and copying

static void use_every_directive(SchSchedule *s) {
    SchStage a = sch_stage(s, "a"), out = sch_stage(s, "out"), scaled = sch_stage(s, "scaled"),
             sum = sch_update_stage(s, "total", 0);
    SchExpr rows = sch_knob(s, "rows", 4, 2, 8);
    SchStage result = sch_cache_write(out, "result");
    sch_bound(out, "y", -1, 64);
    sch_tile(out, "y", "x", "yi", "xi", rows, sch_mul(2, sch_vec(s)), SCH_TAIL_SHIFT);
    sch_fuse(out, "y", "x", "t");
    sch_parallel(out, "t", 2);
    sch_unroll(out, "yi");
    sch_vectorize(out, "xi");
    sch_specialize(out, sch_eq(sch_mod(width, 16), 0));
    sch_compute_at(result, out, "t");
    sch_store_in(result, SCH_MEMORY_STACK);
    sch_split(result, "x", "xo", "xi", 4, SCH_TAIL_PAD);
    sch_reorder(result, "xo", "y");
    sch_inline(sch_stage(s, "total"));
    sch_split(sum, "k", "ko", "ki", 2);
    SchStage part = sch_rfactor(sum, "ko", "v", "part");
    sch_atomic(sum);
    sch_compute_root(part);
    sch_split_storage(part, "v", "vo", "vi", 2);
    sch_reorder_storage(part, "vo", "y");
    sch_align_storage(part, "y", 4);
    sch_compute_root(scaled);
    sch_store_root(scaled);
    sch_unroll(scaled, "y", 2);
    sch_vectorize(scaled, "x", 4);
    SchStage copy = sch_cache_read(a, scaled, "copy", "i", "j");
    sch_compute_at(copy, scaled, "x");
    sch_store_at(copy, scaled, "y");
    sch_fold_storage(copy, "j", 4);
    sch_prefetch(copy, a, "i", 2);
}

static const char every_directive[] =
    "knob rows in {4, 2, 8}\n"
    "out.cache_write(result).bound(y, -1, 64).tile(y, x, yi, xi, rows, 2 * vec, shift)"
    ".fuse(y, x, t).parallel(t, 2).unroll(yi).vectorize(xi).specialize(W % 16 == 0)\n"
    "result.compute_at(out, t).store_in(stack).split(x, xo, xi, 4, pad).reorder(xo, y)\n"
    "total.inline()\n"
    "total.update(0).split(k, ko, ki, 2).rfactor(ko, v, part).atomic()\n"
    "part.compute_root().split_storage(v, vo, vi, 2).reorder_storage(vo, y).align_storage(y, 4)\n"
    "scaled.compute_root().store_root().unroll(y, 2).vectorize(x, 4)\n"
    "a.cache_read(scaled, copy(i, j))\n"
    "copy.compute_at(scaled, x).store_at(scaled, y).fold_storage(j, 4).prefetch(a, i, 2)\n";

START_TEST(every_directive_prints_and_parses_back)
{
    use_every_directive(schedule);
    expect_text(schedule, every_directive);
    expect_right_answer(schedule);

    SchSchedule *parsed = sch_schedule_new(pipeline);
    parse_into(parsed, every_directive);
    expect_text(parsed, every_directive);
    char *built_loops = sch_show(schedule, NULL, SCH_VIEW_LOOPS),
         *parsed_loops = sch_show(parsed, NULL, SCH_VIEW_LOOPS);
    ck_assert(strcmp(built_loops, parsed_loops) == 0);
    sch_text_free(built_loops);
    sch_text_free(parsed_loops);
    sch_schedule_free(parsed);
}
END_TEST

START_TEST(clones_shared_loops_and_branches_are_built_as_they_are_parsed)
{
    SchStage a = sch_stage(schedule, "a"), out = sch_stage(schedule, "out"),
             scaled = sch_stage(schedule, "scaled");
    SchStage again = sch_clone_in(scaled, out, "again");
    sch_compute_root(scaled);
    sch_compute_root(again);
    sch_compute_with(again, scaled, "y");
    SchStage copy = sch_cache_read(a, again, "copy", "i", "j");
    sch_compute_at(copy, again, "x");
    sch_hoist_storage(copy, again, "y");
    SchStage total = sch_stage(schedule, "total");
    sch_compute_at(total, out, "y");
    sch_hoist_storage_root(total);
    sch_unroll(sch_specialize_as(out, sch_eq(sch_stride(a, 0), 3), "dense"), "x", 3);
    expect_text(schedule, "scaled.clone_in(out, again).compute_root()\n"
                          "again.compute_root().compute_with(scaled, y)\n"
                          "a.cache_read(again, copy(i, j))\n"
                          "copy.compute_at(again, x).hoist_storage(again, y)\n"
                          "total.compute_at(out, y).hoist_storage_root()\n"
                          "out.specialize(stride(a, 0) == 3, dense)\n"
                          "dense.unroll(x, 3)\n");
    expect_right_answer(schedule);
}
END_TEST

static void replace_with_copy(void) {
    SchSchedule *copy = sch_schedule_copy(schedule);
    sch_schedule_free(schedule);
    schedule = copy;
}

START_TEST(a_copy_outlives_its_original)
{
    if (_i)
        parse_into(schedule, every_directive);
    else
        use_every_directive(schedule);
    replace_with_copy();
    expect_text(schedule, every_directive);
    expect_right_answer(schedule);
}
END_TEST

START_TEST(a_copy_keeps_the_source_for_its_messages)
{
    parse_into(schedule, "out.unroll(x, 0)");
    replace_with_copy();
    ck_assert(!sch_schedule_check(schedule, NULL));
    const char *message = "a.sched:1:5: the factor of unroll on 'out' is 0\n"
                          "    out.unroll(x, 0)\n"
                          "        ^\n"
                          "  help: a factor is from 1 to 1073741824";
    ck_assert_str_eq(sch_schedule_error(schedule), message);
    replace_with_copy();
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL); // that was the compile's
}
END_TEST

START_TEST(a_copy_goes_its_own_way)
{
    parse_into(schedule, "out.parallel(y)");
    SchSchedule *longer = sch_schedule_copy(schedule), *broken = sch_schedule_copy(schedule);
    sch_vectorize(sch_stage(longer, "out"), "x", 4);
    sch_vectorize(sch_stage(broken, "out"), "y", 4);
    ck_assert_ptr_nonnull(sch_schedule_error(broken));
    expect_text(schedule, "out.parallel(y)\n");
    expect_text(longer, "out.parallel(y).vectorize(x, 4)\n");
    sch_schedule_free(longer);
    sch_schedule_free(broken);
}
END_TEST

// Knobs, settings and checking

static SchOptions with_settings(const char *target, const SchSetting *settings, int count) {
    return (SchOptions){sizeof(SchOptions), target, settings, count, SCH_MATH_REPRO, 0};
}

START_TEST(a_factor_follows_knobs_settings_and_the_target)
{
    const struct {
        const char *target;
        SchSetting settings[2];
        int count;
        const char *loop;
    } compiles[] = {
        {"x86-64-v3", {{"W", SCH_OPERAND(999)}}, 1, "x.lanes in 0..16:"},
        {"x86-64", {{"W", SCH_OPERAND(999)}}, 1, "x.lanes in 0..8:"},
        {"x86-64-v4", {{"W", SCH_OPERAND(999)}}, 1, "x.lanes in 0..32:"},
        {"x86-64-v3", {{"W", SCH_OPERAND(999)}, {"n", SCH_OPERAND(3)}}, 2, "x.lanes in 0..24:"},
        {"x86-64-v3", {{"W", SCH_OPERAND(10)}}, 1, "x.lanes in 0..5:"},
    };
    parse_into(schedule, "knob n in {2, 4}\nout.vectorize(x, min(n * vec, W / 2))");
    for (int i = 0; i < COUNT(compiles); i++) {
        SchOptions options =
            with_settings(compiles[i].target, compiles[i].settings, compiles[i].count);
        char *loops = sch_show(schedule, &options, SCH_VIEW_LOOPS);
        ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
        ck_assert_msg(strstr(loops, compiles[i].loop), "no '%s' in:\n%s", compiles[i].loop, loops);
        sch_text_free(loops);
    }
}
END_TEST

START_TEST(a_bad_setting_is_explained)
{
    const struct {
        SchSetting setting;
        const char *message;
    } mistakes[] = {
        {{"n", SCH_OPERAND(0.5)},
         "a.sched:1:6: cannot set the knob 'n' to 0.5: it is an integer\n"
         "    knob n in {2}\n"
         "         ^"},
        {{"m", SCH_OPERAND(1)},
         "cannot set 'm': it is not a size, parameter, let or knob\n"
         "  help: what can be set: H, W, n"},
    };
    parse_into(schedule, "knob n in {2}");
    SchOptions options = with_settings(NULL, &mistakes[_i].setting, 1);
    ck_assert(!sch_schedule_check(schedule, &options));
    ck_assert_str_eq(sch_schedule_error(schedule), mistakes[_i].message);
}
END_TEST

START_TEST(checking_judges_the_schedule_under_its_options)
{
    parse_into(schedule, "out.vectorize(x)");
    SchOptions fixed = with_settings(NULL, &(SchSetting){"W", SCH_OPERAND(8)}, 1);
    ck_assert(sch_schedule_check(schedule, &fixed));
    ck_assert_ptr_null(sch_schedule_error(schedule));

    SchSchedule *compiled = sch_schedule_copy(schedule);
    ck_assert(!sch_schedule_check(schedule, NULL));
    ck_assert_ptr_null(sch_compile(compiled, NULL));
    ck_assert_str_eq(sch_schedule_error(schedule), sch_schedule_error(compiled));
    ck_assert(sch_schedule_check(schedule, &fixed));
    sch_schedule_free(compiled);
}
END_TEST

// Mistakes that only C can make

static const SchWhere place = {.file = "mine.c", .line = 7};

static void expect_error(const char *message) {
    ck_assert_pstr_eq(sch_schedule_error(schedule), message);
    ck_assert_ptr_null(sch_context_error(context));
    sch_schedule_free(schedule);
    schedule = sch_schedule_new(pipeline);
}

START_TEST(a_bad_argument_is_named)
{
    sch_split_fn(place, sch_stage(schedule, "out"), "x", "x", "xi", SCH_OPERAND(4), (SchTail)3);
    expect_error("mine.c:7: 3 is not a SchTail");
    sch_store_in_fn(place, sch_stage(schedule, "total"), (SchMemory)0);
    expect_error("mine.c:7: 0 is not a SchMemory");
    sch_reorder_fn(place, sch_stage(schedule, "out"), NULL, 0);
    expect_error("mine.c:7: reorder names nothing");
    sch_fuse_fn(place, sch_stage(schedule, "out"), "y", NULL, "t");
    expect_error("mine.c:7: a loop in fuse is a null handle or name");
    sch_stage_fn(place, schedule, NULL, SCH_PURE);
    expect_error("mine.c:7: a stage needs a Func, but its handle or name is null");
    sch_compute_at_fn(place, sch_stage(schedule, "total"), (SchStage){0}, "y");
    expect_error("mine.c:7: the other stage in compute_at is a null handle");

    SchSchedule *other = sch_schedule_new(pipeline);
    sch_compute_at_fn(place, sch_stage(schedule, "total"), sch_stage(other, "out"), "y");
    expect_error("mine.c:7: the other stage in compute_at is of another schedule");
    sch_schedule_free(other);

    sch_unroll_fn(place, sch_stage(schedule, "out"), "x", SCH_OPERAND(sch_size(context, "D")));
    expect_error("mine.c:7: 'D' is not part of the pipeline\n"
                 "  help: add it with sch_include_scalar");
}
END_TEST

START_TEST(the_first_refusal_has_the_line_of_its_macro)
{
    char message[1024];
    snprintf(message, sizeof message, "%s:%d: out has no loop 'z'\n  help: its loops are: y, x",
             __FILE__, __LINE__ + 1);
    sch_parallel(sch_stage(schedule, "out"), "z");
    sch_parallel(sch_stage(schedule, "nothing"), "y");
    ck_assert_ptr_null(sch_compile(schedule, NULL));
    expect_error(message);
}
END_TEST

// Listing

// A line for each stage: which of how many updates, its loops (starred if they reduce) and
// producers.
static const char *list_stages(Arena *arena) {
    Text text = {.arena = arena};
    for (int i = 0; i < sch_stage_count(schedule); i++) {
        SchStage stage = sch_nth_stage(schedule, i);
        text_add(&text, "%s%s %d/%d:", sch_stage_role(stage) == SCH_ROLE_OUTPUT ? "output " : "",
                 sch_stage_func(stage), sch_stage_update(stage) + 1, sch_update_count(stage));
        for (int j = 0; j < sch_loop_count(stage); j++)
            text_add(&text, " %s%s", sch_nth_loop(stage, j),
                     sch_is_reduction_loop(stage, j) ? "*" : "");
        for (int j = 0; j < sch_producer_count(stage); j++) {
            SchStage producer = sch_nth_producer(stage, j);
            text_add(&text, " <%s%s", sch_stage_role(producer) == SCH_ROLE_INPUT ? "input " : "",
                     sch_stage_func(producer));
        }
        text_add(&text, "\n");
    }
    return text_string(&text);
}

START_TEST(lists_follow_the_directives)
{
    Arena arena = {0};
    ck_assert_str_eq(list_stages(&arena), "scaled 0/0: y x <input a\n"
                                          "total 0/1: y\n"
                                          "total 1/1: y k* <scaled\n"
                                          "output out 0/0: y x <scaled <total\n");
    parse_into(schedule, "total.update(0).split(k, ko, ki, 4).rfactor(ki, v, part)\n"
                         "a.cache_read(scaled, copy(i, j))\n"
                         "out.reorder(x, y).vectorize(x, 4)");
    ck_assert_str_eq(list_stages(&arena), "copy 0/0: i j <input a\n"
                                          "scaled 0/0: y x <copy\n"
                                          "part 0/1: y v\n"
                                          "part 1/1: y ko* v <scaled\n"
                                          "total 0/1: y\n"
                                          "total 1/1: y ki* <part\n"
                                          "output out 0/0: x x.lanes y <scaled <total\n");
    arena_free(&arena);
}
END_TEST

START_TEST(a_pipeline_can_be_scheduled_by_pattern)
{
    for (int i = 0; i < sch_stage_count(schedule); i++) {
        SchStage stage = sch_nth_stage(schedule, i);
        int last = sch_loop_count(stage) - 1;
        if (sch_stage_role(stage) == SCH_ROLE_INTERMEDIATE && sch_update_count(stage) == 0)
            continue;
        sch_vectorize(stage, sch_nth_loop(stage, last), sch_vec(schedule));
        if (!sch_is_reduction_loop(stage, 0))
            sch_parallel(stage, sch_nth_loop(stage, 0));
    }
    expect_text(schedule, "total.vectorize(y, vec).parallel(y)\n"
                          "total.update(0).vectorize(k, vec).parallel(y)\n"
                          "out.vectorize(x, vec).parallel(y)\n");
    expect_right_answer(schedule);
}
END_TEST

START_TEST(a_position_out_of_range_is_an_error_that_empties_the_lists)
{
    SchStage stage = sch_nth_stage(schedule, 3);
    ck_assert_str_eq(sch_nth_loop(stage, 2), "");
    ck_assert_int_eq(sch_stage_count(schedule), 0);
    ck_assert_int_eq(sch_loop_count(stage), 0);
    ck_assert_int_eq(sch_producer_count(stage), 0);
    expect_error("there is no loop at position 2 of a list of 2");
    sch_nth_stage(schedule, -1);
    expect_error("there is no stage at position -1 of a list of 4");
    sch_nth_producer(sch_stage(schedule, "a"), 0);
    expect_error("there is no producer at position 0 of a list of 0");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, every_directive_prints_and_parses_back);
    tcase_add_test(tests, clones_shared_loops_and_branches_are_built_as_they_are_parsed);
    tcase_add_loop_test(tests, a_copy_outlives_its_original, 0, 2);
    tcase_add_test(tests, a_copy_keeps_the_source_for_its_messages);
    tcase_add_test(tests, a_copy_goes_its_own_way);
    tcase_add_test(tests, a_factor_follows_knobs_settings_and_the_target);
    tcase_add_loop_test(tests, a_bad_setting_is_explained, 0, 2);
    tcase_add_test(tests, checking_judges_the_schedule_under_its_options);
    tcase_add_test(tests, a_bad_argument_is_named);
    tcase_add_test(tests, the_first_refusal_has_the_line_of_its_macro);
    tcase_add_test(tests, lists_follow_the_directives);
    tcase_add_test(tests, a_pipeline_can_be_scheduled_by_pattern);
    tcase_add_test(tests, a_position_out_of_range_is_an_error_that_empties_the_lists);
}
