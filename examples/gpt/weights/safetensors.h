// Memory-mapped .safetensors files: an 8-byte length, a JSON header of that length, then the data.

#ifndef GPT_SAFETENSORS_H
#define GPT_SAFETENSORS_H

#include "support/support.h"

enum { MAX_TENSOR_RANK = 8 };

typedef struct Tensor {
    const char *name;
    const char *type; // as the file spells it: "F32"
    int rank;
    int64_t shape[MAX_TENSOR_RANK];
    // Inside the mapping, at any alignment: GPT-2's own floats lie at odd addresses. Kernels accept
    // that, but C must not read them through a float pointer.
    const void *data;
    size_t bytes;
} Tensor;

// The tensors of one file, or of all the shards of a checkpoint. It starts zeroed.
typedef struct Safetensors {
    Tensor *tensors;
    size_t tensor_count;
    struct MappedFile *files;
    size_t file_count;
    uint64_t fingerprint; // of the files' identities, sizes and times
} Safetensors;

// Maps a file and adds its tensors, having checked that each has the size of its shape and that
// together they fill the file exactly. After a failure the set can only be closed.
bool safetensors_add_file(Safetensors *set, const char *path, Error *error);
void safetensors_close(Safetensors *set);

// NULL if there is none.
const Tensor *safetensors_find(const Safetensors *set, const char *name);

// An entry of the first file's metadata, or NULL.
const char *safetensors_metadata(const Safetensors *set, const char *key);

// Maps in every page now, which costs far less than a fault for each when it is first read.
void safetensors_prefault(const Safetensors *set);

#endif
