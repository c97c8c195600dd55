// LLVM has plug-ins for both tools, but the one for gdb never withdraws code that is freed, and the
// one for perf needs the older linker.

#include "cpu/symbols.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A copy of the object whose code section says where it was loaded.
typedef struct Image {
    char *bytes;
    Elf64_Shdr *sections;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    int code; // the section's number
} Image;

static Image place_image(Arena *arena, LoadedObject loaded) {
    Image image = {.bytes = COPY_ARRAY(arena, char, loaded.object.bytes, loaded.object.size)};
    const Elf64_Ehdr *header = (void *)image.bytes;
    image.sections = (void *)(image.bytes + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        const Elf64_Shdr *section = &image.sections[i];
        if (section->sh_type != SHT_SYMTAB)
            continue;
        image.symbols = (void *)(image.bytes + section->sh_offset);
        image.symbol_count = section->sh_size / sizeof(Elf64_Sym);
        image.names = image.bytes + image.sections[section->sh_link].sh_offset;
    }
    for (size_t i = 0; i < image.symbol_count; i++) {
        if (strcmp(image.names + image.symbols[i].st_name, loaded.symbol) != 0)
            continue;
        image.code = image.symbols[i].st_shndx;
        image.sections[image.code].sh_addr = loaded.address - image.symbols[i].st_value;
    }
    // Where the others went is not known, so they take no room. Unwind tables need only be near.
    for (int i = 0; i < header->e_shnum; i++) {
        if (i == image.code || !(image.sections[i].sh_flags & SHF_ALLOC))
            continue;
        image.sections[i].sh_flags &= ~(Elf64_Xword)SHF_ALLOC;
        image.sections[i].sh_addr = image.sections[image.code].sh_addr;
    }
    return image;
}

// gdb's JIT interface: a list of objects, and a function on which it keeps a breakpoint. It looks
// for both among a library's exports, so these are LLVM's.

typedef struct DebuggerEntry {
    struct DebuggerEntry *next, *previous;
    const char *bytes;
    uint64_t size;
} DebuggerEntry;

typedef struct DebuggerList {
    uint32_t version, action;
    DebuggerEntry *changed, *first;
} DebuggerList;

enum { ACTION_ADD = 1, ACTION_REMOVE };

extern DebuggerList debugger_list __asm__("__jit_debug_descriptor");
void stop_for_debugger(void) __asm__("__jit_debug_register_code");

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static void report_change(DebuggerEntry *entry, uint32_t action) {
    debugger_list.changed = entry;
    debugger_list.action = action;
    stop_for_debugger();
}

static void withdraw(void *object) {
    DebuggerEntry *entry = object;
    pthread_mutex_lock(&list_lock);
    *(entry->previous ? &entry->previous->next : &debugger_list.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    report_change(entry, ACTION_REMOVE);
    pthread_mutex_unlock(&list_lock);
}

void announce_to_debuggers(Arena *owner, LoadedObject loaded) {
    DebuggerEntry *entry = NEW(owner, DebuggerEntry);
    entry->bytes = place_image(owner, loaded).bytes;
    entry->size = loaded.object.size;
    pthread_mutex_lock(&list_lock);
    entry->next = debugger_list.first;
    if (entry->next)
        entry->next->previous = entry;
    debugger_list.first = entry;
    report_change(entry, ACTION_ADD);
    pthread_mutex_unlock(&list_lock);
    arena_defer(owner, withdraw, entry);
}

bool wants_perf_map(void) {
    const char *value = secure_getenv("SCHED_PERF_MAP");
    return value && *value && strcmp(value, "0") != 0;
}

// Returns 0 or an errno. Anyone may have put something at that path, and one write keeps the lines
// of several threads apart.
static int append_to_own_file(const char *path, const Text *text) {
    int file =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    struct stat status;
    int error = EPERM;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid()) {
        ssize_t written = write(file, text->bytes, text->length);
        error = written < 0 ? errno : (size_t)written < text->length ? ENOSPC : 0;
    }
    close(file);
    return error;
}

void add_to_perf_map(Arena *arena, LoadedObject loaded) {
    Image image = place_image(arena, loaded);
    Text lines = {.arena = arena};
    for (size_t i = 0; i < image.symbol_count; i++) {
        const Elf64_Sym *symbol = &image.symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size &&
            symbol->st_shndx == image.code)
            text_add(&lines, "%" PRIx64 " %" PRIx64 " %s\n",
                     image.sections[image.code].sh_addr + symbol->st_value, symbol->st_size,
                     image.names + symbol->st_name);
    }
    const char *path = format(arena, "/tmp/perf-%d.map", (int)getpid());
    int error = append_to_own_file(path, &lines);
    if (error)
        fail_as(arena, SCH_ERROR_FILE, "cannot write %s: %s\n  help: unset SCHED_PERF_MAP", path,
                strerror(error));
}
