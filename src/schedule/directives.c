// The public directives. Each copies its arguments into a Directive and adds it to the schedule.

#include "algo/builder.h"
#include "algo/typing.h"
#include "schedule/directive_table.h"

#include <string.h>

enum { MAX_NAMED_LOOPS = 64 };

static const SchStage no_stage;

// Nothing that is not in the pipeline can have a value. Runs on the caller's stack.
static void check_names_are_known(SchSchedule *schedule, Where where, const Term *root) {
    Arena *arena = &schedule->builder.arena;
    Map seen = {0};
    TermList pending = {0};
    APPEND(arena, &pending, root);
    while (pending.count) {
        const Term *term = pending.items[--pending.count];
        if (term->name && term->owner != &schedule->builder &&
            !map_get(&schedule->plan->program->scalars, term))
            fail(arena, where,
                 "'%s' is not part of the pipeline\n  help: add it with sch_include_scalar",
                 term->name);
        for (int i = 0; !term->name && i < term->count; i++)
            if (map_add(arena, &seen, term->args[i]))
                APPEND(arena, &pending, term->args[i]);
    }
}

static const Term *checked_factor(SchSchedule *schedule, Where where, SchOperand operand,
                                  bool is_condition) {
    Builder *builder = &schedule->builder;
    const Term *factor = is_condition ? operand_value(builder, where, operand)
                                      : operand_integer(builder, where, operand, "a factor");
    if (is_condition)
        check_condition(&builder->arena, where, factor);
    check_is_scalar(builder, where, factor,
                    is_condition ? "the condition of specialize" : "a factor");
    check_names_are_known(schedule, where, factor);
    return factor;
}

// What a row of the table asks of the arguments.
typedef struct Demands {
    unsigned kinds;     // a bit for each ArgumentKind that it has
    int first_new_loop; // the loops from here on are names to make
    int factors;        // how many there must be
    bool needs_name;    // of a new Func
} Demands;

static Demands find_demands(const DirectiveInfo *info, int loop_count) {
    Demands demands = {.first_new_loop = MAX_NAMED_LOOPS};
    for (int i = 0, loops = 0; info->arguments[i]; i++) {
        ArgumentKind kind = info->arguments[i];
        bool is_new = kind == ARGUMENT_NEW_LOOP || kind == ARGUMENT_NEW_FUNC_VARS;
        if (is_new && loops < demands.first_new_loop)
            demands.first_new_loop = loops;
        if (kind == ARGUMENT_TILING)
            demands.first_new_loop = demands.factors = loop_count / 2;
        loops += kind == ARGUMENT_LOOP || kind == ARGUMENT_NEW_LOOP;
        demands.kinds |= 1U << kind;
        demands.needs_name |=
            i < info->required && (kind == ARGUMENT_NEW_FUNC || kind == ARGUMENT_NEW_FUNC_VARS);
        demands.factors +=
            i < info->required && (kind == ARGUMENT_FACTOR || kind == ARGUMENT_CONDITION);
    }
    return demands;
}

static bool takes(Demands demands, ArgumentKind kind) {
    return demands.kinds >> kind & 1;
}

static NameList copy_loops(Builder *builder, const Directive *directive, Demands demands,
                           const DirectiveArguments *given) {
    Arena *arena = &builder->arena;
    Where where = directive->where;
    const DirectiveInfo *info = directive_info(directive->kind);
    check_count(builder, where, given->loops, given->loop_count, MAX_NAMED_LOOPS, "loops");
    if (!given->loop_count && takes(demands, ARGUMENT_TILING))
        fail(arena, where, "%s has one, two or three dimensions", info->name);
    if (!given->loop_count && info->arguments[0] == ARGUMENT_MORE_LOOPS)
        fail(arena, where, "%s names nothing", info->name);
    NameList loops = {0};
    for (int i = 0; i < given->loop_count; i++) {
        const char *loop = given->loops[i];
        if (!loop)
            fail(arena, where, "a loop in %s is a null handle or name", info->name);
        // A part of a loop may keep the name of the whole, even one such as x.lanes.
        bool keeps_name = !directive->new_func && strcmp(loop, given->loops[0]) == 0;
        bool is_new = i >= demands.first_new_loop && !keeps_name;
        APPEND(arena, &loops,
               is_new ? checked_name(builder, where, loop, "a loop") : format(arena, "%s", loop));
    }
    return loops;
}

static Directive copy_arguments(const StageName *stage, Where where, DirectiveKind kind,
                                const DirectiveArguments *given) {
    Builder *builder = &stage->schedule->builder;
    Arena *arena = &builder->arena;
    Demands demands = find_demands(directive_info(kind), given->loop_count);
    Directive directive = {.kind = kind,
                           .where = where,
                           .stage = *stage,
                           .tail = given->tail,
                           .memory = given->memory,
                           .instruction = given->instruction};
    if (takes(demands, ARGUMENT_MEMORY) && !memory_name(given->memory))
        fail(arena, where, "%d is not a SchMemory", (int)given->memory);
    if (takes(demands, ARGUMENT_INSTRUCTION) && !instruction_name(given->instruction))
        fail(arena, where, "%d is not a SchInstruction", (int)given->instruction);
    if (!tail_name(given->tail))
        fail(arena, where, "%d is not a SchTail", (int)given->tail);

    if (takes(demands, ARGUMENT_CONSUMER)) {
        const StageName *consumer = given->consumer.id;
        if (!consumer || consumer->schedule != stage->schedule)
            fail(arena, where, "the other stage in %s is %s", directive_name(kind),
                 consumer ? "of another schedule" : "a null handle");
        directive.consumer = *consumer;
    }
    if (demands.needs_name || given->new_func)
        directive.new_func = checked_name(builder, where, given->new_func, "a Func");
    directive.loops = copy_loops(builder, &directive, demands, given);
    for (int i = 0; i < MAX_FACTORS; i++)
        if (i < demands.factors || given->factors[i].kind != SCH_OPERAND_NONE)
            directive.factors[i] = checked_factor(stage->schedule, where, given->factors[i],
                                                  takes(demands, ARGUMENT_CONDITION));
    return directive;
}

SchStage record_directive(SchWhere where, SchStage stage, DirectiveKind kind,
                          DirectiveArguments given) {
    const StageName *name = stage.id;
    Builder *builder = name ? schedule_builder(name->schedule) : NULL;
    ENTER_BUILDER(builder, no_stage);
    Directive directive = copy_arguments(name, builder_where(builder, where), kind, &given);
    schedule_add(name->schedule, directive);
    return directive.new_func ? schedule_stage(name->schedule, directive.new_func, SCH_PURE)
                              : no_stage;
}

// The public functions

#define ADD(stage, kind, ...) \
    record_directive(where, stage, kind, (DirectiveArguments){__VA_ARGS__})
#define LOOPS(...) \
    .loops = (const char *[]){__VA_ARGS__}, .loop_count = COUNT(((const char *[]){__VA_ARGS__}))
#define NO_ARGUMENTS .loops = NULL

void sch_split_fn(SchWhere where, SchStage stage, const char *loop, const char *outer,
                  const char *inner, SchOperand factor, SchTail tail) {
    ADD(stage, DIRECTIVE_SPLIT, LOOPS(loop, outer, inner), .factors = {factor}, .tail = tail);
}

void sch_tile_fn(SchWhere where, SchStage stage, const char *y, const char *x, const char *y_inner,
                 const char *x_inner, SchOperand y_factor, SchOperand x_factor, SchTail tail) {
    ADD(stage, DIRECTIVE_TILE, LOOPS(y, x, y_inner, x_inner), .factors = {y_factor, x_factor},
        .tail = tail);
}

void sch_fuse_fn(SchWhere where, SchStage stage, const char *outer, const char *inner,
                 const char *fused) {
    ADD(stage, DIRECTIVE_FUSE, LOOPS(outer, inner, fused));
}

void sch_skew_fn(SchWhere where, SchStage stage, const char *loop, const char *by_loop,
                 SchOperand factor) {
    ADD(stage, DIRECTIVE_SKEW, LOOPS(loop, by_loop), .factors = {factor});
}

void sch_reorder_fn(SchWhere where, SchStage stage, const char *const *loops, int count) {
    ADD(stage, DIRECTIVE_REORDER, .loops = loops, .loop_count = count);
}

void sch_vectorize_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor) {
    ADD(stage, DIRECTIVE_VECTORIZE, LOOPS(loop), .factors = {factor});
}

void sch_unroll_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor) {
    ADD(stage, DIRECTIVE_UNROLL, LOOPS(loop), .factors = {factor});
}

void sch_parallel_fn(SchWhere where, SchStage stage, const char *loop, SchOperand grain) {
    ADD(stage, DIRECTIVE_PARALLEL, LOOPS(loop), .factors = {grain});
}

void sch_tensorize_fn(SchWhere where, SchStage stage, SchInstruction instruction,
                      const char *const *loops, int count) {
    ADD(stage, DIRECTIVE_TENSORIZE, .loops = loops, .loop_count = count,
        .instruction = instruction);
}

void sch_gpu_blocks_fn(SchWhere where, SchStage stage, const char *const *loops, int count) {
    ADD(stage, DIRECTIVE_GPU_BLOCKS, .loops = loops, .loop_count = count);
}

void sch_gpu_threads_fn(SchWhere where, SchStage stage, const char *const *loops, int count) {
    ADD(stage, DIRECTIVE_GPU_THREADS, .loops = loops, .loop_count = count);
}

void sch_gpu_tile_fn(SchWhere where, SchStage stage, int rank, const char *z, const char *y,
                     const char *x, const char *z_inner, const char *y_inner, const char *x_inner,
                     SchOperand z_factor, SchOperand y_factor, SchOperand x_factor) {
    const char *outer[] = {z, y, x}, *inner[] = {z_inner, y_inner, x_inner}, *loops[6];
    const SchOperand factors[] = {z_factor, y_factor, x_factor};
    rank = rank >= 1 && rank <= 3 ? rank : 0;
    DirectiveArguments given = {.loops = loops, .loop_count = 2 * rank};
    for (int i = 0; i < rank; i++) {
        loops[i] = outer[3 - rank + i];
        loops[rank + i] = inner[3 - rank + i];
        given.factors[i] = factors[3 - rank + i];
    }
    record_directive(where, stage, DIRECTIVE_GPU_TILE, given);
}

void sch_gpu_lanes_fn(SchWhere where, SchStage stage, const char *loop, SchOperand factor) {
    ADD(stage, DIRECTIVE_GPU_LANES, LOOPS(loop), .factors = {factor});
}

void sch_swizzle_storage_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_SWIZZLE_STORAGE, NO_ARGUMENTS);
}

void sch_multibuffer_fn(SchWhere where, SchStage func, SchOperand n) {
    ADD(func, DIRECTIVE_MULTIBUFFER, .factors = {n});
}

void sch_compute_ahead_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_COMPUTE_AHEAD, NO_ARGUMENTS);
}

void sch_compute_root_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_COMPUTE_ROOT, NO_ARGUMENTS);
}

void sch_compute_at_fn(SchWhere where, SchStage func, SchStage consumer, const char *loop) {
    ADD(func, DIRECTIVE_COMPUTE_AT, .consumer = consumer, LOOPS(loop));
}

void sch_compute_with_fn(SchWhere where, SchStage stage, SchStage other, const char *loop) {
    ADD(stage, DIRECTIVE_COMPUTE_WITH, .consumer = other, LOOPS(loop));
}

void sch_inline_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_INLINE, NO_ARGUMENTS);
}

SchStage sch_cache_read_fn(SchWhere where, SchStage source, SchStage consumer, const char *name,
                           const char *const *vars, int count) {
    return ADD(source, DIRECTIVE_CACHE_READ, .consumer = consumer, .new_func = name, .loops = vars,
               .loop_count = count);
}

SchStage sch_widen_fn(SchWhere where, SchStage source, SchStage consumer, const char *name,
                      const char *const *vars, int count) {
    return ADD(source, DIRECTIVE_WIDEN, .consumer = consumer, .new_func = name, .loops = vars,
               .loop_count = count);
}

SchStage sch_cache_write_fn(SchWhere where, SchStage func, const char *name) {
    return ADD(func, DIRECTIVE_CACHE_WRITE, .new_func = name);
}

SchStage sch_clone_in_fn(SchWhere where, SchStage func, SchStage consumer, const char *name) {
    return ADD(func, DIRECTIVE_CLONE_IN, .consumer = consumer, .new_func = name);
}

SchStage sch_peel_fn(SchWhere where, SchStage stage, const char *loop, SchOperand n,
                     const char *name) {
    return ADD(stage, DIRECTIVE_PEEL, .new_func = name, LOOPS(loop), .factors = {n});
}

void sch_expand_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_EXPAND, NO_ARGUMENTS);
}

SchStage sch_join_fn(SchWhere where, SchStage first, const char *name, const char *const *others,
                     int count) {
    return ADD(first, DIRECTIVE_JOIN, .new_func = name, .loops = others, .loop_count = count);
}

SchStage sch_tabulate_fn(SchWhere where, SchStage stage, const char *name,
                         const char *const *variables, int count) {
    return ADD(stage, DIRECTIVE_TABULATE, .new_func = name, .loops = variables,
               .loop_count = count);
}

SchStage sch_polyphase_fn(SchWhere where, SchStage func, const char *var, const char *phase,
                          SchOperand period, const char *name) {
    return ADD(func, DIRECTIVE_POLYPHASE, .new_func = name, LOOPS(var, phase), .factors = {period});
}

SchStage sch_presum_fn(SchWhere where, SchStage stage, const char *name) {
    return ADD(stage, DIRECTIVE_PRESUM, .new_func = name);
}

SchStage sch_rebase_fn(SchWhere where, SchStage stage, const char *var) {
    return ADD(stage, DIRECTIVE_REBASE, LOOPS(var));
}

SchStage sch_separate_fn(SchWhere where, SchStage stage, const char *var, const char *name) {
    return ADD(stage, DIRECTIVE_SEPARATE, .new_func = name, LOOPS(var));
}

SchStage sch_coarsen_fn(SchWhere where, SchStage stage, const char *var, SchOperand size,
                        const char *name) {
    return ADD(stage, DIRECTIVE_COARSEN, .new_func = name, LOOPS(var), .factors = {size});
}

SchStage sch_winograd_fn(SchWhere where, SchStage stage, const char *name, const char *const *taps,
                         int count) {
    return ADD(stage, DIRECTIVE_WINOGRAD, .new_func = name, .loops = taps, .loop_count = count);
}

SchStage sch_narrow_fn(SchWhere where, SchStage func, const char *name) {
    return ADD(func, DIRECTIVE_NARROW, .new_func = name);
}

SchStage sch_mirror_fn(SchWhere where, SchStage func, const char *row, const char *column,
                       const char *name) {
    return ADD(func, DIRECTIVE_MIRROR, .new_func = name, LOOPS(row, column));
}

SchStage sch_scatter_fn(SchWhere where, SchStage stage, const char *variable) {
    return ADD(stage, DIRECTIVE_SCATTER, LOOPS(variable));
}

SchStage sch_running_fn(SchWhere where, SchStage stage, const char *variable, const char *name) {
    return ADD(stage, DIRECTIVE_RUNNING, .new_func = name, LOOPS(variable));
}

SchStage sch_lookup_fn(SchWhere where, SchStage stage, const char *name) {
    return ADD(stage, DIRECTIVE_LOOKUP, .new_func = name);
}

SchStage sch_record_fn(SchWhere where, SchStage func, const char *variable, const char *name) {
    return ADD(func, DIRECTIVE_RECORD, .new_func = name, LOOPS(variable));
}

void sch_tally_fn(SchWhere where, SchStage update) {
    ADD(update, DIRECTIVE_TALLY, NO_ARGUMENTS);
}

void sch_steps_first_fn(SchWhere where, SchStage recurrence, const char *variable) {
    ADD(recurrence, DIRECTIVE_STEPS_FIRST, LOOPS(variable));
}

void sch_as_update_fn(SchWhere where, SchStage recurrence) {
    ADD(recurrence, DIRECTIVE_AS_UPDATE, NO_ARGUMENTS);
}

SchStage sch_trim_fn(SchWhere where, SchStage stage, const char *name) {
    ADD(stage, DIRECTIVE_TRIM, .new_func = name);
    return stage;
}

SchStage sch_rfactor_fn(SchWhere where, SchStage stage, const char *loop, const char *var,
                        const char *name) {
    return ADD(stage, DIRECTIVE_RFACTOR, .new_func = name, LOOPS(loop, var));
}

SchStage sch_online_fn(SchWhere where, SchStage first, const char *loop, const char *chunk,
                       SchOperand size, const char *name, const char *const *others, int count) {
    const char *names[MAX_NAMED_LOOPS] = {loop, chunk};
    bool fits = count >= 0 && count <= MAX_NAMED_LOOPS - 2;
    for (int i = 0; fits && others && i < count; i++)
        names[i + 2] = others[i];
    return ADD(first, DIRECTIVE_ONLINE, .new_func = name, .loops = names,
               .loop_count = fits        ? count + 2
                             : count < 0 ? count
                                         : MAX_NAMED_LOOPS + 1,
               .factors = {size});
}

void sch_atomic_fn(SchWhere where, SchStage stage) {
    ADD(stage, DIRECTIVE_ATOMIC, NO_ARGUMENTS);
}

void sch_specialize_fn(SchWhere where, SchStage stage, SchOperand condition) {
    ADD(stage, DIRECTIVE_SPECIALIZE, .factors = {condition});
}

SchStage sch_specialize_as_fn(SchWhere where, SchStage stage, SchOperand condition,
                              const char *name) {
    return ADD(stage, DIRECTIVE_SPECIALIZE, .factors = {condition}, .new_func = name ? name : "");
}

void sch_prefetch_fn(SchWhere where, SchStage stage, SchStage source, const char *loop,
                     SchOperand distance, const char *inner) {
    ADD(stage, DIRECTIVE_PREFETCH, .consumer = source, .loops = (const char *[]){loop, inner},
        .loop_count = inner ? 2 : 1, .factors = {distance});
}

void sch_trace_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_TRACE, NO_ARGUMENTS);
}

void sch_store_root_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_STORE_ROOT, NO_ARGUMENTS);
}

void sch_store_at_fn(SchWhere where, SchStage func, SchStage consumer, const char *loop) {
    ADD(func, DIRECTIVE_STORE_AT, .consumer = consumer, LOOPS(loop));
}

void sch_hoist_storage_root_fn(SchWhere where, SchStage func) {
    ADD(func, DIRECTIVE_HOIST_STORAGE_ROOT, NO_ARGUMENTS);
}

void sch_hoist_storage_fn(SchWhere where, SchStage func, SchStage consumer, const char *loop) {
    ADD(func, DIRECTIVE_HOIST_STORAGE, .consumer = consumer, LOOPS(loop));
}

void sch_store_in_fn(SchWhere where, SchStage func, SchMemory memory) {
    ADD(func, DIRECTIVE_STORE_IN, .memory = memory);
}

void sch_bound_fn(SchWhere where, SchStage func, const char *dimension, SchOperand lo,
                  SchOperand hi) {
    ADD(func, DIRECTIVE_BOUND, LOOPS(dimension), .factors = {lo, hi});
}

void sch_fold_storage_fn(SchWhere where, SchStage func, const char *dimension, SchOperand n) {
    ADD(func, DIRECTIVE_FOLD_STORAGE, LOOPS(dimension), .factors = {n});
}

void sch_align_storage_fn(SchWhere where, SchStage func, const char *dimension, SchOperand n) {
    ADD(func, DIRECTIVE_ALIGN_STORAGE, LOOPS(dimension), .factors = {n});
}

void sch_split_storage_fn(SchWhere where, SchStage func, const char *dimension, const char *outer,
                          const char *inner, SchOperand n) {
    ADD(func, DIRECTIVE_SPLIT_STORAGE, LOOPS(dimension, outer, inner), .factors = {n});
}

void sch_reorder_storage_fn(SchWhere where, SchStage func, const char *const *dimensions,
                            int count) {
    ADD(func, DIRECTIVE_REORDER_STORAGE, .loops = dimensions, .loop_count = count);
}
