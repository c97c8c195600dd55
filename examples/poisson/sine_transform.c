#include "sine_transform.h"

#include <fftw3.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

// Making a plan costs more than a strip of rows does, so each is kept until the program ends.
typedef struct KeptPlan {
    int length;
    fftw_plan plan;
    struct KeptPlan *next;
} KeptPlan;

static KeptPlan *plans;
// Threads may call a stage at once. FFTW lets them execute plans, but not make them.
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

// It is for one row at any address, so a row's bits do not depend on the schedule. NULL on failure.
static fftw_plan find_plan(int length, double *in, double *out) {
    for (const KeptPlan *kept = plans; kept; kept = kept->next)
        if (kept->length == length)
            return kept->plan;
    KeptPlan *kept = malloc(sizeof *kept);
    if (!kept)
        return NULL;
    unsigned flags = FFTW_ESTIMATE | FFTW_UNALIGNED | FFTW_PRESERVE_INPUT;
    *kept = (KeptPlan){length, fftw_plan_r2r_1d(length, in, out, FFTW_RODFT00, flags), plans};
    plans = kept;
    return kept->plan;
}

int sine_transform(const SchExternCall *call) {
    const SchBuffer *input = &call->inputs[0], *output = &call->outputs[0];
    double *in = input->data, *out = output->data;
    int64_t length = output->dim[1].extent;
    pthread_mutex_lock(&planner);
    fftw_plan plan = length <= INT_MAX ? find_plan((int)length, in, out) : NULL;
    pthread_mutex_unlock(&planner);
    if (!plan)
        return 1;
    for (int64_t row = 0; row < output->dim[0].extent; row++)
        fftw_execute_r2r(plan, in + row * input->dim[0].stride, out + row * output->dim[0].stride);
    return 0;
}
