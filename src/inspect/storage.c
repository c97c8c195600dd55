// How large each Func's storage is, and in what memory.

#include "inspect/affine.h"
#include "inspect/inspection.h"

static double point_bytes(const Function *function) {
    size_t bytes = 0;
    for (int k = 0; k < function->members.count; k++)
        bytes += sch_type_size(function->members.items[k]->type);
    return (double)bytes;
}

// An input's `_` dimension counts as the part of it that the run may read.
static void measure_callers_buffer(Inspection *inspection, const Function *function) {
    Ir *ir = &inspection->ir;
    FuncFacts *facts = &inspection->funcs[function->id];
    int64_t *extents = NEW_ARRAY(inspection->arena, int64_t, function->rank + 1);
    facts->bytes.value = point_bytes(function);
    for (int d = 0; d < function->rank; d++) {
        const Term *dimension = function->shape.items[d];
        Range range = {fold(ir, function->window[d].begin), fold(ir, function->window[d].end)};
        if (function->role == SCH_ROLE_INPUT && dimension->kind == TERM_WINDOW && !dimension->count)
            range = (Range){function->required.bounds[d].lo,
                            index_offset(ir, function->required.bounds[d].hi, 1)};
        Evaluator evaluator = {.slots = inspection->slots, .budget = INT32_MAX};
        Affine extent = evaluate_affine(&evaluator, index_sub(ir, range.end, range.begin));
        extents[d] = extent.constant > 0 ? extent.constant : 0;
        facts->bytes.value *= (double)extents[d];
        facts->bytes.certainty = extent.is_unknown ? UNKNOWN : facts->bytes.certainty;
    }
    facts->extents = extents;
    facts->rank = function->rank;
    facts->memory = "caller's";
}

// The members of a tuple are allocated alike, so the first stands for all.
static void note_allocation(Inspection *inspection, const Line *line) {
    const Buffer *buffer = line->stmt->buffer;
    FuncFacts *facts = &inspection->funcs[buffer->func];
    double bytes =
        line->bytes.value / (double)sch_type_size(buffer->type) * point_bytes(line->function);
    facts->bytes.certainty = worse(facts->bytes.certainty, line->bytes.certainty);
    if (facts->extents && bytes <= facts->bytes.value)
        return;
    facts->bytes.value = bytes;
    facts->extents = line->extents;
    facts->rank = line->stmt->allocation.rank;
    facts->is_concurrent = line->is_concurrent;
}

static void find_memories(Inspection *inspection, const Stmt *s, bool is_on_gpu) {
    if (s->kind == STMT_ALLOCATE && s->buffer->func >= 0) {
        const char *local =
            is_on_gpu || s->allocation.memory == SCH_MEMORY_REGISTER ? "registers" : "stack";
        inspection->funcs[s->buffer->func].memory = s->allocation.block == ON_STACK ? local
                                                    : is_on_gpu                     ? "shared"
                                                    : s->allocation.is_in_kernels   ? "device"
                                                                                    : "heap";
    }
    for (int i = 0; i < s->child_count; i++)
        find_memories(inspection, s->children[i], is_on_gpu || s->kind == STMT_LAUNCH);
}

void find_storage(Inspection *inspection, const Stmt *final_nest) {
    const Program *program = inspection->lw.program;
    for (int id = 0; id < program->functions.count; id++) {
        const Function *function = program->functions.items[id];
        if (function->is_needed && function->role != SCH_ROLE_INTERMEDIATE)
            measure_callers_buffer(inspection, function);
    }
    for (int i = 0; i < inspection->outline.count; i++) {
        const Line *line = &inspection->outline.items[i];
        if (line->stmt && line->stmt->kind == STMT_ALLOCATE && line->stmt->buffer->func >= 0 &&
            line->stmt->buffer->member == 0)
            note_allocation(inspection, line);
    }
    find_memories(inspection, final_nest, false);
}
