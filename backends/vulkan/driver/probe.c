// Runs one multiply-add and one product of each float type, to see how the device rounds them.
//
// Vulkan has no property that says whether a multiply-add is fused, and a device may keep
// subnormals without promising to.

#include "vulkan/driver/device.h"

#include "vulkan/spirv/module.h"

// These are words of the mailbox's arguments. An f32 is in the low half of its word.
enum { FACTOR, ADDEND, SUBNORMAL, MULTIPLY_ADD, PRODUCT, WORDS_FOR_A_TYPE };

// With e a small power of two, (1 + e)^2 - (1 + 2e) is e^2 if it is fused, and otherwise 0. The
// subnormal number is too short to be changed by a factor of 1 + e.
static const uint64_t encodings[2][WORDS_FOR_A_TYPE] = {
    {0x3F800010, 0xBF800020, 5, 0x2C800000, 5},
    {0x3FF0000000000010, 0xBFF0000000000020, 5, 0x39F0000000000000, 5}};

static void write_test(Spirv *m, int type) {
    Type real = type ? SCH_F64 : SCH_F32;
    Pointer mailbox = spirv_global_array(real, spirv_pushed_word(m, PUSHED_MAILBOX));
    size_t offset = offsetof(Mailbox, arguments) + (size_t)type * sizeof *encodings;
    Pointer words[WORDS_FOR_A_TYPE];
    for (size_t i = 0; i < WORDS_FOR_A_TYPE; i++)
        words[i] = spirv_field(m, mailbox, offset + i * sizeof(uint64_t));
    SpvId factor = spirv_load(m, words[FACTOR]), addend = spirv_load(m, words[ADDEND]);
    SpvId sum =
        VALUE(m, SpvOpExtInst, real, GLSL_INSTRUCTIONS, GLSLstd450Fma, factor, factor, addend);
    spirv_store(m, words[MULTIPLY_ADD], sum);
    SpvId product = VALUE(m, SpvOpFMul, real, spirv_load(m, words[SUBNORMAL]), factor);
    spirv_store(m, words[PRODUCT], product);
}

// As Launch.code, or NULL when out of memory.
static const char *write_probe(Arena *arena, const VulkanDevice *device) {
    ENTER(arena, NULL);
    Spirv m = spirv_start(arena);
    for (int type = 0; type < 2; type++)
        if (device->floats[type].is_usable)
            write_test(&m, type);
    Words module = spirv_finish(&m, 1, true);
    struct Code {
        CodeHeader header;
        ModuleHeader module;
        uint32_t words[];
    } *code = arena_allocate(arena, 1, sizeof *code + (size_t)module.count * sizeof(uint32_t));
    for (int i = 0; i < module.count; i++)
        code->words[code->module.word_count++] = module.items[i];
    return (const char *)code;
}

static int run_probe(VulkanDevice *device, void *kernel, const Launch *launch) {
    const Driver *driver = device->common.driver;
    DeviceQueue queue = {0};
    int result = driver->open_queue(&device->common, &queue);
    if (result)
        return result;
    uint64_t *words = mailbox_of(&queue)->arguments;
    for (int type = 0; type < 2; type++)
        for (int i = 0; i < WORDS_FOR_A_TYPE; i++)
            words[type * WORDS_FOR_A_TYPE + i] = i < MULTIPLY_ADD ? encodings[type][i] : 0;
    result = driver->launch(&queue, kernel, launch, NULL);
    result = result ? result : driver->wait(&queue);
    for (int type = 0; type < 2; type++, words += WORDS_FOR_A_TYPE) {
        FloatBehaviour *floats = &device->floats[type];
        floats->fuses = words[MULTIPLY_ADD] == encodings[type][MULTIPLY_ADD];
        floats->keeps_subnormals = words[PRODUCT] == encodings[type][PRODUCT];
    }
    driver->close_queue(&queue);
    return result;
}

bool probe_floats(VulkanDevice *device, Problem *problem) {
    // Until it is known, so that the test itself is not refused.
    device->floats[0].keeps_subnormals = device->floats[1].keeps_subnormals = true;
    Arena arena = {0};
    Launch launch = {write_probe(&arena, device), .label = "a test of floats", .kernel_count = 1,
                     .threads = 1, .blocks = {1, 1, 1}};
    if (!launch.code)
        note_problem(problem, "out of memory");
    void *code = launch.code ? load_vulkan_code(&device->common, &launch, problem) : NULL;
    void *kernel = code ? find_vulkan_kernel(&device->common, code, &launch, problem) : NULL;
    bool has_run =
        kernel && check_driver(&device->common, problem, run_probe(device, kernel, &launch),
                               "run %s", launch.label);
    if (code)
        unload_vulkan_code(code);
    arena_free(&arena);
    return has_run;
}
