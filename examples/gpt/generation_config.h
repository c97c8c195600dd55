// How a model's authors want it to generate: generation_config.json, or in a folder without one the
// same fields of config.json. config.c reads the tokens that begin and end a text.

#ifndef GPT_GENERATION_CONFIG_H
#define GPT_GENERATION_CONFIG_H

#include "generate.h"

// In place of a setting that the command line leaves open.
enum { NOT_CHOSEN = -1 };

// Fills in the generator's token limit and sampler settings where they are NOT_CHOSEN: from the
// file, or else with gpt's defaults. Refuses a file that asks for any other way to choose tokens.
bool generation_config_apply(Generator *generator, const char *folder, bool is_chat, Error *error);

#endif
