// trim: lets a convolution skip the taps that lie in its padding of zeros.
//
//     f(y) = 0                                     g(j) = sum(0 * w(k, j) for k)
//     f(y) += padded(k, y + j) * w(k, j)     =>    g_j(y) = sum(g(j) for j if y + j is outside)
//                                                  f(y) = 0 + g_j(y)
//                                                  f(y) += ..., and may skip those j
//
// Such a term is 0, or NaN if its weight is not finite. The new Funcs supply the NaN, and it does
// no harm to add either twice. So lowering skips the terms only where that costs nothing
// (domain.c).

#include "schedule/rewrites/trim.h"

#include "algo/translate.h"
#include "analysis/derived.h"
#include "analysis/inlining.h"

enum { MOST_FUNCS_DEEP = 6 };

// The condition without which the factor is +0; or NULL.
static const Expr *find_condition(const Program *program, const Expr *factor) {
    for (int depth = 0; depth < MOST_FUNCS_DEEP; depth++) {
        while (factor->op == OP_CAST)
            factor = factor->args[0];
        if (factor->op == OP_SELECT)
            return is_constant_value(fold(program->ir, factor->args[2]), 0) ? factor->args[0]
                                                                            : NULL;
        factor = written_out_call(program, factor);
        if (!factor)
            break;
    }
    return NULL;
}

static bool is_margin(Ir *ir, const Stage *stage, const Expr *index) {
    bool is =
        !(index->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX)) &&
        __builtin_popcountll(variables_in(ir, stage, index) & reduction_variables(stage)) == 1;
    for (int i = 0; i < term_count(index); i++)
        is &= term_atom(index, i)->op == OP_SYMBOL || !(term_atom(index, i)->flags & HAS_VARIABLE);
    return is;
}

static ExprList find_margins(Ir *ir, const Stage *stage, const Expr *condition) {
    IndexFolder folder = index_folder(ir, stage);
    ExprList parts = {0}, margins = {0};
    split_condition(ir, rewrite(&folder.fold, condition), &parts);
    for (int i = 0; i < parts.count; i++) {
        const Expr *margin = fold(ir, rewrite(&folder.restore, parts.items[i]));
        if (is_margin(ir, stage, margin))
            APPEND(ir->arena, &margins, margin);
    }
    return margins;
}

// An expression whose first two operands are the factors of the sum's term; or NULL.
static const Expr *find_product(Ir *ir, const Stage *stage) {
    const Expr *sum = stage->values.items[0], *target = stage_target(ir, stage, 0);
    if (sum->op == OP_FMA)
        return sum->args[2] == target ? sum : NULL;
    if (sum->op != OP_ADD || (sum->args[0] != target && sum->args[1] != target))
        return NULL;
    const Expr *term = sum->args[sum->args[0] == target];
    return term->op == OP_MUL ? term : NULL;
}

static VariableSet variables_of_margins(Ir *ir, const Stage *stage, ExprList margins) {
    VariableSet variables = 0;
    for (int i = 0; i < margins.count; i++)
        variables |= variables_in(ir, stage, margins.items[i]);
    return variables;
}

Hazard why_not_trimmed(Plan *plan, Stage *stage, Padding *padding) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    bool is_plain = stage->update == 0 && stage->values.count == 1 && !stage->condition &&
                    function->role != SCH_ROLE_STATE && !function->is_extern && !function->cycle &&
                    !stage->has_narrowed_footprints && keeps_to_its_point(ir, function) &&
                    stage->variables.count <= SCH_MAX_RANK;
    for (int v = 0; v < stage->variables.count; v++)
        is_plain &= !is_dependent(&stage->variables.items[v]);
    const Expr *product = is_plain ? find_product(ir, stage) : NULL;
    *padding = (Padding){0};
    for (int i = 0; product && !padding->margins.count && i < 2; i++) {
        const Expr *condition = find_condition(plan->program, product->args[i]);
        if (condition && !reads_function(ir, product->args[!i], function))
            *padding = (Padding){find_margins(ir, stage, condition), product->args[!i]};
    }
    if (!padding->margins.count)
        return (Hazard){"it is no plain sum of products with one factor that is padded with zeros",
                        "give it to a sum with fixed ranges and no if, which reads a pad_constant"};
    if (stage_plan(plan, stage)->first_directive || stage->is_derived || stage->guards.count)
        return (Hazard){"its loops have been changed", "give trim first, and once"};
    if (function->reaches_check || function->is_pinned || stage_has_effects(ir, stage))
        return (Hazard){"it has a checked, a print or a call", "move that to a Func of its own"};
    if (plan->math == SCH_MATH_STRICT && is_float(stage->values.items[0]->type))
        return (Hazard){"it could change the sign of a zero", "use the repro mode"};
    return (Hazard){0};
}

// A sum over some of the stage's variables, as a new Func of some others.
typedef struct Sum {
    const char *name;
    VariableSet kept, summed;
    const Expr *term, *condition; // the second may be NULL
    Region footprint;             // of the stage that will read it
} Sum;

// Returns the read of it, at the stage's variables.
static const Expr *add_sum(Plan *plan, const Directive *directive, const Stage *stage, Sum sum) {
    Ir *ir = plan->program->ir;
    Directive named = *directive;
    named.new_func = sum.name;
    check_new_func_name(plan, &named);
    Function *function = add_derived_function(plan->program, sum.name, directive->where,
                                              __builtin_popcountll(sum.kept), stage->function);
    ExprList at = {0};
    for (int is_update = 0; is_update < 2; is_update++) {
        Region footprint = is_update ? stage->footprint : sum.footprint;
        Draft draft = {.stage = {.where = directive->where, .is_derived = is_update}};
        Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
        for (VariableSet rest = sum.kept; rest; rest &= rest - 1) {
            int v = __builtin_ctzll(rest);
            const Expr *old = stage->variables.items[v].symbol;
            Variable own = {stage_variable(ir, old->symbol->name),
                            .position = draft.stage.indices.count};
            add_stage_variable(ir, &draft, own, footprint_bounds(footprint, v));
            APPEND(ir->arena, &draft.stage.indices, own.symbol);
            map_put(ir->arena, &replace.done, old, own.symbol);
            if (is_update)
                APPEND(ir->arena, &at, old);
        }
        for (VariableSet rest = is_update ? sum.summed : 0; rest; rest &= rest - 1)
            add_stage_variable(ir, &draft, stage->variables.items[__builtin_ctzll(rest)],
                               footprint_bounds(footprint, __builtin_ctzll(rest)));
        const Expr *value = make_constant(ir, sum.term->type, 0);
        if (is_update) {
            value = raw_binary(ir, OP_ADD,
                               make_load(ir, function->members.items[0], draft.stage.indices.items,
                                         function->rank),
                               rewrite(&replace, sum.term));
            draft.stage.condition = sum.condition ? rewrite(&replace, sum.condition) : NULL;
        }
        APPEND(ir->arena, &draft.stage.values, value);
        add_derived_stage(plan->program, function, finish_stage(draft, footprint.is_live));
    }
    return make_load(ir, function->members.items[0], at.items, at.count);
}

// Makes the sum start from NaN wherever a skipped term would be one.
static void keep_nans(Plan *plan, const Directive *directive, const Stage *stage, Padding padding) {
    Ir *ir = plan->program->ir;
    Stage *start = stage->function->stages.items[0];
    VariableSet reductions = reduction_variables(stage),
                of_weight = variables_in(ir, stage, padding.weight),
                taps = variables_of_margins(ir, stage, padding.margins) & reductions;
    const Expr *zero = make_constant(ir, padding.weight->type, 0);
    const Expr *of_tap = add_sum(
        plan, directive, stage,
        (Sum){directive->new_func, (of_weight & ~reductions) | taps, of_weight & reductions & ~taps,
              raw_binary(ir, OP_MUL, zero, padding.weight), .footprint = stage->footprint});
    Rewriter to_start = {.ir = ir, .form = REWRITE_RAW};
    for (int d = 0; d < stage->function->rank; d++)
        map_put(ir->arena, &to_start.done, stage->variables.items[d].symbol,
                start->variables.items[d].symbol);
    for (VariableSet rest = taps; rest; rest &= rest - 1) {
        const Expr *tap = stage->variables.items[__builtin_ctzll(rest)].symbol;
        Sum edge = {format(ir->arena, "%s_%s", directive->new_func, tap->symbol->name),
                    of_weight & ~reductions, taps, of_tap, .footprint = start->footprint};
        for (int i = 0; i < padding.margins.count; i++) {
            if (!uses(ir, padding.margins.items[i], tap))
                continue;
            const Expr *is_outside =
                raw_binary(ir, OP_LT, padding.margins.items[i], index_constant(ir, 0));
            edge.condition =
                edge.condition ? raw_binary(ir, OP_OR, edge.condition, is_outside) : is_outside;
            edge.kept |= variables_in(ir, stage, is_outside) & ~reductions;
        }
        start->values.items[0] =
            raw_binary(ir, OP_ADD, start->values.items[0],
                       rewrite(&to_start, add_sum(plan, directive, stage, edge)));
    }
}

void apply_trim(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Padding padding;
    Hazard obstacle = why_not_trimmed(plan, stage, &padding);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot trim %s\n  note: %s\n  help: %s",
             stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    if (is_float(stage->values.items[0]->type))
        keep_nans(plan, directive, stage, padding);
    stage_plan(plan, stage)->margins = padding.margins;
    stage_plan(plan, stage)->first_directive = directive;
}
