// Compiling and running the pipelines of training. None of them has a schedule written by hand.

#ifndef GPT_AUTOMATIC_H
#define GPT_AUTOMATIC_H

#include "train/train_options.h"

#include <sched/sch.h>

// It starts zeroed.
typedef struct Compiled {
    SchKernel *kernel;
    SchCall *call;
} Compiled;

// For a pipeline whose sizes are all constants.
bool compile_fixed(Compiled *compiled, SchPipeline pipeline, const TrainOptions *options,
                   Error *error);
// For one over flat arrays, whose size T may be anything, but is usually about PIECE.
bool compile_for_pieces(Compiled *compiled, SchPipeline pipeline, const TrainOptions *options,
                        Error *error);
void compiled_free(Compiled *compiled);

bool run_compiled(const Compiled *compiled, Error *error);

// The elements that a pipeline over a flat array is given at a time. A few such pieces fit in the
// cache together.
enum { PIECE = 1 << 17 };

#endif
