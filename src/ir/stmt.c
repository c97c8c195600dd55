#include "ir/stmt.h"

const Stmt empty_stmt = {.kind = STMT_BLOCK};

static const Stmt *keep(Ir *ir, const Stmt *shape) {
    Stmt *s = COPY_ARRAY(ir->arena, Stmt, shape, 1);
    s->children = COPY_ARRAY(ir->arena, const Stmt *, shape->children, shape->child_count);
    s->exprs = COPY_ARRAY(ir->arena, const Expr *, shape->exprs, shape->expr_count);
    return s;
}

static const Stmt *keep_block(Ir *ir, const Stmt *shape) {
    StmtList flat = {0};
    for (int i = 0; i < shape->child_count; i++) {
        const Stmt *child = shape->children[i];
        if (child->kind != STMT_BLOCK)
            APPEND(ir->arena, &flat, child);
        for (int j = 0; child->kind == STMT_BLOCK && j < child->child_count; j++)
            APPEND(ir->arena, &flat, child->children[j]);
    }
    if (flat.count <= 1)
        return flat.count ? flat.items[0] : &empty_stmt;
    return keep(ir, &(Stmt){.kind = STMT_BLOCK, .children = flat.items, .child_count = flat.count});
}

const Stmt *make_stmt(Ir *ir, const Stmt *shape) {
    if (shape->kind == STMT_BLOCK)
        return keep_block(ir, shape);
    if (shape->kind == STMT_IF && is_constant(shape->exprs[0]))
        return shape->children[!shape->exprs[0]->value];
    bool does_something = shape->child_count == 0;
    for (int i = 0; i < shape->child_count; i++)
        does_something |= !is_empty(shape->children[i]);
    return does_something ? keep(ir, shape) : &empty_stmt;
}

const Stmt *make_block(Ir *ir, StmtList stmts) {
    return make_stmt(
        ir, &(Stmt){.kind = STMT_BLOCK, .children = stmts.items, .child_count = stmts.count});
}

const Stmt *make_pair(Ir *ir, const Stmt *first, const Stmt *second) {
    return make_block(ir, (StmtList){.items = (const Stmt *[]){first, second}, .count = 2});
}

const Stmt *make_loop(Ir *ir, const Stmt *style, const Expr *variable, const Expr *begin,
                      const Expr *end, const Stmt *body) {
    Stmt loop = *style;
    loop.kind = STMT_LOOP;
    loop.variable = variable;
    loop.exprs = (const Expr *[]){begin, end};
    loop.expr_count = 2;
    loop.children = &body;
    loop.child_count = 1;
    return make_stmt(ir, &loop);
}

const Stmt *make_let(Ir *ir, const Expr *variable, const Expr *value, const Stmt *body) {
    return make_stmt(ir, &(Stmt){.kind = STMT_LET,
                                 .variable = variable,
                                 .exprs = &value,
                                 .expr_count = 1,
                                 .children = &body,
                                 .child_count = 1});
}

const Stmt *make_if(Ir *ir, const Expr *condition, const Stmt *then, const Stmt *otherwise) {
    return make_stmt(ir, &(Stmt){.kind = STMT_IF,
                                 .exprs = &condition,
                                 .expr_count = 1,
                                 .children = (const Stmt *[]){then, otherwise},
                                 .child_count = 2});
}

const Stmt *make_guard(Ir *ir, const Expr *condition, const Stmt *body) {
    return make_stmt(ir, &(Stmt){.kind = STMT_IF,
                                 .branch.is_guard = true,
                                 .exprs = &condition,
                                 .expr_count = 1,
                                 .children = (const Stmt *[]){body, &empty_stmt},
                                 .child_count = 2});
}

const Stmt *make_store(Ir *ir, const Expr *target, const Expr *value) {
    return make_stmt(
        ir, &(Stmt){.kind = STMT_STORE, .exprs = (const Expr *[]){target, value}, .expr_count = 2});
}

const Stmt *with_body(Ir *ir, const Stmt *s, const Stmt *body) {
    Stmt shape = *s;
    const Stmt **children = COPY_ARRAY(ir->arena, const Stmt *, s->children, s->child_count);
    children[0] = body;
    shape.children = children;
    return make_stmt(ir, &shape);
}

static void assume_within(Facts *facts, const Stmt *s, int child) {
    Ir *ir = facts->ir;
    if (s->kind == STMT_LOOP)
        assume_between(facts, s->variable, s->exprs[0], s->exprs[1]);
    else if (s->kind == STMT_IF && !child)
        assume(facts, s->exprs[0]);
    else if (s->kind == STMT_IF && !is_empty(s->children[1]))
        assume(facts, make_unary(ir, OP_NOT, s->exprs[0]));
}

static const Stmt *map_each(Ir *ir, Facts *facts, const Stmt *s, StmtVisitor *visit, void *pass) {
    const Stmt **children = NULL;
    for (int i = 0; i < s->child_count; i++) {
        int known = facts ? facts->nonnegative.count : 0;
        if (facts)
            assume_within(facts, s, i);
        const Stmt *child = visit(pass, s->children[i]);
        if (facts)
            facts->nonnegative.count = known;
        if (child != s->children[i] && !children)
            children = COPY_ARRAY(ir->arena, const Stmt *, s->children, s->child_count);
        if (children)
            children[i] = child;
    }
    if (!children)
        return s;
    Stmt shape = *s;
    shape.children = children;
    return make_stmt(ir, &shape);
}

const Stmt *map_children(Ir *ir, const Stmt *s, StmtVisitor *visit, void *pass) {
    return map_each(ir, NULL, s, visit, pass);
}

const Stmt *map_children_knowing(Facts *facts, const Stmt *s, StmtVisitor *visit, void *pass) {
    return map_each(facts->ir, facts, s, visit, pass);
}

const Stmt *rewrite_own_exprs(Rewriter *rewriter, const Stmt *s) {
    const Expr **exprs = NULL;
    for (int i = 0; i < s->expr_count; i++) {
        const Expr *e = rewrite(rewriter, s->exprs[i]);
        if (e != s->exprs[i] && !exprs)
            exprs = COPY_ARRAY(rewriter->ir->arena, const Expr *, s->exprs, s->expr_count);
        if (exprs)
            exprs[i] = e;
    }
    if (!exprs)
        return s;
    Stmt shape = *s;
    shape.exprs = exprs;
    return make_stmt(rewriter->ir, &shape);
}

static const Stmt *rewrite_visit(void *rewriter, const Stmt *s) {
    s = map_children(((Rewriter *)rewriter)->ir, s, rewrite_visit, rewriter);
    return rewrite_own_exprs(rewriter, s);
}

const Stmt *rewrite_stmt(Rewriter *rewriter, const Stmt *s) {
    return rewrite_visit(rewriter, s);
}

const Stmt *substitute_stmt(Ir *ir, const Stmt *s, const Expr *variable, const Expr *value) {
    Substitution one = substitution(ir, &variable, &value, 1);
    return rewrite_stmt(&one.rewriter, s);
}

static const Stmt *simplify_visit(void *pass, const Stmt *s) {
    Facts *facts = pass;
    Ir *ir = facts->ir;
    Simplifier rewriter = simplifier(facts);
    const Stmt *simpler = rewrite_own_exprs(&rewriter.rewriter, s);
    if (s->kind == STMT_IF && simpler != s && is_constant(rewrite(&rewriter.rewriter, s->exprs[0])))
        return simplify_visit(facts, simpler); // now one of its branches
    s = simpler;

    if (s->kind == STMT_LOOP && prove_at_most(facts, s->exprs[1], s->exprs[0]))
        return &empty_stmt;
    bool is_one_value = s->kind == STMT_LET
                            ? s->exprs[0]->size == 1
                            : s->kind == STMT_LOOP && !is_thread_loop(s) &&
                                  is_constant_value(index_sub(ir, s->exprs[1], s->exprs[0]), 1);
    if (is_one_value)
        return simplify_visit(facts, substitute_stmt(ir, s->children[0], s->variable, s->exprs[0]));
    return map_children_knowing(facts, s, simplify_visit, facts);
}

const Stmt *simplify_stmt(Facts *facts, const Stmt *s) {
    return simplify_visit(facts, s);
}

const Expr *allocated_elements(Ir *ir, const Stmt *s) {
    const Expr *count = index_constant(ir, 1);
    for (int d = 0; d < s->allocation.rank; d++)
        count = index_mul(ir, count, s->exprs[d]);
    return count;
}

int64_t constant_bytes(const Stmt *s) {
    Wide bytes = type_bits(s->buffer->type) / 8;
    for (int d = 0; d < s->allocation.rank; d++) {
        if (!is_constant(s->exprs[d]))
            return -1;
        bytes = wide_min(bytes * wide_max(constant_term(s->exprs[d]), 0), INT32_MAX);
    }
    return (int64_t)bytes;
}
