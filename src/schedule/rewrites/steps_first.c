// steps_first: makes one dimension of a recurrence its first, in its loops and in all its reads.
// Rings, record and sums for a whole step all take the first dimension for the steps.
//
//     recurrence h(b in 0..B, t in 0..T)    =>    recurrence h(t in 0..T, b in 0..B)
//     h(b, t) = h(b, t - 1) + a(b, t)             h(t, b) = h(t - 1, b) + a(b, t)
//
// The points of one step keep their order, so it is enough that none reads a later step.

#include "analysis/accesses.h"
#include "schedule/rewrites/steps.h"

#include <string.h>

Hazard why_not_steps_first(Plan *plan, const Function *function, int dimension) {
    Hazard obstacle = why_not_a_plain_recurrence(plan, function);
    if (obstacle.note)
        return obstacle;
    const Stage *stage = function->stages.items[0];
    Range range = stage->variables.items[dimension].range;
    if ((range.begin->flags | range.end->flags) & HAS_VARIABLE)
        return (Hazard){"its range depends on an earlier variable",
                        "give it a fixed range, and put the limit in a select"};
    if (reads_a_later_step(plan->program, stage, dimension, function->cycle))
        return (Hazard){"a point may read a later one along it",
                        "name the one that counts the steps"};
    return (Hazard){0};
}

// A copy of the array, with one item moved to its front.
static void *moved_to_front(Arena *arena, const void *items, int count, size_t size, int position) {
    char *moved = arena_copy(arena, items, (size_t)count, size);
    memcpy(moved + size, items, (size_t)position * size);
    memcpy(moved, (const char *)items + (size_t)position * size, size);
    return moved;
}

typedef struct Reordering {
    Rewriter rewriter;
    const Function *function;
    int dimension;
} Reordering;

#define REORDERED(pass, items)                                                                 \
    moved_to_front((pass)->rewriter.ir->arena, items, (pass)->function->rank, sizeof *(items), \
                   (pass)->dimension)

static const Expr *reorder_load(Rewriter *rewriter, const Expr *e) {
    const Reordering *pass = (const Reordering *)rewriter;
    return e->op == OP_LOAD && e->buffer->func == pass->function->id
               ? make_load(rewriter->ir, e->buffer, REORDERED(pass, e->args), e->count)
               : e;
}

static void reorder_box(const Reordering *pass, Region *box) {
    if (box->bounds)
        box->bounds = REORDERED(pass, box->bounds);
}

void apply_steps_first(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Reordering pass = {{.ir = program->ir, .after = reorder_load, .form = REWRITE_RAW},
                       .function = function};
    Hazard obstacle = why_not_a_plain_recurrence(plan, function);
    if (!obstacle.note) {
        pass.dimension =
            find_loop(plan, stage_plan(plan, stage), directive->where, directive->loops.items[0]);
        obstacle = why_not_steps_first(plan, function, pass.dimension);
    }
    if (obstacle.note)
        fail(program->ir->arena, directive->where,
             "cannot put '%s' of '%s' first\n  note: %s\n  help: %s", directive->loops.items[0],
             function->name, obstacle.note, obstacle.help);

    stage->variables.items = REORDERED(&pass, stage->variables.items);
    stage->indices.items = REORDERED(&pass, stage->indices.items);
    stage->variables.capacity = stage->indices.capacity = function->rank;
    reorder_box(&pass, &stage->footprint);
    reorder_box(&pass, &function->required);
    reorder_box(&pass, &function->stored);
    function->footprint_id = -1; // the entry checks know it in the old order
    map_put(program->ir->arena, &plan->stages, stage, NULL);
    for (int i = 0; i < program->order.count; i++)
        for (int k = 0; k < program->order.items[i]->stages.count; k++)
            rewrite_stage(&pass.rewriter, program->order.items[i]->stages.items[k]);
}
