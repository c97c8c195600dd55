// The driver: algorithm + schedule, to a loop nest, to an object, to a kernel.
//
// A compile replays the schedule's directives on its own copy of the algorithm, in its own arena,
// so it only reads the schedule and the context. The disk cache stands in for lowering and code
// generation; the entry checks and their messages always come from the present compile.

#include "compile/compile.h"

#include "analysis/prepare.h"
#include "compile/build.h"
#include "compile/cache_key.h"
#include "compile/profile.h"
#include "compile/request.h"
#include "compile/targets.h"
#include "interp/interp.h"
#include "runtime/call.h"
#include "runtime/launch.h"

#include <stdlib.h>
#include <string.h>

typedef enum Goal { GOAL_CHECK, GOAL_NEST, GOAL_LLVM, GOAL_ASSEMBLY, GOAL_PTX, GOAL_KERNEL } Goal;

typedef struct Compilation {
    const SchSchedule *schedule;
    const SchOptions *given_options;
    Goal goal;
    const char *last_pass;
    Loader *loader; // or NULL for the JIT
    UnitObserver *unit_observer;

    Arena arena;
    SchKernel *kernel;
    char *text; // malloc'd
} Compilation;

static void keep_text(Compilation *compilation, const char *text) {
    compilation->text = strdup(text);
    if (!compilation->text)
        arena_abandon(&compilation->arena, out_of_memory);
}

static void make_kernel(Compilation *compilation, Lowering *lw, const SchOptions *options,
                        const Cpu *cpu) {
    Arena *arena = &compilation->arena;
    SchKernel *kernel = compilation->kernel;
    bool uses_cache = !(options->flags & SCH_NO_DISK_CACHE) && !compilation->loader;
    Digest key = uses_cache ? cache_key(arena, compilation->schedule, options, cpu,
                                        (Toolchain){build_identity, llvm_version(arena)})
                            : (Digest){0};
    bool is_profiled = options->flags & SCH_PROFILE;
    Compiled compiled = {0};
    bool is_hit = uses_cache && read_from_cache(arena, key, &compiled);
    if (!is_hit)
        compiled = build_pipeline(
            lw, (BuildOptions){cpu, PRODUCT_CODE, compilation->loader ? CODE_BITCODE : CODE_OBJECT,
                               is_profiled, uses_cache});
    kernel->traits = compiled.traits;
    if (kernel->traits.device.kernel_count) {
        kernel->device_code = device_code_new(kernel->target);
        if (!kernel->device_code)
            arena_abandon(arena, out_of_memory);
    }
    add_promises(&kernel->signature, lw->plan, &kernel->arena);
    kernel->entry = compilation->loader
                        ? compilation->loader(&kernel->arena,
                                              link_parts(arena, compiled.parts, cpu, CODE_OBJECT))
                        : load_objects(&kernel->arena, compiled.parts);
    if (is_profiled)
        profile_kernel(kernel, lw->program, compiled.probes);
    // LLVM may have objected without ending the compile.
    if (uses_cache && !is_hit && !arena->error)
        write_to_cache(key, &compiled);
}

static void show_ptx(Compilation *compilation, Lowering *lw) {
    const Stmt *nest = lower(lw);
    if (!lw->device.kernel_count)
        fail_as(&compilation->arena, SCH_ERROR_OPTIONS,
                "there is no PTX to show: nothing runs on a GPU\n"
                "  help: choose the target cuda, and a schedule with gpu_blocks or gpu_tile");
    const DeviceKernels *kernels = generate_kernels(lw, nest, false);
    if (!kernels->is_ptx)
        fail_as(&compilation->arena, SCH_ERROR_OPTIONS,
                "there is no PTX to show: the target %s has SPIR-V\n"
                "  help: set SCHED_SPIRV_DIR to a folder, and a compile writes its modules there",
                lw->target.gpu->name);
    keep_text(compilation, kernels->code);
}

static void show_parts(Compilation *compilation, Lowering *lw, const SchOptions *options,
                       const Cpu *cpu) {
    Goal goal = compilation->goal;
    BuildOptions build = {.cpu = cpu,
                          .product = goal == GOAL_CHECK  ? PRODUCT_NOTHING
                                     : goal == GOAL_NEST ? PRODUCT_NEST
                                                         : PRODUCT_CODE,
                          .form = goal == GOAL_LLVM ? CODE_LLVM : CODE_ASSEMBLY,
                          .is_profiled = options->flags & SCH_PROFILE};
    PartList parts = build_pipeline(lw, build).parts;
    Text text = {.arena = &compilation->arena};
    for (int i = 0; i < parts.count; i++)
        text_add(&text, "%s%s", i ? "\n" : "", parts.items[i].code.bytes);
    if (goal != GOAL_CHECK)
        keep_text(compilation, text_string(&text));
}

// Also gives the kernel its signature.
static Program *start_program(Compilation *compilation, const SchOptions *options, bool has_fma) {
    SchKernel *kernel = compilation->kernel;
    Ir *ir = NEW(&compilation->arena, Ir);
    ir->arena = &compilation->arena;
    Program *program = prepare_program(ir, compilation->schedule->algorithm, options, has_fma);
    kernel->signature = make_signature(program, &kernel->arena);
    kernel->target = format(&kernel->arena, "%s", options->target);
    return program;
}

static void compile_to_code(Compilation *compilation, const SchOptions *options) {
    Arena *arena = &compilation->arena;
    const SchSchedule *schedule = compilation->schedule;
    Cpu cpu = find_target(arena, options->target);
    if (compilation->goal == GOAL_KERNEL && cpu.obstacle && !compilation->loader)
        fail_as(arena, SCH_ERROR_OPTIONS, "this CPU cannot run code for %s: %s", cpu.name,
                cpu.obstacle);

    Program *program = start_program(compilation, options, cpu.target.has_fma);
    Plan *plan = make_plan(program, schedule, options, &cpu);
    find_skipped_arguments(&compilation->kernel->signature, plan);
    Lowering lw = {.plan = plan,
                   .program = program,
                   .ir = program->ir,
                   .target = cpu.target,
                   .last_pass = compilation->last_pass,
                   .unit_observer = compilation->unit_observer};
    if (compilation->goal == GOAL_KERNEL)
        make_kernel(compilation, &lw, options, &cpu);
    else if (compilation->goal == GOAL_PTX)
        show_ptx(compilation, &lw);
    else
        show_parts(compilation, &lw, options, &cpu);
}

static bool run_interpreter(SchCall *call) {
    return interpret(call->kernel->interpreter, workspace_root(call->workspace), call->slots);
}

static void run_compilation(void *closure) {
    Compilation *compilation = closure;
    Arena *arena = &compilation->arena;
    SchKernel *kernel = compilation->kernel;
    if (!kernel)
        arena_abandon(arena, out_of_memory);
    kernel->arena.escape = arena->escape;
    // In a program that links both libraries, either may be the one that runs this kernel.
    if (strcmp(sch_runtime_version(), LIBRARY_VERSION) != 0)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "libsched " LIBRARY_VERSION " cannot work with libsched_runtime %s\n"
                "  help: link libsched alone, or both from one release",
                sch_runtime_version());

    SchOptions options = read_options(arena, compilation->schedule, compilation->given_options);
    bool is_interpreted = strcmp(options.target, "interp") == 0;
    if (options.flags & SCH_PROFILE &&
        (is_interpreted || find_target(arena, options.target).target.gpu))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "cannot profile the target %s: only code for a CPU is sampled\n  help: %s",
                options.target,
                is_interpreted ? "choose the target host"
                               : "use a profiler for GPUs, such as Nsight Systems");
    if (!is_interpreted) {
        compile_to_code(compilation, &options);
        return;
    }
    // The interpreter rounds as a machine with a fused multiply-add does, wherever it runs.
    Program *program = start_program(compilation, &options, true);
    if (compilation->goal == GOAL_KERNEL) {
        kernel->interpreter = make_interpreter(program, &kernel->arena);
        kernel->run = run_interpreter;
    } else if (compilation->goal != GOAL_CHECK) {
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the interpreter has no loops or code to show\n  help: choose the target host");
    }
}

// Keeps the kernel only if that was the goal.
static bool compile(SchSchedule *schedule, Compilation *compilation) {
    if (!schedule_begin_work(schedule))
        return false;
    compilation->schedule = schedule;
    compilation->kernel = calloc(1, sizeof(SchKernel));
    attempt(&compilation->arena, run_compilation, compilation);
    const Arena *arena =
        compilation->arena.error ? &compilation->arena : &compilation->kernel->arena;
    bool has_failed = arena->error;
    if (has_failed)
        schedule_report(schedule, arena_error(arena, SCH_ERROR_SCHEDULE));
    arena_free(&compilation->arena);
    if (has_failed || compilation->goal != GOAL_KERNEL) {
        sch_kernel_free(compilation->kernel);
        compilation->kernel = NULL;
    }
    return !has_failed;
}

SchKernel *compile_with_loader(SchSchedule *schedule, const SchOptions *options, Loader *loader) {
    Compilation compilation = {.given_options = options, .goal = GOAL_KERNEL, .loader = loader};
    compile(schedule, &compilation);
    return compilation.kernel;
}

SchKernel *compile_with_observer(SchSchedule *schedule, const SchOptions *options,
                                 UnitObserver *observer) {
    Compilation compilation = {
        .given_options = options, .goal = GOAL_KERNEL, .unit_observer = observer};
    compile(schedule, &compilation);
    return compilation.kernel;
}

SchKernel *sch_compile(SchSchedule *schedule, const SchOptions *options) {
    return compile_with_loader(schedule, options, NULL);
}

bool sch_schedule_check(SchSchedule *schedule, const SchOptions *options) {
    return compile(schedule, &(Compilation){.given_options = options, .goal = GOAL_CHECK});
}

static char *show(SchSchedule *schedule, const SchOptions *options, Goal goal,
                  const char *last_pass) {
    Compilation compilation = {.given_options = options, .goal = goal, .last_pass = last_pass};
    compile(schedule, &compilation);
    return compilation.text;
}

char *sch_show_after(SchSchedule *schedule, const SchOptions *options, const char *pass) {
    return show(schedule, options, GOAL_NEST, pass);
}

char *sch_show(SchSchedule *schedule, const SchOptions *options, SchView view) {
    if (view == SCH_VIEW_LOOPS || view == SCH_VIEW_IR)
        return sch_show_after(schedule, options, view == SCH_VIEW_LOOPS ? "loops" : NULL);
    if (view == SCH_VIEW_LLVM || view == SCH_VIEW_ASM)
        return show(schedule, options, view == SCH_VIEW_LLVM ? GOAL_LLVM : GOAL_ASSEMBLY, NULL);
    if (view == SCH_VIEW_PTX)
        return show(schedule, options, GOAL_PTX, NULL);
    schedule_report(schedule, (SchError){.kind = SCH_ERROR_OPTIONS,
                                         .message = "the view to show is not a SchView"});
    return NULL;
}

void sch_text_free(char *text) {
    free(text);
}
