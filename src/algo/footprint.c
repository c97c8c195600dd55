// Writes the footprint program of an algorithm.

#include "algo/footprint.h"

// How much of the pure Funcs that an index calls is followed, in nodes, to find its interval.
enum { CALLEE_BUDGET = 400, LARGEST_NARROWED_INDEX = 200 };

enum { NEVER, ALWAYS, NOTHING }; // the first registers: two flags and the empty interval

typedef struct Writer {
    Program *program;
    Arena *arena;
    FootprintProgram result;
    BoxRegisters *boxes; // by Function.id: what has been asked of each so far
    int callee_budget;
} Writer;

// Gives intervals to the expressions of one stage, or of one call of a pure Func.
typedef struct Scope {
    Writer *writer;
    Map registers;
    const char *overflow; // the refusal when exact arithmetic passes the limit; NULL to go on
    int is_live;
    bool is_callee, is_range;
} Scope;

static int add(Writer *writer, FootprintStep step) {
    APPEND(writer->arena, &writer->result.steps, step);
    return writer->result.steps.count - 1;
}

static int add_simple(Writer *writer, FootprintOp kind, int a, int b, int c) {
    return add(writer, (FootprintStep){.kind = kind, .operands = {a, b, c}});
}

static int add_constant(Writer *writer, Interval value) {
    return add(writer, (FootprintStep){.kind = FOOTPRINT_CONSTANT, .constant = value});
}

static int add_binary(Writer *writer, Op op, Type type, int a, int b) {
    return add(writer, (FootprintStep){.kind = FOOTPRINT_APPLY,
                                       .op = op,
                                       .type = type,
                                       .operand_type = type,
                                       .operands = {a, b},
                                       .count = 2});
}

static void bind(Scope *scope, const Expr *e, int result) {
    Arena *arena = scope->writer->program->ir->arena;
    map_put(arena, &scope->registers, e, COPY_ARRAY(arena, int, &result, 1));
}

static int limited(Scope *scope, int result) {
    if (!scope->overflow)
        return add_simple(scope->writer, FOOTPRINT_LOOSEN, result, 0, 0);
    add(scope->writer, (FootprintStep){.kind = FOOTPRINT_LIMIT,
                                       .operands = {result, scope->is_live},
                                       .message = scope->overflow});
    return result;
}

static int interval(Scope *scope, const Expr *e);

// Data spans its type, but a pure Func's value is known from its definition.
static int load_interval(Scope *scope, const Expr *load) {
    Writer *writer = scope->writer;
    const Function *callee = loaded_function(writer->program, load);
    if (callee->role == SCH_ROLE_INPUT || has_updates(callee) || writer->callee_budget <= 0)
        return add_constant(writer, load->range);
    const Stage *stage = callee->stages.items[0];
    Scope inside = {.writer = writer, .is_callee = true};
    for (int d = 0; d < load->count; d++)
        bind(&inside, stage->variables.items[d].symbol, interval(scope, load->args[d]));
    return interval(&inside, stage->values.items[load->buffer->member]);
}

static int sum_interval(Scope *scope, const Expr *e) {
    Writer *writer = scope->writer;
    int sum = add_constant(writer, interval_of_value(TYPE_INDEX, e->value));
    for (int i = 0; i < e->count; i++) {
        int atom = interval(scope, e->args[i]);
        int coefficient =
            add_constant(writer, interval_of_value(TYPE_INDEX, (Bits)e->coefficients[i]));
        int term = limited(scope, add_binary(writer, OP_MUL, TYPE_INDEX, atom, coefficient));
        sum = limited(scope, add_binary(writer, OP_ADD, TYPE_INDEX, sum, term));
    }
    return sum;
}

static bool ignores_operand_intervals(const Expr *e) {
    bool is_float_sum =
        is_float(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_FMA);
    return is_float_sum || is_math_function(e->op) || e->type == SCH_BOOL || is_constant(e);
}

static int operator_interval(Scope *scope, const Expr *e) {
    FootprintStep step = {.kind = FOOTPRINT_APPLY,
                          .op = e->op,
                          .type = e->type,
                          .operand_type = e->args[0]->type,
                          .count = e->count};
    bool can_overflow = e->type == TYPE_INDEX && operators[e->op].kind == OPERATOR_WRAPPING;
    for (int i = 0; i < e->count; i++) {
        step.operands[i] = interval(scope, e->args[i]);
        if (can_overflow && scope->overflow &&
            (e->args[i]->flags & HAS_WILD_INDEX || e->args[i]->op == OP_SYMBOL))
            limited(scope, step.operands[i]);
    }
    if (e->op == OP_CHECKED && scope->is_range && !(e->flags & (HAS_VARIABLE | HAS_LOAD))) {
        // Clamping could leave the range empty, and then no code would run to notice.
        FootprintStep check = step;
        check.kind = FOOTPRINT_CHECKED;
        check.operands[3] = scope->is_live;
        check.message = format(scope->writer->arena, "%s", e->origin);
        add(scope->writer, check);
    }
    int result = add(scope->writer, step);
    bool may_be_saturated = e->type == TYPE_INDEX &&
                            (e->op == OP_MIN || e->op == OP_MAX || e->op == OP_DIV) &&
                            !(e->flags & HAS_VARIABLE) && scope->overflow;
    return can_overflow || may_be_saturated ? limited(scope, result) : result;
}

static int interval(Scope *scope, const Expr *e) {
    const int *known = map_get(&scope->registers, e);
    if (known)
        return *known;
    Writer *writer = scope->writer;
    writer->callee_budget -= scope->is_callee;
    int result;
    if (ignores_operand_intervals(e) || (scope->is_callee && writer->callee_budget <= 0)) {
        result = add_constant(writer, e->range);
    } else if (e->op == OP_SYMBOL) {
        result = add(
            writer,
            (FootprintStep){.kind = FOOTPRINT_ARGUMENT, .type = e->type, .slot = e->symbol->slot});
        result = e->type == TYPE_INDEX && scope->overflow ? limited(scope, result) : result;
    } else {
        result = e->op == OP_LOAD  ? load_interval(scope, e)
                 : e->op == OP_SUM ? sum_interval(scope, e)
                                   : operator_interval(scope, e);
    }
    bind(scope, e, result);
    return result;
}

static int range_interval(Scope *scope, Range range) {
    scope->writer->callee_budget = CALLEE_BUDGET;
    int begin = limited(scope, interval(scope, range.begin));
    int end = limited(scope, interval(scope, range.end));
    return add_simple(scope->writer, FOOTPRINT_SPAN, begin, end, 0);
}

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
    for (int v = stage->variables.count; is_mixed && v-- > 0;) {
        const Variable *variable = &stage->variables.items[v];
        if (!is_dependent(variable) || !bounds.lo || !bounds.hi)
            continue;
        const Expr *begin = fold(ir, variable->range.begin), *end = fold(ir, variable->range.end);
        bounds.lo = bounds_over(ir, bounds.lo, variable->symbol, begin, end).lo;
        bounds.hi = bounds_over(ir, bounds.hi, variable->symbol, begin, end).hi;
    }
    stage->has_narrowed_footprints |= is_mixed;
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

static void include_access(Scope *exact, Scope *loose, Stage *stage, const Expr *const *indices,
                           int rank, uint32_t loaded_variables, BoxRegisters *into) {
    Writer *writer = exact->writer;
    BoxRegisters box = {.is_live = exact->is_live};
    for (int d = 0; d < rank; d++) {
        writer->callee_budget = CALLEE_BUDGET;
        int plain = interval(exact, indices[d]);
        box.dims[d] = narrowed(loose, stage, indices[d], plain);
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

static Region export(Writer *writer, const char *name, const int *dims, int count, int is_live) {
    Program *program = writer->program;
    Arena *arena = program->ir->arena;
    Bounds *bounds = NEW_ARRAY(arena, Bounds, count);
    for (int d = 0; d < count; d++) {
        add(writer, (FootprintStep){.kind = FOOTPRINT_EXPORT,
                                    .operands = {dims[d], is_live},
                                    .slot = program->slot_count});
        bounds[d].lo = new_argument(program, format(arena, "%s.min%d", name, d), TYPE_INDEX,
                                    interval_of_indices());
        bounds[d].hi = new_argument(program, format(arena, "%s.max%d", name, d), TYPE_INDEX,
                                    interval_of_indices());
    }
    add(writer, (FootprintStep){.kind = FOOTPRINT_EXPORT_FLAG,
                                .operands = {is_live},
                                .slot = program->slot_count});
    Symbol flag = {.name = format(arena, "%s.needed", name),
                   .kind = SYMBOL_ARGUMENT,
                   .slot = program->slot_count++,
                   .is_liveness = true,
                   .range = {0, 1}};
    return (Region){bounds, make_symbol(program->ir, SCH_BOOL, flag)};
}

static const char *overflow_message(Writer *writer, Where where, const char *name) {
    const char *message = format(writer->program->ir->arena,
                                 "index arithmetic in '%s' could overflow\n"
                                 "  note: with these arguments a coordinate may reach 2^60\n"
                                 "  help: bound what comes from data with clamp or checked",
                                 name);
    return locate(writer->arena, (Where){where.source, where.line, 0}, message);
}

// `needed` is what later stages and other Funcs ask of the stage, and gains what it asks of the
// earlier ones.
static void infer_stage(Writer *writer, Stage *stage, BoxRegisters span, BoxRegisters *needed,
                        BoxRegisters *stored) {
    Ir *ir = writer->program->ir;
    const char *name = stage_name(ir->arena, stage);
    Scope exact = {.writer = writer,
                   .overflow = overflow_message(writer, stage->where, name),
                   .is_live = span.is_live};
    Scope loose = {.writer = writer};
    int *variables = NEW_ARRAY(ir->arena, int, stage->variables.count);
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
        bind(&exact, variable->symbol, variables[v]);
        bind(&loose, variable->symbol, variables[v]);
    }
    exact.is_range = false;
    stage->footprint = export(writer, name, variables, stage->variables.count, exact.is_live);

    if (stage->update != SCH_PURE)
        include_access(&exact, &loose, stage, stage->indices.items, stage->indices.count,
                       loaded_variables, stored);
    ExprList loads = stage_loads(ir, stage);
    for (int i = 0; i < loads.count; i++) {
        const Expr *load = loads.items[i];
        BoxRegisters *into =
            load->buffer->func == stage->function->id ? needed : &writer->boxes[load->buffer->func];
        include_access(&exact, &loose, stage, load->args, load->count, loaded_variables, into);
    }
}

static BoxRegisters window_box(Writer *writer, const Function *function) {
    Scope scope = {.writer = writer,
                   .overflow = overflow_message(writer, function->where, function->name),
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
                    function->role == SCH_ROLE_STATE ? window : *needed, needed, &stored);
    if (has_updates(function)) {
        include_box(writer, needed, &stored, function->rank);
        const char *name = format(writer->program->ir->arena, "%s.stored", function->name);
        function->stored = export(writer, name, needed->dims, function->rank, needed->is_live);
    }
}

FootprintProgram infer_footprints(Program *program, Arena *arena) {
    Writer writer = {.program = program, .arena = arena};
    writer.result.stored = writer.boxes = NEW_ARRAY(arena, BoxRegisters, program->functions.count);
    add_constant(&writer, (Interval){0, 0});
    add_constant(&writer, (Interval){1, 1});
    add_constant(&writer, (Interval){0, -1});
    for (int i = program->order.count; i-- > 0;)
        if (program->order.items[i]->is_needed)
            infer_function(&writer, program->order.items[i]);
    return writer.result;
}
