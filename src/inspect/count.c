// Walks each loop's body once for every stretch of iterations that behave alike (affine.h). A tiled
// loop has two or three of them, whatever its extent. A loop whose variable is divided, as a fused
// one's is, is walked as two: over the periods, and within one. A triangular loop has as many
// stretches as iterations, and if there are too many in all, the walk starts again and takes
// samples.

#include "inspect/count.h"

#include "inspect/affine.h"

#include <string.h>

enum { BUDGET = 4000000, MAX_SPLITS = 16 };
// For each attempt: after this many stretches, a loop takes about as many more.
static const int64_t sample_counts[] = {INT64_MAX, 128, 16, 3};

typedef struct Counter {
    Arena *arena;
    Outline lines;
    Evaluator evaluator;
    int64_t samples;
    int depth, splits; // how many axes are open, and how many of them are periods
    double **bodies;   // by depth: room for the runs of the lines in one iteration
} Counter;

// Part of a loop's variable: `step` times a number from 0 to `extent`, without it.
typedef struct CountedLoop {
    int64_t step, extent;
    const struct CountedLoop *inner; // or NULL
} CountedLoop;

// runs[0] is for line `first`.
static void count_lines(Counter *counter, int first, int end, double *runs);

static void doubt(const Counter *counter, int first, int end, Certainty certainty) {
    for (int i = first; i < end; i++) {
        Line *line = &counter->lines.items[i];
        line->runs.certainty = worse(line->runs.certainty, certainty);
    }
}

static void count_axis(Counter *counter, int position, Affine start, CountedLoop axis,
                       double *runs);

// Counts one iteration of the axis, from `start`, into the body of the present depth. Returns how
// many behave like it.
static Stretch count_stretch(Counter *counter, int position, Affine start, CountedLoop axis) {
    const Line *line = &counter->lines.items[position];
    Evaluator *evaluator = &counter->evaluator;
    int loop = counter->depth++;
    if (!counter->bodies[loop])
        counter->bodies[loop] = NEW_ARRAY(counter->arena, double, counter->lines.count);
    memset(counter->bodies[loop], 0, (size_t)(line->end - position - 1) * sizeof(double));
    evaluator->stretches[loop] = (Stretch){.length = axis.extent};
    Affine variable =
        affine_sum(evaluator, start, (Affine){.count = 1, .terms = {{loop, 1}}}, axis.step);
    if (axis.inner) {
        count_axis(counter, position, variable, *axis.inner, counter->bodies[loop]);
    } else {
        *meaning_of(evaluator, line->stmt->variable) = (Meaning){.value = variable};
        count_lines(counter, position + 1, line->end, counter->bodies[loop]);
    }
    counter->depth--;
    return evaluator->stretches[loop];
}

// How many iterations a sample stands for. It varies, so as not to keep in step with a pattern.
static int64_t sample_step(const Counter *counter, int64_t extent, int64_t done) {
    uint64_t usual = (uint64_t)(extent / counter->samples);
    uint64_t step = usual / 2 + hash_combine(0, (uint64_t)done) % (usual + 1);
    return (int64_t)wide_min(step, extent - done);
}

// Counts as many whole periods as the axis has, and returns their iterations.
static int64_t count_periods(Counter *counter, int position, Affine start, CountedLoop axis,
                             int64_t period, double *runs) {
    CountedLoop within = {axis.step, period, axis.inner};
    counter->splits++;
    count_axis(counter, position, start,
               (CountedLoop){axis.step * period, axis.extent / period, &within}, runs);
    counter->splits--;
    return axis.extent / period * period;
}

// runs[0] is for the first line inside the loop.
static void count_axis(Counter *counter, int position, Affine start, CountedLoop axis,
                       double *runs) {
    Evaluator *evaluator = &counter->evaluator;
    int end = counter->lines.items[position].end;
    for (int64_t done = 0, stretches = 0; done < axis.extent && --evaluator->budget > 0;
         stretches++) {
        Affine here = affine_sum(evaluator, start, (Affine){.constant = done}, axis.step);
        CountedLoop rest = {axis.step, axis.extent - done, axis.inner};
        Stretch stretch = count_stretch(counter, position, here, rest);
        if (stretch.period > 1 && rest.extent / stretch.period > 2 &&
            counter->splits < MAX_SPLITS) {
            done += count_periods(counter, position, here, rest, stretch.period, runs);
            continue;
        }
        int64_t step = sample_step(counter, axis.extent, done);
        if (stretches >= counter->samples && stretch.length < step) {
            stretch.length = step;
            doubt(counter, position + 1, end, SAMPLED);
        }
        for (int i = 0; i < end - position - 1; i++)
            runs[i] += counter->bodies[counter->depth][i] * (double)stretch.length;
        done += stretch.length;
    }
}

static void count_loop(Counter *counter, int position, double *runs) {
    const Line *line = &counter->lines.items[position];
    Evaluator *evaluator = &counter->evaluator;
    Affine begin = evaluate_affine(evaluator, line->stmt->exprs[0]);
    Affine length =
        affine_sum(evaluator, evaluate_affine(evaluator, line->stmt->exprs[1]), begin, -1);
    int64_t extent = 1;
    if (length.is_unknown) {
        doubt(counter, position, line->end, UNKNOWN);
        begin.is_unknown = true;
    } else {
        extent = is_nonnegative(evaluator, length) ? fix_value(evaluator, length) : 0;
    }
    runs[0] += (double)extent;
    count_axis(counter, position, begin, (CountedLoop){1, extent, NULL}, runs + 1);
}

static void count_branches(Counter *counter, int position, double *runs) {
    const Line *line = &counter->lines.items[position];
    Affine condition = evaluate_affine(&counter->evaluator, line->stmt->exprs[0]);
    bool is_where = !is_guard(line->stmt) && line->stmt->children[0]->kind == STMT_STORE &&
                    line->otherwise == line->end;
    if (condition.is_unknown && !is_where)
        doubt(counter, position + 1, line->end, UNKNOWN);
    if (condition.is_unknown || condition.constant)
        count_lines(counter, position + 1, line->otherwise, runs + 1);
    else
        count_lines(counter, line->otherwise, line->end, runs + (line->otherwise - position));
}

static void measure_allocation(Counter *counter, Line *line) {
    const Stmt *s = line->stmt;
    int64_t extents[SCH_MAX_RANK];
    double bytes =
        (double)sch_type_size(s->buffer->type) * (s->allocation.copies ? s->allocation.copies : 1);
    for (int d = 0; d < s->allocation.rank; d++) {
        Affine extent = evaluate_affine(&counter->evaluator, s->exprs[d]);
        if (extent.is_unknown) {
            line->bytes.certainty = UNKNOWN;
            return;
        }
        extents[d] = (int64_t)wide_max(fix_value(&counter->evaluator, extent), 0);
        bytes *= (double)extents[d];
    }
    if (bytes > line->bytes.value) {
        line->bytes.value = bytes;
        memcpy(line->extents, extents, (size_t)s->allocation.rank * sizeof *extents);
    }
}

static void count_lines(Counter *counter, int first, int end, double *runs) {
    for (int i = first; i < end;) {
        Line *line = &counter->lines.items[i];
        StmtKind kind = line->stmt ? line->stmt->kind : STMT_BLOCK;
        runs[i - first] += kind != STMT_LOOP;
        if (kind == STMT_LOOP)
            count_loop(counter, i, runs + (i - first));
        else if (kind == STMT_IF)
            count_branches(counter, i, runs + (i - first));
        else if (kind == STMT_ALLOCATE)
            measure_allocation(counter, line);
        else if (kind == STMT_LET)
            meaning_of(&counter->evaluator, line->stmt->variable)->pending = line->stmt->exprs[0];
        i = kind == STMT_LOOP || kind == STMT_IF ? line->end : i + 1;
    }
}

// Returns whether the budget was enough.
static bool try_counting(Counter *counter, int64_t samples) {
    Outline lines = counter->lines;
    for (int i = 0; i < lines.count; i++)
        lines.items[i].runs = lines.items[i].bytes = (Count){0};
    double *runs = NEW_ARRAY(counter->arena, double, lines.count);
    counter->samples = samples;
    counter->evaluator.budget = BUDGET;
    count_lines(counter, 0, lines.count, runs);
    bool is_finished = counter->evaluator.budget > 0;
    for (int i = 0; i < lines.count; i++) {
        Line *line = &lines.items[i];
        line->runs.value = runs[i];
        if (!is_finished)
            line->runs.certainty = line->bytes.certainty = UNKNOWN;
        else if (line->extents && line->runs.certainty == SAMPLED && constant_bytes(line->stmt) < 0)
            line->bytes.certainty = worse(line->bytes.certainty, SAMPLED);
    }
    return is_finished;
}

void count_runs(Arena *arena, Outline lines, const uint64_t *slots) {
    Counter counter = {.arena = arena, .lines = lines, .evaluator = {.slots = slots}};
    counter.bodies = NEW_ARRAY(arena, double *, lines.count + MAX_SPLITS);
    for (int i = 0; i < lines.count; i++) {
        Line *line = &lines.items[i];
        if (line->stmt && line->stmt->variable)
            map_put(arena, &counter.evaluator.meanings, line->stmt->variable, NEW(arena, Meaning));

        if (line->stmt && line->stmt->kind == STMT_ALLOCATE)
            line->extents = NEW_ARRAY(arena, int64_t, line->stmt->allocation.rank + 1);
    }
    counter.evaluator.stretches = NEW_ARRAY(arena, Stretch, lines.count + MAX_SPLITS);
    for (int i = 0; i < COUNT(sample_counts) && !try_counting(&counter, sample_counts[i]); i++)
        continue;
}
