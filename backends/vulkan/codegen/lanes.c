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

enum { MOST_LANES = 32 };

// Vulkan does not promise that a subgroup's threads have consecutive local numbers. So where
// subgroups are used, threads are numbered by them.
void shader_number_threads(Shader *sh) {
    Spirv *m = sh->m;
    sh->thread = spirv_built_in(m, SpvBuiltInLocalInvocationIndex, false);
    if (!contains(sh->launch, is_shuffle))
        return;
    map_add(sh->ir->arena, &sh->varying, sh->launch->launch.thread);
    spirv_require(m, SpvCapabilityGroupNonUniformShuffle);
    sh->subgroup_lanes = spirv_specialization(m, SCH_U32, SPECIAL_SUBGROUP_LANES);
    SpvId subgroup = spirv_built_in(m, SpvBuiltInSubgroupId, false);
    SpvId lane = spirv_built_in(m, SpvBuiltInSubgroupLocalInvocationId, false);
    SpvId first = VALUE(m, SpvOpIMul, SCH_U32, subgroup, sh->subgroup_lanes);
    SpvId uses_subgroups =
        shader_compare(sh, OP_LT, SCH_U32, spirv_constant(m, SCH_U32, 1), sh->subgroup_lanes);
    SpvId by_subgroup = VALUE(m, SpvOpIAdd, SCH_U32, first, lane);
    sh->thread = VALUE(m, SpvOpSelect, SCH_U32, uses_subgroups, by_subgroup, sh->thread);

    // An idle thread in a short last group of lanes also reads its partner's word.
    int words = (sh->launch->launch.threads + MOST_LANES - 1) / MOST_LANES * MOST_LANES;
    sh->exchange = spirv_array(m, SpvStorageClassWorkgroup, SCH_U32, (uint32_t)words);
}

// A statement with a barrier is outside the thread loops, and so the same for all threads.
bool shader_note_divergence(Shader *sh, const Stmt *s) {
    if (!sh->exchange.id || !contains(s, is_shuffle))
        return false;
    bool diverges = false;
    Map seen = {0};
    ExprList symbols = {0};
    for (int i = 0; i < s->expr_count; i++) {
        diverges |= (s->exprs[i]->flags & (HAS_LOAD | HAS_CHECK)) != 0;
        collect(sh->ir, s->exprs[i], OP_SYMBOL, &seen, &symbols);
    }
    for (int i = 0; i < symbols.count; i++)
        diverges |= map_get(&sh->varying, symbols.items[i]) != NULL;
    diverges = diverges && !contains(s, is_barrier);
    if (s->variable)
        map_put(sh->ir->arena, &sh->varying, s->variable, diverges ? s : NULL);
    return diverges;
}

SpvId shader_any_thread(Shader *sh, SpvId condition) {
    Spirv *m = sh->m;
    SpvId zero = spirv_constant(m, SCH_U32, 0);
    SpvId scope = spirv_constant(m, SCH_U32, SpvScopeWorkgroup), relaxed = zero;
    Pointer votes = spirv_element(m, sh->exchange, zero);
    DO(m, SpvOpAtomicStore, votes.id, scope, relaxed, zero);
    shader_barrier(sh);
    SpvId vote = VALUE(m, SpvOpSelect, SCH_U32, condition, spirv_constant(m, SCH_U32, 1), zero);
    VALUE(m, SpvOpAtomicOr, SCH_U32, votes.id, scope, relaxed, vote);
    shader_barrier(sh);
    SpvId result = spirv_load(m, votes);
    shader_barrier(sh);
    return VALUE(m, SpvOpINotEqual, SCH_BOOL, result, zero);
}

// The word of the thread `partner`, whose number differs from ours only in the bits of `distance`.
static SpvId shuffle_word(Shader *sh, SpvId word, SpvId partner, SpvId distance) {
    Spirv *m = sh->m;
    Pointer result = spirv_local(m, SCH_U32, word);
    SpvId branch =
        spirv_if(m, shader_compare(sh, OP_LT, SCH_U32, distance, sh->subgroup_lanes), WITH_ELSE);
    SpvId lane = VALUE(m, SpvOpUMod, SCH_U32, partner, sh->subgroup_lanes);
    SpvId scope = spirv_constant(m, SCH_U32, SpvScopeSubgroup);
    spirv_store(m, result, VALUE(m, SpvOpGroupNonUniformShuffle, SCH_U32, scope, word, lane));
    spirv_else(m, branch);
    spirv_store(m, spirv_element(m, sh->exchange, sh->thread), word);
    shader_barrier(sh);
    spirv_store(m, result, spirv_load(m, spirv_element(m, sh->exchange, partner)));
    shader_barrier(sh);
    spirv_end_if(m, branch);
    return spirv_load(m, result);
}

// Both sides of a shuffle are the thread's own cells, at fixed addresses. So an idle thread can
// take part, and keep what it had.
void shader_shuffle(Shader *sh, const Stmt *store) {
    Spirv *m = sh->m;
    Type type = store->exprs[0]->type;
    int mask = store->store.shuffle_mask;
    SpvId distance =
        spirv_constant(m, SCH_U32, (uint64_t)(mask ? mask : store->store.shuffle_lanes - 1));
    SpvId flipped = mask ? distance : VALUE(m, SpvOpBitwiseAnd, SCH_U32, sh->thread, distance);
    SpvId partner = VALUE(m, SpvOpBitwiseXor, SCH_U32, sh->thread, flipped);

    SpvId ours = shader_to_bits(sh, type, shader_expr(sh, store->exprs[1]));
    SpvId theirs = shuffle_word(sh, shader_resize(sh, ours, type, SCH_U32), partner, distance);
    theirs = shader_resize(sh, theirs, SCH_U32, stored_type(type));
    if (type_bits(type) == 64) {
        SpvId half = spirv_constant(m, SCH_U32, 32);
        SpvId high = VALUE(m, SpvOpShiftRightLogical, SCH_U64, ours, half);
        high = shuffle_word(sh, shader_resize(sh, high, SCH_U64, SCH_U32), partner, distance);
        high = VALUE(m, SpvOpShiftLeftLogical, SCH_U64, shader_resize(sh, high, SCH_U32, SCH_U64),
                     half);
        theirs = VALUE(m, SpvOpBitwiseOr, SCH_U64, theirs, high);
    }
    theirs = shader_from_bits(sh, type, theirs);
    if (sh->is_active)
        theirs =
            VALUE(m, SpvOpSelect, type, sh->is_active, theirs, shader_expr(sh, store->exprs[0]));
    shader_store(sh, store->exprs[0], theirs);
}
