#include "automatic.h"
#include "report.h"

#include <sched/inspect.h>
#include <stdio.h>

static char *make_view(const Program *program, const Options *options) {
    if (options->pass)
        return sch_show_after(program->schedule, &options->compile, options->pass);
    if (options->view == VIEW_REASONS) {
        SchAutoOptions automatic = auto_options(options, options->shapes[0]);
        return sch_auto_explain(program->schedule, &options->compile, &automatic);
    }
    if (options->view == VIEW_HTML)
        return sch_show_html(program->schedule, &options->compile, options->shapes[0].items,
                             options->shapes[0].count);
    if (options->view != VIEW_ALGORITHM && options->view != VIEW_SCHEDULE)
        return sch_show(program->schedule, &options->compile, (SchView)options->view);
    // The text forms do not depend on these options, but a mistake in one should not pass unseen.
    bool has_options = options->compile.setting_count > 0 || options->compile.target;
    if (has_options && !sch_schedule_check(program->schedule, &options->compile))
        return NULL;
    return options->view == VIEW_ALGORITHM ? sch_print_algorithm(program->pipeline)
                                           : sch_print_schedule(program->schedule);
}

static bool print_view(const Program *program, const Options *options) {
    char *text = make_view(program, options);
    if (!text) {
        const char *error = sch_context_error(program->context);
        return report_library_error(error ? error : sch_schedule_error(program->schedule));
    }
    fputs(text, stdout);
    sch_text_free(text);
    return true;
}

bool command_show(const Program *program, const Options *options) {
    if (!options->pass && options->view == VIEW_REASONS) // for the schedule as it was given
        return print_view(program, options);
    Program chosen = *program;
    chosen.schedule = choose_schedule(program, options, options->shapes[0]);
    bool ok = chosen.schedule && print_view(&chosen, options);
    sch_schedule_free(chosen.schedule);
    return ok;
}
