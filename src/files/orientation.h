// EXIF's orientation, from 1 to 8, says how to turn or mirror the stored pixels to show them. 0
// stands for none, which is the same as 1.

#ifndef FILES_ORIENTATION_H
#define FILES_ORIENTATION_H

#include <sched/runtime.h>

// What comes before the EXIF data in a JPEG file, and not in a PNG file.
#define EXIF_PREFIX "Exif\0\0"
enum { EXIF_PREFIX_BYTES = sizeof EXIF_PREFIX - 1 };

// Takes EXIF data without the prefix. Gives 0 if it has no valid orientation. Returns false after
// reporting that there is no memory.
bool read_orientation(const uint8_t *exif, size_t size, int *orientation);

// Whether the stored rows are the picture's columns.
bool swaps_sides(int orientation);

// A u8 image as it should be shown. The view shares the data, and its strides may be negative.
SchBuffer upright_view(const SchBuffer *stored, int orientation);

// Copies row `y` of such a view to dense memory.
void copy_row(const SchBuffer *view, int64_t y, uint8_t *row);

#endif
