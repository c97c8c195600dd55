// Writing NumPy's .npy format.

#ifndef GPT_NPY_H
#define GPT_NPY_H

#include "support/support.h"

// The file appears whole or not at all. A name such as config.json is refused.
bool npy_write_matrix(const char *path, const float *values, size_t rows, size_t columns,
                      Error *error);

#endif
