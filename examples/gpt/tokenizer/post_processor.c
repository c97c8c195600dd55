#include "tokenizer/post_processor.h"

#include "tokenizer/tokenizer_steps.h"

#include <stdlib.h>

static bool read_special_token(const json_t *step, const json_t *item, Tokens *tokens,
                               Error *error) {
    const json_t *name = json_object_get(json_object_get(item, "SpecialToken"), "id");
    const json_t *known = json_object_get(step, "special_tokens");
    const json_t *ids = json_object_get(json_object_get(known, json_string_value(name)), "ids");
    if (!json_is_array(ids))
        return REFUSE_FIELD(error, "single", item, "\"special_tokens\" gives no ids for it");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (!is_integer_in(json_array_get(ids, i), 0, INT32_MAX))
            return REFUSE_FIELD(error, "ids", ids, "it must list token ids");
        tokens_append(tokens, (int32_t)json_integer_value(json_array_get(ids, i)));
    }
    return true;
}

// "pair" is not read: it is for two texts at once.
static bool read_template(PostProcessor *processor, const json_t *step, Error *error) {
    const json_t *single = json_object_get(step, "single");
    int texts = 0;
    for (size_t i = 0; i < json_array_size(single); i++) {
        const json_t *item = json_array_get(single, i);
        Tokens *side = texts == 0 ? &processor->before : &processor->after;
        if (is_string(json_object_get(json_object_get(item, "Sequence"), "id"), "A"))
            texts++;
        else if (!read_special_token(step, item, side, error))
            return false;
    }
    return texts == 1 || REFUSE_FIELD(error, "single", single, "it must hold the text once");
}

static bool read_step(void *stage, const json_t *step, Error *error) {
    PostProcessor *processor = stage;
    if (has_type(step, "ByteLevel")) // It only adjusts offsets.
        return true;
    if (!has_type(step, "TemplateProcessing") || processor->has_template)
        return refuse_type(step, "only ByteLevel and one TemplateProcessing are supported", error);
    processor->has_template = true;
    return read_template(processor, step, error);
}

bool post_processor_read(PostProcessor *processor, const json_t *root, Error *error) {
    return read_steps(root, "post_processor", "processors", read_step, processor, error);
}

void post_processor_free(PostProcessor *processor) {
    free(processor->before.ids);
    free(processor->after.ids);
}
