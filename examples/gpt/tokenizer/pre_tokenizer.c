// The file's steps become a chain of simple operations. Each takes one piece of text and passes
// pieces on to the next.

#include "tokenizer/pre_tokenizer.h"

#include "tokenizer/byte_level.h"
#include "tokenizer/word_pattern.h"

#include <stdlib.h>

static const char gpt2_words[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

// The library's Digits step knows Unicode 17, one version more than its regular expressions do.
#define DIGIT "[\\p{N}\U00011DE0-\U00011DE9\U00016FF4-\U00016FF6]"

typedef enum OperationKind { ISOLATE, MARK_SPACES, PREFIX_SPACE, SPELL_BYTES } OperationKind;

typedef struct Operation {
    OperationKind kind;
    WordPattern *pattern; // of ISOLATE
    Metaspace metaspace;  // of MARK_SPACES
} Operation;

struct PreTokenizer {
    Operation operations[3 * MAX_STEPS];
    size_t count;
};

// Loading

static Operation *add_operation(PreTokenizer *chain, OperationKind kind) {
    chain->operations[chain->count].kind = kind;
    return &chain->operations[chain->count++];
}

static bool add_isolation(PreTokenizer *chain, Text source, bool is_literal, Error *error) {
    Operation *operation = add_operation(chain, ISOLATE);
    operation->pattern = word_pattern_new(source, is_literal, error);
    return operation->pattern != NULL;
}

static bool read_byte_level(PreTokenizer *chain, const json_t *step, Error *error) {
    bool add_prefix_space = false, use_regex = true;
    if (!read_flag(step, "add_prefix_space", &add_prefix_space, error) ||
        !read_flag(step, "use_regex", &use_regex, error))
        return false;
    if (add_prefix_space)
        add_operation(chain, PREFIX_SPACE);
    if (use_regex && !add_isolation(chain, text_of(gpt2_words), false, error))
        return false;
    add_operation(chain, SPELL_BYTES);
    return true;
}

static bool read_digits(PreTokenizer *chain, const json_t *step, Error *error) {
    bool individual = false;
    return read_flag(step, "individual_digits", &individual, error) &&
           add_isolation(chain, text_of(individual ? DIGIT : DIGIT "+"), false, error);
}

// "invert" swaps matches and gaps, which changes nothing when both are isolated.
static bool read_split(PreTokenizer *chain, const json_t *step, Error *error) {
    const json_t *behavior = json_object_get(step, "behavior");
    if (!is_string(behavior, "Isolated"))
        return REFUSE_FIELD(error, "behavior", behavior, "only Isolated is supported");
    const json_t *pattern = json_object_get(step, "pattern");
    const json_t *literal = json_object_get(pattern, "String");
    const json_t *source = literal ? literal : json_object_get(pattern, "Regex");
    if (!json_is_string(source))
        return REFUSE_FIELD(error, "pattern", pattern, "it must hold a String or a Regex");
    return add_isolation(chain, string_text(source), literal != NULL, error);
}

static bool read_step(void *stage, const json_t *step, Error *error) {
    PreTokenizer *chain = stage;
    if (has_type(step, "ByteLevel"))
        return read_byte_level(chain, step, error);
    if (has_type(step, "Digits"))
        return read_digits(chain, step, error);
    if (has_type(step, "Split"))
        return read_split(chain, step, error);
    if (has_type(step, "Metaspace"))
        return read_metaspace(step, &add_operation(chain, MARK_SPACES)->metaspace, error);
    return refuse_type(step, "only ByteLevel, Digits, Metaspace and Split are supported", error);
}

PreTokenizer *pre_tokenizer_new(const json_t *root, Error *error) {
    PreTokenizer *chain = allocate(1, sizeof *chain);
    if (read_steps(root, "pre_tokenizer", "pretokenizers", read_step, chain, error))
        return chain;
    pre_tokenizer_free(chain);
    return NULL;
}

void pre_tokenizer_free(PreTokenizer *pre_tokenizer) {
    for (size_t i = 0; pre_tokenizer && i < pre_tokenizer->count; i++)
        word_pattern_free(pre_tokenizer->operations[i].pattern);
    free(pre_tokenizer);
}

// Cutting

// Where a piece goes: through operations [next, end), and then to the handler.
typedef struct Route {
    const Operation *next, *end;
    Place place;
    WordHandler *handle;
    void *user;
    Error *error;
} Route;

static bool send(Route route, Text piece);

static bool send_part(void *route, Text text, size_t start, size_t end) {
    Route onward = *(Route *)route;
    if (start > 0)
        onward.place = PLACE_LATER;
    return send(onward, text_slice(text, start, end));
}

static void mark_spaces(const Metaspace *metaspace, Text text, Place place, TextBuffer *result) {
    Text mark = snippet_text(&metaspace->mark), space = text_of(" ");
    bool prepends = metaspace->prepend == PREPEND_ALWAYS
                        ? place != PLACE_CONTINUING
                        : metaspace->prepend == PREPEND_FIRST && place == PLACE_FIRST;
    if (prepends && !text_starts_with(text, space) && !text_starts_with(text, mark))
        buffer_append(result, mark);
    buffer_append_replacing(result, text, space, mark);
}

// Each mark begins a piece.
static bool send_marked_words(Route route, Text text, Text mark) {
    for (size_t start = 0, end; start < text.length; start = end) {
        end = text_find(text, start + 1, mark);
        if (!send_part(&route, text, start, end))
            return false;
    }
    return true;
}

static bool send(Route route, Text piece) {
    if (route.next == route.end)
        return route.handle(route.user, piece);
    const Operation *operation = route.next++;
    const Metaspace *metaspace = &operation->metaspace;
    TextBuffer changed = {0};
    switch (operation->kind) {
    case ISOLATE:
        return word_pattern_cut(operation->pattern, piece, send_part, &route, route.error);
    case MARK_SPACES:
        mark_spaces(metaspace, piece, route.place, &changed);
        break;
    case PREFIX_SPACE:
        if (route.place != PLACE_CONTINUING && !text_starts_with(piece, text_of(" ")))
            buffer_append(&changed, text_of(" "));
        buffer_append(&changed, piece);
        break;
    case SPELL_BYTES:
        append_spelling(&changed, piece);
        break;
    }
    bool ok = metaspace->split
                  ? send_marked_words(route, buffer_text(&changed), snippet_text(&metaspace->mark))
                  : send(route, buffer_text(&changed));
    free(changed.bytes);
    return ok;
}

bool pre_tokenize(const PreTokenizer *pre_tokenizer, Text text, Place place, WordHandler *handle,
                  void *user, Error *error) {
    const Operation *first = pre_tokenizer->operations;
    Route route = {first, first + pre_tokenizer->count, place, handle, user, error};
    return text.length == 0 || send(route, text);
}
