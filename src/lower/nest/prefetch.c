// Carries out prefetch.
//
//     for k:                        for k:
//       ... B(k, j..j + 31)    =>     for line in 0..2: prefetch B(k + 8, j + 16 * line)
//                                     ... B(k, j..j + 31)
//
// A prefetch cannot fault, so its addresses need not lie in any buffer.

#include "lower/nest/tree.h"

enum { CACHE_LINE_BYTES = 64, MOST_ROUNDED_LINES = 64 };

// A box can be as wide as its index's type, and lines beyond these would only evict the first.
enum { MOST_LINES = 1 << 14 };

static _Noreturn void refuse_prefetch(const Domain *domain, const Directive *directive,
                                      const char *note, const char *help) {
    Arena *arena = domain->regions->lw->ir->arena;
    fail(arena, directive->where, "cannot prefetch '%s' at loop '%s' of %s\n  note: %s\n  help: %s",
         directive->consumer.func, directive->loops.items[0],
         stage_name(arena, domain->plan->stage), note, help);
}

// A staged copy has its source's coordinates, so reading one foretells reading the other.
static bool is_read_of(Lowering *lw, const Expr *load, const Function *source) {
    const Function *function = loaded_function(lw->program, load);
    if (function == source || !function_plan(lw->plan, function)->is_staged_copy)
        return function == source;
    const Expr *copied = function->stages.items[0]->values.items[0];
    return copied->op == OP_LOAD && is_read_of(lw, copied, source);
}

// What one iteration reads or writes of the source.
static void find_box(Domain *domain, const Directive *directive, int level, const Function *source,
                     Bounds *box) {
    Ir *ir = domain->regions->lw->ir;
    const Stage *stage = domain->plan->stage;
    BoundsQuery query =
        stage_query(ir, stage, variable_bounds(domain, level, NULL), stage->variables.count);
    ExprList loads = stage_loads(ir, stage);
    APPEND(ir->arena, &loads, stage_target(ir, stage, 0));
    bool is_read = false;
    for (int i = 0; i < loads.count; i++) {
        if (!is_read_of(domain->regions->lw, loads.items[i], source) ||
            loads.items[i]->count != source->rank)
            continue;
        for (int d = 0; d < source->rank; d++) {
            Bounds read = bounds_of(&query, loads.items[i]->args[d], NULL);
            if (!read.lo || !read.hi || loads.items[i]->args[d]->flags & HAS_LOAD)
                refuse_prefetch(domain, directive, "its indices cannot be foreseen",
                                "prefetch what is read at indices made of variables");
            box[d] = is_read ? (Bounds){index_min(ir, box[d].lo, read.lo),
                                        index_max(ir, box[d].hi, read.hi)}
                             : read;
        }
        is_read = true;
    }
    if (!is_read)
        refuse_prefetch(domain, directive, "the stage does not read it, or it is inlined",
                        "name an input or a stored Func that the stage reads");
}

// The cache lines of a box.
typedef struct Lines {
    const Buffer *buffer;
    int rank;
    const Expr *firsts[SCH_MAX_RANK], *counts[SCH_MAX_RANK];
    int64_t steps[SCH_MAX_RANK];
} Lines;

// How far each dimension moves from one line to the next. If the last ones of a caller's buffer are
// short, like the colours of a pixel, then a line holds several steps of the one before them.
static void find_steps(Ir *ir, const Function *source, Lines *lines) {
    int64_t in_line = CACHE_LINE_BYTES * 8 / type_bits(lines->buffer->type);
    for (int d = source->rank; d-- > 0;) {
        lines->steps[d] = in_line > 1 ? in_line : 1;
        const Range *window = source->window ? &source->window[d] : NULL;
        const Expr *extent = window && window->begin && window->end
                                 ? fold(ir, index_sub(ir, window->end, window->begin))
                                 : NULL;
        bool is_fixed = extent && is_constant(extent) && constant_term(extent) > 0;
        in_line = is_fixed ? in_line / constant_term(extent) : 0;
    }
}

static Lines find_lines(const Facts *facts, const Function *source, int member, const Bounds *box) {
    Ir *ir = facts->ir;
    Lines lines = {.buffer = source->members.items[member], .rank = source->rank};
    find_steps(ir, source, &lines);
    for (int d = 0; d < lines.rank; d++) {
        const Expr *extent = index_offset(ir, index_sub(ir, box[d].hi, box[d].lo), 1);
        int64_t bound;
        lines.firsts[d] = box[d].lo;
        lines.counts[d] = index_div_up(ir, extent, lines.steps[d]);
        if (find_upper_bound(facts, lines.counts[d], &bound) && bound <= MOST_ROUNDED_LINES)
            lines.counts[d] = index_constant(ir, bound);
    }
    return lines;
}

// Keeps the box's first MOST_LINES lines.
static void limit_lines(Ir *ir, Lines *lines) {
    const Expr *room = index_constant(ir, MOST_LINES), *one = index_constant(ir, 1);
    for (int d = lines->rank; d-- > 0;) {
        lines->counts[d] = index_min(ir, lines->counts[d], room);
        room = index_div(ir, room, index_max(ir, lines->counts[d], one));
    }
}

static const Stmt *prefetch_line(Ir *ir, const Lines *lines, const Expr *const *numbers) {
    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < lines->rank; d++)
        indices[d] = index_combine(ir, lines->firsts[d], 1, numbers[d], lines->steps[d]);
    const Expr *address = make_load(ir, lines->buffer, indices, lines->rank);
    return make_stmt(ir, &(Stmt){.kind = STMT_PREFETCH, .exprs = &address, .expr_count = 1});
}

static const Expr *new_line_variable(const Walk *walk, int d) {
    return make_variable(walk->lw->ir, "line", inner_depth(walk) + d, (Interval){0, INDEX_LIMIT});
}

static const Stmt *prefetch_all(const Walk *walk, const Lines *lines) {
    Ir *ir = walk->lw->ir;
    const Expr *variables[SCH_MAX_RANK];
    for (int d = 0; d < lines->rank; d++)
        variables[d] = new_line_variable(walk, d);
    const Stmt *s = prefetch_line(ir, lines, variables);
    for (int d = lines->rank; d-- > 0;) {
        bool is_unrolled = d == lines->rank - 1 && is_constant(lines->counts[d]);
        s = make_loop(ir, &(Stmt){.loop.kind = is_unrolled ? LOOP_UNROLLED : LOOP_SERIAL},
                      variables[d], index_constant(ir, 0), lines->counts[d], s);
    }
    return s;
}

// The present iteration's part of the lines, among those of the loops in `first`..`end`.
static const Stmt *prefetch_share(const Walk *walk, const Lines *lines, int first, int end) {
    Ir *ir = walk->lw->ir;
    const Domain *domain = present_domain(walk);
    const Expr *one = index_constant(ir, 1), *turn = index_constant(ir, 0), *turns = one,
               *total = one;
    for (int i = first; i < end; i++) {
        turn = index_add(ir, index_mul(ir, turn, domain->loops[i].end), domain->loops[i].variable);
        turns = index_mul(ir, turns, domain->loops[i].end);
    }
    for (int d = 0; d < lines->rank; d++)
        total = index_mul(ir, total, lines->counts[d]);
    const Expr *share =
        index_offset(ir, index_div(ir, index_offset(ir, total, -1), index_max(ir, turns, one)), 1);
    const Expr *start = index_mul(ir, turn, share), *line = new_line_variable(walk, 0);

    const Expr *numbers[SCH_MAX_RANK], *rest = index_add(ir, start, line);
    for (int d = lines->rank; d-- > 0; rest = index_div(ir, rest, lines->counts[d]))
        numbers[d] = d ? index_mod(ir, rest, lines->counts[d]) : rest;
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, line, index_constant(ir, 0),
                     index_min(ir, share, index_sub(ir, total, start)),
                     prefetch_line(ir, lines, numbers));
}

// `ahead` and `level` count the loops that are open at the directive's two loops.
static const Stmt *build_prefetch(const Walk *walk, const Directive *directive, int ahead,
                                  int level) {
    Lowering *lw = walk->lw;
    Domain *domain = present_domain(walk);
    Ir *ir = lw->ir;
    const Function *source = find_function(lw->plan, directive->where, directive->consumer.func);
    if (level < ahead)
        refuse_prefetch(domain, directive,
                        format(ir->arena, "loop '%s' is not inside it", LAST(directive->loops)),
                        "share the requests among the iterations of an inner loop");
    Bounds box[SCH_MAX_RANK];
    find_box(domain, directive, ahead, source, box);
    if (walk->in_vector)
        refuse_prefetch(domain, directive, "that is inside a vectorized loop",
                        "prefetch at a loop outside it");
    if (!is_available(walk->regions, source))
        refuse_prefetch(domain, directive, "it is computed inside that loop",
                        "prefetch what it is computed from");

    const Expr *variable = domain->loops[ahead - 1].variable;
    const Expr *later =
        index_offset(ir, variable, evaluate_factor(lw->plan, directive->factors[0], directive));
    StmtList members = {0};
    for (int k = 0; k < source->members.count; k++) {
        Lines lines = find_lines(&lw->facts, source, k, box);
        for (int d = 0; d < lines.rank; d++) {
            lines.firsts[d] = substitute(ir, lines.firsts[d], variable, later);
            lines.counts[d] = index_max(ir, substitute(ir, lines.counts[d], variable, later),
                                        index_constant(ir, 0));
        }
        limit_lines(ir, &lines);
        APPEND(ir->arena, &members,
               level == ahead ? prefetch_all(walk, &lines)
                              : prefetch_share(walk, &lines, ahead, level));
    }
    return make_block(ir, members);
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Walk *walk = pass;
    Lowering *lw = walk->lw;
    const Site *site = s->kind == STMT_SITE ? s->site.place : NULL;
    StmtList steps = {0};
    for (int i = 0; site && site->stage && i < site->stage->prefetches.count; i++) {
        const StagePlan *plan = site->stage;
        const Directive *directive = plan->prefetches.items[i];
        int ahead = find_loop(lw->plan, plan, directive->where, directive->loops.items[0]) + 1;
        if (find_loop(lw->plan, plan, directive->where, LAST(directive->loops)) + 1 == site->level)
            APPEND(lw->ir->arena, &steps, build_prefetch(walk, directive, ahead, site->level));
    }
    s = walk_children(walk, s, visit);
    return steps.count ? make_pair(lw->ir, make_block(lw->ir, steps), s) : s;
}

const Stmt *add_prefetches(Lowering *lw, const Stmt *s) {
    return visit(&(Walk){.lw = lw}, s);
}
