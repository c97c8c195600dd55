// The instructions that each target's kernels get, on any host.

#include "backends/assembly.h"

static const char matmul[] = "input A: f32[M, K]\ninput B: f32[K, N]\n"
                             "C(i, j) = sum(A(i, k) * B(k, j) for k in 0..K)\noutput C[M, N]";

// A tile of `rows` by `vectors`, summed in registers against a packed panel.
static void show_matmul(const char *target, int rows, int vectors) {
    char directives[500];
    snprintf(directives, sizeof directives,
             "C.cache_write(tile)\nB.cache_read(tile, panel(k, j))\n"
             "C.tile(i, j, ii, ji, %d, %d * vec).reorder(j, i).unroll(ii).vectorize(ji)\n"
             "tile.compute_at(C, i).unroll(i).vectorize(j)\n"
             "tile.update(0).reorder(k, i, j).unroll(i).vectorize(j)\n"
             "panel.compute_at(C, j).vectorize(j)",
             rows, vectors);
    show_assembly(target, matmul, directives);
}

// The second needs more than 16 registers.
static const struct {
    int rows, vectors;
} tiles[] = {{6, 2}, {6, 4}};

START_TEST(neon_keeps_a_matmul_tile_in_registers)
{
    show_matmul("aarch64", tiles[_i].rows, tiles[_i].vectors);
    const char *loop = busiest_loop("fmla");
    ck_assert_int_eq(count(loop, "\tfmla\tv"), (intmax_t)tiles[_i].rows * tiles[_i].vectors);
    ck_assert_msg(!strstr(loop, "[sp") && !strstr(loop, "[x29") && !strstr(loop, "\tst"),
                  "there is a spill in:%s", loop);
    ck_assert_msg(!strstr(loop, ".2s") && !strstr(loop, "fmul"), "not whole FMAs:%s", loop);
}
END_TEST

START_TEST(avx2_keeps_a_matmul_tile_in_registers)
{
    show_matmul("x86-64-v3", 6, 2);
    const char *loop = busiest_loop("vfmadd");
    ck_assert_int_eq(count(loop, "vfmadd"), 12);
    ck_assert_int_eq(count(loop, "%ymm"), count(loop, "mm"));
    ck_assert_msg(!count_lines(loop, "\tv", "(%rsp"), "a vector is spilled in:%s", loop);
    ck_assert_msg(!strstr(loop, "maskmov"), "a mask is used in:%s", loop);
}
END_TEST

// The tile of partial sums is declared in a loop, and must not be taken to live across it.
START_TEST(a_tile_of_partial_sums_stays_in_registers)
{
    show_assembly(
        "x86-64-v3", matmul,
        "C.update(0).split(k, ko, k, 256).rfactor(ko, b, part)\n"
        "  .tile(i, j, ii, ji, 6, 16, pad).reorder(ko, i, j, ii, ji).unroll(ii).vectorize(ji)\n"
        "B.cache_read(part, panel(k, j))\n"
        "part.compute_at(C.update(0), j).unroll(i).vectorize(j)\n"
        "part.update(0).reorder(b, k, i, j).unroll(i).vectorize(j)\n"
        "panel.compute_at(C.update(0), ko).split_storage(j, j, lane, 16).reorder_storage(j, k)");
    const char *loop = busiest_loop("vfmadd");
    ck_assert_int_eq(count(loop, "vfmadd"), 12);
    ck_assert_int_eq(count(loop, "vmovups"), 2);
    ck_assert_msg(!count_lines(loop, "\tv", "(%rsp"), "a vector is spilled in:%s", loop);
}
END_TEST

START_TEST(the_strict_mode_does_not_fuse)
{
    math = SCH_MATH_STRICT;
    show_matmul("x86-64-v3", 6, 2);
    ck_assert_int_eq(count(assembly, "vfmadd"), 0);
    ck_assert_int_ge(count(assembly, "vmulps"), 12);
}
END_TEST

START_TEST(avx512_keeps_a_matmul_tile_in_registers_and_masks_its_edges)
{
    show_matmul("x86-64-v4", tiles[_i].rows, tiles[_i].vectors);
    ck_assert(strstr(assembly, ") {%k") && !strstr(assembly, "maskmov"));
    const char *loop = busiest_loop("vfmadd");
    ck_assert_int_eq(count(loop, "vfmadd"), (intmax_t)tiles[_i].rows * tiles[_i].vectors);
    ck_assert_int_eq(count(loop, "%zmm"), count(loop, "mm"));
    ck_assert_msg(!count_lines(loop, "\tv", "(%rsp"), "a vector is spilled in:%s", loop);
    ck_assert_msg(!strstr(loop, "{%k"), "a mask is used in:%s", loop);
}
END_TEST

static const struct {
    const char *type, *move, *add;
    int lanes;
} elements[] = {{"u8", "vmovdqu8", "vpaddb", 64},
                {"i16", "vmovdqu16", "vpaddw", 32},
                {"f32", "vmovups", "vaddps", 16},
                {"i64", "vmovdqu64", "vpaddq", 8}};

START_TEST(avx512_masks_elements_of_every_width)
{
    char algorithm[200], directives[100];
    snprintf(algorithm, sizeof algorithm,
             "input a: %s[N]\ninput b: %s[N]\nf(x) = a(x) + b(x)\noutput f[N]", elements[_i].type,
             elements[_i].type);
    snprintf(directives, sizeof directives, "f.vectorize(x, %d)", elements[_i].lanes);
    show_assembly("x86-64-v4", algorithm, directives);
    ck_assert_int_ge(count_lines(assembly, elements[_i].move, "} {z}"), 1);
    ck_assert_int_eq(count_lines(assembly, elements[_i].move, ") {%k"), 1);
    ck_assert_msg(!strstr(assembly, "vpinsr") && !strstr(assembly, "vpextr"), "%s", assembly);
    const char *loop = busiest_loop(elements[_i].add);
    ck_assert_int_ge(count(loop, "%zmm"), 3);
    ck_assert_msg(!strstr(loop, "{%k"), "whole vectors are masked in:%s", loop);
}
END_TEST

// LLVM would widen these 20 lanes to 32, and a gather with undefined addresses can be illegal.
START_TEST(avx512_gathers_only_registers_that_hold_addresses)
{
    show_assembly("x86-64-v4", "input a: u32[N, M]\nf() = sum(a(r, 1) for r in 0..N)\noutput f[]",
                  "f.update(0).vectorize(r, 5).vectorize(r, 4)");
    ck_assert_int_eq(count(assembly, "vpgatherqd"), 3);
}
END_TEST

START_TEST(neon_converts_f16_and_rounds_by_instruction)
{
    show_assembly("aarch64", "input a: f16[64]\nf(x) = f16(floor(exp(f32(a(x)))))\noutput f[64]",
                  "f.vectorize(x, 8)");
    ck_assert(strstr(assembly, "fcvtl") && strstr(assembly, "fcvtn") && strstr(assembly, "frintm"));
    ck_assert_msg(!strstr(assembly, "\tbl\t"), "something is called in:\n%s", assembly);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_assembly);
    tcase_add_test(tests, avx2_keeps_a_matmul_tile_in_registers);
    tcase_add_test(tests, a_tile_of_partial_sums_stays_in_registers);
    tcase_add_test(tests, the_strict_mode_does_not_fuse);
    tcase_add_loop_test(tests, neon_keeps_a_matmul_tile_in_registers, 0, COUNT(tiles));
    tcase_add_loop_test(tests, avx512_keeps_a_matmul_tile_in_registers_and_masks_its_edges, 0,
                        COUNT(tiles));
    tcase_add_loop_test(tests, avx512_masks_elements_of_every_width, 0, COUNT(elements));
    tcase_add_test(tests, avx512_gathers_only_registers_that_hold_addresses);
    tcase_add_test(tests, neon_converts_f16_and_rounds_by_instruction);
}
