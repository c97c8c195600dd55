#include "commands.h"

#include <sched/device.h>
#include <stdio.h>
#include <string.h>

static void print_indented(const char *lines) {
    for (const char *line = lines; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("    %.*s\n", length, line);
        line += length;
    }
}

// With no device, the stream says why.
static void print_device(const char *target, int number, bool exists) {
    SchStream *stream = sch_stream_new_for(target, number);
    const char *error = sch_stream_error(stream);
    if (!exists)
        printf("%s: none\n", target);
    else if (error)
        printf("%s %d: cannot be used\n", target, number);
    else
        printf("%s %d: %s\n    target: %s\n", target, number, sch_stream_device_name(stream),
               sch_stream_target(stream));
    print_indented(error ? error : sch_stream_device_summary(stream));
    sch_stream_free(stream);
}

void command_devices(void) {
    static const char *const targets[] = {"cuda", "vulkan"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        int count = sch_device_count_for(targets[i]);
        for (int number = 0; number < count || number == 0; number++)
            print_device(targets[i], number, number < count);
    }
}
