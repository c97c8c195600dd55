// Proves that a Func which is computed in one consumer's loops, and kept, has by then all that its
// later readers need.
//
//     for k: e(k) = exp(a(k)); s() += e(k)
//     for x: out(x) = e(x) / s()              needs 0..N to lie in the range of k

#include "lower/nest/tree.h"

void refuse_keeping(Lowering *lw, const Function *function, const char *note, const char *help) {
    const Directive *place = function_plan(lw->plan, function)->compute;
    fail(lw->ir->arena, place->where,
         "cannot compute '%s' in '%s' and keep it for other consumers\n  note: %s\n  help: %s",
         function->name, place->consumer.func, note,
         help ? help : "compute it at a loop around all its consumers, or use clone_in");
}

// Whether the read touches a whole box: each index follows at most one variable, in steps of 1, and
// no two follow the same.
static bool fills_box(Ir *ir, const Stage *stage, Read read) {
    VariableSet taken = 0;
    for (int d = 0; d < read.load->count; d++) {
        const Expr *index = read.load->args[d], *rest;
        VariableSet used = variables_in(ir, stage, index);
        int64_t step = 1;
        if (index->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX) || used & (used - 1) ||
            used & taken ||
            (used && !split_linear(ir, index, stage->variables.items[__builtin_ctzll(used)].symbol,
                                   &step, &rest)) ||
            (step != 1 && step != -1))
            return false;
        taken |= used;
    }
    return !read.guard;
}

static bool is_shifted_copy(Ir *ir, const Expr *a, const Expr *b) {
    for (int d = 0; d < a->count; d++)
        if (!is_constant(index_sub(ir, a->args[d], b->args[d])))
            return false;
    return true;
}

// An iteration computes the box around its reads, so those of a stencil fill one box together.
static const Bounds *computed_box(Ir *ir, const Stage *stage, Region region, ReadList reads,
                                  const Expr *first) {
    BoundsQuery query = stage_query(ir, stage, region.bounds, stage->variables.count);
    Bounds *box = NEW_ARRAY(ir->arena, Bounds, first->count);
    for (int d = 0; d < first->count; d++) {
        box[d] = bounds_of(&query, first->args[d], NULL);
        for (int i = 0; i < reads.count; i++) {
            const Expr *other = reads.items[i].load;
            if (other->buffer->func != first->buffer->func || reads.items[i].guard ||
                !is_shifted_copy(ir, first, other))
                continue;
            Bounds more = bounds_of(&query, other->args[d], NULL);
            box[d] = (Bounds){index_min(ir, box[d].lo, more.lo), index_max(ir, box[d].hi, more.hi)};
        }
    }
    return box;
}

static bool proves_order(Lowering *lw, const Expr *a, const Expr *b) {
    return a && b && prove_at_most(&lw->facts, without_lets(lw, a), without_lets(lw, b));
}

static bool surely_runs(Lowering *lw, const Stage *stage, Region region) {
    for (int v = 0; v < stage->variables.count; v++)
        if (is_dependent(&stage->variables.items[v]) ||
            !proves_order(lw, region.bounds[v].lo, region.bounds[v].hi))
            return false;
    return !stage->guards.count && !stage_plan(lw->plan, (Stage *)stage)->margins.count &&
           !stage->has_narrowed_footprints &&
           is_constant_value(simplify(&lw->facts, without_lets(lw, region.is_live)), true);
}

static bool computes_all(const Regions *regions, const Kept *kept, const Bounds *needed) {
    Lowering *lw = regions->lw;
    Region region = stage_region(regions, kept->consumer);
    ReadList reads = surely_runs(lw, kept->consumer, region) ? stage_reads(lw->ir, kept->consumer)
                                                             : (ReadList){0};
    for (int i = 0; i < reads.count; i++) {
        const Expr *load = reads.items[i].load;
        if (load->buffer->func != kept->function->id ||
            !fills_box(lw->ir, kept->consumer, reads.items[i]))
            continue;
        const Bounds *box = computed_box(lw->ir, kept->consumer, region, reads, load);
        bool is_enough = true;
        for (int d = 0; d < load->count; d++)
            is_enough &= proves_order(lw, box[d].lo, needed[d].lo) &&
                         proves_order(lw, needed[d].hi, box[d].hi);
        if (is_enough)
            return true;
    }
    return false;
}

static void check_reader(const Regions *regions, const Kept *kept, const Stage *reader) {
    Lowering *lw = regions->lw;
    Ir *ir = lw->ir;
    bool is_around = regions->site->stage && regions->site->stage->stage == reader;
    Region region = is_around ? (Region){regions->variables, .is_live = make_bool(ir, true)}
                              : stage_region(regions, reader);
    Region read = region_read(regions, reader, region, kept->function);
    int known = lw->facts.nonnegative.count;
    assume(&lw->facts, without_lets(lw, read.is_live));
    for (int v = 0; v < reader->variables.count; v++)
        assume_nonnegative(
            &lw->facts, without_lets(lw, index_sub(ir, region.bounds[v].hi, region.bounds[v].lo)));
    if (!computes_all(regions, kept, read.bounds))
        refuse_keeping(lw, kept->function,
                       format(ir->arena, "%s may need points that %s does not read",
                              stage_name(ir->arena, reader), stage_name(ir->arena, kept->consumer)),
                       NULL);
    lw->facts.nonnegative.count = known;
}

static const Stmt *visit(void *pass, const Stmt *s) {
    for (int i = 0; s->kind == STMT_SITE && i < s->site.place->kept.count; i++) {
        const Kept *kept = s->site.place->kept.items[i];
        for (int r = 0; r < kept->later_readers.count; r++)
            check_reader(s->site.regions, kept, kept->later_readers.items[r]);
    }
    return walk_children(pass, s, visit);
}

const Stmt *check_kept_funcs(Lowering *lw, const Stmt *s) {
    return visit(&(Walk){.lw = lw}, s);
}
