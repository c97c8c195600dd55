#include "references.h"

#include <check.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

static int clamp(int value, int lo, int hi) {
    return value < lo ? lo : value > hi ? hi : value;
}

static int floor_divide(int a, int b) {
    return (int)floor((double)a / b);
}

static int sample_index(Image image, int y, int x, int c) {
    return (y * image.width + x) * 3 + c;
}

// Beyond the image, its edge repeats.
static int sample(Image image, int y, int x, int c) {
    y = clamp(y, 0, image.height - 1);
    x = clamp(x, 0, image.width - 1);
    return image.samples[sample_index(image, y, x, c)];
}

// Rec. 601.
static double luma(Image image, int y, int x) {
    return (299 * sample(image, y, x, 0) + 587 * sample(image, y, x, 1) +
            114 * sample(image, y, x, 2)) /
           1000.0;
}

static int whole_luma(Image image, int y, int x) {
    return (int)round(luma(image, y, x));
}

static void brighten(Image image, int y, int x, double change, double *result) {
    for (int c = 0; c < 3; c++)
        result[sample_index(image, y, x, c)] = sample(image, y, x, c) + change;
}

static double binomial(int offset) {
    static const double weights[] = {6.0 / 16, 4.0 / 16, 1.0 / 16};
    return abs(offset) <= 2 ? weights[abs(offset)] : 0;
}

static double tent(double distance) {
    return fmax(0, 1 - fabs(distance));
}

#define FOR_SQUARE(j, i, radius)                \
    for (int j = -(radius); j <= (radius); j++) \
        for (int i = -(radius); i <= (radius); i++)

#define FOR_PIXELS(y, x, picture, margin)                         \
    for (int y = -(margin); y < (picture).height + (margin); y++) \
        for (int x = -(margin); x < (picture).width + (margin); x++)

void reference_blur(Image image, const double *settings, double *result) {
    double sigma = settings[0];
    int radius = (int)ceil(3 * sigma);
    FOR_PIXELS(y, x, image, 0) {
        for (int c = 0; c < 3; c++) {
            double sum = 0, total = 0;
            FOR_SQUARE(j, i, radius) {
                double weight = exp(-(j * j + i * i) / (2 * sigma * sigma));
                sum += weight * sample(image, y + j, x + i, c);
                total += weight;
            }
            result[sample_index(image, y, x, c)] = sum / total;
        }
    }
}

void reference_unsharp(Image image, const double *settings, double *result) {
    FOR_PIXELS(y, x, image, 0) {
        double blurred = 0;
        FOR_SQUARE(j, i, 2) {
            blurred += binomial(j) * binomial(i) * luma(image, y + j, x + i);
        }
        brighten(image, y, x, settings[0] * (luma(image, y, x) - blurred), result);
    }
}

// Harris

static double harris_response(Image image, int y, int x, double k) {
    double xx = 0, xy = 0, yy = 0;
    FOR_SQUARE(v, u, 1) {
        double gx = 0, gy = 0;
        FOR_SQUARE(j, i, 1) {
            double value = luma(image, y + v + j, x + u + i) / 255 / 8;
            gx += i * (2 - abs(j)) * value;
            gy += j * (2 - abs(i)) * value;
        }
        xx += gx * gx / 9;
        xy += gx * gy / 9;
        yy += gy * gy / 9;
    }
    return xx * yy - xy * xy - k * (xx + yy) * (xx + yy);
}

static void paint_red(Image image, int y, int x, double *result) {
    if (y >= 0 && y < image.height && x >= 0 && x < image.width)
        for (int c = 0; c < 3; c++)
            result[sample_index(image, y, x, c)] = c == 0 ? 255 : 0;
}

void reference_harris(Image image, const double *settings, double *result) {
    FOR_PIXELS(y, x, image, 0) {
        brighten(image, y, x, 0, result);
    }
    FOR_PIXELS(y, x, image, 0) {
        double response = harris_response(image, y, x, settings[0]);
        bool is_corner = response > settings[1];
        FOR_SQUARE(j, i, 1) {
            is_corner = is_corner && response >= harris_response(image, y + j, x + i, settings[0]);
        }
        for (int i = -2; is_corner && i <= 2; i++) {
            paint_red(image, y + i, x, result);
            paint_red(image, y, x + i, result);
        }
    }
}

// The bilateral grid, without a grid: a weighted mean of the pixels around

// What a sample at `from` gives to one at `to` along one axis: it goes to the nearest cell, spreads
// by the blur, and is read from the two cells around `to`.
static double grid_weight(int from, int to, int spacing) {
    int cell = floor_divide(from + spacing / 2, spacing), below = floor_divide(to, spacing);
    double weight = 0;
    for (int read = below; read <= below + 1; read++)
        weight += tent((double)to / spacing - read) * binomial(read - cell);
    return weight;
}

void reference_bilateral_grid(Image image, const double *settings, double *result) {
    int cell = (int)settings[0], band = (int)settings[1];
    FOR_PIXELS(y, x, image, 0) {
        double sums[3] = {0}, total = 0;
        FOR_SQUARE(j, i, 4 * cell) {
            double weight =
                grid_weight(y + j, y, cell) * grid_weight(x + i, x, cell) *
                grid_weight(whole_luma(image, y + j, x + i), whole_luma(image, y, x), band);
            for (int c = 0; c < 3; c++)
                sums[c] += weight * sample(image, y + j, x + i, c);
            total += weight;
        }
        for (int c = 0; c < 3; c++)
            result[sample_index(image, y, x, c)] = sums[c] / total;
    }
}

// Local Laplacian

// Every level of a pyramid is constant a few pixels beyond the image, so a margin stands for the
// whole plane.
enum { LEVELS = 6, MARGIN = 4 };

typedef struct Plane {
    int height, width;
    double *values;
} Plane;

static double *at(Plane plane, int y, int x) {
    y = clamp(y + MARGIN, 0, plane.height + 2 * MARGIN - 1);
    x = clamp(x + MARGIN, 0, plane.width + 2 * MARGIN - 1);
    return &plane.values[y * (plane.width + 2 * MARGIN) + x];
}

static void allocate_pyramid(Image image, Plane pyramid[LEVELS]) {
    for (int level = 0; level < LEVELS; level++) {
        int height = (image.height >> level) + 1, width = (image.width >> level) + 1;
        size_t count = (size_t)(height + 2 * MARGIN) * (size_t)(width + 2 * MARGIN);
        pyramid[level] = (Plane){height, width, calloc(count, sizeof(double))};
        ck_assert_ptr_nonnull(pyramid[level].values);
    }
}

// Coarse sample i lies between the fine samples 2i and 2i + 1. Both resamplings use this tent.
static double overlap(int coarse, int fine) {
    return tent((2 * coarse + 0.5 - fine) / 2);
}

static void fill_gaussian_pyramid(const Plane pyramid[LEVELS]) {
    for (int level = 1; level < LEVELS; level++) {
        FOR_PIXELS(y, x, pyramid[level], MARGIN) {
            double sum = 0;
            FOR_SQUARE(j, i, 2) {
                sum +=
                    overlap(0, j) * overlap(0, i) * *at(pyramid[level - 1], 2 * y + j, 2 * x + i);
            }
            *at(pyramid[level], y, x) = sum / 4;
        }
    }
}

// The next coarser level, interpolated at a pixel of this one.
static double from_coarser(const Plane pyramid[LEVELS], int level, int y, int x) {
    if (level == LEVELS - 1)
        return 0;
    double sum = 0;
    FOR_SQUARE(j, i, 1) {
        int v = floor_divide(y, 2) + j, u = floor_divide(x, 2) + i;
        sum += overlap(v, y) * overlap(u, x) * *at(pyramid[level + 1], v, u);
    }
    return sum;
}

void reference_local_laplacian(Image image, const double *settings, double *result) {
    double detail = settings[0], edges = settings[1], spacing = 255 / (settings[2] - 1);
    Plane original[LEVELS], remapped[LEVELS], output[LEVELS];
    allocate_pyramid(image, original);
    allocate_pyramid(image, remapped);
    allocate_pyramid(image, output);
    FOR_PIXELS(y, x, original[0], MARGIN) {
        *at(original[0], y, x) = whole_luma(image, y, x);
    }
    fill_gaussian_pyramid(original);

    for (int k = 0; k < (int)settings[2]; k++) {
        double tone = k * spacing;
        FOR_PIXELS(y, x, original[0], MARGIN) {
            double d = *at(original[0], y, x) - tone;
            *at(remapped[0], y, x) =
                tone + edges * d + detail * d * exp(-d * d / (2 * spacing * spacing));
        }
        fill_gaussian_pyramid(remapped);
        for (int level = 0; level < LEVELS; level++) {
            FOR_PIXELS(y, x, output[level], MARGIN) {
                double band = *at(remapped[level], y, x) - from_coarser(remapped, level, y, x);
                *at(output[level], y, x) +=
                    tent((*at(original[level], y, x) - tone) / spacing) * band;
            }
        }
    }
    for (int level = LEVELS - 1; level >= 0; level--) {
        FOR_PIXELS(y, x, output[level], MARGIN) {
            *at(output[level], y, x) += from_coarser(output, level, y, x);
        }
    }
    FOR_PIXELS(y, x, image, 0) {
        brighten(image, y, x, *at(output[0], y, x) - whole_luma(image, y, x), result);
    }
    for (int level = 0; level < LEVELS; level++) {
        free(original[level].values);
        free(remapped[level].values);
        free(output[level].values);
    }
}

// Histogram equalisation

static int count_up_to(Image image, int brightness) {
    int count = 0;
    FOR_PIXELS(y, x, image, 0) {
        count += whole_luma(image, y, x) <= brightness;
    }
    return count;
}

void reference_equalize(Image image, const double *settings, double *result) {
    (void)settings;
    int counts[256], darkest = 0;
    for (int v = 0; v < 256; v++) {
        counts[v] = count_up_to(image, v);
        darkest = darkest ? darkest : counts[v];
    }
    int rest = image.height * image.width - darkest;
    FOR_PIXELS(y, x, image, 0) {
        int v = whole_luma(image, y, x);
        brighten(image, y, x, rest ? 255.0 * (counts[v] - darkest) / rest - v : 0, result);
    }
}

// Recursive blur

static void smooth_both_ways(double *line, int64_t stride, int count, double alpha) {
    for (int i = 1; i < count; i++)
        line[i * stride] += (1 - alpha) * (line[(i - 1) * stride] - line[i * stride]);
    for (int i = count - 2; i >= 0; i--)
        line[i * stride] += (1 - alpha) * (line[(i + 1) * stride] - line[i * stride]);
}

void reference_iir_blur(Image image, const double *settings, double *result) {
    FOR_PIXELS(y, x, image, 0) {
        brighten(image, y, x, 0, result);
    }
    for (int c = 0; c < 3; c++) {
        for (int y = 0; y < image.height; y++)
            smooth_both_ways(&result[sample_index(image, y, 0, c)], 3, image.width, settings[0]);
        for (int x = 0; x < image.width; x++)
            smooth_both_ways(&result[sample_index(image, 0, x, c)], sample_index(image, 1, 0, 0),
                             image.height, settings[0]);
    }
}

// Non-local means

void reference_nl_means(Image image, const double *settings, double *result) {
    double variance = settings[0] * settings[0];
    int patch = (int)settings[1], search = (int)settings[2];
    int samples = 3 * (2 * patch + 1) * (2 * patch + 1);
    FOR_PIXELS(y, x, image, 0) {
        double sums[3] = {0}, total = 0;
        FOR_SQUARE(j, i, search) {
            int squares = 0;
            FOR_SQUARE(v, u, patch) {
                for (int c = 0; c < 3; c++) {
                    int gap =
                        sample(image, y + v, x + u, c) - sample(image, y + j + v, x + i + u, c);
                    squares += gap * gap;
                }
            }
            double weight =
                exp(-fmax((double)squares / samples - 2 * variance, 0) / (variance / 2));
            for (int c = 0; c < 3; c++)
                sums[c] += weight * sample(image, y + j, x + i, c);
            total += weight;
        }
        for (int c = 0; c < 3; c++)
            result[sample_index(image, y, x, c)] = sums[c] / total;
    }
}

// Warp

// Keys's kernel, with a = -1/2.
static double cubic(double distance) {
    double a = -0.5, s = fabs(distance);
    if (s <= 1)
        return (a + 2) * s * s * s - (a + 3) * s * s + 1;
    return s < 2 ? a * s * s * s - 5 * a * s * s + 8 * a * s - 4 * a : 0;
}

void reference_warp(Image image, const double *settings, double *result) {
    double middle_y = (image.height - 1) / 2.0, middle_x = (image.width - 1) / 2.0;
    double corner = hypot(image.height, image.width) / 2;
    FOR_PIXELS(y, x, image, 0) {
        // With y downwards, angles grow clockwise.
        double angle = atan2(y - middle_y, x - middle_x) - settings[0] * M_PI / 180;
        double radius = hypot(y - middle_y, x - middle_x);
        radius *= (1 + settings[2] * pow(radius / corner, 2)) / settings[1];
        double row = middle_y + radius * sin(angle), column = middle_x + radius * cos(angle);
        for (int c = 0; c < 3; c++) {
            double sum = 0;
            FOR_SQUARE(j, i, 2) {
                int v = (int)round(row) + j, u = (int)round(column) + i;
                sum += cubic(row - v) * cubic(column - u) * sample(image, v, u, c);
            }
            result[sample_index(image, y, x, c)] = sum;
        }
    }
}
