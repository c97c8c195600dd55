// Instructions that LLVM offers only for whole registers, applied to vectors of any length.

#include "llvm/integers.h"

enum { NARROWEST_BITS = 128 };

LLVMValueRef call_x86(const Codegen *cg, const char *const *names, LLVMValueRef a, LLVMValueRef b,
                      int ratio) {
    int lanes = lane_count(a), element_bits = element_bits_of(a), bits = NARROWEST_BITS;
    while (bits < lanes * element_bits && bits < integer_vector_bits(&cg->target))
        bits *= 2;
    int width = bits / element_bits, count = (lanes + width - 1) / width;
    LLVMValueRef *parts = NEW_ARRAY(cg->ir->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        LLVMValueRef args[] = {slice(cg, a, i * width, 1, width),
                               slice(cg, b, i * width, 1, width)};
        parts[i] = call_intrinsic(cg, names[bits == 512 ? 2 : bits == 256], NULL, 0, args, 2);
    }
    return slice(cg, concatenate(cg, parts, count), 0, 1, lanes / ratio);
}

LLVMValueRef add_products_in_pairs(const Codegen *cg, LLVMValueRef a, LLVMValueRef b) {
    static const char *const names[] = {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
                                        "llvm.x86.avx512.pmaddw.d.512"};
    if (!is_neon(&cg->target))
        return call_x86(cg, names, a, b, 2);
    LLVMTypeRef wide = shaped_like(cg->i32, a);
    LLVMValueRef first = LLVMBuildSExt(cg->builder, a, wide, "");
    LLVMValueRef products =
        LLVMBuildMul(cg->builder, first, LLVMBuildSExt(cg->builder, b, wide, ""), "");
    int pairs = lane_count(a) / 2;
    LLVMValueRef even = slice(cg, products, 0, 2, pairs);
    return LLVMBuildAdd(cg->builder, even, slice(cg, products, 1, 2, pairs), "");
}

LLVMValueRef high_half(const Codegen *cg, LLVMValueRef a, LLVMValueRef b) {
    static const char *const names[] = {"llvm.x86.sse2.pmulhu.w", "llvm.x86.avx2.pmulhu.w",
                                        "llvm.x86.avx512.pmulhu.w.512"};
    int bits = element_bits_of(a);
    if (bits == 16 && !is_neon(&cg->target))
        return call_x86(cg, names, a, b, 1);
    LLVMBuilderRef builder = cg->builder;
    LLVMTypeRef wide = shaped_like(LLVMIntTypeInContext(cg->context, 2 * (unsigned)bits), a);
    LLVMValueRef first = LLVMBuildZExt(builder, a, wide, "");
    LLVMValueRef product = LLVMBuildMul(builder, first, LLVMBuildZExt(builder, b, wide, ""), "");
    product = LLVMBuildLShr(builder, product, constant_like(product, bits), "");
    return LLVMBuildTrunc(builder, product, LLVMTypeOf(a), "");
}

// LLVM narrows each register by itself on AVX-512, and permutes after every step on AVX2.
bool can_pack(const Codegen *cg, int from, Type to) {
    int bits = integer_vector_bits(&cg->target);
    return bits > NARROWEST_BITS && from <= 32 && type_bits(to) < from &&
           cg->lanes * type_bits(to) == bits;
}

// An instruction takes two registers, and gives each block of its result a half from each. One
// permutation at the end undoes all that.
LLVMValueRef pack_lanes(const Codegen *cg, LLVMValueRef a, Type to) {
    static const char *const names[2][2][2] = {
        {{"llvm.x86.avx2.packuswb", "llvm.x86.avx2.packsswb"},
         {"llvm.x86.avx2.packusdw", "llvm.x86.avx2.packssdw"}},
        {{"llvm.x86.avx512.packuswb.512", "llvm.x86.avx512.packsswb.512"},
         {"llvm.x86.avx512.packusdw.512", "llvm.x86.avx512.packssdw.512"}}};
    enum { MOST_REGISTERS = 4 };
    int blocks = cg->target.vector_bits / NARROWEST_BITS;
    int registers = element_bits_of(a) / type_bits(to), width = cg->lanes / registers;
    LLVMValueRef parts[MOST_REGISTERS] = {0};
    for (int i = 0; i < registers; i++)
        parts[i] = slice(cg, a, i * width, 1, width);
    for (int count = registers / 2; count > 0; count /= 2) {
        const char *name =
            names[blocks == 4][element_bits_of(parts[0]) == 32][is_signed(to) || count > 1];
        for (int i = 0; i < count; i++)
            parts[i] = call_intrinsic(cg, name, NULL, 0, parts + (ptrdiff_t)2 * i, 2);
    }
    int64_t picks[MAX_MACHINE_LANES], run = width / blocks;
    for (int lane = 0; lane < cg->lanes; lane++)
        picks[lane] = lane % width / run * (run * registers) + lane / width * run + lane % run;
    return shuffle(cg, parts[0], NULL, picks, cg->lanes);
}
