// Schedules: how to compute an algorithm. docs/scheduling.md is the reference.
//
// A schedule is a list of directives, apart from the algorithm. It never changes the answer: a
// directive is carried out or refused. The first directive that is refused as it is added sticks to
// the schedule, and later calls on it do nothing. Building a schedule only reads the context, so
// threads may each build their own.
//
// Where a macro takes a loop, give a SchVar or its name; where it takes a Func, a SchFunc or its
// name. A factor is a C integer, or an expression of knobs, fixed sizes, sch_vec and
// sch_registers.

#ifndef SCH_SCHEDULE_H
#define SCH_SCHEDULE_H

#include <sched/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

// The default schedule of the pipeline as it stands now: pure Funcs are inlined, and outputs and
// Funcs with updates are computed at the root. It inherits the context's error, if there is one.
// Returns NULL when out of memory; every function accepts that NULL.
SCH_API SchSchedule *sch_schedule_new(SchPipeline pipeline);
// An independent copy. Stage and knob handles stay with the original.
SCH_API SchSchedule *sch_schedule_copy(const SchSchedule *schedule);
SCH_API void sch_schedule_free(SchSchedule *schedule);
// The first error in the algorithm or a directive; or else why the latest compile failed; or NULL.
// The text lasts as long as the schedule.
//
// A compile's error belongs to that compile: the schedule can still be compiled with other options,
// copied or added to. So do those of checking, showing, exporting and tuning. A thread whose own
// compile failed gets that error, whatever other threads have done since.
SCH_API const char *sch_schedule_error(const SchSchedule *schedule);
// The same with its kind and place.
SCH_API SchError sch_schedule_error_parts(const SchSchedule *schedule);

// Factors

// The number of f32 lanes in one of the target's vectors.
SCH_API SchExpr sch_vec(SchSchedule *schedule);
// How many vector registers it has: 16 or 32.
SCH_API SchExpr sch_registers(SchSchedule *schedule);

// sch_knob(s, "rows", 32, 16, 64): a factor to tune. The first choice is the default, and a
// setting can override it when compiling.
SCH_API SchExpr sch_knob_fn(SchWhere where, SchSchedule *schedule, const char *name,
                            const int64_t *choices, int count);
#define sch_knob(schedule, name, ...) \
    sch_knob_fn(SCH_HERE, schedule, name, SCH_INTEGERS_(~, __VA_ARGS__))

// Stages

#define SCH_PURE (-1)

// `f` and `f.update(k)`. The first also stands for the Func as a whole, or for an input.
SCH_API SchStage sch_stage_fn(SchWhere where, SchSchedule *schedule, const char *func, int update);
#define sch_stage(schedule, func) sch_stage_fn(SCH_HERE, schedule, SCH_NAME_(func), SCH_PURE)
#define sch_update_stage(schedule, func, k) sch_stage_fn(SCH_HERE, schedule, SCH_NAME_(func), k)

// Loops

// What happens when a factor does not divide an extent.
typedef enum SchTail {
    SCH_TAIL_GUARD = 0, // the last tile is short
    SCH_TAIL_SHIFT,     // the last tile moves inwards; pure definitions only
    SCH_TAIL_PAD,       // accumulators compute the last tile whole; pure variables only
} SchTail;

// sch_split(stage, x, xo, xi, 8[, tail]); `outer` may be x again. The factor may depend on sizes
// and parameters.
//
//     for x in 0..N    =>    for xo in 0..(N + 7) / 8
//                                for xi in 0..min(8, N - 8 * xo)
SCH_API void sch_split_fn(SchWhere where, SchStage stage, const char *loop, const char *outer,
                          const char *inner, SchOperand factor, SchTail tail);
#define sch_split(stage, loop, outer, inner, ...)                                      \
    sch_split_fn(SCH_HERE, stage, SCH_NAME_(loop), SCH_NAME_(outer), SCH_NAME_(inner), \
                 SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)),                                 \
                 SCH_SECOND_OR_(SCH_TAIL_GUARD, __VA_ARGS__))

// sch_tile(stage, y, x, yi, xi, 8, 32[, tail]): two splits.
//
//     for y, for x    =>    for y, for x, for yi in 0..8, for xi in 0..32
SCH_API void sch_tile_fn(SchWhere where, SchStage stage, const char *y, const char *x,
                         const char *y_inner, const char *x_inner, SchOperand y_factor,
                         SchOperand x_factor, SchTail tail);
#define sch_tile(stage, y, x, y_inner, x_inner, y_factor, ...)                                   \
    sch_tile_fn(SCH_HERE, stage, SCH_NAME_(y), SCH_NAME_(x), SCH_NAME_(y_inner),                 \
                SCH_NAME_(x_inner), SCH_OPERAND(y_factor), SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), \
                SCH_SECOND_OR_(SCH_TAIL_GUARD, __VA_ARGS__))

// Makes two adjacent loops one.
//
//     for y in 0..H, for x in 0..W    =>    for t in 0..H * W
SCH_API void sch_fuse_fn(SchWhere where, SchStage stage, const char *outer, const char *inner,
                         const char *fused);
#define sch_fuse(stage, outer, inner, fused) \
    sch_fuse_fn(SCH_HERE, stage, SCH_NAME_(outer), SCH_NAME_(inner), SCH_NAME_(fused))

// Makes the loop count x + n * t. That alone changes no order, but a point that reads its
// neighbours at an earlier t then reads nothing at a later x, so the two loops may be tiled or
// exchanged.
//
//     for t in 0..T, for x in 0..N    =>    for t in 0..T, for x in n * t..n * t + N
SCH_API void sch_skew_fn(SchWhere where, SchStage stage, const char *loop, const char *by_loop,
                         SchOperand factor);
#define sch_skew(stage, x, t, n) \
    sch_skew_fn(SCH_HERE, stage, SCH_NAME_(x), SCH_NAME_(t), SCH_OPERAND(n))

// Puts the named loops in this order, outermost first, in the places that they held.
//
//     for i, for j, for k    =>    for k, for j, for i        with sch_reorder(stage, k, i)
SCH_API void sch_reorder_fn(SchWhere where, SchStage stage, const char *const *loops, int count);
#define sch_reorder(stage, ...) sch_reorder_fn(SCH_HERE, stage, SCH_NAMES_(~, __VA_ARGS__))

#define SCH_LOOP_AND_FACTOR_(...) \
    SCH_NAME_(SCH_FIRST_(__VA_ARGS__)), SCH_OPERAND(SCH_SECOND_OR_(sch_none_(), __VA_ARGS__))

// sch_vectorize(stage, x[, n]) runs iterations side by side in vector lanes. Without n, the extent
// needs a constant bound. A reduction loop keeps a partial result in each lane.
//
//     for x in 0..N    =>    for x in 0..(N + n - 1) / n, vectorized x.lanes in 0..n
SCH_API void sch_vectorize_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor);
#define sch_vectorize(stage, ...) \
    sch_vectorize_fn(SCH_HERE, stage, SCH_LOOP_AND_FACTOR_(__VA_ARGS__))

// sch_unroll(stage, x[, n]) writes the body out once for each iteration. Without n, the extent
// needs a constant bound.
//
//     for x in 0..N    =>    for x in 0..(N + n - 1) / n, unrolled x.copies in 0..n
SCH_API void sch_unroll_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor);
#define sch_unroll(stage, ...) sch_unroll_fn(SCH_HERE, stage, SCH_LOOP_AND_FACTOR_(__VA_ARGS__))

// sch_parallel(stage, y[, n]) runs the loop on the thread pool, n iterations to a task.
SCH_API void sch_parallel_fn(SchWhere where, SchStage stage, const char *loop, SchOperand grain);
#define sch_parallel(stage, ...) sch_parallel_fn(SCH_HERE, stage, SCH_LOOP_AND_FACTOR_(__VA_ARGS__))

typedef enum SchInstruction {
    SCH_DOT4 = 1, // adds four products of 8-bit integers to each i32 lane
    SCH_DOT2,     // adds two products of i16 to i32; or in the fast mode, of bf16 to f32
    SCH_MMA,      // a warp's tensor cores add a 16 x 16 by 16 x 8 product of f16 or bf16 to f32
    SCH_FRAGMENT, // gives each lane of a warp the elements that SCH_MMA keeps in it
} SchInstruction;

// sch_tensorize(stage, SCH_DOT4, n, k) carries out the innermost loops of an update with one kind
// of instruction, or is refused. For the dot products, a pure loop becomes the lanes, and a
// reduction loop with a constant extent becomes the products.
//
//     for n in 0..8, for k in 0..32: C(n) += i32(A(k)) * B(n, k)    =>    8 instructions
SCH_API void sch_tensorize_fn(SchWhere where, SchStage stage, SchInstruction instruction,
                              const char *const *loops, int count);
#define sch_tensorize(stage, ...) \
    sch_tensorize_fn(SCH_HERE, stage, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// Loops on a GPU, for the targets "cuda" and "vulkan". docs/gpu.md is the reference.

// Each names one to three loops, of which the last is CUDA's x. A stage with block loops is a
// kernel. A Func that is computed in them, and outside any thread loop, is in shared memory.
SCH_API void sch_gpu_blocks_fn(SchWhere where, SchStage stage, const char *const *loops, int count);
#define sch_gpu_blocks(stage, ...) sch_gpu_blocks_fn(SCH_HERE, stage, SCH_NAMES_(~, __VA_ARGS__))
SCH_API void sch_gpu_threads_fn(SchWhere where, SchStage stage, const char *const *loops,
                                int count);
#define sch_gpu_threads(stage, ...) sch_gpu_threads_fn(SCH_HERE, stage, SCH_NAMES_(~, __VA_ARGS__))

// sch_gpu_tile(stage, y, x, yi, xi, 8, 32): a tile whose outer loops are blocks and whose inner
// ones are threads. The function's arguments for z and y are NULL and unused in the smaller forms.
SCH_API void sch_gpu_tile_fn(SchWhere where, SchStage stage, int rank, const char *z, const char *y,
                             const char *x, const char *z_inner, const char *y_inner,
                             const char *x_inner, SchOperand z_factor, SchOperand y_factor,
                             SchOperand x_factor);
#define sch_gpu_tile_1d(stage, x, xi, nx)                                                    \
    sch_gpu_tile_fn(SCH_HERE, stage, 1, NULL, NULL, SCH_NAME_(x), NULL, NULL, SCH_NAME_(xi), \
                    SCH_OPERAND(1), SCH_OPERAND(1), SCH_OPERAND(nx))
#define sch_gpu_tile(stage, y, x, yi, xi, ny, nx)                                              \
    sch_gpu_tile_fn(SCH_HERE, stage, 2, NULL, SCH_NAME_(y), SCH_NAME_(x), NULL, SCH_NAME_(yi), \
                    SCH_NAME_(xi), SCH_OPERAND(1), SCH_OPERAND(ny), SCH_OPERAND(nx))
#define sch_gpu_tile_3d(stage, z, y, x, zi, yi, xi, nz, ny, nx)                                  \
    sch_gpu_tile_fn(SCH_HERE, stage, 3, SCH_NAME_(z), SCH_NAME_(y), SCH_NAME_(x), SCH_NAME_(zi), \
                    SCH_NAME_(yi), SCH_NAME_(xi), SCH_OPERAND(nz), SCH_OPERAND(ny),              \
                    SCH_OPERAND(nx))

// sch_gpu_lanes(stage, x[, n]) gives iterations to neighbouring threads of a warp: 2, 4, 8, 16 or
// 32 of them. A reduction loop keeps a partial result in each, and merges them by shuffles.
SCH_API void sch_gpu_lanes_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor);
#define sch_gpu_lanes(stage, ...) \
    sch_gpu_lanes_fn(SCH_HERE, stage, SCH_LOOP_AND_FACTOR_(__VA_ARGS__))

// Where a Func is computed. Any of its stages stands for it.

// All that the pipeline needs of it, once, before its consumers.
SCH_API void sch_compute_root_fn(SchWhere where, SchStage func);
#define sch_compute_root(func) sch_compute_root_fn(SCH_HERE, func)

// At the root, and in such a way that sch_prepare can compute it once for many runs: for packing
// weights. Whatever it reads is an input, or is computed inside it, or is computed ahead too.
SCH_API void sch_compute_ahead_fn(SchWhere where, SchStage func);
#define sch_compute_ahead(func) sch_compute_ahead_fn(SCH_HERE, func)

// What one iteration of the consumer's loop needs, at the top of that iteration. A consumer from
// sch_stage means whichever of its stages needs the Func.
//
//     for y: for x: g(y, x) = ...    =>    for y:
//                                              compute the rows of f that row y needs
//                                              for x: g(y, x) = ...
SCH_API void sch_compute_at_fn(SchWhere where, SchStage func, SchStage consumer, const char *loop);
#define sch_compute_at(func, consumer, loop) \
    sch_compute_at_fn(SCH_HERE, func, consumer, SCH_NAME_(loop))

// Runs the stage in the loops of another, from the outermost down to `loop`. Those have the same
// names and kinds in both. A Func that is computed at one of them serves both stages.
//
//     for y: for x: f(y, x) = ...    =>    for y:
//     for y: for x: g(y, x) = ...              for x: f(y, x) = ...
//                                              for x: g(y, x) = ...
SCH_API void sch_compute_with_fn(SchWhere where, SchStage stage, SchStage other, const char *loop);
#define sch_compute_with(stage, other, loop) \
    sch_compute_with_fn(SCH_HERE, stage, other, SCH_NAME_(loop))

// Where it is used. A Func with updates is computed in each consumer's innermost loop.
SCH_API void sch_inline_fn(SchWhere where, SchStage func);
#define sch_inline(func) sch_inline_fn(SCH_HERE, func)

// Where a Func is stored, and how. Dimensions are named after the variables of its pure definition.

// Storage outside the loop at which the Func is computed. Iterations of the serial loops between
// the two then compute only what the previous one did not, and the storage becomes a ring buffer
// where a constant size is enough. Consumers that come later may read what one consumer's loops
// have computed.
//
//     for y: compute f(y - 1 .. y + 1)    =>    allocate 4 rows of f
//                                               for y: compute f(y + 1), and at first two more
SCH_API void sch_store_root_fn(SchWhere where, SchStage func);
#define sch_store_root(func) sch_store_root_fn(SCH_HERE, func)
SCH_API void sch_store_at_fn(SchWhere where, SchStage func, SchStage consumer, const char *loop);
#define sch_store_at(func, consumer, loop) \
    sch_store_at_fn(SCH_HERE, func, consumer, SCH_NAME_(loop))

// Makes the allocation further out, once, at the largest size that an iteration needs. What is
// computed stays the same.
SCH_API void sch_hoist_storage_root_fn(SchWhere where, SchStage func);
#define sch_hoist_storage_root(func) sch_hoist_storage_root_fn(SCH_HERE, func)
SCH_API void sch_hoist_storage_fn(SchWhere where, SchStage func, SchStage consumer,
                                  const char *loop);
#define sch_hoist_storage(func, consumer, loop) \
    sch_hoist_storage_fn(SCH_HERE, func, consumer, SCH_NAME_(loop))

// Stores f(y, x) at (y % n, x). Refused unless n is provably enough.
SCH_API void sch_fold_storage_fn(SchWhere where, SchStage func, const char *dimension,
                                 SchOperand n);
#define sch_fold_storage(func, dimension, n) \
    sch_fold_storage_fn(SCH_HERE, func, SCH_NAME_(dimension), SCH_OPERAND(n))

// Stores f(y, x) at (y, x / n, x % n), counting x from the start of the stored region.
SCH_API void sch_split_storage_fn(SchWhere where, SchStage func, const char *dimension,
                                  const char *outer, const char *inner, SchOperand n);
#define sch_split_storage(func, dimension, outer, inner, n)                                        \
    sch_split_storage_fn(SCH_HERE, func, SCH_NAME_(dimension), SCH_NAME_(outer), SCH_NAME_(inner), \
                         SCH_OPERAND(n))

// Puts the named dimensions in this order, outermost first, in the places that they held.
SCH_API void sch_reorder_storage_fn(SchWhere where, SchStage func, const char *const *dimensions,
                                    int count);
#define sch_reorder_storage(func, ...) \
    sch_reorder_storage_fn(SCH_HERE, func, SCH_NAMES_(~, __VA_ARGS__))

// Rounds the dimension's stored extent up to a multiple of n.
SCH_API void sch_align_storage_fn(SchWhere where, SchStage func, const char *dimension,
                                  SchOperand n);
#define sch_align_storage(func, dimension, n) \
    sch_align_storage_fn(SCH_HERE, func, SCH_NAME_(dimension), SCH_OPERAND(n))

typedef enum SchMemory {
    SCH_MEMORY_REGISTER = 1, // needs a constant size, and every loop over it unrolled or vectorized
    SCH_MEMORY_STACK,        // needs a constant size
    SCH_MEMORY_HEAP,         // the call's scratch
    SCH_MEMORY_SHARED,       // of a GPU block; needs a constant size
} SchMemory;

// Without it, small constant sizes go on the stack, and from there into registers if they can.
SCH_API void sch_store_in_fn(SchWhere where, SchStage func, SchMemory memory);
#define sch_store_in(func, memory) sch_store_in_fn(SCH_HERE, func, memory)

// For a Func in shared memory. Permutes the 16-byte pieces of each row, so that a column of them
// lies in different banks.
SCH_API void sch_swizzle_storage_fn(SchWhere where, SchStage func);
#define sch_swizzle_storage(func) sch_swizzle_storage_fn(SCH_HERE, func)

// For a Func in shared memory that is computed at a serial loop. Keeps n copies, and fills them
// n - 1 iterations ahead, without waiting where it only copies global memory.
SCH_API void sch_multibuffer_fn(SchWhere where, SchStage func, SchOperand n);
#define sch_multibuffer(func, n) sch_multibuffer_fn(SCH_HERE, func, SCH_OPERAND(n))

// Moves the whole tiles of n of an update's outermost reduction loop into a new Func, whose pure
// stage it returns. The terms keep their order.
//
//     for k in 0..j: s(j) += a(k)    =>    for k in 0..j / n * n: far(j) += a(k)
//                                          s(j) = far(j)
//                                          for k in j / n * n..j: s(j) += a(k)
SCH_API SchStage sch_peel_fn(SchWhere where, SchStage stage, const char *loop, SchOperand n,
                             const char *name);
#define sch_peel(stage, loop, n, name) \
    sch_peel_fn(SCH_HERE, stage, SCH_NAME_(loop), SCH_OPERAND(n), name)

// Writes out a reduction with constant ranges as one formula. The Func is then pure, and is inlined
// unless it is given a place.
//
//     for c in 0..3: s(i) += a(i, c)    =>    s(i) = 0 + a(i, 0) + a(i, 1) + a(i, 2)
SCH_API void sch_expand_fn(SchWhere where, SchStage func);
#define sch_expand(func) sch_expand_fn(SCH_HERE, func)

// sch_join(first, "G", "other", ...) replaces Funcs that have the same loops and the same footprint
// by one tuple G, whose pure stage it returns.
//
//     for j: s(i) += w(i, j) * x(j)    =>    for j: G(i) += {w(i, j) * x(j), w(i, j)}
//     for j: t(i) += w(i, j)
SCH_API SchStage sch_join_fn(SchWhere where, SchStage first, const char *name,
                             const char *const *others, int count);
#define sch_join(first, ...) \
    sch_join_fn(SCH_HERE, first, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// sch_tabulate(stage, "w", k, n) moves the parts of the stage's formula that depend on only these
// variables into a new pure Func of them, which it returns. Several parts make a tuple.
//
//     f(t, k) += a(t, n) * cos(k * n)    =>    w(k, n) = cos(k * n)
//                                              f(t, k) += a(t, n) * w(k, n)
SCH_API SchStage sch_tabulate_fn(SchWhere where, SchStage stage, const char *name,
                                 const char *const *variables, int count);
#define sch_tabulate(stage, ...) \
    sch_tabulate_fn(SCH_HERE, stage, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// Moves a reduction to a new Func, whose pure stage it returns. There `var` counts whole periods,
// and a new first dimension counts within one.
//
//     f(x) += a(x / 2 - k) * w(x % 2 + 2 * k)    =>    g(phase, x) += a(x - k) * w(phase + 2 * k)
//                                                      f(x) = g(x % 2, x / 2)
SCH_API SchStage sch_polyphase_fn(SchWhere where, SchStage func, const char *var, const char *phase,
                                  SchOperand period, const char *name);
#define sch_polyphase(func, var, phase, period, name) \
    sch_polyphase_fn(SCH_HERE, func, SCH_NAME_(var), SCH_NAME_(phase), SCH_OPERAND(period), name)

// Moves the reduction over the variables that a scatter's left side lacks to a new Func, whose pure
// stage it returns.
//
//     for k, x, i: f(2 * x + i) += a(k, x) * w(k, i)    =>    for k: g(x, i) += a(k, x) * w(k, i)
//                                                             for x, i: f(2 * x + i) += g(x, i)
SCH_API SchStage sch_presum_fn(SchWhere where, SchStage stage, const char *name);
#define sch_presum(stage, name) sch_presum_fn(SCH_HERE, stage, name)

// Makes the reduction variable `var` count from the start of its window.
//
//     for j in y..y + 5: f(y) += a(j)    =>    for j in 0..5: f(y) += a(y + j)
SCH_API SchStage sch_rebase_fn(SchWhere where, SchStage stage, const char *var);
#define sch_rebase(stage, var) sch_rebase_fn(SCH_HERE, stage, SCH_NAME_(var))

// Keeps only the reduction variable `var` of a window. The rest of the reduction moves to a new
// Func, which neighbouring windows share, and whose pure stage it returns.
//
//     for j, i: f(y, x) += a(y + j, x + i)    =>    for i: g(y, x) += a(y, x + i)
//                                                   for j: f(y, x) += g(y + j, x)
SCH_API SchStage sch_separate_fn(SchWhere where, SchStage stage, const char *var, const char *name);
#define sch_separate(stage, var, name) sch_separate_fn(SCH_HERE, stage, SCH_NAME_(var), name)

// Takes a long window in blocks of `size` terms, which neighbouring windows share. Returns the pure
// stage of the new Func that merges one block.
//
//     for j in 0..64: f(x) += a(x + j)    =>    for j in 0..8: g(x) += a(x + j)
//                                               for j in 0..8: f(x) += g(x + 8 * j)
SCH_API SchStage sch_coarsen_fn(SchWhere where, SchStage stage, const char *var, SchOperand size,
                                const char *name);
#define sch_coarsen(stage, var, size, name) \
    sch_coarsen_fn(SCH_HERE, stage, SCH_NAME_(var), SCH_OPERAND(size), name)

// Computes a convolution by Winograd's F(2, 3), with four products where it had six along each of
// the `taps`, which have three values. Returns the pure stage of the new Func that sums them.
// Floats need the fast math mode.
//
//     sch_winograd(sum, "products", "j", "i");
SCH_API SchStage sch_winograd_fn(SchWhere where, SchStage stage, const char *name,
                                 const char *const *taps, int count);
#define sch_winograd(stage, ...) \
    sch_winograd_fn(SCH_HERE, stage, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// Moves a Func of integers to a new one, of the narrowest type that is proved to hold its values,
// and returns that one's pure stage.
SCH_API SchStage sch_narrow_fn(SchWhere where, SchStage func, const char *name);
#define sch_narrow(func, name) sch_narrow_fn(SCH_HERE, func, name)

// Moves a reduction that is symmetric in two variables to a new Func, whose pure stage it returns.
// That one's loops skip the tiles in which every `column` is beyond every `row`.
SCH_API SchStage sch_mirror_fn(SchWhere where, SchStage func, const char *row, const char *column,
                               const char *name);
#define sch_mirror(func, row, column, name) \
    sch_mirror_fn(SCH_HERE, func, SCH_NAME_(row), SCH_NAME_(column), name)

// Makes an update whose terms count only where pure `variable` equals a key, as in a sum by groups,
// visit just that point. The stage then has no loop over the variable.
SCH_API SchStage sch_scatter_fn(SchWhere where, SchStage stage, const char *variable);
#define sch_scatter(stage, variable) sch_scatter_fn(SCH_HERE, stage, SCH_NAME_(variable))

// Moves a reduction over a range that grows with the point, such as k in 0..i + 1, to a new Func
// that scans it once. Returns that one's pure stage.
SCH_API SchStage sch_running_fn(SchWhere where, SchStage stage, const char *variable,
                                const char *name);
#define sch_running(stage, variable, name) \
    sch_running_fn(SCH_HERE, stage, SCH_NAME_(variable), name)

// Moves a dear part of the stage's formula to a new Func of its keys: one integer with a short
// range, or sums of variables such as i - j. Returns that one's pure stage.
SCH_API SchStage sch_lookup_fn(SchWhere where, SchStage stage, const char *name);
#define sch_lookup(stage, name) sch_lookup_fn(SCH_HERE, stage, name)

// Computes a Func that reads a recurrence right after each step, which `variable` counts, so that
// earlier steps need not be kept. Its values go to a new recurrence, whose stage it returns.
SCH_API SchStage sch_record_fn(SchWhere where, SchStage func, const char *variable,
                               const char *name);
#define sch_record(func, variable, name) sch_record_fn(SCH_HERE, func, SCH_NAME_(variable), name)

// Makes a reduction over a recurrence's steps a new member of that recurrence, so that the steps
// need not be kept. The reduction's Func is then pure.
SCH_API void sch_tally_fn(SchWhere where, SchStage update);
#define sch_tally(update) sch_tally_fn(SCH_HERE, update)

// Makes that variable the first dimension of a recurrence, and its outermost loop.
SCH_API void sch_steps_first_fn(SchWhere where, SchStage recurrence, const char *variable);
#define sch_steps_first(recurrence, variable) \
    sch_steps_first_fn(SCH_HERE, recurrence, SCH_NAME_(variable))

// Makes a recurrence of separate problems an ordinary Func with one update, which may then be
// computed in a loop of its reader.
SCH_API void sch_as_update_fn(SchWhere where, SchStage recurrence);
#define sch_as_update(recurrence) sch_as_update_fn(SCH_HERE, recurrence)

// Lets a sum of products skip the terms in which one factor is a padding of zeros. A sum of floats
// gains small Funcs, whose names begin with `name`, for weights that are not finite.
SCH_API SchStage sch_trim_fn(SchWhere where, SchStage stage, const char *name);
#define sch_trim(stage, name) sch_trim_fn(SCH_HERE, stage, name)

// Parallel reductions

// Makes reduction loop `loop` the pure variable `var`, the last index, of a new Func of partial
// results, whose pure stage it returns. The stage becomes their merge.
//
//     for ko, for ki: s() += a(..)    =>    for v, for ki: part(v) += a(..)
//                                           for ko: s() += part(ko)
SCH_API SchStage sch_rfactor_fn(SchWhere where, SchStage stage, const char *loop, const char *var,
                                const char *name);
#define sch_rfactor(stage, loop, var, name) \
    sch_rfactor_fn(SCH_HERE, stage, SCH_NAME_(loop), SCH_NAME_(var), name)

// sch_online(first, j, "b", 256, "G"[, other, ...]) runs a group of reductions on each chunk of
// their common axis, and merges the chunks in the new Func G, whose pure stage it returns. The
// group is `first` and the named Funcs; with none named, all that run over the same range and read
// it. The chunks' size may depend on sizes and parameters. A group whose merge could change more
// than rounding is refused.
//
//     for j: m() max= x(j)                  for b: for j in chunk b: G_m(b) max= x(j)
//     for j: l() += exp(x(j) - m())   =>    for b: for j in chunk b: G_l(b) += exp(x(j) - G_m(b))
//                                           for b: G() = merge(G(), {G_m(b), G_l(b)})
SCH_API SchStage sch_online_fn(SchWhere where, SchStage first, const char *loop, const char *chunk,
                               SchOperand size, const char *name, const char *const *others,
                               int count);
#define sch_online(first, loop, chunk, size, ...)                                        \
    sch_online_fn(SCH_HERE, first, SCH_NAME_(loop), SCH_NAME_(chunk), SCH_OPERAND(size), \
                  SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// Makes a +=, *=, min= or max= update atomic, so that any of its loops can be parallel. Floats need
// SCH_MATH_FAST.
SCH_API void sch_atomic_fn(SchWhere where, SchStage stage);
#define sch_atomic(stage) sch_atomic_fn(SCH_HERE, stage)

// Telling the compiler more

// Promises that the Func is needed only within lo .. hi in this dimension, which gives its loops
// and storage a constant bound. A run that needs more is refused.
SCH_API void sch_bound_fn(SchWhere where, SchStage func, const char *dimension, SchOperand lo,
                          SchOperand hi);
#define sch_bound(func, dimension, lo, hi) \
    sch_bound_fn(SCH_HERE, func, SCH_NAME_(dimension), SCH_OPERAND(lo), SCH_OPERAND(hi))

// Compiles the stage, with all that is computed inside it, once more for the runs in which a
// condition on sizes and parameters holds. The earliest condition that holds is used.
//
//     for x: f(x) = a(x * step)    =>    if step == 1: for x: f(x) = a(x)
//                                        else:         for x: f(x) = a(x * step)
SCH_API void sch_specialize_fn(SchWhere where, SchStage stage, SchOperand condition);
#define sch_specialize(stage, condition) sch_specialize_fn(SCH_HERE, stage, SCH_OPERAND(condition))

// The same, as a branch with loops of its own. They start as the stage's are now, and the handle
// that it returns takes loop directives.
SCH_API SchStage sch_specialize_as_fn(SchWhere where, SchStage stage, SchOperand condition,
                                      const char *name);
#define sch_specialize_as(stage, condition, name) \
    sch_specialize_as_fn(SCH_HERE, stage, SCH_OPERAND(condition), name)

// For such a condition: how many elements apart a caller's buffer has the neighbours along one
// dimension, counted from 0.
SCH_API SchExpr sch_stride_fn(SchWhere where, SchStage buffer, int dimension);
#define sch_stride(buffer, dimension) sch_stride_fn(SCH_HERE, buffer, dimension)

// sch_prefetch(stage, source, loop, distance[, inner]): each iteration of `loop` asks the cache for
// what the stage will read or write of `source` that many iterations later. With `inner`, the
// requests are shared out among the iterations of the loops down to that one.
SCH_API void sch_prefetch_fn(SchWhere where, SchStage stage, SchStage source, const char *loop,
                             SchOperand distance, const char *inner);
#define sch_prefetch(stage, source, loop, ...)                \
    sch_prefetch_fn(SCH_HERE, stage, source, SCH_NAME_(loop), \
                    SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)),     \
                    SCH_NAME_(SCH_SECOND_OR_((const char *)NULL, __VA_ARGS__)))

// Reports each store to the Func's memory and each load from it: see sch_call_set_tracer.
SCH_API void sch_trace_fn(SchWhere where, SchStage func);
#define sch_trace(func) sch_trace_fn(SCH_HERE, func)

// Staging. These return the new Func's pure stage, which is scheduled like any other.

// sch_cache_read(B, C, "Bp", k, j): every stage of C reads B through the copy Bp(k, j) = B(k, j).
SCH_API SchStage sch_cache_read_fn(SchWhere where, SchStage source, SchStage consumer,
                                   const char *name, const char *const *vars, int count);
#define sch_cache_read(source, consumer, ...) \
    sch_cache_read_fn(SCH_HERE, source, consumer, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// Likewise for bytes that are a factor in the consumer's sum of products, with a copy in i16.
SCH_API SchStage sch_widen_fn(SchWhere where, SchStage source, SchStage consumer, const char *name,
                              const char *const *vars, int count);
#define sch_widen(source, consumer, ...) \
    sch_widen_fn(SCH_HERE, source, consumer, SCH_FIRST_(__VA_ARGS__), SCH_NAMES_(__VA_ARGS__))

// The Func's definitions move to a new Func, which it then copies.
SCH_API SchStage sch_cache_write_fn(SchWhere where, SchStage func, const char *name);
#define sch_cache_write(func, name) sch_cache_write_fn(SCH_HERE, func, name)

// The consumer reads a new Func with the same definitions, and so computes the values again.
SCH_API SchStage sch_clone_in_fn(SchWhere where, SchStage func, SchStage consumer,
                                 const char *name);
#define sch_clone_in(func, consumer, name) sch_clone_in_fn(SCH_HERE, func, consumer, name)

// Listing, for functions that schedule whatever matches a pattern. Lists reflect the directives
// so far, and names last as long as the schedule. A position out of range is an error of the
// schedule; after any error, counts are 0.

// Every definition that an output needs, producers first.
SCH_API int sch_stage_count(SchSchedule *schedule);
SCH_API SchStage sch_nth_stage(SchSchedule *schedule, int position);

// About the stage's Func, and which of its updates the stage is (or SCH_PURE).
SCH_API const char *sch_stage_func(SchStage stage);
SCH_API SchRole sch_stage_role(SchStage stage);
SCH_API int sch_update_count(SchStage stage);
SCH_API int sch_stage_update(SchStage stage);

// The stage's loops, outermost first.
SCH_API int sch_loop_count(SchStage stage);
SCH_API const char *sch_nth_loop(SchStage stage, int position);
SCH_API bool sch_is_reduction_loop(SchStage stage, int position);

// The other Funcs and the inputs that the stage's definition reads.
SCH_API int sch_producer_count(SchStage stage);
SCH_API SchStage sch_nth_producer(SchStage stage, int position);

// Reading back. A position out of range gives NULL or 0, and no error.

// The directives, in the order given. sch_print_directive gives the whole text of one.
SCH_API int sch_directive_count(SchSchedule *schedule);
// Such as "vectorize".
SCH_API const char *sch_directive_name(SchSchedule *schedule, int position);

SCH_API int sch_knob_count(SchSchedule *schedule);
SCH_API const char *sch_knob_name(SchSchedule *schedule, int position);
// Fills in at most `capacity` of them, the default first, and returns how many there are.
SCH_API int sch_knob_choices(SchSchedule *schedule, int position, int64_t *choices, int capacity);

#ifdef __cplusplus
}
#endif

#endif
