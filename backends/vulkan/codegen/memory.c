// Loads, stores, atomics and barriers. Global memory is reached by address, so a kernel needs no
// descriptors.

#include "vulkan/codegen/shader.h"

#include "values/arithmetic.h"

static int element_bytes(Type type) {
    return type_bits(type) / 8;
}

static SharedArray *shared_array(Shader *sh, const Buffer *buffer) {
    return &sh->shared[__builtin_ctz((unsigned)element_bytes(buffer->type))];
}

static void measure_shared_arrays(Shader *sh, const Stmt *s) {
    if (s->kind == STMT_ALLOCATE && s->allocation.block != ON_STACK) {
        SharedArray *array = shared_array(sh, s->buffer);
        int64_t begin = s->allocation.block;
        int64_t bytes = (int64_t)wide_max(constant_bytes(s), element_bytes(s->buffer->type));
        array->begin = array->end ? (int64_t)wide_min(array->begin, begin) : begin;
        array->end = (int64_t)wide_max(array->end, begin + bytes);
    }
    for (int i = 0; i < s->child_count; i++)
        measure_shared_arrays(sh, s->children[i]);
}

static SpvId new_array(Shader *sh, SpvStorageClass storage, int bytes_each, int64_t bytes) {
    SpvId element = spirv_integer_type(sh->m, 8 * bytes_each);
    uint32_t count = (uint32_t)wide_max(bytes / bytes_each, 1);
    return spirv_variable(sh->m, storage, spirv_array_type(sh->m, element, count));
}

void shader_lay_out_shared_memory(Shader *sh) {
    measure_shared_arrays(sh, sh->launch);
    for (int i = 0; i < ELEMENT_SIZES; i++) {
        SharedArray *array = &sh->shared[i];
        if (array->end)
            array->variable =
                new_array(sh, SpvStorageClassWorkgroup, 1 << i, array->end - array->begin);
    }
}

void shader_allocate(Shader *sh, const Stmt *allocation) {
    const Buffer *buffer = allocation->buffer;
    int bytes = element_bytes(buffer->type);
    Home *home = NEW(sh->ir->arena, Home);
    if (allocation->allocation.block == ON_STACK) {
        home->storage = SpvStorageClassFunction;
        home->base = new_array(sh, home->storage, bytes, constant_bytes(allocation));
    } else {
        const SharedArray *array = shared_array(sh, buffer);
        *home = (Home){.storage = SpvStorageClassWorkgroup,
                       .base = array->variable,
                       .first = (uint32_t)((allocation->allocation.block - array->begin) / bytes),
                       .is_shared = true};
        if (allocation->allocation.is_swizzled)
            home->swizzle = swizzle_of(allocation);
    }
    map_put(sh->ir->arena, &sh->homes, buffer, home);
}

// Elements

// A pointer to one element, with what a load or a store must say of it.
typedef struct Element {
    SpvId pointer;
    int bits;
    bool is_global, is_shared;
} Element;

static Element global_element(Shader *sh, int bits, SpvId address, SpvId offset) {
    return (Element){spirv_global_pointer(sh->m, bits, address, offset), bits, .is_global = true};
}

static SpvId position_in_array(Shader *sh, const Home *home, const Expr *index) {
    Spirv *m = sh->m;
    if (is_constant(index) && !home->swizzle.mask)
        return spirv_integer(m, 32, index->value + home->first);
    SpvId u32 = shader_type(sh, SCH_U32);
    SpvId position = shader_resize(sh, shader_expr(sh, index), TYPE_INDEX, 32);
    if (home->swizzle.mask) {
        SpvId shift = spirv_integer(m, 32, (uint64_t)home->swizzle.shift);
        SpvId twist = VALUE(m, SpvOpShiftRightLogical, u32, position, shift);
        SpvId mask = spirv_integer(m, 32, (uint64_t)home->swizzle.mask);
        twist = VALUE(m, SpvOpBitwiseAnd, u32, twist, mask);
        position = VALUE(m, SpvOpBitwiseXor, u32, position, twist);
    }
    return home->first ? VALUE(m, SpvOpIAdd, u32, position, spirv_integer(m, 32, home->first))
                       : position;
}

static SpvId byte_offset(Shader *sh, Type type, const Expr *index) {
    SpvId position = shader_expr(sh, index);
    return VALUE(sh->m, SpvOpIMul, shader_type(sh, TYPE_INDEX), position,
                 spirv_integer(sh->m, 64, (uint64_t)element_bytes(type)));
}

static Element find_element(Shader *sh, const Expr *load) {
    Spirv *m = sh->m;
    const Home *home = map_get(&sh->homes, load->buffer);
    Element element = {.bits = type_bits(load->type)};
    if (home->storage == SpvStorageClassPhysicalStorageBuffer) {
        SpvId offset = byte_offset(sh, load->type, load->args[0]);
        element = global_element(sh, element.bits, home->base, offset);
    } else {
        SpvId position = position_in_array(sh, home, load->args[0]);
        SpvId type = spirv_pointer_type(m, home->storage, spirv_integer_type(m, element.bits));
        element.pointer = VALUE(m, SpvOpAccessChain, type, home->base, position);
    }
    element.is_shared = home->is_shared;
    return element;
}

// A barrier orders only the accesses that are marked as not private.
static uint32_t access_flags(Element element) {
    return (element.is_global ? SpvMemoryAccessAlignedMask : 0U) |
           (element.is_shared ? SpvMemoryAccessNonPrivatePointerMask : 0U);
}

// The last operand is the alignment, which only global memory has.
static SpvId read_element(Shader *sh, Element element) {
    const uint32_t words[] = {SpvOpLoad, spirv_integer_type(sh->m, element.bits), element.pointer,
                              access_flags(element), (uint32_t)element.bits / 8};
    return spirv_value(sh->m, &sh->m->code, words, COUNT(words) - !element.is_global);
}

static void write_element(Shader *sh, Element element, SpvId bits) {
    const uint32_t words[] = {SpvOpStore, element.pointer, bits, access_flags(element),
                              (uint32_t)element.bits / 8};
    spirv_add(sh->m, &sh->m->code, words, COUNT(words) - !element.is_global);
}

SpvId shader_load(Shader *sh, const Expr *load) {
    return shader_from_bits(sh, load->type, read_element(sh, find_element(sh, load)));
}

void shader_store(Shader *sh, const Expr *target, SpvId value) {
    Element element = find_element(sh, target);
    write_element(sh, element, shader_to_bits(sh, target->type, value));
}

SpvId shader_read_word(Shader *sh, SpvId address, size_t offset) {
    return read_element(sh, global_element(sh, 64, address, spirv_integer(sh->m, 64, offset)));
}

void shader_write_word(Shader *sh, SpvId address, size_t offset, SpvId value) {
    write_element(sh, global_element(sh, 64, address, spirv_integer(sh->m, 64, offset)), value);
}

// Tables

// In elements of its own type.
static const Expr *table_offset(Shader *sh, const Table *table) {
    Arena *arena = sh->ir->arena;
    Tables *tables = sh->tables;
    int bytes = element_bytes(table->type);
    if (!map_get(&tables->offsets, table)) {
        while (tables->bytes.count % bytes)
            APPEND(arena, &tables->bytes, 0);
        map_put(arena, &tables->offsets, table,
                index_constant(sh->ir, tables->bytes.count / bytes));
        for (int i = 0; i < table->count * bytes; i++)
            APPEND(arena, &tables->bytes, (char)(table->values[i / bytes] >> i % bytes * 8));
    }
    return map_get(&tables->offsets, table);
}

SpvId shader_table_entry(Shader *sh, const Expr *e) {
    Ir *ir = sh->ir;
    if (!sh->table_address)
        sh->table_address = spirv_specialization(sh->m, 64, SPECIAL_TABLES);
    const Expr *position = index_min(ir, index_max(ir, e->args[0], index_constant(ir, 0)),
                                     index_constant(ir, e->table->count - 1));
    SpvId offset = byte_offset(sh, e->type, index_add(ir, position, table_offset(sh, e->table)));
    Element entry = global_element(sh, type_bits(e->type), sh->table_address, offset);
    return shader_from_bits(sh, e->type, read_element(sh, entry));
}

// Atomics and barriers

static SpvId atomic_scope(Shader *sh, Element element) {
    if (element.bits == 64)
        spirv_require(sh->m, SpvCapabilityInt64Atomics);
    return spirv_integer(sh->m, 32, element.is_global ? SpvScopeQueueFamily : SpvScopeWorkgroup);
}

// Returns what was there.
static SpvId compare_and_swap(Shader *sh, Element element, SpvId expected, SpvId replacement) {
    SpvId scope = atomic_scope(sh, element), relaxed = spirv_integer(sh->m, 32, 0);
    return VALUE(sh->m, SpvOpAtomicCompareExchange, spirv_integer_type(sh->m, element.bits),
                 element.pointer, scope, relaxed, relaxed, replacement, expected);
}

// Computes the value from a guess at what is there, until the guess is right.
static void update_by_swapping(Shader *sh, Element element, const Expr *target, const Expr *value) {
    Spirv *m = sh->m;
    int known = sh->known.count;
    SpvId type = spirv_integer_type(m, element.bits);
    SpvId guess = spirv_variable(m, SpvStorageClassFunction, type);
    DO(m, SpvOpStore, guess, spirv_zero(m, type));
    SpvId loop = spirv_loop(m), expected = VALUE(m, SpvOpLoad, type, guess);
    shader_remember(sh, target, shader_from_bits(sh, target->type, expected));
    SpvId updated = shader_to_bits(sh, target->type, shader_expr(sh, value));
    SpvId found = compare_and_swap(sh, element, expected, updated);
    DO(m, SpvOpStore, guess, found);
    spirv_leave_loop_unless(m, loop, VALUE(m, SpvOpINotEqual, spirv_bool_type(m), found, expected));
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
    Element element = find_element(sh, target);
    SpvOp op = atomic_opcode(target, value);
    if (op == SpvOpNop) {
        update_by_swapping(sh, element, target, value);
        return;
    }
    SpvId term = shader_expr(sh, value->args[value->args[0] == target]);
    SpvId scope = atomic_scope(sh, element), relaxed = spirv_integer(sh->m, 32, 0);
    VALUE(sh->m, op, shader_type(sh, value->type), element.pointer, scope, relaxed, term);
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
    SpvId block = spirv_integer(sh->m, 32, SpvScopeWorkgroup);
    uint32_t semantics = SpvMemorySemanticsAcquireReleaseMask |
                         SpvMemorySemanticsUniformMemoryMask |
                         SpvMemorySemanticsWorkgroupMemoryMask |
                         SpvMemorySemanticsMakeAvailableMask | SpvMemorySemanticsMakeVisibleMask;
    DO(sh->m, SpvOpControlBarrier, block, block, spirv_integer(sh->m, 32, semantics));
}

// The first thread to fail fills in the report. It claims the low half of `origin`, since a device
// need not have atomics of 64 bits. Every thread then goes on, so that it reaches every barrier.
void shader_check(Shader *sh, const Expr *e, const SpvId *args) {
    Spirv *m = sh->m;
    SpvId truth = spirv_bool_type(m), zero = spirv_integer(m, 32, 0);
    SpvId is_below = shader_less(sh, e->type, args[0], args[1]);
    SpvId is_above = shader_less(sh, e->type, args[2], args[0]);
    SpvId failure = spirv_if(m, VALUE(m, SpvOpLogicalOr, truth, is_below, is_above));
    SpvId number = spirv_integer(m, 32, (uint64_t)number_origin(sh->ir, sh->kernel, e->origin));
    Element origin = global_element(sh, 32, sh->report, spirv_integer(m, 64, 0));
    SpvId earlier = compare_and_swap(sh, origin, zero, number);
    SpvId first = spirv_if(m, VALUE(m, SpvOpIEqual, truth, earlier, zero));
    static const size_t offsets[] = {offsetof(CheckReport, value), offsetof(CheckReport, lo),
                                     offsetof(CheckReport, hi)};
    for (int i = 0; i < COUNT(offsets); i++)
        shader_write_word(sh, sh->report, offsets[i], shader_resize(sh, args[i], e->type, 64));
    shader_write_word(sh, sh->report, offsetof(CheckReport, is_unsigned),
                      spirv_integer(m, 64, is_unsigned(e->type)));
    spirv_else(m, first);
    spirv_end_if(m, first);
    spirv_else(m, failure);
    spirv_end_if(m, failure);
}
