#include "gradient/products.h"

#include "gradient/terms.h"

#include <math.h>

enum { DEEPEST_POLYNOMIAL = 3 };

static bool is_polynomial_within(const Term *term, int depth) {
    bool is_simple = term->op == SCH_ADD || term->op == SCH_SUB || term->op == SCH_MUL ||
                     term->op == SCH_NEG || term->op == SCH_CAST;
    for (int i = 0; is_simple && i < term->count; i++)
        is_simple = depth > 0 && is_polynomial_within(term->args[i], depth - 1);
    return is_simple || is_read(term) || !term->flags;
}

bool is_polynomial(const Term *term) {
    return !term || is_polynomial_within(term, DEEPEST_POLYNOMIAL);
}

static const Term *is_finite_term(Backward *b, const Term *value) {
    value = value->op == SCH_NEG ? value->args[0] : value;
    return APPLY(b, SCH_LT, APPLY(b, SCH_ABS, value), float_term(b, INFINITY));
}

// The same read, of a Func that has 0 in place of infinities and NaNs.
static const Term *finite_read(Copier *copier, const Term *read) {
    Backward *b = copier->b;
    const Term *whole = whole_read(read);
    if (!is_float(read->type))
        return read;
    TermList variables = pure_variables(b, whole->func, whole->count);
    const Term *value = with_arguments(b, whole, variables.items);
    value = read->kind == TERM_MEMBER ? with_arguments(b, read, &value) : value;
    FuncDecl *func = map_get(&b->finite, value);
    if (!func) {
        func = new_func(b, whole->func->name, "finite");
        define_func(b, func, variables, only_where(b, is_finite_term(b, value), value));
        map_put(b->arena, &b->finite, value, func);
    }
    return read_term(b, func, arguments_of(whole));
}

// The test lets a finite partial derivative through, so that the product keeps its own derivative
// where the weight is 0. A contraction stays a plain sum of products, and has its operand cleaned
// instead, if that may hold missing data.
static const Term *masked_product(Backward *b, Product product) {
    const Term *weight = product.weight, *partial = product.partial;
    if (!product.mask || !weight || !partial || !partial->flags || partial->is_choice)
        return times(b, weight, partial);
    if (product.is_contraction) {
        Copier cleaner = {.b = b, .change_read = finite_read};
        return times(b, weight,
                     product.mask == MASK_EXCLUDED ? copy_term(&cleaner, partial) : partial);
    }
    const Term *counts = APPLY(b, SCH_NE, weight, float_term(b, 0));
    counts = APPLY(b, SCH_OR, counts, is_finite_term(b, partial));
    return only_where(b, counts, times(b, weight, partial));
}

const Term *product_term(Backward *b, Product product) {
    const Term *weight = product.weight, *partial = product.partial;
    if (weight && weight == cast_term(b, weight->type, float_term(b, 1)))
        product.weight = NULL;
    else if (weight && !weight->is_untyped)
        product.weight = as_type(b, product.type, weight);
    if (partial && !partial->is_untyped && !partial->is_choice)
        product.partial = as_type(b, product.type, partial);
    return as_type(b, product.type, or_one(b, masked_product(b, product)));
}
