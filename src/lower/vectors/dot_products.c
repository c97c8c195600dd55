// Carries out tensorize with dot4 and dot2.
//
//     tensorized k in 0..32:                         vectorized lane in 0..8:
//       vectorized lane in 0..8:               =>      acc(lane) += dot4(A(k), B(lane, k), k)
//         acc(lane) += A(k) * B(lane, k)
//
// It runs when vectors have the machine's width. The masked vectors of an edge tile keep the loop.
// A last group of integers that is short of steps is filled with zeros.
//
// dot2 also sums products of bf16 in f32. That instruction is two multiply-adds, of which the odd
// step's comes first, and it takes every subnormal number for 0. Only the fast mode allows that.

#include "lower/nest/tree.h"

enum { MOST_PRODUCTS = 256 };

// If an f32 is known to equal a bf16, the encoding of that as an i16; or NULL. Once the pass
// `expand` has run, a cast from bf16 is a shift.
static const Expr *bf16_encoding(Ir *ir, const Expr *e) {
    enum { DROPPED_BITS = 16 };
    if (e->op == OP_CAST && e->args[0]->type == SCH_BF16)
        return make_bitcast(ir, SCH_I16, e->args[0]);
    if (is_constant(e) && e->value % (1 << DROPPED_BITS) == 0)
        return make_integer(ir, SCH_I16, (int16_t)(e->value >> DROPPED_BITS));
    const Expr *bits = e->op == OP_BITCAST ? e->args[0] : NULL;
    return bits && bits->op == OP_SHL && is_constant_value(bits->args[1], DROPPED_BITS)
               ? make_cast(ir, SCH_I16, bits->args[0])
               : NULL;
}

static bool fits(Ir *ir, SchInstruction instruction, const Expr *e) {
    if (e->type == SCH_F32)
        return instruction == SCH_DOT2 && bf16_encoding(ir, e);
    if (instruction == SCH_DOT2)
        return interval_contains(interval_of_type(SCH_I16), e->range);
    return interval_contains(interval_of_type(SCH_I8), e->range) ||
           interval_contains(interval_of_type(SCH_U8), e->range);
}

// If the value is target + a * b, an expression whose first two operands are a and b; or NULL.
static const Expr *added_product(const Expr *target, const Expr *value) {
    if (value->type == SCH_F32 && value->op == OP_FMA && value->args[2] == target)
        return value;
    if ((value->type != SCH_I32 && value->type != SCH_F32) || value->op != OP_ADD ||
        (value->args[0] != target && value->args[1] != target))
        return NULL;
    const Expr *term = value->args[value->args[0] == target];
    return term->op == OP_MUL ? term : NULL;
}

static _Noreturn void refuse_dot_product(Ir *ir, const StagePlan *plan, const Directive *directive,
                                         const char *note, const char *help) {
    fail(ir->arena, directive->where, "cannot tensorize %s with %s\n  note: %s\n  help: %s",
         stage_name(ir->arena, plan->stage), instruction_name(directive->instruction), note, help);
}

static void check_value(Ir *ir, const StagePlan *plan, const Directive *directive, SchMath math) {
    const Stage *stage = plan->stage;
    bool is_of_floats =
        directive->instruction == SCH_DOT2 && is_float(stage->values.items[0]->type);
    const Expr *target = stage_target(ir, stage, 0);
    const Expr *product = added_product(target, stage->values.items[0]);
    if (!product || stage->values.count > 1 || !plan->merges || stage->condition || plan->atomic ||
        product->flags & HAS_CHECK || is_float(product->type) != is_of_floats)
        refuse_dot_product(ir, plan, directive,
                           format(ir->arena, "its update is not a plain %s sum of products",
                                  is_of_floats ? "f32" : "i32"),
                           format(ir->arena, "write f(..) += %s, without if, checked or atomic",
                                  is_of_floats ? "f32(a) * f32(b)" : "i32(a) * b"));
    const char *operand_types = is_of_floats                         ? "bf16"
                                : directive->instruction == SCH_DOT4 ? "i8 or u8"
                                                                     : "i16";
    for (int i = 0; i < 2; i++)
        if (!fits(ir, directive->instruction, product->args[i]))
            refuse_dot_product(ir, plan, directive,
                               format(ir->arena, "%s may not fit in %s",
                                      show_expr(ir->arena, product->args[i]), operand_types),
                               is_of_floats ? "round it in the algorithm, as in f32(bf16(a))"
                                            : "give it a narrower type, or clamp it");
    if (is_of_floats && math != SCH_MATH_FAST)
        refuse_dot_product(ir, plan, directive,
                           "the instruction for bf16 flushes subnormal operands and sums to zero",
                           "accept that with the fast math mode, or vectorize and unroll instead");
}

// Refuses a stage that the instruction of its loop at `position` cannot compute.
static void check_dot_product(const Domain *domain, int position) {
    Ir *ir = domain->regions->lw->ir;
    const StagePlan *plan = domain->plan;
    const Loop *steps = plan->loops.items[position];
    const Directive *directive = steps->kind_directive;
    check_value(ir, plan, directive, domain->regions->lw->plan->math);
    VariableSet addressing = addressing_variables(ir, plan->stage);
    if (steps->variables & addressing)
        refuse_dot_product(ir, plan, directive,
                           format(ir->arena, "loop '%s' moves over the result", steps->name),
                           "name a loop whose iterations all add to one element");
    for (int i = position; i < plan->loops.count; i++) {
        const Loop *inner = plan->loops.items[i];
        if (i > position && (inner->kind != LOOP_VECTOR || inner->is_reduction))
            refuse_dot_product(
                ir, plan, directive,
                format(ir->arena, "loop '%s' is inside '%s'", inner->name, steps->name),
                "reorder the tensorized loops innermost");
        const Site *site = site_of(&domain->regions->lw->tree->placement, plan, i + 1);
        if (site->computed.count)
            refuse_dot_product(ir, plan, directive,
                               format(ir->arena, "'%s' is computed inside '%s'",
                                      site->computed.items[0]->name, steps->name),
                               "compute it further out");
    }
    int64_t count = constant_term(domain->loops[position].end);
    int group = directive->instruction == SCH_DOT4 ? 4 : 2;
    if (count % group || count > MOST_PRODUCTS)
        refuse_dot_product(
            ir, plan, directive,
            format(ir->arena, "loop '%s' has %lld iterations", steps->name, (long long)count),
            format(ir->arena, "split it by a multiple of %d, up to %d", group, MOST_PRODUCTS));
}

static const Stmt *check_visit(void *pass, const Stmt *s) {
    Walk *walk = pass;
    if (is_tensorized(s) && s->loop.instruction != SCH_MMA)
        check_dot_product(present_domain(walk), loop_position(walk, s));
    return walk_children(walk, s, check_visit);
}

const Stmt *check_dot_products(Lowering *lw, const Stmt *s) {
    return check_visit(&(Walk){.lw = lw}, s);
}

typedef struct Mapper {
    Lowering *lw;
    Ir *ir;
    StmtList kept; // the loops that stayed
    LIST(Where) mapped;
} Mapper;

static bool stores_floats(const Stmt *s) {
    bool found = s->kind == STMT_STORE && is_float(s->exprs[0]->type);
    for (int i = 0; i < s->child_count; i++)
        found |= stores_floats(s->children[i]);
    return found;
}

// Floats are added in the instruction's order, so that the size of a tile changes no rounding.
static const Stmt *keep_loop(Ir *ir, const Stmt *loop, const Stmt *body) {
    const Expr *step = loop->variable;
    if (stores_floats(body)) {
        const Expr *two = index_constant(ir, 2);
        const Expr *first = index_scale(ir, index_div(ir, step, two), 2);
        const Expr *other = index_add(ir, first, index_mod(ir, index_offset(ir, step, 1), two));
        body = substitute_stmt(ir, body, step, other);
    }
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, step, loop->exprs[0], loop->exprs[1],
                     body);
}

// If the condition holds for just a constant number of the loop's first steps, that number; or 0.
static int64_t count_real_steps(Ir *ir, const Stmt *loop, const Expr *condition) {
    ExprList slacks = {0};
    Range real = {loop->exprs[0], loop->exprs[1]};
    bool is_solved = split_condition(ir, condition, &slacks);
    for (int i = 0; is_solved && i < slacks.count; i++)
        is_solved = solve_for(ir, slacks.items[i], loop->variable, &real.begin, &real.end);
    return is_solved && real.begin == loop->exprs[0] && is_constant(real.end)
               ? constant_term(real.end)
               : 0;
}

typedef struct StepClamp {
    Rewriter rewriter;
    const Lowering *lw;
    const Expr *step, *last;
} StepClamp;

// A surplus step reads the last real one again, unless scratch has room for it.
static const Expr *clamp_step(Rewriter *rewriter, const Expr *e) {
    const StepClamp *clamp = (const StepClamp *)rewriter;
    if (e->op != OP_LOAD && e != clamp->step)
        return NULL;
    const Expr *size = e->op == OP_LOAD ? map_get(&clamp->lw->buffer_sizes, e->buffer) : NULL;
    if (size && !(e->args[0]->flags & HAS_LOAD) && e->args[0]->range.lo >= 0 &&
        e->args[0]->range.hi < size->range.lo)
        return e;
    return substitute(rewriter->ir, e, clamp->step,
                      index_min(rewriter->ir, clamp->step, clamp->last));
}

// Makes the products of the steps from `real_steps` on 0, through the factor that has the lanes.
static void zero_surplus_steps(const Mapper *mapper, const Expr *step, int64_t real_steps,
                               const Expr **factors) {
    Ir *ir = mapper->ir;
    StepClamp clamp = {
        {.ir = ir, .before = clamp_step}, mapper->lw, step, index_constant(ir, real_steps - 1)};
    for (int i = 0; i < 2; i++)
        factors[i] = rewrite(&clamp.rewriter, factors[i]);
    const Expr **zeroed = &factors[!(factors[0]->flags & HAS_LANE)];
    *zeroed = make_select(ir, make_binary(ir, OP_LE, step, clamp.last), *zeroed,
                          make_integer(ir, (*zeroed)->type, 0));
}

// `s` is one statement of the loop's body. They update different elements, so each can be done
// whole in its turn. It runs for the first `real_steps`, or for all if that is 0.
static const Stmt *map_statement(Mapper *mapper, const Stmt *loop, const Stmt *s,
                                 int64_t real_steps) {
    Ir *ir = mapper->ir;
    if (s->kind == STMT_BLOCK) {
        StmtList mapped = {0};
        for (int i = 0; i < s->child_count; i++)
            APPEND(ir->arena, &mapped, map_statement(mapper, loop, s->children[i], real_steps));
        return make_block(ir, mapped);
    }
    if (s->kind == STMT_IF && is_empty(s->children[1])) {
        if (!uses(ir, s->exprs[0], loop->variable))
            return with_body(ir, s, map_statement(mapper, loop, s->children[0], real_steps));
        int64_t count =
            real_steps || stores_floats(s) ? 0 : count_real_steps(ir, loop, s->exprs[0]);
        if (count > 0)
            return map_statement(mapper, loop, s->children[0], count);
    }

    const Stmt *store = is_loop(s, LOOP_VECTOR) ? s->children[0] : NULL;
    const Expr *product =
        store && store->kind == STMT_STORE ? added_product(store->exprs[0], store->exprs[1]) : NULL;
    if (!product || !((product->args[0]->flags | product->args[1]->flags) & HAS_LANE) ||
        !fits(ir, loop->loop.instruction, product->args[0]) ||
        !fits(ir, loop->loop.instruction, product->args[1])) {
        APPEND(ir->arena, &mapper->kept, loop);
        const Expr *is_real =
            make_binary(ir, OP_LT, loop->variable, index_constant(ir, real_steps));
        return keep_loop(ir, loop, real_steps ? make_guard(ir, is_real, s) : s);
    }
    APPEND(ir->arena, &mapper->mapped, loop->where);
    const Expr *args[] = {product->args[0], product->args[1], loop->variable};
    if (real_steps)
        zero_surplus_steps(mapper, loop->variable, real_steps, args);
    for (int i = 0; i < 2 && product->type == SCH_F32; i++)
        args[i] = bf16_encoding(ir, args[i]);
    const Expr *sum = make_raw(ir, loop->loop.instruction == SCH_DOT4 ? OP_DOT4 : OP_DOT2,
                               product->type, args, COUNT(args));
    return with_body(
        ir, s, make_store(ir, store->exprs[0], make_binary(ir, OP_ADD, store->exprs[0], sum)));
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Mapper *mapper = pass;
    return is_tensorized(s) ? map_statement(mapper, s, s->children[0], 0)
                            : map_children(mapper->ir, s, visit, pass);
}

const Stmt *map_dot_products(Lowering *lw, const Stmt *s) {
    Mapper mapper = {lw, .ir = lw->ir};
    s = visit(&mapper, s);
    for (int i = 0; i < mapper.kept.count; i++) {
        Where where = mapper.kept.items[i]->where;
        bool is_mapped = false;
        for (int j = 0; j < mapper.mapped.count; j++)
            is_mapped |= mapper.mapped.items[j].line == where.line &&
                         mapper.mapped.items[j].column == where.column;
        if (!is_mapped)
            fail(lw->ir->arena, where,
                 "cannot tensorize with %s\n  note: no tile is known to fill a vector and the "
                 "reduction loop\n"
                 "  help: use factors that the extents can fill",
                 instruction_name(mapper.kept.items[i]->loop.instruction));
    }
    return s;
}
