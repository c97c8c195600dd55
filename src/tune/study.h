// Describing what a search is for, so that a log can tell whose trials it holds.

#ifndef TUNE_STUDY_H
#define TUNE_STUDY_H

#include "tune/log.h"
#include "tune/protocol.h"

// `gpu` is empty for a CPU target.
Study describe_study(const Space *space, const WorkerSetup *setup, const Candidate *start,
                     const char *gpu);

// The build, the machine and the options: all that a unit's speed on a CPU depends on, but the
// unit.
const char *describe_setting(const Space *space, const WorkerSetup *setup);

#endif
