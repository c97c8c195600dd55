// A model that is loaded and compiled, and the text that its KV cache holds.

#ifndef GPT_SESSION_H
#define GPT_SESSION_H

#include "model/forward.h"
#include "tokenizer/tokenizer.h"

// How many positions the cache has room for unless told otherwise, if the model knows as many.
enum { DEFAULT_CONTEXT = 8192 };

typedef struct ModelOptions {
    const char *folder;
    Format format;
    int context; // or 0
    int threads;
    Scheduling scheduling;
    const char *gpu; // its target, or NULL to run on the CPU
} ModelOptions;

typedef struct Session {
    Config config;
    Weights weights;
    Tokenizer *tokenizer;
    Kernels *kernels;
    Forward *forward;
    int32_t *cached; // the tokens in the KV cache
    int cached_count;
    float *logits;                        // of the token after them
    double load_seconds, compile_seconds; // they overlap
    int threads;
    bool lacks_kernels;   // until session_complete
    Error tuning_problem; // why some of the stored tuning is not used; otherwise empty
} Session;

// Close it whether or not this succeeds.
bool session_open(Session *session, const ModelOptions *options, Error *error);
// The same, but it can only predict, and is slow at decoding, until session_complete. So the first
// token need not wait for the other kernels, nor for a copy of the weights. After a short prompt,
// any later prefill stays slow.
bool session_open_for(Session *session, const ModelOptions *options, Purpose purpose, Error *error);
bool session_complete(Session *session, Error *error);
void session_close(Session *session);

// Finds the logits of the token after a text. Only what follows the part that is already in the
// cache is run, and `run_count` is told how many tokens that was.
bool session_predict(Session *session, const int32_t *text, int count, int *run_count,
                     Error *error);

#endif
