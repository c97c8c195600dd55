// The command line.

#ifndef GPT_OPTIONS_H
#define GPT_OPTIONS_H

#include "sampler.h"
#include "session.h"
#include "train/train_options.h"

typedef struct Options {
    ModelOptions model;
    const char *prompt, *system, *logits_path, *perplexity_path; // or NULL
    int tokens;            // or NOT_CHOSEN, as the sampler's settings may be
    double tuning_seconds; // or 0
    Sampler sampler;
    TrainOptions training; // if its text_path is set
    bool chat, interactive, kv_cache, help;
} Options;

extern const char options_help[];

bool options_parse(Options *options, int argc, char **argv, Error *error);

#endif
