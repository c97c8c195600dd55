#include "llvm/device.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

// Lowering has already shaped the loops. This promotes accumulators, hoists and tidies, in about a
// tenth of the time of default<O3> and with inner loops as tight.
static const char optimisations[] =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

static void release_context(void *context) {
    LLVMContextDispose(context); // and its modules
}

static void release_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

static void release_message(void *message) {
    LLVMDisposeMessage(message);
}

static void release_error_message(void *message) {
    LLVMDisposeErrorMessage(message);
}

const char *take_message(Arena *arena, char *message) {
    arena_defer(arena, release_message, message);
    return message;
}

void check_llvm(Arena *arena, LLVMErrorRef error, const char *action) {
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    arena_defer(arena, release_error_message, message);
    fail_as(arena, SCH_ERROR_INTERNAL, "LLVM could not %s: %s", action, message);
}

// Without a handler, LLVM prints its warnings and exits on its errors. It must not be left by a
// jump, so the arena only takes note.
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *context) {
    Arena *arena = context;
    if (LLVMGetDiagInfoSeverity(diagnostic) <= LLVMDSWarning)
        arena_note_error(
            arena, (SchError){.kind = SCH_ERROR_INTERNAL,
                              .message = "internal error: LLVM objected to the generated code"});
}

static void set_target(Arena *arena, LLVMModuleRef module, LLVMTargetMachineRef machine) {
    LLVMSetTarget(module, take_message(arena, LLVMGetTargetMachineTriple(machine)));
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
}

Codegen start_module(Ir *ir, Target target, LLVMTargetMachineRef machine) {
    Arena *arena = ir->arena;
    Codegen cg = {.ir = ir, .target = target, .context = LLVMContextCreate()};
    arena_defer(arena, release_context, cg.context);
    LLVMContextSetDiagnosticHandler(cg.context, note_diagnostic, arena);
    cg.module = LLVMModuleCreateWithNameInContext("kernel", cg.context);
    cg.builder = LLVMCreateBuilderInContext(cg.context);
    arena_defer(arena, release_builder, cg.builder);
    cg.i32 = LLVMInt32TypeInContext(cg.context);
    cg.i64 = LLVMInt64TypeInContext(cg.context);
    cg.pointer = LLVMPointerTypeInContext(cg.context, 0);
    set_target(arena, cg.module, machine);
    return cg;
}

// Invalid IR would end the process inside LLVM, so it is always checked first.
static void verify(Arena *arena, LLVMModuleRef module) {
    char *problem = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &problem);
    take_message(arena, problem);
    if (is_broken)
        fail_as(arena, SCH_ERROR_INTERNAL, "internal error: the generated LLVM IR is invalid: %s",
                problem);
}

void optimise_module(Arena *arena, LLVMModuleRef module, const char *passes,
                     LLVMTargetMachineRef machine) {
    verify(arena, module);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    check_llvm(arena, error, "optimise the code");
}

LLVMModuleRef build_module(Ir *ir, const Stmt *s, Target target, LLVMTargetMachineRef machine,
                           const DeviceKernels *kernels, ProbeList *probes) {
    Codegen cg = start_module(ir, target, machine);
    cg.kernels = kernels;
    cg.name = symbol_text(ir->arena, ir->name ? ir->name : "");
    cg.probes = probes;
    emit_kernel(&cg, s);
    optimise_module(ir->arena, cg.module, optimisations, machine);
    if (strncmp(LLVMGetTarget(cg.module), "aarch64", strlen("aarch64")) == 0)
        protect_signalling_nans(&cg);
    else
        keep_selects_branchless(&cg);
    return cg.module;
}

LLVMModuleRef read_bitcode(Arena *arena, LLVMContextRef context, Code bitcode) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(bitcode.bytes, bitcode.size, "kernel", false);
    LLVMModuleRef module;
    bool has_failed = LLVMParseBitcodeInContext2(context, buffer, &module);
    LLVMDisposeMemoryBuffer(buffer);
    if (has_failed)
        fail_as(arena, SCH_ERROR_INTERNAL, "internal error: LLVM could not read its own bitcode");
    return module;
}

LLVMModuleRef link_units(Arena *arena, PartList parts, LLVMTargetMachineRef machine) {
    Ir ir = {.arena = arena};
    LLVMContextRef context = start_module(&ir, (Target){0}, machine).context;
    LLVMModuleRef kernel = read_bitcode(arena, context, parts.items[0].code);
    for (int i = 1; i < parts.count; i++) {
        const Part *unit = &parts.items[i];
        if (LLVMLinkModules2(kernel, read_bitcode(arena, context, unit->code)))
            fail_as(arena, SCH_ERROR_INTERNAL, "internal error: LLVM could not link %s",
                    unit->symbol);
        LLVMSetLinkage(LLVMGetNamedFunction(kernel, unit->symbol), LLVMInternalLinkage);
    }
    return kernel;
}

LLVMModuleRef build_object_module(Arena *arena, const ObjectCode *object,
                                  LLVMTargetMachineRef machine) {
    Ir ir = {.arena = arena};
    Codegen cg = start_module(&ir, (Target){0}, machine);
    emit_object(&cg, object);
    verify(arena, cg.module);
    return cg.module;
}
