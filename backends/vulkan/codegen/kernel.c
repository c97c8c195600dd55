// Writes a launch's body as a shader, which begins by reading its arguments and its place in the
// grid.

#include "vulkan/codegen/shader.h"

static SpvId read_argument(Shader *sh, int position) {
    if (position < PUSHED_ARGUMENT_COUNT)
        return spirv_pushed_word(sh->m, PUSHED_ARGUMENTS + position);
    size_t offset = (size_t)(position - PUSHED_ARGUMENT_COUNT) * sizeof(uint64_t);
    return shader_read_word(sh, spirv_pushed_word(sh->m, PUSHED_MAILBOX),
                            offsetof(Mailbox, arguments) + offset);
}

static void read_arguments(Shader *sh) {
    const DeviceKernel *kernel = sh->kernel;
    int position = 0;
    for (int i = 0; i < kernel->scalars.count; i++) {
        const Expr *scalar = kernel->scalars.items[i];
        SpvId word = read_argument(sh, position++);
        SpvId bits = shader_resize(sh, word, SCH_U64, type_bits(scalar->type));
        shader_remember(sh, scalar, shader_from_bits(sh, scalar->type, bits));
    }
    for (int i = 0; i < kernel->buffers.count; i++) {
        Home *home = NEW(sh->ir->arena, Home);
        *home = (Home){.storage = SpvStorageClassPhysicalStorageBuffer,
                       .base = read_argument(sh, position++),
                       .is_shared = kernel->buffers.items[i].is_written};
        map_put(sh->ir->arena, &sh->homes, kernel->buffers.items[i].buffer, home);
    }
    sh->report = kernel->has_checks ? read_argument(sh, position) : 0;
}

static void number_blocks(Shader *sh) {
    Spirv *m = sh->m;
    SpvId u32 = shader_type(sh, SCH_U32), group = spirv_built_in(m, SpvBuiltInWorkgroupId, true);
    for (uint32_t axis = 0; axis < 3; axis++)
        sh->blocks[axis] = VALUE(m, SpvOpCompositeExtract, u32, group, axis);
    SpvId first = shader_resize(sh, spirv_pushed_word(m, PUSHED_FIRST_BLOCK), SCH_U64, 32);
    sh->blocks[0] = VALUE(m, SpvOpIAdd, u32, sh->blocks[0], first);
}

// The lavapipe of Mesa 22 gives a thread 65,535 iterations for all its loops together, and then
// silently ends each loop after one. So there the kernel finishes with a loop whose length the
// driver cannot foresee, and tells the host if that was cut short.
static void test_loop_budget(Shader *sh) {
    Spirv *m = sh->m;
    SpvId u64 = shader_type(sh, SCH_U64), truth = spirv_bool_type(m);
    SpvId cuts_loops = spirv_specialization(m, 32, SPECIAL_CUTS_LOOPS);
    SpvId test = spirv_if(m, VALUE(m, SpvOpINotEqual, truth, cuts_loops, spirv_integer(m, 32, 0)));
    SpvId mailbox = spirv_pushed_word(m, PUSHED_MAILBOX), one = spirv_integer(m, 64, 1);
    SpvId length = shader_read_word(sh, mailbox, offsetof(Mailbox, loop_test_length));
    SpvId counter = spirv_variable(m, SpvStorageClassFunction, u64);
    DO(m, SpvOpStore, counter, spirv_integer(m, 64, 0));

    SpvId loop = spirv_loop(m), done = VALUE(m, SpvOpLoad, u64, counter);
    spirv_leave_loop_unless(m, loop, shader_less(sh, SCH_U64, done, length));
    DO(m, SpvOpStore, counter, VALUE(m, SpvOpIAdd, u64, done, one));
    spirv_end_loop(m, loop);

    done = VALUE(m, SpvOpLoad, u64, counter);
    SpvId cut = spirv_if(m, VALUE(m, SpvOpINotEqual, truth, done, length));
    shader_write_word(sh, mailbox, offsetof(Mailbox, loop_was_cut), one);
    spirv_else(m, cut);
    spirv_end_if(m, cut);
    spirv_else(m, test);
    spirv_end_if(m, test);
}

Words write_shader(Shader *sh) {
    read_arguments(sh);
    number_blocks(sh);
    shader_number_threads(sh);
    shader_lay_out_shared_memory(sh);
    shader_stmt(sh, sh->launch->children[0]);
    if (sh->has_loops)
        test_loop_budget(sh);
    return spirv_finish(sh->m, sh->launch->launch.threads, !sh->launch->launch.may_approximate);
}
