// Puts the page together.

#include "inspect/html.h"

#include <sched/inspect.h>
#include <string.h>

typedef struct PageRequest {
    const SchSchedule *schedule;
    const SchOptions *options;
    SettingArray estimates;
    Arena arena;
    char *page; // malloc'd
} PageRequest;

static void add_lines(Text *html, const char *const *lines) {
    for (; *lines; lines++)
        text_add(html, "%s\n", *lines);
}

static void add_assumptions(Text *html, const Inspection *inspection, ValueSource source,
                            const char *title) {
    int count = 0;
    for (int i = 0; i < inspection->assumptions.count; i++) {
        const Assumption *assumption = &inspection->assumptions.items[i];
        if (assumption->source != source)
            continue;
        if (count++ == 0)
            text_add(html, "<p%s>%s ", source == VALUE_ASSUMED ? " class=\"some\"" : "", title);
        text_add(html, "%s<code>%s = %s</code>", count > 1 ? ", " : "",
                 escaped(html->arena, assumption->name), escaped(html->arena, assumption->value));
    }
    text_add(html, "%s", count ? "</p>\n" : "");
}

static void add_header(Text *html, const Inspection *inspection, const char *name) {
    static const char *const modes[] = {
        [SCH_MATH_REPRO] = "repro", [SCH_MATH_STRICT] = "strict", [SCH_MATH_FAST] = "fast"};
    text_add(html, "<header>\n<h1>%s</h1>\n<p>Target <code>%s</code> (%s), %s math</p>\n", name,
             escaped(html->arena, inspection->cpu.name),
             escaped(html->arena, inspection->cpu.model), modes[inspection->options.math]);
    add_assumptions(html, inspection, VALUE_SET, "Set:");
    add_assumptions(html, inspection, VALUE_ESTIMATED, "Counted for");
    add_assumptions(html, inspection, VALUE_ASSUMED, "Not given, so assumed:");
    for (int i = 0; i < inspection->refusals.count; i++)
        text_add(html, "<p class=\"high\">A run with these values is refused: %s</p>\n",
                 escaped(html->arena, inspection->refusals.items[i]));
    text_add(html, "</header>\n");
}

static const struct {
    const char *id, *title, *hint;
    void (*add)(Text *html, const Inspection *inspection);
} panes[] = {
    {"graph", "Pipeline", "Click a Func", add_graph},
    {"funcs", "Funcs", "Points computed over points needed. ≈ is sampled; ? depends on data",
     add_func_table},
    {"loops", "Loop nest", "With how often each line runs", add_loop_nest},
    {"assembly", "Assembly", "<button hidden></button>", add_assembly},
};

static void write_page(void *closure) {
    PageRequest *request = closure;
    Arena *arena = &request->arena;
    const Inspection *inspection =
        inspect(arena, request->schedule, request->options, request->estimates);
    const char *name = escaped(arena, request->schedule->algorithm->name);
    Text html = {.arena = arena};
    text_add(&html,
             "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
             "<title>%s · libsched</title>\n<style>\n",
             name);
    add_lines(&html, page_style);
    text_add(&html, "</style>\n</head>\n<body>\n");
    add_header(&html, inspection, name);
    for (int i = 0; i < COUNT(panes); i++) {
        text_add(&html,
                 "<section id=\"%s\">\n<h2>%s <small>%s</small></h2>\n<div class=\"pane\">\n",
                 panes[i].id, panes[i].title, panes[i].hint);
        panes[i].add(&html, inspection);
        text_add(&html, "</div>\n</section>\n");
    }
    text_add(&html, "<script>\n");
    add_lines(&html, page_script);
    text_add(&html, "</script>\n</body>\n</html>\n");

    // LLVM may have objected without ending the work.
    if (!arena->error && !(request->page = strdup(text_string(&html))))
        arena_abandon(arena, out_of_memory);
}

char *sch_show_html(SchSchedule *schedule, const SchOptions *options, const SchSetting *estimates,
                    int estimate_count) {
    if (!schedule_begin_work(schedule))
        return NULL;
    PageRequest request = {
        .schedule = schedule, .options = options, .estimates = {estimates, estimate_count}};
    if (!attempt(&request.arena, write_page, &request))
        schedule_report(schedule, arena_error(&request.arena, SCH_ERROR_SCHEDULE));
    arena_free(&request.arena);
    return request.page;
}
