// Writes each launch's body as a function for the GPU.

#include "cuda/codegen/nvptx.h"

#include "runtime/launch.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 128 };

// LLVM 21 made annotations into attributes, and renamed some.
static void annotate(const Codegen *cg, LLVMValueRef function, const char *annotation,
                     const char *attribute, int value) {
    if (LLVM_VERSION_MAJOR >= 21) {
        add_string_attribute(cg, function, attribute, format(cg->ir->arena, "%d", value));
        return;
    }
    LLVMMetadataRef fields[] = {LLVMValueAsMetadata(function),
                                LLVMMDStringInContext2(cg->context, annotation, strlen(annotation)),
                                LLVMValueAsMetadata(constant_i32(cg, value))};
    LLVMAddNamedMetadataOperand(
        cg->module, "nvvm.annotations",
        LLVMMetadataAsValue(cg->context, LLVMMDNodeInContext2(cg->context, fields, COUNT(fields))));
}

// With both limits, ptxas gives each thread as many registers as the block leaves room for. With
// only the first, it may spill some to fit one more block on a multiprocessor.
static void limit_threads(const Codegen *cg, LLVMValueRef function, int threads) {
    annotate(cg, function, "maxntidx", "nvvm.maxntid", threads);
    annotate(cg, function, "minctasm", "nvvm.minctasm", 1);
}

static LLVMValueRef declare_kernel(const Codegen *cg, const DeviceKernel *kernel, int number) {
    int scalars = kernel->scalars.count,
        count = scalars + kernel->buffers.count + kernel->has_checks;
    LLVMTypeRef *types = NEW_ARRAY(cg->ir->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] = i < scalars ? memory_type(cg, kernel->scalars.items[i]->type)
                               : LLVMPointerTypeInContext(cg->context, GLOBAL_SPACE);
    LLVMValueRef function = LLVMAddFunction(
        cg->module, kernel_symbol(cg->ir->arena, number),
        LLVMFunctionType(LLVMVoidTypeInContext(cg->context), types, (unsigned)count, false));
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            named_attribute(cg, "convergent", 0));
    // These two together let loads go through the read-only cache. On a buffer that is written,
    // noalias would let LLVM keep a value across a barrier.
    for (int i = 0; i < kernel->buffers.count; i++) {
        LLVMAttributeIndex position = (LLVMAttributeIndex)(scalars + i + 1);
        if (kernel->buffers.items[i].is_written)
            continue;
        LLVMAddAttributeAtIndex(function, position, named_attribute(cg, "noalias", 0));
        LLVMAddAttributeAtIndex(function, position, named_attribute(cg, "readonly", 0));
    }
    return function;
}

// The mask changes nothing, but tells LLVM how small the number is.
static LLVMValueRef emit_gpu_index(Codegen *cg, const Symbol *symbol) {
    static const char *const registers[] = {"tid.x", "ctaid.x", "ctaid.y", "ctaid.z"};
    const char *name = format(cg->ir->arena, "llvm.nvvm.read.ptx.sreg.%s", registers[symbol->slot]);
    LLVMValueRef number = call_intrinsic(cg, name, NULL, 0, NULL, 0);
    int64_t mask = 0;
    while (mask < symbol->range.hi)
        mask = 2 * mask + 1;
    return LLVMBuildZExt(cg->builder, LLVMBuildAnd(cg->builder, number, constant_i32(cg, mask), ""),
                         cg->i64, symbol->name);
}

static LLVMValueRef shared_address(Codegen *cg, const Stmt *allocation) {
    LLVMTypeRef byte = scalar_type(cg, SCH_U8);
    LLVMValueRef memory = LLVMGetNamedGlobal(cg->module, "sch_shared");
    if (!memory) {
        memory = LLVMAddGlobalInAddressSpace(cg->module, LLVMArrayType2(byte, 0), "sch_shared",
                                             SHARED_SPACE);
        LLVMSetAlignment(memory, SHARED_ALIGNMENT);
    }
    LLVMValueRef offset = constant_i64(cg, allocation->allocation.block);
    return LLVMBuildGEP2(cg->builder, byte, memory, &offset, 1, "");
}

// The thread then goes on with the nearest value in range, so that it reaches every barrier.
static void report_check_on_device(Codegen *cg, const char *origin, const LLVMValueRef *values) {
    LLVMBuilderRef builder = cg->builder;
    int number = number_origin(cg->ir, device_routine(cg)->kernel, origin);
    LLVMValueRef claim = LLVMBuildAtomicCmpXchg(
        builder, device_routine(cg)->report, constant_i64(cg, 0), constant_i64(cg, number),
        LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, false);
    LLVMBasicBlockRef first = new_block(cg, "first_failure"), after = new_block(cg, "reported");
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, claim, 1, ""), first, after);
    LLVMPositionBuilderAtEnd(builder, first);
    for (int i = 1; i < (int)(sizeof(CheckReport) / sizeof(int64_t)); i++) {
        LLVMValueRef position = constant_i64(cg, i);
        LLVMBuildStore(
            builder, LLVMBuildZExtOrBitCast(builder, values[i - 1], cg->i64, ""),
            LLVMBuildGEP2(builder, cg->i64, device_routine(cg)->report, &position, 1, ""));
    }
    LLVMBuildBr(builder, after);
    LLVMPositionBuilderAtEnd(builder, after);
}

static void emit_device_stmt(Codegen *cg, const Stmt *s) {
    DeviceRoutine *routine = device_routine(cg);
    bool was_diverged = routine->is_diverged;
    if (s->kind == STMT_LOOP || s->kind == STMT_LET || s->kind == STMT_IF)
        note_divergence(cg, s);
    if (is_loop(s, LOOP_SERIAL))
        start_counters(cg, s);
    if (s->kind == STMT_IF)
        prepare_guarded_store(cg, s);
    if (s->kind == STMT_ALLOCATE)
        map_put(cg->ir->arena, &routine->allocations, s->buffer, s);
    if (s->kind == STMT_STORE && !s->store.is_atomic)
        emit_device_store(cg, s);
    else if (s->kind == STMT_BARRIER)
        emit_ptx(cg, NULL, "bar.sync 0;", "", NULL, 0);
    else if (s->kind == STMT_WARP)
        emit_warp_operation(cg, s);
    else
        emit_common_stmt(cg, s);
    routine->is_diverged = was_diverged;
}

static void begin_iteration(Codegen *cg, const Stmt *loop) {
    step_counters(cg, loop);
    prepare_guards(cg, loop);
}

static const DeviceEmitter emitter = {.private_alignment = WIDEST_ACCESS_BYTES,
                                      .statement = emit_device_stmt,
                                      .iteration = begin_iteration,
                                      .arithmetic = emit_device_operator,
                                      .load = emit_device_load,
                                      .address = device_address,
                                      .shared_memory = shared_address,
                                      .gpu_index = emit_gpu_index,
                                      .report_check = report_check_on_device};

static void emit_version(Codegen *cg, const Stmt *launch, DeviceKernel *kernel, int number) {
    Routine routine = {.function = declare_kernel(cg, kernel, number)};
    DeviceRoutine device = {.emitter = emitter,
                            .kernel = kernel,
                            .is_usual_version = number == kernel->first_number,
                            .has_matrix_products = contains(launch, is_matrix_product),
                            .is_diverged = launch->launch.threads % WARP_LANES != 0};
    limit_threads(cg, routine.function, launch->launch.threads);
    cg->routine = &routine;
    cg->device = &device.emitter;
    int scalars = kernel->scalars.count;
    for (int i = 0; i < scalars + kernel->buffers.count; i++) {
        const void *key = i < scalars ? (const void *)kernel->scalars.items[i]
                                      : kernel->buffers.items[i - scalars].buffer;
        map_put(cg->ir->arena, &routine.arguments, key,
                device.is_usual_version && i < scalars && is_taken_as_true(kernel, key)
                    ? LLVMConstInt(memory_type(cg, SCH_BOOL), true, false)
                    : LLVMGetParam(routine.function, (unsigned)i));
    }
    device.report = kernel->has_checks ? LLVMGetLastParam(routine.function) : NULL;
    routine.prologue = new_block(cg, "prologue");
    LLVMBasicBlockRef start = new_block(cg, "start");
    LLVMPositionBuilderAtEnd(cg->builder, start);
    emit_stmt(cg, launch->children[0]);
    LLVMBuildRetVoid(cg->builder);
    LLVMPositionBuilderAtEnd(cg->builder, routine.prologue);
    LLVMBuildBr(cg->builder, start);
    cg->routine = NULL;
    cg->device = NULL;
}

void emit_device_kernels(Codegen *cg, const Stmt *s, DeviceKernels *kernels) {
    for (int i = 0; i < s->child_count && s->kind != STMT_LAUNCH; i++)
        emit_device_kernels(cg, s->children[i], kernels);
    if (s->kind != STMT_LAUNCH || map_get(&kernels->by_launch, s))
        return;
    DeviceKernel *kernel = add_device_kernel(cg->ir, kernels, s);
    for (int i = 0; i < kernel->scalars.count; i++)
        kernel->assumes_liveness |= kernel->scalars.items[i]->symbol->is_liveness;
    kernel->assumes_liveness &= contains(s, is_matrix_product);
    emit_version(cg, s, kernel, kernel->first_number);
    if (kernel->alignments.count || kernel->assumes_liveness)
        emit_version(cg, s, kernel, kernels->count++);
}
