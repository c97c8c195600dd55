#include "algo/intervals.h"

// For one index: how many nodes of the Funcs that it calls are followed, and after how many steps
// its selects are no longer taken case by case.
enum { CALLEE_BUDGET = 400, NARROWING_BUDGET = 1000 };
enum { LARGEST_NARROWED_SELECT = 200 };

int add_step(Writer *writer, FootprintStep step) {
    bool is_known = step.kind != FOOTPRINT_ARGUMENT;
    for (int i = 0; step.kind != FOOTPRINT_CONSTANT && i < COUNT(step.operands); i++)
        is_known &= writer->is_known.items[step.operands[i]];
    Interval value = is_known && step.kind != FOOTPRINT_CONSTANT
                         ? step_result(&step, writer->known.items)
                         : step.constant;
    APPEND(writer->program->ir->arena, &writer->is_known, is_known);
    APPEND(writer->program->ir->arena, &writer->known, value);
    APPEND(writer->arena, &writer->result.steps, step);
    return writer->result.steps.count - 1;
}

int add_simple(Writer *writer, FootprintOp kind, int a, int b, int c) {
    return add_step(writer, (FootprintStep){.kind = kind, .operands = {a, b, c}});
}

int add_constant(Writer *writer, Interval value) {
    return add_step(writer, (FootprintStep){.kind = FOOTPRINT_CONSTANT, .constant = value});
}

int add_binary(Writer *writer, Op op, Type type, int a, int b) {
    return add_step(writer, (FootprintStep){.kind = FOOTPRINT_APPLY,
                                            .op = op,
                                            .type = type,
                                            .operand_type = type,
                                            .operands = {a, b},
                                            .count = 2});
}

void start_index(Writer *writer) {
    writer->callee_budget = CALLEE_BUDGET;
    writer->last_narrowing_step = writer->result.steps.count + NARROWING_BUDGET;
}

Scope loose_scope(const Scope *scope) {
    return (Scope){.writer = scope->writer, .stage = scope->stage, .spans = scope->spans};
}

static int limited(Scope *scope, int result) {
    if (!scope->is_exact)
        return add_simple(scope->writer, FOOTPRINT_LOOSEN, result, 0, 0);
    add_step(scope->writer, (FootprintStep){.kind = FOOTPRINT_LIMIT,
                                            .operands = {result, scope->is_live},
                                            .message = scope->overflow});
    return result;
}

// Conditions

void check_operands(Scope *exact, const Expr *condition) {
    for (int i = 0; i < condition->count; i++) {
        if (is_comparison(condition->op))
            interval(exact, condition->args[i]);
        else
            check_operands(exact, condition->args[i]);
    }
}

static void narrow_variables(Scope *scope, const Expr *slack) {
    Writer *writer = scope->writer;
    Ir *ir = writer->program->ir;
    Scope before = loose_scope(scope);
    int any = interval(&before, slack);
    int holding = add_simple(writer, FOOTPRINT_CLIP, any, NEVER, any);
    scope->is_live = add_simple(writer, FOOTPRINT_NONEMPTY, scope->is_live, holding, 0);
    if (!scope->stage)
        return;
    int count = scope->stage->variables.count;
    int *spans = scope->spans = COPY_ARRAY(ir->arena, int, scope->spans, count);
    for (int v = 0; v < count; v++) {
        int64_t scale;
        const Expr *rest;
        if (!split_linear(ir, slack, scope->stage->variables.items[v].symbol, &scale, &rest) ||
            scale == 0 || scale == INT64_MIN)
            continue;
        const Expr *limit = index_div(ir, rest, index_constant(ir, scale < 0 ? -scale : scale));
        int end = interval(&before, scale < 0 ? limit : index_scale(ir, limit, -1));
        spans[v] = add_simple(writer, FOOTPRINT_CLIP, spans[v], scale < 0 ? spans[v] : end,
                              scale < 0 ? end : spans[v]);
        scope->is_live = add_simple(writer, FOOTPRINT_NONEMPTY, scope->is_live, spans[v], 0);
    }
}

ScopeList scopes_where(const Scope *scope, const Expr *condition) {
    Ir *ir = scope->writer->program->ir;
    Scope fresh = *scope;
    fresh.registers = (Map){0};
    CaseList cases = split_cases(ir, condition);
    ScopeList scopes = {0};
    for (int i = 0; i < cases.count; i++) {
        Scope inside = fresh;
        inside.slacks = cases.items[i];
        for (int j = 0; j < inside.slacks.count; j++)
            narrow_variables(&inside, inside.slacks.items[j]);
        APPEND(ir->arena, &scopes, inside);
    }
    return scopes;
}

static int count_varying_terms(const Expr *e) {
    int count = 0;
    for (int i = 0; i < term_count(e); i++)
        count += (term_atom(e, i)->flags & HAS_VARIABLE) != 0;
    return count;
}

// If N - 1 - x - r >= 0, then x + r is at most N - 1, which the spans of x and r cannot say.
int index_interval(Scope *scope, const Expr *index) {
    Ir *ir = scope->writer->program->ir;
    int result = interval(scope, index);
    if (!scope->slacks.count || index->type != TYPE_INDEX || index->flags & HAS_WILD_INDEX)
        return result;
    const Expr *folded = fold(ir, index);
    Scope loose = loose_scope(scope);
    for (int i = 0; i < scope->slacks.count; i++) {
        for (int sign = -1; sign <= 1; sign += 2) {
            const Expr *limit = index_combine(ir, folded, 1, scope->slacks.items[i], sign);
            if (count_varying_terms(limit) >= count_varying_terms(folded))
                continue;
            int end = interval(&loose, limit);
            result = add_simple(scope->writer, FOOTPRINT_CLIP, result, sign < 0 ? end : result,
                                sign < 0 ? result : end);
        }
    }
    return result;
}

// -1 if the condition says nothing about the arms.
static int narrowed_select(Scope *scope, const Expr *e) {
    Writer *writer = scope->writer;
    if (!scope->overflow || e->size > LARGEST_NARROWED_SELECT || e->flags & HAS_CHECK ||
        writer->result.steps.count > writer->last_narrowing_step)
        return -1;
    const Expr *conditions[2];
    for (int arm = 0; arm < 2; arm++)
        conditions[arm] =
            relevant_part(writer->program->ir, implied_condition(writer->program, e->args[0], !arm),
                          e->args + 1, 2);
    if (is_constant(conditions[0]) && is_constant(conditions[1]))
        return -1;
    Scope exact = *scope;
    exact.registers = (Map){0};
    exact.is_exact = true;
    int result = NOTHING;
    for (int arm = 0; arm < 2; arm++) {
        check_operands(&exact, conditions[arm]);
        ScopeList cases = scopes_where(scope, conditions[arm]);
        for (int i = 0; i < cases.count; i++) {
            int value = index_interval(&cases.items[i], e->args[1 + arm]);
            int is_live = add_simple(writer, FOOTPRINT_NONEMPTY, cases.items[i].is_live, value, 0);
            result = add_simple(writer, FOOTPRINT_INCLUDE, result, value, is_live);
        }
    }
    return result;
}

// Calls

static Scope callee_scope(Scope *caller, const Stage *stage, const Expr *call) {
    Scope inside = {.writer = caller->writer,
                    .stage = stage,
                    .overflow = caller->overflow,
                    .is_live = caller->is_live,
                    .is_callee = true};
    inside.spans = NEW_ARRAY(caller->writer->program->ir->arena, int, stage->variables.count);
    for (int d = 0; d < call->count; d++)
        inside.spans[d] = index_interval(caller, call->args[d]);
    return inside;
}

static int span_of(Scope *scope, Range range) {
    int begin = limited(scope, interval(scope, range.begin));
    int end = limited(scope, interval(scope, range.end));
    return add_simple(scope->writer, FOOTPRINT_SPAN, begin, end, 0);
}

static int add_cast(Writer *writer, Type type, Type from, int a) {
    return add_step(writer, (FootprintStep){.kind = FOOTPRINT_APPLY,
                                            .op = OP_CAST,
                                            .type = type,
                                            .operand_type = from,
                                            .operands = {a},
                                            .count = 1});
}

// `start` is the interval before the update. Any number of its iterations may have run.
static int reduction_interval(Scope *inside, const Expr *term, int start) {
    Writer *writer = inside->writer;
    const Stage *update = inside->stage;
    int none = NEVER, count = ALWAYS; // as the numbers 0 and 1
    for (int v = update->function->rank; v < update->variables.count; v++) {
        int span = inside->spans[v] = span_of(inside, update->variables.items[v].range);
        int width = limited(inside, add_binary(writer, OP_SUB, TYPE_INDEX, span, span));
        int length = add_binary(writer, OP_ADD, TYPE_INDEX, width, ALWAYS);
        count = limited(inside, add_binary(writer, OP_MUL, TYPE_INDEX, count, length));
    }
    int reached = interval(inside, term);
    if (update->values.items[0]->op == OP_ADD) {
        count = add_simple(writer, FOOTPRINT_CLIP, count, none, count);
        int each = limited(inside, add_cast(writer, TYPE_INDEX, term->type, reached));
        int added = limited(inside, add_binary(writer, OP_MUL, TYPE_INDEX, count, each));
        int first = limited(inside, add_cast(writer, TYPE_INDEX, term->type, start));
        int total = limited(inside, add_binary(writer, OP_ADD, TYPE_INDEX, first, added));
        reached = add_cast(writer, term->type, TYPE_INDEX, total);
    }
    int has_terms = add_simple(writer, FOOTPRINT_NONEMPTY, ALWAYS, reached, 0);
    return add_simple(writer, FOOTPRINT_INCLUDE, start, reached, has_terms);
}

// Data spans its type, but the value of a pure Func or a reduction is known from its definition.
static int load_interval(Scope *scope, const Expr *load) {
    Writer *writer = scope->writer;
    Ir *ir = writer->program->ir;
    const Function *callee = loaded_function(writer->program, load);
    bool is_defined = callee->role != SCH_ROLE_INPUT && callee->role != SCH_ROLE_STATE &&
                      !callee->is_recurrence && writer->callee_budget > 0;
    const Expr *term = is_defined && callee->stages.count == 2 && keeps_to_its_point(ir, callee)
                           ? reduced_term(ir, callee->stages.items[1])
                           : NULL;
    if (!is_defined || (has_updates(callee) && !term))
        return add_constant(writer, load->range);
    Scope pure = callee_scope(scope, callee->stages.items[0], load);
    int start = interval(&pure, pure.stage->values.items[load->buffer->member]);
    if (!term)
        return start;
    Scope update = callee_scope(scope, callee->stages.items[1], load);
    return reduction_interval(&update, term, start);
}

// Operators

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
    return is_math_function(e->op) || e->op == OP_TABLE || e->op == OP_CALL ||
           e->type == SCH_BOOL || is_constant(e);
}

static int operator_interval(Scope *scope, const Expr *e) {
    int by_cases = e->op == OP_SELECT ? narrowed_select(scope, e) : -1;
    if (by_cases >= 0)
        return by_cases;
    FootprintStep step = {.kind = FOOTPRINT_APPLY,
                          .op = e->op,
                          .type = e->type,
                          .operand_type = e->args[0]->type,
                          .count = e->count};
    bool can_overflow = e->type == TYPE_INDEX && operators[e->op].kind == OPERATOR_WRAPPING;
    for (int i = 0; i < e->count; i++) {
        step.operands[i] = interval(scope, e->args[i]);
        if (can_overflow && scope->is_exact &&
            (e->args[i]->flags & HAS_WILD_INDEX || e->args[i]->op == OP_SYMBOL))
            limited(scope, step.operands[i]);
    }
    if (e->op == OP_CHECKED && scope->is_range && !(e->flags & (HAS_VARIABLE | HAS_LOAD))) {
        // Clamping could leave the range empty, and then no code would run to notice.
        FootprintStep check = step;
        check.kind = FOOTPRINT_CHECKED;
        check.operands[3] = scope->is_live;
        check.message = format(scope->writer->arena, "%s", e->origin);
        add_step(scope->writer, check);
    }
    int result = add_step(scope->writer, step);
    bool may_be_saturated = e->type == TYPE_INDEX &&
                            (e->op == OP_MIN || e->op == OP_MAX || e->op == OP_DIV) &&
                            !(e->flags & HAS_VARIABLE) && scope->is_exact;
    return can_overflow || may_be_saturated ? limited(scope, result) : result;
}

int interval(Scope *scope, const Expr *e) {
    const int *known = map_get(&scope->registers, e);
    if (known)
        return *known;
    for (int v = 0; scope->stage && e->op == OP_SYMBOL && v < scope->stage->variables.count; v++)
        if (scope->stage->variables.items[v].symbol == e)
            return scope->spans[v];
    Writer *writer = scope->writer;
    writer->callee_budget -= scope->is_callee;
    int result;
    if (ignores_operand_intervals(e) || (scope->is_callee && writer->callee_budget <= 0)) {
        result = add_constant(writer, e->range);
    } else if (e->op == OP_SYMBOL) {
        result = add_step(
            writer,
            (FootprintStep){.kind = FOOTPRINT_ARGUMENT, .type = e->type, .slot = e->symbol->slot});
        result = e->type == TYPE_INDEX && scope->is_exact ? limited(scope, result) : result;
    } else {
        result = e->op == OP_LOAD      ? load_interval(scope, e)
                 : e->op == OP_GUARDED ? interval(scope, e->args[1])
                 : e->op == OP_TRACE   ? interval(scope, e->args[0])
                 : e->op == OP_SUM     ? sum_interval(scope, e)
                                       : operator_interval(scope, e);
    }
    Arena *arena = writer->program->ir->arena;
    map_put(arena, &scope->registers, e, COPY_ARRAY(arena, int, &result, 1));
    return result;
}

int range_interval(Scope *scope, Range range) {
    start_index(scope->writer);
    return span_of(scope, range);
}
