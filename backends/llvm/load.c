// Loads. A vector comes from as few contiguous loads as its pattern allows, and lane by lane only
// when it has none.

#include "llvm/device.h"

enum { MAX_LOADS_FOR_A_SHUFFLE = 4, LONGEST_PERIOD = 4 };

static LLVMValueRef load_at(Codegen *cg, const Access *access, const Expr *index, int64_t count) {
    return plain_load(cg, access, address_of(cg, access, index), count);
}

// Covers the span with whole vectors, the last one moved back to end with it. A short span takes
// shorter ones, since LLVM builds a vector of five or seven elements a piece at a time.
LLVMValueRef load_and_shuffle(Codegen *cg, const Access *access) {
    int width = cg->lanes;
    if (access->span < width)
        width = 1 << (63 - __builtin_clzll((uint64_t)access->span));
    if (access->span == width)
        return shuffle(cg, load_at(cg, access, access->lowest, width), NULL, access->offsets,
                       cg->lanes);
    LLVMValueRef parts[MAX_LOADS_FOR_A_SHUFFLE];
    int count = (int)((access->span + width - 1) / width);
    int64_t last = (int64_t)(count - 1) * width, moved = last + width - access->span,
            picks[MAX_MACHINE_LANES];
    for (int i = 0; i < count; i++) {
        int64_t start = i < count - 1 ? (int64_t)i * width : last - moved;
        parts[i] = load_at(cg, access, index_offset(cg->ir, access->lowest, start), width);
    }
    for (int lane = 0; lane < cg->lanes; lane++)
        picks[lane] = access->offsets[lane] + (access->offsets[lane] >= last ? moved : 0);
    return shuffle(cg, concatenate(cg, parts, count), NULL, picks, cg->lanes);
}

// f((x + lane) / 2), whether x is even or odd, is two contiguous runs, interleaved.
static LLVMValueRef load_periodic(Codegen *cg, const Access *access) {
    Ir *ir = cg->ir;
    if (access->index->flags & (HAS_LOAD | HAS_CHECK) || !(access->index->flags & HAS_DECISION))
        return NULL;
    const Expr *indices[MAX_MACHINE_LANES];
    for (int lane = 0; lane < cg->lanes; lane++)
        indices[lane] = substitute(ir, access->index, cg->lane, index_constant(ir, lane));
    for (int period = 2; period <= LONGEST_PERIOD && period < cg->lanes; period++) {
        bool repeats = cg->lanes % period == 0;
        for (int lane = period; lane < cg->lanes && repeats; lane++)
            repeats = indices[lane] == index_offset(ir, indices[lane - period], 1);
        LLVMValueRef runs[LONGEST_PERIOD];
        for (int i = 0; i < period && repeats; i++)
            runs[i] = load_at(cg, access, indices[i], cg->lanes / period);
        if (repeats)
            return interleave(cg, runs, period);
    }
    return NULL;
}

// LLVM takes one long load apart by a recipe for machines that cannot permute whole registers.
static LLVMValueRef load_rows(Codegen *cg, const Access *first, int count) {
    if (!cg->target.permutes_bytes)
        return load_at(cg, first, first->lowest, (int64_t)count * cg->lanes);
    LLVMValueRef parts[MAX_GROUP];
    for (int i = 0; i < count; i++)
        parts[i] = load_at(cg, first, index_offset(cg->ir, first->lowest, (int64_t)i * cg->lanes),
                           cg->lanes);
    return concatenate(cg, parts, count);
}

static void load_group(Codegen *cg, const AccessGroup *group, LLVMValueRef *values) {
    Access first = locate_access(cg, group->members[0]);
    int count = group->count;
    if (group->is_interleaved) {
        LLVMValueRef all = load_rows(cg, &first, count);
        for (int i = 0; i < count; i++)
            values[i] = slice(cg, all, i, count, cg->lanes);
        return;
    }
    if (count * type_bits(first.buffer->type) <= 64) {
        gather_neighbours(cg, &first, count, values);
        return;
    }
    for (int i = 0; i < count; i++) {
        LLVMValueRef rows[MAX_MACHINE_LANES];
        for (int lane = i; lane < cg->lanes; lane += count)
            rows[lane / count] = plain_load(cg, &first, lane_address(cg, &first, lane), count);
        values[i] = concatenate(cg, rows, cg->lanes / count);
    }
    transpose_blocks(cg, values, count);
}

// Leaves the group's other members for their turn.
static LLVMValueRef load_with_neighbours(Codegen *cg, const Expr *load, const Access *access) {
    Map *siblings = &cg->routine->siblings, *loaded = &cg->routine->loaded_early;
    if (map_get(siblings, load) && !map_get(loaded, load))
        load_window(cg, access);
    AccessGroup group = map_get(loaded, load) ? (AccessGroup){0} : find_group(cg, access, siblings);
    LLVMValueRef values[MAX_GROUP];
    if (group.count)
        load_group(cg, &group, values);
    for (int i = 0; i < group.count; i++)
        map_put(cg->ir->arena, loaded, group.members[i], values[i]);
    return map_get(loaded, load);
}

static LLVMValueRef load_lanes(Codegen *cg, const Expr *load, const Access *access) {
    // An accumulator has room for every lane, on or off.
    if (cg->mask && access->buffer->func >= 0)
        return masked_access(cg, access, cg->mask, NULL);
    LLVMValueRef value = load_with_neighbours(cg, load, access);
    if (!value && access->span && access->span <= MAX_LOADS_FOR_A_SHUFFLE * (int64_t)cg->lanes)
        value = load_and_shuffle(cg, access);
    value = value ? value : load_periodic(cg, access);
    return value ? value : gather_lanes(cg, access, access->element);
}

LLVMValueRef emit_load(Codegen *cg, const Expr *load) {
    Access access = locate_access(cg, load);
    LLVMValueRef value = cg->device               ? cg->device->load(cg, load)
                         : load->flags & HAS_LANE ? load_lanes(cg, load, &access)
                                                  : load_at(cg, &access, access.index, 0);
    return load->type == SCH_BOOL ? LLVMBuildIsNotNull(cg->builder, value, "") : value;
}
