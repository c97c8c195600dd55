// What a kernel takes: its arguments, their declared shapes and its requirements.

#ifndef COMPILE_SIGNATURE_H
#define COMPILE_SIGNATURE_H

#include "runtime/kernel.h"
#include "schedule/plan.h"

// Also infers the program's footprints. The result lives in `owner`.
Signature make_signature(Program *program, Arena *owner);

void add_promises(Signature *signature, Plan *plan, Arena *owner);
// Sets Argument.is_skipped, from a plan that is not yet lowered.
void find_skipped_arguments(Signature *signature, Plan *plan);

#endif
