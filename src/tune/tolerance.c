// Outside the strict mode, schedules regroup float reductions differently. An output that no such
// reduction leads to must still be exact. The others may differ by an amount that follows from the
// narrowest float on the way, and an integer made from floats by one more.

#include "tune/tolerance.h"

#include "algo/operators.h"
#include "runtime/buffer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ELEMENTS_PER_OUTLIER = 10000 };

// Finding it

typedef struct Tracer {
    Arena *arena;
    Map seen; // Terms and Funcs
    Tolerance tolerance;
    bool meets_float_reduction;
} Tracer;

// Wide enough for a sum of a million terms, added one by one in one schedule and not in the other.
static void note_rounding(Tracer *tracer, Type type) {
    double relative = type == SCH_BF16  ? 6e-2
                      : type == SCH_F16 ? 1e-2
                      : type == SCH_F32 ? 1e-3
                                        : 1e-9;
    if (is_float(type))
        tracer->tolerance.relative = fmax(tracer->tolerance.relative, relative);
}

static bool is_step(const Term *term) {
    if (term->kind == TERM_CONVERT)
        return is_float(term->args[0]->type) && !is_float(term->type);
    return term->kind == TERM_APPLY && is_float(term->operand_type) &&
           (compares(term->op) || source_operator(term->op)->kind == OPERATOR_ROUNDING);
}

static void trace_func(Tracer *tracer, const FuncDecl *func);

static void trace_term(Tracer *tracer, const Term *term) {
    if (!term || !map_add(tracer->arena, &tracer->seen, term))
        return;
    if (term->kind == TERM_APPLY || term->kind == TERM_CONVERT)
        note_rounding(tracer, term->type);
    tracer->tolerance.has_steps |= is_step(term);
    if (term->kind == TERM_READ)
        trace_func(tracer, term->func);
    for (int i = 0; i < term->count; i++)
        trace_term(tracer, term->args[i]);
}

static void trace_func(Tracer *tracer, const FuncDecl *func) {
    if (!func || !map_add(tracer->arena, &tracer->seen, func))
        return;
    if (func->outside)
        trace_term(tracer, func->outside->value);
    for (int i = 0; i < func->definitions.count; i++) {
        const Definition *definition = func->definitions.items[i];
        for (int k = 0; definition->op != SCH_ASSIGN && k < func->members; k++)
            note_rounding(tracer, func->types[k]);
        bool selects = definition->op == SCH_ARGMIN || definition->op == SCH_ARGMAX;
        tracer->tolerance.has_steps |= selects;
        for (int k = 0; definition->rvars.count && !selects && k < func->members; k++)
            tracer->meets_float_reduction |= is_float(func->types[k]);
        trace_term(tracer, definition->target);
        trace_term(tracer, definition->value);
        trace_term(tracer, definition->condition);
        trace_func(tracer, definition->source);
    }
}

Tolerance find_tolerance(Arena *arena, const Algorithm *algorithm, const char *buffer,
                         SchMath math) {
    Tracer tracer = {.arena = arena};
    const char *name = format(arena, "%.*s", (int)strcspn(buffer, "."), buffer);
    for (int i = 0; math != SCH_MATH_STRICT && i < algorithm->members.count; i++)
        if (strcmp(algorithm->members.items[i].func->name, name) == 0)
            trace_func(&tracer, algorithm->members.items[i].func);
    return tracer.meets_float_reduction ? tracer.tolerance : (Tolerance){0};
}

// Comparing

// Walks a buffer that is not empty, a row at a time.
typedef struct Rows {
    const SchBuffer *buffer;
    int64_t position[SCH_MAX_RANK]; // from the minimums
    int64_t offset, length, step;   // the first and last in bytes
} Rows;

static Rows first_row(const SchBuffer *buffer) {
    SchDim last = buffer->rank ? buffer->dim[buffer->rank - 1] : (SchDim){0, 1, 1};
    return (Rows){.buffer = buffer,
                  .length = last.extent,
                  .step = last.extent > 1 ? last.stride * (int64_t)sch_type_size(buffer->type) : 0};
}

static bool next_row(Rows *rows) {
    const SchBuffer *buffer = rows->buffer;
    int d = buffer->rank - 2;
    for (; d >= 0 && ++rows->position[d] == buffer->dim[d].extent; d--)
        rows->position[d] = 0;
    rows->offset = 0;
    for (int k = 0; k < buffer->rank - 1; k++)
        rows->offset += rows->position[k] * buffer->dim[k].stride;
    rows->offset *= (int64_t)sch_type_size(buffer->type);
    return d >= 0;
}

static double value_at(Type type, const char *address) {
    if (type == SCH_F32) { // by far the commonest
        float value;
        memcpy(&value, address, sizeof value);
        return value;
    }
    Bits bits = load_bits(type, address);
    return is_float(type) ? float_value(type, bits) : (double)integer_value(type, bits);
}

// Of the finite elements; in a large buffer, of a sample of each row.
static double root_mean_square(const SchBuffer *buffer) {
    long double squares = 0, count = 0;
    Rows rows = first_row(buffer);
    do {
        const char *row = (const char *)buffer->data + rows.offset;
        for (int64_t i = 0; i < rows.length; i += count < 1e5 ? 1 : 17) {
            long double value = value_at(buffer->type, row + i * rows.step);
            squares += isfinite(value) ? value * value : 0;
            count++;
        }
    } while (next_row(&rows));
    return (double)sqrtl(squares / count);
}

static bool is_close(Type type, const char *expected, const char *actual, double relative,
                     double scale) {
    double a = value_at(type, expected), b = value_at(type, actual);
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b);
    if (relative == 0 || type == SCH_BOOL || isinf(a))
        return load_bits(type, expected) == load_bits(type, actual);
    return fabs(a - b) <= relative * (fabs(a) + scale) + is_integer(type);
}

static void describe(const Rows *rows, int64_t column, double expected, double actual,
                     const char *name, char *message, size_t capacity) {
    const SchBuffer *buffer = rows->buffer;
    char place[SCH_MAX_RANK * 24] = "";
    for (int d = 0; d < buffer->rank; d++)
        snprintf(place + strlen(place), sizeof place - strlen(place), "%s%" PRId64, d ? ", " : "",
                 buffer->dim[d].min + (d == buffer->rank - 1 ? column : rows->position[d]));
    snprintf(message, capacity, "%s(%s) is %.9g, and the starting schedule gives %.9g", name, place,
             actual, expected);
}

bool outputs_agree(const SchBuffer *expected, const SchBuffer *actual, Tolerance tolerance,
                   const char *name, char *message, size_t capacity) {
    if (buffer_is_empty(expected))
        return true;
    Type type = expected->type;
    int64_t size = (int64_t)sch_type_size(type), elements = 1;
    for (int d = 0; d < expected->rank; d++)
        elements *= expected->dim[d].extent;
    int64_t outliers_left = tolerance.has_steps ? elements / ELEMENTS_PER_OUTLIER : 0;
    double scale = -1;

    Rows rows = first_row(expected);
    do {
        const char *a = (const char *)expected->data + rows.offset,
                   *b = (const char *)actual->data + rows.offset;
        if (rows.step == size && memcmp(a, b, (size_t)(rows.length * size)) == 0)
            continue;
        scale = scale < 0 ? root_mean_square(expected) : scale;
        for (int64_t i = 0; i < rows.length; i++) {
            const char *x = a + i * rows.step, *y = b + i * rows.step;
            if (is_close(type, x, y, tolerance.relative, scale) || outliers_left-- > 0)
                continue;
            describe(&rows, i, value_at(type, x), value_at(type, y), name, message, capacity);
            return false;
        }
    } while (next_row(&rows));
    return true;
}
