// What the names of a --shape mean, for the commands that make buffers.

#ifndef CLI_SHAPE_H
#define CLI_SHAPE_H

#include "options.h"

// Adds to `chosen`, which has room, the sizes of `shape` that neither --set nor a file of --in
// gives. `kernel` has only the settings of --set. Returns false after reporting a name that is not
// a size or a parameter.
bool choose_sizes(const SchKernel *kernel, const Options *options, SettingList shape,
                  SettingList *chosen);

#endif
