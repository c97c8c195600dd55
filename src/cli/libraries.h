// The shared libraries of --load, which hold an algorithm's extern functions.

#ifndef CLI_LIBRARIES_H
#define CLI_LIBRARIES_H

#include "options.h"

// Binds each C function of the kernel from the first library that has it. The libraries stay loaded
// until the program ends. Returns false after reporting an error.
bool bind_functions(const SchKernel *kernel, SchCall *call, PathList libraries);

#endif
