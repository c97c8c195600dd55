// Finds the order of a cycle, variable by variable. No read may be at a later value of the first
// variable, and those that are surely at an earlier one are then satisfied. The recurrences that
// still read one another in a circle go on to the next variable.

#include "analysis/cycles.h"

#include "algo/translate.h"

enum { MOST_RECURRENCES = 64 };

typedef uint64_t MemberSet;

// A read that is not yet satisfied. Its conditions say that the variables so far are equal.
typedef struct Edge {
    int reader, source; // among the members
    ExprList point;     // of the reader
    CycleRead read;
} Edge;
typedef LIST(Edge) EdgeList;

typedef struct Ordering {
    Program *program;
    Function *members[MOST_RECURRENCES];
    int count;
    LIST(Function *) order;
} Ordering;

static Stage *stage_of(const Ordering *ordering, int member) {
    return ordering->members[member]->stages.items[0];
}

static _Noreturn void refuse_read(const Ordering *ordering, const Edge *edge, const char *note,
                                  const char *help) {
    Ir *ir = ordering->program->ir;
    const Stage *stage = stage_of(ordering, edge->reader);
    const Expr *point =
        make_load(ir, stage->function->members.items[0], edge->point.items, edge->point.count);
    fail(ir->arena, stage->where, "%s cannot read %s\n  note: %s\n  help: %s",
         show_expr(ir->arena, point), show_expr(ir->arena, edge->read.load), note, help);
}

static const char *help_for_later_read(Arena *arena, const Expr *index, const char *variable) {
    if (index->flags & HAS_LOAD)
        return "a comparison of data rules out no read, so put min, max or clamp around the whole "
               "index";
    return format(arena,
                  "reverse the range of '%s', put another variable first, or bound the index with "
                  "select, min, max or require",
                  variable);
}

// Returns the edges that may be at the reader's own value of variable `v`.
static EdgeList test_variable(const Ordering *ordering, EdgeList edges, int v) {
    Ir *ir = ordering->program->ir;
    EdgeList kept = {0};
    for (int i = 0; i < edges.count; i++) {
        Edge edge = edges.items[i];
        const Stage *reader = stage_of(ordering, edge.reader),
                    *source = stage_of(ordering, edge.source);
        if (v == reader->variables.count || v == source->variables.count)
            refuse_read(ordering, &edge,
                        reader == source ? "that may be the point itself"
                                         : "each may need the other at the same point",
                        "read an earlier point, or rule this one out with select");
        const char *name = reader->variables.items[v].symbol->symbol->name;
        if (reader->variables.items[v].reversed != source->variables.items[v].reversed)
            refuse_read(
                ordering, &edge,
                format(ir->arena, "they read each other, but only one has '%s' reversed", name),
                "give both the same direction");
        const Expr *own = edge.point.items[v], *index = edge.read.load->args[v];
        if (may_hold(ir, with_condition(ir, edge.read.conditions,
                                        comes_before(ir, reader, v, own, index))))
            refuse_read(ordering, &edge, format(ir->arena, "that may be at a later '%s'", name),
                        help_for_later_read(ir->arena, index, name));
        edge.read.conditions =
            with_condition(ir, edge.read.conditions, relate(ir, OP_EQ, own, index));
        if (may_hold(ir, edge.read.conditions))
            APPEND(ir->arena, &kept, edge);
    }
    return kept;
}

// Its loops span the first `count` variables of all the members.
static Function *add_host(Ordering *ordering, MemberSet members, int count, const Function *outer) {
    Program *program = ordering->program;
    Ir *ir = program->ir;
    const Stage *first = stage_of(ordering, __builtin_ctzll(members));
    Function shape = {.name = format(ir->arena, "%s.turns%d", first->function->name, count),
                      .where = first->where,
                      .is_needed = first->function->is_needed,
                      .is_pinned = first->function->is_needed,
                      .cycle = first->function->cycle,
                      .is_recurrence = true,
                      .is_host = true,
                      .host = outer,
                      .footprint_id = -1};
    Function *host = add_function(program, shape, NULL);
    program->order.count--;
    add_member(program, host, host->name, SCH_U8);
    Stage *stage = add_stage(program, host, (Stage){.where = host->where, .shared = count - 1});
    APPEND(ir->arena, &stage->values, make_integer(ir, SCH_U8, 0));

    Rewriter renamer = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < count; v++) {
        Variable variable = first->variables.items[v];
        variable.symbol = stage_variable(ir, variable.symbol->symbol->name);
        variable.range = (Range){0};
        for (int m = 0; m < ordering->count; m++) {
            if (!(members >> m & 1))
                continue;
            const Variable *own = &stage_of(ordering, m)->variables.items[v];
            Range range = {rewrite(&renamer, own->range.begin), rewrite(&renamer, own->range.end)};
            Range *hull = &variable.range;
            if (hull->begin && hull->begin != range.begin)
                range.begin = raw_binary(ir, OP_MIN, hull->begin, range.begin);
            if (hull->end && hull->end != range.end)
                range.end = raw_binary(ir, OP_MAX, hull->end, range.end);
            *hull = range;
            map_put(ir->arena, &renamer.done, own->symbol, variable.symbol);
        }
        APPEND(ir->arena, &stage->variables, variable);
    }
    return host;
}

static EdgeList edges_within(Arena *arena, EdgeList edges, MemberSet members) {
    EdgeList kept = {0};
    for (int i = 0; i < edges.count; i++)
        if (members >> edges.items[i].reader & members >> edges.items[i].source & 1)
            APPEND(arena, &kept, edges.items[i]);
    return kept;
}

// By member: itself and all that it reads, directly or not.
static void find_reach(const Ordering *ordering, EdgeList edges, MemberSet *reach) {
    for (int m = 0; m < ordering->count; m++)
        reach[m] = (MemberSet)1 << m;
    for (int i = 0; i < edges.count; i++)
        reach[edges.items[i].reader] |= (MemberSet)1 << edges.items[i].source;
    for (int via = 0; via < ordering->count; via++)
        for (int m = 0; m < ordering->count; m++)
            reach[m] |= reach[m] >> via & 1 ? reach[via] : 0;
}

// The members share their first `level` variables, in the loops of `host`.
static void order_members(Ordering *ordering, MemberSet members, EdgeList edges, int level,
                          const Function *host) {
    Arena *arena = ordering->program->ir->arena;
    MemberSet reach[MOST_RECURRENCES];
    find_reach(ordering, edges, reach);
    while (members) {
        // Whichever reaches fewest is in a circle that reads none of the others that are left.
        int next = __builtin_ctzll(members);
        for (int m = next; m < ordering->count; m++)
            if (members >> m & 1 && __builtin_popcountll(reach[m] & members) <
                                        __builtin_popcountll(reach[next] & members))
                next = m;
        MemberSet circle = reach[next] & members;
        members &= ~circle;
        EdgeList inside = edges_within(arena, edges, circle);
        Function *function = ordering->members[next];
        if (circle & (circle - 1)) {
            inside = test_variable(ordering, inside, level);
            function = add_host(ordering, circle, level + 1, host);
            order_members(ordering, circle, inside, level + 1, function);
        } else {
            for (int v = level; inside.count; v++)
                inside = test_variable(ordering, inside, v);
            function->host = host;
            stage_of(ordering, next)->shared = level;
        }
        APPEND(arena, &ordering->order, function);
    }
}

// Its recurrences are members[0..count).
static void order_cycle(Ordering *ordering) {
    Ir *ir = ordering->program->ir;
    EdgeList edges = {0};
    for (int m = 0; m < ordering->count; m++) {
        Iteration reader = any_iteration(ir, stage_of(ordering, m));
        CycleReads reads =
            find_cycle_reads(ordering->program, &reader, ordering->members[m]->cycle, NULL);
        for (int i = 0; i < reads.count; i++) {
            Edge edge = {.reader = m, .point = reader.values, .read = reads.items[i]};
            while (ordering->members[edge.source] !=
                   loaded_function(ordering->program, edge.read.load))
                edge.source++;
            APPEND(ir->arena, &edges, edge);
        }
    }
    order_members(ordering, ~(MemberSet)0 >> (MOST_RECURRENCES - ordering->count), edges, 0, NULL);
}

void check_lone_recurrence(Program *program, Function *function) {
    order_cycle(&(Ordering){.program = program, .members = {function}, .count = 1});
}

// The range of its first variable, which means nothing in a run that does not need the stage.
static Range range_if_live(Ir *ir, const Stage *stage, Range otherwise) {
    Range range = stage->variables.items[0].range;
    const Expr *is_live = stage->footprint.is_live;
    return (Range){make_select(ir, is_live, fold(ir, range.begin), otherwise.begin),
                   make_select(ir, is_live, fold(ir, range.end), otherwise.end)};
}

Function *add_last_turn(Program *program, Function *last, Function *guest) {
    Ir *ir = program->ir;
    Stage *earlier = last->stages.items[0], *later = guest->stages.items[0];
    Function *host = last;
    if (!last->is_host) {
        host = add_host(&(Ordering){program, {last}, .count = 1}, 1, 1, NULL);
        APPEND(ir->arena, &program->order, host);
        last->host = host;
        earlier->shared = 1;
    }
    guest->host = host;
    if (!later->footprint.is_live)
        return host;
    Range own = earlier->variables.items[0].range, added = later->variables.items[0].range;
    Range first = range_if_live(ir, earlier, added),
          second = range_if_live(ir, later, (Range){fold(ir, own.begin), fold(ir, own.end)});
    Range hull = {index_min(ir, first.begin, second.begin), index_max(ir, first.end, second.end)};
    Stage *turns = host->stages.items[0];
    Bounds bounds = {hull.begin, index_offset(ir, hull.end, -1)};
    turns->footprint = (Region){
        COPY_ARRAY(ir->arena, Bounds, &bounds, 1),
        .is_live = make_binary(ir, OP_OR, earlier->footprint.is_live, later->footprint.is_live)};
    turns->variables.items[0].range = hull;
    if (host != last)
        host->required = host->stored = turns->footprint;
    return host;
}

// It is computed a part at a time, and some schedules compute more than is read.
static void check_ordinary_func(Ir *ir, const Function *function) {
    if (!has_updates(function))
        return;
    if (!keeps_to_its_point(ir, function))
        fail(ir->arena, function->where,
             "'%s' is in the cycle of a recurrence, so its updates must keep to one point\n"
             "  note: each needs all its pure variables, and may read it nowhere else\n"
             "  help: write a scan as a recurrence of its own",
             function->name);
    if (function->reaches_check)
        fail(ir->arena, function->where,
             "'%s' has updates and is in the cycle of a recurrence, so it cannot use checked\n"
             "  help: use clamp, or check the value in a Func with updates outside the cycle",
             function->name);
}

void order_cycles(Program *program) {
    Ordering ordering = {.program = program};
    for (int i = 0, count = program->order.count; i < count; i++) {
        Function *function = program->order.items[i];
        if (!function->is_recurrence) {
            if (function->cycle)
                check_ordinary_func(program->ir, function);
            APPEND(program->ir->arena, &ordering.order, function);
            continue;
        }
        if (ordering.count == MOST_RECURRENCES)
            fail(program->ir->arena, function->where,
                 "more than %d recurrences read one another\n  help: join some in a tuple",
                 MOST_RECURRENCES);
        ordering.members[ordering.count++] = function;
        if (i + 1 < count && program->order.items[i + 1]->cycle == function->cycle)
            continue;
        order_cycle(&ordering);
        ordering.count = 0;
    }
    program->order.count = 0;
    for (int i = 0; i < ordering.order.count; i++)
        APPEND(program->ir->arena, &program->order, ordering.order.items[i]);
}
