#include "ir/tape.h"

#include "ir/math.h"

// A tape may outlive the context.
static const Table *copy_table(Arena *arena, const Table *table) {
    Table *copy = COPY_ARRAY(arena, Table, table, 1);
    copy->name = NULL;
    copy->values = COPY_ARRAY(arena, Bits, table->values, table->count);
    return copy;
}

static const TraceSite *copy_site(Arena *arena, const TraceSite *site) {
    TraceSite *copy = COPY_ARRAY(arena, TraceSite, site, 1);
    copy->func = format(arena, "%s", site->func);
    copy->text = format(arena, "%s", site->text);
    return copy;
}

// A tape has no step for a whole sum.
static const Expr *as_additions(Ir *ir, const Expr *sum) {
    const Expr *total = make_constant(ir, TYPE_INDEX, sum->value);
    for (int i = 0; i < sum->count; i++) {
        const Expr *factors[] = {sum->args[i], make_integer(ir, TYPE_INDEX, sum->coefficients[i])};
        const Expr *terms[] = {total, make_raw(ir, OP_MUL, TYPE_INDEX, factors, 2)};
        total = make_raw(ir, OP_ADD, TYPE_INDEX, terms, 2);
    }
    return total;
}

static int add_step(TapeWriter *writer, const Expr *e) {
    if (e->op == OP_SUM)
        return tape_add(writer, as_additions(writer->ir, e));
    if (is_math_function(e->op))
        return tape_add(writer, expand_math_function(writer->ir, e));

    const Expr *guard = e->op == OP_GUARDED ? e->args[0] : NULL;
    e = guard ? e->args[1] : e;
    int *operands = NEW_ARRAY(writer->arena, int, e->count);
    for (int i = 0; i < e->count; i++)
        operands[i] = tape_add(writer, e->args[i]);
    Step step = {.op = e->op, .type = e->type, .count = e->count, .operands = operands, .slot = -1};
    step.operand_type = e->count ? e->args[0]->type : e->type;
    if (e->op == OP_CONSTANT) {
        step.value = e->value;
    } else if (e->op == OP_LOAD) {
        step.func = e->buffer->func;
        step.member = e->buffer->member;
        step.guard = guard ? tape_add(writer, guard) : -1;
    } else if (e->op == OP_TABLE) {
        step.table = copy_table(writer->arena, e->table);
    } else if (e->op == OP_TRACE) {
        step.site = copy_site(writer->arena, e->site);
    } else if (e->op == OP_CHECKED) {
        step.origin = format(writer->arena, "%s", e->origin);
    } else if (e->op == OP_SYMBOL && e->symbol->kind == SYMBOL_ARGUMENT) {
        step.slot = e->symbol->slot;
    } else if (e->op == OP_SYMBOL) {
        while (writer->variables.items[step.variable] != e)
            step.variable++;
    }
    APPEND(writer->arena, writer->tape, step);
    return writer->tape->count - 1;
}

int tape_add(TapeWriter *writer, const Expr *e) {
    const int *known = map_get(&writer->registers, e);
    if (known)
        return *known;
    int result = add_step(writer, e);
    map_put(writer->ir->arena, &writer->registers, e,
            COPY_ARRAY(writer->ir->arena, int, &result, 1));
    return result;
}
