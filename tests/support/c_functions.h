// The C functions that the tests' algorithms may declare with `extern`:
//
//     counted(f64): f64                          its argument
//     halved(f32): f32
//     is_odd(u8): bool
//     low_byte(i64): i8
//     digest(i8, u16, bool, i64, f32, f64): u32  a hash of them all
//
// The stage `window_digest` gives each point a hash, from 1 to 7, of its coordinates and of a
// window of each input. It takes four scalars for each dimension of each input: `axis`, `step`,
// `begin` and `end`, for the window from `step * x + begin` to `step * x + end`, where x is the
// point's coordinate `axis`. It returns 1 if it was not given all of a window, or if its buffers
// are not as SchExternCall promises.

#ifndef TESTS_C_FUNCTIONS_H
#define TESTS_C_FUNCTIONS_H

#include <sched/runtime.h>

// How often `counted` has been called.
extern _Atomic int counted_calls;

// Binds each one that the kernel calls, and a tracer that prints nothing. The kernel may be NULL.
void bind_test_functions(const SchKernel *kernel, SchCall *call);

#endif
