// The part of Jinja that simple chat templates use, with the settings of transformers: trim_blocks
// and lstrip_blocks. docs/gpt-models.md lists it. Other syntax is refused by name when the
// template is parsed, and other filters, tests and calls when a rendering reaches them.

#ifndef GPT_JINJA_H
#define GPT_JINJA_H

#include "support/json.h"

enum { JINJA_MAX_SOURCE = 1 << 18 };

typedef struct JinjaTemplate JinjaTemplate;

JinjaTemplate *jinja_parse(Text source, Error *error);
void jinja_free(JinjaTemplate *jinja);

// The template's `set` statements change the object `variables`. Free the result.
char *jinja_render(const JinjaTemplate *jinja, json_t *variables, Error *error);

#endif
