// Emits reads of tables, which are constants of the module, and of buffers that are as small. Lanes
// that are off, and arms of a select that are not taken, may have any position.

#include "llvm/device.h"

// Each end is repeated this often, so that a row of lanes needs only its first clamped.
enum { MARGIN = MAX_MACHINE_LANES };
enum { GPU_GLOBAL_MEMORY = 1 }; // an address space

static LLVMValueRef table_address(Codegen *cg, const Table *table) {
    LLVMValueRef address = map_get(&cg->tables, table);
    if (address)
        return address;
    LLVMTypeRef element = LLVMIntTypeInContext(cg->context, (unsigned)type_bits(table->type));
    int count = table->count + 2 * MARGIN;
    LLVMValueRef *entries = NEW_ARRAY(cg->ir->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        entries[i] = LLVMConstInt(element, table_entry(table, i - MARGIN), is_signed(table->type));
    LLVMValueRef contents = LLVMConstArray2(element, entries, (uint64_t)count);
    LLVMValueRef global = LLVMAddGlobalInAddressSpace(cg->module, LLVMTypeOf(contents), "table",
                                                      cg->device ? GPU_GLOBAL_MEMORY : 0);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMValueRef first = constant_i64(cg, MARGIN);
    address = LLVMConstGEP2(element, global, &first, 1);
    map_put(cg->ir->arena, &cg->tables, table, address);
    return address;
}

static const Expr *clamped(Ir *ir, const Expr *position, int64_t lo, int64_t hi) {
    return index_min(ir, index_max(ir, position, index_constant(ir, lo)), index_constant(ir, hi));
}

// `count` is 0 for a scalar.
static LLVMValueRef load_entries(Codegen *cg, const Table *table, LLVMValueRef position,
                                 int count) {
    LLVMTypeRef element = memory_type(cg, table->type);
    LLVMValueRef address =
        LLVMBuildGEP2(cg->builder, element, table_address(cg, table), &position, 1, "");
    LLVMValueRef value = LLVMBuildLoad2(
        cg->builder, count ? LLVMVectorType(element, (unsigned)count) : element, address, "");
    LLVMSetAlignment(value, (unsigned)sch_type_size(table->type));
    return value;
}

// The position of the first lane, if the others follow it; or NULL.
static const Expr *start_of_row(Codegen *cg, const Expr *position) {
    int64_t offsets[MAX_MACHINE_LANES];
    const Expr *first;
    bool is_row = find_lane_offsets(cg, position, &first, offsets);
    for (int lane = 0; is_row && lane < cg->lanes; lane++)
        is_row = offsets[lane] == lane;
    return is_row ? first : NULL;
}

// Whether each lane's position is in the table, and at the same one of a row's two entries.
static bool reads_column_of_pairs(const Codegen *cg, const Table *table, const Expr *position) {
    bool is_column = position->op == OP_SUM && position->range.lo >= 0 &&
                     position->range.hi < table->count && type_bits(table->type) >= 32 &&
                     cg->lanes % 2 == 0;
    for (int i = 0; is_column && i < term_count(position); i++)
        is_column = term_coefficient(position, i) % 2 == 0;
    return is_column;
}

// Loads whole rows, which LLVM then shares with a read of the other column.
static LLVMValueRef load_column(Codegen *cg, const Table *table, const Expr *position) {
    int column = (int)(constant_term(position) & 1);
    const Expr *start = index_offset(cg->ir, position, -column);
    LLVMValueRef columns[2], rows[MAX_MACHINE_LANES];
    for (int half = 0; half < 2; half++) {
        for (int lane = half; lane < cg->lanes; lane += 2)
            rows[lane / 2] = load_entries(cg, table, lane_value(cg, start, lane), 2);
        columns[half] = concatenate(cg, rows, cg->lanes / 2);
    }
    transpose_blocks(cg, columns, 2);
    return columns[column];
}

static LLVMValueRef load_lanes(Codegen *cg, const Table *table, const Expr *position) {
    Ir *ir = cg->ir;
    const Expr *first = start_of_row(cg, position);
    if (first)
        return load_entries(cg, table, emit_expr(cg, clamped(ir, first, -MARGIN, table->count)),
                            cg->lanes);
    bool is_small = table->count <= longest_permuted_table(&cg->target, type_bits(table->type));
    if (!is_small && reads_column_of_pairs(cg, table, position))
        return load_column(cg, table, position);
    position = clamped(ir, position, 0, table->count - 1);
    if (is_small) {
        Access entries = {.element = memory_type(cg, table->type)};
        return permute_entries(cg, &entries, table_address(cg, table), table->count, position);
    }
    const Expr *narrow = make_cast(ir, SCH_I32, position);
    LLVMValueRef positions = broadcast(cg, emit_expr(cg, narrow));
    LLVMValueRef result = LLVMGetPoison(shaped_like(memory_type(cg, table->type), positions));
    for (int lane = 0; lane < cg->lanes; lane++) {
        LLVMValueRef number = constant_i32(cg, lane);
        LLVMValueRef own = LLVMBuildExtractElement(cg->builder, positions, number, "");
        result = LLVMBuildInsertElement(cg->builder, result, load_entries(cg, table, own, 0),
                                        number, "");
    }
    return result;
}

LLVMValueRef emit_table_entry(Codegen *cg, const Expr *e) {
    const Table *table = e->table;
    LLVMValueRef value =
        e->flags & HAS_LANE
            ? load_lanes(cg, table, e->args[0])
            : load_entries(cg, table,
                           emit_expr(cg, clamped(cg->ir, e->args[0], 0, table->count - 1)), 0);
    return e->type == SCH_BOOL ? LLVMBuildIsNotNull(cg->builder, value, "") : value;
}

LLVMValueRef emit_lookup(Codegen *cg, const Expr *e) {
    const Expr *first = e->args[0], *position = e->args[1];
    if (!(position->flags & HAS_LANE)) {
        position = clamped(cg->ir, position, 0, (int64_t)e->value - 1);
        const Expr *index = index_add(cg->ir, first->args[0], position);
        return emit_expr(cg, make_load(cg->ir, first->buffer, &index, 1));
    }
    Access entries = locate_access(cg, first);
    LLVMValueRef value = permute_entries(cg, &entries, address_of(cg, &entries, entries.index),
                                         (int)e->value, position);
    return e->type == SCH_BOOL ? LLVMBuildIsNotNull(cg->builder, value, "") : value;
}
