// What each target offers, and which hosts can run it.

#include "compile/fixture.h"
#include "cpu/cpu.h"

#define ARM_TRIPLE "aarch64-unknown-linux-gnu"

static Arena arena;

static void free_arena(void) {
    arena_free(&arena);
}

static void expect_target(Target target, int vector_bits, int registers, int masked_bits,
                          bool has_fma) {
    ck_assert_int_eq(target.vector_bits, vector_bits);
    ck_assert_int_eq(target.vector_registers, registers);
    ck_assert_int_eq(target.narrowest_masked_bits, masked_bits);
    ck_assert_int_eq(target.has_fma, has_fma);
    ck_assert_int_eq(target.converts_f16, has_fma);
}

START_TEST(each_target_is_described)
{
    Cpu host = this_cpu(&arena);
    expect_target(find_level(&arena, "x86-64", host).target, 128, 16, 128, false);
    expect_target(find_level(&arena, "x86-64-v2", host).target, 128, 16, 128, false);
    expect_target(find_level(&arena, "x86-64-v3", host).target, 256, 16, 32, true);
    expect_target(find_level(&arena, "x86-64-v4", host).target, 512, 32, 8, true);
    expect_target(find_level(&arena, "aarch64", host).target, 128, 32, 128, true);
}
END_TEST

// LLVM lists no features where it cannot read /proc/cpuinfo.
static const struct {
    const char *model, *features;
} arm_hosts[] = {{"neoverse-v2", "+neon,+fp-armv8,+crc,+lse,+sve,+sve2"}, {"generic", ""}};

START_TEST(an_arm_host_runs_neon_and_no_x86)
{
    Cpu host = describe_host(&arena, ARM_TRIPLE, arm_hosts[_i].model, arm_hosts[_i].features);
    expect_target(host.target, 128, 32, 128, true);
    ck_assert_pstr_eq(find_level(&arena, "aarch64", host).obstacle, NULL);
    Cpu x86 = find_level(&arena, "x86-64", host);
    ck_assert_pstr_eq(x86.obstacle, "its architecture is aarch64");
    ck_assert_str_eq(x86.triple, "x86_64-unknown-linux-gnu");
}
END_TEST

START_TEST(an_x86_host_runs_the_levels_that_it_has)
{
    Cpu host = describe_host(&arena, "x86_64-pc-linux-gnu", "sandybridge",
                             "+sse2,+ssse3,+sse4.1,+sse4.2,+popcnt,-avx2,+avx");
    expect_target(host.target, 256, 16, 32, false);
    ck_assert_pstr_eq(find_level(&arena, "x86-64-v2", host).obstacle, NULL);
    ck_assert_pstr_eq(find_level(&arena, "x86-64-v3", host).obstacle, "it has no avx2");
    ck_assert_pstr_eq(find_level(&arena, "aarch64", host).obstacle, "its architecture is x86_64");
}
END_TEST

START_TEST(another_architecture_can_be_checked_but_not_compiled)
{
    bool is_on_arm = !find_level(&arena, "aarch64", this_cpu(&arena)).obstacle;
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, "f() = 1\noutput f[]", "");
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = is_on_arm ? "x86-64" : "aarch64";
    ck_assert(sch_schedule_check(schedule, &options));
    ck_assert_ptr_null(sch_compile(schedule, &options));
    ck_assert_pstr_eq(sch_schedule_error(schedule),
                      is_on_arm
                          ? "this CPU cannot run code for x86-64: its architecture is aarch64"
                          : "this CPU cannot run code for aarch64: its architecture is x86_64");
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

// No back end for this triple is ever registered.
static void generate_for_riscv(void *ir) {
    Cpu cpu = describe_host(&arena, "riscv64-unknown-linux-gnu", "generic", "");
    generate_code(ir, NULL, NULL, &cpu, CODE_ASSEMBLY, NULL);
}

START_TEST(a_missing_back_end_is_an_error)
{
    attempt(&arena, generate_for_riscv, &(Ir){.arena = &arena});
    ck_assert_pstr_eq(arena.error, "cannot generate code for host: this LLVM has no back end for "
                                   "riscv64-unknown-linux-gnu\n"
                                   "  help: build libsched with an LLVM that has one");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_arena);
    tcase_add_test(tests, each_target_is_described);
    tcase_add_loop_test(tests, an_arm_host_runs_neon_and_no_x86, 0, COUNT(arm_hosts));
    tcase_add_test(tests, an_x86_host_runs_the_levels_that_it_has);
    tcase_add_test(tests, another_architecture_can_be_checked_but_not_compiled);
    tcase_add_test(tests, a_missing_back_end_is_an_error);
}
