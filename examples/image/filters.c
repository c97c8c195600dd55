#include "filters.h"

#include "filter_texts.h"
#include "local_laplacian.h"

#include <stdio.h>

#define TEXT_OF(name) .algorithm_text = name##_algo, .schedule_text = name##_sched

const Filter filters[FILTER_COUNT] = {
    {"blur", "Gaussian blur (sigma=2.0)", TEXT_OF(blur)},
    {"unsharp", "sharpens (amount=1.5)", TEXT_OF(unsharp)},
    {"harris", "marks corners (k=0.04 threshold=1e-5)", TEXT_OF(harris)},
    {"bilateral_grid", "smooths, but keeps edges (cell=8 band=24)", TEXT_OF(bilateral_grid)},
    {"local_laplacian", "changes local contrast (detail=1.0 edges=1.0 tones=8)",
     .define = define_local_laplacian, .schedule = schedule_local_laplacian},
    {"equalize", "spreads the brightness evenly", TEXT_OF(equalize)},
    {"iir_blur", "recursive blur (alpha=0.2)", TEXT_OF(iir_blur)},
    {"nl_means", "removes noise (sigma=12.0 patch=1 search=5)", TEXT_OF(nl_means)},
    {"warp", "turns, zooms and bends (angle=10.0 zoom=1.0 barrel=0.0)", TEXT_OF(warp)},
    {"camera",
     "develops a 16-bit grey PNG of a Bayer mosaic\n"
     "                   (bits=12 black=256 red=2.0 blue=1.6 contrast=0.2 sharpen=0.5)",
     TEXT_OF(camera), .src = PIXELS_MOSAIC},
    {"mosaic", "makes such a mosaic from a picture (noise=0.0 hot=0.0)", TEXT_OF(mosaic),
     .dst = PIXELS_MOSAIC},
};

enum { FILE_NAME_BYTES = 64 };

const Filter *find_filter(const char *name) {
    for (const Filter *filter = filters; filter < filters + FILTER_COUNT; filter++)
        if (strcmp(filter->name, name) == 0)
            return filter;
    return NULL;
}

SchPipeline define_filter(const Filter *filter, SchContext *context) {
    if (filter->define)
        return filter->define(context);
    char file[FILE_NAME_BYTES];
    snprintf(file, sizeof file, "%s.algo", filter->name);
    return sch_parse_algorithm(context, file, filter->algorithm_text,
                               strlen(filter->algorithm_text));
}

void schedule_filter(const Filter *filter, SchSchedule *schedule) {
    if (filter->schedule) {
        filter->schedule(schedule);
        return;
    }
    char file[FILE_NAME_BYTES];
    snprintf(file, sizeof file, "%s.sched", filter->name);
    sch_parse_schedule(schedule, file, filter->schedule_text, strlen(filter->schedule_text));
}
