// A contribution's weight times its partial derivative.

#ifndef GRADIENT_PRODUCTS_H
#define GRADIENT_PRODUCTS_H

#include "gradient/backward.h"

typedef struct Product {
    const Term *weight, *partial; // NULL is 1
    Mask mask;                    // of the weight
    Type type;
    bool
        is_contraction; // a term of a sum that uses each value of a polynomial `partial` many times
} Product;

// It is 0 where a mask has made the weight 0, whatever the partial derivative is.
const Term *product_term(Backward *b, Product product);
// Whether it only adds and multiplies a few reads, so that it is finite if they are. NULL is 1.
bool is_polynomial(const Term *term);

#endif
