// tally: makes a reduction over a recurrence's steps a new member of that recurrence, so that the
// steps need not be kept. The terms keep their order.
//
//     u(t, n) = ...                          u(t, n) = {..., u(t - 1, n)[1] + g(u(t, n)[0])}
//     f(n) += g(u(t, n)) for t       =>      f(n) = u(last, n)[1]
//
// The reduction may begin one step before the recurrence, where it reads the `else` value. Each
// step then takes the term before its own, and f takes the last.

#include "algo/translate.h"
#include "analysis/boxes.h"
#include "analysis/cycles.h"
#include "analysis/inlining.h"
#include "schedule/rewrites/steps.h"

typedef struct Tally {
    Plan *plan;
    Stage *start, *update;
    Function *recurrence;
    bool *follows;              // by Function.id: it is the recurrence, or depends on it
    int variable[SCH_MAX_RANK]; // of the update, for each dimension of the recurrence
    int steps;                  // the dimension that the reduction runs along
    int64_t delay;              // 0 or 1
    bool has_last_term;         // that no step takes
} Tally;

// The last recurrence that the update needs in every run, itself or through pure Funcs; or NULL.
static Function *find_recurrence(const Program *program, const Stage *update) {
    bool *is_read = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    int cycle = 0;
    is_read[update->function->id] = true;
    for (int i = program->order.count; !cycle && i-- > 0;) {
        const Function *function = program->order.items[i];
        if (!is_read[function->id])
            continue;
        cycle = function->cycle;
        if (function != update->function && !is_lazy(function))
            continue;
        ReadList reads = stage_reads(program->ir, LAST(function->stages));
        for (int j = 0; j < reads.count; j++) {
            const Function *source = loaded_function(program, reads.items[j].load);
            is_read[source->id] |= !reads.items[j].guard || source->is_recurrence;
        }
    }
    for (int i = 0; cycle && i < program->order.count; i++)
        if (program->order.items[i]->cycle == cycle && program->order.items[i]->is_recurrence)
            return program->order.items[i];
    return NULL;
}

static bool *find_followers(const Program *program, const Function *recurrence) {
    bool *follows = NEW_ARRAY(program->ir->arena, bool, program->functions.count);
    follows[recurrence->id] = true;
    for (bool has_changed = true; has_changed;) { // cycles read one another in any order
        has_changed = false;
        for (int i = 0; i < program->order.count; i++) {
            const Function *function = program->order.items[i];
            FunctionList producers = producers_of(program, function);
            bool does = function->is_host && follows[program->order.items[i - 1]->id];
            for (int j = 0; j < producers.count; j++)
                does |= follows[producers.items[j]->id];
            has_changed |= does && !follows[function->id];
            follows[function->id] |= does;
        }
    }
    return follows;
}

// What the member becomes after the term at `point`, which has a value for each of the update's
// variables. The loads are made only if `is_term` holds.
static const Expr *after_term(const Tally *tally, int member, const Expr *const *point,
                              const Expr *is_term, const Expr *const *before) {
    Ir *ir = tally->plan->program->ir;
    const Stage *update = tally->update;
    Rewriter place = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < update->variables.count; v++)
        map_put(ir->arena, &place.done, update->variables.items[v].symbol, point[v]);
    for (int k = 0; k < update->values.count; k++)
        map_put(ir->arena, &place.done, stage_target(ir, update, k), before[k]);
    const Expr *value = rewrite(&place, update->values.items[member]);
    if (update->condition)
        value = raw_select(ir, rewrite(&place, update->condition), value, before[member]);
    value = write_out(tally->plan->program, value, tally->follows).value;
    return raw_select(ir, is_term, guard_every_load(ir, is_term, value), before[member]);
}

// Finds which of the update's variables each dimension of the recurrence follows.
static bool match_dimensions(Tally *tally) {
    const Program *program = tally->plan->program;
    Ir *ir = program->ir;
    const Stage *update = tally->update;
    int rank = tally->recurrence->rank;
    ExprList parts = stage_exprs(ir, update);
    bool is_matched = false;
    for (int i = 0; i < parts.count; i++) {
        ExprList loads = loads_in(ir, write_out(program, parts.items[i], tally->follows).value);
        for (int j = 0; j < loads.count; j++) {
            const Expr *load = loads.items[j];
            int source = load->buffer->func;
            if (source == update->function->id || !tally->follows[source])
                continue;
            if (source != tally->recurrence->id)
                return false;
            VariableSet all = 0;
            for (int d = 0; d < rank; d++) {
                VariableSet used = variables_in(ir, update, load->args[d]);
                int v = used ? __builtin_ctzll(used) : 0;
                const Expr *offset =
                    index_sub(ir, load->args[d], update->variables.items[v].symbol);
                if (!is_constant(offset) || (v < rank - 1 && constant_term(offset)) ||
                    (is_matched && tally->variable[d] != v))
                    return false;
                tally->variable[d] = v;
                tally->steps = v == rank - 1 ? d : tally->steps;
                all |= used;
            }
            if (__builtin_popcountll(all) != rank)
                return false;
            is_matched = true;
        }
    }
    return is_matched;
}

static Range folded_range(Ir *ir, const Variable *variable) {
    return (Range){fold(ir, variable->range.begin), fold(ir, variable->range.end)};
}

// Whether each point of the recurrence takes at most one term, and all but the last are taken.
static bool match_ranges(Tally *tally) {
    const Program *program = tally->plan->program;
    Ir *ir = program->ir;
    const Stage *own = tally->recurrence->stages.items[0];
    const Bounds *box = tally->start->footprint.bounds
                            ? needed_box(program, tally->start->function, &(Map){0})
                            : NULL;
    for (int d = 0; d < tally->recurrence->rank; d++) {
        Range range = folded_range(ir, &own->variables.items[d]);
        int v = tally->variable[d];
        if (is_dependent(&own->variables.items[d]) ||
            (box && d != tally->steps &&
             (box[v].lo != range.begin || box[v].hi != index_offset(ir, range.end, -1))))
            return false;
    }
    const Variable *step = &own->variables.items[tally->steps],
                   *term = &LAST(tally->update->variables);
    if (step->reversed || term->reversed || is_dependent(term))
        return false;
    Range steps = folded_range(ir, step), terms = folded_range(ir, term);
    Wide earlier = index_sub(ir, steps.begin, terms.begin)->range.hi;
    tally->delay = earlier > 0;
    Wide later = index_sub(ir, terms.end, steps.end)->range.hi + tally->delay;
    tally->has_last_term = later > 0;
    return earlier <= 1 && later <= 1;
}

static Hazard start_tally(Tally *tally, Plan *plan, Stage *update) {
    const Program *program = plan->program;
    Ir *ir = program->ir;
    const Function *function = update->function;
    *tally = (Tally){plan, function->stages.items[0], .update = update};
    if (function->role == SCH_ROLE_STATE || function->cycle || function->is_extern ||
        function->stages.count != 2 || has_triangle(function) || function->is_pinned ||
        update->variables.count != function->rank + 1 || !keeps_to_its_point(ir, function) ||
        may_have_effects(ir, function))
        return (Hazard){"it is no plain reduction over one range", "leave it out"};
    if (stage_plan(plan, update)->first_directive || update->is_derived || update->guards.count ||
        stage_plan(plan, tally->start)->first_directive || is_ahead(plan, function))
        return (Hazard){"its loops have been changed", "give tally first"};
    tally->recurrence = find_recurrence(program, update);
    if (!tally->recurrence)
        return (Hazard){"it reads no recurrence, or only under a condition", "leave it out"};
    Hazard obstacle = why_not_a_plain_recurrence(plan, tally->recurrence);
    if (obstacle.note)
        return obstacle;
    tally->follows = find_followers(program, tally->recurrence);
    bool is_free = true;
    ExprList loads = stage_loads(ir, tally->start);
    for (int i = 0; i < loads.count; i++)
        is_free &= !tally->follows[loads.items[i]->buffer->func];
    if (!is_free || tally->recurrence->rank != update->variables.count || !match_dimensions(tally))
        return (Hazard){"it needs more of the recurrence than the steps at its own point",
                        "use record"};
    if (tally->steps != __builtin_ctzll(~problem_axes(plan, tally->recurrence)))
        return (Hazard){"it does not run along the recurrence's steps", "use record"};
    if (!match_ranges(tally))
        return (Hazard){"its points and its range are not plainly those of the recurrence",
                        "give both the same ranges, forwards"};
    if (tally->recurrence->members.count + function->members.count > MAX_TUPLE_MEMBERS)
        return (Hazard){"the recurrence would have too many members", "leave it out"};
    return (Hazard){0};
}

Hazard why_not_tallied(Plan *plan, Stage *stage) {
    return start_tally(&(Tally){0}, plan, stage);
}

static const Expr *is_within(Ir *ir, const Expr *index, Range range) {
    return raw_binary(ir, OP_AND, raw_binary(ir, OP_LE, range.begin, index),
                      raw_binary(ir, OP_LT, index, range.end));
}

// The members' values after that step, at the point of the Func; before the first, its own first.
// `is_inside` is what else must hold for the step to have run.
static const Expr **read_tally(const Tally *tally, const Expr *const *point, const Expr *step,
                               const Expr *is_inside) {
    Ir *ir = tally->plan->program->ir;
    const Function *recurrence = tally->recurrence, *function = tally->start->function;
    const Expr *at[SCH_MAX_RANK];
    for (int d = 0; d < recurrence->rank; d++) {
        at[d] = d == tally->steps ? step : point[tally->variable[d]];
        is_inside =
            raw_binary(ir, OP_AND, is_inside,
                       is_within(ir, at[d], recurrence->stages.items[0]->variables.items[d].range));
    }
    Rewriter place = {.ir = ir, .form = REWRITE_RAW};
    for (int d = 0; d < function->rank; d++)
        map_put(ir->arena, &place.done, tally->start->variables.items[d].symbol, point[d]);
    int count = function->members.count, first = recurrence->members.count - count;
    const Expr **values = NEW_ARRAY(ir->arena, const Expr *, count);
    for (int k = 0; k < count; k++) {
        const Expr *load =
            make_load(ir, recurrence->members.items[first + k], at, recurrence->rank);
        const Expr *start = rewrite(&place, tally->start->values.items[k]);
        if (tally->start->footprint.is_live)
            start = guard_every_load(ir, tally->start->footprint.is_live, start);
        values[k] = raw_select(
            ir, is_inside,
            make_raw(ir, OP_GUARDED, load->type, (const Expr *[]){is_inside, load}, 2), start);
    }
    return values;
}

static void add_members(const Tally *tally) {
    Program *program = tally->plan->program;
    Ir *ir = program->ir;
    const Function *function = tally->start->function;
    Stage *stage = tally->recurrence->stages.items[0];
    for (int k = 0; k < function->members.count; k++)
        add_member(
            program, tally->recurrence,
            format(ir->arena, "%s.%d", tally->recurrence->name, tally->recurrence->members.count),
            function->members.items[k]->type);
    const Expr *point[SCH_MAX_RANK], *step = stage->indices.items[tally->steps];
    for (int d = 0; d < tally->recurrence->rank; d++)
        point[tally->variable[d]] = stage->indices.items[d];
    const Expr *term = point[function->rank] = index_offset(ir, step, -tally->delay);
    const Expr *is_term = is_within(ir, term, LAST(tally->update->variables).range);
    if (tally->start->footprint.is_live)
        is_term = raw_binary(ir, OP_AND, is_term, tally->start->footprint.is_live);
    const Expr **before = read_tally(tally, point, index_offset(ir, step, -1), make_bool(ir, true));
    stage->values.capacity = stage->values.count; // so that it is copied
    for (int k = 0; k < function->members.count; k++) {
        const Expr *value =
            without_same_point(ir, stage, after_term(tally, k, point, is_term, before));
        APPEND(ir->arena, &stage->values, value);
    }
    stage->has_narrowed_footprints |=
        tally->update->has_narrowed_footprints || tally->start->has_narrowed_footprints;
}

static void read_last_step(const Tally *tally) {
    Ir *ir = tally->plan->program->ir;
    Stage *start = tally->start;
    int rank = start->function->rank;
    const Expr *end = tally->recurrence->stages.items[0]->variables.items[tally->steps].range.end;
    const Expr *point[SCH_MAX_RANK], *last = index_offset(ir, fold(ir, end), -1);
    for (int d = 0; d < rank; d++)
        point[d] = start->indices.items[d];
    point[rank] = index_offset(ir, last, 1 - tally->delay);
    // With no terms, nothing may have needed the recurrence.
    const Expr *has_run = tally->recurrence->stages.items[0]->footprint.is_live;
    const Expr **totals = read_tally(tally, point, last, has_run ? has_run : make_bool(ir, true));
    const Expr *is_term = is_within(ir, point[rank], LAST(tally->update->variables).range);
    ExprList values = {0};
    for (int k = 0; k < start->values.count; k++)
        APPEND(ir->arena, &values,
               tally->has_last_term ? after_term(tally, k, point, is_term, totals) : totals[k]);
    start->values = values;
    start->has_narrowed_footprints |= tally->update->has_narrowed_footprints;
    start->function->stages.count = 1;
}

// What else the terms read now has to come before the recurrence.
static void put_in_order(const Tally *tally) {
    Program *program = tally->plan->program;
    int count = 0, next = 0;
    while (program->order.items[count] != tally->start->function)
        count++;
    Function **old = COPY_ARRAY(program->ir->arena, Function *, program->order.items, count);
    for (int follows = 0; follows < 2; follows++)
        for (int i = 0; i < count; i++)
            if (tally->follows[old[i]->id] == follows)
                program->order.items[next++] = old[i];
}

void apply_tally(Plan *plan, const Directive *directive) {
    Arena *arena = plan->program->ir->arena;
    Stage *update = find_stage(plan, directive->where, directive->stage);
    Tally tally;
    Hazard obstacle = start_tally(&tally, plan, update);
    if (obstacle.note)
        fail(arena, directive->where, "cannot tally %s\n  note: %s\n  help: %s",
             stage_name(arena, update), obstacle.note, obstacle.help);
    add_members(&tally);
    read_last_step(&tally);
    put_in_order(&tally);
    drop_unread_formulas(plan);
    check_lone_recurrence(plan->program, tally.recurrence);
}
