// Recomputation and storage, against counts that were worked out by hand; and the counting of every
// line, against a walk through each iteration.

#include "inspect/inspection.h"
#include "support/suite.h"

#include <sched/sch.h>
#include <stdlib.h>

static Arena arena;
static SchContext *context;
static SchSchedule *schedule;
static const Inspection *inspection;

typedef struct Request {
    const char *target;
    SchSetting sizes[2];
    int size_count;
} Request;

static void inspect_request(void *closure) {
    const Request *request = closure;
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = request->target;
    inspection =
        inspect(&arena, schedule, &options, (SettingArray){request->sizes, request->size_count});
}

static void forget(void) {
    arena_free(&arena);
    arena = (Arena){0};
    sch_schedule_free(schedule);
    sch_context_free(context);
    schedule = NULL;
    context = NULL;
}

// Every algorithm here has the sizes H and W.
static void look_at(const char *algorithm, const char *directives, int64_t height, int64_t width) {
    forget();
    context = sch_context_new();
    schedule =
        sch_schedule_new(sch_parse_algorithm(context, "test.algo", algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, "test.sched", directives, strlen(directives));
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    Request request = {strstr(directives, "gpu_") ? "cuda" : "x86-64-v3",
                       {{"H", SCH_OPERAND(height)}, {"W", SCH_OPERAND(width)}},
                       2};
    attempt(&arena, inspect_request, &request);
    ck_assert_pstr_eq(arena.error, NULL);
}

static const FuncFacts *func(const char *name) {
    const Function *function = map_get_name(&inspection->lw.program->functions_by_name, name);
    ck_assert_ptr_nonnull(function);
    return &inspection->funcs[function->id];
}

#define EXPECT_EXACTLY(count, expected)               \
    do {                                              \
        ck_assert_int_eq((count).certainty, EXACT);   \
        ck_assert_double_eq((count).value, expected); \
    } while (0)

// Evaluates one iteration at a time. `values` has each variable's, by serial.
static Bits value_of(const Expr *e, const Bits *values) {
    if (e->op == OP_SYMBOL)
        return e->symbol->kind == SYMBOL_ARGUMENT ? inspection->slots[e->symbol->slot]
                                                  : values[e->symbol->serial];
    Bits operands[3], sum = e->value;
    for (int i = 0; i < e->count; i++) {
        if (e->op == OP_SUM)
            sum += (Bits)e->coefficients[i] * value_of(e->args[i], values);
        else
            operands[i] = value_of(e->args[i], values);
    }
    return e->op == OP_SUM || e->op == OP_CONSTANT
               ? sum
               : apply_op(e->op, e->type, e->args[0]->type, operands);
}

static void walk(int first, int end, Bits *values, double *runs) {
    for (int i = first; i < end; i = inspection->outline.items[i].end) {
        const Line *line = &inspection->outline.items[i];
        const Stmt *s = line->stmt;
        if (s && s->kind == STMT_LOOP) {
            int64_t limit = (int64_t)value_of(s->exprs[1], values);
            for (int64_t v = (int64_t)value_of(s->exprs[0], values); v < limit; v++) {
                values[s->variable->symbol->serial] = (Bits)v;
                runs[i]++;
                walk(i + 1, line->end, values, runs);
            }
            continue;
        }
        runs[i]++;
        if (s && s->kind == STMT_LET)
            values[s->variable->symbol->serial] = value_of(s->exprs[0], values);
        if (s && s->kind == STMT_IF && !value_of(s->exprs[0], values))
            walk(line->otherwise, line->end, values, runs);
        else
            walk(i + 1, s && s->kind == STMT_IF ? line->otherwise : line->end, values, runs);
    }
}

static void expect_every_line_right(void) {
    Bits *values = calloc((size_t)inspection->ir.serial + 1, sizeof *values);
    double *runs = calloc((size_t)inspection->outline.count + 1, sizeof *runs);
    walk(0, inspection->outline.count, values, runs);
    for (int i = 0; i < inspection->outline.count; i++)
        EXPECT_EXACTLY(inspection->outline.items[i].runs, runs[i]);
    free(values);
    free(runs);
}

static const char blur[] = "input src: u8[H + 2, W + 2]\n"
                           "bx(y, x) = u16(src(y, x)) + src(y, x + 1) + src(y, x + 2)\n"
                           "by(y, x) = bx(y, x) + bx(y + 1, x) + bx(y + 2, x)\n"
                           "output by[H, W]\n";

// At 70 by 45, bx is needed at 72 by 45 points, of two bytes.
static const struct {
    const char *schedule;
    double bx_points, bx_bytes, by_points;
} blurs[] = {
    {"", 3 * 70 * 45, 0, 70 * 45},
    {"bx.compute_root().vectorize(x, 16)", 72 * 45, 72 * 45 * 2, 70 * 45},
    {"bx.compute_at(by, y)", 3 * 70 * 45, 3 * 45 * 2, 70 * 45},
    {"bx.compute_at(by, x)", 3 * 70 * 45, 3 * 2, 70 * 45},
    // Tiles of 32, 32 and 6 rows each need two more.
    {"by.tile(y, x, yi, xi, 32, 16).vectorize(xi)\nbx.compute_at(by, x)", 76 * 45, 34 * 16 * 2,
     70 * 45},
    {"by.tile(y, x, yi, xi, 32, 16).fuse(y, x, t).parallel(t)\nbx.compute_at(by, t)", 76 * 45,
     34 * 16 * 2, 70 * 45},
    {"by.gpu_tile(y, x, yi, xi, 32, 16)\nbx.compute_at(by, x).gpu_threads(y, x)", 76 * 45,
     34 * 16 * 2, 70 * 45},
    // The last tile moves back and is whole.
    {"by.split(y, y, yi, 32, shift)\nbx.compute_at(by, y)", 3 * 34 * 45, 34 * 45 * 2, 96 * 45},
    // A sliding window computes each row once, or once in each strip.
    {"bx.store_root().compute_at(by, y).fold_storage(y, 4)", 72 * 45, 4 * 45 * 2, 70 * 45},
    {"by.split(y, y, yi, 16).parallel(y)\nbx.store_at(by, y).compute_at(by, yi).fold_storage(y, 4)",
     (70 + 5 * 2) * 45, 4 * 45 * 2, 70 * 45},
    {"by.specialize(W % 8 == 0)\nbx.compute_at(by, y)", 3 * 70 * 45, 3 * 45 * 2, 70 * 45},
};

START_TEST(a_blur_under_each_schedule)
{
    look_at(blur, blurs[_i].schedule, 70, 45);
    EXPECT_EXACTLY(func("bx")->needed, 72 * 45);
    EXPECT_EXACTLY(func("bx")->computed, blurs[_i].bx_points);
    EXPECT_EXACTLY(func("bx")->bytes, blurs[_i].bx_bytes);
    EXPECT_EXACTLY(func("by")->needed, 70 * 45);
    EXPECT_EXACTLY(func("by")->computed, blurs[_i].by_points);
    EXPECT_EXACTLY(func("src")->bytes, 72 * 47);
    expect_every_line_right();
}
END_TEST

START_TEST(huge_and_empty_sizes_are_exact)
{
    const char *tiles = "by.tile(y, x, yi, xi, 32, 256).vectorize(xi, 16)\n"
                        "bx.store_at(by, x).compute_at(by, yi).vectorize(x, 16)";
    look_at(blur, tiles, 32000001, 9999999);
    EXPECT_EXACTLY(func("bx")->computed, (32000001.0 + 2 * 1000001) * 9999999);
    look_at(blur, "by.tile(y, x, yi, xi, 32, 16).fuse(y, x, t)\nbx.compute_at(by, t)", 32000001,
            9999999);
    EXPECT_EXACTLY(func("bx")->computed, (32000001.0 + 2 * 1000001) * 9999999);
    look_at(blur, tiles, 0, 5);
    EXPECT_EXACTLY(func("bx")->computed, 0);
    EXPECT_EXACTLY(func("bx")->needed, 0);
}
END_TEST

START_TEST(inlined_funcs_count_each_distinct_point)
{
    look_at("input src: f32[H, _]\n"
            "t(y, x) = {src(y, x), src(y, x) * 2}\n"
            "a(y, x) = t(y, x)[0] + t(y, x)[1]\n"
            "b(y, x) = a(y, x - 1) + a(y, x + 1)\n"
            "c(y, x) = b(y, x - 1) * b(y, x + 1) * b(y, 1 + x)\n"
            "d(y, x) = c(y, x) + c(y, x + 1) + a(y, x)\n"
            "output d[H, W]",
            "c.compute_root()", 3, 10);
    EXPECT_EXACTLY(func("b")->computed, 2 * 3 * 11);
    EXPECT_EXACTLY(func("a")->computed, 3 * 3 * 11 + 3 * 10); // x - 2, x and x + 2 in c; x in d
    EXPECT_EXACTLY(func("t")->computed, 3 * 3 * 11 + 3 * 10);
    EXPECT_EXACTLY(func("a")->needed, 3 * 15);
    EXPECT_EXACTLY(func("src")->bytes, 3 * 15 * 4);
}
END_TEST

static const char product[] = "input A: f32[H, W]\ninput B: f32[W, H]\n"
                              "a(i, k) = A(i, k) * 2\n"
                              "b(i, j) = B(0, j) + A(i, 0)\n"
                              "C(i, j) = 0.0\n"
                              "C(i, j) += a(i, k) * B(k, j) for k in 0..W\n"
                              "C(i, j) += b(i, j) for r in 0..2\n"
                              "output C[H, H]";
static const char *const products[] = {
    "",
    "C.update(0).tile(i, j, ii, ji, 6, 16).reorder(k, ii, ji).unroll(ii).vectorize(ji)",
    "C.update(0).vectorize(k, 8)\nC.update(1).unroll(r)",
    "C.update(0).specialize(W == 4).split(k, k, ki, 4).reorder(k, i, j, ki)",
    "C.update(0).gpu_blocks(i, j).gpu_lanes(k, 32)",
};

START_TEST(updates_count_but_accumulators_do_not)
{
    look_at(product, products[_i], 19, 37);
    const double expected[] = {19 * 19, 19 * 19 * 37, 19 * 19 * 2};
    for (int k = 0; k < 3; k++) {
        // In the first two schedules, the accumulators start from 0 and nothing is cleared.
        EXPECT_EXACTLY(func("C")->stages[k].computed, k == 0 && _i < 2 ? 0 : expected[k]);
        EXPECT_EXACTLY(func("C")->stages[k].needed, expected[k]);
    }
    EXPECT_EXACTLY(func("a")->computed, expected[1]);
    EXPECT_EXACTLY(func("b")->computed, expected[2]);
    expect_every_line_right();
}
END_TEST

START_TEST(an_empty_update_is_not_taken_for_the_next)
{
    look_at("input src: f32[H, W]\nf(y) = 0.0\nf(y) += src(y, 0) for r in W..W\n"
            "f(y) += src(y, x) for x in 0..W\noutput f[H]",
            "", 5, 7);
    EXPECT_EXACTLY(func("f")->stages[1].computed, 0);
    EXPECT_EXACTLY(func("f")->stages[2].computed, 5 * 7);
}
END_TEST

START_TEST(a_tuple_is_one_point_and_all_its_bytes)
{
    look_at("input src: f32[H, W]\n"
            "best(y) = {0.0, i64(0)}\n"
            "best(y) argmax= {src(y, x), i64(x)} for x in 0..W\n"
            "f(y) = best(y)[1]\noutput f[H]",
            "", 5, 7);
    EXPECT_EXACTLY(func("best")->computed, 5 * 7);
    EXPECT_EXACTLY(func("best")->bytes, 5 * (4 + 8));
}
END_TEST

START_TEST(a_copy_needs_only_what_its_consumer_reads)
{
    look_at("input src: f32[H, W]\nf(y, x) = src(y, x)\ng(y, x) = src(0, x)\noutput f[H, "
            "W]\noutput g[H, W]",
            "src.cache_read(g, row(y, x))\nrow.compute_at(g, y)", 6, 10);
    EXPECT_EXACTLY(func("row")->needed, 10);
    EXPECT_EXACTLY(func("row")->computed, 6 * 10);
}
END_TEST

static const char triangle[] = "input src: f32[H, W]\nf(y, x) = 0.0\n"
                               "f(y, x) += src(y, r) for r in 0..x + 1\noutput f[H, W]";

START_TEST(triangles_are_exact_until_they_must_be_sampled)
{
    look_at(triangle, "f.update(0).split(x, x, xi, 8).reorder(x, r, xi).vectorize(xi)", 3, 101);
    EXPECT_EXACTLY(func("f")->stages[1].computed, 3 * 101 * 51);
    EXPECT_EXACTLY(func("f")->stages[1].needed, 3 * 101 * 51);
    expect_every_line_right();
    look_at(triangle, "", 1, 100000000);
    Count points = func("f")->stages[1].computed;
    ck_assert_int_eq(points.certainty, SAMPLED);
    ck_assert_double_eq_tol(points.value / 5e15, 1, 0.02);
    EXPECT_EXACTLY(func("f")->stages[0].computed, 1e8);
}
END_TEST

START_TEST(strides_and_boundaries_are_exact)
{
    look_at("input src: f32[H, W]\nedged(y, x) = pad_mirror(src, H, W)\n"
            "half(y, x) = edged(2 * y, 2 * x - 1) + edged(2 * y + 1, 2 * x + 2)\n"
            "f(y, x) = half((y - 1) / 2, x / 3) + half((y + 1) / 2, (x + 4) / 3)\noutput f[H, W]",
            "f.tile(y, x, yi, xi, 5, 7)\nhalf.store_at(f, x).compute_at(f, "
            "yi)\nedged.compute_at(half, y).vectorize(x, 8)",
            23, 40);
    expect_every_line_right();
}
END_TEST

START_TEST(a_range_from_data_is_unknown)
{
    look_at("input src: f32[H, W]\ninput ends: i32[H]\nf(y) = 0.0\n"
            "f(y) += src(y, x) for x in 0..clamp(ends(y), 0, W)\n"
            "f(y) += 1 for x in 0..W if src(y, x) > 0\noutput f[H]",
            "", 4, 9);
    EXPECT_EXACTLY(func("f")->stages[0].computed, 4);
    ck_assert_int_eq(func("f")->stages[1].computed.certainty, UNKNOWN);
    EXPECT_EXACTLY(func("f")->stages[2].computed, 4 * 9);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, forget);
    tcase_add_loop_test(tests, a_blur_under_each_schedule, 0, COUNT(blurs));
    tcase_add_test(tests, huge_and_empty_sizes_are_exact);
    tcase_add_test(tests, inlined_funcs_count_each_distinct_point);
    tcase_add_loop_test(tests, updates_count_but_accumulators_do_not, 0, COUNT(products));
    tcase_add_test(tests, an_empty_update_is_not_taken_for_the_next);
    tcase_add_test(tests, a_tuple_is_one_point_and_all_its_bytes);
    tcase_add_test(tests, a_copy_needs_only_what_its_consumer_reads);
    tcase_add_test(tests, triangles_are_exact_until_they_must_be_sampled);
    tcase_add_test(tests, strides_and_boundaries_are_exact);
    tcase_add_test(tests, a_range_from_data_is_unknown);
}
