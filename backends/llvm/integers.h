// What the files on vectors of integers share.

#ifndef LLVM_INTEGERS_H
#define LLVM_INTEGERS_H

#include "llvm/access.h"

// The narrowest integer type that holds the range: unsigned unless the range has negative values.
Type narrowest_type(Interval range);

static inline int narrowest_bits(Interval range) {
    return type_bits(narrowest_type(range));
}

// The same value without the casts around it that change only its type.
const Expr *without_widening(const Expr *e);

// integers.c

// The narrowest lanes in which `e` can be had without packing wider ones; 0 if it is the same in
// every lane.
int natural_bits(Codegen *cg, const Expr *e);
// A vector with the low bits of an integer's value, which is extended if its type is narrower.
LLVMValueRef emit_low_bits(Codegen *cg, const Expr *e, int bits);

// idioms.c

typedef enum IdiomKind {
    IDIOM_NONE,
    IDIOM_AVERAGE_DOWN,    // (a + b) >> 1
    IDIOM_AVERAGE_UP,      // (a + b + 1) >> 1
    IDIOM_HIGH_HALF,       // a * b >> 16
    IDIOM_ROUNDED_PRODUCT, // (a * b + 16384) >> 15
    IDIOM_SATURATING_ADD,
    IDIOM_SATURATING_SUB,
    IDIOM_DISTANCE, // abs(a - b)
} IdiomKind;

// An operation whose steps need wider lanes than its operands and its result.
typedef struct Idiom {
    IdiomKind kind;
    Type type; // that holds the operands
    const Expr *operands[2];
    int shift; // to the right, afterwards
} Idiom;

Idiom find_idiom(Codegen *cg, const Expr *e);

// fixed_point.c

bool has_idiom(const Codegen *cg, IdiomKind kind, Type type);
// In lanes as wide as the idiom's type.
LLVMValueRef emit_idiom(Codegen *cg, const Expr *e, const Idiom *idiom);
// A sum in 32-bit lanes, with products of 16-bit values taken in pairs; NULL if it has no such
// pair.
LLVMValueRef emit_paired_products(Codegen *cg, const Expr *sum);

// instructions.c

// Applies an instruction of two operands to vectors of any length. It has these three names, for
// registers of 128, 256 and 512 bits. Each lane of the result comes from `ratio` lanes of theirs.
LLVMValueRef call_x86(const Codegen *cg, const char *const *names, LLVMValueRef a, LLVMValueRef b,
                      int ratio);
// Whether pack_lanes can narrow lanes of `from` bits to `to`, and does it better than LLVM.
bool can_pack(const Codegen *cg, int from, Type to);
// Narrows signed lanes with saturation.
LLVMValueRef pack_lanes(const Codegen *cg, LLVMValueRef a, Type to);
// Of unsigned products.
LLVMValueRef high_half(const Codegen *cg, LLVMValueRef a, LLVMValueRef b);
// Of i16s, giving half as many i32s.
LLVMValueRef add_products_in_pairs(const Codegen *cg, LLVMValueRef a, LLVMValueRef b);

// pixels.c

// Whether `e` is a byte of an interleaved pixel, which load_colours can load.
bool is_colour(Codegen *cg, const Expr *e);
// 32-bit lanes whose halves are two colours of one pixel. A `high` of NULL is zero. NULL if they
// are anything else.
LLVMValueRef load_colours(Codegen *cg, const Expr *low, const Expr *high);
// NULL unless `e` converts a colour to f32.
LLVMValueRef emit_colour_as_float(Codegen *cg, const Expr *e);

#endif
