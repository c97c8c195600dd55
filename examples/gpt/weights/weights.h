// A model's weights in one format, as one image in memory. The image is made once, from the
// checkpoint, and later runs read it from a cache file.

#ifndef GPT_WEIGHTS_H
#define GPT_WEIGHTS_H

#include "weights/checkpoint.h"
#include "weights/weight_cache.h"

typedef struct Weights {
    Format format;
    Parameters parameters;
    Image image;
    bool was_cached;
    Error cache_problem; // why the image could not be stored; otherwise empty
} Weights;

// With a NULL `cache_folder`, nothing is stored. Free the weights whether or not it succeeds.
bool weights_load(Weights *weights, const Config *config, const char *folder, Format format,
                  const char *cache_folder, int threads, Error *error);
// The same, but a cached image is mapped, as by image_map.
bool weights_map(Weights *weights, const Config *config, const char *folder, Format format,
                 const char *cache_folder, int threads, Error *error);
void weights_free(Weights *weights);

#endif
