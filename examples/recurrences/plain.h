// The same five in plain C, to check the results.

#ifndef RECURRENCES_PLAIN_H
#define RECURRENCES_PLAIN_H

#include <stdint.h>

enum { SIDE = 300, STEPS = 40, LETTERS = 3000, WIDTH = 128, GATES = 4 };

typedef float Grid[SIDE][SIDE];
typedef float Sequence[STEPS][WIDTH];
typedef float Weights[GATES][WIDTH][WIDTH];

void plain_heat(Grid start, Grid last);
void plain_fdtd(Grid start, Grid hz);
void plain_cholesky(Grid A, Grid L);
float plain_alignment(const uint8_t *a, const uint8_t *b);
void plain_lstm(Sequence x, Weights Wx, Weights Wh, Sequence h);

#endif
