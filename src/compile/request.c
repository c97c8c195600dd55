#include "compile/request.h"

#include "algo/builder.h"
#include "base/struct_size.h"
#include "schedule/checks.h"

#include <string.h>

static void check_settings(Arena *arena, const SchSchedule *schedule, const SchOptions *options) {
    NameList names = {0};
    for (int i = 0; i < schedule->algorithm->scalars.count; i++)
        APPEND(arena, &names, schedule->algorithm->scalars.items[i]->name);
    for (int i = 0; i < schedule->knobs.count; i++)
        APPEND(arena, &names, schedule->knobs.items[i]->name);
    if (options->setting_count < 0 || (options->setting_count && !options->settings))
        fail_as(arena, SCH_ERROR_OPTIONS, "the array of settings is NULL or has a negative count");
    for (int i = 0; i < options->setting_count; i++) {
        const SchSetting *setting = &options->settings[i];
        Number value;
        if (!setting->name || find_name(names, setting->name) < 0)
            fail_as(
                arena, SCH_ERROR_OPTIONS,
                "cannot set '%s': it is not a size, parameter, let or knob\n  help: what can be "
                "set: %s",
                setting->name ? setting->name : "(null)", join_names(arena, names));
        if (!operand_number(setting->value, &value))
            fail_as(arena, SCH_ERROR_OPTIONS, "the setting of '%s' is not a number", setting->name);
    }
}

_Static_assert(sizeof(SchOptions) == offsetof(SchOptions, flags) + sizeof(uint64_t),
               "padding at the end of SchOptions would be read as the next field that it gains");

SchOptions read_options(Arena *arena, const SchSchedule *schedule, const SchOptions *given) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    if (given && !read_struct(&options, sizeof options, given, SIZE_THROUGH(SchOptions, math)))
        fail_as(arena, SCH_ERROR_OPTIONS,
                "the options' struct_size is not set\n  help: start from SCH_DEFAULT_OPTIONS");
    if (options.flags & ~(uint64_t)(SCH_NO_DISK_CACHE | SCH_PROFILE))
        fail_as(arena, SCH_ERROR_OPTIONS, "the options' flags, 0x%llx, include one that is unknown",
                (unsigned long long)options.flags);
    options.target = options.target ? options.target : "host";
    if (options.math != SCH_MATH_REPRO && options.math != SCH_MATH_STRICT &&
        options.math != SCH_MATH_FAST)
        fail_as(arena, SCH_ERROR_OPTIONS, "%d is not a SchMath", (int)options.math);
    check_settings(arena, schedule, &options);
    return options;
}

static void check_target(Arena *arena, const Directive *directive, const Cpu *cpu) {
    if (is_gpu_directive(directive) && !cpu->target.gpu)
        fail(arena, directive->where,
             "cannot apply this %s for the target %s: it is for a GPU\n  help: choose the target "
             "cuda or vulkan",
             directive_name(directive->kind), cpu->name);
    if (directive->kind == DIRECTIVE_COMPUTE_AHEAD && cpu->target.gpu)
        fail(arena, directive->where,
             "cannot compute '%s' ahead for the target %s\n"
             "  help: make it the output of another pipeline, in a device buffer",
             directive->stage.func, cpu->target.gpu->name);
}

Plan *make_plan(Program *program, const SchSchedule *schedule, const SchOptions *options,
                const Cpu *cpu) {
    Arena *arena = program->ir->arena;
    Plan *plan = NEW(arena, Plan);
    *plan =
        (Plan){.program = program, .math = options->math, .is_for_gpu = cpu->target.gpu != NULL};
    bind_factors(plan, schedule, options, cpu->target);
    add_check_passes(program);
    bool has_kernels = false;
    for (int i = 0; i < schedule->directives.count; i++) {
        const Directive *directive = &schedule->directives.items[i];
        check_target(arena, directive, cpu);
        apply_directive(plan, directive);
        has_kernels |= is_gpu_directive(directive);
    }
    schedule_check_passes(plan, has_kernels);
    return plan;
}
