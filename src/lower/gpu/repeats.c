// Reads a value that `online` repeats along a dimension where the stage already reads its Func.
//
//     out(t, d) = G.2(t, d) / G.1(t, 0)    =>    out(t, d) = G.2(t, d) / G.1(t, d)
//
// The thread that holds G(t, d) in its registers then needs nothing from any other.

#include "lower/passes.h"

// The dimensions along which the member's value does not change.
static unsigned repeats_of(Lowering *lw, const Expr *load) {
    const unsigned *repeats = function_plan(lw->plan, loaded_function(lw->program, load))->repeats;
    return repeats ? repeats[load->buffer->member] : 0;
}

static void read_repeats_in(Lowering *lw, Stage *stage) {
    ExprList loads = stage_loads(lw->ir, stage);
    Rewriter nearby = {.ir = lw->ir};
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i];
        unsigned repeats = load->buffer->func == stage->function->id ? 0 : repeats_of(lw, load);
        for (int j = 0; repeats && j < loads.count; j++) {
            const Expr *other = loads.items[j];
            bool is_beside = other->buffer->func == load->buffer->func && !repeats_of(lw, other) &&
                             !(other->flags & HAS_CHECK);
            for (int d = 0; is_beside && d < load->count; d++)
                is_beside = repeats >> d & 1 ? !(other->args[d]->flags & HAS_LOAD)
                                             : other->args[d] == load->args[d];
            if (is_beside && !stage->condition)
                map_put(lw->ir->arena, &nearby.done, load,
                        make_load(lw->ir, load->buffer, other->args, other->count));
        }
    }
    for (int k = 0; k < stage->values.count; k++)
        stage->values.items[k] = rewrite(&nearby, stage->values.items[k]);
}

void read_repeats_nearby(Lowering *lw) {
    for (int i = 0; lw->target.gpu && i < lw->program->order.count; i++) {
        const Function *function = lw->program->order.items[i];
        for (int k = 0; is_realized(lw->plan, function) && k < function->stages.count; k++)
            read_repeats_in(lw, function->stages.items[k]);
    }
}
