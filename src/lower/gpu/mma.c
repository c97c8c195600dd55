// Carries out tensorize with mma.
//
//     tensorized m in 0..16, n in 0..8, k in 0..16:         a(0..8) = this lane's part of A
//       C(m, n) += f32(A(m, k)) * f32(B(k, n))        =>    b(0..4) = of B;  c(0..4) = of C
//                                                           mma c, a, b;  C = c(0..4)
//
// An operand may be any expression, and is 0 where a guard excludes it. One that is an aligned tile
// of shared memory comes by ldmatrix, even at an edge. The copies of C cost nothing when it is in
// registers.

#include "lower/gpu/tile.h"

enum { MATRIX_SIDE = 8 };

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

// Which of a tile's guards to take.
typedef enum GuardKinds {
    GUARDS_OF_TERMS = 1,   // those that vary along the sum
    GUARDS_OF_RESULTS = 2, // the others, unless they only guard padding
    GUARDS_OF_PADDING = 4,
    ALL_GUARDS = 7,
} GuardKinds;

static GuardKinds kind_of(const Tile *tile, const Stmt *guard) {
    return uses(tile->ir, guard->exprs[0], tile->variables[STEP]) ? GUARDS_OF_TERMS
           : guard->branch.guards_padding                         ? GUARDS_OF_PADDING
                                                                  : GUARDS_OF_RESULTS;
}

// For the matrix that does not vary with the loop `absent`.
static const Expr *is_inside(const Tile *tile, int absent, GuardKinds kinds) {
    const Expr *all = make_bool(tile->ir, true);
    for (int i = 0; i < tile->guards.count; i++)
        if (kind_of(tile, tile->guards.items[i]) & kinds)
            all = make_binary(tile->ir, OP_AND, all,
                              for_some(tile, tile->guards.items[i]->exprs[0], absent));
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
    // An unrolled loop's variable, if the fragment has room for two of its iterations; or NULL.
    const Expr *paired;
} Matrix;

static int fragment_size(const Matrix *matrix) {
    return 2 * matrix->tiles * (matrix->paired ? 2 : 1);
}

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

static bool is_shared(const Tile *tile, const Expr *load) {
    const Stmt *allocation = load->op == OP_LOAD ? map_get(tile->allocations, load->buffer) : NULL;
    return allocation && allocation->allocation.memory == SCH_MEMORY_SHARED &&
           !(load->args[0]->flags & HAS_LOAD);
}

// Whether all that the tile's loops would read of it, with no guards, is in its allocation.
static bool is_safe_unguarded(const Tile *tile, const Expr *load) {
    const Expr *size = allocated_elements(tile->ir, map_get(tile->allocations, load->buffer));
    return load->args[0]->range.lo >= 0 && load->args[0]->range.hi < size->range.lo;
}

// `e` in the first or the second iteration of the present pair.
static const Expr *in_pair(Ir *ir, const Matrix *matrix, const Expr *e, const Expr *which) {
    if (!matrix->paired)
        return e;
    const Expr *first = index_scale(ir, index_div(ir, matrix->paired, index_constant(ir, 2)), 2);
    return substitute(ir, e, matrix->paired, index_add(ir, first, which));
}

// B fills only half of an ldmatrix, so one can serve two iterations of an unrolled loop. Each then
// has the same instruction, and LLVM keeps the first.
static const Expr *loop_to_pair(const Tile *tile, const Expr *load) {
    for (int i = tile->unrolled.count; is_safe_unguarded(tile, load) && i-- > 0;) {
        const Stmt *loop = tile->unrolled.items[i];
        int64_t stride;
        const Expr *rest;
        if (constant_extent(loop) % 2 == 0 &&
            split_linear(tile->ir, load->args[0], loop->variable, &stride, &rest) && stride)
            return loop->variable;
    }
    return NULL;
}

// Each eight lanes name the rows, as stored, of one tile. NULL if the operand does not allow it.
// What lies beyond the last row or column affects only results that are not kept.
static const Stmt *load_matrix(const Tile *tile, Matrix *matrix) {
    Ir *ir = tile->ir;
    const Expr *load = matrix->value;
    if (!is_shared(tile, load) ||
        !(is_constant_value(is_inside(tile, matrix->absent, ALL_GUARDS), true) ||
          is_safe_unguarded(tile, load)))
        return NULL;
    bool is_transposed = !has_aligned_rows(tile, load, matrix->minor);
    if (is_transposed && !has_aligned_rows(tile, load, matrix->major))
        return NULL;
    const Expr *row = lane_part(tile, 1, MATRIX_SIDE, 1, 0);
    const Expr *down = lane_part(tile, MATRIX_SIDE, matrix->tiles_down, MATRIX_SIDE, 0);
    const Expr *across = lane_part(tile, MATRIX_SIDE * matrix->tiles_down, 2, MATRIX_SIDE, 0);
    matrix->paired = matrix->tiles == 2 ? loop_to_pair(tile, load) : NULL;
    load = at(tile, load, matrix->major, is_transposed ? down : index_add(ir, down, row),
              matrix->minor, is_transposed ? index_add(ir, across, row) : across);
    ExprList exprs = {0};
    APPEND(ir->arena, &exprs, cell(ir, matrix, 0));
    APPEND(ir->arena, &exprs, in_pair(ir, matrix, load, lane_part(tile, 2 * MATRIX_SIDE, 2, 1, 0)));
    const Expr *is_term = is_inside(tile, matrix->absent, GUARDS_OF_TERMS);
    for (int i = 0; i < fragment_size(matrix) && !is_constant_value(is_term, true); i++)
        APPEND(ir->arena, &exprs, element_of(tile, matrix, is_term, i % (2 * matrix->tiles)));
    return make_stmt(
        ir, &(Stmt){.kind = STMT_WARP,
                    .exprs = exprs.items,
                    .expr_count = exprs.count,
                    .warp.matrices = fragment_size(matrix) / 2,
                    .warp.operation = is_transposed ? WARP_LOAD_TRANSPOSED : WARP_LOAD_MATRIX});
}

// The operand, or 0 where `inside` fails, without a branch. NULL if it must not be read there.
static const Expr *masked_operand(const Tile *tile, const Expr *operand, const Expr *inside) {
    Ir *ir = tile->ir;
    if (is_constant_value(inside, true))
        return operand;
    const Expr *load = without_casts(operand);
    const Stmt *allocation = load->op == OP_LOAD ? map_get(tile->allocations, load->buffer) : NULL;
    if (!allocation || !allocation->allocation.is_spread || !is_safe_unguarded(tile, load))
        return NULL;
    const Expr *wide = operand->op == OP_CAST ? operand->args[0] : operand;
    return make_cast(ir, operand->type,
                     make_select(ir, inside, wide, make_constant(ir, wide->type, 0)));
}

// As vectors of two, which are converted and loaded together.
static const Stmt *fill_pairs(const Tile *tile, const Matrix *matrix, const Expr *value) {
    Ir *ir = tile->ir;
    const Expr *half = make_variable(ir, "half", LANE_DEPTH, (Interval){0, 1});
    const Expr *minor = tile->variables[matrix->minor];
    value = substitute(ir, value, minor, index_add(ir, minor, half));
    StmtList steps = {0};
    for (int first = 0; first < 2 * matrix->tiles; first += 2) {
        const Expr *index = index_offset(ir, half, first);
        const Stmt *store = make_store(ir, make_load(ir, matrix->fragment, &index, 1),
                                       element_of(tile, matrix, value, first));
        APPEND(ir->arena, &steps,
               make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, half, index_constant(ir, 0),
                         index_constant(ir, 2), store));
    }
    return make_block(ir, steps);
}

static const Stmt *copy_elements(const Tile *tile, const Matrix *matrix, bool is_result) {
    Ir *ir = tile->ir;
    const Expr *inside =
        is_inside(tile, matrix->absent, matrix->absent == STEP ? GUARDS_OF_RESULTS : ALL_GUARDS);
    const Expr *operand =
        matrix->absent == STEP ? NULL : masked_operand(tile, matrix->value, inside);
    if (operand)
        return fill_pairs(tile, matrix, operand);
    StmtList steps = {0};
    for (int i = 0; i < 2 * matrix->tiles; i++) {
        const Expr *own = cell(ir, matrix, i), *value = element_of(tile, matrix, matrix->value, i);
        const Stmt *copy = is_result ? make_store(ir, value, own) : make_store(ir, own, value);
        const Stmt *zero =
            is_result ? &empty_stmt : make_store(ir, own, make_constant(ir, own->type, 0));
        APPEND(ir->arena, &steps, make_if(ir, element_of(tile, matrix, inside, i), copy, zero));
    }
    return make_block(ir, steps);
}

// The first cell of the present iteration.
static const Expr *first_cell(Ir *ir, const Matrix *matrix) {
    if (!matrix->paired)
        return cell(ir, matrix, 0);
    const Expr *index = index_scale(ir, index_mod(ir, matrix->paired, index_constant(ir, 2)),
                                    2 * (int64_t)matrix->tiles);
    return make_load(ir, matrix->fragment, &index, 1);
}

static Tile find_tile(Ir *ir, const Stmt *loops, const Expr *thread, const Map *allocations) {
    Tile tile = {.ir = ir,
                 .lane = index_mod(ir, thread, index_constant(ir, MMA_LANES)),
                 .store = loops,
                 .allocations = allocations};
    for (int count = 0; tile.store->kind != STMT_STORE; tile.store = tile.store->children[0]) {
        if (tile.store->kind == STMT_IF) {
            APPEND(ir->arena, &tile.guards, tile.store);
        } else {
            tile.loops[count] = tile.store;
            tile.variables[count++] = tile.store->variable;
        }
    }
    if (!find_operands(ir, tile.store, tile.variables, tile.operands))
        fail(ir->arena, loops->where,
             "cannot tensorize with %s\n  note: in some tile, the product folds away",
             instruction_name(loops->loop.instruction));
    return tile;
}

const Stmt *expand_mma(Ir *ir, const Stmt *loops, const Expr *thread, const Map *allocations,
                       StmtList unrolled) {
    Tile tile = find_tile(ir, loops, thread, allocations);
    tile.unrolled = unrolled;
    Matrix matrices[] = {{NULL, tile.store->exprs[0], ROW, COLUMN, STEP, 2, 2, NULL},
                         {NULL, tile.operands[0], ROW, STEP, COLUMN, 2, 4, NULL},
                         {NULL, tile.operands[1], COLUMN, STEP, ROW, 1, 2, NULL}};
    static const char *const names[] = {"mma.c", "mma.a", "mma.b"};
    const Expr *firsts[3];
    const Stmt *body = &empty_stmt;
    for (int i = 0; i < 3; i++) {
        matrices[i].fragment = make_buffer(ir, (Buffer){.name = names[i],
                                                        .type = matrices[i].value->type,
                                                        .func = -1,
                                                        .address_slot = -1});
        const Stmt *whole = i ? load_matrix(&tile, &matrices[i]) : NULL;
        body = make_pair(ir, body, whole ? whole : copy_elements(&tile, &matrices[i], false));
        firsts[i] = first_cell(ir, &matrices[i]);
    }
    body = make_pair(ir, body,
                     make_stmt(ir, &(Stmt){.kind = STMT_WARP,
                                           .warp.operation = WARP_MMA,
                                           .exprs = firsts,
                                           .expr_count = 3}));
    body = make_pair(ir, body, copy_elements(&tile, &matrices[0], true));
    for (int i = 0; i < 3; i++) {
        const Expr *size = index_constant(ir, fragment_size(&matrices[i]));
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
