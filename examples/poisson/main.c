// Solves Poisson's equation with FFTW as an extern stage. The right side is the Laplacian of a
// known grid, computed in plain C, so that grid is the answer.

#include "poisson_texts.h"
#include "sine_transform.h"

#include <math.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 255, WIDTH = 383 };
static const double tolerance = 1e-10;

static double known[HEIGHT + 2][WIDTH + 2]; // with the zeros around it
static double f[HEIGHT][WIDTH], u[HEIGHT][WIDTH];

static void make_problem(void) {
    for (int y = 1; y <= HEIGHT; y++)
        for (int x = 1; x <= WIDTH; x++)
            known[y][x] = (x * x + 3 * y) % 17 / 17.0 + cos(x * y / 5000.0);
    for (int y = 1; y <= HEIGHT; y++)
        for (int x = 1; x <= WIDTH; x++)
            f[y - 1][x - 1] = known[y - 1][x] + known[y + 1][x] + known[y][x - 1] +
                              known[y][x + 1] - 4 * known[y][x];
}

static bool solve(void) {
    SchContext *c = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(
        sch_parse_algorithm(c, "poisson.algo", poisson_algo, strlen(poisson_algo)));
    sch_parse_schedule(schedule, "poisson.sched", poisson_sched, strlen(poisson_sched));
    SchKernel *kernel = sch_compile(schedule, NULL);

    SchCall *call = sch_call_new(kernel);
    sch_bind_function(call, "sine_transform", sine_transform);
    sch_bind_dense(call, "f", f, SCH_F64, HEIGHT, WIDTH);
    sch_bind_dense(call, "u", u, SCH_F64, HEIGHT, WIDTH);
    bool ok = sch_run(call) == SCH_OK;
    if (!ok)
        fprintf(stderr, "%s\n", kernel ? sch_call_error(call) : sch_schedule_error(schedule));

    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(c);
    return ok;
}

int main(void) {
    make_problem();
    if (!solve())
        return EXIT_FAILURE;
    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += !(fabs(u[y][x] - known[y + 1][x + 1]) <= tolerance);
    printf("%d of %d cells are further than %g from the answer\n", wrong, HEIGHT * WIDTH,
           tolerance);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
