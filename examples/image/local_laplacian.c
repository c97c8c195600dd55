// The fast local Laplacian filter of Aubry, Paris, Hasinoff, Kautz and Durand (2014).
//
// The brightness is remapped around each of a few reference tones, and each result gets a Laplacian
// pyramid. At each place and level, the output's pyramid blends the two whose tones are nearest to
// the image's own there. Collapsing that pyramid gives the new brightness.
//
// Every Func of a pyramid is f(k, y, x), where k counts the tones. Those that do not depend on the
// tone ignore k and are read at k = 0, so one pair of resampling functions serves them all.

#include "local_laplacian.h"

#include <stdio.h>

enum { LEVELS = 6, NAME_BYTES = 64 };

static const char preamble[] =
    "let tones = 8\n"
    "let detail = 1.0\n"
    "let edges = 1.0\n"
    "let spacing = 255.0 / (tones - 1)\n"
    "input src: u8[H, W, 3]\n"
    "luma(y, x) = u8((500 + 299 * i32(src(y, x, 0)) + 587 * i32(src(y, x, 1)) +\n"
    "                 114 * i32(src(y, x, 2))) / 1000)\n"
    "edged = pad_edge(luma, H, W)\n"

    // Brightness v, remapped around tone k. Differences of about the distance between two tones are
    // detail, and larger ones are edges.
    "def remap(d) = (edges + detail * exp(-0.5 * d * d)) * d\n"
    "curve(k, v) = spacing * (f32(k) + remap(f32(v) / spacing - f32(k)))\n"
    "image0(k, y, x) = f32(edged(y, x))\n"
    "remapped0(k, y, x) = curve(k, edged(y, x))\n"

    // Half as many samples, with the weights 1 3 3 1.
    "def halve(a, b, c, d) = 0.375 * (b + c) + 0.125 * (a + d)\n"
    "def down(f, k, y, x) = halve(f(k, y - 1, x), f(k, y, x), f(k, y + 1, x), f(k, y + 2, x))\n"
    "def across(f, k, y, x) = halve(f(k, y, x - 1), f(k, y, x), f(k, y, x + 1), f(k, y, x + 2))\n"

    // Twice as many samples, interpolated linearly.
    "def stretch(a, b, i) = a + select(i % 2 == 0, 0.75, 0.25) * (b - a)\n"
    "def wide(f, k, y, x) = stretch(f(k, y, (x - 1) / 2), f(k, y, (x + 1) / 2), x)\n"
    "def up(f, k, y, x) = stretch(wide(f, k, (y - 1) / 2, x), wide(f, k, (y + 1) / 2, x), y)\n"

    // Interpolates f between the two tones on either side of the image's brightness.
    "def below(t) = clamp(i32(t), 0, tones - 2)\n"
    "def mix(f, t, y, x) = lerp(f(below(t), y, x), f(below(t) + 1, y, x), t - f32(below(t)))\n"
    "def blend(f, image, y, x) = mix(f, f32(image(0, y, x) * (1 / spacing)), y, x)";

static void downsample(SchContext *c, const char *stem, int level) {
    SchFunc rows = sch_formula(c, "%s_rows%d(k, y, x) = down(%s%d, k, 2 * y, x)", stem, level, stem,
                               level - 1);
    sch_formula(c, "%s%d(k, y, x) = across(%s, k, y, 2 * x)", stem, level, rows);
}

SchPipeline define_local_laplacian(SchContext *c) {
    sch_formula(c, preamble);
    for (int level = 1; level < LEVELS; level++) {
        downsample(c, "image", level);
        downsample(c, "remapped", level);
    }

    // From the coarsest level, which keeps the image's overall brightness, to the finest.
    int n = LEVELS - 1;
    SchFunc result =
        sch_formula(c, "result%d(k, y, x) = blend(remapped%d, image%d, y, x)", n, n, n);
    while (n-- > 0) {
        sch_formula(c, "bands%d(k, y, x) = remapped%d(k, y, x) - up(remapped%d, k, y, x)", n, n,
                    n + 1);
        result =
            sch_formula(c, "result%d(k, y, x) = up(%s, k, y, x) + blend(bands%d, image%d, y, x)", n,
                        result, n, n);
    }

    // Every colour moves by as much as the brightness did.
    SchFunc dst =
        sch_formula(c, "dst(y, x, c) = sat_u8(round(f32(src(y, x, c)) +\n"
                       "                          (result0(0, y, x) - f32(luma(y, x)))))");
    SchPipeline pipeline = sch_pipeline(c, "local_laplacian");
    SchExpr tones = sch_find_scalar(c, "tones");
    sch_require(pipeline, sch_and(sch_ge(tones, 2), sch_le(tones, 256)));
    sch_output(pipeline, dst, sch_find_scalar(c, "H"), sch_find_scalar(c, "W"), 3);
    return pipeline;
}

static SchStage level_stage(SchSchedule *s, const char *stem, int level) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%d", stem, level);
    return sch_stage(s, name);
}

// Threads, and vectors across pixels, would cost the small levels more in compiling than they save.
enum { LARGE_LEVELS = 3 };

static void compute_level(SchStage stage, int level) {
    sch_compute_root(stage);
    if (level < LARGE_LEVELS)
        sch_parallel(stage, "y", 8);
}

static void compute_plane(SchSchedule *s, const char *stem, int level) {
    SchStage plane = level_stage(s, stem, level);
    compute_level(plane, level);
    if (level < LARGE_LEVELS)
        sch_vectorize(plane, "x", sch_vec(s));
}

// A pixel's tones are adjacent and form one vector, so resampling and the curve need no shuffles.
// Which tones are needed is found at run time, so the loop over their vectors is outside the row.
static void vectorize_tones(SchStage stage) {
    sch_reorder_storage(stage, "y", "x", "k");
    sch_split(stage, "k", "k", "tone", 8);
    sch_reorder(stage, "y", "k", "x", "tone");
    sch_vectorize(stage, "tone");
}

// Finding all of a pixel's bands in one vector costs less than gathering the samples of the two
// that it blends. Among unrolled pixels, the weights of upsampling are constants.
static SchStage compute_bands(SchSchedule *s, int level, SchStage consumer, int pixels) {
    SchStage bands = level_stage(s, "bands", level);
    sch_compute_at(bands, consumer, "x");
    vectorize_tones(bands);
    sch_unroll(bands, "x", pixels);
    return bands;
}

// Levels 0 and 1 are collapsed together, down strips of the output, while they share their samples.
static void schedule_output(SchSchedule *s) {
    SchStage dst = sch_stage(s, "dst"), finest = level_stage(s, "result", 0),
             next = level_stage(s, "result", 1);
    sch_split(dst, "y", "strip", "y", 64);
    sch_parallel(dst, "strip");
    sch_tile(dst, "y", "x", "yi", "xi", 2, 256);
    sch_split(dst, "xi", "xi", "lane", sch_mul(4, sch_vec(s)));
    sch_reorder(dst, "c", "lane");
    sch_unroll(dst, "c");
    sch_vectorize(dst, "lane");
    sch_prefetch(dst, sch_stage(s, "src"), "x", 2, "xi");

    sch_compute_at(finest, dst, "x");
    sch_vectorize(finest, "x", sch_vec(s));
    SchStage bands = compute_bands(s, 0, dst, 4);
    sch_reorder(bands, "k", "x", "y");
    sch_unroll(bands, "y");

    sch_store_at(next, dst, "strip");
    sch_compute_at(next, dst, "y");
    sch_vectorize(next, "x", sch_vec(s));
    compute_bands(s, 1, next, 4);
}

// The pyramids are stored from level 1 up. Level 0, three quarters of the data, never is.
void schedule_local_laplacian(SchSchedule *s) {
    SchStage curve = sch_stage(s, "curve"), luma = sch_stage(s, "luma");
    sch_compute_root(curve);
    sch_reorder_storage(curve, "v", "k");
    sch_compute_root(luma);
    sch_parallel(luma, "y", 16);
    sch_vectorize(luma, "x", sch_mul(4, sch_vec(s)));

    for (int level = 1; level < LEVELS; level++) {
        compute_plane(s, "image", level);
        if (level > 1)
            compute_plane(s, "result", level);
        compute_level(level_stage(s, "remapped", level), level);
        vectorize_tones(level_stage(s, "remapped", level));
    }
    // Looking up the curve is the dearest step, so a row of it is shared by the four taps across.
    SchStage rows = level_stage(s, "remapped_rows", 1);
    sch_compute_at(rows, level_stage(s, "remapped", 1), "y");
    vectorize_tones(rows);

    compute_bands(s, 2, level_stage(s, "result", 2), 2);
    schedule_output(s);
}
