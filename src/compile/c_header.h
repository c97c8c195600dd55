// The C side of an ahead-of-time object: the name of its function, and its header.

#ifndef COMPILE_C_HEADER_H
#define COMPILE_C_HEADER_H

#include "runtime/description.h"

// Fails unless both C and C++ programs can declare and link a function of this name.
void check_function_name(Arena *arena, const char *name);

const char *write_header(Arena *arena, const char *function, NameList targets,
                         const Description *description);

#endif
