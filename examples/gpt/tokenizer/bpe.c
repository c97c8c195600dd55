#include "tokenizer/bpe.h"

#include "support/heap.h"
#include "support/text_buffer.h"
#include "support/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ABSENT = -1 };

typedef struct Merge {
    int32_t left, right, result;
    uint32_t rank; // its place in the list, from 1; 0 marks an empty slot
} Merge;

// Both hash tables use linear probing, and are less than half full.
struct Bpe {
    int vocabulary;
    int32_t token_count;
    Text *spellings; // by id, pointing into `storage`
    char *storage;
    size_t longest_spelling;
    int32_t *ids; // a hash table, by spelling
    size_t id_mask;
    Merge *merges; // a hash table, by pair
    size_t slot_mask;
    int32_t byte_tokens[256]; // all ABSENT without "byte_fallback"
    int32_t unknown;
    bool fuse_unknown, ignore_merges;
};

static size_t slots_for(size_t count) {
    size_t slots = 1;
    while (slots <= 2 * count)
        slots *= 2;
    return slots;
}

// The slot that holds the spelling's id, or the ABSENT one in which it belongs.
static int32_t *id_slot(const Bpe *bpe, Text spelling) {
    uint64_t hash = 0;
    for (size_t i = 0; i < spelling.length; i++)
        hash = (hash + (uint8_t)spelling.bytes[i] + 1) * 0x9E3779B97F4A7C15u;
    for (size_t i = hash >> 32;; i++) {
        int32_t *slot = &bpe->ids[i & bpe->id_mask];
        if (*slot == ABSENT || texts_equal(bpe->spellings[*slot], spelling))
            return slot;
    }
}

bool bpe_find(const Bpe *bpe, Text spelling, int32_t *id) {
    *id = *id_slot(bpe, spelling);
    return *id != ABSENT;
}

// The slot that holds the pair, or the empty one in which it belongs.
static Merge *merge_slot(const Bpe *bpe, int32_t left, int32_t right) {
    uint64_t pair = (uint64_t)(uint32_t)left << 32 | (uint32_t)right;
    for (size_t i = (pair * 0x9E3779B97F4A7C15u) >> 32;; i++) {
        Merge *slot = &bpe->merges[i & bpe->slot_mask];
        if (slot->rank == 0 || (slot->left == left && slot->right == right))
            return slot;
    }
}

// Loading

static bool read_vocabulary(Bpe *bpe, json_t *vocab, Error *error) {
    if (json_object_size(vocab) == 0)
        return REFUSE_FIELD(error, "vocab", vocab, "it must map tokens to ids");
    bpe->token_count = (int32_t)json_object_size(vocab);
    size_t total = 0;
    for (void *at = json_object_iter(vocab); at; at = json_object_iter_next(vocab, at))
        total += strlen(json_object_iter_key(at));
    char *next = bpe->storage = allocate(total, 1);
    bpe->spellings = allocate((size_t)bpe->vocabulary, sizeof *bpe->spellings);
    bpe->id_mask = slots_for(json_object_size(vocab)) - 1;
    bpe->ids = allocate(bpe->id_mask + 1, sizeof *bpe->ids);
    for (size_t i = 0; i <= bpe->id_mask; i++)
        bpe->ids[i] = ABSENT;

    for (void *at = json_object_iter(vocab); at; at = json_object_iter_next(vocab, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        if (!is_integer_in(value, 0, INT32_MAX))
            return REFUSE_FIELD(error, key, value, "in \"vocab\" it must be a token id");
        int32_t id = (int32_t)json_integer_value(value);
        if (id >= bpe->vocabulary)
            return FAIL(error, "token \"%s\" has id %d, but \"vocab_size\" in config.json is %d",
                        key, id, bpe->vocabulary);
        if (bpe->spellings[id].bytes)
            return FAIL(error, "\"vocab\" gives id %d to two tokens", id);

        Text spelling = text_of(key);
        bpe->spellings[id] = (Text){memcpy(next, key, spelling.length), spelling.length};
        *id_slot(bpe, spelling) = id;
        next += spelling.length;
        if (spelling.length > bpe->longest_spelling)
            bpe->longest_spelling = spelling.length;
    }
    return true;
}

// An entry is "a b" or ["a", "b"].
static bool split_merge(const json_t *entry, Text *left, Text *right) {
    if (json_is_array(entry)) {
        *left = string_text(json_array_get(entry, 0));
        *right = string_text(json_array_get(entry, 1));
        return json_array_size(entry) == 2 && left->length > 0 && right->length > 0;
    }
    Text both = string_text(entry);
    const char *space = memchr(both.bytes, ' ', both.length);
    if (!space)
        return false;
    *left = text_slice(both, 0, (size_t)(space - both.bytes));
    *right = text_slice(both, left->length + 1, both.length);
    return left->length > 0 && right->length > 0;
}

// `joined` has room for two spellings.
static bool read_merge(const Bpe *bpe, const json_t *entry, char *joined, Merge *merge) {
    Text left, right;
    if (!split_merge(entry, &left, &right) || !bpe_find(bpe, left, &merge->left) ||
        !bpe_find(bpe, right, &merge->right))
        return false;
    memcpy(joined, left.bytes, left.length);
    memcpy(joined + left.length, right.bytes, right.length);
    return bpe_find(bpe, (Text){joined, left.length + right.length}, &merge->result);
}

static bool read_merges(Bpe *bpe, const json_t *merges, Error *error) {
    if (!json_is_array(merges))
        return REFUSE_FIELD(error, "merges", merges, "it must be a list");
    size_t count = json_array_size(merges), slots = slots_for(count);
    bpe->merges = allocate(slots, sizeof *bpe->merges);
    bpe->slot_mask = slots - 1;

    char *joined = allocate(bpe->longest_spelling, 2);
    size_t done = 0;
    for (Merge merge; done < count; done++) {
        if (!read_merge(bpe, json_array_get(merges, done), joined, &merge))
            break;
        merge.rank = (uint32_t)done + 1;
        *merge_slot(bpe, merge.left, merge.right) = merge;
    }
    free(joined);
    if (done == count)
        return true;
    char name[32];
    snprintf(name, sizeof name, "merges[%zu]", done);
    return REFUSE_FIELD(error, name, json_array_get(merges, done),
                        "it must be two tokens of \"vocab\" that join into a third");
}

// What becomes of a character that has no token.
static bool read_fallbacks(Bpe *bpe, const json_t *model, Error *error) {
    bool byte_fallback = false;
    if (!read_flag(model, "byte_fallback", &byte_fallback, error) ||
        !read_flag(model, "fuse_unk", &bpe->fuse_unknown, error))
        return false;
    for (unsigned byte = 0; byte < COUNT_OF(bpe->byte_tokens); byte++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        bpe->byte_tokens[byte] = byte_fallback ? *id_slot(bpe, text_of(name)) : ABSENT;
    }
    const json_t *unknown = optional_field(model, "unk_token");
    Text spelling = string_text(unknown);
    bpe->unknown = ABSENT;
    return !unknown || (spelling.length > 0 && bpe_find(bpe, spelling, &bpe->unknown)) ||
           REFUSE_FIELD(error, "unk_token", unknown, "it must be a token of \"vocab\"");
}

static bool read_model(Bpe *bpe, const json_t *model, Error *error) {
    if (!json_is_object(model))
        return REFUSE_FIELD(error, "model", model, "it must be an object");
    const json_t *type = optional_field(model, "type"); // Old files leave it out.
    if (type && !is_string(type, "BPE"))
        return REFUSE_FIELD(error, "model.type", type, "only \"BPE\" is supported");
    json_t *vocab = json_object_get(model, "vocab");
    return require_unused(model, "dropout", error) &&
           require_unused(model, "continuing_subword_prefix", error) &&
           require_unused(model, "end_of_word_suffix", error) &&
           read_flag(model, "ignore_merges", &bpe->ignore_merges, error) &&
           read_vocabulary(bpe, vocab, error) && read_fallbacks(bpe, model, error) &&
           read_merges(bpe, json_object_get(model, "merges"), error);
}

Bpe *bpe_new(const json_t *model, int vocabulary, Error *error) {
    Bpe *bpe = allocate(1, sizeof *bpe);
    bpe->vocabulary = vocabulary;
    if (read_model(bpe, model, error))
        return bpe;
    bpe_free(bpe);
    return NULL;
}

void bpe_free(Bpe *bpe) {
    if (!bpe)
        return;
    free(bpe->spellings);
    free(bpe->ids);
    free(bpe->storage);
    free(bpe->merges);
    free(bpe);
}

int32_t bpe_token_count(const Bpe *bpe) {
    return bpe->token_count;
}

Text bpe_spelling(const Bpe *bpe, int32_t id) {
    return bpe->spellings[id].bytes ? bpe->spellings[id] : text_of("");
}

// Encoding

// A word is a linked list of symbols, stored in order. One more symbol ends the list. Its id is
// ABSENT, like that of a symbol which was merged into its predecessor.
typedef struct Symbol {
    int32_t id;
    size_t previous, next;
} Symbol;

static const Merge *merge_at(const Bpe *bpe, const Symbol *symbols, size_t at) {
    return merge_slot(bpe, symbols[at].id, symbols[symbols[at].next].id);
}

static void offer_merge(const Bpe *bpe, const Symbol *symbols, size_t at, Heap *queue) {
    uint32_t rank = merge_at(bpe, symbols, at)->rank;
    if (rank != 0)
        heap_push(queue, rank, at);
}

// Applies the earliest merge in the list, leftmost first, until none applies.
static void merge_symbols(const Bpe *bpe, Symbol *symbols, size_t count) {
    // Each merge takes one entry from the queue and adds at most two.
    Heap queue = {allocate(2 * count, sizeof(HeapEntry)), 0};
    for (size_t at = 0; at < count; at++)
        offer_merge(bpe, symbols, at, &queue);
    while (queue.count > 0) {
        HeapEntry offer = heap_pop(&queue);
        size_t at = offer.item;
        const Merge *merge = merge_at(bpe, symbols, at);
        if (merge->rank != offer.priority)
            continue; // One of the two has been merged with another since the offer.
        Symbol *left = &symbols[at], *right = &symbols[left->next];
        left->id = merge->result;
        left->next = right->next;
        symbols[right->next].previous = at;
        right->id = ABSENT;
        offer_merge(bpe, symbols, at, &queue);
        if (at > 0)
            offer_merge(bpe, symbols, left->previous, &queue);
    }
    free(queue.entries);
}

static bool has_byte_tokens(const Bpe *bpe, Text character) {
    for (size_t i = 0; i < character.length; i++)
        if (bpe->byte_tokens[(uint8_t)character.bytes[i]] == ABSENT)
            return false;
    return true;
}

// Sets the ids of at most one symbol for each byte, and returns how many. As in the reference, an
// unknown token is held back until the next character that has a token of its own.
static size_t start_symbols(const Bpe *bpe, Text word, Symbol *symbols, Text *missing) {
    size_t count = 0;
    bool holds_unknown = false;
    for (size_t at = 0; at < word.length;) {
        Text character = text_slice(word, at, word.length);
        character.length = utf8_decode(character).length;
        at += character.length;
        int32_t id;
        if (bpe_find(bpe, character, &id)) {
            if (holds_unknown)
                symbols[count++].id = bpe->unknown;
            holds_unknown = false;
            symbols[count++].id = id;
        } else if (has_byte_tokens(bpe, character)) {
            for (size_t i = 0; i < character.length; i++)
                symbols[count++].id = bpe->byte_tokens[(uint8_t)character.bytes[i]];
        } else if (bpe->unknown != ABSENT) {
            if (holds_unknown && !bpe->fuse_unknown)
                symbols[count++].id = bpe->unknown;
            holds_unknown = true;
        } else {
            *missing = character;
            return 0;
        }
    }
    if (holds_unknown)
        symbols[count++].id = bpe->unknown;
    return count;
}

bool bpe_encode(const Bpe *bpe, Text word, Tokens *tokens, Text *missing) {
    *missing = text_of("");
    int32_t whole;
    if (bpe->ignore_merges && bpe_find(bpe, word, &whole)) {
        tokens_append(tokens, whole);
        return true;
    }
    Symbol *symbols = allocate(word.length + 1, sizeof *symbols);
    size_t count = start_symbols(bpe, word, symbols, missing);
    for (size_t at = 0; at < count; at++)
        symbols[at] = (Symbol){symbols[at].id, at > 0 ? at - 1 : 0, at + 1};
    symbols[count].id = ABSENT;
    merge_symbols(bpe, symbols, count);
    for (size_t at = 0; at < count; at = symbols[at].next)
        tokens_append(tokens, symbols[at].id);
    free(symbols);
    return missing->length == 0;
}
