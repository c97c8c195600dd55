// Reduces a definition's expressions to their work and their accesses.

#include "auto/input_records.h"
#include "ir/facts.h"

#include <math.h>

enum { LONGEST_PROBE = 48, LARGEST_LINEAR_INDEX = 200, LONG_PERIOD = 16, SHORT_WINDOW = 49 };

typedef struct Reader {
    Graph *graph;
    Def *def;
    Body body;
    Map axes_used; // by expression
    Map counted, chains, angles;
    VariableSet summed;
    bool is_short_window;
} Reader;

static VariableSet axes_used(Reader *reader, const Expr *e) {
    if (!(e->flags & HAS_VARIABLE))
        return 0;
    const VariableSet *known = map_get(&reader->axes_used, e);
    if (known)
        return *known;
    VariableSet used = 0;
    for (int a = 0; e->op == OP_SYMBOL && a < reader->def->axes.count; a++)
        used |= reader->def->axes.items[a].symbol == e ? axis_bit(a) : 0;
    for (int i = 0; i < e->count; i++)
        used |= axes_used(reader, e->args[i]);
    if ((e->op == OP_DIV || e->op == OP_MOD) && e->type == TYPE_INDEX && is_constant(e->args[1]))
        reader->body.phased |= used;
    Arena *arena = reader->graph->arena;
    map_put(arena, &reader->axes_used, e, COPY_ARRAY(arena, VariableSet, &used, 1));
    return used;
}

static void find_bends(const Expr *e, Coordinate *coordinate) {
    if (!(e->flags & HAS_VARIABLE))
        return;
    bool is_clamp = e->op == OP_MIN || e->op == OP_MAX;
    coordinate->is_clamped |= is_clamp;
    coordinate->is_loose |= e->op == OP_MOD || e->op == OP_SELECT || e->op == OP_ABS;
    coordinate->is_opaque |= is_float(e->type);
    for (int i = 0; i < e->count; i++) {
        const Expr *operand = e->args[i];
        coordinate->follows_arguments |=
            !is_clamp && !is_constant(operand) && !(operand->flags & HAS_VARIABLE);
        find_bends(operand, coordinate);
    }
}

// See Coordinate.periods. It is INFINITY if the index does not use the axis.
static double find_period(const Graph *graph, const Expr *e, const Expr *axis) {
    enum { LONG_ROW = 32, PERIOD_OF_A_LONG_ROW = 768 }; // a multiple of every usual width
    Ir *ir = graph->ir;
    if (!uses(ir, e, axis))
        return INFINITY;
    if (e == axis)
        return 0;
    int64_t step;
    const Expr *rest;
    if (e->op == OP_DIV && e->type == TYPE_INDEX && is_constant(e->args[1]) &&
        split_linear(ir, e->args[0], axis, &step, &rest) && step == 1 &&
        constant_term(e->args[1]) > 1 &&
        is_constant_value(indivisible_part(ir, rest, constant_term(e->args[1])), 0))
        return (double)constant_term(e->args[1]);
    // Lowering has a version for the vectors that stay within one row (fused_loops.c).
    if (e->op == OP_DIV && e->type == TYPE_INDEX && !(e->args[1]->flags & HAS_VARIABLE) &&
        !is_constant(e->args[1]) && split_linear(ir, e->args[0], axis, &step, &rest) && step == 1 &&
        evaluate_at(graph->slots, NULL, NULL, e->args[1]) >= LONG_ROW)
        return PERIOD_OF_A_LONG_ROW;
    double period = INFINITY;
    for (int i = 0; i < e->count; i++)
        period = fmin(period, find_period(graph, e->args[i], axis));
    return period;
}

// A remainder by a long period rises one for one, but for a jump that few vectors meet.
static const Expr *without_long_wrap(Rewriter *rewriter, const Expr *e) {
    (void)rewriter;
    return e->op == OP_MOD && e->args[1]->range.hi >= LONG_PERIOD ? e->args[0] : e;
}

// In start(i) + k, data only says where a run along k begins.
static void find_plain_slopes(const Reader *reader, const Expr *index, Coordinate *coordinate,
                              double *slopes) {
    coordinate->by_data = coordinate->uses;
    for (int a = 0; index->size <= LARGEST_LINEAR_INDEX && a < reader->def->axes.count; a++) {
        int64_t step;
        const Expr *rest;
        if (coordinate->uses >> a & 1 &&
            split_linear(reader->graph->ir, index, reader->def->axes.items[a].symbol, &step,
                         &rest)) {
            slopes[a] = (double)step;
            coordinate->by_data &= ~axis_bit(a);
        }
    }
}

// Slopes are measured away from the edges, so that clamps, mirrors and strides that are parameters
// need no rules.
static const Coordinate *read_coordinate(Reader *reader, const Expr *index) {
    Def *def = reader->def;
    Coordinate *coordinate = map_get(&def->coordinates, index);
    VariableSet used = axes_used(reader, index);
    if (coordinate)
        return coordinate;
    Graph *graph = reader->graph;
    double *slopes = NEW_ARRAY(graph->arena, double, def->axes.count + 1);
    double *periods = NEW_ARRAY(graph->arena, double, def->axes.count + 1);
    coordinate = NEW(graph->arena, Coordinate);
    *coordinate = (Coordinate){.uses = used, .slopes = slopes, .periods = periods};
    map_put(graph->arena, &def->coordinates, index, coordinate);
    coordinate->is_opaque =
        index->flags & HAS_LOAD || index->size > LARGEST_LINEAR_INDEX || !graph->slots;
    if (!coordinate->is_opaque)
        find_bends(index, coordinate);
    if (coordinate->is_opaque) {
        find_plain_slopes(reader, index, coordinate, slopes);
        return coordinate;
    }

    double values[MAX_AXES];
    for (int a = 0; a < def->axes.count; a++) {
        values[a] = def->axes.items[a].probe;
        if (coordinate->uses >> a & 1 && index->flags & HAS_DECISION)
            periods[a] = find_period(graph, index, def->axes.items[a].symbol);
    }
    if (coordinate->is_loose)
        index = rewrite(&(Rewriter){.ir = graph->ir, .after = without_long_wrap}, index);
    double here = coordinate->origin = evaluate_at(graph->slots, def, values, index);
    for (int a = 0; a < def->axes.count; a++) {
        if (!(coordinate->uses >> a & 1))
            continue;
        double third = span_length(def->axes.items[a].extent.span) / 3;
        double step = third >= LONGEST_PROBE ? LONGEST_PROBE : exp2(floor(log2(fmax(third, 1))));
        step = periods[a] > 0 && isfinite(periods[a]) && periods[a] <= 3 * third
                   ? periods[a] * ceil(step / periods[a])
                   : step;
        values[a] += step;
        slopes[a] = (evaluate_at(graph->slots, def, values, index) - here) / step;
        values[a] -= step;
        coordinate->origin -= slopes[a] * values[a];
    }
    return coordinate;
}

// A function of f64 takes about half as many operations again as one of f32.
static double math_instructions(const Expr *e) {
    double of_f32 = e->op == OP_EXP || e->op == OP_EXP2 ? 16 : e->op == OP_POW ? 120 : 28;
    return e->type == SCH_F64 ? 1.5 * of_f32 : of_f32;
}

static bool is_power_of_two(const Expr *e) {
    return is_constant(e) && e->range.lo > 0 && !(e->value & (e->value - 1));
}

// How many simple instructions take as long as the operator.
static double instructions(const Expr *e) {
    switch (e->op) {
    case OP_CONSTANT:
    case OP_SYMBOL:
    case OP_BITCAST:
        return 0;
    case OP_SUM:
        return e->count;
    case OP_ADD:
    case OP_SUB:
        return !(is_float(e->type) && (e->args[0]->op == OP_MUL || e->args[1]->op == OP_MUL));
    case OP_DIV:
    case OP_MOD:
        return is_float(e->type)             ? 10
               : is_power_of_two(e->args[1]) ? 1
               : is_constant(e->args[1])     ? 5
               : type_bits(e->type) < 64     ? 14
                                             : 30;
    case OP_SQRT:
        return 13;
    case OP_CAST:
        return is_float(e->args[0]->type) && !is_float(e->type) ? 4 : 1.5;
    default:
        return is_math_function(e->op) ? math_instructions(e) : 1;
    }
}

// Integers are computed in lanes as narrow as their values allow.
static double lane_bytes(const Expr *e) {
    Type type = is_comparison(e->op) ? e->args[0]->type : e->type;
    if (type == TYPE_INDEX || is_half(type))
        return 4;
    Interval all = is_comparison(e->op) ? e->args[0]->range : e->range;
    for (int i = e->op == OP_SELECT; is_integer(type) && i < e->count; i++)
        all = is_integer(e->args[i]->type) ? interval_hull(all, e->args[i]->range)
                                           : interval_of_type(type);
    double bytes = e->op == OP_MUL ? 2 : 1;
    while (bytes < type_bits(type) / 8.0 &&
           (!is_integer(type) || all.hi - all.lo >= (Wide)1 << (int)(8 * bytes)))
        bytes *= 2;
    return bytes;
}

// A sine and a cosine of one angle have all but their last few steps in common.
static bool is_second_of_an_angle(Reader *reader, const Expr *e) {
    return (e->op == OP_SIN || e->op == OP_COS) &&
           !map_add(reader->graph->arena, &reader->angles, e->args[0]);
}

static VariableSet deciding_axes(Reader *reader, const Expr *e) {
    return e->op == OP_SELECT && !(e->args[0]->flags & HAS_LOAD) ? axes_used(reader, e->args[0])
                                                                 : 0;
}

static void add_work(Reader *reader, const Expr *e) {
    enum { LAST_STEPS_OF_A_SINE = 4 };
    double count = is_second_of_an_angle(reader, e) ? LAST_STEPS_OF_A_SINE : instructions(e);
    if (count == 0)
        return;
    Body *body = &reader->body;
    Work kind = {axes_used(reader, e), .decided_by = deciding_axes(reader, e)};
    int i = 0;
    while (i < body->work.count && (body->work.items[i].uses != kind.uses ||
                                    body->work.items[i].decided_by != kind.decided_by))
        i++;
    if (i == body->work.count)
        APPEND(reader->graph->arena, &body->work, kind);
    Work *work = &body->work.items[i];
    *(e->op == OP_MUL || e->op == OP_FMA ? &work->products : &work->others) += count;
    work->floats += is_float(e->type) ? count : 0;
    work->bytes += count * lane_bytes(e);
}

static void read_expression(Reader *reader, const Expr *e);

static LinearAccess read_access(Reader *reader, Node *node, int bytes, const Expr *const *indices) {
    const Coordinate **coordinates =
        NEW_ARRAY(reader->graph->arena, const Coordinate *, node->rank + 1);
    LinearAccess access = {node, bytes, .coordinates = coordinates};
    for (int d = 0; d < node->rank; d++) {
        coordinates[d] = read_coordinate(reader, indices[d]);
        access.uses |= coordinates[d]->uses;
        // A sum's inner loop has to work out the index anew unless it is linear.
        bool is_bent = (coordinates[d]->is_loose || coordinates[d]->is_clamped) &&
                       coordinates[d]->uses & reader->summed;
        if (is_bent && reader->is_short_window && !coordinates[d]->is_loose &&
            !coordinates[d]->is_opaque)
            reader->body.edged |= coordinates[d]->uses;
        else if (coordinates[d]->is_opaque || is_bent)
            read_expression(reader, indices[d]);
    }
    return access;
}

static void note_switch(Reader *reader, const Expr *condition) {
    ExprList remainders = {0};
    if (!(condition->flags & HAS_LOAD))
        collect(reader->graph->ir, condition, OP_MOD, &(Map){0}, &remainders);
    if (remainders.count && axes_used(reader, condition) & reader->summed)
        reader->body.switched |= axes_used(reader, condition);
}

// Whether the select pads a window with a constant, outside limits on its indices.
static bool is_padding(Reader *reader, const Expr *select) {
    const Expr *test = select->args[0];
    ExprList slacks = {0};
    bool is = reader->is_short_window && is_constant(select->args[2]) &&
              !(test->flags & HAS_LOAD) && split_condition(reader->graph->ir, test, &slacks);
    for (int i = 0; is && i < slacks.count; i++) {
        VariableSet used = axes_used(reader, slacks.items[i]);
        is = used & reader->summed && __builtin_popcountll(used & ~reader->summed) == 1 &&
             !(slacks.items[i]->flags & HAS_DECISION);
    }
    return is;
}

static void read_expression(Reader *reader, const Expr *e) {
    Arena *arena = reader->graph->arena;
    if (!e->count && e->op != OP_LOAD)
        return;
    if (!map_add(arena, &reader->counted, e))
        return;
    if (e->op == OP_GUARDED) { // whole tiles have no guards
        read_expression(reader, e->args[1]);
        return;
    }
    if (e->op == OP_SELECT && is_padding(reader, e)) {
        reader->body.edged |= axes_used(reader, e->args[0]);
        read_expression(reader, e->args[1]);
        return;
    }
    reader->body.operations++;
    reader->body.calls_math |= is_math_function(e->op);
    reader->body.calls_the_host |= e->op == OP_CALL || e->op == OP_TRACE;
    if (e->op == OP_LOAD) {
        APPEND(arena, &reader->body.reads,
               read_access(reader, reader->graph->by_id[e->buffer->func], type_bits(e->type) / 8,
                           e->args));
        return;
    }
    if (e->op == OP_SELECT && reader->summed)
        note_switch(reader, e->args[0]);
    add_work(reader, e);
    for (int i = 0; i < e->count; i++)
        read_expression(reader, e->args[i]);
}

// What a sum's terms share is outside its loop, and does not count.
static double chain_to(Reader *reader, const Expr *e) {
    enum { STEPS_OF_A_DIVISION = 3 };
    if (e->op == OP_LOAD || e->type == TYPE_INDEX || !(e->flags & HAS_VARIABLE) ||
        (reader->summed && !(axes_used(reader, e) & reader->summed)))
        return 0;
    const double *known = map_get(&reader->chains, e);
    if (known)
        return *known;
    double longest = 0;
    for (int i = 0; i < e->count; i++)
        longest = fmax(longest, chain_to(reader, e->args[i]));
    longest += is_math_function(e->op)               ? math_instructions(e) / 2
               : !is_float(e->type)                  ? 0
               : e->op == OP_DIV || e->op == OP_SQRT ? STEPS_OF_A_DIVISION
                                                     : fmin(1, instructions(e));
    Arena *arena = reader->graph->arena;
    map_put(arena, &reader->chains, e, COPY_ARRAY(arena, double, &longest, 1));
    return longest;
}

typedef struct Wait {
    double cycles; // negative if the expression does not read the definition's own Func
    int loads;
} Wait;

static Wait wait_for(Reader *reader, const Expr *e, Map *known) {
    enum { FLOAT_CYCLES = 4, DIVISION_CYCLES = 12 };
    if (e->op == OP_LOAD && e->buffer->func == reader->def->node->function->id)
        return (Wait){0};
    const Wait *found = map_get(known, e);
    if (found || !(e->flags & HAS_LOAD))
        return found ? *found : (Wait){.cycles = -1};
    Wait wait = {.cycles = -1};
    for (int i = 0; i < e->count; i++) {
        Wait own = wait_for(reader, e->args[i], known);
        wait = own.cycles >= 0 && (own.loads > wait.loads ||
                                   (own.loads == wait.loads && own.cycles > wait.cycles))
                   ? own
                   : wait;
    }
    if (wait.cycles >= 0) {
        wait.loads += e->op == OP_LOAD;
        wait.cycles +=
            is_math_function(e->op)               ? FLOAT_CYCLES * math_instructions(e) / 2
            : e->op == OP_DIV || e->op == OP_SQRT ? fmin(DIVISION_CYCLES, 2 * instructions(e))
            : e->op == OP_GUARDED || e->op == OP_SELECT || e->op == OP_LOAD || e->op == OP_CAST ? 0
            : is_float(e->type) ? FLOAT_CYCLES
                                : 1;
    }
    map_put(reader->graph->arena, known, e, COPY_ARRAY(reader->graph->arena, Wait, &wait, 1));
    return wait;
}

Body make_body(Graph *graph, Def *def, ExprList roots) {
    Reader reader = {graph, def, .body.roots = roots};
    Node *node = def->node;
    reader.is_short_window =
        !graph->scheduler->machine.target.gpu && summed_trips(def) <= SHORT_WINDOW;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *axis = &def->axes.items[a];
        reader.summed |= is_summed(axis) ? axis_bit(a) : 0;
        reader.is_short_window &= axis->is_pure || axis->extent.is_fixed;
    }
    LinearAccess write = read_access(&reader, node, node->bytes, roots.items);
    reader.body.write = write;
    for (int i = node->rank; i < roots.count; i++) {
        read_expression(&reader, roots.items[i]);
        reader.body.chain = fmax(reader.body.chain, chain_to(&reader, roots.items[i]));
    }
    count_record_reads(graph->arena, &reader.body);
    Map waits = {0};
    for (int i = node->rank; def->stage->update != SCH_PURE && !def->can_regroup && i < roots.count;
         i++) {
        Wait wait = wait_for(&reader, roots.items[i], &waits);
        reader.body.carried_cycles = fmax(reader.body.carried_cycles, wait.cycles);
        reader.body.carried_loads = (int)fmax(reader.body.carried_loads, wait.loads);
    }
    if (def->stage->condition)
        note_switch(&reader, LAST(roots));
    if (def->stage->condition && !(LAST(roots)->flags & HAS_LOAD))
        reader.body.bounded = axes_used(&reader, LAST(roots));
    return reader.body;
}

void link_reads(Graph *graph, Def *def, bool is_linked) {
    for (int i = 0; i < def->body.reads.count; i++) {
        Node *producer = def->body.reads.items[i].node;
        DefList *users = &producer->users;
        int u = 0;
        while (u < users->count && users->items[u] != def)
            u++;
        if (is_linked && u == users->count && producer != def->node &&
            !(producer->function->is_recurrence &&
              producer->function->cycle == def->node->function->cycle))
            APPEND(graph->arena, users, def);
        else if (!is_linked && u < users->count)
            users->items[u] = users->items[--users->count];
    }
}

int plain_axis(const Coordinate *coordinate) {
    if (coordinate->is_opaque || coordinate->is_loose ||
        __builtin_popcountll(coordinate->uses) != 1)
        return NO_AXIS;
    int axis = __builtin_ctzll(coordinate->uses);
    return coordinate->slopes[axis] == 1 ? axis : NO_AXIS;
}
