// Tables: Funcs whose values are listed.

#include "algo/builder.h"
#include "values/arithmetic.h"

static const SchFunc no_func;

static int count_entries(Builder *builder, Where where, const char *name, const int64_t *extents,
                         int rank) {
    check_count(builder, where, extents, rank, SCH_MAX_RANK, "dimensions");
    int64_t count = 1;
    for (int d = 0; d < rank; d++) {
        if (extents[d] < 1)
            fail(&builder->arena, where, "the table '%s' has an extent of %lld; the least is 1",
                 name, (long long)extents[d]);
        if (extents[d] > MAX_TABLE_ENTRIES / count)
            fail(&builder->arena, where,
                 "the table '%s' has more than %d entries\n  help: make it a const input", name,
                 MAX_TABLE_ENTRIES);
        count *= extents[d];
    }
    return (int)count;
}

static const Table *make_table(Arena *arena, const char *name, Type type, const char *data,
                               int count) {
    Bits *values = NEW_ARRAY(arena, Bits, count);
    Table table = {.name = name, .type = type, .count = count, .values = values};
    for (int i = 0; i < count; i++) {
        values[i] = load_bits(type, data + (size_t)i * sch_type_size(type));
        Interval entry = interval_of_value(type, values[i]);
        table.range = i ? interval_hull(table.range, entry) : entry;
        table.hash = hash_combine(table.hash, values[i]);
    }
    return COPY_ARRAY(arena, Table, &table, 1);
}

SchFunc sch_table_fn(SchWhere at, SchContext *context, const char *name, SchType type,
                     const void *values, const int64_t *extents, int rank) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_func);
    Arena *arena = &builder->arena;
    Where where = builder_where(builder, at);
    FuncDecl *func = new_hidden_func(context, where, FUNC_COMPUTED, name);
    check_type(builder, where, type);
    int count = count_entries(builder, where, func->name, extents, rank);
    if (!values)
        fail(arena, where, "the values of the table '%s' are NULL", func->name);

    Definition *definition = NEW(arena, Definition);
    *definition = (Definition){.where = where,
                               .op = SCH_ASSIGN,
                               .table = make_table(arena, func->name, type, values, count)};
    SchOperand indices[SCH_MAX_RANK];
    for (int d = 0; d < rank; d++) {
        indices[d] = term_operand(pure_variable(builder, where, format(arena, "d%d", d)));
        APPEND(arena, &definition->window, operand_term(builder, where, SCH_OPERAND(extents[d])));
    }
    definition->target = read_at(builder, where, func, indices, rank);
    func->rank = rank;
    func->members = 1;
    func->types = COPY_ARRAY(arena, Type, &type, 1);
    APPEND(arena, &func->definitions, definition);
    return named_func(func);
}
