// The values of knobs, the target's factors, and those made of them.

#include "algo/operators.h"
#include "algo/translate.h"
#include "ir/shorthand.h"
#include "schedule/plan.h"

enum { MAX_FACTOR = 1 << 30 };

static void bind_number(Program *program, const Term *term, Number value) {
    Scalar scalar = {.term = term, .number = value};
    map_put(program->ir->arena, &program->scalars, term,
            COPY_ARRAY(program->ir->arena, Scalar, &scalar, 1));
}

void refuse_knob_value(Arena *arena, const Term *knob, Number value) {
    SchError error = locate_error(arena, knob->where,
                                  format(arena, "cannot set the knob '%s' to %s: it is an integer",
                                         knob->name, show_number(arena, value)));
    error.kind = SCH_ERROR_OPTIONS;
    arena_abandon_with(arena, error);
}

void bind_factors(Plan *plan, const SchSchedule *schedule, const SchOptions *options,
                  Target target) {
    Program *program = plan->program;
    plan->has_factors = true;
    Arena *arena = program->ir->arena;
    bind_number(program, schedule->machine[MACHINE_VEC],
                (Number){.integer = target.vector_bits / 32});
    bind_number(program, schedule->machine[MACHINE_REGISTERS],
                (Number){.integer = target.vector_registers});
    for (int i = 0; i < schedule->knobs.count; i++) {
        const Term *knob = schedule->knobs.items[i];
        Number value = knob->number;
        find_setting(options->settings, options->setting_count, knob->name, &value);
        if (!number_fits(value, SCH_I64))
            refuse_knob_value(arena, knob, value);
        bind_number(program, knob, value);
    }
}

static const Expr *evaluate(Plan *plan, const Term *term) {
    Translator translator = {.program = plan->program};
    return fold(plan->program->ir,
                translate_value(&translator, term, term->is_untyped ? SCH_I64 : term->type));
}

// `what` is "factor".
static int64_t evaluate_within(Plan *plan, const Term *term, const Directive *directive,
                               const char *what, int least) {
    Arena *arena = plan->program->ir->arena;
    const Expr *value = evaluate(plan, term);
    const char *shown = show_term(arena, term), *user = directive_name(directive->kind);
    if (!is_constant(value))
        fail(arena, directive->where,
             "the %s '%s' of %s on '%s' is not known when compiling\n"
             "  help: a %s may use knobs, vec, registers, and sizes that a setting fixes",
             what, shown, user, directive->stage.func, what);
    Wide number = integer_value(value->type, value->value);
    if (number < least || number > MAX_FACTOR)
        fail(arena, directive->where, "the %s of %s on '%s' is %s%s\n  help: a %s is from %d to %d",
             what, user, directive->stage.func, show_value(arena, value->type, value->value),
             term->kind == TERM_LITERAL ? "" : format(arena, ", from '%s'", shown), what, least,
             MAX_FACTOR);
    return (int64_t)number;
}

int64_t evaluate_factor(Plan *plan, const Term *factor, const Directive *directive) {
    return plan->has_factors ? evaluate_within(plan, factor, directive, "factor", 1) : 2;
}

// One that only a run knows is clamped, so that no run is refused for it.
static const Expr *evaluate_size(Plan *plan, const Term *factor, const Directive *directive) {
    Ir *ir = plan->program->ir;
    const Expr *size = plan->has_factors ? evaluate(plan, factor) : NULL;
    if (!size || is_constant(size))
        return index_constant(ir, evaluate_factor(plan, factor, directive));
    size = with_integer(ir, OP_MAX, make_cast(ir, SCH_I64, size), 1);
    return make_cast(ir, TYPE_INDEX, with_integer(ir, OP_MIN, size, MAX_FACTOR));
}

const Expr *evaluate_chunk_size(Plan *plan, const Directive *online) {
    return evaluate_size(plan, online->factors[0], online);
}

Range evaluate_bound(Plan *plan, const Directive *bound) {
    int64_t begin = evaluate_within(plan, bound->factors[0], bound, "limit", -MAX_FACTOR);
    int64_t end = evaluate_within(plan, bound->factors[1], bound, "limit", -MAX_FACTOR);
    if (end < begin)
        fail(plan->program->ir->arena, bound->where,
             "the bound %lld..%lld on dimension '%s' of '%s' ends before it begins\n  help: write "
             "bound(%s, lo, hi) for the range lo..hi",
             (long long)begin, (long long)end, bound->loops.items[0], bound->stage.func,
             bound->loops.items[0]);
    return (Range){index_constant(plan->program->ir, begin),
                   index_constant(plan->program->ir, end)};
}

const Expr *evaluate_condition(Plan *plan, const Directive *specialize) {
    return evaluate(plan, specialize->factors[0]);
}

const Expr *transform_factor(Plan *plan, const Transform *transform) {
    const Directive *directive = transform->directive;
    if (directive->kind == DIRECTIVE_SPLIT || directive->kind == DIRECTIVE_TILE)
        return evaluate_size(plan, transform->factor, directive);
    return index_constant(plan->program->ir,
                          transform->fixed_factor
                              ? transform->fixed_factor
                              : evaluate_factor(plan, transform->factor, directive));
}
