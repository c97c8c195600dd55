// Generates code for a CPU, with LLVM's target machines.

#include "cpu/machine.h"

#include "llvm/module.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <pthread.h>
#include <string.h>

// Later LLVMs say which back ends they have here, and not in llvm-config.h.
#if __has_include(<llvm/Config/Targets.h>)
#include <llvm/Config/Targets.h>
#endif

// The list of back ends must not change while another thread reads it, so all are listed at once.
// Filling one in takes longer, and touches only its own entry.
static void set_up_native_back_end(void) {
#if LLVM_HAS_X86_TARGET
    LLVMInitializeX86TargetInfo();
#endif
#if LLVM_HAS_AARCH64_TARGET
    LLVMInitializeAArch64TargetInfo();
#endif
#if LLVM_HAS_NVPTX_TARGET
    LLVMInitializeNVPTXTargetInfo();
#endif
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
}

static void set_up_foreign_back_ends(void) {
#if LLVM_HAS_X86_TARGET && !defined(__x86_64__)
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
#endif
#if LLVM_HAS_AARCH64_TARGET && !defined(__aarch64__)
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
#endif
#if LLVM_HAS_NVPTX_TARGET
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
#endif
}

const char *llvm_version(Arena *arena) {
    unsigned major, minor, patch;
    LLVMGetVersion(&major, &minor, &patch);
    return format(arena, "%u.%u.%u", major, minor, patch);
}

static void release_machine(void *machine) {
    LLVMDisposeTargetMachine(machine);
}

static void release_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

LLVMTargetMachineRef new_machine(Arena *arena, const Cpu *cpu) {
    static pthread_once_t native = PTHREAD_ONCE_INIT, foreign = PTHREAD_ONCE_INIT;
    pthread_once(&native, set_up_native_back_end);
    if (strcmp(cpu->triple, take_message(arena, LLVMGetDefaultTargetTriple())) != 0)
        pthread_once(&foreign, set_up_foreign_back_ends);

    LLVMTargetRef target;
    char *problem;
    if (LLVMGetTargetFromTriple(cpu->triple, &target, &problem)) {
        LLVMDisposeMessage(problem);
        fail_as(arena, SCH_ERROR_OPTIONS,
                "cannot generate code for %s: this LLVM has no back end for %s\n  help: build "
                "libsched with an LLVM that has one",
                cpu->name, cpu->triple);
    }
    return LLVMCreateTargetMachine(target, cpu->triple, cpu->model, cpu->features,
                                   LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}

LLVMTargetMachineRef arena_machine(Arena *arena, const Cpu *cpu) {
    LLVMTargetMachineRef machine = new_machine(arena, cpu);
    arena_defer(arena, release_machine, machine);
    return machine;
}

Cpu with_own_machine(Arena *arena, const Cpu *cpu) {
    Cpu copy = *cpu;
    copy.machine = arena_machine(arena, cpu);
    return copy;
}

Code emit_code(Arena *arena, LLVMTargetMachineRef machine, LLVMModuleRef module, CodeForm form) {
    if (form == CODE_LLVM) {
        const char *text = take_message(arena, LLVMPrintModuleToString(module));
        return (Code){text, strlen(text)};
    }
    LLVMMemoryBufferRef buffer;
    char *problem;
    if (form == CODE_BITCODE)
        buffer = LLVMWriteBitcodeToMemoryBuffer(module);
    else if (LLVMTargetMachineEmitToMemoryBuffer(
                 machine, module, form == CODE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile, &problem,
                 &buffer))
        fail_as(arena, SCH_ERROR_INTERNAL, "LLVM could not generate code: %s",
                take_message(arena, problem));
    arena_defer(arena, release_buffer, buffer);
    size_t size = LLVMGetBufferSize(buffer);
    return (Code){memcpy(NEW_ARRAY(arena, char, size + 1), LLVMGetBufferStart(buffer), size), size};
}

Code generate_code(Ir *ir, const Stmt *s, const DeviceKernels *kernels, const Cpu *cpu,
                   CodeForm form, ProbeList *probes) {
    LLVMTargetMachineRef machine = cpu->machine ? cpu->machine : arena_machine(ir->arena, cpu);
    LLVMModuleRef module = build_module(ir, s, cpu->target, machine, kernels, probes);
    if (probes) {
        LLVMTargetMachineRef verbose = arena_machine(ir->arena, cpu);
        LLVMSetTargetMachineAsmVerbosity(verbose, true);
        count_spills(emit_code(ir->arena, verbose, LLVMCloneModule(module), CODE_ASSEMBLY).bytes,
                     probes);
    }
    return emit_code(ir->arena, machine, module, form);
}

Code link_parts(Arena *arena, PartList parts, const Cpu *cpu, CodeForm form) {
    LLVMTargetMachineRef machine = arena_machine(arena, cpu);
    return emit_code(arena, machine, link_units(arena, parts, machine), form);
}

// The two C functions run before any level is chosen, so they are for the plainest CPU.
Code generate_object(Arena *arena, const ObjectCode *object, const Cpu *cpu) {
    Cpu plainest = {.name = cpu->name, .triple = cpu->triple, .model = "", .features = ""};
    LLVMTargetMachineRef machine = arena_machine(arena, &plainest);
    return emit_code(arena, machine, build_object_module(arena, object, machine), CODE_OBJECT);
}
