// Pipelines that are cut into units: which units are shared and cached, and that sharing is right.

#include "compile/cache_fixture.h"
#include "compile/fixture.h"
#include "fuzz/dice.h"

enum { STAGES = 8 };

// s1 to s8, each from the one before. In `pattern`, @ is the stage's name and $ its producer's.
static void add_stage(Text *text, int stage, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '@' || *pattern == '$')
            text_add(text, "s%d", stage - (*pattern == '$'));
        else
            text_add(text, "%c", *pattern);
    }
    text_add(text, "\n");
}

// Stage 4 follows `odd`, and the others `usual`.
static const char *chain(Arena *arena, const char *start, const char *usual, const char *odd) {
    Text text = {.arena = arena};
    text_add(&text, "%s", start);
    for (int stage = 1; stage <= STAGES; stage++)
        add_stage(&text, stage, stage == 4 ? odd : usual);
    return text_string(&text);
}

static const char *algorithm_of(Arena *arena, const char *usual, const char *odd) {
    return format(arena, "%soutput s8[H, W]", chain(arena, "input s0: i32[H, W]\n", usual, odd));
}

static int count_units(const char *algorithm, const char *directives) {
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, algorithm, directives);
    char *nest = sch_show(schedule, NULL, SCH_VIEW_IR);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    int count = 0;
    for (const char *at = nest; (at = strstr(at, "\nunit ")); at++)
        count++;
    sch_text_free(nest);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return count;
}

static const char scale[] = "@(y, x) = $(y, x) * 3 + 1", at_root[] = "@.compute_root()";

// The first stage reads a caller's buffer and the last writes one, so there are always three.
static const struct {
    const char *definition, *directives;
    int units;
} odd_stages[] = {
    {scale, at_root, 3},
    {"@(row, column) = $(row, column) * 3 + 1", at_root, 3},
    {"@(y, x) = $(y, x) * 3 + 2", at_root, 4},
    {"@(y, x) = $(y, x) * 3 - 1", at_root, 4},
    {scale, "@.compute_root().parallel(y)", 4},
    {scale, "@.compute_root().vectorize(x, 4)", 4},
};

START_TEST(only_equal_funcs_share_a_unit)
{
    Arena arena = {0};
    const char *algorithm = algorithm_of(&arena, scale, odd_stages[_i].definition);
    const char *directives = chain(&arena, "", at_root, odd_stages[_i].directives);
    ck_assert_int_eq(count_units(algorithm, directives), odd_stages[_i].units);
    expect_same_as_interpreter(algorithm, directives, "H=3 W=9; W=0; H=1 W=1");
    arena_free(&arena);
}
END_TEST

// Stages that differ in one thing each, of all that a unit's form must hold.
static const char *const definitions[] = {
    "@(y, x) = $(y, x) * 3 + 1",
    "@(y, x) = $(y, x) * 3 + p",
    "@(y, x) = $(y, x) * 3 + q",
    "@(y, x) = $(y, x) * 3 + i32(small)",
    "@(y, x) = $(y, x) * 3 + i32(flag)",
    "@(y, x) = $(y, x) * 3 + i32(H)",
    "@(y, x) = $(y, x) * 3 + i32(W)",
    "@(y, x) = $(y, x) + i32(min(x, 20))",
    "@(y, x) = $(y, x) + i32(min(y, 20))",
    "@(y, x) = $(y, x) - s0(y, x)",
    "@(y, x) = s0(y, x) - $(y, x)",
    "@(y, x) = $(y, x) + i32(bytes(y, x, 1))",
    "@(y, x) = $(y, x) + i32(signed(y, x, 1))",
    "@(y, x) = $(y, W - 1 - x)",
    "@(y, x) = $(y, min(x + 1, W - 1))",
    "@(y, x) = $(y, x) + checked(i32(x), 0, 30)",
    "@(y, x) = sum($(y, r) for r in 0..W)",
    "@(y, x) = sum($(y, r) for r in 0..x + 1)",
    "@_row(y, x) = $(y, x) * 5\n@(y, x) = @_row(y, x) + @_row(y, W - 1 - x)",
};

static const char *const loop_directives[] = {
    "", ".vectorize(x, 4)", ".vectorize(x, 8)", ".unroll(x, 4)", ".parallel(y)", ".reorder(x, y)",
};

START_TEST(chains_of_nearly_equal_funcs_give_the_same_answer)
{
    Arena arena = {0};
    Dice dice = {(uint64_t)_i};
    Text algorithm = {.arena = &arena}, directives = {.arena = &arena};
    text_add(&algorithm, "input s0: i32[H, W]\ninput bytes: u8[H, W, 3]\n"
                         "input signed: i8[H, W, 3]\nparam p: i32\nparam q: i32\n"
                         "param small: i8\nparam flag: bool\nrequire H <= 9\n");
    int first = roll(&dice, COUNT(definitions)), loops = roll(&dice, COUNT(loop_directives));
    for (int stage = 1; stage <= STAGES; stage++) {
        const char *definition = definitions[(first + roll(&dice, 3)) % COUNT(definitions)];
        add_stage(&algorithm, stage, definition);
        add_stage(
            &directives, stage,
            format(&arena, "@.compute_root()%s",
                   chance(&dice, 80) ? loop_directives[loops] : PICK(&dice, loop_directives)));
        if (strstr(definition, "_row"))
            add_stage(&directives, stage, "@_row.compute_at(@, y)");
    }
    text_add(&algorithm, "output s8[H, W]");
    expect_same_as_interpreter(text_string(&algorithm), text_string(&directives),
                               "H=3 W=25 p=5 q=-7 small=-3 flag=1; W=31 flag=0; H=9 W=1; H=0");
    arena_free(&arena);
}
END_TEST

START_TEST(editing_one_func_compiles_only_its_unit)
{
    Arena arena = {0};
    const char *directives = chain(&arena, "", at_root, at_root);
    make_kernel(algorithm_of(&arena, scale, "@(y, x) = $(y, x) + 100"), directives);
    ck_assert_int_eq(count_files("cache/*.sch-kernel"), 4 + 1); // the units, and the whole
    for (int round = 0; round < 2; round++) {
        make_kernel(algorithm_of(&arena, scale, "@(y, x) = $(y, x) + 200"), directives);
        ck_assert_int_eq(count_files("cache/*.sch-kernel"), 4 + 1 + 1 + 1);
        int32_t in = 0, out = 0;
        sch_bind_dense(call, "s0", &in, SCH_I32, 1, 1);
        sch_bind_dense(call, "s8", &out, SCH_I32, 1, 1);
        expect_ok(sch_run(call));
        ck_assert_int_eq(out, (13 + 200) * 81 + 40);
    }
    arena_free(&arena);
}
END_TEST

static void *allocate_little(void *user, size_t bytes) {
    (void)user;
    return bytes < 100000 ? malloc(bytes) : NULL;
}

static void release(void *user, void *memory, size_t bytes) {
    (void)user, (void)bytes;
    free(memory);
}

START_TEST(a_shared_unit_names_the_func_that_ran_out_of_memory)
{
    Arena arena = {0};
    const char *stage = "param @_n: i64\n@_row(x) = i32(x)\n"
                        "@(y, x) = $(y, x) + @_row(0) + @_row(@_n)";
    const char *place = "@.compute_root()\n@_row.compute_at(@, y)";
    const char *algorithm = algorithm_of(&arena, stage, stage);
    const char *directives = chain(&arena, "", place, place);
    ck_assert_int_lt(count_units(algorithm, directives), 5);
    make_kernel(algorithm, directives);
    int32_t in[2] = {0}, out[2];
    sch_bind_dense(call, "s0", in, SCH_I32, 2, 1);
    sch_bind_dense(call, "s8", out, SCH_I32, 2, 1);
    for (int i = 1; i <= STAGES; i++)
        sch_bind_param(call, format(&arena, "s%d_n", i), i == 5 ? 1000000 : 1);
    sch_call_set_allocator(call,
                           &(SchAllocator){sizeof(SchAllocator), NULL, allocate_little, release});
    ck_assert_int_eq(sch_run(call), SCH_FAILED);
    ck_assert_msg(strstr(sch_call_error(call), "'s5_row'"), "%s", sch_call_error(call));
    arena_free(&arena);
}
END_TEST

START_TEST(a_refusal_inside_a_unit_has_its_place)
{
    Arena arena = {0};
    const char *stage = "@_row(y, x) = $(y, x) * 5\n@(y, x) = @_row(y, x) + @_row(y, W - 1 - x)";
    expect_refusal(
        algorithm_of(&arena, stage, stage),
        chain(&arena, "", at_root, "@.compute_root()\n@_row.compute_at(@, y).store_in(stack)"),
        "test.sched:5:26: cannot store 's4_row' on the stack\n"
        "    s4_row.compute_at(s4, y).store_in(stack)\n"
        "                             ^\n"
        "  note: its size has no small constant bound\n"
        "  help: compute it at a smaller tile, or leave out store_in");
    arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_test_folder, remove_test_folder);
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_loop_test(tests, only_equal_funcs_share_a_unit, 0, COUNT(odd_stages));
    tcase_add_loop_test(tests, chains_of_nearly_equal_funcs_give_the_same_answer, 0, 60);
    tcase_add_test(tests, editing_one_func_compiles_only_its_unit);
    tcase_add_test(tests, a_shared_unit_names_the_func_that_ran_out_of_memory);
    tcase_add_test(tests, a_refusal_inside_a_unit_has_its_place);
}
