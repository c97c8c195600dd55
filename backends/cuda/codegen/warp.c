// The instructions that a warp's lanes carry out together.

#include "cuda/codegen/nvptx.h"

#include <string.h>

// Without this, LLVM could move the call into a branch that only some lanes take.
static LLVMValueRef convergent(const Codegen *cg, LLVMValueRef call) {
    LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                             named_attribute(cg, "convergent", 0));
    return call;
}

LLVMValueRef emit_ptx(const Codegen *cg, LLVMTypeRef result, const char *text,
                      const char *constraints, LLVMValueRef *args, int count) {
    LLVMTypeRef types[3] = {0};
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(args[i]);
    LLVMTypeRef type = LLVMFunctionType(result ? result : LLVMVoidTypeInContext(cg->context), types,
                                        (unsigned)count, false);
    constraints = format(cg->ir->arena, "%s~{memory}", constraints);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                         true, false, LLVMInlineAsmDialectATT, false);
    return convergent(cg, LLVMBuildCall2(cg->builder, type, code, args, (unsigned)count, ""));
}

static bool is_thread_number(const Expr *e) {
    return e->op == OP_SYMBOL && e->symbol->kind == SYMBOL_GPU_INDEX && e->symbol->slot == 0;
}

bool differs_among_lanes(const Codegen *cg, const Expr *e, Map *seen) {
    if (e->op == OP_LOAD || is_thread_number(e) || map_get(&device_routine(cg)->divergent, e))
        return true;
    bool tells_warps_apart = (e->op == OP_DIV || e->op == OP_LT) && is_thread_number(e->args[0]) &&
                             is_constant(e->args[1]) && constant_term(e->args[1]) % WARP_LANES == 0;
    bool differs = false;
    if (!tells_warps_apart && map_add(cg->ir->arena, seen, e))
        for (int i = 0; i < e->count && !differs; i++)
            differs = differs_among_lanes(cg, e->args[i], seen);
    return differs;
}

void note_divergence(Codegen *cg, const Stmt *s) {
    bool differs = false;
    Map seen = {0};
    for (int i = 0; i < s->expr_count; i++)
        differs |= differs_among_lanes(cg, s->exprs[i], &seen);
    if (s->variable)
        map_put(cg->ir->arena, &device_routine(cg)->divergent, s->variable, differs ? s : NULL);
    device_routine(cg)->is_diverged |= differs && s->kind != STMT_LET;
}

// Where other groups of the warp may be elsewhere, the mask has only this one. That costs a branch.
static LLVMValueRef shuffle_word(const Codegen *cg, const Stmt *store, LLVMValueRef word) {
    LLVMBuilderRef builder = cg->builder;
    int others = WARP_LANES - store->store.shuffle_lanes;
    LLVMValueRef thread = call_intrinsic(cg, "llvm.nvvm.read.ptx.sreg.tid.x", NULL, 0, NULL, 0);
    LLVMValueRef mask =
        device_routine(cg)->is_diverged
            ? LLVMBuildShl(builder, LLVMConstInt(cg->i32, UINT32_MAX >> others, false),
                           LLVMBuildAnd(builder, thread, constant_i32(cg, others), ""), "")
            : LLVMConstAllOnes(cg->i32);
    LLVMValueRef args[] = {mask, word, constant_i32(cg, store->store.shuffle_mask),
                           constant_i32(cg, others << 8 | (WARP_LANES - 1))};
    const char *name =
        store->store.shuffle_mask ? "llvm.nvvm.shfl.sync.bfly.i32" : "llvm.nvvm.shfl.sync.idx.i32";
    return call_intrinsic(cg, name, NULL, 0, args, COUNT(args));
}

LLVMValueRef emit_shuffle(Codegen *cg, const Stmt *store, LLVMValueRef value) {
    LLVMBuilderRef builder = cg->builder;
    int bits = type_bits(store->exprs[0]->type);
    LLVMTypeRef integer = LLVMIntTypeInContext(cg->context, (unsigned)bits);
    LLVMValueRef all = LLVMBuildBitCast(builder, value, integer, ""),
                 result = LLVMConstNull(integer);
    for (int low = 0; low < bits; low += 32) {
        LLVMValueRef word = LLVMBuildLShr(builder, all, constant_like(all, low), "");
        word = shuffle_word(cg, store, LLVMBuildIntCast2(builder, word, cg->i32, false, ""));
        word = LLVMBuildIntCast2(builder, word, integer, false, "");
        result = LLVMBuildOr(builder, result,
                             LLVMBuildShl(builder, word, constant_like(all, low), ""), "");
    }
    return LLVMBuildBitCast(builder, result, LLVMTypeOf(value), "");
}

// Fragments are arrays of the thread's own, and are passed as 32-bit words.
static LLVMValueRef word_address(Codegen *cg, const Expr *first, int word) {
    LLVMValueRef position =
        constant_i64(cg, constant_term(first->args[0]) * type_bits(first->type) / 32 + word);
    return LLVMBuildGEP2(cg->builder, cg->i32, bound_value(cg, first->buffer, NULL), &position, 1,
                         "");
}

static void keep_words(Codegen *cg, const Expr *first, LLVMValueRef call, int count) {
    for (int i = 0; i < count; i++)
        LLVMBuildStore(cg->builder,
                       LLVMBuildExtractValue(cg->builder, convergent(cg, call), (unsigned)i, ""),
                       word_address(cg, first, i));
}

// Zeroes the 16-bit elements whose conditions fail.
static void mask_word(Codegen *cg, LLVMValueRef address, const Expr *const *conditions) {
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef mask = constant_i32(cg, 0);
    for (int half = 0; half < 2; half++)
        mask = LLVMBuildOr(builder, mask,
                           LLVMBuildSelect(builder, emit_expr(cg, conditions[half]),
                                           LLVMConstInt(cg->i32, 0xffffU << 16 * half, false),
                                           constant_i32(cg, 0), ""),
                           "");
    LLVMBuildStore(builder,
                   LLVMBuildAnd(builder, LLVMBuildLoad2(builder, cg->i32, address, ""), mask, ""),
                   address);
}

static void emit_mma(Codegen *cg, const Stmt *s) {
    enum { A_WORDS = 4, B_WORDS = 2, C_WORDS = 4 };
    bool is_f16 = s->exprs[1]->type == SCH_F16;
    LLVMTypeRef pair = is_f16 ? LLVMVectorType(LLVMHalfTypeInContext(cg->context), 2) : cg->i32;
    LLVMValueRef args[A_WORDS + B_WORDS + C_WORDS];
    for (int i = 0; i < A_WORDS + B_WORDS; i++)
        args[i] = LLVMBuildBitCast(
            cg->builder,
            LLVMBuildLoad2(cg->builder, cg->i32,
                           word_address(cg, s->exprs[1 + i / A_WORDS], i % A_WORDS), ""),
            pair, "");
    for (int i = 0; i < C_WORDS; i++)
        args[A_WORDS + B_WORDS + i] = LLVMBuildLoad2(cg->builder, scalar_type(cg, SCH_F32),
                                                     word_address(cg, s->exprs[0], i), "");
    const char *name =
        is_f16 ? "llvm.nvvm.mma.m16n8k16.row.col.f32.f32" : "llvm.nvvm.mma.m16n8k16.row.col.bf16";
    keep_words(cg, s->exprs[0], call_intrinsic(cg, name, NULL, 0, args, COUNT(args)), C_WORDS);
}

// As an intrinsic, and not as assembly, it is shared by every mma that has the same operand.
static void emit_load_matrix(Codegen *cg, const Stmt *s) {
    const char *name =
        format(cg->ir->arena, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x%d%s.b16",
               (int)s->warp.matrices, s->warp.operation == WARP_LOAD_TRANSPOSED ? ".trans" : "");
    LLVMValueRef row = device_address(cg, s->exprs[1]->buffer, s->exprs[1]->args[0]);
    keep_words(cg, s->exprs[0], call_simple_intrinsic(cg, name, &row, 1), (int)s->warp.matrices);
    for (int i = 2; i < s->expr_count; i += 2)
        mask_word(cg, word_address(cg, s->exprs[0], i / 2 - 1), s->exprs + i);
}

void emit_warp_operation(Codegen *cg, const Stmt *s) {
    if (s->warp.operation == WARP_MMA)
        emit_mma(cg, s);
    else if (s->warp.operation == WARP_COMMIT_COPIES)
        emit_ptx(cg, NULL, "cp.async.commit_group;", "", NULL, 0);
    else if (s->warp.operation == WARP_AWAIT_COPIES)
        emit_ptx(cg, NULL,
                 format(cg->ir->arena, "cp.async.wait_group %d;", (int)s->warp.pending_groups), "",
                 NULL, 0);
    else
        emit_load_matrix(cg, s);
}
