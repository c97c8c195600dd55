// Each atom of an index is an unknown, and each comparison a linear row. Quotients, remainders,
// min, max and select add rows that define them. Alternatives are tried one by one, and the rows of
// each are judged by Fourier-Motzkin elimination, rounded to integers at every step.
//
// Leaving a row out can only turn "cannot" into "may", so that is what happens at every limit.

#include "ir/solver.h"

#include <string.h>

enum { MOST_UNKNOWNS = 48, MOST_ROWS = 200, MOST_PENDING = 256, MOST_ELIMINATIONS = 400 };

static const Wide LARGEST_NUMBER = (Wide)1 << 50;

// The sum of its terms is >= 0, or is 0. The last term is the constant.
typedef struct Row {
    int64_t terms[MOST_UNKNOWNS + 1];
    bool is_equation;
} Row;

typedef struct Rows {
    Row items[MOST_ROWS];
    int count;
} Rows;

typedef struct Claim {
    const Expr *condition;
    bool truth;
} Claim;

// The counts of its lists say how far a search has come, so restoring them goes back.
typedef struct Solver {
    Ir *ir;
    const Expr *unknowns[MOST_UNKNOWNS];
    int unknown_count;
    Rows rows;
    Claim alternatives[MOST_PENDING];
    int alternative_count;
    int eliminations;
} Solver;

// Elimination

static int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : a < 0 ? -a : a;
}

// Returns false if the row cannot hold.
static bool add_row(Rows *rows, Row row, int unknowns) {
    int64_t divisor = 0, *constant = &row.terms[MOST_UNKNOWNS];
    for (int u = 0; u < unknowns && divisor != 1; u++)
        divisor = gcd(divisor, row.terms[u]);
    if (divisor == 0)
        return row.is_equation ? *constant == 0 : *constant >= 0;
    if (row.is_equation && *constant % divisor)
        return false;
    for (int u = 0; u < unknowns && divisor > 1; u++)
        row.terms[u] /= divisor;
    *constant = (int64_t)floor_divide(*constant, divisor);
    for (Row *other = rows->items; other && !row.is_equation && other < rows->items + rows->count;
         other++) {
        if (other->is_equation ||
            memcmp(other->terms, row.terms, unknowns * sizeof *row.terms) != 0)
            continue;
        other->terms[MOST_UNKNOWNS] = (int64_t)wide_min(other->terms[MOST_UNKNOWNS], *constant);
        return true;
    }
    if (rows->count < MOST_ROWS)
        rows->items[rows->count++] = row;
    return true;
}

static bool add_to_term(int64_t *term, Wide amount) {
    Wide sum = *term + amount;
    *term = (int64_t)sum;
    return -LARGEST_NUMBER <= sum && sum <= LARGEST_NUMBER;
}

// Adds a positive multiple of `row`, plus the multiple of `pivot` that cancels unknown `u`.
static bool add_without(Rows *rows, const Row *row, const Row *pivot, int u, int unknowns) {
    Wide row_scale = pivot->terms[u] < 0 ? -pivot->terms[u] : pivot->terms[u];
    Wide pivot_scale = pivot->terms[u] < 0 ? row->terms[u] : -row->terms[u];
    Row sum = {.is_equation = row->is_equation};
    for (int i = 0; i <= unknowns; i++) {
        int at = i < unknowns ? i : MOST_UNKNOWNS;
        if (!add_to_term(&sum.terms[at],
                         row_scale * row->terms[at] + pivot_scale * pivot->terms[at]))
            return true;
    }
    return add_row(rows, sum, unknowns);
}

typedef struct Pivot {
    int unknown;         // -1 if none is left
    const Row *equation; // or NULL
} Pivot;

// An equation with the smallest coefficient, or else the unknown that makes the fewest new rows.
// One whose coefficients on some side are all 1 goes first, since that loses nothing of integers.
static Pivot choose_pivot(const Rows *rows, int unknowns) {
    Pivot best = {-1, NULL};
    int64_t least = INT64_MAX;
    for (int u = 0; u < unknowns; u++) {
        int above = 0, below = 0;
        bool is_scaled[2] = {false, false};
        for (const Row *row = rows->items; row && row < rows->items + rows->count; row++) {
            int64_t size = row->terms[u] < 0 ? -row->terms[u] : row->terms[u];
            if (row->is_equation && size && (!best.equation || size < least)) {
                best = (Pivot){u, row};
                least = size;
            }
            above += row->terms[u] < 0;
            below += row->terms[u] > 0;
            is_scaled[row->terms[u] > 0] |= size > 1;
        }
        int cost = above * below - above - below + (is_scaled[0] && is_scaled[1] ? MOST_ROWS : 0);
        if (!best.equation && above + below && cost < least) {
            best.unknown = u;
            least = cost;
        }
    }
    return best;
}

static bool eliminate(const Rows *from, Pivot pivot, Rows *to, int unknowns) {
    int u = pivot.unknown;
    const Row *end = from->items + from->count;
    to->count = 0;
    for (const Row *row = from->items; row < end; row++)
        if (!row->terms[u]) // these are reduced and distinct already
            to->items[to->count++] = *row;
    for (const Row *row = from->items; row < end; row++) {
        if (pivot.equation && row->terms[u] && !add_without(to, row, pivot.equation, u, unknowns))
            return false;
        for (const Row *other = from->items; !pivot.equation && row->terms[u] > 0 && other < end;
             other++)
            if (other->terms[u] < 0 && !add_without(to, row, other, u, unknowns))
                return false;
    }
    return true;
}

// Not inlined, so that each level of the search need not keep these rows on the stack.
__attribute__((noinline)) static bool rows_may_hold(const Solver *solver) {
    Rows turns[2];
    int unknowns = solver->unknown_count;
    turns[0].count = 0;
    for (int i = 0; i < solver->rows.count; i++)
        if (!add_row(&turns[0], solver->rows.items[i], unknowns))
            return false;
    for (int turn = 0;; turn = !turn) {
        Pivot pivot = choose_pivot(&turns[turn], unknowns);
        if (pivot.unknown < 0)
            return true;
        if (!eliminate(&turns[turn], pivot, &turns[!turn], unknowns))
            return false;
    }
}

// From conditions to rows

static void add_claim(Solver *solver, Claim claim);
static bool add_index(Solver *solver, Row *row, const Expr *index, Wide scale);

static void keep_row(Solver *solver, Row row) {
    if (solver->rows.count < MOST_ROWS)
        solver->rows.items[solver->rows.count++] = row;
}

// scale * unknown + index_scale * index + constant >= 0. The index may be NULL.
static void bound_unknown(Solver *solver, int u, int64_t scale, const Expr *index, int index_scale,
                          Wide constant) {
    Row row = {0};
    if (add_to_term(&row.terms[u], scale) && add_to_term(&row.terms[MOST_UNKNOWNS], constant) &&
        (!index || add_index(solver, &row, index, index_scale)))
        keep_row(solver, row);
}

const Expr *relate(Ir *ir, Op op, const Expr *a, const Expr *b) {
    return make_raw(ir, op, SCH_BOOL, (const Expr *[]){a, b}, 2);
}

static int64_t constant_divisor(const Expr *atom) {
    bool has_one = (atom->op == OP_DIV || atom->op == OP_MOD) && is_constant(atom->args[1]);
    int64_t divisor = has_one ? constant_term(atom->args[1]) : 0;
    return divisor > 0 && divisor <= LARGEST_NUMBER ? divisor : 0;
}

static void define_unknown(Solver *solver, int u, const Expr *atom) {
    Ir *ir = solver->ir;
    bound_unknown(solver, u, 1, NULL, 0, -atom->range.lo);
    bound_unknown(solver, u, -1, NULL, 0, atom->range.hi);
    if (atom->flags & HAS_MUTABLE_LOAD)
        return;
    int64_t divisor = constant_divisor(atom);
    if (divisor) {
        bound_unknown(solver, u, -divisor, atom->args[0], 1, 0);
        bound_unknown(solver, u, divisor, atom->args[0], -1, divisor - 1);
    }
    if (atom->op != OP_MIN && atom->op != OP_MAX && atom->op != OP_SELECT)
        return;
    const Expr *const *arms = atom->args + (atom->op == OP_SELECT), *cases[2];
    for (int i = 0; i < 2; i++) {
        int sign = atom->op == OP_MAX ? 1 : -1;
        cases[i] = relate(ir, OP_EQ, atom, arms[i]);
        if (atom->op != OP_SELECT)
            bound_unknown(solver, u, sign, arms[i], -sign, 0);
        else
            cases[i] = relate(ir, OP_AND, cases[i],
                              i ? make_raw(ir, OP_NOT, SCH_BOOL, atom->args, 1) : atom->args[0]);
    }
    add_claim(solver, (Claim){relate(ir, OP_OR, cases[0], cases[1]), true});
}

// -1 if there is no room. What is stored may change, so each use of it is a new unknown.
static int find_unknown(Solver *solver, const Expr *atom) {
    for (int u = 0; u < solver->unknown_count && !(atom->flags & HAS_MUTABLE_LOAD); u++)
        if (solver->unknowns[u] == atom)
            return u;
    if (solver->unknown_count == MOST_UNKNOWNS)
        return -1;
    int u = solver->unknown_count++;
    solver->unknowns[u] = atom;
    define_unknown(solver, u, atom);
    return u;
}

// Returns false if the row has to be left out.
static bool add_index(Solver *solver, Row *row, const Expr *index, Wide scale) {
    bool fits = -LARGEST_NUMBER <= scale && scale <= LARGEST_NUMBER &&
                add_to_term(&row->terms[MOST_UNKNOWNS], scale * constant_term(index));
    for (int i = 0; fits && i < term_count(index); i++) {
        const Expr *atom = term_atom(index, i);
        Wide coefficient = scale * term_coefficient(index, i);
        if (atom->op == OP_MOD && constant_divisor(atom) && !(atom->flags & HAS_MUTABLE_LOAD)) {
            const Expr *quotient = make_raw(solver->ir, OP_DIV, TYPE_INDEX, atom->args, 2);
            fits = add_index(solver, row, atom->args[0], coefficient) &&
                   add_index(solver, row, quotient, -coefficient * constant_divisor(atom));
            continue;
        }
        int u = find_unknown(solver, atom);
        fits = u >= 0 && add_to_term(&row->terms[u], coefficient);
    }
    return fits;
}

// b - a >= gap, or == gap.
static void add_comparison(Solver *solver, const Expr *a, const Expr *b, int gap,
                           bool is_equation) {
    Row row = {.terms[MOST_UNKNOWNS] = -gap, .is_equation = is_equation};
    if (add_index(solver, &row, b, 1) && add_index(solver, &row, a, -1))
        keep_row(solver, row);
}

static void add_claim(Solver *solver, Claim claim) {
    const Expr *e = claim.condition;
    bool is_of_indices = is_comparison(e->op) && e->args[0]->type == TYPE_INDEX;
    if (is_constant(e) && (e->value != 0) != claim.truth) {
        keep_row(solver, (Row){.terms[MOST_UNKNOWNS] = -1});
    } else if (e->op == OP_NOT) {
        add_claim(solver, (Claim){e->args[0], !claim.truth});
    } else if (e->op == (claim.truth ? OP_AND : OP_OR)) {
        add_claim(solver, (Claim){e->args[0], claim.truth});
        add_claim(solver, (Claim){e->args[1], claim.truth});
    } else if (is_of_indices && (e->op == OP_LT || e->op == OP_LE)) {
        add_comparison(solver, e->args[!claim.truth], e->args[claim.truth],
                       (e->op == OP_LT) == claim.truth, false);
    } else if (is_of_indices && (e->op == OP_EQ) == claim.truth) {
        add_comparison(solver, e->args[0], e->args[1], 0, true);
    } else if ((is_of_indices || e->op == OP_AND || e->op == OP_OR) &&
               solver->alternative_count < MOST_PENDING) {
        solver->alternatives[solver->alternative_count++] = claim;
    }
}

// The alternatives before `next` have been chosen.
static bool search(Solver *solver, int next) {
    if (solver->eliminations++ >= MOST_ELIMINATIONS)
        return true;
    if (!rows_may_hold(solver))
        return false;
    if (next == solver->alternative_count)
        return true;
    Claim claim = solver->alternatives[next];
    const Expr *e = claim.condition;
    int unknowns = solver->unknown_count, rows = solver->rows.count,
        alternatives = solver->alternative_count;
    for (int side = 0; side < 2; side++) {
        if (is_comparison(e->op))
            add_comparison(solver, e->args[side], e->args[!side], 1, false);
        else
            add_claim(solver, (Claim){e->args[side], claim.truth});
        if (search(solver, next + 1))
            return true;
        solver->unknown_count = unknowns;
        solver->rows.count = rows;
        solver->alternative_count = alternatives;
    }
    return false;
}

bool may_hold(Ir *ir, ExprList conditions) {
    Solver solver;
    solver.ir = ir;
    solver.unknown_count = solver.rows.count = solver.alternative_count = solver.eliminations = 0;
    // Callers put last what they ask about, so that is the last to be left out.
    for (int i = conditions.count; i-- > 0;)
        add_claim(&solver, (Claim){conditions.items[i], true});
    return search(&solver, 0);
}
