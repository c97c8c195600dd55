#include "llvm/access.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { ROW_BITS = 128, MAX_INTERLEAVED = 8, LONGEST_RUN = 256 };

LLVMTypeRef memory_type(const Codegen *cg, Type type) {
    return scalar_type(cg, type == SCH_BOOL ? SCH_U8 : type);
}

LLVMValueRef base_address(Codegen *cg, const Buffer *buffer) {
    if (buffer->address_slot < 0)
        return bound_value(cg, buffer, cg->pointer);
    LLVMValueRef address = map_get(&cg->routine->arguments, buffer);
    if (!address) {
        address = read_slot(cg, buffer->address_slot, cg->pointer);
        LLVMSetValueName2(address, buffer->name, strlen(buffer->name));
        map_put(cg->ir->arena, &cg->routine->arguments, buffer, address);
    }
    return address;
}

LLVMValueRef advance(const Codegen *cg, const Access *access, LLVMValueRef address,
                     LLVMValueRef offset) {
    if (LLVMIsAConstantInt(offset) && LLVMIsNull(offset))
        return address;
    return LLVMBuildGEP2(cg->builder, access->element, address, &offset, 1, "");
}

const Expr *terms_from(Ir *ir, const Expr *index, int depth) {
    const Expr *sum = index_constant(ir, 0);
    for (int i = 0; i < term_count(index); i++)
        if (term_atom(index, i)->depth >= depth)
            sum = index_combine(ir, sum, 1, term_atom(index, i), term_coefficient(index, i));
    return sum;
}

// A pointer that the innermost loop leaves alone, plus an offset that its accesses mostly share,
// plus a constant: one addressing mode, with no arithmetic in the loop for each access.
LLVMValueRef address_from(Codegen *cg, const Access *access, LLVMValueRef base, const Expr *index) {
    Ir *ir = cg->ir;
    const Expr *moving = terms_from(ir, index, cg->routine->loop_depth);
    const Expr *still = index_sub(ir, terms_from(ir, index, 0), moving);
    LLVMValueRef address = advance(cg, access, base, emit_expr(cg, still));
    address = advance(cg, access, address, emit_expr(cg, moving));
    return advance(cg, access, address, constant_i64(cg, constant_term(index)));
}

LLVMValueRef address_of(Codegen *cg, const Access *access, const Expr *index) {
    return address_from(cg, access, base_address(cg, access->buffer), index);
}

Access locate_access(Codegen *cg, const Expr *load) {
    const Expr *index = load->args[0], *base = index;
    Access access = {
        .buffer = load->buffer, .element = memory_type(cg, load->type), .index = index};
    if (index->flags & HAS_LANE && !find_lane_offsets(cg, index, &base, access.offsets))
        return access;
    int64_t lowest = 0, highest = 0;
    access.stride = access.offsets[1] > 0 ? access.offsets[1] : 0;
    for (int lane = 0; lane < cg->lanes; lane++) {
        lowest = access.offsets[lane] < lowest ? access.offsets[lane] : lowest;
        highest = access.offsets[lane] > highest ? access.offsets[lane] : highest;
        access.stride = access.offsets[lane] == lane * access.stride ? access.stride : 0;
    }
    for (int lane = 0; lane < cg->lanes; lane++)
        access.offsets[lane] -= lowest;
    access.span = highest - lowest + 1;
    access.lowest = index_offset(cg->ir, base, lowest);
    return access;
}

bool is_permutation(const Codegen *cg, const Access *access, int64_t *lane_at) {
    uint64_t filled = 0;
    for (int lane = 0; lane < cg->lanes && access->span == cg->lanes; lane++) {
        filled |= (uint64_t)1 << access->offsets[lane];
        lane_at[access->offsets[lane]] = lane;
    }
    return __builtin_popcountll(filled) == cg->lanes;
}

const Expr *neighbour(const Codegen *cg, const Access *access, int offset) {
    const Expr *index = index_offset(cg->ir, access->index, offset);
    return make_load(cg->ir, access->buffer, &index, 1);
}

// How many of `available` neighbours to take at once; 0 or 1 for none.
static int choose_group(const Codegen *cg, const Access *access, int available,
                        bool *is_interleaved) {
    int row = ROW_BITS / type_bits(access->buffer->type), count = 1;
    // With permutes of whole registers, a square is transposed from one load or store of each line.
    if (cg->target.vector_bits == 512 && cg->lanes * type_bits(access->buffer->type) == 512 &&
        cg->lanes <= available && cg->lanes <= MAX_GROUP &&
        (!access->span || access->stride >= cg->lanes))
        row = cg->lanes;
    while (2 * count <= available && 2 * count <= row && cg->lanes % (2 * count) == 0)
        count *= 2;
    *is_interleaved = access->stride > 1 && access->stride <= available &&
                      access->stride <= MAX_INTERLEAVED && (count < row || access->stride % row);
    if (*is_interleaved)
        return (int)access->stride;
    return access->span && access->span <= (int64_t)cg->lanes * (count < row ? 4 : 1) ? 0 : count;
}

AccessGroup find_group(Codegen *cg, const Access *access, const Map *siblings) {
    AccessGroup group = {0};
    if (access->span && access->span <= cg->lanes)
        return group;
    int first = 0, end = 1;
    while (first > -LONGEST_RUN && map_get(siblings, neighbour(cg, access, first - 1)))
        first--;
    while (end < MAX_GROUP && map_get(siblings, neighbour(cg, access, end)))
        end++;
    int count = choose_group(cg, access, end - first, &group.is_interleaved);
    if (count < 2)
        return group;
    int start = -(-first % count);
    start = start + count <= end ? start : end - count;
    for (; group.count < count; group.count++)
        group.members[group.count] = neighbour(cg, access, start + group.count);
    return group;
}

// No two buffers that are written overlap, which LLVM learns from a type-based alias tag for each.
LLVMValueRef tagged(Codegen *cg, const Buffer *buffer, LLVMValueRef instruction) {
    LLVMContextRef context = cg->context;
    LLVMValueRef tag = map_get(&cg->alias_tags, buffer);
    if (!tag) {
        const char *name = format(cg->ir->arena, "%s#%d", buffer->name, buffer->serial);
        LLVMMetadataRef zero = LLVMValueAsMetadata(constant_i64(cg, 0));
        LLVMMetadataRef root_name = LLVMMDStringInContext2(context, "buffers", strlen("buffers"));
        LLVMMetadataRef fields[] = {LLVMMDStringInContext2(context, name, strlen(name)),
                                    LLVMMDNodeInContext2(context, &root_name, 1), zero};
        LLVMMetadataRef type = LLVMMDNodeInContext2(context, fields, COUNT(fields));
        tag = LLVMMetadataAsValue(
            context, LLVMMDNodeInContext2(context, (LLVMMetadataRef[]){type, type, zero}, 3));
        map_put(cg->ir->arena, &cg->alias_tags, buffer, tag);
    }
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(context, "tbaa", 4), tag);
    return instruction;
}

LLVMValueRef plain_load(Codegen *cg, const Access *access, LLVMValueRef address, int64_t count) {
    LLVMTypeRef type = count ? LLVMVectorType(access->element, (unsigned)count) : access->element;
    LLVMValueRef load = LLVMBuildLoad2(cg->builder, type, address, "");
    LLVMSetAlignment(load, 1);
    return tagged(cg, access->buffer, load);
}

LLVMValueRef plain_store(Codegen *cg, const Access *access, LLVMValueRef address,
                         LLVMValueRef value) {
    LLVMValueRef store = LLVMBuildStore(cg->builder, value, address);
    LLVMSetAlignment(store, 1);
    return tagged(cg, access->buffer, store);
}

LLVMValueRef call_masked(Codegen *cg, const Access *access, LLVMValueRef address, LLVMValueRef mask,
                         LLVMValueRef stored) {
    static const char *const names[2][2] = {{"llvm.masked.gather", "llvm.masked.scatter"},
                                            {"llvm.masked.load", "llvm.masked.store"}};
    bool is_contiguous = LLVMTypeOf(address) == cg->pointer;
    LLVMTypeRef overloads[] = {shaped_like(access->element, mask), LLVMTypeOf(address)};
    LLVMValueRef args[4];
    int count = 0;
    if (stored)
        args[count++] = stored;
    args[count++] = address;
    if (LLVM_VERSION_MAJOR < 22) // later, the alignment is an attribute that defaults to 1
        args[count++] = constant_i32(cg, 1);
    args[count++] = mask;
    if (!stored)
        args[count++] = LLVMConstNull(overloads[0]);
    return tagged(
        cg, access->buffer,
        call_intrinsic(cg, names[is_contiguous][stored != NULL], overloads, 2, args, count));
}

// Gathers one register of addresses at a time. LLVM 19 would widen a longer vector with registers
// that are wholly undefined, and may then give an instruction the same one for its addresses and
// its result, which is illegal.
static LLVMValueRef gather(Codegen *cg, const Access *access, LLVMValueRef addresses,
                           LLVMValueRef mask) {
    int width = cg->target.vector_bits / 64, count = 0;
    if (cg->lanes <= width)
        return call_masked(cg, access, addresses, mask, NULL);
    LLVMValueRef parts[MAX_MACHINE_LANES], no_lanes = LLVMConstNull(LLVMTypeOf(mask));
    for (int first = 0; first < cg->lanes; first += width) {
        int64_t picks[MAX_MACHINE_LANES]; // past the last lane, from the second vector
        for (int i = 0; i < width; i++)
            picks[i] = first + i;
        parts[count++] = call_masked(cg, access, shuffle(cg, addresses, addresses, picks, width),
                                     shuffle(cg, mask, no_lanes, picks, width), NULL);
    }
    return slice(cg, concatenate(cg, parts, count), 0, 1, cg->lanes);
}

// Has a power of two of lanes, the surplus ones off. LLVM 19 would widen the load itself, and may
// then read the lanes at its end without their mask.
static LLVMValueRef load_masked_run(Codegen *cg, const Access *access, LLVMValueRef address,
                                    LLVMValueRef mask) {
    int width = 1;
    while (width < cg->lanes)
        width *= 2;
    if (width == cg->lanes)
        return call_masked(cg, access, address, mask, NULL);
    int64_t picks[MAX_MACHINE_LANES];
    for (int i = 0; i < width; i++)
        picks[i] = i;
    mask = shuffle(cg, mask, LLVMConstNull(LLVMTypeOf(mask)), picks, width);
    return slice(cg, call_masked(cg, access, address, mask, NULL), 0, 1, cg->lanes);
}

// Covers the span with whole vectors, in which the elements between the lanes are off.
static LLVMValueRef masked_with_gaps(Codegen *cg, const Access *access, LLVMValueRef address,
                                     LLVMValueRef mask, LLVMValueRef stored) {
    int width = 1, count = 0;
    while (width < cg->lanes)
        width *= 2;
    LLVMValueRef parts[LONGEST_MASKED_STRIDE], no_lanes = LLVMConstNull(LLVMTypeOf(mask));
    for (int64_t first = 0; first < access->span; first += width) {
        int64_t picks[MAX_MACHINE_LANES]; // a gap is from the second vector
        for (int64_t at = first; at < first + width; at++)
            picks[at - first] =
                at % access->stride || at >= access->span ? cg->lanes : at / access->stride;
        parts[count++] =
            call_masked(cg, access, advance(cg, access, address, constant_i64(cg, first)),
                        shuffle(cg, mask, no_lanes, picks, width),
                        stored ? shuffle(cg, stored, stored, picks, width) : NULL);
    }
    return stored ? NULL
                  : shuffle(cg, concatenate(cg, parts, count), NULL, access->offsets, cg->lanes);
}

LLVMValueRef masked_access(Codegen *cg, const Access *access, LLVMValueRef mask,
                           LLVMValueRef stored) {
    int64_t lane_at[MAX_MACHINE_LANES] = {0};
    LLVMValueRef address = address_of(cg, access, access->span ? access->lowest : access->index);
    Probe *probe = present_probe(cg);
    probe->masks |= type_bits(access->buffer->type) < cg->target.narrowest_masked_bits;
    if (is_permutation(cg, access, lane_at)) {
        mask = shuffle(cg, mask, NULL, lane_at, cg->lanes);
        if (stored)
            return call_masked(cg, access, address, mask,
                               shuffle(cg, stored, NULL, lane_at, cg->lanes));
        return shuffle(cg, load_masked_run(cg, access, address, mask), NULL, access->offsets,
                       cg->lanes);
    }
    if (access->stride && access->stride <= LONGEST_MASKED_STRIDE)
        return masked_with_gaps(cg, access, address, mask, stored);
    *(stored ? &probe->scattered : &probe->gathered) = owner_of(access->buffer)->func;
    if (access->span)
        address = advance(cg, access, address, constant_vector(cg, cg->i64, access->offsets));
    return stored ? call_masked(cg, access, address, mask, stored)
                  : gather(cg, access, address, mask);
}

void emit_prefetch(Codegen *cg, const Expr *load) {
    enum { FOR_READING = 0, KEEP_IN_ALL_CACHES = 3, DATA_CACHE = 1 };
    Access access = locate_access(cg, load);
    LLVMValueRef args[] = {address_of(cg, &access, access.index), constant_i32(cg, FOR_READING),
                           constant_i32(cg, KEEP_IN_ALL_CACHES), constant_i32(cg, DATA_CACHE)};
    call_simple_intrinsic(cg, "llvm.prefetch", args, COUNT(args));
}
