// Each image filter, as scheduled, against plain C and against the interpreter.

#include "filters.h"
#include "references.h"

#include "base/arena.h"
#include "support/harness.h"
#include "support/suite.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SETTINGS = 3, MAX_SAMPLES = 67 * 261 * 3 };

typedef struct Case {
    const char *filter;
    Reference *reference;
    double values[MAX_SETTINGS];
    const char *names[MAX_SETTINGS]; // none, if the values are the defaults
} Case;

static const Case cases[] = {
    {"blur", reference_blur, .values = {2}},
    {"blur", reference_blur, {0.7}, {"sigma"}},
    {"unsharp", reference_unsharp, .values = {1.5}},
    {"unsharp", reference_unsharp, {-1}, {"amount"}},
    {"harris", reference_harris, .values = {0.04, 1e-5}},
    {"harris", reference_harris, {0.1, 1e-7}, {"k", "threshold"}},
    {"bilateral_grid", reference_bilateral_grid, .values = {8, 24}},
    {"bilateral_grid", reference_bilateral_grid, {3, 51}, {"cell", "band"}},
    {"local_laplacian", reference_local_laplacian, .values = {1, 1, 8}},
    {"local_laplacian", reference_local_laplacian, {-0.5, 0.6, 5}, {"detail", "edges", "tones"}},
    {"equalize", reference_equalize, .values = {0}},
    {"iir_blur", reference_iir_blur, .values = {0.2}},
    {"iir_blur", reference_iir_blur, {0.75}, {"alpha"}},
    {"nl_means", reference_nl_means, .values = {12, 1, 5}},
    {"nl_means", reference_nl_means, {30.5, 2, 2}, {"sigma", "patch", "search"}},
    {"warp", reference_warp, .values = {10, 1, 0}},
    {"warp", reference_warp, {-130.5, 0.7, 0.3}, {"angle", "zoom", "barrel"}},
};

static SchKernel *compile_filter(const Case *test) {
    SchSetting settings[MAX_SETTINGS];
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.settings = settings;
    for (int i = 0; i < MAX_SETTINGS && test->names[i]; i++) {
        double value = test->values[i];
        settings[options.setting_count++] = (SchSetting){
            test->names[i], value == floor(value) ? SCH_OPERAND((int)value) : SCH_OPERAND(value)};
    }
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(define_filter(find_filter(test->filter), context));
    schedule_filter(find_filter(test->filter), schedule);
    SchKernel *kernel = sch_compile(schedule, &options);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return kernel;
}

static uint8_t source[MAX_SAMPLES], filtered[MAX_SAMPLES];

static void run_filter(const SchKernel *kernel, int height, int width) {
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "src", source, SCH_U8, height, width, 3);
    sch_bind_dense(call, "dst", filtered, SCH_U8, height, width, 3);
    ck_assert_msg(sch_run(call) == SCH_OK, "%s", sch_call_error(call));
    sch_call_free(call);
}

// Noisy blocks of colour, some of them saturated: edges, corners and texture.
static Image paint_scene(int height, int width) {
    uint64_t seed = 1;
    for (int i = 0; i < height * width * 3; i++) {
        int y = i / 3 / width, x = i / 3 % width;
        uint64_t block = (uint64_t)(y / 9) * 1000 + (uint64_t)(x / 11);
        int brightness = (int)(next_random(&block) % 260),
            tint = (int)(next_random(&block) >> i % 3 * 8 & 63);
        int value = brightness + tint + (int)(next_random(&seed) % 24) - 45;
        source[i] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
    }
    return (Image){height, width, source};
}

START_TEST(a_filter_rounds_the_exact_result)
{
    static const int sizes[][2] = {{37, 53}, {1, 1}, {1, 19}, {21, 2}};
    static double exact[MAX_SAMPLES];
    const Case *test = &cases[_i];
    SchKernel *kernel = compile_filter(test);
    for (int s = 0; s < COUNT(sizes); s++) {
        Image image = paint_scene(sizes[s][0], sizes[s][1]);
        run_filter(kernel, image.height, image.width);
        test->reference(image, test->values, exact);
        int count = image.height * image.width * 3, changed = 0;
        for (int i = 0; i < count; i++) {
            // Half a level for rounding, and a little for single precision.
            if (!(fabs(filtered[i] - fmin(fmax(exact[i], 0), 255)) <= 0.502))
                ck_abort_msg("%s of %d x %d: sample %d is %d, not %.3f", test->filter, image.width,
                             image.height, i, filtered[i], exact[i]);
            changed += filtered[i] != source[i];
        }
        if (s == 0)
            ck_assert_int_gt(changed, count / 50);
    }
    sch_kernel_free(kernel);
}
END_TEST

START_TEST(harris_marks_the_corners_of_a_rectangle_and_not_its_sides)
{
    enum { HEIGHT = 31, WIDTH = 41, TOP = 8, BOTTOM = 22, LEFT = 10, RIGHT = 30 };
    for (int i = 0; i < HEIGHT * WIDTH * 3; i++) {
        int y = i / 3 / WIDTH, x = i / 3 % WIDTH;
        source[i] = y >= TOP && y <= BOTTOM && x >= LEFT && x <= RIGHT ? 200 : 20;
    }
    SchKernel *kernel = compile_filter(&(Case){.filter = "harris"});
    run_filter(kernel, HEIGHT, WIDTH);
    sch_kernel_free(kernel);
    for (int i = 0; i < HEIGHT * WIDTH * 3; i += 3) {
        int y = i / 3 / WIDTH, x = i / 3 % WIDTH;
        int dy = abs(y - (y < HEIGHT / 2 ? TOP : BOTTOM)),
            dx = abs(x - (x < WIDTH / 2 ? LEFT : RIGHT));
        ck_assert_int_eq(filtered[i] == 255, dy * dx == 0 && dy + dx <= 2);
    }
}
END_TEST

START_TEST(a_local_laplacian_without_detail_changes_nothing)
{
    SchKernel *kernel = compile_filter(&(Case){.filter = "local_laplacian", .names = {"detail"}});
    paint_scene(67, 261);
    run_filter(kernel, 67, 261);
    sch_kernel_free(kernel);
    ck_assert_mem_eq(filtered, source, MAX_SAMPLES);
}
END_TEST

static double mean_square_error(const uint8_t *actual, const uint8_t *expected, int count) {
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += pow(actual[i] - expected[i], 2);
    return squares / count;
}

// A blur that removed this much noise would smear the edges, whose error counts too.
START_TEST(non_local_means_removes_noise_and_keeps_edges)
{
    enum { HEIGHT = 45, WIDTH = 66, SAMPLES = HEIGHT * WIDTH * 3, NOISE = 20 }; // sigma is 11.8
    static uint8_t clean[SAMPLES];
    uint64_t seed = 1;
    for (int i = 0; i < SAMPLES; i++) {
        int y = i / 3 / WIDTH, x = i / 3 % WIDTH;
        clean[i] = (uint8_t)(40 + (y / 9 + x / 11 + i % 3) % 3 * 80);
        source[i] = (uint8_t)(clean[i] + (int)(next_random(&seed) % (2 * NOISE + 1)) - NOISE);
    }
    SchKernel *kernel = compile_filter(&(Case){.filter = "nl_means"});
    run_filter(kernel, HEIGHT, WIDTH);
    sch_kernel_free(kernel);
    ck_assert_double_lt(mean_square_error(filtered, clean, SAMPLES),
                        mean_square_error(source, clean, SAMPLES) / 8);
}
END_TEST

START_TEST(a_warp_of_ninety_degrees_moves_the_top_to_the_right)
{
    enum { SIDE = 38 };
    SchKernel *kernel = compile_filter(&(Case){"warp", .values = {90}, .names = {"angle"}});
    paint_scene(SIDE, SIDE);
    run_filter(kernel, SIDE, SIDE);
    sch_kernel_free(kernel);
    for (size_t y = 0; y < SIDE; y++)
        for (size_t x = 0; x < SIDE; x++)
            ck_assert_mem_eq(&filtered[(x * SIDE + SIDE - 1 - y) * 3], &source[(y * SIDE + x) * 3],
                             3);
}
END_TEST

// The second size has more than one tile each way.
START_TEST(a_schedule_gives_the_interpreters_bits)
{
    SchContext *context = sch_context_new();
    SchPipeline pipeline = define_filter(&filters[_i], context);
    SchSchedule *schedule = sch_schedule_new(pipeline);
    schedule_filter(&filters[_i], schedule);
    char *algorithm_text = sch_print_algorithm(pipeline),
         *schedule_text = sch_print_schedule(schedule);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    // The interpreter takes long over non-local means' search.
    const char *sizes = strcmp(filters[_i].name, "nl_means") == 0 ? "H=4 W=5; H=35 W=133 search=1"
                                                                  : "H=4 W=5; H=67 W=261";
    expect_same(algorithm_text, .schedule = schedule_text, .values = sizes);
    sch_text_free(algorithm_text);
    sch_text_free(schedule_text);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_filter_rounds_the_exact_result, 0, COUNT(cases));
    tcase_add_test(tests, harris_marks_the_corners_of_a_rectangle_and_not_its_sides);
    tcase_add_test(tests, a_local_laplacian_without_detail_changes_nothing);
    tcase_add_test(tests, non_local_means_removes_noise_and_keeps_edges);
    tcase_add_test(tests, a_warp_of_ninety_degrees_moves_the_top_to_the_right);
    tcase_add_loop_test(tests, a_schedule_gives_the_interpreters_bits, 0, FILTER_COUNT);
}
