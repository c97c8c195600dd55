// What loads and stores share: where the lanes of an access lie, and how to move them about.
//
// No access touches memory beyond the first and last elements of the lanes that are on.

#ifndef LLVM_ACCESS_H
#define LLVM_ACCESS_H

#include "llvm/codegen.h"

// The most accesses that are done together.
enum { MAX_GROUP = 16 };

typedef struct Access {
    const Buffer *buffer;
    LLVMTypeRef element;
    const Expr *index;

    // If the lanes are at constant offsets from the lowest of them; otherwise `span` is 0.
    const Expr *lowest;
    int64_t offsets[MAX_MACHINE_LANES];
    int64_t span;
    int64_t stride; // if the offsets rise evenly, and otherwise 0
} Access;

// Accesses of one statement to neighbouring elements, lowest first. Each lane has a row of `count`
// elements, so they can be done as rows and then shuffled.
typedef struct AccessGroup {
    const Expr *members[MAX_GROUP];
    int count;           // 0 if there is no gain
    bool is_interleaved; // each row begins where the last ends
} AccessGroup;

// access.c
Access locate_access(Codegen *cg, const Expr *load);
// For an index that is the same in every lane, or a vector of addresses otherwise.
LLVMValueRef address_of(Codegen *cg, const Access *access, const Expr *index);
// The same, counted from `base` and not from the start of the buffer.
LLVMValueRef address_from(Codegen *cg, const Access *access, LLVMValueRef base, const Expr *index);
// `offset` counts elements, and may be a vector.
LLVMValueRef advance(const Codegen *cg, const Access *access, LLVMValueRef address,
                     LLVMValueRef offset);
// The terms of the index that are at least this deep.
const Expr *terms_from(Ir *ir, const Expr *index, int depth);
// Finds, if the lanes fill their span, which lane is at each offset.
bool is_permutation(const Codegen *cg, const Access *access, int64_t *lane_at);
// The load of the element that is so many further on.
const Expr *neighbour(const Codegen *cg, const Access *access, int offset);
// The group around the access, among the loads that are keys of `siblings`.
AccessGroup find_group(Codegen *cg, const Access *access, const Map *siblings);

// `count` is 0 for a scalar.
LLVMValueRef plain_load(Codegen *cg, const Access *access, LLVMValueRef address, int64_t count);
LLVMValueRef plain_store(Codegen *cg, const Access *access, LLVMValueRef address,
                         LLVMValueRef value);
// A masked load or gather, or with `stored` a masked store or scatter. Lanes that are off load 0.
LLVMValueRef masked_access(Codegen *cg, const Access *access, LLVMValueRef mask,
                           LLVMValueRef stored);
// The same at `address`, which is a vector of addresses for a gather or a scatter.
LLVMValueRef call_masked(Codegen *cg, const Access *access, LLVMValueRef address, LLVMValueRef mask,
                         LLVMValueRef stored);

// gather.c. Every lane must be on.
LLVMValueRef lane_value(Codegen *cg, const Expr *e, int lane);
LLVMValueRef lane_address(Codegen *cg, const Access *access, int lane);
// Loads a value of this type from each lane's address.
LLVMValueRef gather_lanes(Codegen *cg, const Access *access, LLVMTypeRef type);
// Loads `count` elements from each as one word, of 64 bits at most.
void gather_neighbours(Codegen *cg, const Access *first, int count, LLVMValueRef *values);

// near_gather.c. The last calls `gather_anywhere` for vectors whose lanes turn out not to be near.
typedef LLVMValueRef Gatherer(Codegen *cg, const Access *access, LLVMTypeRef type);
bool may_be_near(Codegen *cg, const Access *access);
LLVMValueRef gather_if_far(Codegen *cg, const Access *access, LLVMTypeRef type,
                           Gatherer *gather_anywhere);

// permute.c. Of a table of `count` entries at `address`; the access needs no buffer. A position
// outside it gives any value.
LLVMValueRef permute_entries(Codegen *cg, const Access *access, LLVMValueRef address, int count,
                             const Expr *position);

// load.c. Ignores the mask, and needs a span.
LLVMValueRef load_and_shuffle(Codegen *cg, const Access *access);

// window.c. If it pays, puts the loads at small offsets from this one in Routine.loaded_early.
void load_window(Codegen *cg, const Access *access);

// shuffle.c. `b` may be NULL.
LLVMValueRef shuffle(const Codegen *cg, LLVMValueRef a, LLVMValueRef b, const int64_t *picks,
                     int count);
// `count` lanes, `step` apart.
LLVMValueRef slice(const Codegen *cg, LLVMValueRef vector, int first, int step, int count);
// Of vectors of one type.
LLVMValueRef concatenate(const Codegen *cg, const LLVMValueRef *parts, int count);
LLVMValueRef interleave(const Codegen *cg, const LLVMValueRef *parts, int count);
// Transposes each block of `count` lanes across `count` vectors; `count` is a power of two.
void transpose_blocks(const Codegen *cg, LLVMValueRef *vectors, int count);

#endif
