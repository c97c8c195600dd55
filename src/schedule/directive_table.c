#include "schedule/directive_table.h"

#include "schedule/order.h"
#include "schedule/storage.h"

#define LOOP ARGUMENT_LOOP
#define NEW_LOOP ARGUMENT_NEW_LOOP
#define MORE_LOOPS ARGUMENT_MORE_LOOPS
#define FACTOR ARGUMENT_FACTOR
#define CONSUMER ARGUMENT_CONSUMER
#define NOTHING ARGUMENT_END

// clang-format off
static const DirectiveInfo directives[] = {
    [DIRECTIVE_SPLIT] = {"split", "loop, outer, inner, factor[, tail]",
        {LOOP, NEW_LOOP, NEW_LOOP, FACTOR, ARGUMENT_TAIL}, 4, .edit_loops = apply_split},
    [DIRECTIVE_TILE] = {"tile", "y, x, y_inner, x_inner, y_factor, x_factor[, tail]",
        {LOOP, LOOP, NEW_LOOP, NEW_LOOP, FACTOR, FACTOR, ARGUMENT_TAIL}, 6, .edit_loops = apply_tile},
    [DIRECTIVE_FUSE] = {"fuse", "outer, inner, fused",
        {LOOP, LOOP, NEW_LOOP}, 3, .edit_loops = apply_fuse},
    [DIRECTIVE_SKEW] = {"skew", "loop, by_loop, factor",
        {LOOP, LOOP, FACTOR}, 3, .edit_loops = apply_skew},
    [DIRECTIVE_REORDER] = {"reorder", "outermost, ..., innermost",
        {MORE_LOOPS}, 1, .edit_loops = apply_reorder},
    [DIRECTIVE_VECTORIZE] = {"vectorize", "loop[, factor]",
        {LOOP, FACTOR}, 1, .edit_loops = apply_vectorize},
    [DIRECTIVE_UNROLL] = {"unroll", "loop[, factor]",
        {LOOP, FACTOR}, 1, .edit_loops = apply_unroll},
    [DIRECTIVE_PARALLEL] = {"parallel", "loop[, iterations_per_task]",
        {LOOP, FACTOR}, 1, .edit_loops = apply_parallel},
    [DIRECTIVE_TENSORIZE] = {"tensorize", "instruction, loop, ...",
        {ARGUMENT_INSTRUCTION, MORE_LOOPS}, 2, .edit_loops = apply_tensorize},

    [DIRECTIVE_GPU_BLOCKS] = {"gpu_blocks", "[[z, ]y, ]x",
        {MORE_LOOPS}, 1, .edit_loops = apply_gpu_blocks, .needs_gpu = true},
    [DIRECTIVE_GPU_THREADS] = {"gpu_threads", "[[z, ]y, ]x",
        {MORE_LOOPS}, 1, .edit_loops = apply_gpu_threads, .needs_gpu = true},
    [DIRECTIVE_GPU_TILE] = {"gpu_tile", "one to three loops, their inner loops, their factors",
        {ARGUMENT_TILING}, 3, .edit_loops = apply_gpu_tile, .needs_gpu = true},
    [DIRECTIVE_GPU_LANES] = {"gpu_lanes", "loop[, factor]",
        {LOOP, FACTOR}, 1, .edit_loops = apply_gpu_lanes, .needs_gpu = true},

    [DIRECTIVE_COMPUTE_ROOT] = {"compute_root", "", {NOTHING}, 0, .apply = apply_placement},
    [DIRECTIVE_COMPUTE_AHEAD] = {"compute_ahead", "", {NOTHING}, 0, .apply = apply_placement},
    [DIRECTIVE_COMPUTE_AT] = {"compute_at", "consumer, loop",
        {CONSUMER, LOOP}, 2, .apply = apply_placement},
    [DIRECTIVE_COMPUTE_WITH] = {"compute_with", "stage, loop",
        {CONSUMER, LOOP}, 2, .edit_loops = apply_compute_with},
    [DIRECTIVE_INLINE] = {"inline", "", {NOTHING}, 0, .apply = apply_placement},

    [DIRECTIVE_CACHE_READ] = {"cache_read", "consumer, copy(variables)",
        {CONSUMER, ARGUMENT_NEW_FUNC_VARS}, 2, .apply = apply_cache_read},
    [DIRECTIVE_WIDEN] = {"widen", "consumer, copy(variables)",
        {CONSUMER, ARGUMENT_NEW_FUNC_VARS}, 2, .apply = apply_widen},
    [DIRECTIVE_CACHE_WRITE] = {"cache_write", "name",
        {ARGUMENT_NEW_FUNC}, 1, .apply = apply_cache_write},
    [DIRECTIVE_CLONE_IN] = {"clone_in", "consumer, name",
        {CONSUMER, ARGUMENT_NEW_FUNC}, 2, .apply = apply_clone_in},
    [DIRECTIVE_PEEL] = {"peel", "loop, tile_size, name",
        {LOOP, FACTOR, ARGUMENT_NEW_FUNC}, 3, .apply = apply_peel},
    [DIRECTIVE_EXPAND] = {"expand", "", {NOTHING}, 0, .apply = apply_expand},
    [DIRECTIVE_JOIN] = {"join", "name, other_func, ...",
        {ARGUMENT_NEW_FUNC, MORE_LOOPS}, 2, .apply = apply_join},
    [DIRECTIVE_TABULATE] = {"tabulate", "name, variable, ...",
        {ARGUMENT_NEW_FUNC, MORE_LOOPS}, 2, .apply = apply_tabulate},
    [DIRECTIVE_POLYPHASE] = {"polyphase", "variable, phase, period, name",
        {LOOP, NEW_LOOP, FACTOR, ARGUMENT_NEW_FUNC}, 4, .apply = apply_polyphase},
    [DIRECTIVE_PRESUM] = {"presum", "name", {ARGUMENT_NEW_FUNC}, 1, .apply = apply_presum,
        .needs_update = true},
    [DIRECTIVE_REBASE] = {"rebase", "variable", {LOOP}, 1, .apply = apply_rebase,
        .needs_update = true},
    [DIRECTIVE_SEPARATE] = {"separate", "variable, name",
        {LOOP, ARGUMENT_NEW_FUNC}, 2, .apply = apply_separate,
        .needs_update = true},
    [DIRECTIVE_COARSEN] = {"coarsen", "variable, size, name",
        {LOOP, FACTOR, ARGUMENT_NEW_FUNC}, 3, .apply = apply_coarsen,
        .needs_update = true},
    [DIRECTIVE_WINOGRAD] = {"winograd", "name, tap, ...",
        {ARGUMENT_NEW_FUNC, MORE_LOOPS}, 2, .apply = apply_winograd,
        .needs_update = true},
    [DIRECTIVE_NARROW] = {"narrow", "name", {ARGUMENT_NEW_FUNC}, 1, .apply = apply_narrow},
    [DIRECTIVE_MIRROR] = {"mirror", "row, column, name",
        {LOOP, LOOP, ARGUMENT_NEW_FUNC}, 3, .apply = apply_mirror},
    [DIRECTIVE_SCATTER] = {"scatter", "variable", {LOOP}, 1, .apply = apply_scatter,
        .needs_update = true},
    [DIRECTIVE_RUNNING] = {"running", "variable, name",
        {LOOP, ARGUMENT_NEW_FUNC}, 2, .apply = apply_running,
        .needs_update = true},
    [DIRECTIVE_LOOKUP] = {"lookup", "name", {ARGUMENT_NEW_FUNC}, 1, .apply = apply_lookup},
    [DIRECTIVE_RECORD] = {"record", "variable, name",
        {LOOP, ARGUMENT_NEW_FUNC}, 2, .apply = apply_record},
    [DIRECTIVE_TALLY] = {"tally", "", {NOTHING}, 0, .apply = apply_tally, .needs_update = true},
    [DIRECTIVE_AS_UPDATE] = {"as_update", "", {NOTHING}, 0, .apply = apply_as_update},
    [DIRECTIVE_STEPS_FIRST] = {"steps_first", "variable", {LOOP}, 1, .apply = apply_steps_first},
    [DIRECTIVE_TRIM] = {"trim", "name", {ARGUMENT_NEW_FUNC}, 1, .apply = apply_trim,
        .needs_update = true},
    [DIRECTIVE_RFACTOR] = {"rfactor", "loop, variable, name",
        {LOOP, NEW_LOOP, ARGUMENT_NEW_FUNC}, 3, .apply = apply_rfactor},
    [DIRECTIVE_ONLINE] = {"online", "loop, chunk, size, name[, other_reduction, ...]",
        {LOOP, NEW_LOOP, FACTOR, ARGUMENT_NEW_FUNC, MORE_LOOPS}, 4, .apply = apply_online},

    [DIRECTIVE_ATOMIC] = {"atomic", "", {NOTHING}, 0, .edit_loops = apply_atomic},
    [DIRECTIVE_SPECIALIZE] = {"specialize", "condition[, name]",
        {ARGUMENT_CONDITION, ARGUMENT_NEW_FUNC}, 1, .edit_loops = apply_specialize},
    [DIRECTIVE_PREFETCH] = {"prefetch", "source, loop, distance[, inner_loop]",
        {CONSUMER, LOOP, FACTOR, LOOP}, 3, .edit_loops = apply_prefetch},
    [DIRECTIVE_TRACE] = {"trace", "", {NOTHING}, 0, .apply = apply_trace},

    [DIRECTIVE_STORE_ROOT] = {"store_root", "", {NOTHING}, 0, .apply = apply_store_place},
    [DIRECTIVE_STORE_AT] = {"store_at", "consumer, loop",
        {CONSUMER, LOOP}, 2, .apply = apply_store_place},
    [DIRECTIVE_HOIST_STORAGE_ROOT] = {"hoist_storage_root", "",
        {NOTHING}, 0, .apply = apply_hoist_storage},
    [DIRECTIVE_HOIST_STORAGE] = {"hoist_storage", "consumer, loop",
        {CONSUMER, LOOP}, 2, .apply = apply_hoist_storage},
    [DIRECTIVE_STORE_IN] = {"store_in", "register|stack|heap|shared",
        {ARGUMENT_MEMORY}, 1, .apply = apply_store_in},
    [DIRECTIVE_BOUND] = {"bound", "dimension, lo, hi",
        {LOOP, FACTOR, FACTOR}, 3, .apply = apply_bound},
    [DIRECTIVE_FOLD_STORAGE] = {"fold_storage", "dimension, size",
        {LOOP, FACTOR}, 2, .apply = apply_fold_storage},
    [DIRECTIVE_SPLIT_STORAGE] = {"split_storage", "dimension, outer, inner, factor",
        {LOOP, NEW_LOOP, NEW_LOOP, FACTOR}, 4, .apply = apply_layout},
    [DIRECTIVE_REORDER_STORAGE] = {"reorder_storage", "outermost, ..., innermost",
        {MORE_LOOPS}, 1, .apply = apply_layout},
    [DIRECTIVE_ALIGN_STORAGE] = {"align_storage", "dimension, multiple",
        {LOOP, FACTOR}, 2, .apply = apply_layout},
    [DIRECTIVE_SWIZZLE_STORAGE] = {"swizzle_storage", "",
        {NOTHING}, 0, .apply = apply_swizzle_storage, .needs_gpu = true},
    [DIRECTIVE_MULTIBUFFER] = {"multibuffer", "copies",
        {FACTOR}, 1, .apply = apply_multibuffer, .needs_gpu = true},
};
// clang-format on

const DirectiveInfo *directive_info(DirectiveKind kind) {
    return (int)kind < COUNT(directives) ? &directives[kind] : NULL;
}

const char *directive_name(DirectiveKind kind) {
    return directives[kind].name;
}

bool is_gpu_directive(const Directive *directive) {
    return directives[directive->kind].needs_gpu || is_warp_instruction(directive->instruction) ||
           directive->memory == SCH_MEMORY_SHARED;
}

void apply_directive(Plan *plan, const Directive *directive) {
    const DirectiveInfo *info = &directives[directive->kind];
    const StagePlan *branch = info->edit_loops ? find_branch(plan, directive->stage.func) : NULL;
    const Function *function = branch
                                   ? branch->stage->function
                                   : find_function(plan, directive->where, directive->stage.func);
    if (function->cycle)
        check_directive_in_cycle(plan, directive, function);
    check_directive_near_extern(plan, directive, function);
    if (info->needs_update && directive->stage.update == SCH_PURE && has_updates(function))
        fail(plan->program->ir->arena, directive->where,
             "cannot apply %s to the first definition of '%s'\n  help: give it to the reduction, "
             "as in %s.update(0)",
             info->name, function->name, function->name);
    if (!info->edit_loops) {
        info->apply(plan, directive);
        return;
    }
    StagePlan *stage = find_stage_plan(plan, directive->where, directive->stage);
    if (!stage->first_directive)
        stage->first_directive = directive;
    info->edit_loops(&(Edit){plan, plan->program->ir->arena, stage, directive});
}

const char *tail_name(SchTail tail) {
    static const char *const names[] = {
        [SCH_TAIL_GUARD] = "guard", [SCH_TAIL_SHIFT] = "shift", [SCH_TAIL_PAD] = "pad"};
    return (unsigned)tail < (unsigned)COUNT(names) ? names[tail] : NULL;
}

const char *memory_name(SchMemory memory) {
    static const char *const names[] = {[SCH_MEMORY_REGISTER] = "register",
                                        [SCH_MEMORY_STACK] = "stack",
                                        [SCH_MEMORY_HEAP] = "heap",
                                        [SCH_MEMORY_SHARED] = "shared"};
    return (unsigned)memory < (unsigned)COUNT(names) ? names[memory] : NULL;
}

const char *instruction_name(SchInstruction instruction) {
    static const char *const names[] = {
        [SCH_DOT4] = "dot4", [SCH_DOT2] = "dot2", [SCH_MMA] = "mma", [SCH_FRAGMENT] = "fragment"};
    return (unsigned)instruction < (unsigned)COUNT(names) ? names[instruction] : NULL;
}
