// Fills a chain of sliding windows row by row. If the first iteration filled them all at once, each
// ring would need room for all that the Funcs after it look ahead.
//
//     for y:                              for y:
//       f over y - 2 .. y + 2               for t in (y > 0 ? y : y - 4) .. y:
//       g over y - 1 .. y + 1      =>         f over row t + 2
//       out(y)                                g over row t + 1, from the first that is needed
//                                             if t == y: out(y)

#ifndef LOWER_NEST_WARM_UP_H
#define LOWER_NEST_WARM_UP_H

#include "lower/nest/tree.h"

// A Func whose window rises along one dimension, with the loop of its site.
typedef struct Window {
    const Function *function;
    int dimension;
    Bounds rows;       // of the whole window, free of lets
    int64_t ring_size; // that plan_warm_up finds to be enough
} Window;
typedef LIST(Window) WindowList;

// Sets `regions->warm_up`, and the Slide of each window. Returns false unless it can prove that
// every row is computed before it is read.
bool plan_warm_up(Regions *regions, const Expr *variable, const Expr *begin, WindowList windows,
                  Map *slides);
// A site's unbounded body, in which its own stage waits for the last step.
const Stmt *wait_for_warm_up(const Regions *regions, const Stmt *body);

#endif
