#include "options.h"

#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

const char help_text[] =
    "Usage: schedc run   ALGO [SCHED] --in NAME=FILE ... --out NAME=FILE ... [--trace PAGE]\n"
    "       schedc bench ALGO [SCHED] [--in NAME=FILE ...] [--json] [--profile]\n"
    "       schedc show  ALGO [SCHED] --as loops|ir|llvm|asm|ptx|html|algo|schedule|reasons\n"
    "       schedc show  ALGO [SCHED] --after PASS\n"
    "       schedc tune  ALGO [SCHED] --seconds N -o BEST.sched [--trials N] [--log FILE]\n"
    "       schedc compile ALGO [SCHED] -o NAME [--function NAME]\n"
    "       schedc devices\n"
    "\n"
    "Compiles the algorithm in the file ALGO with the schedule in the file SCHED, or with\n"
    "the default schedule.\n"
    "\n"
    "  run      runs it on .npy, .png or .jpg files; a state buffer takes --in and --out\n"
    "  bench    times it, on random data for each input that has no --in\n"
    "  show     prints one step of the compile, or the loops after a pass: tree, bounds, ...\n"
    "  tune     searches the schedule's knobs, or with no schedule around the automatic one\n"
    "  compile  writes NAME.o and NAME.h, which link without LLVM\n"
    "  devices  lists the GPUs, with their limits and math modes\n"
    "\n"
    "Options:\n"
    "  --set NAME=VALUE  gives a parameter, fixes a size, or overrides a knob or a let\n"
    "  --shape N=V,...   sizes and parameters to schedule and measure for, without fixing\n"
    "                    them; tune takes several\n"
    "  --auto            schedules whatever SCHED leaves unscheduled\n"
    "  --fallback        if SCHED is refused, warns and uses the automatic schedule\n"
    "  --block-threads N the size of a GPU block in automatic schedules (default: 256)\n"
    "  --target TARGET   host (default), interp, cuda, vulkan, aarch64, x86-64, x86-64-v2 to -v4;\n"
    "                    x86-64-v3+vnni, x86-64-v4+vnni and aarch64+dotprod add dot products;\n"
    "                    x86-64-v4+bf16 is Zen 4, Sapphire Rapids and later;\n"
    "                    cuda-sm_80, _86, _89 and _90 hold a schedule to that GPU's limits,\n"
    "                    and vulkan-16k, -32k, -48k and -64k to so much shared memory\n"
    "  --math MODE       strict, repro (default) or fast\n"
    "  --threads N       the most threads to use (default: one for each CPU)\n"
    "  --load LIBRARY    a shared library with the algorithm's extern functions; repeatable\n"
    "  --trace PAGE      run writes an HTML page that animates its stores and loads\n"
    "  --no-cache        compiles afresh, and leaves the disk cache as it is\n"
    "  -h, --help        prints this text\n"
    "  --version         prints the version\n"
    "\n"
    "The exit status is 0 for success, 1 if the program, schedule or data is refused or the\n"
    "run fails (no output file is touched), and 2 for wrong usage.\n";

// A list of them ends with a NULL word.
typedef struct Choice {
    const char *word;
    int value;
} Choice;

static const Choice commands[] = {{"run", COMMAND_RUN},
                                  {"bench", COMMAND_BENCH},
                                  {"show", COMMAND_SHOW},
                                  {"tune", COMMAND_TUNE},
                                  {"compile", COMMAND_COMPILE},
                                  {"devices", COMMAND_DEVICES},
                                  {NULL, 0}};
static const Choice math_modes[] = {
    {"strict", SCH_MATH_STRICT}, {"repro", SCH_MATH_REPRO}, {"fast", SCH_MATH_FAST}, {NULL, 0}};
static const Choice views[] = {{"loops", SCH_VIEW_LOOPS}, {"ir", SCH_VIEW_IR},
                               {"llvm", SCH_VIEW_LLVM},   {"asm", SCH_VIEW_ASM},
                               {"ptx", SCH_VIEW_PTX},     {"html", VIEW_HTML},
                               {"algo", VIEW_ALGORITHM},  {"schedule", VIEW_SCHEDULE},
                               {"reasons", VIEW_REASONS}, {NULL, 0}};

static bool choose(const char *what, const Choice *choices, const char *word, int *value) {
    char list[128] = "";
    for (const Choice *choice = choices; choice->word; choice++) {
        if (strcmp(choice->word, word) == 0) {
            *value = choice->value;
            return true;
        }
        strncat(list,
                choice == choices ? ""
                : choice[1].word  ? ", "
                                  : " or ",
                sizeof list - strlen(list) - 1);
        strncat(list, choice->word, sizeof list - strlen(list) - 1);
    }
    return REPORT("%s must be %s, not '%s'", what, list, word);
}

// Cuts NAME=VALUE in two, and returns the value or NULL.
static char *split_assignment(char *text) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
        return NULL;
    *equals = '\0';
    return equals + 1;
}

const char *find_path(FileList files, const char *name) {
    for (int i = 0; i < files.count; i++)
        if (strcmp(files.items[i].name, name) == 0)
            return files.items[i].path;
    return NULL;
}

static bool add_file(FileList *files, const char *option, char *text) {
    const char *path = split_assignment(text);
    if (!path)
        return REPORT("%s takes NAME=FILE, not '%s'", option, text);
    if (find_path(*files, text))
        return REPORT("%s names '%s' twice", option, text);
    files->items[files->count++] = (NamedFile){text, path};
    return true;
}

// schedc never calls setlocale, so the decimal point is '.'.
static bool parse_number(const char *option, const char *name, const char *text,
                         SchOperand *value) {
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        *value = SCH_OPERAND(text[0] == 't');
        return true;
    }
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    int base = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10;
    char *end;
    errno = 0;
    *value = text[0] == '-' ? SCH_OPERAND(strtoll(text, &end, base))
                            : SCH_OPERAND(strtoull(text, &end, base));
    bool is_in_range = errno != ERANGE;
    if (*end) {
        errno = 0;
        double real = strtod(text, &end);
        *value = SCH_OPERAND(real);
        is_in_range = errno != ERANGE || (isfinite(real) && real != 0);
    }
    if (*end || isspace((unsigned char)text[0]))
        return REPORT("%s %s needs a number, true or false, not '%s'", option, name, text);
    return is_in_range || REPORT("%s %s=%s does not fit in 64 bits", option, name, text);
}

// Or the count of settings, if none has the name.
static int setting_position(SettingList settings, const char *name) {
    int i = 0;
    while (i < settings.count && strcmp(settings.items[i].name, name) != 0)
        i++;
    return i;
}

const SchSetting *find_setting(SettingList settings, const char *name) {
    int position = setting_position(settings, name);
    return position < settings.count ? &settings.items[position] : NULL;
}

// A later setting of a name replaces the earlier one.
static bool add_setting(SettingList *settings, const char *option, char *text) {
    const char *value = split_assignment(text);
    if (!value)
        return REPORT("%s takes NAME=VALUE, not '%s'", option, text);
    int i = setting_position(*settings, text);
    settings->count += i == settings->count;
    settings->items[i].name = text;
    return parse_number(option, text, value, &settings->items[i].value);
}

static bool add_shape(Options *options, char *text) {
    SettingList *shape = &options->shapes[options->shape_count++];
    shape->items = allocate(strlen(text) + 1, sizeof(SchSetting));
    bool ok = shape->items;
    while (ok && text)
        ok = add_setting(shape, "--shape", strsep(&text, ","));
    return ok;
}

static bool parse_count(const char *option, const char *text, int *result) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > INT_MAX)
        return REPORT("%s takes a positive integer, not '%s'", option, text);
    *result = (int)count;
    return true;
}

static bool parse_seconds(const char *text, double *seconds) {
    char *end;
    *seconds = strtod(text, &end);
    return (!*end && *seconds > 0 && isfinite(*seconds)) ||
           REPORT("--seconds takes a positive number, not '%s'", text);
}

// The command, ALGO and SCHED, in turn.
static bool add_word(Options *options, const char **command, const char *word) {
    int value;
    if (!*command) {
        if (!choose("the command", commands, word, &value))
            return false;
        *command = word;
        options->command = (Command)value;
    } else if (!options->algorithm_path) {
        options->algorithm_path = word;
    } else if (!options->schedule_path) {
        options->schedule_path = word;
    } else {
        return REPORT("unexpected '%s' after the algorithm and the schedule%s", word,
                      strchr(word, '=') ? "\n  help: repeat --in, --out or --set for each name"
                                        : "");
    }
    return true;
}

// getopt_long returns OPTION_WORD for what is not an option.
enum {
    OPTION_WORD = 1,
    OPTION_HELP = 'h',
    OPTION_OUTPUT = 'o',
    OPTION_VERSION = UCHAR_MAX + 1,
    OPTION_IN,
    OPTION_OUT,
    OPTION_SET,
    OPTION_TARGET,
    OPTION_MATH,
    OPTION_THREADS,
    OPTION_NO_CACHE,
    OPTION_JSON,
    OPTION_AS,
    OPTION_AFTER,
    OPTION_SHAPE,
    OPTION_AUTO,
    OPTION_FALLBACK,
    OPTION_BLOCK_THREADS,
    OPTION_PROFILE,
    OPTION_SECONDS,
    OPTION_TRIALS,
    OPTION_LOG,
    OPTION_FUNCTION,
    OPTION_LOAD,
    OPTION_TRACE,
};

static const struct option long_options[] = {
    {"help", no_argument, NULL, OPTION_HELP},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"in", required_argument, NULL, OPTION_IN},
    {"out", required_argument, NULL, OPTION_OUT},
    {"set", required_argument, NULL, OPTION_SET},
    {"target", required_argument, NULL, OPTION_TARGET},
    {"math", required_argument, NULL, OPTION_MATH},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {"no-cache", no_argument, NULL, OPTION_NO_CACHE},
    {"json", no_argument, NULL, OPTION_JSON},
    {"as", required_argument, NULL, OPTION_AS},
    {"after", required_argument, NULL, OPTION_AFTER},
    {"shape", required_argument, NULL, OPTION_SHAPE},
    {"auto", no_argument, NULL, OPTION_AUTO},
    {"fallback", no_argument, NULL, OPTION_FALLBACK},
    {"block-threads", required_argument, NULL, OPTION_BLOCK_THREADS},
    {"profile", no_argument, NULL, OPTION_PROFILE},
    {"seconds", required_argument, NULL, OPTION_SECONDS},
    {"trials", required_argument, NULL, OPTION_TRIALS},
    {"log", required_argument, NULL, OPTION_LOG},
    {"function", required_argument, NULL, OPTION_FUNCTION},
    {"load", required_argument, NULL, OPTION_LOAD},
    {"trace", required_argument, NULL, OPTION_TRACE},
    {NULL, 0, NULL, 0},
};

// `written` is the option as it stands on the command line.
static bool add_option(Options *options, int option, const char *written, char *value) {
    int mode = SCH_MATH_REPRO;
    switch (option) {
    case OPTION_IN:
        return add_file(&options->inputs, "--in", value);
    case OPTION_OUT:
        return add_file(&options->outputs, "--out", value);
    case OPTION_SET:
        return add_setting(&options->settings, "--set", value);
    case OPTION_TARGET:
        options->compile.target = value;
        return true;
    case OPTION_MATH:
        if (!choose("--math", math_modes, value, &mode))
            return false;
        options->compile.math = (SchMath)mode;
        return true;
    case OPTION_THREADS:
        return parse_count("--threads", value, &options->threads);
    case OPTION_NO_CACHE:
        options->compile.flags |= SCH_NO_DISK_CACHE;
        return true;
    case OPTION_JSON:
        options->prints_json = true;
        return true;
    case OPTION_AS:
        return choose("--as", views, value, &options->view);
    case OPTION_AFTER:
        options->pass = value;
        return true;
    case OPTION_SHAPE:
        return add_shape(options, value);
    case OPTION_AUTO:
        options->is_automatic = true;
        return true;
    case OPTION_FALLBACK:
        options->falls_back = true;
        return true;
    case OPTION_BLOCK_THREADS:
        return parse_count("--block-threads", value, &options->block_threads);
    case OPTION_PROFILE:
        options->profiles = true;
        return true;
    case OPTION_SECONDS:
        return parse_seconds(value, &options->seconds);
    case OPTION_TRIALS:
        return parse_count("--trials", value, &options->trials);
    case OPTION_LOG:
        options->log_path = value;
        return true;
    case OPTION_FUNCTION:
        options->function_name = value;
        return true;
    case OPTION_LOAD:
        options->libraries.items[options->libraries.count++] = value;
        return *value || REPORT("--load needs a value");
    case OPTION_TRACE:
        options->trace_path = value;
        return true;
    case OPTION_OUTPUT:
        options->output_path = value;
        return true;
    case ':':
        return REPORT("%s needs a value", written);
    default:
        return REPORT("unknown option '%s'", written);
    }
}

static bool check_command(const Options *options, const char *command) {
    if (!command)
        return REPORT("give a command: run, bench, show, tune, compile or devices");
    if (options->command == COMMAND_DEVICES && options->algorithm_path)
        return REPORT("devices takes no file");
    if (options->command != COMMAND_DEVICES && !options->algorithm_path)
        return REPORT("%s needs an .algo file", command);
    const struct {
        bool is_given;
        const char *option, *commands;
    } limited[] = {
        {options->inputs.count, "--in", "run, bench and tune"},
        {options->outputs.count, "--out", "run"},
        {options->libraries.count, "--load", "run, bench and tune"},
        {options->trace_path, "--trace", "run"},
        {options->prints_json, "--json", "bench and tune"},
        {options->profiles, "--profile", "bench"},
        {options->view, "--as", "show"},
        {options->pass, "--after", "show"},
        {options->output_path, "-o", "tune and compile"},
        {options->function_name, "--function", "compile"},
        {options->seconds > 0, "--seconds", "tune"},
        {options->trials, "--trials", "tune"},
        {options->log_path, "--log", "tune"},
        {options->shape_count > 1, "a second --shape", "tune"},
    };
    for (size_t i = 0; i < sizeof limited / sizeof *limited; i++)
        if (limited[i].is_given && !strstr(limited[i].commands, command))
            return REPORT("%s is for %s, not %s", limited[i].option, limited[i].commands, command);
    if (options->view && options->pass)
        return REPORT("give --as or --after, not both");
    if (!options->view && !options->pass && options->command == COMMAND_SHOW)
        return REPORT("show needs --as or --after, to say what to print");
    if (!options->output_path &&
        (options->command == COMMAND_TUNE || options->command == COMMAND_COMPILE))
        return REPORT("%s needs -o, to say where to write", command);
    if (options->command == COMMAND_TUNE && options->seconds == 0 && !options->trials)
        return REPORT("tune needs --seconds or --trials, to say how long to search");
    return true;
}

bool parse_options(int argc, char **argv, Options *options) {
    *options = (Options){.compile = SCH_DEFAULT_OPTIONS};
    options->inputs.items = allocate((size_t)argc, sizeof(NamedFile));
    options->outputs.items = allocate((size_t)argc, sizeof(NamedFile));
    options->settings.items = allocate((size_t)argc, sizeof(SchSetting));
    options->libraries.items = allocate((size_t)argc, sizeof(char *));
    options->shapes = allocate((size_t)argc, sizeof(SettingList));
    if (!options->inputs.items || !options->outputs.items || !options->settings.items ||
        !options->libraries.items || !options->shapes)
        return false;

    const char *command = NULL;
    while (optind < argc) {
        const char *written = argv[optind];
        int option = getopt_long(argc, argv, "-:ho:", long_options, NULL);
        if (option == -1)
            break;
        if (option == OPTION_HELP || option == OPTION_VERSION) {
            options->command = option == OPTION_HELP ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
        if (option == OPTION_WORD ? !add_word(options, &command, optarg)
                                  : !add_option(options, option, written, optarg))
            return false;
    }
    // What follows `--`.
    for (; optind < argc; optind++)
        if (!add_word(options, &command, argv[optind]))
            return false;
    options->compile.settings = options->settings.items;
    options->compile.setting_count = options->settings.count;
    return check_command(options, command);
}

void free_options(Options *options) {
    free(options->inputs.items);
    free(options->outputs.items);
    free((void *)options->libraries.items);
    free(options->settings.items);
    for (int i = 0; i < options->shape_count; i++)
        free(options->shapes[i].items);
    free(options->shapes);
}
