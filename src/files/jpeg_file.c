// JPEG files, through libjpeg-turbo.

#include "array.h"
#include "image_format.h"
#include "orientation.h"
#include "report.h"

#include <errno.h>
#include <jpeglib.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/stat.h>

// Its codes depend on the version in jpeglib.h, so it must come later.
#include <jerror.h>

enum { QUALITY = 95, EXIF_MARKER = JPEG_APP0 + 1, PROFILE_MARKER = JPEG_APP0 + 2 };

// JFIF's units of density.
enum { PER_INCH = 1, PER_CENTIMETRE = 2 };

// Talking to libjpeg, whose handler of errors must not return

typedef struct Errors {
    struct jpeg_error_mgr manager; // first, so that libjpeg's pointer leads to the whole
    jmp_buf escape;
} Errors;

static void escape(j_common_ptr jpeg) {
    longjmp(((Errors *)jpeg->err)->escape, 1);
}

// Whether libjpeg's warning leaves every pixel as it was meant.
static bool is_harmless(j_common_ptr jpeg) {
    switch (jpeg->err->msg_code) {
    case JWRN_JFIF_MAJOR:
    case JWRN_BOGUS_ICC:
    case JWRN_NOT_SEQUENTIAL: // about fields that a sequential file does not use
        return true;
    case JWRN_EXTRANEOUS_DATA:
        // Bytes left over after a scan are often the only sign that it was decoded wrongly.
        return ((j_decompress_ptr)jpeg)->input_scan_number == 0;
    default:
        return false;
    }
}

// libjpeg only warns of missing or corrupt data, and would go on to make up grey pixels.
static void escape_on_damage(j_common_ptr jpeg, int level) {
    bool is_warning = level < 0;
    if (is_warning && !is_harmless(jpeg))
        escape(jpeg);
}

static struct jpeg_error_mgr *catch_errors(Errors *errors) {
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = escape;
    errors->manager.emit_message = escape_on_damage;
    return &errors->manager;
}

// Reading

static bool report_failure(j_decompress_ptr jpeg, FILE *file, const char *path) {
    char reason[JMSG_LENGTH_MAX];
    jpeg->err->format_message((j_common_ptr)jpeg, reason);
    switch (jpeg->err->msg_code) {
    case JERR_NO_SOI:
        return report_bad_file(&jpeg_format, file, path, NULL);
    case JWRN_JPEG_EOF:
        return report_bad_file(&jpeg_format, file, path, "it ends too soon");
    case JERR_OUT_OF_MEMORY:
        return REPORT("out of memory: '%s' is %u pixels wide and %u high", path, jpeg->image_width,
                      jpeg->image_height);
    case JERR_BAD_PRECISION:
        return REPORT("'%s' has %d-bit samples, and only 8-bit JPEG files can be read", path,
                      jpeg->data_precision);
    case JERR_SOF_UNSUPPORTED:
        return REPORT("'%s' is lossless or hierarchical JPEG, which cannot be read", path);
    case JERR_EMPTY_IMAGE:
    case JERR_IMAGE_TOO_BIG:
        return check_sides(&jpeg_format, path, jpeg->image_height, jpeg->image_width) &&
               report_bad_file(&jpeg_format, file, path, reason);
    default:
        return report_bad_file(&jpeg_format, file, path, reason);
    }
}

// Huffman coding spends at least one bit on each block. A pipe has no length to tell.
static bool is_too_short(j_decompress_ptr jpeg, FILE *file) {
    int64_t blocks = 0;
    for (int c = 0; c < jpeg->num_components; c++)
        blocks += (int64_t)jpeg->comp_info[c].width_in_blocks * jpeg->comp_info[c].height_in_blocks;
    struct stat status;
    return fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size < blocks / 8;
}

static bool check_header(j_decompress_ptr jpeg, FILE *file, const char *path) {
    if (jpeg->out_color_space == JCS_CMYK)
        return REPORT("'%s' is in %s, and only grey and RGB files can be read\n"
                      "  help: convert it to RGB in an image editor",
                      path, jpeg->jpeg_color_space == JCS_YCCK ? "CMYK, stored as YCCK" : "CMYK");
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return REPORT("'%s' has %d channels, and only grey and RGB files can be read", path,
                      jpeg->num_components);
    // Such a scan may end anywhere, so a part that is missing could not be noticed.
    if (jpeg->arith_code)
        return REPORT("'%s' uses arithmetic coding, which cannot be read\n"
                      "  help: jpegtran -copy all converts it without loss",
                      path);
    if (is_too_short(jpeg, file))
        return REPORT("'%s' is damaged: it is too short to be %u pixels wide and %u high", path,
                      jpeg->image_width, jpeg->image_height);
    return true;
}

// libjpeg does not warn if whole scans are missing. A channel gets its table in its first scan, and
// `coef_bits` counts down to 0 as a progressive file completes a coefficient.
static bool has_every_scan(j_decompress_ptr jpeg) {
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table)
            return false;
        for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    }
    return true;
}

// XMP uses the same marker as EXIF, and may come first.
static bool find_orientation(j_decompress_ptr jpeg, int *orientation) {
    *orientation = 0;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->marker == EXIF_MARKER && marker->data_length >= EXIF_PREFIX_BYTES &&
            memcmp(marker->data, EXIF_PREFIX, EXIF_PREFIX_BYTES) == 0)
            return read_orientation(marker->data + EXIF_PREFIX_BYTES,
                                    marker->data_length - EXIF_PREFIX_BYTES, orientation);
    return true;
}

static void keep_notes(j_decompress_ptr jpeg, int orientation, ImageNotes *notes) {
    unsigned size;
    if (has_colour(jpeg->num_components) &&
        jpeg_read_icc_profile(jpeg, &notes->profile.bytes, &size))
        notes->profile.size = size;
    if (jpeg->density_unit == PER_INCH || jpeg->density_unit == PER_CENTIMETRE) {
        double units_per_inch = jpeg->density_unit == PER_INCH ? 1 : 2.54;
        int down = swaps_sides(orientation) ? 1 : 0;
        notes->dots_per_inch[down] = jpeg->Y_density * units_per_inch;
        notes->dots_per_inch[1 - down] = jpeg->X_density * units_per_inch;
    }
}

static bool turn_upright(SchBuffer *array, int orientation, const char *path) {
    if (orientation <= 1)
        return true;
    SchBuffer view = upright_view(array, orientation);
    int64_t extents[] = {view.dim[0].extent, view.dim[1].extent, view.dim[2].extent};
    SchBuffer upright = sch_dense_buffer(NULL, SCH_U8, extents, 3);
    if (!allocate_array(&upright, path))
        return false;
    for (int64_t y = 0; y < extents[0]; y++)
        copy_row(&view, y, row_of(&upright, y));
    free(array->data);
    *array = upright;
    return true;
}

static bool decode(j_decompress_ptr jpeg, FILE *file, const char *path, SchBuffer *array,
                   ImageNotes *notes) {
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    if (notes)
        jpeg_save_markers(jpeg, PROFILE_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    int orientation;
    if (!check_header(jpeg, file, path) || !find_orientation(jpeg, &orientation))
        return false;
    if (notes)
        keep_notes(jpeg, orientation, notes);

    jpeg_start_decompress(jpeg); // reads all the scans, if there are several
    if (!has_every_scan(jpeg))
        return report_bad_file(&jpeg_format, file, path, "some of its scans are missing");
    int64_t extents[] = {jpeg->output_height, jpeg->output_width, jpeg->output_components};
    *array = sch_dense_buffer(NULL, SCH_U8, extents, 3);
    if (!allocate_array(array, path))
        return false;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, (JSAMPROW[]){row_of(array, jpeg->output_scanline)}, 1);
    jpeg_finish_decompress(jpeg);
    return turn_upright(array, orientation, path);
}

static bool read_jpeg(FILE *file, const char *path, const char *name, SchBuffer *array,
                      ImageNotes *notes) {
    (void)name;
    Errors errors;
    struct jpeg_decompress_struct jpeg = {.err = catch_errors(&errors)};
    bool ok;
    if (setjmp(errors.escape))
        ok = report_failure(&jpeg, file, path);
    else
        ok = decode(&jpeg, file, path, array, notes);
    jpeg_destroy_decompress(&jpeg);
    return ok;
}

// Writing

static bool fits_density(double dots_per_inch) {
    return dots_per_inch >= 1 && dots_per_inch <= UINT16_MAX;
}

static void set_density(j_compress_ptr jpeg, const ImageNotes *notes) {
    int down = swaps_sides(notes->orientation) ? 1 : 0;
    double y_density = notes->dots_per_inch[down], x_density = notes->dots_per_inch[1 - down];
    if (!fits_density(y_density) || !fits_density(x_density))
        return;
    jpeg->density_unit = PER_INCH;
    jpeg->Y_density = (UINT16)lround(y_density);
    jpeg->X_density = (UINT16)lround(x_density);
}

// The file gets no EXIF data, so it is written upright.
static void encode(j_compress_ptr jpeg, FILE *file, const SchBuffer *array,
                   const ImageNotes *notes) {
    SchBuffer view = upright_view(array, notes->orientation);
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, file);
    jpeg->image_height = (JDIMENSION)view.dim[0].extent;
    jpeg->image_width = (JDIMENSION)view.dim[1].extent;
    jpeg->input_components = (int)channels_of(array);
    jpeg->in_color_space = has_colour(jpeg->input_components) ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, QUALITY, TRUE);
    // By default colour has half the resolution of brightness, which smears thin coloured lines.
    jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    set_density(jpeg, notes);

    jpeg_start_compress(jpeg, TRUE);
    if (notes->profile.size > 0)
        jpeg_write_icc_profile(jpeg, notes->profile.bytes, (unsigned)notes->profile.size);
    JSAMPARRAY row = jpeg->mem->alloc_sarray(
        (j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->image_width * (JDIMENSION)jpeg->input_components, 1);
    while (jpeg->next_scanline < jpeg->image_height) {
        copy_row(&view, jpeg->next_scanline, row[0]);
        jpeg_write_scanlines(jpeg, row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static bool write_jpeg(FILE *file, const SchBuffer *array, const ImageNotes *notes) {
    Errors errors;
    struct jpeg_compress_struct jpeg = {.err = catch_errors(&errors)};
    // With a valid array, only writing and allocating can fail.
    int error = 0;
    if (setjmp(errors.escape))
        error = ferror(file) ? errno : ENOMEM;
    else
        encode(&jpeg, file, array, notes);
    jpeg_destroy_compress(&jpeg);
    errno = error;
    return error == 0;
}

const ImageFormat jpeg_format = {
    .name = "JPEG",
    .first_byte = 0xFF,
    .max_side = JPEG_MAX_DIMENSION,
    .read = read_jpeg,
    .write = write_jpeg,
};
