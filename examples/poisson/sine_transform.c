#include "sine_transform.h"

#include <fftw3.h>
#include <limits.h>
#include <pthread.h>

// Threads may call a stage at once. FFTW lets them execute plans, but not make or destroy them.
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

int sine_transform(const SchExternCall *call) {
    const SchBuffer *input = &call->inputs[0], *output = &call->outputs[0];
    double *in = input->data, *out = output->data;
    int64_t length = output->dim[1].extent;
    if (length > INT_MAX)
        return 1;

    // The plan is for one row at any address, so a row's bits do not depend on the schedule.
    pthread_mutex_lock(&planner);
    fftw_plan plan = fftw_plan_r2r_1d((int)length, in, out, FFTW_RODFT00,
                                      FFTW_ESTIMATE | FFTW_UNALIGNED | FFTW_PRESERVE_INPUT);
    pthread_mutex_unlock(&planner);
    if (!plan)
        return 1;

    for (int64_t row = 0; row < output->dim[0].extent; row++)
        fftw_execute_r2r(plan, in + row * input->dim[0].stride, out + row * output->dim[0].stride);

    pthread_mutex_lock(&planner);
    fftw_destroy_plan(plan);
    pthread_mutex_unlock(&planner);
    return 0;
}
