// The operators for which a GPU has a shorter way than a CPU.

#include "cuda/codegen/nvptx.h"

#include "ir/shorthand.h"
#include "values/arithmetic.h"

#include <math.h>

static LLVMValueRef lane_of(const Codegen *cg, LLVMValueRef value, int lane) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind
               ? LLVMBuildExtractElement(cg->builder, value, constant_i32(cg, lane), "")
               : value;
}

// e^x times 2^shift, or with no shift if that is NULL. Lowering leaves an exp of f32 only where the
// math mode allows an approximation.
static LLVMValueRef approximate_exp(const Codegen *cg, LLVMValueRef x, LLVMValueRef shift) {
    bool is_vector = LLVMGetTypeKind(LLVMTypeOf(x)) == LLVMVectorTypeKind;
    for (int lane = 0; lane < (is_vector ? cg->lanes : 1); lane++) {
        LLVMValueRef args[] = {lane_of(cg, x, lane),
                               LLVMConstReal(scalar_type(cg, SCH_F32), M_LOG2E), shift};
        LLVMValueRef power = shift ? call_simple_intrinsic(cg, "llvm.fma", args, COUNT(args))
                                   : LLVMBuildFMul(cg->builder, args[0], args[1], "");
        LLVMValueRef value = call_intrinsic(cg, "llvm.nvvm.ex2.approx.ftz.f", NULL, 0, &power, 1);
        x = is_vector ? LLVMBuildInsertElement(cg->builder, x, value, constant_i32(cg, lane), "")
                      : value;
    }
    return x;
}

// The k of a factor 2^k that was built from its encoding, as `online` does to scale its weights; or
// NULL.
static const Expr *exponent_of(Ir *ir, const Expr *factor) {
    const Expr *bits = factor->op == OP_BITCAST ? factor->args[0] : NULL;
    if (!bits || bits->flags & HAS_LANE || bits->op != OP_SHL ||
        !is_constant_value(bits->args[1], FRACTION_BITS_F32))
        return NULL;
    return make_cast(ir, SCH_F32, with_integer(ir, OP_SUB, bits->args[0], BIAS_F32));
}

// Converting two at once takes a quarter of the time of converting one.
static LLVMValueRef narrow_to_halves(const Codegen *cg, const Expr *e, LLVMValueRef singles) {
    LLVMBuilderRef builder = cg->builder;
    const char *name = e->type == SCH_F16 ? "llvm.nvvm.ff2f16x2.rn" : "llvm.nvvm.ff2bf16x2.rn";
    int count = e->flags & HAS_LANE ? cg->lanes : 1, pairs = (count + 1) / 2;
    LLVMValueRef words = LLVMGetPoison(LLVMVectorType(cg->i32, (unsigned)pairs));
    for (int i = 0; i < pairs; i++) {
        LLVMValueRef high_and_low[] = {lane_of(cg, singles, 2 * i + (2 * i + 1 < count)),
                                       lane_of(cg, singles, 2 * i)};
        LLVMValueRef pair = call_intrinsic(cg, name, NULL, 0, high_and_low, 2);
        words = LLVMBuildInsertElement(builder, words, LLVMBuildBitCast(builder, pair, cg->i32, ""),
                                       constant_i32(cg, i), "");
    }
    LLVMValueRef halves = LLVMBuildBitCast(
        builder, words, LLVMVectorType(scalar_type(cg, e->type), 2 * (unsigned)pairs), "");
    return e->flags & HAS_LANE ? slice(cg, halves, 0, 1, count) : lane_of(cg, halves, 0);
}

// The hardware's min and max differ from ours only if the second operand is NaN, and in the sign of
// a zero. A partial result is never NaN, and regrouping may change that sign.
static bool is_partial_extreme(const Expr *e) {
    return (e->op == OP_MIN || e->op == OP_MAX) && is_float(e->type) && e->args[1]->op == OP_LOAD &&
           e->args[1]->buffer->holds_partial_results;
}

// A product by a power of two that is below 1 is exact unless it is subnormal, which no exponential
// would show. So a difference may take it in, as attention's does with its scale.
static LLVMValueRef emit_power(Codegen *cg, const Expr *e) {
    const Expr *product = e->op == OP_SUB && e->args[0]->op == OP_MUL ? e->args[0] : NULL;
    int exponent;
    if (!product || !is_constant(product->args[1]) ||
        frexp(float_value(SCH_F32, product->args[1]->value), &exponent) != 0.5 || exponent > 0)
        return emit_expr(cg, e);
    LLVMValueRef args[] = {emit_expr(cg, product->args[0]), emit_expr(cg, product->args[1]),
                           LLVMBuildFNeg(cg->builder, emit_expr(cg, e->args[1]), "")};
    for (int i = 0; e->flags & HAS_LANE && i < COUNT(args); i++)
        args[i] = broadcast(cg, args[i]);
    return call_simple_intrinsic(cg, "llvm.fma", args, COUNT(args));
}

LLVMValueRef emit_device_operator(Codegen *cg, const Expr *e, LLVMValueRef *args) {
    if (is_comparison(e->op))
        return emit_narrow_comparison(cg, e);
    if (e->op == OP_EXP)
        return approximate_exp(cg, emit_power(cg, e->args[0]), NULL);
    const Expr *shift =
        e->op == OP_MUL && e->args[0]->op == OP_EXP ? exponent_of(cg->ir, e->args[1]) : NULL;
    if (shift)
        return approximate_exp(cg, emit_power(cg, e->args[0]->args[0]), emit_expr(cg, shift));
    if (e->op == OP_CAST && is_half(e->type))
        return narrow_to_halves(cg, e, args[0]);
    if (is_partial_extreme(e))
        return call_simple_intrinsic(cg, e->op == OP_MIN ? "llvm.minnum" : "llvm.maxnum", args, 2);
    return NULL;
}
