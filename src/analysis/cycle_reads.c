// Follows a stage's reads through the ordinary Funcs of a cycle, to its recurrences. Only indices
// and guards are folded, since the interpreter makes even a read whose value cannot matter.

#include "analysis/cycles.h"

enum { MOST_READS = 20000 };

typedef struct Tracer {
    const Program *program;
    const Stage *reader;
    int cycle;
    const bool *is_kept;
    CycleReads reads;
    int visited;
} Tracer;

// The way from the reader to some Func.
typedef struct Path {
    const Expr *condition;
    FunctionList through;
    Map *seen; // the reads, with their conditions, since the last of those
} Path;

static void trace_stage(Tracer *tracer, const Iteration *iteration, Path path);

static void trace_read(Tracer *tracer, const Expr *load, Path path) {
    Ir *ir = tracer->program->ir;
    const Function *source = loaded_function(tracer->program, load);
    const Expr *point = make_load(ir, source->members.items[0], load->args, load->count);
    if (!map_add(ir->arena, path.seen,
                 make_raw(ir, OP_GUARDED, point->type, (const Expr *[]){path.condition, point}, 2)))
        return;
    if (++tracer->visited > MOST_READS)
        fail(ir->arena, tracer->reader->where,
             "'%s' reads its cycle in more than %d ways\n"
             "  help: make some of the Funcs in the cycle recurrences of their own",
             tracer->reader->function->name, MOST_READS);
    if (source->is_recurrence) {
        APPEND(ir->arena, &tracer->reads,
               (CycleRead){load, with_condition(ir, (ExprList){0}, path.condition), path.through});
        return;
    }
    if (tracer->is_kept && tracer->is_kept[source->id]) {
        path.through.capacity = path.through.count; // so that it is copied
        APPEND(ir->arena, &path.through, source);
        path.seen = NEW(ir->arena, Map);
    }
    for (int k = 0; k < source->stages.count; k++) {
        Iteration inner =
            make_iteration(ir, source->stages.items[k], load->args, source->rank, ~(VariableSet)0);
        trace_stage(tracer, &inner, path);
    }
}

static void trace_stage(Tracer *tracer, const Iteration *iteration, Path path) {
    Ir *ir = tracer->program->ir;
    const Stage *stage = iteration->stage;
    ExprList exprs = stage_exprs(ir, stage);
    Map seen = {0};
    for (int i = 0, ranges = 0; i < exprs.count; i++) {
        // The ends of the ranges come first, and each is read even if its range is empty.
        for (; ranges < i / 2 * 2 && ranges < iteration->conditions.count; ranges++)
            path.condition =
                relate(ir, OP_AND, path.condition, iteration->conditions.items[ranges]);
        ReadList reads = {0};
        collect_reads(ir, exprs.items[i], &seen, &reads);
        for (const Read *read = reads.items; read && read < reads.items + reads.count; read++) {
            const Function *source = loaded_function(tracer->program, read->load);
            if (source->cycle != tracer->cycle ||
                (source == stage->function && !source->is_recurrence))
                continue;
            Path onward = path;
            if (read->guard)
                onward.condition =
                    relate(ir, OP_AND, path.condition, in_iteration(ir, iteration, read->guard));
            trace_read(tracer, in_iteration(ir, iteration, read->load), onward);
        }
    }
}

CycleReads find_cycle_reads(const Program *program, const Iteration *reader, int cycle,
                            const bool *is_kept) {
    Tracer tracer = {
        .program = program, .reader = reader->stage, .cycle = cycle, .is_kept = is_kept};
    trace_stage(&tracer, reader,
                (Path){.condition = make_bool(program->ir, true), .seen = &(Map){0}});
    ExprList required = required_conditions(program);
    for (int i = 0; required.count && i < tracer.reads.count; i++)
        tracer.reads.items[i].conditions =
            with_conditions(program->ir, required, tracer.reads.items[i].conditions);
    return tracer.reads;
}
