// Emits the calls that leave generated code: of C functions, extern stages and the tracer.

#include "runtime/callbacks.h"
#include "llvm/access.h"

static LLVMValueRef lane_of(const Codegen *cg, LLVMValueRef value, int lane) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind
               ? LLVMBuildExtractElement(cg->builder, value, constant_i32(cg, lane), "")
               : value;
}

// As in C, a narrow integer is passed in 32 bits, and only the low bits of one that returns count.
LLVMValueRef emit_c_call(Codegen *cg, const Expr *e) {
    int count = e->count - 1, lanes = e->flags & HAS_LANE ? cg->lanes : 1;
    LLVMValueRef *values = NEW_ARRAY(cg->ir->arena, LLVMValueRef, 2 * count), *own = values + count;
    LLVMTypeRef *types = NEW_ARRAY(cg->ir->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++) {
        Type type = e->args[i + 1]->type;
        values[i] = emit_expr(cg, e->args[i + 1]);
        types[i] = type_bits(type) < 32 ? cg->i32 : scalar_type(cg, type);
        if (type_bits(type) < 32)
            values[i] = LLVMBuildIntCast2(cg->builder, values[i], shaped_like(cg->i32, values[i]),
                                          is_signed(type), "");
    }
    LLVMTypeRef element = memory_type(cg, e->type);
    LLVMTypeRef signature = LLVMFunctionType(element, types, (unsigned)count, false);
    LLVMValueRef function =
        LLVMBuildIntToPtr(cg->builder, emit_expr(cg, e->args[0]), cg->pointer, "");
    LLVMValueRef result = LLVMGetPoison(LLVMVectorType(element, (unsigned)lanes));
    for (int lane = 0; lane < lanes; lane++) {
        for (int i = 0; i < count; i++)
            own[i] = LLVMBuildFreeze(cg->builder, lane_of(cg, values[i], lane), "");
        LLVMValueRef value =
            LLVMBuildCall2(cg->builder, signature, function, own, (unsigned)count, "");
        result = e->flags & HAS_LANE ? LLVMBuildInsertElement(cg->builder, result, value,
                                                              constant_i32(cg, lane), "")
                                     : value;
    }
    return e->type == SCH_BOOL ? LLVMBuildIsNotNull(cg->builder, result, "") : result;
}

// The value is a word, or a vector of them.
static void put_words(const Codegen *cg, LLVMValueRef words, int position, LLVMValueRef value) {
    LLVMValueRef offset = constant_i64(cg, position);
    LLVMValueRef address = LLVMBuildGEP2(cg->builder, cg->i64, words, &offset, 1, "");
    LLVMSetAlignment(LLVMBuildStore(cg->builder, value, address), sizeof(uint64_t));
}

// A bit for each lane that is to be reported.
static LLVMValueRef reported_lanes(Codegen *cg, const Expr *e) {
    LLVMValueRef condition = emit_expr(cg, e->args[TRACE_CONDITION]);
    if (e->flags & HAS_LANE) {
        condition = broadcast(cg, condition);
        if (cg->mask)
            condition =
                LLVMBuildSelect(cg->builder, cg->mask, condition, constant_like(condition, 0), "");
        condition = mask_bits(cg, condition);
    }
    return LLVMBuildZExtOrBitCast(cg->builder, LLVMBuildFreeze(cg->builder, condition, ""), cg->i64,
                                  "");
}

LLVMValueRef emit_trace(Codegen *cg, const Expr *e) {
    bool is_vector = e->flags & HAS_LANE;
    int rows = e->count - TRACE_WORDS, lanes = is_vector ? cg->lanes : 1;
    LLVMValueRef value = emit_expr(cg, e->args[TRACE_VALUE]), fields[1 + SCH_MAX_RANK];
    for (int i = 0; i < rows; i++)
        fields[i] = emit_expr(cg, e->args[TRACE_WORDS + i]);
    LLVMValueRef mask = reported_lanes(cg, e);
    LLVMBasicBlockRef report = new_block(cg, "report");
    branch_on_failure(cg, LLVMBuildIsNotNull(cg->builder, mask, ""), report);
    LLVMBasicBlockRef next = LLVMGetInsertBlock(cg->builder);

    LLVMPositionBuilderAtEnd(cg->builder, report);
    const TraceSite *site = e->site;
    LLVMValueRef header[] = {[EVENT_KIND] = constant_i64(cg, site->kind),
                             [EVENT_FUNC] = constant_string(cg, site->func),
                             [EVENT_TEXT] = constant_string(cg, site->text),
                             [EVENT_MEMBER] = constant_i64(cg, site->member),
                             [EVENT_TYPE] = constant_i64(cg, site->type),
                             [EVENT_RANK] = constant_i64(cg, rows - 1),
                             [EVENT_LANES] = constant_i64(cg, lanes),
                             [EVENT_MASK] = mask};
    LLVMValueRef words = call_words(cg, EVENT_VALUES + rows * lanes);
    for (int i = 0; i < COUNT(header); i++)
        put_words(cg, words, i, header[i]);
    for (int i = 0; i < rows; i++)
        put_words(cg, words, EVENT_VALUES + i * lanes,
                  is_vector ? broadcast(cg, fields[i]) : fields[i]);
    call_service(cg, offsetof(Services, report_events), LLVMVoidTypeInContext(cg->context), &words,
                 1);
    LLVMBuildBr(cg->builder, next);
    LLVMPositionBuilderAtEnd(cg->builder, next);
    return is_vector ? broadcast(cg, value) : value;
}

void emit_extern(Codegen *cg, const Stmt *s) {
    LLVMValueRef words = call_words(cg, s->expr_count);
    for (int i = 0; i < s->expr_count; i++) {
        const Expr *e = s->exprs[i];
        Access access = e->op == OP_LOAD ? locate_access(cg, e) : (Access){0};
        put_words(cg, words, i,
                  e->op == OP_LOAD ? address_of(cg, &access, access.index) : emit_expr(cg, e));
    }
    LLVMValueRef args[] = {constant_string(cg, s->external.origin), words};
    LLVMValueRef status =
        call_service(cg, offsetof(Services, call_extern), cg->i32, args, COUNT(args));
    branch_on_failure(cg, LLVMBuildIsNotNull(cg->builder, status, ""), cg->routine->failure);
}
