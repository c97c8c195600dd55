// Carries out tensorize with dot4 and dot2.
//
//     tensorized k in 0..32:                         vectorized lane in 0..8:
//       vectorized lane in 0..8:               =>      acc(lane) += dot4(A(k), B(lane, k), k)
//         acc(lane) += A(k) * B(lane, k)
//
// It runs when vectors have the machine's width. The masked vectors of an edge tile keep the loop.

#include "lower/nest/tree.h"

enum { MOST_PRODUCTS = 256 };

static bool fits(SchInstruction instruction, const Expr *e) {
    if (instruction == SCH_DOT2)
        return interval_contains(interval_of_type(SCH_I16), e->range);
    return interval_contains(interval_of_type(SCH_I8), e->range) ||
           interval_contains(interval_of_type(SCH_U8), e->range);
}

// The a * b of target + a * b, or NULL.
static const Expr *added_product(const Expr *target, const Expr *value) {
    if (value->type != SCH_I32 || value->op != OP_ADD ||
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

static void check_value(Ir *ir, const StagePlan *plan, const Directive *directive) {
    const Stage *stage = plan->stage;
    const Expr *target = stage_target(ir, stage, 0);
    const Expr *product = added_product(target, stage->values.items[0]);
    if (!product || stage->values.count > 1 || !plan->merges || stage->condition || plan->atomic ||
        product->flags & HAS_CHECK)
        refuse_dot_product(ir, plan, directive, "its update is not a plain i32 sum of products",
                           "write f(..) += i32(a) * b, without if, checked or atomic");
    for (int i = 0; i < 2; i++)
        if (!fits(directive->instruction, product->args[i]))
            refuse_dot_product(ir, plan, directive,
                               format(ir->arena, "%s may not fit in %s",
                                      show_expr(ir->arena, product->args[i]),
                                      directive->instruction == SCH_DOT4 ? "i8 or u8" : "i16"),
                               "give it a narrower type, or clamp it");
}

// Refuses a stage that the instruction of its loop at `position` cannot compute.
static void check_dot_product(const Domain *domain, int position) {
    Ir *ir = domain->regions->lw->ir;
    const StagePlan *plan = domain->plan;
    const Loop *steps = plan->loops.items[position];
    const Directive *directive = steps->kind_directive;
    check_value(ir, plan, directive);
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
    Ir *ir;
    StmtList kept; // the loops that stayed
    LIST(Where) mapped;
} Mapper;

// `s` is one statement of the loop's body. They update different elements, so each can be done
// whole in its turn.
static const Stmt *map_statement(Mapper *mapper, const Stmt *loop, const Stmt *s) {
    Ir *ir = mapper->ir;
    if (s->kind == STMT_BLOCK) {
        StmtList mapped = {0};
        for (int i = 0; i < s->child_count; i++)
            APPEND(ir->arena, &mapped, map_statement(mapper, loop, s->children[i]));
        return make_block(ir, mapped);
    }
    if (s->kind == STMT_IF && is_empty(s->children[1]) && !uses(ir, s->exprs[0], loop->variable))
        return with_body(ir, s, map_statement(mapper, loop, s->children[0]));

    const Stmt *store = is_loop(s, LOOP_VECTOR) ? s->children[0] : NULL;
    const Expr *product =
        store && store->kind == STMT_STORE ? added_product(store->exprs[0], store->exprs[1]) : NULL;
    if (!product || !(product->flags & HAS_LANE) ||
        !fits(loop->loop.instruction, product->args[0]) ||
        !fits(loop->loop.instruction, product->args[1])) {
        APPEND(ir->arena, &mapper->kept, loop);
        return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, loop->variable, loop->exprs[0],
                         loop->exprs[1], s);
    }
    APPEND(ir->arena, &mapper->mapped, loop->where);
    const Expr *args[] = {product->args[0], product->args[1], loop->variable};
    const Expr *sum = make_raw(ir, loop->loop.instruction == SCH_DOT4 ? OP_DOT4 : OP_DOT2, SCH_I32,
                               args, COUNT(args));
    return with_body(
        ir, s, make_store(ir, store->exprs[0], make_binary(ir, OP_ADD, store->exprs[0], sum)));
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Mapper *mapper = pass;
    return is_tensorized(s) ? map_statement(mapper, s, s->children[0])
                            : map_children(mapper->ir, s, visit, pass);
}

const Stmt *map_dot_products(Lowering *lw, const Stmt *s) {
    Mapper mapper = {.ir = lw->ir};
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
