// A config.json that is accepted describes a model that can exist.

#include "reader.h"

#include "weights/config.h"

bool read_input(const char *bytes, size_t length) {
    write_input("config.json", bytes, length);
    Config config;
    Error error = {""};
    if (!config_load(&config, input_folder(), &error)) {
        insist(*error.text, "the refusal has no message");
        return false;
    }
    insist(config.vocabulary > 0 && config.context > 0 && config.layers > 0 && config.heads > 0 &&
               config.inner_width > 0 && config.head_width > 0 &&
               config.heads % config.key_heads == 0 &&
               (config.family == FAMILY_LLAMA ||
                (int64_t)config.heads * config.head_width == config.width) &&
               config.end_token_count <= MAX_END_TOKENS,
           "the sizes are impossible");
    return true;
}
