#include "options.h"

#include "generation_config.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <sched/runtime.h>
#include <stdlib.h>
#include <time.h>

const char options_help[] =
    "usage: gpt --model DIR --prompt TEXT [options]\n"
    "       gpt --model DIR --interactive [options]\n"
    "       gpt --model DIR --perplexity FILE [options]\n"
    "       gpt --model DIR --tune SECONDS [options]\n"
    "       gpt [--model DIR] --train FILE --out DIR [options]\n"
    "\n"
    "Continues a text with a GPT-2 or Llama model. The continuation goes to standard output, and\n"
    "timings go to standard error.\n"
    "\n"
    "  --model DIR        a folder with config.json, model.safetensors and tokenizer.json\n"
    "  --prompt TEXT      the text to continue\n"
    "  --interactive      take a further prompt from each line of standard input\n"
    "  --chat             treat prompts as a user's messages, through the chat template\n"
    "  --system TEXT      the system message; implies --chat\n"
    "  --perplexity FILE  print the model's perplexity on a text\n"
    "  --tune SECONDS     tune the kernels for this machine; later runs load the result\n"
    "  --weights FORMAT   f32 (the default), f16, bf16, q8 or q4\n"
    "  --target NAME      host (the default), cuda for an NVIDIA GPU, or vulkan for any\n"
    "  --context N        the most tokens to attend to (default: the model's, up to 8192)\n"
    "  --tokens N         the most tokens to generate (default 64, or 512 in a chat)\n"
    "  --temperature T    0 always takes the likeliest token (default 0.8)\n"
    "  --top-k K          sample among the K likeliest tokens; 0 for all (default 50)\n"
    "  --top-p P          sample among the likeliest tokens that add up to P (default 1)\n"
    "  --seed N           makes sampling repeatable (default: from the clock)\n"
    "  --logits FILE.npy  write the prompt's logits, as [tokens, vocabulary]\n"
    "  --threads N        (default: the CPUs that this process may use)\n"
    "  --no-kv-cache      run the whole text again for each token\n"
    "  --auto             run the algorithms with automatic schedules, not those written by hand\n"
    "  --unscheduled      run the algorithms without their schedules\n"
    "  --help             show this text\n"
    "\n"
    "A model's generation_config.json may give other defaults for --tokens, --temperature, "
    "--top-k\n"
    "and --top-p.\n"
    "\n"
    "--train fine-tunes the model on a text file. Without --model, it trains a new one that reads\n"
    "bytes. The same command resumes a run that was stopped.\n"
    "\n"
    "  --out DIR          a new folder, for the trained model and a plot of its loss\n"
    "  --steps N          (default 1000)\n"
    "  --context N        tokens in a sequence (default 128)\n"
    "  --batch N          sequences that are run together (default 4)\n"
    "  --accumulate N     batches in a step (default 1)\n"
    "  --learning-rate R  at its peak (default 1e-4, or 2e-3 from scratch)\n"
    "  --warmup N         steps in which the rate rises (default: a twentieth of them)\n"
    "  --decay SHAPE      how it then falls to a tenth: cosine (the default), linear or none\n"
    "  --weight-decay W   AdamW's, for matrices (default 0.1)\n"
    "  --clip NORM        the greatest norm of a gradient; 0 for any (default 1)\n"
    "  --validation F     the share of the text to hold out, at its end (default 0.1)\n"
    "  --save-every N     steps between checkpoints, each with a validation loss (default 100)\n"
    "  --seed N           for the choice of sequences, and for new weights (default 0)\n"
    "  --in-order         take the sequences one after another, not from random places\n"
    "  --from-scratch     take the model's configuration and tokenizer, but not its weights\n"
    "  --layers N, --width N, --heads N\n"
    "                     the sizes of a new model (default 4, 128 and 4)\n";

// One argument, "--name=value", or two, "--name" and "value".
typedef struct Flag {
    const char *argument;
    const char *name, *value; // once it has matched; the value may be NULL
    const char *next_argument;
    bool took_next, is_for_training;
} Flag;

static bool is_valued(Flag *flag, const char *name) {
    size_t length = strlen(name);
    if (strncmp(flag->argument, name, length) != 0)
        return false;
    char after = flag->argument[length];
    if (after != '\0' && after != '=')
        return false;
    flag->name = name;
    flag->took_next = after == '\0';
    flag->value = flag->took_next ? flag->next_argument : flag->argument + length + 1;
    return true;
}

static bool parse_text(const Flag *flag, const char **text, Error *error) {
    *text = flag->value;
    return flag->value || FAIL(error, "%s needs a value", flag->name);
}

static bool parse_integer(const Flag *flag, uint64_t least, uint64_t most, uint64_t *number,
                          Error *error) {
    const char *text;
    if (!parse_text(flag, &text, error))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (isdigit((unsigned char)text[0]) && !*end && !errno && *number >= least && *number <= most)
        return true;
    return FAIL(error, "%s needs an integer from %llu to %llu, not '%s'", flag->name,
                (unsigned long long)least, (unsigned long long)most, text);
}

static bool parse_count(const Flag *flag, int least, int most, int *count, Error *error) {
    uint64_t number;
    if (!parse_integer(flag, (uint64_t)least, (uint64_t)most, &number, error))
        return false;
    *count = (int)number;
    return true;
}

static bool parse_real(const Flag *flag, double most, const char *range, double *number,
                       Error *error) {
    const char *text;
    if (!parse_text(flag, &text, error))
        return false;
    char *end;
    *number = strtod(text, &end);
    if (end != text && !*end && *number >= 0 && *number <= most)
        return true;
    return FAIL(error, "%s needs a number %s, not '%s'", flag->name, range, text);
}

static bool parse_format(const Flag *flag, Format *format, Error *error) {
    const char *text;
    if (!parse_text(flag, &text, error))
        return false;
    for (*format = 0; *format < FORMAT_COUNT; ++*format)
        if (strcmp(text, format_name(*format)) == 0)
            return true;
    return FAIL(error, "%s needs f32, f16, bf16, q8 or q4, not '%s'", flag->name, text);
}

static bool parse_target(const Flag *flag, const char **gpu, Error *error) {
    const char *text;
    if (!parse_text(flag, &text, error))
        return false;
    *gpu = strcmp(text, "cuda") == 0 || strcmp(text, "vulkan") == 0 ? text : NULL;
    return *gpu || strcmp(text, "host") == 0 ||
           FAIL(error, "%s needs host, cuda or vulkan, not '%s'", flag->name, text);
}

static bool parse_decay(const Flag *flag, Decay *decay, Error *error) {
    const char *text;
    if (!parse_text(flag, &text, error))
        return false;
    for (*decay = 0; *decay < DECAY_COUNT; ++*decay)
        if (strcmp(text, decay_name(*decay)) == 0)
            return true;
    return FAIL(error, "%s needs cosine, linear or none, not '%s'", flag->name, text);
}

static bool parse_training_flag(TrainOptions *options, Flag *flag, Error *error) {
    enum { MOST_STEPS = 100000000, MOST_SEQUENCES = 65536, MOST_LAYERS = 1024, MOST_WIDTH = 65536 };
    flag->is_for_training = true;
    if (is_valued(flag, "--train"))
        return parse_text(flag, &options->text_path, error);
    if (is_valued(flag, "--out"))
        return parse_text(flag, &options->out_folder, error);
    if (is_valued(flag, "--steps"))
        return parse_count(flag, 1, MOST_STEPS, &options->steps, error);
    if (is_valued(flag, "--batch"))
        return parse_count(flag, 1, MOST_SEQUENCES, &options->batch, error);
    if (is_valued(flag, "--accumulate"))
        return parse_count(flag, 1, MOST_SEQUENCES, &options->accumulate, error);
    if (is_valued(flag, "--learning-rate"))
        return parse_real(flag, FLT_MAX, "of 0 or more", &options->learning_rate, error);
    if (is_valued(flag, "--warmup"))
        return parse_count(flag, 0, MOST_STEPS, &options->warmup, error);
    if (is_valued(flag, "--decay"))
        return parse_decay(flag, &options->decay, error);
    if (is_valued(flag, "--weight-decay"))
        return parse_real(flag, FLT_MAX, "of 0 or more", &options->weight_decay, error);
    if (is_valued(flag, "--clip"))
        return parse_real(flag, FLT_MAX, "of 0 or more", &options->clip, error);
    if (is_valued(flag, "--validation"))
        return parse_real(flag, 0.5, "from 0 to 0.5", &options->validation, error);
    if (is_valued(flag, "--save-every"))
        return parse_count(flag, 1, MOST_STEPS, &options->save_every, error);
    if (is_valued(flag, "--layers"))
        return parse_count(flag, 1, MOST_LAYERS, &options->layers, error);
    if (is_valued(flag, "--width"))
        return parse_count(flag, 1, MOST_WIDTH, &options->width, error);
    if (is_valued(flag, "--heads"))
        return parse_count(flag, 1, MOST_WIDTH, &options->heads, error);

    if (strcmp(flag->argument, "--in-order") == 0)
        options->is_in_order = true;
    else if (strcmp(flag->argument, "--from-scratch") == 0)
        options->is_from_scratch = true;
    else
        return FAIL(error, "unknown argument '%s'", flag->argument);
    return true;
}

static bool parse_flag(Options *options, Flag *flag, Error *error) {
    enum { MOST_THREADS = 1024 };
    Sampler *sampler = &options->sampler;
    if (is_valued(flag, "--model"))
        return parse_text(flag, &options->model.folder, error);
    if (is_valued(flag, "--weights"))
        return parse_format(flag, &options->model.format, error);
    if (is_valued(flag, "--target"))
        return parse_target(flag, &options->model.gpu, error);
    if (is_valued(flag, "--context"))
        return parse_count(flag, 1, INT_MAX, &options->model.context, error);
    if (is_valued(flag, "--system"))
        return parse_text(flag, &options->system, error);
    if (is_valued(flag, "--perplexity"))
        return parse_text(flag, &options->perplexity_path, error);
    if (is_valued(flag, "--prompt"))
        return parse_text(flag, &options->prompt, error);
    if (is_valued(flag, "--logits"))
        return parse_text(flag, &options->logits_path, error);
    if (is_valued(flag, "--tokens"))
        return parse_count(flag, 0, INT_MAX, &options->tokens, error);
    if (is_valued(flag, "--threads"))
        return parse_count(flag, 1, MOST_THREADS, &options->model.threads, error);
    if (is_valued(flag, "--temperature"))
        return parse_real(flag, DBL_MAX, "of 0 or more", &sampler->temperature, error);
    if (is_valued(flag, "--top-k"))
        return parse_count(flag, 0, INT_MAX, &sampler->top_k, error);
    if (is_valued(flag, "--top-p"))
        return parse_real(flag, 1, "from 0 to 1", &sampler->top_p, error);
    if (is_valued(flag, "--tune"))
        return parse_real(flag, DBL_MAX, "of seconds above 0", &options->tuning_seconds, error) &&
               (options->tuning_seconds > 0 ||
                FAIL(error, "--tune needs a number of seconds above 0, not '%s'", flag->value));
    if (is_valued(flag, "--seed"))
        return parse_integer(flag, 0, UINT64_MAX, &sampler->seed, error);

    if (strcmp(flag->argument, "--no-kv-cache") == 0)
        options->kv_cache = false;
    else if (strcmp(flag->argument, "--unscheduled") == 0)
        options->model.scheduling = SCHEDULING_NONE;
    else if (strcmp(flag->argument, "--auto") == 0)
        options->model.scheduling = SCHEDULING_AUTOMATIC;
    else if (strcmp(flag->argument, "--chat") == 0)
        options->chat = true;
    else if (strcmp(flag->argument, "--interactive") == 0)
        options->interactive = true;
    else if (strcmp(flag->argument, "--help") == 0)
        options->help = true;
    else
        return parse_training_flag(&options->training, flag, error);
    return true;
}

static uint64_t seed_from_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec ^ (uint64_t)time.tv_nsec;
}

static bool check_combination(const Options *options, Error *error) {
    if (!options->model.folder)
        return FAIL(error, "--model is required");
    if (options->model.gpu && options->model.scheduling == SCHEDULING_NONE)
        return FAIL(error, "--unscheduled cannot go with --target %s", options->model.gpu);
    if (options->tuning_seconds > 0 &&
        (options->model.gpu || options->model.scheduling != SCHEDULING_BY_HAND))
        return FAIL(error, "--tune cannot go with a GPU target, --auto or --unscheduled");
    if (options->perplexity_path)
        return !(options->prompt || options->interactive || options->chat ||
                 options->logits_path) ||
               FAIL(error,
                    "--perplexity cannot go with --prompt, --interactive, --chat or --logits");
    if (options->logits_path && (options->interactive || options->chat))
        return FAIL(error, "--logits cannot go with --interactive or --chat");
    return options->prompt || options->interactive ||
           (options->tuning_seconds > 0 && !options->logits_path) ||
           FAIL(error,
                "--prompt is required, unless there is --interactive, --perplexity or --tune");
}

// Training

// The last flag of each kind that was given, or NULL.
typedef struct Given {
    const char *for_training, *for_new_model, *not_for_training;
    bool has_seed;
} Given;

static bool is_one_of(const char *name, const char *const *names) {
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static void note_flag(Given *given, const Flag *flag) {
    static const char *const sizes[] = {"--layers", "--width", "--heads", NULL};
    static const char *const shared[] = {"--model",   "--context",     "--seed",
                                         "--threads", "--auto",        "--weights",
                                         "--target",  "--unscheduled", NULL};
    const char *name = flag->name ? flag->name : flag->argument;
    if (flag->is_for_training)
        given->for_training = name;
    else if (!is_one_of(name, shared))
        given->not_for_training = name;
    if (is_one_of(name, sizes))
        given->for_new_model = name;
    given->has_seed |= strcmp(name, "--seed") == 0;
}

// Gives training the flags that it shares with the other modes.
static bool complete_training(Options *options, const Given *given, Error *error) {
    TrainOptions *training = &options->training;
    const ModelOptions *model = &options->model;
    if (!training->text_path)
        return FAIL(error, "%s needs --train", given->for_training);
    if (!training->out_folder || !*training->out_folder)
        return FAIL(error, "--train needs --out, a new folder for the result");
    if (given->not_for_training)
        return FAIL(error, "--train cannot go with %s", given->not_for_training);
    if (model->format != FORMAT_F32 || model->gpu)
        return FAIL(error, "--train works only with --weights f32 and --target host");
    if (given->for_new_model && model->folder)
        return FAIL(error, "%s cannot go with --model, whose config.json gives the sizes",
                    given->for_new_model);
    if (training->width % training->heads != 0)
        return FAIL(error, "--width (%d) is not a multiple of --heads (%d)", training->width,
                    training->heads);
    training->model_folder = model->folder;
    training->context = model->context ? model->context : BY_DEFAULT;
    training->seed = given->has_seed ? options->sampler.seed : 0;
    training->threads = model->threads;
    training->is_unscheduled = model->scheduling == SCHEDULING_NONE;
    return true;
}

bool options_parse(Options *options, int argc, char **argv, Error *error) {
    *options = (Options){
        .model = {.threads = sch_default_threads()},
        .tokens = NOT_CHOSEN,
        .sampler = {.temperature = NOT_CHOSEN,
                    .top_k = NOT_CHOSEN,
                    .top_p = NOT_CHOSEN,
                    .seed = seed_from_clock()},
        .training = default_train_options,
        .kv_cache = true,
    };
    Given given = {0};
    for (int i = 1; i < argc; i++) {
        Flag flag = {.argument = argv[i], .next_argument = argv[i + 1]};
        if (!parse_flag(options, &flag, error))
            return false;
        note_flag(&given, &flag);
        i += flag.took_next;
    }
    options->chat |= options->system != NULL;
    if (!options->model.gpu)
        options->model.format = format_for_this_cpu(options->model.format);
    if (options->help)
        return true;
    return given.for_training ? complete_training(options, &given, error)
                              : check_combination(options, error);
}
