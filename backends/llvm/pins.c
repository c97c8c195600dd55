// Keeps the updates of a register tile in their order. LLVM's x86 scheduler would start the loads
// of many of them at once, and then spill the sums, which can halve the speed.

#include "llvm/codegen.h"

// The accumulator's vector that the statement updates, or NULL.
static const Expr *updated_cell(const Stmt *s) {
    const Stmt *store = is_loop(s, LOOP_VECTOR) ? s->children[0] : NULL;
    bool is_update = store && store->kind == STMT_STORE && store->expr_count == 2 &&
                     store->exprs[0]->buffer->func < 0 &&
                     store->exprs[1]->flags & HAS_MUTABLE_LOAD && store->exprs[1]->op == OP_FMA;
    return is_update ? store->exprs[0] : NULL;
}

bool is_tight_register_tile(const Codegen *cg, const Stmt *block) {
    Map seen = {0};
    int cells = 0, updates = 0;
    for (int i = 0; !cg->device && !is_neon(&cg->target) && i < block->child_count; i++) {
        const Expr *cell = updated_cell(block->children[i]);
        updates += cell != NULL;
        cells += cell && map_add(cg->ir->arena, &seen, cell);
    }
    return 3 * cells >= cg->target.vector_registers && updates > cells;
}

// The value passes through an empty piece of assembly, which touches no memory that the optimiser
// sees.
LLVMValueRef pin_value(const Codegen *cg, LLVMValueRef value) {
    enum { WRITES_INACCESSIBLE_MEMORY = 3 << 2 }; // as llvm/Support/ModRef.h encodes it
    static const char constraints[] = "=v,0";
    LLVMTypeRef vector = LLVMTypeOf(value), type = LLVMFunctionType(vector, &vector, 1, false);
    if (LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(cg->module), vector) !=
        (unsigned)cg->target.vector_bits)
        return value;
    LLVMValueRef nothing = LLVMGetInlineAsm(type, "", 0, constraints, sizeof constraints - 1, true,
                                            false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(cg->builder, type, nothing, &value, 1, "");
    LLVMAttributeRef traits[] = {named_attribute(cg, "memory", WRITES_INACCESSIBLE_MEMORY),
                                 named_attribute(cg, "nounwind", 0),
                                 named_attribute(cg, "willreturn", 0)};
    for (int i = 0; i < COUNT(traits); i++)
        LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, traits[i]);
    return call;
}
