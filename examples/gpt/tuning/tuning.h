// The values that `gpt --tune` chose for the knobs in schedules.c, and the files that keep them.
// There is one file for each CPU, model shape, weight format and number of threads.

#ifndef GPT_TUNING_H
#define GPT_TUNING_H

#include "model/schedules.h"

enum { MOST_KNOBS = 4 };

typedef struct Knob {
    char name[32];
    int64_t value;
} Knob;

// Zero leaves a kernel as it is.
typedef struct KernelTuning {
    uint64_t fingerprint; // of the schedule that was tuned
    Knob knobs[MOST_KNOBS];
    int count;
} KernelTuning;

typedef struct Tuning {
    KernelTuning kernels[PHASE_COUNT][OPERATION_COUNT];
} Tuning;

// Such as "decode/mlp_out". It lasts until the next call.
const char *kernel_name(Operation operation, Phase phase);

// The defaults of the knobs in `tuned_text`, which is what sch_tune made of the schedule.
KernelTuning read_tuned_knobs(SchSchedule *schedule, const char *tuned_text);

typedef enum TuningFit {
    TUNING_IS_CURRENT,
    TUNING_IS_OLD,      // made for another schedule, but each value is one of this one's choices
    TUNING_IS_UNUSABLE, // some value is not
} TuningFit;

TuningFit tuning_fit(const KernelTuning *tuning, SchSchedule *schedule);

// In the folder of the weight cache; NULL if that is turned off. Release it with free.
char *tuning_path(const Config *config, Format format, int threads);

// A file that does not exist gives an empty tuning. So does a damaged one, but that is a failure.
bool tuning_read(Tuning *tuning, const char *path, Error *error);
// The file appears whole or not at all.
bool tuning_write(const Tuning *tuning, const char *path, Error *error);

#endif
