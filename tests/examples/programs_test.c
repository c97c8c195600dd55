// The programs image and fields, run as a user runs them.

#include "filters.h"

#include "cli/shell.h"

#include <stdlib.h>

#define IMAGE_DIR "'" SOURCE_DIR "/examples/image'"

// in.png: blocks and stripes, with this many channels.
static void make_picture(int channels) {
    write_text("make.algo", "p(y, x, c) = u8((y / 9 * 5 + x / 11) * 67 + c * 20 + x * y % 7)\n"
                            "output p[37, 53, C]\n");
    EXPECT_SUCCESS("schedc run make.algo --set C=%d --out p=in.png", channels);
}

// If this fails for local_laplacian, print its two files again as their first lines say.
START_TEST(the_text_files_are_current)
{
    const char *name = filters[_i].name;
    EXPECT_SUCCESS("for kind in algo sched; do image %s --$kind | diff - " IMAGE_DIR
                   "/%s.$kind || exit; done",
                   name, name);
}
END_TEST

START_TEST(image_and_schedc_write_the_same_file)
{
    const char *name = filters[_i].name;
    make_picture(3);
    if (filters[_i].src == PIXELS_MOSAIC)
        EXPECT_SUCCESS("image mosaic in.png in.png");
    EXPECT_SUCCESS("image %s in.png one.png", name);
    EXPECT_SUCCESS("schedc run " IMAGE_DIR "/%s.algo " IMAGE_DIR
                   "/%s.sched --in src=in.png --out dst=two.png",
                   name, name);
    EXPECT_SUCCESS("cmp one.png two.png && ! cmp -s one.png in.png");
}
END_TEST

START_TEST(a_mosaic_comes_from_a_jpeg_and_goes_to_one)
{
    make_picture(3);
    EXPECT_SUCCESS("image warp in.png in.jpg && image mosaic in.jpg raw.png hot=0.01 && "
                   "image camera raw.png out.jpg && image nl_means out.jpg out.jpg");
    EXPECT_OUTPUT(" ff d8 ff\n", "od -An -N3 -tx1 out.jpg");
    ck_assert_int_eq(shell("image mosaic in.jpg raw.jpg")->status, 1);
    ck_assert_int_eq(shell("image camera in.jpg wrong.jpg")->status, 1);
    EXPECT_SUCCESS("test ! -e raw.jpg && test ! -e wrong.jpg");
}
END_TEST

START_TEST(settings_reach_the_filter)
{
    make_picture(3);
    EXPECT_SUCCESS("image unsharp in.png out.png amount=0 rows=5 && cmp in.png out.png");
    EXPECT_SUCCESS("image blur in.png out.png sigma=1e-2 && cmp in.png out.png");
}
END_TEST

START_TEST(image_refuses_what_it_cannot_keep)
{
    make_picture(4);
    EXPECT_REFUSAL("image: 'in.png' has transparency, which 'src' would lose with its 3 channels\n"
                   "  note: the file as it is fits [H, W, 4]\n",
                   "image blur in.png out.png");
    make_picture(1);
    ck_assert_int_eq(shell("image blur in.png out.png sigma=-1")->status, 1);
    ck_assert_int_eq(shell("image blur in.png out.png sgima=1")->status, 1);
    EXPECT_SUCCESS("test ! -e out.png && image blur in.png out.png && test -s out.png");
}
END_TEST

static const char *const misuses[][2] = {
    {"image", "image: no filter is given\n"},
    {"image blurr a b", "image: there is no filter 'blurr'\n"},
    {"image blur a", "image: a filter needs an input file and an output file\n"},
    {"image blur a b 3", "image: '3' is not NAME=VALUE\n"},
    {"image blur a b sigma=3px", "image: the value in 'sigma=3px' is not a number\n"},
    {"fields heat", "fields: a problem and its dimensions are needed\n"},
    {"fields curl 2", "fields: the problem must be gradient, laplacian or heat\n"},
    {"fields heat 4", "fields: the dimensions must be from 2 to 3, not '4'\n"},
    {"fields heat 2 8 8 0", "fields: FUSED must be from 1 to 16, not '0'\n"},
    {"fields gradient 2 8 8", "fields: there are too many arguments\n"},
};

START_TEST(wrong_usage_names_the_cause)
{
    const Outcome *outcome = shell("%s", misuses[_i][0]);
    ck_assert_int_eq(outcome->status, 2);
    ck_assert_mem_eq(outcome->errors, misuses[_i][1], strlen(misuses[_i][1]));
    ck_assert_ptr_nonnull(strstr(outcome->errors, "\nusage: "));
}
END_TEST

static double printed_error(const char *arguments) {
    const Outcome *outcome = shell("fields %s", arguments);
    ck_assert_str_eq(outcome->errors, "");
    const char *error = strstr(outcome->output, "error ");
    ck_assert_ptr_nonnull(error);
    return strtod(error + strlen("error "), NULL);
}

// Halving the cells' width takes four times the steps to reach the same time. Four fused steps
// divide only the second count.
static const char *const refinements[][2] = {
    {"gradient 2 21", "gradient 2 42"},   {"gradient 3 21", "gradient 3 42"},
    {"laplacian 2 21", "laplacian 2 42"}, {"laplacian 3 21", "laplacian 3 42"},
    {"heat 2 21 23", "heat 2 42 92"},     {"heat 3 21 23", "heat 3 42 92"},
};

START_TEST(the_error_falls_with_the_square_of_the_cell_width)
{
    double coarse = printed_error(refinements[_i][0]), fine = printed_error(refinements[_i][1]);
    ck_assert_double_lt(coarse, 0.05);
    ck_assert_double_eq_tol(coarse / fine, 4, 0.15);
}
END_TEST

START_TEST(image_writes_only_png_and_jpeg_files)
{
    make_picture(3);
    EXPECT_REFUSAL("image: cannot write 'out.gif': its name says .gif, but the contents would be "
                   ".png\n  help: use a name that ends in .png or .jpg\n",
                   "image blur in.png out.gif");
    ck_assert_int_eq(shell("image unsharp in.png out.png amount=1e400")->status, 2);
    EXPECT_OUTPUT("data in.png make.algo\n", "ls -A | xargs");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, the_text_files_are_current, 0, FILTER_COUNT);
    tcase_add_loop_test(tests, image_and_schedc_write_the_same_file, 0, FILTER_COUNT);
    tcase_add_test(tests, a_mosaic_comes_from_a_jpeg_and_goes_to_one);
    tcase_add_test(tests, settings_reach_the_filter);
    tcase_add_test(tests, image_refuses_what_it_cannot_keep);
    tcase_add_loop_test(tests, wrong_usage_names_the_cause, 0, COUNT(misuses));
    tcase_add_loop_test(tests, the_error_falls_with_the_square_of_the_cell_width, 0,
                        COUNT(refinements));
    tcase_add_test(tests, image_writes_only_png_and_jpeg_files);
}
