// Solvers and dynamic programs, in plain C.

#include "loops.h"

void plain_cholesky(int n, double A[restrict n][n], double L[restrict n][n]) {
    EACH (i, n)
        EACH (j, n) {
            double rest = A[i][j];
            EACH (k, j <= i ? j : 0)
                rest -= L[i][k] * L[j][k];
            L[i][j] = j < i ? rest / L[j][j] : j == i ? sqrt(rest) : 0;
        }
}

void plain_lu(int n, double A[restrict n][n], double LU[restrict n][n]) {
    memcpy(LU, A, sizeof(double[n][n]));
    EACH (i, n)
        EACH (k, i) {
            double factor = LU[i][k] /= LU[k][k];
            FROM (j, k + 1, n)
                LU[i][j] -= factor * LU[k][j];
        }
}

void plain_ludcmp(int n, void *A, const double *restrict b, double *restrict x) {
    double(*LU)[n] = malloc((size_t)n * sizeof *LU);
    plain_lu(n, A, LU);
    EACH (i, n) {
        double rest = b[i];
        EACH (k, i)
            rest -= LU[i][k] * x[k];
        x[i] = rest;
    }
    for (int i = n; i-- > 0;) {
        double rest = x[i];
        FROM (k, i + 1, n)
            rest -= LU[i][k] * x[k];
        x[i] = rest / LU[i][i];
    }
    free(LU);
}

void plain_trisolv(int n, double L[restrict n][n], const double *restrict b, double *restrict x) {
    EACH (i, n) {
        double rest = b[i];
        EACH (k, i)
            rest -= L[i][k] * x[k];
        x[i] = rest / L[i][i];
    }
}

void plain_durbin(int n, const double *restrict r, double *restrict y) {
    double *next = malloc(n * sizeof *next), alpha = 0, beta = 1;
    EACH (k, n) {
        double total = r[k];
        EACH (i, k)
            total += r[k - i - 1] * y[i];
        beta *= 1 - alpha * alpha;
        alpha = -total / beta;
        EACH (i, k)
            next[i] = y[i] + alpha * y[k - i - 1];
        EACH (i, k)
            y[i] = next[i];
        y[k] = alpha;
    }
    free(next);
}

void plain_gramschmidt(int m, int n, double A[restrict m][n], double Q[restrict m][n],
                       double R[restrict n][n]) {
    memcpy(Q, A, sizeof(double[m][n]));
    memset(R, 0, sizeof(double[n][n]));
    EACH (k, n) {
        EACH (i, m)
            R[k][k] += Q[i][k] * Q[i][k];
        R[k][k] = sqrt(R[k][k]);
        EACH (i, m)
            Q[i][k] /= R[k][k];
        EACH (i, m)
            FROM (j, k + 1, n)
                R[k][j] += Q[i][k] * Q[i][j];
        EACH (i, m)
            FROM (j, k + 1, n)
                Q[i][j] -= Q[i][k] * R[k][j];
    }
}

void plain_floyd_warshall(int n, double edge[restrict n][n], double d[restrict n][n]) {
    memcpy(d, edge, sizeof(double[n][n]));
    EACH (k, n)
        EACH (i, n) {
            double to_k = d[i][k];
            EACH (j, n)
                d[i][j] = fmin(d[i][j], to_k + d[k][j]);
        }
}

void plain_nussinov(int n, const double *restrict base, double best[restrict n][n]) {
    memset(best, 0, sizeof(double[n][n]));
    for (int i = n; i-- > 0;) {
        FROM (j, i + 1, n) {
            double most = best[i + 1][j - 1] + (i < j - 1 && base[i] + base[j] == 3);
            FROM (k, i, j)
                most = fmax(most, best[i][k] + best[k + 1][j]);
            best[i][j] = most;
        }
    }
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

void plain_alignment(int m, int n, const uint8_t *restrict a, const uint8_t *restrict b,
                     double *out) {
    int *row = calloc(n + 1, sizeof *row);
    EACH (j, n + 1)
        row[j] = -2 * j;
    EACH (i, m) {
        int diagonal = row[0];
        row[0] -= 2;
        EACH (j, n) {
            int matched = diagonal + (a[i] == b[j] ? 1 : -1);
            diagonal = row[j + 1];
            row[j + 1] = larger(matched, larger(row[j + 1], row[j]) - 2);
        }
    }
    *out = row[n];
    free(row);
}
