// Joins a pipeline's levels in one module, with the SchObject that lists them and the two C
// functions that hand it to the runtime.

#include "runtime/object.h"
#include "llvm/codegen.h"

#include <llvm-c/Linker.h>

_Static_assert(sizeof(SchObject) == 5 * sizeof(uint64_t) &&
                   sizeof(ObjectLevel) == 5 * sizeof(uint64_t),
               "this file writes their members in order");

static LLVMValueRef add_global(const Codegen *cg, LLVMValueRef value, const char *name) {
    LLVMValueRef global = LLVMAddGlobal(cg->module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

// With a 0 after them.
static LLVMValueRef constant_bytes_at(const Codegen *cg, const char *bytes, size_t size) {
    LLVMValueRef global =
        add_global(cg, LLVMConstStringInContext2(cg->context, bytes, size, false), "object.text");
    LLVMSetGlobalConstant(global, true);
    return global;
}

static LLVMValueRef constant_text(const Codegen *cg, const char *text) {
    return constant_bytes_at(cg, text, strlen(text));
}

// Each function names its own CPU, so one object can hold code for several. Returns the entry.
static LLVMValueRef link_level(const Codegen *cg, const ObjectCode *object,
                               const LevelCode *level) {
    Arena *arena = cg->ir->arena;
    const char *name = format(arena, "pipeline_%s:%s", object->function, level->target);
    LLVMModuleRef module = read_bitcode(arena, cg->context, level->bitcode);
    // The linker takes only what has a public name, so the entry's aliases are left out.
    LLVMValueRef own = LLVMAliasGetAliasee(LLVMGetFirstGlobalAlias(module));
    LLVMSetValueName2(own, name, strlen(name));
    LLVMSetLinkage(own, LLVMExternalLinkage);
    for (LLVMValueRef a = LLVMGetFirstGlobalAlias(module); a; a = LLVMGetNextGlobalAlias(a))
        LLVMSetLinkage(a, LLVMPrivateLinkage);
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f))
            continue;
        add_string_attribute(cg, f, "target-cpu", level->model);
        add_string_attribute(cg, f, "target-features", level->features);
    }
    if (LLVMLinkModules2(cg->module, module))
        fail_as(arena, SCH_ERROR_INTERNAL, "internal error: LLVM could not link the code for %s",
                level->target);
    LLVMValueRef entry = LLVMGetNamedFunction(cg->module, name);
    LLVMSetLinkage(entry, LLVMInternalLinkage);
    return entry;
}

static LLVMValueRef emit_descriptor(const Codegen *cg, const ObjectCode *object) {
    Arena *arena = cg->ir->arena;
    LIST(LLVMValueRef) entries = {0}, words = {0};
    for (int i = 0; i < object->levels.count; i++)
        APPEND(arena, &entries, link_level(cg, object, &object->levels.items[i]));
    APPEND(arena, &words, constant_i64(cg, OBJECT_FORMAT));
    APPEND(arena, &words, constant_text(cg, object->function));
    APPEND(arena, &words, constant_text(cg, object->release));
    APPEND(arena, &words, LLVMConstNull(cg->pointer));
    APPEND(arena, &words, constant_i64(cg, entries.count));
    for (int i = 0; i < entries.count; i++) {
        const LevelCode *level = &object->levels.items[i];
        APPEND(arena, &words, constant_text(cg, level->target));
        APPEND(arena, &words, constant_text(cg, level->features));
        APPEND(arena, &words, entries.items[i]);
        APPEND(arena, &words, constant_bytes_at(cg, level->description, level->description_size));
        APPEND(arena, &words, constant_i64(cg, (int64_t)level->description_size));
    }
    LLVMValueRef descriptor = add_global(
        cg, LLVMConstStructInContext(cg->context, words.items, (unsigned)words.count, false),
        format(arena, "sch.%s", object->function));
    LLVMSetLinkage(descriptor, LLVMInternalLinkage);
    return descriptor;
}

// As the header declares it.
static LLVMTypeRef parameter_type(const Codegen *cg, Type type) {
    return type == TYPE_NONE ? cg->pointer : memory_type(cg, is_half(type) ? SCH_F32 : type);
}

// A pointer, an int64_t, a uint64_t or a double.
static LLVMValueRef widen(const Codegen *cg, Type type, LLVMValueRef value) {
    if (type == TYPE_NONE)
        return value;
    return is_float(type) ? LLVMBuildFPCast(cg->builder, value, scalar_type(cg, SCH_F64), "")
                          : LLVMBuildIntCast2(cg->builder, value, cg->i64, is_signed(type), "");
}

static void enter_function(const Codegen *cg, LLVMValueRef function) {
    enum { ASYNCHRONOUS_TABLES = 2 };
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            named_attribute(cg, "uwtable", ASYNCHRONOUS_TABLES));
    LLVMPositionBuilderAtEnd(cg->builder, LLVMAppendBasicBlockInContext(cg->context, function, ""));
}

static void return_call(const Codegen *cg, LLVMTypeRef result, const char *name, LLVMValueRef *args,
                        unsigned count) {
    LLVMTypeRef type =
        LLVMFunctionType(result, (LLVMTypeRef[]){cg->pointer, cg->pointer}, count, false);
    LLVMBuildRet(cg->builder,
                 LLVMBuildCall2(cg->builder, type, LLVMAddFunction(cg->module, name, type), args,
                                count, ""));
}

void emit_object(const Codegen *cg, const ObjectCode *object) {
    Arena *arena = cg->ir->arena;
    int count = object->parameters.count;
    LLVMTypeRef *types = NEW_ARRAY(arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] = parameter_type(cg, object->parameters.items[i]);
    // These come first, so that it is a level's private symbol that gives way if they clash.
    LLVMValueRef plain = LLVMAddFunction(cg->module, object->function,
                                         LLVMFunctionType(cg->i32, types, (unsigned)count, false));
    LLVMValueRef kernel = LLVMAddFunction(cg->module, format(arena, "%s_kernel", object->function),
                                          LLVMFunctionType(cg->pointer, NULL, 0, false));
    LLVMValueRef descriptor = emit_descriptor(cg, object);

    enter_function(cg, plain);
    LLVMValueRef words = LLVMBuildAlloca(cg->builder, LLVMArrayType2(cg->i64, (uint64_t)count), "");
    for (int i = 0; i < count; i++) {
        LLVMValueRef position = constant_i64(cg, i);
        LLVMValueRef word =
            widen(cg, object->parameters.items[i], LLVMGetParam(plain, (unsigned)i));
        LLVMBuildStore(cg->builder, word,
                       LLVMBuildGEP2(cg->builder, cg->i64, words, &position, 1, ""));
    }
    return_call(cg, cg->i32, "sch_object_run", (LLVMValueRef[]){descriptor, words}, 2);
    enter_function(cg, kernel);
    return_call(cg, cg->pointer, "sch_object_kernel", &descriptor, 1);
}
