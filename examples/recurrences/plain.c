#include "plain.h"

#include <math.h>
#include <string.h>

void plain_heat(Grid start, Grid last) {
    static Grid u;
    memcpy(last, start, sizeof u);
    for (int t = 0; t < STEPS; t++) {
        memcpy(u, last, sizeof u);
        for (int y = 1; y < SIDE - 1; y++)
            for (int x = 1; x < SIDE - 1; x++)
                last[y][x] = 0.25F * (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1]);
    }
}

void plain_fdtd(Grid start, Grid hz) {
    static float ex[SIDE + 1][SIDE], ey[SIDE][SIDE + 1]; // which are 0 on the walls
    memset(ex, 0, sizeof ex);
    memset(ey, 0, sizeof ey);
    memcpy(hz, start, sizeof(Grid));
    for (int t = 0; t < STEPS; t++) {
        for (int y = 0; y < SIDE; y++) {
            for (int x = 0; x < SIDE; x++) {
                ex[y][x] += y > 0 ? 0.5F * (hz[y][x] - hz[y - 1][x]) : 0;
                ey[y][x] -= x > 0 ? 0.5F * (hz[y][x] - hz[y][x - 1]) : 0;
            }
        }
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                hz[y][x] += 0.5F * (ex[y + 1][x] - ex[y][x] - ey[y][x + 1] + ey[y][x]);
    }
}

void plain_cholesky(Grid A, Grid L) {
    memset(L, 0, sizeof(Grid));
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j <= i; j++) {
            float rest = A[i][j];
            for (int k = 0; k < j; k++)
                rest -= L[i][k] * L[j][k];
            L[i][j] = j < i ? rest / L[j][j] : sqrtf(rest);
        }
    }
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

float plain_alignment(const uint8_t *a, const uint8_t *b) {
    enum { GAP = -2 };
    static int row[LETTERS + 1];
    for (int j = 0; j <= LETTERS; j++)
        row[j] = GAP * j;
    for (int i = 0; i < LETTERS; i++) {
        int diagonal = row[0];
        row[0] += GAP;
        for (int j = 0; j < LETTERS; j++) {
            int paired = diagonal + (a[i] == b[j] ? 1 : -1);
            diagonal = row[j + 1];
            row[j + 1] = larger(paired, larger(row[j + 1], row[j]) + GAP);
        }
    }
    return (float)row[LETTERS];
}

static float sigmoid(float z) {
    return 1 / (1 + expf(-z));
}

void plain_lstm(Sequence x, Weights Wx, Weights Wh, Sequence h) {
    float c[WIDTH] = {0};
    for (int t = 0; t < STEPS; t++) {
        for (int i = 0; i < WIDTH; i++) {
            float z[GATES] = {0};
            for (int g = 0; g < GATES; g++)
                for (int k = 0; k < WIDTH; k++)
                    z[g] += Wx[g][i][k] * x[t][k] + (t > 0 ? Wh[g][i][k] * h[t - 1][k] : 0);
            c[i] = sigmoid(z[0]) * c[i] + sigmoid(z[1]) * tanhf(z[2]);
            h[t][i] = sigmoid(z[3]) * tanhf(c[i]);
        }
    }
}
