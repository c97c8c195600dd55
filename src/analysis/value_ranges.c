#include "analysis/value_ranges.h"

// A longer chain of Funcs counts as data.
enum { MOST_FUNCS_DEEP = 12 };

typedef struct Ranger {
    Program *program;
    Map ranges; // by expression, and by Function
    int depth;
} Ranger;

bool has_value_range(Ir *ir, const Function *function) {
    bool has = function->stages.count && function->role != SCH_ROLE_STATE && !function->cycle &&
               !function->is_recurrence && !function->is_extern && !function->is_snapshot &&
               function->members.count == 1 && keeps_to_its_point(ir, function);
    for (int k = 1; has && k < function->stages.count; k++)
        has = reduced_term(ir, function->stages.items[k]) != NULL;
    return has;
}

static Interval remember(Ranger *ranger, const void *key, Interval range) {
    Arena *arena = ranger->program->ir->arena;
    map_put(arena, &ranger->ranges, key, COPY_ARRAY(arena, Interval, &range, 1));
    return range;
}

// At most so many, or else more than any type's range could take.
static Wide count_terms(Ir *ir, const Stage *update) {
    const Wide countless = (Wide)1 << 40;
    Wide count = 1;
    for (int v = update->function->rank; v < update->variables.count; v++) {
        Range range = update->variables.items[v].range;
        Wide extent = index_sub(ir, fold(ir, range.end), fold(ir, range.begin))->range.hi;
        count = wide_min(count * wide_min(wide_max(extent, 0), countless), countless);
    }
    return count < countless ? count : -1;
}

static Interval range_of(Ranger *ranger, const Expr *e);

// With `is_working`, it includes the terms, and what a part of a sum may come to.
static Interval range_of_func(Ranger *ranger, const Function *function, bool is_working) {
    Ir *ir = ranger->program->ir;
    const Expr *start = function->stages.items[0]->values.items[0];
    Interval all = interval_of_type(start->type), range = range_of(ranger, start);
    for (int k = 1; k < function->stages.count; k++) {
        const Stage *update = function->stages.items[k];
        Interval term = range_of(ranger, reduced_term(ir, update));
        Wide count = count_terms(ir, update);
        if (update->values.items[0]->op != OP_ADD) {
            range = interval_hull(range, term);
            continue;
        }
        range = is_working ? interval_hull(range, (Interval){0, 0}) : range;
        range = count < 0 ? all
                          : (Interval){range.lo + count * wide_min(term.lo, 0),
                                       range.hi + count * wide_max(term.hi, 0)};
        if (!interval_contains(all, range))
            return all;
    }
    return range;
}

static Interval range_of_load(Ranger *ranger, const Expr *load) {
    const Function *function = loaded_function(ranger->program, load);
    const Interval *known = map_get(&ranger->ranges, function);
    if (known)
        return *known;
    if (ranger->depth == MOST_FUNCS_DEEP || !has_value_range(ranger->program->ir, function))
        return load->range;
    ranger->depth++;
    Interval range = range_of_func(ranger, function, false);
    ranger->depth--;
    return remember(ranger, function, range);
}

// Where a guard skips a load, nothing uses its value.
static Interval range_of(Ranger *ranger, const Expr *e) {
    if (!(e->flags & HAS_LOAD) || !is_integer(e->type) || e->type == TYPE_INDEX ||
        e->op == OP_CALL || e->op == OP_TABLE || e->op == OP_TRACE)
        return e->range;
    const Interval *known = map_get(&ranger->ranges, e);
    if (known)
        return *known;
    if (e->op == OP_LOAD || e->op == OP_GUARDED)
        return range_of_load(ranger, e->op == OP_LOAD ? e : e->args[1]);
    Interval operands[3];
    for (int i = 0; i < e->count; i++)
        operands[i] = range_of(ranger, e->args[i]);
    return remember(ranger, e,
                    apply_interval(e->op, e->type, e->args[0]->type, operands, e->count));
}

Interval working_range(Program *program, const Function *function) {
    return range_of_func(&(Ranger){.program = program}, function, true);
}

Interval value_range(Program *program, const Expr *e) {
    return range_of(&(Ranger){.program = program}, e);
}
