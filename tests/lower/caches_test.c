// What lowering does unasked for the caches: gaps between crowded rows, and fetching the next
// panel.

#include "lower/cases.h"

#define COLUMNS(rows, width)        \
    "input a: i32[" rows ", " width \
    "]\ng(y, x) = a(y, x) * 3\nf(x) = sum(g(y, x) for y in 0.." rows ")\noutput f[" width "]"
#define DOWN_COLUMNS "g.compute_root()\nf.update(0).vectorize(x, 8).reorder(y, x.lanes)"

static const struct {
    const char *algorithm, *schedule, *allocation;
} layouts[] = {
    {COLUMNS("9", "512"), DOWN_COLUMNS, "allocate g: i32[9, 528]"},
    {COLUMNS("8", "512"), DOWN_COLUMNS, "allocate g: i32[8, 512]"},
    {COLUMNS("9", "500"), DOWN_COLUMNS, "allocate g: i32[9, 500]"},
    {COLUMNS("9", "512"), "g.compute_root()\nf.update(0).reorder(y, x)", "allocate g: i32[9, 512]"},
};

START_TEST(only_rows_that_would_crowd_a_set_get_a_gap)
{
    Trial trial = CASE(layouts[_i].algorithm, layouts[_i].schedule, "");
    const char *nest = describe_loops(&trial, "flatten");
    ck_assert_msg(strstr(nest, layouts[_i].allocation), "%s", nest);
    expect_agreement(trial);
}
END_TEST

#define PRODUCT(rows)                                          \
    "input a: i32[" rows ", 64]\nconst input b: i32[64, 24]\n" \
    "f(i, j) = sum(a(i, k) * b(k, j) for k in 0..64)\noutput f[" rows ", 24]"
#define PANELS                                                                     \
    "b.cache_read(f, p(k, j))\n"                                                   \
    "p.compute_ahead().split_storage(j, j, lane, 8).reorder_storage(j, k, lane)\n" \
    "f.update(0).tile(i, j, ii, ji, 2, 8, pad).reorder(j, i, k, ii, ji).unroll(ii).vectorize(ji)"

static const struct {
    const char *algorithm, *values, *prefetch;
} products[] = {
    {PRODUCT("8"), "", "prefetch p(512 * j + 128 * i + 2 * k + 512)"},
    {PRODUCT("M"), "M=0; M=1; M=7", "prefetch p("},
    {PRODUCT("2"), "", NULL},
    {PRODUCT("200"), "", NULL},
};

START_TEST(a_panel_that_is_used_a_few_times_has_the_next_fetched_meanwhile)
{
    Trial trial = CASE(products[_i].algorithm, PANELS, products[_i].values);
    const char *nest = describe_loops(&trial, "panels"), *wanted = products[_i].prefetch;
    ck_assert_msg(wanted ? strstr(nest, wanted) != NULL : !strstr(nest, "prefetch"), "%s", nest);
    expect_agreement(trial);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_rows_that_would_crowd_a_set_get_a_gap, 0, COUNT(layouts));
    tcase_add_loop_test(tests, a_panel_that_is_used_a_few_times_has_the_next_fetched_meanwhile, 0,
                        COUNT(products));
}
