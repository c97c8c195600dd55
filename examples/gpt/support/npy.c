#include "support/npy.h"

#include "save.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the weights are read, and the logits written, as little-endian floats");

// The magic string, the version and the header's length take 10 bytes; the data starts at 128.
enum { HEADER_LENGTH = 118 };

typedef struct Matrix {
    const float *values;
    size_t rows, columns;
} Matrix;

static bool write_matrix(FILE *file, const void *contents) {
    const Matrix *matrix = contents;
    char header[HEADER_LENGTH];
    snprintf(header, sizeof header,
             "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", matrix->rows,
             matrix->columns);
    size_t count = matrix->rows * matrix->columns;
    return fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER_LENGTH, 0, HEADER_LENGTH - 1,
                   header) > 0 &&
           fwrite(matrix->values, sizeof(float), count, file) == count;
}

bool npy_write_matrix(const char *path, const float *values, size_t rows, size_t columns,
                      Error *error) {
    OutputFile file = {path, &(Matrix){values, rows, columns}, write_matrix, NULL};
    OutputProblem problem;
    return (check_extension(path, ".npy", &problem) && save_files(&file, 1, &problem)) ||
           FAIL(error, "%s", problem.text);
}
