// The camera pipeline develops what a model of a sensor, in double precision, records of a scene.

#include "filters.h"

#include "base/arena.h"
#include "support/suite.h"

#include <math.h>
#include <stdlib.h>

enum { HEIGHT = 71, WIDTH = 93, COLOURS = 3 };

typedef struct Sensor {
    int bits, black;
    double red, blue; // the gains that undo its tint
} Sensor;

static const Sensor sensors[] = {{12, 256, 2, 1.6}, {16, 0, 1, 7.5}, {14, 8192, 1.3, 1}};

// From the sensor's balanced colours to sRGB's, in 256ths.
static const double matrix[COLOURS][COLOURS] = {{435, -138, -41}, {-56, 384, -72}, {8, -131, 379}};

static uint8_t scene[HEIGHT][WIDTH][COLOURS], developed[HEIGHT][WIDTH][COLOURS];
static uint16_t mosaic[HEIGHT][WIDTH];

#define FOR_PIXELS(y, x)             \
    for (int y = 0; y < HEIGHT; y++) \
        for (int x = 0; x < WIDTH; x++)
#define FOR_SAMPLES(y, x, c) FOR_PIXELS(y, x) for (int c = 0; c < COLOURS; c++)

static double decode_srgb(int level) {
    double value = level / 255.0;
    return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

// The matrix is diagonally dominant, so Gauss-Seidel iteration inverts it.
static double sensed_light(const uint8_t *pixel, int colour) {
    double light[COLOURS] = {0};
    for (int step = 0; step < 30 * COLOURS; step++) {
        int c = step % COLOURS, next = (c + 1) % COLOURS, last = (c + 2) % COLOURS;
        double others = matrix[c][next] * light[next] + matrix[c][last] * light[last];
        light[c] = (256 * decode_srgb(pixel[c]) - others) / matrix[c][c];
    }
    return light[colour];
}

static void record(Sensor sensor) {
    double gains[COLOURS] = {sensor.red, 1, sensor.blue};
    int range = (1 << sensor.bits) - 1 - sensor.black;
    FOR_PIXELS(y, x) {
        int colour = y % 2 + x % 2;
        double light = sensed_light(scene[y][x], colour) / gains[colour];
        mosaic[y][x] = (uint16_t)lround(sensor.black + range * light);
    }
}

static SchKernel *compile(const char *name, const SchSetting *settings, int count) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.settings = settings;
    options.setting_count = count;
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(define_filter(find_filter(name), context));
    schedule_filter(find_filter(name), schedule);
    SchKernel *kernel = sch_compile(schedule, &options);
    ck_assert_pstr_eq(sch_schedule_error(schedule), NULL);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return kernel;
}

static SchKernel *compile_camera(Sensor sensor, double contrast, double sharpen) {
    SchSetting settings[] = {
        {"bits", SCH_OPERAND(sensor.bits)},  {"black", SCH_OPERAND(sensor.black)},
        {"red", SCH_OPERAND(sensor.red)},    {"blue", SCH_OPERAND(sensor.blue)},
        {"contrast", SCH_OPERAND(contrast)}, {"sharpen", SCH_OPERAND(sharpen)}};
    return compile("camera", settings, COUNT(settings));
}

static void develop(const SchKernel *camera) {
    SchCall *call = sch_call_new(camera);
    sch_bind_dense(call, "src", mosaic, SCH_U16, HEIGHT, WIDTH);
    sch_bind_dense(call, "dst", developed, SCH_U8, HEIGHT, WIDTH, COLOURS);
    ck_assert_msg(sch_run(call) == SCH_OK, "%s", sch_call_error(call));
    sch_call_free(call);
}

// In decibels.
static double peak_signal_to_noise(void) {
    double squares = 0;
    FOR_SAMPLES(y, x, c) {
        squares += pow(developed[y][x][c] - scene[y][x][c], 2);
    }
    return 10 * log10(255.0 * 255 * sizeof scene / squares);
}

// Slow changes of colour, under waves of brightness and a disc with a soft edge.
static void paint_scene(void) {
    FOR_SAMPLES(y, x, c) {
        double colour = 110 + 45 * sin(x / 17.0 + 2 * c) * cos(y / 13.0 - c);
        double disc = 30 * tanh(22 - hypot(y - 33, x - 50));
        scene[y][x][c] = (uint8_t)(colour + disc + 12 * sin(x * 0.7 + y * 0.3));
    }
}

START_TEST(flat_colours_come_back_up_to_the_edges)
{
    static const uint8_t colours[][COLOURS] = {{0, 0, 0},     {255, 255, 255}, {119, 119, 119},
                                               {200, 60, 50}, {60, 180, 90},   {50, 70, 220}};
    SchKernel *camera = compile_camera(sensors[_i], 0, 8);
    for (int k = 0; k < COUNT(colours); k++) {
        FOR_SAMPLES(y, x, c) {
            scene[y][x][c] = colours[k][c];
        }
        record(sensors[_i]);
        develop(camera);
        int worst = 0;
        FOR_SAMPLES(y, x, c) {
            worst = (int)fmax(worst, abs(developed[y][x][c] - scene[y][x][c]));
        }
        ck_assert_int_le(worst, 1);
    }
    sch_kernel_free(camera);
}
END_TEST

START_TEST(a_scene_comes_back_even_with_hot_pixels)
{
    SchKernel *camera = compile_camera(sensors[0], 0, 0);
    paint_scene();
    record(sensors[0]);
    develop(camera);
    double without = peak_signal_to_noise();
    FOR_PIXELS(y, x) {
        if (y % 7 == 0 && x % 9 == 1) // every colour, and two edges
            mosaic[y][x] = y % 3 ? 4095 : UINT16_MAX;
    }
    develop(camera);
    ck_assert_double_gt(without, 40);
    ck_assert_double_gt(peak_signal_to_noise(), 36);
    sch_kernel_free(camera);
}
END_TEST

// Interpolating across the stripes would give them coloured fringes.
START_TEST(grey_stripes_stay_sharp_and_grey)
{
    SchKernel *camera = compile_camera(sensors[0], 0, 0);
    for (int is_upright = 0; is_upright < 2; is_upright++) {
        FOR_SAMPLES(y, x, c) {
            scene[y][x][c] = (is_upright ? x : y) / 5 % 2 ? 220 : 60;
        }
        record(sensors[0]);
        develop(camera);
        ck_assert_double_gt(peak_signal_to_noise(), 50);
    }
    sch_kernel_free(camera);
}
END_TEST

// The scene is one whose demosaicing is exact, so its last steps can be followed in doubles.
START_TEST(contrast_and_sharpening_follow_their_formulas)
{
    const double contrast = 0.6, sharpen = 1.75;
    double toned[WIDTH];
    for (int x = 0; x < WIDTH; x++) {
        int level = 50 + x / 5 * 70 % 190;
        double v = level / 255.0;
        toned[x] = 255 * ((1 - contrast) * v + contrast * v * v * (3 - 2 * v));
        for (int y = 0; y < HEIGHT; y++)
            memset(scene[y][x], level, COLOURS);
    }
    record(sensors[0]);
    SchKernel *camera = compile_camera(sensors[0], contrast, sharpen);
    develop(camera);
    sch_kernel_free(camera);
    for (int x = 1; x < WIDTH - 1; x++) {
        double blurred = (toned[x - 1] + 2 * toned[x] + toned[x + 1]) / 4;
        double exact = fmin(fmax(toned[x] + sharpen * (toned[x] - blurred), 0), 255);
        for (int c = 0; c < COLOURS; c++)
            ck_assert_double_eq_tol(developed[HEIGHT / 2][x][c], exact, 2);
    }
}
END_TEST

START_TEST(the_filter_mosaic_is_the_same_sensor_with_its_share_of_hot_pixels)
{
    static uint16_t made[HEIGHT][WIDTH];
    paint_scene();
    record(sensors[0]);
    SchKernel *kernel = compile("mosaic", &(SchSetting){"hot", SCH_OPERAND(0.1)}, 1);
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "src", scene, SCH_U8, HEIGHT, WIDTH, COLOURS);
    sch_bind_dense(call, "dst", made, SCH_U16, HEIGHT, WIDTH);
    ck_assert_int_eq(sch_run(call), SCH_OK);
    sch_call_free(call);
    sch_kernel_free(kernel);
    double hot = 0;
    FOR_PIXELS(y, x) {
        hot += made[y][x] == 4095;
        ck_assert(made[y][x] == 4095 || abs(made[y][x] - mosaic[y][x]) <= 1);
    }
    ck_assert_double_eq_tol(hot / (HEIGHT * WIDTH), 0.1, 0.015);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, flat_colours_come_back_up_to_the_edges, 0, COUNT(sensors));
    tcase_add_test(tests, a_scene_comes_back_even_with_hot_pixels);
    tcase_add_test(tests, grey_stripes_stay_sharp_and_grey);
    tcase_add_test(tests, contrast_and_sharpening_follow_their_formulas);
    tcase_add_test(tests, the_filter_mosaic_is_the_same_sensor_with_its_share_of_hot_pixels);
}
