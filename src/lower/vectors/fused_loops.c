// Takes the divisions out of the lanes of a fused loop, where its rows lie end to end or where one
// row holds the whole vector.
//
//     vectorized lane:                          if f.stride0 == W:
//       f((t + lane) / W * f.stride0 +    =>      vectorized lane: f(t + lane) = ...
//         (t + lane) % W) = ...                 else if t % W + 8 <= W:
//                                                 vectorized lane: f(t / W * f.stride0 + t % W +
//                                                 lane)
//                                               else: (as before)

#include "lower/passes.h"

typedef struct Version {
    Rewriter rewriter;
    const Expr *lane;
    const Expr *condition; // under which the rewritten indices are the same
} Version;

static void require(Version *version, const Expr *condition) {
    version->condition = make_binary(version->rewriter.ir, OP_AND, version->condition, condition);
}

static bool divides_lanes(const Expr *e) {
    return (e->op == OP_DIV || e->op == OP_MOD) && e->type == TYPE_INDEX &&
           e->args[0]->flags & HAS_LANE && !(e->args[1]->flags & HAS_LANE) &&
           !(e->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX));
}

// If a term of the sum is a quotient or remainder of the lanes times some factor, that one; or
// NULL.
static const Expr *split_term(Ir *ir, const Expr *sum, int i, const Expr **factor) {
    const Expr *atom = term_atom(sum, i);
    *factor = index_constant(ir, term_coefficient(sum, i));
    for (int side = 0; side < 2 && atom->op == OP_MUL; side++) {
        if (atom->args[side]->flags & (HAS_LANE | HAS_LOAD | HAS_CHECK))
            continue;
        *factor = index_mul(ir, *factor, atom->args[side]);
        atom = atom->args[!side];
    }
    return divides_lanes(atom) ? atom : NULL;
}

// t / W * row + t % W * step is t * step, if row is W * step.
static const Expr *join_rows(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    for (int i = 0; e->op == OP_SUM && i < e->count; i++) {
        const Expr *step, *row, *remainder = split_term(ir, e, i, &step);
        for (int k = 0; remainder && remainder->op == OP_MOD && k < e->count; k++) {
            const Expr *quotient = split_term(ir, e, k, &row), *width = remainder->args[1];
            if (!quotient || quotient->op != OP_DIV || quotient->args[0] != remainder->args[0] ||
                quotient->args[1] != width)
                continue;
            require((Version *)rewriter, make_binary(ir, OP_LT, index_constant(ir, 0), width));
            require((Version *)rewriter, make_binary(ir, OP_EQ, row, index_mul(ir, width, step)));
            const Expr *rest = index_combine(ir, e, 1, e->args[i], -e->coefficients[i]);
            rest = index_combine(ir, rest, 1, e->args[k], -e->coefficients[k]);
            return join_rows(rewriter,
                             index_add(ir, rest, index_mul(ir, remainder->args[0], step)));
        }
    }
    return e;
}

// Short rows of a known length have shuffles instead.
static bool may_hold_a_vector(const Expr *width, const Expr *lane) {
    return width && width->range.hi > 2 * lane->range.hi;
}

static const Expr *stay_in_row(Rewriter *rewriter, const Expr *e) {
    Version *version = (Version *)rewriter;
    Ir *ir = rewriter->ir;
    int64_t step;
    const Expr *first, *width = e->count == 2 ? e->args[1] : NULL;
    if (!divides_lanes(e) || !may_hold_a_vector(width, version->lane) ||
        !split_linear(ir, e->args[0], version->lane, &step, &first) || step != 1)
        return e;
    const Expr *column = index_mod(ir, first, width);
    require(
        version,
        make_binary(ir, OP_LT, index_offset(ir, column, (int64_t)version->lane->range.hi), width));
    return e->op == OP_DIV ? index_div(ir, first, width) : index_add(ir, column, version->lane);
}

static bool has_long_division(Ir *ir, const Stmt *s, const Expr *lane) {
    Map seen[2] = {0};
    ExprList found = {0};
    for (; s; s = s->child_count ? s->children[0] : NULL) {
        for (int i = 0; i < s->expr_count; i++) {
            if (!(s->exprs[i]->flags & HAS_DECISION))
                continue;
            collect(ir, s->exprs[i], OP_DIV, &seen[0], &found);
            collect(ir, s->exprs[i], OP_MOD, &seen[1], &found);
        }
    }
    for (int i = 0; i < found.count; i++)
        if (divides_lanes(found.items[i]) && may_hold_a_vector(found.items[i]->args[1], lane))
            return true;
    return false;
}

// A version is worth its code only if it leaves no such division.
static const Stmt *add_version(Lowering *lw, const Stmt *loop,
                               const Expr *(*change)(Rewriter *, const Expr *),
                               const Stmt *otherwise) {
    Ir *ir = lw->ir;
    Version version = {{.ir = ir, .after = change}, loop->variable, make_bool(ir, true)};
    const Stmt *changed = rewrite_stmt(&version.rewriter, loop);
    return has_long_division(ir, changed, loop->variable)
               ? otherwise
               : make_if(ir, simplify(&lw->facts, version.condition), changed, otherwise);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    if (is_tensorized(s))
        return s;
    if (!is_loop(s, LOOP_VECTOR))
        return map_children_knowing(&lw->facts, s, visit, pass);
    if (!has_long_division(lw->ir, s, s->variable))
        return s;
    return add_version(lw, s, join_rows, add_version(lw, s, stay_in_row, s));
}

const Stmt *undo_fusion(Lowering *lw, const Stmt *s) {
    return visit(lw, s);
}
