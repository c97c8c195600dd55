// Making expression nodes: the table that shares them, and what each derives from its arguments.

#include "ir/expr.h"

enum { MAX_COUNTED_SIZE = 1000000, MAX_NODES = 2000000 };

static uint64_t hash_payload(const Expr *e) {
    switch (e->op) {
    case OP_SYMBOL:
        return (uint64_t)e->symbol->serial;
    case OP_LOAD:
        return (uint64_t)e->buffer->serial;
    case OP_TABLE:
        return e->table->hash;
    case OP_CHECKED:
    case OP_CALL:
    case OP_TRACE:
        return 0;
    default:
        return e->value;
    }
}

static uint64_t hash_shape(const Expr *e) {
    uint64_t hash = hash_combine((uint64_t)e->op << 8 | e->type, hash_payload(e));
    for (int i = 0; i < e->count; i++) {
        hash = hash_combine(hash, e->args[i]->hash);
        if (e->op == OP_SUM)
            hash = hash_combine(hash, (uint64_t)e->coefficients[i]);
    }
    return hash;
}

static bool same_shape(const Expr *a, const Expr *b) {
    if (a->op != b->op || a->type != b->type || a->count != b->count || a->value != b->value)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->args[i] != b->args[i] ||
            (a->op == OP_SUM && a->coefficients[i] != b->coefficients[i]))
            return false;
    return true;
}

static Wide clamp_wide(Wide value, Wide lo, Wide hi) {
    return wide_min(wide_max(value, lo), hi);
}

static Interval range_of_sum(const Expr *e) {
    const Wide enormous = (Wide)1 << 100;
    Interval sum = {(int64_t)e->value, (int64_t)e->value};
    for (int i = 0; i < e->count; i++) {
        Wide a = e->args[i]->range.lo * e->coefficients[i];
        Wide b = e->args[i]->range.hi * e->coefficients[i];
        if (wide_min(a, b) < -enormous || wide_max(a, b) > enormous)
            return interval_of_type(TYPE_INDEX);
        sum.lo += wide_min(a, b);
        sum.hi += wide_max(a, b);
    }
    return (Interval){clamp_wide(sum.lo, INT64_MIN, INT64_MAX),
                      clamp_wide(sum.hi, INT64_MIN, INT64_MAX)};
}

// Ranges of indices saturate, since a run in which one would overflow is refused. An address wraps
// instead, so a range that is wholly out there would look like a known value, and be wrong.
static Interval unless_saturated(Type type, Interval range) {
    bool is_far = range.lo > 4 * (Wide)INDEX_LIMIT || range.hi < -4 * (Wide)INDEX_LIMIT;
    return type == TYPE_INDEX && is_far ? interval_of_type(type) : range;
}

static Interval derive_range(const Expr *e) {
    switch (e->op) {
    case OP_CONSTANT:
        return interval_of_value(e->type, e->value);
    case OP_SYMBOL:
        return e->symbol->range;
    case OP_LOAD:
    case OP_LOOKUP:
    case OP_GUARDED:
    case OP_CALL:
    case OP_DOT4:
    case OP_DOT2:
        return interval_of_type(e->type);
    case OP_TABLE:
        return e->table->range;
    case OP_TRACE:
        return e->args[TRACE_VALUE]->range;
    case OP_SUM:
        return unless_saturated(e->type, range_of_sum(e));
    default: {
        Interval operands[3];
        for (int i = 0; i < e->count; i++)
            operands[i] = e->args[i]->range;
        Interval range = apply_interval(e->op, e->type, e->args[0]->type, operands, e->count);
        return e->op == OP_MUL ? unless_saturated(e->type, range) : range;
    }
    }
}

static unsigned own_flags(const Expr *e) {
    switch (e->op) {
    case OP_SYMBOL:
        return e->symbol->kind == SYMBOL_LANE       ? HAS_LANE | HAS_VARIABLE
               : e->symbol->kind != SYMBOL_ARGUMENT ? HAS_VARIABLE
                                                    : 0;
    case OP_LOAD:
        return e->buffer->is_input ? HAS_LOAD : HAS_LOAD | HAS_MUTABLE_LOAD;
    case OP_CALL:
        return HAS_LOAD;
    case OP_TRACE: // so that it is done again in each statement
        return HAS_LOAD | HAS_MUTABLE_LOAD;
    case OP_CHECKED:
        return HAS_CHECK;
    case OP_GUARDED:
        return HAS_GUARD;
    case OP_CONSTANT:
    case OP_CAST:
        return e->type == TYPE_INDEX ? HAS_WILD_INDEX : 0;
    default: {
        bool decides = is_comparison(e->op) || e->op == OP_MIN || e->op == OP_MAX ||
                       e->op == OP_DIV || e->op == OP_MOD;
        return decides && e->args[0]->type == TYPE_INDEX ? HAS_DECISION : 0;
    }
    }
}

static void derive(Expr *e) {
    e->range = derive_range(e);
    e->flags = own_flags(e);
    e->size = 1;
    if (e->op == OP_SYMBOL && e->symbol->kind != SYMBOL_ARGUMENT) {
        e->symbols = (uint64_t)1 << (e->symbol->serial % 64);
        e->depth = e->symbol->depth;
    }
    for (int i = 0; i < e->count; i++) {
        const Expr *arg = e->args[i];
        e->flags |= arg->flags;
        e->symbols |= arg->symbols;
        e->depth = arg->depth > e->depth ? arg->depth : e->depth;
        e->height = arg->height >= e->height ? arg->height + 1 : e->height;
        e->size = (int)wide_min(e->size + arg->size, MAX_COUNTED_SIZE);
    }
    if (e->type == TYPE_INDEX && interval_contains(interval_of_indices(), e->range))
        e->flags &= ~(unsigned)HAS_WILD_INDEX;
}

static const Expr **find_slot(const Ir *ir, const Expr *shape, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        const Expr **slot = &ir->table[at & (uint64_t)(ir->capacity - 1)];
        if (!*slot || ((*slot)->hash == hash && same_shape(*slot, shape)))
            return slot;
    }
}

static void grow_table(Ir *ir) {
    if (ir->count > MAX_NODES)
        fail(ir->arena, (Where){0},
             "the pipeline is too large to compile: it has over %d distinct expressions\n"
             "  help: unroll and inline less, or divide it into several pipelines",
             MAX_NODES);
    Ir larger = *ir;
    larger.capacity = ir->capacity ? 4 * ir->capacity : 256;
    larger.table = NEW_ARRAY(ir->arena, const Expr *, larger.capacity);
    for (int i = 0; i < ir->capacity; i++)
        if (ir->table[i])
            *find_slot(&larger, ir->table[i], ir->table[i]->hash) = ir->table[i];
    *ir = larger;
}

const Expr *intern(Ir *ir, const Expr *shape) {
    if (2 * ir->count >= ir->capacity)
        grow_table(ir);
    uint64_t hash = hash_shape(shape);
    const Expr **slot = find_slot(ir, shape, hash);
    if (*slot)
        return *slot;

    Expr *e = NEW(ir->arena, Expr);
    *e = (Expr){.op = shape->op, .type = shape->type, .count = shape->count, .hash = hash};
    e->value = shape->value;
    e->args = COPY_ARRAY(ir->arena, const Expr *, shape->args, shape->count);
    if (e->op == OP_SUM)
        e->coefficients = COPY_ARRAY(ir->arena, int64_t, shape->coefficients, shape->count);
    derive(e);
    ir->count++;
    return *slot = e;
}

const Expr *make_raw(Ir *ir, Op op, Type type, const Expr *const *args, int count) {
    return intern(ir, &(Expr){.op = op, .type = type, .args = args, .count = count});
}

const Expr *make_constant(Ir *ir, Type type, Bits value) {
    return intern(ir, &(Expr){.op = OP_CONSTANT, .type = type, .value = value});
}

const Expr *make_integer(Ir *ir, Type type, int64_t value) {
    return make_constant(ir, type, type == SCH_BOOL ? value != 0 : wrap_integer(type, value));
}

const Expr *make_float(Ir *ir, Type type, double value) {
    return make_constant(ir, type, round_float(type, value));
}

const Expr *make_bool(Ir *ir, bool value) {
    return make_constant(ir, SCH_BOOL, value);
}

const Expr *make_load(Ir *ir, const Buffer *buffer, const Expr *const *coordinates, int rank) {
    return intern(ir, &(Expr){.op = OP_LOAD,
                              .type = buffer->type,
                              .buffer = buffer,
                              .args = coordinates,
                              .count = rank});
}

const Expr *make_symbol(Ir *ir, Type type, Symbol symbol) {
    symbol.serial = ++ir->serial;
    const Symbol *kept = COPY_ARRAY(ir->arena, Symbol, &symbol, 1);
    return intern(ir, &(Expr){.op = OP_SYMBOL, .type = type, .symbol = kept});
}

const Expr *make_variable(Ir *ir, const char *name, int depth, Interval range) {
    Symbol symbol = {.name = name, .kind = SYMBOL_VARIABLE, .depth = depth, .range = range};
    return make_symbol(ir, TYPE_INDEX, symbol);
}

const Buffer *make_buffer(Ir *ir, Buffer buffer) {
    buffer.serial = ++ir->serial;
    return COPY_ARRAY(ir->arena, Buffer, &buffer, 1);
}

int compare_exprs(const Expr *a, const Expr *b) {
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    if (a->height != b->height)
        return a->height < b->height ? -1 : 1;
    if (a->op != b->op)
        return a->op < b->op ? -1 : 1;
    if (a->op == OP_SYMBOL)
        return a->symbol->serial - b->symbol->serial;
    return (a->hash > b->hash) - (a->hash < b->hash);
}
