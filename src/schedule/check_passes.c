// Runs a stage's checks over its whole footprint, in a small Func of their own.
//
//     f(i) += a(checked(t(i), 0, N - 1), k) for k in 0..K
//     g(i) = f(2 * i)                        =>    f.checks() |= checked(t(i), 0, N - 1) for each i
//
// The stage keeps its own checks, which can only agree. Those in a range always move to a pass,
// since reordered loops would evaluate the range at other points. A pass reads only inputs, so it
// asks nothing of the schedule. Where the checks need more, the Func is pinned instead.

#include "schedule/checks.h"

#include "algo/translate.h"
#include "analysis/boxes.h"
#include "analysis/derived.h"
#include "analysis/inlining.h"

enum { LANES_OF_A_PASS = 8, THREADS_OF_A_PASS = 128 };

// Some checks of a stage, and the part of its domain over which the interpreter evaluates them.
typedef struct CheckPass {
    const Stage *stage;
    int variable_count; // the first so many
    ExprList checks;
    const Expr *condition; // or NULL
    bool needs_more_than_inputs;
} CheckPass;

static bool reads_only_inputs(Ir *ir, const Expr *e) {
    ExprList loads = loads_in(ir, e);
    for (int i = 0; i < loads.count; i++)
        if (!loads.items[i]->buffer->is_input)
            return false;
    return true;
}

static void add_checks_in(const Program *program, CheckPass *pass, const Expr *e) {
    WrittenOut written = write_out(program, e, NULL);
    pass->needs_more_than_inputs |= written.too_large != NULL;
    for (int i = 0; i < written.checks.count; i++) {
        pass->needs_more_than_inputs |= !reads_only_inputs(program->ir, written.checks.items[i]);
        APPEND(program->ir->arena, &pass->checks, written.checks.items[i]);
    }
}

// The variables that matter run as they do in the stage. Of the others, only whether their ranges
// are empty matters, and for a fixed one the footprint has said so.
static Stage domain_of(Ir *ir, const CheckPass *pass, const Expr *term) {
    const Stage *stage = pass->stage;
    Draft domain = {
        .stage = {.where = stage->where, .condition = pass->condition, .is_derived = true}};
    for (int v = 0; v < pass->variable_count; v++) {
        Variable variable = stage->variables.items[v];
        Bounds box = stage->footprint.bounds[v];
        const Expr *symbol = variable.symbol;
        bool matters =
            uses(ir, term, symbol) || (pass->condition && uses(ir, pass->condition, symbol));
        for (int later = v + 1; later < pass->variable_count; later++) {
            Range range = stage->variables.items[later].range;
            matters |=
                range.begin && (uses(ir, range.begin, symbol) || uses(ir, range.end, symbol));
        }
        Range range =
            variable.position >= 0 ? (Range){box.lo, index_offset(ir, box.hi, 1)} : variable.range;
        if (!matters && (variable.position >= 0 || is_exact_range(range)))
            continue;
        const Expr *second = raw_binary(ir, OP_ADD, range.begin, index_constant(ir, 1));
        range.end = matters ? range.end : raw_binary(ir, OP_MIN, range.end, second);
        add_stage_variable(ir, &domain,
                           (Variable){.symbol = symbol, .position = -1, .range = range}, box);
    }
    if (!domain.bounds.count) { // a GPU's kernel needs a loop
        const Expr *zero = index_constant(ir, 0);
        Range once = {zero, index_constant(ir, 1)};
        add_stage_variable(
            ir, &domain,
            (Variable){.symbol = stage_variable(ir, "once"), .position = -1, .range = once},
            (Bounds){zero, zero});
    }
    return finish_stage(domain, stage->footprint.is_live);
}

static void add_pass(Program *program, const CheckPass *pass) {
    Ir *ir = program->ir;
    if (!pass->checks.count)
        return;
    const char *name = format(ir->arena, "%s.checks", pass->stage->function->name);
    for (int number = 2; map_get_name(&program->functions_by_name, name); number++)
        name = format(ir->arena, "%s.checks%d", pass->stage->function->name, number);
    Region scalar = {NEW(ir->arena, Bounds), .is_live = pass->stage->footprint.is_live};
    Function *function = add_derived_function(program, name, pass->stage->where, 0, NULL);
    function->is_pinned = function->is_check_pass = true;
    Stage start = {.where = function->where, .footprint = scalar};
    APPEND(ir->arena, &start.values, make_integer(ir, SCH_U32, 0));
    add_derived_stage(program, function, start);

    // The value means nothing. It only makes the checks part of a reduction, which can take lanes.
    const Expr *term = raw_cast(ir, SCH_U32, pass->checks.items[0]);
    for (int i = 1; i < pass->checks.count; i++)
        term = raw_binary(ir, OP_OR, term, raw_cast(ir, SCH_U32, pass->checks.items[i]));
    Stage update = domain_of(ir, pass, term);
    APPEND(ir->arena, &update.values,
           raw_binary(ir, OP_OR, make_load(ir, function->members.items[0], NULL, 0), term));
    add_stage(program, function, update);
}

static const Expr *raw_clamp_of_check(Rewriter *rewriter, const Expr *e) {
    return e->op == OP_CHECKED ? raw_clamp(rewriter->ir, e->args[0], e->args[1], e->args[2]) : e;
}

static void move_checks_of_ranges(Program *program, Stage *stage) {
    Rewriter to_clamps = {.ir = program->ir, .after = raw_clamp_of_check, .form = REWRITE_RAW};
    for (int v = 0; v < stage->variables.count; v++) {
        Range *range = &stage->variables.items[v].range;
        if (!range->begin)
            continue;
        CheckPass pass = {.stage = stage, .variable_count = v};
        add_checks_in(program, &pass, range->begin);
        add_checks_in(program, &pass, range->end);
        add_pass(program, &pass);
        range->begin = rewrite(&to_clamps, range->begin);
        range->end = rewrite(&to_clamps, range->end);
    }
}

static void cover_stage(Program *program, const Stage *stage) {
    CheckPass always = {.stage = stage, .variable_count = stage->variables.count}, guarded = always;
    for (int d = 0; d < stage->indices.count; d++)
        add_checks_in(program, &guarded, stage->indices.items[d]);
    for (int k = 0; k < stage->values.count; k++)
        add_checks_in(program, &guarded, stage->values.items[k]);
    if (stage->condition) {
        add_checks_in(program, &always, stage->condition);
        guarded.condition = write_out(program, stage->condition, NULL).value;
        guarded.needs_more_than_inputs |=
            guarded.checks.count && !reads_only_inputs(program->ir, guarded.condition);
    }
    if (always.needs_more_than_inputs || guarded.needs_more_than_inputs) {
        stage->function->is_pinned = true;
        return;
    }
    add_pass(program, &always);
    add_pass(program, &guarded);
}

void add_check_passes(Program *program) {
    for (int id = 0; id < program->functions.count; id++)
        program->has_checks |= program->functions.items[id]->reaches_check;
    if (!program->has_checks)
        return;
    Map covered = find_covered_stages(program);
    for (int id = 0, count = program->functions.count; id < count; id++) {
        const Function *function = program->functions.items[id];
        for (int k = 0; function->reaches_check && !is_lazy(function) && k < function->stages.count;
             k++) {
            move_checks_of_ranges(program, function->stages.items[k]);
            if (!map_get(&covered, function->stages.items[k]))
                cover_stage(program, function->stages.items[k]);
        }
    }
}

Hazard why_pinned(Arena *arena, const Function *function) {
    if (function->is_snapshot)
        return (Hazard){"it is a copy of a state, and must be whole before that is updated",
                        "leave it at the root"};
    return (Hazard){
        format(arena,
               "a checked in '%s' tests a computed value, also at points that may not be read",
               function->name),
        "leave it at the root, or use clamp in place of checked"};
}

// Schedules

static void apply_to_pass(Plan *plan, const Function *pass, Directive directive, int factor) {
    Arena *arena = plan->program->ir->arena;
    Term literal = {.kind = TERM_LITERAL, .is_untyped = true, .number.integer = factor};
    directive.where = pass->where;
    directive.stage = (StageName){.func = pass->name, .update = 0};
    directive.factors[0] = factor ? COPY_ARRAY(arena, Term, &literal, 1) : NULL;
    apply_directive(plan, COPY_ARRAY(arena, Directive, &directive, 1));
}

// A pass follows the work whose inputs it reads, since a prepared run may have no others.
static bool belongs_ahead(Ir *ir, const Stage *update, const bool *is_read_ahead,
                          const bool *is_read_later) {
    ExprList loads = stage_loads(ir, update);
    bool all_ahead = true, all_later = true;
    for (int i = 0; i < loads.count; i++) {
        const Buffer *buffer = loads.items[i]->buffer;
        all_ahead &= !buffer->is_input || is_read_ahead[buffer->func];
        all_later &= !buffer->is_input || is_read_later[buffer->func];
    }
    return all_ahead && !all_later;
}

void schedule_check_passes(Plan *plan, bool has_kernels) {
    const Program *program = plan->program;
    Ir *ir = program->ir;
    const bool *is_read_ahead = NULL, *is_read_later = NULL;
    for (int id = 0; id < program->functions.count; id++) {
        const Function *pass = program->functions.items[id];
        if (!pass->is_check_pass)
            continue;
        if (!is_read_ahead) {
            is_read_ahead = functions_in_phase(plan, true, false);
            is_read_later = functions_in_phase(plan, false, false);
        }
        Stage *update = pass->stages.items[1];
        if (belongs_ahead(ir, update, is_read_ahead, is_read_later))
            apply_to_pass(plan, pass, (Directive){.kind = DIRECTIVE_COMPUTE_AHEAD}, 0);

        NameList loops = loop_names(ir->arena, stage_plan(plan, update)), chosen = {0};
        bool reads_inputs = stage_loads(ir, update).count > 1;
        if (has_kernels && reads_inputs) { // they may be in the GPU's memory alone
            APPEND(ir->arena, &chosen, loops.items[0]);
            APPEND(ir->arena, &chosen, format(ir->arena, "%s.thread", loops.items[0]));
            apply_to_pass(plan, pass, (Directive){.kind = DIRECTIVE_ATOMIC}, 0);
            apply_to_pass(plan, pass, (Directive){.kind = DIRECTIVE_GPU_TILE, .loops = chosen},
                          THREADS_OF_A_PASS);
        } else if (reads_inputs) {
            APPEND(ir->arena, &chosen, LAST(loops));
            apply_to_pass(plan, pass, (Directive){.kind = DIRECTIVE_VECTORIZE, .loops = chosen},
                          LANES_OF_A_PASS);
        }
    }
}
