// Asks for automatic schedules, for x86-64-v3 and two threads unless a request says otherwise.

#ifndef TESTS_AUTO_REQUESTS_H
#define TESTS_AUTO_REQUESTS_H

#include "auto/variant.h"
#include "base/text.h"
#include "support/harness.h"
#include "support/suite.h"

#include <string.h>

#define BLUR                                                      \
    "input src: u8[H, W]\n"                                       \
    "bx(y, x) = u16(src(y, x)) + src(y, x + 1) + src(y, x + 2)\n" \
    "by(y, x) = u8((bx(y, x) + bx(y + 1, x) + bx(y + 2, x)) / 9)\noutput by[H - 2, W - 2]"
#define STEPS                                                                         \
    "input a: f32[-3..H + 3, -3..W + 3]\nb(y, x) = sqrt(a(y - 1, x) + a(y + 1, x))\n" \
    "c(y, x) = sqrt(b(y - 1, x) + b(y + 1, x) + b(y, x))\n"                           \
    "d(y, x) = c(y - 1, x - 1) + c(y + 1, x + 1) + c(y, x)\noutput d[H, W]"
#define MATMUL                                 \
    "input A: f32[M, K]\ninput B: f32[K, N]\n" \
    "C(i, j) = sum(A(i, k) * B(k, j) for k in 0..K)\noutput C[M, N]"

typedef struct Request {
    const char *algorithm, *schedule, *target;
    SchSetting estimate;
    SchMath math;
    int threads, block_threads;
    uint32_t flags;
    ChoiceList choices;
    DecisionList *decisions;
} Request;

static Arena arena;

// The schedule's text, or its error.
static inline const char *automatic(Request request) {
    SchContext *context = sch_context_new();
    SchSchedule *given = sch_schedule_new(
        sch_parse_algorithm(context, "t.algo", request.algorithm, strlen(request.algorithm)));
    if (request.schedule)
        sch_parse_schedule(given, "t.sched", request.schedule, strlen(request.schedule));
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = request.target ? request.target : "x86-64-v3";
    options.math = request.math;
    SchAutoOptions wishes = {sizeof wishes,
                             &request.estimate,
                             request.estimate.name != NULL,
                             request.threads ? request.threads : 2,
                             request.block_threads,
                             request.flags};
    SchSchedule *result =
        request.choices.count || request.decisions
            ? auto_variant(given, &options, &wishes, request.choices, &arena, request.decisions)
            : sch_auto_schedule(given, &options, &wishes);
    sch_schedule_free(given); // the result does not need it
    char *text = sch_print_schedule(result);
    const char *copy = format(&arena, "%s", text ? text : sch_schedule_error(result));
    sch_text_free(text);
    sch_schedule_free(result);
    sch_context_free(context);
    return copy;
}
#define AUTOMATIC(...) automatic((Request){.algorithm = __VA_ARGS__})
#define ESTIMATE(name, value) .estimate = {name, {SCH_OPERAND_INT, {.int_value = (value)}}}

static inline void expect_part(const char *text, const char *part, bool is_there) {
    ck_assert_msg((strstr(text, part) != NULL) == is_there, "'%s' is %s:\n%s", part,
                  is_there ? "missing from" : "in", text);
}

#endif
