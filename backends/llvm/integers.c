// Computes vectors of integers in lanes as narrow as their intervals allow, whatever types the
// algorithm gave them. Half the width is half the instructions.
//
//     u8((i32(a) + 2 * i32(b) + i32(c)) >> 2)      is done in 16 bits, for a, b and c of type u8
//
// The low bits of a sum or a product need only the low bits of its operands. A comparison, a shift
// to the right or a quotient needs their whole values. Packing wide lanes costs more than it saves,
// so an operator whose operands are all wide stays wide.

#include "llvm/integers.h"
#include "ir/narrow.h"

Type narrowest_type(Interval range) {
    Type type = range.lo < 0 ? SCH_I8 : SCH_U8;
    while (type_bits(type) < 64 && !interval_contains(interval_of_type(type), range))
        type++;
    return type;
}

static bool is_data_integer(Type type) {
    return is_integer(type) && type != TYPE_INDEX;
}

const Expr *without_widening(const Expr *e) {
    while (e->op == OP_CAST && is_data_integer(e->type) && is_data_integer(e->args[0]->type) &&
           interval_contains(interval_of_type(e->type), e->args[0]->range))
        e = e->args[0];
    return e;
}

typedef enum Needs { NEEDS_ITS_OWN_TYPE, NEEDS_LOW_BITS, NEEDS_WHOLE_VALUES } Needs;

static Needs needs_of(const Expr *e) {
    if (!(e->flags & HAS_LANE) || !e->count || !is_data_integer(e->args[e->count - 1]->type) ||
        !(is_data_integer(e->type) || is_comparison(e->op)))
        return NEEDS_ITS_OWN_TYPE;
    switch (e->op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_NEG:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
    case OP_CAST:
        return NEEDS_LOW_BITS;
    case OP_SELECT:
        return is_rare_select(e) ? NEEDS_ITS_OWN_TYPE : NEEDS_LOW_BITS;
    case OP_SHL: // few machines shift narrow lanes each by its own count
        return is_constant(e->args[1]) && narrowest_bits(e->args[1]->range) == 8
                   ? NEEDS_LOW_BITS
                   : NEEDS_ITS_OWN_TYPE;
    case OP_SHR:
        return e->args[1]->flags & HAS_LANE ? NEEDS_ITS_OWN_TYPE : NEEDS_WHOLE_VALUES;
    case OP_MIN:
    case OP_MAX:
    case OP_ABS:
    case OP_DIV:
    case OP_MOD:
        return NEEDS_WHOLE_VALUES;
    default:
        return is_comparison(e->op) ? NEEDS_WHOLE_VALUES : NEEDS_ITS_OWN_TYPE;
    }
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static int operand_bits(const Expr *e) {
    return type_bits(e->args[e->count - 1]->type);
}

// In min(i64(v), N), N matters only as far as v can reach.
static const Expr *operand_of(Codegen *cg, const Expr *e, int i) {
    const Expr *operand = e->args[i];
    if ((e->op != OP_MIN && e->op != OP_MAX) || operand->flags & HAS_LANE)
        return operand;
    Interval other = e->args[!i]->range;
    Bits limit = wrap_integer(e->type, e->op == OP_MIN ? other.hi : other.lo);
    return make_binary(cg->ir, e->op, operand, make_constant(cg->ir, e->type, limit));
}

static Interval whole_values(Codegen *cg, const Expr *e) {
    Interval all = e->range;
    for (int i = 0; i < e->count; i++)
        all = interval_hull(all, operand_of(cg, e, i)->range);
    return all;
}

// Of the narrowest of those that vary.
static int natural_bits_of_all(Codegen *cg, const Expr *const *operands, int count) {
    int bits = 0;
    for (int i = 0; i < count; i++) {
        int own = operands[i]->type == SCH_BOOL ? 0 : natural_bits(cg, operands[i]);
        bits = own && (!bits || own < bits) ? own : bits;
    }
    return larger(bits, 8);
}

static Idiom useful_idiom(Codegen *cg, const Expr *e) {
    Idiom idiom = find_idiom(cg, e);
    bool is_useful =
        idiom.kind && natural_bits_of_all(cg, idiom.operands, 2) <= type_bits(idiom.type);
    return is_useful ? idiom : (Idiom){0};
}

static int find_natural_bits(Codegen *cg, const Expr *e) {
    Needs needs = needs_of(e);
    if (needs == NEEDS_ITS_OWN_TYPE)
        return e->op == OP_CAST && e->args[0]->type == SCH_BOOL ? 8
               : e->op == OP_CAST && type_bits(e->type) > 32 && fits_in_32_bits(e)
                   ? 32
                   : type_bits(e->type);
    Idiom idiom = useful_idiom(cg, e);
    if (idiom.kind)
        return type_bits(idiom.type);
    int bits = natural_bits_of_all(cg, e->args, e->count);
    if (needs == NEEDS_WHOLE_VALUES)
        bits = larger(bits, narrowest_bits(whole_values(cg, e)));
    if (e->op == OP_MUL || e->op == OP_DIV || e->op == OP_MOD) // x86 does not multiply bytes
        bits = larger(bits, 16);
    return smaller(bits, is_comparison(e->op) ? operand_bits(e) : type_bits(e->type));
}

int natural_bits(Codegen *cg, const Expr *e) {
    if (!(e->flags & HAS_LANE))
        return 0;
    const int *known = map_get(&cg->natural_bits, e);
    if (known)
        return *known;
    int bits = find_natural_bits(cg, e);
    map_put(cg->ir->arena, &cg->natural_bits, e, COPY_ARRAY(cg->ir->arena, int, &bits, 1));
    return bits;
}

// Lanes narrower than these would leave part of a register empty, and save nothing.
static int filling_bits(const Codegen *cg) {
    int bits = 8;
    while (bits < 32 && 2 * bits * cg->lanes <= integer_vector_bits(&cg->target))
        bits *= 2;
    return bits;
}

static Type integer_type(int bits, bool has_sign) {
    return (has_sign ? SCH_I8 : SCH_U8) + __builtin_ctz((unsigned)bits / 8);
}

// Applies the operator to its operands in lanes of `bits`. emit_operator reads only types, ranges
// and constants, so it is given a likeness of the node.
static LLVMValueRef operate(Codegen *cg, const Expr *e, int bits) {
    if (e->op == OP_CAST)
        return emit_low_bits(cg, e->args[0], bits);
    LLVMValueRef paired = e->op == OP_ADD && bits == 32 ? emit_paired_products(cg, e) : NULL;
    if (paired)
        return paired;

    Type type = bits == operand_bits(e) ? e->args[e->count - 1]->type
                                        : integer_type(bits, whole_values(cg, e).lo < 0);
    Expr likeness = *e, operands[3];
    const Expr *pointers[3];
    LLVMValueRef values[3];
    for (int i = 0; i < e->count; i++) {
        const Expr *operand = operand_of(cg, e, i);
        bool is_condition = operand->type == SCH_BOOL;
        values[i] =
            is_condition ? broadcast(cg, emit_expr(cg, operand)) : emit_low_bits(cg, operand, bits);
        operands[i] = *operand;
        operands[i].type = is_condition ? SCH_BOOL : type;
        pointers[i] = &operands[i];
    }
    likeness.type = is_comparison(e->op) ? SCH_BOOL : type;
    likeness.args = pointers;
    return emit_operator(cg, &likeness, values);
}

// If `value` is narrower than `bits`, it is the whole of `e`.
static LLVMValueRef resize(const Codegen *cg, const Expr *e, LLVMValueRef value, int bits) {
    LLVMTypeRef element = LLVMIntTypeInContext(cg->context, (unsigned)bits);
    return LLVMBuildIntCast2(cg->builder, value, shaped_like(element, value), e->range.lo < 0, "");
}

// Narrows a value that fits in `bits`, leaving any clamp to that width to the instruction.
static LLVMValueRef emit_packed(Codegen *cg, const Expr *e, int bits) {
    Type type = integer_type(bits, e->range.lo < 0);
    Interval limits = interval_of_type(type);
    int from = natural_bits(cg, e);
    if (!can_pack(cg, from, type) || !interval_contains(limits, e->range))
        return NULL;
    while ((e->op == OP_MIN || e->op == OP_MAX) && is_constant(e->args[1]) &&
           e->args[1]->range.lo == (e->op == OP_MIN ? limits.hi : limits.lo) &&
           interval_contains(interval_of_type(integer_type(from, true)), e->args[0]->range))
        e = e->args[0];
    return pack_lanes(cg, emit_low_bits(cg, e, from), type);
}

LLVMValueRef emit_low_bits(Codegen *cg, const Expr *e, int bits) {
    LLVMValueRef shortcut = bits < 32    ? emit_packed(cg, e, bits)
                            : bits == 32 ? load_colours(cg, e, NULL)
                                         : NULL;
    if (shortcut)
        return shortcut;
    if (needs_of(e) == NEEDS_ITS_OWN_TYPE)
        return broadcast(cg, resize(cg, e, emit_expr(cg, e), bits));
    Idiom idiom = useful_idiom(cg, e);
    int wanted = smaller(bits, larger(narrowest_bits(e->range), filling_bits(cg)));
    int width = idiom.kind ? type_bits(idiom.type)
                           : smaller(larger(natural_bits(cg, e), wanted), type_bits(e->type));
    // A cast to this type has the same bits.
    const Expr *key = make_raw(cg->ir, OP_CAST, integer_type(width, false), &e, 1);
    LLVMValueRef value = recall(cg, key);
    if (!value) {
        value = idiom.kind ? emit_idiom(cg, e, &idiom) : operate(cg, e, width);
        note_value(cg, key, value);
    }
    return resize(cg, e, value, bits);
}

LLVMValueRef emit_narrowed(Codegen *cg, const Expr *e) {
    if (cg->device || needs_of(e) == NEEDS_ITS_OWN_TYPE)
        return NULL;
    if (!is_comparison(e->op))
        return emit_low_bits(cg, e, type_bits(e->type));
    return operate(cg, e, smaller(larger(natural_bits(cg, e), filling_bits(cg)), operand_bits(e)));
}
