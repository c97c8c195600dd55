// Makes code for profiling. It says in its frame's Tally which probe is running and how much each
// Func allocates, and a sampler reads that. What is slow about each probe's code is noted here.
//
//     for y:                        for y:
//       for x: f(y, x) = ...   =>     activity = 1; for x: f(y, x) = ...
//       for x: g(y, x) = ...          activity = 2; for x: g(y, x) = ...

#include "runtime/tally.h"
#include "llvm/codegen.h"

#include <stdlib.h>

enum { SEVERAL_FUNCS = -2, VECTOR_BYTES = 16 };

// Stands for the tally among the alias tags, so that writing it keeps nothing from being hoisted.
static const Buffer tally_buffer = {.name = "tally", .serial = -1};

static LLVMValueRef tally_word(Codegen *cg, size_t offset) {
    Routine *routine = cg->routine;
    routine->tally =
        routine->tally ? routine->tally : read_word(cg, routine->frame, 1, cg->pointer);
    LLVMValueRef position = constant_i64(cg, (int64_t)(offset / sizeof(int64_t)));
    return LLVMBuildGEP2(cg->builder, cg->i64, routine->tally, &position, 1, "");
}

static LLVMValueRef load_word(Codegen *cg, LLVMValueRef address) {
    return tagged(cg, &tally_buffer, LLVMBuildLoad2(cg->builder, cg->i64, address, ""));
}

static LLVMValueRef store_word(Codegen *cg, LLVMValueRef address, LLVMValueRef value) {
    return tagged(cg, &tally_buffer, LLVMBuildStore(cg->builder, value, address));
}

static void set_activity(Codegen *cg, int activity) {
    LLVMValueRef address = tally_word(cg, offsetof(Tally, activity));
    LLVMSetVolatile(store_word(cg, address, constant_i64(cg, activity)), true);
    cg->open_block = NULL;
}

void mark_idle(Codegen *cg) {
    if (cg->probes)
        set_activity(cg, 0);
}

static int add_probe(const Codegen *cg, int func, int member) {
    APPEND(cg->ir->arena, cg->probes,
           (Probe){.func = func, .member = member, .gathered = NO_FUNC, .scattered = NO_FUNC});
    return cg->probes->count - 1;
}

static bool is_counted_loop(const Stmt *s) {
    return s->kind == STMT_LOOP && s->loop.kind != LOOP_VECTOR;
}

static bool is_vector_loop(const Stmt *s) {
    return is_loop(s, LOOP_VECTOR);
}

// The Func that `s` computes: NO_FUNC, one, or SEVERAL_FUNCS.
static int computed_func(const Stmt *s) {
    int func = s->kind == STMT_STORE ? owner_of(s->exprs[0]->buffer)->func : NO_FUNC;
    for (int i = 0; i < s->child_count && func != SEVERAL_FUNCS; i++) {
        int inner = computed_func(s->children[i]);
        func = func == NO_FUNC ? inner : inner == NO_FUNC || inner == func ? func : SEVERAL_FUNCS;
    }
    return func;
}

bool emit_with_probe(Codegen *cg, const Stmt *s) {
    bool is_repeated = is_loop(s, LOOP_SERIAL);
    if (cg->activity || contains(is_repeated ? s->children[0] : s, is_counted_loop))
        return false;
    int func = computed_func(s);
    if (func < 0)
        return false;
    // Statements of one Func that follow one another share a probe.
    if (is_repeated || cg->open_block != LLVMGetInsertBlock(cg->builder) ||
        cg->probes->items[cg->latest_probe].func != func) {
        cg->latest_probe = add_probe(cg, func, -1);
        set_activity(cg, cg->latest_probe + 1);
    }
    cg->activity = cg->latest_probe + 1;
    present_probe(cg)->has_vectors |= contains(s, is_vector_loop);
    emit_stmt(cg, s);
    cg->activity = 0;
    cg->open_block = is_repeated ? NULL : LLVMGetInsertBlock(cg->builder);
    return true;
}

Probe *present_probe(Codegen *cg) {
    return cg->activity ? &cg->probes->items[cg->activity - 1] : &cg->unheeded;
}

void count_allocation(Codegen *cg, const Stmt *s, LLVMValueRef bytes) {
    const Buffer *buffer = s->buffer;
    if (!cg->probes || buffer->func < 0)
        return;
    int number = 0;
    while (number < cg->probes->count && (cg->probes->items[number].func != buffer->func ||
                                          cg->probes->items[number].member != buffer->member))
        number++;
    if (number == cg->probes->count)
        add_probe(cg, buffer->func, buffer->member);
    size_t offset = offsetof(Tally, memory) + (size_t)number * sizeof(MemoryCount);
    LLVMValueRef peak = tally_word(cg, offset + offsetof(MemoryCount, peak_bytes));
    store_word(
        cg, peak,
        call_simple_intrinsic(cg, "llvm.smax", (LLVMValueRef[]){load_word(cg, peak), bytes}, 2));
    if (s->allocation.block == ON_STACK)
        return;
    LLVMValueRef count = tally_word(cg, offset + offsetof(MemoryCount, allocations));
    store_word(cg, count, LLVMBuildAdd(cg->builder, load_word(cg, count), constant_i64(cg, 1), ""));
}

void label_loop(const Codegen *cg, const Stmt *loop, LLVMBasicBlockRef first,
                LLVMBasicBlockRef after) {
    if (!cg->probes || contains(loop->children[0], is_counted_loop) ||
        computed_func(loop) == NO_FUNC)
        return;
    const char *name = format(cg->ir->arena, PROBE_BLOCK "%d.", cg->latest_probe);
    for (LLVMBasicBlockRef block = first; block != after; block = LLVMGetNextBasicBlock(block))
        LLVMSetValueName2(LLVMBasicBlockAsValue(block), name, strlen(name));
}

static const char *find_in_line(const char *line, const char *text) {
    return memmem(line, strcspn(line, "\n"), text, strlen(text));
}

// A block starts with ".LBB0_7:  # %probe.3." or "# %bb.8:  # %probe.3.1", and a spill ends with
// "# 32-byte Spill" or "// 16-byte Folded Spill".
void count_spills(const char *assembly, ProbeList *probes) {
    long probe = -1;
    for (const char *line = assembly; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        const char *label = find_in_line(line, "%" PROBE_BLOCK),
                   *size = find_in_line(line, "-byte");
        if (strncmp(line, ".L", 2) == 0 || find_in_line(line, " %bb."))
            probe = label ? strtol(label + strlen("%" PROBE_BLOCK), NULL, 10) : -1;
        if (probe < 0 || probe >= probes->count || !size || !find_in_line(line, " Spill"))
            continue;
        while (size > line && size[-1] != ' ')
            size--;
        probes->items[probe].spills += strtol(size, NULL, 10) >= VECTOR_BYTES;
    }
}
