#include "vulkan/spirv/module.h"

#include "base/text.h"
#include "vulkan/spirv/interface.h"

#include <string.h>

enum { VERSION_1_5 = 0x10500, MOST_DECLARED_WORDS = 4 };

// The first ids are always these.
enum { MAIN = 1, GLSL_INSTRUCTIONS };

#define ADD(m, section, ...) spirv_add(m, section, WORDS(__VA_ARGS__))
#define DECLARE(m, ...) declare(m, WORDS(__VA_ARGS__))

void spirv_add(Spirv *m, Words *section, const uint32_t *words, int count) {
    APPEND(m->arena, section, words[0] | (uint32_t)count << SpvWordCountShift);
    for (int i = 1; i < count; i++)
        APPEND(m->arena, section, words[i]);
}

// The result's id goes before words[position].
static SpvId add_with_id(Spirv *m, Words *section, const uint32_t *words, int count, int position) {
    APPEND(m->arena, section, words[0] | (uint32_t)(count + 1) << SpvWordCountShift);
    m->last_id++;
    for (int i = 1; i <= count; i++)
        APPEND(m->arena, section, i == position ? m->last_id : words[i - (i > position)]);
    return m->last_id;
}

SpvId spirv_value(Spirv *m, Words *section, const uint32_t *words, int count) {
    return add_with_id(m, section, words, count, 2);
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

// Types and constants

// SPIR-V allows each scalar type to be declared only once.
static SpvId declare(Spirv *m, const uint32_t *words, int count) {
    char key[MOST_DECLARED_WORDS * 8 + 1] = "";
    for (int digit = 0; digit < 8 * count; digit++)
        key[digit] = (char)('a' + (words[digit / 8] >> digit % 8 * 4 & 15));
    SpvId id = (SpvId)(uintptr_t)map_get_name(&m->declared, key);
    if (id)
        return id;
    bool is_type = words[0] >= SpvOpTypeVoid && words[0] <= SpvOpTypeFunction;
    id = add_with_id(m, &m->declarations, words, count, is_type ? 1 : 2);
    map_put_name(m->arena, &m->declared, format(m->arena, "%s", key), (void *)(uintptr_t)id);
    return id;
}

SpvId spirv_integer_type(Spirv *m, int bits) {
    if (bits < 32)
        spirv_require(m, bits == 8 ? SpvCapabilityInt8 : SpvCapabilityInt16);
    return DECLARE(m, SpvOpTypeInt, (uint32_t)bits, false);
}

SpvId spirv_float_type(Spirv *m, int bits) {
    *(bits == 32 ? &m->has_f32 : &m->has_f64) = true;
    return DECLARE(m, SpvOpTypeFloat, (uint32_t)bits);
}

SpvId spirv_bool_type(Spirv *m) {
    return DECLARE(m, SpvOpTypeBool);
}

SpvId spirv_array_type(Spirv *m, SpvId element, uint32_t count) {
    return DECLARE(m, SpvOpTypeArray, element, spirv_integer(m, 32, count));
}

SpvId spirv_pointer_type(Spirv *m, SpvStorageClass storage, SpvId pointee) {
    return DECLARE(m, SpvOpTypePointer, storage, pointee);
}

static SpvId declare_number(Spirv *m, SpvId type, int bits, uint64_t value) {
    uint32_t low = (uint32_t)(value & UINT64_MAX >> (64 - bits));
    return bits == 64 ? DECLARE(m, SpvOpConstant, type, low, (uint32_t)(value >> 32))
                      : DECLARE(m, SpvOpConstant, type, low);
}

SpvId spirv_integer(Spirv *m, int bits, uint64_t value) {
    return declare_number(m, spirv_integer_type(m, bits), bits, value);
}

SpvId spirv_float(Spirv *m, int bits, uint64_t encoding) {
    return declare_number(m, spirv_float_type(m, bits), bits, encoding);
}

SpvId spirv_bool(Spirv *m, bool value) {
    return DECLARE(m, value ? SpvOpConstantTrue : SpvOpConstantFalse, spirv_bool_type(m));
}

SpvId spirv_zero(Spirv *m, SpvId type) {
    return DECLARE(m, SpvOpConstantNull, type);
}

SpvId spirv_specialization(Spirv *m, int bits, uint32_t number) {
    const uint32_t words[] = {SpvOpSpecConstant, spirv_integer_type(m, bits), 0, 0};
    SpvId id = spirv_value(m, &m->declarations, words, 2 + bits / 32);
    ADD(m, &m->decorations, SpvOpDecorate, id, SpvDecorationSpecId, number);
    return id;
}

// Memory

SpvId spirv_variable(Spirv *m, SpvStorageClass storage, SpvId type) {
    bool is_local = storage == SpvStorageClassFunction;
    SpvId id = spirv_value(m, is_local ? &m->locals : &m->declarations,
                           WORDS(SpvOpVariable, spirv_pointer_type(m, storage, type), storage));
    if (!is_local)
        APPEND(m->arena, &m->globals, id);
    return id;
}

SpvId spirv_built_in(Spirv *m, SpvBuiltIn which, bool is_vector) {
    SpvId type = spirv_integer_type(m, 32);
    type = is_vector ? DECLARE(m, SpvOpTypeVector, type, 3) : type;
    SpvId input = spirv_variable(m, SpvStorageClassInput, type);
    ADD(m, &m->decorations, SpvOpDecorate, input, SpvDecorationBuiltIn, which);
    return VALUE(m, SpvOpLoad, type, input);
}

static SpvId declare_push_constants(Spirv *m) {
    uint32_t words[1 + PUSHED_WORDS] = {SpvOpTypeStruct};
    for (int i = 1; i < COUNT(words); i++)
        words[i] = spirv_integer_type(m, 64);
    SpvId block = add_with_id(m, &m->declarations, words, COUNT(words), 1);
    ADD(m, &m->decorations, SpvOpDecorate, block, SpvDecorationBlock);
    for (uint32_t i = 0; i < PUSHED_WORDS; i++)
        ADD(m, &m->decorations, SpvOpMemberDecorate, block, i, SpvDecorationOffset, 8 * i);
    return spirv_variable(m, SpvStorageClassPushConstant, block);
}

SpvId spirv_pushed_word(Spirv *m, int position) {
    m->pushed = m->pushed ? m->pushed : declare_push_constants(m);
    SpvId word = spirv_integer_type(m, 64);
    SpvId type = spirv_pointer_type(m, SpvStorageClassPushConstant, word);
    SpvId member = spirv_integer(m, 32, (uint64_t)position);
    return VALUE(m, SpvOpLoad, word, VALUE(m, SpvOpAccessChain, type, m->pushed, member));
}

SpvId spirv_global_pointer(Spirv *m, int bits, SpvId address, SpvId offset) {
    if (bits < 32)
        spirv_require(m, bits == 8 ? SpvCapabilityStorageBuffer8BitAccess
                                   : SpvCapabilityStorageBuffer16BitAccess);
    SpvId sum = VALUE(m, SpvOpIAdd, spirv_integer_type(m, 64), address, offset);
    SpvId type =
        spirv_pointer_type(m, SpvStorageClassPhysicalStorageBuffer, spirv_integer_type(m, bits));
    return VALUE(m, SpvOpConvertUToPtr, type, sum);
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

SpvId spirv_if(Spirv *m, SpvId condition) {
    SpvId branch = new_labels(m, LABELS_OF_IF);
    DO(m, SpvOpSelectionMerge, branch + AFTER_IF, SpvSelectionControlMaskNone);
    DO(m, SpvOpBranchConditional, condition, branch + THEN, branch + ELSE);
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
    Spirv m = {.arena = arena, .last_id = GLSL_INSTRUCTIONS, .glsl = GLSL_INSTRUCTIONS};
    spirv_require(&m, SpvCapabilityShader);
    spirv_require(&m, SpvCapabilityInt64);
    spirv_require(&m, SpvCapabilityPhysicalStorageBufferAddresses);
    spirv_require(&m, SpvCapabilityVulkanMemoryModel);
    return m;
}

static void add_all(Spirv *m, Words *to, Words words) {
    for (int i = 0; i < words.count; i++)
        APPEND(m->arena, to, words.items[i]);
}

// An instruction whose operands are some words, a string, and then a list of ids.
static void add_named(Spirv *m, Words *to, const uint32_t *words, int count, const char *name,
                      Words ids) {
    int name_words = (int)strlen(name) / 4 + 1, total = count + name_words;
    Words all = {NEW_ARRAY(m->arena, uint32_t, total), total, total};
    memcpy(all.items, words, (size_t)count * sizeof *words);
    memcpy(all.items + count, name, strlen(name) + 1);
    add_all(m, &all, ids);
    spirv_add(m, to, all.items, all.count);
}

static void add_float_modes(Spirv *m, Words *modes, uint32_t bits, bool keeps_subnormals) {
    if (bits == 64)
        spirv_require(m, SpvCapabilityFloat64);
    spirv_require(m, SpvCapabilityRoundingModeRTE);
    ADD(m, modes, SpvOpExecutionMode, MAIN, SpvExecutionModeRoundingModeRTE, bits);
    spirv_require(m, SpvCapabilitySignedZeroInfNanPreserve);
    ADD(m, modes, SpvOpExecutionMode, MAIN, SpvExecutionModeSignedZeroInfNanPreserve, bits);
    if (!keeps_subnormals)
        return;
    spirv_require(m, SpvCapabilityDenormPreserve);
    ADD(m, modes, SpvOpExecutionMode, MAIN, SpvExecutionModeDenormPreserve, bits);
}

Words spirv_finish(Spirv *m, int threads, bool keeps_subnormals) {
    Words modes = {0}, all = {0};
    ADD(m, &modes, SpvOpExecutionMode, MAIN, SpvExecutionModeLocalSize, (uint32_t)threads, 1, 1);
    if (m->has_f32)
        add_float_modes(m, &modes, 32, keeps_subnormals);
    if (m->has_f64)
        add_float_modes(m, &modes, 64, keeps_subnormals);
    SpvId nothing = DECLARE(m, SpvOpTypeVoid), signature = DECLARE(m, SpvOpTypeFunction, nothing);
    SpvId entry = new_labels(m, 1);

    uint32_t header[SPIRV_HEADER_WORDS] = {SpvMagicNumber, VERSION_1_5, 0, m->last_id + 1, 0};
    add_all(m, &all, (Words){header, COUNT(header), COUNT(header)});
    add_all(m, &all, m->capabilities);
    add_named(m, &all, WORDS(SpvOpExtInstImport, GLSL_INSTRUCTIONS), "GLSL.std.450", (Words){0});
    ADD(m, &all, SpvOpMemoryModel, SpvAddressingModelPhysicalStorageBuffer64, SpvMemoryModelVulkan);
    add_named(m, &all, WORDS(SpvOpEntryPoint, SpvExecutionModelGLCompute, MAIN), "main",
              m->globals);
    add_all(m, &all, modes);
    add_all(m, &all, m->decorations);
    add_all(m, &all, m->declarations);
    ADD(m, &all, SpvOpFunction, nothing, MAIN, SpvFunctionControlMaskNone, signature);
    ADD(m, &all, SpvOpLabel, entry);
    add_all(m, &all, m->locals);
    add_all(m, &all, m->code);
    ADD(m, &all, SpvOpReturn);
    ADD(m, &all, SpvOpFunctionEnd);
    return all;
}
