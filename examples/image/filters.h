// The filters by name. Each reads `src` and writes `dst`, of the same height and width.

#ifndef IMAGE_FILTERS_H
#define IMAGE_FILTERS_H

#include <sched/sch.h>

typedef enum Pixels {
    PIXELS_RGB,    // u8[H, W, 3]
    PIXELS_MOSAIC, // u16[H, W], as a camera's sensor gives
} Pixels;

typedef struct Filter {
    const char *name, *summary;
    // Either the text of its two files, or the functions that build it in C.
    const char *algorithm_text, *schedule_text;
    SchPipeline (*define)(SchContext *context);
    void (*schedule)(SchSchedule *schedule);
    Pixels src, dst;
} Filter;

enum { FILTER_COUNT = 11 };
extern const Filter filters[FILTER_COUNT];

// Or NULL.
const Filter *find_filter(const char *name);

// Errors stick to the context and the schedule, as with any other call of the builder.
SchPipeline define_filter(const Filter *filter, SchContext *context);
void schedule_filter(const Filter *filter, SchSchedule *schedule);

#endif
