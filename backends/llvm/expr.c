// Emits expressions, each shared node once. Indices that step by constants across the lanes are
// kept scalar for as long as possible, since vectors of 64-bit integers are slow.

#include "ir/narrow.h"
#include "runtime/workspace.h"
#include "llvm/device.h"
#include "llvm/integers.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_LANE_OFFSET = 1 << 28 };

bool find_lane_offsets(Codegen *cg, const Expr *index, const Expr **base, int64_t *offsets) {
    Ir *ir = cg->ir;
    const Expr *varying = index_constant(ir, 0);
    for (int i = 0; i < term_count(index); i++)
        if (term_atom(index, i)->flags & HAS_LANE)
            varying =
                index_combine(ir, varying, 1, term_atom(index, i), term_coefficient(index, i));
    if (varying->flags & (HAS_LOAD | HAS_CHECK))
        return false;

    bool is_linear = term_count(varying) == 1 && term_atom(varying, 0) == cg->lane;
    const Expr *first = substitute(ir, varying, cg->lane, index_constant(ir, 0));
    for (int lane = 0; lane < cg->lanes; lane++) {
        Wide offset = (Wide)term_coefficient(varying, 0) * lane;
        if (!is_linear) {
            const Expr *step =
                index_sub(ir, substitute(ir, varying, cg->lane, index_constant(ir, lane)), first);
            if (!is_constant(step))
                return false;
            offset = constant_term(step);
        }
        if (offset < -LARGEST_LANE_OFFSET || offset > LARGEST_LANE_OFFSET)
            return false;
        offsets[lane] = (int64_t)offset;
    }
    *base = index_add(ir, index_sub(ir, index, varying), first);
    return !((*base)->flags & HAS_LANE);
}

static LLVMValueRef emit_constant(const Codegen *cg, const Expr *e) {
    int bits = e->type == SCH_BOOL ? 1 : type_bits(e->type);
    LLVMValueRef value = LLVMConstInt(LLVMIntTypeInContext(cg->context, (unsigned)bits), e->value,
                                      is_signed(e->type));
    return LLVMConstBitCast(value, scalar_type(cg, e->type));
}

static LLVMValueRef emit_symbol(Codegen *cg, const Expr *e) {
    if (e->symbol->kind == SYMBOL_LANE) {
        int64_t numbers[MAX_MACHINE_LANES];
        for (int lane = 0; lane < cg->lanes; lane++)
            numbers[lane] = lane;
        return constant_vector(cg, cg->i64, numbers);
    }
    if (e->symbol->kind == SYMBOL_GPU_INDEX)
        return cg->device->gpu_index(cg, e->symbol);
    if (e->symbol->kind == SYMBOL_VARIABLE)
        return bound_value(cg, e, cg->i64);
    LLVMValueRef value = map_get(&cg->routine->arguments, e);
    if (!value) {
        value = read_slot(cg, e->symbol->slot, memory_type(cg, e->type));
        LLVMSetValueName2(value, e->symbol->name, strlen(e->symbol->name));
        map_put(cg->ir->arena, &cg->routine->arguments, e, value);
    }
    return LLVMBuildTruncOrBitCast(cg->builder, value, scalar_type(cg, e->type), "");
}

// The terms are sorted by depth, so each partial sum can be hoisted as far as it will go.
static LLVMValueRef emit_sum(Codegen *cg, const Expr *e) {
    Ir *ir = cg->ir;
    int last = e->count - 1;
    const Expr *term = constant_term(e) ? index_constant(ir, constant_term(e)) : e->args[last];
    int64_t coefficient = constant_term(e) ? 1 : e->coefficients[last];
    Expr shape = *e;
    shape.value = 0;
    shape.count -= !constant_term(e);
    const Expr *rest = shape.count == 0                              ? NULL
                       : shape.count == 1 && e->coefficients[0] == 1 ? e->args[0]
                                                                     : intern(ir, &shape);
    LLVMValueRef sum = rest ? emit_expr(cg, rest) : NULL, value = emit_expr(cg, term);
    if (coefficient != 1)
        value = LLVMBuildMul(cg->builder, value, constant_like(value, coefficient), "");
    if (!sum)
        return value;
    if (e->flags & HAS_LANE) {
        sum = broadcast(cg, sum);
        value = broadcast(cg, value);
    }
    return LLVMBuildAdd(cg->builder, sum, value, "");
}

// base + offsets, in 32-bit lanes; `base` is known to fit.
static LLVMValueRef narrow_lanes(const Codegen *cg, LLVMValueRef base, const int64_t *offsets) {
    LLVMValueRef narrow = broadcast(cg, LLVMBuildTrunc(cg->builder, base, cg->i32, ""));
    return LLVMBuildAdd(cg->builder, narrow, constant_vector(cg, cg->i32, offsets), "");
}

static LLVMValueRef near_zero(const Codegen *cg, LLVMValueRef base) {
    base = call_simple_intrinsic(
        cg, "llvm.smax",
        (LLVMValueRef[]){base, constant_i64(cg, -4 * (int64_t)LARGEST_LANE_OFFSET)}, 2);
    return call_simple_intrinsic(
        cg, "llvm.smin", (LLVMValueRef[]){base, constant_i64(cg, 4 * (int64_t)LARGEST_LANE_OFFSET)},
        2);
}

// Only the sign of the difference matters, so it can be clamped to 32 bits.
static LLVMValueRef compare_lanes(Codegen *cg, const Expr *e) {
    const Expr *base, *gap = index_sub(cg->ir, e->args[0], e->args[1]);
    int64_t offsets[MAX_MACHINE_LANES];
    if (gap->flags & HAS_WILD_INDEX || !(gap->flags & HAS_LANE) || e->flags & HAS_CHECK ||
        !find_lane_offsets(cg, gap, &base, offsets))
        return NULL;
    LLVMValueRef lanes = narrow_lanes(cg, near_zero(cg, emit_expr(cg, base)), offsets);
    return emit_operator(cg, e, (LLVMValueRef[]){lanes, constant_like(lanes, 0)});
}

// A coordinate nearly always fits in 32 bits, and converts in one instruction when it does. But the
// test for that would keep all that follows in the loop, so one that the loop leaves alone has
// none.
static LLVMValueRef convert_lanes(Codegen *cg, const Expr *e) {
    const Expr *base, *index = e->args[0];
    int64_t offsets[MAX_MACHINE_LANES];
    if (!find_lane_offsets(cg, index, &base, offsets) || base->depth < cg->routine->loop_depth)
        return NULL;
    // Without their constants, neighbouring vectors share the test and the broadcast.
    int64_t constant =
        llabs(constant_term(base) / 2) < LARGEST_LANE_OFFSET ? constant_term(base) : 0;
    base = index_offset(cg->ir, base, -constant);
    for (int lane = 0; lane < cg->lanes; lane++)
        offsets[lane] += constant;
    const int64_t farthest = 4 * (int64_t)LARGEST_LANE_OFFSET;
    LLVMBuilderRef builder = cg->builder;
    LLVMValueRef first = emit_expr(cg, base), lanes = narrow_lanes(cg, first, offsets);
    LLVMTypeRef type = shaped_like(scalar_type(cg, e->type), lanes);
    LLVMBasicBlockRef blocks[] = {new_block(cg, "far"), NULL}, done = new_block(cg, "converted");
    LLVMValueRef shifted = LLVMBuildAdd(builder, first, constant_i64(cg, farthest), "");
    branch_on_failure(
        cg, LLVMBuildICmp(builder, LLVMIntUGE, shifted, constant_i64(cg, 2 * farthest), ""),
        blocks[0]);
    blocks[1] = LLVMGetInsertBlock(builder);
    LLVMValueRef values[] = {NULL, LLVMBuildSIToFP(builder, lanes, type, "")};
    LLVMBuildBr(builder, done);

    LLVMPositionBuilderAtEnd(builder, blocks[0]);
    LLVMValueRef wide =
        LLVMBuildAdd(builder, broadcast(cg, first), constant_vector(cg, cg->i64, offsets), "");
    values[0] = LLVMBuildSIToFP(builder, wide, type, "");
    LLVMBuildBr(builder, done);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMValueRef result = LLVMBuildPhi(builder, type, "");
    LLVMAddIncoming(result, values, blocks, 2);
    return result;
}

// Leaves the function if any lane that is on has a value outside lo..hi.
static void emit_check(Codegen *cg, const Expr *e, LLVMValueRef *args) {
    LLVMBuilderRef builder = cg->builder;
    LLVMIntPredicate less = is_signed(e->type) ? LLVMIntSLT : LLVMIntULT;
    LLVMValueRef is_below = LLVMBuildICmp(builder, less, args[0], args[1], "");
    LLVMValueRef outside =
        LLVMBuildOr(builder, is_below, LLVMBuildICmp(builder, less, args[2], args[0], ""), "");
    bool is_vector = e->flags & HAS_LANE;
    if (is_vector)
        outside = mask_bits(cg, cg->mask ? LLVMBuildSelect(builder, cg->mask, outside,
                                                           constant_like(outside, 0), "")
                                         : outside);

    LLVMBasicBlockRef report = new_block(cg, "check_failed");
    branch_on_failure(cg, LLVMBuildIsNotNull(builder, outside, ""), report);
    LLVMBasicBlockRef next = LLVMGetInsertBlock(builder);
    LLVMPositionBuilderAtEnd(builder, report);
    LLVMValueRef values[] = {cg->device ? NULL : constant_string(cg, e->origin), NULL, NULL, NULL,
                             constant_i32(cg, is_unsigned(e->type))};
    LLVMValueRef no = LLVMConstNull(scalar_type(cg, SCH_BOOL));
    LLVMValueRef lane =
        is_vector ? call_simple_intrinsic(cg, "llvm.cttz", (LLVMValueRef[]){outside, no}, 2) : NULL;
    for (int i = 0; i < 3; i++) {
        LLVMValueRef value =
            is_vector ? LLVMBuildExtractElement(builder, args[i], lane, "") : args[i];
        values[i + 1] = LLVMBuildIntCast2(builder, value, cg->i64, is_signed(e->type), "");
    }
    if (cg->device)
        cg->device->report_check(cg, e->origin, values + 1);
    else
        call_service(cg, offsetof(Services, check_failed), LLVMVoidTypeInContext(cg->context),
                     values, COUNT(values));
    LLVMBuildBr(builder, cg->device ? next : cg->routine->failure);
    LLVMPositionBuilderAtEnd(builder, next);
}

Aside step_aside(Codegen *cg) {
    Routine *routine = cg->routine;
    Aside before = {routine->value_keys.count, routine->is_aside, routine->siblings};
    routine->is_aside = true;
    routine->siblings = (Map){0};
    return before;
}

void step_back(Codegen *cg, Aside before) {
    cg->routine->siblings = before.siblings;
    cg->routine->is_aside = before.was_aside;
    forget_since(cg, before.known);
}

static LLVMValueRef emit_aside(Codegen *cg, const Expr *e) {
    Aside aside = step_aside(cg);
    LLVMValueRef value = emit_expr(cg, e);
    step_back(cg, aside);
    return value;
}

// A guard that varies narrows the mask. A load that is the same in every lane is not masked, so it
// is behind a branch, as is one whose guard is the same in all.
static LLVMValueRef emit_guarded(Codegen *cg, const Expr *e) {
    LLVMBuilderRef builder = cg->builder;
    const Expr *guard = e->args[0], *load = e->args[1];
    LLVMValueRef condition = LLVMBuildFreeze(builder, emit_expr(cg, guard), "");
    LLVMValueRef outer_mask = cg->mask;
    if (guard->flags & HAS_LANE) {
        cg->mask = outer_mask ? LLVMBuildAnd(builder, outer_mask, condition, "") : condition;
        if (load->flags & HAS_LANE) {
            LLVMValueRef value = emit_aside(cg, load);
            cg->mask = outer_mask;
            return value;
        }
        condition = LLVMBuildIsNotNull(builder, mask_bits(cg, cg->mask), "");
    }
    LLVMBasicBlockRef blocks[] = {new_block(cg, "guarded"), LLVMGetInsertBlock(builder)},
                      done = new_block(cg, "loaded");
    LLVMBuildCondBr(builder, condition, blocks[0], done);
    LLVMPositionBuilderAtEnd(builder, blocks[0]);
    LLVMValueRef value = emit_aside(cg, load);
    cg->mask = outer_mask;
    blocks[0] = LLVMGetInsertBlock(builder);
    LLVMBuildBr(builder, done);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMValueRef result = LLVMBuildPhi(builder, LLVMTypeOf(value), "");
    LLVMAddIncoming(result, (LLVMValueRef[]){value, LLVMConstNull(LLVMTypeOf(value))}, blocks, 2);
    return e->flags & HAS_LANE ? broadcast(cg, result) : result;
}

// The rare side is computed only if some lane takes it.
static LLVMValueRef emit_rare_select(Codegen *cg, const Expr *e) {
    bool is_vector = e->flags & HAS_LANE;
    LLVMValueRef condition = emit_expr(cg, e->args[0]), usual = emit_expr(cg, e->args[2]);
    usual = is_vector ? broadcast(cg, usual) : usual;
    RarePath path = begin_rare_path(cg, condition);
    LLVMValueRef rare = emit_aside(cg, e->args[1]);
    rare =
        LLVMBuildSelect(cg->builder, condition, is_vector ? broadcast(cg, rare) : rare, usual, "");
    return end_rare_path(cg, path, rare, usual);
}

// For an operator on indices that vary among the lanes; NULL if it needs all 64 bits.
static LLVMValueRef use_narrow_lanes(Codegen *cg, const Expr *e) {
    Ir *ir = cg->ir;
    const Expr *a = e->args[0], *narrowed = e;
    if (is_comparison(e->op)) {
        LLVMValueRef compared = compare_lanes(cg, e);
        if (compared || !fits_in_32_bits(a) || !fits_in_32_bits(e->args[1]))
            return compared;
        const Expr *first = narrow_index(ir, a);
        narrowed = make_binary(ir, e->op, first, narrow_index(ir, e->args[1]));
    } else if (e->op == OP_CAST &&
               (fits_in_32_bits(a) || (is_integer(e->type) && type_bits(e->type) <= 32))) {
        const Expr *narrow = narrow_index(ir, a);
        narrowed =
            narrow->op == OP_CAST && narrow->args[0] == a ? e : make_cast(ir, e->type, narrow);
    } else if (e->op == OP_CAST && is_float(e->type)) {
        return convert_lanes(cg, e);
    }
    return narrowed == e ? NULL : broadcast(cg, emit_expr(cg, narrowed));
}

static LLVMValueRef emit_new(Codegen *cg, const Expr *e) {
    if (e->op == OP_LOAD)
        return emit_load(cg, e);
    if (e->op == OP_GUARDED)
        return emit_guarded(cg, e);
    if (e->op == OP_CALL)
        return emit_c_call(cg, e);
    if (is_math_function(e->op) && !cg->device)
        return emit_math_call(cg, e);
    if (e->op == OP_TRACE)
        return emit_trace(cg, e);
    if (e->op == OP_TABLE)
        return emit_table_entry(cg, e);
    if (e->op == OP_LOOKUP)
        return emit_lookup(cg, e);
    if (e->op == OP_SUM)
        return emit_sum(cg, e);
    if (is_dot_product(e->op))
        return emit_dot_product(cg, e);
    if (is_rare_select(e))
        return emit_rare_select(cg, e);

    LLVMValueRef shortcut =
        e->flags & HAS_LANE && e->args[0]->type == TYPE_INDEX ? use_narrow_lanes(cg, e) : NULL;
    shortcut = shortcut ? shortcut : emit_rounding_cast(cg, e);
    shortcut = shortcut ? shortcut : emit_colour_as_float(cg, e);
    shortcut = shortcut ? shortcut : emit_dot_step(cg, e);
    shortcut = shortcut ? shortcut : emit_narrowed(cg, e);
    if (shortcut)
        return shortcut;

    LLVMValueRef args[3] = {0};
    for (int i = 0; i < e->count; i++) {
        args[i] = emit_expr(cg, e->args[i]);
        args[i] = e->flags & HAS_LANE ? broadcast(cg, args[i]) : args[i];
    }
    if (e->op == OP_CHECKED)
        emit_check(cg, e, args);
    shortcut = cg->device ? cg->device->arithmetic(cg, e, args) : NULL;
    return shortcut ? shortcut : emit_operator(cg, e, args);
}

LLVMValueRef recall(const Codegen *cg, const Expr *e) {
    LLVMValueRef value = map_get(&cg->routine->fleeting, e);
    return value ? value : map_get(&cg->routine->values, e);
}

void note_value(Codegen *cg, const Expr *e, LLVMValueRef value) {
    if (e->flags & HAS_MUTABLE_LOAD && !cg->routine->is_aside)
        map_put(cg->ir->arena, &cg->routine->fleeting, e, value);
    else
        remember(cg, e, value);
}

LLVMValueRef emit_expr(Codegen *cg, const Expr *e) {
    if (is_constant(e))
        return emit_constant(cg, e);
    LLVMValueRef value = recall(cg, e);
    if (!value) {
        value = e->op == OP_SYMBOL ? emit_symbol(cg, e) : emit_new(cg, e);
        note_value(cg, e, value);
    }
    return value;
}
