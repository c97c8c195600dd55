// JPEG files in and out of schedc and image. The inputs are written here, through libjpeg's
// encoder. A picture is 3 by 2 flat squares of 16 pixels, which at quality 100 lose nothing in
// grey.

#include "cli/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

enum { SQUARE = 16, ACROSS = 3, DOWN = 2, MOST_CHANNELS = 4, PROFILE_BYTES = 1000 };

typedef enum Scans { BASELINE, PROGRESSIVE, SCAN_PER_CHANNEL, ARITHMETIC } Scans;

typedef struct Photo {
    J_COLOR_SPACE space; // as stored
    int channels;
    Scans scans;
    int orientation; // 0 for no EXIF data
    bool is_big_endian, has_long_orientation;
    bool has_notes; // a profile, and 300 dots an inch across and 150 down
} Photo;

#define GREY JCS_GRAYSCALE, .channels = 1
#define COLOUR JCS_YCbCr, .channels = 3

// As a phone may write it: after XMP data, which has the same marker.
static void write_exif(j_compress_ptr jpeg, Photo photo) {
    static const char xmp[] = "http://ns.adobe.com/xap/1.0/\0<x:xmpmeta/>";
    jpeg_write_marker(jpeg, JPEG_APP0 + 1, (const JOCTET *)xmp, sizeof xmp - 1);
    JOCTET type = photo.has_long_orientation ? 4 : 3, value = (JOCTET)photo.orientation;
    // clang-format off
    JOCTET little[32] = {'E', 'x', 'i', 'f', 0, 0, 'I', 'I', 42, 0, 8, 0, 0, 0, // header
                         1, 0, 0x12, 0x01, type, 0, 1, 0, 0, 0, value};         // one entry
    JOCTET big[32] =    {'E', 'x', 'i', 'f', 0, 0, 'M', 'M', 0, 42, 0, 0, 0, 8,
                         0, 1, 0x01, 0x12, 0, type, 0, 0, 0, 1};
    // clang-format on
    big[photo.has_long_orientation ? 27 : 25] = value;
    jpeg_write_marker(jpeg, JPEG_APP0 + 1, photo.is_big_endian ? big : little, sizeof big);
}

// The header of an ICC profile for an RGB monitor, with no tags, and then bytes that compress
// badly.
static const JOCTET *make_profile(void) {
    static JOCTET profile[PROFILE_BYTES] = {0, 0, PROFILE_BYTES / 256,
                                            PROFILE_BYTES % 256, [8] = 2};
    strcpy((char *)profile + 12, "mntrRGB XYZ "); // NOLINT(clang-analyzer-security.*)
    strcpy((char *)profile + 36, "acsp");         // NOLINT(clang-analyzer-security.*)
    for (int i = 132; i < PROFILE_BYTES; i++)
        profile[i] = (JOCTET)(i * i % 251);
    return profile;
}

static void choose_scans(j_compress_ptr jpeg, Scans scans) {
    static const jpeg_scan_info one_each[] = {
        {1, {0}, 0, 63, 0, 0}, {1, {1}, 0, 63, 0, 0}, {1, {2}, 0, 63, 0, 0}};
    jpeg->arith_code = scans == ARITHMETIC;
    if (scans == PROGRESSIVE)
        jpeg_simple_progression(jpeg);
    if (scans == SCAN_PER_CHANNEL) {
        jpeg->scan_info = one_each;
        jpeg->num_scans = COUNT(one_each);
    }
}

// The squares are 10, 20, 30 and then 40, 50, 60 in the first channel, and 50 more in each other.
static void write_photo(const char *path, Photo photo) {
    static const J_COLOR_SPACE given[] = {0, JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK};
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = ACROSS * SQUARE;
    jpeg.image_height = DOWN * SQUARE;
    jpeg.input_components = photo.channels;
    jpeg.in_color_space = given[photo.channels];
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, photo.space);
    jpeg_set_quality(&jpeg, 100, TRUE);
    choose_scans(&jpeg, photo.scans);
    jpeg.density_unit = photo.has_notes;
    jpeg.X_density = 300;
    jpeg.Y_density = 150;
    jpeg_start_compress(&jpeg, TRUE);
    if (photo.orientation)
        write_exif(&jpeg, photo);
    if (photo.has_notes)
        jpeg_write_icc_profile(&jpeg, make_profile(), PROFILE_BYTES);
    for (int y = 0; y < DOWN * SQUARE; y++) {
        JSAMPLE row[ACROSS * SQUARE * MOST_CHANNELS];
        for (int x = 0; x < ACROSS * SQUARE; x++)
            for (int c = 0; c < photo.channels; c++)
                row[x * photo.channels + c] =
                    (JSAMPLE)(10 * (1 + y / SQUARE * ACROSS + x / SQUARE) + 50 * c);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    ck_assert_int_eq(fclose(file), 0);
}

// squares.algo gives the middle of each square, rounded to a multiple of 10.
static void write_sampler(const char *shape) {
    char text[256];
    snprintf(text, sizeof text,
             "input a: u8[%s]\nb(y, x, c) = (a(16 * y + 8, 16 * x + 8, c) + 5) / 10 * 10\n"
             "output b[H / 16, W / 16, %s]\n",
             shape, strrchr(shape, ' ') + 1);
    write_text("squares.algo", text);
}

#define SAMPLE "schedc run squares.algo --out b=b.npy --in a="
#define EXPECT_SQUARES(path, squares)            \
    do {                                         \
        EXPECT_SUCCESS(SAMPLE path);             \
        EXPECT_ELEMENTS(squares, "b.npy", "u1"); \
    } while (0)
#define GREYS "10 20 30 40 50 60"
#define COLOURS "10 60 110 20 70 120 30 80 130 40 90 140 50 100 150 60 110 160"

// Reading

static const Photo colour_photos[] = {
    {COLOUR},
    {COLOUR, .scans = PROGRESSIVE},
    {COLOUR, .scans = SCAN_PER_CHANNEL},
    {JCS_RGB, .channels = 3},
};

START_TEST(colour_files_are_read_and_survive_being_written)
{
    write_photo("a.jpg", colour_photos[_i]);
    write_sampler("H, W, C");
    EXPECT_SQUARES("a.jpg", COLOURS);
    write_text("copy.algo", "input a: u8[H, W, 3]\nb(y, x, c) = a(y, x, c)\noutput b[H, W, 3]");
    EXPECT_OUTPUT("JFIF", "schedc run copy.algo --in a=a.jpg --out b=again.JPEG && "
                          "head -c 10 again.JPEG | tail -c 4");
    EXPECT_SQUARES("again.JPEG", COLOURS);
}
END_TEST

START_TEST(grey_files_are_read_and_survive_being_written)
{
    write_photo("a.jpg", (Photo){GREY, .scans = _i});
    write_text("copy.algo", "input a: u8[H, W]\nb(y, x) = a(y, x)\noutput b[H, W]");
    EXPECT_SUCCESS("schedc run copy.algo --in a=a.jpg --out b=again.Jpg");
    write_sampler("H, W, C");
    EXPECT_SQUARES("again.Jpg", GREYS);
    write_sampler("H, W, 2");
    EXPECT_SQUARES("a.jpg", "10 0 20 0 30 0 40 0 50 0 60 0"); // 255 + 5 wraps round
}
END_TEST

// The shape in squares, and the squares. 9 is not a valid orientation.
static const char *const upright[][2] = {
    [1] = {"2, 3", "10 20 30 40 50 60"}, [2] = {"2, 3", "30 20 10 60 50 40"},
    [3] = {"2, 3", "60 50 40 30 20 10"}, [4] = {"2, 3", "40 50 60 10 20 30"},
    [5] = {"3, 2", "10 40 20 50 30 60"}, [6] = {"3, 2", "40 10 50 20 60 30"},
    [7] = {"3, 2", "60 30 50 20 40 10"}, [8] = {"3, 2", "30 60 20 50 10 40"},
    [9] = {"2, 3", "10 20 30 40 50 60"},
};

START_TEST(a_photograph_is_turned_upright)
{
    write_sampler("H, W, C");
    char expected[64];
    snprintf(expected, sizeof expected, "%s\n%s\n", upright[_i][0], upright[_i][1]);
    for (int form = 0; form < 4; form++) {
        write_photo("a.jpg", (Photo){GREY, .orientation = _i, .is_big_endian = form % 2,
                                     .has_long_orientation = form / 2});
        EXPECT_OUTPUT(expected, SAMPLE "a.jpg && grep -ao '[23], [23]' b.npy && "
                                       "od -An -j128 -tu1 b.npy | xargs");
    }
}
END_TEST

// Shell functions that edit a.jpg. `at` finds the last marker with a code; `poke` writes bad.jpg,
// with bytes replaced at an offset.
#define TOOLS                                                                         \
    "at() { LC_ALL=C grep -obUaP \"\\xFF\\x$1\" a.jpg | tail -n 1 | cut -d: -f1; }; " \
    "poke() { cp a.jpg bad.jpg; printf $2 | dd of=bad.jpg bs=1 seek=$(($1)) "         \
    "conv=notrunc status=none; }; "                                                   \
    "end_at() { { head -c $(($1)) a.jpg; printf '\\377\\331'; } >bad.jpg; }; "

static const char *const oddities[] = {
    "cat a.jpg a.jpg >bad.jpg", // as phones append a depth map or a video
    "poke 11 '\\2'",            // an unknown version of JFIF
    "poke $(at DA)+12 '\\0'",   // a last coefficient of 0 in a sequential scan
    "{ head -c 20 a.jpg; printf stray; tail -c +21 a.jpg; } >bad.jpg",
    "image blur a.jpg a.png sigma=0.01 && mv a.png bad.jpg",
    "ln -s /dev/stdin bad.jpg",
};

START_TEST(a_file_whose_pixels_are_whole_is_read)
{
    write_photo("a.jpg", (Photo){COLOUR});
    write_sampler("H, W, C");
    EXPECT_SUCCESS(TOOLS "%s; cat a.jpg | " SAMPLE "bad.jpg", oddities[_i]);
    EXPECT_ELEMENTS(COLOURS, "b.npy", "u1");
}
END_TEST

#define CONVERT(format) \
    "is in the " format " format, which cannot be read\n  help: convert it to PNG or JPEG"
#define ONLY_RGB ", and only grey and RGB files can be read"
#define TO_RGB ONLY_RGB "\n  help: convert it to RGB in an image editor"
#define COPY "cp a.jpg bad.jpg"

static const struct {
    Photo photo;
    const char *command, *reason;
} refusals[] = {
    {{GREY}, ": >bad.jpg", "is not a JPEG file"},
    {{GREY}, "cp data/row.npy bad.jpg", "is not a JPEG file"},
    {{GREY}, "poke 1 x", "is not a JPEG file"},
    {{GREY}, "printf '\\0\\0\\0\\30ftypheic' >bad.jpg", CONVERT("HEIC")},
    {{GREY}, "printf 'RIFF\\1\\1\\0\\0WEBPVP8 ' >bad.jpg", CONVERT("WebP")},
    {{GREY}, "head -c 30 a.jpg >bad.jpg", "is damaged: it ends too soon"},
    {{COLOUR}, "head -c -10 a.jpg >bad.jpg", "is damaged: it ends too soon"},
    {{COLOUR}, "head -c -1 a.jpg >bad.jpg", "is damaged: it ends too soon"},
    {{COLOUR, .scans = PROGRESSIVE},
     "head -c $(at DA) a.jpg >bad.jpg",
     "is damaged: it ends too soon"},
    {{COLOUR}, "end_at -10", "is damaged: Corrupt JPEG data: premature end of data segment"},
    {{COLOUR, .scans = PROGRESSIVE},
     "end_at $(at DA)",
     "is damaged: some of its scans are missing"},
    {{COLOUR, .scans = SCAN_PER_CHANNEL},
     "end_at $(at DA)",
     "is damaged: some of its scans are missing"},
    {{GREY},
     "poke $(at C0)+5 '\\377\\0\\377\\0'",
     "is damaged: it is too short to be 65280 pixels wide and 65280 high"},
    {{GREY},
     "poke $(at C0)+5 '\\377\\377'",
     "cannot be 48 pixels wide and 65535 high: a side has 1 to 65500 pixels"},
    {{GREY},
     "poke $(at C0)+5 '\\0\\0'",
     "cannot be 48 pixels wide and 0 high: a side has 1 to 65500 pixels"},
    {{GREY}, "poke $(at C0)+4 '\\14'", "has 12-bit samples, and only 8-bit JPEG files can be read"},
    {{GREY}, "poke $(at C0)+1 '\\305'", "is lossless or hierarchical JPEG, which cannot be read"},
    {{JCS_CMYK, .channels = 4}, COPY, "is in CMYK" TO_RGB},
    {{JCS_YCCK, .channels = 4}, COPY, "is in CMYK, stored as YCCK" TO_RGB},
    {{JCS_UNKNOWN, .channels = 2}, COPY, "has 2 channels" ONLY_RGB},
    {{GREY, .scans = ARITHMETIC},
     COPY,
     "uses arithmetic coding, which cannot be read\n"
     "  help: jpegtran -copy all converts it without loss"},
};

START_TEST(a_damaged_or_unusual_file_is_refused)
{
    write_photo("a.jpg", refusals[_i].photo);
    write_sampler("H, W, C");
    char expected[256];
    snprintf(expected, sizeof expected, "schedc: 'bad.jpg' %s\n", refusals[_i].reason);
    EXPECT_REFUSAL(expected, TOOLS "%s; " SAMPLE "bad.jpg", refusals[_i].command);
    EXPECT_SUCCESS("test ! -e b.npy");
}
END_TEST

// How many bytes are left over depends on how far libjpeg reads ahead.
START_TEST(a_scan_with_data_left_over_is_refused)
{
    write_photo("a.jpg", (Photo){COLOUR});
    write_sampler("H, W, C");
    EXPECT_OUTPUT("schedc: 'bad.jpg' is damaged: Corrupt JPEG data: N extraneous bytes\n",
                  TOOLS "poke $(at C0)+6 '\\20'; " SAMPLE "bad.jpg 2>&1 | "
                        "sed 's/[0-9]* \\(extraneous bytes\\).*/N \\1/'; test ! -e b.npy");
}
END_TEST

// Writing

// Each would fail its run, so these refusals come first.
static const char *const unwritables[][2] = {
    {"b(y, x) = u16(a(checked(x + 9, 0, 1)))\noutput b[2, 2]",
     "schedc: 'b' is u16, but a JPEG file such as 'b.jpg' holds u8\n"
     "  help: cast it in the algorithm, or use a .png file\n"},
    {"b(y, x, c) = u8(a(checked(x + 9, 0, 1)))\noutput b[2, 2, 4]",
     "schedc: 'b' has 4 channels, but a JPEG file such as 'b.jpg' has 1 or 3\n"
     "  help: drop the alpha channel in the algorithm, or use a .png file\n"},
    {"b(y, x) = u8(a(checked(x + 9, 0, 1)))\noutput b[1, 65501]",
     "schedc: 'b.jpg' cannot be 65501 pixels wide and 1 high: a side has 1 to 65500 pixels\n"},
};

START_TEST(an_output_that_jpeg_cannot_hold_is_refused_before_the_run)
{
    char text[256];
    snprintf(text, sizeof text, "a(x) = x\n%s", unwritables[_i][0]);
    write_text("make.algo", text);
    write_text("b.jpg", "old");
    EXPECT_REFUSAL(unwritables[_i][1], "schedc run make.algo --out b=b.jpg");
    EXPECT_OUTPUT("old", "cat b.jpg");
    ck_assert_int_eq(shell("schedc run make.algo --out b=b.npy")->status, 1);
}
END_TEST

START_TEST(a_failed_write_keeps_the_old_file)
{
    write_text("make.algo", "b(y, x) = u8(x * x * y % 251)\noutput b[300, 300]");
    write_text("b.jpg", "old");
    EXPECT_REFUSAL("schedc: cannot write 'b.jpg': File too large\n",
                   "ulimit -f 1; schedc run make.algo --out b=b.jpg");
    EXPECT_OUTPUT("old", "cat b.jpg; find . -name '.sched-*'");
}
END_TEST

// The image program

static void expect_header(const char *path, int width, int x_density, int y_density) {
    FILE *file = fopen(path, "rb");
    ck_assert_ptr_nonnull(file);
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&jpeg);
    jpeg_stdio_src(&jpeg, file);
    jpeg_save_markers(&jpeg, JPEG_APP0 + 2, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
    ck_assert_int_eq(jpeg.image_width, width);
    ck_assert_int_eq(jpeg.density_unit, 1);
    ck_assert_int_eq(jpeg.X_density, x_density);
    ck_assert_int_eq(jpeg.Y_density, y_density);
    // Colour is at full resolution, and quality 95 makes a tenth of the standard's first step, 16.
    ck_assert_int_eq(jpeg.max_h_samp_factor, 1);
    ck_assert_int_eq(jpeg.max_v_samp_factor, 1);
    ck_assert_int_eq(jpeg.quant_tbl_ptrs[0]->quantval[0], 2);
    JOCTET *profile;
    unsigned size;
    ck_assert(jpeg_read_icc_profile(&jpeg, &profile, &size));
    ck_assert_int_eq(size, PROFILE_BYTES);
    ck_assert_mem_eq(profile, make_profile(), PROFILE_BYTES);
    free(profile);
    jpeg_destroy_decompress(&jpeg);
    fclose(file);
}

static const char *const routes[] = {
    "image blur a.jpg out.jpg",
    "image blur a.jpg between.png && image blur between.png out.jpg",
};

START_TEST(a_filtered_photograph_is_upright_and_keeps_its_profile_and_resolution)
{
    write_photo("a.jpg", (Photo){COLOUR, .orientation = 6, .has_notes = true});
    EXPECT_SUCCESS("%s", routes[_i]);
    expect_header("out.jpg", DOWN * SQUARE, 150, 300);
    write_sampler("H, W, C");
    EXPECT_SQUARES("out.jpg", "40 90 140 10 60 110 50 100 150 20 70 120 60 110 160 30 80 130");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, colour_files_are_read_and_survive_being_written, 0,
                        COUNT(colour_photos));
    tcase_add_loop_test(tests, grey_files_are_read_and_survive_being_written, BASELINE,
                        PROGRESSIVE + 1);
    tcase_add_loop_test(tests, a_photograph_is_turned_upright, 1, COUNT(upright));
    tcase_add_loop_test(tests, a_file_whose_pixels_are_whole_is_read, 0, COUNT(oddities));
    tcase_add_loop_test(tests, a_damaged_or_unusual_file_is_refused, 0, COUNT(refusals));
    tcase_add_test(tests, a_scan_with_data_left_over_is_refused);
    tcase_add_loop_test(tests, an_output_that_jpeg_cannot_hold_is_refused_before_the_run, 0,
                        COUNT(unwritables));
    tcase_add_test(tests, a_failed_write_keeps_the_old_file);
    tcase_add_loop_test(tests,
                        a_filtered_photograph_is_upright_and_keeps_its_profile_and_resolution, 0,
                        COUNT(routes));
}
