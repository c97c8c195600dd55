#include "weights/safetensors_write.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Release the result with free. NULL if memory runs out.
static char *make_header(const SafetensorsContents *contents) {
    json_t *header = json_object();
    bool ok =
        !contents->metadata || json_object_set(header, "__metadata__", contents->metadata) == 0;
    json_int_t start = 0;
    for (size_t i = 0; ok && i < contents->count; i++) {
        const Tensor *tensor = &contents->tensors[i];
        json_t *shape = json_array();
        for (int d = 0; d < tensor->rank; d++)
            ok &= json_array_append_new(shape, json_integer(tensor->shape[d])) == 0;
        json_int_t end = start + (json_int_t)tensor->bytes;
        json_t *entry = json_pack("{ss so s[II]}", "dtype", tensor->type, "shape", shape,
                                  "data_offsets", start, end);
        ok &= json_object_set_new(header, tensor->name, entry) == 0;
        start = end;
    }
    char *text = ok ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

bool write_safetensors_file(FILE *file, const void *contents) {
    enum { ALIGNMENT = 8 }; // of the data, to which spaces pad the header
    const SafetensorsContents *all = contents;
    char *header = make_header(all);
    if (!header) {
        errno = ENOMEM;
        return false;
    }
    uint64_t length = (strlen(header) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    bool ok = fwrite(&length, sizeof length, 1, file) == 1 &&
              fprintf(file, "%-*s", (int)length, header) >= 0;
    for (size_t i = 0; ok && i < all->count; i++)
        ok = fwrite(all->tensors[i].data, 1, all->tensors[i].bytes, file) == all->tensors[i].bytes;
    free(header);
    return ok;
}
