// A contribution as a definition that the language can have.

#ifndef GRADIENT_PIECES_H
#define GRADIENT_PIECES_H

#include "gradient/attempts.h"

// target(indices) += value for the nest if the condition holds, in the gradient's own variables.
typedef struct Piece {
    Nest nest;
    ExprList indices;
    const Term *condition, *value;
    bool is_scatter; // some index is not its coordinate
    bool is_cyclic;  // it comes from the cycle that it goes to
    bool is_empty;   // its condition never holds

} Piece;
typedef LIST(Piece) PieceList;

Piece make_piece(Backward *b, const Contribution *contribution, Destination destination);

// Whether the piece would be a sum at awkward indices, such as those of one head among several. It
// is then best summed in its own coordinates, and only copied to the others.
bool is_better_summed_first(Backward *b, const Contribution *contribution, Destination destination);
// With these pure variables for the coordinates.
Assignment piece_assignment(Backward *b, const Piece *piece, TermList variables);

#endif
