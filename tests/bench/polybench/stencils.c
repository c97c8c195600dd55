// Stencils and recursive filters, in plain C.

#include "loops.h"

// Applies `step` that many times, between `out` and a second grid.
static void take_steps(void (*step)(int n, void *from, void *to), int n, int steps, size_t bytes,
                       void *start, void *out) {
    void *other = malloc(bytes), *grids[] = {out, other};
    memcpy(out, start, bytes);
    memcpy(other, start, bytes);
    EACH (t, steps)
        step(n, grids[(steps - t) % 2], grids[(steps - t + 1) % 2]);
    free(other);
}

static void step_jacobi_1d(int n, void *from, void *to) {
    const double *restrict u = from;
    double *restrict v = to;
    FROM (x, 1, n - 1)
        v[x] = 0.33333 * (u[x - 1] + u[x] + u[x + 1]);
}

static void step_jacobi_2d(int n, void *from, void *to) {
    double(*restrict u)[n] = from;
    double(*restrict v)[n] = to;
    FROM (y, 1, n - 1)
        FROM (x, 1, n - 1)
            v[y][x] = 0.2 * (u[y][x] + u[y][x - 1] + u[y][x + 1] + u[y + 1][x] + u[y - 1][x]);
}

static void step_heat_3d(int n, void *from, void *to) {
    double(*restrict u)[n][n] = from;
    double(*restrict v)[n][n] = to;
    FROM (z, 1, n - 1)
        FROM (y, 1, n - 1)
            FROM (x, 1, n - 1)
                v[z][y][x] =
                    0.25 * u[z][y][x] + 0.125 * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] +
                                                 u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1]);
}

void plain_jacobi_1d(int n, int steps, void *start, void *out) {
    take_steps(step_jacobi_1d, n, steps, sizeof(double[n]), start, out);
}

void plain_jacobi_2d(int n, int steps, void *start, void *out) {
    take_steps(step_jacobi_2d, n, steps, sizeof(double[n][n]), start, out);
}

void plain_heat_3d(int n, int steps, void *start, void *out) {
    take_steps(step_heat_3d, n, steps, sizeof(double[n][n][n]), start, out);
}

void plain_seidel_2d(int n, int steps, void *start, double u[restrict n][n]) {
    memcpy(u, start, sizeof(double[n][n]));
    EACH (t, steps)
        FROM (y, 1, n - 1)
            FROM (x, 1, n - 1)
                u[y][x] = (u[y - 1][x - 1] + u[y - 1][x] + u[y - 1][x + 1] + u[y][x - 1] + u[y][x] +
                           u[y][x + 1] + u[y + 1][x - 1] + u[y + 1][x] + u[y + 1][x + 1]) /
                          9;
}

void plain_fdtd_2d(int h, int w, int steps, double start[restrict 3][h][w],
                   double hz[restrict h][w]) {
    size_t bytes = sizeof(double[h][w]);
    double(*restrict ey)[w] = malloc(bytes), (*restrict ex)[w] = malloc(bytes);
    memcpy(ey, start[0], bytes);
    memcpy(ex, start[1], bytes);
    memcpy(hz, start[2], bytes);
    EACH (t, steps) {
        EACH (x, w)
            ey[0][x] = t;
        FROM (y, 1, h)
            EACH (x, w)
                ey[y][x] -= 0.5 * (hz[y][x] - hz[y - 1][x]);
        EACH (y, h)
            FROM (x, 1, w)
                ex[y][x] -= 0.5 * (hz[y][x] - hz[y][x - 1]);
        EACH (y, h - 1)
            EACH (x, w - 1)
                hz[y][x] -= 0.7 * (ex[y][x + 1] - ex[y][x] + ey[y + 1][x] - ey[y][x]);
    }
    free(ey);
    free(ex);
}

void plain_adi(int n, int steps, void *start, double u[restrict n][n]) {
    double mu = (double)n * n / steps, *p = calloc(n, sizeof *p), (*q)[n] = calloc(n, sizeof *q);
    memcpy(u, start, sizeof(double[n][n]));
    FROM (j, 1, n - 1)
        p[j] = mu / (1 + 2 * mu - mu * p[j - 1]);
    EACH (i, n)
        q[0][i] = 1;
    EACH (t, 2 * steps) {
        FROM (j, 1, n - 1)
            FROM (i, 1, n - 1) {
                double known = mu * (u[i - 1][j] + u[i + 1][j]) + (1 - 2 * mu) * u[i][j];
                q[j][i] = (known + mu * q[j - 1][i]) * (p[j] / mu);
            }
        EACH (i, n)
            u[0][i] = u[n - 1][i] = u[i][0] = u[i][n - 1] = 1;
        for (int j = n - 2; j > 0; j--)
            FROM (i, 1, n - 1)
                u[j][i] = p[j] * u[j + 1][i] + q[j][i];
    }
    free(p);
    free(q);
}

// Both directions of Deriche's filter along one line, whose points are `stride` apart.
static void filter_line(int n, long stride, const double *restrict in, double *restrict out) {
    double decay = exp(-0.25), gain = (1 - decay) * (1 - decay) / (1 + 0.5 * decay - decay * decay);
    double b1 = 2 * decay, b2 = -decay * decay, x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    EACH (i, n) {
        double y = gain * in[i * stride] - 0.75 * gain * decay * x1 + b1 * y1 + b2 * y2;
        x1 = in[i * stride];
        y2 = y1;
        out[i * stride] = y1 = y;
    }
    x1 = y1 = y2 = 0;
    for (int i = n; i-- > 0;) {
        double y = 1.25 * gain * decay * x1 + gain * b2 * x2 + b1 * y1 + b2 * y2;
        x2 = x1;
        x1 = in[i * stride];
        y2 = y1;
        out[i * stride] += y1 = y;
    }
}

void plain_deriche(int h, int w, const double *image, double *out) {
    double *across = malloc(sizeof(double[h][w]));
    EACH (y, h)
        filter_line(w, 1, image + (long)y * w, across + (long)y * w);
    EACH (x, w)
        filter_line(h, w, across + x, out + x);
    free(across);
}
