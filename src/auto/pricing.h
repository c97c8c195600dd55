// What the files that price a block share.

#ifndef AUTO_PRICING_H
#define AUTO_PRICING_H

#include "auto/block_cost.h"

enum { WORTH_PACKING = 16 };            // terms of a sum, and uses of its operand
static const double multiply_add = 0.5; // cycles, for a vector

typedef struct Pricing {
    const Machine *machine;
    const Costs *costs;
    const Def *def;
    const Body *body;
    const RegisterTile *block;
    VariableSet in_lanes, copied, summed;
    double lanes, copies; // of one block
    double terms;         // that each point takes while it is in registers
    double arithmetic, moves;
} Pricing;

Pricing start_pricing(const Machine *machine, const Def *def, const Body *body,
                      const RegisterTile *block);
// How many copies in a block have one value of what depends on these axes.
double sharing(const Pricing *pricing, VariableSet uses);
// How often that is done for each point, in scalars. What the innermost loop leaves alone is
// hoisted.
double frequency(const Pricing *pricing, VariableSet uses);
// For each lane, of elements of this size.
double vector_share(const Pricing *pricing, double bytes);
// The share of a window's loads that are not those of a neighbouring row and tap.
double distinct_share(const Pricing *pricing, const LinearAccess *access);

// In move_cost.c.

// For each lane. `move` is the cost of one vector.
double vector_cycles(const Pricing *pricing, const LinearAccess *access, double move);
// Adds the read's moves and arithmetic.
void price_read(Pricing *pricing, const LinearAccess *read);

#endif
