// Refuses a dependence between a GPU's threads or blocks at a place where they cannot wait.
//
//     thread z: for y: thread x: f(z, y, x) = f(z, y - 1, x - 1)
//
// On a CPU each y would finish before the next began. Threads meet at barriers only outside all
// their loops, and blocks only between launches. So x is judged as if it stood just outside z.

#include "schedule/order.h"

#include <string.h>

void check_gpu_order(Plan *plan, const StagePlan *stage, ConflictList conflicts, int position) {
    Ir *ir = plan->program->ir;
    Loop *const *written = stage->loops.items, *loop = written[position];
    GpuLevel level = loop->gpu == GPU_BLOCKS ? GPU_BLOCKS : GPU_THREADS;
    int first = 0;
    while (first < position && written[first]->gpu < level)
        first++;
    int serial = first;
    while (serial < position && written[serial]->gpu)
        serial++;
    if (!loop->gpu || serial == position)
        return;

    StagePlan moved = *stage;
    moved.loops.items = COPY_ARRAY(ir->arena, Loop *, written, stage->loops.count);
    memcpy((void *)(moved.loops.items + first + 1), (const void *)(written + first),
           (size_t)(position - first) * sizeof *written);
    moved.loops.items[first] = loop;
    ExprList witnesses;
    for (int c = 0; c < conflicts.count; c++)
        if (may_be_disordered(plan, &moved, &conflicts.items[c], first, DISORDER_CONCURRENT,
                              &witnesses))
            fail(ir->arena, loop->kind_directive->where,
                 "cannot give loop '%s' of %s to %s\n"
                 "  note: %s, and inside '%s' they cannot wait for one another\n"
                 "  help: move '%s' outside '%s'",
                 loop->name, stage_name(ir->arena, stage->stage),
                 level == GPU_BLOCKS ? "blocks" : "threads",
                 show_conflict(ir, stage->stage, &conflicts.items[c], witnesses),
                 written[first]->name, written[serial]->name, written[first]->name);
}
