// PNG files in and out of schedc. The inputs are written here from raw rows, through libpng's
// encoder with no transformations, so they share no code with the reader.

#include "cli/shell.h"

#include <png.h>
#include <stdio.h>
#include <string.h>

enum { GREY = 0, RGB = 2, PALETTE = 3, GREY_ALPHA = 4, RGBA = 6 };

// A picture of two pixels side by side, unless it gives its sides.
typedef struct Picture {
    int colour_type, depth;
    const char *rows;
    int width, height;
    bool is_interlaced;
    bool has_transparency; // of palette entries 0 and 1, or of the grey 7 or the colour (1, 2, 3)
    const char *chunk;     // the name of one more, with 8 bytes that mean nothing
    bool lies_on_its_side; // has the EXIF orientation 6
} Picture;

static void write_picture(const char *path, Picture picture) {
    static const png_color palette[] = {{10, 20, 30}, {40, 50, 60}, {70, 70, 70}, {80, 80, 80}};
    static const png_color_16 transparent = {.gray = 7, .red = 1, .green = 2, .blue = 3};
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    int height = picture.height ? picture.height : 1;
    png_set_IHDR(png, info, picture.width ? picture.width : 2, height, picture.depth,
                 picture.colour_type, picture.is_interlaced, 0, 0);
    if (picture.colour_type == PALETTE)
        png_set_PLTE(png, info, palette, picture.depth == 1 ? 2 : 4);
    if (picture.has_transparency && picture.colour_type == PALETTE)
        png_set_tRNS(png, info, (const png_byte[]){0, 128}, 2, NULL);
    else if (picture.has_transparency)
        png_set_tRNS(png, info, NULL, 0, &transparent);
    png_write_info(png, info);
    if (picture.chunk)
        png_write_chunk(png, (png_const_bytep)picture.chunk, (png_const_bytep) "nonsense", 8);
    static const png_byte exif[26] = {'I',  'I', 42, 0, 8, 0, 0, 0, 1, 0,
                                      0x12, 1,   3,  0, 1, 0, 0, 0, 6};
    if (picture.lies_on_its_side)
        png_write_chunk(png, (png_const_bytep) "eXIf", exif, sizeof exif);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < height; y++)
            png_write_row(png, (png_const_bytep)picture.rows + y * png_get_rowbytes(png, info));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    ck_assert_int_eq(fclose(file), 0);
}

// copy.algo copies a to b, both declared like "u8[H, W, 3]".
static void write_copier(const char *declaration) {
    const char *shape = strchr(declaration, '[');
    const char *indices = strchr(shape, ',') == strrchr(shape, ',') ? "y, x" : "y, x, c";
    char text[256];
    snprintf(text, sizeof text, "input a: %s\nb(%s) = a(%s)\noutput b%s\n", declaration, indices,
             indices, shape);
    write_text("copy.algo", text);
}

#define COPY "schedc run copy.algo "
#define PICTURE(type, bits, ...) {.colour_type = type, .depth = bits, .rows = __VA_ARGS__}

typedef struct Reading {
    Picture picture;
    const char *declaration, *expected; // the samples, or the refusal
} Reading;

static const Reading readings[] = {
    {PICTURE(GREY, 8, "\x07\xFF"), "u8[H, W]", "7 255"},
    {PICTURE(GREY, 8, "\x07\xFF"), "u8[H, W, C]", "7 255"},
    {PICTURE(GREY, 1, "\xA0\x60", .width = 3, .height = 2), "u8[H, W]", "255 0 255 0 255 255"},
    {PICTURE(GREY, 2, "\x60"), "u8[H, W]", "85 170"},
    {PICTURE(GREY, 4, "\x1E"), "u8[H, W]", "17 238"},
    {PICTURE(GREY, 16, "\x01\x02\xFF\x00"), "u16[H, W]", "258 65280"},
    {PICTURE(GREY_ALPHA, 8, "\1\2\3\4"), "u8[H, W, C]", "1 2 3 4"},
    {PICTURE(RGB, 8, "\1\2\3\4\5\6"), "u8[1, 2, 3]", "1 2 3 4 5 6"},
    {PICTURE(RGBA, 16, "\0\1\0\2\0\3\1\0", .width = 1), "u16[H, W, 4]", "1 2 3 256"},
    {PICTURE(PALETTE, 8, "\1\0"), "u8[H, W, C]", "40 50 60 10 20 30"},
    {PICTURE(PALETTE, 1, "\x80"), "u8[H, W, 3]", "40 50 60 10 20 30"},
    {PICTURE(PALETTE, 2, "\x60", .has_transparency = true), "u8[H, W, C]",
     "40 50 60 128 70 70 70 255"},
    {PICTURE(GREY, 4, "\x78", .has_transparency = true), "u8[H, W, C]", "119 0 136 255"},
    {PICTURE(RGB, 8, "\1\2\3\1\2\4", .has_transparency = true), "u8[H, W, 4]", "1 2 3 0 1 2 4 255"},
    {PICTURE(GREY, 8, "ABCDEFGHIJKLMNO", .width = 5, .height = 3, .is_interlaced = true),
     "u8[3, 5]", "65 66 67 68 69 70 71 72 73 74 75 76 77 78 79"},
    {PICTURE(GREY, 2, "\x1B\xE4", .width = 3, .height = 2, .is_interlaced = true), "u8[H, W]",
     "0 85 170 255 170 85"},
    {PICTURE(GREY, 8, "\1\2", .chunk = "iCCP"), "u8[H, W]", "1 2"},
    // Changes of channels that lose nothing.
    {PICTURE(GREY, 8, "\1\2"), "u8[H, W, 3]", "1 1 1 2 2 2"},
    {PICTURE(GREY, 16, "\1\0\0\2"), "u16[H, W, 2]", "256 65535 2 65535"},
    {PICTURE(GREY_ALPHA, 8, "\1\2\3\4"), "u8[H, W, 4]", "1 1 1 2 3 3 3 4"},
    {PICTURE(RGBA, 8, "\1\2\3\xFF\4\5\6\xFF"), "u8[-1..H, 5..W, 1..4]", "1 2 3 4 5 6"},
    {PICTURE(PALETTE, 4, "\x23", .has_transparency = true), "u8[H, W]", "70 80"},
};

START_TEST(every_kind_of_file_is_read_and_survives_being_written)
{
    const Reading *reading = &readings[_i];
    write_picture("a.png", reading->picture);
    write_copier(reading->declaration);
    EXPECT_SUCCESS(COPY "--in a=a.png --out b=b.npy");
    char expected[256];
    snprintf(expected, sizeof expected, "%s\n", reading->expected);
    EXPECT_OUTPUT(expected, "od -An -v -j128 -tu%d b.npy | xargs",
                  reading->picture.depth == 16 ? 2 : 1);

    EXPECT_SUCCESS(COPY "--in a=b.npy --out b=again.PNG && " COPY
                        "--in a=again.PNG --out b=again.npy && cmp b.npy again.npy");
}
END_TEST

static const Reading refusals[] = {
    {PICTURE(RGB, 8, "\1\1\1\4\4\5"), "u8[H, W]",
     "schedc: 'a.png' has colour, which 'a' would lose with its 1 channel\n"
     "  note: the file as it is fits [H, W, 3]\n"},
    {PICTURE(RGBA, 8, "\1\2\3\xFF\4\5\6\xFE"), "u8[H, W, 3]",
     "schedc: 'a.png' has transparency, which 'a' would lose with its 3 channels\n"
     "  note: the file as it is fits [H, W, 4]\n"},
    {PICTURE(GREY, 8, "\6\7", .has_transparency = true), "u8[H, W]",
     "schedc: 'a.png' has transparency, which 'a' would lose with its 1 channel\n"
     "  note: the file as it is fits [H, W, 2]\n"},
    {PICTURE(GREY, 16, "\1\2\3\4"), "u8[H, W]",
     "schedc: 'a' is declared as u8, but 'a.png' has 16-bit samples, which are read as u16\n"},
    {PICTURE(GREY, 4, "\1"), "u16[H, W]",
     "schedc: 'a' is declared as u16, but 'a.png' has 4-bit samples, which are read as u8\n"},
    {PICTURE(GREY, 8, "\1\2"), "f32[H, W]",
     "schedc: 'a' is f32, but a PNG file such as 'a.png' holds u8 or u16\n"
     "  help: cast it in the algorithm, or use a .npy file\n"},
    {PICTURE(GREY, 8, "\1\2"), "u8[H, W, 5]",
     "schedc: 'a' has 5 channels, but a PNG file such as 'a.png' has 1 to 4\n"
     "  note: the channels are the last dimension, as in [H, W, 3]\n"},
    {PICTURE(GREY, 8, "\1\2", .chunk = "acTL"), "u8[H, W]",
     "schedc: 'a.png' is an animation, and 'a' can hold only one frame\n"},
};

START_TEST(a_file_that_does_not_suit_its_input_is_refused)
{
    write_picture("a.png", refusals[_i].picture);
    write_copier(refusals[_i].declaration);
    EXPECT_REFUSAL(refusals[_i].expected, COPY "--in a=a.png --out b=b.png");
    EXPECT_SUCCESS("test ! -e b.png");
}
END_TEST

static const char *const damages[][2] = {
    {"true", "schedc: cannot read 'bad.png': No such file or directory\n"},
    {"mkdir bad.png", "schedc: cannot read 'bad.png': Is a directory\n"},
    {": >bad.png", "schedc: 'bad.png' is not a PNG file\n"},
    {"cp data/row.npy bad.png", "schedc: 'bad.png' is not a PNG file\n"},
    {"head -c 20 a.png >bad.png", "schedc: 'bad.png' is damaged: it ends too soon\n"},
    {"head -c 45 a.png >bad.png", "schedc: 'bad.png' is damaged: it ends too soon\n"},
    {"head -c -1 a.png >bad.png", "schedc: 'bad.png' is damaged: it ends too soon\n"},
    {"{ head -c 19 a.png; printf 1; tail -c +21 a.png; } >bad.png",
     "schedc: 'bad.png' is damaged: IHDR: CRC error\n"},
};

START_TEST(a_damaged_file_is_refused)
{
    write_picture("a.png", (Picture)PICTURE(GREY, 8, "\1\2"));
    write_copier("u8[H, W]");
    EXPECT_REFUSAL(damages[_i][1], "%s; " COPY "--in a=bad.png --out b=b.png", damages[_i][0]);
}
END_TEST

static const char *const unwritables[][2] = {
    {"b(y, x) = x\noutput b[2, 2]",
     "schedc: 'b' is i64, but a PNG file such as 'b.png' holds u8 or "
     "u16\n  help: cast it in the algorithm, or use a .npy file\n"},
    {"b(x) = u8(x)\noutput b[2]",
     "schedc: 'b' has 1 dimension, but a PNG file such as 'b.png' is [H, W] or [H, W, C]\n"},
    {"b(c, y, x) = u8(x)\noutput b[3, 8, 9]",
     "schedc: 'b' has 9 channels, but a PNG file such as 'b.png' has 1 to 4\n"
     "  note: the channels are the last dimension, as in [H, W, 3]\n"},
    {"b(y, x) = u8(x)\noutput b[0, 2]",
     "schedc: 'b.png' cannot be 2 pixels wide and 0 high: a side has 1 to 1000000 pixels\n"},
    {"b(y, x) = u8(x)\noutput b[1, 1000001]",
     "schedc: 'b.png' cannot be 1000001 pixels wide and 1 high: a side has 1 to 1000000 pixels\n"},
};

START_TEST(an_output_that_is_no_image_is_refused)
{
    write_text("make.algo", unwritables[_i][0]);
    write_text("b.png", "old");
    EXPECT_REFUSAL(unwritables[_i][1], "schedc run make.algo --out b=b.png");
    EXPECT_OUTPUT("old", "cat b.png");
}
END_TEST

START_TEST(a_failed_write_keeps_the_old_file)
{
    write_text("make.algo", "b(y, x) = u8(x * x * y % 251)\noutput b[300, 300]");
    write_text("b.png", "old");
    EXPECT_REFUSAL("schedc: cannot write 'b.png': File too large\n",
                   "ulimit -f 1; schedc run make.algo --out b=b.png");
    EXPECT_OUTPUT("old", "cat b.png; find . -name '.sched-*'");
}
END_TEST

static const char *const notes[] = {"iCCP", "gAMA", "eXIf", "tEXt"};

// The chunk that write_picture adds is not interpreted, so nonsense is kept too.
START_TEST(a_filtered_image_keeps_its_colour_space_orientation_and_text)
{
    write_picture("a.png", (Picture)PICTURE(RGB, 8, "\1\2\3\4\5\6", .chunk = notes[_i]));
    EXPECT_SUCCESS("image unsharp a.png b.png amount=0 && cmp a.png b.png");
    write_picture("a.png", (Picture)PICTURE(GREY, 8, "\1\2", .chunk = notes[_i]));
    bool is_grey_profile = strcmp(notes[_i], "iCCP") == 0;
    EXPECT_OUTPUT(is_grey_profile ? "0\n" : "1\n",
                  "image blur a.png b.png; grep -ac %snonsense b.png || true", notes[_i]);
}
END_TEST

START_TEST(a_filtered_image_is_turned_upright_in_a_jpeg_file)
{
    write_picture("a.png", (Picture)PICTURE(GREY, 8, "\0\xFF", .lies_on_its_side = true));
    write_text("bright.algo", "input a: u8[2, 1, 3]\nb(y) = a(y, 0, 0) / 128\noutput b[2]");
    EXPECT_SUCCESS("image unsharp a.png b.jpg amount=0 && "
                   "schedc run bright.algo --in a=b.jpg --out b=b.npy");
    EXPECT_ELEMENTS("0 1", "b.npy", "u1");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, every_kind_of_file_is_read_and_survives_being_written, 0,
                        COUNT(readings));
    tcase_add_loop_test(tests, a_file_that_does_not_suit_its_input_is_refused, 0, COUNT(refusals));
    tcase_add_loop_test(tests, a_damaged_file_is_refused, 0, COUNT(damages));
    tcase_add_loop_test(tests, an_output_that_is_no_image_is_refused, 0, COUNT(unwritables));
    tcase_add_test(tests, a_failed_write_keeps_the_old_file);
    tcase_add_loop_test(tests, a_filtered_image_keeps_its_colour_space_orientation_and_text, 0,
                        COUNT(notes));
    tcase_add_test(tests, a_filtered_image_is_turned_upright_in_a_jpeg_file);
}
