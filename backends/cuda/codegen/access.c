// Loads and stores on a GPU, where an access must be aligned to its size. A vector is one access if
// it provably is, and otherwise one for each lane.

#include "cuda/codegen/nvptx.h"

enum { REGISTER_BYTES = 4 };

static int64_t element_bytes(const Buffer *buffer) {
    return type_bits(buffer->type) / 8;
}

static LLVMValueRef offset_by(Codegen *cg, const Access *access, LLVMValueRef address,
                              LLVMValueRef offset) {
    return LLVMBuildGEP2(cg->builder, access->element, address, &offset, 1, "");
}

// Whole periods of the pattern stay outside the xor, where they fold into the address.
static LLVMValueRef swizzled_address(Codegen *cg, const Access *access, const Stmt *allocation) {
    LLVMBuilderRef builder = cg->builder;
    Swizzle swizzle = swizzle_of(allocation);
    const Expr *within = indivisible_part(cg->ir, access->index, swizzle.period);
    // The whole index is small, but its two parts may be huge and cancel.
    LLVMTypeRef type =
        interval_contains(interval_of_type(SCH_I32), within->range) ? cg->i32 : cg->i64;
    LLVMValueRef place = LLVMBuildTruncOrBitCast(builder, emit_expr(cg, within), type, "");
    LLVMValueRef twist =
        LLVMBuildLShr(builder, place, LLVMConstInt(type, (uint64_t)swizzle.shift, false), "");
    twist = LLVMBuildAnd(builder, twist, LLVMConstInt(type, (uint64_t)swizzle.mask, false), "");
    LLVMValueRef address = offset_by(cg, access, bound_value(cg, access->buffer, NULL),
                                     LLVMBuildXor(builder, place, twist, ""));
    return address_from(cg, access, address, index_sub(cg->ir, access->index, within));
}

static Access scalar_access(const Codegen *cg, const Buffer *buffer, const Expr *index) {
    return (Access){.buffer = buffer, .element = memory_type(cg, buffer->type), .index = index};
}

LLVMValueRef device_address(Codegen *cg, const Buffer *buffer, const Expr *index) {
    Access access = scalar_access(cg, buffer, index);
    const Stmt *allocation = map_get(&device_routine(cg)->allocations, buffer);
    return allocation && allocation->allocation.is_swizzled
               ? swizzled_address(cg, &access, allocation)
               : address_of(cg, &access, index);
}

// Whether the index is a multiple of a power of two, if the strides that it adds to `strides` are.
static bool is_multiple(Ir *ir, const Expr *e, int64_t multiple, ExprList *strides) {
    if (multiple == 1 || is_constant(e))
        return constant_term(e) % multiple == 0;
    if (e->op == OP_SYMBOL && e->symbol->is_stride) {
        APPEND(ir->arena, strides, e);
        return true;
    }
    if (e->op == OP_MUL)
        return is_multiple(ir, e->args[0], multiple, strides) ||
               is_multiple(ir, e->args[1], multiple, strides);
    bool is_closed = e->op == OP_MIN || e->op == OP_MAX || e->op == OP_SELECT || e->op == OP_MOD ||
                     (e->op == OP_SUM && constant_term(e) % multiple == 0);
    for (int i = e->op == OP_SELECT; i < e->count && is_closed; i++) {
        int64_t given = e->op == OP_SUM ? e->coefficients[i] & -e->coefficients[i] : 1;
        is_closed = given >= multiple || is_multiple(ir, e->args[i], multiple / given, strides);
    }
    return is_closed;
}

static void assume_aligned(Codegen *cg, const void *subject, int64_t multiple) {
    DeviceKernel *kernel = device_routine(cg)->kernel;
    int i = 0;
    while (i < kernel->alignments.count && kernel->alignments.items[i].subject != subject)
        i++;
    if (i == kernel->alignments.count)
        APPEND(cg->ir->arena, &kernel->alignments, (Alignment){subject, multiple});
    if (kernel->alignments.items[i].multiple < multiple)
        kernel->alignments.items[i].multiple = multiple;
}

static const Expr *index_in_lane(const Codegen *cg, const Expr *load, int lane) {
    return cg->lane ? substitute(cg->ir, load->args[0], cg->lane, index_constant(cg->ir, lane))
                    : load->args[0];
}

// Whether the lanes are one aligned run of the GPU's or the block's memory, or one register.
static bool is_one_access(Codegen *cg, const Expr *load) {
    const Stmt *allocation = map_get(&device_routine(cg)->allocations, load->buffer);
    int64_t bytes = cg->lanes * element_bytes(load->buffer);
    if (!cg->lane || bytes > WIDEST_ACCESS_BYTES || bytes & (bytes - 1) ||
        load->args[0]->flags & (HAS_LOAD | HAS_CHECK) ||
        (allocation && allocation->allocation.block == ON_STACK && bytes > REGISTER_BYTES))
        return false;
    const Expr *first = index_in_lane(cg, load, 0);
    for (int lane = 1; lane < cg->lanes; lane++)
        if (index_in_lane(cg, load, lane) != index_offset(cg->ir, first, lane))
            return false;
    ExprList strides = {0};
    bool is_callers = load->buffer->address_slot >= 0;
    if ((is_callers && !device_routine(cg)->is_usual_version) ||
        !is_multiple(cg->ir, first, cg->lanes, &strides))
        return false;
    for (int i = 0; i < strides.count; i++)
        assume_aligned(cg, strides.items[i], cg->lanes);
    if (is_callers)
        assume_aligned(cg, load->buffer, bytes);
    return true;
}

static LLVMValueRef load_run(Codegen *cg, const Buffer *buffer, const Expr *index, int count) {
    Access access = scalar_access(cg, buffer, index);
    LLVMValueRef load = plain_load(cg, &access, device_address(cg, buffer, index), count);
    LLVMSetAlignment(load, (unsigned)(element_bytes(buffer) * (count ? count : 1)));
    return load;
}

// One lane of a vector, or 0 if the mask has it off.
static LLVMValueRef load_lane(Codegen *cg, const Expr *load, int lane) {
    LLVMBuilderRef builder = cg->builder;
    const Expr *index = index_in_lane(cg, load, lane);
    if (!cg->mask)
        return load_run(cg, load->buffer, index, 0);
    Access access = scalar_access(cg, load->buffer, index);
    LLVMValueRef address = device_address(cg, load->buffer, index);
    LLVMBasicBlockRef blocks[] = {new_block(cg, "lane"), LLVMGetInsertBlock(builder)},
                      done = new_block(cg, "loaded");
    LLVMBuildCondBr(builder, LLVMBuildExtractElement(builder, cg->mask, constant_i32(cg, lane), ""),
                    blocks[0], done);
    LLVMPositionBuilderAtEnd(builder, blocks[0]);
    LLVMValueRef values[] = {plain_load(cg, &access, address, 0), LLVMConstNull(access.element)};
    LLVMSetAlignment(values[0], (unsigned)element_bytes(load->buffer));
    LLVMBuildBr(builder, done);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMValueRef result = LLVMBuildPhi(builder, access.element, "");
    LLVMAddIncoming(result, values, blocks, COUNT(values));
    return result;
}

LLVMValueRef emit_device_load(Codegen *cg, const Expr *load) {
    if (!(load->flags & HAS_LANE))
        return load_run(cg, load->buffer, load->args[0], 0);
    if (!cg->mask && is_one_access(cg, load))
        return load_run(cg, load->buffer, index_in_lane(cg, load, 0), cg->lanes);
    LLVMValueRef lanes =
        LLVMGetPoison(LLVMVectorType(memory_type(cg, load->type), (unsigned)cg->lanes));
    for (int lane = 0; lane < cg->lanes; lane++)
        lanes = LLVMBuildInsertElement(cg->builder, lanes, load_lane(cg, load, lane),
                                       constant_i32(cg, lane), "");
    return lanes;
}

// How many lanes a guard holds in, if those are always the first ones; otherwise NULL.
static const Expr *count_leading_lanes(const Codegen *cg, const Expr *guard) {
    Ir *ir = cg->ir;
    const Expr *zero = index_constant(ir, 0), *count = index_constant(ir, cg->lane ? cg->lanes : 1);
    if (!(guard->flags & HAS_LANE))
        return make_select(ir, guard, count, zero);
    ExprList parts = {0};
    if (guard->flags & HAS_WILD_INDEX || !split_condition(ir, guard, &parts))
        return NULL;
    const Expr *is_any = make_bool(ir, true);
    for (int i = 0; i < parts.count; i++) {
        int64_t step;
        const Expr *slack;
        if (!split_linear(ir, parts.items[i], cg->lane, &step, &slack) || step > 0 || step < -1)
            return NULL;
        if (step)
            count = index_min(ir, count, index_offset(ir, slack, 1));
        else
            is_any = make_binary(ir, OP_AND, is_any, make_nonnegative(ir, slack));
    }
    return make_select(ir, is_any, index_max(ir, count, zero), zero);
}

// Copies from global memory to shared, without passing through registers, if the hardware can.
// Given a size for the source, it reads only that many bytes, and writes zeros for the rest.
static bool copy_async(Codegen *cg, const Expr *target, const Expr *value) {
    int64_t bytes = (cg->lane ? cg->lanes : 1) * element_bytes(target->buffer);
    const Expr *load = value->op == OP_GUARDED ? value->args[1] : value,
               *count = load != value ? count_leading_lanes(cg, value->args[0]) : NULL;
    if (load->op != OP_LOAD || load->type == SCH_BOOL ||
        (load != value && (!count || load->args[0]->flags & (HAS_LOAD | HAS_CHECK))) ||
        map_get(&device_routine(cg)->allocations, load->buffer) || bytes < 4 ||
        (cg->lane && !(is_one_access(cg, target) && is_one_access(cg, load))))
        return false;
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef to = device_address(cg, target->buffer, index_in_lane(cg, target, 0)),
                 from = device_address(cg, load->buffer, index_in_lane(cg, load, 0));
    LLVMValueRef args[] = {LLVMBuildPtrToInt(builder, to, cg->i32, ""),
                           LLVMBuildPtrToInt(builder, from, cg->i64, ""), NULL};
    if (count)
        args[2] = LLVMBuildTrunc(
            builder, emit_expr(cg, index_scale(cg->ir, count, element_bytes(load->buffer))),
            cg->i32, "");
    const char *text =
        format(cg->ir->arena, "cp.async.%s.shared.global [$0], [$1], %d%s;",
               bytes == WIDEST_ACCESS_BYTES ? "cg" : "ca", (int)bytes, count ? ", $2" : "");
    emit_ptx(cg, NULL, text, count ? "r,l,r," : "r,l,", args, count ? 3 : 2);
    return true;
}

typedef struct Write {
    Access access;
    LLVMValueRef address, value;
    int64_t bytes;
} Write;

void emit_device_store(Codegen *cg, const Stmt *store) {
    LIST(Write) writes = {0}; // an index may read what the statement writes
    for (int i = 0; i < store->expr_count; i += 2) {
        const Expr *target = store->exprs[i];
        if (store->store.is_async && copy_async(cg, target, store->exprs[i + 1]))
            continue;
        Write write = {.access = scalar_access(cg, target->buffer, NULL),
                       .bytes = element_bytes(target->buffer)};
        LLVMValueRef value = emit_expr(cg, store->exprs[i + 1]);
        value = LLVMBuildZExtOrBitCast(cg->builder, value, shaped_like(write.access.element, value),
                                       "");
        value = store->store.is_shuffle ? emit_shuffle(cg, store, value)
                : cg->lane              ? broadcast(cg, value)
                                        : value;
        bool is_whole = !cg->lane || is_one_access(cg, target);
        write.bytes *= cg->lane && is_whole ? cg->lanes : 1;
        for (int lane = 0; lane < (is_whole ? 1 : cg->lanes); lane++) {
            write.address = device_address(cg, target->buffer, index_in_lane(cg, target, lane));
            write.value =
                is_whole ? value
                         : LLVMBuildExtractElement(cg->builder, value, constant_i32(cg, lane), "");
            APPEND(cg->ir->arena, &writes, write);
        }
    }
    for (int i = 0; i < writes.count; i++) {
        const Write *write = &writes.items[i];
        LLVMSetAlignment(plain_store(cg, &write->access, write->address, write->value),
                         (unsigned)write->bytes);
    }
}
