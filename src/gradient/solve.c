// Solves `index == coordinate` for one of a contribution's loops, which turns a scatter into a
// gather.
//
// | Index         | With d for the coordinate                        |
// |---------------|--------------------------------------------------|
// | x + r         | x = d - r                                        |
// | 2 * x + r     | r = d % 2 + 2 * q and x = d / 2 - q, for a new q |
// | 2 * x         | x = d / 2, where d % 2 == 0                      |
// | x / 4         | x = 4 * d + r, for a new r in 0..4               |

#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/system.h"

enum { DEEPEST_SOLUTION = 8 };
// What an extent counts as if it is not known until the run.
static const int64_t LARGE = (int64_t)1 << 41;

static ExprList rewritten(Rewriter *rewriter, ExprList list) {
    ExprList result = {0};
    for (int i = 0; i < list.count; i++)
        APPEND(rewriter->ir->arena, &result, rewrite(rewriter, list.items[i]));
    return result;
}

static void rewrite_system(Rewriter *rewriter, System *system) {
    ExprList *lists[] = {&system->slacks, &system->hints, &system->known, &system->values,
                         &system->indices};
    for (int i = 0; i < COUNT(lists); i++)
        *lists[i] = rewritten(rewriter, *lists[i]);
}

// Puts `added`, which may be none, where the variable's loop is.
static void exchange_loops(Backward *b, System *system, const Expr *variable, LoopList added) {
    LoopList loops = {0};
    for (int v = 0; v < system->loops.count; v++) {
        bool is_it = system->loops.items[v].variable == variable;
        for (int i = 0; i < (is_it ? added.count : 1); i++)
            APPEND(b->arena, &loops, is_it ? added.items[i] : system->loops.items[v]);
    }
    system->loops = loops;
}

void replace_loop(Backward *b, System *system, const Expr *variable, const Expr *value) {
    Substitution one = substitution(&b->ir, &variable, &value, 1);
    rewrite_system(&one.rewriter, system);
    exchange_loops(b, system, variable, (LoopList){0});
}

bool uses_loops(Backward *b, const System *system, const Expr *e) {
    for (int v = 0; v < system->loops.count; v++)
        if (uses(&b->ir, e, system->loops.items[v].variable))
            return true;
    return false;
}

// The sign of a variable that is a term of `e` by itself, with the rest of `e`; or 0.
static int unit_sign(Ir *ir, const Expr *e, const Expr *variable, const Expr **rest) {
    int64_t coefficient;
    bool is_linear = split_linear(ir, e, variable, &coefficient, rest);
    return is_linear && (coefficient == 1 || coefficient == -1) ? (int)coefficient : 0;
}

// Replaces a loop that an equation among the slacks fixes. Returns whether there was one.
static bool remove_fixed_loop(Backward *b, System *system) {
    Ir *ir = &b->ir;
    Map listed = {0};
    for (int i = 0; i < system->slacks.count; i++) {
        const Expr *slack = system->slacks.items[i], *rest;
        map_add(b->arena, &listed, slack);
        if (slack->flags & HAS_LOAD || !map_get(&listed, index_scale(ir, slack, -1)))
            continue;
        int v = system->loops.count - 1;
        while (v >= 0 && !uses(ir, slack, system->loops.items[v].variable))
            v--;
        int sign = v >= 0 ? unit_sign(ir, slack, system->loops.items[v].variable, &rest) : 0;
        if (sign) {
            replace_loop(b, system, system->loops.items[v].variable, index_scale(ir, rest, -sign));
            return true;
        }
    }
    return false;
}

System system_of(Backward *b, const Contribution *contribution) {
    System system = {.loops = contribution->loops,
                     .slacks = contribution->slacks,
                     .indices = contribution->indices,
                     .bounds = loop_bounds(b, contribution)};
    for (int v = 0; v < system.loops.count; v++)
        APPEND(b->arena, &system.values, system.loops.items[v].variable);
    while (remove_fixed_loop(b, &system))
        continue;
    return system;
}

static Bounds bounds_of_loop(Backward *b, System *system, const Expr *variable) {
    return index_bounds(b, &system->bounds, variable);
}

// Or NULL.
static const Expr *extent_of(Backward *b, System *system, const Expr *variable) {
    Bounds bounds = bounds_of_loop(b, system, variable);
    return bounds.lo && bounds.hi ? index_offset(&b->ir, index_sub(&b->ir, bounds.hi, bounds.lo), 1)
                                  : NULL;
}

// No loop is empty wherever the contribution counts.
static bool is_positive_in(Backward *b, System *system, const Expr *scalar) {
    if (!is_scalar_index(scalar))
        return false;
    Facts facts = scalar_facts(b);
    if (is_positive(b, &facts, scalar))
        return true;
    for (int v = 0; v < system->loops.count; v++) {
        if (extent_of(b, system, system->loops.items[v].variable) == scalar) {
            APPEND(b->arena, &system->slacks, index_offset(&b->ir, scalar, -1));
            return true;
        }
    }
    return false;
}

static const Expr *new_loop(Backward *b, System *system, const char *name, Bounds bounds) {
    Interval range = interval_of_indices();
    if (bounds.lo && bounds.hi && is_constant(bounds.lo) && is_constant(bounds.hi) &&
        constant_term(bounds.lo) <= constant_term(bounds.hi))
        range = (Interval){constant_term(bounds.lo), constant_term(bounds.hi)};
    const Expr *variable = new_variable(b, name, range);
    map_put(b->arena, &system->bounds, term_of(b, variable),
            COPY_ARRAY(b->arena, Bounds, &bounds, 1));
    return variable;
}

static void add_bounds(Backward *b, System *system, ExprList *list, const Expr *variable) {
    Bounds bounds = bounds_of_loop(b, system, variable);
    if (bounds.lo)
        APPEND(b->arena, list, index_sub(&b->ir, variable, bounds.lo));
    if (bounds.hi)
        APPEND(b->arena, list, index_sub(&b->ir, bounds.hi, variable));
}

// A loop whose range comes from data would have to be searched for each coordinate.
static bool has_loaded_range(Backward *b, const System *system, const Expr *variable) {
    for (int i = 0; i < system->slacks.count; i++) {
        const Expr *slack = system->slacks.items[i], *rest;
        if (slack->flags & HAS_LOAD && unit_sign(&b->ir, slack, variable, &rest))
            return true;
    }
    return false;
}

// Quotients and remainders

// Makes the dividend `divisor * quotient + remainder`, of two new loops, in place of one of its
// own.
static bool divide_loop(Backward *b, System *system, const Expr *atom, const Expr **index) {
    Ir *ir = &b->ir;
    const Expr *dividend = atom->args[0], *divisor = atom->args[1], *rest;
    for (int v = 0; v < system->loops.count; v++) {
        Loop loop = system->loops.items[v];
        int sign = unit_sign(ir, dividend, loop.variable, &rest);
        if (!sign || has_loaded_range(b, system, loop.variable) ||
            !is_positive_in(b, system, divisor))
            continue;
        const char *name = loop.variable->symbol->name;
        Bounds all = index_bounds(b, &system->bounds, dividend);
        all.lo = all.lo ? index_div(ir, all.lo, divisor) : NULL;
        all.hi = all.hi ? index_div(ir, all.hi, divisor) : NULL;
        const Expr *quotient = new_loop(b, system, name, all);
        const Expr *zero = index_constant(ir, 0);
        const Expr *remainder =
            new_loop(b, system, name, (Bounds){zero, index_offset(ir, divisor, -1)});
        add_bounds(b, system, &system->slacks, remainder);
        if (!is_constant(divisor))
            add_bounds(b, system, &system->hints, quotient);
        const Expr *whole = index_add(ir, index_mul(ir, quotient, divisor), remainder);
        Rewriter rewriter = {.ir = ir};
        map_put(b->arena, &rewriter.done, index_div(ir, dividend, divisor), quotient);
        map_put(b->arena, &rewriter.done, index_mod(ir, dividend, divisor), remainder);
        map_put(b->arena, &rewriter.done, loop.variable,
                index_combine(ir, whole, sign, rest, -sign));
        rewrite_system(&rewriter, system);
        *index = rewrite(&rewriter, *index);
        Loop parts[] = {{quotient, loop.is_pure}, {remainder, false}};
        exchange_loops(b, system, loop.variable, (LoopList){parts, COUNT(parts), 0});
        return true;
    }
    return false;
}

// Strides

// index == stride * steps + rest, where no loop is in both `steps` and `rest`.
typedef struct Strided {
    const Expr *stride, *steps, *rest;
} Strided;

static bool is_loop(const System *system, const Expr *atom) {
    for (int v = 0; v < system->loops.count; v++)
        if (system->loops.items[v].variable == atom)
            return true;
    return false;
}

// Its stride is NULL if every loop has a step of 1.
static Strided split_stride(Backward *b, const System *system, const Expr *index) {
    Ir *ir = &b->ir;
    int64_t common = 0, largest = 0;
    for (int i = 0; i < term_count(index); i++) {
        const Expr *atom = term_atom(index, i);
        int64_t coefficient = term_coefficient(index, i);
        int64_t size = coefficient < 0 ? -coefficient : coefficient;
        for (int side = 0; atom->op == OP_MUL && side < 2; side++)
            if (is_scalar_index(atom->args[side]) && uses_loops(b, system, atom))
                return (Strided){index_scale(ir, atom->args[side], size),
                                 index_scale(ir, atom->args[!side], coefficient / size),
                                 index_combine(ir, index, 1, atom, -coefficient)};
        if (size > 1 && uses_loops(b, system, atom)) {
            common = (int64_t)greatest_common_divisor((uint64_t)common, (uint64_t)size);
            largest = size > largest ? size : largest;
        }
    }
    int64_t stride = common > 1 ? common : largest;
    if (!stride)
        return (Strided){.rest = index};
    const Expr *steps = index_constant(ir, 0);
    for (int i = 0; i < term_count(index); i++)
        if (term_coefficient(index, i) % stride == 0 && uses_loops(b, system, term_atom(index, i)))
            steps = index_combine(ir, steps, 1, term_atom(index, i),
                                  term_coefficient(index, i) / stride);
    return (Strided){index_constant(ir, stride), steps,
                     index_combine(ir, index, 1, steps, -stride)};
}

// The loop that is best solved for is the longest, since the others remain. Of two that may have
// any length, a pure one is taken to be longer.
static int64_t likely_length(Backward *b, System *system, Loop loop) {
    const Expr *extent = extent_of(b, system, loop.variable);
    int64_t unknown = LARGE + loop.is_pure;
    return extent ? likely_value(b, extent, unknown) : unknown;
}

// The longest loop of `e`, or with `of_step_one` the longest that can be solved for; or -1.
static int longest_loop(Backward *b, System *system, const Expr *e, bool of_step_one) {
    int best = -1;
    for (int v = 0; v < system->loops.count; v++) {
        Loop loop = system->loops.items[v];
        const Expr *rest;
        bool counts = of_step_one ? unit_sign(&b->ir, e, loop.variable, &rest) &&
                                        !has_loaded_range(b, system, loop.variable)
                                  : uses(&b->ir, e, loop.variable);
        if (counts && (best < 0 || likely_length(b, system, loop) >
                                       likely_length(b, system, system->loops.items[best])))
            best = v;
    }
    return best;
}

static void solve_for_loop(Backward *b, System *system, int v, const Expr *index,
                           const Expr *goal) {
    const Expr *variable = system->loops.items[v].variable, *rest;
    int sign = unit_sign(&b->ir, index, variable, &rest);
    replace_loop(b, system, variable, index_combine(&b->ir, goal, sign, rest, -sign));
}

// Gives the loop `v` of the rest the values that leave a multiple of the stride. Returns the goal
// that this leaves for the steps.
static const Expr *take_remainder(Backward *b, System *system, int v, Strided parts,
                                  const Expr *goal) {
    Ir *ir = &b->ir;
    const Expr *variable = system->loops.items[v].variable, *others;
    int sign = unit_sign(ir, parts.rest, variable, &others);
    Bounds bounds = bounds_of_loop(b, system, variable);
    const Expr *least = sign > 0 ? bounds.lo : index_scale(ir, bounds.hi, -1);
    const Expr *distance = index_sub(ir, index_sub(ir, goal, others), least);
    const Expr *remainder = index_mod(ir, distance, parts.stride);
    const Expr *value = index_add(ir, least, remainder),
               *steps = index_div(ir, distance, parts.stride);
    const Expr *extent = extent_of(b, system, variable), *last = index_offset(ir, extent, -1);
    APPEND(b->arena, &system->known, index_offset(ir, index_sub(ir, parts.stride, remainder), -1));
    Facts facts = scalar_facts(b);
    LoopList added = {0};
    if (!prove_at_most(&facts, extent, parts.stride)) {
        const Expr *zero = index_constant(ir, 0);
        const Expr *turn = new_loop(b, system, variable->symbol->name,
                                    (Bounds){zero, index_div(ir, last, parts.stride)});
        add_bounds(b, system, &system->slacks, turn);
        APPEND(b->arena, &added, (Loop){.variable = turn});
        value = index_add(ir, value, index_mul(ir, turn, parts.stride));
        steps = index_sub(ir, steps, turn);
    }
    exchange_loops(b, system, variable, added);
    replace_loop(b, system, variable, index_scale(ir, value, sign));
    return steps;
}

static bool solve(Backward *b, System *system, const Expr *index, const Expr *goal, int depth);

static bool solve_strided(Backward *b, System *system, const Expr *index, Strided parts,
                          const Expr *goal, int depth) {
    Ir *ir = &b->ir;
    for (int v = 0; v < system->loops.count; v++)
        if (uses(ir, parts.steps, system->loops.items[v].variable) &&
            uses(ir, parts.rest, system->loops.items[v].variable))
            return false;
    int minor = longest_loop(b, system, parts.rest, true);
    int major = longest_loop(b, system, parts.steps, false);
    const Expr *extent =
        minor < 0 ? NULL : extent_of(b, system, system->loops.items[minor].variable);
    Facts facts = scalar_facts(b);
    bool is_digit = extent && prove_at_most(&facts, extent, parts.stride);
    if (minor >= 0 && !is_digit && // as in a dilated convolution
        likely_length(b, system, system->loops.items[minor]) >
            likely_length(b, system, system->loops.items[major])) {
        solve_for_loop(b, system, minor, index, goal);
        return true;
    }
    if (!is_positive_in(b, system, parts.stride))
        return false;
    if (extent)
        return solve(b, system, parts.steps, take_remainder(b, system, minor, parts, goal), depth);
    const Expr *distance = index_sub(ir, goal, parts.rest);
    APPEND(b->arena, &system->slacks, index_scale(ir, index_mod(ir, distance, parts.stride), -1));
    return solve(b, system, parts.steps, index_div(ir, distance, parts.stride), depth);
}

// The goal uses none of the index's loops.
static bool solve(Backward *b, System *system, const Expr *index, const Expr *goal, int depth) {
    if (depth == DEEPEST_SOLUTION || index->flags & HAS_LOAD || !uses_loops(b, system, index))
        return false;
    for (int i = 0; i < term_count(index); i++) {
        const Expr *atom = term_atom(index, i);
        bool is_scaled = atom->op == OP_MUL &&
                         (is_scalar_index(atom->args[0]) || is_scalar_index(atom->args[1]));
        if (is_scaled || is_loop(system, atom) || !uses_loops(b, system, atom))
            continue;
        return (atom->op == OP_DIV || atom->op == OP_MOD) && divide_loop(b, system, atom, &index) &&
               solve(b, system, index, goal, depth + 1);
    }
    Strided parts = split_stride(b, system, index);
    if (parts.stride)
        return solve_strided(b, system, index, parts, goal, depth + 1);
    int v = longest_loop(b, system, index, true);
    if (v >= 0)
        solve_for_loop(b, system, v, index, goal);
    return v >= 0;
}

bool solve_index(Backward *b, System *system, int dimension) {
    System trial = *system;
    rewrite_system(&(Rewriter){.ir = &b->ir}, &trial); // so that its lists are its own
    const Expr *coordinate = b->coordinates[dimension];
    bool is_solved = solve(b, &trial, trial.indices.items[dimension], coordinate, 0);
    system->bounds = trial.bounds; // which only grow, in a table that they share
    if (!is_solved)
        return false;
    trial.indices.items[dimension] = coordinate;
    *system = trial;
    return true;
}
