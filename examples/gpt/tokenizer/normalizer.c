#include "tokenizer/normalizer.h"

#include <stdlib.h>

static bool read_step(void *stage, const json_t *step, Error *error) {
    Normalizer *normalizer = stage;
    Replacement *replacement = &normalizer->steps[normalizer->count++];
    if (has_type(step, "Prepend"))
        return read_snippet(step, "prepend", &replacement->to, error);
    if (has_type(step, "Replace"))
        return read_replacement(step, replacement, error);
    return refuse_type(step, "only Prepend and Replace are supported", error);
}

bool normalizer_read(Normalizer *normalizer, const json_t *root, Error *error) {
    return read_steps(root, "normalizer", "normalizers", read_step, normalizer, error);
}

TextBuffer normalize(const Normalizer *normalizer, Text text, Place place) {
    TextBuffer result = {0};
    buffer_append(&result, text);
    for (size_t i = 0; i < normalizer->count && result.length > 0; i++) {
        const Replacement *step = &normalizer->steps[i];
        if (step->from.length == 0 && place == PLACE_CONTINUING)
            continue;
        TextBuffer next = {0};
        if (step->from.length > 0) {
            buffer_append_replacing(&next, buffer_text(&result), snippet_text(&step->from),
                                    snippet_text(&step->to));
        } else {
            buffer_append(&next, snippet_text(&step->to));
            buffer_append(&next, buffer_text(&result));
        }
        free(result.bytes);
        result = next;
    }
    return result;
}
