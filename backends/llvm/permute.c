// Looks up a small table by holding it in registers, and permuting those by the positions. Each
// instruction chooses among one chunk of entries, and the positions' higher bits choose a chunk.

#include "ir/narrow.h"
#include "llvm/integers.h"

enum { BLOCK_BYTES = 16, MOST_CHUNKS = 16, MOST_REGISTERS = 4 };

typedef struct Permuter {
    int bits, lanes; // of a register
    int entries;     // of a chunk
    int registers;   // that hold a chunk
} Permuter;

static LLVMValueRef permute(const Codegen *cg, const Permuter *permuter, LLVMValueRef *chunk,
                            LLVMValueRef positions) {
    static const char *const of_two[] = {
        "llvm.x86.avx512.vpermi2var.qi.512", "llvm.x86.avx512.vpermi2var.hi.512",
        "llvm.x86.avx512.vpermi2var.d.512", "llvm.x86.avx512.vpermi2var.q.512"};
    static const char *const of_bytes[] = {"llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b",
                                           "llvm.x86.avx512.pshuf.b.512"};
    if (permuter->registers == 2)
        return call_intrinsic(cg, of_two[__builtin_ctz((unsigned)permuter->bits / 8)], NULL, 0,
                              (LLVMValueRef[]){chunk[0], positions, chunk[1]}, 3);
    if (permuter->bits == 32)
        return call_intrinsic(cg, "llvm.x86.avx2.permd", NULL, 0,
                              (LLVMValueRef[]){chunk[0], positions}, 2);
    // The others give zero for a position with higher bits.
    positions =
        LLVMBuildAnd(cg->builder, positions, constant_like(positions, permuter->entries - 1), "");
    if (is_neon(&cg->target))
        return call_simple_intrinsic(
            cg, "llvm.aarch64.neon.tbl4",
            (LLVMValueRef[]){chunk[0], chunk[1], chunk[2], chunk[3], positions}, 5);
    // pshufb stays within each block of its register, so every block gets the chunk.
    int64_t picks[MAX_MACHINE_LANES];
    for (int lane = 0; lane < permuter->lanes; lane++)
        picks[lane] = lane % BLOCK_BYTES;
    return call_x86(cg, of_bytes, shuffle(cg, chunk[0], NULL, picks, permuter->lanes), positions,
                    1);
}

// `width` entries from `first`. Those beyond the table's end are zeros.
static LLVMValueRef load_register(Codegen *cg, const Access *access, LLVMValueRef address,
                                  int count, int first, int width) {
    int bits = (int)LLVMGetIntTypeWidth(access->element);
    int present = count - first < width ? count - first : width;
    if (present <= 0)
        return LLVMConstNull(LLVMVectorType(access->element, (unsigned)width));
    LLVMValueRef offset = constant_i64(cg, first);
    address = LLVMBuildGEP2(cg->builder, access->element, address, &offset, 1, "");
    LLVMValueRef entries = LLVMBuildLoad2(
        cg->builder, LLVMVectorType(access->element, (unsigned)present), address, "");
    LLVMSetAlignment(entries, (unsigned)bits / 8);
    if (access->buffer)
        tagged(cg, access->buffer, entries);
    int64_t picks[MAX_MACHINE_LANES];
    for (int i = 0; i < width; i++)
        picks[i] = i < present ? i : present;
    return shuffle(cg, entries, LLVMConstNull(LLVMTypeOf(entries)), picks, width);
}

LLVMValueRef permute_entries(Codegen *cg, const Access *access, LLVMValueRef address, int count,
                             const Expr *position) {
    LLVMBuilderRef builder = cg->builder;
    int bits = (int)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(cg->module), access->element);
    Permuter permuter = {.bits = bits,
                         .lanes = integer_vector_bits(&cg->target) / bits,
                         .entries = permuted_entries(&cg->target, bits)};
    if (!permuter.entries)
        fail_as(cg->ir->arena, SCH_ERROR_INTERNAL,
                "internal error: the target cannot permute a table");
    int width = permuter.entries < permuter.lanes ? permuter.entries : permuter.lanes;
    permuter.registers = permuter.entries / width;
    Access integers = {.buffer = access->buffer,
                       .element = LLVMIntTypeInContext(cg->context, (unsigned)bits)};
    int chunk_count = (count + permuter.entries - 1) / permuter.entries;
    LLVMValueRef chunks[MOST_CHUNKS][MOST_REGISTERS] = {0};
    for (int i = 0; i < chunk_count * permuter.registers; i++)
        chunks[i / permuter.registers][i % permuter.registers] =
            load_register(cg, &integers, address, count, i * width, width);

    LLVMValueRef all = emit_low_bits(cg, narrow_index(cg->ir, position), bits);
    LLVMValueRef parts[MAX_MACHINE_LANES];
    int part_count = 0;
    for (int first = 0; first < cg->lanes; first += permuter.lanes) {
        LLVMValueRef positions = slice(cg, all, first, 1, permuter.lanes), found[MOST_CHUNKS] = {0};
        for (int i = 0; i < chunk_count; i++)
            found[i] = permute(cg, &permuter, chunks[i], positions);
        for (int step = 1; step < chunk_count; step *= 2) {
            LLVMValueRef bit = constant_like(positions, (int64_t)step * permuter.entries);
            LLVMValueRef is_later =
                LLVMBuildIsNotNull(builder, LLVMBuildAnd(builder, positions, bit, ""), "");
            for (int i = 0; i + step < chunk_count; i += 2 * step)
                found[i] = LLVMBuildSelect(builder, is_later, found[i + step], found[i], "");
        }
        parts[part_count++] = found[0];
    }
    LLVMValueRef value = slice(cg, concatenate(cg, parts, part_count), 0, 1, cg->lanes);
    return LLVMBuildBitCast(builder, value, shaped_like(access->element, value), "");
}
