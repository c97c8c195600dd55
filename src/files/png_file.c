#include "png_file.h"

#include "array.h"
#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <png.h>
#include <stdlib.h>
#include <strings.h>

// The longest side is libpng's default limit, and so the longest that most programs can open.
enum { MAX_CHANNELS = 4, MAX_SIDE = 1000000, SIGNATURE_BYTES = 8, REASON_BYTES = 256 };

bool is_png_path(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".png") == 0;
}

static bool check_declaration(const char *path, const char *name, const SchBuffer *array) {
    if (array->type != SCH_U8 && array->type != SCH_U16)
        return REPORT("'%s' is %s, but a PNG file such as '%s' holds u8 or u16\n"
                      "  help: cast it in the algorithm, or use a .npy file",
                      name, sch_type_name(array->type), path);
    if (array->rank != 2 && array->rank != 3)
        return REPORT("'%s' has %d dimension%s, but a PNG file such as '%s' is [H, W] or [H, W, C]",
                      name, array->rank, array->rank == 1 ? "" : "s", path);
    return true;
}

static bool check_channel_count(const char *path, const char *name, int64_t channels) {
    return (channels >= 1 && channels <= MAX_CHANNELS) ||
           REPORT("'%s' has %" PRId64 " channels, but a PNG file such as '%s' has 1 to 4\n"
                  "  note: the channels are the last dimension, as in [H, W, 3]",
                  name, channels, path);
}

static bool check_sides(const char *path, int64_t height, int64_t width) {
    return (height >= 1 && height <= MAX_SIDE && width >= 1 && width <= MAX_SIDE) ||
           REPORT("'%s' cannot be %" PRId64 " pixels wide and %" PRId64
                  " high: a side has 1 to %d pixels",
                  path, width, height, MAX_SIDE);
}

// Channels

static bool has_colour(int64_t channels) {
    return channels >= 3;
}

static bool has_alpha(int64_t channels) {
    return channels % 2 == 0;
}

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

bool fit_png_channels(const char *path, const char *name, SchBuffer *array, int64_t channels) {
    int64_t height = array->dim[0].extent, width = array->dim[1].extent;
    if (channels == array->dim[2].extent)
        return true;
    if (!check_channel_count(path, name, channels))
        return false;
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

// Talking to libpng, which reports an error by a longjmp

static void keep_reason(png_structp png, const char *reason) {
    snprintf(png_get_error_ptr(png), REASON_BYTES, "%s", reason);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *warning) {
    (void)png;
    (void)warning;
}

static void use_native_byte_order(png_structp png) {
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
}

static png_bytep row_of(const SchBuffer *array, int64_t y) {
    return (png_bytep)array->data + (size_t)(y * array->dim[0].stride) * sch_type_size(array->type);
}

// Notes. Each is a NoteHeader, and then the chunk's data.

typedef struct NoteHeader {
    png_byte name[5];
    size_t size;
} NoteHeader;

static const png_byte noted_chunks[][5] = {"cHRM", "cICP", "eXIf", "gAMA", "iCCP",
                                           "iTXt", "pHYs", "sRGB", "tEXt", "zTXt"};

static bool is_named(const png_unknown_chunk *chunk, const char *name) {
    return strcmp((const char *)chunk->name, name) == 0;
}

static bool keep_notes(png_structp png, png_infop info, bool is_grey, PngNotes *notes) {
    png_unknown_chunkp chunks;
    int count = png_get_unknown_chunks(png, info, &chunks);
    size_t room = 0;
    for (int i = 0; i < count; i++)
        room += sizeof(NoteHeader) + chunks[i].size;
    notes->bytes = allocate(room, 1);
    for (int i = 0; notes->bytes && i < count; i++) {
        // The format forbids a grey profile in a colour image.
        if (chunks[i].size == 0 || is_named(&chunks[i], "acTL") ||
            (is_grey && is_named(&chunks[i], "iCCP")))
            continue;
        NoteHeader header = {.size = chunks[i].size};
        memcpy(header.name, chunks[i].name, sizeof header.name);
        memcpy(notes->bytes + notes->size, &header, sizeof header);
        memcpy(notes->bytes + notes->size + sizeof header, chunks[i].data, header.size);
        notes->size += sizeof header + header.size;
    }
    return notes->bytes;
}

static void write_notes(png_structp png, PngNotes notes) {
    NoteHeader header;
    for (size_t at = 0; at < notes.size; at += sizeof header + header.size) {
        memcpy(&header, notes.bytes + at, sizeof header);
        png_write_chunk(png, header.name, (png_const_bytep)notes.bytes + at + sizeof header,
                        header.size);
    }
}

// Reading

// Only the chunks that make up the pixels are interpreted, so a faulty colour profile does no harm.
// The one that marks an animation is kept, to be noticed.
static void read_header(png_structp png, png_infop info, bool keeps_notes) {
    png_set_sig_bytes(png, SIGNATURE_BYTES);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    if (keeps_notes)
        png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep)noted_chunks,
                                    COUNT(noted_chunks));
    png_read_info(png, info);
}

static bool is_animation(png_structp png, png_infop info) {
    png_unknown_chunkp chunks;
    for (int i = png_get_unknown_chunks(png, info, &chunks); i-- > 0;)
        if (is_named(&chunks[i], "acTL"))
            return true;
    return false;
}

static bool decode(png_structp png, png_infop info, const char *path, const char *name,
                   SchBuffer *array, PngNotes *notes) {
    read_header(png, info, notes);
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    int depth = png_get_bit_depth(png, info);
    SchType type = depth == 16 ? SCH_U16 : SCH_U8;
    if (is_animation(png, info))
        return REPORT("'%s' is an animation, and '%s' can hold only one frame", path, name);
    if (type != array->type)
        return REPORT("'%s' is declared as %s, but '%s' has %d-bit samples, which are read as %s",
                      name, sch_type_name(array->type), path, depth, sch_type_name(type));
    if (!check_sides(path, height, width))
        return false;

    png_set_expand(png);
    use_native_byte_order(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    *array =
        sch_dense_buffer(NULL, type, (int64_t[]){height, width, png_get_channels(png, info)}, 3);
    if (!allocate_array(array, path))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < height; y++)
            png_read_row(png, row_of(array, y), NULL);
    png_read_end(png, notes ? info : NULL);
    return !notes || keep_notes(png, info, !has_colour(array->dim[2].extent), notes);
}

static bool report_bad_file(FILE *file, const char *path, const char *reason) {
    if (ferror(file))
        return REPORT("cannot read '%s': %s", path, strerror(errno));
    if (!reason)
        return REPORT("'%s' is not a PNG file", path);
    return REPORT("'%s' is damaged: %s", path, feof(file) ? "it ends too soon" : reason);
}

static bool read_file(FILE *file, const char *path, const char *name, SchBuffer *array,
                      PngNotes *notes) {
    png_byte signature[SIGNATURE_BYTES];
    if (fread(signature, 1, sizeof signature, file) != sizeof signature ||
        png_sig_cmp(signature, 0, sizeof signature) != 0)
        return report_bad_file(file, path, NULL);

    char reason[REASON_BYTES] = "";
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, reason, keep_reason, ignore_warning);
    png_infop info = png_create_info_struct(png);
    bool ok;
    if (!info) {
        ok = REPORT("out of memory");
    } else if (setjmp(png_jmpbuf(png))) {
        ok = report_bad_file(file, path, png_get_error_ptr(png));
    } else {
        png_init_io(png, file);
        ok = decode(png, info, path, name, array, notes);
    }
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

bool read_png(const char *path, const char *name, SchBuffer *array, PngNotes *notes) {
    array->data = NULL;
    if (!check_declaration(path, name, array))
        return false;
    int rank = array->rank;
    FILE *file = fopen(path, "rb");
    if (!file)
        return REPORT("cannot read '%s': %s", path, strerror(errno));
    bool ok = read_file(file, path, name, array, notes);
    fclose(file);
    ok = ok && (rank == 3 || fit_png_channels(path, name, array, 1));
    array->rank = rank;
    return ok;
}

// Writing

static int64_t channels_of(const SchBuffer *array) {
    return array->rank == 3 ? array->dim[2].extent : 1;
}

bool check_png_output(const char *path, const char *name, const SchBuffer *array) {
    return check_declaration(path, name, array) &&
           check_channel_count(path, name, channels_of(array)) &&
           check_sides(path, array->dim[0].extent, array->dim[1].extent);
}

static void encode(png_structp png, png_infop info, const NotedImage *image) {
    const SchBuffer *array = image->array;
    int64_t height = array->dim[0].extent, channels = channels_of(array);
    int colour_type = (has_colour(channels) ? PNG_COLOR_MASK_COLOR : 0) |
                      (has_alpha(channels) ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_IHDR(png, info, (png_uint_32)array->dim[1].extent, (png_uint_32)height,
                 array->type == SCH_U8 ? 8 : 16, colour_type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    write_notes(png, image->notes);
    use_native_byte_order(png);
    for (int64_t y = 0; y < height; y++)
        png_write_row(png, row_of(array, y));
    png_write_end(png, NULL);
}

bool write_noted_png(FILE *file, const void *contents) {
    char reason[REASON_BYTES];
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, reason, keep_reason, ignore_warning);
    png_infop info = png_create_info_struct(png);
    // With a valid array, only writing and allocating can fail.
    int error = 0;
    if (!info) {
        error = ENOMEM;
    } else if (setjmp(png_jmpbuf(png))) {
        error = ferror(file) ? errno : ENOMEM;
    } else {
        png_init_io(png, file);
        encode(png, info, contents);
    }
    png_destroy_write_struct(&png, &info);
    errno = error;
    return error == 0;
}

bool write_png(FILE *file, const void *contents) {
    return write_noted_png(file, &(NotedImage){.array = contents});
}
