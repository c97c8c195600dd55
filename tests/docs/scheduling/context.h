extern SchFunc bx, by;
extern SchStage f, g, h, a, B, C, sum;
extern SchVar x, y, xo, xi, yi, t, j, k, ko, v;
extern SchExpr step;
