// Builds a Program from an Algorithm: its scalars, buffers and stages.

#include "algo/builder.h"
#include "algo/conditions.h"
#include "algo/externs.h"
#include "algo/multiply_adds.h"
#include "algo/operators.h"
#include "algo/translate.h"

#include <string.h>

bool find_setting(const SchSetting *settings, int count, const char *name, Number *value) {
    for (int i = count; i-- > 0;)
        if (strcmp(settings[i].name, name) == 0)
            return operand_number(settings[i].value, value);
    return false;
}

// Whether the shape that gives the size starts at or above 0, so that the size cannot be negative.
static bool is_extent(const Algorithm *algorithm, const Term *size) {
    for (int i = 0; i < algorithm->members.count; i++) {
        TermList shape = member_shape(&algorithm->members.items[i]);
        for (int d = 0; d < shape.count; d++) {
            const Term *dimension = shape.items[d];
            if (dimension == size)
                return true;
            if (dimension->kind == TERM_WINDOW && dimension->count &&
                (dimension->args[0] == size || dimension->args[1] == size))
                return dimension->args[0]->kind == TERM_LITERAL &&
                       dimension->args[0]->number.integer >= 0;
        }
    }
    return false;
}

static void check_setting(Arena *arena, const Term *term, Number value) {
    bool fits = term->is_untyped ? term->number.is_float || !value.is_float
                                 : number_gives(value, term->type);
    if (!fits)
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot set '%s' to %s: it is %s", term->name,
                show_number(arena, value), term->is_untyped ? "an integer" : type_name(term->type));
}

static const Expr *import_size(Program *program, const Scalar *scalar) {
    Ir *ir = program->ir;
    Interval range = interval_of_indices();
    range.lo = is_extent(program->algorithm, scalar->term) ? 0 : range.lo;
    if (!scalar->is_set)
        return new_argument(program, scalar->term->name, TYPE_INDEX, range);
    Wide value = scalar->number.integer;
    if (!interval_contains(range, (Interval){value, value}))
        fail_as(ir->arena, SCH_ERROR_OPTIONS, "cannot set the size '%s' to %s: it is %s",
                scalar->term->name, show_number(ir->arena, scalar->number),
                value < 0 ? "negative" : "too large");
    return index_constant(ir, (int64_t)value);
}

static void import_scalar(Translator *translator, Scalar *scalar) {
    Program *program = translator->program;
    Ir *ir = program->ir;
    const Term *term = scalar->term;
    if (scalar->is_set)
        check_setting(ir->arena, term, scalar->number);

    if (term->kind == TERM_SIZE) {
        scalar->value = import_size(program, scalar);
    } else if (term->kind == TERM_PARAM) {
        scalar->value = new_argument(program, term->name, term->type, interval_of_type(term->type));
        if (term->type == SCH_I64)
            scalar->index = slot_symbol(ir, scalar->value->symbol->slot, term->name, TYPE_INDEX,
                                        interval_of_indices());
    } else if (!term->is_untyped) {
        scalar->value = scalar->is_set
                            ? make_constant(ir, term->type, number_bits(scalar->number, term->type))
                            : translate_value(translator, term->args[0], term->type);
    } else if (!scalar->is_set) {
        scalar->number = translate_number(translator, term->args[0]);
    } else if (term->number.is_float && !scalar->number.is_float) {
        scalar->number = (Number){.is_float = true, .real = (double)scalar->number.integer};
    }
}

// Both ends are NULL for `_`.
static Range import_window(Translator *translator, const Term *dimension) {
    if (dimension->kind != TERM_WINDOW)
        return (Range){index_constant(translator->program->ir, 0),
                       translate_index(translator, dimension)};
    Range window = {0};
    if (dimension->count) {
        window.begin = translate_index(translator, dimension->args[0]);
        window.end = translate_index(translator, dimension->args[1]);
    }
    return window;
}

static const Range *import_shape(Translator *translator, const Function *function) {
    Ir *ir = translator->program->ir;
    const Buffer *buffer = function->members.items[0];
    Range *window = NEW_ARRAY(ir->arena, Range, function->rank);
    for (int d = 0; d < function->rank; d++) {
        window[d] = import_window(translator, function->shape.items[d]);
        if (window[d].begin)
            continue;
        window[d].begin = slot_symbol(ir, begin_slot(buffer->address_slot, d),
                                      format(ir->arena, "%s.begin%d", function->name, d),
                                      TYPE_INDEX, interval_of_indices());
        window[d].end = slot_symbol(ir, end_slot(buffer->address_slot, d),
                                    format(ir->arena, "%s.end%d", function->name, d), TYPE_INDEX,
                                    interval_of_indices());
    }
    return window;
}

// Where padding reads for the coordinate x. Lowering expects the first arm of a select to be the
// usual one, and the clamp bounds the footprint.
static const Expr *padded_index(Ir *ir, SchPadding padding, const Expr *x, Range window,
                                const Expr *inside) {
    const Expr *one = index_constant(ir, 1);
    if (padding != SCH_PAD_EDGE && padding != SCH_PAD_CONSTANT) {
        bool repeats_ends = padding != SCH_PAD_MIRROR_INTERIOR;
        const Expr *period = raw_binary(ir, OP_SUB, window.end, window.begin);
        period = repeats_ends ? period : raw_binary(ir, OP_SUB, period, one);
        period = padding == SCH_PAD_WRAP ? period : raw_binary(ir, OP_ADD, period, period);
        const Expr *offset =
            raw_binary(ir, OP_MOD, raw_binary(ir, OP_SUB, x, window.begin), period);
        const Expr *turn = repeats_ends ? raw_binary(ir, OP_SUB, period, one) : period;
        if (padding != SCH_PAD_WRAP)
            offset = raw_binary(ir, OP_MIN, offset, raw_binary(ir, OP_SUB, turn, offset));
        x = raw_select(ir, inside, x, raw_binary(ir, OP_ADD, window.begin, offset));
    }
    return raw_clamp(ir, x, window.begin, raw_binary(ir, OP_SUB, window.end, one));
}

static void import_padding(Translator *translator, const Definition *definition, Stage *stage) {
    Ir *ir = translator->program->ir;
    const Expr *indices[SCH_MAX_RANK], *all_inside = make_bool(ir, true);
    const Expr *has_points = all_inside;
    for (int d = 0; d < stage->indices.count; d++) {
        const Expr *x = indices[d] = stage->indices.items[d];
        Range window = import_window(translator, definition->window.items[d]);
        if (!window.begin)
            continue;
        const Expr *from_begin = raw_binary(ir, OP_LE, window.begin, x);
        const Expr *inside =
            raw_binary(ir, OP_AND, from_begin, raw_binary(ir, OP_LT, x, window.end));
        all_inside = raw_binary(ir, OP_AND, all_inside, inside);
        has_points = both_hold(ir, has_points, raw_binary(ir, OP_LT, window.begin, window.end));
        indices[d] = padded_index(ir, definition->padding, x, window, inside);
    }
    // The clamps keep the read in any window but an empty one, so only that needs a guard.
    if (definition->value && !is_constant(all_inside))
        note_implications(translator->program, all_inside,
                          implied_condition(translator->program, has_points, true),
                          make_bool(ir, true));
    for (int k = 0; k < definition->source->members; k++) {
        const Expr *value = make_read(translator->program, definition->source, k, indices);
        if (definition->value)
            value = raw_select(ir, all_inside, value,
                               translate_value(translator, definition->value, value->type));
        APPEND(ir->arena, &stage->values, value);
    }
}

static void import_table(Translator *translator, const Definition *definition, Stage *stage) {
    Ir *ir = translator->program->ir;
    Range *window = NEW_ARRAY(ir->arena, Range, stage->indices.count);
    const Expr *position = index_constant(ir, 0);
    for (int d = 0; d < stage->indices.count; d++) {
        window[d] = import_window(translator, definition->window.items[d]);
        position = raw_binary(ir, OP_ADD, raw_binary(ir, OP_MUL, position, window[d].end),
                              stage->indices.items[d]);
    }
    stage->function->table_window = window;
    APPEND(ir->arena, &stage->values, make_table_entry(ir, definition->table, position));
}

static void import_values(Translator *translator, const Definition *definition, Stage *stage) {
    Ir *ir = translator->program->ir;
    SchOp op = definition->op;
    const Expr *is_better = NULL;
    for (int k = 0; k < stage->function->members.count; k++) {
        const Buffer *member = stage->function->members.items[k];
        const Expr *value = translate_member(translator, definition->value, member);
        const Expr *old = make_load(ir, member, stage->indices.items, stage->indices.count);
        if (op == SCH_ARGMIN || op == SCH_ARGMAX) {
            if (k == 0)
                is_better = op == SCH_ARGMIN ? raw_binary(ir, OP_LT, value, old)
                                             : raw_binary(ir, OP_LT, old, value);
            value = raw_select(ir, is_better, value, old);
        } else if (op == SCH_MIN || op == SCH_MAX) {
            value = raw_binary(ir, source_operator(op)->op, value, old);
        } else if (op == SCH_ADD &&
                   is_fusable_product(translator, written_member(definition->value, k),
                                      member->type)) {
            value = raw_multiply_add(ir, value, old);
        } else if (op != SCH_ASSIGN) {
            value = raw_binary(ir, source_operator(op)->op, old, value);
        }
        APPEND(ir->arena, &stage->values, value);
    }
}

static void import_stage(Program *program, Function *function, const Definition *definition) {
    Ir *ir = program->ir;
    Translator translator = {.program = program, .func = function->name};
    Stage *stage = add_stage(program, function, (Stage){.where = definition->where});
    const Term *target = definition->target;
    for (int d = 0; d < target->count; d++) {
        const Term *var = target->args[d];
        if (var->kind != TERM_VAR || map_get(&translator.indices, var))
            continue;
        APPEND(ir->arena, &stage->variables,
               (Variable){.symbol = stage_variable(ir, var->name), .position = d});
        map_put(ir->arena, &translator.indices, var, LAST(stage->variables).symbol);
    }
    for (int i = 0; i < definition->rvars.count; i++) {
        const Term *rvar = definition->rvars.items[i];
        Variable variable = {
            .symbol = stage_variable(ir, rvar->name), .position = -1, .reversed = rvar->reversed};
        variable.range.begin = translate_index(&translator, rvar->args[0]);
        variable.range.end = translate_index(&translator, rvar->args[1]);
        APPEND(ir->arena, &stage->variables, variable);
        map_put(ir->arena, &translator.indices, rvar, variable.symbol);
    }
    for (int d = 0; d < target->count; d++)
        APPEND(ir->arena, &stage->indices, translate_index(&translator, target->args[d]));
    translator.point = stage->indices;
    translator.point.items =
        COPY_ARRAY(ir->arena, const Expr *, stage->indices.items, target->count);
    if (definition->condition)
        stage->condition = translate_value(&translator, definition->condition, SCH_BOOL);
    if (definition->padding)
        import_padding(&translator, definition, stage);
    else if (definition->callee)
        import_extern_call(&translator, definition, stage);
    else if (definition->table)
        import_table(&translator, definition, stage);
    else
        import_values(&translator, definition, stage);
}

// A stage whose variables are the indices, and are named as in the recurrence's definition.
static Stage *add_recurrence_stage(Program *program, Function *function, const FuncDecl *func) {
    const Definition *definition = func->definitions.items[0];
    Stage *stage = add_stage(program, function, (Stage){.where = definition->where});
    for (int d = 0; d < func->rank; d++) {
        const Expr *symbol = stage_variable(program->ir, definition->target->args[d]->name);
        APPEND(program->ir->arena, &stage->indices, symbol);
        APPEND(program->ir->arena, &stage->variables, (Variable){.symbol = symbol, .position = -1});
    }
    return stage;
}

static void import_recurrence(Program *program, Function *function, const FuncDecl *func) {
    Ir *ir = program->ir;
    const Definition *definition = func->definitions.items[0];
    Stage *stage = add_recurrence_stage(program, function, func);
    Translator inside = inside_recurrence(program, func, stage->indices.items);
    for (int d = 0; d < func->rank; d++) {
        const Term *declared = func->outside->rvars.items[d];
        Variable *variable = &stage->variables.items[d];
        variable->range.begin = translate_index(&inside, declared->args[0]);
        variable->range.end = translate_index(&inside, declared->args[1]);
        variable->reversed = declared->reversed;
        map_put(ir->arena, &inside.indices, definition->target->args[d], variable->symbol);
    }
    inside.point = stage->indices;
    import_values(&inside, definition, stage);
    if (function->role != SCH_ROLE_OUTPUT)
        return;

    Stage *rest = add_recurrence_stage(program, function, func);
    for (int d = 0; d < func->rank; d++)
        rest->variables.items[d].range = function->window[d];
    Translator outside = inside_recurrence(program, func, rest->indices.items);
    const Expr *is_inside = translate_domain(&outside, func);
    rest->condition = make_raw(ir, OP_NOT, SCH_BOOL, &is_inside, 1);
    import_values(&outside, func->outside, rest);
}

static void declare_function(Translator *scalars, const Member *member) {
    Program *program = scalars->program;
    const FuncDecl *func = member->func;
    Function shape = {.name = func->name,
                      .where = func->where,
                      .is_needed = member->is_needed,
                      .rank = func->rank,
                      .shape = member_shape(member),
                      .cycle = member->cycle,
                      .is_const = func->is_const,
                      .is_recurrence = func->outside != NULL,
                      .is_pinned = func->outside && member->is_needed};
    shape.role = func->kind == FUNC_INPUT   ? SCH_ROLE_INPUT
                 : func->kind == FUNC_STATE ? SCH_ROLE_STATE
                 : member->output           ? SCH_ROLE_OUTPUT
                                            : SCH_ROLE_INTERMEDIATE;
    Function *function = add_function(program, shape, NULL);
    function->footprint_id = function->id;
    for (int k = 0; k < func->members; k++)
        add_member(program, function,
                   func->is_tuple ? format(program->ir->arena, "%s.%d", func->name, k) : func->name,
                   func->types[k]);
    if (function->role != SCH_ROLE_INTERMEDIATE)
        function->window = import_shape(scalars, function);
}

// The Funcs of a cycle are all declared before any is defined.
static void import_functions(Translator *scalars) {
    Program *program = scalars->program;
    const Member *members = program->algorithm->members.items;
    for (int i = 0, declared = 0, count = program->algorithm->members.count; i < count; i++) {
        while (declared <= i || (declared < count && members[i].cycle &&
                                 members[declared].cycle == members[i].cycle))
            declare_function(scalars, &members[declared++]);
        Function *function = map_get_name(&program->functions_by_name, members[i].func->name);
        if (function->is_recurrence)
            import_recurrence(program, function, members[i].func);
        for (int k = 0; !function->is_recurrence && k < members[i].definition_count; k++)
            import_stage(program, function, members[i].definitions[k]);
    }
}

Program *import_program(Ir *ir, const Algorithm *algorithm, const SchOptions *options,
                        bool has_fma) {
    Program *program = NEW(ir->arena, Program);
    *program = (Program){.ir = ir,
                         .algorithm = algorithm,
                         .fuses_multiply_adds = has_fma && options->math != SCH_MATH_STRICT};
    Translator translator = {.program = program};
    for (int i = 0; i < algorithm->scalars.count; i++) {
        Scalar *scalar = NEW(ir->arena, Scalar);
        scalar->term = algorithm->scalars.items[i];
        scalar->is_set = find_setting(options->settings, options->setting_count, scalar->term->name,
                                      &scalar->number);
        import_scalar(&translator, scalar);
        map_put(ir->arena, &program->scalars, scalar->term, scalar);
    }
    for (int i = 0; i < algorithm->requirements.count; i++)
        APPEND(ir->arena, &program->requirements,
               translate_value(&translator, algorithm->requirements.items[i].condition, SCH_BOOL));
    declare_c_functions(program);
    import_functions(&translator);
    define_snapshots(program);
    return program;
}
