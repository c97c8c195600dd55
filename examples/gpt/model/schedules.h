// How the algorithms of model.c and format.c are computed.

#ifndef GPT_SCHEDULES_H
#define GPT_SCHEDULES_H

#include "model/model.h"

// Whether the operation has a schedule of its own for decoding.
bool schedule_depends_on_phase(Operation operation);
// The mode to compile it in. Dot products of bf16 flush subnormals, which only the fast one allows.
SchMath math_of_operation(Format format, Operation operation);

void schedule_operation(SchSchedule *schedule, const Config *config, Format format,
                        Operation operation, Phase phase);
// For model_define_for_gpu, which is plain in a prefill without tensor cores.
void schedule_operation_on_gpu(SchSchedule *s, const Config *config, Format format,
                               Operation operation, Phase phase, bool has_tensor_cores);
// Takes any number of tokens. It is slow for many, or late in a long context, but much quicker to
// compile.
void schedule_for_few_tokens(SchSchedule *s, const Config *config, Format format,
                             Operation operation);
void schedule_packing(SchSchedule *schedule, Format format);

#endif
