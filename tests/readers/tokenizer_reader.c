// A tokenizer.json that is accepted gives only tokens that the model knows.

#include "reader.h"

#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { VOCABULARY = 523 }; // of the tests' tiny model

bool read_input(const char *bytes, size_t length) {
    static const char sample[] = "I'm  ok 12345\n<a>bc x<a> caf\xC3\xA9 \xC3\xBF\0<|endoftext|>";
    write_input("tokenizer.json", bytes, length);
    Error error = {""};
    Tokenizer *tokenizer = tokenizer_load(input_folder(), VOCABULARY, &error);
    Tokens tokens = {0};
    bool is_accepted = tokenizer && tokenizer_encode(tokenizer, (Text){sample, sizeof sample - 1},
                                                     &tokens, &error);
    insist(is_accepted || *error.text, "the refusal has no message");
    for (size_t i = 0; is_accepted && i < tokens.count; i++)
        insist(tokens.ids[i] >= 0 && tokens.ids[i] < VOCABULARY &&
                   tokenizer_token_text(tokenizer, tokens.ids[i]).length > 0,
               "a token is not in the vocabulary");
    free(tokens.ids);
    tokenizer_free(tokenizer);
    return is_accepted;
}
