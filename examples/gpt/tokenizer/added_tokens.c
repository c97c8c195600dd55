#include "tokenizer/added_tokens.h"

#include <stdlib.h>
#include <string.h>

static bool read_flags(const json_t *entry, bool *is_normalized, Error *error) {
    bool is_special = false;
    if (!read_flag(entry, "special", &is_special, error))
        return false;
    *is_normalized = !is_special;
    return read_flag(entry, "normalized", is_normalized, error) &&
           require_unused(entry, "single_word", error) && require_unused(entry, "lstrip", error) &&
           require_unused(entry, "rstrip", error);
}

static AddedToken *append_token(AddedTokens *added, Text content, const Bpe *bpe) {
    json_object_set_new(added->places, content.bytes, json_integer((json_int_t)added->count));
    added->tokens = reallocate(added->tokens, added->count + 1, sizeof *added->tokens);
    AddedToken *token = &added->tokens[added->count++];
    *token = (AddedToken){0};
    if (!bpe_find(bpe, content, &token->id))
        token->id = bpe_token_count(bpe) + added->new_ids++;
    return token;
}

bool added_tokens_add(AddedTokens *added, const json_t *list, Repeats repeats, const Bpe *bpe,
                      const Normalizer *normalizer, Error *error) {
    if (!added->places)
        added->places = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *value = json_object_get(entry, "content");
        if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
            return REFUSE_FIELD(error, "content", value,
                                "it must be a token's text, without a NUL");
        Text content = string_text(value);
        const json_t *place = json_object_get(added->places, content.bytes);
        if (content.length == 0 || (place && repeats == REPEATS_ARE_SKIPPED))
            continue; // Older files write an empty text for a token that they do not have.
        AddedToken *token =
            place ? &added->tokens[json_integer_value(place)] : append_token(added, content, bpe);
        if (!read_flags(entry, &token->is_normalized, error)) {
            error_locate(error, content.bytes);
            return false;
        }
        free(token->text.bytes);
        token->text =
            normalize(token->is_normalized ? normalizer : &(Normalizer){0}, content, PLACE_FIRST);
    }
    return true;
}

void added_tokens_free(AddedTokens *added) {
    for (size_t i = 0; i < added->count; i++)
        free(added->tokens[i].text.bytes);
    free(added->tokens);
    json_decref(added->places);
}

const AddedToken *added_tokens_match(const AddedTokens *added, bool is_normalized, Text text) {
    const AddedToken *longest = NULL;
    for (size_t i = 0; i < added->count; i++) {
        const AddedToken *token = &added->tokens[i];
        if (token->is_normalized == is_normalized && token->text.bytes[0] == text.bytes[0] &&
            text_starts_with(text, buffer_text(&token->text)) &&
            (!longest || token->text.length > longest->text.length))
            longest = token;
    }
    return longest;
}
