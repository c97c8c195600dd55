// Each plain kernel takes its sizes, then its inputs, and then its outputs, in the order of the
// algorithm of the same name.

#ifndef POLYBENCH_LOOPS_H
#define POLYBENCH_LOOPS_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FROM(i, begin, end) for (int i = (begin); i < (end); i++)
#define EACH(i, end) FROM (i, 0, end)
// NOLINTEND(bugprone-macro-parentheses)

#endif
