// Computing some of a kernel's Funcs ahead, and running with them.
//
// A prepared result stands for the inputs that it was computed from, so binding it and binding one
// of those inputs compete, and the later one counts. While an input's data is the later,
// runs compute the Funcs from the bound buffers, as if nothing were prepared.
//
//     bind w0, prepare P0, bind w1, prepare P1, bind P0    runs use P0: switching among layers
//     bind P0, bind w1                                     runs compute from w1
//     bind P0, bind w0                                     likewise: its contents may be new
//     bind P0, bind w with NULL data                       runs use P0
//     bind P0, bind w1, bind w with NULL data              runs are refused
//     prepare P0, bind w1, bind P0                         runs compute from w1: see `newest`

#include "runtime/call.h"

#include <stdlib.h>

struct SchPrepared {
    const SchKernel *kernel;
    AheadBlocks *blocks;
    const SchCall *maker;             // only compared
    int64_t made_at;                  // on its maker's clock
    uint64_t values[MAX_AHEAD_SLOTS]; // of the slots in the kernel's AheadLayout
    SchBuffer sources[];              // by argument; their data may be gone, and is only compared
};

static void enter_phase(SchCall *call, Phase phase) {
    // Other blocks of the same shapes need no new checks, so changing layers is cheap.
    call->is_layout_checked &= phase == call_phase(call);
    call->slots[call->signature->slot_count] = phase;
    lend_blocks(call->workspace, phase == PHASE_REST ? call->prepared->blocks : NULL);
}

static bool is_same_view(const SchBuffer *a, const SchBuffer *b) {
    return a->data == b->data && memcmp(a->dim, b->dim, (size_t)a->rank * sizeof(SchDim)) == 0;
}

static bool replaces_source(const SchCall *call, int position) {
    const BoundArgument *bound = &call->arguments[position];
    if (!is_read_ahead(call, position) || !bound->is_bound)
        return false;
    // Whichever came later, a run must not read one buffer itself and another through the result.
    bool is_read_by_runs = !call->signature->arguments.items[position].is_skipped[PHASE_REST];
    return bound->bound_at > call->prepared_at ||
           (is_read_by_runs && bound->buffer.data &&
            !is_same_view(&bound->buffer, &call->prepared->sources[position]));
}

static void choose_phase(SchCall *call) {
    bool uses_prepared = call->prepared;
    for (int i = 0; uses_prepared && i < call->signature->arguments.count; i++)
        uses_prepared = !replaces_source(call, i);
    enter_phase(call, uses_prepared ? PHASE_REST : PHASE_BOTH);
}

void note_input_bound(SchCall *call, int position, bool was_bound) {
    BoundArgument *bound = &call->arguments[position];
    // A new call may be given the result and its inputs in either order.
    bool completes_prepared = !was_bound && call->prepared &&
                              is_same_view(&bound->buffer, &call->prepared->sources[position]);
    if (bound->buffer.data) // NULL neither replaces a source, nor brings a replaced one back
        bound->bound_at = completes_prepared ? call->prepared_at : ++call->clock;
    choose_phase(call);
}

// The first slot that the prepared Funcs had another value of, or -1.
static int changed_slot(const SchCall *call) {
    const AheadLayout *layout = &call->kernel->traits.ahead;
    for (int i = 0; call_phase(call) == PHASE_REST && i < layout->slot_count; i++)
        if (call->slots[layout->slots[i]] != call->prepared->values[i])
            return layout->slots[i];
    return -1;
}

SchStatus check_prepared(SchCall *call) {
    int slot = changed_slot(call);
    if (slot < 0)
        return SCH_OK;
    static const char help[] = "\n  help: call sch_prepare again, and bind the result";
    const char *name = call->signature->slots[slot].name;
    return name ? refuse(call, "the prepared Funcs were computed for another value of '%s'%s", name,
                         help)
                : refuse(call, "this run needs another part of the prepared Funcs%s", help);
}

static SchPrepared *keep_results(SchCall *call) {
    const AheadLayout *layout = &call->kernel->traits.ahead;
    int count = call->signature->arguments.count;
    SchPrepared *prepared = malloc(sizeof *prepared + (size_t)count * sizeof(SchBuffer));
    AheadBlocks *blocks = prepared ? take_blocks(call->workspace, layout->block_count) : NULL;
    if (!blocks) {
        free(prepared);
        call->error = out_of_memory;
        return NULL;
    }
    *prepared = (SchPrepared){
        .kernel = call->kernel, .blocks = blocks, .maker = call, .made_at = call->clock};
    for (int i = 0; i < count; i++)
        prepared->sources[i] = call->arguments[i].buffer;
    for (int i = 0; i < layout->slot_count; i++)
        prepared->values[i] = call->slots[layout->slots[i]];
    return prepared;
}

SchPrepared *sch_prepare(SchCall *call) {
    if (!call)
        return NULL;
    enter_phase(call, PHASE_AHEAD);
    SchStatus status = run_phase(call);
    if (status == SCH_OK && !call->writes_anything)
        status =
            refuse(call, "the outputs are empty, so there is nothing to prepare for\n"
                         "  help: bind them with the shapes of a real run; their data may be NULL");
    SchPrepared *prepared = status == SCH_OK ? keep_results(call) : NULL;
    call->newest = prepared;
    choose_phase(call);
    return prepared;
}

SchStatus sch_bind_prepared(SchCall *call, const SchPrepared *prepared) {
    if (!call)
        return SCH_REFUSED;
    call->error = NULL;
    if (prepared && prepared->kernel != call->kernel) {
        refuse(call, "the prepared Funcs belong to another kernel");
    } else {
        // Preparing and then binding the result are one step, dated by the first.
        bool is_newest = prepared && prepared == call->newest && prepared->maker == call;
        call->prepared = prepared;
        call->prepared_at = is_newest ? prepared->made_at : call->clock;
        call->newest = NULL;
        choose_phase(call);
        call->is_layout_checked &= changed_slot(call) < 0;
    }
    return finish_binding(call);
}

static void drop_own_result(SchCall *call) {
    if (call->prepared == call->own)
        sch_bind_prepared(call, NULL);
    sch_prepared_free(call->own);
    call->own = NULL;
}

// A result that the caller has bound stays theirs to replace.
SchStatus run_with_constants(SchCall *call) {
    if (call->has_refused_binding || (call->prepared && call->prepared != call->own))
        return run_phase(call);
    if (call_phase(call) == PHASE_REST) {
        SchStatus status = run_phase(call);
        if (status != SCH_REFUSED || changed_slot(call) < 0)
            return status;
    }
    drop_own_result(call);
    enter_phase(call, PHASE_AHEAD);
    SchStatus status = run_phase(call);
    if (status == SCH_OK && call->writes_anything) {
        call->prepared = call->own = keep_results(call);
        call->prepared_at = call->clock;
        status = call->own ? SCH_OK : SCH_FAILED;
    }
    choose_phase(call);
    return status == SCH_OK ? run_phase(call) : status;
}

void sch_prepared_free(SchPrepared *prepared) {
    if (prepared)
        free_blocks(prepared->blocks);
    free(prepared);
}
