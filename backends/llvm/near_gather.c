// A resize gathers, but its lanes mostly lie close together and in order. Two loads and a permute
// of bytes then do the same in a fraction of the time. Each vector is tested for that.

#include "ir/narrow.h"
#include "llvm/access.h"

enum { REGISTER_BYTES = 64, REACH = 2 * REGISTER_BYTES, GATHERED_LANES = 16, MOST_CHANNELS = 4 };

// Whether it is the same in every row, as a resize's columns are and a warp's are not.
static bool follows_only_the_row(Codegen *cg, const Expr *e) {
    ExprList loads = {0};
    collect(cg->ir, e, OP_LOAD, &(Map){0}, &loads);
    for (int i = 0; i < loads.count; i++) {
        const Expr *index = loads.items[i]->args[0];
        for (int k = 0; k < term_count(index); k++)
            if (term_atom(index, k)->op != OP_SYMBOL && term_atom(index, k)->flags & HAS_VARIABLE)
                return false;
        if (loads.items[i]->buffer->is_input && index->flags & HAS_LANE)
            return false;
    }
    return true;
}

// The part of the index that varies among the lanes, as a multiple of `*offset`, such as a pixel's.
static int split_varying(Codegen *cg, const Access *access, const Expr **offset) {
    *offset = terms_from(cg->ir, access->index, cg->lane->depth);
    int64_t scale = term_count(*offset) == 1 ? term_coefficient(*offset, 0) : 0;
    if (scale < 1 || scale > MOST_CHANNELS)
        return 1;
    *offset = term_atom(*offset, 0);
    return (int)scale;
}

// Whether the lanes may lie in different rows, as those of a rotated image do.
static bool crosses_rows(const Expr *offset) {
    if (is_float(offset->type))
        return false;
    if (offset->op == OP_MUL)
        return offset->args[0]->op != OP_CONSTANT && offset->args[1]->op != OP_CONSTANT;
    if (offset->op != OP_SUM && offset->op != OP_ADD && offset->op != OP_CAST)
        return false;
    for (int i = 0; i < offset->count; i++)
        if (crosses_rows(offset->args[i]) ||
            (offset->op == OP_SUM && offset->coefficients[i] > REACH))
            return true;
    return false;
}

bool may_be_near(Codegen *cg, const Access *access) {
    if (!cg->target.permutes_bytes || access->span || cg->lanes % GATHERED_LANES)
        return false;
    const Expr *offset;
    split_varying(cg, access, &offset);
    return fits_in_32_bits(offset) && !crosses_rows(offset) && follows_only_the_row(cg, offset);
}

// The lanes whose words fill a register make a group, which has its own loads.
typedef struct Gather {
    Codegen *cg;
    const Access *access;
    int step_bytes, word_bytes, group_lanes;
    LLVMValueRef base, offsets;
    LLVMValueRef steps; // from the group's first offset
} Gather;

static LLVMTypeRef byte_type(const Codegen *cg) {
    return LLVMInt8TypeInContext(cg->context);
}

// A register of the bytes first, first + 1 and so on, starting again after each period.
static LLVMValueRef count_bytes(const Codegen *cg, int first, int period) {
    LLVMValueRef bytes[REGISTER_BYTES];
    for (int i = 0; i < REGISTER_BYTES; i++)
        bytes[i] = LLVMConstInt(byte_type(cg), (unsigned)(first + i % period), 0);
    return LLVMConstVector(bytes, REGISTER_BYTES);
}

// Gives each lane the value of that member of its group.
static LLVMValueRef of_member(const Gather *gather, LLVMValueRef vector, int member) {
    int64_t picks[MAX_MACHINE_LANES];
    for (int lane = 0; lane < gather->cg->lanes; lane++)
        picks[lane] = lane - lane % gather->group_lanes + member;
    return shuffle(gather->cg, vector, NULL, picks, gather->cg->lanes);
}

// Whether some lane lies before its group's first, after its last, or out of reach.
static LLVMValueRef emit_is_far(const Gather *gather) {
    LLVMBuilderRef builder = gather->cg->builder;
    LLVMValueRef limits[] = {
        of_member(gather, gather->steps, gather->group_lanes - 1),
        constant_like(gather->steps, (REACH - gather->word_bytes) / gather->step_bytes)};
    LLVMValueRef limit = call_simple_intrinsic(gather->cg, "llvm.umin", limits, COUNT(limits));
    LLVMValueRef is_after = LLVMBuildICmp(builder, LLVMIntUGT, gather->steps, limit, "");
    LLVMValueRef is_before = LLVMBuildICmp(builder, LLVMIntSLT, gather->offsets,
                                           of_member(gather, gather->offsets, 0), "");
    return LLVMBuildIsNotNull(
        builder, mask_bits(gather->cg, LLVMBuildOr(builder, is_before, is_after, "")), "");
}

// The bytes of one group's words. Nothing is loaded beyond those of its last lane.
static LLVMValueRef permute_group(const Gather *gather, LLVMValueRef distances, int first_lane) {
    Codegen *cg = gather->cg;
    LLVMBuilderRef builder = cg->builder;
    Access bytes = {gather->access->buffer, .element = byte_type(cg)};
    LLVMValueRef offset =
        LLVMBuildExtractElement(builder, gather->offsets, constant_i32(cg, first_lane), "");
    LLVMValueRef address =
        advance(cg, &bytes, gather->base,
                LLVMBuildMul(builder, LLVMBuildSExt(builder, offset, cg->i64, ""),
                             constant_i64(cg, gather->step_bytes), ""));
    LLVMValueRef last =
        slice(cg, distances, first_lane + gather->group_lanes - 1, 0, REGISTER_BYTES);
    LLVMValueRef end = LLVMBuildAdd(builder, last, constant_like(last, gather->word_bytes), ""),
                 halves[2];
    for (int i = 0; i < 2; i++) {
        int start = i * REGISTER_BYTES;
        LLVMValueRef is_needed =
            LLVMBuildICmp(builder, LLVMIntULT, count_bytes(cg, start, REGISTER_BYTES), end, "");
        halves[i] = call_masked(cg, &bytes, advance(cg, &bytes, address, constant_i64(cg, start)),
                                is_needed, NULL);
    }
    int64_t picks[REGISTER_BYTES];
    for (int i = 0; i < REGISTER_BYTES; i++)
        picks[i] = first_lane + i / gather->word_bytes % gather->group_lanes;
    LLVMValueRef positions =
        LLVMBuildAdd(builder, shuffle(cg, distances, NULL, picks, REGISTER_BYTES),
                     count_bytes(cg, 0, gather->word_bytes), "");
    LLVMValueRef words = call_intrinsic(cg, "llvm.x86.avx512.vpermi2var.qi.512", NULL, 0,
                                        (LLVMValueRef[]){halves[0], positions, halves[1]}, 3);
    return slice(cg, words, 0, 1, gather->group_lanes * gather->word_bytes);
}

static LLVMValueRef permute_groups(const Gather *gather) {
    Codegen *cg = gather->cg;
    LLVMValueRef distances = LLVMBuildMul(cg->builder, gather->steps,
                                          constant_like(gather->steps, gather->step_bytes), "");
    distances = LLVMBuildTrunc(cg->builder, distances, shaped_like(byte_type(cg), distances), "");
    LLVMValueRef groups[MAX_MACHINE_LANES];
    int count = cg->lanes / gather->group_lanes;
    for (int i = 0; i < count; i++)
        groups[i] = permute_group(gather, distances, i * gather->group_lanes);
    return concatenate(cg, groups, count);
}

LLVMValueRef gather_if_far(Codegen *cg, const Access *access, LLVMTypeRef type,
                           Gatherer *gather_anywhere) {
    LLVMBuilderRef builder = cg->builder;
    const Expr *offset;
    int scale = split_varying(cg, access, &offset);
    Gather gather = {cg, access, .step_bytes = scale * (int)sch_type_size(access->buffer->type),
                     .word_bytes =
                         (int)LLVMStoreSizeOfType(LLVMGetModuleDataLayout(cg->module), type)};
    gather.group_lanes = (int)wide_min(GATHERED_LANES, REGISTER_BYTES / gather.word_bytes);
    gather.base = address_of(cg, access, index_combine(cg->ir, access->index, 1, offset, -scale));
    gather.offsets = broadcast(cg, emit_expr(cg, narrow_index(cg->ir, offset)));
    gather.steps = LLVMBuildSub(builder, gather.offsets, of_member(&gather, gather.offsets, 0), "");

    LLVMBasicBlockRef blocks[] = {new_block(cg, "far"), new_block(cg, "near")},
                      done = new_block(cg, "gathered");
    LLVMBuildCondBr(builder, emit_is_far(&gather), blocks[0], blocks[1]);
    LLVMValueRef values[2];
    LLVMPositionBuilderAtEnd(builder, blocks[0]);
    Aside aside = step_aside(cg);
    values[0] = gather_anywhere(cg, access, type);
    step_back(cg, aside);
    blocks[0] = LLVMGetInsertBlock(builder);
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, blocks[1]);
    values[1] = LLVMBuildBitCast(builder, permute_groups(&gather), LLVMTypeOf(values[0]), "");
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, done);
    LLVMValueRef result = LLVMBuildPhi(builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, blocks, 2);
    return result;
}
