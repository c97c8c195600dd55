// Lesson 8: flash attention is a schedule.
//
// Attention weighs the rows of v by a softmax of scores. That is three reductions over the keys: a
// maximum, and two sums that need the finished maximum. So it seems that a query's scores must all
// be stored, or be computed again. `online` lifts that: it runs the three on one block of keys at a
// time, and rescales the sums whenever a later block has a greater maximum.

#include "lesson.h"

#include <string.h>

enum { QUERIES = 20, KEYS = 150, DEPTH = 16 };
static float q[QUERIES * DEPTH], k[KEYS * DEPTH], v[KEYS * DEPTH];
static float result[QUERIES * DEPTH], expected[QUERIES * DEPTH];

// A reduction inside an expression is a Func too. These are score_sum, share_max and out_sum.
static const char algorithm[] =
    "let D = 16\n"
    "input q: f32[T, D]\n"
    "input k: f32[N, D]\n"
    "input v: f32[N, D]\n"
    "score(t, p) = sum(q(t, c) * k(p, c) for c in 0..D) / sqrt(f32(D))\n"
    "share(t, p) = exp(score(t, p) - max(score(t, j) for j in 0..N))\n"
    "total(t) = sum(share(t, j) for j in 0..N)\n"
    "out(t, d) = sum(share(t, j) * v(j, d) for j in 0..N) / total(t)\n"
    "output out[T, D]\n";

// `online` adds the Func `flash`, whose update merges the blocks, and a copy of each reduction for
// one block: flash_share_max and the rest. They are scheduled like any others. Look at the sizes of
// the allocations: none grows with N. examples/attention/flash.sched adds register tiles to this.
//
//     parallel for each 8 queries:
//       for each block of 64 keys:
//         compute 8 x 64 scores, and their maximum, total and weighted values
//         merge those into the running ones
//       out = out_sum / total
static const char flash[] = "share_max.online(j, block, 64, flash)\n"
                            "out.split(t, task, t, 8).parallel(task).vectorize(d, vec)\n"
                            "flash.compute_at(out, task)\n"
                            "flash.update(0).reorder(block, t, d).vectorize(d, vec)\n"
                            "score_sum.compute_at(flash, block)\n"
                            "score_sum.update(0).vectorize(c, vec)\n"
                            "flash_share_max.compute_at(flash, block)\n"
                            "flash_share.compute_at(flash, block).vectorize(p, vec)\n"
                            "flash_total.compute_at(flash, block)\n"
                            "flash_out_sum.compute_at(flash, block)\n"
                            "flash_out_sum.update(0).reorder(j, d).vectorize(d, vec)\n";

static void attend_in_c(void) {
    for (int t = 0; t < QUERIES; t++) {
        float scores[KEYS] = {0}, highest = -INFINITY, total = 0, mixed[DEPTH] = {0};
        for (int j = 0; j < KEYS; j++) {
            for (int c = 0; c < DEPTH; c++)
                scores[j] += q[t * DEPTH + c] * k[j * DEPTH + c] / sqrtf(DEPTH);
            highest = fmaxf(highest, scores[j]);
        }
        for (int j = 0; j < KEYS; j++) {
            float share = expf(scores[j] - highest);
            total += share;
            for (int d = 0; d < DEPTH; d++)
                mixed[d] += share * v[j * DEPTH + d];
        }
        for (int d = 0; d < DEPTH; d++)
            expected[t * DEPTH + d] = mixed[d] / total;
    }
}

static void try_schedule(const char *title, SchPipeline pipeline, const char *text) {
    SchSchedule *s = sch_schedule_new(pipeline);
    sch_parse_schedule(s, title, text, strlen(text));
    show_loops(title, s, NULL);
    SchKernel *kernel = compile(s, NULL);
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "q", q, SCH_F32, QUERIES, DEPTH);
    sch_bind_dense(call, "k", k, SCH_F32, KEYS, DEPTH);
    sch_bind_dense(call, "v", v, SCH_F32, KEYS, DEPTH);
    sch_bind_dense(call, "out", result, SCH_F32, QUERIES, DEPTH);
    run(call);
    check(result, expected, QUERIES * DEPTH, 1e-5);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(s);
}

int main(void) {
    fill(q, QUERIES * DEPTH);
    fill(k, KEYS * DEPTH);
    fill(v, KEYS * DEPTH);
    attend_in_c();

    SchContext *c = sch_context_new();
    SchPipeline pipeline = sch_parse_algorithm(c, "attention.algo", algorithm, strlen(algorithm));
    try_schedule("With all T x N scores in memory", pipeline, "");
    try_schedule("Flash attention", pipeline, flash);
    sch_context_free(c);
    return EXIT_SUCCESS;
}
