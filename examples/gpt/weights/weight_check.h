// Refusing weights that are not finite, or would not be once converted. Rounding to q8 or q4 turns
// a NaN into an ordinary number, after which nothing would show the damage.

#ifndef GPT_WEIGHT_CHECK_H
#define GPT_WEIGHT_CHECK_H

#include "weights/checkpoint.h"

// `format` is that of the matrices. The message names the tensor.
bool check_weights(const Part *part, Format format, Error *error);

#endif
