// Edits the texts blindly and keeps each edit after which the finding remains. Most edits do not
// even parse, and those cost little.

#include "fuzz/shrink.h"

#include <ctype.h>
#include <time.h>

enum { MOST_SECONDS = 60 };

typedef struct Shrinker {
    Judgement *best;
    time_t deadline;
    bool has_progressed;
} Shrinker;

static bool try_case(Shrinker *s, const Case *c) {
    if (time(NULL) > s->deadline)
        return false;
    const Judgement *judgement = judge_case(c, true);
    if (judgement->finding != s->best->finding)
        return false;
    *s->best = *judgement;
    return s->has_progressed = true;
}

// `at` points into the best case.
static bool try_edit(Shrinker *s, const char *at, size_t length, const char *replacement,
                     size_t replacement_length) {
    char piece[CASE_TEXT_SIZE];
    snprintf(piece, sizeof piece, "%.*s", (int)replacement_length, replacement);
    Case c = s->best->c;
    replace_text((char *)&c + (at - (const char *)&s->best->c), length, piece);
    return try_case(s, &c);
}

static bool try_removing(Shrinker *s, const char *at, size_t length) {
    return length > 0 && try_edit(s, at, length, "", 0);
}

// Removes the pieces that `separator` ends, last first, since later ones depend on earlier ones.
static void remove_pieces(Shrinker *s, const char *text, char separator) {
    for (size_t end = strlen(text), begin; end > 0; end = begin) {
        for (begin = end - 1; begin > 0 && text[begin - 1] != separator;)
            begin--;
        bool takes_separator_before = begin > 0 && text[end - 1] != separator;
        if (try_removing(s, text + begin - takes_separator_before,
                         end - begin + takes_separator_before))
            begin -= takes_separator_before;
    }
}

// The length up to the first of `stops` that is outside brackets, or to an unmatched bracket.
static size_t balanced_length(const char *text, const char *stops) {
    size_t length = 0;
    for (int depth = 0; text[length] && (depth || !strchr(stops, text[length])); length++) {
        depth += (strchr("([{", text[length]) != NULL) - (strchr(")]}", text[length]) != NULL);
        if (depth < 0)
            break;
    }
    return length;
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// Replaces `name(a, b)` or `(a + b)` with a constant or an operand.
static bool simplify_group(Shrinker *s, const char *at) {
    const char *open = at;
    while (is_word_character(*open))
        open++;
    if (*open != '(' && *open != '{')
        return false;
    const char *close = open + 1 + balanced_length(open + 1, "");
    size_t length = (size_t)(close + 1 - at) + (close[1] == '[' ? 3 : 0);
    if (try_edit(s, at, length, "1", 1))
        return true;
    for (const char *operand = open + 1; operand < close; operand++) {
        size_t size = balanced_length(operand, " ,");
        bool is_operand = size > 0 && (is_word_character(operand[size - 1]) || size > 2);
        if (is_operand && try_edit(s, at, length, operand, size))
            return true;
        operand += size;
    }
    return false;
}

// Removes a condition, the ranges, an argument or a term.
static bool remove_clause(Shrinker *s, const char *at) {
    if (strncmp(at, " if ", 4) == 0 || strncmp(at, " for ", 5) == 0)
        return try_removing(s, at, balanced_length(at, "\n"));
    if (strncmp(at, ", ", 2) == 0)
        return try_removing(s, at, 2 + balanced_length(at + 2, ",\n"));
    if (strncmp(at, " + ", 3) == 0 || strncmp(at, " - ", 3) == 0)
        return try_removing(s, at, 3 + balanced_length(at + 3, " ,.\n"));
    return false;
}

static void simplify_algorithm(Shrinker *s) {
    const char *text = s->best->c.algorithm;
    for (const char *at = text + 1; at[-1] && *at; at++) {
        bool begins_operand = !is_word_character(at[-1]) && at[-1] != '\n';
        while ((begins_operand && simplify_group(s, at)) || remove_clause(s, at))
            continue;
    }
}

// Makes the Func that an output reads the output instead.
static void move_outputs(Shrinker *s) {
    const char *text = s->best->c.algorithm;
    for (const char *at = text; (at = strstr(at, "output f")); at++)
        for (char digit = '5'; digit < at[8] && !try_edit(s, at + 8, 1, &digit, 1);)
            digit++;
}

static void lower_numbers(Shrinker *s, const char *text) {
    for (const char *at = text; *at; at++) {
        if (!isdigit((unsigned char)*at) || at == text || is_word_character(at[-1]))
            continue;
        size_t length = strspn(at, "0123456789");
        for (char digit = '1'; digit <= '4' && (length > 1 || digit < *at); digit++)
            if (try_edit(s, at, length, &digit, 1))
                break;
    }
}

static void simplify_options(Shrinker *s) {
    Case c = s->best->c;
    c.threads = 1;
    if (s->best->c.threads != 1)
        try_case(s, &c);
    c = s->best->c;
    strcpy(c.target, "host");
    if (strcmp(s->best->c.target, c.target) != 0)
        try_case(s, &c);
}

void shrink(Judgement *judgement) {
    Shrinker s = {judgement, time(NULL) + MOST_SECONDS, true};
    const Case *c = &judgement->c;
    while (s.has_progressed) {
        s.has_progressed = false;
        remove_pieces(&s, c->values, ';');
        remove_pieces(&s, c->schedule, '\n');
        if (!*c->reference) { // which an edit to the algorithm would make false
            move_outputs(&s);
            remove_pieces(&s, c->algorithm, '\n');
            simplify_algorithm(&s);
        }
        remove_pieces(&s, c->values, ' ');
        lower_numbers(&s, c->values);
        lower_numbers(&s, c->schedule);
        simplify_options(&s);
    }
}
