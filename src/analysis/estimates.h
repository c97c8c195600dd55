// Likely values of sizes and parameters, for the automatic scheduler and the inspector.

#ifndef ANALYSIS_ESTIMATES_H
#define ANALYSIS_ESTIMATES_H

#include "algo/program.h"

typedef struct SettingArray {
    const SchSetting *items;
    int count;
} SettingArray;

typedef enum ValueSource { VALUE_SET, VALUE_ESTIMATED, VALUE_ASSUMED } ValueSource;

// Of a size, a parameter, or one end of an output's `_` dimension, such as f.end0.
typedef struct Estimate {
    const char *name;
    const Expr *symbol; // a constant if a setting has fixed it
    Number value;
    ValueSource source;
} Estimate;
typedef LIST(Estimate) EstimateList;

// Takes what is `given`, or else the program's setting, or else a usual value. Fails if something
// given has an unknown name or an impossible value.
EstimateList estimate_arguments(const Program *program, SettingArray given);

// The slots of a run with those values, before its footprints are found.
uint64_t *estimated_slots(const Program *program, EstimateList estimates);

#endif
