// Schedules and operators in Vulkan kernels, against the interpreter.

#include "gpu/schedule_cases.h"
#include "support/gpu.h"

#include <stdio.h>
#include <stdlib.h>

static void expect_on_vulkan(Trial trial) {
    trial.target = "vulkan";
    trial.layouts = LAYOUT_AFTER_GUARD;
    expect_agreement(trial);
}

static bool has_lanes(const Trial *trial) {
    return strstr(trial->schedule, "gpu_lanes") || strstr(trial->schedule, "fragment");
}

// Lavapipe's subgroups are one vector of f32. Only lanes depend on them.
START_TEST(a_schedule_gives_the_interpreters_bits)
{
    static const char *const vector_bits[] = {"256", "128", "512"};
    setenv("LP_NATIVE_VECTOR_WIDTH", vector_bits[_i], 1);
    for (const Trial *trial = cases; trial < cases + COUNT(cases); trial++) {
        bool is_beyond_vulkan =
            strstr(trial->schedule, "mma") || !strcmp(trial->algorithm, LARGE_CHAIN);
        if (!is_beyond_vulkan && (_i == 0 || has_lanes(trial)))
            expect_on_vulkan(*trial);
    }
}

START_TEST(what_vulkan_cannot_do_is_refused)
{
    Trial trial = {PRODUCT("f16", "a(i, k)", "b(k, j)"), MMA, .target = "vulkan-64k",
                   .is_repro = true};
    ck_assert(strstr(describe_refusal(&trial), "the target vulkan-64k does not use tensor cores"));
    trial = (Trial){"input a: i32[M, 4096]\ng(y, k) = a(y, k) + 1\ns(y) = sum(g(y, k) for k in "
                    "0..4096)\noutput s[M]",
                    "s.update(0).gpu_blocks(y).gpu_lanes(k, 32)\ng.compute_at(s, y)",
                    .target = "vulkan-16k"};
    // g alone would fit, but the lanes need a word each to exchange values.
    const char *message = describe_refusal(&trial);
    ck_assert_msg(strstr(message, "the block would need 16512 bytes of shared memory, and the "
                                  "target vulkan-16k allows 16384"),
                  "%s", message);
}

// Each of the three is 12 KiB. The first and the last take turns, and the middle has another type.
START_TEST(funcs_of_one_width_share_memory)
{
    expect_on_vulkan(
        (Trial){"input a: i32[_]\ne(x) = a(x) + 1\ng(x) = i16(e(x / 2) + e(x / 2 + 3))\n"
                "h(x) = f32(g(2 * x) + g(2 * x + 1))\nf(x) = h(x) + h(x + 3000)\noutput f[8]",
                "f.gpu_tile(x, xi, 8)\ne.compute_at(f, x).split(x, x, t, 64).gpu_threads(t)\n"
                "g.compute_at(f, x).split(x, x, t, 64).gpu_threads(t)\n"
                "h.compute_at(f, x).split(x, x, t, 64).gpu_threads(t)",
                .values = ""});
}

START_TEST(operators_have_their_meaning_in_every_type)
{
    static const char *const integers[] = {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"};
    static const char *const floats[] = {"f16", "bf16", "f32", "f64"};
    char algorithm[1024];
    for (int i = 0; i < COUNT(integers) + COUNT(floats); i++) {
        bool is_integer = i < COUNT(integers);
        const char *type = is_integer ? integers[i] : floats[i - COUNT(integers)];
        snprintf(
            algorithm, sizeof algorithm,
            "input a: %s[N]\ninput b: %s[N]\nparam p: %s\ntable t: %s[3] = {1, 5, 100}\n"
            "f(x) = {a(x) * b(x) - p, min(a(x), b(x)), abs(a(x)), a(x) <= b(x), t(x %% 3), %s}\n"
            "g(x) = {%s}\noutput f[N]\noutput g[N]",
            type, type, type, type,
            is_integer ? "a(x) / b(x), a(x) % (b(x) % 3 - 1), a(x) / 4"
                       : "floor(a(x)), ceil(a(x)), round(a(x))",
            is_integer
                ? "a(x) << b(x) % 70, a(x) >> b(x) % 70, clz(a(x) >> b(x) % 70), "
                  "ctz(a(x) << b(x) % 70), popcount(a(x)), f32(a(x)), f64(a(x)), abs(i64(a(x)))"
                : "i8(a(x)), u32(a(x)), i64(a(x)), u64(a(x)), f32(a(x)), f16(a(x)), "
                  "trunc(-a(x)), bool(a(x))");
        expect_on_vulkan((Trial){algorithm, "f.gpu_tile(x, xi, 32)\ng.gpu_tile(x, xi, 32)",
                                 "N=2000 p=3", .has_wild_floats = true});
    }
}

START_TEST(a_long_grid_takes_several_dispatches)
{
    expect_on_vulkan((Trial){"f(x) = i32(x)\noutput f[N]", "f.gpu_blocks(x)", .values = "N=65540"});
}

void add_tests(TCase *tests) {
    require_vulkan(true);
    tcase_add_loop_test(tests, a_schedule_gives_the_interpreters_bits, 0, 3);
    tcase_add_test(tests, what_vulkan_cannot_do_is_refused);
    tcase_add_test(tests, funcs_of_one_width_share_memory);
    tcase_add_test(tests, operators_have_their_meaning_in_every_type);
    tcase_add_test(tests, a_long_grid_takes_several_dispatches);
}
