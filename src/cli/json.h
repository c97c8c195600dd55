// The output of --json.

#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <jansson.h>
#include <stdbool.h>

// Prints it on one line, and releases it. NULL is reported as a lack of memory.
bool print_json(json_t *value);

#endif
