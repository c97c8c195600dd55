// Emits statements: loops, branches, masks, allocations, and the loops that get a function of
// their own.

#include "runtime/workspace.h"
#include "llvm/device.h"

enum { STACK_ALIGNMENT = 64, LOOPS_IN_A_ROUTINE = 32, BLOCKS_IN_A_ROUTINE = 32 };

static void forget_fleeting(Codegen *cg) {
    cg->routine->fleeting = cg->routine->siblings = cg->routine->loaded_early = (Map){0};
}

// Emits `body` with `key` bound, if there is one, and then forgets all that it computed.
static void emit_scope(Codegen *cg, const Stmt *body, const void *key, LLVMValueRef value) {
    int known = cg->routine->value_keys.count;
    if (key)
        remember(cg, key, value);
    emit_stmt(cg, body);
    forget_since(cg, known);
}

// Addresses already have the form that we want. LLVM's strength reduction would take a quarter of
// the compile, and chain the rows of a tile to one another. It cannot see through this intrinsic,
// which instruction selection then drops.
LLVMValueRef opaque_value(const Codegen *cg, LLVMValueRef value) {
    return call_simple_intrinsic(cg, "llvm.expect",
                                 (LLVMValueRef[]){value, constant_like(value, 0)}, 2);
}

static void emit_counted_loop(Codegen *cg, const Stmt *loop, LLVMValueRef begin, LLVMValueRef end) {
    LLVMBuilderRef builder = cg->builder;
    const char *name = loop->variable->symbol->name;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder), body = new_block(cg, name),
                      after = new_block(cg, "after");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, begin, end, ""), body, after);
    LLVMPositionBuilderAtEnd(builder, body);
    LLVMValueRef counter = LLVMBuildPhi(builder, cg->i64, name);
    cg->routine->loops++;
    cg->routine->depth++;
    int outer_depth = cg->routine->loop_depth;
    cg->routine->loop_depth = loop->variable->depth;
    int known = cg->routine->value_keys.count;
    remember(cg, loop->variable, counter);
    if (cg->device)
        cg->device->iteration(cg, loop);
    emit_stmt(cg, loop->children[0]);
    forget_since(cg, known);
    cg->routine->loop_depth = outer_depth;
    cg->routine->depth--;
    LLVMValueRef next = LLVMBuildNSWAdd(builder, counter, constant_i64(cg, 1), "");
    if (!cg->device) // a GPU's loops gain from that pass
        next = opaque_value(cg, next);
    LLVMBasicBlockRef last = LLVMGetInsertBlock(builder);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntNE, next, end, ""), body, after);
    LLVMAddIncoming(counter, (LLVMValueRef[]){begin, next}, (LLVMBasicBlockRef[]){before, last}, 2);
    LLVMMoveBasicBlockAfter(after, last);
    label_loop(cg, loop, body, after);
    LLVMPositionBuilderAtEnd(builder, after);
}

// A KernelEntry, or with four parameters a ParallelBody.
static void begin_routine(Codegen *cg, Routine *routine, const char *name,
                          unsigned parameter_count) {
    LLVMTypeRef parameters[] = {cg->pointer, cg->pointer, cg->i64, cg->i64};
    routine->function = LLVMAddFunction(
        cg->module, name, LLVMFunctionType(cg->i32, parameters, parameter_count, false));
    LLVMAddAttributeAtIndex(routine->function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            named_attribute(cg, "nounwind", 0));
    // Otherwise a vector that is spilled may straddle two cache lines, as the caller's stack falls.
    LLVMAddAttributeAtIndex(routine->function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            named_attribute(cg, "alignstack", STACK_ALIGNMENT));
    allow_wide_vectors(cg, routine->function);
    add_string_attribute(cg, routine->function, "probe-stack", "inline-asm");
    routine->frame = LLVMGetParam(routine->function, 0);
    routine->slots = LLVMGetParam(routine->function, 1);
    cg->routine = routine;
    routine->prologue = new_block(cg, "prologue");
    LLVMBasicBlockRef start = new_block(cg, "start");
    routine->failure = new_block(cg, "failure");
    LLVMPositionBuilderAtEnd(cg->builder, routine->failure);
    LLVMBuildRet(cg->builder, constant_i32(cg, 1));
    LLVMPositionBuilderAtEnd(cg->builder, start);
}

static void end_routine(const Codegen *cg) {
    LLVMBuildRet(cg->builder, constant_i32(cg, 0));
    LLVMPositionBuilderAtEnd(cg->builder, cg->routine->prologue);
    LLVMBuildBr(cg->builder, LLVMGetNextBasicBlock(cg->routine->prologue));
}

// Producers come first in a loop, so this is the Func that it belongs to. NULL if there is none.
static const Buffer *last_stored(const Stmt *s) {
    const Buffer *buffer = s->kind == STMT_STORE ? owner_of(s->exprs[0]->buffer) : NULL;
    for (int i = s->child_count; !buffer && i-- > 0;)
        buffer = last_stored(s->children[i]);
    return buffer;
}

// "pipeline_blur_by_y" is the loop y of the Func by. With dots, gdb would take the name for Ada.
static const char *routine_name(const Codegen *cg, const Stmt *loop) {
    const Buffer *buffer = last_stored(loop);
    const char *variable = loop->variable->symbol->name, *dot = strrchr(variable, '.');
    return format(cg->ir->arena, "pipeline_%s_%s_%s", cg->name, buffer ? buffer->name : "loop",
                  dot ? dot + 1 : variable);
}

// Writes the loop as a ParallelBody.
static Routine emit_loop_routine(Codegen *cg, const Stmt *loop) {
    Routine *caller = cg->routine, routine = {0};
    LLVMBasicBlockRef resume = LLVMGetInsertBlock(cg->builder);
    begin_routine(cg, &routine, routine_name(cg, loop), 4);
    LLVMSetLinkage(routine.function, LLVMInternalLinkage);
    routine.closure = routine.slots;
    routine.slots = read_slot(cg, 0, cg->pointer);
    emit_counted_loop(cg, loop, LLVMGetParam(routine.function, 2),
                      LLVMGetParam(routine.function, 3));
    if (loop->loop.kind == LOOP_PARALLEL)
        mark_idle(cg);
    end_routine(cg);
    cg->routine = caller;
    LLVMPositionBuilderAtEnd(cg->builder, resume);
    return routine;
}

// The slots' address, and then each variable and buffer that the routine uses.
static LLVMValueRef emit_closure(Codegen *cg, const Routine *callee) {
    LLVMValueRef closure = stack_array(cg, cg->i64, callee->captured.count + 1, "closure");
    LLVMBuildStore(cg->builder, cg->routine->slots, closure);
    for (int i = 0; i < callee->captured.count; i++) {
        const void *key = callee->captured.items[i];
        LLVMValueRef value = bound_value(cg, key, LLVMTypeOf(map_get(&callee->arguments, key)));
        LLVMValueRef offset = constant_i64(cg, i + 1);
        LLVMBuildStore(cg->builder, value,
                       LLVMBuildGEP2(cg->builder, cg->i64, closure, &offset, 1, ""));
    }
    return closure;
}

static void emit_loop_call(Codegen *cg, const Stmt *loop, LLVMValueRef begin, LLVMValueRef end) {
    Routine callee = emit_loop_routine(cg, loop);
    LLVMValueRef closure = emit_closure(cg, &callee), status;
    if (loop->loop.kind == LOOP_PARALLEL) {
        LLVMValueRef args[] = {callee.function, closure, begin, end,
                               constant_i64(cg, loop->loop.grain)};
        mark_idle(cg);
        status = call_service(cg, offsetof(Services, parallel_for), cg->i32, args, COUNT(args));
    } else {
        LLVMValueRef args[] = {cg->routine->frame, closure, begin, end};
        status = LLVMBuildCall2(cg->builder, LLVMGlobalGetValueType(callee.function),
                                callee.function, args, COUNT(args), "");
    }
    branch_on_failure(cg, LLVMBuildIsNotNull(cg->builder, status, ""), cg->routine->failure);
}

static bool has_serial_loop(const Stmt *s) {
    bool found = is_loop(s, LOOP_SERIAL);
    for (int i = 0; i < s->child_count && !found; i++)
        found = has_serial_loop(s->children[i]);
    return found;
}

// LLVM's time grows faster than a function's size, so a long pipeline is cut into several. A call
// is cheap beside a nest of loops, and less so beside an innermost one. It would force an
// accumulator out of its registers.
static bool deserves_a_routine(const Routine *routine, const Stmt *loop) {
    if (routine->loops < LOOPS_IN_A_ROUTINE || routine->accumulators)
        return false;
    return routine->depth == 0 || routine->loops >= 2 * LOOPS_IN_A_ROUTINE ||
           has_serial_loop(loop->children[0]);
}

static void emit_loop(Codegen *cg, const Stmt *loop) {
    if (loop->loop.kind == LOOP_VECTOR) {
        cg->lane = loop->variable;
        cg->lanes = (int)constant_extent(loop);
        emit_stmt(cg, loop->children[0]);
        cg->lane = NULL;
        cg->lanes = 0;
        return;
    }
    LLVMValueRef begin = emit_expr(cg, loop->exprs[0]), end = emit_expr(cg, loop->exprs[1]);
    if (loop->loop.kind == LOOP_PARALLEL || (!cg->device && deserves_a_routine(cg->routine, loop)))
        emit_loop_call(cg, loop, begin, end);
    else
        emit_counted_loop(cg, loop, begin, end);
}

// A condition that varies narrows the mask. The body still runs only if some lane is on, because a
// load that is the same in every lane is not masked.
static void emit_if(Codegen *cg, const Stmt *s) {
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef condition = emit_expr(cg, s->exprs[0]), outer_mask = cg->mask;
    if (s->exprs[0]->flags & HAS_LANE && s->branch.is_unanimous) {
        condition = LLVMBuildFreeze(builder, LLVMBuildNot(builder, condition, ""), "");
        condition = LLVMBuildIsNull(builder, mask_bits(cg, condition), "");
    } else if (s->exprs[0]->flags & HAS_LANE) {
        cg->mask = outer_mask ? LLVMBuildSelect(builder, outer_mask, condition,
                                                constant_like(condition, 0), "")
                              : condition;
        condition = LLVMBuildIsNotNull(builder, mask_bits(cg, cg->mask), "");
    }
    LLVMBasicBlockRef branches[] = {new_block(cg, "then"), new_block(cg, "else")},
                      after = new_block(cg, "after");
    LLVMBuildCondBr(builder, condition, branches[0], branches[1]);
    for (int i = 0; i < 2; i++) {
        LLVMPositionBuilderAtEnd(builder, branches[i]);
        emit_scope(cg, s->children[i], NULL, NULL);
        LLVMBuildBr(builder, after);
    }
    LLVMPositionBuilderAtEnd(builder, after);
    cg->mask = outer_mask;
}

// Negative if it overflows.
static LLVMValueRef emit_byte_count(Codegen *cg, const Stmt *s) {
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef bytes = constant_i64(cg, type_bits(s->buffer->type) / 8);
    for (int d = 0; d < s->allocation.rank; d++) {
        LLVMValueRef extent =
            emit_expr(cg, index_max(cg->ir, s->exprs[d], index_constant(cg->ir, 0)));
        LLVMValueRef product = call_simple_intrinsic(cg, "llvm.umul.with.overflow",
                                                     (LLVMValueRef[]){bytes, extent}, 2);
        bytes = LLVMBuildSelect(builder, LLVMBuildExtractValue(builder, product, 1, ""),
                                constant_i64(cg, -1),
                                LLVMBuildExtractValue(builder, product, 0, ""), "");
    }
    return bytes;
}

// Otherwise an array that becomes registers would carry its old values round the enclosing loops.
static void forget_contents(const Codegen *cg, LLVMValueRef array, int64_t bytes) {
    LLVMBuildMemSet(cg->builder, array, LLVMGetUndef(scalar_type(cg, SCH_U8)),
                    constant_i64(cg, bytes), LLVMGetAlignment(array));
}

static LLVMValueRef emit_memory(Codegen *cg, const Stmt *s) {
    if (s->allocation.block == ON_STACK) {
        int64_t count = 1;
        for (int d = 0; d < s->allocation.rank; d++)
            count *= constant_term(s->exprs[d]) > 0 ? constant_term(s->exprs[d]) : 0;
        LLVMValueRef array =
            stack_array(cg, memory_type(cg, s->buffer->type), count, s->buffer->name);
        LLVMSetAlignment(array, cg->device ? cg->device->private_alignment : STACK_ALIGNMENT);
        forget_contents(cg, array, count * type_bits(s->buffer->type) / 8);
        count_allocation(cg, s, constant_i64(cg, count * type_bits(s->buffer->type) / 8));
        return array;
    }
    if (cg->device)
        return cg->device->shared_memory(cg, s);
    LLVMValueRef bytes = emit_byte_count(cg, s), memory = LLVMConstNull(cg->pointer);
    if (!s->allocation.is_in_kernels || s->allocation.is_on_host) {
        LLVMValueRef block = constant_i32(cg, s->allocation.block);
        if (cg->ir->unit)
            block = LLVMBuildAdd(cg->builder, read_slot(cg, FIRST_BLOCK_SLOT, cg->i32), block, "");
        LLVMValueRef name = s->buffer->name_slot ? read_slot(cg, s->buffer->name_slot, cg->pointer)
                                                 : constant_string(cg, s->buffer->name);
        LLVMValueRef args[] = {block, bytes, name};
        memory = call_service(cg, offsetof(Services, scratch), cg->pointer, args, COUNT(args));
        branch_on_failure(cg, LLVMBuildIsNull(cg->builder, memory, ""), cg->routine->failure);
        count_allocation(cg, s, bytes);
    }
    if (s->allocation.is_in_kernels)
        emit_mirror(cg, s, memory, bytes);
    return memory;
}

// Each block of scratch is one more pointer to keep alive, so after many the rest of the scope goes
// in a routine of its own, as a loop that runs once.
static void emit_allocation(Codegen *cg, const Stmt *s) {
    Ir *ir = cg->ir;
    Routine *routine = cg->routine;
    if (!cg->device && s->allocation.block != ON_STACK && ++routine->blocks > BLOCKS_IN_A_ROUTINE &&
        !routine->accumulators) {
        const Expr *once = make_variable(ir, "once", 1, (Interval){0, 0});
        const Stmt *loop = make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, once,
                                     index_constant(ir, 0), index_constant(ir, 1), s);
        emit_loop_call(cg, loop, constant_i64(cg, 0), constant_i64(cg, 1));
        return;
    }
    routine->accumulators += s->buffer->func < 0;
    emit_scope(cg, s->children[0], s->buffer, emit_memory(cg, s));
    routine->accumulators -= s->buffer->func < 0;
}

static void emit_block(Codegen *cg, const Stmt *block) {
    bool keeps_order = is_tight_register_tile(cg, block);
    for (int i = 0; i < block->child_count; i++) {
        cg->pins_stores = keeps_order && is_loop(block->children[i], LOOP_VECTOR);
        emit_stmt(cg, block->children[i]);
        cg->pins_stores = false;
    }
}

void emit_common_stmt(Codegen *cg, const Stmt *s) {
    switch (s->kind) {
    case STMT_BLOCK:
        emit_block(cg, s);
        break;
    case STMT_LOOP:
        emit_loop(cg, s);
        break;
    case STMT_LET:
        emit_scope(cg, s->children[0], s->variable, emit_expr(cg, s->exprs[0]));
        break;
    case STMT_IF:
        emit_if(cg, s);
        break;
    case STMT_ALLOCATE:
        emit_allocation(cg, s);
        break;
    case STMT_STORE:
        if (s->store.is_atomic)
            emit_atomic_store(cg, s);
        else if (s->store.scanned)
            emit_scan(cg, s);
        else
            emit_store(cg, s);
        break;
    case STMT_PREFETCH:
        emit_prefetch(cg, s->exprs[0]);
        break;
    case STMT_STORAGE:
    case STMT_STAGE:
    case STMT_SITE:
    case STMT_UNIT:
        emit_stmt(cg, s->children[0]);
        break;
    case STMT_EXTERN:
        emit_extern(cg, s);
        break;
    case STMT_CALL:
        emit_call(cg, s);
        break;
    case STMT_LAUNCH:
        emit_launch(cg, s);
        break;
    case STMT_FETCH:
        emit_fetch(cg, s);
        break;
    case STMT_BARRIER:
    case STMT_WARP:
        fail_as(cg->ir->arena, SCH_ERROR_INTERNAL,
                "internal error: a GPU's statement is outside its kernel");
    }
}

void emit_stmt(Codegen *cg, const Stmt *s) {
    if (cg->probes && emit_with_probe(cg, s))
        return;
    forget_fleeting(cg);
    (cg->device ? cg->device->statement : emit_common_stmt)(cg, s);
}

// A kernel's entry has two names. Loaders look for KERNEL_SYMBOL. Debuggers should show the other,
// so that alone has a size, which LLVM allows only for aliases of something private.
static void name_entry(const Codegen *cg, LLVMValueRef entry) {
    LLVMSetLinkage(entry, LLVMPrivateLinkage);
    LLVMAddAlias2(cg->module, LLVMArrayType2(cg->i32, 0), 0, entry, KERNEL_SYMBOL);
    LLVMAddAlias2(cg->module, LLVMGlobalGetValueType(entry), 0, entry,
                  format(cg->ir->arena, "pipeline_%s", cg->name));
}

void emit_kernel(Codegen *cg, const Stmt *s) {
    Routine routine = {0};
    const char *unit = cg->ir->unit;
    begin_routine(cg, &routine, unit ? unit : format(cg->ir->arena, "pipeline_%s.entry", cg->name),
                  2);
    if (!unit)
        name_entry(cg, routine.function);
    emit_stmt(cg, s);
    end_routine(cg);
    cg->routine = NULL;
}
