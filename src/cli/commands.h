// Each command takes a program that has no error so far, and returns false after reporting one.

#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "options.h"

typedef struct Program {
    SchContext *context;
    SchPipeline pipeline;
    SchSchedule *schedule;
} Program;

bool command_run(const Program *program, const Options *options);
bool command_bench(const Program *program, const Options *options);
bool command_show(const Program *program, const Options *options);
bool command_tune(const Program *program, const Options *options);
bool command_compile(const Program *program, const Options *options);
// It takes no program, and cannot fail.
void command_devices(void);

#endif
