// The instructions for the idioms of fixed-point arithmetic.

#include "llvm/integers.h"

#define OF(type) (1U << (type))
enum {
    SIGNED = OF(SCH_I8) | OF(SCH_I16) | OF(SCH_I32),
    UNSIGNED = OF(SCH_U8) | OF(SCH_U16) | OF(SCH_U32),
};

typedef enum Machines { ON_ALL, ON_X86, ON_SSSE3, ON_NEON } Machines;

typedef struct Instruction {
    IdiomKind kind;
    unsigned types;
    Machines machines;
    // One intrinsic for any vector, or one for each size of x86's registers. With none, the idiom
    // is written out without widening.
    const char *names[3];
} Instruction;

// The first row that fits is taken.
// clang-format off
static const Instruction instructions[] = {
    {IDIOM_AVERAGE_UP, OF(SCH_U8), ON_X86,
     {"llvm.x86.sse2.pavg.b", "llvm.x86.avx2.pavg.b", "llvm.x86.avx512.pavg.b.512"}},
    {IDIOM_AVERAGE_UP, OF(SCH_U16), ON_X86,
     {"llvm.x86.sse2.pavg.w", "llvm.x86.avx2.pavg.w", "llvm.x86.avx512.pavg.w.512"}},
    {IDIOM_HIGH_HALF, OF(SCH_I16), ON_X86,
     {"llvm.x86.sse2.pmulh.w", "llvm.x86.avx2.pmulh.w", "llvm.x86.avx512.pmulh.w.512"}},
    {IDIOM_HIGH_HALF, OF(SCH_U16), ON_X86,
     {"llvm.x86.sse2.pmulhu.w", "llvm.x86.avx2.pmulhu.w", "llvm.x86.avx512.pmulhu.w.512"}},
    {IDIOM_ROUNDED_PRODUCT, OF(SCH_I16), ON_SSSE3,
     {"llvm.x86.ssse3.pmul.hr.sw.128", "llvm.x86.avx2.pmul.hr.sw", "llvm.x86.avx512.pmul.hr.sw.512"}},

    {IDIOM_AVERAGE_UP,      UNSIGNED,    ON_NEON, {"llvm.aarch64.neon.urhadd"}},
    {IDIOM_AVERAGE_UP,      SIGNED,      ON_NEON, {"llvm.aarch64.neon.srhadd"}},
    {IDIOM_AVERAGE_DOWN,    UNSIGNED,    ON_NEON, {"llvm.aarch64.neon.uhadd"}},
    {IDIOM_AVERAGE_DOWN,    SIGNED,      ON_NEON, {"llvm.aarch64.neon.shadd"}},
    {IDIOM_ROUNDED_PRODUCT, OF(SCH_I16), ON_NEON, {"llvm.aarch64.neon.sqrdmulh"}},
    {IDIOM_DISTANCE,        UNSIGNED,    ON_NEON, {"llvm.aarch64.neon.uabd"}},
    {IDIOM_DISTANCE,        SIGNED,      ON_NEON, {"llvm.aarch64.neon.sabd"}},

    {IDIOM_SATURATING_ADD, UNSIGNED,          ON_ALL, {"llvm.uadd.sat"}},
    {IDIOM_SATURATING_ADD, SIGNED,            ON_ALL, {"llvm.sadd.sat"}},
    {IDIOM_SATURATING_SUB, UNSIGNED,          ON_ALL, {"llvm.usub.sat"}},
    {IDIOM_SATURATING_SUB, SIGNED,            ON_ALL, {"llvm.ssub.sat"}},
    {IDIOM_AVERAGE_UP,     SIGNED | UNSIGNED, ON_ALL, {NULL}},
    {IDIOM_AVERAGE_DOWN,   SIGNED | UNSIGNED, ON_ALL, {NULL}},
    {IDIOM_DISTANCE,       SIGNED | UNSIGNED, ON_ALL, {NULL}},
};
// clang-format on

static bool is_among(const Target *target, Machines machines) {
    return machines == ON_ALL || (is_neon(target)        ? machines == ON_NEON
                                  : machines == ON_SSSE3 ? target->dot_products >= DOT_SSSE3
                                                         : machines == ON_X86);
}

static const Instruction *find_instruction(const Codegen *cg, IdiomKind kind, Type type) {
    for (const Instruction *row = instructions; row < instructions + COUNT(instructions); row++)
        if (row->kind == kind && row->types & OF(type) && is_among(&cg->target, row->machines))
            return row;
    return NULL;
}

bool has_idiom(const Codegen *cg, IdiomKind kind, Type type) {
    return find_instruction(cg, kind, type) != NULL;
}

static LLVMValueRef shift_right(const Codegen *cg, Type type, LLVMValueRef a, int count) {
    return LLVMBuildBinOp(cg->builder, is_signed(type) ? LLVMAShr : LLVMLShr, a,
                          constant_like(a, count), "");
}

static LLVMValueRef write_out(const Codegen *cg, const Idiom *idiom, LLVMValueRef a,
                              LLVMValueRef b) {
    LLVMBuilderRef builder = cg->builder;
    if (idiom->kind == IDIOM_DISTANCE) {
        LLVMValueRef greater = extreme(cg, OP_MAX, idiom->type, a, b);
        return LLVMBuildSub(builder, greater, extreme(cg, OP_MIN, idiom->type, a, b), "");
    }
    // A sum is twice the bits that both have, plus those that only one has.
    LLVMValueRef half = shift_right(cg, idiom->type, LLVMBuildXor(builder, a, b, ""), 1);
    return idiom->kind == IDIOM_AVERAGE_UP
               ? LLVMBuildSub(builder, LLVMBuildOr(builder, a, b, ""), half, "")
               : LLVMBuildAdd(builder, LLVMBuildAnd(builder, a, b, ""), half, "");
}

// NEON's intrinsics take whole registers only.
static LLVMValueRef call_neon(const Codegen *cg, const char *name, const LLVMValueRef *operands) {
    int width = cg->target.vector_bits / element_bits_of(operands[0]), count = 0;
    LLVMValueRef parts[MAX_MACHINE_LANES];
    for (int first = 0; first < cg->lanes; first += width) {
        LLVMValueRef args[] = {slice(cg, operands[0], first, 1, width),
                               slice(cg, operands[1], first, 1, width)};
        parts[count++] = call_simple_intrinsic(cg, name, args, 2);
    }
    return slice(cg, concatenate(cg, parts, count), 0, 1, cg->lanes);
}

LLVMValueRef emit_idiom(Codegen *cg, const Expr *e, const Idiom *idiom) {
    const Instruction *row = find_instruction(cg, idiom->kind, idiom->type);
    LLVMValueRef args[2];
    for (int i = 0; i < 2; i++)
        args[i] = emit_low_bits(cg, idiom->operands[i], type_bits(idiom->type));
    LLVMValueRef value = row->names[1]              ? call_x86(cg, row->names, args[0], args[1], 1)
                         : row->machines == ON_NEON ? call_neon(cg, row->names[0], args)
                         : row->names[0] ? call_simple_intrinsic(cg, row->names[0], args, 2)
                                         : write_out(cg, idiom, args[0], args[1]);
    if (idiom->kind != IDIOM_SATURATING_ADD && idiom->kind != IDIOM_SATURATING_SUB)
        return shift_right(cg, idiom->type, value, idiom->shift);
    value = extreme(cg, OP_MAX, idiom->type, value, constant_like(value, (int64_t)e->range.lo));
    return extreme(cg, OP_MIN, idiom->type, value, constant_like(value, (int64_t)e->range.hi));
}

// A longer sum is taken in several parts, which bounds the work on one whose terms are shared.
enum { MOST_TERMS = 16 };

typedef struct Terms {
    const Expr *products[MOST_TERMS], *others[MOST_TERMS];
    int product_count, other_count;
} Terms;

static bool is_short_factor(Codegen *cg, const Expr *e) {
    return interval_contains(interval_of_type(SCH_I16), e->range) && natural_bits(cg, e) <= 16;
}

static const Expr *factor(const Expr *product, int side) {
    return product->args[side ^ !(product->args[0]->flags & HAS_LANE)]; // one that varies is first
}

// Such a product is best done in 32 bits, even if 16 would hold it.
static bool scales_a_colour(Codegen *cg, const Expr *product) {
    return is_colour(cg, factor(product, 0));
}

// `room` is how many terms `e` may become.
static void find_terms(Codegen *cg, const Expr *e, int room, Terms *terms) {
    e = without_widening(e);
    bool is_wide = e->flags & HAS_LANE && narrowest_bits(e->range) >= 32;
    if (is_wide && e->op == OP_ADD && room > 1) {
        int before = terms->product_count + terms->other_count;
        bool is_first_shorter = e->args[0]->size < e->args[1]->size;
        find_terms(cg, e->args[!is_first_shorter], room - 1, terms);
        find_terms(cg, e->args[is_first_shorter],
                   room - (terms->product_count + terms->other_count - before), terms);
    } else if (e->op == OP_MUL && (is_wide || scales_a_colour(cg, e)) &&
               is_short_factor(cg, e->args[0]) && is_short_factor(cg, e->args[1])) {
        terms->products[terms->product_count++] = e;
    } else {
        terms->others[terms->other_count++] = e;
    }
}

// One factor of each product, in turns. The second product may be NULL, for zero.
static LLVMValueRef paired_factors(Codegen *cg, const Expr *const *products, int side) {
    const Expr *first = factor(products[0], side);
    const Expr *second = products[1] ? factor(products[1], side) : NULL;
    LLVMValueRef colours = load_colours(cg, first, second);
    if (colours) {
        LLVMTypeRef halves = LLVMVectorType(scalar_type(cg, SCH_I16), 2U * cg->lanes);
        return LLVMBuildBitCast(cg->builder, colours, halves, "");
    }
    LLVMValueRef both[2] = {emit_low_bits(cg, first, 16)};
    both[1] = second ? emit_low_bits(cg, second, 16) : constant_like(both[0], 0);
    return interleave(cg, both, 2);
}

static LLVMValueRef multiply_pair(Codegen *cg, const Expr *const *products) {
    LLVMValueRef first = paired_factors(cg, products, 0);
    return add_products_in_pairs(cg, first, paired_factors(cg, products, 1));
}

// NEON multiplies, widens and adds in one instruction, which LLVM finds.
LLVMValueRef emit_paired_products(Codegen *cg, const Expr *sum) {
    Terms terms = {0};
    if (!is_neon(&cg->target))
        find_terms(cg, sum, MOST_TERMS, &terms);
    if (terms.product_count < 2)
        return NULL;
    if (terms.product_count % 2 && !scales_a_colour(cg, terms.products[terms.product_count - 1]))
        terms.others[terms.other_count++] = terms.products[--terms.product_count];
    LLVMValueRef total = LLVMConstNull(LLVMVectorType(cg->i32, (unsigned)cg->lanes));
    for (int i = 0; i < terms.other_count; i++)
        total = LLVMBuildAdd(cg->builder, total, emit_low_bits(cg, terms.others[i], 32), "");
    for (int i = 0; i < terms.product_count; i += 2)
        total = LLVMBuildAdd(cg->builder, total, multiply_pair(cg, terms.products + i), "");
    return total;
}
