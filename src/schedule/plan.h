// What a list of directives makes of a program: each stage's loops, and where each Func goes.

#ifndef SCHEDULE_PLAN_H
#define SCHEDULE_PLAN_H

#include "analysis/dependences.h"
#include "ir/stmt.h"
#include "ir/target.h"
#include "schedule/directive.h"

typedef LIST(const Directive *) DirectiveList;

// A loop that the stage has, or had before a split, a fuse or a skew. The first ones are its
// variables.
typedef struct Loop {
    int id; // counts from 0 within the stage
    const char *name;
    VariableSet variables; // that it came from
    bool is_reduction;
    bool has_factor_as_extent;
    LoopKind kind;
    GpuLevel gpu;
    int axis;     // among the stage's loops of that level; 0 varies fastest
    int replicas; // of a loop over lanes: how many neighbouring ones do each iteration; or 0
    const Directive *kind_directive;
} Loop;

static inline bool is_mma_loop(const Loop *loop) {
    return loop->kind == LOOP_UNROLLED && loop->kind_directive->instruction == SCH_MMA;
}

static inline bool is_cpu_parallel(const Loop *loop) {
    return loop->kind == LOOP_PARALLEL && !loop->gpu;
}

// The instruction that the loop's iterations are to become, or 0.
static inline SchInstruction instruction_of(const Loop *loop) {
    return loop->kind == LOOP_UNROLLED ? loop->kind_directive->instruction : 0;
}

typedef LIST(Loop *) LoopList;

typedef enum TransformKind {
    TRANSFORM_SPLIT, // whole = outer * factor + inner
    TRANSFORM_FUSE,  // whole = outer * (extent of inner) + inner
    TRANSFORM_SKEW,  // whole = inner - outer * factor, and `outer` stays a loop
} TransformKind;

typedef struct Transform {
    TransformKind kind;
    const Loop *whole, *outer, *inner;
    const Term *factor;
    const Directive *directive;
    int64_t fixed_factor; // in place of `factor`
} Transform;

typedef LIST(struct StagePlan *) StagePlanList;

typedef struct StagePlan {
    Stage *stage;
    LoopList all;   // by id
    LoopList loops; // the present ones, outermost first
    LIST(Transform) transforms;
    const Directive *first_directive, *last_reordering, *atomic;
    DirectiveList specializations, prefetches;
    const Directive *branch; // the specialize that made it, if it is a branch
    const Directive *compute_with;
    ExprList margins; // from trim: an iteration in which one is negative may be skipped

    // Set in lowering: see lower/nest/shared_loops.h.
    struct StagePlan *host;
    int shared_loops;      // how many of its first loops the host runs
    StagePlanList members; // of a host

    // Found by check_stage.
    VariableSet ordered;      // reduction variables whose iterations may touch the same element
    VariableSet on_left_side; // as written
    const Op *merges;         // for each member, how partial results combine; NULL if they cannot
} StagePlan;

// Where one Func is computed and stored. Each is the latest directive of its kind, or NULL.
typedef struct FunctionPlan {
    const Directive *compute, *store, *memory, *swizzle, *multibuffer, *first_storage_directive;
    const Directive *hoist, *trace;
    const Directive *bounds[SCH_MAX_RANK], *folds[SCH_MAX_RANK];
    DirectiveList layout; // split_storage, reorder_storage and align_storage
    bool is_staged_copy;
    bool is_kept;                         // for later consumers: see lower/nest/kept.c
    const struct Bundle *bundle;          // see lower/nest/shared_loops.h
    bool is_scaled_down, has_f16_weights; // from online: see online_range.c
    const unsigned *repeats; // from online, by member: the dimensions that it does not vary along
} FunctionPlan;

typedef struct Plan {
    Program *program;
    Map stages;    // Stage to StagePlan
    Map functions; // Function to FunctionPlan
    Map branches;  // StagePlan, by name
    // Until a compile gives these, every factor counts as 2.
    bool has_factors;
    SchMath math;
    bool is_for_gpu;
} Plan;

// Fails if the directive names something that is not there. Whatever depends on factors, the math
// mode or later directives waits for the compile.
void apply_directive(Plan *plan, const Directive *directive);

StagePlan *stage_plan(Plan *plan, Stage *stage);
FunctionPlan *function_plan(Plan *plan, const Function *function);
bool is_ahead(Plan *plan, const Function *function);
// A Func that is substituted into its consumers, and so has no loops and no storage.
bool is_substituted(Plan *plan, const Function *function);
// A Func that has loops of its own.
bool is_realized(Plan *plan, const Function *function);
bool has_skew(const StagePlan *stage);
bool has_pad_tail(const StagePlan *stage);
// By Function.id: what is computed or read ahead, or else in the rest of a run.
const bool *functions_in_phase(Plan *plan, bool is_ahead_phase, bool counts_check_passes);
// Adds it to `stage->all`.
Loop *new_loop(Arena *arena, StagePlan *stage, Loop shape);
Function *find_function(const Plan *plan, Where where, const char *name);
Stage *find_stage(const Plan *plan, Where where, StageName name);
// The same, or a branch.
StagePlan *find_stage_plan(Plan *plan, Where where, StageName name);
// "f.update(0)", or "the branch wide".
const char *plan_name(Arena *arena, const StagePlan *stage);
// The position of a present loop.
int find_loop(const Plan *plan, const StagePlan *stage, Where where, const char *name);
NameList loop_names(Arena *arena, const StagePlan *stage);
// compute_root, compute_at and their kin.
void apply_placement(Plan *plan, const Directive *directive);
_Noreturn void refuse_on_callers_buffer(Arena *arena, const Directive *directive,
                                        const Function *function);

// In branches.c.

// NULL if `name` is no branch's, or is NULL.
StagePlan *find_branch(const Plan *plan, const char *name);
// Gives a specialize with a name its own copy of the stage's loops.
void add_branch(Plan *plan, const StagePlan *stage, const Directive *specialize);
// The stage's own plan, and then those of its branches and of theirs.
StagePlanList plan_and_branches(Plan *plan, Stage *stage);

// In externs.c. Refuses what a C function could not follow.
void check_directive_near_extern(Plan *plan, const Directive *directive, const Function *function);

// In rewrites/. They rewrite the program.
void check_new_func_name(const Plan *plan, const Directive *directive);
void apply_cache_read(Plan *plan, const Directive *directive);
void apply_widen(Plan *plan, const Directive *directive);
void apply_cache_write(Plan *plan, const Directive *directive);
void apply_clone_in(Plan *plan, const Directive *directive);
void apply_peel(Plan *plan, const Directive *directive);
void apply_expand(Plan *plan, const Directive *directive);
void apply_join(Plan *plan, const Directive *directive);
void apply_tabulate(Plan *plan, const Directive *directive);
void apply_polyphase(Plan *plan, const Directive *directive);
void apply_presum(Plan *plan, const Directive *directive);
void apply_rebase(Plan *plan, const Directive *directive);
void apply_separate(Plan *plan, const Directive *directive);
void apply_coarsen(Plan *plan, const Directive *directive);
void apply_winograd(Plan *plan, const Directive *directive);
void apply_narrow(Plan *plan, const Directive *directive);
void apply_mirror(Plan *plan, const Directive *directive);
void apply_scatter(Plan *plan, const Directive *directive);
void apply_running(Plan *plan, const Directive *directive);
void apply_lookup(Plan *plan, const Directive *directive);
void apply_record(Plan *plan, const Directive *directive);
void apply_tally(Plan *plan, const Directive *directive);
void apply_steps_first(Plan *plan, const Directive *directive);
void apply_as_update(Plan *plan, const Directive *directive);
void apply_trim(Plan *plan, const Directive *directive);
void apply_rfactor(Plan *plan, const Directive *directive);
void apply_online(Plan *plan, const Directive *directive);

// In legality.c, and for raw expressions.

// Refuses loops that could change the stage's answer.
void check_stage(Plan *plan, StagePlan *stage);
// StagePlan.merges, without judging the loops.
const Op *find_stage_merges(Plan *plan, StagePlan *stage);

typedef struct Reduction {
    const Op *ops;     // for each member; of a selection, OP_MIN or OP_MAX for the first
    bool is_selection; // an argmin or argmax
    LoopList sequence; // the present reduction loops, in the order that the update was written in
} Reduction;
Reduction check_rfactor(Plan *plan, StagePlan *stage, const Loop *loop, const Directive *directive);
// Why regrouping this reduction could change more than its rounding, so that only the fast mode
// allows it; `note` is NULL if it could not. Lanes may hold an f16 sum, because they do so in f32.
typedef struct Hazard {
    const char *note, *help;
} Hazard;
Hazard regrouping_hazard(Op op, Type type, bool is_in_lanes);
// In rewrites/. Likewise, `note` is NULL if the directive may be given.
enum { MOST_EXPANDED_TERMS = 256 };
Hazard why_not_expanded(Plan *plan, const Function *function);
Hazard why_not_phased(Plan *plan, const Function *function, int dimension);
Hazard why_not_presummed(Plan *plan, Stage *stage);
Hazard why_not_rebased(Plan *plan, Stage *stage, int v);
// The variable's range without its clipping, if that has one length at every point; or NULL ends.
Range moving_window(Ir *ir, const Stage *stage, int v);
Hazard why_not_mirrored(Plan *plan, const Function *function, int first, int second);
Hazard why_not_scattered(Plan *plan, Stage *stage, int v);
Hazard why_not_running(Plan *plan, Stage *stage, int v);
Hazard why_not_narrowed(Plan *plan, const Function *function);
// What `narrow` would give a member of such a Func. It may be its own.
Type narrowed_type(Plan *plan, const Function *function, int member);
// The value that `op` leaves every other unchanged by.
const Expr *reduction_identity(Ir *ir, Op op, Type type);

// In factors.c.

// Gives the knobs, `vec` and `registers` their values for this compile.
void bind_factors(Plan *plan, const SchSchedule *schedule, const SchOptions *options,
                  Target target);
// A constant that is at least 1.
int64_t evaluate_factor(Plan *plan, const Term *factor, const Directive *directive);
// Of a split or a skew: an index that is at least 1. That of a `split` or a `tile` may depend on
// sizes and parameters.
const Expr *transform_factor(Plan *plan, const Transform *transform);
// Of an `online`; likewise.
const Expr *evaluate_chunk_size(Plan *plan, const Directive *online);
// The constants of a `bound`.
Range evaluate_bound(Plan *plan, const Directive *bound);
// Of a `specialize`; folded.
const Expr *evaluate_condition(Plan *plan, const Directive *specialize);

#endif
