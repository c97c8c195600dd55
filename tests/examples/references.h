// The image filters in plain C and double precision, written from each method's definition.

#ifndef TESTS_EXAMPLES_REFERENCES_H
#define TESTS_EXAMPLES_REFERENCES_H

#include <stdint.h>

typedef struct Image {
    int height, width;
    uint8_t *samples; // [height][width][3]
} Image;

// Each fills `result`, laid out like the samples, with values that are not yet rounded or clamped.
// `settings` are the filter's lets, in the order given here.
typedef void Reference(Image image, const double *settings, double *result);

Reference reference_blur;            // sigma
Reference reference_unsharp;         // amount
Reference reference_harris;          // k, threshold
Reference reference_bilateral_grid;  // cell, band
Reference reference_local_laplacian; // detail, edges, tones
Reference reference_equalize;
Reference reference_iir_blur; // alpha
Reference reference_nl_means; // sigma, patch, search
Reference reference_warp;     // angle, zoom, barrel

#endif
