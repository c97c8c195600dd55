// Loop nests as text, for `show` and for the tests of passes.

#include "ir/stmt.h"

enum { MAX_INDENT = 64 };

static void start_line(Text *text, int indent) {
    text_add(text, "%*s", 2 * (indent < MAX_INDENT ? indent : MAX_INDENT), "");
}

static void print_exprs(Text *text, const Expr *const *exprs, int count, int step) {
    for (int i = 0; i < count; i += step)
        text_add(text, "%s%s", i ? ", " : "", show_expr(text->arena, exprs[i]));
}

static void print_header(Text *text, const Stmt *s) {
    static const char *const loop_words[] = {"for", "parallel", "unrolled", "vectorized"};
    static const char *const gpu_words[] = {"", "block", "thread", "lane"};
    static const char *const operations[] = {"mma", "ldmatrix", "ldmatrix.trans", "commit copies",
                                             "await copies"};
    Arena *arena = text->arena;
    switch (s->kind) {
    case STMT_LOOP:
        text_add(text, "%s %s in %s..%s:",
                 s->loop.instruction ? "tensorized"
                 : s->loop.gpu       ? gpu_words[s->loop.gpu]
                                     : loop_words[s->loop.kind],
                 s->variable->symbol->name, show_expr(arena, s->exprs[0]),
                 show_expr(arena, s->exprs[1]));
        break;
    case STMT_LET:
        text_add(text, "let %s = %s", s->variable->symbol->name, show_expr(arena, s->exprs[0]));
        break;
    case STMT_IF:
        text_add(text, "if %s%s:", s->branch.is_unanimous ? "all " : "",
                 show_expr(arena, s->exprs[0]));
        break;
    case STMT_ALLOCATE:
        text_add(text, "allocate %s%s: %s[",
                 s->allocation.memory == SCH_MEMORY_SHARED ? "shared " : "", s->buffer->name,
                 type_name(s->buffer->type));
        print_exprs(text, s->exprs, s->allocation.rank, 1);
        text_add(text, "]");
        if (s->expr_count > s->allocation.rank) {
            text_add(text, " from (");
            print_exprs(text, s->exprs + s->allocation.rank, s->allocation.rank, 1);
            text_add(text, ")");
        }
        break;
    case STMT_PREFETCH:
        text_add(text, "prefetch %s", show_expr(arena, s->exprs[0]));
        break;
    case STMT_EXTERN:
        text_add(text, "extern %s", s->external.origin);
        break;
    case STMT_STORAGE:
        text_add(text, "store %s", s->storage.name);
        break;
    case STMT_STAGE:
        text_add(text, "stage %s:", s->stage.name);
        break;
    case STMT_SITE:
        text_add(text, "%s %s:", loop_words[s->site.loop_kind], s->site.loop_name);
        break;
    case STMT_UNIT:
        text_add(text, "unit %s:", s->unit.func);
        break;
    case STMT_CALL:
        text_add(text, "call %s(", s->call.symbol);
        for (int i = 0; i < s->expr_count; i++) {
            const Expr *e = s->exprs[i];
            text_add(text, "%s%s", i ? ", " : "",
                     e->op == OP_LOAD ? e->buffer->name : show_expr(arena, e));
        }
        text_add(text, ")");
        break;
    case STMT_LAUNCH:
        text_add(text, "launch ");
        print_exprs(text, s->exprs, s->expr_count, 1);
        text_add(text, " blocks");
        if (s->launch.threads)
            text_add(text, " of %d threads", s->launch.threads);
        text_add(text, ":");
        break;
    case STMT_FETCH:
        text_add(text, "fetch %s", s->buffer->name);
        break;
    case STMT_BARRIER:
        text_add(text, "barrier");
        break;
    case STMT_WARP:
        text_add(text, "%s%s", operations[s->warp.operation], s->expr_count ? " " : "");
        print_exprs(text, s->exprs, s->expr_count, 1);
        break;
    default:
        text_add(text, "%s",
                 s->store.is_atomic    ? "atomic "
                 : s->store.is_shuffle ? "shuffled "
                 : s->store.scanned    ? "scanned "
                 : s->store.is_async   ? "async "
                                       : "");
        print_exprs(text, s->exprs, s->expr_count, 2);
        text_add(text, " = ");
        print_exprs(text, s->exprs + 1, s->expr_count - 1, 2);
    }
    text_add(text, "\n");
}

static void print(Text *text, const Stmt *s, int indent) {
    bool has_header = s->kind == STMT_SITE ? s->site.loop_name != NULL : s->kind != STMT_BLOCK;
    bool indents =
        has_header && s->kind != STMT_LET && s->kind != STMT_ALLOCATE && s->kind != STMT_STORAGE;
    if (has_header) {
        start_line(text, indent);
        print_header(text, s);
    }
    for (int i = 0; i < s->child_count; i++) {
        if (s->kind == STMT_IF && i == 1 && !is_empty(s->children[1])) {
            start_line(text, indent);
            text_add(text, "else:\n");
        }
        print(text, s->children[i], indent + indents);
    }
}

const char *show_stmt(Arena *arena, const Stmt *s) {
    Text text = {.arena = arena};
    print(&text, s, 0);
    return text_string(&text);
}
