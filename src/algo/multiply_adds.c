#include "algo/multiply_adds.h"

#include "algo/composites.h"

static bool can_fuse(const Translator *translator, Type type) {
    // Lets, shapes and requirements are never fused, so that sizes are the same on every target.
    return translator->program->fuses_multiply_adds && translator->func &&
           (type == SCH_F32 || type == SCH_F64);
}

bool is_fusable_product(const Translator *translator, const Term *term, Type type) {
    return can_fuse(translator, type) && term->kind == TERM_APPLY && term->op == SCH_MUL &&
           (term->type == type || term->is_choice);
}

const Expr *raw_multiply_add(Ir *ir, const Expr *product, const Expr *addend) {
    const Expr *operands[] = {product->args[0], product->args[1], addend};
    return make_raw(ir, OP_FMA, addend->type, operands, COUNT(operands));
}

static const Expr *raw_negation(Ir *ir, const Expr *e) {
    return make_raw(ir, OP_NEG, e->type, &e, 1);
}

// Whether `e` reads a Func that is a maximum or a minimum.
static bool is_extreme(const Program *program, const Expr *e) {
    const Function *function = e->op == OP_LOAD ? loaded_function(program, e) : NULL;
    if (!function || function->stages.count < 2 ||
        LAST(function->stages)->values.count <= e->buffer->member)
        return false;
    Op update = LAST(function->stages)->values.items[e->buffer->member]->op;
    return update == OP_MAX || update == OP_MIN;
}

// Whether `e` reads the recurrence that is being defined.
static bool reads_earlier_points(const Translator *translator, const Expr *e) {
    const Function *own = map_get_name(&translator->program->functions_by_name, translator->func);
    ExprList loads = {0};
    if (own && own->is_recurrence)
        collect(translator->program->ir, e, OP_LOAD, &(Map){0}, &loads);
    for (int i = 0; i < loads.count; i++)
        if (loads.items[i]->buffer->func == own->id)
            return true;
    return false;
}

const Expr *choose_multiply_add(const Translator *translator, const Term *term,
                                const Expr *const *operands) {
    Ir *ir = translator->program->ir;
    if (term->op == SCH_LERP && can_fuse(translator, operands[0]->type)) {
        const Expr *sum = write_composite(ir, SCH_LERP, operands, term->count); // of two products
        return raw_multiply_add(ir, sum->args[1], sum->args[0]);
    }
    if (term->op != SCH_ADD && term->op != SCH_SUB)
        return NULL;
    Type type = operands[0]->type;
    int side = is_fusable_product(translator, term->args[1], type);
    if (!is_fusable_product(translator, term->args[side], type))
        return NULL;
    // Each step of a recurrence then waits for one operation, and not for two.
    if (side && is_fusable_product(translator, term->args[0], type) &&
        reads_earlier_points(translator, operands[0]) &&
        !reads_earlier_points(translator, operands[1]))
        side = 0;
    const Expr *product = operands[side], *other = operands[!side];
    if (term->op == SCH_ADD)
        return raw_multiply_add(ir, product, other);

    // In a softmax, x * c - m must be exactly 0 where x * c is the maximum m. Fused, it would be
    // the product's rounding error, whose exponential may overflow.
    if (is_extreme(translator->program, other))
        return NULL;
    if (side == 0)
        return raw_multiply_add(ir, product, raw_negation(ir, other));
    product = raw_binary(ir, OP_MUL, raw_negation(ir, product->args[0]), product->args[1]);
    return raw_multiply_add(ir, product, other);
}
