// A file is the image, and then a Trailer.

#include "weights/weight_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// So that the program needs no library of xxHash's.
#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct Trailer {
    uint64_t fingerprint; // of the model's files
    uint64_t checksum;    // of the image
} Trailer;

// In place of what is at `address`, unless that is NULL.
static bool allocate_at(Image *image, char *address, size_t size, Error *error) {
    void *bytes = mmap(address, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    if (bytes == MAP_FAILED)
        return FAIL(error, "cannot get %zu bytes for the weights: %s", size, strerror(errno));
    // Decoding streams several percent faster from huge pages than from a mapped file.
    madvise(bytes, size, MADV_HUGEPAGE);
    *image = (Image){.bytes = bytes, .size = size};
    return true;
}

bool image_allocate(Image *image, size_t size, Error *error) {
    return allocate_at(image, NULL, size, error);
}

void image_free(Image *image) {
    if (image->bytes)
        munmap(image->bytes, image->size);
    if (image->is_mapped)
        close(image->file);
}

char *default_cache_folder(void) {
    const char *own = getenv("GPT_CACHE_DIR"), *all = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    if (own)
        return *own ? join_path(own, "") : NULL;
    if (all && *all)
        return join_path(all, "libsched/weights");
    return home && *home ? join_path(home, ".cache/libsched/weights") : NULL;
}

char *image_path(const char *cache_folder, const char *model_folder, const char *format) {
    char *real = realpath(model_folder, NULL), name[128];
    const char *folder = real ? real : model_folder, *last = strrchr(folder, '/');
    snprintf(name, sizeof name, "%.64s-%016" PRIx64 ".%s", last ? last + 1 : folder,
             hash_bytes(0, folder, strlen(folder)), format);
    free(real);
    return join_path(cache_folder, name);
}

// The checksum is a sum over pieces. So threads can share the work, and each hashes a piece just
// after reading it, while it is still in the CPU's cache.
enum { PIECE_BYTES = 256 << 10, MOST_READERS = 8 };

static size_t piece_count(const Image *image) {
    return (image->size + PIECE_BYTES - 1) / PIECE_BYTES;
}

static size_t piece_size(const Image *image, size_t piece) {
    size_t rest = image->size - piece * PIECE_BYTES;
    return rest < PIECE_BYTES ? rest : PIECE_BYTES;
}

// The seed makes it depend on the piece's place.
static uint64_t hash_piece(const Image *image, size_t piece) {
    return XXH3_64bits_withSeed(image->bytes + piece * PIECE_BYTES, piece_size(image, piece),
                                piece);
}

typedef struct Reader {
    const Image *image;
    int file;
    size_t first_piece, end_piece;
    pthread_t thread;
    bool has_thread, has_failed;
    uint64_t checksum; // of its pieces
} Reader;

static void *read_pieces(void *closure) {
    Reader *reader = closure;
    const Image *image = reader->image;
    for (size_t piece = reader->first_piece; piece < reader->end_piece && !reader->has_failed;
         piece++) {
        size_t offset = piece * PIECE_BYTES, size = piece_size(image, piece);
        reader->has_failed = !image->is_mapped && pread(reader->file, image->bytes + offset, size,
                                                        (off_t)offset) != (ssize_t)size;
        reader->checksum += hash_piece(image, piece);
    }
    return NULL;
}

static bool read_checked(int file, const Image *image, uint64_t checksum, int threads) {
    threads = threads > 0 ? threads : sch_default_threads();
    size_t count = threads < MOST_READERS ? (size_t)threads : MOST_READERS;
    Reader readers[MOST_READERS];
    for (size_t i = 0; i < count; i++) {
        readers[i] = (Reader){.image = image,
                              .file = file,
                              .first_piece = piece_count(image) * i / count,
                              .end_piece = piece_count(image) * (i + 1) / count};
        readers[i].has_thread =
            i > 0 && pthread_create(&readers[i].thread, NULL, read_pieces, &readers[i]) == 0;
    }
    uint64_t found = 0;
    bool has_failed = false;
    for (Reader *reader = readers; reader < readers + count; reader++) {
        if (reader->has_thread)
            pthread_join(reader->thread, NULL);
        else
            read_pieces(reader);
        found += reader->checksum;
        has_failed |= reader->has_failed;
    }
    return !has_failed && found == checksum;
}

// Fails unless the file has the image's size.
static bool read_trailer(int file, const Image *image, Trailer *trailer) {
    Trailer stored[2] = {0}; // the second shows a file that is too long
    bool fits = pread(file, stored, sizeof stored, (off_t)image->size) == sizeof *stored;
    *trailer = stored[0];
    return fits;
}

// Returns -1 unless the file has this fingerprint.
static int open_image(const Image *image, const char *path, uint64_t fingerprint,
                      Trailer *trailer) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || (read_trailer(file, image, trailer) && trailer->fingerprint == fingerprint))
        return file;
    close(file);
    return -1;
}

bool image_read(Image *image, const char *path, uint64_t fingerprint, int threads) {
    Trailer trailer;
    int file = open_image(image, path, fingerprint, &trailer);
    if (file < 0)
        return false;
    bool ok = read_checked(file, image, trailer.checksum, threads);
    if (!ok) // Converting leaves the padding between parts as it finds it.
        memset(image->bytes, 0, image->size);
    close(file);
    return ok;
}

// A file is only ever replaced, by renaming, so its pages stay as they were checked.
bool image_map(Image *image, const char *path, uint64_t fingerprint, int threads) {
    Trailer trailer;
    int file = open_image(image, path, fingerprint, &trailer);
    if (file < 0)
        return false;
    void *bytes = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) {
        close(file);
        return image_read(image, path, fingerprint, threads);
    }
    Image mapped = {.bytes = bytes, .size = image->size, .is_mapped = true, .file = file};
    bool ok = read_checked(file, &mapped, trailer.checksum, threads);
    image_free(ok ? image : &mapped);
    if (ok)
        *image = mapped;
    return ok;
}

bool image_unmap(Image *image, int threads, Error *error) {
    if (!image->is_mapped)
        return true;
    int file = image->file;
    if (!allocate_at(image, image->bytes, image->size, error))
        return false;
    Trailer trailer;
    bool ok =
        read_trailer(file, image, &trailer) && read_checked(file, image, trailer.checksum, threads);
    close(file);
    return ok || FAIL(error, "the file of converted weights changed while it was in use");
}

void make_parent_folders(const char *path) {
    char *copy = join_path("", path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0700);
    }
    free(copy);
}

static bool write_whole(int file, const char *bytes, size_t size) {
    for (ssize_t done = 0; size > 0; bytes += done, size -= (size_t)done)
        if ((done = write(file, bytes, size)) < 0)
            return false;
    return true;
}

// The part file has a fixed name, so an interrupted run leaves at most one. Its lock tells whether
// another process is at work on it, in which case there is nothing to do.
bool image_write(const Image *image, const char *path, uint64_t fingerprint, Error *error) {
    size_t size = strlen(path) + sizeof ".part";
    char *part = allocate(size, 1);
    snprintf(part, size, "%s.part", path);
    make_parent_folders(part);
    Trailer trailer = {.fingerprint = fingerprint};
    for (size_t piece = 0; piece < piece_count(image); piece++)
        trailer.checksum += hash_piece(image, piece);
    int file = open(part, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct stat opened, named;
    bool is_ours = file >= 0 && lockf(file, F_TLOCK, 0) == 0 && fstat(file, &opened) == 0 &&
                   stat(part, &named) == 0 && opened.st_ino == named.st_ino;
    bool ok = is_ours ? ftruncate(file, 0) == 0 && write_whole(file, image->bytes, image->size) &&
                            write_whole(file, (const char *)&trailer, sizeof trailer) &&
                            fdatasync(file) == 0 && rename(part, path) == 0
                      : file >= 0;
    if (!ok)
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (!ok && is_ours)
        unlink(part);
    if (file >= 0)
        close(file);
    free(part);
    return ok;
}
