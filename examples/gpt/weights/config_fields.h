// What the readers of a model's configuration share. A field that is absent keeps its default.

#ifndef GPT_CONFIG_FIELDS_H
#define GPT_CONFIG_FIELDS_H

#include "support/json.h"
#include "weights/config.h"

bool read_size(const json_t *root, const char *key, int *size, Error *error);
// A number that is not negative, or with `is_positive` not zero either.
bool read_number(const json_t *root, const char *key, bool is_positive, double *number,
                 Error *error);
bool read_activation(const json_t *root, const char *key, Activation *activation, Error *error);

bool read_llama_config(Config *config, const json_t *root, Error *error);

#endif
