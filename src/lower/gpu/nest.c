// Checks which of a GPU's loops lie in which, numbers their threads, and begins a kernel at the
// outermost.
//
//     block x in 0..N / 64:          launch N / 64, 1, 1 blocks:
//       thread t in 0..64: ...   =>    block x in 0..N / 64:
//                                        thread t in 0..64: ...

#include "lower/gpu/nest.h"

enum { MAX_COPIES = 8 };

// What the loops around a statement make of it.
typedef struct GpuPlace {
    const StagePlan *kernel;   // whose launch it is in, or NULL on the host
    const StagePlan *threaded; // whose thread loop it is in, or NULL
    int threads;               // of that stage
    int idle_lanes;            // that stage's lanes, until a loop over them is open
    const Loop *cpu_loop;      // a parallel or vectorized loop around it
} GpuPlace;

static _Noreturn void refuse_loop(const Domain *domain, const Loop *loop, const char *note,
                                  const char *help) {
    Arena *arena = domain->regions->lw->ir->arena;
    fail(arena, loop->kind_directive->where,
         "cannot apply %s to loop '%s' of %s\n  note: %s\n  help: %s",
         directive_name(loop->kind_directive->kind), loop->name,
         stage_name(arena, domain->plan->stage), note, help);
}

// How many threads the stage's loops take that vary faster than (level, axis). Lanes are fastest.
static int64_t threads_below(const Domain *domain, GpuLevel level, int axis) {
    int64_t threads = 1, in_each_iteration = 1;
    for (int i = 0; i < domain->plan->loops.count; i++) {
        const Loop *loop = domain->loops[i].loop;
        if (is_mma_loop(loop) || loop->replicas)
            in_each_iteration = loop->replicas ? loop->replicas : MMA_LANES;
        if (loop->gpu >= GPU_THREADS &&
            (loop->gpu > level || (loop->gpu == level && loop->axis < axis)))
            threads = (int64_t)wide_min(
                (Wide)threads * wide_max(constant_term(domain->loops[i].end), 1), INT32_MAX);
    }
    return threads * in_each_iteration;
}

static int count_threads(const Domain *domain, const Loop *loop) {
    int64_t threads = threads_below(domain, GPU_BLOCKS, 0),
            lanes = threads_below(domain, GPU_THREADS, 0);
    Arena *arena = domain->regions->lw->ir->arena;
    const Gpu *gpu = domain->regions->lw->target.gpu;
    if (loop->gpu == GPU_LANES && (lanes < 2 || lanes > gpu->warp_lanes || lanes & (lanes - 1)))
        refuse_loop(domain, loop, format(arena, "it has %lld iterations", (long long)lanes),
                    format(arena, "give a power of two from 2 to %d", gpu->warp_lanes));
    if (threads > gpu->most_threads)
        refuse_loop(domain, loop,
                    format(arena,
                           "the stage would have %lld threads in a block, and the limit is %d",
                           (long long)threads, gpu->most_threads),
                    "use smaller factors");
    return (int)threads;
}

// Each thread has its own copy of a Func that is computed in a thread loop, so only a reduction,
// whose result all the lanes get, can be shared out there.
static void check_inside_threads(GpuPlace place, const Domain *domain, const Loop *loop,
                                 int threads) {
    Arena *arena = domain->regions->lw->ir->arena;
    const char *outer = stage_name(arena, place.threaded->stage);
    if (loop->gpu != GPU_LANES || threads != threads_below(domain, GPU_LANES, loop->axis + 1) ||
        loop->variables & (addressing_variables(domain->regions->lw->ir, domain->plan->stage) |
                           ~domain->plan->ordered))
        refuse_loop(
            domain, loop, format(arena, "it is inside a thread loop of %s", outer),
            "compute it at a block loop; in a thread, only a reduction loop can have lanes");
    if (threads > place.idle_lanes)
        refuse_loop(domain, loop,
                    format(arena, "it needs %d lanes, and %s has %d free there", threads, outer,
                           place.idle_lanes),
                    "give that stage as many with gpu_lanes, further in");
}

static const Loop *replicated_loop(const StagePlan *plan) {
    for (int i = 0; i < plan->loops.count; i++)
        if (plan->loops.items[i]->replicas)
            return plan->loops.items[i];
    return NULL;
}

int count_replicas(Plan *plan, const Function *function) {
    const Loop *loop = replicated_loop(stage_plan(plan, function->stages.items[0]));
    return loop ? loop->replicas : 0;
}

// Every stage must leave the same value in all the lanes that hold an element.
static void check_replicas(GpuPlace place, const Domain *domain) {
    Plan *plan = domain->regions->lw->plan;
    const Function *function = domain->plan->stage->function;
    const FunctionPlan *own = function_plan(plan, function);
    const Loop *loop = replicated_loop(domain->plan);
    int replicas = count_replicas(plan, function);
    if (loop && !(replicas && place.kernel && !own->store && own->memory &&
                  own->memory->memory == SCH_MEMORY_REGISTER))
        refuse_loop(domain, loop,
                    "with one loop, a fragment keeps a copy of a row in each of 4 lanes",
                    "compute it at a block loop, with store_in(register), and give its pure "
                    "definition that layout");
    int shuffled = shuffled_loop(domain->regions->lw->ir, domain->plan);
    bool merges_in_replicas = shuffled >= 0 && domain->loops[shuffled].loop->axis == 0 &&
                              constant_term(domain->loops[shuffled].end) == replicas;
    if (replicas && (domain->plan->atomic || !(loop || merges_in_replicas)))
        fail(domain->regions->lw->ir->arena, own->memory->where,
             "cannot store '%s' in registers\n  note: %s does not update all 4 copies of a row\n"
             "  help: give it tensorize(fragment, ...) too, with a reduction loop for any columns",
             function->name, stage_name(domain->regions->lw->ir->arena, domain->plan->stage));
}

// Returns the place inside the loop, and fills in the GPU's fields of its statement.
static GpuPlace enter_gpu_loop(GpuPlace place, const Domain *domain, int position, Stmt *style) {
    Arena *arena = domain->regions->lw->ir->arena;
    const Loop *loop = domain->loops[position].loop;
    if (!loop->gpu && !is_mma_loop(loop)) {
        if (place.kernel && (loop->kind == LOOP_PARALLEL ||
                             (loop->kind_directive && loop->kind_directive->instruction &&
                              loop->kind_directive->instruction < SCH_MMA)))
            refuse_loop(domain, loop,
                        format(arena, "that is for a CPU, and it is in the GPU kernel of %s",
                               stage_name(arena, place.kernel->stage)),
                        "use gpu_threads or unroll");
        place.cpu_loop =
            loop->kind == LOOP_PARALLEL || loop->kind == LOOP_VECTOR ? loop : place.cpu_loop;
        return place;
    }
    if (place.cpu_loop)
        refuse_loop(domain, loop,
                    format(arena, "it is inside the %s loop '%s'",
                           place.cpu_loop->kind == LOOP_VECTOR ? "vectorized" : "parallel",
                           place.cpu_loop->name),
                    "make that loop serial, or move it further in");
    place.kernel = place.kernel ? place.kernel : domain->plan;
    if (loop->gpu == GPU_BLOCKS) {
        if (place.kernel != domain->plan)
            refuse_loop(domain, loop,
                        format(arena, "it is inside the kernel of %s",
                               stage_name(arena, place.kernel->stage)),
                        "give it thread loops alone, or compute it at the root");
        style->loop.block_axis = loop->axis;
        return place;
    }

    int threads = count_threads(domain, loop);
    if (!place.threaded)
        place = (GpuPlace){place.kernel, domain->plan, threads,
                           (int)threads_below(domain, GPU_THREADS, 0), NULL};
    else if (place.threaded != domain->plan)
        check_inside_threads(place, domain, loop, threads);
    place.idle_lanes = loop->gpu == GPU_THREADS ? place.idle_lanes : 0;
    style->loop.threads = place.threads;
    style->loop.thread_stride = threads_below(domain, loop->gpu, loop->axis);
    return place;
}

static const Stmt *make_launch(const Domain *domain, const Stmt *loops) {
    Ir *ir = domain->regions->lw->ir;
    const Expr *one = index_constant(ir, 1), *blocks[] = {one, one, one};
    Where where = {0};
    for (int i = domain->plan->loops.count; i-- > 0;) {
        const Loop *loop = domain->loops[i].loop;
        if (loop->gpu == GPU_BLOCKS)
            blocks[loop->axis] = domain->loops[i].end;
        where = loop->gpu || is_mma_loop(loop) ? loop->kind_directive->where : where;
    }
    return make_stmt(
        ir, &(Stmt){.kind = STMT_LAUNCH,
                    .exprs = blocks,
                    .expr_count = 3,
                    .children = &loops,
                    .child_count = 1,
                    .where = where,
                    .launch.may_approximate = domain->regions->lw->plan->math == SCH_MATH_FAST,
                    .launch.label = stage_name(ir->arena, domain->plan->stage)});
}

typedef struct Launching {
    Walk walk;
    GpuPlace place;
} Launching;

static const Stmt *visit(void *pass, const Stmt *s) {
    Launching inside = *(Launching *)pass;
    if (s->kind == STMT_STAGE)
        check_replicas(inside.place, s->stage.domain);
    int position = loop_position(&inside.walk, s);
    if (position < 0)
        return walk_children(&inside.walk, s, visit);
    const Domain *domain = present_domain(&inside.walk);
    bool is_on_host = !inside.place.kernel;
    Stmt loop = *s;
    inside.place = enter_gpu_loop(inside.place, domain, position, &loop);
    s = walk_children(&inside.walk, make_stmt(inside.walk.lw->ir, &loop), visit);
    return is_on_host && inside.place.kernel ? make_launch(domain, s) : s;
}

const Stmt *add_launches(Lowering *lw, const Stmt *s) {
    return visit(&(Launching){.walk.lw = lw}, s);
}

static void describe_multibuffer(const Walk *walk, const Function *function, Stmt *allocation) {
    Plan *plan = walk->lw->plan;
    const FunctionPlan *own = function_plan(plan, function);
    int64_t copies = evaluate_factor(plan, own->multibuffer->factors[0], own->multibuffer);
    const char *note = copies < 2 || copies > MAX_COPIES ? "it needs from 2 to 8 copies"
                       : has_updates(function)           ? "it has updates"
                       : own->store ? "it is stored outside the loop that computes it"
                       : !walk->loop || !is_loop(walk->loop, LOOP_SERIAL)
                           ? "it is not computed at a serial loop"
                           : NULL;
    if (note)
        fail(walk->lw->ir->arena, own->multibuffer->where,
             "cannot multibuffer '%s'\n  note: %s\n"
             "  help: apply it to a cache_read copy that is computed at a serial loop of a block",
             function->name, note);
    allocation->allocation.copies = (int)copies;
    allocation->allocation.pipelined = walk->loop->variable;
}

void describe_gpu_storage(const Walk *walk, const Function *function, Stmt *allocation) {
    const FunctionPlan *own = function_plan(walk->lw->plan, function);
    const Directive *shared = own->multibuffer ? own->multibuffer : own->swizzle;
    allocation->allocation.replicas = count_replicas(walk->lw->plan, function);
    if (!shared)
        return;
    if (allocation->allocation.memory && allocation->allocation.memory != SCH_MEMORY_SHARED)
        fail(walk->lw->ir->arena, shared->where,
             "cannot apply %s to '%s'\n  note: that is for shared memory\n  help: leave out "
             "store_in",
             directive_name(shared->kind), function->name);
    allocation->allocation.memory = SCH_MEMORY_SHARED;
    allocation->where = shared->where;
    allocation->allocation.is_swizzled = own->swizzle != NULL;
    if (own->multibuffer)
        describe_multibuffer(walk, function, allocation);
}
