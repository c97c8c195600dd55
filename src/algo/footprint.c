// Writes the footprint program of an algorithm.

#include "algo/footprint.h"

#include "algo/intervals.h"
#include "ir/facts.h"

enum { LARGEST_NARROWED_INDEX = 200 };

static bool repeats_a_variable(Ir *ir, const Stage *stage, const Expr *e) {
    for (int v = 0; v < stage->variables.count; v++) {
        int users = 0;
        for (int i = 0; i < e->count; i++)
            users += uses(ir, e->args[i], stage->variables.items[v].symbol);
        if (users > 1)
            return true;
    }
    for (int i = 0; i < e->count; i++)
        if (repeats_a_variable(ir, stage, e->args[i]))
            return true;
    return false;
}

static bool mixes_dependent_variable(Ir *ir, const Stage *stage, const Expr *e) {
    int used = 0;
    bool is_any_dependent = false;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (uses(ir, e, variable->symbol)) {
            used++;
            is_any_dependent |=
                is_dependent(variable) &&
                (variable->range.begin->flags | variable->range.end->flags) & HAS_VARIABLE;
        }
    }
    return used > 1 && is_any_dependent;
}

// Plain intervals forget that two operands share a variable, as in x - x / 2 * 2 or, when j runs
// to i, in i - j. Algebra first, and intervals after, remembers some of it.
static int narrowed(Scope *loose, Stage *stage, const Expr *index, int plain) {
    Ir *ir = loose->writer->program->ir;
    if (index->size > LARGEST_NARROWED_INDEX)
        return plain;
    bool is_mixed = mixes_dependent_variable(ir, stage, index);
    if (!is_mixed && !repeats_a_variable(ir, stage, index))
        return plain;

    const Expr *folded = fold(ir, index);
    Bounds bounds = {folded, folded};
    Scope in_ranges = loose_scope(loose);
    for (int v = stage->variables.count; is_mixed && v-- > 0;) {
        const Variable *variable = &stage->variables.items[v];
        if (!is_dependent(variable) || !bounds.lo || !bounds.hi)
            continue;
        const Expr *begin = fold(ir, variable->range.begin), *end = fold(ir, variable->range.end);
        const Expr *last = index_offset(ir, end, -1);
        split_inequality(ir, index_sub(ir, variable->symbol, begin), &in_ranges.slacks);
        split_inequality(ir, index_sub(ir, last, variable->symbol), &in_ranges.slacks);
        bounds.lo = bounds_over(ir, bounds.lo, variable->symbol, begin, end).lo;
        bounds.hi = bounds_over(ir, bounds.hi, variable->symbol, begin, end).hi;
    }
    stage->has_narrowed_footprints |= is_mixed;
    if (in_ranges.slacks.count) {
        int limits = index_interval(&in_ranges, index);
        plain = add_simple(loose->writer, FOOTPRINT_CLIP, plain, limits, limits);
    }
    int lo = bounds.lo ? interval(loose, bounds.lo) : plain;
    int hi = bounds.hi ? interval(loose, bounds.hi) : plain;
    return add_simple(loose->writer, FOOTPRINT_CLIP, plain, lo, hi);
}

static void include_box(Writer *writer, BoxRegisters *into, const BoxRegisters *box, int rank) {
    bool is_first = into->is_live == NEVER;
    for (int d = 0; d < rank; d++)
        into->dims[d] = add_simple(writer, FOOTPRINT_INCLUDE, is_first ? NOTHING : into->dims[d],
                                   box->dims[d], box->is_live);
    if (into->is_live != box->is_live)
        into->is_live = is_first ? box->is_live
                                 : add_binary(writer, OP_MAX, SCH_U8, into->is_live, box->is_live);
    into->loaded_dims |= box->loaded_dims;
}

static void include_access(Scope *exact, Stage *stage, const Expr *const *indices, int rank,
                           uint32_t loaded_variables, BoxRegisters *into) {
    Writer *writer = exact->writer;
    Scope loose = loose_scope(exact);
    BoxRegisters box = {.is_live = exact->is_live};
    for (int d = 0; d < rank; d++) {
        start_index(writer);
        int plain = interval(exact, indices[d]);
        box.dims[d] = narrowed(&loose, stage, indices[d], index_interval(exact, indices[d]));
        if (box.dims[d] != plain)
            box.is_live = add_simple(writer, FOOTPRINT_NONEMPTY, box.is_live, box.dims[d], 0);
        bool is_loaded = indices[d]->flags & HAS_LOAD;
        for (int v = 0; v < stage->variables.count && v < 32; v++)
            is_loaded |= loaded_variables >> v & 1 &&
                         uses(writer->program->ir, indices[d], stage->variables.items[v].symbol);
        box.loaded_dims |= (uint32_t)is_loaded << d;
    }
    include_box(writer, into, &box, rank);
}

// A recurrence is computed over its whole domain, so a read only says that it is needed.
static void include_read(Scope *exact, Stage *stage, Read read, uint32_t loaded_variables) {
    Writer *writer = exact->writer;
    const Expr *load = read.load;
    BoxRegisters *into = &writer->boxes[load->buffer->func];
    start_index(writer);
    if (read.guard)
        check_operands(exact, read.guard);
    if (!read.guard || loaded_function(writer->program, load)->is_recurrence) {
        include_access(exact, stage, load->args, load->count, loaded_variables, into);
        return;
    }
    ScopeList cases = scopes_where(exact, read.guard);
    for (int i = 0; i < cases.count; i++)
        include_access(&cases.items[i], stage, load->args, load->count, loaded_variables, into);
}

// What is the same in every run is a constant to the compiler, though it has its slots too.
static Region export(Writer *writer, const char *name, const int *dims, int count, int is_live) {
    Program *program = writer->program;
    Arena *arena = program->ir->arena;
    Bounds *bounds = NEW_ARRAY(arena, Bounds, count);
    int first_slot = program->slot_count;
    bool is_always_live = writer->is_known.items[is_live] && writer->known.items[is_live].lo;
    for (int d = 0; d < count; d++) {
        add_step(writer, (FootprintStep){.kind = FOOTPRINT_EXPORT,
                                         .operands = {dims[d], is_live},
                                         .slot = program->slot_count});
        bounds[d].lo = new_argument(program, format(arena, "%s.min%d", name, d), TYPE_INDEX,
                                    interval_of_indices());
        bounds[d].hi = new_argument(program, format(arena, "%s.max%d", name, d), TYPE_INDEX,
                                    interval_of_indices());
        Interval known = exported_interval(writer->known.items[dims[d]], true);
        if (is_always_live && writer->is_known.items[dims[d]] && known.hi - known.lo < INDEX_LIMIT)
            bounds[d] = (Bounds){index_constant(program->ir, (int64_t)known.lo),
                                 index_constant(program->ir, (int64_t)known.hi)};
    }
    add_step(writer, (FootprintStep){.kind = FOOTPRINT_EXPORT_FLAG,
                                     .operands = {is_live},
                                     .slot = program->slot_count});
    Symbol flag = {.name = format(arena, "%s.needed", name),
                   .kind = SYMBOL_ARGUMENT,
                   .slot = program->slot_count++,
                   .is_liveness = true,
                   .range = {0, 1}};
    return (Region){bounds,
                    is_always_live ? make_bool(program->ir, true)
                                   : make_symbol(program->ir, SCH_BOOL, flag),
                    first_slot};
}

static const char *overflow_message(Writer *writer, Where where, const char *name) {
    const char *message = format(writer->program->ir->arena,
                                 "index arithmetic in '%s' could overflow\n"
                                 "  note: with these arguments a coordinate may reach 2^60\n"
                                 "  help: bound what comes from data with clamp or checked",
                                 name);
    return locate(writer->arena, (Where){where.source, where.line, 0}, message);
}

// The Func's own box is what later stages and other Funcs ask of the stage, and gains what it asks
// of the earlier ones.
static void infer_stage(Writer *writer, Stage *stage, BoxRegisters span, BoxRegisters *stored) {
    Ir *ir = writer->program->ir;
    const char *name = stage_name(ir->arena, stage);
    int *variables = NEW_ARRAY(ir->arena, int, stage->variables.count);
    Scope exact = {.writer = writer,
                   .stage = stage,
                   .spans = variables,
                   .overflow = overflow_message(writer, stage->where, name),
                   .is_exact = true,
                   .is_live = span.is_live};
    uint32_t loaded_variables = 0;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        exact.is_range = variable->position < 0;
        variables[v] = exact.is_range ? range_interval(&exact, variable->range)
                                      : span.dims[variable->position];
        if (exact.is_range || stage->function->role == SCH_ROLE_STATE)
            exact.is_live = add_simple(writer, FOOTPRINT_NONEMPTY, exact.is_live, variables[v], 0);
        bool is_loaded =
            exact.is_range ? (variable->range.begin->flags | variable->range.end->flags) & HAS_LOAD
                           : span.loaded_dims >> variable->position & 1;
        loaded_variables |= v < 32 ? (uint32_t)is_loaded << v : 0;
    }
    exact.is_range = false;
    stage->footprint = export(writer, name, variables, stage->variables.count, exact.is_live);

    if (!is_pure_stage(stage))
        include_access(&exact, stage, stage->indices.items, stage->indices.count, loaded_variables,
                       stored);
    ReadList reads = stage_reads(ir, stage);
    for (int i = 0; i < reads.count; i++)
        include_read(&exact, stage, reads.items[i], loaded_variables);
}

static BoxRegisters window_box(Writer *writer, const Function *function) {
    Scope scope = {.writer = writer,
                   .overflow = overflow_message(writer, function->where, function->name),
                   .is_exact = true,
                   .is_live = ALWAYS};
    BoxRegisters box = {.is_live = ALWAYS};
    for (int d = 0; d < function->rank; d++) {
        box.dims[d] = range_interval(&scope, function->window[d]);
        if (function->role == SCH_ROLE_OUTPUT)
            box.is_live = add_simple(writer, FOOTPRINT_NONEMPTY, box.is_live, box.dims[d], 0);
    }
    return box;
}

static void infer_function(Writer *writer, Function *function) {
    BoxRegisters *needed = &writer->boxes[function->id], stored = {.is_live = NEVER}, window = {0};
    if (function->role == SCH_ROLE_OUTPUT || function->role == SCH_ROLE_STATE)
        window = window_box(writer, function);
    if (function->role == SCH_ROLE_OUTPUT)
        include_box(writer, needed, &window, function->rank);
    function->required =
        export(writer, function->name, needed->dims, function->rank, needed->is_live);
    function->stored = function->required;

    for (int k = function->stages.count; k-- > 0;)
        infer_stage(writer, function->stages.items[k],
                    function->role == SCH_ROLE_STATE ? window : *needed, &stored);
    if (has_updates(function)) {
        include_box(writer, needed, &stored, function->rank);
        const char *name = format(writer->program->ir->arena, "%s.stored", function->name);
        function->stored = export(writer, name, needed->dims, function->rank, needed->is_live);
    }
}

// Whether anything outside the cycle that ends at this position of the order needs part of it.
static int cycle_liveness(Writer *writer, int position) {
    Function *const *order = writer->program->order.items;
    int is_live = NEVER;
    for (int i = 0; i <= position; i++) {
        if (order[i]->cycle != order[position]->cycle)
            continue;
        is_live = add_binary(writer, OP_MAX, SCH_U8, is_live, writer->boxes[order[i]->id].is_live);
        if (order[i]->role == SCH_ROLE_OUTPUT)
            is_live =
                add_binary(writer, OP_MAX, SCH_U8, is_live, window_box(writer, order[i]).is_live);
    }
    return is_live;
}

// Returns its box, which is what it writes.
static BoxRegisters infer_recurrence(Writer *writer, Function *function, int is_live) {
    BoxRegisters stored = {.is_live = NEVER};
    for (int k = function->stages.count; k-- > 0;)
        infer_stage(writer, function->stages.items[k], (BoxRegisters){.is_live = is_live}, &stored);
    function->required = function->stored =
        export(writer, function->name, stored.dims, function->rank, stored.is_live);
    return stored;
}

FootprintProgram infer_footprints(Program *program, Arena *arena) {
    Writer writer = {.program = program, .arena = arena};
    BoxRegisters *stored = NEW_ARRAY(arena, BoxRegisters, program->functions.count);
    writer.boxes = NEW_ARRAY(program->ir->arena, BoxRegisters, program->functions.count);
    add_constant(&writer, (Interval){0, 0});
    add_constant(&writer, (Interval){1, 1});
    add_constant(&writer, (Interval){0, -1});
    for (int i = program->order.count, cycle = 0, is_cycle_live = NEVER; i-- > 0;) {
        Function *function = program->order.items[i];
        if (!function->is_needed)
            continue;
        if (function->is_recurrence && function->cycle != cycle) {
            cycle = function->cycle;
            is_cycle_live = cycle_liveness(&writer, i);
        }
        if (!function->is_recurrence)
            infer_function(&writer, function);
        stored[function->id] = function->is_recurrence
                                   ? infer_recurrence(&writer, function, is_cycle_live)
                                   : writer.boxes[function->id];
    }
    for (int id = 0; id < program->functions.count; id++) // a snapshot reads it out of order
        if (program->functions.items[id]->role == SCH_ROLE_STATE)
            stored[id] = writer.boxes[id];
    writer.result.stored = stored;
    return writer.result;
}
