// Algorithms: what to compute. docs/language.md is the reference.
//
// The first mistake sticks to the context and later calls on it do nothing, so build everything and
// check once, when compiling. One thread at a time may build in a context.

#ifndef SCH_ALGORITHM_H
#define SCH_ALGORITHM_H

#include <sched/expr.h>

#ifdef __cplusplus
extern "C" {
#endif

// Returns NULL when out of memory; every function accepts that NULL.
SCH_API SchContext *sch_context_new(void);
// Ends every handle of the context. Its schedules may then only be freed; kernels live on.
SCH_API void sch_context_free(SchContext *context);
// The first error, or NULL. It lasts as long as the context.
SCH_API const char *sch_context_error(const SchContext *context);
// The same with its kind and place.
SCH_API SchError sch_context_error_parts(const SchContext *context);
// Lets building go on. The call that failed, and those since, have had no effect; the handles that
// they returned are null or refused. Returns false, and keeps the error, if memory ran out.
SCH_API bool sch_context_clear_error(SchContext *context);

// Variables and scalars

// A pure variable. Within a context, one name is one variable.
SCH_API SchVar sch_var_fn(SchWhere where, SchContext *context, const char *name);
#define sch_var(context, name) sch_var_fn(SCH_HERE, context, name)

// A reduction variable over lo .. hi, without hi. The range may use sizes, parameters, pure
// variables, earlier reduction variables and clamped reads of other Funcs.
SCH_API SchVar sch_rvar_fn(SchWhere where, SchContext *context, const char *name, SchOperand lo,
                           SchOperand hi, bool reversed);
#define sch_rvar(context, name, lo, hi) \
    sch_rvar_fn(SCH_HERE, context, name, SCH_OPERAND(lo), SCH_OPERAND(hi), false)
// The same values, from hi - 1 down to lo.
#define sch_rvar_reversed(context, name, lo, hi) \
    sch_rvar_fn(SCH_HERE, context, name, SCH_OPERAND(lo), SCH_OPERAND(hi), true)

// An i64 that is taken from the first buffer in whose shape it stands alone. Within a context, one
// name is one size.
SCH_API SchExpr sch_size_fn(SchWhere where, SchContext *context, const char *name);
#define sch_size(context, name) sch_size_fn(SCH_HERE, context, name)

// A scalar that is given at run time.
SCH_API SchExpr sch_param_fn(SchWhere where, SchContext *context, const char *name, SchType type);
#define sch_param(context, name, type) sch_param_fn(SCH_HERE, context, name, type)

// Names an expression of literals, sizes and parameters. A setting can override it when compiling.
SCH_API SchExpr sch_let_fn(SchWhere where, SchContext *context, const char *name, SchOperand value);
#define sch_let(context, name, value) sch_let_fn(SCH_HERE, context, name, SCH_OPERAND(value))

// Buffers
//
// A shape lists one operand for each dimension: an extent N, meaning 0 .. N, or a SchWindow.

SCH_API SchWindow sch_window_fn(SchWhere where, SchContext *context, SchOperand lo, SchOperand hi);
#define sch_window(context, lo, hi) \
    sch_window_fn(SCH_HERE, context, SCH_OPERAND(lo), SCH_OPERAND(hi))
// The text form's `_`.
#define sch_any_window(context) sch_window_fn(SCH_HERE, context, sch_none_(), sch_none_())

// sch_input(c, "A", SCH_F32, M, K): a buffer to read.
SCH_API SchFunc sch_input_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                             const SchOperand *shape, int rank);
#define sch_input(context, name, ...) \
    sch_input_fn(SCH_HERE, context, name, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// The same, with the promise that its contents stay the same until it is bound again. A call keeps
// what a schedule computes ahead from such inputs.
SCH_API SchFunc sch_const_input_fn(SchWhere where, SchContext *context, const char *name,
                                   SchType type, const SchOperand *shape, int rank);
#define sch_const_input(context, name, ...) \
    sch_const_input_fn(SCH_HERE, context, name, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// sch_state(c, "cache", SCH_F32, T, D): a caller's buffer that updates change in place. If no
// output reads it, add it to the pipeline with sch_include_func.
SCH_API SchFunc sch_state_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                             const SchOperand *shape, int rank);
#define sch_state(context, name, ...) \
    sch_state_fn(SCH_HERE, context, name, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// sch_old(sch_at(cache, t, d)): the element as it was when the run began.
SCH_API SchExpr sch_old_fn(SchWhere where, SchExpr read);
#define sch_old(read) sch_old_fn(SCH_HERE, read)

// Funcs

// sch_table(c, "taps", SCH_U16, values, 5): a Func with a copy of these values, which are elements
// of that type in C order. A run that could read outside its extents is refused.
SCH_API SchFunc sch_table_fn(SchWhere where, SchContext *context, const char *name, SchType type,
                             const void *values, const int64_t *extents, int rank);
#define sch_table(context, name, type, ...) \
    sch_table_fn(SCH_HERE, context, name, type, SCH_FIRST_(__VA_ARGS__), SCH_INTEGERS_(__VA_ARGS__))

SCH_API SchFunc sch_func_fn(SchWhere where, SchContext *context, const char *name);
#define sch_func(context, name) sch_func_fn(SCH_HERE, context, name)

// sch_define(sch_at(f, y, x), value): the pure definition, which gives f its rank and type.
SCH_API void sch_define_fn(SchWhere where, SchExpr target, SchOperand value);
#define sch_define(target, value) sch_define_fn(SCH_HERE, target, SCH_OPERAND(value))

// sch_update(sch_at(f, x), SCH_ADD, value, r, s) is `f(x) += value for r in ..., s in ...`.
// `op` is SCH_ASSIGN, SCH_ADD, SCH_MUL, SCH_MIN, SCH_MAX, SCH_ARGMIN or SCH_ARGMAX. Reduction
// variables are listed outermost first; with none listed, they are those that the update uses, in
// the order in which they were made. sch_update_if(target, op, value, condition, r, s) skips the
// iterations in which the condition is false.
SCH_API void sch_update_fn(SchWhere where, SchExpr target, SchOp op, SchOperand value,
                           SchOperand condition, const SchVar *rvars, int count);
#define sch_update(target, op, ...)                                                        \
    sch_update_fn(SCH_HERE, target, op, SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), sch_none_(), \
                  SCH_VARS_(__VA_ARGS__))
#define sch_update_if(target, op, value, ...)                                                     \
    sch_update_fn(SCH_HERE, target, op, SCH_OPERAND(value), SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), \
                  SCH_VARS_(__VA_ARGS__))

// sch_define_sum(sch_at(f, i), value, k): a pure definition of zero, then an SCH_ADD update.
SCH_API void sch_define_sum_fn(SchWhere where, SchExpr target, SchOperand value,
                               SchOperand condition, const SchVar *rvars, int count);
#define sch_define_sum(target, ...)                                                        \
    sch_define_sum_fn(SCH_HERE, target, SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), sch_none_(), \
                      SCH_VARS_(__VA_ARGS__))

// sch_sum(value, r, s) is `sum(value for r in ..., s in ...)`, and may stand anywhere in a
// definition of f. It becomes a Func of the other variables that it uses, named f_sum, or f_sum2 if
// it is the second. As the whole of a first definition, it gives f itself a start and an update.
// `op` is SCH_ADD, SCH_MUL, SCH_MIN or SCH_MAX.
SCH_API SchExpr sch_reduce_fn(SchWhere where, SchOp op, SchOperand value, SchOperand condition,
                              const SchVar *rvars, int count);
#define sch_reduce(op, ...)                                                        \
    sch_reduce_fn(SCH_HERE, op, SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), sch_none_(), \
                  SCH_VARS_(__VA_ARGS__))
#define sch_reduce_if(op, value, ...)                                                     \
    sch_reduce_fn(SCH_HERE, op, SCH_OPERAND(value), SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), \
                  SCH_VARS_(__VA_ARGS__))
#define sch_sum(...) sch_reduce(SCH_ADD, __VA_ARGS__)
#define sch_product(...) sch_reduce(SCH_MUL, __VA_ARGS__)
#define sch_minimum(...) sch_reduce(SCH_MIN, __VA_ARGS__)
#define sch_maximum(...) sch_reduce(SCH_MAX, __VA_ARGS__)

// sch_recurrence(c, "u", SCH_F32, outside, t, x): a Func that may be read before it is defined, and
// so may read itself. Its variables come from sch_rvar, and their ranges are its domain and give
// the order of its points. Elsewhere it has the value `outside`. It takes one sch_define, whose
// indices are those variables. With a tuple for `outside`, there is a type for each member.
SCH_API SchFunc sch_recurrence_fn(SchWhere where, SchContext *context, const char *name,
                                  const SchType *types, int type_count, SchOperand outside,
                                  const SchVar *variables, int rank);
#define sch_recurrence(context, name, type, ...)                           \
    sch_recurrence_fn(SCH_HERE, context, name, (const SchType[]){type}, 1, \
                      SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), SCH_VARS_(__VA_ARGS__))
#define sch_tuple_recurrence(context, name, types, type_count, ...) \
    sch_recurrence_fn(SCH_HERE, context, name, types, type_count,   \
                      SCH_OPERAND(SCH_FIRST_(__VA_ARGS__)), SCH_VARS_(__VA_ARGS__))

// C functions. A call is given each by name, with sch_bind_function.

// sch_extern_function(c, "j0", SCH_F64, SCH_F64): one of scalars, with its result's type and then
// its parameters'. sch_at calls it. It must depend only on its arguments and accept any, since a
// schedule may call it more often, on any thread, and for values that are not used.
SCH_API SchFunc sch_extern_function_fn(SchWhere where, SchContext *context, const char *name,
                                       SchType result, const SchType *parameters, int count);
#define sch_extern_function(context, name, ...)                              \
    sch_extern_function_fn(SCH_HERE, context, name, SCH_FIRST_(__VA_ARGS__), \
                           SCH_REST_(SchType, SCH_SAME_, SCH_BOOL, __VA_ARGS__))

// sch_region(signal, y, sch_window(c, 0, W)): an index or a window for each dimension.
SCH_API SchExpr sch_region_fn(SchWhere where, SchFunc func, const SchOperand *dimensions, int rank);
#define sch_region(...) sch_region_fn(SCH_HERE, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// sch_extern(sch_at(f, y, k), SCH_F32, "fft", region, W): the one definition of f, by a
// SchExternStage that is given these regions and scalars. An index that comes from sch_rvar is
// filled over its whole range in each call, and f is 0 outside that. The regions may use the other
// indices. If a range or a window is empty, there is no call. With several types, f is a tuple.
SCH_API void sch_extern_fn(SchWhere where, SchExpr target, const SchType *types, int type_count,
                           const char *function, const SchOperand *arguments, int count);
#define sch_extern(target, type, ...)                                                      \
    sch_extern_fn(SCH_HERE, target, SCH_ARRAY_(SchType, type), 1, SCH_FIRST_(__VA_ARGS__), \
                  SCH_OPERANDS_(__VA_ARGS__))
#define sch_tuple_extern(target, types, type_count, ...)                        \
    sch_extern_fn(SCH_HERE, target, types, type_count, SCH_FIRST_(__VA_ARGS__), \
                  SCH_OPERANDS_(__VA_ARGS__))

typedef enum SchPadding {
    SCH_PAD_EDGE = 1,        // a a | a b c | c c
    SCH_PAD_MIRROR,          // b a | a b c | c b
    SCH_PAD_WRAP,            // b c | a b c | a b
    SCH_PAD_CONSTANT,        // v v | a b c | v v
    SCH_PAD_MIRROR_INTERIOR, // c b | a b c | b a
} SchPadding;

// sch_pad_edge(sch_at(p, y, x), src, H, W) defines p everywhere from that window of src. The
// window is written like a shape; sch_any_window leaves a dimension alone.
SCH_API void sch_pad_fn(SchWhere where, SchExpr target, SchPadding padding, SchFunc source,
                        SchOperand value, const SchOperand *window, int rank);
#define SCH_PAD_(target, padding, source, value, ...) \
    sch_pad_fn(SCH_HERE, target, padding, source, value, SCH_OPERANDS_(~, __VA_ARGS__))
#define sch_pad_edge(target, source, ...) \
    SCH_PAD_(target, SCH_PAD_EDGE, source, sch_none_(), __VA_ARGS__)
#define sch_pad_mirror(target, source, ...) \
    SCH_PAD_(target, SCH_PAD_MIRROR, source, sch_none_(), __VA_ARGS__)
#define sch_pad_mirror_interior(target, source, ...) \
    SCH_PAD_(target, SCH_PAD_MIRROR_INTERIOR, source, sch_none_(), __VA_ARGS__)
#define sch_pad_wrap(target, source, ...) \
    SCH_PAD_(target, SCH_PAD_WRAP, source, sch_none_(), __VA_ARGS__)
#define sch_pad_constant(target, source, value, ...) \
    SCH_PAD_(target, SCH_PAD_CONSTANT, source, SCH_OPERAND(value), __VA_ARGS__)

// Gradients. docs/gradients.md is the reference.

// sch_gradient(c, "dW", loss, W): a Func with the variables d0, d1 and so on, which is the
// derivative of the scalar Func `loss` by each point of the buffer or Func W.
// sch_gradient(c, "dx", y, x, dy) is that of the sum of y * dy over the shape of dy, for a y of any
// rank. Gradients of one y and dy share their intermediate Funcs. A Func that y depends on takes
// no updates afterwards, unless it is state. Without weights, `dy` is a null handle.
SCH_API SchFunc sch_gradient_fn(SchWhere where, SchContext *context, const char *name, SchFunc y,
                                SchFunc x, SchFunc dy);
#define sch_gradient(context, name, y, ...)                              \
    sch_gradient_fn(SCH_HERE, context, name, y, SCH_FIRST_(__VA_ARGS__), \
                    SCH_SECOND_OR_(sch_no_func_(), __VA_ARGS__))

// The same by a float parameter, which gives a scalar Func.
SCH_API SchFunc sch_param_gradient_fn(SchWhere where, SchContext *context, const char *name,
                                      SchFunc y, SchExpr param, SchFunc dy);
#define sch_param_gradient(context, name, y, ...)                              \
    sch_param_gradient_fn(SCH_HERE, context, name, y, SCH_FIRST_(__VA_ARGS__), \
                          SCH_SECOND_OR_(sch_no_func_(), __VA_ARGS__))

// Pipelines
//
// A pipeline is its outputs and everything that they use. Pipelines of one context may share Funcs.

SCH_API SchPipeline sch_pipeline_fn(SchWhere where, SchContext *context, const char *name);
#define sch_pipeline(context, name) sch_pipeline_fn(SCH_HERE, context, name)

// sch_output(p, f, M, N): a buffer to fill. For state that no output reads, sch_output(p, state).
SCH_API void sch_output_fn(SchWhere where, SchPipeline pipeline, SchFunc func,
                           const SchOperand *shape, int rank);
#define sch_output(pipeline, ...) \
    sch_output_fn(SCH_HERE, pipeline, SCH_FIRST_(__VA_ARGS__), SCH_OPERANDS_(__VA_ARGS__))

// A condition on sizes and parameters, without which a run is refused.
SCH_API void sch_require_fn(SchWhere where, SchPipeline pipeline, SchOperand condition);
#define sch_require(pipeline, condition) sch_require_fn(SCH_HERE, pipeline, SCH_OPERAND(condition))

// Makes an input or Func, or a size, parameter or let, part of the pipeline even if no output uses
// it: an input that only gives a size, for example, or state that is only written.
SCH_API void sch_include_func_fn(SchWhere where, SchPipeline pipeline, SchFunc func);
#define sch_include_func(pipeline, func) sch_include_func_fn(SCH_HERE, pipeline, func)
SCH_API void sch_include_scalar_fn(SchWhere where, SchPipeline pipeline, SchExpr scalar);
#define sch_include_scalar(pipeline, scalar) sch_include_scalar_fn(SCH_HERE, pipeline, scalar)

// Reading back. Given a null handle or a position out of range, these return 0 and set no error.

// The latest Func or buffer that the context has by this name; and likewise a size, parameter or
// let.
SCH_API SchFunc sch_find_func(const SchContext *context, const char *name);
SCH_API SchExpr sch_find_scalar(const SchContext *context, const char *name);

// The pipeline's inputs, and then its other Funcs, each after those that it reads, but for the
// recurrences of its cycle. Fills in at most `capacity` of them, and returns how many there are. If
// the pipeline could not be scheduled, returns 0, and the context has the error.
SCH_API int sch_pipeline_funcs(SchPipeline pipeline, SchFunc *funcs, int capacity);
// What sch_output was given, in that order. State that the text form updates may be among them.
SCH_API SchFunc sch_pipeline_output(SchPipeline pipeline, int position);
// These are 0 until the Func is defined. One that is no tuple has one member.
SCH_API int sch_func_rank(SchFunc func);
SCH_API int sch_func_member_count(SchFunc func);
SCH_API SchType sch_func_type(SchFunc func, int member);
// Whether it is a `const input`.
SCH_API bool sch_func_is_const(SchFunc func);
// Its pure definition, unless it is an input or state, and its updates. A sum is one of each.
// sch_print_definition gives their text.
SCH_API int sch_definition_count(SchFunc func);

#ifdef __cplusplus
}
#endif

#endif
