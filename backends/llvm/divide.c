// Euclidean division of integers. No machine divides vectors of them, so those are multiplied by a
// reciprocal, or divided as floats.

#include "values/float_format.h"
#include "llvm/integers.h"

enum { DIGITS_OF_F32 = 24 };

static LLVMValueRef sign_mask(const Codegen *cg, Type type, LLVMValueRef a) {
    return LLVMBuildAShr(cg->builder, a, constant_like(a, type_bits(type) - 1), "");
}

static bool is_power_of_two(const Expr *e) {
    return is_constant(e) && e->range.lo > 0 && !(e->value & (e->value - 1));
}

// A dividend that leaves room in its lanes needs only a plain multiply and a shift, where LLVM
// would take the high half of a wider product. NULL if there is no room.
static LLVMValueRef short_quotient(const Codegen *cg, const Expr *e, LLVMValueRef a) {
    if (!is_constant(e->args[1]) || e->args[1]->range.lo <= 0 || type_bits(e->type) != 32)
        return NULL;
    int twos = __builtin_ctzll(e->args[1]->value);
    Wide divisor = e->args[1]->range.lo >> twos, largest = e->args[0]->range.hi >> twos;
    for (int bits = 1; bits < 32 && divisor > 1; bits++) {
        Wide unit = (Wide)1 << bits, factor = unit / divisor + 1;
        if ((factor * divisor - unit) * largest >= unit || factor * largest > UINT32_MAX)
            continue;
        a = LLVMBuildLShr(cg->builder, a, constant_like(a, twos), "");
        a = LLVMBuildMul(cg->builder, a, constant_like(a, (int64_t)factor), "");
        return LLVMBuildLShr(cg->builder, a, constant_like(a, bits), "");
    }
    return NULL;
}

static LLVMValueRef with_bits(const Codegen *cg, LLVMValueRef a, int bits) {
    LLVMTypeRef element = LLVMIntTypeInContext(cg->context, (unsigned)bits);
    return LLVMBuildIntCast2(cg->builder, a, shaped_like(element, a), false, "");
}

// For a divisor that is the same in every lane, by figure 4.1 of Granlund and Montgomery's
// "Division by invariant integers using multiplication". The one real division is of scalars, and
// leaves the loop.
static LLVMValueRef quotient_by_reciprocal(const Codegen *cg, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = cg->builder;
    int bits = element_bits_of(a) < 16 ? 16 : element_bits_of(a);
    LLVMValueRef one = constant_i64(cg, 1), no = LLVMConstNull(scalar_type(cg, SCH_BOOL));
    LLVMValueRef divisor =
        with_bits(cg, LLVMBuildExtractElement(builder, b, constant_i32(cg, 0), ""), 64);
    LLVMValueRef zeros = call_simple_intrinsic(
        cg, "llvm.ctlz", (LLVMValueRef[]){LLVMBuildSub(builder, divisor, one, ""), no}, 2);
    LLVMValueRef digits = LLVMBuildSub(builder, constant_i64(cg, 64), zeros, "");
    LLVMValueRef gap = LLVMBuildSub(builder, LLVMBuildShl(builder, one, digits, ""), divisor, "");
    LLVMValueRef factor =
        LLVMBuildUDiv(builder, LLVMBuildShl(builder, gap, constant_i64(cg, bits), ""), divisor, "");
    factor = broadcast(cg, with_bits(cg, LLVMBuildAdd(builder, factor, one, ""), bits));
    LLVMValueRef counts[2] = {extreme(cg, OP_MIN, SCH_U64, digits, one)};
    counts[1] = LLVMBuildSub(builder, digits, counts[0], "");
    for (int i = 0; i < 2; i++)
        counts[i] = broadcast(cg, with_bits(cg, counts[i], bits));

    LLVMValueRef dividend = with_bits(cg, a, bits), high = high_half(cg, dividend, factor);
    LLVMValueRef rest =
        LLVMBuildLShr(builder, LLVMBuildSub(builder, dividend, high, ""), counts[0], "");
    LLVMValueRef quotient =
        LLVMBuildLShr(builder, LLVMBuildAdd(builder, high, rest, ""), counts[1], "");
    return with_bits(cg, quotient, element_bits_of(a));
}

static LLVMValueRef as_floats(const Codegen *cg, LLVMValueRef a, Wide largest, Type type) {
    return LLVMBuildCast(cg->builder, largest <= INT32_MAX ? LLVMSIToFP : LLVMUIToFP,
                         with_bits(cg, a, 32), shaped_like(scalar_type(cg, type), a), "");
}

// A quotient that is no whole number is further from the next one than its rounding error, as long
// as the dividend has no more digits than the float.
static LLVMValueRef quotient_of_floats(const Codegen *cg, const Expr *e, LLVMValueRef a,
                                       LLVMValueRef b) {
    Interval dividends = e->args[0]->range, divisors = e->args[1]->range;
    Wide largest = wide_max(dividends.hi, ~dividends.lo);
    Type type = largest < 1 << DIGITS_OF_F32 ? SCH_F32 : SCH_F64;
    LLVMValueRef dividend = as_floats(cg, a, largest, type);
    LLVMValueRef quotient = LLVMBuildFDiv(
        cg->builder, dividend, as_floats(cg, b, wide_max(divisors.hi, -divisors.lo), type), "");
    quotient = LLVMBuildCast(cg->builder, largest <= INT32_MAX ? LLVMFPToSI : LLVMFPToUI, quotient,
                             shaped_like(cg->i32, a), "");
    return with_bits(cg, quotient, element_bits_of(a));
}

// Takes each pair of 16-bit lanes as one of 32 bits, which masks and shifts can part and join. To
// widen them in order would take twice as many instructions, all of them shuffles.
static LLVMValueRef quotient_of_pairs(const Codegen *cg, const Expr *e, LLVMValueRef a,
                                      LLVMValueRef b) {
    LLVMBuilderRef builder = cg->builder;
    LLVMTypeRef pairs = LLVMVectorType(cg->i32, (unsigned)lane_count(a) / 2);
    LLVMValueRef both[] = {LLVMBuildBitCast(builder, a, pairs, ""),
                           LLVMBuildBitCast(builder, b, pairs, "")};
    LLVMValueRef half = constant_like(both[0], 16), evens[2], odds[2];
    for (int i = 0; i < 2; i++) {
        evens[i] = LLVMBuildAnd(builder, both[i], constant_like(half, UINT16_MAX), "");
        odds[i] = LLVMBuildLShr(builder, both[i], half, "");
    }
    LLVMValueRef even = quotient_of_floats(cg, e, evens[0], evens[1]);
    LLVMValueRef odd = LLVMBuildShl(builder, quotient_of_floats(cg, e, odds[0], odds[1]), half, "");
    return LLVMBuildBitCast(builder, LLVMBuildOr(builder, even, odd, ""), LLVMTypeOf(a), "");
}

// Most 64-bit integers, and nearly all indices, fit in the fraction of an f64. Put there, under the
// exponent of 2^52, they become floats with no conversion, which AVX2 lacks.
static LLVMValueRef wide_quotient(Codegen *cg, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = cg->builder;
    LLVMTypeRef reals = shaped_like(scalar_type(cg, SCH_F64), a);
    LLVMValueRef exponent = constant_like(a, (int64_t)round_float(SCH_F64, 0x1p52));
    LLVMValueRef offset = LLVMBuildBitCast(builder, exponent, reals, ""), floats[] = {a, b};
    for (int i = 0; i < COUNT(floats); i++)
        floats[i] = LLVMBuildFSub(
            builder,
            LLVMBuildBitCast(builder, LLVMBuildOr(builder, floats[i], exponent, ""), reals, ""),
            offset, "");
    LLVMValueRef usual = LLVMBuildFDiv(builder, floats[0], floats[1], "");
    usual = LLVMBuildFAdd(builder, call_simple_intrinsic(cg, "llvm.floor", &usual, 1), offset, "");
    usual =
        LLVMBuildXor(builder, LLVMBuildBitCast(builder, usual, LLVMTypeOf(a), ""), exponent, "");
    LLVMValueRef excess = LLVMBuildLShr(builder, LLVMBuildOr(builder, a, b, ""),
                                        constant_like(a, fraction_bits_of(SCH_F64)), "");
    RarePath path = begin_rare_path(cg, LLVMBuildIsNotNull(builder, excess, ""));
    return end_rare_path(cg, path, LLVMBuildUDiv(builder, a, b, ""), usual);
}

static LLVMValueRef unsigned_quotient(Codegen *cg, const Expr *e, LLVMValueRef a, LLVMValueRef b) {
    bool is_of_indices = e->type == TYPE_INDEX || (e->type == SCH_I64 && !(e->flags & HAS_LOAD));
    if (cg->device || !(e->flags & HAS_LANE) ||
        (is_constant(e->args[1]) && (!is_of_indices || is_power_of_two(e->args[1]))))
        return LLVMBuildUDiv(cg->builder, a, b, "");
    if (element_bits_of(a) == 64) {
        present_probe(cg)->divides |= !is_of_indices;
        return cg->target.has_fma ? wide_quotient(cg, a, b) : LLVMBuildUDiv(cg->builder, a, b, "");
    }
    if (!(e->args[1]->flags & HAS_LANE))
        return quotient_by_reciprocal(cg, a, b);
    bool fills_registers =
        element_bits_of(a) == 16 && cg->lanes * 16 % integer_vector_bits(&cg->target) == 0;
    return fills_registers ? quotient_of_pairs(cg, e, a, b) : quotient_of_floats(cg, e, a, b);
}

// With a positive divisor, a negative dividend is complemented, divided and complemented back.
static LLVMValueRef floor_quotient(Codegen *cg, const Expr *e, LLVMValueRef a, LLVMValueRef b) {
    if (e->args[0]->range.lo >= 0) {
        LLVMValueRef quotient = short_quotient(cg, e, a);
        return quotient ? quotient : unsigned_quotient(cg, e, a, b);
    }
    if (is_power_of_two(e->args[1]))
        return LLVMBuildAShr(cg->builder, a, constant_like(a, __builtin_ctzll(e->args[1]->value)),
                             "");
    LLVMValueRef sign = sign_mask(cg, e->type, a);
    return LLVMBuildXor(
        cg->builder, unsigned_quotient(cg, e, LLVMBuildXor(cg->builder, a, sign, ""), b), sign, "");
}

// Divides by the divisor's magnitude, which as an unsigned number is right even for the minimum.
LLVMValueRef divide_integers(Codegen *cg, const Expr *e, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = cg->builder;
    const Expr *divisor = e->args[1];
    if (e->op == OP_MOD && is_power_of_two(divisor))
        return LLVMBuildAnd(builder, a, constant_like(a, (int64_t)(divisor->value - 1)), "");

    LLVMValueRef zero = constant_like(a, 0),
                 is_zero = LLVMBuildICmp(builder, LLVMIntEQ, b, zero, "");
    LLVMValueRef is_negative = LLVMBuildICmp(
                     builder, divisor->range.lo < 0 ? LLVMIntSLT : LLVMIntULT, b, zero, ""),
                 magnitude = b;
    if (!is_constant(divisor) ||
        divisor->range.lo <= 0) { // a lane that is masked off may hold anything
        magnitude = LLVMBuildSelect(builder, is_negative, LLVMBuildNeg(builder, b, ""), b, "");
        magnitude = extreme(cg, OP_MAX, SCH_U64, LLVMBuildFreeze(builder, magnitude, ""),
                            constant_like(a, 1));
    }
    LLVMValueRef quotient = floor_quotient(cg, e, a, magnitude);
    LLVMValueRef result =
        e->op == OP_MOD
            ? LLVMBuildSub(builder, a, LLVMBuildMul(builder, quotient, magnitude, ""), "")
            : LLVMBuildSelect(builder, is_negative, LLVMBuildNeg(builder, quotient, ""), quotient,
                              "");
    return LLVMBuildSelect(builder, is_zero, zero, result, "");
}
