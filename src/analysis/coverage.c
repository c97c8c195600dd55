// Finds the Funcs whose readers fill their footprint, so that no point of it goes unread.
//
//     g(y, x) = f(y + 1, x)                      fills f, if g is evaluated everywhere itself
//     g(x) = f(2 * x)                            does not
//     g() += f(r) for r in 0..N if keep(r)       does not

#include "analysis/boxes.h"

enum { LARGEST_EXACT_INDEX = 200 };

// The reads of one Func so far.
typedef struct Reads {
    Bounds box[SCH_MAX_RANK];
    bool has_any;
    bool leave_gaps;     // or may do so
    bool may_be_skipped; // by some schedule
} Reads;

static bool has_exact_interval(const Expr *e) {
    bool is_exact = is_integer(e->type);
    for (int i = 0; is_exact && i < e->count; i++)
        is_exact = has_exact_interval(e->args[i]);
    return is_exact;
}

// The entry checks may know no more of a float or a condition than its type.
static bool is_exact_scalar(const Expr *e) {
    return !(e->flags & (HAS_VARIABLE | HAS_LOAD)) && e->size <= LARGEST_EXACT_INDEX &&
           has_exact_interval(e);
}

bool is_exact_range(Range range) {
    return is_exact_scalar(range.begin) && is_exact_scalar(range.end);
}

// The coordinates that `index` takes, if it is a scalar, or one plus a variable that is not in
// `used`. Otherwise both ends are NULL.
static Bounds filled_span(Ir *ir, const Stage *stage, const Bounds *spans, const Expr *index,
                          VariableSet *used) {
    if (is_exact_scalar(index))
        return (Bounds){fold(ir, index), fold(ir, index)};
    for (int v = 0; v < stage->variables.count; v++) {
        if (stage->variables.items[v].symbol != index || *used >> v & 1)
            continue;
        *used |= (VariableSet)1 << v;
        return spans[v];
    }
    if (index->op != OP_ADD && index->op != OP_SUB)
        return (Bounds){0};
    int side = index->op == OP_ADD && is_exact_scalar(index->args[0]);
    if (!is_exact_scalar(index->args[!side]))
        return (Bounds){0};
    Bounds span = filled_span(ir, stage, spans, index->args[side], used);
    const Expr *offset = fold(ir, index->args[!side]);
    if (span.lo) {
        span.lo = make_binary(ir, index->op, span.lo, offset);
        span.hi = make_binary(ir, index->op, span.hi, offset);
    }
    return span;
}

// Whether a later stage reads the Func off its own points, and so makes this one span more.
static bool is_widened(Ir *ir, const Function *function, int position) {
    const Stage *stage = function->stages.items[position];
    for (int k = position + 1; k < function->stages.count; k++) {
        const Stage *later = function->stages.items[k];
        unsigned pure_dims = 0;
        for (int v = 0; v < later->variables.count && later->variables.items[v].position >= 0; v++)
            pure_dims |= 1U << later->variables.items[v].position;
        bool reads_itself = stage_loads_of(ir, later, function).count > 0;
        for (int v = 0; reads_itself && v < stage->variables.count; v++) {
            int d = stage->variables.items[v].position;
            if (d >= 0 && !(pure_dims >> d & 1))
                return true;
        }
    }
    return false;
}

// `box` spans the stage's pure variables, or is NULL if only the footprint does.
static void add_reads(const Program *program, const Stage *stage, const Bounds *box,
                      bool is_covered, Reads *all) {
    Ir *ir = program->ir;
    bool reads_always = stage->function->is_evaluated_everywhere && !stage->condition;
    Bounds *spans = NEW_ARRAY(ir->arena, Bounds, stage->variables.count);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (variable->position >= 0) {
            spans[v] = box ? box[variable->position] : stage->footprint.bounds[v];
            continue;
        }
        reads_always &= is_exact_range(variable->range);
        spans[v].lo = fold(ir, variable->range.begin);
        spans[v].hi = index_offset(ir, fold(ir, variable->range.end), -1);
    }
    ReadList loads = stage_reads(ir, stage);
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i].load;
        Reads *reads = &all[load->buffer->func];
        if (load->buffer->func == stage->function->id)
            continue;
        reads->leave_gaps |= !reads_always || loads.items[i].guard;
        reads->may_be_skipped |= !is_covered;
        VariableSet used = 0;
        for (int d = 0; d < load->count && !reads->leave_gaps; d++) {
            Bounds span = filled_span(ir, stage, spans, load->args[d], &used),
                   *box_so_far = reads->box;
            bool differs = box_so_far[d].lo != span.lo || box_so_far[d].hi != span.hi;
            reads->leave_gaps |= !span.lo || (reads->has_any && differs);
            box_so_far[d] = span;
        }
        reads->has_any = true;
    }
}

// The caller reads all of an output, and the updates of state span its window.
static void add_window(Ir *ir, const Function *function, Reads *reads) {
    if (function->role == SCH_ROLE_STATE)
        *reads = (Reads){0};
    for (int d = 0; d < function->rank; d++) {
        Range window = function->window[d];
        Bounds span = {fold(ir, window.begin), index_offset(ir, fold(ir, window.end), -1)};
        bool differs = reads->box[d].lo != span.lo || reads->box[d].hi != span.hi;
        reads->leave_gaps |= !is_exact_range(window) || (reads->has_any && differs);
        reads->box[d] = span;
    }
}

Map find_covered_stages(Program *program) {
    Ir *ir = program->ir;
    Reads *all = NEW_ARRAY(ir->arena, Reads, program->functions.count);
    Map covered = {0};
    for (int i = program->order.count; i-- > 0;) {
        Function *function = program->order.items[i];
        Reads *reads = &all[function->id];
        if (!function->is_needed || function->role == SCH_ROLE_INPUT)
            continue;
        if (function->role != SCH_ROLE_INTERMEDIATE)
            add_window(ir, function, reads);
        // An ordinary Func in a cycle is evaluated only where it is read, even if it has updates.
        bool is_in_cycle = function->cycle && !function->is_recurrence;
        reads->leave_gaps |= is_in_cycle;
        function->is_evaluated_everywhere =
            (!is_lazy(function) && !is_in_cycle) || !reads->leave_gaps;
        for (int k = 0; k < function->stages.count; k++) {
            const Stage *stage = function->stages.items[k];
            bool spans_box = !reads->leave_gaps &&
                             (function->role == SCH_ROLE_STATE || !is_widened(ir, function, k));
            bool is_covered = (spans_box && !reads->may_be_skipped) || function->is_recurrence;
            if (is_covered)
                map_add(ir->arena, &covered, stage);
            add_reads(program, stage, spans_box ? reads->box : NULL, is_covered, all);
        }
    }
    return covered;
}
