// Writing the format that safetensors.h reads.

#ifndef GPT_SAFETENSORS_WRITE_H
#define GPT_SAFETENSORS_WRITE_H

#include "weights/safetensors.h"

#include <jansson.h>
#include <stdio.h>

typedef struct SafetensorsContents {
    const Tensor *tensors;
    size_t count;
    json_t *metadata; // an object of strings, or NULL
} SafetensorsContents;

// For OutputFile.write: takes a SafetensorsContents, and returns false with errno set.
bool write_safetensors_file(FILE *file, const void *contents);

#endif
