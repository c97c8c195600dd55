// Dot products. Each operand is emitted as a vector with several elements for each 32-bit lane, one
// for each of a group of steps, and the target's instruction sums a group's products.

#include "llvm/integers.h"

#include <llvm/Config/llvm-config.h>

enum { NARROWEST_BITS = 128 };

typedef struct Operands {
    LLVMValueRef values[2];
    bool is_signed[2];
} Operands;

static int bits_of(LLVMValueRef vector) {
    LLVMTypeRef type = LLVMTypeOf(vector);
    return (int)(LLVMGetVectorSize(type) * LLVMGetIntTypeWidth(LLVMGetElementType(type)));
}

static LLVMTypeRef integers(const Codegen *cg, int element_bits, int bits) {
    return LLVMVectorType(LLVMIntTypeInContext(cg->context, (unsigned)element_bits),
                          (unsigned)(bits / element_bits));
}

static LLVMValueRef viewed_as(const Codegen *cg, int element_bits, LLVMValueRef vector) {
    return LLVMBuildBitCast(cg->builder, vector, integers(cg, element_bits, bits_of(vector)), "");
}

static LLVMValueRef add(const Codegen *cg, LLVMValueRef sum, LLVMValueRef term) {
    return sum ? LLVMBuildAdd(cg->builder, sum, term, "") : term;
}

// The bytes at even or at odd places, as i16s.
static LLVMValueRef widen_bytes(const Codegen *cg, const Operands *operands, int side, bool odd) {
    LLVMValueRef words = viewed_as(cg, 16, operands->values[side]), eight = constant_like(words, 8);
    words = odd ? words : LLVMBuildShl(cg->builder, words, eight, "");
    return LLVMBuildBinOp(cg->builder, operands->is_signed[side] ? LLVMAShr : LLVMLShr, words,
                          eight, "");
}

static LLVMValueRef dot_by_widening(const Codegen *cg, const Operands *operands) {
    LLVMValueRef sum = NULL;
    for (int odd = 0; odd < 2; odd++) {
        LLVMValueRef a = widen_bytes(cg, operands, 0, odd);
        sum = add(cg, sum, add_products_in_pairs(cg, a, widen_bytes(cg, operands, 1, odd)));
    }
    return sum;
}

// VNNI takes unsigned and then signed bytes. NEON takes two of one kind, that of the second.
static LLVMValueRef dot_instruction(const Codegen *cg, LLVMValueRef sum, LLVMValueRef a,
                                    LLVMValueRef b, bool is_signed) {
    static const char *const names[] = {"llvm.x86.avx512.vpdpbusd.128",
                                        "llvm.x86.avx512.vpdpbusd.256",
                                        "llvm.x86.avx512.vpdpbusd.512"};
    LLVMTypeRef types[] = {integers(cg, 32, bits_of(a)), LLVMTypeOf(a)};
    LLVMValueRef args[] = {sum ? sum : LLVMConstNull(types[0]), a, b};
    if (is_neon(&cg->target))
        return call_intrinsic(cg, is_signed ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.udot",
                              types, 2, args, 3);
    for (int i = 1; i < 3 && LLVM_VERSION_MAJOR < 22; i++)
        args[i] = viewed_as(cg, 32, args[i]);
    return call_intrinsic(cg, names[bits_of(a) / 256], NULL, 0, args, 3);
}

// An operand of the wrong kind is moved by 128, and the sum of the other one makes up for that.
static LLVMValueRef dot_natively(const Codegen *cg, LLVMValueRef sum, Operands operands) {
    bool is_signed = operands.is_signed[1] || !is_neon(&cg->target);
    bool wanted[] = {is_signed && is_neon(&cg->target), is_signed};
    int side = operands.is_signed[0] == wanted[0];
    LLVMValueRef *values = operands.values;
    if (operands.is_signed[side] == wanted[side])
        return dot_instruction(cg, sum, values[0], values[1], is_signed);
    values[side] = LLVMBuildXor(cg->builder, values[side], constant_like(values[side], 0x80), "");
    sum = dot_instruction(cg, sum, values[0], values[1], is_signed);
    values[side] = constant_like(values[side], 1);
    LLVMValueRef others = dot_instruction(cg, NULL, values[0], values[1], is_signed);
    return add(
        cg, sum,
        LLVMBuildMul(cg->builder, others, constant_like(others, wanted[side] ? 128 : -128), ""));
}

static Wide magnitude(const Expr *e) {
    return wide_max(-e->range.lo, e->range.hi);
}

// Of i32, in the shortest register that holds the vector.
static int register_lanes(const Codegen *cg) {
    int width = NARROWEST_BITS / 32;
    while (width < cg->lanes)
        width *= 2;
    return width;
}

// The operands of one group of steps, in the shortest register that holds them.
static Operands emit_operands(Codegen *cg, const Expr *const *factors, const Type *types,
                              const Expr *step, int first) {
    Ir *ir = cg->ir;
    const Expr *lane = cg->lane;
    int lanes = cg->lanes, group = 32 / type_bits(types[0]), width = register_lanes(cg);
    const Expr *count = index_constant(ir, (int64_t)lanes * group),
               *element = map_get(&cg->elements, count);
    if (!element) {
        Symbol symbol = *lane->symbol;
        symbol.range.hi = constant_term(count) - 1;
        element = make_symbol(ir, TYPE_INDEX, symbol);
        map_put(ir->arena, &cg->elements, count, element);
    }
    const Expr *size = index_constant(ir, group);
    const Expr *values[] = {index_div(ir, element, size),
                            index_offset(ir, index_mod(ir, element, size), first)};
    Substitution spread = substitution(ir, (const Expr *[]){lane, step}, values, 2);

    Operands operands;
    cg->lane = element;
    cg->lanes = lanes * group;
    for (int i = 0; i < 2; i++) {
        LLVMValueRef value =
            emit_expr(cg, make_cast(ir, types[i], rewrite(&spread.rewriter, factors[i])));
        operands.values[i] = slice(cg, broadcast(cg, value), 0, 1, width * group);
        operands.is_signed[i] = is_signed(types[i]);
    }
    cg->lane = lane;
    cg->lanes = lanes;
    return operands;
}

static LLVMValueRef emit_dot4(Codegen *cg, const Expr *e, int steps, LLVMValueRef sum) {
    static const char *const unsigned_by_signed[] = {"llvm.x86.ssse3.pmadd.ub.sw.128",
                                                     "llvm.x86.avx2.pmadd.ub.sw",
                                                     "llvm.x86.avx512.pmaddubs.w.512"};
    DotProducts kind = cg->target.dot_products;
    bool is_swapped =
        e->args[0]->range.lo < 0 || (e->args[0]->range.hi <= INT8_MAX && e->args[1]->range.lo >= 0);
    const Expr *factors[] = {e->args[is_swapped], e->args[!is_swapped]};
    Type types[2];
    types[1] = factors[1]->range.hi <= INT8_MAX ? SCH_I8 : SCH_U8;
    types[0] = factors[0]->range.lo < 0 || (is_neon(&cg->target) && types[1] == SCH_I8 &&
                                            factors[0]->range.hi <= INT8_MAX)
                   ? SCH_I8
                   : SCH_U8;

    // pmaddubsw saturates, so it serves only while pairs of products, and sums of those, fit in
    // i16.
    Wide room = INT16_MAX / wide_max(2 * magnitude(factors[0]) * magnitude(factors[1]), 1);
    bool sums_in_i16 = (kind == DOT_SSSE3 || kind == DOT_AVX2) && types[0] == SCH_U8 &&
                       types[1] == SCH_I8 && room > 0;
    LLVMValueRef pairs = NULL;
    for (int group = 0; group < steps / 4; group++) {
        Operands operands = emit_operands(cg, factors, types, e->args[2], 4 * group);
        if (kind == DOT_VNNI || kind == DOT_NEON_DOTPROD)
            sum = dot_natively(cg, sum, operands);
        else if (sums_in_i16)
            pairs =
                add(cg, pairs,
                    call_x86(cg, unsigned_by_signed, operands.values[0], operands.values[1], 2));
        else
            sum = add(cg, sum, dot_by_widening(cg, &operands));
        if (pairs && ((group + 1) % room == 0 || group + 1 == steps / 4)) {
            sum = add(cg, sum, add_products_in_pairs(cg, pairs, constant_like(pairs, 1)));
            pairs = NULL;
        }
    }
    return sum;
}

static LLVMValueRef emit_dot2(Codegen *cg, const Expr *e, int steps, LLVMValueRef sum) {
    for (int first = 0; first < steps; first += 2) {
        Operands operands =
            emit_operands(cg, e->args, (Type[]){SCH_I16, SCH_I16}, e->args[2], first);
        sum = add(cg, sum, add_products_in_pairs(cg, operands.values[0], operands.values[1]));
    }
    return sum;
}

static LLVMValueRef dot_bf16_natively(const Codegen *cg, LLVMValueRef sum,
                                      const Operands *operands) {
    static const char *const names[] = {"llvm.x86.avx512bf16.dpbf16ps.128",
                                        "llvm.x86.avx512bf16.dpbf16ps.256",
                                        "llvm.x86.avx512bf16.dpbf16ps.512"};
    const LLVMValueRef *values = operands->values;
    LLVMTypeRef type =
        LLVMVectorType(LLVMBFloatTypeInContext(cg->context), (unsigned)lane_count(values[0]));
    LLVMValueRef args[] = {sum, LLVMBuildBitCast(cg->builder, values[0], type, ""),
                           LLVMBuildBitCast(cg->builder, values[1], type, "")};
    return call_intrinsic(cg, names[bits_of(values[0]) / 256], NULL, 0, args, 3);
}

// A bf16 is the upper half of an f32, so a mask widens the odd step and a shift the even one.
static LLVMValueRef dot_bf16_by_widening(const Codegen *cg, LLVMValueRef sum,
                                         const Operands *operands) {
    LLVMBuilderRef builder = cg->builder;
    for (int odd = 1; odd >= 0; odd--) {
        LLVMValueRef args[] = {NULL, NULL, sum};
        for (int side = 0; side < 2; side++) {
            LLVMValueRef pairs = viewed_as(cg, 32, operands->values[side]);
            LLVMValueRef bits =
                odd ? LLVMBuildAnd(builder, pairs, constant_like(pairs, -0x10000), "")
                    : LLVMBuildShl(builder, pairs, constant_like(pairs, 16), "");
            args[side] = LLVMBuildBitCast(builder, bits, LLVMTypeOf(sum), "");
        }
        sum = cg->target.has_fma
                  ? call_simple_intrinsic(cg, "llvm.fma", args, 3)
                  : LLVMBuildFAdd(builder, sum, LLVMBuildFMul(builder, args[0], args[1], ""), "");
    }
    return sum;
}

static LLVMValueRef emit_dot_bf16(Codegen *cg, const Expr *e, int steps, LLVMValueRef sum) {
    if (!sum) {
        LLVMValueRef nothing = broadcast(cg, emit_expr(cg, make_float(cg->ir, SCH_F32, -0.0)));
        sum = slice(cg, nothing, 0, 1, register_lanes(cg));
    }
    for (int first = 0; first < steps; first += 2) {
        Operands operands =
            emit_operands(cg, e->args, (Type[]){SCH_I16, SCH_I16}, e->args[2], first);
        sum = cg->target.has_bf16_dot_products ? dot_bf16_natively(cg, sum, &operands)
                                               : dot_bf16_by_widening(cg, sum, &operands);
    }
    return sum;
}

static int steps_of(const Expr *e) {
    return (int)e->args[2]->range.hi + 1;
}

static LLVMValueRef emit_dot_from(Codegen *cg, const Expr *e, LLVMValueRef start) {
    LLVMValueRef sums = (e->op == OP_DOT4     ? emit_dot4
                         : e->type == SCH_F32 ? emit_dot_bf16
                                              : emit_dot2)(cg, e, steps_of(e), start);
    return slice(cg, sums, 0, 1, cg->lanes);
}

LLVMValueRef emit_dot_product(Codegen *cg, const Expr *e) {
    return emit_dot_from(cg, e, NULL);
}

// A longer chain of integer instructions starts from zero, so that it need not wait for the one
// before. Floats always go on from the sum so far, as they do in an edge tile.
static bool continues_sum(const Expr *e) {
    return e->op == OP_DOT4 ? steps_of(e) == 4 : e->op == OP_DOT2 && e->type == SCH_F32;
}

LLVMValueRef emit_dot_step(Codegen *cg, const Expr *sum) {
    if (sum->op != OP_ADD || !continues_sum(sum->args[1]))
        return NULL;
    LLVMValueRef start = broadcast(cg, emit_expr(cg, sum->args[0]));
    return emit_dot_from(cg, sum->args[1], slice(cg, start, 0, 1, register_lanes(cg)));
}
