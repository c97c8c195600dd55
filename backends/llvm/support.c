// Types, constants and calls: the small change of the code generator.

#include "llvm/codegen.h"

#include <string.h>

enum { MAX_SERVICE_ARGS = 8 };

LLVMTypeRef scalar_type(const Codegen *cg, Type type) {
    if (type == SCH_F32 || type == SCH_F64)
        return type == SCH_F32 ? LLVMFloatTypeInContext(cg->context)
                               : LLVMDoubleTypeInContext(cg->context);
    return LLVMIntTypeInContext(cg->context, type == SCH_BOOL ? 1 : (unsigned)type_bits(type));
}

static bool is_vector(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

int lane_count(LLVMValueRef vector) {
    return (int)LLVMGetVectorSize(LLVMTypeOf(vector));
}

int element_bits_of(LLVMValueRef integers) {
    return (int)LLVMGetIntTypeWidth(LLVMGetElementType(LLVMTypeOf(integers)));
}

LLVMTypeRef shaped_like(LLVMTypeRef element, LLVMValueRef like) {
    return is_vector(like) ? LLVMVectorType(element, LLVMGetVectorSize(LLVMTypeOf(like))) : element;
}

LLVMValueRef constant_like(LLVMValueRef like, int64_t value) {
    LLVMTypeRef element = is_vector(like) ? LLVMGetElementType(LLVMTypeOf(like)) : LLVMTypeOf(like);
    LLVMValueRef lanes[MAX_MACHINE_LANES];
    if (LLVMGetTypeKind(element) == LLVMIntegerTypeKind) {
        unsigned unused_bits = 64 - LLVMGetIntTypeWidth(element);
        lanes[0] = LLVMConstInt(element, (uint64_t)value << unused_bits >> unused_bits, false);
    } else {
        lanes[0] = LLVMConstReal(element, (double)value);
    }
    if (!is_vector(like))
        return lanes[0];
    unsigned count = LLVMGetVectorSize(LLVMTypeOf(like));
    for (unsigned i = 1; i < count; i++)
        lanes[i] = lanes[0];
    return LLVMConstVector(lanes, count);
}

LLVMValueRef constant_i32(const Codegen *cg, int64_t value) {
    return LLVMConstInt(cg->i32, (uint64_t)value, true);
}

LLVMValueRef constant_i64(const Codegen *cg, int64_t value) {
    return LLVMConstInt(cg->i64, (uint64_t)value, true);
}

LLVMValueRef constant_vector(const Codegen *cg, LLVMTypeRef element, const int64_t *values) {
    LLVMValueRef lanes[MAX_MACHINE_LANES];
    for (int i = 0; i < cg->lanes; i++)
        lanes[i] = LLVMConstInt(element, (uint64_t)values[i], true);
    return LLVMConstVector(lanes, (unsigned)cg->lanes);
}

LLVMValueRef broadcast(const Codegen *cg, LLVMValueRef value) {
    if (is_vector(value))
        return value;
    LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), (unsigned)cg->lanes));
    LLVMValueRef first = LLVMBuildInsertElement(cg->builder, empty, value, constant_i32(cg, 0), "");
    return LLVMBuildShuffleVector(cg->builder, first, empty,
                                  LLVMConstNull(shaped_like(cg->i32, empty)), "");
}

LLVMValueRef call_intrinsic(const Codegen *cg, const char *name, LLVMTypeRef *overloads,
                            int overload_count, LLVMValueRef *args, int count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        fail_as(cg->ir->arena, SCH_ERROR_INTERNAL, "this version of LLVM has no intrinsic '%s'",
                name);
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(cg->module, id, overloads, (size_t)overload_count);
    return LLVMBuildCall2(cg->builder, LLVMGlobalGetValueType(function), function, args,
                          (unsigned)count, "");
}

LLVMValueRef call_simple_intrinsic(const Codegen *cg, const char *name, LLVMValueRef *args,
                                   int count) {
    LLVMTypeRef type = LLVMTypeOf(args[0]);
    return call_intrinsic(cg, name, &type, 1, args, count);
}

LLVMValueRef call_service(const Codegen *cg, size_t offset, LLVMTypeRef result,
                          const LLVMValueRef *args, int count) {
    LLVMValueRef all[MAX_SERVICE_ARGS] = {cg->routine->frame};
    LLVMTypeRef types[MAX_SERVICE_ARGS] = {cg->pointer};
    for (int i = 0; i < count; i++) {
        all[i + 1] = args[i];
        types[i + 1] = LLVMTypeOf(args[i]);
    }
    LLVMValueRef services =
        LLVMBuildLoad2(cg->builder, cg->pointer, cg->routine->frame, "services");
    LLVMValueRef position = constant_i64(cg, (int64_t)(offset / sizeof(void *)));
    LLVMValueRef member = LLVMBuildGEP2(cg->builder, cg->pointer, services, &position, 1, "");
    LLVMValueRef function = LLVMBuildLoad2(cg->builder, cg->pointer, member, "");
    LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count + 1, false);
    return LLVMBuildCall2(cg->builder, type, function, all, (unsigned)count + 1, "");
}

LLVMValueRef constant_string(const Codegen *cg, const char *text) {
    return LLVMBuildGlobalString(cg->builder, text, "text");
}

LLVMAttributeRef named_attribute(const Codegen *cg, const char *name, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    if (!kind)
        fail_as(cg->ir->arena, SCH_ERROR_INTERNAL, "this version of LLVM has no attribute '%s'",
                name);
    return LLVMCreateEnumAttribute(cg->context, kind, value);
}

LLVMBasicBlockRef new_block(const Codegen *cg, const char *name) {
    return LLVMAppendBasicBlockInContext(cg->context, cg->routine->function, name);
}

void branch_on_failure(const Codegen *cg, LLVMValueRef has_failed, LLVMBasicBlockRef on_failure) {
    LLVMBasicBlockRef next = new_block(cg, "ok");
    LLVMValueRef branch = LLVMBuildCondBr(cg->builder, has_failed, on_failure, next);
    static const char kind[] = "branch_weights";
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(cg->context, kind, sizeof kind - 1),
                                 LLVMValueAsMetadata(constant_i32(cg, 1)),
                                 LLVMValueAsMetadata(constant_i32(cg, 1 << 20))};
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(cg->context, "prof", 4),
                    LLVMMetadataAsValue(
                        cg->context, LLVMMDNodeInContext2(cg->context, weights, COUNT(weights))));
    LLVMPositionBuilderAtEnd(cg->builder, next);
}

LLVMValueRef mask_bits(const Codegen *cg, LLVMValueRef mask) {
    return LLVMBuildBitCast(cg->builder, mask,
                            LLVMIntTypeInContext(cg->context, (unsigned)cg->lanes), "");
}

LLVMValueRef read_word(Codegen *cg, LLVMValueRef words, int position, LLVMTypeRef type) {
    LLVMBasicBlockRef present = LLVMGetInsertBlock(cg->builder);
    LLVMPositionBuilderAtEnd(cg->builder, cg->routine->prologue);
    LLVMValueRef offset = constant_i64(cg, position);
    LLVMValueRef address = LLVMBuildGEP2(cg->builder, cg->i64, words, &offset, 1, "");
    LLVMValueRef value = LLVMBuildLoad2(cg->builder, type, address, ""); // the low bytes come first
    LLVMPositionBuilderAtEnd(cg->builder, present);
    return value;
}

LLVMValueRef read_slot(Codegen *cg, int slot, LLVMTypeRef type) {
    return read_word(cg, cg->routine->slots, slot, type);
}

LLVMValueRef bound_value(Codegen *cg, const void *key, LLVMTypeRef type) {
    Routine *routine = cg->routine;
    LLVMValueRef value = map_get(&routine->values, key);
    value = value ? value : map_get(&routine->arguments, key);
    if (!value) {
        APPEND(cg->ir->arena, &routine->captured, key);
        value = read_word(cg, routine->closure, routine->captured.count, type);
        map_put(cg->ir->arena, &routine->arguments, key, value);
    }
    return value;
}

void remember(Codegen *cg, const void *key, LLVMValueRef value) {
    map_put(cg->ir->arena, &cg->routine->values, key, value);
    APPEND(cg->ir->arena, &cg->routine->value_keys, key);
}

void forget_since(Codegen *cg, int count) {
    Routine *routine = cg->routine;
    while (routine->value_keys.count > count)
        map_put(cg->ir->arena, &routine->values,
                routine->value_keys.items[--routine->value_keys.count], NULL);
}

void add_string_attribute(const Codegen *cg, LLVMValueRef function, const char *name,
                          const char *value) {
    LLVMAttributeRef attribute = LLVMCreateStringAttribute(
        cg->context, name, (unsigned)strlen(name), value, (unsigned)strlen(value));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

LLVMValueRef stack_array(const Codegen *cg, LLVMTypeRef element, int64_t count, const char *name) {
    LLVMBasicBlockRef present = LLVMGetInsertBlock(cg->builder);
    LLVMPositionBuilderAtEnd(cg->builder, cg->routine->prologue);
    LLVMValueRef array =
        LLVMBuildAlloca(cg->builder, LLVMArrayType2(element, (uint64_t)count), name);

    LLVMPositionBuilderAtEnd(cg->builder, present);
    return array;
}

void allow_wide_vectors(const Codegen *cg, LLVMValueRef function) {
    add_string_attribute(cg, function, "min-legal-vector-width", "512");
    add_string_attribute(cg, function, "prefer-vector-width", "512");
}

RarePath begin_rare_path(const Codegen *cg, LLVMValueRef is_rare) {
    LLVMBasicBlockRef rare = new_block(cg, "rare");
    is_rare = LLVMBuildFreeze(cg->builder, is_rare, "");
    if (LLVMGetTypeKind(LLVMTypeOf(is_rare)) == LLVMVectorTypeKind)
        is_rare = LLVMBuildIsNotNull(cg->builder, mask_bits(cg, is_rare), "");
    branch_on_failure(cg, is_rare, rare);
    RarePath path = {LLVMGetInsertBlock(cg->builder), new_block(cg, "joined")};
    LLVMBuildBr(cg->builder, path.joined);
    LLVMPositionBuilderAtEnd(cg->builder, rare);
    return path;
}

LLVMValueRef end_rare_path(const Codegen *cg, RarePath path, LLVMValueRef rare,
                           LLVMValueRef usual) {
    LLVMBasicBlockRef blocks[] = {LLVMGetInsertBlock(cg->builder), path.usual};
    LLVMBuildBr(cg->builder, path.joined);
    LLVMPositionBuilderAtEnd(cg->builder, path.joined);
    LLVMValueRef result = LLVMBuildPhi(cg->builder, LLVMTypeOf(usual), "");
    LLVMAddIncoming(result, (LLVMValueRef[]){rare, usual}, blocks, 2);
    return result;
}
