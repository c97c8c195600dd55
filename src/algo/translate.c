#include "algo/translate.h"

#include "algo/composites.h"
#include "algo/conditions.h"
#include "algo/externs.h"
#include "algo/multiply_adds.h"
#include "algo/operators.h"
#include "algo/typing.h"
#include "ir/math.h"

#include <math.h>

// A value this small may take part in exact index arithmetic.
static const Wide SMALL = (Wide)1 << 32;

const Expr *raw_binary(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return make_raw(ir, op, is_comparison(op) ? SCH_BOOL : a->type, (const Expr *[]){a, b}, 2);
}

const Expr *raw_select(Ir *ir, const Expr *condition, const Expr *a, const Expr *b) {
    return make_raw(ir, OP_SELECT, a->type, (const Expr *[]){condition, a, b}, 3);
}

const Expr *raw_cast(Ir *ir, Type type, const Expr *a) {
    if (a->type == type)
        return a;
    return is_constant(a) ? make_cast(ir, type, a) : make_raw(ir, OP_CAST, type, &a, 1);
}

const Expr *raw_clamp(Ir *ir, const Expr *value, const Expr *lo, const Expr *hi) {
    return raw_binary(ir, OP_MIN, raw_binary(ir, OP_MAX, value, lo), hi);
}

static const Scalar *scalar_of(const Translator *translator, const Term *term) {
    return map_get(&translator->program->scalars, term);
}

Number translate_number(Translator *translator, const Term *term) {
    if (term->kind == TERM_LITERAL)
        return term->number;
    if (term->name)
        return scalar_of(translator, term)->number;
    const Number *known = map_get(&translator->numbers, term);
    if (known)
        return *known;
    Number operands[3];
    for (int i = 0; i < term->count; i++)
        operands[i] = translate_number(translator, term->args[i]);
    Number number = evaluate_untyped(term->op, operands, term->count);
    Arena *arena = translator->program->ir->arena;
    map_put(arena, &translator->numbers, term, COPY_ARRAY(arena, Number, &number, 1));
    return number;
}

Translator inside_recurrence(Program *program, const FuncDecl *func, const Expr *const *indices) {
    Translator translator = {.program = program, .func = func->name};
    for (int d = 0; d < func->rank; d++)
        map_put(program->ir->arena, &translator.indices, func->outside->rvars.items[d], indices[d]);
    return translator;
}

const Expr *translate_domain(Translator *inside, const FuncDecl *func) {
    Ir *ir = inside->program->ir;
    const Expr *all = NULL;
    for (int d = 0; d < func->rank; d++) {
        const Term *variable = func->outside->rvars.items[d];
        const Expr *index = translate_index(inside, variable);
        const Expr *from = raw_binary(ir, OP_LE, translate_index(inside, variable->args[0]), index);
        const Expr *below =
            raw_binary(ir, OP_LT, index, translate_index(inside, variable->args[1]));
        all = raw_binary(ir, OP_AND, all ? raw_binary(ir, OP_AND, all, from) : from, below);
    }
    return all;
}

const Expr *make_read(Program *program, const FuncDecl *func, int member,
                      const Expr *const *indices) {
    Ir *ir = program->ir;
    const Function *function = map_get_name(&program->functions_by_name, func->name);
    const Expr *load = make_load(ir, function->members.items[member], indices, func->rank);
    if (!func->outside)
        return load;
    const Expr *value = map_get(&program->recurrence_reads, load);
    if (value)
        return value;
    Translator inside = inside_recurrence(program, func, indices);
    const Expr *is_inside = translate_domain(&inside, func);
    const Expr *stored = make_raw(ir, OP_GUARDED, load->type, (const Expr *[]){is_inside, load}, 2);
    value = raw_select(ir, is_inside, stored,
                       translate_member(&inside, func->outside->value, load->buffer));
    map_put(ir->arena, &program->recurrence_reads, load, value);
    return value;
}

static bool is_tame(const Expr *index);

// A min, max or clamp of 64-bit data is one opaque value. Applying its other limits again, in exact
// arithmetic, changes nothing and shows them to the dependence test.
static const Expr *with_visible_limits(Translator *translator, const Term *term) {
    Ir *ir = translator->program->ir;
    const Expr *index = translate_index(translator, term);
    bool clamps = term->op == SCH_CLAMP || term->op == SCH_CHECKED;
    if (index->op != OP_CAST || term->kind != TERM_APPLY || term->type != SCH_I64 ||
        !(clamps || term->op == SCH_MIN || term->op == SCH_MAX))
        return index;
    const Expr *limited = index;
    for (int i = clamps; i < term->count; i++) {
        const Expr *limit = translate_index(translator, term->args[i]);
        bool is_lower = clamps ? i == 1 : term->op == SCH_MAX;
        if (is_tame(limit))
            limited = raw_binary(ir, is_lower ? OP_MAX : OP_MIN, limited, limit);
        else if (clamps) // its lower limit holds only as far as the upper one allows
            return index;
    }
    return limited;
}

static const Expr *translate_read(Translator *translator, const Term *read, int member) {
    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < read->count; d++)
        indices[d] = (read->func->outside ? with_visible_limits : translate_index)(translator,
                                                                                   read->args[d]);
    Program *program = translator->program;
    if (!read->is_old)
        return make_read(program, read->func, member, indices);
    Function *snapshot = snapshot_of(program, read->func);
    const Function *reader = map_get_name(&program->functions_by_name, translator->func);
    snapshot->is_needed |= reader->is_needed;
    return make_load(program->ir, snapshot->members.items[0], indices, read->count);
}

const Expr *translate_member(Translator *translator, const Term *value, const Buffer *member) {
    value = written_member(value, member->member);
    if (value->kind == TERM_READ && value->func->is_tuple)
        return raw_cast(translator->program->ir, member->type,
                        translate_read(translator, value, member->member));
    return translate_value(translator, value, member->type);
}

static const Expr *make_checked(const Translator *translator, const Term *term,
                                const Expr *const *args) {
    Ir *ir = translator->program->ir;
    const char *origin =
        translator->func ? format(ir->arena, "checked in '%s'", translator->func) : "checked";
    Where line = {term->where.source, term->where.line, 0};
    return intern(ir, &(Expr){.op = OP_CHECKED,
                              .type = args[0]->type,
                              .args = args,
                              .count = 3,
                              .origin = locate(ir->arena, line, origin)});
}

// The count in the shifted value's type. Any that is out of range becomes the least that leaves no
// trace of the value: the width, or one more if the last bit to go is rounded in.
static const Expr *shift_count(Translator *translator, const Term *shift, Type type) {
    Ir *ir = translator->program->ir;
    const Term *term = shift->args[1];
    const Expr *count = translate_value(translator, term,
                                        term->is_untyped || term->is_choice ? SCH_I64 : term->type);
    if (type_bits(count->type) <= type_bits(type))
        return raw_cast(ir, type, count);
    const Expr *most = make_integer(ir, count->type, type_bits(type) + !is_shift(shift->op));
    if (is_constant(count))
        return raw_cast(ir, type, count->value < most->value ? count : most);
    const Expr *is_negative = raw_binary(ir, OP_LT, count, make_integer(ir, count->type, 0));
    return raw_cast(ir, type,
                    raw_select(ir, is_negative, most, raw_binary(ir, OP_MIN, count, most)));
}

// `args` are converted already.
static const Expr *apply_raw(const Translator *translator, const Term *term,
                             const Expr *const *args) {
    Ir *ir = translator->program->ir;
    Op op = source_operator(term->op)->op;
    if (is_composite(term->op))
        return write_composite(ir, term->op, args, term->count);
    const Expr *power =
        term->op == SCH_POW && is_constant(args[1])
            ? raw_constant_power(ir, args[0], float_value(args[1]->type, args[1]->value))
            : NULL;
    if (power)
        return power;
    if (term->op == SCH_CLAMP)
        return raw_clamp(ir, args[0], args[1], args[2]);
    if (term->op == SCH_CHECKED)
        return make_checked(translator, term, args);
    if (term->op == SCH_GT || term->op == SCH_GE)
        return raw_binary(ir, op, args[1], args[0]);
    return make_raw(ir, op, is_comparison(op) ? SCH_BOOL : args[term->count - 1]->type, args,
                    term->count);
}

static const Expr *saturated(Translator *translator, const Term *term, const Expr *index);

// What the range of a reduction variable reads does not count.
static bool reads_data(Arena *arena, const Term *term, Map *seen) {
    if (!(term->flags & (TERM_HAS_READ | TERM_HAS_CALL)) || term->kind == TERM_RVAR ||
        !map_add(arena, seen, term))
        return false;
    bool does = term->kind == TERM_READ || term->kind == TERM_CALL || term->op == SCH_PRINT;
    for (int i = 0; !does && i < term->count; i++)
        does = reads_data(arena, term->args[i], seen);
    return does;
}

// Notes a comparison of i64 values again in exact arithmetic, where that is the same thing. One
// huge parameter, such as INT64_MAX for "no limit", compares alike when it is saturated.
static void note_comparison(Translator *translator, const Term *term, const Expr *value) {
    if (reads_data(translator->program->ir->arena, term, &(Map){0}) || value->flags & HAS_CHECK ||
        (term->args[0]->kind == TERM_PARAM && term->args[1]->kind == TERM_PARAM))
        return;
    Program *program = translator->program;
    const Expr *sides[3] = {0};
    for (int i = 0; i < 2; i++) {
        sides[i] = translate_index(translator, term->args[i]);
        if (sides[i]->flags & HAS_WILD_INDEX ||
            (is_constant(sides[i]) &&
             !interval_contains((Interval){-SMALL, SMALL}, sides[i]->range)))
            return;
        const Expr *index = sides[i];
        sides[i] = saturated(translator, term->args[i], index);
        if (term->args[i]->kind == TERM_PARAM && sides[i] != index &&
            map_add(program->ir->arena, &program->saturated_forms, index))
            APPEND(program->ir->arena, &program->identities,
                   raw_binary(program->ir, OP_EQ, index, sides[i]));
    }
    const Expr *exact = apply_raw(translator, term, sides);
    note_implications(program, value, implied_condition(program, exact, true),
                      implied_condition(program, exact, false));
}

static const Expr *translate_random(Translator *translator, const Term *term) {
    Ir *ir = translator->program->ir;
    const Expr **args = NEW_ARRAY(ir->arena, const Expr *, term->count);
    for (int i = 0; i < term->count; i++)
        args[i] = translate_value(translator, term->args[i], SCH_I64);
    return write_composite(ir, SCH_RANDOM, args, term->count);
}

// `value` is its first operand, as a value or as an index.
static const Expr *translate_print(Translator *translator, const Term *term, const Expr *value) {
    Ir *ir = translator->program->ir;
    TraceSite site = {.kind = SCH_EVENT_PRINT,
                      .func = translator->func,
                      .type = term->type,
                      .text = show_term(ir->arena, term->args[0])};
    const Expr *condition = term->count > 1 ? translate_value(translator, term->args[1], SCH_BOOL)
                                            : make_bool(ir, true);
    return make_trace(ir, COPY_ARRAY(ir->arena, TraceSite, &site, 1), value, condition,
                      translator->point);
}

static const Expr *translate_apply(Translator *translator, const Term *term, Type operand_type) {
    if (term->op == SCH_RANDOM)
        return translate_random(translator, term);
    if (term->op == SCH_PRINT)
        return translate_print(translator, term,
                               translate_value(translator, term->args[0], term->type));
    const Expr *args[3] = {0};
    for (int i = 0; i < term->count; i++) {
        Type type = term->op == SCH_SELECT && i == 0 ? SCH_BOOL : operand_type;
        args[i] = takes_count(term->op) && i == 1
                      ? shift_count(translator, term, type)
                      : translate_value(translator, term->args[i], type);
    }
    const Expr *fused = choose_multiply_add(translator, term, args);
    const Expr *value = fused ? fused : apply_raw(translator, term, args);
    if (compares(term->op) && operand_type == SCH_I64)
        note_comparison(translator, term, value);
    return value;
}

static Type widest_type_of_choice(const Term *choice) {
    return is_float(choice->type) ? SCH_F64 : choice_fits(choice, SCH_I64) ? SCH_I64 : SCH_U64;
}

static const Expr *translate_conversion(Translator *translator, const Term *term) {
    Ir *ir = translator->program->ir;
    const Term *source = term->args[0];
    Type from = settled_type(source);
    if (source->is_untyped && term->op != SCH_BITCAST) {
        Number number = translate_number(translator, source);
        from = evaluation_type(SCH_ADD, &number, 1);
    } else if (source->is_choice && term->op != SCH_BITCAST) {
        from = choice_fits(source, term->type) ? term->type : widest_type_of_choice(source);
    }
    const Expr *value = translate_value(translator, source, from);
    if (term->op == SCH_BITCAST)
        return make_raw(ir, OP_BITCAST, term->type, &value, 1);
    if (term->op == SCH_SAT_CAST && is_integer(from)) {
        Interval have = interval_of_type(from), want = interval_of_type(term->type);
        if (have.lo < want.lo)
            value =
                raw_binary(ir, OP_MAX, value, make_constant(ir, from, wrap_integer(from, want.lo)));
        if (have.hi > want.hi)
            value =
                raw_binary(ir, OP_MIN, value, make_constant(ir, from, wrap_integer(from, want.hi)));
    }
    return raw_cast(ir, term->type, value);
}

static const Expr *translate_stride(Program *program, const Term *term) {
    const Function *function = map_get_name(&program->functions_by_name, term->func->name);
    return raw_cast(
        program->ir, SCH_I64,
        callers_stride(program->ir, function->members.items[0], function->rank, term->member));
}

static const Expr *translate_typed(Translator *translator, const Term *term) {
    Ir *ir = translator->program->ir;
    switch (term->kind) {
    case TERM_VAR:
    case TERM_RVAR:
        return raw_cast(ir, SCH_I64, map_get(&translator->indices, term));
    case TERM_READ:
        return translate_read(translator, term, 0);
    case TERM_CALL:
        return translate_call(translator, term);
    case TERM_STRIDE:
        return translate_stride(translator->program, term);
    case TERM_MEMBER:
        return translate_read(translator, term->args[0], term->member);
    case TERM_APPLY:
        return translate_apply(translator, term, term->operand_type);
    case TERM_CONVERT:
        return translate_conversion(translator, term);
    default:
        return raw_cast(ir, term->type, scalar_of(translator, term)->value);
    }
}

// The builder judged literals with every let at its default. These two judge what settings change.

static bool overflows(Number number, Type type) {
    return is_float(type) && isinf(float_value(type, number_bits(number, type))) &&
           !(number.is_float && isinf(number.real));
}

// Of a term that is f32 by default.
static bool is_rounded_by_setting(Translator *translator, const Term *term) {
    if (!term || !map_add(translator->program->ir->arena, &translator->traced, term))
        return false;
    if (term->is_untyped)
        return is_exact_in_f32(term->number) &&
               !is_exact_in_f32(translate_number(translator, term));
    bool is_rounded = false;
    if (term->kind == TERM_READ) {
        const Function *read =
            map_get_name(&translator->program->functions_by_name, term->func->name);
        // The context may have gained later definitions.
        for (int k = 0; read && !read->is_recurrence && k < read->stages.count; k++)
            is_rounded |=
                is_rounded_by_setting(translator, term->func->definitions.items[k]->value);
        return is_rounded;
    }
    for (int i = 0; i < term->count; i++) {
        const Term *operand = term->args[i];
        if (is_tuple_value(operand) || operand->is_untyped || operand->type == SCH_F32)
            is_rounded |= is_rounded_by_setting(translator, operand);
    }
    return is_rounded;
}

const Expr *translate_value(Translator *translator, const Term *term, Type type) {
    Ir *ir = translator->program->ir;
    if (term->is_untyped) {
        Number number = translate_number(translator, term);
        check_number_fits(ir->arena, term->where, term, number, type);
        if (overflows(number, type) && !overflows(term->number, type))
            fail(ir->arena, term->where, "with these settings '%s' is %s, which does not fit in %s",
                 show_term(ir->arena, term), show_number(ir->arena, number), type_name(type));
        return make_constant(ir, type, number_bits(number, type));
    }
    if (type == SCH_F64 && term->type == SCH_F32 && term->float_origin == FLOAT_BY_DEFAULT &&
        !term->is_choice && is_rounded_by_setting(translator, term))
        refuse_widening(ir->arena, term->where, term);
    const Expr *value = map_get(&translator->values, term);
    if (!value || (term->is_choice && value->type != type)) {
        value = term->is_choice ? translate_apply(translator, term, type)
                                : translate_typed(translator, term);
        map_put(ir->arena, &translator->values, term, value);
    }
    return raw_cast(ir, type, value);
}

// Whether exact arithmetic on it would refuse only runs that deserve it. A 64-bit load is not tame,
// since its interval is the whole type, but a clamp of one is.
static bool is_tame(const Expr *index) {
    if (index->op != OP_CAST || interval_contains((Interval){-SMALL, SMALL}, index->range))
        return true;
    const Expr *value = index->args[0];
    bool is_reduced = value->op == OP_MOD || value->op == OP_CHECKED ||
                      (value->op == OP_MIN && value->args[0]->op == OP_MAX);
    return is_reduced && interval_contains(interval_of_indices(), index->range);
}

// Keeps a huge operand of min or max, such as INT64_MAX for "no limit", from refusing the run. If
// it is the one chosen, the result is at the limit and the run is refused after all.
static const Expr *saturated(Translator *translator, const Term *term, const Expr *index) {
    Ir *ir = translator->program->ir;
    if (!is_constant(index) && (term->kind != TERM_PARAM || term->type != SCH_I64))
        return index;
    const Expr *value = translate_value(translator, term, SCH_I64);
    value = raw_clamp(ir, value, make_integer(ir, SCH_I64, -INDEX_LIMIT),
                      make_integer(ir, SCH_I64, INDEX_LIMIT));
    return raw_cast(ir, TYPE_INDEX, is_constant(index) ? fold(ir, value) : value);
}

// x >> 3, x << 3 and x & 7 are division, multiplication and remainder by 8.
static const Expr *exact_bit_operation(Ir *ir, SchOp op, const Expr *a, const Expr *b) {
    if (!is_constant(b) || b->value > SMALL || (is_shift(op) && b->value > 32))
        return NULL;
    if (is_shift(op))
        return raw_binary(ir, op == SCH_SHL ? OP_MUL : OP_DIV, a,
                          index_constant(ir, (int64_t)1 << b->value));
    return b->value & (b->value + 1) ? NULL : raw_binary(ir, OP_MOD, a, index_offset(ir, b, 1));
}

// NULL if the operation must stay a wrapping i64 one.
static const Expr *translate_exact(Translator *translator, const Term *term) {
    SchOp op = term->op;
    bool is_bit_operation = is_shift(op) || op == SCH_BIT_AND;
    bool chooses = op == SCH_MIN || op == SCH_MAX || op == SCH_CLAMP || op == SCH_CHECKED;
    bool is_arithmetic = op == SCH_ADD || op == SCH_SUB || op == SCH_MUL || op == SCH_NEG ||
                         op == SCH_DIV || op == SCH_MOD || op == SCH_ABS;
    if (!is_arithmetic && !is_bit_operation && !chooses && op != SCH_SELECT)
        return NULL;

    const Expr *args[3] = {0};
    for (int i = 0; i < term->count; i++) {
        if (op == SCH_SELECT && i == 0) {
            args[i] = translate_value(translator, term->args[i], SCH_BOOL);
            continue;
        }
        args[i] = translate_index(translator, term->args[i]);
        if (!is_tame(args[i]))
            return NULL;
        if (chooses && (op != SCH_CHECKED || i > 0))
            args[i] = saturated(translator, term->args[i], args[i]);
    }
    Ir *ir = translator->program->ir;
    if (is_bit_operation)
        return exact_bit_operation(ir, op, args[0], args[1]);
    if (op == SCH_ABS) {
        args[1] = make_raw(ir, OP_NEG, TYPE_INDEX, args, 1);
        return make_raw(ir, OP_MAX, TYPE_INDEX, args, 2);
    }
    const Expr *exact = apply_raw(translator, term, args);
    bool scrambles_data = op == SCH_MUL && exact->flags & HAS_LOAD &&
                          (is_constant(args[0]) || is_constant(args[1]) ||
                           args[0]->flags & args[1]->flags & HAS_LOAD) &&
                          !interval_contains(interval_of_indices(), exact->range);
    return scrambles_data ? NULL : exact;
}

static const Expr *translate_new_index(Translator *translator, const Term *term) {
    Ir *ir = translator->program->ir;
    if (term->is_untyped || term->is_choice)
        return raw_cast(ir, TYPE_INDEX, translate_value(translator, term, SCH_I64));
    if (term->kind == TERM_SIZE)
        return scalar_of(translator, term)->value;
    const Expr *exact = NULL;
    if (term->type == SCH_I64) {
        if (term->kind == TERM_PARAM)
            exact = scalar_of(translator, term)->index;
        else if ((term->kind == TERM_LET && !scalar_of(translator, term)->is_set) ||
                 (term->kind == TERM_CONVERT && term->op == SCH_CAST &&
                  is_integer(term->args[0]->type)))
            exact = translate_index(translator, term->args[0]);
        else if (term->kind == TERM_APPLY && term->op == SCH_PRINT)
            exact = translate_print(translator, term, translate_index(translator, term->args[0]));
        else if (term->kind == TERM_APPLY)
            exact = translate_exact(translator, term);
    }
    return exact ? exact : raw_cast(ir, TYPE_INDEX, translate_value(translator, term, term->type));
}

const Expr *translate_index(Translator *translator, const Term *term) {
    const Expr *index = map_get(&translator->indices, term);
    if (!index) {
        index = translate_new_index(translator, term);
        map_put(translator->program->ir->arena, &translator->indices, term, index);
    }
    return index;
}
