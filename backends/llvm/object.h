// An ahead-of-time object, as the code generator sees it. Free of LLVM's headers.

#ifndef LLVM_OBJECT_H
#define LLVM_OBJECT_H

#include "base/list.h"
#include "values/type.h"

// The pipeline for one kind of CPU.
typedef struct LevelCode {
    const char *target, *model, *features;
    const char *bitcode, *description;
    size_t bitcode_size, description_size;
} LevelCode;

typedef struct ObjectCode {
    const char *function, *release;
    LIST(Type) parameters;  // of the function; TYPE_NONE for a buffer
    LIST(LevelCode) levels; // the best first
} ObjectCode;

#endif
