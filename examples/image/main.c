// image: applies a filter to a PNG or JPEG file. docs/examples.md describes it.

#include "filters.h"

#include "array.h"
#include "image_file.h"
#include "report.h"
#include "save.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

const char program_name[] = "image";

enum { EXIT_USAGE = 2, MAX_SETTINGS = 16, COLOURS = 3 };

typedef enum Action { APPLY, PRINT_ALGORITHM, PRINT_SCHEDULE } Action;

typedef struct Command {
    Action action;
    const Filter *filter;
    const char *input_path, *output_path;
    SchSetting settings[MAX_SETTINGS];
    int setting_count;
} Command;

static void print_usage(FILE *stream) {
    fputs("usage: image FILTER IN OUT [NAME=VALUE ...]\n"
          "       image FILTER --algo | --sched    prints the filter as text\n"
          "\n"
          "IN and OUT are PNG or JPEG files. OUT is JPEG if it ends in .jpg or .jpeg.\n"
          "\n"
          "The filters, with their settings:\n",
          stream);
    for (const Filter *filter = filters; filter < filters + FILTER_COUNT; filter++)
        fprintf(stream, "  %-17s%s\n", filter->name, filter->summary);
}

// Cuts `word` at its '='.
static bool parse_setting(char *word, SchSetting *setting) {
    char *equals = strchr(word, '='), *integer_end, *float_end;
    if (!equals || equals == word || !equals[1])
        return REPORT("'%s' is not NAME=VALUE", word);
    errno = 0;
    long long integer = strtoll(equals + 1, &integer_end, 10);
    bool is_integer = !*integer_end && errno == 0;
    errno = 0;
    double real = strtod(equals + 1, &float_end);
    if (*float_end)
        return REPORT("the value in '%s' is not a number", word);
    if (errno == ERANGE && isinf(real))
        return REPORT("the value in '%s' is too large", word);
    *equals = '\0';
    *setting = (SchSetting){word, is_integer ? SCH_OPERAND(integer) : SCH_OPERAND(real)};
    return true;
}

static bool parse_command(int count, char **words, Command *command) {
    if (count < 2)
        return REPORT("no filter is given");
    command->filter = find_filter(words[1]);
    if (!command->filter)
        return REPORT("there is no filter '%s'", words[1]);
    if (count == 3 && strcmp(words[2], "--algo") == 0)
        command->action = PRINT_ALGORITHM;
    if (count == 3 && strcmp(words[2], "--sched") == 0)
        command->action = PRINT_SCHEDULE;
    if (command->action != APPLY)
        return true;

    if (count < 4)
        return REPORT("a filter needs an input file and an output file");
    if (count - 4 > MAX_SETTINGS)
        return REPORT("there are more than %d settings", MAX_SETTINGS);
    command->input_path = words[2];
    command->output_path = words[3];
    for (int i = 4; i < count; i++)
        if (!parse_setting(words[i], &command->settings[command->setting_count++]))
            return false;
    return true;
}

// The files are embedded as they are. What is built in C is printed by the library.
static bool print_text(const Command *command, SchPipeline pipeline, SchSchedule *schedule) {
    const Filter *filter = command->filter;
    bool is_algorithm = command->action == PRINT_ALGORITHM;
    if (filter->define) {
        char *text = is_algorithm ? sch_print_algorithm(pipeline) : sch_print_schedule(schedule);
        if (!text)
            return report_library_error(sch_schedule_error(schedule));
        printf("# Printed from %s.c by: image %s %s\n%s", filter->name, filter->name,
               is_algorithm ? "--algo" : "--sched", text);
        sch_text_free(text);
    } else {
        fputs(is_algorithm ? filter->algorithm_text : filter->schedule_text, stdout);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) || REPORT("cannot print: %s", strerror(errno));
}

static bool run_filter(const Command *command, SchSchedule *schedule, const SchBuffer *src,
                       const SchBuffer *dst) {
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.settings = command->settings;
    options.setting_count = command->setting_count;
    SchKernel *kernel = sch_compile(schedule, &options);
    SchCall *call = sch_call_new(kernel);
    sch_bind_buffer(call, "src", src);
    sch_bind_buffer(call, "dst", dst);
    bool ok = call ? sch_run(call) == SCH_OK || REPORT("%s", sch_call_error(call))
                   : report_library_error(sch_schedule_error(schedule));
    sch_call_free(call);
    sch_kernel_free(kernel);
    return ok;
}

static bool check_output(const char *path, const SchBuffer *dst) {
    OutputProblem problem;
    if (!is_image_path(path) && !check_extension(path, ".png", &problem))
        return REPORT("%s\n  help: use a name that ends in .png or .jpg", problem.text);
    return check_image_output(path, "dst", dst);
}

static bool save_image(const ImageOutput *image) {
    OutputProblem problem;
    return save_files(&(OutputFile){image->path, image, write_image, NULL}, 1, &problem) ||
           REPORT("%s", problem.text);
}

// Dense, and without data.
static SchBuffer describe_pixels(Pixels pixels, int64_t height, int64_t width) {
    int64_t samples = pixels == PIXELS_RGB ? COLOURS : 1;
    return (SchBuffer){.struct_size = sizeof(SchBuffer),
                       .type = pixels == PIXELS_RGB ? SCH_U8 : SCH_U16,
                       .rank = pixels == PIXELS_RGB ? 3 : 2,
                       .dim = {{0, height, width * samples}, {0, width, samples}, {0, samples, 1}}};
}

static bool apply(const Command *command, SchSchedule *schedule) {
    const Filter *filter = command->filter;
    SchBuffer src = describe_pixels(filter->src, 0, 0);
    ImageNotes notes = {0};
    bool ok = read_image(command->input_path, "src", &src, &notes) &&
              (src.rank == 2 || fit_image_channels(command->input_path, "src", &src, COLOURS));
    SchBuffer dst = describe_pixels(filter->dst, src.dim[0].extent, src.dim[1].extent);
    // A colour profile describes either the picture or the sensor, and not both.
    ImageNotes kept = filter->src == filter->dst ? notes : (ImageNotes){0};
    ok = ok && check_output(command->output_path, &dst) && allocate_array(&dst, "dst") &&
         run_filter(command, schedule, &src, &dst) &&
         save_image(&(ImageOutput){command->output_path, &dst, kept});
    free_image_notes(&notes);
    free(src.data);
    free(dst.data);
    return ok;
}

int main(int argc, char **argv) {
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    Command command = {0};
    if (!parse_command(argc, argv, &command)) {
        print_usage(stderr);
        return EXIT_USAGE;
    }

    SchContext *context = sch_context_new();
    SchPipeline pipeline = define_filter(command.filter, context);
    SchSchedule *schedule = sch_schedule_new(pipeline);
    schedule_filter(command.filter, schedule);
    bool ok = command.action == APPLY ? apply(&command, schedule)
                                      : print_text(&command, pipeline, schedule);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
