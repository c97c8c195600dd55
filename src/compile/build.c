#include "compile/build.h"

#include "compile/cache_key.h"
#include "compile/targets.h"
#include "lower/units.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Each LLVM module in progress takes some megabytes, and few pipelines keep more threads busy.
enum { MOST_HELPERS = 15 };

// Finishes a flat nest, which is the kernel's or a unit's.
static Compiled build_nest(Lowering *lw, const Stmt *nest, BuildOptions options) {
    Ir *ir = lw->ir;
    nest = finish_lowering(lw, nest);
    Compiled compiled = {.traits = {.block_count = lw->block_count,
                                    .needs_aligned_elements = lw->has_atomics,
                                    .ahead = lw->ahead,
                                    .device = lw->device}};
    Code code = {"", 0};
    const char *text = NULL;
    if (options.product == PRODUCT_NEST) {
        text = show_stmt(ir->arena, nest);
        text = ir->unit ? format(ir->arena, "unit %s:\n%s", ir->unit, text) : text;
    } else if (options.product == PRODUCT_CODE) {
        bool shows_llvm = options.form == CODE_LLVM;
        const DeviceKernels *kernels =
            lw->device.kernel_count ? generate_kernels(lw, nest, shows_llvm) : NULL;
        code = generate_code(ir, nest, kernels, options.cpu, options.form,
                             options.is_profiled ? &compiled.probes : NULL);
        if (kernels && kernels->llvm)
            text = format(ir->arena, "%s\n%s", code.bytes, kernels->llvm);
    }
    APPEND(ir->arena, &compiled.parts,
           (Part){ir->unit ? ir->unit : KERNEL_SYMBOL, text ? (Code){text, strlen(text)} : code});
    return compiled;
}

// A unit has an arena of its own, which is freed as soon as it is done unless it holds an error.
typedef struct Job {
    Unit *unit;
    BuildOptions options;
    Arena arena;
    char *code; // malloc'd
    size_t size;
    int block_count;
} Job;

static void build_unit(void *closure) {
    Job *job = closure;
    Unit *unit = job->unit;
    Arena *arena = unit->lw.ir->arena = &job->arena;
    bool uses_cache = job->options.caches_units;
    Digest key = uses_cache ? unit_key(arena, unit->form, unit->names, job->options.cpu,
                                       (Toolchain){build_identity, llvm_version(arena)})
                            : (Digest){0};
    Compiled compiled;
    if (!uses_cache || !read_from_cache(arena, key, &compiled)) {
        compiled = build_nest(&unit->lw, unit->nest, job->options);
        if (uses_cache && !arena->error) // LLVM may have objected without ending the work
            write_to_cache(key, &compiled);
    }
    Code code = compiled.parts.items[0].code;
    job->code = calloc(code.size + 1, 1);
    if (!job->code)
        arena_abandon(arena, out_of_memory);
    memcpy(job->code, code.bytes, code.size);
    job->size = code.size;
    job->block_count = compiled.traits.block_count;
}

typedef struct Worker {
    struct Queue *queue;
    Cpu cpu;
    pthread_t thread;
} Worker;

// Jobs are started in order, and none after a failure, so the first to fail is always the same.
typedef struct Queue {
    Job *jobs;
    int count;
    atomic_int next;
    atomic_bool is_stopped;
    Worker helpers[MOST_HELPERS];
    int helper_count;
} Queue;

static void *take_jobs(void *closure) {
    const Worker *worker = closure;
    Queue *queue = worker->queue;
    while (!queue->is_stopped) {
        int position = queue->next++;
        if (position >= queue->count)
            break;
        Job *job = &queue->jobs[position];
        job->options.cpu = &worker->cpu;
        if (attempt(&job->arena, build_unit, job))
            arena_free(&job->arena);
        else
            queue->is_stopped = true;
    }
    return NULL;
}

static void join_helpers(Queue *queue) {
    while (queue->helper_count > 0)
        pthread_join(queue->helpers[--queue->helper_count].thread, NULL);
}

static void release_queue(void *closure) {
    Queue *queue = closure;
    queue->is_stopped = true;
    join_helpers(queue);
    for (int i = 0; i < queue->count; i++) {
        arena_free(&queue->jobs[i].arena);
        free(queue->jobs[i].code);
    }
}

static Worker new_worker(Arena *arena, Queue *queue, BuildOptions options) {
    bool needs_llvm = options.product == PRODUCT_CODE;
    return (Worker){.queue = queue,
                    .cpu = needs_llvm ? with_own_machine(arena, options.cpu) : *options.cpu};
}

// A helper that cannot be started only leaves more for the others.
static Queue *start_jobs(Arena *arena, UnitList units, BuildOptions options) {
    Queue *queue = NEW(arena, Queue);
    queue->jobs = NEW_ARRAY(arena, Job, units.count);
    for (; queue->count < units.count; queue->count++)
        queue->jobs[queue->count] = (Job){.unit = units.items[queue->count], .options = options};
    int wanted = units.count ? sch_default_threads() - 1 : 0;
    wanted = (int)wide_min(wanted, wide_min(units.count, MOST_HELPERS));
    for (int i = 0; i < wanted; i++)
        queue->helpers[i] = new_worker(arena, queue, options);

    arena_defer(arena, release_queue, queue); // so they are joined before their machines are freed
    for (Worker *helper = queue->helpers;
         queue->helper_count < wanted &&
         pthread_create(&helper->thread, NULL, take_jobs, helper) == 0;
         helper++)
        queue->helper_count++;
    return queue;
}

Compiled build_pipeline(Lowering *lw, BuildOptions options) {
    Arena *arena = lw->ir->arena;
    // A profile must tell equal Funcs apart.
    lw->wants_units = !options.is_profiled && !lw->last_pass;
    UnitList units = {0};
    const Stmt *nest = cut_units(lw, lower_to_flat_nest(lw), &units);

    Queue *queue = start_jobs(arena, units, options);
    Worker self = new_worker(arena, queue, options);
    options.cpu = &self.cpu;
    Compiled compiled = build_nest(lw, nest, options);
    take_jobs(&self);
    join_helpers(queue);

    int most_blocks = 0;
    for (int i = 0; i < queue->count; i++) {
        const Job *job = &queue->jobs[i];
        if (job->arena.error)
            arena_abandon_with(arena, arena_error(&job->arena, 0));
        most_blocks = job->block_count > most_blocks ? job->block_count : most_blocks;
        APPEND(arena, &compiled.parts, (Part){job->unit->lw.ir->unit, {job->code, job->size}});
    }
    compiled.traits.block_count += most_blocks;
    return compiled;
}
