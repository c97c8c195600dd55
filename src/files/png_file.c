// PNG files, through libpng.

#include "array.h"
#include "image_format.h"
#include "orientation.h"
#include "report.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <zlib.h>

enum { SIGNATURE_BYTES = 8, REASON_BYTES = 256 };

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

// Notes. Each of `png_chunks` is a NoteHeader, and then the chunk's data.

typedef struct NoteHeader {
    png_byte name[5];
    size_t size;
} NoteHeader;

static const png_byte noted_chunks[][5] = {"cHRM", "cICP", "eXIf", "gAMA", "iCCP",
                                           "iTXt", "pHYs", "sRGB", "tEXt", "zTXt"};

static bool is_named(const png_unknown_chunk *chunk, const char *name) {
    return strcmp((const char *)chunk->name, name) == 0;
}

// The most that a JPEG file can hold: 255 markers of 65,519 bytes.
enum { MAX_PROFILE_BYTES = 255 * 65519 };

// A pHYs chunk has the dots per unit across and down, in four bytes each, and then the unit.
enum { RESOLUTION_BYTES = 9 };
static const double inches_per_metre = 1 / 0.0254;

// An iCCP chunk has a name, a null, a zero that means zlib, and then the compressed profile. One
// that is faulty gives no profile.
static bool keep_profile(const png_unknown_chunk *chunk, Note *profile) {
    size_t start = strnlen((const char *)chunk->data, chunk->size) + 2;
    if (start >= chunk->size || profile->bytes)
        return true;
    uLongf size = MAX_PROFILE_BYTES;
    profile->bytes = allocate(size, 1);
    if (profile->bytes &&
        uncompress(profile->bytes, &size, chunk->data + start, chunk->size - start) == Z_OK)
        profile->size = size;
    return profile->bytes;
}

// Takes from the chunk what can pass to a JPEG file.
static bool interpret_note(const png_unknown_chunk *chunk, ImageNotes *notes) {
    if (is_named(chunk, "iCCP"))
        return keep_profile(chunk, &notes->profile);
    if (is_named(chunk, "eXIf"))
        return read_orientation(chunk->data, chunk->size, &notes->orientation);
    if (is_named(chunk, "pHYs") && chunk->size == RESOLUTION_BYTES &&
        chunk->data[8] == PNG_RESOLUTION_METER) {
        notes->dots_per_inch[1] = png_get_uint_32(chunk->data) / inches_per_metre;
        notes->dots_per_inch[0] = png_get_uint_32(chunk->data + 4) / inches_per_metre;
    }
    return true;
}

static bool keep_notes(png_structp png, png_infop info, bool is_grey, ImageNotes *notes) {
    png_unknown_chunkp chunks;
    int count = png_get_unknown_chunks(png, info, &chunks);
    size_t room = 0;
    for (int i = 0; i < count; i++)
        room += sizeof(NoteHeader) + chunks[i].size;
    Note *kept = &notes->png_chunks;
    kept->bytes = allocate(room, 1);
    for (int i = 0; kept->bytes && i < count; i++) {
        // The format forbids a grey profile in a colour image.
        if (chunks[i].size == 0 || is_named(&chunks[i], "acTL") ||
            (is_grey && is_named(&chunks[i], "iCCP")))
            continue;
        NoteHeader header = {.size = chunks[i].size};
        memcpy(header.name, chunks[i].name, sizeof header.name);
        memcpy(kept->bytes + kept->size, &header, sizeof header);
        memcpy(kept->bytes + kept->size + sizeof header, chunks[i].data, header.size);
        kept->size += sizeof header + header.size;
        if (!interpret_note(&chunks[i], notes))
            return false;
    }
    return kept->bytes;
}

static void write_kept_chunks(png_structp png, Note kept) {
    NoteHeader header;
    for (size_t at = 0; at < kept.size; at += sizeof header + header.size) {
        memcpy(&header, kept.bytes + at, sizeof header);
        png_write_chunk(png, header.name, kept.bytes + at + sizeof header, header.size);
    }
}

// For the notes of a JPEG file.
static void set_notes(png_structp png, png_infop info, const ImageNotes *notes) {
    if (notes->dots_per_inch[0] > 0 && notes->dots_per_inch[1] > 0)
        png_set_pHYs(png, info, (png_uint_32)lround(notes->dots_per_inch[1] * inches_per_metre),
                     (png_uint_32)lround(notes->dots_per_inch[0] * inches_per_metre),
                     PNG_RESOLUTION_METER);
    if (notes->profile.size > 0) {
        png_set_benign_errors(png, 1); // A faulty profile is then left out.
        png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, notes->profile.bytes,
                     (png_uint_32)notes->profile.size);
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
                   SchBuffer *array, ImageNotes *notes) {
    read_header(png, info, notes);
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    int depth = png_get_bit_depth(png, info);
    SchType type = depth == 16 ? SCH_U16 : SCH_U8;
    if (is_animation(png, info))
        return REPORT("'%s' is an animation, and '%s' can hold only one frame", path, name);
    if (type != array->type)
        return REPORT("'%s' is declared as %s, but '%s' has %d-bit samples, which are read as %s",
                      name, sch_type_name(array->type), path, depth, sch_type_name(type));
    if (!check_sides(&png_format, path, height, width))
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

static bool read_png(FILE *file, const char *path, const char *name, SchBuffer *array,
                     ImageNotes *notes) {
    png_byte signature[SIGNATURE_BYTES];
    if (fread(signature, 1, sizeof signature, file) != sizeof signature ||
        png_sig_cmp(signature, 0, sizeof signature) != 0)
        return report_bad_file(&png_format, file, path, NULL);

    char reason[REASON_BYTES] = "";
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, reason, keep_reason, ignore_warning);
    png_infop info = png_create_info_struct(png);
    bool ok;
    if (!info) {
        ok = REPORT("out of memory");
    } else if (setjmp(png_jmpbuf(png))) {
        ok = report_bad_file(&png_format, file, path,
                             feof(file) ? "it ends too soon" : png_get_error_ptr(png));
    } else {
        png_init_io(png, file);
        ok = decode(png, info, path, name, array, notes);
    }
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

// Writing

static void encode(png_structp png, png_infop info, const SchBuffer *array,
                   const ImageNotes *notes) {
    int64_t height = array->dim[0].extent, channels = channels_of(array);
    int colour_type = (has_colour(channels) ? PNG_COLOR_MASK_COLOR : 0) |
                      (has_alpha(channels) ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_IHDR(png, info, (png_uint_32)array->dim[1].extent, (png_uint_32)height,
                 array->type == SCH_U8 ? 8 : 16, colour_type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (notes->png_chunks.size == 0)
        set_notes(png, info, notes);
    png_write_info(png, info);
    write_kept_chunks(png, notes->png_chunks);
    use_native_byte_order(png);
    for (int64_t y = 0; y < height; y++)
        png_write_row(png, row_of(array, y));
    png_write_end(png, NULL);
}

static bool write_png(FILE *file, const SchBuffer *array, const ImageNotes *notes) {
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
        encode(png, info, array, notes);
    }
    png_destroy_write_struct(&png, &info);
    errno = error;
    return error == 0;
}

const ImageFormat png_format = {
    .name = "PNG",
    .first_byte = 0x89,
    .max_side = 1000000, // libpng's default limit, and so the longest that most programs can open
    .holds_u16 = true,
    .holds_alpha = true,
    .read = read_png,
    .write = write_png,
};
