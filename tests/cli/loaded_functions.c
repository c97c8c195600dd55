// The shared library that load_test.c gives to --load.

#include <sched/runtime.h>

// It hides the one of libm, if it is loaded first.
double cbrt(double value) {
    return -value;
}

// Of one row of i32s. It fails on a negative one.
int running_total(const SchExternCall *call) {
    const int32_t *in = call->inputs[0].data;
    int32_t *out = call->outputs[0].data, total = 0;
    for (int64_t x = 0; x < call->outputs[0].dim[0].extent; x++) {
        if (in[x] < 0)
            return 7;
        out[x] = total += in[x];
    }
    return 0;
}
