// Loads one colour of interleaved bytes straight into 32-bit lanes, for AVX2. Its byte shuffle
// stays within each half of a register, so each half is loaded with the four pixels that it needs.
// Then a colour is one instruction for eight pixels, where parting and widening them takes four.

#include "llvm/integers.h"

enum { PIXELS_IN_A_HALF = 4, HALF_BYTES = 16, REGISTER_BYTES = 32, MOST_COLOURS = 4 };
enum { GIVES_ZERO = 0x80 }; // as a pick of the shuffle

// The colours of the pixel that `e` widens one of; none if it is anything else.
static AccessGroup pixel_of(Codegen *cg, const Expr *e) {
    const Expr *load = without_widening(e);
    if (cg->device || cg->mask || integer_vector_bits(&cg->target) != 8 * REGISTER_BYTES ||
        load->op != OP_LOAD || load->type != SCH_U8 || !(load->flags & HAS_LANE) ||
        cg->lanes % (2 * PIXELS_IN_A_HALF) || !map_get(&cg->routine->siblings, load))
        return (AccessGroup){0};
    Access access = locate_access(cg, load);
    AccessGroup group = find_group(cg, &access, &cg->routine->siblings);
    return group.is_interleaved && group.count <= MOST_COLOURS ? group : (AccessGroup){0};
}

// -1 if `e` is NULL, or no colour of the pixel.
static int colour_in(const AccessGroup *pixel, const Expr *e) {
    for (int colour = 0; e && colour < pixel->count; colour++)
        if (pixel->members[colour] == without_widening(e))
            return colour;
    return -1;
}

bool is_colour(Codegen *cg, const Expr *e) {
    return pixel_of(cg, e).count;
}

LLVMValueRef load_colours(Codegen *cg, const Expr *low, const Expr *high) {
    AccessGroup pixel = pixel_of(cg, low);
    int colours[] = {colour_in(&pixel, low), -1, colour_in(&pixel, high), -1}; // for each byte
    if (colours[0] < 0 || (high && colours[2] < 0))
        return NULL;
    Access first = locate_access(cg, pixel.members[0]);
    int count = cg->lanes / (2 * PIXELS_IN_A_HALF);
    LLVMValueRef parts[MAX_MACHINE_LANES];
    for (int part = 0; part < count; part++) {
        LLVMValueRef halves[2];
        LLVMValueRef picks[REGISTER_BYTES];
        for (int half = 0; half < 2; half++) {
            int wanted = (2 * part + half) * PIXELS_IN_A_HALF * pixel.count;
            // Every second half ends with its pixels, so that all registers take the same shuffle.
            int start = half ? wanted + PIXELS_IN_A_HALF * pixel.count - HALF_BYTES : wanted;
            const Expr *index = index_offset(cg->ir, first.lowest, start);
            halves[half] = plain_load(cg, &first, address_of(cg, &first, index), HALF_BYTES);
            for (int byte = 0; byte < HALF_BYTES; byte++) {
                int colour = colours[byte % 4], place = wanted - start + byte / 4 * pixel.count;
                picks[half * HALF_BYTES + byte] =
                    LLVMConstInt(first.element, colour < 0 ? GIVES_ZERO : place + colour, false);
            }
        }
        LLVMValueRef args[] = {concatenate(cg, halves, 2), LLVMConstVector(picks, REGISTER_BYTES)};
        parts[part] = call_intrinsic(cg, "llvm.x86.avx2.pshuf.b", NULL, 0, args, 2);
    }
    return LLVMBuildBitCast(cg->builder, concatenate(cg, parts, count),
                            LLVMVectorType(cg->i32, (unsigned)cg->lanes), "");
}

LLVMValueRef emit_colour_as_float(Codegen *cg, const Expr *e) {
    LLVMValueRef colour =
        e->op == OP_CAST && e->type == SCH_F32 ? load_colours(cg, e->args[0], NULL) : NULL;
    return colour ? LLVMBuildSIToFP(cg->builder, colour,
                                    shaped_like(scalar_type(cg, SCH_F32), colour), "")
                  : NULL;
}
