// Generated code, and an ahead-of-time object as the code generator sees it. Free of LLVM's
// headers.

#ifndef LLVM_OBJECT_H
#define LLVM_OBJECT_H

#include "base/list.h"
#include "values/type.h"

// The symbol of a kernel's KernelEntry.
#define KERNEL_SYMBOL "sch_kernel"

typedef struct Code {
    const char *bytes;
    size_t size;
} Code;

// A pipeline's code is that of its kernel, and then that of each unit that the kernel calls.
typedef struct Part {
    const char *symbol; // of its entry
    Code code;
} Part;
typedef LIST(Part) PartList;

// The pipeline for one kind of CPU.
typedef struct LevelCode {
    const char *target, *model, *features;
    Code bitcode;
    const char *description;
    size_t description_size;
} LevelCode;

typedef struct ObjectCode {
    const char *function, *release;
    LIST(Type) parameters;  // of the function; TYPE_NONE for a buffer
    LIST(LevelCode) levels; // the best first
} ObjectCode;

#endif
