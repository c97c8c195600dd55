// The C functions that the tests' algorithms may declare with `extern`.

#ifndef TESTS_C_FUNCTIONS_H
#define TESTS_C_FUNCTIONS_H

#include <sched/runtime.h>

// How often `counted(f64): f64`, which gives its argument, has been called.
extern _Atomic int counted_calls;

// Binds each one that the kernel calls. The kernel may be NULL.
void bind_test_functions(const SchKernel *kernel, SchCall *call);

#endif
