// Writes a launch's body as a shader, which begins by reading its arguments and its place in the
// grid.

#include "vulkan/codegen/shader.h"

static SpvId read_argument(Shader *sh, int position) {
    if (position < PUSHED_ARGUMENT_COUNT)
        return spirv_pushed_word(sh->m, PUSHED_ARGUMENTS + position);
    size_t offset = (size_t)(position - PUSHED_ARGUMENT_COUNT) * sizeof(uint64_t);
    return spirv_load(sh->m,
                      spirv_field(sh->m, sh->mailbox, offsetof(Mailbox, arguments) + offset));
}

static void read_arguments(Shader *sh) {
    const DeviceKernel *kernel = sh->kernel;
    sh->mailbox = spirv_global_array(SCH_U64, spirv_pushed_word(sh->m, PUSHED_MAILBOX));
    sh->tables = spirv_specialization(sh->m, SCH_U64, SPECIAL_TABLES);
    int position = 0;
    for (int i = 0; i < kernel->scalars.count; i++) {
        const Expr *scalar = kernel->scalars.items[i];
        SpvId word = read_argument(sh, position++);
        SpvId bits = shader_resize(sh, word, SCH_U64, stored_type(scalar->type));
        shader_remember(sh, scalar, shader_from_bits(sh, scalar->type, bits));
    }
    for (int i = 0; i < kernel->buffers.count; i++) {
        BufferUse use = kernel->buffers.items[i];
        Home *home = NEW(sh->ir->arena, Home);
        home->array =
            spirv_global_array(stored_type(use.buffer->type), read_argument(sh, position++));
        home->array.is_shared = use.is_written;
        map_put(sh->ir->arena, &sh->homes, use.buffer, home);
    }
    sh->report = kernel->has_checks ? read_argument(sh, position) : 0;
}

static void number_blocks(Shader *sh) {
    Spirv *m = sh->m;
    SpvId group = spirv_built_in(m, SpvBuiltInWorkgroupId, true);
    for (uint32_t axis = 0; axis < 3; axis++)
        sh->blocks[axis] = VALUE(m, SpvOpCompositeExtract, SCH_U32, group, axis);
    SpvId first = shader_resize(sh, spirv_pushed_word(m, PUSHED_FIRST_BLOCK), SCH_U64, SCH_U32);
    sh->blocks[0] = VALUE(m, SpvOpIAdd, SCH_U32, sh->blocks[0], first);
}

// The lavapipe of Mesa 22 gives a thread 65,535 iterations for all its loops together, and then
// silently ends each loop after one. So there the kernel finishes with a loop whose length the
// driver cannot foresee, and tells the host if that was cut short.
static void test_loop_budget(Shader *sh) {
    Spirv *m = sh->m;
    SpvId cuts_loops = spirv_specialization(m, SCH_U32, SPECIAL_CUTS_LOOPS);
    cuts_loops = VALUE(m, SpvOpINotEqual, SCH_BOOL, cuts_loops, spirv_constant(m, SCH_U32, 0));
    SpvId test = spirv_if(m, cuts_loops, WITHOUT_ELSE), one = spirv_constant(m, SCH_U64, 1);
    SpvId length = spirv_load(m, spirv_field(m, sh->mailbox, offsetof(Mailbox, loop_test_length)));
    Pointer counter = spirv_local(m, SCH_U64, spirv_constant(m, SCH_U64, 0));

    SpvId loop = spirv_loop(m), done = spirv_load(m, counter);
    spirv_leave_loop_unless(m, loop, shader_compare(sh, OP_LT, SCH_U64, done, length));
    spirv_store(m, counter, VALUE(m, SpvOpIAdd, SCH_U64, done, one));
    spirv_end_loop(m, loop);

    SpvId was_cut = VALUE(m, SpvOpINotEqual, SCH_BOOL, spirv_load(m, counter), length);
    SpvId cut = spirv_if(m, was_cut, WITHOUT_ELSE);
    spirv_store(m, spirv_field(m, sh->mailbox, offsetof(Mailbox, loop_was_cut)), one);
    spirv_end_if(m, cut);
    spirv_end_if(m, test);
}

Words write_shader(Shader *sh) {
    read_arguments(sh);
    number_blocks(sh);
    shader_number_threads(sh);
    shader_stmt(sh, sh->launch->children[0]);
    if (sh->has_loops)
        test_loop_budget(sh);
    return spirv_finish(sh->m, sh->launch->launch.threads, !sh->launch->launch.may_approximate);
}
