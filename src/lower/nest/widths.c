// Refuses a nest that unrolling, vectors and specializing would make too large to compile, before
// anything is laid out or copied.

#include "lower/nest/tree.h"

// How many copies of a statement there may be, how many lanes vector loops may have, and how many
// of both together.
enum { MAX_COPIES = 1024, MAX_LANES = 4096, MAX_COPIED_LANES = 16384 };

// What the loops around a statement multiply it by.
typedef struct Width {
    Walk walk;
    int64_t copies, lanes;
    const Loop *vector_loop; // the innermost
} Width;

static void enter_loop(Width *width, const DomainLoop *open) {
    Arena *arena = width->walk.lw->ir->arena;
    const Stage *stage = present_domain(&width->walk)->plan->stage;
    const Loop *loop = open->loop;
    if (is_cpu_parallel(loop) && width->vector_loop)
        fail(arena, loop->kind_directive->where,
             "cannot run loop '%s' of %s in parallel\n"
             "  note: it is inside the vectorized loop '%s'\n"
             "  help: move the parallel loop outside it",
             loop->name, stage_name(arena, stage), width->vector_loop->name);
    int64_t extent = constant_term(open->end) > 0 ? constant_term(open->end) : 1;
    if (loop->kind == LOOP_VECTOR) {
        width->vector_loop = loop;
        width->lanes *= extent;
    } else if (loop->kind == LOOP_UNROLLED && !instruction_of(loop)) {
        width->copies *= extent;
    } else {
        return;
    }
    if (width->copies <= MAX_COPIES && width->lanes <= MAX_LANES &&
        width->copies * width->lanes <= MAX_COPIED_LANES)
        return;
    const char *copies =
        width->copies > 1 ? format(arena, "%lld copies", (long long)width->copies) : "";
    const char *lanes =
        width->lanes > 1 ? format(arena, "%lld lanes", (long long)width->lanes) : "";
    fail(arena, loop->kind_directive->where,
         "cannot %s loop '%s' of %s\n  note: with the loops around it, that makes %s%s%s\n"
         "  help: use a smaller factor; the limits are %d copies, %d lanes, and %d of both "
         "together",
         directive_name(loop->kind_directive->kind), loop->name, stage_name(arena, stage), copies,
         *copies && *lanes ? " of " : "", lanes, MAX_COPIES, MAX_LANES, MAX_COPIED_LANES);
}

static void enter_stage(Width *width, const StagePayload *stage) {
    width->copies *= stage->plan->specializations.count + 1;
    if (width->copies > MAX_COPIES)
        fail(width->walk.lw->ir->arena, LAST(stage->plan->specializations)->where,
             "cannot specialize %s\n  note: with the loops around it, that makes %lld copies\n"
             "  help: specialize or unroll less; the limit is %d",
             stage->name, (long long)width->copies, MAX_COPIES);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Width inside = *(Width *)pass;
    int position = loop_position(&inside.walk, s);
    if (position >= 0)
        enter_loop(&inside, &present_domain(&inside.walk)->loops[position]);
    else if (s->kind == STMT_STAGE)
        enter_stage(&inside, &s->stage);
    return walk_children(&inside.walk, s, visit);
}

const Stmt *check_widths(Lowering *lw, const Stmt *s) {
    return visit(&(Width){.walk.lw = lw, .copies = 1, .lanes = 1}, s);
}
