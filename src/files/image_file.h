// PNG and JPEG files, to and from arrays (array.h) of u8 or u16 with the shape [H, W] or [H, W, C].
//
// The channels are grey; grey and alpha; red, green and blue; or those three and alpha. No gamma or
// colour profile is applied. A function that takes `name`, the buffer's, returns false after
// reporting why not.

#ifndef FILES_IMAGE_FILE_H
#define FILES_IMAGE_FILE_H

#include <sched/runtime.h>
#include <stdio.h>

// Whether it ends in ".png", ".jpg" or ".jpeg", in any case.
bool is_image_path(const char *path);

typedef struct Note {
    uint8_t *bytes;
    size_t size;
} Note;

// What a file says about how to show its samples, and what they are of. Zero is empty.
typedef struct ImageNotes {
    // A PNG file's colour space, orientation, resolution and text, as it had them.
    Note png_chunks;
    // The part that passes to or from a JPEG file.
    Note profile;            // ICC, for RGB
    int orientation;         // of the array, as in orientation.h
    double dots_per_inch[2]; // along the array's first two dimensions
} ImageNotes;

void free_image_notes(ImageNotes *notes);

// The file's contents decide the format, whatever its name. A JPEG file is turned upright.
//
// Set the array's type and rank first. With rank 3 it gets the file's own channels, after a palette
// or a transparent colour is expanded. Free `array->data` and the notes whatever the result.
// `notes` may be NULL.
bool read_image(const char *path, const char *name, SchBuffer *array, ImageNotes *notes);

// Gives an array of rank 3 from read_image this many channels, unless that would lose something.
bool fit_image_channels(const char *path, const char *name, SchBuffer *array, int64_t channels);

// An output is JPEG if its name says so, and otherwise PNG. This is whether it can hold the array.
bool check_image_output(const char *path, const char *name, const SchBuffer *array);

typedef struct ImageOutput {
    const char *path;
    const SchBuffer *array; // passes check_image_output, and is in colour if there are notes
    ImageNotes notes;
} ImageOutput;

// Takes an ImageOutput. Returns false with errno set.
bool write_image(FILE *file, const void *contents);

#endif
