// fit: finds the settings of a filter that turn one picture into another. docs/examples.md
// describes it.

#include "fit.h"

#include "array.h"
#include "image_file.h"
#include "report.h"
#include "save.h"

#include <math.h>
#include <stdlib.h>

const char program_name[] = "fit";

enum { EXIT_USAGE = 2, COLOURS = 3 };

static const char usage[] =
    "usage: fit BEFORE AFTER [IN OUT]\n"
    "       fit --check\n"
    "\n"
    "Fits the filter of look.algo so that it turns BEFORE into AFTER, and prints its settings.\n"
    "With IN and OUT, it also applies them to IN. All are PNG or JPEG files.\n"
    "--check makes a pair of pictures with known settings, and fails unless it finds those.\n";

// Dense, and without data.
static SchBuffer describe_picture(int64_t height, int64_t width) {
    return (SchBuffer){.struct_size = sizeof(SchBuffer),
                       .type = SCH_U8,
                       .rank = 3,
                       .dim = {{0, height, width * COLOURS}, {0, width, COLOURS}, {0, COLOURS, 1}}};
}

// Free its data whatever the result.
static bool read_picture(const char *path, const char *name, SchBuffer *picture,
                         ImageNotes *notes) {
    *picture = describe_picture(0, 0);
    return read_image(path, name, picture, notes) &&
           fit_image_channels(path, name, picture, COLOURS);
}

static bool check_same_size(char *const *paths, const SchBuffer *before, const SchBuffer *after) {
    const SchDim *a = before->dim, *b = after->dim;
    return (a[0].extent == b[0].extent && a[1].extent == b[1].extent) ||
           REPORT("'%s' is %lld x %lld, but '%s' is %lld x %lld\n  help: give two versions of one "
                  "picture",
                  paths[0], (long long)a[1].extent, (long long)a[0].extent, paths[1],
                  (long long)b[1].extent, (long long)b[0].extent);
}

static bool check_output(const char *path, const SchBuffer *dst) {
    OutputProblem problem;
    if (!is_image_path(path) && !check_extension(path, ".png", &problem))
        return REPORT("%s\n  help: use a name that ends in .png or .jpg", problem.text);
    return check_image_output(path, "dst", dst);
}

// Every file is checked before the fitting, which takes a while.
static bool fit_files(char *const *paths, int count) {
    SchBuffer before = {0}, after = {0}, src = {0}, dst = {0};
    ImageNotes notes = {0};
    bool applies = count == 4;
    bool ok = read_picture(paths[0], "src", &before, NULL) &&
              read_picture(paths[1], "target", &after, NULL) &&
              check_same_size(paths, &before, &after) &&
              (!applies || read_picture(paths[2], "src", &src, &notes));
    if (ok && applies) {
        dst = describe_picture(src.dim[0].extent, src.dim[1].extent);
        ok = check_output(paths[3], &dst) && allocate_array(&dst, "dst");
    }
    Look look;
    double error;
    ok = ok && fit_look(&before, &after, &look, &error);
    if (ok)
        print_look(&look);
    if (ok && applies) {
        OutputProblem problem;
        ImageOutput image = {paths[3], &dst, notes};
        ok = apply_look(&look, &src, &dst) &&
             (save_files(&(OutputFile){image.path, &image, write_image, NULL}, 1, &problem) ||
              REPORT("%s", problem.text));
    }
    free_image_notes(&notes);
    free(before.data);
    free(after.data);
    free(src.data);
    free(dst.data);
    return ok;
}

static bool find_known_look(void) {
    enum { HEIGHT = 48, WIDTH = 64 };
    static const Look known = {
        {1.5F, 0.8F, 0.3F, 0.8F, 0.9F, 0.1F, 0, 0.05F, 0.8F, 0.05F, -0.1F, 0.1F, 0.7F}};
    static const double tolerance = 0.03, rounding_error = 0.35; // that of 8 bits is 0.29 levels
    static uint8_t pixels[2][HEIGHT][WIDTH][COLOURS];
    for (int y = 0; y < HEIGHT; y++) // blocks of colour, with fine stripes
        for (int x = 0; x < WIDTH; x++)
            for (int c = 0; c < COLOURS; c++)
                pixels[0][y][x][c] =
                    (uint8_t)(50 + (y / 7 * 37 + x / 9 * 23 + 11) * (2 * c + 3) % 140 +
                              x * y % 5 * 6);
    SchBuffer before = describe_picture(HEIGHT, WIDTH), after = before;
    before.data = pixels[0];
    after.data = pixels[1];
    Look found;
    double error;
    if (!apply_look(&known, &before, &after) || !fit_look(&before, &after, &found, &error))
        return false;
    print_look(&found);
    for (int i = 0; i < LOOK_VALUES; i++)
        if (!(fabs((double)found.values[i] - known.values[i]) <= tolerance))
            return REPORT("setting %d should be %.3f", i, known.values[i]);
    return error <= rounding_error || REPORT("the pictures should differ by rounding alone");
}

int main(int argc, char **argv) {
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (argc == 2 && strcmp(argv[1], "--check") == 0)
        return find_known_look() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc != 3 && argc != 5) {
        (void)REPORT("two files are needed, or four");
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    return fit_files(argv + 1, argc - 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}
