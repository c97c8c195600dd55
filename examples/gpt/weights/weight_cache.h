// Memory for converted weights, and the files that keep them. There is one file for each model
// folder and format, so converting again replaces it. A file that does not fit, or is damaged, is a
// miss.

#ifndef GPT_WEIGHT_CACHE_H
#define GPT_WEIGHT_CACHE_H

#include "support/support.h"

typedef struct Image {
    char *bytes;
    size_t size;
    bool is_mapped; // from `file`, which is then open
    int file;
} Image;

bool image_allocate(Image *image, size_t size, Error *error);
void image_free(Image *image);

// $GPT_CACHE_DIR, or else libsched/weights in the user's cache folder. NULL if the first is empty,
// or there is neither. Release both of these with free.
char *default_cache_folder(void);
char *image_path(const char *cache_folder, const char *model_folder, const char *format);
// As far as it can.
void make_parent_folders(const char *path);

// Fills the image, if the file was written with this fingerprint and size and has not changed
// since. Otherwise it stays zero. 0 threads means one for each CPU.
bool image_read(Image *image, const char *path, uint64_t fingerprint, int threads);
// The same, but the file's own pages take the place of the image's, and are read-only. That saves
// clearing and filling memory. Decoding streams faster once image_unmap has made the copy after
// all.
bool image_map(Image *image, const char *path, uint64_t fingerprint, int threads);
// The bytes keep their address. After a failure they can only be freed.
bool image_unmap(Image *image, int threads, Error *error);
// The file appears whole or not at all.
bool image_write(const Image *image, const char *path, uint64_t fingerprint, Error *error);

#endif
