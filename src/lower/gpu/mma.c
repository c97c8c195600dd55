// Carries out tensorize with mma.
//
//     tensorized m in 0..16, n in 0..8, k in 0..16:         a(0..8) = this lane's part of A
//       C(m, n) += f32(A(m, k)) * f32(B(k, n))        =>    b(0..4) = of B;  c(0..4) = of C
//                                                           mma c, a, b;  C = c(0..4)
//
// An operand may be any expression, and is 0 where a guard excludes it. One that is a whole,
// aligned tile of shared memory comes by ldmatrix. The copies of C cost nothing when it is in
// registers.

#include "lower/gpu/gpu.h"
#include "lower/gpu/nest.h"

enum { ROW, COLUMN, STEP, MATRIX_SIDE = 8 };

// Finds the a and b of target + f32(a) * f32(b), of which only a may vary with `row`.
static bool find_operands(Ir *ir, const Stmt *store, const Expr *const *variables,
                          const Expr **operands) {
    const Expr *target = store->exprs[0], *value = store->exprs[1];
    bool adds_product =
        value->op == OP_ADD && value->args[0] == target && value->args[1]->op == OP_MUL;
    bool is_fused = value->op == OP_FMA && value->args[2] == target;
    if (store->expr_count > 2 || !(adds_product || is_fused) || value->type != SCH_F32 ||
        value->flags & HAS_CHECK)
        return false;
    value = is_fused ? value : value->args[1]; // a product that is a Func of its own is not fused
    bool is_swapped =
        uses(ir, value->args[1], variables[ROW]) || uses(ir, value->args[0], variables[COLUMN]);
    for (int i = 0; i < 2; i++) {
        const Expr *factor = value->args[i ^ is_swapped];
        if (factor->op != OP_CAST || !is_half(factor->args[0]->type) ||
            uses(ir, factor, variables[!i]))
            return false;
        operands[i] = factor->args[0];
    }
    return operands[0]->type == operands[1]->type;
}

static _Noreturn void refuse_mma(const Domain *domain, const Loop *loop, const char *note,
                                 const char *help) {
    Arena *arena = domain->regions->lw->ir->arena;
    fail(arena, loop->kind_directive->where, "cannot tensorize %s with mma\n  note: %s\n  help: %s",
         stage_name(arena, domain->plan->stage), note, help);
}

static void check_value(const Domain *domain, const Loop *loop, const Expr *const *variables) {
    Ir *ir = domain->regions->lw->ir;
    const Stage *stage = domain->plan->stage;
    const Stmt *store = make_store(ir,
                                   make_load(ir, stage->function->members.items[0],
                                             stage->indices.items, stage->indices.count),
                                   stage->values.items[0]);
    Substitution to_loops = domain->to_loops;
    store = rewrite_stmt(&to_loops.rewriter, store);
    const Expr *operands[2];
    if (stage->values.count > 1 || stage->condition || domain->plan->atomic ||
        !domain->plan->merges || uses(ir, store->exprs[0], variables[STEP]) ||
        !find_operands(ir, store, variables, operands))
        refuse_mma(domain, loop,
                   "its update is not a plain f32 sum of products of two f16 or two bf16",
                   "write C(m, n) += f32(a(m, k)) * f32(b(k, n)), without if, checked or atomic");
}

void check_mma(const Domain *domain, const Placement *placement, int position) {
    Lowering *lw = domain->regions->lw;
    const StagePlan *plan = domain->plan;
    const Loop *loop = plan->loops.items[position];
    if (position > 0 && is_mma_loop(plan->loops.items[position - 1]))
        return;
    const Expr *variables[3];
    for (int i = 0; i < 3; i++) {
        const Loop *inner =
            position + 3 == plan->loops.count ? plan->loops.items[position + i] : NULL;
        if (!inner || !is_mma_loop(inner) || inner->id < loop->id ||
            inner->is_reduction != (i == STEP) ||
            site_of(placement, plan, position + i + 1)->computed.count)
            refuse_mma(
                domain, loop,
                "its three loops are not innermost and in order, or a Func is computed in them",
                "leave the loops that end in .mma as tensorize made them");
        variables[i] = domain->loops[position + i].variable;
    }
    check_value(domain, loop, variables);
    for (int i = 0; i < domain->constraints.count; i++) {
        const Expr *slack = domain->constraints.items[i].slack;
        int crossed = uses(lw->ir, slack, variables[ROW]) + uses(lw->ir, slack, variables[COLUMN]);
        if (!uses(lw->ir, slack, variables[STEP]) || !crossed)
            continue;
        if (crossed > 1 || slack->flags & HAS_LOAD)
            refuse_mma(domain, loop, "its range depends on data, or on both the row and the column",
                       "multiply one operand by a mask instead");
        if (lw->plan->math != SCH_MATH_FAST)
            refuse_mma(domain, loop,
                       "its range depends on the row or the column, so terms outside it would be "
                       "multiplied by 0, which makes NaN of an infinity",
                       "use the fast math mode");
    }
}

typedef struct Tile {
    Ir *ir;
    const Expr *variables[3], *lane;
    const Stmt *loops[3];
    ExprList guards;
} Tile;

// Whether the guard holds for some value of the loop.
static const Expr *for_some(const Tile *tile, const Expr *guard, int loop) {
    Ir *ir = tile->ir;
    const Stmt *over = tile->loops[loop];
    if (!uses(ir, guard, over->variable))
        return guard;
    ExprList parts = {0};
    split_condition(ir, guard, &parts);
    guard = make_bool(ir, true);
    for (int i = 0; i < parts.count; i++) {
        const Expr *most =
            bounds_over(ir, parts.items[i], over->variable, over->exprs[0], over->exprs[1]).hi;
        guard = most ? make_binary(ir, OP_AND, guard, make_nonnegative(ir, most)) : guard;
    }
    return guard;
}

// For the matrix that does not vary with the loop `absent`.
static const Expr *is_inside(const Tile *tile, int absent) {
    const Expr *all = make_bool(tile->ir, true);
    for (int i = 0; i < tile->guards.count; i++)
        all = make_binary(tile->ir, OP_AND, all, for_some(tile, tile->guards.items[i], absent));
    return all;
}

static const Expr *at(const Tile *tile, const Expr *e, int first, const Expr *first_value,
                      int second, const Expr *second_value) {
    Substitution place =
        substitution(tile->ir, (const Expr *[]){tile->variables[first], tile->variables[second]},
                     (const Expr *[]){first_value, second_value}, 2);
    return rewrite(&place.rewriter, e);
}

// (lane / divisor % modulus) * scale + offset
static const Expr *lane_part(const Tile *tile, int divisor, int modulus, int scale, int offset) {
    Ir *ir = tile->ir;
    const Expr *part = index_mod(ir, index_div(ir, tile->lane, index_constant(ir, divisor)),
                                 index_constant(ir, modulus));
    return index_offset(ir, index_scale(ir, part, scale), offset);
}

// A matrix is 8 x 8 tiles, going down `major` first. In each, lane 4 * g + t holds the elements 2 *
// t and 2 * t + 1 of row g.
typedef struct Matrix {
    const Buffer *fragment;
    const Expr *value;
    int major, minor, absent; // loops
    int tiles_down, tiles;
} Matrix;

static const Expr *element_of(const Tile *tile, const Matrix *matrix, const Expr *e, int element) {
    int number = element / 2;
    return at(tile, e, matrix->major,
              lane_part(tile, 4, MATRIX_SIDE, 1, MATRIX_SIDE * (number % matrix->tiles_down)),
              matrix->minor,
              lane_part(tile, 1, 4, 2, element % 2 + MATRIX_SIDE * (number / matrix->tiles_down)));
}

static const Expr *cell(Ir *ir, const Matrix *matrix, int element) {
    const Expr *index = index_constant(ir, element);
    return make_load(ir, matrix->fragment, &index, 1);
}

static bool has_aligned_rows(const Tile *tile, const Expr *load, int along) {
    int64_t stride;
    const Expr *rest;
    return split_linear(tile->ir, load->args[0], tile->variables[along], &stride, &rest) &&
           stride == 1 && is_constant_value(indivisible_part(tile->ir, rest, MATRIX_SIDE), 0);
}

// Each eight lanes name the rows, as stored, of one tile. NULL if the operand does not allow it.
static const Stmt *load_matrix(const Tile *tile, const Matrix *matrix, const Map *shared) {
    Ir *ir = tile->ir;
    const Expr *load = matrix->value;
    if (load->op != OP_LOAD || !map_get(shared, load->buffer) || load->args[0]->flags & HAS_LOAD ||
        !is_constant_value(is_inside(tile, matrix->absent), true))
        return NULL;
    bool is_transposed = !has_aligned_rows(tile, load, matrix->minor);
    if (is_transposed && !has_aligned_rows(tile, load, matrix->major))
        return NULL;
    const Expr *row = lane_part(tile, 1, MATRIX_SIDE, 1, 0);
    const Expr *down = lane_part(tile, MATRIX_SIDE, matrix->tiles_down, MATRIX_SIDE, 0);
    const Expr *across = lane_part(tile, MATRIX_SIDE * matrix->tiles_down, 2, MATRIX_SIDE, 0);
    const Expr *exprs[] = {cell(ir, matrix, 0),
                           at(tile, load, matrix->major,
                              is_transposed ? down : index_add(ir, down, row), matrix->minor,
                              is_transposed ? index_add(ir, across, row) : across)};
    return make_stmt(
        ir, &(Stmt){.kind = STMT_WARP,
                    .exprs = exprs,
                    .expr_count = 2,
                    .warp.matrices = matrix->tiles,
                    .warp.operation = is_transposed ? WARP_LOAD_TRANSPOSED : WARP_LOAD_MATRIX});
}

static const Stmt *copy_elements(const Tile *tile, const Matrix *matrix, bool is_result) {
    Ir *ir = tile->ir;
    StmtList steps = {0};
    for (int i = 0; i < 2 * matrix->tiles; i++) {
        const Expr *own = cell(ir, matrix, i), *value = element_of(tile, matrix, matrix->value, i);
        const Stmt *copy = is_result ? make_store(ir, value, own) : make_store(ir, own, value);
        const Stmt *zero =
            is_result ? &empty_stmt : make_store(ir, own, make_constant(ir, own->type, 0));
        APPEND(
            ir->arena, &steps,
            make_if(ir, element_of(tile, matrix, is_inside(tile, matrix->absent), i), copy, zero));
    }
    return make_block(ir, steps);
}

const Stmt *expand_mma(Ir *ir, const Stmt *loops, const Expr *lane, const Map *shared) {
    Tile tile = {.ir = ir, .lane = lane};
    const Stmt *store = loops;
    for (int count = 0; store->kind != STMT_STORE; store = store->children[0]) {
        if (store->kind == STMT_IF) {
            APPEND(ir->arena, &tile.guards, store->exprs[0]);
        } else {
            tile.loops[count] = store;
            tile.variables[count++] = store->variable;
        }
    }
    const Expr *operands[2];
    if (!find_operands(ir, store, tile.variables, operands))
        fail(ir->arena, loops->where,
             "cannot tensorize with mma\n  note: in some tile, the product folds away");
    Matrix matrices[] = {{NULL, store->exprs[0], ROW, COLUMN, STEP, 2, 2},
                         {NULL, operands[0], ROW, STEP, COLUMN, 2, 4},
                         {NULL, operands[1], COLUMN, STEP, ROW, 1, 2}};
    static const char *const names[] = {"mma.c", "mma.a", "mma.b"};
    const Expr *firsts[3];
    const Stmt *body = &empty_stmt;
    for (int i = 0; i < 3; i++) {
        matrices[i].fragment = make_buffer(ir, (Buffer){.name = names[i],
                                                        .type = matrices[i].value->type,
                                                        .func = -1,
                                                        .address_slot = -1});
        firsts[i] = cell(ir, &matrices[i], 0);
        const Stmt *whole = i ? load_matrix(&tile, &matrices[i], shared) : NULL;
        body = make_pair(ir, body, whole ? whole : copy_elements(&tile, &matrices[i], false));
    }
    body = make_pair(ir, body,
                     make_stmt(ir, &(Stmt){.kind = STMT_WARP,
                                           .warp.operation = WARP_MMA,
                                           .exprs = firsts,
                                           .expr_count = 3}));
    body = make_pair(ir, body, copy_elements(&tile, &matrices[0], true));
    for (int i = 0; i < 3; i++) {
        const Expr *size = index_constant(ir, 2 * (int64_t)matrices[i].tiles);
        body = make_stmt(ir, &(Stmt){.kind = STMT_ALLOCATE,
                                     .buffer = matrices[i].fragment,
                                     .allocation.rank = 1,
                                     .exprs = &size,
                                     .expr_count = 1,
                                     .children = &body,
                                     .child_count = 1});
    }
    return body;
}
