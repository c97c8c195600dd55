// Reading the JSON files of a model folder. Messages name the field; callers add the file.

#ifndef GPT_JSON_H
#define GPT_JSON_H

#include "support/support.h"

#include <jansson.h>

// The file's top-level object. Release it with json_decref.
json_t *read_json_file(const char *path, Error *error);
// The same for a file that a folder may lack, which gives an empty object. The message names it.
json_t *read_optional_json(const char *folder, const char *name, Error *error);

// A member, or NULL if it is absent or null.
json_t *optional_field(const json_t *object, const char *key);

// A string's bytes: none, if the value is something else.
Text string_text(const json_t *value);
bool is_string(const json_t *value, const char *text);
// Whether the value is an integer from `least` to `most`.
bool is_integer_in(const json_t *value, int64_t least, int64_t most);

// Leaves *flag, the default, alone if the member is absent or null.
bool read_flag(const json_t *object, const char *key, bool *flag, Error *error);

// Fails with: "name" is VALUE, but `demand`.
void describe_field(Error *error, const char *name, const json_t *value, const char *demand);
#define REFUSE_FIELD(error, name, value, demand) (describe_field(error, name, value, demand), false)

// Whether the member switches a feature on, as anything does but null, false, 0, "", [] and {}.
bool is_in_use(const json_t *object, const char *key);
// Refuses a feature that is switched on.
bool require_unused(const json_t *object, const char *key, Error *error);

#endif
