// What an ahead-of-time object hands to the runtime.
//
// An object depends on the structs below, on Services, on Launch and CheckReport, on the slots of
// its entry, and on its description (runtime/description.c) with the operators that it names by
// number; and, for Vulkan, on backends/vulkan/spirv/interface.h. Together those are a format. Any
// addition to them raises OBJECT_FORMAT, so that an older runtime refuses the object. A change that
// older objects cannot survive raises OLDEST_OBJECT_FORMAT too.

#ifndef RUNTIME_OBJECT_H
#define RUNTIME_OBJECT_H

#include "runtime/workspace.h"

enum { OBJECT_FORMAT = 2, OLDEST_OBJECT_FORMAT = 1 };

// Every member of both is an 8-byte word.

typedef struct ObjectLevel {
    const char *target;
    const char *features; // that the CPU must have, as in "+avx,+fma"
    KernelEntry *entry;
    const char *description;
    uint64_t description_size;
} ObjectLevel;

struct SchObject {
    // These three keep their places in every format, so that any runtime can explain a refusal.
    uint64_t format;
    const char *function;
    const char *release; // of the compiler

    struct LoadedObject *_Atomic loaded; // NULL until its first use
    uint64_t level_count;
    ObjectLevel levels[]; // the best first
};

#endif
