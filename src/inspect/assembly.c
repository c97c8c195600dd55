// Cuts the assembly into sections, and traces each back to a loop and its Funcs.
//
// A loop's first block is named after its variable, and LLVM's comments say which loop every other
// block is in. Names are not unique, so each variable's is given a tag, as in x$12$, which is taken
// out of the text again. PTX has no such comments, so there a section is a whole kernel.

#include "compile/targets.h"
#include "cpu/listing.h"
#include "inspect/inspection.h"

#include <stdlib.h>
#include <string.h>

typedef struct BasicBlock {
    const char *symbol;
    const char *label;  // "BB1_2"
    const char *parent; // the label of the loop around it
    bool is_header, is_innermost;
    const Section *origin, *routine; // by the tags in its name and in its function's, or NULL
    NameList lines;
} BasicBlock;

typedef struct Lister {
    Inspection *inspection;
    Arena *arena;
    const Program *program; // of the final nest
    LIST(Section *) loops;  // by tag; they have no text
    Map by_variable;
    LIST(const Stmt *) launches;
    LIST(BasicBlock *) blocks;
    Map by_label;
} Lister;

static void add_func(Arena *arena, Section *section, const Function *function) {
    for (int i = 0; function && i < section->functions.count; i++)
        if (section->functions.items[i] == function->id)
            return;
    if (function)
        APPEND(arena, &section->functions, function->id);
}

static void add_stores(const Lister *lister, Section *section, const Stmt *s, bool enters_loops) {
    if (s->kind == STMT_STORE)
        add_func(lister->arena, section, last_written(lister->program, s));
    if (enters_loops || s->kind != STMT_LOOP || s->loop.kind == LOOP_VECTOR)
        for (int i = s->child_count; i-- > 0;)
            add_stores(lister, section, s->children[i], enters_loops);
}

static bool is_like(const Lister *lister, const Line *line, const Stmt *s) {
    if (!line->stmt || line->stmt->kind != s->kind)
        return false;
    if (!s->variable)
        return strcmp(line->stmt->launch.label, s->launch.label) == 0;
    const Symbol *own = line->stmt->variable->symbol, *other = s->variable->symbol;
    const Function *written = last_written(lister->program, s);
    return strcmp(own->name, other->name) == 0 &&
           (!written || !line->function || line->function->id == written->id);
}

// The line of the outline that a loop or a launch of the final nest came from. It is inside the
// line `around`, unless that is -1. A later pass may have given a loop a new variable of the same
// name.
static int find_line(const Lister *lister, const Stmt *s, int around) {
    Outline outline = lister->inspection->outline;
    int found = around;
    for (int i = around + 1; i < (around < 0 ? outline.count : outline.items[around].end); i++) {
        const Line *line = &outline.items[i];
        if (s->variable && line->stmt && line->stmt->variable &&
            line->stmt->variable->symbol->serial == s->variable->symbol->serial)
            return i;
        if (found == around && is_like(lister, line, s))
            found = i;
    }
    return found;
}

static void tag_loops(Lister *lister, const Stmt *s, const Section *around) {
    Arena *arena = lister->arena;
    if (s->kind == STMT_LAUNCH) {
        APPEND(arena, &lister->launches, s);
        return;
    }
    if (s->kind == STMT_LOOP && s->loop.kind != LOOP_VECTOR) {
        Section *loop = map_get(&lister->by_variable, s->variable);
        if (!loop) {
            loop = COPY_ARRAY(arena, Section,
                              &(Section){.line = find_line(lister, s, around->line)}, 1);
            // A new variable would change the order of terms, and so the code.
            Symbol *symbol = (Symbol *)s->variable->symbol;
            loop->loop = symbol->name;
            symbol->name = format(arena, "%s$%d$", symbol->name, lister->loops.count);
            APPEND(arena, &lister->loops, loop);
            map_put(arena, &lister->by_variable, s->variable, loop);
        }
        add_func(arena, loop, last_written(lister->program, s));
        add_stores(lister, loop, s->children[0], false);
        if (!loop->functions.count && around->functions.count) // it only prefetches
            APPEND(arena, &loop->functions, around->functions.items[0]);
        around = loop;
    }
    for (int i = 0; i < s->child_count; i++)
        tag_loops(lister, s->children[i], around);
}

// Removes the tags, and returns the loop of the last, or NULL.
static const Section *take_tags(const Lister *lister, char *line) {
    const Section *loop = NULL;
    for (char *at = strchr(line, '$'); at; at = strchr(at, '$')) {
        char *end;
        long tag = strtol(at + 1, &end, 10);
        if (end == at + 1 || *end != '$' || tag < 0 || tag >= lister->loops.count) {
            at++;
            continue;
        }
        loop = lister->loops.items[tag];
        memmove(at, end + 1, strlen(end + 1) + 1);
    }
    return loop;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The word that follows `marker` in the line, or NULL.
static const char *word_after(Arena *arena, const char *line, const char *marker) {
    const char *at = strstr(line, marker);
    if (!at)
        return NULL;
    at += strlen(marker);
    return format(arena, "%.*s", (int)strcspn(at, " \t:("), at);
}

static bool is_comment(const char *text) {
    return *text == '#' || starts_with(text, "//");
}

static void read_loop_comment(const Lister *lister, BasicBlock *block, const char *line) {
    const char *parent = word_after(lister->arena, line, "in Loop: Header=");
    parent = parent ? parent : word_after(lister->arena, line, "Parent Loop ");
    block->parent = parent ? parent : block->parent;
    block->is_header |= strstr(line, "Loop Header") != NULL;
    block->is_innermost |= strstr(line, "Inner Loop Header") != NULL;
}

static BasicBlock *start_block(Lister *lister, const char *line, BasicBlock shape) {
    Arena *arena = lister->arena;
    BasicBlock *block = COPY_ARRAY(arena, BasicBlock, &shape, 1);
    APPEND(arena, &lister->blocks, block);
    if (starts_with(line, ".LBB")) {
        block->label = word_after(arena, line, ".L");
        map_put_name(arena, &lister->by_label, block->label, block);
        APPEND(arena, &block->lines, format(arena, ".L%s:", block->label));
    }
    return block;
}

// From its .type directive. The entry is private, as .LNAME.entry, and debuggers see its alias
// NAME.
static const char *function_name(Arena *arena, const char *directive) {
    const char *name = directive + strlen(".type");
    name += strspn(name, " \t");
    bool is_private = starts_with(name, ".L");
    name += is_private ? strlen(".L") : 0;
    return format(arena, "%.*s", (int)strcspn(name, is_private ? ".," : ","), name);
}

// Keeps only the functions' labels and instructions.
static void read_blocks(Lister *lister, char *text) {
    BasicBlock *block = NULL;
    const Section *routine = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        const Section *tagged = take_tags(lister, line);
        const char *start = line + strspn(line, " \t");
        if (starts_with(start, ".type") && strstr(line, "@function")) {
            routine = tagged;
            block = start_block(lister, line, (BasicBlock){.routine = routine});
            block->symbol = function_name(lister->arena, start);
        } else if (starts_with(line, ".Lfunc_end")) {
            block = NULL;
        } else if (block &&
                   (starts_with(line, ".LBB") || (is_comment(line) && strstr(line, "%bb.")))) {
            block = start_block(lister, line, (BasicBlock){.origin = tagged, .routine = routine});
            read_loop_comment(lister, block, line);
        } else if (block && is_comment(start)) {
            read_loop_comment(lister, block, line);
        } else if (block && start != line && *start && *start != '.') {
            APPEND(lister->arena, &block->lines, line);
        }
    }
}

// The first block of the innermost loop around the block that came from a loop of the nest.
static const BasicBlock *enclosing_loop(const Lister *lister, const BasicBlock *block) {
    while (block && !(block->is_header && block->origin))
        block = block->parent ? map_get_name(&lister->by_label, block->parent) : NULL;
    return block;
}

static void join_blocks(const Lister *lister) {
    Inspection *inspection = lister->inspection;
    const BasicBlock *previous = NULL;
    for (int i = 0; i < lister->blocks.count; i++) {
        const BasicBlock *block = lister->blocks.items[i], *loop = enclosing_loop(lister, block);
        if (block->symbol || loop != previous) {
            const Section *origin = loop ? loop->origin : block->routine;
            Section section = origin ? *origin : (Section){.line = -1};
            section.symbol = block->symbol;
            section.is_innermost = loop && loop->is_innermost;
            APPEND(lister->arena, &inspection->sections, section);
        }
        previous = loop;
        for (int j = 0; j < block->lines.count; j++)
            APPEND(lister->arena, &LAST(inspection->sections).lines, block->lines.items[j]);
    }
}

// A launch may have a second kernel, just after its first.
static Section describe_kernel(const Lister *lister, const DeviceKernels *kernels, int number) {
    const Stmt *launch = lister->launches.items[0];
    for (int i = 1; i < lister->launches.count; i++) {
        int first = first_kernel_of(kernels, lister->launches.items[i]);
        if (first <= number && first > first_kernel_of(kernels, launch))
            launch = lister->launches.items[i];
    }
    Section section = {
        .loop = launch->launch.label, .line = find_line(lister, launch, -1), .is_innermost = true};
    add_stores(lister, &section, launch, true);
    return section;
}

static void read_kernels(const Lister *lister, const DeviceKernels *kernels) {
    Inspection *inspection = lister->inspection;
    char *text = COPY_ARRAY(lister->arena, char, kernels->code, strlen(kernels->code) + 1);
    int count = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *symbol = word_after(lister->arena, line, ".entry "),
                   *start = line + strspn(line, " \t");
        if (symbol) {
            APPEND(lister->arena, &inspection->sections, describe_kernel(lister, kernels, count++));
            LAST(inspection->sections).symbol = symbol;
        }
        if (count && *start && !is_comment(start))
            APPEND(lister->arena, &LAST(inspection->sections).lines, line);
    }
}

void list_assembly(Inspection *inspection, const Lowering *final, const Stmt *final_nest) {
    Lister lister = {
        .inspection = inspection, .arena = inspection->arena, .program = final->program};
    tag_loops(&lister, final_nest, &(Section){.line = -1});
    const DeviceKernels *kernels = NULL;
    if (lister.launches.count) {
        kernels = generate_kernels(final, final_nest, false);
        if (kernels->is_ptx)
            read_kernels(&lister, kernels);
    }
    const char *text = commented_assembly(final->ir, final_nest, kernels, &inspection->cpu);
    read_blocks(&lister, COPY_ARRAY(lister.arena, char, text, strlen(text) + 1));
    join_blocks(&lister);
}
