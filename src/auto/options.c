// Reads the scheduler's options, and describes the machine that they ask for.

#include "auto/scheduler.h"
#include "base/struct_size.h"
#include "compile/targets.h"
#include "cpu/cpu.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_BLOCK_THREADS = 256, FEWEST_BLOCK_THREADS = 32, MOST_BLOCK_THREADS = 1024 };

SchAutoOptions read_auto_options(Arena *arena, const SchAutoOptions *given) {
    SchAutoOptions options = SCH_DEFAULT_AUTO_OPTIONS;
    if (given && !read_struct(&options, sizeof options, given, SIZE_THROUGH(SchAutoOptions, flags)))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the automatic options' struct_size is not set\n  help: start from "
                "SCH_DEFAULT_AUTO_OPTIONS");
    if (options.flags & ~(uint32_t)SCH_AUTO_FALL_BACK)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the automatic options' flags, 0x%x, include one that is unknown", options.flags);
    if (options.threads < 0)
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot schedule for %d threads", options.threads);
    int block = options.block_threads;
    if (block &&
        (block < FEWEST_BLOCK_THREADS || block > MOST_BLOCK_THREADS || block & (block - 1)))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "a block cannot have %d threads\n  help: choose a power of two from %d to %d",
                block, FEWEST_BLOCK_THREADS, MOST_BLOCK_THREADS);
    return options;
}

static double cache_bytes(bool is_host, int name, double usual_kibibytes) {
    long bytes = is_host ? sysconf(name) : 0;
    return bytes > 0 ? (double)bytes : 1024 * usual_kibibytes;
}

Machine describe_machine(Arena *arena, const SchOptions *options,
                         const SchAutoOptions *auto_options) {
    bool is_host = strcmp(options->target, "host") == 0 || strcmp(options->target, "interp") == 0;
    Target target = find_target(arena, is_host ? "host" : options->target).target;
    return (Machine){
        .target = target,
        .vec = target.vector_bits / 32,
        .vector_bytes = target.vector_bits / 8,
        .threads = auto_options->threads ? auto_options->threads : sch_default_threads(),
        .block_threads =
            auto_options->block_threads ? auto_options->block_threads : USUAL_BLOCK_THREADS,
        .l1_bytes = cache_bytes(is_host, _SC_LEVEL1_DCACHE_SIZE, 32),
        .l2_bytes = cache_bytes(is_host, _SC_LEVEL2_CACHE_SIZE, 512),
        // Other cores, and other machines on the same chip, have most of a larger one.
        .l3_bytes = fmin(cache_bytes(is_host, _SC_LEVEL3_CACHE_SIZE, 16384), 0x1p25),
        .costs = costs_of(&target),
    };
}
