// GPU directives: each gives the interpreter's bits, or a refusal that names its cause.

#include "gpu/schedule_cases.h"
#include "support/gpu.h"

START_TEST(a_schedule_gives_the_interpreters_bits)
{
    Trial trial = cases[_i];
    trial.target = "cuda";
    expect_agreement(trial);
}
END_TEST

static const struct {
    const char *algorithm, *schedule, *note;
} refusals[] = {
    {STENCIL, "f.gpu_tile(x, xi, 2048)",
     "would have 2048 threads in a block, and the limit is 1024"},
    {STENCIL, "f.gpu_threads(x)", "its extent, N, has no constant bound\n  help: split it first"},
    {STENCIL, "f.gpu_tile(x, xi, 4).gpu_blocks(x)", "gpu_tile was applied to its loop 'x'"},
    {STENCIL, "f.gpu_lanes(x, 5)", "it has 5 iterations\n  help: give a power of two from 2 to 32"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).gpu_blocks(x)",
     "it is inside the kernel of f"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, xi).gpu_threads(x)",
     "it is inside a thread loop of f"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).parallel(x)", "that is for a CPU"},
    {STENCIL, "f.split(x, x, xi, 4).parallel(x).gpu_threads(xi)",
     "it is inside the parallel loop 'x'"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).gpu_threads(x).store_in(register)",
     "do not give each element to the same thread"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, xi).store_in(shared)", "inside a thread loop"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).multibuffer(2)",
     "not computed at a serial loop"},
    {"e(x) = x * x\ng(x) = e(x) + 1\nf(x) = 2 * g(x)\noutput f[N]",
     "f.split(x, x, xi, 4).gpu_blocks(x)\ng.compute_at(f, xi).multibuffer(2)\ne.compute_at(f, xi)",
     "it reads 'e', which is computed in the same loop"},
    {STENCIL, "f.gpu_tile(x, xi, 4)\ng.compute_at(f, x).swizzle_storage()",
     "its rows have 28 bytes"},
    {CENTRED_ROWS, IN_FRAGMENTS "top.compute_at(f, y).tensorize(fragment, y)",
     "a fragment keeps a copy of a row in each of 4 lanes"},
    {CENTRED_ROWS, IN_FRAGMENTS ROW_IN_LANES "top.update(0).gpu_threads(y)",
     "top.update(0) does not update all 4 copies of a row"},
    {STENCIL, "g.compute_ahead()", "cannot compute 'g' ahead for the target cuda"},
    {"g(y, x) = x + y\nf(x) = sum(g(r, x) for r in 0..4000)\noutput f[N]",
     "f.update(0).gpu_tile(x, xi, 32)\ng.compute_at(f, x)",
     "would need 1024000 bytes of shared memory"},
    {ROW_SUMS("i32"), "s.update(0).gpu_blocks(k)", "its iterations all update s(y)"},
    {OVERLAPS, "s.update(0).gpu_tile(y, yi, 2).gpu_lanes(c)", "help: move 'r' outside 'yi'"},
    {OVERLAPS, "s.update(0).gpu_blocks(y, c)", "help: move 'r' outside 'y'"},
    {DIAGONALS, "f.gpu_threads(z, x)", "inside 'z' they cannot wait for one another"},
    {DIAGONALS, "f.gpu_blocks(z, x)", "inside 'z' they cannot wait for one another"},
    {ROW_SUMS("f32"), "s.update(0).gpu_lanes(k, 32)", "in strict math mode"},
    {HISTOGRAM("u8", "+="), "s.update(0).atomic().gpu_blocks(k)", "is narrower than 32 bits"},
    {PRODUCT("f16", "a(i, k)", "b(k, j)"), MMA, "in strict math mode"},
};

START_TEST(a_refusal_names_its_cause)
{
    const char *message = describe_refusal(&(Trial){
        .algorithm = refusals[_i].algorithm, .schedule = refusals[_i].schedule, .target = "cuda"});
    ck_assert_msg(strstr(message, refusals[_i].note) && strstr(message, "test.sched:"), "%s",
                  message);
}
END_TEST

START_TEST(tensor_cores_take_only_what_they_compute_faithfully)
{
    Trial trial = {PRODUCT("f32", "a(i, k)", "b(k, j)"), MMA, .target = "cuda", .is_repro = true};
    ck_assert(
        strstr(describe_refusal(&trial), "not a plain f32 sum of products of two f16 or two bf16"));
    trial.algorithm =
        "input a: f16[M, M]\ninput b: f16[M, N]\n"
        "c(i, j) = sum(f32(a(i, k)) * f32(b(k, j)) for k in 0..i + 1)\noutput c[M, N]";
    trial.schedule = "c.update(0).reorder(k, i).tensorize(mma, i, j, k)";
    ck_assert(strstr(describe_refusal(&trial), "help: use the fast math mode"));
}
END_TEST

START_TEST(a_cpu_target_refuses_gpu_directives)
{
    expect_refusal(
        STENCIL, "f.gpu_tile(x, xi, 4)",
        "test.sched:1:3: cannot apply this gpu_tile for the target x86-64-v3: it is for a GPU\n"
        "    f.gpu_tile(x, xi, 4)\n      ^\n  help: choose the target cuda or vulkan");
}
END_TEST

START_TEST(c_and_text_say_the_same)
{
    static const char algorithm[] =
        "e(z, y, x) = x\ng(z, y, x) = e(z, y, x)\nh(z, y, x) = g(z, y, x)\n"
        "f(z, y, x) = h(z, y, x)\noutput f[K, M, N]";
    static const char text[] =
        "f.gpu_tile(z, y, x, zi, yi, xi, 2, 3, 4)\ng.gpu_tile(y, x, yi, xi, 5, 6)\n"
        "h.gpu_tile(x, xi, 7).multibuffer(2).swizzle_storage().store_in(shared)\n"
        "e.gpu_blocks(z).gpu_threads(y).gpu_lanes(x, 8)\n";
    SchContext *context = sch_context_new();
    SchPipeline pipeline = sch_parse_algorithm(context, "a.algo", algorithm, strlen(algorithm));
    SchSchedule *schedules[] = {sch_schedule_new(pipeline), sch_schedule_new(pipeline)},
                *s = schedules[0];
    sch_gpu_tile_3d(sch_stage(s, "f"), "z", "y", "x", "zi", "yi", "xi", 2, 3, 4);
    sch_gpu_tile(sch_stage(s, "g"), "y", "x", "yi", "xi", 5, 6);
    sch_gpu_tile_1d(sch_stage(s, "h"), "x", "xi", 7);
    sch_multibuffer(sch_stage(s, "h"), 2);
    sch_swizzle_storage(sch_stage(s, "h"));
    sch_store_in(sch_stage(s, "h"), SCH_MEMORY_SHARED);
    sch_gpu_blocks(sch_stage(s, "e"), "z");
    sch_gpu_threads(sch_stage(s, "e"), "y");
    sch_gpu_lanes(sch_stage(s, "e"), "x", 8);
    sch_parse_schedule(schedules[1], "a.sched", text, strlen(text));
    for (int i = 0; i < 2; i++) {
        char *printed = sch_print_schedule(schedules[i]);
        ck_assert_pstr_eq(printed, text);
        sch_text_free(printed);
        sch_schedule_free(schedules[i]);
    }
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    use_test_gpu();
    tcase_add_loop_test(tests, a_schedule_gives_the_interpreters_bits, 0, COUNT(cases));
    tcase_add_loop_test(tests, a_refusal_names_its_cause, 0, COUNT(refusals));
    tcase_add_test(tests, tensor_cores_take_only_what_they_compute_faithfully);
    tcase_add_test(tests, a_cpu_target_refuses_gpu_directives);
    tcase_add_test(tests, c_and_text_say_the_same);
}
