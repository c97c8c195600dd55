#include "orientation.h"

#include "image_format.h"
#include "report.h"

#include <libexif/exif-data.h>
#include <stdlib.h>

// Which of the stored dimensions run backwards. From 5 on, the two also change places.
static const bool is_reversed[][2] = {
    [1] = {false, false}, // row 0 is at the top, and column 0 at the left
    [2] = {false, true},  // top, right
    [3] = {true, true},   // bottom, right
    [4] = {true, false},  // bottom, left
    [5] = {false, false}, // left, top
    [6] = {true, false},  // right, top
    [7] = {true, true},   // right, bottom
    [8] = {false, true},  // left, bottom
};

// Only the first directory describes the picture: the second is the thumbnail's. The standard asks
// for a SHORT, but some programs write a LONG.
static int find_orientation(ExifData *data) {
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(data);
    ExifLong value = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        value = exif_get_short(entry->data, order);
    if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= sizeof(ExifLong))
        value = exif_get_long(entry->data, order);
    return value < COUNT(is_reversed) ? (int)value : 0;
}

bool read_orientation(const uint8_t *exif, size_t size, int *orientation) {
    uint8_t *prefixed = allocate(EXIF_PREFIX_BYTES + size, 1);
    if (!prefixed)
        return false;
    memcpy(prefixed, EXIF_PREFIX, EXIF_PREFIX_BYTES);
    memcpy(prefixed + EXIF_PREFIX_BYTES, exif, size);
    ExifData *data = exif_data_new_from_data(prefixed, (unsigned)(EXIF_PREFIX_BYTES + size));
    free(prefixed);
    if (!data)
        return REPORT("out of memory");
    *orientation = find_orientation(data);
    exif_data_unref(data);
    return true;
}

bool swaps_sides(int orientation) {
    return orientation >= 5;
}

SchBuffer upright_view(const SchBuffer *stored, int orientation) {
    SchBuffer view = *stored;
    for (int d = 0; d < 2; d++) {
        int shown = swaps_sides(orientation) ? 1 - d : d;
        view.dim[shown] = stored->dim[d];
        if (is_reversed[orientation][d]) {
            view.data = (uint8_t *)view.data + (stored->dim[d].extent - 1) * stored->dim[d].stride;
            view.dim[shown].stride = -stored->dim[d].stride;
        }
    }
    return view;
}

void copy_row(const SchBuffer *view, int64_t y, uint8_t *row) {
    const uint8_t *first = row_of(view, y);
    int64_t width = view->dim[1].extent, stride = view->dim[1].stride, channels = channels_of(view);
    for (int64_t x = 0; x < width; x++)
        for (int64_t c = 0; c < channels; c++)
            row[x * channels + c] = first[x * stride + c];
}
