// Writes statements. Around a shuffle, threads do not branch apart: see lanes.c.

#include "vulkan/codegen/shader.h"

// Writes `body` with `variable` bound, if there is one, and then forgets all that it computed.
static void write_scope(Shader *sh, const Stmt *body, const Expr *variable, SpvId value) {
    int known = sh->known.count;
    if (variable)
        shader_remember(sh, variable, value);
    shader_stmt(sh, body);
    shader_forget(sh, known);
}

// The value of one of a statement's own expressions. If it diverges, an idle thread gets zero.
static SpvId evaluate(Shader *sh, const Expr *e, bool diverges) {
    int known = sh->known.count;
    SpvId value = shader_expr_if(sh, diverges ? sh->is_active : 0, e, 0);
    shader_forget_loads(sh, known);
    return value;
}

// The lanes are independent, so the thread takes them in turn.
static void write_vector_loop(Shader *sh, const Stmt *loop) {
    for (int64_t lane = 0; lane < constant_extent(loop); lane++)
        shader_stmt(sh, substitute_stmt(sh->ir, loop->children[0], loop->variable,
                                        index_constant(sh->ir, lane)));
}

// If it diverges, it goes on until the last of the block's threads has finished.
static void write_serial_loop(Shader *sh, const Stmt *s) {
    Spirv *m = sh->m;
    bool diverges = shader_note_divergence(sh, s);
    SpvId was_active = sh->is_active;
    Pointer counter = spirv_local(m, TYPE_INDEX, evaluate(sh, s->exprs[0], diverges));
    SpvId end = evaluate(sh, s->exprs[1], diverges);

    SpvId loop = spirv_loop(m), value = spirv_load(m, counter);
    SpvId has_more = shader_compare(sh, OP_LT, TYPE_INDEX, value, end);
    spirv_leave_loop_unless(m, loop, diverges ? shader_any_thread(sh, has_more) : has_more);
    sh->is_active = diverges ? has_more : was_active;
    write_scope(sh, s->children[0], s->variable, value);
    sh->is_active = was_active;
    spirv_store(m, counter, VALUE(m, SpvOpIAdd, TYPE_INDEX, value, spirv_constant(m, SCH_U64, 1)));
    spirv_end_loop(m, loop);
    sh->has_loops = true;
}

static void write_branches(Shader *sh, SpvId condition, const Stmt *then, const Stmt *otherwise) {
    SpvId branch = spirv_if(sh->m, condition, WITH_ELSE);
    write_scope(sh, then, NULL, 0);
    spirv_else(sh->m, branch);
    write_scope(sh, otherwise, NULL, 0);
    spirv_end_if(sh->m, branch);
}

// If it diverges, every thread goes through both sides, and is idle in at least one.
static void write_if(Shader *sh, const Stmt *s) {
    bool diverges = shader_note_divergence(sh, s);
    SpvId condition = evaluate(sh, s->exprs[0], diverges), was_active = sh->is_active;
    if (!diverges) {
        write_branches(sh, condition, s->children[0], s->children[1]);
        return;
    }
    sh->is_active = condition;
    shader_stmt(sh, s->children[0]);
    sh->is_active = VALUE(sh->m, SpvOpLogicalNotEqual, SCH_BOOL, condition,
                          was_active ? was_active : spirv_constant(sh->m, SCH_BOOL, true));
    shader_stmt(sh, s->children[1]);
    sh->is_active = was_active;
}

void shader_stmt(Shader *sh, const Stmt *s) {
    SpvId is_active = sh->is_active;
    if (is_active && !is_empty(s) && !contains(s, is_shuffle)) { // idle threads skip it
        sh->is_active = 0;
        write_branches(sh, is_active, s, &empty_stmt);
        sh->is_active = is_active;
        return;
    }
    int known = sh->known.count;
    switch (s->kind) {
    case STMT_BLOCK:
        for (int i = 0; i < s->child_count; i++)
            shader_stmt(sh, s->children[i]);
        break;
    case STMT_LOOP:
        (s->loop.kind == LOOP_VECTOR ? write_vector_loop : write_serial_loop)(sh, s);
        break;
    case STMT_LET:
        write_scope(sh, s->children[0], s->variable,
                    evaluate(sh, s->exprs[0], shader_note_divergence(sh, s)));
        break;
    case STMT_IF:
        write_if(sh, s);
        break;
    case STMT_ALLOCATE:
        shader_allocate(sh, s);
        shader_stmt(sh, s->children[0]);
        break;
    case STMT_STORE:
        (is_shuffle(s) ? shader_shuffle : shader_store_statement)(sh, s);
        shader_forget_loads(sh, known);
        break;
    case STMT_BARRIER:
        shader_barrier(sh);
        break;
    case STMT_WARP: // only about asynchronous copies, which here are done at once
        break;
    default:
        fail_as(sh->ir->arena, SCH_ERROR_INTERNAL,
                "internal error: a CPU's statement is in a kernel");
    }
}
