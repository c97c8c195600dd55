// The operators, with exactly the meaning that apply_op gives them. SPIR-V leaves more undefined,
// so a divisor, a shift's count and a float that becomes an integer are first made safe.

#include "vulkan/codegen/shader.h"

#include "ir/narrow.h"
#include "values/float_format.h"

// The instruction for an operator on each kind of type, where it has one.
static const struct {
    SpvOp of_floats, of_signed, of_unsigned, of_bools;
} opcodes[] = {
    [OP_ADD] = {SpvOpFAdd, SpvOpIAdd, SpvOpIAdd, 0},
    [OP_SUB] = {SpvOpFSub, SpvOpISub, SpvOpISub, 0},
    [OP_MUL] = {SpvOpFMul, SpvOpIMul, SpvOpIMul, 0},
    [OP_DIV] = {SpvOpFDiv, 0, 0, 0},
    [OP_NEG] = {SpvOpFNegate, SpvOpSNegate, SpvOpSNegate, 0},
    [OP_SHL] = {0, SpvOpShiftLeftLogical, SpvOpShiftLeftLogical, 0},
    [OP_SHR] = {0, SpvOpShiftRightArithmetic, SpvOpShiftRightLogical, 0},
    [OP_AND] = {0, SpvOpBitwiseAnd, SpvOpBitwiseAnd, SpvOpLogicalAnd},
    [OP_OR] = {0, SpvOpBitwiseOr, SpvOpBitwiseOr, SpvOpLogicalOr},
    [OP_XOR] = {0, SpvOpBitwiseXor, SpvOpBitwiseXor, SpvOpLogicalNotEqual},
    [OP_NOT] = {0, SpvOpNot, SpvOpNot, SpvOpLogicalNot},
    [OP_LT] = {SpvOpFOrdLessThan, SpvOpSLessThan, SpvOpULessThan, 0},
    [OP_LE] = {SpvOpFOrdLessThanEqual, SpvOpSLessThanEqual, SpvOpULessThanEqual, 0},
    [OP_EQ] = {SpvOpFOrdEqual, SpvOpIEqual, SpvOpIEqual, 0},
    [OP_NE] = {SpvOpFUnordNotEqual, SpvOpINotEqual, SpvOpINotEqual, 0},
};

// The operator's plain instruction, on operands of this type. For a unary one, `b` is 0.
static SpvId apply(Shader *sh, Op op, Type type, SpvId a, SpvId b) {
    SpvOp opcode = is_float(type)      ? opcodes[op].of_floats
                   : is_signed(type)   ? opcodes[op].of_signed
                   : is_unsigned(type) ? opcodes[op].of_unsigned
                                       : opcodes[op].of_bools;
    Type result = is_comparison(op) ? SCH_BOOL : type;
    return b ? VALUE(sh->m, opcode, result, a, b) : VALUE(sh->m, opcode, result, a);
}

static SpvId with_constant(Shader *sh, Op op, Type type, SpvId a, Bits b) {
    return apply(sh, op, type, a, spirv_constant(sh->m, type, b));
}

static SpvId choose(Shader *sh, Type type, SpvId condition, SpvId a, SpvId b) {
    return VALUE(sh->m, SpvOpSelect, type, condition, a, b);
}

SpvId shader_resize(Shader *sh, SpvId value, Type from, Type to) {
    if (type_bits(from) == type_bits(to))
        return value;
    SpvOp op = is_signed(from) && type_bits(to) > type_bits(from) ? SpvOpSConvert : SpvOpUConvert;
    return VALUE(sh->m, op, to, value);
}

static SpvId bool_to_number(Shader *sh, Type type, SpvId value) {
    SpvId one = spirv_constant(sh->m, type, is_float(type) ? round_float(type, 1) : 1);
    return choose(sh, type, value, one, spirv_constant(sh->m, type, 0));
}

// Comparisons

SpvId shader_compare(Shader *sh, Op op, Type type, SpvId a, SpvId b) {
    if (is_float(type))
        return spirv_exactly(sh->m, apply(sh, op, type, a, b));
    if (type == SCH_BOOL) {
        type = SCH_U32;
        a = bool_to_number(sh, type, a);
        b = bool_to_number(sh, type, b);
    }
    // Mesa 22's optimiser gets a signed comparison wrong if one side turns out to be a widened i32
    // and the other a constant. Flipping both signs gives the same order without a sign.
    if (is_signed(type) && type_bits(type) == 64 && (op == OP_LT || op == OP_LE)) {
        a = with_constant(sh, OP_XOR, type, a, (Bits)INT64_MIN);
        b = with_constant(sh, OP_XOR, type, b, (Bits)INT64_MIN);
        type = SCH_U64;
    }
    return apply(sh, op, type, a, b);
}

static SpvId compare_with_zero(Shader *sh, Op op, Type type, SpvId a) {
    return shader_compare(sh, op, type, a, spirv_constant(sh->m, type, 0));
}

static SpvId extreme(Shader *sh, Op op, Type type, SpvId a, SpvId b) {
    SpvId takes_first = shader_compare(sh, OP_LT, type, op == OP_MIN ? a : b, op == OP_MIN ? b : a);
    return choose(sh, type, takes_first, a, b);
}

// Conversions

Type stored_type(Type type) {
    return type == SCH_BOOL ? SCH_U8 : type == SCH_F32 ? SCH_U32 : type == SCH_F64 ? SCH_U64 : type;
}

SpvId shader_to_bits(Shader *sh, Type type, SpvId value) {
    if (is_native_float(type))
        return VALUE(sh->m, SpvOpBitcast, stored_type(type), value);
    return type == SCH_BOOL ? bool_to_number(sh, SCH_U8, value) : value;
}

SpvId shader_from_bits(Shader *sh, Type type, SpvId bits) {
    if (is_native_float(type))
        return VALUE(sh->m, SpvOpBitcast, type, bits);
    return type == SCH_BOOL ? compare_with_zero(sh, OP_NE, SCH_U8, bits) : bits;
}

// Lavapipe may round a small negative number to a zero that has no sign.
static SpvId keep_sign(Shader *sh, Type type, SpvId rounded, SpvId a) {
    Type word = stored_type(type);
    a = with_constant(sh, OP_AND, word, shader_to_bits(sh, type, a), round_float(type, -0.0));
    return shader_from_bits(sh, type, apply(sh, OP_OR, word, shader_to_bits(sh, type, rounded), a));
}

// Truncates and saturates. NaN passes none of the tests, and so gives 0.
static SpvId float_to_integer(Shader *sh, Type to, Type from, SpvId a) {
    Interval range = interval_of_type(to);
    Type wide = type_bits(to) < 32 ? SCH_I32 : to;
    SpvId least = spirv_constant(sh->m, from, round_float(from, (double)range.lo));
    SpvId beyond = spirv_constant(sh->m, from, round_float(from, (double)(range.hi + 1)));
    SpvId is_above = shader_compare(sh, OP_LE, from, beyond, a);
    SpvId safe = choose(sh, from, shader_compare(sh, OP_LT, from, a, beyond),
                        extreme(sh, OP_MAX, from, a, least), spirv_constant(sh->m, from, 0));
    SpvId result = VALUE(sh->m, is_signed(wide) ? SpvOpConvertFToS : SpvOpConvertFToU, wide, safe);
    result = shader_resize(sh, result, wide, to);
    return choose(sh, to, is_above, spirv_constant(sh->m, to, (Bits)range.hi), result);
}

static SpvId convert(Shader *sh, Type to, const Expr *source, SpvId a) {
    Type from = source->type;
    if (to == SCH_BOOL)
        return compare_with_zero(sh, OP_NE, from, a);
    if (is_float(from))
        return is_float(to) ? VALUE(sh->m, SpvOpFConvert, to, a)
                            : float_to_integer(sh, to, from, a);
    if (from == SCH_BOOL)
        return bool_to_number(sh, to, a);
    if (!is_float(to))
        return shader_resize(sh, a, from, to);
    if (fits_in_32_bits(source)) {
        a = shader_resize(sh, a, from, SCH_U32);
        from = SCH_I32;
    }
    return VALUE(sh->m, is_signed(from) ? SpvOpConvertSToF : SpvOpConvertUToF, to, a);
}

// Integers

static SpvId negate_if(Shader *sh, Type type, SpvId condition, SpvId a) {
    return choose(sh, type, condition, VALUE(sh->m, SpvOpSNegate, type, a), a);
}

// Euclidean division, from one that has no signs: for a < 0 and b > 0, a / b is ~(~a / b).
static SpvId divide(Shader *sh, const Expr *e, SpvId a, SpvId b) {
    Interval dividend = e->args[0]->range, divisor = e->args[1]->range;
    Type type = e->type;
    if (divisor.lo == divisor.hi && divisor.lo > 0 && !(divisor.lo & (divisor.lo - 1)))
        return e->op == OP_MOD
                   ? with_constant(sh, OP_AND, type, a, (Bits)divisor.lo - 1)
                   : with_constant(sh, OP_SHR, type, a, (Bits)__builtin_ctzll((Bits)divisor.lo));
    // No GPU divides 64 bits quickly. The quotient of the least i32 by -1 would not fit in 32.
    if (fits_in_32_bits(e->args[0]) && fits_in_32_bits(e->args[1]) &&
        (dividend.lo > INT32_MIN || divisor.lo >= 0))
        type = SCH_I32;
    a = shader_resize(sh, a, e->type, type);
    b = shader_resize(sh, b, e->type, type);

    SpvId is_negative = divisor.lo < 0 ? compare_with_zero(sh, OP_LT, type, b) : 0;
    SpvId is_zero = divisor.lo <= 0 ? compare_with_zero(sh, OP_EQ, type, b) : 0;
    SpvId magnitude = is_negative ? negate_if(sh, type, is_negative, b) : b;
    if (is_zero)
        magnitude = choose(sh, type, is_zero, spirv_constant(sh->m, type, 1), magnitude);
    SpvId signs =
        dividend.lo < 0 ? with_constant(sh, OP_SHR, type, a, (Bits)type_bits(type) - 1) : 0;
    SpvId result = signs ? apply(sh, OP_XOR, type, a, signs) : a;
    result = VALUE(sh->m, SpvOpUDiv, type, result, magnitude);
    result = signs ? apply(sh, OP_XOR, type, result, signs) : result;
    if (e->op == OP_MOD)
        result = apply(sh, OP_SUB, type, a, apply(sh, OP_MUL, type, result, magnitude));
    else if (is_negative)
        result = negate_if(sh, type, is_negative, result);
    if (is_zero)
        result = choose(sh, type, is_zero, spirv_constant(sh->m, type, 0), result);
    return shader_resize(sh, result, type, e->type);
}

static SpvId shift(Shader *sh, const Expr *e, SpvId a, SpvId count) {
    Type type = e->type;
    int last = type_bits(type) - 1;
    if (interval_contains((Interval){0, last}, e->args[1]->range))
        return apply(sh, e->op, type, a, count);
    SpvId most = spirv_constant(sh->m, type, (Bits)last);
    SpvId fits = VALUE(sh->m, SpvOpULessThanEqual, SCH_BOOL, count, most);
    SpvId shifted = apply(sh, e->op, type, a, choose(sh, type, fits, count, most));
    bool repeats_sign = e->op == OP_SHR && is_signed(type);
    return repeats_sign ? shifted : choose(sh, type, fits, shifted, spirv_constant(sh->m, type, 0));
}

// Vulkan counts only in 32 bits. For OP_CLZ this counts the bits up to the highest one.
static SpvId count_in_word(Shader *sh, Op op, Type type, SpvId a) {
    SpvId word = shader_resize(sh, a, type_bits(type) < 32 ? unsigned_type(type) : type, SCH_U32);
    if (op != OP_CLZ)
        return VALUE(sh->m, SpvOpBitCount, SCH_U32, word);
    SpvId top = VALUE(sh->m, SpvOpExtInst, SCH_U32, GLSL_INSTRUCTIONS, GLSLstd450FindUMsb, word);
    return with_constant(sh, OP_ADD, SCH_U32, top, 1); // the search gives -1 for 0
}

static SpvId count_bits(Shader *sh, Op op, Type type, SpvId a) {
    if (op == OP_CTZ) { // (a - 1) & ~a has a one for each trailing zero, and no others
        SpvId less_one = with_constant(sh, OP_SUB, type, a, 1);
        a = apply(sh, OP_AND, type, less_one, apply(sh, OP_NOT, type, a, 0));
    }
    SpvId count = count_in_word(sh, op, type, a);
    if (type_bits(type) == 64) {
        SpvId high = count_in_word(sh, op, type, with_constant(sh, OP_SHR, SCH_U64, a, 32));
        if (op == OP_CLZ) { // below a one in the high word, all of the low word counts
            SpvId has_one = compare_with_zero(sh, OP_NE, SCH_U32, high);
            count = choose(sh, SCH_U32, has_one, spirv_constant(sh->m, SCH_U32, 32), count);
        }
        count = apply(sh, OP_ADD, SCH_U32, count, high);
    }
    if (op == OP_CLZ)
        count = apply(sh, OP_SUB, SCH_U32, spirv_constant(sh->m, SCH_U32, (Bits)type_bits(type)),
                      count);
    return shader_resize(sh, count, SCH_U32, type);
}

// Every operator

SpvId shader_operator(Shader *sh, const Expr *e, const SpvId *args) {
    static const enum GLSLstd450 float_functions[OP_COUNT] = {
        [OP_ABS] = GLSLstd450FAbs,        [OP_FLOOR] = GLSLstd450Floor, [OP_CEIL] = GLSLstd450Ceil,
        [OP_ROUND] = GLSLstd450RoundEven, [OP_TRUNC] = GLSLstd450Trunc, [OP_SQRT] = GLSLstd450Sqrt};
    Type type = e->args[0]->type;
    SpvId a = args[0], b = args[1];
    if (is_float(type) && float_functions[e->op]) {
        SpvId value =
            VALUE(sh->m, SpvOpExtInst, type, GLSL_INSTRUCTIONS, float_functions[e->op], a);
        return e->op == OP_ABS || e->op == OP_SQRT ? value : keep_sign(sh, type, value, a);
    }
    if (is_comparison(e->op) && type == TYPE_INDEX && fits_in_32_bits(e->args[0]) &&
        fits_in_32_bits(e->args[1])) {
        a = shader_resize(sh, a, type, SCH_I32);
        return shader_compare(sh, e->op, SCH_I32, a, shader_resize(sh, b, type, SCH_I32));
    }
    if (is_comparison(e->op))
        return shader_compare(sh, e->op, type, a, b);
    switch (e->op) {
    case OP_DIV:
    case OP_MOD:
        return is_float(type) ? apply(sh, e->op, type, a, b) : divide(sh, e, a, b);
    case OP_SHL:
    case OP_SHR:
        return shift(sh, e, a, b);
    case OP_ABS:
        return negate_if(sh, type, compare_with_zero(sh, OP_LT, type, a), a);
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ:
        return count_bits(sh, e->op, type, a);
    case OP_FMA:
        sh->fused_widths |= (uint32_t)type_bits(type);
        return VALUE(sh->m, SpvOpExtInst, type, GLSL_INSTRUCTIONS, GLSLstd450Fma, a, b, args[2]);
    case OP_MIN:
    case OP_MAX:
        return extreme(sh, e->op, type, a, b);
    case OP_CHECKED:
        return extreme(sh, OP_MIN, type, extreme(sh, OP_MAX, type, a, b), args[2]);
    case OP_SELECT:
        return choose(sh, e->type, a, b, args[2]);
    case OP_CAST:
        return convert(sh, e->type, e->args[0], a);
    case OP_BITCAST:
        return shader_from_bits(sh, e->type, shader_to_bits(sh, type, a));
    default:
        return apply(sh, e->op, type, a, b);
    }
}
