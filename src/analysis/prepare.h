// Imports an algorithm, and adds all that does not depend on the schedule.

#ifndef ANALYSIS_PREPARE_H
#define ANALYSIS_PREPARE_H

#include "algo/program.h"

// As import_program. The loads have their guards, and the cycles their order.
Program *prepare_program(Ir *ir, const Algorithm *algorithm, const SchOptions *options,
                         bool has_fma);

#endif
