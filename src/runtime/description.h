// A kernel's signature and traits as bytes, in which form they travel in an object.

#ifndef RUNTIME_DESCRIPTION_H
#define RUNTIME_DESCRIPTION_H

#include "runtime/kernel.h"

typedef LIST(int) PositionList;

typedef struct Description {
    Signature signature; // without FootprintProgram.stored, which only a compile reads
    KernelTraits traits;
    PositionList parameters; // of the plain C function, as positions in the signature
} Description;

typedef LIST(char) ByteList;

// Both put the result in the arena, and fail through it. The strings of the second point into
// `bytes`.
ByteList write_description(Arena *arena, Description description);
Description read_description(Arena *arena, uint64_t format, const char *bytes, size_t size);

#endif
