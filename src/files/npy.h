// NumPy's .npy files, to and from arrays (array.h).

#ifndef FILES_NPY_H
#define FILES_NPY_H

#include <sched/runtime.h>
#include <stdio.h>

// Takes either order, either byte order and format versions 1 to 3, from a file or a pipe. The
// minimums are 0. Returns false after reporting why not; free `array->data` either way.
bool read_npy(const char *path, SchBuffer *array);

// Takes a SchBuffer, and writes the bytes that numpy.save would. Returns false with errno set.
bool write_npy(FILE *file, const void *contents);

// "np.float32".
const char *numpy_type_name(SchType type);

#endif
