// tensorize with dot4 and dot2: exact on every target that can run here, and the right instructions
// on all of them. Sums of bf16 are exact when their numbers are small.

#include "backends/assembly.h"
#include "lower/cases.h"
#include "support/emulator.h"

#define DOT(a_type, b_type, a, b)                         \
    "input a: " a_type "[K]\ninput b: " b_type "[N, K]\n" \
    "c(n) = sum(i32(" a ") * i32(" b ") for k in 0..K)\noutput c[N]"
#define PLAIN(a_type, b_type) DOT(a_type, b_type, "a(k)", "b(n, k)")
#define TILE(instruction) "c.update(0).tile(n, k, ni, ki, 8, 8).tensorize(" instruction ", ni, ki)"

#define WIDENED "a.widen(c, aw(k))\nb.widen(c, bw(n, k))\naw.compute_root()\nbw.compute_root()\n"

// In the later ones, every pair of products overflows 16 bits.
enum { PLAIN_BYTE_SUMS = 4 };
static const char *const byte_sums[] = {
    PLAIN("u8", "i8"),
    PLAIN("i8", "u8"),
    PLAIN("i8", "i8"),
    PLAIN("u8", "u8"),
    DOT("i8", "u8", "a(k)", "b(n, k) & 15"),
    DOT("u8", "i8", "a(k) | 254", "min(b(n, k), -127)"),
    DOT("i8", "i8", "min(a(k), -127)", "min(b(n, k), -127)"),
    DOT("u8", "i8", "a(k) / 2 + 1", "select(b(n, k) < 0, i8(-128), i8(127))"),
};
static const char *const word_sums[] = {
    PLAIN("i16", "i16"), PLAIN("i16", "i8"),
    DOT("i16", "i16", "min(a(k), -32767)", "min(b(n, k), -32767)")};

static const char *const running_targets[] = {"host", "x86-64", "x86-64-v2", "aarch64",
                                              "aarch64+dotprod"};

static const char *runnable(const char *target) {
    bool is_missing = needs_emulator(target) ? emulator_obstacle() != NULL
                                             : *target == 'x' && !needs_emulator("aarch64");
    return is_missing ? "host" : target;
}

START_TEST(a_short_last_group_is_still_a_dot_product)
{
    Trial trial = {.algorithm = byte_sums[0],
                   .schedule = _i ? WIDENED TILE("dot2") : TILE("dot4"),
                   .values = "K:=23 N=19",
                   .layouts = LAYOUT_BEFORE_GUARD};
    const char *nest = describe_loops(&trial, "dot");
    ck_assert_msg(strstr(nest, "select("), "%s", nest);
    expect_agreement(trial);
}
END_TEST

START_TEST(sums_are_exact)
{
    const char *target = runnable(running_targets[_i]);
    Trial trial = {
        .values = "N=16 K=64; N=19 K=21", .target = target, .layouts = LAYOUT_BEFORE_GUARD};
    for (int i = 0; i < COUNT(byte_sums) + COUNT(word_sums); i++) {
        trial.algorithm = i < COUNT(byte_sums) ? byte_sums[i] : word_sums[i - COUNT(byte_sums)];
        trial.schedule = i < COUNT(byte_sums) ? TILE("dot4") : TILE("dot2");
        expect_agreement(trial);
    }
    trial.schedule = WIDENED TILE("dot2");
    for (int i = 0; i < PLAIN_BYTE_SUMS; i++) {
        trial.algorithm = byte_sums[i];
        expect_agreement(trial);
    }
}
END_TEST

#define FLOAT_DOT(type, b_shape, a, b)                  \
    "input a: " type "[K]\ninput b: " type b_shape "\n" \
    "c(n) = sum(f32(" a ") * f32(" b ") for k in 0..K)\noutput c[N]"
#define BF16_DOT FLOAT_DOT("bf16", "[N, K]", "a(k)", "b(n, k)")

static const char *const bf16_sums[] = {
    BF16_DOT,
    FLOAT_DOT("bf16", "[K, N]", "a(k)", "-b(k, n)"),
    FLOAT_DOT("bf16", "[K / 2 + 1, 2 * N]", "a(k)", "b(k / 2, 2 * n + k % 2)"),
    FLOAT_DOT("f32", "[N, K]", "bf16(a(k) * 37 + 1)", "bf16(b(n, k) - 3)"), // which rounds
    FLOAT_DOT("bf16", "[N, K]", "bf16(1.5)", "b(n, k) + a(k)"),
};

START_TEST(sums_of_bf16_are_right)
{
    static const char *const schedules[] = {
        TILE("dot2"), "c.update(0).tile(n, k, ni, ki, 19, 2).tensorize(dot2, ni, ki)"};
    Trial trial = {.values = "N=38 K=64; N=21 K=21",
                   .target = runnable(running_targets[_i]),
                   .is_repro = true,
                   .is_fast = true,
                   .layouts = LAYOUT_BEFORE_GUARD};
    for (int i = 0; i < COUNT(bf16_sums) * COUNT(schedules); i++) {
        trial.algorithm = bf16_sums[i / COUNT(schedules)];
        trial.schedule = schedules[i % COUNT(schedules)];
        expect_agreement(trial);
    }
}
END_TEST

// In the written order, 2^24 + 1 would round to 2^24, and the sum would be 0. The last lanes are in
// an edge tile.
START_TEST(the_odd_step_of_a_pair_is_added_first_in_every_tile)
{
    enum { N = 11, K = 8, ONE = 0x3F80, HUGE = 0x4B80, MINUS_HUGE = 0xCB80 };
    uint16_t a[K] = {HUGE, 0, ONE, MINUS_HUGE}, b[N * K];
    for (int i = 0; i < N * K; i++)
        b[i] = ONE;
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, BF16_DOT, TILE("dot2"));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.math = SCH_MATH_FAST;
    options.target = _i && needs_emulator("aarch64") ? "x86-64" : "host";
    kernel = sch_compile(schedule, &options);
    call = sch_call_new(kernel);
    float c[N];
    sch_bind_dense(call, "a", a, SCH_BF16, K);
    sch_bind_dense(call, "b", b, SCH_BF16, N, K);
    sch_bind_dense(call, "c", c, SCH_F32, N);
    ck_assert_int_eq(sch_run(call), SCH_OK);
    for (int n = 0; n < N; n++)
        ck_assert_float_eq(c[n], 1);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

// A tile of 4 rows by 2 vectors, with each lane's pairs adjacent.
static const char *loop_of_bf16_tile(const char *target, const char *instruction) {
    math = SCH_MATH_FAST;
    show_assembly(target,
                  "input a: bf16[4, 512]\ninput b: bf16[256, 64]\n"
                  "c(m, n) = sum(f32(a(m, k)) * f32(b(k / 2, 2 * n + k % 2)) for k in 0..512)\n"
                  "output c[4, 32]",
                  "c.update(0).tile(n, k, ni, pair, 2 * vec, 2).reorder(n, k, m, ni, pair)"
                  ".split(m, m, mi, 4).reorder(m, k, mi).unroll(mi).tensorize(dot2, ni, pair)");
    return busiest_loop(instruction);
}

START_TEST(a_tile_of_bf16_is_only_loads_and_dot_products)
{
    const char *loop = loop_of_bf16_tile("x86-64-v4+bf16", "vdpbf16ps");
    ck_assert_msg(count_lines(loop, "vdpbf16ps", "zmm") == 8, "%s", loop);
    ck_assert_msg(count(loop, "\tv") <= 8 + 4 + 2 && !strstr(loop, "rsp"), "%s", loop);
}
END_TEST

// Besides its load, each of the 6 operands takes a mask and a shift.
START_TEST(without_the_instruction_a_tile_of_bf16_needs_no_shuffles)
{
    const char *loop = loop_of_bf16_tile(_i ? "x86-64-v4" : "x86-64-v3", "vfmadd");
    ck_assert_msg(count(loop, "vfmadd") == 16, "%s", loop);
    ck_assert_msg(count(loop, "\tv") <= 16 + 3 * 6 && !strstr(loop, "rsp"), "%s", loop);
}
END_TEST

static const struct {
    const char *target, *algorithm, *schedule, *instruction;
} instructions[] = {
    {"x86-64-v3", DOT("i8", "u8", "a(k)", "b(n, k) & 15"), TILE("dot4"), "vpmaddubsw"},
    {"x86-64-v3", PLAIN("i16", "i16"), TILE("dot2"), "vpmaddwd"},
    {"x86-64-v3", PLAIN("u8", "i8"), WIDENED TILE("dot2"), "vpmaddwd"},
    {"x86-64-v3+vnni", PLAIN("u8", "i8"), TILE("dot4"), "vpdpbusd"},
    {"x86-64-v4+vnni", PLAIN("i8", "i8"), TILE("dot4"), "vpdpbusd"},
    {"aarch64+dotprod", PLAIN("i8", "i8"), TILE("dot4"), "sdot"},
    {"aarch64+dotprod", PLAIN("u8", "u8"), TILE("dot4"), "udot"},
};

START_TEST(each_target_gets_its_instruction)
{
    show_assembly(instructions[_i].target, instructions[_i].algorithm, instructions[_i].schedule);
    ck_assert_int_gt(count(assembly, instructions[_i].instruction), 0);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *note;
} refusals[] = {
    {PLAIN("i16", "i8"), TILE("dot4"), "note: i32(a(k)) may not fit in i8 or u8"},
    {PLAIN("i16", "i8"), WIDENED,
     "note: it is no u8 or i8 factor of an i32 product that 'c' reduces\n"
     "  help: cache_read makes a copy of any other"},
    {DOT("u8", "i8", "a(k)", "b(n, k) & 15"), WIDENED, "cannot widen 'b' for 'c'"},
    {PLAIN("u16", "i8"), TILE("dot2"), "note: i32(a(k)) may not fit in i16"},
    {"input b: i8[N, K]\nc(n) = sum(i32(b(n, k)) for k in 0..K)\noutput c[N]", TILE("dot4"),
     "note: its update is not a plain i32 sum of products"},
    {PLAIN("i8", "i8"), "c.update(0).tile(n, k, ni, ki, 8, 6).tensorize(dot4, ni, ki)",
     "note: loop 'ki' has 6 iterations\n  help: split it by a multiple of 4"},
    {PLAIN("i8", "i8"), "c.update(0).tile(n, k, ni, ki, 8, 8).tensorize(dot4, ki, ni)",
     "help: name a pure loop for the lanes"},
    {PLAIN("i8", "i8"), TILE("dot3"), "dot4"},
    {BF16_DOT, TILE("dot2"),
     "note: the instruction for bf16 flushes subnormal operands and sums to zero\n"
     "  help: accept that with the fast math mode"},
    {BF16_DOT, TILE("dot4"), "note: its update is not a plain i32 sum of products"},
    {FLOAT_DOT("f16", "[N, K]", "a(k)", "b(n, k)"), TILE("dot2"),
     "note: f32(a(k)) may not fit in bf16\n  help: round it in the algorithm"},
    {"input b: bf16[N, K]\nc(n) = sum(b(n, k) * b(0, k) for k in 0..K)\noutput c[N]", TILE("dot2"),
     "note: its update is not a plain f32 sum of products"},
};

START_TEST(a_refusal_names_its_cause)
{
    const char *message = describe_refusal(
        &(Trial){.algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule});
    ck_assert_msg(strstr(message, refusals[_i].note) && strstr(message, "test.sched:"), "%s",
                  message);
}
END_TEST

START_TEST(c_and_text_say_the_same)
{
    SchContext *context = sch_context_new();
    SchSchedule *built = parse_texts(context, byte_sums[0], "c.update(0).tile(n, k, ni, ki, 8, 8)");
    sch_tensorize(sch_update_stage(built, "c", 0), SCH_DOT4, "ni", "ki");
    sch_widen(sch_stage(built, "b"), sch_stage(built, "c"), "bw", "n", "k");
    char *text = sch_print_schedule(built);
    ck_assert_pstr_eq(text, TILE("dot4") "\nb.widen(c, bw(n, k))\n");
    sch_text_free(text);
    sch_schedule_free(built);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_short_last_group_is_still_a_dot_product, 0, 2);
    tcase_add_checked_fixture(tests, NULL, free_assembly);
    tcase_add_loop_test(tests, sums_are_exact, 0, COUNT(running_targets));
    tcase_add_loop_test(tests, sums_of_bf16_are_right, 0, COUNT(running_targets));
    tcase_add_loop_test(tests, the_odd_step_of_a_pair_is_added_first_in_every_tile, 0, 2);
    tcase_add_test(tests, a_tile_of_bf16_is_only_loads_and_dot_products);
    tcase_add_loop_test(tests, without_the_instruction_a_tile_of_bf16_needs_no_shuffles, 0, 2);
    tcase_add_loop_test(tests, each_target_gets_its_instruction, 0, COUNT(instructions));
    tcase_add_loop_test(tests, a_refusal_names_its_cause, 0, COUNT(refusals));
    tcase_add_test(tests, c_and_text_say_the_same);
}
