// PNG files, to and from arrays (array.h) of u8 or u16 with the shape [H, W] or [H, W, C].
//
// The channels are grey; grey and alpha; red, green and blue; or those three and alpha. Samples are
// taken as they are stored, with no gamma or colour profile applied. A function that takes `name`,
// the buffer's, returns false after reporting why not.

#ifndef FILES_PNG_FILE_H
#define FILES_PNG_FILE_H

#include <sched/runtime.h>
#include <stdio.h>

// Whether it ends in ".png", in either case.
bool is_png_path(const char *path);

// The chunks that say how to show the samples, and what they are of: colour space, orientation,
// resolution and text. They are kept as the file had them. Zero is empty; free `bytes`.
typedef struct PngNotes {
    char *bytes;
    size_t size;
} PngNotes;

// Set the array's type and rank first. With rank 3 it gets the file's own channels, after a palette
// or a transparent colour is expanded. Free `array->data` whatever the result. `notes` may be NULL.
bool read_png(const char *path, const char *name, SchBuffer *array, PngNotes *notes);

// Gives an array of rank 3 from read_png this many channels, unless that would lose something.
bool fit_png_channels(const char *path, const char *name, SchBuffer *array, int64_t channels);

// Whether a PNG file can hold the array.
bool check_png_output(const char *path, const char *name, const SchBuffer *array);

// Takes a SchBuffer that passes check_png_output. Returns false with errno set.
bool write_png(FILE *file, const void *contents);

typedef struct NotedImage {
    const SchBuffer *array;
    PngNotes notes;
} NotedImage;

// The same for a NotedImage, which is in colour.
bool write_noted_png(FILE *file, const void *contents);

#endif
