// Carries out prefetch.
//
//     for k:                        for k:
//       ... B(k, j..j + 31)    =>     for line in 0..2: prefetch B(k + 8, j + 16 * line)
//                                     ... B(k, j..j + 31)
//
// A prefetch cannot fault, so its addresses need not lie in any buffer.

#ifndef LOWER_NEST_PREFETCH_H
#define LOWER_NEST_PREFETCH_H

#include "lower/nest/domain.h"

// What to run at the top of the body, once `level` loops of the stage are open.
const Stmt *build_prefetches(Domain *domain, int level, bool in_vector);

#endif
