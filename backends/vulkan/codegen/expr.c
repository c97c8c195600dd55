// Writes expressions, each shared node once. A value is known until the end of the branch or the
// loop body that computed it, which is as far as SPIR-V lets it be used.

#include "vulkan/codegen/shader.h"

void shader_remember(Shader *sh, const Expr *e, SpvId value) {
    map_put(sh->ir->arena, &sh->values, e, (void *)(uintptr_t)value);
    APPEND(sh->ir->arena, &sh->known, e);
}

void shader_forget(Shader *sh, int count) {
    while (sh->known.count > count)
        map_put(sh->ir->arena, &sh->values, sh->known.items[--sh->known.count], NULL);
}

void shader_forget_loads(Shader *sh, int count) {
    for (int i = count; i < sh->known.count; i++)
        if (sh->known.items[i]->flags & HAS_MUTABLE_LOAD)
            map_put(sh->ir->arena, &sh->values, sh->known.items[i], NULL);
}

SpvId shader_expr_if(Shader *sh, SpvId condition, const Expr *e, SpvId fallback) {
    if (!condition)
        return shader_expr(sh, e);
    Spirv *m = sh->m;
    int known = sh->known.count;
    Pointer result = spirv_local(m, e->type, fallback ? fallback : spirv_constant(m, e->type, 0));
    SpvId branch = spirv_if(m, condition, WITHOUT_ELSE);
    spirv_store(m, result, shader_expr(sh, e));
    shader_forget(sh, known);
    spirv_end_if(m, branch);
    return spirv_load(m, result);
}

// Arguments and variables are remembered where they are bound.
static SpvId write_symbol(Shader *sh, const Symbol *symbol) {
    if (symbol->kind != SYMBOL_GPU_INDEX)
        fail_as(sh->ir->arena, SCH_ERROR_INTERNAL, "internal error: '%s' has no value in a kernel",
                symbol->name);
    return shader_resize(sh, symbol->slot ? sh->blocks[symbol->slot - 1] : sh->thread, SCH_U32,
                         TYPE_INDEX);
}

// The terms are sorted by depth and the constant comes last, so neighbouring accesses differ only
// in their last steps.
static SpvId write_sum(Shader *sh, const Expr *e) {
    Ir *ir = sh->ir;
    int last = e->count - 1;
    const Expr *term = constant_term(e) ? index_constant(ir, constant_term(e)) : e->args[last];
    int64_t coefficient = constant_term(e) ? 1 : e->coefficients[last];
    Expr rest = *e;
    rest.value = 0;
    rest.count -= !constant_term(e);
    SpvId value = shader_expr(sh, term);
    if (coefficient != 1)
        value = VALUE(sh->m, SpvOpIMul, TYPE_INDEX, value,
                      spirv_constant(sh->m, SCH_U64, (Bits)coefficient));
    if (rest.count == 0)
        return value;
    bool is_atom = rest.count == 1 && e->coefficients[0] == 1;
    return VALUE(sh->m, SpvOpIAdd, TYPE_INDEX,
                 shader_expr(sh, is_atom ? e->args[0] : intern(ir, &rest)), value);
}

// Vulkan lets a device round the product of a multiply-add, and be a few ulp out in a division or a
// square root. The fast mode accepts the last two for f32.
static bool needs_own_rounding(const Shader *sh, const Expr *e) {
    if (e->op == OP_FMA)
        return !sh->trusts_fma;
    return (e->op == OP_DIV || e->op == OP_SQRT) && is_float(e->type) &&
           !(sh->launch->launch.may_approximate && e->type == SCH_F32);
}

static SpvId write_new(Shader *sh, const Expr *e) {
    if (e->op == OP_SYMBOL)
        return write_symbol(sh, e->symbol);
    if (e->op == OP_SUM)
        return write_sum(sh, e);
    if (e->op == OP_LOAD)
        return shader_load(sh, e);
    if (e->op == OP_TABLE)
        return shader_table_entry(sh, e);
    if (e->op == OP_GUARDED || is_rare_select(e)) {
        SpvId condition = shader_expr(sh, e->args[0]);
        return shader_expr_if(sh, condition, e->args[1],
                              e->op == OP_SELECT ? shader_expr(sh, e->args[2]) : 0);
    }
    SpvId args[3] = {0};
    for (int i = 0; i < e->count; i++)
        args[i] = shader_expr(sh, e->args[i]);
    if (needs_own_rounding(sh, e))
        return shader_expr(sh, correctly_rounded(sh->ir, e));
    if (e->op == OP_CHECKED)
        shader_check(sh, e, args);
    return shader_operator(sh, e, args);
}

SpvId shader_expr(Shader *sh, const Expr *e) {
    if (is_constant(e))
        return spirv_constant(sh->m, e->type, e->value);
    SpvId value = (SpvId)(uintptr_t)map_get(&sh->values, e);
    if (!value) {
        value = write_new(sh, e);
        shader_remember(sh, e, value);
    }
    return value;
}
