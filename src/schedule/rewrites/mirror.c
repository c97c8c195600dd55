// mirror: computes only half of a reduction that is symmetric in two of its variables.
//
//     f(i, j) += a(i, k) * a(j, k)    =>    g(i, j) += a(i, k) * a(j, k), where j <= i
//                                           f(i, j) = select(j <= i, g(i, j), g(j, i))

#include "algo/translate.h"
#include "analysis/boxes.h"
#include "analysis/inlining.h"
#include "schedule/rewrites/cache.h"

// Beyond this many nodes, trying both orders of each pair of operands could take very long.
enum { LARGEST_FORMULA = 200 };

static bool is_commutative(const Expr *e) {
    bool selects = e->op == OP_MIN || e->op == OP_MAX; // of floats, NaNs and zeros tell the order
    return e->op == OP_ADD || e->op == OP_MUL || e->op == OP_FMA || e->op == OP_AND ||
           e->op == OP_OR || e->op == OP_XOR || e->op == OP_EQ || e->op == OP_NE ||
           (selects && !is_float(e->type));
}

static bool are_equal(const Expr *a, const Expr *b);

// Whether they are equal but perhaps for their signs, as x - y and y - x are.
static bool are_as_large(const Expr *a, const Expr *b) {
    return are_equal(a, b) ||
           (a->op == OP_SUB && b->op == OP_SUB && !is_unsigned(a->type) &&
            are_equal(a->args[0], b->args[1]) && are_equal(a->args[1], b->args[0]));
}

static bool is_square(const Expr *e) {
    return (e->op == OP_MUL || e->op == OP_FMA) && e->args[0] == e->args[1];
}

// Whether they have the same bits for all values, NaN payloads aside.
static bool are_equal(const Expr *a, const Expr *b) {
    if (a == b)
        return true;
    if (a->op != b->op || a->type != b->type || a->count != b->count || a->value != b->value ||
        !a->count || a->op == OP_SUM)
        return false;
    int compared = 0;
    if (a->op == OP_ABS || (is_square(a) && is_square(b)))
        compared = are_as_large(a->args[0], b->args[0]) ? 1 + is_square(a) : 0;
    else if (is_commutative(a) && are_equal(a->args[0], b->args[1]) &&
             are_equal(a->args[1], b->args[0]))
        compared = 2;
    for (int i = compared; i < a->count; i++)
        if (!are_equal(a->args[i], b->args[i]))
            return false;
    return true;
}

static bool is_symmetric(const Program *program, const Stage *stage, int first, int second) {
    Ir *ir = program->ir;
    const Expr *pair[] = {stage->variables.items[first].symbol,
                          stage->variables.items[second].symbol};
    ExprList exprs = stage_exprs(ir, stage);
    Substitution swap = substitution(ir, pair, (const Expr *[]){pair[1], pair[0]}, 2);
    for (int k = 0; k < stage->values.count; k++) {
        const Expr *target = fold(ir, stage_target(ir, stage, k));
        map_put(ir->arena, &swap.rewriter.done, target, target);
    }
    for (int i = 0; i < exprs.count; i++) {
        if (exprs.items[i] == pair[0] || exprs.items[i] == pair[1])
            continue;
        WrittenOut whole = write_out(program, exprs.items[i], NULL);
        if (whole.too_large || whole.value->size > LARGEST_FORMULA ||
            !are_equal(whole.value, rewrite(&swap.rewriter, whole.value)))
            return false;
    }
    return true;
}

Hazard why_not_mirrored(Plan *plan, const Function *function, int first, int second) {
    Ir *ir = plan->program->ir;
    if (function->role == SCH_ROLE_STATE || function->stages.count < 2 || function->is_extern ||
        !keeps_to_its_point(ir, function) || first == second || first >= function->rank ||
        second >= function->rank)
        return (Hazard){"those are not two pure variables of a reduction that keeps to one point",
                        "name the sum itself, which is f_sum if it is only part of f's formula"};
    if (function->reaches_check || function->is_pinned)
        return (Hazard){"it has a checked", "check the value in a Func of its own"};
    for (int k = 0; k < function->stages.count; k++) {
        Stage *stage = function->stages.items[k];
        if (stage_plan(plan, stage)->first_directive || stage->is_derived || stage->guards.count)
            return (Hazard){"its loops have been changed", "give mirror first"};
        if (!is_symmetric(plan->program, stage, first, second))
            return (Hazard){
                "exchanging them could change its value",
                "only two operands may change places, as in w(k) * (a(i, k) * a(j, k))"};
    }
    // Until a compile there are no footprints.
    const Bounds *box =
        function->required.bounds ? needed_box(plan->program, function, &(Map){0}) : NULL;
    if (box && (box[first].lo != box[second].lo || box[first].hi != box[second].hi))
        return (Hazard){"it is not plainly needed over the same range of both",
                        "give both the same size, in an output or in the Func that reads it"};
    return (Hazard){0};
}

void apply_mirror(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Function *function = find_function(plan, directive->where, directive->stage.func);
    StagePlan *named = stage_plan(plan, find_stage(plan, directive->where, directive->stage));
    int row = find_loop(plan, named, directive->where, directive->loops.items[0]);
    int column = find_loop(plan, named, directive->where, directive->loops.items[1]);
    Hazard obstacle = why_not_mirrored(plan, function, row, column);
    if (obstacle.note)
        fail(ir->arena, directive->where,
             "cannot mirror '%s' in '%s' and '%s'\n  note: %s\n  help: %s", function->name,
             directive->loops.items[0], directive->loops.items[1], obstacle.note, obstacle.help);

    Function *half = add_twin(plan, directive, function, function);
    half->triangle = (Triangle){row, column};
    for (int k = 0; k < function->stages.count; k++)
        copy_stage_to(plan->program, function->stages.items[k], half);

    Stage *start = function->stages.items[0];
    const Expr *const *point = start->indices.items;
    const Expr **across = COPY_ARRAY(ir->arena, const Expr *, point, function->rank);
    across[row] = point[column];
    across[column] = point[row];
    const Expr *is_computed = raw_binary(ir, OP_LE, point[column], point[row]);
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] = raw_select(
            ir, is_computed, make_load(ir, half->members.items[k], point, function->rank),
            make_load(ir, half->members.items[k], across, function->rank));
    function->stages.count = 1;
}
