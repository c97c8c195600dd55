// Building expressions: the functions of sched/expr.h, and the type rules that they enforce.

#include "algo/builder.h"
#include "algo/operators.h"
#include "algo/typing.h"
#include "runtime/float_mode.h"

static const SchExpr no_expr;

bool is_tuple_value(const Term *value) {
    return value->kind == TERM_TUPLE || (value->kind == TERM_READ && value->func->is_tuple);
}

int member_count(const Term *value) {
    return !is_tuple_value(value)      ? 1
           : value->kind == TERM_TUPLE ? value->count
                                       : value->func->members;
}

void check_number_fits(Arena *arena, Where where, const Term *term, Number number, Type type) {
    if (number_fits(number, type))
        return;
    const char *shown = show_term(arena, term);
    if (term->kind != TERM_LITERAL && strcmp(shown, show_number(arena, number)) != 0)
        shown = format(arena, "%s (which is %s)", shown, show_number(arena, number));
    if (type == SCH_BOOL)
        fail(arena, where,
             "%s is a number, not a bool\n  help: write true or false, or cast the other side; a < "
             "x < b is a < x && x < b",
             shown);
    if (number.is_float)
        fail(arena, where,
             "the float %s cannot become %s without a cast\n  help: cast the integer, as in "
             "f32(...)",
             shown, type_name(type));
    fail(arena, where, "%s does not fit in %s\n  help: cast to a wider type first", shown,
         type_name(type));
}

static bool may_have_wrapped(const Term *term) {
    return term->kind == TERM_APPLY && is_integer(term->type) && type_bits(term->type) <= 16 &&
           (term->op == SCH_ADD || term->op == SCH_SUB || term->op == SCH_MUL ||
            term->op == SCH_SHL || term->op == SCH_NEG);
}

void refuse_widening(Arena *arena, Where where, const Term *term) {
    fail(arena, where,
         "'%s' is f32 only by default, and may have lost digits before it is widened to f64\n"
         "  help: write f64(...) around the literals that it comes from, or around the whole to "
         "keep the rounding",
         show_term(arena, term));
}

void check_converts(Arena *arena, Where where, const Term *term, Type type) {
    if (term->is_choice && choice_fits(term, type))
        return;
    if (term->is_untyped) {
        check_number_fits(arena, where, term, term->number, type);
    } else if (term->is_choice && is_integer(term->type) && is_integer(type)) {
        fail(arena, where,
             "a literal of '%s' does not fit in %s\n  help: cast to a wider type first",
             show_term(arena, term), type_name(type));
    } else if (type == SCH_F64 && float_origin(term) == FLOAT_ROUNDED_BY_DEFAULT) {
        refuse_widening(arena, where, term);
    } else if (!type_holds(type, term->type)) {
        fail(arena, where, "'%s' is %s, and cannot become %s without a cast\n  help: write %s(...)",
             show_term(arena, term), type_name(term->type), type_name(type), type_name(type));
    } else if (term->type != type && may_have_wrapped(term)) {
        fail(arena, where,
             "'%s' wraps in %s before it is widened to %s\n"
             "  help: cast an operand with %s(...) to compute in %s, or the whole to keep the "
             "wrapping",
             show_term(arena, term), type_name(term->type), type_name(type), type_name(type),
             type_name(type));
    }
}

// A type to suggest for two that do not meet.
static Type meeting_type(Type a, Type b) {
    if (is_float(a) != is_float(b))
        return is_float(a) ? a : b;
    if (a == SCH_BOOL || b == SCH_BOOL)
        return a == SCH_BOOL ? b : a;
    for (Type type = SCH_I8; type <= SCH_F64; type++)
        if (type_holds(type, a) && type_holds(type, b))
            return type;
    return SCH_I64;
}

// Whether the term keeps its own type beside `other`, which may be NULL. A choice does so only if
// its literals do not fit in the other's.
static bool has_own_type(const Term *term, const Term *other) {
    return term->is_choice ? other && !choice_fits(term, other->type) : !term->is_untyped;
}

// The type of the operand that holds all the others, or TYPE_NONE if none has a type of its own.
static Type common_type(Arena *arena, Where where, const char *spelling,
                        const Term *const *operands, int count) {
    const Term *widest = NULL;
    for (int choices = 0; choices < 2; choices++) // they come last, to see what they meet
        for (int i = 0; i < count; i++)
            if (operands[i]->is_choice == choices && has_own_type(operands[i], widest) &&
                (!widest || type_holds(operands[i]->type, widest->type)))
                widest = operands[i];
    for (int i = 0; widest && i < count; i++) {
        const Term *other = operands[i];
        if (has_own_type(other, widest) && !type_holds(widest->type, other->type))
            fail(arena, where,
                 "'%s' cannot mix %s and %s\n  note: '%s' is %s, and '%s' is %s\n  help: cast with "
                 "%s(...)",
                 spelling, type_name(widest->type), type_name(other->type),
                 show_term(arena, widest), type_name(widest->type), show_term(arena, other),
                 type_name(other->type), type_name(meeting_type(widest->type, other->type)));
    }
    return widest ? widest->type : TYPE_NONE;
}

static void check_takes(Arena *arena, Where where, const Operator *rule, Type type,
                        const char *shown) {
    unsigned kind = type == SCH_BOOL ? TAKES_BOOL : is_float(type) ? TAKES_FLOAT : TAKES_INTEGER;
    if (rule->takes & kind)
        return;
    const char *help = rule->takes == TAKES_BOOL    ? "compare it, as in x != 0"
                       : rule->takes == TAKES_FLOAT ? "cast it with f32(...)"
                       : strcmp(rule->spelling, "^") == 0
                           ? "that is exclusive or; for a power, use pow"
                           : "cast it with i32(...)";
    fail(arena, where, "'%s' does not take %s\n  help: %s", rule->spelling, shown, help);
}

void check_condition(Arena *arena, Where where, const Term *condition) {
    if (condition->type != SCH_BOOL)
        fail(arena, where, "the condition '%s' is not a bool\n  help: compare it, as in x != 0",
             show_term(arena, condition));
}

// Gives `term`, whose operands are all untyped, its value or the type in which it compares them.
static void evaluate_literals(Arena *arena, Where where, Term *term) {
    Number numbers[3];
    for (int i = 0; i < term->count; i++)
        numbers[i] = term->args[i]->number;
    Type type = evaluation_type(term->op, numbers, term->count);
    check_takes(arena, where, source_operator(term->op), type,
                is_float(type) ? "a float" : "an integer");
    if (compares(term->op)) {
        term->operand_type = type;
        term->type = SCH_BOOL;
        return;
    }
    FloatMode mode = enter_default_float_mode();
    term->number = evaluate_untyped(term->op, numbers, term->count);
    restore_float_mode(mode);
    term->is_untyped = true;
}

static const Term *apply_random(Builder *builder, Where where, const SchOperand *operands,
                                int count) {
    enum { MOST_ARGUMENTS = 2 * SCH_MAX_RANK };
    check_count(builder, where, operands, count, MOST_ARGUMENTS, "arguments of random");
    if (!count)
        fail(&builder->arena, where, "random takes at least a seed\n  help: write random(seed, x)");
    const Term *args[MOST_ARGUMENTS];
    for (int i = 0; i < count; i++)
        args[i] = operand_integer(builder, where, operands[i], "an argument of random");
    return new_term(builder, where,
                    (Term){.kind = TERM_APPLY,
                           .op = SCH_RANDOM,
                           .args = args,
                           .count = count,
                           .type = SCH_F32,
                           .operand_type = SCH_I64});
}

static const Term *apply_print(Builder *builder, Where where, const SchOperand *operands,
                               int count) {
    if (count != 1 && count != 2)
        fail(&builder->arena, where, "print takes a value, and perhaps a condition");
    const Term *args[2];
    for (int i = 0; i < count; i++)
        args[i] = operand_value(builder, where, operands[i]);
    Type type = settled_type(args[0]);
    check_converts(&builder->arena, where, args[0], type);
    if (count == 2)
        check_condition(&builder->arena, where, args[1]);
    return new_term(builder, where,
                    (Term){.kind = TERM_APPLY,
                           .op = SCH_PRINT,
                           .args = args,
                           .count = count,
                           .type = type,
                           .operand_type = type,
                           .float_origin = float_origin(args[0])});
}

static const Term *apply(Builder *builder, Where where, SchOp op, const SchOperand *operands,
                         int count) {
    Arena *arena = &builder->arena;
    const Operator *rule = source_operator(op);
    if (!rule)
        fail(arena, where, "%d is not an operator of expressions", (int)op);
    if (op == SCH_RANDOM || op == SCH_PRINT)
        return (op == SCH_RANDOM ? apply_random : apply_print)(builder, where, operands, count);
    if (count != rule->operands)
        fail(arena, where, "'%s' takes %d operand%s, not %d", rule->spelling, rule->operands,
             rule->operands == 1 ? "" : "s", count);

    const Term *args[3] = {0};
    bool all_untyped = true;
    for (int i = 0; i < count; i++) {
        args[i] = takes_count(op) && i == 1
                      ? operand_integer(builder, where, operands[i], "a shift count")
                      : operand_value(builder, where, operands[i]);
        all_untyped &= args[i]->is_untyped;
        if (op == SCH_SELECT && i == 0)
            check_condition(arena, where, args[i]);
    }
    if (op == SCH_STOP_GRADIENT && count == 1 && (!is_float(args[0]->type) || args[0]->is_choice))
        return args[0]; // which has no gradient, and may still be waiting for its type
    Term term = {.kind = TERM_APPLY, .op = op, .args = args, .count = count};
    if (all_untyped && keeps_untyped(op)) {
        evaluate_literals(arena, where, &term);
        return new_term(builder, where, term);
    }

    // The operands that must agree.
    const Term *const *peers = args + (op == SCH_SELECT);
    int peer_count = takes_count(op) ? 1 : count - (op == SCH_SELECT);
    Type type = common_type(arena, where, rule->spelling, peers, peer_count);
    bool is_settled = type != TYPE_NONE;
    for (int i = 0; i < peer_count && !is_settled; i++)
        type = type == SCH_F32 ? type : settled_type(peers[i]);
    if (all_untyped && rule->takes == TAKES_FLOAT) // rsqrt(2), like sqrt(2)
        type = SCH_F32;
    check_takes(arena, where, rule, type, type_name(type));
    if (op == SCH_LERP && is_integer(type) && (is_signed(type) || type == SCH_U64))
        fail(arena, where, "'lerp' does not take %s\n  help: cast to a float, or to u8, u16 or u32",
             type_name(type));
    term.operand_type = type;
    term.type = compares(op)                         ? SCH_BOOL
                : op == SCH_ABSD && is_integer(type) ? unsigned_type(type)
                                                     : type;
    trace_literals(&term, peers, peer_count);
    for (int i = 0; i < peer_count && !term.is_choice; i++)
        check_converts(arena, where, peers[i], type);
    return new_term(builder, where, term);
}

// An expression that uses a knob or `vec` belongs to their schedule.
static Builder *owner_of(const SchOperand *operands, int count) {
    Builder *owner = NULL;
    for (int i = 0; operands && i < count; i++) {
        const Term *term = operand_handle(operands[i]);
        if (term && (!owner || term->owner->context))
            owner = term->owner;
    }
    return owner;
}

SchExpr builder_apply(Builder *builder, SchWhere where, SchOp op, const SchOperand *operands,
                      int count) {
    ENTER_BUILDER(builder, no_expr);
    return (SchExpr){apply(builder, builder_where(builder, where), op, operands, count)};
}

SchExpr sch_apply_fn(SchWhere where, SchOp op, const SchOperand *operands, int count) {
    return builder_apply(owner_of(operands, count), where, op, operands, count);
}

static const Term *convert(Builder *builder, Where where, SchOp op, Type type, SchOperand operand) {
    Arena *arena = &builder->arena;
    if (op != SCH_CAST && op != SCH_SAT_CAST && op != SCH_BITCAST)
        fail(arena, where, "%d is not SCH_CAST, SCH_SAT_CAST or SCH_BITCAST", (int)op);
    check_type(builder, where, type);
    const Term *value = operand_value(builder, where, operand);
    Type from = settled_type(value);
    if (op == SCH_SAT_CAST && !is_integer(type))
        fail(arena, where, "a saturating cast needs an integer type, not %s", type_name(type));
    if (op == SCH_BITCAST && (type == SCH_BOOL || from == SCH_BOOL))
        fail(arena, where, "a bool cannot be bitcast\n  help: use an ordinary cast");
    if (op == SCH_BITCAST && type_bits(from) != type_bits(type))
        fail(arena, where,
             "cannot bitcast %s to %s: they have %d and %d bits\n  help: cast to %s%d first",
             type_name(from), type_name(type), type_bits(from), type_bits(type),
             is_float(from) && type_bits(type) > 8 ? "f" : "u", type_bits(type));
    if (op == SCH_BITCAST)
        check_converts(arena, where, value, from);
    return new_term(
        builder, where,
        (Term){.kind = TERM_CONVERT, .op = op, .type = type, .args = &value, .count = 1});
}

SchExpr builder_convert(Builder *builder, SchWhere where, SchOp op, SchType type,
                        SchOperand value) {
    ENTER_BUILDER(builder, no_expr);
    return (SchExpr){convert(builder, builder_where(builder, where), op, type, value)};
}

SchExpr sch_convert_fn(SchWhere where, SchOp op, SchType type, SchOperand value) {
    return builder_convert(owner_of(&value, 1), where, op, type, value);
}

SchExpr sch_literal_fn(SchWhere where, SchContext *context, SchOperand value) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_expr);
    return (SchExpr){operand_value(builder, builder_where(builder, where), value)};
}

static FloatOrigin member_origin(const FuncDecl *func, int member) {
    return func->float_origins ? func->float_origins[member] : FLOAT_AS_WRITTEN;
}

const Term *read_at(Builder *builder, Where where, const FuncDecl *func, const SchOperand *indices,
                    int count) {
    if (func->kind == FUNC_C_FUNCTION)
        return call_c_function(builder, where, func, indices, count);
    check_count(builder, where, indices, count, SCH_MAX_RANK, "indices");
    const Term *args[SCH_MAX_RANK];
    const char *what = "an index";
    if (hides_built_in(func->name))
        what = format(&builder->arena, "an index of the Func '%s', which hides the built-in,",
                      func->name);
    for (int i = 0; i < count; i++)
        args[i] = operand_integer(builder, where, indices[i], what);
    Term shape = {.kind = TERM_READ, .func = func, .args = args, .count = count};
    shape.type = func->types && !func->is_tuple ? func->types[0] : TYPE_NONE;
    shape.float_origin = member_origin(func, 0);
    const Term *read = new_term(builder, where, shape);
    return func->types ? operand_value_or_tuple(builder, where, SCH_OPERAND((SchExpr){read}))
                       : read;
}

SchExpr sch_at_fn(SchWhere at, SchFunc func, const SchOperand *indices, int count) {
    Builder *builder =
        func.id ? &((FuncDecl *)func.id)->context->builder : owner_of(indices, count);
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    return (SchExpr){read_at(builder, where, own_func(builder, where, func), indices, count)};
}

SchExpr sch_old_fn(SchWhere at, SchExpr read) {
    SchOperand operand = SCH_OPERAND(read);
    Builder *builder = owner_of(&operand, 1);
    ENTER_BUILDER(builder, no_expr);
    Where where = builder_where(builder, at);
    Term old = *operand_value_or_tuple(builder, where, operand);
    if (old.kind != TERM_READ || old.func->kind != FUNC_STATE || old.is_old)
        fail(
            &builder->arena, where,
            "old takes a read of a state, and '%s' is none\n  help: write old(w(i)), for a state w",
            show_term(&builder->arena, read.id));
    old.is_old = true;
    return (SchExpr){new_term(builder, where, old)};
}

static const Term *tuple(Builder *builder, Where where, const SchOperand *members, int count) {
    check_count(builder, where, members, count, MAX_TUPLE_MEMBERS, "tuple members");
    if (count == 0)
        fail(&builder->arena, where, "a tuple needs at least one member");
    const Term *args[MAX_TUPLE_MEMBERS];
    for (int i = 0; i < count; i++)
        args[i] = operand_value(builder, where, members[i]);
    return new_term(builder, where, (Term){.kind = TERM_TUPLE, .args = args, .count = count});
}

SchExpr sch_tuple_fn(SchWhere where, SchContext *context, const SchOperand *members, int count) {
    Builder *builder = context_builder(context);
    ENTER_BUILDER(builder, no_expr);
    return (SchExpr){tuple(builder, builder_where(builder, where), members, count)};
}

const Term *member_term(Builder *builder, Where where, const Term *value, int index) {
    if (value->kind == TERM_TUPLE)
        return value->args[index];
    if (!is_tuple_value(value))
        return value;
    return new_term(builder, where,
                    (Term){.kind = TERM_MEMBER,
                           .member = index,
                           .type = value->func->types[index],
                           .float_origin = member_origin(value->func, index),
                           .args = &value,
                           .count = 1});
}

SchExpr sch_member_fn(SchWhere at, SchExpr read, int index) {
    SchOperand operand = SCH_OPERAND(read);
    Builder *builder = owner_of(&operand, 1);
    ENTER_BUILDER(builder, no_expr);
    Arena *arena = &builder->arena;
    Where where = builder_where(builder, at);
    const Term *value = operand_value_or_tuple(builder, where, operand);
    if (!is_tuple_value(value))
        fail(arena, where, "'%s' is not a tuple", show_term(arena, value));
    if (index < 0 || index >= member_count(value))
        fail(arena, where, "'%s' has no member %d\n  note: its members are 0 to %d",
             show_term(arena, value), index, member_count(value) - 1);
    return (SchExpr){member_term(builder, where, value, index)};
}
