// How the algorithms of model.c and format.c are computed.

#ifndef GPT_SCHEDULES_H
#define GPT_SCHEDULES_H

#include "model/model.h"

typedef enum Phase {
    PHASE_PREFILL, // any number of tokens: limited by arithmetic
    PHASE_DECODE,  // one token: limited by how fast the weights stream in from memory
    PHASE_COUNT,
} Phase;

// Whether the operation has a schedule of its own for decoding.
bool schedule_depends_on_phase(Operation operation);

void schedule_operation(SchSchedule *schedule, const Config *config, Format format,
                        Operation operation, Phase phase);
void schedule_operation_on_gpu(SchSchedule *s, const Config *config, Format format,
                               Operation operation, Phase phase);
void schedule_packing(SchSchedule *schedule, Format format);

#endif
