#include "vulkan/spirv/module.h"

#include "base/text.h"
#include "vulkan/spirv/interface.h"

#include <string.h>

enum { VERSION_1_5 = 0x10500, MOST_DECLARED_WORDS = 4 };

#define ADD(m, section, ...) spirv_add(m, section, WORDS(__VA_ARGS__))
#define DECLARE_TYPE(m, ...) declare(m, 0, WORDS(__VA_ARGS__))

static void add_words(Spirv *m, Words *to, const uint32_t *words, int count) {
    for (int i = 0; i < count; i++)
        APPEND(m->arena, to, words[i]);
}

void spirv_add(Spirv *m, Words *section, const uint32_t *words, int count) {
    APPEND(m->arena, section, words[0] | (uint32_t)count << SpvWordCountShift);
    add_words(m, section, words + 1, count - 1);
}

// The result's type, unless that is 0, and its new id go between the opcode and the operands.
static SpvId add_result(Spirv *m, Words *section, SpvId type, const uint32_t *words, int count) {
    APPEND(m->arena, section, words[0] | (uint32_t)(count + (type ? 2 : 1)) << SpvWordCountShift);
    if (type)
        APPEND(m->arena, section, type);
    APPEND(m->arena, section, ++m->last_id);
    add_words(m, section, words + 1, count - 1);
    return m->last_id;
}

SpvId spirv_exactly(Spirv *m, SpvId value) {
    ADD(m, &m->decorations, SpvOpDecorate, value, SpvDecorationNoContraction);
    return value;
}

void spirv_require(Spirv *m, SpvCapability capability) {
    for (int i = 1; i < m->capabilities.count; i += 2)
        if (m->capabilities.items[i] == capability)
            return;
    ADD(m, &m->capabilities, SpvOpCapability, capability);
}

// Types, constants and values

// SPIR-V allows each scalar type to be declared only once.
static SpvId declare(Spirv *m, SpvId type, const uint32_t *words, int count) {
    char key[MOST_DECLARED_WORDS * 8 + 1] = "";
    for (int digit = 0; digit < 8 * (count + 1); digit++) {
        uint32_t word = digit / 8 < count ? words[digit / 8] : type;
        key[digit] = (char)('a' + (word >> digit % 8 * 4 & 15));
    }
    SpvId id = (SpvId)(uintptr_t)map_get_name(&m->declared, key);
    if (id)
        return id;
    id = add_result(m, &m->declarations, type, words, count);
    map_put_name(m->arena, &m->declared, format(m->arena, "%s", key), (void *)(uintptr_t)id);
    return id;
}

static SpvId scalar_type(Spirv *m, Type type) {
    uint32_t bits = (uint32_t)type_bits(type);
    if (type == SCH_BOOL)
        return DECLARE_TYPE(m, SpvOpTypeBool);
    if (is_native_float(type)) {
        m->float_widths |= bits;
        return DECLARE_TYPE(m, SpvOpTypeFloat, bits);
    }
    if (bits < 32)
        spirv_require(m, bits == 8 ? SpvCapabilityInt8 : SpvCapabilityInt16);
    return DECLARE_TYPE(m, SpvOpTypeInt, bits, false);
}

SpvId spirv_constant(Spirv *m, Type type, uint64_t encoding) {
    SpvId id = scalar_type(m, type);
    if (type == SCH_BOOL)
        return declare(m, id, WORDS(encoding ? SpvOpConstantTrue : SpvOpConstantFalse));
    uint32_t low = (uint32_t)(encoding & UINT64_MAX >> (64 - type_bits(type)));
    return type_bits(type) == 64
               ? declare(m, id, WORDS(SpvOpConstant, low, (uint32_t)(encoding >> 32)))
               : declare(m, id, WORDS(SpvOpConstant, low));
}

SpvId spirv_specialization(Spirv *m, Type type, uint32_t number) {
    const uint32_t words[] = {SpvOpSpecConstant, 0, 0};
    SpvId id =
        add_result(m, &m->declarations, scalar_type(m, type), words, 1 + type_bits(type) / 32);
    ADD(m, &m->decorations, SpvOpDecorate, id, SpvDecorationSpecId, number);
    return id;
}

SpvId spirv_value(Spirv *m, Type type, const uint32_t *words, int count) {
    SpvId value = add_result(m, &m->code, scalar_type(m, type), words, count);
    return is_native_float(type) && words[0] != SpvOpBitcast ? spirv_exactly(m, value) : value;
}

// Memory

static SpvId new_variable(Spirv *m, SpvStorageClass storage, SpvId type) {
    bool is_local = storage == SpvStorageClassFunction;
    SpvId id =
        add_result(m, is_local ? &m->locals : &m->declarations,
                   DECLARE_TYPE(m, SpvOpTypePointer, storage, type), WORDS(SpvOpVariable, storage));
    if (!is_local)
        APPEND(m->arena, &m->globals, id);
    return id;
}

Pointer spirv_local(Spirv *m, Type type, SpvId value) {
    SpvId id = new_variable(m, SpvStorageClassFunction, scalar_type(m, type));
    DO(m, SpvOpStore, id, value);
    return (Pointer){id, type, SpvStorageClassFunction, .is_shared = false};
}

Pointer spirv_array(Spirv *m, SpvStorageClass storage, Type type, uint32_t length) {
    SpvId element = scalar_type(m, type);
    SpvId array = DECLARE_TYPE(m, SpvOpTypeArray, element, spirv_constant(m, SCH_U32, length));
    return (Pointer){new_variable(m, storage, array), type, storage,
                     .is_shared = storage == SpvStorageClassWorkgroup};
}

Pointer spirv_global_array(Type type, SpvId address) {
    return (Pointer){address, type, SpvStorageClassPhysicalStorageBuffer, .is_shared = false};
}

Pointer spirv_element(Spirv *m, Pointer array, SpvId position) {
    Pointer element = array;
    SpvId type = DECLARE_TYPE(m, SpvOpTypePointer, array.storage, scalar_type(m, array.type));
    if (!is_global(array)) {
        element.id = add_result(m, &m->code, type, WORDS(SpvOpAccessChain, array.id, position));
        return element;
    }
    uint32_t bytes = (uint32_t)type_bits(array.type) / 8;
    if (bytes < 4)
        spirv_require(m, bytes == 1 ? SpvCapabilityStorageBuffer8BitAccess
                                    : SpvCapabilityStorageBuffer16BitAccess);
    SpvId offset = VALUE(m, SpvOpIMul, SCH_U64, position, spirv_constant(m, SCH_U64, bytes));
    SpvId address = VALUE(m, SpvOpIAdd, SCH_U64, array.id, offset);
    element.id = add_result(m, &m->code, type, WORDS(SpvOpConvertUToPtr, address));
    return element;
}

Pointer spirv_field(Spirv *m, Pointer array, size_t offset) {
    Type index = is_global(array) ? SCH_U64 : SCH_U32;
    return spirv_element(m, array,
                         spirv_constant(m, index, offset * 8 / (size_t)type_bits(array.type)));
}

// A barrier orders only the accesses that are marked as not private.
static uint32_t access_flags(Pointer pointer) {
    return (is_global(pointer) ? SpvMemoryAccessAlignedMask : 0U) |
           (pointer.is_shared ? SpvMemoryAccessNonPrivatePointerMask : 0U);
}

// The last operand is the alignment, which only global memory has.
SpvId spirv_load(Spirv *m, Pointer from) {
    const uint32_t words[] = {SpvOpLoad, from.id, access_flags(from),
                              (uint32_t)type_bits(from.type) / 8};
    return add_result(m, &m->code, scalar_type(m, from.type), words,
                      COUNT(words) - !is_global(from));
}

void spirv_store(Spirv *m, Pointer to, SpvId value) {
    const uint32_t words[] = {SpvOpStore, to.id, value, access_flags(to),
                              (uint32_t)type_bits(to.type) / 8};
    spirv_add(m, &m->code, words, COUNT(words) - !is_global(to));
}

SpvId spirv_built_in(Spirv *m, SpvBuiltIn which, bool is_vector) {
    SpvId type = scalar_type(m, SCH_U32);
    type = is_vector ? DECLARE_TYPE(m, SpvOpTypeVector, type, 3) : type;
    SpvId input = new_variable(m, SpvStorageClassInput, type);
    ADD(m, &m->decorations, SpvOpDecorate, input, SpvDecorationBuiltIn, which);
    return add_result(m, &m->code, type, WORDS(SpvOpLoad, input));
}

static SpvId declare_push_constants(Spirv *m) {
    uint32_t words[1 + PUSHED_WORDS] = {SpvOpTypeStruct};
    for (int i = 1; i < COUNT(words); i++)
        words[i] = scalar_type(m, SCH_U64);
    SpvId block = add_result(m, &m->declarations, 0, words, COUNT(words));
    ADD(m, &m->decorations, SpvOpDecorate, block, SpvDecorationBlock);
    for (uint32_t i = 0; i < PUSHED_WORDS; i++)
        ADD(m, &m->decorations, SpvOpMemberDecorate, block, i, SpvDecorationOffset, 8 * i);
    return new_variable(m, SpvStorageClassPushConstant, block);
}

SpvId spirv_pushed_word(Spirv *m, int position) {
    Pointer words = {m->pushed, SCH_U64, SpvStorageClassPushConstant, .is_shared = false};
    return spirv_load(m, spirv_field(m, words, (size_t)position * sizeof(uint64_t)));
}

// Control flow. The labels of one branch or loop are consecutive ids, so the first stands for all.

enum { THEN, ELSE, AFTER_IF, LABELS_OF_IF };
enum { HEADER, TOP, CONTINUE, AFTER_LOOP, LABELS_OF_LOOP };

static SpvId new_labels(Spirv *m, uint32_t count) {
    m->last_id += count;
    return m->last_id - count + 1;
}

// Ends the present block with a jump, and begins the block `next`.
static void jump(Spirv *m, SpvId target, SpvId next) {
    DO(m, SpvOpBranch, target);
    DO(m, SpvOpLabel, next);
}

SpvId spirv_if(Spirv *m, SpvId condition, IfForm form) {
    SpvId branch = new_labels(m, LABELS_OF_IF);
    DO(m, SpvOpSelectionMerge, branch + AFTER_IF, SpvSelectionControlMaskNone);
    DO(m, SpvOpBranchConditional, condition, branch + THEN,
       branch + (form == WITH_ELSE ? ELSE : AFTER_IF));
    DO(m, SpvOpLabel, branch + THEN);
    return branch;
}

void spirv_else(Spirv *m, SpvId branch) {
    jump(m, branch + AFTER_IF, branch + ELSE);
}

void spirv_end_if(Spirv *m, SpvId branch) {
    jump(m, branch + AFTER_IF, branch + AFTER_IF);
}

SpvId spirv_loop(Spirv *m) {
    SpvId loop = new_labels(m, LABELS_OF_LOOP);
    jump(m, loop + HEADER, loop + HEADER);
    DO(m, SpvOpLoopMerge, loop + AFTER_LOOP, loop + CONTINUE, SpvLoopControlMaskNone);
    jump(m, loop + TOP, loop + TOP);
    return loop;
}

void spirv_leave_loop_unless(Spirv *m, SpvId loop, SpvId condition) {
    SpvId rest = new_labels(m, 1);
    DO(m, SpvOpBranchConditional, condition, rest, loop + AFTER_LOOP);
    DO(m, SpvOpLabel, rest);
}

void spirv_end_loop(Spirv *m, SpvId loop) {
    jump(m, loop + CONTINUE, loop + CONTINUE);
    jump(m, loop + HEADER, loop + AFTER_LOOP);
}

// The whole module

Spirv spirv_start(Arena *arena) {
    Spirv m = {.arena = arena, .last_id = GLSL_INSTRUCTIONS};
    spirv_require(&m, SpvCapabilityShader);
    spirv_require(&m, SpvCapabilityInt64);
    spirv_require(&m, SpvCapabilityPhysicalStorageBufferAddresses);
    spirv_require(&m, SpvCapabilityVulkanMemoryModel);
    m.pushed = declare_push_constants(&m);
    return m;
}

// An instruction whose operands are some words, a string, and then a list of ids.
static void add_named(Spirv *m, Words *to, const uint32_t *words, int count, const char *name,
                      Words ids) {
    int name_words = (int)strlen(name) / 4 + 1, total = count + name_words;
    Words all = {NEW_ARRAY(m->arena, uint32_t, total), total, total};
    memcpy(all.items, words, (size_t)count * sizeof *words);
    memcpy(all.items + count, name, strlen(name) + 1);
    add_words(m, &all, ids.items, ids.count);
    spirv_add(m, to, all.items, all.count);
}

static void add_float_modes(Spirv *m, Words *modes, uint32_t bits, bool keeps_subnormals) {
    if (bits == 64)
        spirv_require(m, SpvCapabilityFloat64);
    spirv_require(m, SpvCapabilityRoundingModeRTE);
    ADD(m, modes, SpvOpExecutionMode, MAIN_ID, SpvExecutionModeRoundingModeRTE, bits);
    spirv_require(m, SpvCapabilitySignedZeroInfNanPreserve);
    ADD(m, modes, SpvOpExecutionMode, MAIN_ID, SpvExecutionModeSignedZeroInfNanPreserve, bits);
    if (!keeps_subnormals)
        return;
    spirv_require(m, SpvCapabilityDenormPreserve);
    ADD(m, modes, SpvOpExecutionMode, MAIN_ID, SpvExecutionModeDenormPreserve, bits);
}

Words spirv_finish(Spirv *m, int threads, bool keeps_subnormals) {
    Words modes = {0}, all = {0};
    ADD(m, &modes, SpvOpExecutionMode, MAIN_ID, SpvExecutionModeLocalSize, (uint32_t)threads, 1, 1);
    for (uint32_t bits = 32; bits <= 64; bits *= 2)
        if (m->float_widths & bits)
            add_float_modes(m, &modes, bits, keeps_subnormals);
    SpvId nothing = DECLARE_TYPE(m, SpvOpTypeVoid);
    SpvId signature = DECLARE_TYPE(m, SpvOpTypeFunction, nothing);
    SpvId entry = new_labels(m, 1);

    add_words(m, &all, WORDS(SpvMagicNumber, VERSION_1_5, 0, m->last_id + 1, 0)); // the header
    add_words(m, &all, m->capabilities.items, m->capabilities.count);
    add_named(m, &all, WORDS(SpvOpExtInstImport, GLSL_INSTRUCTIONS), "GLSL.std.450", (Words){0});
    ADD(m, &all, SpvOpMemoryModel, SpvAddressingModelPhysicalStorageBuffer64, SpvMemoryModelVulkan);
    add_named(m, &all, WORDS(SpvOpEntryPoint, SpvExecutionModelGLCompute, MAIN_ID), "main",
              m->globals);
    add_words(m, &all, modes.items, modes.count);
    add_words(m, &all, m->decorations.items, m->decorations.count);
    add_words(m, &all, m->declarations.items, m->declarations.count);
    ADD(m, &all, SpvOpFunction, nothing, MAIN_ID, SpvFunctionControlMaskNone, signature);
    ADD(m, &all, SpvOpLabel, entry);
    add_words(m, &all, m->locals.items, m->locals.count);
    add_words(m, &all, m->code.items, m->code.count);
    ADD(m, &all, SpvOpReturn);
    ADD(m, &all, SpvOpFunctionEnd);
    return all;
}
