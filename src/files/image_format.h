// What image_file.c needs from each image format, and what the formats share.

#ifndef FILES_IMAGE_FORMAT_H
#define FILES_IMAGE_FORMAT_H

#include "image_file.h"

enum { MAX_CHANNELS = 4 };

typedef struct ImageFormat {
    const char *name;
    int first_byte; // of every file
    int max_side;
    bool holds_u16, holds_alpha;
    // Reads from the file's first byte into an array of rank 3, with the file's own channels. The
    // other arguments are those of read_image.
    bool (*read)(FILE *file, const char *path, const char *name, SchBuffer *array,
                 ImageNotes *notes);
    // Returns false with errno set.
    bool (*write)(FILE *file, const SchBuffer *array, const ImageNotes *notes);
} ImageFormat;

extern const ImageFormat png_format, jpeg_format;

static inline int64_t channels_of(const SchBuffer *array) {
    return array->rank == 3 ? array->dim[2].extent : 1;
}

static inline bool has_colour(int64_t channels) {
    return channels >= 3;
}

static inline bool has_alpha(int64_t channels) {
    return channels % 2 == 0;
}

static inline uint8_t *row_of(const SchBuffer *array, int64_t y) {
    return (uint8_t *)array->data + y * array->dim[0].stride * (int64_t)sch_type_size(array->type);
}

bool check_sides(const ImageFormat *format, const char *path, int64_t height, int64_t width);

// Reports why reading stopped, and returns false. `reason` is the decoder's, or NULL if the file
// does not begin as the format's do.
bool report_bad_file(const ImageFormat *format, FILE *file, const char *path, const char *reason);

#endif
