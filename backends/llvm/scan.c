// Scans along the lanes of a vector, in as many steps as the lane count has bits.

#include "llvm/access.h"

static LLVMValueRef combine(Codegen *cg, Op op, const Expr *term, LLVMValueRef a, LLVMValueRef b) {
    const Expr *operands[] = {term, term};
    return emit_operator(cg, &(Expr){.op = op, .type = term->type, .args = operands, .count = 2},
                         (LLVMValueRef[]){a, b});
}

void emit_scan(Codegen *cg, const Stmt *store) {
    const Expr *term = store->exprs[1], *carried = store->exprs[2];
    Op op = store->store.scanned;
    LLVMValueRef sums = broadcast(cg, emit_expr(cg, term));
    // The first lanes have no partner. Where combining a value with itself leaves it, they do that.
    bool needs_zeros = op == OP_ADD || op == OP_XOR;
    for (int step = 1; step < cg->lanes; step *= 2) {
        int64_t picks[MAX_MACHINE_LANES];
        for (int lane = 0; lane < cg->lanes; lane++)
            picks[lane] = lane >= step  ? lane - step
                          : needs_zeros ? 2 * cg->lanes - step + lane
                                        : lane;
        sums = combine(cg, op, term, sums,
                       shuffle(cg, sums, LLVMConstNull(LLVMTypeOf(sums)), picks, cg->lanes));
    }
    LLVMValueRef before = emit_expr(cg, carried);
    LLVMValueRef total =
        LLVMBuildExtractElement(cg->builder, sums, constant_i32(cg, cg->lanes - 1), "");
    Access row = locate_access(cg, store->exprs[0]), cell = locate_access(cg, carried);
    plain_store(cg, &row, address_of(cg, &row, row.lowest),
                combine(cg, op, term, sums, broadcast(cg, before)));
    plain_store(cg, &cell, address_of(cg, &cell, cell.index), combine(cg, op, term, before, total));
}
