// A pipeline that is built in C can be tuned by any tool that reads the text form. This program
// writes its algorithm and its schedule as text, and later runs with the schedule that came back.
//
//     print_pipeline write transpose.algo transpose.sched
//     schedc tune transpose.algo transpose.sched --shape H=2000,W=3000 --seconds 10 -o best.sched
//     print_pipeline run best.sched

#include "save.h"

#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 200, WIDTH = 300 };

static SchPipeline define_transpose(SchContext *c) {
    SchExpr H = sch_size(c, "H"), W = sch_size(c, "W");
    SchFunc source = sch_input(c, "source", SCH_F32, H, W), turned = sch_func(c, "turned");
    SchVar y = sch_var(c, "y"), x = sch_var(c, "x");
    sch_define(sch_at(turned, y, x), sch_at(source, x, y));
    SchPipeline pipeline = sch_pipeline(c, "transpose");
    sch_output(pipeline, turned, W, H);
    return pipeline;
}

static void schedule_transpose(SchSchedule *s) {
    SchExpr rows = sch_knob(s, "rows", 8, 16, 32, 64, 128);
    SchExpr columns = sch_knob(s, "columns", 8, 16, 32, 64, 128, 256);
    SchStage turned = sch_stage(s, "turned");
    sch_tile(turned, "y", "x", "yi", "xi", rows, columns);
    sch_vectorize(turned, "xi", sch_vec(s));
    sch_parallel(turned, "y");
}

// Writes both files or neither. A text is NULL if it could not be printed.
static bool write_texts(SchPipeline pipeline, SchSchedule *schedule, const char *algorithm_path,
                        const char *schedule_path) {
    char *algorithm = sch_print_algorithm(pipeline), *directives = sch_print_schedule(schedule);
    OutputFile files[] = {{algorithm_path, algorithm, write_string, NULL},
                          {schedule_path, directives, write_string, NULL}};
    OutputProblem problem = {"cannot print the pipeline"};
    bool ok = algorithm && directives && save_files(files, 2, &problem);
    if (!ok)
        fprintf(stderr, "%s\n", problem.text);
    sch_text_free(algorithm);
    sch_text_free(directives);
    return ok;
}

static bool run_and_check(SchSchedule *schedule) {
    static float source[HEIGHT][WIDTH], turned[WIDTH][HEIGHT];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            source[y][x] = (float)(y * WIDTH + x);

    SchKernel *kernel = sch_compile(schedule, NULL);
    SchCall *call = sch_call_new(kernel);
    sch_bind_dense(call, "source", source, SCH_F32, HEIGHT, WIDTH);
    sch_bind_dense(call, "turned", turned, SCH_F32, WIDTH, HEIGHT);
    bool ok = sch_run(call) == SCH_OK;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            ok = ok && turned[x][y] == source[y][x];
    if (ok)
        puts("the transpose is right");
    else if (kernel)
        fprintf(stderr, "%s\n",
                sch_call_error(call) ? sch_call_error(call) : "the transpose is wrong");
    sch_call_free(call);
    sch_kernel_free(kernel);
    return ok;
}

int main(int argc, char **argv) {
    bool writes = argc == 4 && strcmp(argv[1], "write") == 0;
    if (!writes && !(argc == 3 && strcmp(argv[1], "run") == 0)) {
        fputs("usage: print_pipeline write ALGO SCHED\n       print_pipeline run SCHED\n", stderr);
        return 2;
    }
    SchContext *context = sch_context_new();
    SchPipeline pipeline = define_transpose(context);
    SchSchedule *schedule = sch_schedule_new(pipeline);
    bool ok;
    if (writes) {
        schedule_transpose(schedule);
        ok = write_texts(pipeline, schedule, argv[2], argv[3]);
    } else {
        sch_load_schedule(schedule, argv[2]);
        ok = run_and_check(schedule);
    }
    if (sch_schedule_error(schedule))
        fprintf(stderr, "%s\n", sch_schedule_error(schedule));
    sch_schedule_free(schedule);
    sch_context_free(context);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
