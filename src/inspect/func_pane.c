// The table of Funcs. A row opens to show the Func's definitions, and the counts of each.

#include "inspect/html.h"

#include <string.h>

enum { NAMED_HOSTS = 2 };

static void add_site(Text *html, const Inspection *inspection, const Directive *directive) {
    const Function *consumer =
        map_get_name(&inspection->lw.program->functions_by_name, directive->consumer.func);
    add_func_link(html, consumer, escaped(html->arena, consumer->name));
    if (directive->consumer.update != SCH_PURE)
        text_add(html, ".update(%d)", directive->consumer.update);
    text_add(html, ", %s", escaped(html->arena, directive->loops.items[0]));
}

static void add_place(Text *html, const Inspection *inspection, const Function *function) {
    static const char *const roles[] = {
        [SCH_ROLE_INPUT] = "input", [SCH_ROLE_OUTPUT] = "output", [SCH_ROLE_STATE] = "state"};
    const FunctionPlan *plan = function_plan(inspection->lw.plan, function);
    FunctionList hosts = inspection->funcs[function->id].hosts;
    DirectiveKind kind = plan->compute ? plan->compute->kind : DIRECTIVE_COMPUTE_ROOT;
    if (function->role != SCH_ROLE_INTERMEDIATE) {
        text_add(html, "%s", roles[function->role]);
    } else if (kind == DIRECTIVE_INLINE || is_substituted(inspection->lw.plan, function)) {
        text_add(html, "inlined");
        for (int i = 0; i < hosts.count && i < NAMED_HOSTS; i++) {
            text_add(html, i ? ", " : " in ");
            add_func_link(html, hosts.items[i], escaped(html->arena, hosts.items[i]->name));
        }
        text_add(html, "%s", hosts.count > NAMED_HOSTS ? ", …" : "");
    } else if (kind == DIRECTIVE_COMPUTE_AT) {
        text_add(html, "at ");
        add_site(html, inspection, plan->compute);
    } else {
        text_add(html, kind == DIRECTIVE_COMPUTE_AHEAD ? "ahead" : "root");
    }
    if (plan->store)
        text_add(html, "; stored at %s", plan->store->kind == DIRECTIVE_STORE_ROOT ? "root" : "");
    if (plan->store && plan->store->kind == DIRECTIVE_STORE_AT)
        add_site(html, inspection, plan->store);
}

static void add_storage(Text *html, const FuncFacts *facts) {
    text_add(html, "<td class=\"number\">%s</td><td class=\"faint\">%s%s</td>",
             facts->extents ? show_bytes(html->arena, facts->bytes) : "",
             facts->memory ? facts->memory : "", facts->is_concurrent ? ", each" : "");
}

static void add_shape(Text *html, const Function *function, const FuncFacts *facts) {
    bool is_tuple = function->members.count > 1;
    text_add(html, "<div>Stored as <code>%s", is_tuple ? "{" : "");
    for (int k = 0; k < function->members.count; k++)
        text_add(html, "%s%s", k ? ", " : "", type_name(function->members.items[k]->type));
    text_add(html, "%s[", is_tuple ? "}" : "");
    for (int d = 0; d < facts->rank; d++)
        text_add(html, "%s%lld", d ? ", " : "", (long long)facts->extents[d]);
    text_add(html, "]</code>.</div>");
}

// The place, and if it is in a text file the line there.
static void add_source(Text *html, Where where) {
    if (!where.source)
        return;
    text_add(html, " <span class=\"faint\">%s</span>",
             escaped(html->arena, show_where(html->arena, where)));
    const char *line = where.source->text;
    for (int number = 1; line && number < where.line; number++)
        line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL;
    if (!line)
        return;
    text_add(html, "<pre>");
    add_escaped(html, line, strcspn(line, "\n"));
    text_add(html, "</pre>");
}

static void add_details(Text *html, const Function *function, const FuncFacts *facts) {
    Arena *arena = html->arena;
    text_add(html, "<tr class=\"details\"><td colspan=\"7\">");
    if (facts->extents && facts->bytes.certainty != UNKNOWN)
        add_shape(html, function, facts);
    if (!function->stages.count)
        add_source(html, function->where);
    for (int k = 0; k < function->stages.count; k++) {
        const StageFacts *stage = &facts->stages[k];
        text_add(html, "<div><code>%s</code>: %s points computed, %s needed.",
                 escaped(arena, stage_name(arena, function->stages.items[k])),
                 show_count(arena, stage->computed), show_count(arena, stage->needed));
        add_source(html, function->stages.items[k]->where);
        text_add(html, "</div>");
    }
    text_add(html, "</td></tr>");
}

static void add_row(Text *html, const Inspection *inspection, const Function *function) {
    Arena *arena = html->arena;
    const FuncFacts *facts = &inspection->funcs[function->id];
    text_add(html, "<tbody id=\"f%d\" data-f=\"f%d\" data-hosts=\"", function->id, function->id);
    for (int i = 0; i < facts->hosts.count; i++)
        text_add(html, "%sf%d", i ? " " : "", facts->hosts.items[i]->id);
    text_add(html, "\" style=\"--hue:%d\"><tr><td><code>", func_hue(function->id));
    add_func_link(html, function, escaped(arena, function->name));
    text_add(html, "</code></td>");
    if (function->stages.count)
        text_add(html,
                 "<td class=\"number %s\">%s</td><td class=\"number\">%s</td>"
                 "<td class=\"number\">%s</td>",
                 ratio_class(facts->computed, facts->needed),
                 show_ratio(arena, facts->computed, facts->needed),
                 show_rounded(arena, facts->computed), show_rounded(arena, facts->needed));
    else
        text_add(html, "<td></td><td></td><td></td>");
    add_storage(html, facts);
    text_add(html, "<td>");
    add_place(html, inspection, function);
    text_add(html, "</td></tr>");
    add_details(html, function, facts);
    text_add(html, "</tbody>\n");
}

void add_func_table(Text *html, const Inspection *inspection) {
    text_add(html, "<table>\n<thead><tr><th>Func</th><th class=\"number\">Ratio</th>"
                   "<th class=\"number\">Computed</th><th class=\"number\">Needed</th>"
                   "<th class=\"number\">Size</th>"
                   "<th title=\"each: every thread or block has its own\">Memory</th>"
                   "<th>Place</th></tr></thead>\n");
    const Program *program = inspection->lw.program;
    for (int i = 0; i < program->order.count; i++)
        if (program->order.items[i]->is_needed)
            add_row(html, inspection, program->order.items[i]);
    text_add(html, "</table>\n");
}
