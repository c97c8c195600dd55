// The operators, with exactly the meaning that apply_op gives them. SPIR-V leaves more undefined,
// so a divisor, a shift's count and a float that becomes an integer are first made safe.

#include "vulkan/codegen/shader.h"

#include "ir/narrow.h"
#include "values/float_format.h"

static SpvId binary(Shader *sh, SpvOp op, Type type, SpvId a, SpvId b) {
    return VALUE(sh->m, op, shader_type(sh, type), a, b);
}

static SpvId with_constant(Shader *sh, SpvOp op, Type type, SpvId a, Bits b) {
    return binary(sh, op, type, a, shader_constant(sh, type, b));
}

static SpvId choose(Shader *sh, Type type, SpvId condition, SpvId a, SpvId b) {
    return VALUE(sh->m, SpvOpSelect, shader_type(sh, type), condition, a, b);
}

static SpvId call_glsl(Shader *sh, enum GLSLstd450 function, Type type, SpvId a) {
    return VALUE(sh->m, SpvOpExtInst, shader_type(sh, type), sh->m->glsl, function, a);
}

SpvId shader_resize(Shader *sh, SpvId value, Type from, int bits) {
    if (type_bits(from) == bits)
        return value;
    SpvOp op = is_signed(from) && bits > type_bits(from) ? SpvOpSConvert : SpvOpUConvert;
    return VALUE(sh->m, op, spirv_integer_type(sh->m, bits), value);
}

static SpvId bool_to_integer(Shader *sh, Type type, SpvId value) {
    SpvId one = shader_constant(sh, type, 1);
    return choose(sh, type, value, one, shader_constant(sh, type, 0));
}

// Comparisons

static SpvId compare(Shader *sh, Op op, Type type, SpvId a, SpvId b) {
    static const struct {
        SpvOp of_floats, of_signed, of_unsigned;
    } opcodes[] = {
        [OP_LT] = {SpvOpFOrdLessThan, SpvOpSLessThan, SpvOpULessThan},
        [OP_LE] = {SpvOpFOrdLessThanEqual, SpvOpSLessThanEqual, SpvOpULessThanEqual},
        [OP_EQ] = {SpvOpFOrdEqual, SpvOpIEqual, SpvOpIEqual},
        [OP_NE] = {SpvOpFUnordNotEqual, SpvOpINotEqual, SpvOpINotEqual},
    };
    if (is_float(type))
        return spirv_exactly(sh->m, binary(sh, opcodes[op].of_floats, SCH_BOOL, a, b));
    if (type == SCH_BOOL) {
        a = bool_to_integer(sh, SCH_U32, a);
        b = bool_to_integer(sh, SCH_U32, b);
    }
    // Mesa 22's optimiser gets a signed comparison wrong if one side turns out to be a widened i32
    // and the other a constant. Flipping both signs gives the same order without a sign.
    if (is_signed(type) && type_bits(type) == 64 && (op == OP_LT || op == OP_LE)) {
        a = with_constant(sh, SpvOpBitwiseXor, type, a, (Bits)INT64_MIN);
        b = with_constant(sh, SpvOpBitwiseXor, type, b, (Bits)INT64_MIN);
        type = SCH_U64;
    }
    return binary(sh, is_signed(type) ? opcodes[op].of_signed : opcodes[op].of_unsigned, SCH_BOOL,
                  a, b);
}

SpvId shader_less(Shader *sh, Type type, SpvId a, SpvId b) {
    return compare(sh, OP_LT, type, a, b);
}

static SpvId compare_with_zero(Shader *sh, Op op, Type type, SpvId a) {
    return compare(sh, op, type, a, shader_constant(sh, type, 0));
}

static SpvId extreme(Shader *sh, Op op, Type type, SpvId a, SpvId b) {
    SpvId takes_first = op == OP_MIN ? shader_less(sh, type, a, b) : shader_less(sh, type, b, a);
    SpvId result = choose(sh, type, takes_first, a, b);
    return is_float(type) ? spirv_exactly(sh->m, result) : result;
}

// Conversions

SpvId shader_to_bits(Shader *sh, Type type, SpvId value) {
    if (is_native_float(type))
        return VALUE(sh->m, SpvOpBitcast, spirv_integer_type(sh->m, type_bits(type)), value);
    return type == SCH_BOOL ? bool_to_integer(sh, SCH_U8, value) : value;
}

SpvId shader_from_bits(Shader *sh, Type type, SpvId bits) {
    if (is_native_float(type))
        return VALUE(sh->m, SpvOpBitcast, shader_type(sh, type), bits);
    return type == SCH_BOOL ? compare_with_zero(sh, OP_NE, SCH_U8, bits) : bits;
}

// Truncates and saturates. NaN passes none of the tests, and so gives 0.
static SpvId float_to_integer(Shader *sh, Type to, Type from, SpvId a) {
    Interval range = interval_of_type(to);
    Type wide = type_bits(to) < 32 ? SCH_I32 : to;
    SpvId least = shader_constant(sh, from, round_float(from, (double)range.lo));
    SpvId beyond = shader_constant(sh, from, round_float(from, (double)(range.hi + 1)));
    SpvId is_above = compare(sh, OP_LE, from, beyond, a),
          is_below = shader_less(sh, from, a, least);
    SpvId reaches_least = compare(sh, OP_LE, from, least, a);
    SpvId fits =
        binary(sh, SpvOpLogicalAnd, SCH_BOOL, reaches_least, shader_less(sh, from, a, beyond));
    SpvId safe = spirv_exactly(sh->m, choose(sh, from, fits, a, shader_constant(sh, from, 0)));
    SpvId result = VALUE(sh->m, is_signed(wide) ? SpvOpConvertFToS : SpvOpConvertFToU,
                         shader_type(sh, wide), safe);
    result = shader_resize(sh, result, wide, type_bits(to));
    result = choose(sh, to, is_below, shader_constant(sh, to, (Bits)range.lo), result);
    return choose(sh, to, is_above, shader_constant(sh, to, (Bits)range.hi), result);
}

static SpvId convert(Shader *sh, Type to, const Expr *source, SpvId a) {
    Spirv *m = sh->m;
    Type from = source->type;
    if (to == SCH_BOOL)
        return compare_with_zero(sh, OP_NE, from, a);
    if (is_float(from))
        return is_float(to) ? spirv_exactly(m, VALUE(m, SpvOpFConvert, shader_type(sh, to), a))
                            : float_to_integer(sh, to, from, a);
    if (from == SCH_BOOL) {
        a = bool_to_integer(sh, SCH_U32, a);
        from = SCH_U32;
    }
    if (!is_float(to))
        return shader_resize(sh, a, from, type_bits(to));
    if (fits_in_32_bits(source)) {
        a = shader_resize(sh, a, from, 32);
        from = SCH_I32;
    }
    SpvOp op = is_signed(from) ? SpvOpConvertSToF : SpvOpConvertUToF;
    return spirv_exactly(m, VALUE(m, op, shader_type(sh, to), a));
}

// Integers

static SpvId negate_if(Shader *sh, Type type, SpvId condition, SpvId a) {
    return choose(sh, type, condition, VALUE(sh->m, SpvOpSNegate, shader_type(sh, type), a), a);
}

// Euclidean division, from one that has no signs: for a < 0 and b > 0, a / b is ~(~a / b).
static SpvId divide(Shader *sh, const Expr *e, SpvId a, SpvId b) {
    Interval dividend = e->args[0]->range, divisor = e->args[1]->range;
    Type type = e->type;
    if (divisor.lo == divisor.hi && divisor.lo > 0 && !(divisor.lo & (divisor.lo - 1))) {
        SpvOp shift = is_signed(type) ? SpvOpShiftRightArithmetic : SpvOpShiftRightLogical;
        return e->op == OP_MOD
                   ? with_constant(sh, SpvOpBitwiseAnd, type, a, (Bits)divisor.lo - 1)
                   : with_constant(sh, shift, type, a, (Bits)__builtin_ctzll((Bits)divisor.lo));
    }
    // No GPU divides 64 bits quickly. The quotient of the least i32 by -1 would not fit in 32.
    if (fits_in_32_bits(e->args[0]) && fits_in_32_bits(e->args[1]) &&
        (dividend.lo > INT32_MIN || divisor.lo >= 0))
        type = SCH_I32;
    a = shader_resize(sh, a, e->type, type_bits(type));
    b = shader_resize(sh, b, e->type, type_bits(type));

    SpvId is_negative = divisor.lo < 0 ? compare_with_zero(sh, OP_LT, type, b) : 0;
    SpvId is_zero = divisor.lo <= 0 ? compare_with_zero(sh, OP_EQ, type, b) : 0;
    SpvId magnitude = is_negative ? negate_if(sh, type, is_negative, b) : b;
    if (is_zero)
        magnitude = choose(sh, type, is_zero, shader_constant(sh, type, 1), magnitude);
    SpvId signs = dividend.lo < 0 ? with_constant(sh, SpvOpShiftRightArithmetic, type, a,
                                                  (Bits)type_bits(type) - 1)
                                  : 0;
    SpvId result = signs ? binary(sh, SpvOpBitwiseXor, type, a, signs) : a;
    result = binary(sh, SpvOpUDiv, type, result, magnitude);
    result = signs ? binary(sh, SpvOpBitwiseXor, type, result, signs) : result;
    if (e->op == OP_MOD)
        result = binary(sh, SpvOpISub, type, a, binary(sh, SpvOpIMul, type, result, magnitude));
    else if (is_negative)
        result = negate_if(sh, type, is_negative, result);
    if (is_zero)
        result = choose(sh, type, is_zero, shader_constant(sh, type, 0), result);
    return shader_resize(sh, result, type, type_bits(e->type));
}

static SpvId shift(Shader *sh, const Expr *e, SpvId a, SpvId count) {
    Type type = e->type;
    int last = type_bits(type) - 1;
    SpvOp op = e->op == OP_SHL   ? SpvOpShiftLeftLogical
               : is_signed(type) ? SpvOpShiftRightArithmetic
                                 : SpvOpShiftRightLogical;
    if (interval_contains((Interval){0, last}, e->args[1]->range))
        return binary(sh, op, type, a, count);
    SpvId most = shader_constant(sh, type, (Bits)last);
    SpvId fits = binary(sh, SpvOpULessThanEqual, SCH_BOOL, count, most);
    SpvId shifted = binary(sh, op, type, a, choose(sh, type, fits, count, most));
    return op == SpvOpShiftRightArithmetic
               ? shifted
               : choose(sh, type, fits, shifted, shader_constant(sh, type, 0));
}

// Of 32 bits, which is the only width that Vulkan counts in. Its searches give -1 for 0.
static SpvId count_in_word(Shader *sh, Op op, SpvId word) {
    if (op == OP_POPCOUNT)
        return VALUE(sh->m, SpvOpBitCount, shader_type(sh, SCH_U32), word);
    SpvId found =
        call_glsl(sh, op == OP_CLZ ? GLSLstd450FindUMsb : GLSLstd450FindILsb, SCH_U32, word);
    return op == OP_CLZ ? binary(sh, SpvOpISub, SCH_U32, shader_constant(sh, SCH_U32, 31), found)
                        : extreme(sh, OP_MIN, SCH_U32, found, shader_constant(sh, SCH_U32, 32));
}

static SpvId count_bits(Shader *sh, Op op, Type type, SpvId a) {
    int bits = type_bits(type);
    SpvId word = shader_resize(sh, a, bits < 32 ? unsigned_type(type) : type, 32);
    if (op == OP_CTZ && bits < 32)
        word = with_constant(sh, SpvOpBitwiseOr, SCH_U32, word, (Bits)1 << bits);
    SpvId count = count_in_word(sh, op, word);
    if (op == OP_CLZ && bits < 32)
        count = with_constant(sh, SpvOpISub, SCH_U32, count, (Bits)(32 - bits));
    if (bits == 64) {
        SpvId high = with_constant(sh, SpvOpShiftRightLogical, type, a, 32);
        high = shader_resize(sh, high, type, 32);
        SpvId in_high = count_in_word(sh, op, high);
        SpvId sum = binary(sh, SpvOpIAdd, SCH_U32, count, in_high);
        // The zeros of the second word count only if the first has nothing else.
        SpvId first = op == OP_CLZ ? high : word, in_first = op == OP_CLZ ? in_high : count;
        count =
            op == OP_POPCOUNT
                ? sum
                : choose(sh, SCH_U32, compare_with_zero(sh, OP_EQ, SCH_U32, first), sum, in_first);
    }
    return shader_resize(sh, count, SCH_U32, bits);
}

static SpvId integer_operator(Shader *sh, const Expr *e, SpvId a, SpvId b) {
    static const struct {
        SpvOp of_integers, of_bools;
    } opcodes[] = {[OP_ADD] = {SpvOpIAdd, SpvOpNop},
                   [OP_SUB] = {SpvOpISub, SpvOpNop},
                   [OP_MUL] = {SpvOpIMul, SpvOpNop},
                   [OP_NEG] = {SpvOpSNegate, SpvOpNop},
                   [OP_AND] = {SpvOpBitwiseAnd, SpvOpLogicalAnd},
                   [OP_OR] = {SpvOpBitwiseOr, SpvOpLogicalOr},
                   [OP_XOR] = {SpvOpBitwiseXor, SpvOpLogicalNotEqual},
                   [OP_NOT] = {SpvOpNot, SpvOpLogicalNot}};
    Type type = e->type;
    switch (e->op) {
    case OP_DIV:
    case OP_MOD:
        return divide(sh, e, a, b);
    case OP_SHL:
    case OP_SHR:
        return shift(sh, e, a, b);
    case OP_ABS:
        return negate_if(sh, type, compare_with_zero(sh, OP_LT, type, a), a);
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ:
        return count_bits(sh, e->op, type, a);
    default: {
        SpvOp op = type == SCH_BOOL ? opcodes[e->op].of_bools : opcodes[e->op].of_integers;
        return e->count == 1 ? VALUE(sh->m, op, shader_type(sh, type), a)
                             : binary(sh, op, type, a, b);
    }
    }
}

// Floats

static SpvId float_operator(Shader *sh, const Expr *e, const SpvId *args) {
    static const SpvOp opcodes[] = {
        [OP_ADD] = SpvOpFAdd, [OP_SUB] = SpvOpFSub, [OP_MUL] = SpvOpFMul, [OP_DIV] = SpvOpFDiv};
    static const enum GLSLstd450 functions[] = {
        [OP_ABS] = GLSLstd450FAbs,        [OP_FLOOR] = GLSLstd450Floor, [OP_CEIL] = GLSLstd450Ceil,
        [OP_ROUND] = GLSLstd450RoundEven, [OP_TRUNC] = GLSLstd450Trunc, [OP_SQRT] = GLSLstd450Sqrt};
    SpvId type = shader_type(sh, e->type);
    if (e->op == OP_FMA) {
        sh->fused_widths |= (uint32_t)type_bits(e->type);
        return VALUE(sh->m, SpvOpExtInst, type, sh->m->glsl, GLSLstd450Fma, args[0], args[1],
                     args[2]);
    }
    if (e->op == OP_NEG)
        return VALUE(sh->m, SpvOpFNegate, type, args[0]);
    return e->count == 2 ? binary(sh, opcodes[e->op], e->type, args[0], args[1])
                         : call_glsl(sh, functions[e->op], e->type, args[0]);
}

SpvId shader_operator(Shader *sh, const Expr *e, const SpvId *args) {
    Type type = e->args[0]->type;
    switch (e->op) {
    case OP_MIN:
    case OP_MAX:
        return extreme(sh, e->op, type, args[0], args[1]);
    case OP_CHECKED:
        return extreme(sh, OP_MIN, type, extreme(sh, OP_MAX, type, args[0], args[1]), args[2]);
    case OP_SELECT: {
        SpvId chosen = choose(sh, e->type, args[0], args[1], args[2]);
        return is_native_float(e->type) ? spirv_exactly(sh->m, chosen) : chosen;
    }
    case OP_CAST:
        return convert(sh, e->type, e->args[0], args[0]);
    case OP_BITCAST:
        return shader_from_bits(sh, e->type, shader_to_bits(sh, type, args[0]));
    default:
        if (is_comparison(e->op) && type == TYPE_INDEX && fits_in_32_bits(e->args[0]) &&
            fits_in_32_bits(e->args[1])) {
            SpvId first = shader_resize(sh, args[0], type, 32);
            return compare(sh, e->op, SCH_I32, first, shader_resize(sh, args[1], type, 32));
        }
        if (is_comparison(e->op))
            return compare(sh, e->op, type, args[0], args[1]);
        return is_float(type) ? spirv_exactly(sh->m, float_operator(sh, e, args))
                              : integer_operator(sh, e, args[0], args[1]);
    }
}
