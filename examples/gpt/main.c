// gpt: continues a text, or chats, with a GPT-2 or Llama model. Every tensor operation is a
// libsched pipeline: model.c says what they compute, schedules.c says how, and forward.c runs them.

#include "chat/conversation.h"
#include "generation_config.h"
#include "options.h"
#include "perplexity.h"
#include "support/npy.h"
#include "support/text_buffer.h"
#include "support/utf8.h"
#include "train/train.h"
#include "tuning/tuner.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

typedef struct Program {
    Options options;
    double start;
    Session session;
    Generator generator;
    Conversation conversation;
    Tokens text; // without a chat: the prompts, and what has been generated
    Error error;
} Program;

static bool encode_prompt(Program *p, const char *prompt) {
    const Session *session = &p->session;
    if (!(p->text.count ? tokenizer_encode_continuation : tokenizer_encode)(
            session->tokenizer, (Text){prompt, strlen(prompt)}, &p->text, &p->error)) {
        error_locate(&p->error, "cannot encode the prompt");
        return false;
    }
    int32_t begin = session->config.begin_token;
    if (p->text.count == 0 && (begin < 0 || begin >= session->config.vocabulary))
        return FAIL(
            &p->error,
            "the prompt is empty, and config.json has no usable \"bos_token_id\" to begin with");
    if (p->text.count == 0)
        tokens_append(&p->text, begin);
    return true;
}

static bool save_logits(Program *p) {
    if (p->text.count > (size_t)p->session.config.context)
        return true; // generate refuses it
    int rows = (int)p->text.count;
    size_t columns = (size_t)p->session.config.vocabulary;
    float *logits = allocate(p->text.count * columns, sizeof *logits);
    bool ok = forward_run(p->session.forward, p->text.ids, rows, 0, rows, logits, &p->error) &&
              npy_write_matrix(p->options.logits_path, logits, p->text.count, columns, &p->error);
    free(logits);
    return ok;
}

static void report_turn(const Program *p) {
    const Generator *g = &p->generator;
    if (p->conversation.forgotten)
        fprintf(stderr, "forgot the %zu oldest messages, to make room\n",
                p->conversation.forgotten);
    if (g->filled_context)
        fprintf(stderr, "stopped: the context of %d tokens is full\n", p->session.config.context);
    fprintf(stderr, "prefill: %d tokens, %.1f tokens/s\n", g->prefill_tokens,
            g->prefill_tokens / g->prefill_time);
    if (g->most_tokens > 0 && !p->options.interactive)
        fprintf(stderr, "first token: after %.0f ms\n", 1e3 * (g->first_token_at - p->start));
    if (g->decode_steps > 0)
        fprintf(stderr, "decode: %d tokens, %.1f tokens/s\n", g->decode_steps,
                g->decode_steps / g->decode_time);
}

static bool take_turn(Program *p, const char *prompt) {
    size_t length = p->text.count;
    bool ok = p->options.chat
                  ? conversation_reply(&p->conversation, &p->generator, prompt, stdout, &p->error)
                  : encode_prompt(p, prompt) && (!p->options.logits_path || save_logits(p)) &&
                        generate(&p->generator, &p->text, false, stdout, &p->error);
    if (!ok) {
        p->text.count = length;
        return false;
    }
    // The line has to end before anything else is shown, but a file gets one continuation alone.
    FILE *line_end = p->options.interactive || isatty(STDOUT_FILENO) ? stdout : stderr;
    if (p->generator.most_tokens > 0)
        fputc('\n', line_end);
    fflush(line_end);
    report_turn(p);
    return true;
}

// The line is as getline gives it: with its line end, if any, and then a NUL.
static bool take_line(Program *p, char *line, size_t length) {
    if (!require_text_file((Text){line, length}, &p->error))
        return false;
    while (length > 0 && (line[length - 1] == '\n' || line[length - 1] == '\r'))
        line[--length] = '\0';
    Text prompt = without_byte_order_mark((Text){line, length});
    return prompt.length == 0 || take_turn(p, prompt.bytes);
}

// A turn that is refused leaves the others as they were.
static bool take_turns(Program *p) {
    char *line = NULL;
    size_t capacity = 0;
    bool is_terminal = isatty(STDIN_FILENO), all_taken = true;
    for (size_t number = 1; !ferror(stdout); number++) {
        if (is_terminal)
            fputs("> ", stderr);
        ssize_t length = getline(&line, &capacity, stdin);
        if (length < 0)
            break;
        if (!take_line(p, line, (size_t)length)) {
            fprintf(stderr, "gpt: line %zu of the input: %s\n", number, p->error.text);
            all_taken = false;
        }
    }
    bool ok = !ferror(stdin) || FAIL(&p->error, "cannot read the input: %s", strerror(errno));
    free(line);
    return ok && (all_taken || FAIL(&p->error, "some turns were not taken"));
}

static bool print_perplexity(Program *p) {
    double perplexity, start = now();
    size_t scored;
    if (!measure_perplexity(&p->session, p->options.perplexity_path, &perplexity, &scored,
                            &p->error))
        return false;
    fprintf(stderr, "scored: %zu tokens, %.1f tokens/s\n", scored,
            (double)scored / (now() - start));
    return (printf("%.4f\n", perplexity) > 0 && fflush(stdout) == 0) ||
           FAIL(&p->error, "cannot write the output");
}

static bool check_argument(const char *flag, const char *text, Error *error) {
    if (!text || require_utf8(text_of(text), error))
        return true;
    error_locate(error, flag);
    return false;
}

static bool prepare_generator(Program *p) {
    const Options *options = &p->options;
    p->generator = (Generator){.session = &p->session,
                               .sampler = options->sampler,
                               .most_tokens = options->tokens,
                               .kv_cache = options->kv_cache};
    return check_argument("--prompt", options->prompt, &p->error) &&
           check_argument("--system", options->system, &p->error) &&
           generation_config_apply(&p->generator, options->model.folder, options->chat, &p->error);
}

// Compiling starts before the tokenizer is loaded, so a prompt is measured in bytes. A chat
// template would add dozens of tokens.
static Purpose purpose_of(const Options *options) {
    enum { SHORT_PROMPT_BYTES = 64 };
    if (!options->prompt || options->interactive || options->logits_path ||
        options->perplexity_path || !options->kv_cache)
        return PURPOSE_ANY;
    return !options->chat && strlen(options->prompt) <= SHORT_PROMPT_BYTES ? PURPOSE_SHORT_PROMPT
                                                                           : PURPOSE_PROMPT;
}

static bool run(Program *p) {
    const Options *options = &p->options;
    if (options->training.text_path)
        return train(&options->training, &p->error);
    bool generates = options->prompt || options->interactive;
    if (generates && !prepare_generator(p))
        return false;
    if (options->tuning_seconds > 0) {
        if (!tune_model(&options->model, options->tuning_seconds, stderr, &p->error))
            return false;
        if (!generates && !options->perplexity_path)
            return true;
        p->start = now();
    }
    if ((options->chat &&
         !conversation_open(&p->conversation, options->model.folder, options->system, &p->error)) ||
        !session_open_for(&p->session, &options->model, purpose_of(options), &p->error))
        return false;
    const Weights *weights = &p->session.weights;
    if (*weights->cache_problem.text)
        fprintf(stderr, "the weights will be converted again next time: %s\n",
                weights->cache_problem.text);
    fprintf(stderr, "load: %.0f ms (%s, %s)\ncompile: %.0f ms\n", 1e3 * p->session.load_seconds,
            format_name(weights->format), weights->was_cached ? "cached" : "converted",
            1e3 * p->session.compile_seconds);
    if (*p->session.tuning_problem.text)
        fprintf(stderr, "warning: run --tune again to replace the stored tuning: %s\n",
                p->session.tuning_problem.text);
    if (kernels_count_tuned(p->session.kernels) > 0)
        fprintf(stderr, "tuned kernels: %d\n", kernels_count_tuned(p->session.kernels));
    if (options->perplexity_path)
        return print_perplexity(p);

    if (p->generator.sampler.temperature > 0)
        fprintf(stderr, "seed: %llu\n", (unsigned long long)options->sampler.seed);
    return (!options->prompt || take_turn(p, options->prompt)) &&
           (!options->interactive || take_turns(p));
}

int main(int argc, char **argv) {
    Program p = {.start = now()};
    if (!options_parse(&p.options, argc, argv, &p.error)) {
        fprintf(stderr, "gpt: %s\nTry 'gpt --help'.\n", p.error.text);
        return EXIT_USAGE;
    }
    if (p.options.help) {
        fputs(options_help, stdout);
        return EXIT_SUCCESS;
    }
    bool ok = run(&p);
    if (!ok)
        fprintf(stderr, "gpt: %s\n", p.error.text);
    free(p.text.ids);
    conversation_close(&p.conversation);
    sampler_free(&p.generator.sampler);
    session_close(&p.session);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
