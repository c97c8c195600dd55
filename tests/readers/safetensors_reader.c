// The tensors of a file that is accepted lie inside it, and can be found by name.

#include "reader.h"

#include "weights/safetensors.h"

#include <string.h>

bool read_input(const char *bytes, size_t length) {
    Safetensors set = {0};
    Error error = {""};
    bool is_accepted =
        safetensors_add_file(&set, write_input("model.safetensors", bytes, length), &error);
    insist(is_accepted || *error.text, "the refusal has no message");
    for (size_t i = 0; is_accepted && i < set.tensor_count; i++) {
        const Tensor *tensor = &set.tensors[i];
        insist(safetensors_find(&set, tensor->name) == tensor, "a tensor cannot be found");
        insist(!tensor->bytes || memmem(bytes, length, tensor->data, tensor->bytes),
               "a tensor is not in the file");
    }
    safetensors_close(&set);
    return is_accepted;
}
