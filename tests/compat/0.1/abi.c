// The layouts, constants and function types that a compiled program counts on, on 64-bit Linux.
// It does not compile if one has changed.

#include <sched/sch.h>

#define FIXED(type, size) _Static_assert(sizeof(type) == (size), #type)
#define GROWING(type, size) _Static_assert(sizeof(type) >= (size), #type)
#define FIELD(type, field, offset, size)                                    \
    _Static_assert(offsetof(type, field) == (offset) &&                     \
                       sizeof(__typeof__(((type *)NULL)->field)) == (size), \
                   #type "." #field)
#define VALUE(name, value) _Static_assert((name) == (value), #name)

FIXED(SchDim, 24);
FIELD(SchDim, min, 0, 8);
FIELD(SchDim, extent, 8, 8);
FIELD(SchDim, stride, 16, 8);

GROWING(SchBuffer, 416);
FIELD(SchBuffer, struct_size, 0, 8);
FIELD(SchBuffer, data, 8, 8);
FIELD(SchBuffer, type, 16, 4);
FIELD(SchBuffer, rank, 20, 4);
FIELD(SchBuffer, dim, 24, 384);
FIELD(SchBuffer, flags, 408, 8);

GROWING(SchExecutor, 24);
FIELD(SchExecutor, struct_size, 0, 8);
FIELD(SchExecutor, user, 8, 8);
FIELD(SchExecutor, run, 16, 8);

GROWING(SchAllocator, 32);
FIELD(SchAllocator, struct_size, 0, 8);
FIELD(SchAllocator, user, 8, 8);
FIELD(SchAllocator, allocate, 16, 8);
FIELD(SchAllocator, release, 24, 8);

FIXED(SchExpr, 8);
FIELD(SchExpr, id, 0, 8);

FIXED(SchVar, 8);
FIELD(SchVar, id, 0, 8);

FIXED(SchWindow, 8);
FIELD(SchWindow, id, 0, 8);

FIXED(SchFunc, 8);
FIELD(SchFunc, id, 0, 8);

FIXED(SchPipeline, 8);
FIELD(SchPipeline, id, 0, 8);

FIXED(SchStage, 8);
FIELD(SchStage, id, 0, 8);

FIXED(SchWhere, 16);
FIELD(SchWhere, file, 0, 8);
FIELD(SchWhere, line, 8, 4);
FIELD(SchWhere, column, 12, 4);

FIXED(SchOperand, 16);
FIELD(SchOperand, kind, 0, 4);
FIELD(SchOperand, as, 8, 8);

FIXED(SchSetting, 24);
FIELD(SchSetting, name, 0, 8);
FIELD(SchSetting, value, 8, 16);

GROWING(SchOptions, 40);
FIELD(SchOptions, struct_size, 0, 8);
FIELD(SchOptions, target, 8, 8);
FIELD(SchOptions, settings, 16, 8);
FIELD(SchOptions, setting_count, 24, 4);
FIELD(SchOptions, math, 28, 4);
FIELD(SchOptions, flags, 32, 8);

GROWING(SchFuncProfile, 48);
FIELD(SchFuncProfile, name, 0, 8);
FIELD(SchFuncProfile, seconds, 8, 8);
FIELD(SchFuncProfile, share, 16, 8);
FIELD(SchFuncProfile, threads, 24, 8);
FIELD(SchFuncProfile, peak_bytes, 32, 8);
FIELD(SchFuncProfile, allocations, 40, 8);

GROWING(SchProfileWarning, 24);
FIELD(SchProfileWarning, kind, 0, 8);
FIELD(SchProfileWarning, func, 8, 8);
FIELD(SchProfileWarning, message, 16, 8);

GROWING(SchProfile, 64);
FIELD(SchProfile, runs, 0, 8);
FIELD(SchProfile, samples, 8, 8);
FIELD(SchProfile, seconds, 16, 8);
FIELD(SchProfile, waiting_seconds, 24, 8);
FIELD(SchProfile, func_count, 32, 4);
FIELD(SchProfile, warning_count, 36, 4);
FIELD(SchProfile, funcs, 40, 8);
FIELD(SchProfile, warnings, 48, 8);
FIELD(SchProfile, text, 56, 8);

FIXED(SchObjectFiles, 24);
FIELD(SchObjectFiles, object, 0, 8);
FIELD(SchObjectFiles, object_size, 8, 8);
FIELD(SchObjectFiles, header, 16, 8);

GROWING(SchAutoOptions, 32);
FIELD(SchAutoOptions, struct_size, 0, 8);
FIELD(SchAutoOptions, estimates, 8, 8);
FIELD(SchAutoOptions, estimate_count, 16, 4);
FIELD(SchAutoOptions, threads, 20, 4);
FIELD(SchAutoOptions, block_threads, 24, 4);
FIELD(SchAutoOptions, flags, 28, 4);

GROWING(SchTuneProgress, 80);
FIELD(SchTuneProgress, struct_size, 0, 8);
FIELD(SchTuneProgress, event, 8, 4);
FIELD(SchTuneProgress, message, 16, 8);
FIELD(SchTuneProgress, seconds, 24, 8);
FIELD(SchTuneProgress, start_ms, 32, 8);
FIELD(SchTuneProgress, best_ms, 40, 8);
FIELD(SchTuneProgress, resumed, 48, 4);
FIELD(SchTuneProgress, trials, 52, 4);
FIELD(SchTuneProgress, timed, 56, 4);
FIELD(SchTuneProgress, refused, 60, 4);
FIELD(SchTuneProgress, wrong, 64, 4);
FIELD(SchTuneProgress, crashed, 68, 4);
FIELD(SchTuneProgress, timed_out, 72, 4);

GROWING(SchTuneOptions, 72);
FIELD(SchTuneOptions, struct_size, 0, 8);
FIELD(SchTuneOptions, calls, 8, 8);
FIELD(SchTuneOptions, call_count, 16, 4);
FIELD(SchTuneOptions, trials, 20, 4);
FIELD(SchTuneOptions, seconds, 24, 8);
FIELD(SchTuneOptions, threads, 32, 4);
FIELD(SchTuneOptions, block_threads, 36, 4);
FIELD(SchTuneOptions, log_path, 40, 8);
FIELD(SchTuneOptions, progress, 48, 8);
FIELD(SchTuneOptions, user, 56, 8);
FIELD(SchTuneOptions, flags, 64, 8);

VALUE(SCH_BOOL, 1);
VALUE(SCH_I8, 2);
VALUE(SCH_I16, 3);
VALUE(SCH_I32, 4);
VALUE(SCH_I64, 5);
VALUE(SCH_U8, 6);
VALUE(SCH_U16, 7);
VALUE(SCH_U32, 8);
VALUE(SCH_U64, 9);
VALUE(SCH_F16, 10);
VALUE(SCH_BF16, 11);
VALUE(SCH_F32, 12);
VALUE(SCH_F64, 13);

VALUE(SCH_OK, 0);
VALUE(SCH_REFUSED, 1);
VALUE(SCH_FAILED, 2);

VALUE(SCH_ON_DEVICE, 1);

VALUE(SCH_OPERAND_NONE, 0);
VALUE(SCH_OPERAND_HANDLE, 1);
VALUE(SCH_OPERAND_INT, 2);
VALUE(SCH_OPERAND_UINT, 3);
VALUE(SCH_OPERAND_FLOAT, 4);

VALUE(SCH_ADD, 1);
VALUE(SCH_SUB, 2);
VALUE(SCH_MUL, 3);
VALUE(SCH_DIV, 4);
VALUE(SCH_MOD, 5);
VALUE(SCH_NEG, 6);
VALUE(SCH_SHL, 7);
VALUE(SCH_SHR, 8);
VALUE(SCH_BIT_AND, 9);
VALUE(SCH_BIT_OR, 10);
VALUE(SCH_BIT_XOR, 11);
VALUE(SCH_BIT_NOT, 12);
VALUE(SCH_LT, 13);
VALUE(SCH_LE, 14);
VALUE(SCH_GT, 15);
VALUE(SCH_GE, 16);
VALUE(SCH_EQ, 17);
VALUE(SCH_NE, 18);
VALUE(SCH_AND, 19);
VALUE(SCH_OR, 20);
VALUE(SCH_NOT, 21);
VALUE(SCH_SELECT, 22);
VALUE(SCH_MIN, 23);
VALUE(SCH_MAX, 24);
VALUE(SCH_CLAMP, 25);
VALUE(SCH_CHECKED, 26);
VALUE(SCH_ABS, 27);
VALUE(SCH_FLOOR, 28);
VALUE(SCH_CEIL, 29);
VALUE(SCH_ROUND, 30);
VALUE(SCH_SQRT, 31);
VALUE(SCH_FMA, 32);
VALUE(SCH_EXP, 33);
VALUE(SCH_LOG, 34);
VALUE(SCH_TANH, 35);
VALUE(SCH_ERF, 36);
VALUE(SCH_SIN, 37);
VALUE(SCH_COS, 38);
VALUE(SCH_POW, 39);
VALUE(SCH_CAST, 40);
VALUE(SCH_SAT_CAST, 41);
VALUE(SCH_BITCAST, 42);
VALUE(SCH_ASSIGN, 43);
VALUE(SCH_ARGMIN, 44);
VALUE(SCH_ARGMAX, 45);

VALUE(SCH_PAD_EDGE, 1);
VALUE(SCH_PAD_MIRROR, 2);
VALUE(SCH_PAD_WRAP, 3);
VALUE(SCH_PAD_CONSTANT, 4);

VALUE(SCH_TAIL_GUARD, 0);
VALUE(SCH_TAIL_SHIFT, 1);
VALUE(SCH_TAIL_PAD, 2);

VALUE(SCH_DOT4, 1);
VALUE(SCH_DOT2, 2);
VALUE(SCH_MMA, 3);
VALUE(SCH_FRAGMENT, 4);

VALUE(SCH_MEMORY_REGISTER, 1);
VALUE(SCH_MEMORY_STACK, 2);
VALUE(SCH_MEMORY_HEAP, 3);
VALUE(SCH_MEMORY_SHARED, 4);

VALUE(SCH_ROLE_INTERMEDIATE, 0);
VALUE(SCH_ROLE_INPUT, 1);
VALUE(SCH_ROLE_OUTPUT, 2);
VALUE(SCH_ROLE_STATE, 3);
VALUE(SCH_ROLE_PARAM, 4);

VALUE(SCH_MATH_REPRO, 0);
VALUE(SCH_MATH_STRICT, 1);
VALUE(SCH_MATH_FAST, 2);

VALUE(SCH_NO_DISK_CACHE, 1);
VALUE(SCH_PROFILE, 2);

VALUE(SCH_VIEW_LOOPS, 1);
VALUE(SCH_VIEW_IR, 2);
VALUE(SCH_VIEW_LLVM, 3);
VALUE(SCH_VIEW_ASM, 4);
VALUE(SCH_VIEW_PTX, 5);

VALUE(SCH_AUTO_FALL_BACK, 1);

VALUE(SCH_TUNE_WAITING, 1);
VALUE(SCH_TUNE_STARTED, 2);
VALUE(SCH_TUNE_TRIED, 3);
VALUE(SCH_TUNE_IMPROVED, 4);
VALUE(SCH_TUNE_NOTICE, 5);
VALUE(SCH_TUNE_FINISHED, 6);

VALUE(SCH_TUNE_AUTO, 1);
VALUE(SCH_TUNE_COLD_INPUTS, 2);

VALUE(SCH_MAX_RANK, 16);
VALUE(SCH_PURE, -1);

// NOLINTBEGIN(readability-redundant-declaration,readability-named-parameter): each must agree with
// the header
const char *sch_runtime_version(void);
size_t sch_type_size(SchType);
const char *sch_type_name(SchType);
int sch_default_threads(void);
const char *sch_object_error(void);
void sch_object_unload(const SchKernel *);
SchStatus sch_object_run(SchObject *, const uint64_t *);
const SchKernel *sch_object_kernel(SchObject *);
const char *sch_var_name(SchVar);
const char *sch_func_name(SchFunc);
SchExpr sch_apply_fn(SchWhere, SchOp, const SchOperand *, int);
SchExpr sch_convert_fn(SchWhere, SchOp, SchType, SchOperand);
SchExpr sch_literal_fn(SchWhere, SchContext *, SchOperand);
SchExpr sch_at_fn(SchWhere, SchFunc, const SchOperand *, int);
SchExpr sch_tuple_fn(SchWhere, SchContext *, const SchOperand *, int);
SchExpr sch_member_fn(SchWhere, SchExpr, int);
SchContext *sch_context_new(void);
void sch_context_free(SchContext *);
const char *sch_context_error(const SchContext *);
SchVar sch_var_fn(SchWhere, SchContext *, const char *);
SchVar sch_rvar_fn(SchWhere, SchContext *, const char *, SchOperand, SchOperand, bool);
SchExpr sch_size_fn(SchWhere, SchContext *, const char *);
SchExpr sch_param_fn(SchWhere, SchContext *, const char *, SchType);
SchExpr sch_let_fn(SchWhere, SchContext *, const char *, SchOperand);
SchWindow sch_window_fn(SchWhere, SchContext *, SchOperand, SchOperand);
SchFunc sch_input_fn(SchWhere, SchContext *, const char *, SchType, const SchOperand *, int);
SchFunc sch_state_fn(SchWhere, SchContext *, const char *, SchType, const SchOperand *, int);
SchFunc sch_func_fn(SchWhere, SchContext *, const char *);
void sch_define_fn(SchWhere, SchExpr, SchOperand);
void sch_update_fn(SchWhere, SchExpr, SchOp, SchOperand, SchOperand, const SchVar *, int);
void sch_define_sum_fn(SchWhere, SchExpr, SchOperand, SchOperand, const SchVar *, int);
void sch_pad_fn(SchWhere, SchExpr, SchPadding, SchFunc, SchOperand, const SchOperand *, int);
SchPipeline sch_pipeline_fn(SchWhere, SchContext *, const char *);
void sch_output_fn(SchWhere, SchPipeline, SchFunc, const SchOperand *, int);
void sch_require_fn(SchWhere, SchPipeline, SchOperand);
void sch_include_func_fn(SchWhere, SchPipeline, SchFunc);
void sch_include_scalar_fn(SchWhere, SchPipeline, SchExpr);
int sch_device_count(void);
SchStream *sch_stream_new(int);
SchStream *sch_stream_wrap(int, void *);
void sch_stream_free(SchStream *);
const char *sch_stream_error(const SchStream *);
const char *sch_stream_device_name(const SchStream *);
SchStatus sch_stream_wait(SchStream *);
void *sch_device_allocate(SchStream *, size_t);
void sch_device_free(SchStream *, void *);
SchStatus sch_copy_to_device(SchStream *, void *, const void *, size_t);
SchStatus sch_copy_to_host(SchStream *, void *, const void *, size_t);
SchStatus sch_stream_start_timer(SchStream *);
SchStatus sch_stream_stop_timer(SchStream *, double *);
SchStatus sch_graph_begin(SchStream *);
SchGraph *sch_graph_end(SchStream *);
SchStatus sch_graph_run(SchGraph *);
void sch_graph_free(SchGraph *);
SchSchedule *sch_schedule_new(SchPipeline);
SchSchedule *sch_schedule_copy(const SchSchedule *);
void sch_schedule_free(SchSchedule *);
const char *sch_schedule_error(const SchSchedule *);
SchExpr sch_vec(SchSchedule *);
SchExpr sch_registers(SchSchedule *);
SchExpr sch_knob_fn(SchWhere, SchSchedule *, const char *, const int64_t *, int);
SchStage sch_stage_fn(SchWhere, SchSchedule *, const char *, int);
void sch_split_fn(SchWhere, SchStage, const char *, const char *, const char *, SchOperand,
                  SchTail);
void sch_tile_fn(SchWhere, SchStage, const char *, const char *, const char *, const char *,
                 SchOperand, SchOperand, SchTail);
void sch_fuse_fn(SchWhere, SchStage, const char *, const char *, const char *);
void sch_reorder_fn(SchWhere, SchStage, const char *const *, int);
void sch_vectorize_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_unroll_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_parallel_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_tensorize_fn(SchWhere, SchStage, SchInstruction, const char *const *, int);
void sch_gpu_blocks_fn(SchWhere, SchStage, const char *const *, int);
void sch_gpu_threads_fn(SchWhere, SchStage, const char *const *, int);
void sch_gpu_tile_fn(SchWhere, SchStage, int, const char *, const char *, const char *,
                     const char *, const char *, const char *, SchOperand, SchOperand, SchOperand);
void sch_gpu_lanes_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_compute_root_fn(SchWhere, SchStage);
void sch_compute_ahead_fn(SchWhere, SchStage);
void sch_compute_at_fn(SchWhere, SchStage, SchStage, const char *);
void sch_inline_fn(SchWhere, SchStage);
void sch_store_root_fn(SchWhere, SchStage);
void sch_store_at_fn(SchWhere, SchStage, SchStage, const char *);
void sch_fold_storage_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_split_storage_fn(SchWhere, SchStage, const char *, const char *, const char *, SchOperand);
void sch_reorder_storage_fn(SchWhere, SchStage, const char *const *, int);
void sch_align_storage_fn(SchWhere, SchStage, const char *, SchOperand);
void sch_store_in_fn(SchWhere, SchStage, SchMemory);
void sch_swizzle_storage_fn(SchWhere, SchStage);
void sch_multibuffer_fn(SchWhere, SchStage, SchOperand);
SchStage sch_rfactor_fn(SchWhere, SchStage, const char *, const char *, const char *);
SchStage sch_online_fn(SchWhere, SchStage, const char *, const char *, SchOperand, const char *,
                       const char *const *, int);
void sch_atomic_fn(SchWhere, SchStage);
void sch_bound_fn(SchWhere, SchStage, const char *, SchOperand, SchOperand);
void sch_specialize_fn(SchWhere, SchStage, SchOperand);
void sch_prefetch_fn(SchWhere, SchStage, SchStage, const char *, SchOperand, const char *);
SchStage sch_cache_read_fn(SchWhere, SchStage, SchStage, const char *, const char *const *, int);
SchStage sch_cache_write_fn(SchWhere, SchStage, const char *);
int sch_stage_count(SchSchedule *);
SchStage sch_nth_stage(SchSchedule *, int);
const char *sch_stage_func(SchStage);
SchRole sch_stage_role(SchStage);
int sch_update_count(SchStage);
int sch_stage_update(SchStage);
int sch_loop_count(SchStage);
const char *sch_nth_loop(SchStage, int);
bool sch_is_reduction_loop(SchStage, int);
int sch_producer_count(SchStage);
SchStage sch_nth_producer(SchStage, int);
SchKernel *sch_compile(SchSchedule *, const SchOptions *);
void sch_kernel_free(SchKernel *);
const char *sch_kernel_target(const SchKernel *);
bool sch_schedule_check(SchSchedule *, const SchOptions *);
char *sch_show(SchSchedule *, const SchOptions *, SchView);
void sch_text_free(char *);
SchProfile *sch_take_profile(SchCall *);
void sch_profile_free(SchProfile *);
SchObjectFiles *sch_compile_object(SchSchedule *, const SchOptions *, const char *);
void sch_object_files_free(SchObjectFiles *);
bool sch_compile_to_files(SchSchedule *, const SchOptions *, const char *, const char *);
int sch_argument_count(const SchKernel *);
const char *sch_argument_name(const SchKernel *, int);
SchRole sch_argument_role(const SchKernel *, int);
SchType sch_argument_type(const SchKernel *, int);
int sch_argument_rank(const SchKernel *, int);
SchCall *sch_call_new(const SchKernel *);
void sch_call_free(SchCall *);
SchStatus sch_bind_buffer(SchCall *, const char *, const SchBuffer *);
SchStatus sch_bind_dense_fn(SchCall *, const char *, const void *, SchType, const int64_t *, int);
SchStatus sch_bind_device_fn(SchCall *, const char *, const void *, SchType, const int64_t *, int);
SchStatus(sch_bind_data)(SchCall *, const char *, const void *);
SchStatus sch_bind_param_fn(SchCall *, const char *, SchOperand);
SchStatus sch_run(SchCall *);
const char *sch_call_error(const SchCall *);
SchPrepared *sch_prepare(SchCall *);
SchStatus sch_bind_prepared(SchCall *, const SchPrepared *);
void sch_prepared_free(SchPrepared *);
SchStatus sch_query_shape(SchCall *, const char *, SchBuffer *);
SchStatus sch_query_footprint(SchCall *, const char *, SchBuffer *);
int sch_query_sizes(SchCall *, SchSetting *, int);
SchStatus sch_call_set_threads(SchCall *, int);
SchStatus sch_call_set_executor(SchCall *, const SchExecutor *);
SchStatus sch_call_set_allocator(SchCall *, const SchAllocator *);
SchStatus sch_call_set_stream(SchCall *, SchStream *);
SchSchedule *sch_auto_schedule(SchSchedule *, const SchOptions *, const SchAutoOptions *);
const char *sch_buffer_from_dlpack(const struct DLManagedTensorVersioned *, int, bool, SchBuffer *);
const char *sch_buffer_from_dltensor(const void *, int, SchBuffer *);
const char *sch_buffer_to_dlpack(const SchBuffer *, int, bool, void (*)(void *), void *,
                                 struct DLManagedTensorVersioned **);
const char *sch_buffer_to_legacy_dlpack(const SchBuffer *, int, void (*)(void *), void *,
                                        struct DLManagedTensor **);
char *sch_show_html(SchSchedule *, const SchOptions *, const SchSetting *, int);
SchPipeline sch_parse_algorithm(SchContext *, const char *, const char *, size_t);
SchPipeline sch_load_algorithm(SchContext *, const char *);
void sch_parse_schedule(SchSchedule *, const char *, const char *, size_t);
void sch_load_schedule(SchSchedule *, const char *);
char *sch_print_algorithm(SchPipeline);
char *sch_print_schedule(SchSchedule *);
char *sch_tune(SchSchedule *, const SchOptions *, const SchTuneOptions *);
// NOLINTEND(readability-redundant-declaration,readability-named-parameter)

int main(void) {
    return sch_type_size(SCH_F32) != 4;
}
