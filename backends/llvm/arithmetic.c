// The operators, with exactly the meaning that apply_op gives them. None can trap or give poison.

#include "llvm/integers.h"

#include <math.h>

static LLVMValueRef compare(const Codegen *cg, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
    static const struct {
        LLVMRealPredicate of_floats;
        LLVMIntPredicate of_signed, of_unsigned;
    } predicates[] = {
        [OP_LT] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        [OP_LE] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
        [OP_EQ] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
        [OP_NE] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
    };
    if (is_float(type))
        return LLVMBuildFCmp(cg->builder, predicates[op].of_floats, a, b, "");
    return LLVMBuildICmp(cg->builder,
                         is_signed(type) ? predicates[op].of_signed : predicates[op].of_unsigned, a,
                         b, "");
}

static LLVMValueRef choose(const Codegen *cg, LLVMValueRef condition, LLVMValueRef a,
                           LLVMValueRef b) {
    return LLVMBuildSelect(cg->builder, condition, a, b, "");
}

LLVMValueRef extreme(const Codegen *cg, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
    if (is_float(type))
        return choose(
            cg, op == OP_MIN ? compare(cg, OP_LT, type, a, b) : compare(cg, OP_LT, type, b, a), a,
            b);
    const char *name = is_signed(type) ? (op == OP_MIN ? "llvm.smin" : "llvm.smax")
                                       : (op == OP_MIN ? "llvm.umin" : "llvm.umax");
    return call_simple_intrinsic(cg, name, (LLVMValueRef[]){a, b}, 2);
}

static LLVMValueRef shift(const Codegen *cg, Op op, Type type, LLVMValueRef a, LLVMValueRef count) {
    LLVMValueRef last = constant_like(a, type_bits(type) - 1);
    LLVMValueRef is_in_range = LLVMBuildICmp(cg->builder, LLVMIntULE, count, last, "");
    if (op == OP_SHR && is_signed(type))
        return LLVMBuildAShr(cg->builder, a, choose(cg, is_in_range, count, last), "");
    LLVMValueRef shifted =
        LLVMBuildBinOp(cg->builder, op == OP_SHL ? LLVMShl : LLVMLShr, a, count, "");
    return choose(cg, is_in_range, shifted, constant_like(a, 0));
}

static LLVMValueRef real_like(const Codegen *cg, Type type, LLVMValueRef like, double value) {
    LLVMValueRef scalar = LLVMConstReal(scalar_type(cg, type), value);
    return LLVMTypeOf(like) == LLVMTypeOf(scalar) ? scalar : broadcast(cg, scalar);
}

// Truncates with saturation, in the form that becomes pack instructions.
static LLVMValueRef saturate(const Codegen *cg, Type to, LLVMValueRef a) {
    if (LLVMTypeOf(a) != cg->i32 && can_pack(cg, 32, to))
        return pack_lanes(cg, a, to);
    Interval range = interval_of_type(to);
    a = extreme(cg, OP_MAX, SCH_I32, a, constant_like(a, (int64_t)range.lo));
    a = extreme(cg, OP_MIN, SCH_I32, a, constant_like(a, (int64_t)range.hi));
    return LLVMBuildTrunc(cg->builder, a, shaped_like(scalar_type(cg, to), a), "");
}

enum { AVX2_FLOATS = 8 };

static bool converts_on_avx2(const Codegen *cg, const Expr *e) {
    return e->args[0]->type == SCH_F32 && e->flags & HAS_LANE && !cg->device &&
           integer_vector_bits(&cg->target) == 256 && cg->lanes % AVX2_FLOATS == 0;
}

// To i32. It gives the least of those for a NaN, and for all that does not fit.
static LLVMValueRef convert_on_avx2(const Codegen *cg, LLVMValueRef a, bool rounds) {
    const char *name = rounds ? "llvm.x86.avx.cvt.ps2dq.256" : "llvm.x86.avx.cvtt.ps2dq.256";
    LLVMValueRef parts[MAX_MACHINE_LANES / AVX2_FLOATS];
    for (int i = 0; i < cg->lanes / AVX2_FLOATS; i++) {
        LLVMValueRef part = slice(cg, a, i * AVX2_FLOATS, 1, AVX2_FLOATS);
        parts[i] = call_intrinsic(cg, name, NULL, 0, &part, 1);
    }
    return concatenate(cg, parts, cg->lanes / AVX2_FLOATS);
}

static LLVMValueRef saturate_to_i32_on_avx2(const Codegen *cg, LLVMValueRef a) {
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef result = convert_on_avx2(cg, a, false);
    LLVMValueRef is_beyond = compare(cg, OP_LE, SCH_F32, real_like(cg, SCH_F32, a, 0x1p31), a);
    result = LLVMBuildXor(builder, result,
                          LLVMBuildSExt(builder, is_beyond, LLVMTypeOf(result), ""), "");
    return choose(cg, compare(cg, OP_EQ, SCH_F32, a, a), result, constant_like(result, 0));
}

// Clamps first, where the result's range says that it must, since LLVM's saturating conversion is
// scalarised on AVX2. With `rounds`, `a` is not yet rounded.
static LLVMValueRef float_to_integer(const Codegen *cg, const Expr *e, LLVMValueRef a,
                                     bool rounds) {
    Type to = e->type, from = e->args[0]->type;
    Interval range = interval_of_type(to);
    bool may_underflow = e->range.lo == range.lo, may_overflow = e->range.hi == range.hi;
    if (converts_on_avx2(cg, e) && to == SCH_I32 && may_underflow && may_overflow)
        return saturate_to_i32_on_avx2(cg, a);
    // Packing takes the least i32 to 0, which is right for a NaN too.
    if (converts_on_avx2(cg, e) && is_unsigned(to) && type_bits(to) < 32) {
        if (may_overflow)
            a = extreme(cg, OP_MIN, from, real_like(cg, from, a, (double)range.hi), a);
        return saturate(cg, to, convert_on_avx2(cg, a, rounds));
    }
    double beyond = (double)(range.hi + 1);
    double largest = type_bits(to) < 32 ? (double)range.hi
                     : from == SCH_F32  ? nextafterf((float)beyond, 0)
                                        : nextafter(beyond, 0);
    LLVMValueRef clamped = a;
    if (may_underflow)
        clamped = extreme(cg, OP_MAX, from, clamped, real_like(cg, from, a, (double)range.lo));
    if (may_overflow)
        clamped = extreme(cg, OP_MIN, from, clamped, real_like(cg, from, a, largest));
    if (is_signed(to) && may_underflow && may_overflow) // only then can it be NaN
        clamped = choose(cg, compare(cg, OP_EQ, from, a, a), clamped, constant_like(a, 0));

    if (type_bits(to) < 32) {
        LLVMTypeRef types[] = {shaped_like(cg->i32, a), LLVMTypeOf(a)};
        return saturate(cg, to,
                        rounds ? call_intrinsic(cg, "llvm.lrint", types, 2, &clamped, 1)
                               : LLVMBuildFPToSI(cg->builder, clamped, types[0], ""));
    }
    LLVMValueRef result = LLVMBuildCast(cg->builder, is_signed(to) ? LLVMFPToSI : LLVMFPToUI,
                                        clamped, shaped_like(scalar_type(cg, to), a), "");
    if (!may_overflow || (Wide)largest == range.hi)
        return result;
    LLVMValueRef is_beyond = compare(cg, OP_LE, from, real_like(cg, from, a, beyond), a);
    return choose(cg, is_beyond, constant_like(result, (int64_t)range.hi), result);
}

// Before AVX-512, x86 converts between floats and 64-bit integers a lane at a time.
static bool lacks_wide_conversions(const Codegen *cg, const Expr *e) {
    return e->flags & HAS_LANE && !cg->device && !is_neon(&cg->target) &&
           cg->target.narrowest_masked_bits > 8;
}

// Added to the encoding of 1.5 * 2^52, an integer of up to 51 bits is that float's excess.
static LLVMValueRef wide_integer_to_float(const Codegen *cg, LLVMValueRef a, LLVMTypeRef type) {
    enum { BITS = 51 };
    LLVMBuilderRef builder = cg->builder;
    LLVMTypeRef reals = shaped_like(scalar_type(cg, SCH_F64), a);
    LLVMValueRef offset = constant_like(a, (int64_t)round_float(SCH_F64, 0x1.8p52));
    LLVMValueRef usual = LLVMBuildFSub(
        builder, LLVMBuildBitCast(builder, LLVMBuildAdd(builder, a, offset, ""), reals, ""),
        LLVMBuildBitCast(builder, offset, reals, ""), "");
    usual = LLVMBuildFPCast(builder, usual, type, "");
    LLVMValueRef excess =
        LLVMBuildLShr(builder, LLVMBuildAdd(builder, a, constant_like(a, (int64_t)1 << BITS), ""),
                      constant_like(a, BITS + 1), "");
    RarePath path = begin_rare_path(cg, LLVMBuildIsNotNull(builder, excess, ""));
    return end_rare_path(cg, path, LLVMBuildSIToFP(builder, a, type, ""), usual);
}

// Most results fit in 32 bits.
static LLVMValueRef float_to_wide_integer(const Codegen *cg, const Expr *e, LLVMValueRef a) {
    LLVMBuilderRef builder = cg->builder;
    Type from = e->args[0]->type;
    LLVMValueRef usual =
        LLVMBuildFreeze(builder, LLVMBuildFPToSI(builder, a, shaped_like(cg->i32, a), ""), "");
    usual = LLVMBuildSExt(builder, usual, shaped_like(cg->i64, a), "");
    LLVMValueRef size = call_simple_intrinsic(cg, "llvm.fabs", &a, 1);
    RarePath path = begin_rare_path(
        cg, LLVMBuildFCmp(builder, LLVMRealUGE, size, real_like(cg, from, a, 0x1p31), ""));
    return end_rare_path(cg, path, float_to_integer(cg, e, a, false), usual);
}

LLVMValueRef emit_rounding_cast(Codegen *cg, const Expr *e) {
    const Expr *rounded = e->args[0];
    if (!cg->target.converts_to_nearest || e->op != OP_CAST || rounded->op != OP_ROUND ||
        rounded->type != SCH_F32 || !is_integer(e->type) || type_bits(e->type) >= 32)
        return NULL;
    return float_to_integer(cg, e, emit_expr(cg, rounded->args[0]), true);
}

static LLVMValueRef convert(const Codegen *cg, const Expr *e, LLVMValueRef a) {
    LLVMBuilderRef builder = cg->builder;
    const Expr *source = e->args[0];
    Type to = e->type, from = source->type;
    LLVMTypeRef type = shaped_like(scalar_type(cg, to), a),
                half = shaped_like(LLVMHalfTypeInContext(cg->context), a);
    if (from == SCH_F16)
        return LLVMBuildFPExt(builder, LLVMBuildBitCast(builder, a, half, ""), type, "");
    if (to == SCH_F16)
        return LLVMBuildBitCast(builder, LLVMBuildFPTrunc(builder, a, half, ""), type, "");
    if (to == SCH_BOOL)
        return compare(cg, OP_NE, from, a, constant_like(a, 0));
    if (is_float(from) && to == SCH_I64 && lacks_wide_conversions(cg, e))
        return float_to_wide_integer(cg, e, a);
    if (is_float(from))
        return is_float(to) ? LLVMBuildFPCast(builder, a, type, "")
                            : float_to_integer(cg, e, a, false);
    if (!is_float(to))
        return LLVMBuildIntCast2(builder, a, type, is_signed(from), "");
    if (interval_contains(interval_of_type(SCH_I32),
                          source->range)) // the only fast vector conversion
        return LLVMBuildSIToFP(
            builder, LLVMBuildIntCast2(builder, a, shaped_like(cg->i32, a), is_signed(from), ""),
            type, "");
    if (is_signed(from) && source->op != OP_LOAD && element_bits_of(a) == 64 &&
        lacks_wide_conversions(cg, e) && source->depth >= cg->routine->loop_depth)
        return wide_integer_to_float(cg, a, type);
    return LLVMBuildCast(builder, is_signed(from) ? LLVMSIToFP : LLVMUIToFP, a, type, "");
}

LLVMValueRef emit_operator(Codegen *cg, const Expr *e, LLVMValueRef *args) {
    static const LLVMOpcode integer_opcodes[] = {
        [OP_ADD] = LLVMAdd, [OP_SUB] = LLVMSub, [OP_MUL] = LLVMMul,
        [OP_AND] = LLVMAnd, [OP_OR] = LLVMOr,   [OP_XOR] = LLVMXor};
    static const LLVMOpcode float_opcodes[] = {
        [OP_ADD] = LLVMFAdd, [OP_SUB] = LLVMFSub, [OP_MUL] = LLVMFMul};
    static const char *const intrinsics[] = {
        [OP_FLOOR] = "llvm.floor", [OP_CEIL] = "llvm.ceil", [OP_ROUND] = "llvm.roundeven",
        [OP_TRUNC] = "llvm.trunc", [OP_SQRT] = "llvm.sqrt", [OP_FMA] = "llvm.fma"};
    LLVMBuilderRef builder = cg->builder;
    Type type = e->args[0]->type;
    LLVMValueRef a = args[0], b = e->count > 1 ? args[1] : a;
    switch (e->op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
        return LLVMBuildBinOp(builder, (is_float(type) ? float_opcodes : integer_opcodes)[e->op], a,
                              b, "");
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return LLVMBuildBinOp(builder, integer_opcodes[e->op], a, b, "");
    case OP_DIV:
    case OP_MOD:
        return is_float(type) ? LLVMBuildFDiv(builder, a, b, "") : divide_integers(cg, e, a, b);
    case OP_NEG:
        return is_float(type) ? LLVMBuildFNeg(builder, a, "") : LLVMBuildNeg(builder, a, "");
    case OP_NOT:
        return LLVMBuildNot(builder, a, "");
    case OP_ABS:
        if (is_float(type))
            return call_simple_intrinsic(cg, "llvm.fabs", args, 1);
        return choose(cg, compare(cg, OP_LT, type, a, constant_like(a, 0)),
                      LLVMBuildNeg(builder, a, ""), a);
    case OP_MIN:
    case OP_MAX:
        return extreme(cg, e->op, type, a, b);
    case OP_CHECKED:
        return extreme(cg, OP_MIN, type, extreme(cg, OP_MAX, type, a, b), args[2]);
    case OP_SHL:
    case OP_SHR:
        return shift(cg, e->op, type, a, b);
    case OP_POPCOUNT:
        return call_simple_intrinsic(cg, "llvm.ctpop", args, 1);
    case OP_CLZ:
    case OP_CTZ: // the second operand says that 0 has a result too
        return call_simple_intrinsic(cg, e->op == OP_CLZ ? "llvm.ctlz" : "llvm.cttz",
                                     (LLVMValueRef[]){a, LLVMConstNull(scalar_type(cg, SCH_BOOL))},
                                     2);
    case OP_SELECT:
        return choose(cg, a, b, args[2]);
    case OP_CAST:
        return convert(cg, e, a);
    case OP_BITCAST:
        return LLVMBuildBitCast(builder, a, shaped_like(scalar_type(cg, e->type), a), "");
    default:
        if (is_comparison(e->op))
            return compare(cg, e->op, type, a, b);
        return call_simple_intrinsic(cg, intrinsics[e->op], args, e->count);
    }
}
