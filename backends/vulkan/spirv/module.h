// Writes a SPIR-V module that has one compute shader. The compiler uses it for kernels, and the
// driver for the test that it gives each device.
//
// A value of ours is a SPIR-V scalar of the same width. Integers have no sign there, since each
// instruction says how it reads them. f16 and bf16 are 16-bit integers, since lowering has written
// out their arithmetic.

#ifndef VULKAN_SPIRV_MODULE_H
#define VULKAN_SPIRV_MODULE_H

#include "base/list.h"
#include "base/map.h"
#include "values/type.h"

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/spirv.h>

enum { SPIRV_HEADER_WORDS = 5 };
enum { MAIN_ID = 1, GLSL_INSTRUCTIONS }; // the first ids are always these

typedef LIST(uint32_t) Words;

// SPIR-V fixes the order of its sections, so each grows by itself until spirv_finish joins them.
typedef struct Spirv {
    Arena *arena;
    SpvId last_id;
    Words capabilities, decorations, declarations, locals, code;
    Words globals;         // the ids of those variables
    Map declared;          // the ids of types and constants, by their words as text
    SpvId pushed;          // the block of push constants
    uint32_t float_widths; // 32, 64, their sum or 0: the floats that it uses
} Spirv;

Spirv spirv_start(Arena *arena);
// The shader is all the code so far. Floats round to nearest even and have their special values;
// subnormals are kept only on request.
Words spirv_finish(Spirv *m, int threads, bool keeps_subnormals);

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, COUNT(((const uint32_t[]){__VA_ARGS__}))

// Adds an instruction with no result, as in DO(m, SpvOpBranch, label).
#define DO(m, ...) spirv_add(m, &(m)->code, WORDS(__VA_ARGS__))
void spirv_add(Spirv *m, Words *section, const uint32_t *words, int count);
// Adds one with a result, as in VALUE(m, SpvOpIAdd, SCH_U32, a, b). If that is a float, the driver
// may not fuse or regroup the operation.
#define VALUE(m, op, type, ...) spirv_value(m, type, WORDS(op, __VA_ARGS__))
SpvId spirv_value(Spirv *m, Type type, const uint32_t *words, int count);
// Forbids the same for the operation that gave any other value, and returns the value.
SpvId spirv_exactly(Spirv *m, SpvId value);
void spirv_require(Spirv *m, SpvCapability capability);

static inline bool is_native_float(Type type) {
    return is_float(type) && !is_half(type);
}

// Of the low bits of `encoding`.
SpvId spirv_constant(Spirv *m, Type type, uint64_t encoding);
// An integer whose value the driver gives when it makes the pipeline.
SpvId spirv_specialization(Spirv *m, Type type, uint32_t number);

// A pointer to a scalar or an array, with what a load or a store must say of it.
typedef struct Pointer {
    SpvId id;  // for an array in global memory, its 64-bit address
    Type type; // of the scalar, or of the array's elements
    SpvStorageClass storage;
    bool is_shared; // threads may pass values through it
} Pointer;

static inline bool is_global(Pointer pointer) {
    return pointer.storage == SpvStorageClassPhysicalStorageBuffer;
}

// A thread's own scalar, which is set here.
Pointer spirv_local(Spirv *m, Type type, SpvId value);
Pointer spirv_array(Spirv *m, SpvStorageClass storage, Type type, uint32_t length);
Pointer spirv_global_array(Type type, SpvId address);
// The position has 64 bits in global memory, and otherwise 32.
Pointer spirv_element(Spirv *m, Pointer array, SpvId position);
// The element that lies `offset` bytes into the array.
Pointer spirv_field(Spirv *m, Pointer array, size_t offset);
SpvId spirv_load(Spirv *m, Pointer from);
void spirv_store(Spirv *m, Pointer to, SpvId value);

// Reads a built-in input of 32 bits, or of a vector of three. Call it once for each.
SpvId spirv_built_in(Spirv *m, SpvBuiltIn which, bool is_vector);
// Reads one of the 64-bit push constants.
SpvId spirv_pushed_word(Spirv *m, int position);

typedef enum IfForm { WITHOUT_ELSE, WITH_ELSE } IfForm;
// Both return what the functions after them take.
SpvId spirv_if(Spirv *m, SpvId condition, IfForm form);
void spirv_else(Spirv *m, SpvId branch);
void spirv_end_if(Spirv *m, SpvId branch);
SpvId spirv_loop(Spirv *m);
void spirv_leave_loop_unless(Spirv *m, SpvId loop, SpvId condition);
void spirv_end_loop(Spirv *m, SpvId loop);

#endif
