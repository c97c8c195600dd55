// Shuffles among the lanes of gpu_lanes, whatever the size of the device's subgroups.
//
// Two lanes in one subgroup use its shuffle instruction, and any others go through shared memory,
// with barriers. Every thread of the block must reach a barrier, so a branch or a loop that holds a
// shuffle becomes a flag, if threads may differ there:
//
//     if y < M:                   active = y < M
//       sum = ...          =>     if active: sum = ...
//       other = shuffle(sum)      other = shuffle(sum)
//       out(y) = sum + other      if active: out(y) = sum + other

#include "vulkan/codegen/shader.h"

enum { MOST_LANES = 32, SHARED_ACCESS = SpvMemoryAccessNonPrivatePointerMask };

// Vulkan does not promise that a subgroup's threads have consecutive local numbers. So where
// subgroups are used, threads are numbered by them.
void shader_number_threads(Shader *sh) {
    Spirv *m = sh->m;
    sh->thread = spirv_built_in(m, SpvBuiltInLocalInvocationIndex, false);
    if (!contains(sh->launch, is_shuffle))
        return;
    spirv_require(m, SpvCapabilityGroupNonUniformShuffle);
    SpvId u32 = shader_type(sh, SCH_U32);
    sh->subgroup_lanes = spirv_specialization(m, 32, SPECIAL_SUBGROUP_LANES);
    SpvId subgroup = spirv_built_in(m, SpvBuiltInSubgroupId, false);
    SpvId lane = spirv_built_in(m, SpvBuiltInSubgroupLocalInvocationId, false);
    SpvId first = VALUE(m, SpvOpIMul, u32, subgroup, sh->subgroup_lanes);
    SpvId uses_subgroups = shader_less(sh, SCH_U32, spirv_integer(m, 32, 1), sh->subgroup_lanes);
    SpvId by_subgroup = VALUE(m, SpvOpIAdd, u32, first, lane);
    sh->thread = VALUE(m, SpvOpSelect, u32, uses_subgroups, by_subgroup, sh->thread);

    // An idle thread in a short last group of lanes also reads its partner's word.
    int words = (sh->launch->launch.threads + MOST_LANES - 1) / MOST_LANES * MOST_LANES;
    sh->exchange =
        spirv_variable(m, SpvStorageClassWorkgroup, spirv_array_type(m, u32, (uint32_t)words));
}

static bool varies(const Shader *sh, const Expr *e, Map *seen) {
    if (e->flags & (HAS_LOAD | HAS_CHECK) || e == sh->launch->launch.thread ||
        map_get(&sh->varying, e))
        return true;
    bool does = false;
    if (map_add(sh->ir->arena, seen, e))
        for (int i = 0; i < e->count && !does; i++)
            does = varies(sh, e->args[i], seen);
    return does;
}

// A statement with a barrier is outside the thread loops, and so the same for all threads.
bool shader_note_divergence(Shader *sh, const Stmt *s) {
    if (!sh->exchange || !contains(s, is_shuffle))
        return false;
    bool diverges = false;
    Map seen = {0};
    for (int i = 0; i < s->expr_count; i++)
        diverges |= varies(sh, s->exprs[i], &seen);
    diverges = diverges && !contains(s, is_barrier);
    if (s->variable)
        map_put(sh->ir->arena, &sh->varying, s->variable, diverges ? s : NULL);
    return diverges;
}

static SpvId exchange_word(Shader *sh, SpvId thread) {
    SpvId type = spirv_pointer_type(sh->m, SpvStorageClassWorkgroup, shader_type(sh, SCH_U32));
    return VALUE(sh->m, SpvOpAccessChain, type, sh->exchange, thread);
}

SpvId shader_any_thread(Shader *sh, SpvId condition) {
    Spirv *m = sh->m;
    SpvId u32 = shader_type(sh, SCH_U32), zero = spirv_integer(m, 32, 0);
    SpvId scope = spirv_integer(m, 32, SpvScopeWorkgroup), relaxed = zero;
    SpvId votes = exchange_word(sh, zero);
    DO(m, SpvOpAtomicStore, votes, scope, relaxed, zero);
    shader_barrier(sh);
    SpvId vote = VALUE(m, SpvOpSelect, u32, condition, spirv_integer(m, 32, 1), zero);
    VALUE(m, SpvOpAtomicOr, u32, votes, scope, relaxed, vote);
    shader_barrier(sh);
    SpvId result = VALUE(m, SpvOpLoad, u32, votes, SHARED_ACCESS);
    shader_barrier(sh);
    return VALUE(m, SpvOpINotEqual, spirv_bool_type(m), result, zero);
}

// The word of the thread `partner`, whose number differs from ours only in the bits of `distance`.
static SpvId shuffle_word(Shader *sh, SpvId word, SpvId partner, SpvId distance) {
    Spirv *m = sh->m;
    SpvId u32 = shader_type(sh, SCH_U32), result = spirv_variable(m, SpvStorageClassFunction, u32);
    SpvId branch = spirv_if(m, shader_less(sh, SCH_U32, distance, sh->subgroup_lanes));
    SpvId lane = VALUE(m, SpvOpUMod, u32, partner, sh->subgroup_lanes);
    SpvId scope = spirv_integer(m, 32, SpvScopeSubgroup);
    DO(m, SpvOpStore, result, VALUE(m, SpvOpGroupNonUniformShuffle, u32, scope, word, lane));
    spirv_else(m, branch);
    DO(m, SpvOpStore, exchange_word(sh, sh->thread), word, SHARED_ACCESS);
    shader_barrier(sh);
    SpvId theirs = VALUE(m, SpvOpLoad, u32, exchange_word(sh, partner), SHARED_ACCESS);
    DO(m, SpvOpStore, result, theirs);
    shader_barrier(sh);
    spirv_end_if(m, branch);
    return VALUE(m, SpvOpLoad, u32, result);
}

// Both sides of a shuffle are the thread's own cells, at fixed addresses. So an idle thread can
// take part, and keep what it had.
void shader_shuffle(Shader *sh, const Stmt *store) {
    Spirv *m = sh->m;
    Type type = store->exprs[0]->type;
    int bits = type_bits(type), mask = store->store.shuffle_mask;
    SpvId u32 = shader_type(sh, SCH_U32), u64 = shader_type(sh, SCH_U64);
    SpvId distance = spirv_integer(m, 32, (uint64_t)(mask ? mask : store->store.shuffle_lanes - 1));
    SpvId flipped = mask ? distance : VALUE(m, SpvOpBitwiseAnd, u32, sh->thread, distance);
    SpvId partner = VALUE(m, SpvOpBitwiseXor, u32, sh->thread, flipped);

    SpvId ours = shader_to_bits(sh, type, shader_expr(sh, store->exprs[1]));
    SpvId theirs = shuffle_word(sh, shader_resize(sh, ours, type, 32), partner, distance);
    theirs = shader_resize(sh, theirs, SCH_U32, bits);
    if (bits == 64) {
        SpvId half = spirv_integer(m, 32, 32);
        SpvId high = VALUE(m, SpvOpShiftRightLogical, u64, ours, half);
        high = shuffle_word(sh, shader_resize(sh, high, SCH_U64, 32), partner, distance);
        high = VALUE(m, SpvOpShiftLeftLogical, u64, shader_resize(sh, high, SCH_U32, 64), half);
        theirs = VALUE(m, SpvOpBitwiseOr, u64, theirs, high);
    }
    theirs = shader_from_bits(sh, type, theirs);
    if (sh->is_active)
        theirs = VALUE(m, SpvOpSelect, shader_type(sh, type), sh->is_active, theirs,
                       shader_expr(sh, store->exprs[0]));
    shader_store(sh, store->exprs[0], theirs);
}
