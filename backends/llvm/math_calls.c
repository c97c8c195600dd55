// Calls for the math functions that lowering has left whole, because they are long and seldom run.
// A module has one routine for each function, type and number of lanes.

#include "ir/math.h"
#include "llvm/codegen.h"

static LLVMValueRef define_routine(Codegen *cg, const Expr *e, const char *name, LLVMTypeRef type) {
    static const char *const attributes[] = {"nounwind", "willreturn", "noinline", "cold",
                                             "memory"}; // whose value 0 says that it touches none
    Routine *caller = cg->routine;
    Routine routine = {
        .function = LLVMAddFunction(cg->module, name, LLVMFunctionType(type, &type, 1, false))};
    LLVMSetLinkage(routine.function, LLVMInternalLinkage);
    for (int i = 0; i < COUNT(attributes); i++)
        LLVMAddAttributeAtIndex(routine.function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                                named_attribute(cg, attributes[i], 0));
    allow_wide_vectors(cg, routine.function);

    LLVMBasicBlockRef resume = LLVMGetInsertBlock(cg->builder);
    cg->routine = &routine;
    LLVMPositionBuilderAtEnd(cg->builder, new_block(cg, "start"));
    const Expr *x =
        make_symbol(cg->ir, e->type,
                    (Symbol){.name = "x",
                             .kind = e->flags & HAS_LANE ? SYMBOL_LANE : SYMBOL_VARIABLE,
                             .range = interval_of_type(e->type)});
    remember(cg, x, LLVMGetParam(routine.function, 0));
    LLVMBuildRet(cg->builder,
                 emit_expr(cg, expand_math_function(cg->ir, make_unary(cg->ir, e->op, x))));
    cg->routine = caller;
    LLVMPositionBuilderAtEnd(cg->builder, resume);
    return routine.function;
}

LLVMValueRef emit_math_call(Codegen *cg, const Expr *e) {
    LLVMValueRef x = emit_expr(cg, e->args[0]);
    const char *name = format(cg->ir->arena, "math_%s_%s_x%d", operators[e->op].spelling,
                              type_name(e->type), e->flags & HAS_LANE ? cg->lanes : 0);
    LLVMValueRef function = LLVMGetNamedFunction(cg->module, name);
    function = function ? function : define_routine(cg, e, name, LLVMTypeOf(x));
    return LLVMBuildCall2(cg->builder, LLVMGlobalGetValueType(function), function, &x, 1, "");
}
