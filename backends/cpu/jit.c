// Loads objects into this process. Each kernel has a JIT of its own, so kernels share no state
// and freeing one returns all of its memory.

#include "cpu/machine.h"
#include "cpu/symbols.h"
#include "llvm/module.h"

#include <dlfcn.h>
#include <llvm-c/LLJIT.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void release_jit(void *jit) {
    LLVMErrorRef error = LLVMOrcDisposeLLJIT(jit);
    if (error)
        LLVMConsumeError(error);
}

// perf's map has no times, so code that it names keeps its addresses until the process ends. The
// list shows leak checkers that this is meant.
static void retire_jit(void *jit) {
    typedef struct Retired {
        void *jit;
        struct Retired *previous;
    } Retired;
    static _Atomic(Retired *) latest;
    Retired *retired = malloc(sizeof *retired);
    if (!retired)
        return;
    retired->jit = jit;
    retired->previous = atomic_exchange(&latest, retired);
}

// ORC would print these; the look-up that they spoil returns an error as well.
static void ignore_error(void *user, LLVMErrorRef error) {
    (void)user;
    LLVMConsumeError(error);
}

// This JIT only links, so it is told the triple and nothing more. Left to itself, it would spend
// most of a small kernel's loading time on the CPU's list of features.
static LLVMOrcLLJITBuilderRef describe_jit(Arena *arena) {
    Cpu bare = {.name = "host",
                .triple = take_message(arena, LLVMGetDefaultTargetTriple()),
                .model = "",
                .features = ""};
    LLVMTargetMachineRef machine = new_machine(arena, &bare);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine));
    return builder;
}

// Finds what the code calls, such as `fma` and `memcpy`, as libsched itself would. ORC looks only
// among the process's global symbols, and those lack our libm if we were loaded with RTLD_LOCAL.
static LLVMErrorRef define_externals(LLVMOrcDefinitionGeneratorRef generator, void *user,
                                     LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                     LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags flags,
                                     LLVMOrcCLookupSet wanted, size_t count) {
    (void)generator, (void)user, (void)state, (void)kind, (void)flags;
    LLVMErrorRef error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        void *address = dlsym(RTLD_DEFAULT, LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name));
        if (!address)
            continue; // the look-up fails, and names it
        LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
        LLVMOrcCSymbolMapPair symbol = {
            wanted[i].Name, {(uintptr_t)address, {LLVMJITSymbolGenericFlagsExported, 0}}};
        LLVMOrcMaterializationUnitRef definition = LLVMOrcAbsoluteSymbols(&symbol, 1);
        error = LLVMOrcJITDylibDefine(library, definition);
        if (error)
            LLVMOrcDisposeMaterializationUnit(definition);
    }
    return error;
}

static uint64_t find_and_announce(Arena *owner, LLVMOrcLLJITRef jit, Part object, bool is_mapped) {
    LLVMOrcExecutorAddress address;
    check_llvm(owner, LLVMOrcLLJITLookup(jit, &address, object.symbol), "link the code");
    LoadedObject loaded = {object.code, object.symbol, address};
    announce_to_debuggers(owner, loaded);
    if (is_mapped)
        add_to_perf_map(owner, loaded);
    return address;
}

KernelEntry *load_objects(Arena *owner, PartList objects) {
    LLVMOrcLLJITRef jit;
    check_llvm(owner, LLVMOrcCreateLLJIT(&jit, describe_jit(owner)), "start its JIT");
    bool is_mapped = wants_perf_map();
    arena_defer(owner, is_mapped ? retire_jit : release_jit, jit);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), ignore_error,
                                            NULL);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
    LLVMOrcJITDylibAddGenerator(
        library, LLVMOrcCreateCustomCAPIDefinitionGenerator(define_externals, NULL, NULL));

    // The kernel comes last, when all that it calls is there.
    uint64_t address = 0;
    for (int i = objects.count; i-- > 0;) {
        Code code = objects.items[i].code;
        LLVMMemoryBufferRef copy =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(code.bytes, code.size, "kernel");
        check_llvm(owner, LLVMOrcLLJITAddObjectFile(jit, library, copy), "load the code");
        address = find_and_announce(owner, jit, objects.items[i], is_mapped);
    }

    KernelEntry *entry;
    _Static_assert(sizeof entry == sizeof address, "libsched needs a 64-bit machine");
    memcpy((void *)&entry, &address, sizeof entry);
    return entry;
}
