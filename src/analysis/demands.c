// Follows the rules of algo/footprint.c in symbols, for as long as the indices are plain. Where
// they are not, a Func's own footprint stands for itself, and equals no other.

#include "analysis/demands.h"

#include "analysis/boxes.h"

// A box, which is needed in the runs where all the conditions hold.
typedef struct Demand {
    bool is_needed;
    Bounds box[SCH_MAX_RANK];
    ExprList conditions;
} Demand;

typedef struct Reader {
    const Stage *stage;
    Read read;
} Reader;
typedef LIST(Reader) ReaderList;

static void find_readers(Demands *demands) {
    const Program *program = demands->program;
    Arena *arena = program->ir->arena;
    for (int id = 0; id < program->functions.count; id++)
        map_put(arena, &demands->readers, program->functions.items[id], NEW(arena, ReaderList));
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++) {
            ReadList reads = stage_reads(program->ir, function->stages.items[k]);
            for (int j = 0; j < reads.count; j++) {
                const Function *source = loaded_function(program, reads.items[j].load);
                ReaderList *readers = map_get(&demands->readers, source);
                if (source != function)
                    APPEND(arena, readers, (Reader){function->stages.items[k], reads.items[j]});
            }
        }
    }
}

static bool has_condition(const Demand *demand, const Expr *condition) {
    for (int i = 0; i < demand->conditions.count; i++)
        if (demand->conditions.items[i] == condition)
            return true;
    return false;
}

static void add_condition(Ir *ir, Demand *demand, const Expr *condition) {
    if (!is_constant_value(condition, 1) && !has_condition(demand, condition))
        APPEND(ir->arena, &demand->conditions, condition);
}

// Whether `b` is needed whenever `a` is.
static bool implies(const Demand *a, const Demand *b) {
    for (int i = 0; i < b->conditions.count; i++)
        if (!has_condition(a, b->conditions.items[i]))
            return false;
    return true;
}

static Bounds add_range(Ir *ir, Demand *demand, Range range) {
    Bounds bounds = {fold(ir, range.begin), index_offset(ir, fold(ir, range.end), -1)};
    add_condition(ir, demand, make_binary(ir, OP_LE, bounds.lo, bounds.hi));
    return bounds;
}

static Demand of_window(Ir *ir, const Function *output) {
    Demand demand = {.is_needed = true};
    for (int d = 0; d < output->rank; d++)
        demand.box[d] = add_range(ir, &demand, output->window[d]);
    return demand;
}

static const Demand *demand_on(Demands *demands, const Function *function);

// The bounds of the stage's variables, and in `demand` the conditions under which it runs.
static Bounds *find_spans(Demands *demands, const Stage *stage, Demand *demand) {
    Ir *ir = demands->program->ir;
    const Function *function = stage->function;
    int count = stage->variables.count;
    bool is_plain = function->role != SCH_ROLE_STATE && !function->cycle &&
                    !function->is_snapshot && keeps_to_its_point(ir, function);
    for (int v = function->rank; is_plain && v < count; v++)
        is_plain = is_exact_range(stage->variables.items[v].range);
    if (!is_plain) {
        add_condition(ir, demand, stage->footprint.is_live);
        return COPY_ARRAY(ir->arena, Bounds, stage->footprint.bounds, count);
    }
    const Demand *own = demand_on(demands, function);
    demand->is_needed = own->is_needed;
    for (int i = 0; i < own->conditions.count; i++)
        add_condition(ir, demand, own->conditions.items[i]);
    Bounds *spans = NEW_ARRAY(ir->arena, Bounds, count + 1);
    for (int v = 0; v < count; v++)
        spans[v] = v < function->rank ? own->box[v]
                                      : add_range(ir, demand, stage->variables.items[v].range);
    return spans;
}

// Of a constant, or of a variable plus a constant; or else NULL.
static Bounds index_bounds(Ir *ir, const Stage *stage, const Bounds *spans, const Expr *index) {
    const Expr *folded = fold(ir, index);
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr *offset = index_sub(ir, folded, stage->variables.items[v].symbol);
        if (is_constant(offset) && index->size <= 3)
            return (Bounds){index_offset(ir, spans[v].lo, constant_term(offset)),
                            index_offset(ir, spans[v].hi, constant_term(offset))};
    }
    return is_constant(folded) ? (Bounds){folded, folded} : (Bounds){0};
}

// Returns false unless the two together are plainly one box.
static bool include(Ir *ir, Demand *whole, const Demand *part, int rank) {
    if (!whole->is_needed || !part->is_needed) {
        *whole = whole->is_needed ? *whole : *part;
        return true;
    }
    bool widens_whole = false, widens_part = false;
    for (int d = 0; d < rank; d++) {
        const Expr *below = index_sub(ir, whole->box[d].lo, part->box[d].lo),
                   *above = index_sub(ir, part->box[d].hi, whole->box[d].hi);
        if (!is_constant(below) || !is_constant(above))
            return false;
        widens_whole |= constant_term(below) > 0 || constant_term(above) > 0;
        widens_part |= constant_term(below) < 0 || constant_term(above) < 0;
        whole->box[d].lo = constant_term(below) > 0 ? part->box[d].lo : whole->box[d].lo;
        whole->box[d].hi = constant_term(above) > 0 ? part->box[d].hi : whole->box[d].hi;
    }
    if (implies(part, whole) && (!widens_whole || implies(whole, part)))
        return true;
    bool is_within_part = implies(whole, part) && !widens_part;
    whole->conditions = part->conditions;
    return is_within_part;
}

static bool include_reader(Demands *demands, Demand *demand, Reader reader) {
    Ir *ir = demands->program->ir;
    const Expr *load = reader.read.load;
    if (reader.read.guard || reader.stage->is_derived || reader.stage->has_narrowed_footprints)
        return false;
    Demand part = {.is_needed = true};
    const Bounds *spans = find_spans(demands, reader.stage, &part);
    for (int d = 0; part.is_needed && d < load->count; d++) {
        part.box[d] = index_bounds(ir, reader.stage, spans, load->args[d]);
        if (!part.box[d].lo)
            return false;
    }
    return include(ir, demand, &part, load->count);
}

static const Demand *demand_on(Demands *demands, const Function *function) {
    Ir *ir = demands->program->ir;
    Demand *demand = map_get(&demands->known, function);
    if (demand)
        return demand;
    demand = NEW(ir->arena, Demand);
    if (function->role == SCH_ROLE_OUTPUT)
        *demand = of_window(ir, function);
    const ReaderList *readers = map_get(&demands->readers, function);
    bool is_plain = true;
    for (int i = 0; is_plain && i < readers->count; i++)
        is_plain = include_reader(demands, demand, readers->items[i]);
    if (!is_plain) {
        *demand = (Demand){.is_needed = true};
        add_condition(ir, demand, function->required.is_live);
        for (int d = 0; d < function->rank; d++)
            demand->box[d] = function->required.bounds[d];
    }
    map_put(ir->arena, &demands->known, function, demand);
    return demand;
}

static bool are_equal(const Demand *a, const Demand *b, int rank) {
    bool are = a->is_needed && b->is_needed && implies(a, b) && implies(b, a);
    for (int d = 0; are && d < rank; d++)
        are = a->box[d].lo == b->box[d].lo && a->box[d].hi == b->box[d].hi;
    return are;
}

static bool needs_only_its_window(Demands *demands, const Function *function) {
    if (function->role != SCH_ROLE_OUTPUT)
        return true;
    Demand window = of_window(demands->program->ir, function);
    return are_equal(&window, demand_on(demands, function), function->rank);
}

bool have_same_footprint(Demands *demands, const Function *a, const Function *b) {
    if (!demands->readers.count)
        find_readers(demands);
    return a->rank == b->rank && are_equal(demand_on(demands, a), demand_on(demands, b), a->rank) &&
           needs_only_its_window(demands, a) && needs_only_its_window(demands, b);
}
