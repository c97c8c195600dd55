// Emits the call of a unit, which is a KernelEntry in another module.

#include "llvm/codegen.h"

LLVMValueRef call_words(const Codegen *cg, int count) {
    Routine *routine = cg->routine;
    if (!routine->call_slots)
        routine->call_slots = stack_array(cg, cg->i64, 1, "slots");
    if (count > routine->call_slot_count) {
        routine->call_slot_count = count;
        LLVMSetOperand(routine->call_slots, 0, constant_i32(cg, count));
    }
    return routine->call_slots;
}

static void write_slot(const Codegen *cg, LLVMValueRef slots, int slot, LLVMValueRef value) {
    LLVMValueRef offset = constant_i64(cg, slot);
    LLVMBuildStore(cg->builder, value, LLVMBuildGEP2(cg->builder, cg->i64, slots, &offset, 1, ""));
}

static LLVMValueRef emit_argument(Codegen *cg, const Expr *e) {
    if (e->op == OP_LOAD)
        return base_address(cg, e->buffer);
    return LLVMBuildZExtOrBitCast(cg->builder, emit_expr(cg, e), memory_type(cg, e->type), "");
}

static void tell_observer(Codegen *cg, const CallPayload *call) {
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(LLVMGetModuleContext(cg->module)),
                                        &cg->pointer, 1, false);
    LLVMValueRef address = constant_i64(cg, (int64_t)(uintptr_t)call->observer),
                 func = constant_string(cg, call->func);
    LLVMBuildCall2(cg->builder, type, LLVMConstIntToPtr(address, cg->pointer), &func, 1, "");
}

void emit_call(Codegen *cg, const Stmt *s) {
    NameList names = s->call.names;
    int first_name_slot = FIRST_ARGUMENT_SLOT + s->expr_count;
    LLVMValueRef slots = call_words(cg, first_name_slot + names.count);
    write_slot(cg, slots, FIRST_BLOCK_SLOT, constant_i32(cg, s->call.first_block));
    for (int i = 0; i < s->expr_count; i++)
        write_slot(cg, slots, FIRST_ARGUMENT_SLOT + i, emit_argument(cg, s->exprs[i]));
    for (int i = 0; i < names.count; i++)
        write_slot(cg, slots, first_name_slot + i, constant_string(cg, names.items[i]));

    LLVMTypeRef type =
        LLVMFunctionType(cg->i32, (LLVMTypeRef[]){cg->pointer, cg->pointer}, 2, false);
    LLVMValueRef unit = LLVMGetNamedFunction(cg->module, s->call.symbol);
    unit = unit ? unit : LLVMAddFunction(cg->module, s->call.symbol, type);
    LLVMValueRef args[] = {cg->routine->frame, slots};
    LLVMValueRef status = LLVMBuildCall2(cg->builder, type, unit, args, COUNT(args), "");
    branch_on_failure(cg, LLVMBuildIsNotNull(cg->builder, status, ""), cg->routine->failure);
    if (s->call.observer)
        tell_observer(cg, &s->call);
}
