// Writes a SPIR-V module that has one compute shader. The compiler uses it for kernels, and the
// driver for the test that it gives each device.

#ifndef VULKAN_SPIRV_MODULE_H
#define VULKAN_SPIRV_MODULE_H

#include "base/list.h"
#include "base/map.h"

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/spirv.h>

enum { SPIRV_HEADER_WORDS = 5 };

typedef LIST(uint32_t) Words;

// SPIR-V fixes the order of its sections, so each grows by itself until spirv_finish joins them.
typedef struct Spirv {
    Arena *arena;
    SpvId last_id;
    Words capabilities, decorations, declarations, locals, code;
    Words globals; // the ids of those variables
    Map declared;  // the ids of types and constants, by their words as text
    SpvId glsl;    // the set of extended instructions
    SpvId pushed;  // the block of push constants, once it is used
    bool has_f32, has_f64;
} Spirv;

Spirv spirv_start(Arena *arena);
// The shader is all the code so far. Floats round to nearest even and have their special values;
// subnormals are kept only on request.
Words spirv_finish(Spirv *m, int threads, bool keeps_subnormals);

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, COUNT(((const uint32_t[]){__VA_ARGS__}))

// Adds an instruction with no result, as in DO(m, SpvOpStore, pointer, value).
#define DO(m, ...) spirv_add(m, &(m)->code, WORDS(__VA_ARGS__))
void spirv_add(Spirv *m, Words *section, const uint32_t *words, int count);
// Adds one with a result, whose type comes first, as in VALUE(m, SpvOpIAdd, type, a, b).
#define VALUE(m, ...) spirv_value(m, &(m)->code, WORDS(__VA_ARGS__))
SpvId spirv_value(Spirv *m, Words *section, const uint32_t *words, int count);
// Forbids the driver to fuse or regroup the operation that gave this value, and returns the value.
SpvId spirv_exactly(Spirv *m, SpvId value);
void spirv_require(Spirv *m, SpvCapability capability);

// Integers have no sign here, since each instruction says how it reads them.
SpvId spirv_integer_type(Spirv *m, int bits);
SpvId spirv_float_type(Spirv *m, int bits);
SpvId spirv_bool_type(Spirv *m);
SpvId spirv_array_type(Spirv *m, SpvId element, uint32_t count);
SpvId spirv_pointer_type(Spirv *m, SpvStorageClass storage, SpvId pointee);

// Of the low bits of `value`.
SpvId spirv_integer(Spirv *m, int bits, uint64_t value);
SpvId spirv_float(Spirv *m, int bits, uint64_t encoding);
SpvId spirv_bool(Spirv *m, bool value);
SpvId spirv_zero(Spirv *m, SpvId type);
// An integer whose value the driver gives when it makes the pipeline.
SpvId spirv_specialization(Spirv *m, int bits, uint32_t number);

// Returns a pointer to it.
SpvId spirv_variable(Spirv *m, SpvStorageClass storage, SpvId type);
// Reads a built-in input of 32 bits, or of a vector of three. Call it once for each.
SpvId spirv_built_in(Spirv *m, SpvBuiltIn which, bool is_vector);
// Reads one of the 64-bit push constants.
SpvId spirv_pushed_word(Spirv *m, int position);

// A pointer to the integer that lies `offset` bytes after an address in global memory. Both are
// 64-bit values.
SpvId spirv_global_pointer(Spirv *m, int bits, SpvId address, SpvId offset);

// Both return what the functions after them take. Every `if` has its `else`.
SpvId spirv_if(Spirv *m, SpvId condition);
void spirv_else(Spirv *m, SpvId branch);
void spirv_end_if(Spirv *m, SpvId branch);
SpvId spirv_loop(Spirv *m);
void spirv_leave_loop_unless(Spirv *m, SpvId loop, SpvId condition);
void spirv_end_loop(Spirv *m, SpvId loop);

#endif
