#include "paths.h"

#include "report.h"

bool spares_algorithm(const Options *options, const char *option, const char *path) {
    for (int i = 0; i < options->libraries.count; i++)
        if (is_same_file(path, options->libraries.items[i]))
            return REPORT("%s names '%s', which is a library of --load", option, path);
    return !is_same_file(path, options->algorithm_path) ||
           REPORT("%s names '%s', which is the algorithm", option, path);
}

bool spares_program(const Options *options, const char *option, const char *path) {
    if (options->schedule_path && is_same_file(path, options->schedule_path))
        return REPORT("%s names '%s', which is the schedule", option, path);
    return spares_algorithm(options, option, path);
}

bool spares_data(const Options *options, const char *option, const char *path) {
    for (int i = 0; i < options->inputs.count; i++)
        if (is_same_file(path, options->inputs.items[i].path))
            return REPORT("%s names '%s', which is the input '%s'", option, path,
                          options->inputs.items[i].name);
    return true;
}

bool check_destinations(const OutputFile *files, int count) {
    OutputProblem problem;
    return can_save_files(files, count, &problem) || REPORT("%s", problem.text);
}

bool save_or_report(const OutputFile *files, int count) {
    OutputProblem problem;
    return save_files(files, count, &problem) || REPORT("%s", problem.text);
}
