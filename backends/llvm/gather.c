// Accesses whose lanes follow no pattern: by the machine's gather where that is fast, and otherwise
// lane by lane.

#include "ir/narrow.h"
#include "llvm/access.h"

enum { FEWEST_GATHERED_LANES = 8, LARGEST_SEARCHED_INDEX = 100 };

static const Expr *in_lane(const Codegen *cg, const Expr *e, int lane) {
    return substitute(cg->ir, e, cg->lane, index_constant(cg->ir, lane));
}

static bool divides_by_a_variable(const Expr *e) {
    if (!(e->flags & HAS_LANE) || !(e->flags & HAS_DECISION) || e->size > LARGEST_SEARCHED_INDEX)
        return false;
    bool does = (e->op == OP_DIV || e->op == OP_MOD) && !is_constant(e->args[1]);
    for (int i = 0; !does && i < e->count; i++)
        does = divides_by_a_variable(e->args[i]);
    return does;
}

// Loading an index again, by itself, is cheaper than taking it out of a vector.
static bool is_cheap_by_lane(const Expr *e) {
    if (e->flags & HAS_CHECK || divides_by_a_variable(e))
        return false;
    if (!(e->flags & HAS_LANE) || !(e->flags & HAS_LOAD))
        return true;
    bool is_cheap = e->op == OP_LOAD
                        ? !(e->args[0]->flags & HAS_LOAD)
                        : e->op == OP_SUM || (e->op == OP_MUL && e->type == TYPE_INDEX) ||
                              (e->op == OP_CAST && is_integer(e->args[0]->type));
    for (int i = 0; is_cheap && e->op != OP_LOAD && i < e->count; i++)
        is_cheap = is_cheap_by_lane(e->args[i]);
    return is_cheap;
}

// Works in vectors while 32 bits are enough, and in scalars from there.
LLVMValueRef lane_value(Codegen *cg, const Expr *e, int lane) {
    LLVMBuilderRef builder = cg->builder;
    if (!(e->flags & HAS_LANE) || is_cheap_by_lane(e))
        return emit_expr(cg, in_lane(cg, e, lane));
    if (fits_in_32_bits(e) || (e->op != OP_SUM && e->op != OP_MUL)) {
        LLVMValueRef vector =
            broadcast(cg, emit_expr(cg, fits_in_32_bits(e) ? narrow_index(cg->ir, e) : e));
        return LLVMBuildIntCast2(
            builder, LLVMBuildExtractElement(builder, vector, constant_i32(cg, lane), ""), cg->i64,
            e->range.lo < 0, "");
    }
    LLVMValueRef result = constant_i64(cg, e->op == OP_SUM ? constant_term(e) : 1);
    for (int i = 0; i < e->count; i++) {
        LLVMValueRef value = lane_value(cg, e->args[i], lane);
        if (e->op == OP_SUM)
            value = LLVMBuildMul(builder, value, constant_i64(cg, e->coefficients[i]), "");
        result = LLVMBuildBinOp(builder, e->op == OP_SUM ? LLVMAdd : LLVMMul, result, value, "");
    }
    return result;
}

LLVMValueRef lane_address(Codegen *cg, const Access *access, int lane) {
    Ir *ir = cg->ir;
    if (is_cheap_by_lane(access->index))
        return address_of(cg, access, in_lane(cg, access->index, lane));
    const Expr *varying = terms_from(ir, access->index, cg->lane->depth);
    const Expr *rest = in_lane(cg, index_sub(ir, terms_from(ir, access->index, 0), varying), lane);
    int64_t constant = constant_term(access->index), step = 0;
    // A plain multiple of the lane goes in the constant, where it costs nothing.
    if (term_atom(varying, 0) == cg->lane && term_count(varying) > 1)
        step = term_coefficient(varying, 0);
    varying = index_combine(ir, varying, 1, cg->lane, -step);
    LLVMValueRef address =
        advance(cg, access, address_of(cg, access, rest), lane_value(cg, varying, lane));
    return advance(
        cg, access, address,
        constant_i64(cg, (int64_t)((uint64_t)constant + (uint64_t)step * (uint64_t)lane)));
}

// Where the lanes' places come from a vector of values. Others cost nothing to find one by one.
static bool suits_gather(const Codegen *cg, const Access *access, int bits) {
    const Expr *varying = terms_from(cg->ir, access->index, cg->lane->depth);
    return cg->target.has_fast_gathers && bits >= 32 && !access->span &&
           cg->lanes >= FEWEST_GATHERED_LANES && !(cg->lanes & (cg->lanes - 1)) &&
           (fits_in_32_bits(varying) || term_count(varying) == 1) &&
           term_atom(varying, 0)->op != OP_MUL;
}

static LLVMValueRef gather_anywhere(Codegen *cg, const Access *access, LLVMTypeRef type) {
    Ir *ir = cg->ir;
    present_probe(cg)->gathered = owner_of(access->buffer)->func;
    Access words = *access;
    words.element = type;
    int bits = (int)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(cg->module), type);
    if (suits_gather(cg, access, bits)) {
        const Expr *varying = terms_from(ir, access->index, cg->lane->depth);
        LLVMValueRef base = address_of(cg, access, index_sub(ir, access->index, varying));
        LLVMValueRef offsets = broadcast(
            cg, emit_expr(cg, fits_in_32_bits(varying) ? narrow_index(ir, varying) : varying));
        LLVMValueRef all = LLVMConstAllOnes(shaped_like(scalar_type(cg, SCH_BOOL), offsets));
        int64_t scale = (int64_t)sch_type_size(access->buffer->type);
        // LLVM's own gather would widen the offsets, unless they count whole words or bytes.
        if (scale == 2 && bits == 32 && cg->lanes == 16 && element_bits_of(offsets) == 32) {
            LLVMValueRef args[] = {LLVMConstNull(LLVMTypeOf(offsets)), base, offsets, all,
                                   constant_i32(cg, scale)};
            return call_intrinsic(cg, "llvm.x86.avx512.mask.gather.dpi.512", NULL, 0, args,
                                  COUNT(args));
        }
        return call_masked(cg, &words, advance(cg, access, base, offsets), all, NULL);
    }
    LLVMValueRef result = LLVMGetPoison(LLVMVectorType(type, (unsigned)cg->lanes));
    for (int lane = 0; lane < cg->lanes; lane++)
        result = LLVMBuildInsertElement(cg->builder, result,
                                        plain_load(cg, &words, lane_address(cg, access, lane), 0),
                                        constant_i32(cg, lane), "");
    return result;
}

LLVMValueRef gather_lanes(Codegen *cg, const Access *access, LLVMTypeRef type) {
    return may_be_near(cg, access) ? gather_if_far(cg, access, type, gather_anywhere)
                                   : gather_anywhere(cg, access, type);
}

void gather_neighbours(Codegen *cg, const Access *first, int count, LLVMValueRef *values) {
    LLVMBuilderRef builder = cg->builder;
    int bits = type_bits(first->buffer->type), halves = count * bits > 32 ? 2 : 1;
    LLVMValueRef words =
        gather_lanes(cg, first, LLVMIntTypeInContext(cg->context, (unsigned)(count * bits)));
    if (halves == 2) // narrower lanes are cheaper to take apart
        words = LLVMBuildBitCast(builder, words, LLVMVectorType(cg->i32, 2U * cg->lanes), "");
    LLVMTypeRef integer = LLVMIntTypeInContext(cg->context, (unsigned)bits);
    for (int i = 0, in_half = count / halves; i < count; i++) {
        LLVMValueRef value = slice(cg, words, i / in_half, halves, cg->lanes);
        value =
            LLVMBuildLShr(builder, value, constant_like(value, (int64_t)(i % in_half) * bits), "");
        value = LLVMBuildTruncOrBitCast(builder, value, shaped_like(integer, value), "");
        values[i] = LLVMBuildBitCast(builder, value, shaped_like(first->element, value), "");
    }
}
