// A file is a magic string, a version, a header's length, the header and then the elements. The
// header is a Python literal, padded with spaces:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }

#include "npy.h"

#include "array.h"
#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    MAX_HEADER_BYTES = 1 << 20,
    // NumPy aligns the elements, and leaves room in the header for the first extent to grow.
    DATA_ALIGNMENT = 64,
    GROWTH_DIGITS = 21,
};

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

// NumPy has no bf16. The one in ml_dtypes is saved as two raw bytes.
static const struct {
    const char *code, *name;
} dtypes[] = {
    [SCH_BOOL] = {"b1", "np.bool_"},
    [SCH_I8] = {"i1", "np.int8"},
    [SCH_I16] = {"i2", "np.int16"},
    [SCH_I32] = {"i4", "np.int32"},
    [SCH_I64] = {"i8", "np.int64"},
    [SCH_U8] = {"u1", "np.uint8"},
    [SCH_U16] = {"u2", "np.uint16"},
    [SCH_U32] = {"u4", "np.uint32"},
    [SCH_U64] = {"u8", "np.uint64"},
    [SCH_F16] = {"f2", "np.float16"},
    [SCH_BF16] = {"V2", "ml_dtypes.bfloat16"},
    [SCH_F32] = {"f4", "np.float32"},
    [SCH_F64] = {"f8", "np.float64"},
};

const char *numpy_type_name(SchType type) {
    return dtypes[type].name;
}

// The header

typedef struct Header {
    char *at;          // in its text
    const char *descr; // likewise
    bool is_structured;
    bool has_order, is_fortran_order;
    bool has_shape;
    int rank; // may exceed SCH_MAX_RANK
    int64_t extents[SCH_MAX_RANK];
} Header;

static void skip_spaces(Header *header) {
    while (isspace((unsigned char)*header->at))
        header->at++;
}

static bool skip(Header *header, const char *text) {
    skip_spaces(header);
    bool matches = strncmp(header->at, text, strlen(text)) == 0;
    header->at += matches ? strlen(text) : 0;
    return matches;
}

// Ends the string in place. Returns NULL if there is none.
static const char *parse_string(Header *header) {
    if (!skip(header, "'") && !skip(header, "\""))
        return NULL;
    char *start = header->at, *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *end = '\0';
    header->at = end + 1;
    return start;
}

static bool parse_shape(Header *header) {
    header->rank = 0;
    if (!skip(header, "("))
        return false;
    while (!skip(header, ")")) {
        if (!isdigit((unsigned char)*header->at))
            return false;
        errno = 0;
        int64_t extent = strtoll(header->at, &header->at, 10);
        if (errno)
            return false;
        if (header->rank < SCH_MAX_RANK)
            header->extents[header->rank] = extent;
        header->rank++;
        skip(header, "L"); // from Python 2
        if (!skip(header, ","))
            return skip(header, ")");
    }
    return true;
}

static bool parse_entry(Header *header) {
    const char *key = parse_string(header);
    if (!key || !skip(header, ":"))
        return false;
    if (strcmp(key, "descr") == 0) {
        header->is_structured = skip(header, "[");
        header->descr = header->is_structured ? NULL : parse_string(header);
        return header->descr;
    }
    if (strcmp(key, "fortran_order") == 0) {
        header->is_fortran_order = skip(header, "True");
        header->has_order = header->is_fortran_order || skip(header, "False");
        return header->has_order;
    }
    header->has_shape = true;
    return strcmp(key, "shape") == 0 && parse_shape(header);
}

static bool parse_dictionary(Header *header) {
    if (!skip(header, "{"))
        return false;
    while (!skip(header, "}"))
        if (!parse_entry(header) || (!skip(header, ",") && *header->at != '}'))
            return false;
    skip_spaces(header);
    return !*header->at;
}

// What the elements need after they are read.
typedef struct Layout {
    bool is_swapped, is_fortran_order;
} Layout;

static bool parse_header(const char *path, char *text, SchBuffer *array, Layout *layout) {
    Header header = {.at = text};
    if (!parse_dictionary(&header))
        return header.is_structured
                   ? REPORT("'%s' holds a structured array\n  help: save each field apart", path)
                   : REPORT("'%s' has a malformed header, at its character %td", path,
                            header.at - text + 1);
    if (!header.descr || !header.has_order || !header.has_shape)
        return REPORT("'%s' has no '%s' in its header", path,
                      !header.descr       ? "descr"
                      : !header.has_order ? "fortran_order"
                                          : "shape");
    if (header.rank > SCH_MAX_RANK)
        return REPORT("'%s' has %d dimensions, and the limit is %d", path, header.rank,
                      SCH_MAX_RANK);

    char order = header.descr[0];
    const char *code = header.descr + (order && strchr("<>|=", order));
    for (SchType type = SCH_BOOL; (int)type < COUNT(dtypes); type++) {
        if (strcmp(code, dtypes[type].code) != 0)
            continue;
        *array = sch_dense_buffer(NULL, type, header.extents, header.rank);
        layout->is_swapped = (order == '<' || order == '>') && order != NATIVE_ORDER;
        layout->is_fortran_order = header.is_fortran_order;
        return true;
    }
    return REPORT("'%s' has the dtype '%.40s', which is not bool, an integer, or a float of 16 to "
                  "64 bits",
                  path, header.descr);
}

// Reading

static bool report_unreadable(const char *path) {
    return REPORT("cannot read '%s': %s", path, strerror(errno));
}

static bool read_header_part(FILE *file, const char *path, void *bytes, size_t count) {
    if (!feof(file) && fread(bytes, 1, count, file) == count)
        return true;
    return ferror(file) ? report_unreadable(path)
                        : REPORT("'%s' is truncated: it ends inside its header", path);
}

static bool read_magic(FILE *file, const char *path) {
    char start[MAGIC_BYTES] = {0};
    size_t count = fread(start, 1, sizeof start, file);
    if (ferror(file))
        return report_unreadable(path);
    if (count == 0)
        return REPORT("'%s' is empty", path);
    if (memcmp(start, "PK\3\4", 4) == 0)
        return REPORT("'%s' is a zip archive such as .npz, not a .npy file\n"
                      "  help: save one array with numpy.save",
                      path);
    if (memcmp(start, magic, count) != 0)
        return REPORT("'%s' is not a .npy file\n  help: save the array with numpy.save", path);
    return true;
}

static bool read_header(FILE *file, const char *path, SchBuffer *array, Layout *layout) {
    uint8_t version[2], digits[4] = {0};
    if (!read_magic(file, path) || !read_header_part(file, path, version, sizeof version))
        return false;
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return REPORT("'%s' has .npy format version %d.%d, and only 1.0 to 3.0 are known", path,
                      version[0], version[1]);
    if (!read_header_part(file, path, digits, version[0] == 1 ? 2 : 4))
        return false;
    size_t length = 0;
    for (int i = COUNT(digits); i-- > 0;)
        length = length << 8 | digits[i];
    if (length > MAX_HEADER_BYTES)
        return REPORT("'%s' has a malformed header, which claims to be %zu bytes long", path,
                      length);

    char *text = allocate(length + 1, 1);
    bool ok = text && read_header_part(file, path, text, length) &&
              parse_header(path, text, array, layout);
    free(text);
    return ok;
}

static bool report_truncated(const char *path, size_t needed, size_t present) {
    return REPORT("'%s' is truncated: its shape needs %zu bytes of data, but it has %zu", path,
                  needed, present);
}

static bool read_elements(FILE *file, const char *path, SchBuffer *array) {
    size_t bytes = array_bytes(array);
    // A damaged shape should not be reported as a lack of memory.
    struct stat status;
    if (bytes != SIZE_MAX && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
        (size_t)(status.st_size - ftello(file)) < bytes)
        return report_truncated(path, bytes, (size_t)(status.st_size - ftello(file)));
    if (!allocate_array(array, path))
        return false;

    size_t present = fread(array->data, 1, bytes, file);
    if (present < bytes)
        return ferror(file) ? report_unreadable(path) : report_truncated(path, bytes, present);
    if (fgetc(file) != EOF)
        return REPORT("'%s' has more than the %zu bytes of data that its shape needs", path, bytes);
    return true;
}

static void swap_bytes(const SchBuffer *array) {
    size_t size = sch_type_size(array->type);
    uint8_t *element = array->data;
    for (size_t left = array_elements(array); left > 0; left--, element += size) {
        for (size_t i = 0; i < size / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = byte;
        }
    }
}

// The data has its first index adjacent in memory, and the strides already describe C order.
static bool convert_to_c_order(SchBuffer *array, const char *path) {
    SchBuffer converted = *array;
    if (!allocate_array(&converted, path))
        return false;
    size_t size = sch_type_size(array->type), count = array_elements(array);
    int64_t index[SCH_MAX_RANK] = {0}, offset = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)converted.data + (size_t)offset * size, (char *)array->data + i * size,
               size);
        for (int d = 0; d < array->rank; d++) {
            offset += array->dim[d].stride;
            if (++index[d] < array->dim[d].extent)
                break;
            offset -= index[d] * array->dim[d].stride;
            index[d] = 0;
        }
    }
    free(array->data);
    array->data = converted.data;
    return true;
}

bool read_npy(const char *path, SchBuffer *array) {
    array->data = NULL;
    FILE *file = fopen(path, "rb");
    if (!file)
        return report_unreadable(path);
    Layout layout = {0};
    bool ok = read_header(file, path, array, &layout) && read_elements(file, path, array);
    fclose(file);
    if (ok && layout.is_swapped)
        swap_bytes(array);
    return ok && (!layout.is_fortran_order || convert_to_c_order(array, path));
}

// Writing

bool write_npy(FILE *file, const void *contents) {
    const SchBuffer *array = contents;
    char header[128 + SCH_MAX_RANK * (GROWTH_DIGITS + 2)];
    int length =
        sprintf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                sch_type_size(array->type) == 1 ? '|' : NATIVE_ORDER, dtypes[array->type].code);
    int room_to_grow = 0;
    for (int d = 0; d < array->rank; d++) {
        int added = sprintf(header + length, "%s%" PRId64, d ? ", " : "", array->dim[d].extent);
        room_to_grow = d == 0 ? GROWTH_DIGITS - added : room_to_grow;
        length += added;
    }
    length += sprintf(header + length, "%s), }", array->rank == 1 ? "," : "");

    enum { PREFIX_BYTES = MAGIC_BYTES + 4 };
    int padded = length + room_to_grow + 1;
    padded += DATA_ALIGNMENT - (PREFIX_BYTES + padded) % DATA_ALIGNMENT;
    size_t bytes = array_bytes(array);
    return fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 0xFF, padded >> 8, padded - 1,
                   header) > 0 &&
           fwrite(array->data, 1, bytes, file) == bytes;
}
