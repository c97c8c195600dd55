// Folds the storage of each recurrence into a ring, as small as its loops and its readers allow.
//
//     u(t, x) = u(t - 1, x + 1) + ...    =>    u(t % 2, x) = u((t - 1) % 2, x + 1) + ...
//     last(x) = u(T, x)                        last(x) = u(T % 2, x)
//
// A ring of n is safe if, for every point, the points that are n or more steps later along that
// dimension are written after it, and after all its reads. The dependence test decides that.

#include "analysis/boxes.h"
#include "lower/nest/tree.h"
#include "schedule/order.h"

enum { LARGEST_RING = 4096 };

// A read of the recurrence.
typedef struct Use {
    const Stage *stage; // of a recurrence in its cycle; NULL for a read after them all
    ExprList reader;
    CycleRead read;
} Use;

typedef struct Folding {
    Lowering *lw;
    const StagePlan *plan;
    const bool *is_placed; // see placed_in_cycles
    LIST(Use) uses;
} Folding;

static void add_uses(Folding *folding, const Stage *stage) {
    const Program *program = folding->lw->program;
    Ir *ir = program->ir;
    const Function *own = folding->plan->stage->function, *reader = stage->function;
    Iteration iteration = any_iteration(ir, stage);
    CycleReads reads = find_cycle_reads(program, &iteration, own->cycle, folding->is_placed);
    const Bounds *box =
        reads.count && !has_updates(reader) ? needed_box(program, reader, &(Map){0}) : NULL;
    ExprList in_box = {0};
    for (int d = 0; box && d < reader->rank && box[d].lo; d++) {
        APPEND(ir->arena, &in_box, relate(ir, OP_LE, box[d].lo, iteration.values.items[d]));
        APPEND(ir->arena, &in_box, relate(ir, OP_LE, iteration.values.items[d], box[d].hi));
    }
    bool takes_turns = reader->cycle == own->cycle && stage->update == SCH_PURE;
    for (int i = 0; i < reads.count; i++) {
        Use use = {takes_turns ? stage : NULL, iteration.values, reads.items[i]};
        use.read.conditions = with_conditions(ir, in_box, use.read.conditions);
        if (use.read.load->buffer->func == own->id)
            APPEND(ir->arena, &folding->uses, use);
    }
}

// The pairs of `first` and a write that could share a place with `point`.
static Conflict overwriting(const Folding *folding, ExprList first, ExprList conditions,
                            const Expr *const *point, int dimension, int64_t size) {
    Ir *ir = folding->lw->ir;
    const Stage *stage = folding->plan->stage;
    const Expr *later[SCH_MAX_RANK];
    for (int d = 0; d < stage->function->rank; d++)
        later[d] = d == dimension ? make_variable(ir, "later", 1, interval_of_indices()) : point[d];
    Iteration writer = make_iteration(ir, stage, later, stage->function->rank, ~(VariableSet)0);
    const Expr *last_apart = index_offset(
        ir, point[dimension], stage->variables.items[dimension].reversed ? 1 - size : size - 1);
    conditions = with_conditions(ir, conditions, writer.conditions);
    APPEND(ir->arena, &conditions,
           comes_before(ir, stage, dimension, last_apart, later[dimension]));
    return (Conflict){.first = first, .second = writer.values, .conditions = conditions};
}

// Whether, for each value of their first variable, `a` is done before `b` starts.
static bool has_earlier_turn(const Lowering *lw, const Function *a, const Function *b) {
    while (a->host->host)
        a = a->host;
    while (b->host->host)
        b = b->host;
    return lw->tree->positions[a->id] < lw->tree->positions[b->id];
}

// A read through a Func that is placed at a loop comes before all the writes in that loop's body.
static int loops_around(const Folding *folding, const Use *use) {
    int count = folding->plan->loops.count;
    for (int i = 0; i < use->read.through.count; i++) {
        int level = level_in(folding->lw->plan, folding->plan, use->read.through.items[i]);
        count = level > 0 && level < count ? level : count;
    }
    return count;
}

static bool is_safe(const Folding *folding, int dimension, int64_t size) {
    Ir *ir = folding->lw->ir;
    const Stage *stage = folding->plan->stage;
    if (stage->shared && dimension > 0)
        return false;
    for (int i = folding->uses.count; i-- > 0;) {
        const Use *use = &folding->uses.items[i];
        Conflict conflict = overwriting(folding, use->reader, use->read.conditions,
                                        use->read.load->args, dimension, size);
        if (use->stage && use->stage != stage) { // the write must wait for the read's turn to end
            const Expr *read = use->reader.items[0], *write = conflict.second.items[0];
            const Expr *is_early = comes_before(ir, stage, 0, write, read);
            if (!has_earlier_turn(folding->lw, use->stage->function, stage->function))
                is_early = relate(ir, OP_OR, is_early, relate(ir, OP_EQ, write, read));
            APPEND(ir->arena, &conflict.conditions, is_early);
        }
        if (use->stage == stage ? !keeps_order(folding->lw->plan, folding->plan, &conflict,
                                               loops_around(folding, use))
                                : may_hold(ir, conflict.conditions))
            return false;
    }
    Iteration any = any_iteration(ir, stage);
    Conflict writes =
        overwriting(folding, any.values, any.conditions, any.values.items, dimension, size);
    return stage->shared ||
           keeps_order(folding->lw->plan, folding->plan, &writes, folding->plan->loops.count);
}

// 0 if there is none. Beyond the first few, it is a power of two.
static int64_t smallest_ring(const Folding *folding, int dimension) {
    if (!is_safe(folding, dimension, LARGEST_RING))
        return 0;
    int64_t size = 1;
    while (size < LARGEST_RING && !is_safe(folding, dimension, size))
        size += size < 4 ? 1 : size;
    return size;
}

// Returns whether the schedule asks for a fold.
static bool fold_as_asked(const Folding *folding, int64_t *folds) {
    Lowering *lw = folding->lw;
    const Function *function = folding->plan->stage->function;
    const Directive *first = NULL;
    for (int d = 0; d < function->rank; d++) {
        const Directive *fold = function_plan(lw->plan, function)->folds[d];
        if (!fold)
            continue;
        folds[d] = evaluate_factor(lw->plan, fold->factors[0], fold);
        int64_t needed = first || is_safe(folding, d, folds[d]) ? -1 : smallest_ring(folding, d);
        if (first || needed >= 0)
            fail(lw->ir->arena, fold->where,
                 "cannot fold dimension '%s' of '%s' to %lld\n  note: %s\n  help: %s",
                 fold->loops.items[0], function->name, (long long)folds[d],
                 first ? "a recurrence folds along one dimension"
                       : "a point would be overwritten before its last read",
                 needed > 0 ? format(lw->ir->arena, "fold to %lld or more", (long long)needed)
                            : "leave it out; a recurrence folds by itself where it can");
        first = fold;
    }
    return first != NULL;
}

// The skew of one variable by another that made the outermost loop, or NULL.
static const Transform *find_wavefront(const StagePlan *plan) {
    for (int t = 0; t < plan->transforms.count; t++) {
        const Transform *skew = &plan->transforms.items[t];
        int count = plan->stage->variables.count;
        if (skew->kind == TRANSFORM_SKEW && skew->inner == plan->loops.items[0] &&
            skew->whole->id < count && skew->outer->id < count)
            return skew;
    }
    return NULL;
}

static bool try_dimension(const Folding *folding, int dimension, int64_t *folds) {
    Range range = folding->plan->stage->variables.items[dimension].range;
    int64_t size = smallest_ring(folding, dimension);
    if (size && size < index_sub(folding->lw->ir, range.end, range.begin)->range.hi)
        folds[dimension] = size;
    return folds[dimension] != 0;
}

static Folding start_folding(Lowering *lw, const Function *function) {
    Folding folding = {.lw = lw,
                       .plan = stage_plan(lw->plan, function->stages.items[0]),
                       .is_placed = placed_in_cycles(lw->plan)};
    for (int i = 0; i < lw->program->order.count; i++) {
        const Function *reader = lw->program->order.items[i];
        bool is_passed_through = reader->cycle == function->cycle && !reader->is_recurrence;
        for (int k = 0;
             is_realized(lw->plan, reader) && !is_passed_through && k < reader->stages.count; k++)
            add_uses(&folding, reader->stages.items[k]);
    }
    return folding;
}

static StoragePayload choose_ring(const Folding *folding, StoragePayload storage) {
    Lowering *lw = folding->lw;
    const Function *function = storage.function;
    int64_t *folds = NEW_ARRAY(lw->ir->arena, int64_t, function->rank);
    storage.folds = folds;
    if (fold_as_asked(folding, folds))
        return storage;

    const Transform *wavefront = find_wavefront(folding->plan);
    if (wavefront && try_dimension(folding, wavefront->whole->id, folds)) {
        const Variable *variables = folding->plan->stage->variables.items;
        bool are_opposed =
            variables[wavefront->whole->id].reversed != variables[wavefront->outer->id].reversed;
        storage.turned_by = wavefront->outer->id;
        storage.turn =
            constant_term(transform_factor(lw->plan, wavefront)) * (are_opposed ? -1 : 1);
        return storage;
    }
    for (int d = 0; d < function->rank && !try_dimension(folding, d, folds); d++)
        continue;
    return storage;
}

static bool may_be_in_one_row(Lowering *lw, const StagePlan *plan, const Conflict *conflict) {
    int row = plan->loops.count - 1;
    while (row >= 0 && (plan->loops.items[row]->kind == LOOP_VECTOR ||
                        plan->loops.items[row]->kind == LOOP_UNROLLED))
        row--;
    return row <= 0 || may_be_disordered(lw->plan, plan, conflict, row - 1, DISORDER_TIED, NULL);
}

// Whether one run of its innermost loop reads nothing that it writes, even through the ring.
static bool can_repeat_points(const Folding *folding, const int64_t *folds) {
    const Stage *stage = folding->plan->stage;
    ConflictList conflicts = find_conflicts(folding->lw->program, stage, NULL);
    for (int d = 0; d < stage->function->rank; d++) {
        for (int i = 0; folds[d] && i < folding->uses.count; i++) {
            const Use *use = &folding->uses.items[i];
            if (use->stage == stage)
                APPEND(folding->lw->ir->arena, &conflicts,
                       overwriting(folding, use->reader, use->read.conditions, use->read.load->args,
                                   d, folds[d]));
        }
    }
    for (int c = 0; c < conflicts.count; c++)
        if (may_be_in_one_row(folding->lw, folding->plan, &conflicts.items[c]))
            return false;
    return true;
}

typedef struct Folder {
    Lowering *lw;
    bool *is_repeatable, *is_folded; // by Function.id
    const Stage *stage;              // the innermost
} Folder;

static const Stmt *visit(void *pass, const Stmt *s) {
    Folder inside = *(Folder *)pass;
    Lowering *lw = inside.lw;
    Stmt changed = *s;
    const Function *stored = s->kind == STMT_STORAGE ? s->storage.function : NULL;
    if (stored && stored->is_recurrence && !stored->is_host) {
        Folding folding = start_folding(lw, stored);
        changed.storage = choose_ring(&folding, s->storage);
        inside.is_repeatable[stored->id] = can_repeat_points(&folding, changed.storage.folds);
        for (int d = 0; d < stored->rank; d++)
            inside.is_folded[stored->id] |= changed.storage.folds[d] != 0;
    } else if (s->kind == STMT_STAGE) {
        inside.stage = s->stage.plan->stage;
    } else if (s->kind == STMT_STORE && inside.stage) {
        const Function *function = inside.stage->function;
        changed.store.is_repeatable = inside.is_repeatable[function->id];
        changed.store.never_overwrites = function->is_recurrence &&
                                         inside.stage->update == SCH_PURE &&
                                         !inside.is_folded[function->id];
    }
    bool has_changed = stored || s->kind == STMT_STORE;
    return map_children(lw->ir, has_changed ? make_stmt(lw->ir, &changed) : s, visit, &inside);
}

const Stmt *fold_recurrences(Lowering *lw, const Stmt *s) {
    int count = lw->program->functions.count;
    return visit(&(Folder){lw, NEW_ARRAY(lw->ir->arena, bool, count),
                           NEW_ARRAY(lw->ir->arena, bool, count), NULL},
                 s);
}
