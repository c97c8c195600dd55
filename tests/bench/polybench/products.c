// Products and statistics, in plain C.

#include "loops.h"

// out += scale * A * B
static void add_product(int m, int n, int depth, double scale, double A[restrict m][depth],
                        double B[restrict depth][n], double out[restrict m][n]) {
    EACH (i, m)
        EACH (k, depth)
            EACH (j, n)
                out[i][j] += scale * A[i][k] * B[k][j];
}

void plain_gemm(int m, int n, int depth, void *A, void *B, const double *C, double *out) {
    EACH (i, m * n)
        out[i] = 1.2 * C[i];
    add_product(m, n, depth, 1.5, A, B, (void *)out);
}

void plain_2mm(int m, int n, int depth, int l, void *A, void *B, void *C, const double *D,
               double *out) {
    void *AB = calloc((size_t)m * l, sizeof(double));
    add_product(m, l, depth, 1, A, B, AB);
    plain_gemm(m, n, l, AB, C, D, out);
    free(AB);
}

void plain_3mm(int m, int n, int depth, int l, int p, void *A, void *B, void *C, void *D,
               void *out) {
    void *AB = calloc((size_t)m * l, sizeof(double)), *CD = calloc((size_t)l * n, sizeof(double));
    add_product(m, l, depth, 1, A, B, AB);
    add_product(l, n, p, 1, C, D, CD);
    memset(out, 0, (size_t)m * n * sizeof(double));
    add_product(m, n, l, 1, AB, CD, out);
    free(AB);
    free(CD);
}

void plain_atax(int m, int n, double A[restrict m][n], const double *restrict x,
                double *restrict out) {
    EACH (j, n)
        out[j] = 0;
    EACH (i, m) {
        double row = 0;
        EACH (j, n)
            row += A[i][j] * x[j];
        EACH (j, n)
            out[j] += A[i][j] * row;
    }
}

void plain_bicg(int m, int n, double A[restrict m][n], const double *restrict p,
                const double *restrict r, double *restrict q, double *restrict s) {
    EACH (j, n)
        s[j] = 0;
    EACH (i, m) {
        q[i] = 0;
        EACH (j, n) {
            s[j] += r[i] * A[i][j];
            q[i] += A[i][j] * p[j];
        }
    }
}

void plain_mvt(int n, double A[restrict n][n], const double *restrict x, const double *restrict y,
               double *restrict p, double *restrict q) {
    EACH (i, n) {
        p[i] = x[i];
        q[i] = y[i];
    }
    EACH (i, n)
        EACH (j, n)
            p[i] += A[i][j] * y[j];
    EACH (j, n)
        EACH (i, n)
            q[j] += A[i][j] * x[i];
}

void plain_gemver(int n, double A[restrict n][n], double u[restrict 2][n], double v[restrict 2][n],
                  const double *restrict y, const double *restrict z, double B[restrict n][n],
                  double *restrict w) {
    double *x = malloc(n * sizeof *x);
    EACH (i, n)
        EACH (j, n)
            B[i][j] = A[i][j] + u[0][i] * v[0][j] + u[1][i] * v[1][j];
    EACH (j, n) {
        x[j] = z[j];
        EACH (i, n)
            x[j] += 1.2 * B[i][j] * y[i];
    }
    EACH (i, n) {
        w[i] = 0;
        EACH (j, n)
            w[i] += 1.5 * B[i][j] * x[j];
    }
    free(x);
}

void plain_gesummv(int n, double A[restrict n][n], double B[restrict n][n],
                   const double *restrict x, double *restrict out) {
    EACH (i, n) {
        out[i] = 0;
        EACH (j, n)
            out[i] += (1.5 * A[i][j] + 1.2 * B[i][j]) * x[j];
    }
}

void plain_symm(int m, int n, double A[restrict m][m], double B[restrict m][n],
                double C[restrict m][n], double out[restrict m][n]) {
    EACH (i, m) {
        EACH (j, n)
            out[i][j] = 1.2 * C[i][j];
        EACH (k, m)
            EACH (j, n)
                out[i][j] += 1.5 * (k < i ? A[i][k] : A[k][i]) * B[k][j];
    }
}

void plain_syrk(int n, int depth, double A[restrict n][depth], double C[restrict n][n],
                double out[restrict n][n]) {
    EACH (i, n)
        EACH (j, n)
            out[i][j] = j <= i ? 1.2 * C[i][j] : C[i][j];
    EACH (i, n)
        EACH (j, i + 1)
            EACH (k, depth)
                out[i][j] += 1.5 * A[i][k] * A[j][k];
}

void plain_syr2k(int n, int depth, double A[restrict n][depth], double B[restrict n][depth],
                 double C[restrict n][n], double out[restrict n][n]) {
    EACH (i, n)
        EACH (j, n)
            out[i][j] = j <= i ? 1.2 * C[i][j] : C[i][j];
    EACH (i, n)
        EACH (j, i + 1)
            EACH (k, depth)
                out[i][j] += 1.5 * (A[i][k] * B[j][k] + B[i][k] * A[j][k]);
}

void plain_trmm(int m, int n, double A[restrict m][m], double B[restrict m][n],
                double out[restrict m][n]) {
    EACH (i, m) {
        EACH (j, n)
            out[i][j] = 1.5 * B[i][j];
        for (int k = i + 1; k < m; k++)
            EACH (j, n)
                out[i][j] += 1.5 * A[k][i] * B[k][j];
    }
}

void plain_doitgen(int r, int q, int p, void *A, void *C, void *out) {
    memset(out, 0, (size_t)r * q * p * sizeof(double));
    add_product(r * q, p, p, 1, A, C, out);
}

void plain_covariance(int count, int n, double data[restrict count][n], double out[restrict n][n]) {
    double(*centred)[count] = malloc((size_t)n * sizeof *centred);
    EACH (j, n) {
        double total = 0;
        EACH (k, count)
            total += data[k][j];
        EACH (k, count)
            centred[j][k] = data[k][j] - total / count;
    }
    EACH (i, n)
        EACH (j, i + 1) {
            double total = 0;
            EACH (k, count)
                total += centred[i][k] * centred[j][k];
            out[i][j] = out[j][i] = total / (count - 1);
        }
    free(centred);
}

void plain_correlation(int count, int n, void *data, double out[restrict n][n]) {
    double *norm = malloc(n * sizeof *norm);
    plain_covariance(count, n, data, out);
    EACH (i, n)
        norm[i] = sqrt(out[i][i]);
    EACH (i, n)
        EACH (j, n)
            out[i][j] /= norm[i] * norm[j];
    free(norm);
}
