// Stores: plain, masked, of several neighbours at once, and atomic.

#include "llvm/device.h"

static void store_lanes(Codegen *cg, const Access *access, LLVMValueRef value) {
    LLVMValueRef mask = cg->mask;
    int64_t lane_at[MAX_MACHINE_LANES] = {0};
    bool is_contiguous = is_permutation(cg, access, lane_at);
    if (!is_contiguous)
        present_probe(cg)->scattered = owner_of(access->buffer)->func;
    if (mask && is_contiguous && access->buffer->func < 0) { // so that it can stay in a register
        if (!access->buffer->masked_lanes_are_unused)
            value = LLVMBuildSelect(cg->builder, mask, value, load_and_shuffle(cg, access), "");
        mask = NULL;
    }
    if (cg->pins_stores && access->buffer->func < 0 && is_float(access->buffer->type))
        value = pin_value(cg, value);
    if (mask)
        masked_access(cg, access, mask, value);
    else if (is_contiguous)
        plain_store(cg, access, address_of(cg, access, access->lowest),
                    shuffle(cg, value, NULL, lane_at, cg->lanes));
    else
        for (int lane = 0; lane < cg->lanes; lane++)
            plain_store(cg, access, lane_address(cg, access, lane),
                        LLVMBuildExtractElement(cg->builder, value, constant_i32(cg, lane), ""));
}

static void store_group(Codegen *cg, const AccessGroup *group, const Map *values) {
    Access first = locate_access(cg, group->members[0]);
    int count = group->count;
    LLVMValueRef vectors[MAX_GROUP];
    for (int i = 0; i < count; i++)
        vectors[i] = map_get(values, group->members[i]);
    if (group->is_interleaved) {
        LLVMValueRef all = interleave(cg, vectors, count);
        int width = cg->lanes * (cg->target.permutes_bytes ? 1 : count); // as in load_rows
        for (int at = 0; at < count * cg->lanes; at += width)
            plain_store(cg, &first, address_of(cg, &first, index_offset(cg->ir, first.lowest, at)),
                        slice(cg, all, at, 1, width));
        return;
    }
    transpose_blocks(cg, vectors, count);
    for (int lane = 0; lane < cg->lanes; lane++)
        plain_store(cg, &first, lane_address(cg, &first, lane),
                    slice(cg, vectors[lane % count], lane - lane % count, 1, count));
}

static void count_vector_work(Codegen *cg, const Expr *e, Map *seen) {
    if (!(e->flags & HAS_LANE) || !map_add(cg->ir->arena, seen, e))
        return;
    *(e->op == OP_LOAD ? &cg->routine->vector_loads : &cg->routine->vector_operations) += 1;
    for (int i = 0; e->op != OP_LOAD && i < e->count; i++)
        count_vector_work(cg, e->args[i], seen);
}

static void note_siblings(Codegen *cg, const Stmt *store) {
    ReadList reads = {0};
    Map seen = {0}, counted = {0};
    cg->routine->vector_loads = cg->routine->vector_operations = 0;
    for (int i = 1; i < store->expr_count; i += 2) {
        collect_reads(cg->ir, store->exprs[i], &seen, &reads);
        count_vector_work(cg, store->exprs[i], &counted);
    }
    for (int i = 0; i < reads.count; i++)
        if (!reads.items[i].guard)
            map_add(cg->ir->arena, &cg->routine->siblings, reads.items[i].load);
}

// An index may read what the statement writes, so its loads come before any store.
static void load_indices(Codegen *cg, const Access *access) {
    if (!(access->index->flags & HAS_MUTABLE_LOAD))
        return;
    if (!(access->index->flags & HAS_LANE) || cg->mask)
        address_of(cg, access, access->span ? access->lowest : access->index);
    for (int lane = 0; lane < cg->lanes && !cg->mask; lane++)
        lane_address(cg, access, lane);
}

void emit_store(Codegen *cg, const Stmt *store) {
    bool may_group = cg->lane && !cg->mask;
    if (may_group)
        note_siblings(cg, store);
    Map values = {0}, stored = {0}; // by target
    for (int i = 0; i < store->expr_count; i += 2) {
        Access access = locate_access(cg, store->exprs[i]);
        LLVMValueRef value = emit_expr(cg, store->exprs[i + 1]);
        value = LLVMBuildZExtOrBitCast(cg->builder, value, shaped_like(access.element, value), "");
        map_put(cg->ir->arena, &values, store->exprs[i], cg->lane ? broadcast(cg, value) : value);
        load_indices(cg, &access);
    }
    for (int i = 0; i < store->expr_count; i += 2) {
        const Expr *target = store->exprs[i];
        if (map_get(&stored, target))
            continue;
        Access access = locate_access(cg, target);
        AccessGroup group = may_group ? find_group(cg, &access, &values) : (AccessGroup){0};
        for (int k = 0; k < group.count; k++)
            map_add(cg->ir->arena, &stored, group.members[k]);
        if (group.count)
            store_group(cg, &group, &values);
        else if (cg->lane)
            store_lanes(cg, &access, map_get(&values, target));
        else
            plain_store(cg, &access, address_of(cg, &access, access.index),
                        map_get(&values, target));
    }
}

// Computes the value from what is there, and tries again if that has changed meanwhile.
static void compare_and_swap(Codegen *cg, const Expr *target, const Expr *value,
                             LLVMValueRef address) {
    LLVMBuilderRef builder = cg->builder;
    LLVMTypeRef bits = LLVMIntTypeInContext(cg->context, (unsigned)type_bits(target->type));
    LLVMBasicBlockRef retry = new_block(cg, "retry"), done = new_block(cg, "swapped");
    LLVMValueRef guess =
        cg->device ? LLVMConstNull(bits) : LLVMBuildLoad2(builder, bits, address, "");
    if (!cg->device) // there, a plain load may come from a stale cache
        LLVMSetOrdering(guess, LLVMAtomicOrderingMonotonic);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBuildBr(builder, retry);
    LLVMPositionBuilderAtEnd(builder, retry);
    LLVMValueRef old = LLVMBuildPhi(builder, bits, "");
    LLVMValueRef typed = target->type == SCH_BOOL
                             ? LLVMBuildIsNotNull(builder, old, "")
                             : LLVMBuildBitCast(builder, old, scalar_type(cg, target->type), "");
    map_put(cg->ir->arena, &cg->routine->fleeting, target, typed);
    LLVMValueRef updated = LLVMBuildZExtOrBitCast(builder, emit_expr(cg, value), bits, "");
    LLVMValueRef swap =
        LLVMBuildAtomicCmpXchg(builder, address, old, updated, LLVMAtomicOrderingMonotonic,
                               LLVMAtomicOrderingMonotonic, false);
    LLVMAddIncoming(old, (LLVMValueRef[]){guess, LLVMBuildExtractValue(builder, swap, 0, "")},
                    (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(builder)}, 2);
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, swap, 1, ""), done, retry);
    LLVMPositionBuilderAtEnd(builder, done);
}

// Members are independent reductions, so each is atomic by itself.
void emit_atomic_store(Codegen *cg, const Stmt *store) {
    for (int i = 0; i < store->expr_count; i += 2) {
        const Expr *target = store->exprs[i], *value = store->exprs[i + 1];
        Access access = locate_access(cg, target);
        LLVMValueRef address = cg->device ? cg->device->address(cg, target->buffer, access.index)
                                          : address_of(cg, &access, access.index);
        if (value->op == OP_ADD && (is_integer(value->type) || cg->device) &&
            (value->args[0] == target || value->args[1] == target))
            LLVMBuildAtomicRMW(cg->builder,
                               is_integer(value->type) ? LLVMAtomicRMWBinOpAdd
                                                       : LLVMAtomicRMWBinOpFAdd,
                               address, emit_expr(cg, value->args[value->args[0] == target]),
                               LLVMAtomicOrderingMonotonic, false);
        else
            compare_and_swap(cg, target, value, address);
    }
}
