// Loops over libm's functions, which gcc turns into calls of glibc's libmvec.

#include <math.h>
#include <stdint.h>

#define OVER_ARRAY(function)                                                              \
    void vector_##function(const double *restrict x, double *restrict y, int64_t count);  \
    void vector_##function(const double *restrict x, double *restrict y, int64_t count) { \
        for (int64_t i = 0; i < count; i++)                                               \
            y[i] = function(x[i]);                                                        \
    }

OVER_ARRAY(exp)
OVER_ARRAY(log)
OVER_ARRAY(erf)
