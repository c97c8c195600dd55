#include "shape.h"

#include "report.h"

#include <stdio.h>
#include <stdlib.h>

// The sizes that the buffers in `files` give, or that all the buffers give if it is NULL. Only the
// names mean anything, since the buffers that are bound here are empty. Free the items.
static bool list_sizes(const SchKernel *kernel, const FileList *files, SettingList *sizes) {
    static const int64_t zeros[SCH_MAX_RANK];
    SchCall *call = sch_call_new(kernel);
    if (!call)
        return report_library_error(NULL);
    for (int i = 0; i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        if (sch_argument_role(kernel, i) != SCH_ROLE_PARAM && (!files || find_path(*files, name)))
            sch_bind_dense_fn(call, name, NULL, sch_argument_type(kernel, i), zeros,
                              sch_argument_rank(kernel, i));
    }
    sizes->count = sch_query_sizes(call, NULL, 0);
    sizes->items = allocate((size_t)sizes->count, sizeof(SchSetting));
    sch_query_sizes(call, sizes->items, sizes->count);
    sch_call_free(call);
    return sizes->items;
}

static bool is_parameter(const SchKernel *kernel, const char *name) {
    for (int i = 0; i < sch_argument_count(kernel); i++)
        if (strcmp(sch_argument_name(kernel, i), name) == 0)
            return sch_argument_role(kernel, i) == SCH_ROLE_PARAM;
    return false;
}

static bool report_unknown(const SchKernel *kernel, SettingList sizes, const char *name) {
    print_error("--shape cannot name '%s': it is not a size or a parameter", name);
    fputs("  help: it can name: ", stderr);
    int listed = 0;
    for (int i = 0; i < sizes.count; i++)
        fprintf(stderr, "%s%s", listed++ ? ", " : "", sizes.items[i].name);
    for (int i = 0; i < sch_argument_count(kernel); i++)
        if (sch_argument_role(kernel, i) == SCH_ROLE_PARAM)
            fprintf(stderr, "%s%s", listed++ ? ", " : "", sch_argument_name(kernel, i));
    fputs(listed ? "\n" : "nothing\n", stderr);
    return false;
}

bool choose_sizes(const SchKernel *kernel, const Options *options, SettingList shape,
                  SettingList *chosen) {
    // A search schedules for the data that it measures, so there a file must agree with the shape.
    FileList overriding = options->command == COMMAND_TUNE ? (FileList){0} : options->inputs;
    SettingList all = {0}, from_files = {0};
    bool ok = list_sizes(kernel, NULL, &all) && list_sizes(kernel, &overriding, &from_files);
    for (int i = 0; ok && i < shape.count; i++) {
        const char *name = shape.items[i].name;
        if (find_setting(options->settings, name) || find_setting(from_files, name) ||
            is_parameter(kernel, name))
            continue;
        if (find_setting(all, name))
            chosen->items[chosen->count++] = shape.items[i];
        else
            ok = report_unknown(kernel, all, name);
    }
    free(all.items);
    free(from_files.items);
    return ok;
}
