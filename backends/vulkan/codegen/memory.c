// Loads, stores, atomics and barriers. Global memory is reached by address, so a kernel needs no
// descriptors.

#include "vulkan/codegen/shader.h"

#include "ir/shorthand.h"

static int element_bytes(Type type) {
    return type_bits(type) / 8;
}

// Stretches the array over the shared allocations in `s` whose elements have this size.
static void measure_shared_array(SharedArray *array, int bytes_each, const Stmt *s) {
    if (s->kind == STMT_ALLOCATE && s->allocation.block != ON_STACK &&
        element_bytes(s->buffer->type) == bytes_each) {
        int64_t begin = s->allocation.block;
        array->begin = array->end ? (int64_t)wide_min(array->begin, begin) : begin;
        array->end = (int64_t)wide_max(array->end, begin + wide_max(constant_bytes(s), bytes_each));
    }
    for (int i = 0; i < s->child_count; i++)
        measure_shared_array(array, bytes_each, s->children[i]);
}

static Pointer new_array(Shader *sh, SpvStorageClass storage, Type type, int64_t bytes) {
    uint32_t length = (uint32_t)wide_max(bytes / element_bytes(type), 1);
    return spirv_array(sh->m, storage, stored_type(type), length);
}

void shader_allocate(Shader *sh, const Stmt *allocation) {
    Type type = allocation->buffer->type;
    Home *home = NEW(sh->ir->arena, Home);
    map_put(sh->ir->arena, &sh->homes, allocation->buffer, home);
    if (allocation->allocation.block == ON_STACK) {
        home->array = new_array(sh, SpvStorageClassFunction, type, constant_bytes(allocation));
        return;
    }
    SharedArray *array = &sh->shared[__builtin_ctz((unsigned)element_bytes(type))];
    if (!array->end) {
        measure_shared_array(array, element_bytes(type), sh->launch);
        array->pointer = new_array(sh, SpvStorageClassWorkgroup, type, array->end - array->begin);
    }
    home->array = array->pointer;
    home->first = (allocation->allocation.block - array->begin) / element_bytes(type);
    if (allocation->allocation.is_swizzled)
        home->swizzle = swizzle_of(allocation);
}

// Elements

static Pointer find_element(Shader *sh, const Expr *load) {
    Ir *ir = sh->ir;
    const Home *home = map_get(&sh->homes, load->buffer);
    if (is_global(home->array))
        return spirv_element(sh->m, home->array, shader_expr(sh, load->args[0]));
    const Expr *position = make_cast(ir, SCH_U32, load->args[0]);
    if (home->swizzle.mask) {
        const Expr *twist = with_integer(ir, OP_SHR, position, home->swizzle.shift);
        twist = with_integer(ir, OP_AND, twist, home->swizzle.mask);
        position = make_binary(ir, OP_XOR, position, twist);
    }
    position = with_integer(ir, OP_ADD, position, home->first);
    return spirv_element(sh->m, home->array, shader_expr(sh, position));
}

SpvId shader_load(Shader *sh, const Expr *load) {
    return shader_from_bits(sh, load->type, spirv_load(sh->m, find_element(sh, load)));
}

void shader_store(Shader *sh, const Expr *target, SpvId value) {
    Pointer element = find_element(sh, target);
    spirv_store(sh->m, element, shader_to_bits(sh, target->type, value));
}

// Tables

// In elements of its own type.
static const Expr *table_offset(Shader *sh, const Table *table) {
    Arena *arena = sh->ir->arena;
    PipelineCode *code = sh->code;
    int bytes = element_bytes(table->type);
    if (!map_get(&code->table_offsets, table)) {
        while (code->tables.count % bytes)
            APPEND(arena, &code->tables, 0);
        map_put(arena, &code->table_offsets, table,
                index_constant(sh->ir, code->tables.count / bytes));
        for (int i = 0; i < table->count * bytes; i++)
            APPEND(arena, &code->tables, (char)(table->values[i / bytes] >> i % bytes * 8));
    }
    return map_get(&code->table_offsets, table);
}

SpvId shader_table_entry(Shader *sh, const Expr *e) {
    Ir *ir = sh->ir;
    const Expr *position = index_min(ir, index_max(ir, e->args[0], index_constant(ir, 0)),
                                     index_constant(ir, e->table->count - 1));
    position = index_add(ir, position, table_offset(sh, e->table));
    Pointer tables = spirv_global_array(stored_type(e->type), sh->tables);
    Pointer entry = spirv_element(sh->m, tables, shader_expr(sh, position));
    return shader_from_bits(sh, e->type, spirv_load(sh->m, entry));
}

// Atomics and barriers

static SpvId atomic_scope(Shader *sh, Pointer element) {
    if (type_bits(element.type) == 64)
        spirv_require(sh->m, SpvCapabilityInt64Atomics);
    return spirv_constant(sh->m, SCH_U32,
                          is_global(element) ? SpvScopeQueueFamily : SpvScopeWorkgroup);
}

// Returns what was there.
static SpvId compare_and_swap(Shader *sh, Pointer element, SpvId expected, SpvId replacement) {
    SpvId scope = atomic_scope(sh, element), relaxed = spirv_constant(sh->m, SCH_U32, 0);
    return VALUE(sh->m, SpvOpAtomicCompareExchange, element.type, element.id, scope, relaxed,
                 relaxed, replacement, expected);
}

// Computes the value from a guess at what is there, until the guess is right.
static void update_by_swapping(Shader *sh, Pointer element, const Expr *target, const Expr *value) {
    Spirv *m = sh->m;
    int known = sh->known.count;
    Pointer guess = spirv_local(m, element.type, spirv_constant(m, element.type, 0));
    SpvId loop = spirv_loop(m), expected = spirv_load(m, guess);
    shader_remember(sh, target, shader_from_bits(sh, target->type, expected));
    SpvId updated = shader_to_bits(sh, target->type, shader_expr(sh, value));
    SpvId found = compare_and_swap(sh, element, expected, updated);
    spirv_store(m, guess, found);
    spirv_leave_loop_unless(m, loop, VALUE(m, SpvOpINotEqual, SCH_BOOL, found, expected));
    spirv_end_loop(m, loop);
    shader_forget(sh, known);
    sh->has_loops = true;
}

// The instruction that does a whole update of an integer, or SpvOpNop.
static SpvOp atomic_opcode(const Expr *target, const Expr *value) {
    static const struct {
        SpvOp of_signed, of_unsigned;
    } opcodes[OP_COUNT] = {[OP_ADD] = {SpvOpAtomicIAdd, SpvOpAtomicIAdd},
                           [OP_MIN] = {SpvOpAtomicSMin, SpvOpAtomicUMin},
                           [OP_MAX] = {SpvOpAtomicSMax, SpvOpAtomicUMax}};
    if (!is_integer(value->type) || value->count != 2 ||
        (value->args[0] != target && value->args[1] != target))
        return SpvOpNop;
    return is_signed(value->type) ? opcodes[value->op].of_signed : opcodes[value->op].of_unsigned;
}

static void update_atomically(Shader *sh, const Expr *target, const Expr *value) {
    Pointer element = find_element(sh, target);
    SpvOp op = atomic_opcode(target, value);
    if (op == SpvOpNop) {
        update_by_swapping(sh, element, target, value);
        return;
    }
    SpvId term = shader_expr(sh, value->args[value->args[0] == target]);
    SpvId scope = atomic_scope(sh, element), relaxed = spirv_constant(sh->m, SCH_U32, 0);
    VALUE(sh->m, op, value->type, element.id, scope, relaxed, term);
}

void shader_store_statement(Shader *sh, const Stmt *store) {
    // Members are independent reductions, so each is atomic by itself.
    for (int i = 0; store->store.is_atomic && i < store->expr_count; i += 2)
        update_atomically(sh, store->exprs[i], store->exprs[i + 1]);
    if (store->store.is_atomic)
        return;
    // An index or a value may read what the statement writes, so all of them come first.
    for (int i = 0; i < store->expr_count; i += 2) {
        shader_expr(sh, store->exprs[i]->args[0]);
        shader_expr(sh, store->exprs[i + 1]);
    }
    for (int i = 0; i < store->expr_count; i += 2)
        shader_store(sh, store->exprs[i], shader_expr(sh, store->exprs[i + 1]));
}

void shader_barrier(Shader *sh) {
    SpvId block = spirv_constant(sh->m, SCH_U32, SpvScopeWorkgroup);
    uint32_t semantics = SpvMemorySemanticsAcquireReleaseMask |
                         SpvMemorySemanticsUniformMemoryMask |
                         SpvMemorySemanticsWorkgroupMemoryMask |
                         SpvMemorySemanticsMakeAvailableMask | SpvMemorySemanticsMakeVisibleMask;
    DO(sh->m, SpvOpControlBarrier, block, block, spirv_constant(sh->m, SCH_U32, semantics));
}

// The first thread to fail fills in the report. It claims the low half of `origin`, since a device
// need not have atomics of 64 bits. Every thread then goes on, so that it reaches every barrier.
void shader_check(Shader *sh, const Expr *e, const SpvId *args) {
    Spirv *m = sh->m;
    SpvId zero = spirv_constant(m, SCH_U32, 0);
    SpvId is_below = shader_compare(sh, OP_LT, e->type, args[0], args[1]);
    SpvId is_above = shader_compare(sh, OP_LT, e->type, args[2], args[0]);
    SpvId failure =
        spirv_if(m, VALUE(m, SpvOpLogicalOr, SCH_BOOL, is_below, is_above), WITHOUT_ELSE);
    SpvId number =
        spirv_constant(m, SCH_U32, (uint64_t)number_origin(sh->ir, sh->kernel, e->origin));
    Pointer origin = spirv_field(m, spirv_global_array(SCH_U32, sh->report), 0);
    SpvId earlier = compare_and_swap(sh, origin, zero, number);
    SpvId first = spirv_if(m, VALUE(m, SpvOpIEqual, SCH_BOOL, earlier, zero), WITHOUT_ELSE);
    Pointer report = spirv_global_array(SCH_U64, sh->report);
    for (size_t i = 0; i < 4; i++) { // value, lo, hi and is_unsigned
        SpvId word = i < 3 ? shader_resize(sh, args[i], e->type, SCH_U64)
                           : spirv_constant(m, SCH_U64, is_unsigned(e->type));
        spirv_store(m, spirv_field(m, report, offsetof(CheckReport, value) + 8 * i), word);
    }
    spirv_end_if(m, first);
    spirv_end_if(m, failure);
}
