#include "weights/safetensors.h"

#include "support/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LENGTH_BYTES = 8, LARGEST_HEADER = 100 * 1000 * 1000 };

typedef struct MappedFile {
    char *bytes;
    size_t size;
    int64_t identity[6];
    json_t *header; // owns the tensors' names and types
} MappedFile;

static bool map_descriptor(MappedFile *file, int descriptor, Error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return FAIL(error, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "not a regular file");
    if (status.st_size < LENGTH_BYTES)
        return FAIL(error, "truncated: it has only %lld bytes", (long long)status.st_size);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return FAIL(error, "cannot map it into memory: %s", strerror(errno));
    file->bytes = bytes;
    file->size = (size_t)status.st_size;
    const int64_t identity[] = {(int64_t)status.st_ino, status.st_size,
                                status.st_mtim.tv_sec,  status.st_mtim.tv_nsec,
                                status.st_ctim.tv_sec,  status.st_ctim.tv_nsec};
    memcpy(file->identity, identity, sizeof identity);
    return true;
}

static bool map_file(MappedFile *file, const char *path, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL(error, "%s", strerror(errno));
    bool ok = map_descriptor(file, descriptor, error);
    close(descriptor);
    return ok;
}

// Parses the header, and finds the data that follows it.
static bool read_header(MappedFile *file, Text *data, Error *error) {
    static const char lfs_pointer[] = "version https://git-lfs";
    if (file->size >= sizeof lfs_pointer &&
        memcmp(file->bytes, lfs_pointer, sizeof lfs_pointer - 1) == 0)
        return FAIL(error, "this is a Git LFS pointer, not the weights: run `git lfs pull`");

    uint64_t length = 0;
    for (int i = LENGTH_BYTES; i-- > 0;)
        length = length << 8 | (uint8_t)file->bytes[i];
    if (length > LARGEST_HEADER)
        return FAIL(error, "not a safetensors file: it does not begin with a header's length");
    if (length > file->size - LENGTH_BYTES)
        return FAIL(error, "truncated: it has %zu bytes, but its header alone needs %zu",
                    file->size, (size_t)length + LENGTH_BYTES);

    json_error_t problem;
    file->header = json_loadb(file->bytes + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(file->header))
        return FAIL(error, "its header is not a JSON object%s%s", file->header ? "" : ": ",
                    file->header ? "" : problem.text);
    *data = text_slice((Text){file->bytes, file->size}, LENGTH_BYTES + length, file->size);
    return true;
}

// 0 for a type that is not listed. Such a tensor does no harm until something asks for it.
static size_t element_size(const char *type) {
    static const struct {
        const char *type;
        size_t size;
    } sizes[] = {{"BOOL", 1}, {"I8", 1},   {"U8", 1},  {"I16", 2}, {"U16", 2},
                 {"F16", 2},  {"BF16", 2}, {"I32", 4}, {"U32", 4}, {"F32", 4},
                 {"I64", 8},  {"U64", 8},  {"F64", 8}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strcmp(type, sizes[i].type) == 0)
            return sizes[i].size;
    return 0;
}

static bool read_shape(Tensor *tensor, const json_t *shape, Error *error) {
    const char *demand = "it must list at most 8 extents, whose product fits in memory";
    if (!json_is_array(shape) || json_array_size(shape) > MAX_TENSOR_RANK)
        return REFUSE_FIELD(error, "shape", shape, demand);
    tensor->rank = (int)json_array_size(shape);
    size_t bytes = element_size(tensor->type);
    for (int d = 0; d < tensor->rank; d++) {
        const json_t *extent = json_array_get(shape, (size_t)d);
        tensor->shape[d] = json_integer_value(extent);
        if (!is_integer_in(extent, 0, INT64_MAX) ||
            __builtin_mul_overflow(bytes, tensor->shape[d], &bytes))
            return REFUSE_FIELD(error, "shape", shape, demand);
    }
    if (element_size(tensor->type) != 0 && bytes != tensor->bytes)
        return FAIL(error, "its shape needs %zu bytes, but its offsets span %zu", bytes,
                    tensor->bytes);
    return true;
}

static bool read_tensor(Tensor *tensor, const json_t *entry, Text data, Error *error) {
    const json_t *type = json_object_get(entry, "dtype");
    if (!json_is_string(type))
        return REFUSE_FIELD(error, "dtype", type, "it must name a type");
    tensor->type = json_string_value(type);

    const json_t *offsets = json_object_get(entry, "data_offsets");
    const json_t *start = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
    if (json_array_size(offsets) != 2 || !is_integer_in(start, 0, INT64_MAX) ||
        !is_integer_in(end, json_integer_value(start), INT64_MAX))
        return REFUSE_FIELD(error, "data_offsets", offsets, "it must be a start and an end");
    size_t first = (size_t)json_integer_value(start), last = (size_t)json_integer_value(end);
    if (last > data.length)
        return FAIL(error, "the file is truncated: this tensor ends %zu bytes after it",
                    last - data.length);
    tensor->data = data.bytes + first;
    tensor->bytes = last - first;
    return read_shape(tensor, json_object_get(entry, "shape"), error);
}

static int compare_positions(const void *left, const void *right) {
    const Tensor *a = left, *b = right;
    if (a->data != b->data)
        return (const char *)a->data < (const char *)b->data ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

// The format allows neither gaps nor overlaps, so either one means damage.
static bool check_coverage(Tensor *tensors, size_t count, Text data, Error *error) {
    qsort(tensors, count, sizeof *tensors, compare_positions);
    const char *expected = data.bytes;
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].data != expected)
            return FAIL(error, "%s: its offsets overlap another tensor's or leave a gap",
                        tensors[i].name);
        expected += tensors[i].bytes;
    }
    size_t unused = (size_t)(data.bytes + data.length - expected);
    return unused == 0 || FAIL(error, "its last %zu bytes belong to no tensor", unused);
}

static bool read_tensors(Safetensors *set, json_t *header, Text data, Error *error) {
    size_t first = set->tensor_count;
    set->tensors = reallocate(set->tensors, first + json_object_size(header), sizeof(Tensor));
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        Tensor tensor = {.name = json_object_iter_key(at)};
        if (strcmp(tensor.name, "__metadata__") == 0)
            continue;
        if (!read_tensor(&tensor, json_object_iter_value(at), data, error)) {
            error_locate(error, tensor.name);
            return false;
        }
        set->tensors[set->tensor_count++] = tensor;
    }
    return check_coverage(set->tensors + first, set->tensor_count - first, data, error);
}

bool safetensors_add_file(Safetensors *set, const char *path, Error *error) {
    set->files = reallocate(set->files, set->file_count + 1, sizeof *set->files);
    MappedFile *file = &set->files[set->file_count++];
    *file = (MappedFile){0};
    Text data;
    if (map_file(file, path, error) && read_header(file, &data, error) &&
        read_tensors(set, file->header, data, error)) {
        set->fingerprint = hash_bytes(set->fingerprint, file->identity, sizeof file->identity);
        return true;
    }
    error_locate(error, path);
    return false;
}

void safetensors_close(Safetensors *set) {
    for (size_t i = 0; i < set->file_count; i++) {
        if (set->files[i].bytes)
            munmap(set->files[i].bytes, set->files[i].size);
        json_decref(set->files[i].header);
    }
    free(set->files);
    free(set->tensors);
    *set = (Safetensors){0};
}

const Tensor *safetensors_find(const Safetensors *set, const char *name) {
    for (size_t i = 0; i < set->tensor_count; i++)
        if (strcmp(set->tensors[i].name, name) == 0)
            return &set->tensors[i];
    return NULL;
}

const char *safetensors_metadata(const Safetensors *set, const char *key) {
    return json_string_value(
        json_object_get(json_object_get(set->files[0].header, "__metadata__"), key));
}

void safetensors_prefault(const Safetensors *set) {
    for (size_t i = 0; i < set->file_count; i++) {
        const MappedFile *file = &set->files[i];
#ifdef MADV_POPULATE_READ // Linux 5.14 and later
        if (madvise(file->bytes, file->size, MADV_POPULATE_READ) == 0)
            continue;
#endif
        madvise(file->bytes, file->size, MADV_WILLNEED);
    }
}
