// lookup: moves a part of a formula to a Func of the few integers that it depends on. Those are one
// value with a short range, or sums of variables.
//
//     f(x) = pow(f32(a(x)), 2.2)          =>    g(key) = pow(f32(u8(key)), 2.2)
//                                               f(x) = g(a(x))
//
//     f(n) += a(k) * b((n - k) % N)       =>    g(key) = b(key % N)
//                                               f(n) += a(k) * g(n - k)
//
// A part is a whole operand, so no value changes.

#include "schedule/rewrites/lookup.h"

#include "algo/translate.h"
#include "analysis/derived.h"
#include "analysis/inlining.h"
#include "schedule/rewrites/tabulate.h"

#include <stdlib.h>

enum { MOST_VALUES = 1024, MOST_FUNCS_DEEP = 8, LARGEST_PART = 2000 };

typedef struct Finder {
    Program *program;
    Ir *ir;
    const Stage *stage;
    IndexFolder folder;
    Map seen;
} Finder;

static bool is_dear(Ir *ir, const Expr *e, Map *seen) {
    if (!(e->flags & HAS_VARIABLE) || !map_add(ir->arena, seen, e))
        return false;
    bool is = is_math_function(e->op) || e->op == OP_SQRT ||
              ((e->op == OP_DIV || e->op == OP_MOD) && !is_constant(e->args[1])) ||
              (e->op == OP_MOD && e->type == TYPE_INDEX) || (e->op == OP_DIV && is_float(e->type));
    for (int i = 0; !is && i < e->count; i++)
        is = is_dear(ir, e->args[i], seen);
    return is;
}

// Whether it may be computed for keys that the stage never has.
static bool may_move(const Finder *finder, const Expr *formula) {
    return is_dear(finder->ir, formula, &(Map){0}) && !(formula->flags & (HAS_CHECK | HAS_GUARD)) &&
           !has_call_or_trace(finder->ir, formula) &&
           !(finder->stage->has_narrowed_footprints && formula->flags & HAS_LOAD) &&
           !reads_function(finder->ir, formula, finder->stage->function);
}

// One small value

static bool is_small(const Expr *e) {
    return is_integer(e->type) && e->type != TYPE_INDEX && e->flags & HAS_LOAD &&
           e->range.hi - e->range.lo < MOST_VALUES &&
           interval_contains(interval_of_type(SCH_I32), e->range);
}

typedef struct ValueKey {
    Rewriter rewriter; // writes out the pure Funcs that lead to the key
    const Program *program;
    const Expr *key;
    bool has_others; // something that varies is not that key
    int depth;
} ValueKey;

static const Expr *follow_call(ValueKey *search, const Expr *call) {
    const Expr *formula = written_out_call(search->program, call);
    if (!formula || search->depth == MOST_FUNCS_DEEP)
        return NULL;
    search->depth++;
    formula = rewrite(&search->rewriter, formula);
    search->depth--;
    return formula;
}

// The key is the first small value on each path that is cheap to compute.
static const Expr *find_value_key(Rewriter *rewriter, const Expr *e) {
    ValueKey *search = (ValueKey *)rewriter;
    if (!(e->flags & HAS_VARIABLE) || search->has_others)
        return e;
    if (is_small(e) && !is_dear(search->rewriter.ir, e, &(Map){0})) {
        if (e->op == OP_CAST && is_small(e->args[0]))
            return NULL;
        search->has_others |= search->key && search->key != e;
        search->key = e;
        return e;
    }
    const Expr *formula = e->op == OP_LOAD ? follow_call(search, e) : NULL;
    search->has_others |= !formula && (e->op == OP_LOAD || e->op == OP_GUARDED || !e->count);
    return formula ? formula : search->has_others ? e : NULL;
}

static KeyedPart key_by_value(const Finder *finder, const Expr *e) {
    Ir *ir = finder->ir;
    ValueKey search = {{.ir = ir, .before = find_value_key, .form = REWRITE_RAW},
                       .program = finder->program};
    KeyedPart part = {e, .formula = rewrite(&search.rewriter, e)};
    if (search.has_others || !search.key)
        return (KeyedPart){0};
    // What is left once the key is a plain variable.
    Rewriter without_key = {.ir = ir, .form = REWRITE_RAW};
    map_put(ir->arena, &without_key.done, search.key,
            raw_cast(ir, search.key->type, stage_variable(ir, "key")));
    if (!may_move(finder, rewrite(&without_key, part.formula)))
        return (KeyedPart){0};
    APPEND(ir->arena, &part.keys, search.key);
    return part;
}

// Sums of variables

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : llabs(a);
}

static bool is_variable(const Expr *e) {
    return e->op == OP_SYMBOL && e->flags & HAS_VARIABLE;
}

// The terms of a folded index that are variables, as `*scale` times a sum whose first coefficient
// is positive and which has no common divisor. `*scale` is 0 if it has none.
static const Expr *sum_of_variables(Ir *ir, const Expr *index, int64_t *scale) {
    const Expr *sum = index_constant(ir, 0);
    int64_t divisor = 0, sign = 0;
    for (int i = 0; i < term_count(index); i++) {
        int64_t coefficient = term_coefficient(index, i);
        if (is_variable(term_atom(index, i))) {
            divisor = coefficient == INT64_MIN ? 1 : common_divisor(divisor, coefficient);
            sign = sign ? sign : coefficient > 0 ? 1 : -1;
        }
    }
    *scale = sign * divisor;
    for (int i = 0; *scale && i < term_count(index); i++)
        if (is_variable(term_atom(index, i)))
            sum = index_combine(ir, sum, 1, term_atom(index, i),
                                term_coefficient(index, i) / divisor * sign);
    return sum;
}

static void collect_sums(Ir *ir, const Expr *e, Map *seen, Map *known, ExprList *sums) {
    if (!(e->flags & HAS_VARIABLE) || !map_add(ir->arena, seen, e))
        return;
    int64_t scale = 0;
    const Expr *sum = e->op == OP_SUM || is_variable(e) ? sum_of_variables(ir, e, &scale) : NULL;
    if (scale && map_add(ir->arena, known, sum))
        APPEND(ir->arena, sums, sum);
    for (int i = 0; i < e->count; i++)
        if (e->op != OP_SUM || !is_variable(e->args[i]))
            collect_sums(ir, e->args[i], seen, known, sums);
}

static KeyedPart key_by_sums(Finder *finder, const Expr *e) {
    Ir *ir = finder->ir;
    KeyedPart part = {e, rewrite(&finder->folder.fold, e), .has_sums = true};
    collect_sums(ir, part.formula, &(Map){0}, &(Map){0}, &part.keys);
    Map variables = {0};
    bool is_shorter = false, are_apart = true;
    for (int k = 0; k < part.keys.count; k++) {
        is_shorter |= term_count(part.keys.items[k]) > 1;
        for (int i = 0; i < term_count(part.keys.items[k]); i++)
            are_apart &= map_add(ir->arena, &variables, term_atom(part.keys.items[k], i));
    }
    if (!is_shorter || !are_apart || part.keys.count > SCH_MAX_RANK ||
        !may_move(finder, part.formula))
        return (KeyedPart){0};
    return part;
}

// A load's indices are left as they are, and keep their bounds. So is a condition, which may be
// what guards a read.
static KeyedPart find_in(Finder *finder, const Expr *e) {
    if (!(e->flags & HAS_VARIABLE) || e->op == OP_GUARDED || e->type == TYPE_INDEX ||
        e->type == SCH_BOOL || !map_add(finder->ir->arena, &finder->seen, e))
        return (KeyedPart){0};
    bool is_short = e->size <= LARGEST_PART;
    KeyedPart part = is_short && e->op != OP_LOAD ? key_by_value(finder, e) : (KeyedPart){0};
    part = part.operand || !is_short ? part : key_by_sums(finder, e);
    for (int i = 0; !part.operand && e->op != OP_LOAD && i < e->count; i++)
        part = find_in(finder, e->args[i]);
    return part;
}

static Finder start_finder(Program *program, const Stage *stage) {
    return (Finder){program, program->ir, stage, .folder = index_folder(program->ir, stage)};
}

static KeyedPart find_part(Plan *plan, Stage *stage, Finder *finder, Hazard *obstacle) {
    const Function *function = stage->function;
    KeyedPart part = {0};
    *obstacle = (Hazard){0};
    if (stage_plan(plan, stage)->first_directive || stage->is_derived || stage->guards.count)
        *obstacle = (Hazard){"its loops have been changed", "give lookup first"};
    else if (function->role == SCH_ROLE_STATE || function->reaches_check || function->cycle)
        *obstacle = (Hazard){"it is state, or has a checked", "write the table as a Func"};
    for (int k = 0; !obstacle->note && !part.operand && k < stage->values.count; k++)
        part = find_in(finder, stage->values.items[k]);
    if (!obstacle->note && !part.operand)
        *obstacle = (Hazard){"no dear part of it depends only on one value of a short range, or on "
                             "sums of its variables",
                             stage->update == SCH_PURE && has_updates(function)
                                 ? "give it to the reduction, with .update(0)"
                                 : "use tabulate, or write the table as a Func"};
    return part;
}

KeyedPart find_keyed_part(Plan *plan, Stage *stage, Hazard *obstacle) {
    Finder finder = start_finder(plan->program, stage);
    KeyedPart part = find_part(plan, stage, &finder, obstacle);
    for (int k = 0; k < part.keys.count; k++)
        part.keys.items[k] = rewrite(&finder.folder.restore, part.keys.items[k]);
    return part;
}

typedef struct SumReplacer {
    Rewriter rewriter;
    Map variables; // of the new Func, by sum
} SumReplacer;

static const Expr *replace_sum(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    int64_t scale = 0;
    const Expr *sum = e->op == OP_SUM || is_variable(e) ? sum_of_variables(ir, e, &scale) : NULL;
    if (!scale)
        return NULL;
    const Expr *others = rewrite(rewriter, index_combine(ir, e, 1, sum, -scale));
    return index_combine(ir, others, 1, map_get(&((SumReplacer *)rewriter)->variables, sum), scale);
}

void apply_lookup(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Finder finder = start_finder(program, stage);
    Hazard obstacle;
    KeyedPart part = find_part(plan, stage, &finder, &obstacle);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot look up a part of %s\n  note: %s\n  help: %s",
             stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    check_new_func_name(plan, directive);

    Draft table = {.stage.where = directive->where};
    SumReplacer sums = {{.ir = ir, .before = replace_sum}, {0}};
    Rewriter value = {.ir = ir, .form = REWRITE_RAW};
    ExprList at = {0};
    for (int d = 0; d < part.keys.count; d++) {
        const Expr *key = part.keys.items[d];
        const Expr *own = stage_variable(ir, d ? format(ir->arena, "key%d", d + 1) : "key");
        Bounds bounds = {0};
        if (part.has_sums) {
            map_put(ir->arena, &sums.variables, key, own);
            APPEND(ir->arena, &at, fold(ir, rewrite(&finder.folder.restore, key)));
        } else {
            map_put(ir->arena, &value.done, key,
                    raw_cast(ir, key->type, raw_cast(ir, SCH_I64, own)));
            APPEND(ir->arena, &at, raw_cast(ir, TYPE_INDEX, key));
            bounds = (Bounds){index_constant(ir, (int64_t)key->range.lo),
                              index_constant(ir, (int64_t)key->range.hi)};
        }
        if (part.has_sums && stage->footprint.bounds) {
            BoundsQuery query =
                stage_query(ir, stage, stage->footprint.bounds, stage->variables.count);
            bounds = bounds_of(&query, LAST(at), NULL);
        }
        add_stage_variable(ir, &table, (Variable){.symbol = own, .position = d}, bounds);
        APPEND(ir->arena, &table.stage.indices, own);
    }
    APPEND(ir->arena, &table.stage.values,
           rewrite(part.has_sums ? &sums.rewriter : &value, part.formula));
    Function *function = add_derived_function(program, directive->new_func, directive->where,
                                              at.count, stage->function);
    add_derived_stage(program, function, finish_stage(table, stage->footprint.is_live));

    Rewriter to_table = {.ir = ir, .before = skip_indices_and_conditions, .form = REWRITE_RAW};
    map_put(ir->arena, &to_table.done, part.operand,
            make_load(ir, function->members.items[0], at.items, at.count));
    for (int k = 0; k < stage->values.count; k++)
        stage->values.items[k] = rewrite(&to_table, stage->values.items[k]);
}
