// Where a Func's footprint plainly follows from a caller's window, finds it as an expression, which
// the compiler can compare with others.

#include "analysis/boxes.h"

static bool is_plain(const Stage *stage) {
    return !stage->is_derived && !stage->has_narrowed_footprints &&
           stage->function->role != SCH_ROLE_STATE;
}

static bool spans_what_is_needed(Ir *ir, const Function *function) {
    for (int k = 1; k < function->stages.count; k++)
        if (stage_loads_of(ir, function->stages.items[k], function).count)
            return keeps_to_its_point(ir, function);
    return true;
}

// NULL ends unless they are exact.
static Bounds index_bounds(const Program *program, const Stage *stage, const Expr *index,
                           Map *known) {
    Ir *ir = program->ir;
    // Updates that read their own Func elsewhere make its earlier stages span more than is needed.
    if (!is_plain(stage) || stage->function->cycle || !spans_what_is_needed(ir, stage->function))
        return (Bounds){0};
    const Bounds *box = needed_box(program, stage->function, known);
    ExprList symbols = {0};
    LIST(Bounds) spans = {0};
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position < 0 && !uses(ir, index, variable->symbol))
            continue;
        if (variable->position < 0 &&
            (is_dependent(variable) || index != variable->symbol ||
             (variable->range.begin->flags | variable->range.end->flags) & HAS_LOAD))
            return (Bounds){0};
        APPEND(ir->arena, &symbols, variable->symbol);
        APPEND(ir->arena, &spans,
               variable->position >= 0
                   ? box[variable->position]
                   : (Bounds){fold(ir, variable->range.begin),
                              index_offset(ir, fold(ir, variable->range.end), -1)});
    }
    BoundsQuery query = bounds_query(ir, symbols.items, spans.items, symbols.count);
    bool is_exact;
    Bounds bounds = bounds_of(&query, fold(ir, index), &is_exact);
    return is_exact ? bounds : (Bounds){0};
}

// Readers must agree, since one that a run does not need may have any box.
static void include(Bounds *box, bool *differs, Bounds read) {
    *differs |= !read.lo || (box->lo && (box->lo != read.lo || box->hi != read.hi));
    *box = read;
}

typedef struct Use {
    const Stage *stage;
    Read read;
} Use;
typedef LIST(Use) UseList;

// By each Func's id, the reads of it in later Funcs. They are listed once, and kept in `known`.
static const UseList *list_uses(const Program *program, Map *known) {
    Ir *ir = program->ir;
    UseList *uses = map_get(known, program);
    if (uses)
        return uses;
    uses = NEW_ARRAY(ir->arena, UseList, program->functions.count);
    bool *is_passed = NEW_ARRAY(ir->arena, bool, program->functions.count);
    for (int i = program->order.count; i-- > 0;) {
        const Function *reader = program->order.items[i];
        is_passed[reader->id] = true;
        for (int k = 0; reader->is_needed && k < reader->stages.count; k++) {
            ReadList reads = stage_reads(ir, reader->stages.items[k]);
            for (int j = 0; j < reads.count; j++) {
                int source = reads.items[j].load->buffer->func;
                if (source >= 0 && !is_passed[source])
                    APPEND(ir->arena, &uses[source],
                           (Use){reader->stages.items[k], reads.items[j]});
            }
        }
    }
    map_put(ir->arena, known, program, uses);
    return uses;
}

const Bounds *needed_box(const Program *program, const Function *function, Map *known) {
    Ir *ir = program->ir;
    Bounds *box = map_get(known, function);
    if (box)
        return box;
    box = NEW_ARRAY(ir->arena, Bounds, function->rank + 1);
    bool differs[SCH_MAX_RANK] = {0};
    for (int d = 0; function->role == SCH_ROLE_OUTPUT && d < function->rank; d++) {
        box[d].lo = fold(ir, function->window[d].begin);
        box[d].hi = index_offset(ir, fold(ir, function->window[d].end), -1);
    }
    UseList uses = list_uses(program, known)[function->id];
    for (int i = 0; i < uses.count; i++) {
        Use use = uses.items[i];
        for (int d = 0; d < function->rank; d++)
            include(&box[d], &differs[d],
                    use.read.guard
                        ? (Bounds){0}
                        : index_bounds(program, use.stage, use.read.load->args[d], known));
    }
    for (int d = 0; d < function->rank; d++)
        if (differs[d] || !box[d].lo)
            box[d] = function->required.bounds[d];
    map_put(ir->arena, known, function, box);
    return box;
}
