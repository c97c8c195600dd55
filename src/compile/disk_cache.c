// An entry is one file: a Header, any probes, and then the size, symbol and code of each part.
//
// It is written under a temporary name and renamed, so readers see all of it or none. It is not
// flushed, since the checksum also catches what a power cut leaves. Its modification time is that
// of its last use. The key covers the build of the library, so the layout needs no version.

#include "compile/disk_cache.h"

#include "compile/cache_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct Header {
    Digest checksum; // of the rest of the file
    Digest key;
    KernelTraits traits;
    int probe_count, part_count;
} Header;

static Digest checksum(const Header *entry, size_t size) {
    return digest_of((const char *)entry + sizeof(Digest), size - sizeof(Digest));
}

static bool are_equal(Digest a, Digest b) {
    return a.high == b.high && a.low == b.low;
}

static bool transfer(int file, void *bytes, size_t size, bool is_writing) {
    for (char *at = bytes; size > 0;) {
        ssize_t moved = is_writing ? write(file, at, size) : read(file, at, size);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        at += moved;
        size -= (size_t)moved;
    }
    return true;
}

// The whole file, in malloc'd memory; or NULL unless it is the entry for the key, and intact.
static Header *read_entry(int file, size_t size, Digest key) {
    Header *entry = size > sizeof(Header) && size < CACHE_CAPACITY ? malloc(size) : NULL;
    if (entry && transfer(file, entry, size, false) && are_equal(entry->key, key) &&
        are_equal(entry->checksum, checksum(entry, size)))
        return entry;
    free(entry);
    return NULL;
}

bool read_from_cache(Arena *arena, Digest key, Compiled *compiled) {
    int folder = open_cache_folder(false);
    if (folder < 0)
        return false;
    struct stat status;
    int file = open_private_file(folder, entry_name(key).text, O_RDONLY, &status);
    close(folder);
    if (file < 0)
        return false;
    size_t size = (size_t)status.st_size;
    Header *entry = read_entry(file, size, key);
    if (entry)
        futimens(file, NULL);
    close(file);
    if (!entry)
        return false;
    arena_defer(arena, free, entry);
    Probe *probes = (Probe *)(entry + 1);
    *compiled =
        (Compiled){entry->traits, .probes = {probes, entry->probe_count, entry->probe_count}};
    const char *at = (const char *)(probes + entry->probe_count);
    for (int i = 0; i < entry->part_count; i++) {
        Part part = {.symbol = at + sizeof(size_t)};
        memcpy(&part.code.size, at, sizeof(size_t));
        part.code.bytes = part.symbol + strlen(part.symbol) + 1;
        at = part.code.bytes + part.code.size;
        APPEND(arena, &compiled->parts, part);
    }
    return true;
}

// Writing past the limit on a file's size would end the process with SIGXFSZ.
static bool may_write_files(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= CACHE_CAPACITY;
}

static void write_entry(int folder, Header *entry, size_t size) {
    FileName temporary = temporary_name(entry->key);
    struct stat status;
    int file = open_private_file(folder, temporary.text, O_WRONLY | O_CREAT | O_EXCL, &status);
    if (file < 0)
        return;
    bool is_written = transfer(file, entry, size, true);
    is_written &= close(file) == 0;
    if (!is_written || renameat(folder, temporary.text, folder, entry_name(entry->key).text) != 0)
        unlinkat(folder, temporary.text, 0);
}

void write_to_cache(Digest key, const Compiled *compiled) {
    int folder = may_write_files() ? open_cache_folder(true) : -1;
    if (folder < 0)
        return;
    size_t probe_bytes = (size_t)compiled->probes.count * sizeof(Probe);
    PartList parts = compiled->parts;
    size_t size = sizeof(Header) + probe_bytes;
    for (int i = 0; i < parts.count; i++)
        size += sizeof(size_t) + strlen(parts.items[i].symbol) + 1 + parts.items[i].code.size;
    Header *entry = make_room(folder, CACHE_CAPACITY, (int64_t)size) ? calloc(1, size) : NULL;
    if (entry) {
        entry->key = key;
        entry->traits = compiled->traits;
        entry->probe_count = compiled->probes.count;
        if (probe_bytes)
            memcpy(entry + 1, compiled->probes.items, probe_bytes);
        entry->part_count = parts.count;
        char *at = (char *)(entry + 1) + probe_bytes;
        for (int i = 0; i < parts.count; i++) {
            Part part = parts.items[i];
            at = mempcpy(at, &part.code.size, sizeof(size_t));
            at = stpcpy(at, part.symbol) + 1;
            at = mempcpy(at, part.code.bytes, part.code.size);
        }
        entry->checksum = checksum(entry, size);
        write_entry(folder, entry, size);
    }
    free(entry);
    close(folder);
}
