// Lesson 6: the text forms, settings, and the interpreter.
//
// A formula is one statement of a text form, in which whole algorithms and schedules can be
// written, in a string or in .algo and .sched files. Those can change without your program being
// rebuilt.

#include "lesson.h"

#include <string.h>

enum { ROWS = 20, COLUMNS = 100 };
static float values[ROWS * COLUMNS], result[ROWS * COLUMNS], expected[ROWS * COLUMNS];

// Scales each row to a length of 1.
static const char algorithm[] = "input a: f32[R, C]\n"
                                "squares(r) = sum(a(r, k) * a(r, k) for k in 0..C)\n"
                                "unit(r, c) = a(r, c) / sqrt(squares(r))\n"
                                "output unit[R, C]\n";

// A knob is a factor with a name. Its first choice is the default.
//
//     parallel for r:
//       squares(r) = ...                 while the row is in the cache
//       for c, in vectors: unit(r, c) = ...
static const char schedule[] = "knob width in {8, 16, 32}\n"
                               "unit.parallel(r).vectorize(c, width)\n"
                               "squares.compute_at(unit, r)\n";

static void normalize_in_c(void) {
    for (int r = 0; r < ROWS; r++) {
        float squares = 0;
        for (int k = 0; k < COLUMNS; k++)
            squares += values[r * COLUMNS + k] * values[r * COLUMNS + k];
        for (int c = 0; c < COLUMNS; c++)
            expected[r * COLUMNS + c] = values[r * COLUMNS + c] / sqrtf(squares);
    }
}

static void compute(SchSchedule *s, const SchOptions *options, float *output) {
    SchKernel *kernel = compile(s, options);
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "a", values, SCH_F32, ROWS, COLUMNS);
    sch_bind_dense(call, "unit", output, SCH_F32, ROWS, COLUMNS);
    run(call);
    sch_call_free(call);
    sch_kernel_free(kernel);
}

int main(void) {
    fill(values, ROWS * COLUMNS);
    normalize_in_c();

    // The file names are for messages. sch_load_algorithm and sch_load_schedule read real files.
    SchContext *c = sch_context_new();
    SchSchedule *s =
        sch_schedule_new(sch_parse_algorithm(c, "unit.algo", algorithm, strlen(algorithm)));
    sch_parse_schedule(s, "unit.sched", schedule, strlen(schedule));
    show_loops("As written", s, NULL);
    compute(s, NULL, result);
    check(result, expected, ROWS * COLUMNS, 1e-6);

    // Settings choose knobs, and fix sizes. A fixed size is a constant in the code.
    SchSetting settings[] = {{"width", SCH_OPERAND(16)}, {"C", SCH_OPERAND(COLUMNS)}};
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.settings = settings;
    options.setting_count = 2;
    show_loops("With width = 16 and C = 100", s, &options);

    // The interpreter ignores the schedule, and defines the answer. By default a schedule may
    // regroup a float sum, which rounds differently. In the strict mode it gives the same bits.
    static float interpreted[ROWS * COLUMNS];
    options.math = SCH_MATH_STRICT;
    compute(s, &options, result);
    options.target = "interp";
    compute(s, &options, interpreted);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        if (result[i] != interpreted[i])
            stop("the strict mode differs from the interpreter");
    check(result, expected, ROWS * COLUMNS, 1e-6);

    // C can add to a schedule that came from text, and any schedule prints as text.
    sch_vectorize(sch_update_stage(s, "squares", 0), "k", sch_vec(s));
    char *text = sch_print_schedule(s);
    if (!text)
        stop(sch_schedule_error(s));
    printf("\n== With a directive from C\n%s", text);
    sch_text_free(text);
    compute(s, NULL, result);
    check(result, expected, ROWS * COLUMNS, 1e-6);

    sch_schedule_free(s);
    sch_context_free(c);
    return EXIT_SUCCESS;
}
