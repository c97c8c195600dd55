// The host's side of a GPU kernel: readying buffers for one side or the other, and the launch.

#include "llvm/device.h"

#include "runtime/device_run.h"

#include <string.h>

static LLVMValueRef mirror_number(const Codegen *cg, const Buffer *buffer) {
    const Stmt *allocation = map_get(&cg->mirrored, buffer);
    return constant_i32(cg, allocation ? allocation->allocation.block
                                       : cg->kernels->block_count + buffer->address_slot);
}

void emit_mirror(Codegen *cg, const Stmt *allocation, LLVMValueRef host, LLVMValueRef bytes) {
    map_put(cg->ir->arena, &cg->mirrored, allocation->buffer, allocation);
    LLVMValueRef args[] = {mirror_number(cg, allocation->buffer), host, bytes,
                           constant_string(cg, allocation->buffer->name)};
    call_service(cg, offsetof(Services, reset_mirror), LLVMVoidTypeInContext(cg->context), args,
                 COUNT(args));
}

static void call_or_fail(Codegen *cg, size_t service, const LLVMValueRef *args, int count) {
    LLVMValueRef status = call_service(cg, service, cg->i32, args, count);
    branch_on_failure(cg, LLVMBuildIsNotNull(cg->builder, status, ""), cg->routine->failure);
}

static void use_buffer(Codegen *cg, const Buffer *buffer, int use, LLVMValueRef origin) {
    LLVMValueRef args[] = {mirror_number(cg, buffer), constant_i32(cg, use), origin};
    call_or_fail(cg, offsetof(Services, use_mirror), args, COUNT(args));
}

void emit_fetch(Codegen *cg, const Stmt *fetch) {
    use_buffer(cg, fetch->buffer, fetch->fetch.is_written ? USE_WRITES : 0,
               LLVMConstNull(cg->pointer));
}

static LLVMValueRef member(const Codegen *cg, LLVMValueRef launch, size_t offset, int word) {
    LLVMValueRef position = constant_i64(cg, (int64_t)(offset / sizeof(uint64_t)) + word);
    return LLVMBuildGEP2(cg->builder, cg->i64, launch, &position, 1, "");
}

#define SET(name, value) \
    LLVMBuildStore(cg->builder, value, member(cg, launch, offsetof(Launch, name), 0))

// Returns whether the arguments are as the kernel's first version needs them.
static LLVMValueRef pass_arguments(Codegen *cg, const DeviceKernel *kernel, LLVMValueRef launch) {
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef low_bits = constant_i64(cg, 0);
    int scalars = kernel->scalars.count;
    for (int i = 0; i < scalars + kernel->buffers.count; i++) {
        LLVMValueRef word = member(cg, launch, offsetof(Launch, arguments), i);
        const Expr *scalar = i < scalars ? kernel->scalars.items[i] : NULL;
        const BufferUse *use = i < scalars ? NULL : &kernel->buffers.items[i - scalars];
        if (i >= scalars)
            use_buffer(cg, use->buffer, USE_ON_DEVICE | (use->is_written ? USE_WRITES : 0), word);
        else
            LLVMBuildStore(builder,
                           LLVMBuildZExtOrBitCast(builder, emit_expr(cg, scalar),
                                                  memory_type(cg, scalar->type), ""),
                           word);
        if (scalar && is_taken_as_true(kernel, scalar))
            low_bits =
                LLVMBuildSelect(builder, emit_expr(cg, scalar), low_bits, constant_i64(cg, 1), "");
        for (int k = 0; k < kernel->alignments.count; k++) {
            Alignment wanted = kernel->alignments.items[k];
            if (wanted.subject == (use ? (const void *)use->buffer : scalar))
                low_bits =
                    LLVMBuildOr(builder, low_bits,
                                LLVMBuildAnd(builder, LLVMBuildLoad2(builder, cg->i64, word, ""),
                                             constant_i64(cg, wanted.multiple - 1), ""),
                                "");
        }
    }
    SET(argument_count, constant_i64(cg, scalars + kernel->buffers.count));
    return LLVMBuildIsNull(builder, low_bits, "");
}

// A 0 follows them.
static LLVMValueRef constant_data(const Codegen *cg, const char *bytes, size_t size,
                                  const char *name) {
    LLVMValueRef text = LLVMConstStringInContext2(cg->context, bytes, size, false);
    LLVMValueRef global = LLVMAddGlobal(cg->module, LLVMTypeOf(text), name);
    LLVMSetInitializer(global, text);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

static LLVMValueRef joined_origins(const Codegen *cg, NameList origins) {
    size_t size = 0;
    for (int i = 0; i < origins.count; i++)
        size += strlen(origins.items[i]) + 1;
    char *bytes = NEW_ARRAY(cg->ir->arena, char, size + 1), *end = bytes;
    for (int i = 0; i < origins.count; i++)
        end = stpcpy(end, origins.items[i]) + 1;
    return constant_data(cg, bytes, size, "origins");
}

void emit_launch(Codegen *cg, const Stmt *s) {
    const DeviceKernel *kernel = map_get(&cg->kernels->by_launch, s);
    int words =
        (int)(sizeof(Launch) / sizeof(uint64_t)) + kernel->scalars.count + kernel->buffers.count;
    LLVMValueRef launch = stack_array(cg, cg->i64, words, "launch");
    for (int axis = 0; axis < 3; axis++)
        LLVMBuildStore(cg->builder, emit_expr(cg, s->exprs[axis]),
                       member(cg, launch, offsetof(Launch, blocks), axis));
    LLVMValueRef is_usual = pass_arguments(cg, kernel, launch), numbers[2], symbols[2];
    for (int version = 0; version < 2; version++) {
        numbers[version] = constant_i64(cg, kernel->first_number + version);
        symbols[version] =
            constant_string(cg, kernel_symbol(cg->ir->arena, kernel->first_number + version));
    }
    if (!cg->device_code)
        cg->device_code = constant_data(cg, cg->kernels->code, cg->kernels->code_size, "code");
    SET(code, cg->device_code);
    SET(symbol, LLVMBuildSelect(cg->builder, is_usual, symbols[0], symbols[1], ""));
    SET(number, LLVMBuildSelect(cg->builder, is_usual, numbers[0], numbers[1], ""));
    SET(label, constant_string(cg, s->launch.label));
    SET(origins,
        kernel->has_checks ? joined_origins(cg, kernel->origins) : LLVMConstNull(cg->pointer));
    SET(kernel_count, constant_i64(cg, cg->kernels->count));
    SET(threads, constant_i64(cg, s->launch.threads));
    SET(shared_bytes, constant_i64(cg, s->launch.shared_bytes));
    call_or_fail(cg, offsetof(Services, launch), &launch, 1);
}
