// A program's output files: what is checked before its work, and how they are written after it.

#ifndef OUTPUT_SAVE_H
#define OUTPUT_SAVE_H

#include "outputs.h"

// Whether two paths lead to one regular file, or to one that does not exist yet.
bool is_same_file(const char *first, const char *second);

// The rest return false after filling in `problem`.

// Refuses a name such as b.jpg, whose extension belongs to a well-known format other than the one
// that will be written. `extension` is that one's, such as ".npy".
bool check_extension(const char *path, const char *extension, OutputProblem *problem);

// Whether save_files would accept the paths now. It does not look at the contents.
bool can_save_files(const OutputFile *files, int count, OutputProblem *problem);

// As write_outputs. A signal that ends the program meanwhile leaves no temporary file behind, and a
// closed pipe or a limit on file size is an error like any other.
bool save_files(const OutputFile *files, int count, OutputProblem *problem);

#endif
