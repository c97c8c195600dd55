// Keeps scalar selects from becoming branches. LLVM's x86 back end would take their conditions to
// be predictable, and those that come from data seldom are.

#include "llvm/codegen.h"

#include <string.h>

static unsigned intrinsic_number(const char *name) {
    return LLVMLookupIntrinsicID(name, strlen(name));
}

// Returns the select that takes the place of a minimum or maximum, or else the instruction.
static LLVMValueRef as_select(Codegen *cg, LLVMValueRef call) {
    static const struct {
        const char *intrinsic;
        LLVMIntPredicate takes_first;
    } extremes[] = {{"llvm.smin", LLVMIntSLT},
                    {"llvm.smax", LLVMIntSGT},
                    {"llvm.umin", LLVMIntULT},
                    {"llvm.umax", LLVMIntUGT}};
    for (int i = 0; LLVMIsAIntrinsicInst(call) && i < COUNT(extremes); i++) {
        if (LLVMGetIntrinsicID(LLVMGetCalledValue(call)) != intrinsic_number(extremes[i].intrinsic))
            continue;
        LLVMValueRef a = LLVMGetOperand(call, 0), b = LLVMGetOperand(call, 1);
        LLVMPositionBuilderBefore(cg->builder, call);
        LLVMValueRef select = LLVMBuildSelect(
            cg->builder, LLVMBuildICmp(cg->builder, extremes[i].takes_first, a, b, ""), a, b, "");
        LLVMReplaceAllUsesWith(call, select);
        LLVMInstructionEraseFromParent(call);
        return select;
    }
    return call;
}

static void mark_selects(Codegen *cg, LLVMBasicBlockRef block) {
    static const char name[] = "unpredictable";
    unsigned kind = LLVMGetMDKindIDInContext(cg->context, name, strlen(name));
    LLVMValueRef empty =
        LLVMMetadataAsValue(cg->context, LLVMMDNodeInContext2(cg->context, NULL, 0));
    for (LLVMValueRef each = LLVMGetFirstInstruction(block), next; each; each = next) {
        next = LLVMGetNextInstruction(each);
        if (LLVMGetTypeKind(LLVMTypeOf(each)) != LLVMIntegerTypeKind)
            continue;
        LLVMValueRef select = as_select(cg, each);
        if (LLVMIsASelectInst(select))
            LLVMSetMetadata(select, kind, empty);
    }
}

void keep_selects_branchless(Codegen *cg) {
    for (LLVMValueRef function = LLVMGetFirstFunction(cg->module); function;
         function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block))
            mark_selects(cg, block);
}
