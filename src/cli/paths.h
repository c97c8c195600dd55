// The files that a command writes. Each function returns false after reporting why not.

#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include "options.h"
#include "save.h"

// Refuses to write over the algorithm with its libraries, or also the schedule. `option` is where
// `path` came from.
bool spares_algorithm(const Options *options, const char *option, const char *path);
bool spares_program(const Options *options, const char *option, const char *path);
// Likewise for the files of --in.
bool spares_data(const Options *options, const char *option, const char *path);

// Finds out before the work, which may be long, whether its results have somewhere to go.
bool check_destinations(const OutputFile *files, int count);
bool save_or_report(const OutputFile *files, int count);

#endif
