#include "image_file.h"

#include "array.h"
#include "image_format.h"
#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static bool has_extension(const char *path, const char *extension) {
    const char *given = strrchr(path, '.');
    return given && strcasecmp(given, extension) == 0;
}

static bool is_jpeg_path(const char *path) {
    return has_extension(path, ".jpg") || has_extension(path, ".jpeg");
}

bool is_image_path(const char *path) {
    return has_extension(path, ".png") || is_jpeg_path(path);
}

static const ImageFormat *format_of(const char *path) {
    return is_jpeg_path(path) ? &jpeg_format : &png_format;
}

void free_image_notes(ImageNotes *notes) {
    free(notes->png_chunks.bytes);
    free(notes->profile.bytes);
}

// What a format can hold

static bool check_declaration(const ImageFormat *format, const char *path, const char *name,
                              const SchBuffer *array) {
    if (array->type != SCH_U8 && !(array->type == SCH_U16 && format->holds_u16))
        return REPORT("'%s' is %s, but a %s file such as '%s' holds %s\n"
                      "  help: cast it in the algorithm, or use a %s file",
                      name, sch_type_name(array->type), format->name, path,
                      format->holds_u16 ? "u8 or u16" : "u8",
                      array->type == SCH_U16 ? ".png" : ".npy");
    if (array->rank != 2 && array->rank != 3)
        return REPORT("'%s' has %d dimension%s, but a %s file such as '%s' is [H, W] or [H, W, C]",
                      name, array->rank, array->rank == 1 ? "" : "s", format->name, path);
    return true;
}

static bool report_channel_count(const ImageFormat *format, const char *path, const char *name,
                                 int64_t channels) {
    return REPORT("'%s' has %" PRId64 " channels, but a %s file such as '%s' has %s\n  %s", name,
                  channels, format->name, path, format->holds_alpha ? "1 to 4" : "1 or 3",
                  channels == 2 || channels == 4
                      ? "help: drop the alpha channel in the algorithm, or use a .png file"
                      : "note: the channels are the last dimension, as in [H, W, 3]");
}

bool check_sides(const ImageFormat *format, const char *path, int64_t height, int64_t width) {
    return (height >= 1 && height <= format->max_side && width >= 1 && width <= format->max_side) ||
           REPORT("'%s' cannot be %" PRId64 " pixels wide and %" PRId64
                  " high: a side has 1 to %d pixels",
                  path, width, height, format->max_side);
}

// Channels

typedef struct Pixel {
    uint16_t red, green, blue, alpha;
} Pixel;

static uint16_t opaque(const SchBuffer *array) {
    return array->type == SCH_U8 ? UINT8_MAX : UINT16_MAX;
}

static uint16_t get_sample(const SchBuffer *array, int64_t index) {
    return array->type == SCH_U8 ? ((const uint8_t *)array->data)[index]
                                 : ((const uint16_t *)array->data)[index];
}

static Pixel get_pixel(const SchBuffer *array, int64_t index) {
    int64_t channels = array->dim[2].extent, first = index * channels;
    int64_t step = has_colour(channels) ? 1 : 0;
    return (Pixel){get_sample(array, first), get_sample(array, first + step),
                   get_sample(array, first + 2 * step),
                   has_alpha(channels) ? get_sample(array, first + channels - 1) : opaque(array)};
}

static void set_pixel(const SchBuffer *array, int64_t index, Pixel pixel) {
    int64_t channels = array->dim[2].extent;
    uint16_t samples[MAX_CHANNELS] = {pixel.red, has_colour(channels) ? pixel.green : pixel.alpha,
                                      pixel.blue, pixel.alpha};
    for (int64_t c = 0; c < channels; c++) {
        if (array->type == SCH_U8)
            ((uint8_t *)array->data)[index * channels + c] = (uint8_t)samples[c];
        else
            ((uint16_t *)array->data)[index * channels + c] = samples[c];
    }
}

// What the array has that this many channels cannot hold, or NULL.
static const char *find_loss(const SchBuffer *array, int64_t channels) {
    for (int64_t i = 0; i < array->dim[0].extent * array->dim[1].extent; i++) {
        Pixel pixel = get_pixel(array, i);
        if (!has_colour(channels) && (pixel.red != pixel.green || pixel.red != pixel.blue))
            return "colour";
        if (!has_alpha(channels) && pixel.alpha != opaque(array))
            return "transparency";
    }
    return NULL;
}

bool fit_image_channels(const char *path, const char *name, SchBuffer *array, int64_t channels) {
    int64_t height = array->dim[0].extent, width = array->dim[1].extent;
    if (channels == array->dim[2].extent)
        return true;
    if (channels < 1 || channels > MAX_CHANNELS)
        return report_channel_count(format_of(path), path, name, channels);
    const char *loss = find_loss(array, channels);
    if (loss)
        return REPORT("'%s' has %s, which '%s' would lose with its %" PRId64 " channel%s\n"
                      "  note: the file as it is fits [H, W, %" PRId64 "]",
                      path, loss, name, channels, channels == 1 ? "" : "s", array->dim[2].extent);

    SchBuffer fitted = sch_dense_buffer(NULL, array->type, (int64_t[]){height, width, channels}, 3);
    if (!allocate_array(&fitted, path))
        return false;
    for (int64_t i = 0; i < height * width; i++)
        set_pixel(&fitted, i, get_pixel(array, i));
    for (int d = 0; d < 3; d++)
        fitted.dim[d].min = array->dim[d].min;
    free(array->data);
    *array = fitted;
    return true;
}

// Reading

bool report_bad_file(const ImageFormat *format, FILE *file, const char *path, const char *reason) {
    if (ferror(file))
        return REPORT("cannot read '%s': %s", path, strerror(errno));
    if (!reason)
        return REPORT("'%s' is not a %s file", path, format->name);
    return REPORT("'%s' is damaged: %s", path, reason);
}

// The formats that phones and browsers save under another's name.
static const struct {
    const char *name;
    int offset;
    const char *signature;
} other_formats[] = {
    {"HEIC", 4, "ftyphei"}, {"HEIF", 4, "ftypmif1"}, {"AVIF", 4, "ftypavi"},
    {"WebP", 8, "WEBP"},    {"GIF", 0, "GIF8"},
};

static bool report_other_format(FILE *file, const char *path) {
    char start[16];
    size_t size = feof(file) || ferror(file) ? 0 : fread(start, 1, sizeof start, file);
    for (int i = 0; i < COUNT(other_formats); i++) {
        size_t offset = (size_t)other_formats[i].offset;
        size_t length = strlen(other_formats[i].signature);
        if (offset + length <= size &&
            memcmp(start + offset, other_formats[i].signature, length) == 0)
            return REPORT("'%s' is in the %s format, which cannot be read\n"
                          "  help: convert it to PNG or JPEG",
                          path, other_formats[i].name);
    }
    return report_bad_file(format_of(path), file, path, NULL);
}

// One byte tells the formats apart, and one can be put back even into a pipe.
static const ImageFormat *peek_at_format(FILE *file) {
    int first_byte = getc(file);
    if (first_byte == EOF)
        return NULL;
    ungetc(first_byte, file);
    if (first_byte == png_format.first_byte)
        return &png_format;
    return first_byte == jpeg_format.first_byte ? &jpeg_format : NULL;
}

bool read_image(const char *path, const char *name, SchBuffer *array, ImageNotes *notes) {
    array->data = NULL;
    int rank = array->rank;
    FILE *file = fopen(path, "rb");
    if (!file)
        return REPORT("cannot read '%s': %s", path, strerror(errno));
    const ImageFormat *format = peek_at_format(file);
    bool ok = format ? check_declaration(format, path, name, array) &&
                           format->read(file, path, name, array, notes)
                     : report_other_format(file, path);
    fclose(file);
    ok = ok && (rank == 3 || fit_image_channels(path, name, array, 1));
    array->rank = rank;
    return ok;
}

// Writing

bool check_image_output(const char *path, const char *name, const SchBuffer *array) {
    const ImageFormat *format = format_of(path);
    if (!check_declaration(format, path, name, array))
        return false;
    int64_t channels = channels_of(array);
    if (channels < 1 || channels > MAX_CHANNELS || (has_alpha(channels) && !format->holds_alpha))
        return report_channel_count(format, path, name, channels);
    return check_sides(format, path, array->dim[0].extent, array->dim[1].extent);
}

bool write_image(FILE *file, const void *contents) {
    const ImageOutput *image = contents;
    return format_of(image->path)->write(file, image->array, &image->notes);
}
