// The driver for ahead-of-time objects. Each level is a whole compile of its own, since a schedule
// may depend on the machine through `vec` and `registers`.

#include "analysis/prepare.h"
#include "compile/build.h"
#include "compile/c_header.h"
#include "compile/compile.h"
#include "compile/request.h"
#include "compile/targets.h"

#include <stdlib.h>

typedef struct Export {
    const SchSchedule *schedule;
    const SchOptions *given_options;
    const char *function;
    Arena arena;
    SchObjectFiles *files; // malloc'd, with their contents
} Export;

// Larger for what was declared later. An output is declared by its `output` statement.
static int64_t declaration_number(const Program *program, const Argument *argument) {
    const Algorithm *algorithm = program->algorithm;
    if (argument->role == SCH_ROLE_PARAM) {
        for (int i = 0; i < algorithm->scalars.count; i++)
            if (strcmp(algorithm->scalars.items[i]->name, argument->name) == 0)
                return algorithm->scalars.items[i]->serial;
        return 0;
    }
    const char *name = program->functions.items[argument->func]->name;
    const Member *member = algorithm->members.items;
    while (strcmp(member->func->name, name) != 0)
        member++;
    int64_t line = argument->role == SCH_ROLE_OUTPUT ? member->output->where.line : 0;
    return line * INT32_MAX + member->func->serial;
}

// An order that editing a definition cannot change, since C would not notice two buffers swap.
static PositionList order_parameters(const Program *program, const Signature *signature) {
    static const SchRole roles[] = {SCH_ROLE_INPUT, SCH_ROLE_PARAM, SCH_ROLE_STATE,
                                    SCH_ROLE_OUTPUT};
    Arena *arena = program->ir->arena;
    int64_t *numbers = NEW_ARRAY(arena, int64_t, signature->arguments.count);
    PositionList order = {0};
    for (int r = 0; r < COUNT(roles); r++) {
        int first = order.count;
        for (int i = 0; i < signature->arguments.count; i++) {
            const Argument *argument = &signature->arguments.items[i];
            if (argument->role != roles[r] || argument->has_default)
                continue;
            numbers[i] = declaration_number(program, argument);
            APPEND(arena, &order, i);
            for (int k = order.count - 1; k > first && numbers[order.items[k - 1]] > numbers[i];
                 k--) {
                order.items[k] = order.items[k - 1];
                order.items[k - 1] = i;
            }
        }
    }
    return order;
}

static LevelCode compile_level(Export *export, const SchOptions *options, const Cpu *cpu,
                               Description *description) {
    Arena *arena = &export->arena;
    Ir *ir = NEW(arena, Ir);
    ir->arena = arena;
    Program *program =
        prepare_program(ir, export->schedule->algorithm, options, cpu->target.has_fma);
    Signature *signature = &description->signature;
    *signature = make_signature(program, arena);
    description->parameters = order_parameters(program, signature);
    Plan *plan = make_plan(program, export->schedule, options, cpu);
    find_skipped_arguments(signature, plan);
    Lowering lw = {.plan = plan, .program = program, .ir = ir, .target = cpu->target};
    ir->name = export->function;
    Compiled compiled = build_pipeline(
        &lw, (BuildOptions){.cpu = cpu, .product = PRODUCT_CODE, .form = CODE_BITCODE});
    add_promises(signature, plan, arena);
    description->traits = compiled.traits;
    ByteList described = write_description(arena, *description);
    return (LevelCode){.target = cpu->name,
                       .model = cpu->model,
                       .features = cpu->features,
                       .bitcode = link_parts(arena, compiled.parts, cpu, CODE_BITCODE),
                       .description = described.items,
                       .description_size = (size_t)described.count};
}

static void keep_files(Export *export, Code object, const char *header) {
    size_t header_size = strlen(header) + 1;
    SchObjectFiles *files = malloc(sizeof *files + object.size + header_size);
    if (!files)
        arena_abandon(&export->arena, out_of_memory);
    char *bytes = (char *)(files + 1);
    *files = (SchObjectFiles){memcpy(bytes, object.bytes, object.size), object.size,
                              memcpy(bytes + object.size, header, header_size)};
    export->files = files;
}

static void run_export(void *closure) {
    Export *export = closure;
    Arena *arena = &export->arena;
    SchOptions options = read_options(arena, export->schedule, export->given_options);
    if (options.flags & SCH_PROFILE)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "an object cannot be profiled\n  help: profile the same schedule with sch_compile");
    check_function_name(arena, export->function);
    CpuList cpus = find_object_targets(arena, options.target);

    ObjectCode object = {.function = export->function, .release = LIBRARY_VERSION};
    Description description = {0};
    NameList targets = {0};
    for (int i = 0; i < cpus.count; i++) {
        APPEND(arena, &object.levels,
               compile_level(export, &options, &cpus.items[i], &description));
        APPEND(arena, &targets, cpus.items[i].name);
    }
    for (int i = 0; i < description.parameters.count; i++) {
        const Argument *argument =
            &description.signature.arguments.items[description.parameters.items[i]];
        APPEND(arena, &object.parameters,
               argument->role == SCH_ROLE_PARAM ? argument->type : TYPE_NONE);
    }
    for (int i = 0; i < description.signature.functions.count; i++)
        APPEND(arena, &object.parameters, TYPE_NONE);
    Code code = generate_object(arena, &object, &cpus.items[0]);
    keep_files(export, code, write_header(arena, export->function, targets, &description));
}

SchObjectFiles *sch_compile_object(SchSchedule *schedule, const SchOptions *options,
                                   const char *function) {
    if (!schedule_begin_work(schedule))
        return NULL;
    Export export = {.schedule = schedule, .given_options = options, .function = function};
    if (!attempt(&export.arena, run_export, &export)) {
        schedule_report(schedule, arena_error(&export.arena, SCH_ERROR_SCHEDULE));
        free(export.files);
        export.files = NULL;
    }
    arena_free(&export.arena);
    return export.files;
}

void sch_object_files_free(SchObjectFiles *files) {
    free(files);
}
